"""Mark one student's answers. They run in a worker process, and are judged in this process."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from checks.assignment import exercise_location
from checks.catalog import Course
from checks.display.card import verdict_html, verdict_text
from checks.grading.find_answers import CandidateAnswer, StudentAnswers
from checks.grading.launcher import CAN_FORK
from checks.grading.outcome import TRANSIENT_STATES, Outcome, state_of
from checks.grading.supervisor import Worker, WorkerLost, WorkerOptions
from checks.judging.judge import judge
from checks.judging.shapes import FaultyExercise
from checks.judging.suite import Suite
from checks.judging.verdict import with_evidence
from checks.runtime.frames import error_text
from checks.runtime.isolation import standard_torch_state

#: How many edits of a wrong answer are tried in the search for its bug. A notebook tries more, but
#: a class has many wrong answers.
MAX_EDITS_WHEN_GRADING = 200
#: How many characters of the faulty expression are kept for the class report.
MAX_CULPRIT_LENGTH = 120
MAX_GRADING_SEED = 10**9


def random_grading_seed() -> int:
    """Draw a secret seed for the test cases. It is never 0, which is the seed that learners see."""
    return 1 + secrets.randbelow(MAX_GRADING_SEED)


class Grader:
    """Marks answers against test cases and expected results that a whole class shares."""

    def __init__(self, course: Course, seed: int, worker_options: WorkerOptions) -> None:
        self.worker_options = worker_options
        self.suites: dict[str, Suite] = {}
        for name, exercise in course.exercises.items():
            try:
                self.suites[name] = Suite(exercise, seed)
            except FaultyExercise as error:
                raise ValueError(f"{exercise_location(exercise, course)}: {error}") from None

    def unenforced_limits(self) -> list[str]:
        """Start an empty worker, and return the limits that this machine cannot enforce on it."""
        worker = Worker({}, self.worker_options)
        worker.close()
        return list(worker.unenforced_limits)

    def mark(self, answers: StudentAnswers) -> dict[str, Outcome]:
        """Run the candidate answers, and return the best outcome for each exercise."""
        best: dict[str, Outcome] = {}
        with closing(_WorkerSession(self, answers.modules)) as session:
            for candidate in answers.candidates:
                best_so_far = best.get(candidate.exercise)
                if best_so_far and best_so_far.state == "passed":
                    continue
                outcome = session.mark(candidate)
                if outcome.state == "missing":
                    continue
                if best_so_far is None or outcome.rank > best_so_far.rank:
                    code = "\n".join(candidate.code)
                    best[candidate.exercise] = replace(outcome, origin=candidate.origin, code=code)
        return answers.fallback_outcomes | best


@contextmanager
def seeded_grader(course: Course, seed: int, worker_options: WorkerOptions) -> Iterator[Grader]:
    """Provide a `Grader`, and keep torch in a known, seeded state while it is in use."""
    with standard_torch_state(seed):
        yield Grader(course, seed, worker_options)


class _WorkerSession:
    """Runs one student's answers, and reuses a worker process for as long as they pass.

    An answer that fails in a reused worker is run again in a new one, because an earlier answer
    may have caused the failure.
    """

    def __init__(self, grader: Grader, modules: dict[str, str]) -> None:
        self._grader = grader
        self._modules = modules
        self._worker: Worker | None = None

    def close(self) -> None:
        """Stop the current worker. The next answer starts a new one."""
        if self._worker:
            self._worker.close()
        self._worker = None

    def mark(self, candidate: CandidateAnswer) -> Outcome:
        worker_is_reused = self._worker is not None
        # If the worker is reused and we can fork, then a failing answer is always run a second
        # time. So its first run needs no diagnosis.
        outcome = self._run(candidate, brief=worker_is_reused and CAN_FORK)
        if _needs_second_run(outcome, worker_is_reused):
            self.close()
            outcome = self._run(candidate, brief=False)
        if outcome.state in TRANSIENT_STATES:
            self.close()
        return outcome

    def _run(self, candidate: CandidateAnswer, brief: bool) -> Outcome:
        """Judge a candidate once. A failure of the worker or of the checker becomes an outcome."""
        try:
            if self._worker is None:
                self._worker = Worker(self._modules, self._grader.worker_options)
            suite = self._grader.suites[candidate.exercise]
            return _judge_candidate(candidate, suite, self._worker, brief)
        except WorkerLost as lost:
            return lost.outcome
        except Exception as error:
            blamed = "This machine" if isinstance(error, OSError | MemoryError) else "The checker"
            return Outcome("ungraded", f"{blamed} failed: {error_text(error)}")


def _needs_second_run(outcome: Outcome, worker_was_reused: bool) -> bool:
    if outcome.state in TRANSIENT_STATES:
        return True
    if outcome.state == "passed" or not worker_was_reused:
        return False
    # Without a fork, a new process takes seconds. That is too slow for an ordinary wrong answer.
    return CAN_FORK or outcome.state not in ("wrong", "half marks", "not started")


def _judge_candidate(
    candidate: CandidateAnswer, suite: Suite, worker: Worker, brief: bool
) -> Outcome:
    """Define the answer in `worker`, and judge it. A `brief` outcome has no diagnosis."""
    name = candidate.exercise
    is_defined, errors = worker.define(name, candidate.code)
    lacking = any(error.kind == "lacking" for error in errors)
    if not is_defined:
        if errors and candidate.is_function:
            message = f"`{name}` could not be defined: {errors[0].text}"
            return Outcome("raised an error", message, lacking=lacking)
        return Outcome("missing", f"`{name}` is not a function.")

    verdict = judge(suite, worker, brief=brief, max_edits=MAX_EDITS_WHEN_GRADING)
    if verdict.passed or brief:
        return Outcome(state_of(verdict), verdict.message)
    if errors:
        note = f"A line that your function relies on raised {errors[0].text}"
        verdict = with_evidence(verdict, note)
    if verdict.case and verdict.case.failure_kind == "lacking":
        lacking = True
    culprit = " ".join(verdict.culprit.code.split()) if verdict.culprit else ""
    return Outcome(
        state_of(verdict),
        verdict.message,
        mistake=verdict.mistake,
        card=verdict_html(verdict, suite.exercise.hints),
        text=verdict_text(verdict),
        lacking=lacking,
        culprit=culprit[:MAX_CULPRIT_LENGTH],
        repair=verdict.repair or "",
    )
