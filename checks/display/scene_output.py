"""Pictures that respond in the page, with or without a kernel behind them.

They are plain HTML and one script. A widget library's own modules would have to be loaded for each
picture, against a time limit that a slow browser misses. Only ipywidgets' built-in models are used.
"""

from base64 import b64encode
from functools import cache
from pathlib import Path

from checks.display.markup import render
from checks.display.output import notebook, publish
from checks.display.scene import Scene
from checks.display.scene_png import still
from checks.display.text import scene_text


@cache
def _assets() -> dict[str, str]:
    folder = Path(__file__).parent / "assets"
    scripts = (folder / name for name in ("kernel.js", "guess.js", "picture.js"))
    return {
        "script": "\n".join(path.read_text("utf-8") for path in scripts),
        "styles": (folder / "picture.css").read_text("utf-8"),
    }


def output_html(body: str, widget: str = "", purpose: str = "") -> str:
    """`body` and its script. With `widget`, it gives way to the widget of that id."""
    return render("output", body=body, widget=widget, purpose=purpose, **_assets())


def publish_scene(scene: Scene, widget: str = "", text: str = "") -> None:
    forms = {}
    if notebook():
        forms["text/html"] = output_html(render("scene", scene=scene), widget, "get its controls")
        forms["image/png"] = b64encode(still(scene)).decode()
    publish(text or scene_text(scene), forms)
