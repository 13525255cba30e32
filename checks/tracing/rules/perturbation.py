"""Follow a small operation by finite differences. This is the last resort."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from checks.runtime.finite_differences import (
    FLOAT64_RTOL,
    JacobianEntry,
    VectorFunction,
    from_vector,
    rtol_for,
    to_vector,
)
from checks.runtime.storage import IntArray
from checks.runtime.tensors import map_tensors
from checks.tracing import aten
from checks.tracing.limits import MAX_FINITE_DIFFERENCE_ELEMENTS, Budget, Untraceable
from checks.tracing.links import (
    NO_WEIGHT,
    FloatArray,
    LinkRule,
    Links,
    OperandLinks,
    ReadMask,
    expand_ranges,
)
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import RecordedOp


class _OperandJacobian(NamedTuple):
    """The entries of a Jacobian that belong to one operand, sorted by output."""

    output_indices: IntArray
    operand_offsets: IntArray
    weights: FloatArray


class JacobianRule(LinkRule):
    """Follows an operation whose links are all listed in advance."""

    def __init__(
        self,
        op: RecordedOp,
        output_number: int,
        operands: Sequence[Operand],
        entries: list[JacobianEntry],
    ) -> None:
        """Split the Jacobian's entries by operand.

        An entry's `input` is an index into all the operands, flattened and concatenated.
        """
        super().__init__(op, output_number)
        entries = sorted(entries, key=lambda entry: entry.output)
        outputs = np.array([entry.output for entry in entries], np.int64)
        inputs = np.array([entry.input for entry in entries], np.int64)
        weights = np.array([NO_WEIGHT if each.weight is None else each.weight for each in entries])
        self._jacobians: dict[Operand, _OperandJacobian] = {}
        first = 0
        for operand in operands:
            rows = (first <= inputs) & (inputs < first + operand.size)
            offsets = operand.layout.offsets_of(inputs[rows] - first)
            self._jacobians[operand] = _OperandJacobian(outputs[rows], offsets, weights[rows])
            first += operand.size

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        for operand, (outputs, offsets, weights) in self._jacobians.items():
            starts = np.searchsorted(outputs, links.location)
            ends = np.searchsorted(outputs, links.location, "right")
            link_rows, entry_rows = expand_ranges(starts, ends - starts, budget)
            followed = links[link_rows].moved_to(offsets[entry_rows], weights[entry_rows])
            yield OperandLinks(operand, followed)

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        for operand, (outputs, offsets, _) in self._jacobians.items():
            yield ReadMask(operand, wanted.flatten()[outputs], torch.from_numpy(offsets))


def finite_difference_rule(op: RecordedOp, output_number: int) -> JacobianRule:
    """Make a rule for an operation that autograd cannot follow.

    This raises `NotImplementedError` if the operation is large, takes indices, or is random.
    """
    operands = op.tracked_operands
    output = op.outputs[output_number]
    input_size = sum(operand.size for operand in operands)
    is_large = max(input_size, output.size) > MAX_FINITE_DIFFERENCE_ELEMENTS
    if is_large or op.chooser_operands or op.is_random:
        raise NotImplementedError
    real_values = [operand.values for operand in operands]

    def run(vector: Tensor) -> Tensor:
        new_values = dict(zip(operands, from_vector(vector.clone(), real_values)))

        def tensor_for(operand: Operand) -> Tensor:
            if operand in new_values:
                return new_values[operand]
            return operand.values if op.is_chooser(operand) else operand.values.double()

        outputs = op.rerun(op.arguments_with(tensor_for))
        return to_vector([outputs[output_number].view(output.shape)])

    function = VectorFunction(run, to_vector(real_values), Budget().check_links)
    if not output.dtype.is_floating_point:
        entries = function.dependencies(large_step=True)
    elif function.is_linear():
        entries = function.linear_jacobian(run(function.inputs), FLOAT64_RTOL)
    else:
        entries = function.dependencies(large_step=False)
    return JacobianRule(op, output_number, operands, entries)


def overlapping_write_rule(op: RecordedOp) -> JacobianRule:
    """Make a rule for a write whose source and target overlap.

    The result of such a write depends on the dtype and the layouts, so each rerun keeps them.
    """
    whole = op.overlapped_storage
    assert whole is not None
    if whole.size > MAX_FINITE_DIFFERENCE_ELEMENTS:
        raise Untraceable(
            "Source and target overlap, and what torch does then is undefined. Such a write is "
            f"followed only in a tensor of up to {MAX_FINITE_DIFFERENCE_ELEMENTS:,} elements. "
            "Clone the source first."
        )

    def run(vector: Tensor) -> Tensor:
        storage_copy = vector.to(whole.dtype, copy=True)

        def tensor_for(operand: Operand) -> Tensor:
            if operand.storage is whole.storage:
                return operand.layout.view(storage_copy)
            return operand.values

        arguments = map_tensors(tensor_for, op.arguments, Operand)
        return to_vector(aten.call_with_named(op.operator, arguments))

    function = VectorFunction(run, to_vector([whole.values]), Budget().check_links)
    entries = function.linear_jacobian(run(function.inputs), rtol_for(whole.dtype))
    return JacobianRule(op, 0, [whole], entries)
