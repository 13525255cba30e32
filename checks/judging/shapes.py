"""Read shape strings, such as "B N in H*W", and draw arguments that match them."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from checks.judging.draw import Draw
from checks.runner.protocol import Arguments
from checks.runtime.parsing import parse_expression

#: The operators that a size may use, besides a minus sign.
SIZE_OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
SIZE_NODES = (ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.USub, *SIZE_OPERATORS)
#: The words that cannot name a size: `in`, and anything that looks like a dtype.
RESERVED_WORDS = re.compile(r"bool|long|double|half|in|u?int\d*|b?float\d*")
#: Matches an operator or `..`, with the spaces around it.
SPACED_OPERATOR = re.compile(r"\s*(\.\.|//|[-+*])\s*")
MAX_DRAWN_ELEMENTS = 4_000_000
#: The largest absolute value of drawn floats, unless the data is `plain`.
MAX_SIGNED_VALUE = 1000
SHAPE_STRING_HELP = (
    'For example, "B C H W" is a float tensor, "B T bool" is a mask, "B N in H*W" and "B in 1..T" '
    'are index tensors, and "= S" is an int.'
)


class FaultyExercise(ValueError):
    """An exercise's declaration or reference loop is wrong, so no answer can be judged."""


class UnsuitableSizes(Exception):
    """These sizes give no valid case: a dimension or a range is empty, or a tensor is too large."""


@dataclass(frozen=True)
class ParsedShape:
    """One shape string. Each size and each bound is an expression, such as `H*W`."""

    kind: Literal["floats", "indices", "mask", "int"]
    #: For an "int", this has one expression, which is the value.
    sizes: tuple[ast.expr, ...]
    #: For "indices": the start and the stop of the valid values, as in `range(start, stop)`.
    bounds: tuple[ast.expr, ...] = ()

    @property
    def size_names(self) -> Iterator[str]:
        """The names in the string, from left to right, with repeats."""
        for expression in (*self.sizes, *self.bounds):
            yield from _names_in_order(expression)


def _names_in_order(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    for child in ast.iter_child_nodes(node):
        yield from _names_in_order(child)


def _parse_size(word: str) -> ast.expr:
    """Raises `ValueError` unless `word` is a name, an integer, or arithmetic on those."""
    if RESERVED_WORDS.fullmatch(word):
        raise ValueError(f"`{word}` cannot be the name of a size")
    try:
        expression = parse_expression(word)
    except (SyntaxError, ValueError, RecursionError):
        expression = None
    if expression is not None and all(map(_is_allowed_in_size, ast.walk(expression))):
        return expression
    if "," in word:
        raise ValueError("separate the sizes with spaces, and use no commas or parentheses")
    raise ValueError(f"`{word}` is not a name, an integer, or a formula that uses only `+ - * //`")


def _is_allowed_in_size(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) is int
    return isinstance(node, SIZE_NODES)


def _parse_sizes(words: Sequence[str]) -> tuple[ast.expr, ...]:
    return tuple(_parse_size(word) for word in words)


def _parse_shape(text: str) -> ParsedShape:
    """Raises `ValueError` if `text` is not a shape string."""
    if text.lstrip().startswith("="):
        value = text.replace("=", "", 1).strip()
        return ParsedShape("int", (_parse_size(value),))
    sizes_text, has_range, range_text = f" {text} ".partition(" in ")
    # Spaces separate sizes, so "N + 1" is first made into one word.
    words = SPACED_OPERATOR.sub(r"\1", sizes_text).split()
    if has_range:
        bounds = _half_open_bounds(SPACED_OPERATOR.sub(r"\1", range_text).strip())
        return ParsedShape("indices", _parse_sizes(words), _parse_sizes(bounds))
    if words and words[-1] == "bool":
        return ParsedShape("mask", _parse_sizes(words[:-1]))
    return ParsedShape("floats", _parse_sizes(words))


def _half_open_bounds(range_text: str) -> tuple[str, str]:
    """Return the first value of a range, and the value after its last one.

    "V" gives ("0", "V"). "1..T" includes T, so it gives ("1", "(T)+1").
    """
    low, has_low, high = range_text.rpartition("..")
    if not high or (has_low and not low):
        raise ValueError(
            "`in` must be followed by one bound, such as `N`, or by two, such as `1..T`"
        )
    _parse_size(high)  # An error must quote the bound as the user wrote it, without the "+1".
    return (low, f"({high})+1") if has_low else ("0", high)


def _evaluate(expression: ast.expr, sizes: Mapping[str, int]) -> int:
    match expression:
        case ast.Name(name):
            return sizes[name]
        case ast.BinOp(left, op, right):
            try:
                return SIZE_OPERATORS[type(op)](_evaluate(left, sizes), _evaluate(right, sizes))
            except ZeroDivisionError:
                raise UnsuitableSizes from None
        case ast.UnaryOp(_, operand):
            return -_evaluate(operand, sizes)
    return int(ast.literal_eval(expression))


class ShapeInputs:
    """An exercise's `inputs`, made from a shape string or a constant for each parameter.

    declared: the shape string or the constant of each parameter, in the order of the parameters.
        A shape string can use an int constant as a size, as in `{"x": "B k", "k": 3}`.
    plain: if True, the cases that hold 1, 2, 3 and so on stay positive, and large values reach 1e8.
        Otherwise all floats have both signs, and large values reach `MAX_SIGNED_VALUE`.
    texts: the parameters whose string is a constant, and not a shape.
    """

    def __init__(
        self, declared: Mapping[str, object], plain: bool = False, texts: Sequence[str] = ()
    ) -> None:
        self.declared = dict(declared)
        self.texts = tuple(texts)
        self._plain = plain
        self._shapes: dict[str, ParsedShape] = {}
        self._constant_sizes: dict[str, int] = {}
        for name, value in declared.items():
            if type(value) is int:
                self._constant_sizes[name] = value
            elif isinstance(value, str) and name not in texts:
                try:
                    self._shapes[name] = _parse_shape(value)
                except ValueError as error:
                    raise FaultyExercise(
                        f"The shape {name}={value!r} cannot be read: {error}. {SHAPE_STRING_HELP}"
                    ) from None
        names = dict.fromkeys(name for shape in self._shapes.values() for name in shape.size_names)
        self._drawn_size_names = [name for name in names if name not in self._constant_sizes]

    def describe_parameters(self) -> Iterator[str]:
        """Yield a sentence about each parameter that has a shape string."""
        for name, shape in self._shapes.items():
            yield f"`{name}` is {_describe(shape, str(self.declared[name]))}."

    def __call__(self, draw: Draw) -> Arguments:
        drawn_sizes = draw.sizes(" ".join(self._drawn_size_names))
        sizes = dict(zip(self._drawn_size_names, drawn_sizes)) | self._constant_sizes
        return tuple(
            self._draw_argument(self._shapes[name], sizes, draw) if name in self._shapes else value
            for name, value in self.declared.items()
        )

    def _draw_argument(
        self, parsed: ParsedShape, sizes: Mapping[str, int], draw: Draw
    ) -> Tensor | int:
        shape = [_evaluate(size, sizes) for size in parsed.sizes]
        if parsed.kind == "int":
            return shape[0]
        if any(size < 1 for size in shape) or math.prod(shape) > MAX_DRAWN_ELEMENTS:
            raise UnsuitableSizes
        if parsed.kind == "floats":
            if self._plain:
                return draw.data(*shape)
            return draw.data(*shape, signed=True, largest=MAX_SIGNED_VALUE)
        if parsed.kind == "mask":
            return draw.mask(*shape)
        start, stop = (_evaluate(bound, sizes) for bound in parsed.bounds)
        if stop <= start:
            raise UnsuitableSizes
        return draw.indices(*shape, start=start, stop=stop)


def _describe(shape: ParsedShape, text: str) -> str:
    """Return words such as "the int `S`" for `shape`, which was parsed from `text`."""
    sizes = [ast.unparse(size) for size in shape.sizes]
    if shape.kind == "int":
        return f"the int `{sizes[0]}`"
    if shape.kind == "floats":
        return f"a float tensor of shape `{format_sizes(sizes)}`"
    if shape.kind == "mask":
        return f"a boolean mask of shape `{format_sizes(sizes)}`"
    # The bounds are quoted as the user wrote them.
    _, _, range_text = f" {text}".partition(" in ")
    low, has_low, high = range_text.rpartition("..")
    first = low.strip() or "0"
    last = high.strip() if has_low else f"{high.strip()} - 1"
    return (
        f"an int64 tensor of shape `{format_sizes(sizes)}`, with values from `{first}` to `{last}`"
    )


def format_sizes(sizes: Sequence[str]) -> str:
    """Write the names of sizes as a Python tuple, such as `(B, T)` or `(B,)`."""
    return f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(sizes)})"
