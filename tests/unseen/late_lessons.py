"""Model-written answers from the lessons' text alone, each labelled with where its fault is."""

import torch
import torch.nn.functional as F

from tests.bank.entries import right, wrong


@wrong(
    "embedding_backward",
    "the ids are flattened time first, the gradients batch first",
    kind="one edit",
    at=["ids.T.flatten()"],
)
def embedding_backward_k1(grad, ids, num_rows):
    dim = grad.size(-1)
    words = ids.T.flatten()
    upstream = grad.reshape(-1, dim)
    d_table = grad.new_zeros(num_rows, dim)
    d_table.index_add_(0, words, upstream)
    return d_table


@wrong(
    "embedding_backward",
    "the scatter index is not expanded, so only feature 0 gets a gradient",
    kind="one edit",
    at=["ids.reshape(B * T, 1)"],
)
def embedding_backward_k2(grad, ids, num_rows):
    B, T, D = grad.shape
    idx = ids.reshape(B * T, 1)
    out = torch.zeros((num_rows, D), dtype=grad.dtype, device=grad.device)
    return out.scatter_add(0, idx, grad.reshape(B * T, D))


@wrong(
    "embedding_backward",
    "gives each row its count times the mean gradient, not its own gradients",
    kind="wrong idea",
    at=["uses[:, None] * typical"],
)
def embedding_backward_k3(grad, ids, num_rows):
    # a word that is used n times gets n times the gradient
    uses = torch.bincount(ids.flatten(), minlength=num_rows)
    typical = grad.mean(dim=(0, 1))
    return uses[:, None] * typical


@wrong(
    "embedding_backward",
    "sizes the table from the largest id, and index_put does not accumulate",
    kind="two faults",
    at=["int(ids.max()) + 1", "index_put((ids,), grad)"],
)
def embedding_backward_k4(grad, ids, num_rows):
    vocab = int(ids.max()) + 1
    table_grad = grad.new_zeros(vocab, grad.shape[2])
    table_grad = table_grad.index_put((ids,), grad)
    return table_grad


@right("embedding_backward")
def embedding_backward_k5(grad, ids, num_rows):
    rows = torch.arange(num_rows, device=ids.device)
    hit = ids[None] == rows[:, None, None]  # (num_rows, B, T)
    return torch.where(hit[..., None], grad[None], 0).sum(dim=(1, 2))


@wrong(
    "gather_pixels_backward",
    "the offset of each plane counts images, not images times channels",
    kind="one edit",
    at=["b + c"],
)
def gather_pixels_backward_k1(grad, flat, height, width):
    B, C, _ = grad.shape
    b = torch.arange(B, device=grad.device).view(B, 1, 1)
    c = torch.arange(C, device=grad.device).view(1, C, 1)
    plane = b + c
    where = plane * height * width + flat.unsqueeze(1)
    buf = grad.new_zeros(B * C * height * width)
    buf.index_add_(0, where.flatten(), grad.flatten())
    return buf.view(B, C, height, width)


@wrong(
    "gather_pixels_backward",
    "the result of the out-of-place scatter_add is thrown away",
    kind="one edit",
    at=["canvas.scatter_add(2, index, grad)"],
)
def gather_pixels_backward_k2(grad, flat, height, width):
    n_img, n_chan = grad.shape[:2]
    canvas = grad.new_zeros(n_img, n_chan, height * width)
    index = flat[:, None, :].expand_as(grad)
    canvas.scatter_add(2, index, grad)
    # undo the flatten
    return canvas.unflatten(2, (height, width))


@wrong(
    "gather_pixels_backward",
    "index_add with the indices of the first image, for every image",
    kind="wrong idea",
    at=["flat[0]"],
)
def gather_pixels_backward_k3(grad, flat, height, width):
    # backward of indexing = index_add, here along the pixel dimension
    zeros = grad.new_zeros(grad.shape[0], grad.shape[1], height * width)
    summed = zeros.index_add(2, flat[0], grad)
    return summed.reshape(grad.shape[0], grad.shape[1], height, width)


@wrong(
    "gather_pixels_backward",
    "float32 zeros with a cast gradient, and height and width swapped",
    kind="two faults",
    at=["torch.zeros(B, C, height * width, device=grad.device)", "width, height)"],
)
def gather_pixels_backward_k4(grad, flat, height, width):
    B, C, N = grad.shape
    g = torch.zeros(B, C, height * width, device=grad.device)
    g.scatter_add_(-1, flat.unsqueeze(1).expand(B, C, N), grad.to(g.dtype))
    return g.view(B, C, width, height)


@right("gather_pixels_backward")
def gather_pixels_backward_k5(grad, flat, height, width):
    batch, channels, _ = grad.shape
    last = grad.new_zeros(batch, height, width, channels)
    which = torch.arange(batch, device=flat.device).unsqueeze(1).expand_as(flat)
    last = last.index_put((which, flat // width, flat % width), grad.mT, accumulate=True)
    return last.movedim(-1, 1)


@wrong(
    "masked_log",
    "replaces the bad values with 0, whose log is -inf",
    kind="one edit",
    at=["x.masked_fill(~mask, 0.0)"],
)
def masked_log_k1(x, mask):
    cleaned = x.masked_fill(~mask, 0.0)
    logs = cleaned.log()
    return logs * mask


@wrong("masked_log", "writes the safe value into the input", kind="one edit", at=["x.contiguous()"])
def masked_log_k2(x, mask):
    safe = x.contiguous()
    safe[~mask] = 1  # log(1) = 0
    return torch.log(safe)


@wrong(
    "masked_log",
    "an epsilon changes the log of tiny values",
    kind="wrong idea",
    at=["x.abs() + eps"],
)
def masked_log_k3(x, mask):
    eps = 1e-12
    never_zero = x.abs() + eps
    return torch.where(mask, torch.log(never_zero), torch.zeros_like(x))


@wrong(
    "masked_log",
    "decides by the sign of x and ignores the mask",
    kind="wrong idea",
    at=["x > 0"],
)
def masked_log_k4(x, mask):
    # log is only defined for positive numbers
    ok = x > 0
    y = torch.where(ok, x, torch.ones_like(x))
    return y.log()


@right("masked_log")
def masked_log_k5(x, mask):
    picked = torch.masked_select(x, mask)
    return torch.zeros_like(x).masked_scatter(mask, picked.log())


@wrong(
    "time_call",
    "takes the middle time without sorting",
    kind="one edit",
    at=["durations[repeats // 2]"],
)
def time_call_k1(fn, synchronize, clock, repeats):
    def once():
        synchronize()
        t0 = clock()
        fn()
        synchronize()
        return clock() - t0

    once()  # warm-up
    durations = [once() for _ in range(repeats)]
    return durations[repeats // 2]


@wrong(
    "time_call",
    "the start time is taken once, so the times add up",
    kind="one edit",
    at=["clock() - begin"],
)
def time_call_k2(fn, synchronize, clock, repeats):
    fn()
    fn()
    synchronize()
    results = []
    begin = clock()
    while len(results) < repeats:
        fn()
        synchronize()
        results.append(clock() - begin)
    results.sort()
    return results[len(results) // 2]


@wrong(
    "time_call",
    "drops the extremes and averages, instead of taking the median",
    kind="wrong idea",
    at=["sum(ts) / len(ts)"],
)
def time_call_k3(fn, synchronize, clock, repeats):
    fn()
    ts = []
    for _ in range(repeats):
        synchronize()
        a = clock()
        fn()
        synchronize()
        ts.append(clock() - a)
    ts.sort()
    if len(ts) > 2:
        ts = ts[1:-1]  # remove outliers
    return sum(ts) / len(ts)


@wrong(
    "time_call",
    "stops the clock before the work is done, and returns milliseconds",
    kind="two faults",
    at=["toc = clock()", "1000 * (toc - tic)"],
)
def time_call_k4(fn, synchronize, clock, repeats):
    for _ in range(3):
        fn()
    laps = []
    for _ in range(repeats):
        synchronize()
        tic = clock()
        fn()
        toc = clock()
        laps.append(1000 * (toc - tic))
    return sorted(laps)[(repeats - 1) // 2]


@right("time_call")
def time_call_k5(fn, synchronize, clock, repeats):
    stamps = []
    for _ in range(repeats + 1):  # the first round is the warm-up
        fn()
        synchronize()
        stamps.append(clock())
    gaps = sorted(later - earlier for earlier, later in zip(stamps, stamps[1:]))
    middle = len(gaps) // 2
    return (gaps[middle] + gaps[~middle]) / 2


@wrong(
    "masked_mean",
    "the count keeps its dimension, so the result is (B, B)",
    kind="one edit",
    at=["keepdim=True"],
)
def masked_mean_k1(x, mask):
    w = mask.to(x.dtype)
    n = w.sum(dim=1, keepdim=True)
    top = (x * w).sum(dim=1)
    return top / n.clamp_min(1)


@wrong(
    "masked_mean",
    "new_tensor copies a number to the device",
    kind="one edit",
    at=["x.new_tensor(1.0)"],
)
def masked_mean_k2(x, mask):
    totals = x.masked_fill(~mask, 0).sum(-1)
    how_many = mask.sum(-1).to(x.dtype)
    denom = torch.maximum(how_many, x.new_tensor(1.0))
    return totals / denom


@wrong(
    "masked_mean",
    "counts the nonzero values instead of the mask",
    kind="wrong idea",
    at=["(kept != 0).sum(1)"],
)
def masked_mean_k3(x, mask):
    kept = torch.where(mask, x, 0.0)
    # everything that was masked out is 0 now
    count = (kept != 0).sum(1)
    return kept.sum(1) / count.clamp(min=1)


@wrong(
    "masked_mean",
    "a softmax over the mask gives an empty row its plain mean",
    kind="wrong idea",
    at=["logits.softmax(dim=1)"],
)
def masked_mean_k4(x, mask):
    # equal weights on the True entries, and no division
    logits = torch.zeros_like(x).masked_fill(~mask, -1e9)
    share = logits.softmax(dim=1)
    return (share * x).sum(dim=1)


@wrong(
    "masked_mean",
    "zeroes the wanted values, and has an if on a tensor",
    kind="two faults",
    at=["x.masked_fill(mask, 0)", "if (cnt == 0).any()"],
)
def masked_mean_k5(x, mask):
    s = x.masked_fill(mask, 0).sum(1)
    cnt = mask.sum(1)
    if (cnt == 0).any():
        cnt = cnt + (cnt == 0)
    return s / cnt


@right("masked_mean")
def masked_mean_k6(x, mask):
    weight = mask.type_as(x)
    empty = ~mask.any(dim=1)
    return torch.einsum("bt,bt->b", x, weight) / (weight.sum(1) + empty)


@wrong(
    "neighbour_mean",
    "the zeros of the target count in the mean",
    kind="one edit",
    at=['reduce="mean"'],
)
def neighbour_mean_k1(features, senders, receivers):
    msgs = features.index_select(0, senders)
    dest = receivers.unsqueeze(-1).expand_as(msgs)
    return torch.zeros_like(features).scatter_reduce(0, dest, msgs, reduce="mean")


@wrong(
    "neighbour_mean",
    "divides by the degree of the sender",
    kind="one edit",
    at=["degree[senders]"],
)
def neighbour_mean_k2(features, senders, receivers):
    n = features.shape[0]
    degree = torch.bincount(receivers, minlength=n).clamp(min=1)
    # scale each message first, then the sum is the mean
    scaled = features[senders] / degree[senders].unsqueeze(1)
    return features.new_zeros(features.shape).index_add(0, receivers, scaled)


@wrong(
    "neighbour_mean",
    "an adjacency matrix of ones counts a repeated edge once",
    kind="wrong idea",
    at=["adj[receivers, senders] = 1"],
)
def neighbour_mean_k3(features, senders, receivers):
    N = len(features)
    adj = features.new_zeros(N, N)
    adj[receivers, senders] = 1
    deg = adj.sum(dim=1, keepdim=True)
    return adj @ features / deg.clamp(min=1)


@wrong(
    "neighbour_mean",
    "adds the messages to the node's own features, and adds 1 to every count",
    kind="two faults",
    at=["features.clone()", "(received + 1)"],
)
def neighbour_mean_k4(features, senders, receivers):
    inbox = features.clone()
    inbox.index_add_(0, receivers, features[senders])
    received = receivers.bincount(minlength=len(features))
    return inbox / (received + 1)[:, None]  # never divide by 0


@right("neighbour_mean")
def neighbour_mean_k5(features, senders, receivers):
    # an extra column of ones counts the messages for free
    with_ones = F.pad(features, (0, 1), value=1.0)
    both = torch.zeros_like(with_ones).index_add(0, receivers, with_ones[senders])
    return both[:, :-1] / both[:, -1:].clamp(min=1)


@wrong(
    "mix_experts",
    "loops over k experts instead of all of them",
    kind="one edit",
    at=["range(k)"],
)
def mix_experts_k1(tokens, scores, weights, k):
    best, chosen = torch.topk(scores, k, dim=1)
    gates = F.softmax(best, dim=1)
    y = tokens.new_zeros(tokens.size(0), weights.size(2))
    for e in range(k):
        tok, slot = torch.where(chosen == e)
        y[tok] += gates[tok, slot].unsqueeze(1) * (tokens[tok] @ weights[e])
    return y


@wrong(
    "mix_experts",
    "the k-th best expert is masked out too",
    kind="one edit",
    at=["scores <= cutoff"],
)
def mix_experts_k2(tokens, scores, weights, k):
    cutoff = scores.topk(k).values[:, -1:]
    g = scores.masked_fill(scores <= cutoff, float("-inf")).softmax(-1)
    out = 0
    for e, w in enumerate(weights):
        out = out + g[:, e, None] * (tokens @ w)
    return out


@wrong(
    "mix_experts",
    "a softmax by hand overflows for large scores",
    kind="one edit",
    at=["top.values.exp()"],
)
def mix_experts_k3(tokens, scores, weights, k):
    top = scores.topk(k, dim=-1)
    raw = top.values.exp()
    gate = raw / raw.sum(-1, keepdim=True)
    every = torch.einsum("td,edo->teo", tokens, weights)
    mine = every.take_along_dim(top.indices[:, :, None], dim=1)
    return (gate[:, :, None] * mine).sum(1)


@wrong(
    "mix_experts",
    "unchosen scores become 0 and still take part in the softmax",
    kind="wrong idea",
    at=["(scores * used).softmax(dim=1)"],
)
def mix_experts_k4(tokens, scores, weights, k):
    used = torch.zeros_like(scores).scatter(1, scores.topk(k).indices, 1.0)
    gates = (scores * used).softmax(dim=1)
    result = tokens.new_zeros(len(tokens), weights.shape[-1])
    for expert in range(weights.shape[0]):
        rows = used[:, expert].nonzero()[:, 0]
        part = tokens[rows] @ weights[expert]
        result = result.index_add(0, rows, part * gates[rows, expert, None])
    return result


@wrong(
    "mix_experts",
    "softmax across the tokens, and each expert overwrites the earlier ones",
    kind="two faults",
    at=["softmax(0)", "mixed[t] ="],
)
def mix_experts_k5(tokens, scores, weights, k):
    vals, idx = scores.topk(k)
    p = vals.softmax(0)
    mixed = tokens.new_zeros(scores.shape[0], weights.shape[2])
    for i in range(scores.shape[1]):
        t, j = (idx == i).nonzero(as_tuple=True)
        mixed[t] = p[t, j][:, None] * tokens[t].matmul(weights[i])
    return mixed


@right("mix_experts")
def mix_experts_k6(tokens, scores, weights, k):
    beaten_by = (scores[:, None, :] > scores[:, :, None]).sum(-1)
    gates = torch.where(beaten_by < k, scores, -torch.inf).softmax(-1)
    wide = (gates[:, :, None] * tokens[:, None, :]).flatten(1)  # (T, E * D)
    return wide @ weights.flatten(0, 1)


@wrong("write_cache_", "adds to what the cache held before", kind="one edit", at=["scatter_add_"])
def write_cache__k1(cache, new, positions):
    steps = torch.arange(new.size(2), device=cache.device)
    slot = positions.view(-1, 1, 1, 1) + steps.view(1, 1, -1, 1)
    cache.scatter_add_(2, slot.expand_as(new), new)
    return cache


@wrong(
    "write_cache_",
    "reshape instead of transpose mixes heads and time steps",
    kind="one edit",
    at=["new.reshape(B, T, H, D)"],
)
def write_cache__k2(cache, new, positions):
    B, H, T, D = new.shape
    seq = torch.arange(B, device=new.device)[:, None]
    pos = positions[:, None] + torch.arange(T, device=new.device)
    # the left side is (B, T, H, D)
    cache[seq, :, pos] = new.reshape(B, T, H, D)
    return cache


@wrong(
    "write_cache_",
    "writes into a flattened cache, which is a copy if the cache is not contiguous",
    kind="wrong idea",
    at=["cache.reshape(-1, D)"],
)
def write_cache__k3(cache, new, positions):
    B, H, L, D = cache.shape
    dev = cache.device
    base = torch.arange(B * H, device=dev).reshape(B, H, 1) * L
    rows = base + positions[:, None, None] + torch.arange(new.shape[2], device=dev)
    cache.reshape(-1, D)[rows.flatten()] = new.reshape(-1, D)
    return cache


@wrong(
    "write_cache_",
    "builds a new tensor with where and leaves the cache unchanged",
    kind="wrong idea",
    at=["cache = torch.where(fresh, spread, cache)"],
)
def write_cache__k4(cache, new, positions):
    T = new.shape[2]
    rel = torch.arange(cache.shape[2], device=cache.device) - positions[:, None]
    rel = rel[:, None, :, None].expand_as(cache)
    fresh = (rel >= 0) & (rel < T)
    spread = new.gather(2, rel.clamp(0, T - 1))
    cache = torch.where(fresh, spread, cache)
    return cache


@right("write_cache_")
def write_cache__k5(cache, new, positions):
    offset = torch.arange(cache.shape[2], device=cache.device) - positions.unsqueeze(1)
    window = (0 <= offset) & (offset < new.shape[2])
    cache.transpose(1, 2)[window] = new.transpose(1, 2).flatten(0, 1)
    return cache


@wrong(
    "decode_peaks",
    "the row comes from dividing by the height",
    kind="one edit",
    at=["pixel // H"],
)
def decode_peaks_k1(heatmap, sizes, k):
    B, _, H, W = heatmap.shape
    scores, ind = heatmap.reshape(B, -1).topk(k)
    cls = ind // (H * W)
    pixel = ind % (H * W)
    y = pixel // H
    x = pixel % W
    hw = sizes.flatten(2).gather(2, pixel[:, None].expand(B, 2, k))
    h, w = hw[:, 0], hw[:, 1]
    return scores, cls, torch.stack([y - h / 2, x - w / 2, y + h / 2, x + w / 2], dim=2)


@wrong(
    "decode_peaks",
    "floor division of the box size",
    kind="one edit",
    at=["sizes[img, :, r, c] // 2"],
)
def decode_peaks_k2(heatmap, sizes, k):
    best = heatmap.flatten(start_dim=1).topk(k, dim=1)
    classes, r, c = torch.unravel_index(best.indices, heatmap.shape[1:])
    img = torch.arange(len(heatmap), device=heatmap.device)[:, None]
    half = sizes[img, :, r, c] // 2
    centre = torch.stack((r, c), dim=-1)
    boxes = torch.cat((centre - half, centre + half), dim=-1)
    return best.values, classes, boxes


@wrong(
    "decode_peaks",
    "keeps only the best class of each pixel before topk",
    kind="wrong idea",
    at=["heatmap.max(dim=1)"],
)
def decode_peaks_k3(heatmap, sizes, k):
    width = heatmap.shape[3]
    conf, label = heatmap.max(dim=1)
    scores, pix = conf.flatten(1).topk(k)
    classes = label.flatten(1).gather(1, pix)
    dy = sizes[:, 0].flatten(1).gather(1, pix) / 2
    dx = sizes[:, 1].flatten(1).gather(1, pix) / 2
    row, col = pix // width, pix % width
    return scores, classes, torch.stack([row - dy, col - dx, row + dy, col + dx], -1)


@wrong(
    "decode_peaks",
    "takes the class as the fastest dimension, and puts the edges in the wrong order",
    kind="two faults",
    at=["i % C", "[top, bottom, left, right_edge]"],
)
def decode_peaks_k4(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    val, i = torch.topk(heatmap.flatten(1), k)
    classes = i % C
    rows = i // W % H
    cols = i % W
    b = torch.arange(B, device=i.device).unsqueeze(1)
    box_h, box_w = sizes[b, 0, rows, cols], sizes[b, 1, rows, cols]
    top, left = rows - box_h / 2, cols - box_w / 2
    bottom, right_edge = top + box_h, left + box_w
    return val, classes, torch.stack([top, bottom, left, right_edge], dim=-1)


@right("decode_peaks")
def decode_peaks_k5(heatmap, sizes, k):
    # make the box of every pixel, then pick k of them
    H, W = heatmap.shape[-2:]
    ys = torch.arange(H, device=sizes.device, dtype=sizes.dtype)
    xs = torch.arange(W, device=sizes.device, dtype=sizes.dtype)
    grid = torch.stack(torch.meshgrid(ys, xs, indexing="ij"))
    every = torch.cat([grid - sizes / 2, grid + sizes / 2], dim=1).flatten(2).mT
    ranked, order = heatmap.flatten(1).sort(dim=1, descending=True)
    order = order[:, :k]
    return ranked[:, :k], order // (H * W), every.take_along_dim(order[..., None] % (H * W), 1)


@wrong(
    "cutmix",
    "the share is averaged over the whole batch",
    kind="one edit",
    at=["inside.to(labels.dtype).mean()"],
)
def cutmix_k1(images, labels, partner, boxes):
    H, W = images.shape[2:]
    t, le, b, r = boxes[:, :, None, None].unbind(1)
    yy = torch.arange(H, device=images.device)[:, None]
    xx = torch.arange(W, device=images.device)
    inside = (yy >= t) & (yy < b) & (xx >= le) & (xx < r)
    lam = inside.to(labels.dtype).mean()
    pasted = torch.where(inside[:, None], images[partner], images)
    return pasted, (1 - lam) * labels + lam * labels[partner]


@wrong(
    "cutmix",
    "the row and column masks are joined with or",
    kind="one edit",
    at=["in_rows[:, :, None] | in_cols[:, None, :]"],
)
def cutmix_k2(images, labels, partner, boxes):
    def between(n, lo, hi):
        i = torch.arange(n, device=lo.device)
        return (lo[:, None] <= i) & (i < hi[:, None])

    _, _, H, W = images.shape
    in_rows = between(H, boxes[:, 0], boxes[:, 2])
    in_cols = between(W, boxes[:, 1], boxes[:, 3])
    box = in_rows[:, :, None] | in_cols[:, None, :]
    area = in_rows.sum(1) * in_cols.sum(1)
    share = area.to(labels.dtype).unsqueeze(1) / (H * W)
    mixed = torch.where(box.unsqueeze(1), images[partner], images)
    return mixed, torch.lerp(labels, labels[partner], share)


@wrong("cutmix", "the area counts every channel", kind="one edit", at=["m.sum(dim=(1, 2, 3))"])
def cutmix_k3(images, labels, partner, boxes):
    h, w = images.size(2), images.size(3)
    edge = boxes.reshape(-1, 4, 1, 1, 1)
    r = torch.arange(h, device=boxes.device).reshape(h, 1)
    c = torch.arange(w, device=boxes.device)
    m = (r >= edge[:, 0]) & (c >= edge[:, 1]) & (r < edge[:, 2]) & (c < edge[:, 3])
    m = m.expand_as(images)
    out = images.clone()
    out[m] = images[partner][m]
    frac = m.sum(dim=(1, 2, 3)).to(labels.dtype)[:, None] / (h * w)
    return out, labels * (1 - frac) + labels[partner] * frac


@wrong(
    "cutmix",
    "measures the share by counting the pixels that changed",
    kind="wrong idea",
    at=["(mixed != images).any(dim=1)"],
)
def cutmix_k4(images, labels, partner, boxes):
    ys = torch.arange(images.shape[2], device=images.device).view(1, -1, 1)
    xs = torch.arange(images.shape[3], device=images.device).view(1, 1, -1)
    y0, x0, y1, x1 = boxes.T[:, :, None, None]
    patch = (y0 <= ys) & (ys < y1) & (x0 <= xs) & (xs < x1)
    mixed = torch.where(patch[:, None], images[partner], images)
    changed = (mixed != images).any(dim=1)
    share = changed.flatten(1).to(labels.dtype).mean(1, keepdim=True)
    return mixed, (1 - share) * labels + share * labels[partner]


@wrong(
    "cutmix",
    "uses the partner's box, and swaps the weights of the labels",
    kind="two faults",
    at=["boxes[partner]", "s * labels + (1 - s) * labels[partner]"],
)
def cutmix_k5(images, labels, partner, boxes):
    H, W = images.shape[-2:]
    y1, x1, y2, x2 = boxes[partner].split(1, dim=1)
    row = torch.arange(H, device=images.device)
    col = torch.arange(W, device=images.device)
    vertical = (row >= y1) & (row < y2)
    horizontal = (col >= x1) & (col < x2)
    cut = vertical[:, None, :, None] & horizontal[:, None, None, :]
    s = ((y2 - y1) * (x2 - x1)).type_as(labels) / (H * W)
    new_labels = s * labels + (1 - s) * labels[partner]
    return images[partner].where(cut, images), new_labels


@right("cutmix")
def cutmix_k6(images, labels, partner, boxes):
    B, _, H, W = images.shape
    dev = images.device
    ys, xs = torch.arange(H, device=dev), torch.arange(W, device=dev)
    in_y = (ys >= boxes[:, 0:1]) ^ (ys >= boxes[:, 2:3])
    in_x = (xs >= boxes[:, 1:2]) ^ (xs >= boxes[:, 3:4])
    inside = in_y[:, :, None] & in_x[:, None]
    # the image that each pixel comes from
    source = torch.where(inside, partner[:, None, None], torch.arange(B, device=dev)[:, None, None])
    mixed = images.gather(0, source[:, None].expand_as(images))
    share = inside.flatten(1).to(labels.dtype).mean(1, keepdim=True)
    return mixed, labels + share * (labels[partner] - labels)


@wrong(
    "last_real_token",
    "flips the batch instead of the time steps",
    kind="one edit",
    at=["mask.flip(0)"],
)
def last_real_token_k1(hidden, mask):
    B, T, _ = hidden.shape
    from_end = mask.flip(0).argmax(dim=1)
    last = T - 1 - from_end
    return hidden[torch.arange(B, device=hidden.device), last]


@wrong(
    "last_real_token",
    "squeeze also removes a batch or feature size of 1",
    kind="one edit",
    at=["squeeze()"],
)
def last_real_token_k2(hidden, mask):
    # the running count reaches its maximum at the last real token
    where = mask.cumsum(dim=-1).argmax(dim=-1)
    where = where.view(-1, 1, 1).repeat(1, 1, hidden.size(-1))
    picked = torch.gather(hidden, 1, where)
    return picked.squeeze()


@wrong(
    "last_real_token",
    "argmax gives the first real token when the weights go down",
    kind="one edit",
    at=["torch.arange(steps, 0, -1, device=mask.device)"],
)
def last_real_token_k3(hidden, mask):
    n, steps = mask.shape
    ramp = torch.arange(steps, 0, -1, device=mask.device)
    t = (ramp * mask).argmax(1)
    return hidden[torch.arange(n, device=mask.device), t, :]


@wrong(
    "last_real_token",
    "assumes that each row is padded on one side only",
    kind="wrong idea",
    at=["torch.where(left_padded, T - 1, n_real - 1)"],
)
def last_real_token_k4(hidden, mask):
    T = mask.shape[1]
    n_real = mask.sum(1)
    left_padded = mask[:, 0] == 0
    idx = torch.where(left_padded, T - 1, n_real - 1)
    rows = torch.arange(len(mask), device=mask.device)
    return hidden[rows, idx]


@wrong(
    "last_real_token",
    "looks for a 1 followed by a 0, which a text that ends in the last column lacks",
    kind="wrong idea",
    at=["mask[:, :-1] - mask[:, 1:]"],
)
def last_real_token_k5(hidden, mask):
    drop = mask[:, :-1] - mask[:, 1:]  # 1 where the text ends
    end = drop.argmax(dim=1)
    return hidden.take_along_dim(end[:, None, None], dim=1)[:, 0]


@wrong(
    "last_real_token",
    "uses the lengths as offsets into the real tokens without adding them up",
    kind="wrong idea",
    at=["real[lens - 1]"],
)
def last_real_token_k6(hidden, mask):
    real = hidden[mask.bool()]  # padding removed
    lens = mask.sum(dim=1)
    return real[lens - 1]


@wrong(
    "last_real_token",
    "one past the last token, and a slice instead of a row index",
    kind="two faults",
    at=["first + size", "hidden[:, stop]"],
)
def last_real_token_k7(hidden, mask):
    first = torch.argmax(mask, 1)
    size = torch.sum(mask, 1)
    stop = first + size
    return hidden[:, stop]


@right("last_real_token")
def last_real_token_k8(hidden, mask):
    following = F.pad(mask[:, 1:], (0, 1))
    return hidden[mask > following]


@right("last_real_token")
def last_real_token_k9(hidden, mask):
    B, T, D = hidden.shape
    number = torch.arange(B * T, device=mask.device).view(B, T)
    newest = (number * mask).amax(dim=1)
    return hidden.reshape(B * T, D).index_select(0, newest)


@wrong(
    "sequence_logprob",
    "the mask comes from the unshifted labels",
    kind="one edit",
    at=["labels[:, :-1] != -100"],
)
def sequence_logprob_k1(logits, labels):
    logp = F.log_softmax(logits[:, :-1], dim=-1)
    nxt = labels[:, 1:].clamp(min=0)
    counted = labels[:, :-1] != -100
    per_token = logp.gather(-1, nxt.unsqueeze(-1)).squeeze(-1)
    return (per_token * counted).sum(-1)


@wrong("sequence_logprob", "the real id 0 is skipped too", kind="one edit", at=["target > 0"])
def sequence_logprob_k2(logits, labels):
    target = labels[:, 1:]
    valid = target > 0
    lp = logits.log_softmax(2)[:, :-1]
    got = torch.take_along_dim(lp, (target * valid)[:, :, None], 2)[:, :, 0]
    return torch.where(valid, got, 0.0).sum(1)


@wrong(
    "sequence_logprob",
    "logsumexp over time instead of the vocabulary",
    kind="one edit",
    at=["z.logsumexp(1, keepdim=True)"],
)
def sequence_logprob_k3(logits, labels):
    z, y = logits[:, :-1, :], labels[:, 1:]
    skip = y.eq(-100)
    normalized = z - z.logsumexp(1, keepdim=True)
    terms = normalized.gather(2, y.masked_fill(skip, 0)[..., None])
    return terms.squeeze(2).masked_fill(skip, 0).sum(dim=1)


@wrong(
    "sequence_logprob",
    "replaces -100 in a view of the caller's labels",
    kind="one edit",
    at=["gold = labels[:, 1:]"],
)
def sequence_logprob_k4(logits, labels):
    gold = labels[:, 1:]
    pad = gold == -100
    gold[pad] = 0  # any valid id
    scores = torch.log_softmax(logits[:, :-1], -1)
    chosen = scores.gather(2, gold.unsqueeze(2)).squeeze(2)
    return chosen.masked_fill(pad, 0.0).sum(1)


@wrong(
    "sequence_logprob",
    "multiplies the probabilities and then takes the log, which underflows",
    kind="wrong idea",
    at=["p.prod(dim=1).log()"],
)
def sequence_logprob_k5(logits, labels):
    answers = labels[:, 1:]
    probs = logits[:, :-1].softmax(dim=-1)
    p = probs.gather(-1, answers.clamp(min=0)[..., None])[..., 0]
    p = p.masked_fill(answers == -100, 1.0)  # 1 does not change a product
    return p.prod(dim=1).log()


@wrong(
    "sequence_logprob",
    "shifts with roll, so the last logits are scored against the first label",
    kind="wrong idea",
    at=["labels.roll(-1, dims=1)"],
)
def sequence_logprob_k6(logits, labels):
    B, T, V = logits.shape
    shifted = labels.roll(-1, dims=1)
    nll = F.cross_entropy(logits.reshape(-1, V), shifted.reshape(-1), reduction="none")
    return -nll.view(B, T).sum(1)


@wrong(
    "sequence_logprob",
    "the mask is made after the clamp, and the logits are not normalized",
    kind="two faults",
    at=["ids != -100", "logits[:, :-1]"],
)
def sequence_logprob_k7(logits, labels):
    ids = labels[:, 1:].clamp_min(0)
    keep = ids != -100
    pred = logits[:, :-1]
    token_lp = pred.gather(2, ids[:, :, None]).squeeze(2)
    return (token_lp * keep).sum(dim=1)


@wrong(
    "sequence_logprob",
    "shifts the wrong way, and returns the loss with its sign",
    kind="two faults",
    at=["logits[:, 1:], labels[:, :-1]", "losses.sum(dim=1)"],
)
def sequence_logprob_k8(logits, labels):
    inputs, targets = logits[:, 1:], labels[:, :-1]
    losses = F.cross_entropy(inputs.flatten(0, 1), targets.flatten(), reduction="none")
    losses = losses.reshape(targets.shape)
    return losses.sum(dim=1)


@right("sequence_logprob")
def sequence_logprob_k9(logits, labels):
    vocab = torch.arange(logits.shape[-1], device=logits.device)
    is_answer = labels[:, 1:, None] == vocab  # all False for -100
    return logits[:, :-1].log_softmax(-1).where(is_answer, 0.0).sum((1, 2))


@right("sequence_logprob")
def sequence_logprob_k10(logits, labels):
    # move the labels left, and ignore the last time step
    ahead = F.pad(labels[:, 1:], (0, 1), value=-100)
    loss = F.cross_entropy(logits.flatten(0, 1), ahead.flatten(), reduction="none")
    return loss.reshape(labels.shape).sum(1).neg()


@wrong("split_heads", "contiguous makes a copy", kind="one edit", at=[".contiguous()"])
def split_heads_k1(x, heads):
    batch, steps, width = x.size()
    head_dim = width // heads
    x = x.view(batch, steps, heads, head_dim)
    return x.permute(0, 2, 1, 3).contiguous()


@wrong(
    "split_heads",
    "moves the time dimension to the front instead of the heads to second place",
    kind="one edit",
    at=["movedim(1, 0)"],
)
def split_heads_k2(x, heads):
    grouped = x.unflatten(-1, (heads, -1))  # (B, T, heads, D)
    return grouped.movedim(1, 0)


@wrong(
    "split_heads",
    "stacks the chunks, which is a copy",
    kind="wrong idea",
    at=["torch.stack(pieces, dim=1)"],
)
def split_heads_k3(x, heads):
    d = x.shape[-1] // heads
    pieces = torch.split(x, d, dim=-1)  # these are views
    return torch.stack(pieces, dim=1)


@wrong(
    "split_heads",
    "computes the strides from the shape, as if x were contiguous",
    kind="wrong idea",
    at=["(T * E, D, E, 1)"],
)
def split_heads_k4(x, heads):
    B, T, E = x.shape
    D = E // heads
    return x.as_strided((B, heads, T, D), (T * E, D, E, 1))


@wrong(
    "split_heads",
    "a float head size, and the heads come last in the split",
    kind="two faults",
    at=["n_features / heads", "x.reshape(b, t, d, heads)"],
)
def split_heads_k5(x, heads):
    b, t, n_features = x.shape
    d = n_features / heads
    y = x.reshape(b, t, d, heads)
    return y.permute(0, 3, 1, 2)


@right("split_heads")
def split_heads_k6(x, heads):
    size = x.shape[2] // heads
    return x.unfold(2, size, size).swapaxes(1, 2)


@right("split_heads")
def split_heads_k7(x, heads):
    features_first = x.mT  # (B, heads * D, T)
    return features_first.unflatten(1, (heads, x.size(2) // heads)).mT


@wrong(
    "restore_order",
    "inverts the permutation along the batch",
    kind="one edit",
    at=["torch.argsort(order, dim=0)"],
)
def restore_order_k1(values, order):
    inverse = torch.argsort(order, dim=0)
    inverse = inverse.unsqueeze(2).expand(-1, -1, values.size(2))
    return torch.gather(values, 1, inverse)


@wrong(
    "restore_order",
    "takes the sorted values instead of the indices of the sort",
    kind="one edit",
    at=["order.sort(dim=1)[0]"],
)
def restore_order_k2(values, order):
    undo = order.sort(dim=1)[0]
    b = torch.arange(values.shape[0], device=values.device)
    return values[b[:, None], undo]


@wrong(
    "restore_order",
    "the row offsets are multiples of B instead of N",
    kind="one edit",
    at=["[:, None] * B"],
)
def restore_order_k3(values, order):
    B, N, D = values.shape
    offsets = torch.arange(B, device=order.device)[:, None] * B
    target = (order + offsets).flatten()
    back = values.new_zeros(B * N, D)
    back[target] = values.reshape(B * N, D)
    return back.view(B, N, D)


@wrong(
    "restore_order",
    "thinks that reversing a permutation inverts it",
    kind="wrong idea",
    at=["order.flip(1)"],
)
def restore_order_k4(values, order):
    # go through the order backwards to undo it
    backwards = order.flip(1)
    return values.take_along_dim(backwards.unsqueeze(-1), dim=1)


@wrong(
    "restore_order",
    "multiplies by the permutation matrix instead of its transpose",
    kind="wrong idea",
    at=["torch.bmm(perm, values)"],
)
def restore_order_k5(values, order):
    n = order.shape[1]
    perm = F.one_hot(order, num_classes=n).to(values.dtype)
    return torch.bmm(perm, values)


@wrong(
    "restore_order",
    "a float32 result, and the batch index runs along the wrong dimension",
    kind="two faults",
    at=["torch.zeros(values.shape, device=values.device)", "res[rows, order]"],
)
def restore_order_k6(values, order):
    res = torch.zeros(values.shape, device=values.device)
    rows = torch.arange(len(order), device=order.device)
    res[rows, order] = values.to(res.dtype)
    return res


@right("restore_order")
def restore_order_k7(values, order):
    slots = torch.arange(order.shape[1], device=order.device)
    came_from = (order[:, None, :] == slots[:, None]).long().argmax(dim=2)
    return values.take_along_dim(came_from[..., None], 1)


@right("restore_order")
def restore_order_k8(values, order):
    B, N = order.shape
    key = order + N * torch.arange(B, device=order.device).unsqueeze(1)
    # one sort for the whole batch
    return values.flatten(0, 1)[key.flatten().argsort()].unflatten(0, (B, N))


@wrong(
    "top_p_mask",
    "keeps one more token when the sum is exactly p",
    kind="one edit",
    at=["before <= p"],
)
def top_p_mask_k1(probs, p):
    srt, idx = torch.sort(probs, dim=-1, descending=True)
    before = F.pad(srt.cumsum(-1)[:, :-1], (1, 0))
    keep = before <= p
    return torch.zeros_like(keep).scatter(-1, idx, keep)


@wrong(
    "top_p_mask",
    "the token that crosses p is not counted",
    kind="one edit",
    at=["(running < p).sum(dim=1, keepdim=True)"],
)
def top_p_mask_k2(probs, p):
    order = probs.argsort(dim=1, descending=True)
    running = probs.gather(1, order).cumsum(dim=1)
    n_keep = (running < p).sum(dim=1, keepdim=True)
    rank = order.argsort(dim=1)
    return rank < n_keep


@wrong(
    "top_p_mask",
    "forces the whole first row, instead of the first column, to be kept",
    kind="one edit",
    at=["remove[0] = False"],
)
def top_p_mask_k3(probs, p):
    sorted_p, sorted_i = probs.sort(descending=True)
    remove = sorted_p.cumsum(-1) >= p
    # shift right, so that the token that reaches p stays
    remove = remove.roll(1, dims=-1)
    remove[0] = False
    return ~remove.scatter(1, sorted_i, remove)


@wrong(
    "top_p_mask",
    "the mask has the dtype of probs",
    kind="one edit",
    at=["torch.zeros_like(probs)"],
)
def top_p_mask_k4(probs, p):
    top = probs.topk(probs.shape[1])
    mass = top.values.cumsum(1) - top.values
    out = torch.zeros_like(probs)
    out.scatter_(1, top.indices, (mass < p).to(out.dtype))
    return out


@wrong(
    "top_p_mask",
    "keeps the same number of tokens in every row",
    kind="wrong idea",
    at=["needed.max()"],
)
def top_p_mask_k5(probs, p):
    ranked = probs.sort(dim=1, descending=True).values
    needed = (ranked.cumsum(1) - ranked < p).sum(1)
    winners = probs.topk(int(needed.max()), dim=1).indices
    mask = torch.zeros_like(probs, dtype=torch.bool)
    return mask.scatter(1, winners, True)


@wrong(
    "top_p_mask",
    "cuts at the running sum nearest to p, which can be below p",
    kind="wrong idea",
    at=["(cum - p).abs().argmin(dim=1, keepdim=True)"],
)
def top_p_mask_k6(probs, p):
    desc, _ = probs.sort(dim=1, descending=True)
    cum = desc.cumsum(dim=1)
    cut = (cum - p).abs().argmin(dim=1, keepdim=True)
    smallest_kept = desc.gather(1, cut)
    return probs >= smallest_kept


@wrong(
    "top_p_mask",
    "sorts from least likely, and gathers with the order to undo the sort",
    kind="two faults",
    at=["probs.sort(dim=1)", "nucleus.gather(1, perm)"],
)
def top_p_mask_k7(probs, p):
    vals, perm = probs.sort(dim=1)
    so_far = torch.cumsum(vals, 1) - vals
    nucleus = so_far < p
    return nucleus.gather(1, perm)


@right("top_p_mask")
def top_p_mask_k8(probs, p):
    # no sort: add up the tokens that are more likely than each token
    others = probs[:, None, :]
    ahead = torch.where(others > probs[:, :, None], others, 0.0).sum(dim=2)
    return ahead < p


@right("top_p_mask")
def top_p_mask_k9(probs, p):
    high_first = -(-probs).sort(dim=1).values
    short = (high_first.cumsum(1) < p).sum(1, keepdim=True)
    threshold = high_first.gather(1, short.clamp(max=probs.size(1) - 1))
    return probs.ge(threshold)


@wrong(
    "reorder_beams",
    "repeat instead of repeat_interleave for the offsets",
    kind="one edit",
    at=["starts.repeat(K)"],
)
def reorder_beams_k1(cache, parents):
    B, K = parents.shape
    starts = torch.arange(0, B * K, K, device=parents.device)
    beam_idx = parents.reshape(-1) + starts.repeat(K)
    return cache.index_select(0, beam_idx)


@wrong(
    "reorder_beams",
    "the prompt and beam dimensions are not merged again",
    kind="one edit",
    at=["grouped[prompt, parents]"],
)
def reorder_beams_k2(cache, parents):
    grouped = cache.unflatten(0, parents.shape)
    prompt = torch.arange(parents.size(0), device=cache.device).unsqueeze(1)
    reordered = grouped[prompt, parents]
    return reordered


@wrong(
    "reorder_beams",
    "the first row of the prompt is found with % instead of //",
    kind="one edit",
    at=["row % beams * beams"],
)
def reorder_beams_k3(cache, parents):
    beams = parents.shape[1]
    row = torch.arange(cache.shape[0], device=cache.device)
    first_row = row % beams * beams
    return cache[first_row + parents.flatten()]


@wrong(
    "reorder_beams",
    "writes each row to its parent instead of reading from it",
    kind="wrong idea",
    at=["updated[flat] = cache"],
)
def reorder_beams_k4(cache, parents):
    n_prompts, n_beams = parents.shape
    shift = n_beams * torch.arange(n_prompts, device=cache.device)
    flat = (parents + shift[:, None]).flatten()
    updated = cache.clone()
    updated[flat] = cache
    return updated


@wrong(
    "reorder_beams",
    "gathers with an index of size 1 in H, L and D, as if gather broadcast",
    kind="wrong idea",
    at=["by_prompt.gather(1, idx)"],
)
def reorder_beams_k5(cache, parents):
    B, K = parents.shape
    by_prompt = cache.reshape(B, K, *cache.shape[1:])
    idx = parents[:, :, None, None, None]
    out = by_prompt.gather(1, idx)
    return out.flatten(0, 1)


@wrong(
    "reorder_beams",
    "adds the offsets to the caller's parents, and does not multiply them by K",
    kind="two faults",
    at=["parents +=", "offset.view(-1, 1)"],
)
def reorder_beams_k6(cache, parents):
    offset = torch.arange(len(parents), device=parents.device)
    parents += offset.view(-1, 1)
    return cache[parents.reshape(-1)]


@right("reorder_beams")
def reorder_beams_k7(cache, parents):
    numbers = torch.arange(len(cache), device=cache.device).reshape(parents.shape)
    return cache[numbers.gather(1, parents).ravel()]


@right("reorder_beams")
def reorder_beams_k8(cache, parents):
    rows = cache.reshape(*parents.shape, -1)
    return torch.take_along_dim(rows, parents.unsqueeze(2), dim=1).reshape_as(cache)


@wrong("read_pages", "rounds the number of pages down", kind="one edit", at=["length // page_size"])
def read_pages_k1(pool, table, length):
    page_size = pool.shape[1]
    n_pages = length // page_size
    pages = pool[table[:, :n_pages]]  # only the pages that we need
    return pages.flatten(1, 2)[:, :length]


@wrong(
    "read_pages",
    "the flat index multiplies the page by M instead of S",
    kind="one edit",
    at=["page * table.shape[1]"],
)
def read_pages_k2(pool, table, length):
    P, S, D = pool.shape
    t = torch.arange(length, device=pool.device)
    page = table[:, t // S]
    address = page * table.shape[1] + t % S
    return pool.reshape(P * S, D)[address]


@wrong(
    "read_pages",
    "the slice cuts the features instead of the tokens",
    kind="one edit",
    at=["[..., :length]"],
)
def read_pages_k3(pool, table, length):
    B, M = table.size()
    _, S, D = pool.size()
    blocks = torch.index_select(pool, 0, table.reshape(B * M))
    return blocks.reshape(B, M * S, D)[..., :length]


@wrong(
    "read_pages",
    "assumes that the pages of a sequence follow each other in the pool",
    kind="wrong idea",
    at=["start + torch.arange(length, device=table.device)"],
)
def read_pages_k4(pool, table, length):
    slots = pool.flatten(0, 1)
    start = table[:, :1] * pool.size(1)  # where each sequence begins
    return slots[start + torch.arange(length, device=table.device)]


@wrong(
    "read_pages",
    "cuts the slots of every page instead of the joined tokens",
    kind="wrong idea",
    at=["pool[:, :length][table]"],
)
def read_pages_k5(pool, table, length):
    tokens = pool[:, :length][table]
    return tokens.reshape(table.shape[0], -1, pool.shape[-1])


@wrong(
    "read_pages",
    "swaps // and %, and counts the tokens from 1",
    kind="two faults",
    at=["torch.arange(1, length + 1, device=pool.device)", "tok % size, tok // size"],
)
def read_pages_k6(pool, table, length):
    size = pool.shape[1]
    tok = torch.arange(1, length + 1, device=pool.device)
    column, slot = tok % size, tok // size
    return pool[table[:, column], slot]


@right("read_pages")
def read_pages_k7(pool, table, length):
    S = pool.shape[1]
    page_of_token = table.repeat_interleave(S, dim=1).narrow(1, 0, length)
    slot_of_token = torch.arange(S, device=pool.device).repeat(table.shape[1])[:length]
    return pool[page_of_token, slot_of_token]


@right("read_pages")
def read_pages_k8(pool, table, length):
    pages, slots, dim = pool.shape
    whole = F.embedding(table, pool.reshape(pages, slots * dim))
    return whole.flatten(1)[:, : length * dim].reshape(len(table), length, dim)


@wrong(
    "packed_positions",
    "the second repeat_interleave has no output_size",
    kind="one edit",
    at=["begin.repeat_interleave(lengths)"],
)
def packed_positions_k1(lengths, total):
    dev = lengths.device
    seq = torch.arange(len(lengths), device=dev).repeat_interleave(lengths, output_size=total)
    begin = lengths.cumsum(0) - lengths
    pos = torch.arange(total, device=dev) - begin.repeat_interleave(lengths)
    return seq, pos


@wrong(
    "packed_positions",
    "the first token of a sequence is given to an earlier one",
    kind="one edit",
    at=["i[:, None] > stops"],
)
def packed_positions_k2(lengths, total):
    stops = torch.cumsum(lengths, dim=0)
    i = torch.arange(total, device=lengths.device)
    # count the sequences that are already over
    sequence = (i[:, None] > stops).sum(dim=1)
    position = i - (stops - lengths)[sequence]
    return sequence, position


@wrong(
    "packed_positions",
    "the leading zero is copied from the CPU",
    kind="one edit",
    at=["torch.tensor([0], device=lengths.device)"],
)
def packed_positions_k3(lengths, total):
    zero = torch.tensor([0], device=lengths.device)
    cu_seqlens = torch.cat([zero, lengths.cumsum(0)])
    token = torch.arange(total, device=lengths.device)
    seq_idx = torch.bucketize(token, cu_seqlens[1:], right=True)
    return seq_idx, token - cu_seqlens[seq_idx]


@wrong(
    "packed_positions",
    "the rolled ends keep the total as the start of sequence 0",
    kind="one edit",
    at=["ends.roll(1)"],
)
def packed_positions_k4(lengths, total):
    ends = lengths.cumsum(dim=0)
    starts = ends.roll(1)
    idx = torch.arange(total, device=ends.device)
    owner = torch.searchsorted(ends, idx, side="right")
    return owner, idx - starts.gather(0, owner)


@wrong(
    "packed_positions",
    "marks the boundaries with a 1, so empty sequences are not counted",
    kind="wrong idea",
    at=["marks.index_fill(0, ends, 1)"],
)
def packed_positions_k5(lengths, total):
    ends = lengths.cumsum(0)
    marks = lengths.new_zeros(total + 1)
    marks = marks.index_fill(0, ends, 1)
    which = marks.cumsum(0)[:total]
    counter = torch.arange(total, device=lengths.device)
    return which, counter - (ends - lengths)[which]


@wrong(
    "packed_positions",
    "takes the position as the token number modulo the length",
    kind="wrong idea",
    at=["everything % my_length"],
)
def packed_positions_k6(lengths, total):
    sequence = torch.repeat_interleave(lengths, output_size=total)
    my_length = lengths[sequence]
    everything = torch.arange(total, device=lengths.device)
    return sequence, everything % my_length


@wrong(
    "packed_positions",
    "subtracts the ends instead of the starts, and arange is on the CPU",
    kind="two faults",
    at=["torch.arange(total)", "bounds[s]"],
)
def packed_positions_k7(lengths, total):
    bounds = lengths.cumsum(0)
    n = torch.arange(total)
    s = torch.searchsorted(bounds, n, right=True)
    return s, n - bounds[s]


@right("packed_positions")
def packed_positions_k8(lengths, total):
    token = torch.arange(total, device=lengths.device)
    finished = lengths.cumsum(0) <= token[:, None]  # (total, N)
    return finished.sum(1), token - (finished * lengths).sum(1)


@right("packed_positions")
def packed_positions_k9(lengths, total):
    jumps = lengths.new_zeros(total + 1).index_add(0, lengths.cumsum(0), torch.ones_like(lengths))
    sequence = jumps[:total].cumsum(0)
    # sequence is sorted, so a search in itself finds the first token of each text
    first = torch.searchsorted(sequence, sequence)
    return sequence, torch.arange(total, device=lengths.device) - first
