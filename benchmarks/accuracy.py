"""The checker on model-written answers that it was not tuned to.

`--messages` prints each wrong answer's message and repair, for labelling. The labels are in
`tests/unseen/labels.json`, each with a digest of the text that was read. A message's label is the
first of these that applies:

- "false": some statement in it is untrue of the answer.
- "misleading": it is true, but it would send a learner to change correct code.
- "named": it tells the learner what the bug is, or what one of two bugs is.
- "no cause": it gives only evidence.

A repair is "harmful" if it hides the bug or adds a bad habit. Otherwise it is "sound".
"""

import ast
import inspect
import json
import re
import sys
from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter
from zlib import crc32

from checks import Verdict, verify
from checks.catalog import built_in
from checks.judging.verdict import Culprit
from checks.runner.local import LocalRunner
from tests.bank import ANSWERS, Answer

LABELS = Path(__file__).parents[1] / "tests/unseen/labels.json"
#: The files of answers in `tests/unseen/`.
UNSEEN_MODULES = ("early_lessons", "late_lessons")
#: This lesson's answers are longer than the others', so it also gets figures of its own.
SEPARATE_LESSON = "09_language_models"
Verdicts = dict[Answer, Verdict]


def normal_form(source: str) -> tuple[str, ...]:
    """A function's body, with its local variables numbered in the order that they are assigned.

    Two functions have the same normal form if they differ only in those variables' names.
    """
    [function] = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    parameters = {parameter.arg for parameter in function.args.args}
    assigned = dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store))
    local_variables = [name for name in assigned if name not in parameters]
    for name in names:
        if name.id in local_variables:
            name.id = f"local {local_variables.index(name.id)}"
    return tuple(ast.dump(statement) for statement in function.body)


def unseen_answers() -> list[Answer]:
    """The answers in `tests/unseen/`, without those that the bank has too."""

    def identity(answer: Answer) -> tuple[str, tuple[str, ...]]:
        return answer.exercise, normal_form(inspect.getsource(answer.function))

    in_the_bank = {identity(answer) for answer in ANSWERS}
    for module in UNSEEN_MODULES:
        import_module(f"tests.unseen.{module}")  # This adds its answers to ANSWERS.
    return [answer for answer in ANSWERS if identity(answer) not in in_the_bank]


def points_at_the_bug(answer: Answer, culprit: Culprit) -> bool:
    """Whether the culprit overlaps a piece of code that the answer's writer marked as the bug.

    White space is ignored, because the formatter may have changed it since the piece was marked.
    """
    before, code, after = map(without_spaces, (culprit.before, culprit.code, culprit.after))
    for piece in map(without_spaces, answer.at):
        start = (before + code + after).find(piece)
        if start >= 0 and start < len(before + code) and len(before) < start + len(piece):
            return True
    return False


def without_spaces(code: str) -> str:
    return "".join(code.split())


def label_key(answer: Answer, text: str) -> str:
    """Name a message or a repair, so that its label stops counting if the text changes."""
    without_line_numbers = re.sub(r"line \d+", "line", text)
    return f"{answer.function.__name__} {crc32(without_line_numbers.encode()):08x}"


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def measure(answers: list[Answer], with_declared_mistakes: bool) -> Verdicts:
    """Print the figures of one run, and return the verdicts on the wrong answers."""
    verdicts: Verdicts = {}
    seconds = []
    for answer in answers:
        exercise = built_in().exercise(answer.exercise)
        if not with_declared_mistakes:
            exercise = replace(exercise, mistakes=())
        start = perf_counter()
        verdicts[answer] = verify(exercise, answer.function)
        if answer.fault:
            seconds.append(perf_counter() - start)

    print(f"With declared mistakes {'on' if with_declared_mistakes else 'off'}:")
    print(f"  a failing check: median {median(seconds):.2f} s, worst {max(seconds):.1f} s")
    print("  All lessons:")
    print_accuracy(verdicts)
    [lesson] = [each for each in built_in().lessons if each.notebook == SEPARATE_LESSON]
    names = lesson.exercises
    print(f"  {SEPARATE_LESSON}:")
    print_accuracy({answer: verdicts[answer] for answer in answers if answer.exercise in names})
    return {answer: verdict for answer, verdict in verdicts.items() if answer.fault}


def print_accuracy(verdicts: Verdicts) -> None:
    wrong = {answer: verdict for answer, verdict in verdicts.items() if answer.fault}
    right = [verdict for answer, verdict in verdicts.items() if not answer.fault]
    rejected = [verdict for verdict in wrong.values() if not verdict.passed]
    accepted = [verdict for verdict in right if verdict.passed]
    hard = [answer for answer in wrong if answer.kind != "one edit"]
    print(f"    wrong answers with a wrong approach or two bugs: {share(len(hard), len(wrong))}")
    print(f"    wrong answers rejected: {share(len(rejected), len(wrong))}")
    print(f"    right answers accepted: {share(len(accepted), len(right))}")

    labels = json.loads(LABELS.read_bytes())
    print_message_figures(wrong, labels)
    print_repair_figures(wrong, labels)

    culprits = {answer: verdict.culprit for answer, verdict in wrong.items() if verdict.culprit}
    correct = [answer for answer, culprit in culprits.items() if points_at_the_bug(answer, culprit)]
    print(f"    correct culprit: {share(len(correct), len(wrong))}")
    print(f"    correct, of the culprits given: {share(len(correct), len(culprits))}")


def print_message_figures(wrong: Verdicts, labels: dict[str, str]) -> None:
    label_of = {
        answer: labels.get(label_key(answer, verdict.message), "unread")
        for answer, verdict in wrong.items()
    }
    counts = Counter(label_of.values())
    only_a_value = [
        answer
        for answer, verdict in wrong.items()
        if label_of[answer] == "no cause" and has_needed_value(verdict)
    ]
    print(f"    cause named: {share(counts['named'], len(wrong))}")
    helpful = counts["named"] + len(only_a_value)
    print(f"    cause named, or a value that would have worked: {share(helpful, len(wrong))}")
    print(f"    false: {counts['false']}; true but misleading: {counts['misleading']}")
    print(f"    messages changed since they were labelled: {counts['unread']}")


def has_needed_value(verdict: Verdict) -> bool:
    return verdict.case is not None and any(step.needed is not None for step in verdict.case.steps)


def print_repair_figures(wrong: Verdicts, labels: dict[str, str]) -> None:
    repairs = {answer: verdict.repair for answer, verdict in wrong.items() if verdict.repair}
    counts = Counter(labels.get(label_key(*pair), "unread") for pair in repairs.items())
    print(f"    repaired: {share(len(repairs), len(wrong))}")
    print(f"    harmful repairs: {counts['harmful']}; changed since labelled: {counts['unread']}")


def print_for_labelling(runs: list[Verdicts]) -> None:
    for answer in runs[0]:
        print(f"\n# {answer.exercise}. The bug, as its writer gave it: {answer.fault}")
        print(LocalRunner(answer.function).source().text_with_helpers)
        messages = {label_key(answer, run[answer].message): run[answer].message for run in runs}
        for key, message in messages.items():
            print(f"MESSAGE [{key}] {message}")
        if repair := runs[0][answer].repair:
            print(f"REPAIR [{label_key(answer, repair)}]\n{repair}")


def main() -> None:
    answers = unseen_answers()
    runs = [measure(answers, with_declared_mistakes) for with_declared_mistakes in (True, False)]
    if "--messages" in sys.argv:
        print_for_labelling(runs)


if __name__ == "__main__":
    main()
