"""Errors from the calls that take a `dim` and an index: gather, index_add and their kin."""

from itertools import combinations

import torch
from torch import Tensor

from checks.pitfalls.call import ALONG_A_DIM, BY_ELEMENT, BY_SLICE, Call
from checks.pitfalls.conversions import OFF_META
from checks.pitfalls.fixes import Fix, change, instead
from checks.pitfalls.indices import IGNORED, as_positions, broadcast, outside, sizes, stray_advice
from checks.pitfalls.rule import GATHER, INDEX_ADD, Advice, Answer, rule

X = "x = torch.zeros(3, 4)\nids = torch.tensor([2, 0, 2])\n"


@rule(ALONG_A_DIM, "", X + "x.index_add(ids, torch.ones(3, 4))")
def dim_is_missing(c: Call) -> Answer:
    """`dim` is missing, or in the wrong place."""
    if isinstance(c.error, AttributeError) or isinstance(c.dim, int):
        return None
    if c.op == "take_along_dim":
        if not isinstance(c.index, int):
            return None
        cause = "`take_along_dim` takes the index first and `dim` second, unlike `gather`."
        return Advice(cause, "Swap them.", change(index="dim", dim="index"))
    if isinstance(c.index, int):
        cause = f"`{c.name}` takes `dim` first and the index second."
        return Advice(cause, "Swap them.", change(index="dim", dim="index"))
    given = [key for key in ("dim", "index", "source") if key in c.values]
    fixes = [
        instead(f"input.{c.name}({dim}, {', '.join(given)})", f"along dimension {dim}")
        for dim in range(c.input.ndim)
    ]
    cause = f"`{c.name}` needs an int `dim` before the index, and it has no default."
    return Advice(cause, "Say which dimension the index counts along.", *fixes)


@rule(ALONG_A_DIM, "", X + "x.index_select(2, ids)")
def dim_is_out_of_range(c: Call) -> Answer:
    """`dim` is not a dimension of the tensor."""
    rank = max(c.input.ndim, 1)
    if c.dim is None or -rank <= c.dim < rank:
        return None
    cause = f"{c.shaped('input')}, so `dim` runs from {-rank} to {rank - 1}, and it is {c.dim}."
    return Advice(cause, "Dimensions count from 0. If the tensor should have more, one was lost.")


@rule("gather take_along_dim", GATHER, X + "x.gather(1, (ids, ids))")
def index_is_a_tuple(c: Call) -> Answer:
    """`gather` is given a tuple of index tensors."""
    if not (
        isinstance(c.index, tuple | list) and all(isinstance(each, Tensor) for each in c.index)
    ):
        return None
    cause = (
        f"`{c.name}` takes one index tensor and chooses along one dimension, and {c['index']} is "
        f"{len(c.index)} tensors. It is brackets that take one tensor for each dimension."
    )
    spread = "index" if isinstance(c.index, tuple) else "tuple(index)"
    # With dimensions left over, a `:` for the batch would run, and pair every item with every row.
    return Advice(
        cause,
        "Use brackets, with an `arange` for the batch if each item has its own positions. Or "
        "flatten those dimensions, and give one index of flat positions.",
        instead(f"input[{spread}]") if c.input.ndim == len(c.index) else None,
    )


@rule(ALONG_A_DIM, "", X + "x.index_select(0, [2, 0])")
def index_is_not_a_tensor(c: Call) -> Answer:
    """The index is a list or a number."""
    if isinstance(c.index, Tensor) or "index" not in c.values:
        return None
    cause = f"{c.typed('index')}, and `{c.name}` takes only a tensor."
    return Advice(
        cause, "Make it a tensor.", change(index="torch.tensor(index, device=input.device)")
    )


@rule(ALONG_A_DIM, "", X + "x.gather(1, torch.tensor([[3.0], [1.0]]))")
def index_is_not_integer(c: Call) -> Answer:
    """The index has the wrong dtype."""
    strict = c.op in ("take_along_dim", "index_copy", "index_fill")
    if c.index.dtype == torch.int64 or (c.index.dtype == torch.int32 and not strict):
        return None
    cause = f"{c.typed('index')}, and `{c.name}` needs integer positions, as int64."
    if c.index.dtype == torch.bool:
        fix = change(index="index.nonzero()[:, 0]") if c.index.ndim == 1 else None
        return Advice(cause, "A mask goes in brackets, or through `nonzero`.", fix)
    return as_positions(c, "index", cause)


@rule(ALONG_A_DIM, "", X + "x.index_add(0, ids, torch.ones(3, 4, device='meta'))")
def devices_differ(c: Call) -> Answer:
    """The tensors are on different devices."""
    strays = [
        k
        for k in ("index", "source")
        if isinstance(c.values.get(k), Tensor) and c.values[k].device != c.input.device
    ]
    if not strays:
        return None
    there = c.values[strays[0]].device
    cause = (
        f"{c['input']} is on {c.input.device} and {c[strays[0]]} is on {there}. `{c.name}` needs "
        "all its tensors on one device."
    )
    if c.input.is_meta:
        return Advice(cause, OFF_META)
    moved = change(**{key: f"{key}.to(input.device)" for key in strays})
    return Advice(
        cause, "Make the target on the data's device, with `new_zeros` for example.", moved
    )


@rule(
    f"index_select index_fill {BY_SLICE}",
    INDEX_ADD,
    X + "x.index_add(1, torch.stack([ids, ids + 1, ids]), torch.ones(3, 3))",
)
def index_is_not_a_vector(c: Call) -> Answer:
    """The index of `index_add` or `index_select` is not 1-D."""
    if c.index.ndim < 2:
        return None
    cause = (
        f"{c.shaped('index')}, and `{c.name}` takes one 1-D list of positions, however many "
        f"dimensions {c['input']} has."
    )
    if c.index.numel() == max(c.index.shape):
        return Advice(cause, "Flatten it.", change(index="index.flatten()"))
    rows = c.index.flatten(0, -2)
    if c.op != "index_select" and len(rows) and (rows == rows[0]).all():
        first = change(index=f"index[{sizes([0] * (c.index.ndim - 1))}]")
        return Advice(f"{cause} Its rows are all the same.", "Give just one of them.", first)
    each = "for positions that differ from row to row"
    if c.op == "index_select":
        return Advice(
            cause,
            "Use `gather`.",
            change("as one list", index="index.flatten()"),
            instead("input.gather(dim, index)", each),
        )
    if not isinstance(c.source, Tensor):
        return Advice(cause, "Use one of the scatters.")
    wide = (
        "index"
        if c.index.ndim == c.source.ndim
        else f"index[..., {sizes([None] * (c.source.ndim - c.index.ndim))}].expand_as(source)"
    )
    twin = {"index_add": "scatter_add", "index_copy": "scatter"}.get(c.op, "") + "_" * c.in_place
    return Advice(
        cause,
        "Use one of the scatters.",
        instead(f"input.{twin or 'scatter'}(dim, {wide}, source)", each)
        if c.op != "index_reduce" and not c.alpha
        else None,
    )


@rule(
    f"take_along_dim {BY_ELEMENT}",
    "",
    "x = torch.zeros(2, 5, 3, 4)\nids = torch.tensor([[4, 0], [1, 3]])\nx.gather(1, ids)",
)
def index_has_another_rank(c: Call) -> Answer:
    """The index of `gather` or `scatter` has too few or too many dimensions."""
    if c.dim is None or max(c.index.ndim, 1) == max(c.input.ndim, 1):
        return None
    rank, dim = c.input.ndim, c.dim % max(c.input.ndim, 1)
    has_more = c.index.ndim > rank
    cause = (
        f"{c.shaped('index')} and {c.shaped('input')}. `{c.name}` needs an index with the same "
        f"number of dimensions, {rank}, and {'drops' if has_more else 'adds'} none itself."
    )
    if has_more:
        ones = [axis for axis, size in enumerate(c.index.shape) if size == 1]
        ways = {
            c.index.squeeze(axes).shape: change(index=f"index.squeeze({sizes(axes)})")
            for axes in combinations(ones, c.index.ndim - rank)
        }
        remedy = "Take the extra dimensions out of the index, or add them to the tensor."
        return Advice(cause, remedy, *ways.values())
    whole = (
        c.source.shape if isinstance(c.source, Tensor) and c.source.ndim == rank else c.input.shape
    )
    fixes = []
    # The index's last dimension lists the picks, or every row has one pick. The rest line up.
    for kept, when in (
        ([*range(c.index.ndim - 1), dim], "the last dimension lists the positions"),
        ([axis for axis in range(rank) if axis != dim][: c.index.ndim], "one position each"),
    ):
        lines_up = all(
            axis == dim or size == whole[axis] for axis, size in zip(kept, c.index.shape)
        )
        if lines_up and kept == sorted(set(kept)):
            code = f"index[{sizes(':' if axis in kept else None for axis in range(rank))}]"
            grown = [-1 if axis in kept or axis == dim else whole[axis] for axis in range(rank)]
            code += (
                f".expand({sizes(grown)})" if c.op != "take_along_dim" and max(grown) > 1 else ""
            )
            fixes.append((when, code))
    choices = (change(when if len(fixes) > 1 else "", index=code) for when, code in fixes)
    return Advice(
        cause,
        "Add dimensions with `None`, and `expand` the index to the shape that you want.",
        *choices,
    )


@rule(f"take_along_dim {BY_ELEMENT}", "", X + "x.gather(1, torch.zeros(5, 4, dtype=torch.int64))")
def index_is_too_large(c: Call) -> Answer:
    """The index is larger than the tensor in a dimension other than `dim`."""
    for axis, (have, need) in enumerate(zip(c.input.shape, c.index.shape)):
        clash = broadcast([have], [need]) is None if c.op == "take_along_dim" else need > have
        if clash and c.dim is not None and axis != c.dim % c.input.ndim:
            cause = (
                f"{c.shaped('index')} and {c.shaped('input')}. Outside dimension {c.dim}, each "
                "entry keeps its own "
                f"position, so in dimension {axis} the {need} of the index has to fit the {have} "
                "of the tensor."
            )
            wide = [need if each == axis else -1 for each in range(c.input.ndim)]
            shared = change("if one serves them all", input=f"input.expand({sizes(wide)})")
            return Advice(
                cause,
                "Find out which of the two is the wrong size there. If the entries are meant as "
                f"positions along dimension {axis}, that is the `dim` to give.",
                shared if have == 1 and c.op == "gather" else None,
            )
    return None


@rule(ALONG_A_DIM, "", X + "x.index_add(0, torch.tensor([0, -1]), torch.ones(2, 4))", late=True)
def index_is_out_of_range(c: Call) -> Answer:
    """An index entry is negative or too large."""
    is_flat = c.op == "take_along_dim" and c.dim is None
    size = c.input.numel() if is_flat or not c.input.ndim else c.input.shape[c.dim]
    stray = outside(c.index, -size if c.op == "index_fill" else 0, size)
    if stray is None:
        return None
    where = (
        f"with no `dim`, {c['input']} is flattened and"
        if is_flat
        else f"dimension {c.dim} of {c['input']}"
    )
    has = f"has only the positions 0 to {size - 1}" if size else "is empty"
    cause = f"{c.entry('index', c.index, stray)}, and {where} {has}."
    advice = stray_advice(c, cause, c.index, stray, size)
    if (c.index[stray] == IGNORED).all() and (fix := _without_ignored(c)):
        advice.fixes.append(fix)
    return advice


def _without_ignored(c: Call) -> Fix | None:
    kept, ignored = f"index != {IGNORED}", f"index == {IGNORED}"
    if c.op in ("gather", "take_along_dim"):
        safe = f"index.masked_fill({ignored}, 0)"
        given = f"dim, {safe}" if c.op == "gather" else safe + ", dim" * (c.dim is not None)
        return instead(f"input.{c.op}({given}).masked_fill({ignored}, 0)", "0 where it is ignored")
    if c.op in BY_SLICE.split() and c.dim == 0:
        return change(index=f"index[{kept}]", source=f"source[{kept}]")
    return None
