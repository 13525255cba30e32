"""Send output to the notebook, or print it as plain text if there is no notebook."""

import sys
from base64 import b64encode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from IPython.core.formatters import DisplayFormatter
    from IPython.core.history import HistoryManager

#: The metadata of an output, for each MIME type.
OutputMetadata = dict[str, dict[str, str]]


class KernelShell(Protocol):
    """The parts of a kernel's IPython shell that this package uses."""

    display_formatter: "DisplayFormatter"
    history_manager: "HistoryManager"


def notebook_shell() -> KernelShell | None:
    """Return the IPython shell of the running kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def picture_formats(html: str, png: bytes, alt: str) -> tuple[dict[str, str], OutputMetadata]:
    """Return the formats of a picture's output, and the metadata that gives the PNG its `alt`.

    JupyterLab ignores that metadata, but it prefers the HTML. So the HTML must describe the
    picture too.
    """
    formats = {"text/html": html, "image/png": b64encode(png).decode()}
    return formats, {"image/png": {"alt": alt}}


def publish(
    text: str, rich_formats: Mapping[str, str], metadata: OutputMetadata | None = None
) -> None:
    """Show one output. The notebook chooses between `text` and the other formats.

    `rich_formats` maps each MIME type to the output in that format.
    """
    if notebook_shell() is None:
        print(text)
        return
    from IPython.display import display

    display({"text/plain": text, **rich_formats}, raw=True, metadata=metadata)


class OneLineError(AssertionError):
    """A failure that has been explained already.

    IPython shows only the exception's first argument, because a traceback would make the
    explanation harder to find.
    """

    def __str__(self) -> str:
        return " ".join(self.args)

    def _render_traceback_(self) -> list[str]:
        return [self.args[0]]
