"""Code to paste into a cell, which shows an answer's fault and binds none of the lesson's names."""

from textwrap import indent

from checks.judging.attempt import Violation
from checks.runner.gradients import weights_for
from checks.runtime.formatting import source
from checks.runtime.tensors import named_tensors, tensors_in

# Inputs with more elements than this are fetched by the snippet, not spelt out in it.
SPELT_OUT = 500
SHARES = "{0}.untyped_storage().data_ptr() == {1}.untyped_storage().data_ptr()"


def in_a_function(lines: list[str]) -> str:
    body = indent("\n".join(lines), "    ")
    return f"def reproduce():\n{body}\n\nreproduce()"


def reproduction(violation: Violation, called: str) -> str:
    """Empty for a fault that one plain call would not show, such as a loop or a wrong device."""
    case, exercise = violation.attempt.case, violation.attempt.case.exercise
    names = ", ".join(exercise.parameters)
    passed = (f"{n}={n}" if n in exercise.keywords else n for n in case.named)
    showing = _showing(violation, f"{called}({', '.join(passed)})")
    if not showing or violation.mistake in ("endless_loop", "borrowed_code"):
        return ""
    if sum(tensor.numel() for tensor in tensors_in(case.arguments)) <= SPELT_OUT:
        setup = [
            f"{name} = {source(each)}" for name, each in zip(exercise.parameters, case.arguments)
        ]
    elif not exercise.vetted:
        return ""
    else:
        fetched = f'verify("{exercise.name}", {called}).case.arguments.values()'
        setup = ["from checks import verify", f"[{names}] = {fetched}"]
    return in_a_function(setup + showing)


def _showing(violation: Violation, call: str) -> list[str]:
    case, exercise = violation.attempt.case, violation.attempt.case.exercise
    first, given = (
        exercise.parameters[0],
        named_tensors(dict(zip(exercise.parameters, case.arguments))),
    )
    match violation.rule:
        case "runs" | "shape" | "values" | "dtype":
            small = sum(each.numel() for each in case.expected) <= SPELT_OUT
            right = ", ".join(source(each.contiguous()) for each in case.expected) if small else ""
            steps = [call, f"return {first}"] if exercise.in_place else [f"return {call}"]
            return [f"# It should give {right}", *steps] if right else steps
        case "inputs unchanged":
            names = ", ".join(exercise.parameters[exercise.in_place :])
            return [f'print("before:", {names})', call, f'print("after: ", {names})']
        case "in place":
            return [f"return {call} is {first}  # should be True"]
        case "view":
            return [
                f"result = {call}",
                f"return {SHARES.format('result', first)}  # True for a view",
            ]
        case "new memory" if len(case.expected) == 1:
            shares = f"any({SHARES.format('result', 'each')} for each in [{', '.join(given)}])"
            return [f"result = {call}", f"return {shares}  # False for new memory"]
        case "gradient":
            return _gradient(
                violation, call, [n for n, each in given.items() if each.is_floating_point()]
            )
    return []


def _gradient(violation: Violation, call: str, floats: list[str]) -> list[str]:
    expected = violation.attempt.case.expected
    several = violation.attempt.case.several
    loss = " + ".join(
        f"(result{f'[{place}]' if several else ''} * {source(weights_for(each))}).sum()"
        for place, each in enumerate(expected)
        if each.is_floating_point()
    )
    lines = [
        *(f"{name}.requires_grad_()" for name in floats),
        f"result = {call}",
        f"({loss}).backward()",
    ]
    for label, right in violation.expected.items():
        lines += [
            f"# It should give {source(right.to(violation.actual['yours'].dtype).contiguous())}"
        ]
        lines += [f"return {label.removeprefix('expected gradient of ')}.grad"]
    return lines
