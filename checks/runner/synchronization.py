"""Find the calls that would cause a synchronization, in which the host waits for a GPU.

The rules follow the source of torch 2.13. `tests/gpu/tables.py` has examples of each rule, and
says where in that source to find it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from checks.runner.protocol import Arguments
from checks.runner.simulated_device import BrokenGpuRule, SimulatedGpu, describe_call, index_parts
from checks.runtime import operation_groups as groups
from checks.runtime.tensors import tensors_in

#: The calls that can copy between devices, each with the index of the argument that it copies.
COPIED_ARGUMENT = {
    "tensor": 0,
    "as_tensor": 0,
    "asarray": 0,
    "to": 0,
    "cpu": 0,
    "cuda": 0,
    "type": 0,
    "type_as": 0,
    "new_tensor": 1,
    "copy_": 1,
}
#: The names of that argument, when it is passed by keyword.
COPIED_KEYWORDS = ("data", "obj", "other", "src")

UNKNOWN_SHAPE_REASON = "the shape of the result depends on the values"
FIXED_SHAPE_ADVICE = (
    "Try to keep every shape fixed. You can replace the unwanted elements instead of removing them."
)
KNOWN_SIZE_ADVICE = "If you already know the size of the result, pass that size to the call."
STAY_ON_GPU_ADVICE = "Try to keep the values in tensors on the GPU, and to compute with them there."
NUMBER_ADVICE = (
    "Try to take each size from a shape or from a Python number. "
    "A mask can select elements by a count that stays on the GPU."
)
FILL_VALUE_ADVICE = "A Python number as the fill value does not synchronize."
CREATE_ON_GPU_ADVICE = "Try a Python number, or a tensor that is created directly on the GPU."


class WouldSynchronize(BrokenGpuRule):
    """A call would make the host wait for a real GPU."""

    @classmethod
    def because(cls, operation: str, reason: str, advice: str) -> "WouldSynchronize":
        return cls(f"On a GPU, {operation} would synchronize, because {reason}.", advice)


class SynchronizationDetector(SimulatedGpu):
    """A simulated GPU that also raises `WouldSynchronize` at the first synchronization."""

    def __torch_function__(
        self, func: Any, types: object, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__":  # Reading an attribute, such as `x.shape`, never synchronizes.
            return super().__torch_function__(func, types, args, kwargs)
        kwargs = kwargs or {}
        if name in ("__getitem__", "__setitem__"):
            self._check_numbers_in_index(args[1])
        uses_gpu = self._any_on_gpu((args, kwargs))
        if uses_gpu:
            _check_needs_values(name, args, kwargs)

        # A call that CUDA rejects raises here. The checks below see only calls that CUDA accepts.
        result = super().__torch_function__(func, types, args, kwargs)

        if name in COPIED_ARGUMENT and isinstance(result, Tensor):
            self._check_copy(name, args, kwargs, result)
        elif uses_gpu and name in groups.INDEXING_FUNCTIONS:
            self._check_indexing(name, args, kwargs)
        elif uses_gpu and name == "where" and self._any_on_cpu((args, kwargs)):
            raise _copy_to_gpu(describe_call(name), "a 0-D tensor")
        return result

    def _numbers_matter(self, on_gpu: list[bool]) -> bool:
        return any(on_gpu)

    def _check_number_arguments(self, name: str, numbers: list[Tensor]) -> None:
        if self._any_on_gpu(numbers):
            is_fill = name.removesuffix("_") in groups.ATEN_READ_FILL_VALUE
            raise WouldSynchronize.because(
                describe_call(name),
                "one argument is a GPU tensor that PyTorch converts to a Python number",
                FILL_VALUE_ADVICE if is_fill else NUMBER_ADVICE,
            )

    def _any_on_gpu(self, value: object) -> bool:
        return any(map(self.is_on_gpu, tensors_in(value)))

    def _any_on_cpu(self, value: object) -> bool:
        return not all(map(self.is_on_gpu, tensors_in(value)))

    def _is_gpu_tensor(self, value: object) -> bool:
        return isinstance(value, Tensor) and self.is_on_gpu(value)

    def _check_numbers_in_index(self, index: object) -> None:
        """Raise if the index holds a GPU tensor that torch must read as a Python number."""
        for part in index_parts(index):
            if isinstance(part, slice) and self._any_on_gpu((part.start, part.stop, part.step)):
                raise WouldSynchronize.because(
                    "slicing",
                    "the slice contains a GPU tensor that PyTorch converts to a Python number",
                    NUMBER_ADVICE,
                )
            if self._is_gpu_tensor(part) and part.ndim == 0:
                raise WouldSynchronize.because(
                    "indexing with a 0-D GPU tensor",
                    "PyTorch converts that tensor to a Python number",
                    "PyTorch does not convert an index tensor that has at least one dimension.",
                )

    def _check_copy(
        self, name: str, args: Arguments, kwargs: dict[str, Any], result: Tensor
    ) -> None:
        """Raise if the call copied its source to the other device, and waited for the copy."""
        source = _copied_argument(name, args, kwargs)
        if self._is_gpu_tensor(source):
            if not self.is_on_gpu(result):
                raise _copy_to_cpu(describe_call(name))
        elif self._any_on_gpu(source):
            raise WouldSynchronize.because(
                describe_call(name),
                "PyTorch converts each GPU tensor in the list to a Python number",
                "Try an operation that joins tensors, because the values then stay on the GPU.",
            )
        elif self.is_on_gpu(result) and not kwargs.get("non_blocking"):
            raise _copy_to_gpu(describe_call(name), "the data")

    def _check_indexing(self, name: str, args: Arguments, kwargs: dict[str, Any]) -> None:
        """Check `x[index]`, `x[index] = value` or `index_put`."""
        given = dict(zip(("input", "indices", "values", "accumulate"), args)) | kwargs
        target, index = given["input"], given["indices"]
        if not self.is_on_gpu(target):
            # The device rule allows only the assigned value to be on the GPU.
            raise _copy_to_cpu("assigning a GPU tensor into a CPU tensor")

        advanced = [part for part in index_parts(index) if _is_advanced(part)]
        for part in advanced:
            if not isinstance(part, Tensor):
                kind = "a NumPy array" if isinstance(part, np.ndarray) else "a Python sequence"
                raise _index_copy(f"indexing with {kind}")
            # torch finds the True elements of a CPU mask on the CPU, and copies without waiting.
            if not self.is_on_gpu(part) and not _is_mask(part):
                raise _index_copy("indexing with a CPU tensor")

        has_gpu_mask = any(_is_mask(part) and self.is_on_gpu(part) for part in advanced)
        if name == "__getitem__":
            if has_gpu_mask:
                raise WouldSynchronize.because(
                    "indexing with a boolean mask", UNKNOWN_SHAPE_REASON, FIXED_SHAPE_ADVICE
                )
        elif has_gpu_mask:
            self._check_mask_assignment(advanced, given["values"], given.get("accumulate", False))
        elif not self._is_gpu_tensor(given["values"]):
            _check_assignment_from_cpu(target, index, given["values"], bool(advanced))

    def _check_mask_assignment(self, advanced: list[Any], value: object, accumulate: bool) -> None:
        """Raise unless torch turns the assignment into `masked_fill_`, as in `y[mask] = 0`."""
        if len(advanced) > 1:
            operation = "assigning through a boolean mask together with another index tensor"
        elif self._is_gpu_tensor(value):
            operation = "assigning a GPU tensor through a boolean mask"
        elif accumulate:
            operation = "accumulating through a boolean mask"
        else:
            return
        raise WouldSynchronize.because(
            operation,
            "PyTorch must first count the True elements of the mask",
            "Try an operation that chooses between two values for every element.",
        )


def _check_needs_values(name: str, args: Arguments, kwargs: dict[str, Any]) -> None:
    """Raise if this call, which has an input on the GPU, needs that input's values."""
    if name == "__bool__":
        raise WouldSynchronize.because(
            "using a tensor as True or False",
            "Python needs the value of the tensor",
            "Python's `if`, `and`, `or`, `min` and `max` all use a tensor as True or False. "
            "Try a tensor operation that makes the same choice.",
        )
    if name in groups.VALUES_TO_PYTHON:
        raise WouldSynchronize.because(
            describe_call(name), "Python needs the values of the tensor", STAY_ON_GPU_ADVICE
        )
    if name in groups.DATA_DEPENDENT_SHAPE or (name == "where" and len(args) + len(kwargs) == 1):
        raise WouldSynchronize.because(
            describe_call(name), UNKNOWN_SHAPE_REASON, FIXED_SHAPE_ADVICE
        )
    if missing := _missing_size_parameter(name, args, kwargs):
        raise WouldSynchronize.because(
            f"`{name}` without `{missing}`", UNKNOWN_SHAPE_REASON, KNOWN_SIZE_ADVICE
        )


def _missing_size_parameter(name: str, args: Arguments, kwargs: dict[str, Any]) -> str | None:
    """Return the parameter that would tell the call the size of its result, if it is not given."""
    if name == "one_hot":
        num_classes = kwargs.get("num_classes", args[1] if len(args) > 1 else -1)
        if num_classes == -1:
            return "num_classes"
    if name == "repeat_interleave":
        if kwargs.get("output_size") is None and isinstance(_repeats(args, kwargs), Tensor):
            return "output_size"
    return None


def _check_assignment_from_cpu(target: Tensor, index: Any, value: Any, is_advanced: bool) -> None:
    """Raise if torch copies `value`, which is a Python number or a CPU tensor, to the GPU."""
    is_tensor = isinstance(value, Tensor)
    source = "a CPU tensor" if is_tensor else "a Python number"
    if is_advanced:
        raise _copy_to_gpu(
            f"assigning {source} with advanced indexing",
            "the value",
            "PyTorch does not copy a value that is already a tensor on the GPU.",
        )
    destination = target[index]
    if destination.ndim == 0:
        raise _copy_to_gpu(
            f"assigning {source} to a single element",
            "the value",
            "Assigning a number to a slice does not synchronize, even if the slice has length 1.",
        )
    if is_tensor and value.ndim > 0:
        raise _copy_to_gpu("assigning a CPU tensor to a slice", "the values")


def _copy_to_gpu(operation: str, what: str, advice: str = CREATE_ON_GPU_ADVICE) -> WouldSynchronize:
    return WouldSynchronize.because(
        operation, f"PyTorch copies {what} from the CPU to the GPU", advice
    )


def _index_copy(operation: str) -> WouldSynchronize:
    advice = "Try a slice, or an index tensor that is created directly on the GPU."
    return _copy_to_gpu(operation, "the index", advice)


def _copy_to_cpu(operation: str) -> WouldSynchronize:
    return WouldSynchronize.because(
        operation, "PyTorch copies the values from the GPU to the CPU", STAY_ON_GPU_ADVICE
    )


def _copied_argument(name: str, args: Arguments, kwargs: dict[str, Any]) -> object:
    if COPIED_ARGUMENT[name] < len(args):
        return args[COPIED_ARGUMENT[name]]
    return next((kwargs[keyword] for keyword in COPIED_KEYWORDS if keyword in kwargs), None)


def _repeats(args: Arguments, kwargs: dict[str, Any]) -> object:
    """Return `repeats` from `repeat_interleave(input, repeats)` or `repeat_interleave(repeats)`."""
    if "repeats" in kwargs:
        return kwargs["repeats"]
    if len(args) > 1:
        return args[1]
    return args[0] if args else None


def _is_advanced(part: object) -> bool:
    """Whether this part of an index causes advanced indexing."""
    if isinstance(part, Tensor | np.ndarray):
        return part.ndim > 0
    return isinstance(part, list | tuple | range)


def _is_mask(part: Tensor) -> bool:
    return part.dtype in (torch.bool, torch.uint8)
