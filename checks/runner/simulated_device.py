"""Run code on the CPU, under CUDA's rules about which device each tensor may be on."""

from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runner.protocol import Arguments
from checks.runtime import operation_groups as groups
from checks.runtime.gpu import CPU
from checks.runtime.operations import op_names
from checks.runtime.tensors import tensors_in

NEW_TENSOR_ADVICE = "A new tensor is on the CPU unless it is given the data's device."

#: These calls may return the input tensor itself. If a call moves that tensor to another simulated
#: device, we return a copy instead.
DEVICE_CONVERSIONS = op_names("to cpu cuda type type_as as_tensor asarray")
#: Adding more values than this into one half-precision element is reported.
MAX_HALF_PRECISION_ADDITIONS = 256

#: The storages that are on the simulated GPU. The set is global, because an answer may cache a
#: tensor in one call and use it in the next.
_GPU_STORAGES: WeakSet[torch.UntypedStorage] = WeakSet()


class WouldFailOnGpu(BaseException):
    """A call would go wrong on a real GPU.

    This is not an `Exception`, so that an answer's `except Exception` cannot hide it.
    """


class SimulatedGpu(TorchFunctionMode):
    """Runs on the CPU while it keeps track of which tensors would be on the GPU."""

    def __init__(self, inputs: Arguments) -> None:
        super().__init__()
        # No real GPU has this index. So if an answer caches tensors by device, the tensors from the
        # simulation are never used on a real GPU.
        self.device = torch.device("cuda", torch.cuda.device_count())
        self._gpu_attributes = {
            "device": self.device,
            "is_cuda": True,
            "is_cpu": False,
            "get_device": self.device.index,
        }
        _mark_as_on_gpu(inputs)

    def is_on_gpu(self, tensor: Tensor) -> bool:
        return tensor.is_cuda or tensor.untyped_storage() in _GPU_STORAGES

    def __torch_function__(
        self, func: Any, types: object, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__":  # An attribute is being read, as in `x.device`.
            name = func.__self__.__name__
        if "nested" in name:
            raise NotImplementedError("Nested tensors keep parts of themselves on the CPU.")
        kwargs = dict(kwargs or {})
        inputs = list(tensors_in((args, kwargs)))
        on_gpu = [self.is_on_gpu(tensor) for tensor in inputs]

        if on_gpu and on_gpu[0]:
            if name in self._gpu_attributes:
                return self._gpu_attributes[name]
            if name == "type" and len(args) == 1 and not kwargs:
                return func(*args).replace("torch.", "torch.cuda.")
            if name in ("numpy", "__array__"):
                raise WouldFailOnGpu(
                    "NumPy cannot read a tensor that is on the GPU. Stay with torch."
                )
        is_atomic_add = name.removesuffix("_") in groups.ATOMIC_ADDS
        if is_atomic_add and any(on_gpu) and _adds_many_halves(inputs):
            raise WouldFailOnGpu(
                f"On a GPU, `{name}` rounds a half-precision total after every addition, whatever "
                "the target's shape. Keep the total in a wider dtype."
            )

        result_on_gpu, args = _redirect_to_cpu(name, args, kwargs, on_gpu)
        if result_on_gpu is None:
            if any(on_gpu) and not all(on_gpu):
                self._check_mixed_devices(name, args, inputs)
            follows_first_input = (
                name in groups.ACCEPT_MIXED_DEVICES or name in groups.INDEXING_FUNCTIONS
            )
            result_on_gpu = on_gpu[0] if follows_first_input and on_gpu else any(on_gpu)
        result = args[0] if name == "cuda" else func(*args, **kwargs)
        if name in DEVICE_CONVERSIONS and any(result is tensor for tensor in inputs):
            if self.is_on_gpu(result) != result_on_gpu:
                result = result.clone()
        if result_on_gpu:
            _mark_as_on_gpu(result)
        return result

    def _check_mixed_devices(self, name: str, args: Arguments, inputs: list[Tensor]) -> None:
        """Raise `WouldFailOnGpu` unless CUDA accepts this mix of CPU and GPU tensors."""
        if name in groups.ACCEPT_MIXED_DEVICES:
            return
        if name in groups.INDEXING_FUNCTIONS:
            is_valid = self._is_valid_mixed_indexing(args)
        else:
            is_valid = self._uses_cpu_tensors_as_numbers(name, inputs)
        if not is_valid:
            call = "Indexing" if name.endswith("item__") else f"`{name.strip('_')}`"
            raise WouldFailOnGpu(
                f"{call} would get a CPU tensor beside a CUDA one. {NEW_TENSOR_ADVICE}"
            )

    def _is_valid_mixed_indexing(self, args: Arguments) -> bool:
        target_on_gpu = self.is_on_gpu(args[0])
        index = args[1] if isinstance(args[1], tuple) else (args[1],)
        # A 0-D integer index is read as a number, so it may be on either device.
        index_tensors = [tensor for tensor in tensors_in(index) if tensor.ndim]
        if not target_on_gpu and any(map(self.is_on_gpu, index_tensors)):
            return False
        is_advanced = index_tensors or any(isinstance(part, list | range) for part in index)
        if not is_advanced:
            return True  # An assignment through basic indexing is a `copy_`.
        values = [tensor for tensor in tensors_in(args[2:]) if tensor.ndim]
        return all(self.is_on_gpu(value) == target_on_gpu for value in values)

    def _uses_cpu_tensors_as_numbers(self, name: str, inputs: list[Tensor]) -> bool:
        is_in_place = name.endswith("_") and not name.endswith("__")
        if name in groups.REJECT_CPU_SCALARS or (is_in_place and not self.is_on_gpu(inputs[0])):
            return False
        return all(tensor.ndim == 0 for tensor in inputs if not self.is_on_gpu(tensor))


def _mark_as_on_gpu(value: object) -> None:
    _GPU_STORAGES.update(tensor.untyped_storage() for tensor in tensors_in(value))


def _adds_many_halves(inputs: list[Tensor]) -> bool:
    """Whether a call adds many half-precision values into one element.

    A GPU rounds the total after every addition. Comparing results on the CPU would not show that
    error, since some CPU kernels add in float32.
    """
    target = inputs[0]
    if not (target.is_floating_point() and target.element_size() == 2):
        return False
    for index in inputs:
        if not index.is_floating_point() and index.numel():
            _, counts = index.flatten().unique(return_counts=True)
            if counts.max() > MAX_HALF_PRECISION_ADDITIONS:
                return True
    return False


def _redirect_to_cpu(
    name: str, args: Arguments, kwargs: dict[str, Any], on_gpu: list[bool]
) -> tuple[bool | None, Arguments]:
    """Find the device that a call asks for, and make the call ask for the CPU instead.

    Return a pair. The first item is True for the GPU, False for the CPU, or None if the inputs
    decide the result's device. The second item is the new `args`. `kwargs` is changed in place.
    """
    if name in ("cpu", "cuda"):
        return name == "cuda", args
    if kwargs.get("device") is not None:
        device = kwargs["device"]
        kwargs["device"] = CPU
        return _is_cuda(device), args
    destination = args[1] if len(args) > 1 else None
    if name in ("to", "type_as") and isinstance(destination, Tensor):
        return on_gpu[1], args
    if name == "to" and isinstance(destination, str | torch.device | int):
        return _is_cuda(destination), (args[0], CPU, *args[2:])
    if name == "type" and isinstance(destination, str):
        return ".cuda." in destination, (args[0], destination.replace(".cuda.", "."))
    if name == "type" and isinstance(destination, type):
        return False, args
    from_python_data = name in ("tensor", "as_tensor") and args and not isinstance(args[0], Tensor)
    if name in groups.SIZE_FACTORIES or from_python_data:
        return False, args
    return None, args


def _is_cuda(device: str | torch.device | int) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"
