"""Model-written answers for lesson 03, gathering from 4-D tensors."""

import numpy as np
import torch
import torch.nn.functional as F

from .entries import right, wrong


@right("unravel")
def unravel_by_operators(flat, width):
    return flat // width, flat % width


@right("unravel")
def unravel_by_subtraction(flat, width):
    rows = torch.div(flat, width, rounding_mode="trunc")
    return rows, flat - rows * width


@right("unravel")
def unravel_by_remainder_first(flat, width):
    # fmod is safe here because no position is negative.
    cols = torch.fmod(flat, width)
    return torch.floor_divide(flat - cols, width), cols


@right("unravel")
def unravel_by_mixed_radix(flat, width):
    quotients = flat[..., None] // flat.new_tensor([width, 1])
    rows, whole = quotients.unbind(-1)
    return rows, torch.add(whole, rows, alpha=-width)


@wrong("unravel", "returns the columns first")
def unravel_swapped(flat, width):
    return flat % width, flat // width


@wrong("unravel", "the rows are floats")
def unravel_float_rows(flat, width):
    return torch.floor(flat / width), flat % width


@wrong("unravel", "rounds the row to the nearest")
def unravel_rounded(flat, width):
    return (flat.double() / width).round().long(), flat % width


@wrong("unravel", "divides in float32, which is inexact from 2**24 up")
def unravel_through_float32(flat, width):
    return (flat / width).long(), flat % width


@wrong("unravel", "the rows wrap at width, as if the image were square")
def unravel_assumes_square(flat, width):
    return flat // width % width, flat % width


@wrong("unravel", "%= changes the input")
def unravel_in_place(flat, width):
    rows = flat // width
    flat %= width
    return rows, flat


@wrong("unravel", "flattens the positions")
def unravel_flattened(flat, width):
    flat = flat.flatten()
    return flat // width, flat % width


@wrong("unravel", "calls the banned unravel_index")
def unravel_banned_call(flat, width):
    return torch.unravel_index(flat, (int(flat.max()) // width + 1, width))


@wrong("unravel", "loops over flat.tolist()")
def unravel_list_loop(flat, width):
    pairs = flat.new_tensor([divmod(p, width) for p in flat.flatten().tolist()])
    return pairs[:, 0].reshape(flat.shape), pairs[:, 1].reshape(flat.shape)


@right("gather_pixels")
def gather_pixels_by_gather(images, flat):
    return images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1))


@right("gather_pixels")
def gather_pixels_by_brackets(images, flat):
    # The batch index stays on the CPU, which is legal inside brackets.
    B, _, _, W = images.shape
    return images[torch.arange(B)[:, None], :, flat // W, flat % W].transpose(1, 2)


@right("gather_pixels")
def gather_pixels_by_take(images, flat):
    B, C, H, W = images.shape
    planes = torch.arange(B * C, device=images.device).view(B, C, 1)
    return images.take(planes * H * W + flat[:, None])


@right("gather_pixels")
def gather_pixels_by_vmap(images, flat):
    return torch.vmap(lambda image, positions: image.flatten(1)[:, positions])(images, flat)


@wrong("gather_pixels", "gather does not broadcast, so only channel 0 is read")
def gather_pixels_unexpanded(images, flat):
    return images.flatten(2).gather(2, flat[:, None])


@wrong("gather_pixels", "divides by H where W was meant")
def gather_pixels_height_for_width(images, flat):
    B, _, H, _ = images.shape
    return images[torch.arange(B)[:, None], :, flat // H, flat % H].transpose(1, 2)


@wrong("gather_pixels", "every image uses the first image's positions")
def gather_pixels_first_positions(images, flat):
    return images.flatten(2)[:, :, flat[0]]


@wrong("gather_pixels", "reshapes (B, N, C) where it should transpose")
def gather_pixels_reshaped(images, flat):
    B, C = images.shape[:2]
    return images.flatten(2)[torch.arange(B)[:, None], :, flat].reshape(B, C, -1)


@wrong("gather_pixels", "repeat then reshape mixes the images' positions")
def gather_pixels_tiled_index(images, flat):
    B, C = images.shape[:2]
    return images.flatten(2).gather(2, flat.repeat(C, 1).reshape(B, C, -1))


@wrong("gather_pixels", "view needs a contiguous input")
def gather_pixels_contiguous_only(images, flat):
    B, C = images.shape[:2]
    return images.view(B, C, -1).take_along_dim(flat[:, None], 2)


@wrong("gather_pixels", "loops over the batch")
def gather_pixels_batch_loop(images, flat):
    return torch.stack([images[b].flatten(1)[:, flat[b]] for b in range(len(images))])


@wrong("gather_pixels", "adds offsets made on the CPU to the positions")
def gather_pixels_cpu_offsets(images, flat):
    B, C, H, W = images.shape
    return images.take(torch.arange(B * C).view(B, C, 1) * H * W + flat[:, None])


@wrong("gather_pixels", "unsqueeze_ changes the shape of the given positions")
def gather_pixels_unsqueezes_input(images, flat):
    return images.flatten(2).take_along_dim(flat.unsqueeze_(1), 2)


@wrong("gather_pixels", "going through NumPy loses the gradient")
def gather_pixels_through_numpy(images, flat):
    pixels = images.detach().flatten(2).cpu().numpy()
    out = np.take_along_axis(pixels, flat.cpu().numpy()[:, None], 2)
    return torch.from_numpy(out).to(images.device)


@right("gather_coords")
def gather_coords_by_brackets(images, coords):
    batch = torch.arange(len(images), device=images.device)[:, None]
    return images[batch, :, coords[..., 0], coords[..., 1]]


@right("gather_coords")
def gather_coords_by_take_along_dim(images, coords):
    flat = coords[..., 0] * images.shape[3] + coords[..., 1]
    return images.flatten(2).mT.take_along_dim(flat[..., None], 1)


@right("gather_coords")
def gather_coords_by_embedding(images, coords):
    B, C, H, W = images.shape
    batch = torch.arange(B, device=images.device)[:, None]
    table = images.permute(0, 2, 3, 1).reshape(-1, C)
    return F.embedding((batch * H + coords[..., 0]) * W + coords[..., 1], table)


@right("gather_coords")
def gather_coords_by_rows_then_columns(images, coords):
    rows = images.take_along_dim(coords[:, None, :, :1], 2)
    return rows.take_along_dim(coords[:, None, :, 1:], 3).squeeze(3).mT


@wrong("gather_coords", "reads the pairs as (col, row)")
def gather_coords_swapped(images, coords):
    return images[torch.arange(len(images))[:, None], :, coords[..., 1], coords[..., 0]]


@wrong("gather_coords", "multiplies the row by H")
def gather_coords_height_for_width(images, coords):
    flat = coords[..., 0] * images.shape[2] + coords[..., 1]
    return images.flatten(2).mT.take_along_dim(flat[..., None], 1)


@wrong("gather_coords", "returns (B, C, N)")
def gather_coords_channels_first(images, coords):
    flat = coords[..., 0] * images.shape[3] + coords[..., 1]
    return images.flatten(2).take_along_dim(flat[:, None], 2)


@wrong("gather_coords", "the batch index broadcasts along N")
def gather_coords_flat_batch_index(images, coords):
    return images[torch.arange(len(images)), :, coords[..., 0], coords[..., 1]]


@wrong("gather_coords", "reshapes to channels last where it should permute")
def gather_coords_reshaped(images, coords):
    B, C, H, W = images.shape
    return images.reshape(B, H, W, C)[torch.arange(B)[:, None], coords[..., 0], coords[..., 1]]


@wrong("gather_coords", "a bare squeeze also drops an N of 1")
def gather_coords_bare_squeeze(images, coords):
    rows, cols = coords.split(1, -1)
    return images[torch.arange(len(images))[:, None], :, rows.squeeze(), cols.squeeze()]


@wrong("gather_coords", "builds the flat positions inside the given coords")
def gather_coords_changes_coords(images, coords):
    flat = coords[..., 0]
    flat *= images.shape[3]
    flat += coords[..., 1]
    return images.flatten(2).mT.take_along_dim(flat[..., None], 1)


@wrong("gather_coords", "builds the flat positions in a loop over coords.tolist()")
def gather_coords_list_loop(images, coords):
    W = images.shape[3]
    flat = coords.new_tensor([[r * W + c for r, c in pairs] for pairs in coords.tolist()])
    return images.flatten(2).mT.take_along_dim(flat[..., None], 1)


@wrong("gather_coords", "multiplies the coords by strides made on the CPU")
def gather_coords_cpu_strides(images, coords):
    flat = (coords * torch.tensor([images.shape[3], 1])).sum(-1)
    return images.flatten(2).mT.take_along_dim(flat[..., None], 1)


@right("gather_or_fill")
def gather_or_fill_by_clamp_and_mask(images, flat, fill):
    pixels = images.flatten(2)
    safe = flat.clamp(0, pixels.shape[2] - 1)
    return pixels.take_along_dim(safe[:, None], 2).masked_fill((safe != flat)[:, None], fill)


@right("gather_or_fill")
def gather_or_fill_by_sentinel_pixels(images, flat, fill):
    pixels = F.pad(images.flatten(2), (1, 1), value=fill)
    index = (flat + 1).clamp(0, pixels.shape[2] - 1)
    return pixels.gather(2, index[:, None].expand(-1, images.shape[1], -1))


@right("gather_or_fill")
def gather_or_fill_by_writing_valid_ones(images, flat, fill):
    B, C, H, W = images.shape
    b, n = ((flat >= 0) & (flat < H * W)).nonzero(as_tuple=True)
    out = images.new_full((B, C, flat.shape[1]), fill)
    out[b, :, n] = images.flatten(2)[b, :, flat[b, n]]
    return out


@right("gather_or_fill")
def gather_or_fill_by_matching(images, flat, fill):
    pixels = images.flatten(2)
    hits = (flat[..., None] == torch.arange(pixels.shape[2], device=flat.device))[:, None]
    return torch.where(hits.any(3), torch.where(hits, pixels[:, :, None], 0).sum(3), fill)


def _read_clamped(images, flat):
    pixels = images.flatten(2)
    return pixels.take_along_dim(flat.clamp(0, pixels.shape[2] - 1)[:, None], 2)


def _outside(images, flat):
    return ((flat < 0) | (flat >= images.shape[2] * images.shape[3]))[:, None]


@wrong("gather_or_fill", "clamps and never fills")
def gather_or_fill_only_clamps(images, flat, fill):
    return _read_clamped(images, flat)


@wrong("gather_or_fill", "a negative position is not filled")
def gather_or_fill_upper_bound_only(images, flat, fill):
    H, W = images.shape[2:]
    return _read_clamped(images, flat).masked_fill((flat >= H * W)[:, None], fill)


@wrong("gather_or_fill", "position H * W counts as inside")
def gather_or_fill_keeps_end(images, flat, fill):
    H, W = images.shape[2:]
    return _read_clamped(images, flat).masked_fill(((flat < 0) | (flat > H * W))[:, None], fill)


@wrong("gather_or_fill", "position 0 counts as outside")
def gather_or_fill_drops_zero(images, flat, fill):
    H, W = images.shape[2:]
    return torch.where(((flat > 0) & (flat < H * W))[:, None], _read_clamped(images, flat), fill)


@wrong("gather_or_fill", "blends by multiplying, which gives NaN for a fill of -inf")
def gather_or_fill_multiplies(images, flat, fill):
    outside = _outside(images, flat).to(images.dtype)
    return _read_clamped(images, flat) * (1 - outside) + fill * outside


@wrong("gather_or_fill", "always fills with 0")
def gather_or_fill_zero(images, flat, fill):
    return _read_clamped(images, flat) * ~_outside(images, flat)


@wrong("gather_or_fill", "the fill is rounded to float32")
def gather_or_fill_float32_fill(images, flat, fill):
    value = torch.tensor(fill, device=images.device)
    return torch.where(_outside(images, flat), value, _read_clamped(images, flat))


@wrong("gather_or_fill", "clamp_ changes the given positions")
def gather_or_fill_clamps_input(images, flat, fill):
    outside = _outside(images, flat)
    pixels = images.flatten(2)
    flat.clamp_(0, pixels.shape[2] - 1)
    return pixels.take_along_dim(flat[:, None], 2).masked_fill(outside, fill)


@wrong("gather_or_fill", "fills through .data, so filled entries still send gradient back")
def gather_or_fill_leaks_gradient(images, flat, fill):
    out = _read_clamped(images, flat)
    out.data.masked_fill_(_outside(images, flat), fill)
    return out


@right("pick_channels")
def pick_channels_by_brackets(images, channels):
    return images[torch.arange(len(images))[:, None], channels]


@right("pick_channels")
def pick_channels_by_gather(images, channels):
    return images.gather(1, channels[..., None, None].expand(-1, -1, *images.shape[2:]))


@right("pick_channels")
def pick_channels_by_index_select(images, channels):
    B, C = images.shape[:2]
    planes = channels + C * torch.arange(B, device=images.device)[:, None]
    return images.flatten(0, 1).index_select(0, planes.flatten()).unflatten(0, channels.shape)


@right("pick_channels")
def pick_channels_by_diagonal(images, channels):
    return images[:, channels].diagonal(dim1=0, dim2=1).movedim(-1, 0)


@wrong("pick_channels", "every image uses the first image's channels")
def pick_channels_first_row(images, channels):
    return images[:, channels[0]]


@wrong("pick_channels", "pairs every image with every row of channels")
def pick_channels_all_pairs(images, channels):
    return images[:, channels]


@wrong("pick_channels", "gather does not broadcast, so only one pixel is read")
def pick_channels_unexpanded(images, channels):
    return images.gather(1, channels[..., None, None])


@wrong("pick_channels", "the batch index broadcasts along K")
def pick_channels_flat_batch_index(images, channels):
    return images[torch.arange(len(images)), channels]


@wrong("pick_channels", "offsets each image by K where C was meant")
def pick_channels_wrong_offset(images, channels):
    B, K = channels.shape
    return images.flatten(0, 1)[channels + K * torch.arange(B, device=images.device)[:, None]]


@wrong("pick_channels", "returns the channels in ascending order")
def pick_channels_sorted(images, channels):
    return images[torch.arange(len(images))[:, None], channels.sort(1).values]


@wrong("pick_channels", "+= adds the offsets to the given channels")
def pick_channels_changes_channels(images, channels):
    B, C = images.shape[:2]
    channels += C * torch.arange(B, device=images.device)[:, None]
    return images.flatten(0, 1)[channels]


@wrong("pick_channels", "loops over K")
def pick_channels_loop(images, channels):
    batch = torch.arange(len(images))
    return torch.stack([images[batch, column] for column in channels.T], 1)


@right("last_token")
def last_token_by_brackets(hidden, lengths):
    return hidden[torch.arange(len(hidden)), lengths - 1]


@right("last_token")
def last_token_by_gather(hidden, lengths):
    return hidden.gather(1, (lengths - 1)[:, None, None].expand(-1, 1, hidden.shape[2]))[:, 0]


@right("last_token")
def last_token_by_mask(hidden, lengths):
    return hidden[torch.arange(1, hidden.shape[1] + 1, device=hidden.device) == lengths[:, None]]


@right("last_token")
def last_token_by_packed_rows(hidden, lengths):
    real = torch.arange(hidden.shape[1], device=hidden.device) < lengths[:, None]
    return hidden[real][lengths.cumsum(0) - 1]


@wrong("last_token", "takes the last step, padding or not")
def last_token_ignores_lengths(hidden, lengths):
    return hidden[:, -1]


@wrong("last_token", "reads one step too far, and clamps to hide it")
def last_token_one_too_far(hidden, lengths):
    return hidden[torch.arange(len(hidden)), lengths.clamp(max=hidden.shape[1] - 1)]


@wrong("last_token", "pairs every row with every length")
def last_token_all_pairs(hidden, lengths):
    return hidden[:, lengths - 1]


@wrong("last_token", "looks for the first padding step, which a full row lacks")
def last_token_first_padding(hidden, lengths):
    padding = torch.arange(hidden.shape[1], device=hidden.device) >= lengths[:, None]
    return hidden[torch.arange(len(hidden)), (padding.int().argmax(1) - 1).clamp(min=0)]


@wrong("last_token", "a bare squeeze drops a B or D of 1")
def last_token_bare_squeeze(hidden, lengths):
    return hidden.take_along_dim((lengths - 1)[:, None, None], 1).squeeze()


@wrong("last_token", "-= changes the given lengths")
def last_token_changes_lengths(hidden, lengths):
    lengths -= 1
    return hidden[torch.arange(len(hidden)), lengths]


@wrong("last_token", "compares the lengths with steps made on the CPU")
def last_token_cpu_steps(hidden, lengths):
    return hidden[torch.arange(1, hidden.shape[1] + 1) == lengths[:, None]]


@wrong("last_token", "builds the positions in a loop over a NumPy array")
def last_token_numpy_loop(hidden, lengths):
    T = hidden.shape[1]
    rows = [b * T + int(length) - 1 for b, length in enumerate(lengths.cpu().numpy())]
    return hidden.flatten(0, 1)[rows]


@right("crop_patches")
def crop_patches_by_brackets(images, corners, size):
    steps = torch.arange(size, device=images.device)
    rows, cols = corners[:, :1] + steps, corners[:, 1:] + steps
    batch = torch.arange(len(images), device=images.device)[:, None, None]
    return images[batch, :, rows[:, :, None], cols[:, None]].permute(0, 3, 1, 2)


@right("crop_patches")
def crop_patches_by_two_gathers(images, corners, size):
    steps = torch.arange(size, device=images.device)
    strips = images.take_along_dim((corners[:, :1] + steps)[:, None, :, None], 2)
    return strips.take_along_dim((corners[:, 1:] + steps)[:, None, None], 3)


@right("crop_patches")
def crop_patches_by_unfold(images, corners, size):
    windows = images.unfold(2, size, 1).unfold(3, size, 1)
    return windows[torch.arange(len(images)), :, corners[:, 0], corners[:, 1]]


@right("crop_patches")
def crop_patches_by_mask(images, corners, size):
    B, C, H, W = images.shape
    down = torch.arange(H, device=images.device)[:, None] - corners[:, 0, None, None]
    across = torch.arange(W, device=images.device) - corners[:, 1, None, None]
    inside = (down >= 0) & (down < size) & (across >= 0) & (across < size)
    return images.masked_select(inside[:, None]).view(B, C, size, size)


@wrong("crop_patches", "reads the corners as (left, top)")
def crop_patches_swapped_corner(images, corners, size):
    windows = images.unfold(2, size, 1).unfold(3, size, 1)
    return windows[torch.arange(len(images)), :, corners[:, 1], corners[:, 0]]


@wrong("crop_patches", "each patch is transposed")
def crop_patches_transposed(images, corners, size):
    windows = images.unfold(3, size, 1).unfold(2, size, 1)
    return windows[torch.arange(len(images)), :, corners[:, 0], corners[:, 1]]


@wrong("crop_patches", "every image uses the first corner")
def crop_patches_first_corner(images, corners, size):
    top, left = corners[0].tolist()
    return images[:, :, top : top + size, left : left + size]


@wrong("crop_patches", "the channels land last")
def crop_patches_channels_last(images, corners, size):
    steps = torch.arange(size, device=images.device)
    rows, cols = corners[:, :1] + steps, corners[:, 1:] + steps
    return images[torch.arange(len(images))[:, None, None], :, rows[:, :, None], cols[:, None]]


@wrong("crop_patches", "multiplies the row by H")
def crop_patches_height_for_width(images, corners, size):
    steps = torch.arange(size, device=images.device)
    rows, cols = corners[:, :1] + steps, corners[:, 1:] + steps
    flat = (rows[:, :, None] * images.shape[2] + cols[:, None]).flatten(1)
    return images.flatten(2).take_along_dim(flat[:, None], 2).unflatten(2, (size, size))


@wrong("crop_patches", "moves a patch that touches the bottom or right edge")
def crop_patches_tight_clamp(images, corners, size):
    B, _, H, W = images.shape
    tops = corners[:, 0].clamp(max=max(H - size - 1, 0))
    lefts = corners[:, 1].clamp(max=max(W - size - 1, 0))
    return images.unfold(2, size, 1).unfold(3, size, 1)[torch.arange(B), :, tops, lefts]


@wrong("crop_patches", "adds steps made on the CPU to the corners")
def crop_patches_cpu_steps(images, corners, size):
    steps = torch.arange(size)
    strips = images.take_along_dim((corners[:, :1] + steps)[:, None, :, None], 2)
    return strips.take_along_dim((corners[:, 1:] + steps)[:, None, None], 3)


@wrong("crop_patches", "loops over corners.tolist()")
def crop_patches_list_loop(images, corners, size):
    patches = []
    for b, (top, left) in enumerate(corners.tolist()):
        patches.append(images[b, :, top : top + size, left : left + size])
    return torch.stack(patches)


@right("token_logprobs")
def token_logprobs_by_log_softmax(logits, ids):
    return logits.log_softmax(-1).gather(-1, ids[..., None]).squeeze(-1)


@right("token_logprobs")
def token_logprobs_by_logsumexp(logits, ids):
    return logits.take_along_dim(ids[..., None], -1)[..., 0] - logits.logsumexp(-1)


@right("token_logprobs")
def token_logprobs_by_batch_loop(logits, ids):
    steps = torch.arange(ids.shape[1])
    return torch.stack([logits[b].log_softmax(-1)[steps, ids[b]] for b in range(len(ids))])


@right("token_logprobs")
def token_logprobs_by_cross_entropy(logits, ids):
    return -F.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none").view(ids.shape)


@right("token_logprobs")
def token_logprobs_by_margins(logits, ids):
    return -(logits - logits.gather(-1, ids[..., None])).logsumexp(-1)


@wrong("token_logprobs", "the log of a softmax underflows to -inf")
def token_logprobs_log_of_softmax(logits, ids):
    return logits.softmax(-1).gather(-1, ids[..., None]).squeeze(-1).log()


@wrong("token_logprobs", "exp overflows on large logits")
def token_logprobs_unshifted(logits, ids):
    return logits.gather(-1, ids[..., None]).squeeze(-1) - logits.exp().sum(-1).log()


@wrong("token_logprobs", "shifts by the global maximum, so low rows underflow")
def token_logprobs_global_maximum(logits, ids):
    shifted = logits - logits.max()
    return shifted.gather(-1, ids[..., None]).squeeze(-1) - shifted.exp().sum(-1).log()


@wrong("token_logprobs", "clamps the logits to avoid overflow")
def token_logprobs_clamped(logits, ids):
    return logits.clamp(-80, 80).log_softmax(-1).gather(-1, ids[..., None]).squeeze(-1)


@wrong("token_logprobs", "normalises over time")
def token_logprobs_over_time(logits, ids):
    return logits.log_softmax(1).gather(-1, ids[..., None]).squeeze(-1)


@wrong("token_logprobs", "returns the loss, which has the opposite sign")
def token_logprobs_loss(logits, ids):
    return F.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none").view(ids.shape)


@wrong("token_logprobs", "no gradient flows through the normaliser")
def token_logprobs_detached_normaliser(logits, ids):
    return logits.gather(-1, ids[..., None]).squeeze(-1) - logits.detach().logsumexp(-1)


@wrong("token_logprobs", "-= shifts the given logits")
def token_logprobs_changes_logits(logits, ids):
    logits -= logits.detach().amax(-1, keepdim=True)
    return logits.gather(-1, ids[..., None]).squeeze(-1) - logits.exp().sum(-1).log()


@wrong("token_logprobs", "a bare squeeze drops a B or T of 1")
def token_logprobs_bare_squeeze(logits, ids):
    return logits.log_softmax(-1).gather(-1, ids[..., None]).squeeze()


@wrong("token_logprobs", "the result is always float32")
def token_logprobs_float32(logits, ids):
    return logits.float().log_softmax(-1).gather(-1, ids[..., None]).squeeze(-1)


@wrong("token_logprobs", "loops over the tokens")
def token_logprobs_token_loop(logits, ids):
    B, T = ids.shape
    batch = torch.arange(B)
    return torch.stack([logits[:, t].log_softmax(-1)[batch, ids[:, t]] for t in range(T)], 1)
