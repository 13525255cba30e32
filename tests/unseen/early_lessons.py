"""Model-written answers from the lessons' text alone, each labelled with where its fault is."""

import torch
import torch.nn.functional as F

from tests.bank.entries import right, wrong

# Lesson 00


@wrong("last_column", "counts rows to find the last column", kind="one edit", at=["len(x)"])
def last_column_h1(x):
    last = len(x) - 1
    return x[:, last]


@wrong("last_column", "squeeze also drops a single row", kind="one edit", at=["squeeze()"])
def last_column_h2(x):
    col = x[:, -1:]
    # get rid of the extra dimension
    return col.squeeze()


@right("last_column")
def last_column_h3(x):
    *_, last = x.shape
    return x.t().select(0, last - 1)


# Lesson 01


@wrong(
    "channel",
    "index_select makes a copy",
    kind="wrong idea",
    at=["torch.index_select(images, 1, which)"],
)
def channel_h1(images, c):
    which = torch.tensor([c], device=images.device)
    picked = torch.index_select(images, 1, which)
    return picked.squeeze(1)


@wrong("channel", "indexes the last dimension", kind="one edit", at=["..., c"])
def channel_h2(images, c):
    # all images, only channel c
    out = images[..., c]
    return out


@wrong("subsample", "columns start at step, not 0", kind="one edit", at=["step::step"])
def subsample_h1(images, step):
    fewer_rows = images[:, :, 0::step]
    small = fewer_rows[:, :, :, step::step]
    return small


@wrong(
    "subsample",
    "boolean masks give a copy",
    kind="wrong idea",
    at=["images[:, :, keep_r][:, :, :, keep_c]"],
)
def subsample_h2(images, step):
    H, W = images.shape[2:]
    keep_r = torch.arange(H, device=images.device) % step == 0
    keep_c = torch.arange(W, device=images.device) % step == 0
    return images[:, :, keep_r][:, :, :, keep_c]


@right("subsample")
def subsample_h3(images, step):
    # windows of one pixel, then drop the two window dimensions
    windows = images.unfold(2, 1, step).unfold(3, 1, step)
    return windows[..., 0, 0]


@wrong("pick_images", "a mask loses order and repeats", kind="wrong idea", at=["images[chosen]"])
def pick_images_h1(images, ids):
    chosen = torch.zeros(len(images), dtype=torch.bool, device=images.device)
    chosen[ids] = True
    return images[chosen]


@wrong("pick_images", "detach cuts the gradient", kind="one edit", at=[".detach()"])
def pick_images_h2(images, ids):
    selected = images[ids]
    # must not share memory
    return selected.detach().clone()


@wrong(
    "zero_negatives_",
    "rebinds x instead of changing it",
    kind="wrong idea",
    at=["x = torch.where(x < 0, zeros, x)"],
)
def zero_negatives__h1(x):
    zeros = torch.zeros_like(x)
    x = torch.where(x < 0, zeros, x)
    return x


@wrong(
    "zero_negatives_",
    "writes to a reshape, which may be a copy",
    kind="wrong idea",
    at=["x.reshape(-1)"],
)
def zero_negatives__h2(x):
    # any shape, so make it 1D first
    flat = x.reshape(-1)
    neg = flat < 0
    flat[neg] = 0
    return x


@wrong("swap_rows_", "the saved row is a view", kind="one edit", at=["tmp = x[i, :]"])
def swap_rows__h1(x, i, j):
    if i == j:
        return x
    tmp = x[i, :]
    x[i, :] = x[j, :].clone()
    x[j, :] = tmp
    return x


@wrong(
    "swap_rows_",
    "the arithmetic swap zeroes the row when i == j",
    kind="wrong idea",
    at=["x[j] = x[i] - x[j]"],
)
def swap_rows__h2(x, i, j):
    # swap without a temporary
    x[i] = x[i] + x[j]
    x[j] = x[i] - x[j]
    x[i] = x[i] - x[j]
    return x


@right("swap_rows_")
def swap_rows__h3(x, i, j):
    order = list(range(x.size(0)))
    order[i], order[j] = j, i
    return x.copy_(x[order])


@wrong(
    "shift_right_", "zeroes the first column before saving it", kind="one edit", at=["x[:, 0] = 0"]
)
def shift_right__h1(x):
    x[:, 0] = 0
    old = x.clone()
    x[:, 1:] = old[:, :-1]
    return x


@wrong(
    "shift_right_",
    "rolls left, and zeroes a row",
    kind="two faults",
    at=["shifts=-1", "rolled[0] = 0"],
)
def shift_right__h2(x):
    rolled = torch.roll(x, shifts=-1, dims=1)
    rolled[0] = 0
    x[:] = rolled
    return x


@right("shift_right_")
def shift_right__h3(x):
    cols = x.shape[1]
    wider = F.pad(x, (1, 0))
    x[...] = wider[:, :cols]
    return x


@wrong("sliding_windows", "as_strided assumes a stride of 1", kind="one edit", at=["(1, 1)"])
def sliding_windows_h1(x, size):
    n_windows = x.numel() - size + 1
    return torch.as_strided(x, (n_windows, size), (1, 1))


@wrong(
    "sliding_windows", "an index tensor gives a copy", kind="wrong idea", at=["x[starts + offsets]"]
)
def sliding_windows_h2(x, size):
    L = x.shape[0]
    starts = torch.arange(L - size + 1, device=x.device).unsqueeze(1)
    offsets = torch.arange(size, device=x.device).unsqueeze(0)
    return x[starts + offsets]


@right("sliding_windows")
def sliding_windows_h3(x, size):
    count = len(x) - size + 1
    # entry [i, j] is x[i + j], so the table can be built the other way round
    return x.unfold(0, count, 1).T


# Lesson 02


@wrong(
    "make_batch",
    "the batch is always float32",
    kind="one edit",
    at=["torch.empty(len(samples), C, H, W, device=samples[0].device)"],
)
def make_batch_h1(samples):
    C, H, W = samples[0].shape
    batch = torch.empty(len(samples), C, H, W, device=samples[0].device)
    for n, img in enumerate(samples):
        batch[n] = img
    return batch


@wrong(
    "make_batch",
    "a batch of one is a view of the sample",
    kind="wrong idea",
    at=["samples[0].unsqueeze(0)"],
)
def make_batch_h2(samples):
    result = samples[0].unsqueeze(0)
    for s in samples[1:]:
        result = torch.cat((result, s.unsqueeze(0)), 0)
    return result


@right("make_batch")
def make_batch_h3(samples):
    all_channels = torch.cat(samples)
    return all_channels.unflatten(0, (len(samples), samples[0].shape[0]))


@wrong(
    "to_rgb",
    "reshape does not move the colour dimension",
    kind="wrong idea",
    at=["planes.reshape(h, w, 3)"],
)
def to_rgb_h1(red, green, blue):
    h, w = red.shape
    planes = torch.stack((red, green, blue))
    return planes.reshape(h, w, 3)


@wrong("to_rgb", "the permutation swaps rows and columns", kind="one edit", at=["permute(2, 1, 0)"])
def to_rgb_h2(red, green, blue):
    img = torch.stack([red, green, blue], dim=0)  # (3, H, W)
    img = img.permute(2, 1, 0)  # colour last
    return img


@wrong("interleave", "stacks on the last dimension", kind="one edit", at=["dim=-1"])
def interleave_h1(a, b):
    n, d = a.size()
    pairs = torch.stack((a, b), dim=-1)
    return pairs.reshape(2 * n, d)


@wrong(
    "interleave",
    "float32 result, and a goes to the odd rows",
    kind="two faults",
    at=["torch.zeros(2 * N, D, device=a.device)", "out[1::2], out[::2] = a, b"],
)
def interleave_h2(a, b):
    N, D = a.shape
    out = torch.zeros(2 * N, D, device=a.device)
    out[1::2], out[::2] = a, b
    return out


@right("interleave")
def interleave_h3(a, b):
    side_by_side = torch.hstack([a, b])  # each row is a[n] then b[n]
    return side_by_side.reshape(2 * a.shape[0], a.shape[1])


@wrong(
    "merge_batches", "the write position is set, not advanced", kind="one edit", at=["pos = len(m)"]
)
def merge_batches_h1(batches):
    total = sum(len(m) for m in batches)
    merged = batches[0].new_zeros(total, batches[0].shape[1])
    pos = 0
    for m in batches:
        merged[pos : pos + len(m)] = m
        pos = len(m)
    return merged


@wrong(
    "merge_batches", "stack needs equal row counts", kind="wrong idea", at=["torch.stack(batches)"]
)
def merge_batches_h2(batches):
    D = batches[0].size(1)
    everything = torch.stack(batches)
    return everything.reshape(-1, D)


@wrong(
    "shifted_copies", "roll without dims flattens first", kind="one edit", at=["torch.roll(x, s)"]
)
def shifted_copies_h1(x, shifts):
    copies = []
    for s in shifts:
        copies.append(torch.roll(x, s))
    return torch.stack(copies, 0)


def _rotate_right(matrix, amount):
    return torch.cat([matrix[:, -amount:], matrix[:, :-amount]], dim=1)


@wrong(
    "shifted_copies",
    "slicing does not wrap a shift larger than W",
    kind="wrong idea",
    at=["matrix[:, -amount:], matrix[:, :-amount]"],
)
def shifted_copies_h2(x, shifts):
    return torch.stack([_rotate_right(x, k) for k in shifts])


@right("shifted_copies")
def shifted_copies_h3(x, shifts):
    W = x.shape[1]
    amounts = torch.tensor(shifts, dtype=torch.long, device=x.device)
    source = (torch.arange(W, device=x.device) - amounts[:, None]) % W
    return x[:, source].transpose(0, 1)


@wrong("pad_and_stack", "the mask is one element too long", kind="one edit", at=["<="])
def pad_and_stack_h1(sequences, pad_value):
    lens = [len(s) for s in sequences]
    L = max(lens)
    batch = torch.stack([F.pad(s, (0, L - len(s)), value=pad_value) for s in sequences])
    steps = torch.arange(L, device=batch.device)
    mask = steps[None, :] <= torch.tensor(lens, device=batch.device)[:, None]
    return batch, mask


@wrong(
    "pad_and_stack",
    "finds the padding by its value",
    kind="wrong idea",
    at=["padded.eq(pad_value)"],
)
def pad_and_stack_h2(sequences, pad_value):
    padded = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=pad_value)
    is_pad = padded.eq(pad_value)
    return padded, ~is_pad


@wrong(
    "pad_and_stack",
    "ignores pad_value, and the mask is not bool",
    kind="two faults",
    at=["new_zeros(len(sequences), longest)", "torch.zeros_like(batch)"],
)
def pad_and_stack_h3(sequences, pad_value):
    longest = max(seq.shape[0] for seq in sequences)
    batch = sequences[0].new_zeros(len(sequences), longest)
    mask = torch.zeros_like(batch)
    for i, seq in enumerate(sequences):
        batch[i, : len(seq)] = seq
        mask[i, : len(seq)] = True
    return (batch, mask)


@right("pad_and_stack")
def pad_and_stack_h4(sequences, pad_value):
    L = max(map(len, sequences))
    rows, flags = [], []
    for seq in sequences:
        missing = L - len(seq)
        rows.append(torch.cat([seq, seq.new_full((missing,), pad_value)]))
        flags.append([True] * len(seq) + [False] * missing)
    batch = torch.stack(rows)
    return batch, torch.tensor(flags, dtype=torch.bool, device=batch.device)


# Lesson 03


@wrong(
    "unravel",
    "float division rounds large indices",
    kind="wrong idea",
    at=["torch.floor(flat / width)"],
)
def unravel_h1(flat, width):
    r = torch.floor(flat / width).long()
    c = flat - r * width
    return r, c


@wrong("unravel", "subtracts the row without the width", kind="one edit", at=["flat - rows"])
def unravel_h2(flat, width):
    rows = torch.div(flat, width, rounding_mode="floor")
    cols = flat - rows  # what is left over
    return rows, cols


@right("unravel")
def unravel_h3(flat, width):
    cols = flat.fmod(width)  # fine, nothing is negative
    rows = (flat - cols).div(width, rounding_mode="trunc")
    return rows, cols


@wrong(
    "gather_coords",
    "the batch index is not a column",
    kind="one edit",
    at=["torch.arange(images.size(0), device=images.device)"],
)
def gather_coords_h1(images, coords):
    ys, xs = coords.unbind(-1)
    which = torch.arange(images.size(0), device=images.device)
    return images[which, :, ys, xs]


@wrong(
    "gather_coords",
    "multiplies by H, and reshapes instead of transposing",
    kind="two faults",
    at=["* H +", "picked.reshape(B, N, C)"],
)
def gather_coords_h2(images, coords):
    B, C, H, W = images.shape
    N = coords.shape[1]
    pos = coords[:, :, 0] * H + coords[:, :, 1]
    pos = pos.unsqueeze(1).expand(B, C, N)
    picked = images.reshape(B, C, H * W).gather(2, pos)
    return picked.reshape(B, N, C)


@wrong(
    "gather_coords",
    "loops over the images",
    kind="wrong idea",
    at=["for img, pts in zip(images, coords)"],
)
def gather_coords_h3(images, coords):
    per_image = []
    for img, pts in zip(images, coords):
        per_image.append(img[:, pts[:, 0], pts[:, 1]].T)
    return torch.stack(per_image)


@right("gather_coords")
def gather_coords_h4(images, coords):
    B, C, H, W = images.shape
    table = images.permute(0, 2, 3, 1).reshape(B * H * W, C)  # one row per pixel
    first = torch.arange(B, device=images.device).unsqueeze(1) * (H * W)
    return table[first + coords[..., 0] * W + coords[..., 1]]


@wrong("last_token", "changes lengths in place", kind="one edit", at=["lengths -= 1"])
def last_token_h1(hidden, lengths):
    lengths -= 1  # indices start at 0
    seq = torch.arange(len(hidden), device=hidden.device)
    return hidden[seq, lengths, :]


@wrong(
    "last_token",
    "assumes that padding is zero and real tokens are not",
    kind="wrong idea",
    at=["(hidden != 0).any(dim=2)"],
)
def last_token_h2(hidden, lengths):
    real = (hidden != 0).any(dim=2)
    last = real.sum(dim=1) - 1
    return hidden[torch.arange(len(lengths), device=hidden.device), last]


@wrong(
    "last_token",
    "the index is not expanded over the features",
    kind="one edit",
    at=["(lengths - 1).reshape(-1, 1, 1)"],
)
def last_token_h3(hidden, lengths):
    idx = (lengths - 1).reshape(-1, 1, 1)
    feats = torch.gather(hidden, 1, idx)
    return feats[:, 0]


@wrong(
    "gather_pixels",
    "view fails on non-contiguous images",
    kind="one edit",
    at=["images.view(b, c, h * w)"],
)
def gather_pixels_h1(images, flat):
    b, c, h, w = images.shape
    planes = images.view(b, c, h * w)
    index = flat.unsqueeze(1).repeat(1, c, 1)
    return torch.gather(planes, dim=2, index=index)


@wrong(
    "gather_pixels",
    "repeat puts the indices of other images in each row",
    kind="wrong idea",
    at=["flat.repeat(C, 1)"],
)
def gather_pixels_h2(images, flat):
    B, C, H, W = images.shape
    # treat every channel as an image of its own
    rows = images.reshape(B * C, H * W)
    idx = flat.repeat(C, 1)
    return rows.gather(1, idx).reshape(B, C, flat.shape[1])


@wrong(
    "gather_pixels",
    "divides by the height, and leaves the channels last",
    kind="two faults",
    at=["flat // height", "images[b_idx, :, r, c]"],
)
def gather_pixels_h3(images, flat):
    n_images, _, height, width = images.shape
    r = flat // height
    c = flat % width
    b_idx = torch.arange(n_images, device=images.device)[:, None]
    return images[b_idx, :, r, c]


@right("gather_pixels")
def gather_pixels_h4(images, flat):
    B, C, H, W = images.shape
    plane_start = torch.arange(B * C, device=images.device).reshape(B, C, 1) * H * W
    return images.reshape(-1)[plane_start + flat.unsqueeze(1)]


@wrong(
    "pick_channels",
    "every image uses the first row of channels",
    kind="wrong idea",
    at=["channels[0]"],
)
def pick_channels_h1(images, channels):
    # index_select wants a 1D index
    wanted = channels[0]
    return images.index_select(1, wanted)


@wrong("pick_channels", "the offset of an image uses K, not C", kind="one edit", at=["* K"])
def pick_channels_h2(images, channels):
    B, K = channels.shape
    all_planes = images.flatten(0, 1)
    offset = torch.arange(B, device=images.device) * K
    return all_planes[channels + offset[:, None]]


@wrong(
    "pick_channels", "the batch index is always on the CPU", kind="one edit", at=["torch.arange(B)"]
)
def pick_channels_h3(images, channels):
    B, C, H, W = images.shape
    base = torch.arange(B).unsqueeze(1) * C
    plane_ids = (channels + base).reshape(-1)
    out = images.reshape(B * C, H, W)[plane_ids]
    return out.reshape(B, channels.size(1), H, W)


@right("pick_channels")
def pick_channels_h4(images, channels):
    owner = torch.arange(len(images), device=images.device)
    return images[owner, channels.T].transpose(0, 1)


@wrong(
    "crop_patches",
    "rows and columns vary along each other's dimension",
    kind="one edit",
    at=["rr[:, None, :], cc[:, :, None]"],
)
def crop_patches_h1(images, corners, size):
    steps = torch.arange(size, device=images.device)
    rr = corners[:, 0:1] + steps
    cc = corners[:, 1:2] + steps
    bb = torch.arange(images.shape[0], device=images.device).reshape(-1, 1, 1)
    patches = images[bb, :, rr[:, None, :], cc[:, :, None]]
    return patches.permute(0, 3, 1, 2)


@wrong(
    "crop_patches",
    "slices with a tensor of starts",
    kind="wrong idea",
    at=["top : top + size, left : left + size"],
)
def crop_patches_h2(images, corners, size):
    top = corners[:, 0]
    left = corners[:, 1]
    return images[:, :, top : top + size, left : left + size]


@wrong(
    "crop_patches",
    "reads the corner as (x, y), and multiplies by H",
    kind="two faults",
    at=["x0, y0 = corners.unbind(1)", "* H +"],
)
def crop_patches_h3(images, corners, size):
    B, C, H, W = images.shape
    x0, y0 = corners.unbind(1)
    d = torch.arange(size, device=corners.device)
    ys = y0[:, None, None] + d[None, :, None]
    xs = x0[:, None, None] + d[None, None, :]
    where = (ys * H + xs).reshape(B, 1, size * size)
    pixels = images.reshape(B, C, H * W).gather(2, where.expand(-1, C, -1))
    return pixels.reshape(B, C, size, size)


@right("crop_patches")
def crop_patches_h4(images, corners, size):
    span = corners.unsqueeze(2) + torch.arange(size, device=corners.device)  # (B, 2, size)
    strips = images.take_along_dim(span[:, 0, None, :, None], dim=2)
    return strips.take_along_dim(span[:, 1, None, None, :], dim=3)


def _read_pixels(images, index):
    return images.flatten(2).gather(2, index[:, None].expand(-1, images.shape[1], -1))


@wrong("gather_or_fill", "index H * W counts as inside", kind="one edit", at=["flat > n_pixels"])
def gather_or_fill_h1(images, flat, fill):
    n_pixels = images.shape[2] * images.shape[3]
    outside = (flat < 0) | (flat > n_pixels)
    vals = _read_pixels(images, flat.clamp(0, n_pixels - 1))
    return vals.masked_fill(outside.unsqueeze(1), fill)


@wrong(
    "gather_or_fill",
    "blending gives NaN for an infinite fill",
    kind="wrong idea",
    at=["got * ok + fill * (1 - ok)"],
)
def gather_or_fill_h2(images, flat, fill):
    pixels = images.flatten(2)
    safe = flat.clamp(min=0, max=pixels.size(2) - 1)
    ok = (safe == flat).to(images.dtype)[:, None, :]
    got = pixels.take_along_dim(safe[:, None, :], dim=2)
    return got * ok + fill * (1 - ok)


@wrong(
    "gather_or_fill",
    "overwrites flat, and the mask has no channel dimension",
    kind="two faults",
    at=["flat[bad] = 0", "torch.where(bad, fill, out)"],
)
def gather_or_fill_h3(images, flat, fill):
    H, W = images.shape[-2:]
    bad = torch.logical_or(flat < 0, flat >= H * W)
    flat[bad] = 0  # any valid pixel will do
    out = _read_pixels(images, flat)
    return torch.where(bad, fill, out)


@wrong("gather_or_fill", "pixel 0 counts as outside", kind="one edit", at=["flat > 0"])
def gather_or_fill_h4(images, flat, fill):
    B, _, H, W = images.shape
    valid = (flat > 0) & (flat < H * W)
    idx = flat * valid
    b = torch.arange(B, device=flat.device)[:, None]
    points = images[b, :, idx // W, idx % W]  # (B, N, C)
    points = torch.where(valid[..., None], points, fill)
    return points.permute(0, 2, 1)


@right("gather_or_fill")
def gather_or_fill_h5(images, flat, fill):
    # one extra pixel on each end holds the fill value
    area = images.size(2) * images.size(3)
    guarded = F.pad(images.flatten(2), (1, 1), value=fill)
    index = flat.clamp(-1, area) + 1
    return guarded.gather(2, index[:, None, :].expand(-1, images.size(1), -1))


@wrong("token_logprobs", "normalizes over the time steps", kind="one edit", at=["dim=1"])
def token_logprobs_h1(logits, ids):
    lp = F.log_softmax(logits, dim=1)
    chosen = lp.gather(2, ids.unsqueeze(2))
    return chosen.squeeze(2)


@wrong(
    "token_logprobs",
    "the log of a softmax underflows",
    kind="wrong idea",
    at=["torch.softmax(logits, dim=-1)"],
)
def token_logprobs_h2(logits, ids):
    probs = torch.softmax(logits, dim=-1)
    p_true = torch.take_along_dim(probs, ids[..., None], dim=-1)[..., 0]
    return torch.log(p_true)


@wrong(
    "token_logprobs",
    "returns the loss, not its negative",
    kind="one edit",
    at=["nll.reshape(B, T)"],
)
def token_logprobs_h3(logits, ids):
    B, T, V = logits.shape
    nll = F.cross_entropy(logits.reshape(B * T, V), ids.reshape(B * T), reduction="none")
    return nll.reshape(B, T)


@right("token_logprobs")
def token_logprobs_h4(logits, ids):
    t = torch.arange(ids.shape[1], device=ids.device)
    lines = []
    for b in range(len(logits)):  # the batch loop is allowed
        by_token = logits[b].T.log_softmax(0)
        lines.append(by_token[ids[b], t])
    return torch.stack(lines)


# Lesson 04


@wrong(
    "segment_sum",
    "throws away the result of index_add",
    kind="one edit",
    at=["sums.index_add(0, ids, values)"],
)
def segment_sum_h1(values, ids, num_segments):
    shape = (num_segments, values.size(1))
    sums = torch.zeros(shape, dtype=values.dtype, device=values.device)
    sums.index_add(0, ids, values)
    return sums


@wrong(
    "segment_sum",
    "assignment keeps one row for each id",
    kind="wrong idea",
    at=["acc[ids] = acc[ids] + values"],
)
def segment_sum_h2(values, ids, num_segments):
    acc = values.new_zeros((num_segments, values.shape[-1]))
    # no += because the lesson says it is wrong
    acc[ids] = acc[ids] + values
    return acc


@wrong(
    "segment_sum",
    "sized by the largest id, and the index is not expanded",
    kind="two faults",
    at=["int(ids.max()) + 1", "ids.unsqueeze(1)"],
)
def segment_sum_h3(values, ids, num_segments):
    D = values.shape[1]
    if len(ids) == 0:
        return values.new_zeros(num_segments, D)
    out = values.new_zeros(int(ids.max()) + 1, D)
    return out.scatter_add(0, ids.unsqueeze(1), values)


@wrong("add_columns_", "wraps with the number of rows", kind="one edit", at=["len(target)"])
def add_columns__h1(target, columns, source, alpha):
    cols = torch.where(columns < 0, columns + len(target), columns)
    target.index_add_(1, cols, source, alpha=alpha)
    return target


@wrong("add_columns_", "abs does not count from the end", kind="wrong idea", at=["columns.abs()"])
def add_columns__h2(target, columns, source, alpha):
    # index_add does not like negative indices
    positive = columns.abs()
    scaled = alpha * source
    return target.index_add_(1, positive, scaled)


@wrong(
    "add_columns_",
    "scales source in place, and returns a new tensor",
    kind="two faults",
    at=["source *= alpha", "target.index_add(1, columns % C, source)"],
)
def add_columns__h3(target, columns, source, alpha):
    C = target.shape[1]
    source *= alpha
    target = target.index_add(1, columns % C, source)
    return target


@wrong(
    "add_columns_",
    "index_put without accumulate overwrites",
    kind="one edit",
    at=["index_put_((r, columns), source * alpha)"],
)
def add_columns__h4(target, columns, source, alpha):
    r = torch.arange(target.size(0), device=target.device).unsqueeze(1)
    target.index_put_((r, columns), source * alpha)
    return target


@right("add_columns_")
def add_columns__h5(target, columns, source, alpha):
    # the rows of the transpose are the columns, and index_put takes negative indices
    target.t().index_put_((columns,), alpha * source.t(), accumulate=True)
    return target


def _add_by_segment(values, ids, n):
    return values.new_zeros(n, *values.shape[1:]).index_add(0, ids, values)


@wrong("segment_mean", "bincount has no minlength", kind="one edit", at=["torch.bincount(ids)"])
def segment_mean_h1(values, ids, num_segments):
    total = _add_by_segment(values, ids, num_segments)
    how_many = torch.bincount(ids).clamp(min=1)
    return total / how_many.unsqueeze(-1)


@wrong("segment_mean", "adds 1 to every count to avoid 0 / 0", kind="wrong idea", at=["counts + 1"])
def segment_mean_h2(values, ids, num_segments):
    sums = _add_by_segment(values, ids, num_segments)
    counts = _add_by_segment(torch.ones_like(values), ids, num_segments)
    # never divide by zero
    return sums / (counts + 1)


@wrong(
    "segment_mean", "the initial zero counts in the mean", kind="one edit", at=["include_self=True"]
)
def segment_mean_h3(values, ids, num_segments):
    index = ids[:, None].expand_as(values)
    start = values.new_zeros(num_segments, values.shape[1])
    # keep the zeros for the empty segments
    return start.scatter_reduce(0, index, values, reduce="mean", include_self=True)


@right("segment_mean")
def segment_mean_h4(values, ids, num_segments):
    # each row brings its share of the mean, so empty segments are never divided
    sizes = _add_by_segment(torch.ones_like(ids), ids, num_segments)
    shares = values / sizes[ids].unsqueeze(1)
    return _add_by_segment(shares, ids, num_segments)


@wrong("batched_segment_sum", "scatter_ overwrites", kind="one edit", at=["scatter_("])
def batched_segment_sum_h1(values, ids, num_segments):
    B, N, D = values.shape
    result = values.new_zeros(B, num_segments, D)
    result.scatter_(1, ids.unsqueeze(-1).expand(B, N, D), values)
    return result


@wrong("batched_segment_sum", "pools all samples together", kind="wrong idea", at=["ids.flatten()"])
def batched_segment_sum_h2(values, ids, num_segments):
    B, _, D = values.shape
    totals = values.new_zeros(num_segments, D)
    totals = totals.index_add(0, ids.flatten(), values.flatten(0, 1))
    return totals.unsqueeze(0).repeat(B, 1, 1)


@wrong(
    "batched_segment_sum",
    "offsets by N, and the target is float32",
    kind="two faults",
    at=["[:, None] * N", "torch.zeros(B * num_segments, D, device=dev)"],
)
def batched_segment_sum_h3(values, ids, num_segments):
    B, N, D = values.shape
    dev = values.device
    global_ids = ids + torch.arange(B, device=dev)[:, None] * N
    out = torch.zeros(B * num_segments, D, device=dev)
    out = out.index_add(0, global_ids.reshape(-1), values.reshape(-1, D))
    return out.reshape(B, num_segments, D)


@right("batched_segment_sum")
def batched_segment_sum_h4(values, ids, num_segments):
    sample = torch.arange(ids.size(0), device=ids.device)[:, None].expand_as(ids)
    blank = values.new_zeros(values.size(0), num_segments, values.size(2))
    return torch.index_put(blank, (sample, ids), values, accumulate=True)


@wrong(
    "confusion_matrix",
    "the flat index has the prediction as its row",
    kind="one edit",
    at=["truth + num_classes * predicted"],
)
def confusion_matrix_h1(truth, predicted, num_classes):
    cell = truth + num_classes * predicted
    counts = torch.bincount(cell, minlength=num_classes**2)
    return counts.view(num_classes, num_classes)


@wrong(
    "confusion_matrix",
    "float32 matrix, and += counts a pair once",
    kind="two faults",
    at=["torch.zeros(k, k, device=truth.device)", "cm[truth, predicted] += 1"],
)
def confusion_matrix_h2(truth, predicted, num_classes):
    k = num_classes
    cm = torch.zeros(k, k, device=truth.device)
    cm[truth, predicted] += 1
    return cm


@right("confusion_matrix")
def confusion_matrix_h3(truth, predicted, num_classes):
    guesses = (predicted[:, None] == torch.arange(num_classes, device=truth.device)).long()
    return truth.new_zeros(num_classes, num_classes).index_add(0, truth, guesses)


@wrong("segment_sum_half", "always returns float16", kind="one edit", at=[".half()"])
def segment_sum_half_h1(values, ids, num_segments):
    big = values.float()
    acc = big.new_zeros(num_segments)
    acc.scatter_add_(0, ids, big)
    return acc.half()


@wrong(
    "segment_sum_half",
    "converts only after adding in half precision",
    kind="wrong idea",
    at=["values.new_zeros(num_segments).index_add(0, ids, values)"],
)
def segment_sum_half_h2(values, ids, num_segments):
    totals = values.new_zeros(num_segments).index_add(0, ids, values)
    precise = totals.to(torch.float32)  # float32 for accuracy
    return precise.to(values.dtype)


@wrong(
    "segment_sum_half",
    "reads the dtype after converting values",
    kind="one edit",
    at=["out.to(values.dtype)"],
)
def segment_sum_half_h3(values, ids, num_segments):
    values = values.to(torch.float32)
    out = torch.zeros(num_segments, device=values.device)
    out = out.index_add(0, ids, values)
    return out.to(values.dtype)


@right("segment_sum_half")
def segment_sum_half_h4(values, ids, num_segments):
    member = ids == torch.arange(num_segments, device=ids.device).unsqueeze(1)
    spread = torch.where(member, values.float(), 0.0)  # (num_segments, N)
    return spread.sum(dim=1).type_as(values)


@wrong(
    "segment_softmax",
    "subtracts one maximum for all segments",
    kind="wrong idea",
    at=["torch.softmax(scores, dim=0)"],
)
def segment_softmax_h1(scores, ids, num_segments):
    # softmax is already stable, so only rescale it inside each segment
    p = torch.softmax(scores, dim=0)
    mass = p.new_zeros(num_segments).index_add(0, ids, p)
    return p / mass[ids]


@wrong(
    "segment_softmax",
    "the initial zero counts in the maximum",
    kind="one edit",
    at=['scatter_reduce(0, ids, scores, "amax")'],
)
def segment_softmax_h2(scores, ids, num_segments):
    zeros = scores.new_zeros(num_segments)
    biggest = zeros.scatter_reduce(0, ids, scores, "amax")
    e = torch.exp(scores - biggest[ids])
    denom = zeros.scatter_add(0, ids, e)
    return e / denom[ids]


@wrong(
    "segment_softmax",
    "centres on the mean, and the totals are not read back by id",
    kind="two faults",
    at=['"mean"', "weights / totals"],
)
def segment_softmax_h3(scores, ids, num_segments):
    centre = scores.new_zeros(num_segments)
    centre = centre.scatter_reduce(0, ids, scores, "mean", include_self=False)
    weights = (scores - centre[ids]).exp()
    totals = scores.new_zeros(num_segments).index_add(0, ids, weights)
    return weights / totals


@wrong(
    "segment_softmax",
    "sums the shifted scores, not their exponentials",
    kind="one edit",
    at=["index_add(0, ids, shifted)"],
)
def segment_softmax_h4(scores, ids, num_segments):
    top = scores.new_full((num_segments,), float("-inf"))
    top = top.scatter_reduce(0, ids, scores.detach(), reduce="amax")
    shifted = scores - top.gather(0, ids)
    z = torch.zeros_like(top).index_add(0, ids, shifted)
    return shifted.exp() / z.gather(0, ids)


@right("segment_softmax")
def segment_softmax_h5(scores, ids, num_segments):
    # row n holds the scores in the same segment as n, and -inf elsewhere
    same = ids[:, None] == ids[None, :]
    table = torch.where(same, scores[None, :], float("-inf"))
    return table.softmax(dim=1).diagonal()


# Lesson 05


def _put_in_box(target, fitted, box):
    top, left, height, width = box
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


@wrong(
    "replace_resized", "gives the size as (width, height)", kind="one edit", at=["size=(bw, bh)"]
)
def replace_resized_h1(target, patch, box):
    y, x, bh, bw = box
    scaled = F.interpolate(patch, size=(bw, bh), mode="bilinear", align_corners=False)
    out = target.clone()
    out[:, :, y : y + bh, x : x + bw] = scaled
    return out


@wrong(
    "replace_resized",
    "default nearest mode, and writes into target",
    kind="two faults",
    at=["F.interpolate(patch, (height, width))", "new = target"],
)
def replace_resized_h2(target, patch, box):
    top, left, height, width = box
    fitted = F.interpolate(patch, (height, width))
    new = target
    new[..., top : top + height, left : left + width] = fitted
    return new


@right("replace_resized")
def replace_resized_h3(target, patch, box):
    top, left, *size = box
    fitted = F.interpolate(patch, size, mode="bilinear", align_corners=False)
    band = target[:, :, top : top + size[0]].slice_scatter(fitted, 3, left, left + size[1])
    return target.slice_scatter(band, 2, top, top + size[0])


@wrong(
    "replace_cropped",
    "halves each size before subtracting",
    kind="one edit",
    at=["w // 2 - width // 2"],
)
def replace_cropped_h1(target, patch, box):
    height, width = box[2:]
    h, w = patch.shape[2:]
    r0 = (h - height) // 2
    c0 = w // 2 - width // 2
    return _put_in_box(target, patch[..., r0 : r0 + height, c0 : c0 + width], box)


@wrong(
    "replace_cropped",
    "trims the same amount from both sides",
    kind="wrong idea",
    at=["dy : h - dy, dx : w - dx"],
)
def replace_cropped_h2(target, patch, box):
    top, left, height, width = box
    _, _, h, w = patch.shape
    dy, dx = (h - height) // 2, (w - width) // 2
    middle = patch[:, :, dy : h - dy, dx : w - dx]
    res = torch.clone(target)
    res[:, :, top : top + height, left : left + width] = middle
    return res


@wrong("replace_cropped", "gives narrow a stop, not a length", kind="one edit", at=["j + box_w"])
def replace_cropped_h3(target, patch, box):
    _, _, box_h, box_w = box
    i = (patch.size(-2) - box_h) // 2
    j = (patch.size(-1) - box_w) // 2
    crop = patch.narrow(-2, i, box_h)
    crop = crop.narrow(-1, j, j + box_w)
    return _put_in_box(target, crop, box)


@right("replace_cropped")
def replace_cropped_h4(target, patch, box):
    extra_h = patch.shape[2] - box[2]
    extra_w = patch.shape[3] - box[3]
    cut = (extra_w // 2, (extra_w + 1) // 2, extra_h // 2, (extra_h + 1) // 2)
    # negative padding removes pixels
    return _put_in_box(target, F.pad(patch, [-n for n in cut]), box)


@wrong(
    "replace_padded", "pads the rows first", kind="one edit", at=["(above, below, before, after)"]
)
def replace_padded_h1(target, patch, box):
    gap_h = box[2] - patch.shape[-2]
    gap_w = box[3] - patch.shape[-1]
    above, before = gap_h // 2, gap_w // 2
    below, after = gap_h - above, gap_w - before
    fitted = F.pad(patch, (above, below, before, after))
    return _put_in_box(target, fitted, box)


@wrong(
    "replace_padded",
    "centres the patch but never writes the zeros",
    kind="wrong idea",
    at=["canvas[..., y : y + h, x : x + w] = patch"],
)
def replace_padded_h2(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[-2:]
    y = top + (height - h) // 2
    x = left + (width - w) // 2
    canvas = target.clone()
    canvas[..., y : y + h, x : x + w] = patch
    return canvas


@wrong(
    "replace_padded",
    "the extra row goes above, and the box is added to",
    kind="two faults",
    at=["(height - h + 1) // 2", "+= frame"],
)
def replace_padded_h3(target, patch, box):
    top, left, height, width = box
    B, C, h, w = patch.shape
    frame = patch.new_zeros(B, C, height, width)
    up = (height - h + 1) // 2
    side = (width - w) // 2
    frame[:, :, up : up + h, side : side + w] = patch
    result = target.clone()
    result[:, :, top : top + height, left : left + width] += frame
    return result


@right("replace_padded")
def replace_padded_h4(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    out = target.clone()
    window = out.narrow(2, top, height).narrow(3, left, width)
    window.zero_()
    window.narrow(2, (height - h) // 2, h).narrow(3, (width - w) // 2, w).copy_(patch)
    return out


@wrong(
    "replace_fitted",
    "floor division of a negative gap crops too much at the start",
    kind="wrong idea",
    at=["(dw // 2, dw - dw // 2, dh // 2, dh - dh // 2)"],
)
def replace_fitted_h1(target, patch, box):
    dh = box[2] - patch.shape[2]
    dw = box[3] - patch.shape[3]
    # F.pad crops when the number is negative, so one call does both
    fitted = F.pad(patch, (dw // 2, dw - dw // 2, dh // 2, dh - dh // 2))
    return _put_in_box(target, fitted, box)


@wrong(
    "replace_fitted",
    "elif skips the column crop after a row crop",
    kind="one edit",
    at=["elif w > width"],
)
def replace_fitted_h2(target, patch, box):
    height, width = box[2], box[3]
    h, w = patch.shape[-2:]
    if h > height:
        patch = patch.narrow(2, (h - height) // 2, height)
    elif w > width:
        patch = patch.narrow(3, (w - width) // 2, width)
    a, b = max(height - h, 0), max(width - w, 0)
    patch = F.pad(patch, (b // 2, b - b // 2, a // 2, a - a // 2))
    return _put_in_box(target, patch, box)


def _fit_last_dim(t, n):
    have = t.shape[-1]
    if have >= n:
        return t[..., :n]
    lack = n - have
    return F.pad(t, (lack - lack // 2, lack // 2))


@wrong(
    "replace_fitted",
    "crops from the start, and pads more before than after",
    kind="two faults",
    at=["t[..., :n]", "(lack - lack // 2, lack // 2)"],
)
def replace_fitted_h3(target, patch, box):
    fitted = _fit_last_dim(patch, box[3])
    fitted = _fit_last_dim(fitted.transpose(2, 3), box[2]).transpose(2, 3)
    return _put_in_box(target, fitted, box)


@wrong(
    "replace_fitted",
    "the start of the crop can be negative",
    kind="one edit",
    at=["sx = (w - width) // 2"],
)
def replace_fitted_h4(target, patch, box):
    _, _, height, width = box
    B, C, h, w = patch.shape
    sy = max((h - height) // 2, 0)
    sx = (w - width) // 2
    core = patch[:, :, sy : sy + height, sx : sx + width]
    ch, cw = core.shape[2:]
    oy, ox = (height - ch) // 2, (width - cw) // 2
    fitted = patch.new_zeros(B, C, height, width)
    fitted[:, :, oy : oy + ch, ox : ox + cw] = core
    return _put_in_box(target, fitted, box)


def _both_sides(have, want):
    first = int((want - have) / 2)  # rounds towards zero
    return [first, want - have - first]


@right("replace_fitted")
def replace_fitted_h5(target, patch, box):
    amounts = _both_sides(patch.size(3), box[3]) + _both_sides(patch.size(2), box[2])
    return _put_in_box(target, F.pad(patch, amounts), box)


@wrong(
    "paste",
    "moves the patch inside instead of cutting it",
    kind="wrong idea",
    at=["top, left = max(top, 0), max(left, 0)"],
)
def paste_h1(target, patch, top, left):
    top, left = max(top, 0), max(left, 0)
    out = target.clone()
    region = out[:, :, top : top + patch.shape[2], left : left + patch.shape[3]]
    rows, cols = region.shape[2:]
    region[...] = patch[:, :, :rows, :cols]
    return out


@wrong(
    "paste", "pastes when only one direction overlaps", kind="one edit", at=["y0 < y1 or x0 < x1"]
)
def paste_h2(target, patch, top, left):
    H, W = target.shape[-2:]
    h, w = patch.shape[-2:]
    y0, y1 = max(0, top), min(H, top + h)
    x0, x1 = max(0, left), min(W, left + w)
    result = target.clone()
    if y0 < y1 or x0 < x1:
        result[..., y0:y1, x0:x1] = patch[..., y0 - top : y1 - top, x0 - left : x1 - left]
    return result


@wrong(
    "paste", "returns target itself when nothing overlaps", kind="one edit", at=["return target"]
)
def paste_h3(target, patch, top, left):
    skip_r, skip_c = max(-top, 0), max(-left, 0)
    r, c = top + skip_r, left + skip_c
    n_r = min(patch.size(2) - skip_r, target.size(2) - r)
    n_c = min(patch.size(3) - skip_c, target.size(3) - c)
    if n_r <= 0 or n_c <= 0:
        return target  # nothing to paste
    visible = patch[:, :, skip_r : skip_r + n_r, skip_c : skip_c + n_c]
    pasted = target.clone()
    pasted[:, :, r : r + n_r, c : c + n_c] = visible
    return pasted


def _overlap(start, length, limit):
    lo = max(start, 0)
    hi = max(min(start + length, limit - 1), lo)
    return slice(lo, hi), slice(lo - start, hi - start)


@wrong("paste", "never reaches the last row or column", kind="one edit", at=["limit - 1"])
def paste_h4(target, patch, top, left):
    dst_r, src_r = _overlap(top, patch.shape[2], target.shape[2])
    dst_c, src_c = _overlap(left, patch.shape[3], target.shape[3])
    new = target.clone()
    new[:, :, dst_r, dst_c] = patch[:, :, src_r, src_c]
    return new


@right("paste")
def paste_h5(target, patch, top, left):
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    # for each pixel of the target, which pixel of the patch lands on it?
    py = torch.arange(H, device=target.device)[:, None] - top
    px = torch.arange(W, device=target.device)[None, :] - left
    covered = (py >= 0) & (py < h) & (px >= 0) & (px < w)
    moved = patch[:, :, py.clamp(0, h - 1), px.clamp(0, w - 1)]
    return torch.where(covered, moved, target)


@wrong("splice", "the tail's length is counted from start", kind="one edit", at=["n - start"])
def splice_h1(x, start, stop, insert, dim):
    n = x.shape[dim]
    head = torch.narrow(x, dim, 0, start)
    tail = torch.narrow(x, dim, stop, n - start)
    return torch.cat((head, insert, tail), dim)


@wrong(
    "splice",
    "assignment cannot change the size",
    kind="wrong idea",
    at=["y[tuple(where)] = insert"],
)
def splice_h2(x, start, stop, insert, dim):
    where = [slice(None)] * x.dim()
    where[dim] = slice(start, stop)
    y = x.clone()
    y[tuple(where)] = insert
    return y


@wrong(
    "splice", "a negative dim gives an empty prefix", kind="one edit", at=["(slice(None),) * dim"]
)
def splice_h3(x, start, stop, insert, dim):
    everything = (slice(None),) * dim
    before = x[everything + (slice(0, start),)]
    after = x[everything + (slice(stop, None),)]
    return torch.cat([before, insert, after], dim=dim)


@wrong(
    "splice",
    "drops element stop too, and never moves the dimension back",
    kind="two faults",
    at=["stop + 1", "return joined"],
)
def splice_h4(x, start, stop, insert, dim):
    front = x.transpose(0, dim)
    joined = torch.cat([front[:start], insert.transpose(0, dim), front[stop + 1 :]])
    return joined


@right("splice")
def splice_h5(x, start, stop, insert, dim):
    pieces = list(x.tensor_split([start, stop], dim=dim))
    pieces[1] = insert
    return torch.cat(pieces, dim=dim)
