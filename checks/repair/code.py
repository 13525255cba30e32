"""An answer's source, with what each expression held when it failed."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

Span = tuple[int, int]
TENSORS = ("floats", "indices", "mask")
#: What a tensor can be asked without a look at its values.
ASKED = ("shape", "size", "device", "dtype")
TIGHT = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.ListComp)


@dataclass(frozen=True)
class Kind:
    """One of `TENSORS`, "int", "float", "list" or "other". It is "" if it was never worked out."""

    name: str = ""
    shape: tuple[int, ...] = ()

    @property
    def is_tensor(self) -> bool:
        return self.name in TENSORS

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(frozen=True)
class Edit:
    #: The name of the mistake that it mends.
    mistake: str
    #: How far-fetched it is. Where several work, the cheapest is the one that a teacher would pick.
    cost: float
    culprit: Span
    #: What is wrong there, without the cure. `{it}` is the culprit, and `{around}` what holds it.
    says: str
    splices: tuple[tuple[Span, str], ...]
    around: str = ""

    def applied(self, text: str) -> str:
        for (start, end), new in sorted(self.splices, reverse=True):
            text = text[:start] + new + text[end:]
        return text


class Code:
    def __init__(self, text: str, notes: Sequence[Any]) -> None:
        self.text, self._lines = text, text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        top: Any = ast.parse(text).body[0]
        self.function: ast.FunctionDef | ast.Lambda = getattr(top, "value", top)
        self.parents = {c: n for n in ast.walk(top) for c in ast.iter_child_nodes(n)}
        self._kinds = {place: Kind(name, tuple(shape)) for place, name, shape in notes}
        self.parameters = [each.arg for each in self.function.args.args]

    def span(self, node: Any) -> Span:
        def offset(line: int, column: int) -> int:
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)

    def of(self, node: ast.AST) -> str:
        return self.text[slice(*self.span(node))]

    def tight(self, node: ast.AST) -> str:
        """The node's text, ready for a `.method()` or an operator to be put beside it."""
        return self.of(node) if isinstance(node, TIGHT) else f"({self.of(node)})"

    def kind(self, node: Any) -> Kind:
        if (value := number_in(node)) is not None:
            return Kind(type(value).__name__)
        ends = ("lineno", "col_offset", "end_lineno", "end_col_offset")
        return self._kinds.get(tuple(getattr(node, each, 0) for each in ends), Kind())

    @cached_property
    def statements(self) -> list[ast.stmt]:
        found = (each for each in ast.walk(self.function) if isinstance(each, ast.stmt))
        return sorted((each for each in found if each is not self.function), key=self.span)

    @cached_property
    def nodes(self) -> list[Any]:
        """What stands in the statements that ran, in reading order."""
        roots = self.function.body if isinstance(self.function.body, list) else [self.function.body]
        every = [node for root in roots for node in ast.walk(root) if hasattr(node, "lineno")]
        noted = (n for n in every if number_in(n) is None and self.kind(n).name)
        ran = {self.statement_of(node) for node in noted}
        if not self._kinds:
            return sorted(every, key=self.span)
        # A slice or a bare constant is noted nowhere, but a branch that was not taken has names.
        idle = {self.statement_of(n) for n in every if is_read(n)} - ran
        return sorted(
            (node for node in every if self.statement_of(node) not in idle), key=self.span
        )

    @cached_property
    def last_line(self) -> int:
        """Where the last expression that was worked out ends."""
        return next((place[2] for place in reversed(self._kinds) if isinstance(place, tuple)), 0)

    def statement_of(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    @cached_property
    def _bound_at(self) -> dict[str, int]:
        found = dict.fromkeys(self.parameters, 0)
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                statement = self.statement_of(node)
                is_simple = isinstance(statement, ast.Assign) and node.lineno == statement.lineno
                in_a_loop = isinstance(self.parents[node], ast.comprehension)
                found.setdefault(node.id, self.span(statement)[is_simple and not in_a_loop])
        return found

    @cached_property
    def unused(self) -> set[str]:
        read = {node.id for node in ast.walk(self.function) if is_read(node)}  # type: ignore[attr-defined]
        return self._bound_at.keys() - read - {"_"}

    def variables(self, node: ast.AST, *kinds: str) -> Iterator[tuple[str, Kind]]:
        """Those of the given kinds that have a value by the time of `node`."""
        for name, start in self._bound_at.items():
            kind = self._kinds.get(name, Kind())
            if kind.name in kinds and start <= self.span(node)[0] and name != "_":
                yield name, kind

    def sizes(self, node: ast.AST) -> list[str]:
        """Ways of writing the sizes that are at hand: int variables, then the arguments' own."""
        given = ((n, kind) for n, kind in self.variables(node, *TENSORS) if n in self.parameters)
        own = [f"{name}.shape[{dim}]" for name, kind in given for dim in range(kind.rank)]
        return [name for name, _ in self.variables(node, "int")] + own

    @cached_property
    def data(self) -> str:
        """The argument whose dtype and device a result should have."""
        kinds = {name: self._kinds.get(name, Kind()).name for name in self.parameters}
        for wanted, suffix in (("floats", ""), ("indices", ""), ("list", "[0]")):
            for name in (name for name in kinds if kinds[name] == wanted):
                return name + suffix
        return ""

    def change(
        self, node: Any, new: str, mistake: str, cost: float, says: str, at: Any = None
    ) -> Edit:
        """An edit that puts `new` in place of `node`. The culprit is `at`, or else `node`."""
        return self.edit({node: new}, mistake, cost, says, at or node)

    def edit(self, new: dict[Any, str], mistake: str, cost: float, says: str, at: Any) -> Edit:
        holder = self.parents.get(at)
        while isinstance(
            holder, ast.keyword | ast.Tuple | ast.List | ast.Slice | ast.UnaryOp | ast.Attribute
        ):
            holder = self.parents.get(holder)
        around = (
            self.of(holder) if isinstance(holder, ast.expr) and holder is not self.function else ""
        )
        splices = tuple((self.span(node), text) for node, text in new.items())
        return Edit(mistake, cost, self.span(at), says, splices, around)

    def loose(self, node: ast.AST, text: str) -> str:
        """`text`, which has an operator, in parentheses if `node`'s place needs them."""
        parent = self.parents[node]
        needs = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute)
        return (
            f"({text})"
            if needs or getattr(parent, "value", 0) is node and isinstance(parent, ast.Subscript)
            else text
        )


def is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def number_in(node: ast.AST) -> int | float | None:
    """The value of a literal such as `2` or `-0.5`."""
    match node:
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant() as inner) if (
            size := number_in(inner)
        ) is not None:
            return -size
    return None


def called(node: ast.AST | None) -> str:
    """The last word of what a call calls, or ""."""
    target = node.func if isinstance(node, ast.Call) else None
    return getattr(target, "attr", getattr(target, "id", ""))
