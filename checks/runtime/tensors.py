"""Find, classify, copy and compare the tensors inside arguments and results."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from types import UnionType
from typing import Any, Literal

import torch
from torch import Tensor, nn

from checks.runtime.formatting import dtype_name

_ORDINARY_DTYPE_NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
#: The dtypes that torch can compare and do arithmetic on, by name.
ORDINARY_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, name) for name in _ORDINARY_DTYPE_NAMES.split()
}
_ORDINARY_DTYPE_SET = frozenset(ORDINARY_DTYPES.values())
HALF_DTYPES = (torch.float16, torch.bfloat16)
#: Indexing reads a tensor of these dtypes as a mask.
MASK_DTYPES = (torch.bool, torch.uint8)
_CONTAINER_TYPES = (list, tuple, dict)

#: The name of a tensor, and the index of one element in it.
NamedElement = tuple[str, tuple[int, ...]]
#: How a tensor stores its values. A rare dtype is any other real dtype, such as float8 or uint16.
TensorKind = Literal["ordinary", "rare dtype", "complex or quantized", "meta", "sparse or nested"]
#: The kinds that hold one real number for each element, in a strided storage.
DENSE_REAL_KINDS: frozenset[TensorKind] = frozenset({"ordinary", "rare dtype"})


def tensors_in(value: object) -> Iterator[Tensor]:
    """Yield every tensor in `value`, looking inside lists, tuples and dicts."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, _CONTAINER_TYPES):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            if isinstance(item, Tensor):
                yield item
            elif isinstance(item, _CONTAINER_TYPES):
                yield from tensors_in(item)


def map_tensors(
    change: Callable[[Any], object],
    value: Any,
    kinds: type | UnionType | tuple[type, ...] = Tensor,
) -> Any:
    """Rebuild the lists, tuples and dicts in `value`, with `change` applied to every tensor.

    With `kinds`, `change` is applied to every instance of those types instead.
    """
    if isinstance(value, kinds):
        return change(value)
    if isinstance(value, dict):
        return {key: map_tensors(change, item, kinds) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_tensors(change, item, kinds) for item in value)
    if isinstance(value, tuple) and not isinstance(value, torch.Size):
        items = [map_tensors(change, item, kinds) for item in value]
        is_named_tuple = hasattr(value, "_fields")
        return type(value)(*items) if is_named_tuple else type(value)(items)
    return value


def named_tensors(names: Mapping[str, object]) -> dict[str, Tensor]:
    """Return each tensor under the name that code would use for it, such as `samples[1]`."""
    tensors = {}
    for name, value in names.items():
        if isinstance(value, Tensor):
            tensors[name] = value
        elif isinstance(value, _CONTAINER_TYPES):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            tensors |= named_tensors({f"{name}[{key!r}]": item for key, item in items})
    return tensors


def all_indices(tensor: Tensor) -> list[tuple[int, ...]]:
    """List the index of every element, in row-major order."""
    return list(product(*map(range, tensor.shape)))


def flat_indices_of(tensor: Tensor) -> Tensor:
    """Return a tensor of the same shape, in which each element holds its own flat index."""
    return torch.arange(tensor.numel(), device=tensor.device).view(tensor.shape)


def named_elements(tensors: Mapping[str, Tensor]) -> list[NamedElement]:
    """List every element of these tensors, one tensor after another, in row-major order."""
    return [(name, index) for name, tensor in tensors.items() for index in all_indices(tensor)]


def tensor_kind(tensor: Tensor) -> TensorKind:
    """Classify a tensor by how it stores its values. Its Python class plays no part."""
    if tensor.is_nested or tensor.layout is not torch.strided:
        return "sparse or nested"
    if tensor.is_meta:
        return "meta"
    if tensor.dtype in _ORDINARY_DTYPE_SET:
        return "ordinary"
    if tensor.is_complex() or tensor.is_quantized:
        return "complex or quantized"
    return "rare dtype"


def why_not_comparable(tensor: Tensor) -> str:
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
    """Return a number that two live tensors share exactly when they share a storage.

    Unlike a data pointer, it also tells empty storages apart.
    """
    return id(tensor.untyped_storage())


def shares_memory(first: Tensor, second: Tensor) -> bool:
    """Whether two tensors have the same storage, or storages that overlap in memory.

    Separate storages can overlap if they were made from views of one NumPy array.
    """
    first_storage = first.untyped_storage()
    second_storage = second.untyped_storage()
    if first_storage is second_storage:
        return True
    first_start = first_storage.data_ptr()
    second_start = second_storage.data_ptr()
    return (
        first_start < second_start + second_storage.nbytes()
        and second_start < first_start + first_storage.nbytes()
    )


def whole_storage(tensor: Tensor) -> Tensor:
    """Return a 1-D view of the whole storage behind `tensor`."""
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided((length,), (1,), 0)


def view_with_layout_of(flat: Tensor, tensor: Tensor) -> Tensor:
    """View the storage of `flat` with the shape, strides and offset of `tensor`."""
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def faithful_copy(value: Any, device: torch.device | str | None = None) -> Any:
    """Copy the tensors in `value` so that code behaves on the copies as on the originals.

    `clone` is not enough. It drops offsets, gaps and expanded dimensions, and it separates tensors
    that share memory. All of these decide whether an indexing call works.
    """
    storage_copies: dict[tuple[int, torch.dtype], Tensor] = {}
    tensor_copies: dict[int, Tensor] = {}

    def copy(tensor: Tensor) -> Tensor:
        if tensor.layout != torch.strided:
            return tensor.detach().to(device, copy=True)
        if id(tensor) in tensor_copies:
            return tensor_copies[id(tensor)]
        key = (storage_id(tensor), tensor.dtype)
        if key in storage_copies:
            result = _view_like(storage_copies[key], tensor)
        elif device is None and _clone_is_faithful(tensor):
            result = storage_copies[key] = tensor.clone()
        else:
            storage_copies[key] = whole_storage(tensor).to(device, copy=True)
            result = _view_like(storage_copies[key], tensor)
        tensor_copies[id(tensor)] = result
        return result

    return map_tensors(copy, value)


def _view_like(storage: Tensor, tensor: Tensor) -> Tensor:
    """View a copied storage with the layout, `requires_grad` and `is_leaf` of `tensor`."""
    if tensor.requires_grad and not tensor.is_leaf:
        # The `clone` gives the copy a computation graph, so that it is not a leaf either.
        return view_with_layout_of(storage.detach().requires_grad_().clone(), tensor)
    return view_with_layout_of(storage, tensor).detach().requires_grad_(tensor.requires_grad)


def _clone_is_faithful(tensor: Tensor) -> bool:
    """Whether `clone` keeps the strides and the whole storage, which is the common case."""
    storage_bytes = tensor.untyped_storage().nbytes()
    return (
        tensor.is_contiguous()
        and storage_bytes > 0
        and tensor.nbytes == storage_bytes
        and not tensor.requires_grad
    )


def elements_match(first: Tensor, second: Tensor, tolerance: Tensor | float = 0.0) -> Tensor:
    """Return a mask of the elements at which two tensors agree. A NaN agrees with a NaN.

    Integers get a tolerance only if it is a tensor, with a value for each element.
    """
    a = first.detach().cpu()
    b = second.detach().cpu()
    if not (a.is_floating_point() or b.is_floating_point()):
        if isinstance(tolerance, Tensor):
            return (a == b) | ((a.long() - b.long()).abs() <= tolerance)
        return a == b
    a, b = a.double(), b.double()
    is_same = (a == b) | (a.isnan() & b.isnan())
    if not isinstance(tolerance, Tensor) and tolerance == 0:
        return is_same
    return is_same | ((a - b).abs() <= tolerance)


def tensors_match(first: Tensor, second: Tensor, tolerance: Tensor | float = 0.0) -> bool:
    """Whether two tensors have the same shape and matching values. Nothing is broadcast."""
    if first.dtype == second.dtype and first.is_cpu and second.is_cpu and first.equal(second):
        return True
    return first.shape == second.shape and bool(elements_match(first, second, tolerance).all())
