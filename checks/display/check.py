"""`check` shows the verdict on a learner's answer, and `hint` shows the next hint."""

import os
import sys
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from checks.catalog import built_in, verify
from checks.display.card import STATUS_LABELS, verdict_html, verdict_text
from checks.display.markup import render
from checks.display.output import OneLineError, notebook_shell, publish
from checks.display.raises import INSIDE_RAISES
from checks.judging.exercise import Exercise, Function
from checks.judging.verdict import RuleName, Verdict

#: How similar, from 0 to 1, a function's name must be for `check` to suggest it as a misspelling.
MIN_SUGGESTED_NAME_SIMILARITY = 0.7

#: Hints for an answer that has the right values, but breaks another rule. The exercise's own hints
#: are about getting the right values, so they would not help this learner.
RULE_HINTS: dict[RuleName, str] = {
    "dtype": "Which line creates or converts a tensor? Which dtype does that tensor get?",
    "allowed calls": "What does the banned function compute? Compute it with other functions.",
    "no loops": "Which values change from one iteration of your loop to the next? Put them all in "
    "one tensor, and use that tensor in one operation.",
    "inputs unchanged": "Which line changes a tensor in place? Is that tensor an argument, or a "
    "view of one? If so, call `clone()` first, and change the copy.",
    "in place": "Change the first argument itself, and then return that same tensor.",
    "view": "Basic indexing (integers, slices, `None` and `...`) returns a view. Which of your "
    "operations makes a copy?",
    "new memory": "Can your function ever return an argument, or a view of an argument?",
    "gradient": "Follow the data from the argument to the result. Which operation takes it out of "
    "the computation graph?",
    "device": "Which tensors do you create, for example with `torch.zeros` or `torch.arange`? Each "
    "one must be on the same device as the data.",
}

# What has happened so far in this process, by the name of the exercise.
_last_verdicts: dict[str, Verdict] = {}
_hints_given: Counter[str] = Counter()
_rule_hints_given: set[tuple[str, RuleName]] = set()


class NotYet(OneLineError):
    """The answer is wrong. The card that was shown just before says why."""


@dataclass(frozen=True)
class HintCard:
    """The contents of the card that `hint` shows."""

    title: str
    lines: list[str]
    code: str = ""


def check(name: str | Exercise | Function, fn: Function | None = None) -> None:
    """Judge the caller's function of that name, or `fn`, and show the verdict.

    A wrong answer raises an `AssertionError`. An exercise that is not started raises one only
    under nbgrader, or with `CHECKS_STRICT=1`.
    """
    if isinstance(fn, Exercise) and callable(name) and not isinstance(name, Exercise):
        raise TypeError("The exercise comes first, and then your function.")
    exercise = _find_exercise(name)
    caller = sys._getframe(1)
    namespace = {**caller.f_globals, **caller.f_locals}
    if fn is None and callable(name) and name is not exercise:
        # The call is `check(last_column)`, so the first argument is the answer itself.
        fn = name
    if fn is None and namespace.get(exercise.name) is exercise and not exercise.vetted:
        # The user declared this exercise, so the variable of its name holds no answer.
        raise TypeError(
            f"`{exercise.name}` is the exercise itself here. Give your answer too: "
            f"check({exercise.name}, my_function)."
        )
    if fn is None and exercise.name not in namespace:
        verdict = _undefined_function_verdict(exercise.name, namespace)
        warning = ""
    else:
        answer = namespace[exercise.name] if fn is None else fn
        verdict = verify(exercise, answer)
        warning = _randomness_warning(answer, caller.f_globals)

    if not INSIDE_RAISES.get():
        _last_verdicts[exercise.name] = verdict
    html = verdict_html(verdict, exercise.hints, warning)
    publish(verdict_text(verdict, warning), {"text/html": html})
    strict = os.environ.get("CHECKS_STRICT") == "1" or "NBGRADER_EXECUTION" in os.environ
    if verdict.status == "failed" or (strict and not verdict.passed):
        raise NotYet(f"{exercise.name}: {STATUS_LABELS[verdict.status]}.", verdict.message)


def hint(name: str | Exercise | Function) -> None:
    """Show the next hint for an exercise. Which hint that is depends on the last `check`."""
    exercise = _find_exercise(name)
    verdict = _last_verdicts.get(exercise.name)
    card = _take_next_hint(exercise, verdict)
    lines = card.lines
    if verdict is not None and verdict.broken:
        lines = [f"Your last try: {verdict.message}", *lines]
    text = "\n".join([card.title, *lines, card.code]).rstrip()
    publish(text, {"text/html": render("hint", title=card.title, lines=lines, code=card.code)})


def _randomness_warning(answer: Function, namespace: dict[str, Any]) -> str:
    history = getattr(notebook_shell(), "history_manager", None)
    if history is None:
        return ""
    # This imports IPython, which a script does not need.
    from checks.display.random_variables import random_variable_warning

    return random_variable_warning(answer, history.input_hist_raw, namespace)


def _find_exercise(name: str | Exercise | Function) -> Exercise:
    """Look up an exercise. A function stands for the exercise that has the same name."""
    if callable(name) and not isinstance(name, Exercise):
        name = getattr(name, "__name__", repr(name))
    return built_in().exercise(name)


def _undefined_function_verdict(name: str, namespace: dict[str, Any]) -> Verdict:
    other_functions = [
        key
        for key, value in namespace.items()
        if callable(value) and key not in built_in().exercises
    ]
    similar = get_close_matches(name, other_functions, n=1, cutoff=MIN_SUGGESTED_NAME_SIMILARITY)
    if similar:
        advice = f"There is a `{similar[0]}`: is that a misspelling?"
    else:
        advice = "Run its cell first."
    message = f"No function called `{name}` is defined. {advice}"
    return Verdict(name, "failed", message, mistake="undefined", broken=("runs",))


def _take_next_hint(exercise: Exercise, verdict: Verdict | None) -> HintCard:
    """Return the next hint, and record that it was given.

    A hint about the broken rule comes first, then the exercise's own hints, and last the fix.
    """
    name = exercise.name
    hints = exercise.hints
    if verdict is not None and verdict.broken:
        rule = verdict.broken[0]
        if rule in RULE_HINTS and (name, rule) not in _rule_hints_given:
            _rule_hints_given.add((name, rule))
            return HintCard(f"Hint for `{name}`", [RULE_HINTS[rule]])

    fixed_code = verdict.repair if verdict is not None else None
    if fixed_code and _hints_given[name] >= len(hints):
        introduction = "With a small change, your function passes:"
        return HintCard(f"The last hint for `{name}`", [introduction], fixed_code)
    if not hints:
        advice = "Compute the smallest failing case by hand, and compare it with your result."
        return HintCard(f"`{name}` has no written hints", [advice])

    count = min(_hints_given[name] + 1, len(hints))
    _hints_given[name] = count
    # Running the cell again replaces its output, so the earlier hints are shown again.
    lines = [f"{number}. {text}" for number, text in enumerate(hints[:count], 1)]
    if fixed_code and count == len(hints):
        lines.append("Ask for one more hint to see your own function with a fix.")
    return HintCard(f"Hint {count} of {len(hints)} for `{name}`", lines)
