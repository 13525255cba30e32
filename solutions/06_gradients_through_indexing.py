# %% [markdown]
# # 06. Gradients through indexing
#
# A model learns by changing numbers called **parameters**, or weights. Gradients tell it how to
# change them. PyTorch computes the gradients backwards, from the output of the model to its
# parameters. So the gradients pass through your indexing code. If that goes wrong, the output still
# looks right at first. Later, the results become NaN ("not a number"), or a part of the model never
# learns. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - compute the gradient of an indexing operation or an assignment yourself;
# - say which in-place changes make `backward` fail;
# - handle an invalid input so that both the result and the gradient are valid;
# - get the same gradient in every run, and measure what that costs.
#
# **You need to know** what a derivative is, `gather` ([lesson 03](03_gather_4d.ipynb)), and
# `index_add` and `scatter_add` ([lesson 04](04_index_add_pitfalls.ipynb)). **Time:** about 1.5
# hours, with 3 exercises.
#
# <!-- rules -->

# %%
import torch

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.gradients import timings, widgets
from checks.lessons.hardware import cuda_works

# %% [markdown]
# ## Autograd
#
# The **loss** is a number that measures the mistakes of a model. Training tries to make the loss as
# small as possible. The **gradient** of a tensor `w` has the same shape as `w`. Element `i` of the
# gradient is the derivative of the loss with respect to `w[i]`.
#
# [**Autograd**](https://docs.pytorch.org/docs/stable/notes/autograd.html) is the part of PyTorch
# that computes gradients. Create `w` with `requires_grad=True`, and compute the loss. This is the
# **forward pass**, and autograd records its operations in a **computation graph**. Then call
# [`loss.backward()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.backward.html).
# This **backward pass** goes through the graph in reverse order, and stores the gradient in
# `w.grad`. Here the loss is `3 * w[0] + w[2]`.

# %%
# @slide `backward` stores the gradient in `w.grad`
w = torch.tensor([5.0, 6.0, 7.0], requires_grad=True)
loss = 3 * w[0] + w[2]
loss.backward()
w.grad

# %% [markdown]
# @next
# Each backward pass *adds* to `w.grad`. That is why a training loop clears the gradients in every
# iteration.
#
# In a model, other operations use the *result* of your indexing. The backward pass goes through
# those operations first. They compute the gradient of your result, and pass it to your indexing
# operation. This is called the **upstream gradient**, and we name it `grad`. From `grad`, the
# operation must compute the gradient of its *input*.
#
# @slide The upstream gradient `grad` comes from the loss
# `result.backward(grad)` lets us supply the upstream gradient ourselves. We use 1, 10 and 100, so
# that you can see where each number goes.

# %% [markdown] tags=["slide-only"]
# @add
# ```
# forward:    x        →   result = x[ids]   →   ...   →   loss
# backward:   x.grad   ←   grad              ←   ...   ←   loss
# ```

# %% [markdown]
# ## The gradient of indexing
#
# Here `x[ids]` reads index 2 twice, and it never reads index 1.

# %%
x = torch.tensor([5.0, 6.0, 7.0], requires_grad=True)
ids = torch.tensor([2, 0, 2])
grad = torch.tensor([1.0, 10.0, 100.0])

# %%
# @slide What is the gradient of `x`?
# @wrong [10, 0, 100] | The last gradient wins.
# @wrong [100, 1, 100] | `x.grad` is `grad[ids]`.
# @wrong [1, 10, 100] | `x.grad` is just `grad`.
predict(
    "x[ids].backward(grad)\nx.grad",
    x=x,
    ids=ids,
    grad=grad,
    explanation="Each element of `grad` is added at the index that was read. Index 2 gets 1 + "
    "100, and index 1 gets nothing. The values of `x` do not matter.",
)

# %% [markdown]
# In the next widget, the top row is the forward pass, and the bottom row is the backward pass.
# Point at an element of `grad` or `x.grad`, and the connected elements are highlighted in both
# rows. Move the slider from 0 to 4 to add the elements of `grad` one at a time. Then try the other
# forward operations. For which operation is one element of `grad` added to *two* elements of
# `x.grad`?

# %% tags=["nbval-ignore-output"]
# @slide Each gradient goes back to where it was read
widgets.flow_back()

# %% tags=["slide-only"]
# @slide The backward of indexing is `index_add`
show("torch.zeros(3).index_add(0, ids, grad)", ids=ids, grad=grad)

# %% [markdown]
# @next
# > **Each element of `grad` goes back to the element of `x` that was read. If several go to the
# > same element, they are added.**
#
# Adding values at given indices is exactly what `index_add` does. So the backward pass of indexing
# is an `index_add`. People often shorten "the backward pass of indexing" to "the **backward** of
# indexing". The opposite is also true: the backward of `index_add` is indexing. `gather` and
# `scatter_add` form a similar pair.
#
# @slide Each indexing operation has a simple backward
# | forward | backward: the gradient of `x` |
# | --- | --- |
# | `x[ids]` | `torch.zeros_like(x).index_add(0, ids, grad)` |
# | `x.gather(dim, index)` | `scatter_add` of `grad` into zeros, with the same `index` |
# | `target.index_add(0, ids, x)` | `grad[ids]` |
# | `target.scatter_add(dim, index, x)` | `grad.gather(dim, index)` |
# | a slice | zeros, with `grad` assigned to that slice |
# | `expand` | a sum over the expanded dimension |
# | `reshape`, `flatten`, `permute` | the inverse operation, such as [`unflatten`](https://docs.pytorch.org/docs/stable/generated/torch.unflatten.html) for `flatten` |

# %% [markdown]
# ### Exercise: `embedding_backward`
#
# @slide Try it: `embedding_backward`
# A model is a chain of parts called **layers**. An **embedding** layer has a table with one row of
# features for each word. It returns `table[ids]`, where `table` is `(num_rows, D)` and `ids` is
# `(B, T)`. You are given the upstream gradient `grad`, with shape `(B, T, D)`. Return the gradient
# of `table`, with shape `(num_rows, D)`. Do not use autograd, or PyTorch's own backward functions.
#
# @add
# ```example embedding_backward
# grad = [[[1], [10]], [[100], [1000]]]
# ids = [[2, 0], [2, 2]]
# num_rows = 3
# ```


# %%
def embedding_backward(grad, ids, num_rows):
    ### BEGIN SOLUTION
    table_grad = grad.new_zeros(num_rows, grad.shape[2])
    return table_grad.index_add_(0, ids.flatten(), grad.flatten(0, 1))
    ### END SOLUTION


# %%
check("embedding_backward")

# %% [markdown] tags=["why"]
# **Why it works.** All the sequences use the same table, so you can merge `B` and `T` into one
# dimension. What remains is `segment_sum` from lesson 04. You need only the size of the table, not
# its values. `index_put((ids,), grad, accumulate=True)` does the same without flattening.
# `table_grad[ids] += grad` is wrong: a word that appears several times would get only one of its
# gradients.

# %% [markdown]
# The next playground shows the backward of `table.gather(1, index)`, for a `table` with 2 rows and
# 4 columns. Change `scatter_add` to `scatter`. Which gradient is lost?

# %% tags=["nbval-ignore-output"]
playground(
    "torch.zeros(2, 4).scatter_add(1, index, grad)",
    index=torch.tensor([[3, 0, 3], [1, 2, 0]]),
    grad=torch.tensor([[1.0, 2.0, 4.0], [10.0, 20.0, 40.0]]),
)

# %% [markdown]
# ### Exercise: `gather_pixels_backward`
#
# In lesson 03, `gather_pixels(images, flat)` flattens images of shape `(B, C, H, W)`, and then
# gathers from them. `flat` is `(B, N)`, and holds the flat indices `row * W + col`. The result is
# `(B, C, N)`.
#
# You are given the upstream gradient `grad`, with shape `(B, C, N)`. Return the gradient of
# `images`, with shape `(B, C, height, width)`. Remember that the backward pass handles the last
# operation first. Do not use autograd.
#
# ```example gather_pixels_backward
# grad = [[[1, 10, 100]]]
# flat = [[4, 0, 4]]
# height = 2
# width = 3
# ```


# %%
def gather_pixels_backward(grad, flat, height, width):
    ### BEGIN SOLUTION
    pixels = grad.new_zeros(*grad.shape[:2], height * width)
    pixels.scatter_add_(2, flat[:, None, :].expand_as(grad), grad)
    return pixels.unflatten(2, (height, width))
    ### END SOLUTION


# %%
check("gather_pixels_backward")

# %% [markdown] tags=["why"]
# **Why it works.** The forward pass is `flatten` and then `gather`. So the backward pass is
# `scatter_add` with the same index, and then `unflatten` or `reshape`. You can also use `index_put`
# with `accumulate=True`, and index tensors for the batch, the channel, the row and the column.

# %% [markdown]
# ### What the backward pass costs (optional)
#
# In that exercise, you created a tensor of zeros as large as the images, only to hold the gradients
# of a few pixels. Autograd does the same. The next cell reads 100 points from each `(64, 128, 128)`
# image, with and without the backward pass. It takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
# @slide The backward needs as much memory as the input
benchmark(*timings.THERE_AND_BACK)

# %% [markdown] tags=["slide-only"]
# @add
# The forward pass reads only 100 points from each `(64, 128, 128)` image.

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. Compare the peak
# memory in the right chart. The forward pass needs memory only for the small result. The backward
# pass needs as much memory as the whole *input*. If you index a large tensor many times in a loop,
# you pay this cost every time. So collect the indices, and index once.

# %% [markdown]
# ## The gradient of an assignment
#
# An assignment overwrites old values. Those old values no longer affect the loss, so their gradient
# is 0. The new values get the gradient instead.
#
# Duplicate indices cause a problem here. The next cell assigns three values, but only two of them
# remain in `y`.

# %%
# @slide With duplicate indices, one value is overwritten
new = torch.tensor([5.0, 6.0, 7.0], requires_grad=True)
show("y[ids] = new", y=torch.zeros(3), ids=ids, new=new)

# %%
# @slide Which gradient does autograd give to `new`?
# @wrong [0, 1, 1] | Autograd knows which value remained.
# @wrong [0.5, 1, 0.5] | Duplicates share one gradient.
# @wrong error | Autograd rejects duplicate indices.
predict(
    "y = torch.zeros(3)\ny[ids] = new\ny.sum().backward()\nnew.grad",
    ids=ids,
    new=new,
    explanation="`new[0]` was overwritten, so it does not affect the sum, and its true gradient "
    "is 0. But autograd gives it 1. Autograd computes `grad[ids]`, and does not check which value "
    "remained.",
)

# %% [markdown]
# This gradient is wrong, and PyTorch does not warn you. So if your indices can have duplicates,
# decide what should happen. Either add the values with `index_add`, or remove the duplicates before
# the assignment. `%%explain` finds such assignments for you.

# %%
# %%explain
y = torch.zeros(3)
y[ids] = new

# %% tags=["slide-only"]
# @slide What if `h` changes after `h * h`?
# @wrong [2, 4, 6] | The multiplication saves a copy of `h`.
# @wrong [0, 4, 6] | `backward` uses the changed `h`.
predict(
    "h = w.clone()\ny = h * h\nh[0] = 0\ny.sum().backward()\nw.grad",
    w=torch.tensor([1.0, 2.0, 3.0], requires_grad=True),
    explanation="The multiplication saves `h` for the backward pass, and does not copy it.",
)

# %% [markdown]
# ## In-place changes
#
# Some operations need a tensor from the forward pass to compute their gradient. For example, the
# derivative of `h * h` is `2 * h`, so the multiplication *saves* `h`. It does not make a copy. If
# you change `h` afterwards, the gradient would be wrong.
#
# To detect this, every tensor has a **version counter**, which counts the in-place changes to its
# memory. A tensor and its views share one counter.

# %%
# @slide A version counter records each in-place change
h = torch.zeros(3)
h[0] = 1
h[1:].add_(1)
h._version

# %% [markdown]
# @next
# `backward` checks that each saved tensor still has the same version as when it was saved. So the
# error is raised by `backward`, and not by the line that changed the tensor.

# %%
w = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
with raises(RuntimeError):
    h = w + 1
    y = h * h
    h[0] = 0
    y.sum().backward()

# %% [markdown]
# Many in-place changes are safe, because the operation did not save the tensor that you changed.
# For each operation in the next widget, guess which tensor it saves. Then find the changes that
# make `backward` fail.

# %% tags=["nbval-ignore-output"]
widgets.edit_then_backward()

# %% tags=["slide-only"]
# @slide What if `h` changes after `h[ids]`?
# @wrong error | Every in-place change breaks `backward`.
# @wrong [0, 0, 2] | `y` is a view, so it loses `h[0]` too.
predict(
    "h = w.clone()\ny = h[ids]\nh[0] = 0\ny.sum().backward()\nw.grad",
    w=torch.tensor([1.0, 2.0, 3.0], requires_grad=True),
    ids=ids,
    explanation="Indexing saves `ids`, and not `h`. So this change is safe.",
)

# %% [markdown]
# `exp` saves its result, an addition saves nothing, and indexing saves its *index tensor*. You do
# not have to memorize this. There are two methods that are always safe. You can make a `clone()`,
# and change the clone before you use it for anything else. Or you can use an out-of-place function,
# such as `masked_fill` or `index_add`.

# %% [markdown]
# ### Leaving the computation graph
#
# The next mistake raises no error. `.item()`, `.tolist()`,
# [`.detach()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.detach.html) and
# `torch.tensor(...)` return values that are not connected to the computation graph. No gradient
# flows back through them. This loss uses all three elements of `w`, but only one element gets a
# gradient.

# %%
# @slide No gradient flows through `item` or `detach`
w = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
loss = w[0].item() + w[1].detach() + w[2]
loss.backward()
w.grad

# %% [markdown]
# ## Masks and NaN gradients
#
# Suppose that a batch contains padding, and you want the square root
# ([`sqrt`](https://docs.pytorch.org/docs/stable/generated/torch.sqrt.html)) of only the real
# values. `torch.where(mask, a, b)` takes `a` where the mask is True, and `b` elsewhere. The result
# looks right.

# %%
# @slide `where` hides an invalid value in the result
padded = torch.tensor([4.0, -1.0], requires_grad=True)
mask = torch.tensor([True, False])
torch.where(mask, padded.sqrt(), 0)

# %%
# @slide Which gradient does the padding get?
# @wrong 0 | `where` skips the masked elements.
# @wrong error | `backward` checks for NaN.
predict(
    "torch.where(mask, padded.sqrt(), 0).sum().backward()\npadded.grad[1]",
    padded=padded,
    mask=mask,
    explanation="The gradient is NaN, not 0. `where` sends back a gradient of 0 for this element. "
    "`sqrt` multiplies that 0 by its own derivative at -1, which is NaN. And `0 * NaN` is NaN.",
)

# %% [markdown]
# In `where(mask, a, b)`, both `a` and `b` are computed for every element, in the forward pass and
# in the backward pass. So the padding gets a NaN gradient. Training uses the gradients to change
# the parameters, so the parameters can become NaN too.
#
# In the next widget, the mask is False for `x[1]`. Use the slider to set `x[1]` to 0, and then to a
# negative number. Which one of the four lines gives a valid gradient for every value? (One line
# uses [`nan_to_num`](https://docs.pytorch.org/docs/stable/generated/torch.nan_to_num.html), which
# replaces NaN with 0.)

# %% tags=["nbval-ignore-output"]
widgets.mask_before_or_after()

# %% [markdown] tags=["slide-only"]
# @slide A mask after the operation comes too late
# ```
# forward:    -1    →   sqrt   →   nan   →   where   →   0
# backward:   nan   ←   sqrt   ←   0     ←   where   ←   1
# ```

# %% [markdown]
# @next
# > **Replace an invalid value *before* the operation. A mask after the operation fixes the result,
# > but not the gradient.**
#
# The same problem occurs with division,
# [`log`](https://docs.pytorch.org/docs/stable/generated/torch.log.html), `acos`, fractional or
# negative powers, and an `exp` that overflows. You can also replace the values with `masked_fill`.
# It fills where its mask is True, so pass `~mask`, which swaps True and False.

# %% [markdown]
# ### Exercise: `masked_log`
#
# @slide Try it: `masked_log`
# `x` and the boolean `mask` are both `(B, T)`. Return `log(x)` where the mask is True, and 0
# elsewhere.
#
# @add
# - Where the mask is True, `x` is positive. It may be as small as 1e-30.
# - Where the mask is False, `x` may be any finite number, including 0 and negative numbers. The
#   gradient of `x` must be 0 there.
#
# @add
# ```example masked_log
# x = [[1.0, 10.0, 0.0, -3.0]]
# mask = [[True, True, False, False]]
# ```


# %%
def masked_log(x, mask):
    ### BEGIN SOLUTION
    return torch.where(mask, x, 1).log()
    ### END SOLUTION


# %%
check("masked_log")

# %% [markdown] tags=["why"]
# **Why it works.** The invalid values are replaced with 1 before `log` runs. `log(1)` is 0, so you
# need no second mask. `x.masked_fill(~mask, 1)` does the same. You can also assign `x[mask].log()`
# to a tensor of zeros, but lesson 07 shows that this is slow on a GPU. Clamping `x` to at least
# 1e-8 is wrong, because it changes the log of every smaller value.

# %% tags=["slide-only"]
# @slide The order of the additions can change a gradient
print(torch.tensor(1e8) + 1 - 1e8)
print(torch.tensor(1e8) - 1e8 + 1)

# %% [markdown]
# ## Reproducible gradients (optional)
#
# The backward of indexing is a sum, and a sum of floats depends on the order of the additions. When
# several threads do the additions, the order can change from run to run. The result is then
# **nondeterministic**. PyTorch's documentation says that this affects the backward of `gather` on
# CUDA, and the backward of advanced indexing on a CPU. So two training runs with the same random
# seed can give different results.
#
# @next
# `torch.use_deterministic_algorithms(True)` makes PyTorch use a fixed order. If an operation has no
# deterministic version, it raises an error.
#
# The next cell makes random indices with
# [`torch.randint`](https://docs.pytorch.org/docs/stable/generated/torch.randint.html), and computes
# the same gradient 20 times. It counts the different results with
# [`unique`](https://docs.pytorch.org/docs/stable/generated/torch.unique.html). It uses CUDA if you
# have it, and otherwise the CPU.
# ([`torch.autograd.grad`](https://docs.pytorch.org/docs/stable/generated/torch.autograd.grad.html)
# returns the gradient instead of storing it, and `retain_graph=True` allows you to call it again.)

# %% tags=["nbval-ignore-output", "timing"]
device = "cuda" if cuda_works() else "cpu"
table = torch.zeros(4, device=device, requires_grad=True)
index = torch.randint(4, (200_000,), device=device)
noise = torch.randn(200_000, device=device)

for deterministic in (True, False):
    torch.use_deterministic_algorithms(deterministic)
    for name, result in {"indexing": table[index], "gather": table.gather(0, index)}.items():
        runs = [torch.autograd.grad(result, table, noise, retain_graph=True)[0] for _ in range(20)]
        count = len(torch.stack(runs).unique(dim=0))
        print(f"{device}, {name:8}, deterministic={deterministic!s:5}: {count} different")

# %% [markdown]
# With `deterministic=False`, you may still see only 1 result. That does not prove that the
# operation is deterministic: another size, or another number of threads, may give several results.
#
# Deterministic mode can be slower, because PyTorch may have to sort the indices first. The next
# cell measures the backward of an embedding in both modes. Your `embedding_backward` is also
# measured, if it gives the same result on these inputs.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.PRICE_OF_DETERMINISM, yours=embedding_backward)

# %% [markdown]
# If the error bars overlap, this benchmark found no difference in speed. On your device, it is
# possible that PyTorch uses the same algorithm in both modes. Use deterministic mode for debugging
# and for tests. Measure its cost before you use it for training.

# %% [markdown]
# ## Practice
#
# Each question computes a sum or a mean from `x`. For each element of `x`, ask how often it is
# used, and what it is multiplied by. The questions get harder as you improve. Your results are
# saved, so do a few questions now and a few more next week.

# %% tags=["nbval-ignore-output"]
practice("gradients")

# %% [markdown]
# ## Summary
#
# @slide Summary: the gradient of indexing
# - The backward of indexing starts with a tensor of zeros. It adds the upstream gradient at the
#   indices that were read. The backward of `index_add` is indexing.
# - The backward of indexing needs as much memory as the whole input, even if you read only a few
#   elements.
# - In an assignment with duplicate indices, autograd also gives a gradient to the overwritten
#   values. That gradient is wrong.
# @slide Summary: three things to watch for
# - Changing a tensor in place makes `backward` fail only if an operation saved that tensor. Change
#   a clone instead.
# - Replace invalid values before an operation such as `log`, `sqrt` or division, not after it.
# - `torch.use_deterministic_algorithms(True)` gives the same sums in every run.
#
# You have now seen many benchmarks. [Lesson 07](07_timing_on_cuda.ipynb) shows how to write your
# own, and why timing is harder on a GPU.
