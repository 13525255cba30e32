# %% [markdown]
# # 02. Indexing against `stack`
#
# A model needs one tensor, but your data often comes in pieces, such as separate images or separate
# sentences. Indexing *selects* elements from an existing tensor. `stack` and `cat` *join* several
# tensors into a new one. Sometimes both selecting and joining can give the same result, but they
# differ in speed and in memory use. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - choose between `stack`, `cat` and indexing;
# - say which shape `stack` and `cat` return, for any `dim`;
# - build a batch without copying the data many times;
# - build a batch from sequences of different lengths.
#
# **You need to know** how to index a tensor with integers, slices and lists
# ([lesson 01](01_indexing_views_and_copies.ipynb)). **Time:** about 2 hours, with 6 exercises. In
# these exercises, you may loop over a Python list that you are given.
#
# <!-- rules -->

# %%
import torch

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.hardware import cuda_works
from checks.lessons.stacking import timings, widgets

# %% [markdown]
# ## Two ways to join tensors
#
# Here are the x and y coordinates of three points.
# [`stack`](https://docs.pytorch.org/docs/stable/generated/torch.stack.html) and
# [`cat`](https://docs.pytorch.org/docs/stable/generated/torch.cat.html) both take a list of
# tensors, and a dimension `dim` along which to join them.

# %%
xs = torch.tensor([1, 2, 3])
ys = torch.tensor([10, 20, 30])

# %%
# @slide What shape does `stack` give?
# @wrong (2, 3) | The new dimension always comes first.
# @wrong (6,) | `stack` makes a dimension longer.
# @wrong error | `dim` must be a dimension of the inputs.
predict(
    "torch.stack([xs, ys], dim=1).shape",
    xs=xs,
    ys=ys,
    explanation="`xs` and `ys` have only dimension 0. `stack` creates dimension 1. Its size is 2, "
    "because the list has two tensors.",
)

# %% [markdown]
# `stack` joins tensors along a *new* dimension. If you index that dimension, you get one of the
# inputs back. Point at an element to see where it came from.

# %%
# @slide `stack` joins tensors along a new dimension
show("torch.stack([xs, ys], dim=1)", xs=xs, ys=ys)

# %% [markdown]
# `cat` is short for **concatenate**. It puts the tensors one after another, along a dimension that
# they already have. The result does not record where one input ends and the next begins.

# %%
# @slide `cat` joins tensors along an existing dimension
show("torch.cat([xs, ys], dim=0)", xs=xs, ys=ys)

# %% [markdown]
# @next
# > **`stack` adds a new dimension. `cat` makes an existing dimension longer.**
#
# Each function has an inverse.
# [`unbind`](https://docs.pytorch.org/docs/stable/generated/torch.unbind.html) removes a dimension,
# and returns the pieces. [`split`](https://docs.pytorch.org/docs/stable/generated/torch.split.html)
# divides a dimension into pieces with the lengths that you give.

# %%
# @slide `unbind` undoes `stack`, and `split` undoes `cat`
print(torch.stack([xs, ys], dim=1).unbind(1))
print(torch.cat([xs, ys], dim=0).split([3, 3]))

# %% [markdown]
# ### Exercise: `make_batch`
#
# `samples` is a list of `N` images. Each image is a tensor of shape `(C, H, W)`: `C` channels of
# `H` rows and `W` columns. Return one tensor of shape `(N, C, H, W)`. It must not share memory with
# the samples.
#
# ```example make_batch
# samples = [[[[1, 2]]], [[[3, 4]]], [[[5, 6]]]]
# ```


# %%
def make_batch(samples):
    ### BEGIN SOLUTION
    return torch.stack(samples)
    ### END SOLUTION


# %%
check("make_batch")

# %% [markdown] tags=["why"]
# **Why it works.** The batch needs a new dimension, and `stack` puts its new dimension first by
# default. `stack` always copies, even when the list has only one tensor.
# `torch.cat([sample[None] for sample in samples])` does the same in two operations: it adds a
# dimension of size 1 to each sample, and then concatenates along that dimension.

# %% [markdown]
# **In real code.** PyTorch's `DataLoader` reads samples, and groups them into batches. It builds
# each batch with
# [`torch.utils.data.default_collate`](https://docs.pytorch.org/docs/stable/data.html#torch.utils.data.default_collate).
# For a list of tensors, that function does the same as `make_batch`. So if a `DataLoader` reports
# "stack expects each tensor to be equal size", your samples have different shapes.

# %% [markdown]
# ## Where the new dimension goes
#
# For both functions, `dim` is 0 by default. With matrices, `dim` has more possible values. Here are
# two matrices with 3 rows and 4 columns.

# %%
a = torch.arange(12).reshape(3, 4)
b = torch.arange(50, 62).reshape(3, 4)

# %%
# @slide Where does the new dimension go?
# @wrong (2, 3, 4) | The new dimension always comes first.
# @wrong (3, 4, 2) | The new dimension goes after dimension `dim`.
# @wrong (3, 8) | `stack` makes dimension `dim` longer.
predict(
    "torch.stack([a, b], dim=1).shape",
    a=a,
    b=b,
    explanation="The new dimension has size 2, and it becomes dimension 1 of the result. The old "
    "dimensions, of sizes 3 and 4, stay in the same order.",
)

# %% [markdown]
# For `stack`, `dim` says where the new dimension is in the shape of the *result*. Here the result
# has three dimensions, so `dim` can be 0, 1 or 2. A negative `dim` counts from the end, so `dim=-1`
# puts the new dimension last. Move the slider through all its values. Which two values work for
# `stack` but not for `cat`?

# %% tags=["nbval-ignore-output"]
widgets.stack_beside_cat()

# %% [markdown] tags=["slide-only"]
# @slide For `stack`, `dim` is a dimension of the result
# | if `a` and `b` are `(3, 4)` | `torch.stack([a, b], dim)` | `torch.cat([a, b], dim)` |
# | --- | --- | --- |
# | `dim=0` | `(2, 3, 4)` | `(6, 4)` |
# | `dim=1` | `(3, 2, 4)` | `(3, 8)` |
# | `dim=2` | `(3, 4, 2)` | an error |
# | `dim=-1` | `(3, 4, 2)` | `(3, 8)` |

# %% [markdown]
# ### Exercise: `to_rgb`
#
# Plotting libraries expect the colour to be the last dimension of an image. `red`, `green` and
# `blue` each have shape `(H, W)`. Return a tensor of shape `(H, W, 3)`, with red, green and blue in
# that order.
#
# ```example to_rgb
# red = [[1, 2]]
# green = [[10, 20]]
# blue = [[100, 200]]
# ```


# %%
def to_rgb(red, green, blue):
    ### BEGIN SOLUTION
    return torch.stack([red, green, blue], dim=-1)
    ### END SOLUTION


# %%
check("to_rgb")

# %% [markdown] tags=["why"]
# **Why it works.** `dim=-1` makes the new dimension the last one, and so does `dim=2`. You can also
# stack along dimension 0 and then call `permute(1, 2, 0)`. Stacking along dimension 0 and then
# calling `reshape(H, W, 3)` is wrong. It gives the right shape, but it mixes up the pixels, because
# `reshape` keeps the row-major order.

# %% [markdown]
# ### Stack, then merge
#
# `reshape` and `flatten` change only the shape. They keep the elements in **row-major order**,
# which means row by row, with the last index changing fastest. For example, `flatten(1, 2)` merges
# dimensions 1 and 2 into one.
#
# So if you stack and then flatten, the `dim` of `stack` decides which elements end up next to each
# other. In the playground below, the result has a column of `a`, then a column of `b`, and so on.
# Try the other values of `dim`, and also try `flatten(0, 1)`.

# %% tags=["nbval-ignore-output"]
# @slide `stack` and `flatten` can alternate the columns
playground("torch.stack([a, b], dim=2).flatten(1, 2)", a=a, b=b)

# %% [markdown]
# ### Exercise: `interleave`
#
# @slide Try it: `interleave`
# `a` and `b` are both `(N, D)`. Return a tensor of shape `(2 * N, D)`, with the rows in the order
# `a[0]`, `b[0]`, `a[1]`, `b[1]` and so on.
#
# @add
# ```example interleave
# a = [[1, 2, 3], [4, 5, 6]]
# b = [[10, 20, 30], [40, 50, 60]]
# ```


# %%
def interleave(a, b):
    ### BEGIN SOLUTION
    return torch.stack([a, b], dim=1).flatten(0, 1)
    ### END SOLUTION


# %%
check("interleave")

# %% [markdown] tags=["why"]
# **Why it works.** The stacked tensor is `(N, 2, D)`. In its row-major order, `b[n]` comes directly
# after `a[n]`, and `flatten` keeps that order. You can also use indexing: create an empty
# `(2 * N, D)` tensor, and assign `a` to `[0::2]` and `b` to `[1::2]`.

# %% [markdown]
# ## Tensors of different sizes
#
# The last batch of a dataset is often smaller than the others. Here `short` has one row fewer than
# `a`.

# %%
# @slide What if one tensor has fewer rows?
# @wrong (5, 4) | `stack` joins the rows, as `cat` does.
# @wrong (2, 3, 4) | `stack` pads the smaller input.
# @wrong (2, 2, 4) | `stack` crops the larger input.
predict(
    "torch.stack([a, short], dim=0).shape",
    a=a,
    short=b[:2],
    explanation="`stack` needs all its inputs to have exactly the same shape. This is true for "
    "every `dim`.",
)

# %% [markdown]
# Many people believe that `stack` allows different sizes along `dim`. Only `cat` allows that. For
# `cat`, the sizes may differ along `dim`, and must be equal in all the other dimensions. (The
# previous widget has a checkbox that lets you try this.) In the next example, the inputs have
# different numbers of columns.

# %%
# @slide Only `cat` allows different sizes along `dim`
show("torch.cat([a, narrow], dim=1)", a=a, narrow=b[:, :2])

# %% [markdown]
# ### Exercise: `merge_batches`
#
# `batches` is a list of one or more matrices. They all have `D` columns, but they may have
# different numbers of rows. Return one matrix with all the rows, in order.
#
# ```example merge_batches
# batches = [[[1, 2], [3, 4]], [[5, 6]]]
# ```


# %%
def merge_batches(batches):
    ### BEGIN SOLUTION
    return torch.cat(batches)
    ### END SOLUTION


# %%
check("merge_batches")

# %% [markdown] tags=["why"]
# **Why it works.** The result needs no new dimension. Dimension 0 only gets longer, and that is
# what `cat` does. `torch.vstack` does the same. Stacking and then flattening works only if all the
# batches have the same number of rows.

# %% [markdown]
# ## Stack the pieces, or index once?
#
# Sometimes all the pieces come from one tensor. Then you can select each piece and stack them, or
# you can select them all with one index.

# %%
torch.equal(torch.stack([a[0], a[2]]), a[[0, 2]]), torch.equal(a[[0, 2]], a[0::2])

# %% [markdown]
# All three expressions give the same values, but they use memory differently. As lesson 01 showed,
# the elements of a tensor are kept in a block of memory called its **storage**. A **view** shares
# the storage of another tensor, so changing the view also changes that tensor. A **copy** has its
# own storage.

# %%
# @slide You change a stack of views. What is in `a`?
# @wrong 100 | A stack of views is also a view.
# @wrong error | A stack of views is read-only.
predict(
    "y = torch.stack([a[0], a[2]])\ny += 100\na[0, 0]",
    a=a,
    explanation="`a` did not change. `a[0]` and `a[2]` are views, but `stack` always copies its "
    "inputs into a new storage.",
)

# %% [markdown]
# In the next widget, tensors that share a storage have the same colour. Create `y` in each of the
# four ways. Then add 50 to one tensor, and see which other tensors change.

# %% tags=["nbval-ignore-output"]
widgets.who_shares_memory()

# %% [markdown]
# @slide Index when the pieces are in one tensor
# | if the pieces are | use | you get |
# | --- | --- | --- |
# | evenly spaced in one tensor | a slice, such as `x[0::2]` | a view, with no copying |
# | anywhere in one tensor | an index tensor, such as `x[ids]` | a copy, in one operation |
# | separate tensors | `stack` or `cat` | a copy |
#
# `torch.stack([x[i] for i in ids])` gives the same result as `x[ids]`. But it is much slower,
# because it loops over the indices in Python.

# %% [markdown]
# ### Stacking computed results
#
# `stack` is most useful when you have to *compute* each piece. The next cell computes the
# [`min`](https://docs.pytorch.org/docs/stable/generated/torch.min.html) and
# [`max`](https://docs.pytorch.org/docs/stable/generated/torch.max.html) of each sample, and stacks
# the results into a batch.

# %%
readings = [torch.tensor([3, 9, 4]), torch.tensor([7, 1]), torch.tensor([5, 8, 2, 6])]
torch.stack([torch.stack([sample.min(), sample.max()]) for sample in readings])

# %% [markdown]
# The next exercise stacks several shifted copies of a matrix.
# [`roll`](https://docs.pytorch.org/docs/stable/generated/torch.roll.html) shifts the elements along
# a dimension. Elements that go past one edge come back at the opposite edge.

# %%
show("a.roll(1, dims=1)", a=a)

# %% [markdown]
# ### Exercise: `shifted_copies`
#
# `x` is `(H, W)`, and `shifts` is a list of `K` ints. Return a tensor of shape `(K, H, W)`. To get
# `result[k]`, roll `x` to the right by `shifts[k]` columns. A shift may be negative, or larger than
# `W`. You may loop over `shifts`.
#
# ```example shifted_copies
# x = [[1, 2, 3, 4]]
# shifts = [1, 0, -1]
# ```


# %%
def shifted_copies(x, shifts):
    ### BEGIN SOLUTION
    return torch.stack([x.roll(shift, dims=1) for shift in shifts])
    ### END SOLUTION


# %%
check("shifted_copies")

# %% [markdown] tags=["why"]
# **Why it works.** Each copy is computed from `x`, and `stack` joins the copies along a new
# dimension. Without `dims`, `roll` would flatten `x` first. You can also do it with one index:
# column `w` of copy `k` is column `(w - shifts[k]) % W` of `x`. Build that `(K, W)` index, take
# `x[:, index]`, and transpose the first two dimensions.

# %% [markdown]
# ## Three ways to build a batch
#
# Suppose that samples arrive one at a time, and you want one tensor at the end. The next cell shows
# three methods that give the same result. To **preallocate** means to create the whole result
# first, here with
# [`new_empty`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.new_empty.html), and to
# fill it afterwards.

# %%
# @slide Three methods build the same batch
pieces = [row * 2 for row in a]
collected = torch.stack(pieces)  # collect, then stack

filled = a.new_empty(3, 4)  # preallocate and fill
for n, row in enumerate(a):
    filled[n] = row * 2

grown = a[:0]  # cat in a loop
for row in a:
    grown = torch.cat([grown, (row * 2)[None]])

torch.equal(collected, filled), torch.equal(collected, grown)

# %% [markdown]
# The third method looks like appending to a list. But a tensor cannot grow, so each `cat` copies
# all the earlier samples again. For 256 samples, it copies 1 + 2 + ... + 256 = 32,896 samples in
# total. The next cell measures the three methods on samples of shape `(3, 64, 64)`. It takes a few
# seconds.

# %% tags=["nbval-ignore-output", "timing"]
# @slide `cat` in a loop copies the data again and again
benchmark(*timings.THREE_WAYS)

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. A steeper line means
# that the time grows faster.
#
# The right chart also gives the **peak memory**: the largest amount of memory in use at one time.
# With `stack`, the list and the batch are both in memory at the end. With preallocation, only the
# batch and one sample are in memory. So normally, collect the samples in a list and stack them.
# Preallocate if you know the size and you have little memory.

# %% [markdown]
# ## Four common mistakes
#
# ### An empty list
#
# With an empty list, PyTorch cannot know the shape, the dtype or the device of the result. The next
# cell keeps only the rows whose
# [`sum`](https://docs.pytorch.org/docs/stable/generated/torch.sum.html) is above 1000, and there
# are none. If your list can be empty, handle that case yourself.

# %%
with raises(RuntimeError):
    torch.stack([row for row in a if row.sum() > 1000])

# %% [markdown]
# ### Different dtypes
#
# Here is a large user id with dtype int64, and a score with dtype float32.

# %%
user, score = torch.tensor(16_777_217), torch.tensor(0.5)

# %%
# @slide What if you stack an int64 and a float32?
# @wrong 16777217 | A float32 can store every integer.
# @wrong error | `stack` needs inputs of one dtype.
predict(
    "int(torch.stack([user, score])[0])",
    user=user,
    score=score,
    explanation="There is no error, but the id changed. `stack` converted both inputs to float32, "
    "which cannot store every integer above 2**24.",
)

# %% [markdown]
# `stack` accepts different dtypes, and converts them all to one dtype without a warning. This
# conversion is called **type promotion**. To be safe, keep ids and floats in separate tensors, or
# convert both to float64. `%%explain` runs a cell as usual, and warns you if the conversion changed
# a value.

# %%
# @slide `stack` converts dtypes without a warning
# %%explain
record = torch.stack([user, score])

# %% [markdown]
# ### Different devices
#
# Inputs on different devices raise an error. First move them all to one device with
# [`.to(device)`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.to.html). If you have
# no CUDA GPU, the next cell uses the `meta` device instead. Tensors on that device have a shape,
# but no values.

# %% tags=["nbval-ignore-output"]
elsewhere = "cuda" if cuda_works() else "meta"
with raises(RuntimeError):
    torch.stack([a, b.to(elsewhere)])

# %% [markdown]
# ### `torch.tensor` on a list of tensors
#
# `torch.tensor` expects Python numbers, so it tries to convert each tensor in the list to one
# number. This fails here, because `torch.zeros(2)` and
# [`torch.ones(2)`](https://docs.pytorch.org/docs/stable/generated/torch.ones.html) each have two
# elements.

# %%
with raises(ValueError):
    torch.tensor([torch.zeros(2), torch.ones(2)])

# %% [markdown]
# If each tensor has only one element, the conversion works, but it causes a different problem.
#
# A model learns by changing numbers called weights. To do this, it needs derivatives, which are
# called **gradients** ([lesson 06](06_gradients_through_indexing.ipynb)). PyTorch computes them
# from a record of the operations that used each weight. If PyTorch is recording the operations on a
# tensor, that tensor's `requires_grad` is True.
#
# Here is one weight, and a list of two tensors that are computed from it.

# %%
# @slide Gradients flow through `stack`, not `torch.tensor`
weight = torch.tensor(2.0, requires_grad=True)
losses = [weight * 1, weight * 3]

# %%
predict(
    "torch.tensor(losses).requires_grad",
    losses=losses,
    explanation="`torch.tensor` took only the two numbers, and not the record of how they were "
    "computed. So PyTorch cannot use this tensor to compute the gradient of `weight`.",
)

# %% tags=["slide-only"]
# @add
torch.tensor(losses)

# %% [markdown]
# PyTorch does record `stack`. The next output has a `grad_fn`, which names the recorded operation.
# So PyTorch can still compute the gradient of `weight`. We say that the gradient *flows through*
# `stack`.

# %%
# @add
torch.stack(losses)

# %% [markdown]
# ## Sequences of different lengths
#
# Sentences have different lengths, so you cannot `stack` them. With `cat`, you could not see where
# each sentence ends. The usual solution is **padding**. Create a matrix that is as wide as the
# longest sequence, and fill it with a padding value. Then copy each sequence to the start of its
# row.
#
# [`x.new_full(shape, value)`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.new_full.html)
# creates such a matrix, with the dtype and device of `x`.

# %%
# @slide Padding gives every sequence the same length
sentence = torch.tensor([7, 0, 4])
show("batch = sentence.new_full((2, 5), 0)\nbatch[1, :3] = sentence", sentence=sentence)

# %% [markdown]
# Row 1 now has three zeros. One is real data, and two are padding. So a padded batch comes with a
# **mask**. The mask is a boolean tensor of the same shape, and it is True for the real elements.
# [`torch.zeros_like(batch, dtype=torch.bool)`](https://docs.pytorch.org/docs/stable/generated/torch.zeros_like.html)
# creates a mask that is all False.

# %% tags=["slide-only"]
# @slide A mask shows which elements are real
show(
    "batch[mask]",
    batch=torch.tensor([[7, 0, 4], [5, 0, 0]]),
    mask=torch.tensor([[True, True, True], [True, False, False]]),
)

# %% [markdown]
# ### Exercise: `pad_and_stack`
#
# `sequences` is a list of `N` 1-D tensors, and `pad_value` is a number. Let `L` be the length of
# the longest sequence. Return the tuple `(batch, mask)`, where both tensors have shape `(N, L)`.
#
# - Row `n` of `batch` holds sequence `n`, followed by `pad_value` up to length `L`.
# - `mask` has dtype `torch.bool`, and is True for the real elements. A real element may be equal to
#   `pad_value`.
#
# You may loop over the list.
#
# ```example pad_and_stack
# sequences = [[7, 0, 4], [5]]
# pad_value = 0
# ```


# %%
def pad_and_stack(sequences, pad_value):
    ### BEGIN SOLUTION
    longest = max(len(sequence) for sequence in sequences)
    batch = sequences[0].new_full((len(sequences), longest), pad_value)
    mask = torch.zeros_like(batch, dtype=torch.bool)
    for n, sequence in enumerate(sequences):
        batch[n, : len(sequence)] = sequence
        mask[n, : len(sequence)] = True
    return batch, mask
    ### END SOLUTION


# %%
check("pad_and_stack")

# %% [markdown] tags=["why"]
# **Why it works.** The mask is built from the lengths, so it is also True for a real element that
# equals `pad_value`. You can build the mask without a loop too:
# `torch.arange(L) < lengths[:, None]`.

# %% [markdown]
# **In real code.**
# [`torch.nn.utils.rnn.pad_sequence`](https://docs.pytorch.org/docs/stable/generated/torch.nn.utils.rnn.pad_sequence.html)
# builds the same batch, but no mask. Pass `batch_first=True`. Otherwise the result has shape
# `(L, N)`.
#
# `transformers` is a popular library of text models, from the company Hugging Face. Its function
# `tokenizer.pad` returns both the batch and the mask. In its result, the batch has the name
# `input_ids`, and the mask has the name `attention_mask`. That mask holds the integers 1 and 0, not
# True and False. Lesson 09 shows why this difference matters.

# %% [markdown]
# ## Practice
#
# Can you say what `stack` and `cat` return, without running the code? The questions get harder as
# you improve. Your results are saved, so do a few questions now and a few more next week.

# %% tags=["nbval-ignore-output"]
practice("stack")

# %% [markdown]
# ## Summary
#
# @slide Summary: `stack`, `cat` or an index?
# - `stack` adds a new dimension, which is dimension `dim` of the result. All its inputs need the
#   same shape. `unbind` is its inverse.
# - `cat` concatenates along an existing dimension. The sizes may differ only along that dimension.
#   `split` is its inverse.
# - Both functions always copy. If the pieces are already in one tensor, index that tensor instead.
# @slide Summary: building a batch
# - Collect tensors in a list, and join them once. `cat` in a loop copies all the data in every
#   iteration.
# - `stack` converts different dtypes without a warning. `torch.tensor` does not let gradients flow
#   back.
# - Pad sequences of different lengths, and build the mask from their lengths.
#
# [Lesson 03](03_gather_4d.ipynb) uses one index to select different pixels from each image of a
# batch.
