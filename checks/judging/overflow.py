"""Tell an overflow in a reference loop from an inf or a NaN that is the loop's true result.

The result alone cannot tell them apart. So the loop is run again, and each of its operations is
watched. An inf that the loop writes, as with `masked_fill`, is in an operand before it is in a
result. An inf from `log(0)` or a NaN from `0 / 0` is a true result too, unless the 0 was rounded.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.judging.cases import Case
from checks.judging.shapes import FaultyExercise
from checks.runner.probes import RunForResult
from checks.runner.protocol import Arguments
from checks.runtime.operations import op_names, operation_of
from checks.runtime.tensors import map_tensors, tensors_in, why_not_comparable

#: The values that these functions approach. With a finite input, only rounding can reach them.
LIMITS = {
    "exp": (0, inf),
    "exp2": (0, inf),
    "expm1": (-1, inf),
    "softmax": (0,),
    "softplus": (0,),
    "sigmoid": (0, 1),
    "tanh": (-1, 1),
    "erf": (-1, 1),
}
#: These magnify the rounding error of a subnormal number, which has almost underflowed.
LOGARITHMS = op_names("log log2 log10")
#: If no operand has a 0, then a 0 in the result of one of these is an underflow.
PRODUCTS = op_names("mul pow square prod cumprod")
#: If the operands are finite, then an inf in the result of one of these is an overflow.
MAY_OVERFLOW = PRODUCTS | op_names(
    "add sub sum cumsum dot matmul mm bmm einsum norm var cosh sinh to half float tensor"
)


class _RangeWatcher(TorchFunctionMode):
    """Notes when an operation leaves the range of its dtype, or computes an inf or a NaN."""

    def __init__(self) -> None:
        super().__init__()
        #: A sum or a product was too large for its dtype, or a logarithm's input was too small.
        self.left_the_range = False
        #: A value was rounded to a limit, as `exp(-1000)` is to 0. That is often harmless.
        self.reached_a_limit = False
        #: An operation gave an inf or a NaN, although its operands were finite.
        self.computed_non_finite = False
        #: An operation gave a NaN, although its operands had none.
        self.computed_nan = False

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Arguments = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        operands = _numbers_in((args, kwargs))  # This copies them, in case `func` works in place.
        name = operation_of(getattr(func, "__name__", "")).name
        if name in LOGARITHMS and any(map(_has_subnormal, tensors_in(args))):
            self.left_the_range = True
        result = func(*args, **(kwargs or {}))
        if "empty" not in name:  # Uninitialized memory can hold any value.
            self._note(name, operands, _numbers_in(list(tensors_in(result))))
        return result

    def _note(self, name: str, operands: Tensor, results: Tensor) -> None:
        if not results.isfinite().all():
            if operands.isfinite().all():
                self.computed_non_finite = True
                if name in MAY_OVERFLOW and results.isinf().any():
                    self.left_the_range = True
            if results.isnan().any() and not operands.isnan().any():
                self.computed_nan = True
        at_a_limit = sum(int((results == limit).sum()) for limit in LIMITS.get(name, ()))
        if at_a_limit and at_a_limit > int((~operands.isfinite()).sum()):
            self.reached_a_limit = True
        if name in PRODUCTS and operands.all() and not results.all():
            self.reached_a_limit = True

    def note_numpy_error(self, error: str, flag: int) -> None:
        """NumPy calls this, with a word such as "overflow" or "invalid value"."""
        self.reached_a_limit |= error in ("overflow", "underflow")
        self.computed_non_finite |= error != "underflow"
        self.computed_nan |= error == "invalid value"


def _has_subnormal(tensor: Tensor) -> bool:
    if not tensor.is_floating_point():
        return False
    return bool(((tensor > 0) & (tensor < torch.finfo(tensor.dtype).tiny)).any())


def _numbers_in(value: object) -> Tensor:
    """Return a copy of all the numbers in `value`, as one flat float64 tensor."""
    found: list[Any] = []
    map_tensors(found.append, value, (Tensor, np.ndarray, np.floating, float, int))
    parts = [torch.zeros(0, dtype=torch.float64)]
    for each in found:
        if not isinstance(each, Tensor):
            parts.append(torch.from_numpy(np.array(each, dtype=np.float64)).flatten())
        elif not why_not_comparable(each):
            parts.append(each.detach().cpu().double().flatten())
    return torch.cat(parts)


def has_finite_results(case: Case) -> bool:
    return all(result.isfinite().all() for result in case.expected)


def loop_overflows(case: Case) -> bool:
    """Whether the loop's results on `case` are spoilt by the limited range of a float dtype."""
    watcher = _RangeWatcher()
    with watcher, np.errstate(all="call", call=watcher.note_numpy_error):
        case.observe_loop(RunForResult(case.exercise.in_place))
    if watcher.left_the_range or (watcher.reached_a_limit and watcher.computed_nan):
        return True
    if has_finite_results(case):
        return False
    return (watcher.reached_a_limit and watcher.computed_non_finite) or _is_finite_in_float64(case)


def _is_finite_in_float64(case: Case) -> bool:
    if not case.may_use_float64:
        return False
    try:
        return has_finite_results(case.map_floats(Tensor.double))
    except FaultyExercise:
        return False
