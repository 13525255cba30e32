"""Judge an answer that is not a function of tensors, by the exercise's own simulation."""

from collections.abc import Sequence
from dataclasses import replace

from checks.judging import attempt
from checks.judging.attempt import Answer, Attempt, Halted
from checks.judging.cases import Case
from checks.judging.exercise import Arguments
from checks.judging.suite import Suite
from checks.judging.verdict import FailingCase, Verdict
from checks.runner.protocol import Observation, Probe


def simulated_verdict(suite: Suite, answer: Answer) -> Verdict:
    """Raises `Halted` if a call does not return."""
    exercise, printed = suite.exercise, list[str]()
    assert exercise.simulation

    def observe(calls: Sequence[Arguments], probe: Probe) -> list[Observation]:
        probe = replace(probe, edit=answer.edit, seconds=answer.seconds or attempt.SECONDS)
        seen = answer.runner.observe(calls, probe)
        printed.extend(each.printed for each in seen)
        for each in (each for each in seen if each.failure):
            raise Halted(Attempt(Case(exercise, ()), each))
        return seen

    fault = exercise.simulation(observe, suite.seed)
    if isinstance(fault, Verdict):
        return fault
    if fault is None:
        message = "It gives the right result in every simulated run."
        return Verdict(exercise.name, "passed", message, kept=("runs", "values"))
    case = FailingCase(fault.numbers, snippet=fault.snippet)
    found = fault.message, fault.mistake
    return Verdict(exercise.name, "failed", *found, ("values",), ("runs",), case, printed[0])
