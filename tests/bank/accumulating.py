"""Model-written answers for lesson 04, index_add and its pitfalls."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from .entries import right, wrong


def _sums(values, ids, num_segments):
    return values.new_zeros(num_segments, *values.shape[1:]).index_add(0, ids, values)


def _counts(ids, num_segments):
    return torch.bincount(ids, minlength=num_segments)[:, None]


def _maxima(scores, ids, num_segments):
    lowest = scores.new_full((num_segments,), -math.inf)
    return lowest.scatter_reduce(0, ids, scores.detach(), "amax")


@right("segment_sum")
def segment_sum_by_index_add(values, ids, num_segments):
    return values.new_zeros(num_segments, values.shape[1]).index_add_(0, ids, values)


@right("segment_sum")
def segment_sum_by_index_put(values, ids, num_segments):
    out = torch.zeros(num_segments, values.shape[1]).to(values)
    return out.index_put((ids,), values, accumulate=True)


@right("segment_sum")
def segment_sum_by_one_hot(values, ids, num_segments):
    return F.one_hot(ids, num_segments).to(values.dtype).T @ values


@right("segment_sum")
def segment_sum_by_sorted_prefix_sums(values, ids, num_segments):
    ordered, order = ids.contiguous().sort()
    prefix = F.pad(values[order].double().cumsum(0), (0, 0, 1, 0))
    edges = torch.searchsorted(ordered, torch.arange(num_segments + 1, device=ids.device))
    return prefix[edges].diff(dim=0).to(values.dtype)


@wrong("segment_sum", "+= keeps one row of a repeated id")
def segment_sum_plus_equals(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    out[ids] += values
    return out


@wrong("segment_sum", "drops the result of the out-of-place index_add")
def segment_sum_dropped_result(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    out.index_add(0, ids, values)
    return out


@wrong("segment_sum", "sizes the result from the largest id")
def segment_sum_sized_by_ids(values, ids, num_segments):
    return _sums(values, ids, int(ids.max()) + 1 if len(ids) else num_segments)


@wrong("segment_sum", "scatter_add does not broadcast, so only column 0 is summed")
def segment_sum_unexpanded(values, ids, num_segments):
    return values.new_zeros(num_segments, values.shape[1]).scatter_add(0, ids[:, None], values)


@wrong("segment_sum", "assumes sorted ids")
def segment_sum_assumes_sorted(values, ids, num_segments):
    prefix = F.pad(values.double().cumsum(0), (0, 0, 1, 0))
    edges = F.pad(torch.bincount(ids, minlength=num_segments).cumsum(0), (1, 0))
    return prefix[edges].diff(dim=0).to(values.dtype)


@wrong("segment_sum", "reads D from the first row, which is missing when N is 0")
def segment_sum_needs_a_row(values, ids, num_segments):
    return values.new_zeros(num_segments, len(values[0])).index_add(0, ids, values)


@wrong("segment_sum", "the target is always float32")
def segment_sum_float32(values, ids, num_segments):
    out = torch.zeros(num_segments, values.shape[1], device=values.device)
    return out.index_add(0, ids, values)


@wrong("segment_sum", "the target is made on the CPU")
def segment_sum_on_cpu(values, ids, num_segments):
    return torch.zeros(num_segments, values.shape[1], dtype=values.dtype).index_add(0, ids, values)


@wrong("segment_sum", "loops over the segments")
def segment_sum_segment_loop(values, ids, num_segments):
    return torch.stack([values[ids == s].sum(0) for s in range(num_segments)])


@wrong("segment_sum", "going through NumPy loses the gradient")
def segment_sum_through_numpy(values, ids, num_segments):
    out = np.zeros((num_segments, values.shape[1]))
    np.add.at(out, ids.cpu().numpy(), values.detach().cpu().numpy())
    return torch.from_numpy(out).to(values)


@right("segment_mean")
def segment_mean_by_sum_and_count(values, ids, num_segments):
    return _sums(values, ids, num_segments) / _counts(ids, num_segments).clamp(min=1)


@right("segment_mean")
def segment_mean_by_scatter_reduce(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    return out.scatter_reduce(0, ids[:, None].expand_as(values), values, "mean", include_self=False)


@right("segment_mean")
def segment_mean_by_dividing_first(values, ids, num_segments):
    return _sums(values / _counts(ids, num_segments)[ids], ids, num_segments)


@right("segment_mean")
def segment_mean_by_normalised_membership(values, ids, num_segments):
    member = (torch.arange(num_segments, device=ids.device)[:, None] == ids).to(values.dtype)
    return F.normalize(member, p=1, dim=1) @ values


@wrong("segment_mean", "an empty segment is NaN")
def segment_mean_divides_by_zero(values, ids, num_segments):
    return _sums(values, ids, num_segments) / _counts(ids, num_segments)


@wrong("segment_mean", "include_self counts the starting zero")
def segment_mean_includes_self(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    return out.scatter_reduce(0, ids[:, None].expand_as(values), values, "mean")


@wrong("segment_mean", "+= counts a repeated id once")
def segment_mean_plus_equals_count(values, ids, num_segments):
    counts = values.new_zeros(num_segments, 1)
    counts[ids] += 1
    return _sums(values, ids, num_segments) / counts.clamp(min=1)


@wrong("segment_mean", "bincount without minlength misses empty segments at the end")
def segment_mean_short_counts(values, ids, num_segments):
    return _sums(values, ids, num_segments) / torch.bincount(ids).clamp(min=1)[:, None]


@wrong("segment_mean", "the counts broadcast along D")
def segment_mean_counts_along_columns(values, ids, num_segments):
    counts = torch.bincount(ids, minlength=num_segments)
    return _sums(values, ids, num_segments) / counts.clamp(min=1)


@wrong("segment_mean", "an epsilon in the divisor biases every mean")
def segment_mean_epsilon(values, ids, num_segments):
    return _sums(values, ids, num_segments) / (_counts(ids, num_segments).to(values) + 1e-6)


@wrong("segment_mean", "/= divides the given values")
def segment_mean_changes_values(values, ids, num_segments):
    values /= _counts(ids, num_segments)[ids]
    return _sums(values, ids, num_segments)


@wrong("segment_mean", "the ones that it counts are made on the CPU")
def segment_mean_cpu_ones(values, ids, num_segments):
    ones = torch.ones(len(ids), 1, dtype=values.dtype)
    counts = values.new_zeros(num_segments, 1).index_add(0, ids, ones)
    return _sums(values, ids, num_segments) / counts.clamp(min=1)


@wrong("segment_mean", "counts in a loop over ids.tolist()")
def segment_mean_list_loop(values, ids, num_segments):
    counts = [0] * num_segments
    for segment in ids.tolist():
        counts[segment] += 1
    return _sums(values, ids, num_segments) / values.new_tensor(counts).clamp(min=1)[:, None]


@right("add_columns_")
def add_columns_by_index_add(target, columns, source, alpha):
    return target.index_add_(1, columns % target.shape[1], source, alpha=alpha)


@right("add_columns_")
def add_columns_by_scatter_add(target, columns, source, alpha):
    wrapped = torch.where(columns < 0, columns + target.shape[1], columns)
    return target.scatter_add_(1, wrapped.expand_as(source), alpha * source)


@right("add_columns_")
def add_columns_by_index_put(target, columns, source, alpha):
    target.T.index_put_((columns,), alpha * source.T, accumulate=True)
    return target


@right("add_columns_")
def add_columns_by_matrix_product(target, columns, source, alpha):
    routes = torch.eye(target.shape[1], dtype=target.dtype, device=target.device)[columns]
    return target.addmm_(source, routes, alpha=alpha)


@wrong("add_columns_", "+= keeps one addition to a repeated column")
def add_columns_plus_equals(target, columns, source, alpha):
    target[:, columns] += alpha * source
    return target


@wrong("add_columns_", "index_add_ refuses negative columns")
def add_columns_unwrapped(target, columns, source, alpha):
    return target.index_add_(1, columns, source, alpha=alpha)


@wrong("add_columns_", "clamps a negative column to 0")
def add_columns_clamped(target, columns, source, alpha):
    return target.index_add_(1, columns.clamp(min=0), source, alpha=alpha)


@wrong("add_columns_", "wraps by the source's width")
def add_columns_wraps_by_source(target, columns, source, alpha):
    wrapped = torch.where(columns < 0, columns + source.shape[1], columns)
    return target.index_add_(1, wrapped, source, alpha=alpha)


@wrong("add_columns_", "ignores alpha")
def add_columns_without_alpha(target, columns, source, alpha):
    return target.index_add_(1, columns % target.shape[1], source)


@wrong("add_columns_", "the out-of-place index_add leaves the target alone")
def add_columns_out_of_place(target, columns, source, alpha):
    return target.index_add(1, columns % target.shape[1], source, alpha=alpha)


@wrong("add_columns_", "*= scales the given source")
def add_columns_changes_source(target, columns, source, alpha):
    source *= alpha
    return target.index_add_(1, columns % target.shape[1], source)


@wrong("add_columns_", "wraps the given columns in place")
def add_columns_changes_columns(target, columns, source, alpha):
    columns[columns < 0] += target.shape[1]
    return target.index_add_(1, columns, source, alpha=alpha)


@wrong("add_columns_", "loops over columns.tolist()")
def add_columns_list_loop(target, columns, source, alpha):
    for k, column in enumerate(columns.tolist()):
        target[:, column] += alpha * source[:, k]
    return target


@right("confusion_matrix")
def confusion_matrix_by_bincount(truth, predicted, num_classes):
    cells = truth * num_classes + predicted
    return torch.bincount(cells, minlength=num_classes**2).view(num_classes, num_classes)


@right("confusion_matrix")
def confusion_matrix_by_index_put(truth, predicted, num_classes):
    out = truth.new_zeros(num_classes, num_classes)
    return out.index_put_((truth, predicted), torch.ones_like(truth), accumulate=True)


@right("confusion_matrix")
def confusion_matrix_by_one_hot_rows(truth, predicted, num_classes):
    out = truth.new_zeros(num_classes, num_classes)
    return out.index_add_(0, truth, F.one_hot(predicted, num_classes))


@right("confusion_matrix")
def confusion_matrix_by_searchsorted(truth, predicted, num_classes):
    cells = (truth * num_classes + predicted).sort().values
    edges = torch.searchsorted(cells, torch.arange(num_classes**2 + 1, device=truth.device))
    return edges.diff().view(num_classes, num_classes)


@wrong("confusion_matrix", "+= counts a repeated pair once")
def confusion_matrix_plus_equals(truth, predicted, num_classes):
    out = truth.new_zeros(num_classes, num_classes)
    out[truth, predicted] += 1
    return out


@wrong("confusion_matrix", "truth runs along the columns")
def confusion_matrix_transposed(truth, predicted, num_classes):
    cells = predicted * num_classes + truth
    return torch.bincount(cells, minlength=num_classes**2).view(num_classes, num_classes)


@wrong("confusion_matrix", "bincount without minlength needs the last cell to be used")
def confusion_matrix_short(truth, predicted, num_classes):
    return torch.bincount(truth * num_classes + predicted).view(num_classes, num_classes)


@wrong("confusion_matrix", "takes the number of classes from the labels")
def confusion_matrix_sized_by_labels(truth, predicted, num_classes):
    K = int(max(truth.max(), predicted.max())) + 1
    return torch.bincount(truth * K + predicted, minlength=K * K).view(K, K)


@wrong("confusion_matrix", "the counts are floats")
def confusion_matrix_floats(truth, predicted, num_classes):
    return F.one_hot(truth, num_classes).float().T @ F.one_hot(predicted, num_classes).float()


@wrong("confusion_matrix", "builds the cell numbers inside the given truth")
def confusion_matrix_changes_truth(truth, predicted, num_classes):
    cells = truth.mul_(num_classes).add_(predicted)
    return torch.bincount(cells, minlength=num_classes**2).view(num_classes, num_classes)


@wrong("confusion_matrix", "the matrix is made on the CPU")
def confusion_matrix_on_cpu(truth, predicted, num_classes):
    out = torch.zeros(num_classes, num_classes, dtype=torch.int64)
    return out.index_put_((truth, predicted), torch.ones_like(truth), accumulate=True)


@wrong("confusion_matrix", "loops over NumPy arrays")
def confusion_matrix_numpy_loop(truth, predicted, num_classes):
    out = np.zeros((num_classes, num_classes), dtype=np.int64)
    for t, p in zip(truth.cpu().numpy(), predicted.cpu().numpy(), strict=True):
        out[t, p] += 1
    return torch.from_numpy(out).to(truth.device)


@right("batched_segment_sum")
def batched_segment_sum_by_scatter_add(values, ids, num_segments):
    B, _, D = values.shape
    index = ids[..., None].expand_as(values)
    return values.new_zeros(B, num_segments, D).scatter_add(1, index, values)


@right("batched_segment_sum")
def batched_segment_sum_by_offsets(values, ids, num_segments):
    B = len(values)
    rows = ids + num_segments * torch.arange(B, device=ids.device)[:, None]
    out = _sums(values.flatten(0, 1), rows.flatten(), B * num_segments)
    return out.unflatten(0, (B, num_segments))


@right("batched_segment_sum")
def batched_segment_sum_by_einsum(values, ids, num_segments):
    return torch.einsum("bns,bnd->bsd", F.one_hot(ids, num_segments).to(values.dtype), values)


@right("batched_segment_sum")
def batched_segment_sum_by_vmap(values, ids, num_segments):
    return torch.vmap(lambda v, i: _sums(v, i, num_segments))(values, ids)


@wrong("batched_segment_sum", "every batch entry uses the first entry's ids")
def batched_segment_sum_first_ids(values, ids, num_segments):
    B, _, D = values.shape
    return values.new_zeros(B, num_segments, D).index_add(1, ids[0], values)


@wrong("batched_segment_sum", "+= keeps one row of a repeated id")
def batched_segment_sum_plus_equals(values, ids, num_segments):
    B, _, D = values.shape
    out = values.new_zeros(B, num_segments, D)
    out[torch.arange(B)[:, None], ids] += values
    return out


@wrong("batched_segment_sum", "scatter_add does not broadcast, so only feature 0 is summed")
def batched_segment_sum_unexpanded(values, ids, num_segments):
    B, _, D = values.shape
    return values.new_zeros(B, num_segments, D).scatter_add(1, ids[..., None], values)


@wrong("batched_segment_sum", "offsets by the largest id, not by num_segments")
def batched_segment_sum_offsets_from_ids(values, ids, num_segments):
    B = len(values)
    rows = ids + (ids.max() + 1) * torch.arange(B, device=ids.device)[:, None]
    out = _sums(values.flatten(0, 1), rows.flatten(), B * num_segments)
    return out.unflatten(0, (B, num_segments))


@wrong("batched_segment_sum", "+= adds the offsets to the given ids")
def batched_segment_sum_changes_ids(values, ids, num_segments):
    B = len(values)
    ids += num_segments * torch.arange(B, device=ids.device)[:, None]
    out = _sums(values.flatten(0, 1), ids.flatten(), B * num_segments)
    return out.unflatten(0, (B, num_segments))


@wrong("batched_segment_sum", "adds offsets made on the CPU to the ids")
def batched_segment_sum_cpu_offsets(values, ids, num_segments):
    B = len(values)
    rows = ids + num_segments * torch.arange(B)[:, None]
    out = _sums(values.flatten(0, 1), rows.flatten(), B * num_segments)
    return out.unflatten(0, (B, num_segments))


@wrong("batched_segment_sum", "view needs contiguous values")
def batched_segment_sum_contiguous_only(values, ids, num_segments):
    B, N, D = values.shape
    rows = ids + num_segments * torch.arange(B, device=ids.device)[:, None]
    return _sums(values.view(B * N, D), rows.flatten(), B * num_segments).view(B, num_segments, D)


@wrong("batched_segment_sum", "sums in float32, then casts back")
def batched_segment_sum_through_float32(values, ids, num_segments):
    return (F.one_hot(ids, num_segments).float().mT @ values.float()).to(values.dtype)


@wrong("batched_segment_sum", "loops over the batch")
def batched_segment_sum_batch_loop(values, ids, num_segments):
    return torch.stack([_sums(values[b], ids[b], num_segments) for b in range(len(values))])


@right("segment_sum_half")
def segment_sum_half_by_float32(values, ids, num_segments):
    return _sums(values.float(), ids, num_segments).to(values.dtype)


@right("segment_sum_half")
def segment_sum_half_by_bincount(values, ids, num_segments):
    return torch.bincount(ids, values.detach().double(), num_segments).to(values.dtype)


@right("segment_sum_half")
def segment_sum_half_by_masked_rows(values, ids, num_segments):
    member = torch.arange(num_segments, device=ids.device)[:, None] == ids
    return torch.where(member, values, 0).sum(1, dtype=torch.float32).to(values.dtype)


@right("segment_sum_half")
def segment_sum_half_by_segment_reduce(values, ids, num_segments):
    lengths = torch.bincount(ids, minlength=num_segments)
    ordered = values.double()[ids.argsort()]
    return torch.segment_reduce(ordered, "sum", lengths=lengths).to(values.dtype)


@wrong("segment_sum_half", "accumulates in half precision, so the sums stall")
def segment_sum_half_stalls(values, ids, num_segments):
    return values.new_zeros(num_segments).index_add(0, ids, values)


@wrong("segment_sum_half", "does not cast back")
def segment_sum_half_stays_float32(values, ids, num_segments):
    return _sums(values.float(), ids, num_segments)


@wrong("segment_sum_half", "the result is always float16")
def segment_sum_half_always_float16(values, ids, num_segments):
    return _sums(values.float(), ids, num_segments).half()


@wrong("segment_sum_half", "widens float16 only, so bfloat16 sums stall")
def segment_sum_half_forgets_bfloat16(values, ids, num_segments):
    wide = values.float() if values.dtype == torch.float16 else values
    return _sums(wide, ids, num_segments).to(values.dtype)


@wrong("segment_sum_half", "casts the prefix sums back before subtracting them")
def segment_sum_half_rounded_prefix(values, ids, num_segments):
    prefix = F.pad(values[ids.argsort()].double().cumsum(0), (1, 0)).to(values.dtype)
    return prefix[F.pad(torch.bincount(ids, minlength=num_segments).cumsum(0), (1, 0))].diff()


@wrong("segment_sum_half", "bincount without minlength misses empty segments at the end")
def segment_sum_half_short(values, ids, num_segments):
    return torch.bincount(ids, values.detach().double()).to(values.dtype)


@wrong("segment_sum_half", "the float32 target is made on the CPU")
def segment_sum_half_on_cpu(values, ids, num_segments):
    return torch.zeros(num_segments).index_add(0, ids, values.float()).to(values.dtype)


@wrong("segment_sum_half", "sums Python floats in a loop over .tolist()")
def segment_sum_half_list_loop(values, ids, num_segments):
    totals = [0.0] * num_segments
    for segment, value in zip(ids.tolist(), values.tolist(), strict=True):
        totals[segment] += value
    return values.new_tensor(totals)


@right("segment_softmax")
def segment_softmax_by_segment_maximum(scores, ids, num_segments):
    weights = (scores - _maxima(scores, ids, num_segments)[ids]).exp()
    return weights / _sums(weights, ids, num_segments)[ids]


@right("segment_softmax")
def segment_softmax_by_masked_rows(scores, ids, num_segments):
    member = torch.arange(num_segments, device=ids.device)[:, None] == ids
    table = torch.where(member, scores, torch.finfo(scores.dtype).min).softmax(1)
    return table.gather(0, ids[None])[0]


@right("segment_softmax")
def segment_softmax_by_pairwise_margins(scores, ids, num_segments):
    margins = (scores - scores[:, None]).masked_fill(ids != ids[:, None], -math.inf)
    return (-margins.logsumexp(1)).exp()


@wrong("segment_softmax", "exp overflows without a shift")
def segment_softmax_unshifted(scores, ids, num_segments):
    weights = scores.exp()
    return weights / _sums(weights, ids, num_segments)[ids]


@wrong("segment_softmax", "shifts by the global maximum, so low segments underflow")
def segment_softmax_global_maximum(scores, ids, num_segments):
    weights = (scores - scores.max()).exp()
    return weights / _sums(weights, ids, num_segments)[ids]


@wrong("segment_softmax", "the maximum includes the starting zero, so low segments underflow")
def segment_softmax_includes_self(scores, ids, num_segments):
    maxima = scores.new_zeros(num_segments).scatter_reduce(0, ids, scores.detach(), "amax")
    weights = (scores - maxima[ids]).exp()
    return weights / _sums(weights, ids, num_segments)[ids]


@wrong("segment_softmax", "normalises over all segments together")
def segment_softmax_one_total(scores, ids, num_segments):
    return (scores - _maxima(scores, ids, num_segments)[ids]).softmax(0)


@wrong("segment_softmax", "+= keeps one term of each segment's total")
def segment_softmax_plus_equals(scores, ids, num_segments):
    weights = (scores - _maxima(scores, ids, num_segments)[ids]).exp()
    totals = scores.new_zeros(num_segments)
    totals[ids] += weights
    return weights / totals[ids]


@wrong("segment_softmax", "no gradient flows through the totals")
def segment_softmax_detached_totals(scores, ids, num_segments):
    weights = (scores - _maxima(scores, ids, num_segments)[ids]).exp()
    return weights / _sums(weights.detach(), ids, num_segments)[ids]


@wrong("segment_softmax", "an empty segment's row is NaN and spoils the sum")
def segment_softmax_empty_row(scores, ids, num_segments):
    member = torch.arange(num_segments, device=ids.device)[:, None] == ids
    return torch.where(member, scores, -math.inf).softmax(1).sum(0)


@wrong("segment_softmax", "-= shifts the given scores")
def segment_softmax_changes_scores(scores, ids, num_segments):
    scores -= _maxima(scores, ids, num_segments)[ids]
    weights = scores.exp()
    return weights / _sums(weights, ids, num_segments)[ids]


@wrong("segment_softmax", "loops over the segments that occur")
def segment_softmax_segment_loop(scores, ids, num_segments):
    out = torch.zeros_like(scores)
    for segment in ids.unique():
        out[ids == segment] = scores[ids == segment].softmax(0)
    return out
