"""Group the files in a class's download by the names that they carry."""

import os
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from checks.grading.archives import MAX_CLASS_BYTES, ArchiveError, is_tool_file, unpack
from checks.grading.names import (
    CODE_SUFFIXES,
    SubmittedItem,
    normalize_name,
    parse_item,
    parse_system_name,
)

#: Names that occur inside one student's work, and that are never the name of a student.
COURSEWORK_NAME = re.compile(
    r"(notebooks|tensor-course|assignment\.ipynb)\b|0\d(_[a-z]|$)|lesson", re.I
)
#: How many levels of folders and zips are opened in the search for the students.
MAX_WRAPPER_DEPTH = 5
#: How many characters are read of the first line of a Blackboard receipt.
MAX_RECEIPT_LINE_LENGTH = 500


@dataclass(frozen=True)
class Submission:
    """The files in a download that are one student's. The first gives the name and the id."""

    items: tuple[SubmittedItem, ...]
    #: The student's files that were damaged in the zip of the whole class.
    damaged: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.items[0].student_name

    @property
    def id(self) -> str:
        return self.items[0].student_id

    @property
    def system(self) -> str:
        return self.items[0].system

    @property
    def name_is_partial(self) -> bool:
        return self.items[0].name_is_partial

    @property
    def plain_names(self) -> set[str]:
        """The students' names on the items that no course system named."""
        return {item.student_name for item in self.items if not item.system}

    def joined_with(self, other: "Submission") -> "Submission":
        return Submission(
            self.items + other.items, self.damaged + other.damaged, self.notes + other.notes
        )


def find_submissions(
    source: Path, scratch: Path, on_ignored: Callable[[str], None] = lambda name: None
) -> list[Submission]:
    """Group the files in a folder or a zip by the name and the id that they carry.

    A zip is unpacked into `scratch`. `owners.py` decides which student each group belongs to.
    `on_ignored` gets the name of each loose file that cannot hold code.
    """
    _require_exists(source)
    opener = _DownloadOpener(scratch, on_ignored)
    groups = defaultdict(list)
    for item in _use_blackboard_usernames(_parse_items(opener.student_paths(source))):
        groups[item.student_name, item.student_id, item.system].append(item)
    if not groups:
        raise ValueError(f"{source} holds no student's folder, zip, notebook or .py file.")
    return [Submission(tuple(items), opener.damaged_within(items)) for items in groups.values()]


def single_submission(source: Path, student_name: str) -> Submission:
    """Treat everything in `source` as the work of one student."""
    _require_exists(source)
    return Submission((SubmittedItem(source, student_name),))


def _require_exists(source: Path) -> None:
    if not source.exists():
        raise ValueError(f"There is no folder or zip at {source}.")


def _parse_items(paths: Iterable[Path]) -> list[SubmittedItem]:
    return [item for item in map(parse_item, paths) if item]


def _use_blackboard_usernames(items: list[SubmittedItem]) -> Iterator[SubmittedItem]:
    """Yield the items. In each one from Blackboard, set both the name and the id to the username.

    Blackboard writes "<assignment>_<username>", and both parts may contain underscores. So the
    username is read from the receipt, a text file that Blackboard adds to each attempt. Without a
    receipt, it is what remains after removing the prefix that all the names share.
    """
    from_blackboard = [item for item in items if item.system == "blackboard"]
    full_names = [item.student_name for item in from_blackboard]
    assignment = os.path.commonprefix(full_names).rpartition("_")[0]
    usernames = {name: name.removeprefix(f"{assignment}_") for name in full_names}
    receipts = [item for item in from_blackboard if not item.original_name]
    for receipt in receipts:
        if username := _username_in_receipt(receipt):
            usernames[receipt.student_name] = username

    for item in items:
        username = usernames[item.student_name] if item.system == "blackboard" else ""
        yield replace(item, student_name=username, student_id=username) if username else item


def _username_in_receipt(receipt: SubmittedItem) -> str:
    """Read the username from a first line such as "Name: Ann Lee (alee)", or return ""."""
    with suppress(OSError), receipt.path.open(encoding="utf-8", errors="replace") as file:
        match = re.search(r"\(([^()]+)\)\s*$", file.readline(MAX_RECEIPT_LINE_LENGTH))
        if match and receipt.student_name.endswith(f"_{match[1]}"):
            return match[1]
    return ""


class _DownloadOpener:
    """Opens the zips and folders that hold a whole class, to reach each student's files."""

    def __init__(self, scratch: Path, on_ignored: Callable[[str], None]) -> None:
        self._on_ignored = on_ignored
        self._scratch = scratch
        self._damaged: list[Path] = []

    def student_paths(self, source: Path) -> list[Path]:
        """Return the files and folders in `source` that belong to a single student."""
        if source.is_dir():
            return self._search(source, from_zip=False)
        if source.suffix.lower() in CODE_SUFFIXES:
            return [source]
        return self._search(self._unpack(source), from_zip=True)

    def damaged_within(self, items: list[SubmittedItem]) -> tuple[Path, ...]:
        """Return the files of those items that could not be unpacked."""
        return tuple(
            path for path in self._damaged if any(path.is_relative_to(item.path) for item in items)
        )

    def _unpack(self, archive: Path) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._scratch), "class")
        try:
            self._damaged += unpack(archive, folder, MAX_CLASS_BYTES, whole_class=True).damaged
        except ArchiveError as error:
            raise ValueError(f"{archive} {error}, so nothing was graded.") from None
        return folder

    def _search(self, folder: Path, from_zip: bool, depth: int = 0) -> list[Path]:
        paths = []
        for path in _children(folder):
            if parse_item(path):
                paths.append(path)
            else:
                self._on_ignored(normalize_name(path.name))
        if depth >= MAX_WRAPPER_DEPTH:
            return paths
        if len(paths) == 1 and paths[0].is_dir() and _wraps_a_class(paths[0], from_zip):
            return self._search(paths[0], from_zip, depth + 1)
        student_paths = []
        for path in paths:
            if _is_class_download(path):
                inner = path if path.is_dir() else self._unpack(path)
                student_paths += self._search(inner, from_zip=True, depth=depth + 1)
            else:
                student_paths.append(path)
        return student_paths


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_tool_file(path.name))


def _count_students(items: Iterable[SubmittedItem]) -> int:
    return len({(item.student_name, item.student_id) for item in items})


def _is_class_download(path: Path) -> bool:
    """Return whether a folder or a zip holds a course system's files for more than one student.

    The result is always False for a student's own upload. Otherwise a student could submit files
    under a classmate's name.
    """
    if parse_system_name(path, is_folder=path.is_dir()):
        return False
    try:
        names = _names_inside(path)
    except Exception:  # A damaged zip is treated as one student's work, and is reported later.
        return False
    parsed = (parse_system_name(Path(name), is_folder=False) for name in names)
    items = [item for item in parsed if item and not is_tool_file(item.student_name)]
    return _count_students(items) > 1


def _names_inside(path: Path) -> list[str]:
    """List the names in a folder, or in the top two levels of a zip."""
    if path.is_dir():
        return [child.name for child in _children(path)]
    with zipfile.ZipFile(path) as archive:
        return [part for name in archive.namelist() for part in name.split("/")[:2]]


def _wraps_a_class(folder: Path, from_zip: bool) -> bool:
    """Return whether the only folder in a download holds the class, and not one student's work.

    Zipping or unzipping a folder puts everything one level down. A class of one student looks the
    same, so the decision is made from the names inside the folder.
    """
    items = _parse_items(_children(folder))
    if parse_system_name(folder, is_folder=True):
        return False
    if any(COURSEWORK_NAME.match(item.path.name) for item in items):
        return False
    student_count = _count_students(items)
    has_loose_code = any(item.path.suffix in CODE_SUFFIXES and not item.system for item in items)
    if has_loose_code:
        return from_zip and student_count > 1
    if from_zip:
        return student_count > 0
    return student_count > 1
