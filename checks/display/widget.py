"""Controls that redraw a picture."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import uuid4

import ipywidgets

from checks.display.markup import render
from checks.display.output import notebook
from checks.display.scene import Scene
from checks.display.scene_output import publish_scene
from checks.runtime.frames import error_text

WIDGET = "application/vnd.jupyter.widget-view+json"


def mailbox(receive: Callable[[dict[str, Any]], None]) -> ipywidgets.Text:
    """A hidden box, through which the page's script sends messages. It holds them all, in order."""

    def deliver(change: Any) -> None:
        before, now = (json.loads(text or "[]") for text in (change.old, change.new))
        for message in now[len(before) :]:
            receive(message)

    box = ipywidgets.Text().add_class("checks-mailbox")
    box.observe(deliver, "value")
    return box


def publish_widget(
    publish_still: Callable[[str], None],
    parts: Sequence[ipywidgets.DOMWidget],
    controls: Sequence[ipywidgets.DOMWidget] = (),
) -> None:
    """Show a still, and then the widget that takes its place for as long as there is a kernel.

    They are two outputs because a saved widget reopens as an error, whatever else its output holds.
    """
    name = uuid4().hex
    publish_still(name)
    if notebook() is None:
        return
    from IPython.display import display

    # The page shows the widget once the kernel has sent back what it typed into `ping`.
    ping = ipywidgets.Text(layout={"display": "none"}).add_class("checks-ping")
    counted = [each.add_class("checks-part") for each in (*controls, *parts, ping)]

    def ready_html(answer: str) -> str:
        return render("ready", widget=name, parts=len(counted), answer=answer)

    ready = ipywidgets.HTML()
    ipywidgets.dlink((ping, "value"), (ready, "value"), ready_html)
    row = [ipywidgets.Box(controls).add_class("checks-controls")] if controls else []
    frame = ipywidgets.VBox([*row, *parts, ping, ready]).add_class("checks-frame")
    view = {"model_id": frame.model_id, "version_major": 2, "version_minor": 0}
    display({WIDGET: view, "text/html": ""}, raw=True)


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
        self.picture = ipywidgets.HTML(render("scene", scene=self.scene))
        for control in controls.values():
            control.observe(lambda _: self.redraw(), "value")
        self.buttons = [self._button(label, act) for label, act in (buttons or {}).items()]
        self.parts = [self.picture]
        if on_pixel is not None:
            self.parts.append(mailbox(lambda sent: self.redraw(lambda: on_pixel(*sent["pixel"]))))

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
            self.picture.value = render("scene", scene=self.scene)
        except (Exception, SystemExit) as error:
            self.scene = Scene(error=error_text(error))
            self.picture.value = render("scene", scene=self.scene)

    def publish(self, text: str = "") -> None:
        """`text` takes the place of the scene's own, for readers without pictures."""
        controls = [*self.controls.values(), *self.buttons]
        publish_widget(lambda name: publish_scene(self.scene, name, text), self.parts, controls)

    def _ipython_display_(self) -> None:
        self.publish()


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
        code, description="Edit the code", rows=rows, style=_LABEL, layout={"width": "99%"}
    )
