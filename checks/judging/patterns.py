"""Diagnose wrong results that always relate to the expected ones in the same simple way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations

import torch
from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.cases import Case, finite_abs
from checks.judging.similarity import Diagnosis, equal_within_tolerance, same_results
from checks.runtime.tensors import named_tensors, tensors_match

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
    #: What a message calls this result.
    subject: str
    actual: Tensor
    expected: Tensor

    def satisfies(self, relation: Relation) -> bool:
        pair = relation(self.actual, self.expected)
        return pair is not None and equal_within_tolerance(self.attempt, *pair)

    def differing_dims(self) -> frozenset[int]:
        sizes = enumerate(zip(self.actual.shape, self.expected.shape))
        return frozenset(dim for dim, (size, right_size) in sizes if size != right_size)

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
        """Return words such as "dimensions 0 and 2", for the sizes that are wrong.

        They are joined by "or" if the mismatches are not all wrong in the same dimensions.
        """
        wrong_dims = {mismatch.differing_dims() for mismatch in self.items}
        dims = [str(dim) for dim in sorted(frozenset().union(*wrong_dims))]
        if len(dims) > 1 and len(wrong_dims) == 1:
            return f"dimensions {' and '.join(dims)}"
        return f"dimension {' or '.join(dims)}"

    def diagnosis(self, name: str, fact: str, advice: str = "") -> Diagnosis:
        """Return a diagnosis that states `fact`, which is a sentence without its subject."""
        subjects = {mismatch.subject for mismatch in self.items}
        subject = subjects.pop() if len(subjects) == 1 else "each wrong result"
        text = f"In every failing case, {subject} {fact}"
        return Diagnosis(name, text, advice=advice, is_about_failures=True)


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
        case = attempt.case
        for subject, actual, expected in zip(_subjects(case), attempt.results or (), case.expected):
            if not equal_within_tolerance(attempt, actual, expected):
                yield _Mismatch(attempt, subject, actual, expected)


def _subjects(case: Case) -> list[str]:
    """Return what a message calls each of the results."""
    if case.has_several_results:
        return [f"your `{name}`" for name in case.result_names]
    return [f"`{case.exercise.parameters[0]}`" if case.exercise.in_place else "your result"]


# Patterns in whole attempts.


def _nothing_written(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    case = wrong[0].case
    if case.has_several_results:
        return
    first = next(iter(named_tensors(case.named_arguments)), "")
    is_unchanged = all(_returns_input(attempt, first) for attempt in attempts)
    if is_unchanged and case.exercise.in_place:
        yield Diagnosis(
            "not_in_place",
            f"In every case, `{first}` has the same values after the call as before the call.",
            advice="Check that your code writes into the caller's tensor. Changing a copy, or "
            "assigning a new tensor to the same variable, leaves the caller's tensor unchanged.",
        )
    elif is_unchanged or _has_only_zeros(attempts):
        fact = f"is equal to the input `{first}`" if is_unchanged else "contains only zeros"
        yield Diagnosis(
            "result_discarded",
            f"In every case, {_subjects(case)[0]} {fact}.",
            advice="Check that the values which you compute reach the tensor which you return.",
        )


def _has_only_zeros(attempts: Sequence[Attempt]) -> bool:
    results = [_first_result(attempt) for attempt in attempts]
    return any(result.numel() for result in results) and not any(each.any() for each in results)


def _first_result(attempt: Attempt) -> Tensor:
    assert attempt.results
    return attempt.results[0]


def _returns_input(attempt: Attempt, name: str) -> bool:
    tensor = named_tensors(attempt.case.named_arguments).get(name)
    return tensor is not None and tensors_match(_first_result(attempt), tensor)


def _swapped_results(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    if len(wrong[0].case.expected) != 2:
        return
    if all(same_results(attempt, attempt.case.expected[::-1]) for attempt in attempts):
        text = "In every case, your two results have the correct values, but in the opposite order."
        yield Diagnosis("swapped_results", text)


# The right values, in a wrong shape or order.


def _size_one_dimensions(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if not mismatches.satisfy(lambda actual, expected: (actual.squeeze(), expected.squeeze())):
        return
    if mismatches.always(lambda actual, expected: actual.ndim < expected.ndim):
        yield mismatches.diagnosis(
            "stray_squeeze",
            "has the correct values, but a dimension of size 1 is missing.",
            advice="Without an argument, `squeeze()` removes every dimension of size 1, even the "
            "batch dimension.",
        )
    if mismatches.always(lambda actual, expected: actual.ndim > expected.ndim):
        fact = "has the correct values, but has an extra dimension of size 1."
        yield mismatches.diagnosis("extra_dimension", fact)


def _permuted_dimensions(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    ndim = mismatches.min_ndim
    if ndim > MAX_PERMUTED_NDIM or not mismatches.always(lambda _, expected: expected.ndim == ndim):
        return
    for order in permutations(range(ndim)):
        if mismatches.satisfy(partial(_permuted, order)):
            fact = f"is the expected result with {_format_permutation(order)}."
            yield mismatches.diagnosis("transposed", fact)
        if mismatches.satisfy(partial(_permuted_and_reshaped, order)):
            yield mismatches.diagnosis(
                "reshaped_not_permuted",
                "has the correct shape and the correct elements, but the elements are in the "
                "wrong order.",
                advice="`reshape` and `view` keep the elements in row-major order, so they cannot "
                "swap two dimensions.",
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
    return "its dimensions in another order"


def _rearranged_elements(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if mismatches.satisfy(lambda actual, expected: (actual.flatten(), expected.flatten())):
        fact = "has the correct elements in the correct order. Only the shape is wrong."
        yield mismatches.diagnosis("wrong_grouping", fact)
    for dim in range(mismatches.min_ndim):
        if mismatches.satisfy(partial(_flipped, dim)):
            fact = f"is the expected result in reverse order along dimension {dim}."
            yield mismatches.diagnosis("reversed", fact)


def _flipped(dim: int, actual: Tensor, expected: Tensor) -> TensorPair:
    return actual, expected.flip(dim)


# One result is a part of the other.


def _too_short_or_too_long(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if mismatches.satisfy(lambda actual, expected: _starts_with(expected, actual)):
        dims = mismatches.format_differing_dims()
        if mismatches.always(_wrong_sizes_are_one):
            yield mismatches.diagnosis(
                "first_position_only",
                f"has only the elements at index 0 along {dims}. Those elements are correct.",
                advice="`gather` does not broadcast its index, so its result has the same shape as "
                "the index.",
            )
        fact = f"is too short along {dims}. Only the end is missing."
        yield mismatches.diagnosis("stops_short", fact)
    if mismatches.satisfy(lambda actual, expected: _starts_with(actual, expected)):
        dims = mismatches.format_differing_dims()
        fact = f"is the expected result followed by extra elements along {dims}."
        yield mismatches.diagnosis("runs_over", fact)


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
            yield mismatches.diagnosis(
                "every_pair",
                "has one extra dimension. It has the expected values where the index in "
                f"dimension {dims[0]} equals the index in dimension {dims[1]}.",
                advice="Your code may combine each item of the batch with the data of all the "
                "items. Each item should use only its own data.",
            )


def _diagonal(dims: tuple[int, int], actual: Tensor, expected: Tensor) -> TensorPair:
    # `diagonal` puts its new dimension last, but the batch comes first in a result.
    return actual.diagonal(0, *dims).movedim(-1, 0), expected


def _only_first_index_filled(mismatches: _Mismatches) -> Iterator[Diagnosis]:
    if not mismatches.always(_have_same_nonempty_shape):
        return
    for dim in range(mismatches.min_ndim):
        if mismatches.satisfy(partial(_zeros_after_first, dim)):
            yield mismatches.diagnosis(
                "first_position_only",
                f"is correct at index 0 along dimension {dim}, and is 0 everywhere else.",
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
        yield mismatches.diagnosis("wrong_sign", "is the expected result multiplied by -1.")
    if mismatches.satisfy(_inverted_mask):
        fact = "is True where it should be False, and False where it should be True."
        yield mismatches.diagnosis("inverted_mask", fact)
    if mismatches.satisfy(_counted_once):
        yield mismatches.diagnosis(
            "counts_once",
            "has 1 wherever the expected value is greater than 1. The other elements are correct.",
            advice="Your code may count an index only once, even if the index has duplicates.",
        )
    if mismatches.satisfy(lambda actual, expected: (actual, expected.double().exp())):
        yield mismatches.diagnosis("missing_log", "is the exponential of the expected result.")
    if mismatches.satisfy(partial(_shifted, 1)):
        yield mismatches.diagnosis("one_too_high", "is the expected result plus 1.")
    if mismatches.satisfy(partial(_shifted, -1)):
        yield mismatches.diagnosis("one_too_low", "is the expected result minus 1.")
    if mismatches.satisfy(_finite_elements):
        yield mismatches.diagnosis(
            "not_a_number",
            "is wrong only where it is NaN or infinite.",
            advice="NaN can come from 0 / 0, inf / inf, inf - inf or 0 * inf. An infinite value "
            "can come from an overflow, a division by 0, or the logarithm of 0.",
        )
    if all(mismatch.is_close() for mismatch in mismatches.items):
        yield mismatches.diagnosis(
            "lost_precision",
            "has errors that are tiny compared with the largest input or expected value.",
            advice="Your code may compute a value in a less precise dtype, or add a small "
            "constant.",
        )


def _inverted_mask(actual: Tensor, expected: Tensor) -> TensorPair | None:
    return (actual, ~expected) if expected.dtype == torch.bool else None


def _counted_once(actual: Tensor, expected: Tensor) -> TensorPair | None:
    return None if expected.is_floating_point() else (actual, expected.long().clamp(max=1))


def _shifted(amount: int, actual: Tensor, expected: Tensor) -> TensorPair | None:
    if actual.dtype == torch.bool:  # Both 1 and 2 would become True.
        return None
    return actual, (expected.double() + amount).to(actual.dtype)


def _finite_elements(actual: Tensor, expected: Tensor) -> TensorPair | None:
    if actual.shape != expected.shape:
        return None
    is_finite = actual.isfinite()
    return actual[is_finite], expected[is_finite]
