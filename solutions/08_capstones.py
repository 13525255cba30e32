# %% [markdown]
# # 08. Capstones
#
# A capstone is a final project that combines what you have learned. Many models depend on five or
# six lines of indexing code, and this lesson has five examples. You write each function, and then
# you see it work in a small application. After this lesson you will be able to write:
#
# @slide After this lecture, you can write
# - code that sends data along the edges of a graph (message passing);
# - code that sends each token to a few parts of a model (a mixture of experts);
# - code that stores the results for earlier tokens (a KV cache);
# - code that converts the output of an object detector to boxes;
# - code that mixes two images (CutMix).
#
# At the end, you use the checker on a function of your own.
#
# **You need to know** lessons 01 to 06. You do not need to know these models. **Time:** about 3
# hours, with 5 exercises. Each project takes about 30 minutes, and you can do them in any order.
#
# @next
# For each project, ask three questions. Which elements are read? Where are they written? Can there
# be duplicate indices?
#
# The cells under "Try it" use your function in ordinary PyTorch code. Run them and look at the
# output. You do not need to understand every line.
#
# <!-- rules -->

# %%
import torch
import torch.nn.functional as F

from checks import benchmark, check, compare, hint, playground, predict, show
from checks.lessons.capstones import timings, widgets

# %% [markdown]
# ## 1. Message passing
#
# A **graph** consists of nodes, and of edges that connect the nodes. A graph neural network is a
# model for such data. Each node has a vector of features. The model updates that vector from the
# features of the neighbouring nodes.
#
# The edges are stored in two index tensors of equal length. Edge `e` goes from node `senders[e]` to
# node `receivers[e]`. Each edge carries one **message**, which is a copy of the sender's features.

# %%
# @slide In a graph, each edge reads its sender's features
features = torch.tensor([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])
senders, receivers = torch.tensor([0, 1, 0, 2]), torch.tensor([2, 2, 1, 1])
show(
    "features[senders]",
    features=features,
    senders=senders,
    axes={"features": "N D", "senders": "E", "result": "E D"},
)

# %% [markdown]
# Next, each node must sum the messages that it receives. This first attempt raises no error, but it
# is wrong.

# %% tags=["slide-only"]
# @slide How many messages does each node count?
# @wrong [0, 2, 2] | `+=` adds once for each edge.
# @wrong error | An assignment rejects duplicate indices.
predict(
    "counts = torch.zeros(3)\ncounts[receivers] += 1\ncounts",
    receivers=receivers,
    explanation="`+=` reads, adds and assigns. So a duplicate index counts only once.",
)

# %%
# %%explain
inbox = torch.zeros(3, 2)
inbox[receivers] += features[senders]

# %% [markdown]
# ### Exercise: `neighbour_mean`
#
# @slide Try it: `neighbour_mean`
# `features` is `(N, D)`, with one row for each node. `senders` and `receivers` are both `(E,)`. For
# each node, compute the mean of the messages that it receives. If a node receives no messages, its
# result is 0. Return a tensor of shape `(N, D)`. If the same edge appears twice, its message counts
# twice. `E` may be 0.
#
# @add
# ```example neighbour_mean
# features = [[2.0], [10.0], [100.0]]
# senders = [0, 1, 2]
# receivers = [2, 2, 1]
# ```


# %%
def neighbour_mean(features, senders, receivers):
    ### BEGIN SOLUTION
    sums = torch.zeros_like(features).index_add_(0, receivers, features[senders])
    counts = receivers.bincount(minlength=len(features))
    return sums / counts.clamp(min=1)[:, None]
    ### END SOLUTION


# %%
check("neighbour_mean")

# %% [markdown] tags=["why"]
# **Why it works.** `features[senders]` reads the messages, and the rest is `segment_mean` from
# lesson 04. In the backward pass, each gradient goes the opposite way: from the receiver to the
# sender. `scatter_reduce` with `"mean"` and `include_self=False` also works. You could use an
# `(N, N)` matrix of edge counts too, but for a million nodes that would need terabytes of memory.

# %% [markdown]
# **In real code.** PyTorch Geometric stores both index tensors in one `(2, E)` tensor,
# `edge_index`. Row 0 holds the senders, and row 1 holds the receivers.
# `torch_geometric.nn.SimpleConv(aggr="mean")(features, edge_index)` returns the same result as your
# function.

# %% [markdown]
# ### Try it
#
# In the 1970s, Wayne Zachary recorded the friendships between the 34 members of a karate club.
# Later, the club split into two groups. The next cell trains a model to predict the group of each
# member. We give the model the right answer for only two people: the leaders, members 0 and 33. To
# predict the groups of the others, it must use the friendships. Your function is the only part of
# the model that uses the friendships.
#
# The cell uses these parts of PyTorch:
#
# - [`manual_seed`](https://docs.pytorch.org/docs/stable/generated/torch.manual_seed.html) makes the
#   random numbers the same in every run.
# - [`eye`](https://docs.pytorch.org/docs/stable/generated/torch.eye.html) gives each member
#   different starting features: a row of zeros with a single 1.
# - A [`Linear`](https://docs.pytorch.org/docs/stable/generated/torch.nn.Linear.html) layer
#   multiplies the features by a matrix of weights.
#   [`tanh`](https://docs.pytorch.org/docs/stable/generated/torch.tanh.html) maps each value to the
#   range from -1 to 1.
# - An **optimizer**, here
#   [`Adam`](https://docs.pytorch.org/docs/stable/generated/torch.optim.Adam.html), uses the
#   gradients to improve the weights.
# - [`argmax`](https://docs.pytorch.org/docs/stable/generated/torch.argmax.html) returns the index
#   of the highest score, which is the predicted group.

# %% tags=["nbval-ignore-output"]
# @slide Messages between friends predict how a club splits
if widgets.solved("neighbour_mean", neighbour_mean):
    friend_from, friend_to, sides = widgets.karate_club()
    leaders = torch.tensor([0, 33])
    torch.manual_seed(0)
    first, second = torch.nn.Linear(34, 16), torch.nn.Linear(16, 2)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.05)

    def with_friends(h):
        return h + neighbour_mean(h, friend_from, friend_to)

    for _ in range(100):
        hidden = with_friends(with_friends(first(torch.eye(34)))).tanh()
        logits = with_friends(second(hidden))
        optimizer.zero_grad()
        F.cross_entropy(logits[leaders], sides[leaders]).backward()
        optimizer.step()

    print(f"{(logits.argmax(1) == sides).sum()} of 34 members are predicted correctly.")
    widgets.draw_club(sides, logits.argmax(1), leaders)

# %% [markdown]
# ## 2. A mixture of experts
#
# In a large language model, one layer may have many alternative parts, called **experts**. The
# model uses only a few experts for each token. Sending the tokens to their experts is called
# **routing**. A small layer, the **router**, gives each token a score for each expert. The token
# goes to the `k` experts with the highest scores. The output of each chosen expert is multiplied by
# a number called its **gate**. The products are then summed.
#
# [`topk`](https://docs.pytorch.org/docs/stable/generated/torch.topk.html) returns the `k` largest
# values along the last dimension, and their indices. The largest value comes first. In the next
# example, 2 tokens each choose 2 of the 4 experts. How many tokens does each expert get?

# %% [markdown] tags=["slide-only"]
# @slide A router sends each token to its best experts
# ```
#                      ↗   expert 0   →   * gate   ↘
# token   →   router       expert 1                    sum
#                      ↘   expert 2   →   * gate   ↗
#                          expert 3
# ```

# %%
scores = torch.tensor([[2.0, 0.0, 1.0, -1.0], [0.0, 3.0, 2.0, 1.0]])

# %%
# @slide How many of the 2 tokens does each expert get?
# @wrong [1, 1, 1, 1] | Routing shares the tokens equally.
# @wrong [1, 1, 0, 0] | A token goes only to its best expert.
# @wrong [2, 2, 2, 2] | Each expert picks its 2 best tokens.
predict(
    "scores.topk(2).indices.flatten().bincount(minlength=4)",
    scores=scores,
    explanation="The chosen experts are `[[0, 2], [1, 2]]`. Expert 2 gets both tokens, and expert "
    "3 gets none. So experts get different numbers of tokens, and that number can be 0.",
)

# %% [markdown]
# The gates are the softmax of the `k` highest scores. (Softmax turns scores into positive numbers
# that sum to 1.) In the next widget, each row is a token, and each column is an expert. What
# happens to the sum of a token's gates if you apply the softmax before `topk`?

# %% tags=["nbval-ignore-output"]
# @slide The gates are the softmax of the chosen scores
widgets.routing()

# %% [markdown]
# To save computation, each expert must process only its own tokens.
# [`nonzero`](https://docs.pytorch.org/docs/stable/generated/torch.nonzero.html) returns the indices
# where a mask is True. With `as_tuple=True`, it returns one index tensor for each dimension.
#
# In the next cell, the first tensor lists the tokens that chose expert 2. The second tensor says
# whether expert 2 was their first choice (0) or their second choice (1). On CUDA, each `nonzero`
# makes Python wait for the GPU ([lesson 07](07_timing_on_cuda.ipynb)). Large models sort the tokens
# by expert, so that Python waits a fixed number of times, and not once for each expert.

# %%
(scores.topk(2).indices == 2).nonzero(as_tuple=True)

# %% [markdown]
# ### Exercise: `mix_experts`
#
# | argument | shape | meaning |
# | --- | --- | --- |
# | `tokens` | `(T, D)` | one row for each token |
# | `scores` | `(T, E)` | each token's score for each expert. The scores in a row are all different, and they may be large |
# | `weights` | `(E, D, D_out)` | one matrix for each expert. The output of expert `e` for token `t` is `tokens[t] @ weights[e]` |
# | `k` | an int from 1 to `E` | the number of experts for each token |
#
# Return a tensor of shape `(T, D_out)`. Its row `t` is defined as follows:
#
# 1. Find the `k` experts with the highest scores in `scores[t]`.
# 2. Take the softmax of only those `k` scores. These are the gates.
# 3. Multiply the output of each chosen expert by its gate, and sum the `k` products.
#
# You may loop over the experts, but not over the tokens. `@` is the matrix product, and it can
# process several tokens at once: `(n, D) @ (D, D_out)` gives `(n, D_out)`.
#
# Avoid `weights[scores.topk(k).indices]`. That code passes the check, but it copies a matrix for
# each token. The benchmark below would then be slow, and would need a gigabyte of memory.
#
# In this example, the token chooses experts 2 and 0. Their gates are about 0.731 and 0.269, and
# their outputs are 200 and 2.
#
# ```example mix_experts
# tokens = [[2.0]]
# scores = [[1.0, -5.0, 2.0]]
# weights = [[[1.0]], [[10.0]], [[100.0]]]
# k = 2
# ```


# %%
def mix_experts(tokens, scores, weights, k):
    ### BEGIN SOLUTION
    best, experts = scores.topk(k)
    gates = best.softmax(1)
    result = tokens.new_zeros(len(tokens), weights.shape[2])
    for e, expert in enumerate(weights):
        rows, places = (experts == e).nonzero(as_tuple=True)
        result.index_add_(0, rows, gates[rows, places, None] * (tokens[rows] @ expert))
    return result
    ### END SOLUTION


# %%
check("mix_experts")

# %% [markdown] tags=["why"]
# **Why it works.** Each iteration selects the tokens of one expert, and computes one matrix
# product. It then adds the outputs to the rows of those tokens. The indices from `topk` are
# integers, so they have no gradient. The router gets its gradient only from the gates.
# `weights[experts]` needs no loop and is also right, but it copies a whole matrix for every choice.
# If you sort the tokens by expert, you synchronize a fixed number of times, not `E` times.

# %% [markdown]
# **In real code.** In the `transformers` library, `MixtralSparseMoeBlock` routes tokens in the same
# way. Each of its experts has several layers, not a single matrix. Its router takes the softmax of
# all the scores first, and then divides the `k` chosen values by their sum. That gives the same
# gates as yours.

# %% [markdown]
# ### Try it
#
# The next cell compares your function with a **dense** version. The dense version runs every expert
# on every token, and gives the unchosen experts a gate of 0.
# ([`einsum`](https://docs.pytorch.org/docs/stable/generated/torch.einsum.html) computes those
# products and sums in one call.)
# [`assert_close`](https://docs.pytorch.org/docs/stable/testing.html#torch.testing.assert_close)
# checks that both versions give the same output, and the same gradient for the router.

# %% tags=["nbval-ignore-output"]
if widgets.solved("mix_experts", mix_experts):
    torch.manual_seed(0)
    tokens, weights = torch.randn(12, 16), torch.randn(8, 16, 16) / 8
    router = torch.nn.Linear(16, 8)
    routed = mix_experts(tokens, router(tokens), weights, 2)

    third_best = router(tokens).topk(3).values[:, 2:]
    gates = router(tokens).masked_fill(router(tokens) <= third_best, -torch.inf).softmax(1)
    # Every expert on every token, times its gate, summed over the experts.
    dense = torch.einsum("te,td,edh->th", gates, tokens, weights)

    torch.testing.assert_close(routed, dense)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sum(), router.weight) for y in (routed, dense))
    )
    print("The outputs agree, and so do the router's gradients.")
    widgets.draw_matrices({"gates, by expert": gates, "yours": routed, "dense": dense}, "token")

# %% [markdown]
# Does routing save time? The next cell keeps `k` at 2, and increases the number of experts. It
# measures the dense version, and a version that sorts the tokens by expert. Your function is also
# measured, if it gives the same result on these inputs. The cell takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
# @slide With many experts, routing saves time
benchmark(*timings.DENSE_OR_DISPATCHED, yours=mix_experts)

# %% [markdown]
# Compare the slopes of the lines. The dense version does more arithmetic when there are more
# experts. With routing, the amount of arithmetic stays the same, but there is more indexing and
# there are more calls. The speed of a matrix product is limited by arithmetic, not by memory. So
# all the lines are far above the dashed line, which shows a simple copy.

# %% [markdown]
# ## 3. A KV cache
#
# A language model generates one token at a time. In an **attention** layer, each token collects
# information from the earlier tokens. For this purpose, each token has two vectors, called its
# *key* and its *value*. (They are not related to Python dicts.) Each new token needs the keys and
# values of all the earlier tokens. These never change, so the model stores them in a **KV cache**
# (key-value cache).
#
# Our cache is created once, with room for `L` tokens per sequence. The sequences in a batch have
# different lengths, so the new keys of each sequence go to different indices.

# %% tags=["nbval-ignore-output"]
# @slide In a KV cache, each sequence has its own position
widgets.cache_writes()

# %% [markdown]
# The code in the widget has one assignment for each sequence. You want a single assignment for the
# whole batch.
#
# A real cache has one more dimension. Attention splits the features into `H` equal groups, called
# **heads**. (In this section, `H` is not a height.) So the cache is `(B, H, L, D)`, where `D` is
# the number of features in one head. Before you predict the next shape, remember what happens when
# a slice separates two index tensors ([lesson 03](03_gather_4d.ipynb)).

# %%
batch, places = torch.tensor([[0], [1]]), torch.tensor([[4, 5, 6], [1, 2, 3]])

# %%
# @slide Which shape must the new keys have?
# @wrong (2, 4, 3, 5) | Each dimension stays in its place.
# @wrong (4, 2, 3, 5) | The index shape goes where `places` is.
# @wrong error | `batch` and `places` need equal shapes.
predict(
    "cache = torch.zeros(2, 4, 8, 5)  # (B, H, L, D)\ncache[batch, :, places].shape",
    batch=batch,
    places=places,
    explanation="That shape is `(B, T, H, D)`, where `T` is the number of new tokens. A `:` "
    "separates the index tensors, so their broadcast shape `(B, T)` comes first. A tensor that "
    "you assign here must broadcast to the same shape.",
)

# %% [markdown]
# ### Exercise: `write_cache_`
#
# `cache` is `(B, H, L, D)`. `new` is `(B, H, T, D)`, and holds the keys of `T` new tokens.
# `positions` is `(B,)`, and says where the new tokens of each sequence start. For every `b` and
# `t`, set `cache[b, :, positions[b] + t]` to `new[b, :, t]`. The new tokens always fit in the
# cache. Change `cache` in place, and return it.
#
# ```example write_cache_
# cache = [[[[1], [2], [0], [0]]], [[[3], [0], [0], [0]]]]
# new = [[[[10], [20]]], [[[30], [40]]]]
# positions = [2, 1]
# ```


# %%
def write_cache_(cache, new, positions):
    ### BEGIN SOLUTION
    places = positions[:, None] + torch.arange(new.shape[2], device=cache.device)
    return cache.scatter_(2, places[:, None, :, None].expand_as(new), new)
    ### END SOLUTION


# %%
check("write_cache_")

# %% [markdown] tags=["why"]
# **Why it works.** Each element of `new` keeps its sequence, its head and its feature. Only its
# index along dimension 2 changes. There are no duplicate indices, so `scatter_` is safe. With
# advanced indexing, the answer is `cache[batch, :, places] = new.transpose(1, 2)`. If you extended
# the cache with `cat`, you would copy the whole cache for every new token.

# %% [markdown]
# **In real code.** In `transformers`, the KV cache is called `past_key_values`.
# `StaticCache.update` writes into a cache of fixed size, as your function does. But it uses the
# same position for every sequence, so the shorter sequences must be padded. The default cache,
# `DynamicCache`, grows with `cat` instead.

# %% [markdown]
# ### Try it
#
# The cache starts with the first 5 tokens of one sequence, and the first 2 tokens of another. The
# next cell adds six more tokens to each sequence, one at a time, with your function. For each new
# token, it runs
# [attention](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html)
# on the cache. The outputs should be the same as when attention runs on the whole sequences at
# once.

# %% tags=["nbval-ignore-output"]
if widgets.solved("write_cache_", write_cache_):
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 2, 4, 12, 8)  # each (B, H, L, D)
    uncached = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)

    prompts, both = torch.tensor([5, 2]), torch.arange(2)
    in_prompt = (torch.arange(12) < prompts[:, None])[:, None, :, None]
    key_cache, value_cache = keys * in_prompt, values * in_prompt
    for step in range(6):
        at = prompts + step
        query, key, value = (each[both, :, at][:, :, None] for each in (queries, keys, values))
        write_cache_(key_cache, key, at)
        write_cache_(value_cache, value, at)
        seen = (torch.arange(12) <= at[:, None])[:, None, None]
        output = F.scaled_dot_product_attention(query, key_cache, value_cache, seen)
        torch.testing.assert_close(output[:, :, 0], uncached[both, :, at])

    print("All six outputs are the same as without a cache.")
    widgets.draw_cache(key_cache, prompts, 6)

# %% [markdown]
# ## 4. From a heatmap to boxes
#
# Some object detectors return a **heatmap** of shape `(B, C, H, W)`, with one channel for each
# class of object. It has a high value, called a *peak*, at the centre of each object. The detector
# draws a box around each object. For each pixel, a second tensor gives the size of the box that is
# centred there. To list the objects, you must search the dimensions `C`, `H` and `W` together for
# the largest elements. But `topk` works along only one dimension.
#
# So flatten the three dimensions first. The next playground finds the three largest elements of one
# heatmap with 2 classes, 2 rows and 3 columns. Change `.values` to `.indices`. Then use `//` to get
# the class of each index, and `%` to get its column. For the row, you need both `//` and `%`.

# %% tags=["slide-only"]
# @slide We want one peak. What shape does `topk` give?
# @wrong (1,) | `topk` searches the whole tensor.
# @wrong (1, 2, 3) | `topk` works along dimension 0.
# @wrong (2, 2) | `topk(1)` removes a dimension.
predict(
    "heatmap.topk(1).values.shape",
    heatmap=torch.tensor([[[1.0, 2, 8], [3, 4, 5]], [[0, 9, 6], [-1, 7, -2]]]),
    explanation="`topk` works along one dimension, here the last. It finds a peak in every row.",
)

# %% tags=["nbval-ignore-output"]
# @slide Flatten first, to search all the dimensions
playground(
    "heatmap.flatten().topk(3).values",
    heatmap=torch.tensor([[[1.0, 2, 8], [3, 4, 5]], [[0, 9, 6], [-1, 7, -2]]]),
    axes={"heatmap": "C H W"},
)

# %% [markdown]
# ### Exercise: `decode_peaks`
#
# `heatmap` is `(B, C, H, W)`, and its values are all different. `sizes` is `(B, 2, H, W)`. At each
# pixel, channel 0 of `sizes` is the height of a box, and channel 1 is its width. `k` is an int, at
# most `C * H * W`.
#
# For each image, find the `k` largest elements of the heatmap, over all classes and pixels. Put the
# largest first. Return the tuple `(scores, classes, boxes)`.
#
# | result | shape | contents |
# | --- | --- | --- |
# | `scores` | `(B, k)` | the values of those elements |
# | `classes` | `(B, k)`, int64 | their classes |
# | `boxes` | `(B, k, 4)` | the top, left, bottom and right of their boxes |
#
# Each of the `k` elements is at a pixel `(row, col)`. That pixel is the centre of its box. So the
# top edge of the box is `row - height / 2`, and the left edge is `col - width / 2`. A box may go
# past the edge of the image.
#
# ```example decode_peaks
# heatmap = [[[[1.0, 2.0, 8.0], [3.0, 4.0, 5.0]], [[0.0, 6.0, 7.0], [9.0, -1.0, -2.0]]]]
# sizes = [[[[0.0, 0.0, 2.0], [4.0, 0.0, 0.0]], [[0.0, 0.0, 6.0], [2.0, 0.0, 0.0]]]]
# k = 2
# ```


# %%
def decode_peaks(heatmap, sizes, k):
    ### BEGIN SOLUTION
    height, width = heatmap.shape[2:]
    scores, cells = heatmap.flatten(1).topk(k)
    classes, flat = cells // (height * width), cells % (height * width)
    centres = torch.stack([flat // width, flat % width], dim=2)  # (B, k, 2)
    halves = sizes.flatten(2).take_along_dim(flat[:, None, :], 2).transpose(1, 2) / 2
    return scores, classes, torch.cat([centres - halves, centres + halves], dim=2)
    ### END SOLUTION


# %%
check("decode_peaks")

# %% [markdown] tags=["why"]
# **Why it works.** Each index from `topk` is `class * H * W + flat`, where `flat` is
# `row * W + col`. So you apply `unravel` from lesson 03 twice, and then read the sizes as in
# `gather_pixels`. `stack` joins each row and column into a centre. `cat` then joins the top left
# corner and the bottom right corner. You could also use `torch.unravel_index(cells, (C, H, W))` and
# advanced indexing.

# %% [markdown]
# **In real code.** In `transformers`, the Deformable DETR detector decodes its output in
# `post_process_object_detection`. It also flattens, calls `topk`, splits the indices with `//` and
# `%`, and gathers the boxes. It selects from a list of candidate boxes instead of pixels, and it
# converts the scores to probabilities. Its boxes have x first: left, top, right, bottom.

# %% [markdown]
# ### Try it
#
# This artificial heatmap has a peak on each of three objects in the photograph. One peak is much
# higher than the other two. Even the pixels around it have higher values than those two peaks. So
# the three largest elements all belong to the same object. To avoid this, a detector first keeps
# only the elements that are the maximum of their 3 by 3 neighbourhood.
# [`max_pool2d`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.max_pool2d.html)
# computes those maxima.

# %% tags=["nbval-ignore-output"]
# @slide A detector keeps only the local peaks
if widgets.solved("decode_peaks", decode_peaks):
    photo, heatmap, sizes = widgets.detector_output()
    peaks = heatmap * (heatmap == F.max_pool2d(heatmap, 3, stride=1, padding=1))
    found = {
        "top 3 elements": decode_peaks(heatmap, sizes, 3),
        "top 3 peaks": decode_peaks(peaks, sizes, 3),
    }
    widgets.draw_boxes(photo, heatmap, found)

# %% [markdown]
# ## 5. CutMix
#
# **Data augmentation** creates new training images from existing ones. CutMix is one method. It
# copies a box from one image into another image. Each image has a **label**, which says what the
# image shows, and CutMix mixes the labels too. For example, if a quarter of the pixels come from an
# image of a cat, the new label is 25% cat.
#
# If every image had the same box, one slice assignment would be enough. Here each image has its own
# box, and the boxes have different sizes. So describe each box with a *mask*, because a mask has
# the same shape for every image. To build the mask, compare the pixel indices with the edges of the
# box. The next cell does this in one dimension, for the ranges `1:3` and `3:6`.

# %%
positions, starts, stops = torch.arange(6), torch.tensor([[1], [3]]), torch.tensor([[3], [6]])
(starts <= positions) & (positions < stops)

# %% tags=["slide-only"]
# @slide One mask can hold a different range in each row
show("(starts <= positions) & (positions < stops)", positions=positions, starts=starts, stops=stops)

# %% [markdown]
# ### Exercise: `cutmix`
#
# | argument | shape | meaning |
# | --- | --- | --- |
# | `images` | `(B, C, H, W)` | the images |
# | `labels` | `(B, K)`, floats | how much each image belongs to each of `K` classes, such as `[0.75, 0.25]` |
# | `partner` | `(B,)` | image `b` takes pixels from image `partner[b]`, which can be any image of the batch |
# | `boxes` | `(B, 4)`, integers | `boxes[b]` is `(top, left, bottom, right)`. The box of image `b` is `[top:bottom, left:right]` |
#
# Each box is inside the image, and it may be empty. Unlike in lesson 05, its last two numbers are
# stop indices, not sizes. Return the tuple `(mixed_images, mixed_labels)`:
#
# - `mixed_images[b]` equals `images[partner[b]]` inside box `b`, and `images[b]` outside it.
# - `mixed_labels[b]` is `(1 - share) * labels[b] + share * labels[partner[b]]`. Here `share` is the
#   area of box `b`, divided by `H * W`.
#
# Compute `share` in the dtype of `labels`. Dividing integer tensors always gives float32, so
# convert before you divide.
#
# ```example cutmix
# images = [[[[1, 2, 3, 4]]], [[[5, 6, 7, 8]]]]
# labels = [[1.0, 0.0], [0.0, 1.0]]
# partner = [1, 0]
# boxes = [[0, 0, 1, 1], [0, 1, 1, 3]]
# ```


# %%
def cutmix(images, labels, partner, boxes):
    ### BEGIN SOLUTION
    top, left, bottom, right = boxes[:, :, None, None].unbind(1)  # each (B, 1, 1)
    rows = torch.arange(images.shape[2], device=images.device)[:, None]
    cols = torch.arange(images.shape[3], device=images.device)
    inside = (top <= rows) & (rows < bottom) & (left <= cols) & (cols < right)
    share = inside.to(labels.dtype).mean((1, 2))[:, None]
    mixed = torch.where(inside[:, None], images[partner], images)
    return mixed, (1 - share) * labels + share * labels[partner]
    ### END SOLUTION


# %%
check("cutmix")

# %% [markdown] tags=["why"]
# **Why it works.** The four comparisons broadcast to a `(B, H, W)` mask. `inside[:, None]` adds a
# dimension for the channels. The
# [`mean`](https://docs.pytorch.org/docs/stable/generated/torch.mean.html) of each mask is the
# fraction of the image that is inside the box. `images[partner]` is a copy, so each image gets its
# partner's original pixels, even when two images are each other's partners. You can also compute
# `share` from the height and width of the box, if you convert them before dividing.

# %% [markdown]
# **In real code.** `torchvision.transforms.v2.CutMix` does the same job. It chooses one random box
# for the whole batch, and it pairs each image with its neighbour in the batch.

# %% [markdown]
# ### Try it
#
# The first row shows four images, each with one label. The second row shows the result of your
# function. Change the boxes and the partners, and run the cell again.

# %% tags=["nbval-ignore-output"]
if widgets.solved("cutmix", cutmix):
    pictures, one_hot = widgets.labelled_photos()
    boxes = torch.tensor([[0, 0, 24, 32], [16, 16, 56, 56], [32, 0, 64, 64], [0, 40, 64, 64]])
    widgets.draw_batch(pictures, one_hot)
    widgets.draw_batch(*cutmix(pictures, one_hot, torch.tensor([1, 0, 0, 1]), boxes))

# %% tags=["slide-only"]
# @slide CutMix mixes the pixels and the labels
widgets.draw_batch(*cutmix(pictures, one_hot, torch.tensor([1, 0, 0, 1]), boxes))

# %% [markdown]
# ## Check your own code
#
# Most checks in this course compare your function with a reference loop. `compare` does the same
# for any function and any loop. Here is a new task: find the largest value among the first
# `lengths[b]` elements of each row `b`. Write the loop first, because a loop is easy to get right.


# %%
# @slide To check your own code, write the loop first
def peak_loop(x, lengths):
    return torch.stack([row[:length].max() for row, length in zip(x, lengths)])


# %% tags=["slide-only"]
# @add
peak_loop(torch.tensor([[1, 5, 9], [4, 2, 7]]), lengths=[2, 3])

# %% [markdown]
# The vectorized version multiplies by a mask, so that the padding becomes 0. On one simple example,
# it gives the same result as the loop.


# %%
def peak_fast(x, lengths):
    real = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    return (x * real).amax(1)


example = torch.tensor([[1.0, 5.0, 9.0], [4.0, 2.0, 7.0]]), torch.tensor([2, 3])
peak_fast(*example), peak_loop(*example)

# %% tags=["slide-only"]
# @slide `peak_fast` has no loop. What does it give?
# @wrong [-2, -1] | `* real` removes the padding.
# @wrong [0, 0] | `amax` starts its search from 0.
# @wrong error | Floats cannot be multiplied by booleans.
predict(
    "real = torch.arange(3) < lengths[:, None]\n(x * real).amax(1)",
    x=torch.tensor([[-4.0, -2.0, 9.0], [-5.0, -1.0, -3.0]]),
    lengths=torch.tensor([2, 3]),
    explanation="The padding becomes 0, which is larger than every negative value.",
)

# %% [markdown]
# Pass both functions to `compare`, with the shape of each argument. It generates many inputs, and
# shows a small input for which the two results differ.

# %% tags=["nbval-ignore-output"]
compare(peak_fast, peak_loop, x="B T", lengths="B in 1..T")

# %% [markdown] tags=["slide-only"]
# @slide `compare` searches for an input that fails
# ```
# compare(peak_fast, peak_loop, x="B T", lengths="B in 1..T")
# ```

# %% [markdown]
# Find the value of `x * real` under *Evidence*. The padding became 0, and 0 is larger than every
# negative value. To fix `peak_fast`, replace `x * real` with `x.masked_fill(~real, -torch.inf)`.
# Then run both cells again.
#
# @add
# | shape string | generates |
# | --- | --- |
# | `"B C H W"` | a float tensor. Each size is a name, an integer, or an expression such as `H*W` |
# | `"B N in H*W"` | a `(B, N)` index tensor, with values from 0 to `H*W - 1` |
# | `"B in 1..T"` | a `(B,)` integer tensor, with values from 1 to `T`, including both |
# | `"B T bool"` | a boolean mask |
# | `"= S"` | a Python int that equals the size `S` |
#
# ### Inputs with conditions
#
# Real functions often accept only some inputs. `count_fast` counts the nodes of each graph in a
# batch. `graph[n]` is the graph that node `n` belongs to. The function finds where each graph
# starts with [`searchsorted`](https://docs.pytorch.org/docs/stable/generated/torch.searchsorted.html),
# which is a binary search. So `graph` must be sorted. To get such inputs, add `sorted` after a
# comma. A batch can also have no nodes, so we use `may_be_empty` to add cases in which `N` is 0.


# %% tags=["nbval-ignore-output"]
def count_loop(graph, graph_count):
    counts = graph.new_zeros(graph_count)
    for g in graph:
        counts[g] += 1
    return counts


def count_fast(graph, graph_count):
    starts = torch.searchsorted(graph, torch.arange(graph_count + 1, device=graph.device))
    return starts[1:] - starts[:-1]


compare(count_fast, count_loop, graph="N in G, sorted", graph_count="= G", may_be_empty="N")

# %% [markdown]
# It passes. Remove `, sorted` and run the cell again. `compare` then finds an unsorted input for
# which the counts are wrong.
#
# Labels often have a condition too. The label -100 marks padding, which the loss must skip. Write
# `or -100` to get such labels. Like the loss of many language models, `loss_fast` converts its
# logits to float32, because half precision is not accurate enough for a loss.


# %% tags=["nbval-ignore-output"]
def loss_loop(logits, labels):
    total = logits.new_zeros(())
    for row, label in zip(logits, labels):
        if label != -100:
            total = total - row.log_softmax(0)[label]
    return total


def loss_fast(logits, labels):
    return torch.nn.functional.cross_entropy(logits.float(), labels, reduction="sum")


compare(loss_fast, loss_loop, logits="N V", labels="N in V, or -100")

# %% [markdown]
# The card says that only float64 inputs fail. That is the effect of `.float()`, which we want to
# keep. So we switch that check off, with the option `waive`.

# %% tags=["nbval-ignore-output"]
compare(loss_fast, loss_loop, logits="N V", labels="N in V, or -100", waive="float64")

# %% [markdown]
# The function passes, and the card lists what was waived. This table has the common ways to add a
# condition or to change a check:
#
# | you write | meaning |
# | --- | --- |
# | `"N in S, sorted"` | The values are sorted along the last dimension |
# | `"B D, positive"` | Every value is above 0 |
# | `"B T in V, or -100"` | Some elements are -100 |
# | `"B N in V, int32"`, `"B D, bfloat16"` | The tensor has that dtype |
# | `may_be_empty="N"` | The size `N` is sometimes 0 |
# | `waive="float64"` | Do not check this. You can also waive `"layout"`, `"gradient"`, `"device"` and `"no loops"` |
# | `rtol=1e-3, atol=1e-3` | Allow this relative and absolute difference in the result |
#
# ### Your turn
#
# Now try a function of your own. If you need an idea, reverse the real elements of each padded row,
# or count the different ids in each row. In the next cell, replace the loop, the vectorized
# function and the shapes. This task is optional, and it gives no points.


# %% tags=["nbval-ignore-output"]
def my_loop(x, ids):
    return torch.stack([x[i] for i in ids])


def my_fast(x, ids):
    return x[ids]


compare(my_fast, my_loop, x="N D", ids="K in N")

# %% [markdown]
# `compare` also tests the usual rules of the exercises, such as dtype and device. But it skips any
# rule that your own loop breaks. For example, suppose that your loop creates its result with
# `torch.zeros` and no `device=`. Then `compare` does not check the device of your vectorized
# function. In a test file, write `assert compare(...)`.

# %% [markdown]
# ## Summary
#
# @slide Summary
# | task | method | from lesson |
# | --- | --- | --- |
# | Message passing | Index with the senders, and accumulate at the receivers | 03, 04 |
# | Routing | Select some rows, compute their outputs, and add the outputs to the same rows of the result | 01, 04 |
# | A KV cache | Compute the indices as `positions[:, None] + torch.arange(T)`, and assign at those indices | 01, 03 |
# | Decoding | Flatten, call `topk`, unravel the indices, and gather | 02, 03 |
# | A different box for each image | Build a mask by comparing the pixel indices with the edges of each box. Then use `where` | 03, 06 |
#
# In your own work, write the loop first, and then `compare` the vectorized code with it. When a
# line surprises you, draw it with `show`, or run it with `%%explain`.
#
# You can do the last two lessons in either order. [Lesson 09](09_language_models.ipynb) covers the
# indexing inside a language model. In [lesson 10](10_bug_hunt.ipynb), you find the bugs in code
# that looks right.
