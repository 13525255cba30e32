"""Find which global names a top-level statement binds, changes and reads, without running it."""

import ast
import symtable
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

#: What Python may raise when it parses or compiles bad code.
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
#: Names that are bound inside these nodes are not global.
_SCOPE_NODES = (*_FUNCTION_NODES, ast.ClassDef, ast.Lambda, ast.comprehension)
#: These statements always bind their names, unlike an `if` or a loop.
_UNCONDITIONAL_NODES = (
    *_FUNCTION_NODES,
    ast.ClassDef,
    ast.Assign,
    ast.AnnAssign,
    ast.Import,
    ast.ImportFrom,
)


@dataclass(frozen=True, eq=False)
class Statement:
    """One top-level statement, and what it does with global names."""

    code: str
    #: The names that it assigns, defines or imports.
    binds: frozenset[str]
    #: A dump of its syntax tree. Layout and comments do not affect this.
    ast_dump: str = ""
    #: Whether it is sure to replace the earlier values of the names that it binds.
    always_binds: bool = True
    #: The names whose values it may change in place, as `table[0] = 1` and `table.append(1)` do.
    alters: frozenset[str] = frozenset()
    #: The names that it reads as it runs.
    reads: frozenset[str] = frozenset()
    #: If it defines a function, the global names that the function reads when it is called.
    reads_later: frozenset[str] = frozenset()
    is_import: bool = False
    #: Whether it defines a function that ends in `raise NotImplementedError`, and has no `return`.
    is_stub: bool = False
    #: Whether it could bind a name to a function, unlike `channel = 0` or `for channel in image:`.
    may_define_function: bool = True
    syntax_error: str = ""


def analyse_statement(node: ast.stmt, lines: list[bytes]) -> Statement:
    """Analyse one top-level statement.

    `lines` is the source that `node` was parsed from, in UTF-8, since a node's columns count bytes.
    """
    code = _source_of(node, lines)
    table = symtable.symtable(code, "", "exec")
    ast_dump = ast.dump(node)
    top_level = list(_top_level_nodes(node))

    reads_later = frozenset(symbol.get_name() for symbol in _globals_in_nested_scopes(table))

    reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
    if not isinstance(node, _FUNCTION_NODES):
        # Any other nested scope, such as a class body or a comprehension, may run at once.
        reads |= reads_later
    return Statement(
        code=code,
        binds=_collect_names(_name_bound_by, top_level),
        ast_dump=ast_dump,
        always_binds=isinstance(node, _UNCONDITIONAL_NODES),
        alters=_collect_names(_name_altered_by, top_level),
        reads=frozenset(reads),
        reads_later=reads_later,
        is_import=any(isinstance(part, ast.alias) for part in top_level),
        is_stub=_defines_a_stub(node),
        may_define_function=any(map(_may_bind_a_function, top_level)),
    )


def with_dependencies(
    roots: Iterable[Statement],
    names: Iterable[str],
    statements: Sequence[Statement],
    constants: Iterable[str] = (),
) -> set[Statement]:
    """Return `roots`, and each statement that binds or changes `names` or what those read.

    A statement that only seems to change one of `constants` is left out.
    """
    # A call such as `torch.manual_seed(0)` only looks like a change to the name `torch`.
    imported = {name for each in statements if each.is_import for name in each.binds}
    unchanging = imported.union(constants)
    sources = defaultdict(list)
    for statement in statements:
        for name in statement.binds | (statement.alters - unchanging):
            sources[name].append(statement)

    found: set[Statement] = set()
    pending = [*roots, *(each for name in names for each in sources.pop(name, ()))]
    while pending:
        statement = pending.pop()
        if statement not in found:
            found.add(statement)
            for name in statement.reads | statement.reads_later:
                pending += sources.pop(name, ())
    return found


def _source_of(node: ast.stmt, lines: list[bytes]) -> str:
    """Cut the code of `node` out of `lines`, together with its decorators."""
    decorators = getattr(node, "decorator_list", None)
    first_line = decorators[0].lineno if decorators else node.lineno
    own_lines = lines[first_line - 1 : node.end_lineno]
    own_lines[-1] = own_lines[-1][: node.end_col_offset]
    return b"\n".join(own_lines)[node.col_offset :].decode()


def _top_level_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and its descendants, without entering a function or another nested scope."""
    yield node
    if not isinstance(node, _SCOPE_NODES):
        for child in ast.iter_child_nodes(node):
            yield from _top_level_nodes(child)


def _globals_in_nested_scopes(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    for child in table.get_children():
        yield from (symbol for symbol in child.get_symbols() if symbol.is_global())
        yield from _globals_in_nested_scopes(child)


def _collect_names(
    name_of: Callable[[ast.AST], str | None], nodes: Iterable[ast.AST]
) -> frozenset[str]:
    return frozenset(name for name in map(name_of, nodes) if name)


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.ClassDef(name):
            return name
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name.partition(".")[0]
    return None


def _name_altered_by(node: ast.AST) -> str | None:
    """Return `x` for the target of `x[0] = 1` or `x.a = 1`, or for the statement `x.append(1)`."""
    match node:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            base: ast.AST = node
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            base = method
        case _:
            return None
    while isinstance(base, ast.Subscript | ast.Attribute):
        base = base.value
    return base.id if isinstance(base, ast.Name) else None


def _may_bind_a_function(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute | ast.Call | ast.IfExp)
    return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.alias)


def _defines_a_stub(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(body=[*_, ast.Raise(ast.Name(error) | ast.Call(ast.Name(error)))]):
            has_return = any(isinstance(part, ast.Return) for part in ast.walk(node))
            return error == "NotImplementedError" and not has_return
    return False
