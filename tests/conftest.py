import gc
from types import SimpleNamespace

import pytest
import torch


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="how many seeds to try the bank with")


def pytest_configure(config):
    pins = (config.rootpath / "constraints.txt").read_text().split()
    config.pinned_torch = f"torch=={torch.__version__.partition('+')[0]}" in pins


def pytest_collection_finish():
    """Spare the garbage collector: skip what has been imported, and collect less often."""
    gc.freeze()
    gc.set_threshold(10_000)


#: Parts of the ids of tests that need what torch 2.9 does differently.
NOT_IN_2_9 = {
    "take_along_dim raises where later versions wrap": [
        "[index_wraps_round]",
        "[x.take_along_dim(-ids",
        "[crop_patches_height_for_width]",
    ],
    "index_add does not notice a meta tensor": ["[devices_differ]", "[x.to('meta').index_add("],
    "autograd does not say which tensor was saved": ["after `mul` on line 2]"],
}


def pytest_runtest_setup(item):
    for reason, parts in NOT_IN_2_9.items() if torch.__version__ < (2, 10) else ():
        if any(part in item.name for part in parts):
            pytest.skip(f"In torch 2.9, {reason}.")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("CHECKS_STRICT", "CHECKS_DEVICE", "NBGRADER_EXECUTION"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """The tests write thousands of files atomically, and `fsync` matters only in a power cut."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda descriptor: None)
        yield


@pytest.fixture
def few_plugins(monkeypatch):
    """A pytest that the test starts leaves out other packages' plugins, which load slowly."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:nbval -p no:hypothesispytest -p no:anyio")


@pytest.fixture
def shown(monkeypatch):
    """Pretend to be in a notebook, and collect the MIME bundles that are displayed."""
    import IPython
    from IPython.core.formatters import DisplayFormatter

    class Shell:
        kernel = None
        display_formatter = DisplayFormatter()

    bundles = []

    def display(bundle, raw, display_id=False, metadata=None):
        bundles.append(bundle)
        return SimpleNamespace(update=display)

    monkeypatch.setattr(IPython, "get_ipython", Shell)
    monkeypatch.setattr("IPython.display.display", display)
    return bundles


@pytest.fixture(autouse=True)
def no_fault_of_ours_is_hidden(monkeypatch):
    monkeypatch.setattr("checks.judging.feedback.IGNORE_INTERNAL_ERRORS", False)
    monkeypatch.setattr("checks.pitfalls.evaluation.IGNORE_RULE_ERRORS", False)


@pytest.fixture(scope="session")
def browser():
    """One Chromium for every test, because Playwright cannot start twice in one thread."""
    from tests.browser.lab import chromium

    with chromium() as browser:
        yield browser
