"""The live picture, and controls that redraw it."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from checks.display.markup import render
from checks.display.output import notebook, publish
from checks.display.scene import Scene
from checks.display.still import still
from checks.display.text import scene_text
from checks.running.frames import error_text

ASSETS = Path(__file__).parent / "assets"


class Picture(anywidget.AnyWidget):
    _esm = (ASSETS / "picture.js").read_text(encoding="utf-8")
    _css = (ASSETS / "picture.css").read_text(encoding="utf-8")
    html = traitlets.Unicode().tag(sync=True)


def framed(*children: ipywidgets.Widget) -> ipywidgets.VBox:
    return ipywidgets.VBox(children).add_class("checks-frame")


def row(*controls: ipywidgets.Widget) -> ipywidgets.Box:
    return ipywidgets.Box(controls).add_class("checks-controls")


def publish_widget(widget: ipywidgets.Widget, text: str, fallback: dict[str, Any]) -> None:
    publish(text, {**widget._repr_mimebundle_(), "text/plain": text, **fallback})


class Explorer:
    """A picture that `draw` makes from the values of `controls`, and makes again as they move."""

    def __init__(
        self,
        draw: Callable[..., Scene],
        controls: Mapping[str, ipywidgets.ValueWidget],
        buttons: Mapping[str, Callable[[], None]] | None = None,
        on_pixel: Callable[[int, int], None] | None = None,
    ) -> None:
        self.draw, self.controls = draw, controls
        # The first drawing is unguarded, so that a broken widget fails its cell.
        self.scene = self._scene()
        self.picture = Picture(html=render("scene", scene=self.scene))
        for control in controls.values():
            control.observe(lambda _: self.redraw(), "value")
        self.buttons = [self._button(label, act) for label, act in (buttons or {}).items()]
        if on_pixel is not None:
            self.picture.on_msg(lambda _, sent, __: self.redraw(lambda: on_pixel(*sent["pixel"])))

    def _button(self, label: str, act: Callable[[], None]) -> ipywidgets.Button:
        button = ipywidgets.Button(description=label)
        button.on_click(lambda _: self.redraw(act))
        return button

    def _scene(self) -> Scene:
        return self.draw(**{name: control.value for name, control in self.controls.items()})

    def redraw(self, first: Callable[[], None] = lambda: None) -> None:
        # An exception in a widget's callback shows nowhere in the notebook unless it is drawn.
        try:
            first()
            self.scene = self._scene()
            self.picture.html = render("scene", scene=self.scene)
        except (Exception, SystemExit) as error:
            self.scene = Scene(error=error_text(error))
            self.picture.html = render("scene", scene=self.scene)

    def _ipython_display_(self) -> None:
        controls = [*self.controls.values(), *self.buttons]
        frame = framed(row(*controls), self.picture) if controls else framed(self.picture)
        fallback = {"image/png": b64encode(still(self.scene)).decode()} if notebook() else {}
        publish_widget(frame, scene_text(self.scene), fallback)


_LABEL = {"description_width": "initial"}


def slider(label: str, low: int, high: int, value: int) -> ipywidgets.IntSlider:
    layout = {"width": f"{220 + 7 * len(label)}px"}
    return ipywidgets.IntSlider(value, low, high, description=label, style=_LABEL, layout=layout)


def span(label: str, high: int, value: tuple[int, int]) -> ipywidgets.IntRangeSlider:
    layout = {"width": f"{240 + 7 * len(label)}px"}
    return ipywidgets.IntRangeSlider(
        value=value, min=0, max=high, description=label, style=_LABEL, layout=layout
    )


def choice(label: str, options: Sequence[str]) -> ipywidgets.Dropdown:
    return ipywidgets.Dropdown(
        options=options, description=label, style=_LABEL, layout={"width": "auto"}
    )


def switch(label: str, value: bool = False) -> ipywidgets.Checkbox:
    return ipywidgets.Checkbox(value, description=label, indent=False, layout={"width": "auto"})


def editor(code: str) -> ipywidgets.Textarea:
    rows = max(2, code.count("\n") + 1)
    return ipywidgets.Textarea(
        code, description="Edit me", rows=rows, style=_LABEL, layout={"width": "99%"}
    )
