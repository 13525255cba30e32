"""Work out from a loop what may fairly be asked of an answer: no more than the loop keeps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.judging.cases import Case
from checks.judging.exercise import Comparison, Exercise
from checks.judging.shapes import FaultyExercise
from checks.runner.gradients import weights_for
from checks.runtime.tensors import equal, tensors_in

#: Moved data may come with this many other values, such as a zero for padding.
CONSTANTS = 3


def _is_ordinary(case: Case) -> bool:
    traits = case.scenario
    return traits is None or (
        (traits.layout, traits.dtype) == ("contiguous", torch.float32)
        and traits.values in ("counting", "random")
    )


def is_fair(case: Case) -> bool:
    """Whether the loop itself copes with `case`. Not coping with an ordinary one is an error."""
    if case.exercise.vetted or case.scenario is None:
        return case.expected is not None
    if case.scenario.dtype == torch.float64 and case.exercise.float64 == "lost":
        return False
    try:
        if all(each.isfinite().all() for each in case.expected):
            return True
    except FaultyExercise:
        if _is_ordinary(case):
            raise
        return False
    # An infinity that goes away with smaller numbers is the loop's own overflow.
    try:
        mild = case.changed(lambda data: data / max(case.magnitude, 1)).expected
    except FaultyExercise:
        return False
    return all(equal(a.isfinite(), b.isfinite()) for a, b in zip(mild, case.expected))


def settled(exercise: Exercise, cases: Sequence[Case]) -> Exercise:
    """`exercise` with all that its declaration left open. The loop copes with the `cases`."""
    for case in cases:
        if len(case.expected) != len(cases[0].expected):
            raise FaultyExercise(
                "The loop returns a list whose length varies. Join it with `torch.stack`."
            )
        torch.rand(())  # Each run puts the random stream back, so it is moved on here.
        again = replace(case).expected
        if len(again) != len(case.expected) or not all(map(equal, again, case.expected)):
            raise FaultyExercise(
                "The loop gave two results for the same input. It is random, reads memory that it "
                "has not written, as `torch.empty` does, or keeps something between calls."
            )
    changed = {
        name
        for case in cases
        for name, before, after in zip(case.named, case.arguments, case.reference.arguments)
        if not all(map(equal, tensors_in(before), tensors_in(after)))
    }
    wide = [case for case in cases if torch.float64 in _dtypes(case.floats)]
    pretended = (case.loop_seen("pretend gpu") for case in cases[::3])
    return replace(
        exercise,
        compare=exercise.compare or _comparison(cases),
        device=exercise.device and not any(seen.failure or seen.left_on_cpu for seen in pretended),
        float64="lost" if exercise.float64 == "lost" else _float64(wide),
        may_change=(*exercise.may_change, *sorted(changed)),
    )


def _dtypes(tensors: Any) -> set[torch.dtype]:
    return {each.dtype for each in tensors_in(tensors) if each.is_floating_point()}


def _comparison(cases: Sequence[Case]) -> Comparison:
    """Exact if the results hold nothing but the inputs' values and a few constants."""
    others: set[float] = set()
    for case in cases:
        given = torch.cat([torch.zeros(1), *(data.double().flatten() for data in case.floats)])
        for result in (each.double() for each in case.expected if each.is_floating_point()):
            others.update(result[~torch.isin(result, given) & result.isfinite()].tolist())
            if len(others) > CONSTANTS:
                return "arithmetic"
    return "exact"


class _Dtypes(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[torch.dtype] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.seen |= _dtypes(result)
        return result


def _float64(cases: Sequence[Case]) -> Literal["kept", "rounded", "lost"]:
    if not cases or any(_dtypes(case.expected) - {torch.float64} for case in cases):
        return "lost"
    with _Dtypes() as made:
        for case in cases:
            case.loop_seen()
    return "rounded" if made.seen - {torch.float64} else "kept"


def true_gradients(case: Case) -> list[Tensor | None]:
    """The loop's gradient for each float input, or None where nudging that input disagrees.

    So nothing is asked where the loop leaves autograd, in part or whole, or at a kink.
    """
    seen = case.loop_seen("gradients")
    if seen.failure:
        return [None] * len(case.floats)
    wide = case.exercise.float64 == "kept"
    base = case.changed(torch.Tensor.double) if wide else case
    step, slack = (1e-6, 1e-3) if wide else (4e-3, 0.03)

    def loss(each: Case) -> float:
        floats = (t.double() for t in each.expected if t.is_floating_point())
        return sum(float((t.nan_to_num(0, 0, 0) * weights_for(t)).sum()) for t in floats)

    def holds(data: Tensor, gradient: Tensor) -> bool:
        way = (torch.arange(data.numel()).reshape(data.shape) * 0.618 % 1 + 0.5).to(data.dtype)
        slope, scale = float((gradient * way).sum()), float((gradient * way).abs().sum())
        try:
            for h in (step, -step):
                moved = base.changed(lambda t: t + h * way if t is data else t)  # noqa: B023
                if not abs((loss(moved) - loss(base)) / h - slope) <= slack * scale:
                    return False
        except FaultyExercise:
            return False
        return scale > 0

    pairs = zip(base.floats, seen.returned)
    return [gradient if holds(data, gradient) else None for data, gradient in pairs]
