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


class ArgumentChange(NamedTuple):
    """A way to misread one argument."""

    mistake: str
    #: Takes the argument and returns the misread one. It may raise an error if it does not apply.
    apply: Callable[[Any], object]
    #: Words that can follow "called with". `{name}` is the parameter's name.
    words: str
    advice: str = ""


def _replacement(
    mistake: str, apply: Callable[[Any], object], code: str, advice: str = ""
) -> ArgumentChange:
    """Return a change that a message describes by its `code`, such as "{name} + 1"."""
    return ArgumentChange(mistake, apply, f"`{code}` in place of `{{name}}`", advice)


FIRST_ITEM_WORDS = "`{name}[0]` in place of every `{name}[i]`"
FIRST_ITEM_ADVICE = "Your code may use only the first item of `{name}`."
OFF_BY_ONE_ADVICE = "Look for an off-by-one error where your code uses `{name}`."

FIRST_ROW_ONLY = ArgumentChange(
    "first_row_only",
    lambda tensor: tensor[:1].expand_as(tensor),
    FIRST_ITEM_WORDS,
    FIRST_ITEM_ADVICE,
)
OFF_BY_ONE_CHANGES = (
    _replacement("off_by_one", lambda value: value + 1, "{name} + 1", OFF_BY_ONE_ADVICE),
    _replacement("off_by_one", lambda value: value - 1, "{name} - 1", OFF_BY_ONE_ADVICE),
)
FLOAT_TENSOR_CHANGES = (
    FIRST_ROW_ONLY,
    ArgumentChange(
        "rows_for_columns",
        lambda data: data.transpose(-2, -1),
        "the last two dimensions of `{name}` swapped",
    ),
)
INDEX_CHANGES = (
    FIRST_ROW_ONLY,
    *OFF_BY_ONE_CHANGES,
    ArgumentChange("order_lost", lambda index: index.sort().values, "`{name}` sorted"),
    ArgumentChange(
        "order_lost",
        lambda index: index.unique() if index.ndim == 1 else None,
        "`{name}` sorted and its duplicates removed",
    ),
    ArgumentChange(
        "reversed", lambda index: index.flip(-1), "`{name}` reversed along its last dimension"
    ),
    ArgumentChange("sign_lost", torch.abs, "the absolute values of `{name}`"),
    ArgumentChange(
        "sign_lost", lambda index: index.clamp(min=0), "each negative element of `{name}` set to 0"
    ),
)
MASK_CHANGES = (
    FIRST_ROW_ONLY,
    _replacement("inverted_mask", torch.logical_not, "~{name}"),
    ArgumentChange("unused_argument", torch.ones_like, "every element of `{name}` set to True"),
)
NUMBER_CHANGES = (
    ArgumentChange("unused_argument", lambda number: type(number)(0), "`{name}` set to 0"),
    ArgumentChange("unused_argument", lambda number: type(number)(1), "`{name}` set to 1"),
    *OFF_BY_ONE_CHANGES,
    _replacement("wrong_sign", lambda number: -number, "-{name}"),
    _replacement("applied_twice", lambda number: number * number, "{name} * {name}"),
)
LIST_CHANGES = (
    ArgumentChange("reversed", lambda items: items[::-1], "`{name}` in reverse order"),
    ArgumentChange(
        "first_row_only", lambda items: items[:1] * len(items), FIRST_ITEM_WORDS, FIRST_ITEM_ADVICE
    ),
    ArgumentChange(
        "wrong_sign",
        lambda items: type(items)(-item for item in items),
        "each item of `{name}` multiplied by -1",
    ),
    ArgumentChange(
        "sign_lost", lambda items: type(items)(map(abs, items)), "the absolute values of `{name}`"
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
            misread = partial(_change_argument, position, change)
            if explained := _count_explained(misread, attempts, wrong):
                text = _describe(change.words.format(name=name), explained, len(wrong))
                advice = change.advice.format(name=name)
                yield Diagnosis(change.mistake, text, advice=advice, is_about_failures=True)
    for first, second in combinations(range(len(names)), 2):
        if changes[first] is not changes[second]:  # The arguments are of different kinds.
            continue
        if explained := _count_explained(partial(_swap_arguments, first, second), attempts, wrong):
            words = f"`{names[first]}` and `{names[second]}` swapped"
            text = _describe(words, explained, len(wrong))
            yield Diagnosis("swapped_names", text, is_about_failures=True)


def _describe(words: str, explained: int, failing: int) -> str:
    fact = f"your function acts as if it were called with {words}."
    if explained == failing:
        return f"In every failing case, {fact}"
    # In the other failing cases the changed arguments are not valid, so nothing can be compared.
    return f"In {explained} of the {failing} failing cases, {fact}"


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


def _count_explained(
    misread: Callable[[Arguments], Arguments], attempts: Sequence[Attempt], wrong: list[Attempt]
) -> int:
    """Count the wrong attempts that give the reference loop's result for misread arguments.

    Return 0 if they are too few, or if any attempt gives another result.
    """
    right = [attempt for attempt in attempts if attempt not in wrong]
    explained = 0
    for attempt in [*wrong, *right]:
        try:
            expected = Case(wrong[0].case.exercise, misread(attempt.case.arguments)).expected
        except Exception:  # The misread arguments are not valid, so the answer may do anything.
            continue
        if not same_results(attempt, expected):
            return 0
        if attempt in wrong:
            explained += 1
    with_results = [attempt for attempt in wrong if attempt.results]
    needed = max(min(MIN_EXPLAINED_ATTEMPTS, len(wrong)), MIN_EXPLAINED_SHARE * len(with_results))
    return explained if explained >= needed else 0
