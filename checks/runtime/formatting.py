"""Write tensors and their parts the way a learner would type them."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

#: What lies in the gaps of a tensor that is not contiguous, where wrong strides will find it.
FILLER = -77


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def shape_of(tensor: Tensor) -> str:
    return str(tuple(tensor.shape))


def element(name: str, position: Sequence[int]) -> str:
    return f"{name}[{', '.join(map(str, position))}]" if position else name


def number(value: float, digits: int = 4) -> str:
    """Whole numbers in full, others to `digits` significant digits."""
    if isinstance(value, int):
        return str(value)
    if value.is_integer() and abs(value) < 1e9:
        return str(int(value))
    text = f"{value:.{digits}g}"
    # Rounded to "1", 1.0001 would pass for a whole number.
    return f"{value:.{max(digits, 6)}g}" if text.lstrip("-").isdigit() else text


def brief(value: Any) -> str:
    """A value in a few words, for a message."""
    if not isinstance(value, Tensor):
        return f"{value!r:.80}"
    if value.numel() <= 8 and not value.is_floating_point():
        return str(value.tolist())
    return f"{dtype_name(value.dtype)} of shape {shape_of(value)}"


def source(value: Any) -> str:
    """Python code that rebuilds `value`, down to a tensor's strides."""
    if isinstance(value, list):
        return f"[{', '.join(map(source, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(source, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {source(each)}' for key, each in value.items())}}}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if not isinstance(value, Tensor):
        return repr(value)
    usual = value.dtype in (torch.float32, torch.int64, torch.bool) and value.numel()
    dtype = "" if usual else f", dtype={value.dtype}"
    if not value.numel():
        return f"torch.zeros({shape_of(value)}{dtype})"
    code = f"torch.tensor({source(value.tolist())}{dtype})"
    if value.is_contiguous() and not value.storage_offset():
        return code
    length = value.untyped_storage().nbytes() // value.element_size()
    layout = f"{shape_of(value)}, {value.stride()}, {value.storage_offset()}"
    return (
        f"torch.full(({length},), {FILLER}, dtype={value.dtype}).as_strided({layout}).copy_({code})"
    )
