"""Put an answer through every rule and sum up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from checks.judging.attempt import ENDLESS, Answer, Attempt, Halted, Violation
from checks.judging.devices import on_the_real_gpu
from checks.judging.diagnosis import diagnose
from checks.judging.evidence import evidence
from checks.judging.exercise import Exercise, Function
from checks.judging.message_filter import sentences, true_of
from checks.judging.repair_search import MAX_EDITS, Finding, search
from checks.judging.simulation import simulated_verdict
from checks.judging.suite import Suite
from checks.judging.trial import RESULT_RULES, RULES, hides_the_rest, trial
from checks.judging.verdict import NOT_STARTED, FailingCase, RuleName, Verdict
from checks.judging.violations import violations
from checks.runner.local import LocalRunner
from checks.runner.protocol import Description, Failure, Runner, RunnerLost
from checks.runtime.isolation import known_state
from checks.runtime.tensors import equal, tensors_in

# A failing case with more elements than this is hard to read, so a smaller one is looked for.
READABLE = 40
#: A fault in the explaining must not cost the verdict. The tests turn this off.
FORGIVING = True


def judge_here(exercise: Exercise, function: Function, seed: int) -> Verdict:
    """Judge a function in this process, as a notebook does."""
    with known_state(seed):
        return judge(Suite(exercise, seed), LocalRunner(function), gpu=True)


def judge(
    suite: Suite, runner: Runner, gpu: bool = False, brief: bool = False, edits: int = MAX_EDITS
) -> Verdict:
    """With `gpu`, a real one is used too. A `brief` verdict has its rules, and no diagnosis.

    The search for a culprit tries at most `edits` versions of the answer.
    """
    exercise, answer = suite.exercise, Answer(runner)
    about = runner.describe(len(exercise.parameters), exercise.keywords)
    if about.borrowed:
        return _borrowed(exercise, about.borrowed)
    if problem := _signature_problem(exercise, about):
        return Verdict(exercise.name, "failed", problem, "wrong_signature", ("runs",))
    try:
        if exercise.simulation:
            verdict, found = simulated_verdict(suite, answer), list[Violation]()
        else:
            verdict, found = _verdict(suite, answer, about, gpu, brief)
    except Halted as halted:
        return _halted(halted.attempt, about)
    # An answer with no parameters is data, and no expression in it is at fault.
    if verdict.status == "failed" and not brief and exercise.parameters:
        with _forgiven():
            if finding := None if exercise.stored else search(suite, answer, found, edits):
                return _pointing(verdict, finding)
            if advice := found and true_of(found[0].advice, runner.source().text):
                return replace(verdict, message=f"{_ended(verdict.message)} {advice}")
    return verdict


@contextmanager
def _forgiven() -> Iterator[None]:
    try:
        yield
    except (Halted, RunnerLost):
        pass
    except Exception:
        if not FORGIVING:
            raise


def _pointing(verdict: Verdict, finding: Finding) -> Verdict:
    return replace(
        verdict,
        message=f"{_ended(verdict.message)} {finding.sentence}",
        mistake=verdict.mistake or finding.mistake,
        culprit=finding.culprit,
        repair=finding.repair,
    )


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
        f"Your answer uses `{name.rpartition('.')[2]}`, from the course's own "
        "`checks.lessons`. That earns nothing, here or in marking. Write the indexing yourself."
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
    violation = Violation("runs", made, f"Your function raised {failure.text}")
    if failure.kind == "endless":
        violation = replace(violation, message=ENDLESS, mistake="endless_loop")
    if not exercise.simulation and not (made.case.scenario and made.case.scenario.growing):
        return _failure(about, violation, ("runs",), ())
    case = FailingCase({}, line=failure.line, failure_kind=failure.kind)
    found = violation.message, violation.mistake
    return Verdict(exercise.name, "failed", *found, ("runs",), (), case, made.seen.printed)


def _verdict(
    suite: Suite, answer: Answer, about: Description, gpu: bool, brief: bool
) -> tuple[Verdict, list[Violation]]:
    """Also gives the violations, starting with the one that is shown."""
    exercise, (attempts, found) = suite.exercise, trial(suite, answer)
    if (first := attempts[0].failure) and all(
        made.failure and made.failure.kind == "stub" for made in attempts
    ):
        return _not_started(exercise, first, about), []

    tested = _tested_despite(found) if hides_the_rest(found) else _rules_of(suite)
    trouble = ""
    if not found and gpu and exercise.device:
        found, trouble = on_the_real_gpu(answer, suite.chosen)
    broken = tuple(rule for rule in RULES if any(violation.rule == rule for violation in found))
    kept = tuple(rule for rule in tested if rule not in broken)
    if not broken:
        message = f"It agrees with the loop definition on all {len(attempts)} cases."
        if len(attempts) < len(suite.cases):
            message += " Those with ties were left out, since sorting may order them either way."
        if exercise.stored:
            message = f"It agrees with the {len(attempts)} examples. Marking tries many more cases."
        return Verdict(exercise.name, "passed", f"{message} {trouble}".strip(), kept=kept), []

    violation = _smallest([each for each in found if each.rule == broken[0]])
    if not brief and broken[0] in RESULT_RULES:
        with _forgiven():
            violation = _shrunk(
                suite, answer, _clearest([b for b in found if b.rule in RESULT_RULES])
            )
            violation = _explained(answer, violation, attempts)
    broken = (violation.rule, *(rule for rule in broken if rule != violation.rule))
    return _failure(about, violation, broken, kept), [violation, *found]


def _explained(answer: Answer, violation: Violation, attempts: list[Attempt]) -> Violation:
    diagnosis = diagnose(answer, violation, attempts)
    if diagnosis is None:
        return violation
    message = f"{_ended(violation.message)} {diagnosis.text}".strip()
    if not diagnosis.adds:
        # A declared mistake was written with no answer in view. Its first sentence is its symptom.
        first, *rest = sentences(diagnosis.text)
        message = f"{first} {true_of(' '.join(rest), answer.runner.source().text)}".strip()
    mistake, advice = diagnosis.name or violation.mistake, diagnosis.advice or violation.advice
    return replace(violation, message=message, mistake=mistake, advice=advice)


def _ended(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _rules_of(suite: Suite) -> tuple[RuleName, ...]:
    exercise = suite.exercise
    asked = {
        "allowed calls": bool(exercise.banned) or not exercise.may_wait,
        "no loops": bool(suite.size_names),
        "inputs unchanged": exercise.in_place or not exercise.may_change,
        "in place": exercise.in_place,
        "view": exercise.memory == "view",
        "new memory": exercise.memory == "new",
        "gradient": bool(suite.gradients) or (exercise.vetted and exercise.gradient),
        "device": exercise.device,
    }
    return tuple(rule for rule in RULES if asked.get(rule, True))


def _tested_despite(found: list[Violation]) -> tuple[RuleName, ...]:
    """An error hides the shape, and a wrong shape hides the values."""
    broken = {violation.rule for violation in found}
    if "runs" in broken:
        return ()
    return ("runs",) if "shape" in broken else RESULT_RULES


def _smallest(found: list[Violation]) -> Violation:
    return min(found, key=lambda violation: violation.attempt.case.size)


def _clearest(found: list[Violation]) -> Violation:
    """The smallest case, preferring wrong results to errors, and easy numbers to noise."""

    def effort(violation: Violation) -> tuple[bool, bool, bool, int]:
        case = violation.attempt.case
        noisy = case.scenario is not None and case.scenario.values != "counting"
        noisy |= any((tensor.double().abs() > 1e6).any() for tensor in tensors_in(case.arguments))
        noisy |= case.scenario is not None and case.scenario.layout != "contiguous"
        size = case.size * (3 if violation.rule == "runs" else 1)
        return _shows_little(violation), noisy, violation.rule == "dtype", size

    return min(found, key=effort)


def _shows_little(violation: Violation) -> bool:
    """With sizes of 1, a wrong shape can hold just the right numbers, and its cause is hidden."""
    pairs = zip(violation.attempt.results or (), violation.attempt.case.expected)
    return violation.rule == "shape" and all(equal(a.flatten(), b.flatten()) for a, b in pairs)


def _shrunk(suite: Suite, answer: Answer, violation: Violation) -> Violation:
    if violation.attempt.case.size <= READABLE or violation.attempt.case.scenario is None:
        return violation
    for case in suite.small(violation.attempt.case.scenario):
        if case.size >= violation.attempt.case.size:
            break
        for smaller in violations(answer.once(case)):
            if smaller.rule == violation.rule and _shows_little(smaller) <= _shows_little(
                violation
            ):
                return smaller
    return violation


def _failure(
    about: Description,
    violation: Violation,
    broken: tuple[RuleName, ...],
    kept: tuple[RuleName, ...],
) -> Verdict:
    name, printed = violation.attempt.case.exercise.name, violation.attempt.seen.printed
    case = evidence(violation, about.name if about.name.isidentifier() else name)
    return Verdict(
        name, "failed", violation.message, violation.mistake, broken, kept, case, printed
    )
