"""Silent traps in which one write names a position more than once."""

import ast

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, instead
from checks.pitfalls.indices import parts, sizes
from checks.pitfalls.rule import INDEX_ADD, Advice, Answer, rule
from checks.pitfalls.updates import Update, reads_its_target, update_in
from checks.runtime.tensors import matching

VOTES = "votes = torch.zeros(3)\nids = torch.tensor([2, 0, 2])\n"
ODDS = "odds = torch.ones(3)\nids = torch.tensor([2, 0, 2])\n"
BEST = (
    "best, score = torch.zeros(3), torch.tensor([9.0, 4.0, 5.0])\nids = torch.tensor([2, 0, 2])\n"
)


def _repeated(c: Call) -> str | None:
    """Words for a position that the brackets name more than once."""
    picks = [part for part in parts(c) if part.is_positions and part.value.ndim]
    if not picks or any(part.is_mask for part in parts(c)):
        return None
    keys = sum(
        p.value.to(c.input.device) % c.input.shape[p.dim] * c.input.shape[p.dim + 1 :].numel()
        for p in picks
    )
    _, which, counts = torch.as_tensor(keys).unique(return_inverse=True, return_counts=True)
    if not counts.numel() or counts.max() == 1:
        return None
    at = which == counts.argmax()
    position = [int(p.value.to(at.device).expand_as(at)[at][0]) for p in picks]
    names = " with ".join(c[part.key] for part in picks) if "index0" in c.nodes else c["index"]
    place = position[0] if len(picks) == 1 else tuple(position)
    return f"{names} repeats position {place} ({int(counts.max())} times)"


def _differs_from(c: Call, start: Tensor, values: Tensor, reduce: str) -> bool:
    """Whether, at a repeated position, a value written is not the reduction of all of `values`."""
    numbered = torch.arange(c.input.numel(), device=c.input.device).view(c.input.shape)
    _, which, counts = numbered[c.index].flatten().unique(return_inverse=True, return_counts=True)
    start, values, written = (
        each.detach().to(c.input).expand(numbered[c.index].shape).flatten()
        for each in (start, values, c.source)
    )
    whole = start.new_empty(len(counts)).scatter(0, which, start)
    whole = whole.scatter_reduce(0, which, values, reduce)
    return not matching(whole[which], written)[counts[which].cpu() > 1].all()


def _lost_update(c: Call, *reductions: str) -> tuple[Update, str] | None:
    """The update and words for its repeat, if taking every repeat would give something else."""
    update = update_in(c)
    if update is None or update.reduce not in reductions or not (repeat := _repeated(c)):
        return None
    operand = torch.as_tensor(update.operand)
    if not _differs_from(c, c.input.detach()[c.index], operand, update.reduce):
        return None
    c.values["amount"], c.nodes["amount"] = update.amount, update.node
    return update, repeat


def _operand(c: Call, update: Update, whole: bool) -> str:
    """Code for the operand as a tensor of the target's dtype, and if `whole`, of full shape."""
    fits = isinstance(update.operand, Tensor) and update.operand.dtype == c.input.dtype
    value = update.code if fits else f"torch.as_tensor({update.code}).to(input)"
    if not whole or (fits and update.amount.shape == c.source.shape):
        return value
    return f"({value}).expand({sizes(c.source.shape)})"


def _as_tensor(c: Call, key: str) -> str:
    return key if isinstance(c.values[key], Tensor) else f"torch.tensor({key})"


def _by_slice(c: Call, update: Update, when: str = "") -> Fix | None:
    """The reduction along one dimension, if the brackets pick along only one."""
    picks = [part for part in parts(c) if isinstance(part.value, Tensor)]
    others = [part.value for part in parts(c) if not isinstance(part.value, Tensor)]
    if len(picks) != 1 or not all(each is Ellipsis or each == slice(None) for each in others):
        return None
    given = sizes([picks[0].dim, _as_tensor(c, picks[0].key), _operand(c, update, whole=True)])
    if update.reduce == "sum":
        return instead(f"input.index_add_({given})", when)
    method = "scatter_reduce_" if c.input.ndim == 1 else "index_reduce_"
    # The old values take part on purpose, and the fix says so.
    return instead(f"input.{method}({given}, {update.reduce!r}, include_self=True)", when)


@rule("setitem", INDEX_ADD, VOTES + "votes[ids] += 1", VOTES + "votes[ids[:2]] += 1")
def repeats_are_added_once(c: Call) -> Answer:
    """`+=` through brackets counts a repeated index once."""
    if not (found := _lost_update(c, "sum")):
        return None
    update, repeat = found
    cause = (
        f"{repeat}, and only one of those additions is kept: brackets read once, add once and "
        "write once."
    )
    if all(isinstance(part.value, Tensor | int) for part in parts(c)):
        keys = sizes(_as_tensor(c, part.key) for part in parts(c))
        keys = f"({keys},)" if "index0" in c.nodes else "index"
        code = f"input.index_put_({keys}, {_operand(c, update, whole=False)}, accumulate=True)"
        return Advice(cause, "Use `index_add_`.", instead(code))
    remedy = "Use `index_add_`, or `index_put_` with `accumulate=True`."
    return Advice(cause, remedy, _by_slice(c, update))


@rule("setitem", INDEX_ADD, ODDS + "odds[ids] *= 2", ODDS + "odds[ids.unique()] *= 2")
def repeats_are_multiplied_once(c: Call) -> Answer:
    """`*=` through brackets counts a repeated index once."""
    if not (found := _lost_update(c, "prod")):
        return None
    # Spelt out, with one new value for each position, it reads as a plain assignment.
    is_plain = isinstance(c.site.statement, ast.Assign)
    if is_plain and not _differs_from(c, c.source, c.source, "amax"):
        return None
    update, repeat = found
    cause = (
        f"{repeat}, and only one of those factors is applied: brackets read once, multiply once "
        "and write once."
    )
    return Advice(
        cause,
        "Use `scatter_reduce_` with 'prod' if each should count, or else remove the repeats first.",
        _by_slice(c, update, "if each should count; else remove the repeats first"),
    )


@rule(
    "setitem",
    INDEX_ADD,
    BEST + "best[ids] = torch.maximum(best[ids], score)",
    BEST + "best[ids[:2]] = torch.maximum(best[ids[:2]], score[:2])",
)
def repeats_are_not_compared(c: Call) -> Answer:
    """A maximum or minimum through brackets misses a repeated index."""
    if not (found := _lost_update(c, "amax", "amin")):
        return None
    update, repeat = found
    cause = (
        f"{repeat}. Each new value is compared with the old one and not with the others, so the "
        f"one that is kept need not be the {'largest' if update.reduce == 'amax' else 'smallest'}."
    )
    return Advice(cause, f"Use `scatter_reduce_` with {update.reduce!r}.", _by_slice(c, update))


def _extremes(c: Call) -> list[Fix]:
    """Integers are often positions, of which the first or the last is wanted."""
    if c.op != "scatter" or c.source.is_floating_point():
        return []
    call = f"input.scatter_reduce{'_' * c.in_place}(dim, index, source, %r, include_self=False)"
    return [instead(call % "amin", "to keep the least"), instead(call % "amax", "the greatest")]


@rule(
    "setitem index_put scatter index_copy",
    INDEX_ADD,
    VOTES + "votes[ids] = torch.tensor([1.0, 2.0, 3.0])",
    VOTES + "votes[ids] = torch.tensor([1.0, 2.0, 1.0])",
)
def repeats_overwrite_each_other(c: Call) -> Answer:
    """Different values are written to one position."""
    if not isinstance(c.source, Tensor) or c.source.numel() < 2 or c.accumulate or c.reduce:
        return None
    by_brackets = c.op in ("setitem", "index_put")
    is_spelt_out = "source" in c.nodes or isinstance(c.site.statement, ast.AugAssign)
    if by_brackets and not (is_spelt_out and any(p.is_positions for p in parts(c))):
        return None
    if update_in(c):
        return None

    def afterwards() -> Advice | None:
        after = (c.input if c.in_place else c.result).detach()
        if not after.numel() or not (by_brackets or c.index.numel()):
            return None
        if by_brackets:
            kept, sent = after[tuple(c.index) if c.op == "index_put" else c.index], c.source
        elif c.op == "scatter":
            kept, sent = after.gather(c.dim, c.index), c.source[tuple(map(slice, c.index.shape))]
        else:
            kept, sent = after.index_select(c.dim, c.index), c.source
        kept, sent = torch.broadcast_tensors(kept, sent.detach().to(kept))
        lost = ~matching(kept, sent)
        repeat = lost.any() and (
            _repeated(c) if by_brackets else f"{c['index']} names a position more than once"
        )
        if not repeat:
            return None
        cause = (
            f"{repeat}, with different values. {sent[lost][0].item():g} was overwritten by "
            f"{kept[lost][0].item():g}, and which one survives is not defined."
        )
        if c.op == "setitem" and reads_its_target(c):
            # Accumulating these values would count the old one again.
            return Advice(cause, "Combine the repeats first, with `scatter_reduce` for example.")
        twin = {"scatter": "scatter_add", "index_copy": "index_add"}.get(c.op, "index_put")
        given = "dim, index, source"
        if by_brackets:
            given = f"({sizes(part.key for part in parts(c))},), source, accumulate=True"
        code = f"input.{twin}{'_' * c.in_place}({given})"
        return Advice(
            cause,
            "Accumulate if they should add up, or else remove the repeats first.",
            instead(code, "if they should add up; else remove the repeats first"),
            *_extremes(c),
        )

    return afterwards
