"""Send output to the notebook, or print it as plain text if there is no notebook."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from IPython.core.formatters import DisplayFormatter
    from IPython.core.history import HistoryManager


class KernelShell(Protocol):
    """The parts of a kernel's IPython shell that this package uses."""

    display_formatter: "DisplayFormatter"
    history_manager: "HistoryManager"


def notebook_shell() -> KernelShell | None:
    """Return the IPython shell of the running kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def publish(text: str, rich_formats: Mapping[str, str]) -> None:
    """Show one output. The notebook chooses between `text` and the other formats.

    `rich_formats` maps each MIME type to the output in that format.
    """
    if notebook_shell() is None:
        print(text)
        return
    from IPython.display import display

    display({"text/plain": text, **rich_formats}, raw=True)


class OneLineError(AssertionError):
    """A failure that has been explained already.

    IPython shows only the exception's first argument, because a traceback would make the
    explanation harder to find.
    """

    def __str__(self) -> str:
        return " ".join(self.args)

    def _render_traceback_(self) -> list[str]:
        return [self.args[0]]
