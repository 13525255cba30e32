"""Fixes that the rules of more than one module offer."""

from collections.abc import Mapping

from checks.pitfalls.arguments import ArgumentKey
from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, commas, replace_call


def stacking_fix(call: Call) -> Fix | None:
    """The fix that uses `stack` in place of `torch.tensor`, for a list of tensors."""
    data = call.given.data
    if not isinstance(data, list | tuple):
        return None
    if isinstance(data[0], list | tuple):
        return replace_call("torch.stack([torch.stack(row) for row in data])")
    return replace_call("torch.stack(data)")


def where_fix(call: Call, when: str = "") -> Fix:
    """The fix that uses `where` in place of `masked_scatter`."""
    code = "torch.where(mask, source, input)"
    return replace_call(f"input.copy_({code})" if call.in_place else code, when)


def same_call_on(call: Call, tensor: str, changes: Mapping[ArgumentKey, str] | None = None) -> str:
    """Code that calls the same function of `F` on `tensor`, with new code for some arguments."""
    changes = changes or {}
    keywords = [f"{key}={changes.get(key, key)}" for key in call.nodes if key != "input"]
    return f"F.{call.name}({commas([tensor, *keywords])})"
