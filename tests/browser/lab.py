"""A real JupyterLab on loopback, and a notebook in it driven through Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# The notebook's own settings are the defaults. These only keep JupyterLab off the network.
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextmanager
def server(root):
    """Serve `root` with throwaway settings, and give the address and the token."""
    with tempfile.TemporaryDirectory() as scratch:
        home, token = Path(scratch), secrets.token_hex()
        for name, values in SETTINGS.items():
            path = home / "settings" / f"{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        folders = {
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_CONFIG_DIR": "config",
        }
        environment = os.environ | {key: str(home / name) for key, name in folders.items()}
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1"]
        command += ["--allow-root", "--expose-app-in-browser", f"--ServerApp.root_dir={root}"]
        command += ["--LabApp.extension_manager=readonly"]
        with open(home / "log", "w") as log:
            process = subprocess.Popen(
                command, env=environment | {"JUPYTER_TOKEN": token}, stdout=log, stderr=log
            )
            try:
                yield _address(home, process), token
            finally:
                process.terminate()
                process.wait(30)


def _address(home, process):
    for _ in range(600):
        if "is running at" in (home / "log").read_text():
            for about in (home / "runtime").glob("jpserver-*.json"):
                return json.loads(about.read_text())["url"]
        if process.poll() is not None:
            break
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")


@contextmanager
def chromium():
    names = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    found = next(filter(None, map(shutil.which, filter(None, names))), None)
    if found is None:
        raise RuntimeError("Chromium was not found. Install it, or set CHROMIUM to its path.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=QUIET)
        yield browser
        browser.close()


class Notebook:
    """One notebook, open in a 1280-pixel window."""

    def __init__(self, browser, address, path, height=900):
        url, token = address
        self.page = browser.new_page(viewport={"width": 1280, "height": height})
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        workspace = secrets.token_hex(4)
        self.page.goto(f"{url}lab/workspaces/{workspace}/tree/{path}?token={token}")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'",
            timeout=90_000,
        )
        self.cells = self.page.locator(".jp-Notebook .jp-Cell")

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def slow_down(self, times):
        session = self.page.context.new_cdp_session(self.page)
        session.send("Emulation.setCPUThrottlingRate", {"rate": times})

    def active(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex")

    def sources(self):
        return self.page.evaluate(
            "jupyterapp.shell.currentWidget.model.sharedModel.cells.map(cell => cell.source)"
        )

    def go_to(self, text):
        """Select the first cell that has `text`, in command mode, and give its number."""
        number = next(n for n, source in enumerate(self.sources()) if text in source)
        self.page.evaluate(
            """async (number) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = number;
                await notebook.scrollToItem(number);
                notebook.activeCell.node.focus();
            }""",
            number,
        )
        return number

    def run_all(self):
        self.command("notebook:run-all-cells")

    def cell(self, text):
        """The first code cell whose source contains `text`."""
        source = self.page.locator(".jp-InputArea-editor", has_text=text)
        return self.page.locator(".jp-CodeCell", has=source).first

    def type_and_run(self, cell, code=None):
        cell.locator(".cm-content").click()
        if code is not None:
            self.page.keyboard.press("ControlOrMeta+a")
            self.page.keyboard.insert_text(code)
        self.command("notebook:run-cell")

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {name}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self):
        self.page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()
