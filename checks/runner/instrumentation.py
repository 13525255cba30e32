"""Rewrite an answer and its helpers so that a `Listener` hears of each value that they compute.

A *site* is one expression or statement of that code. Sites are numbered in the order of
`numbered_nodes`, through the answer and then each helper. The judge parses the same source, so it
can turn a number back into code.
"""

import ast
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from checks.runner.answer_call import AnswerCall
from checks.runner.compiler import compile_functions
from checks.runtime.parsing import parse_module

#: The global name under which instrumented code finds its `Listener`.
LISTENER_NAME = "_listener_"
#: The expressions that are always reported. See also `is_whole_line`.
REPORTED_EXPRESSIONS = (
    ast.Name,
    ast.Attribute,
    ast.Call,
    ast.Subscript,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
)

SiteNode = ast.expr | ast.stmt


class Listener:
    """Is told when the code starts to evaluate a site, and when it has the site's value."""

    def __init__(self) -> None:
        #: The node of each site.
        self.nodes: Sequence[SiteNode] = ()
        #: The sites that have started and not finished, the innermost last. After an error, the
        #: last one is the site that raised it.
        self.running: list[int] = []

    def enter(self, site: int) -> int:
        self.running.append(site)
        return site

    def leave(self, site: int, value: Any) -> Any:
        """Finish a site, and return the value that the code will use."""
        # Inner sites are left over if something other than `except` caught an error from them.
        while self.running and self.running.pop() != site:
            pass
        return self.on_value(site, value)

    def depth(self) -> int:
        return len(self.running)

    def catch(self, depth: int) -> None:
        """Drop the sites that an error interrupted. `depth` is from the start of the `try`."""
        del self.running[depth:]

    def on_value(self, site: int, value: Any) -> Any:
        return value


def numbered_nodes(function: ast.AST) -> list[SiteNode]:
    """Return the nodes of one `def` or `lambda`, in the order in which sites are numbered."""
    return [node for node in ast.walk(function) if isinstance(node, SiteNode)]


def changed_variable(statement: ast.AST) -> ast.expr | None:
    """Return an expression for the variable, or variables, that a statement assigns or changes.

    That is `x` for `x = 1`, `x[0] += 1` and `x.view(-1).add_(1)`, and `(a, b)` for `a, b = pair`.
    """
    match statement:
        case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target):
            return _variable_of(target)
        case ast.AnnAssign(target=target, value=ast.expr()):
            return _variable_of(target)
        case ast.Expr(ast.Call(ast.Attribute(receiver, method))) if method.endswith("_"):
            return _variable_of(receiver)
    return None


def _variable_of(target: ast.expr) -> ast.expr | None:
    match target:
        case ast.Name(name):
            return ast.Name(name, ast.Load())
        case ast.Subscript(inner) | ast.Attribute(inner) | ast.Starred(inner) | ast.Call(inner):
            return _variable_of(inner)
        case ast.Tuple(targets) | ast.List(targets):
            variables = [_variable_of(each) for each in targets]
            return ast.Tuple([each for each in variables if each is not None], ast.Load())
    return None


def is_whole_line(node: ast.AST, parent: ast.AST) -> bool:
    """Whether an expression's value stands for its whole line, as after `return` or `if`."""
    match parent:
        case ast.Return() | ast.If() | ast.While():
            return isinstance(node, ast.expr)
        case ast.Expr():
            return changed_variable(parent) is None and not isinstance(node, ast.Constant)
        case ast.For():
            return node is parent.iter
        case ast.Lambda():
            return node is parent.body
    return False


def instrumented(
    call: AnswerCall, listener: Listener, only: int | None = None
) -> Callable[..., Any]:
    """Return a version of the answer that reports every site to `listener`, or `only` that one."""
    texts = call.compiler.texts(call.options.edited_function, call.options.edited_source)
    listener.nodes, codes = _instrument(texts, only, call.compiler.copies.pure)
    return call.compiler.build(codes, {LISTENER_NAME: listener})


@lru_cache(maxsize=32)  # The search for a needed value asks for the same sites many times.
def _instrument(
    texts: tuple[str, ...], only: int | None, pure: bool
) -> tuple[Sequence[SiteNode], Sequence[CodeType]]:
    """Return the node of each site, and the instrumented code of each function."""
    trees = [parse_module(text) for text in texts]
    nodes = [node for tree in trees for node in numbered_nodes(_function_in(tree))]
    sites = {node: site for site, node in enumerate(nodes) if only in (None, site)}
    for tree in trees:
        _Instrumenter(sites, tree).visit(tree)
        ast.fix_missing_locations(tree)
    return nodes, compile_functions(trees, pure)


def sites_of_edited_function(call: AnswerCall) -> range:
    """Return the sites of the function whose number is the options' `edited_function`."""
    number = call.options.edited_function
    texts = call.compiler.texts(number, call.options.edited_source)
    counts = [len(numbered_nodes(_function_in(parse_module(text)))) for text in texts]
    return range(sum(counts[:number]), sum(counts[: number + 1]))


def _function_in(tree: ast.Module) -> ast.AST:
    [node] = tree.body
    return node.value if isinstance(node, ast.Expr) else node


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, sites: dict[SiteNode, int], tree: ast.Module) -> None:
        self._sites = sites
        function = _function_in(tree)
        self._whole_lines = {
            node
            for parent in ast.walk(function)
            for node in ast.iter_child_nodes(parent)
            if is_whole_line(node, parent)
        }
        self._decorators = set(getattr(function, "decorator_list", ()))

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if isinstance(node, ast.arguments | ast.JoinedStr | ast.pattern):
            return node
        if node in self._decorators:
            return node
        variable = changed_variable(node)
        if isinstance(node, ast.Assert | ast.Raise):
            variable = ast.Constant(None)  # These lines have no value, but they can raise.
        self.generic_visit(node)
        if isinstance(node, ast.Try):
            return _reporting_caught_errors(node)
        if not isinstance(node, SiteNode) or node not in self._sites:
            return node

        site = ast.Constant(self._sites[node])
        enter = _call_listener("enter", site)
        if isinstance(node, ast.stmt):
            if variable is None:
                return node
            return [ast.Expr(enter), node, ast.Expr(_call_listener("leave", site, variable))]
        is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if node in self._whole_lines or (isinstance(node, REPORTED_EXPRESSIONS) and not is_target):
            return ast.copy_location(_call_listener("leave", enter, node), node)
        return node


def _reporting_caught_errors(block: ast.Try) -> list[ast.stmt]:
    """Return statements that run `block`, and call `Listener.catch` in each of its handlers."""
    name = f"_depth_at_line_{block.lineno}_"
    for handler in block.handlers:
        handler.body.insert(0, ast.Expr(_call_listener("catch", ast.Name(name, ast.Load()))))
    return [ast.Assign([ast.Name(name, ast.Store())], _call_listener("depth")), block]


def _call_listener(method: str, *arguments: ast.expr) -> ast.Call:
    listener = ast.Name(LISTENER_NAME, ast.Load())
    return ast.Call(ast.Attribute(listener, method, ast.Load()), list(arguments), [])
