"""The widgets of lesson 02."""

from dataclasses import replace

import torch

from checks.display.scene import Cell, Grid, Scene, plain_grid
from checks.display.show import attempted
from checks.display.widget import Explorer, choice, slider, switch
from checks.runtime.formatting import element
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import storage_id
from checks.tracing.origins import offsets
from checks.tracing.trace import positions


def stack_beside_cat() -> Explorer:
    """The same two tensors joined both ways, along any dimension."""

    def draw(dim: int, short: bool) -> Scene:
        a, b = torch.arange(12).reshape(3, 4), torch.arange(50, 62).reshape(3, 4)
        codes = {name: f"torch.{name}([a, b], dim={dim})" for name in ("stack", "cat")}
        return attempted(codes, {"a": a, "b": b[:2] if short else b})

    return Explorer(draw, {"dim": slider("dim", -3, 2, 0), "short": switch("b has only 2 rows")})


def who_shares_memory() -> Explorer:
    """Four tensors coloured by the storage that they live in, and a write to one of them."""
    ways = ["torch.stack([a, b])", "torch.cat([a[None], b[None]])", "x[[0, 2]]", "x[0::2]"]

    def draw(way: str, written: str) -> Scene:
        code = f"a, _, b = x.unbind(0)\ny = {way}"
        code += "" if written == "nothing" else f"\n{written} += 50"
        _, scope = Snippet(code).run({"x": torch.arange(12).reshape(3, 4)})
        tensors = {name: scope[name] for name in ("x", "a", "b", "y")}
        storages = list(dict.fromkeys(map(storage_id, tensors.values())))
        homes = [
            (storages.index(storage_id(tensor)), place, panel, cell, element(name, at))
            for panel, (name, tensor) in enumerate(tensors.items())
            for cell, (place, at) in enumerate(zip(offsets(tensor), positions(tensor)))
        ]

        def linked(cell: Cell, storage: int, place: int) -> Cell:
            same = [home for home in homes if home[:2] == (storage, place)]
            names = " and ".join(f"`{home[4]}`" for home in same)
            caption = f"Element {place} of storage {storage + 1} is {names}"
            return replace(cell, colour=storage, caption=caption, links=[h[2:4] for h in same])

        panels: list[Grid] = []
        for name, tensor in tensors.items():
            grid, storage = plain_grid(name, tensor), storages.index(storage_id(tensor))
            cells = [linked(cell, storage, at) for cell, at in zip(grid.cells, offsets(tensor))]
            panels.append(replace(grid, cells=cells, badges=[f"storage {storage + 1}"]))
        return Scene(code, panels, example=(1, 1))

    targets = ["nothing", "a", "y", "x"]
    return Explorer(draw, {"way": choice("y =", ways), "written": choice("add 50 to", targets)})
