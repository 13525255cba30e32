"""Errors in the labels of a loss."""

import torch
from torch import Tensor

from checks.pitfalls.call import CLASS_LOSSES, PAIR_LOSSES, Call
from checks.pitfalls.fixes import change
from checks.pitfalls.indices import IGNORED, is_flags, is_whole, outside, rearranged
from checks.pitfalls.rule import LANGUAGE, Advice, Answer, rule

X = "logits = torch.zeros(3, 4)\nlabels = torch.tensor([1, 3, 2])\n"
STEPS = "logits = torch.zeros(2, 5, 9)\nlabels = torch.ones(2, 5, dtype=torch.int64)\n"


def _both(c: Call) -> bool:
    return isinstance(c.input, Tensor) and isinstance(c.target, Tensor) and c.input.ndim > 0


def _wanted(c: Call) -> tuple[int, ...]:
    """The shape of one label for each row of scores."""
    return (*c.input.shape[:1], *c.input.shape[2:]) if c.input.ndim > 1 else ()


@rule(CLASS_LOSSES, LANGUAGE, X + "F.cross_entropy(labels, logits)")
def scores_are_not_floats(c: Call) -> Answer:
    """A loss gets classes where it needs scores."""
    if not _both(c) or c.input.is_floating_point():
        return None
    cause = f"{c.typed('input')}, and `{c.name}` takes a float score for every class first."
    if c.target.is_floating_point() and c.target.ndim > c.input.ndim:
        return Advice(cause, "Swap the arguments.", change(input="target", target="input"))
    return Advice(cause, "Pass the scores themselves, from before any `argmax`.")


@rule(CLASS_LOSSES, LANGUAGE, STEPS + "F.cross_entropy(logits, labels)")
def labels_have_another_shape(c: Call) -> Answer:
    """The labels of `cross_entropy` do not line up with the scores."""
    if not _both(c):
        return None
    scores, have, want = tuple(c.input.shape), tuple(c.target.shape), _wanted(c)
    are_shares = c.op == "cross_entropy" and have == scores and c.target.is_floating_point()
    if have == want or are_shares:
        return None
    cause = (
        f"{c.shaped('input')} and {c.shaped('target')}. `{c.name}` looks for the classes in "
        f"dimension {min(1, len(scores) - 1)}, and so needs labels of shape {want}."
    )
    axis, long = min(1, len(scores) - 1), "" if c.target.dtype == torch.int64 else ".long()"
    is_whole_numbers = bool((c.target == c.target.long()).all())
    if have == scores and is_flags(c.target) and (c.target.sum(axis) == 1).all():
        return Advice(
            f"{cause} These are one-hot.",
            "Pass class numbers.",
            change(target=f"target.argmax({axis})"),
        )
    if len(scores) > 2 and have == scores[:-1]:
        moved = change(input="input.movedim(-1, 1)")
        return Advice(f"{cause} Here the classes are last.", "Move them to dimension 1.", moved)
    if [n for n in have if n != 1] == [n for n in want if n != 1] and is_whole_numbers:
        extra = [dim for dim in range(len(have)) if have[:dim] + have[dim + 1 :] == want]
        code = f"target.squeeze({extra[-1]})" if extra else f"target.reshape({want})"
        return Advice(cause, "Give the labels that shape.", change(target=code + long))
    if len(want) == 1 and c.target.numel() == want[0] and is_whole_numbers:
        flat = change(
            "if the scores were flattened in this order", target=f"target.flatten(){long}"
        )
        return Advice(cause, "Flatten the labels as the scores were.", flat)
    return Advice(
        cause,
        "Give one class number for each row of scores. If one of the two was shifted, sliced or "
        "reshaped, do the same to the other.",
    )


@rule(CLASS_LOSSES, LANGUAGE, X + "F.cross_entropy(logits, labels.float())")
def labels_are_not_integers(c: Call) -> Answer:
    """Class labels are not int64."""
    if not _both(c) or c.target.dtype == torch.int64 or c.target.shape != _wanted(c):
        return None
    cause = f"{c.typed('target')}, and `{c.name}` needs class numbers, as int64."
    if (broken := c.target != c.target.long()).any():
        cause += f" {c.entry('target', c.target, broken)}, which is no class."
        return Advice(cause, "Look for where the labels were scaled or blended.")
    if c.target.dtype == torch.uint8 and c.input.ndim <= 2:
        return None
    return Advice(cause, "Convert them with `.long()`.", change(target="target.long()"))


@rule(CLASS_LOSSES, LANGUAGE, X + "F.cross_entropy(logits, labels, weight=torch.ones(3))")
def weights_are_not_one_a_class(c: Call) -> Answer:
    """A loss does not have one weight for each class."""
    weight = c.weight if c.weight is not None else c.extra0
    if not (_both(c) and isinstance(weight, Tensor)):
        return None
    if weight.shape == (classes := c.input.shape[min(1, c.input.ndim - 1)],):
        return None
    cause = f"`weight` is {tuple(weight.shape)}, and {c['input']} has scores for {classes} classes."
    return Advice(cause, "Give one weight for each class, also for those that no label has.")


@rule(CLASS_LOSSES, LANGUAGE, X + "F.cross_entropy(logits, labels + 1)", late=True)
def label_is_not_a_class(c: Call) -> Answer:
    """A label is outside the classes."""
    if not (_both(c) and is_whole(c.target)):
        return None
    classes, labels = c.input.shape[min(1, c.input.ndim - 1)], c.target.long()
    ignored = IGNORED if c.ignore_index is None else c.ignore_index
    if (stray := outside(labels.masked_fill(labels == ignored, 0), 0, classes)) is None:
        return None
    cause = (
        f"{c.entry('target', labels, stray)}, and {c['input']} has scores for {classes} "
        f"class{'es' * (classes != 1)}, 0 to {classes - 1}."
    )
    real, first = labels[labels != ignored], int(labels[stray][0])
    skip = f"If {first} marks a label to skip, pass `ignore_index={first}`: it is {ignored} now."
    if classes == 1:
        remedy = "Give a score for each class. For one score, use a binary cross entropy."
    elif first < 0 or first == 255:
        remedy = f"{skip} If it is a class, number the classes from 0."
    elif real.min() >= 1 and real.max() == classes:
        remedy = "If the labels count from 1, subtract 1. Otherwise the model needs another output."
    else:
        remedy = (
            f"The largest label is {int(real.max())}. Number the classes from 0 without gaps, and "
            "give the model one output for each."
        )
    return Advice(cause, remedy)


@rule(PAIR_LOSSES, LANGUAGE, X + "F.binary_cross_entropy_with_logits(logits[:, :1], torch.ones(3))")
def target_has_another_shape(c: Call) -> Answer:
    """A loss that compares element by element gets two shapes."""
    if not _both(c) or c.input.shape == c.target.shape:
        return None
    cause = (
        f"{c.shaped('input')} and {c.shaped('target')}. `{c.name}` needs one target for every "
        "element."
    )
    if c.input.numel() == c.target.numel():
        fixes = rearranged("target", tuple(c.target.shape), tuple(c.input.shape))
        return Advice(cause, "Give them one shape.", *fixes)
    if c.target.shape == _wanted(c) and c.op.startswith("binary"):
        return Advice(cause, "If the targets are class numbers, use `cross_entropy`.")
    return Advice(cause, "Find out which of the two is the wrong size.")


@rule(PAIR_LOSSES, LANGUAGE, X + "F.binary_cross_entropy_with_logits(logits[:, 0], labels % 2)")
def target_is_not_float(c: Call) -> Answer:
    """A binary loss gets integer targets."""
    if not _both(c) or c.target.is_floating_point() or not c.input.is_floating_point():
        return None
    cause = f"{c.typed('target')}, and `{c.name}` needs targets that are floats, like the scores."
    return Advice(cause, "Convert them with `.float()`.", change(target="target.to(input.dtype)"))
