"""Search for the value that would have worked, for an index, a mask or a size in the answer.

The search replaces what one expression computes, and runs the rest of the answer as it is. A value
"works" if the result is then the expected one. That proves only that this expression is one place
where the answer could be corrected, so it is shown as evidence.

One small case can be solved by coincidence. So the same expression must also have a value that
works on a few other failing cases.
"""

import ast
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from checks.judging.answer_code import AnswerCode, Site
from checks.judging.attempt import Answer, Attempt
from checks.judging.cases import Case
from checks.judging.similarity import LikelyCause
from checks.judging.trial_values import (
    MAX_CHANGED_ELEMENTS,
    OutOfRuns,
    RunBudget,
    TrialValue,
    ValueTrials,
    is_only_solution,
    solve_by_elements,
    whole_values,
)
from checks.repair.messages import quote_code
from checks.repair.syntax import attribute_name, called_name, literal_number, names_in
from checks.runner.evidence_probes import RecordSteps
from checks.runner.instrumentation import changed_variable
from checks.runner.steps import RecordedStep
from checks.runtime.formatting import format_element, format_line, format_shape, format_values
from checks.runtime.tensors import tensors_in, tensors_match

#: A value is confirmed on up to this many other failing cases.
MAX_CONFIRMING_CASES = 3
#: A message gives one element of a longer value, and not the whole value.
MAX_QUOTED_VALUE_LENGTH = 64


@dataclass(frozen=True, eq=False)
class NeededValue:
    site: Site
    #: The step on the shown case, which has the value that the answer computed.
    step: RecordedStep
    value: TrialValue
    #: False if nearby values work too. Such a value often works only by skipping the faulty code.
    is_unique: bool

    @property
    def changes_shape(self) -> bool:
        return torch.as_tensor(self.value).shape != torch.as_tensor(self.step.value).shape

    @property
    def turns_negative(self) -> bool:
        """Whether only the new value has a negative number. That often cancels a later mistake."""
        has_negative = bool((torch.as_tensor(self.value) < 0).any())
        return has_negative and not (torch.as_tensor(self.step.value) < 0).any()


def find_needed_value(
    answer: Answer,
    code: AnswerCode,
    recorded: Sequence[RecordedStep],
    shown: Case,
    failing: Sequence[Attempt],
    max_runs: int,
) -> NeededValue | None:
    """Look for a value that works on the case `shown`, whose steps are `recorded`.

    A unique value is preferred, and then one that does not turn negative. Values that the answer
    computed are tried before those that it was given. Within each group, named variables come
    first, and then the earliest.
    """
    steps = _candidate_steps(code, recorded)
    steps.sort(key=lambda step: not _has_a_name(code.sites[step.site]))
    computed = [step for step in steps if not _is_given(code.sites[step.site])]
    given = [step for step in steps if step not in computed]
    budget = RunBudget(max_runs)
    search = _ValueSearch(answer, shown, _confirming_cases(shown, failing), budget)
    stages = [
        (search.by_whole_value, computed),
        (search.by_elements, computed),
        (search.by_whole_value, given),
    ]
    fallbacks = []
    with suppress(OutOfRuns):
        for method, candidates in stages:
            for step in candidates:
                value = method(step)
                if value is None or _restates_the_result(value, shown):
                    continue
                found = NeededValue(
                    code.sites[step.site], step, value, search.is_unique(step, value)
                )
                if found.is_unique and not found.turns_negative:
                    return found
                fallbacks.append(found)
    return max(fallbacks, key=lambda found: found.is_unique, default=None)


def cause_from_needed_value(needed: NeededValue) -> LikelyCause | None:
    """Suggest where to start looking. Only a unique value says enough for that."""
    if not needed.is_unique:
        return None
    name = _name_of(needed.site)
    if _is_given(needed.site):
        text = f"Start by checking how your code uses {name} there."
    else:
        text = f"Start by checking how {name} is computed, and how it is used."
    return LikelyCause(text, culprit=needed.site.culprit)


def _name_of(site: Site) -> str:
    return quote_code(site.variable if site.variable.isidentifier() else site.text)


def describe_needed_value(needed: NeededValue) -> str:
    site = needed.site
    name = _name_of(site)
    where = f"On {format_line(site.line, site.function.helper_name)}"
    actual = torch.as_tensor(needed.step.value)
    value = torch.as_tensor(needed.value)
    works = ", the rest of your code would give the expected values"
    # Only one use of a variable was given the other value. Its other uses kept their own.
    if isinstance(site.node, ast.Name) and len(site.function.code.reads_of(site.node.id)) > 1:
        context = site.function.code.context_of(site.node)
        if context:
            where += f", in {quote_code(context)}"
        works = f" in that one place{works}"
    if needed.changes_shape:
        return (
            f"{where}, {name} has shape {format_shape(actual)}. If it had shape "
            f"{format_shape(value)}{works}."
        )
    if len(format_values(value)) <= MAX_QUOTED_VALUE_LENGTH:
        return (
            f"{where}, {name} is `{format_values(actual)}`. If it were "
            f"`{format_values(value)}`{works}."
        )
    index = tuple((value != actual).nonzero()[0].tolist())
    return (
        f"{where}, element `{format_element('', index)}` of {name} is {actual[index].item()}. "
        f"If {name} had other values{works}. That element would be {value[index].item()}."
    )


def _has_a_name(site: Site) -> bool:
    """Whether the value is assigned to a variable, or is what a helper returns."""
    return bool(site.variable) or site.is_line


def _index_value(step: RecordedStep) -> TrialValue | None:
    """Return the step's value if it is an int, or a tensor of integers or booleans."""
    value = step.value
    if isinstance(value, Tensor):
        return None if value.is_floating_point() else value
    return value if type(value) is int else None


def _candidate_steps(code: AnswerCode, recorded: Sequence[RecordedStep]) -> list[RecordedStep]:
    """Return the steps whose value can be replaced: expressions that ran exactly once."""
    runs: Counter[int] = Counter()
    for step in recorded:
        runs[step.site] += step.runs
    candidates: list[RecordedStep] = []
    for step in recorded:
        site = code.sites[step.site]
        value = _index_value(step)
        if value is None or runs[step.site] > 1 or isinstance(site.node, ast.stmt):
            continue
        if site.node not in site.function.code.executed_nodes:  # It is in a `print` or a guard.
            continue
        is_literal = literal_number(site.node) is not None
        is_returned_by_helper = site.function.number > 0 and isinstance(site.parent, ast.Return)
        if is_literal or _is_bare_arange(site, value) or _is_filled_in_later(site):
            continue
        if site.is_line and not is_returned_by_helper:
            continue
        if not any(_repeats(step, earlier, code) for earlier in candidates):
            candidates.append(step)
    return candidates


def _is_bare_arange(site: Site, value: TrialValue) -> bool:
    """Whether the value is 0, 1, 2 and so on, straight from `arange`, which is rarely wrong."""
    if not isinstance(value, Tensor) or isinstance(site.node, ast.BinOp | ast.Compare):
        return False
    is_local = isinstance(site.node, ast.Name) and site.text not in site.function.code.parameters
    is_counting = tensors_match(value.flatten(), torch.arange(value.numel()))
    return is_counting and (is_local or "arange" in site.text)


def _is_filled_in_later(site: Site) -> bool:
    """Whether the value starts a variable that is then changed in place, as `zeros` often does."""
    statements = site.function.code.statements
    return any(_changes_in_place(each, site.variable) for each in statements)


def _repeats(step: RecordedStep, earlier: RecordedStep, code: AnswerCode) -> bool:
    """Whether a step only passes on the value of an earlier one, from a variable or a helper."""
    site = code.sites[step.site]
    earlier_site = code.sites[earlier.site]
    is_read = isinstance(site.node, ast.Name) and earlier_site.variable == site.node.id
    is_returned = earlier_site.is_line and earlier.enclosing[-1:] == (step.site,)
    if not is_read and not is_returned:
        return False
    return tensors_match(torch.as_tensor(step.value), torch.as_tensor(earlier.value))


def _is_given(site: Site) -> bool:
    """Whether the site only reads a size, or a variable that no statement changes in place."""
    node = site.node
    if isinstance(node, ast.Name):
        return not any(_changes_in_place(each, node.id) for each in site.function.code.statements)
    if isinstance(node, ast.Subscript):
        return attribute_name(node.value) == "shape"
    return called_name(node) in ("len", "size", "numel")


def _changes_in_place(statement: ast.stmt, name: str) -> bool:
    variable = changed_variable(statement)
    if variable is None or names_in(variable) != [name]:
        return False
    return not isinstance(statement, ast.Assign) or isinstance(statement.targets[0], ast.Subscript)


def _restates_the_result(value: TrialValue, case: Case) -> bool:
    flat = torch.as_tensor(value).flatten()
    exact_results = [result for result in case.expected if not result.is_floating_point()]
    return any(tensors_match(flat, result.flatten()) for result in exact_results)


def _confirming_cases(shown: Case, failing: Sequence[Attempt]) -> list[Case]:
    """Choose small failing cases. Those with no size of 1 come first, since they hide less.

    One case has random values if possible. In the data 1, 2, 3 and so on, moving an index by 1 has
    the same effect as adding 1 to the result.
    """

    def order(case: Case) -> tuple[bool, int]:
        sizes = [size for tensor in tensors_in(case.arguments) for size in tensor.shape]
        return min(sizes, default=2) < 2, case.size

    others = sorted((each.case for each in failing if each.case is not shown), key=order)
    random = [case for case in others if case.scenario and case.scenario.values == "random"][:1]
    return list(dict.fromkeys([*random, *others]))[:MAX_CONFIRMING_CASES]


class _ValueSearch:
    """The two ways to search at one step. Each returns a confirmed value, or None."""

    def __init__(self, answer: Answer, shown: Case, others: list[Case], budget: RunBudget) -> None:
        self.answer = answer
        self.shown = shown
        self.others = others
        self.budget = budget

    def by_whole_value(self, step: RecordedStep) -> TrialValue | None:
        """Find one change to the whole value, such as subtracting 1, that works on every case."""
        value = _index_value(step)
        assert value is not None
        on_shown = whole_values(value, self.shown)
        changes = self._trials(step, self.shown).working(on_shown)
        for case in self.others:
            if not changes:
                return None
            other_value = self._values_by_case[case].get(step.site)
            if other_value is None:
                return None
            values = whole_values(other_value, case)
            remaining = {change: values[change] for change in changes if change in values}
            changes = self._trials(step, case).working(remaining)
        return on_shown[changes[0]] if changes else None

    def by_elements(self, step: RecordedStep) -> TrialValue | None:
        """Find a value by changing one element at a time. Every other case must have one too."""
        value = _index_value(step)
        assert value is not None
        solution = solve_by_elements(self._trials(step, self.shown), value)
        # An answer that reads uninitialised memory can pass by luck, with no change at all.
        if solution is None or tensors_match(torch.as_tensor(solution), torch.as_tensor(value)):
            return None
        for case in self.others:
            other_value = self._values_by_case[case].get(step.site)
            if other_value is None:
                return None
            if torch.as_tensor(other_value).numel() > MAX_CHANGED_ELEMENTS:
                continue
            if solve_by_elements(self._trials(step, case), other_value) is None:
                return None
        return solution

    def is_unique(self, step: RecordedStep, solution: TrialValue) -> bool:
        value = _index_value(step)
        assert value is not None
        if torch.as_tensor(value).shape != torch.as_tensor(solution).shape:
            return True
        return is_only_solution(self._trials(step, self.shown), value, solution)

    def _trials(self, step: RecordedStep, case: Case) -> ValueTrials:
        return ValueTrials(self.answer, case, step.site, self.budget)

    @cached_property
    def _values_by_case(self) -> dict[Case, dict[int, TrialValue | None]]:
        """For each confirming case, the value that the answer computed at each site."""
        observations = self.answer.observe_all(self.others, RecordSteps())
        return {
            case: {step.site: _index_value(step) for step in observation.result.steps}
            for case, observation in zip(self.others, observations)
        }
