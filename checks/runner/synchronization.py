"""Find the calls that would make the host wait for a GPU."""

from typing import Any

import torch
from torch import Tensor

from checks.runner.simulated_device import PretendGpu
from checks.runtime.tensors import tensors_in

TO_PYTHON = {
    *("item", "tolist", "numpy", "__array__", "cpu", "equal", "allclose", "is_nonzero"),
    *("__int__", "__float__", "__index__", "__contains__"),
}
SIZED_BY_DATA = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
#: Calls that can copy to the device, each with the place of the argument that is copied.
TO_DEVICE = {
    **dict.fromkeys(("tensor", "as_tensor", "asarray", "to", "cuda", "type_as"), 0),
    **dict.fromkeys(("new_tensor", "copy_"), 1),
}
UNKNOWN_SIZE = "the size of its result depends on the values"
FROM_HOST = "the copy joins the queue, and the host waits until it is done"


class Waited(BaseException):
    """Not an `Exception`, so that an answer's `except` cannot hide it."""

    def __str__(self) -> str:
        return "{} would make the host wait for a GPU: {}.".format(*self.args)


class WatchedGpu(PretendGpu):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if wait := self._wait(name, args, kwargs or {}):
            raise Waited(*wait)
        result = super().__torch_function__(func, types, args, kwargs)
        if name == "to" and self.on_gpu(args[0]) and not self.on_gpu(result):
            raise Waited("A move to the CPU", "the values must exist before they can be sent")
        if name in TO_DEVICE and self._copies_over(name, args, kwargs or {}, result):
            raise Waited(f"`{name}`, which copies from the CPU,", FROM_HOST)
        return result

    def _copies_over(self, name: str, args: Any, kwargs: dict[str, Any], result: Any) -> bool:
        source = args[TO_DEVICE[name]] if len(args) > TO_DEVICE[name] else None
        if not isinstance(result, Tensor) or not self.on_gpu(result) or kwargs.get("non_blocking"):
            return False
        return not isinstance(source, Tensor) or not self.on_gpu(source)

    def _wait(self, name: str, args: Any, kwargs: dict[str, Any]) -> tuple[str, str] | None:
        """What waits in this call, and why."""
        index = args[1] if name in ("__getitem__", "__setitem__") else ()
        for part in index if isinstance(index, tuple) else (index,):
            bounds = (part.start, part.stop, part.step) if isinstance(part, slice) else (part,)
            tensors = (each for each in bounds if isinstance(each, Tensor) and self.on_gpu(each))
            if any(each.ndim == 0 or isinstance(part, slice) for each in tensors):
                return "A 0-D tensor as an index or a slice bound", "it is read as a number"
        if not any(map(self.on_gpu, tensors_in((args, kwargs)))):
            return None
        if name == "one_hot" and kwargs.get("num_classes", args[1] if args[1:] else -1) == -1:
            return "`one_hot` without `num_classes`", UNKNOWN_SIZE
        if name == "__bool__":
            return "A tensor in an `if`, `and`, `or` or `max`", "Python needs its value to go on"
        if name in TO_PYTHON:
            return f"`{name.strip('_')}`", "it brings values to Python"
        if name in SIZED_BY_DATA or (name == "where" and len(args) + len(kwargs) == 1):
            return f"`{name}`", UNKNOWN_SIZE
        if name == "repeat_interleave" and kwargs.get("output_size") is None:
            repeats = kwargs.get("repeats", args[min(1, len(args) - 1)] if args else None)
            return (f"`{name}`", UNKNOWN_SIZE) if isinstance(repeats, Tensor) else None
        if name in ("__getitem__", "__setitem__", "index_put", "index_put_"):
            masks = [part for part in tensors_in(args[1:2]) if part.dtype == torch.bool]
            if masks and name == "__getitem__":
                return "Reading through a mask", UNKNOWN_SIZE
            # torch turns the assignment of a plain number into `masked_fill_`.
            if masks and any(map(self.on_gpu, tensors_in((args[2:], kwargs)))):
                return "Writing a tensor through a mask", "the places have to be counted first"
        return None
