"""Quote IPython's magics and shell commands as they were typed."""

import ast
import re
from contextlib import suppress

from checks.runtime.parsing import parse_expression

_STRING = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
#: The call into which IPython translates a line such as `!ls`, `names = !ls` or `%cd data`.
TRANSLATED_LINE = re.compile(
    r"get_ipython\(\)\.(?P<method>system|getoutput|run_line_magic)"
    rf"\((?P<arguments>{_STRING}(?:, {_STRING})?)\)$",
    re.M,
)


def as_typed(code: str) -> str:
    """Undo IPython's translation of each line. The result is for reading, and is not Python."""
    return TRANSLATED_LINE.sub(_typed_line, code)


def _typed_line(call: re.Match[str]) -> str:
    prefix = "%" if call["method"] == "run_line_magic" else "!"
    with suppress(SyntaxError, ValueError):
        words = ast.literal_eval(parse_expression(f"[{call['arguments']}]"))
        return prefix + " ".join(words).rstrip()
    return call[0]
