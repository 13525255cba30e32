"""Which steps each topic draws on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from checks.practising.draft import Operation
from checks.practising.steps import accumulating as add
from checks.practising.steps import differentiating as grad
from checks.practising.steps import gathering as gather
from checks.practising.steps import masking as mask
from checks.practising.steps import replacing as cut
from checks.practising.steps import stacking as join
from checks.practising.steps import viewing as view

Kind = Literal["value", "shape", "write", "memory", "gradient", "raises"]


@dataclass(frozen=True)
class Topic:
    lesson: str
    #: One that is listed twice is asked twice as often.
    kinds: Sequence[Kind]
    #: Expressions that only move values, and whose result is safe to write to.
    moves: Sequence[Operation] = ()
    #: The other expressions.
    computes: Sequence[Operation] = ()
    writes: Sequence[Operation] = ()
    #: Steps that raise, beside others that only look as if they would.
    risks: Sequence[Operation] = ()
    #: What is mixed in from earlier lessons.
    basics: Sequence[Operation] = (view.integer, view.span, view.stride, view.transpose)

    @property
    def own(self) -> list[Operation]:
        return [*self.moves, *self.computes, *self.writes, *self.risks]


BASIC_WRITES = (view.set_integer, view.set_span)

# fmt: off
TOPICS = {
    "views": Topic(
        "01", ("value", "shape", "write", "write", "memory", "raises"),
        moves=(
            view.integer, view.span, view.stride, view.new_dim, view.transpose, view.permute,
            view.view, view.flatten, view.same_values, view.flip, view.listed, view.listed,
        ),
        computes=(view.expand, view.unfold),
        writes=(*BASIC_WRITES, view.set_stride, view.set_listed, view.add_to_all, view.swap),
        risks=(view.at_the_edge, view.backwards, view.view_of_any, cut.past_the_end),
    ),
    "stack": Topic(
        "02", ("value", "value", "shape", "shape", "write", "memory", "raises"),
        moves=(
            join.stack_another, join.stack_itself, join.stack_selected, join.stack_shifted,
            join.restack, join.cat_another, join.cat_itself, join.cat_pieces, join.unbind,
            join.split,
        ),
        risks=(join.ragged, join.ragged, join.one_dim_further),
    ),
    "gather": Topic(
        "03", ("value", "value", "value", "shape", "shape", "write", "raises"),
        moves=(
            gather.index_tensor, gather.index_matrix, gather.pairs, gather.block, gather.one_a_row,
            gather.stacked_pairs, gather.gather, gather.gather, gather.gather_narrow,
            gather.take_along_dim, gather.flat_positions,
        ),
        writes=(gather.set_pairs, gather.scatter),
        risks=(gather.index_of_any_rank, gather.index_at_the_edge, gather.pairs_of_two_lengths),
    ),
    "index_add": Topic(
        "04", ("value", "value", "write", "write", "raises"),
        computes=(
            add.index_add, add.index_add, add.scatter_add, add.scatter_add_rows, add.segment_sum,
            add.bincount, add.scatter_reduce,
        ),
        writes=(add.index_add_, add.scatter_add_, add.plus_equals, add.plus_equals_pairs),
        risks=(*[add.source_of_any_length] * 4, add.index_of_two_dims),
    ),
    "slices": Topic(
        "05", ("value", "shape", "write", "write", "raises"),
        moves=(cut.from_the_end, cut.past_the_end, cut.box, cut.narrow, cut.splice, cut.roll),
        computes=(cut.pad, cut.slice_scatter),
        writes=(
            cut.set_from_the_end, cut.set_box, cut.set_patch, cut.set_broadcast, cut.shift,
            cut.set_fraction,
        ),
        risks=(cut.patch_of_any_size,),
    ),
    "gradients": Topic(
        "06", ("gradient", "gradient", "gradient", "gradient", "raises"),
        computes=(
            grad.repeated_read, grad.repeated_read, grad.weighted, grad.squared, grad.spread,
            grad.overlapping_slices, grad.as_source, grad.filled, grad.overwritten, grad.largest,
            gather.gather, gather.pairs,
        ),
        risks=(grad.edit_in_place, grad.edit_after_use),
        basics=(view.integer, view.span, view.stride, grad.weighted),
    ),
    "masks": Topic(
        "09", ("value", "value", "value", "shape", "write", "write", "raises"),
        moves=(mask.select, mask.between, mask.select_along, mask.integer_mask, mask.by_length),
        computes=(
            mask.masked_fill, mask.fill_along, mask.where, mask.masked_sum, mask.count,
            mask.triangle, mask.masked_scatter,
        ),
        writes=(mask.set_masked, mask.set_masked, mask.set_by_integers, mask.masked_fill_),
        risks=(*[mask.mask_of_any_shape, mask.values_for_a_mask] * 2, mask.python_and),
    ),
}
# fmt: on

#: A question says what these calls do, since the lesson of its topic may not have.
REMINDERS = {
    "amax": "`amax(dim)` returns the maximum along `dim`.",
    "chunk": "`chunk(n)` splits a tensor into `n` pieces. The last piece may be smaller.",
    "detach": "`detach()` returns a view through which no gradient flows.",
    "permute": "`permute` lists the old dimensions in their new order.",
    "scatter_": "`scatter_(dim, idx, v)` writes `v` to the elements that `gather(dim, idx)` "
    "would read.",
    "take": "`take(flat)` is the same as `flatten()[flat]`.",
    "transpose": "For a matrix, `transpose(0, 1)` is the same as `.T`.",
    "tril": "`tril(k)` keeps the elements with `column <= row + k`, and sets the others to 0. "
    "By default, `k` is 0.",
    "triu": "`triu(k)` keeps the elements with `column >= row + k`, and sets the others to 0. "
    "By default, `k` is 0.",
    "unsqueeze": "`unsqueeze(dim)` adds a dimension of size 1, as `None` does.",
}


def topic_called(name: object) -> Topic:
    if not isinstance(name, str) or name not in TOPICS:
        raise ValueError(f"There is no topic {name!r:.60}. The topics are {', '.join(TOPICS)}.")
    return TOPICS[name]
