"""Steps that join tensors with `stack` and `cat`, or split them."""

from collections.abc import Iterable

from checks.practising.draft import Draft, index_along, require
from checks.practising.imagined_operations import RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression


def list_code(items: Iterable[str]) -> str:
    """Return the code of a list with these items, such as `[$, b]`."""
    return f"[{', '.join(items)}]"


def dim_argument(dim: int) -> str:
    """Return the code that passes `dim` to `stack` or `cat`, or "" for the default of 0."""
    return "" if dim == 0 else f", dim={dim}"


def _stack_step(draft: Draft, parts: str, part_ndim: int) -> QuestionStep:
    """Stack `parts` along a random dimension. Each part has `part_ndim` dimensions."""
    dim = draft.rng.between(0, part_ndim)
    write_minus_one = dim > 0 and dim == part_ndim and draft.rng.chance()
    written_dim = -1 if write_minus_one else dim
    wrong_dim = dim - 1 if dim > 0 else 1
    reshaped = f"torch.stack({parts}).reshape_as(torch.stack({parts}, {dim}))"
    return expression(
        f"torch.stack({parts}{dim_argument(written_dim)})",
        new_dim_elsewhere=f"torch.stack({parts}, {wrong_dim})",
        stack_as_cat=f"torch.cat({parts}, {min(dim, part_ndim - 1)})" if part_ndim > 0 else None,
        stack_as_view=reshaped if dim > 0 else None,
    )


def _cat_step(parts: str, dim: int, wrong_dim: int, **more: str) -> QuestionStep:
    """Concatenate `parts` along `dim`, with the usual misconceptions and then those in `more`."""
    return expression(
        f"torch.cat({parts}{dim_argument(dim)})",
        other_dim=f"torch.cat({parts}, {wrong_dim})",
        cat_as_stack=f"torch.stack({parts}, {dim})",
        cat_flattens=f"torch.cat([part.flatten() for part in {parts}])",
        **more,
    )


def stack_with_other(draft: Draft) -> QuestionStep:
    other = draft.add_data("b", draft.shape)
    parts = draft.rng.shuffled(["$", other])
    return _stack_step(draft, list_code(parts), draft.ndim)


def stack_with_itself(draft: Draft) -> QuestionStep:
    copies = draft.rng.between(2, 3)
    return _stack_step(draft, list_code(["$"] * copies), draft.ndim)


def stack_selected(draft: Draft) -> QuestionStep:
    """Stack two rows or two columns, as in `torch.stack([x[2], x[0]])`."""
    dim, size, _ = draft.pick_dim()
    require(draft.ndim > 1)
    indices = draft.pick_indices(2, size, duplicates="forbidden")
    parts = [index_along(dim, index) for index in indices]
    return _stack_step(draft, list_code(parts), draft.ndim - 1)


def stack_shifted(draft: Draft) -> QuestionStep:
    """Stack `x[1:]` and `x[:-1]`."""
    require(draft.shape[0] > 2)
    parts = draft.rng.shuffled(["$[1:]", "$[:-1]"])
    return _stack_step(draft, list_code(parts), draft.ndim)


def stack_unbound(draft: Draft) -> QuestionStep:
    """Stack the pieces that `unbind` returns."""
    require(draft.ndim > 1)
    dim = draft.pick_dim().dim
    return _stack_step(draft, f"$.unbind({dim})", draft.ndim - 1)


def cat_with_other(draft: Draft) -> QuestionStep:
    dim, _, wrong_dim = draft.pick_dim(min_size=1)
    other_size = draft.rng.between(1, 3)
    other = draft.add_data("b", draft.shape_with(dim, other_size))
    parts = draft.rng.shuffled(["$", other])
    return _cat_step(list_code(parts), dim, wrong_dim)


def cat_with_itself(draft: Draft) -> QuestionStep:
    dim, _, wrong_dim = draft.pick_dim(min_size=1)
    return _cat_step("[$, $]", dim, wrong_dim, cat_interleaves=f"$.repeat_interleave(2, {dim})")


def cat_swapped_parts(draft: Draft) -> QuestionStep:
    """Cut the tensor in two and swap the parts, as in `torch.cat([x[2:], x[:2]])`."""
    dim, size, wrong_dim = draft.pick_dim()
    cut = draft.rng.between(1, size - 1)
    tail = index_along(dim, f"{cut}:")
    head = index_along(dim, f":{cut}")
    longer_head = index_along(dim, f":{cut + 1}")
    return _cat_step(
        f"[{tail}, {head}]",
        dim,
        wrong_dim,
        stop_included=f"torch.cat([{tail}, {longer_head}], {dim})",
    )


def unbind(draft: Draft) -> QuestionStep:
    """Take one of the pieces that `unbind` returns."""
    dim, size, wrong_dim = draft.pick_dim()
    require(draft.ndim > 1)
    index = draft.rng.between(0, size - 1)
    return expression(
        f"$.unbind({dim})[{index}]",
        other_dim=f"$.unbind({wrong_dim})[{index}]",
        unbind_keeps_dim=f"$.split(1, {dim})[{index}]",
        from_one=f"$.unbind({dim})[{index - 1}]" if index > 0 else None,
    )


def split_or_chunk(draft: Draft) -> QuestionStep:
    """Take one of the pieces that `split(2)` or `chunk(2)` returns."""
    dim, _, wrong_dim = draft.pick_dim(min_size=3)
    method, wrong_method = draft.rng.shuffled(["split", "chunk"])
    index = draft.rng.between(0, 1)
    return expression(
        f"$.{method}(2, dim={dim})[{index}]",
        other_dim=f"$.{method}(2, {wrong_dim})[{index}]",
        split_for_chunk=f"$.{wrong_method}(2, {dim})[{index}]",
        from_one=f"$.{method}(2, {dim})[0]" if index > 0 else None,
    )


def join_unequal_shapes(draft: Draft) -> QuestionStep:
    """Join the tensor with another that is shorter in one dimension.

    Only `cat` along that dimension works. `stack`, or `cat` along another one, raises an error.
    """
    dim, size, wrong_dim = draft.pick_dim()
    shorter = draft.add_data("b", draft.shape_with(dim, size - 1))
    parts = f"[$, {shorter}]"
    padded_parts = f"[$, crop_or_pad({shorter}, $.shape)]"
    if draft.rng.chance(0.4):
        return expression(
            f"torch.stack({parts}{dim_argument(dim)})",
            stack_as_cat=f"torch.cat({parts}, {dim})",
            joining_pads=f"torch.stack({padded_parts}, {dim})",
            joining_crops=f"torch.stack([crop_or_pad($, {shorter}.shape), {shorter}], {dim})",
        )
    along_shorter_dim = draft.rng.chance(0.75)
    if not along_shorter_dim:
        dim, wrong_dim = wrong_dim, dim
    return _cat_step(
        parts,
        dim,
        wrong_dim,
        cat_needs_equal=RAISES_ERROR,
        joining_pads=f"torch.cat({padded_parts}, {dim})",
    )


def join_past_last_dim(draft: Draft) -> QuestionStep:
    """Join along the dimension after the last one. That works for `stack`, but not for `cat`."""
    dim = draft.ndim
    other = draft.add_data("b", draft.shape)
    parts = f"[$, {other}]"
    if draft.rng.chance(0.4):
        return _cat_step(parts, dim, dim - 1)
    return expression(
        f"torch.stack({parts}, dim={dim})",
        stack_dim_must_exist=RAISES_ERROR,
        new_dim_elsewhere=f"torch.stack({parts}, {dim - 1})",
        stack_as_cat=f"torch.cat({parts}, -1)",
    )
