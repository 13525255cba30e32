"""Model-written answers from the lessons' text alone, each labelled with where its fault is."""

import torch
import torch.nn.functional as F

from tests.bank.entries import right, wrong

# Variables that earlier cells of a learner's notebook left behind.
B, C, H, W = 2, 3, 4, 5
batch = torch.arange(B)[:, None]
index = torch.tensor([3, 0, 3])


# Lesson 00


@wrong("last_column", "takes the row count for the column count", kind="one edit", at=["len(x)"])
def last_column_f1(x):
    last = len(x) - 1
    return x[:, last]


@right("last_column")
def last_column_f2(x):
    return x.flip(1).T[0]


# Lesson 01


@wrong(
    "channel",
    "squeeze also removes other dimensions of size 1",
    kind="one edit",
    at=[".squeeze()"],
)
def channel_f1(images, c):
    one = images[:, c : c + 1, :, :]
    return one.squeeze()


@wrong(
    "channel",
    "selects with an index tensor, which copies",
    kind="wrong idea",
    at=["torch.index_select(images, 1, which)"],
)
def channel_f2(images, c):
    """Return channel c of all the images."""
    which = torch.tensor([c], device=images.device)
    picked = torch.index_select(images, 1, which)
    return picked.squeeze(1)


@wrong(
    "subsample",
    "a stop of -1 loses the last row and the last column",
    kind="two faults",
    at=[":, 0:-1:step,", "0:-1:step]"],
)
def subsample_f1(images, step):
    return images[:, :, 0:-1:step, 0:-1:step]


@wrong(
    "subsample",
    "the second slice steps through the images, not the columns",
    kind="one edit",
    at=["fewer_rows[::step]"],
)
def subsample_f2(images, step):
    fewer_rows = images[:, :, ::step]
    fewer_cols = fewer_rows[::step]
    return fewer_cols


@right("subsample")
def subsample_f3(images, step):
    return images.unfold(2, 1, step).unfold(3, 1, step)[..., 0, 0]


@wrong(
    "pick_images",
    "a mask loses the order and the repeats",
    kind="wrong idea",
    at=["keep[ids] = True", "images[keep]"],
)
def pick_images_f1(images, ids):
    keep = torch.zeros(images.shape[0], dtype=torch.bool, device=images.device)
    keep[ids] = True
    return images[keep]


@wrong("pick_images", "detach cuts the gradient", kind="one edit", at=[".detach()"])
def pick_images_f2(images, ids):
    # must not share memory
    return images[ids, :, :, :].detach().clone()


@wrong(
    "zero_negatives_",
    "rebinds the name, so the input does not change",
    kind="wrong idea",
    at=["x = torch.where(x < 0, torch.zeros_like(x), x)"],
)
def zero_negatives_f1(x):
    x = torch.where(x < 0, torch.zeros_like(x), x)
    return x


@wrong(
    "zero_negatives_",
    "writes to a reshape, which may be a copy of a non-contiguous input",
    kind="one edit",
    at=["x.reshape(-1)"],
)
def zero_negatives_f2(x):
    elements = x.reshape(-1)
    negative = elements < 0
    elements[negative] = 0
    return x


@right("zero_negatives_")
def zero_negatives_f3(x):
    return F.relu(x, inplace=True)


@wrong("swap_rows_", "the saved row is a view", kind="one edit", at=["temp = x[i, :]"])
def swap_rows_f1(x, i, j):
    temp = x[i, :]
    x[i, :] = x[j, :]
    x[j, :] = temp
    return x


@wrong(
    "swap_rows_",
    "swapping by sums and differences zeroes the row when i equals j",
    kind="wrong idea",
    at=["x[i] += x[j]", "x[j] = x[i] - x[j]", "x[i] -= x[j]"],
)
def swap_rows_f2(x, i, j):
    # swap without a temporary variable
    x[i] += x[j]
    x[j] = x[i] - x[j]
    x[i] -= x[j]
    return x


@right("swap_rows_")
def swap_rows_f3(x, i, j):
    order = torch.arange(len(x), device=x.device)
    order[i], order[j] = j, i
    return x.copy_(x[order])


@wrong(
    "shift_right_",
    "clears the first column before it is moved",
    kind="one edit",
    at=["x[:, 0] = 0"],
)
def shift_right_f1(x):
    x[:, 0] = 0
    x[:, 1:] = x[:, :-1].clone()
    return x


@wrong(
    "shift_right_",
    "moves the columns in a Python loop",
    kind="wrong idea",
    at=["for col in range(x.shape[1] - 1, 0, -1):"],
)
def shift_right_f2(x):
    """Go from the right, so that nothing is overwritten too early."""
    for col in range(x.shape[1] - 1, 0, -1):
        x[:, col] = x[:, col - 1]
    x[:, 0] = 0
    return x


@wrong(
    "shift_right_",
    "rolls the rows, and into a new tensor",
    kind="two faults",
    at=["x = torch.roll", "dims=0"],
)
def shift_right_f3(x):
    x = torch.roll(x, shifts=1, dims=0)
    x[:, 0] = 0
    return x


@right("shift_right_")
def shift_right_f4(x):
    x[...] = F.pad(x, (1, 0))[:, :-1]
    return x


@wrong("sliding_windows", "the windows do not overlap", kind="one edit", at=["step=size"])
def sliding_windows_f1(x, size):
    return x.unfold(dimension=0, size=size, step=size)


@wrong(
    "sliding_windows",
    "a grid of indices gives a copy",
    kind="wrong idea",
    at=["x[starts[:, None] + offsets]"],
)
def sliding_windows_f2(x, size):
    count = x.shape[0] - size + 1
    starts = torch.arange(count, device=x.device)
    offsets = torch.arange(size, device=x.device)
    windows = x[starts[:, None] + offsets]
    return windows.view(count, size)


@right("sliding_windows")
def sliding_windows_f3(x, size):
    return x.unfold(0, len(x) - size + 1, 1).T


# Lesson 02


@wrong(
    "make_batch",
    "cat joins the channels and adds no dimension",
    kind="one edit",
    at=["torch.cat"],
)
def make_batch_f1(samples):
    copies = [sample.clone() for sample in samples]
    return torch.cat(copies, dim=0)


@wrong(
    "make_batch",
    "preallocates in float32 whatever the dtype of the samples",
    kind="one edit",
    at=["torch.empty(len(samples), *first.shape, device=first.device)"],
)
def make_batch_f2(samples):
    first = samples[0]
    out = torch.empty(len(samples), *first.shape, device=first.device)
    for n, sample in enumerate(samples):
        out[n] = sample
    return out


@wrong(
    "to_rgb",
    "reshapes in order to move a dimension",
    kind="wrong idea",
    at=[".reshape(height, width, 3)"],
)
def to_rgb_f1(red, green, blue):
    height, width = red.shape
    planes = torch.stack([red, green, blue])
    print(planes.shape)
    return planes.reshape(height, width, 3)


@wrong(
    "to_rgb",
    "the transpose also exchanges rows and columns",
    kind="one edit",
    at=[".transpose(0, 2)"],
)
def to_rgb_f2(red, green, blue):
    return torch.stack((red, green, blue), dim=0).transpose(0, 2).contiguous()


@wrong("interleave", "pairs up elements instead of rows", kind="one edit", at=["dim=2"])
def interleave_f1(a, b):
    n, d = a.shape
    pairs = torch.stack([a, b], dim=2)
    return pairs.reshape(2 * n, d)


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


@right("interleave")
def interleave_f3(a, b):
    return torch.hstack([a, b]).reshape(2 * len(a), a.shape[1])


@wrong(
    "merge_batches",
    "stack needs equal numbers of rows",
    kind="wrong idea",
    at=["torch.stack(batches)"],
)
def merge_batches_f1(batches):
    together = torch.stack(batches)
    return together.flatten(0, 1)


@wrong("merge_batches", "the first batch is used twice", kind="one edit", at=["in batches:"])
def merge_batches_f2(batches):
    merged = batches[0]
    for piece in batches:
        merged = torch.cat([merged, piece], dim=0)
    return merged


@wrong(
    "shifted_copies",
    "roll without dims carries elements into the next row",
    kind="one edit",
    at=["torch.roll(x, s)"],
)
def shifted_copies_f1(x, shifts):
    return torch.stack([torch.roll(x, s) for s in shifts])


def f_rotate_columns(matrix, amount):
    return torch.cat([matrix[:, -amount:], matrix[:, :-amount]], dim=1)


@wrong(
    "shifted_copies",
    "the helper's slices do not wrap a shift larger than the width",
    kind="wrong idea",
    at=["matrix[:, -amount:]", "matrix[:, :-amount]"],
)
def shifted_copies_f2(x, shifts):
    copies = []
    for shift in shifts:
        copies.append(f_rotate_columns(x, shift))
    return torch.stack(copies, dim=0)


@right("shifted_copies")
def shifted_copies_f3(x, shifts):
    width = x.shape[1]
    amounts = torch.tensor(shifts, device=x.device)
    sources = (torch.arange(width, device=x.device) - amounts[:, None]) % width
    return x[:, sources].movedim(1, 0)


@wrong(
    "pad_and_stack",
    "builds the mask from the values, not the lengths",
    kind="wrong idea",
    at=["padded != pad_value"],
)
def pad_and_stack_f1(sequences, pad_value):
    padded = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=pad_value)
    real = padded != pad_value
    return padded, real


@wrong(
    "pad_and_stack", "ignores pad_value", kind="one edit", at=["F.pad(s, (0, longest - len(s)))"]
)
def pad_and_stack_f2(sequences, pad_value):
    longest = max(len(s) for s in sequences)
    rows = [F.pad(s, (0, longest - len(s))) for s in sequences]
    masks = [torch.arange(longest, device=s.device) < len(s) for s in sequences]
    return torch.stack(rows), torch.stack(masks)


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


@right("pad_and_stack")
def pad_and_stack_f4(sequences, pad_value):
    joined = torch.cat(sequences)
    sizes = [len(s) for s in sequences]
    lengths = torch.tensor(sizes, device=joined.device)
    mask = torch.arange(max(sizes), device=joined.device) < lengths[:, None]
    return joined.new_full(mask.shape, pad_value).masked_scatter(mask, joined), mask


# Lesson 03


@wrong(
    "unravel",
    "true division goes through float32, which rounds large indices",
    kind="one edit",
    at=["(flat / width).long()"],
)
def unravel_f1(flat, width):
    rows = (flat / width).long()
    cols = flat - rows * width
    return rows, cols


@wrong("unravel", "the remainder is taken in place", kind="one edit", at=["flat %= width"])
def unravel_f2(flat, width):
    rows = flat // width
    flat %= width  # what is left over is the column
    return rows, flat


@wrong(
    "gather_coords",
    "the flat index uses the height",
    kind="one edit",
    at=["coords[:, :, 0] * h"],
)
def gather_coords_f1(images, coords):
    b, c, h, w = images.shape
    places = coords[:, :, 0] * h + coords[:, :, 1]
    pixels = images.permute(0, 2, 3, 1).reshape(b, h * w, c)
    return pixels.gather(1, places.unsqueeze(-1).expand(-1, -1, c))


@wrong(
    "gather_coords",
    "reads the batch index from the notebook",
    kind="one edit",
    at=["batch"],
)
def gather_coords_f2(images, coords):
    rows, cols = coords.unbind(-1)
    return images[batch, :, rows, cols]


@wrong(
    "gather_coords",
    "reads the points as (column, row), and transposes a result that had the right shape",
    kind="two faults",
    at=["xs, ys = coords[..., 0], coords[..., 1]", ".transpose(1, 2)"],
)
def gather_coords_f3(images, coords):
    which = torch.arange(len(images), device=images.device).unsqueeze(1)
    xs, ys = coords[..., 0], coords[..., 1]
    picked = images[which, :, ys, xs]
    return picked.transpose(1, 2)


@right("gather_coords")
def gather_coords_f4(images, coords):
    every_pair = images[:, :, coords[..., 0], coords[..., 1]]  # (B, C, B, N)
    return every_pair.diagonal(dim1=0, dim2=2).permute(2, 1, 0)


@wrong(
    "last_token",
    "a slice in place of a batch index reads every length from every sequence",
    kind="wrong idea",
    at=["hidden[:, lengths - 1, :]"],
)
def last_token_f1(hidden, lengths):
    return hidden[:, lengths - 1, :]


@wrong(
    "last_token",
    "the length is one past the last token",
    kind="one edit",
    at=["lengths.reshape(-1, 1, 1)"],
)
def last_token_f2(hidden, lengths):
    position = lengths.reshape(-1, 1, 1).expand(-1, 1, hidden.size(2))
    position = position.clamp(max=hidden.size(1) - 1)  # got an out of bounds error without this
    return torch.gather(hidden, 1, position).squeeze(1)


@right("last_token")
def last_token_f3(hidden, lengths):
    count, steps, features = hidden.shape
    ends = torch.arange(count, device=hidden.device) * steps + lengths
    return hidden.reshape(count * steps, features).index_select(0, ends - 1)


@wrong(
    "gather_pixels",
    "the index is expanded to the notebook's number of channels",
    kind="one edit",
    at=["expand(-1, C, -1)"],
)
def gather_pixels_f1(images, flat):
    planes = images.flatten(2)
    idx = flat[:, None, :].expand(-1, C, -1)
    return planes.gather(2, idx)


@wrong(
    "gather_pixels",
    "view fails on a non-contiguous input, and gather does not broadcast the index",
    kind="two faults",
    at=[".view(b, c, h * w)", "flat.unsqueeze(1)"],
)
def gather_pixels_f2(images, flat):
    b, c, h, w = images.shape
    return images.view(b, c, h * w).gather(dim=2, index=flat.unsqueeze(1))


@wrong(
    "gather_pixels",
    "loops over the batch",
    kind="wrong idea",
    at=["for image, points in zip(images, flat, strict=True):"],
)
def gather_pixels_f3(images, flat):
    results = []
    for image, points in zip(images, flat, strict=True):
        results.append(image.flatten(1)[:, points])
    return torch.stack(results)


@right("gather_pixels")
def gather_pixels_f4(images, flat):
    b, c, h, w = images.shape
    plane_starts = torch.arange(b * c, device=images.device).reshape(b, c, 1) * (h * w)
    return torch.take(images, plane_starts + flat[:, None])


@wrong(
    "pick_channels",
    "the batch index is a row, so it pairs with the channels' columns",
    kind="one edit",
    at=["torch.arange(images.shape[0], device=images.device)"],
)
def pick_channels_f1(images, channels):
    image_ids = torch.arange(images.shape[0], device=images.device)
    return images[image_ids, channels]


@wrong(
    "pick_channels",
    "merges batch and channels without an offset, so everything comes from the first image",
    kind="wrong idea",
    at=["channels.flatten()"],
)
def pick_channels_f2(images, channels):
    b, _, h, w = images.shape
    k = channels.shape[1]
    return images.flatten(0, 1).index_select(0, channels.flatten()).reshape(b, k, h, w)


@wrong(
    "crop_patches",
    "rows and columns are paired, which gives only the diagonal",
    kind="wrong idea",
    at=["images[which, :, rows, cols]"],
)
def crop_patches_f1(images, corners, size):
    steps = torch.arange(size, device=images.device)
    rows = corners[:, 0:1] + steps
    cols = corners[:, 1:2] + steps
    which = torch.arange(len(images), device=images.device)[:, None]
    patches = images[which, :, rows, cols]
    # print(patches.shape)
    return patches.transpose(1, 2)


@wrong(
    "crop_patches",
    "the permutation transposes each patch",
    kind="one edit",
    at=["permute(0, 3, 2, 1)"],
)
def crop_patches_f2(images, corners, size):
    """Cut a size x size patch from each image."""
    device = images.device
    offsets = torch.arange(size, device=device)
    rows = (corners[:, 0, None] + offsets)[:, :, None]  # (B, size, 1)
    cols = (corners[:, 1, None] + offsets)[:, None, :]  # (B, 1, size)
    which = torch.arange(images.size(0), device=device)[:, None, None]
    channels_last = images[which, :, rows, cols]  # (B, size, size, C)
    return channels_last.permute(0, 3, 2, 1)


@right("crop_patches")
def crop_patches_f3(images, corners, size):
    windows = images.unfold(2, size, 1).unfold(3, size, 1).movedim(1, 3)
    return windows[(torch.arange(len(images), device=images.device), *corners.T)]


def f_is_outside(positions, limit):
    return (positions < 0) | (positions > limit)


@wrong(
    "gather_or_fill",
    "the helper accepts the index just past the end",
    kind="one edit",
    at=["positions > limit"],
)
def gather_or_fill_f1(images, flat, fill):
    planes = images.flatten(2)
    total = planes.size(2)
    bad = f_is_outside(flat, total)
    safe = flat.clamp(0, total - 1)
    values = planes.take_along_dim(safe[:, None, :], dim=2)
    return values.masked_fill(bad[:, None, :], fill)


@wrong(
    "gather_or_fill",
    "blends by multiplying, and 0 times an infinite fill is NaN",
    kind="wrong idea",
    at=["values * ok + fill * (1 - ok)"],
)
def gather_or_fill_f2(images, flat, fill):
    _, c, h, w = images.shape
    idx = flat.unsqueeze(1).expand(-1, c, -1)
    ok = ((idx >= 0) & (idx < h * w)).to(images.dtype)
    values = images.flatten(2).gather(2, idx % (h * w))
    return values * ok + fill * (1 - ok)


@wrong(
    "gather_or_fill",
    "overwrites the caller's indices, and ignores fill",
    kind="two faults",
    at=["flat[invalid] = 0", "0.0"],
)
def gather_or_fill_f3(images, flat, fill):
    pixels = images.shape[2] * images.shape[3]
    invalid = (flat < 0) | (flat >= pixels)
    flat[invalid] = 0
    out = torch.take_along_dim(images.flatten(2), flat.unsqueeze(1), dim=2)
    return torch.where(invalid.unsqueeze(1), 0.0, out)


@right("gather_or_fill")
def gather_or_fill_f4(images, flat, fill):
    # Put one fill pixel at each end, and let clamping find it.
    fenced = F.pad(images.flatten(2), (1, 1), value=fill)
    places = flat.clamp(-1, fenced.size(2) - 2) + 1
    return fenced.take_along_dim(places[:, None], dim=2)


@wrong(
    "token_logprobs",
    "softmax underflows to 0 before the logarithm",
    kind="wrong idea",
    at=["torch.softmax(logits, dim=-1)", "torch.log(chosen)"],
)
def token_logprobs_f1(logits, ids):
    probs = torch.softmax(logits, dim=-1)
    chosen = probs.gather(-1, ids[..., None])[..., 0]
    return torch.log(chosen)


@wrong(
    "token_logprobs",
    "normalizes each sequence over time, not over the vocabulary",
    kind="one edit",
    at=["log_softmax(0)"],
)
def token_logprobs_f2(logits, ids):
    rows = []
    for b in range(logits.size(0)):
        logprobs = logits[b].log_softmax(0)
        rows.append(logprobs.gather(1, ids[b].unsqueeze(1)).squeeze(1))
    return torch.stack(rows)


@right("token_logprobs")
def token_logprobs_f3(logits, ids):
    chosen = logits.take_along_dim(ids.unsqueeze(2), dim=2)
    return -(logits - chosen).logsumexp(2)


# Lesson 04


@wrong(
    "segment_sum",
    "drops the result of the out-of-place index_add",
    kind="one edit",
    at=["totals.index_add(0, ids, values)"],
)
def segment_sum_f1(values, ids, num_segments):
    totals = values.new_zeros((num_segments, values.shape[1]))
    totals.index_add(0, ids, values)
    return totals


@wrong(
    "segment_sum",
    "ignores num_segments, and creates the totals on the CPU",
    kind="two faults",
    at=["int(ids.max()) + 1", "dtype=values.dtype)"],
)
def segment_sum_f2(values, ids, num_segments):
    groups = int(ids.max()) + 1
    out = torch.zeros(groups, values.size(1), dtype=values.dtype)
    return out.index_add_(0, ids, values)


@right("segment_sum")
def segment_sum_f3(values, ids, num_segments):
    member = torch.arange(num_segments, device=ids.device)[:, None] == ids
    return torch.where(member[:, :, None], values, 0).sum(1, dtype=values.dtype)


@wrong(
    "add_columns_",
    "+= keeps only one value for a duplicate column",
    kind="wrong idea",
    at=["target[:, columns] += alpha * source"],
)
def add_columns_f1(target, columns, source, alpha):
    # normal indexing handles the negative indices
    target[:, columns] += alpha * source
    return target


@wrong(
    "add_columns_",
    "wraps negative columns with the width of the source",
    kind="one edit",
    at=["source.shape[1]"],
)
def add_columns_f2(target, columns, source, alpha):
    positive = torch.where(columns < 0, columns + source.shape[1], columns)
    target.index_add_(1, positive, source, alpha=alpha)
    return target


@right("add_columns_")
def add_columns_f3(target, columns, source, alpha):
    target.T.index_put_((columns,), source.T * alpha, accumulate=True)
    return target


@wrong(
    "segment_mean",
    "counts the notebook's index, not the ids",
    kind="one edit",
    at=["index.bincount"],
)
def segment_mean_f1(values, ids, num_segments):
    sums = values.new_zeros(num_segments, values.size(1)).index_add(0, ids, values)
    counts = index.bincount(minlength=num_segments)
    return sums / counts.clamp(min=1)[:, None]


@wrong(
    "segment_mean",
    "the mean includes the initial zero",
    kind="one edit",
    at=['scatter_reduce(0, spread, values, reduce="mean")'],
)
def segment_mean_f2(values, ids, num_segments):
    spread = ids[:, None].expand_as(values)
    start = values.new_zeros(num_segments, values.shape[1])
    return start.scatter_reduce(0, spread, values, reduce="mean")


@wrong(
    "segment_mean",
    "no minlength for the counts, and they are aligned with the columns",
    kind="two faults",
    at=["torch.bincount(ids)", "sums / counts"],
)
def segment_mean_f3(values, ids, num_segments):
    """mean = sum / count"""
    sums = values.new_zeros(num_segments, values.shape[1])
    sums.index_add_(0, ids, values)
    counts = torch.bincount(ids).clamp(min=1)
    print("counts", counts)
    return sums / counts


@right("segment_mean")
def segment_mean_f4(values, ids, num_segments):
    with_ones = F.pad(values, (0, 1), value=1.0)
    totals = values.new_zeros(num_segments, with_ones.shape[1]).index_add(0, ids, with_ones)
    return totals[:, :-1] / totals[:, -1:].clamp(min=1)


@wrong(
    "batched_segment_sum",
    "the index is not expanded, so only the first feature is summed",
    kind="one edit",
    at=["ids[:, :, None]"],
)
def batched_segment_sum_f1(values, ids, num_segments):
    b, _, d = values.shape
    return values.new_zeros(b, num_segments, d).scatter_add(1, ids[:, :, None], values)


def f_global_ids(local_ids):
    samples, per_sample = local_ids.shape
    first = torch.arange(samples, device=local_ids.device) * per_sample
    return (local_ids + first[:, None]).flatten()


@wrong(
    "batched_segment_sum",
    "the helper offsets each sample by its number of rows, not of segments",
    kind="wrong idea",
    at=["* per_sample"],
)
def batched_segment_sum_f2(values, ids, num_segments):
    b, n, d = values.shape
    out = values.new_zeros(b * num_segments, d)
    out = out.index_add(0, f_global_ids(ids), values.reshape(b * n, d))
    return out.reshape(b, num_segments, d)


@wrong(
    "confusion_matrix",
    "index_put overwrites without accumulate",
    kind="one edit",
    at=["index_put((truth, predicted), ones)"],
)
def confusion_matrix_f1(truth, predicted, num_classes):
    matrix = truth.new_zeros(num_classes, num_classes)
    ones = torch.ones_like(truth)
    return matrix.index_put((truth, predicted), ones)


@wrong(
    "confusion_matrix",
    "puts the predictions in the rows, and minlength does not cover the whole matrix",
    kind="two faults",
    at=["predicted * num_classes + truth", "minlength=num_classes"],
)
def confusion_matrix_f2(truth, predicted, num_classes):
    cells = predicted * num_classes + truth
    return cells.bincount(minlength=num_classes).reshape(num_classes, num_classes)


@right("confusion_matrix")
def confusion_matrix_f3(truth, predicted, num_classes):
    classes = torch.arange(num_classes, device=truth.device)
    is_true = truth == classes[:, None, None]
    is_predicted = predicted == classes[None, :, None]
    return (is_true & is_predicted).sum(-1)


@wrong("segment_sum_half", "bfloat16 comes back as float16", kind="one edit", at=[".half()"])
def segment_sum_half_f1(values, ids, num_segments):
    precise = values.float()
    totals = precise.new_zeros(num_segments).index_add(0, ids, precise)
    return totals.half()


@wrong(
    "segment_sum_half",
    "converts to float32 and back before the additions",
    kind="wrong idea",
    at=["values.new_zeros(num_segments)", "wide.to(out.dtype)"],
)
def segment_sum_half_f2(values, ids, num_segments):
    wide = values.to(torch.float32)
    out = values.new_zeros(num_segments)
    # index_add wants the same dtype
    out.index_add_(0, ids, wide.to(out.dtype))
    return out


@wrong(
    "segment_softmax",
    "one maximum for all segments lets a low segment underflow",
    kind="wrong idea",
    at=["scores.max()"],
)
def segment_softmax_f1(scores, ids, num_segments):
    e = torch.exp(scores - scores.max())
    return e / e.new_zeros(num_segments).index_add(0, ids, e)[ids]


def f_largest_per_group(numbers, groups, count):
    """The maximum of each group."""
    return numbers.new_zeros(count).scatter_reduce(0, groups, numbers, "amax")


@wrong(
    "segment_softmax",
    "the helper's maximum includes the initial zero",
    kind="one edit",
    at=['scatter_reduce(0, groups, numbers, "amax")'],
)
def segment_softmax_f2(scores, ids, num_segments):
    peaks = f_largest_per_group(scores, ids, num_segments)
    weights = (scores - peaks[ids]).exp()
    totals = scores.new_zeros(num_segments).scatter_add(0, ids, weights)
    return weights / totals[ids]


@wrong(
    "segment_softmax",
    "loops over the segments",
    kind="wrong idea",
    at=["for segment in range(num_segments):"],
)
def segment_softmax_f3(scores, ids, num_segments):
    result = torch.zeros_like(scores)
    for segment in range(num_segments):
        mine = ids == segment
        result[mine] = F.softmax(scores[mine], dim=0)
    return result


@right("segment_softmax")
def segment_softmax_f4(scores, ids, num_segments):
    rows = ids[None]
    table = scores.new_full((num_segments, len(scores)), torch.finfo(scores.dtype).min)
    return table.scatter(0, rows, scores[None]).softmax(1).gather(0, rows)[0]


# Lesson 05


@wrong(
    "replace_resized",
    "interpolate uses nearest mode by default",
    kind="one edit",
    at=["F.interpolate(patch, size=(height, width))"],
)
def replace_resized_f1(target, patch, box):
    top, left, height, width = box
    fitted = F.interpolate(patch, size=(height, width))
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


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
    "replace_cropped",
    "a negative stop gives an empty slice when nothing is removed",
    kind="wrong idea",
    at=["above:-below", "before:-after"],
)
def replace_cropped_f1(target, patch, box):
    top, left, height, width = box
    extra_rows = patch.shape[2] - height
    extra_cols = patch.shape[3] - width
    above, before = extra_rows // 2, extra_cols // 2
    below, after = extra_rows - above, extra_cols - before
    fitted = patch[..., above:-below, before:-after]
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


def f_centre_start(have, want):
    return have // 2 - want // 2


@wrong(
    "replace_cropped",
    "the helper halves the two sizes separately",
    kind="one edit",
    at=["have // 2 - want // 2"],
)
def replace_cropped_f2(target, patch, box):
    top, left, height, width = box
    r = f_centre_start(patch.size(-2), height)
    c = f_centre_start(patch.size(-1), width)
    result = target.clone()
    result[..., top : top + height, left : left + width] = patch[..., r : r + height, c : c + width]
    return result


@wrong(
    "replace_cropped",
    "takes the extra size from the target, not the patch",
    kind="one edit",
    at=["target.shape"],
)
def replace_cropped_f3(target, patch, box):
    top, left, height, width = box
    _, _, h, w = target.shape
    fitted = patch.narrow(2, (h - height) // 2, height).narrow(3, (w - width) // 2, width)
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


@wrong(
    "replace_padded",
    "gives F.pad the rows first",
    kind="one edit",
    at=["(up, dh - up, before, dw - before)"],
)
def replace_padded_f1(target, patch, box):
    top, left, height, width = box
    dh, dw = height - patch.shape[-2], width - patch.shape[-1]
    up, before = dh // 2, dw // 2
    fitted = F.pad(patch, (up, dh - up, before, dw - before))
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


@wrong(
    "replace_padded",
    "pastes the patch in the centre, and leaves the rest of the box as it was",
    kind="wrong idea",
    at=["result[:, :, row : row + h, col : col + w] = patch"],
)
def replace_padded_f2(target, patch, box):
    """Put the patch in the middle of the box."""
    top, left, height, width = box
    h, w = patch.shape[2:]
    row = top + (height - h) // 2
    col = left + (width - w) // 2
    result = target.clone()
    result[:, :, row : row + h, col : col + w] = patch
    return result


@wrong(
    "replace_padded",
    "the zeros are float32, which rounds a float64 patch",
    kind="one edit",
    at=["torch.zeros(b, c, height, width, device=patch.device)"],
)
def replace_padded_f3(target, patch, box):
    top, left, height, width = box
    b, c, h, w = patch.shape
    fitted = torch.zeros(b, c, height, width, device=patch.device)
    i, j = (height - h) // 2, (width - w) // 2
    fitted[..., i : i + h, j : j + w] = patch
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


@right("replace_padded")
def replace_padded_f4(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[-2:]
    result = target.clone()
    window = result.narrow(2, top, height).narrow(3, left, width)
    window.zero_()
    window.narrow(2, (height - h) // 2, h).narrow(3, (width - w) // 2, w).copy_(patch)
    return result


def f_split_margin(missing):
    first = missing // 2
    return first, missing - first


@wrong(
    "replace_fitted",
    "the helper rounds a negative margin down, so an odd crop starts one too late",
    kind="one edit",
    at=["missing // 2"],
)
def replace_fitted_f1(target, patch, box):
    top, left, height, width = box
    # negative padding crops
    padding = f_split_margin(width - patch.size(3)) + f_split_margin(height - patch.size(2))
    result = target.clone()
    result[..., top : top + height, left : left + width] = F.pad(patch, padding)
    return result


@wrong(
    "replace_fitted",
    "makes one choice between cropping and padding for both dimensions",
    kind="wrong idea",
    at=["if h > height or w > width:"],
)
def replace_fitted_f2(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[-2:]
    if h > height or w > width:
        r, c = max(h - height, 0) // 2, max(w - width, 0) // 2
        fitted = patch[..., r : r + height, c : c + width]
    else:
        r, c = (height - h) // 2, (width - w) // 2
        fitted = F.pad(patch, (c, width - w - c, r, height - h - r))
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result


@right("replace_fitted")
def replace_fitted_f3(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[-2:]
    roomy = F.pad(patch, (width, width, height, height))
    row = height + int((h - height) / 2)  # int rounds towards zero
    col = width + int((w - width) / 2)
    fitted = roomy[..., row : row + height, col : col + width]
    band = target[:, :, top : top + height].slice_scatter(fitted, 3, left, left + width)
    return target.slice_scatter(band, 2, top, top + height)


@wrong(
    "paste",
    "keeps the start of the patch when its top or left is cut off",
    kind="one edit",
    at=["patch[..., : y1 - y0, : x1 - x0]"],
)
def paste_f1(target, patch, top, left):
    y0, x0 = max(top, 0), max(left, 0)
    y1 = min(top + patch.shape[2], target.shape[2])
    x1 = min(left + patch.shape[3], target.shape[3])
    out = target.clone()
    if y1 > y0 and x1 > x0:
        out[..., y0:y1, x0:x1] = patch[..., : y1 - y0, : x1 - x0]
    return out


@wrong(
    "paste",
    "a margin of one patch is too small for a patch that is far outside",
    kind="wrong idea",
    at=["F.pad(target, (w, w, h, h))", "big[..., top + h : top + 2 * h, left + w : left + 2 * w]"],
)
def paste_f2(target, patch, top, left):
    """Paste on a bigger canvas, then cut the border off."""
    h, w = patch.shape[-2:]
    big = F.pad(target, (w, w, h, h))
    big[..., top + h : top + 2 * h, left + w : left + 2 * w] = patch
    return big[..., h:-h, w:-w]


@wrong(
    "paste",
    "clips the columns at the height, and needs both overlaps to be empty to stop early",
    kind="two faults",
    at=["min(left + w, rows)", "r1 <= r0 and c1 <= c0"],
)
def paste_f3(target, patch, top, left):
    rows = target.shape[-2]
    h, w = patch.shape[-2:]
    r0, r1 = max(0, top), min(top + h, rows)
    c0, c1 = max(0, left), min(left + w, rows)
    result = target.clone()
    if r1 <= r0 and c1 <= c0:
        return result
    visible = patch[:, :, r0 - top : r1 - top, c0 - left : c1 - left]
    result[:, :, r0:r1, c0:c1] = visible
    return result


@right("paste")
def paste_f4(target, patch, top, left):
    h, w = patch.shape[-2:]
    rows = torch.arange(target.size(2), device=target.device)[:, None] - top
    cols = torch.arange(target.size(3), device=target.device) - left
    covered = (rows >= 0) & (rows < h) & (cols >= 0) & (cols < w)
    return torch.where(covered, patch[:, :, rows % h, cols % w], target)


@wrong(
    "splice",
    "gives narrow a stop index in place of a length",
    kind="one edit",
    at=["x.narrow(dim, stop, x.size(dim))"],
)
def splice_f1(x, start, stop, insert, dim):
    head = x.narrow(dim, 0, start)
    tail = x.narrow(dim, stop, x.size(dim))
    return torch.cat((head, insert, tail), dim)


@wrong(
    "splice",
    "a negative dim gives no leading slices",
    kind="one edit",
    at=["(slice(None),) * dim"],
)
def splice_f2(x, start, stop, insert, dim):
    lead = (slice(None),) * dim
    before = x[(*lead, slice(0, start))]
    after = x[(*lead, slice(stop, None))]
    return torch.cat([before, insert, after], dim=dim)


@wrong(
    "splice",
    "slice_scatter cannot change the size",
    kind="wrong idea",
    at=["x.slice_scatter(insert, dim, start, stop)"],
)
def splice_f3(x, start, stop, insert, dim):
    return x.slice_scatter(insert, dim, start, stop)


@right("splice")
def splice_f4(x, start, stop, insert, dim):
    pieces = list(x.tensor_split([start, stop], dim))
    pieces[1] = insert
    return torch.cat(pieces, dim)
