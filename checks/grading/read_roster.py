"""Read the file that `--roster` names, from whichever course system exported it."""

from pathlib import Path

from checks.grading.canvas_gradebook import IDENTITY_HEADINGS, read_canvas
from checks.grading.moodle_worksheet import ENGLISH_HEADINGS, read_moodle
from checks.grading.roster import Roster
from checks.grading.sheets import read_table


def read_roster(path: Path, title: str, column_name: str) -> Roster:
    """Read Canvas's gradebook or Moodle's grading worksheet.

    The marks will go under `column_name`. If that is empty, they go under the assignment's `title`
    in Canvas, and in the grade column in Moodle.
    """
    table = read_table(path, IDENTITY_HEADINGS + ENGLISH_HEADINGS)
    try:
        roster = read_canvas(table, column_name or title) or read_moodle(table, column_name)
    except ValueError as error:
        # The readers' messages are written to follow the file's name.
        raise ValueError(f"{path} {error}") from None
    if roster is None:
        raise ValueError(
            f"{path} is neither Canvas's gradebook, which has the headings Student and ID, nor "
            'Moodle\'s grading worksheet, whose rows start like "Participant 5501".'
        )
    return roster
