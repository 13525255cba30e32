"""`check` and `hint`: a verdict, and the next nudge, shown to the learner."""

import os
import sys
from collections import Counter
from difflib import get_close_matches
from typing import Any

from checks.catalog import built_in, verify
from checks.display.card import STATUS, verdict_html, verdict_text
from checks.display.markup import render
from checks.display.output import OneLineError, publish
from checks.display.raises import DEMONSTRATING
from checks.judging.exercise import Exercise, Function
from checks.judging.verdict import RuleName, Verdict

# With the values right, the exercise's own hints would only repeat what the learner knows.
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

_last: dict[str, Verdict] = {}
_hints_given: Counter[str] = Counter()
_rule_hints_given: set[tuple[str, RuleName]] = set()


class NotYet(OneLineError):
    """The answer is wrong. The card above says how."""


def _exercise(name: str | Exercise | Function) -> Exercise:
    if callable(name) and not isinstance(name, Exercise):
        name = getattr(name, "__name__", repr(name))
    return built_in().exercise(name)


def check(name: str | Exercise | Function, fn: Function | None = None) -> None:
    """Judge the caller's function of that name, or `fn`, and show the verdict.

    A wrong answer raises an `AssertionError`. An exercise that is not started does so only under
    nbgrader or `CHECKS_STRICT=1`.
    """
    if isinstance(fn, Exercise) and callable(name) and not isinstance(name, Exercise):
        raise TypeError("The exercise comes first, and then your function.")
    exercise = _exercise(name)
    caller = sys._getframe(1)
    names = {**caller.f_globals, **caller.f_locals}
    if fn is not None:
        verdict = verify(exercise, fn)
    elif callable(name) and name is not exercise:
        verdict = verify(exercise, name)
    elif names.get(exercise.name) is exercise and not exercise.vetted:
        raise TypeError(
            f"`{exercise.name}` is the exercise itself here. Give your answer too: "
            f"check({exercise.name}, my_function)."
        )
    elif exercise.name in names:
        verdict = verify(exercise, names[exercise.name])
    else:
        verdict = _undefined(exercise.name, names)
    if not DEMONSTRATING.get():
        _last[exercise.name] = verdict
    publish(verdict_text(verdict), {"text/html": verdict_html(verdict, exercise.hints)})
    strict = os.environ.get("CHECKS_STRICT") == "1" or "NBGRADER_EXECUTION" in os.environ
    if verdict.status == "failed" or (strict and not verdict.passed):
        raise NotYet(f"{exercise.name}: {STATUS[verdict.status]}.", verdict.message)


def _undefined(name: str, names: dict[str, Any]) -> Verdict:
    functions = [
        each for each in names if callable(names[each]) and each not in built_in().exercises
    ]
    near = get_close_matches(name, functions, 1, 0.7)
    advice = f"There is a `{near[0]}`: is that a misspelling?" if near else "Run its cell first."
    message = f"No function called `{name}` is defined. {advice}"
    return Verdict(name, "failed", message, "undefined", ("runs",))


def hint(name: str | Exercise | Function) -> None:
    """Show the next hint for an exercise, in the light of its last check."""
    exercise = _exercise(name)
    name, hints, last = exercise.name, exercise.hints, _last.get(exercise.name)
    rule = last.broken[0] if last is not None and last.broken else None
    lines = [f"Your last try: {last.message}"] if last is not None and rule else []
    code = ""
    if rule in RULE_HINTS and (name, rule) not in _rule_hints_given:
        _rule_hints_given.add((name, rule))
        title, lines = f"Hint for `{name}`", [*lines, RULE_HINTS[rule]]
    elif last is not None and last.repair and _hints_given[name] >= len(hints):
        title, code = f"The last hint for `{name}`", last.repair
        lines += ["This is the smallest change found that makes your function pass:"]
    elif not hints:
        title = f"`{name}` has no written hints"
        lines += ["Compute the smallest failing case by hand, and compare it with your result."]
    else:
        number = _hints_given[name] = min(_hints_given[name] + 1, len(hints))
        title = f"Hint {number} of {len(hints)} for `{name}`"
        # Running the cell again replaces its output, so the earlier hints are shown again.
        lines += [f"{place}. {text}" for place, text in enumerate(hints[:number], 1)]
        if last is not None and last.repair and number == len(hints):
            lines += ["Ask for one more hint to see your own function with a fix."]
    html = render("hint", title=title, lines=lines, code=code)
    publish("\n".join([title, *lines, code]).rstrip(), {"text/html": html})
