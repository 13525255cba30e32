"""Model-written answers from the lessons' text alone, each labelled with where its fault is."""

import math
import statistics

import torch
import torch.nn.functional as F

from .entries import right, wrong


@wrong("last_column", "the slice keeps the column dimension", kind="one edit", at=["-1:"])
def last_column_a1(x):
    return x[:, -1:]


@wrong("last_column", "counts the rows instead of the columns", kind="one edit", at=["len(x)"])
def last_column_a2(x):
    last = len(x) - 1
    return x[:, last]


@wrong("last_column", "bare squeeze also drops a single row", kind="one edit", at=[".squeeze()"])
def last_column_a3(x):
    col = x.narrow(1, x.size(1) - 1, 1)
    return col.squeeze()


@wrong(
    "last_column",
    "takes the last R elements in reading order",
    kind="wrong idea",
    at=["x.flatten()[-R:]"],
)
def last_column_a4(x):
    R, C = x.shape
    return x.flatten()[-R:]


@right("last_column")
def last_column_a5(x):
    cols = x.shape[1]
    return x.reshape(-1)[cols - 1 :: cols]


@right("last_column")
def last_column_a6(x):
    *_, last = x.unbind(dim=1)
    return last


@wrong("channel", "the ellipsis makes c index the width", kind="one edit", at=["..."])
def channel_a1(images, c):
    return images[..., c]


@wrong("channel", "a list index makes a copy", kind="one edit", at=["[c]"])
def channel_a2(images, c):
    plane = images[:, [c]]
    return plane.squeeze(1)


@wrong("channel", "selects along the batch", kind="one edit", at=["dim=0"])
def channel_a3(images, c):
    return torch.select(images, dim=0, index=c)


@right("channel")
def channel_a4(images, c):
    return images.movedim(1, 0)[c]


@right("channel")
def channel_a5(images, c):
    return images.split(1, dim=1)[c][:, 0]


@wrong(
    "subsample", "steps over channels and rows", kind="one edit", at=["images[:, ::step, ::step]"]
)
def subsample_a1(images, step):
    thumbs = images[:, ::step, ::step]
    return thumbs


@wrong("subsample", "contiguous copies the view", kind="one edit", at=[".contiguous()"])
def subsample_a2(images, step):
    return images[..., ::step, ::step].contiguous()


@wrong(
    "subsample",
    "step is used as a stop for the rows and a start for the columns",
    kind="two faults",
    at=[":step, :", "step:]"],
)
def subsample_a3(images, step):
    rows = images[:, :, :step, :]
    return rows[:, :, :, step:]


@wrong(
    "subsample",
    "index tensors give a copy, never a view",
    kind="wrong idea",
    at=["images[:, :, ys[:, None], xs]"],
)
def subsample_a4(images, step):
    ys = torch.arange(0, images.shape[2], step, device=images.device)
    xs = torch.arange(0, images.shape[3], step, device=images.device)
    return images[:, :, ys[:, None], xs]


@right("subsample")
def subsample_a5(images, step):
    return images.unfold(2, 1, step).unfold(3, 1, step)[..., 0, 0]


@wrong(
    "pick_images", "sorting the ids loses their order", kind="one edit", at=["ids.sort().values"]
)
def pick_images_a1(images, ids):
    return torch.index_select(images, 0, ids.sort().values)


@wrong("pick_images", "detach cuts the gradient", kind="one edit", at=[".detach()"])
def pick_images_a2(images, ids):
    chosen = images[ids]
    return chosen.detach().clone()


@wrong("pick_images", "a mask loses order and repeats", kind="wrong idea", at=["images[wanted]"])
def pick_images_a3(images, ids):
    wanted = torch.zeros(len(images), dtype=torch.bool, device=images.device)
    wanted[ids] = True
    return images[wanted]


@wrong("pick_images", "loops over the ids", kind="wrong idea", at=["for i in ids"])
def pick_images_a4(images, ids):
    return torch.stack([images[i] for i in ids])


@right("pick_images")
def pick_images_a5(images, ids):
    return F.embedding(ids, images.flatten(1)).unflatten(1, images.shape[1:])


@right("pick_images")
def pick_images_a6(images, ids):
    return images.take_along_dim(ids.reshape(-1, 1, 1, 1), 0)


@wrong("zero_negatives_", "clamp is not in place", kind="one edit", at=["x.clamp(min=0)"])
def zero_negatives__a1(x):
    x = x.clamp(min=0)
    return x


@wrong("zero_negatives_", "zeroes the positive entries", kind="one edit", at=["x > 0"])
def zero_negatives__a2(x):
    return x.masked_fill_(x > 0, 0)


@wrong("zero_negatives_", "view fails on some layouts", kind="one edit", at=["x.view(-1)"])
def zero_negatives__a3(x):
    entries = x.view(-1)
    entries[entries < 0] = 0
    return x


@wrong(
    "zero_negatives_",
    "zeroes the copy that the mask read returns",
    kind="wrong idea",
    at=["negatives.zero_()"],
)
def zero_negatives__a4(x):
    negatives = x[x < 0]
    negatives.zero_()
    return x


@right("zero_negatives_")
def zero_negatives__a5(x):
    return x.copy_(torch.where(x < 0, torch.zeros_like(x), x))


@right("zero_negatives_")
def zero_negatives__a6(x):
    F.threshold(x, 0, 0, inplace=True)
    return x


@wrong("swap_rows_", "the saved row is a view", kind="one edit", at=["tmp = x[i]"])
def swap_rows__a1(x, i, j):
    tmp = x[i]
    x[i] = x[j]
    x[j] = tmp
    return x


@wrong(
    "swap_rows_",
    "the clone is on the row that is safe anyway",
    kind="one edit",
    at=["x[j].clone(), x[i]"],
)
def swap_rows__a2(x, i, j):
    x[i], x[j] = x[j].clone(), x[i]
    return x


@wrong("swap_rows_", "the second write goes to a column", kind="one edit", at=["x[:, j]"])
def swap_rows__a3(x, i, j):
    first, second = x[i, :].clone(), x[j, :].clone()
    x[i, :] = second
    x[:, j] = first
    return x


@wrong(
    "swap_rows_",
    "the arithmetic swap wipes the row when i equals j",
    kind="wrong idea",
    at=["x[j] = x[i] - x[j]"],
)
def swap_rows__a4(x, i, j):
    x[i] = x[i] + x[j]
    x[j] = x[i] - x[j]
    x[i] = x[i] - x[j]
    return x


@right("swap_rows_")
def swap_rows__a5(x, i, j):
    order = list(range(x.size(0)))
    order[i], order[j] = order[j], order[i]
    return x.copy_(x[order])


@wrong("shift_right_", "source and target overlap", kind="one edit", at=["x[:, : n - 1]"])
def shift_right__a1(x):
    n = x.size(1)
    x[:, 1:n] = x[:, : n - 1]
    x[:, 0] = 0
    return x


@wrong("shift_right_", "zeroes the first row, not the first column", kind="one edit", at=["x[0]"])
def shift_right__a2(x):
    x.copy_(torch.roll(x, 1, 1))
    x[0] = 0
    return x


@wrong(
    "shift_right_",
    "rolls left, and rebinds x instead of writing into it",
    kind="two faults",
    at=["shifts=-1", "x = x.roll"],
)
def shift_right__a3(x):
    x = x.roll(shifts=-1, dims=1)
    x[:, 0] = 0
    return x


@wrong(
    "shift_right_",
    "loops over the columns",
    kind="wrong idea",
    at=["for col in range(x.shape[1] - 1, 0, -1)"],
)
def shift_right__a4(x):
    for col in range(x.shape[1] - 1, 0, -1):
        x[:, col] = x[:, col - 1]
    x[:, 0] = 0
    return x


@right("shift_right_")
def shift_right__a5(x):
    x[...] = F.pad(x, (1, 0))[:, :-1]
    return x


@right("shift_right_")
def shift_right__a6(x):
    x[:, -1] = 0
    return x.copy_(x.roll(1, dims=-1))


@wrong("sliding_windows", "windows do not overlap", kind="one edit", at=["step=size"])
def sliding_windows_a1(x, size):
    return x.unfold(dimension=0, size=size, step=size)


@wrong("sliding_windows", "assumes a stride of 1", kind="one edit", at=["(1, 1)"])
def sliding_windows_a2(x, size):
    count = x.numel() - size + 1
    return x.as_strided((count, size), (1, 1))


@wrong(
    "sliding_windows",
    "an index grid makes a copy",
    kind="wrong idea",
    at=["x[starts[:, None] + within]"],
)
def sliding_windows_a3(x, size):
    starts = torch.arange(len(x) - size + 1, device=x.device)
    within = torch.arange(size, device=x.device)
    return x[starts[:, None] + within]


@right("sliding_windows")
def sliding_windows_a4(x, size):
    return x.unfold(0, len(x) - size + 1, 1).T


@right("sliding_windows")
def sliding_windows_a5(x, size):
    (hop,) = x.stride()
    return torch.as_strided(x, (len(x) - size + 1, size), (hop, hop), x.storage_offset())


@wrong("make_batch", "cat merges the channels", kind="one edit", at=["torch.cat"])
def make_batch_a1(samples):
    return torch.cat(samples, dim=0)


@wrong("make_batch", "the buffer is always float32", kind="one edit", at=["device=first.device"])
def make_batch_a2(samples):
    first = samples[0]
    out = torch.empty(len(samples), *first.shape, device=first.device)
    for n, s in enumerate(samples):
        out[n] = s
    return out


@wrong(
    "make_batch",
    "the new dimension goes second",
    kind="one edit",
    at=["unsqueeze(1) for s in samples], 1"],
)
def make_batch_a3(samples):
    return torch.cat([s.unsqueeze(1) for s in samples], 1)


@right("make_batch")
def make_batch_a4(samples):
    return torch.cat(samples).unflatten(0, (len(samples), -1))


@wrong("to_rgb", "the colours land in the middle", kind="one edit", at=["dim=1"])
def to_rgb_a1(red, green, blue):
    return torch.stack((red, green, blue), dim=1)


@wrong(
    "to_rgb", "the transpose also swaps height and width", kind="one edit", at=["transpose(0, 2)"]
)
def to_rgb_a2(red, green, blue):
    chw = torch.stack([red, green, blue])
    return chw.transpose(0, 2)


@wrong("to_rgb", "reshape does not move a dimension", kind="wrong idea", at=[".reshape(h, w, 3)"])
def to_rgb_a3(red, green, blue):
    h, w = red.shape
    return torch.stack([red, green, blue]).reshape(h, w, 3)


@right("to_rgb")
def to_rgb_a4(red, green, blue):
    return torch.dstack((red, green, blue))


@right("to_rgb")
def to_rgb_a5(red, green, blue):
    return torch.column_stack([p.flatten() for p in (red, green, blue)]).reshape(*red.shape, 3)


@wrong(
    "interleave",
    "stacks first, so all of a comes before b",
    kind="one edit",
    at=["torch.stack([a, b])"],
)
def interleave_a1(a, b):
    return torch.stack([a, b]).reshape(-1, a.shape[1])


@wrong("interleave", "stacks last, so elements alternate", kind="one edit", at=["dim=-1"])
def interleave_a2(a, b):
    n, d = a.shape
    pairs = torch.stack((a, b), dim=-1)
    return pairs.reshape(2 * n, d)


@wrong("interleave", "the result is made on the CPU", kind="one edit", at=["dtype=a.dtype"])
def interleave_a3(a, b):
    out = torch.zeros(2 * len(a), a.size(1), dtype=a.dtype)
    out[::2] = a
    out[1::2] = b
    return out


@wrong("interleave", "loops over the rows", kind="wrong idea", at=["for ra, rb in zip(a, b)"])
def interleave_a4(a, b):
    rows = []
    for ra, rb in zip(a, b):
        rows += [ra, rb]
    return torch.stack(rows)


@right("interleave")
def interleave_a5(a, b):
    return torch.hstack([a, b]).reshape(-1, a.shape[1])


@right("interleave")
def interleave_a6(a, b):
    out = a.repeat_interleave(2, dim=0)
    out[1::2] = b
    return out


@wrong("merge_batches", "joins along the columns", kind="one edit", at=["-1"])
def merge_batches_a1(batches):
    return torch.cat(batches, -1)


@wrong(
    "merge_batches", "the offset is replaced, not advanced", kind="one edit", at=["at = len(part)"]
)
def merge_batches_a2(batches):
    total = sum(len(p) for p in batches)
    merged = batches[0].new_zeros(total, batches[0].shape[1])
    at = 0
    for part in batches:
        merged[at : at + len(part)] = part
        at = len(part)
    return merged


@wrong("merge_batches", "the first batch goes in twice", kind="one edit", at=["in batches:"])
def merge_batches_a3(batches):
    result = batches[0]
    for nxt in batches:
        result = torch.cat((result, nxt))
    return result


@wrong(
    "merge_batches",
    "stack needs equal numbers of rows",
    kind="wrong idea",
    at=["torch.stack(batches)"],
)
def merge_batches_a4(batches):
    return torch.stack(batches).flatten(0, 1)


@right("merge_batches")
def merge_batches_a5(batches):
    return torch.cat([m.flatten() for m in batches]).reshape(-1, batches[0].size(1))


@wrong(
    "shifted_copies",
    "roll without dims rolls the flattened tensor",
    kind="one edit",
    at=["torch.roll(x, s)"],
)
def shifted_copies_a1(x, shifts):
    return torch.stack([torch.roll(x, s) for s in shifts])


@wrong(
    "shifted_copies",
    "each shift builds on the one before",
    kind="one edit",
    at=["plane.roll(amount, 1)"],
)
def shifted_copies_a2(x, shifts):
    planes = []
    plane = x
    for amount in shifts:
        plane = plane.roll(amount, 1)
        planes.append(plane)
    return torch.stack(planes)


@wrong(
    "shifted_copies", "a shift beyond the width is not wrapped", kind="one edit", at=["cut = -s"]
)
def shifted_copies_a3(x, shifts):
    out = []
    for s in shifts:
        cut = -s
        out.append(torch.cat([x[:, cut:], x[:, :cut]], dim=1))
    return torch.stack(out)


@wrong(
    "shifted_copies",
    "rolls the rows, and joins with cat",
    kind="two faults",
    at=["dims=0", "torch.cat"],
)
def shifted_copies_a4(x, shifts):
    copies = [x.roll(k, dims=0) for k in shifts]
    return torch.cat(copies)


@right("shifted_copies")
def shifted_copies_a5(x, shifts):
    W = x.shape[1]
    twice = x.repeat(1, 2)
    return torch.stack([twice.narrow(1, -s % W, W) for s in shifts])


@right("shifted_copies")
def shifted_copies_a6(x, shifts):
    W = x.shape[1]
    by = torch.tensor(shifts, device=x.device)
    return x[:, (torch.arange(W, device=x.device) - by[:, None]) % W].transpose(0, 1)


@wrong(
    "pad_and_stack", "the mask is read off the values", kind="wrong idea", at=["batch != pad_value"]
)
def pad_and_stack_a1(sequences, pad_value):
    batch = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=pad_value)
    return batch, batch != pad_value


@wrong("pad_and_stack", "the mask runs one step too far", kind="one edit", at=["<="])
def pad_and_stack_a2(sequences, pad_value):
    dev = sequences[0].device
    longest = max(map(len, sequences))
    batch = torch.stack([F.pad(s, (0, longest - len(s)), value=pad_value) for s in sequences])
    lens = torch.tensor([len(s) for s in sequences], device=dev)
    return batch, torch.arange(longest, device=dev) <= lens[:, None]


@wrong(
    "pad_and_stack",
    "the mask has the dtype of the data",
    kind="one edit",
    at=["torch.zeros_like(batch)"],
)
def pad_and_stack_a3(sequences, pad_value):
    L = max(s.numel() for s in sequences)
    batch = sequences[0].new_full((len(sequences), L), pad_value)
    mask = torch.zeros_like(batch)
    for i, s in enumerate(sequences):
        batch[i, : len(s)] = s
        mask[i, : len(s)] = True
    return batch, mask


@wrong(
    "pad_and_stack",
    "pads on the left, and always with zero",
    kind="two faults",
    at=["(width - len(seq), 0)", "value=0"],
)
def pad_and_stack_a4(sequences, pad_value):
    width = max(len(seq) for seq in sequences)
    rows, real = [], []
    for seq in sequences:
        rows.append(F.pad(seq, (width - len(seq), 0), value=0))
        real.append(torch.arange(width, device=seq.device) < len(seq))
    return torch.stack(rows), torch.stack(real)


@right("pad_and_stack")
def pad_and_stack_a5(sequences, pad_value):
    L = max(len(s) for s in sequences)
    mask = torch.stack([torch.arange(L, device=s.device) < len(s) for s in sequences])
    values = torch.cat(sequences)
    return values.new_full(mask.shape, pad_value).masked_scatter(mask, values), mask


@wrong(
    "unravel",
    "goes through float32 and loses large positions",
    kind="one edit",
    at=["(flat / width).long()"],
)
def unravel_a1(flat, width):
    rows = (flat / width).long()
    return rows, flat % width


@wrong("unravel", "returns columns first", kind="one edit", at=["return c, r"])
def unravel_a2(flat, width):
    r = torch.div(flat, width, rounding_mode="floor")
    c = torch.remainder(flat, width)
    return c, r


@wrong(
    "unravel", "subtracts the row, not the row times the width", kind="one edit", at=["flat - row"]
)
def unravel_a3(flat, width):
    row = flat // width
    col = flat - row
    return row, col


@wrong(
    "unravel",
    "Python's divmod does not take tensors",
    kind="wrong idea",
    at=["divmod(flat, width)"],
)
def unravel_a4(flat, width):
    return divmod(flat, width)


@right("unravel")
def unravel_a5(flat, width):
    cols = flat.fmod(width)
    return (flat - cols).div(width, rounding_mode="trunc"), cols


@wrong("gather_coords", "the batch index is not a column", kind="one edit", at=["images[b,"])
def gather_coords_a1(images, coords):
    b = torch.arange(images.size(0), device=images.device)
    return images[b, :, coords[..., 0], coords[..., 1]]


@wrong(
    "gather_coords",
    "the flat position uses the height",
    kind="one edit",
    at=["coords[:, :, 0] * H"],
)
def gather_coords_a2(images, coords):
    B, C, H, W = images.shape
    pos = coords[:, :, 0] * H + coords[:, :, 1]
    out = images.flatten(2).gather(2, pos.unsqueeze(1).expand(B, C, -1))
    return out.permute(0, 2, 1)


@wrong(
    "gather_coords",
    "reads the pairs as (x, y), and transposes a result that was already right",
    kind="two faults",
    at=["xs, ys =", ".transpose(1, 2)"],
)
def gather_coords_a3(images, coords):
    xs, ys = coords.unbind(-1)
    which = torch.arange(len(images), device=images.device).unsqueeze(1)
    return images[which, :, ys, xs].transpose(1, 2)


@wrong(
    "gather_coords",
    "loops over the batch",
    kind="wrong idea",
    at=["for img, pts in zip(images, coords)"],
)
def gather_coords_a4(images, coords):
    per_image = [img[:, pts[:, 0], pts[:, 1]].T for img, pts in zip(images, coords)]
    return torch.stack(per_image)


@right("gather_coords")
def gather_coords_a5(images, coords):
    B, C, H, W = images.shape
    table = images.permute(0, 2, 3, 1).reshape(-1, C)
    base = torch.arange(B, device=images.device)[:, None] * H
    return F.embedding((base + coords[..., 0]) * W + coords[..., 1], table)


@right("gather_coords")
def gather_coords_a6(images, coords):
    r, c = coords.unbind(2)
    lines = images.take_along_dim(r[:, None, :, None], 2)
    return lines.take_along_dim(c[:, None, :, None], 3).squeeze(3).mT


@wrong("last_token", "reads one step past the end", kind="one edit", at=["lengths]"])
def last_token_a1(hidden, lengths):
    rows = torch.arange(hidden.shape[0], device=hidden.device)
    return hidden[rows, lengths]


@wrong("last_token", "changes the caller's lengths", kind="one edit", at=["lengths -= 1"])
def last_token_a2(hidden, lengths):
    lengths -= 1
    idx = lengths[:, None, None].expand(-1, 1, hidden.size(2))
    return hidden.gather(1, idx)[:, 0]


@wrong("last_token", "the batch is sliced, not paired", kind="one edit", at=["hidden[:, last]"])
def last_token_a3(hidden, lengths):
    last = lengths - 1
    return hidden[:, last]


@wrong(
    "last_token",
    "gather does not broadcast over the features, and squeeze has no dim",
    kind="two faults",
    at=["torch.gather(hidden, 1, step)", ".squeeze()"],
)
def last_token_a4(hidden, lengths):
    step = (lengths - 1).reshape(-1, 1, 1)
    return torch.gather(hidden, 1, step).squeeze()


@right("last_token")
def last_token_a5(hidden, lengths):
    return hidden[:, lengths - 1].diagonal(dim1=0, dim2=1).T


@right("last_token")
def last_token_a6(hidden, lengths):
    steps = torch.arange(1, hidden.size(1) + 1, device=hidden.device)
    return hidden[steps == lengths[:, None]]


@wrong("gather_pixels", "only channel 0 is read", kind="one edit", at=["flat.unsqueeze(1)"])
def gather_pixels_a1(images, flat):
    b, c, h, w = images.shape
    return torch.gather(images.reshape(b, c, h * w), 2, flat.unsqueeze(1))


@wrong("gather_pixels", "view fails on a transposed input", kind="one edit", at=["images.view"])
def gather_pixels_a2(images, flat):
    B, C = images.shape[:2]
    pixels = images.view(B, C, -1)
    return pixels.take_along_dim(flat[:, None], dim=-1)


@wrong(
    "gather_pixels",
    "reshape is used in place of a transpose",
    kind="one edit",
    at=["reshape(B, C, -1)"],
)
def gather_pixels_a3(images, flat):
    B, C, H, W = images.shape
    bi = torch.arange(B, device=flat.device)[:, None]
    got = images[bi, :, flat // W, flat % W]
    return got.reshape(B, C, -1)


@wrong(
    "gather_pixels",
    "repeat lines the index up with the wrong dimension",
    kind="one edit",
    at=["flat.repeat(1, C, 1)"],
)
def gather_pixels_a4(images, flat):
    C = images.size(1)
    index = flat.repeat(1, C, 1)
    return images.flatten(start_dim=2).gather(-1, index)


@wrong(
    "gather_pixels",
    "uses the first image's positions for every image",
    kind="wrong idea",
    at=["index_select(2, flat[0])"],
)
def gather_pixels_a5(images, flat):
    return images.flatten(2).index_select(2, flat[0])


@right("gather_pixels")
def gather_pixels_a6(images, flat):
    B, C, H, W = images.shape
    plane_start = torch.arange(B * C, device=images.device).reshape(B, C, 1) * (H * W)
    return torch.take(images, plane_start + flat[:, None, :])


@right("gather_pixels")
def gather_pixels_a7(images, flat):
    return torch.vmap(lambda img, pos: img.flatten(1).index_select(1, pos))(images, flat)


@wrong(
    "pick_channels",
    "the index is not expanded over the pixels",
    kind="one edit",
    at=["channels[:, :, None, None]"],
)
def pick_channels_a1(images, channels):
    return images.gather(1, channels[:, :, None, None])


@wrong(
    "pick_channels", "the batch index is a row, not a column", kind="one edit", at=["unsqueeze(0)"]
)
def pick_channels_a2(images, channels):
    n = torch.arange(images.shape[0], device=images.device).unsqueeze(0)
    return images[n, channels]


@wrong("pick_channels", "the offset for each image is K, not C", kind="one edit", at=["* K"])
def pick_channels_a3(images, channels):
    B, C, H, W = images.shape
    K = channels.shape[1]
    offset = torch.arange(B, device=images.device)[:, None] * K
    return images.flatten(0, 1)[channels + offset]


@right("pick_channels")
def pick_channels_a4(images, channels):
    choice = F.one_hot(channels, images.size(1)).to(images.dtype)
    return (choice[..., None, None] * images[:, None]).sum(2)


@wrong(
    "crop_patches",
    "transposing leaves rows and columns swapped",
    kind="one edit",
    at=["transpose(1, 3)"],
)
def crop_patches_a1(images, corners, size):
    d = torch.arange(size, device=images.device)
    ys = corners[:, 0, None, None] + d[:, None]
    xs = corners[:, 1, None, None] + d
    b = torch.arange(len(images), device=images.device)[:, None, None]
    return images[b, :, ys, xs].transpose(1, 3)


@wrong(
    "crop_patches", "the offsets are made on the CPU", kind="one edit", at=["torch.arange(size)"]
)
def crop_patches_a2(images, corners, size):
    offs = torch.arange(size)
    top, left = corners[:, :1], corners[:, 1:]
    band = images.take_along_dim((top + offs)[:, None, :, None], 2)
    return band.take_along_dim((left + offs)[:, None, None, :], 3)


@wrong(
    "crop_patches",
    "the first gather keeps too few columns",
    kind="one edit",
    at=["expand(B, C, size, size))"],
)
def crop_patches_a3(images, corners, size):
    B, C, H, W = images.shape
    r = torch.arange(size, device=images.device)
    rows = (corners[:, 0:1] + r).view(B, 1, size, 1)
    cols = (corners[:, 1:2] + r).view(B, 1, 1, size)
    strip = images.gather(2, rows.expand(B, C, size, size))
    return strip.gather(3, cols.expand(B, C, size, -1))


@wrong(
    "crop_patches",
    "slices each image in a loop",
    kind="wrong idea",
    at=["for b, (t, l) in enumerate(corners.tolist())"],
)
def crop_patches_a4(images, corners, size):
    crops = []
    for b, (t, l) in enumerate(corners.tolist()):
        crops.append(images[b, :, t : t + size, l : l + size])
    return torch.stack(crops)


@wrong(
    "crop_patches",
    "a slice cannot start at a tensor of places",
    kind="wrong idea",
    at=["top : top + size"],
)
def crop_patches_a5(images, corners, size):
    top, left = corners.T
    return images[:, :, top : top + size, left : left + size]


@right("crop_patches")
def crop_patches_a6(images, corners, size):
    every = images.unfold(2, size, 1).unfold(3, size, 1)
    return every[torch.arange(len(images), device=images.device), :, corners[:, 0], corners[:, 1]]


@right("crop_patches")
def crop_patches_a7(images, corners, size):
    B, C, H, W = images.shape
    dy = torch.arange(H, device=images.device) - corners[:, :1]
    dx = torch.arange(W, device=images.device) - corners[:, 1:]
    inside = ((dy >= 0) & (dy < size))[:, None, :, None] & ((dx >= 0) & (dx < size))[:, None, None]
    return images.masked_select(inside).reshape(B, C, size, size)


@wrong("gather_or_fill", "position H * W counts as inside", kind="one edit", at=["flat > n"])
def gather_or_fill_a1(images, flat, fill):
    n = images.shape[2] * images.shape[3]
    bad = (flat < 0) | (flat > n)
    vals = images.flatten(2).take_along_dim(flat.clamp(0, n - 1)[:, None], 2)
    return vals.masked_fill(bad[:, None], fill)


@wrong("gather_or_fill", "clamps the caller's positions in place", kind="one edit", at=["clamp_"])
def gather_or_fill_a2(images, flat, fill):
    B, C, H, W = images.shape
    ok = ((flat >= 0) & (flat < H * W)).unsqueeze(1)
    idx = flat.clamp_(0, H * W - 1).unsqueeze(1).expand(B, C, -1)
    return torch.where(ok, images.flatten(2).gather(2, idx), fill)


@wrong(
    "gather_or_fill",
    "blending by multiplication turns -inf into NaN",
    kind="wrong idea",
    at=["got * valid + fill * (1 - valid)"],
)
def gather_or_fill_a3(images, flat, fill):
    pixels = images.flatten(2)
    safe = flat.clamp(0, pixels.size(2) - 1)
    valid = (safe == flat).to(images.dtype)[:, None]
    got = pixels.take_along_dim(safe[:, None], 2)
    return got * valid + fill * (1 - valid)


@wrong(
    "gather_or_fill",
    "joins the tests with and, and the mask has no channel dimension",
    kind="two faults",
    at=["(flat < 0) & (flat >= H * W)", "masked_fill(outside,"],
)
def gather_or_fill_a4(images, flat, fill):
    B, C, H, W = images.shape
    outside = (flat < 0) & (flat >= H * W)
    legal = flat % (H * W)
    values = images.reshape(B, C, -1).gather(2, legal[:, None].expand(-1, C, -1))
    return values.masked_fill(outside, fill)


@right("gather_or_fill")
def gather_or_fill_a5(images, flat, fill):
    fenced = F.pad(images.flatten(2), (1, 1), value=fill)
    return fenced.take_along_dim((flat + 1).clamp(0, fenced.size(2) - 1)[:, None], 2)


@wrong("token_logprobs", "normalises over the steps", kind="one edit", at=["dim=1"])
def token_logprobs_a1(logits, ids):
    lp = F.log_softmax(logits, dim=1)
    return lp.gather(2, ids.unsqueeze(2)).squeeze(2)


@wrong("token_logprobs", "softmax then log underflows", kind="one edit", at=["softmax(-1).log()"])
def token_logprobs_a2(logits, ids):
    logp = logits.softmax(-1).log()
    return logp.take_along_dim(ids[..., None], -1)[..., 0]


@wrong(
    "token_logprobs", "cross entropy has the opposite sign", kind="one edit", at=["F.cross_entropy"]
)
def token_logprobs_a3(logits, ids):
    return F.cross_entropy(logits.transpose(1, 2), ids, reduction="none")


@wrong(
    "token_logprobs", "normalises after picking", kind="wrong idea", at=["picked.log_softmax(-1)"]
)
def token_logprobs_a4(logits, ids):
    picked = logits.gather(-1, ids[:, :, None]).squeeze(-1)
    return picked.log_softmax(-1)


@right("token_logprobs")
def token_logprobs_a5(logits, ids):
    return -F.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none").reshape(
        ids.shape
    )


@right("token_logprobs")
def token_logprobs_a6(logits, ids):
    steps = torch.arange(ids.shape[1], device=ids.device)
    return torch.stack([logits[b].log_softmax(1)[steps, ids[b]] for b in range(len(ids))])


@wrong(
    "segment_sum", "the result of index_add is thrown away", kind="one edit", at=["out.index_add("]
)
def segment_sum_a1(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    out.index_add(0, ids, values)
    return out


@wrong(
    "segment_sum", "scatter_add sums only the first column", kind="one edit", at=["ids[:, None]"]
)
def segment_sum_a2(values, ids, num_segments):
    sums = values.new_zeros((num_segments, values.size(-1)))
    return sums.scatter_add(0, ids[:, None], values)


@wrong(
    "segment_sum",
    "the target is float32 whatever the data is",
    kind="one edit",
    at=["torch.zeros(num_segments, D, device=values.device)"],
)
def segment_sum_a3(values, ids, num_segments):
    N, D = values.shape
    acc = torch.zeros(num_segments, D, device=values.device)
    return torch.index_add(acc, 0, ids, values)


@wrong(
    "segment_sum", "+= counts a repeated id once", kind="wrong idea", at=["totals[ids] += values"]
)
def segment_sum_a4(values, ids, num_segments):
    totals = values.new_zeros(num_segments, values.shape[1])
    totals[ids] += values
    return totals


@right("segment_sum")
def segment_sum_a5(values, ids, num_segments):
    member = torch.arange(num_segments, device=ids.device)[:, None] == ids
    return torch.where(member[:, :, None], values, 0).sum(1)


@right("segment_sum")
def segment_sum_a6(values, ids, num_segments):
    return values.new_zeros(num_segments, values.size(1)).index_put((ids,), values, True)


@wrong("add_columns_", "negative columns are not wrapped", kind="one edit", at=["1, columns,"])
def add_columns__a1(target, columns, source, alpha):
    return target.index_add_(1, columns, source, alpha=alpha)


@wrong("add_columns_", "wraps by the number of rows", kind="one edit", at=["len(target)"])
def add_columns__a2(target, columns, source, alpha):
    cols = columns % len(target)
    target.index_add_(1, cols, alpha * source)
    return target


@wrong(
    "add_columns_", "scales the caller's source in place", kind="one edit", at=["source *= alpha"]
)
def add_columns__a3(target, columns, source, alpha):
    source *= alpha
    where = torch.where(columns < 0, columns + target.shape[1], columns)
    return target.scatter_add_(1, where.expand_as(source), source)


@wrong(
    "add_columns_",
    "abs is not wrapping, and alpha is left out",
    kind="two faults",
    at=["columns.abs()", "idx, source)"],
)
def add_columns__a4(target, columns, source, alpha):
    idx = columns.abs()
    target.index_add_(1, idx, source)
    return target


@right("add_columns_")
def add_columns__a5(target, columns, source, alpha):
    target.T.index_put_((columns,), alpha * source.T, accumulate=True)
    return target


@wrong("segment_mean", "bincount stops at the largest id", kind="one edit", at=["ids.bincount()"])
def segment_mean_a1(values, ids, num_segments):
    total = values.new_zeros(num_segments, values.size(1)).index_add(0, ids, values)
    n = ids.bincount().clamp(min=1)
    return total / n[:, None]


@wrong("segment_mean", "the starting zero joins the mean", kind="one edit", at=['reduce="mean"'])
def segment_mean_a2(values, ids, num_segments):
    index = ids.unsqueeze(1).expand_as(values)
    start = values.new_zeros(num_segments, values.shape[1])
    return start.scatter_reduce(0, index, values, reduce="mean")


@wrong("segment_mean", "the counts start from one", kind="one edit", at=["torch.ones_like(sums)"])
def segment_mean_a3(values, ids, num_segments):
    sums = values.new_zeros(num_segments, values.shape[1]).index_add_(0, ids, values)
    counts = torch.ones_like(sums).index_add_(0, ids, torch.ones_like(values))
    return sums / counts.clamp_min(1)


@wrong(
    "segment_mean",
    "empty segments divide by zero, and the counts are not a column",
    kind="two faults",
    at=["torch.bincount(ids, minlength=num_segments)", "s / cnt"],
)
def segment_mean_a4(values, ids, num_segments):
    s = values.new_zeros(num_segments, values.shape[-1])
    s.index_add_(0, ids, values)
    cnt = torch.bincount(ids, minlength=num_segments)
    return s / cnt


@right("segment_mean")
def segment_mean_a5(values, ids, num_segments):
    peers = (ids[:, None] == ids).sum(1, keepdim=True)
    return values.new_zeros(num_segments, values.shape[1]).index_add(0, ids, values / peers)


@right("segment_mean")
def segment_mean_a6(values, ids, num_segments):
    both = F.pad(values, (0, 1), value=1)
    acc = both.new_zeros(num_segments, both.size(1)).index_add(0, ids, both)
    return acc[:, :-1] / acc[:, -1:].clamp(min=1)


@wrong("batched_segment_sum", "scatter overwrites", kind="one edit", at=["scatter_("])
def batched_segment_sum_a1(values, ids, num_segments):
    B, N, D = values.shape
    res = values.new_zeros(B, num_segments, D)
    res.scatter_(1, ids[..., None].expand(B, N, D), values)
    return res


@wrong(
    "batched_segment_sum",
    "items are offset by N, not by the number of segments",
    kind="one edit",
    at=["[:, None] * N"],
)
def batched_segment_sum_a2(values, ids, num_segments):
    B, N, D = values.shape
    shifted = ids + torch.arange(B, device=ids.device)[:, None] * N
    flat = values.new_zeros(B * num_segments, D)
    flat.index_add_(0, shifted.flatten(), values.reshape(B * N, D))
    return flat.reshape(B, num_segments, D)


@wrong(
    "batched_segment_sum",
    "index_put does not accumulate by default",
    kind="one edit",
    at=["(item, ids), values)"],
)
def batched_segment_sum_a3(values, ids, num_segments):
    item = torch.arange(len(ids), device=ids.device).unsqueeze(-1)
    out = values.new_zeros(len(ids), num_segments, values.size(2))
    return out.index_put((item, ids), values)


@wrong(
    "batched_segment_sum",
    "index_add cannot take ids for each item",
    kind="wrong idea",
    at=["index_add(1, ids, values)"],
)
def batched_segment_sum_a4(values, ids, num_segments):
    zeros = values.new_zeros(values.shape[0], num_segments, values.shape[2])
    return zeros.index_add(1, ids, values)


@right("batched_segment_sum")
def batched_segment_sum_a5(values, ids, num_segments):
    hot = (ids[..., None] == torch.arange(num_segments, device=ids.device)).to(values.dtype)
    return torch.einsum("bns,bnd->bsd", hot, values)


@wrong(
    "confusion_matrix",
    "truth and prediction are swapped",
    kind="one edit",
    at=["predicted * num_classes + truth"],
)
def confusion_matrix_a1(truth, predicted, num_classes):
    cell = predicted * num_classes + truth
    return cell.bincount(minlength=num_classes**2).view(num_classes, num_classes)


@wrong("confusion_matrix", "minlength is not squared", kind="one edit", at=["minlength=k"])
def confusion_matrix_a2(truth, predicted, num_classes):
    k = num_classes
    counts = torch.bincount(k * truth + predicted, minlength=k)
    return counts.reshape(k, k)


@wrong("confusion_matrix", "the counts come back as floats", kind="one edit", at=["t.T @ p"])
def confusion_matrix_a3(truth, predicted, num_classes):
    t = F.one_hot(truth, num_classes).float()
    p = F.one_hot(predicted, num_classes).float()
    return t.T @ p


@wrong(
    "confusion_matrix",
    "+= counts a repeated pair once",
    kind="wrong idea",
    at=["cm[truth, predicted] += 1"],
)
def confusion_matrix_a4(truth, predicted, num_classes):
    cm = truth.new_zeros(num_classes, num_classes)
    cm[truth, predicted] += 1
    return cm


@right("confusion_matrix")
def confusion_matrix_a5(truth, predicted, num_classes):
    eye = torch.eye(num_classes, dtype=torch.int64, device=truth.device)
    return torch.zeros_like(eye).index_add(0, truth, eye[predicted])


@right("confusion_matrix")
def confusion_matrix_a6(truth, predicted, num_classes):
    classes = torch.arange(num_classes, device=truth.device)
    return ((truth == classes[:, None, None]) & (predicted == classes[:, None])).sum(-1)


@wrong("segment_sum_half", "the sums stay in float32", kind="one edit", at=["return wide"])
def segment_sum_half_a1(values, ids, num_segments):
    wide = torch.zeros(num_segments, dtype=torch.float32, device=values.device)
    wide.index_add_(0, ids, values.float())
    return wide


@wrong("segment_sum_half", "bfloat16 comes back as float16", kind="one edit", at=[".half()"])
def segment_sum_half_a2(values, ids, num_segments):
    v32 = values.to(torch.float32)
    return v32.new_zeros(num_segments).scatter_add(0, ids, v32).half()


@wrong(
    "segment_sum_half",
    "the target is still half precision",
    kind="one edit",
    at=["values.new_zeros"],
)
def segment_sum_half_a3(values, ids, num_segments):
    total = values.new_zeros(num_segments)
    total = total.index_add(0, ids, values.float())
    return total.to(values.dtype)


@wrong(
    "segment_sum_half",
    "widens only after the sum has stalled",
    kind="wrong idea",
    at=["index_add(0, ids, values).double()"],
)
def segment_sum_half_a4(values, ids, num_segments):
    exact = values.new_zeros(num_segments).index_add(0, ids, values).double()
    return exact.to(values.dtype)


@right("segment_sum_half")
def segment_sum_half_a5(values, ids, num_segments):
    mine = ids == torch.arange(num_segments, device=ids.device)[:, None]
    return (mine * values).sum(1, dtype=torch.float32).type_as(values)


@right("segment_sum_half")
def segment_sum_half_a6(values, ids, num_segments):
    return torch.bincount(ids, weights=values.double(), minlength=num_segments).to(values)


@wrong(
    "segment_softmax",
    "one global maximum leaves low segments at 0 / 0",
    kind="wrong idea",
    at=["scores - scores.max()"],
)
def segment_softmax_a1(scores, ids, num_segments):
    e = torch.exp(scores - scores.max())
    denom = e.new_zeros(num_segments).index_add(0, ids, e)
    return e / denom[ids]


@wrong("segment_softmax", "the starting zero joins the maximum", kind="one edit", at=['"amax")'])
def segment_softmax_a2(scores, ids, num_segments):
    top = scores.new_zeros(num_segments).scatter_reduce(0, ids, scores, "amax")
    w = (scores - top[ids]).exp()
    return w / torch.zeros_like(top).scatter_add(0, ids, w)[ids]


@wrong(
    "segment_softmax",
    "the totals are not handed back to their entries",
    kind="one edit",
    at=["ex / z"],
)
def segment_softmax_a3(scores, ids, num_segments):
    m = scores.new_full((num_segments,), -math.inf).scatter_reduce(0, ids, scores, "amax")
    ex = torch.exp(scores - m.gather(0, ids))
    z = scores.new_zeros(num_segments).index_add(0, ids, ex)
    return ex / z


@wrong(
    "segment_softmax",
    "shifts by the mean, and sums the scores instead of their exponentials",
    kind="two faults",
    at=['"mean"', "index_add(0, ids, scores)"],
)
def segment_softmax_a4(scores, ids, num_segments):
    blank = scores.new_zeros(num_segments)
    shift = blank.scatter_reduce(0, ids, scores, "mean", include_self=False)
    numer = (scores - shift[ids]).exp()
    return numer / blank.index_add(0, ids, scores)[ids]


@wrong(
    "segment_softmax",
    "loops over the segments",
    kind="wrong idea",
    at=["for seg in range(num_segments)"],
)
def segment_softmax_a5(scores, ids, num_segments):
    out = torch.zeros_like(scores)
    for seg in range(num_segments):
        here = ids == seg
        out[here] = scores[here].softmax(0)
    return out


@right("segment_softmax")
def segment_softmax_a6(scores, ids, num_segments):
    same = ids[:, None] == ids[None, :]
    return torch.where(same, scores, -math.inf).softmax(dim=1).diagonal()


@wrong("replace_resized", "interpolate defaults to nearest", kind="one edit", at=["size=(h, w)"])
def replace_resized_a1(target, patch, box):
    y, x, h, w = box
    out = target.clone()
    out[:, :, y : y + h, x : x + w] = F.interpolate(patch, size=(h, w))
    return out


@wrong(
    "replace_resized", "writes into the caller's target", kind="one edit", at=["result = target"]
)
def replace_resized_a2(target, patch, box):
    top, left, height, width = box
    fitted = F.interpolate(patch, (height, width), mode="bilinear", align_corners=False)
    result = target
    result[..., top : top + height, left : left + width] = fitted
    return result


@wrong(
    "replace_resized",
    "the size is given width first, and the corners are aligned",
    kind="two faults",
    at=["(bw, bh)", "align_corners=True"],
)
def replace_resized_a3(target, patch, box):
    t, l, bh, bw = box
    canvas = target.clone()
    small = F.interpolate(patch, size=(bw, bh), mode="bilinear", align_corners=True)
    canvas[..., t : t + bh, l : l + bw] = small
    return canvas


@right("replace_resized")
def replace_resized_a4(target, patch, box):
    top, left, height, width = box
    fitted = F.interpolate(patch, size=box[2:], mode="bilinear")
    band = target[:, :, top : top + height].slice_scatter(fitted, 3, left, left + width)
    return target.slice_scatter(band, 2, top, top + height)


@wrong(
    "replace_cropped",
    "a stop of -0 empties the crop",
    kind="one edit",
    at=["dx // 2 : -(dx - dx // 2)"],
)
def replace_cropped_a1(target, patch, box):
    top, left, height, width = box
    dy, dx = patch.shape[2] - height, patch.shape[3] - width
    rows = patch.narrow(2, dy // 2, height)
    out = target.clone()
    out[..., top : top + height, left : left + width] = rows[..., dx // 2 : -(dx - dx // 2)]
    return out


@wrong(
    "replace_cropped",
    "halving each size first rounds differently",
    kind="one edit",
    at=["p // 2 - s // 2"],
)
def replace_cropped_a2(target, patch, box):
    y, x, h, w = box
    y0, x0 = [p // 2 - s // 2 for p, s in zip(patch.shape[2:], (h, w))]
    new = target.clone()
    new[:, :, y : y + h, x : x + w] = patch[:, :, y0 : y0 + h, x0 : x0 + w]
    return new


@wrong("replace_cropped", "narrow is given a stop, not a length", kind="one edit", at=["j + width"])
def replace_cropped_a3(target, patch, box):
    top, left, height, width = box
    i = (patch.size(-2) - height) // 2
    j = (patch.size(-1) - width) // 2
    centre = patch.narrow(-2, i, height).narrow(-1, j, j + width)
    result = target.clone()
    result[..., top : top + height, left : left + width] = centre
    return result


@wrong(
    "replace_cropped", "detaching the target cuts its gradient", kind="one edit", at=[".detach()"]
)
def replace_cropped_a4(target, patch, box):
    r, c, nr, nc = box
    a, b = (patch.shape[2] - nr) // 2, (patch.shape[3] - nc) // 2
    res = target.detach().clone()
    res[..., r : r + nr, c : c + nc] = patch[..., a : a + nr, b : b + nc]
    return res


@right("replace_cropped")
def replace_cropped_a5(target, patch, box):
    top, left, height, width = box
    windows = patch.unfold(2, height, 1).unfold(3, width, 1)
    middle = windows[:, :, (windows.size(2) - 1) // 2, (windows.size(3) - 1) // 2]
    out = target.clone()
    out.narrow(2, top, height).narrow(3, left, width).copy_(middle)
    return out


@wrong(
    "replace_padded",
    "the pad amounts are rows first",
    kind="one edit",
    at=["(up, down, before, after)"],
)
def replace_padded_a1(target, patch, box):
    top, left, height, width = box
    mh, mw = height - patch.shape[-2], width - patch.shape[-1]
    up, before = mh // 2, mw // 2
    down, after = mh - up, mw - before
    result = target.clone()
    result[..., top : top + height, left : left + width] = F.pad(patch, (up, down, before, after))
    return result


@wrong(
    "replace_padded",
    "the box is never cleared round the patch",
    kind="one edit",
    at=["window[..., oy : oy + h, ox : ox + w] = patch"],
)
def replace_padded_a2(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    oy, ox = (height - h) // 2, (width - w) // 2
    out = target.clone()
    window = out[..., top : top + height, left : left + width]
    window[..., oy : oy + h, ox : ox + w] = patch
    return out


@wrong(
    "replace_padded",
    "an odd remainder is lost in each direction",
    kind="two faults",
    at=["gap_x // 2, gap_x // 2", "gap_y // 2, gap_y // 2"],
)
def replace_padded_a3(target, patch, box):
    y, x, bh, bw = box
    gap_y = bh - patch.size(2)
    gap_x = bw - patch.size(3)
    padded = F.pad(patch, [gap_x // 2, gap_x // 2, gap_y // 2, gap_y // 2])
    img = target.clone()
    img[:, :, y : y + bh, x : x + bw] = padded
    return img


@right("replace_padded")
def replace_padded_a4(target, patch, box):
    top, left, height, width = box
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    y, x = top + (height - h) // 2, left + (width - w) // 2
    hole = target.clone()
    hole[..., top : top + height, left : left + width] = 0
    return hole + F.pad(patch, (x, W - x - w, y, H - y - h))


@wrong(
    "replace_fitted",
    "floor division rounds a negative amount the wrong way",
    kind="one edit",
    at=["gap // 2"],
)
def replace_fitted_a1(target, patch, box):
    def sides(gap):
        before = gap // 2
        return before, gap - before

    top, left, height, width = box
    amounts = sides(width - patch.shape[3]) + sides(height - patch.shape[2])
    out = target.clone()
    out[..., top : top + height, left : left + width] = F.pad(patch, amounts)
    return out


@wrong(
    "replace_fitted",
    "elif skips the columns when both directions are too large",
    kind="one edit",
    at=["elif w > width"],
)
def replace_fitted_a2(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[-2:]
    if h > height:
        patch = patch.narrow(2, (h - height) // 2, height)
    elif w > width:
        patch = patch.narrow(3, (w - width) // 2, width)
    mh, mw = height - patch.size(2), width - patch.size(3)
    patch = F.pad(patch, (mw // 2, mw - mw // 2, mh // 2, mh - mh // 2))
    result = target.clone()
    result[..., top : top + height, left : left + width] = patch
    return result


@wrong(
    "replace_fitted",
    "resizes instead of cropping and padding",
    kind="wrong idea",
    at=['F.interpolate(patch, size=(h, w), mode="nearest-exact")'],
)
def replace_fitted_a3(target, patch, box):
    y, x, h, w = box
    out = target.clone()
    out[..., y : y + h, x : x + w] = F.interpolate(patch, size=(h, w), mode="nearest-exact")
    return out


@right("replace_fitted")
def replace_fitted_a4(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    roomy = F.pad(patch, (width, width, height, height))
    y = height + math.trunc((h - height) / 2)
    x = width + math.trunc((w - width) / 2)
    out = target.clone()
    out[..., top : top + height, left : left + width] = roomy[..., y : y + height, x : x + width]
    return out


@wrong(
    "paste",
    "a miss in only one direction is not caught",
    kind="one edit",
    at=["y1 <= y0 and x1 <= x0"],
)
def paste_a1(target, patch, top, left):
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    y0, y1 = max(top, 0), min(top + h, H)
    x0, x1 = max(left, 0), min(left + w, W)
    out = target.clone()
    if y1 <= y0 and x1 <= x0:
        return out
    out[..., y0:y1, x0:x1] = patch[..., y0 - top : y1 - top, x0 - left : x1 - left]
    return out


@wrong("paste", "a miss returns the target itself", kind="one edit", at=["return target"])
def paste_a2(target, patch, top, left):
    r0, c0 = max(0, top), max(0, left)
    nr = min(target.size(2), top + patch.size(2)) - r0
    nc = min(target.size(3), left + patch.size(3)) - c0
    if min(nr, nc) <= 0:
        return target
    result = target.clone()
    result[..., r0 : r0 + nr, c0 : c0 + nc] = patch.narrow(2, r0 - top, nr).narrow(3, c0 - left, nc)
    return result


@wrong(
    "paste",
    "the patch is cut from its own corner in each direction",
    kind="two faults",
    at=[": b - t", ": r - l"],
)
def paste_a3(target, patch, top, left):
    t, l = max(top, 0), max(left, 0)
    b = min(top + patch.shape[2], target.shape[2])
    r = min(left + patch.shape[3], target.shape[3])
    new = target.clone()
    if t < b and l < r:
        new[:, :, t:b, l:r] = patch[:, :, : b - t, : r - l]
    return new


@wrong(
    "paste", "clamping piles the overhang on the border", kind="wrong idea", at=[".clamp(0, H - 1)"]
)
def paste_a4(target, patch, top, left):
    H, W = target.shape[-2:]
    ys = (top + torch.arange(patch.shape[2], device=target.device)).clamp(0, H - 1)
    xs = (left + torch.arange(patch.shape[3], device=target.device)).clamp(0, W - 1)
    out = target.clone()
    out[:, :, ys[:, None], xs] = patch
    return out


@right("paste")
def paste_a5(target, patch, top, left):
    h, w = patch.shape[2:]
    ys = torch.arange(target.size(2), device=target.device)[:, None] - top
    xs = torch.arange(target.size(3), device=target.device) - left
    covered = (ys >= 0) & (ys < h) & (xs >= 0) & (xs < w)
    return torch.where(covered, patch[:, :, ys % h, xs % w], target)


@right("paste")
def paste_a6(target, patch, top, left):
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    y, x = min(max(top, -h), H) + h, min(max(left, -w), W) + w
    big = F.pad(target, (w, w, h, h))
    big[..., y : y + h, x : x + w] = patch
    return big[..., h : h + H, w : w + W]


@wrong("splice", "narrow is given a stop, not a length", kind="one edit", at=["stop, x.size(dim))"])
def splice_a1(x, start, stop, insert, dim):
    head = x.narrow(dim, 0, start)
    tail = x.narrow(dim, stop, x.size(dim))
    return torch.cat([head, insert, tail], dim)


@wrong("splice", "cat is not told the dimension", kind="one edit", at=["(before, insert, after)"])
def splice_a2(x, start, stop, insert, dim):
    before, _, after = x.split([start, stop - start, x.shape[dim] - stop], dim)
    return torch.cat((before, insert, after))


@wrong("splice", "a negative dim gives no leading slices", kind="one edit", at=["* dim"])
def splice_a3(x, start, stop, insert, dim):
    lead = (slice(None),) * dim
    parts = [x[lead + (slice(None, start),)], insert, x[lead + (slice(stop, None),)]]
    return torch.cat(parts, dim=dim)


@wrong(
    "splice",
    "slice_scatter cannot change the length",
    kind="wrong idea",
    at=["x.slice_scatter(insert, dim, start, stop)"],
)
def splice_a4(x, start, stop, insert, dim):
    return x.slice_scatter(insert, dim, start, stop)


@right("splice")
def splice_a5(x, start, stop, insert, dim):
    pieces = list(x.tensor_split([start, stop], dim))
    pieces[1] = insert
    return torch.concatenate(pieces, axis=dim)


@right("splice")
def splice_a6(x, start, stop, insert, dim):
    n = x.size(dim)
    pool = torch.cat([x, insert], dim)
    at = torch.arange(pool.size(dim), device=x.device)
    return pool.index_select(dim, torch.cat([at[:start], at[n:], at[stop:n]]))


@wrong(
    "embedding_backward", "index_copy overwrites repeated ids", kind="one edit", at=["index_copy"]
)
def embedding_backward_a1(grad, ids, num_rows):
    D = grad.shape[-1]
    return grad.new_zeros(num_rows, D).index_copy(0, ids.reshape(-1), grad.reshape(-1, D))


@wrong("embedding_backward", "the ids are not flattened", kind="one edit", at=["0, ids,"])
def embedding_backward_a2(grad, ids, num_rows):
    dtable = grad.new_zeros(num_rows, grad.size(2))
    dtable.index_add_(0, ids, grad.flatten(0, 1))
    return dtable


@wrong(
    "embedding_backward",
    "view fails on some layouts, and the target starts at one",
    kind="two faults",
    at=["grad.view", "new_ones"],
)
def embedding_backward_a3(grad, ids, num_rows):
    B, T, D = grad.shape
    rows = grad.view(B * T, D)
    g = grad.new_ones(num_rows, D)
    return g.index_add(0, ids.flatten(), rows)


@wrong(
    "embedding_backward",
    "counts the uses and ignores grad",
    kind="wrong idea",
    at=["uses[:, None].expand(-1, grad.shape[2])"],
)
def embedding_backward_a4(grad, ids, num_rows):
    uses = ids.flatten().bincount(minlength=num_rows).to(grad.dtype)
    return uses[:, None].expand(-1, grad.shape[2])


@right("embedding_backward")
def embedding_backward_a5(grad, ids, num_rows):
    hits = F.one_hot(ids, num_rows).to(grad.dtype)
    return torch.tensordot(hits, grad, dims=([0, 1], [0, 1]))


@right("embedding_backward")
def embedding_backward_a6(grad, ids, num_rows):
    each = grad.new_zeros(grad.size(0), num_rows, grad.size(2))
    return each.scatter_add(1, ids[..., None].expand_as(grad), grad).sum(0)


@wrong(
    "gather_pixels_backward",
    "only channel 0 gets a gradient",
    kind="one edit",
    at=["flat[:, None, :]"],
)
def gather_pixels_backward_a1(grad, flat, height, width):
    B, C, N = grad.shape
    g = grad.new_zeros(B, C, height * width).scatter_add(2, flat[:, None, :], grad)
    return g.view(B, C, height, width)


@wrong("gather_pixels_backward", "unflattens width first", kind="one edit", at=["(width, height)"])
def gather_pixels_backward_a2(grad, flat, height, width):
    index = flat.unsqueeze(1).expand_as(grad)
    dense = grad.new_zeros(*grad.shape[:2], height * width)
    dense.scatter_add_(-1, index, grad)
    return dense.unflatten(-1, (width, height))


@wrong(
    "gather_pixels_backward",
    "scatter loses repeats, and the result is left flat",
    kind="two faults",
    at=["torch.scatter(", "return dx"],
)
def gather_pixels_backward_a3(grad, flat, height, width):
    b, c, n = grad.size()
    dx = torch.scatter(grad.new_zeros(b, c, height * width), 2, flat[:, None].repeat(1, c, 1), grad)
    return dx


@wrong(
    "gather_pixels_backward",
    "+= counts a repeated pixel once",
    kind="wrong idea",
    at=["out[b, :, flat // width, flat % width] += grad.transpose(1, 2)"],
)
def gather_pixels_backward_a4(grad, flat, height, width):
    out = grad.new_zeros(grad.shape[0], grad.shape[1], height, width)
    b = torch.arange(len(grad), device=grad.device)[:, None]
    out[b, :, flat // width, flat % width] += grad.transpose(1, 2)
    return out


@right("gather_pixels_backward")
def gather_pixels_backward_a5(grad, flat, height, width):
    route = (flat[..., None] == torch.arange(height * width, device=flat.device)).to(grad.dtype)
    return torch.bmm(grad, route).unflatten(2, (height, width))


@right("gather_pixels_backward")
def gather_pixels_backward_a6(grad, flat, height, width):
    B, C, _ = grad.shape
    b = torch.arange(B, device=grad.device)[:, None]
    last = grad.new_zeros(B, height, width, C)
    return last.index_put((b, flat // width, flat % width), grad.mT, accumulate=True).movedim(3, 1)


@wrong(
    "masked_log",
    "masks after the log, so the gradient at 0 is NaN",
    kind="wrong idea",
    at=["torch.log(x)"],
)
def masked_log_a1(x, mask):
    return torch.where(mask, torch.log(x), torch.zeros_like(x))


@wrong(
    "masked_log",
    "fills the real entries instead of the padding",
    kind="one edit",
    at=["masked_fill(mask,"],
)
def masked_log_a2(x, mask):
    safe = x.masked_fill(mask, 1.0)
    return safe.log()


@wrong("masked_log", "the floor is above the smallest real value", kind="one edit", at=["1e-12"])
def masked_log_a3(x, mask):
    logs = x.clamp(min=1e-12).log()
    return logs.masked_fill(~mask, 0)


@wrong("masked_log", "overwrites the caller's x", kind="one edit", at=["y = x"])
def masked_log_a4(x, mask):
    y = x
    y[~mask] = 1
    return torch.log(y)


@right("masked_log")
def masked_log_a5(x, mask):
    return torch.zeros_like(x).masked_scatter(mask, x.masked_select(mask).log())


@right("masked_log")
def masked_log_a6(x, mask):
    return (x * mask + ~mask).log()


@wrong(
    "time_call",
    "the clock stops before the work is done",
    kind="one edit",
    at=["times.append(clock() - t0)"],
)
def time_call_a1(fn, synchronize, clock, repeats):
    fn()
    times = []
    for _ in range(repeats):
        synchronize()
        t0 = clock()
        fn()
        times.append(clock() - t0)
    return statistics.median(times)


@wrong("time_call", "reports the mean", kind="one edit", at=["statistics.mean"])
def time_call_a2(fn, synchronize, clock, repeats):
    for _ in range(3):
        fn()
    synchronize()
    laps = []
    while len(laps) < repeats:
        begin = clock()
        fn()
        synchronize()
        laps.append(clock() - begin)
    return statistics.mean(laps)


@wrong(
    "time_call", "takes the middle without sorting", kind="one edit", at=["samples[repeats // 2]"]
)
def time_call_a3(fn, synchronize, clock, repeats):
    def once():
        synchronize()
        start = clock()
        fn()
        synchronize()
        return clock() - start

    once()
    samples = [once() for _ in range(repeats)]
    return samples[repeats // 2]


@wrong(
    "time_call",
    "the warm-up is never called, and the result is in milliseconds",
    kind="two faults",
    at=["warm = fn", "1000 *"],
)
def time_call_a4(fn, synchronize, clock, repeats):
    warm = fn
    results = []
    for i in range(repeats):
        synchronize()
        tic = clock()
        fn()
        synchronize()
        toc = clock()
        results.append(toc - tic)
    return 1000 * statistics.median(results)


@wrong(
    "time_call",
    "times all the calls together",
    kind="wrong idea",
    at=["(clock() - start) / repeats"],
)
def time_call_a5(fn, synchronize, clock, repeats):
    fn()
    synchronize()
    start = clock()
    for _ in range(repeats):
        fn()
    synchronize()
    return (clock() - start) / repeats


@right("time_call")
def time_call_a6(fn, synchronize, clock, repeats):
    stamps = []
    for _ in range(repeats + 1):
        fn()
        synchronize()
        stamps.append(clock())
    return statistics.median_low(b - a for a, b in zip(stamps, stamps[1:]))


@wrong("masked_mean", "an empty row divides by zero", kind="one edit", at=["mask.sum(dim=1)"])
def masked_mean_a1(x, mask):
    return (x * mask).sum(dim=1) / mask.sum(dim=1)


@wrong("masked_mean", "divides by the count of the whole batch", kind="one edit", at=["mask.sum()"])
def masked_mean_a2(x, mask):
    kept = torch.where(mask, x, 0)
    return kept.sum(1) / mask.sum().clamp(min=1)


@wrong(
    "masked_mean",
    "keepdim makes the division broadcast to a matrix",
    kind="one edit",
    at=[", keepdim=True"],
)
def masked_mean_a3(x, mask):
    n = mask.sum(-1, keepdim=True).clamp_min(1)
    return x.masked_fill(~mask, 0).sum(-1) / n


@wrong(
    "masked_mean",
    "reads and writes through a mask, which waits",
    kind="wrong idea",
    at=["kept[mask] = x[mask]"],
)
def masked_mean_a4(x, mask):
    kept = torch.zeros_like(x)
    kept[mask] = x[mask]
    return kept.sum(1) / mask.sum(1).clamp(min=1)


@wrong("masked_mean", "the zeros still count in the mean", kind="wrong idea", at=[".mean(dim=1)"])
def masked_mean_a5(x, mask):
    return (x * mask).mean(dim=1)


@right("masked_mean")
def masked_mean_a6(x, mask):
    return (F.normalize(mask.to(x.dtype), p=1, dim=1) * x).sum(1)


@right("masked_mean")
def masked_mean_a7(x, mask):
    n = mask.count_nonzero(dim=1)
    return torch.einsum("bt,bt->b", x, mask.type_as(x)) / (n + (n == 0))


@wrong(
    "neighbour_mean", "divides by the messages sent", kind="one edit", at=["torch.bincount(senders"]
)
def neighbour_mean_a1(features, senders, receivers):
    inbox = torch.zeros_like(features).index_add(0, receivers, features[senders])
    degree = torch.bincount(senders, minlength=len(features))
    return inbox / degree.clamp(min=1).unsqueeze(1)


@wrong(
    "neighbour_mean",
    "a node with no messages keeps its own features",
    kind="one edit",
    at=["features.scatter_reduce"],
)
def neighbour_mean_a2(features, senders, receivers):
    msgs = features.index_select(0, senders)
    to = receivers[:, None].expand_as(msgs)
    return features.scatter_reduce(0, to, msgs, "mean", include_self=False)


@wrong(
    "neighbour_mean",
    "messages are read at the receivers, and a node with none gives NaN",
    kind="two faults",
    at=["features[receivers]", "deg[:, None]"],
)
def neighbour_mean_a3(features, senders, receivers):
    n, d = features.shape
    agg = features.new_zeros(n, d).index_add_(0, receivers, features[receivers])
    deg = features.new_zeros(n).index_add_(0, receivers, features.new_ones(len(receivers)))
    return agg / deg[:, None]


@wrong(
    "neighbour_mean",
    "a 0/1 adjacency matrix counts a repeated edge once",
    kind="wrong idea",
    at=["adj[receivers, senders] = 1"],
)
def neighbour_mean_a4(features, senders, receivers):
    adj = features.new_zeros(len(features), len(features))
    adj[receivers, senders] = 1
    return adj @ features / adj.sum(1, keepdim=True).clamp(min=1)


@right("neighbour_mean")
def neighbour_mean_a5(features, senders, receivers):
    n = len(features)
    adj = features.new_zeros(n, n)
    adj.index_put_((receivers, senders), features.new_ones(senders.shape), accumulate=True)
    return F.normalize(adj, p=1, dim=1) @ features


@wrong("mix_experts", "the softmax runs over the tokens", kind="one edit", at=["softmax(0)"])
def mix_experts_a1(tokens, scores, weights, k):
    best, who = scores.topk(k)
    gates = best.softmax(0)
    outs = torch.einsum("td,tkdo->tko", tokens, weights[who])
    return (gates[..., None] * outs).sum(1)


@wrong("mix_experts", "each expert overwrites the one before", kind="one edit", at=["y[t] ="])
def mix_experts_a2(tokens, scores, weights, k):
    top = scores.topk(k, dim=-1)
    gate = F.softmax(top.values, dim=-1)
    y = tokens.new_zeros(len(tokens), weights.shape[2])
    for e in range(len(weights)):
        t, slot = (top.indices == e).nonzero(as_tuple=True)
        y[t] = gate[t, slot, None] * (tokens[t] @ weights[e])
    return y


@wrong(
    "mix_experts",
    "unchosen experts get a score of 0, not -inf",
    kind="one edit",
    at=["torch.zeros_like(scores)"],
)
def mix_experts_a3(tokens, scores, weights, k):
    vals, idx = torch.topk(scores, k, dim=1)
    sparse = torch.zeros_like(scores).scatter(1, idx, vals)
    return torch.einsum("te,td,edo->to", sparse.softmax(1), tokens, weights)


@wrong(
    "mix_experts",
    "the output has the tokens' width, and the gates are not a column",
    kind="two faults",
    at=["torch.zeros_like(tokens)", "g[rows, rank]"],
)
def mix_experts_a4(tokens, scores, weights, k):
    s, chosen = scores.topk(k)
    g = s.softmax(-1)
    out = torch.zeros_like(tokens)
    for e in range(weights.size(0)):
        rows, rank = torch.where(chosen == e)
        out = out.index_add(0, rows, (tokens[rows] @ weights[e]) * g[rows, rank])
    return out


@wrong(
    "mix_experts",
    "the softmax comes before the choice",
    kind="wrong idea",
    at=["scores.softmax(dim=1).topk(k)"],
)
def mix_experts_a5(tokens, scores, weights, k):
    gates, experts = scores.softmax(dim=1).topk(k)
    each = tokens[:, None, None, :] @ weights[experts]
    return (each.squeeze(2) * gates.unsqueeze(2)).sum(dim=1)


@right("mix_experts")
def mix_experts_a6(tokens, scores, weights, k):
    beaten_by = (scores[:, None, :] > scores[:, :, None]).sum(2)
    gates = scores.masked_fill(beaten_by >= k, -math.inf).softmax(1)
    blended = torch.tensordot(gates, weights, dims=1)
    return torch.bmm(tokens[:, None], blended)[:, 0]


@wrong("write_cache_", "new is not moved to (B, T, H, D)", kind="one edit", at=["slots] = new"])
def write_cache__a1(cache, new, positions):
    B, H, T, D = new.shape
    seq = torch.arange(B, device=cache.device)[:, None]
    slots = positions[:, None] + torch.arange(T, device=cache.device)
    cache[seq, :, slots] = new
    return cache


@wrong("write_cache_", "adds to what was there", kind="one edit", at=["scatter_add_"])
def write_cache__a2(cache, new, positions):
    steps = positions.view(-1, 1) + torch.arange(new.size(2), device=new.device)
    return cache.scatter_add_(2, steps[:, None, :, None].expand_as(new), new)


@wrong(
    "write_cache_",
    "scatter is not in place, and the index is not expanded",
    kind="two faults",
    at=["cache.scatter(", "2, index, new"],
)
def write_cache__a3(cache, new, positions):
    t = torch.arange(new.shape[2], device=cache.device)
    index = positions[:, None, None, None] + t[:, None]
    cache.scatter(2, index, new)
    return cache


@wrong(
    "write_cache_",
    "loops over the sequences",
    kind="wrong idea",
    at=["for b in range(cache.size(0))"],
)
def write_cache__a4(cache, new, positions):
    T = new.size(2)
    for b in range(cache.size(0)):
        p = int(positions[b])
        cache[b, :, p : p + T] = new[b]
    return cache


@right("write_cache_")
def write_cache__a5(cache, new, positions):
    age = torch.arange(cache.size(2), device=cache.device) - positions[:, None]
    fresh = (age >= 0) & (age < new.size(2))
    return cache.masked_scatter_(fresh[:, None, :, None], new)


@right("write_cache_")
def write_cache__a6(cache, new, positions):
    B, H, T, D = new.shape
    slots = positions[:, None] + torch.arange(T, device=cache.device)
    rows = torch.arange(B, device=cache.device)[:, None]
    cache.transpose(1, 2).index_put_((rows, slots), new.transpose(1, 2))
    return cache


@wrong("decode_peaks", "the row still includes the class", kind="one edit", at=["idx // W"])
def decode_peaks_a1(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    scores, idx = heatmap.reshape(B, -1).topk(k)
    cls, pix = idx // (H * W), idx % (H * W)
    y, x = idx // W, idx % W
    h, w = sizes.flatten(2).take_along_dim(pix[:, None], 2).unbind(1)
    return scores, cls, torch.stack([y - h / 2, x - w / 2, y + h / 2, x + w / 2], -1)


@wrong("decode_peaks", "floor division halves the sizes", kind="one edit", at=["// 2"])
def decode_peaks_a2(heatmap, sizes, k):
    top = heatmap.flatten(1).topk(k, dim=1)
    classes, rows, cols = torch.unravel_index(top.indices, heatmap.shape[1:])
    b = torch.arange(len(heatmap), device=heatmap.device)[:, None]
    half = sizes[b, :, rows, cols] // 2
    centre = torch.stack([rows, cols], dim=2)
    return top.values, classes, torch.cat([centre - half, centre + half], dim=2)


@wrong(
    "decode_peaks",
    "height and width are swapped, and the corners are stacked on dimension 1",
    kind="two faults",
    at=["bw, bh =", "dim=1"],
)
def decode_peaks_a3(heatmap, sizes, k):
    n, _, H, W = heatmap.shape
    val, pos = torch.topk(heatmap.flatten(1), k)
    r, c = pos // W % H, pos % W
    bw, bh = sizes[torch.arange(n, device=pos.device)[:, None], :, r, c].unbind(-1)
    edges = [r - bh / 2, c - bw / 2, r + bh / 2, c + bw / 2]
    return val, pos // (H * W), torch.stack(edges, dim=1)


@wrong(
    "decode_peaks",
    "keeps only the best class at each pixel",
    kind="wrong idea",
    at=["heatmap.flatten(2).max(dim=1)"],
)
def decode_peaks_a4(heatmap, sizes, k):
    W = heatmap.shape[3]
    best, label = heatmap.flatten(2).max(dim=1)
    scores, at = best.topk(k)
    half = sizes.flatten(2).take_along_dim(at[:, None], 2).mT / 2
    mid = torch.stack([at // W, at % W], -1)
    return scores, label.gather(1, at), torch.cat([mid - half, mid + half], -1)


@right("decode_peaks")
def decode_peaks_a5(heatmap, sizes, k):
    B, C, H, W = heatmap.shape
    axes = [torch.arange(n, device=sizes.device) for n in (H, W)]
    grid = torch.stack(torch.meshgrid(*axes, indexing="ij"))
    every_box = torch.cat([grid - sizes / 2, grid + sizes / 2], 1).flatten(2).mT
    ranked, order = heatmap.flatten(1).sort(dim=1, descending=True)
    order = order[:, :k]
    return ranked[:, :k], order // (H * W), every_box.take_along_dim(order[..., None] % (H * W), 1)


@wrong("cutmix", "the label weights are the wrong way round", kind="one edit", at=["lam = area"])
def cutmix_a1(images, labels, partner, boxes):
    H, W = images.shape[2:]
    t, l, b, r = boxes.T[:, :, None, None]
    ys = torch.arange(H, device=images.device)[:, None]
    xs = torch.arange(W, device=images.device)
    box = (ys >= t) & (ys < b) & (xs >= l) & (xs < r)
    area = box.to(labels.dtype).mean((1, 2))[:, None]
    lam = area
    return torch.where(box[:, None], images[partner], images), lam * labels + (1 - lam) * labels[
        partner
    ]


@wrong("cutmix", "the share is worked out in float32", kind="one edit", at=[".float()"])
def cutmix_a2(images, labels, partner, boxes):
    B, C, H, W = images.shape
    top, left, bottom, right = boxes.split(1, dim=1)
    rr, cc = torch.arange(H, device=boxes.device), torch.arange(W, device=boxes.device)
    in_rows = (top <= rr) & (rr < bottom)
    in_cols = (left <= cc) & (cc < right)
    mixed = torch.where(
        in_rows[:, None, :, None] & in_cols[:, None, None, :], images[partner], images
    )
    share = ((bottom - top) * (right - left)).float() / (H * W)
    return mixed, (1 - share) * labels + share * labels[partner]


@wrong("cutmix", "rows and columns are joined with or", kind="one edit", at=["rows_ok | cols_ok"])
def cutmix_a3(images, labels, partner, boxes):
    y = torch.arange(images.size(2), device=images.device).view(1, 1, -1, 1)
    x = torch.arange(images.size(3), device=images.device).view(1, 1, 1, -1)
    y0, x0, y1, x1 = boxes.reshape(-1, 4, 1, 1, 1).unbind(1)
    rows_ok = (y >= y0) & (y < y1)
    cols_ok = (x >= x0) & (x < x1)
    m = rows_ok | cols_ok
    frac = m.flatten(1).to(labels.dtype).mean(1, keepdim=True)
    return images[partner].where(m, images), torch.lerp(labels, labels[partner], frac)


@wrong(
    "cutmix",
    "the bottom row is included, and the share is not a column",
    kind="two faults",
    at=["i <= y2", "s = area / (H * W)"],
)
def cutmix_a4(images, labels, partner, boxes):
    H, W = images.shape[-2:]
    y1, x1, y2, x2 = (boxes[:, n, None, None, None] for n in range(4))
    i = torch.arange(H, device=images.device).unsqueeze(1)
    j = torch.arange(W, device=images.device)
    cut = (i >= y1) & (i <= y2) & (j >= x1) & (j < x2)
    area = ((y2 - y1) * (x2 - x1)).flatten().to(labels.dtype)
    s = area / (H * W)
    return torch.where(cut, images[partner], images), labels * (1 - s) + labels[partner] * s


@wrong(
    "cutmix", "pastes the boxes in a loop", kind="wrong idea", at=["for b in range(len(images))"]
)
def cutmix_a5(images, labels, partner, boxes):
    out, lab = images.clone(), labels.clone()
    for b in range(len(images)):
        t, l, bt, r = boxes[b].tolist()
        out[b, :, t:bt, l:r] = images[partner[b], :, t:bt, l:r]
        share = (bt - t) * (r - l) / (images.shape[2] * images.shape[3])
        lab[b] = (1 - share) * labels[b] + share * labels[partner[b]]
    return out, lab


@right("cutmix")
def cutmix_a6(images, labels, partner, boxes):
    B, C, H, W = images.shape
    axes = [torch.arange(n, device=images.device) for n in (H, W)]
    cell = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
    inside = ((cell >= boxes[:, None, None, :2]) & (cell < boxes[:, None, None, 2:])).all(-1)
    own = torch.arange(B, device=images.device)
    source = torch.where(inside, partner[:, None, None], own[:, None, None])
    return images.gather(0, source[:, None].expand_as(images)), labels[source].mean((1, 2))
