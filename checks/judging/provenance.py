"""Compare where the wrong elements came from in the answer, and in the reference loop.

Both are traced on the failing case that the learner sees, so every claim is about that case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from checks.judging.attempt import Answer, Attempt
from checks.judging.element_path import element_path
from checks.judging.similarity import Diagnosis
from checks.judging.verdict import ElementPath, Step
from checks.judging.violations import result_name
from checks.runner.element_trace import SourceElement
from checks.runner.evidence_probes import TraceElements
from checks.runtime.formatting import format_element, format_number, join_with_and
from checks.runtime.tensors import NamedElement, all_indices, elements_match, named_tensors

#: A larger case is not traced, because the reference loop would take too long.
MAX_TRACED_CASE_SIZE = 400
MAX_TRACED_WRONG_ELEMENTS = 24
#: Weights, and sums of them, count as equal if they differ by less than this.
WEIGHT_TOLERANCE = 0.01
#: With fewer examples than this, no pattern such as "off by one" is claimed.
MIN_MISREADS_FOR_PATTERN = 3
MAX_NAMED_ELEMENTS = 3

#: The input elements that one element of a result is made of. Each has a weight, or None if the
#: dependence is not linear.
InputWeights = dict[NamedElement, float | None]


@dataclass(frozen=True)
class WrongElement:
    """What one wrong element is made of in the answer, and in the reference loop."""

    #: Such as `result[1, 0]`, with the backticks.
    label: str
    actual: InputWeights
    expected: InputWeights


class _Misread(NamedTuple):
    """The index at which the answer read an input, and the index that is correct."""

    actual: tuple[int, ...]
    expected: tuple[int, ...]


def trace_wrong_elements(
    answer: Answer, attempt: Attempt, steps: Sequence[Step]
) -> tuple[ElementPath | None, Diagnosis | None]:
    """Return the path of the first wrong element, and what all the wrong elements suggest."""
    case = attempt.case
    result_index, is_wrong = _first_wrong_result(attempt)
    if case.size > MAX_TRACED_CASE_SIZE or not is_wrong.any():
        return None, None
    flat_indices = is_wrong.flatten().nonzero()[:MAX_TRACED_WRONG_ELEMENTS, 0].tolist()
    parameters = tuple(case.named_arguments)
    probe = TraceElements(parameters, tuple(flat_indices), result_index, case.exercise.in_place)
    actual = answer.observe(case, probe).result
    if not actual.sources:
        return None, None
    expected = case.observe_loop(probe).result

    # Only the inputs that hold the result's kind of data are compared, and not indices or masks.
    result = case.expected[result_index]
    inputs = named_tensors(case.named_arguments)
    data = {name for name, tensor in inputs.items() if tensor.dtype == result.dtype}
    unfollowed = data.intersection([*actual.unfollowed, *expected.unfollowed])
    if case.exercise.stored or not expected.sources or (unfollowed and result.is_floating_point()):
        data = set()
    data -= unfollowed

    name = result_name(attempt, result_index)
    indices = all_indices(result)
    labels = [format_element(name, indices[flat_index]) for flat_index in flat_indices]
    elements = [
        WrongElement(f"`{label}`", _weights(yours, data), _weights(correct, data))
        for label, yours, correct in zip(labels, actual.sources, expected.sources)
    ]
    correct_sources = elements[0].expected if elements else {}
    path = element_path(labels[0], actual.path, list(correct_sources), inputs, steps)
    # A NaN or an inf stays the same when an input changes, so it seems to depend on nothing.
    assert attempt.results
    if not data or not attempt.results[result_index].flatten()[flat_indices[0]].isfinite():
        return path, None
    if all(map(_is_copy, elements)):
        return path, _diagnose_copies(elements, is_float=result.is_floating_point())
    return path, _diagnose_sums(elements) if result.is_floating_point() else None


def _first_wrong_result(attempt: Attempt) -> tuple[int, Tensor]:
    """Return the index of the first result that has wrong values, and a mask of those values."""
    case = attempt.case
    masks = {
        index: ~elements_match(result, right, case.tolerance(right))
        for index, (result, right) in enumerate(zip(attempt.results or (), case.expected))
        if result.shape == right.shape
    }
    return max(masks.items(), key=lambda item: bool(item[1].any()))


def _weights(sources: Sequence[SourceElement], names: set[str]) -> InputWeights:
    return {(each.name, each.index): each.weight for each in sources if each.name in names}


def _is_near(weight: float | None, target: float) -> bool:
    return weight is not None and abs(weight - target) < WEIGHT_TOLERANCE


def _format_elements(weights: InputWeights) -> str:
    names = [f"`{format_element(name, index)}`" for name, index in sorted(weights)]
    if len(names) > MAX_NAMED_ELEMENTS:
        return f"{', '.join(names[: MAX_NAMED_ELEMENTS - 1])} and {len(names) - 2} more elements"
    return join_with_and(names)


def _is_copy(wrong: WrongElement) -> bool:
    """Whether the element is, and should be, at most one input element with a weight of 1."""
    if len(wrong.actual) > 1 or len(wrong.expected) > 1:
        return False
    return all(_is_near(weight, 1) for weight in [*wrong.actual.values(), *wrong.expected.values()])


def _diagnose_copies(elements: list[WrongElement], is_float: bool) -> Diagnosis | None:
    """Diagnose a result whose elements come from single input elements."""
    first = elements[0]
    if first.actual.keys() == first.expected.keys():
        return None
    if not first.actual or not first.expected:
        # An integer can come from an input by a way that is not followed, such as a count.
        return _diagnose_terms(first) if is_float else None

    example = (
        f"Your {first.label} comes from {_format_elements(first.actual)}, but it should come from "
        f"{_format_elements(first.expected)}."
    )
    [(input_name, _)] = first.expected
    misreads = []
    for wrong in elements:
        if not wrong.actual or not wrong.expected:
            return Diagnosis("wrong_position", example)
        [(actual_name, actual_index)] = wrong.actual
        [(expected_name, expected_index)] = wrong.expected
        if actual_name != input_name or expected_name != input_name:
            return Diagnosis("wrong_source", example)
        misreads.append(_Misread(actual_index, expected_index))
    return _diagnose_misreads(misreads, input_name, example)


def _diagnose_misreads(misreads: list[_Misread], input_name: str, example: str) -> Diagnosis:
    """Look for a pattern in the wrong indices at which one input was read."""
    wrong_dims = [
        dim
        for dim in range(len(misreads[0].actual))
        if any(misread.actual[dim] != misread.expected[dim] for misread in misreads)
    ]
    if len(misreads) < MIN_MISREADS_FOR_PATTERN:
        return Diagnosis("wrong_position", example)
    opening = f"{example} For each wrong element in this example,"
    if len(wrong_dims) == 2 and _are_swapped(misreads, *wrong_dims):
        dims = f"dimensions {wrong_dims[0]} and {wrong_dims[1]} of `{input_name}`"
        return Diagnosis("rows_for_columns", f"{opening} the indices along {dims} are swapped.")
    if len(wrong_dims) != 1:
        return Diagnosis("wrong_position", example)

    [dim] = wrong_dims
    index = f"the index along dimension {dim} of `{input_name}`"
    shifts = {misread.actual[dim] - misread.expected[dim] for misread in misreads}
    if len({misread.expected[dim] for misread in misreads}) == 1:
        shifts = set()  # With one correct index, the size of the shift may be a coincidence.
    if len(shifts) > 1 and all(misread.actual[dim] == 0 for misread in misreads):
        return Diagnosis("first_row_only", f"{opening} {index} is 0.")
    if shifts in ({1}, {-1}):
        direction = "high" if shifts == {1} else "low"
        return Diagnosis("off_by_one", f"{opening} {index} is 1 too {direction}.")
    text = (
        f"{example} In this example, your code reads `{input_name}` at the wrong index in "
        f"dimension {dim}. The other indices are correct."
    )
    return Diagnosis("wrong_position", text)


def _are_swapped(misreads: list[_Misread], first_dim: int, second_dim: int) -> bool:
    return all(
        actual[first_dim] == expected[second_dim] and actual[second_dim] == expected[first_dim]
        for actual, expected in misreads
    )


def _diagnose_sums(elements: list[WrongElement]) -> Diagnosis | None:
    """Diagnose a result whose elements are computed from several input elements."""
    first = elements[0]
    if first.actual.keys() == first.expected.keys():
        return _diagnose_scale(first)
    if all(_has_one_of_several(wrong) for wrong in elements):
        text = (
            f"{first.label} should combine {_format_elements(first.expected)}, but yours uses "
            f"only {_format_elements(first.actual)}."
        )
        return Diagnosis("repeats_lost", text)
    return _diagnose_terms(first)


def _has_one_of_several(wrong: WrongElement) -> bool:
    """Whether the element looks like an assignment with duplicate indices, in place of a sum."""
    is_linear = None not in wrong.expected.values()
    return is_linear and len(wrong.actual) == 1 and wrong.actual.keys() < wrong.expected.keys()


def _diagnose_terms(wrong: WrongElement) -> Diagnosis:
    sentences = []
    if extra := _without(wrong.actual, wrong.expected):
        sentences.append(f"Your {wrong.label} uses {_format_elements(extra)} by mistake.")
    if missing := _without(wrong.expected, wrong.actual):
        elements = _format_elements(missing)
        sentences.append(f"{wrong.label} should use {elements}, but yours does not.")
    return Diagnosis("wrong_terms", " ".join(sentences))


def _without(weights: InputWeights, others: InputWeights) -> InputWeights:
    return {source: weight for source, weight in weights.items() if source not in others}


def _diagnose_scale(wrong: WrongElement) -> Diagnosis | None:
    """Diagnose an element that adds up the correct inputs, and multiplies them wrongly."""
    pairs = [(wrong.actual[source], weight) for source, weight in wrong.expected.items()]
    ratios = [actual / expected for actual, expected in pairs if actual and expected]
    if not pairs or len(ratios) < len(pairs) or _is_near(ratios[0], 1):
        return None
    if not all(_is_near(ratio, ratios[0]) for ratio in ratios):
        return None
    source = min(wrong.expected)
    actual = format_number(wrong.actual[source] or 0)
    expected = format_number(wrong.expected[source] or 0)
    text = (
        f"Your {wrong.label} uses the correct elements. But `{format_element(*source)}` is "
        f"multiplied by {actual}, and it should be multiplied by {expected}."
    )
    return Diagnosis("wrong_scale", text)
