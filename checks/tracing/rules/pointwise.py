"""Operations that work element by element. They are run again on just the elements in question."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from checks.runtime.finite_differences import FAILURES, linear_at
from checks.runtime.storage import IntArray
from checks.runtime.tensors import matching
from checks.tracing import operations
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Floats, Links, Pull, Read, Rule, taken
from checks.tracing.memory import Kind, Operand

Values = dict[Operand, Tensor]
#: A long step keeps a weight's digits beside a large constant, and a power of two adds no rounding.
LONG_STEP = 2.0**30
SELECTS = ("where", "masked_fill")


class Pointwise(Rule):
    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        weights = self._weights(links.at)
        for operand in self.step.tracked:
            reached = links.to(operand.layout.expand(self.output.shape).offsets_of(links.at))
            if operand in weights:
                yield Pull(operand, reached.to(reached.at, weights[operand])[weights[operand] != 0])
            else:
                yield Pull(operand, reached, "chooser")

    def _weights(self, at: IntArray) -> dict[Operand, Floats]:
        """For each operand that gives values and does not just choose them."""
        step, dtype = self.step, self.output.dtype
        free = [each for each in step.tracked if not step.steers(each)]
        unknown = {each: np.full(len(at), NO_WEIGHT) for each in free}
        if step.name in operations.COPIES:
            return {e: np.ones(len(at)) if _survives(e.dtype, dtype) else unknown[e] for e in free}
        if step.is_random or not free or (dtype == torch.bool and step.name not in SELECTS):
            return unknown
        picked = {each: taken(each.values.expand(self.output.shape), at) for each in step.operands}
        actual = {each: v if step.steers(each) else v.double() for each, v in picked.items()}
        try:
            return self._probed(actual, free)
        except FAILURES:  # Such as a bitwise operation, which takes no floats.
            return unknown

    def _run(self, values: Values) -> Tensor:
        arguments = self.step.given(values.__getitem__)
        if self.step.name == "masked_fill" and isinstance(arguments["value"], Tensor):
            return torch.where(arguments["mask"], arguments["value"], arguments["self"])
        return self.step.again(arguments)[0].double()

    def _probed(self, actual: Values, free: list[Operand]) -> dict[Operand, Floats]:
        def linear_in(operands: list[Operand]) -> Tensor:
            shapes = [actual[each].shape for each in operands]
            return linear_at(lambda tried: self._run(actual | dict(zip(operands, tried))), shapes)

        linear, data = linear_in(free), [each for each in free if each.kind == Kind.DATA]
        # `x * mask` is linear once the mask is fixed.
        if not linear.all() and data and data != free:
            free, linear = data, linear_in(data)
        result = self._run(actual)
        if not self.output.dtype.is_floating_point and self.step.name not in SELECTS:
            linear &= result == result.to(self.output.dtype)  # Integers wrap round.
        zeros = actual | {each: torch.zeros_like(actual[each]) for each in free}
        at_zero, weights = self._run(zeros), {}
        for each in free:
            far = self._run(zeros | {each: zeros[each] + LONG_STEP})
            weights[each] = torch.where(matching(far, at_zero), 0, (far - at_zero) / LONG_STEP)
        # `copysign` and `clamp` can pass for linear, but not as each operand in turn changes sign.
        for flipped in (None, *free):
            tried = {e: actual[e] * (-1 if e is flipped else 1) for e in free}
            terms = torch.stack([at_zero, *(weights[each] * tried[each] for each in free)])
            holds = matching(self._run(actual | tried), terms.sum(0), 1e-6 * terms.abs().sum(0))
            linear &= holds | ~terms.isfinite().all(0)
        if not linear.all():
            moves = {each: self._moves(actual, each, result) for each in free}
            # A flat stretch, as of `relu` or `floor`, still depends on its input.
            flat = ~torch.stack([*moves.values()]).any(0)
            for each in free:
                depends = torch.where(moves[each] | flat, NO_WEIGHT, 0.0)
                weights[each] = torch.where(linear, weights[each], depends)
        return {each: weight.numpy() for each, weight in weights.items()}

    def _moves(self, actual: Values, operand: Operand, result: Tensor) -> Tensor:
        here = actual[operand].nan_to_num(0.5, 1e9, -1e9)
        step = 1e-7 * (1 + here.abs()) if operand.dtype.is_floating_point else 1
        up, down = (self._run(actual | {operand: moved}) for moved in (here + step, here - step))
        return ~(matching(up, result) & matching(down, result))

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        step = self.step
        gate = next((each for each in step.operands if step.steers(each)), None)
        factors = [each for each in step.operands if each.kind != Kind.DATA and step.name == "mul"]
        for operand in step.tracked:
            if gate is not None and gate is not operand and step.name in SELECTS:
                on_true = (step.operands[operand] == "self") == (step.name == "where")
                yield Read(operand, wanted & (gate.values.bool() == on_true))
            elif factors and operand.kind == Kind.DATA:
                yield Read(operand, wanted & (factors[0].values != 0))
            else:
                yield Read(operand, wanted)


def _survives(before: torch.dtype, after: torch.dtype) -> bool:
    """Whether a change of dtype keeps a value, apart from its last digits."""
    if before == after or after.is_floating_point:
        return True
    return not before.is_floating_point and after != torch.bool
