"""The files in a marks folder, which is the folder that `grade --out` names."""

import json
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

from checks.files import write_atomically

# For the instructor. Every path is relative to the marks folder.
RUN_RECORD_FILE = "run.json"
GRADEBOOK_FILE = "grades.csv"
#: A spreadsheet saves the gradebook under this name. It is read, and never written.
WORKBOOK_FILE = "grades.xlsx"
REPORT_FILE = "report.html"
FEEDBACK_DIR = "feedback"
#: The filled-in roster and the feedback, ready for Canvas or Moodle.
UPLOAD_CSV = "upload.csv"
UPLOAD_ZIP = "upload.zip"

# For later runs.
SAVED_DIR = ".saved"
LEDGER_FILE = f"{SAVED_DIR}/class.json"
#: An exact copy of the roster, which may be a workbook.
ROSTER_FILE = f"{SAVED_DIR}/roster.csv"
LOCK_FILE = f"{SAVED_DIR}/lock"
#: The students' code. Each file is a `SubmittedCode`, and is named after its digest.
WORK_DIR = f"{SAVED_DIR}/work"
#: A cache of outcomes, so that code which has not changed is not run again.
OUTCOME_CACHE_DIR = f"{SAVED_DIR}/marks"
#: New feedback waits here until the new gradebook has been written.
STAGING_DIR = f"{SAVED_DIR}/staged"

#: The version of the layout of run.json.
RUN_RECORD_FORMAT = 1
#: How many hexadecimal digits of a SHA-256 hash make a digest.
DIGEST_HEX_DIGITS = 24


class StoredLimits(TypedDict):
    """The fields of `supervisor.Limits`, as run.json holds them."""

    seconds: float
    megabytes: int


class RunRecord(TypedDict, total=False):
    """The contents of run.json: the settings of a run, which are the defaults of the next run.

    A new folder has an empty record, and a record from an earlier release may lack some keys.
    """

    format: int
    seed: int
    #: The numbers of the lessons that count.
    lessons: list[str]
    limits: StoredLimits
    #: The versions of Python and the packages, and a digest of the checker's source.
    versions: dict[str, str]
    #: The path of the assignment's file, relative to the marks folder where that is possible.
    assignment: str
    #: The heading of the roster's column for the marks.
    column: str
    #: Whether the feedback pages show the fix for a wrong answer.
    repairs: bool
    #: The digest of grades.csv. It is added when the run has finished.
    gradebook: str


def digest(data: bytes) -> str:
    """Return a short hash of `data`, which can serve as a file name."""
    return sha256(data).hexdigest()[:DIGEST_HEX_DIGITS]


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=1).encode() + b"\n")
