"""Judge an answer that is not a function of tensors, by the exercise's own simulation."""

from checks.judging.attempt import ENDLESS, SECONDS
from checks.judging.exercise import Function, Simulation
from checks.judging.verdict import NOT_STARTED, FailingCase, Verdict
from checks.running.deadline import TooSlow, within
from checks.running.frames import error_text, is_stub, learner_line
from checks.running.isolation import quietly


def simulated_verdict(name: str, simulation: Simulation, function: Function, seed: int) -> Verdict:
    with quietly() as printed:
        try:
            fault = within(SECONDS, lambda: simulation(function, seed))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if is_stub(error):
                return Verdict(name, "not started", NOT_STARTED)
            endless = isinstance(error, TooSlow)
            message = ENDLESS if endless else f"Your function raised {error_text(error)}"
            mistake, case = (
                "endless_loop" if endless else None,
                FailingCase({}, line=learner_line(error)),
            )
            return Verdict(name, "failed", message, mistake, ("runs",), (), case, printed.text())
    if fault is None:
        message = "It gives the right result in every simulated run."
        return Verdict(name, "passed", message, kept=("runs", "values"))
    case = FailingCase(fault.numbers, snippet=fault.snippet)
    return Verdict(
        name, "failed", fault.message, fault.mistake, ("values",), ("runs",), case, printed.text()
    )
