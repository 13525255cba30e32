"""Rebuild the ledger for a marks folder from release 0.1, which had none.

The old report and feedback pages show the marks that the checker gave. So any other value in
grades.csv is the instructor's edit.
"""

import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from checks.grading.folder_layout import REPORT_FILE
from checks.grading.ledger import GradebookCells, Ledger

#: A student's row in the old report: the link to their page, their name, total and notes.
OLD_REPORT_ROW = re.compile(
    r'<tr><td><a href="(feedback/[^"/]*)">(.*?)</a></td>'
    r'<td class="number">(.*?)</td><td>(.*?)</td>',
    re.S,
)
#: An exercise's row in an old feedback page: its name and its mark.
OLD_FEEDBACK_ROW = re.compile(r'<tr><td><code>(\w+)</code></td><td class="number">([\d.]+)</td>')


def ledger_from_pages(out: Path) -> Ledger | None:
    """Build a ledger from the report and the feedback pages in the marks folder `out`.

    Return None if a page is missing, because edits and marks could then not be told apart.
    """
    ledger = Ledger()
    gradebook: GradebookCells = {}
    try:
        report = (out / REPORT_FILE).read_text("utf-8")
        for link, name, total, notes in OLD_REPORT_ROW.findall(report):
            student = ledger.add_student(unescape(name))
            student.old_page = (out / unquote(unescape(link))).read_text("utf-8")
            student.old_notes = unescape(notes)
            marks = dict(OLD_FEEDBACK_ROW.findall(student.old_page))
            student.shares = {exercise: float(mark) for exercise, mark in marks.items()}
            gradebook[student.label] = marks | {"total": total, "notes": student.old_notes}
    except (OSError, ValueError):
        return None
    ledger.written = [gradebook]
    return ledger if gradebook else None
