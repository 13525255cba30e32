"""Silent traps in which a write is lost, or reads something already overwritten."""

import ast
from weakref import ref

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, change, instead
from checks.pitfalls.indices import parts, reads_what_it_writes, sizes
from checks.pitfalls.rule import INDEX_ADD, VIEWS, Advice, Answer, rule
from checks.running.tensors import matching, shares_memory

MAY_COPY = (
    "getitem",
    "index_select",
    "gather",
    "masked_select",
    "take_along_dim",
    "reshape",
    "flatten",
    "contiguous",
)
ONLY_RETURN = ("pad", "interpolate", "cat", "stack", "slice_scatter", "where", "roll", "flip")
X = "x = torch.arange(6).reshape(3, 2)\nkeep = torch.tensor([True, False, True])\n"
VOTES = "votes = torch.zeros(3)\nids = torch.tensor([2, 0, 2])\n"


def _written_view(c: Call) -> Tensor | None:
    """What a write goes into, if that is a view."""
    if c.op != "setitem":
        return c.input if c.in_place else None
    copies = any(isinstance(part.value, Tensor) and part.value.ndim for part in parts(c))
    return None if copies else c.input.detach()[c.index]


@rule("", VIEWS, X + "x[keep][:, 1] = 9", X + "x[1:][:, 1] = 9")
def write_goes_into_a_copy(c: Call) -> Answer:
    """A write lands in a temporary copy."""
    statement = c.site.statement
    if not (c.in_place and c.earlier and "input" in c.nodes):
        return None
    if c.op != "setitem" and not (
        isinstance(statement, ast.Expr) and statement.value is c.site.node
    ):
        return None
    for read in c.earlier:
        copied = read.op in MAY_COPY and not shares_memory(read.result, read.input)
        if (
            copied
            and any(node is read.site.node for node in ast.walk(c.nodes["input"]))
            and shares_memory(read.result, c.input)
        ):
            cause = (
                f"`{ast.unparse(read.site.node or ast.Pass())}` is a copy, so the write lands in "
                f"a temporary and {read['input']} does not change."
            )
            return Advice(
                cause,
                "Write with one pair of brackets, or keep the copy and assign it back.",
                _in_one_step(c, read),
            )
    return None


def _in_one_step(c: Call, read: Call) -> Fix | None:
    if read.op != "getitem" or read.site.node is not c.nodes["input"] or "source" not in c.nodes:
        return None
    c.values.update(whole=read.input, chosen=read.index)
    c.nodes.update(whole=read.nodes["input"], chosen=read.nodes["index"])
    if c.op != "setitem":
        plain = len(c.args) == 2 and not c.kwargs
        return instead(f"whole[chosen] = whole[chosen].{c.name}(source)") if plain else None
    rest = parts(c)
    keeps_rows = len(rest) > 1 and isinstance(rest[0].value, slice) and rest[0].value == slice(None)
    basic = all(isinstance(part.value, int | slice) for part in rest)
    if keeps_rows and basic and "index1" not in read.values and read.result.ndim == read.input.ndim:
        return instead(f"whole[chosen, {sizes(part.key for part in rest[1:])}] = source")
    return instead("picked = whole[chosen]; picked[index] = source; whole[chosen] = picked")


@rule(
    "setitem", VIEWS, X + "x[0], x[2] = x[2], x[0]", X + "x[0], x[2] = x[2].clone(), x[0].clone()"
)
def swap_reads_a_view(c: Call) -> Answer:
    """A swap through views loses one side."""
    is_alias = isinstance(c.source, Tensor) and c.source._base is not None
    target = _written_view(c) if is_alias or "swap" in c.memory else None
    previous = c.memory.pop("swap", None)
    if target is None or not isinstance(c.source, Tensor):
        return None
    here, there = (
        (ref(t.untyped_storage()), t.storage_offset(), t.shape, t.stride())
        for t in (target, c.source)
    )
    if previous != (there, here):
        if not torch.equal(target, c.source):
            c.memory["swap"] = here, there
        return None
    cause = (
        f"{c['source']} is a view, not a saved value. The write before this one has already "
        "changed it, so both places end up the same and one value is lost."
    )
    value = getattr(c.site.statement, "value", None)
    if (
        isinstance(value, ast.Tuple)
        and len(value.elts) == 2
        and len(reads := [e for e in c.earlier if e.op == "getitem"][-2:]) == 2
    ):
        c.values.update(first=reads[0].result, second=reads[1].result)
        c.nodes.update(first=value.elts[0], second=value.elts[1])
        return Advice(
            cause,
            "`clone()` both values first.",
            instead("second, first = first.clone(), second.clone()"),
        )
    return Advice(cause, "`clone()` the value at the point where you put it aside.")


@rule(
    "setitem copy add sub mul div",
    VIEWS,
    "x = torch.arange(8).reshape(2, 4)\nx[:, 1:] = x[:, :-1]",
    "x = torch.arange(8).reshape(2, 4)\nx[:, 2:] = x[:, :2]",
)
def source_overlaps_the_target(c: Call) -> Answer:
    """The source of a write overlaps its target."""
    if not (c.in_place and isinstance(c.source, Tensor) and shares_memory(c.input, c.source)):
        return None
    target = _written_view(c)
    if target is None or not reads_what_it_writes(target, c.source, c.op in ("setitem", "copy")):
        return None
    cause = (
        f"{c['source']} overlaps the part being written, so elements may be overwritten before "
        "they are read. The result is undefined, even where it looks right."
    )
    return Advice(cause, "Copy the source first, with `clone()`.", change(source="source.clone()"))


def _repeated(c: Call) -> str | None:
    """Words for a position that the brackets name more than once."""
    picks = [part for part in parts(c) if part.is_positions and part.value.ndim]
    if not picks or any(part.is_mask for part in parts(c)):
        return None
    keys = sum(
        p.value.to(c.input.device) % c.input.shape[p.dim] * c.input.shape[p.dim + 1 :].numel()
        for p in picks
    )
    distinct, which, counts = torch.as_tensor(keys).unique(return_inverse=True, return_counts=True)
    if not counts.numel() or counts.max() == 1:
        return None
    at = which == counts.argmax()
    position = [int(p.value.to(at.device).expand_as(at)[at][0]) for p in picks]
    names = " with ".join(c[part.key] for part in picks)
    place = position[0] if len(picks) == 1 else tuple(position)
    return f"{names} repeats position {place} ({int(counts.max())} times)"


@rule("setitem", INDEX_ADD, VOTES + "votes[ids] += 1", VOTES + "votes[ids[:2]] += 1")
def repeats_are_added_once(c: Call) -> Answer:
    """`+=` through brackets counts a repeated index once."""
    statement, target = c.site.statement, ast.unparse(c.site.node or ast.Pass())
    step = statement.value if isinstance(statement, ast.Assign) else statement
    if not (
        isinstance(step, ast.AugAssign | ast.BinOp)
        and isinstance(step.op, ast.Add | ast.Sub)
        and c.earlier
    ):
        return None
    if isinstance(step, ast.BinOp) and ast.unparse(step.left) != target:
        return None
    amount = c.earlier[-1].source
    if not torch.as_tensor(amount).any() or not (repeat := _repeated(c)):
        return None
    cause = (
        f"{repeat}, and only one of those additions is kept: brackets read once, add once and "
        "write once."
    )
    c.values["amount"], c.nodes["amount"] = (
        amount,
        step.right if isinstance(step, ast.BinOp) else step.value,
    )
    fits = isinstance(amount, Tensor) and amount.dtype == c.input.dtype
    value = "-" * isinstance(step.op, ast.Sub) + "amount"
    value = value if fits else f"torch.as_tensor({value}).to(input)"
    found = parts(c)
    keys = [
        p.key if isinstance(c.values[p.key], Tensor) else f"torch.tensor({p.key})" for p in found
    ]
    if all(isinstance(part.value, Tensor | int) for part in found):
        return Advice(
            cause,
            "Use `index_add_`.",
            instead(f"input.index_put_(({sizes(keys)},), {value}, accumulate=True)"),
        )
    picks = [(key, part) for key, part in zip(keys, found) if isinstance(part.value, Tensor)]
    whole = len(picks) == 1 and all(
        p.value is Ellipsis or p.value == slice(None) for p in found if p is not picks[0][1]
    )
    spread = (
        value
        if fits and amount.shape == c.source.shape
        else f"({value}).expand({sizes(c.source.shape)})"
    )
    fix = (
        instead(f"input.index_add_({picks[0][1].dim}, {picks[0][0]}, {spread})") if whole else None
    )
    return Advice(cause, "Use `index_add_`, or `index_put_` with `accumulate=True`.", fix)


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
    if by_brackets and (
        "source" not in c.nodes or "amount" in c.values or not any(p.is_positions for p in parts(c))
    ):
        return None

    def afterwards() -> Advice | None:
        after = (c.input if c.in_place else c.result).detach()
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
        twin = {"scatter": "scatter_add", "index_copy": "index_add"}.get(c.op, "index_put")
        given = "dim, index, source"
        if by_brackets:
            given = f"({sizes(part.key for part in parts(c))},), source, accumulate=True"
        code = f"input.{twin}{'_' * c.in_place}({given})"
        return Advice(
            cause,
            "Accumulate if they should add up, or else remove the repeats first.",
            instead(code, "if they should add up; else remove the repeats first"),
        )

    return afterwards


@rule(
    "",
    INDEX_ADD,
    VOTES + "votes.index_add(0, ids, torch.ones(3))\nvotes",
    VOTES + "votes.index_add(0, ids, torch.ones(3))",
)
def result_is_thrown_away(c: Call) -> Answer:
    """The result of a call without `_` is thrown away."""
    statement = c.site.statement
    if (
        c.in_place
        or c.site.is_last
        or not (isinstance(statement, ast.Expr) and statement.value is c.site.node)
    ):
        return None
    has_twin = hasattr(Tensor, f"{c.name}_")
    if not c.nodes or c.out is not None or c.inplace or not (has_twin or c.op in ONLY_RETURN):
        return None
    changed = f"{c['input']} does not change" if "input" in c.values else "its inputs do not change"
    cause = f"`{c.name}` returns a new tensor, and this line does not keep it, so {changed}."
    twin = instead(f"input.{c.name}_({c.after_the_input()})") if has_twin else None
    return Advice(cause, "Assign the result to a name.", twin)
