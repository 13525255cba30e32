"""Wrap every private name of torch that the package uses.

Any release of torch may remove a private name. So each name is looked up in a way that lets the
rest of the package work without it. The docstrings say which feature would stop working.
"""

import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace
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
    """Return the version counter of `tensor`, which goes up with each in-place write.

    `explain`'s rules about writes use it, and so does `benchmark`, to detect in-place candidates.
    """
    return 0 if tensor.is_inference() else getattr(tensor, "_version", 0)


def base_of(tensor: Tensor) -> Tensor:
    """Return the tensor that autograd knows `tensor` to be a view of, or else `tensor` itself.

    Two of `explain`'s rules use this.
    """
    base = getattr(tensor, "_base", None)
    return tensor if base is None else base


#: Counts the nodes that autograd has made, so `explain` can name the line that saved a value.
nodes_made: Callable[[], int] = _found("_C._autograd._get_sequence_nr") or (lambda: 0)


def node_number(node: Any) -> int:
    """Return the value that `nodes_made()` had just before autograd made `node`."""
    number = getattr(node, "_sequence_nr", None)
    return number() if number else 0


def saved_by(node: Any) -> Iterator[tuple[str, str]]:
    """Yield two attribute names for each value that an autograd node saved. `explain` uses them.

    For example, `_raw_saved_self` gives the packed value, and `_saved_self` unpacks it.
    """
    packed = (name for name in dir(node) if name.startswith("_raw_saved_"))
    return ((name, name.removeprefix("_raw")) for name in packed)


def chosen_device() -> torch.device | None:
    """Return the device that was given to `torch.set_default_device`, or None.

    A check turns that setting off, and restores it afterwards. `torch.get_default_device` is not
    used, because it makes a tensor on the device, which fails if the device does not exist.
    """
    return _found("_GLOBAL_DEVICE_CONTEXT.device_context.device")


def choose_device(device: torch.device | None) -> None:
    if chosen_device() != device:
        torch.set_default_device(device)
        if device is None:
            # torch 2.9 leaves a None here, on which `get_default_device` then fails.
            vars(_found("_GLOBAL_DEVICE_CONTEXT")).pop("device_context", None)


def print_options() -> dict[str, Any]:
    """Return torch's own dict of `set_printoptions` settings, so that a check can restore them."""
    return _found("_tensor_str.PRINT_OPTS.__dict__") or {}


def compiler_is_loaded() -> bool:
    """Whether torch's compiler has been imported. If not, no function has been compiled yet.

    `explain` and `trace` need this to see inside compiled functions.
    """
    return "torch._dynamo" in sys.modules


def active_modes() -> list[Any]:
    """Return each active `TorchFunctionMode`, in the order in which they were entered.

    `explain` needs this to leave its own mode when another mode was entered after it.
    """
    stack = _found("overrides._get_current_function_mode_stack")
    return stack() if stack else []


_FUNCTORCH = _found("_C._functorch")
_TRANSFORM = _found("peek_interpreter_stack", _FUNCTORCH)


def is_transforming() -> bool:
    """Whether a transform such as `vmap` or `grad` is running. `explain` needs this inside one."""
    return _TRANSFORM is not None and _TRANSFORM() is not None


#: Whether `torch.jit.trace` is running. Without this, `explain`'s own calls could enter the trace.
is_tracing: Callable[[], bool] = _found("_C._is_tracing") or (lambda: False)


#: How many `TorchDispatchMode`s are active. Without this, they would see `explain`'s own calls.
count_dispatch_modes: Callable[[], int] = _found("_C._len_torch_dispatch_stack") or (lambda: 0)


def register_script_builtin(function: Callable[..., object], operator: str) -> None:
    """Make TorchScript use `operator` for `function`. `explain` needs this for attention."""
    if register := _found("jit._builtins._register_builtin"):
        register(function, operator)


@contextmanager
def scripts_run_as_python() -> Iterator[None]:
    """Make a function from `torch.jit.script` run the Python code that it was compiled from.

    A `TorchFunctionMode` sees no call inside TorchScript. The checks of an answer's device,
    synchronizations, loops and banned calls need this.
    """
    script_class = _found("ScriptFunction") or SimpleNamespace(__call__=None)
    run_compiled = script_class.__call__

    def run_source(script: Any, /, *args: object, **kwargs: object) -> object:
        if source := getattr(script, "_torchdynamo_inline", None):
            return source(*args, **kwargs)
        return run_compiled(script, *args, **kwargs)

    script_class.__call__ = run_source
    try:
        yield
    finally:
        script_class.__call__ = run_compiled


@contextmanager
def allow_swaps_of_referenced_tensors() -> Iterator[None]:
    """Let `torch.utils.swap_tensors` accept tensors to which `explain` holds weak references."""
    module_names = vars(torch.utils)
    original = module_names.get("weakref")
    module_names["weakref"] = SimpleNamespace(**vars(weakref) | {"getweakrefs": lambda _: []})
    try:
        yield
    finally:
        module_names["weakref"] = original


def untransformed() -> AbstractContextManager[Any]:
    """Return a context manager that turns off `vmap`, `grad` and the other transforms."""
    return (_found("_C._DisableFuncTorch") or nullcontext)()


def sample_of(tensor: Tensor, number: int) -> tuple[Tensor, int]:
    """Return sample `number` of a tensor inside `vmap`, as a plain tensor, and the batch size.

    Inside `vmap`, one tensor stands for a whole batch. With nested calls of `vmap`, the largest
    batch size is returned. For an empty batch, the sample is all zeros.
    """
    if not _FUNCTORCH.is_functorch_wrapped_tensor(tensor):
        return tensor, 1
    inner, count = sample_of(_FUNCTORCH.get_unwrapped(tensor), number)
    batch_dim = _FUNCTORCH.maybe_get_bdim(tensor)
    if batch_dim < 0:  # The wrapper belongs to another transform, such as `grad`.
        return inner, count
    batch_size = inner.size(batch_dim)
    if not batch_size:
        return inner.sum(batch_dim), 0
    return inner.select(batch_dim, number % batch_size), max(count, batch_size)


def schema_of(overload: "OpOverload") -> torch.FunctionSchema:
    """Describe an ATen operation's arguments and results. `trace` and `explain` use this."""
    return overload._schema


def unrecorded() -> AbstractContextManager[Any]:
    """Return a context manager that turns off every `DispatchMode`.

    `trace` uses it to copy tensors while the code runs, without recording those copies.
    """
    return _found("utils._python_dispatch._disable_current_modes")()


class DispatchMode(_found("utils._python_dispatch.TorchDispatchMode") or object):  # type: ignore[misc]
    """A mode that sees each operation below autograd. `trace` records operations with it."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first use imports torch's compiler, which takes seconds.
        return False
