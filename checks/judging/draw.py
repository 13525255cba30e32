"""Make an exercise's inputs to suit a scenario."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import torch
from torch import Tensor

from checks.runtime.formatting import FILLER

Option = TypeVar("Option")


@dataclass(frozen=True)
class Scenario:
    """The traits of one generated case."""

    seed: int = 0
    #: Which option `Draw.choice` takes, so that a run of scenarios takes each in turn.
    turn: int = 0
    sizes: Literal["small", "different", "ones", "twos", "threes"] = "small"
    set_sizes: Mapping[str, int] = field(default_factory=dict)
    #: A letter for each call of `Draw.integer`, repeated: low, high, middle or random.
    edges: str = "r"
    indices: Literal["random", "edges", "repeated", "spread"] = "random"
    values: Literal["counting", "random", "ties", "large", "tiny"] = "counting"
    dtype: torch.dtype = torch.float32
    layout: Literal["contiguous", "transposed", "sliced"] = "contiguous"
    gradient: bool = False
    #: Made to measure work, so sizes must be used as they are given.
    growing: bool = False


class Draw:
    """Hands out the sizes, numbers and tensors of one case, for an exercise's `inputs`.

    Over a run of cases, the same calls give sizes of 1 and sizes that all differ, repeated indices,
    other layouts, and float64.

        def inputs(draw):
            b, v = draw.sizes("B V")
            return draw.data(b, v), draw.indices(b, stop=v)
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._sizes: dict[str, int] = {}
        self._random = random.Random(scenario.seed)
        self._generator = torch.Generator().manual_seed(self._random.getrandbits(63))
        self._counted = self._integers = 0
        self._options = 1

    @property
    def size_names(self) -> list[str]:
        return list(self._sizes)

    def sizes(self, names: str) -> list[int]:
        """One size for each name, the same each time. Python's work must not grow with any."""
        new = [name for name in dict.fromkeys(names.split()) if name not in self._sizes]
        count, most = len(new), max(len(new) + len(self._sizes) + 2, 6)
        unused = [size for size in range(2, most) if size not in self._sizes.values()]
        drawn = {
            "small": [self._random.randint(1, 3) for _ in range(count)],
            "different": self._random.sample(unused, count),
            "ones": [1] * count,
            "twos": [2] * count,
            "threes": [3] * count,
        }[self.scenario.sizes]
        self._sizes |= {name: self.scenario.set_sizes.get(name, n) for name, n in zip(new, drawn)}
        return [self._sizes[name] for name in names.split()]

    def integer(self, low: int, high: int) -> int:
        """An int from `low` to `high`, both included."""
        edges = self.scenario.edges
        edge = edges[self._integers % len(edges)]
        self._integers += 1
        middle = low + (2 * (high - low) + 1) // 3
        return {"l": low, "h": high, "m": middle, "r": self._random.randint(low, high)}[edge]

    def choice(self, options: Sequence[Option]) -> Option:
        """One of `options`. Successive calls go through their combinations like an odometer."""
        chosen = options[self.scenario.turn // self._options % len(options)]
        self._options *= len(options)
        return chosen

    def data(self, *shape: int, signed: bool = False, largest: float = 1e8) -> Tensor:
        """Floats. `signed` asks for negative ones even among the easily read counting numbers."""
        count, kind = math.prod(shape), self.scenario.values
        if self.scenario.growing and not signed:
            return torch.arange(1.0, count + 1).reshape(shape)
        noise = self._noise(count) * 2 - 1
        if kind == "counting":
            values = torch.arange(1.0, count + 1) + self._counted
            values = values * noise.sign() if signed else values
            self._counted += count
        elif kind == "ties":
            values = (noise * 2).round()
            values[::4] = 0
        else:
            values = noise * {"random": 9, "large": largest, "tiny": 1e-6}[kind]
        return self.arrange(values.to(self.scenario.dtype).reshape(shape))

    def uniform(self, *shape: int) -> Tensor:
        """Floats from 0 to 1, for exercises that shape their own data."""
        return self._noise(*shape).to(self.scenario.dtype)

    def _noise(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, dtype=torch.float64)

    def indices(self, *shape: int, stop: int, start: int = 0) -> Tensor:
        """int64 values from `start` up to, and not including, `stop`."""
        count, kind, span = math.prod(shape), self.scenario.indices, stop - start
        values = torch.randint(span, (count,), generator=self._generator)
        if kind == "edges":
            values[::3], values[1::3] = span - 1, 0
        elif kind == "repeated":
            values[::2] = values[:1].clone()
            values[-1:] = values[:1].clone()
        elif kind == "spread" and span <= 10**6:
            values = torch.randperm(span, generator=self._generator)[torch.arange(count) % span]
        return self.arrange((values + start).reshape(shape))

    def mask(self, *shape: int) -> Tensor:
        """Bools. In some cases all are False, and in some all are True."""
        whole = {"l": False, "h": True}.get(self.scenario.edges)
        values = self.uniform(*shape) < 0.6 if whole is None else torch.full(shape, whole)
        return self.arrange(values)

    def arrange(self, tensor: Tensor) -> Tensor:
        """The same values, laid out in memory as the scenario asks."""
        # One element has no layout, and odd strides on it trip torch's own sparse kernels.
        if self.scenario.layout == "contiguous" or tensor.numel() <= 1:
            return tensor
        if self.scenario.layout == "transposed" and tensor.ndim > 1:
            backwards = list(reversed(range(tensor.ndim)))
            return tensor.permute(backwards).contiguous().permute(backwards)
        room = [size + 1 for size in tensor.shape[:-1]] + [2 * tensor.shape[-1] + 1]
        inner = (*[slice(1, None)] * (tensor.ndim - 1), slice(1, None, 2))
        return tensor.new_full(room, FILLER)[inner].copy_(tensor)
