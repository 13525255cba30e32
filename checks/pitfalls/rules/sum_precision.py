"""Silent traps in which a sum outgrows the precision of its dtype."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change
from checks.pitfalls.rule import INDEX_ADD, Advice, Answer, rule
from checks.pitfalls.updates import update_in
from checks.runtime.call_site import CallSite
from checks.runtime.formatting import dtype_name
from checks.runtime.tensors import laid_out_like, map_tensors, shares_memory, whole_storage
from checks.runtime.torch_private import version_of

HALVES = (
    "ones = torch.ones(5000, dtype=torch.float16)\nids = torch.zeros(5000, dtype=torch.int64)\n"
)
TOTAL = "total = torch.zeros(2, dtype=torch.bfloat16)\n"
# A total this many of its last digits away has been rounded one way again and again.
DRIFT = 8
# A large total is compared with its exact twin less often: one step in so many, up to a limit.
ELEMENTS_A_STEP, LONGEST_GAP = 4096, 64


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
        or not (c.source.numel() and c.input.numel())
    ):
        return None
    start, floats = (
        c.input.detach().clone() if c.in_place else c.input.detach(),
        c.input.is_floating_point(),
    )

    def again(target: Tensor, source: Tensor) -> Tensor:
        arguments = [source if each is c.source else each for each in c.args[1:]]
        keywords = {key: source if each is c.source else each for key, each in c.kwargs.items()}
        return getattr(Tensor, c.op)(target, *_doubled(arguments), **_doubled(keywords))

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
        # Integers too, since theirs is a total that wraps round.
        wide_start, wide_source = (each.double() for each in _doubled((start, source)))
        exact = again(wide_start, wide_source)
        moved = again(torch.zeros_like(wide_start), wide_source.abs()).abs()
        error = (_doubled(got) - exact).abs()
        wrong = (error > 2 * step * exact.abs()) & (error > 0.01 * moved * floats)
        if not wrong.any():
            return None
        c.memory.setdefault("coarse", {})[c.site.shown] = None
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


@dataclass
class Running:
    """A storage that additions have been made to."""

    site: CallSite
    #: The tensor's version after the last addition. Any other write ends the record.
    version: int
    #: The storage as it would be in float64. It is kept from the second addition on.
    exact: Tensor | None = None
    steps: int = 0
    peak: float = 0.0


def _doubled(value: Any) -> Any:
    """Floats in float64. MPS has none, so everything leaves it for the CPU."""
    moved = map_tensors(lambda t: t.detach().cpu() if t.is_mps else t.detach(), value)
    return map_tensors(lambda t: t.double() if t.is_floating_point() else t, moved)


def _addition(c: Call) -> Callable[[Tensor], Tensor] | None:
    """The call as a function of a float64 target, or None if it does not add."""
    if c.op != "setitem":
        if c.reduce not in (None, "sum") or (c.op == "index_put" and not c.accumulate):
            return None
        method = getattr(Tensor, c.op + "_" * c.in_place)
        args, kwargs = _doubled((c.args[1:], c.kwargs))
        return lambda target: method(target, *args, **kwargs)
    if (update := update_in(c)) is None or update.reduce != "sum":
        return None
    if shares_memory(c.input, c.source):
        # `+=` on a view has added already, and this only writes the view onto itself.
        return lambda target: target

    def through_brackets(target: Tensor) -> Tensor:
        target[_doubled(c.index)] += _doubled(update.operand)
        return target

    return through_brackets


@rule(
    "add sub setitem index_add scatter_add scatter_reduce index_put",
    INDEX_ADD,
    TOTAL + "for _ in range(400):\n    total[0] += 1",
    TOTAL + "for _ in range(200):\n    total[0] += 1",
)
def running_total_drifts(c: Call) -> Answer:
    """A half-precision total is fed in a loop."""
    halves = getattr(c.input, "dtype", None) in (torch.float16, torch.bfloat16)
    if not (halves and c.input.numel()) or (add := _addition(c)) is None:
        return None
    records = c.memory.setdefault("running", WeakKeyDictionary())
    record = records.get(c.input.untyped_storage())
    if record and record.version == version_of(c.input) and (c.in_place or record.site is c.site):
        flat = _doubled(whole_storage(c.input)) if record.exact is None else record.exact
        exact = add(laid_out_like(flat, c.input))
    else:
        record = None

    def afterwards() -> Advice | None:
        got = c.input if c.in_place else c.result
        if got.dtype != c.input.dtype:
            return None
        now = records[got.untyped_storage()] = Running(c.site, version_of(got))
        if record is None:
            return None
        now.exact, now.steps, now.peak = flat, record.steps + 1, record.peak
        if not c.in_place:
            now.exact = _doubled(whole_storage(got))
            laid_out_like(now.exact, got).copy_(exact)
        if now.steps % min(1 + got.numel() // ELEMENTS_A_STEP, LONGEST_GAP):
            return None
        now.peak = max(now.peak, exact.abs().max().item())
        error = (_doubled(got) - exact).abs().flatten()
        if not error.max() > DRIFT * torch.finfo(got.dtype).eps * now.peak:
            return None
        # One call of a statement speaks for it.
        if c.memory.setdefault("coarse", {}).setdefault(c.site.shown, c.site) is not c.site:
            return None
        worst = error.argmax()
        cause = (
            f"{c['input'] if c.nodes else 'the total'} is {dtype_name(got.dtype)}, which rounds "
            "after every addition. One running total "
            f"had come to {got.detach().flatten()[worst].item():.5g} when it should have been "
            f"about {exact.flatten()[worst].item():.5g}."
        )
        return Advice(cause, "Keep the total in float32, and convert it once after the loop.")

    return afterwards
