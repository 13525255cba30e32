"""Read a sheet that has a row for each paper: the key, the typed answers, or the marks."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from checks.grading.sheets import (
    MAX_ROWS_SEARCHED,
    find_column,
    heading_key,
    read_table,
    unescape_formula,
)
from checks.quizzing.class_list import ID_HEADINGS, MAX_STUDENT_NAME_LENGTH, find_name_columns
from checks.quizzing.sampling import QuizTaker

#: A spreadsheet takes a leading apostrophe to mean text, and autocorrect may make it curly.
APOSTROPHES = "'‘’"
#: A message quotes at most this many characters of a paper's code.
MAX_CODE_LENGTH = 20


@dataclass(frozen=True, eq=False)
class SheetRow:
    #: The number that a spreadsheet shows beside the row.
    number: int
    #: The paper's code.
    code: str
    #: The name and the id are empty if the sheet does not have them.
    student: QuizTaker
    #: All the cells, by the `heading_key` of their headings.
    cells: dict[str, str]


def read_rows(path: Path, required: Sequence[str]) -> list[SheetRow]:
    """Return the papers' rows. The headings in `required` must be there. The first is `paper`."""
    table = read_table(path, required)
    heading_row = table.heading_row(required)
    headings = [] if heading_row is None else list(map(heading_key, table.rows[heading_row]))
    for heading in required:
        if headings.count(heading) != 1:
            raise ValueError(
                f'{path} needs one column with the heading "{heading}", but it has '
                f"{headings.count(heading) or 'none'}. The headings must be in the first "
                f"{MAX_ROWS_SEARCHED} rows."
            )
    if table.matching_sheets > 1:
        raise ValueError(
            f"{table.matching_sheets} sheets in {path} have these headings. Put all the rows into "
            "one sheet, and delete the others."
        )
    name_columns = find_name_columns(headings)
    id_column = find_column(headings, *ID_HEADINGS)

    rows = []
    for index, (number, row) in enumerate(zip(table.row_numbers, table.rows)):
        texts = [unescape_formula(" ".join(cell.split())) for cell in row]
        cells = dict(zip(headings, texts))
        # The headings come again where the sheets of several people were joined.
        if heading_key(cells["paper"]) == "paper":
            continue
        # A row above the headings is a title, unless the headings were sorted with the other rows.
        has_data = cells["paper"] and any(cells[heading] for heading in required[1:])
        if index < (heading_row or 0) and not has_data:
            continue
        name = ", ".join(texts[column] for column in name_columns if texts[column])
        student_id = "" if id_column is None else texts[id_column]
        student = QuizTaker(name[:MAX_STUDENT_NAME_LENGTH], student_id[:MAX_STUDENT_NAME_LENGTH])
        code = plain_letters(cells["paper"])[:MAX_CODE_LENGTH]
        rows.append(SheetRow(number, code, student, cells))
    return rows


def plain_letters(text: str) -> str:
    """Return typed text in capitals, without spaces, invisible characters or a leading apostrophe.

    Full-width characters become ordinary ones, and autocorrect's ellipsis becomes three dots.
    """
    characters = unicodedata.normalize("NFKC", text).upper()
    visible = "".join(each for each in characters if each.isprintable() and not each.isspace())
    return visible.lstrip(APOSTROPHES)
