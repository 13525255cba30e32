"""The piece of source code that a frame is running."""

import ast
import linecache
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType

KINDS = (ast.Call, ast.Subscript, ast.Attribute, ast.AugAssign, ast.BinOp, ast.Compare)


@dataclass(frozen=True, eq=False)
class Site:
    line: int
    #: The call, brackets or `+=` being run. None where the source is not to be had.
    node: ast.AST | None = None
    #: The one-line statement around it. None in the head of an `if`, a `for` and the like.
    statement: ast.stmt | None = None
    #: Whether that statement ends the code, so that a notebook would show its value.
    is_last: bool = False
    #: The syntax around `node`, from the inside out, ending with the whole module.
    parents: tuple[ast.AST, ...] = ()

    @property
    def shown(self) -> ast.AST | None:
        return self.statement or self.node


def site_of(frame: FrameType, instruction: int) -> Site:
    return _site(frame.f_code, frame.f_code.co_filename, instruction)


@lru_cache(maxsize=32)
def _tree(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.Module([], [])


@lru_cache(maxsize=32)
def _parents(tree: ast.Module) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}


@lru_cache(maxsize=4096)
def _site(code: CodeType, filename: str, instruction: int) -> Site:
    line, end_line, column, end_column = next(islice(code.co_positions(), instruction // 2, None))
    tree = _tree("".join(linecache.getlines(filename)))
    ending = [
        node
        for node in ast.walk(tree)
        if isinstance(node, KINDS)
        and (node.end_lineno, node.end_col_offset) == (end_line, end_column)
    ]
    # Python moves the start of a method call that spans lines, so the end is what counts.
    exact = [node for node in ending if (node.lineno, node.col_offset) == (line, column)]
    found = exact or [node for node in ending if isinstance(node, ast.Call | ast.Attribute)][-1:]
    if not found:
        return Site(line or 0)
    node = found[0]
    if isinstance(node, ast.Attribute):
        node = next((c for c in ast.walk(tree) if isinstance(c, ast.Call) and c.func is node), node)
    path: list[ast.AST] = [node]
    while path[-1] is not tree:
        path.append(_parents(tree)[path[-1]])
    simple = (each for each in path if isinstance(each, ast.stmt) and not hasattr(each, "body"))
    statement = next(simple, None)
    return Site(line or 0, node, statement, statement is tree.body[-1], tuple(path[1:]))
