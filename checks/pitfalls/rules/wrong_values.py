"""Silent traps in which other elements are read than was meant, or values lose something."""

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import outside, sizes
from checks.pitfalls.rule import GATHER, INDEX_ADD, SLICES, STACK, Advice, Answer, rule
from checks.running.spelling import dtype_name

X = "x = torch.arange(12).reshape(3, 4)\nids = torch.tensor([[3, 0]])\n"
HALVES = (
    "ones = torch.ones(5000, dtype=torch.float16)\nids = torch.zeros(5000, dtype=torch.int64)\n"
)
MARKS = "marks, ids = torch.tensor([3.0, 9.0]), torch.tensor([0, 0])\n"


@rule(
    "gather scatter scatter_add scatter_reduce",
    "",
    X + "x.gather(1, ids)",
    X + "x.gather(1, ids.expand(3, -1))",
)
def index_is_not_broadcast(c: Call) -> Answer:
    """`gather` or a scatter uses only the first slice."""
    key = "input" if c.op == "gather" else "source"
    data, dim = c.values[key], c.dim % c.input.ndim
    if not isinstance(data, Tensor):
        return None
    wide = [
        n if size == 1 and axis != dim and n > 1 else -1
        for axis, (size, n) in enumerate(zip(c.index.shape, data.shape))
    ]
    short = [axis for axis, size in enumerate(wide) if size > 1]
    if not short:
        return None
    cause = (
        f"{c.shaped('index')} and {c.shaped(key)}. `{c.name}` does not broadcast, so in dimension "
        f"{' and '.join(map(str, short))} it used only position 0."
    )
    return Advice(
        cause,
        "`expand` the index over those dimensions.",
        change(index=f"index.expand({sizes(wide)})"),
    )


@rule(
    "take_along_dim",
    GATHER,
    X + "x[:1].take_along_dim(ids + 40, 1)",
    X + "x[:1].take_along_dim(ids, 1)",
)
def index_wraps_round(c: Call) -> Answer:
    """`take_along_dim` wraps an index that is out of range."""
    size = c.input.numel() if c.dim is None else c.input.shape[c.dim]
    if (stray := outside(c.index, -size, size)) is None:
        return None
    read = int(c.index[stray][0]) % size
    cause = (
        f"{c.entry('index', c.index, stray)}, in a dimension of size {size}. `take_along_dim` "
        f"wrapped it round and read position {read}."
    )
    masked = (
        f"input.take_along_dim(index.clamp(0, {size - 1}), dim).masked_fill((index < 0) | (index "
        f">= {size}), 0)"
    )
    return Advice(
        cause,
        "Check the range yourself.",
        instead(masked, "to get 0 there"),
        change("if wrapping is meant", index=f"index % {size}"),
    )


@rule(
    "getitem setitem",
    GATHER,
    X + "order = torch.tensor([2, 0, 1], dtype=torch.uint8)\nx[order]",
    X + "order = torch.tensor([2, 0, 1])\nx[order]",
)
def uint8_is_read_as_a_mask(c: Call) -> Answer:
    """A uint8 index is read as a mask."""
    for key, value in c.values.items():
        if (
            key.startswith("index")
            and key != "index"
            and isinstance(value, Tensor)
            and value.dtype == torch.uint8
        ):
            cause = (
                f"{c[key]} is uint8, which brackets read as a mask: every entry but 0 means keep, "
                "and none is a position."
            )
            flags = bool((value <= 1).all())
            as_mask = change("as a mask", **{key: f"{key}.bool()"}) if flags else None
            return Advice(
                cause,
                "Convert it with `.long()`.",
                change("as positions" * flags, **{key: f"{key}.long()"}),
                as_mask,
            )
    return None


def _changed_by(value: Tensor, dtype: torch.dtype) -> Tensor | None:
    """Where converting `value` does more than round a float's last digits, or None."""
    if value.dtype == dtype or value.dtype == torch.bool:
        return None
    value = value.detach()
    if value.is_floating_point() and dtype.is_floating_point:
        changed = value.isfinite() & ~value.to(dtype).isfinite()
    else:
        changed = (value.to(dtype).to(value.dtype) != value) | (
            (value.to(dtype) < 0) != (value < 0)
        )
    return changed if changed.any() else None


@rule(
    "setitem copy fill",
    SLICES,
    X + "x[0, :2] = torch.tensor([0.9, 2.7])",
    X + "x[0, :2] = torch.tensor([1.0, 3.0])",
)
def cast_changes_values(c: Call) -> Answer:
    """An assignment's conversion changes the values."""
    exact = torch.float64 if isinstance(c.source, float) else None
    if not isinstance(c.source, Tensor) and (c.input.is_floating_point() or exact is None):
        return None
    value = torch.as_tensor(c.source, dtype=exact)
    if (changed := _changed_by(value, c.input.dtype)) is None:
        return None
    becomes = value[changed][0].to(c.input.dtype).item()
    cause = (
        f"{c.entry('source', value, changed)}, and {c.typed('input')}, so it is stored as "
        f"{becomes}."
    )
    rounded = change(
        "if rounding is meant",
        source="source.round().to(input.dtype)" if exact is None else "round(source)",
    )
    fractions = value.is_floating_point() and not c.input.is_floating_point()
    helps = fractions and _changed_by(value.round(), c.input.dtype) is None
    return Advice(
        cause, f"Give {c['input']} a dtype that can hold these values.", rounded if helps else None
    )


@rule(
    "stack cat",
    STACK,
    "user, score = torch.tensor(16_777_217), torch.tensor(0.5)\ntorch.stack([user, score])",
    "torch.stack([torch.tensor(17), torch.tensor(0.5)])",
)
def promotion_changes_values(c: Call) -> Answer:
    """Joining mixed dtypes changes an integer."""

    def afterwards() -> Advice | None:
        for number, piece in enumerate(c.tensors):
            if (changed := _changed_by(piece, c.result.dtype)) is not None:
                was, now = piece[changed][0], dtype_name(c.result.dtype)
                cause = (
                    f"Item {number} of {c['tensors']} is {dtype_name(piece.dtype)}. `{c.name}` "
                    f"converted it to {now}, in which {was.item()} became "
                    f"{was.to(c.result.dtype).item():.0f}."
                )
                return Advice(
                    cause,
                    "Keep them in separate tensors.",
                    change(tensors="[t.double() for t in tensors]"),
                )
        return None

    return afterwards


@rule(
    "index_add scatter_add scatter_reduce index_put",
    INDEX_ADD,
    HALVES + "ones.new_zeros(1).index_add(0, ids, ones)",
    HALVES + "ones.new_zeros(1).index_add(0, ids[:900], ones[:900])",
)
def total_is_too_coarse(c: Call) -> Answer:
    """The total's dtype is too coarse for the sum."""
    adds = c.accumulate if c.op == "index_put" else c.reduce in (None, "sum")
    if (
        not adds
        or c.input.element_size() > 4
        or c.input.dtype in (torch.bool, torch.int32)
        or not c.source.numel()
    ):
        return None
    start, floats = (
        c.input.detach().clone() if c.in_place else c.input.detach(),
        c.input.is_floating_point(),
    )

    def again(target: Tensor, source: Tensor) -> Tensor:
        arguments = [source if each is c.source else each for each in c.args[1:]]
        keywords = {key: source if each is c.source else each for key, each in c.kwargs.items()}
        return getattr(Tensor, c.op)(target, *arguments, **keywords)

    def afterwards() -> Advice | None:
        got, source = c.result.detach(), c.source.detach()
        step = torch.finfo(got.dtype).eps if floats else 0.0
        if got.dtype == torch.float32:
            # Summing again in float64 is slow, and needless while every total feels each addition.
            sample = source[tuple(slice(None, None, n // 32 + 1) for n in source.shape)].abs()
            if max(
                map(abs, got.aminmax())
            ) * step < 0.1 * sample.sum() / sample.count_nonzero().clamp(min=1):
                return None
        exact, moved = (
            again(start.double(), source.double()),
            again(torch.zeros_like(start).double(), source.double().abs()).abs(),
        )
        error = (got.double() - exact).abs()
        wrong = (error > 2 * step * exact.abs()) & (error > 0.01 * moved * floats)
        if not wrong.any():
            return None
        worst = error.where(wrong, 0).argmax()
        why = "rounds the running total after every addition" if floats else "wraps round"
        cause = (
            f"{c.typed('input')}, which {why}. One total came out as "
            f"{got.flatten()[worst].item():.9g}, and it should be "
            f"{exact.flatten()[worst].item():.9g}."
        )
        wider = "long" if not floats else "double" if got.dtype == torch.float32 else "float"
        fix = None if c.in_place else change(input=f"input.{wider}()", source=f"source.{wider}()")
        return Advice(
            cause,
            f"Make the target and the source `.{wider}()`, and convert back once at the end.",
            fix,
        )

    return afterwards


@rule(
    "scatter_reduce index_reduce",
    INDEX_ADD,
    MARKS + "torch.zeros(1).scatter_reduce(0, ids, marks, 'mean')",
    MARKS + "torch.zeros(1).scatter_reduce(0, ids, marks, 'amax')",
)
def blank_target_joins_the_reduction(c: Call) -> Answer:
    """`include_self` lets a blank target skew a reduction."""
    if c.include_self is not None or c.reduce == "sum":
        return None
    start = c.input.detach()
    blank = start.flatten()[0].item()
    if (start != blank).any() or (blank != 0 and c.reduce != "mean"):
        return None
    without = getattr(start, c.op)(c.dim, c.index, c.source.detach(), c.reduce, include_self=False)

    def afterwards() -> Advice | None:
        skewed = ~torch.isclose(c.result.detach(), without, equal_nan=True)
        if not skewed.any():
            return None
        cause = (
            f"The {blank:g} that {c['input']} started with took part in the {c.reduce!r}. One "
            f"result is {c.result[skewed][0].item():g}, and the values alone give "
            f"{without[skewed][0].item():g}."
        )
        return Advice(cause, "Pass `include_self=False`.", change(include_self="False"))

    return afterwards
