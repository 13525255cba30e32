"""Judge an answer that is not a function of tensors, by the exercise's own simulation."""

from collections.abc import Sequence

from checks.judging.attempt import Answer, Attempt, Halted
from checks.judging.cases import Case
from checks.judging.suite import Suite
from checks.judging.verdict import FailingCase, MessageParts, Verdict, with_parts
from checks.runner.protocol import Arguments, Observation, Probe, ProbeResult


def simulated_verdict(suite: Suite, answer: Answer) -> Verdict:
    """Run the exercise's simulation on the answer. Raise `Halted` if any call fails."""
    exercise = suite.exercise
    assert exercise.simulation
    printed: list[str] = []

    def observe(
        calls: Sequence[Arguments], probe: Probe[ProbeResult]
    ) -> list[Observation[ProbeResult]]:
        observations = answer.runner.observe(calls, probe, answer.call_options())
        for observation in observations:
            if observation.failure:
                raise Halted(Attempt.without_result(Case(exercise, ()), observation))
            printed.append(observation.printed)
        return observations

    outcome = exercise.simulation(observe, suite.seed)
    if isinstance(outcome, Verdict):
        return outcome
    if outcome is None:
        message = "Your function gives the correct result in every simulated run."
        return Verdict(exercise.name, "passed", message, kept=("runs", "values"))
    verdict = Verdict(
        exercise.name,
        "failed",
        outcome.message,
        outcome.mistake,
        broken=("values",),
        kept=("runs",),
        case=FailingCase(outcome.numbers, snippet=outcome.snippet),
        printed=printed[0],
    )
    causes = (outcome.cause,) if outcome.cause else ()
    return with_parts(verdict, MessageParts(outcome.message, causes=causes))
