"""The widgets of lesson 04."""

import torch

from checks.display.scene import Scene
from checks.display.show import scene_from_code
from checks.display.widget import Explorer, dropdown, slider


def step_through() -> Explorer:
    """Show `index_add_` beside `+=`, with a slider for how many of the values are added."""
    tensors = {
        "ids": torch.tensor([2, 0, 2, 1, 2, 0]),
        "values": torch.tensor([5, 3, 20, 7, 100, 40]),
        "totals": torch.zeros(3, dtype=torch.int64),
    }

    def draw(count: int) -> Scene:
        codes = {
            "by_index_add": f"totals.index_add_(0, ids[:{count}], values[:{count}])",
            "by_plus_equals": f"totals[ids[:{count}]] += values[:{count}]",
        }
        return scene_from_code(codes, tensors)

    return Explorer(draw, {"count": slider("number of values", low=0, high=6, value=3)})


def break_the_call() -> Explorer:
    """Show a valid call of `index_add`, with a control that can break each of its requirements."""

    def draw(
        dim: int, length: int, last: int, rows: int, cols: int, kind: str, dtype: str
    ) -> Scene:
        earlier_indices = [0, 2, 0, 1, 2][: length - 1]
        index = torch.tensor([*earlier_indices, last])
        # `kind` is either "2-D" or the name of a dtype.
        index = index[None] if kind == "2-D" else index.to(getattr(torch, kind))
        source = torch.arange(1, rows * cols + 1).reshape(rows, cols).to(getattr(torch, dtype))
        tensors = {"target": torch.zeros(4, 3), "index": index, "source": source}
        return scene_from_code({"result": f"target.index_add({dim}, index, source)"}, tensors)

    controls = {
        "dim": slider("dim", low=0, high=2, value=0),
        "length": slider("index length", low=1, high=5, value=3),
        "last": slider("last index", low=-2, high=5, value=0),
        "rows": slider("source rows", low=1, high=5, value=3),
        "cols": slider("source columns", low=1, high=5, value=3),
        "kind": dropdown("index is", ["int64", "int32", "float32", "2-D"]),
        "dtype": dropdown("source is", ["float32", "float64", "int64"]),
    }
    return Explorer(draw, controls)
