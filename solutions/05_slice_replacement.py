# %% [markdown]
# # 05. Slice replacement
#
# You want to put a small image, called a **patch**, into a larger image. The patch might be a logo,
# or a piece of another training image. One assignment to a slice does this, if the patch and the
# slice have the same size. If they do not, PyTorch raises an error, and you must decide how to make
# the patch fit. After this lesson you will be able to:
#
# @slide After this lecture, you can
# - say which values you can assign to a slice;
# - make a patch fit by resizing, cropping or padding it;
# - paste a patch that is partly outside the image;
# - replace a slice with something longer or shorter.
#
# **You need to know** slices and broadcasting ([lesson 01](01_indexing_views_and_copies.ipynb)),
# and `cat` ([lesson 02](02_indexing_vs_stack.ipynb)). **Time:** about 2 hours, with 6 exercises.
#
# <!-- rules -->

# %%
import torch
import torch.nn.functional as F

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.replacing import timings, widgets

# %% [markdown]
# ## What assignment does
#
# Slices select a rectangle in a matrix. Assigning to the slices overwrites the elements in that
# rectangle. Here the patch is called `stamp`, and the larger matrix is called `canvas`. Point at an
# element to see where its value came from.

# %%
# @slide Assigning to slices overwrites a rectangle
canvas = torch.zeros(5, 6, dtype=torch.int64)
stamp = torch.tensor([[1, 2, 3], [4, 5, 6]])
show("canvas[1:3, 2:5] = stamp", canvas=canvas, stamp=stamp)

# %% [markdown]
# `show` and `predict` work on copies, so the `canvas` in this notebook is still all zeros. In the
# next assignment, the slice is exactly twice as tall as `stamp`.

# %%
# @slide What if the slice is twice as tall as the patch?
# @wrong [1, 4, 1, 4, 0] | The patch is repeated.
# @wrong [1, 1, 4, 4, 0] | The patch is stretched.
# @wrong [1, 4, 0, 0, 0] | The patch fills only the top.
predict(
    "canvas[0:4, 2:5] = stamp\ncanvas[:, 2]",
    canvas=canvas,
    stamp=stamp,
    explanation="PyTorch does not stretch or repeat `stamp` to fill the slice. `stamp` has 2 rows "
    "and the slice has 4, so the shapes do not match.",
)

# %% [markdown]
# Assignment can change the shape of the value in only one way: by *broadcasting*. It aligns the two
# shapes on the right, and repeats each dimension of the value that has size 1 or is missing.

# %%
# @slide A dimension of size 1 is repeated
show("canvas[0:4, 2:5] = stamp[:1]", canvas=canvas, stamp=stamp)

# %% [markdown]
# @next
# > **Assignment broadcasts the value. It never resizes the value or the target.**
#
# Assignment also converts the value to the dtype of the target.

# %%
# @slide What if you assign floats to an integer tensor?
# @wrong [1, 3] | Floats are rounded to the nearest integer.
# @wrong [0.9, 2.7] | The target becomes a float tensor.
# @wrong error | The dtypes must be equal.
predict(
    "canvas[0, :2] = torch.tensor([0.9, 2.7])\ncanvas[0, :2]",
    canvas=canvas,
    explanation="There is no error and no rounding. The fractional part is simply dropped. So if "
    "you assign a float patch with values between 0 and 1 to an integer image, the patch becomes "
    "black.",
)

# %% [markdown]
# A value can also be too large for the dtype. The next cell uses
# [`torch.full`](https://docs.pytorch.org/docs/stable/generated/torch.full.html) to create a `uint8`
# image, which can store only 0 to 255. `%%explain` runs the cell as usual, and reports that the
# conversion changed a value.

# %%
# %%explain
photo = torch.full((2, 3), 200, dtype=torch.uint8)
photo[0] = photo[0].long() + 100
photo

# %% tags=["slide-only"]
# @slide What if a value is too large for uint8?
# @wrong [255, 110] | A value is clamped to the range of the dtype.
# @wrong [300, 110] | The target gets a larger dtype.
# @wrong error | PyTorch checks that each value fits.
predict(
    "pixels[:] = pixels.long() + 100\npixels",
    pixels=torch.tensor([200, 10], dtype=torch.uint8),
    explanation="uint8 can store only 0 to 255, so 300 becomes `300 % 256`. Clamp the value "
    "before you assign it.",
)

# %% [markdown]
# It is safer to convert the value yourself. Round it, limit it to the range of the dtype with
# `.clamp(0, 255)`, and then call `.to(photo.dtype)`.
#
# Advanced indexing is stricter than slicing. If you assign a tensor, it must have the dtype of the
# target. Otherwise you get an error.

# %%
with raises(RuntimeError):
    canvas[0, [0, 1]] = torch.tensor([0.9, 2.7])

# %% [markdown]
# ## Four strategies to make a patch fit
#
# @slide Four strategies can make a patch fit
# - **Resize** the patch: stretch or shrink it.
# - **Crop** the patch: remove pixels from its edges.
# - **Pad** the patch: add zeros around it.
# - **Splice**: change the size of the target, so that the patch fits.
#
# The next widget shows the first three on a photograph. The patch is a picture of a hat. The
# **box** is the rectangle that the patch should replace. Move the box and change its size. For
# which box sizes does each strategy raise an error? Which strategies keep the whole patch? Which
# ones do not stretch it?

# %% tags=["nbval-ignore-output"]
widgets.patch_window()

# %% [markdown]
# The next four exercises have the same arguments:
#
# @slide The fitted patch replaces a box in the target
# - `target` is `(B, C, H, W)`: a batch of `B` images with `C` channels, `H` rows and `W` columns.
# - `patch` is `(B, C, h, w)`.
# - `box` is a tuple of ints, `(top, left, height, width)`. The box is completely inside the target.
#
# Each function must return a **new** tensor. So you compute `fitted`, a version of the patch with
# the size of the box, and then finish with these lines:
#
# @add
# ```python
# result = target.clone()
# result[..., top : top + height, left : left + width] = fitted
# return result
# ```
#
# Here `...` stands for the batch and channel dimensions. Gradients flow through this code to both
# the patch and the target.

# %% [markdown]
# ## 1. Resize
#
# [`F.interpolate`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.interpolate.html)
# takes a float tensor of shape `(B, C, h, w)`, and the new `(height, width)`. In `"bilinear"` mode,
# each new pixel is a weighted mean of the nearest old pixels. Point at a new pixel to see the
# weights.

# %%
# @slide Resize: each pixel is a weighted mean
tiny = torch.tensor([[[[0.0, 8.0], [16.0, 24.0]]]])
show('F.interpolate(tiny, size=(2, 4), mode="bilinear")', tiny=tiny)

# %% [markdown]
# ### `align_corners`
#
# Think of each pixel as a small square. There are two ways to align the new image with the old
# image. By default, the outer *edges* of the two images are aligned. With `align_corners=True`, the
# *centres* of their corner pixels are aligned. Both settings are common, and they give slightly
# different results. So always say which one you want.

# %%
for aligned in (False, True):
    stretched = F.interpolate(tiny, size=(2, 4), mode="bilinear", align_corners=aligned)
    print(f"align_corners={aligned}:", stretched[0, 0, 0])

# %% tags=["slide-only"]
# @slide `align_corners=True` gives different weights
show('F.interpolate(tiny, (2, 4), mode="bilinear", align_corners=True)', tiny=tiny)

# %% [markdown]
# ### Shrinking (optional)
#
# In this image, every fourth pixel is bright. The code shrinks the image from 8 pixels to 2.

# %%
stripes = torch.tensor([[[[8.0, 0, 0, 0, 8, 0, 0, 0]]]])

# %%
predict(
    'F.interpolate(stripes, size=(1, 2), mode="bilinear").flatten()',
    stripes=stripes,
    explanation="The bright pixels have disappeared. Each new pixel replaces four old pixels, but "
    "it uses only the two that are nearest to its centre.",
)

# %% [markdown]
# With `antialias=True`, every old pixel contributes to the result. Use this option when you shrink
# photographs.

# %%
show('F.interpolate(stripes, size=(1, 2), mode="bilinear", antialias=True)', stripes=stripes)

# %% [markdown]
# ### Resizing labels (optional)
#
# Some images hold a class number for each pixel, such as 1 for "road" and 5 for "sky". A weighted
# mean of classes 1 and 5 can give class 2 or class 4, which makes no sense. Resize such labels with
# `"nearest-exact"`, which only copies values. `interpolate` does not accept int64, so convert the
# labels to float and back.

# %%
labels = torch.tensor([[[[1, 5]]]])
for mode in ("bilinear", "nearest-exact"):
    print(f"{mode}:", F.interpolate(labels.float(), size=(1, 4), mode=mode).long().flatten())

# %% [markdown]
# ### Exercise: `replace_resized`
#
# Resize `patch` to the size of `box`. Return a copy of `target` in which the resized patch replaces
# the box. Use `mode="bilinear"` and `align_corners=False`. Leave the option `antialias` at its
# default, False.
#
# ```example replace_resized
# target = torch.full((1, 1, 2, 5), 9.0)
# patch = [[[[0.0, 8.0]]]]
# box = (1, 0, 1, 4)
# ```


# %%
def replace_resized(target, patch, box):
    ### BEGIN SOLUTION
    top, left, height, width = box
    fitted = F.interpolate(patch, size=(height, width), mode="bilinear", align_corners=False)
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result
    ### END SOLUTION


# %%
check("replace_resized")

# %% [markdown] tags=["why"]
# **Why it works.** With `size=`, the result has exactly the size of the box. With `scale_factor=`,
# rounding could make it one pixel too small. `clone` keeps the caller's tensor unchanged, and
# gradients flow through the assignment. You could also use `slice_scatter`, which comes at the end
# of this lesson.

# %% [markdown]
# ## 2. Crop
#
# Cropping removes some pixels, and leaves the others unchanged. To keep the centre, remove half of
# the extra pixels from each side. If the number of extra pixels is odd, one side must lose one
# more. In this lesson, the crop starts at index `extra // 2`. For example, to go from 7 columns to
# 4, you remove 3 columns: one on the left and two on the right.

# %%
# @slide Crop: a slice keeps the centre
strip = torch.tensor([[10, 11, 12, 13, 14, 15, 16]])
show("strip[:, 1 : 1 + 4]", strip=strip)

# %% [markdown]
# You might write the crop as `strip[:, before:-after]`, where `before` and `after` are the numbers
# of columns to remove. What happens when both are 0?

# %%
# @slide What if you crop 0 columns from each side?
# @wrong (1, 7) | A stop of `-0` means the end.
# @wrong (1, 6) | `-0` is the index of the last column.
# @wrong error | A slice cannot stop at `-0`.
predict(
    "before, after = 0, 0\nstrip[:, before:-after].shape",
    strip=strip,
    explanation="`-0` is 0, so the slice is `0:0`, which is empty. Write the slice as `start : "
    "start + size` instead.",
)

# %% [markdown]
# ### Exercise: `replace_cropped`
#
# @slide Try it: `replace_cropped`
# The patch is at least as large as the box: `h >= height` and `w >= width`. Crop the patch to the
# size of the box, and keep its centre. The crop starts at row `(h - height) // 2` and column
# `(w - width) // 2`. Return a copy of `target` in which the cropped patch replaces the box.
#
# @add
# ```example replace_cropped
# target = torch.full((1, 1, 2, 3), 9)
# patch = [[[[1, 2, 3, 4, 5]]]]
# box = (0, 1, 1, 2)
# ```


# %%
def replace_cropped(target, patch, box):
    ### BEGIN SOLUTION
    top, left, height, width = box
    row, col = (patch.shape[2] - height) // 2, (patch.shape[3] - width) // 2
    fitted = patch[..., row : row + height, col : col + width]
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result
    ### END SOLUTION


# %%
check("replace_cropped")

# %% [markdown] tags=["why"]
# **Why it works.** `start : start + size` has the right length whether the number of extra pixels
# is odd, even or 0. The crop is a view, so the pixels are copied only once, by the assignment. You
# can also crop with `narrow`, or with negative numbers in `F.pad`.

# %% [markdown]
# ## 3. Pad
#
# [`F.pad`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.pad.html) adds zeros
# around a tensor. It takes a tuple with two numbers for each padded dimension: how many zeros to
# add at the start, and how many at the end. `stamp` has shape `(2, 3)`.

# %%
# @slide Which sides does `F.pad` add zeros to?
# @wrong (4, 3) | The first two numbers pad dimension 0.
# @wrong (3, 4) | The order is left, top, right, bottom.
# @wrong error | `F.pad` takes one number for each dimension.
predict(
    "F.pad(stamp, (1, 1, 0, 0)).shape",
    stamp=stamp,
    explanation="The first two numbers padded the columns. `F.pad` starts with the last "
    "dimension, and then moves towards the first.",
)

# %% [markdown]
# So for an image, the order is **(left, right, top, bottom)**. Edit the numbers below, and watch
# the picture change. Try to put `stamp` in the centre of a result with 5 rows and 6 columns. You
# need 3 more rows and 3 more columns, so opposite sides cannot get the same padding. Then try a
# negative number.

# %% tags=["nbval-ignore-output"]
# @slide Pad: the order is left, right, top, bottom
playground("F.pad(stamp, (1, 0, 0, 2))", stamp=stamp)

# %% [markdown]
# ### Exercise: `replace_padded`
#
# The patch is no larger than the box: `h <= height` and `w <= width`. Pad the patch with zeros
# until it has the size of the box:
#
# - Add `(height - h) // 2` rows above the patch. Add the other missing rows below it.
# - Add `(width - w) // 2` columns to the left of the patch. Add the other missing columns to its
#   right.
#
# Return a copy of `target` in which the padded patch replaces the whole box. So the zeros also
# overwrite pixels of the target.
#
# ```example replace_padded
# target = torch.full((1, 1, 3, 5), 9)
# patch = [[[[7]]]]
# box = (1, 0, 2, 4)
# ```


# %%
def replace_padded(target, patch, box):
    ### BEGIN SOLUTION
    top, left, height, width = box
    rows, cols = height - patch.shape[2], width - patch.shape[3]
    fitted = F.pad(patch, (cols // 2, cols - cols // 2, rows // 2, rows - rows // 2))
    result = target.clone()
    result[..., top : top + height, left : left + width] = fitted
    return result
    ### END SOLUTION


# %%
check("replace_padded")

# %% [markdown] tags=["why"]
# **Why it works.** The padding on the right is the total minus the padding on the left. So the two
# sides always add up to the total. The same is true for the top and the bottom. You can also avoid
# `F.pad`: set the whole box to 0, and then assign the patch inside the box.

# %% [markdown]
# ### Exercise: `replace_fitted`
#
# Now the patch can have any size. For example, it may be too tall and too narrow at the same time.
# Handle the rows and the columns separately. If the patch is too large in a dimension, crop it as
# in `replace_cropped`. If it is too small, pad it as in `replace_padded`. Return a copy of `target`
# in which the fitted patch replaces the box.
#
# You may call your earlier answers. Be careful with negative numbers: `-3 // 2` is -2.
#
# ```example replace_fitted
# target = torch.full((1, 1, 2, 4), 9)
# patch = [[[[1], [2], [3], [4]]]]
# box = (0, 1, 2, 3)
# ```


# %%
def replace_fitted(target, patch, box):
    ### BEGIN SOLUTION
    _, _, height, width = box
    row, col = max(patch.shape[2] - height, 0) // 2, max(patch.shape[3] - width, 0) // 2
    return replace_padded(target, patch[..., row : row + height, col : col + width], box)
    ### END SOLUTION


# %%
check("replace_fitted")

# %% [markdown] tags=["why"]
# **Why it works.** A slice stops at the end of the tensor. So if a dimension is already small
# enough, the crop does not change it. After the crop, the patch is never too large, and
# `replace_padded` does the rest. `F.pad` crops when a number is negative, so a single call can also
# do both jobs. In that case, use `int((width - w) / 2)` for the left side, because `//` rounds
# negative numbers the wrong way. Do the same for the top.

# %% [markdown]
# **In real code.** In the `transformers` library, `image_transforms.center_crop` crops or pads a
# NumPy image to a given size. It crops exactly as you did. But if it must add an odd number of
# rows, it puts the extra row at the top. Similarly, it puts an extra column on the left. So check
# this detail when you need the same pixels as another library.

# %% [markdown]
# ## A patch that goes past the edge
#
# A patch can have the right size, but be partly outside the target. `canvas` is `(5, 6)`, and
# `stamp` is `(2, 3)`. To put the top left corner of `stamp` at row 1, column 4, you would use this
# slice.

# %%
# @slide What if a slice goes past the edge?
# @wrong (2, 3) | The missing column is filled with zeros.
# @wrong (3, 2) | A slice includes its stop index.
# @wrong error | A slice must be inside the tensor.
predict(
    "canvas[1:3, 4:7].shape",
    canvas=canvas,
    explanation="A slice that goes past the end raises no error. It stops at the end, so this "
    "slice has only columns 4 and 5.",
)

# %% [markdown]
# The slice itself raises no error. You get an error only when you assign to it. Its message is
# about sizes, although the real cause is the position of the patch.

# %%
with raises(RuntimeError):
    canvas[1:3, 4:7] = stamp

# %% [markdown]
# The left and top edges are more dangerous, because a negative index counts from the end. For a
# patch at column -1, the slice is `-1:2`. That means `5:2`, which is empty. A patch at column -4 is
# completely outside the canvas. But its slice is `-4:-1`, so the patch is pasted inside the canvas,
# with no error.

# %%
# @slide A negative start puts the patch in the wrong place
show("canvas[1:3, -4:-1] = stamp", canvas=canvas, stamp=stamp)

# %% [markdown]
# So compute the overlap yourself, with Python ints. Then slice *both* the canvas and the patch to
# that overlap. For a patch at column -1, columns 0 and 1 of `canvas` get columns 1 and 2 of
# `stamp`.

# %%
# @slide At an edge, slice both tensors to their overlap
show("canvas[1:3, 0:2] = stamp[:, 1:3]", canvas=canvas, stamp=stamp)

# %% [markdown]
# ### Exercise: `paste`
#
# @slide Try it: `paste`
# `target` is `(B, C, H, W)`, and `patch` is `(B, C, h, w)`. Return a copy of `target` with the
# patch pasted on it. The top left corner of the patch goes to row `top` and column `left`. These
# can be any ints, including negative ones. So the patch may be partly or completely outside the
# target, on any side. Ignore the part that is outside.
#
# @add
# ```example paste
# target = torch.zeros(1, 1, 3, 4, dtype=torch.int64)
# patch = [[[[1, 2, 3], [4, 5, 6]]]]
# top = -1
# left = 2
# ```


# %%
def paste(target, patch, top, left):
    ### BEGIN SOLUTION
    y0, y1 = max(top, 0), min(top + patch.shape[2], target.shape[2])
    x0, x1 = max(left, 0), min(left + patch.shape[3], target.shape[3])
    result = target.clone()
    if y0 < y1 and x0 < x1:
        result[..., y0:y1, x0:x1] = patch[..., y0 - top : y1 - top, x0 - left : x1 - left]
    return result
    ### END SOLUTION


# %%
check("paste")

# %% [markdown] tags=["why"]
# **Why it works.** `y0:y1` and `x0:x1` are the rows and columns of the overlap in the target.
# Subtracting `top` and `left` gives the same overlap in the patch. The `if` is necessary. When
# there is no overlap, a stop index can be negative, and it would then count from the end. You could
# also pad the target on every side, assign the patch, and crop the padding away.

# %% [markdown]
# **In real code.** In the image library Pillow, `image.paste(patch, (left, top))` does the same.
# Note that `left` comes before `top`. Pillow also changes the image in place. Its bilinear `resize`
# always works like `antialias=True`. So when it shrinks an image, its result differs from that of
# `replace_resized`.

# %% [markdown]
# ## 4. Splice
#
# You do not always have to make the patch fit. With a Python list, `items[2:4] = longer_list` makes
# the list longer. An assignment cannot change the size of a tensor. But you can build a new tensor
# with `cat`, from three pieces: the part before the slice, the new values, and the part after the
# slice.
#
# In the next widget, change the slice and the number of columns in `insert`. When does the
# assignment give the same result as `cat`? What does the assignment do when `insert` has only one
# column?

# %% tags=["nbval-ignore-output"]
widgets.splicer()

# %% tags=["slide-only"]
# @slide Splice: `cat` builds a tensor of a new size
show(
    "torch.cat([x[:, :1], insert, x[:, 3:]], dim=1)",
    x=torch.arange(8).reshape(2, 4),
    insert=torch.arange(50, 56).reshape(2, 3),
)

# %% [markdown]
# Sometimes a variable, `dim`, says which dimension you must slice. In that case, use
# [`x.narrow(dim, start, length)`](https://docs.pytorch.org/docs/stable/generated/torch.narrow.html),
# which returns a view. Its last argument is a length, not a stop index. `dim` may be negative.

# %%
show("stamp.narrow(-1, 1, 2)", stamp=stamp)

# %% [markdown]
# ### Exercise: `splice`
#
# Return a new tensor in which the slice `start:stop` of `x`, along dimension `dim`, is replaced
# with `insert`. `x` has any number of dimensions, and `dim` may be negative. You can assume that
# `0 <= start <= stop <= x.size(dim)`. `insert` can have any size along `dim`, even 0. In the other
# dimensions, it has the same sizes as `x`.
#
# ```example splice
# x = [[1, 2, 3, 4], [5, 6, 7, 8]]
# start = 1
# stop = 3
# insert = [[10, 20, 30], [40, 50, 60]]
# dim = 1
# ```


# %%
def splice(x, start, stop, insert, dim):
    ### BEGIN SOLUTION
    before, after = x.narrow(dim, 0, start), x.narrow(dim, stop, x.size(dim) - stop)
    return torch.cat([before, insert, after], dim)
    ### END SOLUTION


# %%
check("splice")

# %% [markdown] tags=["why"]
# **Why it works.** `before` and `after` are views, and they may be empty. `cat` copies each element
# once into a new tensor. `x.tensor_split([start, stop], dim)` returns both of those pieces, and the
# part between them, in one call. You can also move `dim` to the front, slice there, and move it
# back.

# %% [markdown]
# ## In place or out-of-place (optional)
#
# Assignment works in place: it changes the target.
# [`slice_scatter(src, dim, start, end)`](https://docs.pytorch.org/docs/stable/generated/torch.slice_scatter.html)
# is the **out-of-place** version: it returns a new tensor, and does not change the target. It
# slices only one dimension. Unlike the `insert` of your `splice`, `src` must have exactly the shape
# of the slice.

# %%
show("canvas.slice_scatter(bar, 0, 1, 2)", canvas=canvas, bar=torch.arange(1, 7)[None])

# %% [markdown]
# An out-of-place operation is safer. The caller keeps the original tensor. You also avoid the
# errors that some in-place changes cause when PyTorch computes gradients (lesson 06). But an
# out-of-place operation copies the whole target.
#
# The next cell puts a 64 by 64 patch into larger and larger images. Your `replace_padded` is also
# measured, if it gives the same result as the others on these inputs. Here the patch already fits,
# so this does not test your padding. The cell takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.IN_PLACE_OR_NEW, yours=replace_padded)

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. The in-place method
# copies only the patch, so its time does not grow with the image. The other methods copy the whole
# target. (`slice_scatter` is called twice here, once for each dimension.) If you have many patches
# for one image, clone the image once, and assign all the patches in place.
#
# The last benchmark measures resizing, cropping and padding, for larger and larger boxes. The three
# methods give different images, so choose by the result that you need. The chart only shows what
# each one costs.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.STRATEGIES)

# %% [markdown]
# Compare the peak memory in the right chart. A crop is a view, so it needs no extra memory.
# Resizing and padding each create a new patch before the assignment.

# %% [markdown]
# ## Practice
#
# For each question, first find where the slice really stops. Then ask which values fit into it. The
# questions get harder as you improve. Your results are saved, so do a few questions now and a few
# more next week.

# %% tags=["nbval-ignore-output"]
practice("slices")

# %% [markdown]
# ## Summary
#
# @slide Summary: the four strategies
# | strategy | use | keeps | be careful with |
# | --- | --- | --- | --- |
# | resize | `F.interpolate` | the whole patch | `align_corners`, antialiasing, labels |
# | crop | a slice of the patch | the size of the objects in the picture | an odd number of extra pixels. Also, `before:-after` is empty when `after` is 0 |
# | pad | `F.pad` | the whole patch, and the size of its objects | the order of the numbers: the last dimension comes first |
# | splice | `cat` of three pieces | the whole patch, and the size of its objects | the size of the result changes |
#
# @slide Summary: assignment to a slice
# - Assignment to a slice broadcasts the value, and converts its dtype. It never resizes anything.
# - A slice stops at the end of the tensor, with no error. A negative start counts from the end. So
#   compute an overlap with Python ints first.
# - Assign in place if you created the tensor yourself. If the tensor belongs to the caller, assign
#   to a clone.
#
# [Lesson 06](06_gradients_through_indexing.ipynb) shows how gradients flow back through indexing
# and assignment.
