"""Ids that are looked up: embeddings, `one_hot`, and negative ids in brackets."""

from collections import deque
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from checks.pitfalls.call import BRACKETS, COMPARISONS, Call
from checks.pitfalls.fixes import instead
from checks.pitfalls.indices import IGNORED, as_positions, is_whole, outside, parts
from checks.pitfalls.rule import LANGUAGE, Advice, Answer, observer, rule

TABLE = "table = torch.nn.Embedding(6, 2)\nids = torch.tensor([2, 5, 0])\n"
SCORES = "scores = torch.ones(2, 120)\nlabels = torch.tensor([7, -100])\n"


@rule("embedding embedding_bag one_hot", LANGUAGE, TABLE + "table(ids.float())")
def ids_are_not_integers(c: Call) -> Answer:
    """Ids for an embedding or `one_hot` are not integers."""
    if not isinstance(c.index, Tensor):
        cause = f"{c.typed('index')}, and `{c.name}` takes only a tensor of ids."
        return Advice(cause, "Make it one, with `torch.tensor`.")
    if c.index.dtype == torch.int64 or (c.index.dtype == torch.int32 and c.op != "one_hot"):
        return None
    return as_positions(c, "index", f"{c.typed('index')}, and `{c.name}` needs ids, as int64.")


@rule("embedding embedding_bag", LANGUAGE, TABLE + "table(ids + 1)", late=True)
def id_is_not_in_the_table(c: Call) -> Answer:
    """An id is outside an embedding."""
    if c.input.ndim != 2 or not is_whole(c.index):
        return None
    if (stray := outside(c.index, 0, len(c.input))) is None:
        return None
    rows, first, most = len(c.input), int(c.index[stray][0]), int(c.index.max())
    cause = (
        f"{c.entry('index', c.index, stray)}, and the embedding has {rows} rows, for the ids 0 to "
        f"{rows - 1}."
    )
    if first == IGNORED:
        return Advice(
            f"{cause} That value marks a label to ignore, and is no token.",
            "Keep it in the labels alone. If they were made from the ids, `clone()` before you "
            "write to them.",
        )
    if first < 0:
        return Advice(
            f"{cause} An embedding does not count from the end.",
            "If it marks padding, give padding an id of its own and name it as `padding_idx`.",
        )
    if c.index.ndim and c.index.shape[-1] > rows and _counts_up(c.index):
        return Advice(
            f"{cause} They count up like the positions of a sequence of {c.index.shape[-1]}.",
            "If this is a table of positions, the sequence is longer than the model allows. Split "
            "it, or make a longer table.",
        )
    return Advice(
        cause,
        f"The largest id is {most}, which takes {most + 1} rows. Check that the ids and the table "
        "are for one vocabulary, added tokens included. Clamping would read another token.",
    )


def _counts_up(ids: Tensor) -> bool:
    return bool((ids.diff() == 1).all())


@rule("one_hot", LANGUAGE, SCORES + "F.one_hot(labels, 120)", late=True)
def class_has_no_column(c: Call) -> Answer:
    """A class is outside the range of `one_hot`."""
    count = c.num_classes if c.num_classes not in (None, -1) else torch.iinfo(torch.int64).max
    if not isinstance(count, int) or (stray := outside(c.index, 0, count)) is None:
        return None
    found, most = c.entry("index", c.index, stray), int(c.index.max())
    if (first := int(c.index[stray][0])) >= 0:
        return Advice(
            f"{found}, and with `num_classes={count}` the last class is {count - 1}.",
            "If the classes count from 1, or skip numbers, number them from 0. If it is a class of "
            f"its own, `num_classes` must be at least {most + 1}. If it means no class, mask it.",
        )
    given = "index.clamp(min=0)" + ", num_classes" * ("num_classes" in c.nodes)
    zeros = instead(
        f"F.one_hot({given}) * (index >= 0)[..., None]", f"a row of zeros where it is {first}"
    )
    return Advice(
        f"{found}, and `one_hot` has no column for a negative class.",
        "If it marks a label to ignore, mask it. Otherwise number the classes from 0.",
        zeros if first == IGNORED else None,
    )


@dataclass
class Negatives:
    """What the program has done about the negative values in one piece of memory."""

    are_known: bool = False
    reported: deque[Advice] = field(default_factory=lambda: deque(maxlen=64))


def _negatives(c: Call, ids: Tensor) -> Negatives:
    if "negatives" not in c.memory:
        c.memory["negatives"] = WeakKeyDictionary()
    return c.memory["negatives"].setdefault(ids.untyped_storage(), Negatives())


@observer(f"{COMPARISONS} add sub rsub neg arange")
def note_negatives_are_known(c: Call) -> Answer:
    """Code that tests for negative ids, or works them out, knows that it has them."""
    if c.op in COMPARISONS.split():
        if is_whole(c.input) and isinstance(c.source, int) and c.source <= 0:
            record = _negatives(c, c.input)
            record.are_known = True
            while record.reported:
                record.reported.pop().settle(False)
        return None

    def afterwards() -> None:
        if is_whole(c.result):
            _negatives(c, c.result).are_known = True

    return afterwards


@rule(
    BRACKETS,
    LANGUAGE,
    SCORES + "scores[torch.arange(2), labels]",
    SCORES + "scores[torch.arange(2), labels] * (labels != -100)",
)
def marker_wraps_round(c: Call) -> Answer:
    """A -100 or a -1 among ids counts from the end."""
    for part in parts(c):
        ids = c.values[part.key]
        if not (is_whole(ids) and ids.ndim and ids.numel()) or (least := int(ids.min())) >= 0:
            continue
        record, marked, maker = _negatives(c, ids), ids == least, c.maker_of(part.key)
        if record.are_known or (maker and maker.op in ("tensor", "as_tensor")):
            continue
        if least != IGNORED:
            # The two ends are a usual thing to ask for, and so is a spare last row for the -1.
            spare = c.op == "getitem" and not c.input.select(part.dim, -1).any()
            if least != -1 or ids.max() < 0 or ids.tolist() in ([0, -1], [-1, 0]) or spare:
                continue
        size = c.input.shape[part.dim]
        cause = (
            f"{c.entry(part.key, ids, marked)}. Brackets count a negative id from the end, so it "
            f"{'read' if c.op == 'getitem' else 'wrote to'} position {size + least} of {size}."
        )
        advice = Advice(
            cause,
            f"If {least} marks an entry to skip, leave those out with a mask, `ids != {least}`.",
        )
        record.reported.append(advice)
        return advice
    return None
