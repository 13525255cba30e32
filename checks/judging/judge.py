"""Put an answer through every rule and sum up."""

from dataclasses import replace
from typing import get_args

from checks.judging.attempt import ENDLESS, Answer, Attempt, Breach, Halted
from checks.judging.breaches import breaches
from checks.judging.debugging import without_showing
from checks.judging.devices import device_breach, on_the_real_gpu, wait_breach
from checks.judging.diagnosis import diagnose
from checks.judging.evidence import evidence
from checks.judging.exercise import Exercise, Function
from checks.judging.gradients import gradient_breach
from checks.judging.loops import banned_breach, loop_breach
from checks.judging.simulation import simulated_verdict
from checks.judging.suite import Suite
from checks.judging.verdict import NOT_STARTED, FailingCase, RuleName, Verdict
from checks.observing.observation import Description, Failure, Runner
from checks.observing.runner import LocalRunner
from checks.running.isolation import known_state
from checks.running.tensors import equal, tensors_in

RULES: tuple[RuleName, ...] = get_args(RuleName)
RESULT_RULES = RULES[:4]
# A failing case with more elements than this is hard to read, so a smaller one is looked for.
READABLE = 40
#: Which of two equal values these put first is left open.
TIE_BREAKERS = {"topk", "sort", "argsort", "kthvalue", "median", "mode"}


def judge_here(exercise: Exercise, function: Function, seed: int) -> Verdict:
    """Judge a function in this process, as a notebook does."""
    with known_state(seed):
        return judge(Suite(exercise, seed), LocalRunner(function), gpu=True)


def judge(suite: Suite, runner: Runner, gpu: bool = False, brief: bool = False) -> Verdict:
    """With `gpu`, a real one is used too. A `brief` verdict has its rules, and no diagnosis."""
    exercise, answer = suite.exercise, Answer(runner)
    about = runner.describe(len(exercise.parameters), exercise.keywords)
    if about.borrowed:
        return _borrowed(exercise, about.borrowed)
    if problem := _signature_problem(exercise, about):
        return Verdict(exercise.name, "failed", problem, "wrong_signature", ("runs",))
    try:
        if exercise.simulation:
            return simulated_verdict(suite, answer)
        return _verdict(suite, answer, about, gpu, brief)
    except Halted as halted:
        return _halted(halted.attempt, about)


def _signature_problem(exercise: Exercise, about: Description) -> str:
    if kind := about.not_a_function:
        return f"`{exercise.name}` is a {kind} and not a function. Run the cell that defines it."
    if about.signature:
        return (
            f"Your function takes `{about.signature}`, and it is called as `{exercise.signature}`."
        )
    return ""


def _borrowed(exercise: Exercise, name: str) -> Verdict:
    message = (
        f"Your answer uses `{name}`, from the course's own `checks.lessons`. That earns nothing, "
        "here or in marking. Write the indexing yourself."
    )
    return Verdict(exercise.name, "failed", message, "borrowed_code", ("allowed calls",))


def _not_started(exercise: Exercise, failure: Failure, about: Description) -> Verdict:
    message = NOT_STARTED
    if about.name and failure.function != about.name:
        stub = failure.function
        message = f"Your function calls `{stub}`, which is not started. Finish that one first."
    return Verdict(exercise.name, "not started", message)


def _halted(made: Attempt, about: Description) -> Verdict:
    exercise, failure = made.case.exercise, made.failure
    assert failure
    if failure.kind == "borrowed":
        return _borrowed(exercise, failure.text)
    if failure.kind == "stub":
        return _not_started(exercise, failure, about)
    breach = Breach("runs", made, f"Your function raised {failure.text}")
    if failure.kind == "endless":
        breach = replace(breach, message=ENDLESS, mistake="endless_loop")
    if not exercise.simulation and not (made.case.scenario and made.case.scenario.growing):
        return _failure(about, breach, ("runs",), ())
    case = FailingCase({}, line=failure.line, mishap=failure.kind)
    found = breach.message, breach.mistake
    return Verdict(exercise.name, "failed", *found, ("runs",), (), case, made.seen.printed)


def _verdict(suite: Suite, answer: Answer, about: Description, gpu: bool, brief: bool) -> Verdict:
    exercise, attempts = suite.exercise, _fair_attempts(suite, answer)
    if (first := attempts[0].failure) and all(
        made.failure and made.failure.kind == "stub" for made in attempts
    ):
        return _not_started(exercise, first, about)

    found = [breach for made in attempts for breach in breaches(made)]
    if any(breach.rule in RESULT_RULES[:3] for breach in found):
        tested = _tested_despite(found)
    else:
        tested = _rules_of(suite)
        found += _deeper_breaches(suite, answer)
    trouble = ""
    if not found and gpu and exercise.device:
        found, trouble = on_the_real_gpu(answer, suite.chosen)
    broken = tuple(rule for rule in RULES if any(breach.rule == rule for breach in found))
    kept = tuple(rule for rule in tested if rule not in broken)
    if not broken:
        message = f"It agrees with the loop definition on all {len(attempts)} cases."
        if exercise.stored:
            message = f"It agrees with the {len(attempts)} examples. Marking tries many more cases."
        return Verdict(exercise.name, "passed", f"{message} {trouble}".strip(), kept=kept)

    if brief or broken[0] not in RESULT_RULES:
        return _failure(about, _smallest([b for b in found if b.rule == broken[0]]), broken, kept)
    breach = _shrunk(suite, answer, _clearest([b for b in found if b.rule in RESULT_RULES]))
    diagnosis = diagnose(answer, attempts)
    if diagnosis and not diagnosis.adds:
        breach = replace(breach, message=diagnosis.text, mistake=diagnosis.name)
    else:
        name, added = (diagnosis.name, diagnosis.text) if diagnosis else (None, "")
        cause = "" if name else _cause_of_error(answer, breach.attempt)
        stop = "" if breach.message.endswith((".", "?")) else "."
        message = " ".join(filter(None, [breach.message + stop, cause, added]))
        breach = replace(breach, message=message, mistake=name or breach.mistake)
    return _failure(about, breach, (breach.rule, *(r for r in broken if r != breach.rule)), kept)


def _fair_attempts(suite: Suite, answer: Answer) -> list[Attempt]:
    """One for each case, less those with ties if the answer ranks and the loop is not vetted."""
    attempts = answer.on(suite.cases)
    tied = [a for a in attempts if a.case.scenario and a.case.scenario.values == "ties"]
    if not suite.exercise.vetted and any(map(breaches, tied)):
        if TIE_BREAKERS.intersection(answer.once(tied[0].case, "steps").seen.called):
            return [made for made in attempts if made not in tied]
    return attempts


def _cause_of_error(answer: Answer, made: Attempt) -> str:
    """What `explain` would say. Its fix is left out, since that is the learner's job."""
    return " ".join(answer.once(made.case, "causes").seen.causes) if made.failure else ""


def _rules_of(suite: Suite) -> tuple[RuleName, ...]:
    exercise = suite.exercise
    asked = {
        "allowed calls": bool(exercise.banned) or not exercise.may_wait,
        "no loops": exercise.inputs is not None,
        "inputs unchanged": exercise.in_place or not exercise.may_change,
        "in place": exercise.in_place,
        "view": exercise.memory == "view",
        "new memory": exercise.memory == "new",
        "gradient": bool(suite.gradients) or (exercise.vetted and exercise.gradient),
        "device": exercise.device,
    }
    return tuple(rule for rule in RULES if asked.get(rule, True))


def _tested_despite(found: list[Breach]) -> tuple[RuleName, ...]:
    """An error hides the shape, and a wrong shape hides the values."""
    broken = {breach.rule for breach in found}
    if "runs" in broken:
        return ()
    return ("runs",) if "shape" in broken else RESULT_RULES


def _deeper_breaches(suite: Suite, answer: Answer) -> list[Breach]:
    """The rules that need runs of their own, and mean something only once the values are right."""
    exercise, cases = suite.exercise, sorted(suite.cases, key=lambda case: case.size)
    found = [
        banned_breach(answer, cases) if exercise.banned else None,
        None if exercise.may_wait else wait_breach(answer, cases),
        loop_breach(answer, suite),
        gradient_breach(answer, suite),
        device_breach(answer, suite.chosen) if exercise.device else None,
    ]
    if any(found) and not answer.edit and (edit := without_showing(answer.runner.source().text)):
        # `print(x.tolist())` is a loop and a wait, and no part of the answer.
        quiet = replace(answer, edit=edit)
        if not any(b.rule in RESULT_RULES[:3] for a in quiet.on(cases) for b in breaches(a)):
            return _deeper_breaches(suite, quiet)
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


def _shrunk(suite: Suite, answer: Answer, breach: Breach) -> Breach:
    if breach.attempt.case.size <= READABLE:
        return breach
    for case in suite.smaller_than(breach.attempt.case):
        for smaller in breaches(answer.once(case)):
            if smaller.rule == breach.rule and _shows_little(smaller) <= _shows_little(breach):
                return smaller
    return breach


def _failure(
    about: Description, breach: Breach, broken: tuple[RuleName, ...], kept: tuple[RuleName, ...]
) -> Verdict:
    name, printed = breach.attempt.case.exercise.name, breach.attempt.seen.printed
    case = evidence(breach, about.name if about.name.isidentifier() else name)
    return Verdict(name, "failed", breach.message, breach.mistake, broken, kept, case, printed)
