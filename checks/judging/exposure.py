"""Judge an `expose_` answer, which must give valid arguments on which a buggy function is wrong.

The buggy function is called the suspect. The judge runs the course's own copy of it, in the judge's
process, and never the learner's copy.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from checks.judging.cases import float64_copy
from checks.judging.contract import ParameterTypes, objections, overlaps_itself
from checks.judging.exercise import Function
from checks.judging.verdict import FailingCase, RuleName, Verdict
from checks.judging.violations import describe_difference, describe_shapes
from checks.runner.probes import ProposeArguments
from checks.runner.proposal import unpack_proposal
from checks.runner.protocol import Arguments, ObserveCalls
from checks.runtime.frames import error_text
from checks.runtime.tensors import elements_match, faithful_copy, map_tensors

EXPOSURE_RULES: tuple[RuleName, ...] = ("runs", "legal input", "exposes the fault")
#: The tolerance for an element is this number * the dtype's epsilon * that element's scale.
MAX_SUSPECT_ROUNDING_ERROR = 2
#: A phrase that came from the learner's process is cut to this length.
MAX_PHRASE_LENGTH = 100


class _SuspectRun(NamedTuple):
    #: A sentence on how the suspect broke its contract, or "" if it did not.
    breach: str
    case: FailingCase


@dataclass(frozen=True)
class Suspect:
    """A function with a bug, and its contract. A function whose name ends in `_` works in place.

    An instance is used as `Exercise.simulation`, so calling it judges an answer.
    """

    exercise: str
    function: Function
    #: A version that is correct on every valid input, and fast on a large one.
    reference: Function
    takes: ParameterTypes
    #: Says why the bug does not show on the given valid arguments.
    harmless: Callable[..., str]
    #: Yields a sentence for each further condition of the contract that the arguments break. It
    #: is called only with arguments that have the right shapes.
    requires: Callable[..., Iterator[str]] = lambda *_: iter(())
    #: For a result that is computed, and so may differ from the reference by rounding. It takes the
    #: arguments, and returns for each element the sum of the absolute values of its terms.
    rounding_scale: Callable[..., Tensor] | None = None
    #: Whether the contract covers the gradient of the first argument.
    gradient: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def in_place(self) -> bool:
        return self.name.endswith("_")

    @cached_property
    def source(self) -> str:
        return inspect.getsource(self.function)

    def __call__(self, observe: ObserveCalls, seed: int) -> Verdict:
        [observation] = observe([()], ProposeArguments(self.source))
        try:
            returned = unpack_proposal(observation.result.packed_arguments)
        except ValueError:
            returned = "something that cannot be read"
        return replace(self._judge_proposal(returned), printed=observation.printed)

    def _judge_proposal(self, returned: object) -> Verdict:
        if returned is None:
            return self._failed_verdict("runs", self._wrong_return("None"), "missing_return")
        arguments = self._arguments_by_name(returned)
        if isinstance(arguments, str):
            message = self._wrong_return(arguments)
            return self._failed_verdict("runs", message, "wrong_return_type")
        if objection := next(self._objections(arguments), ""):
            message = f"These arguments are not valid, so they cannot expose a bug. {objection}"
            return self._failed_verdict("legal input", message, "illegal_input")
        breach, case = self._run_suspect(arguments)
        if not breach:
            reason = self.harmless(*arguments.values())
            message = (
                f"These arguments are valid, but they do not expose the bug: `{self.name}` gives "
                f"the correct result. {reason}"
            )
            return self._failed_verdict("exposes the fault", message, "harmless_input", case)
        message = f"These arguments are valid, and they expose the bug in `{self.name}`. {breach}"
        return Verdict(self.exercise, "passed", message, kept=EXPOSURE_RULES, case=case)

    def _wrong_return(self, returned: str) -> str:
        return (
            f"Your function returned {returned}, but it should return the arguments for "
            f"`{self.name}`: `return {', '.join(self.takes)}`."
        )

    def _failed_verdict(
        self, rule: RuleName, message: str, mistake: str, case: FailingCase | None = None
    ) -> Verdict:
        kept = EXPOSURE_RULES[: EXPOSURE_RULES.index(rule)]
        return Verdict(
            self.exercise, "failed", message, mistake, broken=(rule,), kept=kept, case=case
        )

    def _arguments_by_name(self, returned: object) -> dict[str, Any] | str:
        """Match what was returned to the parameters, or else describe it in a phrase."""
        if isinstance(returned, dict):
            if returned.keys() == self.takes.keys():
                return {name: returned[name] for name in self.takes}
            return "a dict whose keys are not the names of the parameters"
        if isinstance(returned, str):
            # `pack_proposal` put this phrase in place of the value. If the phrase describes an
            # unusual tensor and there is one parameter, we pass it on as that argument, because
            # `objections` then gives a better message.
            phrase = returned[:MAX_PHRASE_LENGTH]
            if returned.startswith("of type"):
                return f"a value {phrase}"
            if len(self.takes) > 1 or "tensor" not in returned:
                return phrase
        values = returned if isinstance(returned, tuple) else (returned,)
        if len(values) == len(self.takes):
            return dict(zip(self.takes, values))
        return "one value" if len(values) == 1 else f"{len(values)} values"

    def _objections(self, arguments: dict[str, Any]) -> Iterator[str]:
        """Yield reasons why the arguments are not valid.

        The caller must stop at the first reason, since each check assumes that the earlier ones
        passed.
        """
        yield from objections(self.takes, arguments)
        first_name = list(arguments)[0]
        if self.in_place and overlaps_itself(arguments[first_name]):
            yield (
                f"Several elements of `{first_name}` share one memory location, as they do after "
                "`expand`. The contract does not allow this, because an assignment to one of these "
                "elements would change the others."
            )
        yield from self.requires(*arguments.values())

    def _run_suspect(self, arguments: dict[str, Any]) -> _SuspectRun:
        """Compare the suspect with the reference, in its values and then in its gradient."""
        case = FailingCase(arguments)
        first_name = list(arguments)[0]
        values = tuple(arguments.values())
        float64_values = map_tensors(float64_copy, values)
        try:
            actual = self.function(*faithful_copy(values))
        except (IndexError, RuntimeError) as error:
            return _SuspectRun(f"`{self.name}` raises {error_text(error)}", case)
        expected = self.reference(*float64_values)
        scale = self.rounding_scale(*float64_values) if self.rounding_scale else None
        opening, name = ("After the call, ", first_name) if self.in_place else ("", "result")
        forward = _SuspectOutput(actual, expected, scale)
        run = forward.run(case, opening, name, labels=("its result", "expected"))
        if run.breach or not self.gradient:
            return run
        expected_gradient = _gradient_of_sum(self.reference, float64_values)
        backward = _SuspectOutput(
            _gradient_of_sum(self.function, values), expected_gradient, expected_gradient.abs()
        )
        gradient_run = backward.run(
            case,
            "The result is correct, but the gradient is wrong. After `result.sum().backward()`, ",
            f"{first_name}.grad",
            labels=("its gradient", "expected gradient"),
        )
        return gradient_run if gradient_run.breach else run


class _SuspectOutput(NamedTuple):
    """A tensor that a suspect gave, and the one that the reference gave in float64."""

    actual: Tensor
    expected: Tensor
    #: The size of the values that each element is computed from. With None, they must be equal.
    scale: Tensor | None

    def run(
        self, case: FailingCase, opening: str, name: str, labels: tuple[str, str]
    ) -> _SuspectRun:
        """Compare the tensors, and add them to `case`. A message calls the actual one `name`."""
        actual_label, expected_label = labels
        actual, expected = self.actual, self.expected.to(self.actual.dtype)
        case = replace(case, expected={expected_label: expected}, actual={actual_label: actual})
        if actual.shape != expected.shape:
            return _SuspectRun(opening + describe_shapes(actual, expected, name), case)
        is_wrong = ~elements_match(actual, expected, self._tolerance())
        case = replace(case, differences={actual_label: is_wrong})
        if not is_wrong.any():
            return _SuspectRun("", case)
        return _SuspectRun(opening + describe_difference(actual, expected, is_wrong, name), case)

    def _tolerance(self) -> Tensor | float:
        if self.scale is None:
            return 0.0
        # Below the smallest normal number, the gap between two floats stops shrinking.
        limits = torch.finfo(self.actual.dtype)
        return MAX_SUSPECT_ROUNDING_ERROR * limits.eps * self.scale.clamp(min=limits.tiny)


def _gradient_of_sum(function: Function, arguments: Arguments) -> Tensor:
    """Return the gradient that `result.sum().backward()` gives the first argument.

    The loss is a plain sum because that is what a learner would try.
    """
    first = arguments[0].clone().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(function(first, *arguments[1:]).sum(), first)[0]
