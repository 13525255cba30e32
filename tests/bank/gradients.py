"""Model-written answers for lesson 06, gradients through indexing."""

import torch
import torch.nn.functional as F

from .entries import right, wrong


def _row_sums(rows, ids, num_rows):
    return rows.new_zeros(num_rows, rows.shape[1]).index_add(0, ids, rows)


def _pixel_sums(grad, flat, size):
    return grad.new_zeros(*grad.shape[:2], size).scatter_add(2, flat[:, None].expand_as(grad), grad)


@right("embedding_backward")
def embedding_backward_by_index_add(grad, ids, num_rows):
    return _row_sums(grad.flatten(0, 1), ids.flatten(), num_rows)


@right("embedding_backward")
def embedding_backward_by_index_put(grad, ids, num_rows):
    return grad.new_zeros(num_rows, grad.shape[2]).index_put_((ids,), grad, accumulate=True)


@right("embedding_backward")
def embedding_backward_by_one_hot(grad, ids, num_rows):
    return torch.einsum("btv,btd->vd", F.one_hot(ids, num_rows).to(grad.dtype), grad)


@right("embedding_backward")
def embedding_backward_by_sparse_tensor(grad, ids, num_rows):
    shape = (num_rows, grad.shape[2])
    rows = grad.flatten(0, 1)
    return torch.sparse_coo_tensor(
        ids.reshape(1, -1), rows, shape, check_invariants=True
    ).to_dense()


@wrong("embedding_backward", "+= keeps one row of a repeated id")
def embedding_backward_plus_equals(grad, ids, num_rows):
    out = grad.new_zeros(num_rows, grad.shape[2])
    out[ids] += grad
    return out


@wrong("embedding_backward", "averages the rows of a repeated id")
def embedding_backward_averaged(grad, ids, num_rows):
    counts = torch.bincount(ids.flatten(), minlength=num_rows).clamp(min=1)
    return _row_sums(grad.flatten(0, 1), ids.flatten(), num_rows) / counts[:, None]


@wrong("embedding_backward", "sizes the result from the largest id")
def embedding_backward_sized_by_ids(grad, ids, num_rows):
    return _row_sums(grad.flatten(0, 1), ids.flatten(), int(ids.max()) + 1)


@wrong("embedding_backward", "view fails on a non-contiguous grad")
def embedding_backward_viewed(grad, ids, num_rows):
    return _row_sums(grad.view(-1, grad.shape[2]), ids.flatten(), num_rows)


@wrong("embedding_backward", "treats id 0 as padding")
def embedding_backward_skips_row_zero(grad, ids, num_rows):
    real = ids != 0
    return _row_sums(grad[real], ids[real], num_rows)


@wrong("embedding_backward", "always returns float32")
def embedding_backward_float32(grad, ids, num_rows):
    return _row_sums(grad.flatten(0, 1).float(), ids.flatten(), num_rows)


@wrong("embedding_backward", "uses autograd")
def embedding_backward_with_autograd(grad, ids, num_rows):
    with torch.enable_grad():
        table = grad.new_zeros(num_rows, grad.shape[2], requires_grad=True)
        return torch.autograd.grad(table[ids], table, grad)[0]


@wrong("embedding_backward", "loops over the batch")
def embedding_backward_looped(grad, ids, num_rows):
    out = grad.new_zeros(num_rows, grad.shape[2])
    for b in range(len(ids)):
        out.index_add_(0, ids[b], grad[b])
    return out


@right("gather_pixels_backward")
def gather_pixels_backward_by_scatter_add(grad, flat, height, width):
    return _pixel_sums(grad, flat, height * width).unflatten(2, (height, width))


@right("gather_pixels_backward")
def gather_pixels_backward_by_channels_last_index_put(grad, flat, height, width):
    B, C, _ = grad.shape
    index = (torch.arange(B, device=flat.device)[:, None], flat // width, flat % width)
    out = grad.new_zeros(B, height, width, C)
    return out.index_put_(index, grad.transpose(1, 2), accumulate=True).permute(0, 3, 1, 2)


@right("gather_pixels_backward")
def gather_pixels_backward_by_row_and_column_one_hots(grad, flat, height, width):
    rows = F.one_hot(flat // width, height).to(grad.dtype)
    cols = F.one_hot(flat % width, width).to(grad.dtype)
    return torch.einsum("bcn,bnh,bnw->bchw", grad, rows, cols)


@right("gather_pixels_backward")
def gather_pixels_backward_by_weighted_bincount(grad, flat, height, width):
    B, C, _ = grad.shape
    size = height * width
    cells = torch.arange(B * C, device=flat.device).view(B, C, 1) * size + flat[:, None]
    sums = torch.bincount(cells.flatten(), grad.detach().flatten(), minlength=B * C * size)
    return sums.view(B, C, height, width)


@wrong("gather_pixels_backward", "scatter keeps one value of a repeated position")
def gather_pixels_backward_overwrites(grad, flat, height, width):
    out = grad.new_zeros(*grad.shape[:2], height * width)
    return out.scatter_(2, flat[:, None].expand_as(grad), grad).unflatten(2, (height, width))


@wrong("gather_pixels_backward", "scatter_add does not broadcast, so only channel 0 is filled")
def gather_pixels_backward_unexpanded(grad, flat, height, width):
    out = grad.new_zeros(*grad.shape[:2], height * width)
    return out.scatter_add_(2, flat[:, None], grad).unflatten(2, (height, width))


@wrong("gather_pixels_backward", "splits the position by the height")
def gather_pixels_backward_by_height(grad, flat, height, width):
    B, C, _ = grad.shape
    index = (torch.arange(B, device=flat.device)[:, None], flat // height, flat % height)
    out = grad.new_zeros(B, height, width, C)
    return out.index_put_(index, grad.transpose(1, 2), accumulate=True).permute(0, 3, 1, 2)


@wrong("gather_pixels_backward", "uses the first image's positions for every image")
def gather_pixels_backward_shared_positions(grad, flat, height, width):
    out = grad.new_zeros(*grad.shape[:2], height * width)
    return out.index_add_(2, flat[0], grad).unflatten(2, (height, width))


@wrong("gather_pixels_backward", "reshapes channels-last sums instead of permuting them")
def gather_pixels_backward_reshaped(grad, flat, height, width):
    B, C, _ = grad.shape
    size = height * width
    cells = torch.arange(B, device=flat.device)[:, None] * size + flat
    sums = _row_sums(grad.transpose(1, 2).reshape(-1, C), cells.flatten(), B * size)
    return sums.reshape(B, C, height, width)


@wrong("gather_pixels_backward", "adds the image offsets to the caller's positions")
def gather_pixels_backward_changes_flat(grad, flat, height, width):
    B, C, _ = grad.shape
    size = height * width
    flat += torch.arange(B, device=flat.device)[:, None] * size
    sums = _row_sums(grad.transpose(1, 2).reshape(-1, C), flat.flatten(), B * size)
    return sums.view(B, height, width, C).permute(0, 3, 1, 2)


@wrong("gather_pixels_backward", "makes the result on the CPU")
def gather_pixels_backward_on_cpu(grad, flat, height, width):
    out = torch.zeros(*grad.shape[:2], height * width, dtype=grad.dtype)
    return out.scatter_add_(2, flat[:, None].expand_as(grad), grad).unflatten(2, (height, width))


@wrong("gather_pixels_backward", "uses autograd through torch.func.vjp")
def gather_pixels_backward_with_vjp(grad, flat, height, width):
    def forward(images):
        return images.flatten(2).gather(2, flat[:, None].expand_as(grad))

    _, pull_back = torch.func.vjp(forward, grad.new_zeros(*grad.shape[:2], height, width))
    return pull_back(grad)[0]


@right("masked_log")
def masked_log_by_filling_with_one(x, mask):
    return x.masked_fill(~mask, 1).log()


@right("masked_log")
def masked_log_by_selecting(x, mask):
    out = torch.zeros_like(x)
    out[mask] = x[mask].log()
    return out


@right("masked_log")
def masked_log_by_arithmetic(x, mask):
    return (x * mask + ~mask).log()


@right("masked_log")
def masked_log_by_clamping_to_tiny(x, mask):
    return torch.where(mask, x.clamp(min=torch.finfo(x.dtype).tiny).log(), 0)


@wrong("masked_log", "where after the log gives a NaN gradient at a masked 0")
def masked_log_where_after(x, mask):
    return torch.where(mask, x.log(), 0)


@wrong("masked_log", "nan_to_num mends the values but not the gradient")
def masked_log_nan_to_num(x, mask):
    return (x.log() * mask).nan_to_num(0)


@wrong("masked_log", "a clamp at 1e-12 changes small entries")
def masked_log_clamped(x, mask):
    return x.clamp(min=1e-12).log() * mask


@wrong("masked_log", "an added epsilon changes small entries")
def masked_log_epsilon(x, mask):
    return torch.where(mask, (x.abs() + 1e-20).log(), 0)


@wrong("masked_log", "ignores the mask and keeps every positive entry")
def masked_log_by_sign(x, mask):
    return torch.where(x > 0, x, 1).log()


@wrong("masked_log", "writes the ones into the caller's x")
def masked_log_changes_x(x, mask):
    x[~mask] = 1
    return x.log()


@wrong("masked_log", "x - 1 rounds a small entry away before log1p")
def masked_log_log1p(x, mask):
    return ((x - 1) * mask).log1p()


@wrong("masked_log", "detaches the copy, so no gradient flows")
def masked_log_detached(x, mask):
    safe = x.detach().clone()
    safe[~mask] = 1
    return safe.log()
