"""Find which inputs each output of a computation depends on, by running it on other values.

Nothing here needs gradients or source code. The checker uses it to explain a wrong element, and
`trace` uses it for what autograd cannot follow.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from checks.runtime.tensors import all_indices, elements_match

#: The relative error allowed in a result that was computed in float64, or in integers.
FLOAT64_RTOL = 1e-9
#: The least relative error allowed in a result that may have been computed in a narrower float.
_MIN_FLOAT_RTOL = 1e-4
#: The relative error allowed when a `VectorFunction` is tested for linearity.
_LINEARITY_RTOL = 1e-5
#: The size of a small step, relative to the value that it changes.
_SMALL_RELATIVE_STEP = 1e-4
#: The pairs (a, b) for which `linear_outputs` tests `f(a x + b y)`. They give inputs of both signs,
#: near to zero and far from it.
_LINEAR_COMBINATIONS = ((1, -1), (-1e7, 0), (0, 1e7))


def perturbed_copies(tensor: Tensor, new_values: Tensor) -> Iterator[Tensor]:
    """Yield a copy of `tensor` for each element, in which only that element has its new value.

    `new_values` has the shape of `tensor`. The copies come in row-major order.
    """
    for index, value in zip(all_indices(tensor), new_values.flatten().tolist()):
        copy = tensor.clone()
        copy[index] = value
        yield copy


class OutputChanges(NamedTuple):
    """The outputs that differ between two runs of a computation."""

    #: Their indices, with one tensor for each dimension, as `nonzero(as_tuple=True)` gives them.
    indices: tuple[Tensor, ...]
    differences: Tensor


def output_changes(before: Tensor, after: Tensor) -> OutputChanges:
    """Compare the outputs of a run with those of a perturbed run. A NaN is equal to a NaN.

    `before` is a vector. `after` is a vector too, or a matrix with a row for each perturbed run.
    """
    indices = (~elements_match(after, before)).nonzero(as_tuple=True)
    return OutputChanges(indices, after[indices] - before[indices[-1]])


class JacobianEntry(NamedTuple):
    """An output and an input that it depends on, as indices into the two vectors."""

    output: int
    input: int
    #: The slope between them, or None if the dependence is not linear.
    weight: float | None


@dataclass(frozen=True)
class VectorFunction:
    """A function from one float64 vector to another, to be studied one input at a time."""

    run: Callable[[Tensor], Tensor]
    #: The values of the inputs in the real computation.
    inputs: Tensor
    #: This is called with the number of entries found so far, and raises if there are too many.
    check_entry_count: Callable[[int], None]

    def is_linear(self) -> bool:
        """Whether every output is a weighted sum of the inputs, plus a constant."""
        shapes = [self.inputs.shape]
        linear = linear_outputs(lambda tensors: self.run(tensors[0]), shapes, _LINEARITY_RTOL)
        return bool(linear.all())

    def linear_jacobian(self, real_outputs: Tensor, rtol: float) -> list[JacobianEntry]:
        """Find the weights of a linear function.

        If an output's weights do not reproduce its value in `real_outputs`, they are all None.
        """
        zeros = torch.zeros_like(self.inputs)
        constants = self.run(zeros)
        changes = self._changes_by_input(zeros, zeros + 1)
        outputs = torch.cat([change.indices[0] for change in changes])
        weights = torch.cat([change.differences for change in changes])
        counts = torch.tensor([change.differences.numel() for change in changes])
        inputs = torch.repeat_interleave(counts)

        terms = weights * self.inputs[inputs]
        predicted = constants.index_add(0, outputs, terms)
        scale = constants.abs().index_add(0, outputs, terms.abs())
        reproduced = elements_match(predicted, real_outputs, rtol * scale)[outputs]
        rows = zip(outputs.tolist(), inputs.tolist(), weights.tolist(), reproduced.tolist())
        return [
            JacobianEntry(output, input, weight if is_reproduced else None)
            for output, input, weight, is_reproduced in rows
        ]

    def dependencies(self, large_step: bool) -> list[JacobianEntry]:
        """Find which outputs change when each input goes up or down. No entry has a weight.

        With `large_step`, each input in turn becomes the largest and the smallest of all. That is
        needed to change the result of a function such as `argmax`.
        """
        start = with_finite_values(self.inputs)
        if large_step:
            step = 2 * start.abs().max() + 1
        else:
            step = _SMALL_RELATIVE_STEP * (1 + start.abs())
        going_up = self._changes_by_input(start, start + step)
        going_down = self._changes_by_input(start, start - step)
        entries: list[JacobianEntry] = []
        for input, (up, down) in enumerate(zip(going_up, going_down)):
            outputs = {*up.indices[0].tolist(), *down.indices[0].tolist()}
            entries += [JacobianEntry(output, input, None) for output in outputs]
        return entries

    def _changes_by_input(self, start: Tensor, new_values: Tensor) -> list[OutputChanges]:
        before = self.run(start)
        changes = []
        entry_count = 0
        for perturbed in perturbed_copies(start, new_values):
            change = output_changes(before, self.run(perturbed))
            entry_count += change.differences.numel()
            self.check_entry_count(entry_count)
            changes.append(change)
        return changes


def linear_outputs(
    run: Callable[[list[Tensor]], Tensor],
    shapes: Sequence[Sequence[int]],
    rtol: float = FLOAT64_RTOL,
) -> Tensor:
    """Return a mask of the outputs of `run` that are linear in its inputs, plus a constant.

    `run` takes one tensor of each shape. With two random inputs x and y, an output f passes if
    f(a x + b y) = f(0) + a (f(x) - f(0)) + b (f(y) - f(0)) for a few numbers a and b.
    """
    xs = [_random_input(shape, seed=2 * number) for number, shape in enumerate(shapes)]
    ys = [_random_input(shape, seed=2 * number + 1) for number, shape in enumerate(shapes)]

    def run_at(a: float, b: float) -> Tensor:
        return run([a * x + b * y for x, y in zip(xs, ys)]).detach()

    at_zero = run_at(0, 0)
    at_x = run_at(1, 0)
    at_y = run_at(0, 1)
    scale = (at_zero.abs() + at_x.abs() + at_y.abs()).nan_to_num(0, 0, 0)
    if scale.numel():
        # The tolerance of an output near zero is at least a thousandth of the largest tolerance.
        scale = scale + 1e-3 * scale.max()
    linear = at_zero.isfinite() == at_x.isfinite()
    for a, b in _LINEAR_COMBINATIONS:
        predicted = at_zero + a * (at_x - at_zero) + b * (at_y - at_zero)
        predicted = torch.where(at_zero.isfinite(), predicted, at_zero)
        linear &= elements_match(run_at(a, b), predicted, rtol * (abs(a) + abs(b)) * scale)
    return linear


def random_weights(shape: Sequence[int], seed: int = 0) -> Tensor:
    """Return random numbers between 1 and 2, which are the same for the same seed."""
    generator = torch.Generator().manual_seed(seed)
    return torch.empty(tuple(shape), dtype=torch.float64).uniform_(1, 2, generator=generator)


def _random_input(shape: Sequence[int], seed: int) -> Tensor:
    """Return random numbers between 3 and 93."""
    return 90 * random_weights(shape, seed) - 87


def with_finite_values(tensor: Tensor) -> Tensor:
    """Replace each NaN with an ordinary number, and each infinity with a large one."""
    return tensor.nan_to_num(0.5, 1e9, -1e9)


def to_vector(tensors: Sequence[Tensor]) -> Tensor:
    """Flatten and concatenate tensors into one float64 vector."""
    pieces = [tensor.detach().reshape(-1).double() for tensor in tensors]
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)


def from_vector(vector: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Split a vector into views that have the shapes of the tensors in `like`."""
    pieces = vector.split_with_sizes([tensor.numel() for tensor in like])
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, like)]


def rtol_for(dtype: torch.dtype) -> float:
    """Return the relative error to allow in a result of this dtype."""
    if not dtype.is_floating_point:
        return FLOAT64_RTOL
    return max(_MIN_FLOAT_RTOL, 4 * torch.finfo(dtype).eps)
