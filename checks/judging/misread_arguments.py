"""Diagnose an answer that acts like the reference loop called with slightly different arguments."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.cases import Case
from checks.judging.similarity import Diagnosis, same_results
from checks.runner.protocol import Arguments

#: A change must explain this many wrong attempts, or all of them if there are fewer.
MIN_EXPLAINED_ATTEMPTS = 3
#: A change must also explain this share of the wrong attempts that returned a result.
MIN_EXPLAINED_SHARE = 0.25
MISREADING_OPENING = "Your result is what you would get if"


class ArgumentChange(NamedTuple):
    """A way to misread one argument."""

    mistake: str
    #: Takes the argument and returns the misread one. It may raise an error if it does not apply.
    apply: Callable[[Any], object]
    #: The end of the sentence that `MISREADING_OPENING` starts. `{name}` is the parameter's name.
    words: str


FIRST_ROW_ONLY = ArgumentChange(
    "first_row_only",
    lambda tensor: tensor[:1].expand_as(tensor),
    "every row of `{name}` were `{name}[0]`. Each item of the batch has to use its own row",
)
FLOAT_TENSOR_CHANGES = (
    FIRST_ROW_ONLY,
    ArgumentChange(
        "rows_for_columns",
        lambda data: data.transpose(-2, -1),
        "the rows and columns of `{name}` were swapped",
    ),
)
INDEX_CHANGES = (
    FIRST_ROW_ONLY,
    ArgumentChange("off_by_one", lambda index: index + 1, "each entry of `{name}` were 1 more"),
    ArgumentChange("off_by_one", lambda index: index - 1, "each entry of `{name}` were 1 less"),
    ArgumentChange("order_lost", lambda index: index.sort().values, "`{name}` were sorted"),
    ArgumentChange(
        "order_lost",
        lambda index: index.unique() if index.ndim == 1 else None,
        "`{name}` were sorted and had no repeats",
    ),
    ArgumentChange(
        "reversed",
        lambda index: index.flip(-1),
        "the last dimension of `{name}` were in reverse order",
    ),
    ArgumentChange("sign_lost", torch.abs, "`{name}` had no minus signs"),
    ArgumentChange(
        "sign_lost", lambda index: index.clamp(min=0), "the negative entries of `{name}` were 0"
    ),
)
MASK_CHANGES = (
    FIRST_ROW_ONLY,
    ArgumentChange(
        "inverted_mask",
        torch.logical_not,
        "`{name}` were True where it is False, and False where True",
    ),
    ArgumentChange("unused_argument", torch.ones_like, "`{name}` were True everywhere"),
)
NUMBER_CHANGES = (
    ArgumentChange("unused_argument", lambda number: type(number)(0), "`{name}` were always 0"),
    ArgumentChange("unused_argument", lambda number: type(number)(1), "`{name}` were always 1"),
    ArgumentChange("off_by_one", lambda number: number + 1, "`{name}` were 1 more"),
    ArgumentChange("off_by_one", lambda number: number - 1, "`{name}` were 1 less"),
    ArgumentChange("wrong_sign", lambda number: -number, "`{name}` had the other sign"),
    ArgumentChange("applied_twice", lambda number: number * number, "`{name}` were squared"),
)
LIST_CHANGES = (
    ArgumentChange("reversed", lambda items: items[::-1], "`{name}` were in reverse order"),
    ArgumentChange(
        "first_row_only",
        lambda items: items[:1] * len(items),
        "every item of `{name}` were the first",
    ),
    ArgumentChange(
        "wrong_sign",
        lambda items: type(items)(-item for item in items),
        "each item of `{name}` had the other sign",
    ),
    ArgumentChange(
        "sign_lost", lambda items: type(items)(map(abs, items)), "`{name}` had no minus signs"
    ),
)


def diagnose_misread_arguments(
    attempts: Sequence[Attempt], wrong: list[Attempt]
) -> Iterator[Diagnosis]:
    """Yield each change to one argument, or swap of two, that explains the `wrong` attempts."""
    case = wrong[0].case
    names = list(case.named_arguments)
    changes = [_changes_for(argument) for argument in case.arguments]

    for position, name in enumerate(names):
        for change in changes[position]:
            if _explains(partial(_change_argument, position, change), attempts, wrong):
                words = change.words.format(name=name)
                yield Diagnosis(change.mistake, f"{MISREADING_OPENING} {words}.")
    for first, second in combinations(range(len(names)), 2):
        are_same_kind = changes[first] is changes[second]
        if are_same_kind and _explains(partial(_swap_arguments, first, second), attempts, wrong):
            words = f"`{names[first]}` and `{names[second]}` changed places"
            yield Diagnosis("swapped_names", f"{MISREADING_OPENING} {words}.")


def _changes_for(argument: object) -> Sequence[ArgumentChange]:
    if isinstance(argument, list | tuple):
        return LIST_CHANGES
    if not isinstance(argument, Tensor):
        return NUMBER_CHANGES
    if argument.is_floating_point():
        return FLOAT_TENSOR_CHANGES
    return MASK_CHANGES if argument.dtype == torch.bool else INDEX_CHANGES


def _change_argument(position: int, change: ArgumentChange, arguments: Arguments) -> Arguments:
    changed = list(arguments)
    changed[position] = change.apply(arguments[position])
    return tuple(changed)


def _swap_arguments(first: int, second: int, arguments: Arguments) -> Arguments:
    swapped = list(arguments)
    swapped[first], swapped[second] = arguments[second], arguments[first]
    return tuple(swapped)


def _explains(
    misread: Callable[[Arguments], Arguments], attempts: Sequence[Attempt], wrong: list[Attempt]
) -> bool:
    """Return whether the answer always gives the reference loop's result for misread arguments."""
    right = [attempt for attempt in attempts if attempt not in wrong]
    explained = 0
    for attempt in [*wrong, *right]:
        try:
            expected = Case(wrong[0].case.exercise, misread(attempt.case.arguments)).expected
        except Exception:  # The misread arguments are not valid, so the answer may do anything.
            continue
        if not same_results(attempt, expected):
            return False
        if attempt in wrong:
            explained += 1
    with_results = [attempt for attempt in wrong if attempt.results]
    needed = max(min(MIN_EXPLAINED_ATTEMPTS, len(wrong)), MIN_EXPLAINED_SHARE * len(with_results))
    return explained >= needed
