"""The exercises of lesson 04."""

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments


def segment_examples() -> list[Arguments]:
    """Return examples with a duplicate id, empty segments, no rows, and a segment sum of 0."""
    values = torch.arange(1.0, 7).reshape(3, 2)
    return [
        (values[:, :1].clone(), torch.tensor([0, 1, 0]), 2),
        (values, torch.tensor([2, 0, 2]), 4),
        (values[:0], torch.tensor([], dtype=torch.int64), 2),
        (torch.tensor([[1.0], [-1.0], [0.0], [3.0]]), torch.tensor([0, 0, 1, 1]), 2),
    ]


def skips_empty_segments(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The empty segments are missing from your result. Each empty segment should give a row of
    zeros."""
    return segment_sum(values, ids, num_segments)[ids.unique()]


EMPTY_SEGMENT_SITUATIONS = {
    "the last segment is empty": lambda values, ids, size: size - 1 not in ids,
    "a segment is empty": lambda values, ids, size: len(ids.unique()) < size,
}


@exercise(
    inputs={"values": "N D", "ids": "N in S", "num_segments": "= S"},
    examples=segment_examples,
    compare="arithmetic",
    situations=EMPTY_SEGMENT_SITUATIONS,
    mistakes=[skips_empty_segments],
    hints=[
        "What shape does the result have? What should it contain before any row is added?",
        "`values.new_zeros(...)` creates a target with the right dtype and device.",
        "Call `index_add(dim, index, source)` on that target with `dim` 0, and return its result.",
    ],
)
def segment_sum(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Add each row of `values` to the segment that its id names."""
    totals = values.new_zeros(num_segments, values.shape[1])
    for row, segment in zip(values, ids.tolist()):
        totals[segment] += row
    return totals


def target_and_columns(draw: Draw) -> Arguments:
    """Draw the arguments of `add_columns_`. Some cases have negative column indices."""
    r, c, k = draw.sizes("R C K")
    columns = draw.indices(k, start=draw.choice([0, -c]), stop=c)
    return draw.data(r, c), columns, draw.data(r, k), draw.choice([2.0, -0.5, 1.0])


def _column_example(columns: list[int], alpha: float) -> Arguments:
    source = torch.arange(1.0, 2 * len(columns) + 1).reshape(2, -1)
    return torch.full((2, 3), 10.0), torch.tensor(columns), source, alpha


@exercise(
    inputs=target_and_columns,
    examples=lambda: [
        _column_example([2, 0, 2], 2.0),
        _column_example([-1], 1.0),
        _column_example([-1, 2, -3], 0.5),
        _column_example([1], 0.0),
    ],
    compare="arithmetic",
    hints=[
        "Which `dim` selects columns? Which values in `columns` would make `index_add_` raise an "
        "error?",
        "With `C` columns, `-1 % C` is the index of the last one. `index_add_` has an `alpha` "
        "argument.",
    ],
)
def add_columns_(target: Tensor, columns: Tensor, source: Tensor, alpha: float) -> Tensor:
    """Add `alpha` times each column of `source` to the column of `target` that it is sent to."""
    for k, column in enumerate(columns.tolist()):
        target[:, column] += alpha * source[:, k]
    return target


@exercise(
    inputs={"values": "N D", "ids": "N in S", "num_segments": "= S"},
    examples=segment_examples,
    compare="arithmetic",
    situations=EMPTY_SEGMENT_SITUATIONS,
    hints=[
        "A mean is a sum divided by a count. How can you count the rows of each segment?",
        "Sum ones with `index_add`, or use `bincount` with `minlength`. The sum of an empty "
        "segment is already 0.",
        "`counts.clamp(min=1)` changes each 0 to 1. Make the counts a column with `[:, None]`, "
        "and divide by them.",
    ],
)
def segment_mean(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Average the rows of each segment, leaving 0 where there are none."""
    means = values.new_zeros(num_segments, values.shape[1])
    segments = ids.tolist()
    for row, segment in zip(values, segments):
        means[segment] += row / segments.count(segment)
    return means


def pools_the_batch(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The rows of all the samples are added to the segments of the first sample. If the batch
    dimension is merged with the next one, each sample needs its own range of `num_segments` ids."""
    totals = batched_segment_sum(values, ids, num_segments)
    totals[0] = totals.sum(0)
    totals[1:] = 0
    return totals


@exercise(
    inputs={"values": "B N D", "ids": "B N in S", "num_segments": "= S"},
    examples=lambda: [(torch.arange(1.0, 9).reshape(2, 2, 2), torch.tensor([[0, 0], [1, 0]]), 3)],
    compare="arithmetic",
    situations=EMPTY_SEGMENT_SITUATIONS,
    mistakes=[pools_the_batch],
    hints=[
        "`index_add` uses the same index for the whole batch. Which function takes an index for "
        "every element?",
        "`scatter_add` along dimension 1 needs an index with the shape of `values`.",
        "`ids[:, :, None].expand_as(values)` is that index, and it uses no extra memory.",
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


@exercise(
    inputs=labels_and_predictions,
    examples=lambda: [
        (torch.tensor([0, 1, 0]), torch.tensor([1, 1, 1]), 2),
        (torch.tensor([1, 0]), torch.tensor([0, 0]), 3),
        # A count of 300 does not fit in 8 bits.
        (torch.ones(300, dtype=torch.int64), torch.zeros(300, dtype=torch.int64), 2),
    ],
    hints=[
        "Each sample adds 1 to one element of the matrix. Can you identify that element with a "
        "single number?",
        "Row `t`, column `p` has the flat index `t * num_classes + p`.",
        "Count the flat indices with `bincount`, and pass `minlength`. Then reshape the counts.",
    ],
)
def confusion_matrix(truth: Tensor, predicted: Tensor, num_classes: int) -> Tensor:
    """Count how often each true class was given each prediction."""
    counts = [[0] * num_classes for _ in range(num_classes)]
    for row, column in zip(truth.tolist(), predicted.tolist()):
        counts[row][column] += 1
    return torch.tensor(counts)


#: When ones are added up in float16, the total stops growing at 2048. So this many values are
#: enough to show the error.
HALF_EXAMPLE_LENGTH = 2100


def many_half_precision_values(draw: Draw) -> Arguments:
    """Draw thousands of values, so that a running total in half precision loses accuracy."""
    n, s = draw.sizes("N S")
    # A case that measures how the work grows with `N` must have exactly `N` values.
    count = n if draw.scenario.growing else 2000 + 400 * n
    values = draw.uniform(count).to(draw.choice([torch.float16, torch.bfloat16]))
    return draw.arrange(values), draw.indices(count, stop=s), s


def _equal_values_example(dtype: torch.dtype, value: float) -> Arguments:
    """Return many copies of `value`, all in the first of two segments."""
    values = torch.full((HALF_EXAMPLE_LENGTH,), value, dtype=dtype)
    ids = torch.zeros(HALF_EXAMPLE_LENGTH, dtype=torch.int64)
    return values, ids, 2


def adds_in_half_precision(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The values are added in half precision. When the total is large, a small value is lost in
    rounding, so the total stops growing. Converting the total afterwards cannot bring those values
    back."""
    return values.new_zeros(num_segments).index_add(0, ids, values)


def widens_float16_only(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Your function adds float16 values accurately, but it adds bfloat16 values in half precision.
    In bfloat16, a sum of ones stops growing at 256."""
    if values.dtype == torch.float16:
        return segment_sum_half(values, ids, num_segments)
    return adds_in_half_precision(values, ids, num_segments)


@exercise(
    inputs=many_half_precision_values,
    examples=lambda: [
        _equal_values_example(torch.float16, 1.0),
        _equal_values_example(torch.bfloat16, 1.0),
        # This total fits in bfloat16, but would overflow float16.
        _equal_values_example(torch.bfloat16, 1024.0),
    ],
    compare="last place",
    gradient=False,
    situations=EMPTY_SEGMENT_SITUATIONS,
    mistakes=[adds_in_half_precision, widens_float16_only],
    hints=[
        "Which dtype does the total have while the values are being added to it?",
        "Make both the target and the source float32, and add. Convert to `values.dtype` only at "
        "the end.",
    ],
)
def segment_sum_half(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Add up in Python's own wide floats, and round only the finished totals."""
    totals = [0.0] * num_segments
    for value, segment in zip(values.tolist(), ids.tolist()):
        totals[segment] += value
    return torch.tensor(totals, dtype=values.dtype)


def scores_and_segments(draw: Draw) -> Arguments:
    """Draw the arguments of `segment_softmax`. Some scores are so large that `exp` overflows."""
    n, s = draw.sizes("N S")
    return draw.data(n, largest=500), draw.indices(n, stop=s), s


def _divide_by_segment_sums(weights: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return weights / segment_sum(weights[:, None], ids, num_segments)[ids, 0]


def exponentiates_raw_scores(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Your function seems to take the exponential of the raw scores. That exponential is inf for a
    large score and zero for a very negative score, so the division can give NaN. Subtracting one
    number from all the scores of a segment does not change their softmax."""
    return _divide_by_segment_sums(scores.exp(), ids, num_segments)


def subtracts_the_global_maximum(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Your function seems to subtract the same maximum from every segment. If all the scores of a
    segment are far below that maximum, all their exponentials are zero, and the division gives NaN.
    Each segment needs its own maximum."""
    return _divide_by_segment_sums((scores - scores.max()).exp(), ids, num_segments)


def maximum_includes_zero(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """When all the scores of a segment are negative, your function seems to use zero as their
    maximum. The exponentials of very negative scores are then zero, and the division gives NaN. By
    default, `scatter_reduce` includes the old values of its target in the maximum."""
    maxima = scores.new_zeros(num_segments).scatter_reduce(0, ids, scores, "amax")
    return _divide_by_segment_sums((scores - maxima[ids]).exp(), ids, num_segments)


def ignores_the_segments(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Your result is one softmax over all the scores. The results of each segment should sum to
    1."""
    return scores.softmax(0)


def divides_by_one_total(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """The exponentials of all the segments are divided by the same total. The results of each
    segment should sum to 1."""
    maxima = torch.stack([scores[ids == segment].max() for segment in ids])
    return (scores - maxima).softmax(0)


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
        divides_by_one_total,
    ],
    hints=[
        "A safe softmax needs a maximum and a sum. Should you compute them over all the scores, "
        "or for each segment?",
        'Find the maximum of each segment with `scatter_reduce(..., "amax", include_self=False)`. '
        "Then `maxima[ids]` gives each score the maximum of its own segment.",
        "Subtract the maxima and take `exp`. Sum each segment with `index_add`, and divide by "
        "`sums[ids]`.",
    ],
)
def segment_softmax(scores: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Take a softmax over the scores of each segment in turn."""
    result = scores.new_zeros(len(scores))
    for segment in set(ids.tolist()):
        members = ids == segment
        result[members] = scores[members].softmax(0)
    return result
