"""Which names a top-level statement binds and uses."""

import ast
import symtable
from collections.abc import Iterator
from dataclasses import dataclass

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


def statement_of(node: ast.stmt, lines: list[bytes]) -> Statement:
    """`lines` are the source in UTF-8, which is what a node's columns count."""
    decorators = getattr(node, "decorator_list", None)
    own_lines = lines[(decorators[0] if decorators else node).lineno - 1 : node.end_lineno]
    own_lines[-1] = own_lines[-1][: node.end_col_offset]
    text = b"\n".join(own_lines)[node.col_offset :].decode()
    table, form = symtable.symtable(text, "", "exec"), ast.dump(node)
    own, inner = list(_own_nodes(node)), list(_inner_symbols(table))
    later = frozenset(symbol.get_name() for symbol in inner)
    reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
    sets = {symbol.get_name() for symbol in inner if symbol.is_assigned()}
    return Statement(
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
