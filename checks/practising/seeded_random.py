"""Random choices that a seed fixes on every machine and in every version of Python."""

import random
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")


class SeededRandom:
    """A random number generator whose seed may have several parts.

    It calls only `random.Random.random`. That is the only method for which Python promises that a
    seed will always give the same sequence.
    """

    def __init__(self, *seed: object) -> None:
        self._random = random.Random("/".join(map(str, seed))).random

    def between(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high`, both included."""
        return low + int(self._random() * (high - low + 1))

    def chance(self, probability: float = 0.5) -> bool:
        """Return True with the given probability."""
        return self._random() < probability

    def pick(self, options: Sequence[T]) -> T:
        """Return one of the options. All are equally likely."""
        return options[self.between(0, len(options) - 1)]

    def weighted(self, weights: Mapping[T, float]) -> T:
        """Return one of the keys, with a probability that is proportional to its weight."""
        totals = list(accumulate(weights.values()))
        point = self._random() * totals[-1]
        return list(weights)[bisect(totals, point, hi=len(totals) - 1)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        """Return the items as a new list, in random order."""
        return sorted(items, key=lambda _: self._random())
