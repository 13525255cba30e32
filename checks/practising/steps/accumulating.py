"""Steps that add values at duplicate indices.

If an assignment writes different values to the same index, torch does not promise which one is
kept. So the assignments here always write the same value for each occurrence of an index.
"""

from checks.practising.draft import Draft, Duplicates, index_along, require
from checks.practising.imagined_operations import HAS_NO_EFFECT, RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression, statement
from checks.practising.steps.gathering import add_rows_and_cols


def _index_add_misconceptions(target: str, dim: int, idx: str, src: str) -> dict[str, str]:
    """Return the misconceptions about how `target.index_add(dim, idx, src)` combines values."""
    arguments = f"{target}, {dim}, {idx}, {src}"
    return {
        "last_repeat_wins": f"wrong_index_add({arguments}, 'last_wins')",
        "first_repeat_wins": f"wrong_index_add({arguments}, 'first_wins')",
        "adding_replaces": f"wrong_index_add({arguments}, 'replaces')",
    }


def _add_index_and_source(draft: Draft, dim: int) -> tuple[str, str]:
    """Add the index and the source for an `index_add` along `dim`, and return their names."""
    max_count = 4 if draft.ndim == 1 else 3
    count = draft.rng.between(2, max_count)
    duplicates: Duplicates = "required" if draft.rng.chance(0.8) else "allowed"
    idx = draft.add_tensor("idx", draft.pick_indices(count, draft.shape[dim], duplicates))
    src = draft.add_data("src", draft.shape_with(dim, count))
    return idx, src


def index_add(draft: Draft) -> QuestionStep:
    dim = draft.pick_dim().dim
    idx, src = _add_index_and_source(draft, dim)
    alpha = draft.rng.pick([1, 1, 1, 2, -1])
    alpha_argument = "" if alpha == 1 else f", alpha={alpha}"
    along_other_dim = f"$.index_add({1 - dim}, {idx}, {src}.t(){alpha_argument})"
    return expression(
        f"$.index_add({dim}, {idx}, {src}{alpha_argument})",
        **_index_add_misconceptions("$", dim, idx, f"{alpha} * {src}"),
        other_dim=along_other_dim if draft.ndim == 2 else None,
        alpha_scales_all=f"{alpha} * $.index_add({dim}, {idx}, {src})",
        result_like_source=f"{index_along(dim, idx)} + {alpha} * {src}",
    )


def scatter_add_1d(draft: Draft) -> QuestionStep:
    """Add to a vector with `scatter_add`, or with an `index_put` that accumulates."""
    require(draft.ndim == 1)
    idx, src = _add_index_and_source(draft, draft.pick_dim().dim)
    calls = [f"$.scatter_add(0, {idx}, {src})", f"$.index_put(({idx},), {src}, accumulate=True)"]
    return expression(
        draft.rng.pick(calls),
        **_index_add_misconceptions("$", 0, idx, src),
        result_like_source=f"$[{idx}] + {src}",
    )


def scatter_add_2d(draft: Draft) -> QuestionStep:
    """Add two values to each row of a matrix."""
    height, width = draft.require_matrix()
    idx = draft.add_index([height, 2], width)
    src = draft.add_data("src", [height, 2])
    for_one_row = _index_add_misconceptions("row", 0, "index", "source")
    for_every_row = {
        name: f"torch.stack([{code} for row, index, source in zip($, {idx}, {src})])"
        for name, code in for_one_row.items()
    }
    return expression(
        f"$.scatter_add(1, {idx}, {src})",
        **for_every_row,
        other_dim=f"$.scatter_add(0, {idx}, {src})",
        result_like_source=f"$.gather(1, {idx}) + {src}",
    )


def segment_sum(draft: Draft) -> QuestionStep:
    """Sum the rows that have the same id, with an `index_add` into zeros."""
    require(draft.ndim < 3 and draft.shape[0] > 2)
    segment_count = draft.rng.between(2, 4)
    segments = draft.pick_indices(draft.shape[0], segment_count, duplicates="required")
    ids = draft.add_tensor("ids", segments)
    sizes = ", ".join(str(size) for size in draft.shape_with(0, segment_count))
    zeros = f"$.new_zeros({sizes})"
    code = f"{zeros}.index_add(0, {ids}, $)"
    return expression(
        code,
        **_index_add_misconceptions(zeros, 0, ids, "$"),
        empty_groups_vanish=f"{code}[{ids}.unique()]",
        result_like_source=f"{code}[{ids}]",
    )


def bincount(draft: Draft) -> QuestionStep:
    """Use the tensor as the weights of a `bincount`."""
    require(draft.ndim == 1 and draft.shape[0] > 2)
    ids = draft.add_tensor("ids", draft.pick_indices(draft.shape[0], stop=4, duplicates="required"))
    code = f"{ids}.bincount(weights=$)"
    return expression(
        code,
        **_index_add_misconceptions(f"$.new_zeros({ids}.max() + 1)", 0, ids, "$"),
        weights_ignored=f"{ids}.bincount()",
        empty_groups_vanish=f"{code}[{ids}.unique()]",
    )


def scatter_reduce(draft: Draft) -> QuestionStep:
    require(draft.ndim == 1)
    idx, src = _add_index_and_source(draft, draft.pick_dim().dim)
    reduction, include_self = draft.rng.pick(
        [("amin", True), ("amin", False), ("sum", True), ("sum", False)]
    )
    arguments = f'0, {idx}, {src}, "{reduction}"'
    include_self_argument = "" if include_self else ", include_self=False"
    is_indexed = f"({idx}.bincount(minlength=len($)) > 0)"
    adds_to_old_values = reduction == "sum" and include_self
    target = "$" if adds_to_old_values else f"$.index_fill(0, {idx}, 0)"
    explicit_call = f"$.scatter_reduce({arguments}, include_self={include_self})"
    return expression(
        f"$.scatter_reduce({arguments}{include_self_argument})",
        include_self_reversed=f"$.scatter_reduce({arguments}, include_self={not include_self})",
        last_repeat_wins=f"wrong_index_add({target}, 0, {idx}, {src}, 'last_wins')",
        untouched_become_zero=f"{explicit_call} * {is_indexed}",
    )


def _as_statement(draft: Draft, step: QuestionStep) -> QuestionStep:
    """Turn an out-of-place call into the in-place one.

    Sometimes the underscore is left out on purpose, so that the statement changes nothing.
    """
    in_place_code = step.code.replace("(", "_(", 1)
    if draft.rng.chance(0.15):
        return statement(step.code, result_kept=in_place_code)
    misconceptions = {name: f"$.copy_({code})" for name, code in step.misconceptions.items()}
    # This misconception is about the shape of the returned tensor, which a statement does not use.
    del misconceptions["result_like_source"]
    return statement(in_place_code, **misconceptions)


def index_add_(draft: Draft) -> QuestionStep:
    return _as_statement(draft, index_add(draft))


def scatter_add_(draft: Draft) -> QuestionStep:
    step = scatter_add_1d(draft) if draft.ndim == 1 else scatter_add_2d(draft)
    return _as_statement(draft, step)


def update_duplicate_indices(draft: Draft) -> QuestionStep:
    """Write a statement such as `x[idx] += 1`, which changes a duplicate index only once."""
    dim, size, wrong_dim = draft.pick_dim()
    indices = draft.pick_indices(draft.rng.between(3, 4), size, duplicates="required")
    idx = draft.add_tensor("idx", indices)
    update = draft.rng.pick(["+= 1", "+= 10", "-= 1", "*= 2"])
    target_from_one = index_along(dim, f"{idx} - 1")
    return statement(
        f"{index_along(dim, idx)} {update}",
        repeats_add_up=f"for index in {indices}: {index_along(dim, 'index')} {update}",
        other_dim=f"{index_along(wrong_dim, idx)} {update}",
        assignment_to_copy=HAS_NO_EFFECT,
        repeats_refused=RAISES_ERROR,
        from_one=f"{target_from_one} {update}" if draft.all_positive(idx) else None,
    )


def update_duplicate_pairs(draft: Draft) -> QuestionStep:
    """Write `x[rows, cols] += 10`, where one pair of a row and a column occurs twice."""
    rows, cols = add_rows_and_cols(draft, duplicates="required")
    return statement(
        f"$[{rows}, {cols}] += 10",
        repeats_add_up=f"for index in zip({rows}, {cols}): $[index] += 10",
        pairs_as_block=f"$[{rows}[:, None], {cols}] += 10",
        pairs_swapped=f"$[{cols}, {rows}] += 10",
        assignment_to_copy=HAS_NO_EFFECT,
    )


def source_of_any_length(draft: Draft) -> QuestionStep:
    """Call `index_add`, which raises an error unless its source is as long as its index."""
    target_length = draft.shape[0]
    require(target_length > 1)
    index_length = draft.rng.between(2, 4)
    source_length = draft.rng.pick([index_length, index_length, 1, target_length])
    indices = draft.pick_indices(index_length, target_length, duplicates="required")
    idx = draft.add_tensor("idx", indices)
    src = draft.add_data("src", draft.shape_with(0, source_length))
    broadcast_source = f"{src}.expand{draft.shape_with(0, index_length)}"
    as_long_as_target = source_length == target_length
    is_valid = source_length == index_length
    misconceptions_if_valid = _index_add_misconceptions("$", 0, idx, src) if is_valid else {}
    return expression(
        f"$.index_add(0, {idx}, {src})",
        source_broadcasts=f"$.index_add(0, {idx}, {broadcast_source})",
        index_reads_source=f"$.index_add(0, {idx}, {src}[{idx}])" if as_long_as_target else None,
        extra_ignored=f"$.index_add(0, {idx}[:{source_length}], {src}[:{index_length}])",
        source_like_target=None if as_long_as_target else RAISES_ERROR,
        repeats_refused=RAISES_ERROR,
        **misconceptions_if_valid,
    )


def index_add_2d_index(draft: Draft) -> QuestionStep:
    """Call `index_add` with a 2-D index, which raises an error."""
    height, width = draft.require_matrix()
    idx = draft.add_index([height, 2], width)
    src = draft.add_data("src", [height, 2])
    return expression(
        f"$.index_add(1, {idx}, {src})", index_add_as_scatter=f"$.scatter_add(1, {idx}, {src})"
    )
