"""Find the calls that would cause a synchronization, in which the host waits for a GPU."""

from typing import Any

import torch
from torch import Tensor

from checks.runner.protocol import Arguments
from checks.runner.simulated_device import SimulatedGpu
from checks.runtime import operation_groups as groups
from checks.runtime.tensors import tensors_in

#: The calls that can copy to the GPU, each with the index of the argument that it copies.
COPIED_ARGUMENT = {
    "tensor": 0,
    "as_tensor": 0,
    "asarray": 0,
    "to": 0,
    "cuda": 0,
    "type_as": 0,
    "new_tensor": 1,
    "copy_": 1,
}
UNKNOWN_SIZE_REASON = "the size of its result depends on the values"


class WouldSynchronize(BaseException):
    """A call would make the host wait for a real GPU.

    This is not an `Exception`, so that an answer's `except Exception` cannot hide it.
    """

    def __init__(self, operation: str, reason: str) -> None:
        super().__init__(f"{operation} would make the host wait for a GPU: {reason}.")


class SynchronizationDetector(SimulatedGpu):
    """A simulated GPU that also raises `WouldSynchronize` at the first synchronization."""

    def __torch_function__(
        self, func: Any, types: object, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        kwargs = kwargs or {}
        if name in ("__getitem__", "__setitem__"):
            self._check_index(args[1])
        if self._any_on_gpu((args, kwargs)):
            self._check_call(name, args, kwargs)
        result = super().__torch_function__(func, types, args, kwargs)
        if name == "to" and self.is_on_gpu(args[0]) and not self.is_on_gpu(result):
            raise WouldSynchronize(
                "A move to the CPU", "the values must exist before they can be sent"
            )
        if name in COPIED_ARGUMENT and self._is_blocking_copy_to_gpu(name, args, kwargs, result):
            raise WouldSynchronize(
                f"`{name}`, which copies from the CPU,",
                "the copy joins the queue, and the host waits until it is done",
            )
        return result

    def _any_on_gpu(self, value: object) -> bool:
        return any(map(self.is_on_gpu, tensors_in(value)))

    def _is_gpu_tensor(self, value: object) -> bool:
        return isinstance(value, Tensor) and self.is_on_gpu(value)

    def _check_index(self, index: object) -> None:
        """Raise if the index holds a GPU tensor that torch must read as a Python number."""
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            if isinstance(part, slice):
                is_read = any(map(self._is_gpu_tensor, (part.start, part.stop, part.step)))
            else:
                is_read = self._is_gpu_tensor(part) and part.ndim == 0
            if is_read:
                raise WouldSynchronize(
                    "A 0-D tensor as an index or a slice bound", "it is read as a number"
                )

    def _check_call(self, name: str, args: Arguments, kwargs: dict[str, Any]) -> None:
        """Raise if this call, which has an input on the GPU, needs that input's values."""
        if name == "one_hot":
            num_classes = kwargs.get("num_classes", args[1] if len(args) > 1 else -1)
            if num_classes == -1:
                raise WouldSynchronize("`one_hot` without `num_classes`", UNKNOWN_SIZE_REASON)
        elif name == "__bool__":
            raise WouldSynchronize(
                "A tensor in an `if`, `and`, `or` or `max`", "Python needs its value to go on"
            )
        elif name in groups.VALUES_TO_PYTHON:
            raise WouldSynchronize(f"`{name.strip('_')}`", "it brings values to Python")
        elif _has_data_dependent_shape(name, args, kwargs):
            raise WouldSynchronize(f"`{name}`", UNKNOWN_SIZE_REASON)
        elif name in groups.INDEXING_FUNCTIONS and _has_mask_in_index(args):
            if name == "__getitem__":
                raise WouldSynchronize("Reading through a mask", UNKNOWN_SIZE_REASON)
            # torch turns the assignment of a plain number into `masked_fill_`, which does not wait.
            if self._any_on_gpu((args[2:], kwargs)):
                raise WouldSynchronize(
                    "Writing a tensor through a mask", "the places have to be counted first"
                )

    def _is_blocking_copy_to_gpu(
        self, name: str, args: Arguments, kwargs: dict[str, Any], result: object
    ) -> bool:
        if not self._is_gpu_tensor(result) or kwargs.get("non_blocking"):
            return False
        source_index = COPIED_ARGUMENT[name]
        source = args[source_index] if source_index < len(args) else None
        return not self._is_gpu_tensor(source)


def _has_data_dependent_shape(name: str, args: Arguments, kwargs: dict[str, Any]) -> bool:
    if name == "where":
        return len(args) + len(kwargs) == 1
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None and isinstance(_repeats(args, kwargs), Tensor)
    return name in groups.DATA_DEPENDENT_SHAPE


def _repeats(args: Arguments, kwargs: dict[str, Any]) -> object:
    """Return `repeats` from `repeat_interleave(input, repeats)` or `repeat_interleave(repeats)`."""
    if "repeats" in kwargs:
        return kwargs["repeats"]
    if len(args) > 1:
        return args[1]
    return args[0] if args else None


def _has_mask_in_index(args: Arguments) -> bool:
    return any(tensor.dtype == torch.bool for tensor in tensors_in(args[1:2]))
