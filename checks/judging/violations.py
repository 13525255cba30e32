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
MISSING_RETURN_ADVICE = "A `return` statement may be missing."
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
    count = len(attempt.case.expected)
    wanted = f"a tuple of {count} tensors" if attempt.case.has_several_results else "one tensor"
    if isinstance(returned, str) and returned.endswith("tensor"):
        wanted += " (an ordinary, dense `torch.Tensor`)"
    message = f"Your function returned {_describe_value(returned)}, but it should return {wanted}."
    if returned is None:
        return Violation("runs", attempt, message, "missing_return", advice=MISSING_RETURN_ADVICE)
    return Violation("runs", attempt, message, "wrong_return_type")


def _describe_value(value: PlainValue) -> str:
    if not isinstance(value, list | tuple):
        return "one tensor" if isinstance(value, Tensor) else str(value)
    container = f"a {type(value).__name__}"
    for item in value:
        if not isinstance(item, Tensor):
            return f"{container} that contains {_describe_value(item)}"
    if len(value) == 1:
        return f"{container} with a tensor inside it"
    return f"{container} of {len(value)} tensors"


def _result_violations(attempt: Attempt, results: tuple[Tensor, ...]) -> Iterator[Violation]:
    case = attempt.case
    for result_index, (actual, expected) in enumerate(zip(results, case.expected)):
        if actual.dtype == expected.dtype and actual.equal(expected):
            continue
        opening = _sentence_opening(attempt)
        name = result_name(attempt, result_index)
        if actual.shape != expected.shape:
            difference = describe_shapes(actual, expected, name)
            yield Violation("shape", attempt, f"Wrong shape. {opening}{difference}")
            continue
        rounded = _round_like(expected, actual)
        is_wrong = ~elements_match(actual, rounded, case.tolerance(rounded))
        if is_wrong.any():
            difference = describe_difference(actual, expected, is_wrong, name)
            yield Violation("values", attempt, f"Wrong values. {opening}{difference}")
        # A loop that is not vetted may build an empty result with `torch.tensor([])`. That is
        # always float32, even if the loop's other results are ints, so we cannot trust its dtype.
        dtype_is_known = expected.numel() > 0 or case.exercise.vetted
        if actual.dtype != expected.dtype and dtype_is_known:
            message = (
                f"Wrong dtype. {opening}`{name}` has dtype {dtype_name(actual.dtype)}, but it "
                f"should have dtype {dtype_name(expected.dtype)}."
            )
            advice = "Check the dtype of each tensor that you create or convert."
            yield Violation("dtype", attempt, message, "wrong_dtype", advice=advice)


def result_name(attempt: Attempt, result_index: int) -> str:
    """Return what a message calls one of the results."""
    case = attempt.case
    if case.exercise.in_place:
        return case.exercise.parameters[0]
    return case.result_names[result_index] if case.has_several_results else "result"


def _sentence_opening(attempt: Attempt) -> str:
    if attempt.case.exercise.in_place:
        return "After the call, "
    return "In the returned tuple, " if attempt.case.has_several_results else ""


def _round_like(expected: Tensor, actual: Tensor) -> Tensor:
    """Round `expected` to the dtype of `actual`, if that is a narrower float dtype.

    A result with too little precision then breaks the "dtype" rule, but not the "values" rule.
    """
    both_floats = actual.is_floating_point() and expected.is_floating_point()
    if both_floats and actual.element_size() < expected.element_size():
        return expected.to(actual.dtype)
    return expected


def describe_shapes(actual: Tensor, expected: Tensor, name: str) -> str:
    """Say that the tensor called `name` has the wrong shape."""
    return (
        f"`{name}` has shape {format_shape(actual)}, but it should have shape "
        f"{format_shape(expected)}."
    )


def describe_difference(
    actual: Tensor, expected: Tensor, is_wrong: Tensor, name: str = "result"
) -> str:
    """Describe the first wrong element of the tensor called `name`, and count the wrong ones."""
    index = tuple(is_wrong.nonzero()[0].tolist())
    actual_value = actual[index].item()
    expected_value = expected[index].item()
    digits = _digits_that_separate(actual_value, expected_value)
    first = (
        f"`{format_element(name, index)}` is {format_number(actual_value, digits)}, but it should "
        f"be {format_number(expected_value, digits)}."
    )
    if is_wrong.numel() == 1:
        return first
    wrong_count = int(is_wrong.sum())
    verb = "is" if wrong_count == 1 else "are"
    return f"{first} In total, {wrong_count} of the {is_wrong.numel()} elements {verb} wrong."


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
                    advice=f"Look for an operation that changes `{label}`, or a view of `{label}`.",
                )


def _changed_message(name: str) -> str:
    return f"Your function changed `{name}`, but it should leave `{name}` unchanged."


def _memory_violations(attempt: Attempt, results: tuple[Tensor, ...]) -> Iterator[Violation]:
    """Test whichever of the rules "in place", "view" and "new memory" the exercise has."""
    exercise = attempt.case.exercise
    call = attempt.observation.result
    first = exercise.parameters[0]
    if exercise.in_place:
        if call.returned is None:
            message = f"Your function returned None, but it should return `{first}`."
            advice = MISSING_RETURN_ADVICE
            yield Violation("in place", attempt, message, "missing_return", advice=advice)
        elif not call.returned_the_target:
            message = (
                f"Your function should return `{first}` itself, but it returned another object."
            )
            yield Violation("in place", attempt, message, "returned_another_tensor")
    elif exercise.memory == "view":
        is_view_of_first = 0 in call.aliased_inputs
        if results[0].numel() and not is_view_of_first:
            message = f"Your result is a copy, but it should be a view of `{first}`."
            advice = (
                "Basic indexing, with integers and slices, returns a view. Advanced indexing, with "
                "lists or tensors, returns a copy. `stack` always returns a copy. `cat` always "
                "returns a copy. `reshape` returns a copy if no view has the requested shape. "
                "`contiguous` returns a copy if its input is not contiguous."
            )
            yield Violation("view", attempt, message, "copy_for_view", advice=advice)
    elif exercise.memory == "new":
        for input_index, name in enumerate(named_tensors(attempt.case.named_arguments)):
            if input_index in call.aliased_inputs:
                message = (
                    f"Your result shares memory with `{name}`, but it should be a new tensor. "
                    f"An assignment to your result could change `{name}` too."
                )
                yield Violation("new memory", attempt, message, "view_for_copy")
