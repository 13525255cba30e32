"""Model-written answers from the lessons' text alone, each labelled with where its fault is."""

import torch
import torch.nn.functional as F

from tests.bank.entries import right, wrong

# Lesson 06


@wrong(
    "embedding_backward",
    "+= keeps one of each repeated id",
    kind="wrong idea",
    at=["table_grad[ids] += grad"],
)
def embedding_backward_g1(grad, ids, num_rows):
    table_grad = grad.new_zeros(num_rows, grad.shape[-1])
    # add, because a word can be used more than once
    table_grad[ids] += grad
    return table_grad


@wrong(
    "embedding_backward",
    "view fails on a non-contiguous gradient",
    kind="one edit",
    at=["grad.view(B * T, D)"],
)
def embedding_backward_g2(grad, ids, num_rows):
    B, T, D = grad.shape
    rows = grad.view(B * T, D)
    return grad.new_zeros(num_rows, D).index_add(0, ids.flatten(), rows)


@wrong(
    "embedding_backward",
    "the number of rows comes from the ids, not num_rows",
    kind="one edit",
    at=["F.one_hot(ids.flatten())"],
)
def embedding_backward_g3(grad, ids, num_rows):
    """An embedding is a product with a one-hot matrix, so its backward is the transpose."""
    hot = F.one_hot(ids.flatten()).to(grad.dtype)
    return hot.T @ grad.flatten(0, 1)


@wrong(
    "embedding_backward",
    "loops over the batch, into float32 zeros on the CPU",
    kind="two faults",
    at=["torch.zeros(num_rows, grad.size(2))", "for b in range(len(ids))"],
)
def embedding_backward_g4(grad, ids, num_rows):
    out = torch.zeros(num_rows, grad.size(2))
    for b in range(len(ids)):
        out = out.index_add(0, ids[b], grad[b])
    return out


@right("embedding_backward")
def embedding_backward_g5(grad, ids, num_rows):
    uses = ids[..., None] == torch.arange(num_rows, device=ids.device)
    return (uses[..., None] * grad[:, :, None, :]).sum((0, 1))


@wrong(
    "gather_pixels_backward",
    "the index covers only channel 0",
    kind="one edit",
    at=["flat.unsqueeze(1)"],
)
def gather_pixels_backward_g1(grad, flat, height, width):
    B, C, N = grad.shape
    canvas = grad.new_zeros(B, C, height * width)
    canvas.scatter_add_(2, flat.unsqueeze(1), grad)
    return canvas.reshape(B, C, height, width)


@wrong(
    "gather_pixels_backward",
    "the row is found by dividing by the height",
    kind="one edit",
    at=["flat // height"],
)
def gather_pixels_backward_g2(grad, flat, height, width):
    rows = flat // height
    cols = flat % width
    b = torch.arange(grad.shape[0], device=grad.device)[:, None]
    out = grad.new_zeros(grad.shape[0], height, width, grad.shape[1])
    out.index_put_((b, rows, cols), grad.transpose(1, 2), accumulate=True)
    return out.permute(0, 3, 1, 2)


@wrong(
    "gather_pixels_backward",
    "index_add uses the first image's pixels for every image",
    kind="wrong idea",
    at=["index_add(2, flat[0], grad)"],
)
def gather_pixels_backward_g3(grad, flat, height, width):
    # the backward of indexing is index_add, which wants a 1-D index
    zeros = grad.new_zeros(*grad.shape[:2], height * width)
    return zeros.index_add(2, flat[0], grad).unflatten(2, (height, width))


@wrong(
    "gather_pixels_backward",
    "scatter overwrites duplicates, and the sizes are swapped",
    kind="two faults",
    at=[".scatter(-1, index, grad)", "(width, height)"],
)
def gather_pixels_backward_g4(grad, flat, height, width):
    index = flat[:, None, :].expand_as(grad)
    return (
        grad.new_zeros(grad.size(0), grad.size(1), height * width)
        .scatter(-1, index, grad)
        .unflatten(-1, (width, height))
    )


@right("gather_pixels_backward")
def gather_pixels_backward_g5(grad, flat, height, width):
    B, C, _ = grad.shape
    plane = torch.arange(B * C, device=grad.device).reshape(B, C, 1)
    everywhere = plane * (height * width) + flat[:, None]
    total = grad.new_zeros(B * C * height * width)
    total.index_add_(0, everywhere.reshape(-1), grad.reshape(-1))
    return total.reshape(B, C, height, width)


@wrong(
    "masked_log",
    "the clamp also changes tiny real values",
    kind="wrong idea",
    at=["x.clamp(min=1e-12)"],
)
def masked_log_g1(x, mask):
    safe = x.clamp(min=1e-12)  # no log(0)
    return torch.where(mask, safe.log(), 0.0)


@wrong(
    "masked_log",
    "padding is replaced by 0, whose log is -inf",
    kind="one edit",
    at=["x.masked_fill(~mask, 0)"],
)
def masked_log_g2(x, mask):
    return torch.log(x.masked_fill(~mask, 0))


@wrong(
    "masked_log",
    "writes the ones into the input",
    kind="one edit",
    at=["safe = x", "safe[~mask] = 1.0"],
)
def masked_log_g3(x, mask):
    safe = x
    safe[~mask] = 1.0
    return safe.log()


@wrong(
    "masked_log", "abs does not protect the gradient at 0", kind="wrong idea", at=["x.abs().log()"]
)
def masked_log_g4(x, mask):
    """Make the values valid before the log, then hide the padding."""
    logs = x.abs().log()
    return logs.masked_fill(mask.logical_not(), 0)


@right("masked_log")
def masked_log_g5(x, mask):
    keep = mask.to(x.dtype)
    return (x * keep + (1 - keep)).log()


# Lesson 07


@wrong(
    "time_call",
    "the first sample includes the queued warm-up",
    kind="one edit",
    at=["start = clock()"],
)
def time_call_g1(fn, synchronize, clock, repeats):
    fn()
    fn()
    times = []
    for _ in range(repeats):
        start = clock()
        fn()
        synchronize()
        times.append(clock() - start)
    times.sort()
    return times[len(times) // 2]


@wrong(
    "time_call",
    "times all the calls together, which gives the mean",
    kind="wrong idea",
    at=["(clock() - begin) / repeats"],
)
def time_call_g2(fn, synchronize, clock, repeats):
    for _ in range(3):
        fn()
    synchronize()
    begin = clock()
    for _ in range(repeats):
        fn()
    synchronize()
    return (clock() - begin) / repeats


def _one_sample_g(work, wait, now):
    wait()
    before = now()
    work()
    wait
    return now() - before


@wrong(
    "time_call",
    "the helper names the second wait but does not call it",
    kind="one edit",
    at=["wait\n"],
)
def time_call_g3(fn, synchronize, clock, repeats):
    _one_sample_g(fn, synchronize, clock)  # warm-up
    samples = sorted(_one_sample_g(fn, synchronize, clock) for _ in range(repeats))
    return samples[repeats // 2]


@wrong(
    "time_call",
    "no warm-up, and the middle of an unsorted list",
    kind="two faults",
    at=["for i in range(repeats)", "results[repeats // 2]"],
)
def time_call_g4(fn, synchronize, clock, repeats):
    results = []
    for i in range(repeats):
        synchronize()
        t0 = clock()
        fn()
        synchronize()
        t1 = clock()
        print(i, t1 - t0)
        results.append(t1 - t0)
    return results[repeats // 2]


@wrong(
    "time_call", "the warm-up is taken out of the repeats", kind="one edit", at=["range(repeats)"]
)
def time_call_g5(fn, synchronize, clock, repeats):
    import statistics

    durations = []
    for _ in range(repeats):
        synchronize()
        tic = clock()
        fn()
        synchronize()
        durations.append(clock() - tic)
    return statistics.median(durations[1:])  # the first one is the warm-up


@right("time_call")
def time_call_g6(fn, synchronize, clock, repeats):
    """Note when each call ends. The first call is the warm-up."""
    stamps = []
    while len(stamps) <= repeats:
        fn()
        synchronize()
        stamps.append(clock())
    gaps = sorted(stamps[i + 1] - stamps[i] for i in range(repeats))
    return (gaps[repeats // 2] + gaps[~(repeats // 2)]) / 2


@wrong(
    "masked_mean",
    "divides by 0 before where replaces the row",
    kind="wrong idea",
    at=["total / count"],
)
def masked_mean_g1(x, mask):
    total = (x * mask).sum(dim=1)
    count = mask.sum(dim=1)
    return torch.where(count > 0, total / count, 0.0)


@wrong(
    "masked_mean",
    "caps the count at 1 instead of raising it to 1",
    kind="one edit",
    at=["clamp(max=1)"],
)
def masked_mean_g2(x, mask):
    return torch.where(mask, x, 0).sum(1) / mask.sum(1).clamp(max=1)


@wrong(
    "masked_mean",
    "a tensor made from a Python number synchronizes",
    kind="one edit",
    at=["torch.tensor(0.0, dtype=x.dtype, device=x.device)"],
)
def masked_mean_g3(x, mask):
    zero = torch.tensor(0.0, dtype=x.dtype, device=x.device)
    kept = torch.where(mask, x, zero)
    n = mask.sum(1).clamp_min(1)
    return kept.sum(1) / n


@wrong(
    "masked_mean",
    "counts the nonzero values instead of the mask",
    kind="wrong idea",
    at=["(cleaned != 0).sum(-1)"],
)
def masked_mean_g4(x, mask):
    cleaned = x.masked_fill(~mask, 0)
    survivors = (cleaned != 0).sum(-1)
    return cleaned.sum(-1) / survivors.clamp(min=1)


@wrong(
    "masked_mean",
    "the kept dimension broadcasts the result to (B, B)",
    kind="one edit",
    at=["keepdim=True"],
)
def masked_mean_g5(x, mask):
    counts = mask.sum(1, keepdim=True).clamp(min=1)
    sums = (x * mask).sum(1)
    return sums / counts


@right("masked_mean")
def masked_mean_g6(x, mask):
    shares = F.normalize(mask.to(x.dtype), p=1, dim=1, eps=1.0)
    return torch.einsum("bt,bt->b", shares, x)


# Lesson 08


@wrong(
    "neighbour_mean",
    "counts the messages sent, not those received",
    kind="one edit",
    at=["senders.bincount(minlength=len(features))"],
)
def neighbour_mean_g1(features, senders, receivers):
    inbox = torch.zeros_like(features).index_add(0, receivers, features[senders])
    degree = senders.bincount(minlength=len(features))
    return inbox / degree.clamp(min=1)[:, None]


@wrong(
    "neighbour_mean",
    "an adjacency matrix of ones counts a repeated edge once",
    kind="wrong idea",
    at=["adjacency[receivers, senders] = 1"],
)
def neighbour_mean_g2(features, senders, receivers):
    n = features.shape[0]
    adjacency = features.new_zeros(n, n)
    adjacency[receivers, senders] = 1
    adjacency = adjacency / adjacency.sum(1, keepdim=True).clamp(min=1)
    return adjacency @ features


@wrong(
    "neighbour_mean",
    "the starting zero is counted in the mean",
    kind="one edit",
    at=['scatter_reduce(0, index, messages, reduce="mean")'],
)
def neighbour_mean_g3(features, senders, receivers):
    messages = features[senders]
    index = receivers[:, None].expand_as(messages)
    return torch.zeros_like(features).scatter_reduce(0, index, messages, reduce="mean")


inbox_g = torch.zeros(3, 2)


@wrong(
    "neighbour_mean",
    "starts from the notebook's inbox, and divides by a count of 0",
    kind="two faults",
    at=["torch.zeros_like(inbox_g)", "summed / count.unsqueeze(1)"],
)
def neighbour_mean_g4(features, senders, receivers):
    summed = torch.zeros_like(inbox_g)
    summed.index_add_(0, receivers, features[senders])
    count = torch.bincount(receivers, minlength=features.size(0))
    return summed / count.unsqueeze(1)


@right("neighbour_mean")
def neighbour_mean_g5(features, senders, receivers):
    # An extra column of ones counts the messages while they are summed.
    messages = F.pad(features, (0, 1), value=1.0)[senders]
    both = features.new_zeros(len(features), features.shape[1] + 1)
    both = both.index_put((receivers,), messages, accumulate=True)
    return both[:, :-1] / both[:, -1:].clamp(min=1)


@wrong(
    "mix_experts",
    "softmax over all the experts, so the gates do not sum to 1",
    kind="wrong idea",
    at=["scores.softmax(dim=1).topk(k)"],
)
def mix_experts_g1(tokens, scores, weights, k):
    gates, chosen = scores.softmax(dim=1).topk(k)
    out = tokens.new_zeros(len(tokens), weights.shape[2])
    for e in range(len(weights)):
        who, slot = (chosen == e).nonzero(as_tuple=True)
        out = out.index_add(0, who, gates[who, slot, None] * (tokens[who] @ weights[e]))
    return out


@wrong(
    "mix_experts",
    "each expert overwrites the earlier ones",
    kind="one edit",
    at=["result[rows] = gate * output"],
)
def mix_experts_g2(tokens, scores, weights, k):
    """Send each token to its k best experts, and mix their outputs."""
    top = scores.topk(k, dim=-1)
    gates = F.softmax(top.values, dim=-1)
    result = tokens.new_zeros(tokens.size(0), weights.size(-1))
    for expert, matrix in enumerate(weights):
        rows, rank = torch.where(top.indices == expert)
        gate = gates[rows, rank].unsqueeze(1)
        output = tokens[rows] @ matrix
        result[rows] = gate * output
    return result


def _gates_g(best):
    powers = best.exp()
    return powers / powers.sum(dim=1, keepdim=True)


@wrong(
    "mix_experts",
    "the helper's own softmax overflows on large scores",
    kind="one edit",
    at=["best.exp()"],
)
def mix_experts_g3(tokens, scores, weights, k):
    values, experts = torch.topk(scores, k)
    dense = torch.zeros_like(scores).scatter(1, experts, _gates_g(values))
    return torch.einsum("te,td,edh->th", dense, tokens, weights)


@wrong(
    "mix_experts",
    "unchosen scores become 0, which still gets a gate",
    kind="wrong idea",
    at=["scores * (scores >= cutoff)"],
)
def mix_experts_g4(tokens, scores, weights, k):
    cutoff = scores.topk(k).values[:, -1:]
    gates = (scores * (scores >= cutoff)).softmax(1)
    return sum(gates[:, e : e + 1] * (tokens @ weights[e]) for e in range(weights.shape[0]))


@wrong(
    "mix_experts",
    "always takes 2 experts, and loops over the tokens",
    kind="two faults",
    at=["scores[t].topk(2)", "for t in range(tokens.shape[0])"],
)
def mix_experts_g5(tokens, scores, weights, k):
    rows = []
    for t in range(tokens.shape[0]):
        best, which = scores[t].topk(2)
        rows.append(best.softmax(0) @ (tokens[t] @ weights[which]))
    return torch.stack(rows)


@right("mix_experts")
def mix_experts_g6(tokens, scores, weights, k):
    beaten_by = (scores[:, None, :] > scores[:, :, None]).sum(2)
    gates = torch.where(beaten_by < k, scores, -torch.inf).softmax(1)
    return (gates[:, :, None] * tokens[:, None, :]).flatten(1) @ weights.flatten(0, 1)


@wrong(
    "write_cache_",
    "the indexed shape is (B, T, H, D), but new is not transposed",
    kind="one edit",
    at=["cache[batch, :, places] = new"],
)
def write_cache__g1(cache, new, positions):
    B, H, T, D = new.shape
    batch = torch.arange(B, device=cache.device)[:, None]
    places = positions[:, None] + torch.arange(T, device=cache.device)
    cache[batch, :, places] = new
    return cache


@wrong(
    "write_cache_",
    "returns a new tensor, and leaves the cache unchanged",
    kind="one edit",
    at=["cache.scatter(2, index, new)"],
)
def write_cache__g2(cache, new, positions):
    steps = torch.arange(new.size(2), device=new.device)
    index = (positions.reshape(-1, 1, 1, 1) + steps.reshape(1, 1, -1, 1)).expand_as(new)
    cache = cache.scatter(2, index, new)
    return cache


@wrong(
    "write_cache_",
    "uses tensors as the ends of a slice",
    kind="wrong idea",
    at=["positions : positions + T"],
)
def write_cache__g3(cache, new, positions):
    T = new.shape[2]
    cache[:, :, positions : positions + T] = new
    return cache


@wrong(
    "write_cache_",
    "loops over the new tokens, and advances the caller's positions",
    kind="two faults",
    at=["for t in range(new.shape[2])", "positions += 1"],
)
def write_cache__g4(cache, new, positions):
    seq = torch.arange(len(cache), device=cache.device)
    for t in range(new.shape[2]):
        cache[seq, :, positions] = new[:, :, t]
        positions += 1
    return cache


@right("write_cache_")
def write_cache__g5(cache, new, positions):
    offset = torch.arange(cache.shape[2], device=cache.device) - positions[:, None]
    window = (offset >= 0) & (offset < new.shape[2])
    cache[window[:, None, :, None].expand_as(cache)] = new.flatten()
    return cache


@wrong("decode_peaks", "the row still includes the class", kind="one edit", at=["rows = flat // W"])
def decode_peaks_g1(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    scores, flat = heatmap.flatten(1).topk(k)
    classes = flat // (H * W)
    rows = flat // W
    cols = flat % W
    pixel = flat % (H * W)
    h = sizes[:, 0].flatten(1).gather(1, pixel)
    w = sizes[:, 1].flatten(1).gather(1, pixel)
    boxes = torch.stack([rows - h / 2, cols - w / 2, rows + h / 2, cols + w / 2], dim=-1)
    return scores, classes, boxes


@wrong(
    "decode_peaks",
    "keeps only the best class at each pixel",
    kind="wrong idea",
    at=["heatmap.max(dim=1)"],
)
def decode_peaks_g2(heatmap, sizes, k):
    W = heatmap.shape[-1]
    best, best_class = heatmap.max(dim=1)
    scores, pixel = best.flatten(1).topk(k)
    classes = best_class.flatten(1).gather(1, pixel)
    centre = torch.stack((pixel // W, pixel % W), 2)
    half = sizes.flatten(2).gather(2, pixel[:, None].expand(-1, 2, -1)).transpose(1, 2) / 2
    return scores, classes, torch.cat((centre - half, centre + half), 2)


def _corners_g(y, x, height, width):
    top, bottom = y - height / 2, y + height / 2
    left, right_edge = x - width / 2, x + width / 2
    return torch.stack([top, bottom, left, right_edge], dim=2)


@wrong(
    "decode_peaks",
    "the helper lists the edges in the wrong order",
    kind="one edit",
    at=["[top, bottom, left, right_edge]"],
)
def decode_peaks_g3(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    scores, idx = heatmap.reshape(B, -1).topk(k, dim=1)
    c, r, col = idx // (H * W), idx // W % H, idx % W
    b = torch.arange(B, device=idx.device).unsqueeze(1)
    return scores, c, _corners_g(r, col, sizes[b, 0, r, col], sizes[b, 1, r, col])


@wrong(
    "decode_peaks",
    "missing brackets in the class, and the half size is rounded down",
    kind="two faults",
    at=["top.indices // H * W", "sizes[images, :, row, col] // 2"],
)
def decode_peaks_g4(heatmap, sizes, k):
    B, _, H, W = heatmap.shape
    top = heatmap.flatten(start_dim=1).topk(k)
    classes = top.indices // H * W
    row = top.indices % (H * W) // W
    col = top.indices % W
    images = torch.arange(B, device=heatmap.device)[:, None]
    half = sizes[images, :, row, col] // 2
    middle = torch.stack([row, col], -1)
    return top.values, classes, torch.cat([middle - half, middle + half], -1)


@wrong(
    "decode_peaks",
    "a batch index without an extra dimension pairs with the peaks",
    kind="one edit",
    at=["torch.arange(n, device=heatmap.device)"],
)
def decode_peaks_g5(heatmap, sizes, k):
    n, _, height, width = heatmap.shape
    values, where = torch.topk(heatmap.flatten(1), k)
    pixel = where % (height * width)
    centres = torch.stack([pixel // width, pixel % width], dim=-1)
    which = torch.arange(n, device=heatmap.device)
    extent = sizes.flatten(2)[which, :, pixel]
    print(extent.shape)
    boxes = torch.cat([centres - 0.5 * extent, centres + 0.5 * extent], dim=-1)
    return values, where // (height * width), boxes


@right("decode_peaks")
def decode_peaks_g6(heatmap, sizes, k):
    """Make the box of every pixel first, and then choose among the boxes."""
    B, C, H, W = heatmap.shape
    ys, xs = torch.arange(H, device=sizes.device), torch.arange(W, device=sizes.device)
    grid = torch.stack(torch.meshgrid(ys, xs, indexing="ij"))
    every_box = torch.cat([grid - sizes / 2, grid + sizes / 2], 1).flatten(2).mT
    ranked, order = heatmap.flatten(1).sort(descending=True)
    order = order[:, :k]
    boxes = every_box.take_along_dim((order % (H * W))[..., None], dim=1)
    return ranked[:, :k], order // (H * W), boxes


@wrong(
    "cutmix",
    "share is computed in float32",
    kind="one edit",
    at=["(bottom - top) * (right - left) / (H * W)"],
)
def cutmix_g1(images, labels, partner, boxes):
    H, W = images.shape[2:]
    top, left, bottom, right = boxes[:, :, None].unbind(1)
    r, c = torch.arange(H, device=images.device), torch.arange(W, device=images.device)
    in_rows, in_cols = (top <= r) & (r < bottom), (left <= c) & (c < right)
    inside = in_rows[:, None, :, None] & in_cols[:, None, None, :]
    share = (bottom - top) * (right - left) / (H * W)
    mixed_labels = (1 - share) * labels + share * labels[partner]
    return torch.where(inside, images[partner], images), mixed_labels


def _between_g(size, start, stop):
    steps = torch.arange(size, device=start.device)
    return (steps >= start[:, None]) & (steps <= stop[:, None])


@wrong(
    "cutmix", "the helper includes the stop index", kind="one edit", at=["steps <= stop[:, None]"]
)
def cutmix_g2(images, labels, partner, boxes):
    rows = _between_g(images.size(2), boxes[:, 0], boxes[:, 2])
    cols = _between_g(images.size(3), boxes[:, 1], boxes[:, 3])
    box = rows.unsqueeze(2) & cols.unsqueeze(1)
    share = box.to(labels.dtype).mean((1, 2)).unsqueeze(1)
    mixed = torch.where(box.unsqueeze(1), images[partner], images)
    return mixed, labels + share * (labels[partner] - labels)


@wrong(
    "cutmix",
    "a loop that copies from images it has already mixed",
    kind="two faults",
    at=["for b, (t, x0, bot, x1) in enumerate(boxes.tolist())", "out[partner[b], :, t:bot, x0:x1]"],
)
def cutmix_g3(images, labels, partner, boxes):
    out = images.clone()
    for b, (t, x0, bot, x1) in enumerate(boxes.tolist()):
        out[b, :, t:bot, x0:x1] = out[partner[b], :, t:bot, x0:x1]
    area = (boxes[:, 2:] - boxes[:, :2]).prod(1, keepdim=True).to(labels.dtype)
    share = area / (images.shape[2] * images.shape[3])
    return out, (1 - share) * labels + share * labels[partner]


@wrong(
    "cutmix",
    "measures the share by counting the pixels that changed",
    kind="wrong idea",
    at=["(mixed != images).any(1)"],
)
def cutmix_g4(images, labels, partner, boxes):
    y = torch.arange(images.shape[2], device=images.device)[:, None]
    x = torch.arange(images.shape[3], device=images.device)
    edges = boxes.T[:, :, None, None, None]
    mask = (y >= edges[0]) & (x >= edges[1]) & (y < edges[2]) & (x < edges[3])
    mixed = torch.where(mask, images[partner], images)
    changed = (mixed != images).any(1)
    share = changed.flatten(1).to(labels.dtype).mean(1, keepdim=True)
    return mixed, (1 - share) * labels + share * labels[partner]


@wrong(
    "cutmix",
    "the share goes to the image's own label",
    kind="one edit",
    at=["lam * labels + (1 - lam) * labels[partner]"],
)
def cutmix_g5(images, labels, partner, boxes):
    B, C, H, W = images.shape
    ys = torch.arange(H, device=boxes.device).view(1, 1, H, 1)
    xs = torch.arange(W, device=boxes.device).view(1, 1, 1, W)
    y0, x0, y1, x1 = boxes.reshape(B, 4, 1, 1, 1).unbind(1)
    patch = (y0 <= ys) & (ys < y1) & (x0 <= xs) & (xs < x1)
    new_images = images[partner].where(patch, images)
    lam = patch.sum((2, 3)).to(labels.dtype) / (H * W)
    new_labels = lam * labels + (1 - lam) * labels[partner]
    return new_images, new_labels


@right("cutmix")
def cutmix_g6(images, labels, partner, boxes):
    B, C, H, W = images.shape
    pixel = torch.arange(H * W, device=images.device)
    yx = torch.stack([pixel // W, pixel % W], 1)
    inside = ((boxes[:, None, :2] <= yx) & (yx < boxes[:, None, 2:])).all(2)
    source = torch.where(inside, partner[:, None], torch.arange(B, device=images.device)[:, None])
    mixed = images.gather(0, source.reshape(B, 1, H, W).expand(B, C, H, W))
    share = inside.to(labels.dtype).mean(1, keepdim=True)
    return mixed, torch.lerp(labels, labels[partner], share)


@right("masked_log")
def masked_log_g6(x, mask):
    return torch.zeros_like(x).masked_scatter(mask, x[mask].log())


@right("write_cache_")
def write_cache__g6(cache, new, positions):
    by_time = cache.movedim(2, 0)  # a view: (L, B, H, D)
    t = torch.arange(new.shape[2], device=cache.device)[:, None]
    b = torch.arange(len(cache), device=cache.device)
    by_time.index_put_((t + positions, b), new.movedim(2, 0))
    return cache


# Lesson 09


@wrong(
    "last_real_token",
    "length - 1 assumes padding on the right",
    kind="wrong idea",
    at=["lengths - 1"],
)
def last_real_token_g1(hidden, mask):
    lengths = mask.sum(dim=1)
    batch = torch.arange(hidden.size(0), device=hidden.device)
    return hidden[batch, lengths - 1]


@wrong(
    "last_real_token",
    "start + length is one past the last token",
    kind="one edit",
    at=["first + count"],
)
def last_real_token_g2(hidden, mask):
    first = mask.argmax(1)
    count = mask.sum(1)
    last = first + count
    return hidden[torch.arange(len(mask), device=mask.device), last]


@wrong(
    "last_real_token",
    "squeeze removes every dimension of size 1",
    kind="one edit",
    at=[".squeeze()"],
)
def last_real_token_g3(hidden, mask):
    index = mask.cumsum(1).argmax(1)[:, None, None].expand(-1, 1, hidden.shape[2])
    return hidden.gather(1, index).squeeze()


@wrong(
    "last_real_token",
    "the index counts from the end, but is used from the start",
    kind="one edit",
    at=["mask.flip(1).argmax(1)"],
)
def last_real_token_g4(hidden, mask):
    return hidden[torch.arange(hidden.shape[0], device=hidden.device), mask.flip(1).argmax(1)]


@wrong(
    "last_real_token",
    "indexes with the integer mask, as if it removed the padding",
    kind="wrong idea",
    at=["hidden.flatten(0, 1)[mask.flatten()]"],
)
def last_real_token_g5(hidden, mask):
    """Drop the padding, then take the end of each text."""
    real = hidden.flatten(0, 1)[mask.flatten()]
    stops = mask.sum(1).cumsum(0)
    return real[stops - 1]


@wrong(
    "last_real_token",
    "looks for a 1 before a 0, which a row with no right padding lacks",
    kind="wrong idea",
    at=["mask[:, :-1] - mask[:, 1:]"],
)
def last_real_token_g6(hidden, mask):
    drop = mask[:, :-1] - mask[:, 1:]  # 1 where the text ends
    t = drop.argmax(dim=1)
    return torch.take_along_dim(hidden, t.view(-1, 1, 1), dim=1)[:, 0]


@wrong(
    "last_real_token", "the time steps are made on the CPU", kind="one edit", at=["torch.arange(T)"]
)
def last_real_token_g7(hidden, mask):
    B, T, D = hidden.shape
    last = (mask * torch.arange(T)).amax(1)
    return hidden.gather(1, last.reshape(B, 1, 1).repeat(1, 1, D)).reshape(B, D)


@right("last_real_token")
def last_real_token_g8(hidden, mask):
    following = F.pad(mask, (0, 1))[:, 1:]
    return hidden[mask > following]


@right("last_real_token")
def last_real_token_g9(hidden, mask):
    return hidden[torch.arange(len(hidden), device=hidden.device), ~mask.flip(1).argmax(1)]


@wrong(
    "sequence_logprob",
    "the labels are not shifted",
    kind="wrong idea",
    at=["logits.transpose(1, 2), labels"],
)
def sequence_logprob_g1(logits, labels):
    # cross_entropy shifts the labels and skips -100 by itself
    losses = F.cross_entropy(logits.transpose(1, 2), labels, reduction="none")
    return -losses.sum(1)


@wrong(
    "sequence_logprob",
    "the mask is made after the clamp, so it is all True",
    kind="one edit",
    at=["keep = targets != -100"],
)
def sequence_logprob_g2(logits, labels):
    logp = logits[:, :-1].log_softmax(-1)
    targets = labels[:, 1:].clamp(min=0)
    keep = targets != -100
    picked = logp.gather(2, targets.unsqueeze(2)).squeeze(2)
    return (picked * keep).sum(1)


@wrong(
    "sequence_logprob",
    "the log of a softmax underflows",
    kind="one edit",
    at=["torch.softmax(logits[:, :-1], dim=2).log()"],
)
def sequence_logprob_g3(logits, labels):
    nxt = labels[:, 1:]
    skip = nxt == -100
    logp = torch.softmax(logits[:, :-1], dim=2).log()
    terms = logp.gather(2, nxt.masked_fill(skip, 0)[..., None])[..., 0]
    return terms.masked_fill(skip, 0).sum(dim=1)


@wrong(
    "sequence_logprob",
    "replaces -100 in a view of the caller's labels",
    kind="one edit",
    at=["shifted = labels[:, 1:]", "shifted[ignored] = 0"],
)
def sequence_logprob_g4(logits, labels):
    """Total log probability of each sequence, without the labels that are -100."""
    shifted = labels[:, 1:]
    ignored = shifted == -100
    shifted[ignored] = 0
    log_probs = F.log_softmax(logits, dim=-1)[:, :-1]
    chosen = log_probs.gather(-1, shifted.unsqueeze(-1)).squeeze(-1)
    return torch.where(ignored, 0.0, chosen).sum(-1)


@wrong(
    "sequence_logprob",
    "softmax over time, and the real id 0 is skipped",
    kind="two faults",
    at=["log_softmax(1)", "y > 0"],
)
def sequence_logprob_g5(logits, labels):
    y = labels[:, 1:, None]
    return (logits[:, :-1].log_softmax(1).gather(2, y.clamp(min=0)) * (y > 0)).sum((1, 2))


@wrong(
    "sequence_logprob",
    "normalizes after gathering, over the chosen logits",
    kind="wrong idea",
    at=["raw.log_softmax(dim=-1)"],
)
def sequence_logprob_g6(logits, labels):
    target = labels[:, 1:]
    valid = target.ne(-100)
    raw = logits[:, :-1].gather(2, (target * valid).unsqueeze(2)).squeeze(2)
    # cheaper: only B * T values need the softmax
    logp = raw.log_softmax(dim=-1)
    return (logp * valid).sum(dim=-1)


@wrong(
    "sequence_logprob",
    "roll wraps the first label round, and the sign is that of the loss",
    kind="two faults",
    at=["labels.roll(-1, dims=1)", "nll.view(B, T).sum(1)"],
)
def sequence_logprob_g7(logits, labels):
    B, T, V = logits.shape
    targets = labels.roll(-1, dims=1)
    nll = F.cross_entropy(logits.reshape(B * T, V), targets.reshape(-1), reduction="none")
    return nll.view(B, T).sum(1)


@right("sequence_logprob")
def sequence_logprob_g8(logits, labels):
    # -100 equals no id, so its row of the comparison is all False.
    hit = labels[:, 1:, None] == torch.arange(logits.shape[2], device=labels.device)
    logp = logits - logits.logsumexp(2, keepdim=True)
    return logp[:, :-1].where(hit, 0).sum((1, 2))


@right("sequence_logprob")
def sequence_logprob_g9(logits, labels):
    following = F.pad(labels, (0, 1), value=-100)[:, 1:].flatten()
    terms = F.nll_loss(logits.log_softmax(2).flatten(0, 1), following, reduction="none")
    return terms.reshape(labels.shape).sum(1).neg()


@wrong(
    "split_heads",
    "reshapes straight to the final shape",
    kind="wrong idea",
    at=["x.reshape(B, heads, T, features // heads)"],
)
def split_heads_g1(x, heads):
    B, T, features = x.shape
    return x.reshape(B, heads, T, features // heads)


@wrong(
    "split_heads",
    "stack makes a copy",
    kind="wrong idea",
    at=["torch.stack(x.chunk(heads, dim=-1), dim=1)"],
)
def split_heads_g2(x, heads):
    return torch.stack(x.chunk(heads, dim=-1), dim=1)


@wrong(
    "split_heads", "true division gives a float size", kind="one edit", at=["x.shape[2] / heads"]
)
def split_heads_g3(x, heads):
    head_dim = x.shape[2] / heads
    grouped = x.view(x.shape[0], x.shape[1], heads, head_dim)
    return grouped.transpose(1, 2)


@wrong("split_heads", "contiguous makes a copy", kind="one edit", at=[".contiguous()"])
def split_heads_g4(x, heads):
    """(B, T, heads * D) -> (B, heads, T, D)"""
    return x.unflatten(-1, (heads, -1)).permute(0, 2, 1, 3).contiguous()


@wrong(
    "split_heads",
    "deals the features out to the heads in turn",
    kind="wrong idea",
    at=["(-1, heads)", "permute(0, 3, 1, 2)"],
)
def split_heads_g5(x, heads):
    split = x.unflatten(2, (-1, heads))
    # print(split.shape)
    return split.permute(0, 3, 1, 2)


@right("split_heads")
def split_heads_g6(x, heads):
    size = x.shape[-1] // heads
    return x.unfold(2, size, size).swapaxes(1, 2)


@wrong(
    "restore_order",
    "applies the permutation again instead of undoing it",
    kind="wrong idea",
    at=["values.gather(1, index)"],
)
def restore_order_g1(values, order):
    index = order.unsqueeze(-1).expand_as(values)
    return values.gather(1, index)


@wrong(
    "restore_order", "the index covers only feature 0", kind="one edit", at=["order[:, :, None]"]
)
def restore_order_g2(values, order):
    return torch.zeros_like(values).scatter(1, order[:, :, None], values)


@wrong("restore_order", "argsort runs over the batch", kind="one edit", at=["order.argsort(0)"])
def restore_order_g3(values, order):
    inverse = order.argsort(0)
    rows = torch.arange(values.shape[0], device=values.device).unsqueeze(1)
    return values[rows, inverse]


@wrong(
    "restore_order",
    "the result has the default dtype",
    kind="one edit",
    at=["torch.empty(B, N, D, device=values.device)"],
)
def restore_order_g4(values, order):
    B, N, D = values.shape
    back = torch.empty(B, N, D, device=values.device)
    back[torch.arange(B, device=values.device)[:, None], order] = values
    return back


@wrong(
    "restore_order",
    "a slice for the batch writes every row's order into every row",
    kind="wrong idea",
    at=["back[:, order] = values"],
)
def restore_order_g5(values, order):
    # to undo a sort, assign
    back = torch.zeros_like(values)
    back[:, order] = values
    return back


@wrong(
    "restore_order",
    "flat indices with no offset for the row, into detached values",
    kind="two faults",
    at=["values.detach()", "order.reshape(-1)"],
)
def restore_order_g6(values, order):
    flat = values.detach().reshape(-1, values.size(-1))
    result = flat.clone()
    result[order.reshape(-1)] = flat
    return result.reshape(values.shape)


@right("restore_order")
def restore_order_g7(values, order):
    B, N, _ = values.shape
    key = order + N * torch.arange(B, device=order.device)[:, None]
    return values.flatten(0, 1)[key.flatten().argsort()].unflatten(0, (B, N))


@wrong(
    "top_p_mask",
    "drops the token that crosses p",
    kind="wrong idea",
    at=["running <= p", "keep[:, 0] = True"],
)
def top_p_mask_g1(probs, p):
    ranked, order = probs.sort(dim=1, descending=True)
    running = ranked.cumsum(dim=1)
    keep = running <= p
    keep[:, 0] = True  # always keep at least one token
    return torch.zeros_like(keep).scatter(1, order, keep)


@wrong(
    "top_p_mask",
    "keeps one more token when the sum is exactly p",
    kind="one edit",
    at=["before <= p"],
)
def top_p_mask_g2(probs, p):
    values, indices = torch.sort(probs, descending=True)
    before = values.cumsum(-1) - values
    return (before <= p).gather(-1, indices.argsort(-1))


def _unsort_g(sorted_rows, permutation):
    return sorted_rows.gather(1, permutation)


@wrong(
    "top_p_mask",
    "the helper sorts again instead of undoing the sort",
    kind="one edit",
    at=["sorted_rows.gather(1, permutation)"],
)
def top_p_mask_g3(probs, p):
    top = probs.sort(1, descending=True)
    needed = F.pad(top.values.cumsum(1), (1, 0))[:, :-1] < p
    return _unsort_g(needed, top.indices)


@wrong(
    "top_p_mask", "sorts from the least likely token", kind="one edit", at=["probs.argsort(dim=1)"]
)
def top_p_mask_g4(probs, p):
    order = probs.argsort(dim=1)
    sorted_probs = probs.gather(1, order)
    so_far = sorted_probs.cumsum(1) - sorted_probs
    mask = torch.zeros_like(probs, dtype=torch.bool)
    mask.scatter_(1, order, so_far < p)
    return mask


@wrong(
    "top_p_mask",
    "sums in vocabulary order, without sorting",
    kind="wrong idea",
    at=["probs.cumsum(1) - probs"],
)
def top_p_mask_g5(probs, p):
    return probs.cumsum(1) - probs < p


order_g = torch.tensor([1, 3, 0, 2])


@wrong(
    "top_p_mask",
    "unsorts with the notebook's order, not the function's own",
    kind="one edit",
    at=["order_g.argsort(-1)"],
)
def top_p_mask_g6(probs, p):
    ranked, idx = probs.sort(-1, descending=True)
    kept = ranked.cumsum(-1) - ranked < p
    return kept.gather(1, order_g.argsort(-1).expand_as(idx))


@wrong(
    "top_p_mask",
    "leaves out the threshold token, and returns integers",
    kind="two faults",
    at=["probs > smallest", ".long()"],
)
def top_p_mask_g7(probs, p):
    """Find the smallest probability that is kept, and compare with it."""
    ordered = probs.sort(descending=True).values
    last = (ordered.cumsum(1) < p).sum(1, keepdim=True).clamp(max=probs.size(1) - 1)
    smallest = ordered.gather(1, last)
    return (probs > smallest).long()


@right("top_p_mask")
def top_p_mask_g8(probs, p):
    # A token is kept if the more likely tokens are not enough.
    others = probs[:, None, :]
    return (others * (others > probs[:, :, None])).sum(2) < p


@right("top_p_mask")
def top_p_mask_g9(probs, p):
    ordered = probs.topk(probs.shape[1]).values
    last = (ordered.cumsum(1)[:, :-1] < p).sum(1, keepdim=True)
    return probs >= ordered.gather(1, last)


@wrong(
    "reorder_beams",
    "the offset steps by B instead of K",
    kind="one edit",
    at=["torch.arange(B, device=parents.device) * B"],
)
def reorder_beams_g1(cache, parents):
    B, K = parents.shape
    offsets = torch.arange(B, device=parents.device) * B
    return cache[(parents + offsets[:, None]).flatten()]


@wrong(
    "reorder_beams",
    "uses the parents as rows of the whole cache",
    kind="wrong idea",
    at=["parents.reshape(-1)"],
)
def reorder_beams_g2(cache, parents):
    return cache.index_select(0, parents.reshape(-1))


@wrong(
    "reorder_beams",
    "repeat tiles the offsets instead of repeating each one",
    kind="one edit",
    at=["starts.repeat(beams)"],
)
def reorder_beams_g3(cache, parents):
    beams = parents.size(1)
    starts = torch.arange(0, len(cache), beams, device=cache.device)
    rows = parents.flatten() + starts.repeat(beams)
    return cache[rows]


@wrong(
    "reorder_beams", "adds the offsets to the caller's parents", kind="one edit", at=["parents += "]
)
def reorder_beams_g4(cache, parents):
    n_prompts, n_beams = parents.shape
    parents += n_beams * torch.arange(n_prompts, device=parents.device).unsqueeze(1)
    return cache[parents.flatten()]


@wrong(
    "reorder_beams",
    "writes to the parents instead of reading from them",
    kind="wrong idea",
    at=["moved[prompt, parents] = grouped"],
)
def reorder_beams_g5(cache, parents):
    grouped = cache.unflatten(0, parents.shape)
    prompt = torch.arange(len(parents), device=cache.device)[:, None]
    moved = grouped.clone()
    moved[prompt, parents] = grouped
    return moved.flatten(0, 1)


@wrong(
    "reorder_beams",
    "loops over the prompts, and stacks instead of concatenating",
    kind="two faults",
    at=["torch.stack(pieces)", "for b in range(parents.shape[0])"],
)
def reorder_beams_g6(cache, parents):
    K = parents.shape[1]
    pieces = []
    for b in range(parents.shape[0]):
        pieces.append(cache[b * K : (b + 1) * K][parents[b]])
    return torch.stack(pieces)


@right("reorder_beams")
def reorder_beams_g7(cache, parents):
    row = torch.arange(len(cache), device=cache.device)
    return cache[row - row % parents.shape[1] + parents.reshape(-1)]


@wrong("read_pages", "length is ignored", kind="one edit", at=["pool[table].flatten(1, 2)"])
def read_pages_g1(pool, table, length):
    return pool[table].flatten(1, 2)


@wrong("read_pages", "the page size is read from the table", kind="one edit", at=["table.shape[1]"])
def read_pages_g2(pool, table, length):
    S = table.shape[1]
    t = torch.arange(length, device=pool.device)
    pages = table[:, t // S]
    slots = t % S
    return pool[pages, slots]


@wrong("read_pages", "rounds the number of pages down", kind="one edit", at=["length // S"])
def read_pages_g3(pool, table, length):
    """Read only the pages that are needed."""
    P, S, D = pool.shape
    needed = length // S
    tokens = pool[table[:, :needed]].reshape(len(table), needed * S, D)
    return tokens[:, :length]


@wrong(
    "read_pages",
    "assumes that a sequence's pages are next to each other",
    kind="wrong idea",
    at=["table[:, :1] * pool.size(1)", "start + torch.arange(length, device=table.device)"],
)
def read_pages_g4(pool, table, length):
    slots = pool.flatten(0, 1)
    start = table[:, :1] * pool.size(1)
    return slots[start + torch.arange(length, device=table.device)]


@wrong(
    "read_pages",
    "view needs a contiguous pool, and the flat index steps by P",
    kind="two faults",
    at=["pool.view(P * S, D)", "page * P"],
)
def read_pages_g5(pool, table, length):
    P, S, D = pool.shape
    token = torch.arange(length, device=table.device)
    page = table.index_select(1, token // S)
    return F.embedding(page * P + token % S, pool.view(P * S, D))


@wrong(
    "read_pages",
    "concatenates the pages in Python loops",
    kind="wrong idea",
    at=["for page in row", "for row in table"],
)
def read_pages_g6(pool, table, length):
    return torch.stack([torch.cat([pool[page] for page in row])[:length] for row in table])


@right("read_pages")
def read_pages_g7(pool, table, length):
    P, S, D = pool.shape
    whole_pages = F.embedding(table, pool.reshape(P, S * D))
    return whole_pages.flatten(1)[:, : length * D].unflatten(1, (length, D))


@wrong(
    "packed_positions",
    "repeat_interleave without output_size synchronizes",
    kind="one edit",
    at=["numbers.repeat_interleave(lengths)"],
)
def packed_positions_g1(lengths, total):
    numbers = torch.arange(len(lengths), device=lengths.device)
    sequence = numbers.repeat_interleave(lengths)
    starts = lengths.cumsum(0) - lengths
    position = torch.arange(total, device=lengths.device) - starts[sequence]
    return sequence, position


@wrong(
    "packed_positions",
    "searchsorted lacks right=True",
    kind="one edit",
    at=["torch.searchsorted(ends, i)"],
)
def packed_positions_g2(lengths, total):
    ends = torch.cumsum(lengths, dim=0)
    i = torch.arange(total, device=lengths.device)
    seq = torch.searchsorted(ends, i)
    return seq, i - (ends - lengths)[seq]


@wrong(
    "packed_positions",
    "marks each boundary once, so empty sequences are not counted",
    kind="wrong idea",
    at=["flags.scatter(0, ends, 1)"],
)
def packed_positions_g3(lengths, total):
    ends = lengths.cumsum(0)
    flags = lengths.new_zeros(total + 1)
    flags = flags.scatter(0, ends, 1)  # 1 where a new text begins
    sequence = flags.cumsum(0)[:total]
    starts = ends - lengths
    return sequence, torch.arange(total, device=lengths.device) - starts[sequence]


@wrong(
    "packed_positions",
    "takes the token's index modulo the length of its sequence",
    kind="wrong idea",
    at=["token % lengths[sequence]"],
)
def packed_positions_g4(lengths, total):
    token = torch.arange(total, device=lengths.device)
    sequence = torch.repeat_interleave(lengths, output_size=total)
    return sequence, token % lengths[sequence]


@wrong(
    "packed_positions",
    "builds a padded mask, and nonzero synchronizes",
    kind="wrong idea",
    at=["torch.where(real)"],
)
def packed_positions_g5(lengths, total):
    """The row and the column of each real token in a padded batch."""
    real = torch.arange(total, device=lengths.device) < lengths[:, None]
    rows, columns = torch.where(real)
    return rows, columns


def _starts_g(counts):
    return counts.cumsum(0) - counts[0]


@wrong(
    "packed_positions",
    "the helper subtracts the first length, not each length",
    kind="one edit",
    at=["counts[0]"],
)
def packed_positions_g6(lengths, total):
    sequence = torch.repeat_interleave(lengths, output_size=total)
    offset = _starts_g(lengths).repeat_interleave(lengths, output_size=total)
    return sequence, torch.arange(total, device=offset.device) - offset


@right("packed_positions")
def packed_positions_g7(lengths, total):
    token = torch.arange(total, device=lengths.device)
    finished = lengths.cumsum(0) <= token[:, None]
    return finished.sum(1), token - (finished * lengths).sum(1)


@right("packed_positions")
def packed_positions_g8(lengths, total):
    # One spare slot takes the boundaries that fall at the very end.
    ends = lengths.cumsum(0)
    blank = lengths.new_zeros(total + 1)
    sequence = blank.index_add(0, ends, torch.ones_like(ends)).cumsum(0)
    position = (blank + 1).index_add(0, ends, -lengths).cumsum(0) - 1
    return sequence[:-1], position[:-1]
