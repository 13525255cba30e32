"""What `explain` found, as plain data."""

import os
from dataclasses import dataclass
from pathlib import Path

from checks.runtime.frames import error_text


@dataclass(frozen=True)
class Finding:
    #: The name of the rule that found it.
    rule: str
    #: The line's number, and its code.
    line: int
    code: str
    cause: str
    #: A line of code that ran on copies; or several, each with a comment, where the intent is
    #: not clear; or else a sentence.
    fix: str
    fix_is_code: bool
    #: The notebook that teaches it, without `.ipynb`.
    lesson: str
    #: True if the code ran without an error.
    silent: bool
    #: As a traceback would name them.
    file: str = ""
    function: str = ""
    #: How many times it happened on that line.
    count: int = 1

    @property
    def place(self) -> str:
        """Such as "train.py, line 73, in step". A cell or a string of code has no file to name."""
        path = Path(self.file)
        if os.path.isfile(path):
            near = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            line = f"{near}, line {self.line}"
        else:
            line = f"Line {self.line}"
        inside = f", in {self.function}" * (self.function not in ("", "<module>"))
        return line + inside + f" ({self.count:,} times)" * (self.count > 1)

    def __str__(self) -> str:
        fix = "".join(f"\n    {line}" for line in self.fix.splitlines())
        return f"{self.place}: {self.code}\n{self.cause}\nFix:{fix}\nTaught in {self.lesson}."


@dataclass(frozen=True, repr=False)
class Explanation:
    #: What the code raised, unchanged.
    error: Exception | None
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        raised = [error_text(self.error)] if self.error else []
        return "\n\n".join([*raised, *map(str, self.findings)]) or "Nothing to report."
