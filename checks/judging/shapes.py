"""Shape strings, such as "B N in H*W": a call's arguments, declared the way they are spoken of."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from checks.judging.draw import Draw

OPERATIONS: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
}
DTYPES = re.compile(r"bool|long|double|half|in|u?int\d*|b?float\d*")
MAX_ELEMENTS = 4_000_000
FORMS = 'The forms are "B C H W", "B N in H*W", "B in 1..T", "B T bool" and "= S".'


class FaultyExercise(ValueError):
    """The fault is in a declaration or its loop, so nothing can be said of an answer."""


class Unfit(Exception):
    """These sizes give no legal case: a dimension or a range is empty, or a tensor is too large."""


@dataclass(frozen=True)
class Shape:
    kind: Literal["floats", "indices", "mask", "int"]
    sizes: tuple[ast.expr, ...]
    #: For indices: the first value, and the one after the last.
    bounds: tuple[ast.expr, ...] = ()

    @property
    def names(self) -> list[str]:
        nodes = (node for each in (*self.sizes, *self.bounds) for node in _in_order(each))
        return [node.id for node in nodes if isinstance(node, ast.Name)]


def _in_order(node: ast.AST) -> list[ast.AST]:
    return [node, *(each for child in ast.iter_child_nodes(node) for each in _in_order(child))]


def _size(word: str) -> ast.expr:
    if DTYPES.fullmatch(word):
        raise ValueError(f"`{word}` is not a size")
    try:
        node = ast.parse(word, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        node = ast.Tuple([])
    for each in ast.walk(node):
        whole = isinstance(each, ast.Constant) and type(each.value) is int
        arithmetic = isinstance(each, ast.BinOp | ast.UnaryOp) or type(each) in OPERATIONS
        if not (whole or arithmetic or isinstance(each, ast.Name | ast.Load)):
            if "," in word:
                raise ValueError("sizes are parted by spaces, with no commas or brackets")
            raise ValueError(f"`{word}` is not a name, an integer, or `+ - * //` on those")
    return node


def _parsed(text: str) -> Shape:
    head, within, tail = f" {text} ".partition(" in ")
    head, tail = (re.sub(r"\s*(\.\.|//|[-+*])\s*", r"\1", part) for part in (head, tail))
    if text.lstrip().startswith("="):
        return Shape("int", (_size(text.replace("=", "", 1).strip()),))
    words = head.split()
    if within:
        low, between, high = tail.strip().rpartition("..")
        if not high or (between and not low):
            raise ValueError("`in` is followed by a bound, or by two with `..` between them")
        _size(high)
        bounds = (low, f"({high})+1") if between else ("0", high)
        return Shape("indices", tuple(map(_size, words)), tuple(map(_size, bounds)))
    if words[-1:] == ["bool"]:
        return Shape("mask", tuple(map(_size, words[:-1])))
    return Shape("floats", tuple(map(_size, words)))


def _value(node: ast.expr, sizes: Mapping[str, int]) -> int:
    match node:
        case ast.Name(name):
            return sizes[name]
        case ast.BinOp(left, op, right):
            try:
                return OPERATIONS[type(op)](_value(left, sizes), _value(right, sizes))
            except ZeroDivisionError:
                raise Unfit from None
        case ast.UnaryOp(_, operand):
            return -_value(operand, sizes)
    return int(ast.literal_eval(node))


class Shapes:
    """An exercise's `inputs`, from a string or a constant for each parameter, in their order."""

    def __init__(
        self, declared: Mapping[str, Any], plain: bool = False, texts: Sequence[str] = ()
    ) -> None:
        """`plain` data counts upwards, and reaches 1e8. Other data has both signs, up to 1000."""
        self.texts = tuple(texts)
        self.declared, self.shapes = dict(declared), dict[str, Shape]()
        self._data: dict[str, Any] = {} if plain else {"signed": True, "largest": 1000}
        for name, text in declared.items():
            try:
                self.shapes |= (
                    {name: _parsed(text)} if isinstance(text, str) and name not in texts else {}
                )
            except ValueError as error:
                raise FaultyExercise(
                    f"The shape {name}={text!r} cannot be read: {error}. {FORMS}"
                ) from None
        self._fixed = {name: each for name, each in declared.items() if type(each) is int}
        names = (name for each in self.shapes.values() for name in each.names)
        self._free = [name for name in dict.fromkeys(names) if name not in self._fixed]

    def in_words(self) -> Iterator[str]:
        """A sentence on each parameter."""
        for name, shape in self.shapes.items():
            sizes = ", ".join(map(ast.unparse, shape.sizes)) + "," * (len(shape.sizes) == 1)
            low, between, high = f" {self.declared[name]}".partition(" in ")[2].rpartition("..")
            last = high.strip() if between else f"{high.strip()} - 1"
            yield (
                f"`{name}` is "
                + {
                    "int": f"the int `{sizes[:-1]}`.",
                    "floats": f"`({sizes})` floats.",
                    "mask": f"`({sizes})` bools.",
                    "indices": f"`({sizes})` int64, from `{low.strip() or 0}` to `{last}`.",
                }[shape.kind]
            )

    def __call__(self, draw: Draw) -> tuple[Any, ...]:
        sizes = dict(zip(self._free, draw.sizes(" ".join(self._free)))) | self._fixed
        return tuple(
            self._drawn(self.shapes[name], sizes, draw) if name in self.shapes else constant
            for name, constant in self.declared.items()
        )

    def _drawn(self, shape: Shape, sizes: Mapping[str, int], draw: Draw) -> Any:
        size = [_value(each, sizes) for each in shape.sizes]
        if shape.kind == "int":
            return size[0]
        if min(size, default=1) < 1 or math.prod(size) > MAX_ELEMENTS:
            raise Unfit
        if shape.kind == "floats":
            return draw.data(*size, **self._data)
        if shape.kind == "mask":
            return draw.mask(*size)
        start, stop = (_value(each, sizes) for each in shape.bounds)
        if stop <= start:
            raise Unfit
        return draw.indices(*size, start=start, stop=stop)
