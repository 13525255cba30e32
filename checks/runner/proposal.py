"""Call an `expose_` answer, and pack the arguments that it proposes.

Strides, offsets and shared memory are kept, since the bug to be exposed may depend on them.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from checks.runner import serialization
from checks.runtime.isolation import fixed_random_seeds
from checks.runtime.tensors import faithful_copy, why_not_comparable

#: The limit applies both to a tensor's own elements and to the elements of its whole storage.
MAX_PROPOSED_ELEMENTS = 250_000
MAX_PROPOSED_ARGUMENTS = 6
#: A key or the name of a type is cut to this length.
MAX_PROPOSED_NAME_LENGTH = 40
#: The largest absolute value that a valid argument may hold.
MAX_PROPOSED_VALUE = 1_000_000
TOO_LARGE_PHRASE = f"a tensor of more than {MAX_PROPOSED_ELEMENTS:,} elements, or a view of one"

#: A string, such as "a meta tensor", describes a value that cannot be used as an argument.
ProposedArgument = Tensor | int | float | str


def pack_proposal(answer: Callable[[], object], suspect_source: str) -> bytes:
    """Call `answer` and encode what it returns.

    A value that cannot be used as an argument is replaced with a phrase that describes it.
    `suspect_source` defines the buggy function, which the answer may call.
    """
    # A random answer must get the same verdict in the notebook and in the grader.
    with fixed_random_seeds(0), _original_suspect(answer, suspect_source):
        returned = answer()
    return serialization.encode(faithful_copy(_plain_arguments(returned), "cpu"), exactly=True)


def unpack_proposal(packed: bytes) -> object:
    """Decode what `pack_proposal` made. Raise a `ValueError` if the bytes are garbled."""
    return serialization.decode(packed, exactly=True)


def is_too_large(tensor: Tensor) -> bool:
    stored_elements = tensor.untyped_storage().nbytes() // tensor.element_size()
    return max(tensor.numel(), stored_elements) > MAX_PROPOSED_ELEMENTS


def _plain_arguments(returned: object) -> object:
    if returned is None:
        return None
    if isinstance(returned, tuple | list | dict) and len(returned) > MAX_PROPOSED_ARGUMENTS:
        return f"{len(returned):,} values"
    if isinstance(returned, dict):
        return {
            str(name)[:MAX_PROPOSED_NAME_LENGTH]: _plain_argument(value)
            for name, value in returned.items()
        }
    if isinstance(returned, tuple | list):
        return tuple(_plain_argument(value) for value in returned)
    return _plain_argument(returned)


def _plain_argument(value: object) -> ProposedArgument:
    if value is None:
        return "None"
    if isinstance(value, Tensor):
        if adjective := why_not_comparable(value):
            return f"a {adjective} tensor"
        if is_too_large(value):
            return TOO_LARGE_PHRASE
        return value.as_subclass(Tensor).detach().resolve_neg()
    if isinstance(value, Real) and not isinstance(value, bool):
        return _clamped_number(value)
    return f"of type {type(value).__name__[:MAX_PROPOSED_NAME_LENGTH]}"


def _clamped_number(number: Any) -> int | float:
    """Clamp a number, since an int with very many digits cannot be encoded.

    The bound is twice `MAX_PROPOSED_VALUE`, so a number that was too large is still too large.
    """
    clamped = max(min(number, 2 * MAX_PROPOSED_VALUE), -2 * MAX_PROPOSED_VALUE)
    return int(clamped) if isinstance(number, Integral) else float(clamped)


@contextmanager
def _original_suspect(answer: Callable[[], object], suspect_source: str) -> Iterator[None]:
    """Put the original buggy function back in the answer's globals, until the block ends.

    An answer may call that function to search for arguments, and the learner may have fixed the
    bug in their own copy of it.
    """
    namespace = getattr(inspect.unwrap(answer), "__globals__", {})
    originals: dict[str, object] = {}
    code = compile(suspect_source, "<suspect>", "exec")
    exec(code, {"torch": torch, "Tensor": Tensor}, originals)
    learners_versions = {name: namespace[name] for name in originals if name in namespace}
    try:
        namespace.update({name: originals[name] for name in learners_versions})
        yield
    finally:
        namespace.update(learners_versions)
