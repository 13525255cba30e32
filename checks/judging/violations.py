"""Test the rules that need only one attempt: those about the result, the inputs and memory."""

from collections.abc import Iterable, Iterator

from torch import Tensor

from checks.judging.attempt import Attempt, Violation
from checks.judging.verdict import RuleName
from checks.runner.plain_values import PlainValue
from checks.runtime.formatting import dtype_name, format_element, format_number, format_shape
from checks.runtime.tensors import elements_match, named_tensors, tensors_match

#: The rules about the result itself, the most basic first.
RESULT_RULES: tuple[RuleName, ...] = ("runs", "shape", "values", "dtype")
MISSING_RETURN_MESSAGE = "Your function returned None. Is a `return` missing?"
#: Two different numbers are shown with 4 significant digits, or with more if they would look equal.
#: 9 digits separate any two float32 values, and 17 digits any two float64 values.
DIGIT_COUNTS = (4, 9, 17)


def find_violations(attempt: Attempt) -> list[Violation]:
    """Return everything that is wrong with `attempt`, the most basic first."""
    if attempt.failure:
        return [Violation("runs", attempt, f"Your function raised {attempt.failure.text}")]
    if attempt.results is None:
        return [_return_type_violation(attempt)]
    return [
        *_result_violations(attempt, attempt.results),
        *_input_violations(attempt),
        *_memory_violations(attempt, attempt.results),
    ]


def violations_of_all(attempts: Iterable[Attempt]) -> list[Violation]:
    return [violation for attempt in attempts for violation in find_violations(attempt)]


def _return_type_violation(attempt: Attempt) -> Violation:
    returned = attempt.observation.result.returned
    if returned is None:
        return Violation("runs", attempt, MISSING_RETURN_MESSAGE, "missing_return")
    count = len(attempt.case.expected)
    wanted = (
        f"a tuple of {count} tensors" if attempt.case.has_several_results else "one ordinary tensor"
    )
    message = f"Your function returned {_describe_value(returned)}, and it should return {wanted}."
    return Violation("runs", attempt, message, "wrong_return_type")


def _describe_value(value: PlainValue) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    return "one tensor" if isinstance(value, Tensor) else str(value)


def _result_violations(attempt: Attempt, results: tuple[Tensor, ...]) -> Iterator[Violation]:
    case = attempt.case
    for result_index, (actual, expected) in enumerate(zip(results, case.expected)):
        if actual.dtype == expected.dtype and actual.equal(expected):
            continue
        subject = _result_name(attempt, result_index)
        if actual.shape != expected.shape:
            shapes = f"has shape {format_shape(actual)}, and it should be {format_shape(expected)}"
            yield Violation("shape", attempt, f"{subject} {shapes}.")
            continue
        rounded = _round_like(expected, actual)
        is_wrong = ~elements_match(actual, rounded, case.tolerance(rounded))
        if is_wrong.any():
            difference = describe_difference(actual, expected, is_wrong)
            yield Violation("values", attempt, f"{subject} {difference}.")
        # A loop that is not vetted may build an empty result with `torch.tensor([])`. That is
        # always float32, even if the loop's other results are ints, so we cannot trust its dtype.
        dtype_is_known = expected.numel() > 0 or case.exercise.vetted
        if actual.dtype != expected.dtype and dtype_is_known:
            dtypes = f"is {dtype_name(actual.dtype)}, and it should be {dtype_name(expected.dtype)}"
            advice = (
                "Look at where a tensor is made or converted, and at what its dtype comes from."
            )
            yield Violation("dtype", attempt, f"{subject} {dtypes}.", "wrong_dtype", advice=advice)


def _result_name(attempt: Attempt, result_index: int) -> str:
    """Return the words that start a sentence about one of the results."""
    case = attempt.case
    if case.exercise.in_place:
        return f"After your function, `{case.exercise.parameters[0]}`"
    return (
        f"Your `{case.result_names[result_index]}`" if case.has_several_results else "Your result"
    )


def _round_like(expected: Tensor, actual: Tensor) -> Tensor:
    """Round `expected` to the dtype of `actual`, if that is a narrower float dtype.

    A result with too little precision then breaks the "dtype" rule, but not the "values" rule.
    """
    both_floats = actual.is_floating_point() and expected.is_floating_point()
    if both_floats and actual.element_size() < expected.element_size():
        return expected.to(actual.dtype)
    return expected


def describe_difference(actual: Tensor, expected: Tensor, is_wrong: Tensor) -> str:
    """Describe the first wrong element, in words that can follow "Your result"."""
    index = tuple(is_wrong.nonzero()[0].tolist())
    actual_value = actual[index].item()
    expected_value = expected[index].item()
    digits = _digits_that_separate(actual_value, expected_value)
    actual_text = format_number(actual_value, digits)
    values = f"{actual_text} where {format_number(expected_value, digits)} belongs"
    if not index:
        return f"has {values}"
    return (
        f"differs from the expected one in {int(is_wrong.sum())} of {is_wrong.numel()} places: "
        f"at {format_element('', index)} it has {values}"
    )


def _digits_that_separate(first: float, second: float) -> int:
    for digits in DIGIT_COUNTS:
        if f"{first:.{digits}g}" != f"{second:.{digits}g}":
            return digits
    return DIGIT_COUNTS[-1]


def _input_violations(attempt: Attempt) -> Iterator[Violation]:
    """Yield a violation for each argument, or tensor inside one, that the answer changed."""
    exercise = attempt.case.exercise
    arguments_after = attempt.observation.result.arguments_after
    for name, before, after in zip(exercise.parameters, attempt.case.arguments, arguments_after):
        if name in exercise.may_change or not isinstance(before, Tensor | list | tuple | dict):
            continue
        old_tensors = named_tensors({name: before})
        new_tensors = named_tensors({name: after})
        if old_tensors.keys() != new_tensors.keys() or (not old_tensors and before != after):
            yield Violation("inputs unchanged", attempt, _changed_message(name), "changed_input")
            continue
        for label, old in old_tensors.items():
            new = new_tensors[label]
            if old.dtype != new.dtype or not tensors_match(old, new):
                yield Violation(
                    "inputs unchanged",
                    attempt,
                    _changed_message(label),
                    "changed_input",
                    expected={f"{label} before": old},
                    actual={f"{label} after": new},
                    advice="Look for a write into it, or into a view of it.",
                )


def _changed_message(name: str) -> str:
    return f"Your function changed `{name}`, which belongs to the caller."


def _memory_violations(attempt: Attempt, results: tuple[Tensor, ...]) -> Iterator[Violation]:
    """Test whichever of the rules "in place", "view" and "new memory" the exercise has."""
    exercise = attempt.case.exercise
    call = attempt.observation.result
    first = exercise.parameters[0]
    if exercise.in_place:
        if call.returned is None:
            message = f"Your function returned None. It should change `{first}` and `return` it."
            yield Violation("in place", attempt, message, "missing_return")
        elif not call.returned_the_target:
            message = f"Your function should return `{first}` itself, not a copy or a part of it."
            yield Violation("in place", attempt, message, "returned_another_tensor")
    elif exercise.memory == "view":
        is_view_of_first = 0 in call.aliased_inputs
        if results[0].numel() and not is_view_of_first:
            message = f"Your result is a copy, and it should be a view of `{first}`."
            advice = (
                "A list or a tensor in brackets always copies, and so does a call that works out "
                "new values. `reshape` and `contiguous` copy when they have to."
            )
            yield Violation("view", attempt, message, "copy_for_view", advice=advice)
    elif exercise.memory == "new":
        for input_index, name in enumerate(named_tensors(attempt.case.named_arguments)):
            if input_index in call.aliased_inputs:
                message = (
                    f"Your result shares memory with `{name}`, so a write to one would change the "
                    "other. It should be a new tensor."
                )
                yield Violation("new memory", attempt, message, "view_for_copy")
