"""Notice values that escape from torch to Python or NumPy, where no operation is recorded."""

from collections.abc import Callable, Mapping, Sequence

from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runtime.operations import op_names
from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import unrecorded
from checks.tracing.memory import MemoryTracker

#: After these calls, a tensor's memory can change without any recorded operation.
_UNRECORDED_WRITE_CALLS = op_names("numpy __array__ apply_ map_")
_ESCAPING_CALLS = op_names("item tolist __float__") | _UNRECORDED_WRITE_CALLS


class EscapeWatcher(TorchFunctionMode):
    """Collects the names of the inputs whose values leave torch."""

    def __init__(self, memory: MemoryTracker) -> None:
        super().__init__()
        self.memory = memory
        #: The values of these inputs may come back into torch, as data or as indices.
        self.escaped_inputs: set[str] = set()

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: Sequence[type],
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        name = getattr(func, "__name__", "")
        # `torch.tensor([x[0], x[1]])` reads the tensors in the list as Python numbers.
        from_list = name in ("tensor", "as_tensor") and args and not isinstance(args[0], Tensor)
        if name in _ESCAPING_CALLS or from_list:
            for tensor in tensors_in(args[0]):
                self._record_escape(tensor, may_be_written=name in _UNRECORDED_WRITE_CALLS)
        return func(*args, **(kwargs or {}))

    def _record_escape(self, tensor: Tensor, may_be_written: bool) -> None:
        storage = self.memory.find(tensor)
        if storage is None:
            return
        self.escaped_inputs |= storage.source_inputs
        if may_be_written:
            with unrecorded():
                self.memory.before_write(storage)
