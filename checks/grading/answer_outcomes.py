"""Judge the answer that a worker holds, and turn the verdict into an `Outcome`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from checks.display.card import verdict_html, verdict_text
from checks.grading.outcome import Outcome, state_of
from checks.grading.outline import words_in
from checks.grading.run_plans import PlannedCell
from checks.grading.supervisor import Worker, WorkerLost
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.judging.verdict import with_evidence
from checks.runner.protocol import Failure
from checks.runtime.frames import error_text
from checks.runtime.magics import as_typed

#: How many edits of a wrong answer are tried in the search for its bug. A notebook tries more, but
#: a class has many wrong answers.
MAX_EDITS_WHEN_GRADING = 200
#: How many characters of the student's code are quoted in the class report, or in a sentence.
MAX_QUOTED_LENGTH = 120
#: How many of the cells that failed are named on one card.
MAX_PROBLEMS_SHOWN = 3


@dataclass(frozen=True)
class CellProblem:
    """A cell that did not run to its end. It has either `failure` or `stopped`."""

    cell: PlannedCell
    failure: Failure | None = None
    #: Why the cell's process ended, or had to be ended.
    stopped: Outcome | None = None

    @property
    def is_undefined_name(self) -> bool:
        return self.failure is not None and self.failure.text.startswith("NameError")

    @property
    def is_lacking(self) -> bool:
        """Whether the cell may have worked on the student's own machine."""
        return self.failure is None or self.failure.kind == "lacking"

    @property
    def sentence(self) -> str:
        first_line = as_typed(self.cell.code).strip().partition("\n")[0][:MAX_QUOTED_LENGTH]
        if self.failure:
            return f"The line `{first_line}` raised {self.failure.text}"
        assert self.stopped
        return f"The line `{first_line}` did not finish. {self.stopped.message}"


def judge_answer(
    worker: Worker, suite: Suite, brief: bool, problems: Sequence[CellProblem] = ()
) -> Outcome:
    """A `brief` outcome has no diagnosis. Any other names the `problems` that may matter."""
    worker.reset_clocks()
    verdict = judge(suite, worker, brief=brief, max_edits=MAX_EDITS_WHEN_GRADING)
    lacking = verdict.case is not None and verdict.case.failure_kind == "lacking"
    if verdict.passed or brief:
        return Outcome(state_of(verdict), verdict.message, verdict.mistake, lacking=lacking)

    code = ""
    with suppress(WorkerLost):
        code = worker.source().text_with_helpers
    words = words_in(code)
    relevant = [each for each in problems if each.stopped or each.cell.binds & words]
    verdict = with_evidence(verdict, *(each.sentence for each in relevant[:MAX_PROBLEMS_SHOWN]))
    culprit = " ".join(verdict.culprit.code.split()) if verdict.culprit else ""
    return Outcome(
        state_of(verdict),
        verdict.message,
        mistake=verdict.mistake,
        card=verdict_html(verdict, suite.exercise.hints),
        text=verdict_text(verdict),
        code=as_typed(code),
        lacking=lacking or any(each.is_lacking for each in relevant),
        culprit=culprit[:MAX_QUOTED_LENGTH],
        repair=as_typed(verdict.repair or ""),
    )


def undefined_outcome(name: str, problem: CellProblem) -> Outcome:
    """Return the outcome for an answer whose own definition did not run to its end."""
    code = as_typed(problem.cell.code)
    if problem.stopped:
        return replace(problem.stopped, code=code)
    assert problem.failure
    message = f"`{name}` could not be defined: {problem.failure.text}"
    if problem.failure.kind == "borrowed":
        return Outcome("borrowed", message, code=code)
    return Outcome("raised an error", message, code=code, lacking=problem.is_lacking)


def ungraded_outcome(error: Exception) -> Outcome:
    """Return the outcome for an error in the grader's own process."""
    blamed = "This machine" if isinstance(error, OSError | MemoryError) else "The checker"
    return Outcome("ungraded", f"{blamed} failed: {error_text(error)}")
