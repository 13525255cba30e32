"""Slices at the edges, and what can be put in a slice's place."""

from checks.practising.draft import Draft, at, need
from checks.practising.question_code import Step, read, write
from checks.practising.steps.viewing import assigned


def _window(d: Draft) -> tuple[int, int, int, int]:
    """A dimension, the one that it is taken for, and a start and a stop that leave some out."""
    dim, size, other = d.dim()
    start = d.dice.between(0, size - 1)
    return dim, other, start, d.dice.between(start + 1, size - (start == 0))


def from_the_end(d: Draft) -> Step:
    dim, size, other = d.dim(3)
    n = d.dice.between(1, size - 1)
    start, stop = d.dice.pick([(-n, None), (None, -n), (1, -1)])
    text = f"{start or ''}:{stop or ''}"
    return read(
        at(dim, text),
        other_dim=at(other, text),
        minus_zero=stop is None and at(dim, f"-{n + 1}:"),
        stop_included=stop is not None and at(dim, f"{start}:{size + stop + 1}"),
        other_side_of_colon=start != 1 and at(dim, f"{stop}:{start}"),
    )


def past_the_end(d: Draft) -> Step:
    dim, size, other = d.dim()
    start, stop = d.dice.between(1, size - 1), size + d.dice.between(1, 2)
    code = at(dim, f"{start}:{stop}")
    return read(
        code,
        slice_must_fit="refused()",
        slice_pads=f"fitted({code}, {d.resized(dim, stop - start)})",
        slice_wraps=at(dim, [n % size for n in range(start, stop)]),
        other_dim=at(other, f"{start}:{stop}"),
        from_one=at(dim, f"{start - 1}:"),
    )


def box(d: Draft) -> Step:
    height, width = d.matrix()
    top, left = d.dice.between(0, height - 1), d.dice.between(0, width - 1)
    bottom, right = d.dice.between(top + 1, height), d.dice.between(left + 1, width)
    return read(
        f"$[{top}:{bottom}, {left}:{right}]",
        other_dim=f"$[{left}:{right}, {top}:{bottom}]",
        stop_included=f"$[{top}:{bottom + 1}, {left}:{right + 1}]",
        stop_as_length=f"$[{top}:{top + bottom}, {left}:{left + right}]",
        slice_drops_dim=f"$[{top}:{bottom}, {left}:{right}].squeeze()",
    )


def narrow(d: Draft) -> Step:
    dim, other, start, stop = _window(d)
    return read(
        f"$.narrow({dim}, {start}, {stop - start})",
        other_dim=f"$.narrow({other}, {start}, {stop - start})",
        length_as_stop=at(dim, f"{start}:{stop - start}"),
        from_one=start > 0 and at(dim, f"{start - 1}:{stop - 1}"),
        slice_drops_dim=stop == start + 1 and at(dim, start),
    )


def pad(d: Draft) -> Step:
    before, after = d.dice.pick([(1, 0), (0, 1), (2, 0), (1, 2), (-1, 1), (1, -1), (0, 2)])
    call = "torch.nn.functional.pad"
    return read(
        f"{call}($, ({before}, {after}))",
        pad_first_dim=f"{call}($.transpose(0, -1), ({before}, {after})).transpose(0, -1)",
        pad_sides_swapped=f"{call}($, ({after}, {before}))",
        pad_one_number_a_dim=len(d.shape) > 1 and f"{call}($, {(after, after, before, before)})",
        negative_pad_ignored=f"{call}($, {(max(before, 0), max(after, 0))})",
    )


def splice(d: Draft) -> Step:
    dim, _, start, stop = _window(d)
    need(0 < start and stop < d.shape[dim])
    new = d.data("new", d.resized(dim, d.dice.between(1, 3)))

    def spliced(start: int, middle: str, stop: int) -> str:
        parts = f"{at(dim, f':{start}')}, {middle}, {at(dim, f'{stop}:')}"
        return f"torch.cat([{parts}]{f', dim={dim}' if dim else ''})"

    return read(
        spliced(start, new, stop),
        stop_included=spliced(start + 1, new, stop),
        from_one=spliced(start - 1, new, stop - 1),
        splice_keeps_size=spliced(start, f"fitted({new}, {d.resized(dim, stop - start)})", stop),
    )


def slice_scatter(d: Draft) -> Step:
    dim, _, start, stop = _window(d)
    patch = d.data("patch", d.resized(dim, stop - start))
    around = f"{at(dim, f':{start}')}, {patch}, {at(dim, f'{start}:')}"
    added = f"{patch} + {at(dim, f'{start}:{stop}')}"
    return read(
        f"$.slice_scatter({patch}, dim={dim}, start={start}, end={stop})",
        replacing_inserts=f"torch.cat([{around}], {dim})",
        replacing_adds=f"$.slice_scatter({added}, {dim}, {start}, {stop})",
        from_one=start > 0 and f"$.slice_scatter({patch}, {dim}, {start - 1}, {stop - 1})",
    )


def roll(d: Draft) -> Step:
    dim, _, other = d.dim(3)
    shift = d.dice.pick([1, -1])
    code = f"$.roll({shift}, dims={dim})"
    return read(
        code,
        other_dim=f"$.roll({shift}, {other})",
        roll_backwards=f"$.roll({-shift}, {dim})",
        roll_drops=f"{code}.index_fill({dim}, torch.tensor({min(shift, 0)}), 0)",
    )


def set_from_the_end(d: Draft) -> Step:
    return assigned(d, from_the_end(d))


def set_box(d: Draft) -> Step:
    return assigned(d, box(d))


def set_patch(d: Draft) -> Step:
    dim, other, start, stop = _window(d)
    patch, place = d.data("patch", d.resized(dim, stop - start)), at(dim, f"{start}:{stop}")
    return write(
        f"{place} = {patch}",
        other_dim=len(d.shape) == 2 and f"{at(other, f'{start}:{stop}')} = {patch}.t()",
        from_one=start > 0 and f"{at(dim, f'{start - 1}:{stop - 1}')} = {patch}",
        replacing_adds=f"{place} += {patch}",
        assignment_to_copy="pass",
    )


def set_broadcast(d: Draft) -> Step:
    height, width = d.matrix()
    start = d.dice.between(0, width - 2)
    shape = d.dice.pick([(2,), (height, 1)])
    patch, place = d.data("patch", shape), f"$[:, {start}:{start + 2}]"
    return write(
        f"{place} = {patch}",
        no_broadcast_on_write="refused()",
        written_once=f"{place}[:{shape[0] if len(shape) > 1 else 1}, :{shape[-1]}] = {patch}",
        broadcast_across=f"{place} = {patch}{'.t()' if len(shape) > 1 else '[:, None]'}",
        from_one=start > 0 and f"$[:, {start - 1}:{start + 1}] = {patch}",
        replacing_adds=f"{place} += {patch}",
    )


def shift(d: Draft) -> Step:
    dim, size, other = d.dim(3)
    to, source = d.dice.shuffled(["1:", ":-1"])
    return write(
        f"{at(dim, to)} = {at(dim, source)}.clone()",
        other_dim=f"{at(other, to)} = {at(other, source)}.clone()",
        shift_backwards=f"{at(dim, source)} = {at(dim, to)}.clone()",
        shift_wraps=f"$.copy_($.roll({1 if to == '1:' else -1}, {dim}))",
        clone_smears=to == "1:" and f"{at(dim, to)} = {at(dim, ':1')}.clone()",
    )


def set_fraction(d: Draft) -> Step:
    dim, _, start, stop = _window(d)
    whole, place = d.dice.pick([0, 20, 40]), at(dim, f"{start}:{stop}")
    return write(
        f"{place} = {whole}.75",
        cast_rounds=f"{place} = {whole + 1}",
        cast_refused="refused()",
        assignment_promotes=d.expression == "x" and f"x = x.float(); {place} = {whole}.75",
        stop_included=f"{at(dim, f'{start}:{stop + 1}')} = {whole}",
    )


def patch_of_any_size(d: Draft) -> Step:
    dim, size, _ = d.dim(3)
    start = d.dice.between(1, size - 2)
    stop = d.dice.pick([start + 2, size + 1])
    room, length = min(stop, size) - start, d.dice.between(1, 3)
    patch, place = d.data("patch", d.resized(dim, length)), at(dim, f"{start}:{stop}")
    name, shorter = d.bind(), min(room, length)
    cut = f"{patch}.narrow({dim}, 0, {shorter})"
    grown = f"torch.cat([{at(dim, f':{start}')}, {patch}, {at(dim, f'{stop}:')}], {dim})"
    return write(
        f"{place} = {patch}",
        assignment_resizes=f"{name} = {grown}",
        patch_cut_to_fit=f"{at(dim, f'{start}:{start + shorter}')} = {cut}",
        patch_padded=f"{place} = fitted({patch}, {d.resized(dim, room)})",
        patch_overruns=length > room and f"{at(dim, f'{start}:{start + length}')} = {patch}",
        no_broadcast_on_write=length == 1 and "refused()",
        slice_must_fit=stop > size and "refused()",
    )
