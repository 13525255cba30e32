"""Shapes that do not broadcast, and shapes that do where nobody meant it."""

from dataclasses import dataclass
from itertools import permutations

import torch
from torch import Tensor

from checks.pitfalls.call import ELEMENTWISE, MASKED, PAIR_LOSSES, Call
from checks.pitfalls.fixes import change
from checks.pitfalls.indices import broadcast, lined_up, rearranged
from checks.pitfalls.rule import CHANCE, GATHER, LANGUAGE, Advice, Answer, observer, rule
from checks.pitfalls.tensor_notes import Mark
from checks.runtime.tensors import shares_memory, tensors_in

STEPS = "h = torch.ones(2, 3, 4)\npad = torch.tensor([[0, 0, 1], [0, 1, 1]]).bool()\n"
GUESS = "guess, labels = torch.tensor([[1], [0], [1]]), torch.tensor([1, 0, 0])\n"
SCORES = "scores = torch.ones(2, 2, 3, 3)\npad = torch.tensor([[0, 0, 1], [0, 1, 1]]).bool()\n"
ADDS_A_DIMENSION = ("getitem", "unsqueeze", "view", "reshape", "t")


def _operands(c: Call) -> dict[str, Tensor]:
    keys = ("mask", "input", "source" * (c.op != "masked_scatter"), "target")
    return {key: c.values[key] for key in keys if isinstance(c.values.get(key), Tensor)}


@rule(MASKED, LANGUAGE, STEPS + "h.masked_fill(pad, 0)")
def mask_does_not_broadcast(c: Call) -> Answer:
    """A mask does not line up with its tensor."""
    given = _operands(c)
    if "mask" not in given:
        return None
    mask = tuple(given.pop("mask").shape)
    for key, data in given.items():
        whole = broadcast(mask, data.shape)
        if whole is None or (c.in_place and whole != data.shape):
            cause = (
                f"The mask {c['mask']} is {mask} and {c.shaped(key)}. Shapes line up from the "
                "right, where each of the mask's sizes must be 1 or the tensor's."
            )
            fixes = lined_up("mask", mask, data.shape) or rearranged("mask", mask, data.shape)
            remedy = "Add the mask's missing dimensions with `None`."
            return Advice(cause, remedy if fixes else "Make the mask from this tensor.", *fixes)
    return None


@rule(f"{ELEMENTWISE} where", GATHER, STEPS + "h * pad", late=True)
def shapes_do_not_broadcast(c: Call) -> Answer:
    """Two tensors do not broadcast."""
    pair = [c.values.get(key) for key in ("input", "source")]
    if not all(isinstance(each, Tensor) for each in pair):
        return None
    shapes = {"input": tuple(c.input.shape), "source": tuple(c.source.shape)}
    if broadcast(*shapes.values()) is not None:
        return None
    backwards = zip(*map(reversed, shapes.values()))
    first, second = next(sizes for sizes in backwards if broadcast(*zip(sizes)) is None)
    cause = (
        f"{c.shaped('input')} and {c.shaped('source')}. Shapes line up from the right, which "
        f"sets {first} against {second}."
    )
    small, large = sorted(shapes, key=lambda key: c.values[key].numel())
    fixes = lined_up(small, shapes[small], shapes[large])
    remedy = "Add the missing dimensions with `None`."
    return Advice(cause, remedy if fixes else "Find out which is the wrong size.", *fixes)


def _crossed(c: Call) -> tuple[str, str] | None:
    """Two operands that start with one size, which broadcasting has put in two dimensions."""
    for (long, a), (short, b) in permutations(_operands(c).items(), 2):
        extra = a.ndim - b.ndim
        if extra > 0 and b.ndim and len(a) == len(b) > 1 and a.shape[extra] == 1:
            return long, short
    return None


def _every_pair(c: Call, long: str, short: str) -> Advice:
    whole = broadcast(*(each.shape for each in _operands(c).values()))
    cause = (
        f"{c.shaped(long)} and {c.shaped(short)}. Shapes line up from the right, so each of the "
        f"{len(c.values[long])} rows of one met every row of the other, in a result of {whole}."
    )
    fixes = lined_up(long, c.values[long].shape, c.values[short].shape)
    fixes = fixes or lined_up(short, c.values[short].shape, c.values[long].shape)
    return Advice(cause, "Give them the same number of dimensions.", *fixes)


@dataclass
class Crossed(Mark):
    """Every pair of two columns. That is a usual thing to make, but not just to total it."""

    advice: Advice

    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        others = (each for each in tensors_in(c.args) if each.numel() == old.numel())
        return new.shape == old.shape and all(c.lineage.of(each, Crossed) for each in others)


@rule(
    f"{ELEMENTWISE} {MASKED} {PAIR_LOSSES}",
    LANGUAGE,
    GUESS + "(guess == labels).sum()",
    GUESS + "(guess[:, 0] == labels).sum()",
)
def column_meets_a_row(c: Call) -> Answer:
    """A column and a row broadcast to every pair."""
    if not (found := _crossed(c)):
        return CHANCE
    long, short = found
    maker, column, row = c.maker_of(long), c.values[long], c.values[short]
    is_loss = c.op in PAIR_LOSSES.split()
    is_made = maker and maker.op in ADDS_A_DIMENSION and maker.input.ndim <= column.ndim
    is_meant = is_made or shares_memory(column, row)
    if "mask" in found and (long == "mask" or column.shape[1:].numel() == 1):
        return None if is_meant and row.ndim == 1 else _every_pair(c, long, short)
    if column.numel() != row.numel() or (is_meant and not is_loss):
        return None
    advice = _every_pair(c, long, short)
    advice.stands = is_loss

    def afterwards() -> Advice:
        c.lineage.give(c.result, Crossed(advice))
        return advice

    return advice if is_loss else afterwards


@observer("sum mean count_nonzero")
def note_totals(c: Call) -> Answer:
    """Bears out `column_meets_a_row`."""
    if (mark := c.lineage.of(c.input, Crossed)) and c.dim is None and c.source is None:
        mark.advice.settle(True)
    return None


@rule(
    "masked_fill where",
    LANGUAGE,
    SCORES + "scores.masked_fill(pad[:, None], -1e9)",
    SCORES + "scores.masked_fill(pad[:, None, None], -1e9)",
)
def mask_slips_off_the_batch(c: Call) -> Answer:
    """A mask's batch lines up with another dimension of the same size."""
    data = max(tensors_in((c.input, c.source)), key=Tensor.dim, default=None)
    if data is None or not 2 < c.mask.ndim < data.ndim or 1 not in c.mask.shape[1:]:
        return None
    landed = data.ndim - c.mask.ndim
    if not len(c.mask) == len(data) == data.shape[landed] > 1:
        return CHANCE
    if torch.equal(c.mask, c.mask[:1].expand_as(c.mask)):
        return None
    cause = (
        f"The mask {c['mask']} is {tuple(c.mask.shape)} and the tensor is {tuple(data.shape)}. "
        f"Shapes line up from the right, so the mask's first dimension fell on dimension {landed}, "
        "and not on the batch."
    )
    fix = change("if it is one mask an item", mask=f"mask[:{', None' * landed}]")
    return Advice(cause, "Add the mask's missing dimension with `None`.", fix)
