"""What `explain` found, as plain data."""

from dataclasses import dataclass

from checks.running.frames import error_text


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

    def __str__(self) -> str:
        fix = "".join(f"\n    {line}" for line in self.fix.splitlines())
        return f"Line {self.line}: {self.code}\n{self.cause}\nFix:{fix}\nTaught in {self.lesson}."


@dataclass(frozen=True, repr=False)
class Explanation:
    #: What the code raised, unchanged.
    error: Exception | None
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        raised = [error_text(self.error)] if self.error else []
        return "\n\n".join([*raised, *map(str, self.findings)]) or "Nothing to report."
