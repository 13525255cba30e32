"""Model-written answers for lesson 02, indexing against stack."""

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from .entries import right, wrong


@right("make_batch")
def make_batch_by_stack(samples):
    return torch.stack(samples)


@right("make_batch")
def make_batch_by_filling(samples):
    out = samples[0].new_empty(len(samples), *samples[0].shape)
    for n, sample in enumerate(samples):
        out[n] = sample
    return out


@right("make_batch")
def make_batch_by_cat_and_unflatten(samples):
    return torch.cat(samples).unflatten(0, (len(samples), -1))


@right("make_batch")
def make_batch_by_collate(samples):
    return torch.utils.data.default_collate(samples)


@wrong("make_batch", "cat joins the channels and adds no dimension")
def make_batch_cat(samples):
    return torch.cat(samples)


@wrong("make_batch", "stacks along dimension 1, then reshapes to fit")
def make_batch_scrambled(samples):
    return torch.stack(samples, 1).reshape(len(samples), *samples[0].shape)


@wrong("make_batch", "a single sample comes back as a view")
def make_batch_growing(samples):
    out = samples[0][None]
    for sample in samples[1:]:
        out = torch.cat([out, sample[None]])
    return out


@wrong("make_batch", "empties the given list")
def make_batch_pops(samples):
    rows = []
    while samples:
        rows.append(samples.pop(0))
    return torch.stack(rows)


@wrong("make_batch", "the batch is always float32")
def make_batch_float32(samples):
    out = torch.empty(len(samples), *samples[0].shape, device=samples[0].device)
    for n, sample in enumerate(samples):
        out[n] = sample
    return out


@wrong("make_batch", "the batch is made on the CPU")
def make_batch_on_cpu(samples):
    out = torch.empty(len(samples), *samples[0].shape, dtype=samples[0].dtype)
    for n, sample in enumerate(samples):
        out[n] = sample
    return out


@wrong("make_batch", "rebuilding from lists loses the gradient")
def make_batch_from_lists(samples):
    return samples[0].new_tensor([sample.tolist() for sample in samples])


@wrong("make_batch", "loops over each sample's channels")
def make_batch_channel_loop(samples):
    out = samples[0].new_empty(len(samples), *samples[0].shape)
    for n, sample in enumerate(samples):
        for c in range(len(sample)):
            out[n, c] = sample[c]
    return out


@right("to_rgb")
def to_rgb_by_stack(red, green, blue):
    return torch.stack([red, green, blue], -1)


@right("to_rgb")
def to_rgb_by_filling(red, green, blue):
    out = torch.empty(*red.shape, 3).to(red)
    out[..., 0], out[..., 1], out[..., 2] = red, green, blue
    return out


@right("to_rgb")
def to_rgb_by_permute(red, green, blue):
    return torch.cat([red, green, blue]).unflatten(0, (3, -1)).permute(1, 2, 0)


@right("to_rgb")
def to_rgb_by_where(red, green, blue):
    k = torch.arange(3, device=red.device)
    rest = torch.where(k == 1, green[..., None], blue[..., None])
    return torch.where(k == 0, red[..., None], rest)


@wrong("to_rgb", "the channels come first")
def to_rgb_channels_first(red, green, blue):
    return torch.stack([red, green, blue])


@wrong("to_rgb", "reshapes where it should permute")
def to_rgb_reshaped(red, green, blue):
    return torch.stack([red, green, blue]).reshape(*red.shape, 3)


@wrong("to_rgb", "transpose also swaps rows and columns")
def to_rgb_transposed(red, green, blue):
    return torch.stack([red, green, blue]).transpose(0, 2)


@wrong("to_rgb", "the order is blue, green, red")
def to_rgb_reversed(red, green, blue):
    return torch.stack([blue, green, red], -1)


@wrong("to_rgb", "a bare squeeze drops a single row or column")
def to_rgb_bare_squeeze(red, green, blue):
    return torch.dstack([red, green, blue]).squeeze()


@wrong("to_rgb", "view needs contiguous inputs")
def to_rgb_contiguous_only(red, green, blue):
    return torch.stack([red.view(-1), green.view(-1), blue.view(-1)], 1).view(*red.shape, 3)


@wrong("to_rgb", "the picture is always float32")
def to_rgb_float32(red, green, blue):
    out = torch.zeros(*red.shape, 3, device=red.device)
    out[..., 0], out[..., 1], out[..., 2] = red, green, blue
    return out


@right("interleave")
def interleave_by_stack(a, b):
    return torch.stack([a, b], 1).flatten(0, 1)


@right("interleave")
def interleave_by_slices(a, b):
    out = a.new_empty(2 * len(a), a.shape[1])
    out[0::2], out[1::2] = a, b
    return out


@right("interleave")
def interleave_by_wide_rows(a, b):
    return torch.cat([a, b], 1).reshape(-1, a.shape[1])


@right("interleave")
def interleave_by_stable_sort(a, b):
    order = torch.arange(len(a), device=a.device).repeat(2).argsort(stable=True)
    return torch.cat([a, b])[order]


@wrong("interleave", "stacks along dimension 0, so all of a comes first")
def interleave_stack_first(a, b):
    return torch.stack([a, b]).flatten(0, 1)


@wrong("interleave", "interleaves elements, not rows")
def interleave_elements(a, b):
    return torch.stack([a, b], -1).reshape(-1, a.shape[1])


@wrong("interleave", "starts with b")
def interleave_b_first(a, b):
    return torch.stack([b, a], 1).flatten(0, 1)


@wrong("interleave", "repeat tiles a where repeat_interleave was meant")
def interleave_tiled(a, b):
    out = a.repeat(2, 1)
    out[1::2] = b
    return out


@wrong("interleave", "loops over the rows")
def interleave_loop(a, b):
    return torch.stack([row for pair in zip(a, b, strict=True) for row in pair])


@wrong("interleave", "no gradient reaches b")
def interleave_b_detached(a, b):
    out = a.repeat_interleave(2, 0)
    out[1::2] = b.data
    return out


@wrong("interleave", "the result is made on the CPU")
def interleave_on_cpu(a, b):
    out = torch.empty(2 * len(a), a.shape[1], dtype=a.dtype)
    out[0::2], out[1::2] = a, b
    return out


@right("merge_batches")
def merge_batches_by_cat(batches):
    return torch.cat(batches)


@right("merge_batches")
def merge_batches_by_filling(batches):
    out = batches[0].new_empty(sum(len(batch) for batch in batches), batches[0].shape[1])
    start = 0
    for batch in batches:
        out[start : start + len(batch)] = batch
        start += len(batch)
    return out


@right("merge_batches")
def merge_batches_by_growing(batches):
    # One batch comes back as itself, which the contract allows.
    out = batches[0]
    for batch in batches[1:]:
        out = torch.vstack([out, batch])
    return out


@right("merge_batches")
def merge_batches_by_padding_then_masking(batches):
    padded = pad_sequence(batches, batch_first=True)
    sizes = torch.tensor([len(batch) for batch in batches])
    return padded[torch.arange(padded.shape[1]) < sizes[:, None]]


@wrong("merge_batches", "stack needs batches of one size")
def merge_batches_stack(batches):
    return torch.stack(batches).flatten(0, 1)


@wrong("merge_batches", "each batch goes in front of the earlier ones")
def merge_batches_prepends(batches):
    out = batches[0]
    for batch in batches[1:]:
        out = torch.cat([batch, out])
    return out


@wrong("merge_batches", "the offsets assume batches of one size")
def merge_batches_even_offsets(batches):
    out = batches[0].new_zeros(sum(len(batch) for batch in batches), batches[0].shape[1])
    for k, batch in enumerate(batches):
        out[k * len(batch) : (k + 1) * len(batch)] = batch
    return out


@wrong("merge_batches", "the offset is set, not advanced, which shows from the third batch")
def merge_batches_stuck_offset(batches):
    out = batches[0].new_zeros(sum(len(batch) for batch in batches), batches[0].shape[1])
    start = 0
    for batch in batches:
        out[start : start + len(batch)] = batch
        start = len(batch)
    return out


@wrong("merge_batches", "a bare squeeze breaks when D is 1")
def merge_batches_bare_squeeze(batches):
    return torch.vstack([batch.squeeze() for batch in batches])


@wrong("merge_batches", "loops over each batch's rows")
def merge_batches_row_loop(batches):
    return torch.stack([row for batch in batches for row in batch])


@wrong("merge_batches", "the empty starting tensor is made on the CPU")
def merge_batches_cpu_seed(batches):
    out = torch.empty(0, batches[0].shape[1], dtype=batches[0].dtype)
    for batch in batches:
        out = torch.cat([out, batch])
    return out


@wrong("merge_batches", "takes the first batch out of the given list")
def merge_batches_pops(batches):
    out = batches.pop(0)
    for batch in batches:
        out = torch.cat([out, batch])
    return out


@right("shifted_copies")
def shifted_copies_by_roll(x, shifts):
    return torch.stack([x.roll(shift, 1) for shift in shifts])


@right("shifted_copies")
def shifted_copies_by_index(x, shifts):
    # The index stays on the CPU, which is legal inside brackets.
    W = x.shape[1]
    return x[:, (torch.arange(W) - torch.tensor(shifts)[:, None]) % W].transpose(0, 1)


@right("shifted_copies")
def shifted_copies_by_windows_of_doubled(x, shifts):
    W = x.shape[1]
    windows = torch.cat([x, x], 1).unfold(1, W, 1).transpose(0, 1)
    return windows[[-shift % W for shift in shifts]]


@wrong("shifted_copies", "rolls left")
def shifted_copies_left(x, shifts):
    return torch.stack([x.roll(-shift, 1) for shift in shifts])


@wrong("shifted_copies", "roll without a dimension carries entries into the next row")
def shifted_copies_flat_roll(x, shifts):
    return torch.stack([x.roll(shift) for shift in shifts])


@wrong("shifted_copies", "rolls along H")
def shifted_copies_down(x, shifts):
    return torch.stack([x.roll(shift, 0) for shift in shifts])


@wrong("shifted_copies", "each shift adds to the earlier ones")
def shifted_copies_cumulative(x, shifts):
    planes = []
    for shift in shifts:
        x = x.roll(shift, 1)
        planes.append(x)
    return torch.stack(planes)


@wrong("shifted_copies", "slices clamp, so a shift beyond W does nothing")
def shifted_copies_unwrapped(x, shifts):
    return torch.stack([torch.cat([x[:, -shift:], x[:, :-shift]], 1) for shift in shifts])


@wrong("shifted_copies", "a negative shift goes right too")
def shifted_copies_absolute(x, shifts):
    return torch.stack([x.roll(abs(shift), 1) for shift in shifts])


@wrong("shifted_copies", "a repeated shift gives one plane")
def shifted_copies_keyed_by_shift(x, shifts):
    planes = {shift: x.roll(shift, 1) for shift in shifts}
    return torch.stack(list(planes.values()))


@wrong("shifted_copies", "builds the columns in a loop over W")
def shifted_copies_column_loop(x, shifts):
    W = x.shape[1]
    return torch.stack([x[:, [(c - shift) % W for c in range(W)]] for shift in shifts])


@right("pad_and_stack")
def pad_and_stack_by_pad_sequence(sequences, pad_value):
    batch = pad_sequence(sequences, batch_first=True, padding_value=pad_value)
    lengths = torch.tensor([len(s) for s in sequences], device=batch.device)
    return batch, torch.arange(batch.shape[1], device=batch.device) < lengths[:, None]


@right("pad_and_stack")
def pad_and_stack_by_filling(sequences, pad_value):
    batch = sequences[0].new_full((len(sequences), max(map(len, sequences))), pad_value)
    mask = torch.zeros_like(batch, dtype=torch.bool)
    for n, s in enumerate(sequences):
        batch[n, : len(s)] = s
        mask[n, : len(s)] = True
    return batch, mask


@right("pad_and_stack")
def pad_and_stack_by_masked_scatter(sequences, pad_value):
    values = torch.cat(sequences)
    lengths = torch.tensor([len(s) for s in sequences])
    mask = (torch.arange(int(lengths.max())) < lengths[:, None]).to(values.device)
    return values.new_full(mask.shape, pad_value).masked_scatter(mask, values), mask


def _padded(sequences, pad_value):
    longest = max(map(len, sequences))
    return torch.stack([F.pad(s, (0, longest - len(s)), value=pad_value) for s in sequences])


def _real_entries(sequences):
    steps = torch.arange(max(map(len, sequences)), device=sequences[0].device)
    return torch.stack([steps < len(s) for s in sequences])


@wrong("pad_and_stack", "the mask misses real entries that equal pad_value")
def pad_and_stack_mask_from_values(sequences, pad_value):
    batch = _padded(sequences, pad_value)
    return batch, batch != pad_value


@wrong("pad_and_stack", "the mask is True on the padding")
def pad_and_stack_inverted_mask(sequences, pad_value):
    return _padded(sequences, pad_value), ~_real_entries(sequences)


@wrong("pad_and_stack", "the mask is one entry too long")
def pad_and_stack_long_mask(sequences, pad_value):
    batch = _padded(sequences, pad_value)
    steps = torch.arange(batch.shape[1], device=batch.device)
    return batch, torch.stack([steps <= len(s) for s in sequences])


@wrong("pad_and_stack", "the mask holds floats")
def pad_and_stack_float_mask(sequences, pad_value):
    return _padded(sequences, pad_value), _padded([torch.ones_like(s) for s in sequences], 0)


@wrong("pad_and_stack", "always pads with 0")
def pad_and_stack_ignores_value(sequences, pad_value):
    return pad_sequence(sequences, batch_first=True), _real_entries(sequences)


@wrong("pad_and_stack", "pads on the left")
def pad_and_stack_on_left(sequences, pad_value):
    batch = pad_sequence(sequences, True, pad_value, padding_side="left")
    return batch, _real_entries(sequences).flip(1)


@wrong("pad_and_stack", "the mask is made on the CPU")
def pad_and_stack_cpu_mask(sequences, pad_value):
    batch = _padded(sequences, pad_value)
    lengths = torch.tensor([len(s) for s in sequences])
    return batch, torch.arange(batch.shape[1]) < lengths[:, None]


@wrong("pad_and_stack", "pads the given list in place")
def pad_and_stack_changes_list(sequences, pad_value):
    mask = _real_entries(sequences)
    for n, s in enumerate(sequences):
        sequences[n] = F.pad(s, (0, mask.shape[1] - len(s)), value=pad_value)
    return torch.stack(sequences), mask


@wrong("pad_and_stack", "builds the mask entry by entry")
def pad_and_stack_mask_loop(sequences, pad_value):
    batch = _padded(sequences, pad_value)
    mask = [[t < len(s) for t in range(batch.shape[1])] for s in sequences]
    return batch, torch.tensor(mask, device=batch.device)
