# %% [markdown]
# # 00. Start here
#
# This course teaches **indexing** in PyTorch: how to select elements of a tensor, and how to change
# them. Indexing code is short, and wrong indexing code often runs without an error. So in each
# lesson you predict what a line does, and then you see a picture of what it really did. After that
# you write your own function, and a **checker** tests it.
#
# **You need to know** Python, and that a tensor is an array of numbers with a shape. **Time:**
# about 30 minutes, with 1 exercise.
#
# Click the cell below, and press **Shift+Enter** to run it. Do the same for every cell, from top to
# bottom.

# %%
import torch

from checks import check, hint, playground, predict, progress, raises, show
from checks.lessons.hardware import timing_device

# %% [markdown]
# You do not need a GPU for this course. Some cells draw a chart of how fast code runs, and they use
# your GPU if you have one. In PyTorch, the device name of an NVIDIA GPU is `cuda`, and that of an
# Apple GPU is `mps`. A few other cells are about NVIDIA GPUs only. If you have no NVIDIA GPU, these
# cells still run. They never use an Apple GPU.

# %% tags=["nbval-ignore-output"]
print("torch", torch.__version__)
print("benchmarks run on:", timing_device())

# %% [markdown]
# ## Predict, then look
#
# [`torch.arange(12)`](https://docs.pytorch.org/docs/stable/generated/torch.arange.html) creates the
# numbers 0 to 11, and
# [`reshape`](https://docs.pytorch.org/docs/stable/generated/torch.reshape.html) arranges them in 3
# rows and 4 columns. (A name with a small arrow after it is a link to PyTorch's documentation.)

# %%
x = torch.arange(12).reshape(3, 4)
x

# %% [markdown]
# The next cell asks a question. Run it, and click in the box that appears. Type your guess, such as
# `7` or `[1, 2]`, and press Enter. If you think that the code raises an error, press the button
# **It raises an error** instead.
#
# Guesses give no points, so you cannot lose any. A wrong guess is useful, because it shows you what
# you still need to learn.

# %%
predict(
    "x[1]",
    x=x,
    explanation="A single index selects along the first dimension, so this is row 1. Indices "
    "start at 0.",
)

# %% [markdown]
# `show` draws what PyTorch did. Point at an element with the mouse to see where it came from, or
# where it went. The small grey numbers are the row and column indices. Lesson 01 explains the label
# "view".
#
# In JupyterLab you can also use the keyboard. **Tab** moves into a picture, the arrow keys move
# inside it, and **Escape** leaves it.

# %%
show("x[1:, :2]", x=x)

# %% [markdown]
# A playground is the same kind of picture, but you can edit its code. Inside the square brackets,
# you can write one entry for each dimension, separated by commas. An entry can be an integer, a
# **slice** such as `1:3`, or `:` for the whole dimension. Try `x[:, 0]`, then `x[-1]`, and then
# `x[7]`.

# %% tags=["nbval-ignore-output"]
playground("x[0:2, 1]", x=x)

# %% [markdown]
# Some cells make a mistake on purpose. `with raises(...)` shows the error and its cause, and lets
# the notebook continue.

# %%
with raises(IndexError):
    x[0, 0, 0]

# %% [markdown]
# Other mistakes raise no error. To find them, put `%%explain` on the first line of a cell. The cell
# runs as usual, and `%%explain` reports any indexing that is probably wrong. Here
# [`torch.tensor`](https://docs.pytorch.org/docs/stable/generated/torch.tensor.html) creates a
# tensor of integers from a list, and the code then stores a float in it.

# %%
# %%explain
counts = torch.tensor([1, 2, 3])
counts[0] = 2.5
counts

# %% [markdown]
# ## A wrong answer
#
# Your first exercise is to return the last column of a matrix. The next cell passes a wrong answer
# to the checker, so that you can see its feedback.


# %%
def first_try(x):
    return x[-1]


with raises(AssertionError):
    check("last_column", first_try)

# %% [markdown]
# The checker ran the function on a few dozen inputs. It compared each result with the result of a
# **reference loop**: a slow, simple Python loop that defines the right answer. The feedback is
# about one small input that failed. It has up to three parts:
#
# 1. The top says what is wrong. Here, the result has the wrong shape.
# 2. *Evidence* has facts: the input, the expected result and your result. It also lists your code
#    line by line, with the value that each line gave. If a line has a triangle before it, click the
#    line to show or hide the values of its parts.
# 3. *Likely cause* is a suggestion, so it can be wrong. It often underlines the code to check first.
#
# In a longer function, a line may have a note such as "with [1, 0], the final values are right".
# The checker ran your code with that value instead of yours, and the result had the expected
# values. This does not prove that the line is wrong. The mistake may be in an earlier line, or in a
# later line that uses the value.
#
# Under *Reproduce this case* there is code that you can paste into a new cell for debugging.
#
# If you need help, open the hints at the bottom of the feedback, or call `hint`. Each call shows
# one more hint. If a small change would fix your function, the final hint shows that change.

# %%
hint("last_column")

# %% [markdown]
# ## Your turn
#
# ### Exercise: `last_column`
#
# `x` is a matrix of shape `(R, C)`: it has `R` rows and `C` columns. Return its last column, with
# shape `(R,)`.
#
# ```example last_column
# x = [[1, 2, 3], [4, 5, 6]]
# ```
#
# Replace `raise NotImplementedError` with your answer. Run that cell, and then run the `check` cell
# below it. You can try as often as you like.


# %%
def last_column(x):
    ### BEGIN SOLUTION
    return x[:, -1]
    ### END SOLUTION


# %%
check("last_column")

# %% [markdown] tags=["why"]
# **Why it works.** `:` keeps every row. The integer `-1` selects the last column, and removes that
# dimension. `x[..., -1]` and `x.select(1, -1)` do the same. `x[:, -1:]` uses a slice, so it keeps
# the dimension and returns shape `(R, 1)`.

# %% [markdown]
# ## The rules
#
# You may solve an exercise with any method. But right values are not enough. Your function should
# also work inside a real **model**: a program that learns from data. So the checker tests the rules
# below, unless an exercise says otherwise.
#
# The rules use these terms:
#
# - The **dtype** of a tensor is the type of its elements, such as int64 or float32.
# - The **device** is where the tensor is stored, such as the CPU or a GPU.
# - The **memory layout** is the order of the elements in memory. Lesson 01 explains it.
# - A model contains numbers called **weights**. **Training** changes the weights, so that the model
#   makes fewer mistakes.
# - Training needs derivatives, which are called **gradients**. To compute them, PyTorch records the
#   operations that you apply to a tensor. Lesson 06 explains this.
#
# | rule | why | how |
# | --- | --- | --- |
# | Return the exact **shape**, also when a size is 1 | Data is processed in groups, and the last group may have only one item | Tell [`squeeze`](https://docs.pytorch.org/docs/stable/generated/torch.squeeze.html) which dimension to remove. Without an argument, it removes every dimension of size 1 |
# | Use the **dtype** of the input | [`torch.zeros(3)`](https://docs.pytorch.org/docs/stable/generated/torch.zeros.html) is float32, even if the input is not | [`x.new_zeros(3)`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.new_zeros.html) uses the dtype and device of `x` |
# | Use the **device** of the input | `torch.arange(3)` is on the CPU. Mixing devices usually raises an error | `torch.arange(3, device=x.device)` |
# | Accept any **memory layout** | An input may be part of a larger tensor, with gaps between its elements in memory | To change a shape, use `reshape` |
# | Do not change the **inputs** | The caller may still need them | Change a copy: [`x.clone()`](https://docs.pytorch.org/docs/stable/generated/torch.clone.html) |
# | Let PyTorch compute **gradients** for the float inputs | Without gradients, a model cannot be trained | Use only tensor operations. PyTorch cannot record [`.item()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.item.html), [`.tolist()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.tolist.html), NumPy or `torch.tensor(x)` |
# | Use **no Python loop** over a tensor | A Python loop over millions of elements is very slow | **Vectorize** the loop: replace it with operations on whole tensors. This course shows you how |
#
# The checker finds device mistakes even if you have no GPU. Tensors of indices are int64, and may
# contain the same index more than once.
#
# A function whose name ends in `_` works **in place**, as in PyTorch itself. It must change its
# first argument, and then return that argument.
#
# The next function returns the right values, but it breaks one rule. Find that rule before you run
# the cell.


# %%
def second_try(x):
    result = x.new_zeros(len(x))
    for row in range(len(x)):
        result[row] = x[row, -1]
    return result


with raises(AssertionError):
    check("last_column", second_try)

# %% [markdown]
# ## The lessons
#
# | lesson | topic | hours |
# | --- | --- | --- |
# | [01. Indexing, views and copies](01_indexing_views_and_copies.ipynb) | Which results share memory with the original tensor | 2 |
# | [02. Indexing against `stack`](02_indexing_vs_stack.ipynb) | Selecting from a tensor, compared with joining tensors | 2 |
# | [03. Gathering from a 4D tensor](03_gather_4d.ipynb) | Reading different pixels from each image of a batch | 3 |
# | [04. `index_add` and its pitfalls](04_index_add_pitfalls.ipynb) | Adding many values at the same index | 2.5 |
# | [05. Slice replacement](05_slice_replacement.ipynb) | Replacing part of a tensor when the sizes do not match | 2 |
# | [06. Gradients through indexing](06_gradients_through_indexing.ipynb) | The gradients of indexing operations | 1.5 |
# | [07. Timing on CUDA](07_timing_on_cuda.ipynb) | Measuring GPU code correctly. You do not need a GPU | 1.5 |
# | [08. Capstones](08_capstones.ipynb) | Five projects from real models | 3 |
# | [09. The indexing of a language model](09_language_models.ipynb) | Indexing in models that write text | 4 |
# | [10. The bug hunt](10_bug_hunt.ipynb) | Finding an input for which a function is wrong | 2.5 |
#
# The times are estimates for someone who is new to these topics. It is best to do the lessons in
# order. Each lesson says what you need to know before you start it. You can skip the sections that
# are labelled "optional". The file [glossary.md](../docs/glossary.md) explains the terms of the
# course.
#
# Lessons 01 to 06 and lesson 09 end with practice questions, which get harder as you improve. If
# you call `practice()` with no argument in one of those lessons, it mixes all seven topics. It asks
# more questions on the topics that you get wrong.
#
# Save your work with **Ctrl+S** (**Cmd+S** on a Mac). When you come back, choose *Run ▸ Run All
# Cells*, so that the questions and controls work again. This command continues past exercises that
# you have not started, but it stops at a wrong answer. If your copy of the course has a `solutions`
# folder, you will find the answers there.

# %% [markdown]
# ## Your progress
#
# You can run the next cell at any time. It checks the *saved* notebooks in this folder, and tells
# you what to do next. In a terminal, `tensor-course progress` does the same.
#
# On Colab, each notebook is separate. There, run `from checks import progress` and `progress()` at
# the end of a lesson. It checks the cells that you have run in that lesson.

# %% tags=["nbval-ignore-output"]
progress()
