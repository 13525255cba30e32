"""Learn what a computation links to what, by changing one input at a time and watching.

Autograd's Jacobian would be quicker and would be wrong: it credits every one of several writes
to the same place, though only one survives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from checks.running.tensors import matching

#: An output element, an input element, and the weight between them if there is one.
Link = tuple[int, int, float | None]

MOST_LINKS = 200_000


class Untraceable(ValueError):
    """The code may be fine, but it is too large, or of a kind that cannot be followed."""


@dataclass(frozen=True)
class Probe:
    """A computation from one flat float64 vector to another."""

    run: Callable[[Tensor], Tensor]
    values: Tensor
    #: The input elements whose fate matters. The others stay as they are.
    free: Sequence[int]

    def _at(self, free_values: Tensor) -> Tensor:
        values = self.values.clone()
        values[list(self.free)] = free_values
        return self.run(values)

    def _one_by_one(self, start: Tensor, changed_to: Tensor) -> Tensor:
        """A row of outputs for each free element, with that one alone changed."""
        rows = []
        for place, value in zip(self.free, changed_to.tolist()):
            values = start.clone()
            values[place] = value
            rows.append(self.run(values))
        return torch.stack(rows)

    def is_linear(self) -> bool:
        generator = torch.Generator().manual_seed(0)
        a, b = 3 + 90 * torch.rand(2, len(self.free), generator=generator, dtype=torch.float64)
        at_zero, at_a = self._at(0 * a), self._at(a)
        slack = 1e-5 * (1 + at_a.nan_to_num(0, 0, 0).abs())
        return all(
            matching(at_a + self._at(other), self._at(a + other) + at_zero, slack).all()
            for other in (-a, b)
        ) and bool((at_zero.isfinite() == at_a.isfinite()).all())

    def weights(self, actual: Tensor, precision: float) -> list[Link]:
        """The links of a linear computation. Outputs that they fail to explain get no weights."""
        start = self.values.clone()
        start[list(self.free)] = 0
        at_zero = self.run(start)
        rows = self._one_by_one(start, torch.ones(len(self.free)))
        which, outputs = _pairs(~matching(rows, at_zero, 1e-12))
        inputs = torch.tensor(self.free)[which]
        weights = (rows[which, outputs] - at_zero[outputs]).round(decimals=12)
        terms = weights * self.values[inputs]
        rebuilt = at_zero.index_add(0, outputs, terms)
        scale = at_zero.abs().index_add(0, outputs, terms.abs())
        explained = matching(rebuilt, actual, precision * scale)[outputs]
        return [
            (output, source, weight if holds else None)
            for output, source, weight, holds in zip(
                outputs.tolist(), inputs.tolist(), weights.tolist(), explained.tolist()
            )
        ]

    def dependence(self, far: bool) -> list[Link]:
        """The links of any computation. `far` suits outputs that move in jumps, like `argmax`."""
        start = self.values.nan_to_num(0.5, 1e9, -1e9)
        here, before = start[list(self.free)], self.run(start)
        step = 2 * start.abs().max() + 1 if far else 1e-4 * (1 + here.abs())
        moved = torch.zeros(len(self.free), len(before), dtype=torch.bool)
        for changed_to in (here + step, here - step):
            moved |= ~matching(self._one_by_one(start, changed_to), before)
        which, outputs = _pairs(moved)
        return [(out, self.free[at], None) for at, out in zip(which.tolist(), outputs.tolist())]


def _pairs(linked: Tensor) -> tuple[Tensor, ...]:
    if linked.sum() > MOST_LINKS:
        raise Untraceable(f"This links more than {MOST_LINKS:,} pairs of elements. Try a slice.")
    return linked.nonzero(as_tuple=True)


def flat(tensors: Sequence[Tensor]) -> Tensor:
    """The tensors' elements end to end, in float64."""
    pieces = [tensor.detach().reshape(-1).double() for tensor in tensors]
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)


def unflat(values: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    pieces = values.split_with_sizes([tensor.numel() for tensor in like])
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, like)]


def precision_of(tensors: Sequence[Tensor]) -> float:
    """The relative error to forgive in a real result, which was not worked out in float64."""
    floats = [torch.finfo(tensor.dtype).eps for tensor in tensors if tensor.is_floating_point()]
    return max(1e-4, 4 * max(floats)) if floats else 1e-9
