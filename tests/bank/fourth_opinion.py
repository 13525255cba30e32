"""Model-written answers from the lessons' text alone, each labelled with where its fault is."""

import math
import statistics

import torch
import torch.nn.functional as F

from .entries import right, wrong


@wrong("last_column", "bare squeeze also drops a single row", kind="one edit", at=["squeeze()"])
def last_column_b2(x):
    col = x[:, x.shape[1] - 1 :]
    return col.squeeze()


@wrong("channel", "a list index makes a copy", kind="one edit", at=["[c]"])
def channel_b2(images, c):
    picked = images[:, [c], :, :]
    return picked.squeeze(1)


@wrong(
    "channel",
    "selects along the batch, and clones the view",
    kind="two faults",
    at=["dim=0", ".clone()"],
)
def channel_b3(images, c):
    return torch.select(images, dim=0, index=c).clone()


@wrong(
    "channel", "narrow keeps the channel dimension", kind="one edit", at=["images.narrow(1, c, 1)"]
)
def channel_b6(images, c):
    return images.narrow(1, c, 1)


@wrong("subsample", "a stop of -1 drops the last column", kind="one edit", at=["0:-1:step"])
def subsample_b2(images, step):
    rows = images[:, :, 0::step]
    return rows[:, :, :, 0:-1:step]


@wrong("subsample", "contiguous turns the view into a copy", kind="one edit", at=[".contiguous()"])
def subsample_b3(images, step):
    thumbs = images[..., ::step, ::step]
    return thumbs.contiguous()


@wrong(
    "subsample",
    "averages blocks instead of skipping pixels",
    kind="wrong idea",
    at=["F.avg_pool2d(images, step, ceil_mode=True)"],
)
def subsample_b4(images, step):
    return F.avg_pool2d(images, step, ceil_mode=True)


@right("subsample")
def subsample_b6(images, step):
    every = slice(None, None, step)
    return images[(Ellipsis,) + (every,) * 2]


@wrong(
    "pick_images",
    "a membership mask loses order and repeats",
    kind="wrong idea",
    at=["torch.isin(everyone, ids)"],
)
def pick_images_b3(images, ids):
    everyone = torch.arange(len(images), device=images.device)
    wanted = torch.isin(everyone, ids)
    return images[wanted]


@right("pick_images")
def pick_images_b4(images, ids):
    rows = F.embedding(ids, images.flatten(1))
    return rows.unflatten(1, images.shape[1:])


@right("pick_images")
def pick_images_b5(images, ids):
    return torch.take_along_dim(images, ids.reshape(-1, 1, 1, 1), 0)


@wrong("pick_images", "a stray colon picks channels", kind="one edit", at=[":, ids"])
def pick_images_b6(images, ids):
    selected = images[:, ids]
    return selected


@wrong("zero_negatives_", "clamps from above", kind="one edit", at=["max=0"])
def zero_negatives__b2(x):
    return x.clamp_(max=0)


@wrong("zero_negatives_", "nothing is returned", kind="one edit", at=["x[negative] = 0"])
def zero_negatives__b3(x):
    negative = x < 0
    x[negative] = 0


@right("zero_negatives_")
def zero_negatives__b5(x):
    x[...] = torch.where(x < 0, torch.zeros_like(x), x)
    return x


@right("zero_negatives_")
def zero_negatives__b6(x):
    return F.threshold_(x, 0, 0)


@wrong(
    "swap_rows_",
    "writes the saved row back where it came from",
    kind="one edit",
    at=["x[i, :] = saved"],
)
def swap_rows__b3(x, i, j):
    saved = x[i, :].clone()
    x[i, :] = x[j, :]
    x[i, :] = saved
    return x


@wrong(
    "swap_rows_",
    "the arithmetic swap zeroes the row when i equals j",
    kind="wrong idea",
    at=["x[i] += x[j]"],
)
def swap_rows__b4(x, i, j):
    x[i] += x[j]
    x[j] = x[i] - x[j]
    x[i] -= x[j]
    return x


@right("swap_rows_")
def swap_rows__b5(x, i, j):
    order = torch.arange(x.size(0), device=x.device)
    order[i] = j
    order[j] = i
    return x.copy_(x[order])


@right("swap_rows_")
def swap_rows__b6(x, i, j):
    if i == j:
        return x
    lo, hi = sorted((i, j))
    pair = x[lo : hi + 1 : hi - lo]
    pair.copy_(pair.flip(0))
    return x


@wrong("shift_right_", "rolls to the left", kind="one edit", at=["torch.roll(x, -1)"])
def shift_right__b1(x):
    x[:] = torch.roll(x, -1)
    x[:, 0] = 0
    return x


@wrong(
    "shift_right_",
    "the source is a view that overlaps the target",
    kind="one edit",
    at=["old = x[:, :-1]"],
)
def shift_right__b2(x):
    old = x[:, :-1]
    x[:, 1:] = old
    x[:, 0] = 0
    return x


@wrong(
    "shift_right_", "zeroes the first row, not the first column", kind="one edit", at=["x[0] = 0"]
)
def shift_right__b3(x):
    x[:, 1:] = x[:, :-1].clone()
    x[0] = 0
    return x


@wrong(
    "shift_right_",
    "rebinds x, and zeroes the last column",
    kind="two faults",
    at=["x = x.roll", "x[:, -1]"],
)
def shift_right__b4(x):
    x = x.roll(1, dims=1)
    x[:, -1] = 0
    return x


@right("shift_right_")
def shift_right__b5(x):
    return x.copy_(F.pad(x, (1, 0))[:, :-1])


@right("shift_right_")
def shift_right__b6(x):
    x[:] = x.roll(1)
    x[:, :1].zero_()
    return x


@wrong("sliding_windows", "as_strided assumes a stride of 1", kind="one edit", at=["(1, 1)"])
def sliding_windows_b2(x, size):
    n = x.numel() - size + 1
    return torch.as_strided(x, (n, size), (1, 1))


@right("sliding_windows")
def sliding_windows_b4(x, size):
    return x.unfold(0, len(x) - size + 1, 1).t()


@right("sliding_windows")
def sliding_windows_b5(x, size):
    (s,) = x.stride()
    return x.as_strided((x.shape[0] - size + 1, size), (s, s), x.storage_offset())


@wrong("sliding_windows", "size and step are in the wrong order", kind="one edit", at=["1, size"])
def sliding_windows_b6(x, size):
    wins = x.unfold(0, 1, size)
    return wins


@wrong(
    "make_batch",
    "the preallocated batch is always float32",
    kind="one edit",
    at=["torch.empty(shape, device=samples[0].device)"],
)
def make_batch_b2(samples):
    shape = (len(samples), *samples[0].shape)
    batch = torch.empty(shape, device=samples[0].device)
    for n, sample in enumerate(samples):
        batch[n] = sample
    return batch


@wrong(
    "make_batch",
    "builds with torch.tensor from a list of tensors",
    kind="wrong idea",
    at=["torch.tensor(samples"],
)
def make_batch_b3(samples):
    return torch.tensor(samples, dtype=samples[0].dtype, device=samples[0].device)


@right("make_batch")
def make_batch_b4(samples):
    return torch.vstack(samples).unflatten(0, (len(samples), -1))


@wrong("make_batch", "the new dimension goes second", kind="one edit", at=["unsqueeze(1)"])
def make_batch_b5(samples):
    return torch.cat([img.unsqueeze(1) for img in samples])


@wrong("to_rgb", "stacks in the middle", kind="one edit", at=["axis=1"])
def to_rgb_b1(red, green, blue):
    return torch.stack((red, green, blue), axis=1)


@wrong(
    "to_rgb",
    "reshapes where the dimension has to move",
    kind="wrong idea",
    at=["planes.reshape(h, w, 3)"],
)
def to_rgb_b3(red, green, blue):
    h, w = red.shape
    planes = torch.stack([red, green, blue])
    return planes.reshape(h, w, 3)


@wrong(
    "to_rgb",
    "blue before green, and cat in place of stack",
    kind="two faults",
    at=["[red, blue, green]", "torch.cat"],
)
def to_rgb_b4(red, green, blue):
    colours = [red, blue, green]
    return torch.cat(colours, -1)


@wrong(
    "interleave", "stacks last, so elements alternate and not rows", kind="one edit", at=["dim=-1"]
)
def interleave_b1(a, b):
    n, d = a.shape
    return torch.stack([a, b], dim=-1).reshape(2 * n, d)


@wrong("interleave", "the output is made on the CPU", kind="one edit", at=["dtype=a.dtype"])
def interleave_b2(a, b):
    out = torch.zeros(2 * a.shape[0], a.shape[1], dtype=a.dtype)
    out[0::2] = a
    out[1::2] = b
    return out


@right("interleave")
def interleave_b5(a, b):
    return torch.hstack([a, b]).reshape(-1, a.size(1))


@right("interleave")
def interleave_b6(a, b):
    k = torch.arange(2 * len(a), device=a.device)
    return torch.cat((a, b))[k // 2 + (k % 2) * len(a)]


@wrong("merge_batches", "hstack joins the columns", kind="one edit", at=["hstack"])
def merge_batches_b1(batches):
    return torch.hstack(batches)


@wrong(
    "merge_batches", "the offset is set and not advanced", kind="one edit", at=["start = len(part)"]
)
def merge_batches_b2(batches):
    total = sum(len(m) for m in batches)
    out = batches[0].new_empty(total, batches[0].shape[1])
    start = 0
    for part in batches:
        out[start : start + len(part)] = part
        start = len(part)
    return out


@right("merge_batches")
def merge_batches_b4(batches):
    return torch.column_stack([m.T for m in batches]).T


@wrong("merge_batches", "the first batch goes in twice", kind="one edit", at=["in batches:"])
def merge_batches_b5(batches):
    merged = batches[0]
    for nxt in batches:
        merged = torch.cat((merged, nxt), 0)
    return merged.clone()


@wrong("shifted_copies", "reads at col + shift, which rolls left", kind="one edit", at=["cols + s"])
def shifted_copies_b2(x, shifts):
    W = x.shape[1]
    cols = torch.arange(W, device=x.device)
    planes = [x[:, (cols + s) % W] for s in shifts]
    return torch.stack(planes, 0)


@wrong(
    "shifted_copies", "rolls the rows, and stacks last", kind="two faults", at=["dims=0", "dim=2"]
)
def shifted_copies_b4(x, shifts):
    moved = [x.roll(shifts=k, dims=0) for k in shifts]
    return torch.stack(moved, dim=2)


@right("shifted_copies")
def shifted_copies_b5(x, shifts):
    W = x.size(1)
    twice = x.repeat(1, 2)
    return torch.stack([twice.narrow(1, -s % W, W) for s in shifts])


@right("shifted_copies")
def shifted_copies_b6(x, shifts):
    amount = torch.tensor(shifts, device=x.device)
    source = (torch.arange(x.shape[1], device=x.device) - amount[:, None]) % x.shape[1]
    return x[:, source].transpose(0, 1)


@wrong("pad_and_stack", "the mask includes one entry of padding", kind="one edit", at=["<="])
def pad_and_stack_b2(sequences, pad_value):
    dev = sequences[0].device
    lens = [len(s) for s in sequences]
    L = max(lens)
    batch = torch.stack([F.pad(s, (0, L - len(s)), value=pad_value) for s in sequences])
    mask = torch.arange(L, device=dev) <= torch.tensor(lens, device=dev).unsqueeze(1)
    return batch, mask


@wrong(
    "pad_and_stack",
    "the mask has the dtype of the data",
    kind="one edit",
    at=["torch.zeros_like(padded)"],
)
def pad_and_stack_b3(sequences, pad_value):
    longest = max(map(len, sequences))
    padded = sequences[0].new_full((len(sequences), longest), pad_value)
    real = torch.zeros_like(padded)
    for i, seq in enumerate(sequences):
        padded[i, : len(seq)] = seq
        real[i, : len(seq)] = True
    return padded, real


@wrong(
    "pad_and_stack",
    "pads with zero, and the mask is on the CPU",
    kind="two faults",
    at=["new_zeros(n, width)", "torch.zeros(n, width, dtype=torch.bool)"],
)
def pad_and_stack_b4(sequences, pad_value):
    n = len(sequences)
    width = max(s.shape[0] for s in sequences)
    batch = sequences[0].new_zeros(n, width)
    mask = torch.zeros(n, width, dtype=torch.bool)
    for row in range(n):
        size = sequences[row].shape[0]
        batch[row, :size] = sequences[row]
        mask[row, :size] = True
    return batch, mask


@wrong("pad_and_stack", "builds the mask one element at a time in Python")
def pad_and_stack_b5(sequences, pad_value):
    first = sequences[0]
    sizes = [s.numel() for s in sequences]
    mask = torch.tensor(
        [[t < n for t in range(max(sizes))] for n in sizes], dtype=torch.bool, device=first.device
    )
    return first.new_full(mask.shape, pad_value).masked_scatter(mask, torch.cat(sequences)), mask


@wrong(
    "unravel", "true division loses large positions", kind="one edit", at=["(flat / width).long()"]
)
def unravel_b1(flat, width):
    rows = (flat / width).long()
    cols = flat - rows * width
    return rows, cols


@wrong("unravel", "returns columns before rows", kind="one edit", at=["return x, y"])
def unravel_b2(flat, width):
    x = flat % width
    y = flat // width
    return x, y


@wrong(
    "unravel",
    "div has no rounding mode and gives floats",
    kind="one edit",
    at=["torch.div(flat, width)"],
)
def unravel_b4(flat, width):
    return torch.div(flat, width), torch.remainder(flat, width)


@wrong("gather_coords", "reads the pairs as (x, y)", kind="one edit", at=["xs, ys ="])
def gather_coords_b2(images, coords):
    xs, ys = coords.unbind(-1)
    which = torch.arange(len(images), device=images.device).unsqueeze(1)
    return images.permute(0, 2, 3, 1)[which, ys, xs]


@wrong(
    "gather_coords",
    "multiplies by the height, and leaves the channels in the middle",
    kind="two faults",
    at=["* H", "return out"],
)
def gather_coords_b3(images, coords):
    B, C, H, W = images.shape
    pos = coords[:, :, 0] * H + coords[:, :, 1]
    out = images.reshape(B, C, -1).gather(2, pos.unsqueeze(1).expand(B, C, -1))
    return out


@wrong(
    "gather_coords",
    "a slice over the batch crosses every image with every list of points",
    kind="wrong idea",
    at=["images[:, :, r, c]"],
)
def gather_coords_b4(images, coords):
    r, c = coords[:, :, 0], coords[:, :, 1]
    return images[:, :, r, c][0].permute(1, 2, 0)


@right("gather_coords")
def gather_coords_b5(images, coords):
    return torch.vmap(lambda img, pts: img[:, pts[:, 0], pts[:, 1]].T)(images, coords)


@right("gather_coords")
def gather_coords_b6(images, coords):
    B, C, H, W = images.shape
    table = images.movedim(1, -1).reshape(-1, C)
    base = torch.arange(B, device=images.device)[:, None] * H
    return F.embedding((base + coords[..., 0]) * W + coords[..., 1], table)


@wrong("last_token", "decrements the caller's lengths", kind="one edit", at=["lengths -= 1"])
def last_token_b2(hidden, lengths):
    lengths -= 1
    return hidden[torch.arange(len(lengths), device=hidden.device), lengths, :]


@wrong(
    "last_token",
    "index is not expanded over the features, and squeeze names no dimension",
    kind="two faults",
    at=[".reshape(-1, 1, 1)", ".squeeze()"],
)
def last_token_b3(hidden, lengths):
    idx = (lengths - 1).reshape(-1, 1, 1)
    return hidden.gather(1, idx).squeeze()


@wrong(
    "last_token",
    "takes the last step of the padded tensor",
    kind="wrong idea",
    at=["hidden[:, -1, :]"],
)
def last_token_b4(hidden, lengths):
    return hidden[:, -1, :]


@wrong(
    "gather_pixels",
    "index is not expanded over the channels",
    kind="one edit",
    at=["flat.unsqueeze(1)"],
)
def gather_pixels_b1(images, flat):
    feats = images.flatten(start_dim=2)
    return torch.gather(feats, 2, flat.unsqueeze(1))


@wrong("gather_pixels", "view fails on a non-contiguous input", kind="one edit", at=["images.view"])
def gather_pixels_b2(images, flat):
    b, c, h, w = images.size()
    ind = flat[:, None].repeat(1, c, 1)
    return images.view(b, c, h * w).gather(-1, ind)


@wrong(
    "gather_pixels",
    "take reads the whole tensor as flat, so only the first plane is used",
    kind="wrong idea",
    at=["torch.take(images, index)"],
)
def gather_pixels_b4(images, flat):
    index = flat[:, None, :].expand(-1, images.shape[1], -1)
    return torch.take(images, index)


@right("gather_pixels")
def gather_pixels_b5(images, flat):
    B, C, H, W = images.shape
    plane = torch.arange(B * C, device=images.device).reshape(B, C, 1)
    return images.take(plane * (H * W) + flat[:, None])


@right("gather_pixels")
def gather_pixels_b6(images, flat):
    return torch.vmap(lambda planes, at: planes.index_select(1, at))(images.flatten(2), flat)


@wrong("gather_pixels", "the column is taken modulo the height", kind="one edit", at=["flat % h"])
def gather_pixels_b7(images, flat):
    n, ch, h, w = images.shape
    bi = torch.arange(n, device=images.device).reshape(n, 1, 1)
    ci = torch.arange(ch, device=images.device).reshape(1, ch, 1)
    yy = (flat // w).unsqueeze(1)
    xx = (flat % h).unsqueeze(1)
    return images[bi, ci, yy, xx]


@wrong("pick_channels", "the index is expanded over rows only", kind="one edit", at=["H, 1)"])
def pick_channels_b1(images, channels):
    B, _, H, W = images.shape
    idx = channels[:, :, None, None].expand(B, -1, H, 1)
    return images.gather(1, idx)


@wrong("pick_channels", "the batch index is a row, not a column", kind="one edit", at=["[None, :]"])
def pick_channels_b2(images, channels):
    rows = torch.arange(images.shape[0], device=images.device)[None, :]
    return images[rows, channels]


@wrong("pick_channels", "the offset of each image uses K and not C", kind="one edit", at=["* K"])
def pick_channels_b3(images, channels):
    B, C, H, W = images.shape
    K = channels.shape[1]
    offset = torch.arange(B, device=images.device).unsqueeze(1) * K
    return images.reshape(B * C, H, W)[channels + offset]


@wrong(
    "pick_channels", "loops over the batch", kind="wrong idea", at=["for b in range(len(images))"]
)
def pick_channels_b4(images, channels):
    return torch.stack([images[b, channels[b]] for b in range(len(images))])


@right("pick_channels")
def pick_channels_b5(images, channels):
    return images[:, channels].diagonal(0, 0, 1).movedim(-1, 0)


@wrong(
    "crop_patches",
    "permute swaps the rows and columns of the patch",
    kind="one edit",
    at=["permute(0, 3, 2, 1)"],
)
def crop_patches_b1(images, corners, size):
    ar = torch.arange(size, device=images.device)
    ys = corners[:, 0, None, None] + ar[:, None]
    xs = corners[:, 1, None, None] + ar
    bs = torch.arange(len(images), device=images.device)[:, None, None]
    return images[bs, :, ys, xs].permute(0, 3, 2, 1)


@wrong(
    "crop_patches", "the offsets are made on the CPU", kind="one edit", at=["torch.arange(size)"]
)
def crop_patches_b2(images, corners, size):
    B, C, H, W = images.shape
    steps = torch.arange(size)
    rows = (corners[:, :1] + steps)[:, None, :, None]
    cols = (corners[:, 1:] + steps)[:, None, None, :]
    return images.take_along_dim(rows, 2).take_along_dim(cols, 3)


@wrong(
    "crop_patches",
    "corner is read as (left, top), and the flat position uses the height",
    kind="two faults",
    at=["left, top =", "* H"],
)
def crop_patches_b3(images, corners, size):
    B, C, H, W = images.shape
    left, top = corners.T
    d = torch.arange(size, device=images.device)
    pos = (top[:, None] + d)[:, :, None] * H + (left[:, None] + d)[:, None, :]
    out = images.flatten(2).take_along_dim(pos.reshape(B, 1, -1), dim=2)
    return out.reshape(B, C, size, size)


@wrong("crop_patches", "slices with a tensor of starts", kind="wrong idea", at=["top:top + size"])
def crop_patches_b4(images, corners, size):
    top, left = corners[:, 0], corners[:, 1]
    return images[:, :, top : top + size, left : left + size]


@right("crop_patches")
def crop_patches_b6(images, corners, size):
    B, C, H, W = images.shape
    dy = torch.arange(H, device=images.device) - corners[:, :1]
    dx = torch.arange(W, device=images.device) - corners[:, 1:]
    inside = ((dy >= 0) & (dy < size))[:, None, :, None] & ((dx >= 0) & (dx < size))[
        :, None, None, :
    ]
    return images.masked_select(inside).reshape(B, C, size, size)


@wrong("gather_or_fill", "clamps the caller's positions in place", kind="one edit", at=["clamp_"])
def gather_or_fill_b2(images, flat, fill):
    B, C, H, W = images.shape
    ok = ((flat >= 0) & (flat < H * W)).unsqueeze(1)
    idx = flat.clamp_(0, H * W - 1).unsqueeze(1).expand(-1, C, -1)
    return torch.where(ok, images.flatten(2).gather(2, idx), fill)


@wrong(
    "gather_or_fill",
    "the mask has no channel dimension",
    kind="one edit",
    at=["masked_fill(outside,"],
)
def gather_or_fill_b3(images, flat, fill):
    pixels = images.flatten(2)
    safe = flat.clamp(min=0, max=pixels.size(2) - 1)
    outside = safe != flat
    got = torch.take_along_dim(pixels, safe[:, None, :], dim=2)
    return got.masked_fill(outside, fill)


@wrong(
    "gather_or_fill",
    "blends by multiplying, which gives NaN for an infinite fill",
    kind="wrong idea",
    at=["values * keep + fill * (1 - keep)"],
)
def gather_or_fill_b4(images, flat, fill):
    planes = images.flatten(2)
    size = planes.shape[-1]
    keep = ((flat >= 0) & (flat < size))[:, None].to(images.dtype)
    values = planes.take_along_dim(flat.clamp(0, size - 1)[:, None], 2)
    return values * keep + fill * (1 - keep)


@wrong(
    "gather_or_fill",
    "joins the tests with and, and clamps one too high",
    kind="two faults",
    at=["&", "clamp(0, H * W)"],
)
def gather_or_fill_b5(images, flat, fill):
    B, C, H, W = images.shape
    stray = (flat < 0) & (flat >= H * W)
    index = flat.clamp(0, H * W)[:, None, :].expand(B, C, -1)
    return images.flatten(2).gather(2, index).masked_fill(stray[:, None, :], fill)


@right("gather_or_fill")
def gather_or_fill_b6(images, flat, fill):
    planes = images.flatten(2)
    framed = F.pad(planes, (1, 1), value=fill)
    return framed.take_along_dim((flat.clamp(-1, planes.size(2)) + 1)[:, None], 2)


@right("gather_or_fill")
def gather_or_fill_b7(images, flat, fill):
    B, C, H, W = images.shape
    out = images.new_full((B, flat.size(1), C), fill)
    b, n = torch.nonzero(flat // (H * W) == 0, as_tuple=True)
    out[b, n] = images.flatten(2)[b, :, flat[b, n]]
    return out.mT


@wrong("token_logprobs", "log of a softmax underflows", kind="one edit", at=["softmax(-1).log()"])
def token_logprobs_b2(logits, ids):
    logp = logits.softmax(-1).log()
    return torch.take_along_dim(logp, ids[..., None], -1)[..., 0]


@wrong(
    "token_logprobs",
    "cross entropy is the negative of the log probability",
    kind="one edit",
    at=["return nll"],
)
def token_logprobs_b3(logits, ids):
    nll = F.cross_entropy(logits.transpose(1, 2), ids, reduction="none")
    return nll


@wrong(
    "token_logprobs",
    "picks the logits first and normalises what was picked",
    kind="wrong idea",
    at=["chosen.log_softmax(-1)"],
)
def token_logprobs_b4(logits, ids):
    chosen = logits.gather(-1, ids[:, :, None])[:, :, 0]
    return chosen.log_softmax(-1)


@right("token_logprobs")
def token_logprobs_b6(logits, ids):
    return torch.stack([seq.log_softmax(1)[:, toks].diagonal() for seq, toks in zip(logits, ids)])


@wrong(
    "token_logprobs",
    "bare squeeze drops a batch or a length of one",
    kind="one edit",
    at=[".squeeze()"],
)
def token_logprobs_b7(logits, ids):
    target_logit = torch.gather(logits, -1, ids.unsqueeze(-1))
    lse = torch.logsumexp(logits, dim=-1, keepdim=True)
    return (target_logit - lse).squeeze()


@wrong("segment_sum", "the result of index_add is dropped", kind="one edit", at=["sums.index_add("])
def segment_sum_b1(values, ids, num_segments):
    sums = values.new_zeros(num_segments, values.size(1))
    sums.index_add(0, ids, values)
    return sums


@wrong(
    "segment_sum",
    "the scatter index covers only the first column",
    kind="one edit",
    at=["ids.unsqueeze(-1)"],
)
def segment_sum_b2(values, ids, num_segments):
    out = torch.zeros(num_segments, values.shape[1], dtype=values.dtype, device=values.device)
    return out.scatter_add_(0, ids.unsqueeze(-1), values)


@wrong("segment_sum", "starts from uninitialised memory", kind="one edit", at=["new_empty"])
def segment_sum_b3(values, ids, num_segments):
    acc = values.new_empty((num_segments, values.shape[-1]))
    acc.index_put_((ids,), values, accumulate=True)
    return acc


@wrong(
    "segment_sum",
    "+= through brackets counts a repeated id once",
    kind="wrong idea",
    at=["totals[ids] += values"],
)
def segment_sum_b4(values, ids, num_segments):
    totals = values.new_zeros((num_segments, values.shape[1]))
    totals[ids] += values
    return totals


@right("segment_sum")
def segment_sum_b5(values, ids, num_segments):
    member = torch.arange(num_segments, device=ids.device)[:, None] == ids
    return member.to(values.dtype) @ values


@right("segment_sum")
def segment_sum_b6(values, ids, num_segments):
    columns = values.new_zeros(values.size(1), num_segments)
    return torch.index_add(columns, 1, ids, values.T).T


@wrong(
    "segment_sum",
    "the number of segments is read off the ids",
    kind="one edit",
    at=["int(ids.max()) + 1"],
)
def segment_sum_b7(values, ids, num_segments):
    n_groups = int(ids.max()) + 1
    result = values.new_zeros([n_groups, values.shape[1]])
    return result.index_add(dim=0, index=ids, source=values)


@wrong("add_columns_", "wraps by the number of rows", kind="one edit", at=["len(target)"])
def add_columns__b2(target, columns, source, alpha):
    cols = torch.where(columns < 0, columns + len(target), columns)
    target.index_add_(1, cols, alpha * source)
    return target


@wrong(
    "add_columns_", "scales the caller's source in place", kind="one edit", at=["source *= alpha"]
)
def add_columns__b3(target, columns, source, alpha):
    source *= alpha
    target.index_add_(dim=1, index=columns % target.shape[1], source=source)
    return target


@right("add_columns_")
def add_columns__b5(target, columns, source, alpha):
    target.T.index_put_((columns,), (source * alpha).T, accumulate=True)
    return target


@right("add_columns_")
def add_columns__b6(target, columns, source, alpha):
    C = target.size(1)
    route = torch.eye(C, dtype=target.dtype, device=target.device)[columns]
    return target.addmm_(source, route, alpha=alpha)


@wrong(
    "add_columns_",
    "returns a new tensor and leaves the target alone",
    kind="one edit",
    at=["target.index_add("],
)
def add_columns__b7(target, columns, source, alpha):
    n_cols = target.shape[-1]
    target = target.index_add(-1, columns.remainder(n_cols), source, alpha=alpha)
    return target


@wrong("segment_mean", "bincount has no minlength", kind="one edit", at=["torch.bincount(ids)"])
def segment_mean_b1(values, ids, num_segments):
    total = values.new_zeros(num_segments, values.shape[1]).index_add(0, ids, values)
    count = torch.bincount(ids).clamp(min=1)
    return total / count[:, None]


@wrong(
    "segment_mean",
    "the starting zero is counted in the mean",
    kind="one edit",
    at=['reduce="mean"'],
)
def segment_mean_b2(values, ids, num_segments):
    index = ids[:, None].expand_as(values)
    start = values.new_zeros(num_segments, values.size(1))
    return start.scatter_reduce(0, index, values, reduce="mean")


@wrong("segment_mean", "the counts broadcast along the features", kind="one edit", at=["/ n"])
def segment_mean_b3(values, ids, num_segments):
    s = values.new_zeros(num_segments, values.size(1))
    s.index_add_(0, ids, values)
    n = ids.bincount(minlength=num_segments).clamp_min(1)
    return s / n


@wrong(
    "segment_mean",
    "empty segments divide by zero, and the ones are always float32",
    kind="two faults",
    at=["/ counts", "torch.ones(len(ids), 1, device=values.device)"],
)
def segment_mean_b4(values, ids, num_segments):
    ones = torch.ones(len(ids), 1, device=values.device)
    counts = values.new_zeros(num_segments, 1).index_add(0, ids, ones)
    sums = values.new_zeros(num_segments, values.shape[1]).index_add(0, ids, values)
    return sums / counts


@wrong(
    "segment_mean",
    "loops over the segments",
    kind="wrong idea",
    at=["for s in range(num_segments)"],
)
def segment_mean_b5(values, ids, num_segments):
    means = values.new_zeros(num_segments, values.shape[1])
    for s in range(num_segments):
        rows = values[ids == s]
        means[s] = rows.sum(0) / max(len(rows), 1)
    return means


@right("segment_mean")
def segment_mean_b6(values, ids, num_segments):
    share = values / torch.bincount(ids, minlength=num_segments)[ids].unsqueeze(1)
    return values.new_zeros(num_segments, values.size(1)).index_add(0, ids, share)


@right("segment_mean")
def segment_mean_b7(values, ids, num_segments):
    member = (ids[None] == torch.arange(num_segments, device=ids.device)[:, None]).to(values.dtype)
    return member @ values / member.sum(1, keepdim=True).clamp(min=1)


@wrong("batched_segment_sum", "scatter overwrites", kind="one edit", at=["scatter_("])
def batched_segment_sum_b1(values, ids, num_segments):
    B, N, D = values.shape
    out = values.new_zeros(B, num_segments, D)
    out.scatter_(1, ids[:, :, None].expand(B, N, D), values)
    return out


@wrong(
    "batched_segment_sum",
    "items are offset by N and not by the number of segments",
    kind="one edit",
    at=["* N +"],
)
def batched_segment_sum_b2(values, ids, num_segments):
    B, N, D = values.shape
    glob = torch.arange(B, device=ids.device)[:, None] * N + ids
    acc = values.new_zeros(B * num_segments, D).index_add(0, glob.flatten(), values.flatten(0, 1))
    return acc.reshape(B, num_segments, D)


@wrong(
    "batched_segment_sum",
    "one_hot infers the number of segments",
    kind="one edit",
    at=["F.one_hot(ids)"],
)
def batched_segment_sum_b3(values, ids, num_segments):
    onehot = F.one_hot(ids).to(values.dtype)
    return torch.einsum("bns,bnd->bsd", onehot, values)


@wrong(
    "batched_segment_sum",
    "index_add cannot take one list of ids for each item",
    kind="wrong idea",
    at=["index_add(1, ids, values)"],
)
def batched_segment_sum_b4(values, ids, num_segments):
    zeros = values.new_zeros(values.size(0), num_segments, values.size(2))
    return zeros.index_add(1, ids, values)


@right("batched_segment_sum")
def batched_segment_sum_b5(values, ids, num_segments):
    item = torch.arange(len(ids), device=ids.device).unsqueeze(1)
    blank = values.new_zeros(len(ids), num_segments, values.shape[2])
    return blank.index_put((item, ids), values, accumulate=True)


@right("batched_segment_sum")
def batched_segment_sum_b6(values, ids, num_segments):
    hit = ids[:, None, :] == torch.arange(num_segments, device=ids.device)[:, None]
    return torch.where(hit[..., None], values[:, None], 0).sum(2)


@wrong(
    "confusion_matrix",
    "the matrix is transposed",
    kind="one edit",
    at=["predicted * num_classes + truth"],
)
def confusion_matrix_b1(truth, predicted, num_classes):
    cell = predicted * num_classes + truth
    return cell.bincount(minlength=num_classes**2).reshape(num_classes, num_classes)


@wrong(
    "confusion_matrix",
    "minlength is the number of classes, not of cells",
    kind="one edit",
    at=["minlength=k"],
)
def confusion_matrix_b2(truth, predicted, num_classes):
    k = num_classes
    return torch.bincount(k * truth + predicted, minlength=k).reshape(k, k)


@wrong(
    "confusion_matrix",
    "does not accumulate, and counts in int32",
    kind="two faults",
    at=["(truth, predicted), ones", "torch.int32"],
)
def confusion_matrix_b4(truth, predicted, num_classes):
    cm = torch.zeros(num_classes, num_classes, dtype=torch.int32, device=truth.device)
    ones = cm.new_ones(len(truth))
    return cm.index_put((truth, predicted), ones)


@wrong(
    "confusion_matrix",
    "loops over the samples",
    kind="wrong idea",
    at=["for t, p in zip(truth, predicted)"],
)
def confusion_matrix_b5(truth, predicted, num_classes):
    table = truth.new_zeros(num_classes, num_classes)
    for t, p in zip(truth, predicted):
        table[t, p] += 1
    return table


@right("confusion_matrix")
def confusion_matrix_b6(truth, predicted, num_classes):
    return truth.new_zeros(num_classes, num_classes).index_add(
        0, truth, F.one_hot(predicted, num_classes)
    )


@right("confusion_matrix")
def confusion_matrix_b7(truth, predicted, num_classes):
    ordered = (truth * num_classes + predicted).sort().values
    edges = torch.searchsorted(ordered, torch.arange(num_classes**2 + 1, device=truth.device))
    return edges.diff().reshape(num_classes, num_classes)


@wrong(
    "segment_sum_half",
    "the source is not widened with the target",
    kind="one edit",
    at=["ids, values)"],
)
def segment_sum_half_b3(values, ids, num_segments):
    acc = values.new_zeros(num_segments, dtype=torch.float64)
    acc.index_add_(0, ids, values)
    return acc.to(values.dtype)


@wrong(
    "segment_sum_half",
    "widens only after the half-precision sum",
    kind="wrong idea",
    at=["index_add(0, ids, values).float()"],
)
def segment_sum_half_b4(values, ids, num_segments):
    total = values.new_zeros(num_segments).index_add(0, ids, values).float()
    return total.to(values.dtype)


@right("segment_sum_half")
def segment_sum_half_b5(values, ids, num_segments):
    return torch.bincount(ids, weights=values.double(), minlength=num_segments).type_as(values)


@right("segment_sum_half")
def segment_sum_half_b6(values, ids, num_segments):
    mine = ids == torch.arange(num_segments, device=ids.device).unsqueeze(1)
    return torch.where(mine, values, 0).sum(1, dtype=torch.float32).to(values.dtype)


@wrong(
    "segment_softmax", "the starting zero takes part in the maximum", kind="one edit", at=['"amax"']
)
def segment_softmax_b2(scores, ids, num_segments):
    top = scores.new_zeros(num_segments).scatter_reduce(0, ids, scores, "amax")
    ex = (scores - top[ids]).exp()
    return ex / scores.new_zeros(num_segments).scatter_add(0, ids, ex)[ids]


@wrong("segment_softmax", "the totals are not read back by id", kind="one edit", at=["/ z"])
def segment_softmax_b3(scores, ids, num_segments):
    m = scores.new_full((num_segments,), -math.inf)
    m = m.scatter_reduce(0, ids, scores.detach(), reduce="amax")
    w = torch.exp(scores - m.gather(0, ids))
    z = torch.zeros_like(m).index_add(0, ids, w)
    return w / z


@wrong(
    "segment_softmax",
    "shifts by the minimum, and sums the shifted scores and not their exponentials",
    kind="two faults",
    at=['"amin"', "ids, shifted)"],
)
def segment_softmax_b4(scores, ids, num_segments):
    blank = scores.new_zeros(num_segments)
    ref = blank.scatter_reduce(0, ids, scores, "amin", include_self=False)
    shifted = scores - ref[ids]
    norm = blank.index_add(0, ids, shifted)
    return shifted.exp() / norm[ids]


@right("segment_softmax")
def segment_softmax_b5(scores, ids, num_segments):
    apart = ids[:, None] != ids[None, :]
    return scores.expand(len(scores), -1).masked_fill(apart, -math.inf).softmax(1).diagonal()


@right("segment_softmax")
def segment_softmax_b6(scores, ids, num_segments):
    grid = scores.new_full((num_segments, len(scores)), torch.finfo(scores.dtype).min)
    grid = grid.scatter(0, ids[None], scores[None])
    return grid.softmax(1).gather(0, ids[None])[0]


@wrong(
    "replace_resized", "size is given as (width, height)", kind="one edit", at=["(width, height)"]
)
def replace_resized_b2(target, patch, box):
    top, left, height, width = box
    small = F.interpolate(patch, (width, height), mode="bilinear", align_corners=False)
    new = target.clone()
    new[..., top : top + height, left : left + width] = small
    return new


@wrong(
    "replace_resized",
    "a full slice is a view, so the target is changed",
    kind="one edit",
    at=["target[:]"],
)
def replace_resized_b3(target, patch, box):
    r, c, nr, nc = box
    copy = target[:]
    copy[..., r : r + nr, c : c + nc] = F.interpolate(patch, size=[nr, nc], mode="bilinear")
    return copy


@wrong(
    "replace_resized",
    "aligns the corners, and detaches the target",
    kind="two faults",
    at=["align_corners=True", ".detach()"],
)
def replace_resized_b4(target, patch, box):
    t, l, h, w = box
    res = target.detach().clone()
    res[:, :, t : t + h, l : l + w] = F.interpolate(
        patch, size=(h, w), mode="bilinear", align_corners=True
    )
    return res


@right("replace_resized")
def replace_resized_b5(target, patch, box):
    top, left, h, w = box
    fitted = torch.nn.Upsample(size=(h, w), mode="bilinear", align_corners=False)(patch)
    band = target[:, :, top : top + h].slice_scatter(fitted, 3, left, left + w)
    return target.slice_scatter(band, 2, top, top + h)


@wrong(
    "replace_cropped",
    "a negative stop of zero empties the crop",
    kind="one edit",
    at=["dx // 2:-(dx - dx // 2)"],
)
def replace_cropped_b1(target, patch, box):
    top, left, h, w = box
    dy, dx = patch.shape[2] - h, patch.shape[3] - w
    centre = patch[:, :, dy // 2 : dy // 2 + h, dx // 2 : -(dx - dx // 2)]
    result = target.clone()
    result[:, :, top : top + h, left : left + w] = centre
    return result


@wrong(
    "replace_cropped",
    "the column excess is worked out from the patch's height",
    kind="one edit",
    at=["patch.size(-2) - width"],
)
def replace_cropped_b2(target, patch, box):
    top, left, height, width = box
    i = (patch.size(-2) - height) // 2
    j = (patch.size(-2) - width) // 2
    out = torch.clone(target)
    out[..., top : top + height, left : left + width] = patch[..., i : i + height, j : j + width]
    return out


@wrong(
    "replace_cropped",
    "halves the two sizes separately, which is off by one for some parities",
    kind="wrong idea",
    at=["ph // 2 - bh // 2, pw // 2 - bw // 2"],
)
def replace_cropped_b3(target, patch, box):
    by, bx, bh, bw = box
    ph, pw = patch.shape[-2:]
    y0, x0 = ph // 2 - bh // 2, pw // 2 - bw // 2
    canvas = target.clone()
    canvas[..., by : by + bh, bx : bx + bw] = patch[..., y0 : y0 + bh, x0 : x0 + bw]
    return canvas


@wrong("replace_cropped", "the height is used as the stop", kind="one edit", at=["top:height"])
def replace_cropped_b4(target, patch, box):
    top, left, height, width = box
    crop = patch.narrow(2, (patch.shape[2] - height) // 2, height)
    crop = crop.narrow(3, (patch.shape[3] - width) // 2, width)
    result = target.clone()
    result[:, :, top:height, left : left + width] = crop
    return result


@wrong(
    "replace_padded",
    "pad amounts are given rows first",
    kind="one edit",
    at=["vertical + horizontal"],
)
def replace_padded_b1(target, patch, box):
    top, left, height, width = box
    mh, mw = height - patch.shape[2], width - patch.shape[3]
    vertical = (mh // 2, mh - mh // 2)
    horizontal = (mw // 2, mw - mw // 2)
    result = target.clone()
    result[..., top : top + height, left : left + width] = F.pad(patch, vertical + horizontal)
    return result


@wrong(
    "replace_padded",
    "the box is not cleared round the patch",
    kind="one edit",
    at=["window = out[..., y:y + h, x:x + w]"],
)
def replace_padded_b2(target, patch, box):
    y, x, h, w = box
    ph, pw = patch.shape[2:]
    out = target.clone()
    window = out[..., y : y + h, x : x + w]
    a, b = (h - ph) // 2, (w - pw) // 2
    window[..., a : a + ph, b : b + pw] = patch
    return out


@wrong(
    "replace_padded",
    "the float32 frame rounds float64 patches",
    kind="one edit",
    at=["device=patch.device"],
)
def replace_padded_b3(target, patch, box):
    top, left, H, W = box
    B, C, h, w = patch.shape
    frame = torch.zeros(B, C, H, W, device=patch.device)
    r0, c0 = (H - h) // 2, (W - w) // 2
    frame[:, :, r0 : r0 + h, c0 : c0 + w] = patch
    res = target.clone()
    res[:, :, top : top + H, left : left + W] = frame
    return res


@wrong(
    "replace_padded",
    "pads both sides equally, and writes into the target",
    kind="two faults",
    at=["(gw // 2, gw // 2, gh // 2, gh // 2)", "out = target"],
)
def replace_padded_b4(target, patch, box):
    t, l, h, w = box
    gh, gw = h - patch.size(2), w - patch.size(3)
    out = target
    out[..., t : t + h, l : l + w] = F.pad(patch, (gw // 2, gw // 2, gh // 2, gh // 2))
    return out


@right("replace_padded")
def replace_padded_b5(target, patch, box):
    top, left, height, width = box
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    y, x = top + (height - h) // 2, left + (width - w) // 2
    hole = torch.zeros(H, W, dtype=torch.bool, device=target.device)
    hole[top : top + height, left : left + width] = True
    return torch.where(hole, F.pad(patch, (x, W - x - w, y, H - y - h)), target)


@wrong(
    "replace_fitted",
    "floor division of a negative gap crops the wrong side",
    kind="one edit",
    at=["gap // 2"],
)
def replace_fitted_b1(target, patch, box):
    top, left, height, width = box
    amounts = []
    for gap in (width - patch.shape[3], height - patch.shape[2]):
        before = gap // 2
        amounts += [before, gap - before]
    result = target.clone()
    result[..., top : top + height, left : left + width] = F.pad(patch, amounts)
    return result


@wrong(
    "replace_fitted",
    "the crop's first row can be negative",
    kind="one edit",
    at=["sy = (h - bh) // 2"],
)
def replace_fitted_b2(target, patch, box):
    ty, tx, bh, bw = box
    h, w = patch.shape[-2:]
    sy = (h - bh) // 2
    sx = max(w - bw, 0) // 2
    p = patch[..., sy : sy + bh, sx : sx + bw]
    my, mx = bh - p.shape[-2], bw - p.shape[-1]
    out = target.clone()
    out[..., ty : ty + bh, tx : tx + bw] = F.pad(p, (mx // 2, mx - mx // 2, my // 2, my - my // 2))
    return out


@wrong(
    "replace_fitted",
    "makes one choice between cropping and padding for both directions",
    kind="wrong idea",
    at=["if h >= height and w >= width"],
)
def replace_fitted_b3(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    if h >= height and w >= width:
        y, x = (h - height) // 2, (w - width) // 2
        fitted = patch[..., y : y + height, x : x + width]
    else:
        a, b = max(height - h, 0), max(width - w, 0)
        fitted = F.pad(patch, (b // 2, b - b // 2, a // 2, a - a // 2))
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


@wrong(
    "replace_fitted",
    "the odd unit goes before and not after",
    kind="one edit",
    at=["return d - half, half"],
)
def replace_fitted_b4(target, patch, box):
    def sides(d):
        half = math.trunc(d / 2)
        return d - half, half

    r, c, nh, nw = box
    new = target.clone()
    new[:, :, r : r + nh, c : c + nw] = F.pad(
        patch, sides(nw - patch.size(3)) + sides(nh - patch.size(2))
    )
    return new


@wrong(
    "paste",
    "returns the target itself when the patch misses",
    kind="one edit",
    at=["return target"],
)
def paste_b1(target, patch, top, left):
    H, W = target.shape[-2:]
    h, w = patch.shape[-2:]
    y0, y1 = max(top, 0), min(top + h, H)
    x0, x1 = max(left, 0), min(left + w, W)
    if y0 >= y1 or x0 >= x1:
        return target
    out = target.clone()
    out[..., y0:y1, x0:x1] = patch[..., y0 - top : y1 - top, x0 - left : x1 - left]
    return out


@wrong(
    "paste",
    "one overlapping direction is taken for an overlap",
    kind="one edit",
    at=["r1 > r0 or c1 > c0"],
)
def paste_b2(target, patch, top, left):
    res = target.clone()
    r0, c0 = max(0, top), max(0, left)
    r1 = min(target.size(2), top + patch.size(2))
    c1 = min(target.size(3), left + patch.size(3))
    if r1 > r0 or c1 > c0:
        res[:, :, r0:r1, c0:c1] = patch[:, :, r0 - top : r1 - top, c0 - left : c1 - left]
    return res


@wrong(
    "paste",
    "always keeps the patch's top left part",
    kind="one edit",
    at=["patch[..., :rows, :cols]"],
)
def paste_b3(target, patch, top, left):
    t, l = max(top, 0), max(left, 0)
    rows = min(top + patch.shape[2], target.shape[2]) - t
    cols = min(left + patch.shape[3], target.shape[3]) - l
    pasted = target.clone()
    if rows > 0 and cols > 0:
        pasted[..., t : t + rows, l : l + cols] = patch[..., :rows, :cols]
    return pasted


@wrong(
    "paste",
    "clamps the position, which moves the patch instead of cutting it",
    kind="wrong idea",
    at=["top, left = max(0, min(top, H - h)), max(0, min(left, W - w))"],
)
def paste_b4(target, patch, top, left):
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    top, left = max(0, min(top, H - h)), max(0, min(left, W - w))
    out = target.clone()
    out[:, :, top : top + h, left : left + w] = patch[:, :, :H, :W]
    return out


@right("paste")
def paste_b5(target, patch, top, left):
    h, w = patch.shape[2:]
    r = torch.arange(target.size(2), device=target.device)[:, None] - top
    c = torch.arange(target.size(3), device=target.device) - left
    covered = (r >= 0) & (r < h) & (c >= 0) & (c < w)
    return torch.where(covered, patch[:, :, r.clamp(0, h - 1), c.clamp(0, w - 1)], target)


@wrong("splice", "a negative dim gives no leading slices", kind="one edit", at=["* dim"])
def splice_b2(x, start, stop, insert, dim):
    lead = (slice(None),) * dim
    return torch.cat(
        (x[lead + (slice(None, start),)], insert, x[lead + (slice(stop, None),)]), dim=dim
    )


@wrong(
    "splice",
    "cat is not told the dimension",
    kind="one edit",
    at=["torch.cat([before, insert, after])"],
)
def splice_b3(x, start, stop, insert, dim):
    before, _, after = torch.tensor_split(x, [start, stop], dim=dim)
    return torch.cat([before, insert, after])


@wrong(
    "splice",
    "the tail starts one late, and the dimension is not moved back",
    kind="two faults",
    at=["stop + 1", "return joined"],
)
def splice_b4(x, start, stop, insert, dim):
    front = x.movedim(dim, 0)
    joined = torch.cat([front[:start], insert.movedim(dim, 0), front[stop + 1 :]])
    return joined


@wrong(
    "splice",
    "slice_scatter cannot change the length",
    kind="wrong idea",
    at=["torch.slice_scatter(x, insert, dim=dim, start=start, end=stop)"],
)
def splice_b5(x, start, stop, insert, dim):
    return torch.slice_scatter(x, insert, dim=dim, start=start, end=stop)


@right("splice")
def splice_b6(x, start, stop, insert, dim):
    n, m = x.size(dim), insert.size(dim)
    pos = torch.arange(n + m, device=x.device)
    return torch.cat([x, insert], dim).index_select(
        dim, torch.cat([pos[:start], pos[n:], pos[stop:n]])
    )


@right("splice")
def splice_b7(x, start, stop, insert, dim):
    parts = list(x.split([start, stop - start, x.shape[dim] - stop], dim))
    parts[1] = insert
    return torch.concatenate(parts, axis=dim)


@wrong(
    "embedding_backward", "index_copy overwrites repeated ids", kind="one edit", at=["index_copy_"]
)
def embedding_backward_b1(grad, ids, num_rows):
    D = grad.size(-1)
    dW = grad.new_zeros(num_rows, D)
    dW.index_copy_(0, ids.reshape(-1), grad.reshape(-1, D))
    return dW


@wrong(
    "embedding_backward", "view fails on non-contiguous ids", kind="one edit", at=["ids.view(-1)"]
)
def embedding_backward_b2(grad, ids, num_rows):
    g = grad.flatten(0, 1)
    return g.new_zeros(num_rows, g.shape[1]).index_add(0, ids.view(-1), g)


@wrong(
    "embedding_backward",
    "the ids are not flattened, and the table is always float32",
    kind="two faults",
    at=["0, ids,", "torch.zeros(num_rows, dim, device=grad.device)"],
)
def embedding_backward_b3(grad, ids, num_rows):
    dim = grad.shape[2]
    table_grad = torch.zeros(num_rows, dim, device=grad.device)
    return table_grad.index_add(0, ids, grad.reshape(-1, dim))


@wrong(
    "embedding_backward",
    "averages the gradients that meet, where they should add up",
    kind="wrong idea",
    at=['scatter_reduce(0, index, rows, "mean", include_self=False)'],
)
def embedding_backward_b4(grad, ids, num_rows):
    rows = grad.flatten(0, 1)
    index = ids.reshape(-1, 1).expand_as(rows)
    return rows.new_zeros(num_rows, rows.size(1)).scatter_reduce(
        0, index, rows, "mean", include_self=False
    )


@right("embedding_backward")
def embedding_backward_b5(grad, ids, num_rows):
    return torch.tensordot(F.one_hot(ids, num_rows).to(grad.dtype), grad, dims=([0, 1], [0, 1]))


@right("embedding_backward")
def embedding_backward_b6(grad, ids, num_rows):
    each = grad.new_zeros(len(grad), num_rows, grad.size(2))
    return each.scatter_add(1, ids[..., None].expand_as(grad), grad).sum(0)


@wrong(
    "gather_pixels_backward",
    "unflattens as (width, height)",
    kind="one edit",
    at=["(width, height)"],
)
def gather_pixels_backward_b1(grad, flat, height, width):
    b, c, _ = grad.shape
    acc = grad.new_zeros(b, c, height * width)
    acc = acc.scatter_add(2, flat.unsqueeze(1).expand_as(grad), grad)
    return acc.unflatten(2, (width, height))


@wrong(
    "gather_pixels_backward",
    "only the first channel gets a gradient",
    kind="one edit",
    at=["flat[:, None, :]"],
)
def gather_pixels_backward_b2(grad, flat, height, width):
    B, C, N = grad.shape
    dx = grad.new_zeros((B, C, height * width))
    dx.scatter_add_(-1, flat[:, None, :], grad)
    return dx.reshape(B, C, height, width)


@wrong(
    "gather_pixels_backward",
    "assigns through brackets, so repeated positions overwrite",
    kind="wrong idea",
    at=["out[batch, :, flat // width, flat % width] = grad.transpose(1, 2)"],
)
def gather_pixels_backward_b3(grad, flat, height, width):
    out = grad.new_zeros(grad.shape[0], grad.shape[1], height, width)
    batch = torch.arange(len(grad), device=grad.device)[:, None]
    out[batch, :, flat // width, flat % width] = grad.transpose(1, 2)
    return out


@wrong(
    "gather_pixels_backward",
    "the row is found by dividing by the height",
    kind="one edit",
    at=["flat // height"],
)
def gather_pixels_backward_b4(grad, flat, height, width):
    B, C, N = grad.shape
    nhwc = grad.new_zeros(B, height, width, C)
    which = torch.arange(B, device=grad.device).unsqueeze(1)
    nhwc.index_put_((which, flat // height, flat % width), grad.permute(0, 2, 1), accumulate=True)
    return nhwc.permute(0, 3, 1, 2)


@right("gather_pixels_backward")
def gather_pixels_backward_b5(grad, flat, height, width):
    return torch.bmm(grad, F.one_hot(flat, height * width).to(grad.dtype)).unflatten(
        2, (height, width)
    )


@wrong(
    "masked_log",
    "fills the real entries and not the masked ones",
    kind="one edit",
    at=["masked_fill(mask,"],
)
def masked_log_b2(x, mask):
    return x.masked_fill(mask, 1.0).log()


@wrong("masked_log", "an epsilon spoils tiny values", kind="one edit", at=["+ 1e-12"])
def masked_log_b3(x, mask):
    safe = torch.where(mask, x, 1.0)
    return torch.log(safe + 1e-12) * mask


@wrong("masked_log", "writes the ones into the caller's tensor", kind="one edit", at=["safe = x"])
def masked_log_b4(x, mask):
    safe = x
    safe[~mask] = 1
    return safe.log()


@wrong(
    "masked_log",
    "fills with zero, and takes the base 10 log",
    kind="two faults",
    at=["~mask, 0", "torch.log10"],
)
def masked_log_b5(x, mask):
    cleaned = x.masked_fill(~mask, 0)
    return torch.log10(cleaned)


@wrong(
    "time_call",
    "the warm-up is still queued when the first timing starts",
    kind="one edit",
    at=["t0 = clock()"],
)
def time_call_b1(fn, synchronize, clock, repeats):
    fn()
    times = []
    for _ in range(repeats):
        t0 = clock()
        fn()
        synchronize()
        times.append(clock() - t0)
    return statistics.median(times)


@wrong(
    "time_call",
    "takes the middle of the unsorted times",
    kind="one edit",
    at=["laps[len(laps) // 2]"],
)
def time_call_b2(fn, synchronize, clock, repeats):
    for _ in range(3):
        fn()
    laps = []
    while len(laps) < repeats:
        synchronize()
        begin = clock()
        fn()
        synchronize()
        laps.append(clock() - begin)
    return laps[len(laps) // 2]


@wrong(
    "time_call",
    "synchronize is named but not called before the stop",
    kind="one edit",
    at=["synchronize\n        toc = clock()"],
)
def time_call_b3(fn, synchronize, clock, repeats):
    fn()
    results = []
    for i in range(repeats):
        synchronize()
        tic = clock()
        fn()
        synchronize
        toc = clock()
        results.append(toc - tic)
    return statistics.median(results)


@wrong(
    "time_call",
    "no warm-up, and reports the mean",
    kind="two faults",
    at=["samples = []", "sum(samples) / repeats"],
)
def time_call_b4(fn, synchronize, clock, repeats):
    samples = []
    for _ in range(repeats):
        synchronize()
        start = clock()
        fn()
        synchronize()
        samples.append(clock() - start)
    return sum(samples) / repeats


@right("time_call")
def time_call_b6(fn, synchronize, clock, repeats):
    def stamp():
        fn()
        synchronize()
        return clock()

    stamps = [stamp() for _ in range(repeats + 1)]
    return statistics.median_low(b - a for a, b in zip(stamps, stamps[1:]))


@wrong("masked_mean", "counts the Trues of the whole batch", kind="one edit", at=["mask.sum()"])
def masked_mean_b2(x, mask):
    kept = torch.where(mask, x, 0)
    n = mask.sum().clamp(min=1)
    return kept.sum(1) / n


@wrong(
    "masked_mean",
    "new_tensor copies to the device and waits",
    kind="one edit",
    at=["x.new_tensor(0.0)"],
)
def masked_mean_b3(x, mask):
    total = torch.where(mask, x, x.new_tensor(0.0)).sum(-1)
    return total / mask.sum(-1).clamp_min(1)


@wrong(
    "masked_mean",
    "zeroes the caller's tensor, and keepdim broadcasts to a matrix",
    kind="two faults",
    at=["masked_fill_", ", keepdim=True"],
)
def masked_mean_b4(x, mask):
    sums = x.masked_fill_(~mask, 0).sum(1)
    counts = mask.sum(1, keepdim=True)
    return sums / counts.clamp(min=1)


@wrong(
    "masked_mean",
    "a plain mean counts the masked entries as zeros",
    kind="wrong idea",
    at=[".mean(dim=1)"],
)
def masked_mean_b5(x, mask):
    return x.masked_fill(~mask, 0.0).mean(dim=1)


@right("masked_mean")
def masked_mean_b6(x, mask):
    w = F.normalize(mask.to(x.dtype), p=1, dim=1)
    return torch.einsum("bt,bt->b", w, x)


@right("masked_mean")
def masked_mean_b7(x, mask):
    bins = x.new_zeros(len(x), 2).scatter_reduce(1, mask.long(), x, "mean", include_self=False)
    return bins[:, 1]


@wrong("neighbour_mean", "divides by the out-degree", kind="one edit", at=["senders.bincount"])
def neighbour_mean_b1(features, senders, receivers):
    inbox = torch.zeros_like(features).index_add(0, receivers, features[senders])
    degree = senders.bincount(minlength=len(features))
    return inbox / degree.clamp(min=1).unsqueeze(1)


@wrong(
    "neighbour_mean",
    "a 0/1 adjacency matrix forgets repeated edges",
    kind="wrong idea",
    at=["adj[receivers, senders] = 1"],
)
def neighbour_mean_b3(features, senders, receivers):
    n = features.shape[0]
    adj = features.new_zeros(n, n)
    adj[receivers, senders] = 1
    return adj @ features / adj.sum(1, keepdim=True).clamp(min=1)


@wrong(
    "neighbour_mean",
    "reads the messages at the receivers, and adds one to every count",
    kind="two faults",
    at=["features[receivers]", "(deg + 1)"],
)
def neighbour_mean_b4(features, senders, receivers):
    agg = features.new_zeros(features.shape)
    agg.index_add_(0, receivers, features[receivers])
    deg = torch.bincount(receivers, minlength=features.size(0))
    return agg / (deg + 1)[:, None]


@right("neighbour_mean")
def neighbour_mean_b5(features, senders, receivers):
    n = len(features)
    adj = torch.bincount(receivers * n + senders, minlength=n * n).reshape(n, n).to(features.dtype)
    return F.normalize(adj, p=1, dim=1) @ features


@right("neighbour_mean")
def neighbour_mean_b6(features, senders, receivers):
    tagged = F.pad(features, (0, 1), value=1.0)
    got = torch.zeros_like(tagged).index_put((receivers,), tagged[senders], accumulate=True)
    return got[:, :-1] / got[:, -1:].clamp(min=1)


@wrong(
    "neighbour_mean",
    "the degrees are counted on the CPU",
    kind="one edit",
    at=["torch.zeros(N, dtype=features.dtype)"],
)
def neighbour_mean_b7(features, senders, receivers):
    N, D = features.shape
    summed = features.new_zeros(N, D).index_add_(0, receivers, features[senders])
    indeg = torch.zeros(N, dtype=features.dtype)
    indeg.index_add_(0, receivers, features.new_ones(len(receivers)))
    return summed / indeg.clamp(min=1)[:, None]


@wrong(
    "mix_experts",
    "takes the softmax before the choice",
    kind="wrong idea",
    at=["scores.softmax(dim=-1).topk(k)"],
)
def mix_experts_b1(tokens, scores, weights, k):
    gates, chosen = scores.softmax(dim=-1).topk(k)
    outputs = torch.einsum("td,tkdo->tko", tokens, weights[chosen])
    return (gates[..., None] * outputs).sum(1)


@wrong("mix_experts", "each expert overwrites the earlier ones", kind="one edit", at=["y[tok] ="])
def mix_experts_b2(tokens, scores, weights, k):
    best = scores.topk(k, dim=1)
    g = best.values.softmax(1)
    y = tokens.new_zeros(len(tokens), weights.shape[2])
    for e in range(len(weights)):
        tok, slot = torch.where(best.indices == e)
        y[tok] = g[tok, slot, None] * (tokens[tok] @ weights[e])
    return y


@wrong("mix_experts", "the gates are normalised over the tokens", kind="one edit", at=["dim=0"])
def mix_experts_b3(tokens, scores, weights, k):
    vals, idx = torch.topk(scores, k)
    dense = torch.zeros_like(scores).scatter(1, idx, F.softmax(vals, dim=0))
    return torch.einsum("te,td,edo->to", dense, tokens, weights)


@wrong("mix_experts", "the router gets no gradient", kind="one edit", at=["scores.detach()"])
def mix_experts_b4(tokens, scores, weights, k):
    top_scores, experts = scores.detach().topk(k, dim=-1)
    gates = top_scores.softmax(-1)
    everything = (tokens @ weights).transpose(0, 1)
    picked = everything.take_along_dim(experts[:, :, None], 1)
    return (picked * gates[:, :, None]).sum(dim=1)


@wrong(
    "mix_experts",
    "argsort picks the worst experts, and the outputs are averaged",
    kind="two faults",
    at=["argsort(dim=1)", ".mean(1)"],
)
def mix_experts_b5(tokens, scores, weights, k):
    order = scores.argsort(dim=1)[:, :k]
    gate = scores.gather(1, order).softmax(1)
    each = (tokens[:, None, None, :] @ weights[order]).squeeze(2)
    return (each * gate.unsqueeze(-1)).mean(1)


@right("mix_experts")
def mix_experts_b6(tokens, scores, weights, k):
    rank = (scores[:, None, :] > scores[:, :, None]).sum(2)
    gates = scores.masked_fill(rank >= k, -math.inf).softmax(1)
    blended = (gates @ weights.flatten(1)).unflatten(1, weights.shape[1:])
    return torch.bmm(tokens[:, None], blended)[:, 0]


@right("mix_experts")
def mix_experts_b7(tokens, scores, weights, k):
    cutoff = scores.kthvalue(scores.size(1) - k + 1, dim=1, keepdim=True).values
    gates = torch.where(scores >= cutoff, scores, -math.inf).softmax(1)
    return sum(gates[:, e : e + 1] * (tokens @ weights[e]) for e in range(weights.size(0)))


@wrong("write_cache_", "adds to what was there", kind="one edit", at=["scatter_add_"])
def write_cache__b2(cache, new, positions):
    steps = torch.arange(new.size(2), device=new.device)
    index = (positions.reshape(-1, 1, 1, 1) + steps.reshape(1, 1, -1, 1)).expand_as(new)
    return cache.scatter_add_(2, index, new)


@wrong(
    "write_cache_",
    "the index is not expanded, and the scatter is out of place",
    kind="two faults",
    at=["at[:, None, :, None]", "cache.scatter("],
)
def write_cache__b3(cache, new, positions):
    at = positions.unsqueeze(1) + torch.arange(new.shape[2], device=positions.device)
    return cache.scatter(2, at[:, None, :, None], new)


@wrong(
    "write_cache_",
    "loops over the sequences",
    kind="wrong idea",
    at=["for b, p in enumerate(positions.tolist())"],
)
def write_cache__b4(cache, new, positions):
    T = new.shape[2]
    for b, p in enumerate(positions.tolist()):
        cache[b, :, p : p + T] = new[b]
    return cache


@wrong("write_cache_", "the steps are made on the CPU", kind="one edit", at=["torch.arange(T)"])
def write_cache__b5(cache, new, positions):
    B, _, T, _ = new.shape
    where = positions[:, None] + torch.arange(T)
    seq = torch.arange(B, device=cache.device)[:, None]
    cache.transpose(1, 2)[seq, where] = new.transpose(1, 2)
    return cache


@right("write_cache_")
def write_cache__b7(cache, new, positions):
    T = new.size(2)
    since = (torch.arange(cache.size(2), device=cache.device) - positions[:, None])[
        :, None, :, None
    ]
    legal = since.clamp(0, T - 1)
    cache[:] = torch.where(legal == since, new.take_along_dim(legal, 2), cache)
    return cache


@wrong("decode_peaks", "the row still includes the class", kind="one edit", at=["ys = inds // W"])
def decode_peaks_b1(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    scores, inds = heatmap.reshape(B, -1).topk(k)
    classes = inds // (H * W)
    ys = inds // W
    xs = inds % W
    hw = sizes.flatten(2).gather(2, (inds % (H * W))[:, None].expand(-1, 2, -1))
    h, w = hw[:, 0], hw[:, 1]
    return scores, classes, torch.stack([ys - h / 2, xs - w / 2, ys + h / 2, xs + w / 2], -1)


@wrong(
    "decode_peaks",
    "sizes are read as (width, height), and the box is stacked in the middle",
    kind="two faults",
    at=["bw, bh =", "corners, dim=1"],
)
def decode_peaks_b3(heatmap, sizes, k):
    n, _, H, W = heatmap.shape
    conf, pos = torch.topk(heatmap.flatten(1), k)
    label, pix = pos // (H * W), pos % (H * W)
    r, c = pix // W, pix % W
    bw, bh = sizes.flatten(2).take_along_dim(pix[:, None], 2).unbind(1)
    corners = [r - bh / 2, c - bw / 2, r + bh / 2, c + bw / 2]
    return conf, label, torch.stack(corners, dim=1)


@wrong(
    "decode_peaks",
    "keeps only the best class at each pixel",
    kind="wrong idea",
    at=["heatmap.max(dim=1)"],
)
def decode_peaks_b4(heatmap, sizes, k):
    W = heatmap.shape[3]
    best, best_class = heatmap.max(dim=1)
    scores, pix = best.flatten(1).topk(k)
    classes = best_class.flatten(1).gather(1, pix)
    half = sizes.flatten(2).take_along_dim(pix[:, None], 2).mT / 2
    mid = torch.stack([pix // W, pix % W], -1)
    return scores, classes, torch.cat([mid - half, mid + half], -1)


@right("decode_peaks")
def decode_peaks_b5(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    grid = torch.stack(
        torch.meshgrid(
            torch.arange(H, device=sizes.device),
            torch.arange(W, device=sizes.device),
            indexing="ij",
        )
    )
    every_box = torch.cat([grid - sizes / 2, grid + sizes / 2], 1).flatten(2).mT
    ranked, order = heatmap.permute(0, 2, 3, 1).flatten(1).sort(dim=1, descending=True)
    order = order[:, :k]
    return ranked[:, :k], order % C, every_box.take_along_dim((order // C)[..., None], 1)


@wrong(
    "decode_peaks",
    "topk runs over the columns of each plane and not over all cells",
    kind="one edit",
    at=["heatmap.topk(k)"],
)
def decode_peaks_b6(heatmap, sizes, k):
    H, W = heatmap.shape[2:]
    vals, where = heatmap.topk(k)
    rows, cols = where // W % H, where % W
    b = torch.arange(heatmap.size(0), device=heatmap.device).unsqueeze(-1)
    dy, dx = sizes[b, 0, rows, cols] * 0.5, sizes[b, 1, rows, cols] * 0.5
    return vals, where // (H * W), torch.stack((rows - dy, cols - dx, rows + dy, cols + dx), dim=-1)


@wrong("cutmix", "the box includes its bottom row", kind="one edit", at=["ys <= b"])
def cutmix_b1(images, labels, partner, boxes):
    B, C, H, W = images.shape
    t, l, b, r = boxes.T.reshape(4, B, 1, 1, 1)
    ys = torch.arange(H, device=images.device)[:, None]
    xs = torch.arange(W, device=images.device)
    inside = (ys >= t) & (ys <= b) & (xs >= l) & (xs < r)
    share = ((b - t) * (r - l)).reshape(B, 1).to(labels.dtype) / (H * W)
    return torch.where(inside, images[partner], images), (1 - share) * labels + share * labels[
        partner
    ]


@wrong("cutmix", "the share is worked out in float32", kind="one edit", at=["box.float()"])
def cutmix_b2(images, labels, partner, boxes):
    H, W = images.shape[-2:]
    rr = torch.arange(H, device=boxes.device)
    cc = torch.arange(W, device=boxes.device)
    in_rows = (rr >= boxes[:, 0:1]) & (rr < boxes[:, 2:3])
    in_cols = (cc >= boxes[:, 1:2]) & (cc < boxes[:, 3:4])
    box = in_rows[:, :, None] & in_cols[:, None, :]
    lam = box.float().mean(dim=(1, 2))[:, None].to(labels.dtype)
    mixed = torch.where(box[:, None], images[partner], images)
    return mixed, labels * (1 - lam) + labels[partner] * lam


@wrong(
    "cutmix",
    "the branches of where are swapped, and the share is not a column",
    kind="two faults",
    at=["m, images, other", "area / (H * W)"],
)
def cutmix_b3(images, labels, partner, boxes):
    _, _, H, W = images.shape
    y1, x1, y2, x2 = (boxes[:, i, None, None, None] for i in range(4))
    y = torch.arange(H, device=images.device).reshape(H, 1)
    x = torch.arange(W, device=images.device).reshape(1, W)
    m = (y1 <= y) & (y < y2) & (x1 <= x) & (x < x2)
    other = images[partner]
    area = m.flatten(1).sum(1).to(labels.dtype)
    frac = area / (H * W)
    return torch.where(m, images, other), (1 - frac) * labels + frac * labels[partner]


@wrong("cutmix", "loops over the images", kind="wrong idea", at=["for i in range(len(images))"])
def cutmix_b4(images, labels, partner, boxes):
    out, soft = images.clone(), labels.clone()
    pixels = images.shape[2] * images.shape[3]
    for i in range(len(images)):
        t, l, b, r = boxes[i].tolist()
        out[i, :, t:b, l:r] = images[partner[i], :, t:b, l:r]
        share = (b - t) * (r - l) / pixels
        soft[i] = (1 - share) * labels[i] + share * labels[partner[i]]
    return out, soft


@right("cutmix")
def cutmix_b5(images, labels, partner, boxes):
    B, C, H, W = images.shape
    dev = images.device
    yx = torch.cartesian_prod(torch.arange(H, device=dev), torch.arange(W, device=dev))
    inside = ((yx >= boxes[:, None, :2]) & (yx < boxes[:, None, 2:])).all(2)
    donor = torch.where(inside, partner[:, None], torch.arange(B, device=dev)[:, None])
    mixed = images.gather(0, donor.reshape(B, 1, H, W).expand(B, C, H, W))
    return mixed, torch.lerp(labels, labels[partner], inside.to(labels.dtype).mean(1, keepdim=True))


@wrong(
    "cutmix",
    "the label weights are the wrong way round",
    kind="one edit",
    at=["lam * labels + (1 - lam) * labels[partner]"],
)
def cutmix_b6(images, labels, partner, boxes):
    height, width = images.shape[2:]
    top, left, bottom, right_edge = boxes[:, :, None].unbind(1)
    i = torch.arange(height, device=images.device)
    j = torch.arange(width, device=images.device)
    cut = ((top <= i) & (i < bottom))[:, None, :, None] & ((left <= j) & (j < right_edge))[
        :, None, None, :
    ]
    lam = ((bottom - top) * (right_edge - left)).type_as(labels) / (height * width)
    new_images = images * ~cut + images[partner] * cut
    return new_images, lam * labels + (1 - lam) * labels[partner]


@wrong(
    "to_rgb",
    "the transpose also exchanges rows and columns",
    kind="one edit",
    at=[".transpose(0, 2)"],
)
def to_rgb_f2(red, green, blue):
    return torch.stack((red, green, blue), dim=0).transpose(0, 2).contiguous()


@wrong(
    "interleave",
    "the result is always float32 on the CPU, and b comes first",
    kind="two faults",
    at=["torch.zeros(2 * a.size(0), a.size(1))", "out[1::2] = a", "out[::2] = b"],
)
def interleave_f2(a, b):
    out = torch.zeros(2 * a.size(0), a.size(1))
    out[1::2] = a  # 1st, 3rd, ...
    out[::2] = b  # 2nd, 4th, ...
    return out


@wrong(
    "pad_and_stack",
    "the first sequence sets the width, and the mask is not boolean",
    kind="two faults",
    at=["len(sequences[0])", "torch.zeros_like(out)"],
)
def pad_and_stack_f3(sequences, pad_value):
    """Pad all the sequences to the same length, and mark the real elements."""
    n_rows = len(sequences)
    n_cols = len(sequences[0])
    out = sequences[0].new_full((n_rows, n_cols), pad_value)
    mask = torch.zeros_like(out)
    for i, seq in enumerate(sequences):
        out[i, : len(seq)] = seq
        mask[i, : len(seq)] = True
    return out, mask


@wrong("segment_sum_half", "bfloat16 comes back as float16", kind="one edit", at=[".half()"])
def segment_sum_half_f1(values, ids, num_segments):
    precise = values.float()
    totals = precise.new_zeros(num_segments).index_add(0, ids, precise)
    return totals.half()


@wrong(
    "replace_resized",
    "aligns the corners, and writes into the caller's target",
    kind="two faults",
    at=["align_corners=True", "out = target"],
)
def replace_resized_f2(target, patch, box):
    y, x, h, w = box
    out = target
    out[:, :, y : y + h, x : x + w] = F.interpolate(
        patch, (h, w), mode="bilinear", align_corners=True
    )
    return out


@wrong(
    "masked_log", "abs does not protect the gradient at 0", kind="wrong idea", at=["x.abs().log()"]
)
def masked_log_g4(x, mask):
    """Make the values valid before the log, then hide the padding."""
    logs = x.abs().log()
    return logs.masked_fill(mask.logical_not(), 0)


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
    "sequence_logprob",
    "softmax over time, and the real id 0 is skipped",
    kind="two faults",
    at=["log_softmax(1)", "y > 0"],
)
def sequence_logprob_g5(logits, labels):
    y = labels[:, 1:, None]
    return (logits[:, :-1].log_softmax(1).gather(2, y.clamp(min=0)) * (y > 0)).sum((1, 2))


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


@wrong("read_pages", "rounds the number of pages down", kind="one edit", at=["length // S"])
def read_pages_g3(pool, table, length):
    """Read only the pages that are needed."""
    P, S, D = pool.shape
    needed = length // S
    tokens = pool[table[:, :needed]].reshape(len(table), needed * S, D)
    return tokens[:, :length]
