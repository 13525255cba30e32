"""Split cells into top-level statements, and see which names each one binds and uses."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

#: Magics that run their body as ordinary code.
TRANSPARENT = {"explain", "time", "capture", "prun"}
#: Where a cell that does not compile is cut, so that one typo spoils one definition.
STARTS = re.compile(r"^(?=(?:def|class|import|from) |@|\w+ *=)", re.M)
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda, ast.comprehension)
CERTAIN = (*FUNCTIONS, ast.ClassDef, ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom)


@dataclass(frozen=True, eq=False)
class Statement:
    code: str
    binds: frozenset[str]
    #: The same for two statements that differ only in layout and comments.
    form: str = ""
    #: Whether it is sure to replace what its names held before.
    replaces: bool = True
    #: Names whose value it may alter, as `table[0] = 1` and `table.append(1)` do.
    alters: frozenset[str] = frozenset()
    #: Names read as it runs, and names read by the functions that it defines.
    reads: frozenset[str] = frozenset()
    reads_later: frozenset[str] = frozenset()
    #: Global names that the function it defines binds or alters when it is called.
    sets_later: frozenset[str] = frozenset()
    #: The functions that it calls only for their effects.
    calls: frozenset[str] = frozenset()
    is_import: bool = False
    is_stub: bool = False
    #: Whether it could bind a function, unlike `channel = 0` or `for channel in image:`.
    may_define: bool = True
    #: For `%%writefile`, the file's name. `code` is then its text.
    writes: str = ""
    syntax_error: str = ""


def statements(cells: Iterable[str]) -> list[Statement]:
    joined: list[str] = []
    with warnings.catch_warnings(action="ignore"):
        for cell in cells:
            # A cell that was split inside a function.
            indented = cell.lstrip("\n").startswith((" ", "\t"))
            if indented and joined and not _error(f"{joined[-1]}\n{cell}"):
                joined[-1] += f"\n{cell}"
            else:
                joined.append(cell)
        return [each for cell in joined for each in _of_cell(cell)]


def _error(code: str) -> str:
    try:
        compile(code, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except UNPARSABLE as error:
        line = (getattr(error, "text", None) or "").strip()[:200]
        return f"{getattr(error, 'msg', error)}" + (f", in `{line}`" if line else "")
    return ""


def _without_magics(code: str) -> str:
    try:
        return TransformerManager().transform_cell(code) if _error(code) else code
    except (*UNPARSABLE, RuntimeError):
        return code


def _of_cell(cell: str, may_cut: bool = True) -> Iterator[Statement]:
    code = _without_magics(cell)
    if not (error := _error(code)):
        lines = code.split("\n")
        for node in ast.parse(code).body:
            yield from _of_node(node, code, lines)
    elif may_cut:
        for piece in STARTS.split(cell):
            whole = _error(_without_magics(piece)) and _before_the_damage(piece)
            yield from _of_cell(whole or piece, may_cut=False)
    else:
        names = re.findall(r"^\s*def\s+(\w+)", cell, re.M)
        yield Statement(cell, frozenset(names), syntax_error=error)


def _before_the_damage(piece: str) -> str:
    """A whole function that is followed, at the margin, by a line that does not compile."""
    margin = re.search(r"\n(?=[^\s#)])", piece)
    start = piece[: margin.start()] if margin else ""
    return start if start.startswith("def ") and not _error(start) else ""


def _of_magic(magic: str = "", line: str = "", body: str = "") -> Iterator[Statement]:
    module = re.search(r"(\w+)\.py\b", line)
    if magic in TRANSPARENT:
        yield from _of_cell(body or line)
    elif magic == "run" and module:
        yield from _of_cell(f"from {module[1]} import *")
    elif magic == "writefile" and module:
        yield Statement(body, frozenset(), writes=module[0])


def _of_node(node: ast.stmt, code: str, lines: list[str]) -> Iterator[Statement]:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(_, "run_cell_magic" | "run_line_magic"), arguments)):
            yield from _of_magic(*(str(getattr(each, "value", "")) for each in arguments[:3]))
            return
        case ast.FunctionDef(decorator_list=[first, *_]) | ast.ClassDef(decorator_list=[first, *_]):
            text = "\n".join(lines[first.lineno - 1 : node.end_lineno])
        case _:
            text = ast.get_source_segment(code, node) or ""
    try:
        table, form = symtable.symtable(text, "", "exec"), ast.dump(node)
    except UNPARSABLE:
        return
    own, inner = list(_own_nodes(node)), list(_inner_symbols(table))
    later = frozenset(symbol.get_name() for symbol in inner)
    reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
    sets = {symbol.get_name() for symbol in inner if symbol.is_assigned()}
    yield Statement(
        text,
        frozenset(filter(None, map(_bound, own))),
        form,
        isinstance(node, CERTAIN),
        frozenset(filter(None, map(_altered, own))),
        frozenset(reads if isinstance(node, FUNCTIONS) else reads | later),
        later,
        frozenset(sets | (later & {_altered(each) for each in ast.walk(node)})),
        frozenset(filter(None, map(_called, own))),
        any(isinstance(each, ast.alias) for each in own),
        _is_stub(node),
        any(map(_may_define, own)),
    )


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and what is in it, except inside a scope of its own."""
    yield node
    if not isinstance(node, SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def _inner_symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    for child in table.get_children():
        yield from (symbol for symbol in child.get_symbols() if symbol.is_global())
        yield from _inner_symbols(child)


def _bound(node: ast.AST) -> str:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name.partition(".")[0]
    return ""


def _altered(node: ast.AST) -> str:
    match node:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            base: ast.AST = node
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            base = method
        case _:
            return ""
    while isinstance(base, ast.Subscript | ast.Attribute):
        base = base.value
    return base.id if isinstance(base, ast.Name) else ""


def _called(node: ast.AST) -> str:
    match node:
        case ast.Expr(ast.Call(ast.Name(name))):
            return name
    return ""


def _may_define(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute | ast.Call | ast.IfExp)
    return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.alias)


def _is_stub(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(body=[*_, ast.Raise(ast.Name(name) | ast.Call(ast.Name(name)))]):
            returns = any(isinstance(each, ast.Return) for each in ast.walk(node))
            return name == "NotImplementedError" and not returns
    return False
