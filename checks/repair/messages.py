"""The form of an edit's message.

The search knows only that the function passes after an edit. So a message makes just that claim,
and says what kind of change the edit is. It must be true of every edit that carries it.
"""

import re

PASSES_IF = "Your function will pass if you"
#: Matches a string literal, as group 1, or a comment. So a `#` in a string starts no comment.
STRING_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#.*""")
#: A longer quotation is cut down to its first and last characters.
MAX_QUOTATION_LENGTH = 70
QUOTATION_HEAD_LENGTH = 30
QUOTATION_TAIL_LENGTH = 35


def passes_if(change: str, fact: str = "") -> str:
    """Return a message. `change` is an instruction, such as "remove {it}".

    It names a kind of change, and leaves the details to the learner.

    `fact` is a sentence that explains why the change matters. It must be true of Python or torch,
    or be plain from the code, whatever the reason that the edit passes.
    """
    return f"{fact} {PASSES_IF} {change}".lstrip()


def for_partial_repair(message: str, broken_rule: str) -> str:
    """Reword a message for an edit that fixes the problem shown, but leaves a rule broken."""
    message = message.replace(PASSES_IF, "This problem will go away if you")
    return f'{message} To pass, your function must also follow the rule "{broken_rule}".'


def quote_code(code: str) -> str:
    """Return `code` on one line and without its comments, between backticks."""
    code = STRING_OR_COMMENT.sub(r"\1", code)
    line = " ".join(code.replace("`", "'").split())
    if len(line) > MAX_QUOTATION_LENGTH:
        # The cuts are moved to the edges of words, so that no name is shown in part.
        head = re.sub(r"\w+$", "", line[:QUOTATION_HEAD_LENGTH])
        tail = re.sub(r"^\w+", "", line[-QUOTATION_TAIL_LENGTH:])
        line = f"{head.rstrip()} … {tail.lstrip()}"
    return f"`{line}`"
