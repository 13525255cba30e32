"""Errors in what `index_add` and the scatters are given to write, and in how to combine it."""

import torch
from torch import Tensor

from checks.pitfalls.call import BY_SLICE, SCATTERS, Call
from checks.pitfalls.conversions import one_dtype
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import rearranged, sizes
from checks.pitfalls.rule import INDEX_ADD, SLICES, Advice, Answer, rule

X = "x = torch.zeros(3, 4)\nids = torch.tensor([2, 0, 2])\n"


@rule(f"{BY_SLICE} {SCATTERS}", INDEX_ADD, X + "x.index_add(0, ids, 1.0)")
def source_is_not_a_tensor(c: Call) -> Answer:
    """The source is a number or a list."""
    if isinstance(c.source, Tensor) or (c.op == "scatter" and isinstance(c.source, int | float)):
        return None
    if "source" not in c.values:
        return Advice(
            f"`{c.name}` is missing its source: the values to write.", "Pass it after the index."
        )
    shape = list(c.index.shape if c.op in SCATTERS.split() else c.input.shape)
    if shape and c.op not in SCATTERS.split():
        shape[c.dim] = c.index.numel()
    code = (
        f"input.new_full({tuple(shape)}, source)"
        if isinstance(c.source, int | float)
        else "input.new_tensor(source)"
    )
    cause = f"{c.typed('source')}, and `{c.name}` needs a tensor, here of shape {tuple(shape)}."
    return Advice(cause, "Make it a tensor.", change(source=code))


@rule(f"index_fill {BY_SLICE} {SCATTERS}", INDEX_ADD, X + "x[0].scatter_(0, ids, src=1.0)")
def source_has_another_keyword(c: Call) -> Answer:
    """The source is passed under the wrong keyword."""
    is_number = c.op == "scatter" and not isinstance(c.source, Tensor)
    is_value = is_number or c.op == "index_fill"
    right = "value" if is_value else "src" if c.op in SCATTERS.split() else "source"
    wrong = next((key for key in ("src", "source", "value", "values") if key in c.kwargs), right)
    if wrong == right or not isinstance(c.error, TypeError):
        return None
    cause = f"`{c.name}` takes {'a number' if is_number else 'this'} as `{right}=`, not `{wrong}=`."
    rest = [f"{key}={key}" for key in c.kwargs if key in ("alpha", "reduce", "include_self")]
    fix = instead(f"input.{c.name}({sizes(['dim', 'index', f'{right}=source', *rest])})")
    return Advice(cause, f"Write `{right}=`, or pass it by position.", fix)


@rule(
    f"masked_scatter {BY_SLICE} {SCATTERS}",
    INDEX_ADD,
    X + "x.index_add(0, ids, torch.ones(3, 4).double())",
)
def source_has_another_dtype(c: Call) -> Answer:
    """The source and the target differ in dtype."""
    if not isinstance(c.source, Tensor) or c.source.dtype == c.input.dtype:
        return None
    cause = f"{c.typed('input')} and {c.typed('source')}. `{c.name}` converts neither."
    return one_dtype(c, cause, "Give them one dtype.")


@rule(BY_SLICE, INDEX_ADD, X + "x.index_add_(0, ids, torch.ones(3))")
def source_has_another_shape(c: Call) -> Answer:
    """The source of `index_add` is not one whole slice for each index entry."""
    if not c.input.ndim:
        return None
    wanted, dim = list(c.input.shape), c.dim % c.input.ndim
    wanted[dim] = c.index.numel()
    if list(c.source.shape) == wanted:
        return None
    cause = (
        f"{c.shaped('source')}, and it must be {tuple(wanted)}: one whole slice of {c['input']} "
        f"along dimension {dim} for each entry of {c['index']}, which has {c.index.numel()}. "
        f"`{c.name}` does not broadcast."
    )
    if c.source.shape == (c.index.numel(),):
        spread = sizes(":" if axis == dim else None for axis in range(len(wanted)))
        grown = sizes(-1 if axis == dim else size for axis, size in enumerate(wanted))
        fix = change("one value for each whole slice", source=f"source[{spread}].expand({grown})")
    elif sorted(c.source.shape) == sorted(wanted):
        fixes = rearranged("source", tuple(c.source.shape), tuple(wanted))
        return Advice(cause, "The sizes are all there. Put them in that order.", *fixes)
    else:
        fix = change("to repeat the values", source=f"source.expand({sizes(wanted)})")
    return Advice(
        cause,
        "If you filtered or reshaped one of the index and the source, do the same to the other.",
        fix,
    )


@rule(SCATTERS, INDEX_ADD, X + "x.scatter_add(1, ids.expand(3, 3), torch.ones(3, 1))")
def source_is_too_small(c: Call) -> Answer:
    """The source of a scatter is smaller than the index."""
    if not isinstance(c.source, Tensor):
        return None
    same_rank = max(c.source.ndim, 1) == max(c.index.ndim, 1)
    if same_rank and all(have >= need for have, need in zip(c.source.shape, c.index.shape)):
        return None
    cause = (
        f"{c.shaped('source')} and {c.shaped('index')}. `{c.name}` needs a value for every entry "
        "of the index, and does not broadcast."
    )
    fix = change("to repeat the values", source="source.expand_as(index)")
    return Advice(cause, "Give them one shape.", fix)


@rule(
    "scatter_reduce index_reduce",
    INDEX_ADD,
    X + "x[0].scatter_reduce(0, ids, torch.ones(3), 'add')",
)
def reduction_is_unknown(c: Call) -> Answer:
    """`scatter_reduce` does not know the reduction."""
    known = ["prod", "mean", "amax", "amin", *["sum"] * (c.op == "scatter_reduce")]
    if c.reduce in (*known, "max", "min"):
        return None
    meant = {"add": "sum", "avg": "mean", "multiply": "prod"}.get(c.reduce)
    cause = f"The reduction is {c.reduce!r}, and `{c.name}` needs one of {sizes(map(repr, known))}."
    return Advice(cause, "Name one of those.", change(reduce=repr(meant)) if meant else None)


@rule("scatter", INDEX_ADD, X + "x[0].scatter_(0, ids, torch.ones(3), reduce='sum')")
def scatter_cannot_reduce_so(c: Call) -> Answer:
    """`scatter` is given a reduction of `scatter_reduce`."""
    if c.reduce in (None, "add", "multiply"):
        return None
    cause = (
        f"The reduction is {c.reduce!r}, and `{c.name}` knows only 'add' and 'multiply'. It is "
        "`scatter_reduce` that takes 'sum', 'prod', 'mean', 'amax' and 'amin'."
    )
    source = "source" if isinstance(c.source, Tensor) else "input.new_full(index.shape, source)"
    call = f"input.scatter_reduce{'_' * c.in_place}(dim, index, {source}, reduce"
    if c.reduce == "sum":
        return Advice(cause, "Use `scatter_add`.", instead(f"{call})"))
    return Advice(
        cause,
        "Use `scatter_reduce`.",
        instead(f"{call}, include_self=False)", "of the new values alone"),
        instead(f"{call}, include_self=True)", "with the old value too"),
    )


@rule("masked_scatter", SLICES, X + "x.masked_scatter(x == 0, torch.ones(4))")
def source_runs_out(c: Call) -> Answer:
    """`masked_scatter` has fewer values than places."""
    if not isinstance(c.source, Tensor):
        return None
    places = int(torch.broadcast_tensors(c.mask, c.input)[0].count_nonzero())
    if c.mask.dtype != torch.bool or c.source.numel() >= places:
        return None
    cause = (
        f"{c['mask']} picks {places} places, and {c['source']} has only {c.source.numel()}. "
        f"`{c.name}` uses up one value for each place, in order, and does not broadcast."
    )
    chosen = "torch.where(mask, source, input)"
    fix = instead(f"input.copy_({chosen})" if c.in_place else chosen, "to broadcast the values")
    return Advice(cause, "Give one value for each place that the mask picks.", fix)
