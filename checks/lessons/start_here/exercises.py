"""The exercise of lesson 00."""

from torch import Tensor

from checks.lessons.declaring import exercise


def last_row(x: Tensor) -> Tensor:
    """This is the last row. A single index picks along the first dimension, and the columns
    are the second."""
    return last_column(x.T)


def first_column(x: Tensor) -> Tensor:
    """This is the first column. Negative positions count from the end."""
    return last_column(x[:, :1])


def all_but_the_last(x: Tensor) -> Tensor:
    """This is everything except the last column. `:-1` is a slice that stops before the end,
    and you need a single position."""
    return x[:, :-1]


def counts_the_rows(x: Tensor) -> Tensor:
    """This is right only for a square matrix. `len(x)` and `x.shape[0]` count rows, not columns."""
    return x[:, len(x) - 1]


@exercise(
    inputs={"x": "R C"},
    mistakes=[
        last_row,
        first_column,
        all_but_the_last,
        counts_the_rows,
    ],
    hints=[
        "Brackets take one entry for each dimension. Which rows do you want, and which column?",
        "`:` keeps a whole dimension, and `-1` is the last position along one.",
        "`x[:, 0]` is the first column. Change one thing.",
    ],
)
def last_column(x: Tensor) -> Tensor:
    """Take the last entry of every row."""
    rows, columns = x.shape
    result = x.new_zeros(rows)
    for row in range(rows):
        result[row] = x[row, columns - 1]
    return result
