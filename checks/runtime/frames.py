"""Tell a learner's own lines from ours and from libraries'."""

import dis
import linecache
import os
import sysconfig
import traceback
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import FrameType

import torch

_LIBRARIES = (
    "<frozen",
    *(
        f"{folder}{os.sep}"
        for folder in (
            Path(__file__).parents[1],
            Path(torch.__file__).parent,
            sysconfig.get_path("stdlib"),
        )
    ),
)


@lru_cache(maxsize=4096)
def is_learner_file(name: str) -> bool:
    installed = {"site-packages", "dist-packages"}.intersection(name.split(os.sep))
    return not (installed or name.startswith(_LIBRARIES))


def is_learner_code(frame: FrameType) -> bool:
    return is_learner_file(frame.f_code.co_filename)


def stack_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def learner_line(error: BaseException) -> str:
    """The innermost line of the learner's that `error` passed through, or "" if there is none."""
    steps = [step for step in traceback.walk_tb(error.__traceback__) if is_learner_code(step[0])]
    if not steps:
        return ""
    frame, number = steps[-1]
    text = linecache.getline(frame.f_code.co_filename, number or 0).strip()
    where = f"line {number}, in {frame.f_code.co_name}"
    return f"{where}: {text}" if text else where


def raised_by_learner(error: BaseException) -> bool:
    """Whether a `raise` statement of the learner's made `error`, and not a call into torch."""
    step = error.__traceback__
    while step is not None and step.tb_next is not None:
        step = step.tb_next
    if step is None or not is_learner_code(step.tb_frame):
        return False
    return dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]] == "RAISE_VARARGS"


def is_stub(error: BaseException | None) -> bool:
    """Whether the learner's own code said that it is not written. torch raises the same class."""
    return isinstance(error, NotImplementedError) and raised_by_learner(error)


def error_text(error: BaseException) -> str:
    """The exception's name and message, on one line of readable length."""
    message = " ".join(traceback.format_exception_only(error)[-1].split())
    return message if len(message) <= 400 else f"{message[:400]}…"
