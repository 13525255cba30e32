"""The messages that the scripts in `assets/` send from the page to the kernel."""

from typing import TypedDict


class PageMessage(TypedDict, total=False):
    """One action of the reader. A message has only the keys that its action needs.

    Saved notebooks contain the scripts, so the keys cannot be renamed.
    """

    #: The text of a guess, or None for the "Show me" button.
    guess: str | None
    #: The reader asked for the next practice question.
    next: bool
    #: The row and the column of the pixel that was clicked in a photograph.
    pixel: list[int]
    #: The number of the step that was clicked in a list of steps.
    stage: int

    #: The index of the panel whose window is to move. The keys below say how it moves.
    panel: int
    #: The index of the square that was clicked.
    cell: int
    #: The index of the overview that was clicked, or that has the keyboard focus.
    sheet: int
    #: Where that overview was clicked, as fractions of its height and its width.
    to: list[float]
    #: An arrow key, as a number of rows down and a number of columns to the right.
    step: list[int]
    #: Page Up is -1, and Page Down is 1.
    planes: int
