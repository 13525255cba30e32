"""What an exercise declares."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, Literal, get_args

from checks.judging.draw import Draw
from checks.judging.shapes import FaultyExercise, Shapes
from checks.judging.verdict import Verdict
from checks.runner.protocol import Observation, Probe

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
Inputs = Callable[[Draw], Any]
Comparison = Literal["exact", "arithmetic", "last place"]
Memory = Literal["view", "new", "any"]


def sentence(function: Function) -> str:
    """A function's docstring on one line."""
    return " ".join((function.__doc__ or "").split())


@dataclass(frozen=True)
class Fault:
    """What a simulation found wrong with an answer."""

    mistake: str | None
    message: str
    #: The figures to show, by name, and code that runs the same simulation.
    numbers: dict[str, Any]
    snippet: str


Observe = Callable[[Sequence[Arguments], Probe], list[Observation]]
#: Tries an answer through the function that it is given, with a seed for what varies.
Simulation = Callable[[Observe, int], Verdict | Fault | None]


@dataclass(frozen=True, eq=False, repr=False)
class Exercise:
    """A plain loop that defines the right result, and what else an answer must do."""

    name: str
    parameters: tuple[str, ...]
    truth: Function
    inputs: Inputs | None
    hints: Sequence[str] = ()
    mistakes: Sequence[Function] = ()
    examples: Callable[[], Sequence[Arguments]] = tuple
    situations: Mapping[str, Function] = field(default_factory=dict)
    #: None until it has been worked out from the loop.
    compare: Comparison | None = None
    memory: Memory = "any"
    may_loop: str = ""
    banned: Sequence[str] = ()
    gradient: bool = False
    may_wait: bool = True
    results: Sequence[str] = ()
    in_place: bool = False
    #: The parameters that an answer is given by name. They are the last ones.
    keywords: tuple[str, ...] = ()
    #: Takes the place of the inputs and of every rule.
    simulation: Simulation | None = None
    #: Whether tests have shown that the loop keeps every rule, in any dtype. Of any other loop, the
    #: next four are worked out by running it.
    vetted: bool = False
    device: bool = True
    float64: Literal["kept", "rounded", "lost"] = "kept"
    may_change: tuple[str, ...] = ()
    #: Whether `truth` only knows the results of the examples.
    stored: bool = False

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Run the defining loop, so that a mistake can be written as a change to it."""
        return self.truth(*arguments, **named)

    def __repr__(self) -> str:
        return f"<exercise {self.signature}>"

    @property
    def __wrapped__(self) -> Function:
        return self.truth

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"

    @property
    def text(self) -> str:
        return inspect.getdoc(self.truth) or ""


def parameters_of(function: Function, guess: Sequence[str] = ()) -> Mapping[str, inspect.Parameter]:
    """A module's are those of its `forward`. Most of torch's own functions do not say."""
    try:
        return inspect.signature(getattr(function, "forward", function)).parameters
    except (ValueError, TypeError):
        return {each: inspect.Parameter(each, inspect.Parameter.POSITIONAL_ONLY) for each in guess}


def parameters_for(loop: Function, given: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """The parameters of `loop` that get an argument, and the last few that must get it by name."""
    name = getattr(loop, "__name__", "")
    name = f"`{name}`" if name.isidentifier() else "The loop"
    every = parameters_of(loop, given or ())
    known = {n: p for n, p in every.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    needed = [n for n, p in known.items() if p.default is p.empty]
    for each in (each for each in given or () if each not in known):
        near = get_close_matches(each, known, 1)
        advice = f"Did you mean `{near[0]}`?" if near else f"It takes ({', '.join(known)})."
        raise FaultyExercise(f"{name} has no parameter called `{each}`. {advice}")
    for each in (each for each in needed if given is not None and each not in given):
        raise FaultyExercise(f'{name} takes `{each}`, which has no shape, such as {each}="B N".')
    used = [each for each in known if given is None or each in given]
    if not used:
        raise FaultyExercise(f"{name} takes no arguments, so there is nothing to vary.")
    places = (n for n, p in known.items() if p.kind is not p.KEYWORD_ONLY)
    by_place = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(used, places)))
    return used, used[by_place:]


def _words(option: str, value: Any) -> list[str]:
    words = value.split() if isinstance(value, str) else value
    if not isinstance(words, list | tuple) or not all(isinstance(each, str) for each in words):
        raise FaultyExercise(f"`{option}` takes names, as a string or a list, and not {value!r}.")
    return list(words)


def exercise(
    *,
    inputs: Mapping[str, Any] | Inputs,
    hints: Sequence[str] = (),
    mistakes: Sequence[Function] = (),
    examples: Callable[[], Sequence[Arguments]] = tuple,
    situations: Mapping[str, Function] | None = None,
    compare: Comparison | None = None,
    memory: Memory = "any",
    may_loop: str = "",
    banned: Sequence[str] = (),
    gradient: bool = True,
    may_wait: bool = True,
    results: str = "",
) -> Callable[[Function], Exercise]:
    """Declare the decorated loop as an exercise of the same name. Its docstring is the task.

        @exercise(inputs={"logits": "B V", "labels": "B in V"})
        def true_logit(logits, labels):
            '''Each row's logit at its label.'''
            return torch.stack([row[label] for row, label in zip(logits, labels)])

    inputs: a shape string or a constant for each parameter, or a function of a `Draw`.
    hints: two or three, from a question to a near-answer.
    mistakes: functions that go wrong as people do. Each one's docstring is the diagnosis.
        `functools.wraps` makes a second function stand for the same mistake.
    examples: gives hand-picked arguments, for edges that `inputs` might not reach.
    situations: tests on the arguments, each under a phrase that follows "It fails only when".
    compare: "exact" for moved data, "arithmetic" for sums, "last place" for one unit of rounding.
        By default it is worked out from the loop.
    memory: "view" or "new", if the result must be a view of the first argument, or share no memory.
    may_loop: the names of the sizes that a Python loop may run over, with spaces between.
    banned: names of torch or NumPy functions that would do the exercise for the learner.
    gradient: False where none is asked. In-place and `_backward` exercises never ask.
    may_wait: False to ban the calls that would make the host wait for a GPU.
    results: for a tuple, the names that the contract gives its parts, with spaces between.
    """
    for name, value, legal in (("compare", compare, Comparison), ("memory", memory, Memory)):
        if value is not None and value not in get_args(legal):
            raise FaultyExercise(f"`{name}` is one of {get_args(legal)}, and not {value!r}.")
    if not (isinstance(inputs, Mapping) or callable(inputs)):
        raise FaultyExercise('`inputs` is a dict such as {"x": "B N"}, or a function of a Draw.')
    picked = examples if callable(examples) else lambda: examples

    def declare(truth: Function) -> Exercise:
        shapes = inputs if isinstance(inputs, Mapping) else None
        parameters, keywords = parameters_for(truth, None if shapes is None else list(shapes))
        name, declared = getattr(truth, "__name__", "loop"), parameters_of(truth, parameters)
        # For these, a string is a value and no shape.
        texts = [
            n for n, p in declared.items() if isinstance(p.default, str) or p.annotation is str
        ]
        return Exercise(
            name,
            tuple(parameters),
            truth,
            Shapes({n: inputs[n] for n in parameters}, texts=texts)
            if isinstance(inputs, Mapping)
            else inputs,
            [hints] if isinstance(hints, str) else hints,
            mistakes,
            picked,
            situations or {},
            compare,
            memory,
            " ".join(_words("may_loop", may_loop)),
            [each.rpartition(".")[2] for each in _words("banned", banned)],
            gradient and not name.endswith(("_", "_backward")),
            may_wait,
            results.split(),
            in_place=name.endswith("_"),
            keywords=tuple(keywords),
            may_change=tuple(parameters[: name.endswith("_")]),
        )

    return declare
