"""A question while it is being written: its tensors, its code so far, and what that gives."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from checks.practising.question_code import Line, Step, read, run, spelt
from checks.practising.seeded_random import SeededRandom
from checks.runtime.tensors import shares_memory

WIDEST_LINE = 44


class Unfit(Exception):
    """These choices make no good question. Others are tried."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


def at(dim: int, index: object) -> str:
    """Brackets that apply `index` to one dimension."""
    return f"$[{':, ' * dim}{index}]"


class Draft:
    def __init__(
        self, dice: SeededRandom, shape: Sequence[int], dtype: torch.dtype, counted: bool
    ) -> None:
        """With `counted`, the data just counts up, since only shapes will matter."""
        self.dice, self.dtype, self.counted = dice, dtype, counted
        size = math.prod(shape)
        # No value occurs twice, here or in `data`, so each one shows where it came from.
        values = dice.shuffled(n for n in range(1, max(10, size + 3)) if n % 10)
        x = torch.tensor(range(size) if counted else values[:size], dtype=dtype).view(*shape)
        self.tensors = {"x": x}
        self._tens = dice.shuffled(range(10, 100, 10))
        self._names = ["y", "z", "u", "v"]
        #: The last line is an expression, which the next step works on.
        self.lines: list[Line] = [[read("x")]]
        self.value: Any = x
        #: The first expression that shared no memory with `x`.
        self.copied_by = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def expression(self) -> str:
        return spelt(self.lines[-1:])

    def add(self, step: Step, may_raise: bool = False) -> None:
        chains = step.code.startswith("$") and step.code.count("$") == 1
        if step.writes or not chains or len(self.expression + step.code) > WIDEST_LINE:
            self.bind()
        if step.writes:
            self.lines.insert(-1, [*self.lines[-1], step])
        else:
            self.lines[-1].append(step)
        self.value, scope = run(spelt(self.lines), self.tensors)
        need(may_raise or not isinstance(self.value, Exception))
        if isinstance(self.value, Tensor) and not shares_memory(self.value, scope["x"]):
            self.copied_by = self.copied_by or self.expression
        # Nothing can be chained onto a product without brackets.
        if not step.writes and step.code.startswith(("$ ", "$.detach() ")):
            self.bind()

    def bind(self) -> str:
        """Give the expression so far a name, if it has none."""
        if not self.expression.isidentifier():
            name = self._names.pop(0)
            self.lines[-1].append(read(f"{name} = $"))
            self.lines.append([read(name)])
        return self.expression

    def dim(self, least: int = 2) -> tuple[int, int, int]:
        """A dimension at least that long, its size, and the one that it is taken for."""
        fits = [dim for dim, size in enumerate(self.shape) if size >= least]
        need(fits)
        dim = self.dice.pick(fits)
        return dim, self.shape[dim], dim - 1 if dim else min(1, len(self.shape) - 1)

    def matrix(self) -> tuple[int, int]:
        need(len(self.shape) == 2 and min(self.shape) > 1)
        return self.shape[0], self.shape[1]

    def resized(self, dim: int, size: int) -> tuple[int, ...]:
        return (*self.shape[:dim], size, *self.shape[dim + 1 :])

    def given(self, name: str, values: Any, dtype: torch.dtype | None = None) -> str:
        """Hand the reader one more tensor, and say what it is called."""
        name = next(n for n in (name, f"{name}2", f"{name}3") if n not in self.tensors)
        self.tensors[name] = torch.as_tensor(values, dtype=dtype)
        return name

    def data(self, name: str, shape: Sequence[int]) -> str:
        """Multiples of ten, which stand out beside `x` and are easy to add."""
        size = math.prod(shape)
        if self.counted:
            start = 100 * len(self.tensors)
            return self.given(name, torch.arange(start, start + size).view(*shape), self.dtype)
        need(size <= len(self._tens))
        values = [self._tens.pop() for _ in range(size)]
        return self.given(name, torch.tensor(values).view(*shape), self.dtype)

    def places(self, count: int, stop: int, repeat: bool | None = None) -> list[int]:
        """Positions below `stop`, with a repeat, with none, or as they fall."""
        if repeat is False:
            need(count <= stop)
            return self.dice.shuffled(range(stop))[:count]
        places = [self.dice.between(0, stop - 1) for _ in range(count)]
        if repeat and len(set(places)) == count:
            places[-1] = places[0]
        if len(set(places)) == 1 and stop > 1 and count > 1 + bool(repeat):
            return self.places(count, stop, repeat)
        return places

    def index(self, shape: Sequence[int], stop: int, name: str = "idx") -> str:
        need(math.prod(shape) <= 9)
        return self.given(name, torch.tensor(self.places(math.prod(shape), stop)).view(*shape))

    def mask(self, shape: Sequence[int]) -> str:
        """With at least one True and one False."""
        size = math.prod(shape)
        need(2 <= size <= 12)
        flags = self.dice.shuffled([True, False, *(self.dice.chance() for _ in range(size - 2))])
        return self.given("mask", torch.tensor(flags).view(*shape))

    def bound(self) -> int:
        """One of the values so far, with others on both sides of it."""
        values = sorted(set(self.value.flatten().tolist()))
        need(len(values) > 2)
        return int(self.dice.pick(values[1:-1]))

    def above_zero(self, *names: str) -> bool:
        """Whether these indices could be taken to count from 1."""
        return all(bool(self.tensors[name].min() > 0) for name in names)


Operation = Callable[[Draft], Step]
