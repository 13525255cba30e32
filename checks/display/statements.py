"""Split notebook cells into top-level statements, even if they hold magics or syntax errors."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

from checks.runtime.bindings import PARSE_ERRORS, Statement, analyse_statement
from checks.runtime.parsing import parse_module

#: Magics that run their body as ordinary code.
TRANSPARENT_MAGICS = {"explain", "time", "capture", "prun"}
#: Where a cell that does not compile is split, so that one typo spoils only one definition.
DEFINITION_START = re.compile(r"^(?=(?:def|class|import|from) |@|\w+ *=)", re.M)
#: How many characters of the line are quoted in the description of a syntax error.
MAX_QUOTED_LINE_LENGTH = 200


def parse_statements(cells: Iterable[str]) -> list[Statement]:
    """Return the top-level statements of all the cells, in order."""
    return [statement for cell in cells for statement in parse_cell(cell)]


def rejoin_split_cells(cells: Iterable[str]) -> list[str]:
    """Join an indented cell to the cell above, as is needed if a function was split in two."""
    joined: list[str] = []
    for cell in cells:
        is_indented = cell.lstrip("\n").startswith((" ", "\t"))
        if is_indented and joined and not _syntax_error(f"{joined[-1]}\n{cell}"):
            joined[-1] += f"\n{cell}"
        else:
            joined.append(cell)
    return joined


# Most of a class's cells come from the lessons, and so are the same for every student.
@lru_cache(maxsize=2048)
def parse_cell(cell: str) -> list[Statement]:
    with warnings.catch_warnings(action="ignore"):
        return list(_parse_cell(cell))


def _syntax_error(code: str) -> str:
    """Describe why `code` does not compile. Return "" if it does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        line = (error.text or "").strip()[:MAX_QUOTED_LINE_LENGTH]
        return f"{error.msg}, in `{line}`" if line else f"{error.msg}"
    except PARSE_ERRORS as error:
        return str(error)
    return ""


def _translate_magics(code: str) -> str:
    """Turn IPython's syntax into Python, in which each magic is a method call."""
    try:
        return TransformerManager().transform_cell(code) if _syntax_error(code) else code
    except (*PARSE_ERRORS, RuntimeError):
        return code


def _parse_cell(cell: str, may_split: bool = True) -> Iterator[Statement]:
    """Yield a cell's statements. Invalid code gives a `Statement` that has a `syntax_error`."""
    code = _translate_magics(cell)
    error = _syntax_error(code)
    if not error:
        lines = code.encode().split(b"\n")
        for node in parse_module(code).body:
            yield from _parse_node(node, lines)
    elif may_split:
        for part in DEFINITION_START.split(cell):
            yield from _parse_cell(_drop_typo_after_function(part), may_split=False)
    else:
        function_names = re.findall(r"^\s*def\s+(\w+)", cell, re.M)
        yield Statement(cell, frozenset(function_names), syntax_error=error)


def _drop_typo_after_function(code: str) -> str:
    """If `code` is a valid function followed by invalid unindented code, return only the function.

    Any other code is returned unchanged.
    """
    if not _syntax_error(_translate_magics(code)):
        return code
    if next_unindented_line := re.search(r"\n(?=[^\s#)])", code):
        function = code[: next_unindented_line.start()]
        if function.startswith("def ") and not _syntax_error(function):
            return function
    return code


def _parse_node(node: ast.stmt, lines: list[bytes]) -> Iterator[Statement]:
    match node:
        case ast.Expr(
            ast.Call(
                ast.Attribute(_, "run_cell_magic" | "run_line_magic"),
                [ast.Constant(magic), *_, ast.Constant(str(body))],
            )
        ) if magic in TRANSPARENT_MAGICS and body.strip():
            yield from _parse_cell(body)
        case _:
            with suppress(*PARSE_ERRORS):
                yield analyse_statement(node, lines)
