"""The widgets of lesson 09, and the text that its tiny model learns."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from checks.catalog import verify
from checks.display.scene import Cell, Grid, Scene, cell_texts
from checks.display.widget import Explorer, choice, slider, switch
from checks.judging.exercise import Function

WAYS_BACK = ("undo the sort", "apply the order again", "leave it sorted")


def sort_cut_unsort() -> Explorer:
    """Top-p in three stages, with one right and two wrong ways to do the last."""
    # In whole hundredths, so that no rounding decides whether `p` is reached.
    shares = torch.tensor([10, 3, 40, 5, 25, 17])
    ranked, order = shares.sort(descending=True)
    running, tokens = ranked.cumsum(0), torch.arange(len(shares))

    def draw(percent: int, way: str) -> Scene:
        count = int((running < percent).sum()) + 1
        keep, wanted = tokens < count, order[:count].tolist()
        places = dict(zip(WAYS_BACK, (order.argsort(), order, tokens)))[way]
        mask = keep[places]
        # For each panel, the token that each of its values came from.
        owners = [each.tolist() for each in (tokens, order, order, order, order, order[places])]

        def cell(name: str, at: int, text: str, token: int, wrong: bool) -> Cell:
            kept = token in wanted
            caption = (
                f"`{name}[{at}]` belongs to token {token}, which has probability "
                f"{shares[token] / 100:.2f} and should be {'kept' if kept else 'removed'}"
            )
            if name == "mask" and token != at:
                caption = (
                    f"`mask[{at}]` decides about token {at}, but its value is for token {token}"
                )
            return Cell(
                text,
                token if kept else None,
                "wrong" if wrong else "" if kept else "faint",
                caption,
                [(panel, each.index(token)) for panel, each in enumerate(owners)],
            )

        def grid(panel: int, name: str, values: Tensor, wrong: Sequence[int] = ()) -> Grid:
            texts = enumerate(zip(cell_texts(values), owners[panel]))
            cells = [cell(name, at, text, token, at in wrong) for at, (text, token) in texts]
            return Grid(name, (len(values),), cells)

        marked = tokens[mask].tolist()
        panels = [
            grid(0, "probs", shares / 100),
            grid(1, "order", order),
            grid(2, "ranked", ranked / 100),
            grid(3, "running", running / 100),
            grid(4, "keep", keep),
            grid(5, "mask", mask, [*set(marked) ^ set(wanted)]),
        ]
        notes = [
            f"For `p = {percent / 100}`, the right tokens are `{sorted(wanted)}`. Their total "
            f"probability is {running[count - 1] / 100:.2f}.",
            f"`mask` keeps the tokens `{marked}`. Their total probability is "
            f"{shares[mask].sum() / 100:.2f}.",
        ]
        code = "ranked, order = probs.sort(descending=True)\nrunning = ranked.cumsum(0)"
        return Scene(code, panels, notes, example=(3, count - 1), second_row=3)

    controls = {
        "percent": slider("p, in %", 1, 100, 70),
        "way": choice("last operation", WAYS_BACK),
    }
    return Explorer(draw, controls)


def page_table() -> Explorer:
    """Two sequences that grow through the pages of one pool."""

    def draw(length: int, size: int, shared: bool) -> Scene:
        entries = -(-length // size)
        table = [[5, 2, 7, 0][:entries], [5 if shared else 3, 6, 1, 4][:entries]]
        pool = [Cell("0", None, "faint", "Nothing has been written here")] * (8 * size)
        numbers = [
            Cell(
                str(page),
                2 if shared and m == 0 else b,
                caption=f"Sequence {b} uses page {page}, starting from its token {m * size}",
            )
            for b, pages in enumerate(table)
            for m, page in enumerate(pages)
        ]
        steps = []
        for b, t in product(range(2), range(length)):
            entry, slot = divmod(t, size)
            page = table[b][entry]
            readers = [each for each in range(2) if table[each][entry] == page]
            text, colour = str(10 * (readers[0] + 1) + t), b if len(readers) == 1 else 2
            where = f"Token {t} of sequence {b} is `pool[table[{b}, {entry}], {slot}]`"
            links = [(0, page * size + slot), (1, b * entries + entry)]
            steps.append(Cell(text, colour, caption=where, links=links))
            pool[page * size + slot] = Cell(
                text,
                colour,
                caption=f"`pool[{page}, {slot}]` is token {t} of "
                + ("both sequences" if len(readers) > 1 else f"sequence {b}"),
                links=[(2, each * length + t) for each in readers],
            )
        taken = len({page for pages in table for page in pages})
        unused = taken * size - sum(cell.colour is not None for cell in pool)
        panels = [
            Grid("pool", (8, size), pool, ("P", "S")),
            Grid("table", (2, entries), numbers, ("B", "M")),
            Grid("sequences", (2, length), steps, ("B", "length")),
        ]
        note = f"Pages in use: {taken} of 8. Empty slots in those pages: {unused}."
        return Scene("", panels, [note], example=(2, length - 1))

    return Explorer(
        draw,
        {
            "length": slider("length", 1, 8, 5),
            "size": slider("page size", 2, 4, 3),
            "shared": switch("share the first page"),
        },
    )


def solved(**answers: Function) -> bool:
    """Whether each answer passes the exercise of its name. If not, the reader is told which."""
    left = [name for name, answer in answers.items() if not verify(name, answer).passed]
    if left:
        print(f"Not solved yet: {', '.join(left)}. When their checks pass, run this cell again.")
    return not left


def sentences() -> list[str]:
    """Each ends in a sound that depends on an animal from up to four words before."""
    sounds = {"cat": "purrs", "dog": "barks", "owl": "hoots", "cow": "moos"}
    kinds, places = ("", "old", "small"), ("", "outside", "in the barn", "by the gate")
    return [
        " ".join(f"the {kind} {animal} {place} {sounds[animal]} .".split())
        for kind, animal, place in product(kinds, sounds, places)
    ]
