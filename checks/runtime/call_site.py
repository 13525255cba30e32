"""The piece of source code that a frame is running."""

import ast
import linecache
import re
import tokenize
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from io import StringIO
from itertools import islice
from types import CodeType, FrameType

KINDS = (ast.Call, ast.Subscript, ast.Attribute, ast.AugAssign, ast.BinOp, ast.Compare, ast.UnaryOp)
SILENCER = re.compile(r"#\s*explain:\s*ok\b")


@dataclass(frozen=True, eq=False)
class CallSite:
    file: str
    function: str
    line: int
    #: Whether a comment there asks for no findings.
    silenced: bool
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

    @cached_property
    def code(self) -> str:
        return ast.unparse(self.node) if self.node else ""


class ParsedSource:
    """A file or a cell, read once for all the sites in it."""

    def __init__(self, text: str) -> None:
        try:
            self.tree = ast.parse(text)
        except SyntaxError:
            self.tree, text = ast.Module([], []), ""
        self.parents: dict[ast.AST, ast.AST] = {}
        self.ending_at: dict[tuple[int | None, int | None], list[ast.expr | ast.stmt]]
        self.ending_at = defaultdict(list)
        for node in ast.walk(self.tree):
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            if isinstance(node, KINDS):
                self.ending_at[node.end_lineno, node.end_col_offset].append(node)
        tokens = tokenize.generate_tokens(StringIO(text).readline) if SILENCER.search(text) else ()
        comments = (token for token in tokens if token.type == tokenize.COMMENT)
        self.silenced = {token.start[0] for token in comments if SILENCER.search(token.string)}


_source = lru_cache(maxsize=32)(ParsedSource)


def site_of(frame: FrameType, instruction: int) -> CallSite:
    return _site(frame.f_code, frame.f_code.co_filename, instruction)


@lru_cache(maxsize=4096)
def _site(code: CodeType, file: str, instruction: int) -> CallSite:
    line, end_line, column, end_column = next(islice(code.co_positions(), instruction // 2, None))
    source = _source("".join(linecache.getlines(file)))
    ending = source.ending_at.get((end_line, end_column), [])
    # Python moves the start of a method call that spans lines, so the end is what counts.
    exact = [node for node in ending if (node.lineno, node.col_offset) == (line, column)]
    found = exact or [node for node in ending if isinstance(node, ast.Call | ast.Attribute)][-1:]
    if not found:
        return CallSite(file, code.co_name, line or 0, line in source.silenced)
    node, outer = found[0], source.parents[found[0]]
    if isinstance(node, ast.Attribute) and isinstance(outer, ast.Call) and outer.func is node:
        node = outer
    path: list[ast.AST] = [node]
    while path[-1] is not source.tree:
        path.append(source.parents[path[-1]])
    simple = (each for each in path if isinstance(each, ast.stmt) and not hasattr(each, "body"))
    statement = next(simple, None)
    whole = statement or node
    lines = range(whole.lineno, (whole.end_lineno or 0) + 1)
    return CallSite(
        file,
        code.co_name,
        line or 0,
        not source.silenced.isdisjoint(lines),
        node,
        statement,
        statement is source.tree.body[-1],
        tuple(path[1:]),
    )
