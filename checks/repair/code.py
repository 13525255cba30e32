"""`AnalyzedCode`, an answer's source with each expression's kind of value, and `Edit`."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

from checks.repair.syntax import (
    SyntaxNode,
    called_name,
    is_for_debugging,
    is_guard,
    is_variable_read,
    literal_number,
    receiver_of,
)
from checks.runtime.parsing import parse_module

#: The start and the end of a piece of the source, counted in characters.
Span = tuple[int, int]
#: A variable's name, or an expression's first line, first column, last line and end column.
ValueKey = str | tuple[int | None, ...]
ReplacedNode = TypeVar("ReplacedNode", bound=SyntaxNode)

TENSOR_KINDS = ("floats", "indices", "mask")
#: The attributes of a tensor that do not depend on its values.
METADATA_ATTRIBUTES = ("shape", "size", "device", "dtype")
#: The expressions that need no parentheses beside an operator or before a `.method()`.
ATOMIC_NODES = (
    ast.Name,
    ast.Attribute,
    ast.Call,
    ast.Subscript,
    ast.Constant,
    ast.List,
    ast.ListComp,
)
#: These nodes are only parts of a call, an indexing or an operation. When a message quotes the
#: expression around a culprit, it skips them and quotes the larger expression that contains them.
PARTIAL_NODES = (ast.keyword, ast.Tuple, ast.List, ast.Slice, ast.UnaryOp, ast.Attribute)


@dataclass(frozen=True)
class RecordedValue:
    """What is known of the value that an expression or a variable had when the answer ran."""

    #: One of `TENSOR_KINDS`, "int", "float", "list" or "other". It is "" if nothing was recorded.
    kind: str = ""
    shape: tuple[int, ...] = ()

    @property
    def is_tensor(self) -> bool:
        return self.kind in TENSOR_KINDS

    @property
    def ndim(self) -> int:
        return len(self.shape)


NOT_RECORDED = RecordedValue()


@dataclass(frozen=True)
class Edit:
    """A small change to the source, and what to tell the learner if it fixes the answer."""

    #: The name of the mistake that it fixes.
    mistake: str
    #: How unlikely the mistake is, on the scale of `costs.py`.
    cost: float
    #: The code to blame, which can differ from the code that is replaced.
    culprit: Span
    #: Made by `passes_if`, in `messages.py`. `{it}` stands for the culprit. `{around}` stands for
    #: the word "in" and the quoted `context`, as in "`0` in `x.sum(0)`".
    message: str
    #: Each span that changes, with its new text.
    replacements: tuple[tuple[Span, str], ...]
    #: The text of the expression that contains the culprit, if there is one.
    context: str = ""

    def apply(self, text: str) -> str:
        # The last span goes first, so that the offsets of the others stay valid.
        for (start, end), new in sorted(self.replacements, reverse=True):
            text = text[:start] + new + text[end:]
        return text


def _editable_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and its descendants, except debugging code and the parts of some nodes."""
    if is_for_debugging(node):
        return
    yield node
    # An edit inside a guard would pass by turning the guard off, or by reversing it.
    # Before Python 3.12, the nodes inside an f-string do not have their true positions.
    if not is_guard(node) and not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _editable_nodes(child)


class AnalyzedCode:
    """The parsed source of one function or lambda, with the values recorded in a failing call.

    Each of `notes` has a key, a kind and a shape, as `runner/value_types.py` records them. They are
    in the order of evaluation. With no notes, every statement is taken to have run.
    """

    def __init__(self, text: str, notes: Sequence[tuple[ValueKey, str, Sequence[int]]]) -> None:
        self.text = text
        self._lines = text.split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        root = parse_module(text).body[0]
        function = root.value if isinstance(root, ast.Expr) else root
        assert isinstance(function, ast.FunctionDef | ast.Lambda)
        self.function = function
        self.parameters = [parameter.arg for parameter in function.args.args]
        self.parents = {
            child: parent for parent in ast.walk(root) for child in ast.iter_child_nodes(parent)
        }
        self._values = {key: RecordedValue(kind, tuple(shape)) for key, kind, shape in notes}
        # A node has many edits, and each of them needs the node's span and context.
        self._spans: dict[SyntaxNode, Span] = {}
        self._contexts: dict[SyntaxNode, str] = {}

    # The text of a node.

    def span(self, node: SyntaxNode) -> Span:
        if node not in self._spans:
            assert node.end_lineno is not None and node.end_col_offset is not None
            start = self._offset(node.lineno, node.col_offset)
            self._spans[node] = start, self._offset(node.end_lineno, node.end_col_offset)
        return self._spans[node]

    def _offset(self, line: int, column: int) -> int:
        # `ast` counts columns in UTF-8 bytes, and a span counts characters.
        before = self._lines[line - 1].encode()[:column].decode()
        return self._line_starts[line - 1] + len(before)

    def text_of(self, node: SyntaxNode) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def operand(self, node: SyntaxNode) -> str:
        """Return the node's text, in parentheses if an operator or a `.method()` would split it."""
        text = self.text_of(node)
        return text if isinstance(node, ATOMIC_NODES) else f"({text})"

    def parenthesize_for(self, node: SyntaxNode, text: str) -> str:
        """Return `text`, such as `a + b`, in parentheses if it needs them in place of `node`."""
        parent = self.parents[node]
        is_indexed = isinstance(parent, ast.Subscript) and parent.value is node
        if not is_indexed and not isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute):
            return text
        start, end = self.span(node)
        has_parentheses = self.text[start - 1 : start] == "(" and self.text[end : end + 1] == ")"
        return text if has_parentheses else f"({text})"

    # The role of a node.

    def main_argument(self, call: ast.Call) -> ast.expr | None:
        """Return the `x` of `x.log()` or of `torch.log(x)`."""
        receiver = receiver_of(call)
        if receiver is not None and self.is_tensor(receiver):
            return receiver
        return call.args[0] if call.args else None

    def is_whole_value(self, node: SyntaxNode) -> bool:
        """Return whether `node` is what a statement assigns, or what the function returns."""
        parent = self.parents[node]
        if isinstance(parent, ast.Tuple | ast.IfExp):
            return self.is_whole_value(parent)
        return isinstance(parent, ast.Assign | ast.Return | ast.Lambda)

    def is_written_to(self, node: SyntaxNode) -> bool:
        """Return whether `node` is written to, as `x` is in `x[0] = 1` and in `x[0].add_(1)`."""
        parent = self.parents[node]
        if isinstance(parent, ast.Subscript) and parent.value is node:
            return isinstance(parent.ctx, ast.Store) or self.is_written_to(parent)
        if isinstance(parent, ast.Attribute):
            return self.is_written_to(parent)
        if isinstance(parent, ast.Call) and parent.func is node:
            return self.is_written_to(parent)
        return isinstance(parent, ast.Expr) and called_name(node).endswith("_")

    @cached_property
    def nodes_in_conditions(self) -> set[ast.AST]:
        """The conditions of `if` and `while`, and all of their parts."""
        branches = ast.If | ast.IfExp | ast.While
        tests = (node.test for node in ast.walk(self.function) if isinstance(node, branches))
        return {part for test in tests for part in ast.walk(test)}

    # What happened in the failing call.

    def value_of(self, node: SyntaxNode) -> RecordedValue:
        """Return what was recorded for `node`.

        Values are looked up by their position in the source. So a statement that is only an
        expression, such as `x.add_(1)`, has the value of that expression.
        """
        number = literal_number(node)
        if number is not None:
            return RecordedValue(type(number).__name__)
        key = (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
        return self._values.get(key, NOT_RECORDED)

    def kind_of(self, node: SyntaxNode) -> str:
        return self.value_of(node).kind

    def is_tensor(self, node: SyntaxNode) -> bool:
        return self.value_of(node).is_tensor

    @cached_property
    def last_line_run(self) -> int | None:
        """The line on which the last recorded expression ends, or None if there is none."""
        for key in reversed(self._values):
            if isinstance(key, tuple):
                _, _, last_line, _ = key
                return last_line
        return None

    @cached_property
    def executed_nodes(self) -> list[ast.expr | ast.stmt]:
        """The statements that ran and the expressions in them, in the order of the source."""
        body = self.function.body
        roots = body if isinstance(body, list) else [body]
        descendants = (node for root in roots for node in _editable_nodes(root))
        nodes = [node for node in descendants if isinstance(node, ast.expr | ast.stmt)]
        if self._values:
            skipped = self._skipped_statements(nodes)
            nodes = [node for node in nodes if self.statement_of(node) not in skipped]
        return sorted(nodes, key=self.span)

    def _skipped_statements(self, nodes: Sequence[SyntaxNode]) -> set[ast.stmt]:
        # Slices and constants are never recorded, so a statement with no record may still have
        # run. It is known to have been skipped only if it reads a variable.
        recorded = (node for node in nodes if literal_number(node) is None and self.kind_of(node))
        with_a_record = {self.statement_of(node) for node in recorded}
        with_a_read = {self.statement_of(node) for node in nodes if is_variable_read(node)}
        return with_a_read - with_a_record

    # Statements and variables.

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """Every statement inside the function, in the order of the source."""
        statements = (node for node in ast.walk(self.function) if isinstance(node, ast.stmt))
        return sorted((node for node in statements if node is not self.function), key=self.span)

    def statement_of(self, node: ast.AST) -> ast.stmt:
        """Return the innermost statement that contains `node`, which may be `node` itself."""
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    @cached_property
    def _defined_from(self) -> dict[str, int]:
        """For each variable, the offset in the source from which it has a value."""
        offsets = dict.fromkeys(self.parameters, 0)
        for node in self.executed_nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                statement = self.statement_of(node)
                start, end = self.span(statement)
                is_assigned = isinstance(statement, ast.Assign) and node.lineno == statement.lineno
                in_comprehension = isinstance(self.parents[node], ast.comprehension)
                # A loop's variable can be used inside its own statement, but an assigned one
                # only after it.
                offsets.setdefault(node.id, end if is_assigned and not in_comprehension else start)
        return offsets

    @cached_property
    def assigned_values(self) -> dict[str, ast.expr]:
        """For each variable that `=` assigns, the right side of its first assignment."""
        values: dict[str, ast.expr] = {}
        for statement in self.statements:
            if isinstance(statement, ast.Assign):
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        values.setdefault(node.id, statement.value)
        return values

    @cached_property
    def variable_reads(self) -> list[ast.Name]:
        """Every read of a variable that ran, in the order of the source."""
        return [node for node in self.executed_nodes if is_variable_read(node)]

    def reads_of(self, name: str) -> list[ast.Name]:
        return [read for read in self.variable_reads if read.id == name]

    @cached_property
    def unused_variables(self) -> set[str]:
        """The parameters and variables that nothing reads."""
        read = {node.id for node in ast.walk(self.function) if is_variable_read(node)}
        return self._defined_from.keys() - read - {"_"}

    def is_defined_at(self, node: SyntaxNode, name: str) -> bool:
        """Return whether the function's own variable `name` already has a value at `node`."""
        start, _ = self.span(node)
        return name in self._defined_from and self._defined_from[name] <= start

    def variables_at(self, node: SyntaxNode, *kinds: str) -> dict[str, RecordedValue]:
        """Return the variables of the given kinds that already have a value at `node`."""
        start, _ = self.span(node)
        variables = {}
        for name, defined_from in self._defined_from.items():
            value = self._values.get(name, NOT_RECORDED)
            if value.kind in kinds and defined_from <= start and name != "_":
                variables[name] = value
        return variables

    def sizes_at(self, node: SyntaxNode) -> list[str]:
        """Return code for each size that can be used at `node`, such as `["n", "x.shape[0]"]`.

        The int variables come first, and then each dimension of each tensor parameter.
        """
        sizes = list(self.variables_at(node, "int"))
        for name, value in self.variables_at(node, *TENSOR_KINDS).items():
            if name in self.parameters:
                sizes += [f"{name}.shape[{dim}]" for dim in range(value.ndim)]
        return sizes

    @cached_property
    def main_input(self) -> str:
        """Code for the argument whose dtype and device a result should have, or "" if none fits."""
        for kind in ("floats", "indices", "list"):
            for name in self.parameters:
                if self._values.get(name, NOT_RECORDED).kind == kind:
                    return f"{name}[0]" if kind == "list" else name
        return ""

    # Making edits.

    def replace(
        self,
        node: SyntaxNode,
        new: str,
        mistake: str,
        cost: float,
        message: str,
        culprit: SyntaxNode | None = None,
    ) -> Edit:
        """Return an edit that replaces `node` with `new`. By default, the culprit is `node`."""
        return self.replace_all({node: new}, mistake, cost, message, culprit or node)

    def replace_all(
        self,
        new_texts: Mapping[ReplacedNode, str],
        mistake: str,
        cost: float,
        message: str,
        culprit: SyntaxNode,
    ) -> Edit:
        """Return one edit that replaces several nodes, each with its new text."""
        replacements = tuple((self.span(node), new) for node, new in new_texts.items())
        if culprit not in self._contexts:
            self._contexts[culprit] = self.context_of(culprit)
        context = self._contexts[culprit]
        return Edit(mistake, cost, self.span(culprit), message, replacements, context)

    def context_of(self, node: SyntaxNode) -> str:
        """Return the text of the expression around `node`, or "" if there is none."""
        parent = self.parents.get(node)
        while isinstance(parent, PARTIAL_NODES):
            parent = self.parents.get(parent)
        if isinstance(parent, ast.expr) and parent is not self.function:
            return self.text_of(parent)
        return ""
