"""Judge one student's answers here, while they run in a process of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from checks.assignment import place_of
from checks.catalog import Course
from checks.display.card import verdict_html, verdict_text
from checks.grading.find_answers import Try, Work
from checks.grading.launcher import CAN_FORK
from checks.grading.outcome import MISHAPS, Outcome, state_of
from checks.grading.supervisor import Lost, Worker, WorkerOptions
from checks.judging.judge import judge
from checks.judging.shapes import FaultyExercise
from checks.judging.suite import Suite
from checks.runtime.frames import error_text
from checks.runtime.isolation import known_state

#: Fewer than in a notebook, since a class has many wrong answers.
MAX_EDITS = 200


class Marker:
    """Holds the cases and their right results, which are the same for a whole class."""

    def __init__(self, course: Course, seed: int, terms: WorkerOptions) -> None:
        self.terms, self.suites = terms, {}
        for name, exercise in course.exercises.items():
            try:
                self.suites[name] = Suite(exercise, seed)
            except FaultyExercise as error:
                raise ValueError(f"{place_of(exercise, course)}: {error}") from None

    def gaps(self) -> list[str]:
        """The limits that this machine cannot enforce."""
        worker = Worker({}, self.terms)
        worker.close()
        return list(worker.gaps)

    def outcomes(self, work: Work) -> dict[str, Outcome]:
        """Each exercise's best outcome."""
        best: dict[str, Outcome] = {}
        session = _Session(self, work)
        try:
            for each in work.tries:
                earlier = best.get(each.exercise)
                if earlier and earlier.state == "passed":
                    continue
                outcome = session.outcome(each)
                if outcome.state != "missing" and (not earlier or outcome.rank > earlier.rank):
                    code = "\n".join(each.code)
                    best[each.exercise] = replace(outcome, origin=each.origin, code=code)
        finally:
            session.end()
        return work.otherwise | best


@contextmanager
def marker_for(course: Course, seed: int, terms: WorkerOptions) -> Iterator[Marker]:
    with known_state(seed):
        yield Marker(course, seed, terms)


class _Session:
    """Answers share a process while they pass. Any other gets a new one before it is believed."""

    def __init__(self, marker: Marker, work: Work) -> None:
        self.marker, self.work = marker, work
        self.worker: Worker | None = None

    def end(self) -> None:
        if self.worker:
            self.worker.close()
        self.worker = None

    def outcome(self, answer: Try) -> Outcome:
        shared = self.worker is not None
        # Without a fork a new process takes seconds, which a plain wrong answer is spared.
        outcome = self._tried(answer, brief=shared and CAN_FORK)
        plain = outcome.state in ("wrong", "half marks", "not started") and not CAN_FORK
        if outcome.state in MISHAPS or (shared and outcome.state != "passed" and not plain):
            self.end()
            outcome = self._tried(answer, brief=False)
        if outcome.state in MISHAPS:
            self.end()
        return outcome

    def _tried(self, answer: Try, brief: bool) -> Outcome:
        try:
            self.worker = self.worker or Worker(self.work.modules, self.marker.terms)
            return self._judged(self.worker, answer, brief)
        except Lost as lost:
            return lost.outcome
        except Exception as error:
            whose = "This machine" if isinstance(error, OSError | MemoryError) else "The checker"
            return Outcome("ungraded", f"{whose} failed: {error_text(error)}")

    def _judged(self, worker: Worker, answer: Try, brief: bool) -> Outcome:
        name, suite = answer.exercise, self.marker.suites[answer.exercise]
        defined, errors = worker.define(name, answer.code)
        lacking = any(each.kind == "lacking" for each in errors)
        if not defined:
            if not (errors and answer.is_def):
                return Outcome("missing", f"`{name}` is not a function.")
            message = f"`{name}` could not be defined: {errors[0].text}"
            return Outcome("raised an error", message, lacking=lacking)
        verdict = judge(suite, worker, brief=brief, edits=MAX_EDITS)
        if verdict.passed or brief:
            return Outcome(state_of(verdict), verdict.message)
        if errors:
            note = f"A line that it relies on raised {errors[0].text}"
            verdict = replace(verdict, message=f"{verdict.message} {note}")
        return Outcome(
            state_of(verdict),
            verdict.message,
            verdict.mistake,
            verdict_html(verdict, suite.exercise.hints),
            verdict_text(verdict),
            lacking=lacking or bool(verdict.case and verdict.case.failure_kind == "lacking"),
            culprit=" ".join(verdict.culprit.code.split())[:120] if verdict.culprit else "",
            repair=verdict.repair or "",
        )
