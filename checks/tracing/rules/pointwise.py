"""Follow operations that work element by element, by running them again on the linked elements."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from checks.runtime import operation_groups as groups
from checks.runtime.finite_differences import linear_outputs, with_finite_values
from checks.runtime.storage import IntArray
from checks.runtime.tensors import elements_match
from checks.tracing.limits import Budget
from checks.tracing.links import (
    NO_WEIGHT,
    FloatArray,
    LinkRule,
    Links,
    OperandLinks,
    ReadMask,
    take_values,
)
from checks.tracing.memory import Operand, OperandValues, StorageKind
from checks.tracing.recorded_op import RERUN_ERRORS

#: A weight is measured as `(f(step) - f(0)) / step`. The step is large, so that a large `f(0)` does
#: not cost precision. It is a power of two, so that dividing by it adds no rounding error.
_SLOPE_STEP = 2.0**30
#: The step that tests whether a float operand matters, relative to its value.
_DEPENDENCE_STEP = 1e-7
#: How closely the weights must reproduce the result.
_WEIGHTED_SUM_RTOL = 1e-6


class PointwiseRule(LinkRule):
    """Links each element of the output to the matching element of each operand that affects it."""

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        weights = self._source_weights(links.location)
        for operand in self.op.tracked_operands:
            offsets = operand.layout.expand(self.output.shape).offsets_of(links.location)
            if operand in weights:
                followed = links.moved_to(offsets, weights[operand])
                yield OperandLinks(operand, followed[weights[operand] != 0])
            else:
                yield OperandLinks(operand, links.moved_to(offsets), "chooser")

    def _source_weights(self, flat_indices: IntArray) -> dict[Operand, FloatArray]:
        """Return each source operand's weights at these output elements. Choosers are left out."""
        op = self.op
        sources = op.source_operands
        weights = {operand: np.full(len(flat_indices), NO_WEIGHT) for operand in sources}
        if op.name in groups.ATEN_COPIES:
            for operand in sources:
                if _cast_keeps_value(operand.dtype, self.output.dtype):
                    weights[operand] = np.ones(len(flat_indices))
            return weights
        computes_bools = self.output.dtype == torch.bool and op.name not in groups.ATEN_SELECTS
        if op.is_random or computes_bools or not sources:
            return weights

        values = {}
        for operand in op.operands:
            elements = take_values(operand.values.expand(self.output.shape), flat_indices)
            values[operand] = elements if op.is_chooser(operand) else elements.double()
        try:
            return self._measure_weights(values, sources)
        except RERUN_ERRORS:  # A bitwise operation, for example, does not accept floats.
            return weights

    def _run(self, values: OperandValues) -> Tensor:
        arguments = self.op.arguments_with(lambda operand: values[operand])
        if self.op.name == "masked_fill" and isinstance(arguments["value"], Tensor):
            # The value has become a vector here, which `masked_fill` does not accept.
            return torch.where(arguments["mask"], arguments["value"], arguments["self"])
        return self.op.rerun(arguments)[0].double()

    def _measure_weights(
        self, values: OperandValues, sources: list[Operand]
    ) -> dict[Operand, FloatArray]:
        """Find the weights by finite differences. An operand that only masks is left out."""
        is_linear = self._is_linear_in(sources, values)
        data = [operand for operand in sources if operand.kind == StorageKind.DATA]
        # `x * mask` is linear once the mask is fixed.
        if not is_linear.all() and data and data != sources:
            sources = data
            is_linear = self._is_linear_in(sources, values)
        result = self._run(values)
        if not self.output.dtype.is_floating_point and self.op.name not in groups.ATEN_SELECTS:
            is_linear &= result == result.to(self.output.dtype)  # Integers can overflow.

        zeros = values | {operand: torch.zeros_like(values[operand]) for operand in sources}
        constant = self._run(zeros)
        weights = {}
        for operand in sources:
            stepped = self._run(zeros | {operand: zeros[operand] + _SLOPE_STEP})
            slope = (stepped - constant) / _SLOPE_STEP
            weights[operand] = torch.where(elements_match(stepped, constant), 0, slope)

        # `copysign` and `clamp` can look linear, until one of their operands changes sign.
        is_linear &= self._is_weighted_sum(values, constant, weights)
        for operand in sources:
            negated = values | {operand: -values[operand]}
            is_linear &= self._is_weighted_sum(negated, constant, weights)

        if not is_linear.all():
            affects = {operand: self._affects(operand, values, result) for operand in sources}
            # Where a function is flat, as parts of `relu` are, it still depends on its operands.
            is_flat = ~torch.stack(list(affects.values())).any(0)
            for operand in sources:
                nonlinear_weight = torch.where(affects[operand] | is_flat, NO_WEIGHT, 0.0)
                weights[operand] = torch.where(is_linear, weights[operand], nonlinear_weight)
        return {operand: weight.numpy() for operand, weight in weights.items()}

    def _is_linear_in(self, operands: list[Operand], values: OperandValues) -> Tensor:
        def run(tensors: list[Tensor]) -> Tensor:
            return self._run(values | dict(zip(operands, tensors)))

        return linear_outputs(run, [values[operand].shape for operand in operands])

    def _is_weighted_sum(
        self, values: OperandValues, constant: Tensor, weights: OperandValues
    ) -> Tensor:
        """Return a mask of the elements whose result is `constant + sum(weight * value)`.

        The mask is also True where one of those terms is NaN or infinite.
        """
        products = [weight * values[operand] for operand, weight in weights.items()]
        terms = torch.stack([constant, *products])
        tolerance = _WEIGHTED_SUM_RTOL * terms.abs().sum(0)
        return elements_match(self._run(values), terms.sum(0), tolerance) | ~terms.isfinite().all(0)

    def _affects(self, operand: Operand, values: OperandValues, result: Tensor) -> Tensor:
        """Return where a small change in `operand`, up or down, changes the result."""
        start = with_finite_values(values[operand])
        step = _DEPENDENCE_STEP * (1 + start.abs()) if operand.dtype.is_floating_point else 1
        above = self._run(values | {operand: start + step})
        below = self._run(values | {operand: start - step})
        return ~(elements_match(above, result) & elements_match(below, result))

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        for operand in self.op.tracked_operands:
            is_used = self._where_used(operand)
            yield ReadMask(operand, wanted if is_used is None else wanted & is_used)

    def _where_used(self, operand: Operand) -> Tensor | None:
        """Return where a mask lets the values of `operand` through, or None for everywhere."""
        op = self.op
        if op.name in groups.ATEN_SELECTS:
            mask = next((each for each in op.operands if op.is_chooser(each)), None)
            if mask is None or mask is operand:
                return None
            # `where` uses `self` where its mask is True, and `masked_fill` where it is False.
            is_self = op.operands[operand] == "self"
            used_when = is_self if op.name == "where" else not is_self
            return mask.values.bool() == used_when
        if op.name == "mul" and operand.kind == StorageKind.DATA:
            for factor in op.operands:
                if factor.kind != StorageKind.DATA:
                    return factor.values != 0
        return None


def _cast_keeps_value(before: torch.dtype, after: torch.dtype) -> bool:
    """Whether a change of dtype keeps a value, apart from its last digits."""
    if before == after or after.is_floating_point:
        return True
    return not before.is_floating_point and after != torch.bool
