"""Integers, slices and strides. Every topic mixes in the plainest of these."""

from dataclasses import replace

from checks.practising.draft import Draft, at, need
from checks.practising.question_code import Step, read, write


def integer(d: Draft) -> Step:
    dim, size, other = d.dim()
    need(len(d.shape) > 1)
    i = d.dice.pick([*range(size), -1, -2])
    last = dim == len(d.shape) - 1 and d.dice.chance(0.3)
    return read(
        f"$[..., {i}]" if last else at(dim, i),
        other_dim=at(other, i),
        from_one=i > 0 and at(dim, i - 1),
        minus_zero=i < 0 and at(dim, i - 1),
        integer_keeps_dim=f"{at(dim, i)}.unsqueeze({dim})",
    )


def span(d: Draft) -> Step:
    dim, size, other = d.dim()
    start = d.dice.between(0, size - 1)
    stop = d.dice.between(start + 1, size - (start == 0))
    text = f"{start or ''}:{stop if stop < size else ''}"
    return read(
        at(dim, text),
        other_dim=at(other, text),
        stop_included=at(dim, f"{start}:{stop + 1}"),
        from_one=start > 0 and at(dim, f"{start - 1}:{stop - 1 if stop < size else ''}"),
        slice_drops_dim=stop == start + 1 and at(dim, start),
    )


def stride(d: Draft) -> Step:
    dim, size, other = d.dim(3)
    start, step = d.dice.between(0, 1), d.dice.pick([2, 2, 3])
    need(start + step < size)
    text = f"{start or ''}::{step}"
    return read(
        at(dim, text),
        other_dim=at(other, text),
        step_as_stop=at(dim, f"{start}:{step}"),
        step_skips_first=at(dim, f"{start + step - 1}::{step}"),
        from_one=start > 0 and at(dim, f"::{step}"),
    )


def new_dim(d: Draft) -> Step:
    dim = d.dice.between(0, len(d.shape))
    return read(
        at(dim, None) if d.dice.chance(0.7) else f"$.unsqueeze({dim})",
        new_dim_elsewhere=f"$.unsqueeze({dim - 1 if dim else 1})",
        no_new_dim="$",
    )


def transpose(d: Draft) -> Step:
    rows, cols = d.matrix()
    code = d.dice.pick(["$.T", "$.T", "$.transpose(0, 1)"])
    return _of_a_matrix(read(code, transpose_as_view=f"$.reshape({cols}, {rows})"))


def _of_a_matrix(step: Step) -> Step:
    """After a misreading it may get no matrix, for which `.T` is deprecated and `.t()` is not."""
    return replace(step, stand_in=step.code.replace(".T", ".t()"))


def permute(d: Draft) -> Step:
    need(len(d.shape) == 3)
    order, inverse = d.dice.shuffled([(1, 2, 0), (2, 0, 1)])
    return read(f"$.permute{order}", permute_backwards=f"$.permute{inverse}")


def view(d: Draft) -> Step:
    size = d.value.numel()
    # Torch does not say how it lays out a copy, so only what comes straight from `x` is viewed.
    need(not d.copied_by and d.value.is_contiguous())
    fits = [n for n in range(2, size) if size % n == 0 and (n, size // n) != d.shape]
    need(fits)
    rows = d.dice.pick(fits)
    cols = size // rows
    return read(
        f"$.view{d.dice.pick([(rows, cols), (rows, -1), (-1, cols)])}",
        view_as_transpose=d.shape == (cols, rows) and "$.t()",
        column_order=f"$.reshape({cols}, {rows}).t()",
        sizes_swapped=f"$.reshape({cols}, {rows})",
    )


def flatten(d: Draft) -> Step:
    need(len(d.shape) > 1)
    if len(d.shape) > 2:
        return read("$.flatten(1)", flatten_up_to="$.flatten(0, 1)", flatten_all="$.flatten()")
    return read("$.flatten()", column_order="$.t().flatten()")


def same_values(d: Draft) -> Step:
    return read(d.dice.pick(["$.contiguous()", "$.contiguous()", "$.clone()", "$.detach()"]))


def flip(d: Draft) -> Step:
    dim, _, other = d.dim()
    return read(f"$.flip({dim})", other_dim=f"$.flip({other})")


def listed(d: Draft) -> Step:
    dim, size, other = d.dim()
    places = d.places(2, size, repeat=False)
    return read(
        at(dim, places),
        other_dim=at(other, places),
        index_sorted=at(dim, sorted(places)),
        list_as_tuple=dim == 0 and len(d.shape) > 1 and f"$[{places[0]}, {places[1]}]",
        from_one=min(places) > 0 and at(dim, [place - 1 for place in places]),
    )


def expand(d: Draft) -> Step:
    need(len(d.shape) == 1)
    times = d.dice.between(2, 3)
    rows, cols = f"$.expand({times}, -1)", f"$[:, None].expand(-1, {times})"
    code, other = d.dice.shuffled([rows, cols])
    return read(code, other_dim=other, expand_as_repeat=f"$.repeat({times})")


def unfold(d: Draft) -> Step:
    need(len(d.shape) == 1 and d.shape[0] > 3)
    size, step = d.dice.pick([(2, 1), (3, 1), (3, 2), (2, 3)])
    return read(
        f"$.unfold(0, {size}, {step})",
        size_for_step=f"$.unfold(0, {step}, {size})",
        windows_apart=f"$.unfold(0, {size}, {size})",
        windows_as_columns=f"$.unfold(0, {size}, {step}).t()",
    )


def assigned(d: Draft, step: Step, change: str = "") -> Step:
    """A number written to what `step` reads. Each misreading of where carries over."""
    change = change or d.dice.pick(["= 0", "= 0", "= -1", "+= 20", "*= -1"])
    places = ["other_dim", "from_one", "minus_zero", "stop_included", "step_as_stop"]
    places += ["step_skips_first", "list_as_tuple", "pairs_as_block", "pairs_swapped"]
    places += ["mask_inverted", "bound_included", "or_for_and", "ints_as_mask", "mask_as_ints"]
    misread = {name: f"{step.misread[name]} {change}" for name in places if name in step.misread}
    return write(f"{step.code} {change}", **misread)


def set_integer(d: Draft) -> Step:
    if len(d.shape) > 1:
        return assigned(d, integer(d))
    i = d.dice.between(0, d.shape[0] - 1)
    return assigned(d, read(f"$[{i}]", from_one=i > 0 and f"$[{i - 1}]"))


def set_span(d: Draft) -> Step:
    return assigned(d, span(d))


def set_stride(d: Draft) -> Step:
    return assigned(d, stride(d))


def set_listed(d: Draft) -> Step:
    step = assigned(d, listed(d))
    return write(step.code, **step.misread, assignment_to_copy="pass")


def add_to_all(d: Draft) -> Step:
    name = d.bind()
    if d.copied_by or d.dice.chance():
        return write(f"{name} += 20", plus_equals_rebinds="pass")
    return write(f"{name} = {name} + 20", rebinding_writes=f"{name} += 20")


def swap(d: Draft) -> Step:
    i, j = d.places(2, d.shape[0], repeat=False)
    swapped = f"$[[{i}, {j}]] = $[[{j}, {i}]]"
    if d.dice.chance():
        return write(swapped, copy_swap_fails=f"$[{i}] = $[{j}]", assignment_to_copy="pass")
    return write(
        f"$[{i}], $[{j}] = $[{j}], $[{i}]",
        tuple_swaps=swapped,
        swap_right_first=f"$[{j}] = $[{i}]",
    )


def at_the_edge(d: Draft) -> Step:
    dim, size, other = d.dim()
    i = d.dice.pick([size, -size, -size, -size - 1])
    return read(
        at(dim, i),
        other_dim=at(other, i),
        from_one=i > 0 and at(dim, i - 1),
        index_wraps=at(dim, i % size),
        index_clamps=at(dim, max(-size, min(i, size - 1))),
        minus_zero=i < 0 and at(dim, i - 1),
    )


def backwards(d: Draft) -> Step:
    dim, _, _ = d.dim()
    return read(at(dim, "::-1"), negative_step=f"$.flip({dim})")


def view_of_any(d: Draft) -> Step:
    need(not d.copied_by and len(d.shape) == 2 and min(d.shape) > 1)
    code, safe = d.dice.pick([("$", "$"), ("$.T", "$.t()")])
    if d.dice.chance():
        step = read(
            f"{code}.reshape(-1)",
            reshape_refuses="refused()",
            storage_order=code != "$" and "$.flatten()",
            column_order=f"{safe}.t().flatten()",
        )
    else:
        step = read(f"{code}.view(-1)", view_copies=f"{safe}.flatten()")
    return _of_a_matrix(step)
