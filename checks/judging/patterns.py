"""Diagnose wrong results that always relate to the expected ones in the same simple way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations

import torch
from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.cases import finite_abs
from checks.judging.similarity import Diagnosis, equal_within_tolerance, same_results
from checks.runtime.tensors import tensors_in, tensors_match

TensorPair = tuple[Tensor, Tensor]
#: Takes the actual result and the expected one. It returns two tensors that are equal if the
#: relation holds, or None if it cannot hold.
Relation = Callable[[Tensor, Tensor], TensorPair | None]

#: Every permutation of the dimensions is tried, if the result has at most this many dimensions.
MAX_PERMUTED_NDIM = 5
#: A wrong result is called close if its error is within this share of the values' scale.
MAX_CLOSE_RELATIVE_ERROR = 1e-5


@dataclass(frozen=True)
class _Mismatch:
    """One result of an attempt that differs from the expected one."""

    attempt: Attempt
    actual: Tensor
    expected: Tensor

    def satisfies(self, relation: Relation) -> bool:
        pair = relation(self.actual, self.expected)
        return pair is not None and equal_within_tolerance(self.attempt, *pair)

    def is_close(self) -> bool:
        if not self.expected.is_floating_point():
            return False
        scale = self.attempt.case.magnitude + finite_abs(self.expected.double())
        return tensors_match(self.actual, self.expected, MAX_CLOSE_RELATIVE_ERROR * scale)


@dataclass(frozen=True)
class _Mismatches:
    """Every wrong result of an answer. A pattern counts only if all of them show it."""

    items: list[_Mismatch]

    @property
    def min_ndim(self) -> int:
        """The fewest dimensions that an expected result has."""
        return min(mismatch.expected.ndim for mismatch in self.items)

    def satisfy(self, relation: Relation) -> bool:
        return all(mismatch.satisfies(relation) for mismatch in self.items)

    def always(self, test: Callable[[Tensor, Tensor], bool]) -> bool:
        """Return whether `test(actual, expected)` is true for every mismatch."""
        return all(test(mismatch.actual, mismatch.expected) for mismatch in self.items)

    def format_differing_dims(self) -> str:
        """Return words such as "dimensions 0 and 2", for the sizes that are sometimes wrong."""
        dims = [
            str(dim)
            for dim in range(self.min_ndim)
            if any(each.actual.shape[dim] != each.expected.shape[dim] for each in self.items)
        ]
        noun = "dimensions" if len(dims) > 1 else "dimension"
        return f"{noun} {' and '.join(dims)}"


def diagnose_patterns(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    """Yield each pattern that all the `wrong` attempts show. The caller reports the first."""
    if any(attempt.results is None for attempt in attempts):
        return
    mismatches = _Mismatches(list(_find_mismatches(wrong)))
    if not mismatches.items:
        return
    yield from _nothing_written(attempts, wrong)
    yield from _swapped_results(attempts, wrong)
    yield from _size_one_dimensions(mismatches)
    yield from _permuted_dimensions(mismatches)
    yield from _rearranged_elements(mismatches)
    yield from _too_short_or_too_long(mismatches)
    yield from _every_pair(mismatches)
    yield from _only_first_index_filled(mismatches)
    yield from _changed_values(mismatches)


def _find_mismatches(wrong: list[Attempt]) -> Iterator[_Mismatch]:
    for attempt in wrong:
        for actual, expected in zip(attempt.results or (), attempt.case.expected):
            if not equal_within_tolerance(attempt, actual, expected):
                yield _Mismatch(attempt, actual, expected)


# Patterns in whole attempts.


def _nothing_written(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    exercise = wrong[0].case.exercise
    is_unchanged = all(_returns_first_input(attempt) for attempt in attempts)
    if is_unchanged and exercise.in_place:
        first = exercise.parameters[0]
        text = f"`{first}` is unchanged after your function, so no write reached it."
        yield Diagnosis("not_in_place", text, extends_message=False)
    elif is_unchanged or not any(_first_result(attempt).any() for attempt in attempts):
        what = "the tensor that you started from" if is_unchanged else "all zeros"
        text = f"Your result is always {what}, so no write reached it."
        yield Diagnosis("result_discarded", text)


def _first_result(attempt: Attempt) -> Tensor:
    assert attempt.results
    return attempt.results[0]


def _returns_first_input(attempt: Attempt) -> bool:
    first_input = next(tensors_in(attempt.case.arguments), None)
    return first_input is not None and tensors_match(_first_result(attempt), first_input)


def _swapped_results(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    if len(wrong[0].case.expected) != 2:
        return
    if all(same_results(attempt, attempt.case.expected[::-1]) for attempt in attempts):
        yield Diagnosis("swapped_results", "The two results are right, and in each other's places.")


# The right values, in a wrong shape or order.


def _size_one_dimensions(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if not mismatches.satisfy(lambda actual, expected: (actual.squeeze(), expected.squeeze())):
        return
    if mismatches.always(lambda actual, expected: actual.ndim < expected.ndim):
        yield Diagnosis(
            "stray_squeeze",
            "The values are right, but a dimension of size 1 has gone missing.",
            advice="A bare `squeeze()` removes them all, a batch of one too.",
        )
    if mismatches.always(lambda actual, expected: actual.ndim > expected.ndim):
        text = "The values are right, but a dimension of size 1 is left over."
        yield Diagnosis("extra_dimension", text)


def _permuted_dimensions(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    ndim = mismatches.min_ndim
    if ndim > MAX_PERMUTED_NDIM or not mismatches.always(lambda _, expected: expected.ndim == ndim):
        return
    for order in permutations(range(ndim)):
        if mismatches.satisfy(partial(_permuted, order)):
            text = f"The right values are there, with {_format_permutation(order)}."
            yield Diagnosis("transposed", text)
        if mismatches.satisfy(partial(_permuted_and_reshaped, order)):
            yield Diagnosis(
                "reshaped_not_permuted",
                "The shape and the numbers are right, but they are in the order that they would "
                "have with the dimensions arranged otherwise.",
                advice="`reshape` and `view` keep the reading order, and move no dimension.",
            )


def _permuted(order: tuple[int, ...], actual: Tensor, expected: Tensor) -> TensorPair:
    return actual, expected.permute(order)


def _permuted_and_reshaped(order: tuple[int, ...], actual: Tensor, expected: Tensor) -> TensorPair:
    return actual, expected.permute(order).reshape(expected.shape)


def _format_permutation(order: tuple[int, ...]) -> str:
    if len(order) == 2:
        return "rows and columns swapped"
    moved = [dim for dim, source in enumerate(order) if dim != source]
    if len(moved) == 2:
        return f"dimensions {moved[0]} and {moved[1]} swapped"
    return "their dimensions in another order"


def _rearranged_elements(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if mismatches.satisfy(lambda actual, expected: (actual.flatten(), expected.flatten())):
        text = "The right values are there in the right order, grouped into other dimensions."
        yield Diagnosis("wrong_grouping", text)
    for dim in range(mismatches.min_ndim):
        if mismatches.satisfy(partial(_flipped, dim)):
            text = f"The right values are there, in reverse order along dimension {dim}."
            yield Diagnosis("reversed", text)


def _flipped(dim: int, actual: Tensor, expected: Tensor) -> TensorPair:
    return actual, expected.flip(dim)


# One result is a part of the other.


def _too_short_or_too_long(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if mismatches.satisfy(lambda actual, expected: _starts_with(expected, actual)):
        dims = mismatches.format_differing_dims()
        if mismatches.always(_wrong_sizes_are_one):
            yield Diagnosis(
                "first_position_only",
                f"Only position 0 along {dims} is there.",
                advice="The result of `gather` has the shape of its index, which is not broadcast.",
            )
        yield Diagnosis("stops_short", f"What is there is right, but it stops short along {dims}.")
    if mismatches.satisfy(lambda actual, expected: _starts_with(actual, expected)):
        dims = mismatches.format_differing_dims()
        yield Diagnosis("runs_over", f"It starts right, and then runs on too far along {dims}.")


def _starts_with(whole: Tensor, part: Tensor) -> TensorPair | None:
    """Pair `part` with the piece of `whole` that has the same shape and starts at index 0."""
    if whole.ndim != part.ndim or whole.numel() <= part.numel():
        return None
    start = tuple(slice(size) for size in part.shape)
    return whole[start], part


def _wrong_sizes_are_one(actual: Tensor, expected: Tensor) -> bool:
    return all(size in (1, right_size) for size, right_size in zip(actual.shape, expected.shape))


def _every_pair(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    """Recognize `x[:, index]` in place of `x[arange(B), index]`.

    The wrong result has one extra dimension, and its diagonal is the expected result.
    """
    if not mismatches.always(lambda actual, expected: actual.ndim == expected.ndim + 1):
        return
    for dims in combinations(range(mismatches.min_ndim + 1), 2):
        if mismatches.satisfy(partial(_diagonal, dims)):
            yield Diagnosis(
                "every_pair",
                "Every item of the batch was read at every item's indices, so the batch is in the "
                "shape twice. The right values are those where the two agree.",
            )


def _diagonal(dims: tuple[int, int], actual: Tensor, expected: Tensor) -> TensorPair:
    # `diagonal` puts its new dimension last, and the batch belongs first.
    return actual.diagonal(0, *dims).movedim(-1, 0), expected


def _only_first_index_filled(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if not mismatches.always(_have_same_nonempty_shape):
        return
    for dim in range(mismatches.min_ndim):
        if mismatches.satisfy(partial(_zeros_after_first, dim)):
            yield Diagnosis(
                "first_position_only",
                f"Only position 0 along dimension {dim} was filled.",
                advice="`scatter_add` and `scatter_reduce` do not broadcast their index.",
            )


def _have_same_nonempty_shape(actual: Tensor, expected: Tensor) -> bool:
    return actual.shape == expected.shape and expected.numel() > 0


def _zeros_after_first(dim: int, actual: Tensor, expected: Tensor) -> TensorPair:
    first = expected.narrow(dim, 0, 1)
    return actual, torch.zeros_like(expected).slice_scatter(first, dim, start=0, end=1)


# The right shape, with each value changed in the same way.


def _changed_values(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if mismatches.satisfy(lambda actual, expected: (actual, -expected.double())):
        yield Diagnosis("wrong_sign", "Every sign is flipped.")
    if mismatches.satisfy(_inverted_mask):
        yield Diagnosis("inverted_mask", "True and False have changed places.")
    if mismatches.satisfy(_counted_once):
        text = "No count passes 1: something that occurs several times is counted once."
        yield Diagnosis("counts_once", text)
    if mismatches.satisfy(lambda actual, expected: (actual, expected.double().exp())):
        yield Diagnosis("missing_log", "Your values are the exponentials of the right ones.")
    if mismatches.satisfy(partial(_shifted, 1)):
        yield Diagnosis("one_too_high", "Every value is 1 too high.")
    if mismatches.satisfy(partial(_shifted, -1)):
        yield Diagnosis("one_too_low", "Every value is 1 too low.")
    if mismatches.satisfy(_finite_elements):
        yield Diagnosis(
            "not_a_number",
            "Wherever your result is finite, it is right.",
            advice="NaN comes from 0 / 0, inf / inf, inf - inf or 0 * inf, and inf from an "
            "overflow or the log of 0.",
        )
    if all(mismatch.is_close() for mismatch in mismatches.items):
        yield Diagnosis(
            "lost_precision",
            "That is close, but further off than rounding explains.",
            advice="A step through a narrower float does that, or a small added constant.",
        )


def _inverted_mask(actual: Tensor, expected: Tensor) -> TensorPair | None:
    return (actual, ~expected) if expected.dtype == torch.bool else None


def _counted_once(actual: Tensor, expected: Tensor) -> TensorPair | None:
    return None if expected.is_floating_point() else (actual, expected.long().clamp(max=1))


def _shifted(amount: int, actual: Tensor, expected: Tensor) -> TensorPair:
    return actual, (expected.double() + amount).to(actual.dtype)


def _finite_elements(actual: Tensor, expected: Tensor) -> TensorPair | None:
    if actual.shape != expected.shape:
        return None
    is_finite = actual.isfinite()
    return actual[is_finite], expected[is_finite]
