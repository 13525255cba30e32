"""The cheat sheet's table of NumPy and einops equivalents. A test runs every entry."""

from typing import NamedTuple


class Equivalent(NamedTuple):
    """One row of the table: a task, and the code that does it in each library."""

    task: str
    torch: str
    numpy: str
    #: Empty where einops has no such operation.
    einops: str = ""


#: The paragraph above the table, which explains the names that the code uses.
EQUIVALENTS_LEGEND = (
    "`x` and `y` have shape `(4, 6)`. `i` is a 1-D index tensor, `index` is a 2-D index tensor, "
    "and `new` holds the values to add. In the NumPy column, all of these are arrays. The last "
    "column uses einops, a library that describes shapes with letters. You do not need einops for "
    "this course. An empty entry means that einops has no such operation."
)
EQUIVALENTS = [
    Equivalent("Add a dimension", "x.unsqueeze(1)", "x[:, None]", "rearrange(x, 'r c -> r 1 c')"),
    Equivalent(
        "Reorder dimensions", "x.permute(1, 0)", "x.transpose(1, 0)", "rearrange(x, 'r c -> c r')"
    ),
    Equivalent(
        "Merge dimensions", "x.flatten(0, 1)", "x.reshape(-1)", "rearrange(x, 'r c -> (r c)')"
    ),
    Equivalent(
        "Split a dimension",
        "x.unflatten(1, (2, 3))",
        "x.reshape(4, 2, 3)",
        "rearrange(x, 'r (h d) -> r h d', h=2)",
    ),
    Equivalent(
        "Stack",
        "torch.stack([x, y], dim=1)",
        "np.stack([x, y], axis=1)",
        "rearrange([x, y], 'n r c -> r n c')",
    ),
    Equivalent(
        "Concatenate",
        "torch.cat([x, y], dim=1)",
        "np.concatenate([x, y], axis=1)",
        "rearrange([x, y], 'n r c -> r (n c)')",
    ),
    Equivalent(
        "Broadcast",
        "x.expand(3, 4, 6)",
        "np.broadcast_to(x, (3, 4, 6))",
        "repeat(x, 'r c -> n r c', n=3)",
    ),
    Equivalent(
        "Repeat the whole tensor",
        "x.repeat(2, 1)",
        "np.tile(x, (2, 1))",
        "repeat(x, 'r c -> (n r) c', n=2)",
    ),
    Equivalent(
        "Repeat each row",
        "x.repeat_interleave(2, dim=0)",
        "x.repeat(2, axis=0)",
        "repeat(x, 'r c -> (r n) c', n=2)",
    ),
    Equivalent("Select rows", "x.index_select(0, i)", "x.take(i, axis=0)"),
    Equivalent("Gather", "x.gather(1, index)", "np.take_along_axis(x, index, axis=1)"),
    Equivalent(
        "Overwrite elements", "x.scatter_(1, index, 0)", "np.put_along_axis(x, index, 0, axis=1)"
    ),
    Equivalent("Add to rows, with duplicates", "x.index_add_(0, i, new)", "np.add.at(x, i, new)"),
    Equivalent("Fill where a mask is True", "x.masked_fill(x > 5, 0)", "np.where(x > 5, 0, x)"),
    Equivalent("Clamp", "x.clamp(2, 9)", "x.clip(2, 9)"),
    Equivalent("Reverse", "x.flip(1)", "x[:, ::-1]"),
    Equivalent(
        "Sliding windows",
        "x.unfold(1, 3, 1)",
        "np.lib.stride_tricks.sliding_window_view(x, 3, axis=1)",
    ),
    Equivalent("Pad the columns", "F.pad(x, (1, 2))", "np.pad(x, ((0, 0), (1, 2)))"),
]
