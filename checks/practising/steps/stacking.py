"""`stack`, `cat`, and taking their results apart."""

from checks.practising.draft import Draft, at, need
from checks.practising.question_code import Step, read


def _stacked(d: Draft, parts: str, rank: int, **more: str | bool) -> Step:
    dim = d.dice.between(0, rank)
    text = "" if dim == 0 else f", dim={-1 if dim == rank and d.dice.chance() else dim}"
    return read(
        f"torch.stack({parts}{text})",
        new_dim_elsewhere=f"torch.stack({parts}, {dim - 1 if dim else 1})",
        stack_as_cat=rank > 0 and f"torch.cat({parts}, {min(dim, rank - 1)})",
        stack_as_view=dim > 0 and f"torch.stack({parts}).reshape_as(torch.stack({parts}, {dim}))",
        **more,
    )


def _joined(parts: str, dim: int, other: int, **more: str | bool) -> Step:
    return read(
        f"torch.cat({parts}{f', dim={dim}' if dim else ''})",
        other_dim=f"torch.cat({parts}, {other})",
        cat_as_stack=f"torch.stack({parts}, {dim})",
        cat_flattens=f"torch.cat([each.flatten() for each in {parts}])",
        **more,
    )


def stack_another(d: Draft) -> Step:
    parts = ", ".join(d.dice.shuffled(["$", d.data("b", d.shape)]))
    return _stacked(d, f"[{parts}]", len(d.shape))


def stack_itself(d: Draft) -> Step:
    return _stacked(d, f"[{', '.join('$' * d.dice.between(2, 3))}]", len(d.shape))


def stack_selected(d: Draft) -> Step:
    dim, size, _ = d.dim()
    need(len(d.shape) > 1)
    parts = ", ".join(at(dim, place) for place in d.places(2, size, repeat=False))
    return _stacked(d, f"[{parts}]", len(d.shape) - 1)


def stack_shifted(d: Draft) -> Step:
    need(d.shape[0] > 2)
    return _stacked(d, f"[{', '.join(d.dice.shuffled(['$[1:]', '$[:-1]']))}]", len(d.shape))


def restack(d: Draft) -> Step:
    need(len(d.shape) > 1)
    return _stacked(d, f"$.unbind({d.dim()[0]})", len(d.shape) - 1)


def cat_another(d: Draft) -> Step:
    dim, _, other = d.dim(1)
    parts = d.dice.shuffled(["$", d.data("b", d.resized(dim, d.dice.between(1, 3)))])
    return _joined(f"[{', '.join(parts)}]", dim, other)


def cat_itself(d: Draft) -> Step:
    dim, _, other = d.dim(1)
    return _joined("[$, $]", dim, other, cat_interleaves=f"$.repeat_interleave(2, {dim})")


def cat_pieces(d: Draft) -> Step:
    dim, size, other = d.dim()
    cut = d.dice.between(1, size - 1)
    tail = at(dim, f"{cut}:")
    more = f"torch.cat([{tail}, {at(dim, f':{cut + 1}')}], {dim})"
    return _joined(f"[{tail}, {at(dim, f':{cut}')}]", dim, other, stop_included=more)


def unbind(d: Draft) -> Step:
    dim, size, other = d.dim()
    need(len(d.shape) > 1)
    i = d.dice.between(0, size - 1)
    return read(
        f"$.unbind({dim})[{i}]",
        other_dim=f"$.unbind({other})[{i}]",
        unbind_keeps_dim=f"$.split(1, {dim})[{i}]",
        from_one=i > 0 and f"$.unbind({dim})[{i - 1}]",
    )


def split(d: Draft) -> Step:
    dim, _, other = d.dim(3)
    (call, confused), i = d.dice.shuffled(["split", "chunk"]), d.dice.between(0, 1)
    return read(
        f"$.{call}(2, dim={dim})[{i}]",
        other_dim=f"$.{call}(2, {other})[{i}]",
        split_for_chunk=f"$.{confused}(2, {dim})[{i}]",
        from_one=i > 0 and f"$.{call}(2, {dim})[0]",
    )


def ragged(d: Draft) -> Step:
    dim, size, other = d.dim()
    b = d.data("b", d.resized(dim, size - 1))
    padded = f"[$, fitted({b}, $.shape)]"
    if d.dice.chance(0.4):
        return read(
            f"torch.stack([$, {b}]{f', dim={dim}' if dim else ''})",
            stack_as_cat=f"torch.cat([$, {b}], {dim})",
            joining_pads=f"torch.stack({padded}, {dim})",
            joining_crops=f"torch.stack([fitted($, {b}.shape), {b}], {dim})",
        )
    along, across = (dim, other) if d.dice.chance(0.75) else (other, dim)
    return _joined(
        f"[$, {b}]",
        along,
        across,
        cat_needs_equal="refused()",
        joining_pads=f"torch.cat({padded}, {along})",
    )


def one_dim_further(d: Draft) -> Step:
    rank, parts = len(d.shape), f"[$, {d.data('b', d.shape)}]"
    if d.dice.chance(0.4):
        return _joined(parts, rank, rank - 1)
    return read(
        f"torch.stack({parts}, dim={rank})",
        stack_dim_must_exist="refused()",
        new_dim_elsewhere=f"torch.stack({parts}, {rank - 1})",
        stack_as_cat=f"torch.cat({parts}, -1)",
    )
