# %% [markdown]
# # 03. Gathering from a 4D tensor with 2D indices
#
# An object detector is a model that finds things in images, such as cars. Suppose that it has
# processed `B` images of `H` rows and `W` columns. For each pixel it returns `C` numbers, which are
# called channels. So its output has shape `(B, C, H, W)`. The detector has also found `N`
# interesting points in each image, and each image has different points. You want all `C` channels
# at each point. Reading elements at given indices like this is called **gathering**.
#
# The images are a tensor with four dimensions. The indices are a tensor with only two dimensions:
# it has one index for each point of each image. The most obvious code either raises an error or
# returns the wrong elements. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - find the shape of an indexing expression before you run it;
# - gather with a loop, with advanced indexing, with `gather` and with `take_along_dim`;
# - decide what should happen when an index is out of bounds;
# - use the same methods to select channels, parts of images, and the probabilities of words.
#
# **You need to know** slices, `None` and broadcasting
# ([lesson 01](01_indexing_views_and_copies.ipynb)), and `stack`
# ([lesson 02](02_indexing_vs_stack.ipynb)). **Time:** about 3 hours, with 8 exercises. The lesson
# has three parts of about one hour each.
#
# <!-- rules -->

# %%
import torch

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.gathering import timings, widgets

# %% [markdown]
# ## Part 1. Advanced indexing
#
# ### Two index tensors
#
# Start with one small image of 4 rows and 5 columns. Each value shows its own row and column: for
# example, 31 is in row 3, column 1. An **index tensor** is a tensor of indices, and indexing with
# one is called **advanced indexing**. You can give one index tensor for each dimension.

# %%
image = 10 * torch.arange(4)[:, None] + torch.arange(5)
rows = torch.tensor([0, 3, 1])
cols = torch.tensor([2, 1, 3])

# %%
# @slide What do two index tensors select?
# @wrong (3, 3) | Every row is combined with every column.
# @wrong (3, 1) | The result keeps both dimensions.
# @wrong error | An index may hold only one tensor.
predict(
    "image[rows, cols].shape",
    image=image,
    rows=rows,
    cols=cols,
    explanation="The result is three pixels, not a 3 by 3 block. The indices are used in pairs: "
    "`(0, 2)`, `(3, 1)` and `(1, 3)`.",
)

# %% [markdown]
# Point at an element of the result. You will see where it came from, and which two indices selected
# it.

# %%
# @slide Index tensors are used in pairs
show("image[rows, cols]", image=image, rows=rows, cols=cols)

# %% [markdown]
# PyTorch uses `rows[0]` with `cols[0]`, `rows[1]` with `cols[1]`, and so on. If the two tensors
# have different shapes, PyTorch first [broadcasts](01_indexing_views_and_copies.ipynb#Broadcasting)
# them, as it does for `a + b`. It aligns the shapes on the right, and repeats each dimension that
# has size 1 or is missing.
#
# `rows[:, None]` is the same as `rows.unsqueeze(1)`. It changes the shape from `(3,)` to `(3, 1)`.
# The shapes `(3, 1)` and `(3,)` broadcast to `(3, 3)`, so now every row index is combined with
# every column index.

# %%
# @slide Index tensors broadcast together
show("image[rows[:, None], cols]", image=image, rows=rows, cols=cols)

# %% [markdown]
# @next
# > **To find the shape of the result, broadcast the index tensors. Then remove the indexed
# > dimensions, and put the broadcast shape in their place.**
#
# For example, if `x` is `(4, 5, 6)`, and `i` and `j` broadcast to `(7,)`, then `x[i, j]` is
# `(7, 6)`. This rule is for index tensors that are next to each other. You will see below what
# happens when a `:` separates them.

# %% [markdown]
# ### A stack is not a tuple
#
# In `image[rows, cols]`, the index is a tuple of two tensors. Many people believe that
# `torch.stack([rows, cols])` gives the same index.

# %%
# @slide What if you stack the two index tensors?
# @wrong (3,) | A stack works like a tuple of two tensors.
# @wrong (6, 5) | PyTorch flattens the index first.
# @wrong error | An index tensor must be 1-D.
predict(
    "image[torch.stack([rows, cols])].shape",
    image=image,
    rows=rows,
    cols=cols,
    explanation="The stack is a single tensor of shape `(2, 3)`, so it indexes only dimension 0. "
    "All six numbers are used as row indices, and each one selects a whole row of 5 elements.",
)

# %% [markdown]
# If your row and column indices are stacked in one tensor, separate them first. `unbind` splits a
# tensor along one dimension, and returns a tuple.

# %%
pairs = torch.stack([rows, cols])
image[pairs.unbind(0)]

# %% [markdown]
# ### Flat indices
#
# If you number the pixels row by row, one number identifies each pixel. This number is the pixel's
# **flat index**: `row * W + col`. It is the index of the pixel in the flattened image. A detector
# gets flat indices when it searches a flattened image for the largest values.

# %%
# @slide A pixel's flat index is `row * W + col`
places = rows * 5 + cols
show("image.flatten()[places]", image=image, places=places)

# %% [markdown]
# These are the same three pixels as before. You multiply by the *width*, because each row has `W`
# pixels. Multiplying by the height is a common bug, and a test with square images does not find it.

# %%
image.flatten()[rows * 4 + cols]  # wanted: 2, 31, 13

# %% [markdown]
# ### Exercise: `unravel`
#
# Convert flat indices back to rows and columns. `flat` is a tensor of any shape. It holds flat
# indices for an image that is `width` pixels wide. They are never negative, and they can be very
# large. Return the tuple `(rows, cols)`: two int64 tensors with the same shape as `flat`. Do not
# use `torch.unravel_index`.
#
# ```example unravel
# flat = [0, 4, 5, 13]
# width = 5
# ```


# %%
def unravel(flat, width):
    ### BEGIN SOLUTION
    return flat // width, flat % width
    ### END SOLUTION


# %%
check("unravel")

# %% [markdown] tags=["why"]
# **Why it works.** `flat = row * width + col`, and `0 <= col < width`. So dividing `flat` by
# `width` gives the quotient `row` and the remainder `col`.
# `torch.div(flat, width, rounding_mode="floor")` and `torch.remainder` do the same.
# `(flat / width).long()` is wrong for indices above 2²⁴, because `/` computes in float32.

# %% [markdown]
# **In real code.**
# [`torch.unravel_index(flat, (H, W))`](https://docs.pytorch.org/docs/stable/generated/torch.unravel_index.html)
# returns the same tuple. It takes the whole shape, not only the width, so it also works for more
# than two dimensions.

# %% [markdown]
# ### Method 1: a loop
#
# Here is a small version of the detector's problem. There are 2 images with 3 channels, and 4 flat
# indices for each image. Row `b` of `flat` belongs to image `b`. We will solve this problem with
# four methods.

# %%
# @slide The task: read each image at its own points
B, C, H, W = 2, 3, 4, 5
images = torch.arange(B * C * H * W).reshape(B, C, H, W)
flat = torch.tensor([[2, 7, 11, 19], [3, 18, 1, 9]])
N = flat.shape[1]

# %% [markdown] tags=["slide-only"]
# @add
# Row `b` of `flat` holds the `N` flat indices of image `b`. We want all `C` channels at each point,
# with shape `(B, C, N)`.

# %% [markdown]
# The first method is a loop. It is slow, but it is easy to get right. You can use it to check the
# faster methods.

# %%
# @slide A loop is slow, but easy to get right
wanted = images.new_zeros(B, C, N)
for b in range(B):
    for n in range(N):
        row, col = divmod(int(flat[b, n]), W)
        wanted[b, :, n] = images[b, :, row, col]
wanted

# %% [markdown]
# ### Method 2: advanced indexing
#
# The loop reads `images[b, :, row, col]`. To vectorize it, replace each loop variable with a tensor
# that holds all its values. The rows are `flat // W` and the columns are `flat % W`, and both have
# shape `(B, N)`. Can you simply replace `b` with `:`?

# %%
predict(
    "images[:, :, flat // 5, flat % 5].shape",
    images=images,
    flat=flat,
    explanation="That shape is `(B, C, B, N)`. The `:` selects every image for every row of "
    "`flat`. So each image was read at the points of all the images, not only at its own points.",
)

# %% tags=["slide-only"]
# @slide Can `:` replace the loop over the images?
# @wrong (2, 3, 4) | `:` pairs image `b` with row `b` of `flat`.
# @wrong (2, 3, 8) | PyTorch flattens the index first.
# @wrong error | An index tensor must be 1-D.
predict(
    "images = torch.zeros(2, 3, 4, 5)  # (B, C, H, W)\nimages[:, :, flat // 5, flat % 5].shape",
    flat=flat,
    explanation="That shape is `(B, C, B, N)`. Each image was read at the points of all the "
    "images, not only at its own points.",
)

# %% [markdown]
# To pair image `b` with row `b` of `flat`, the batch dimension needs its own index tensor. Give
# this **batch index** the shape `(B, 1)`, so that it broadcasts with `(B, N)`.

# %%
batch = torch.arange(B)[:, None]
batch

# %%
show(
    "images[batch, :, flat // 5, flat % 5]",
    images=images,
    flat=flat,
    batch=batch,
    axes={"flat": "B N", "result": "B N C"},
)

# %% tags=["slide-only"]
# @slide A batch index keeps each point in its own image
show(
    "images[batch, :, flat // 3, flat % 3]",
    images=torch.arange(24).reshape(2, 2, 2, 3),
    flat=torch.tensor([[0, 4, 5], [2, 3, 1]]),
    batch=batch,
    axes={"images": "B C H W", "result": "B N C"},
)

# %% [markdown]
# The values are right, but the shape is `(B, N, C)`, not `(B, C, N)`. The index tensors broadcast
# to `(B, N)`, and they index dimensions 0, 2 and 3. A `:` separates `batch` from the other two
# index tensors. In this situation, PyTorch puts the broadcast shape first.
#
# @slide Separated index tensors put their shape first
# | if the index tensors are | their broadcast shape goes | example, with `i` and `j` of shape `(7,)` | result |
# | --- | --- | --- | --- |
# | next to each other | where the indexed dimensions were | `images[:, :, i, j]` | `(B, C, 7)` |
# | separated by a slice, `None` or `...` | first | `images[:, i, :, j]` | `(7, B, H)` |
#
# You can reorder the dimensions afterwards.
# [`transpose(i, j)`](https://docs.pytorch.org/docs/stable/generated/torch.transpose.html) swaps two
# dimensions. [`permute`](https://docs.pytorch.org/docs/stable/generated/torch.permute.html) takes
# all the dimensions, in their new order. Here, both give the same result as the loop.

# %%
picked = images[batch, :, flat // W, flat % W]
torch.equal(picked.transpose(1, 2), wanted), torch.equal(picked.permute(0, 2, 1), wanted)

# %% [markdown]
# When a line has several operations, `steps=True` draws them one at a time. Click each operation,
# and watch the shape. Only one of the three operations copies the pixels.

# %% tags=["nbval-ignore-output"]
show(
    "images[batch, :, rows, cols].transpose(1, 2)[0]",
    images=images,
    batch=batch,
    rows=flat // W,
    cols=flat % W,
    steps=True,
)

# %% [markdown]
# ### A difference from NumPy (optional)
#
# NumPy has the same rule, with one difference. Look at `images[0, :, [0, 1]]`, which has an
# integer, a slice and a list. NumPy treats the integer like an index tensor. So NumPy sees two
# index tensors here, with a slice between them. PyTorch applies the integer first, and then only
# one index tensor is left.
# [`.numpy()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.numpy.html) converts a
# tensor to a NumPy array, so that we can compare.

# %%
print("torch:", tuple(images[0, :, [0, 1]].shape))
print("NumPy:", images.numpy()[0, :, [0, 1]].shape)

# %% [markdown]
# ### Exercise: `gather_coords`
#
# `images` is `(B, C, H, W)`, and `coords` is `(B, N, 2)`. `coords[b, n]` holds the row and the
# column of point `n` in image `b`. Return all the channels at each point, with shape `(B, N, C)`.
#
# ```example gather_coords
# images = [[[[1, 2, 3], [4, 5, 6]]], [[[7, 8, 9], [10, 11, 12]]]]
# coords = [[[1, 0], [0, 2]], [[0, 0], [1, 1]]]
# ```


# %%
def gather_coords(images, coords):
    ### BEGIN SOLUTION
    batch = torch.arange(len(images), device=images.device)[:, None]
    return images[batch, :, coords[..., 0], coords[..., 1]]
    ### END SOLUTION


# %%
check("gather_coords")

# %% [markdown] tags=["why"]
# **Why it works.** The shapes `(B, 1)`, `(B, N)` and `(B, N)` broadcast to `(B, N)`. A `:`
# separates the index tensors, so `(B, N)` comes first, followed by `C`. That is the shape that the
# exercise asks for. You could also compute flat indices, use `gather` from part 2, and transpose.

# %% [markdown]
# **In real code.**
# [`F.grid_sample`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.grid_sample.html)
# reads the same pixels, if you pass `mode="nearest"` and `align_corners=True`. (`F` is the usual
# name for `torch.nn.functional`.) `grid_sample` expects each point as (column, row), not (row,
# column). You must scale both to the range from -1 to 1: for example, a column becomes
# `2 * col / (W - 1) - 1`. In its result, the channel dimension comes before the point dimension.

# %% [markdown]
# ### Exercise: `last_token`
#
# A **language model** predicts the next word of a text. Its code needs a batch index too. A text is
# a sequence of **tokens**, which are words or parts of words. Short sequences are padded at the
# end, so that all the sequences in a batch have the same length.
#
# @slide Try it: `last_token`
# `hidden` is `(B, T, D)`: there are `B` sequences of `T` tokens, and each token has `D` numbers,
# called its **features**. `lengths` is `(B,)`. It gives the number of real tokens in each sequence,
# from 1 to `T`. Return the features of the last real token of each sequence, with shape `(B, D)`.
#
# @add
# ```example last_token
# hidden = [[[1, 2], [3, 4], [5, 6]], [[7, 8], [0, 0], [0, 0]]]
# lengths = [3, 1]
# ```


# %%
def last_token(hidden, lengths):
    ### BEGIN SOLUTION
    batch = torch.arange(len(hidden), device=hidden.device)
    return hidden[batch, lengths - 1]
    ### END SOLUTION


# %%
check("last_token")

# %% [markdown] tags=["why"]
# **Why it works.** Both index tensors are `(B,)`, so they are used in pairs. The last dimension is
# not indexed, so all `D` features are kept. `hidden[:, -1]` would read padding. With `gather` from
# part 2, the index would be `(lengths - 1)[:, None, None].expand(-1, 1, D)`, and you would squeeze
# dimension 1 afterwards.

# %% [markdown]
# **In real code.** A **classifier** is a model that puts each sample into a category, called a
# **class**. In the `transformers` library, `LlamaForSequenceClassification` is a classifier for
# texts. It uses the features of the last real token, because they summarize the whole text. It does
# not take `lengths`. Instead, it searches for the last token that is not padding.
#
# This is a good place for a break.

# %% [markdown]
# ## Part 2. `gather` and `take_along_dim`
#
# If you have restarted the notebook, select this cell and choose *Run ▸ Run All Above Selected
# Cell*.

# %% [markdown]
# ### Method 3: `gather`
#
# With advanced indexing, you needed a batch index to keep each point in its own image.
# [`gather`](https://docs.pytorch.org/docs/stable/generated/torch.gather.html) does not need one.
# You give it indices for **one** dimension, `dim`. In all the other dimensions, each element stays
# where it is. For example, with `dim=1`, row 2 of the result comes from row 2 of the data. For a
# matrix and `dim=1`, the rule is:
#
# @slide `gather` takes indices for only one dimension
# ```python
# result[i, j] = table[i, index[i, j]]
# ```
#
# So each row of `index` lists the columns to read from the *same row* of `table`.

# %%
# @add
table = torch.tensor([[10, 11, 12, 13], [20, 21, 22, 23], [30, 31, 32, 33]])
index = torch.tensor([[2, 0], [1, 1], [0, 2]])
show("table.gather(1, index)", table=table, index=index)

# %% [markdown]
# With `dim=0`, the index selects the row, and the column stays the same:
# `result[i, j] = table[index[i, j], j]`.

# %%
# @slide What does `gather` read with `dim=0`?
# @wrong [12, 10] | The index always selects the column.
# @wrong [30, 10] | Row 0 of the index reads column 0.
# @wrong error | The index needs the shape of `table`.
predict(
    "table.gather(0, index)[0]",
    table=table,
    index=index,
    explanation="`index[0]` is `[2, 0]`. So the result is `table[2, 0]` and `table[0, 1]`.",
)

# %% tags=["slide-only"]
# @slide What if the index has only one row?
# @wrong (3, 2) | `gather` broadcasts its index.
# @wrong (2,) | `gather` removes a dimension of size 1.
# @wrong error | The index needs as many rows as `table`.
predict(
    "table.gather(1, index).shape",
    table=table,
    index=torch.tensor([[3, 0]]),
    explanation="There is no error, but rows 1 and 2 of `table` were not read.",
)

# %% tags=["slide-only"]
# @slide `gather` never broadcasts its index
show("table.gather(1, index)", table=table, index=torch.tensor([[3, 0]]))

# %% [markdown]
# @next
# > **`gather` reads one element for each element of the index. So the result has the same shape as
# > the index.**
#
# `gather` has two requirements. First, the index must be a single tensor. Some tutorials pass a
# tuple of index tensors, but that raises an error.

# %%
with raises(TypeError):
    images.gather(2, (flat // W, flat % W))

# %% [markdown]
# Second, the index must have as many dimensions as the data. For example, `gather(1, index)` uses
# row `i` of `index` to read from row `i` of the data. So if the data is 2-D, the index must also be
# 2-D.

# %%
with raises(RuntimeError):
    images.gather(2, flat)

# %% [markdown]
# Start with one image and its four flat indices. `gather` selects along only one dimension, but a
# pixel has a row and a column. So merge those two dimensions first. `flatten(1)` merges dimension 1
# with all the later dimensions. The result, `planes`, is `(C, H * W)`, and flat indices select
# along its last dimension.

# %%
planes, points = images[0].flatten(1), flat[0]

# %% [markdown]
# `points[None, :]` has shape `(1, N)`. Now the index has two dimensions, like `planes`.

# %%
predict(
    "planes.gather(1, points[None, :]).shape",
    planes=planes,
    points=points,
    explanation="There is no error, but the result has only one channel. `gather` never "
    "broadcasts its index. The result has the shape of the index, so channels 1 and 2 were not "
    "read.",
)

# %% [markdown]
# `%%explain` finds mistakes like this one. It runs a cell as usual, and reports code that is
# probably wrong even though it raises no error.

# %%
# %%explain
features = planes.gather(1, points[None, :])

# %% [markdown]
# To fix the mistake, give the index the shape that you want for the result. `expand` repeats a
# dimension of size 1 without using more memory. In its arguments, `-1` means "keep this size".

# %%
# @slide To read every channel, expand the index
show(
    "planes.gather(1, points[None, :].expand(3, -1))",
    planes=planes,
    points=points,
    axes={"planes": "C H*W", "points": "N", "result": "C N"},
)

# %% [markdown]
# The next widget does the same with a photograph, whose three channels are red, green and blue.
# Click up to six pixels. Each click adds one index to `flat`, and one column to the result. How
# does the flat index change when you move one pixel to the right? How does it change when you move
# one pixel down?

# %% tags=["nbval-ignore-output"]
widgets.pixel_picker()

# %% [markdown]
# ### Exercise: `gather_pixels`
#
# Now solve the problem for the whole batch, where each image has its own indices. `images` is
# `(B, C, H, W)`. `flat` is `(B, N)`, and holds flat indices from 0 to `H * W - 1`. Return all the
# channels at each index, with shape `(B, C, N)`.
#
# ```example gather_pixels
# images = [[[[1, 2], [3, 4]], [[10, 20], [30, 40]]], [[[5, 6], [7, 8]], [[50, 60], [70, 80]]]]
# flat = [[3, 0, 1], [2, 2, 0]]
# ```


# %%
def gather_pixels(images, flat):
    ### BEGIN SOLUTION
    index = flat[:, None, :].expand(-1, images.shape[1], -1)
    return images.flatten(2).gather(2, index)
    ### END SOLUTION


# %%
check("gather_pixels")

# %% [markdown] tags=["why"]
# **Why it works.** The index has the shape of the result, `(B, C, N)`, and holds the same flat
# indices for every channel. `flatten` is safer than `view`, because `view` raises an error for some
# non-contiguous inputs. Advanced indexing followed by a transpose also works, and so does
# `take_along_dim`, which comes next.

# %% [markdown]
# ### Method 4: `take_along_dim`
#
# [`take_along_dim`](https://docs.pytorch.org/docs/stable/generated/torch.take_along_dim.html) is
# like `gather`, but it broadcasts. The index still needs as many dimensions as the data, but you do
# not have to expand a dimension of size 1.

# %%
torch.equal(images.flatten(2).take_along_dim(flat[:, None, :], dim=2), wanted)

# %% tags=["slide-only"]
# @slide `take_along_dim` broadcasts the index for you
show("table.take_along_dim(index, dim=1)", table=table, index=torch.tensor([[3, 0]]))

# %% [markdown]
# Edit the code below, and watch the picture change. First rewrite the line with `gather`. Remember
# that `gather` takes `dim` as its first argument, and needs `expand`. Then try to use the same
# indices, `flat[0]`, for both images.

# %% tags=["nbval-ignore-output"]
playground(
    "images.flatten(2).take_along_dim(flat[:, None, :], dim=2)",
    images=images,
    flat=flat,
    axes={"flat": "B N"},
)

# %% [markdown]
# ### Exercise: `pick_channels`
#
# This time, select along the channel dimension. `images` is `(B, C, H, W)`, and `channels` is
# `(B, K)`. Row `b` of `channels` lists the `K` channels to take from image `b`, in order. A channel
# may appear more than once. Return a tensor of shape `(B, K, H, W)`.
#
# ```example pick_channels
# images = [[[[1, 2]], [[3, 4]], [[5, 6]]], [[[7, 8]], [[9, 10]], [[11, 12]]]]
# channels = [[2, 0], [1, 1]]
# ```


# %%
def pick_channels(images, channels):
    ### BEGIN SOLUTION
    batch = torch.arange(len(images), device=images.device)[:, None]
    return images[batch, channels]
    ### END SOLUTION


# %%
check("pick_channels")

# %% [markdown] tags=["why"]
# **Why it works.** The two index tensors are next to each other, so their broadcast shape `(B, K)`
# replaces `(B, C)`. The dimensions `H` and `W` are not indexed, so they stay complete.
# `images.take_along_dim(channels[:, :, None, None], 1)` does the same. For `gather`, you would have
# to expand that index over `H` and `W`.

# %% [markdown]
# ### Exercise: `crop_patches`
#
# Cut one square patch from each image. `images` is `(B, C, H, W)`, and `corners` is `(B, 2)`.
# `corners[b]` holds the top row and the left column of the patch in image `b`. The int `size` is
# the height and width of every patch. Each patch is completely inside its image. Return a tensor of
# shape `(B, C, size, size)`.
#
# A slice cannot start at a different index in each image, so you need index tensors. Remember from
# part 1 that `image[rows[:, None], cols]` combines every row index with every column index.
#
# ```example crop_patches
# images = [[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]], [[[11, 12, 13], [14, 15, 16], [17, 18, 19]]]]
# corners = [[0, 1], [1, 0]]
# size = 2
# ```


# %%
def crop_patches(images, corners, size):
    ### BEGIN SOLUTION
    steps = torch.arange(size, device=images.device)
    batch = torch.arange(len(images), device=images.device)[:, None, None]
    rows = corners[:, 0, None, None] + steps[:, None]  # (B, size, 1)
    cols = corners[:, 1, None, None] + steps  # (B, 1, size)
    return images[batch, :, rows, cols].permute(0, 3, 1, 2)
    ### END SOLUTION


# %%
check("crop_patches")

# %% [markdown] tags=["why"]
# **Why it works.** The three index tensors broadcast to `(B, size, size)`. A `:` separates them, so
# that shape comes first. `permute` then moves the channels back to dimension 1. You could also pass
# `(rows * W + cols).flatten(1)` to `gather_pixels`, and reshape the result. Or you could `unfold`
# both dimensions, and select one window from each image.

# %% [markdown]
# This is a good place for a break.

# %% [markdown]
# ## Part 3. Out-of-bounds indices, speed, and language models
#
# If you have restarted the notebook, select this cell and choose *Run ▸ Run All Above Selected
# Cell*.

# %% [markdown]
# ### Out-of-bounds indices
#
# An index is **out of bounds** if the dimension has no element with that index. This happens in
# real data. For example, a point may move past the edge of the image, or a short list of points may
# be padded with -1. `gather` raises an error for any index outside the range from 0 to `H * W - 1`,
# including negative indices.

# %%
pixels = image.flatten()
with raises(RuntimeError):
    pixels.gather(0, torch.tensor([7, -1]))

# %% tags=["slide-only"]
# @slide What does a padding index of -1 read?
# @wrong [12, 10] | An index is clamped to the valid range.
# @wrong [12, 0] | An invalid index reads a 0.
# @wrong error | An index tensor cannot be negative.
predict(
    "pixels[points]",
    pixels=torch.tensor([10, 11, 12, 13]),
    points=torch.tensor([2, -1]),
    explanation="Advanced indexing counts a negative index from the end, so the padding reads a "
    "real pixel. `gather` would raise an error.",
)

# %% [markdown]
# Advanced indexing raises an error for an index that is too large, but it counts a negative index
# from the end. So a padding value of -1 reads the last pixel, with no error.

# %%
pixels[torch.tensor([7, -1])]

# %% [markdown]
# What does `take_along_dim` do with an index that is too large?

# %% tags=["nbval-ignore-output"]
predict(
    "pixels.take_along_dim(torch.tensor([7, 43]), dim=0)",
    pixels=pixels,
    explanation="The answer depends on your version of PyTorch. Version 2.9 raises an error. "
    "Versions 2.13 and 2.14 take the index modulo the size, so 43 becomes `43 % 20`, which is 3. "
    "Do not rely on `take_along_dim` to detect a wrong index.",
)

# %% [markdown]
# [`flat.clamp(0, 19)`](https://docs.pytorch.org/docs/stable/generated/torch.clamp.html) changes
# every index below 0 to 0, and every index above 19 to 19. People often say that this makes an
# index safe. It does prevent the error, but you then read a different pixel.
#
# The next widget compares several **policies**, or ways to handle an out-of-bounds index. It starts
# with flat index 20, which is just past the end of the image. See which value each policy returns.
# Then move the slider below 0.

# %% tags=["nbval-ignore-output"]
widgets.out_of_range()

# %% [markdown]
# @slide Choose a policy for out-of-bounds indices
# | policy | an out-of-bounds index gives | use this policy when |
# | --- | --- | --- |
# | raise | an error | such an index is always a bug |
# | clamp | another pixel. If you clamp the flat index, that pixel may be far away | you want the nearest pixel. Clamp the row and the column separately |
# | wrap | a pixel from the opposite end | the data is periodic, like angles |
# | mask | a fill value that you choose. A boolean mask says where to put it | such an index means "no data here" |
#
# After clamping or wrapping, the result looks like real data. With a special fill value, you can
# still see which values were missing. On a GPU, an out-of-bounds error also has a high cost: it is
# reported late, and you usually have to restart Python (lesson 07).

# %% [markdown]
# ### Two more ways to read the wrong pixel (optional)
#
# `//` rounds down, and `%` gives the matching remainder.
# [`fmod`](https://docs.pytorch.org/docs/stable/generated/torch.fmod.html) looks similar to `%`, but
# its result is negative for a negative input. With a width of 5, `-1 // 5` is -1 and `-1 % 5` is 4,
# but `fmod` gives -1. The next cell splits the flat index -1 into a row and a column. Then it joins
# them with `row * 5 + col`. Only `%` gives the original index, -1.

# %%
position = torch.tensor(-1)
print("with %:   ", position // 5 * 5 + position % 5)
print("with fmod:", position // 5 * 5 + position.fmod(5))

# %% [markdown]
# Always store indices as int64. You might use `uint8` to save memory, but indexing treats a `uint8`
# tensor as a *mask*: every nonzero value means True. If the tensor has the right length for a mask,
# PyTorch gives only a warning.

# %%
order = torch.tensor([2, 0, 3, 1], dtype=torch.uint8)
show("image[order]", image=image, order=order)

# %% [markdown]
# ### Exercise: `gather_or_fill`
#
# Implement the mask policy. `images` is `(B, C, H, W)` and `flat` is `(B, N)`, as in
# `gather_pixels`. But now an index may be out of bounds: it may be negative, or at least `H * W`.
# For such an index, every channel of the result is the float `fill`, which may be `-inf`. Return a
# tensor of shape `(B, C, N)`.
#
# These tools will help:
#
# - A comparison returns a boolean mask. Combine two masks with `|` (or) or `&` (and). Put each
#   comparison in parentheses: `(a < 0) | (a > 9)`.
# - [`values.masked_fill(mask, fill)`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.masked_fill.html)
#   returns a copy of `values`, with `fill` where the mask is True.
# - [`torch.where(mask, a, b)`](https://docs.pytorch.org/docs/stable/generated/torch.where.html)
#   takes `a` where the mask is True, and `b` elsewhere. Both functions broadcast the mask.
# - You may call your own `gather_pixels`, but pass it only valid indices.
#
# ```example gather_or_fill
# images = [[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]]
# flat = [[-1, 0, 5, 6]]
# fill = -9.0
# ```


# %%
def gather_or_fill(images, flat, fill):
    ### BEGIN SOLUTION
    outside = (flat < 0) | (flat >= images.shape[2] * images.shape[3])
    values = gather_pixels(images, flat.masked_fill(outside, 0))
    return values.masked_fill(outside[:, None, :], fill)
    ### END SOLUTION


# %%
check("gather_or_fill")

# %% [markdown] tags=["why"]
# **Why it works.** The mask records which indices are out of bounds. Those indices are replaced
# with 0, so that `gather` works. The values that they read are then replaced with `fill`, and so
# they get no gradient. Clamping the indices works as well as replacing them with 0. You could also
# append one extra pixel that holds `fill`, and use its index. Do not write
# `values * inside + fill * outside`. If `fill` is `-inf`, then `0 * -inf` gives NaN, which means
# "not a number".

# %% [markdown]
# **In real code.** `F.grid_sample` uses the mask policy by default, always with a `fill` of 0.

# %% [markdown]
# ### Which method is fastest? (optional)
#
# The next cell measures the four methods at a realistic size: up to `(32, 64, 128, 128)`, with 100
# points per image. It adds a fifth method that is common in detector code. That method moves the
# channels to the last dimension, makes a contiguous copy, and then gathers. Your `gather_pixels` is
# also measured, if it gives the same result as the others on these inputs. The cell takes a few
# seconds.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.FIVE_WAYS, yours=gather_pixels)

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. The short line
# through each point is its error bar, which shows how much the time varied. If two error bars
# overlap, you cannot tell which method is faster. Also compare the peak memory in the right chart.
# The first four methods read only 100 pixels of each channel. The fifth method first copies all
# 16,384 pixels of each channel.

# %% [markdown]
# ### Gathering in a language model
#
# A language model knows a fixed list of `V` tokens, called its **vocabulary**. A text has `T`
# places for tokens, and these places are called **time steps**. At each time step, the model gives
# a score to every token in the vocabulary. These scores are called **logits**, and they have shape
# `(B, T, V)`.
#
# [**Softmax**](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.softmax.html)
# turns scores into probabilities that sum to 1: `exp(score) / sum(exp(scores))`.
# [`log_softmax`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.log_softmax.html)
# returns the logarithms of those probabilities, called **log probabilities**.
#
# To measure how likely a text is, you need one log probability at each time step: the one for the
# token that is really in the text. `ids` holds the index of that token in the vocabulary. Here is
# one sequence, with logits of shape `(T, V)`. The values are
# [rounded](https://docs.pytorch.org/docs/stable/generated/torch.round.html) to two decimals.

# %%
# @slide `gather` reads the log probability of each token
logits = torch.tensor([[2.0, 0.0, 1.0, 0.0], [0.0, 3.0, 0.0, 1.0], [1.0, 1.0, 0.0, 4.0]])
ids = torch.tensor([0, 3, 3])
show(
    "logprobs.gather(-1, ids[:, None])",
    logprobs=logits.log_softmax(-1).round(decimals=2),
    ids=ids,
    axes={"logprobs": "T V", "ids": "T"},
)

# %% [markdown]
# ### Exercise: `token_logprobs`
#
# `logits` is `(B, T, V)`, and `ids` is `(B, T)`. Return a tensor of shape `(B, T)`. To get
# `result[b, t]`, apply `log_softmax` to `logits[b, t]`, and then take element `ids[b, t]`. The
# logits may be anywhere from -1000 to 1000. At those values,
# [`exp`](https://docs.pytorch.org/docs/stable/generated/torch.exp.html) gives 0 or infinity, so do
# not call it yourself. You may loop over the batch, but not over the time steps.
#
# ```example token_logprobs
# logits = [[[0.0, 0.0], [1.0, 3.0], [1.0, 3.0]]]
# ids = [[0, 1, 0]]
# ```


# %%
def token_logprobs(logits, ids):
    ### BEGIN SOLUTION
    rows = [row.log_softmax(-1).gather(-1, at[:, None]) for row, at in zip(logits, ids)]
    return torch.stack(rows).squeeze(-1)
    ### END SOLUTION


# %%
check("token_logprobs")

# %% [markdown] tags=["why"]
# **Why it works.** `log_softmax` subtracts the maximum before it calls `exp`, so nothing overflows.
# `squeeze(-1)` removes only the last dimension, so the shape is also right when `B` is 1. The loop
# saves memory, as the next cell shows. Without the loop, the answer is
# `logits.log_softmax(-1).gather(-1, ids[..., None]).squeeze(-1)`. You can also gather the logits
# first, and then subtract `logits.logsumexp(-1)`.

# %% [markdown]
# **In real code.** Training needs a number that measures the mistakes of a model. This number is
# called the **loss**. The usual loss for a language model is the **cross-entropy**: the negative
# log probability of the right token. So
# [`F.cross_entropy`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.cross_entropy.html)
# with `reduction="none"` returns the negative of your result. It needs the vocabulary in dimension
# 1, so pass `logits.transpose(1, 2)`.
#
# Padding should not count in the loss. So when you compute the loss, you usually give the padding
# the special id -100. `F.cross_entropy` returns 0 for that id, but `gather` raises an error. You
# can choose another special id with the argument `ignore_index`.

# %% [markdown]
# ### Saving memory with a loop (optional)
#
# Why does the exercise allow a loop over the batch? `log_softmax` creates a second tensor as large
# as the logits, but you need only one of the `V` values at each time step. If you process one
# sequence at a time, that second tensor is `B` times smaller. Compare the peak memory of the two
# methods, for sequences of 128 tokens and a vocabulary of 16,000 tokens.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.LOG_PROBABILITIES, yours=token_logprobs)

# %% [markdown]
# The loop saves memory only when you do not need gradients. During training, PyTorch keeps the
# `log_softmax` of every sequence, because it needs them to compute the gradients.

# %% [markdown]
# ## Practice
#
# For each question, first find the shape of the result. Then find where each element comes from.
# The questions get harder as you improve. Your results are saved, so do a few questions now and a
# few more next week.

# %% tags=["nbval-ignore-output"]
practice("gather")

# %% [markdown]
# ## Summary
#
# @slide Summary: advanced indexing and `gather`
# - In advanced indexing, the index tensors are broadcast together and used in pairs. Their
#   broadcast shape replaces the indexed dimensions. If there is a slice between the index tensors,
#   their broadcast shape comes first in the result.
# - To use different indices for each image, add a batch index: `torch.arange(B)[:, None]`.
# - `gather` takes one index tensor with as many dimensions as the data. The result has the shape of
#   the index, so `expand` the index first.
# @slide Summary: flat and out-of-bounds indices
# - `take_along_dim` broadcasts the index for you, but it may not detect an out-of-bounds index.
# - A flat index is `row * W + col`. To get the row and the column back, use `//` and `%`.
# - Clamping an out-of-bounds index reads a different element. Use a mask if you need to replace
#   that value.
#
# Gathering reads from many indices. [Lesson 04](04_index_add_pitfalls.ipynb) writes to many
# indices, where duplicate indices become a problem.
