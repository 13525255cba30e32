"""Mark one student's answers. They run in a worker process, and are judged in this process."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from checks.assignment import exercise_location
from checks.catalog import Course
from checks.grading.answer_outcomes import undefined_outcome, ungraded_outcome
from checks.grading.find_answers import CandidateAnswer, StudentAnswers
from checks.grading.outcome import Outcome
from checks.grading.outline import is_function_definition
from checks.grading.replay import Replay, WorkerSession
from checks.grading.run_plans import RunPlan, notebook_plan, second_chance_plan
from checks.grading.supervisor import Worker, WorkerOptions
from checks.judging.shapes import FaultyExercise
from checks.judging.suite import Suite
from checks.runtime.isolation import standard_torch_state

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
        """Run the student's files, and return the best outcome for each exercise."""
        deadline = time.monotonic() + self.worker_options.limits.seconds_per_student
        with closing(WorkerSession(answers.modules, self.worker_options, deadline)) as session:
            return answers.fallback_outcomes | _StudentMarking(self.suites, answers, session).run()


@contextmanager
def seeded_grader(course: Course, seed: int, worker_options: WorkerOptions) -> Iterator[Grader]:
    """Provide a `Grader`, and keep torch in a known, seeded state while it is in use."""
    with standard_torch_state(seed):
        yield Grader(course, seed, worker_options)


class _StudentMarking:
    """Runs each of a student's files as a notebook would, and then gives the second chances.

    Starting a worker is slow, so the files share one. An answer may then fail because of code that
    ran before it. So the second chances go in the opposite order, in another worker. An answer that
    did anything other than return a wrong result gets a new worker for itself.
    """

    def __init__(
        self, suites: dict[str, Suite], answers: StudentAnswers, session: WorkerSession
    ) -> None:
        self._suites = suites
        self._candidates = answers.candidates
        self._session = session
        numbers = dict.fromkeys(candidate.file_number for candidate in answers.candidates)
        self._files = {number: answers.files[number] for number in numbers}
        self._outlines = {number: file.outline() for number, file in self._files.items()}
        self._stopped_cells: dict[int, dict[str, Outcome]] = {number: {} for number in numbers}
        self._outcomes: dict[CandidateAnswer, Outcome] = {}
        self._passed: set[str] = set()

    def run(self) -> dict[str, Outcome]:
        second_chances = []
        for number in self._files:
            second_chances += self._run_as_notebook(number)
        self._session.close()
        for candidate in reversed(second_chances):
            if candidate.exercise not in self._passed:
                self._give_second_chance(candidate)

        best: dict[str, Outcome] = {}
        for candidate in self._candidates:
            name = candidate.exercise
            outcome = self._outcomes.get(candidate)
            if outcome and (name not in best or outcome.rank > best[name].rank):
                best[name] = replace(outcome, origin=self._files[candidate.file_number].label)
        return best

    def _run_as_notebook(self, number: int) -> list[CandidateAnswer]:
        """Run one file, and return the candidates for which a second chance could matter."""
        outline = self._outlines[number]
        candidates = {
            each.exercise: each
            for each in self._candidates
            if each.file_number == number and each.exercise not in self._passed
        }
        if not candidates:
            return []
        plan = notebook_plan(outline, list(candidates), self._files[number].script_name)
        replay = self._replay(number, plan)
        for name, outcome in replay.outcomes.items():
            self._record(candidates[name], outcome)
        return [
            candidate
            for name, candidate in candidates.items()
            if candidate in self._outcomes or outline.seems_to_answer(name)
        ]

    def _give_second_chance(self, candidate: CandidateAnswer) -> None:
        name = candidate.exercise
        outline = self._outlines[candidate.file_number]
        script_name = self._files[candidate.file_number].script_name
        first = self._outcomes.get(candidate)
        if first is None or first.state not in ("wrong", "half marks"):
            self._session.close()
        plan = second_chance_plan(outline, name, candidate.notebook, script_name)
        replay = self._replay(candidate.file_number, plan)
        if outcome := replay.outcomes.get(name) or _failed_definition(name, replay):
            self._record(candidate, outcome)

    def _replay(self, file_number: int, plan: RunPlan) -> Replay:
        """Run a plan. If this machine fails, what has not passed is ungraded."""
        replay = Replay(plan, self._session, self._suites, self._stopped_cells[file_number])
        try:
            replay.run()
        except Exception as error:
            self._session.close()
            replay.give_up(ungraded_outcome(error))
        return replay

    def _record(self, candidate: CandidateAnswer, outcome: Outcome) -> None:
        """Keep an outcome, unless the first run was better, or the file only has a stub."""
        first = self._outcomes.get(candidate)
        definitions = self._outlines[candidate.file_number].definitions(candidate.exercise)
        if outcome.state == "not started" and not definitions:
            return
        if first is None or outcome.rank >= first.rank:
            self._outcomes[candidate] = outcome
        if outcome.state == "passed":
            self._passed.add(candidate.exercise)


def _failed_definition(name: str, replay: Replay) -> Outcome | None:
    """Return an outcome if a statement that is clearly meant as the answer did not run."""
    for cell, problem in reversed(replay.problems.items()):
        if name in cell.binds and (problem.stopped or is_function_definition(name, cell.code)):
            return undefined_outcome(name, problem)
    return None
