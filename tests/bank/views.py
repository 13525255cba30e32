"""Model-written answers for lesson 01, views and copies."""

import numpy as np
import torch
import torch.nn.functional as F

from .entries import right, wrong


@right("channel")
def channel_by_brackets(images, c):
    return images[:, c]


@right("channel")
def channel_by_narrow(images, c):
    return images.narrow(1, c, 1).squeeze(1)


@right("channel")
def channel_by_moving_it_last(images, c):
    return images.movedim(1, -1)[..., c]


@right("channel")
def channel_by_scalar_tensor(images, c):
    # A 0-D index tensor acts as an integer, so this is still a view.
    return images[:, torch.tensor(c)]


@wrong("channel", "indexes the batch dimension")
def channel_of_batch(images, c):
    return images[c]


@wrong("channel", "assumes that channels come last")
def channel_assumed_last(images, c):
    return images[..., c]


@wrong("channel", "a slice keeps the channel dimension")
def channel_keeps_dimension(images, c):
    return images[:, c : c + 1]


@wrong("channel", "a bare squeeze drops every size of 1")
def channel_bare_squeeze(images, c):
    return images.narrow(1, c, 1).squeeze()


@wrong("channel", "a list index gives a copy")
def channel_list_index(images, c):
    return images[:, [c]].squeeze(1)


@wrong("channel", "contiguous() copies a non-contiguous input")
def channel_contiguous_first(images, c):
    return images.contiguous()[:, c]


@wrong("channel", ".data loses the gradient")
def channel_of_data(images, c):
    return images.data[:, c]


@right("subsample")
def subsample_by_slices(images, step):
    return images[..., ::step, ::step]


@right("subsample")
def subsample_by_unfold(images, step):
    return images.unfold(2, 1, step).unfold(3, 1, step)[..., 0, 0]


@right("subsample")
def subsample_by_strides(images, step):
    B, C, H, W = images.shape
    sb, sc, sh, sw = images.stride()
    shape = (B, C, -(-H // step), -(-W // step))
    return images.as_strided(shape, (sb, sc, sh * step, sw * step))


@wrong("subsample", "steps over channels and rows")
def subsample_wrong_dimensions(images, step):
    return images[:, ::step, ::step]


@wrong("subsample", "starts from step - 1")
def subsample_late_start(images, step):
    return images[..., step - 1 :: step, step - 1 :: step]


@wrong("subsample", "a stop of -1 leaves out the last row and column")
def subsample_stops_early(images, step):
    return images[..., 0:-1:step, 0:-1:step]


@wrong("subsample", "rounds the size down when step does not divide it")
def subsample_rounds_down(images, step):
    H, W = images.shape[2:]
    return images[..., ::step, ::step][..., : H // step, : W // step]


@wrong("subsample", "stops the columns at H")
def subsample_assumes_square(images, step):
    size = images.shape[2]
    return images[..., 0:size:step, 0:size:step]


@wrong("subsample", "pooling gives a copy")
def subsample_by_pooling(images, step):
    return F.avg_pool2d(images, 1, stride=step)


@wrong("subsample", "the strides assume a contiguous input")
def subsample_contiguous_strides(images, step):
    B, C, H, W = images.shape
    shape = (B, C, -(-H // step), -(-W // step))
    return images.as_strided(shape, (C * H * W, H * W, W * step, step))


@right("pick_images")
def pick_images_by_brackets(images, ids):
    return images[ids]


@right("pick_images")
def pick_images_by_gather(images, ids):
    return images.gather(0, ids[:, None, None, None].expand(-1, *images.shape[1:]))


@right("pick_images")
def pick_images_by_embedding(images, ids):
    return F.embedding(ids, images.flatten(1)).unflatten(1, images.shape[1:])


@right("pick_images")
def pick_images_by_cpu_index(images, ids):
    # A CPU index inside brackets is legal on a CUDA tensor.
    return images[ids.cpu()]


@wrong("pick_images", "returns the images in batch order")
def pick_images_sorted(images, ids):
    return images[ids.sort().values]


@wrong("pick_images", "a repeated id gives its image once")
def pick_images_drops_repeats(images, ids):
    seen_before = (ids[:, None] == ids).tril(-1).any(1)
    return images[ids[~seen_before]]


@wrong("pick_images", "a single id becomes a 0-D index and drops the batch dimension")
def pick_images_squeezed_ids(images, ids):
    return images[ids.squeeze()].clone()


@wrong("pick_images", "a run of consecutive ids gives a view")
def pick_images_slice_shortcut(images, ids):
    if bool((ids.diff() == 1).all()):
        return images[int(ids[0]) : int(ids[-1]) + 1]
    return images[ids]


@wrong("pick_images", "loops over ids.tolist()")
def pick_images_loop(images, ids):
    return torch.stack([images[i] for i in ids.tolist()])


@wrong("pick_images", "detach loses the gradient")
def pick_images_detached(images, ids):
    return images[ids].detach().clone()


@wrong("pick_images", "view needs a contiguous input")
def pick_images_contiguous_only(images, ids):
    return images.view(len(images), -1)[ids].reshape(-1, *images.shape[1:])


@right("zero_negatives_")
def zero_negatives_by_mask(x):
    x[x < 0] = 0
    return x


@right("zero_negatives_")
def zero_negatives_by_clamp(x):
    return x.clamp_(min=0)


@right("zero_negatives_")
def zero_negatives_by_where(x):
    return x.copy_(torch.where(x < 0, 0, x))


@right("zero_negatives_")
def zero_negatives_by_out_argument(x):
    return torch.maximum(x, x.new_zeros(()), out=x)


@wrong("zero_negatives_", "rebinds the name and leaves the input alone")
def zero_negatives_rebinds(x):
    x = x.clamp(min=0)
    return x


@wrong("zero_negatives_", "zeroes the copy that the mask reads")
def zero_negatives_chained(x):
    x[x < 0].zero_()
    return x


@wrong("zero_negatives_", "returns nothing")
def zero_negatives_returns_none(x):
    x[x < 0] = 0


@wrong("zero_negatives_", "returns a copy of the changed input")
def zero_negatives_returns_copy(x):
    return x.clamp_(min=0).clone()


@wrong("zero_negatives_", "reshape copies a non-contiguous input, so the write is lost")
def zero_negatives_through_reshape(x):
    flat = x.reshape(-1)
    flat[flat < 0] = 0
    return x


@wrong("zero_negatives_", "nonzero without as_tuple indexes dimension 0 only")
def zero_negatives_nonzero_rows(x):
    x[(x < 0).nonzero()] = 0
    return x


@wrong("zero_negatives_", "assumes two or more dimensions")
def zero_negatives_needs_matrix(x):
    x[:, :] = x.clamp(min=0)
    return x


@wrong("zero_negatives_", "rounds the entries that it keeps to float32")
def zero_negatives_through_float32(x):
    return x.copy_(x.float().relu())


@wrong("zero_negatives_", "loops over a NumPy array")
def zero_negatives_numpy_loop(x):
    array = x.cpu().numpy().copy()
    for position in np.ndindex(array.shape):
        if array[position] < 0:
            array[position] = 0
    return x.copy_(torch.from_numpy(array))


@right("swap_rows_")
def swap_rows_by_lists(x, i, j):
    x[[i, j]] = x[[j, i]]
    return x


@right("swap_rows_")
def swap_rows_by_cloned_tuple(x, i, j):
    x[i], x[j] = x[j].clone(), x[i].clone()
    return x


@right("swap_rows_")
def swap_rows_by_permutation(x, i, j):
    rows = torch.arange(len(x), device=x.device)
    order = rows.clone()
    order[i], order[j] = rows[j], rows[i]
    return x.copy_(x.index_select(0, order))


@right("swap_rows_")
def swap_rows_by_cpu_buffer(x, i, j):
    # Plain assignment copies between devices, so the CPU buffer is legal with a CUDA input.
    buffer = torch.empty(x.shape[1], dtype=x.dtype)
    buffer[:] = x[i]
    x[i] = x[j]
    x[j] = buffer
    return x


@wrong("swap_rows_", "the tuple swap holds views, so both rows end up as row j")
def swap_rows_tuple(x, i, j):
    x[i], x[j] = x[j], x[i]
    return x


@wrong("swap_rows_", "clones the wrong side of the tuple")
def swap_rows_wrong_clone(x, i, j):
    x[i], x[j] = x[j].clone(), x[i]
    return x


@wrong("swap_rows_", "swaps columns")
def swap_rows_columns(x, i, j):
    x[:, [i, j]] = x[:, [j, i]]
    return x


@wrong("swap_rows_", "swaps in a copy")
def swap_rows_in_copy(x, i, j):
    x = x.clone()
    x[[i, j]] = x[[j, i]]
    return x


@wrong("swap_rows_", "returns nothing when i equals j")
def swap_rows_bare_return(x, i, j):
    if i == j:
        return
    x[[i, j]] = x[[j, i]]
    return x


@wrong("swap_rows_", "the XOR swap zeroes the row when i equals j")
def swap_rows_xor(x, i, j):
    bits = x.view(torch.int32 if x.element_size() == 4 else torch.int64)
    bits[i] ^= bits[j]
    bits[j] ^= bits[i]
    bits[i] ^= bits[j]
    return x


@wrong("swap_rows_", "reverses every row from i to j")
def swap_rows_flips_range(x, i, j):
    low, high = sorted((i, j))
    x[low : high + 1] = x[low : high + 1].flip(0)
    return x


@wrong("swap_rows_", "the spare row is float32")
def swap_rows_float32_buffer(x, i, j):
    buffer = torch.empty(x.shape[1], device=x.device)
    buffer[:] = x[i]
    x[i] = x[j]
    x[j] = buffer
    return x


@wrong("swap_rows_", "loops over the columns")
def swap_rows_loop(x, i, j):
    for c in range(x.shape[1]):
        x[i, c], x[j, c] = x[j, c].item(), x[i, c].item()
    return x


@right("shift_right_")
def shift_right_by_clone(x):
    x[:, 1:] = x[:, :-1].clone()
    x[:, 0] = 0
    return x


@right("shift_right_")
def shift_right_by_zeroing_then_rolling(x):
    x[:, -1] = 0
    return x.copy_(x.roll(1, 1))


@right("shift_right_")
def shift_right_by_negative_padding(x):
    return x.copy_(F.pad(x, (1, -1)))


@right("shift_right_")
def shift_right_by_index(x):
    sources = torch.arange(x.shape[1], device=x.device) - 1
    x[...] = torch.where(sources >= 0, x[:, sources], 0)
    return x


@wrong("shift_right_", "the source overlaps the destination")
def shift_right_overlapping(x):
    x[:, 1:] = x[:, :-1]
    x[:, 0] = 0
    return x


@wrong("shift_right_", "contiguous() does not always copy, so a single row overlaps itself")
def shift_right_contiguous_for_clone(x):
    x[:, 1:] = x[:, :-1].contiguous()
    x[:, 0] = 0
    return x


@wrong("shift_right_", "the last column wraps around")
def shift_right_wraps(x):
    return x.copy_(x.roll(1, 1))


@wrong("shift_right_", "zeroes the first column before moving it")
def shift_right_zeroes_first(x):
    x[:, 0] = 0
    x[:, 1:] = x[:, :-1].clone()
    return x


@wrong("shift_right_", "shifts left")
def shift_right_goes_left(x):
    x[:, :-1] = x[:, 1:].clone()
    x[:, -1] = 0
    return x


@wrong("shift_right_", "builds a new tensor")
def shift_right_new_tensor(x):
    return torch.cat([torch.zeros_like(x[:, :1]), x[:, :-1]], 1)


@wrong("shift_right_", "leaves a single column as it is")
def shift_right_skips_single_column(x):
    if x.shape[1] > 1:
        x[:, 1:] = x[:, :-1].clone()
        x[:, 0] = 0
    return x


@wrong("shift_right_", "the column of zeros is made on the CPU")
def shift_right_cpu_zeros(x):
    return x.copy_(torch.cat([torch.zeros(len(x), 1, dtype=x.dtype), x[:, :-1]], 1))


@wrong("shift_right_", "loops over x.tolist()")
def shift_right_list_loop(x):
    return x.copy_(x.new_tensor([[0.0] + row[:-1] for row in x.tolist()]))


@right("sliding_windows")
def sliding_windows_by_unfold(x, size):
    return x.unfold(0, size, 1)


@right("sliding_windows")
def sliding_windows_by_strides(x, size):
    return x.as_strided((len(x) - size + 1, size), (x.stride(0), x.stride(0)))


@right("sliding_windows")
def sliding_windows_by_transposed_unfold(x, size):
    return x.unfold(0, len(x) - size + 1, 1).T


@right("sliding_windows")
def sliding_windows_by_diagonal(x, size):
    return x.expand(size, -1).unfold(1, size, 1).diagonal(dim1=0, dim2=2)


@wrong("sliding_windows", "the windows do not overlap")
def sliding_windows_disjoint(x, size):
    return x.unfold(0, size, size)


@wrong("sliding_windows", "the last window is missing")
def sliding_windows_one_short(x, size):
    return x.as_strided((len(x) - size, size), (x.stride(0), x.stride(0)))


@wrong("sliding_windows", "the strides assume a contiguous input")
def sliding_windows_unit_strides(x, size):
    return x.as_strided((len(x) - size + 1, size), (1, 1))


@wrong("sliding_windows", "ignores the input's storage offset")
def sliding_windows_offset_zero(x, size):
    return x.as_strided((len(x) - size + 1, size), (x.stride(0), x.stride(0)), 0)


@wrong("sliding_windows", "an index tensor gives a copy")
def sliding_windows_index_copy(x, size):
    return x[torch.arange(len(x) - size + 1)[:, None] + torch.arange(size)]


@wrong("sliding_windows", "contiguous() copies a non-contiguous input")
def sliding_windows_contiguous_first(x, size):
    return x.contiguous().as_strided((len(x) - size + 1, size), (1, 1))


@wrong("sliding_windows", "the windows run down the columns")
def sliding_windows_transposed(x, size):
    return x.as_strided((size, len(x) - size + 1), (x.stride(0), x.stride(0)))


@wrong("sliding_windows", "detach loses the gradient")
def sliding_windows_detached(x, size):
    return x.detach().unfold(0, size, 1)
