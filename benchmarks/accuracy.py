"""The checker on model-written answers that it was not tuned to.

`--messages` prints what each wrong answer is told, for labelling. The labels are in
`tests/unseen/labels.json`, each with a digest of the message that was read.
"""

import ast
import inspect
import json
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
from tests.bank import ANSWERS, Answer

LABELS = Path(__file__).parents[1] / "tests/unseen/labels.json"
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
    import_module("tests.unseen.answers")  # This adds its answers to ANSWERS.
    return [answer for answer in ANSWERS if identity(answer) not in in_the_bank]


def points_at_the_bug(answer: Answer, culprit: Culprit) -> bool:
    """Whether the culprit overlaps a piece of code that the answer's writer marked as the bug."""
    source = culprit.before + culprit.code + culprit.after
    start = len(culprit.before)
    end = start + len(culprit.code)
    for piece in answer.at:
        piece_start = source.find(piece)
        if piece in source and piece_start < end and start < piece_start + len(piece):
            return True
    return False


def label_key(answer: Answer, verdict: Verdict) -> str:
    return f"{answer.function.__name__} {crc32(verdict.message.encode()):08x}"


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def share_repaired(verdicts: list[Verdict]) -> str:
    return share(sum(1 for verdict in verdicts if verdict.repair), len(verdicts))


def measure(answers: list[Answer], with_declared_mistakes: bool) -> Verdicts:
    """Print the figures of one run, and return the verdicts on the wrong answers."""
    on_wrong: Verdicts = {}
    on_right: Verdicts = {}
    seconds = []
    for answer in answers:
        exercise = built_in().exercise(answer.exercise)
        if not with_declared_mistakes:
            exercise = replace(exercise, mistakes=())
        start = perf_counter()
        verdict = verify(exercise, answer.function)
        if answer.fault:
            seconds.append(perf_counter() - start)
            on_wrong[answer] = verdict
        else:
            on_right[answer] = verdict
    print(f"With declared mistakes {'on' if with_declared_mistakes else 'off'}:")
    print_accuracy(on_wrong, on_right)
    print(f"  a failing check: median {median(seconds):.2f} s, worst {max(seconds):.1f} s")
    return on_wrong


def print_accuracy(on_wrong: Verdicts, on_right: Verdicts) -> None:
    rejected = [verdict for verdict in on_wrong.values() if not verdict.passed]
    accepted = [verdict for verdict in on_right.values() if verdict.passed]
    print(f"  wrong answers rejected: {share(len(rejected), len(on_wrong))}")
    print(f"  right answers accepted: {share(len(accepted), len(on_right))}")

    labels = json.loads(LABELS.read_bytes())
    counts = Counter(labels.get(label_key(*pair), "unread") for pair in on_wrong.items())
    print(f"  cause named: {share(counts['named'], len(on_wrong))}")
    print(f"  misleading: {counts['misleading']}; changed since labelled: {counts['unread']}")

    one_edit = [verdict for answer, verdict in on_wrong.items() if answer.kind == "one edit"]
    print(f"  repaired, of one edit: {share_repaired(one_edit)}")
    print(f"  repaired, of all: {share_repaired(list(on_wrong.values()))}")

    culprits = {answer: verdict.culprit for answer, verdict in on_wrong.items() if verdict.culprit}
    correct = [answer for answer, culprit in culprits.items() if points_at_the_bug(answer, culprit)]
    print(f"  culprit right: {share(len(correct), len(culprits))}")


def print_messages(runs: list[Verdicts]) -> None:
    for answer in runs[0]:
        print(f"\n{inspect.getsource(answer.function)}", end="")
        messages = {label_key(answer, run[answer]): run[answer].message for run in runs}
        for key, message in messages.items():
            print(f"[{key}] {message}")


def main() -> None:
    answers = unseen_answers()
    runs = [measure(answers, with_declared_mistakes) for with_declared_mistakes in (True, False)]
    if "--messages" in sys.argv:
        print_messages(runs)


if __name__ == "__main__":
    main()
