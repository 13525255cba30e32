"""The parsed source of an answer and its helpers, in which a site's number can be looked up."""

import ast
from dataclasses import dataclass
from functools import cached_property

from checks.judging.verdict import Culprit
from checks.repair.code import AnalyzedCode, Span
from checks.repair.syntax import is_for_debugging
from checks.runner.instrumentation import SiteNode, changed_variable, is_whole_line, numbered_nodes
from checks.runner.protocol import AnswerSource, FunctionSource


@dataclass(frozen=True, eq=False)
class ParsedFunction:
    #: Its index in `AnswerSource.functions`, which is 0 for the answer itself.
    number: int
    source: FunctionSource
    code: AnalyzedCode

    @property
    def helper_name(self) -> str:
        """The function's name if it is a helper, or "" for the answer itself."""
        return (self.source.name or "lambda") if self.number else ""

    def culprit(self, span: Span) -> Culprit:
        start, end = span
        text = self.source.text
        line = self.source.line + text.count("\n", 0, start)
        return Culprit(line, text[start:end], text[:start], text[end:], self.helper_name)


@dataclass(frozen=True, eq=False)
class Site:
    """One expression or statement of the learner's code."""

    function: ParsedFunction
    node: SiteNode

    @property
    def parent(self) -> ast.AST:
        return self.function.code.parents[self.node]

    @property
    def span(self) -> Span:
        return self.function.code.span(self.node)

    @property
    def line(self) -> int:
        """Its line number, in the file or the cell."""
        return self.function.source.line + self.node.lineno - 1

    @property
    def text(self) -> str:
        return self._on_one_line(self.node)

    @property
    def culprit(self) -> Culprit:
        return self.function.culprit(self.span)

    @property
    def is_line(self) -> bool:
        """Whether the site's value stands for a whole line, and not for a part of one."""
        return isinstance(self.node, ast.stmt) or is_whole_line(self.node, self.parent)

    @property
    def line_text(self) -> str:
        """The code of the line that the site stands for. For a block, that is only its header."""
        parent = self.parent
        if isinstance(parent, ast.Return):
            return self._on_one_line(parent)
        if isinstance(self.node, ast.expr) and isinstance(parent, ast.If | ast.While | ast.For):
            start, _ = self.function.code.span(parent)
            return " ".join(self.function.source.text[start : self.span[1]].split()) + ":"
        return self.text

    @property
    def variable(self) -> str:
        """The variable that this statement changes, or that this expression is assigned to."""
        variable = changed_variable(self.parent if self.is_whole_value else self.node)
        return ast.unparse(variable).strip("()") if variable else ""

    @property
    def is_whole_value(self) -> bool:
        """Whether its value is also its statement's, as `f(x)` in `y = f(x)` or in `x.f_()`."""
        match self.parent:
            case ast.Assign(targets=[ast.Name() | ast.Tuple(), *_], value=value):
                return value is self.node
            case ast.AnnAssign(target=ast.Name(), value=value):
                return value is self.node
        return isinstance(self.parent, ast.Expr) and changed_variable(self.parent) is not None

    @property
    def is_for_debugging(self) -> bool:
        """Whether the site is inside a statement that only prints or shows something."""
        node: ast.AST | None = self.node
        while node is not None and not is_for_debugging(node):
            node = self.function.code.parents.get(node)
        return node is not None

    def _on_one_line(self, node: SiteNode) -> str:
        text = self.function.code.text_of(node)
        return ast.unparse(node) if "\n" in text else text


class AnswerCode:
    def __init__(self, source: AnswerSource) -> None:
        self.source = source
        self.functions = [
            ParsedFunction(number, function, AnalyzedCode(function.text, notes=[]))
            for number, function in enumerate(source.functions)
        ]

    @cached_property
    def sites(self) -> list[Site]:
        """Every site, at the index that is its number."""
        return [
            Site(function, node)
            for function in self.functions
            for node in numbered_nodes(function.code.function)
        ]

    def statement_at(self, function_name: str, line: int) -> Site | None:
        """Return the simple statement that is on a line of the file or the cell."""
        for site in self.sites:
            node = site.node
            is_simple_statement = isinstance(node, ast.stmt) and not hasattr(node, "body")
            if is_simple_statement and site.function.source.name == function_name:
                if 0 <= line - site.line <= (node.end_lineno or 0) - node.lineno:
                    return site
        return None
