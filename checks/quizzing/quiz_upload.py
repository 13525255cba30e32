"""Find each student of a quiz in Canvas's gradebook or Moodle's worksheet, and enter the marks."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from checks.grading.name_index import NameIndex
from checks.grading.names import name_with_id
from checks.grading.reports import Notices
from checks.grading.roster import Roster, RosterEntry
from checks.grading.sheets import CsvTable
from checks.grading.uploads import CANVAS_TEST_STUDENT, enter_marks, unique_names
from checks.quizzing.key import KEY_FILE, QuizKey
from checks.quizzing.paper_marks import MarkedQuiz, OtherIds, QuizResult, name_agrees
from checks.quizzing.sampling import QuizTaker


def upload_table(roster: Roster, quiz: MarkedQuiz, notices: Notices) -> CsvTable:
    """Return the roster with the marks. A student who has no mark keeps the cell that it had."""
    results = _results_by_id(roster, quiz.results, notices)
    totals = {key: result.total for key, result in results.items() if result.total is not None}
    table = enter_marks(roster, totals, quiz.key.question_count, notices)
    test_student = roster.name_index().find(CANVAS_TEST_STUDENT)
    names = unique_names(roster)
    if others := [names[key] for key in names if key not in results and key not in test_student]:
        notices.messages.append(
            f"In the roster, but matched with no paper: {'; '.join(others)}. Their cells are as "
            "they were."
        )
    return table


def ids_in_roster(roster: Roster, key: QuizKey) -> OtherIds:
    """Return each student's ids and logins. A student may write any of them on a spare paper."""
    index = _roster_index(roster)
    entries = {paper.student: _find_entry(roster, index, paper.student) for paper in key.papers}
    return {student: (entry.id, *entry.logins) for student, entry in entries.items() if entry}


def how_to_upload(roster: Roster, upload: Path) -> str:
    if roster.system == "canvas":
        return f"To upload: in Canvas, give {upload} to Import, under Grades."
    return (
        f"To upload: in Moodle, give {upload} to Upload grading worksheet. Moodle skips each row "
        "that changed after the worksheet was downloaded. So before any second upload, download a "
        "fresh worksheet and run again with it."
    )


def _results_by_id(
    roster: Roster, results: Sequence[QuizResult], notices: Notices
) -> dict[str, QuizResult]:
    """Match the results with the roster's ids. A mark that has no certain match is a problem."""
    index = _roster_index(roster)
    candidates = {}
    claimants = defaultdict(list)
    for result in results:
        candidates[result] = sorted(index.identify(result.student.name, result.student.id))
        if entry := _find_entry(roster, index, result.student):
            claimants[entry.id].append(result)
    matches = {
        student_id: owner
        for student_id, rivals in claimants.items()
        if (owner := _certain_owner(index, rivals))
    }

    matched = set(matches.values())
    for result in results:
        if result.total is not None and result not in matched:
            notices.problems.append(_describe_no_match(roster, result, candidates[result]))
    return matches


def _roster_index(roster: Roster) -> NameIndex:
    index = roster.name_index()
    for entry in roster.entries:
        # A quiz that was set from Moodle's worksheet has ids such as "Participant 5501".
        if entry.anonymous_name:
            index.add(entry.id, entry.anonymous_name, entry.id)
    return index


def _find_entry(roster: Roster, index: NameIndex, student: QuizTaker) -> RosterEntry | None:
    """Return the only entry that fits the student, if there is one."""
    ids = index.identify(student.name, student.id)
    if len(ids) != 1:
        return None
    entry = roster.by_id[min(ids)]
    # The name is checked too, because a class list may number its students in a way of its own.
    is_anonymous = name_agrees(entry.name, f"{entry.anonymous_name} {entry.id}")
    is_only_an_id = student.name == student.id or student.name in (entry.id, *entry.logins)
    fits = is_anonymous or is_only_an_id or name_agrees(student.name, entry.name)
    return entry if fits else None


def _certain_owner(index: NameIndex, rivals: list[QuizResult]) -> QuizResult | None:
    """Choose among the results that fit one student. A match by id beats a match by name."""
    if len(rivals) == 1:
        return rivals[0]
    by_id = [result for result in rivals if index.find(result.student.id)]
    present = [result for result in by_id if not result.is_absent] or by_id
    return present[0] if len(present) == 1 else None


def _describe_no_match(roster: Roster, result: QuizResult, candidate_ids: list[str]) -> str:
    options = " or ".join(name_with_id(roster.by_id[each].name, each) for each in candidate_ids)
    problem = f"may be {options} in the roster" if options else "is not in the roster"
    return (
        f"{result.label} {problem}, so their mark is not uploaded. If the roster is old, "
        f"export it again. Otherwise, give paper {result.codes[0]} the name and the id that the "
        f"roster has: in the sheet of answers, and also in {KEY_FILE} unless it is a spare paper."
    )
