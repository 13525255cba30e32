"""The exercises of lesson 04."""

from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Arguments
from checks.lessons.declaring import exercise


def segment_examples() -> list[Arguments]:
    values = torch.arange(1.0, 7).reshape(3, 2)
    return [
        (values[:, :1].clone(), torch.tensor([0, 1, 0]), 2),
        (values, torch.tensor([2, 0, 2]), 4),
        (values[:0], torch.tensor([], dtype=torch.int64), 2),
        (torch.tensor([[1.0], [-1.0], [0.0], [3.0]]), torch.tensor([0, 0, 1, 1]), 2),
    ]


def _last_of_each(ids: Tensor) -> list[int]:
    """The places whose id does not come again."""
    return list({segment: place for place, segment in enumerate(ids.tolist())}.values())


def keeps_one_duplicate(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """An id appears more than once, and your result kept only one of its rows. Brackets and
    `scatter` write once per position, so repeated ids overwrite each other."""
    kept = _last_of_each(ids)
    return segment_sum(values[kept], ids[kept], num_segments)


def sizes_by_the_largest_id(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Your result stops at the largest id that occurs. Segments after it are empty, but they
    still get a row: the size is `num_segments`."""
    return segment_sum(values, ids, int(ids.max()) + 1)


def skips_empty_segments(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Segments with no rows are missing from your result. Each should be a row of zeros."""
    return segment_sum(values, ids, num_segments)[ids.unique()]


def sums_column_zero(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Only column 0 was added up. Like `gather`, `scatter_add` does not broadcast its index."""
    totals = segment_sum(values, ids, num_segments)
    totals[:, 1:] = 0
    return totals


def assumes_sorted_ids(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """This is right only when the ids are sorted. Rows of one segment need not be neighbours."""
    return segment_sum(values, ids.sort().values, num_segments)


@wraps(sizes_by_the_largest_id)
def sizes_by_the_largest_id_if_any(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return (sizes_by_the_largest_id if len(ids) else segment_sum.truth)(values, ids, num_segments)


EMPTY_SEGMENTS = {
    "the last segment is empty": lambda values, ids, size: size - 1 not in ids,
    "a segment is empty": lambda values, ids, size: len(ids.unique()) < size,
}


@exercise(
    inputs={"values": "N D", "ids": "N in S", "num_segments": "= S"},
    examples=segment_examples,
    compare="arithmetic",
    situations=EMPTY_SEGMENTS,
    mistakes=[
        keeps_one_duplicate,
        sizes_by_the_largest_id,
        skips_empty_segments,
        sums_column_zero,
        assumes_sorted_ids,
        sizes_by_the_largest_id_if_any,
    ],
    hints=[
        "What should the result hold before any row is added, and what shape is it?",
        "`values.new_zeros(...)` makes a target with the right dtype and device.",
        "`index_add(dim, index, source)` along dimension 0 does the rest. Return what it returns.",
    ],
)
def segment_sum(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Add each row of `values` to the segment that its id names."""
    totals = values.new_zeros(num_segments, values.shape[1])
    for row, segment in zip(values, ids.tolist()):
        totals[segment] += row
    return totals


def target_and_columns(draw: Draw) -> Arguments:
    r, c, k = draw.sizes("R C K")
    columns = draw.indices(k, start=draw.choice([0, -c]), stop=c)
    return draw.data(r, c), columns, draw.data(r, k), draw.choice([2.0, -0.5, 1.0])


def _column_example(columns: list[int], alpha: float) -> Arguments:
    source = torch.arange(1.0, 2 * len(columns) + 1).reshape(2, -1)
    return torch.full((2, 3), 10.0), torch.tensor(columns), source, alpha


def passes_negative_columns(
    target: Tensor, columns: Tensor, source: Tensor, alpha: float
) -> Tensor:
    """`index_add_` and `scatter_add_` refuse a negative index, though brackets take one. Turn it
    into the column that it stands for first."""
    return target.index_add_(1, columns, source, alpha=alpha)


def clamps_negative_columns(
    target: Tensor, columns: Tensor, source: Tensor, alpha: float
) -> Tensor:
    """Negative columns all land on column 0. Column -1 is the last one."""
    return add_columns_(target, columns.clamp(min=0), source, alpha)


def drops_the_minus_sign(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """Column -1 lands on column 1. It should count from the end."""
    return add_columns_(target, columns.abs(), source, alpha)


def adds_one_duplicate(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """A column is named more than once and got only one of its additions. `+=` through brackets
    reads once and writes once."""
    kept = _last_of_each(columns % target.shape[1])
    return add_columns_(target, columns[kept], source[:, kept], alpha)


def ignores_alpha(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """The source is added without being scaled by `alpha`."""
    return add_columns_(target, columns, source, 1.0)


def applies_alpha_twice(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """The source is scaled by `alpha` twice."""
    return add_columns_(target, columns, source, alpha * alpha)


def wraps_by_the_source(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """The columns are wrapped at K, the width of `source`. They count the columns of `target`."""
    return add_columns_(target, columns % source.shape[1], source, alpha)


@wraps(wraps_by_the_source)
def adds_the_source_width(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    wrapped = torch.where(columns < 0, columns + source.shape[1], columns)
    return passes_negative_columns(target, wrapped, source, alpha)


@exercise(
    inputs=target_and_columns,
    examples=lambda: [
        _column_example([2, 0, 2], 2.0),
        _column_example([-1], 1.0),
        _column_example([-1, 2, -3], 0.5),
        _column_example([1], 0.0),
    ],
    compare="arithmetic",
    mistakes=[
        passes_negative_columns,
        clamps_negative_columns,
        drops_the_minus_sign,
        adds_one_duplicate,
        ignores_alpha,
        applies_alpha_twice,
        wraps_by_the_source,
        adds_the_source_width,
    ],
    hints=[
        "Which `dim` do columns lie along, and which of these indices will `index_add_` refuse?",
        "With C columns, `-1 % C` is the last one. `index_add_` has an `alpha` keyword.",
    ],
)
def add_columns_(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """Add `alpha` times each column of `source` to the column of `target` that it is sent to."""
    for k, column in enumerate(columns.tolist()):
        target[:, column] += alpha * source[:, k]
    return target


def _counts(ids: Tensor, num_segments: int) -> Tensor:
    return ids.bincount(minlength=num_segments)[:, None]


def divides_by_zero(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """An empty segment gives 0 / 0, which is NaN. What could you divide its sum by instead?"""
    return segment_sum(values, ids, num_segments) / _counts(ids, num_segments)


def counts_the_starting_zero(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Each sum is divided by one more than its count. Adding 1 to every count does that, and so
    does `include_self=True`, which averages in the target's own zero."""
    return segment_sum(values, ids, num_segments) / (_counts(ids, num_segments) + 1)


def never_divides(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """These are the sums, as if every count were 1. If you counted with `counts[ids] += 1`, a
    repeated id was counted once."""
    return segment_sum(values, ids, num_segments)


def divides_by_all_rows(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Every sum is divided by N. Each segment has a count of its own."""
    return segment_sum(values, ids, num_segments) / max(len(values), 1)


def counts_meet_the_columns(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Counts of shape `(S,)` line up with the D columns of the sums. They need a second
    dimension to go down the rows."""
    return segment_sum(values, ids, num_segments) / _counts(ids, num_segments).clamp(min=1)[:, 0]


def averages_column_zero(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Only column 0 was averaged. `scatter_reduce` needs an index entry for every element, and
    does not broadcast one."""
    return sums_column_zero(values, ids, num_segments) / _counts(ids, num_segments).clamp(min=1)


def counts_stop_at_the_largest_id(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Your counts stop at the largest id that occurs, so there may be fewer of them than sums.
    `bincount` has an argument for the least length."""
    return segment_sum(values, ids, num_segments) / ids.bincount().clamp(min=1)[:, None]


@exercise(
    inputs={"values": "N D", "ids": "N in S", "num_segments": "= S"},
    examples=segment_examples,
    compare="arithmetic",
    situations=EMPTY_SEGMENTS,
    mistakes=[
        divides_by_zero,
        counts_the_starting_zero,
        never_divides,
        divides_by_all_rows,
        counts_meet_the_columns,
        averages_column_zero,
        counts_stop_at_the_largest_id,
    ],
    hints=[
        "A mean is a sum over a count. How can you count with the tool that you sum with?",
        "Add up ones, or use `bincount` with `minlength`. An empty segment's sum is already 0.",
        "`counts.clamp(min=1)` turns each 0 into 1. Make that a column with `[:, None]`, and "
        "divide.",
    ],
)
def segment_mean(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Average the rows of each segment, leaving 0 where there are none."""
    means, segments = values.new_zeros(num_segments, values.shape[1]), ids.tolist()
    for row, segment in zip(values, segments):
        means[segment] += row / segments.count(segment)
    return means


def keeps_one_duplicate_a_batch(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """An id appears more than once in a row of `ids`, and only one of its values was kept.
    Brackets and `scatter` overwrite; you need a call that adds."""
    return torch.stack([keeps_one_duplicate(*item, num_segments) for item in zip(values, ids)])


def sums_feature_zero(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Only the first of the D features was added up. `scatter_add` does not broadcast its index,
    so it has to be expanded to the shape of `values`."""
    return torch.stack([sums_column_zero(*item, num_segments) for item in zip(values, ids)])


def pools_the_batch(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Everything landed in the first item of the batch. Once flattened, each item needs its own
    range of S ids."""
    totals = batched_segment_sum(values, ids, num_segments)
    totals[0], totals[1:] = totals.sum(0), 0
    return totals


def offsets_by_rows(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Each item's ids were moved on by N. An item has S rows in the result, so that is the step."""
    batch, rows, features = values.shape
    moved = ids + rows * torch.arange(batch)[:, None]
    totals = segment_sum(values.flatten(0, 1), moved.flatten(), batch * num_segments)
    return totals.reshape(batch, num_segments, features)


def passes_a_two_dimensional_index(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """`index_add` takes one 1-D index and uses it for the whole batch. Here each item has its own
    ids, which is a job for `scatter_add`, or for flattening first."""
    return values.new_zeros(len(values), num_segments, values.shape[2]).index_add(1, ids, values)


@exercise(
    inputs={"values": "B N D", "ids": "B N in S", "num_segments": "= S"},
    examples=lambda: [(torch.arange(1.0, 9).reshape(2, 2, 2), torch.tensor([[0, 0], [1, 0]]), 3)],
    compare="arithmetic",
    situations=EMPTY_SEGMENTS,
    mistakes=[
        keeps_one_duplicate_a_batch,
        sums_feature_zero,
        pools_the_batch,
        offsets_by_rows,
        passes_a_two_dimensional_index,
    ],
    hints=[
        "`index_add` has one index for the whole batch. Which call has one for every element?",
        "`scatter_add` along dimension 1 wants an index with the shape of `values`.",
        "`ids[:, :, None].expand_as(values)` is that index, and costs no memory.",
    ],
)
def batched_segment_sum(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Sum the segments of each item in the batch by that item's own ids."""
    totals = values.new_zeros(len(values), num_segments, values.shape[2])
    for b, segments in enumerate(ids.tolist()):
        for n, segment in enumerate(segments):
            totals[b, segment] += values[b, n]
    return totals


def labels_and_predictions(draw: Draw) -> Arguments:
    n, k = draw.sizes("N K")
    truth, predicted = draw.indices(2, n, stop=k)
    return truth, predicted, k


def counts_each_pair_once(truth: Tensor, predicted: Tensor, num_classes: int) -> Tensor:
    """A pair that occurs several times is counted once. `+=` through brackets reads once and
    writes once."""
    return confusion_matrix(truth, predicted, num_classes).clamp(max=1)


def truth_along_the_columns(truth: Tensor, predicted: Tensor, num_classes: int) -> Tensor:
    """The matrix is transposed. The true class should choose the row."""
    return confusion_matrix(predicted, truth, num_classes)


def stops_at_the_last_pair(truth: Tensor, predicted: Tensor, num_classes: int) -> Tensor:
    """Your counts stop at the largest pair that occurs, so there may be fewer than `K * K`.
    `bincount` has an argument for the least length."""
    cells = int((truth * num_classes + predicted).max()) + 1
    counts = confusion_matrix(truth, predicted, num_classes).flatten()
    return counts[:cells].reshape(num_classes, num_classes)


def sizes_by_the_largest_class(truth: Tensor, predicted: Tensor, num_classes: int) -> Tensor:
    """Your matrix stops at the largest class that occurs. Its size should be `num_classes`."""
    return confusion_matrix(truth, predicted, int(max(truth.max(), predicted.max())) + 1)


@exercise(
    inputs=labels_and_predictions,
    examples=lambda: [
        (torch.tensor([0, 1, 0]), torch.tensor([1, 1, 1]), 2),
        (torch.tensor([1, 0]), torch.tensor([0, 0]), 3),
        (torch.ones(300, dtype=torch.int64), torch.zeros(300, dtype=torch.int64), 2),
    ],
    mistakes=[
        counts_each_pair_once,
        truth_along_the_columns,
        stops_at_the_last_pair,
        sizes_by_the_largest_class,
    ],
    hints=[
        "Each sample adds 1 to one cell. Can you name that cell with a single number?",
        "Row `t`, column `p` of a `(K, K)` matrix is flat position `t * K + p`.",
        "Count the flat positions with `bincount`, giving it `minlength`, and reshape.",
    ],
)
def confusion_matrix(truth: Tensor, predicted: Tensor, num_classes: int) -> Tensor:
    """Count how often each true class was given each prediction."""
    counts = [[0] * num_classes for _ in range(num_classes)]
    for row, column in zip(truth.tolist(), predicted.tolist()):
        counts[row][column] += 1
    return torch.tensor(counts)


def thousands_of_halves(draw: Draw) -> Arguments:
    n, s = draw.sizes("N S")
    count = n if draw.scenario.growing else 2000 + 400 * n
    values = draw.uniform(count).to(draw.choice([torch.float16, torch.bfloat16]))
    return draw.arrange(values), draw.indices(count, stop=s), s


def _ones(dtype: torch.dtype, count: int, value: float = 1.0) -> Arguments:
    return torch.full((count,), value, dtype=dtype), torch.zeros(count, dtype=torch.int64), 2


def adds_in_half_precision(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The running total is kept in half precision, so it stops growing once each addition is too
    small to register. Converting afterwards is too late."""
    return values.new_zeros(num_segments).index_add(0, ids, values)


def stays_in_float32(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The sums are right, but they are still float32. Convert them back to the dtype of
    `values` at the end."""
    return segment_sum_half(values.float(), ids, num_segments)


def always_returns_float16(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The result is float16 even when `values` is bfloat16. Ask `values` for its dtype."""
    return stays_in_float32(values, ids, num_segments).half()


def widens_float16_only(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """float16 is added up in a wider dtype, and bfloat16 is not. It stalls even sooner, at 256."""
    widens = values.dtype == torch.float16
    return (segment_sum_half.truth if widens else adds_in_half_precision)(values, ids, num_segments)


@wraps(sizes_by_the_largest_id)
def halves_sized_by_the_largest_id(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return segment_sum_half(values, ids, int(ids.max()) + 1)


@exercise(
    inputs=thousands_of_halves,
    examples=lambda: [
        _ones(torch.float16, 2100),
        _ones(torch.bfloat16, 2100),
        _ones(torch.bfloat16, 2100, 1024.0),
    ],
    compare="last place",
    gradient=False,
    situations=EMPTY_SEGMENTS,
    mistakes=[
        adds_in_half_precision,
        stays_in_float32,
        always_returns_float16,
        widens_float16_only,
        halves_sized_by_the_largest_id,
    ],
    hints=[
        "In which dtype is the running total held while the additions happen?",
        "Add up in float32, with both the target and the source converted, and round once at the "
        "end to `values.dtype`.",
    ],
)
def segment_sum_half(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Add up in Python's own wide floats, and round only the finished totals."""
    totals = [0.0] * num_segments
    for value, segment in zip(values.tolist(), ids.tolist()):
        totals[segment] += value
    return torch.tensor(totals, dtype=values.dtype)


def scores_and_segments(draw: Draw) -> Arguments:
    n, s = draw.sizes("N S")
    return draw.data(n, largest=500), draw.indices(n, stop=s), s


def _normalised(weights: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return weights / segment_sum(weights[:, None], ids, num_segments)[ids, 0]


def exponentiates_raw_scores(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """`exp` overflows on large scores and gives 0 on very negative ones, and either way the
    division is NaN. Subtracting a constant within a segment does not change its softmax."""
    return _normalised(scores.exp(), ids, num_segments)


def subtracts_the_global_maximum(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """One maximum serves all the segments, so a segment far below it becomes 0 / 0. Each segment
    needs its own."""
    return _normalised((scores - scores.max()).exp(), ids, num_segments)


def maximum_includes_zero(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """A segment of very negative scores gives 0 / 0, because its maximum came out as 0. The
    target's own zero took part in the reduction."""
    peaks = scores.new_zeros(num_segments).scatter_reduce(0, ids, scores, "amax")
    return _normalised((scores - peaks[ids]).exp(), ids, num_segments)


def ignores_the_segments(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """This is one softmax over all the scores. Each segment should sum to 1 by itself."""
    return scores.softmax(0)


def sums_with_brackets(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Each segment is divided by only one of its weights, not by their sum. `+=` through brackets
    counts a repeated id once."""
    shares = segment_softmax(scores, ids, num_segments)
    return shares / keeps_one_duplicate(shares[:, None], ids, num_segments)[ids, 0]


def divides_by_one_total(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """All the weights are divided by one total. Each segment should sum to 1 by itself."""
    peaks = torch.stack([scores[ids == segment].max() for segment in ids])
    return (scores - peaks).softmax(0)


@exercise(
    inputs=scores_and_segments,
    examples=lambda: [
        (torch.tensor([1.0, 2.0, 3.0]), torch.tensor([2, 0, 2]), 4),
        (torch.tensor([1000.0, 0.0, 999.0, 1.0]), torch.tensor([0, 1, 0, 1]), 2),
        (torch.tensor([-1000.0, 0.0, -999.0, 1.0]), torch.tensor([0, 1, 0, 1]), 2),
        (torch.tensor([-500.0, 500.0, 499.0, -499.0]), torch.tensor([0, 0, 0, 0]), 1),
    ],
    compare="arithmetic",
    mistakes=[
        exponentiates_raw_scores,
        subtracts_the_global_maximum,
        maximum_includes_zero,
        ignores_the_segments,
        sums_with_brackets,
        divides_by_one_total,
    ],
    hints=[
        "A safe softmax takes a maximum and a sum. Over which scores is each taken here?",
        'Find the maxima with `scatter_reduce(..., "amax", include_self=False)`. `maxima[ids]` '
        "hands every score its own.",
        "Subtract, take `exp`, sum by segment with `index_add`, and divide by `sums[ids]`.",
    ],
)
def segment_softmax(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Take a softmax over the scores of each segment in turn."""
    result = scores.new_zeros(len(scores))
    for segment in set(ids.tolist()):
        members = ids == segment
        result[members] = scores[members].softmax(0)
    return result
