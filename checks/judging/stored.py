"""A hidden exercise as a handout has it: its text and a few results, and no loop."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from checks.judging.cases import Case
from checks.judging.draw import Scenario
from checks.judging.exercise import Arguments, Exercise
from checks.judging.shapes import Shapes
from checks.judging.suite import Suite
from checks.runtime.formatting import source
from checks.runtime.tensors import equal, map_tensors, tensors_in

EXAMPLES = 4
#: What a stored exercise can still ask.
KEPT = "compare memory may_loop banned may_wait results in_place keywords device float64 may_change"


def stored_exercise(
    name: str,
    parameters: Sequence[str],
    text: str,
    cases: Sequence[tuple[Arguments, Any]],
    shapes: Mapping[str, Any] | None,
    **declared: Any,
) -> Exercise:
    def truth(*given: Any, **named: Any) -> Any:
        given = (*given, *named.values())
        for arguments, result in cases:
            if _outline(arguments) == _outline(given):
                if all(map(equal, tensors_in(arguments), tensors_in(given))):
                    return given[0].copy_(result) if declared["in_place"] else result
        raise LookupError(f"`{name}` is hidden, and only the results of its examples are known.")

    truth.__doc__ = text
    inputs, examples = Shapes(shapes) if shapes else None, [each for each, _ in cases]
    return Exercise(
        name, tuple(parameters), truth, inputs, examples=lambda: examples, stored=True, **declared
    )


def _outline(arguments: Arguments) -> str:
    return repr(map_tensors(lambda tensor: (tensor.shape, tensor.dtype), arguments))


def examples_of(suite: Suite) -> list[tuple[Arguments, Tensor | tuple[Tensor, ...]]]:
    """A few cases that can be read, and whose sizes differ enough to show something."""

    def dullness(case: Case) -> tuple[bool, bool, bool, int]:
        given = list(tensors_in(case.arguments))
        sizes = {size for tensor in given for size in tensor.shape}
        trivial = any(not r.any() or any(equal(r, each) for each in given) for r in case.expected)
        one_index = any(len(each.unique()) < 2 for each in given if not each.is_floating_point())
        return trivial, one_index, len(sizes - {1}) < min(2, len(suite.size_names)), case.size

    picked = [case for case in suite.cases if case.scenario is None][:1]
    drawn = [] if suite.exercise.stored else sorted(suite.small(Scenario()), key=dullness)
    best = [*{source(case.arguments): case for case in picked + drawn}.values()][:EXAMPLES]
    results = (tuple(each.contiguous() for each in case.expected) for case in best)
    return [
        (case.arguments, each if case.several else each[0]) for case, each in zip(best, results)
    ]


def stored_source(suite: Suite) -> str:
    """The statement that stands for a hidden exercise in a handout."""
    exercise = suite.exercise
    inputs = exercise.inputs
    shapes = inputs.declared if isinstance(inputs, Shapes) and not inputs.texts else None
    cases = "".join(f"        {source(each)},\n" for each in examples_of(suite))
    parts = [*map(source, (exercise.name, exercise.parameters, exercise.text)), f"[\n{cases}    ]"]
    parts += [source(shapes), f"hints={list(exercise.hints)!r}"]
    parts += [f"{name}={getattr(exercise, name)!r}" for name in KEPT.split()]
    listed = "".join(f"    {each},\n" for each in parts)
    return f"{exercise.name} = stored_exercise(\n{listed})"
