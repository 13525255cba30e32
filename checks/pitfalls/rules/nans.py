"""NaN that comes of an empty selection or a mask, forward or backward."""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

from torch import Tensor

from checks.pitfalls.autograd_graph import nodes_behind
from checks.pitfalls.call import CLASS_LOSSES, PAIR_LOSSES, Call
from checks.pitfalls.indices import IGNORED, is_flags, parts
from checks.pitfalls.rule import GRADIENTS, LANGUAGE, Advice, Answer, observer, rule
from checks.pitfalls.tensor_notes import Mark
from checks.runtime.tensors import tensors_in

X = "x = torch.tensor([1.0, 2.0])\n"
PAD = "scores = torch.ones(2, 2)\npad = torch.tensor([[False, True], [True, True]])\n"
ROOT = "x = torch.tensor([0.0, 4.0], requires_grad=True)\n"
CLEANING = frozenset(
    "nan_to_num nanmean nansum nanmedian where masked_fill masked_select index_fill setitem".split()
)
#: Autograd's nodes whose derivative can be infinite where their value is not.
STEEP = ("Sqrt", "Pow", "Acos", "Asin", "Div", "Exp", "Log")
NODES_WATCHED = 8


def _has_nan(value: Any) -> bool:
    # A sum is quicker than a test of each element, and rules out nearly every tensor.
    floats = (each.detach() for each in tensors_in(value) if each.is_floating_point())
    return any(each.sum().isnan() and each.isnan().any() for each in floats)


@dataclass
class Spoilt(Mark):
    """NaN that has been reported. The report is taken back if the program removes it."""

    advice: Advice
    history: str

    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        if _has_nan(new):
            return True
        is_read = c.op == "getitem" and any(part.is_mask for part in parts(c))
        if c.op in CLEANING or is_read:
            self.advice.settle(False)
        return False


def _born(c: Call, cause: str, remedy: str) -> Advice | None:
    if not _has_nan(c.result) or (not c.in_place and _has_nan(c.args)):
        return None
    pasts = (mark.history for mark in c.lineage.all_of(c.input))
    return _spoil(c, c.result, Advice(" ".join([cause, *filter(None, pasts)]), remedy))


def _spoil(c: Call, result: Tensor, advice: Advice) -> Advice:
    """Mark the NaN, so that a later call which masks it takes the advice back."""
    c.lineage.give(result, Spoilt(advice, f"{c.said} gave NaN."))
    return advice


@rule(
    f"mean var std median {CLASS_LOSSES} {PAIR_LOSSES}",
    LANGUAGE,
    X + "x[x > 2].mean()",
    X + "x[x > 1].mean()",
)
def mean_of_nothing(c: Call) -> Answer:
    """A mean or a loss over nothing is NaN."""
    remedy = "Handle that case, or divide a sum by a count that is at least 1."
    if not c.input.numel():
        cause = f"{c['input']} is empty, so `{c.name}` divides 0 by 0 and gives NaN."
        return lambda: _born(c, cause, remedy)
    if c.op in CLASS_LOSSES.split():
        ignored = IGNORED if c.ignore_index is None else c.ignore_index
        if (c.target == ignored).all():
            cause = f"Every label in {c['target']} is {ignored}, and a mean of no losses is NaN."
            return lambda: _born(c, cause, f"Find out why all are ignored. {remedy}")
    return None


@rule(
    "softmax log_softmax",
    LANGUAGE,
    PAD + "scores.masked_fill(pad, -torch.inf).softmax(-1)",
    PAD + "scores.masked_fill(pad, -torch.inf).softmax(-1).masked_fill(pad, 0)",
)
def row_is_all_masked(c: Call) -> Answer:
    """A softmax is NaN over a row that is all masked, or that holds +inf."""

    def afterwards() -> Advice | None:
        if not isinstance(c.dim, int) or not c.result.numel() or not c.result.ndim:
            return None
        if not _has_nan(c.result.select(c.dim, 0)):
            return None
        if (endless := c.input.isposinf()).any():
            cause = f"{c.entry('input', c.input, endless)}, and inf / inf makes its whole row NaN."
            remedy = "To hide a score, fill it with -inf. If it overflowed, use a wider dtype."
            return _born(c, cause, remedy)
        if not (hidden := c.input.isneginf().all(c.dim)).any():
            return None
        row = f"Row {hidden.nonzero()[0].tolist()}" if hidden.ndim else "The one row"
        cause = f"{row} of the scores is -inf everywhere, so its softmax is 0 / 0, which is NaN."
        return _born(
            c,
            cause,
            "Check that the mask is not the wrong way round. If such a row is padding, leave one "
            "place in it open, or set its weights to 0 after the softmax.",
        )

    return afterwards


@rule(
    "div mul",
    LANGUAGE,
    X + "keep = x > 2\n(x * keep).sum() / keep.sum()",
    X + "keep = x > 2\n(x * keep).sum() / keep.sum().clamp(min=1)",
)
def masking_by_arithmetic_gives_nan(c: Call) -> Answer:
    """A count of 0, or a mask times infinity, gives NaN."""
    if not (isinstance(c.input, Tensor) and "source" in c.values):
        return None
    if c.op == "div":
        if not isinstance(c.source, Tensor) or c.source.all() or _has_nan(c.input):
            return None
        cause = f"{c['source']} has a 0 where {c['input']} has one too, and 0 / 0 is NaN."
        remedy = "If it counts what was selected, handle a count of 0, or use `clamp(min=1)`."
        return lambda: _born(c, cause, remedy)

    def afterwards() -> Advice | None:
        if c.lineage.of(c.result, Spoilt) or not _has_nan(c.result):
            return None
        for mask, other in (("input", "source"), ("source", "input")):
            flags = c.values[mask]
            if isinstance(flags, Tensor) and is_flags(flags.float()):
                if not (spoilt := c.result.isnan() & (flags == 0)).any():
                    return None
                cause = (
                    f"{c[mask]} is 0 at {spoilt.nonzero()[0].tolist()}, but there {c[other]} is "
                    "infinite or NaN, and 0 times either is NaN."
                )
                advice = Advice(cause, "Choose with `torch.where` or `masked_fill`, not with `*`.")
                c.lineage.give(c.result, Spoilt(advice, f"{c.said} gave NaN."))
                return advice
        return None

    return afterwards


@rule(
    "where masked_fill masked_select getitem setitem",
    GRADIENTS,
    ROOT + "y = torch.where(x > 0, x.sqrt(), 0)\ny.sum().backward()",
    ROOT + "y = torch.where(x > 0, x.where(x > 0, 1).sqrt(), 0)\ny.sum().backward()",
)
def dropped_values_spoil_the_gradient(c: Call) -> Answer:
    """Values that a mask drops still put NaN in a gradient."""
    keys = ("input", "source") if c.op == "where" else ("input",)
    branches = [key for key in keys if getattr(c.values.get(key), "grad_fn", None)]
    if not branches or (c.op.endswith("item") and not any(part.is_mask for part in parts(c))):
        return None
    watched = []
    for key in branches:
        is_finite = bool(c.values[key].sum().isfinite())
        for node in islice(nodes_behind([c.values[key]]), NODES_WATCHED):
            if not is_finite or node.name().startswith(STEEP):
                watched.append((key, node))
    if not watched:
        return None
    names = " or ".join(dict.fromkeys(c[key] for key, _ in watched))
    advice = Advice(
        f"This line drops part of {names}, but that part was still worked out. In the backward "
        "pass its gradient of 0 met an infinite or NaN derivative, and the product is NaN.",
        "Mask before the risky step too: give it a safe value, such as 1, where you drop it.",
        stands=False,
    )
    suspects = c.memory.setdefault("suspects", deque(maxlen=64))

    def hook(onward: tuple[Any, ...], arrived: tuple[Any, ...]) -> None:
        if _has_nan(onward) and not _has_nan(arrived):
            if not all(each.all() for each in tensors_in(arrived)):
                suspects.append(advice)

    for _, node in watched:
        node.register_hook(hook)
    return advice


@observer("backward grad", sees_libraries=True)
def note_nan_gradients(c: Call) -> Answer:
    """Bears out `dropped_values_spoil_the_gradient`, unless a later step stopped the NaN."""

    def afterwards() -> None:
        if suspects := c.memory.get("suspects"):
            nodes = nodes_behind(list(tensors_in(c.input)))
            left = [node.variable.grad for node in nodes if hasattr(node, "variable")]
            if _has_nan(c.result if c.op == "grad" else left):
                suspects[0].settle(True)
            suspects.clear()

    return afterwards


ATTENDS = "attend, x = torch.nn.MultiheadAttention(2, 1), torch.ones(3, 2, 2)\n"


@rule(
    "multi_head_attention_forward",
    LANGUAGE,
    ATTENDS + "attend(x, x, x, key_padding_mask=torch.arange(3) >= torch.tensor([[3], [0]]))",
    ATTENDS + "attend(x, x, x, key_padding_mask=torch.arange(3) >= torch.tensor([[3], [1]]))",
)
def every_key_is_hidden(c: Call) -> Answer:
    """Attention is NaN where its mask hides every key."""

    def afterwards() -> Advice | None:
        for key in ("key_padding_mask", "attn_mask") if _has_nan(c.result[0]) else ():
            if (mask := c.values.get(key)) is None:
                continue
            if (rows := (mask.isneginf() if mask.is_floating_point() else mask).all(-1)).any():
                advice = Advice(
                    f"Row {rows.nonzero()[0].tolist()} of `{key}` hides every key, so its "
                    "attention is 0 / 0, which is NaN.",
                    "Here True means hidden. If such a row is padding, leave one place in it open.",
                )
                return _spoil(c, c.result[0], advice)
        return None

    return afterwards
