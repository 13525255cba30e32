"""The description of a benchmark: the functions to time, and the inputs to time them on."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

#: The functions that are timed against each other, by name.
Candidates = Mapping[str, Callable[..., Any]]
#: A size is any value that `make_inputs` takes. It is usually an int.
Sizes = Iterable[object] | Mapping[str, Iterable[object]]

#: The name of the candidate that is the learner's own function.
LEARNER_CANDIDATE = "yours"


class BenchmarkSpec(NamedTuple):
    """The arguments of `benchmark`, in the same order, so that `benchmark(*spec)` runs it."""

    candidates: Candidates
    #: Takes a size, and returns the arguments for the candidates.
    make_inputs: Callable[..., Any]
    #: A list of sizes, or a dict of such lists by device type. A device type that is not in the
    #: dict uses the list for "cpu".
    sizes: Sizes
    #: Whether all the candidates must give the same result.
    agree: bool = True
    #: Takes the inputs, and returns how many bytes any candidate must read and write. By default,
    #: the inputs and the result are counted once each.
    bytes_moved: Callable[..., int] | None = None
