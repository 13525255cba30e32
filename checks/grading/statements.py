"""Split cells into top-level statements, whatever magics and typos they hold."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

from checks.runtime.bindings import UNPARSABLE, Statement, statement_of

#: Magics that run their body as ordinary code.
TRANSPARENT = {"explain", "time", "capture", "prun"}
#: Where a cell that does not compile is cut, so that one typo spoils one definition.
STARTS = re.compile(r"^(?=(?:def|class|import|from) |@|\w+ *=)", re.M)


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
        return [each for cell in joined for each in _remembered(cell)]


@lru_cache(maxsize=2048)
def _remembered(cell: str) -> list[Statement]:
    """Most of a class's cells are the lessons' own."""
    return list(_of_cell(cell))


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
        lines = code.encode().split(b"\n")
        for node in ast.parse(code).body:
            yield from _of_node(node, lines)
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


def _of_node(node: ast.stmt, lines: list[bytes]) -> Iterator[Statement]:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(_, "run_cell_magic" | "run_line_magic"), arguments)):
            yield from _of_magic(*(str(getattr(each, "value", "")) for each in arguments[:3]))
        case _:
            with suppress(*UNPARSABLE):
                yield statement_of(node, lines)
