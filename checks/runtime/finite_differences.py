"""Learn what a computation links to what, by running it on other values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from checks.runtime.tensors import matching

#: An output element, an input element, and the weight between them if there is one.
Link = tuple[int, int, float | None]
#: What torch raises for arguments that an operation does not take.
FAILURES = (RuntimeError, IndexError, ValueError, TypeError, AttributeError)


def random_weights(shape: Sequence[int], seed: int = 0) -> Tensor:
    """Between 1 and 2, and the same each time."""
    generator = torch.Generator().manual_seed(seed)
    return torch.empty(tuple(shape), dtype=torch.float64).uniform_(1, 2, generator=generator)


def linear_at(
    run: Callable[[list[Tensor]], Tensor], shapes: Sequence[Sequence[int]], slack: float = 1e-9
) -> Tensor:
    """Which outputs are linear in inputs of these shapes, tried with both signs, near and far."""
    first, second = (
        [90 * random_weights(shape, 2 * at + seed) - 87 for at, shape in enumerate(shapes)]
        for seed in (0, 1)
    )

    def at(a: float, b: float) -> Tensor:
        return run([a * one + b * other for one, other in zip(first, second)]).detach()

    zero, one, other = at(0, 0), at(1, 0), at(0, 1)
    size = (zero.abs() + one.abs() + other.abs()).nan_to_num(0, 0, 0)
    size = size + 1e-3 * size.max() if size.numel() else size
    linear = zero.isfinite() == one.isfinite()
    for a, b in ((1, -1), (-1e7, 0), (0, 1e7)):
        wanted = torch.where(zero.isfinite(), zero + a * (one - zero) + b * (other - zero), zero)
        linear &= matching(at(a, b), wanted, slack * (abs(a) + abs(b)) * size)
    return linear


@dataclass(frozen=True)
class Probe:
    """A computation from one flat float64 vector to another, to be changed an input at a time."""

    run: Callable[[Tensor], Tensor]
    values: Tensor
    check_count: Callable[[int], None]

    def _one_by_one(self, start: Tensor, changed_to: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each input changed alone, the outputs that moved and by how much."""
        before, moves, count = self.run(start), [], 0
        for place, value in enumerate(changed_to.tolist()):
            values = start.clone()
            values[place] = value
            after = self.run(values)
            moved = (~matching(after, before)).nonzero()[:, 0]
            self.check_count(count := count + len(moved))
            moves.append((moved, after[moved] - before[moved]))
        return moves

    def is_linear(self) -> bool:
        return bool(linear_at(lambda tried: self.run(tried[0]), [self.values.shape], 1e-5).all())

    def weights(self, actual: Tensor, precision: float) -> list[Link]:
        """The links of a linear computation. Outputs that they fail to explain get no weights."""
        zeros = torch.zeros_like(self.values)
        at_zero, moves = self.run(zeros), self._one_by_one(zeros, zeros + 1)
        outputs, weights = (torch.cat(column) for column in zip(*moves))
        inputs = torch.repeat_interleave(torch.tensor([len(moved) for moved, _ in moves]))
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
        step = 2 * start.abs().max() + 1 if far else 1e-4 * (1 + start.abs())
        both = zip(self._one_by_one(start, start + step), self._one_by_one(start, start - step))
        return [
            (output, source, None)
            for source, ((up, _), (down, _)) in enumerate(both)
            for output in {*up.tolist(), *down.tolist()}
        ]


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
