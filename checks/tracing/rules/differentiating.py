"""Every other operation: autograd finds its links, in float64, on the lanes in question."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import prod
from typing import Any
from weakref import proxy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from checks.runtime.finite_differences import linear_at, precision_of, random_weights
from checks.runtime.storage import IntArray
from checks.runtime.tensors import matching
from checks.tracing import operations
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule, looked_up
from checks.tracing.memory import Kind, Operand
from checks.tracing.recorded_op import Step
from checks.tracing.rules.batch_dims import Lanes, lanes_read, whole_lanes

#: Up to this many elements, one graph for the whole operation is quicker than one for each lane.
WORTH_NARROWING = 4_000

Values = dict[Operand, Tensor]
#: For some of the output's dimensions, the positions along it that are in question.
Part = dict[int, tuple[int, ...]]


def _attention(query: Tensor, key: Tensor, value: Tensor, **given: Any) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(query, key, value, enable_gqa=True, **given)


def _batch_norm(input: Tensor, training: bool, eps: float, **given: Any) -> Tensor:
    channels = input.movedim(1, -1)
    mean, variance = given["running_mean"], given["running_var"]
    if training:
        variance, mean = torch.var_mean(channels.flatten(0, -2), 0, correction=0)
    weight, bias = given["weight"], given["bias"]
    scaled = (channels - mean) / (variance + eps).sqrt() * (1 if weight is None else weight)
    return (scaled if bias is None else scaled + bias).movedim(-1, 1)


def _nll_loss(self: Tensor, target: Tensor, weight: Tensor | None, **given: Any) -> Tensor:
    counted = target != given["ignore_index"]
    labels, classes = (target * counted).long(), min(self.ndim - 1, 1)
    shares = counted if weight is None else counted * weight[labels]
    losses = -self.gather(classes, labels.unsqueeze(classes)).squeeze(classes) * shares
    return (losses, losses.sum() / shares.sum(), losses.sum())[given["reduction"]]


#: The same sums, for kernels that have no gradient for some of their arguments.
STAND_INS: dict[str, Callable[..., Tensor]] = {
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "native_batch_norm": _batch_norm,
    "nll_loss_forward": _nll_loss,
    "nll_loss2d_forward": _nll_loss,
}


class Differentiated(Rule):
    def __init__(self, step: Step, number: int, lanes: Lanes | None) -> None:
        """Raises torch's own error if the operation has no gradient."""
        super().__init__(step, number)
        self.lanes = lanes or Lanes({each: {} for each in step.operands}, whole=False)
        self.free = [each for each in step.tracked if not step.steers(each)]
        self.steering = [each for each in step.tracked if step.steers(each)]
        if self.steering and lanes is None:
            raise NotImplementedError
        large = sum(each.size for each in step.operands) > WORTH_NARROWING
        parallel = {out for dims in self.lanes.dims.values() for out in dims.values()}
        self.parallel = sorted(parallel) if large else []
        self.block = _Block(self, dict.fromkeys(self.parallel, (0,)))
        if self.free and step.name not in operations.ALONG_DIMS:
            self.block.gradients(self.block.graph, torch.ones(self.block.shape))

    def run(self, values: Values) -> Tensor:
        arguments = self.step.given(values.__getitem__)
        if self.step.name in STAND_INS and not self.number:
            return STAND_INS[self.step.name](**arguments)
        return self.step.again(arguments)[self.number]

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        shape = self.output.shape
        for each in self.steering:
            yield Pull(
                each, whole_lanes(each, self.lanes.dims[each], shape, links, budget), "chooser"
            )
        if not self.free:
            return
        count = 0
        for rows in np.split(np.arange(len(links)), np.flatnonzero(np.diff(links.thread)) + 1):
            thread = links[rows]
            position = [*np.unravel_index(thread.at, shape)] if shape else []
            part = {}
            for dim in self.parallel:
                along, position[dim] = np.unique(position[dim], return_inverse=True)
                part[dim] = tuple(along.tolist())
            if part != self.block.part:
                self.block = _Block(self, part)
            budget.allow(work=self.block.size)
            at = np.ravel_multi_index(position, self.block.shape) if shape else thread.at
            for pull in self.block.pull(thread, np.asarray(at), budget):
                budget.allow(count := count + len(pull.links))
                yield pull

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        by_lane = self.step.tracked if self.lanes.whole else self.steering
        yield from (lanes_read(each, self.lanes.dims[each], wanted) for each in by_lane)
        if self.free and not self.lanes.whole:
            wide = any(each.dtype == torch.float64 for each in self.step.operands)
            block = _Block(self, {}, torch.float64 if wide else torch.float32)
            for each, gradient in block.gradients(
                block.graph, wanted * random_weights(wanted.shape)
            ).items():
                yield Read(each, gradient != 0)


class _Block:
    """The operation on some of its lanes."""

    def __init__(
        self, rule: Differentiated, part: Part, dtype: torch.dtype = torch.float64
    ) -> None:
        self.rule: Differentiated = proxy(rule)  # A cycle would keep every tensor alive.
        self.part, self.dtype = part, dtype
        self.shape = self._narrowed(rule.output.shape, {dim: dim for dim in part})
        operands = (self._narrowed(each.shape, dims) for each, dims in rule.lanes.dims.items())
        self.size = prod(self.shape) + sum(map(prod, operands))

    def _narrowed(self, shape: tuple[int, ...], dims: dict[int, int]) -> tuple[int, ...]:
        cut = {dim: len(self.part[out]) for dim, out in dims.items() if out in self.part}
        return tuple(cut.get(dim, size) for dim, size in enumerate(shape))

    def _cut(self, operand: Operand, tensor: Tensor) -> Tensor:
        cuts = [
            (d, self.part[o]) for d, o in self.rule.lanes.dims[operand].items() if o in self.part
        ]
        # Unbroken ranges go first, since they copy nothing.
        for dim, along in sorted(cuts, key=lambda cut: cut[1][-1] - cut[1][0] >= len(cut[1])):
            tensor = tensor.narrow(dim, along[0], along[-1] - along[0] + 1)
            if tensor.size(dim) > len(along):
                tensor = tensor.index_select(dim, torch.tensor(along) - along[0])
        return tensor

    @cached_property
    def values(self) -> Values:
        step = self.rule.step
        cut = {each: self._cut(each, each.values) for each in step.operands}
        return {e: v if step.steers(e) else v.to(self.dtype, copy=True) for e, v in cut.items()}

    def _graph(self, change: Callable[[Tensor], Tensor]) -> tuple[Values, Tensor]:
        values = {e: change(v) if v.is_floating_point() else v for e, v in self.values.items()}
        leaves = {each: values[each].detach().requires_grad_() for each in self.rule.free}
        return leaves, self.rule.run(values | leaves)

    @cached_property
    def graph(self) -> tuple[Values, Tensor]:
        return self._graph(lambda values: values)

    @cached_property
    def finite_graph(self) -> tuple[Values, Tensor]:
        return self._graph(lambda values: values.nan_to_num(0.5, 1e9, -1e9))

    @cached_property
    def nearby_graph(self) -> tuple[Values, Tensor]:
        """A gradient can vanish by chance, as the variance's does at the mean.

        This moves the values a little, but keeps their order, their ties and their zeros.
        """
        return self._graph(lambda values: values * (1 + 1e-10 * values.nan_to_num(0, 0, 0).sin()))

    def gradients(self, graph: tuple[Values, Tensor], weights: Tensor) -> Values:
        def back(leaves: Values, output: Tensor) -> Values:
            found = torch.autograd.grad(
                (output * weights).sum(),
                [*leaves.values()],
                retain_graph=True,
                materialize_grads=True,
            )
            return dict(zip(leaves, found))

        gradients = back(*graph)
        # A NaN or an infinity would spread to the gradients of outputs that it has no part in.
        clean = all(each.isfinite().all() for each in gradients.values())
        return gradients if clean else back(*self.finite_graph)

    @cached_property
    def roles(self) -> tuple[list[Operand], list[Operand]]:
        """The operands that have weights, and the masks that only choose."""
        rule = self.rule
        masks = [each for each in rule.free if each.kind == Kind.MASK]
        masks = [] if masks == rule.free else masks
        # A sampler's weights are exact once its grid is fixed, though the grid counts as a source.
        data = [e for e in rule.free if e not in masks and rule.step.operands[e] != "grid"]
        if self._is_linear(rule.free):
            return rule.free, []
        return data if data and data != rule.free and self._is_linear(data) else [], masks

    def _is_linear(self, operands: list[Operand]) -> bool:
        def run(tried: list[Tensor]) -> Tensor:
            return self.rule.run(self.values | dict(zip(operands, tried)))

        if not linear_at(run, [self.values[each].shape for each in operands]).all():
            return False
        result, dtype = self.graph[1].detach(), self.rule.output.dtype
        # Integers are rounded and wrap round, which float64 does not show.
        exact = matching(result, result.to(dtype), precision_of([result]))
        return dtype.is_floating_point or bool(exact.all())

    def pull(self, thread: Links, at: IntArray, budget: Budget) -> Iterator[Pull]:
        """`at` are the thread's flat positions in this block's output."""

        def spread(weights: Any) -> Tensor:
            dense = np.zeros(prod(self.shape))
            dense[at] = weights
            return torch.from_numpy(dense).view(self.shape)

        (weighted, masks), vague = self.roles, np.isnan(thread.weight)
        found = {each: torch.zeros_like(self.values[each]) for each in self.rule.free}
        if weighted and not vague.all():
            found |= self.gradients(self.graph, spread(np.where(vague, 0, thread.weight)))
        # With random weights, no two outputs cancel.
        mixed = random_weights((len(at),)).numpy()
        if weighted and vague.any():
            for each, gradient in self.gradients(self.graph, spread(mixed * vague)).items():
                found[each] = found[each].masked_fill(gradient != 0, NO_WEIGHT)
        if others := [each for each in self.rule.free if each not in weighted]:
            graphs = (self.graph,) if weighted else (self.graph, self.nearby_graph)
            tried = [self.gradients(graph, spread(mixed)) for graph in graphs]
            for each in others:
                moves = torch.stack([gradients[each] != 0 for gradients in tried]).any(0)
                found[each] = torch.where(moves, NO_WEIGHT, 0.0)
        for each, gradient in found.items():
            flat = gradient.double().reshape(-1).numpy()
            linked = np.flatnonzero(flat)
            budget.allow(len(linked))
            places = looked_up(self._cut(each, each.places), linked)
            links = Links(np.full(len(linked), thread.thread[0]), places, flat[linked])
            yield Pull(each, links, "chooser" if each in masks else "source")
