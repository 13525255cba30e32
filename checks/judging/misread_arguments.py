"""Arguments that were misread: the answer gives what the loop gives for slightly other ones."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.cases import Case
from checks.judging.similarity import Diagnosis, same_results

Change = Callable[[Any], Any]
#: The mistake's name, the change to one argument, and words that follow "what you would get if".
OF_TENSORS: list[tuple[str, Change, str]] = [
    (
        "first_row_only",
        lambda t: t[:1].expand_as(t),
        "every row of `{0}` were `{0}[0]`. Each item of the batch has to use its own row",
    ),
    (
        "rows_for_columns",
        lambda t: t.transpose(-2, -1),
        "the rows and columns of `{0}` were swapped",
    ),
]
OF_INDICES: list[tuple[str, Change, str]] = [
    ("off_by_one", lambda t: t + 1, "each entry of `{0}` were 1 more"),
    ("off_by_one", lambda t: t - 1, "each entry of `{0}` were 1 less"),
    ("order_lost", lambda t: t.sort().values, "`{0}` were sorted"),
    (
        "order_lost",
        lambda t: t.unique() if t.ndim == 1 else None,
        "`{0}` were sorted and had no repeats",
    ),
    ("reversed", lambda t: t.flip(-1), "the last dimension of `{0}` were in reverse order"),
    ("sign_lost", torch.abs, "`{0}` had no minus signs"),
    ("sign_lost", lambda t: t.clamp(min=0), "the negative entries of `{0}` were 0"),
]
OF_MASKS: list[tuple[str, Change, str]] = [
    ("inverted_mask", torch.logical_not, "`{0}` were True where it is False, and False where True"),
    ("unused_argument", torch.ones_like, "`{0}` were True everywhere"),
]
OF_NUMBERS: list[tuple[str, Change, str]] = [
    ("unused_argument", lambda n: type(n)(0), "`{0}` were always 0"),
    ("unused_argument", lambda n: type(n)(1), "`{0}` were always 1"),
    ("off_by_one", lambda n: n + 1, "`{0}` were 1 more"),
    ("off_by_one", lambda n: n - 1, "`{0}` were 1 less"),
    ("wrong_sign", lambda n: -n, "`{0}` had the other sign"),
    ("applied_twice", lambda n: n * n, "`{0}` were squared"),
]
OF_LISTS: list[tuple[str, Change, str]] = [
    ("reversed", lambda items: items[::-1], "`{0}` were in reverse order"),
    ("first_row_only", lambda items: items[:1] * len(items), "every item of `{0}` were the first"),
    (
        "wrong_sign",
        lambda items: type(items)(-n for n in items),
        "each item of `{0}` had the other sign",
    ),
    ("sign_lost", lambda items: type(items)(map(abs, items)), "`{0}` had no minus signs"),
]


def _changes(value: Any) -> list[tuple[str, Change, str]]:
    if not isinstance(value, Tensor):
        return OF_LISTS if isinstance(value, list | tuple) else OF_NUMBERS
    if value.is_floating_point():
        return OF_TENSORS
    return OF_TENSORS[:1] + (OF_MASKS if value.dtype == torch.bool else OF_INDICES)


def misreadings(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    first = wrong[0].case
    start = "Your result is what you would get if "

    def fits(rearranged: Callable[[list[Any]], None]) -> bool:
        agreed = 0
        for made in [*wrong, *(each for each in attempts if each not in wrong)]:
            arguments = list(made.case.arguments)
            try:
                rearranged(arguments)
                other = Case(first.exercise, tuple(arguments)).expected
            except Exception:  # Those arguments are illegal, and the answer may do anything.
                continue
            if not same_results(made, other):
                return False
            agreed += made in wrong
        return agreed >= min(3, len(wrong)) and 4 * agreed >= sum(bool(m.results) for m in wrong)

    for place, (name, value) in enumerate(first.named.items()):
        for mistake, change, words in _changes(value):

            def changed(arguments: list[Any]) -> None:
                arguments[place] = change(arguments[place])  # noqa: B023

            if fits(changed):
                yield Diagnosis(mistake, f"{start}{words.format(name)}.")
    for (a, one), (b, other) in combinations(enumerate(first.named), 2):

        def swapped(arguments: list[Any]) -> None:
            arguments[a], arguments[b] = arguments[b], arguments[a]  # noqa: B023

        if _changes(first.arguments[a]) == _changes(first.arguments[b]) and fits(swapped):
            text = f"{start}`{one}` and `{other}` changed places."
            yield Diagnosis("swapped_names", text)
