"""Feedback under the names by which Canvas and Moodle take it back."""

import io
import re
import zipfile
from pathlib import PurePath

from checks.grading.gradebook import Row
from checks.grading.reports import feedback_text
from checks.handout.blanks import notebook_bytes
from checks.handout.own_exercises import cell

#: Canvas shows a file under the student's own name for it, so the feedback takes that file's form.
FORMS = (".ipynb", ".py", ".zip", ".html", ".txt")


def returned_file(row: Row, page: bytes) -> tuple[str, bytes] | None:
    """None if the work did not come through either system."""
    student = row.student
    if student.system == "moodle":
        # Before Moodle 4.1 a folder's name ends in an underscore.
        ending = "_" * any("_assignsubmission_file_" in name for name in student.files)
        return f"{student.name}_{student.id}_assignsubmission_file{ending}/feedback.html", page
    usable = [name for name in student.files if re.search(r"_\d+_\d+_|anon_", name)]
    found = (name for form in FORMS for name in usable if PurePath(name).suffix.lower() == form)
    if student.system != "canvas" or not (name := next(found, "")):
        return None
    return name, _in_the_form(PurePath(name).suffix.lower(), feedback_text(row), page)


def _in_the_form(suffix: str, text: str, page: bytes) -> bytes:
    if suffix == ".ipynb":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        cells = [cell("feedback", f"{fence}text\n{text}\n{fence}", "markdown")]
        return notebook_bytes({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    if suffix == ".zip":
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("feedback.html", page)
        return packed.getvalue()
    commented = "".join(f"# {line}".rstrip() + "\n" for line in text.splitlines())
    return {".py": commented.encode(), ".html": page}.get(suffix, text.encode())
