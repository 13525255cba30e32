"""Record the type and shape that each expression of an answer has in one call.

The repair search uses these records to try only the edits that make sense for each expression.
"""

import sys
from typing import Any

from torch import Tensor

from checks.runner.instrumentation import REPORTED_EXPRESSIONS, Listener

#: An expression's first line, first column, last line and last column, as `ast` counts them.
ExpressionRange = tuple[int, int, int, int]
#: A kind of value and its shape, such as `("floats", (2, 3))`. The kind of a tensor is "floats",
#: "mask" or "indices". The other kinds are "list", "int", "float" and "other".
TypeAndShape = tuple[str, tuple[int, ...]]
#: An expression's range or a variable's name, then its kind and shape: `("x", "floats", (2, 3))`.
#: A note is a plain tuple because `checks.repair` reads it, and imports nothing from this package.
TypeNote = tuple[ExpressionRange | str, str, tuple[int, ...]]


class TypeRecorder(Listener):
    """Records the expressions and the variables of one function."""

    def __init__(self, sites: range) -> None:
        """`sites` are those of the function."""
        super().__init__()
        self._sites = sites
        self._types: dict[ExpressionRange | str, TypeAndShape] = {}

    def on_value(self, site: int, value: Any) -> Any:
        node = self.nodes[site]
        if site not in self._sites or not isinstance(node, REPORTED_EXPRESSIONS):
            return value
        location = (node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)
        # The latest expression moves to the end of the dict, so that after a failure the last entry
        # shows how far the answer got. New variables go to the front, to keep that entry last.
        self._types.pop(location, None)
        self._types[location] = _type_and_shape(value)
        learners_frame = sys._getframe(2)  # The frame between is that of `leave`.
        for name, variable in learners_frame.f_locals.items():
            if name not in self._types:
                self._types = {name: _type_and_shape(variable), **self._types}
        return value

    def notes(self) -> tuple[TypeNote, ...]:
        """Return the variables, and then the expressions in the order of their last evaluation."""
        return tuple((location, name, shape) for location, (name, shape) in self._types.items())


def _type_and_shape(value: object) -> TypeAndShape:
    if isinstance(value, Tensor) and not value.is_nested:
        if value.is_floating_point():
            return "floats", tuple(value.shape)
        return "mask" if value.dtype.itemsize == 1 else "indices", tuple(value.shape)
    if isinstance(value, list | tuple):
        return "list", (len(value),)
    if type(value) in (int, float):
        return type(value).__name__, ()
    return "other", ()
