"""Fill the marks into a roster, and tell the instructor how to upload it and what is not in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from checks.catalog import Course
from checks.grading.folder_layout import GRADEBOOK_FILE, UPLOAD_CSV, UPLOAD_ZIP
from checks.grading.gradebook import GradebookRow
from checks.grading.name_index import name_variants
from checks.grading.names import name_with_id
from checks.grading.reports import Notices
from checks.grading.roster import Roster, RosterEntry
from checks.grading.sheets import CsvTable, format_points, parse_number

#: What Canvas puts in the cell of a student who is excused from an assignment.
CANVAS_EXCUSED = "EX"
#: The made-up student that Canvas adds to a gradebook.
CANVAS_TEST_STUDENT = "Test Student"
#: How Moodle's status starts in English, in lower case.
MOODLE_DRAFT = "draft"
MOODLE_NO_SUBMISSION = "no submission"
HOW_TO_CLAIM_WORK = "If you know whose work it is, use only that student's id as its file name"


def fill_in(
    roster: Roster, rows: Sequence[GradebookRow], course: Course, notices: Notices
) -> CsvTable:
    """Return the roster's table with each student's total, scaled to the roster's maximum.

    Sentences are added to `notices` on what was done, and on who could not be given a mark.
    """
    names = unique_names(roster)
    rows_by_id = _match_rows(roster, [row for row in rows if row.has_marks], notices)
    totals = {}
    for student_id, name in names.items():
        if student_id not in rows_by_id:
            continue
        row, *rivals = _rows_that_count(roster, rows_by_id[student_id])
        if rivals:
            labels = " and ".join(each.student.label for each in (row, *rivals))
            notices.problems.append(
                f"{name} has several rows, {labels}, so no mark is uploaded. Remove the work that "
                "should not count. For a member of a team, you can type a `total` in their own row."
            )
        elif row.total is None or not row.held_overrides:
            totals[student_id] = row.total
    table = enter_marks(roster, totals, course.total, notices)

    for row in rows:
        if "late" in row.student.typed and not row.has_marks:
            notices.problems.append(
                f"{row.student.label} has an entry under `late`, but no work in that row, so it "
                "changes nothing yet. For a team, type it in the team's row."
            )
    notices.problems += _describe_missing_work(roster, names, set(rows_by_id))
    if roster.system == "moodle":
        notices.problems += _describe_statuses(roster, rows)
    return table


def enter_marks(
    roster: Roster, totals: Mapping[str, float | None], out_of: float, notices: Notices
) -> CsvTable:
    """Return the roster's table with `totals`, which are by id, scaled to the roster's maximum.

    A total of None means that the student's work is ungraded.
    """
    table = replace(roster.table, rows=[list(cells) for cells in roster.table.rows])
    maximum = parse_number(roster.maximum_cell) or out_of
    notices.messages.append(_describe_column(roster, maximum, out_of))
    if roster.other_rows:
        quoted = "; ".join(f'"{text}"' for text in roster.other_rows)
        notices.problems.append(
            f"Rows of the roster with no id, left out of {UPLOAD_CSV}: {quoted}."
        )

    names = unique_names(roster)
    replaced = []
    for entry in roster.entries:
        if entry.id not in totals:
            continue
        name, total = names[entry.id], totals[entry.id]
        cells = table.rows[entry.row_index]
        old_mark = cells[roster.mark_column].strip()
        if old_mark.upper() == CANVAS_EXCUSED:
            notices.messages.append(f"{name} is excused, so their cell is not changed.")
        elif total is None:
            notices.problems.append(f"{name} is ungraded, so their cell is left as it was.")
        else:
            mark = cells[roster.mark_column] = _format_mark(roster, total * maximum / out_of)
            if old_mark and parse_number(old_mark) != parse_number(mark):
                replaced.append(f"{name} from {old_mark} to {mark}")

    if replaced:
        notices.problems.append(
            f"The upload will change marks that the roster already has: {'; '.join(replaced)}. To "
            f"keep such a mark, type it under `total` in {GRADEBOOK_FILE}, out of "
            f"{format_points(out_of)}."
        )
    return table


def upload_instructions(roster: Roster, out: Path, is_reused: bool) -> list[str]:
    """Say how to upload the results. `is_reused` means that an earlier run had the same roster."""
    marks, feedback = out / UPLOAD_CSV, out / UPLOAD_ZIP
    if roster.system == "canvas":
        return [
            f"To upload: in Canvas, give {marks} to Import, under Grades. Then give {feedback} to "
            "Re-Upload Submissions, on the assignment's page.",
            "If you have changed this assignment's marks in Canvas since the export, export again "
            "and give that as --roster. The run then lists each mark that the upload would change.",
        ]
    if is_reused:
        freshness = "This worksheet is the one from an earlier run. If you have uploaded since then"
    else:
        freshness = "Before any second upload"
    return [
        f"To upload: in Moodle, first give {marks} to Upload grading worksheet. Only then give "
        f"{feedback} to Upload multiple feedback files in a zip.",
        "Moodle skips each row that changed after the worksheet was downloaded, and both uploads "
        f"change the rows. {freshness}, download a fresh worksheet and run again with --roster.",
    ]


def _describe_column(roster: Roster, maximum: float, out_of: float) -> str:
    if maximum == out_of:
        scale = f"out of {format_points(maximum)}"
    else:
        scale = (
            f"scaled from {format_points(out_of)} to the sheet's {format_points(maximum)} points"
        )
    return f'The marks are under "{roster.table.rows[0][roster.mark_column]}", {scale}.'


def _format_mark(roster: Roster, points: float) -> str:
    """Round to two decimals, and use a decimal comma if the roster's maximum has one."""
    mark = format_points(round(points, 2))
    has_decimal_comma = re.search(r",\d{1,2}$", roster.maximum_cell.strip())
    return mark.replace(".", ",") if has_decimal_comma else mark


def unique_names(roster: Roster) -> dict[str, str]:
    """Return each student's name by id. The id is added if the name does not identify them."""
    variants = {entry.id: name_variants(entry.name) for entry in roster.entries}
    counts = Counter(variant for each in variants.values() for variant in each)
    names = {}
    for entry in roster.entries:
        is_unique = {counts[variant] for variant in variants[entry.id]} == {1}
        names[entry.id] = entry.name if is_unique else name_with_id(entry.name, entry.id)
    return names


def _match_rows(
    roster: Roster, rows: Sequence[GradebookRow], notices: Notices
) -> dict[str, list[GradebookRow]]:
    """Group the rows by their ids in the roster. A row that has no match becomes a problem."""
    rows_by_id = defaultdict(list)
    for row in rows:
        student = row.student
        entries = roster.entries_for(student)
        for student_id in {entry.id for entry in entries}:
            rows_by_id[student_id].append(row)
        if not entries:
            notices.problems.append(_describe_unmatched(roster, row))
        elif roster.team_of(student):
            members = "; ".join(entry.name for entry in entries)
            notices.messages.append(f"The mark of {student.label} goes to its members: {members}.")
        elif entries[0].id != student.id:
            owner = name_with_id(entries[0].name, entries[0].id)
            notices.messages.append(f'The work named "{student.label}" goes to {owner}.')
    return rows_by_id


def _describe_unmatched(roster: Roster, row: GradebookRow) -> str:
    student = row.student
    if roster.is_team(student.system, student.name, student.id):
        return f"{student.label} is no group in the worksheet, so nobody gets its marks."
    if stranger := roster.stranger_with_id(student):
        if student.typed.get("id"):
            advice = f"Correct the id in {GRADEBOOK_FILE}."
        else:
            advice = "If it is a team, give a worksheet that has the Group column."
        return (
            f"{student.label} has the id of {stranger.name}, but another name, so nobody gets its "
            f"marks. {advice}"
        )
    if candidates := roster.candidates_for(student):
        ids = " or ".join(entry.id for entry in candidates)
        problem = f"{student.label} may be student {ids}"
    elif student.work:
        problem = f"{student.label} handed in work, and is not on the roster"
    else:
        problem = f"{student.label} has a row in {GRADEBOOK_FILE}, and is not on the roster"
    if student.system and student.id:
        return f"{problem}."
    if student.system or not student.work:
        return f"{problem}. If you know who it is, type their id under `id` in {GRADEBOOK_FILE}."
    return f"{problem}. Nobody gets its marks. {HOW_TO_CLAIM_WORK}."


def _rows_that_count(roster: Roster, rows: list[GradebookRow]) -> list[GradebookRow]:
    """Return the rows for one student. A mark that was typed for them replaces their team's."""
    own_rows = [row for row in rows if not roster.team_of(row.student)]
    for row in own_rows:
        if "total" in row.overridden or row.overridden == list(row.course.exercises):
            return own_rows
    return rows


def _describe_missing_work(
    roster: Roster, names: dict[str, str], ids_with_work: set[str]
) -> Iterator[str]:
    test_student = name_variants(CANVAS_TEST_STUDENT)
    missing = [
        names[entry.id]
        for entry in roster.by_id.values()
        if entry.id not in ids_with_work and name_variants(entry.name) != test_student
    ]
    if not missing:
        return
    yield f"No work from: {'; '.join(missing)}. Their cells are as they were."
    if roster.system == "canvas":
        yield (
            "If this is a group assignment, Canvas's download has only one member's files from "
            f"each team. Add a row for each teammate to {GRADEBOOK_FILE}, with their name, id and "
            "total."
        )


def _describe_statuses(roster: Roster, rows: Sequence[GradebookRow]) -> Iterator[str]:
    """Report drafts, and say what could not be read from Moodle's column of statuses."""
    entries: dict[str, RosterEntry] = {}
    for row in rows:
        if row.student.system == "moodle" and (matched := roster.entries_for(row.student)):
            entries[row.student.label] = matched[0]
    labels_by_status = defaultdict(list)
    for label, entry in entries.items():
        labels_by_status[entry.status].append(label)

    if entries and not any(labels_by_status):
        yield (
            "No status could be read in the worksheet, so late work and drafts are not known. "
            f"Type `late` under `late` in {GRADEBOOK_FILE} for each student who was late."
        )
    elif entries and roster.is_translated:
        yield _describe_translated_statuses(entries, labels_by_status)
    else:
        for status, labels in labels_by_status.items():
            listed = "; ".join(labels)
            if status.casefold().startswith(MOODLE_DRAFT):
                yield f"Marked, though Moodle has only a draft that was not submitted: {listed}."
            elif status.casefold().startswith(MOODLE_NO_SUBMISSION):
                yield (
                    f"The worksheet shows no submission from {listed}, so it cannot say if that "
                    "work is late. Download a fresh worksheet."
                )


def _describe_translated_statuses(
    entries: dict[str, RosterEntry], labels_by_status: dict[str, list[str]]
) -> str:
    late = [f'{label} ("{entry.lateness}")' for label, entry in entries.items() if entry.lateness]
    commonest, *others = sorted(labels_by_status, key=lambda each: -len(labels_by_status[each]))
    statuses = [f'"{status}" for {", ".join(labels_by_status[status])}' for status in others]
    statuses.append(f'"{commonest}" for {"the others" if others else "all the marked work"}')
    return (
        "The worksheet is not in English, so drafts could not be read, and late work is read from "
        f"a number in the status. Check these in Moodle. Late: {'; '.join(late) or 'nobody'}. The "
        f"status is {', and '.join(statuses)}."
    )
