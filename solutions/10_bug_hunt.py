# %% [markdown]
# # 10. The bug hunt
#
# A colleague or an AI assistant gives you a function. It has three lines, it looks right, and it
# passes its test. Should you use it?
#
# Reading the code again rarely answers that question. It is better to search for an input that
# gives a wrong result. Indexing code has only a few common kinds of bug, so you can test for each
# kind in turn. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - say which cases a test does not cover;
# - build a small input that reveals a bug;
# - fix the function, and check your fix against a reference loop.
#
# **You need to know** lessons 01 to 06. **Time:** about 2.5 hours, with 6 exercises. In each
# exercise, you first find a failing input for a given function. Then you fix that function. The
# rules below apply to your fixed functions.
#
# <!-- rules -->

# %%
import torch

from checks import check, compare, hint, playground, predict
from checks.lessons.hunting import widgets

# %% [markdown]
# ## A complete example
#
# The **contract** of a function says which arguments are valid, and what the function must return
# for them. Here is the contract of `repeat_rows`. `x` is `(R, C)`, and `times` is a positive int.
# @slide `repeat_rows` looks right, and passes its test
# The result contains several copies of each row of `x`, and `times` is the number of copies. All
# the copies of row 0 come first, then all the copies of row 1, and so on.
#
# This implementation uses
# [`repeat`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.repeat.html).


# %%
# @add
def repeat_rows(x, times):
    return x.repeat(times, 1)


# %% [markdown]
# Its test checks the shape, the first row and the last row. All three are right.

# %%
# @next
x = torch.tensor([[1, 2], [3, 4], [5, 6]])
repeated = repeat_rows(x, 2)
repeated.shape == (6, 2), torch.equal(repeated[0], x[0]), torch.equal(repeated[-1], x[-1])

# %%
# @slide What is row 1 of the result?
# @wrong [1, 2] | `repeat` repeats each row in its place.
# @wrong [3, 4, 3, 4] | `repeat(2, 1)` means twice along dimension 1.
predict(
    "x.repeat(2, 1)[1]",
    x=x,
    explanation="The contract requires a second copy of row 0, `[1, 2]`. But `repeat` repeats the "
    "whole matrix. Its first and last rows are right, so the test did not find the bug.",
)

# %% [markdown]
# The test checked only the rows that were easy to compute by hand. You need a way to check *every*
# element, for any input. So write the contract as a simple reference loop. Do not look at the
# function while you write the loop.


# %%
# @slide A reference loop and a small input reveal the bug
def repeat_rows_by_loop(x, times):
    return torch.stack([row for row in x for _ in range(times)])


# %% [markdown]
# Now you can test any input. Look for the smallest input where the two results differ, because a
# small input makes the cause easy to see. Here, two rows with one element each are enough.

# %%
# @add
small = torch.tensor([[1], [2]])
repeat_rows(small, 2).tolist(), repeat_rows_by_loop(small, 2).tolist()

# %% [markdown]
# The function returns the right rows in the wrong order. It should use
# [`repeat_interleave`](https://docs.pytorch.org/docs/stable/generated/torch.repeat_interleave.html).
# The next cell has the fixed function. `compare` tests it against the loop on a few dozen inputs.
# The **shape string** `"R C"` tells `compare` to try matrices of many sizes. Later you will also
# see `"B T in V"`, which means a `(B, T)` tensor of indices from 0 to `V - 1`.


# %%
def repeat_rows_mended(x, times):
    return x.repeat_interleave(times, dim=0)


compare(repeat_rows_mended, repeat_rows_by_loop, x="R C", times=2)

# %% [markdown]
# @next
# > **A passing test does not prove that a function is correct. One failing input proves that it is
# > wrong.**

# %% [markdown]
# ## Which tests miss a bug?
#
# For each task in the next widget, the code is wrong. The grid on the left lists every input shape
# up to `(6, 6)`. A shape is orange if a test with that input shape finds the bug. The sliders
# select one shape, shown in blue, and the widget shows the test for that shape. For each task,
# which shapes miss the bug? Then set the values to "all ones".

# %% tags=["nbval-ignore-output"]
# @slide A test with one row misses this bug
widgets.blind_spots()

# %% [markdown]
# If all the values are equal, you cannot see that an element is in the wrong place. So use **values
# that are all different**, for example from `arange`. No single shape finds every bug: a square
# matrix hides some bugs, and a matrix with one row hides others. So you need to try several kinds
# of input. The next five sections each show one kind.

# %% [markdown]
# ### How the exercises work
#
# Each exercise gives you a contract, a function with a bug, and a test. The test passes, so it
# prints nothing. You write a function called `expose_...`, which has no parameters. ("To expose" a
# bug means to make it visible.) Your function must **return arguments** for which the given
# function breaks its contract. For `repeat_rows`, this would be a right answer:
#
# ```python
# def expose_repeat_rows():
#     return torch.tensor([[1], [2]]), 2
# ```
#
# Your arguments must be valid, because a function does not have to work for arguments that its
# contract forbids. These limits apply to every contract:
#
# - Each size is at least 1, and a tensor has at most 250,000 elements.
# - Data tensors are float32, float64 or int64. If the contract says "floats", int64 is not allowed.
#   Index tensors are int64.
# - All numbers are between -1,000,000 and 1,000,000. So NaN and infinity are not allowed.
# - Any memory layout is allowed, unless the contract says otherwise.
#
# You may edit the given function in this notebook. The checker always uses the original version.
# After each exercise, you write a fixed version, which has `_mended` in its name. ("To mend" means
# to fix.) `compare` checks your fixed version, but this check gives no points.

# %% [markdown]
# ## Sizes that are all different
#
# People often test with square matrices. If two sizes are equal, code that uses the wrong size
# still runs. The code below should divide each row by its own sum, so that each row sums to 1.
# `sum(1)` sums along dimension 1, so it returns the sum of each row.

# %%
# @slide Does each row sum to 1?
# @wrong [1, 1] | Row sums broadcast along the rows.
# @wrong error | `(2, 2)` and `(2,)` do not broadcast.
predict(
    "(counts / counts.sum(1)).sum(1)",
    counts=torch.tensor([[1.0, 1.0], [6.0, 2.0]]),
    explanation="The row sums are `[2, 8]`. Broadcasting aligns them with the *columns*, so each "
    "column is divided by a row sum. There is no error only because the matrix is square. A `(2, "
    "3)` matrix would raise an error.",
)

# %% [markdown] tags=["slide-only"]
# @slide With different sizes, the same bug raises an error
# | `counts` | `counts.sum(1)` | `counts / counts.sum(1)` |
# | --- | --- | --- |
# | `(2, 2)` | `(2,)` | wrong values, and no error |
# | `(2, 3)` | `(2,)` | an error, because 3 and 2 differ |

# %% [markdown]
# @next
# So give each dimension a different size, such as 2, 3 and 5. If the code then uses the wrong size,
# the result changes or there is an error.

# %% [markdown]
# ### Exercise: `expose_find_peaks`
#
# @slide Try it: find an input that breaks `find_peaks`
# **The contract.** `heatmaps` is `(B, H, W)`. Each of its `B` matrices is called a heatmap. In each
# heatmap, the largest value appears exactly once. `find_peaks` returns the row and the column of
# that value for each heatmap, with shape `(B, 2)`.
#
# The function uses [`argmax(1)`](https://docs.pytorch.org/docs/stable/generated/torch.argmax.html),
# which returns the index of the largest value in each row.


# %%
# @add
def find_peaks(heatmaps):
    size = heatmaps.shape[1]
    flat = heatmaps.flatten(1).argmax(1)
    return torch.stack([flat // size, flat % size], dim=1)


# %%
def test_find_peaks():
    heatmaps = torch.zeros(2, 8, 8)
    heatmaps[0, 2, 5] = heatmaps[1, 7, 0] = 1
    assert find_peaks(heatmaps).tolist() == [[2, 5], [7, 0]]


test_find_peaks()

# %% [markdown]
# Return a tensor `heatmaps` for which `find_peaks` is wrong.


# %%
def expose_find_peaks():
    ### BEGIN SOLUTION
    return torch.arange(6.0).reshape(1, 2, 3)
    ### END SOLUTION


# %%
check("expose_find_peaks")

# %% [markdown] tags=["why"]
# **Why it works.** A flat index is `row * W + col`, but `size` is `H`. The peak has flat index 5.
# With a width of 3, that is row 1 and column 2. The function divides by 2, so it returns row 2 and
# column 1. A non-square heatmap is not always enough. If the flat index is smaller than both `H`
# and `W`, both sizes give the same result.

# %% [markdown]
# Here is the reference loop, which uses
# [`nonzero`](https://docs.pytorch.org/docs/stable/generated/torch.nonzero.html) to find the indices
# where a mask is True. Below it, write the fixed function, without a loop. `compare` knows only the
# shapes, so it also tries heatmaps where the largest value appears twice. In that case, return the
# row and the column where that value first appears, as the loop does.


# %%
def find_peaks_by_loop(heatmaps):
    return torch.stack([(each == each.max()).nonzero()[0] for each in heatmaps])


# %% tags=["unmarked"]
def find_peaks_mended(heatmaps):
    ### BEGIN SOLUTION
    flat, width = heatmaps.flatten(1).argmax(1), heatmaps.shape[2]
    return torch.stack([flat // width, flat % width], dim=1)
    ### END SOLUTION


# %%
compare(find_peaks_mended, find_peaks_by_loop, heatmaps="B H W")

# %% [markdown]
# ## A size of 1
#
# Sizes of 1 are common in real use. The last batch of a dataset may have one sample, and a language
# model generates one token at a time. Several functions behave differently when a size is 1. The
# code below tries to make a transposed copy of `row`, and then changes only the copy.

# %%
# @slide What is `row` after we change the copy?
# @wrong [[1, 2, 3]] | `contiguous` always copies a transpose.
# @wrong [[11], [12], [13]] | `.T` transposes `row` in place.
predict(
    "copy = row.T.contiguous()\ncopy += 10\nrow",
    row=torch.tensor([[1, 2, 3]]),
    explanation="`row` has changed. With only one row, the transpose is already contiguous, so "
    "`contiguous` did not make a copy. With two rows, it would make a copy.",
)

# %% tags=["slide-only"]
# @slide A size of 1 can turn a copy into a view
print(torch.ones(2, 3).T.is_contiguous())
print(torch.ones(1, 3).T.is_contiguous())

# %% [markdown]
# @next
# So set each size to 1 in turn, and keep the other sizes larger. Check the values and the shape of
# the result. Also check that the inputs have not changed.

# %% [markdown]
# ### Exercise: `expose_token_scores`
#
# **The contract.** `logits` is `(B, T, V)`. `ids` is `(B, T)`, with values from 0 to `V - 1`.
# `token_scores` returns a tensor of shape `(B, T)`, where `result[b, t]` is
# `logits[b, t, ids[b, t]]`.
#
# The function uses `ids.unsqueeze(-1)`, which adds a last dimension of size 1, like
# `ids[..., None]` ([lesson 01](01_indexing_views_and_copies.ipynb#Broadcasting)).


# %%
def token_scores(logits, ids):
    index = ids.unsqueeze(-1)
    return logits.gather(-1, index).squeeze()


# %%
def test_token_scores():
    logits = torch.arange(30.0).reshape(2, 3, 5)
    ids = torch.tensor([[0, 4, 4], [2, 1, 0]])
    assert token_scores(logits, ids).tolist() == [[0, 9, 14], [17, 21, 25]]


test_token_scores()

# %% [markdown]
# Return `logits, ids` for which `token_scores` is wrong.


# %%
def expose_token_scores():
    ### BEGIN SOLUTION
    return torch.arange(6.0).reshape(1, 2, 3), torch.tensor([[2, 0]])
    ### END SOLUTION


# %%
check("expose_token_scores")

# %% [markdown] tags=["why"]
# **Why it works.** The result of `gather` is `(B, T, 1)`. `squeeze()` without an argument removes
# every dimension of size 1. So if `B` or `T` is 1, that dimension is removed too. The values are
# right, but the wrong shape causes bugs later. For example, with `T = 1`, multiplying the `(B,)`
# result by a `(B, 1)` mask gives `(B, B)`, with no error.

# %% [markdown]
# Now fix the function.


# %%
def token_scores_by_loop(logits, ids):
    result = logits.new_zeros(ids.shape)
    for b in range(ids.shape[0]):
        for t in range(ids.shape[1]):
            result[b, t] = logits[b, t, ids[b, t]]
    return result


# %% tags=["unmarked"]
def token_scores_mended(logits, ids):
    ### BEGIN SOLUTION
    return logits.gather(-1, ids.unsqueeze(-1)).squeeze(-1)
    ### END SOLUTION


# %%
compare(token_scores_mended, token_scores_by_loop, logits="B T V", ids="B T in V")

# %% [markdown]
# ## Duplicate indices
#
# When people write a test by hand, they usually choose ids that are all different. Real ids often
# contain duplicates. Here a customer orders the items 2, 0 and 2, and the code computes the total
# price.

# %%
# @slide What total does this order get?
# @wrong 201 | A mask counts each duplicate index.
# @wrong error | An assignment rejects duplicate indices.
predict(
    "ordered = torch.zeros(3, dtype=torch.bool)\nordered[items] = True\nprices[ordered].sum()",
    prices=torch.tensor([1, 10, 100]),
    items=torch.tensor([2, 0, 2]),
    explanation="The total should be 201. A mask records whether an item was ordered, but not how "
    "many times. `prices[items].sum()` is right. Without duplicates, both methods give the same "
    "total.",
)

# %% tags=["slide-only"]
# @slide Only a duplicate index reveals this bug
playground(
    "prices[items].sum()  # right", prices=torch.tensor([1, 10, 100]), items=torch.tensor([2, 0, 2])
)

# %% [markdown]
# @next
# So if the contract allows it, use the same id twice. Also try two equal values in the data.

# %% [markdown]
# ### Exercise: `expose_apply_penalty`
#
# This function makes a language model less likely to repeat its tokens.
#
# **The contract.** `logits` is `(B, V)`, and holds floats. `history` is `(B, N)`. Its row `b` holds
# the ids that sequence `b` has generated so far, from 0 to `V - 1`. `penalty` is a number above 0.
# `apply_penalty` returns new logits. If the id `v` appears `n` times in `history[b]`, then
# `result[b, v]` is `logits[b, v] - n * penalty`.


# %%
def apply_penalty(logits, history, penalty):
    batch = torch.arange(len(logits), device=logits.device)[:, None]
    return logits.index_put((batch, history), logits[batch, history] - penalty)


# %%
def test_apply_penalty():
    logits = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    history = torch.tensor([[0, 2], [2, 1]])
    assert apply_penalty(logits, history, 0.5).tolist() == [[0.5, 2, 2.5], [4, 4.5, 5.5]]


test_apply_penalty()

# %% [markdown]
# The test contains the id 2 twice, but it still passes. Return `logits, history, penalty` for which
# `apply_penalty` is wrong.


# %%
def expose_apply_penalty():
    ### BEGIN SOLUTION
    return torch.tensor([[5.0, 7.0]]), torch.tensor([[1, 1, 1]]), 1.0
    ### END SOLUTION


# %%
check("expose_apply_penalty")

# %% [markdown] tags=["why"]
# **Why it works.** The function reads, subtracts and assigns, just like `x[ids] -= penalty` in
# lesson 04. All three assignments write `7 - 1` to the same element. The bug appears only if the
# same id occurs twice in the *same row*. In the test, the id 2 occurs in two different rows.

# %% [markdown]
# Now fix the function.


# %%
def apply_penalty_by_loop(logits, history, penalty):
    result = logits.clone()
    for b, used in enumerate(history):
        for token in used:
            result[b, token] -= penalty
    return result


# %% tags=["unmarked"]
def apply_penalty_mended(logits, history, penalty):
    ### BEGIN SOLUTION
    return logits.scatter_add(1, history, logits.new_full(history.shape, -penalty))
    ### END SOLUTION


# %%
compare(apply_penalty_mended, apply_penalty_by_loop, logits="B V", history="B N in V", penalty=0.5)

# %% [markdown]
# ## Edge cases
#
# An **edge case** is an input at the limit of what the contract allows. Tests often use only
# typical values. The code below should remove the last `count` elements. It is right when `count`
# is 1, 2 or 3.

# %%
# @slide How many elements remain if we remove none?
# @wrong 5 | `-0` means the end of the tensor.
# @wrong 4 | `-0` is the index of the last element.
# @wrong error | A slice cannot be empty.
predict(
    "len(steps[:-count])",
    steps=torch.tensor([10, 11, 12, 13, 14]),
    count=0,
    explanation="With `count = 0`, all 5 elements should remain. But `-0` is 0, so the slice is "
    "`[:0]`, which is empty. `steps[: len(steps) - count]` is right.",
)

# %% tags=["slide-only"]
# @slide Try the smallest and largest value of each int
print(torch.arange(10, 15)[:-2].tolist())
print(torch.arange(10, 15)[:-1].tolist())
print(torch.arange(10, 15)[:-0].tolist())

# %% [markdown]
# A wrong slice gives the wrong elements without an error, so check slices first. For each int
# argument, try its smallest and largest valid values, and the values next to those. Also look at
# the numbers that the function *computes* from its arguments. Can one of them become 0 or negative?
#
# The code in the next playground should keep the middle `width` elements. There are 5 elements. So
# if `width` is even, the code must remove one more element from one end than from the other. It may
# choose either end. Try each `width` from 1 to 5. Only two of them give a right result. The others
# fail in two different ways.

# %% tags=["nbval-ignore-output"]
playground(
    "width = 3\ncut = (len(steps) - width) // 2\nsteps[cut:-cut]",
    steps=torch.tensor([10, 11, 12, 13, 14]),
)

# %% [markdown]
# ### Exercise: `expose_context_before`
#
# @slide Try it: find an input that breaks `context_before`
# **The contract.** `tokens` is `(B, T)`. `position` is an int from 0 to `T`, and `width` is a
# positive int. `context_before` returns the `width` columns just before column `position`. If there
# are fewer than `width` columns before `position`, it returns all of them.


# %%
# @add
def context_before(tokens, position, width):
    start = position - width
    return tokens[:, start:position]


# %%
def test_context_before():
    tokens = torch.tensor([[10, 11, 12, 13, 14]])
    assert context_before(tokens, 4, 2).tolist() == [[12, 13]]
    assert context_before(tokens, 0, 2).tolist() == [[]]
    assert context_before(tokens, 5, 99).tolist() == [[10, 11, 12, 13, 14]]


test_context_before()

# %% [markdown]
# This test tries the smallest and the largest `position`, and also a very large `width`. But the
# function still has a bug. Return `tokens, position, width` for which it is wrong.


# %%
def expose_context_before():
    ### BEGIN SOLUTION
    return torch.arange(4).reshape(1, 4), 1, 2
    ### END SOLUTION


# %%
check("expose_context_before")

# %% [markdown] tags=["why"]
# **Why it works.** Here `start` is -1, which counts from the end. So the slice is `3:1`, which is
# empty. The test's two edge cases pass only by chance. For position 0, an empty result is right. In
# the last case, `start` is -94, which is before the first column, so PyTorch uses 0. The bug
# appears when `position` is above 0, and `start` is between `-T` and 0.

# %% [markdown]
# Now fix the function. A shape string cannot describe "an int from 0 to `T`". So here a function,
# `context_arguments`, creates the arguments, and `compare` calls it once for each test case.
# `draw.integer(low, high)` returns an int in that range. Some test cases get exactly `low` or
# `high`.


# %%
def context_before_by_loop(tokens, position, width):
    return tokens[:, [t for t in range(position) if position - t <= width]]


def context_arguments(draw):
    b, t = draw.sizes("B T")
    return draw.data(b, t), draw.integer(0, t), draw.integer(1, t + 2)


# %% tags=["unmarked"]
def context_before_mended(tokens, position, width):
    ### BEGIN SOLUTION
    return tokens[:, max(position - width, 0) : position]
    ### END SOLUTION


# %%
compare(context_before_mended, context_before_by_loop, inputs=context_arguments)

# %% [markdown]
# ## Memory layouts
#
# A test usually creates new tensors, so they are contiguous. In a real model, an argument is often
# a transpose, or a slice of a larger tensor. When you print such a tensor, it looks the same as a
# contiguous copy. `torch.equal` also says that the two are equal. The code below calls `view(-1)`
# on a non-contiguous slice, to make it 1-D.

# %%
# @slide Can `view` flatten this slice?
# @wrong error | `view` needs a contiguous tensor.
# @wrong [1, 0, 2, 0] | `view` ignores the strides.
predict(
    "wide[:, ::2].view(-1)",
    wide=torch.tensor([[1, 0, 2, 0], [3, 0, 4, 0]]),
    explanation="There is no error. The slice is not contiguous, but its four elements are evenly "
    "spaced in memory, so a stride of 2 describes them. `wide[:, :2].view(-1)` does raise an "
    "error.",
)

# %% [markdown]
# So you need to try more than one non-contiguous layout. In the next widget, `x` always holds the
# values 1 to 6. Change its memory layout, and try each line of code. Only one of the four lines
# works for every layout. (In these lines,
# [`neg_`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.neg_.html) negates a tensor
# in place, and [`as_strided`](https://docs.pytorch.org/docs/stable/generated/torch.as_strided.html)
# makes a view with the strides that you give.)

# %% tags=["nbval-ignore-output"]
widgets.same_values()

# %% [markdown]
# @slide Some functions depend on the memory layout
# Indexing uses the real strides of a tensor, so it works for every layout. Be careful with three
# kinds of function:
#
# @add
# - functions that take strides as an argument, such as `as_strided`;
# - functions that must return a view, such as `view`;
# - functions that sometimes return a view and sometimes a copy, such as `reshape`, `flatten` and
#   `contiguous`.

# %% [markdown]
# ### Exercise: `expose_clear_diagonal`
#
# A similarity matrix compares every item with every other item. Its diagonal compares each item
# with itself, so that part is often set to 0.
#
# **The contract.** `scores` is `(N, N)`. Each element has its own place in memory, so an expanded
# tensor is not allowed. `clear_diagonal_` sets the diagonal of `scores` to 0, in place, and returns
# `scores`.


# %%
def clear_diagonal_(scores):
    step = len(scores) + 1
    scores.flatten()[::step] = 0
    return scores


# %%
def test_clear_diagonal():
    for n in (1, 2, 3, 7):
        scores = torch.arange(1.0, n * n + 1).reshape(n, n)
        expected = scores * (1 - torch.eye(n))
        assert clear_diagonal_(scores) is scores and torch.equal(scores, expected)


test_clear_diagonal()

# %% [markdown]
# Return a tensor `scores` for which `clear_diagonal_` is wrong. The checker keeps the strides of
# your tensor.


# %%
def expose_clear_diagonal():
    ### BEGIN SOLUTION
    return torch.tensor([[1.0, 2.0], [3.0, 4.0]]).T
    ### END SOLUTION


# %%
check("expose_clear_diagonal")

# %% [markdown] tags=["why"]
# **Why it works.** In row-major order, the elements of a transpose are not evenly spaced in memory.
# So `flatten` makes a copy, and the zeros are assigned to that copy. A square slice of a wider
# matrix also reveals the bug. Taking every second column of a `(2, 4)` matrix does not reveal it.
# Those elements are evenly spaced, so `flatten` still returns a view.

# %% [markdown]
# Now fix the function.
# [`diagonal`](https://docs.pytorch.org/docs/stable/generated/torch.diagonal.html) and
# [`zero_`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.zero_.html) may help.


# %%
def clear_diagonal_by_loop_(scores):
    for n in range(len(scores)):
        scores[n, n] = 0
    return scores


# %% tags=["unmarked"]
def clear_diagonal_mended_(scores):
    ### BEGIN SOLUTION
    scores.diagonal().zero_()
    return scores
    ### END SOLUTION


# %%
compare(clear_diagonal_mended_, clear_diagonal_by_loop_, scores="N N")

# %% [markdown]
# ## An unknown kind of bug
#
# In real code, nobody tells you which kind of bug to look for. Read the contract one sentence at a
# time, and ask whether the test covers that sentence. Try your inputs in a new cell before you give
# one to the checker.

# %% [markdown]
# ### Exercise: `expose_mean_pool`
#
# This function averages the features of a padded sequence into one vector.
#
# **The contract.** `hidden` is `(B, T, D)`, and holds floats. `mask` is a boolean tensor of shape
# `(B, T)`, which is True for the real tokens. `mean_pool` returns the mean of the real tokens of
# each sequence, with shape `(B, D)`. If a sequence has no real tokens, its result is 0. The
# function is used in training. So gradients must reach the real tokens, and the padding must get a
# gradient of 0.
#
# `keepdim=True` makes `sum` keep the summed dimension, with size 1. In the test,
# [`requires_grad_`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.requires_grad_.html)
# turns on gradients for `hidden`.


# %%
def mean_pool(hidden, mask):
    totals = (hidden * mask[:, :, None]).sum(1)
    counts = mask.sum(1, keepdim=True)
    return torch.where(counts > 0, totals / counts, 0)


# %%
def test_mean_pool():
    hidden = torch.arange(6.0).reshape(2, 3, 1).requires_grad_()
    pooled = mean_pool(hidden, torch.tensor([[True, True, False], [False, False, True]]))
    pooled.sum().backward()
    assert pooled.tolist() == [[0.5], [5]]
    assert hidden.grad.flatten().tolist() == [0.5, 0.5, 0, 0, 0, 1]


test_mean_pool()

# %% [markdown]
# Return `hidden, mask` for which `mean_pool` is wrong.


# %%
def expose_mean_pool():
    ### BEGIN SOLUTION
    return torch.tensor([[[1.0], [2.0]]]), torch.tensor([[False, False]])
    ### END SOLUTION


# %%
check("expose_mean_pool")

# %% [markdown] tags=["why"]
# **Why it works.** If a sequence has no real tokens, `totals / counts` is `0 / 0`, which is NaN. In
# the forward pass, `where` replaces that NaN, so the values are always right. In the backward pass,
# the division receives a gradient of 0 and divides it by the count, 0. That gives NaN again. As in
# lesson 06, fix the count *before* the division. A test that checks only the values cannot find
# this bug.

# %% [markdown]
# Now fix the function.


# %%
def mean_pool_by_loop(hidden, mask):
    result = hidden.new_zeros(len(hidden), hidden.shape[2])
    for b in range(len(hidden)):
        for step in hidden[b][mask[b]]:
            result[b] += step / mask[b].sum()
    return result


# %% tags=["unmarked"]
def mean_pool_mended(hidden, mask):
    ### BEGIN SOLUTION
    counts = mask.sum(1, keepdim=True).clamp(min=1)
    return (hidden * mask[:, :, None]).sum(1) / counts
    ### END SOLUTION


# %%
compare(mean_pool_mended, mean_pool_by_loop, hidden="B T D", mask="B T bool")

# %% [markdown]
# ## The limits of the tools
#
# For the tensors that you describe, `compare` tries different sizes, sizes of 1, duplicate indices
# and memory layouts. If you give it the wrong `repeat_rows` from the first example, it finds a
# small failing input.

# %%
compare(repeat_rows, repeat_rows_by_loop, x="R C", times=2)

# %% [markdown]
# But `compare` tries only the inputs that you describe. With `times=1`, the same wrong function
# passes.

# %%
# @slide With `times=1`, even `compare` misses the bug
compare(repeat_rows, repeat_rows_by_loop, x="R C", times=1)

# %% [markdown]
# `%%explain` does not need a reference loop, but it checks only the inputs that the cell really
# uses. Both lines below should read columns 1 and 0 of every row. Both have the same bug: `gather`
# does not broadcast its index. `%%explain` reports only the second line, because the input of the
# first line has just one row.

# %%
# %%explain
from_one_row = x[:1].gather(1, torch.tensor([[1, 0]]))
from_three_rows = x.gather(1, torch.tensor([[1, 0]]))

# %% [markdown]
# So you still have to think about the contract, and about which inputs it allows.

# %% [markdown]
# ## Summary
#
# @slide Summary: inputs that reveal bugs
# | try | to find | from lesson |
# | --- | --- | --- |
# | Values that are all different | Elements in the wrong order | 02, 03 |
# | Sizes that are all different | The wrong size, or broadcasting along the wrong dimension | 03 |
# | A size of 1 in each dimension | A missing dimension, or a view where you expected a copy | 01, 03 |
# | Duplicate indices | Values that overwrite each other | 04 |
# | The smallest and largest values, and the values next to them | A slice that counts from the end, or that stops early | 05 |
# | A transpose and a slice | An assignment that changes only a copy | 01 |
# | `backward` with each of these inputs | A NaN gradient, although the values are right | 06 |
#
# This is the end of the course. Use the same method for your own code, and for code that other
# people give you. Write down the contract, write a reference loop, and `compare` the two functions.
