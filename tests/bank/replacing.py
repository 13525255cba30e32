"""Model-written answers for lesson 05, slice replacement."""

import torch
import torch.nn.functional as F

from .entries import right, wrong


def _window(x, box):
    top, left, height, width = box
    return x[:, :, top : top + height, left : left + width]


def _replaced(target, block, box):
    out = target.clone()
    _window(out, box)[...] = block
    return out


def _margins(target, box):
    """The F.pad amounts that grow a block of the box's size to the target's."""
    top, left, height, width = box
    return left, target.shape[3] - left - width, top, target.shape[2] - top - height


def _inside(target, box):
    mask = torch.zeros_like(target, dtype=torch.bool)
    _window(mask, box).fill_(True)
    return mask


def _resized(patch, box):
    return F.interpolate(patch, size=tuple(box[2:]), mode="bilinear", align_corners=False)


def _cropped(patch, box):
    """Cut each dimension that exceeds the box, and leave the others."""
    height, width = box[2:]
    top, left = max(patch.shape[2] - height, 0) // 2, max(patch.shape[3] - width, 0) // 2
    return _window(patch, (top, left, height, width))


def _padded(patch, box, mode="constant"):
    """Pad each dimension that falls short of the box, and leave the others."""
    rows, cols = max(box[2] - patch.shape[2], 0), max(box[3] - patch.shape[3], 0)
    return F.pad(patch, (cols // 2, cols - cols // 2, rows // 2, rows - rows // 2), mode)


@right("replace_resized")
def replace_resized_by_interpolate(target, patch, box):
    return _replaced(target, _resized(patch, box), box)


@right("replace_resized")
def replace_resized_by_grid_sample(target, patch, box):
    identity = torch.eye(2, 3, dtype=patch.dtype, device=patch.device).expand(len(patch), 2, 3)
    grid = F.affine_grid(identity, (*patch.shape[:2], *box[2:]), align_corners=False)
    block = F.grid_sample(patch, grid, padding_mode="border", align_corners=False)
    return torch.where(_inside(target, box), F.pad(block, _margins(target, box)), target)


@right("replace_resized")
def replace_resized_by_weight_matrices(target, patch, box):
    def weights(old, new):
        centres = (torch.arange(new, dtype=torch.float64) + 0.5) * old / new - 0.5
        distances = centres.clamp(0, old - 1)[:, None] - torch.arange(old)
        return (1 - distances.abs()).clamp(min=0).to(patch)

    block = weights(patch.shape[2], box[2]) @ patch @ weights(patch.shape[3], box[3]).T
    return target.masked_scatter(_inside(target, box), block)


@wrong("replace_resized", "interpolate defaults to nearest")
def replace_resized_nearest(target, patch, box):
    return _replaced(target, F.interpolate(patch, size=tuple(box[2:])), box)


@wrong("replace_resized", "aligns the corners")
def replace_resized_aligned_corners(target, patch, box):
    block = F.interpolate(patch, size=tuple(box[2:]), mode="bilinear", align_corners=True)
    return _replaced(target, block, box)


@wrong("replace_resized", "antialiases, which shows when the patch shrinks")
def replace_resized_antialiased(target, patch, box):
    block = F.interpolate(patch, size=tuple(box[2:]), mode="bilinear", antialias=True)
    return _replaced(target, block, box)


@wrong("replace_resized", "resizes to (width, height)")
def replace_resized_swapped_size(target, patch, box):
    return _replaced(target, F.interpolate(patch, size=(box[3], box[2]), mode="bilinear"), box)


@wrong("replace_resized", "uses the height's scale factor for both dimensions")
def replace_resized_one_factor(target, patch, box):
    block = F.interpolate(patch, scale_factor=box[2] / patch.shape[2], mode="bilinear")
    return _replaced(target, block, box)


@wrong("replace_resized", "writes into the target")
def replace_resized_in_place(target, patch, box):
    _window(target, box)[...] = _resized(patch, box)
    return target


@wrong("replace_resized", "no gradient reaches the target")
def replace_resized_detached_target(target, patch, box):
    return _replaced(target.detach(), _resized(patch, box), box)


@wrong("replace_resized", "resizes in float32, and the assignment casts back")
def replace_resized_through_float32(target, patch, box):
    return _replaced(target, _resized(patch.float(), box), box)


@wrong("replace_resized", "loops over the batch")
def replace_resized_batch_loop(target, patch, box):
    return _replaced(target, torch.cat([_resized(one[None], box) for one in patch]), box)


@right("replace_cropped")
def replace_cropped_by_slices(target, patch, box):
    return _replaced(target, _cropped(patch, box), box)


@right("replace_cropped")
def replace_cropped_by_slice_scatter(target, patch, box):
    top, left, height, width = box
    block = patch.narrow(2, (patch.shape[2] - height) // 2, height)
    block = block.narrow(3, (patch.shape[3] - width) // 2, width)
    band = target.narrow(2, top, height).slice_scatter(block, 3, left, left + width)
    return target.slice_scatter(band, 2, top, top + height)


@right("replace_cropped")
def replace_cropped_by_middle_window(target, patch, box):
    windows = patch.unfold(2, box[2], 1).unfold(3, box[3], 1)
    block = windows[:, :, (windows.shape[2] - 1) // 2, (windows.shape[3] - 1) // 2]
    return torch.where(_inside(target, box), F.pad(block, _margins(target, box)), target)


@wrong("replace_cropped", "keeps the patch's top left corner")
def replace_cropped_corner(target, patch, box):
    return _replaced(target, patch[:, :, : box[2], : box[3]], box)


@wrong("replace_cropped", "rounds an odd excess up")
def replace_cropped_rounds_up(target, patch, box):
    height, width = box[2:]
    top, left = (patch.shape[2] - height + 1) // 2, (patch.shape[3] - width + 1) // 2
    return _replaced(target, _window(patch, (top, left, height, width)), box)


@wrong("replace_cropped", "halves the sizes apart, which is off for an even patch in an odd box")
def replace_cropped_halves_apart(target, patch, box):
    height, width = box[2:]
    top, left = patch.shape[2] // 2 - height // 2, patch.shape[3] // 2 - width // 2
    return _replaced(target, _window(patch, (top, left, height, width)), box)


@wrong("replace_cropped", "round() sends an excess of 3 to 2")
def replace_cropped_round_half_even(target, patch, box):
    height, width = box[2:]
    top, left = round((patch.shape[2] - height) / 2), round((patch.shape[3] - width) / 2)
    return _replaced(target, _window(patch, (top, left, height, width)), box)


@wrong("replace_cropped", "a stop of -0 empties a dimension that already fits")
def replace_cropped_negative_zero(target, patch, box):
    rows, cols = patch.shape[2] - box[2], patch.shape[3] - box[3]
    block = patch[:, :, rows // 2 : -(rows - rows // 2), cols // 2 : -(cols - cols // 2)]
    return _replaced(target, block, box)


@wrong("replace_cropped", "contiguous() is no copy of a contiguous target")
def replace_cropped_contiguous_for_clone(target, patch, box):
    out = target.contiguous()
    _window(out, box)[...] = _cropped(patch, box)
    return out


@wrong("replace_cropped", "a box that covers the target gives a view of the patch")
def replace_cropped_returns_view(target, patch, box):
    block = _cropped(patch, box)
    return block if block.shape == target.shape else _replaced(target, block, box)


@wrong("replace_cropped", "no gradient reaches the patch")
def replace_cropped_detached_patch(target, patch, box):
    return _replaced(target, _cropped(patch, box).detach(), box)


@right("replace_padded")
def replace_padded_by_pad(target, patch, box):
    return _replaced(target, _padded(patch, box), box)


@right("replace_padded")
def replace_padded_by_two_writes(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    out = _replaced(target, 0, box)
    _window(out, (top + (height - h) // 2, left + (width - w) // 2, h, w)).copy_(patch)
    return out


@right("replace_padded")
def replace_padded_by_rolled_canvas(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    canvas = F.pad(patch, (0, target.shape[3] - w, 0, target.shape[2] - h))
    canvas = canvas.roll((top + (height - h) // 2, left + (width - w) // 2), (2, 3))
    return target.masked_fill(_inside(target, box), 0) + canvas


@wrong("replace_padded", "the target shows through where zeros belong")
def replace_padded_no_zeros(target, patch, box):
    top, left, height, width = box
    h, w = patch.shape[2:]
    return _replaced(target, patch, (top + (height - h) // 2, left + (width - w) // 2, h, w))


@wrong("replace_padded", "gives F.pad the rows first")
def replace_padded_rows_first(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    block = F.pad(patch, (rows // 2, rows - rows // 2, cols // 2, cols - cols // 2))
    return _replaced(target, block, box)


@wrong("replace_padded", "puts an odd remainder before the patch")
def replace_padded_remainder_first(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    block = F.pad(patch, (cols - cols // 2, cols // 2, rows - rows // 2, rows // 2))
    return _replaced(target, block, box)


@wrong("replace_padded", "loses an odd remainder")
def replace_padded_symmetric(target, patch, box):
    rows, cols = (box[2] - patch.shape[2]) // 2, (box[3] - patch.shape[3]) // 2
    return _replaced(target, F.pad(patch, (cols, cols, rows, rows)), box)


@wrong("replace_padded", "puts all the zeros after the patch")
def replace_padded_after_only(target, patch, box):
    block = F.pad(patch, (0, box[3] - patch.shape[3], 0, box[2] - patch.shape[2]))
    return _replaced(target, block, box)


@wrong("replace_padded", "repeats the patch's edge where zeros belong")
def replace_padded_replicates(target, patch, box):
    return _replaced(target, _padded(patch, box, "replicate"), box)


@wrong("replace_padded", "the zero canvas is float32, and the assignment casts back")
def replace_padded_float32_canvas(target, patch, box):
    B, C, h, w = patch.shape
    canvas = torch.zeros(B, C, box[2], box[3], device=patch.device)
    _window(canvas, ((box[2] - h) // 2, (box[3] - w) // 2, h, w))[...] = patch
    return _replaced(target, canvas, box)


@wrong("replace_padded", "the mask for where is made on the CPU")
def replace_padded_cpu_mask(target, patch, box):
    mask = torch.zeros(target.shape, dtype=torch.bool)
    _window(mask, box).fill_(True)
    return torch.where(mask, F.pad(_padded(patch, box), _margins(target, box)), target)


@right("replace_fitted")
def replace_fitted_by_crop_then_pad(target, patch, box):
    return _replaced(target, _padded(_cropped(patch, box), box), box)


@right("replace_fitted")
def replace_fitted_by_signed_padding(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    above, before = int(rows / 2), int(cols / 2)
    return _replaced(target, F.pad(patch, (before, cols - before, above, rows - above)), box)


@right("replace_fitted")
def replace_fitted_by_source_coordinates(target, patch, box):
    block = patch
    for dim, want in ((2, box[2]), (3, box[3])):
        have = block.shape[dim]
        start = (have - want) // 2 if have >= want else -((want - have) // 2)
        sources = torch.arange(start, start + want, device=patch.device)
        safe = sources.clamp(0, have - 1)
        outside = (safe != sources).view((-1, 1) if dim == 2 else (-1,))
        block = block.index_select(dim, safe).masked_fill(outside, 0)
    return target.masked_scatter(_inside(target, box), block)


@wrong("replace_fitted", "// rounds a negative amount down, so an odd excess is cropped off centre")
def replace_fitted_floors_negative(target, patch, box):
    rows, cols = box[2] - patch.shape[2], box[3] - patch.shape[3]
    block = F.pad(patch, (cols // 2, cols - cols // 2, rows // 2, rows - rows // 2))
    return _replaced(target, block, box)


@wrong("replace_fitted", "negates excess // 2, so an odd shortfall is padded off centre")
def replace_fitted_negated_excess(target, patch, box):
    rows, cols = patch.shape[2] - box[2], patch.shape[3] - box[3]
    block = F.pad(patch, (-(cols // 2), cols // 2 - cols, -(rows // 2), rows // 2 - rows))
    return _replaced(target, block, box)


@wrong("replace_fitted", "crops or pads, never one dimension each")
def replace_fitted_either_or(target, patch, box):
    too_large = patch.shape[2] > box[2] or patch.shape[3] > box[3]
    return _replaced(target, _cropped(patch, box) if too_large else _padded(patch, box), box)


@wrong("replace_fitted", "anchors the patch at the top left")
def replace_fitted_corner(target, patch, box):
    block = F.pad(patch, (0, box[3] - patch.shape[3], 0, box[2] - patch.shape[2]))
    return _replaced(target, block, box)


@wrong("replace_fitted", "the target shows through where zeros belong")
def replace_fitted_no_zeros(target, patch, box):
    top, left, height, width = box
    block = _cropped(patch, box)
    h, w = block.shape[2:]
    return _replaced(target, block, (top + (height - h) // 2, left + (width - w) // 2, h, w))


@wrong("replace_fitted", "an equal area is taken for an equal shape")
def replace_fitted_equal_area(target, patch, box):
    if patch.shape[2] * patch.shape[3] != box[2] * box[3]:
        patch = _padded(_cropped(patch, box), box)
    return _replaced(target, patch, box)


@wrong("replace_fitted", "writes into the target, then returns a copy")
def replace_fitted_clones_too_late(target, patch, box):
    _window(target, box)[...] = _padded(_cropped(patch, box), box)
    return target.clone()


@wrong("replace_fitted", "writes through .data, so the gradient ignores the replacement")
def replace_fitted_through_data(target, patch, box):
    out = target.clone()
    _window(out.data, box)[...] = _padded(_cropped(patch, box), box)
    return out


def _overlap(target, patch, top, left):
    """The shared area as a box in the target and a box in the patch. A miss has a size <= 0."""
    y, x = max(top, 0), max(left, 0)
    height = min(top + patch.shape[2], target.shape[2]) - y
    width = min(left + patch.shape[3], target.shape[3]) - x
    return (y, x, height, width), (y - top, x - left, height, width)


@right("paste")
def paste_by_overlap(target, patch, top, left):
    destination, source = _overlap(target, patch, top, left)
    if min(source[2:]) <= 0:
        return target.clone()
    return _replaced(target, _window(patch, source), destination)


@right("paste")
def paste_by_larger_canvas(target, patch, top, left):
    H, W = target.shape[2:]
    h, w = patch.shape[2:]
    canvas = F.pad(target, (w, w, h, h))
    _window(canvas, (min(max(top, -h), H) + h, min(max(left, -w), W) + w, h, w))[...] = patch
    return _window(canvas, (h, w, H, W))


@right("paste")
def paste_by_source_coordinates(target, patch, top, left):
    rows = torch.arange(target.shape[2], device=target.device)[:, None] - top
    cols = torch.arange(target.shape[3], device=target.device) - left
    safe_rows, safe_cols = rows.clamp(0, patch.shape[2] - 1), cols.clamp(0, patch.shape[3] - 1)
    covered = (rows == safe_rows) & (cols == safe_cols)
    return torch.where(covered, patch[:, :, safe_rows, safe_cols], target)


@wrong("paste", "a negative start counts from the end")
def paste_negative_start(target, patch, top, left):
    out = target.clone()
    window = _window(out, (top, left, *patch.shape[2:]))
    window[...] = patch[:, :, : window.shape[2], : window.shape[3]]
    return out


@wrong("paste", "over the top or left edge, drops the wrong end of the patch")
def paste_wrong_end(target, patch, top, left):
    destination, (_, _, height, width) = _overlap(target, patch, top, left)
    if min(height, width) <= 0:
        return target.clone()
    return _replaced(target, patch[:, :, :height, :width], destination)


@wrong("paste", "a patch that misses gives a negative stop")
def paste_unguarded_miss(target, patch, top, left):
    destination, source = _overlap(target, patch, top, left)
    return _replaced(target, _window(patch, source), destination)


@wrong("paste", "a patch that misses returns the target itself")
def paste_miss_returns_target(target, patch, top, left):
    destination, source = _overlap(target, patch, top, left)
    if min(source[2:]) <= 0:
        return target
    return _replaced(target, _window(patch, source), destination)


@wrong("paste", "slides an overhanging patch back inside")
def paste_slides_inside(target, patch, top, left):
    H, W = target.shape[2:]
    block = patch[:, :, :H, :W]
    h, w = block.shape[2:]
    return _replaced(target, block, (min(max(top, 0), H - h), min(max(left, 0), W - w), h, w))


@wrong("paste", "the overhang wraps around to the other side")
def paste_wraps(target, patch, top, left):
    rows = (torch.arange(patch.shape[2]) + top) % target.shape[2]
    cols = (torch.arange(patch.shape[3]) + left) % target.shape[3]
    out = target.clone()
    out[:, :, rows[:, None], cols] = patch
    return out


@wrong("paste", "the canvas's margin is too small for a distant miss")
def paste_fixed_margin(target, patch, top, left):
    h, w = patch.shape[2:]
    canvas = F.pad(target, (w, w, h, h))
    _window(canvas, (top + h, left + w, h, w))[...] = patch
    return _window(canvas, (h, w, *target.shape[2:]))


@wrong("paste", "assumes that the patch hangs over at most one end of a dimension")
def paste_one_edge(target, patch, top, left):
    (_, _, height, width), _ = _overlap(target, patch, top, left)
    if min(height, width) <= 0:
        return target.clone()
    H, W = target.shape[2:]
    block = patch[:, :, -top:] if top < 0 else patch[:, :, : H - top]
    block = block[..., -left:] if left < 0 else block[..., : W - left]
    return _replaced(target, block, (max(top, 0), max(left, 0), *block.shape[2:]))


@wrong("paste", "loops over the patch's rows")
def paste_row_loop(target, patch, top, left):
    (y, x, height, width), (py, px, _, _) = _overlap(target, patch, top, left)
    out = target.clone()
    for row in range(height if width > 0 else 0):
        out[:, :, y + row, x : x + width] = patch[:, :, py + row, px : px + width]
    return out


@right("splice")
def splice_by_narrow(x, start, stop, insert, dim):
    return torch.cat(
        [x.narrow(dim, 0, start), insert, x.narrow(dim, stop, x.size(dim) - stop)], dim
    )


@right("splice")
def splice_by_filling(x, start, stop, insert, dim):
    x, insert = x.movedim(dim, 0), insert.movedim(dim, 0)
    end = start + len(insert)
    out = x.new_empty(end + len(x) - stop, *x.shape[1:])
    out[:start], out[start:end], out[end:] = x[:start], insert, x[stop:]
    return out.movedim(0, dim)


@right("splice")
def splice_by_tensor_split(x, start, stop, insert, dim):
    before, _, after = x.tensor_split([start, stop], dim)
    return torch.cat([before, insert, after], dim)


@right("splice")
def splice_by_one_selection(x, start, stop, insert, dim):
    pool = torch.cat([x, insert], dim)
    size = x.size(dim)
    positions = torch.arange(pool.size(dim), device=x.device)
    order = torch.cat([positions[:start], positions[size:], positions[stop:size]])
    return pool.index_select(dim, order)


@wrong("splice", "always works along dimension 0")
def splice_ignores_dim(x, start, stop, insert, dim):
    return torch.cat([x[:start], insert, x[stop:]])


@wrong("splice", "a negative dim builds no leading slices")
def splice_negative_dim(x, start, stop, insert, dim):
    lead = (slice(None),) * dim
    return torch.cat([x[(*lead, slice(start))], insert, x[(*lead, slice(stop, None))]], dim)


@wrong("splice", "treats stop as inclusive")
def splice_inclusive_stop(x, start, stop, insert, dim):
    before, _, after = x.tensor_split([start, stop + 1], dim)
    return torch.cat([before, insert, after], dim)


@wrong("splice", "resumes after the insert's length, not at stop")
def splice_overwrites(x, start, stop, insert, dim):
    before, _, after = x.tensor_split([start, start + insert.size(dim)], dim)
    return torch.cat([before, insert, after], dim)


@wrong("splice", "a start of -0 repeats all of x when stop is the size")
def splice_negative_zero(x, start, stop, insert, dim):
    x, insert = x.movedim(dim, 0), insert.movedim(dim, 0)
    return torch.cat([x[:start], insert, x[-(len(x) - stop) :]]).movedim(0, dim)


@wrong("splice", "an empty range inserts nothing")
def splice_skips_empty_range(x, start, stop, insert, dim):
    if start == stop:
        return x.clone()
    before, _, after = x.tensor_split([start, stop], dim)
    return torch.cat([before, insert, after], dim)


@wrong("splice", "an insert of the range's length is written into x")
def splice_in_place_when_it_fits(x, start, stop, insert, dim):
    if insert.size(dim) == stop - start:
        x.narrow(dim, start, stop - start).copy_(insert)
        return x
    before, _, after = x.tensor_split([start, stop], dim)
    return torch.cat([before, insert, after], dim)


@wrong("splice", "replacing the whole range returns the insert itself")
def splice_returns_insert(x, start, stop, insert, dim):
    out = insert
    if start > 0:
        out = torch.cat([x.narrow(dim, 0, start), out], dim)
    if stop < x.size(dim):
        out = torch.cat([out, x.narrow(dim, stop, x.size(dim) - stop)], dim)
    return out


@wrong("splice", "gives index_select positions made on the CPU")
def splice_cpu_positions(x, start, stop, insert, dim):
    before = x.index_select(dim, torch.arange(start))
    after = x.index_select(dim, torch.arange(stop, x.size(dim)))
    return torch.cat([before, insert, after], dim)


@wrong("splice", "loops over the slices along dim")
def splice_slice_loop(x, start, stop, insert, dim):
    pieces = [x.narrow(dim, k, 1) for k in range(x.size(dim))]
    pieces[start:stop] = [insert]
    return torch.cat(pieces, dim)
