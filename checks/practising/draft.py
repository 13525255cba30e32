"""A question while it is being generated: its tensors, its code so far, and that code's value.

Questions are found by rejection sampling. Code that builds one makes random choices, and calls
`require` to reject the draft if they turn out badly.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from checks.practising.question_code import (
    QuestionStep,
    StepChain,
    expression,
    run_program,
    source_code,
)
from checks.practising.seeded_random import SeededRandom
from checks.runtime.tensors import shares_memory

#: A step starts a new line if it would make the expression longer than this many characters.
MAX_EXPRESSION_LENGTH = 44
#: Limits on the size of the index tensors and masks that a question gives to the learner.
MAX_INDEX_ELEMENTS = 9
MAX_MASK_ELEMENTS = 12

#: Whether a list of random indices must, may or must not hold an index twice.
Duplicates = Literal["required", "allowed", "forbidden"]


class DraftRejected(Exception):
    """The random choices so far cannot make a good question, so the generator must try others."""


def require(condition: bool) -> None:
    """Reject the draft unless `condition` holds."""
    if not condition:
        raise DraftRejected


def index_along(dim: int, index: object) -> str:
    """Return the code that applies `index` to dimension `dim`, such as `$[:, 2]`."""
    leading_slices = ":, " * dim
    return f"$[{leading_slices}{index}]"


class PickedDim(NamedTuple):
    """A dimension that a step works along."""

    dim: int
    size: int
    #: The neighbouring dimension, which a learner who miscounts would use.
    wrong_dim: int


class Draft:
    """An unfinished question. It starts as the tensor `x`, and grows by one step at a time.

    If `shapes_only` is true, the question asks only for a shape. The values then do not matter, so
    each data tensor holds consecutive integers.
    """

    def __init__(
        self, rng: SeededRandom, shape: Sequence[int], dtype: torch.dtype, shapes_only: bool
    ) -> None:
        self.rng = rng
        self.dtype = dtype
        self.shapes_only = shapes_only
        #: The tensors that the question gives to the learner, by name.
        self.tensors = {"x": self._make_x(shape)}
        self._unused_tens = rng.shuffled(range(10, 100, 10))
        self._unused_names = ["y", "z", "u", "v"]
        #: The lines of the code so far. The last one is an expression, which the next step works
        #: on.
        self.lines: list[StepChain] = [[expression("x")]]
        #: The value of the last line, or the exception that the code raised.
        self.value: object = self.tensors["x"]
        #: The code of the first expression that shared no memory with `x`, or "" if there is none.
        self.first_copy = ""

    def _make_x(self, shape: Sequence[int]) -> Tensor:
        size = math.prod(shape)
        # Multiples of ten are reserved for `add_data`. So no value occurs twice in a question's
        # data, and each value of a result shows where it came from.
        candidates = [value for value in range(1, max(10, size + 3)) if value % 10 != 0]
        shuffled = self.rng.shuffled(candidates)
        values = range(size) if self.shapes_only else shuffled[:size]
        return torch.tensor(values, dtype=self.dtype).view(*shape)

    # The code so far

    @property
    def tensor(self) -> Tensor:
        """The tensor that the next step works on."""
        assert isinstance(self.value, Tensor)
        return self.value

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return self.tensor.ndim

    @property
    def last_line(self) -> str:
        return source_code(self.lines[-1:])

    def shape_with(self, dim: int, size: int) -> tuple[int, ...]:
        """Return the current shape, with the size of dimension `dim` replaced by `size`."""
        shape = list(self.shape)
        shape[dim] = size
        return tuple(shape)

    def require_matrix(self) -> tuple[int, int]:
        """Reject the draft unless its tensor is at least 2 by 2, and return height and width."""
        require(self.ndim == 2 and min(self.shape) > 1)
        height, width = self.shape
        return height, width

    def add_step(self, step: QuestionStep, may_raise: bool = False) -> None:
        """Append `step` and run the code. An error rejects the draft, unless `may_raise`."""
        too_long = len(self.last_line + step.code) > MAX_EXPRESSION_LENGTH
        if step.is_statement or not step.is_suffix or too_long:
            self.bind_name()
        if step.is_statement:
            # The statement goes above the last line, so the code still ends in an expression.
            self.lines.insert(-1, [*self.lines[-1], step])
        else:
            self.lines[-1].append(step)

        self.value, namespace = run_program(source_code(self.lines), self.tensors)
        require(may_raise or not isinstance(self.value, Exception))
        if isinstance(self.value, Tensor) and not shares_memory(self.value, namespace["x"]):
            self.first_copy = self.first_copy or self.last_line
        # Appending `[0]` to `x * w` would index only `w`. So a product without parentheses is
        # assigned to a variable, and the next step works on that.
        if not step.is_statement and step.code.startswith(("$ ", "$.detach() ")):
            self.bind_name()

    def bind_name(self) -> str:
        """Assign the last line to a variable, unless it is one already, and return the name."""
        if not self.last_line.isidentifier():
            name = self._unused_names.pop(0)
            self.lines[-1].append(QuestionStep(f"{name} = $"))
            self.lines.append([expression(name)])
        return self.last_line

    # Random choices

    def pick_dim(self, min_size: int = 2) -> PickedDim:
        """Pick a dimension of the current tensor whose size is at least `min_size`."""
        candidates = [dim for dim, size in enumerate(self.shape) if size >= min_size]
        require(len(candidates) > 0)
        dim = self.rng.pick(candidates)
        wrong_dim = dim - 1 if dim > 0 else min(1, self.ndim - 1)
        return PickedDim(dim, self.shape[dim], wrong_dim)

    def pick_indices(self, count: int, stop: int, duplicates: Duplicates = "allowed") -> list[int]:
        """Pick `count` indices below `stop`. They are all equal only if that cannot be avoided."""
        if duplicates == "forbidden":
            require(count <= stop)
            return self.rng.shuffled(range(stop))[:count]
        indices = [self.rng.between(0, stop - 1) for _ in range(count)]
        if duplicates == "required" and len(set(indices)) == count:
            indices[-1] = indices[0]
        max_distinct = count - 1 if duplicates == "required" else count
        could_differ = stop > 1 and max_distinct > 1
        if could_differ and len(set(indices)) == 1:
            return self.pick_indices(count, stop, duplicates)
        return indices

    def pick_threshold(self) -> int:
        """Pick a value of the current tensor that is neither its smallest nor its largest."""
        values = sorted(set(self.tensor.flatten().tolist()))
        require(len(values) > 2)
        return int(self.rng.pick(values[1:-1]))

    # Tensors that the question gives to the learner. Each `add_` method returns the tensor's name.

    def add_tensor(
        self, name: str, values: Tensor | list[int], dtype: torch.dtype | None = None
    ) -> str:
        """Add a tensor with these values. If `name` is taken, a number is appended to it."""
        candidates = (name, f"{name}2", f"{name}3")
        free_name = next(each for each in candidates if each not in self.tensors)
        self.tensors[free_name] = torch.as_tensor(values, dtype=dtype)
        return free_name

    def add_data(self, name: str, shape: Sequence[int]) -> str:
        """Add a tensor of multiples of ten, which stand out beside `x` and are easy to add up."""
        size = math.prod(shape)
        if self.shapes_only:
            # Each tensor counts up from its own multiple of 100.
            start = 100 * len(self.tensors)
            values = torch.arange(start, start + size)
        else:
            require(size <= len(self._unused_tens))
            values = torch.tensor([self._unused_tens.pop() for _ in range(size)])
        return self.add_tensor(name, values.view(*shape), self.dtype)

    def add_index(self, shape: Sequence[int], stop: int, name: str = "idx") -> str:
        """Add an index tensor of random indices below `stop`."""
        size = math.prod(shape)
        require(size <= MAX_INDEX_ELEMENTS)
        return self.add_tensor(name, torch.tensor(self.pick_indices(size, stop)).view(*shape))

    def add_mask(self, shape: Sequence[int]) -> str:
        """Add a random boolean mask that has at least one True and one False."""
        size = math.prod(shape)
        require(2 <= size <= MAX_MASK_ELEMENTS)
        random_flags = [self.rng.chance() for _ in range(size - 2)]
        flags = self.rng.shuffled([True, False, *random_flags])
        return self.add_tensor("mask", torch.tensor(flags).view(*shape))

    def all_positive(self, *names: str) -> bool:
        """Return whether these index tensors hold only positive indices.

        Only then could a learner believe that indices start at 1.
        """
        return all(bool(self.tensors[name].min() > 0) for name in names)


#: A function that chooses the numbers for one operation on a draft, and returns the step. The
#: `steps` package has all such functions.
StepMaker = Callable[[Draft], QuestionStep]
