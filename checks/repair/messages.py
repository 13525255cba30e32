"""The form of an edit's message.

The search knows only that the function passes after an edit. So a message makes just that claim,
and says what kind of change the edit is. It must be true of every edit that carries it.
"""

import re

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
    return f"{fact} Your function will pass if you {change}".lstrip()


def quote_code(code: str) -> str:
    line = " ".join(code.replace("`", "'").split())
    if len(line) > MAX_QUOTATION_LENGTH:
        # The cuts are moved to the edges of words, so that no name is shown in part.
        head = re.sub(r"\w+$", "", line[:QUOTATION_HEAD_LENGTH])
        tail = re.sub(r"^\w+", "", line[-QUOTATION_TAIL_LENGTH:])
        line = f"{head.rstrip()} … {tail.lstrip()}"
    return f"`{line}`"
