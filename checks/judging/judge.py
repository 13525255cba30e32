"""Put an answer through every rule and sum up."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from traceback import walk_tb
from typing import get_args

import torch

from checks.judging.attempt import ENDLESS, Attempt, Breach, Endless, attempt
from checks.judging.breaches import breaches
from checks.judging.cases import Case, cases_for, smaller_cases
from checks.judging.devices import device_breach, on_the_real_gpu
from checks.judging.diagnosis import diagnose
from checks.judging.evidence import evidence
from checks.judging.exercise import Exercise, Function
from checks.judging.gradients import gradient_breach
from checks.judging.loops import banned_breach, loop_breach
from checks.judging.simulation import simulated_verdict
from checks.judging.verdict import NOT_STARTED, RuleName, Verdict
from checks.judging.waits import wait_breach
from checks.pitfalls.watcher import Watcher
from checks.running.frames import is_stub
from checks.running.isolation import full_precision, torch_state_kept
from checks.running.tensors import equal, tensors_in
from checks.running.torch_private import choose_device

RULES: tuple[RuleName, ...] = get_args(RuleName)
RESULT_RULES = RULES[:4]
# A failing case with more elements than this is hard to read, so a smaller one is looked for.
READABLE = 40


def judge(exercise: Exercise, function: Function, seed: int) -> Verdict:
    if problem := _signature_problem(exercise, function):
        return Verdict(exercise.name, "failed", problem, "wrong_signature", ("runs",))
    with _known_state(seed):
        if exercise.simulation:
            return simulated_verdict(exercise.name, exercise.simulation, function, seed)
        try:
            return _verdict(exercise, function, cases_for(exercise, seed))
        except Endless as endless:
            return _failure(
                function, Breach("runs", endless.attempt, ENDLESS, "endless_loop"), ("runs",), ()
            )


@contextmanager
def _known_state(seed: int) -> Iterator[None]:
    """The same settings for every check, whatever the notebook has done to them."""
    with torch_state_kept(), torch.inference_mode(False), torch.enable_grad(), full_precision():
        torch.set_default_dtype(torch.float32)
        choose_device(None)
        torch.default_generator.manual_seed(seed % 2**63)
        yield


def _signature_problem(exercise: Exercise, function: Function) -> str | None:
    if not callable(function):
        kind = type(function).__name__
        return f"`{exercise.name}` is a {kind} and not a function. Run the cell that defines it."
    try:
        signature = inspect.signature(function)
    except ValueError:  # Built-in functions may have none.
        return None
    try:
        signature.bind(*exercise.parameters)
    except TypeError:
        return f"Your function takes `{signature}`, and it is called as `{exercise.signature}`."
    return None


def _verdict(exercise: Exercise, function: Function, cases: list[Case]) -> Verdict:
    attempts = [attempt(function, case) for case in cases]
    if all(is_stub(made.error) for made in attempts):
        message = NOT_STARTED
        *_, (frame, _) = walk_tb(getattr(attempts[0].error, "__traceback__", None))
        if (stub := frame.f_code.co_name) != getattr(function, "__name__", stub):
            message = f"Your function calls `{stub}`, which is not started. Finish that one first."
        return Verdict(exercise.name, "not started", message)

    found = [breach for made in attempts for breach in breaches(made)]
    if any(breach.rule in RESULT_RULES[:3] for breach in found):
        tested = _tested_despite(found)
    else:
        tested = _rules_of(exercise)
        found += _deeper_breaches(exercise, function, cases)
    trouble = ""
    if not found:
        found, trouble = on_the_real_gpu(function, _chosen(cases))
    broken = tuple(rule for rule in RULES if any(breach.rule == rule for breach in found))
    kept = tuple(rule for rule in tested if rule not in broken)
    if not broken:
        message = f"It agrees with the loop definition on all {len(cases)} cases. {trouble}".strip()
        return Verdict(exercise.name, "passed", message, kept=kept)

    if broken[0] not in RESULT_RULES:
        return _failure(
            function, _smallest([b for b in found if b.rule == broken[0]]), broken, kept
        )
    breach = _shrunk(function, _clearest([b for b in found if b.rule in RESULT_RULES]))
    diagnosis = diagnose(function, attempts)
    if diagnosis and not diagnosis.adds:
        breach = replace(breach, message=diagnosis.text, mistake=diagnosis.name)
    else:
        name, added = (diagnosis.name, diagnosis.text) if diagnosis else (None, "")
        cause = "" if name else _cause_of_error(function, breach.attempt)
        stop = "" if breach.message.endswith((".", "?")) else "."
        message = " ".join(filter(None, [breach.message + stop, cause, added]))
        breach = replace(breach, message=message, mistake=name or breach.mistake)
    return _failure(function, breach, (breach.rule, *(r for r in broken if r != breach.rule)), kept)


def _cause_of_error(function: Function, made: Attempt) -> str:
    """What `explain` would say. Its fix is left out, since that is the learner's job."""
    if made.error is None:
        return ""
    watcher = Watcher()
    again = attempt(function, made.case, watch=lambda: watcher)
    return " ".join(each.cause for each in watcher.findings(again.error) if not each.silent)


def _rules_of(exercise: Exercise) -> tuple[RuleName, ...]:
    asked = {
        "allowed calls": bool(exercise.banned) or not exercise.may_wait,
        "in place": exercise.in_place,
        "view": exercise.memory == "view",
        "new memory": exercise.memory == "new",
        "gradient": exercise.gradient,
    }
    return tuple(rule for rule in RULES if asked.get(rule, True))


def _tested_despite(found: list[Breach]) -> tuple[RuleName, ...]:
    """An error hides the shape, and a wrong shape hides the values."""
    broken = {breach.rule for breach in found}
    if "runs" in broken:
        return ()
    return ("runs",) if "shape" in broken else RESULT_RULES


def _chosen(cases: list[Case]) -> list[Case]:
    """The few cases that the costlier rules use, the smallest first."""
    few = (case for case in cases if case.scenario is None or case.scenario.gradient)
    return sorted(few, key=lambda case: case.size)


def _deeper_breaches(exercise: Exercise, function: Function, cases: list[Case]) -> list[Breach]:
    """The rules that need runs of their own, and mean something only once the values are right."""
    cases = sorted(cases, key=lambda case: case.size)
    chosen = _chosen(cases)
    gradients = (gradient_breach(function, case) for case in chosen if exercise.gradient)
    found = [
        banned_breach(function, cases) if exercise.banned else None,
        None if exercise.may_wait else wait_breach(function, cases),
        loop_breach(function, exercise),
        next(filter(None, gradients), None),
        next(filter(None, (device_breach(function, case) for case in chosen)), None),
    ]
    return [breach for breach in found if breach]


def _smallest(found: list[Breach]) -> Breach:
    return min(found, key=lambda breach: breach.attempt.case.size)


def _clearest(found: list[Breach]) -> Breach:
    """The smallest case, preferring wrong results to errors, and easy numbers to noise."""

    def effort(breach: Breach) -> tuple[bool, bool, bool, int]:
        case = breach.attempt.case
        noisy = case.scenario is not None and case.scenario.values != "counting"
        noisy |= any((tensor.double().abs() > 1e6).any() for tensor in tensors_in(case.arguments))
        noisy |= case.scenario is not None and case.scenario.layout != "contiguous"
        size = case.size * (3 if breach.rule == "runs" else 1)
        return _shows_little(breach), noisy, breach.rule == "dtype", size

    return min(found, key=effort)


def _shows_little(breach: Breach) -> bool:
    """With sizes of 1, a wrong shape can hold just the right numbers, and its cause is hidden."""
    pairs = zip(breach.attempt.results or (), breach.attempt.case.expected)
    return breach.rule == "shape" and all(equal(a.flatten(), b.flatten()) for a, b in pairs)


def _shrunk(function: Function, breach: Breach) -> Breach:
    if breach.attempt.case.size <= READABLE:
        return breach
    for case in smaller_cases(breach.attempt.case):
        for smaller in breaches(attempt(function, case)):
            if smaller.rule == breach.rule and _shows_little(smaller) <= _shows_little(breach):
                return smaller
    return breach


def _failure(
    function: Function, breach: Breach, broken: tuple[RuleName, ...], kept: tuple[RuleName, ...]
) -> Verdict:
    name, printed = breach.attempt.case.exercise.name, breach.attempt.printed
    called = getattr(function, "__name__", "")
    case = evidence(breach, called if called.isidentifier() else name)
    return Verdict(name, "failed", breach.message, breach.mistake, broken, kept, case, printed)
