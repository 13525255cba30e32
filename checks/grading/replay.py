"""Run a student's file in a worker, and judge each answer as it stands at its `check`."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from checks.grading.answer_outcomes import CellProblem, judge_answer, ungraded_outcome
from checks.grading.messages import CheckCalled
from checks.grading.outcome import Outcome
from checks.grading.run_plans import PlannedCell, RunPlan
from checks.grading.supervisor import OUT_OF_TIME, Worker, WorkerLost, WorkerOptions
from checks.judging.suite import Suite
from checks.judging.verdict import VerdictStatus

#: In one run of a file, only this many calls of `check` are judged for each exercise.
MAX_CHECKS = 50


@dataclass
class WorkerSession:
    """The worker that runs one student's files. It is started when it is needed."""

    modules: Mapping[str, str]
    options: WorkerOptions
    #: When this student's time is used up, on the clock of `time.monotonic`.
    deadline: float
    _worker: Worker | None = None

    @property
    def is_running(self) -> bool:
        return self._worker is not None

    @property
    def worker(self) -> Worker:
        if self._worker is None:
            self._worker = Worker(self.modules, self.options, self.deadline)
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


class Replay:
    """Carries out one `RunPlan`. Afterwards, `outcomes` has the best outcome of each answer.

    `stopped_cells` has the code of each of this file's cells that ended a worker, with the reason.
    Those are not run again, and the replay adds any more that it finds.
    """

    def __init__(
        self,
        plan: RunPlan,
        session: WorkerSession,
        suites: Mapping[str, Suite],
        stopped_cells: dict[str, Outcome],
    ) -> None:
        self.outcomes: dict[str, Outcome] = {}
        #: The cells that raised an error or were stopped.
        self.problems: dict[PlannedCell, CellProblem] = {}
        self._plan = plan
        self._session = session
        self._suites = suites
        self._stopped_cells = stopped_cells
        self._merits: dict[str, tuple[float, ...]] = {}
        #: The status of each judgement so far, by the cell, the exercise and a count within them.
        #: After a restart, an answer is not judged a second time at the same point.
        self._statuses: dict[tuple[PlannedCell | None, str, int], VerdictStatus] = {}
        self._counts: Counter[tuple[PlannedCell | None, str]] = Counter()
        self._checks: Counter[str] = Counter()
        #: The cell that is running, and whether the worker is running an answer instead.
        self._cell: PlannedCell | None = None
        self._is_judging = False
        self._has_retried = False

    def run(self) -> None:
        """Run the plan. If the worker is lost, start again without whatever ended it."""
        while time.monotonic() < self._session.deadline:
            worker_is_new = not self._session.is_running
            try:
                self._run_from_the_top()
                return
            except WorkerLost as lost:
                self._session.close()
                # In a used worker, another file may have filled the memory or caused the crash.
                is_own_doing = worker_is_new or lost.outcome.state == "timed out"
                if self._is_judging or not is_own_doing:
                    continue
                if self._cell:
                    self._stopped_cells[self._cell.code] = lost.outcome
                elif worker_is_new and lost.outcome != OUT_OF_TIME:
                    raise OSError("A process for marking ended as it started.") from lost
        self.give_up(OUT_OF_TIME)

    def give_up(self, outcome: Outcome) -> None:
        """Give `outcome` to each answer that does not have a better one."""
        for name in self._unpassed():
            self._keep(name, outcome, is_named=True, wins_ties=True)

    def _unpassed(self) -> list[str]:
        passed = {name for name, outcome in self.outcomes.items() if outcome.state == "passed"}
        return [name for name in self._plan.exercises if name not in passed]

    def _run_from_the_top(self) -> None:
        self._cell = None
        self._is_judging = False
        self._counts.clear()
        self.problems.clear()
        self._session.worker.restart(self._plan.script_name)
        for cell in self._cells_in_order():
            self._run_cell(cell)
            if cell.judge_after:
                self._judge(self._plan.exercises[0])
            if not self._unpassed():
                return
        self._cell = None
        for name in self._unpassed():
            was_checked = 0 < self._checks[name] <= MAX_CHECKS
            if self._plan.judge_again or self._has_retried or not was_checked:
                self._judge(name)
        for problem in self.problems.values():
            if problem.stopped and problem.stopped.state == "ungraded":
                self.give_up(problem.stopped)

    def _cells_in_order(self) -> Iterator[PlannedCell]:
        """Yield the cells. In a second chance, yield again those that came too early."""
        pending = self._plan.cells
        while pending:
            yield from pending
            too_early = [cell for cell in pending if cell in self.problems]
            too_early = [cell for cell in too_early if self.problems[cell].is_undefined_name]
            may_help = self._plan.is_second_chance and len(too_early) < len(pending)
            pending = too_early if may_help else []
            self._has_retried |= bool(pending)

    def _run_cell(self, cell: PlannedCell) -> None:
        self._cell = cell
        self.problems.pop(cell, None)
        if outcome := self._stopped_cells.get(cell.code):
            self.problems[cell] = CellProblem(cell, stopped=outcome)
        elif failure := self._session.worker.run_cell(cell.code, cell.number, self._on_check):
            self.problems[cell] = CellProblem(cell, failure=failure)

    def _on_check(self, call: CheckCalled) -> VerdictStatus:
        if call.exercise not in self._plan.exercises:
            return "passed"
        return self._judge(call.exercise, call)

    def _judge(self, name: str, call: CheckCalled | None = None) -> VerdictStatus:
        """Judge the function that was given to `check`, or else the variable called `name`."""
        self._counts[self._cell, name] += 1
        point = (self._cell, name, self._counts[self._cell, name])
        if point in self._statuses:
            return self._statuses[point]
        if call:
            self._checks[name] += 1
            if self._checks[name] > MAX_CHECKS:
                return "failed"

        self._statuses[point] = "failed"
        self._is_judging = True
        is_named = call is None or call.is_named
        # Of equally good answers, the latest is shown. The end of the file is not a new answer.
        wins_ties = self._cell is not None
        worker = self._session.worker
        try:
            if call or worker.select(name):
                outcome = self._outcome_of(name, is_named, wins_ties)
                self._statuses[point] = outcome.verdict_status
                if self._cell is None and self._checks[name] and outcome.share:
                    outcome = replace(outcome, after_check=True)
                self._keep(name, outcome, is_named, wins_ties)
        except WorkerLost as lost:
            self._keep(name, lost.outcome, is_named, wins_ties)
        except Exception as error:
            self._keep(name, ungraded_outcome(error), is_named, wins_ties)
        worker.raise_if_lost()
        self._is_judging = False
        return self._statuses[point]

    def _outcome_of(self, name: str, is_named: bool, wins_ties: bool) -> Outcome:
        """Judge the selected answer. A diagnosis is slow, so make one only if it may be shown."""
        worker = self._session.worker
        suite = self._suites[name]
        if not self._plan.is_second_chance:
            return judge_answer(worker, suite, brief=True)
        if name in self.outcomes:
            outcome = judge_answer(worker, suite, brief=True)
            if outcome.state == "passed" or not self._is_better(name, outcome, is_named, wins_ties):
                return outcome
        return judge_answer(worker, suite, brief=False, problems=list(self.problems.values()))

    def _is_better(self, name: str, outcome: Outcome, is_named: bool, wins_ties: bool) -> bool:
        if name not in self._merits:
            return True
        merit = _merit(outcome, is_named)
        return merit >= self._merits[name] if wins_ties else merit > self._merits[name]

    def _keep(self, name: str, outcome: Outcome, is_named: bool, wins_ties: bool) -> None:
        if self._is_better(name, outcome, is_named, wins_ties):
            self.outcomes[name] = outcome
            self._merits[name] = _merit(outcome, is_named)


def _merit(outcome: Outcome, is_named: bool) -> tuple[float, ...]:
    """Order the outcomes of one exercise: by the mark, and then by how useful the feedback is."""
    return outcome.rank, outcome.state != "not started", is_named, not outcome.lacking
