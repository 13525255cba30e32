"""Make mutants of a reference loop: versions with one small edit, as a student might get it wrong.

A mutant is the source of one function. The helpers that the loop calls are defined inside that
function, so that they can be edited too.
"""

import ast
import inspect
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from types import FunctionType
from typing import Literal, NamedTuple

from checks.judging.exercise import Function
from checks.runner.source import nested_code_objects, source_of
from checks.runtime.parsing import parse_module

#: The kinds of unusual input that a piece of code can exist to handle. A `clamp` or an `if` is
#: there for "extreme" values, and a `+=` for "duplicate" indices.
Purpose = Literal["extreme", "duplicate"]

#: Each comparison, and the one that differs from it only for equal operands.
BOUNDARY_TWINS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}
#: Calls that choose between their two arguments.
CHOOSING_CALLS = {"min", "max", "minimum", "maximum"}
#: Calls that change only those values which are outside some range.
LIMITING_CALLS = {"abs", "clamp", "clamp_min", "clamp_max", "clip", "relu"}
#: The names before the dot in a call of a function, as opposed to a method.
MODULE_NAMES = {"torch", "F", "torch.nn.functional", "math", "np", "numpy"}


@dataclass(frozen=True)
class Mutant:
    """A reference loop with one edit."""

    source: str
    #: The number and the text of the line on which the edited code starts.
    line_number: int
    line: str
    before: str
    after: str
    #: What the edited code was there for, if it was there for unusual inputs.
    purpose: Purpose | None


class _Replacement(NamedTuple):
    old: ast.expr | ast.stmt
    new: ast.AST
    purpose: Purpose | None = None


class _Definition(NamedTuple):
    tree: ast.FunctionDef
    lines: list[str]
    first_line_number: int


class MutableLoop:
    """The source of a reference loop, and of the helpers in the same file that it calls."""

    def __init__(self, loop: Function) -> None:
        self._definitions: dict[FunctionType, _Definition] = {}
        #: The numbers that the code compares with, or uses as limits.
        self.thresholds: list[float] = []
        function = inspect.unwrap(loop)
        self._loop_variables = _local_names(function) if isinstance(function, FunctionType) else ()
        self._add(function)

    def _add(self, function: object) -> None:
        if not isinstance(function, FunctionType) or function in self._definitions:
            return
        source = source_of(function)
        match parse_module(source.text).body:
            case [ast.FunctionDef() as tree]:
                lines = source.text.splitlines()
                self._definitions[function] = _Definition(tree, lines, source.line)
            case _:
                return
        variables = _variables_of(function)
        self.thresholds += _thresholds(tree, variables)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id not in _local_names(function):
                value = variables.get(node.id)
                if self._can_move_inside(value, node.id, function):
                    self._add(value)

    def _can_move_inside(self, value: object, name: str, caller: FunctionType) -> bool:
        """Whether `value` is a helper of the caller's file that would work the same in the loop."""
        if not isinstance(value, FunctionType) or value.__globals__ is not caller.__globals__:
            return False
        if value.__code__.co_name != name or value.__closure__:
            return False
        # Inside the loop, a variable of the loop would hide a global that has the same name.
        codes = nested_code_objects(value.__code__)
        outer_names = {name}.union(*(code.co_names for code in codes)) & value.__globals__.keys()
        return outer_names.isdisjoint(self._loop_variables)

    def source(self, replacement: _Replacement | None = None) -> str:
        """Return the loop as one function, or "" if its source is not available."""
        trees = [definition.tree for definition in self._definitions.values()]
        if not trees:
            return ""
        loop = copy(trees[0])
        loop.body = [*trees[1:], *loop.body]
        return ast.unparse(_replaced(loop, replacement) if replacement else loop)

    def mutants(self) -> list[Mutant]:
        """Return every mutant, with those of the loop itself first."""
        mutants: dict[str, Mutant] = {}
        for tree, lines, first_line_number in self._definitions.values():
            for replacement in _replacements_in(tree):
                old, new, purpose = replacement
                mutant = Mutant(
                    source=self.source(replacement),
                    line_number=first_line_number + old.lineno - 1,
                    line=lines[old.lineno - 1].strip(),
                    before=ast.unparse(old),
                    after=ast.unparse(new),
                    purpose=purpose,
                )
                mutants.setdefault(mutant.source, mutant)
        return list(mutants.values())


def _variables_of(function: FunctionType) -> dict[str, object]:
    """Return the values that names have before `function` runs. Default arguments count."""
    parameters = inspect.signature(function).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    return {**function.__globals__, **inspect.getclosurevars(function).nonlocals, **defaults}


def _local_names(function: FunctionType) -> tuple[str, ...]:
    return function.__code__.co_varnames + function.__code__.co_cellvars


def _thresholds(tree: ast.FunctionDef, variables: dict[str, object]) -> Iterator[float]:
    for node in ast.walk(tree):
        operands: list[ast.expr] = []
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and _call_name(node) in CHOOSING_CALLS | LIMITING_CALLS:
            operands = [*node.args, *(keyword.value for keyword in node.keywords)]
        for operand in operands:
            match operand:
                case ast.Constant(int(number) | float(number)):
                    yield number
                case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                    yield -number
                case ast.Name(name) if isinstance(value := variables.get(name), int | float):
                    yield value


def _replaced(node: ast.AST, replacement: _Replacement) -> ast.AST:
    """Return a copy of `node` with the replacement made."""
    if node is replacement.old:
        return replacement.new
    changed = copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            setattr(changed, field, _replaced(value, replacement))
        elif isinstance(value, list):
            items = [_replaced(v, replacement) if isinstance(v, ast.AST) else v for v in value]
            setattr(changed, field, items)
    return changed


def _replacements_in(node: ast.AST) -> Iterator[_Replacement]:
    """Yield the edits of `node` and of all the code inside it."""
    match node:
        # An answer need not reject invalid arguments, so the code that does so is left alone.
        case ast.Assert() | ast.If(body=[ast.Raise()], orelse=[]):
            return
        case ast.FunctionDef(body=body):
            children: list[ast.AST] = list(body)
        case _:
            children = list(ast.iter_child_nodes(node))
    yield from _condition_edits(node)
    yield from _statement_edits(node)
    yield from _arithmetic_edits(node)
    if isinstance(node, ast.Subscript):
        yield from _index_edits(node)
    if isinstance(node, ast.Call):
        yield from _call_edits(node)
    for child in children:
        yield from _replacements_in(child)


def _condition_edits(node: ast.AST) -> Iterator[_Replacement]:
    """Move the boundary of a comparison, or leave out a condition or a part of one."""
    match node:
        case ast.Compare(left, ops, comparators):
            for index, op in enumerate(ops):
                if twin := BOUNDARY_TWINS.get(type(op)):
                    new_ops = [*ops[:index], twin(), *ops[index + 1 :]]
                    yield _Replacement(node, ast.Compare(left, new_ops, comparators), "extreme")
            if len(ops) > 1:
                without_first = ast.Compare(comparators[0], ops[1:], comparators[1:])
                yield _Replacement(node, without_first, "extreme")
                yield _Replacement(node, ast.Compare(left, ops[:-1], comparators[:-1]), "extreme")
        case ast.BoolOp(op, values):
            for dropped in values:
                kept = [value for value in values if value is not dropped]
                shorter = kept[0] if len(kept) == 1 else ast.BoolOp(op, kept)
                yield _Replacement(node, shorter, "extreme")
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            yield _Replacement(node, left, "extreme")
            yield _Replacement(node, right, "extreme")
        case ast.If(test=test) | ast.IfExp(test=test) | ast.comprehension(ifs=[test]):
            yield _Replacement(test, ast.Constant(True), "extreme")
            yield _Replacement(test, ast.Constant(False), "extreme")


def _statement_edits(node: ast.AST) -> Iterator[_Replacement]:
    """Overwrite in place of adding, or go on after the first match."""
    match node:
        case ast.AugAssign(ast.Subscript() as target, ast.Add(), value):
            assignment = ast.copy_location(ast.Assign([target], value), node)
            yield _Replacement(node, assignment, "duplicate")
        case ast.Break():
            yield _Replacement(node, ast.Pass())


def _arithmetic_edits(node: ast.AST) -> Iterator[_Replacement]:
    """Leave out an operand, or round a half the other way."""
    match node:
        case ast.BinOp(left, ast.Mod()):
            yield _Replacement(node, left, "extreme")
        case ast.BinOp(ast.BinOp() as left, ast.FloorDiv(), ast.Constant(2) as two):
            plus_one = ast.BinOp(left, ast.Add(), ast.Constant(1))
            yield _Replacement(node, ast.BinOp(plus_one, ast.FloorDiv(), two))
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as op, right):
            yield _Replacement(node, left)
            if isinstance(op, ast.Add | ast.Mult):
                yield _Replacement(node, right)


def _index_edits(node: ast.Subscript) -> Iterator[_Replacement]:
    """Use another dimension's size, always read index 0, or swap two neighbouring indices."""

    def indexed_by(*parts: ast.expr) -> _Replacement:
        index = parts[0] if len(parts) == 1 else ast.Tuple(list(parts), ast.Load())
        return _Replacement(node, ast.Subscript(node.value, index, node.ctx))

    match node:
        case ast.Subscript(ast.Attribute(attr="shape"), ast.Constant(int(dim))):
            yield indexed_by(ast.Constant(dim + 1))
            if dim > 0:
                yield indexed_by(ast.Constant(dim - 1))
        case ast.Subscript(ctx=ast.Load()):
            parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            for dim, part in enumerate(parts):
                if isinstance(part, ast.Name):
                    yield indexed_by(*parts[:dim], ast.Constant(0), *parts[dim + 1 :])
            for dim, (part, next_part) in enumerate(pairwise(parts)):
                if isinstance(part, ast.Name) and isinstance(next_part, ast.Name):
                    yield indexed_by(*parts[:dim], next_part, part, *parts[dim + 2 :])


def _call_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _call_edits(call: ast.Call) -> Iterator[_Replacement]:
    """Leave out a call that limits or sorts values, or the last iteration of a loop."""
    name = _call_name(call)
    operands = list(call.args)
    if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) not in MODULE_NAMES:
        operands.insert(0, call.func.value)
    if not operands:
        return
    if name in CHOOSING_CALLS and len(call.args) == 2:
        for argument in call.args:
            yield _Replacement(call, argument, "extreme")
    elif name in LIMITING_CALLS:
        yield _Replacement(call, operands[0], "extreme")
        for one_sided in _with_one_bound(call, positional_bounds=len(operands) - 1):
            yield _Replacement(call, one_sided, "extreme")
    elif name == "sorted":
        yield _Replacement(call, ast.Call(ast.Name("list", ast.Load()), operands[:1], []))
    elif name == "range" and len(operands) <= 2:
        earlier_stop = ast.BinOp(operands[-1], ast.Sub(), ast.Constant(1))
        yield _Replacement(call, ast.Call(call.func, [*operands[:-1], earlier_stop], []))
    elif name in ("searchsorted", "bucketize"):
        others = [keyword for keyword in call.keywords if keyword.arg not in ("right", "side")]
        for right in (True, False):
            keywords = [*others, ast.keyword("right", ast.Constant(right))]
            yield _Replacement(call, ast.Call(call.func, call.args, keywords))


def _with_one_bound(call: ast.Call, positional_bounds: int) -> Iterator[ast.Call]:
    """For a `clamp` with two bounds, yield the two calls that have only one."""
    if len(call.keywords) == 2:
        for keyword in call.keywords:
            yield ast.Call(call.func, call.args, [keyword])
    elif positional_bounds == 2:
        *others, low, high = call.args
        yield ast.Call(call.func, others, [ast.keyword("min", low)])
        yield ast.Call(call.func, others, [ast.keyword("max", high)])
