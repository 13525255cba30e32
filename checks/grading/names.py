"""Interpret the names of submitted files.

A course system, such as Canvas or Moodle, renames each upload to show who submitted it and when.
"""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from checks.handout.blanks import blank_notebooks

#: How each course system names an upload. The first pattern that matches is used.
UPLOAD_NAME_PATTERNS = {
    # In a group assignment, the name and the id are the team's. "Default group" has no id.
    "moodle": r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[a-z]*_?(?P<file>.*)",
    "blackboard": r"(?P<name>.+?)_attempt_(?P<time>\d{4}(-\d\d){5})(\.txt|_(?P<file>.+))",
    "brightspace": r"(?P<id>\d+)-\d+ ?- (?P<name>.+?) ?- "
    r"(?P<time>[^-]*\d{4}[^-]*?)( - (?P<file>.+))?",
    # Canvas, with anonymous grading.
    "anonymous": r"(?P<late>LATE_)?(?P<name>anon_[^_]+)_(?P<upload>\d+)_(?P<file>.+)",
    "canvas": r"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>\d+)_"
    r"((?P<upload>\d+)_|(?=(text|link)\.html$))(?P<file>.+)",
}
#: These course systems may give their names to folders. The others name only files.
SYSTEMS_THAT_NAME_FOLDERS = ("moodle", "brightspace")
TIME_FORMATS = ("%Y-%m-%d-%H-%M-%S", "%b %d, %Y %I%M %p", "%B %d, %Y %I%M %p", "%d %B %Y %I%M %p")

CODE_SUFFIXES = (".ipynb", ".py")
#: A file that no course system named counts as a submission only if it has one of these suffixes.
SUBMISSION_SUFFIXES = (*CODE_SUFFIXES, ".zip", ".rar", ".7z", ".gz", ".tgz", ".tar")
#: This is used as the student's name if a file's name does not contain one.
NO_NAME = "(no name)"


@dataclass(frozen=True)
class SubmittedItem:
    """One file, folder or zip in a download, with the facts that its name gives."""

    path: Path
    student_name: str
    student_id: str = ""
    #: The course system that named it, such as "canvas". Empty if it came by other means.
    system: str = ""
    #: The name that the file had before the course system renamed it.
    original_name: str = ""
    late: bool = False
    #: When it was submitted, in ISO format, if the course system says so.
    time: str = ""
    #: Canvas numbers its uploads in the order in which they arrived.
    upload_number: int = 0
    #: Whether `student_name` is only a part of the file's name. It is then never read as an id.
    name_is_partial: bool = False


def parse_item(path: Path) -> SubmittedItem | None:
    """Describe a file or folder in a download. Return None if it cannot be a submission.

    If no course system named it, then it is assumed to be named after its student.
    """
    if item := parse_system_name(path, is_folder=path.is_dir()):
        return item
    return parse_plain_name(path)


def parse_plain_name(path: Path) -> SubmittedItem | None:
    """Describe a file or folder that is named after its student, if it can be a submission."""
    if path.is_dir():
        return SubmittedItem(path, normalize_name(path.name))
    if path.suffix.lower() in SUBMISSION_SUFFIXES:
        stem = normalize_name(path.stem)
        name = _student_name_in(stem)
        return SubmittedItem(path, name, name_is_partial=name != stem)
    return None


def _student_name_in(stem: str) -> str:
    """Remove a lesson's name and a copy's number: "ann_03_gather_4d (1)" becomes "ann"."""
    any_lesson = "|".join(blank_notebooks())
    name = re.sub(rf"{any_lesson}| ?\(\d+\)$", "", stem)
    if name != stem:
        name = name.strip(" _-")
    return name or NO_NAME


def parse_system_name(path: Path, is_folder: bool) -> SubmittedItem | None:
    """Describe a file or folder that a course system named. Return None for any other name."""
    systems = SYSTEMS_THAT_NAME_FOLDERS if is_folder else UPLOAD_NAME_PATTERNS
    for system in systems:
        if match := re.fullmatch(UPLOAD_NAME_PATTERNS[system], normalize_name(path.name)):
            # No pattern has every group.
            parts = defaultdict(str, match.groupdict(default=""))
            return SubmittedItem(
                path,
                student_name=parts["name"] or parts["id"],
                student_id=parts["id"],
                system="canvas" if system == "anonymous" else system,
                original_name=parts["file"],
                late=bool(parts["late"]),
                time=_iso_time(parts["time"]),
                upload_number=int(parts["upload"] or 0),
            )
    return None


def _iso_time(text: str) -> str:
    """Convert a time to ISO format. Return "" if it is in none of `TIME_FORMATS`."""
    if not text:
        return ""
    for time_format in TIME_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text.strip(), time_format).isoformat()
    return ""


def original_file_name(name: str) -> str:
    """Remove from a file's name whatever the course system put before it."""
    item = parse_system_name(Path(name), is_folder=False)
    return item.original_name if item and item.original_name else name


def normalize_name(name: str) -> str:
    """Return a file name as text that UTF-8 can store, with its accents in one form (NFC)."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def name_with_id(name: str, student_id: str) -> str:
    """Return a label, such as "li (14)", that separates two students who have the same name."""
    return f"{name} ({student_id})" if student_id else name
