"""Steps that affect a gradient.

Every step is differentiable at the values that it is given. Where a function is not differentiable,
autograd does not promise which gradient it returns.
"""

import math

import torch

from checks.practising.draft import Draft, index_along, require
from checks.practising.imagined_operations import HAS_NO_EFFECT, RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression, statement
from checks.practising.steps.stacking import list_code
from checks.practising.steps.viewing import assign_to, integer_index, plain_slice

#: Each weight is a different one of these numbers.
WEIGHT_VALUES = range(2, 8)


def duplicate_indices(draft: Draft) -> QuestionStep:
    """Select an element more than once, so that its gradients add up."""
    dim, size, wrong_dim = draft.pick_dim()
    indices = draft.pick_indices(draft.rng.between(2, 4), size, duplicates="required")
    idx = draft.add_tensor("idx", indices)
    indexing = index_along(dim, idx)
    calls = [indexing, indexing, f"$.index_select({dim}, {idx})"]
    if draft.ndim == 1:
        calls.append(f"$.gather(0, {idx})")
    return expression(
        draft.rng.pick(calls),
        repeats_get_one_gradient=f"detach_duplicates({indexing}, {idx}, {dim})",
        other_dim=index_along(wrong_dim, idx),
        from_one=index_along(dim, f"{idx} - 1") if draft.all_positive(idx) else None,
    )


def multiply_by_weights(draft: Draft) -> QuestionStep:
    """Multiply by one weight for each column, or by one for each element."""
    shape = draft.shape[-1:] if draft.rng.chance() else draft.shape
    count = math.prod(shape)
    require(2 <= count <= len(WEIGHT_VALUES))
    values = draft.rng.shuffled(WEIGHT_VALUES)[:count]
    weights = draft.add_tensor("w", torch.tensor(values).view(shape), draft.dtype)
    return expression(f"$ * {weights}", weights_left_out="$ * 1")


def square(draft: Draft) -> QuestionStep:
    """Multiply the tensor by itself, with or without detaching one factor."""
    if draft.rng.chance():
        return expression("$ * $", one_factor_only="$ * $.detach()")
    return expression("$.detach() * $", detach_ignored="$ * $", detach_stops_all="$ * 0")


def overlapping_slices(draft: Draft) -> QuestionStep:
    """Add, subtract or multiply `x[1:]` and `x[:-1]`."""
    dim = draft.pick_dim(min_size=3).dim
    first, second = draft.rng.shuffled([index_along(dim, "1:"), index_along(dim, ":-1")])
    operator = draft.rng.pick(["+", "-", "*"])
    # The parentheses let the next step be appended to this one.
    return expression(
        f"({first} {operator} {second})",
        one_path_only=f"({first} {operator} {second}.detach())",
        sign_lost=f"({first} + {second})" if operator == "-" else None,
    )


def repeat_rows(draft: Draft) -> QuestionStep:
    """Repeat a vector as the rows of a matrix, with `expand` or with `stack`."""
    require(draft.ndim == 1)
    times = draft.rng.between(2, 3)
    copies = list_code(["$"] * times)
    code = draft.rng.pick([f"$.expand({times}, -1)", f"torch.stack({copies})"])
    return expression(
        code, repeats_get_one_gradient=f"detach_duplicates({code}, torch.zeros({times}), 0)"
    )


def index_add_source(draft: Draft) -> QuestionStep:
    """Use a vector as the source of an `index_add`, and multiply the sums by weights."""
    require(draft.ndim == 1 and 3 <= draft.shape[0] <= 5)
    segment_count = 3
    segments = draft.pick_indices(draft.shape[0], segment_count, duplicates="required")
    ids = draft.add_tensor("ids", segments)
    weights = draft.add_data("w", [segment_count])
    zeros = f"torch.zeros({segment_count})"
    return expression(
        f"({zeros}.index_add(0, {ids}, $) * {weights})",
        last_repeat_wins=f"(wrong_index_add({zeros}, 0, {ids}, $, 'last_wins') * {weights})",
        weights_left_out=f"{zeros}.index_add(0, {ids}, $)",
    )


def fill_masked(draft: Draft) -> QuestionStep:
    """Replace some elements by a constant, with `masked_fill` or with `where`."""
    mask = draft.add_mask(draft.shape)
    code, inverted_code = draft.rng.pick(
        [
            (f"$.masked_fill({mask}, 5)", f"$.masked_fill(~{mask}, 5)"),
            (f"torch.where({mask}, $, 5)", f"torch.where({mask}, 5, $)"),
        ]
    )
    return expression(code, mask_inverted=inverted_code, overwritten_keeps_gradient="$")


def overwrite_clone(draft: Draft) -> QuestionStep:
    """Clone the tensor, and then replace or scale a part of the clone in place."""
    draft.add_step(expression("$.clone()"))
    target = plain_slice(draft) if draft.ndim == 1 else integer_index(draft)
    if draft.rng.chance():
        return assign_to(draft, target, "= 5", overwritten_keeps_gradient=HAS_NO_EFFECT)
    return assign_to(draft, target, "*= 3", in_place_stops_gradient=f"{target.code} = 0")


def amax(draft: Draft) -> QuestionStep:
    draft.require_matrix()
    # A maximum has no derivative where two values tie.
    require(draft.tensor.unique().numel() == draft.tensor.numel())
    dim, _, wrong_dim = draft.pick_dim()
    return expression(
        f"$.amax({dim})", other_dim=f"$.amax({wrong_dim})", max_spreads=f"$.sum({dim})"
    )


def write_to_leaf_or_clone(draft: Draft) -> QuestionStep:
    """Write to `x`, to a view of `x`, or to a clone.

    `x` is a leaf that requires a gradient, so only the write to a clone raises no error.
    """
    require(not draft.first_copy)
    index = draft.rng.between(0, draft.shape[0] - 1)
    code = f"$[{index}] = 0"
    if draft.rng.chance():
        draft.add_step(expression("$.clone()"))
        return statement(
            code,
            no_writes_in_a_graph=RAISES_ERROR,
            overwritten_keeps_gradient=HAS_NO_EFFECT,
            from_one=f"$[{index - 1}] = 0" if index > 0 else None,
        )
    name = draft.bind_name()
    return statement(code, leaf_takes_writes=f"{name} = $.clone(); {code}")


def write_after_use(draft: Draft) -> QuestionStep:
    """Change a tensor after it was used in a sum or a product.

    Only a product needs its input for the backward pass. So `backward` raises an error after a
    product, but not after a sum.
    """
    require(not draft.first_copy)
    draft.add_step(expression("$.clone()"))
    name = draft.bind_name()
    operator = draft.rng.pick(["+", "*"])
    index = draft.rng.between(0, draft.shape[0] - 1)
    use = f"out = {name} {operator} {name}"
    write = f"{name}[{index}] = 0"
    draft.lines[-1] = [expression("out")]
    return statement(
        f"{use}\n{write}",
        saved_is_a_copy=use,
        edit_reaches_back=f"{write}\n{use}",
        any_edit_breaks_backward=RAISES_ERROR,
    )
