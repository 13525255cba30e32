"""Who gets a paper: from a list of names, a spreadsheet, or a course system's gradebook."""

import re
from pathlib import Path

from checks.grading.sheets import Table
from checks.quizzing.sampling import Student

#: Headings, in lower case and without spaces or punctuation. Earlier ones are preferred.
FULL_NAMES = ("fullname", "studentname", "name", "student", "names", "students")
LAST_NAMES, FIRST_NAMES = ("lastname", "surname", "familyname"), ("firstname", "givenname")
IDS = "id studentid studentnumber identifier orgdefinedid idnumber username emailaddress email"
#: Rows of Canvas's gradebook that are nobody.
NOBODY = ("Points Possible", "Student, Test", "Test Student")
#: How many rows, such as a title, may stand above the headings.
ABOVE = 5
WHOLE_LINE = [0, 1, 2]
MAX_BYTES, LONGEST_NAME = 20_000_000, 120


def read_class(path: Path) -> list[Student]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(
            f"{path} is over {MAX_BYTES // 10**6} MB, which is too large for a roster."
        )
    rows = [[" ".join(cell.split()) for cell in row] for row in Table.read(path).rows]
    rows, names, ids = _columns(path, [row for row in rows if any(row)])
    students, seen = [], set()
    for row in rows:
        name, id = (
            ", ".join(filter(None, (row[n] for n in at if n < len(row)))) for at in (names, ids)
        )
        if len(name) > LONGEST_NAME or "\0" in name:
            raise ValueError(f'{path} has {name[:40]!r} for a name. Save it as "CSV UTF-8".')
        # Two lines with one name are two students, unless an id says otherwise.
        if (name or id) and name not in NOBODY and not (id and (name, id) in seen):
            students.append(Student(name or id, id))
            seen.add((name, id))
    if not students:
        raise ValueError(f"{path} has no students in it.")
    return students


def _columns(path: Path, rows: list[list[str]]) -> tuple[list[list[str]], list[int], list[int]]:
    """The students' rows, the columns of their names, and the column of their ids if any."""
    for at, row in enumerate(rows[: ABOVE + 1]):
        headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
        full, last, first, ids = (
            [headings.index(each) for each in known if each in headings][:1]
            for known in (FULL_NAMES, LAST_NAMES, FIRST_NAMES, IDS.split())
        )
        if names := last + first if last and first else last + full + first:
            # In a single column, nobody puts quotes round "Last, First".
            return rows[at + 1 :], names if len(row) > 1 else WHOLE_LINE, ids
    # Moodle's worksheet has translated headings, and rows that start like "Participant 5501".
    numbered = [len(row) > 3 and bool(re.fullmatch(r"\D+\d+", row[0])) for row in rows]
    if len(rows) > 1 and all(numbered[1:]) and not numbered[0]:
        return rows[1:], [1], [0]
    if any(any(row[3:]) or (any(row[1:]) and re.search(r"[\d@]", "".join(row))) for row in rows):
        raise ValueError(
            f'{path} has several columns, and none is headed "Name", or "First name" and '
            '"Last name". Add that heading, or give a file with one name on each line.'
        )
    return rows, WHOLE_LINE, []
