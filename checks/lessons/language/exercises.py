"""The exercises of lesson 09."""

from functools import wraps

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.judging.draw import Draw
from checks.lessons.declaring import exercise, from_shapes
from checks.runner.protocol import Arguments

SequenceAndPosition = tuple[Tensor, Tensor]

#: The label of a token that is left out of the loss. It is the default in `F.cross_entropy`.
IGNORED_LABEL = -100


def _counting(*shape: int) -> Tensor:
    """Return a float tensor of this shape that holds 1, 2, 3 and so on."""
    return torch.arange(1.0, torch.Size(shape).numel() + 1).reshape(shape)


@from_shapes(hidden="B T D", ends="2 B in T")
def hidden_and_mask(draw: Draw, hidden: Tensor, ends: Tensor) -> Arguments:
    """Make a mask that is 1 from `ends[0, b]` to `ends[1, b]` in row `b`, in either order.

    A row can therefore have padding on the left, on the right, or on both sides.
    """
    steps = torch.arange(hidden.shape[1])
    real = (steps >= ends.amin(0)[:, None]) & (steps <= ends.amax(0)[:, None])
    return hidden, draw.arrange(real.long())


def counts_the_real_steps(hidden: Tensor, mask: Tensor) -> Tensor:
    """Your function seems to find the last real token from the number of real tokens. That works
    only if there is no padding on the left."""
    return last_real_token(hidden, mask.sort(descending=True).values)


def takes_the_last_step(hidden: Tensor, mask: Tensor) -> Tensor:
    """Your function takes the last time step of every sequence. In a sequence that is padded on the
    right, that time step is padding."""
    return hidden[:, -1]


def takes_the_first_real_step(hidden: Tensor, mask: Tensor) -> Tensor:
    """Your function takes the first real token of each sequence, not the last. If several elements
    equal the maximum, `argmax` returns the index of the first one."""
    return last_real_token(hidden.flip(1), mask.flip(1))


@exercise(
    inputs=hidden_and_mask,
    examples=lambda: [
        (_counting(1, 3, 1), torch.tensor([[0, 1, 1]])),
        (_counting(1, 3, 1), torch.tensor([[1, 1, 0]])),
        (_counting(3, 4, 2), torch.tensor([[1, 1, 0, 0], [0, 1, 1, 1], [0, 1, 1, 0]])),
    ],
    situations={
        "a sequence is padded on both sides": lambda hidden, mask: (
            (mask[:, [0, -1]] == 0).all(1).any()
        ),
        "a sequence is padded on the left": lambda hidden, mask: not mask[:, 0].all(),
        "a sequence is padded on the right": lambda hidden, mask: not mask[:, -1].all(),
    },
    mistakes=[counts_the_real_steps, takes_the_last_step, takes_the_first_real_step],
    hints=[
        "`argmax` returns the index of the first maximum. How can you change `mask` so that its "
        "first maximum is at the last real token?",
        "Take the cumulative sum of `mask`, or multiply `mask` by `arange(1, T + 1)`. In both "
        "cases, the first maximum is at the last real token.",
        "`argmax` then gives a `(B,)` tensor of indices. Use it together with a batch index of "
        "shape `(B,)`.",
    ],
)
def last_real_token(hidden: Tensor, mask: Tensor) -> Tensor:
    """Take from each row the last step at which its mask is 1."""
    result = hidden.new_zeros(len(hidden), hidden.shape[2])
    for b, flags in enumerate(mask.tolist()):
        result[b] = hidden[b, max(t for t, real in enumerate(flags) if real)]
    return result


@from_shapes(logits="B T V", labels="B T in -1..V-1", plain=False)
def logits_and_labels(draw: Draw, logits: Tensor, labels: Tensor) -> Arguments:
    """Turn each label that was drawn as -1 into one that is ignored."""
    return logits, labels.masked_fill_(labels < 0, IGNORED_LABEL)


def label_examples() -> list[Arguments]:
    logits = torch.tensor([[[2.0, 0.0], [0.0, 1.0], [3.0, 0.0]]])
    label_rows = (
        [0, 1, 1],
        [1, IGNORED_LABEL, 0],
        [IGNORED_LABEL, 0, IGNORED_LABEL],
        [0, IGNORED_LABEL, IGNORED_LABEL],
    )
    examples: list[Arguments] = [(logits, torch.tensor([row])) for row in label_rows]
    extreme = torch.tensor([[[1000.0, -1000.0, 0.0], [-999.0, -1000.0, -998.0], [0.0, 0.0, 0.0]]])
    examples.append((extreme, torch.tensor([[0, 1, 2]])))
    return examples


def is_not_shifted(logits: Tensor, labels: Tensor) -> Tensor:
    """The logits of each time step are paired with the label of the same time step. They should be
    paired with the label of the next time step."""
    return sequence_logprob(F.pad(logits, (0, 0, 0, 1)), F.pad(labels, (1, 0)))


def is_shifted_backwards(logits: Tensor, labels: Tensor) -> Tensor:
    """The logits of each time step are paired with the label of the previous time step. They should
    be paired with the label of the next time step."""
    return sequence_logprob(logits.flip(1), labels.flip(1))


def scores_the_last_step(logits: Tensor, labels: Tensor) -> Tensor:
    """The last time step is scored too, with the first label of its sequence. The last time step
    has no next label, so it should add nothing. `roll` wraps around, and does not drop an
    element."""
    return sequence_logprob(F.pad(logits, (0, 0, 0, 1)), torch.cat([labels, labels[:, :1]], 1))


def counts_the_ignored(logits: Tensor, labels: Tensor) -> Tensor:
    """A label that should be skipped is scored as the first token of the vocabulary. Replacing that
    label with a valid id avoids an error, but its term must still be left out of the sum."""
    return sequence_logprob(logits, labels.clamp(min=0))


def ignores_token_zero(logits: Tensor, labels: Tensor) -> Tensor:
    """Your function also skips the label 0, which is a real token. After the skipped labels are
    replaced with a valid id, you can no longer tell them from real labels."""
    return sequence_logprob(logits, labels.masked_fill(labels == 0, IGNORED_LABEL))


def mask_is_not_shifted(logits: Tensor, labels: Tensor) -> Tensor:
    """Your function skips the wrong terms: each skipped term is one time step too late. The mask
    needs the same shift as the labels."""
    follows_ignored = labels.roll(1, 1) < 0
    return sequence_logprob(logits, labels.clamp(min=0).masked_fill(follows_ignored, IGNORED_LABEL))


@exercise(
    inputs=logits_and_labels,
    examples=label_examples,
    compare="arithmetic",
    situations={"a label is -100": lambda logits, labels: (labels == IGNORED_LABEL).any()},
    mistakes=[
        is_not_shifted,
        is_shifted_backwards,
        scores_the_last_step,
        counts_the_ignored,
        ignores_token_zero,
        mask_is_not_shifted,
    ],
    hints=[
        "Which time step has no next label to predict? Which label has no time step before it?",
        "Remove the last time step from `logits`, and the first from `labels`. Make a mask of the "
        "labels that are -100, and replace them with a valid id before you gather.",
        "Gather from the `log_softmax`. Set the result to 0 where the label was -100, and sum "
        "over the time steps.",
    ],
)
def sequence_logprob(logits: Tensor, labels: Tensor) -> Tensor:
    """Add up the log probability that each step gives to the next label, unless that is -100."""
    result = logits.new_zeros(len(logits))
    for b, row in enumerate(labels.tolist()):
        for t, label in enumerate(row[1:]):
            if label != IGNORED_LABEL:
                result[b] += logits[b, t, label] - logits[b, t].logsumexp(0)
    return result


@exercise(
    inputs={"x": "B T heads*D", "heads": "= heads"},
    examples=lambda: [(_counting(1, 2, 2), 2), (_counting(1, 3, 4), 2)],
    memory="view",
    hints=[
        "Which dimension of `x` contains the heads? Can you split it into two dimensions without "
        "moving any data?",
        "First reshape to `(B, T, heads, D)`, which keeps the row-major order. Then transpose two "
        "dimensions.",
    ],
)
def split_heads(x: Tensor, heads: int) -> Tensor:
    """Give each head its own run of neighbouring features, at every step."""
    batch, steps, features = x.shape
    size = features // heads
    result = x.new_zeros(batch, heads, steps, size)
    for h in range(heads):
        result[:, h] = x[:, :, h * size : (h + 1) * size]
    return result


@from_shapes(values="B N D", keys="B N in N")
def values_and_order(draw: Draw, values: Tensor, keys: Tensor) -> Arguments:
    """Make the argument `order` by sorting random `keys`, so that each row is a permutation."""
    return values, draw.arrange(keys.argsort(dim=1, stable=True))


def applies_the_order_again(values: Tensor, order: Tensor) -> Tensor:
    """Your function applies the permutation again, and does not undo it. It reads row `n` of the
    result from index `order[b, n]`, but that index says where row `n` of `values` should go."""
    return restore_order(values, order.argsort(1))


@exercise(
    inputs=values_and_order,
    examples=lambda: [
        (_counting(1, 3, 1), torch.tensor([[1, 2, 0]])),
        (_counting(2, 3, 2), torch.tensor([[2, 0, 1], [1, 2, 0]])),
    ],
    mistakes=[applies_the_order_again],
    hints=[
        "Does `order[b, n]` say where row `n` comes from, or where it goes? Which function takes "
        "an index of that kind?",
        "`scatter` along dimension 1 writes each element at the index that you give for it. That "
        "index tensor needs the shape of `values`.",
        "`order[:, :, None]` is `(B, N, 1)`. Expand it to `(B, N, D)`, and scatter into a new "
        "tensor.",
    ],
)
def restore_order(values: Tensor, order: Tensor) -> Tensor:
    """Send row `n` of item `b` back to place `order[b, n]`."""
    result = torch.zeros_like(values)
    for b, destinations in enumerate(order.tolist()):
        for n, destination in enumerate(destinations):
            result[b, destination] = values[b, n]
    return result


@from_shapes(gaps="B V in 1..3", keys="B V in V")
def probs_and_p(draw: Draw, gaps: Tensor, keys: Tensor) -> Arguments:
    """Make rows of probabilities that all differ, in random order, and pick `p`.

    Each probability is an integer divided by a power of two. Such numbers add up exactly, so
    rounding never decides whether a sum reaches `p`.
    """
    weights = gaps.cumsum(1)
    # Raise the largest weight of each row, so that all rows sum to the same power of two.
    largest_sum = int(weights.sum(1).max())
    total = 2 ** (largest_sum - 1).bit_length()
    weights[:, -1] += total - weights.sum(1)
    shuffled = weights.gather(1, keys.argsort(dim=1, stable=True))
    probs = shuffled.to(draw.scenario.dtype) / total
    return draw.arrange(probs), draw.choice([0.7, 0.9, 0.3, 0.75, 0.8, 1.0, 0.6])


def top_p_examples() -> list[Arguments]:
    probs = torch.tensor([[0.375, 0.125, 0.5]])
    examples: list[Arguments] = [(probs, p) for p in (0.7, 0.3, 0.5, 0.875, 1.0)]
    two_rows = torch.tensor([[0.125, 0.5, 0.375], [0.1875, 0.0625, 0.75]])
    examples.append((two_rows, 0.6))
    return examples


def _sum_equals_p(probs: Tensor, p: float) -> Tensor:
    return (probs.sort(descending=True).values.cumsum(1) == p).any()


def stops_short_of_p(probs: Tensor, p: float) -> Tensor:
    """Your mask keeps one token too few, so the kept probabilities can sum to less than `p`. The
    token that makes the sum reach `p` must be kept too."""
    at_least_as_likely = probs[:, None] >= probs[..., None]
    sum_including_token = (probs[:, None] * at_least_as_likely).sum(2)
    return sum_including_token <= p


@wraps(stops_short_of_p)
def _stops_below_p(probs: Tensor, p: float) -> Tensor:
    # The same mistake with `<` in place of `<=`.
    return stops_short_of_p(probs, p - 1e-6)


def stays_sorted(probs: Tensor, p: float) -> Tensor:
    """Your mask keeps the correct number of tokens, but it is still in sorted order. Each element
    of the mask must go back to the index of its own token."""
    return top_p_mask(probs.sort(descending=True).values, p)


def sorts_the_mask_again(probs: Tensor, p: float) -> Tensor:
    """Your mask keeps the correct number of tokens, but it is not put back in the original order.
    The indices from a sort say where each sorted element must be written. `gather` uses them to
    read instead."""
    return stays_sorted(probs, p).gather(1, probs.argsort(descending=True))


@exercise(
    inputs=probs_and_p,
    examples=top_p_examples,
    gradient=False,
    situations={"the most likely tokens sum to exactly `p`": _sum_equals_p},
    mistakes=[stops_short_of_p, _stops_below_p, stays_sorted, sorts_the_mask_again],
    hints=[
        "Look at the tokens from the most likely to the least likely. When is a token still "
        "needed? Think about the sum of the probabilities before it.",
        "Keep a token if the more likely tokens sum to less than `p`. That sum is the cumulative "
        "sum minus the token's own probability.",
        "This mask is in sorted order. To undo the sort, `scatter` it with the indices that "
        "`sort` returned.",
    ],
)
def top_p_mask(probs: Tensor, p: float) -> Tensor:
    """Mark each row's likeliest tokens, one by one, until their sum reaches `p`."""
    keep = torch.zeros_like(probs, dtype=torch.bool)
    for b, row in enumerate(probs.tolist()):
        reached = 0.0
        for token in sorted(range(len(row)), key=row.__getitem__, reverse=True):
            keep[b, token] = reached < p
            reached += row[token]
    return keep


def reads_the_first_item(cache: Tensor, parents: Tensor) -> Tensor:
    """Every prompt gets the beams of the first prompt. A value in `parents` is an index among the
    beams of one prompt, but `cache` has a row for each beam of every prompt."""
    return cache[parents.flatten()]


def _write_to_parents(target: Tensor, cache: Tensor, parents: Tensor) -> Tensor:
    """Write each row of `cache` to its parent's row of `target`. The last write to a row stays."""
    beams = parents.shape[1]
    for row, parent in enumerate(parents.flatten().tolist()):
        target[row - row % beams + parent] = cache[row]
    return target


def writes_to_the_parent(cache: Tensor, parents: Tensor) -> Tensor:
    """Your function writes each beam to the row of its parent, but it should read each beam from
    that row. `parents[b, k]` says where new row `k` comes from, not where old row `k` goes."""
    return _write_to_parents(cache.clone(), cache, parents)


@wraps(writes_to_the_parent)
def writes_to_the_parent_in_zeros(cache: Tensor, parents: Tensor) -> Tensor:
    return _write_to_parents(torch.zeros_like(cache), cache, parents)


@exercise(
    inputs={"cache": "B*K H L D", "parents": "B K in K"},
    examples=lambda: [
        (_counting(4, 1, 1, 1), torch.tensor([[1, 1], [1, 0]])),
        (_counting(6, 1, 1, 2), torch.tensor([[1, 2, 0], [2, 0, 0]])),
    ],
    situations={"there is more than one prompt": lambda cache, parents: len(parents) > 1},
    mistakes=[reads_the_first_item, writes_to_the_parent, writes_to_the_parent_in_zeros],
    hints=[
        "Each prompt has `K` beams. Which row of `cache` is beam 0 of prompt 1?",
        "Add `b * K` to row `b` of `parents`, flatten the result, and use it as an index. Or "
        "reshape the cache to `(B, K, H, L, D)`, and index it with a batch index and `parents`.",
    ],
)
def reorder_beams(cache: Tensor, parents: Tensor) -> Tensor:
    """Give each beam a copy of the cache of its parent, which is a beam of the same item."""
    result = torch.zeros_like(cache)
    beams = parents.shape[1]
    for b, chosen in enumerate(parents.tolist()):
        for k, parent in enumerate(chosen):
            result[b * beams + k] = cache[b * beams + parent]
    return result


@from_shapes(pool="P S D", table="B M in P")
def pool_table_and_length(draw: Draw, pool: Tensor, table: Tensor) -> Arguments:
    """Pick a length that fits in the pages of one row of `table`."""
    return pool, table, draw.integer(1, table.shape[1] * pool.shape[1])


@exercise(
    inputs=pool_table_and_length,
    examples=lambda: [
        (_counting(3, 2, 1), torch.tensor([[2, 0]]), 3),
        (_counting(4, 2, 1), torch.tensor([[3, 0, 1], [3, 2, 0]]), 5),
    ],
    situations={
        "the last page that is read is not full": lambda pool, table, length: length % pool.shape[1]
    },
    hints=[
        "What shape does `pool[table]` have? Which two of its dimensions must you merge, to list "
        "the tokens of a sequence?",
        "Merge `M` and `S` into one dimension, and keep its first `length` elements. Or start "
        "from `arange(length)`, and compute a page and a slot for every token.",
    ],
)
def read_pages(pool: Tensor, table: Tensor, length: int) -> Tensor:
    """Read the first `length` steps of each sequence from the pages that its row names."""
    result = pool.new_zeros(len(table), length, pool.shape[2])
    for b, pages in enumerate(table.tolist()):
        for t in range(length):
            entry, slot = divmod(t, pool.shape[1])
            result[b, t] = pool[pages[entry], slot]
    return result


@from_shapes(lengths="N in 0..longest")
def lengths_and_total(draw: Draw, lengths: Tensor) -> Arguments:
    return lengths, int(lengths.sum())


def counts_from_the_end(lengths: Tensor, total: int) -> SequenceAndPosition:
    """Your positions are counted from the end of each sequence, so they are negative. A cumulative
    sum includes the length of the sequence itself, so it gives the end and not the start."""
    sequence, position = packed_positions(lengths, total)
    return sequence, position - lengths[sequence]


def keeps_the_end(lengths: Tensor, total: int) -> SequenceAndPosition:
    """When a new sequence starts, its first token is given to an earlier sequence. A token whose
    index equals the end of one sequence is already part of a later sequence. `searchsorted` has an
    option, `right`, that decides where an equal value goes. `bucketize` has an option, `right`,
    that decides where an equal value goes."""
    sequence = packed_positions(lengths, total)[0].roll(1)
    sequence[:1] = 0
    starts = lengths.cumsum(0) - lengths
    return sequence, torch.arange(total) - starts[sequence]


def starts_at_the_last_end(lengths: Tensor, total: int) -> SequenceAndPosition:
    """Your function uses `total` as the start of the first sequence, so the positions in that
    sequence are negative. Every other sequence starts at the end of the one before it, but the
    first sequence has none before it. `roll` moves the last element to the front."""
    sequence, position = packed_positions(lengths, total)
    return sequence, torch.where(sequence == 0, position - total, position)


@exercise(
    inputs=lengths_and_total,
    examples=lambda: [
        (torch.tensor(lengths), sum(lengths))
        for lengths in ([2, 3], [1, 0, 2], [0, 0, 2], [0, 2, 0, 0, 1, 0], [0, 0])
    ],
    results="sequence position",
    may_wait=False,
    situations={
        "`total` is 0": lambda lengths, total: total == 0,
        "an empty sequence comes before a token": lambda lengths, total: (
            (lengths == 0) & (lengths.cumsum(0) < total)
        ).any(),
        "a sequence is empty": lambda lengths, total: not lengths.all(),
    },
    mistakes=[counts_from_the_end, keeps_the_end, starts_at_the_last_end],
    hints=[
        "Suppose that you know the sequence of each token, and the index at which each sequence "
        "starts. How do you get the position of each token?",
        "Repeat each element of `arange(N)` with `repeat_interleave(lengths, output_size=total)`. "
        "The starts are `lengths.cumsum(0) - lengths`.",
        "Subtract `starts[sequence]` from `arange(total)`. Create that `arange` on the device of "
        "`lengths`.",
    ],
)
def packed_positions(lengths: Tensor, total: int) -> SequenceAndPosition:
    """For each token of the packed row, its sequence, and its position within that sequence."""
    sequence = lengths.new_zeros(total)
    position = lengths.new_zeros(total)
    token = 0
    for n, length in enumerate(lengths.tolist()):
        for step in range(length):
            sequence[token] = n
            position[token] = step
            token += 1
    return sequence, position
