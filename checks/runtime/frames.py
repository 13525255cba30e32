"""Tell the learner's frames in a stack or a traceback from those of this package and libraries."""

import dis
import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import FrameType, TracebackType

import torch

from checks.runtime.magics import as_typed

MAX_ERROR_TEXT_LENGTH = 400
_LIBRARY_FOLDERS = (
    Path(__file__).parents[1],
    Path(torch.__file__).parent,
    sysconfig.get_path("stdlib"),
)
#: The name of a module that is built into Python looks like "<frozen os>".
_LIBRARY_PREFIXES = ("<frozen", *(f"{folder}{os.sep}" for folder in _LIBRARY_FOLDERS))


@lru_cache(maxsize=4096)
def is_learner_file(filename: str) -> bool:
    """Whether a file is outside this package, the standard library and every installed package."""
    folders = filename.split(os.sep)
    is_installed = "site-packages" in folders or "dist-packages" in folders
    if is_installed or filename.startswith(_LIBRARY_PREFIXES):
        return False
    # A library may generate code into a temporary file, which it names after one of its modules.
    package, *inner = Path(filename).stem.split(".")
    package_file = getattr(sys.modules.get(package), "__file__", None) if inner else None
    return package_file is None or package_file == filename or is_learner_file(package_file)


def is_learner_code(frame: FrameType) -> bool:
    return is_learner_file(frame.f_code.co_filename)


def stack_from(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield `frame`, then its caller, and so on to the outermost frame."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def traceback_entries(error: BaseException) -> list[TracebackType]:
    """Return the entries of the error's traceback, with the outermost frame first."""
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def format_learner_line(error: BaseException) -> str:
    """Quote the innermost line of the learner's code in the traceback, or return "" for none."""
    stack = traceback.walk_tb(error.__traceback__)
    learner_stack = [(frame, line_number) for frame, line_number in stack if is_learner_code(frame)]
    if not learner_stack:
        return ""
    frame, line_number = learner_stack[-1]
    code = as_typed(linecache.getline(frame.f_code.co_filename, line_number or 0).strip())
    location = f"line {line_number}, in {frame.f_code.co_name}"
    return f"{location}: {code}" if code else location


def _is_raised_by_learner(error: BaseException) -> bool:
    """Whether `error` came from a `raise` statement in the learner's code, and not from a call."""
    entries = traceback_entries(error)
    if not entries or not is_learner_code(entries[-1].tb_frame):
        return False
    innermost = entries[-1]
    opcode = innermost.tb_frame.f_code.co_code[innermost.tb_lasti]
    return dis.opname[opcode] == "RAISE_VARARGS"


def is_stub_error(error: BaseException | None) -> bool:
    """Whether `error` means that the learner has not written their answer yet.

    The class alone does not show this, because torch raises `NotImplementedError` too.
    """
    return isinstance(error, NotImplementedError) and _is_raised_by_learner(error)


def error_text(error: BaseException) -> str:
    """Return the exception's name and message, on one line of readable length."""
    text = " ".join(traceback.format_exception_only(error)[-1].split())
    if len(text) > MAX_ERROR_TEXT_LENGTH:
        return f"{text[:MAX_ERROR_TEXT_LENGTH]}…"
    return text
