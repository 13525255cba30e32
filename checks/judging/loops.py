"""The rules on what an answer does in Python: no loops, and no banned calls."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from checks.judging.attempt import Answer, Attempt, Violation
from checks.judging.cases import Case
from checks.judging.suite import Suite
from checks.runner.meter import ONE_BY_ONE

# Steps that a branch on the data may add between two sizes without raising suspicion.
SLACK = 6
# One size grows alone through the first row. All grow together through the second, which finds
# a loop whose length two sizes limit, such as one over the distinct ids.
ALONE = (16, 64, 256)
TOGETHER = (3, 9, 27)


def banned_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    for made in answer.on(cases, "steps"):
        for name in (name for name in made.case.exercise.banned if name in made.seen.called):
            message = f"`{name}` is banned in this exercise, which is about doing its job yourself."
            return Violation("allowed calls", made, message, "banned_call")
    return None


def loop_violation(answer: Answer, suite: Suite) -> Violation | None:
    names = tuple(n for n in suite.size_names if n not in suite.exercise.may_loop.split())
    ladders = [*(((name,), ALONE) for name in names), *[(names, TOGETHER)] * (len(names) > 1)]
    for grown, ladder in ladders:
        cases = [case for size in ladder[:2] if (case := suite.grown(grown, size))]
        made = answer.on(cases, "steps")
        if len(made) < 2 or made[0].failure or made[1].failure:
            continue
        extra = made[1].seen.steps - made[0].seen.steps
        if extra <= SLACK:
            continue
        # A loop adds still more at the third size. A branch, or halving the problem, does not.
        third = suite.grown(grown, ladder[2])
        if (
            third is None
            or answer.once(third, "steps").seen.steps - made[1].seen.steps >= 2 * extra
        ):
            return _looping(made[0], made[1], suite, len(grown) == 1)
    if not ladders:
        # This run still finds a call of the lessons' own code.
        answer.on(suite.cases[:1], "steps")
    return None


def _what_grew(small: Case, large: Case) -> Iterator[str]:
    """In the exercise's own names. Those of the sizes are not always in its text."""
    for (name, before), after in zip(small.named.items(), large.arguments):
        if isinstance(before, Tensor):
            dims = (n for n, (a, b) in enumerate(zip(before.shape, after.shape)) if a != b)
            yield from (f"dimension {dim} of `{name}` grows" for dim in dims)
        elif isinstance(before, int) and before != after:
            yield f"`{name}` grows"


def _looping(small: Attempt, made: Attempt, suite: Suite, alone: bool) -> Violation:
    grown = next(_what_grew(small.case, made.case), "") if alone else ""
    grown = grown or "the sizes grow"
    advice = "Find the loop, or the list of slices, and let one torch call do all of it."
    for name in sorted(ONE_BY_ONE.intersection(made.seen.called)):
        advice = f"`{name}` makes one Python number for every element; keep them in the tensor."
    message = f"The values are right, but Python takes more and more steps as {grown}. {advice}"
    # The large case says nothing, and its result would take the loop long to work out.
    shown = Attempt(min(suite.cases, key=lambda case: case.size), made.seen)
    return Violation("no loops", shown, message, "python_loop")
