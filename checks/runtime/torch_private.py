"""All that the package uses of torch's private names.

Any release of torch may drop one. Each is therefore looked up so that losing it costs only the
feature named beside it.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

if TYPE_CHECKING:
    from torch._ops import OpOverload as OpOverload


def _found(path: str, start: Any = torch) -> Any:
    """Follow a dotted path of attributes from `start`. Return None if one of them is missing."""
    for name in path.split("."):
        start = getattr(start, name, None)
    return start


def version_of(tensor: Tensor) -> int:
    """A count of the writes to `tensor`. For `explain`'s rules on writes, and for timing them."""
    return 0 if tensor.is_inference() else getattr(tensor, "_version", 0)


def base_of(tensor: Tensor) -> Tensor:
    """What autograd takes `tensor` for a view of, or itself. For two of `explain`'s rules."""
    base = getattr(tensor, "_base", None)
    return tensor if base is None else base


def nodes_made() -> int:
    """How many nodes autograd has made. For naming the line that saved a tensor."""
    count = _found("_C._autograd._get_sequence_nr")
    return count() if count else 0


def node_number(node: Any) -> int:
    """What `nodes_made` was when `node` was made."""
    number = getattr(node, "_sequence_nr", None)
    return number() if number else 0


def saved_by(node: Any) -> Iterator[tuple[str, str]]:
    """For each value that `node` saved, its attributes: packed, and unpacked. For `explain`."""
    packed = (name for name in dir(node) if name.startswith("_raw_saved_"))
    return ((name, name.removeprefix("_raw")) for name in packed)


def chosen_device() -> torch.device | None:
    """The learner's `set_default_device`, which a check sets aside.

    `get_default_device` makes a tensor there, which fails if the device does not exist.
    """
    return _found("_GLOBAL_DEVICE_CONTEXT.device_context.device")


def choose_device(device: torch.device | None) -> None:
    if chosen_device() != device:
        torch.set_default_device(device)
        if device is None:
            # torch 2.9 leaves a None here, on which `get_default_device` then fails.
            vars(_found("_GLOBAL_DEVICE_CONTEXT")).pop("device_context", None)


def print_options() -> dict[str, Any]:
    """The live settings of `set_printoptions`, which a check puts back."""
    return _found("_tensor_str.PRINT_OPTS.__dict__") or {}


def compiler_is_loaded() -> bool:
    """Whether any function can have been compiled. For watching and tracing those."""
    return "torch._dynamo" in sys.modules


def active_modes() -> list[Any]:
    """The function modes, the latest last. For leaving one that is not the latest."""
    stack = _found("overrides._get_current_function_mode_stack")
    return stack() if stack else []


_FUNCTORCH = _found("_C._functorch")
_TRANSFORM = _found("peek_interpreter_stack", _FUNCTORCH)


def is_transforming() -> bool:
    """Whether `vmap`, `grad` or the like is running. For `explain`'s rules under those."""
    return _TRANSFORM is not None and _TRANSFORM() is not None


def untransformed() -> AbstractContextManager[Any]:
    return (_found("_C._DisableFuncTorch") or nullcontext)()


def sample_of(tensor: Tensor, number: int) -> tuple[Tensor, int]:
    """One of the plain tensors that `vmap` presents as `tensor`, and how many there are."""
    if not _FUNCTORCH.is_functorch_wrapped_tensor(tensor):
        return tensor, 1
    inner, count = sample_of(_FUNCTORCH.get_unwrapped(tensor), number)
    batch_dim = _FUNCTORCH.maybe_get_bdim(tensor)
    if batch_dim < 0:  # The wrapper belongs to another transform, such as `grad`.
        return inner, count
    batch_size = inner.size(batch_dim)
    return inner.select(batch_dim, number % batch_size), max(count, batch_size)


def schema_of(overload: "OpOverload") -> torch.FunctionSchema:
    """An ATen operation's arguments and results. For `trace`, and for `explain`'s rules."""
    return overload._schema


def unrecorded() -> AbstractContextManager[Any]:
    """Sets every `DispatchMode` aside. For what `trace` copies while the code runs."""
    return _found("utils._python_dispatch._disable_current_modes")()


class DispatchMode(_found("utils._python_dispatch.TorchDispatchMode") or object):  # type: ignore[misc]
    """Sees each operation below autograd. For `trace`."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first use imports torch's compiler, which takes seconds.
        return False
