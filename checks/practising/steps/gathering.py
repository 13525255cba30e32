"""Steps on advanced indexing, and on `gather` and related functions."""

from dataclasses import replace

from checks.practising.draft import Draft, Duplicates, index_along
from checks.practising.imagined_operations import HAS_NO_EFFECT, RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression, statement
from checks.practising.steps.viewing import assign_to


def index_1d(draft: Draft) -> QuestionStep:
    """Index one dimension with a 1-D index tensor, or call `index_select`."""
    dim, size, wrong_dim = draft.pick_dim()
    indices = draft.pick_indices(draft.rng.between(2, 4), size)
    idx = draft.add_tensor("idx", indices)
    without_duplicates = list(dict.fromkeys(indices))
    is_permutation = sorted(indices) == list(range(size))
    return expression(
        index_along(dim, idx) if draft.rng.chance(0.7) else f"$.index_select({dim}, {idx})",
        other_dim=index_along(wrong_dim, idx),
        index_sorted=index_along(dim, sorted(indices)),
        repeats_read_once=index_along(dim, without_duplicates),
        from_one=index_along(dim, f"{idx} - 1") if draft.all_positive(idx) else None,
        index_as_destination=index_along(dim, f"{idx}.argsort()") if is_permutation else None,
    )


def index_2d(draft: Draft) -> QuestionStep:
    """Index one dimension with a 2-D index tensor."""
    dim, size, wrong_dim = draft.pick_dim()
    index_shape = draft.rng.pick([(2, 2), (2, 3), (3, 1), (1, 2), (3, 2)])
    idx = draft.add_index(index_shape, size)
    return expression(
        index_along(dim, idx),
        other_dim=index_along(wrong_dim, idx),
        index_flattened=index_along(dim, f"{idx}.flatten()"),
        brackets_as_gather=f"$.gather({dim}, {idx})" if draft.ndim == 2 else None,
        from_one=index_along(dim, f"{idx} - 1") if draft.all_positive(idx) else None,
    )


def add_rows_and_cols(draft: Draft, duplicates: Duplicates = "allowed") -> tuple[str, str]:
    """Add two index tensors that select two or three elements of a matrix, and return the names."""
    height, width = draft.require_matrix()
    count = draft.rng.between(2, 3)
    flat = draft.pick_indices(count, height * width, duplicates)
    rows = draft.add_tensor("rows", [index // width for index in flat])
    cols = draft.add_tensor("cols", [index % width for index in flat])
    return rows, cols


def paired_indices(draft: Draft, duplicates: Duplicates = "allowed") -> QuestionStep:
    """Select single elements with `x[rows, cols]`."""
    rows, cols = add_rows_and_cols(draft, duplicates)
    as_two_points = f"torch.stack([$[tuple({rows})], $[tuple({cols})]])"
    return expression(
        f"$[{rows}, {cols}]",
        pairs_as_block=f"$[{rows}[:, None], {cols}]",
        pairs_swapped=f"$[{cols}, {rows}]",
        each_tensor_a_point=as_two_points if len(draft.tensors[rows]) == 2 else None,
        from_one=f"$[{rows} - 1, {cols} - 1]" if draft.all_positive(rows, cols) else None,
    )


def outer_indices(draft: Draft) -> QuestionStep:
    """Combine every row index with every column index, as in `x[rows[:, None], cols]`."""
    height, width = draft.require_matrix()
    rows = draft.add_index([2], height, "rows")
    cols = draft.add_index([draft.rng.between(2, 3)], width, "cols")
    code = draft.rng.pick([f"$[{rows}[:, None], {cols}]", f"$[{rows}][:, {cols}]"])
    return expression(
        code,
        block_as_pairs=f"$[{rows}, {cols}]",
        pairs_swapped=f"$[{cols}[:, None], {rows}]",
        block_transposed=f"{code}.t()",
    )


def one_per_row(draft: Draft) -> QuestionStep:
    """Select one element from each row, with `arange` or with `gather`."""
    height, width = draft.require_matrix()
    idx = draft.add_index([height], width)
    if draft.rng.chance():
        return expression(
            f"$[torch.arange({height}), {idx}]",
            pairs_as_block=f"$[:, {idx}]",
            pairs_swapped=f"$[{idx}, torch.arange({height})]",
            pairs_keep_dim=f"$.gather(1, {idx}[:, None])",
        )
    return _gather_step(1, f"{idx}[:, None]", gather_drops_dim=f"$.gather(1, {idx}[:, None])[:, 0]")


def stacked_indices(draft: Draft) -> QuestionStep:
    """Index with `torch.stack([rows, cols])`, which is one index tensor and not two."""
    rows, cols = add_rows_and_cols(draft)
    return expression(
        f"$[torch.stack([{rows}, {cols}])]",
        stack_as_tuple=f"$[{rows}, {cols}]",
        index_flattened=f"$[torch.cat([{rows}, {cols}])]",
    )


def _gather_step(dim: int, idx: str, **more: str | None) -> QuestionStep:
    """Gather from a matrix, with the usual misconceptions and then those in `more`."""
    return expression(
        f"$.gather({dim}, {idx})",
        other_dim=f"$.gather({1 - dim}, {idx})",
        gather_as_flat=f"$.take({idx})",
        gather_whole_slices=index_along(dim, f"{idx}.flatten()"),
        **more,
    )


def gather(draft: Draft) -> QuestionStep:
    draft.require_matrix()
    dim, size, _ = draft.pick_dim()
    count = draft.rng.between(1, 3)
    idx = draft.add_index(draft.shape_with(dim, count), size)
    return _gather_step(
        dim,
        idx,
        gather_drops_dim=f"$.gather({dim}, {idx}).squeeze({dim})" if count == 1 else None,
        index_sorted=f"$.gather({dim}, {idx}.sort({dim}).values)",
        from_one=f"$.gather({dim}, {idx} - 1)" if draft.all_positive(idx) else None,
    )


def _add_narrow_index(draft: Draft) -> tuple[int, str]:
    """Add a 2-D index of one row or one column. Return the `dim` to gather along, and its name."""
    draft.require_matrix()
    dim, size, _ = draft.pick_dim()
    count = draft.rng.between(2, 3)
    index_shape = (count, 1) if dim == 0 else (1, count)
    return dim, draft.add_index(index_shape, size)


def _broadcast_gather(draft: Draft, dim: int, idx: str) -> str:
    """Return the code that gathers with `idx` expanded to all the rows or all the columns."""
    full_shape = draft.shape_with(dim, draft.tensors[idx].shape[dim])
    return f"$.gather({dim}, {idx}.expand{full_shape})"


def gather_narrow_index(draft: Draft) -> QuestionStep:
    """Gather with an index of one row or one column, which `gather` does not broadcast."""
    dim, idx = _add_narrow_index(draft)
    step = _gather_step(dim, idx)
    return expression(
        step.code, gather_broadcasts=_broadcast_gather(draft, dim, idx), **step.misconceptions
    )


def take_along_dim(draft: Draft) -> QuestionStep:
    """Call `take_along_dim` with an index of one row or one column, which it broadcasts."""
    dim, idx = _add_narrow_index(draft)
    step = expression(
        f"$.take_along_dim({idx}, dim={dim})",
        take_along_as_gather=f"$.gather({dim}, {idx})",
        other_dim=f"$.gather({1 - dim}, {idx})",
        index_sorted=index_along(dim, f"{idx}.flatten().sort().values"),
    )
    # After an earlier step is misread, the index may be out of bounds. `gather` then raises an
    # error, but in some versions of torch `take_along_dim` wraps the index.
    return replace(step, substitute_code=_broadcast_gather(draft, dim, idx))


def flat_indices(draft: Draft) -> QuestionStep:
    """Select elements of a matrix by their flat indices."""
    height, width = draft.require_matrix()
    flat = draft.add_index([draft.rng.between(2, 3)], height * width, "flat")
    return expression(
        draft.rng.pick([f"$.flatten()[{flat}]", f"$.take({flat})"]),
        column_order=f"$.t().take({flat})",
        index_sorted=f"$.take({flat}.sort().values)",
        from_one=f"$.take({flat} - 1)" if draft.all_positive(flat) else None,
    )


def assign_paired_indices(draft: Draft) -> QuestionStep:
    target = paired_indices(draft, duplicates="forbidden")
    return assign_to(draft, target, assignment_to_copy=HAS_NO_EFFECT)


def scatter_(draft: Draft) -> QuestionStep:
    """Set one element of each row, or of each column, to 0."""
    _, width = draft.require_matrix()
    dim, size, wrong_dim = draft.pick_dim()
    idx = draft.add_index(draft.shape_with(dim, 1), size)
    whole_slices = index_along(dim, f"{idx}.flatten()")
    return statement(
        f"$.scatter_({dim}, {idx}, 0)",
        other_dim=f"$.scatter_({wrong_dim}, {idx}.t(), 0)",
        gather_whole_slices=f"{whole_slices} = 0",
        gather_as_flat=f"$[{idx} // {width}, {idx} % {width}] = 0",
    )


def gather_unusual_index(draft: Draft) -> QuestionStep:
    """Gather with a 1-D index, which raises an error, or with a very wide one, which works."""
    height, width = draft.require_matrix()
    if draft.rng.chance():
        idx = draft.add_index([height], width)
        return expression(
            f"$.gather(1, {idx})",
            gather_any_rank=f"$.gather(1, {idx}[:, None])[:, 0]",
            gather_whole_slices=f"$[:, {idx}]",
            gather_as_flat=f"$.take({idx})",
        )
    idx = draft.add_index([height, width + 1], width)
    return _gather_step(1, idx, index_no_longer=RAISES_ERROR)


def index_near_bounds(draft: Draft) -> QuestionStep:
    """Index with a tensor that holds a valid negative index, or one that is out of bounds."""
    dim, size, wrong_dim = draft.pick_dim()
    edge_index = draft.rng.pick([size, -1, -size])
    inner_index = draft.rng.between(1, size - 1)
    idx = draft.add_tensor("idx", draft.rng.shuffled([edge_index, inner_index]))
    return expression(
        index_along(dim, idx),
        other_dim=index_along(wrong_dim, idx),
        no_negative_index=RAISES_ERROR if edge_index < 0 else None,
        index_wraps=index_along(dim, f"{idx} % {size}"),
        index_clamps=index_along(dim, f"{idx}.clamp(0, {size - 1})"),
        from_one=index_along(dim, f"{idx} - 1") if edge_index > 0 else None,
    )


def indices_of_unequal_length(draft: Draft) -> QuestionStep:
    """Use three column indices with one row index, which broadcasts, or two, which do not."""
    height, width = draft.require_matrix()
    row_count = draft.rng.between(1, 2)
    rows = draft.add_index([row_count], height, "rows")
    cols = draft.add_index([3], width, "cols")
    return expression(
        f"$[{rows}, {cols}]",
        pairs_as_block=f"$[{rows}[:, None], {cols}]",
        pairs_as_zip=f"$[{rows}, {cols}[:{row_count}]]",
        pairs_need_equal=RAISES_ERROR,
    )
