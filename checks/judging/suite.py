"""All the cases of one exercise and one seed."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from torch import Tensor

from checks.judging.case_drawing import draw_case, find_size_names
from checks.judging.cases import Case, float64_copy
from checks.judging.draw import Scenario
from checks.judging.dropping import (
    UNSUITABLE_SIZES,
    DropReason,
    fair_cases,
    why_too_little,
    why_unfair,
)
from checks.judging.exercise import Exercise
from checks.judging.inferred_rules import infer_rules, trusted_gradients
from checks.judging.overflow import loop_overflows
from checks.judging.scenarios import (
    HALF_SCENARIOS,
    SORTED_SCENARIOS,
    UNVETTED_SCENARIOS,
    empty_scenarios,
    fixed_scenarios,
    random_scenarios,
)
from checks.judging.shapes import FaultyExercise
from checks.runner.gradients import gradients_of
from checks.runtime.tensors import map_tensors

#: An exercise is faulty if its reference loop can handle fewer cases than this.
MIN_EXERCISE_CASES = 5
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
        #: `declared` stays as it was given. `exercise` also gets the rules that are inferred.
        self.declared = exercise
        self.exercise = exercise
        self.seed = seed
        self.size_names = find_size_names(exercise)
        self.cases: list[Case] = []
        #: The reason for each case that was dropped. It stays empty for a vetted exercise.
        self.dropped: list[DropReason] = []
        #: Why a pass on the cases that remain means little, or "".
        self.too_little = ""
        self.loop_overflows = cache(loop_overflows)
        self._grown_cases: dict[tuple[tuple[str, ...], int], Case | None] = {}
        self._small_cases: dict[str, list[Case]] = {}
        if exercise.simulation:
            return
        for example in exercise.examples():
            arguments = example if isinstance(example, tuple) else (example,)
            self.cases.append(Case(exercise, arguments))
        if exercise.stored:
            return
        scenarios = [*fixed_scenarios(self.size_names), *random_scenarios(self.size_names, seed)]
        if exercise.vetted:
            self.cases += self._draw_cases(scenarios)
            return
        self._check_size_names("may_loop", exercise.may_loop.split())
        self._check_size_names("may_be_empty", exercise.may_be_empty)
        scenarios += UNVETTED_SCENARIOS
        if exercise.shapes and any(shape.is_sorted for shape in exercise.shapes.parsed.values()):
            scenarios += SORTED_SCENARIOS
        drawn = self._draw_cases(scenarios)
        if any(case.half_epsilon for case in drawn):
            scenarios += HALF_SCENARIOS
            drawn += self._draw_cases(HALF_SCENARIOS)
        self.dropped += [UNSUITABLE_SIZES] * (len(scenarios) - len(drawn))
        self.cases += drawn + self._empty_cases()
        self._infer_rules()

    def _draw_cases(self, scenarios: Iterable[Scenario]) -> list[Case]:
        cases = (draw_case(self.exercise, scenario) for scenario in scenarios)
        return [case for case in cases if case is not None]

    def _check_size_names(self, option: str, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.size_names:
                known = " ".join(self.size_names) or "none"
                raise FaultyExercise(f"`{option}` names `{name}`, and the sizes are {known}.")

    def _empty_cases(self) -> list[Case]:
        """Draw cases in which each size that may be empty is 0, and then all of them together."""
        names = self.exercise.may_be_empty
        cases = []
        for name in names:
            drawn = self._cases_with_zero([name])
            if not drawn and not self._cases_with_zero(names):
                raise FaultyExercise(
                    f"`may_be_empty` names `{name}`, but no arguments suit the shapes when it "
                    "is 0. Check for a negative size, and for an index that has no valid value."
                )
            cases += drawn
        return cases + self._cases_with_zero(names) if len(names) > 1 else cases

    def _cases_with_zero(self, names: Sequence[str]) -> list[Case]:
        shapes = self.exercise.shapes
        empty = shapes.sizes_that_become_empty(names) if shapes else names
        return self._draw_cases(empty_scenarios(empty))

    def _infer_rules(self) -> None:
        """Run a loop that is not vetted, and keep only the rules and cases that it passes."""
        self._drop_unfair_cases()
        is_usable = len(self.cases) >= MIN_EXERCISE_CASES
        if is_usable:
            self.exercise = infer_rules(self.exercise, self.cases)
            # The inferred rules can make more cases unfair, such as those in float64.
            self.cases = [replace(case, exercise=self.exercise) for case in self.cases]
            self._drop_unfair_cases()
        self.too_little = why_too_little(self.cases, self.dropped)
        # A class may be working on an exercise, so for one of those `validate` only warns.
        if self.too_little and (self.exercise.is_comparison or not is_usable):
            raise FaultyExercise(self.too_little)

    def _drop_unfair_cases(self) -> None:
        reasons = [why_unfair(case) for case in self.cases]
        self.cases = [case for case, reason in zip(self.cases, reasons) if reason is None]
        self.dropped += [reason for reason in reasons if reason]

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
        key = repr(replace(traits, seed=0, turn=0, set_sizes={}))
        if key not in self._small_cases:
            self._small_cases[key] = self._draw_small_cases(traits)
        return self._small_cases[key]

    def _draw_small_cases(self, traits: Scenario) -> list[Case]:
        scenarios = []
        for turn in range(SMALL_CASE_COUNT):
            rng = random.Random(turn)
            sizes = {name: rng.choice(READABLE_SIZES) for name in self.size_names}
            # Every third case keeps the kind of values that `traits` has.
            values = traits.values if turn % 3 == 0 else "counting"
            scenarios.append(replace(traits, seed=turn, turn=turn, set_sizes=sizes, values=values))
        return self._draw_cases(scenarios)
