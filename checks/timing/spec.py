"""What is to be timed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

Candidates = Mapping[str, Callable[..., Any]]
Sizes = Iterable[Any] | Mapping[str, Iterable[Any]]

#: The name under which a learner's own function runs.
YOURS = "yours"


class BenchmarkSpec(NamedTuple):
    """The arguments of `benchmark`, in its order, so that `benchmark(*race)` runs it."""

    candidates: Candidates
    make_inputs: Callable[..., Any]
    #: One list, or a list for each type of device. "cpu" serves a type that has none.
    sizes: Sizes
    agree: bool = True
    #: From the inputs, the bytes that the job must read and write. By default, the inputs and the
    #: result, once each.
    bytes_moved: Callable[..., int] | None = None
