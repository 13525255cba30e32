"""Masks that select, masks that fill, and integers that only look like masks."""

from checks.practising.draft import Draft, at, need
from checks.practising.question_code import Step, read, write
from checks.practising.steps.viewing import assigned


def _condition(d: Draft) -> tuple[str, dict[str, str]]:
    """A mask of the whole tensor, and the masks that it is taken for."""
    if d.dice.chance():
        mask = d.mask(d.shape)
        text, inverse = (mask, f"~{mask}") if d.dice.chance(0.7) else (f"~{mask}", mask)
        return text, {"mask_inverted": inverse}
    bound, sign = d.bound(), d.dice.pick("<>")
    text = f"$ {sign} {bound}"
    return text, {"mask_inverted": f"~({text})", "bound_included": f"$ {sign}= {bound}"}


def _with(template: str, condition: tuple[str, dict[str, str]], **more: str | bool) -> Step:
    text, misread = condition
    taken = {name: template.replace("?", each) for name, each in misread.items()}
    return read(template.replace("?", text), **taken, **more)


def select(d: Draft) -> Step:
    condition = mask, _ = _condition(d)
    return _with(
        "$[?]",
        condition,
        mask_keeps_shape=f"$ * ({mask})",
        column_order=len(d.shape) == 2 and f"$.t()[({mask}).t()]",
        mask_gives_positions=f"({mask}).nonzero().squeeze(1)",
    )


def between(d: Draft) -> Step:
    low, high = sorted([d.bound(), d.bound()])
    need(low < high)
    both = f"($ >= {low}) & ($ < {high})"
    return read(
        f"$[{both}]",
        or_for_and=f"$[{both.replace('&', '|')}]",
        bound_included=f"$[{both.replace('<', '<=')}]",
        mask_keeps_shape=f"$ * ({both})",
    )


def select_along(d: Draft) -> Step:
    dim, size, other = d.dim()
    mask = d.mask([size])
    return read(
        at(dim, mask),
        other_dim=at(other, mask),
        mask_inverted=at(dim, f"~{mask}"),
        mask_as_ints=at(dim, f"{mask}.long()"),
        mask_always_flattens=f"{at(dim, mask)}.flatten()",
    )


def integer_mask(d: Draft) -> Step:
    dim, size, _ = d.dim()
    flags = d.tensors.pop(d.mask([size]))
    keep = d.given("keep", flags.long())
    if d.dice.chance(0.3):
        return read(
            at(dim, f"{keep} == 1"),
            mask_as_ints=at(dim, keep),
            mask_inverted=at(dim, f"{keep} == 0"),
        )
    return read(
        at(dim, keep),
        ints_as_mask=at(dim, f"{keep}.bool()"),
        ints_multiply=f"($.transpose({dim}, -1) * {keep}).transpose({dim}, -1)",
        repeats_read_once=at(dim, f"{keep}.unique()"),
    )


def masked_fill(d: Draft) -> Step:
    condition = mask, _ = _condition(d)
    fill = d.dice.pick([0, -1, -100])
    return _with(f"$.masked_fill(?, {fill})", condition, filling_selects=f"$[~({mask})]")


def fill_along(d: Draft) -> Step:
    d.matrix()
    dim, size, _ = d.dim()
    mask = d.mask([size])
    text, across = (mask, f"{mask}[:, None]") if dim else (f"{mask}[:, None]", mask)
    return read(
        f"$.masked_fill({text}, 0)",
        mask_inverted=f"$.masked_fill(~{text}, 0)",
        broadcast_across=f"$.masked_fill({across}, 0)",
        filling_selects=at(dim, f"~{mask}"),
    )


def where(d: Draft) -> Step:
    condition = mask, _ = _condition(d)
    otherwise = d.dice.pick(["0", "-$", ""]) or d.data("b", d.shape)
    return _with(f"torch.where(?, $, {otherwise})", condition, filling_selects=f"$[{mask}]")


def masked_sum(d: Draft) -> Step:
    d.matrix()
    (dim, _, other), mask = d.dim(), d.mask(d.shape)
    return read(
        f"($ * {mask}).sum({dim})",
        other_dim=f"($ * {mask}).sum({other})",
        mask_inverted=f"($ * ~{mask}).sum({dim})",
        sum_keeps_dim=f"($ * {mask}).sum({dim}, keepdim=True)",
    )


def count(d: Draft) -> Step:
    d.matrix()
    (dim, _, other), bound = d.dim(), d.bound()
    return read(
        f"($ > {bound}).sum({dim})",
        other_dim=f"($ > {bound}).sum({other})",
        bound_included=f"($ >= {bound}).sum({dim})",
        count_as_total=f"($ * ($ > {bound})).sum({dim})",
    )


def by_length(d: Draft) -> Step:
    height, width = d.matrix()
    lengths = d.given("lengths", [n + 1 for n in d.places(height, width)])
    mask = f"torch.arange({width}) < {lengths}[:, None]"
    return read(
        f"$[{mask}]",
        bound_included=f"$[{mask.replace('<', '<=')}]",
        mask_inverted=f"$[~({mask})]",
        mask_keeps_shape=f"$ * ({mask})",
    )


def triangle(d: Draft) -> Step:
    d.matrix()
    (call, other), offset = d.dice.shuffled(["tril", "triu"]), d.dice.pick([0, 0, 1, -1])
    return read(
        f"$.{call}({offset or ''})",
        other_triangle=f"$.{other}({offset})",
        diagonal_left_out=f"$.{call}({offset + (1 if call == 'triu' else -1)})",
        offset_backwards=f"$.{call}({-offset})",
    )


def masked_scatter(d: Draft) -> Step:
    mask, src = d.mask(d.shape), d.data("src", d.shape)
    return read(
        f"$.masked_scatter({mask}, {src})",
        scatter_as_where=f"torch.where({mask}, {src}, $)",
        mask_inverted=f"$.masked_scatter(~{mask}, {src})",
        replacing_adds=f"$.masked_scatter({mask}, {src}) + $ * {mask}",
    )


def set_masked(d: Draft) -> Step:
    step = assigned(d, d.dice.pick([select, select, select_along, between])(d))
    return write(step.code, **step.misread, assignment_to_copy="pass")


def set_by_integers(d: Draft) -> Step:
    step = assigned(d, integer_mask(d), "= 0")
    return write(step.code, **step.misread, assignment_to_copy="pass")


def masked_fill_(d: Draft) -> Step:
    step = _with("$.masked_fill_(?, 0)", _condition(d))
    if d.dice.chance(0.3):
        return write(step.code.replace("_(", "("), result_kept=step.code)
    return write(step.code, **step.misread)


def mask_of_any_shape(d: Draft) -> Step:
    height, width = d.matrix()
    need(height != width)
    mask = d.mask([d.dice.pick([height, width])])
    if d.dice.chance():
        return read(
            f"$[{mask}]",
            mask_finds_its_dim=f"$[:, {mask}]",
            brackets_broadcast_mask=f"$[{mask}.expand_as($)]",
            mask_cut_to_fit=f"$[fitted({mask}, [{height}])]",
            mask_needs_full_shape="refused()",
            mask_inverted=f"$[~{mask}]",
            mask_always_flattens=f"$[{mask}].flatten()",
        )
    return read(
        f"$.masked_fill({mask}, 0)",
        broadcast_across=f"$.masked_fill({mask}[:, None], 0)",
        mask_needs_full_shape="refused()",
        mask_inverted=f"$.masked_fill(~{mask}, 0)",
        filling_selects=f"$[:, ~{mask}]",
    )


def values_for_a_mask(d: Draft) -> Step:
    mask = d.mask(d.shape)
    chosen = int(d.tensors[mask].sum())
    need(chosen > 1)
    if d.dice.chance():
        src = d.data("src", d.shape)
        return write(
            f"$[{mask}] = {src}",
            scatter_as_where=f"$[{mask}] = {src}[{mask}]",
            extra_ignored=f"$.masked_scatter_({mask}, {src})",
            assignment_to_copy="pass",
        )
    src = d.data("src", [chosen])
    return write(
        f"$[{mask}] = {src}",
        values_need_full_shape="refused()",
        column_order=len(d.shape) == 2 and f"$.t()[{mask}.t()] = {src}",
        assignment_to_copy="pass",
        replacing_adds=f"$[{mask}] += {src}",
    )


def python_and(d: Draft) -> Step:
    step = between(d)
    return read(step.code.replace("&", "and"), and_works_on_masks=step.code)
