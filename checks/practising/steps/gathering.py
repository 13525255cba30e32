"""Index tensors in brackets, `gather` and its relatives."""

from dataclasses import replace

from checks.practising.draft import Draft, at
from checks.practising.question_code import Step, read, write
from checks.practising.steps.viewing import assigned


def index_tensor(d: Draft) -> Step:
    dim, size, other = d.dim()
    places = d.places(d.dice.between(2, 4), size)
    idx = d.given("idx", places)
    return read(
        at(dim, idx) if d.dice.chance(0.7) else f"$.index_select({dim}, {idx})",
        other_dim=at(other, idx),
        index_sorted=at(dim, sorted(places)),
        repeats_read_once=at(dim, [*dict.fromkeys(places)]),
        from_one=d.above_zero(idx) and at(dim, f"{idx} - 1"),
        index_as_destination=sorted(places) == [*range(size)] and at(dim, f"{idx}.argsort()"),
    )


def index_matrix(d: Draft) -> Step:
    dim, size, other = d.dim()
    idx = d.index(d.dice.pick([(2, 2), (2, 3), (3, 1), (1, 2), (3, 2)]), size)
    return read(
        at(dim, idx),
        other_dim=at(other, idx),
        index_flattened=at(dim, f"{idx}.flatten()"),
        brackets_as_gather=len(d.shape) == 2 and f"$.gather({dim}, {idx})",
        from_one=d.above_zero(idx) and at(dim, f"{idx} - 1"),
    )


def rows_and_cols(d: Draft, repeat: bool | None = None) -> tuple[str, str]:
    height, width = d.matrix()
    flat = d.places(d.dice.between(2, 3), height * width, repeat)
    return d.given("rows", [n // width for n in flat]), d.given("cols", [n % width for n in flat])


def pairs(d: Draft, repeat: bool | None = None) -> Step:
    rows, cols = rows_and_cols(d, repeat)
    return read(
        f"$[{rows}, {cols}]",
        pairs_as_block=f"$[{rows}[:, None], {cols}]",
        pairs_swapped=f"$[{cols}, {rows}]",
        each_tensor_a_point=len(d.tensors[rows]) == 2
        and f"torch.stack([$[tuple({rows})], $[tuple({cols})]])",
        from_one=d.above_zero(rows, cols) and f"$[{rows} - 1, {cols} - 1]",
    )


def block(d: Draft) -> Step:
    height, width = d.matrix()
    rows, cols = d.index([2], height, "rows"), d.index([d.dice.between(2, 3)], width, "cols")
    code = d.dice.pick([f"$[{rows}[:, None], {cols}]", f"$[{rows}][:, {cols}]"])
    return read(
        code,
        block_as_pairs=f"$[{rows}, {cols}]",
        pairs_swapped=f"$[{cols}[:, None], {rows}]",
        block_transposed=f"{code}.t()",
    )


def one_a_row(d: Draft) -> Step:
    height, width = d.matrix()
    idx = d.index([height], width)
    if d.dice.chance():
        return read(
            f"$[torch.arange({height}), {idx}]",
            pairs_as_block=f"$[:, {idx}]",
            pairs_swapped=f"$[{idx}, torch.arange({height})]",
            pairs_keep_dim=f"$.gather(1, {idx}[:, None])",
        )
    return _gathered(d, 1, f"{idx}[:, None]", gather_drops_dim=f"$.gather(1, {idx}[:, None])[:, 0]")


def stacked_pairs(d: Draft) -> Step:
    rows, cols = rows_and_cols(d)
    return read(
        f"$[torch.stack([{rows}, {cols}])]",
        stack_as_tuple=f"$[{rows}, {cols}]",
        index_flattened=f"$[torch.cat([{rows}, {cols}])]",
    )


def _gathered(d: Draft, dim: int, idx: str, **more: str | bool) -> Step:
    return read(
        f"$.gather({dim}, {idx})",
        other_dim=f"$.gather({1 - dim}, {idx})",
        gather_as_flat=f"$.take({idx})",
        gather_whole_slices=at(dim, f"{idx}.flatten()"),
        **more,
    )


def gather(d: Draft) -> Step:
    d.matrix()
    dim, size, _ = d.dim()
    count = d.dice.between(1, 3)
    idx = d.index(d.resized(dim, count), size)
    return _gathered(
        d,
        dim,
        idx,
        gather_drops_dim=count == 1 and f"$.gather({dim}, {idx}).squeeze({dim})",
        index_sorted=f"$.gather({dim}, {idx}.sort({dim}).values)",
        from_one=d.above_zero(idx) and f"$.gather({dim}, {idx} - 1)",
    )


def _narrow_index(d: Draft) -> tuple[int, str, str]:
    """A dimension, an index of size 1 across it, and the gather with that index broadcast."""
    d.matrix()
    dim, size, _ = d.dim()
    count = d.dice.between(2, 3)
    idx = d.index((1, count) if dim else (count, 1), size)
    return dim, idx, f"$.gather({dim}, {idx}.expand{d.resized(dim, count)})"


def gather_narrow(d: Draft) -> Step:
    dim, idx, broadcast = _narrow_index(d)
    step = _gathered(d, dim, idx)
    return read(step.code, gather_broadcasts=broadcast, **step.misread)


def take_along_dim(d: Draft) -> Step:
    dim, idx, broadcast = _narrow_index(d)
    step = read(
        f"$.take_along_dim({idx}, dim={dim})",
        take_along_as_gather=f"$.gather({dim}, {idx})",
        other_dim=f"$.gather({1 - dim}, {idx})",
        index_sorted=at(dim, f"{idx}.flatten().sort().values"),
    )
    # A misreading may put the index out of range, which some versions of this call wrap.
    return replace(step, stand_in=broadcast)


def flat_positions(d: Draft) -> Step:
    height, width = d.matrix()
    flat = d.index([d.dice.between(2, 3)], height * width, "flat")
    return read(
        d.dice.pick([f"$.flatten()[{flat}]", f"$.take({flat})"]),
        column_order=f"$.t().take({flat})",
        index_sorted=f"$.take({flat}.sort().values)",
        from_one=d.above_zero(flat) and f"$.take({flat} - 1)",
    )


def set_pairs(d: Draft) -> Step:
    step = assigned(d, pairs(d, repeat=False))
    return write(step.code, **step.misread, assignment_to_copy="pass")


def scatter(d: Draft) -> Step:
    d.matrix()
    dim, size, other = d.dim()
    idx = d.index(d.resized(dim, 1), size)
    return write(
        f"$.scatter_({dim}, {idx}, 0)",
        other_dim=f"$.scatter_({other}, {idx}.t(), 0)",
        gather_whole_slices=f"{at(dim, f'{idx}.flatten()')} = 0",
        gather_as_flat=f"$[{idx} // {d.shape[1]}, {idx} % {d.shape[1]}] = 0",
    )


def index_of_any_rank(d: Draft) -> Step:
    height, width = d.matrix()
    if d.dice.chance():
        idx = d.index([height], width)
        return read(
            f"$.gather(1, {idx})",
            gather_any_rank=f"$.gather(1, {idx}[:, None])[:, 0]",
            gather_whole_slices=f"$[:, {idx}]",
            gather_as_flat=f"$.take({idx})",
        )
    return _gathered(d, 1, d.index([height, width + 1], width), index_no_longer="refused()")


def index_at_the_edge(d: Draft) -> Step:
    dim, size, other = d.dim()
    edge = d.dice.pick([size, -1, -size])
    idx = d.given("idx", d.dice.shuffled([edge, d.dice.between(1, size - 1)]))
    return read(
        at(dim, idx),
        other_dim=at(other, idx),
        no_negative_index=edge < 0 and "refused()",
        index_wraps=at(dim, f"{idx} % {size}"),
        index_clamps=at(dim, f"{idx}.clamp(0, {size - 1})"),
        from_one=edge > 0 and at(dim, f"{idx} - 1"),
    )


def pairs_of_two_lengths(d: Draft) -> Step:
    height, width = d.matrix()
    count = d.dice.between(1, 2)
    rows, cols = d.index([count], height, "rows"), d.index([3], width, "cols")
    return read(
        f"$[{rows}, {cols}]",
        pairs_as_block=f"$[{rows}[:, None], {cols}]",
        pairs_as_zip=f"$[{rows}, {cols}[:{count}]]",
        pairs_need_equal="refused()",
    )
