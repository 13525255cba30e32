"""Masks that are not bools, and `masked_scatter` taken for `where`."""

import ast

import torch
from torch import Tensor

from checks.pitfalls.call import MASKED, Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import is_flags, is_whole, parts
from checks.pitfalls.rule import CHANCE, LANGUAGE, SLICES, Advice, Answer, observer, rule
from checks.pitfalls.tensor_notes import KEEPING, Mark
from checks.runtime.tensors import equal

X = "x = torch.tensor([5.0, 6.0, 7.0])\nmask = torch.tensor([1, 0, 1])\n"
KEEP = "x = torch.tensor([5.0, 6.0, 7.0])\nkeep = x != 6\n"
HEADS = "q = torch.ones(1, 1, 3, 2)\nallowed = torch.ones(3, 3).tril()\n"
MASK_WORDS = "mask masks keep valid flag flags is pad padding attention attn"
#: Below this, it is no coincidence that positions are all 0 or 1.
UNLIKELY = 0.002


@rule(MASKED, LANGUAGE, X + "x.masked_fill(mask, 0)")
def mask_is_not_bool(c: Call) -> Answer:
    """A mask holds integers or floats."""
    if "mask" not in c.values or getattr(c.mask, "dtype", None) is torch.bool:
        return None
    cause = f"{c.typed('mask')}, and `{c.name}` takes only a tensor of bools as its mask."
    if not isinstance(c.mask, Tensor):
        return Advice(cause, "Make it one. A plain True or False may come from comparing a list.")
    if c.op == "where" and c.mask.dtype == torch.uint8:
        return None
    if not is_flags(c.mask):
        return Advice(cause, "It is not all 0s and 1s, so say what you mean with a comparison.")
    if c.op != "masked_fill" or c.is_named("mask", "hide hidden drop blocked"):
        return Advice(cause, "Convert it with `.bool()`.", change(mask="mask.bool()"))
    return Advice(
        cause,
        "Use `mask == 1` to fill at the 1s, or `mask == 0` to keep them.",
        change("to fill at the 1s", mask="mask.bool()"),
        change("to keep the 1s", mask="mask == 0"),
    )


@rule("sub rsub neg", LANGUAGE, KEEP + "x.masked_fill(1 - keep, 0)")
def bools_are_subtracted(c: Call) -> Answer:
    """A bool mask is subtracted or negated."""
    bools = [k for k in ("input", "source") if getattr(c.values.get(k), "dtype", 0) == torch.bool]
    if not bools:
        return None
    cause = f"{c.typed(bools[0])}, and torch does not subtract or negate bools."
    remedy = "Invert a mask with `~`, take one from another with `a & ~b`, or convert to numbers."
    if c.op == "neg" or (c.op == "rsub" and not isinstance(c.source, Tensor) and c.source == 1):
        inverts = c.op == "rsub"
        as_number = None if inverts else instead("-input.float()", "for -1 and 0")
        return Advice(cause, remedy, instead("~input", "" if inverts else "to invert"), as_number)
    numbers = change("as numbers" * (len(bools) > 1), **{key: f"{key}.long()" for key in bools})
    without = instead("input & ~source", "in the first and not the second")
    return Advice(cause, remedy, without if len(bools) > 1 and not c.in_place else None, numbers)


@rule("invert and or xor", LANGUAGE, KEEP + "~keep.float()")
def logic_needs_bools(c: Call) -> Answer:
    """`~`, `&` or `|` is used on floats."""
    given = {key: c.values.get(key) for key in ("input", "source")}
    floats = [k for k, v in given.items() if isinstance(v, Tensor) and v.is_floating_point()]
    if not floats:
        return None
    cause = f"{c.typed(floats[0])}, and `~`, `&` and `|` are for bools."
    if any(isinstance(outer, ast.Compare) for outer in c.site.parents[:1]):
        cause += " They bind more tightly than a comparison."
        return Advice(cause, "Put each comparison in parentheses: `(a > 0) & (a < 1)`.")
    fix = change(**{key: f"{key}.bool()" for key in floats})
    flags = all(is_flags(given[key]) for key in floats) and not c.in_place
    return Advice(cause, "Make a mask first, with a comparison.", fix if flags else None)


@rule("invert", LANGUAGE, X + "~mask", X + "~mask.bool()")
def integer_mask_is_inverted(c: Call) -> Answer:
    """`~` flips the bits of a 0/1 integer mask."""
    outer = c.site.parents[0] if c.site.parents else None
    # Under `&`, only the last bit counts, and that one is right.
    if isinstance(getattr(outer, "op", None), ast.BitAnd):
        return None
    if not (is_whole(c.input) and is_flags(c.input)):
        return None
    zero, one = (~c.input.new_tensor([0, 1])).tolist()
    cause = (
        f"{c.typed('input')}, so `~` flips every bit: 0 becomes {zero} and 1 becomes {one}, and "
        "both count as true."
    )
    return Advice(cause, "Make it bool first, with `.bool()`.", change(input="input.bool()"))


class WasBool(Mark):
    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        return c.op in KEEPING or c.op == "rsub"


@observer("long int to type")
def note_bools_made_integers(c: Call) -> Answer:
    """Keeps the record that `integer_mask_is_read_as_positions` reads."""
    was_bool = getattr(c.input, "dtype", None) == torch.bool
    return lambda: c.lineage.give(c.result, WasBool()) if was_bool and is_whole(c.result) else None


@rule("getitem setitem", LANGUAGE, X + "x[mask]", X + "x[mask.bool()]")
def integer_mask_is_read_as_positions(c: Call) -> Answer:
    """A 0/1 integer mask in brackets picks positions 0 and 1."""
    picks = [part for part in parts(c) if isinstance(part.value, Tensor) and part.value.ndim]
    if len(picks) != 1 or not picks[0].is_positions:
        return None
    key, flags, dim = picks[0].key, picks[0].value, picks[0].dim
    if flags.shape != c.input.shape[dim:][: flags.ndim] or not is_flags(flags):
        return CHANCE
    is_a_mask = c.is_named(key, MASK_WORDS) or c.lineage.of(flags, WasBool)
    # Two rows may well be a lookup table, even for what was a mask.
    if max(flags.shape) <= 2 or not (is_a_mask or (2 / len(flags)) ** flags.numel() < UNLIKELY):
        return None
    if not is_a_mask and flags.min() == flags.max():
        return None
    cause = (
        f"{c[key]} holds 0s and 1s in the shape of a mask, but they are integers. Brackets read "
        f"them as positions, and use only 0 and 1 of dimension {dim}."
    )
    as_mask = f"{key}.bool()" if flags is c.values[key] else f"torch.as_tensor({key}).bool()"
    return Advice(cause, "Make it bool, with `.bool()`.", change(**{key: as_mask}))


@rule(
    "scaled_dot_product_attention multi_head_attention_forward",
    LANGUAGE,
    HEADS + "F.scaled_dot_product_attention(q, q, q, attn_mask=allowed)",
    HEADS + "F.scaled_dot_product_attention(q, q, q, attn_mask=allowed.bool())",
)
def float_mask_is_added(c: Call) -> Answer:
    """A 0/1 float mask is added to attention's scores."""
    for key in ("attn_mask", "key_padding_mask"):
        mask = c.values.get(key)
        varies = is_flags(mask) and c.values[key].ndim and c.values[key].diff().any()
        if varies and not c.values[key].requires_grad:
            means = "takes part" if c.op.startswith("scaled") else "is hidden"
            cause = (
                f"{c.typed(key)}, so attention adds its 0s and 1s to the scores, and hides nothing."
            )
            fix = change(f"True {means}", **{key: f"{key}.bool()"})
            return Advice(cause, f"Pass bools. Here a place that is True {means}.", fix)
    return None


@rule(
    "masked_scatter",
    SLICES,
    KEEP + "torch.zeros(3).masked_scatter(keep, x)",
    KEEP + "torch.zeros(3).masked_scatter(keep, x[keep])",
)
def values_are_left_over(c: Call) -> Answer:
    """`masked_scatter` takes its values from the start, whatever their places."""
    mask = torch.broadcast_tensors(c.mask, c.input)[0]
    places = int(mask.count_nonzero())
    if not 0 < places < c.source.numel():
        return None
    cause = (
        f"{c['mask']} picks {places} places, and {c['source']} has {c.source.numel()} values. "
        f"`{c.name}` takes the first {places} in order, and not those at the same places."
    )
    if c.source.shape != mask.shape:
        return Advice(cause, "Find out which of the two counts is wrong.")
    if equal(c.source[mask], c.source.flatten()[:places]):
        return None
    chosen = "torch.where(mask, source, input)"
    fix = instead(f"input.copy_({chosen})" if c.in_place else chosen)
    return Advice(cause, "Use `torch.where`.", fix)
