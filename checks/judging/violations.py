"""The rules that can be read off one attempt: its result, its inputs and its memory."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from checks.judging.attempt import Attempt, Violation
from checks.runtime.formatting import dtype_name, element, number, shape_of
from checks.runtime.tensors import equal, matching, named_tensors


def violations(made: Attempt) -> list[Violation]:
    """Everything that is wrong with `made`, the most basic first."""
    if made.failure:
        return [Violation("runs", made, f"Your function raised {made.failure.text}")]
    if made.results is None:
        return [_no_result(made)]
    return [*_result(made, made.results), *_inputs(made), *_memory(made, made.results)]


def _kind(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)}"
    return "one tensor" if isinstance(value, Tensor) else str(value)


def _no_result(made: Attempt) -> Violation:
    if made.seen.returned is None:
        message = "Your function returned None. Is a `return` missing?"
        return Violation("runs", made, message, "missing_return")
    count = len(made.case.expected)
    wanted = f"a tuple of {count} tensors" if made.case.several else "one ordinary tensor"
    message = f"Your function returned {_kind(made.seen.returned)}, and it should return {wanted}."
    return Violation("runs", made, message, "wrong_return_type")


def _result(made: Attempt, results: tuple[Tensor, ...]) -> Iterator[Violation]:
    exercise = made.case.exercise
    for place, (yours, expected) in enumerate(zip(results, made.case.expected)):
        if yours.dtype == expected.dtype and yours.equal(expected):
            continue
        subject = f"Your `{made.case.labels[place]}`" if made.case.several else "Your result"
        if exercise.in_place:
            subject = f"After your function, `{exercise.parameters[0]}`"
        if yours.shape != expected.shape:
            shapes = f"has shape {shape_of(yours)}, and it should be {shape_of(expected)}"
            yield Violation("shape", made, f"{subject} {shapes}.")
            continue
        # A narrower float rounds the values, and that is the dtype's fault alone.
        rounded = yours.is_floating_point() and yours.element_size() < expected.element_size()
        target = expected.to(yours.dtype) if rounded and expected.is_floating_point() else expected
        wrong = ~matching(yours, target, made.case.tolerance(target))
        if wrong.any():
            yield Violation("values", made, f"{subject} {difference(yours, expected, wrong)}.")
        # A loop's `torch.tensor([])` is float32, whatever the list would have held.
        if yours.dtype != expected.dtype and (expected.numel() or exercise.vetted):
            dtypes = f"is {dtype_name(yours.dtype)}, and it should be {dtype_name(expected.dtype)}"
            advice = (
                "Look at where a tensor is made or converted, and at what its dtype comes from."
            )
            yield Violation("dtype", made, f"{subject} {dtypes}.", "wrong_dtype", advice=advice)


def difference(yours: Tensor, expected: Tensor, wrong: Tensor) -> str:
    at = tuple(wrong.nonzero()[0].tolist())
    pair = yours[at].item(), expected[at].item()
    digits = next((n for n in (4, 9) if f"{pair[0]:.{n}g}" != f"{pair[1]:.{n}g}"), 17)
    found = f"{number(pair[0], digits)} where {number(pair[1], digits)} belongs"
    if not at:
        return f"has {found}"
    return (
        f"differs from the expected one in {int(wrong.sum())} of {wrong.numel()} places: "
        f"at {element('', at)} it has {found}"
    )


def _inputs(made: Attempt) -> Iterator[Violation]:
    exercise = made.case.exercise
    for name, before, after in zip(exercise.parameters, made.case.arguments, made.seen.arguments):
        if name in exercise.may_change or not isinstance(before, Tensor | list | tuple | dict):
            continue
        old, new = named_tensors({name: before}), named_tensors({name: after})
        if old.keys() != new.keys() or (not old and before != after):
            message = f"Your function changed `{name}`, which belongs to the caller."
            yield Violation("inputs unchanged", made, message, "changed_input")
            continue
        for key in old:
            if old[key].dtype != new[key].dtype or not equal(old[key], new[key]):
                message = f"Your function changed `{key}`, which belongs to the caller."
                advice = "Look for a write into it, or into a view of it."
                shown = {f"{key} before": old[key]}, {f"{key} after": new[key]}
                yield Violation(
                    "inputs unchanged", made, message, "changed_input", *shown, advice=advice
                )


def _memory(made: Attempt, results: tuple[Tensor, ...]) -> Iterator[Violation]:
    exercise, seen = made.case.exercise, made.seen
    name = exercise.parameters[0]
    if exercise.in_place:
        if seen.returned is None:
            message = f"Your function returned None. It should change `{name}` and `return` it."
            yield Violation("in place", made, message, "missing_return")
        elif not seen.returned_home:
            message = f"Your function should return `{name}` itself, not a copy or a part of it."
            yield Violation("in place", made, message, "returned_another_tensor")
    elif exercise.memory == "view" and results[0].numel() and 0 not in seen.aliases:
        message = f"Your result is a copy, and it should be a view of `{name}`."
        advice = (
            "A list or a tensor in brackets always copies, and so does a call that works out new "
            "values. `reshape` and `contiguous` copy when they have to."
        )
        yield Violation("view", made, message, "copy_for_view", advice=advice)
    elif exercise.memory == "new":
        for place, key in enumerate(named_tensors(made.case.named)):
            if place in seen.aliases:
                message = (
                    f"Your result shares memory with `{key}`, so a write to one would change the "
                    "other. It should be a new tensor."
                )
                yield Violation("new memory", made, message, "view_for_copy")
