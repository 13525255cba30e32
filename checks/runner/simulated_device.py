"""Run code on the CPU, under CUDA's rules about which device each tensor may be on."""

from numbers import Integral
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runner.number_arguments import NumberArguments, may_have_number_arguments
from checks.runner.protocol import Arguments
from checks.runtime import operation_groups as groups
from checks.runtime.gpu import CPU
from checks.runtime.operations import op_names
from checks.runtime.tensors import tensors_in

NEW_TENSOR_ADVICE = (
    "Check where the CPU tensor comes from. PyTorch creates a new tensor on the CPU, unless you "
    "ask for the device of your data."
)
#: What to call the functions that a learner uses without writing their names.
CALL_DESCRIPTIONS = {
    "__getitem__": "indexing",
    "__setitem__": "assigning through an index",
    "__contains__": "the `in` operator",
    "__array__": "converting a tensor to a NumPy array",
    "__float__": "converting a tensor to a Python float",
    "__index__": "converting a tensor to a Python int",
    "__int__": "converting a tensor to a Python int",
}

#: These calls can move a tensor to another device. If nothing changes, they return the same tensor.
DEVICE_CONVERSIONS = op_names("to cpu cuda type type_as as_tensor asarray")
#: Adding more values than this into one half-precision element is reported.
MAX_HALF_PRECISION_ADDITIONS = 256
#: torch never reads a longer list as a tuple of indices.
MAX_LIST_AS_TUPLE_LENGTH = 31

#: The storages that are on the simulated GPU. The set is global, because an answer may cache a
#: tensor in one call and use it in the next.
_GPU_STORAGES: WeakSet[torch.UntypedStorage] = WeakSet()


class BrokenGpuRule(BaseException):
    """A call broke a rule about GPUs. The text is a fact, and `advice` is a suggestion.

    This is not an `Exception`, so that an answer's `except Exception` cannot hide it.
    """

    def __init__(self, fact: str, advice: str) -> None:
        super().__init__(fact)
        self.advice = advice


class WouldFailOnGpu(BrokenGpuRule):
    """A call would go wrong on a real GPU."""


class SimulatedGpu(TorchFunctionMode):
    """Runs on the CPU while it keeps track of which tensors would be on the GPU.

    A tensor counts as being on the GPU if its storage is in `_GPU_STORAGES`, so its views do too.
    """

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
        """Check one torch call against CUDA's rules, run it, and record the result's device."""
        name = getattr(func, "__name__", "")
        if name == "__get__":  # An attribute is being read, as in `x.device`.
            name = func.__self__.__name__
        if "nested" in name:
            raise NotImplementedError("Nested tensors keep parts of themselves on the CPU.")
        kwargs = dict(kwargs or {})
        inputs = list(tensors_in((args, kwargs)))
        on_gpu = [self.is_on_gpu(tensor) for tensor in inputs]

        # If the call asks where a GPU tensor is, answer as a real CUDA tensor would.
        if inputs and on_gpu[0]:
            if name in self._gpu_attributes:
                return self._gpu_attributes[name]
            if name == "type" and len(args) == 1 and not kwargs:
                # `x.type()` returns a name such as "torch.FloatTensor".
                return func(*args).replace("torch.", "torch.cuda.")

        if any(on_gpu):
            _check_works_on_gpu(name, inputs, on_gpu)

        # The call may choose the result's device, as `x.to("cuda")` does. If not, its inputs do.
        result_on_gpu, args = _redirect_to_cpu(name, args, kwargs, on_gpu)

        if name == "cuda":  # This cannot be redirected to the CPU, so it is not run.
            result = args[0]
        elif self._numbers_matter(on_gpu) and may_have_number_arguments(name, inputs):
            with NumberArguments() as numbers:
                result = func(*args, **kwargs)
            self._check_number_arguments(name, [each for each in inputs if numbers.includes(each)])
            # A tensor that is read as a number may be on either device.
            inputs = [each for each in inputs if not numbers.includes(each)]
            on_gpu = [self.is_on_gpu(tensor) for tensor in inputs]
        else:
            result = func(*args, **kwargs)
        if result_on_gpu is None:
            result_on_gpu = self._infer_result_on_gpu(name, args, inputs, on_gpu)

        # On the CPU, a move such as `x.to("cpu")` returns `x` itself. One storage cannot be on
        # both devices, so the moved tensor needs a storage of its own.
        if name in DEVICE_CONVERSIONS and any(result is tensor for tensor in inputs):
            if self.is_on_gpu(result) != result_on_gpu:
                result = result.clone()
        if result_on_gpu:
            _mark_as_on_gpu(result)
        return result

    def _numbers_matter(self, on_gpu: list[bool]) -> bool:
        """Whether it matters which inputs the call reads as numbers. Finding them takes time."""
        return any(on_gpu) and not all(on_gpu)

    def _check_number_arguments(self, name: str, numbers: list[Tensor]) -> None:
        """Check the inputs that a call read as numbers. CUDA accepts them on any device."""

    def _infer_result_on_gpu(
        self, name: str, args: Arguments, inputs: list[Tensor], on_gpu: list[bool]
    ) -> bool:
        """Return whether the inputs' devices put the call's result on the GPU.

        Raise `WouldFailOnGpu` if the inputs are on different devices and CUDA does not allow that.
        """
        if not any(on_gpu):
            return False
        if all(on_gpu):
            return True
        self._check_mixed_devices(name, args, inputs)
        if name in groups.ACCEPT_MIXED_DEVICES or name in groups.INDEXING_FUNCTIONS:
            return on_gpu[0]  # The result of `x[index]` or `x.copy_(y)` is on the device of `x`.
        return True  # The CPU inputs are 0-D, and are used as numbers.

    def _check_mixed_devices(self, name: str, args: Arguments, inputs: list[Tensor]) -> None:
        """Raise `WouldFailOnGpu` unless CUDA accepts this mix of CPU and GPU tensors."""
        if name in groups.ACCEPT_MIXED_DEVICES:
            return
        if name in groups.INDEXING_FUNCTIONS:
            is_valid = self._is_valid_mixed_indexing(name, args)
        else:
            is_valid = self._uses_cpu_tensors_as_numbers(name, inputs)
        if is_valid:
            return
        on_cpu = max((each for each in inputs if not self.is_on_gpu(each)), key=Tensor.dim)
        if on_cpu.ndim:
            described, advice = f"a CPU tensor of shape {tuple(on_cpu.shape)}", NEW_TENSOR_ADVICE
        else:
            described = "a 0-D CPU tensor"
            advice = (
                "Arithmetic can use a 0-D CPU tensor as a number, but many other operations "
                f"cannot. {NEW_TENSOR_ADVICE}"
            )
        raise WouldFailOnGpu(
            f"With CUDA inputs, {describe_call(name)} would raise an error, because it would get "
            f"{described} together with a CUDA tensor.",
            advice,
        )

    def _is_valid_mixed_indexing(self, name: str, args: Arguments) -> bool:
        """`args` is `(x, index)` for `x[index]`, or `(x, index, values)` for an assignment."""
        target_on_gpu = self.is_on_gpu(args[0])
        index = index_parts(args[1])
        # A 0-D integer index is read as a number, so it may be on either device.
        index_tensors = [tensor for tensor in tensors_in(index) if tensor.ndim]
        if not target_on_gpu and any(map(self.is_on_gpu, index_tensors)):
            return False
        is_advanced = index_tensors or any(isinstance(part, list | range) for part in index)
        if not is_advanced:
            return True  # Assignment with basic indexing uses `copy_`, which works across devices.
        # torch moves a 0-D value to the target's device. `x[index] = value` first removes the
        # value's leading dimensions of size 1.
        values = [tensor for tensor in tensors_in(args[2:]) if tensor.ndim]
        if name == "__setitem__":
            values = [tensor for tensor in values if tensor.numel() != 1]
        return all(self.is_on_gpu(value) == target_on_gpu for value in values)

    def _uses_cpu_tensors_as_numbers(self, name: str, inputs: list[Tensor]) -> bool:
        """Whether every CPU input is 0-D, and the call accepts such a tensor as a number."""
        is_in_place = name.endswith("_") and not name.endswith("__")
        if is_in_place and not self.is_on_gpu(inputs[0]):
            return False
        if name.removesuffix("_") in groups.REJECT_CPU_SCALARS:
            return False
        return all(tensor.ndim == 0 for tensor in inputs if not self.is_on_gpu(tensor))


def describe_call(name: str) -> str:
    """Return a phrase for the torch function with this `__name__`, for use in a sentence."""
    spelling = name.strip("_") if name.endswith("__") else name
    return CALL_DESCRIPTIONS.get(name, f"the `{spelling}` operation")


def index_parts(index: Any) -> tuple[Any, ...]:
    """Split the index of `x[index]` into the parts that torch applies to separate dimensions."""
    if isinstance(index, tuple):
        return index
    if isinstance(index, list) and len(index) <= MAX_LIST_AS_TUPLE_LENGTH:
        if not all(isinstance(item, Integral) for item in index):
            return tuple(index)
    return (index,)


def _mark_as_on_gpu(value: object) -> None:
    _GPU_STORAGES.update(tensor.untyped_storage() for tensor in tensors_in(value))


def _check_works_on_gpu(name: str, inputs: list[Tensor], on_gpu: list[bool]) -> None:
    """Raise `WouldFailOnGpu` for a call that works on the CPU, but not with an input on the GPU."""
    if name in ("numpy", "__array__") and on_gpu[0]:
        raise WouldFailOnGpu(
            "With CUDA inputs, converting a tensor to a NumPy array would raise an error, because "
            "NumPy cannot read GPU memory.",
            "Try to do this step with PyTorch operations.",
        )
    if name == "tensor_split" and any(on_gpu[1:]):
        raise WouldFailOnGpu(
            "With CUDA inputs, `tensor_split` would raise an error, because the tensor that says "
            "where to split would be on the GPU.",
            "`tensor_split` accepts Python numbers, or a CPU tensor, for this argument.",
        )
    if name.removesuffix("_") in groups.ATOMIC_ADDS and _adds_many_halves(inputs):
        raise WouldFailOnGpu(
            f"With CUDA inputs, `{name}` would lose precision. The call adds more than "
            f"{MAX_HALF_PRECISION_ADDITIONS} values into one {inputs[0].dtype} element, and a GPU "
            "rounds the total after every addition.",
            "Try to compute the total in a dtype with more precision.",
        )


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
    if name == "type" and isinstance(destination, str):  # As in `x.type("torch.cuda.FloatTensor")`.
        return ".cuda." in destination, (args[0], destination.replace(".cuda.", "."))
    if name == "type" and isinstance(destination, type):  # As in `x.type(torch.FloatTensor)`.
        return False, args
    from_python_data = name in ("tensor", "as_tensor") and args and not isinstance(args[0], Tensor)
    if name in groups.SIZE_FACTORIES or from_python_data:
        return False, args
    return None, args


def _is_cuda(device: str | torch.device | int) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"
