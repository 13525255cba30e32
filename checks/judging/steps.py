"""Turn what was recorded in a call into `Step`s: the learner's code, line by line, with values."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from checks.judging.answer_code import AnswerCode, Site
from checks.judging.attempt import Answer, Attempt
from checks.judging.cases import Case
from checks.judging.needed_value import NeededValue
from checks.judging.verdict import Step, StepMark
from checks.repair.messages import quote_code
from checks.runner.evidence_probes import RecordSteps
from checks.runner.protocol import FailureKind
from checks.runner.steps import RecordedStep, StepEvent
from checks.runtime.formatting import format_line
from checks.runtime.magics import as_typed
from checks.runtime.tensors import tensors_in

#: The failures that an ordinary call can end in.
ERROR_KINDS: tuple[FailureKind, ...] = ("error", "stub", "memory", "lacking", "numpy")


def record_steps(answer: Answer, attempt: Attempt) -> tuple[Sequence[RecordedStep], bool]:
    """Run the attempt's case again. Return its steps, and whether it only computed and printed.

    There are no steps if the call ends in another way than the attempt did.
    """
    probe = RecordSteps(_read_only_arguments(attempt.case))
    observation = replace(answer, pure=True).observe(attempt.case, probe)
    is_pure = not observation.failed_with("side effect")
    if not is_pure:
        # This is the learner's own code on one of the cases, so it does nothing new.
        observation = answer.observe(attempt.case, probe)
    raised = observation.failure is not None
    # For a rule such as "device", the attempt's failure comes from a simulation.
    is_same_ending = raised == attempt.observation.failed_with(*ERROR_KINDS)
    return observation.result.steps if is_same_ending else (), is_pure


def _read_only_arguments(case: Case) -> tuple[int, ...]:
    exercise = case.exercise
    parameters = list(case.named_arguments)
    return tuple(index for index, name in enumerate(parameters) if name not in exercise.may_change)


def first_step_with(event: StepEvent, recorded: Sequence[RecordedStep]) -> RecordedStep | None:
    return next((step for step in recorded if event in step.events), None)


def steps_to_show(
    code: AnswerCode,
    recorded: Sequence[RecordedStep],
    attempt: Attempt,
    needed: NeededValue | None,
) -> tuple[Step, ...]:
    """Return a step for each line that ran, after a step for each of the line's parts."""
    marks = _marks(recorded, attempt)
    steps = []
    # What belongs to the value in `y = f(x)` is shown on that line, which is the next step.
    carried_mark: StepMark | None = None
    carried_needed = None
    for each in _with_unfinished_lines(code, recorded):
        site = code.sites[each.site]
        enclosing = [code.sites[number] for number in each.enclosing]
        mark = marks.get(each) or carried_mark
        needed_here = needed.value if needed and needed.step is each else carried_needed
        if site.is_whole_value:
            carried_mark = mark
            carried_needed = needed_here
            continue
        carried_mark = carried_needed = None

        step = Step(
            line=site.line,
            code=as_typed(site.line_text),
            value=each.value,
            needed=needed_here,
            mark=mark,
            variable=site.variable,
            helper=site.function.helper_name,
            is_line=site.is_line,
            depth=sum(1 for outer in enclosing if outer.is_line),
            runs=each.runs,
        )
        is_debugging = any(part.is_for_debugging for part in [*enclosing, site])
        is_unfinished = each not in recorded
        is_notable = mark is not None or needed_here is not None or is_unfinished
        if is_notable or (not is_debugging and _is_worth_showing(site, step)):
            steps.append(step)
    return tuple(steps)


def _marks(recorded: Sequence[RecordedStep], attempt: Attempt) -> dict[RecordedStep, StepMark]:
    """Mark the first step that is empty, that makes a NaN or an inf, and that raises."""
    wanted: list[StepMark] = []
    # An empty tensor, a NaN or an inf is only notable if the correct result has none.
    expected = attempt.case.expected
    if all(tensor.numel() for tensor in expected):
        wanted.append("empty")
    if _count_not_finite(attempt.results or ()) > _count_not_finite(expected):
        wanted.append("not finite")
    wanted += ["caught", "raises"]
    return {step: mark for mark in wanted if (step := first_step_with(mark, recorded))}


def _count_not_finite(results: object) -> int:
    """Count each inf once and each NaN twice, so that a NaN in place of an inf counts as more."""
    return sum(int((~each.isfinite()).sum() + each.isnan().sum()) for each in tensors_in(results))


def _with_unfinished_lines(
    code: AnswerCode, recorded: Sequence[RecordedStep]
) -> Iterator[RecordedStep]:
    """Yield the steps. After an error, add a step with no value for each line that it stopped."""
    for index, step in enumerate(recorded):
        yield step
        if "raises" in step.events or "caught" in step.events:
            finished = {(*later.enclosing, later.site) for later in recorded[index + 1 :]}
            for depth, site in reversed(list(enumerate(step.enclosing))):
                if code.sites[site].is_line and step.enclosing[: depth + 1] not in finished:
                    yield RecordedStep(site, step.enclosing[:depth], None)


def _is_worth_showing(site: Site, step: Step) -> bool:
    """Whether the step is a line, or a part of one that computes a tensor or does arithmetic."""
    if site.is_line:
        return True
    if step.depth == 0:  # It is in something that is not shown as a line, such as `with ...:`.
        return False
    if isinstance(site.node, ast.BinOp):
        return True
    return not isinstance(site.node, ast.Name) and any(True for _ in tensors_in(step.value))


def describe_marks(steps: Sequence[Step]) -> list[str]:
    """Return a sentence for each marked step. The marks are facts, and blame nothing."""
    sentences = []
    for step in steps:
        where = format_line(step.line, step.helper)
        code = quote_code(step.code)
        if step.mark == "raises":
            sentences.append(f"The error comes from {code}, on {where}.")
        elif step.mark == "caught":
            sentences.append(f"On {where}, {code} raises an error, which your code catches.")
        elif step.mark == "empty":
            sentences.append(f"On {where}, {code} gives an empty tensor.")
        elif step.mark == "not finite":
            what = name_of_not_finite(step.value)
            sentences.append(f"On {where}, {code} is the first step that gives {what}.")
    return sentences


def name_of_not_finite(value: object) -> str:
    """Return "NaN", "inf" or "-inf", whichever the value has."""
    tensors = list(tensors_in(value))
    for name, test in (("NaN", torch.isnan), ("inf", torch.isposinf), ("-inf", torch.isneginf)):
        if any(test(tensor).any() for tensor in tensors):
            return name
    return "NaN or inf"
