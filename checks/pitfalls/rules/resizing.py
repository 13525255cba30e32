"""Errors from `F.interpolate` and `F.pad`."""

import torch

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import sizes
from checks.pitfalls.rule import SLICES, Advice, Answer, rule

X = "x = torch.ones(1, 3, 4, 4)\n"
RANKS = {"linear": 3, "bilinear": 4, "bicubic": 4, "lanczos": 4, "trilinear": 5}
COPYING = ("nearest", "nearest-exact", "area")


def _again(c: Call, tensor: str) -> str:
    """The same call, on another tensor."""
    return f"F.{c.name}({sizes([tensor, *(f'{key}={key}' for key in c.nodes if key != 'input')])})"


@rule("interpolate", SLICES, X + "F.interpolate(x, (2, 2), scale_factor=0.5)")
def size_is_not_given_once(c: Call) -> Answer:
    """`interpolate` gets both a size and a scale factor, or neither."""
    if (c.size is None) != (c.scale_factor is None):
        return None
    cause = (
        "`interpolate` needs exactly one of `size` and `scale_factor`, and it got "
        f"{'neither' if c.size is None else 'both'}."
    )
    return Advice(
        cause,
        "Give `size`, which is exact.",
        change(scale_factor="None") if c.size is not None else None,
    )


@rule("interpolate", SLICES, X + "F.interpolate(x, (2, 2), mode='nearest', align_corners=False)")
def mode_does_not_suit(c: Call) -> Answer:
    """The mode is unknown, or does not go with an option."""
    if c.mode not in (*RANKS, *COPYING):
        return Advice(
            f"There is no mode {c.mode!r}.", f"Use one of {sizes(map(repr, [*COPYING, *RANKS]))}."
        )
    for option, unset in (("align_corners", None), ("antialias", False)):
        if c.mode in COPYING and c.values.get(option, unset) is not unset:
            cause = (
                f"`{option}` is about blending neighbours, which the mode {c.mode!r} does not do."
            )
            blend = change("to blend", mode="'bilinear'")
            return Advice(
                cause, "Leave it out.", change("to keep the mode", **{option: str(unset)}), blend
            )
    return None


@rule(
    "interpolate",
    SLICES,
    "image = torch.ones(3, 4, 4)\nF.interpolate(image, (2, 2), mode='bilinear')",
)
def batch_and_channels_are_missing(c: Call) -> Answer:
    """The tensor is not `(B, C, ...)` with one size for each of the rest."""
    given = c.size if c.size is not None else c.scale_factor
    listed = len(given) + 2 if isinstance(given, tuple | list) else None
    rank = RANKS.get(c.mode) or listed or max(c.input.ndim, 4 if c.input.ndim < 3 else 3)
    if c.input.ndim == rank and listed in (None, rank):
        return None
    cause = (
        f"{c.shaped('input')}. `interpolate` reads that as (batch, channels, ...), and resizes "
        f"only the rest; with the mode {c.mode!r} and the size {given} it needs {listed or rank} "
        "dimensions."
    )
    missing, own = (
        (listed or rank) - c.input.ndim,
        {3: "linear", 4: "bilinear", 5: "trilinear"}.get(c.input.ndim),
    )
    if listed == c.input.ndim:
        cause = f"{c.shaped('input')}, and the mode {c.mode!r} is for tensors of {rank} dimensions."
        return Advice(cause, "Choose the mode for this many dimensions.", change(mode=repr(own)))
    if listed and len(given) == c.input.ndim > 2:
        return Advice(
            cause, "Leave the batch and the channels out of the size.", change(size="size[2:]")
        )
    added = (
        instead(f"{_again(c, f'input[{sizes([None] * missing)}]')}[{sizes([0] * missing)}]")
        if missing > 0
        else None
    )
    return Advice(
        cause, "Add the missing dimensions with `None`, and remove them afterwards.", added
    )


@rule("interpolate pad", SLICES, X + "F.interpolate(x, (4 / 2, 4 / 2))")
def amount_is_not_usable(c: Call) -> Answer:
    """A size or an amount of padding is a float, or leaves nothing."""
    key = "size" if c.op == "interpolate" else "pad"
    given = c.values[key]
    if c.op == "pad" and isinstance(given, int):
        return Advice(
            f"{c['pad']} is one number, and `pad` takes a (before, after) pair for each dimension.",
            "Pass a tuple.",
            change("all round the last two", pad="(pad,) * 4"),
        )
    amounts = given if isinstance(given, tuple | list) else [given]
    if any(isinstance(amount, float) for amount in amounts):
        whole = f"[int(n) for n in {key}]" if amounts is given else f"int({key})"
        return Advice(
            f"{c[key]} comes to {given}, and must be ints. `/` always gives a float.",
            "Divide with `//`.",
            change(**{key: whole}),
        )
    if c.op == "interpolate" and min(amounts) < 1:
        return Advice(
            f"{c[key]} comes to {given}, and every size must be at least 1.",
            "Handle an empty window before this line.",
        )
    return None


@rule(
    "interpolate",
    SLICES,
    "labels = torch.arange(16).reshape(1, 1, 4, 4)\nF.interpolate(labels, size=(2, 2))",
)
def resizing_needs_floats(c: Call) -> Answer:
    """Integers are resized."""
    if c.input.is_floating_point() or (
        c.input.dtype == torch.uint8 and c.input.ndim == 4 and c.input.is_cpu
    ):
        return None
    cause = (
        f"{c.typed('input')}, which `interpolate` cannot resize. Labels must also never be blended."
    )
    size = "size=size" if c.size is not None else "scale_factor=scale_factor"
    labels = f"F.interpolate(input.float(), {size}, mode='nearest-exact').to(input.dtype)"
    if c.mode in ("nearest", "nearest-exact"):
        return Advice(cause, "Go through float and back.", instead(labels))
    return Advice(
        cause,
        "Convert it to float.",
        instead(labels, "for labels"),
        change("for measurements", input="input.float()"),
    )


@rule("pad", SLICES, "x = torch.ones(3, 4)\nF.pad(x, (1, 1, 2))")
def amounts_are_not_pairs(c: Call) -> Answer:
    """The amounts of padding are not one pair for each dimension."""
    if any(isinstance(amount, tuple | list) for amount in c.pad):
        cause = (
            f"{c['pad']} is nested, as in NumPy. `F.pad` takes one flat tuple that starts from "
            "the last dimension."
        )
        return Advice(
            cause,
            "Flatten it, last dimension first.",
            change(pad="[n for pair in pad[::-1] for n in pair]"),
        )
    if len(c.pad) % 2 == 0 and len(c.pad) <= 2 * c.input.ndim:
        return None
    cause = (
        f"{c['pad']} has {len(c.pad)} amounts and {c.shaped('input')}. `F.pad` takes a (before, "
        "after) pair for each dimension, starting from the last."
    )
    return Advice(
        cause,
        f"Give an even number of amounts, at most {2 * c.input.ndim}: (left, right, top, bottom) "
        "for an image.",
    )


@rule("pad", SLICES, "x = torch.ones(3, 4)\nF.pad(x, (1, 1, 1, 1), mode='reflect')")
def padding_mode_does_not_suit(c: Call) -> Answer:
    """The padding mode is unknown, or needs a batch dimension."""
    if c.mode == "constant":
        return None
    if c.mode not in ("reflect", "replicate", "circular"):
        meant = {"edge": "replicate", "wrap": "circular", "zeros": "constant"}.get(c.mode)
        return Advice(
            f"There is no mode {c.mode!r}.",
            "Use 'constant', 'reflect', 'replicate' or 'circular'.",
            change(mode=repr(meant)) if meant else None,
        )
    if c.value:
        return Advice(
            f"The mode {c.mode!r} pads with the tensor's own values, so it takes no `value`.",
            "Leave it out.",
            change(value="None"),
        )
    padded = len(c.pad) // 2
    if c.input.ndim - padded in (1, 2):
        return None
    cause = (
        f"{c.shaped('input')}. To pad {padded} dimensions, the mode {c.mode!r} needs one or two "
        "more in front of them."
    )
    added = (
        instead(f"{_again(c, 'input[None]')}[0]")
        if c.input.ndim == padded
        else change(pad="(*pad, 0, 0)")
    )
    return Advice(cause, "Add a dimension in front with `None`.", added)


@rule("pad", SLICES, X + "F.pad(x, (4, 4, 0, 0), mode='reflect')")
def amount_is_too_large(c: Call) -> Answer:
    """More is reflected, wrapped or cut than there is."""
    for size, before, after in zip(c.input.shape[::-1], c.pad[::2], c.pad[1::2]):
        most = {"reflect": size - 1, "circular": size}.get(c.mode)
        if most is not None and max(before, after) > most:
            cause = (
                f"The mode {c.mode!r} can take at most {most} from a dimension of size {size}, "
                f"and {c['pad']} asks for {max(before, after)}."
            )
            return Advice(cause, "Pad less.", change("to repeat the edge", mode="'replicate'"))
        if size + min(before, 0) + min(after, 0) < 0:
            cause = (
                f"Negative amounts crop, and ({before}, {after}) is more than a dimension of size "
                f"{size} has."
            )
            return Advice(cause, "Check the order of the amounts: the last dimension comes first.")
    return None
