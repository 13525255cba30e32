"""Plain data as bytes: JSON, and then the tensors' numbers. Reading it runs no code."""

import ctypes
import json
from dataclasses import fields
from typing import Any

import torch
from torch import Tensor

from checks.runner.protocol import AnswerSource, Description, Failure, Observation, Probe
from checks.runtime.formatting import dtype_name
from checks.runtime.tensors import DTYPES

RECORDS = {each.__name__: each for each in (Description, Failure, Observation, Probe, AnswerSource)}
#: What the fields of a record may hold, where that is not the type of their default.
FIELDS: dict[str, Any] = {
    "returned": object,
    "failure": Failure | None,
    "home": Tensor | None,
    "seconds": int | float,
    **dict.fromkeys(("kind", "text"), str),
}
ITEMS = {"aliases": int, "called": str, "causes": str}


def encoded(value: Any, exactly: bool = False) -> bytes:
    """With `exactly`, tensors keep their layout, and what cannot be sent is a `TypeError`."""
    blobs: list[bytes] = []
    storages: dict[int, int] = {}

    def plain(each: Any) -> Any:
        if each is None or isinstance(each, str | int | float):
            return each
        if isinstance(each, Tensor) and dtype_name(each.dtype) in DTYPES:
            return ["tensor", dtype_name(each.dtype), [*each.shape], *numbers(each)]
        if isinstance(each, list | tuple):
            return ["list" if isinstance(each, list) else "tuple", *map(plain, each)]
        if isinstance(each, dict):
            return ["dict", *map(plain, each.items())]
        if type(each) in RECORDS.values():
            return [type(each).__name__, *map(plain, vars(each).values())]
        if exactly:
            raise TypeError(f"a {type(each).__name__} is not a tensor, number, string or container")
        return f"a value of type {type(each).__name__}"

    def numbers(tensor: Tensor) -> list[Any]:
        if not exactly:
            compact = tensor.resolve_neg().contiguous()
            blobs.append(ctypes.string_at(compact.data_ptr(), compact.nbytes))
            return [len(blobs) - 1]
        storage = tensor.untyped_storage()
        if storages.setdefault(storage.data_ptr(), len(blobs)) == len(blobs):
            blobs.append(ctypes.string_at(storage.data_ptr(), storage.nbytes()))
        return [storages[storage.data_ptr()], [*tensor.stride()], tensor.storage_offset()]

    outline = plain(value)
    return b"".join([json.dumps([outline, [*map(len, blobs)]]).encode(), b"\n", *blobs])


def decoded(data: bytes, exactly: bool = False) -> Any:
    """Raises a `ValueError` for anything that `encoded` would not have written."""
    flats: dict[tuple[int, str], Tensor] = {}

    def tensor(dtype: str, shape: list[int], blob: int, *layout: Any) -> Tensor:
        if (blob, dtype) not in flats:
            numbers = bytearray(data[starts[blob] : starts[blob + 1]])
            empty = None if numbers else torch.empty(0, dtype=DTYPES[dtype])
            flats[blob, dtype] = (
                torch.frombuffer(numbers, dtype=DTYPES[dtype]) if empty is None else empty
            )
        flat = flats[blob, dtype]
        return flat.as_strided(shape, *layout) if exactly else flat.view(shape)

    def value(each: Any) -> Any:
        if not isinstance(each, list):
            # Text with half a surrogate pair in it could not be saved.
            return (
                each.encode(errors="backslashreplace").decode() if isinstance(each, str) else each
            )
        kind, *parts = each
        if kind == "tensor":
            return tensor(*parts)
        if kind in RECORDS:
            return _checked(RECORDS[kind](*map(value, parts)))
        return {"list": list, "tuple": tuple, "dict": dict}[kind](map(value, parts))

    try:
        starts = [data.index(b"\n") + 1]
        outline, sizes = json.loads(data[: starts[0]])
        for size in sizes:
            starts.append(starts[-1] + size)
        return value(outline)
    except Exception as error:
        raise ValueError("The message is garbled.") from error


def _checked(record: Any) -> Any:
    for field in fields(record):
        value = getattr(record, field.name)
        items = value if field.name in ITEMS else ()
        if not isinstance(value, FIELDS.get(field.name, type(field.default))) or not all(
            isinstance(item, ITEMS[field.name]) for item in items
        ):
            raise TypeError(field.name)
    return record
