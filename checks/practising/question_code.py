"""Turn a question's steps into source code, as written or as a learner misreads it, and run it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

import torch
from torch import Tensor

from checks.practising.imagined_operations import IMAGINED_OPERATIONS

#: How many compiled programs are cached.
MAX_CACHED_PROGRAMS = 4096


@dataclass(frozen=True, eq=False)
class QuestionStep:
    """One operation in a question. In its code, `$` stands for the tensor that it works on."""

    code: str
    #: Each key is a name in `MISCONCEPTIONS`. Its value is code that does what a learner with that
    #: misconception expects this step to do.
    misconceptions: Mapping[str, str] = field(default_factory=dict)
    #: Whether it is a statement, such as an assignment, which needs a line of its own.
    is_statement: bool = False
    #: If this is set, a misread program runs it in place of `code`, unless this step is itself one
    #: of the misread steps.
    substitute_code: str = ""
    #: The code that an explanation quotes, if that is not the step's own code.
    quoted_code: str = ""

    @property
    def is_suffix(self) -> bool:
        """Whether the code only adds text after its input, as `$[0]` and `$.flip(1)` do."""
        return self.code.startswith("$") and self.code.count("$") == 1


#: One line of a question. Each step works on the result of the step before it.
StepChain = list[QuestionStep]
#: Maps each step that a learner misreads to the name of the misconception that they apply to it.
MisreadSteps = Mapping[QuestionStep, str]


def expression(code: str, **misconceptions: str | None) -> QuestionStep:
    """Make a step that gives a value. Pass None for a misconception that does not apply."""
    return QuestionStep(code, _without_none(misconceptions))


def statement(code: str, **misconceptions: str | None) -> QuestionStep:
    """Make a step that is a statement. Pass None for a misconception that does not apply."""
    return QuestionStep(code, _without_none(misconceptions), is_statement=True)


def _without_none(misconceptions: Mapping[str, str | None]) -> dict[str, str]:
    return {name: code for name, code in misconceptions.items() if code is not None}


def source_code(lines: Sequence[StepChain]) -> str:
    """Return the program as the question shows it."""
    texts = []
    for line in lines:
        text = ""
        for step in line:
            text = step.code.replace("$", text)
        texts.append(text)
    return "\n".join(texts)


def misread_source_code(lines: Sequence[StepChain], misread: MisreadSteps) -> str:
    """Return a program that does what a learner who misreads these steps expects."""
    texts = []
    for line in lines:
        text = ""
        for step in line:
            if step in misread:
                code = step.misconceptions[misread[step]]
            else:
                code = step.substitute_code or step.code
            # A misconception's code may be a product or a sum, so it needs parentheses.
            text = code.replace("$", f"({text})")
        texts.append(text)
    return "\n".join(texts)


@lru_cache(maxsize=MAX_CACHED_PROGRAMS)
def _compile(code: str, mode: str) -> CodeType:
    return compile(code, "<question>", mode)


def run_program(code: str, tensors: Mapping[str, Tensor]) -> tuple[object, dict[str, Any]]:
    """Run `code` on copies of `tensors`, and return its result and its final namespace.

    The result is the value of the last line, or the exception that the code raised. The code of a
    misconception can read `original`, which is `x` before any change.
    """
    namespace: dict[str, Any] = {"torch": torch, "original": tensors["x"], **IMAGINED_OPERATIONS}
    namespace |= {name: tensor.clone() for name, tensor in tensors.items()}
    statements, _, last_line = code.rpartition("\n")
    try:
        exec(_compile(statements, "exec"), namespace)
        return eval(_compile(last_line, "eval"), namespace), namespace
    except (RuntimeError, IndexError, ValueError) as error:
        return error.with_traceback(None), namespace
