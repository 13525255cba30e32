"""Make feedback files with the names and formats that Canvas and Moodle accept as an upload."""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import PurePath

from checks.grading.gradebook import GradebookRow
from checks.grading.ledger import StudentRecord
from checks.grading.reports import feedback_text
from checks.handout.notebook_files import notebook_bytes
from checks.handout.own_exercises import new_cell

#: Canvas shows feedback under the name of one of the student's own files, so the feedback must
#: have that file's format. These are the formats that we can write, with the best first.
FEEDBACK_SUFFIXES = (".ipynb", ".py", ".zip", ".html", ".txt")
#: This matches the name that Canvas gives to an uploaded file, but not to a typed text or a link.
CANVAS_UPLOAD_NAME = re.compile(r"_\d+_\d+_|anon_")
#: The start of a name in Moodle's download, with the id of a student or a team.
MOODLE_FOLDER_START = re.compile(r".+?_\d+_assignsubmission_")


@dataclass(frozen=True)
class FeedbackFile:
    #: Its path in the zip that the instructor uploads.
    name: str
    data: bytes


def feedback_file(row: GradebookRow, page: bytes) -> FeedbackFile | None:
    """Return a student's feedback for upload, given their HTML `page`.

    Return None if the student has no file in Canvas or Moodle to attach the feedback to.
    """
    student = row.student
    if student.system == "moodle" and (folder := _moodle_folder(student)):
        return FeedbackFile(f"{folder}/feedback.html", page)
    if student.system == "canvas":
        uploads = [name for name in student.files if CANVAS_UPLOAD_NAME.search(name)]
        for suffix in FEEDBACK_SUFFIXES:
            for name in uploads:
                if PurePath(name).suffix.lower() == suffix:
                    return FeedbackFile(name, _feedback_in_format(suffix, row, page))
    return None


def _moodle_folder(student: StudentRecord) -> str | None:
    """Return the folder that the download had. Moodle takes no feedback for "Default group"."""
    for name in student.files:
        if match := MOODLE_FOLDER_START.match(name):
            # Before Moodle 4.1, a folder's name ends in an underscore.
            is_old_form = any("_assignsubmission_file_" in each for each in student.files)
            return f"{match[0]}file_" if is_old_form else f"{match[0]}file"
    return None


def _feedback_in_format(suffix: str, row: GradebookRow, page: bytes) -> bytes:
    if suffix == ".html":
        return page
    if suffix == ".zip":
        return _as_zip(page)
    text = feedback_text(row)
    if suffix == ".ipynb":
        return _as_notebook(text)
    if suffix == ".py":
        comments = [f"# {line}".rstrip() + "\n" for line in text.splitlines()]
        return "".join(comments).encode()
    return text.encode()


def _as_notebook(text: str) -> bytes:
    # A Markdown fence has at least three backticks, and more than any row of backticks in the text.
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    cells = [new_cell("feedback", f"{fence}text\n{text}\n{fence}", "markdown")]
    return notebook_bytes({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5})


def _as_zip(page: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("feedback.html", page)
    return buffer.getvalue()
