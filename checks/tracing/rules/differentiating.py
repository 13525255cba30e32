"""Follow an operation that has no rule of its own, by running it again in float64 with autograd.

A large operation is run again only on the slices that the links have reached.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import prod
from typing import NamedTuple
from weakref import proxy

import numpy as np
import torch
from torch import Tensor

from checks.runtime import operation_groups as groups
from checks.runtime.finite_differences import (
    linear_outputs,
    random_weights,
    rtol_for,
    with_finite_values,
)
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
    take_ints,
)
from checks.tracing.memory import Operand, OperandValues, StorageKind
from checks.tracing.recorded_op import RecordedOp
from checks.tracing.rules.batch_dims import BatchDims, DimMap, link_to_slices, slices_read
from checks.tracing.rules.substitutes import DIFFERENTIABLE_SUBSTITUTES

#: Up to this many elements, one graph for the whole operation is faster than one for each slice.
MAX_UNSLICED_ELEMENTS = 4_000
#: The largest relative change to a value in `_SlicedOp.nearby_graph`.
_NEARBY_CHANGE = 1e-10

#: For some batch dimensions of the output, the indices to keep, in rising order.
SliceSelection = dict[int, tuple[int, ...]]


class AutogradRule(LinkRule):
    """Links an output element to the operand elements for which its gradient is not zero."""

    def __init__(self, op: RecordedOp, output_number: int, batch_dims: BatchDims | None) -> None:
        """Try the operation once, so that torch raises its own error if there is no gradient."""
        super().__init__(op, output_number)
        self.sources = op.source_operands
        self.choosers = op.chooser_operands
        if batch_dims is None:
            if self.choosers:
                # A chooser has no gradient, so only the batch dimensions could give its links.
                raise NotImplementedError
            batch_dims = BatchDims({each: {} for each in op.operands}, reads_whole_slice=False)
        self.batch_dims = batch_dims

        #: The dimensions of the output along which only some slices are run again.
        self._sliced_dims: list[int] = []
        if sum(operand.size for operand in op.operands) > MAX_UNSLICED_ELEMENTS:
            dim_maps = batch_dims.by_operand.values()
            self._sliced_dims = sorted({dim for dims in dim_maps for dim in dims.values()})
        #: The slices that were used last. The next query often needs the same ones.
        self._sliced = _SlicedOp(self, dict.fromkeys(self._sliced_dims, (0,)))
        if self.sources and op.name not in groups.ATEN_ALONG_DIMS:
            self._sliced.gradients(self._sliced.graph, torch.ones(self._sliced.output_shape))

    def run(self, values: OperandValues) -> Tensor:
        """Compute this rule's output from other values of the operands."""
        arguments = self.op.arguments_with(lambda operand: values[operand])
        if self.output_number == 0 and self.op.name in DIFFERENTIABLE_SUBSTITUTES:
            return DIFFERENTIABLE_SUBSTITUTES[self.op.name](**arguments)
        return self.op.rerun(arguments)[self.output_number]

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        for operand in self.choosers:
            dims = self.batch_dims.by_operand[operand]
            choosers = link_to_slices(operand, dims, self.output.shape, links, budget)
            yield OperandLinks(operand, choosers, "chooser")
        if not self.sources:
            return
        link_count = 0
        # Each query needs a backward pass of its own.
        query_starts = np.flatnonzero(np.diff(links.query)) + 1
        for rows in np.split(np.arange(len(links)), query_starts):
            query_links = links[rows]
            flat_indices = self._select_slices(query_links.location)
            budget.spend_work(self._sliced.size)
            for followed in self._sliced.follow_back(query_links, flat_indices, budget):
                link_count += len(followed.links)
                budget.check_links(link_count)
                yield followed

    def _select_slices(self, flat_indices: IntArray) -> IntArray:
        """Set `_sliced` to the slices that hold these elements of the output.

        Return the flat indices of the same elements in the sliced output.
        """
        if not self._sliced_dims:
            return flat_indices
        indices = list(np.unravel_index(flat_indices, self.output.shape))
        selection = {}
        for dim in self._sliced_dims:
            kept, indices[dim] = np.unique(indices[dim], return_inverse=True)
            selection[dim] = tuple(kept.tolist())
        if selection != self._sliced.selection:
            self._sliced = _SlicedOp(self, selection)
        return np.asarray(np.ravel_multi_index(indices, self._sliced.output_shape))

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        reads_whole_slice = self.batch_dims.reads_whole_slice
        read_by_slice = self.op.tracked_operands if reads_whole_slice else self.choosers
        for operand in read_by_slice:
            yield slices_read(operand, self.batch_dims.by_operand[operand], wanted)
        if self.sources and not reads_whole_slice:
            has_float64 = any(operand.dtype == torch.float64 for operand in self.op.operands)
            whole = _SlicedOp(self, {}, torch.float64 if has_float64 else torch.float32)
            gradients = whole.gradients(whole.graph, wanted * random_weights(wanted.shape))
            for operand, gradient in gradients.items():
                yield ReadMask(operand, gradient != 0)


class _AutogradGraph(NamedTuple):
    """One run of the operation, from a leaf for each source operand to the output."""

    leaves: OperandValues
    output: Tensor

    def backward(self, upstream: Tensor) -> OperandValues:
        gradients = torch.autograd.grad(
            (self.output * upstream).sum(),
            list(self.leaves.values()),
            retain_graph=True,
            materialize_grads=True,
        )
        return dict(zip(self.leaves, gradients))


class _OperandRoles(NamedTuple):
    #: The source operands in which the operation is linear. Only their links have weights.
    linear: list[Operand]
    #: The source operands that are masks, and count as choosers.
    masks: list[Operand]


class _SlicedOp:
    """The operation of an `AutogradRule`, on some of its slices."""

    def __init__(
        self, rule: AutogradRule, selection: SliceSelection, dtype: torch.dtype = torch.float64
    ) -> None:
        self.rule: AutogradRule = proxy(rule)  # A reference cycle would keep every tensor alive.
        self.selection = selection
        self.dtype = dtype
        self.output_shape = self._sliced_shape(rule.output.shape, {dim: dim for dim in selection})
        #: The number of elements in the sliced output and operands together.
        self.size = prod(self.output_shape)
        for operand, dims in rule.batch_dims.by_operand.items():
            self.size += prod(self._sliced_shape(operand.shape, dims))

    def _kept_indices(self, dims: DimMap) -> dict[int, tuple[int, ...]]:
        """Translate the selection from the output's dimensions to an operand's."""
        return {
            dim: self.selection[output_dim]
            for dim, output_dim in dims.items()
            if output_dim in self.selection
        }

    def _sliced_shape(self, shape: tuple[int, ...], dims: DimMap) -> tuple[int, ...]:
        kept = self._kept_indices(dims)
        return tuple(len(kept[dim]) if dim in kept else size for dim, size in enumerate(shape))

    def _slice(self, operand: Operand, tensor: Tensor) -> Tensor:
        """Return the selected slices of `tensor`, which has the shape of `operand`."""
        kept = self._kept_indices(self.rule.batch_dims.by_operand[operand])
        # Start with the dimensions whose indices have no gaps, because `narrow` copies nothing.
        for dim in sorted(kept, key=lambda dim: _has_gaps(kept[dim])):
            indices = kept[dim]
            tensor = tensor.narrow(dim, indices[0], indices[-1] - indices[0] + 1)
            if _has_gaps(indices):
                tensor = tensor.index_select(dim, torch.tensor(indices) - indices[0])
        return tensor

    @cached_property
    def values(self) -> OperandValues:
        """The sliced operands. All but the choosers are converted to `dtype`."""
        op = self.rule.op
        values = {}
        for operand in op.operands:
            sliced = self._slice(operand, operand.values)
            values[operand] = sliced if op.is_chooser(operand) else sliced.to(self.dtype, copy=True)
        return values

    def _build_graph(self, change: Callable[[Tensor], Tensor]) -> _AutogradGraph:
        values = {
            operand: change(tensor) if tensor.is_floating_point() else tensor
            for operand, tensor in self.values.items()
        }
        leaves = {source: values[source].detach().requires_grad_() for source in self.rule.sources}
        return _AutogradGraph(leaves, self.rule.run(values | leaves))

    @cached_property
    def graph(self) -> _AutogradGraph:
        """The graph for the real values."""
        return self._build_graph(lambda tensor: tensor)

    @cached_property
    def finite_graph(self) -> _AutogradGraph:
        """The graph with finite numbers in place of NaNs and infinities."""
        return self._build_graph(with_finite_values)

    @cached_property
    def nearby_graph(self) -> _AutogradGraph:
        """The graph for slightly different values, with the same order, ties and zeros.

        A gradient can be zero by chance. For example, the gradient of the variance is zero for an
        element that equals the mean.
        """
        return self._build_graph(
            lambda tensor: tensor * (1 + _NEARBY_CHANGE * tensor.nan_to_num(0, 0, 0).sin())
        )

    def gradients(self, graph: _AutogradGraph, upstream: Tensor) -> OperandValues:
        """Return the gradient of each source operand, for this upstream gradient."""
        gradients = graph.backward(upstream)
        if all(gradient.isfinite().all() for gradient in gradients.values()):
            return gradients
        # A NaN or an infinity also spoils the gradients of outputs that do not depend on it.
        return self.finite_graph.backward(upstream)

    @cached_property
    def roles(self) -> _OperandRoles:
        sources = self.rule.sources
        if self._is_linear_in(sources):
            return _OperandRoles(linear=sources, masks=[])
        masks = [operand for operand in sources if operand.kind == StorageKind.MASK]
        if masks == sources:
            masks = []
        # `grid_sample` is linear once its grid is fixed, although the grid counts as a source.
        parameters = self.rule.op.operands
        data = [each for each in sources if each not in masks and parameters[each] != "grid"]
        if data and data != sources and self._is_linear_in(data):
            return _OperandRoles(linear=data, masks=masks)
        return _OperandRoles(linear=[], masks=masks)

    def _is_linear_in(self, operands: list[Operand]) -> bool:
        def run(tensors: list[Tensor]) -> Tensor:
            return self.rule.run(self.values | dict(zip(operands, tensors)))

        if not linear_outputs(run, [self.values[operand].shape for operand in operands]).all():
            return False
        dtype = self.rule.output.dtype
        if dtype.is_floating_point:
            return True
        # Integer results are rounded and can overflow, which the run in float64 does not show.
        result = self.graph.output.detach()
        return bool(elements_match(result, result.to(dtype), rtol_for(result.dtype)).all())

    def follow_back(
        self, links: Links, flat_indices: IntArray, budget: Budget
    ) -> Iterator[OperandLinks]:
        """Follow the links of one query, which are at `flat_indices` in the sliced output."""
        for operand, dense in self._operand_weights(links.weight, flat_indices).items():
            weights = dense.double().reshape(-1).numpy()
            linked = np.flatnonzero(weights)
            budget.check_links(len(linked))
            offsets = take_ints(self._slice(operand, operand.offsets), linked)
            followed = Links(np.full(len(linked), links.query[0]), offsets, weights[linked])
            is_mask = operand in self.roles.masks
            yield OperandLinks(operand, followed, "chooser" if is_mask else "source")

    def _operand_weights(self, link_weights: FloatArray, flat_indices: IntArray) -> OperandValues:
        """Return the weight of each element of each source operand. It is 0 if there is no link."""

        def backward(graph: _AutogradGraph, upstream_values: FloatArray) -> OperandValues:
            upstream = np.zeros(prod(self.output_shape))
            upstream[flat_indices] = upstream_values
            return self.gradients(graph, torch.from_numpy(upstream).view(self.output_shape))

        linear = self.roles.linear
        nonlinear = [operand for operand in self.rule.sources if operand not in linear]
        has_no_weight = np.isnan(link_weights)
        # With a random upstream gradient, the gradients of two outputs do not cancel.
        random_upstream = random_weights((len(flat_indices),)).numpy()

        weights = {source: torch.zeros_like(self.values[source]) for source in self.rule.sources}
        if linear and not has_no_weight.all():
            weights |= backward(self.graph, np.where(has_no_weight, 0, link_weights))
        if linear and has_no_weight.any():
            for operand, gradient in backward(self.graph, random_upstream * has_no_weight).items():
                weights[operand] = weights[operand].masked_fill(gradient != 0, NO_WEIGHT)
        if nonlinear:
            graphs = [self.graph] if linear else [self.graph, self.nearby_graph]
            runs = [backward(graph, random_upstream) for graph in graphs]
            for operand in nonlinear:
                depends = torch.stack([gradients[operand] != 0 for gradients in runs]).any(0)
                weights[operand] = torch.where(depends, NO_WEIGHT, 0.0)
        return weights


def _has_gaps(rising_indices: tuple[int, ...]) -> bool:
    return rising_indices[-1] - rising_indices[0] + 1 > len(rising_indices)
