"""Turn plain data into bytes, and back. Decoding runs no code, so it is safe on untrusted bytes.

Plain data is None, numbers, strings, bytes, tensors, lists, tuples, dicts and `sendable`
dataclasses. A message is one line of JSON, `[outline, blob sizes]`, and then the blobs, which hold
the raw bytes. In the outline, None, a number or a string stands for itself. Any other value is a
list that starts with a tag, such as `["tuple", 1, 2]` or `["tensor", "int64", [3], 0]`.
"""

import ctypes
import json
from collections.abc import Callable
from dataclasses import fields
from itertools import accumulate, pairwise
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin

import torch
from torch import Tensor

from checks.runtime.formatting import dtype_name
from checks.runtime.tensors import ORDINARY_DTYPES

Dataclass = TypeVar("Dataclass", bound=type)
TypeTest = Callable[[object], bool]

#: The values that stand for themselves in an outline.
_JSON_SCALARS = (str, int, float, NoneType)
#: The `sendable` classes, by name. A message can hold no other class.
_SENDABLE_CLASSES: dict[str, type] = {}
#: For each of those classes, its fields in order, each with a test of the field's declared type.
_FIELD_TESTS: dict[type, dict[str, TypeTest]] = {}


def sendable(cls: Dataclass) -> Dataclass:
    """Allow a dataclass in messages. Decoding checks each field against its declared type.

    A student's process chooses the fields, so the class must do nothing but store them.
    """
    if _SENDABLE_CLASSES.get(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two sendable classes are called {cls.__name__}.")
    _FIELD_TESTS[cls] = {field.name: _type_test(field.type) for field in fields(cls)}
    _SENDABLE_CLASSES[cls.__name__] = cls
    return cls


def _type_test(declared: object) -> TypeTest:
    """Return a function that tells whether a decoded value has the declared type."""
    if declared is Any or isinstance(declared, TypeVar):
        return lambda value: True
    if declared is int:
        return lambda value: type(value) is int  # `isinstance` would accept a bool.
    if declared is float:
        return lambda value: type(value) in (int, float)
    origin, parameters = get_origin(declared), get_args(declared)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in parameters
    if origin in (Union, UnionType):
        return _union_test([_type_test(option) for option in parameters])
    if origin is list or (origin is tuple and parameters[-1] is Ellipsis):
        item_test = _type_test(parameters[0])
        return lambda value: isinstance(value, origin) and all(map(item_test, value))
    if origin is tuple:
        return _fixed_tuple_test([_type_test(item) for item in parameters])
    if isinstance(origin, type) and Generic in origin.__mro__:
        # For `Observation[X]`, only `Observation` is checked. The receiver must check the `X`.
        return _type_test(origin)
    if origin is None and isinstance(declared, type):
        return lambda value: isinstance(value, declared)
    raise TypeError(f"A field of type {declared} cannot be checked.")


def _union_test(option_tests: list[TypeTest]) -> TypeTest:
    def test(value: object) -> bool:
        for option_test in option_tests:
            if option_test(value):
                return True
        return False

    return test


def _fixed_tuple_test(item_tests: list[TypeTest]) -> TypeTest:
    def test(value: object) -> bool:
        if not isinstance(value, tuple) or len(value) != len(item_tests):
            return False
        return all(item_test(item) for item_test, item in zip(item_tests, value))

    return test


def encode(value: object, exactly: bool = False) -> bytes:
    """Return the message for `value`.

    Use `exactly=True` for a call's arguments. Tensors then keep their strides, offsets and shared
    memory. A `bytes` value, or any value that is not plain data, raises a `TypeError`.

    With `exactly=False`, tensors become contiguous, and a value that is not plain data becomes a
    phrase that names its type.
    """
    encoder = _Encoder(exactly)
    outline = encoder.outline(value)
    header = json.dumps([outline, [len(blob) for blob in encoder.blobs]])
    return b"".join([header.encode(), b"\n", *encoder.blobs])


def decode(message: bytes, exactly: bool = False) -> object:
    """Return the value in a message. Raise a `ValueError` if it is not a well-formed one."""
    try:
        header_size = message.index(b"\n") + 1
        outline, blob_sizes = json.loads(message[:header_size])
        # With a negative size, blobs could overlap, and a small message could fill the memory.
        if any(size < 0 for size in blob_sizes):
            raise ValueError("A blob has a negative size.")
        blob_starts = accumulate(blob_sizes, initial=header_size)
        blobs = [message[start:stop] for start, stop in pairwise(blob_starts)]
        return _Decoder(blobs, exactly).value(outline)
    except Exception as error:
        raise ValueError("The message is garbled.") from error


class _Encoder:
    def __init__(self, exactly: bool) -> None:
        self.exactly = exactly
        self.blobs: list[bytes] = []
        self._blob_by_address: dict[int, int] = {}

    def outline(self, value: object) -> object:
        """Return the JSON form of `value`, and add its raw bytes to `blobs`."""
        if isinstance(value, _JSON_SCALARS):
            return value
        if isinstance(value, list):
            return ["list", *map(self.outline, value)]
        if isinstance(value, tuple):
            return ["tuple", *map(self.outline, value)]
        if isinstance(value, dict):
            return ["dict", *map(self.outline, value.items())]
        if type(value) in _FIELD_TESTS:
            field_values = [getattr(value, name) for name in _FIELD_TESTS[type(value)]]
            return [type(value).__name__, *map(self.outline, field_values)]
        if isinstance(value, Tensor) and dtype_name(value.dtype) in ORDINARY_DTYPES:
            data = self._add_storage(value) if self.exactly else [self._add_elements(value)]
            return ["tensor", dtype_name(value.dtype), list(value.shape), *data]
        if self.exactly:
            raise TypeError(
                f"a {type(value).__name__} is not a tensor, number, string or container"
            )
        if isinstance(value, bytes):
            return ["bytes", self._add_blob(value)]
        return f"a value of type {type(value).__name__}"

    def _add_blob(self, blob: bytes) -> int:
        self.blobs.append(blob)
        return len(self.blobs) - 1

    def _add_elements(self, tensor: Tensor) -> int:
        contiguous = tensor.resolve_neg().contiguous()
        return self._add_blob(ctypes.string_at(contiguous.data_ptr(), contiguous.nbytes))

    def _add_storage(self, tensor: Tensor) -> list[object]:
        """Add the whole storage, once. Return its blob's number, the strides and the offset."""
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
        if address not in self._blob_by_address:
            blob = ctypes.string_at(address, storage.nbytes())
            self._blob_by_address[address] = self._add_blob(blob)
        return [self._blob_by_address[address], list(tensor.stride()), tensor.storage_offset()]


class _Decoder:
    """Builds values from an outline. A malformed outline may make it raise any `Exception`."""

    def __init__(self, blobs: list[bytes], exactly: bool) -> None:
        self.blobs = blobs
        self.exactly = exactly
        #: One 1-D tensor for each blob and dtype. The decoded tensors are views of these, so those
        #: that come from the same blob, with the same dtype, share memory.
        self._flat_tensors: dict[tuple[int, str], Tensor] = {}

    def value(self, outline: object) -> object:
        if isinstance(outline, str):
            # A lone surrogate, such as "\ud800", is escaped. It cannot be saved as UTF-8.
            return outline.encode(errors="backslashreplace").decode()
        if isinstance(outline, _JSON_SCALARS):
            return outline
        if not isinstance(outline, list):
            raise TypeError("An outline holds no JSON objects.")
        tag, *parts = outline
        if tag == "tensor":
            return self._tensor(*parts)
        if tag == "bytes":
            [number] = parts
            return self.blobs[number]
        items: list[Any] = [self.value(part) for part in parts]
        if tag == "list":
            return items
        if tag == "tuple":
            return tuple(items)
        if tag == "dict":
            return dict(items)
        return _checked_instance(_SENDABLE_CLASSES[tag], items)

    def _tensor(self, dtype: str, shape: list[int], blob: int, *strides_and_offset: Any) -> Tensor:
        if (blob, dtype) not in self._flat_tensors:
            self._flat_tensors[blob, dtype] = _flat_tensor(self.blobs[blob], ORDINARY_DTYPES[dtype])
        flat = self._flat_tensors[blob, dtype]
        return flat.as_strided(shape, *strides_and_offset) if self.exactly else flat.view(shape)


def _flat_tensor(blob: bytes, dtype: torch.dtype) -> Tensor:
    if not blob:  # `frombuffer` raises an error on an empty buffer.
        return torch.empty(0, dtype=dtype)
    return torch.frombuffer(bytearray(blob), dtype=dtype)


def _checked_instance(cls: type, field_values: list[object]) -> object:
    for (name, has_declared_type), value in zip(
        _FIELD_TESTS[cls].items(), field_values, strict=True
    ):
        if not has_declared_type(value):
            raise TypeError(f"{cls.__name__}.{name} has the wrong type.")
    return cls(*field_values)
