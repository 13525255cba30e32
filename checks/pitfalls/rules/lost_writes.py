"""Silent traps in which a write or a result is lost."""

import ast

from torch import Tensor

from checks.pitfalls.call import WRITES, Call
from checks.pitfalls.fixes import Fix, instead
from checks.pitfalls.indices import parts, sizes
from checks.pitfalls.rule import INDEX_ADD, VIEWS, Advice, Answer, rule
from checks.runtime.tensors import shares_memory

MAY_COPY = (
    *("getitem", "index_select", "gather", "masked_select", "take_along_dim", "take"),
    *("reshape", "flatten", "ravel", "contiguous", "flip", "fliplr", "flipud", "rot90"),
)
# These copy too, and are also the usual first step towards a new tensor: `x.float().div_(255)`.
REMAKES = (
    *("to", "type", "type_as", "cpu", "cuda", "float", "double", "half", "bfloat16"),
    *("long", "int", "short", "char", "byte", "bool", "roll", "repeat", "tile"),
)
ONLY_RETURN = ("pad", "interpolate", "cat", "stack", "slice_scatter", "where", "roll", "flip")
X = "x = torch.arange(6).reshape(3, 2)\nkeep = torch.tensor([True, False, True])\n"
VOTES = "votes = torch.zeros(3)\nids = torch.tensor([2, 0, 2])\n"


@rule(WRITES, VIEWS, X + "x[keep][:, 1] = 9", X + "x[1:][:, 1] = 9")
def write_goes_into_a_copy(c: Call) -> Answer:
    """A write lands in a temporary copy."""
    statement = c.site.statement
    if not (c.in_place and c.earlier and "input" in c.nodes):
        return None
    if c.op != "setitem" and not (
        isinstance(statement, ast.Expr) and statement.value is c.site.node
    ):
        return None
    is_shown = c.site.is_last and c.op not in ("setitem", "zero", "fill", "copy")
    copying = MAY_COPY if is_shown else MAY_COPY + REMAKES
    for read in c.earlier:
        copied = read.op in copying and not shares_memory(read.result, read.input)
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
                "Write with one pair of brackets, or keep the copy and assign it back."
                if read.op not in REMAKES
                else "Write to the original, or keep the copy under a name and use that.",
                _in_one_step(c, read),
            )
    return None


def _in_one_step(c: Call, read: Call) -> Fix | None:
    if read.op != "getitem" or read.site.node is not c.nodes["input"] or "source" not in c.nodes:
        return None
    c.borrow("whole", read, "input")
    c.borrow("chosen", read, "index")
    if c.op != "setitem":
        plain = len(c.args) == 2 and not c.kwargs
        return instead(f"whole[chosen] = whole[chosen].{c.name}(source)") if plain else None
    rest = parts(c)
    keeps_rows = len(rest) > 1 and isinstance(rest[0].value, slice) and rest[0].value == slice(None)
    basic = all(isinstance(part.value, int | slice) for part in rest)
    if keeps_rows and basic and "index1" not in read.values and read.result.ndim == read.input.ndim:
        return instead(f"whole[chosen, {sizes(part.key for part in rest[1:])}] = source")
    return instead("picked = whole[chosen]; picked[index] = source; whole[chosen] = picked")


def _loop_over(c: Call) -> tuple[ast.For, str] | None:
    """The `for` that runs over the call's result, and the name that it gives to each row."""
    match c.site.parents:
        case (ast.For(target=ast.Name(id=name)) as loop, *_):
            return loop, name
        case (
            ast.Call(func=ast.Name(id="enumerate" | "zip" as function), args=args),
            ast.For(target=ast.Tuple(elts=names)) as loop,
            *_,
        ):
            pairs = zip(args, names[function == "enumerate" :])
            row = next((target for given, target in pairs if given is c.site.node), None)
            return (loop, row.id) if isinstance(row, ast.Name) else None
    return None


def _writes_to(statement: ast.AST, name: str) -> bool:
    match statement:
        case ast.AugAssign(target=target) | ast.Assign(targets=[ast.Subscript() as target]):
            pass
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr=method))):
            if not method.endswith("_"):
                return False
        case _:
            return False
    while isinstance(target, ast.Subscript):
        target = target.value
    return isinstance(target, ast.Name) and target.id == name


@rule(
    " ".join(MAY_COPY + REMAKES),
    VIEWS,
    X + "for row in x[keep]:\n    row.zero_()",
    X + "for row in x[1:]:\n    row.zero_()",
)
def loop_writes_into_a_copy(c: Call) -> Answer:
    """A loop writes into the rows of a temporary copy."""
    if not (found := _loop_over(c)):
        return None
    loop, name = found
    writes = [
        node for node in ast.walk(loop) if isinstance(node, ast.stmt) and _writes_to(node, name)
    ]
    if not writes:
        return None
    first = min(write.lineno for write in writes)
    tests = [n.test for n in ast.walk(loop) if isinstance(n, ast.If) and n.lineno <= first]
    harmless = {node for each in (*writes, *tests, loop.target) for node in ast.walk(each)}
    # A row that is read anywhere else may be wanted for its new values.
    for node in ast.walk(c.site.parents[-1]):
        is_row = isinstance(node, ast.Name) and node.id == name and node.lineno >= loop.lineno
        if is_row and node not in harmless:
            return None
    cause = (
        f"`{ast.unparse(c.site.node or ast.Pass())}` is a copy, so each `{name}` is a row of a "
        f"temporary. The write on line {first} lands there, and {c['input']} does not change."
    )
    advice = Advice(cause, "Loop over the positions and write through them, or assign all at once.")
    return lambda: advice if len(c.result) and not shares_memory(c.result, c.input) else None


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
    if not isinstance(c.site.node, ast.Call):
        return None
    has_twin = hasattr(Tensor, f"{c.name}_")
    if not c.nodes or c.out is not None or c.inplace or not (has_twin or c.op in ONLY_RETURN):
        return None
    changed = f"{c['input']} does not change" if "input" in c.values else "its inputs do not change"
    cause = f"`{c.name}` returns a new tensor, and this line does not keep it, so {changed}."
    twin = instead(f"input.{c.name}_({c.after_the_input()})") if has_twin else None
    return Advice(cause, "Assign the result to a name.", twin)
