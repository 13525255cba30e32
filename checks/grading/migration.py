"""Open a marks folder from release 0.1, which kept no ledger.

Its report and its pages say what the checker gave. Whatever grades.csv has instead is an edit.
"""

import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from checks.grading.ledger import REPORT, Ledger, Sheet

STUDENT = re.compile(
    r'<tr><td><a href="(feedback/[^"/]*)">(.*?)</a></td>'
    r'<td class="number">(.*?)</td><td>(.*?)</td>',
    re.S,
)
MARK = re.compile(r'<tr><td><code>(\w+)</code></td><td class="number">([\d.]+)</td>')


def ledger_from_pages(out: Path) -> Ledger | None:
    """None if the pages are not all there, so that an edit could not be told from a mark."""
    ledger, sheet = Ledger(), Sheet()
    try:
        for link, name, total, notes in STUDENT.findall((out / REPORT).read_text("utf-8")):
            student = ledger.add(unescape(name))
            student.old_page = (out / unquote(unescape(link))).read_text("utf-8")
            student.old_notes, marks = unescape(notes), dict(MARK.findall(student.old_page))
            student.shares = {exercise: float(mark) for exercise, mark in marks.items()}
            sheet[student.label] = marks | {"total": total, "notes": student.old_notes}
    except (OSError, ValueError):
        return None
    ledger.written = [sheet]
    return ledger if sheet else None
