# %% [markdown]
# # 04. `index_add` and its pitfalls
#
# You often need to sum values by group. For example, you count the votes for each candidate, or you
# sum the messages that arrive at each node of a graph. `index_add` does this. It has strict
# requirements, and its error messages are short. The code that most people try first raises no
# error, but it gives wrong totals. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - sum, average and count by group, without a loop;
# - understand each error of `index_add`, and fix the call;
# - recognize the mistakes that give a wrong total without an error;
# - choose between `index_add`, `scatter_add`, `index_put`, `bincount` and `scatter_reduce`.
#
# **You need to know** index tensors, `None`, broadcasting and `expand`
# ([lesson 01](01_indexing_views_and_copies.ipynb)). **Time:** about 2.5 hours, with 7 exercises.
#
# <!-- rules -->

# %%
import torch

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.accumulating import timings, widgets
from checks.lessons.hardware import cuda_works

# %% [markdown]
# ## Counting votes
#
# Four people each vote for one of three candidates. `choice` holds their choices. The code below
# tries to count the votes, by adding 1 at each chosen index.

# %%
votes = torch.zeros(3)
choice = torch.tensor([2, 0, 2, 2])

# %%
# @slide Four people vote. What does `+=` count?
# @wrong [1, 0, 3] | `+=` adds 1 for every vote.
# @wrong [0, 0, 0] | `+=` changes only a copy.
# @wrong error | An index may not appear twice.
predict(
    "votes[choice] += 1\nvotes",
    votes=votes,
    choice=choice,
    explanation="Two votes are lost. Index 2 appears three times, but all three assignments write "
    "the same value, 0 + 1.",
)

# %% [markdown]
# `votes[choice] += 1` runs as three operations:
#
# @slide `votes[choice] += 1` runs as three operations
# 1. Copy `votes[choice]` into a temporary tensor: `[0, 0, 0, 0]`.
# 2. Add 1 to the temporary tensor: `[1, 1, 1, 1]`.
# 3. Assign the temporary tensor to `votes[choice]`.
#
# An index that appears more than once is a **duplicate index**. In operation 3, the values for a
# duplicate index overwrite each other, so only one of them remains. `%%explain` runs a cell as
# usual, and reports mistakes like this one.

# %% tags=["slide-only"]
# @add
show("votes[choice] += 1", votes=votes, choice=choice)

# %%
# %%explain
tally = torch.zeros(3)
tally[choice] += 1

# %% [markdown]
# `%%explain` suggests `index_put`. That works, and you will meet it later in this lesson. But the
# usual tool is
# [`index_add`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.index_add_.html). It
# **accumulates**: it adds every value to the total at its index. Point at a total to see which
# values it contains.

# %%
# @slide `index_add` adds every value to its total
show("votes.index_add(0, choice, ones)", votes=votes, choice=choice, ones=torch.ones(4))

# %% [markdown]
# In the next widget, move the slider from 0 to 6 to include one more value each time. When do the
# two results first differ? Look at the value that you added last. What is special about its index?

# %% tags=["nbval-ignore-output"]
widgets.step_through()

# %% [markdown]
# @next
# > **With duplicate indices, `x[index] += values` keeps only one value for each index. `index_add`
# > adds all of them.**

# %% [markdown]
# ## What `index_add` requires
#
# `target.index_add(dim, index, source)` adds parts of `source` to parts of `target`. For a matrix,
# the parts are rows if `dim` is 0, and columns if `dim` is 1. With `dim=1`, it runs this loop on a
# copy of `target`:
#
# ```python
# for k in range(len(index)):
#     target[:, index[k]] += source[:, k]
# ```
#
# In this example, the rows are two shops and the columns are four products. Three deliveries
# arrive, and two of them are for product 3.

# %%
# @slide With `dim=1`, `index_add` adds whole columns
show(
    "stock.index_add(1, products, delivered)",
    stock=torch.tensor([[1, 2, 3, 4], [5, 6, 7, 8]]),
    products=torch.tensor([3, 0, 3]),
    delivered=torch.tensor([[10, 20, 100], [30, 40, 200]]),
)

# %% tags=["slide-only"]
# @slide What does `index_add` do with an index of -1?
# @wrong [5, 0, 7] | A negative index counts from the end.
# @wrong [5, 0, 0] | An invalid index is skipped.
# @wrong [12, 0, 0] | An index is clamped to the valid range.
predict(
    "target.index_add(0, index, source)",
    target=torch.tensor([0, 0, 0]),
    index=torch.tensor([0, -1]),
    source=torch.tensor([5, 7]),
    explanation="Ordinary indexing allows a negative index, but `index_add` does not.",
)

# %% [markdown]
# The loop explains the five requirements of `index_add`.
#
# @slide `index_add` has five requirements
# 1. `index` is always a 1-D tensor of integers, even if `target` has more dimensions.
# 2. Each index is from 0 to `target.size(dim) - 1`.
#    ([`x.size(dim)`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.size.html) is the
#    same as `x.shape[dim]`.)
# 3. `source` has one part for each index: `source.size(dim) == len(index)`.
# 4. In all dimensions except `dim`, `source` has the same size as `target`. There is no
#    broadcasting.
# 5. `source` has the same dtype as `target`, and all three tensors are on the same device.
#
# A group of values that have the same index is called a **segment**.

# %% [markdown]
# ### Exercise: `segment_sum`
#
# @slide Try it: `segment_sum`
# `values` is `(N, D)`, and `ids` is `(N,)`. Row `n` of `values` belongs to segment `ids[n]`, which
# is from 0 to `num_segments - 1`. The ids are not sorted. Return the sum of the rows of each
# segment, with shape `(num_segments, D)`. A segment with no rows has a sum of 0. `N` may be 0.
#
# @add
# ```example segment_sum
# values = [[1, 2], [10, 20], [100, 200]]
# ids = [2, 0, 2]
# num_segments = 4
# ```


# %%
def segment_sum(values, ids, num_segments):
    ### BEGIN SOLUTION
    return values.new_zeros(num_segments, values.shape[1]).index_add_(0, ids, values)
    ### END SOLUTION


# %%
check("segment_sum")

# %% [markdown] tags=["why"]
# **Why it works.** `new_zeros` uses the dtype and device of `values`. A segment with no rows stays 0.
# You created the target yourself, so it is safe to change it with the in-place method `index_add_`.
# `index_add` also works, but makes an extra copy. You can also use `scatter_add`, or `index_put`
# with `accumulate=True`, which come later in this lesson. Lesson 07 compares this method with one
# that sorts the ids first.

# %% [markdown]
# ## The errors of `index_add`
#
# Start with a valid call. It adds three rows to a target that has four rows.

# %%
target = torch.zeros(4, 2)
index = torch.tensor([3, 0, 3])
source = torch.tensor([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])
target.index_add(0, index, source)

# %% [markdown]
# ### Errors in the call
#
# Some code on the web calls `torch.index_add_`, but that function does not exist. There are three
# real forms. `target.index_add_` works **in place**: it changes `target`. `target.index_add` and
# `torch.index_add` work **out-of-place**: they return a new tensor.

# %%
with raises(AttributeError):
    torch.index_add_(target, 0, index, source)

# %% [markdown]
# All three forms need the argument `dim`, and it comes before `index`.

# %%
with raises(TypeError):
    target.index_add(index, source)

# %% [markdown]
# The next call has all the right arguments.

# %%
# @slide What is in `target` after the call?
# @wrong [101, 202] | `index_add` changes `target` in place.
# @wrong error | `source` needs as many rows as `target`.
predict(
    "target.index_add(0, index, source)\ntarget[3]",
    target=target,
    index=index,
    source=source,
    explanation="`target` did not change. Without the final `_`, the method returns a new tensor, "
    "and this code does not use it. Assign the result to a variable, or call `index_add_`.",
)

# %% [markdown]
# ### Errors in the index
#
# The index must be 1-D. Some tutorials say that it has one dimension fewer than the target, but
# that is true only for a matrix. For a 3-D target, the index is still 1-D, and the whole batch uses
# the same indices.

# %%
with raises(IndexError):
    torch.zeros(2, 4, 5).index_add(1, index.expand(2, 3), torch.ones(2, 3, 5))

# %%
torch.zeros(2, 4, 5).index_add(1, index, torch.ones(2, 3, 5)).shape

# %% [markdown]
# The index must hold integers. Indices that you read from a file, or compute with `/`, are often
# floats. Convert them to int64 with
# [`.long()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.long.html). The next cell
# uses [`.float()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.float.html) to show
# the error.

# %%
with raises(RuntimeError):
    target.index_add(0, index.float(), source)

# %% [markdown]
# The indices must not be **out of bounds**: each one must exist in the target. Do not rely on
# `except IndexError` to catch this mistake. The type of the exception depends on the target's
# number of dimensions, and on the dtype of the index. The next cell makes the same mistake with a
# vector and with a matrix. It is safer to check `index.max()` yourself.

# %%
too_far = torch.tensor([4, 0, 3])
with raises(IndexError):
    torch.zeros(4).index_add(0, too_far, torch.ones(3))
with raises(RuntimeError):
    torch.zeros(4, 2).index_add(0, too_far, torch.ones(3, 2))

# %% [markdown]
# Negative indices are also an error, although ordinary indexing allows them. If you want them to
# count from the end, use `index % size`. That changes -1 to `size - 1`. Be careful: `%` also hides
# an index that is too large.

# %%
with raises(IndexError, RuntimeError):
    target.index_add(0, torch.tensor([-1, 0, 3]), source)

# %% [markdown]
# ### Errors in the source
#
# The source needs one row for each index. If you filter the index with a mask, filter the source
# with the same mask.

# %%
with raises(RuntimeError):
    target.index_add(0, index[index > 0], source)

# %% [markdown]
# Each row of the source must be as long as a row of the target. In the next cell, `weights` has
# only one number for each row, and `index_add` does not broadcast it. To repeat each number along
# its row, use `weights[:, None].expand(-1, 2)`.

# %%
weights = torch.tensor([0.5, 2.0, 1.0])
with raises(RuntimeError):
    target.index_add(0, index, weights)

# %% [markdown]
# The source must have the dtype of the target. `+` converts between dtypes, but `index_add` does
# not. This error is common when you create the target with `torch.zeros`, which is float32, and the
# data has another dtype. Here
# [`.double()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.double.html) converts
# the source to float64.

# %%
with raises(RuntimeError):
    target.index_add(0, index, source.double())

# %% [markdown]
# `torch.zeros` also creates the target on the CPU, even if the data is on a GPU.
# `source.new_zeros(...)` fixes both the dtype and the device. If you have no CUDA GPU, the next
# cell uses the `meta` device, whose tensors have a shape but no values.

# %% tags=["nbval-ignore-output"]
elsewhere = source.to("cuda" if cuda_works() else "meta")
with raises(RuntimeError):
    target.index_add(0, index, elsewhere)
    target[index] + elsewhere  # In PyTorch 2.9, the error comes from this line.

# %% [markdown] tags=["slide-only"]
# @slide Common errors have a short fix
# | if the call fails because | use |
# | --- | --- |
# | the index holds floats | `index.long()` |
# | an index is negative | `index % size` |
# | the source needs broadcasting | `source[:, None].expand(-1, D)` |
# | the target has another dtype or device | `source.new_zeros(...)` |

# %% [markdown]
# ### Errors in the target
#
# The numbers that a model learns are called its weights, or its **parameters**. They are created
# with `requires_grad=True`, so that PyTorch computes their gradients
# ([lesson 06](06_gradients_through_indexing.ipynb)). A parameter is a **leaf tensor**, which means
# that it was not computed from other tensors.
#
# PyTorch does not allow you to change such a parameter in place. If gradients must flow through the
# result, use the out-of-place `index_add`. If you want to update the parameter itself, do it inside
# [`with torch.no_grad():`](https://docs.pytorch.org/docs/stable/generated/torch.no_grad.html).

# %%
parameter = torch.zeros(4, 2, requires_grad=True)
with raises(RuntimeError):
    parameter.index_add_(0, index, source)

# %% [markdown]
# Now cause some errors yourself. Before you move a control, predict which of the five requirements
# will fail. Finally, set `dim` to 1, and change the other controls until the call is valid again.

# %% tags=["nbval-ignore-output"]
widgets.break_the_call()

# %% [markdown]
# ### Exercise: `add_columns_`
#
# `target` is `(R, C)`, `columns` is `(K,)`, `source` is `(R, K)`, and `alpha` is a float. For each
# `k`, add `alpha * source[:, k]` to column `columns[k]` of `target`. `columns` may contain
# duplicates. It may also contain negative indices, down to `-C`, which count from the end. Change
# `target` in place, and return it.
#
# ```example add_columns_
# target = [[0.0, 0.0, 0.0], [100.0, 100.0, 100.0]]
# columns = [2, 0, -1]
# source = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
# alpha = 2.0
# ```


# %%
def add_columns_(target, columns, source, alpha):
    ### BEGIN SOLUTION
    return target.index_add_(1, columns % target.shape[1], source, alpha=alpha)
    ### END SOLUTION


# %%
check("add_columns_")

# %% [markdown] tags=["why"]
# **Why it works.** Dimension 1 selects the columns. `%` converts each negative index to the
# matching positive index. `index_add_` returns its target. With `alpha=`, PyTorch does the
# multiplication for you, but passing `alpha * source` also works. `columns %= C` would be wrong,
# because it changes the caller's tensor.

# %% [markdown]
# ## Means
#
# A mean is a sum divided by a count. To count, you can add the number 1 for each index.
# [`torch.ones_like(index)`](https://docs.pytorch.org/docs/stable/generated/torch.ones_like.html)
# creates these 1s. But
# [`bincount`](https://docs.pytorch.org/docs/stable/generated/torch.bincount.html) is simpler: it
# counts how often each index appears. Its result ends at the largest index that appears, unless you
# pass a larger `minlength`. You can also pass one number for each index, as `weights=`. `bincount`
# then adds these numbers instead of adding 1 each time.

# %%
index.bincount(), index.bincount(minlength=6)

# %% tags=["slide-only"]
# @slide `bincount` counts how often each index appears
show("choice.bincount(minlength=5)", choice=choice)

# %% [markdown]
# ### Exercise: `segment_mean`
#
# The arguments are the same as for `segment_sum`: `values` is `(N, D)`, and `ids` is `(N,)`. You
# may call your `segment_sum`. Return the mean of each segment, with shape `(num_segments, D)`. The
# mean of an empty segment must be 0. Take care, because `0 / 0` gives **NaN**, which means "not a
# number". `x.clamp(min=1)` replaces every value below 1 with 1.
#
# ```example segment_mean
# values = [[1.0, 2.0], [10.0, 20.0], [5.0, 8.0]]
# ids = [2, 0, 2]
# num_segments = 3
# ```


# %%
def segment_mean(values, ids, num_segments):
    ### BEGIN SOLUTION
    counts = ids.bincount(minlength=num_segments)
    return segment_sum(values, ids, num_segments) / counts.clamp(min=1)[:, None]
    ### END SOLUTION


# %%
check("segment_mean")

# %% [markdown] tags=["why"]
# **Why it works.** The sum of an empty segment is 0, and `clamp` changes its count to 1, so its
# mean is 0. The other counts do not change. Adding a small number to every count would make every
# mean slightly wrong. You can also use `scatter_reduce` from the next section, with `"mean"`,
# `include_self=False` and an index expanded to `(N, D)`.

# %% [markdown]
# ## Related functions
#
# ### `scatter_add`
#
# `index_add` takes one index for each row or column.
# [`scatter_add`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.scatter_add_.html)
# takes one index for each *element*, so its index tensor should have the same shape as the source.
# Each index says where its element goes along `dim`. In all the other dimensions, the element stays
# where it was in the source. For a matrix and `dim=1`, the rule is:
#
# ```python
# result[i, places[i, j]] += amounts[i, j]
# ```
#
# So each row can have different indices.

# %%
# @slide `scatter_add` takes one index for each element
amounts = torch.tensor([[1, 2, 4], [10, 20, 40]])
places = torch.tensor([[0, 3, 0], [2, 2, 1]])
show("amounts.new_zeros(2, 4).scatter_add(1, places, amounts)", places=places, amounts=amounts)

# %% tags=["slide-only"]
# @slide What if the index has only one row?
# @wrong [[5, 2], [50, 20]] | `scatter_add` broadcasts its index.
# @wrong [[55, 22], [0, 0]] | Every row is added to row 0.
# @wrong error | The index must be as large as the source.
predict(
    "amounts.new_zeros(2, 2).scatter_add(1, places, amounts)",
    places=torch.tensor([[0, 1, 0]]),
    amounts=amounts,
    explanation="`scatter_add` does not broadcast. Row 1 of `amounts` is ignored, with no error.",
)

# %% [markdown]
# `scatter_add` does not broadcast. If the index is smaller than the source, the rest of the source
# is ignored, with no error. In the playground below, the second row of `amounts` is never used. Fix
# this with `places[:1].expand(2, 3)`.
# ([`expand_as(amounts)`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.expand_as.html)
# does the same.) Then change `scatter_add` to
# [`scatter`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.scatter_.html), which
# overwrites instead of adding. Which values are lost?

# %% tags=["nbval-ignore-output"]
playground(
    "amounts.new_zeros(2, 4).scatter_add(1, places[:1], amounts)", places=places, amounts=amounts
)

# %% [markdown]
# ### Exercise: `batched_segment_sum`
#
# `values` is `(B, N, D)`, and `ids` is `(B, N)`. So each of the `B` samples has its own ids.
# Compute the segment sums of each sample separately, and return a tensor of shape
# `(B, num_segments, D)`. Remember that `ids[:, :, None]` adds a last dimension of size 1.
#
# ```example batched_segment_sum
# values = [[[1], [2], [4]], [[10], [20], [40]]]
# ids = [[0, 1, 0], [1, 1, 1]]
# num_segments = 2
# ```


# %%
def batched_segment_sum(values, ids, num_segments):
    ### BEGIN SOLUTION
    totals = values.new_zeros(len(values), num_segments, values.shape[2])
    return totals.scatter_add(1, ids[:, :, None].expand_as(values), values)
    ### END SOLUTION


# %%
check("batched_segment_sum")

# %% [markdown] tags=["why"]
# **Why it works.** `scatter_add` moves each element only along dimension 1. So each element stays
# in its own sample and its own column. Another common method adds `b * num_segments` to the ids of
# sample `b`. Then you can merge the first two dimensions, call `index_add` once, and reshape.

# %% [markdown]
# ### `scatter_reduce`
#
# A **reduction** combines several values into one, as a sum or a maximum does.
# [`scatter_reduce`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.scatter_reduce_.html)
# works like `scatter_add`, but you choose the reduction, such as `"mean"` or `"amax"` (the
# maximum). Here segment 0 has the values 3 and 9.

# %%
marks, groups = torch.tensor([3.0, 9.0, 5.0]), torch.tensor([0, 0, 1])

# %%
# @slide What does `scatter_reduce` give for group 0?
# @wrong 6 | Only the new values count in the mean.
# @wrong 9 | The last value for an index wins.
# @wrong error | The target must be as long as `marks`.
predict(
    'torch.zeros(2).scatter_reduce(0, groups, marks, "mean")[0]',
    groups=groups,
    marks=marks,
    explanation="The result is (0 + 3 + 9) / 3. The 0 that was already in the target was counted "
    "as a third value.",
)

# %% [markdown]
# The initial 0 does not affect a sum, but it does change a mean. It also makes a maximum wrong if
# all the values are negative. Pass `include_self=False` to ignore the initial value.

# %%
# @slide `include_self=False` ignores the initial value
show(
    'torch.zeros(2).scatter_reduce(0, groups, marks, "mean", include_self=False)',
    groups=groups,
    marks=marks,
)

# %% [markdown]
# ### `index_put`
#
# If you have indices for several dimensions, use
# [`index_put`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.index_put_.html).
# `grid.index_put_((rows, cols), values)` does the same as `grid[rows, cols] = values`, but it has
# the extra option `accumulate=True`. `values` must be a tensor. Without the final `_`, the method
# returns a new tensor.

# %%
# @slide `index_put` takes indices for several dimensions
show(
    "torch.zeros(2, 3).index_put((rows, cols), values, accumulate=True)",
    rows=torch.tensor([1, 0, 1]),
    cols=torch.tensor([2, 0, 2]),
    values=torch.tensor([1.0, 20.0, 300.0]),
)

# %% [markdown]
# You can also combine a row and a column into one **flat index**, `row * W + col`, where `W` is the
# number of columns. Then you can use any of the other functions on a 1-D target, and reshape the
# result.
#
# @slide Your indices decide which function to use
# | you have | use |
# | --- | --- |
# | one index for each row or column | `index_add` |
# | one index for each element, along one dimension | `scatter_add` |
# | indices for several dimensions | `index_put` with `accumulate=True` |
# | indices that you only want to count | `bincount` |
# | a maximum, minimum, mean or product to compute | `scatter_reduce` with `include_self=False` |

# %% [markdown]
# ### Exercise: `confusion_matrix`
#
# @slide Try it: `confusion_matrix`
# A classifier is a model that puts each sample into a category, called a class. A confusion matrix
# counts its right and wrong predictions. `truth` and `predicted` are both `(N,)`, and hold classes
# from 0 to `num_classes - 1`. Return an int64 matrix of shape `(num_classes, num_classes)`. Its
# element `[t, p]` is the number of samples whose true class is `t` and whose predicted class is
# `p`.
#
# @add
# ```example confusion_matrix
# truth = [0, 0, 2, 2, 2]
# predicted = [0, 1, 2, 2, 0]
# num_classes = 3
# ```


# %%
def confusion_matrix(truth, predicted, num_classes):
    ### BEGIN SOLUTION
    cells = truth * num_classes + predicted
    return cells.bincount(minlength=num_classes**2).reshape(num_classes, num_classes)
    ### END SOLUTION


# %%
check("confusion_matrix")

# %% [markdown] tags=["why"]
# **Why it works.** Each pair of classes becomes one flat index. `minlength` makes sure that the
# result is long enough, even if the last pairs never occur. You can also call
# `index_put((truth, predicted), torch.ones_like(truth), accumulate=True)` on a matrix of zeros.
# `matrix[truth, predicted] += 1` is wrong, because it never counts higher than 1.

# %% [markdown]
# ### Which function is fastest? (optional)
#
# The next cell sums a million values into segments, with `index_add`, `scatter_add`, `index_put`
# and `bincount`. With 4 segments, almost every index is a duplicate. With a million segments, there
# are few duplicates, but the totals are spread over much more memory. Your `segment_sum` is also
# measured, if it gives the same result as the others on these inputs. The cell takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.FOUR_SUMS, yours=segment_sum)

# %% [markdown]
# In the left chart, a lower line is faster. The error bar through each point shows how much the
# time varied. If two error bars overlap, you cannot tell which function is faster. The ranking
# depends on the device and the shapes. So choose the clearest function first, and measure only if
# speed matters. Your function gets a matrix with one column, while the other four get a vector.
# This can change the speed, even if you use the same PyTorch function.

# %% [markdown]
# ## Rounding errors
#
# To save memory, models often use 16-bit floats: float16 or bfloat16. These dtypes are called
# **half precision**. The next example starts with a float16 total of 0, and adds the number 1 to it
# 5,000 times.

# %%
halves = torch.ones(5000, dtype=torch.float16)
zeros = torch.zeros(5000, dtype=torch.int64)

# %%
# @slide What if you add 1 to a float16 total 5,000 times?
# @wrong 5000 | A sum of small integers is always exact.
# @wrong inf | The total is too large for float16.
predict(
    "halves.new_zeros(1).index_add(0, zeros, halves)[0]",
    zeros=zeros,
    halves=halves,
    explanation="Between 2048 and 4096, float16 can store only even numbers. So 2048 + 1 is "
    "rounded back to 2048, and the total stops growing.",
)

# %% [markdown] tags=["slide-only"]
# @slide Sum half-precision values in float32
# | dtype of the total | a sum of ones stops growing at |
# | --- | --- |
# | bfloat16 | 256 |
# | float16 | 2,048 |
# | float32 | 16,777,216 |

# %% [markdown]
# The total is rounded to the dtype of the target after each addition. A sum of ones stops growing
# at 256 in bfloat16, and at 2²⁴ in float32.
#
# This bug is hard to find, because for some inputs PyTorch uses a more precise total internally. In
# the next cell, the target is 2-D, and the result depends on whether the index is int64 or
# [int32](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.int.html).

# %% tags=["nbval-ignore-output"]
for ids in (zeros, zeros.int()):
    total = halves.new_zeros(1, 1).index_add(0, ids, halves[:, None])
    print(f"2-D target, {ids.dtype} index: {total.item()}")

# %% [markdown]
# Do not rely on such details, because they differ between devices. The safe method is to sum in
# float32, and to convert the finished totals back to half precision.

# %% [markdown]
# ### Exercise: `segment_sum_half`
#
# This is `segment_sum` for half precision. `values` is `(N,)`, with dtype float16 or bfloat16. The
# values are not negative, and `N` may be several thousand. `ids` is `(N,)`. Return the sum of each
# segment, with shape `(num_segments,)` and the same dtype as `values`.
#
# The sums must be accurate on every device. So do not add in half precision, even with a 2-D
# target. The checker rounds the exact sum to the dtype of `values`. Your sum may differ from this
# rounded sum by one step. A step is the distance to the next number that the dtype can store.
# `x.to(dtype)` converts a tensor. Gradients are not checked.
#
# In this example, adding in float16 would give 2048 for segment 0.
#
# ```example segment_sum_half
# values = torch.tensor([2048, 1, 1, 1, 1, 3]).half()
# ids = [0, 0, 0, 0, 0, 1]
# num_segments = 2
# ```


# %%
def segment_sum_half(values, ids, num_segments):
    ### BEGIN SOLUTION
    totals = values.new_zeros(num_segments, dtype=torch.float32)
    return totals.index_add(0, ids, values.float()).to(values.dtype)
    ### END SOLUTION


# %%
check("segment_sum_half")

# %% [markdown] tags=["why"]
# **Why it works.** Each total is rounded to half precision only once, not thousands of times.
# float64 would also work. A 2-D half-precision target may be accurate on your CPU, but it is not
# accurate on every device.

# %% [markdown]
# ### The order of addition (optional)
#
# Because of rounding, a sum of floats depends on the order of the additions. The next cell adds the
# same three numbers in two different orders.

# %%
for numbers in ([1e8, 1.0, -1e8], [1e8, -1e8, 1.0]):
    print(torch.zeros(1).index_add(0, zeros[:3], torch.tensor(numbers)))

# %% [markdown]
# On a GPU, many threads add to the same total. Each addition is **atomic**, which means that no
# other thread can interrupt it, so no value is lost. But the order of the additions can change. So
# on CUDA, `index_add` and `scatter_add` are **nondeterministic**: the last digits of the result can
# differ from run to run.
# [`torch.use_deterministic_algorithms(True)`](https://docs.pytorch.org/docs/stable/generated/torch.use_deterministic_algorithms.html)
# prevents this.
#
# The next cell computes the same sum of
# [random numbers](https://docs.pytorch.org/docs/stable/generated/torch.randn.html) 20 times, and
# counts the different results. It uses CUDA if you have it, and otherwise the CPU.

# %% tags=["nbval-ignore-output", "timing"]
device = "cuda" if cuda_works() else "cpu"
noise = torch.randn(100_000, device=device)
one_place = torch.zeros(100_000, dtype=torch.int64, device=device)
answers = {noise.new_zeros(1).index_add(0, one_place, noise).item() for _ in range(20)}
print(f"Different answers on {device}: {len(answers)}")

# %% [markdown]
# ## Normalizing within segments
#
# In the next cell, `groups` holds the segment of each value, and `totals` holds the sum of each
# segment. So `totals[groups]` gives each value the total of its own segment. If you divide by that,
# the values of each segment sum to 1.

# %%
totals = torch.zeros(2).index_add(0, groups, marks)
show("totals[groups]", totals=totals, groups=groups)

# %%
marks / totals[groups]

# %% [markdown]
# **Softmax** turns scores into probabilities: `exp(score) / sum(exp(scores))`. Some models that
# work on graphs need a separate softmax for each segment.
#
# In float32, `exp` overflows to infinity for scores above about 89, and gives 0 for very negative
# scores. To avoid this, subtract the largest score from all the scores first. This does not change
# the softmax.

# %%
large = torch.tensor([1000.0, 999.0])
large.exp(), (large - large.max()).exp()

# %% [markdown]
# ### Exercise: `segment_softmax`
#
# `scores` and `ids` are both `(N,)`, and the ids are from 0 to `num_segments - 1`. Return a tensor
# of shape `(N,)`, with the softmax computed separately for each segment. So the results of each
# segment sum to 1. Any two scores may differ by 1000, whether they are in the same segment or in
# different segments.
#
# ```example segment_softmax
# scores = [1000.0, 5.0, 1000.0, 6.0]
# ids = [0, 1, 0, 1]
# num_segments = 2
# ```


# %%
def segment_softmax(scores, ids, num_segments):
    ### BEGIN SOLUTION
    blank = scores.new_zeros(num_segments)
    peaks = blank.scatter_reduce(0, ids, scores.detach(), "amax", include_self=False)
    weights = (scores - peaks[ids]).exp()
    return weights / blank.index_add(0, ids, weights)[ids]
    ### END SOLUTION


# %%
check("segment_softmax")

# %% [markdown] tags=["why"]
# **Why it works.** After the subtraction, the largest weight of each segment is `exp(0)`, which is 1.
# So the sum of a segment is never 0 or infinite. With one maximum for all segments, a segment with
# much lower scores would give 0 / 0. Instead of passing `include_self=False`, you can fill the
# target with `-inf` first.
# [`detach`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.detach.html) stops the
# gradient, and is optional here: the subtraction does not change the result, so the maxima need no
# gradient.

# %% [markdown]
# **In real code.** The graph library PyTorch Geometric (`torch_geometric`) has three of your
# functions.
#
# | your function | in `torch_geometric.utils` |
# | --- | --- |
# | `segment_sum` | `scatter(values, ids, dim_size=num_segments, reduce="sum")` |
# | `segment_mean` | the same, with `reduce="mean"` |
# | `segment_softmax` | `softmax(scores, ids)` |
#
# There is one difference: `dim_size` is optional. Without it, the result ends at the largest id, so
# empty segments at the end are missing.
#
# In that library, the ids often come from `edge_index`. This tensor is `(2, E)`, with one column
# for each edge. Row 0 holds the start nodes, and row 1 holds the end nodes. If you use row 1 as the
# segment ids, edges with the same end node form one segment.
#
# The library can also join several graphs into one. An index tensor named `batch` then says which
# graph each node came from. With those ids, `global_add_pool` and `global_mean_pool` compute a sum
# and a mean for each graph.

# %% [markdown]
# ## Practice
#
# For each question, first look for a duplicate index. Then ask whether the operation keeps only one
# value for that index, or adds all of them. The questions get harder as you improve. Your results
# are saved, so do a few questions now and a few more next week.

# %% tags=["nbval-ignore-output"]
practice("index_add")

# %% [markdown]
# ## Summary
#
# @slide Summary: `index_add`
# - `x[index] += v` counts a duplicate index only once. Use a function that accumulates.
# - `index_add` needs a 1-D index with no negative or out-of-bounds values. The source needs one row
#   or column for each index. Create the target with `source.new_zeros`, so that the dtype and
#   device match.
# - `index_add_` changes the target. `index_add` returns a new tensor, so you must use its result.
# @slide Summary: related functions, and rounding
# - `scatter_add` and `scatter_reduce` take an index for every element. They do not broadcast the
#   index.
# - By default, `scatter_reduce` includes the target's initial value in a mean or a maximum. Pass
#   `include_self=False`.
# - Sum half-precision values in float32. Allow small differences when you compare sums from a GPU.
#
# [Lesson 05](05_slice_replacement.ipynb) is about assigning a tensor to a slice of a different
# size.
