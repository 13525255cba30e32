"""Turn a rule's idea for a fix into a line of the user's own code, once it has been seen to run."""

import ast
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from inspect import ismodule, isroutine
from types import FrameType
from typing import Any

import torch
import torch.nn.functional as F

from checks.pitfalls.call import Call
from checks.runtime.isolation import quietly, torch_state_kept
from checks.runtime.tensors import faithful_copy


@dataclass(frozen=True)
class Fix:
    """Python in which a parameter's name, such as `index`, stands for the user's argument."""

    #: New code for some arguments. One that the call lacks is added as a keyword.
    arguments: dict[str, str]
    #: Or new code for the whole call; for an assignment, the whole statement.
    whole: str = ""
    #: Tells one choice from another.
    when: str = ""


def change(when: str = "", /, **arguments: str) -> Fix:
    return Fix(arguments, "", when)


def instead(code: str, when: str = "") -> Fix:
    return Fix({}, code, when)


#: Runs code in a scope, and says whether it fell into no trap.
Trial = Callable[[str, dict[str, Any]], bool]


def offered(call: Call, fix: Fix, visible: dict[str, Any], is_sound: Trial) -> str | None:
    """The user's line with `fix` in it, or None if on copies that fails or falls into a trap.

    `visible` has the names that torch and its functions go by on that line.
    """
    if not call.nodes or call.site.shown is None:
        return None
    unit = _unit(call, fix)
    if unit is None:
        return None
    # Stand-ins for the arguments let the call be tried without running the user's code again.
    names: dict[str, ast.expr] = {key: ast.Name(key) for key in call.nodes}
    try:
        with quietly(), torch_state_kept(), torch.set_grad_enabled(call.grad_enabled):
            # An argument that the line does not spell out cannot be named in it.
            given = faithful_copy({key: call.values[key] for key in names.keys() & call.values})
            scope = {**visible, "torch": torch, "F": F, **given}
            if not is_sound(ast.unparse(_fixed(call, fix, unit, names)), scope):
                return None
    except Exception:
        return None
    words = dict(call.nodes)
    if visible.get("F") is not F:
        words["F"] = _parsed("torch.nn.functional", {})
    line = ast.unparse(deepcopy(call.site.shown, {id(unit): _fixed(call, fix, unit, words)}))
    line = "; ".join(line.replace(":\n    ", ": ").splitlines())
    return f"{line}  # {fix.when}" if fix.when else line


def torchs_names(frame: FrameType | None) -> dict[str, Any]:
    visible = {**frame.f_globals, **frame.f_locals} if frame else {}
    return {name: value for name, value in visible.items() if _is_torchs(value)}


def _is_torchs(value: Any) -> bool:
    home = (
        value.__name__
        if ismodule(value)
        else getattr(value, "__module__", "")
        if isroutine(value)
        else ""
    )
    return (home or "").partition(".")[0] == "torch"


def _unit(call: Call, fix: Fix) -> ast.AST | None:
    """The part of the user's line that is replaced, or None if more than the call would go."""
    node, statement = call.site.node, call.site.statement
    if call.op == "setitem":
        is_alone = not isinstance(statement, ast.Assign) or statement.targets == [node]
        return statement if is_alone or not fix.whole or _assigns_several(fix.whole) else None
    if not fix.whole or _is_expression(fix.whole):
        return node
    is_bare = statement is node or (isinstance(statement, ast.Expr) and statement.value is node)
    return statement if is_bare else None


def _assigns_several(code: str) -> bool:
    first = ast.parse(code).body[0]
    return isinstance(first, ast.Assign) and isinstance(first.targets[0], ast.Tuple)


def _is_expression(code: str) -> bool:
    first, *others = ast.parse(code).body
    return isinstance(first, ast.Expr) and not others


def _fixed(call: Call, fix: Fix, unit: ast.AST, words: dict[str, ast.expr]) -> ast.AST:
    if fix.whole:
        expression = _is_expression(fix.whole) and isinstance(unit, ast.expr)
        return (
            _parsed(fix.whole, words) if expression else _Words(words).visit(ast.parse(fix.whole))
        )
    new = words | {key: _parsed(code, words) for key, code in fix.arguments.items()}
    # An index is replaced either whole or part by part.
    by_parts = "index0" in call.nodes and "index" not in fix.arguments
    skipped = {"index"} if by_parts else {key for key in call.nodes if key[:-1] == "index"}
    swaps = {id(node): new[key] for key, node in call.nodes.items() if key not in skipped}
    fixed = deepcopy(unit, swaps)
    for key in fix.arguments.keys() - call.nodes.keys():
        if not isinstance(fixed, ast.Call):
            raise ValueError(f"The line has no {key} to change.")
        fixed.keywords.append(ast.keyword(key, new[key]))
    return fixed


def _parsed(code: str, words: dict[str, ast.expr]) -> ast.expr:
    """An expression, or what can stand between brackets."""
    return _Words(words).visit(ast.parse(f"_[{code}]", mode="eval")).body.slice


class _Words(ast.NodeTransformer):
    def __init__(self, words: dict[str, ast.expr]) -> None:
        self.words = words

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.words.get(node.id, node)
