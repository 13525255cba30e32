"""Silent traps in which a write reads something that has already been overwritten."""

import ast
from dataclasses import dataclass
from typing import Any
from weakref import ref

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, change, instead
from checks.pitfalls.indices import reads_what_it_writes, sizes, written_view
from checks.pitfalls.rule import VIEWS, Advice, Answer, observer, rule
from checks.runtime.tensors import shares_memory, tensors_in
from checks.runtime.torch_private import base_of

X = "x = torch.arange(6).reshape(3, 2)\n"
LONGEST_ROTATION = 64
Place = tuple[Any, ...]


@dataclass
class Move:
    """A write from one view to another, filed under the place written."""

    source: Place
    #: The tensor that was written through.
    through: ref[Tensor]
    changed_values: bool
    #: Whether the place has been indexed since, so that its new values may be the ones meant.
    read_since: bool = False


def _place(tensor: Tensor) -> Place:
    return ref(tensor.untyped_storage()), tensor.storage_offset(), tensor.shape, tensor.stride()


@observer("")
def note_what_follows_a_move(c: Call) -> Answer:
    """Keeps the record that `swap_reads_a_view` reads."""
    if not (moves := c.memory.get("moves")) or c.op in ("setitem", "copy"):
        return None
    if c.in_place:
        moves.clear()
        return None

    def afterwards() -> None:
        for view in tensors_in(c.result):
            if move := moves.get(_place(view)):
                move.read_since = True

    return afterwards


def _leads_to(moves: dict[Place, Move], start: Place, end: Place) -> bool:
    for _ in moves:
        if start not in moves:
            return False
        if (start := moves[start].source) == end:
            return True
    return False


def _closes_a_swap(
    c: Call, moves: dict[Place, Move], here: Place, there: Place, same: bool
) -> bool:
    move = moves.get(there)
    # A tensor that was itself written to, and is then read, is scratch space.
    if not move or not move.changed_values or move.through() is c.source:
        return False
    undoes_nothing = same and move.source == here and next(reversed(moves)) == there
    if c.op == "setitem" and undoes_nothing:
        return True
    return not move.read_since and _leads_to(moves, there, here)


def _all_cloned(c: Call) -> Fix | None:
    """An assignment of several values at once, with each of them cloned."""
    statement = c.site.statement
    if not (isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Tuple)):
        return None
    pairs = list(zip(getattr(statement.targets[0], "elts", []), statement.value.elts))
    for number, (target, value) in enumerate(pairs):
        c.values[f"value{number}"] = c.source
        c.nodes.update({f"target{number}": target, f"value{number}": value})
    targets = sizes(f"target{number}" for number in range(len(pairs)))
    return instead(f"{targets} = {sizes(f'value{n}.clone()' for n in range(len(pairs)))}")


@rule(
    "setitem copy",
    VIEWS,
    X + "x[0], x[2] = x[2], x[0]",
    X + "x[0], x[2] = x[2].clone(), x[0].clone()",
)
def swap_reads_a_view(c: Call) -> Answer:
    """A swap through views loses one side."""
    moves = c.memory.pop("moves", {})
    if not isinstance(c.source, Tensor) or (base_of(c.source) is c.source and not moves):
        return None
    if (target := written_view(c)) is None or (here := _place(target)) == _place(c.source):
        return None
    there, same = _place(c.source), torch.equal(target, c.source)
    if _closes_a_swap(c, moves, here, there, same):
        lost = (
            "The write before this one has already changed it, so both places"
            if moves[there].source == here
            else "An earlier write has already changed it, so two places"
        )
        cause = (
            f"{c['source']} is a view, not a saved value. {lost} end up the same and one value is "
            "lost."
        )
        remedy = "`clone()` the value at the point where you put it aside."
        return Advice(cause, remedy, _all_cloned(c))
    moves.pop(here, None)
    moves[here] = Move(there, ref(c.input), not same)
    if len(moves) > LONGEST_ROTATION:
        del moves[next(iter(moves))]
    c.memory["moves"] = moves
    return None


@rule(
    "setitem copy add sub mul div",
    VIEWS,
    "x = torch.arange(8).reshape(2, 4)\nx[:, 1:] = x[:, :-1]",
    "x = torch.arange(8).reshape(2, 4)\nx[:, 2:] = x[:, :2]",
)
def source_overlaps_the_target(c: Call) -> Answer:
    """The source of a write overlaps its target."""
    if not (c.in_place and isinstance(c.source, Tensor) and shares_memory(c.input, c.source)):
        return None
    target = written_view(c)
    if target is None or not reads_what_it_writes(target, c.source, c.op in ("setitem", "copy")):
        return None
    cause = (
        f"{c['source']} overlaps the part being written, so elements may be overwritten before "
        "they are read. The result is undefined, even where it looks right."
    )
    return Advice(cause, "Copy the source first, with `clone()`.", change(source="source.clone()"))
