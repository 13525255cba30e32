"""Send something to the notebook, or as plain text to wherever prints go."""

import sys
from typing import Any


def notebook() -> Any:
    """The IPython shell of the running kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def publish(text: str, forms: dict[str, Any]) -> None:
    """Show the richest of `forms`, keyed by MIME type, that the reader's tool can."""
    if notebook() is None:
        print(text)
        return
    from IPython.display import display

    display({"text/plain": text, **forms}, raw=True)


class OneLineError(AssertionError):
    """A failure that has been explained already, so a traceback would only bury the explanation."""

    def __str__(self) -> str:
        return " ".join(self.args)

    def _render_traceback_(self) -> list[str]:
        return [self.args[0]]
