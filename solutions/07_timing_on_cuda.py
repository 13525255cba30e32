# %% [markdown]
# # 07. Timing on CUDA
#
# You measure one line of GPU code, and a huge matrix product seems to take only a few microseconds.
# Then a simple `print(loss)` seems to take half a second. In fact, the matrix product took that
# half second. This lesson explains why the time appears on the wrong line. After this lesson you
# will be able to:
#
# @slide After this lecture, you can
# - measure GPU code correctly;
# - recognize the indexing operations that make Python wait for the GPU, and avoid them;
# - compare the time of an operation with the time of a simple copy;
# - debug an out-of-bounds index on CUDA.
#
# **You need to know** masks ([lesson 01](01_indexing_views_and_copies.ipynb)), `gather` and `where`
# ([lesson 03](03_gather_4d.ipynb)), and `index_add` ([lesson 04](04_index_add_pitfalls.ipynb)).
# **Time:** about 1.5 hours, with 2 exercises.
#
# **You do not need a GPU.** The lesson uses a simulated GPU. The charts measure the device that you
# have. The other timing cells use CUDA if you have it, and otherwise the CPU. The statements about
# CUDA come from the documentation and source code of PyTorch 2.13.
#
# <!-- rules -->

# %%
import statistics
import time
from functools import partial

import torch

from checks import benchmark, check, hint, playground, predict, raises, show
from checks.lessons.hardware import cuda_works
from checks.lessons.waiting import timings, widgets
from checks.lessons.waiting.model import ModelGpu

# %% [markdown]
# ## Asynchronous execution
#
# **CUDA** is the software that PyTorch uses to run on NVIDIA GPUs. A CUDA program uses two
# processors. The **host** is the CPU, which runs your Python code. The GPU stores the tensors and
# does the computation. CUDA calls the GPU the **device**. (In PyTorch code, `device` can also be
# the CPU.)
#
# Operations on CUDA tensors are
# [**asynchronous**](https://docs.pytorch.org/docs/stable/notes/cuda.html#asynchronous-execution):
# Python does not wait for them to finish. Each operation puts a small GPU program, called a
# **kernel**, into a queue, and returns immediately. This is called *launching* the kernel. The
# device runs the kernels in order. CUDA calls this queue a **stream**.
#
# `ModelGpu` simulates a stream. It counts time in imaginary units, called ticks. In the next
# example, launching a kernel takes 1 tick, and running it takes 100 ticks. `launch` launches one
# kernel, `clock` returns the current time, and `synchronize` makes the host wait until the queue is
# empty.

# %% [markdown] tags=["slide-only"]
# @slide Python queues work for the GPU, and does not wait
# ```
# host (CPU)            stream (a queue)         device (GPU)
#
# launches         →    kernel 2, kernel 1   →   still runs
# kernel 3                                       kernel 0
# ```
#
# @add
# A **kernel** is a small GPU program, such as one `gather`.
#
# @slide `ModelGpu` simulates a stream
# | code | meaning |
# | --- | --- |
# | `gpu = ModelGpu([100], launch=1)` | A kernel takes 1 tick to launch, and 100 ticks to run |
# | `gpu.launch()` | Launch one kernel |
# | `gpu.clock()` | Read the host's clock, in ticks |
# | `gpu.synchronize()` | Wait until the queue is empty |

# %%
# @slide How many ticks does this code measure?
# @wrong 101 | Only work launched after `start` counts.
# @wrong 1 | `synchronize` does not make the host wait.
predict(
    """
    gpu = ModelGpu([100], launch=1)
    gpu.launch()
    start = gpu.clock()
    gpu.launch()
    gpu.synchronize()
    gpu.clock() - start
    """,
    ModelGpu=ModelGpu,
    explanation="We wanted to measure one kernel, but we measured two. The first kernel was still "
    "in the queue when we read `start`.",
)

# %% [markdown]
# Without `synchronize`, the measured time would be only 1 tick. Waiting until the queue is empty is
# called **synchronization**. On a real GPU, you call
# [`torch.cuda.synchronize()`](https://docs.pytorch.org/docs/stable/generated/torch.cuda.synchronize.html).
#
# In the next widget, time goes from left to right. Try each way to synchronize. For which ones does
# the measured time include all the work? Which one leaves the GPU with nothing to do between
# kernels?

# %% tags=["nbval-ignore-output"]
# @slide Without `synchronize`, the clock stops too early
widgets.timeline()

# %% [markdown]
# @slide To time GPU code, synchronize twice
# > **Python's clock measures only the host. Synchronize before you start the clock, and again
# > before you stop it.**

# %% [markdown]
# ### Warm up and repeat
#
# The first call of an operation is often slow, because CUDA has to start, load kernels and allocate
# memory. Later calls vary too, because the computer is also doing other work. The next cell
# measures the same real `gather` eight times.

# %% tags=["nbval-ignore-output", "timing"]
device = "cuda" if cuda_works() else "cpu"
synchronize = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize
values = torch.rand(1_000_000, device=device)
index = torch.randint(1_000_000, (1_000_000,), device=device)

for call in range(8):
    synchronize()
    start = time.perf_counter()
    values.gather(0, index)
    synchronize()
    print(f"call {call} on {device}: {1000 * (time.perf_counter() - start):.3f} ms")

# %% [markdown]
# So start with one or two calls that you do not measure. This is called a **warm-up**. Then measure
# several calls, and report the **median**: the middle value in sorted order. One very slow call
# changes the mean a lot, but it hardly changes the median.

# %%
# @slide Warm up, repeat, and report the median
samples = [2.0, 2.1, 1.9, 40.0, 2.0]
statistics.mean(samples), statistics.median(samples)

# %% [markdown] tags=["slide-only"]
# @add
# One slow call changes the mean a lot, and the median hardly at all.

# %% [markdown]
# ### Exercise: `time_call`
#
# Write a function that measures GPU code. Its first three arguments are functions:
#
# - `fn()` launches some work on the GPU.
# - `synchronize()` waits until the queue is empty.
# - `clock()` returns the current time in seconds.
#
# First warm up with one or more calls of `fn`. Then call `fn` another `repeats` times, and measure
# each call separately. Return the median time in seconds. If `repeats` is even, you may return
# either of the two middle times, or their mean. `repeats` may be 1. The queue may already contain
# other work when your function starts.
#
# The checker uses a simulated GPU, so use only the `clock` that you are given. You may use a loop.


# %%
def time_call(fn, synchronize, clock, repeats):
    ### BEGIN SOLUTION
    fn()
    seconds = []
    for _ in range(repeats):
        synchronize()
        start = clock()
        fn()
        synchronize()
        seconds.append(clock() - start)
    return statistics.median(seconds)
    ### END SOLUTION


# %%
check("time_call")

# %% [markdown] tags=["why"]
# **Why it works.** The queue is empty both times that you read the clock, so you measure exactly
# one call. In the first iteration, the first `synchronize()` also waits for the warm-up to finish.
# You could move that `synchronize()` to just before the loop, because each iteration ends with an
# empty queue.

# %% [markdown]
# ### Two timers in PyTorch (optional)
#
# A CUDA [**event**](https://docs.pytorch.org/docs/stable/generated/torch.cuda.Event.html) is a
# marker that you put into the stream. When the device reaches the marker, it records the time. With
# two events, you can measure the work between them. The host has to wait only when it asks for the
# result.

# %% tags=["nbval-ignore-output", "timing"]
if device == "cuda":
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    before.record()
    values.gather(0, index)
    after.record()
    after.synchronize()
    print(f"{before.elapsed_time(after):.3f} ms")  # milliseconds, not seconds
else:
    print("Events need CUDA, and this machine has none.")

# %% [markdown]
# [`torch.utils.benchmark.Timer`](https://docs.pytorch.org/docs/stable/benchmark_utils.html#torch.utils.benchmark.Timer)
# warms up and synchronizes for you, on any device. But one of its default settings is surprising.
# First,
# [`get_num_threads`](https://docs.pytorch.org/docs/stable/generated/torch.get_num_threads.html)
# shows how many CPU threads PyTorch uses on your computer.

# %% tags=["nbval-ignore-output", "timing"]
from torch.utils.benchmark import Timer

if device == "cpu":  # By default, Timer waits for any GPU, even for one that does not work.
    Timer = partial(Timer, timer=time.perf_counter)

torch.get_num_threads()

# %% [markdown]
# The code below calls `torch.get_num_threads()` again, this time inside a `Timer`. How many threads
# does it report?

# %%
predict(
    """
    seen = []
    Timer("seen.append(torch.get_num_threads())", globals={"seen": seen}).timeit(1)
    seen[-1]
    """,
    Timer=Timer,
    explanation="By default, `Timer` uses only one thread. So the CPU seems slower than it really "
    "is, and a comparison with a GPU is unfair. Pass `num_threads=` to change this.",
)

# %% tags=["nbval-ignore-output", "timing"]
for threads in sorted({1, torch.get_num_threads()}):
    names = {"values": values, "index": index}
    timer = Timer("values.gather(0, index)", globals=names, num_threads=threads)
    print(f"{device}, num_threads={threads}: {1000 * timer.blocked_autorange().median:.3f} ms")

# %% [markdown]
# The `benchmark` function of this course uses `Timer`, with your normal number of threads. It
# measures the methods in turn, several times each. So if the computer is busy for a moment, all the
# methods are affected equally. `benchmark` also changes the order of the methods each time. The
# processor has a small, fast memory called the **cache**. One method may leave data in the cache,
# and then the next method runs faster. So the order matters.

# %% tags=["slide-only"]
# @slide What if we synchronize in every step?
# @wrong 45 | The host launches while the device runs.
# @wrong 40 | Only the time on the device counts.
predict(
    """
    gpu = ModelGpu([10], launch=5)
    for step in range(4):
        gpu.launch()
        gpu.synchronize()  # like loss.item()
    gpu.clock()
    """,
    ModelGpu=ModelGpu,
    explanation="Each step takes 5 + 10 ticks. With one `synchronize` at the end, the total is 45.",
)

# %% [markdown]
# ## Hidden synchronizations
#
# @slide A synchronization leaves the GPU idle
# A GPU program is fast when the host keeps the queue full. After each synchronization the queue is
# empty, so the device has nothing to do until Python launches the next kernel.
#
# The host must synchronize whenever it needs the *value* of a tensor. Examples are `.item()`,
# `print`, and a tensor in an `if`. Usually the host does not have to synchronize to know a *shape*,
# because it can compute the shape from the shapes of the inputs. But sometimes the shape depends on
# the values. This is called a **data-dependent shape**.

# %% [markdown] tags=["slide-only"]
# @add
# ```
# host:     | launch |     wait     | launch |     wait     |
# device:   |  idle  |   kernel 0   |  idle  |   kernel 1   |
# ```

# %%
# @slide The shape of `x[mask]` depends on the values
x = torch.tensor([[3.0, -1.0, 4.0], [-1.0, -5.0, 9.0]])
show("x[positive]", x=x, positive=x > 0)

# %% [markdown]
# @next
# This result has 3 elements, but the host cannot know that until the device has counted the True
# values. The host needs the count to allocate memory for the result. So indexing with a mask
# synchronizes.
#
# You can find such operations without a GPU. A tensor on the `meta` device has a shape but no
# values. The host sees a CUDA tensor in the same way: it knows the shape, but not the values. If an
# operation fails on `meta` because it needs the values, then it synchronizes on CUDA.

# %% [markdown] tags=["slide-only"]
# @slide Like the host, the `meta` device knows no values
# | tensor | Python knows its shape | Python can read its values |
# | --- | --- | --- |
# | on the CPU | yes | yes |
# | on a GPU | yes | only after a synchronization |
# | on `meta` | yes | no |

# %% tags=["slide-only"]
# @slide What does a mask select on `meta`?
# @wrong (3,) | A `meta` tensor keeps its values.
# @wrong (2, 3) | Indexing with a mask keeps the shape.
predict(
    'ghost = x.to("meta")\nghost[ghost > 0].shape',
    x=x,
    explanation="This shape needs the values. So on CUDA, the same line synchronizes.",
)

# %%
ghost = x.to("meta")
print(torch.where(ghost > 0, ghost, 0).shape)
with raises(NotImplementedError, RuntimeError):
    ghost[ghost > 0]

# %% tags=["slide-only"]
# @slide `where` keeps the shape, so the host does not wait
show("torch.where(positive, x, 0)", x=x, positive=x > 0)

# %% tags=["slide-only"]
# @slide What is this masked maximum?
# @wrong -1 | A 0 has no effect on any result.
# @wrong 4 | True means "replace".
predict(
    "torch.where(mask, x, 0).amax()",
    x=torch.tensor([-3.0, -1.0, 4.0]),
    mask=torch.tensor([True, True, False]),
    explanation="The 0 is larger than both real values. Use 0 for a sum, but `-inf` for a maximum.",
)

# %% [markdown]
# You can ignore the advice in this error message, which is for PyTorch's developers. The important
# part is the name [`nonzero`](https://docs.pytorch.org/docs/stable/generated/torch.nonzero.html).
# This function returns the indices where a mask is True. When you index with a mask, PyTorch calls
# `nonzero`. The `meta` test does not find every synchronization. For example, `y[mask] = values`
# synchronizes, but it does not fail on `meta`.
#
# To avoid synchronization, keep the shape fixed. Do not remove the unwanted elements. Replace them
# with a value that has no effect: 0 for a sum, or `-inf` for a maximum.
#
# The next three tables list the common cases, with one table for each cause. You do not need to
# know every function in them. In the tables, `x`, `y`, `mask` and `ids` are on the GPU.
#
# ### Cause 1: the shape depends on the values
#
# | this synchronizes | use this instead |
# | --- | --- |
# | `x[mask]`, [`masked_select`](https://docs.pytorch.org/docs/stable/generated/torch.masked_select.html) | `torch.where(mask, x, 0)` or `x.masked_fill(~mask, 0)` |
# | `y[mask] = values`, where `values` is a tensor on the GPU | `torch.where(mask, new, y)`, where `new` has the shape of `y`. Assigning a Python number, as in `y[mask] = 0`, does not synchronize |
# | `nonzero`, [`argwhere`](https://docs.pytorch.org/docs/stable/generated/torch.argwhere.html) and `torch.where(mask)`, which all convert a mask to indices | the mask itself |
# | [`unique`](https://docs.pytorch.org/docs/stable/generated/torch.unique.html), which removes duplicates | count each value with `index_add` |
# | `bincount` | count with `index_add`, in a target of known size |
# | [`x.repeat_interleave(counts)`](https://docs.pytorch.org/docs/stable/generated/torch.repeat_interleave.html), which repeats each element (lesson 09) | the same call with `output_size=` |
# | [`F.one_hot(ids)`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.one_hot.html), which turns each id into a row of zeros with a single 1 | the same call with `num_classes=` |
#
# If the mask is on the CPU, `x[cpu_mask]` does not synchronize. The host can count the True values
# of that mask without the GPU.
#
# ### Cause 2: Python needs a value
#
# @slide A tensor that is used as a size hides an `.item()`
# Some arguments must be Python numbers, such as a size, or the `k` of `topk`. If you pass a 0-D
# tensor instead, PyTorch calls `.item()` for you. The `meta` device shows this hidden call.

# %%
# @add
with raises(RuntimeError):
    ghost.new_zeros((ghost > 0).sum())

# %% [markdown]
# In this table, `n` and `value` are 0-D tensors on the GPU, such as the result of `mask.sum()`.
#
# | this synchronizes | use this instead |
# | --- | --- |
# | `.item()`, `int(n)`, `.tolist()`, [`.cpu()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.cpu.html), `print`, `torch.equal` | keep the result in a tensor on the GPU |
# | `if n > 0:` | `torch.where(n > 0, a, b)` |
# | `max(n, 1)` | `n.clamp(min=1)` |
# | `x[n]` | `x[n[None]]`, because a 1-D index is not converted |
# | `x[:n]`, `x.narrow(0, 0, n)` | a mask: `torch.arange(len(x), device=x.device) < n` |
# | `n` as any size: `torch.arange(n)`, `x.new_zeros(n)`, `x.topk(n)`, `x.reshape(n, -1)` | a Python int, such as a size from `x.shape` |
# | `value` as a fill value: `x.masked_fill(mask, value)`, `x.index_fill(0, ids, value)`, `torch.full_like(x, value)` | a Python number, or `torch.where(mask, value, x)` |
#
# ### Cause 3: data is copied to the GPU
#
# A copy from the CPU to the GPU goes into the queue, and the host waits until the copy is finished.
# Even a copy of one number synchronizes. Only the first row of this table asks for a copy. In the
# other rows, PyTorch makes the copy for you.
#
# | this synchronizes | use this instead |
# | --- | --- |
# | `torch.tensor(0.0, device=...)`, [`x.new_tensor([0.0])`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.new_tensor.html), `.to(device)` from the CPU | a Python number. Or create the tensor on the GPU, with `x.new_zeros(())` or `torch.arange(3, device=...)` |
# | `torch.where(mask, x, torch.tensor(0.0))`, which copies the 0-D CPU tensor | `torch.where(mask, x, 0.0)` |
# | `x[[0, 1]]`, or `x[cpu_ids]` with integer indices on the CPU. Both copy the index | a slice, or an index that you create on the GPU |
# | `y[ids] = 0`, which copies the number | `y[ids] = y.new_zeros(())` or `y.index_fill_(0, ids, 0)` |
# | `y[0] = 0` on a 1-D `y`, or any other assignment of a number to a single element | a slice: `y[:1] = 0` |
# | `y[:2] = cpu_values`, where `cpu_values` is a CPU tensor with at least one dimension | values that are already on the GPU |
#
# So `y[mask] = 0` and `y[:1] = 0` do not synchronize, but `y[ids] = 0` and `y[0] = 0` do. In the
# first two, PyTorch passes the number to the kernel as an argument. In the other two, PyTorch puts
# the number into a CPU tensor, and copies that tensor. A later version of PyTorch may avoid this
# copy.
#
# A 0-D CPU tensor such as `torch.tensor(0.0)` is not always a safe replacement for a number.
# Arithmetic and `torch.maximum` use it as a number, and `torch.where` copies it. But
# `x.clamp(min=torch.tensor(0.0))` raises an error when `x` is on the GPU.
#
# > **For a constant, use a Python number instead of a 0-D CPU tensor.**
#
# ### Finding a synchronization
#
# On a GPU,
# [`torch.cuda.set_sync_debug_mode("warn")`](https://docs.pytorch.org/docs/stable/generated/torch.cuda.set_sync_debug_mode.html)
# gives a warning for most synchronizations. If you have a GPU, the checker uses this detector too.
#
# The code in the next playground finds a maximum with
# [`amax`](https://docs.pytorch.org/docs/stable/generated/torch.amax.html), and it synchronizes.
# Rewrite it with `torch.where` and `-torch.inf`, so that it does not synchronize. The result should
# still be 3. Then use `amax(1)` to get one maximum for each row. Could you do that with `x[mask]`?

# %% [markdown] tags=["slide-only"]
# @slide Hidden synchronizations have three causes
# | cause | example | use this instead |
# | --- | --- | --- |
# | The shape needs values | `x[mask]` | `torch.where(mask, x, 0)` |
# | Python needs a value | `if n > 0:` | `torch.where(n > 0, a, b)` |
# | A copy to the GPU | `x[[0, 1]]` | `x[:2]` |
#
# @add
# Here `x`, `mask` and the 0-D tensor `n` are on the GPU.

# %% tags=["nbval-ignore-output"]
playground("x[mask].amax()", x=x, mask=torch.tensor([[True, True, False], [True, True, False]]))

# %% [markdown]
# ### Exercise: `masked_mean`
#
# @slide Try it: `masked_mean`, with no synchronization
# `x` and the boolean `mask` are both `(B, T)`, and all the values of `x` are finite. For each row,
# compute the mean of the elements where the mask is True. If a row has no such elements, its mean
# is 0. Return a tensor of shape `(B,)`.
#
# - Your function must not synchronize. So do not use anything from the left column of the three
#   tables above. The checker allows `print`, for debugging.
# - The gradient must be finite. So never divide by 0, even for an element that `where` replaces
#   afterwards.
# - `x.sum(1)` sums each row, and `mask.sum(1)` counts the True values in each row.
#
# @add
# ```example masked_mean
# x = [[2.0, 4.0, 9.0], [1.0, 7.0, 5.0]]
# mask = [[True, True, False], [False, False, False]]
# ```


# %%
def masked_mean(x, mask):
    ### BEGIN SOLUTION
    return torch.where(mask, x, 0).sum(1) / mask.sum(1).clamp(min=1)
    ### END SOLUTION


# %%
check("masked_mean")

# %% [markdown] tags=["why"]
# **Why it works.** No shape depends on the values, so the host can launch all the kernels without
# waiting. An empty row gives 0 / 1. `x * mask` also works when `x` is finite, but `where` works
# even if the padding contains NaN. If you divided by 0 and replaced the NaN afterwards, the
# gradient would be NaN, as in lesson 06.

# %% [markdown]
# The next cell measures three ways to compute this mean. The first loops over the rows, and indexes
# each row with its mask. The second uses `x[mask]` once, followed by `index_add` and `bincount`.
# The third uses `where` and
# [`nanmean`](https://docs.pytorch.org/docs/stable/generated/torch.nanmean.html). Your `masked_mean`
# is also measured, if it gives the same result on these inputs. The cell takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
# @slide A loop over the rows is slow, even on a CPU
benchmark(*timings.WAITS, yours=masked_mean)

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. A CPU has no queue,
# so on a CPU you see only the cost of the Python loop and the extra tensors. In a real model on
# CUDA, a synchronization costs more than this chart shows. The reason is that the host cannot
# launch the next kernels while it waits.

# %% tags=["slide-only"]
# @slide How many bytes does this `gather` move?
# @wrong 12000 | An index has 4 bytes, like a float32.
# @wrong 24000 | Every number has 8 bytes, as in Python.
# @wrong 3000 | `nbytes` counts the elements.
predict(
    """
    x, index = torch.rand(1000), torch.arange(1000)
    result = x.gather(0, index)
    x.nbytes + index.nbytes + result.nbytes
    """,
    explanation="`x` and `result` are float32, with 4 bytes per element. The int64 index has 8.",
)

# %% [markdown]
# ## Memory bandwidth
#
# @slide Memory bandwidth limits the speed of indexing
# Is 2 ms fast or slow? You need something to compare it with. Indexing does almost no arithmetic,
# so its speed is limited by the memory **bandwidth**: the number of bytes that can be read or
# written per second.
#
# So count the bytes that the operation must read and write. Then measure a simple copy that reads
# and writes the same number of bytes. Here are the byte counts for our `gather` of a million
# float32 values.

# %% [markdown] tags=["slide-only"]
# @next
# | compare | reads | writes | total |
# | --- | --- | --- | --- |
# | a `gather` of 1,000 floats | 4 kB + 8 kB | 4 kB | 16 kB |
# | a copy of 2,000 floats | 8 kB | 8 kB | 16 kB |

# %%
{"values read": values.nbytes, "index read": index.nbytes, "result written": values.nbytes}

# %% [markdown]
# The total is 16 MB, and the int64 index is half of it. Copying an 8 MB tensor also moves 16 MB,
# because it reads 8 MB and writes 8 MB. The dashed line in each benchmark chart shows the time of
# such a copy. The number labelled "GB/s" (gigabytes per second) is the total number of bytes
# divided by the time. If an operation is about as fast as the copy, you can make it faster only by
# moving fewer bytes.
#
# For small tensors, the number of bytes hardly matters, because every call has a fixed cost in
# Python and in the kernel launch. Move the slider below to choose a size. The widget then measures
# that size on your computer. At which size does the line start to rise? Below that size, the only
# way to save time is to make fewer calls.

# %% tags=["nbval-ignore-output"]
widgets.size_sweep()

# %% [markdown]
# ### Sorted and random indices (optional)
#
# The processor reads memory in blocks of many bytes. With sorted indices, several indices use the
# same block. With random indices, the processor reads a whole block to get each 4-byte value. The
# two gathers in the next benchmark read the same elements, in a different order.

# %% tags=["nbval-ignore-output", "timing"]
# @slide On a large tensor, random indices are slower
benchmark(*timings.SORTED_OR_RANDOM)

# %% [markdown]
# If the two lines separate, look at the size where that happens. At about that size, the data no
# longer fits in the cache of your device. `torch.arange` gives sorted indices. So if your real
# indices are random, a benchmark with `torch.arange` can make your code look faster than it is.
#
# Sorting takes time, but sometimes it saves more time than it costs. For example, `segment_sum`
# from lesson 04 can sort the ids first, and then sum the rows of each segment together.
# [`embedding_bag`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.embedding_bag.html)
# computes those sums. It needs two tensors:
#
# - `order` lists the row indices, sorted by their segment.
#   [`argsort`](https://docs.pytorch.org/docs/stable/generated/torch.argsort.html) computes it.
# - `starts[s]` says where the rows of segment `s` begin in `order`. If the segments have 2, 0 and 2
#   rows, the starts are 0, 2 and 2.
#   [`cumsum`](https://docs.pytorch.org/docs/stable/generated/torch.cumsum.html) adds up the counts
#   from the left, so the starts are `counts.cumsum(0) - counts`.

# %%
rows, ids = torch.tensor([[1.0], [20.0], [300.0], [4000.0]]), torch.tensor([2, 0, 2, 0])
counts = ids.bincount(minlength=3)
order, starts = ids.argsort(stable=True), counts.cumsum(0) - counts
order, starts, torch.nn.functional.embedding_bag(order, rows, starts, mode="sum")

# %% [markdown]
# The next benchmark compares this method with `index_add`. Each row has 64 values, and each segment
# has about ten rows. The measured time includes the sorting.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.SCATTER_OR_SORT)

# %% [markdown]
# The faster method depends on the device and the size. If the ids never change, you need to run the
# sort and `bincount` only once.

# %% [markdown]
# ## An out-of-bounds index on CUDA
#
# On a CPU, an out-of-bounds index immediately raises an error. On CUDA, the host does not see the
# values of the index. When the kernel finds the wrong index, Python is already running later lines.
# A check inside the kernel fails, and the kernel stops. This is called a **device-side assert**.
# Python raises the error later, in an unrelated operation. After that, every CUDA operation fails
# until you restart Python. That is why this lesson does not demonstrate it.
#
# When you see `CUDA error: device-side assert triggered`, do the following:
#
# 1. Restart Python. In JupyterLab, choose *Kernel ▸ Restart Kernel*. (Jupyter's "kernel" is the
#    Python process, not a GPU kernel.) Do not trust the line number in the traceback.
# 2. Run the same code on the CPU, where the error appears on the right line. Print the `min()` and
#    `max()` of the index. Or start Python with the environment variable `CUDA_LAUNCH_BLOCKING=1`.
#    Every launch then synchronizes, so the traceback is right.
# 3. Look for the usual causes. With 10 classes, the index 10 is too large. Padding may have the
#    value -1. A new token may have no row in the embedding table.
#
# Here is the error on a CPU, for indices that are padded with -1.

# %% [markdown] tags=["slide-only"]
# @slide On CUDA, a bad index is reported on a later line
# ```
# y = table.gather(0, labels)   # the bug is here
# print(y)                      # CUDA error: device-side assert
# ```
#
# @next
# 1. Restart Python.
# 2. Run the same code on the CPU, where the error is on the right line.
# 3. Print `labels.min()` and `labels.max()`.

# %%
table, labels = torch.tensor([10.0, 20.0, 30.0]), torch.tensor([0, 2, -1])
with raises(RuntimeError):
    table.gather(0, labels)

# %% [markdown]
# While your code is on the CPU, also run it with `%%explain`. Some bugs raise no error on any
# device, and on CUDA their results can change from run to run. In the next cell, two values are
# assigned to index 0. PyTorch does not define which one remains.

# %%
# %%explain
slots = torch.zeros(3)
slots[torch.tensor([0, 2, 0])] = table

# %% [markdown]
# ## Summary
#
# @slide Summary: measuring
# - CUDA operations are asynchronous. Synchronize before you start and before you stop the clock, or
#   use events.
# - Warm up, repeat the measurement, and take the median. Tell `Timer` how many threads to use.
# @slide Summary: speed and errors
# - The host synchronizes when it needs a value or a data-dependent shape, and when it copies data
#   to the GPU. Keep shapes fixed with `where` and `masked_fill`. Use Python numbers for sizes and
#   constants, and create index tensors on the GPU.
# - Compare your time with a copy of the same number of bytes. Use realistic sizes and realistic
#   indices.
# - If you get a device-side assert, run the code on the CPU to find the bug.
#
# [Lesson 08](08_capstones.ipynb) applies lessons 01 to 06 to five real tasks.
