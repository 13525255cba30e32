"""Publish pictures that respond to the pointer in the page, with or without a running kernel.

A picture is plain HTML and one script. A widget library with its own JavaScript modules would have
to load those modules for each picture, and on a slow browser that loading times out. For that
reason, the course uses only the widgets that are built into ipywidgets.
"""

from functools import cache
from pathlib import Path

from checks.display.markup import render
from checks.display.output import notebook_shell, picture_formats, publish
from checks.display.scene import Scene
from checks.display.scene_png import scene_png
from checks.display.text import scene_alt, scene_text

PAGE_SCRIPTS = ("kernel.js", "guess.js", "picture.js")


@cache
def _read_asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text("utf-8")


def html_with_script(body: str, widget_id: str = "", purpose: str = "") -> str:
    """Return the HTML `body`, together with the script and the styles that make it interactive.

    If `widget_id` is given, the HTML is a placeholder, which that widget replaces while a kernel is
    running. The placeholder ends with the sentence "Run this cell to <purpose>."
    """
    script = "\n".join(_read_asset(name) for name in PAGE_SCRIPTS)
    styles = _read_asset("picture.css")
    return render(
        "output", body=body, widget=widget_id, purpose=purpose, script=script, styles=styles
    )


def publish_scene(scene: Scene, widget_id: str = "", text: str = "") -> None:
    """Show a scene as HTML, as a PNG and as text. A given `text` replaces the scene's own."""
    if notebook_shell() is None:
        # In a terminal there is nothing to point at, so the text gives one element's sources.
        publish(text or scene_text(scene, with_example=True), {})
        return
    html = html_with_script(render("scene", scene=scene), widget_id, "get its controls")
    publish(text or scene_text(scene), *picture_formats(html, scene_png(scene), scene_alt(scene)))
