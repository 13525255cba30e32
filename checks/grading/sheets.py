"""Read and write CSV files and their cells, as gradebooks and spreadsheets save them."""

import codecs
import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

#: The separators that a file may use. If two are equally common, the earlier one is chosen.
SEPARATORS = ",;\t"
#: How many lines are searched for a separator, since a title may stand above the headings.
MAX_LINES_SEARCHED = 9
#: A spreadsheet treats a cell that starts with one of these as a formula.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


@dataclass
class CsvTable:
    """The rows of a CSV file, and the format in which they are written back."""

    rows: list[list[str]]
    separator: str = ","
    line_end: str = "\r\n"
    #: Without a byte order mark, Excel misreads accents.
    encoding: str = "utf-8-sig"

    @classmethod
    def read(cls, path: Path) -> "CsvTable":
        """Read a UTF-8 file, and detect its separator, line ending and byte order mark."""
        data = path.read_bytes()
        try:
            text = data.decode("utf-8-sig")
            separator = _detect_separator(text)
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        except (UnicodeDecodeError, csv.Error):
            raise ValueError(
                f"{path} is not CSV in UTF-8. If it has been through Excel, save it again as "
                '"CSV UTF-8".'
            ) from None
        first_line = text.partition("\n")[0]
        line_end = "\r\n" if first_line.endswith("\r") else "\n"
        encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        return cls(rows, separator, line_end, encoding)

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, lineterminator=self.line_end)
        writer.writerows(self.rows)
        return text.getvalue().encode(self.encoding, "backslashreplace")


def _detect_separator(text: str) -> str:
    """Return the most common separator in the first line that has one."""
    for line in text.splitlines()[:MAX_LINES_SEARCHED]:
        if any(separator in line for separator in SEPARATORS):
            return max(SEPARATORS, key=line.count)
    return ","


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
