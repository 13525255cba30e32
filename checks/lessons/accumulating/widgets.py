"""The widgets of lesson 04."""

import torch

from checks.display.scene import Scene
from checks.display.show import attempted
from checks.display.widget import Explorer, choice, slider


def step_through() -> Explorer:
    """`index_add` beside `+=`, with the values let in one at a time."""
    tensors = {
        "ids": torch.tensor([2, 0, 2, 1, 2, 0]),
        "values": torch.tensor([5, 3, 20, 7, 100, 40]),
    }

    def draw(count: int) -> Scene:
        ids, values = f"ids[:{count}]", f"values[:{count}]"
        codes = {
            "by_index_add": f"totals.index_add_(0, {ids}, {values})",
            "by_plus_equals": f"totals[{ids}] += {values}",
        }
        return attempted(codes, tensors | {"totals": torch.zeros(3, dtype=torch.int64)})

    return Explorer(draw, {"count": slider("number of values", 0, 6, 3)})


def break_the_call() -> Explorer:
    """A legal `index_add`, and a control for each clause of its contract."""

    def draw(
        dim: int, length: int, last: int, rows: int, cols: int, kind: str, dtype: str
    ) -> Scene:
        index = torch.tensor([0, 2, 0, 1, 2][: length - 1] + [last])
        index = {
            "int64": index,
            "int32": index.int(),
            "float32": index.float(),
            "2-D": index[None],
        }[kind]
        source = torch.arange(1, rows * cols + 1).reshape(rows, cols).to(getattr(torch, dtype))
        tensors = {"target": torch.zeros(4, 3), "index": index, "source": source}
        return attempted({"result": f"target.index_add({dim}, index, source)"}, tensors)

    return Explorer(
        draw,
        {
            "dim": slider("dim", 0, 2, 0),
            "length": slider("index length", 1, 5, 3),
            "last": slider("last index", -2, 5, 0),
            "rows": slider("source rows", 1, 5, 3),
            "cols": slider("source columns", 1, 5, 3),
            "kind": choice("index is", ["int64", "int32", "float32", "2-D"]),
            "dtype": choice("source is", ["float32", "float64", "int64"]),
        },
    )
