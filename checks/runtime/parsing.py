"""Parse Python source safely when several threads do so at once, as in the grader.

In some versions of Python, 3.11.7 among them, `ast.parse` keeps a counter that all threads share.
If another thread starts to parse in the middle of a call, that call raises a `SystemError`.
"""

import ast
import threading

_PARSER_LOCK = threading.RLock()


def parse_module(source: str, filename: str = "<unknown>") -> ast.Module:
    with _PARSER_LOCK:
        return ast.parse(source, filename)


def parse_expression(source: str) -> ast.expr:
    with _PARSER_LOCK:
        return ast.parse(source, mode="eval").body
