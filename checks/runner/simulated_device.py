"""Run on the CPU under CUDA's rules for where tensors may be."""

from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runtime.gpu import CPU
from checks.runtime.tensors import tensors_in

ADVICE = "A new tensor is on the CPU unless it is given the data's device."

# These read a tensor argument as a plain number, so their result is on the CPU unless told.
FACTORIES = {
    *("arange", "empty", "eye", "full", "linspace", "logspace", "ones", "rand", "randint"),
    *("randn", "randperm", "scalar_tensor", "tril_indices", "triu_indices", "zeros"),
}
# These take only a shape, a dtype or a copy of the values from their other tensors.
CROSSING = {
    *("copy_", "expand_as", "view_as", "reshape_as", "resize_as_", "is_set_to", "is_same_size"),
    *("new_tensor", "tensor_split", "pad_sequence", "result_type", "_pack_padded_sequence"),
}
ADDING = {"index_add", "scatter_add"}
BRACKETS = {"__getitem__", "__setitem__", "index_put", "index_put_"}
# Most calls take a 0-D CPU tensor as a number. These do not.
NO_SCALARS = {"stack", "cat", "concat", "concatenate", "hstack", "vstack", "index_select"}


# It outlives one run, because an answer may cache a tensor that it made for "the GPU".
_ON_GPU: WeakSet[torch.UntypedStorage] = WeakSet()


def _adds_many_halves(given: list[Tensor]) -> bool:
    """Some of the CPU's kernels add in float32 behind the scenes."""
    indices = [each.flatten() for each in given if not each.is_floating_point() and each.numel()]
    is_half = given[0].is_floating_point() and given[0].element_size() == 2
    return is_half and any(each.unique(return_counts=True)[1].max() > 256 for each in indices)


class Misplaced(BaseException):
    """What CUDA would raise. Not an `Exception`, so that an answer's `except` cannot hide it."""


class PretendGpu(TorchFunctionMode):
    """Runs on the CPU while keeping track of which tensors would be on the GPU."""

    def __init__(self, inputs: Any) -> None:
        super().__init__()
        # One past the real ones, so that what an answer caches for this device serves no other.
        self.device = torch.device("cuda", torch.cuda.device_count())
        self._place(inputs)

    def on_gpu(self, tensor: Tensor) -> bool:
        return tensor.is_cuda or tensor.untyped_storage() in _ON_GPU

    def _place(self, value: Any) -> None:
        _ON_GPU.update(tensor.untyped_storage() for tensor in tensors_in(value))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            name = func.__self__.__name__
        given = list(tensors_in((args, kwargs)))
        if "nested" in name:
            raise NotImplementedError("Nested tensors keep parts of themselves on the CPU.")
        there = [self.on_gpu(tensor) for tensor in given]
        if there and there[0]:
            answers = {"device": self.device, "is_cuda": True, "is_cpu": False}
            answers["get_device"] = self.device.index
            if name in answers:
                return answers[name]
            if name in ("numpy", "__array__"):
                raise Misplaced("NumPy cannot read a tensor that is on the GPU. Stay with torch.")
            if name == "type" and len(args) == 1 and not kwargs:
                return func(*args).replace("torch.", "torch.cuda.")

        if name.removesuffix("_") in ADDING and any(there) and _adds_many_halves(given):
            raise Misplaced(
                f"On a GPU, `{name}` rounds a half-precision total after every addition, whatever "
                "the target's shape. Keep the total in a wider dtype."
            )

        wanted, args = self._destination(name, args, kwargs, there)
        if wanted is None:
            if any(there) and not all(there):
                self._refuse_mixing(name, args, given)
            follows_first = name in CROSSING | BRACKETS
            wanted = there[0] if follows_first and there else any(there)
        result = args[0] if name == "cuda" else func(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type", "type_as", "as_tensor", "asarray"):
            moved = isinstance(result, Tensor) and any(result is tensor for tensor in given)
            result = result.clone() if moved and self.on_gpu(result) != wanted else result
        if wanted:
            self._place(result)
        return result

    def _destination(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], there: list[bool]
    ) -> tuple[bool | None, tuple[Any, ...]]:
        """Whether the result goes to the GPU (None if the call does not say), and CPU arguments."""
        if name in ("cpu", "cuda"):
            return name == "cuda", args
        if kwargs.get("device") is not None:
            named, kwargs["device"] = kwargs["device"], CPU
            return torch.device(named).type == "cuda" if not isinstance(named, int) else True, args
        second = args[1] if len(args) > 1 else None
        if name in ("to", "type_as") and isinstance(second, Tensor):
            return there[1], args
        if name == "to" and isinstance(second, str | torch.device | int):
            wanted = isinstance(second, int) or torch.device(second).type == "cuda"
            return wanted, (args[0], CPU, *args[2:])
        if name == "type" and isinstance(second, str):
            return ".cuda." in second, (args[0], second.replace(".cuda.", "."))
        if name == "type" and isinstance(second, type):
            return False, args
        from_list = name in ("tensor", "as_tensor") and args and not isinstance(args[0], Tensor)
        return (False if name in FACTORIES or from_list else None), args

    def _refuse_mixing(self, name: str, args: tuple[Any, ...], given: list[Tensor]) -> None:
        if name in CROSSING:
            return
        if name in BRACKETS:
            # A 0-D integer index is read as a number. A write through slices alone is a `copy_`.
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            picks = [part for part in tensors_in(index) if part.ndim]
            legal = self.on_gpu(args[0]) or not any(map(self.on_gpu, picks))
            if picks or any(isinstance(part, list | range) for part in index):
                values = [value for value in tensors_in(args[2:]) if value.ndim]
                legal &= all(self.on_gpu(value) == self.on_gpu(args[0]) for value in values)
        else:
            on_cpu = [tensor for tensor in given if not self.on_gpu(tensor)]
            written = name.endswith("_") and not name.endswith("__") and not self.on_gpu(given[0])
            scalars = all(tensor.ndim == 0 for tensor in on_cpu)
            legal = scalars and not written and name not in NO_SCALARS
        if not legal:
            call = "Indexing" if name.endswith("item__") else f"`{name.strip('_')}`"
            raise Misplaced(f"{call} would get a CPU tensor beside a CUDA one. {ADVICE}")
