"""The form of an edit's message.

The search knows only that the function passes after an edit. So a message makes just that claim,
and says what kind of change the edit is. It must be true of every edit that carries it.
"""


def passes_if(change: str, fact: str = "") -> str:
    """Return a message. `change` names a kind of change, and leaves its details to the learner.

    `fact` is a sentence that explains why the change matters. It must be true of Python or torch,
    or be plain from the code, whatever the reason that the edit passes.
    """
    return f"{fact} Your function passes if {change}".lstrip()
