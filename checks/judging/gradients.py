"""Compare an answer's gradients with those of the defining loop."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from checks.judging.attempt import Answer, Attempt, Violation
from checks.judging.cases import ROUNDINGS, Case
from checks.judging.suite import Suite
from checks.runtime.tensors import equal, named_tensors


def gradient_violation(answer: Answer, suite: Suite, only: Sequence[Case] = ()) -> Violation | None:
    attempts = answer.on(only or list(suite.gradients), "gradients")
    return next(
        filter(None, (_violation(each, suite.gradients[each.case]) for each in attempts)), None
    )


def _violation(made: Attempt, right: list[Tensor | None]) -> Violation | None:
    case = made.case
    if made.failure:
        message = f"When its inputs need gradients, your function fails: {made.failure.text}"
        # torch's advice to call `detach` would only swap this fault for a lost gradient.
        if made.failure.kind == "numpy":
            message = (
                "Your function goes through NumPy, which drops the gradient. Calling `detach` "
                "first would hide the error and lose the gradient all the same. Stay with torch."
            )
        return Violation("gradient", made, message, "breaks_autograd")
    names = [name for name, each in named_tensors(case.named).items() if each.is_floating_point()]
    for name, yours, expected in zip(names, made.seen.returned, right, strict=True):
        if expected is None:
            continue
        scale = 7 + float(expected.abs().sum())
        if case.exercise.compare != "exact" and case.magnitude < 1e4:
            # exp turns the rounding of a large input into a relative error of the gradient.
            scale += 7 * case.magnitude
        tolerance = ROUNDINGS * case.precision(yours.dtype) * scale
        if equal(yours, expected, tolerance):
            continue
        shown = {f"expected gradient of {name}": expected}, {"yours": yours}
        violation = Violation("gradient", made, "", None, *shown, tolerance)
        if yours.isnan().any():
            message = (
                f"The values are right, but the gradient of `{name}` has NaN in it. Something "
                "infinite or undefined was computed and only then masked away."
            )
            return replace(violation, message=message, mistake="nan_gradient")
        if not yours.any():
            message = f"The values are right, but no gradient reaches `{name}`."
            advice = (
                "Follow it to where it leaves autograd. `detach` cuts it off. "
                "`no_grad` cuts it off. `torch.tensor` makes a copy with no history. NumPy and "
                "Python's own numbers carry no gradient."
            )
            return replace(violation, message=message, mistake="lost_gradient", advice=advice)
        message = f"The values are right, but the gradient of `{name}` is not."
        return replace(violation, message=message, mistake="wrong_gradient")
    return None
