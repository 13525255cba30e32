"""Small classes from Canvas and Moodle, and the forms in which a spreadsheet saves a table."""

import csv
import io

import openpyxl

from tests.commands import run
from tests.grading.students import RIGHT, gradebook, write

HALF = RIGHT.replace("x[", "x.detach()[")
CHANNEL = "def channel(images, c):\n    return images[:, c]"
SUBMITTED = "Submitted for grading -  - "
LATE = "Submitted for grading - 2 hours late -  - "
OVERDUE = "No submission - Assignment is overdue by: 2 hours -  - "
TIME = "Monday, 28 December 2026, 3:49 AM"
ENGLISH = (
    "Identifier,Full name,Email address,Status,Group,Grade,Maximum grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade),Feedback comments"
).split(",")
GERMAN = (
    "ID,Vollständiger Name,E-Mail-Adresse,Status,Gruppe,Bewertung,Bestwertung,Bewertung kann "
    "geändert werden,Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung),Feedback als Kommentar"
).split(",")


def canvas(*students):
    """A gradebook for students given as (name, id)."""
    return [
        ["Student", "ID", "SIS Login ID", "Section", "Quiz (70)", "Homework 2 (71)", "Final Score"],
        ["    Points Possible", "", "", "", "5", "20", "(read only)"],
        *([name, str(number), f"u{number}", "A", "3", "", "60"] for name, number in students),
    ]


def moodle(*students, headings=ENGLISH, anonymous=False):
    """A worksheet for students given as (name, id, status), or (name, id, status, group)."""
    word, maximum = ("Participant ", "20") if headings is ENGLISH else ("Teilnehmer/in", "20,00")
    rows = [list(headings)]
    for name, number, status, *group in students:
        identity = [f"{word}{number}", name, f"u{number}@example.org"]
        rows.append([*identity, status, "".join(group), "", maximum, "Yes", TIME, "-", ""])
    absent = [*([1, 2] if anonymous else []), *([4] if len(students[0]) == 3 else [])]
    return [[cell for n, cell in enumerate(row) if n not in absent] for row in rows]


def as_text(rows, separator=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode(encoding, "replace")


def as_workbook(rows, sheet_before=None):
    """Numbers are stored as floats, as a spreadsheet stores them."""
    workbook = openpyxl.Workbook()
    if sheet_before:
        workbook.create_sheet("Notes", 0).append(sheet_before)
    for row in rows:
        cells = [float(cell) if cell.replace(".", "").isdigit() else cell or None for cell in row]
        workbook["Sheet"].append(cells)
    workbook.save(data := io.BytesIO())
    return data.getvalue()


def titled(rows, *titles):
    return [*([title] + [""] * (len(rows[0]) - 1) for title in titles), *rows]


FORMS = {
    "UTF-8": as_text,
    "a byte order mark": lambda rows: as_text(rows, encoding="utf-8-sig"),
    "cp1252": lambda rows: as_text(rows, encoding="cp1252"),
    "UTF-16 with tabs": lambda rows: as_text(rows, "\t", "utf-16"),
    "big-endian UTF-16": lambda rows: b"\xfe\xff" + as_text(rows, encoding="utf-16-be"),
    "semicolons": lambda rows: as_text(rows, ";"),
    "bars": lambda rows: as_text(rows, "|"),
    "a sep line": lambda rows: b"sep=;\r\n" + as_text(rows, ";"),
    "a title": lambda rows: as_text(titled(rows, "Homework 2")),
    "titles with commas": lambda rows: b"Students\nMarks, spring, 2027\n" + as_text(rows, ";"),
    "blank rows": lambda rows: as_text([[], [""] * 3, rows[0], [" "], *rows[1:], [], [""] * 9]),
    "a blank column": lambda rows: as_text([["", *row] for row in rows]),
    "lower case": lambda rows: as_text([[cell.lower() for cell in rows[0]], *rows[1:]]),
    "upper case": lambda rows: as_text([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "a workbook": as_workbook,
    "a titled workbook": lambda rows: as_workbook(titled(rows, "Homework 2", "")),
    "a second sheet": lambda rows: as_workbook(rows, sheet_before=["Ask Bo", "on Monday"]),
}


def rows_of(path):
    text = path.read_text("utf-8-sig")
    separator = ";" if ";" in text.partition("\n")[0] else ","
    return list(csv.reader(io.StringIO(text), delimiter=separator))


class Homework:
    """An assignment of 10 points, and its marks folder."""

    def __init__(self, folder, settings=""):
        self.folder = folder
        self.out = folder / "out"
        self.set(settings)

    def set(self, settings):
        points = "[points]\nlast_column = 4\nchannel = 6"
        write(self.folder, {"a.toml": f'title = "Homework 2"\n{settings}\n{points}'})

    def grade(self, files=None, roster=None, *options, source="in"):
        """Add `files` to the source, grade it, and return what was printed."""
        options += ("--assignment", self.folder / "a.toml", "--out", self.out, "--seed", 5)
        if roster:
            write(self.folder, {"roster.csv": as_text(roster)})
            options += ("--roster", self.folder / "roster.csv")
        status, said, errors = run("grade", write(self.folder / source, files or {}), *options)
        assert status == 0, errors
        return said

    def edited(self, student, **cells):
        """The gradebook's rows, with some of one student's cells changed."""
        headings, *rows = rows_of(self.out / "grades.csv")
        if student not in [row[0] for row in rows]:
            rows.append([student] + [""] * (len(headings) - 1))
        rows = [dict(zip(headings, row)) | (cells if row[0] == student else {}) for row in rows]
        return [headings, *(list(row.values()) for row in rows)]

    def edit(self, student, **cells):
        self.save(as_text(self.edited(student, **cells)))

    def save(self, data, name="grades.csv"):
        write(self.out, {name: data})

    def column(self, heading):
        return {name: row[heading] for name, row in gradebook(self.out).items()}

    @property
    def totals(self):
        return self.column("total")

    @property
    def uploaded(self):
        """The marks in upload.csv, in the roster's order."""
        headings, *rows = rows_of(self.out / "upload.csv")
        [column] = [n for n, each in enumerate(headings) if each in MARK_HEADINGS]
        return [row[column] for row in rows if "Points Possible" not in row[0]]

    def page(self, label):
        return (self.out / f"feedback/{label}.html").read_text("utf-8")


MARK_HEADINGS = ("Homework 2 (71)", "Grade", "Bewertung")
