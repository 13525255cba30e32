# %% [markdown]
# # 01. Indexing, views and copies
#
# You select part of a tensor, and you change that part. Sometimes the original tensor changes too,
# and sometimes it does not. PyTorch raises no error, but both cases can cause a bug. To predict
# which one happens, you need to know how a tensor is stored. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - say whether the result of indexing shares memory with the original tensor;
# - select images, channels and pixels from a batch;
# - change a tensor in place, and recognize an assignment that has no effect;
# - use broadcasting, and repeat elements without copying them.
#
# **You need to know** Python, including list slices such as `items[1:3]`. **Time:** about 2 hours,
# with 7 exercises.
#
# <!-- rules -->

# %%
import torch

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.views import timings, widgets

# %% [markdown]
# ## Two variables, one block of memory
#
# Take a row of a matrix, add 100 to the row, and then look at the matrix.

# %%
x = torch.arange(12).reshape(3, 4)
x

# %%
# @slide You change a row. What is in `x`?
# @wrong 4 | `x[1]` is a copy of the row.
# @wrong error | The result of indexing is read-only.
predict(
    "row = x[1]\nrow += 100\nx[1, 0]",
    x=x,
    explanation="`x` changed. `row` has no memory of its own. It uses four of the elements of `x`.",
)

# %% [markdown]
# ## Storage, strides and offset
#
# Memory has no rows or columns. The elements of a tensor are kept in a 1-D block of memory, called
# its **storage**. Three things describe where each element is in the storage:
#
# @slide A tensor's storage is a 1-D block of memory
# - The
#   [**offset**](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.storage_offset.html) is
#   the index of the tensor's first element in the storage.
# - Each dimension has a
#   [**stride**](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.stride.html). It says
#   how far you move in the storage when the index of that dimension grows by 1.
# - The **shape** gives the size of each dimension.
#
# @next
# So `x[i, j]` is `storage[offset + i * strides[0] + j * strides[1]]`. For our `x`, the offset is 0
# and the strides are `(4, 1)`.

# %%
x.storage_offset(), x.stride(), x.shape

# %% [markdown]
# A slice uses the same storage, with a different offset, strides and shape. A slice that skips the
# first row has the offset 4. To take every second column, the column stride becomes 2.

# %%
part = x[1:, ::2]
part.storage_offset(), part.stride(), part.shape

# %% [markdown]
# A tensor that uses the storage of another tensor is a
# [**view**](https://docs.pytorch.org/docs/stable/tensor_view.html). Use the controls below to make
# some views. Which controls change the offset, and which change the strides? A **transpose**,
# written `x.T`, swaps the rows and the columns. Does a transpose change the storage?

# %% tags=["nbval-ignore-output"]
# @slide A view has its own offset, strides and shape
widgets.slice_builder()

# %% [markdown]
# Indexing with the four kinds of entry in this table is called **basic indexing**.
#
# @slide Basic indexing has four kinds of entry
# | entry | what it does | example | shape, if `x` is `(3, 4)` |
# | --- | --- | --- | --- |
# | an integer | selects one index, and removes the dimension | `x[1]` | `(4,)` |
# | a slice, `start:stop:step` | selects a range, and keeps the dimension. `stop` is not included | `x[1:2]` | `(1, 4)` |
# | `None` | adds a dimension of size 1 | `x[:, None]` | `(3, 1, 4)` |
# | `...`, the **ellipsis** | stands for as many `:` as are needed. For a matrix, `x[..., 0]` is `x[:, 0]` | `x[..., 0]` | `(3,)` |
#
# @next
# > **Basic indexing returns a view.**

# %% [markdown]
# ## A batch of images
#
# A **sample** is one item of data, such as one image. A **batch** is a group of samples in one
# tensor. A batch of images has shape `(B, C, H, W)`: there are `B` images, and each image has `C`
# **channels** (such as red, green and blue) of `H` rows and `W` columns.
#
# The entries of an index apply to the dimensions from left to right. If there are too few entries,
# PyTorch uses `:` for the remaining dimensions. This example selects all the channels of one pixel:
# image 1, row 2, column 3.

# %%
images = torch.arange(120).reshape(2, 3, 4, 5)
show("images[1, :, 2, 3]", images=images)

# %% tags=["slide-only"]
# @slide A batch of images is `(B, C, H, W)`
show("images[1, :, 0, 2]", images=torch.arange(36).reshape(2, 3, 2, 3), axes={"images": "B C H W"})

# %% [markdown]
# Edit the code below. The picture changes as you type. First select all of image 0. Next, select
# the top row of every channel of every image. Finally, select the last two columns of every channel
# of every image.

# %% tags=["nbval-ignore-output"]
playground("images[0, 1:, :2]", images=images)

# %% [markdown]
# ### Exercise: `channel`
#
# `images` is `(B, C, H, W)`, and `c` is an int from 0 to `C - 1`. Return channel `c` of every
# image, with shape `(B, H, W)`. The result must be a view.
#
# ```example channel
# images = [[[[1, 2]], [[3, 4]], [[5, 6]]], [[[7, 8]], [[9, 10]], [[11, 12]]]]
# c = 1
# ```


# %%
def channel(images, c):
    ### BEGIN SOLUTION
    return images[:, c]
    ### END SOLUTION


# %%
check("channel")

# %% [markdown] tags=["why"]
# **Why it works.** The integer removes the channel dimension, and adds `c * images.stride(1)` to
# the offset.
# [`images.select(1, c)`](https://docs.pytorch.org/docs/stable/generated/torch.select.html) is the
# same view. `images[:, [c]]` would keep the dimension, and would make a copy.

# %% [markdown]
# ### Exercise: `subsample`
#
# Make smaller images by skipping pixels. `images` is `(B, C, H, W)`, and `step` is a positive int.
# Keep rows 0, `step`, `2 * step` and so on, and choose the columns in the same way. Keep all the
# images and all the channels. The result must be a view.
#
# ```example subsample
# images = [[[[1, 2, 3, 4, 5], [6, 7, 8, 9, 10], [11, 12, 13, 14, 15]]]]
# step = 2
# ```


# %%
def subsample(images, step):
    ### BEGIN SOLUTION
    return images[..., ::step, ::step]
    ### END SOLUTION


# %%
check("subsample")

# %% [markdown] tags=["why"]
# **Why it works.** The slices multiply the last two strides by `step`, so no data is copied. This
# also works when the number of rows is not a multiple of `step`: 5 rows with a step of 2 give 3
# rows. `images[:, :, ::step, ::step]` does the same.

# %% [markdown]
# ## Advanced indexing
#
# You can also index with a list of indices, or with a tensor of indices, called an **index
# tensor**. Here is the first experiment again, this time with a list.

# %%
# @slide What is in `x` if you index with a list?
# @wrong 104 | Indexing always returns a view.
# @wrong error | An index must be an integer or a slice.
predict(
    "rows = x[[1, 2]]\nrows += 100\nx[1, 0]",
    x=x,
    explanation="`x` did not change. A list can hold any indices in any order, so PyTorch copies "
    "the selected elements into a new storage. It does this even when a slice could select the "
    "same elements.",
)

# %% [markdown]
# The next cell selects columns 3, 0 and 3. They are not evenly spaced, so a stride cannot describe
# them. The result must therefore be a **copy**, with its own storage. In each picture, a label on
# the result says whether it is a view or a copy.

# %%
# @slide No stride can describe columns 3, 0 and 3
show("x[:, columns]", x=x, columns=torch.tensor([3, 0, 3]))

# %% [markdown]
# A **boolean mask**, or just **mask**, is a tensor of True and False values. A comparison such as
# `x > 5` returns a mask. Indexing with a mask selects the elements where the mask is True. Here it
# copies them into a 1-D tensor.

# %%
# @slide A mask selects the elements where it is True
show("x[mask]", x=x, mask=x % 5 == 0)

# %% [markdown]
# @next
# Indexing with a list, an index tensor or a mask is called **advanced indexing**.
#
# @next
# > **Advanced indexing returns a copy.**
#
# There is one exception. `torch.tensor(1)` holds a single number, and its shape is `()`. Such a 0-D
# tensor works like an integer index, so it gives a view.
#
# To test whether two tensors share a storage, compare the memory addresses of their storages.
# [`untyped_storage`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.untyped_storage.html)
# returns the storage, and
# [`data_ptr`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.data_ptr.html) returns
# its address.


# %%
def same_storage(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


same_storage(x, x[1:3]), same_storage(x, x[[1, 2]]), same_storage(x, x[torch.tensor(1)])

# %% [markdown]
# ### Exercise: `pick_images`
#
# `images` is `(B, C, H, W)`. `ids` is an index tensor of shape `(K,)`. Its indices may be in any
# order, and may appear more than once. Return the images that `ids` selects, in that order, with
# shape `(K, C, H, W)`. The result must not share memory with `images`.
#
# ```example pick_images
# images = [[[[1, 2]]], [[[3, 4]]], [[[5, 6]]]]
# ids = [2, 0, 2, 1]
# ```


# %%
def pick_images(images, ids):
    ### BEGIN SOLUTION
    return images[ids]
    ### END SOLUTION


# %%
check("pick_images")

# %% [markdown] tags=["why"]
# **Why it works.** Advanced indexing returns a copy, so you do not need `clone`.
# [`images.index_select(0, ids)`](https://docs.pytorch.org/docs/stable/generated/torch.index_select.html)
# does the same. A mask would not work, because a mask cannot reorder or repeat images.

# %% [markdown]
# ## Assignment
#
# Advanced indexing returns a copy. You might therefore expect `x[:, [3, 0]] = -1` to change only a
# copy. But it changes `x`. When the indexing is on the left of `=`, PyTorch makes no copy. It
# receives the index and the value together, and writes the value directly into `x`.

# %%
# @slide On the left of `=`, indexing makes no copy
show("x[:, [3, 0]] = -1", x=x)

# %% [markdown]
# `show` and `predict` work on copies of your tensors, so the `x` in this notebook has not changed.
#
# @next
# > **`x[index] = value` changes `x`, with both basic and advanced indexing.**
#
# In the next widget, choose a part of `x`, and compare two ways to assign to it. One way assigns
# directly. The other way first stores the part in a variable `y`, and then runs `y[...] = -1`,
# which sets every element of `y`. For which parts does the second way leave `x` unchanged?

# %% tags=["nbval-ignore-output"]
widgets.write_through()

# %% [markdown]
# **Chained indexing** means indexing a tensor and then indexing the result, as in `x[a][b]`.

# %%
# @slide What if you index twice, and then assign?
# @wrong -1 | Every assignment changes `x`.
# @wrong error | PyTorch rejects an assignment to a copy.
predict(
    "x[[0, 2]][:, 1] = -1\nx[0, 1]",
    x=x,
    explanation="`x` did not change. `x[[0, 2]]` runs first, and returns a copy. The assignment "
    "writes -1 into that copy, and the copy is then discarded.",
)

# %% [markdown]
# PyTorch gives no warning about this mistake. `%%explain` runs a cell as usual, and reports
# mistakes like this one.

# %%
# %%explain
scores = torch.zeros(3, 2)
keep = torch.tensor([True, False, True])
scores[keep][:, 1] = 9
scores

# %% [markdown]
# To fix the mistake, put both entries in one pair of square brackets.

# %%
# @slide Put both entries in one pair of brackets
show("x[[0, 2], 1] = -1", x=x)

# %% [markdown]
# ### Exercise: `zero_negatives_`
#
# `x` has any shape. Set its negative elements to 0. The name ends in `_`, so the function must work
# **in place**: change `x` itself, and return `x`.
#
# ```example zero_negatives_
# x = [[1, -2, 3], [-4, 0, 6]]
# ```


# %%
def zero_negatives_(x):
    ### BEGIN SOLUTION
    x[x < 0] = 0
    return x
    ### END SOLUTION


# %%
check("zero_negatives_")

# %% [markdown] tags=["why"]
# **Why it works.** The mask is on the left of `=`, so the assignment changes `x`. `x.clamp_(min=0)`
# also works: it replaces every value below 0 with 0. So do `x.relu_()` and
# `x.masked_fill_(x < 0, 0)`. `x = x.clamp(min=0)` does not work. It makes the local variable refer
# to a new tensor, and the caller's tensor stays the same.

# %% [markdown]
# ## The same tensor on both sides
#
# The next line would swap two items of a Python list. What does it do to a tensor?

# %%
# @slide Does Python's swap work on a tensor?
# @wrong [30, 20, 10] | `v[0]` is a saved value, as in a list.
# @wrong [10, 20, 10] | Python assigns from right to left.
# @wrong error | PyTorch detects the shared memory.
predict(
    "v[0], v[2] = v[2], v[0]\nv",
    v=torch.tensor([10, 20, 30]),
    explanation="The 10 is lost. `v[0]` on the right side is a view, not a saved value. The first "
    "assignment sets `v[0]` to 30, so the second assignment reads 30.",
)

# %% [markdown]
# Even a single element is a view. To swap safely, make the right side a copy before anything is
# assigned. There are two ways to make a copy:
# [`.clone()`](https://docs.pytorch.org/docs/stable/generated/torch.clone.html) and advanced
# indexing.

# %% [markdown]
# ### Exercise: `swap_rows_`
#
# @slide Try it: `swap_rows_`
# `x` is `(R, C)`. Swap rows `i` and `j` in place, and return `x`. `i` and `j` are ints, and they
# may be equal.
#
# @add
# ```example swap_rows_
# x = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
# i = 0
# j = 2
# ```


# %%
def swap_rows_(x, i, j):
    ### BEGIN SOLUTION
    x[[i, j]] = x[[j, i]]
    return x
    ### END SOLUTION


# %%
check("swap_rows_")

# %% [markdown] tags=["why"]
# **Why it works.** The right side copies both rows first. The left side then writes them into `x`.
# When `i` equals `j`, the row gets its own values again. `x[i], x[j] = x[j].clone(), x[i].clone()`
# also works.

# %% [markdown]
# There is a similar problem when the two sides of one assignment overlap in memory. The next cell
# tries to move every element one index to the right. Here, neither side has gaps in memory. So
# PyTorch detects the overlap, and raises an error.

# %%
line = torch.arange(5)
with raises(RuntimeError):
    line[1:] = line[:-1]

# %% [markdown]
# A slice of columns has gaps in memory, and then PyTorch does not detect the overlap. It overwrites
# some elements before it has read them.

# %% tags=["nbval-ignore-output"]
# @slide If the two sides overlap, values can be lost
show("x[:, 1:] = x[:, :-1]", x=x)

# %% [markdown]
# The result is **undefined**: PyTorch makes no promise about it. It depends on the width of the
# matrix, the dtype and the hardware, and sometimes it is even right. The next cell lists the widths
# for which this wrong code gives the right result on your computer. It makes random data with
# [`torch.rand`](https://docs.pytorch.org/docs/stable/generated/torch.rand.html), and compares
# tensors with [`torch.equal`](https://docs.pytorch.org/docs/stable/generated/torch.equal.html).


# %% tags=["nbval-ignore-output"]
def looks_right(width):
    y = torch.rand(3, width)
    wanted = y[:, :-1].clone()
    y[:, 1:] = y[:, :-1]
    return torch.equal(y[:, 1:], wanted)


[width for width in range(2, 40) if looks_right(width)]

# %% [markdown]
# ### Exercise: `shift_right_`
#
# `x` is `(R, C)`. Move every column one index to the right, in place. The old last column is
# dropped, and the first column becomes 0. Return `x`.
#
# ```example shift_right_
# x = [[1, 2, 3], [4, 5, 6]]
# ```


# %%
def shift_right_(x):
    ### BEGIN SOLUTION
    x[:, 1:] = x[:, :-1].clone()
    x[:, 0] = 0
    return x
    ### END SOLUTION


# %%
check("shift_right_")

# %% [markdown] tags=["why"]
# **Why it works.** `clone` copies the columns first, so the assignment cannot overwrite values that
# it still needs. Column 0 is set to 0 only after its old values have moved. `roll`, from lesson 02,
# also makes a copy, so you could use `x.copy_(x.roll(1, 1))` and then clear column 0. Later in this
# lesson you will meet `.contiguous()`. Do not use it here, because it does not always make a copy.

# %% [markdown]
# ## Broadcasting
#
# **Broadcasting** lets one operation combine tensors of different shapes. PyTorch writes the two
# shapes one above the other, aligned on the right, and compares each pair of sizes:
#
# 1. If the sizes are equal, nothing changes.
# 2. If one size is 1 or is missing, that tensor is repeated along that dimension.
# 3. In any other case, PyTorch raises an error.
#
# ```text
# x         (3, 4)      x         (3, 4)      x         (3, 4)
# other        (4,)     other     (3, 1)      other        (3,)
# result    (3, 4)      result    (3, 4)      error: 4 is not 3
# ```
#
# In the first case, the same four numbers are added to every row. Point at an element of
# `per_column` to see where it is used.

# %%
# @slide Broadcasting adds the same numbers to every row
show("x + per_column", x=x, per_column=torch.tensor([100, 200, 300, 400]))

# %% [markdown]
# Now you want to add one number to each row. `x` has 3 rows, so you make a tensor of 3 numbers.

# %%
per_row = torch.tensor([100, 200, 300])

# %%
# @slide Can you add one number to each row?
# @wrong (3, 4) | PyTorch finds the dimension of size 3.
# @wrong (3, 4, 3) | Every element is added to every number.
predict(
    "(x + per_row).shape",
    x=x,
    per_row=per_row,
    explanation="The shapes `(3, 4)` and `(3,)` are aligned on the right, so 4 is compared with "
    "3. These sizes are different, and neither is 1.",
)

# %% [markdown]
# The three numbers must form a column, with shape `(3, 1)`.
# [`unsqueeze(dim)`](https://docs.pytorch.org/docs/stable/generated/torch.unsqueeze.html) inserts a
# dimension of size 1, which becomes dimension `dim` of the result. Indexing with `None` does the
# same, and you will see both forms in real code.
# [`squeeze(dim)`](https://docs.pytorch.org/docs/stable/generated/torch.squeeze.html) does the
# opposite: it removes a dimension of size 1.
#
# | with `None` | with `unsqueeze` | shape, if `v` is `(3,)` |
# | --- | --- | --- |
# | `v[None, :]` | `v.unsqueeze(0)` | `(1, 3)`, a row |
# | `v[:, None]` | `v.unsqueeze(1)` or `v.unsqueeze(-1)` | `(3, 1)`, a column |

# %%
# @slide One number for each row needs a column
show("x + per_row.unsqueeze(1)", x=x, per_row=per_row)

# %% [markdown]
# Broadcasting can repeat both tensors. A column of shape `(3, 1)` and a row of shape `(2,)` give a
# result of shape `(3, 2)`, which contains every combination.

# %%
show("per_row[:, None] + digits", per_row=per_row, digits=torch.tensor([1, 2]))

# %% [markdown]
# @next
# > **Broadcasting aligns the shapes on the right, and repeats each dimension that has size 1 or is
# > missing.**

# %% [markdown]
# ### Repeating without a copy: `expand`
#
# Broadcasting does not copy the repeated tensor. It uses a stride of 0, so it reads the same
# elements again and again.
# [`expand`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.expand.html) lets you do
# this yourself, for any dimension of size 1. Point at one of the three elements of `column`.

# %%
# @slide `expand` repeats a dimension of size 1
column = torch.tensor([[1], [2], [3]])
show("column.expand(3, 4)", column=column)

# %% [markdown]
# It is safe to read an expanded tensor. What happens if you change one of its elements?

# %%
# @slide What if you assign to an expanded tensor?
# @wrong [9, 1, 1, 1] | Each element has its own memory.
# @wrong [1, 1, 1, 1] | The assignment changes a temporary copy.
# @wrong error | An expanded tensor is read-only.
predict(
    "wide = column.expand(3, 4)\nwide[0, 0] = 9\nwide[0]",
    column=column,
    explanation="The whole row changed, and so did `column`. The four elements of the row all use "
    "the same memory.",
)

# %% [markdown]
# PyTorch raises an error for some changes to an expanded tensor, such as the in-place addition
# [`add_`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.add_.html) below. But it does
# not detect all of them. If you want to change an expanded tensor, `clone` it first.

# %%
with raises(RuntimeError):
    column.expand(3, 4).add_(1)

# %% [markdown]
# ## More views
#
# ### Reshaping
#
# **Row-major order** goes through a matrix row by row, in the way that you read a page of English.
# A tensor is **contiguous** if its elements are stored in row-major order, with no gaps.
# [`is_contiguous`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.is_contiguous.html)
# tests this. A transpose swaps the sizes and the strides, but it moves no data. So `x.T` is not
# contiguous.
# [`.contiguous()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.contiguous.html)
# returns a contiguous version, and makes a copy only if it needs one.

# %%
x.is_contiguous(), x.T.is_contiguous(), x.T.contiguous().is_contiguous()

# %% [markdown]
# The method [`view`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.view.html) returns
# a view with a new shape. If you read the old and the new tensor row by row, you get the same
# elements in the same order.
#
# The next cell asks for a 1-D view of `x.T`. Row by row, the elements of `x.T` are at the storage
# indices 0, 4, 8, 1, 5 and so on. These are not evenly spaced, so one stride cannot describe them.
# `view` never copies, so it raises an error.

# %%
with raises(RuntimeError):
    x.T.view(12)

# %% [markdown]
# [`reshape`](https://docs.pytorch.org/docs/stable/generated/torch.reshape.html) also changes the
# shape, and [`flatten`](https://docs.pytorch.org/docs/stable/generated/torch.flatten.html) merges
# dimensions into one. Both return a view when they can, and a copy when they cannot. So they work
# for every tensor. But if you change their result, the original tensor may or may not change.
#
# In `view` and `reshape`, one size may be -1. PyTorch then computes that size for you, so
# `x.reshape(-1)` is the same as `x.reshape(12)`.

# %%
same_storage(x, x.reshape(12)), same_storage(x, x.T.reshape(12))

# %% tags=["slide-only"]
# @slide `reshape` copies when it cannot make a view
show("x.T.reshape(6)", x=torch.arange(6).reshape(2, 3))

# %% [markdown]
# ### Reversing
#
# NumPy reverses an array with a negative stride. PyTorch has no negative strides, so `[::-1]`
# raises an error. Use [`flip`](https://docs.pytorch.org/docs/stable/generated/torch.flip.html),
# which makes a copy.

# %%
with raises(ValueError):
    x[:, ::-1]

# %%
x.flip(1)

# %% [markdown]
# ### Sliding windows
#
# A **window** is a group of neighbouring elements.
# [`unfold`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.unfold.html) splits one
# dimension into windows, and returns a view. The elements of each window go into a new last
# dimension. In this example, each window has 2 elements, and a new window starts every 3 elements.

# %%
show("signals.unfold(dimension=1, size=2, step=3)", signals=torch.arange(10, 26).reshape(2, 8))

# %% [markdown]
# `step` is the distance between the starts of two neighbouring windows. If `step` is smaller than
# `size`, the windows overlap, and they share elements of the storage.

# %% [markdown]
# ### Exercise: `sliding_windows`
#
# `x` is `(L,)`, and `size` is an int from 1 to `L`. Return all the windows of `size` neighbouring
# elements, from left to right. The result must be a view, with shape `(L - size + 1, size)`.
#
# ```example sliding_windows
# x = [10, 11, 12, 13]
# size = 3
# ```


# %%
def sliding_windows(x, size):
    ### BEGIN SOLUTION
    return x.unfold(0, size, 1)
    ### END SOLUTION


# %%
check("sliding_windows")

# %% [markdown] tags=["why"]
# **Why it works.** With a step of 1, a window starts at every element. Both strides of the result
# equal the stride of `x`. You can also set the strides yourself:
# `x.as_strided((len(x) - size + 1, size), (x.stride(0), x.stride(0)))`. Strides of `(1, 1)` would
# be wrong when `x` is itself a slice with a step.

# %% [markdown]
# ## What a view costs (optional)
#
# A **benchmark** measures how long code takes. This one selects every second row and column of a
# square tensor in three ways, for larger and larger tensors. It takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.VIEW_OR_COPY)

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. A view takes the same
# time at every size, because no data is copied. A copy takes longer as the tensor grows. The dashed
# line is for comparison: it is the time to simply copy the same amount of data. The short line
# through each point is an **error bar**. It shows how much the measured time varied.
#
# A view can also waste memory. The whole storage stays in memory as long as the view exists, and
# [`torch.save`](https://docs.pytorch.org/docs/stable/generated/torch.save.html) saves all of it.
# The next cell shows the storage size in bytes, first for a view of four elements and then for a
# clone of that view.

# %%
corner = torch.zeros(1000, 1000)[0, :4]
corner.untyped_storage().nbytes(), corner.clone().untyped_storage().nbytes()

# %% [markdown]
# So if you keep a small part of a large tensor for a long time, `clone` that part.

# %% [markdown]
# ## Practice
#
# The next cell generates as many questions as you like. Find each answer without running the code.
# When you give three right answers without a mistake, you go up one level. Each level adds one
# operation to the questions. If you get a question wrong, it comes back later with different
# numbers. Your results are saved, so do a few questions now and a few more next week.

# %% tags=["nbval-ignore-output"]
practice("views")

# %% [markdown]
# ## Summary
#
# @slide Summary: a view or a copy?
# | | entries | `x[index]` returns | `x[index] = value` changes `x` |
# | --- | --- | --- | --- |
# | basic indexing | integers, slices, `None`, `...` | a view | yes |
# | advanced indexing | lists, index tensors, masks | a copy | yes |
#
# @slide Summary: the rules
# - A tensor is a storage, together with an offset, strides and a shape. A view shares the storage
#   of another tensor. `.T`, `expand` and `unfold` also return views.
# - Avoid chained indexing in an assignment. If `x[a]` is a copy, then `x[a][b] = value` does not
#   change `x`.
# - If the two sides of an assignment share memory, `clone` the right side.
# - Broadcasting aligns shapes on the right. Use `None` or `unsqueeze` to add a dimension of size 1.
# - `view` never copies, `reshape` sometimes copies, and `clone` always copies.
#
# Indexing selects parts of a tensor. [Lesson 02](02_indexing_vs_stack.ipynb) joins parts into a new
# tensor.
