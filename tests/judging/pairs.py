"""Twenty model-written jobs from pooling, masking, graph and sequence code, for `compare`.

Each entry of `PAIRS` holds a reference loop, a right version, a list of two wrong versions, and the
shape strings. The functions are test data, written as a user would write them.
"""

import math

import torch
import torch.nn.functional as F

PAIRS = []


def valid(lengths, size):
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def positions(size, like):
    return torch.arange(size, device=like.device)


# Pooling


def moving_average(x, k):
    out = torch.zeros(x.shape[0], x.shape[1] - k + 1)
    for b in range(out.shape[0]):
        for t in range(out.shape[1]):
            out[b, t] = sum(x[b, t + j].item() for j in range(k)) / k
    return out


def moving_average_cumsum(x, k):
    total = F.pad(x.cumsum(1), (1, 0))
    return (total[:, k:] - total[:, :-k]) / k


PAIRS.append(
    (
        moving_average,
        moving_average_cumsum,
        [
            lambda x, k: x.unfold(1, k, 1).sum(2) / (k + 1e-3),
            lambda x, k: F.avg_pool1d(x[:, None], k, 1, k // 2)[:, 0, : x.shape[1] - k + 1],
        ],
        dict(x="B T+K", k="= K"),
    )
)


def max_over_time(x, lengths):
    values, places = [], []
    for row, n in zip(x, lengths.tolist()):
        best = 0
        for t in range(1, n):
            if row[t] > row[best]:
                best = t
        values.append(row[best])
        places.append(best)
    return torch.stack(values), torch.tensor(places)


PAIRS.append(
    (
        max_over_time,
        lambda x, lengths: x.masked_fill(~valid(lengths, x.shape[1]), -math.inf).max(1),
        [
            lambda x, lengths: (x * valid(lengths, x.shape[1])).max(1),
            lambda x, lengths: x.masked_fill(~valid(lengths + 1, x.shape[1]), -math.inf).max(1),
        ],
        dict(x="B T", lengths="B in 1..T"),
    )
)


def adaptive_average(x, bins):
    size = x.shape[1]
    columns = []
    for i in range(bins):
        start, stop = math.floor(i * size / bins), math.ceil((i + 1) * size / bins)
        columns.append(x[:, start:stop].mean(1))
    return torch.stack(columns, 1)


def adaptive_average_matmul(x, bins, round_up=True):
    size = x.shape[1]
    i, t = positions(bins, x), positions(size, x)[:, None]
    start = i * size // bins
    stop = ((i + 1) * size + (bins - 1) * round_up) // bins
    weights = ((t >= start) & (t < torch.maximum(stop, start + 1))).to(x.dtype)
    return x @ (weights / weights.sum(0))


PAIRS.append(
    (
        adaptive_average,
        adaptive_average_matmul,
        [
            lambda x, bins: adaptive_average_matmul(x, bins, round_up=False),
            lambda x, bins: F.interpolate(x[:, None], bins, mode="linear")[:, 0],
        ],
        dict(x="C T", bins="= S"),
    )
)


def stats_pool(x, lengths):
    means, variances = [], []
    for row, n in zip(x.tolist(), lengths.tolist()):
        mean = math.fsum(row[:n]) / n
        means.append(mean)
        variances.append(sum((v - mean) ** 2 for v in row[:n]) / n)
    return torch.tensor(means), torch.tensor(variances)


def stats_pool_moments(x, lengths):
    x = x * valid(lengths, x.shape[1])
    mean = x.sum(1) / lengths
    return mean, (x * x).sum(1) / lengths - mean * mean


def stats_pool_bessel(x, lengths):
    mean, variance = stats_pool_moments(x, lengths)
    return mean, variance * lengths / (lengths - 1).clamp(min=1)


def stats_pool_counts_padding(x, lengths):
    x = x * valid(lengths, x.shape[1])
    mean = x.sum(1) / lengths
    return mean, (x - mean[:, None]).square().sum(1) / lengths


PAIRS.append(
    (
        stats_pool,
        stats_pool_moments,
        [stats_pool_bessel, stats_pool_counts_padding],
        dict(x="B T", lengths="B in 1..T"),
    )
)


def max_pool_ceil(x):
    height, width = x.shape
    out = x.new_empty((height + 1) // 2, (width + 1) // 2)
    for i in range(0, height, 2):
        for j in range(0, width, 2):
            out[i // 2, j // 2] = x[i : i + 2, j : j + 2].max()
    return out


def max_pool_padded(x, fill):
    x = F.pad(x, (0, x.shape[1] % 2, 0, x.shape[0] % 2), value=fill)
    return x.reshape(x.shape[0] // 2, 2, x.shape[1] // 2, 2).amax((1, 3))


PAIRS.append(
    (
        max_pool_ceil,
        lambda x: F.max_pool2d(x[None], 2, ceil_mode=True)[0],
        [lambda x: max_pool_padded(x, 0.0), lambda x: max_pool_padded(x, -1e2)],
        dict(x="H W"),
    )
)


# Masking


def masked_softmax(scores, mask):
    out = torch.zeros_like(scores)
    for b in range(len(scores)):
        if mask[b].any():
            out[b, mask[b]] = torch.softmax(scores[b, mask[b]], 0)
    return out


def masked_softmax_lse(scores, mask):
    filled = scores.masked_fill(~mask & mask.any(1, keepdim=True), -math.inf)
    return (filled - filled.logsumexp(1, keepdim=True)).exp() * mask


PAIRS.append(
    (
        masked_softmax,
        masked_softmax_lse,
        [
            lambda scores, mask: scores.masked_fill(~mask, -1e9).softmax(1),
            lambda scores, mask: F.normalize(scores.exp() * mask, p=1, dim=1, eps=1e-30),
        ],
        dict(scores="B T", mask="B T bool"),
    )
)


def token_loss(logits, targets, mask):
    total, count = torch.tensor(0.0), 0
    for b in range(logits.shape[0]):
        for t in range(logits.shape[1]):
            if mask[b, t]:
                total = total + logits[b, t].logsumexp(0) - logits[b, t, targets[b, t]]
                count += 1
    return total / max(count, 1)


def losses(logits, targets):
    return F.cross_entropy(logits.transpose(1, 2), targets, reduction="none")


PAIRS.append(
    (
        token_loss,
        lambda logits, targets, mask: (
            (losses(logits, targets) * mask).sum() / mask.sum().clamp(min=1)
        ),
        [
            lambda logits, targets, mask: (losses(logits, targets) * mask).sum() / mask.sum(),
            lambda logits, targets, mask: (
                (losses(logits, targets) * mask).sum(1) / mask.sum(1).clamp(min=1)
            ).mean(),
        ],
        dict(logits="B T V", targets="B T in V", mask="B T bool"),
    )
)


def window_mask(lengths, size, window):
    return torch.tensor(
        [
            [[j < n and 0 <= i - j < window for j in range(size)] for i in range(size)]
            for n in lengths.tolist()
        ]
    )


def band(lengths, size, window):
    return torch.ones(size, size, dtype=torch.bool, device=lengths.device).tril().triu(1 - window)


PAIRS.append(
    (
        window_mask,
        lambda lengths, size, window: band(lengths, size, window) & valid(lengths, size)[:, None],
        [
            lambda lengths, size, window: (
                band(lengths, size, window + 1) & valid(lengths, size)[:, None]
            ),
            lambda lengths, size, window: (
                band(lengths, size, window) & valid(lengths, size)[..., None]
            ),
        ],
        dict(lengths="B in 0..T", size="= T", window="= W"),
    )
)


def forward_fill(x, seen):
    out = torch.zeros(x.shape)
    for b in range(x.shape[0]):
        last = 0.0
        for t in range(x.shape[1]):
            if seen[b, t]:
                last = x[b, t].item()
            out[b, t] = last
    return out


def last_seen(seen):
    return torch.where(seen, positions(seen.shape[1], seen), -1).cummax(1).values


PAIRS.append(
    (
        forward_fill,
        lambda x, seen: F.pad(x, (1, 0)).gather(1, last_seen(seen) + 1),
        [
            lambda x, seen: x.gather(1, last_seen(seen).clamp(min=0)),
            lambda x, seen: x.gather(1, last_seen(seen).clamp(min=0)) * (last_seen(seen) > 0),
        ],
        dict(x="B T", seen="B T bool"),
    )
)


def accuracy(guess, truth, mask):
    scores = []
    for g, t, m in zip(guess.tolist(), truth.tolist(), mask.tolist()):
        hits = [a == b for a, b, keep in zip(g, t, m) if keep]
        scores.append(sum(hits) / len(hits) if hits else 0.0)
    return torch.tensor(scores)


def accuracy_from_errors(guess, truth, mask):
    errors = ((guess != truth) & mask).sum(1) / mask.sum(1)
    return (1 - errors).nan_to_num(0.0)


PAIRS.append(
    (
        accuracy,
        accuracy_from_errors,
        [
            lambda guess, truth, mask: (guess * mask == truth * mask).float().mean(1),
            lambda guess, truth, mask: ((guess == truth) & mask).sum(1) / (mask.sum(1) + 1e-3),
        ],
        dict(guess="B T in 3", truth="B T in 3", mask="B T bool"),
    )
)


# Graphs


def gcn_weights(edges, n):
    degree = [1] * n
    for _, target in edges.T.tolist():
        degree[target] += 1
    return torch.tensor([1 / math.sqrt(degree[s] * degree[t]) for s, t in edges.T.tolist()])


def degrees(ends, n):
    return torch.bincount(ends, minlength=n) + 1.0


def gcn_weights_no_repeats(edges, n):
    degree = torch.ones(n, device=edges.device)
    degree[edges[1]] += 1
    return degree[edges].prod(0).rsqrt()


PAIRS.append(
    (
        gcn_weights,
        lambda edges, n: (-0.5 * degrees(edges[1], n).log()[edges].sum(0)).exp(),
        [gcn_weights_no_repeats, lambda edges, n: degrees(edges[0], n)[edges].prod(0).rsqrt()],
        dict(edges="2 E in N", n="= N"),
    )
)


def edge_softmax(scores, target, n):
    out = [0.0] * len(scores)
    for node in range(n):
        mine = [e for e in range(len(scores)) if target[e] == node]
        if mine:
            top = max(scores[e].item() for e in mine)
            total = sum(math.exp(scores[e].item() - top) for e in mine)
            for e in mine:
                out[e] = math.exp(scores[e].item() - top) / total
    return torch.tensor(out, dtype=scores.dtype)


def shifted_softmax(scores, target, n, shift):
    weights = (scores - shift).exp()
    return weights / weights.new_zeros(n).index_add(0, target, weights)[target]


def node_max(scores, target, n, include_self=False):
    top = scores.new_zeros(n).scatter_reduce(0, target, scores, "amax", include_self=include_self)
    return top[target]


PAIRS.append(
    (
        edge_softmax,
        lambda scores, target, n: shifted_softmax(scores, target, n, node_max(scores, target, n)),
        [
            lambda scores, target, n: shifted_softmax(scores, target, n, scores.max()),
            lambda scores, target, n: shifted_softmax(
                scores, target, n, node_max(scores, target, n, include_self=True)
            ),
        ],
        dict(scores="E", target="E in N", n="= N"),
    )
)


def triangles(links):
    n = len(links)
    joined = [[i != j and bool(links[i, j] or links[j, i]) for j in range(n)] for i in range(n)]
    counts = []
    for i in range(n):
        near = [j for j in range(n) if joined[i][j]]
        counts.append(sum(joined[a][b] for a in near for b in near if a < b))
    return torch.tensor(counts)


def closed_walks(adjacency):
    a = adjacency.float()
    return ((a @ a * a.T).sum(1) / 2).long()


def no_self(links):
    return links & ~torch.eye(len(links), dtype=torch.bool, device=links.device)


PAIRS.append(
    (
        triangles,
        lambda links: closed_walks(no_self(links | links.T)),
        [
            lambda links: closed_walks(links | links.T),
            lambda links: closed_walks(no_self(links).float() + no_self(links).T),
        ],
        dict(links="N N bool"),
    )
)


def dirichlet_energy(x, edges):
    total = 0
    for s, t in zip(edges[0], edges[1]):
        total = total + ((x[s] - x[t]) ** 2).sum()
    return total


def laplacian_energy(x, edges, accumulate=True, directed=False):
    a = x.new_zeros(len(x), len(x))
    a = a.index_put((edges[0], edges[1]), x.new_ones(edges.shape[1]), accumulate=accumulate)
    a = 2 * a if directed else a + a.T
    return torch.einsum("id,ij,jd->", x, a.sum(1).diag() - a, x)


PAIRS.append(
    (
        dirichlet_energy,
        laplacian_energy,
        [
            lambda x, edges: laplacian_energy(x, edges, accumulate=False),
            lambda x, edges: laplacian_energy(x, edges, directed=True),
        ],
        dict(x="N D", edges="2 E in N"),
    )
)


def pagerank_step(links, rank, damping=0.85):
    n = len(rank)
    new = torch.full((n,), (1 - damping) / n)
    for i in range(n):
        targets = [j for j in range(n) if links[i, j]] or list(range(n))
        for j in targets:
            new[j] += damping * rank[i] / len(targets)
    return new


def pagerank_matmul(links, rank, damping=0.85):
    out_degree = links.sum(1)
    passed = (rank / out_degree.clamp(min=1)) @ links.to(rank.dtype)
    dangling = (rank * (out_degree == 0)).sum()
    return damping * passed + (damping * dangling + 1 - damping) / len(rank)


def pagerank_drops_dangling(links, rank, damping=0.85):
    passed = (rank / links.sum(1).clamp(min=1)) @ links.to(rank.dtype)
    return damping * passed + (1 - damping) / len(rank)


PAIRS.append(
    (
        pagerank_step,
        pagerank_matmul,
        [pagerank_drops_dangling, lambda links, rank: pagerank_matmul(links.T, rank)],
        dict(links="N N bool", rank="N"),
    )
)


# Sequences


def discounted_returns(rewards, done, gamma):
    out, running = [], torch.zeros(len(rewards))
    for t in reversed(range(rewards.shape[1])):
        running = rewards[:, t] + gamma * running * ~done[:, t]
        out.insert(0, running)
    return torch.stack(out, 1)


def returns_by_episode(rewards, episode, gamma):
    t = positions(rewards.shape[1], rewards).to(rewards.dtype)
    discount = (gamma ** (t - t[:, None]).clamp(min=0)).triu()
    same = episode[:, :, None] == episode[:, None]
    return (discount * same * rewards[:, None]).sum(2)


PAIRS.append(
    (
        discounted_returns,
        lambda rewards, done, gamma: returns_by_episode(
            rewards, done.cumsum(1) - done.long(), gamma
        ),
        [
            lambda rewards, done, gamma: returns_by_episode(rewards, done.cumsum(1), gamma),
            lambda rewards, done, gamma: returns_by_episode(
                rewards, done.cumsum(1) - done.long(), gamma
            ).detach(),
        ],
        dict(rewards="B T", done="B T bool", gamma=0.99),
    )
)


def sinusoids(ids, half):
    rows = []
    for p in ids.tolist():
        angles = [p / 10000 ** (i / half) for i in range(half)]
        rows.append([f(a) for a in angles for f in (math.sin, math.cos)])
    return torch.tensor(rows)


def sinusoids_exp(ids, half, steps=None, dim=2):
    angles = ids[:, None] * (positions(half, ids) * -math.log(10000) / (steps or half)).exp()
    return torch.stack([angles.sin(), angles.cos()], dim).flatten(1)


PAIRS.append(
    (
        sinusoids,
        sinusoids_exp,
        [
            lambda ids, half: sinusoids_exp(ids, half, steps=max(half - 1, 1)),
            lambda ids, half: sinusoids_exp(ids, half, dim=1),
        ],
        dict(ids="T in 512", half="= H"),
    )
)


def ctc_collapse(tokens, blank=0):
    out, lengths = torch.full_like(tokens, -1), []
    for b, row in enumerate(tokens.tolist()):
        kept = [v for t, v in enumerate(row) if v != blank and (t == 0 or v != row[t - 1])]
        out[b, : len(kept)] = torch.tensor(kept, dtype=torch.long)
        lengths.append(len(kept))
    return out, torch.tensor(lengths)


def compact(tokens, keep):
    order = (~keep).long().argsort(dim=1, stable=True)
    return tokens.masked_fill(~keep, -1).gather(1, order), keep.sum(1)


def new_symbols(tokens):
    return (tokens != 0) & (tokens != F.pad(tokens, (1, 0))[:, :-1])


PAIRS.append(
    (
        ctc_collapse,
        lambda tokens: compact(tokens, new_symbols(tokens)),
        [
            lambda tokens: compact(tokens, (tokens != 0) & (tokens != tokens.roll(1, 1))),
            lambda tokens: compact(tokens, tokens != F.pad(tokens, (1, 0))[:, :-1]),
        ],
        dict(tokens="B T in V"),
    )
)


def causal_conv(x, kernel):
    out = torch.zeros(len(x), dtype=x.dtype)
    for t in range(len(x)):
        for k in range(min(t + 1, len(kernel))):
            out[t] += kernel[k] * x[t - k]
    return out


def fft_conv(x, kernel, n):
    return torch.fft.irfft(torch.fft.rfft(x, n) * torch.fft.rfft(kernel, n), n)[: len(x)]


PAIRS.append(
    (
        causal_conv,
        lambda x, kernel: fft_conv(x, kernel, len(x) + len(kernel)),
        [
            lambda x, kernel: fft_conv(x, kernel, max(len(x), len(kernel))),
            lambda x, kernel: F.conv1d(F.pad(x, (len(kernel) - 1, 0))[None], kernel[None, None])[0],
        ],
        dict(x="T", kernel="K"),
    )
)


def running_log_mean(x):
    steps = [x[:, : t + 1].logsumexp(1) - math.log(t + 1) for t in range(x.shape[1])]
    return torch.stack(steps, 1)


def steps_so_far(x):
    return positions(x.shape[1], x).to(x.dtype) + 1


PAIRS.append(
    (
        running_log_mean,
        lambda x: x.logcumsumexp(1) - steps_so_far(x).log(),
        [
            lambda x: (x.exp().cumsum(1) / steps_so_far(x)).log(),
            lambda x: x.logcumsumexp(1) - math.log(x.shape[1]),
        ],
        dict(x="B T"),
    )
)
