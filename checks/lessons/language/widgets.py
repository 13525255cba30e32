"""The widgets of lesson 09, and the text that its tiny model learns."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from math import ceil

import torch
from torch import Tensor

from checks.catalog import verify
from checks.display.scene import Grid, Scene, Square, SquareMark, square_texts
from checks.display.widget import Explorer, checkbox, dropdown, slider
from checks.judging.exercise import Function

#: Ways to turn a mask over sorted tokens into a mask over token ids. Only the first is right.
WAYS_BACK = ("undo the sort", "apply the order again", "leave it sorted")

#: The index of the panel `running`, which starts the second row of `sort_cut_unsort`.
_RUNNING_PANEL = 3


@dataclass(frozen=True)
class _TokenVector:
    """One panel of `sort_cut_unsort`."""

    name: str
    values: Tensor
    #: The token that each value belongs to.
    tokens: list[int]
    #: The indices of the values to mark as wrong.
    wrong: Collection[int] = ()


def sort_cut_unsort() -> Explorer:
    """Show the stages of top-p filtering: sort the tokens, cut off at `p`, and undo the sort.

    The reader chooses among one right way and two wrong ways to do the last stage.
    """
    # Probabilities are in whole percents, so that no rounding decides whether `p` is reached.
    percents = torch.tensor([10, 3, 40, 5, 25, 17])
    tokens = torch.arange(len(percents))
    ranked, order = percents.sort(descending=True)
    running = ranked.cumsum(0)
    unsorting_indices = dict(zip(WAYS_BACK, (order.argsort(), order, tokens)))

    def draw(percent: int, way: str) -> Scene:
        count = int((running < percent).sum()) + 1
        keep = torch.arange(len(order)) < count
        mask = keep[unsorting_indices[way]]
        right_tokens = order[:count].tolist()
        kept_tokens = tokens[mask].tolist()
        wrong_tokens = set(kept_tokens).symmetric_difference(right_tokens)

        sorted_tokens = order.tolist()
        vectors = [
            _TokenVector("probs", percents / 100, tokens.tolist()),
            _TokenVector("order", order, sorted_tokens),
            _TokenVector("ranked", ranked / 100, sorted_tokens),
            _TokenVector("running", running / 100, sorted_tokens),
            _TokenVector("keep", keep, sorted_tokens),
            _TokenVector("mask", mask, order[unsorting_indices[way]].tolist(), wrong_tokens),
        ]
        panels = [_token_grid(vector, vectors, percents, right_tokens) for vector in vectors]
        notes = [
            f"For `p = {percent / 100}`, the right tokens are `{sorted(right_tokens)}`. Their "
            f"total probability is {running[count - 1] / 100:.2f}.",
            f"`mask` keeps the tokens `{kept_tokens}`. Their total probability is "
            f"{percents[mask].sum() / 100:.2f}.",
        ]
        code = "ranked, order = probs.sort(descending=True)\nrunning = ranked.cumsum(0)"
        example = (_RUNNING_PANEL, count - 1)
        return Scene(code, panels, notes, example=example, second_row=_RUNNING_PANEL)

    controls = {
        "percent": slider("p, in %", low=1, high=100, value=70),
        "way": dropdown("last operation", WAYS_BACK),
    }
    return Explorer(draw, controls)


def _token_grid(
    vector: _TokenVector, all_vectors: list[_TokenVector], percents: Tensor, right_tokens: list[int]
) -> Grid:
    """Draw one vector, with each value linked to the same token's value in every panel."""
    squares = []
    for index, (text, token) in enumerate(zip(square_texts(vector.values), vector.tokens)):
        should_keep = token in right_tokens
        if vector.name == "mask" and token != index:
            caption = (
                f"`mask[{index}]` decides about token {index}, but its value is for token {token}"
            )
        else:
            caption = (
                f"`{vector.name}[{index}]` belongs to token {token}, which has probability "
                f"{percents[token] / 100:.2f} and should be {'kept' if should_keep else 'removed'}"
            )
        mark: SquareMark = ""
        if index in vector.wrong:
            mark = "wrong"
        elif not should_keep:
            mark = "faint"
        colour = token if should_keep else None
        links = [(panel, other.tokens.index(token)) for panel, other in enumerate(all_vectors)]
        squares.append(Square(text, colour, mark, caption, links))
    return Grid(vector.name, (len(squares),), squares)


_POOL_PAGES = 8
# The panels of `page_table`.
_POOL_PANEL = 0
_TABLE_PANEL = 1
_SEQUENCES_PANEL = 2
#: Sequences 0 and 1 have the colours 0 and 1. A page that they share has this colour.
_SHARED_COLOUR = 2


def page_table() -> Explorer:
    """Show two sequences that grow through the pages of one pool."""

    def draw(length: int, size: int, shared: bool) -> Scene:
        pages_per_sequence = ceil(length / size)
        table = [[5, 2, 7, 0][:pages_per_sequence], [3, 6, 1, 4][:pages_per_sequence]]
        if shared:
            table[1][0] = table[0][0]
        pool, sequences = _pool_and_sequences_grids(table, length, size)
        panels = [pool, _page_table_grid(table, size, shared), sequences]

        pages_in_use = len({*table[0], *table[1]})
        filled_slots = [square for square in pool.squares if square.colour is not None]
        empty_slots = pages_in_use * size - len(filled_slots)
        note = (
            f"Pages in use: {pages_in_use} of {_POOL_PAGES}. "
            f"Empty slots in those pages: {empty_slots}."
        )
        return Scene("", panels, [note], example=(_SEQUENCES_PANEL, length - 1))

    controls = {
        "length": slider("length", low=1, high=8, value=5),
        "size": slider("page size", low=2, high=4, value=3),
        "shared": checkbox("share the first page"),
    }
    return Explorer(draw, controls)


def _page_table_grid(table: list[list[int]], page_size: int, shares_first_page: bool) -> Grid:
    squares = []
    for sequence, pages in enumerate(table):
        for entry, page in enumerate(pages):
            colour = _SHARED_COLOUR if shares_first_page and entry == 0 else sequence
            first_token = entry * page_size
            caption = f"Sequence {sequence} uses page {page}, starting from its token {first_token}"
            squares.append(Square(str(page), colour, caption=caption))
    return Grid("table", (len(table), len(table[0])), squares, axes=("B", "M"))


def _pool_and_sequences_grids(
    table: list[list[int]], length: int, page_size: int
) -> tuple[Grid, Grid]:
    """Draw each token twice: in its slot of the pool, and in its sequence."""
    empty = Square("0", mark="faint", caption="Nothing has been written here")
    pool = [empty] * (_POOL_PAGES * page_size)
    tokens = []
    for sequence, token in product(range(len(table)), range(length)):
        entry, slot = divmod(token, page_size)
        page = table[sequence][entry]
        pool_index = page * page_size + slot
        owners = [owner for owner, pages in enumerate(table) if pages[entry] == page]
        is_shared = len(owners) > 1
        # The values of sequence 0 are 10, 11, ..., and those of sequence 1 are 20, 21, ...
        text = str(10 * (owners[0] + 1) + token)
        colour = _SHARED_COLOUR if is_shared else sequence

        code = f"pool[table[{sequence}, {entry}], {slot}]"
        caption = f"Token {token} of sequence {sequence} is `{code}`"
        links = [(_POOL_PANEL, pool_index), (_TABLE_PANEL, sequence * len(table[0]) + entry)]
        tokens.append(Square(text, colour, caption=caption, links=links))

        owners_text = "both sequences" if is_shared else f"sequence {sequence}"
        caption = f"`pool[{page}, {slot}]` is token {token} of {owners_text}"
        links = [(_SEQUENCES_PANEL, owner * length + token) for owner in owners]
        pool[pool_index] = Square(text, colour, caption=caption, links=links)
    return (
        Grid("pool", (_POOL_PAGES, page_size), pool, axes=("P", "S")),
        Grid("sequences", (len(table), length), tokens, axes=("B", "length")),
    )


def solved(**answers: Function) -> bool:
    """Return whether all the answers pass. Print the names of the exercises that are not solved.

    Each keyword is the name of an exercise.
    """
    unsolved = [name for name, answer in answers.items() if not verify(name, answer).passed]
    if unsolved:
        names = ", ".join(unsolved)
        print(f"Not solved yet: {names}. When their checks pass, run this cell again.")
    return not unsolved


def sentences() -> list[str]:
    """Return sentences whose last word depends on an animal that is up to four words earlier."""
    sounds = {"cat": "purrs", "dog": "barks", "owl": "hoots", "cow": "moos"}
    adjectives = ("", "old", "small")
    places = ("", "outside", "in the barn", "by the gate")
    result = []
    for adjective, animal, place in product(adjectives, sounds, places):
        words = ["the", adjective, animal, place, sounds[animal], "."]
        result.append(" ".join(word for word in words if word))
    return result
