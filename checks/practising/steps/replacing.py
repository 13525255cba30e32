"""Steps that slice near the ends of a tensor, or replace a slice with other values."""

from checks.practising.draft import Draft, index_along, require
from checks.practising.imagined_operations import HAS_NO_EFFECT, RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression, statement
from checks.practising.steps.stacking import dim_argument
from checks.practising.steps.viewing import assign_to, pick_slice_bounds


def _slice_along(dim: int, start: int | None, stop: int | None) -> str:
    """Return the code that slices `dim`, such as `$[:, 1:3]`. A bound of None is left out."""
    start_text = "" if start is None else start
    stop_text = "" if stop is None else stop
    return index_along(dim, f"{start_text}:{stop_text}")


def _spliced_parts(dim: int, start: int, stop: int, middle: str) -> str:
    """Return the code of a list: the part before `start`, `middle`, and the part from `stop`."""
    return f"[{_slice_along(dim, None, start)}, {middle}, {_slice_along(dim, stop, None)}]"


def negative_slice(draft: Draft) -> QuestionStep:
    """Slice with a negative bound, as in `x[-2:]`, `x[:-2]` or `x[1:-1]`."""
    dim, size, wrong_dim = draft.pick_dim(min_size=3)
    count = draft.rng.between(1, size - 1)
    start, stop = draft.rng.pick([(-count, None), (None, -count), (1, -1)])
    has_one_bound = start is None or stop is None
    return expression(
        _slice_along(dim, start, stop),
        other_dim=_slice_along(wrong_dim, start, stop),
        minus_zero=_slice_along(dim, -count - 1, None) if stop is None else None,
        stop_included=None if stop is None else _slice_along(dim, start, size + stop + 1),
        other_side_of_colon=_slice_along(dim, start=stop, stop=start) if has_one_bound else None,
    )


def slice_past_end(draft: Draft) -> QuestionStep:
    """Slice with a stop that is larger than the size, which is valid."""
    dim, size, wrong_dim = draft.pick_dim()
    start = draft.rng.between(1, size - 1)
    stop = size + draft.rng.between(1, 2)
    code = _slice_along(dim, start, stop)
    return expression(
        code,
        slice_must_fit=RAISES_ERROR,
        slice_pads=f"crop_or_pad({code}, {draft.shape_with(dim, stop - start)})",
        slice_wraps=index_along(dim, [index % size for index in range(start, stop)]),
        other_dim=_slice_along(wrong_dim, start, stop),
        from_one=_slice_along(dim, start - 1, None),
    )


def box(draft: Draft) -> QuestionStep:
    """Slice both dimensions of a matrix."""
    height, width = draft.require_matrix()
    top = draft.rng.between(0, height - 1)
    left = draft.rng.between(0, width - 1)
    bottom = draft.rng.between(top + 1, height)
    right = draft.rng.between(left + 1, width)
    return expression(
        f"$[{top}:{bottom}, {left}:{right}]",
        other_dim=f"$[{left}:{right}, {top}:{bottom}]",
        stop_included=f"$[{top}:{bottom + 1}, {left}:{right + 1}]",
        stop_as_length=f"$[{top}:{top + bottom}, {left}:{left + right}]",
        slice_drops_dim=f"$[{top}:{bottom}, {left}:{right}].squeeze()",
    )


def narrow(draft: Draft) -> QuestionStep:
    dim, size, wrong_dim = draft.pick_dim()
    start, stop = pick_slice_bounds(draft, size)
    length = stop - start
    return expression(
        f"$.narrow({dim}, {start}, {length})",
        other_dim=f"$.narrow({wrong_dim}, {start}, {length})",
        length_as_stop=_slice_along(dim, start, length),
        from_one=_slice_along(dim, start - 1, stop - 1) if start > 0 else None,
        slice_drops_dim=index_along(dim, start) if length == 1 else None,
    )


def pad(draft: Draft) -> QuestionStep:
    """Pad the last dimension. Negative padding removes elements."""
    before, after = draft.rng.pick([(1, 0), (0, 1), (2, 0), (1, 2), (-1, 1), (1, -1), (0, 2)])
    function = "torch.nn.functional.pad"
    padding_two_dims = (after, after, before, before)
    return expression(
        f"{function}($, ({before}, {after}))",
        pad_first_dim=f"{function}($.transpose(0, -1), ({before}, {after})).transpose(0, -1)",
        pad_sides_swapped=f"{function}($, ({after}, {before}))",
        pad_one_number_a_dim=f"{function}($, {padding_two_dims})" if draft.ndim > 1 else None,
        negative_pad_ignored=f"{function}($, ({max(before, 0)}, {max(after, 0)}))",
    )


def splice(draft: Draft) -> QuestionStep:
    """Use `cat` to replace an inner slice with a tensor of any length."""
    dim, size, _ = draft.pick_dim()
    start, stop = pick_slice_bounds(draft, size)
    require(start > 0 and stop < size)
    length = draft.rng.between(1, 3)
    new = draft.add_data("new", draft.shape_with(dim, length))
    resized_new = f"crop_or_pad({new}, {draft.shape_with(dim, stop - start)})"

    def cat_code(start: int, stop: int, middle: str) -> str:
        return f"torch.cat({_spliced_parts(dim, start, stop, middle)}{dim_argument(dim)})"

    return expression(
        cat_code(start, stop, new),
        stop_included=cat_code(start + 1, stop, new),
        from_one=cat_code(start - 1, stop - 1, new),
        splice_keeps_size=cat_code(start, stop, resized_new),
    )


def slice_scatter(draft: Draft) -> QuestionStep:
    dim, size, _ = draft.pick_dim()
    start, stop = pick_slice_bounds(draft, size)
    patch = draft.add_data("patch", draft.shape_with(dim, stop - start))
    patch_plus_old = f"{patch} + {_slice_along(dim, start, stop)}"
    return expression(
        f"$.slice_scatter({patch}, dim={dim}, start={start}, end={stop})",
        replacing_inserts=f"torch.cat({_spliced_parts(dim, start, start, patch)}, {dim})",
        replacing_adds=f"$.slice_scatter({patch_plus_old}, {dim}, {start}, {stop})",
        from_one=f"$.slice_scatter({patch}, {dim}, {start - 1}, {stop - 1})" if start > 0 else None,
    )


def roll(draft: Draft) -> QuestionStep:
    dim, _, wrong_dim = draft.pick_dim(min_size=3)
    shift = draft.rng.pick([1, -1])
    code = f"$.roll({shift}, dims={dim})"
    wrapped_index = 0 if shift == 1 else -1
    return expression(
        code,
        other_dim=f"$.roll({shift}, {wrong_dim})",
        roll_backwards=f"$.roll({-shift}, {dim})",
        roll_drops=f"{code}.index_fill({dim}, torch.tensor({wrapped_index}), 0)",
    )


def assign_negative_slice(draft: Draft) -> QuestionStep:
    return assign_to(draft, negative_slice(draft))


def assign_box(draft: Draft) -> QuestionStep:
    return assign_to(draft, box(draft))


def assign_patch(draft: Draft) -> QuestionStep:
    """Assign a tensor to a slice of the same shape."""
    dim, size, wrong_dim = draft.pick_dim()
    start, stop = pick_slice_bounds(draft, size)
    patch = draft.add_data("patch", draft.shape_with(dim, stop - start))
    target = _slice_along(dim, start, stop)
    target_in_wrong_dim = _slice_along(wrong_dim, start, stop)
    return statement(
        f"{target} = {patch}",
        other_dim=f"{target_in_wrong_dim} = {patch}.t()" if draft.ndim == 2 else None,
        from_one=f"{_slice_along(dim, start - 1, stop - 1)} = {patch}" if start > 0 else None,
        replacing_adds=f"{target} += {patch}",
        assignment_to_copy=HAS_NO_EFFECT,
    )


def assign_broadcast_patch(draft: Draft) -> QuestionStep:
    """Assign one row or one column to two columns of a matrix, so that it is broadcast."""
    height, width = draft.require_matrix()
    start = draft.rng.between(0, width - 2)
    target = f"$[:, {start}:{start + 2}]"
    if draft.rng.pick(["row", "column"]) == "row":
        patch = draft.add_data("patch", (2,))
        first_part = f"{target}[:1, :2]"
        transposed_patch = f"{patch}[:, None]"
    else:
        patch = draft.add_data("patch", (height, 1))
        first_part = f"{target}[:{height}, :1]"
        transposed_patch = f"{patch}.t()"
    return statement(
        f"{target} = {patch}",
        no_broadcast_on_write=RAISES_ERROR,
        written_once=f"{first_part} = {patch}",
        broadcast_across=f"{target} = {transposed_patch}",
        from_one=f"$[:, {start - 1}:{start + 1}] = {patch}" if start > 0 else None,
        replacing_adds=f"{target} += {patch}",
    )


def shift_in_place(draft: Draft) -> QuestionStep:
    """Move the values by one index, as in `x[1:] = x[:-1].clone()`."""
    dim, _, wrong_dim = draft.pick_dim(min_size=3)
    target, source = draft.rng.shuffled(["1:", ":-1"])
    shift = 1 if target == "1:" else -1

    def copy_code(dim: int, target: str, source: str) -> str:
        return f"{index_along(dim, target)} = {index_along(dim, source)}.clone()"

    return statement(
        copy_code(dim, target, source),
        other_dim=copy_code(wrong_dim, target, source),
        shift_backwards=copy_code(dim, target=source, source=target),
        shift_wraps=f"$.copy_($.roll({shift}, {dim}))",
        clone_smears=copy_code(dim, target, source=":1") if shift == 1 else None,
    )


def assign_fraction(draft: Draft) -> QuestionStep:
    """Assign a number such as 20.75 to a slice of an integer tensor."""
    dim, size, _ = draft.pick_dim()
    start, stop = pick_slice_bounds(draft, size)
    integer_part = draft.rng.pick([0, 20, 40])
    target = _slice_along(dim, start, stop)
    code = f"{target} = {integer_part}.75"
    return statement(
        code,
        cast_rounds=f"{target} = {integer_part + 1}",
        cast_refused=RAISES_ERROR,
        assignment_promotes=f"x = x.float(); {code}" if draft.last_line == "x" else None,
        stop_included=f"{_slice_along(dim, start, stop + 1)} = {integer_part}",
    )


def assign_patch_of_any_size(draft: Draft) -> QuestionStep:
    """Assign a tensor to a slice. That raises an error unless it broadcasts to the slice."""
    dim, size, _ = draft.pick_dim(min_size=3)
    start = draft.rng.between(1, size - 2)
    stop = draft.rng.pick([start + 2, size + 1])
    slice_length = min(stop, size) - start
    patch_length = draft.rng.between(1, 3)
    patch = draft.add_data("patch", draft.shape_with(dim, patch_length))
    name = draft.bind_name()

    overlap = min(slice_length, patch_length)
    target = _slice_along(dim, start, stop)
    overlap_target = _slice_along(dim, start, start + overlap)
    longer_target = _slice_along(dim, start, start + patch_length)
    return statement(
        f"{target} = {patch}",
        assignment_resizes=f"{name} = torch.cat({_spliced_parts(dim, start, stop, patch)}, {dim})",
        patch_cut_to_fit=f"{overlap_target} = {patch}.narrow({dim}, 0, {overlap})",
        patch_padded=f"{target} = crop_or_pad({patch}, {draft.shape_with(dim, slice_length)})",
        patch_overruns=f"{longer_target} = {patch}" if patch_length > slice_length else None,
        no_broadcast_on_write=RAISES_ERROR if patch_length == 1 else None,
        slice_must_fit=RAISES_ERROR if stop > size else None,
    )
