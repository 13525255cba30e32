"""`tensor-course validate`: find an assignment's faults before a student does."""

from collections.abc import Iterator

import torch

from checks.assignment import place_of
from checks.catalog import Course
from checks.handout.examples import readable_arguments
from checks.handout.own_exercises import handout_source
from checks.judging.exercise import Exercise
from checks.judging.judge import judge
from checks.judging.shapes import FaultyExercise
from checks.judging.suite import Suite
from checks.runner import serialization
from checks.runner.local import LocalRunner
from checks.runtime.frames import error_text
from checks.runtime.isolation import known_state
from checks.runtime.tensors import equal, tensors_in

SEEDS = (0, 1, 2)


def validate(course: Course) -> list[str]:
    """Give some advice, or raise a `ValueError` with a line for each fault."""
    faults, advice = [], []
    for exercise in (each for each in course.exercises.values() if not each.vetted):
        place = place_of(exercise, course)
        try:
            with known_state(0):
                suites = [Suite(exercise, seed) for seed in SEEDS]
                faults += [f"{place}: {each}" for each in _faults(suites[0])]
                advice += [f"{place}: {each}" for each in _advice(suites[0], course)]
        except Exception as error:
            said = error if isinstance(error, FaultyExercise) else error_text(error)
            faults.append(f"{place}: {said}")
    if faults:
        raise ValueError("\n".join(faults))
    handout_source(course)
    advice += [
        f"`{name}` has no line under [points], so it is left out." for name in course.left_out
    ]
    return advice


def _faults(suite: Suite) -> Iterator[str]:
    exercise, cases = suite.exercise, suite.cases
    if not exercise.text:
        yield "It has no docstring, and that is the text which students get."
    try:
        serialization.encoded([case.arguments for case in cases], exactly=True)
    except TypeError as error:
        yield f"Its inputs cannot be sent to a student's process: {error}."
    if exercise.stored:
        return
    parts = list(zip(*(case.expected for case in cases)))
    values = (torch.cat([each.flatten().double() for each in part]) for part in parts)
    if all(equal(v, v[:1].expand_as(v), 1e-5 * float(v[:1].abs().sum())) for v in values) or all(
        equal(each, part[0]) for part in parts for each in part
    ):
        yield "The inputs are too weak: the result never varies, so a constant would pass."
    else:
        for place, name in enumerate(exercise.parameters):
            given = [[*tensors_in(case.arguments[place : place + 1])] for case in cases]
            pairs = zip(given, (case.expected for case in cases))
            if exercise.memory == "any" and all(
                len(a) == len(b) and all(map(equal, a, b)) for a, b in pairs
            ):
                yield f"The inputs are too weak: `return {name}` would pass."
    yield from _mistakes_faults(exercise, suite)


def _mistakes_faults(exercise: Exercise, suite: Suite) -> Iterator[str]:
    for situation in exercise.situations.values():
        for case in suite.cases:
            bool(situation(*case.arguments))
    for mistake in exercise.mistakes:
        if not mistake.__doc__:
            yield f"The mistake `{mistake.__name__}` has no docstring, which is its diagnosis."
        elif "values" in judge(suite, LocalRunner(mistake), brief=True).kept:
            yield f"The mistake `{mistake.__name__}` gives the right values on every input."


def _advice(suite: Suite, course: Course) -> Iterator[str]:
    exercise = suite.exercise
    lacks = {
        "the device": not exercise.device,
        "float64": exercise.float64 == "lost" and bool(suite.cases[-1].floats),
        "gradients": exercise.gradient and not suite.gradients and bool(suite.cases[-1].floats),
    }
    if lost := [what for what, is_lost in lacks.items() if is_lost]:
        yield f"The loop does not keep {' or '.join(lost)}, so answers need not."
    for name in exercise.may_change[exercise.in_place :]:
        if not (exercise.in_place and name == exercise.parameters[0]):
            yield f"The loop changes `{name}`, so answers may too. Use a `clone` to forbid that."
    if not exercise.stored and readable_arguments(suite) is None:
        yield "No input is small enough to print as a worked example. Give one with `examples=`."
    visible = exercise.name not in course.hidden and not exercise.stored
    if visible and judge(suite, LocalRunner(exercise.truth), brief=True).passed:
        yield "The loop is itself a passing answer, and students can read it. Make it `hidden`."
