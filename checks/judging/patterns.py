"""Ways in which wrong results relate to the right ones, on every case that they are wrong on."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations

import torch
from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.similarity import Diagnosis, alike, same_results
from checks.runtime.tensors import equal, tensors_in

#: Takes the answer's result and the right one, and gives two tensors that must be alike, or None.
Relation = Callable[[Tensor, Tensor], tuple[Tensor, Tensor] | None]
OF_VALUES: dict[str, tuple[Relation, str]] = {
    "wrong_sign": (lambda y, e: (y, -e.double()), "Every sign is flipped."),
    "inverted_mask": (
        lambda y, e: (y, ~e) if e.dtype == torch.bool else None,
        "True and False have changed places.",
    ),
    "counts_once": (
        lambda y, e: None if e.is_floating_point() else (y, e.long().clamp(max=1)),
        "No count passes 1: something that occurs several times is counted once.",
    ),
    "missing_log": (
        lambda y, e: (y, e.double().exp()),
        "Your values are the exponentials of the right ones.",
    ),
    "one_too_high": (lambda y, e: (y, (e.double() + 1).to(y.dtype)), "Every value is 1 too high."),
    "one_too_low": (lambda y, e: (y, (e.double() - 1).to(y.dtype)), "Every value is 1 too low."),
}


def patterns(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    if any(made.results is None for made in attempts):
        return
    triples = [
        (made, yours, right)
        for made in wrong
        for yours, right in zip(made.results or (), made.case.expected)
        if not alike(made, yours, right)
    ]
    if not triples:
        return

    def holds(relation: Relation) -> bool:
        pairs = ((made, relation(yours, right)) for made, yours, right in triples)
        return all(pair is not None and alike(made, *pair) for made, pair in pairs)

    def always(test: Callable[[Tensor, Tensor], bool]) -> bool:
        return all(test(yours, right) for _, yours, right in triples)

    yield from _unwritten(attempts, wrong)
    if len(wrong[0].case.expected) == 2 and all(
        same_results(m, m.case.expected[::-1]) for m in attempts
    ):
        yield Diagnosis("swapped_results", "The two results are right, and in each other's places.")
    rank = min(right.ndim for _, _, right in triples)
    yield from _of_shapes(holds, always, rank)
    yield from _of_parts(holds, always, rank)
    for name, (relation, text) in OF_VALUES.items():
        if holds(relation):
            yield Diagnosis(name, text)
    if holds(lambda y, e: (y[y.isfinite()], e[y.isfinite()]) if y.shape == e.shape else None):
        yield Diagnosis(
            "not_a_number",
            "Wherever your result is finite, it is right.",
            advice="NaN comes from 0 / 0, inf / inf, inf - inf or 0 * inf, and inf from an "
            "overflow or the log of 0.",
        )
    if all(_is_close(*each) for each in triples):
        yield Diagnosis(
            "lost_precision",
            "That is close, but further off than rounding explains.",
            advice="A step through a narrower float does that, or a small added constant.",
        )


def _is_close(made: Attempt, yours: Tensor, right: Tensor) -> bool:
    size = right.double().nan_to_num(0, 0, 0).abs()
    return right.is_floating_point() and equal(yours, right, 1e-5 * (made.case.magnitude + size))


def _unwritten(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    exercise = wrong[0].case.exercise
    results = [
        (made.results or (), next(tensors_in(made.case.arguments), None)) for made in attempts
    ]
    untouched = all(start is not None and equal(each[0], start) for each, start in results)
    if untouched and exercise.in_place:
        first = exercise.parameters[0]
        yield Diagnosis(
            "not_in_place",
            f"`{first}` is unchanged after your function, so no write reached it.",
            False,
        )
    elif untouched or not any(each[0].any() for each, _ in results):
        what = "the tensor that you started from" if untouched else "all zeros"
        yield Diagnosis(
            "result_discarded", f"Your result is always {what}, so no write reached it."
        )


def _of_shapes(
    holds: Callable[[Relation], bool], always: Callable[..., bool], rank: int
) -> Iterator[Diagnosis]:
    if holds(lambda y, e: (y.squeeze(), e.squeeze())):
        if always(lambda y, e: y.ndim < e.ndim):
            yield Diagnosis(
                "stray_squeeze",
                "The values are right, but a dimension of size 1 has gone missing.",
                advice="A bare `squeeze()` removes them all, a batch of one too.",
            )
        if always(lambda y, e: y.ndim > e.ndim):
            yield Diagnosis(
                "extra_dimension", "The values are right, but a dimension of size 1 is left over."
            )
    for order in (
        permutations(range(rank)) if rank <= 5 and always(lambda _, e: e.ndim == rank) else ()
    ):
        if holds(lambda y, e: (y, e.permute(order))):  # noqa: B023
            moved = [dim for dim, other in enumerate(order) if dim != other]
            how = (
                f"dimensions {moved[0]} and {moved[1]} swapped"
                if len(moved) == 2
                else "their dimensions in another order"
            )
            how = "rows and columns swapped" if rank == 2 else how
            yield Diagnosis("transposed", f"The right values are there, with {how}.")
        if holds(lambda y, e: (y, e.permute(order).reshape(e.shape))):  # noqa: B023
            yield Diagnosis(
                "reshaped_not_permuted",
                "The shape and the numbers are right, but they are in the order that they would "
                "have with the dimensions arranged otherwise.",
                advice="`reshape` and `view` keep the reading order, and move no dimension.",
            )
    if holds(lambda y, e: (y.flatten(), e.flatten())):
        yield Diagnosis(
            "wrong_grouping",
            "The right values are there in the right order, grouped into other dimensions.",
        )
    for dim in range(rank):
        if holds(lambda y, e: (y, e.flip(dim))):  # noqa: B023
            yield Diagnosis(
                "reversed", f"The right values are there, in reverse order along dimension {dim}."
            )


def _of_parts(
    holds: Callable[[Relation], bool], always: Callable[..., bool], rank: int
) -> Iterator[Diagnosis]:
    """One result is a part of the other."""

    def corner(whole: Tensor, part: Tensor) -> tuple[Tensor, Tensor] | None:
        fits = whole.ndim == part.ndim and whole.numel() > part.numel()
        return (whole[tuple(map(slice, part.shape))], part) if fits else None

    def differing(dims: range) -> str:
        found = [d for d in dims if not always(lambda y, e: y.shape[d] == e.shape[d])]  # noqa: B023
        return f"dimension{'s' * (len(found) > 1)} {' and '.join(map(str, found))}"

    if holds(lambda y, e: corner(e, y)):
        if always(lambda y, e: all(a in (1, b) for a, b in zip(y.shape, e.shape))):
            yield Diagnosis(
                "first_position_only",
                f"Only position 0 along {differing(range(rank))} is there.",
                advice="The result of `gather` has the shape of its index, which is not broadcast.",
            )
        yield Diagnosis(
            "stops_short",
            f"What is there is right, but it stops short along {differing(range(rank))}.",
        )
    if holds(lambda y, e: corner(y, e)):
        yield Diagnosis(
            "runs_over",
            f"It starts right, and then runs on too far along {differing(range(rank))}.",
        )
    for a, b in (
        combinations(range(rank + 1), 2) if always(lambda y, e: y.ndim == e.ndim + 1) else ()
    ):
        if holds(lambda y, e: (y.diagonal(0, a, b).movedim(-1, 0), e)):  # noqa: B023
            yield Diagnosis(
                "every_pair",
                "Every item of the batch was read at every item's indices, so the batch is in the "
                "shape twice. The right values are those where the two agree.",
            )

    def first_only(dim: int) -> Relation:
        return lambda y, e: (y, torch.zeros_like(e).slice_scatter(e.narrow(dim, 0, 1), dim, 0, 1))

    for dim in range(rank) if always(lambda y, e: y.shape == e.shape and e.numel()) else ():
        if holds(first_only(dim)):
            yield Diagnosis(
                "first_position_only",
                f"Only position 0 along dimension {dim} was filled.",
                advice="`scatter_add` and `scatter_reduce` do not broadcast their index.",
            )
