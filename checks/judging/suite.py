"""All the cases of one exercise and one seed."""

import random
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from torch import Tensor

from checks.judging.cases import (
    UNVETTED_SCENARIOS,
    Case,
    draw_case,
    find_size_names,
    fixed_scenarios,
    float64_copy,
    random_scenarios,
)
from checks.judging.draw import Scenario
from checks.judging.exercise import Exercise
from checks.judging.inferred_rules import infer_rules, is_fair, trusted_gradients
from checks.judging.shapes import FaultyExercise
from checks.runner.gradients import gradients_of
from checks.runtime.tensors import map_tensors

#: An exercise is faulty if its reference loop can handle fewer cases than this.
MIN_FAIR_CASES = 5
#: The number of cases that `Suite.small_cases` draws.
SMALL_CASE_COUNT = 45
#: Each size of those cases is drawn from these.
READABLE_SIZES = (1, 2, 2, 2, 3, 3, 3, 4)


class Suite:
    """The cases of an exercise. All students share one suite in grading, so each case is made once.

    A case is "fair" if the reference loop itself can handle it. A suite keeps only fair cases.
    """

    def __init__(self, exercise: Exercise, seed: int) -> None:
        """Raises `FaultyExercise` if the reference loop or its inputs cannot be used."""
        self.exercise = exercise
        self.seed = seed
        self.size_names = find_size_names(exercise)
        self.cases: list[Case] = []
        self._grown_cases: dict[tuple[tuple[str, ...], int], Case | None] = {}
        if exercise.simulation:
            return
        for example in exercise.examples():
            arguments = example if isinstance(example, tuple) else (example,)
            self.cases.append(Case(exercise, arguments))
        if exercise.stored:
            return
        self.cases += self._draw_cases(fixed_scenarios(self.size_names))
        self.cases += self._draw_cases(random_scenarios(self.size_names, seed))
        if not exercise.vetted:
            self.cases += self._draw_cases(UNVETTED_SCENARIOS)
            self._check_may_loop()
            self._infer_rules()

    def _draw_cases(self, scenarios: Iterable[Scenario]) -> list[Case]:
        cases = (draw_case(self.exercise, scenario) for scenario in scenarios)
        return [case for case in cases if case is not None]

    def _check_may_loop(self) -> None:
        unknown = set(self.exercise.may_loop.split()).difference(self.size_names)
        if unknown:
            known = " ".join(self.size_names) or "none"
            raise FaultyExercise(f"`may_loop` names `{unknown.pop()}`, and the sizes are {known}.")

    def _infer_rules(self) -> None:
        """Run a loop that is not vetted, and keep only the rules and cases that it passes."""
        fair = [case for case in self.cases if is_fair(case)]
        if len(fair) < MIN_FAIR_CASES:
            raise FaultyExercise(
                "Hardly any sizes suit these shapes. Most sizes are up to 5, a dimension or a "
                'range cannot be empty, and a tensor has at most 4 million elements. "N+K" is a '
                'size that is larger than "K".'
            )
        self.exercise = infer_rules(self.exercise, fair)
        # The inferred rules can make more cases unfair, such as those in float64.
        updated_cases = (replace(case, exercise=self.exercise) for case in fair)
        self.cases = [case for case in updated_cases if is_fair(case)]

    @cached_property
    def key_cases(self) -> list[Case]:
        """The few cases on which the slower rules are checked, the smallest first."""
        cases = (case for case in self.cases if case.scenario is None or case.scenario.gradient)
        return sorted(cases, key=lambda case: case.size)

    @cached_property
    def gradients(self) -> dict[Case, list[Tensor | None]]:
        """For each case whose gradients are checked, the expected gradient of each float input.

        None stands for a gradient that is not checked.
        """
        expected: dict[Case, list[Tensor | None]] = {}
        if not self.exercise.gradient:
            return expected
        for case in self.key_cases:
            if self.exercise.vetted:
                arguments = map_tensors(float64_copy, case.arguments)
                expected[case] = list(gradients_of(self.exercise.truth, arguments))
            elif case.scenario is None or case.scenario.values != "large":
                gradients = trusted_gradients(case)
                if any(gradient is not None for gradient in gradients):
                    expected[case] = gradients
        return expected

    def grown_case(self, names: tuple[str, ...], size: int) -> Case | None:
        """Return a case in which every size in `names` equals `size`, or None if there is none.

        The case is only for counting an answer's steps, so its expected result is never computed.
        """
        if (names, size) not in self._grown_cases:
            sizes = dict.fromkeys(names, size)
            scenario = Scenario(
                sizes="twos", set_sizes=sizes, edges="m", indices="spread", growing=True
            )
            self._grown_cases[names, size] = draw_case(self.exercise, scenario)
        return self._grown_cases[names, size]

    @cached_property
    def held_out_cases(self) -> list[Case]:
        """Random cases from the next two seeds, to confirm an edit that passes the usual cases."""
        cases = []
        for seed in (self.seed + 1, self.seed + 2):
            cases += self._draw_cases(random_scenarios(self.size_names, seed))
        return fair_cases(cases)

    def small_cases(self, traits: Scenario) -> list[Case]:
        """Return cases that are small, and otherwise like `traits`. Some may be unfair."""
        scenarios = []
        for turn in range(SMALL_CASE_COUNT):
            rng = random.Random(turn)
            sizes = {name: rng.choice(READABLE_SIZES) for name in self.size_names}
            # Every third case keeps the kind of values that `traits` has.
            values = traits.values if turn % 3 == 0 else "counting"
            scenarios.append(replace(traits, seed=turn, turn=turn, set_sizes=sizes, values=values))
        return self._draw_cases(scenarios)


def fair_cases(cases: list[Case]) -> list[Case]:
    """Return the fair cases. If a case raises `FaultyExercise`, skip it and do not raise."""
    fair = []
    for case in cases:
        with suppress(FaultyExercise):
            if is_fair(case):
                fair.append(case)
    return fair
