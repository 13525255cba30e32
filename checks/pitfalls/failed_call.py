"""Rebuild a call that failed before torch would show it: a `TypeError`, or a missing function."""

import ast
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.runtime.call_site import site_of
from checks.runtime.frames import is_learner_code
from checks.runtime.isolation import quietly, torch_state_kept
from checks.runtime.tensors import faithful_copy

HARMLESS = (len, range, int, float, list, tuple, zip, min, max, slice)


def unseen_call(error: BaseException) -> Call | None:
    """The arguments are worked out again, on copies, and only from tensors, numbers and torch."""
    last, step = None, error.__traceback__
    while step is not None:
        last, step = step if is_learner_code(step.tb_frame) else last, step.tb_next
    if last is None or not isinstance(error, TypeError | AttributeError):
        return None
    frame, site = last.tb_frame, site_of(last.tb_frame, last.tb_lasti)
    node = site.node
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return None
    known = {**frame.f_builtins, **frame.f_globals, **frame.f_locals}
    used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    scope = {name: known[name] for name in used if name in known}
    if not all(map(_is_inert, scope.values())):
        return None
    try:
        with quietly(), torch_state_kept():
            scope = faithful_copy(scope)
            owner, *args = (
                eval(ast.unparse(each), scope) for each in (node.func.value, *node.args)
            )
            kwargs = {
                each.arg or "": eval(ast.unparse(each.value), scope) for each in node.keywords
            }
    except Exception:
        return None
    if not isinstance(owner, Tensor | ModuleType):
        return None
    given = [owner, *args] if isinstance(owner, Tensor) else args
    return Call(node.func.attr, given, kwargs, site, frame=frame, error=error)


def _is_inert(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_inert, value.values() if isinstance(value, dict) else value))
    if isinstance(value, ModuleType):
        return value in (torch, torch.nn.functional)
    plain = Tensor | int | float | str | range | slice | torch.dtype | torch.device | None
    is_array = type(value).__module__ == "numpy"
    return isinstance(value, plain) or is_array or any(value is each for each in HARMLESS)
