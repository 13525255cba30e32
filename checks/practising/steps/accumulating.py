"""Adding at repeated positions.

Brackets write to a repeated position in no set order, so here they only ever write one value to it.
"""

from checks.practising.draft import Draft, at, need
from checks.practising.question_code import Step, read, write
from checks.practising.steps.gathering import rows_and_cols


def _sums(target: str, dim: int, idx: str, src: str) -> dict[str, str]:
    beliefs = {"last_repeat_wins": "last", "first_repeat_wins": "first", "adding_replaces": "no"}
    return {
        name: f"one_by_one({target}, {dim}, {idx}, {src}, {keep!r})"
        for name, keep in beliefs.items()
    }


def _arguments(d: Draft) -> tuple[int, str, str]:
    dim, size, _ = d.dim()
    count = d.dice.between(2, 4 if len(d.shape) == 1 else 3)
    idx = d.given("idx", d.places(count, size, repeat=d.dice.chance(0.8) or None))
    return dim, idx, d.data("src", d.resized(dim, count))


def index_add(d: Draft) -> Step:
    dim, idx, src = _arguments(d)
    alpha = d.dice.pick([1, 1, 1, 2, -1])
    scaled = f", alpha={alpha}" * (alpha != 1)
    return read(
        f"$.index_add({dim}, {idx}, {src}{scaled})",
        **_sums("$", dim, idx, f"{alpha} * {src}"),
        other_dim=len(d.shape) == 2 and f"$.index_add({1 - dim}, {idx}, {src}.t(){scaled})",
        alpha_scales_all=f"{alpha} * $.index_add({dim}, {idx}, {src})",
        result_like_source=f"{at(dim, idx)} + {alpha} * {src}",
    )


def scatter_add(d: Draft) -> Step:
    need(len(d.shape) == 1)
    _, idx, src = _arguments(d)
    call = d.dice.pick([f"scatter_add(0, {idx}, {src})", f"index_put(({idx},), {src}, True)"])
    return read(
        f"$.{call}".replace("True", "accumulate=True"),
        **_sums("$", 0, idx, src),
        result_like_source=f"$[{idx}] + {src}",
    )


def scatter_add_rows(d: Draft) -> Step:
    height, width = d.matrix()
    idx, src = d.index([height, 2], width), d.data("src", [height, 2])
    rows = f"zip($, {idx}, {src})"
    each = _sums("row", 0, "at", "part")
    return read(
        f"$.scatter_add(1, {idx}, {src})",
        **{name: f"torch.stack([{c} for row, at, part in {rows}])" for name, c in each.items()},
        other_dim=f"$.scatter_add(0, {idx}, {src})",
        result_like_source=f"$.gather(1, {idx}) + {src}",
    )


def segment_sum(d: Draft) -> Step:
    need(len(d.shape) < 3 and d.shape[0] > 2)
    count = d.dice.between(2, 4)
    ids = d.given("ids", d.places(d.shape[0], count, repeat=True))
    zeros = f"$.new_zeros({', '.join(map(str, d.resized(0, count)))})"
    code = f"{zeros}.index_add(0, {ids}, $)"
    return read(
        code,
        **_sums(zeros, 0, ids, "$"),
        empty_groups_vanish=f"{code}[{ids}.unique()]",
        result_like_source=f"{code}[{ids}]",
    )


def bincount(d: Draft) -> Step:
    need(len(d.shape) == 1 and d.shape[0] > 2)
    ids = d.given("ids", d.places(d.shape[0], 4, repeat=True))
    code = f"{ids}.bincount(weights=$)"
    return read(
        code,
        **_sums(f"$.new_zeros({ids}.max() + 1)", 0, ids, "$"),
        weights_ignored=f"{ids}.bincount()",
        empty_groups_vanish=f"{code}[{ids}.unique()]",
    )


def scatter_reduce(d: Draft) -> Step:
    need(len(d.shape) == 1)
    _, idx, src = _arguments(d)
    how, own = d.dice.pick([("amin", True), ("amin", False), ("sum", True), ("sum", False)])
    call = f'$.scatter_reduce(0, {idx}, {src}, "{how}"'
    named = f"({idx}.bincount(minlength=len($)) > 0)"
    cleared = f"$.index_fill(0, {idx}, 0)" if how == "amin" or not own else "$"
    return read(
        call + (")" if own else ", include_self=False)"),
        include_self_reversed=f"{call}, include_self={not own})",
        last_repeat_wins=f"one_by_one({cleared}, 0, {idx}, {src}, 'last')",
        untouched_become_zero=f"{call}, include_self={own}) * {named}",
    )


def _in_place(d: Draft, step: Step) -> Step:
    """The same call with an underscore, or now and then without, so that its result is dropped."""
    kept = {name: f"$.copy_({code})" for name, code in step.misread.items()}
    del kept["result_like_source"]
    in_place = step.code.replace("(", "_(", 1)
    if d.dice.chance(0.15):
        return write(step.code, result_kept=in_place)
    return write(in_place, **kept)


def index_add_(d: Draft) -> Step:
    return _in_place(d, index_add(d))


def scatter_add_(d: Draft) -> Step:
    return _in_place(d, scatter_add(d) if len(d.shape) == 1 else scatter_add_rows(d))


def plus_equals(d: Draft) -> Step:
    dim, size, other = d.dim()
    places = d.places(d.dice.between(3, 4), size, repeat=True)
    idx, change = d.given("idx", places), d.dice.pick(["+= 1", "+= 10", "-= 1", "*= 2"])
    return write(
        f"{at(dim, idx)} {change}",
        repeats_add_up=f"for place in {places}: {at(dim, 'place')} {change}",
        other_dim=f"{at(other, idx)} {change}",
        assignment_to_copy="pass",
        repeats_refused="refused()",
        from_one=d.above_zero(idx) and f"{at(dim, f'{idx} - 1')} {change}",
    )


def plus_equals_pairs(d: Draft) -> Step:
    rows, cols = rows_and_cols(d, repeat=True)
    return write(
        f"$[{rows}, {cols}] += 10",
        repeats_add_up=f"for place in zip({rows}, {cols}): $[place] += 10",
        pairs_as_block=f"$[{rows}[:, None], {cols}] += 10",
        pairs_swapped=f"$[{cols}, {rows}] += 10",
        assignment_to_copy="pass",
    )


def source_of_any_length(d: Draft) -> Step:
    need(d.shape[0] > 1)
    count = d.dice.between(2, 4)
    length = d.dice.pick([count, count, 1, d.shape[0]])
    idx = d.given("idx", d.places(count, d.shape[0], repeat=True))
    src = d.data("src", d.resized(0, length))
    spread = f"{src}.expand{d.resized(0, count)}"
    return read(
        f"$.index_add(0, {idx}, {src})",
        source_broadcasts=f"$.index_add(0, {idx}, {spread})",
        index_reads_source=length == d.shape[0] and f"$.index_add(0, {idx}, {src}[{idx}])",
        extra_ignored=f"$.index_add(0, {idx}[:{length}], {src}[:{count}])",
        source_like_target=length != d.shape[0] and "refused()",
        repeats_refused="refused()",
        **(_sums("$", 0, idx, src) if length == count else {}),
    )


def index_of_two_dims(d: Draft) -> Step:
    height, width = d.matrix()
    idx, src = d.index([height, 2], width), d.data("src", [height, 2])
    return read(
        f"$.index_add(1, {idx}, {src})", index_add_as_scatter=f"$.scatter_add(1, {idx}, {src})"
    )
