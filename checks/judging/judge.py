"""Test an answer against every rule, and sum up the outcome as a `Verdict`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from checks.judging.attempt import ENDLESS_LOOP_MESSAGE, Answer, Attempt, Halted, Violation
from checks.judging.devices import check_on_real_gpu
from checks.judging.diagnosis import diagnose
from checks.judging.evidence import clearest_violation, failing_case, shrink_violation
from checks.judging.exercise import Exercise, Function
from checks.judging.message_filter import drop_irrelevant_sentences, split_sentences
from checks.judging.repair_search import MAX_EDITS, find_culprit
from checks.judging.simulation import simulated_verdict
from checks.judging.suite import Suite
from checks.judging.trial import TRIAL_RULES, rules_tested, run_trial
from checks.judging.verdict import FailingCase, RuleName, Verdict
from checks.judging.violations import RESULT_RULES
from checks.runner.local import LocalRunner
from checks.runner.protocol import Description, Failure, Runner, RunnerLost
from checks.runtime.isolation import standard_torch_state

NOT_STARTED_MESSAGE = (
    "Replace `raise NotImplementedError` with your answer, and run both cells again."
)
#: Whether to ignore a bug of ours in the diagnosis or the repair search, so that the learner still
#: gets a verdict. The tests turn this off.
IGNORE_INTERNAL_ERRORS = True


def judge_here(exercise: Exercise, function: Function, seed: int) -> Verdict:
    """Judge a function in this process, as a notebook does."""
    with standard_torch_state(seed):
        return judge(Suite(exercise, seed), LocalRunner(function), use_gpu=True)


def judge(
    suite: Suite,
    runner: Runner,
    use_gpu: bool = False,
    brief: bool = False,
    max_edits: int = MAX_EDITS,
) -> Verdict:
    """Judge the answer that `runner` holds.

    With `use_gpu`, an answer that passes is also run on a real GPU, if there is one. A `brief`
    verdict lists the rules, and has no diagnosis. The repair search tries at most `max_edits`
    edits.
    """
    exercise = suite.exercise
    description = runner.describe(len(exercise.parameters), exercise.keywords)
    if description.borrowed:
        return _borrowed_verdict(exercise, description.borrowed)
    if problem := _signature_problem(exercise, description):
        return Verdict(exercise.name, "failed", problem, "wrong_signature", broken=("runs",))
    answer = Answer(runner)
    found: list[Violation] = []
    try:
        if exercise.simulation:
            verdict = simulated_verdict(suite, answer)
        else:
            verdict, found = _judge_on_cases(suite, answer, description, use_gpu, brief)
    except Halted as halted:
        return _halted_verdict(halted.attempt, description)
    # An answer with no parameters only returns data, so none of its expressions is the culprit.
    if verdict.status == "failed" and not brief and exercise.parameters:
        with _optional_step():
            verdict = _add_culprit_or_advice(verdict, suite, answer, found, max_edits)
    return verdict


def _judge_on_cases(
    suite: Suite, answer: Answer, description: Description, use_gpu: bool, brief: bool
) -> tuple[Verdict, list[Violation]]:
    """Return the verdict, and the violations, starting with the one that the verdict shows."""
    attempts, found = run_trial(suite, answer)
    is_stub = all(attempt.observation.failed_with("stub") for attempt in attempts)
    if is_stub and attempts[0].failure:
        return _not_started_verdict(suite.exercise, attempts[0].failure, description), []

    tested = rules_tested(suite, found)
    gpu_trouble = ""
    if not found and use_gpu and suite.exercise.device:
        report = check_on_real_gpu(answer, suite.key_cases)
        found = [report.violation] if report.violation else []
        gpu_trouble = report.trouble
    if not found:
        message = f"{_passed_message(suite, len(attempts))} {gpu_trouble}".strip()
        return Verdict(suite.exercise.name, "passed", message, kept=tested), []

    violated = {violation.rule for violation in found}
    broken = [rule for rule in TRIAL_RULES if rule in violated]
    kept = tuple(rule for rule in tested if rule not in violated)
    most_basic = [violation for violation in found if violation.rule == broken[0]]
    shown = min(most_basic, key=lambda violation: violation.attempt.case.size)
    if not brief and broken[0] in RESULT_RULES:
        with _optional_step():
            about_result = [violation for violation in found if violation.rule in RESULT_RULES]
            shown = shrink_violation(suite, answer, clearest_violation(about_result))
            shown = _add_diagnosis(answer, shown, attempts)
    shown_rule_first = (shown.rule, *(rule for rule in broken if rule != shown.rule))
    return _failed_verdict(description, shown, shown_rule_first, kept), [shown, *found]


@contextmanager
def _optional_step() -> Iterator[None]:
    """Ignore an error in a block that only adds detail to a verdict which is already known."""
    try:
        yield
    except (Halted, RunnerLost):
        pass
    except Exception:
        if not IGNORE_INTERNAL_ERRORS:
            raise


def _add_diagnosis(answer: Answer, violation: Violation, attempts: list[Attempt]) -> Violation:
    diagnosis = diagnose(answer, violation, attempts)
    if diagnosis is None:
        return violation
    if diagnosis.extends_message:
        message = _append_sentence(violation.message, diagnosis.text)
    else:
        # The first sentence of a declared mistake describes the symptom, so it is true of this
        # answer. A later sentence may blame a call that the answer does not make, and is then
        # dropped.
        symptom, *others = split_sentences(diagnosis.text)
        message = (
            f"{symptom} {drop_irrelevant_sentences(' '.join(others), answer.runner.source().text)}"
        )
    return replace(
        violation,
        message=message.strip(),
        mistake=diagnosis.name or violation.mistake,
        advice=diagnosis.advice or violation.advice,
    )


def _add_culprit_or_advice(
    verdict: Verdict, suite: Suite, answer: Answer, found: list[Violation], max_edits: int
) -> Verdict:
    """Point at the wrong expression. If none is found, add the shown violation's advice."""
    located = None if suite.exercise.stored else find_culprit(suite, answer, found, max_edits)
    if located:
        return replace(
            verdict,
            message=_append_sentence(verdict.message, located.sentence),
            mistake=verdict.mistake or located.mistake,
            culprit=located.culprit,
            repair=located.repaired_source,
        )
    advice = (
        drop_irrelevant_sentences(found[0].advice, answer.runner.source().text) if found else ""
    )
    if advice:
        return replace(verdict, message=_append_sentence(verdict.message, advice))
    return verdict


def _append_sentence(text: str, sentence: str) -> str:
    full_stop = "" if text.endswith((".", "?")) else "."
    return f"{text}{full_stop} {sentence}"


def _signature_problem(exercise: Exercise, description: Description) -> str:
    """Return a sentence if the answer cannot be called as the exercise calls it, or else ""."""
    if description.non_callable_type:
        return (
            f"`{exercise.name}` is a {description.non_callable_type} and not a function. "
            "Run the cell that defines it."
        )
    if description.wrong_signature:
        return (
            f"Your function takes `{description.wrong_signature}`, and it is called as "
            f"`{exercise.signature}`."
        )
    return ""


def _passed_message(suite: Suite, case_count: int) -> str:
    if suite.exercise.stored:
        return f"It agrees with the {case_count} examples. Marking tries many more cases."
    message = f"It agrees with the loop definition on all {case_count} cases."
    if case_count < len(suite.cases):
        message += " Those with ties were left out, since sorting may order them either way."
    return message


def _borrowed_verdict(exercise: Exercise, borrowed_name: str) -> Verdict:
    message = (
        f"Your answer uses `{borrowed_name.rpartition('.')[2]}`, from the course's own "
        "`checks.lessons`. That earns nothing, here or in marking. Write the indexing yourself."
    )
    return Verdict(exercise.name, "failed", message, "borrowed_code", broken=("allowed calls",))


def _not_started_verdict(exercise: Exercise, failure: Failure, description: Description) -> Verdict:
    message = NOT_STARTED_MESSAGE
    if description.name and failure.function != description.name:
        stub = failure.function
        message = f"Your function calls `{stub}`, which is not started. Finish that one first."
    return Verdict(exercise.name, "not started", message)


def _halted_verdict(attempt: Attempt, description: Description) -> Verdict:
    exercise = attempt.case.exercise
    failure = attempt.failure
    assert failure
    if failure.kind == "borrowed":
        return _borrowed_verdict(exercise, failure.text)
    if failure.kind == "stub":
        return _not_started_verdict(exercise, failure, description)
    if failure.kind == "endless":
        violation = Violation("runs", attempt, ENDLESS_LOOP_MESSAGE, "endless_loop")
    else:
        violation = Violation("runs", attempt, f"Your function raised {failure.text}")
    # No inputs are shown for an exercise such as `time_call`, which a simulation judges. Nor are
    # they for the larger cases that look for a Python loop, which have no expected result.
    scenario = attempt.case.scenario
    if exercise.simulation or (scenario and scenario.growing):
        return Verdict(
            exercise.name,
            "failed",
            violation.message,
            violation.mistake,
            broken=("runs",),
            case=FailingCase({}, line=failure.line, failure_kind=failure.kind),
            printed=attempt.observation.printed,
        )
    return _failed_verdict(description, violation, broken=("runs",), kept=())


def _failed_verdict(
    description: Description,
    violation: Violation,
    broken: tuple[RuleName, ...],
    kept: tuple[RuleName, ...],
) -> Verdict:
    exercise_name = violation.attempt.case.exercise.name
    answer_name = description.name if description.name.isidentifier() else exercise_name
    return Verdict(
        exercise_name,
        "failed",
        violation.message,
        violation.mistake,
        broken=broken,
        kept=kept,
        case=failing_case(violation, answer_name),
        printed=violation.attempt.observation.printed,
    )
