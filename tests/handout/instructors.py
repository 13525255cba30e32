"""Model-written exercises of the kind that an instructor writes. Some have weak inputs."""

import math

import torch

from checks import exercise

#: Each exercise, with the text of an edit that its inputs let through, or None if they are sound.
EXERCISES = []
IGNORE = -100


def sound(declared):
    EXERCISES.append((declared, None))
    return declared


def weak(edit):
    def register(declared):
        EXERCISES.append((declared, edit))
        return declared

    return register


def values_and_edges(draw):
    n, e = draw.sizes("N E")
    return torch.randn(n), torch.randn(e).sort().values


def count_edges(values, edges):
    result = torch.zeros(len(values), dtype=torch.int64)
    for n, value in enumerate(values):
        for edge in edges:
            if edge <= value:
                result[n] += 1
    return result


weak("edge < value")(exercise(inputs=values_and_edges)(count_edges))


def values_on_edges(draw):
    n, e = draw.sizes("N E")
    return draw.indices(n, stop=e + 2).float() - 1, torch.arange(e).float()


@sound
@exercise(inputs=values_on_edges)
def first_edge_above(values, edges):
    result = torch.full((len(values),), len(edges))
    for n, value in enumerate(values):
        for e, edge in enumerate(edges):
            if value < edge:
                result[n] = e
                break
    return result


@weak("x[b, n] >= 0.5")
@exercise(inputs={"x": "B N"})
def count_confident(x):
    result = torch.zeros(len(x), dtype=torch.int64)
    for b in range(x.shape[0]):
        for n in range(x.shape[1]):
            if x[b, n] > 0.5:
                result[b] += 1
    return result


@sound
@exercise(inputs={"x": "B N"})
def row_maximum(x):
    result = x.new_zeros(len(x))
    for b, row in enumerate(x):
        best = row[0]
        for value in row:
            if value > best:
                best = value
        result[b] = best
    return result


@sound
@exercise(inputs={"x": "N", "low": -1.0, "high": 1.5})
def clipped(x, low, high):
    result = x.clone()
    for n in range(len(x)):
        if x[n] < low:
            result[n] = low
        elif x[n] > high:
            result[n] = high
    return result


@weak("value >= row[best]")
@exercise(inputs=lambda draw: torch.randn(*draw.sizes("B N")))
def first_argmax(x):
    result = torch.zeros(len(x), dtype=torch.int64)
    for b, row in enumerate(x):
        best = 0
        for n, value in enumerate(row):
            if value > row[best]:
                best = n
        result[b] = best
    return result


@weak("`True` in place of `label != IGNORE`")
@exercise(inputs={"logits": "B V", "labels": "B in V"})
def label_logit(logits, labels):
    result = logits.new_zeros(len(labels))
    for b, label in enumerate(labels.tolist()):
        if label != IGNORE:
            result[b] = logits[b, label]
    return result


def distinct_ids(draw):
    n, spare = draw.sizes("N S")
    return draw.data(n), torch.randperm(n + spare)[:n], n + spare


@weak("totals[ids[n]] = values[n]")
@exercise(inputs=distinct_ids)
def add_at(values, ids, size):
    totals = values.new_zeros(size)
    for n in range(len(values)):
        totals[ids[n]] += values[n]
    return totals


@weak("image.shape[0]")
@exercise(inputs=lambda draw: torch.randn(4, 4))
def flat_argmax(image):
    flat = int(image.argmax())
    return torch.tensor([flat // image.shape[1], flat % image.shape[1]])


@sound
@exercise(inputs={"matrix": "N N"})
def lower_triangle(matrix):
    result = torch.zeros_like(matrix)
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            if j <= i:
                result[i, j] = matrix[i, j]
    return result


@weak("`row` in place of `row - row.max()`")
@exercise(inputs=lambda draw: torch.randn(*draw.sizes("B V")))
def stable_softmax(x):
    result = torch.zeros_like(x)
    for b, row in enumerate(x):
        weights = (row - row.max()).exp()
        result[b] = weights / weights.sum()
    return result


def overlap(start, stop, other_start, other_stop):
    return max(min(stop, other_stop) - max(start, other_start), 0)


def overlapping_intervals(draw):
    [n] = draw.sizes("N")
    return tuple(torch.stack([torch.rand(n), 1 + torch.rand(n)], 1) for _ in range(2))


@weak("in place of `max(min(stop, other_stop) - max(start, other_start), 0)`")
@exercise(inputs=overlapping_intervals)
def shared_length(first, second):
    result = first.new_zeros(len(first))
    for n in range(len(first)):
        result[n] = overlap(*first[n], *second[n])
    return result


@sound
@exercise(inputs=lambda draw: torch.randn(*draw.sizes("B V")).softmax(1))
def entropy(probs):
    result = probs.new_zeros(len(probs))
    for b, row in enumerate(probs):
        for p in row:
            result[b] -= p * p.log()
    return result


@sound
@exercise(inputs={"n": "N in 1..40"})
def halvings(n):
    result = torch.zeros_like(n)
    for i, value in enumerate(n.tolist()):
        while value > 1:
            value = value - math.ceil(value / 2)
            result[i] += 1
    return result


def tokens_and_float_mask(draw):
    b, t = draw.sizes("B T")
    return draw.data(b, t), draw.mask(b, t).float()


@sound
@exercise(inputs=tokens_and_float_mask)
def kept_mean(x, mask):
    assert x.shape == mask.shape
    result = x.new_zeros(len(x))
    for b in range(len(x)):
        kept = [x[b, t] for t in range(x.shape[1]) if mask[b, t] > 0.5]
        result[b] = sum(kept) / max(len(kept), 1)
    return result


@weak("mask[b].any()")
@exercise(inputs=lambda draw: (torch.randn(4, 30), torch.rand(4, 30) < 0.7))
def mean_or_zero(x, mask):
    result = x.new_zeros(len(x))
    for b in range(len(x)):
        if mask[b].any():
            result[b] = x[b][mask[b]].mean()
    return result


@weak("`labels[0]` in place of `labels[b]`")
@exercise(inputs=lambda draw: (torch.randn(1, 5), torch.randint(5, (1,))))
def batch_of_one(logits, labels):
    return torch.stack([logits[b, labels[b]] for b in range(len(logits))])


@weak("image[i, j] >= level")
@exercise(inputs=lambda draw: (torch.randint(256, draw.sizes("H W"), dtype=torch.uint8), 128))
def threshold(image, level):
    result = torch.zeros_like(image)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            result[i, j] = 255 if image[i, j] > level else 0
    return result


@sound
@exercise(inputs={"x": "N", "delta": "= K"})
def huber_(x, delta):
    for n in range(len(x)):
        x[n] = 0.5 * x[n] ** 2 if abs(x[n]) <= delta else delta * (abs(x[n]) - 0.5 * delta)
    return x
