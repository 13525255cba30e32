"""Describe an input by its traits, such as "`x` has a negative element".

An exercise does not declare which inputs are valid. But if none of its own inputs has some trait,
then an input with that trait may well be invalid: unsorted edges, or a negative probability.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.handout.mutants import Purpose
from checks.runtime.tensors import named_tensors

#: A last dimension up to this size may hold fields that have an order, such as the edges of a box.
MAX_FIELDS = 4
#: A sum or a norm counts as 1 if it is this close.
UNIT_TOLERANCE = 1e-3


class InputTrait(NamedTuple):
    """Something that is true of one input."""

    kind: Purpose | Literal["structure"]
    description: str


def traits_of(arguments: Mapping[str, object]) -> set[InputTrait]:
    """Return the traits of the tensors and the numbers among the named `arguments`."""
    tensors = named_tensors(arguments)
    numbers = {name: value for name, value in arguments.items() if isinstance(value, int | float)}
    ints = {name: value for name, value in numbers.items() if isinstance(value, int)}
    sizes = {
        f"{name}.shape[{dim}]": size
        for name, tensor in tensors.items()
        for dim, size in enumerate(tensor.shape)
    }
    values = tensors | {name: torch.tensor(number) for name, number in numbers.items()}
    values = {name: each for name, each in values.items() if each.numel() and not each.is_complex()}

    traits = {InputTrait("structure", text) for text in _relations(values, ints, sizes)}
    for name, tensor in values.items():
        extremes = _extremes(tensor, sizes, ints)
        traits |= {InputTrait("extreme", f"{name} {text}") for text in extremes}
        traits |= {InputTrait("structure", f"{name} {text}") for text in _structure(tensor)}
        if not tensor.is_floating_point() and _repeats_in_a_row(tensor):
            traits.add(InputTrait("duplicate", f"{name} has duplicates"))
    return traits


def _true_ones(claims: Mapping[str, object]) -> list[str]:
    return [text for text, holds in claims.items() if holds]


def _extremes(tensor: Tensor, sizes: Mapping[str, int], ints: Mapping[str, int]) -> list[str]:
    low = tensor.min().item()
    high = tensor.max().item()
    claims = {
        "is negative": low < 0,
        "is not positive": low <= 0,
        "is above 1": high > 1,
        "is below -1": low < -1,
        "has a row of zeros": tensor.ndim and not tensor.any(-1).all(),
    }
    if not tensor.is_floating_point():
        for name, limit in {**sizes, **ints}.items():
            claims[f"reaches {name}"] = high >= limit
            claims[f"is above {name}"] = high > limit
            claims[f"is below -{name}"] = low < -limit
        claims["is above every size"] = high > max(sizes.values(), default=0)
    return _true_ones(claims)


def _structure(tensor: Tensor) -> list[str]:
    if not tensor.ndim:
        return []
    values = tensor.double()
    steps = values.diff()
    claims: dict[str, object] = {
        "is not all 0 or 1": ((values != 0) & (values != 1)).any(),
        "rises": (steps > 0).any(),
        "falls": (steps < 0).any(),
        "does not always rise": (steps <= 0).any(),
        "does not always fall": (steps >= 0).any(),
        "does not sum to 1": ((values.sum(-1) - 1).abs() > UNIT_TOLERANCE).any(),
        "does not have norm 1": ((values.norm(dim=-1) - 1).abs() > UNIT_TOLERANCE).any(),
        "is not symmetric": values.ndim < 2 or not values.equal(values.mT),
    }
    if not tensor.is_floating_point():
        # The nonzero elements of a row of a padding mask are next to each other.
        is_nonzero = F.pad((tensor != 0).long(), (1, 0))
        run_counts = (is_nonzero.diff() == 1).sum(-1)
        claims["has a gap"] = (run_counts > 1).any()
    if values.ndim > 1 and values.shape[-1] <= MAX_FIELDS:
        fields = values.unbind(-1)
        for first, second in permutations(range(len(fields)), 2):
            difference = fields[first] - fields[second]
            claims[f"has field {first} > field {second}"] = (difference > 0).any()
            claims[f"has field {first} >= field {second}"] = (difference >= 0).any()
    return _true_ones(claims)


def _repeats_in_a_row(tensor: Tensor) -> bool:
    return tensor.ndim > 0 and bool((tensor.long().sort().values.diff() == 0).any())


def _relations(
    values: Mapping[str, Tensor], ints: Mapping[str, int], sizes: Mapping[str, int]
) -> Iterator[str]:
    """Yield the traits that are about two arguments."""
    for (name, tensor), (other_name, other) in combinations(values.items(), 2):
        if tensor.shape == other.shape:
            if (tensor > other).any():
                yield f"{name} is above {other_name}"
            if (tensor < other).any():
                yield f"{name} is below {other_name}"
    for name, number in ints.items():
        for size_name, size in sizes.items():
            if number != size:
                yield f"{name} is not {size_name}"
            if not number or size % number:
                yield f"{name} does not divide {size_name}"
        for other_name, other in values.items():
            if other.sum() != number:
                yield f"{name} is not the sum of {other_name}"
