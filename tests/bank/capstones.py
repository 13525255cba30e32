"""Model-written answers for lesson 08, the capstones."""

import math

import torch
import torch.nn.functional as F

from .entries import right, wrong


def _range(size, like):
    return torch.arange(size, device=like.device)


def _arriving_sums(features, source, target):
    return torch.zeros_like(features).index_add(0, target, features[source])


def _degrees(nodes, features):
    return torch.bincount(nodes, minlength=len(features))[:, None]


@right("neighbour_mean")
def neighbour_mean_by_index_add(features, source, target):
    return _arriving_sums(features, source, target) / _degrees(target, features).clamp(min=1)


@right("neighbour_mean")
def neighbour_mean_by_scatter_reduce(features, source, target):
    messages = features.index_select(0, source)
    index = target[:, None].expand_as(messages)
    return torch.zeros_like(features).scatter_reduce(0, index, messages, "mean", include_self=False)


@right("neighbour_mean")
def neighbour_mean_by_adjacency_matrix(features, source, target):
    edges = features.new_zeros(len(features), len(features))
    edges.index_put_((target, source), features.new_ones(len(source)), accumulate=True)
    return F.normalize(edges, p=1, dim=1) @ features


@right("neighbour_mean")
def neighbour_mean_by_embedding_bag(features, source, target):
    ordered, order = target.contiguous().sort()
    offsets = torch.searchsorted(ordered, _range(len(features), target))
    return F.embedding_bag(source[order], features, offsets, mode="mean")


@wrong("neighbour_mean", "follows the edges backwards")
def neighbour_mean_reversed(features, source, target):
    return _arriving_sums(features, target, source) / _degrees(source, features).clamp(min=1)


@wrong("neighbour_mean", "divides by the number of edges that leave")
def neighbour_mean_out_degree(features, source, target):
    return _arriving_sums(features, source, target) / _degrees(source, features).clamp(min=1)


@wrong("neighbour_mean", "gives NaN where no edge arrives")
def neighbour_mean_unguarded(features, source, target):
    return _arriving_sums(features, source, target) / _degrees(target, features)


@wrong("neighbour_mean", "counts a repeated edge once")
def neighbour_mean_binary_adjacency(features, source, target):
    edges = features.new_zeros(len(features), len(features))
    edges[target, source] = 1
    return edges @ features / edges.sum(1, keepdim=True).clamp(min=1)


@wrong("neighbour_mean", "counts the starting zero in the mean")
def neighbour_mean_includes_self(features, source, target):
    messages = features[source]
    index = target[:, None].expand_as(messages)
    return torch.zeros_like(features).scatter_reduce(0, index, messages, "mean")


@wrong("neighbour_mean", "a node that no edge reaches keeps its own features")
def neighbour_mean_keeps_own(features, source, target):
    messages = features[source]
    index = target[:, None].expand_as(messages)
    return features.scatter_reduce(0, index, messages, "mean", include_self=False)


@wrong("neighbour_mean", "bincount without minlength is short when no edge reaches the last node")
def neighbour_mean_short_counts(features, source, target):
    return _arriving_sums(features, source, target) / torch.bincount(target).clamp(min=1)[:, None]


@wrong("neighbour_mean", "the reciprocal of an integer count is only float32")
def neighbour_mean_float32_reciprocal(features, source, target):
    return _arriving_sums(features, source, target) * (1 / _degrees(target, features).clamp(min=1))


def _route(scores, k):
    top, chosen = scores.topk(k, dim=1)
    return top.softmax(1), chosen


def _combine(tokens, weights, gates, chosen):
    return torch.einsum("tk,td,tkdh->th", gates, tokens, weights[chosen])


@right("mix_experts")
def mix_experts_by_gathering_weights(tokens, scores, weights, k):
    return _combine(tokens, weights, *_route(scores, k))


@right("mix_experts")
def mix_experts_by_a_loop_over_experts(tokens, scores, weights, k):
    gates, chosen = _route(scores, k)
    out = tokens.new_zeros(len(tokens), weights.shape[2])
    for expert, weight in enumerate(weights):
        rows, slots = torch.where(chosen == expert)
        out.index_add_(0, rows, gates[rows, slots, None] * (tokens[rows] @ weight))
    return out


@right("mix_experts")
def mix_experts_by_counting_higher_scores(tokens, scores, weights, k):
    ranks = (scores[:, None, :] > scores[:, :, None]).sum(2)
    gates = scores.masked_fill(ranks >= k, -math.inf).softmax(1)
    return (gates[:, :, None] * tokens[:, None]).flatten(1) @ weights.flatten(0, 1)


@right("mix_experts")
def mix_experts_by_sorting_and_splitting(tokens, scores, weights, k):
    gates, chosen = _route(scores, k)
    order = chosen.flatten().argsort()
    counts = torch.bincount(chosen.flatten(), minlength=len(weights))
    groups = tokens[order // k].split([int(count) for count in counts])
    outputs = torch.cat([group @ weight for group, weight in zip(groups, weights, strict=True)])
    return (outputs[order.argsort()].unflatten(0, (-1, k)) * gates[:, :, None]).sum(1)


@wrong("mix_experts", "takes the softmax over all experts")
def mix_experts_softmax_first(tokens, scores, weights, k):
    return _combine(tokens, weights, *scores.softmax(1).topk(k, dim=1))


@wrong("mix_experts", "masks the other scores with 0, so they still get a gate")
def mix_experts_zeroed_scores(tokens, scores, weights, k):
    top, chosen = scores.topk(k, dim=1)
    gates = torch.zeros_like(scores).scatter(1, chosen, top).softmax(1)
    return torch.einsum("te,td,edh->th", gates, tokens, weights)


@wrong("mix_experts", "a later expert overwrites an earlier one")
def mix_experts_overwrites(tokens, scores, weights, k):
    gates, chosen = _route(scores, k)
    out = tokens.new_zeros(len(tokens), weights.shape[2])
    for expert, weight in enumerate(weights):
        rows, slots = torch.where(chosen == expert)
        out[rows] = gates[rows, slots, None] * (tokens[rows] @ weight)
    return out


@wrong("mix_experts", "no gradient reaches the scores")
def mix_experts_detached_gates(tokens, scores, weights, k):
    with torch.no_grad():
        gates, chosen = _route(scores, k)
    return _combine(tokens, weights, gates, chosen)


@wrong("mix_experts", "exp overflows on large scores")
def mix_experts_plain_exp(tokens, scores, weights, k):
    top, chosen = scores.topk(k, dim=1)
    return _combine(tokens, weights, top.exp() / top.exp().sum(1, keepdim=True), chosen)


@wrong("mix_experts", "squeeze drops a dimension of size 1")
def mix_experts_squeezed(tokens, scores, weights, k):
    gates, chosen = _route(scores, k)
    outputs = torch.einsum("td,tkdh->tkh", tokens, weights[chosen])
    return (gates[:, None] @ outputs).squeeze()


@wrong("mix_experts", "sizes the result by D instead of H")
def mix_experts_zeros_like_tokens(tokens, scores, weights, k):
    gates, chosen = _route(scores, k)
    out = torch.zeros_like(tokens)
    for slot in range(k):
        out += gates[:, slot, None] * torch.einsum("td,tdh->th", tokens, weights[chosen[:, slot]])
    return out


@wrong("mix_experts", "loops over the tokens")
def mix_experts_looped(tokens, scores, weights, k):
    gates, chosen = _route(scores, k)
    return torch.stack([gates[t] @ (tokens[t] @ weights[chosen[t]]) for t in range(len(tokens))])


def _slots(new, positions):
    return positions[:, None] + _range(new.shape[2], positions)


def _slot_index(new, positions):
    return _slots(new, positions)[:, None, :, None].expand_as(new)


@right("write_cache_")
def write_cache_by_scatter(cache, new, positions):
    return cache.scatter_(2, _slot_index(new, positions), new)


@right("write_cache_")
def write_cache_by_split_indices(cache, new, positions):
    cache[_range(len(cache), cache)[:, None], :, _slots(new, positions)] = new.transpose(1, 2)
    return cache


@right("write_cache_")
def write_cache_by_masked_scatter(cache, new, positions):
    steps = _range(cache.shape[2], cache) - positions[:, None]
    inside = (steps >= 0) & (steps < new.shape[2])
    return cache.masked_scatter_(inside[:, None, :, None], new)


@right("write_cache_")
def write_cache_by_sliding_windows(cache, new, positions):
    windows = cache.unfold(2, new.shape[2], 1)
    windows[_range(len(cache), cache), :, positions] = new.transpose(2, 3)
    return cache


@wrong("write_cache_", "returns a written copy and leaves the cache as it was")
def write_cache_out_of_place(cache, new, positions):
    return cache.scatter(2, _slot_index(new, positions), new)


@wrong("write_cache_", "adds to what was there")
def write_cache_adds(cache, new, positions):
    return cache.scatter_add_(2, _slot_index(new, positions), new)


@wrong("write_cache_", "writes every sequence at the first one's position")
def write_cache_shared_position(cache, new, positions):
    return cache.index_copy_(2, _slots(new, positions)[0], new)


@wrong("write_cache_", "reshapes new to (B, T, H, D) instead of transposing it")
def write_cache_reshaped(cache, new, positions):
    B, H, T, D = new.shape
    cache[_range(B, cache)[:, None], :, _slots(new, positions)] = new.reshape(B, T, H, D)
    return cache


@wrong("write_cache_", "reshape copies a non-contiguous cache, so the write is lost")
def write_cache_through_reshape(cache, new, positions):
    B, H, L, D = cache.shape
    rows = _range(B * H, cache).view(B, H, 1) * L + _slots(new, positions)[:, None]
    cache.reshape(-1, D)[rows] = new
    return cache


@wrong("write_cache_", "advances the caller's positions")
def write_cache_advances_positions(cache, new, positions):
    cache.scatter_(2, _slot_index(new, positions), new)
    positions += new.shape[2]
    return cache


@wrong("write_cache_", "returns nothing")
def write_cache_returns_none(cache, new, positions):
    cache.scatter_(2, _slot_index(new, positions), new)


@wrong("write_cache_", "loops over the new steps")
def write_cache_looped(cache, new, positions):
    batch = _range(len(cache), cache)
    for t in range(new.shape[2]):
        cache[batch, :, positions + t] = new[:, :, t]
    return cache


def _peaks(heatmap, k):
    _, _, H, W = heatmap.shape
    scores, cells = heatmap.flatten(1).topk(k)
    return scores, cells // (H * W), cells // W % H, cells % W


def _sizes_at(sizes, rows, cols):
    return sizes[_range(len(sizes), sizes)[:, None], :, rows, cols]


def _corners(rows, cols, extents):
    centres = torch.stack([rows, cols], dim=2)
    return torch.cat([centres - extents / 2, centres + extents / 2], dim=2)


def _boxes(sizes, rows, cols):
    return _corners(rows, cols, _sizes_at(sizes, rows, cols))


@right("decode_peaks")
def decode_peaks_by_division(heatmap, sizes, k):
    scores, classes, rows, cols = _peaks(heatmap, k)
    return scores, classes, _boxes(sizes, rows, cols)


@right("decode_peaks")
def decode_peaks_by_sort_and_unravel(heatmap, sizes, k):
    cells = heatmap.flatten(1).argsort(dim=1, descending=True)[:, :k]
    classes, rows, cols = torch.unravel_index(cells, heatmap.shape[1:])
    batch = _range(len(heatmap), heatmap)[:, None]
    height, width = sizes[batch, 0, rows, cols], sizes[batch, 1, rows, cols]
    sides = [rows - height / 2, cols - width / 2, rows + height / 2, cols + width / 2]
    return heatmap[batch, classes, rows, cols], classes, torch.stack(sides, dim=2)


@right("decode_peaks")
def decode_peaks_by_two_rounds_of_topk(heatmap, sizes, k):
    _, _, H, W = heatmap.shape
    per_class = min(k, H * W)
    candidates, pixels = heatmap.flatten(2).topk(per_class)
    scores, winners = candidates.flatten(1).topk(k)
    pixels = pixels.flatten(1).gather(1, winners)
    extents = sizes.flatten(2).take_along_dim(pixels[:, None], 2).transpose(1, 2)
    return scores, winners // per_class, _corners(pixels // W, pixels % W, extents)


@right("decode_peaks")
def decode_peaks_by_matching_scores_to_a_box_map(heatmap, sizes, k):
    _, C, H, W = heatmap.shape
    grid = torch.stack(torch.meshgrid(_range(H, sizes), _range(W, sizes), indexing="ij"))
    box_map = torch.cat([grid - sizes / 2, grid + sizes / 2], dim=1)
    scores = heatmap.flatten(1).topk(k).values
    hits = heatmap[:, None] == scores[:, :, None, None, None]
    classes = (hits.sum((3, 4)) * _range(C, heatmap)).sum(2)
    return scores, classes, torch.einsum("bkhw,bshw->bks", hits.any(2).to(sizes.dtype), box_map)


@wrong("decode_peaks", "leaves the class in the row number")
def decode_peaks_row_includes_class(heatmap, sizes, k):
    scores, classes, rows, cols = _peaks(heatmap, k)
    stacked_rows = heatmap.flatten(1).topk(k).indices // heatmap.shape[3]
    return scores, classes, _corners(stacked_rows, cols, _sizes_at(sizes, rows, cols))


@wrong("decode_peaks", "splits the pixel number by the height")
def decode_peaks_by_height(heatmap, sizes, k):
    _, _, H, W = heatmap.shape
    scores, cells = heatmap.flatten(1).topk(k)
    pixels = cells % (H * W)
    extents = sizes.flatten(2).take_along_dim(pixels[:, None], 2).transpose(1, 2)
    return scores, cells // (H * W), _corners(pixels // H, pixels % H, extents)


@wrong("decode_peaks", "keeps only the best class at each pixel")
def decode_peaks_one_class_a_pixel(heatmap, sizes, k):
    W = heatmap.shape[3]
    best, classes = heatmap.flatten(2).max(1)
    scores, pixels = best.topk(k)
    return scores, classes.gather(1, pixels), _boxes(sizes, pixels // W, pixels % W)


@wrong("decode_peaks", "reads channel 0 as the width")
def decode_peaks_width_first(heatmap, sizes, k):
    scores, classes, rows, cols = _peaks(heatmap, k)
    width, height = _sizes_at(sizes, rows, cols).unbind(2)
    sides = [rows - height / 2, cols - width / 2, rows + height / 2, cols + width / 2]
    return scores, classes, torch.stack(sides, dim=2)


@wrong("decode_peaks", "clips the boxes at 0")
def decode_peaks_clipped(heatmap, sizes, k):
    scores, classes, rows, cols = _peaks(heatmap, k)
    return scores, classes, _boxes(sizes, rows, cols).clamp(min=0)


@wrong("decode_peaks", "reads every size from the first image")
def decode_peaks_no_batch_offset(heatmap, sizes, k):
    scores, classes, rows, cols = _peaks(heatmap, k)
    table = sizes.permute(0, 2, 3, 1).reshape(-1, 2)
    return scores, classes, _corners(rows, cols, table[rows * sizes.shape[3] + cols])


@wrong("decode_peaks", "fills a float32 tensor with the boxes")
def decode_peaks_float32_boxes(heatmap, sizes, k):
    scores, classes, rows, cols = _peaks(heatmap, k)
    boxes = torch.zeros(len(heatmap), k, 4, device=sizes.device)
    boxes[:] = _boxes(sizes, rows, cols)
    return scores, classes, boxes


@wrong("decode_peaks", "the first round fails when k is more than H * W")
def decode_peaks_k_per_class(heatmap, sizes, k):
    W = heatmap.shape[3]
    candidates, pixels = heatmap.flatten(2).topk(k)
    scores, winners = candidates.flatten(1).topk(k)
    pixels = pixels.flatten(1).gather(1, winners)
    return scores, winners // k, _boxes(sizes, pixels // W, pixels % W)


def _inside(images, boxes):
    top, left, bottom, end = boxes.T[:, :, None, None, None]
    rows, cols = _range(images.shape[2], images)[:, None], _range(images.shape[3], images)
    return (rows >= top) & (rows < bottom) & (cols >= left) & (cols < end)


def _paste(images, partner, boxes):
    return torch.where(_inside(images, boxes), images[partner], images)


def _areas(boxes):
    return (boxes[:, 2:] - boxes[:, :2]).clamp(min=0).prod(1, keepdim=True)


def _shares(images, labels, boxes):
    return _areas(boxes).to(labels.dtype) / (images.shape[2] * images.shape[3])


def _blend(labels, partner, share):
    return (1 - share) * labels + share * labels[partner]


@right("cutmix")
def cutmix_by_where(images, labels, partner, boxes):
    return _paste(images, partner, boxes), _blend(labels, partner, _shares(images, labels, boxes))


@right("cutmix")
def cutmix_by_gathering_from_owners(images, labels, partner, boxes):
    inside = _inside(images, boxes)
    own = _range(len(images), images)
    owners = torch.where(inside, partner[:, None, None, None], own[:, None, None, None])
    share = inside.to(labels.dtype).mean((2, 3))
    return images.gather(0, owners.expand_as(images)), labels.lerp(labels[partner], share)


@right("cutmix")
def cutmix_by_listing_pixels(images, labels, partner, boxes):
    B, _, H, W = images.shape
    batch, rows, cols = _inside(images, boxes)[:, 0].nonzero(as_tuple=True)
    mixed = images.clone()
    mixed[batch, :, rows, cols] = images[partner[batch], :, rows, cols]
    share = torch.bincount(batch, minlength=B).to(labels.dtype) / (H * W)
    return mixed, _blend(labels, partner, share[:, None])


@right("cutmix")
def cutmix_by_prefix_sums_and_a_mixing_matrix(images, labels, partner, boxes):
    B, _, H, W = images.shape

    def band(start, stop, size):
        steps = F.one_hot(start, size + 1) - F.one_hot(stop, size + 1)
        return steps.cumsum(1)[:, :size].clamp(min=0).to(images.dtype)

    top, left, bottom, end = boxes.unbind(1)
    inside = band(top, bottom, H)[:, None, :, None] * band(left, end, W)[:, None, None, :]
    share = inside.mean((1, 2, 3))
    mixing = torch.diag(1 - share) + share[:, None] * F.one_hot(partner, B)
    return (1 - inside) * images + inside * images[partner], mixing @ labels


@wrong("cutmix", "pastes into the caller's images")
def cutmix_changes_images(images, labels, partner, boxes):
    inside = _inside(images, boxes).expand_as(images)
    images[inside] = images[partner][inside]
    return images, _blend(labels, partner, _shares(images, labels, boxes))


@wrong("cutmix", "pastes the bottom row and right column too")
def cutmix_inclusive(images, labels, partner, boxes):
    top, left, bottom, end = boxes.T[:, :, None, None, None]
    rows, cols = _range(images.shape[2], images)[:, None], _range(images.shape[3], images)
    inside = (rows >= top) & (rows <= bottom) & (cols >= left) & (cols <= end)
    mixed = torch.where(inside, images[partner], images)
    return mixed, _blend(labels, partner, _shares(images, labels, boxes))


@wrong("cutmix", "gives the share to the image's own label")
def cutmix_swapped_share(images, labels, partner, boxes):
    share = _shares(images, labels, boxes)
    return _paste(images, partner, boxes), share * labels + (1 - share) * labels[partner]


@wrong("cutmix", "dividing the integer area gives a float32 share")
def cutmix_float32_share(images, labels, partner, boxes):
    share = _areas(boxes) / (images.shape[2] * images.shape[3])
    return _paste(images, partner, boxes), _blend(labels, partner, share)


@wrong("cutmix", "uses the partner's box")
def cutmix_partners_box(images, labels, partner, boxes):
    boxes = boxes[partner]
    return _paste(images, partner, boxes), _blend(labels, partner, _shares(images, labels, boxes))


@wrong("cutmix", "counts the area once for each channel")
def cutmix_area_of_all_channels(images, labels, partner, boxes):
    area = _inside(images, boxes).expand_as(images).sum((1, 2, 3)).to(labels.dtype)
    share = area[:, None] / (images.shape[2] * images.shape[3])
    return _paste(images, partner, boxes), _blend(labels, partner, share)


@wrong("cutmix", "takes the partner's label after it has been scaled")
def cutmix_scaled_partner_label(images, labels, partner, boxes):
    share = _shares(images, labels, boxes)
    labels = (1 - share) * labels
    return _paste(images, partner, boxes), labels + share * labels[partner]


@wrong("cutmix", "loops over the batch")
def cutmix_looped(images, labels, partner, boxes):
    mixed = images.clone()
    for b, (top, left, bottom, end) in enumerate(boxes):
        mixed[b, :, top:bottom, left:end] = images[partner[b], :, top:bottom, left:end]
    return mixed, _blend(labels, partner, _shares(images, labels, boxes))
