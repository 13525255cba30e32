"""Explain a wrong element by comparing its inputs in the answer and in the reference loop.

The inputs of an element are found by finite differences, so no source code is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from checks.judging.attempt import Answer, Attempt
from checks.judging.cases import Case
from checks.judging.shapes import FaultyExercise
from checks.judging.similarity import Diagnosis
from checks.runtime.finite_differences import output_changes, perturbed_copies
from checks.runtime.formatting import format_element, format_number
from checks.runtime.tensors import (
    NamedElement,
    elements_match,
    map_tensors,
    named_elements,
    named_tensors,
)

#: The answer is run once for each float element in a case's inputs, so a case with more float
#: elements than this is skipped.
MAX_PERTURBED_ELEMENTS = 60
MAX_PERTURBED_CASES = 4
#: What is added to one input element at a time.
PERTURBATION = 2.0**-3
#: A case with larger inputs or a narrower dtype is skipped: rounding would hide the perturbation.
MAX_INPUT_MAGNITUDE = 1000
MIN_FLOAT_BYTES = 4
#: A slope must be larger than this to count as a dependence.
MIN_WEIGHT = 1e-3
#: Weights, and sums of them, count as equal if they differ by less than this.
WEIGHT_TOLERANCE = 0.01
#: With fewer examples than this, no pattern such as "off by one" is claimed.
MIN_MISREADS_FOR_PATTERN = 3
MAX_NAMED_ELEMENTS = 3

#: The input elements that one element of a result is made of, each with its weight.
InputWeights = dict[NamedElement, float]


@dataclass(frozen=True)
class WrongElement:
    """What one wrong element is made of in the answer, and in the reference loop."""

    actual: InputWeights
    expected: InputWeights


class _Misread(NamedTuple):
    """The index at which the answer read an input, and the index that is correct."""

    actual: tuple[int, ...]
    expected: tuple[int, ...]


def diagnose_provenance(
    answer: Answer, shown: Attempt, wrong: list[Attempt]
) -> Iterator[Diagnosis]:
    """Yield a diagnosis of the attempt that is shown, if the inputs of its elements suggest one.

    A few of the other `wrong` attempts, those with the largest cases, must fit the same diagnosis.
    """
    if not _can_perturb(shown):
        return
    others = [attempt for attempt in wrong if attempt is not shown and _can_perturb(attempt)]
    others.sort(key=lambda attempt: -attempt.case.size)
    attempts = [shown, *others][:MAX_PERTURBED_CASES]
    try:
        by_attempt = [_wrong_elements(answer, attempt) for attempt in attempts]
    except FaultyExercise:
        return
    if not by_attempt[0]:
        return
    elements = [element for attempt_elements in by_attempt for element in attempt_elements]
    diagnosis = _diagnose_copies(elements) or _diagnose_sums(elements)
    if diagnosis:
        yield diagnosis


def _can_perturb(attempt: Attempt) -> bool:
    case = attempt.case
    if not attempt.results:
        return False
    if any(result.shape != right.shape for result, right in zip(attempt.results, case.expected)):
        return False
    if case.magnitude > MAX_INPUT_MAGNITUDE:
        return False
    if any(tensor.element_size() < MIN_FLOAT_BYTES for tensor in case.float_inputs):
        return False
    return 0 < sum(tensor.numel() for tensor in case.float_inputs) <= MAX_PERTURBED_ELEMENTS


def _wrong_elements(answer: Answer, attempt: Attempt) -> list[WrongElement]:
    """Find what each wrong element is made of, in the first result that has a wrong element.

    Return an empty list unless every wrong element is a weighted sum of input elements. The
    diagnoses in this module can describe nothing else.
    """
    case = attempt.case
    results = attempt.results or ()
    wrong_masks = [
        ~elements_match(result, right, case.tolerance(right))
        for result, right in zip(results, case.expected)
    ]
    result_index = next((index for index, mask in enumerate(wrong_masks) if mask.any()), 0)
    result = results[result_index]
    if not result.is_floating_point() or not result.isfinite().all():
        return []

    named = named_tensors(case.named_arguments)
    inputs = {name: tensor for name, tensor in named.items() if tensor.is_floating_point()}
    reruns = answer.run_all(_perturbed_cases(case, inputs))
    perturbed_results = []
    for rerun in reruns:
        if not rerun.results or rerun.results[result_index].shape != result.shape:
            return []
        perturbed_results.append(rerun.results[result_index])
    perturbed_expected = [rerun.case.expected[result_index] for rerun in reruns]

    is_wrong = wrong_masks[result_index]
    actual = _weighted_sums(inputs, result, perturbed_results, is_wrong)
    expected = _weighted_sums(inputs, case.expected[result_index], perturbed_expected, is_wrong)
    if actual is None or expected is None:
        return []
    return [WrongElement(*pair) for pair in zip(actual, expected)]


def _perturbed_cases(case: Case, inputs: dict[str, Tensor]) -> list[Case]:
    """Make a case for each element of `inputs`, in which only that element is perturbed."""
    cases = []
    for tensor in inputs.values():
        for perturbed in perturbed_copies(tensor, tensor + PERTURBATION):
            cases.append(_with_tensor_replaced(case, tensor, perturbed))
    return cases


def _with_tensor_replaced(case: Case, old: Tensor, new: Tensor) -> Case:
    arguments = map_tensors(lambda tensor: new if tensor is old else tensor, case.arguments)
    return replace(case, arguments=arguments)


def _weighted_sums(
    inputs: dict[str, Tensor], result: Tensor, perturbed_results: list[Tensor], mask: Tensor
) -> list[InputWeights] | None:
    """Write each element of `result[mask]` as a weighted sum of inputs, or return None."""
    values = result[mask].double()
    changes = output_changes(values, torch.stack(perturbed_results)[:, mask].double())
    runs, outputs = (indices.tolist() for indices in changes.indices)
    slopes = (changes.differences / PERTURBATION).tolist()

    input_elements = named_elements(inputs)
    sums: list[InputWeights] = [{} for _ in range(len(values))]
    for run, output, slope in zip(runs, outputs, slopes):
        if abs(slope) > MIN_WEIGHT:
            sums[output][input_elements[run]] = slope

    for weights, value in zip(sums, values.tolist()):
        if weights and not _adds_up_to(value, weights, inputs):
            return None
    return sums


def _adds_up_to(value: float, weights: InputWeights, inputs: dict[str, Tensor]) -> bool:
    total = sum(weight * float(inputs[name][index]) for (name, index), weight in weights.items())
    return abs(total - value) <= WEIGHT_TOLERANCE * (1 + abs(value))


def _is_near(weight: float, target: float) -> bool:
    return abs(weight - target) < WEIGHT_TOLERANCE


def _format_elements(weights: InputWeights) -> str:
    names = [f"`{format_element(name, index)}`" for name, index in weights]
    if len(names) > MAX_NAMED_ELEMENTS:
        return ", ".join(names[:MAX_NAMED_ELEMENTS]) + " and more"
    return " and ".join(names)


def _is_copy(wrong: WrongElement) -> bool:
    """Whether the element is, and should be, a copy of at most one input element."""
    if len(wrong.actual) > 1 or len(wrong.expected) > 1:
        return False
    return all(_is_near(weight, 1) for weight in (wrong.actual | wrong.expected).values())


def _diagnose_copies(elements: list[WrongElement]) -> Diagnosis | None:
    """Diagnose a result whose elements are copies of single input elements."""
    if not all(map(_is_copy, elements)):
        return None
    first = elements[0]
    actual = _format_elements(first.actual)
    expected = _format_elements(first.expected)
    if not first.actual and not first.expected:
        return None
    if not first.actual:
        text = f"That place should hold {expected}, and holds none of the inputs."
        return Diagnosis("not_read", text)
    if not first.expected:
        text = f"That place holds {actual}, where nothing from the inputs belongs."
        return Diagnosis("wrongly_read", text)

    example = f"That value is {actual}, and it should be {expected}."
    [(input_name, _)] = first.expected
    misreads = []
    for wrong in elements:
        if wrong.actual and wrong.expected:
            [(actual_name, actual_index)] = wrong.actual
            [(expected_name, expected_index)] = wrong.expected
            if actual_name != input_name or expected_name != input_name:
                return Diagnosis("wrong_source", example)
            misreads.append(_Misread(actual_index, expected_index))
    return _diagnose_misreads(misreads, input_name, example)


def _diagnose_misreads(misreads: list[_Misread], input_name: str, example: str) -> Diagnosis:
    """Look for a pattern in the wrong indices at which one input was read."""
    ndim = len(misreads[0].actual)
    wrong_dims = [
        dim
        for dim in range(ndim)
        if any(misread.actual[dim] != misread.expected[dim] for misread in misreads)
    ]
    if len(wrong_dims) == 2 and _are_swapped(misreads, *wrong_dims):
        if wrong_dims == [ndim - 2, ndim - 1]:
            swapped = "Rows and columns"
        else:
            swapped = f"Dimensions {wrong_dims[0]} and {wrong_dims[1]}"
        return Diagnosis("rows_for_columns", f"{example} {swapped} are swapped.")
    if len(wrong_dims) != 1 or len(misreads) < MIN_MISREADS_FOR_PATTERN:
        return Diagnosis("wrong_position", example)

    [dim] = wrong_dims
    along = f"along dimension {dim} of `{input_name}`"
    shifts = {misread.actual[dim] - misread.expected[dim] for misread in misreads}
    if len(shifts) > 1 and all(misread.actual[dim] == 0 for misread in misreads):
        text = f"{example} Each wrong value was read at position 0 {along}."
        return Diagnosis("first_row_only", text)
    if shifts in ({1}, {-1}):
        direction = "far" if shifts == {1} else "early"
        text = f"{example} Each wrong value was read one place too {direction} {along}."
        return Diagnosis("off_by_one", text)
    return Diagnosis("wrong_position", f"{example} Only the position {along} is wrong.")


def _are_swapped(misreads: list[_Misread], first_dim: int, second_dim: int) -> bool:
    return all(
        actual[first_dim] == expected[second_dim] and actual[second_dim] == expected[first_dim]
        for actual, expected in misreads
    )


def _diagnose_sums(elements: list[WrongElement]) -> Diagnosis | None:
    """Diagnose a result whose elements are weighted sums of input elements."""
    if all(wrong.expected and wrong.actual.keys() == wrong.expected.keys() for wrong in elements):
        return _diagnose_scale(elements)
    first = elements[0]
    if all(map(_lost_duplicates, elements)):
        survivor = "the last" if all(map(_kept_last_duplicate, elements)) else "one"
        text = (
            f"That place should take in {_format_elements(first.expected)}, "
            f"and only {survivor} of the repeats arrived."
        )
        return Diagnosis("repeats_lost", text)

    problems = []
    if missing := _without(first.expected, first.actual):
        problems.append(f"leaves out {_format_elements(missing)}")
    if extra := _without(first.actual, first.expected):
        problems.append(f"takes in {_format_elements(extra)}, which should not count")
    if not problems:
        return None
    return Diagnosis("wrong_terms", f"That value {', and '.join(problems)}.")


def _without(weights: InputWeights, others: InputWeights) -> InputWeights:
    return {source: weight for source, weight in weights.items() if source not in others}


def _input_with_one_survivor(wrong: WrongElement) -> str:
    """Return the name of an input from which the answer added only one of several elements.

    For example, return "x" if the answer gave `x[2]` for `x[0] + x[2]`. Return "" if there is no
    such input.
    """
    names_added = [name for name, _ in wrong.actual]
    names_missing = {name for name, _ in wrong.expected.keys() - wrong.actual.keys()}
    return next((name for name in names_missing if names_added.count(name) == 1), "")


def _lost_duplicates(wrong: WrongElement) -> bool:
    """Whether the element looks like an assignment with duplicate indices, in place of a sum."""
    only_lacks_terms = wrong.actual.keys() < wrong.expected.keys()
    return only_lacks_terms and bool(_input_with_one_survivor(wrong))


def _kept_last_duplicate(wrong: WrongElement) -> bool:
    input_name = _input_with_one_survivor(wrong)
    last_index = max(index for name, index in wrong.expected if name == input_name)
    return (input_name, last_index) in wrong.actual


def _is_sum(weights: InputWeights) -> bool:
    return all(_is_near(weight, round(weight)) for weight in weights.values())


def _is_mean(weights: InputWeights) -> bool:
    return _is_near(sum(weights.values()), 1)


def _weight_ratios(wrong: WrongElement) -> list[float]:
    return [wrong.actual[source] / weight for source, weight in wrong.expected.items()]


def _diagnose_scale(elements: list[WrongElement]) -> Diagnosis | None:
    """Diagnose a result that adds the correct elements, but scales each total wrongly."""
    for ratios in map(_weight_ratios, elements):
        if max(ratios) - min(ratios) > WEIGHT_TOLERANCE:
            return None
    first = elements[0]
    scale = _weight_ratios(first)[0]
    if _is_near(scale, 1):
        return None

    start = "The right elements are added up"
    if all(_is_sum(wrong.actual) and _is_mean(wrong.expected) for wrong in elements):
        return Diagnosis("undivided", f"{start}, as if the count that divides them were always 1.")
    if all(_is_mean(wrong.actual) and _is_sum(wrong.expected) for wrong in elements):
        return Diagnosis("mean_for_sum", "That is the mean of the right elements, not their sum.")
    total_weight = sum(first.actual.values())
    if _is_mean(first.expected) and total_weight > 0:
        count = round(1 / min(first.expected.values()))
        problem = (
            f"divided by {format_number(round(count / total_weight, 2))}, where {count} belongs"
        )
    else:
        problem = f"the total is {format_number(round(scale, 2))} times what it should be"
    return Diagnosis("wrong_scale", f"{start}, and {problem}.")
