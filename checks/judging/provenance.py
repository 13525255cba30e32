"""Where each wrong element came from, against where the loop takes it from.

Both are found from outside, by nudging one input element at a time, so no source is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import torch
from torch import Tensor

from checks.judging.attempt import Answer, Attempt
from checks.judging.cases import Case
from checks.judging.shapes import FaultyExercise
from checks.judging.similarity import Diagnosis
from checks.runtime.formatting import element, number
from checks.runtime.tensors import map_tensors, matching, named_tensors

MAX_ELEMENTS, MAX_CASES = 60, 4
STEP = 2.0**-3
Position = tuple[int, ...]
#: An input's name and a position in it, each with how much of it the element holds.
Links = dict[tuple[str, Position], float]


@dataclass(frozen=True)
class Stray:
    """One wrong element of a result."""

    at: Position
    yours: Links
    right: Links


def provenance(answer: Answer, shown: Attempt, wrong: list[Attempt]) -> Iterator[Diagnosis]:
    if not _can_follow(shown):
        return
    others = sorted(
        (m for m in wrong if m is not shown and _can_follow(m)), key=lambda m: -m.case.size
    )
    try:
        found = [_strays(answer, made) for made in [shown, *others[: MAX_CASES - 1]]]
    except FaultyExercise:
        return
    if found[0]:
        strays = [each for some in found for each in some]
        if diagnosis := _moved(strays) or _summed(strays):
            yield diagnosis


def _can_follow(made: Attempt) -> bool:
    case = made.case
    shaped = made.results and all(a.shape == b.shape for a, b in zip(made.results, case.expected))
    # A nudge would be lost beside large numbers, or in half precision.
    coarse = case.magnitude > 1000 or any(each.element_size() < 4 for each in case.floats)
    return (
        bool(shaped)
        and not coarse
        and 0 < sum(each.numel() for each in case.floats) <= MAX_ELEMENTS
    )


def _nudged(case: Case, data: Tensor, position: Position) -> Case:
    moved = data.clone()
    moved[position] += STEP
    return replace(case, arguments=map_tensors(lambda t: moved if t is data else t, case.arguments))


def _strays(answer: Answer, made: Attempt) -> list[Stray]:
    case, results = made.case, made.results or ()
    wrongs = [~matching(y, e, case.tolerance(e)) for y, e in zip(results, case.expected)]
    part = next((n for n, each in enumerate(wrongs) if each.any()), 0)
    if not results[part].is_floating_point() or not results[part].isfinite().all():
        return []
    floats = {n: t for n, t in named_tensors(case.named).items() if t.is_floating_point()}
    places = [(name, at) for name, t in floats.items() for at in product(*map(range, t.shape))]
    nudged = answer.on([_nudged(case, floats[name], at) for name, at in places])
    if any(not m.results or m.results[part].shape != results[part].shape for m in nudged):
        return []

    def links(moved: list[Tensor], base: Tensor) -> list[Links]:
        slopes = (torch.stack(moved).double() - base.double())[:, wrongs[part]].T / STEP
        return [{p: s for p, s in zip(places, row) if abs(s) > 1e-3} for row in slopes.tolist()]

    def is_linear(found: list[Links], values: Tensor) -> bool:
        sums = [sum(w * float(floats[n][at]) for (n, at), w in each.items()) for each in found]
        pairs = zip(found, sums, values[wrongs[part]].tolist())
        return all(not each or abs(a - b) <= 0.01 * (1 + abs(b)) for each, a, b in pairs)

    yours = links([(m.results or ())[part] for m in nudged], results[part])
    right = links([m.case.expected[part] for m in nudged], case.expected[part])
    # Anything but a weighted sum of the inputs is beyond these words.
    if not (is_linear(yours, results[part]) and is_linear(right, case.expected[part])):
        return []
    return [
        Stray(tuple(at), *pair) for at, *pair in zip(wrongs[part].nonzero().tolist(), yours, right)
    ]


def _copied(links: Links) -> bool:
    return all(abs(weight - 1) < 0.01 for weight in links.values())


def _listed(links: Links) -> str:
    names = [f"`{element(*place)}`" for place in links]
    return ", ".join(names[:3]) + " and more" if len(names) > 3 else " and ".join(names)


def _moved(strays: list[Stray]) -> Diagnosis | None:
    """For results that are copies of single elements."""
    if not all(len(s.yours) <= 1 >= len(s.right) and _copied(s.yours | s.right) for s in strays):
        return None
    first = strays[0]
    if not (first.yours and first.right):
        if first.right:
            return Diagnosis(
                "not_read",
                f"That place should hold {_listed(first.right)}, and holds none of the inputs.",
            )
        text = f"That place holds {_listed(first.yours)}, where nothing from the inputs belongs."
        return Diagnosis("wrongly_read", text) if first.yours else None
    example = f"That value is {_listed(first.yours)}, and it should be {_listed(first.right)}."
    pairs = [(*s.yours, *s.right) for s in strays if s.yours and s.right]
    name = pairs[0][1][0]
    if any(yours[0] != name or right[0] != name for yours, right in pairs):
        return Diagnosis("wrong_source", example)
    moves = [(yours[1], right[1]) for yours, right in pairs]
    dims = sorted({d for a, b in moves for d in range(len(a)) if a[d] != b[d]})
    if len(dims) == 2 and all(
        (a[dims[0]], a[dims[1]]) == (b[dims[1]], b[dims[0]]) for a, b in moves
    ):
        last_two = dims[0] == len(moves[0][0]) - 2
        what = "Rows and columns" if last_two else f"Dimensions {dims[0]} and {dims[1]}"
        return Diagnosis("rows_for_columns", f"{example} {what} are swapped.")
    if len(dims) != 1 or len(moves) < 3:
        return Diagnosis("wrong_position", example)
    [dim] = dims
    along, steps = f"along dimension {dim} of `{name}`", {a[dim] - b[dim] for a, b in moves}
    if {a[dim] for a, _ in moves} == {0} and len(steps) > 1:
        return Diagnosis(
            "first_row_only", f"{example} Each wrong value was read at position 0 {along}."
        )
    if steps in ({1}, {-1}):
        way = "far" if 1 in steps else "early"
        return Diagnosis(
            "off_by_one",
            f"{example} Each wrong value was read one place too {way} {along}.",
        )
    return Diagnosis("wrong_position", f"{example} Only the position {along} is wrong.")


def _summed(strays: list[Stray]) -> Diagnosis | None:
    first = strays[0]
    if all(s.yours.keys() == s.right.keys() and s.right for s in strays):
        return _weighted(strays)
    lost = {place: w for place, w in first.right.items() if place not in first.yours}
    extra = {place: w for place, w in first.yours.items() if place not in first.right}
    if all(s.yours.keys() < s.right.keys() and _kept_one(s) for s in strays):
        last = all(max(p for p in s.right if p[0] == _kept_one(s)) in s.yours for s in strays)
        arrived = f"only {'the last' if last else 'one'} of the repeats arrived"
        text = f"That place should take in {_listed(first.right)}, and {arrived}."
        return Diagnosis("repeats_lost", text)
    said = [f"leaves out {_listed(lost)}"] * bool(lost)
    said += [f"takes in {_listed(extra)}, which should not count"] * bool(extra)
    return Diagnosis("wrong_terms", f"That value {', and '.join(said)}.") if said else None


def _kept_one(stray: Stray) -> str:
    """The input of which several elements should have arrived and just one did, or ""."""
    lost = {name for name, at in stray.right.keys() - stray.yours.keys()}
    return next((name for name in lost if [n for n, _ in stray.yours].count(name) == 1), "")


def _weighted(strays: list[Stray]) -> Diagnosis | None:
    """The right elements are added up, and each total is then scaled wrongly."""
    ratios = [[s.yours[place] / weight for place, weight in s.right.items()] for s in strays]
    if any(max(each) - min(each) > 0.01 for each in ratios) or abs(ratios[0][0] - 1) < 0.01:
        return None

    def is_a_sum(links: Links) -> bool:
        return all(abs(weight - round(weight)) < 0.01 for weight in links.values())

    def is_a_mean(links: Links) -> bool:
        return abs(sum(links.values()) - 1) < 0.01

    start, total = "The right elements are added up", sum(strays[0].yours.values())
    if all(is_a_sum(s.yours) and is_a_mean(s.right) for s in strays):
        return Diagnosis("undivided", f"{start}, as if the count that divides them were always 1.")
    if all(is_a_mean(s.yours) and is_a_sum(s.right) for s in strays):
        return Diagnosis("mean_for_sum", "That is the mean of the right elements, not their sum.")
    how = f"the total is {number(round(ratios[0][0], 2))} times what it should be"
    if is_a_mean(right := strays[0].right) and total > 0:
        count = round(1 / min(right.values()))
        how = f"divided by {number(round(count / total, 2))}, where {count} belongs"
    return Diagnosis("wrong_scale", f"{start}, and {how}.")
