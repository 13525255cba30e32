"""Write the cheat sheet. Each result in its first two tables comes from running the code."""

import torch
from torch import Tensor

from checks.handout.equivalents import EQUIVALENTS, EQUIVALENTS_LEGEND
from checks.runtime.isolation import capture_output
from checks.runtime.tensors import shares_memory

#: The shape of the matrix `x`, on which all the code runs.
X_ROWS, X_COLUMNS = 4, 2
#: The rows that the code writes. They are far larger than the values in `x`, so the hundreds digit
#: of a result shows which of them were used.
NEW_ROWS = [[300.0, 300.0], [100.0, 100.0], [200.0, 200.0]]
#: This index is out of bounds for the rows, and also for the flattened tensor.
OUT_OF_BOUNDS_INDEX = 21

#: The code for each task. `i` holds row indices, and `index` repeats them for every column.
INDEXING_EXAMPLES = {
    "Select rows": "x[i]",
    "Select along a dimension of your choice": "x.index_select(0, i)",
    "Select a different row in each column": "x.gather(0, index)",
    "Gather, and broadcast the index": "x.take_along_dim(i[:, None], 0)",
    "Select elements by flat index": "x.take(i)",
}
ASSIGNMENT_EXAMPLES = {
    "Replace rows": "x[i] = new",
    "Add to rows (wrong with duplicates)": "x[i] += new",
    "Add to rows": "x.index_add_(0, i, new)",
    "Add, with indices for several dimensions": "x.index_put_((i,), new, accumulate=True)",
    "Replace elements": "x.scatter_(0, index, new)",
    "Add to elements": "x.scatter_add_(0, index, new)",
    "Maximum of each group": 'x.scatter_reduce_(0, index, new, "amax", include_self=False)',
}
EXAMPLES_WITHOUT_INDEX_TENSOR = {
    "Select a row or a slice, or add a dimension": ["x[0]", "x[1:3]", "x[None]"],
    "Select where a boolean mask is True": ["x[x > 0]"],
    "Replace where a mask is True": [
        "torch.where(x > 0, x, 0)",
        "x.masked_fill(x > 0, 0)",
    ],
    "Reorder dimensions": ["x.transpose(0, 1)", "x.permute(1, 0)"],
    "Reshape": ["x.reshape(-1)", "x.T.reshape(-1)"],
    "Repeat": ["x[:1].expand(3, -1)", "x[:1].repeat(3, 1)"],
    "Reverse": ["x.flip(0)"],
    "Join along a new or an existing dimension": ["torch.stack([x, x])", "torch.cat([x, x])"],
    "Split": ["x.unbind(0)[0]", "x.split(2)[0]"],
    "Pad, or resize": ["F.pad(x, (1, 1))", "F.interpolate(x[None], 5)"],
}


def _run(code: str, rows: list[int]) -> tuple[Tensor, Tensor]:
    """Run `code` with `rows` as `i`. Return its result and `x`. An assignment's result is `x`."""
    x = torch.arange(1.0, X_ROWS * X_COLUMNS + 1).reshape(X_ROWS, X_COLUMNS)
    row_index = torch.tensor(rows)
    namespace = {
        "torch": torch,
        "F": torch.nn.functional,
        "x": x,
        "i": row_index,
        "index": row_index[:, None].expand(-1, X_COLUMNS),
        "new": torch.tensor(NEW_ROWS)[: len(rows)],
    }
    with capture_output():
        if code in ASSIGNMENT_EXAMPLES.values():
            exec(code, namespace)
            return x, x
        return eval(code, namespace), x


def _view_or_copy(code: str) -> str:
    result, x = _run(code, [0])
    return "view" if shares_memory(result, x) else "copy"


def _effect_of_duplicates(code: str) -> str:
    result, _ = _run(code, [1, 1, 1])
    if code in INDEXING_EXAMPLES.values():
        return "the element is read twice" if torch.equal(result[:1], result[2:]) else "differs"
    hundreds = int(result[1, 0]) // 100
    if hundreds == 6:  # The sum of the new rows.
        return "all values are added"
    if hundreds == 3:  # Their maximum.
        return "all values are combined"
    return "**only one value remains**"


def _effect_of_index(code: str, index: int) -> str:
    """Say what `code` does with an index that is negative or out of bounds."""
    try:
        result, _ = _run(code, [index])
    except (IndexError, RuntimeError):
        return "error"
    size = X_ROWS * X_COLUMNS if "take(" in code else X_ROWS
    wrapped_result, _ = _run(code, [index % size])
    if not torch.equal(result, wrapped_result):
        return "**another element**"
    return "counts from the end" if index < 0 else "**uses `index % size`**"


def _markdown_table(heading: list[str], rows: list[list[str]]) -> str:
    divider = ["---"] * len(heading)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, divider, *rows])


def _table_with_index_tensor() -> str:
    heading = ["task", "code", "result", "duplicate index", "negative index", "out-of-bounds index"]
    rows = [
        [
            task,
            f"`{code}`",
            _view_or_copy(code) if task in INDEXING_EXAMPLES else "in place",
            _effect_of_duplicates(code),
            _effect_of_index(code, -1),
            _effect_of_index(code, OUT_OF_BOUNDS_INDEX),
        ]
        for task, code in (INDEXING_EXAMPLES | ASSIGNMENT_EXAMPLES).items()
    ]
    return _markdown_table(heading, rows)


def _table_without_index_tensor() -> str:
    rows = []
    for task, examples in EXAMPLES_WITHOUT_INDEX_TENSOR.items():
        labelled = [f"`{code}` ({_view_or_copy(code)})" for code in examples]
        rows.append([task, ", ".join(labelled)])
    return _markdown_table(["task", "code"], rows)


def _table_of_equivalents() -> str:
    rows = []
    for task, *versions in EQUIVALENTS:
        quoted = [f"`{code}`" if code else "" for code in versions]
        rows.append([task, *quoted])
    return _markdown_table(["task", "PyTorch", "NumPy", "einops"], rows)


def cheat_sheet() -> str:
    """Return the cheat sheet for the installed version of torch, as Markdown."""
    return f"""\
# Cheat sheet

The first two tables come from running the code on torch {torch.__version__.partition("+")[0]}, \
on a CPU. **Bold** marks a result that is probably wrong, although there is no error. The \
[glossary](glossary.md) explains the terms.

## With an index tensor

`x` is a matrix. `i` is a 1-D tensor of row indices. `index` is a 2-D tensor with one index for each
element that is read or written. `new` holds the values to write. The last three columns say what
happens if an index appears twice, is negative, or is too large.

{_table_with_index_tensor()}

## Without an index tensor

If you change a view, `x` changes too. If you change a copy, `x` stays the same.

{_table_without_index_tensor()}

## The same in NumPy and einops

{EQUIVALENTS_LEGEND}

{_table_of_equivalents()}

The three libraries give the same values, but one may return a view where another returns a copy.
Be careful with `repeat`. NumPy's `repeat` does what PyTorch's `repeat_interleave` does.

## Things to remember

- Index tensors are broadcast together. Their broadcast shape replaces the indexed dimensions. If a
  slice is between the index tensors, their broadcast shape comes first.
- `gather` and the `scatter` functions never broadcast the index. Use `expand` to give the index one
  element for each value that you want to read or write.
- In a matrix with `W` columns, the element `[row, col]` has the flat index `row * W + col`.
- Create new tensors with `x.new_zeros(...)`, so that they have the dtype and device of `x`.
- In the backward pass of indexing, each input element gets the upstream gradient from every place
  where it was used, added together. An element that was not selected gets a gradient of 0.
- Replace invalid values before you use `log`, `sqrt` or a division. If you only mask the result,
  the gradient can still be NaN.
- On CUDA, `x[mask]` causes a synchronization: Python waits for the GPU.
- On CUDA, the error for an out-of-bounds index may appear at a later line.
- To find a bug, compare your code with a simple loop. Use values and sizes that are all different.
  Then try a size of 1, a duplicate index, the smallest and largest valid arguments, and a
  transposed input. Compare the gradients too.
"""
