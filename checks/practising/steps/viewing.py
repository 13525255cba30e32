"""Steps on basic indexing, views and copies. Every topic mixes in the simplest of them."""

from dataclasses import replace

from checks.practising.draft import Draft, index_along, require
from checks.practising.imagined_operations import HAS_NO_EFFECT, RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression, statement

#: The misconceptions about which elements an index selects. They also apply to an assignment.
SELECTION_MISCONCEPTIONS = (
    "other_dim",
    "from_one",
    "minus_zero",
    "stop_included",
    "step_as_stop",
    "step_skips_first",
    "list_as_tuple",
    "pairs_as_block",
    "pairs_swapped",
    "mask_inverted",
    "bound_included",
    "or_for_and",
    "ints_as_mask",
    "mask_as_ints",
)


def integer_index(draft: Draft) -> QuestionStep:
    """Index one dimension with an integer, as in `x[:, -1]`."""
    dim, size, wrong_dim = draft.pick_dim()
    require(draft.ndim > 1)
    index = draft.rng.pick([*range(size), -1, -2])
    use_ellipsis = dim == draft.ndim - 1 and draft.rng.chance(0.3)
    return expression(
        f"$[..., {index}]" if use_ellipsis else index_along(dim, index),
        other_dim=index_along(wrong_dim, index),
        from_one=index_along(dim, index - 1) if index > 0 else None,
        minus_zero=index_along(dim, index - 1) if index < 0 else None,
        integer_keeps_dim=f"{index_along(dim, index)}.unsqueeze({dim})",
    )


def pick_slice_bounds(draft: Draft, size: int) -> tuple[int, int]:
    """Pick the start and the stop of a slice that selects some of `size` elements, but not all."""
    start = draft.rng.between(0, size - 1)
    max_stop = size - 1 if start == 0 else size
    return start, draft.rng.between(start + 1, max_stop)


def plain_slice(draft: Draft) -> QuestionStep:
    """Slice one dimension, as in `x[1:3]`. A start of 0 and a stop at the end are not written."""
    dim, size, wrong_dim = draft.pick_dim()
    start, stop = pick_slice_bounds(draft, size)
    if stop < size:
        bounds = f"{start or ''}:{stop}"
        bounds_from_one = f"{start - 1}:{stop - 1}"
    else:
        bounds = f"{start}:"
        bounds_from_one = f"{start - 1}:"
    return expression(
        index_along(dim, bounds),
        other_dim=index_along(wrong_dim, bounds),
        stop_included=index_along(dim, f"{start}:{stop + 1}"),
        from_one=index_along(dim, bounds_from_one) if start > 0 else None,
        slice_drops_dim=index_along(dim, start) if stop == start + 1 else None,
    )


def strided_slice(draft: Draft) -> QuestionStep:
    """Take every second or third element, as in `x[1::2]`."""
    dim, size, wrong_dim = draft.pick_dim(min_size=3)
    start = draft.rng.between(0, 1)
    stride = draft.rng.pick([2, 2, 3])
    require(start + stride < size)
    index = f"{start or ''}::{stride}"
    return expression(
        index_along(dim, index),
        other_dim=index_along(wrong_dim, index),
        step_as_stop=index_along(dim, f"{start}:{stride}"),
        step_skips_first=index_along(dim, f"{start + stride - 1}::{stride}"),
        from_one=index_along(dim, f"::{stride}") if start > 0 else None,
    )


def new_dim(draft: Draft) -> QuestionStep:
    """Add a dimension of size 1, with `None` or with `unsqueeze`."""
    dim = draft.rng.between(0, draft.ndim)
    wrong_dim = dim - 1 if dim > 0 else 1
    return expression(
        index_along(dim, None) if draft.rng.chance(0.7) else f"$.unsqueeze({dim})",
        new_dim_elsewhere=f"$.unsqueeze({wrong_dim})",
        no_new_dim="$",
    )


def transpose(draft: Draft) -> QuestionStep:
    height, width = draft.require_matrix()
    code = draft.rng.pick(["$.T", "$.T", "$.transpose(0, 1)"])
    step = expression(code, transpose_as_view=f"$.reshape({width}, {height})")
    return _with_safe_transpose(step)


def _with_safe_transpose(step: QuestionStep) -> QuestionStep:
    """Make a misread program use `.t()` in place of `.T`.

    After an earlier step is misread, the tensor may not be a matrix, and then `.T` is deprecated.
    """
    return replace(step, substitute_code=step.code.replace(".T", ".t()"))


def permute(draft: Draft) -> QuestionStep:
    require(draft.ndim == 3)
    order, inverse = draft.rng.shuffled([(1, 2, 0), (2, 0, 1)])
    return expression(f"$.permute{order}", permute_backwards=f"$.permute{inverse}")


def view(draft: Draft) -> QuestionStep:
    """View the tensor as a matrix of another shape."""
    size = draft.tensor.numel()
    # Torch does not promise the memory layout of a copy, so only views of `x` are used.
    require(not draft.first_copy and draft.tensor.is_contiguous())
    shapes = [(rows, size // rows) for rows in range(2, size) if size % rows == 0]
    new_shapes = [shape for shape in shapes if shape != draft.shape]
    require(len(new_shapes) > 0)
    height, width = draft.rng.pick(new_shapes)
    arguments = draft.rng.pick([(height, width), (height, -1), (-1, width)])
    return expression(
        f"$.view{arguments}",
        view_as_transpose="$.t()" if draft.shape == (width, height) else None,
        column_order=f"$.reshape({width}, {height}).t()",
        sizes_swapped=f"$.reshape({width}, {height})",
    )


def flatten(draft: Draft) -> QuestionStep:
    require(draft.ndim > 1)
    if draft.ndim == 2:
        return expression("$.flatten()", column_order="$.t().flatten()")
    return expression("$.flatten(1)", flatten_up_to="$.flatten(0, 1)", flatten_all="$.flatten()")


def keep_values(draft: Draft) -> QuestionStep:
    """Make a call that changes no value, and matters only for whether memory is shared."""
    calls = ["$.contiguous()", "$.contiguous()", "$.clone()", "$.detach()"]
    return expression(draft.rng.pick(calls))


def flip(draft: Draft) -> QuestionStep:
    dim, _, wrong_dim = draft.pick_dim()
    return expression(f"$.flip({dim})", other_dim=f"$.flip({wrong_dim})")


def list_index(draft: Draft) -> QuestionStep:
    """Index one dimension with a list of two indices, as in `x[[2, 0]]`."""
    dim, size, wrong_dim = draft.pick_dim()
    indices = draft.pick_indices(2, size, duplicates="forbidden")
    first, second = indices
    return expression(
        index_along(dim, indices),
        other_dim=index_along(wrong_dim, indices),
        index_sorted=index_along(dim, sorted(indices)),
        list_as_tuple=f"$[{first}, {second}]" if dim == 0 and draft.ndim > 1 else None,
        from_one=index_along(dim, [first - 1, second - 1]) if min(indices) > 0 else None,
    )


def expand(draft: Draft) -> QuestionStep:
    """Repeat a vector as the rows or as the columns of a matrix."""
    require(draft.ndim == 1)
    times = draft.rng.between(2, 3)
    as_rows = f"$.expand({times}, -1)"
    as_columns = f"$[:, None].expand(-1, {times})"
    code, wrong_code = draft.rng.shuffled([as_rows, as_columns])
    return expression(code, other_dim=wrong_code, expand_as_repeat=f"$.repeat({times})")


def unfold(draft: Draft) -> QuestionStep:
    require(draft.ndim == 1 and draft.shape[0] > 3)
    size, stride = draft.rng.pick([(2, 1), (3, 1), (3, 2), (2, 3)])
    return expression(
        f"$.unfold(0, {size}, {stride})",
        size_for_step=f"$.unfold(0, {stride}, {size})",
        windows_apart=f"$.unfold(0, {size}, {size})",
        windows_as_columns=f"$.unfold(0, {size}, {stride}).t()",
    )


def assign_to(draft: Draft, target: QuestionStep, update: str = "", **more: str) -> QuestionStep:
    """Turn the indexing expression `target` into an assignment, such as `x[1:] += 20`.

    `update` is the operator and its number, and is random by default. The new step has the
    target's misconceptions about which elements are selected, and then those in `more`.
    """
    update = update or draft.rng.pick(["= 0", "= 0", "= -1", "+= 20", "*= -1"])
    inherited = {
        name: f"{target.misconceptions[name]} {update}"
        for name in SELECTION_MISCONCEPTIONS
        if name in target.misconceptions
    }
    return statement(f"{target.code} {update}", **inherited, **more)


def assign_integer_index(draft: Draft) -> QuestionStep:
    if draft.ndim > 1:
        return assign_to(draft, integer_index(draft))
    index = draft.rng.between(0, draft.shape[0] - 1)
    element = expression(f"$[{index}]", from_one=f"$[{index - 1}]" if index > 0 else None)
    return assign_to(draft, element)


def assign_plain_slice(draft: Draft) -> QuestionStep:
    return assign_to(draft, plain_slice(draft))


def assign_strided_slice(draft: Draft) -> QuestionStep:
    return assign_to(draft, strided_slice(draft))


def assign_list_index(draft: Draft) -> QuestionStep:
    return assign_to(draft, list_index(draft), assignment_to_copy=HAS_NO_EFFECT)


def add_to_all(draft: Draft) -> QuestionStep:
    """Write `y += 20`, which works in place, or `y = y + 20`, which does not."""
    name = draft.bind_name()
    if draft.first_copy or draft.rng.chance():
        return statement(f"{name} += 20", plus_equals_rebinds=HAS_NO_EFFECT)
    return statement(f"{name} = {name} + 20", rebinding_writes=f"{name} += 20")


def swap_rows(draft: Draft) -> QuestionStep:
    """Swap two rows with list indices, which works, or with a tuple assignment, which does not."""
    first, second = draft.pick_indices(2, draft.shape[0], duplicates="forbidden")
    list_swap = f"$[[{first}, {second}]] = $[[{second}, {first}]]"
    if draft.rng.chance():
        return statement(
            list_swap,
            copy_swap_fails=f"$[{first}] = $[{second}]",
            assignment_to_copy=HAS_NO_EFFECT,
        )
    return statement(
        f"$[{first}], $[{second}] = $[{second}], $[{first}]",
        tuple_swaps=list_swap,
        swap_right_first=f"$[{second}] = $[{first}]",
    )


def integer_near_bounds(draft: Draft) -> QuestionStep:
    """Index with an integer that is just in bounds, or just out of bounds."""
    dim, size, wrong_dim = draft.pick_dim()
    index = draft.rng.pick([size, -size, -size, -size - 1])
    return expression(
        index_along(dim, index),
        other_dim=index_along(wrong_dim, index),
        from_one=index_along(dim, index - 1) if index > 0 else None,
        index_wraps=index_along(dim, index % size),
        index_clamps=index_along(dim, max(-size, min(index, size - 1))),
        minus_zero=index_along(dim, index - 1) if index < 0 else None,
    )


def negative_step(draft: Draft) -> QuestionStep:
    """Slice with `::-1`, which raises an error."""
    dim = draft.pick_dim().dim
    return expression(index_along(dim, "::-1"), negative_step=f"$.flip({dim})")


def flatten_by_view_or_reshape(draft: Draft) -> QuestionStep:
    """Flatten a matrix or its transpose. `view` may raise an error, but `reshape` does not."""
    require(not draft.first_copy)
    draft.require_matrix()
    # A misconception uses `.t()`, for the reason that `_with_safe_transpose` gives.
    matrix, safe_matrix = draft.rng.pick([("$", "$"), ("$.T", "$.t()")])
    if draft.rng.chance():
        step = expression(
            f"{matrix}.reshape(-1)",
            reshape_refuses=RAISES_ERROR,
            storage_order="$.flatten()" if matrix == "$.T" else None,
            column_order=f"{safe_matrix}.t().flatten()",
        )
    else:
        step = expression(f"{matrix}.view(-1)", view_copies=f"{safe_matrix}.flatten()")
    return _with_safe_transpose(step)
