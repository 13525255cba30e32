"""Turn a rule's fix into a line of the user's own code, after checking that it works."""

import ast
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from inspect import ismodule, isroutine
from types import FrameType
from typing import Any

import torch
import torch.nn.functional as F

from checks.pitfalls.arguments import ArgumentKey, is_part_key, part_key
from checks.pitfalls.call import Call
from checks.runtime.isolation import capture_output, preserve_torch_state
from checks.runtime.parsing import parse_expression, parse_module
from checks.runtime.tensors import faithful_copy

#: The expression that each name in a fix stands for.
Substitutions = dict[str, ast.expr]
#: Runs code with the given variables, and says whether `explain` finds nothing to report in it.
FixTester = Callable[[str, dict[str, Any]], bool]


@dataclass(frozen=True)
class Fix:
    """Python code in which a parameter's name, such as `index`, stands for the user's argument.

    Make one with `change_arguments`, `change_by_key` or `replace_call`.
    """

    arguments: Mapping[str, str] = field(default_factory=dict)
    replacement: str = ""
    #: A comment for the end of the line, which tells the user when this fix is the right one.
    when: str = ""


def change_arguments(when: str = "", /, **arguments: str) -> Fix:
    """A fix with new code for some arguments: `change_arguments(index="index.long()")`.

    An argument that the call does not have is added as a keyword.
    """
    return Fix(arguments=arguments, when=when)


def change_by_key(arguments: Mapping[ArgumentKey, str], when: str = "") -> Fix:
    """Like `change_arguments`, but takes a dict: `change_by_key({key: f"{key}.long()"})`."""
    return Fix(arguments={key: code for key, code in arguments.items()}, when=when)


def replace_call(code: str, when: str = "") -> Fix:
    """A fix with new code for the whole call. For `x[i] = v`, it replaces the whole statement."""
    return Fix(replacement=code, when=when)


def commas(items: Iterable[object]) -> str:
    """Join the items with commas, as in `2, -1, None`."""
    return ", ".join(map(str, items))


def method_like(call: Call, op: str) -> str:
    """The name of the method for `op`, with a final `_` if `call` writes in place."""
    return f"{op}_" if call.in_place else op


def fixed_line(
    call: Call, fix: Fix, torch_names: dict[str, object], is_clean: FixTester
) -> str | None:
    """The user's line with `fix` applied, or None if the fix does not work.

    The fix is tried on copies of the arguments. It works if it raises no error and no rule
    reports it. `torch_names` has the names by which the line can refer to torch and its functions.
    """
    if not call.nodes or call.site.shown is None:
        return None
    replaced = _replaced_node(call, fix)
    if replaced is None or not _works(call, fix, replaced, torch_names, is_clean):
        return None
    users_code: Substitutions = {key: node for key, node in call.nodes.items()}
    if torch_names.get("F") is not F:
        users_code["F"] = _parse_index("torch.nn.functional", {})
    # If a node's id is in `memo`, `deepcopy` uses that entry and does not copy the node. So this
    # copies the line with one node replaced.
    memo = {id(replaced): _apply(call, fix, replaced, users_code)}
    code = ast.unparse(deepcopy(call.site.shown, memo))
    line = "; ".join(code.replace(":\n    ", ": ").splitlines())
    return f"{line}  # {fix.when}" if fix.when else line


def torch_names_in(frame: FrameType | None) -> dict[str, object]:
    """The frame's variables that hold one of torch's modules or functions."""
    variables = {**frame.f_globals, **frame.f_locals} if frame else {}
    return {name: value for name, value in variables.items() if _is_from_torch(value)}


def _is_from_torch(value: object) -> bool:
    if ismodule(value):
        module = value.__name__
    elif isroutine(value):
        module = getattr(value, "__module__", None) or ""
    else:
        return False
    return module.partition(".")[0] == "torch"


def _works(
    call: Call, fix: Fix, replaced: ast.AST, torch_names: dict[str, object], is_clean: FixTester
) -> bool:
    """Try the fix with a variable for each argument, so that the user's code does not run again."""
    variables: Substitutions = {key: ast.Name(key) for key in call.nodes}
    # A fix cannot use an argument that is not written in the user's line.
    written = call.written_values()
    try:
        with capture_output(), preserve_torch_state(), torch.set_grad_enabled(call.grad_enabled):
            scope = {**torch_names, "torch": torch, "F": F, **faithful_copy(written)}
            return is_clean(ast.unparse(_apply(call, fix, replaced, variables)), scope)
    except Exception:
        return False


def _replaced_node(call: Call, fix: Fix) -> ast.AST | None:
    """The part of the user's line that the fix replaces.

    It is None if the fix would also remove code that is not part of the call.
    """
    node, statement = call.site.node, call.site.statement
    if call.op == "setitem":
        has_other_targets = isinstance(statement, ast.Assign) and statement.targets != [node]
        if has_other_targets and fix.replacement and not _assigns_several(fix.replacement):
            return None
        return statement
    if isinstance(node, ast.AugAssign) and not call.in_place and fix.replacement:
        return None  # In `number += x`, the statement also assigns the call's result.
    if not fix.replacement or _is_expression(fix.replacement):
        return node
    call_is_the_statement = statement is node or (
        isinstance(statement, ast.Expr) and statement.value is node
    )
    return statement if call_is_the_statement else None


def _assigns_several(code: str) -> bool:
    first = parse_module(code).body[0]
    return isinstance(first, ast.Assign) and isinstance(first.targets[0], ast.Tuple)


def _is_expression(code: str) -> bool:
    first, *others = parse_module(code).body
    return isinstance(first, ast.Expr) and not others


def _apply(call: Call, fix: Fix, replaced: ast.AST, names: Substitutions) -> ast.AST:
    """The syntax that takes the place of `replaced`."""
    if not fix.replacement:
        return _with_new_arguments(call, fix.arguments, replaced, names)
    if _is_expression(fix.replacement) and isinstance(replaced, ast.expr):
        return _parse_index(fix.replacement, names)
    return _Substitute(names).visit(parse_module(fix.replacement))


def _with_new_arguments(
    call: Call, arguments: Mapping[str, str], replaced: ast.AST, names: Substitutions
) -> ast.AST:
    new_nodes = names | {key: _parse_index(code, names) for key, code in arguments.items()}
    # An index is replaced either whole or part by part.
    keys: list[ArgumentKey]
    if part_key(0) in call.nodes and "index" not in arguments:
        keys = [key for key in call.nodes if key != "index"]
    else:
        keys = [key for key in call.nodes if not is_part_key(key)]
    fixed = deepcopy(replaced, {id(call.nodes[key]): new_nodes[key] for key in keys})
    for name in arguments:
        if name not in call.nodes:
            if not isinstance(fixed, ast.Call):
                raise ValueError(f"The line has no {name} to change.")
            fixed.keywords.append(ast.keyword(name, new_nodes[name]))
    return fixed


def _parse_index(code: str, names: Substitutions) -> ast.expr:
    """Parse `code` as an index, so that a slice such as `1:n` is accepted too."""
    return _Substitute(names).visit(parse_expression(f"_[{code}]")).slice


class _Substitute(ast.NodeTransformer):
    def __init__(self, names: Substitutions) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.names.get(node.id, node)
