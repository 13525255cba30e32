"""The practice topics, and the steps from which the questions of each are made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from checks.practising.draft import StepMaker
from checks.practising.steps import (
    accumulating,
    differentiating,
    gathering,
    masking,
    replacing,
    stacking,
    viewing,
)

#: What a question asks. `PROMPTS` in `questions.py` has the wording of each kind.
QuestionKind = Literal["value", "shape", "write", "memory", "gradient", "raises"]


@dataclass(frozen=True)
class Topic:
    """The kinds of question and the steps that belong to one lesson.

    An entry that is listed twice is picked twice as often. The order of the entries decides which
    question a seed gives.
    """

    #: The number of the lesson that teaches the topic.
    lesson: str
    #: The numbers of all the lessons that a student has done before that one.
    prerequisites: Sequence[str]
    kinds: Sequence[QuestionKind]
    #: Expressions that only select or move values, and whose result is safe to write to.
    rearrangements: Sequence[StepMaker] = ()
    #: The other expressions.
    computations: Sequence[StepMaker] = ()
    #: Statements that change a tensor, or look as if they would.
    writes: Sequence[StepMaker] = ()
    #: Steps that raise an error, mixed with steps that only look as if they would.
    risky_steps: Sequence[StepMaker] = ()
    #: Simple expressions, mostly from earlier lessons, that are mixed into longer questions.
    basics: Sequence[StepMaker] = (
        viewing.integer_index,
        viewing.plain_slice,
        viewing.strided_slice,
        viewing.transpose,
    )

    @property
    def own_steps(self) -> list[StepMaker]:
        """The steps that the topic is about."""
        return [*self.rearrangements, *self.computations, *self.writes, *self.risky_steps]


#: The simple assignments that any topic may use.
BASIC_WRITES = (viewing.assign_integer_index, viewing.assign_plain_slice)

TOPICS = {
    "views": Topic(
        lesson="01",
        prerequisites=(),
        kinds=("value", "shape", "write", "write", "memory", "raises"),
        rearrangements=(
            viewing.integer_index,
            viewing.plain_slice,
            viewing.strided_slice,
            viewing.new_dim,
            viewing.transpose,
            viewing.permute,
            viewing.view,
            viewing.flatten,
            viewing.keep_values,
            viewing.flip,
            viewing.list_index,
            viewing.list_index,
        ),
        computations=(viewing.expand, viewing.unfold),
        writes=(
            *BASIC_WRITES,
            viewing.assign_strided_slice,
            viewing.assign_list_index,
            viewing.add_to_all,
            viewing.swap_rows,
        ),
        risky_steps=(
            viewing.integer_near_bounds,
            viewing.negative_step,
            viewing.flatten_by_view_or_reshape,
            replacing.slice_past_end,
        ),
    ),
    "stack": Topic(
        lesson="02",
        prerequisites=("01",),
        kinds=("value", "value", "shape", "shape", "write", "memory", "raises"),
        rearrangements=(
            stacking.stack_with_other,
            stacking.stack_with_itself,
            stacking.stack_selected,
            stacking.stack_shifted,
            stacking.stack_unbound,
            stacking.cat_with_other,
            stacking.cat_with_itself,
            stacking.cat_swapped_parts,
            stacking.unbind,
            stacking.split_or_chunk,
        ),
        risky_steps=(
            stacking.join_unequal_shapes,
            stacking.join_unequal_shapes,
            stacking.join_past_last_dim,
        ),
    ),
    "gather": Topic(
        lesson="03",
        prerequisites=("01", "02"),
        kinds=("value", "value", "value", "shape", "shape", "write", "raises"),
        rearrangements=(
            gathering.index_1d,
            gathering.index_2d,
            gathering.paired_indices,
            gathering.outer_indices,
            gathering.one_per_row,
            gathering.stacked_indices,
            gathering.gather,
            gathering.gather,
            gathering.gather_narrow_index,
            gathering.take_along_dim,
            gathering.flat_indices,
        ),
        writes=(gathering.assign_paired_indices, gathering.scatter_),
        risky_steps=(
            gathering.gather_unusual_index,
            gathering.index_near_bounds,
            gathering.indices_of_unequal_length,
        ),
    ),
    "index_add": Topic(
        lesson="04",
        prerequisites=("01",),
        kinds=("value", "value", "write", "write", "raises"),
        computations=(
            accumulating.index_add,
            accumulating.index_add,
            accumulating.scatter_add_1d,
            accumulating.scatter_add_2d,
            accumulating.segment_sum,
            accumulating.bincount,
            accumulating.scatter_reduce,
        ),
        writes=(
            accumulating.index_add_,
            accumulating.scatter_add_,
            accumulating.update_duplicate_indices,
            accumulating.update_duplicate_pairs,
        ),
        risky_steps=(
            accumulating.source_of_any_length,
            accumulating.source_of_any_length,
            accumulating.source_of_any_length,
            accumulating.source_of_any_length,
            accumulating.index_add_2d_index,
        ),
    ),
    "slices": Topic(
        lesson="05",
        prerequisites=("01", "02"),
        kinds=("value", "shape", "write", "write", "raises"),
        rearrangements=(
            replacing.negative_slice,
            replacing.slice_past_end,
            replacing.box,
            replacing.narrow,
            replacing.splice,
            replacing.roll,
        ),
        computations=(replacing.pad, replacing.slice_scatter),
        writes=(
            replacing.assign_negative_slice,
            replacing.assign_box,
            replacing.assign_patch,
            replacing.assign_broadcast_patch,
            replacing.shift_in_place,
            replacing.assign_fraction,
        ),
        risky_steps=(replacing.assign_patch_of_any_size,),
    ),
    "gradients": Topic(
        lesson="06",
        prerequisites=("01", "02", "03", "04"),
        kinds=("gradient", "gradient", "gradient", "gradient", "raises"),
        computations=(
            differentiating.duplicate_indices,
            differentiating.duplicate_indices,
            differentiating.multiply_by_weights,
            differentiating.square,
            differentiating.repeat_rows,
            differentiating.overlapping_slices,
            differentiating.index_add_source,
            differentiating.fill_masked,
            differentiating.overwrite_clone,
            differentiating.amax,
            gathering.gather,
            gathering.paired_indices,
        ),
        risky_steps=(differentiating.write_to_leaf_or_clone, differentiating.write_after_use),
        basics=(
            viewing.integer_index,
            viewing.plain_slice,
            viewing.strided_slice,
            differentiating.multiply_by_weights,
        ),
    ),
    "masks": Topic(
        lesson="09",
        prerequisites=("01", "02", "03", "04"),
        kinds=("value", "value", "value", "shape", "write", "write", "raises"),
        rearrangements=(
            masking.select,
            masking.select_range,
            masking.select_along_dim,
            masking.integer_mask,
            masking.select_by_lengths,
        ),
        computations=(
            masking.masked_fill,
            masking.masked_fill_broadcast,
            masking.where,
            masking.masked_sum,
            masking.count_above,
            masking.triangle,
            masking.masked_scatter,
        ),
        writes=(
            masking.assign_masked,
            masking.assign_masked,
            masking.assign_integer_mask,
            masking.masked_fill_,
        ),
        risky_steps=(
            masking.mask_of_any_length,
            masking.assign_values_to_mask,
            masking.mask_of_any_length,
            masking.assign_values_to_mask,
            masking.python_and,
        ),
    ),
}

#: A question that uses one of these calls also says what it does, since the topic's lesson may not
#: have taught it.
REMINDERS = {
    "amax": "`amax(dim)` returns the maximum along `dim`.",
    "chunk": "`chunk(n)` splits a tensor into `n` pieces. The last piece may be smaller.",
    "detach": "`detach()` returns a view through which no gradient flows.",
    "mean": "`mean()` is the sum divided by the number of elements.",
    "permute": "`permute` lists the old dimensions in their new order.",
    "requires_grad_": "`x.requires_grad_()` does the same as `requires_grad=True`.",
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
#: The calls that some topic uses before they are taught, and the lesson that teaches each. None
#: means that no topic's lesson does. Practice shows the call's reminder. A quiz gives marks, so it
#: leaves the question out.
TAUGHT_LATER = {
    "amax": None,
    "chunk": "09",
    "detach": "04",
    "mean": "09",
    "permute": "03",
    "scatter_": "04",
    "take": None,
    "transpose": "03",
    "tril": None,
    "triu": None,
}


def untaught_calls(topics: Iterable[str]) -> frozenset[str]:
    """Return the calls that neither the topics' lessons nor their prerequisites teach."""
    lessons = {
        lesson for name in topics for lesson in (TOPICS[name].lesson, *TOPICS[name].prerequisites)
    }
    return frozenset(call for call, lesson in TAUGHT_LATER.items() if lesson not in lessons)


def find_topic(name: object) -> Topic:
    """Return the topic with this name, or raise a `ValueError` that lists the topics."""
    if not isinstance(name, str) or name not in TOPICS:
        raise ValueError(f"There is no topic {name!r:.60}. The topics are {', '.join(TOPICS)}.")
    return TOPICS[name]
