"""Call an answer that returns arguments, and pack them with their strides and shared memory."""

import inspect
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy
import torch
from torch import Tensor

from checks.runner import serialization
from checks.runtime.isolation import known_state
from checks.runtime.tensors import faithful_copy, oddity

#: For a tensor, and for the storage behind it.
MAX_ELEMENTS = 250_000
MAX_ARGUMENTS = 6
LARGEST = 1_000_000
TOO_LARGE = f"a tensor of more than {MAX_ELEMENTS:,} elements, or a view of one"


def proposed(answer: Callable[[], Any], suspect: str) -> Tensor:
    """The bytes of what `answer` returns. Whatever cannot be an argument becomes a phrase.

    `suspect` is the source of the function to be broken, which the answer may call.
    """
    with _same_draws(), _as_handed_out(answer, suspect):
        returned = answer()
    if isinstance(returned, tuple | list | dict) and len(returned) > MAX_ARGUMENTS:
        plain: Any = f"{len(returned):,} values"
    elif isinstance(returned, dict):
        plain = {str(name)[:40]: _plain(each) for name, each in returned.items()}
    elif isinstance(returned, tuple | list):
        plain = tuple(map(_plain, returned))
    else:
        plain = None if returned is None else _plain(returned)
    data = serialization.encoded(faithful_copy(plain, "cpu"), exactly=True)
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def unpacked(packed: Any) -> Any:
    """Raises a `ValueError` unless `proposed` could have made it."""
    if not (isinstance(packed, Tensor) and packed.dtype == torch.uint8):
        raise ValueError("The message is garbled.")
    return serialization.decoded(packed.numpy().tobytes(), exactly=True)


def is_too_large(tensor: Tensor) -> bool:
    stored = tensor.untyped_storage().nbytes() // tensor.element_size()
    return max(tensor.numel(), stored) > MAX_ELEMENTS


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor):
        if odd := oddity(value):
            return f"a {odd} tensor"
        if is_too_large(value):
            return TOO_LARGE
        return value.as_subclass(Tensor).detach().resolve_neg()
    if isinstance(value, Real) and not isinstance(value, bool):
        # An int of any length could not be written out, and need not be in order to be refused.
        near: Any = max(min(value, 2 * LARGEST), -2 * LARGEST)
        return int(near) if isinstance(value, Integral) else float(near)
    return "None" if value is None else f"of type {type(value).__name__[:40]}"


@contextmanager
def _same_draws() -> Iterator[None]:
    """A random answer that passes in a notebook must pass in the grader too."""
    pythons, numpys = random.getstate(), numpy.random.get_state()
    try:
        random.seed(0)
        numpy.random.seed(0)
        with known_state(0):
            yield
    finally:
        random.setstate(pythons)
        numpy.random.set_state(numpys)


@contextmanager
def _as_handed_out(answer: Callable[[], Any], source: str) -> Iterator[None]:
    """An answer may search by calling the suspect, which the learner may since have mended."""
    names, made = getattr(inspect.unwrap(answer), "__globals__", {}), dict[str, Any]()
    exec(compile(source, "<suspect>", "exec"), {"torch": torch, "Tensor": Tensor}, made)
    theirs = {name: names[name] for name in made if name in names}
    try:
        names.update({name: made[name] for name in theirs})
        yield
    finally:
        names.update(theirs)
