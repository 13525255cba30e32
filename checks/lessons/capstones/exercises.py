"""The exercises of lesson 08."""

import math
from functools import wraps
from itertools import product

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments


def _distinct_values(draw: Draw, *shape: int) -> Tensor:
    """Draw evenly spaced values around 0 in random order, so that `topk` meets no ties."""
    count = math.prod(shape)
    ranks = draw.uniform(count).argsort().double() - count // 2
    # The default spacing of `6 / count` makes the values run from about -3 to 3.
    spacing = {"counting": 1, "large": 500, "tiny": 1e-6}.get(draw.scenario.values, 6 / count)
    return draw.arrange((ranks * spacing).to(draw.scenario.dtype).reshape(shape))


def features_and_edges(draw: Draw) -> Arguments:
    n, e, d = draw.sizes("N E D")
    features = draw.data(n, d)
    # Some scenarios put the same pattern in every index tensor. The roll makes these two differ.
    senders = draw.indices(e, stop=n).roll(1)
    receivers = draw.indices(e, stop=n)
    return features, senders, receivers


def graph_examples() -> list[Arguments]:
    features = torch.tensor([[1.0], [10.0], [100.0]])
    edge_lists = [[[0, 1], [2, 2]], [[0, 0, 2, 1], [1, 1, 1, 0]], [[2], [0]], [[], []]]
    examples: list[Arguments] = []
    for edges in edge_lists:
        senders, receivers = torch.tensor(edges, dtype=torch.int64)
        examples.append((features, senders, receivers))
    # A division by 3 is not exact, so this example detects an answer that computes in float32 when
    # its data is float64.
    examples.append((features.double(), torch.arange(3), torch.ones(3, dtype=torch.int64)))
    return examples


def merges_repeated_edges(features: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
    """An edge that appears twice is counted only once. This happens, for example, if you assign to
    an adjacency matrix, because an assignment does not add up duplicate indices."""
    edges = sorted(set(zip(senders.tolist(), receivers.tolist())))
    senders, receivers = torch.tensor(edges, dtype=torch.int64).reshape(-1, 2).T
    return neighbour_mean(features, senders, receivers)


def keeps_lonely_features(features: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
    """A node that receives no messages keeps its own features, but its result should be zero.
    `scatter_reduce` does not change the elements of its target that no index selects."""
    in_degrees = receivers.bincount(minlength=len(features))[:, None]
    return torch.where(in_degrees == 0, features, neighbour_mean(features, senders, receivers))


@exercise(
    inputs=features_and_edges,
    examples=graph_examples,
    compare="arithmetic",
    situations={
        "the last node receives no messages": lambda features, _, receivers: (
            len(features) - 1 not in receivers
        )
    },
    mistakes=[merges_repeated_edges, keeps_lonely_features],
    hints=[
        "Each edge carries one message. From which node is it read, and to which node is it added?",
        "`features[senders]` is `(E, D)`, with one message for each edge. The rest is "
        "`segment_mean` from lesson 04, with `receivers` as the ids.",
        "Add the messages into zeros with `index_add`. Count them with `bincount` and "
        "`minlength`, clamp the counts to at least 1, and divide.",
    ],
)
def neighbour_mean(features: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
    """Average, for each node, the features at the far ends of the edges that arrive there."""
    result = torch.zeros_like(features)
    for node in range(len(features)):
        edges = zip(senders.tolist(), receivers.tolist())
        neighbours = [sender for sender, receiver in edges if receiver == node]
        for sender in neighbours:
            result[node] += features[sender] / len(neighbours)
    return result


#: A score above this is near the point where `exp` overflows in float32, which is about 88.
LARGE_SCORE = 80


def tokens_and_experts(draw: Draw) -> Arguments:
    t, d, h, e = draw.sizes("T D H E")
    # The weights are multiples of 0.5 from -1 to 1. A little noise is added to them, except in the
    # "counting" scenario, whose numbers should be easy to read.
    weights = ((draw.uniform(e, d, h) * 4).round() / 2 - 1).to(draw.scenario.dtype)
    if draw.scenario.values != "counting":
        weights = weights + draw.uniform(e, d, h).to(weights.dtype) / 8
    return draw.data(t, d), _distinct_values(draw, t, e), draw.arrange(weights), draw.integer(1, e)


def expert_examples() -> list[Arguments]:
    tokens = torch.tensor([[1.0], [2.0]])
    weights = torch.tensor([[[1.0]], [[10.0]], [[100.0]]])
    scores = torch.tensor([[0.0, 2.0, 1.0], [1.0, -2.0, -1.0]])
    return [(tokens, scores, weights, 2), (tokens, scores, weights, 1)]


def _mix_with_gates(tokens: Tensor, weights: Tensor, experts: Tensor, gates: Tensor) -> Tensor:
    """Add up the outputs of each token's chosen `experts`, multiplied by their `gates`."""
    result = tokens.new_zeros(len(tokens), weights.shape[2])
    for t, chosen in enumerate(experts.tolist()):
        for rank, expert in enumerate(chosen):
            result[t] += gates[t, rank] * (tokens[t] @ weights[expert])
    return result


def softmax_over_all(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """The gates come from a softmax over all the experts, so the `k` chosen gates can sum to less
    than 1. The softmax should include only the `k` highest scores."""
    gates, experts = scores.softmax(1).topk(k)
    return _mix_with_gates(tokens, weights, experts, gates)


def gates_are_raw_scores(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """Your function uses the chosen scores themselves as the gates. The gates should be the softmax
    of those scores."""
    gates, experts = scores.topk(k)
    return _mix_with_gates(tokens, weights, experts, gates)


def softmax_over_tokens(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """The softmax runs over the tokens, not over the chosen experts. The `k` gates of each token
    should sum to 1."""
    best, experts = scores.topk(k)
    return _mix_with_gates(tokens, weights, experts, best.softmax(0))


def ignores_the_gates(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """All the chosen experts have the same weight in your result. The output of each expert should
    be multiplied by its gate."""
    return _mix_with_gates(tokens, weights, scores.topk(k).indices, torch.ones_like(scores))


@wraps(ignores_the_gates)
def averages_the_experts(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    return ignores_the_gates(tokens, scores, weights, k) / k


def uses_every_expert(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """Every expert contributes to your result. Only the `k` experts with the highest scores should
    contribute."""
    return mix_experts(tokens, scores, weights, len(weights))


def keeps_one_expert(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """Each token gets the output of only one of its `k` experts. The outputs should be added, but
    an assignment overwrites the earlier output."""
    best, experts = scores.topk(k)
    last = experts == experts.amax(1, keepdim=True)
    return _mix_with_gates(tokens, weights, experts, best.softmax(1) * last)


@wraps(keeps_one_expert)
def keeps_the_last_choice(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    best, experts = scores.topk(k)
    return _mix_with_gates(tokens, weights, experts[:, -1:], best.softmax(1)[:, -1:])


def masks_scores_with_zero(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """The experts that were not chosen get a score of zero, and still take part in the softmax. The
    exponential of zero is 1, so those experts still get a gate."""
    kept = scores * (scores >= scores.topk(k).values[:, -1:])
    return mix_experts(tokens, kept, weights, len(weights))


@exercise(
    inputs=tokens_and_experts,
    examples=expert_examples,
    compare="arithmetic",
    may_loop="E",
    situations={
        "`k` is more than 1": lambda tokens, scores, weights, k: k > 1,
        "the scores are large": lambda tokens, scores, weights, k: scores.abs().max() > LARGE_SCORE,
    },
    mistakes=[
        softmax_over_all,
        gates_are_raw_scores,
        softmax_over_tokens,
        ignores_the_gates,
        averages_the_experts,
        uses_every_expert,
        keeps_one_expert,
        keeps_the_last_choice,
        masks_scores_with_zero,
    ],
    hints=[
        "Consider one expert at a time. Which tokens chose this expert, and what are their gates?",
        "Store the indices from `topk` in `experts`. For expert `e`, run `rows, ranks = (experts "
        "== e).nonzero(as_tuple=True)`. The tokens of expert `e` are `tokens[rows]`, and their "
        "gates are `gates[rows, ranks]`. Make the gates a column before you multiply.",
        "For each expert, multiply its tokens by its weights and by their gates. Then add them to "
        "a `(T, D_out)` result, with `index_add` at `rows`.",
    ],
)
def mix_experts(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """Send each token to its `k` best experts, and add up their outputs by their gates."""
    result = tokens.new_zeros(len(tokens), weights.shape[2])
    for t, row in enumerate(scores.tolist()):
        best = sorted(range(len(row)), key=row.__getitem__, reverse=True)[:k]
        for expert, gate in zip(best, scores[t, best].softmax(0)):
            result[t] += gate * (tokens[t] @ weights[expert])
    return result


def cache_and_keys(draw: Draw) -> Arguments:
    """Draw a cache, the new keys, and a position for each sequence at which they fit."""
    b, h, t, spare, d = draw.sizes("B H T L D")
    return draw.data(b, h, t + spare, d), draw.data(b, h, t, d), draw.indices(b, stop=spare + 1)


def cache_examples() -> list[Arguments]:
    cache = torch.arange(1.0, 7).reshape(2, 1, 3, 1)
    new = torch.arange(10.0, 50, 10)
    return [
        (cache, new[:2].reshape(2, 1, 1, 1), torch.tensor([2, 0])),
        (cache, new.reshape(2, 1, 2, 1), torch.tensor([0, 1])),
        (cache, -cache, torch.tensor([0, 0])),
    ]


def writes_one_step(cache: Tensor, new: Tensor, positions: Tensor) -> Tensor:
    """Only the first of the `T` new tokens is written to the cache."""
    return write_cache_(cache, new[:, :, :1], positions)


def writes_all_steps_to_one_place(cache: Tensor, new: Tensor, positions: Tensor) -> Tensor:
    """All the `T` new tokens are written at the index `positions[b]`, so only one of them remains.
    Each new token needs its own index in the cache."""
    return write_cache_(cache, new[:, :, -1:], positions)


@exercise(
    inputs=cache_and_keys,
    examples=cache_examples,
    mistakes=[writes_one_step, writes_all_steps_to_one_place],
    hints=[
        "A slice cannot start at a different index for each sequence. Which `(B, T)` tensor holds "
        "the cache index of every new token?",
        "That tensor is `index = positions[:, None] + arange(T)`. Use it together with a batch "
        "index of shape `(B, 1)`.",
        "`cache[batch, :, index]` is `(B, T, H, D)`, so transpose two dimensions of `new` before "
        "you assign it.",
    ],
)
def write_cache_(cache: Tensor, new: Tensor, positions: Tensor) -> Tensor:
    """Write each sequence's new steps from its own position on."""
    for b, position in enumerate(positions.tolist()):
        for t in range(new.shape[2]):
            cache[b, :, position + t] = new[b, :, t]
    return cache


#: Scores, classes and boxes.
Detections = tuple[Tensor, Tensor, Tensor]


def heatmap_and_sizes(draw: Draw) -> Arguments:
    b, c, h, w, k = draw.sizes("B C H W K")
    # A case that measures how the work grows must use `k` as it was drawn. So the heatmap needs at
    # least `k` elements.
    if draw.scenario.growing:
        w = max(w, k)
    return _distinct_values(draw, b, c, h, w), draw.data(b, 2, h, w), min(k, c * h * w)


def peak_examples() -> list[Arguments]:
    heatmap = torch.tensor([1.0, 2, 8, 3, 4, 5, 0, 9, 6, -1, 7, -2]).reshape(1, 2, 2, 3)
    sizes = torch.arange(2.0, 26, 2).reshape(1, 2, 2, 3)
    return [(heatmap, sizes, 3), (heatmap[:, :, :1, :2].clone(), sizes[:, :, :1, :2].clone(), 4)]


def puts_columns_first(heatmap: Tensor, sizes: Tensor, k: int) -> Detections:
    """Your boxes are in the order left, top, right, bottom. The order should be top, left, bottom,
    right."""
    scores, classes, boxes = decode_peaks(heatmap, sizes, k)
    return scores, classes, boxes[..., [1, 0, 3, 2]]


def forgets_to_halve(heatmap: Tensor, sizes: Tensor, k: int) -> Detections:
    """Your boxes are twice as high and twice as wide as they should be. The distance from the
    centre to an edge is half of the height or half of the width."""
    return decode_peaks(heatmap, 2 * sizes, k)


def leaves_the_class_in_the_row(heatmap: Tensor, sizes: Tensor, k: int) -> Detections:
    """The rows of your boxes are too large for every class except the first. A flat index into
    `(C, H, W)` also contains the class, and that part must be removed before you compute the
    row."""
    scores, classes, boxes = decode_peaks(heatmap, sizes, k)
    extra_rows = classes * heatmap.shape[2]
    top_and_bottom = torch.tensor([1, 0, 1, 0])
    return scores, classes, boxes + extra_rows[..., None] * top_and_bottom


def takes_one_class_a_pixel(heatmap: Tensor, sizes: Tensor, k: int) -> Detections:
    """Your function considers only the best class at each pixel. Several classes at the same pixel
    may be among the `k` largest elements."""
    if k > heatmap[0, 0].numel():
        raise IndexError
    is_best_class = heatmap == heatmap.amax(1, keepdim=True)
    return decode_peaks(heatmap.where(is_best_class, -torch.inf), sizes, k)


@exercise(
    inputs=heatmap_and_sizes,
    examples=peak_examples,
    results="scores classes boxes",
    compare="arithmetic",
    situations={"`k` is more than `H * W`": lambda heatmap, sizes, k: k > heatmap[0, 0].numel()},
    mistakes=[
        puts_columns_first,
        forgets_to_halve,
        leaves_the_class_in_the_row,
        takes_one_class_a_pixel,
    ],
    hints=[
        "`topk` works along one dimension. Which dimensions must you merge first? What does an "
        "index into the merged dimension mean?",
        "An index into `heatmap.flatten(1)` is `class * H * W + row * W + col`. Split it with "
        "`//` and `%`. Then read `sizes` at `row * W + col`, as in `gather_pixels`.",
        "Stack the rows and columns into centres of shape `(B, k, 2)`. Then join `centres - "
        "half_sizes` and `centres + half_sizes` with `cat`.",
    ],
)
def decode_peaks(heatmap: Tensor, sizes: Tensor, k: int) -> Detections:
    """List each image's `k` largest cells, each with its class and the box centred on it."""
    scores = heatmap.new_zeros(len(heatmap), k)
    boxes = heatmap.new_zeros(len(heatmap), k, 4)
    classes = torch.zeros(len(heatmap), k, dtype=torch.int64)
    for b, image in enumerate(heatmap):
        indices = product(*(range(size) for size in image.shape))
        largest_first = sorted(zip(image.flatten().tolist(), indices), reverse=True)
        for n, (_, index) in enumerate(largest_first[:k]):
            c, row, col = index
            up, across = sizes[b, :, row, col] / 2
            scores[b, n] = image[c, row, col]
            classes[b, n] = c
            boxes[b, n] = torch.stack([row - up, col - across, row + up, col + across])
    return scores, classes, boxes


#: Images and their labels.
Batch = tuple[Tensor, Tensor]


def images_and_boxes(draw: Draw) -> Arguments:
    """Draw the arguments of `cutmix`. Each box is inside its image, and is not empty."""
    b, c, h, w, k = draw.sizes("B C H W K")
    corners = torch.stack([draw.indices(b, stop=h), draw.indices(b, stop=w)], 1)
    max_sizes = torch.tensor([h, w]) - corners
    box_sizes = 1 + (draw.uniform(b, 2) * max_sizes).long()
    partner = draw.indices(b, stop=b).roll(1)
    boxes = draw.arrange(torch.cat([corners, corners + box_sizes], 1))
    return draw.data(b, c, h, w), draw.data(b, k), partner, boxes


def cutmix_examples() -> list[Arguments]:
    images = torch.arange(1.0, 13).reshape(2, 1, 2, 3)
    swap = torch.tensor([1, 0])
    overlapping = torch.tensor([[0, 0, 1, 2], [0, 1, 2, 3]])
    # Real images can have equal pixels, so a pasted pixel does not always change.
    same_background = images.where(images % 2 == 0, 0)
    return [
        (images, torch.eye(2), swap, overlapping),
        (same_background, torch.eye(2), swap, overlapping),
        (images, torch.eye(2), swap, torch.tensor([[1, 1, 1, 3], [0, 0, 2, 3]])),
        (images.double(), torch.eye(2).double(), torch.tensor([1, 1]), overlapping),
    ]


def swaps_the_shares(images: Tensor, labels: Tensor, partner: Tensor, boxes: Tensor) -> Batch:
    """The weights of the two labels are swapped. The pixels inside the box come from the partner,
    so the box's share of the area is the weight of the partner's label."""
    mixed, targets = cutmix(images, labels, partner, boxes)
    return mixed, labels + labels[partner] - targets


def pastes_outside_the_box(images: Tensor, labels: Tensor, partner: Tensor, boxes: Tensor) -> Batch:
    """The pixels of the partner are outside the box, but they should be inside it. `where` takes
    the first of its two values where the condition is True."""
    mixed, targets = cutmix(images, labels, partner, boxes)
    return images + images[partner] - mixed, targets


def leaves_the_labels(images: Tensor, labels: Tensor, partner: Tensor, boxes: Tensor) -> Batch:
    """Your function mixes the images, but it returns the labels unchanged."""
    return cutmix(images, labels, partner, boxes)[0], labels


@exercise(
    inputs=images_and_boxes,
    examples=cutmix_examples,
    results="mixed_images mixed_labels",
    compare="arithmetic",
    mistakes=[swaps_the_shares, pastes_outside_the_box, leaves_the_labels],
    hints=[
        "Every image has a different box, so you cannot use one slice. Which kind of tensor can "
        "say whether each pixel is inside its box?",
        "Give `top`, `left`, `bottom` and `right` the shape `(B, 1, 1)`. Compare them with row "
        "indices of shape `(H, 1)` and column indices of shape `(W,)`. Join the four results with "
        "`&` to get a `(B, H, W)` mask.",
        "Add a channel dimension to the mask, and use `torch.where` to choose between "
        "`images[partner]` and `images`. The fraction inside the box is "
        "`mask.to(labels.dtype).mean((1, 2))`.",
    ],
)
def cutmix(images: Tensor, labels: Tensor, partner: Tensor, boxes: Tensor) -> Batch:
    """Paste a box of each image's partner into it, and mix their labels by area."""
    mixed = images.clone()
    targets = labels.clone()
    for b, (other, box) in enumerate(zip(partner.tolist(), boxes.tolist())):
        top, left, bottom, right = box
        mixed[b, :, top:bottom, left:right] = images[other, :, top:bottom, left:right]
        share = (bottom - top) * (right - left) / (images.shape[2] * images.shape[3])
        targets[b] = (1 - share) * labels[b] + share * labels[other]
    return mixed, targets
