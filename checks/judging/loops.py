"""Watch what an answer does in Python: how much, and which functions it calls."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.judging.attempt import Attempt, Breach, attempt
from checks.judging.cases import Case, size_names
from checks.judging.draw import Scenario
from checks.judging.exercise import Exercise, Function
from checks.running.frames import is_learner_code

# Steps that a branch on the data may add between two sizes without raising suspicion.
SLACK = 6
# One size grows alone through the first row. All grow together through the second, which finds
# a loop whose length two sizes limit, such as one over the distinct ids.
ALONE = (16, 64, 256)
TOGETHER = (3, 9, 27)
# These make a Python number of every element.
ONE_BY_ONE = {"tolist", "apply_", "map_"}


class Meter(TorchFunctionMode):
    """Counts the learner's lines, and the numbers and tensors that Python handles one by one."""

    def __init__(self) -> None:
        super().__init__()
        self.steps = 0
        self.called: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        self.called.add(name.partition(".")[0])
        result = func(*args, **(kwargs or {}))
        if name in ONE_BY_ONE:
            self.steps += args[0].numel()
        elif args and isinstance(args[0], tuple | list):
            self.steps += sum(isinstance(piece, Tensor) for piece in args[0])
        self.steps += 1
        return result

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if is_learner_code(frame):
            return self._on_line
        if frame.f_globals.get("__name__", "").startswith(("torch", "numpy")):
            self.called.add(frame.f_code.co_name)
        return None

    def _on_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        self.steps += 1
        return self._on_line

    @contextmanager
    def running(self) -> Iterator[None]:
        tracer = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            with self:
                yield
        finally:
            sys.settrace(tracer)


def _metered(function: Function, case: Case) -> tuple[Meter, Attempt]:
    meter = Meter()
    return meter, attempt(function, case, watch=meter.running)


def banned_breach(function: Function, cases: Sequence[Case]) -> Breach | None:
    for case in cases:
        meter, made = _metered(function, case)
        for name in filter(meter.called.__contains__, case.exercise.banned):
            message = f"`{name}` is banned in this exercise, which is about doing its job yourself."
            return Breach("allowed calls", made, message, "banned_call")
    return None


def _growth(
    function: Function, exercise: Exercise, names: list[str], ladder: tuple[int, int, int]
) -> Breach | None:
    def measure(size: int) -> tuple[Meter, Attempt]:
        sizes = dict.fromkeys(names, size)
        scenario = Scenario(
            sizes="twos", set_sizes=sizes, edges="m", indices="spread", growing=True
        )
        return _metered(function, Case.drawn(exercise, scenario))

    (small, _), (large, made) = measure(ladder[0]), measure(ladder[1])
    if made.error is not None:
        return None
    extra = large.steps - small.steps
    # A loop adds still more at the third size. A branch, or halving the problem, does not.
    if extra <= SLACK or measure(ladder[2])[0].steps - large.steps < 2 * extra:
        return None
    grown = f"{names[0]} grows" if len(names) == 1 else "the sizes grow"
    advice = "Find the loop, or the list of slices, and let one torch call do all of it."
    for name in sorted(ONE_BY_ONE & large.called):
        advice = f"`{name}` makes one Python number for every element; keep them in the tensor."
    message = f"The values are right, but Python takes more and more steps as {grown}. {advice}"
    return Breach("no loops", made, message, "python_loop")


def loop_breach(function: Function, exercise: Exercise) -> Breach | None:
    names = [name for name in size_names(exercise) if name not in exercise.may_loop.split()]
    for name in names:
        if breach := _growth(function, exercise, [name], ALONE):
            return breach
    return _growth(function, exercise, names, TOGETHER) if len(names) > 1 else None
