"""Select the rule that follows one output of a recorded operation."""

from contextlib import suppress

import torch

from checks.runtime import operation_groups as groups
from checks.tracing import aten
from checks.tracing.limits import Untraceable
from checks.tracing.links import LinkRule
from checks.tracing.recorded_op import RERUN_ERRORS, RecordedOp
from checks.tracing.rules.batch_dims import find_batch_dims
from checks.tracing.rules.differentiating import AutogradRule
from checks.tracing.rules.discrete import IndexOfValueRule, WholeSliceRule
from checks.tracing.rules.embedding import EmbeddingBagRule, EmbeddingRenormRule
from checks.tracing.rules.moving import IndexedReadRule, IndexListRule, RearrangeRule
from checks.tracing.rules.perturbation import finite_difference_rule, overlapping_write_rule
from checks.tracing.rules.pointwise import PointwiseRule
from checks.tracing.rules.writing import IndexedWriteRule

#: The rule for the first output of each of these operations.
_RULES_BY_OP_NAME: dict[str, type[LinkRule]] = {
    **dict.fromkeys(groups.ATEN_INDEXED_READS, IndexedReadRule),
    **dict.fromkeys(groups.ATEN_REARRANGEMENTS, RearrangeRule),
    **dict.fromkeys(groups.ATEN_INDEXED_WRITES, IndexedWriteRule),
    **dict.fromkeys(groups.ATEN_EMBEDDING_BAGS, EmbeddingBagRule),
    "bincount": IndexedWriteRule,
    "max_unpool2d": IndexedWriteRule,
    "max_unpool3d": IndexedWriteRule,
    "nonzero": IndexListRule,
    "repeat_interleave": IndexListRule,
    "embedding_renorm": EmbeddingRenormRule,
}


def select_rule(op: RecordedOp, output_number: int) -> LinkRule:
    """Return the most specific rule that applies, or raise `Untraceable` if none does."""
    name = op.name
    if name == "as_strided_scatter":
        # Autograd gives a wrong gradient for this operation. Running it on labels does not work
        # either, because a tensor of labels would have other strides than the real operand.
        raise Untraceable(f"`{name}` cannot be followed, so nothing is traced.")
    if op.overlapped_storage is not None:
        return overlapping_write_rule(op)
    if output_number == 0 and name in _RULES_BY_OP_NAME:
        return _RULES_BY_OP_NAME[name](op, output_number)
    if aten.is_pointwise(op.operator) and (op.is_random or len(op.outputs) == 1):
        return PointwiseRule(op, output_number)

    batch_dims = find_batch_dims(op, output_number)
    if batch_dims is not None:
        if name in groups.ATEN_SCANS or "pool" in name:
            if output_number > 0:
                return IndexOfValueRule(op, output_number, value_rule=select_rule(op, 0))
        elif _is_discrete(op, output_number):
            return WholeSliceRule(op, output_number, batch_dims)

    if not op.is_random:
        with suppress(*RERUN_ERRORS):
            return AutogradRule(op, output_number, batch_dims)
    try:
        return finite_difference_rule(op, output_number)
    except RERUN_ERRORS as error:
        raise Untraceable(f"`{name}` cannot be followed here, so nothing is traced.") from error


def _is_discrete(op: RecordedOp, output_number: int) -> bool:
    dtype = op.outputs[output_number].dtype
    holds_indices = output_number > 0 and dtype == torch.int64
    if holds_indices or dtype == torch.bool:
        return True
    return op.name in groups.ATEN_DISCRETE_RESULTS or op.name in groups.ATEN_WHOLE_TENSOR
