"""The exercise of lesson 00."""

from torch import Tensor

from checks.lessons.declaring import exercise


def last_row(x: Tensor) -> Tensor:
    """Your result is the last row, not the last column. A single index selects along dimension 0,
    and the columns are dimension 1."""
    return last_column(x.T)


@exercise(
    inputs={"x": "R C"},
    mistakes=[last_row],
    hints=[
        "An index has one entry for each dimension. Which rows do you want, and which column?",
        "`:` selects a whole dimension, and `-1` is the last index of a dimension.",
        "`x[:, 0]` is the first column. Change one number to get the last column.",
    ],
)
def last_column(x: Tensor) -> Tensor:
    """Take the last entry of every row."""
    rows, columns = x.shape
    result = x.new_zeros(rows)
    for row in range(rows):
        result[row] = x[row, columns - 1]
    return result
