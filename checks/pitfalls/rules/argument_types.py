"""Errors from an argument of the wrong type, which make every other question idle."""

import numpy as np
from torch import Tensor

from checks.pitfalls.call import ALONG_A_DIM, Call
from checks.pitfalls.fixes import change
from checks.pitfalls.rule import STACK, VIEWS, Advice, Answer, rule


@rule(
    f"{ALONG_A_DIM} interpolate pad reshape",
    VIEWS,
    "table = torch.ones(3, 4).numpy()\ntorch.index_select(table, 0, torch.tensor([2, 0]))",
)
def input_is_not_a_tensor(c: Call) -> Answer:
    """The input is a NumPy array or a list."""
    if not isinstance(c.input, np.ndarray | list | tuple):
        return None
    cause = f"{c.typed('input')}, and `{c.name}` takes only a tensor."
    holds_tensors = len(c.input) and isinstance(c.input[0], Tensor)
    fix = change(input="torch.stack(input)" if holds_tensors else "torch.tensor(input)")
    return Advice(cause, "Make it a tensor.", None if c.in_place else fix)


@rule(f"{ALONG_A_DIM} stack cat", STACK, "a = torch.ones(3)\ntorch.stack([a, a], dim=2 / 2)")
def dim_is_a_float(c: Call) -> Answer:
    """`dim` is a float."""
    if not isinstance(c.dim, float):
        return None
    cause = f"The `dim` comes to {c.dim}, and it must be an int, even when the number is whole."
    fix = change(dim="int(dim)") if c.dim.is_integer() else None
    return Advice(cause, "Give an int. To divide, use `//`.", fix)
