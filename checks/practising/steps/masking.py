"""Steps on boolean masks, and on integer tensors that only look like masks."""

from dataclasses import dataclass

from checks.practising.draft import Draft, index_along, require
from checks.practising.imagined_operations import HAS_NO_EFFECT, RAISES_ERROR
from checks.practising.question_code import QuestionStep, expression, statement
from checks.practising.steps.viewing import assign_to


@dataclass(frozen=True)
class MaskCode:
    """The code of a mask that has the shape of the whole tensor."""

    code: str
    #: For each misconception, the code of the mask that a learner who has it expects.
    misconceptions: dict[str, str]


def _pick_mask(draft: Draft) -> MaskCode:
    """Pick a given mask, such as `~mask`, or a comparison, such as `x > 3`."""
    if draft.rng.chance():
        mask = draft.add_mask(draft.shape)
        if draft.rng.chance(0.7):
            return MaskCode(mask, {"mask_inverted": f"~{mask}"})
        return MaskCode(f"~{mask}", {"mask_inverted": mask})
    threshold = draft.pick_threshold()
    operator = draft.rng.pick(["<", ">"])
    code = f"$ {operator} {threshold}"
    inclusive_code = f"$ {operator}= {threshold}"
    return MaskCode(code, {"mask_inverted": f"~({code})", "bound_included": inclusive_code})


def _mask_step(template: str, mask: MaskCode, **more: str | None) -> QuestionStep:
    """Make a step from `template`, with the mask's code in place of `?`.

    The step has the mask's misconceptions, and then those in `more`.
    """
    inherited = {name: template.replace("?", code) for name, code in mask.misconceptions.items()}
    return expression(template.replace("?", mask.code), **inherited, **more)


def select(draft: Draft) -> QuestionStep:
    """Index with a mask that has the shape of the whole tensor."""
    mask = _pick_mask(draft)
    return _mask_step(
        "$[?]",
        mask,
        mask_keeps_shape=f"$ * ({mask.code})",
        column_order=f"$.t()[({mask.code}).t()]" if draft.ndim == 2 else None,
        mask_gives_positions=f"({mask.code}).nonzero().squeeze(1)",
    )


def select_range(draft: Draft) -> QuestionStep:
    """Select the values between two thresholds, with two comparisons joined by `&`."""
    low, high = sorted([draft.pick_threshold(), draft.pick_threshold()])
    require(low < high)
    mask = f"($ >= {low}) & ($ < {high})"
    return expression(
        f"$[{mask}]",
        or_for_and=f"$[($ >= {low}) | ($ < {high})]",
        bound_included=f"$[($ >= {low}) & ($ <= {high})]",
        mask_keeps_shape=f"$ * ({mask})",
    )


def select_along_dim(draft: Draft) -> QuestionStep:
    """Index one dimension with a 1-D mask."""
    dim, size, wrong_dim = draft.pick_dim()
    mask = draft.add_mask([size])
    return expression(
        index_along(dim, mask),
        other_dim=index_along(wrong_dim, mask),
        mask_inverted=index_along(dim, f"~{mask}"),
        mask_as_ints=index_along(dim, f"{mask}.long()"),
        mask_always_flattens=f"{index_along(dim, mask)}.flatten()",
    )


def integer_mask(draft: Draft) -> QuestionStep:
    """Index with a tensor of 0s and 1s, which is not a mask, or with the mask `keep == 1`."""
    dim, size, _ = draft.pick_dim()
    # The question gives only the integers, so the boolean mask is removed again.
    flags = draft.tensors.pop(draft.add_mask([size]))
    keep = draft.add_tensor("keep", flags.long())
    if draft.rng.chance(0.3):
        return expression(
            index_along(dim, f"{keep} == 1"),
            mask_as_ints=index_along(dim, keep),
            mask_inverted=index_along(dim, f"{keep} == 0"),
        )
    return expression(
        index_along(dim, keep),
        ints_as_mask=index_along(dim, f"{keep}.bool()"),
        ints_multiply=f"($.transpose({dim}, -1) * {keep}).transpose({dim}, -1)",
        repeats_read_once=index_along(dim, f"{keep}.unique()"),
    )


def masked_fill(draft: Draft) -> QuestionStep:
    mask = _pick_mask(draft)
    fill = draft.rng.pick([0, -1, -100])
    return _mask_step(f"$.masked_fill(?, {fill})", mask, filling_selects=f"$[~({mask.code})]")


def masked_fill_broadcast(draft: Draft) -> QuestionStep:
    """Fill whole rows or whole columns, with a 1-D mask that is broadcast."""
    draft.require_matrix()
    dim, size, _ = draft.pick_dim()
    mask = draft.add_mask([size])
    mask_for_dim = [f"{mask}[:, None]", mask]
    return expression(
        f"$.masked_fill({mask_for_dim[dim]}, 0)",
        mask_inverted=f"$.masked_fill(~{mask_for_dim[dim]}, 0)",
        broadcast_across=f"$.masked_fill({mask_for_dim[1 - dim]}, 0)",
        filling_selects=index_along(dim, f"~{mask}"),
    )


def where(draft: Draft) -> QuestionStep:
    mask = _pick_mask(draft)
    otherwise = draft.rng.pick(["0", "-$", "b"])
    if otherwise == "b":
        otherwise = draft.add_data("b", draft.shape)
    return _mask_step(f"torch.where(?, $, {otherwise})", mask, filling_selects=f"$[{mask.code}]")


def masked_sum(draft: Draft) -> QuestionStep:
    """Multiply a matrix by a mask, and sum along one dimension."""
    draft.require_matrix()
    dim, _, wrong_dim = draft.pick_dim()
    mask = draft.add_mask(draft.shape)
    return expression(
        f"($ * {mask}).sum({dim})",
        other_dim=f"($ * {mask}).sum({wrong_dim})",
        mask_inverted=f"($ * ~{mask}).sum({dim})",
        sum_keeps_dim=f"($ * {mask}).sum({dim}, keepdim=True)",
    )


def count_above(draft: Draft) -> QuestionStep:
    """Count the values above a threshold, in each row or in each column."""
    draft.require_matrix()
    dim, _, wrong_dim = draft.pick_dim()
    threshold = draft.pick_threshold()
    return expression(
        f"($ > {threshold}).sum({dim})",
        other_dim=f"($ > {threshold}).sum({wrong_dim})",
        bound_included=f"($ >= {threshold}).sum({dim})",
        count_as_total=f"($ * ($ > {threshold})).sum({dim})",
    )


def select_by_lengths(draft: Draft) -> QuestionStep:
    """Select the first `lengths[i]` elements of each row `i`."""
    height, width = draft.require_matrix()
    last_columns = draft.pick_indices(height, width)
    lengths = draft.add_tensor("lengths", [column + 1 for column in last_columns])
    mask = f"torch.arange({width}) < {lengths}[:, None]"
    return expression(
        f"$[{mask}]",
        bound_included=f"$[{mask.replace('<', '<=')}]",
        mask_inverted=f"$[~({mask})]",
        mask_keeps_shape=f"$ * ({mask})",
    )


def triangle(draft: Draft) -> QuestionStep:
    """Call `tril` or `triu`. An offset of 0 is not written."""
    draft.require_matrix()
    method, wrong_method = draft.rng.shuffled(["tril", "triu"])
    offset = draft.rng.pick([0, 0, 1, -1])
    offset_without_diagonal = offset + 1 if method == "triu" else offset - 1
    return expression(
        f"$.{method}({offset or ''})",
        other_triangle=f"$.{wrong_method}({offset})",
        diagonal_left_out=f"$.{method}({offset_without_diagonal})",
        offset_backwards=f"$.{method}({-offset})",
    )


def masked_scatter(draft: Draft) -> QuestionStep:
    mask = draft.add_mask(draft.shape)
    src = draft.add_data("src", draft.shape)
    return expression(
        f"$.masked_scatter({mask}, {src})",
        scatter_as_where=f"torch.where({mask}, {src}, $)",
        mask_inverted=f"$.masked_scatter(~{mask}, {src})",
        replacing_adds=f"$.masked_scatter({mask}, {src}) + $ * {mask}",
    )


def assign_masked(draft: Draft) -> QuestionStep:
    make_target = draft.rng.pick([select, select, select_along_dim, select_range])
    return assign_to(draft, make_target(draft), assignment_to_copy=HAS_NO_EFFECT)


def assign_integer_mask(draft: Draft) -> QuestionStep:
    return assign_to(draft, integer_mask(draft), "= 0", assignment_to_copy=HAS_NO_EFFECT)


def masked_fill_(draft: Draft) -> QuestionStep:
    """Call `masked_fill_`. Sometimes the underscore is left out, so that nothing changes."""
    mask = _pick_mask(draft)
    in_place = _mask_step("$.masked_fill_(?, 0)", mask)
    if draft.rng.chance(0.3):
        return statement(f"$.masked_fill({mask.code}, 0)", result_kept=in_place.code)
    return statement(in_place.code, **in_place.misconceptions)


def mask_of_any_length(draft: Draft) -> QuestionStep:
    """Use a 1-D mask on a matrix, which raises an error if the mask has the wrong length.

    For indexing, the length must be the matrix's height. For `masked_fill`, it must be the width.
    """
    height, width = draft.require_matrix()
    require(height != width)
    length = draft.rng.pick([height, width])
    mask = draft.add_mask([length])
    if draft.rng.chance():
        return expression(
            f"$[{mask}]",
            mask_finds_its_dim=f"$[:, {mask}]",
            brackets_broadcast_mask=f"$[{mask}.expand_as($)]",
            mask_cut_to_fit=f"$[crop_or_pad({mask}, [{height}])]",
            mask_needs_full_shape=RAISES_ERROR,
            mask_inverted=f"$[~{mask}]",
            mask_always_flattens=f"$[{mask}].flatten()",
        )
    return expression(
        f"$.masked_fill({mask}, 0)",
        broadcast_across=f"$.masked_fill({mask}[:, None], 0)",
        mask_needs_full_shape=RAISES_ERROR,
        mask_inverted=f"$.masked_fill(~{mask}, 0)",
        filling_selects=f"$[:, ~{mask}]",
    )


def assign_values_to_mask(draft: Draft) -> QuestionStep:
    """Write `x[mask] = src`. It needs one value for each True, and not one for each element."""
    mask = draft.add_mask(draft.shape)
    true_count = int(draft.tensors[mask].sum())
    require(true_count > 1)
    if draft.rng.chance():
        src = draft.add_data("src", draft.shape)
        return statement(
            f"$[{mask}] = {src}",
            scatter_as_where=f"$[{mask}] = {src}[{mask}]",
            extra_ignored=f"$.masked_scatter_({mask}, {src})",
            assignment_to_copy=HAS_NO_EFFECT,
        )
    src = draft.add_data("src", [true_count])
    return statement(
        f"$[{mask}] = {src}",
        values_need_full_shape=RAISES_ERROR,
        column_order=f"$.t()[{mask}.t()] = {src}" if draft.ndim == 2 else None,
        assignment_to_copy=HAS_NO_EFFECT,
        replacing_adds=f"$[{mask}] += {src}",
    )


def python_and(draft: Draft) -> QuestionStep:
    """Join two masks with `and` in place of `&`, which raises an error."""
    valid_code = select_range(draft).code
    return expression(valid_code.replace("&", "and"), and_works_on_masks=valid_code)
