"""Write the cheat sheet. Every entry under "what torch does" comes from running the call."""

from typing import Any

import torch
from torch import Tensor

from checks.handout.equivalents import EQUIVALENTS, NAMES
from checks.runtime.isolation import quietly
from checks.runtime.tensors import shares_memory

ROWS = 4
#: Each runs on a matrix `x`, with `i` a list of rows and `index` the same for every column.
READS = {
    "Select rows": "x[i]",
    "Select along any one dimension": "x.index_select(0, i)",
    "Select a different row in each column": "x.gather(0, index)",
    "Gather, with broadcasting": "x.take_along_dim(i[:, None], 0)",
    "Select elements by flat index": "x.take(i)",
}
WRITES = {
    "Replace rows": "x[i] = new",
    "Add to rows (wrong with duplicates)": "x[i] += new",
    "Add to rows": "x.index_add_(0, i, new)",
    "Add, with indices for several dimensions": "x.index_put_((i,), new, accumulate=True)",
    "Replace elements": "x.scatter_(0, index, new)",
    "Add to elements": "x.scatter_add_(0, index, new)",
    "Maximum or mean by group": 'x.scatter_reduce_(0, index, new, "amax", include_self=False)',
}
OTHERS = {
    "Basic indexing: one row, a range, a new dimension": ["x[0]", "x[1:3]", "x[None]"],
    "Select where a boolean mask is True": ["x[x > 0]"],
    "Replace where a mask is True": [
        "torch.where(x > 0, x, 0)",
        "x.masked_fill(x > 0, 0)",
    ],
    "Reorder dimensions": ["x.transpose(0, 1)", "x.permute(1, 0)"],
    "Reshape": ["x.reshape(-1)", "x.T.reshape(-1)"],
    "Repeat": ["x[:1].expand(3, -1)", "x[:1].repeat(3, 1)"],
    "Reverse": ["x.flip(0)"],
    "Join along a new dimension, or an existing one": ["torch.stack([x, x])", "torch.cat([x, x])"],
    "Split": ["x.unbind(0)[0]", "x.split(2)[0]"],
    "Pad, or resize": ["F.pad(x, (1, 1))", "F.interpolate(x[None], 5)"],
}


def _run(code: str, rows: list[int]) -> tuple[Tensor, Tensor]:
    """The result, or else `x` as the code left it, and `x`."""
    x, i = torch.arange(1.0, 2 * ROWS + 1).reshape(ROWS, 2), torch.tensor(rows)
    new = torch.tensor([[300.0, 300.0], [100.0, 100.0], [200.0, 200.0]])[: len(rows)]
    names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "x": x, "i": i, "new": new}
    with quietly():
        names["index"] = i[:, None].expand(-1, 2)
        exec(code if code in WRITES.values() else f"result = {code}", names)
    return names.get("result", x), x


def _memory(code: str) -> str:
    return "view" if shares_memory(*_run(code, [0])) else "copy"


def _repeated(code: str) -> str:
    together = _run(code, [1, 1, 1])[0]
    if code in READS.values():
        return "the element is read twice" if torch.equal(together[:1], together[2:]) else "differs"
    hundreds = int(together[1, 0]) // 100
    return {6: "all values are added", 3: "all values are combined"}.get(
        hundreds, "**only one value remains**"
    )


def _bad_index(code: str, position: int) -> str:
    try:
        result = _run(code, [position])[0]
    except (IndexError, RuntimeError):
        return "error"
    size = ROWS * 2 if "take(" in code else ROWS
    if not torch.equal(result, _run(code, [position % size])[0]):
        return "**another element**"
    return "counts from the end" if position < 0 else "**uses `index % size`**"


def _table(heading: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def cheat_sheet() -> str:
    indexed = [
        [job, f"`{code}`", _memory(code) if job in READS else "in place", _repeated(code)]
        + [_bad_index(code, -1), _bad_index(code, 21)]
        for job, code in (READS | WRITES).items()
    ]
    others = [
        [job, ", ".join(f"`{code}` ({_memory(code)})" for code in codes)]
        for job, codes in OTHERS.items()
    ]
    equivalents = [
        [task, *(f"`{code}`" if code else "" for code in codes)] for task, *codes in EQUIVALENTS
    ]
    heading = ["task", "code", "result", "duplicate index", "negative index", "out of bounds"]
    return f"""\
# Cheat sheet

The first two tables come from running the code on torch {torch.__version__.partition("+")[0]}, \
on a CPU. **Bold** marks a result that is probably wrong, although there is no error. The \
[glossary](glossary.md) explains the terms.

## With an index tensor

`x` is a matrix. `i` is a 1-D tensor of row indices. `index` is a 2-D tensor with one index for each
element that is read or written. `new` holds the values to write.

{_table(heading, indexed)}

## Without an index tensor

If you change a view, `x` changes too. If you change a copy, `x` stays the same.

{_table(["task", "code"], others)}

## The same in NumPy and einops

{NAMES}

{_table(["task", "PyTorch", "NumPy", "einops"], equivalents)}

The three versions give the same values, but they may differ in whether they return a view or a
copy. Be careful with `repeat`: NumPy's `repeat` is PyTorch's `repeat_interleave`.

## Things to remember

- Index tensors are broadcast together. Their broadcast shape replaces the indexed dimensions. If a
  slice is between the index tensors, their broadcast shape comes first.
- `gather` and the `scatter` functions never broadcast. Expand the index yourself.
- A flat index is `row * W + col`. To get the row and the column back, use `//` and `%`.
- Create new tensors with `x.new_zeros(...)`, so that they have the dtype and device of `x`.
- The backward of indexing adds the upstream gradient into zeros, at the same indices.
- Replace invalid values before `log`, `sqrt` or a division. If you apply the mask afterwards, the
  gradient can still be NaN.
- On CUDA, indexing with a mask synchronizes, and an out-of-bounds index is reported late.
- To find a bug, compare your code with a loop. Use values and sizes that are all different. Then
  try a size of 1, a duplicate index, the smallest and largest valid arguments, a transposed input,
  and `backward`.
"""
