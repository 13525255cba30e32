"""All the cases of one exercise and one seed. A class shares one, so each is made once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from torch import Tensor

from checks.judging.cases import MORE, Case, drawn_case, scenarios, seeded, size_names, widened
from checks.judging.draw import Scenario
from checks.judging.exercise import Exercise
from checks.judging.inferred_rules import is_fair, settled, true_gradients
from checks.judging.shapes import FaultyExercise
from checks.runner.gradients import gradients_of
from checks.runtime.tensors import map_tensors

FEWEST = 5


class Suite:
    def __init__(self, exercise: Exercise, seed: int) -> None:
        """Raises `FaultyExercise` if the loop or its inputs will not do."""
        self.exercise, self.seed = exercise, seed
        self.size_names = size_names(exercise)
        self.cases: list[Case] = []
        self._ladder: dict[tuple[tuple[str, ...], int], Case | None] = {}
        if exercise.simulation:
            return
        examples = (each if isinstance(each, tuple) else (each,) for each in exercise.examples())
        self.cases = [Case(exercise, each) for each in examples]
        if not exercise.stored:
            self.cases += self._drawn(scenarios(self.size_names, seed))
        if not (exercise.vetted or exercise.stored):
            self.cases += self._drawn(MORE)
            self._settle()

    def _drawn(self, chosen: Iterable[Scenario]) -> list[Case]:
        return [case for each in chosen if (case := drawn_case(self.exercise, each))]

    def _settle(self) -> None:
        for name in set(self.exercise.may_loop.split()).difference(self.size_names):
            known = " ".join(self.size_names) or "none"
            raise FaultyExercise(f"`may_loop` names `{name}`, and the sizes are {known}.")
        fair = list(filter(is_fair, self.cases))
        if len(fair) < FEWEST:
            raise FaultyExercise(
                "Hardly any sizes suit these shapes. Most sizes are up to 5, a dimension or a "
                'range cannot be empty, and a tensor has at most 4 million elements. "N+K" is a '
                'size that is larger than "K".'
            )
        self.exercise = settled(self.exercise, fair)
        self.cases = list(filter(is_fair, (replace(c, exercise=self.exercise) for c in fair)))

    @cached_property
    def chosen(self) -> list[Case]:
        """The few cases that the costlier rules use, the smallest first."""
        few = (case for case in self.cases if case.scenario is None or case.scenario.gradient)
        return sorted(few, key=lambda case: case.size)

    @cached_property
    def gradients(self) -> dict[Case, list[Tensor | None]]:
        """For each case that asks for one, the right gradient of each float input, or None."""
        if not self.exercise.gradient:
            return {}
        if self.exercise.vetted:
            return {
                case: [*gradients_of(self.exercise.truth, map_tensors(widened, case.arguments))]
                for case in self.chosen
            }
        mild = (c for c in self.chosen if not c.scenario or c.scenario.values != "large")
        found = {case: true_gradients(case) for case in mild}
        return {case: each for case, each in found.items() if any(g is not None for g in each)}

    def grown(self, names: tuple[str, ...], size: int) -> Case | None:
        """A case with those sizes set, for counting steps. Its result is never worked out."""
        if (names, size) not in self._ladder:
            sizes = dict.fromkeys(names, size)
            scenario = Scenario(
                sizes="twos", set_sizes=sizes, edges="m", indices="spread", growing=True
            )
            self._ladder[names, size] = drawn_case(self.exercise, scenario)
        return self._ladder[names, size]

    @cached_property
    def fresh(self) -> list[Case]:
        """More cases, which nothing has been fitted to."""
        drawn = (seeded(self.size_names, self.seed + step) for step in (1, 2))
        return self._fair(self._drawn(each for some in drawn for each in some))

    def small(self, traits: Scenario) -> list[Case]:
        """Small, easily read cases with those traits, the smallest first."""
        small = replace(traits, sizes="small", set_sizes={})
        cases = self._drawn(
            replace(small, seed=turn, turn=turn, values="counting" if turn % 3 else small.values)
            for turn in range(45)
        )
        return sorted(self._fair(cases), key=lambda each: each.size)

    def _fair(self, cases: list[Case]) -> list[Case]:
        fair = []
        for case in cases:
            with suppress(FaultyExercise):
                fair += [case] * is_fair(case)
        return fair
