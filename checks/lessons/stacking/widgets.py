"""The widgets of lesson 02."""

from collections import defaultdict
from dataclasses import replace

import torch
from torch import Tensor

from checks.display.scene import Grid, Scene, SquareId, plain_grid
from checks.display.show import scene_from_code
from checks.display.widget import Explorer, checkbox, dropdown, slider
from checks.runtime.formatting import format_element
from checks.runtime.snippet import Snippet
from checks.runtime.storage import storage_offsets
from checks.runtime.tensors import all_indices, storage_id


def stack_beside_cat() -> Explorer:
    """Join the same two tensors with `stack` and with `cat`, along any dimension."""
    a = torch.arange(12).reshape(3, 4)
    b = torch.arange(50, 62).reshape(3, 4)

    def draw(dim: int, short: bool) -> Scene:
        codes = {
            "stack": f"torch.stack([a, b], dim={dim})",
            "cat": f"torch.cat([a, b], dim={dim})",
        }
        return scene_from_code(codes, {"a": a, "b": b[:2] if short else b})

    controls = {
        "dim": slider("dim", low=-3, high=2, value=0),
        "short": checkbox("b has only 2 rows"),
    }
    return Explorer(draw, controls)


def who_shares_memory() -> Explorer:
    """Colour four tensors by their storage, and show what a change to one does to the others."""
    ways = ["torch.stack([a, b])", "torch.cat([a[None], b[None]])", "x[[0, 2]]", "x[0::2]"]

    def draw(way: str, written: str) -> Scene:
        code = f"a, _, b = x.unbind(0)\ny = {way}"
        if written != "nothing":
            code += f"\n{written} += 50"
        _, namespace = Snippet(code).run({"x": torch.arange(12).reshape(3, 4)})
        tensors = {name: namespace[name] for name in ("x", "a", "b", "y")}
        # The example is `a[1]`.
        return Scene(code, _grids_linked_by_memory(tensors), example=(1, 1))

    controls = {
        "way": dropdown("y =", ways),
        "written": dropdown("add 50 to", ["nothing", "a", "y", "x"]),
    }
    return Explorer(draw, controls)


def _grids_linked_by_memory(tensors: dict[str, Tensor]) -> list[Grid]:
    """Draw tensors with one colour for each storage, and link the elements that share memory."""
    storage_ids = list(dict.fromkeys(map(storage_id, tensors.values())))
    storage_of = {name: storage_ids.index(storage_id(tensor)) for name, tensor in tensors.items()}
    offsets = {name: storage_offsets(tensor).flatten().tolist() for name, tensor in tensors.items()}

    # The elements that are stored at each (storage, offset).
    names_at: dict[tuple[int, int], list[str]] = defaultdict(list)
    squares_at: dict[tuple[int, int], list[SquareId]] = defaultdict(list)
    for panel, (name, tensor) in enumerate(tensors.items()):
        for flat_index, (offset, index) in enumerate(zip(offsets[name], all_indices(tensor))):
            names_at[storage_of[name], offset].append(f"`{format_element(name, index)}`")
            squares_at[storage_of[name], offset].append((panel, flat_index))

    grids = []
    for name, tensor in tensors.items():
        grid = plain_grid(name, tensor)
        storage = storage_of[name]
        storage_label = f"storage {storage + 1}"
        squares = []
        for square, offset in zip(grid.squares, offsets[name]):
            names = " and ".join(names_at[storage, offset])
            caption = f"Element {offset} of {storage_label} is {names}"
            links = squares_at[storage, offset]
            squares.append(replace(square, colour=storage, caption=caption, links=links))
        grids.append(replace(grid, squares=squares, badges=[storage_label]))
    return grids
