"""Find what the failing cases have in common, for when no known mistake explains them.

A "situation" is a phrase about a case's arguments that can follow "In every case that failed,".
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import torch
from torch import Tensor

from checks.judging.cases import Case
from checks.runtime.formatting import dtype_name

#: A situation is reported only if at least this many cases are not in it.
MIN_CASES_OUTSIDE = 4
#: The answer must also fail on at least this share of the cases that are in the situation.
MIN_FAILING_SHARE = 0.5
#: A case is in the situation "an input value is large" if its `magnitude` is at least this.
MIN_LARGE_MAGNITUDE = 100
#: Above this, float32 cannot hold every integer.
MAX_EXACT_FLOAT32_INTEGER = 2**24


def common_situation(cases: Sequence[Case], failing: Sequence[Case]) -> str | None:
    """Return the rarest situation that every failing case is in.

    Return None if no such situation meets both `MIN_CASES_OUTSIDE` and `MIN_FAILING_SHARE`.
    """
    situations_of = {case: list(_situations(case)) for case in cases}
    shared = [
        situation
        for situation in situations_of[failing[0]]
        if all(situation in situations_of[case] for case in failing)
    ]

    def count_inside(situation: str) -> int:
        return sum(1 for situations in situations_of.values() if situation in situations)

    for situation in sorted(shared, key=count_inside):
        inside = count_inside(situation)
        outside = len(cases) - inside
        if outside >= MIN_CASES_OUTSIDE and len(failing) >= MIN_FAILING_SHARE * inside:
            return situation
    return None


def _situations(case: Case) -> Iterator[str]:
    """Yield every situation that `case` is in, starting with those that the exercise declares."""
    for situation, holds in case.exercise.situations.items():
        if holds(*case.arguments):
            yield situation
    if case.magnitude >= MIN_LARGE_MAGNITUDE:
        yield "an input value is large"
    for name, value in case.named_arguments.items():
        yield from _argument_situations(f"`{name}`", value)
    ints = {name: value for name, value in case.named_arguments.items() if isinstance(value, int)}
    for first, second in combinations(ints, 2):
        if ints[first] == ints[second]:
            yield f"`{first}` equals `{second}`"


def _argument_situations(name: str, value: object) -> Iterator[str]:
    if isinstance(value, Tensor):
        yield from _tensor_situations(name, value)
    elif isinstance(value, int):
        if value < 0:
            yield f"{name} is negative"
        elif value == 0:
            yield f"{name} is 0"
    elif isinstance(value, list) and value:
        if all(isinstance(item, Tensor) for item in value):
            yield from _tensor_list_situations(name, value)
        elif all(isinstance(item, int) for item in value):
            yield from _index_situations(name, torch.tensor(value))


def _tensor_list_situations(name: str, tensors: list[Tensor]) -> Iterator[str]:
    if len({tensor.shape for tensor in tensors}) > 1:
        yield f"the tensors in {name} have different shapes"
    if len(tensors) > 2:
        yield f"{name} has more than two tensors"


def _tensor_situations(name: str, tensor: Tensor) -> Iterator[str]:
    if tensor.numel() == 0:
        yield f"{name} is empty"
        return
    if tensor.is_floating_point():
        yield from _float_situations(name, tensor)
    elif tensor.dtype != torch.bool:
        yield from _index_situations(name, tensor)
    for dim, size in enumerate(tensor.shape):
        how_many = "1" if size == 1 else "2 or more"
        yield f"dimension {dim} of {name} has size {how_many}"


def _float_situations(name: str, data: Tensor) -> Iterator[str]:
    if data.dtype != torch.float32:
        yield f"{name} has dtype {dtype_name(data.dtype)}"
    if data.ndim < 2:
        yield f"{name} has fewer than two dimensions"
    else:
        height, width = data.shape[-2:]
        if height != width:
            yield f"the last two dimensions of {name} have different sizes"
            excess = "more columns than rows" if width > height else "more rows than columns"
            yield f"{name} has {excess}"
    if (data == 0).any():
        yield f"{name} contains a zero"


def _index_situations(name: str, indices: Tensor) -> Iterator[str]:
    rows = torch.atleast_2d(indices).flatten(0, -2).tolist()
    if any(len(set(row)) < len(row) for row in rows):
        yield f"{name} contains duplicates"
    if any(row != sorted(row) for row in rows):
        yield f"{name} is not sorted"
    if indices.min() < 0:
        yield f"{name} contains a negative number"
    if indices.max() > MAX_EXACT_FLOAT32_INTEGER:
        yield f"{name} contains a number greater than 2**24"
