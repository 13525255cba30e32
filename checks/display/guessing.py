"""Run a prediction's code, and compare guesses with what it gave."""

import ast
import math
import re
from dataclasses import dataclass
from typing import Any

import torch

from checks.running.frames import error_text
from checks.running.isolation import quietly, torch_state_kept
from checks.running.snippet import Snippet
from checks.running.tensors import faithful_copy

SPELLINGS = {"true": True, "false": False, "nan": math.nan, "inf": math.inf}


@dataclass(frozen=True)
class Prediction:
    code: str
    explanation: str
    value: Any
    error: Exception | None

    @classmethod
    def run(cls, code: str, explanation: str, tensors: dict[str, Any]) -> "Prediction":
        snippet = Snippet(code)
        try:
            with quietly(), torch_state_kept():
                value, scope = snippet.run(faithful_copy(tensors))
        except NameError:  # A tensor that was not passed in is a slip, never the lesson.
            raise
        except Exception as error:
            return cls(snippet.text, explanation, None, error)
        value = scope.get(snippet.target() or "") if value is None else value
        return cls(snippet.text, explanation, value, None)

    @property
    def outcome(self) -> str:
        if self.error is not None:
            return error_text(self.error)
        return repr(tuple(self.value) if isinstance(self.value, torch.Size) else self.value)

    def matches(self, guess: str) -> bool | None:
        """Whether `guess` is right, or None if it cannot be read."""
        guess = guess.strip()
        if named := re.fullmatch(r"(?i)(?:an? |it )?(?:raises?|fails?)? ?(\w*error)?\.?", guess):
            if not guess:
                return None
            kinds = {"error", *(kind.__name__.lower() for kind in type(self.error).__mro__)}
            return self.error is not None and (named[1] or "error").lower() in kinds
        try:
            guessed = _literal(ast.parse(_with_commas(guess), mode="eval").body)
        except (SyntaxError, TypeError, ValueError):
            return None
        if isinstance(self.value, torch.Size) and isinstance(guessed, int):  # "(3)" for "(3,)"
            guessed = [guessed]
        return self.error is None and _same(guessed, _plain(self.value))


def _with_commas(guess: str) -> str:
    """Accept `2 3 5` and `2x3x5` for `2, 3, 5`."""
    return re.sub(r"(?<=[\d.\]])(?:\s*[x×]\s*|\s+)(?=-?\d|\[)", ",", guess)


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and node.args:  # tensor([...]) or torch.Size([...])
        return _literal(node.args[0])
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_literal(node.operand)
    if isinstance(node, ast.Name) and node.id.lower() in SPELLINGS:
        return SPELLINGS[node.id.lower()]
    if isinstance(node, ast.Name | ast.Attribute):
        name = ast.unparse(node).removeprefix("torch.")
        if isinstance(vars(torch).get(name), torch.dtype):
            return vars(torch)[name]
    return ast.literal_eval(node)


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.tolist()
    return [*map(_plain, value)] if isinstance(value, tuple | list) else value


def _same(guessed: Any, actual: Any) -> bool:
    if isinstance(guessed, list) and isinstance(actual, list):
        return len(guessed) == len(actual) and all(map(_same, guessed, actual))
    if isinstance(guessed, int | float) and isinstance(actual, float) and not actual.is_integer():
        both_nan = math.isnan(guessed) and math.isnan(actual)
        return both_nan or math.isclose(guessed, actual, rel_tol=5e-3)
    return bool(guessed == actual)
