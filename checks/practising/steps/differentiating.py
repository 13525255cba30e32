"""Steps that matter to a gradient. All are smooth, since autograd may do as it likes elsewhere."""

import math

import torch

from checks.practising.draft import Draft, at, need
from checks.practising.question_code import Step, read, write
from checks.practising.steps import viewing


def repeated_read(d: Draft) -> Step:
    dim, size, other = d.dim()
    idx = d.given("idx", d.places(d.dice.between(2, 4), size, repeat=True))
    calls = [at(dim, idx), at(dim, idx), f"$.index_select({dim}, {idx})"]
    return read(
        d.dice.pick(calls + [f"$.gather(0, {idx})"] * (len(d.shape) == 1)),
        repeats_get_one_gradient=f"first_reads({at(dim, idx)}, {idx}, {dim})",
        other_dim=at(other, idx),
        from_one=d.above_zero(idx) and at(dim, f"{idx} - 1"),
    )


def weighted(d: Draft) -> Step:
    shape = d.shape[-1:] if d.dice.chance() else d.shape
    need(2 <= math.prod(shape) <= 6)
    values = d.dice.shuffled(range(2, 8))[: math.prod(shape)]
    w = d.given("w", torch.tensor(values).view(shape), d.dtype)
    return read(f"$ * {w}", weights_left_out="$ * 1")


def squared(d: Draft) -> Step:
    if d.dice.chance():
        return read("$ * $", one_factor_only="$ * $.detach()")
    return read("$.detach() * $", detach_ignored="$ * $", detach_stops_all="$ * 0")


def overlapping_slices(d: Draft) -> Step:
    dim, _, _ = d.dim(3)
    (first, second), sign = d.dice.shuffled([at(dim, "1:"), at(dim, ":-1")]), d.dice.pick("+-*")
    # In parentheses, the next step can chain onto it.
    return read(
        f"({first} {sign} {second})",
        one_path_only=f"({first} {sign} {second}.detach())",
        sign_lost=sign == "-" and f"({first} + {second})",
    )


def spread(d: Draft) -> Step:
    need(len(d.shape) == 1)
    times = d.dice.between(2, 3)
    code = d.dice.pick([f"$.expand({times}, -1)", f"torch.stack([{', '.join('$' * times)}])"])
    return read(code, repeats_get_one_gradient=f"first_reads({code}, torch.zeros({times}), 0)")


def as_source(d: Draft) -> Step:
    need(len(d.shape) == 1 and 2 < d.shape[0] < 6)
    ids, w = d.given("ids", d.places(d.shape[0], 3, repeat=True)), d.data("w", [3])
    return read(
        f"(torch.zeros(3).index_add(0, {ids}, $) * {w})",
        last_repeat_wins=f"(one_by_one(torch.zeros(3), 0, {ids}, $, 'last') * {w})",
        weights_left_out=f"torch.zeros(3).index_add(0, {ids}, $)",
    )


def filled(d: Draft) -> Step:
    mask = d.mask(d.shape)
    code, inverse = d.dice.pick(
        [
            (f"$.masked_fill({mask}, 5)", f"$.masked_fill(~{mask}, 5)"),
            (f"torch.where({mask}, $, 5)", f"torch.where({mask}, 5, $)"),
        ]
    )
    return read(code, mask_inverted=inverse, overwritten_keeps_gradient="$")


def overwritten(d: Draft) -> Step:
    d.add(read("$.clone()"))
    place = viewing.span(d) if len(d.shape) == 1 else viewing.integer(d)
    if d.dice.chance():
        step = viewing.assigned(d, place, "= 5")
        return write(step.code, **step.misread, overwritten_keeps_gradient="pass")
    step = viewing.assigned(d, place, "*= 3")
    return write(step.code, **step.misread, in_place_stops_gradient=f"{place.code} = 0")


def largest(d: Draft) -> Step:
    d.matrix()
    # A tie has no derivative.
    need(d.value.unique().numel() == d.value.numel())
    dim, _, other = d.dim()
    return read(f"$.amax({dim})", other_dim=f"$.amax({other})", max_spreads=f"$.sum({dim})")


def edit_in_place(d: Draft) -> Step:
    """A write to the leaf or to a view of it raises. One to a clone does not."""
    need(not d.copied_by)
    i = d.dice.between(0, d.shape[0] - 1)
    if d.dice.chance():
        d.add(read("$.clone()"))
        return write(
            f"$[{i}] = 0",
            no_writes_in_a_graph="refused()",
            overwritten_keeps_gradient="pass",
            from_one=i > 0 and f"$[{i - 1}] = 0",
        )
    name = d.bind()
    return write(f"$[{i}] = 0", leaf_takes_writes=f"{name} = $.clone(); $[{i}] = 0")


def edit_after_use(d: Draft) -> Step:
    """Only a product needs its input again."""
    need(not d.copied_by)
    d.add(read("$.clone()"))
    name, sign = d.bind(), d.dice.pick("+*")
    used = f"out = {name} {sign} {name}"
    edit = f"{name}[{d.dice.between(0, d.shape[0] - 1)}] = 0"
    d.lines[-1] = [read("out")]
    return write(
        f"{used}\n{edit}",
        saved_is_a_copy=used,
        edit_reaches_back=f"{edit}\n{used}",
        any_edit_breaks_backward="refused()",
    )
