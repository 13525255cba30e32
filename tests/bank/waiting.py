"""Model-written answers for lesson 07, timing a device and not waiting for it."""

import statistics
import timeit

import torch

from .entries import right, wrong


def _time_once(fn, synchronize, clock):
    synchronize()
    start = clock()
    fn()
    synchronize()
    return clock() - start


@right("time_call")
def time_call_by_two_waits_a_call(fn, synchronize, clock, repeats):
    fn()
    return float(statistics.median(_time_once(fn, synchronize, clock) for _ in range(repeats)))


@right("time_call")
def time_call_by_differences_of_stamps(fn, synchronize, clock, repeats):
    for _ in range(3):
        fn()
    synchronize()
    stamps = [clock()]
    for _ in range(repeats):
        fn()
        synchronize()
        stamps.append(clock())
    return torch.tensor(stamps, dtype=torch.float64).diff().median().item()


@right("time_call")
def time_call_by_dropping_the_first_time(fn, synchronize, clock, repeats):
    times = [_time_once(fn, synchronize, clock) for _ in range(repeats + 1)]
    return float(sorted(times[1:])[repeats // 2])


@right("time_call")
def time_call_by_timeit(fn, synchronize, clock, repeats):
    def timer():
        synchronize()
        return clock()

    fn()
    return float(statistics.median(timeit.repeat(fn, timer=timer, repeat=repeats, number=1)))


@wrong("time_call", "has no warm-up, which shows with one or two repeats")
def time_call_cold(fn, synchronize, clock, repeats):
    return statistics.median(_time_once(fn, synchronize, clock) for _ in range(repeats))


@wrong("time_call", "reads the clock before the work has finished")
def time_call_launch_only(fn, synchronize, clock, repeats):
    fn()
    times = []
    for _ in range(repeats):
        synchronize()
        start = clock()
        fn()
        times.append(clock() - start)
    return statistics.median(times)


@wrong("time_call", "does not wait for the warm-up, so the first time includes it")
def time_call_warm_up_still_queued(fn, synchronize, clock, repeats):
    synchronize()
    fn()
    times = []
    for _ in range(repeats):
        start = clock()
        fn()
        synchronize()
        times.append(clock() - start)
    return statistics.median(times)


@wrong("time_call", "returns the mean")
def time_call_mean(fn, synchronize, clock, repeats):
    fn()
    return statistics.fmean(_time_once(fn, synchronize, clock) for _ in range(repeats))


@wrong("time_call", "returns the shortest time")
def time_call_minimum(fn, synchronize, clock, repeats):
    fn()
    return min(_time_once(fn, synchronize, clock) for _ in range(repeats))


@wrong("time_call", "takes the middle time without sorting")
def time_call_unsorted(fn, synchronize, clock, repeats):
    fn()
    return [_time_once(fn, synchronize, clock) for _ in range(repeats)][repeats // 2]


@wrong("time_call", "counts the warm-up as one of the repeats")
def time_call_one_short(fn, synchronize, clock, repeats):
    times = [_time_once(fn, synchronize, clock) for _ in range(repeats)]
    return statistics.median(times[1:])


@right("time_call")
def time_call_tensor(fn, synchronize, clock, repeats):
    fn()
    times = [_time_once(fn, synchronize, clock) for _ in range(repeats)]
    return torch.tensor(times, dtype=torch.float64).median()


@right("masked_mean")
def masked_mean_by_clamped_count(x, mask):
    return (x * mask).sum(1) / mask.sum(1).clamp(min=1)


@right("masked_mean")
def masked_mean_by_assigning_numbers(x, mask):
    kept = x.clone()
    kept[~mask] = 0
    counts = mask.count_nonzero(dim=1)
    counts[counts == 0] = 1
    return kept.sum(1) / counts


@right("masked_mean")
def masked_mean_by_softmax_weights(x, mask):
    logits = torch.zeros_like(x).masked_fill(~mask, -1e4)
    return torch.einsum("bt,bt->b", logits.softmax(1) * mask, x)


@right("masked_mean")
def masked_mean_by_scatter_reduce_into_two_bins(x, mask):
    bins = x.new_zeros(len(x), 2)
    return bins.scatter_reduce(1, mask.long(), x, "mean", include_self=False)[:, 1]


@wrong("masked_mean", "gives NaN for a row with no True entry")
def masked_mean_unguarded(x, mask):
    return (x * mask).sum(1) / mask.sum(1)


@wrong("masked_mean", "where after the division gives a NaN gradient in an empty row")
def masked_mean_where_after(x, mask):
    counts = mask.sum(1)
    return torch.where(counts > 0, (x * mask).sum(1) / counts, 0)


@wrong("masked_mean", "an epsilon in the count loses float64 precision")
def masked_mean_epsilon(x, mask):
    return (x * mask).sum(1) / (mask.to(x.dtype).sum(1) + 1e-6)


@wrong("masked_mean", "counts the non-zero values, so a kept 0 is left out")
def masked_mean_counts_values(x, mask):
    kept = x * mask
    return kept.sum(1) / (kept != 0).sum(1).clamp(min=1)


@wrong("masked_mean", "waits for the device in an if")
def masked_mean_branches(x, mask):
    counts = mask.sum(1)
    if (counts == 0).any():
        counts = counts.clamp(min=1)
    return (x * mask).sum(1) / counts


@wrong("masked_mean", "waits for the device by dividing through a boolean mask")
def masked_mean_boolean_rows(x, mask):
    out = (x * mask).sum(1)
    counts = mask.sum(1)
    some = counts > 0
    out[some] = out[some] / counts[some]
    return out


@wrong("masked_mean", "waits for the device in one-argument where")
def masked_mean_one_argument_where(x, mask):
    rows, cols = torch.where(mask)
    return x.new_zeros(len(x)).index_add(0, rows, x[rows, cols]) / mask.sum(1).clamp(min=1)


@wrong("masked_mean", "zeroes the caller's x")
def masked_mean_changes_x(x, mask):
    x[~mask] = 0
    return x.sum(1) / mask.sum(1).clamp(min=1)
