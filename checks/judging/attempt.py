"""One call of an answer, and what became of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from checks.judging.cases import Case
from checks.judging.exercise import Arguments, Function
from checks.judging.verdict import RuleName
from checks.running.deadline import TooSlow, within
from checks.running.isolation import quietly, torch_state_kept
from checks.running.spelling import dtype_name
from checks.running.tensors import faithful_copy

SECONDS = 3.0
ENDLESS = (
    f"Your function was stopped after {SECONDS:g} seconds on a small input. "
    "Look for a loop that never ends."
)
# An expanded result can have far more elements than memory could hold for a comparison.
MOST_ELEMENTS = 50_000_000


@dataclass(frozen=True, eq=False)
class Attempt:
    case: Case
    #: The copies that the answer was given, as it left them.
    arguments: Arguments
    returned: Any
    error: BaseException | None
    printed: str
    #: For an in-place exercise, the memory that the first argument had when the call began.
    home: Tensor | None

    @cached_property
    def results(self) -> tuple[Tensor, ...] | None:
        """The tensors to compare with the expected ones, or None if there are none to compare."""
        if self.error is not None:
            return None
        if self.home is not None:
            return (self.home,)
        several = len(self.case.expected) > 1 and isinstance(self.returned, tuple | list)
        results = tuple(self.returned) if several else (self.returned,)
        usable = all(isinstance(result, Tensor) and not oddity(result) for result in results)
        return results if usable and len(results) == len(self.case.expected) else None


def oddity(tensor: Tensor) -> str:
    """What keeps `tensor` from being compared, or "" if nothing does."""
    if tensor.is_nested or tensor.layout != torch.strided:
        return "sparse or nested"
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return type(tensor).__name__
    if tensor.is_meta or tensor.is_quantized or tensor.is_complex():
        return "meta" if tensor.is_meta else dtype_name(tensor.dtype)
    return "huge" if tensor.numel() > MOST_ELEMENTS else ""


@dataclass(frozen=True, eq=False)
class Breach:
    """A rule that one attempt broke."""

    rule: RuleName
    attempt: Attempt
    message: str
    mistake: str | None = None
    #: What to show side by side, where that is not the expected and the actual result.
    expected: dict[str, Tensor] = field(default_factory=dict)
    actual: dict[str, Tensor] = field(default_factory=dict)
    tolerance: float = 0.0


class Endless(Exception):
    """An attempt ran out of time, so there is no point in making another."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


def attempt(
    function: Function,
    case: Case,
    arguments: Arguments | None = None,
    watch: Callable[[], AbstractContextManager[Any]] = nullcontext,
    seconds: float | None = None,
) -> Attempt:
    """Call `function` on `arguments`, by default a copy of the case's, inside `watch()`."""
    given = faithful_copy(case.arguments) if arguments is None else arguments

    home = given[0].detach() if case.exercise.in_place else None

    def call() -> Any:
        with watch():
            return function(*given)

    returned, error = None, None
    with quietly() as printed, torch_state_kept():
        try:
            returned = within(seconds or SECONDS, call)
        except KeyboardInterrupt:
            raise
        except BaseException as caught:
            error = caught
    made = Attempt(case, given, returned, error, printed.text(), home)
    if isinstance(error, TooSlow):
        raise Endless(made)
    return made
