"""Reduce what an answer returns to values that are safe to compare, and to send."""

from torch import Tensor

from checks.runtime.tensors import why_not_comparable

#: An expanded result can have far more elements than memory could hold for a comparison.
MAX_RESULT_ELEMENTS = 20_000_000
#: A longer tuple or list is described in a phrase, and its items are dropped.
MAX_RESULT_ITEMS = 1000

#: An ordinary tensor, None, or a phrase that stands for any other value, such as "a meta tensor".
PlainItem = Tensor | str | None
PlainValue = PlainItem | tuple[PlainItem, ...] | list[PlainItem]


def plain_value(value: object) -> PlainValue:
    """Apply `plain_item` to the value, or to each item if it is a tuple or a list."""
    if isinstance(value, tuple | list) and len(value) <= MAX_RESULT_ITEMS:
        items = [plain_item(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return plain_item(value)


def plain_item(value: object) -> PlainItem:
    if value is None:
        return None
    if not isinstance(value, Tensor):
        return f"a value of type {type(value).__name__}"
    if adjective := why_not_plain(value):
        return f"a {adjective} tensor"
    return value.detach() if value.requires_grad else value


def why_not_plain(tensor: Tensor) -> str:
    """Return an adjective, such as "meta" or "huge", or "" if the tensor can be compared."""
    if adjective := why_not_comparable(tensor):
        return adjective
    return "huge" if tensor.numel() > MAX_RESULT_ELEMENTS else ""
