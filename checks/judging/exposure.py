"""Judge an `expose_` answer: are its arguments legal, and does the suspect go wrong on them?

The suspect that is run is the course's own, in the judge's process.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from checks.judging.cases import widened
from checks.judging.contract import Takes, objections, overlaps_itself
from checks.judging.exercise import Arguments, Function, Observe
from checks.judging.verdict import FailingCase, RuleName, Verdict
from checks.judging.violations import difference
from checks.runner.proposal import unpacked
from checks.runner.protocol import Probe
from checks.runtime.formatting import shape_of
from checks.runtime.frames import error_text
from checks.runtime.tensors import faithful_copy, map_tensors, matching, tensors_in

RULES: tuple[RuleName, ...] = ("runs", "legal input", "exposes the fault")
#: In units of the dtype's precision at the inputs' scale.
ROUNDINGS = 4


@dataclass(frozen=True)
class Suspect:
    """A function with a fault, and its contract. One whose name ends in `_` works in place."""

    exercise: str
    function: Function
    #: Keeps the contract on every legal input, and is quick on a large one.
    reference: Function
    takes: Takes
    #: Says why the fault stays hidden on legal arguments.
    harmless: Callable[..., str]
    #: Yields a sentence for each further clause of the contract that well-shaped arguments break.
    requires: Callable[..., Iterator[str]] = lambda *_: iter(())
    arithmetic: bool = False
    #: Whether the contract covers the gradient of the first argument.
    gradient: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def source(self) -> str:
        return inspect.getsource(self.function)

    def __call__(self, observe: Observe, seed: int) -> Verdict:
        [seen] = observe([()], Probe("proposal", suspect=self.source))
        try:
            returned = unpacked(seen.returned)
        except ValueError:
            returned = "something that cannot be read"
        return replace(self.verdict(returned), printed=seen.printed)

    def verdict(self, returned: Any) -> Verdict:
        if returned is None:
            message = "Your function returned None. Is a `return` missing?"
            return self._failed("runs", message, "missing_return")
        if isinstance(named := self._named(returned), str):
            wanted = f"`return {', '.join(self.takes)}`"
            message = f"Your function returned {named}. It should give `{self.name}`'s arguments:"
            return self._failed("runs", f"{message} {wanted}.", "wrong_return_type")
        if objection := next(self._objections(named), ""):
            message = f"These arguments are not legal, so they prove nothing. {objection}"
            return self._failed("legal input", message, "illegal_input")
        violation, case = self._tried(named)
        if violation:
            message = (
                f"These arguments are legal, and `{self.name}` breaks its contract. {violation}"
            )
            return Verdict(self.exercise, "passed", message, kept=RULES, case=case)
        message = f"These arguments are legal, and `{self.name}` is right on them."
        message = f"{message} {self.harmless(*named.values())}"
        return self._failed("exposes the fault", message, "harmless_input", case)

    def _failed(
        self, rule: RuleName, message: str, mistake: str, case: FailingCase | None = None
    ) -> Verdict:
        kept = RULES[: RULES.index(rule)]
        return Verdict(self.exercise, "failed", message, mistake, (rule,), kept, case)

    def _named(self, returned: Any) -> dict[str, Any] | str:
        """The arguments by name, or a phrase for what came instead."""
        if isinstance(returned, dict):
            if returned.keys() == self.takes.keys():
                return {name: returned[name] for name in self.takes}
            return "a dict with other keys"
        if isinstance(returned, str):
            if returned.startswith("of type"):
                return f"a value {returned[:100]}"
            if len(self.takes) > 1 or "tensor" not in returned:
                return returned[:100]
        values = returned if isinstance(returned, tuple) else (returned,)
        if len(values) == len(self.takes):
            return dict(zip(self.takes, values))
        return "one value" if len(values) == 1 else f"{len(values)} values"

    def _objections(self, named: dict[str, Any]) -> Iterator[str]:
        yield from objections(self.takes, named)
        [(name, first), *_] = named.items()
        if self.name.endswith("_") and overlaps_itself(first):
            yield (
                f"Several elements of `{name}` share one place in memory, as after `expand`. A "
                "write to one would change the others, so the contract rules that out."
            )
        yield from self.requires(*named.values())

    def _tried(self, named: dict[str, Any]) -> tuple[str, FailingCase]:
        """How the contract is broken, or "", and what to show."""
        arguments, first = tuple(named.values()), next(iter(named))
        case, wide = FailingCase(named), map_tensors(widened, arguments)
        try:
            actual = self.function(*faithful_copy(arguments))
        except (IndexError, RuntimeError) as error:
            return f"It raises {error_text(error)}", case
        subject = f"Afterwards, `{first}`" if self.name.endswith("_") else "Its result"
        found = self._compared(subject, "", actual, self.reference(*wide), case)
        if self.gradient and not found[0]:
            actual, expected = _gradient(self.function, arguments), _gradient(self.reference, wide)
            subject = f"Its values are right, and the gradient of `{first}`"
            backward = self._compared(subject, " gradient", actual, expected, case)
            return backward if backward[0] else found
        return found

    def _compared(
        self, subject: str, suffix: str, actual: Tensor, expected: Tensor, case: FailingCase
    ) -> tuple[str, FailingCase]:
        label = f"its{suffix or ' result'}"
        expected = expected.to(actual.dtype)
        case = replace(case, expected={f"expected{suffix}": expected}, actual={label: actual})
        if actual.shape != expected.shape:
            shapes = f"has shape {shape_of(actual)}, and it should be {shape_of(expected)}"
            return f"{subject} {shapes}.", case
        wrong = ~matching(actual, expected, self._tolerance((*case.arguments.values(),), expected))
        said = f"{subject} {difference(actual, expected, wrong)}." if wrong.any() else ""
        return said, replace(case, differences={label: wrong})

    def _tolerance(self, arguments: Arguments, expected: Tensor) -> Tensor | float:
        if not self.arithmetic:
            return 0.0
        scale = max(float(t.abs().max()) for t in tensors_in(arguments) if t.is_floating_point())
        return ROUNDINGS * torch.finfo(expected.dtype).eps * (scale + expected.abs())


def _gradient(function: Function, arguments: Arguments) -> Tensor:
    """Of the result's plain sum, which is what a learner would try."""
    first = arguments[0].clone().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(function(first, *arguments[1:]).sum(), first)[0]
