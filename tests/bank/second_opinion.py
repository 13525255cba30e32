"""Model-written answers, labelled before their author had seen or run the checker.

The wrong ones each have one common fault. The right ones are as unusual as the rules allow.
"""

import functools
import math

import torch
import torch.nn.functional as F

from .entries import right, wrong

# Lesson 00


@wrong("last_column", "takes the last row")
def last_column_row_b(x):
    return x[-1]


@wrong("last_column", "a slice keeps the column dimension")
def last_column_kept_dim_b(x):
    return x[:, -1:]


@right("last_column")
def last_column_rotated_b(x):
    return next(iter(x.rot90()[:1]))


@right("last_column")
def last_column_function_b(x):
    class Last(torch.autograd.Function):
        @staticmethod
        def forward(ctx, data):
            ctx.columns = data.shape[1]
            return data.detach()[:, -1].clone()

        @staticmethod
        def backward(ctx, grad):
            return F.pad(grad[:, None], (ctx.columns - 1, 0))

    return Last.apply(x)


# Lesson 01


@wrong("channel", "indexes the batch, not the channel")
def channel_batch_b(images, c):
    return images[c]


@wrong("channel", "a list index makes a copy")
def channel_list_b(images, c):
    return images[:, [c]].squeeze(1)


@right("channel")
def channel_diagonal_b(images, c):
    one = torch.einsum("bchw->chwb", images)[c].unsqueeze(0).unsqueeze(0)
    return one.diagonal()[..., 0].movedim(-1, 0)


@right("channel")
def channel_unbound_b(images, c):
    return images.unbind(1)[c]


@wrong("subsample", "steps along the batch and the channels")
def subsample_leading_b(images, step):
    return images[::step, ::step]


@wrong("subsample", "a stop of -1 drops the last row and column")
def subsample_stop_b(images, step):
    return images[:, :, 0:-1:step, 0:-1:step]


@right("subsample")
def subsample_unfolded_b(images, step):
    return functools.reduce(lambda t, dim: t.unfold(dim, 1, step)[..., 0], (2, 3), images)


@wrong("pick_images", "a membership mask loses the order and the repeats")
def pick_images_mask_b(images, ids):
    return images[torch.isin(torch.arange(len(images), device=ids.device), ids)]


@wrong("pick_images", "loops over the ids")
def pick_images_loop_b(images, ids):
    return torch.stack([images[i] for i in ids])


@right("pick_images")
def pick_images_embedding_b(images, ids):
    return F.embedding(ids, images.flatten(1)).unflatten(1, images.shape[1:])


@right("pick_images")
def pick_images_host_ids_b(images, ids):
    assert ids.ndim == 1, "one id for each image"
    print("picking", ids.shape)
    return images[ids.cpu()]


@wrong("zero_negatives_", "rebinds the name, so the input stays as it was")
def zero_negatives_rebound_b(x):
    x = x.clamp(min=0)
    return x


@wrong("zero_negatives_", "writes to the copy that a mask makes")
def zero_negatives_copy_b(x):
    x[x < 0].zero_()
    return x


@right("zero_negatives_")
def zero_negatives_branch_b(x):
    if not (x < 0).any():
        return x
    return torch.maximum(x, torch.tensor(0), out=x)


@right("zero_negatives_")
def zero_negatives_foreach_b(x):
    torch._foreach_clamp_min_([x], 0)
    return x


@wrong("swap_rows_", "the tuple swap reads views")
def swap_rows_tuple_b(x, i, j):
    x[i], x[j] = x[j], x[i]
    return x


@wrong("swap_rows_", "the temporary is a view")
def swap_rows_temporary_b(x, i, j):
    kept = x[i]
    x[i] = x[j]
    x[j] = kept
    return x


@right("swap_rows_")
def swap_rows_bits_b(x, i, j):
    bits = x.view({4: torch.int32, 8: torch.int64}[x.element_size()])
    difference = bits[i] ^ bits[j]
    bits[i] ^= difference
    bits[j] ^= difference
    return x


@right("swap_rows_")
def swap_rows_order_b(x, i, j):
    order = torch.arange(len(x))
    order[i], order[j] = j, i
    return x.copy_(x[order])


@wrong("shift_right_", "source and destination overlap")
def shift_right_overlap_b(x):
    x[:, 1:] = x[:, :-1]
    x[:, 0] = 0
    return x


@wrong("shift_right_", "the last column wraps round to the first")
def shift_right_wrapped_b(x):
    return x.copy_(x.roll(1, 1))


@right("shift_right_")
def shift_right_negative_pad_b(x):
    x[...] = F.pad(F.pad(x, (1, 0)), (0, -1))
    return x


@right("shift_right_")
def shift_right_range_b(x):
    x[:, range(1, x.shape[1])] = x[:, range(x.shape[1] - 1)]
    x.T[0].zero_()
    return x


@wrong("sliding_windows", "the windows do not overlap")
def sliding_windows_step_b(x, size):
    return x.unfold(0, size, size)


@wrong("sliding_windows", "assumes that the input's stride is 1")
def sliding_windows_stride_b(x, size):
    return x.as_strided((len(x) - size + 1, size), (1, 1))


@right("sliding_windows")
def sliding_windows_transposed_b(x, size):
    return x.unfold(-1, len(x) - size + 1, 1).mT


# Lesson 02


@wrong("make_batch", "cat adds no dimension")
def make_batch_cat_b(samples):
    return torch.cat(samples)


@wrong("make_batch", "preallocates in the default dtype")
def make_batch_dtype_b(samples):
    batch = torch.zeros(len(samples), *samples[0].shape, device=samples[0].device)
    for i, sample in enumerate(samples):
        batch[i] = sample
    return batch


@right("make_batch")
def make_batch_recursive_b(samples):
    if len(samples) == 1:
        return samples[0][None].clone()
    half = len(samples) // 2
    return torch.vstack([make_batch_recursive_b(part) for part in (samples[:half], samples[half:])])


@right("make_batch")
def make_batch_collated_b(samples):
    return torch.utils.data.default_collate(samples)


@wrong("to_rgb", "stacks the channels first")
def to_rgb_first_b(red, green, blue):
    return torch.stack([red, green, blue])


@wrong("to_rgb", "reshapes where it should permute")
def to_rgb_reshaped_b(red, green, blue):
    return torch.stack([red, green, blue]).reshape(*red.shape, 3)


@right("to_rgb")
def to_rgb_complex_b(red, green, blue):
    return torch.dstack([torch.view_as_real(torch.complex(red, green)), blue])


@wrong("interleave", "puts all of a before all of b")
def interleave_first_dim_b(a, b):
    return torch.stack([a, b]).flatten(0, 1)


@wrong("interleave", "preallocates on the CPU")
def interleave_device_b(a, b):
    out = torch.empty(2 * len(a), a.shape[1], dtype=a.dtype)
    out[0::2] = a
    out[1::2] = b
    return out


@right("interleave")
def interleave_shuffled_b(a, b):
    return F.channel_shuffle(torch.cat([a, b])[None, :, :, None], 2)[0, :, :, 0]


@right("interleave")
def interleave_device_context_b(a, b):
    with torch.device(a.device):
        order = torch.arange(len(a)).repeat(2).argsort(stable=True)
    return torch.row_stack([a, b])[order]


@wrong("merge_batches", "stack needs equal sizes")
def merge_batches_stack_b(batches):
    return torch.stack(batches).flatten(0, 1)


@wrong("merge_batches", "starts from an empty tensor on the CPU")
def merge_batches_seed_b(batches):
    out = torch.empty(0, batches[0].shape[1], dtype=batches[0].dtype)
    for batch in batches:
        out = torch.cat([out, batch])
    return out


@right("merge_batches")
def merge_batches_blocks_b(batches):
    return torch.block_diag(*batches).unflatten(1, (len(batches), -1)).sum(1)


@wrong("shifted_copies", "without dims, roll flattens the tensor")
def shifted_copies_flat_b(x, shifts):
    return torch.stack([x.roll(shift) for shift in shifts])


@wrong("shifted_copies", "rolls left")
def shifted_copies_left_b(x, shifts):
    return torch.stack(
        [torch.cat([x[:, s:], x[:, :s]], 1) for s in (s % x.shape[1] for s in shifts)]
    )


@right("shifted_copies")
def shifted_copies_unfolded_b(x, shifts):
    width = x.shape[1]
    return x.tile(2).unfold(1, width, 1)[:, [-s % width for s in shifts]].swapaxes(0, 1)


@wrong("pad_and_stack", "finds the mask by comparing with the pad value")
def pad_and_stack_compared_b(sequences, pad_value):
    batch = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=pad_value)
    return batch, batch != pad_value


@wrong("pad_and_stack", "the mask is float")
def pad_and_stack_float_mask_b(sequences, pad_value):
    longest = max(map(len, sequences))
    batch = [F.pad(s, (0, longest - len(s)), value=pad_value) for s in sequences]
    mask = [F.pad(torch.ones_like(s), (0, longest - len(s))) for s in sequences]
    return torch.stack(batch), torch.stack(mask)


@right("pad_and_stack")
def pad_and_stack_scattered_b(sequences, pad_value):
    lengths = torch.tensor([len(s) for s in sequences])
    flat = torch.hstack(sequences)
    mask = (torch.arange(lengths.max()) < lengths[:, None]).to(flat.device)
    return flat.new_full(mask.shape, pad_value).masked_scatter(mask, flat), mask


@right("pad_and_stack")
def pad_and_stack_nested_b(sequences, pad_value):
    def padded(parts, value):
        nested = torch.nested.as_nested_tensor(parts, layout=torch.jagged)
        return nested.to_padded_tensor(value, (len(parts), max(map(len, parts))))

    return padded(sequences, pad_value), padded([torch.ones_like(s) for s in sequences], 0.0) > 0


# Lesson 03


@wrong("unravel", "true division gives float rows")
def unravel_divided_b(flat, width):
    return flat / width, flat % width


@wrong("unravel", "returns the columns first")
def unravel_swapped_b(flat, width):
    return flat % width, flat // width


@right("unravel")
def unravel_long_division_b(flat, width):
    rows, rest = torch.zeros_like(flat), flat
    for bit in reversed(range(64 - width.bit_length())):
        fits = (rest >= width << bit).long()
        rows, rest = rows + (fits << bit), rest - fits * (width << bit)
    return rows, rest


@wrong("gather_pixels", "gather does not broadcast the index over the channels")
def gather_pixels_unexpanded_b(images, flat):
    return images.flatten(2).gather(2, flat[:, None])


@wrong("gather_pixels", "view fails on a non-contiguous input")
def gather_pixels_view_b(images, flat):
    b, c, h, w = images.shape
    return images.view(b, c, h * w).gather(2, flat[:, None].expand(b, c, -1))


@right("gather_pixels")
def gather_pixels_vmap_b(images, flat):
    return torch.vmap(lambda image, where: image.flatten(1)[:, where])(images, flat)


@right("gather_pixels")
def gather_pixels_sparse_b(images, flat):
    b, c, h, w = images.shape
    with torch.device(images.device):
        columns = (flat + h * w * torch.arange(b)[:, None]).flatten()
        where = torch.stack([torch.arange(len(columns)), columns])
        ones = torch.ones(len(columns), dtype=images.dtype)
    picker = torch.sparse_coo_tensor(where, ones, (len(columns), b * h * w), check_invariants=True)
    return torch.sparse.mm(picker, images.movedim(1, -1).reshape(-1, c)).reshape(b, -1, c).mT


@wrong("gather_coords", "multiplies the row by the height")
def gather_coords_height_b(images, coords):
    flat = coords[..., 0] * images.shape[2] + coords[..., 1]
    return images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1)).mT


@wrong("gather_coords", "the batch index has shape (B,), not (B, 1)")
def gather_coords_flat_batch_b(images, coords):
    return images[torch.arange(len(images)), :, coords[..., 0], coords[..., 1]]


@right("gather_coords")
def gather_coords_einsum_b(images, coords):
    rows, cols = (F.one_hot(coords[..., k], images.shape[2 + k]).to(images) for k in range(2))
    return torch.einsum("bchw,bnh,bnw->bnc", images, rows, cols)


@right("gather_coords")
def gather_coords_grid_b(images, coords):
    size = images.new_tensor(images.shape[2:])
    grid = ((2 * coords + 1) / size - 1).flip(-1)[:, None]
    return F.grid_sample(images, grid, mode="nearest", align_corners=False)[:, :, 0].mT


@wrong("gather_or_fill", "takes H * W to be inside")
def gather_or_fill_edge_b(images, flat, fill):
    pixels = images.flatten(2)
    count = pixels.shape[2]
    picked = pixels.take_along_dim(flat.clamp(0, count - 1)[:, None], 2)
    return picked.masked_fill(((flat < 0) | (flat > count))[:, None], fill)


@wrong("gather_or_fill", "overwrites the caller's positions")
def gather_or_fill_overwrite_b(images, flat, fill):
    pixels = images.flatten(2)
    outside = (flat < 0) | (flat >= pixels.shape[2])
    flat[outside] = 0
    return pixels.take_along_dim(flat[:, None], 2).masked_fill(outside[:, None], fill)


@right("gather_or_fill")
def gather_or_fill_sentinel_b(images, flat, fill):
    pixels = torch.nn.ConstantPad1d(1, fill)(images.flatten(2))
    slots = torch.bucketize(
        flat.contiguous(), torch.arange(pixels.shape[2] - 1, device=flat.device), right=True
    )
    return pixels[torch.arange(len(flat))[:, None], :, slots].mT


@right("gather_or_fill")
def gather_or_fill_nonzero_b(images, flat, fill):
    _, c, h, w = images.shape
    out = images.new_full((*flat.shape, c), fill)
    sample, point = torch.where(flat.div(h * w, rounding_mode="floor") == 0)
    out[sample, point] = images.flatten(2)[sample, :, flat[sample, point]]
    return out.mT


@wrong("pick_channels", "applies every sample's channels to every sample")
def pick_channels_outer_b(images, channels):
    return images[:, channels]


@wrong("pick_channels", "gather does not broadcast the index over the pixels")
def pick_channels_unexpanded_b(images, channels):
    return images.gather(1, channels[:, :, None, None])


@right("pick_channels")
def pick_channels_diagonal_b(images, channels):
    return images[:, channels].diagonal().movedim(-1, 0)


@wrong("last_token", "takes the last step, padding or not")
def last_token_padding_b(hidden, lengths):
    return hidden[:, -1]


@wrong("last_token", "indexes with the length, not the length minus 1")
def last_token_past_b(hidden, lengths):
    return hidden[torch.arange(len(hidden)), lengths]


@right("last_token")
def last_token_range_b(hidden, lengths):
    return hidden[range(len(hidden)), lengths - 1]


@right("last_token")
def last_token_packed_b(hidden, lengths):
    rnn = torch.nn.utils.rnn
    packed = rnn.pack_padded_sequence(hidden, lengths.cpu(), batch_first=True, enforce_sorted=False)
    starts = (packed.batch_sizes.cumsum(0) - packed.batch_sizes).to(hidden.device)
    return packed.data[starts[lengths - 1] + packed.unsorted_indices]


@wrong("crop_patches", "rows and columns pair up, which reads the diagonal")
def crop_patches_diagonal_b(images, corners, size):
    steps = torch.arange(size, device=images.device)
    batch = torch.arange(len(images), device=images.device)[:, None]
    return images[batch, :, corners[:, :1] + steps, corners[:, 1:] + steps].transpose(1, 2)


@wrong("crop_patches", "adds a CPU range to corners on another device")
def crop_patches_device_b(images, corners, size):
    rows = corners[:, 0, None, None] + torch.arange(size)[:, None]
    cols = corners[:, 1, None, None] + torch.arange(size)
    return images[torch.arange(len(images))[:, None, None], :, rows, cols].permute(0, 3, 1, 2)


@right("crop_patches")
def crop_patches_im2col_b(images, corners, size):
    windows = F.unfold(images, size)
    top, left = corners.T
    picked = windows[torch.arange(len(images)), :, top * (images.shape[3] - size + 1) + left]
    return picked.unflatten(1, (-1, size, size))


@right("crop_patches")
def crop_patches_mask_b(images, corners, size):
    def inside(dim):
        offset = torch.arange(images.shape[2 + dim], device=images.device) - corners[:, dim, None]
        return (offset >= 0) & (offset < size)

    mask = inside(0)[:, None, :, None] & inside(1)[:, None, None, :]
    return images.masked_select(mask).reshape(*images.shape[:2], size, size)


@wrong("token_logprobs", "the log of a softmax underflows")
def token_logprobs_underflow_b(logits, ids):
    return logits.softmax(-1).gather(-1, ids[..., None]).squeeze(-1).log()


@wrong("token_logprobs", "a bare squeeze also drops a batch or time size of 1")
def token_logprobs_squeeze_b(logits, ids):
    return logits.log_softmax(-1).gather(-1, ids[..., None]).squeeze()


@right("token_logprobs")
def token_logprobs_checkpoint_b(logits, ids):
    from torch.utils.checkpoint import checkpoint

    loss = torch.nn.CrossEntropyLoss(reduction="none")
    return -torch.stack([checkpoint(loss, *row, use_reentrant=False) for row in zip(logits, ids)])


@right("token_logprobs")
def token_logprobs_distribution_b(logits, ids):
    return torch.distributions.Categorical(logits=logits).log_prob(ids)


# Lesson 04


@wrong("segment_sum", "+= keeps one value for each repeated id")
def segment_sum_plus_equals_b(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    out[ids] += values
    return out


@wrong("segment_sum", "drops the result of the out-of-place call")
def segment_sum_dropped_b(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    out.index_add(0, ids, values)
    return out


@right("segment_sum")
def segment_sum_hybrid_sparse_b(values, ids, num_segments):
    shape = (num_segments, values.shape[1])
    return torch.sparse_coo_tensor(ids[None], values, shape, check_invariants=True).to_dense()


@right("segment_sum")
def segment_sum_vjp_b(values, ids, num_segments):
    _, pull_back = torch.func.vjp(lambda t: t[ids], values.new_zeros(num_segments, values.shape[1]))
    return pull_back(values)[0]


@wrong("segment_mean", "an empty segment is 0 / 0")
def segment_mean_nan_b(values, ids, num_segments):
    sums = values.new_zeros(num_segments, values.shape[1]).index_add(0, ids, values)
    return sums / ids.bincount(minlength=num_segments)[:, None]


@wrong("segment_mean", "include_self counts the initial zero")
def segment_mean_self_b(values, ids, num_segments):
    out = values.new_zeros(num_segments, values.shape[1])
    return out.scatter_reduce(0, ids[:, None].expand_as(values), values, "mean")


@right("segment_mean")
def segment_mean_normalized_b(values, ids, num_segments):
    member = torch.eye(num_segments, dtype=values.dtype, device=values.device)[:, ids]
    return F.normalize(member, p=1, dim=1) @ values


@right("segment_mean")
def segment_mean_bag_b(values, ids, num_segments):
    ordered, order = ids.sort()
    starts = torch.searchsorted(ordered, torch.arange(num_segments, device=ids.device))
    return F.embedding_bag(order, values, starts, mode="mean")


@wrong("add_columns_", "index_add_ refuses a negative index")
def add_columns_negative_b(target, columns, source, alpha):
    return target.index_add_(1, columns, source, alpha=alpha)


@wrong("add_columns_", "+= keeps one value for each repeated column")
def add_columns_plus_equals_b(target, columns, source, alpha):
    target[:, columns] += alpha * source
    return target


@right("add_columns_")
def add_columns_addmm_b(target, columns, source, alpha):
    spread = torch.eye(target.shape[1]).to(target)[columns]
    return target.addmm_(source, spread, alpha=alpha)


@right("add_columns_")
def add_columns_put_b(target, columns, source, alpha):
    places = torch.arange(target.numel(), device=target.device).view(target.shape)[:, columns]
    return target.put_(places, source * alpha, accumulate=True)


@wrong("confusion_matrix", "bincount without minlength stops at the last pair seen")
def confusion_matrix_short_b(truth, predicted, num_classes):
    return torch.bincount(truth * num_classes + predicted).view(num_classes, num_classes)


@wrong("confusion_matrix", "truth runs along the columns")
def confusion_matrix_transposed_b(truth, predicted, num_classes):
    counts = torch.bincount(predicted * num_classes + truth, minlength=num_classes**2)
    return counts.view(num_classes, num_classes)


@right("confusion_matrix")
def confusion_matrix_unique_b(truth, predicted, num_classes):
    pairs, counts = torch.stack([truth, predicted]).unique(dim=1, return_counts=True)
    return truth.new_zeros(num_classes, num_classes).index_put(tuple(pairs), counts)


@right("confusion_matrix")
def confusion_matrix_histogram_b(truth, predicted, num_classes):
    cells = num_classes**2
    counts = torch.histc(truth.double() * num_classes + predicted + 0.5, cells, 0, cells)
    return counts.long().view(num_classes, -1)


@wrong("batched_segment_sum", "flattens the batch without offsetting the ids")
def batched_segment_sum_no_offset_b(values, ids, num_segments):
    b, _, d = values.shape
    out = values.new_zeros(b * num_segments, d).index_add(0, ids.flatten(), values.flatten(0, 1))
    return out.view(b, num_segments, d)


@wrong("batched_segment_sum", "the index is not expanded, so only the first feature is summed")
def batched_segment_sum_unexpanded_b(values, ids, num_segments):
    out = values.new_zeros(len(values), num_segments, values.shape[2])
    return out.scatter_add(1, ids[..., None], values)


@right("batched_segment_sum")
def batched_segment_sum_vmap_b(values, ids, num_segments):
    def one(rows, where):
        return rows.new_zeros(num_segments, rows.shape[1]).index_put((where,), rows, True)

    return torch.vmap(one)(values, ids)


@wrong("segment_sum_half", "accumulates in half precision")
def segment_sum_half_direct_b(values, ids, num_segments):
    return values.new_zeros(num_segments).index_add_(0, ids, values)


@wrong("segment_sum_half", "returns float16 even for bfloat16")
def segment_sum_half_fixed_b(values, ids, num_segments):
    return torch.zeros(num_segments, device=values.device).index_add_(0, ids, values.float()).half()


@right("segment_sum_half")
def segment_sum_half_numpy_b(values, ids, num_segments):
    import numpy as np

    sums = np.bincount(ids.cpu().numpy(), values.detach().double().cpu().numpy(), num_segments)
    return torch.from_numpy(sums).to(values)


@right("segment_sum_half")
def segment_sum_half_masked_b(values, ids, num_segments):
    member = ids == torch.arange(num_segments, device=ids.device)[:, None]
    return torch.where(member, values, 0).sum(1, dtype=torch.float64).type_as(values)


@wrong("segment_softmax", "subtracts the global maximum, so a low segment underflows")
def segment_softmax_global_b(scores, ids, num_segments):
    weights = (scores - scores.max()).exp()
    return weights / scores.new_zeros(num_segments).index_add(0, ids, weights)[ids]


@wrong("segment_softmax", "include_self keeps each maximum at 0 or above")
def segment_softmax_self_b(scores, ids, num_segments):
    top = scores.new_zeros(num_segments).scatter_reduce(0, ids, scores.detach(), "amax")
    weights = (scores - top[ids]).exp()
    return weights / scores.new_zeros(num_segments).index_add(0, ids, weights)[ids]


@right("segment_softmax")
def segment_softmax_pairs_b(scores, ids, num_segments):
    return torch.where(ids[:, None] == ids, scores, -math.inf).softmax(1).diag()


@right("segment_softmax")
def segment_softmax_sparse_b(scores, ids, num_segments):
    count = len(ids)
    where = torch.stack([torch.arange(count, device=ids.device), ids])
    table = torch.sparse_coo_tensor(where, scores, (count, num_segments), check_invariants=True)
    return torch.sparse.softmax(table.coalesce(), 0).coalesce().values()


# Lesson 05


def _placed(target, patch, box):
    top, left, height, width = box
    out = target.clone()
    out[..., top : top + height, left : left + width] = patch
    return out


def _overlaid(target, patch, top, left, box=None):
    """Lay `patch` with its corner at (top, left), seen through `box`, with no assignment."""
    with torch.device(target.device):
        rows, cols = torch.arange(target.shape[2])[:, None], torch.arange(target.shape[3])
    h, w = patch.shape[2:]
    moved = F.pad(patch, (1, 1, 1, 1))[
        ..., (rows - top + 1).clamp(0, h + 1), (cols - left + 1).clamp(0, w + 1)
    ]
    top, left, h, w = box or (top, left, h, w)
    return moved.where(
        (rows >= top) & (rows < top + h) & (cols >= left) & (cols < left + w), target
    )


@wrong("replace_resized", "interpolate defaults to nearest")
def replace_resized_nearest_b(target, patch, box):
    return _placed(target, F.interpolate(patch, size=box[2:]), box)


@wrong("replace_resized", "writes into the caller's target")
def replace_resized_in_place_b(target, patch, box):
    top, left, height, width = box
    resized = F.interpolate(patch, size=(height, width), mode="bilinear", align_corners=False)
    target[..., top : top + height, left : left + width] = resized
    return target


@right("replace_resized")
def replace_resized_tents_b(target, patch, box):
    def weights(old, new):
        like = {"dtype": patch.dtype, "device": patch.device}
        centres = ((torch.arange(new, **like) + 0.5) * old / new - 0.5).clamp(0, old - 1)
        return (1 - (centres[:, None] - torch.arange(old, **like)).abs()).relu()

    rows, cols = map(weights, patch.shape[2:], box[2:])
    return _overlaid(target, rows @ patch @ cols.T, *box[:2])


@right("replace_resized")
def replace_resized_grid_b(target, patch, box):
    identity = torch.eye(2, 3).to(patch).expand(len(patch), 2, 3)
    grid = F.affine_grid(identity, [*patch.shape[:2], *box[2:]], align_corners=False)
    resized = F.grid_sample(patch, grid, padding_mode="border", align_corners=False)
    return _placed(target, resized, box)


@wrong("replace_cropped", "keeps the top left corner, not the centre")
def replace_cropped_corner_b(target, patch, box):
    return _placed(target, patch[..., : box[2], : box[3]], box)


@wrong("replace_cropped", "halves each size before subtracting, which rounds differently")
def replace_cropped_halves_b(target, patch, box):
    row, col = patch.shape[2] // 2 - box[2] // 2, patch.shape[3] // 2 - box[3] // 2
    return _placed(target, patch[..., row : row + box[2], col : col + box[3]], box)


@right("replace_cropped")
def replace_cropped_middle_window_b(target, patch, box):
    windows = patch.unfold(2, box[2], 1).unfold(3, box[3], 1)
    middle = windows[:, :, (windows.shape[2] - 1) // 2, (windows.shape[3] - 1) // 2]
    return _overlaid(target, middle, *box[:2])


@wrong("replace_padded", "gives F.pad the height's padding first")
def replace_padded_order_b(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    pads = (rows // 2, rows - rows // 2, cols // 2, cols - cols // 2)
    return _placed(target, F.pad(patch, pads), box)


@wrong("replace_padded", "leaves the target, not zeros, around the patch")
def replace_padded_no_zeros_b(target, patch, box):
    h, w = patch.shape[2:]
    return _placed(target, patch, (box[0] + (box[2] - h) // 2, box[1] + (box[3] - w) // 2, h, w))


@right("replace_padded")
def replace_padded_rolled_b(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    padded = torch.nn.ZeroPad2d((0, cols, 0, rows))(patch).roll((rows // 2, cols // 2), (2, 3))
    mask = torch.zeros(target.shape[2:], dtype=torch.bool, device=target.device)
    mask.narrow(0, box[0], box[2]).narrow(1, box[1], box[3]).fill_(True)
    return target.masked_scatter(mask, padded)


@wrong("replace_fitted", "floor division of a negative pad crops one too many before")
def replace_fitted_floor_b(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    pads = (cols // 2, cols - cols // 2, rows // 2, rows - rows // 2)
    return _placed(target, F.pad(patch, pads), box)


@wrong("replace_fitted", "crops both dimensions or pads both, never one of each")
def replace_fitted_both_b(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    if rows >= 0 and cols >= 0:
        return _placed(
            target, F.pad(patch, (cols // 2, -(-cols // 2), rows // 2, -(-rows // 2))), box
        )
    row, col = -rows // 2, -cols // 2
    return _placed(target, patch[..., row : row + box[2], col : col + box[3]], box)


@right("replace_fitted")
def replace_fitted_overlaid_b(target, patch, box):
    top, left = (box[k] + math.trunc((box[2 + k] - patch.shape[2 + k]) / 2) for k in (0, 1))
    return _overlaid(target, patch, top, left, box)


@wrong("paste", "a negative start counts from the end")
def paste_negative_b(target, patch, top, left):
    out = target.clone()
    window = out[..., top : top + patch.shape[2], left : left + patch.shape[3]]
    window.copy_(patch[..., : window.shape[2], : window.shape[3]])
    return out


@wrong("paste", "does not handle a patch that misses the target")
def paste_miss_b(target, patch, top, left):
    out = target.clone()
    y0, x0 = max(top, 0), max(left, 0)
    y1, x1 = min(top + patch.shape[2], out.shape[2]), min(left + patch.shape[3], out.shape[3])
    out[..., y0:y1, x0:x1] = patch[..., y0 - top : y1 - top, x0 - left : x1 - left]
    return out


@right("paste")
def paste_overlaid_b(target, patch, top, left):
    return _overlaid(target, patch, top, left)


@right("paste")
def paste_try_b(target, patch, top, left):
    h, w = patch.shape[2:]
    canvas = F.pad(target, (w, w, h, h))
    try:
        if min(top + h, left + w) < 0:
            raise IndexError("the patch is above or left of the canvas")
        canvas.narrow(2, top + h, h).narrow(3, left + w, w).copy_(patch)
    except (IndexError, RuntimeError):
        pass
    return canvas[..., h:-h, w:-w]


@wrong("splice", "a negative dim makes no leading slices")
def splice_negative_dim_b(x, start, stop, insert, dim):
    lead = (slice(None),) * dim
    return torch.cat([x[*lead, :start], insert, x[*lead, stop:]], dim)


@wrong("splice", "gives narrow an end where it takes a length")
def splice_narrow_b(x, start, stop, insert, dim):
    return torch.cat([x.narrow(dim, 0, start), insert, x.narrow(dim, stop, x.shape[dim])], dim)


@right("splice")
def splice_list_b(x, start, stop, insert, dim):
    order = list(range(x.shape[dim]))
    order[start:stop] = range(len(order), len(order) + insert.shape[dim])
    order = torch.tensor(order, dtype=torch.int64)
    return torch.cat([x, insert], dim).movedim(dim, 0)[order].movedim(0, dim)


@right("splice")
def splice_class_b(x, start, stop, insert, dim):
    class Splice(torch.nn.Module):
        def forward(self, data, middle):
            before, _, after = data.tensor_split(torch.tensor([start, stop]), dim)
            return torch.concatenate((before, middle, after), axis=dim)

    return Splice()(x, insert)
