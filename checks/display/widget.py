"""Build widgets: controls that redraw a picture, and the channel from the page to the kernel."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol
from uuid import uuid4

import ipywidgets

from checks.display.markup import render
from checks.display.messages import PageMessage
from checks.display.output import notebook_shell
from checks.display.scene import Scene
from checks.display.scene_output import publish_scene
from checks.runtime.frames import error_text

WIDGET_VIEW_MIME_TYPE = "application/vnd.jupyter.widget-view+json"

# These widths are in pixels. A slider gets wider by `LABEL_CHARACTER_WIDTH` for each character of
# its label.
SLIDER_WIDTH = 220
RANGE_SLIDER_WIDTH = 240
LABEL_CHARACTER_WIDTH = 7
MIN_EDITOR_ROWS = 2
#: With this style, a label takes the width that its text needs.
FULL_LABEL_STYLE = {"description_width": "initial"}


class TextChange(Protocol):
    """What ipywidgets passes to a function that observes a text box."""

    old: str
    new: str


def mailbox(receive: Callable[[PageMessage], None]) -> ipywidgets.Text:
    """Return a hidden text box that calls `receive` with each message from the page's script.

    The box holds a JSON list of all the messages so far, in order.
    """

    def deliver(change: TextChange) -> None:
        delivered = json.loads(change.old or "[]")
        messages = json.loads(change.new or "[]")
        for message in messages[len(delivered) :]:
            receive(message)

    box = ipywidgets.Text().add_class("checks-mailbox")
    box.observe(deliver, "value")
    return box


def publish_widget(
    publish_static: Callable[[str], None],
    parts: Sequence[ipywidgets.DOMWidget],
    controls: Sequence[ipywidgets.DOMWidget] = (),
) -> None:
    """Show a static output, and then a widget that replaces it for as long as a kernel runs.

    `publish_static` is called with the widget's id, and shows the static output. The scripts in
    `assets/` call that output a "still". It must be a separate output: when a saved notebook is
    reopened, an output with a widget shows an error, even if it also has other formats.
    """
    widget_id = uuid4().hex
    publish_static(widget_id)
    if notebook_shell() is None:
        return
    from IPython.display import display

    # This is how the page tests that a kernel is running. When all the parts have arrived, the
    # page's script puts a random number into `ping`. The kernel sends that number back in `ready`,
    # and only then does the script show the widget.
    ping = ipywidgets.Text(layout={"display": "none"}).add_class("checks-ping")
    awaited_parts = [*controls, *parts, ping]
    for part in awaited_parts:
        part.add_class("checks-part")

    def ready_html(ping_text: str) -> str:
        return render("ready", widget=widget_id, parts=len(awaited_parts), answer=ping_text)

    ready = ipywidgets.HTML()
    ipywidgets.dlink((ping, "value"), (ready, "value"), ready_html)
    children = [*parts, ping, ready]
    if controls:
        children.insert(0, ipywidgets.Box(controls).add_class("checks-controls"))
    frame = ipywidgets.VBox(children).add_class("checks-frame")
    view = {"model_id": frame.model_id, "version_major": 2, "version_minor": 0}
    display({WIDGET_VIEW_MIME_TYPE: view, "text/html": ""}, raw=True)


class Explorer:
    """A widget that shows a scene, and redraws it whenever one of its controls changes."""

    def __init__(
        self,
        draw: Callable[..., Scene],
        controls: Mapping[str, ipywidgets.ValueWidget],
        buttons: Mapping[str, Callable[[], None]] | None = None,
        on_pixel: Callable[[int, int], None] | None = None,
    ) -> None:
        """`draw` gets each control's value as a keyword argument, named by its key in `controls`.

        `buttons` maps each button's label to its action. `on_pixel` gets the row and the column of
        a click on a photograph. The scene is redrawn after each of these actions.
        """
        self.draw = draw
        self.controls = controls
        # An error in the first drawing is not caught, so that a broken widget fails its cell.
        self.scene = self._draw_scene()
        self.picture = ipywidgets.HTML(render("scene", scene=self.scene))
        for control in controls.values():
            control.observe(lambda _: self.redraw(), "value")
        self.buttons = [self._button(label, action) for label, action in (buttons or {}).items()]
        self.parts = [self.picture]
        if on_pixel is not None:

            def receive_click(message: PageMessage) -> None:
                self.redraw(lambda: on_pixel(*message["pixel"]))

            self.parts.append(mailbox(receive_click))

    def redraw(self, action: Callable[[], None] | None = None) -> None:
        """Run `action`, if there is one, and then draw the scene again."""
        # A notebook does not show an exception in a widget's callback, so the widget must.
        try:
            if action is not None:
                action()
            self.scene = self._draw_scene()
            self.picture.value = render("scene", scene=self.scene)
        except (Exception, SystemExit) as error:
            self.scene = Scene(error=error_text(error))
            self.picture.value = render("scene", scene=self.scene)

    def publish(self, text: str = "") -> None:
        """Show the widget. A given `text` replaces the scene's own plain-text form."""

        def publish_static(widget_id: str) -> None:
            publish_scene(self.scene, widget_id, text)

        publish_widget(publish_static, self.parts, [*self.controls.values(), *self.buttons])

    def _ipython_display_(self) -> None:
        self.publish()

    def _draw_scene(self) -> Scene:
        values = {name: control.value for name, control in self.controls.items()}
        return self.draw(**values)

    def _button(self, label: str, action: Callable[[], None]) -> ipywidgets.Button:
        button = ipywidgets.Button(description=label)
        button.on_click(lambda _: self.redraw(action))
        return button


def slider(label: str, low: int, high: int, value: int) -> ipywidgets.IntSlider:
    """Return a slider from `low` to `high`, both included, that starts at `value`."""
    layout = {"width": f"{SLIDER_WIDTH + LABEL_CHARACTER_WIDTH * len(label)}px"}
    return ipywidgets.IntSlider(
        value=value, min=low, max=high, description=label, style=FULL_LABEL_STYLE, layout=layout
    )


def range_slider(label: str, high: int, value: tuple[int, int]) -> ipywidgets.IntRangeSlider:
    """Return a slider with two handles, from 0 to `high`, whose value is (start, stop)."""
    layout = {"width": f"{RANGE_SLIDER_WIDTH + LABEL_CHARACTER_WIDTH * len(label)}px"}
    return ipywidgets.IntRangeSlider(
        value=value, min=0, max=high, description=label, style=FULL_LABEL_STYLE, layout=layout
    )


def dropdown(label: str, options: Sequence[str]) -> ipywidgets.Dropdown:
    return ipywidgets.Dropdown(
        options=options, description=label, style=FULL_LABEL_STYLE, layout={"width": "auto"}
    )


def checkbox(label: str) -> ipywidgets.Checkbox:
    return ipywidgets.Checkbox(False, description=label, indent=False, layout={"width": "auto"})


def code_editor(code: str) -> ipywidgets.Textarea:
    rows = max(MIN_EDITOR_ROWS, code.count("\n") + 1)
    return ipywidgets.Textarea(
        code,
        description="Edit the code",
        rows=rows,
        style=FULL_LABEL_STYLE,
        layout={"width": "99%"},
    )
