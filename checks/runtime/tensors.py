"""Find, copy and compare the tensors inside arguments and results."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch
from torch import Tensor, nn

from checks.runtime.formatting import dtype_name

_ORDINARY = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
#: The dtypes that torch can compare and do arithmetic on, by name.
DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in _ORDINARY.split()}
_ORDINARY_DTYPES = frozenset(DTYPES.values())
_CONTAINERS = (list, tuple, dict)

#: How a tensor stores its values. A rare dtype is a real one outside `DTYPES`, such as float8.
TensorKind = Literal["ordinary", "rare dtype", "complex or quantized", "meta", "sparse or nested"]
#: The kinds that hold one real number for each element, in a strided storage.
DENSE_REAL_KINDS: frozenset[TensorKind] = frozenset({"ordinary", "rare dtype"})


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Every tensor in `value`, through lists, tuples and dicts."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, _CONTAINERS):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, Tensor):
                yield item
            elif isinstance(item, _CONTAINERS):
                yield from tensors_in(item)


def map_tensors(change: Callable[[Any], Any], value: Any, kinds: Any = Tensor) -> Any:
    """`value` in new containers, with `change` applied to every tensor, or each of `kinds`."""
    if isinstance(value, kinds):
        return change(value)
    if isinstance(value, dict):
        return {key: map_tensors(change, item, kinds) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_tensors(change, item, kinds) for item in value)
    if isinstance(value, tuple) and not isinstance(value, torch.Size):
        items = [map_tensors(change, item, kinds) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def named_tensors(names: dict[str, Any]) -> dict[str, Tensor]:
    """Each tensor under the name that code would use for it, such as `samples[1]`."""
    found = {}
    for name, value in names.items():
        if isinstance(value, Tensor):
            found[name] = value
        elif isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            found |= named_tensors({f"{name}[{key!r}]": item for key, item in items})
    return found


def tensor_kind(tensor: Tensor) -> TensorKind:
    """Classify a tensor by how it stores its values. Its Python class plays no part."""
    if tensor.is_nested or tensor.layout is not torch.strided:
        return "sparse or nested"
    if tensor.is_meta:
        return "meta"
    if tensor.dtype in _ORDINARY_DTYPES:
        return "ordinary"
    if tensor.is_complex() or tensor.is_quantized:
        return "complex or quantized"
    return "rare dtype"


def oddity(tensor: Tensor) -> str:
    """Name what prevents `tensor` from being compared, or return "" if nothing does."""
    kind = tensor_kind(tensor)
    if kind == "sparse or nested":
        return kind
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return type(tensor).__name__
    if kind == "meta":
        return kind
    return "" if kind == "ordinary" else dtype_name(tensor.dtype)


def all_plain_tensors(value: object) -> bool:
    """Whether every tensor in `value` holds real numbers that can be read with no side effect."""
    for tensor in tensors_in(value):
        # Reading a subclass could run its own code.
        if type(tensor) not in (Tensor, nn.Parameter):
            return False
        if tensor_kind(tensor) not in DENSE_REAL_KINDS:
            return False
    return True


def storage_id(tensor: Tensor) -> int:
    """Equal for two live tensors exactly when they share a storage, empty ones included."""
    return id(tensor.untyped_storage())


def shares_memory(first: Tensor, second: Tensor) -> bool:
    """Whether the two tensors' storages overlap, as they may after a trip through NumPy."""
    a, b = first.untyped_storage(), second.untyped_storage()
    return a is b or (
        a.data_ptr() < b.data_ptr() + b.nbytes() and b.data_ptr() < a.data_ptr() + a.nbytes()
    )


def whole_storage(tensor: Tensor) -> Tensor:
    """The flat run of numbers behind `tensor`, as a view."""
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided((length,), (1,), 0)


def laid_out_like(flat: Tensor, tensor: Tensor) -> Tensor:
    """`flat` read with the shape, strides and offset of `tensor`."""
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _is_whole(tensor: Tensor) -> bool:
    """Whether a `clone` has the same strides and storage, which is the common case."""
    size = tensor.untyped_storage().nbytes()
    return tensor.is_contiguous() and 0 < tensor.nbytes == size and not tensor.requires_grad


def faithful_copy(value: Any, device: torch.device | str | None = None) -> Any:
    """A copy on which code behaves as on the original.

    `clone` would not do: it drops offsets, gaps and expansions, and parts tensors that share
    memory, all of which decide whether an indexing call works.
    """
    storages: dict[tuple[int, torch.dtype], Tensor] = {}
    copies: dict[int, Tensor] = {}

    def copy(tensor: Tensor) -> Tensor:
        if tensor.layout != torch.strided:
            return tensor.detach().to(device, copy=True)
        if id(tensor) not in copies:
            key = storage_id(tensor), tensor.dtype
            if key not in storages and device is None and _is_whole(tensor):
                copies[id(tensor)] = tensor.clone()
                storages[key] = copies[id(tensor)]
                return copies[id(tensor)]
            if key not in storages:
                storages[key] = whole_storage(tensor).to(device, copy=True)
            flat = storages[key]
            if tensor.requires_grad and not tensor.is_leaf:
                flat = flat.detach().requires_grad_().clone()
                copies[id(tensor)] = laid_out_like(flat, tensor)
            else:
                fresh = laid_out_like(flat, tensor).detach()
                copies[id(tensor)] = fresh.requires_grad_(tensor.requires_grad)
        return copies[id(tensor)]

    return map_tensors(copy, value)


def matching(first: Tensor, second: Tensor, tolerance: Tensor | float = 0.0) -> Tensor:
    """Where two tensors of one shape agree. A NaN agrees with a NaN."""
    a, b = first.detach().cpu(), second.detach().cpu()
    if not (a.is_floating_point() or b.is_floating_point()):
        return a == b
    a, b = a.double(), b.double()
    return (a == b) | ((a - b).abs() <= tolerance) | (a.isnan() & b.isnan())


def equal(first: Tensor, second: Tensor, tolerance: Tensor | float = 0.0) -> bool:
    """Whether shapes and values agree, with no broadcasting."""
    if first.dtype == second.dtype and first.is_cpu and second.is_cpu and first.equal(second):
        return True
    return first.shape == second.shape and bool(matching(first, second, tolerance).all())
