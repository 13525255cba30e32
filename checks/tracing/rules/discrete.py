"""Follow outputs that change in jumps, such as indices, counts and bools. They have no weights."""

from collections.abc import Iterator

from torch import Tensor

from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, LinkRule, Links, OperandLinks, ReadMask
from checks.tracing.recorded_op import RecordedOp
from checks.tracing.rules.batch_dims import BatchDims, link_to_slices, slices_read


class WholeSliceRule(LinkRule):
    """Follows an output such as that of `argmax`, which any element of its slice can change."""

    def __init__(self, op: RecordedOp, output_number: int, batch_dims: BatchDims) -> None:
        super().__init__(op, output_number)
        self.batch_dims = batch_dims

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        for operand in self.op.tracked_operands:
            dims = self.batch_dims.by_operand[operand]
            followed = link_to_slices(operand, dims, self.output.shape, links, budget)
            yield OperandLinks(operand, followed)

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        for operand in self.op.tracked_operands:
            yield slices_read(operand, self.batch_dims.by_operand[operand], wanted)


class IndexOfValueRule(LinkRule):
    """Follows the indices that `cummax` or a max pool returns along with its values.

    Each index is linked to the same elements as its value.
    """

    def __init__(self, op: RecordedOp, output_number: int, value_rule: LinkRule) -> None:
        super().__init__(op, output_number)
        self.value_rule = value_rule

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        return self.value_rule.follow_back(links.moved_to(links.location, NO_WEIGHT), budget)

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        return self.value_rule.read_masks(wanted)
