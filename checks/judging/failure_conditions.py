"""What the failing cases have in common, when no mistake explains them."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from checks.judging.cases import Case
from checks.runtime.formatting import dtype_name

# A situation is worth naming when enough cases lie outside it, and most of those inside it fail.
FEWEST_OUTSIDE = 4
LEAST_SHARE = 0.5


def common_situation(cases: Sequence[Case], failing: Sequence[Case]) -> str | None:
    """The narrowest situation that every failing case is in."""
    found = {case: list(_situations(case)) for case in cases}
    inside = {
        situation: sum(situation in each for each in found.values())
        for situation in found[failing[0]]
        if all(situation in found[case] for case in failing)
    }
    for situation in sorted(inside, key=inside.__getitem__):
        count = inside[situation]
        if len(cases) - count >= FEWEST_OUTSIDE and len(failing) >= LEAST_SHARE * count:
            return situation
    return None


def _situations(case: Case) -> Iterator[str]:
    for situation, holds in case.exercise.situations.items():
        if holds(*case.arguments):
            yield situation
    named = dict(zip(case.exercise.parameters, case.arguments))
    if case.magnitude >= 100:
        yield "the values are large"
    for name, value in named.items():
        yield from _of_argument(f"`{name}`", value)
    ints = [name for name, value in named.items() if isinstance(value, int)]
    for first, second in combinations(ints, 2):
        if named[first] == named[second]:
            yield f"`{first}` equals `{second}`"


def _of_argument(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, int) and value <= 0:
        yield f"{name} is {'negative' if value else 0}"
    elif isinstance(value, list) and value and all(isinstance(item, Tensor) for item in value):
        if len({item.shape for item in value}) > 1:
            yield f"the tensors in {name} differ in shape"
        if len(value) > 2:
            yield f"{name} has more than two tensors"
    elif isinstance(value, list) and value and all(isinstance(item, int) for item in value):
        yield from _of_indices(name, torch.tensor(value))
    elif isinstance(value, Tensor) and not value.numel():
        yield f"{name} is empty"
    elif isinstance(value, Tensor):
        if value.dtype != torch.bool:
            yield from (_of_data if value.is_floating_point() else _of_indices)(name, value)
        for dim, size in enumerate(value.shape):
            yield f"dimension {dim} of {name} has size {'1' if size == 1 else '2 or more'}"


def _of_data(name: str, data: Tensor) -> Iterator[str]:
    if data.dtype != torch.float32:
        yield f"{name} is {dtype_name(data.dtype)}"
    if data.ndim < 2:
        yield f"{name} has fewer than two dimensions"
    elif data.shape[-1] != data.shape[-2]:
        yield f"the last two sizes of {name} differ"
        wide = data.shape[-1] > data.shape[-2]
        yield f"{name} is {'wider than tall' if wide else 'taller than wide'}"
    if (data == 0).any():
        yield f"{name} holds a zero"


def _of_indices(name: str, indices: Tensor) -> Iterator[str]:
    rows = torch.atleast_2d(indices).flatten(0, -2).tolist()
    if any(len(set(row)) < len(row) for row in rows):
        yield f"{name} repeats a value"
    if any(row != sorted(row) for row in rows):
        yield f"{name} is not sorted"
    if indices.min() < 0:
        yield f"{name} holds a negative number"
    if indices.max() > 2**24:
        yield f"{name} holds a number above 2**24"
