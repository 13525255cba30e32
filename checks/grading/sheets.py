"""Read a table in any form that a spreadsheet saves, write it as CSV, and convert its cells."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import median

#: The separators that a file may use. If two fit equally well, the earlier one is chosen.
SEPARATORS = ",;\t|"
#: "utf_16" is tried only on a file that starts with its byte order mark.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
#: The headings must be among this many of the first rows that are not blank.
MAX_ROWS_SEARCHED = 50
MAX_TABLE_BYTES = 20_000_000
MAX_UNPACKED_WORKBOOK_BYTES = 50_000_000
MAX_TABLE_ROWS = 50_000
MAX_TABLE_CELLS = 5_000_000
#: A workbook is a zip, and every zip starts with these bytes.
ZIP_SIGNATURE = b"PK\x03\x04"
#: A spreadsheet writes this for each character that the chosen encoding lacks.
LOST_CHARACTER = "?"
#: A spreadsheet treats a cell that starts with one of these as a formula.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


@dataclass
class CsvTable:
    """The rows of a table, and the format in which they are written as CSV."""

    rows: list[list[str]]
    separator: str = ","
    line_end: str = "\r\n"
    #: Without a byte order mark, Excel misreads accents.
    encoding: str = "utf-8-sig"
    #: For a table that was read: the number that a spreadsheet shows beside each row.
    row_numbers: list[int] = field(default_factory=list, compare=False)
    #: For a workbook: how many of its sheets have the headings. Only this one was read.
    matching_sheets: int = field(default=1, compare=False)

    def heading_row(self, headings: Collection[str]) -> int | None:
        """Return the index of the row that has the most of `headings`, if any row has one."""
        counts = _count_headings(self.rows, headings)
        if not any(counts):
            return None
        # A title such as "Students" may be a heading too, but it has its row to itself.
        return max(range(len(counts)), key=lambda n: (counts[n], any(self.rows[n][1:])))

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, lineterminator=self.line_end)
        writer.writerows(self.rows)
        return text.getvalue().encode(self.encoding, "backslashreplace")


def read_table(path: Path, headings: Collection[str]) -> CsvTable:
    """Read a workbook or a text file, whatever its suffix. Raise `ValueError` if it is neither.

    The sheet or the separator is the one that reveals the most of `headings`. Blank rows and blank
    columns on the left are removed, and every row gets the same number of cells.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, too large for a table.")
    data = path.read_bytes()
    read = _read_workbook if is_workbook(data) else _read_text
    table = read(path, data, headings)
    width = max(map(len, table.rows), default=0)
    if len(table.rows) > MAX_TABLE_ROWS or len(table.rows) * width > MAX_TABLE_CELLS:
        raise _too_large(path)
    rows = [row + [""] * (width - len(row)) for row in table.rows]
    first = next((n for n in range(width) if any(row[n].strip() for row in rows)), 0)
    return replace(table, rows=[row[first:] for row in rows])


def is_workbook(data: bytes) -> bool:
    return data.startswith(ZIP_SIGNATURE)


def heading_key(heading: str) -> str:
    """Return a heading in lower case, and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold())


def find_column(headings: list[str], *names: str) -> int | None:
    """Return the column that has the first of `names` to occur among `headings`."""
    keys = [heading_key(heading) for heading in headings]
    for name in map(heading_key, names):
        if name in keys:
            return keys.index(name)
    return None


def _count_headings(rows: list[list[str]], headings: Collection[str]) -> list[int]:
    """Count how many of `headings` each of the first rows has."""
    wanted = {heading_key(heading) for heading in headings} - {""}
    return [len(wanted.intersection(map(heading_key, row))) for row in rows[:MAX_ROWS_SEARCHED]]


def _fit(rows: list[list[str]], headings: Collection[str]) -> tuple[int, float]:
    """Rank one way to read a file: by the headings that it finds, and then by its columns."""
    if not rows:
        return 0, 0
    return max(_count_headings(rows, headings)), median(map(len, rows[:MAX_ROWS_SEARCHED]))


def _is_filled(row: list[str]) -> bool:
    return any(cell.strip() for cell in row)


def _too_large(path: Path) -> ValueError:
    return ValueError(
        f"{path} is too large. A table may have {MAX_TABLE_ROWS:,} rows and {MAX_TABLE_CELLS:,} "
        f"cells, and a workbook may unpack to {MAX_UNPACKED_WORKBOOK_BYTES // 10**6} MB."
    )


def _not_a_table(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not an .xlsx workbook, or CSV in UTF-8, UTF-16 or cp1252. It may be damaged. "
        'Save it again as "CSV UTF-8".'
    )


def _read_text(path: Path, data: bytes, headings: Collection[str]) -> CsvTable:
    from charset_normalizer import from_bytes

    # With an empty sample, the first encoding that can decode the whole file is taken. With a real
    # sample the library also judges how natural the text looks, and misjudges short lists of names.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise _not_a_table(path)
    text = str(match)

    def split(separator: str, max_rows: int = MAX_ROWS_SEARCHED) -> CsvTable:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        filled = ((number, row) for number, row in enumerate(rows, start=1) if _is_filled(row))
        by_number = dict(islice(filled, max_rows))
        return CsvTable(list(by_number.values()), separator, row_numbers=list(by_number))

    try:
        separator = max(SEPARATORS, key=lambda each: _fit(split(each).rows, headings))
        table = split(separator, MAX_TABLE_ROWS + 1)
    except csv.Error:
        raise _not_a_table(path) from None
    line_end = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    is_plain_utf8 = match.encoding == "utf_8" and not match.bom
    return replace(table, line_end=line_end, encoding="utf-8" if is_plain_utf8 else "utf-8-sig")


def _read_workbook(path: Path, data: bytes, headings: Collection[str]) -> CsvTable:
    try:
        sheets = _workbook_sheets(data)
    except OverflowError:
        raise _too_large(path) from None
    except ImportError:
        raise
    except Exception:  # The zip, its XML and openpyxl each have errors of their own.
        raise _not_a_table(path) from None
    if not sheets:
        return CsvTable([])
    fits = [_fit(sheet.rows, headings) for sheet in sheets]
    best = fits.index(max(fits))
    heading_counts = [heading_count for heading_count, _ in fits]
    return replace(sheets[best], matching_sheets=heading_counts.count(heading_counts[best]))


def _workbook_sheets(data: bytes) -> list[CsvTable]:
    """Return a table for each sheet. Raise `OverflowError` if the workbook passes a limit."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_WORKBOOK_BYTES:
            raise OverflowError
    sheets = []
    cell_count = 0
    with (
        # openpyxl warns of each feature that it ignores, such as conditional formatting.
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            # The size that a sheet claims may be wrong.
            sheet.reset_dimensions()
            table = CsvTable([])
            for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
                cell_count += len(values) or 1
                if cell_count > MAX_TABLE_CELLS or len(table.rows) > MAX_TABLE_ROWS:
                    raise OverflowError
                if _is_filled(row := [_cell_text(value) for value in values]):
                    table.rows.append(row)
                    table.row_numbers.append(number)
            sheets.append(table)
    return sheets


def _cell_text(value: object) -> str:
    """Return a workbook's value as CSV would hold it. A whole number has no decimal point."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def parse_number(cell: str) -> float | None:
    """Return the finite number in a cell, or None if it holds anything else.

    The number may have a decimal point or a decimal comma. If it has both a point and a comma,
    the one that comes first separates the thousands.
    """
    if "." in cell and "," in cell:
        thousands_separator = min(".,", key=cell.index)
        cell = cell.replace(thousands_separator, "")
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def format_points(points: float | None) -> str:
    """Format points with at most four decimals and no trailing zeros. None becomes ""."""
    return "" if points is None else f"{round(points, 4):.10g}"


def escape_formula(text: str) -> str:
    """Put a quote before text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_PREFIXES) else text


def unescape_formula(cell: str) -> str:
    """Remove the quote that `escape_formula` added. Excel may have kept it or dropped it."""
    without_quote = cell[1:]
    return without_quote if escape_formula(without_quote) == cell else cell
