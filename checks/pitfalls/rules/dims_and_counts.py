"""Errors in a `dim` or a count, in any call, and what can be said of every other indexing error."""

from collections.abc import Sequence

import torch
from torch import Tensor

from checks.pitfalls.call import ALONG_A_DIM, BRACKETS, JOINS, LAYERS, MASKED, Call
from checks.pitfalls.fixes import change
from checks.pitfalls.indices import outside
from checks.pitfalls.rule import GATHER, LANGUAGE, LAST, VIEWS, Advice, Answer, rule
from checks.runtime.formatting import dtype_name, shape_of
from checks.runtime.tensors import tensors_in

X = "x = torch.zeros(3, 4)\n"
INDEXING = (
    f"{BRACKETS} {ALONG_A_DIM} {JOINS} {MASKED} {LAYERS} one_hot topk kthvalue sort argsort take "
    "put view view_as reshape reshape_as expand expand_as repeat tile repeat_interleave permute "
    "transpose t movedim flatten unflatten squeeze unsqueeze narrow select split split_with_sizes "
    "chunk unbind unfold as_strided diagonal flip roll nonzero bincount searchsorted bucketize "
    "multinomial unique unravel_index broadcast_to pad grid_sample scaled_dot_product_attention "
    "multi_head_attention_forward"
)


@rule("", VIEWS, X + "x[0].argmax(dim=1)", late=True)
def dimension_is_missing(c: Call) -> Answer:
    """A call names a dimension that the tensor does not have."""
    if not (isinstance(c.input, Tensor) and "Dimension out of range" in str(c.error)):
        return None
    rank = c.input.ndim
    named = f", and it has no dimension {c.dim}" if isinstance(c.dim, int) else ""
    cause = f"{c.shaped('input')}, which is {rank} dimension{'s' * (rank != 1)}{named}."
    return Advice(
        cause,
        "Dimensions count from 0. If it should have more, look for where one was lost: an "
        "integer index, a mask, `squeeze`, or one item passed without its batch.",
    )


@rule("permute repeat", VIEWS, X + "x.permute(2, 0, 1)")
def entries_are_not_one_a_dimension(c: Call) -> Answer:
    """`permute` or `repeat` is not given one entry for each dimension."""
    given = [value for key, value in c.values.items() if key != "input"]
    given = list(given[0]) if given and isinstance(given[0], Sequence) else given
    if len(given) == c.input.ndim or (c.op == "repeat" and len(given) > c.input.ndim):
        return None
    cause = (
        f"{c.shaped('input')}, and `{c.name}` has {len(given)} entries where it needs one for each "
        f"of the {c.input.ndim} dimensions."
    )
    return Advice(cause, "Check whether the tensor has gained or lost a batch or a channel.")


@rule("topk kthvalue multinomial", LANGUAGE, X + "x.topk(5, dim=1)")
def too_many_are_asked_for(c: Call) -> Answer:
    """`topk` or `multinomial` asks for more than there are."""
    key, dim = "num_samples" if c.op == "multinomial" else "k", -1 if c.dim is None else c.dim
    count, rank = c.values.get(key), c.input.ndim
    if not isinstance(count, int) or not -rank <= dim < rank or c.replacement:
        return None
    if count <= c.input.shape[dim]:
        return None
    cause = (
        f"`{key}` is {count}, and {c.shaped('input')}, with only {c.input.shape[dim]} along "
        f"dimension {dim % rank}."
    )
    fewer = change("if fewer will do", **{key: f"min({key}, input.shape[{dim}])"})
    return Advice(cause, "Check `dim`, or ask for fewer.", fewer if c.op == "topk" else None)


@rule("multinomial", LANGUAGE, X + "torch.multinomial(x, 1)", late=True)
def weights_are_no_distribution(c: Call) -> Answer:
    """`multinomial` has nothing to draw from."""
    if not (c.input.is_floating_point() and c.input.ndim in (1, 2)):
        return None
    if (broken := ~c.input.isfinite() | (c.input < 0)).any():
        cause = f"{c.entry('input', c.input, broken)}, and weights must be finite and at least 0."
        return Advice(cause, "Pass probabilities, from a softmax with a place open in every row.")
    if (c.input.sum(-1) > 0).all():
        return None
    cause = f"A row of {c['input']} is all 0, so there is nothing to draw."
    return Advice(cause, "Keep at least one entry of each row when you mask or cut it.")


@rule("split split_with_sizes", VIEWS, X + "x.split([1, 2], dim=1)")
def pieces_do_not_add_up(c: Call) -> Answer:
    """The sizes given to `split` do not add up."""
    dim = c.dim or 0
    if not (isinstance(c.sections, Sequence) and -c.input.ndim <= dim < c.input.ndim):
        return None
    if (total := int(sum(c.sections))) == c.input.shape[dim]:
        return None
    cause = (
        f"The sizes add up to {total}, and {c.shaped('input')}, with {c.input.shape[dim]} along "
        f"dimension {dim}."
    )
    return Advice(cause, "Check `dim`. The list holds the pieces' sizes, and not where to cut.")


@rule("narrow unfold", VIEWS, X + "x.narrow(1, 2, 3)")
def window_does_not_fit(c: Call) -> Answer:
    """`narrow` or `unfold` runs past the end."""
    if len(c.args) != 4 or not all(isinstance(each, int) for each in c.args[1:]):
        return None
    tensor, dim, first, second = c.args
    need = first + second if c.op == "narrow" else first
    if not -tensor.ndim <= dim < tensor.ndim or need <= tensor.shape[dim]:
        return None
    cause = (
        f"{c.shaped('input')}, with {tensor.shape[dim]} along dimension {dim}, and the window "
        f"needs {need}. Unlike a slice, `{c.name}` does not stop at the edge."
    )
    ends = " Its last argument is a length, and not an end." * (c.op == "narrow")
    return Advice(cause, f"Check the window's size, or pad the tensor first.{ends}")


@rule("bincount", GATHER, "torch.bincount(torch.tensor([2, -1, 0]))")
def values_cannot_be_counted(c: Call) -> Answer:
    """`bincount` gets something other than a list of positions."""
    if c.input.is_floating_point() or c.input.dtype == torch.bool:
        return Advice(f"{c.typed('input')}, and `bincount` counts integers.", "Convert it.")
    if (stray := outside(c.input, 0, int(torch.iinfo(c.input.dtype).max))) is not None:
        cause = f"{c.entry('input', c.input, stray)}, and `bincount` has no bin below 0."
        return Advice(cause, "If it marks an entry to skip, mask it.")
    if c.input.ndim == 1:
        return None
    cause = f"{c.shaped('input')}, and `bincount` counts one flat list."
    return Advice(cause, "Flatten it.", change("all rows together", input="input.flatten()"))


@rule("number item", VIEWS, X + "x[x[:, 0] > 0 and x[:, 1] > 0]")
def tensor_is_not_one_number(c: Call) -> Answer:
    """A tensor is used where Python needs one number."""
    if c.input.numel() == 1:
        return None
    has = f"{c['input'] if c.text('input') else 'The tensor'} is {shape_of(c.input)}"
    if c.name != "__bool__":
        cause = f"{has}, and only a tensor of one element can stand for a number."
        return Advice(cause, "Pick an element, or use `tolist()` for all of them.")
    return Advice(
        f"{has}, and `if`, `and`, `or`, `not`, `a < x < b` and Python's `max` and `min` need a "
        "single True or False.",
        "Combine masks with `&`, `|` and `~`. Ask about a whole one with `.any()` or `.all()`, "
        "and choose element by element with `torch.where` or `clamp`.",
    )


@rule(INDEXING, GATHER, X + "x.unflatten(1, (3, 2))", late=LAST)
def call_is_refused(c: Call) -> Answer:
    """Any other indexing call fails."""
    operands = []
    for key, value in c.values.items():
        if key == "index" and "index0" in c.values:
            continue
        pieces = value[:4] if isinstance(value, list | tuple) else [value]
        for number, each in enumerate(pieces):
            if isinstance(each, Tensor):
                name = c[key] if each is value else f"item {number} of {c[key]}"
                operands.append(f"{name} is {shape_of(each)} of {dtype_name(each.dtype)}")
    call = "the brackets" if c.op.endswith("item") else f"`{c.name}`"
    cause = f"Torch refused {call}, where {', and '.join(operands) or 'no operand is a tensor'}."
    if any(each.is_meta for each in tensors_in(c.args)):
        cause += " A meta tensor has no values, so no shape can be worked out from them."
    return Advice(cause, "Compare these with torch's message.")
