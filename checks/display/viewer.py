"""A traced picture that the reader can move about in: windows, and the steps of a chain."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import ipywidgets

from checks.display.markup import render
from checks.display.scene import Scene
from checks.display.widget import Explorer, mailbox
from checks.display.windows import Windows
from checks.tracing.limits import MAX_HELD

#: ipywidgets never lets go of a widget, so old pictures must let go of their tensors themselves.
_LIVE: list["Viewer"] = []


class Viewer(Explorer):
    def __init__(
        self,
        draw: Callable[..., Scene],
        controls: Mapping[str, ipywidgets.ValueWidget],
        windows: Windows,
        held: int = 0,
    ) -> None:
        """`held` is the number of elements that `draw` keeps alive."""
        self.windows, self.held, self.complaint = windows, held, ""
        self.box = ipywidgets.Text(description="go to", continuous_update=False)
        self.box.layout.width, self.box.style.description_width = "260px", "initial"
        for control in controls.values():
            control.observe(lambda _: setattr(windows, "following", True), "value")
        super().__init__(draw, controls)
        self.box.observe(lambda change: self._typed(change.new), "value")
        self.buttons = [self.box]
        self.parts.append(mailbox(self._receive))
        _LIVE.extend([self] * bool(held))
        while sum(each.held for each in _LIVE) > MAX_HELD and len(_LIVE) > 1:
            _LIVE.pop(0).retire()

    @property
    def position(self) -> str:
        pane = self.windows.results.get(self.windows.leader)
        return ", ".join(map(str, pane.cursor)) if pane else ""

    def _scene(self) -> Scene:
        scene = super()._scene()
        self.box.value = self.position
        self.box.layout.display = None if scene.has_windows else "none"
        complaint, self.complaint = self.complaint, ""
        return replace(scene, error=complaint or scene.error)

    def _receive(self, message: dict[str, Any]) -> None:
        if "stage" in message:
            self.controls["step"].value = message["stage"]
        else:
            self.redraw(lambda: self.windows.move(message))

    def _typed(self, text: str) -> None:
        if text == self.position:
            return
        pane, parts = self.windows.results[self.windows.leader], re.findall(r"[^\s,()\[\]]+", text)
        places = [int(each) for each in parts if re.fullmatch(r"-?[0-9]{1,18}", each)]
        inside = all(-size <= at < size for at, size in zip(places, pane.shape))
        if inside and len(parts) == len(places) == len(pane.shape):
            pane.go([at % size for at, size in zip(places, pane.shape)], centred=True)
            self.windows.following = True
        else:
            self.complaint = f"A result of shape {pane.shape} has no index {text!r:.60}."
        self.redraw()

    def retire(self) -> None:
        note = "This picture freed its tensors to save memory. Run its cell again to use it."
        last = replace(self.scene, error=note)
        self.draw = lambda **_: last
        self.picture.value = render("scene", scene=last)
