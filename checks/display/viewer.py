"""The widget for traced code, in which the reader moves windows and goes from step to step."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import ipywidgets

from checks.display.markup import render
from checks.display.messages import PageMessage
from checks.display.scene import Scene
from checks.display.widget import Explorer, TextChange, mailbox
from checks.display.windows import MultiIndex, WindowSet
from checks.tracing.limits import MAX_HELD_ELEMENTS

GO_TO_BOX_WIDTH = "260px"
#: An error message quotes at most this many characters of what was typed in the "go to" box.
MAX_QUOTED_INDEX_LENGTH = 60
#: One part of a typed index. Spaces, commas, parentheses and brackets separate the parts.
TYPED_INDEX_PART = re.compile(r"[^\s,()\[\]]+")
#: An integer that is short enough to fit in 64 bits.
TYPED_INTEGER = re.compile(r"-?[0-9]{1,18}")

#: The viewers that keep tensors in memory, the oldest first. ipywidgets never frees a widget, so
#: old viewers must free their tensors themselves.
_viewers_with_tensors: list["TraceViewer"] = []


class TraceViewer(Explorer):
    """An `Explorer` whose windows move when the reader clicks, presses a key or types an index."""

    def __init__(
        self,
        draw: Callable[..., Scene],
        controls: Mapping[str, ipywidgets.ValueWidget],
        windows: WindowSet,
        held_elements: int,
    ) -> None:
        """`draw` must draw through `windows`.

        `held_elements` is the number of tensor elements that `draw` keeps in memory.
        """
        self.windows = windows
        self.held_elements = held_elements
        #: An error about the typed index, which only the next drawing shows.
        self.index_error = ""
        self.go_to_box = ipywidgets.Text(description="go to", continuous_update=False)
        self.go_to_box.layout.width = GO_TO_BOX_WIDTH
        self.go_to_box.style.description_width = "initial"
        # These observers must run before those of `Explorer`, which redraw the scene.
        for control in controls.values():
            control.observe(self._follow_result, "value")
        super().__init__(draw, controls)
        self.go_to_box.observe(self._go_to_typed_index, "value")
        # `Explorer` shows `buttons` after the controls, and that is where the box belongs.
        self.buttons = [self.go_to_box]
        self.parts.append(mailbox(self._receive))
        if held_elements:
            _viewers_with_tensors.append(self)
        _free_oldest_viewers()

    @property
    def cursor_text(self) -> str:
        """The index of the selected element of the result, such as "3, 0"."""
        window = self.windows.results.get(self.windows.active_result)
        return ", ".join(map(str, window.cursor)) if window else ""

    def free_tensors(self) -> None:
        """Keep only the current scene, and drop the `draw` function that holds the tensors."""
        note = "This picture freed its tensors to save memory. Run its cell again to use it."
        last_scene = replace(self.scene, error=note)
        self.draw = lambda **_: last_scene
        self.picture.value = render("scene", scene=last_scene)

    def _draw_scene(self) -> Scene:
        scene = super()._draw_scene()
        self.go_to_box.value = self.cursor_text
        self.go_to_box.layout.display = None if scene.has_windows else "none"
        error = self.index_error or scene.error
        self.index_error = ""
        return replace(scene, error=error)

    def _follow_result(self, _change: object) -> None:
        self.windows.inputs_follow_result = True

    def _receive(self, message: PageMessage) -> None:
        if "stage" in message:
            self.controls["step"].value = message["stage"]
        else:
            self.redraw(lambda: self.windows.move(message))

    def _go_to_typed_index(self, change: TextChange) -> None:
        text = change.new
        if text == self.cursor_text:  # Each drawing writes the cursor into the box.
            return
        window = self.windows.active_window
        index = _parse_index(text, window.shape)
        if index is None:
            quoted = repr(text)[:MAX_QUOTED_INDEX_LENGTH]
            self.index_error = f"A result of shape {window.shape} has no index {quoted}."
        else:
            window.move_cursor(index, centred=True)
            self.windows.inputs_follow_result = True
        self.redraw()


def _parse_index(text: str, shape: tuple[int, ...]) -> MultiIndex | None:
    """Parse text such as "[2, -1]". Return None unless it is a valid index into `shape`."""
    parts = TYPED_INDEX_PART.findall(text)
    if len(parts) != len(shape) or not all(map(TYPED_INTEGER.fullmatch, parts)):
        return None
    indices = [int(part) for part in parts]
    if not all(-size <= index < size for index, size in zip(indices, shape)):
        return None
    return tuple(index % size for index, size in zip(indices, shape))


def _free_oldest_viewers() -> None:
    """Free the oldest viewers' tensors until the total is within `MAX_HELD_ELEMENTS`.

    The newest viewer always keeps its tensors.
    """
    viewers = _viewers_with_tensors
    while len(viewers) > 1 and sum(viewer.held_elements for viewer in viewers) > MAX_HELD_ELEMENTS:
        viewers.pop(0).free_tensors()
