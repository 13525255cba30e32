"""`Exercise`, which holds all that an exercise declares, and the decorator that makes one."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from inspect import Parameter
from typing import Any, Literal, get_args

from checks.judging.draw import Draw
from checks.judging.shapes import FaultyExercise, ShapeInputs
from checks.judging.verdict import Verdict
from checks.runner.protocol import Arguments, ObserveCalls

#: An answer, a reference loop or a declared mistake. It may take and return anything.
Function = Callable[..., Any]
#: Makes the arguments of one case. A user's own may return a tuple, a list, a dict or one value.
Inputs = Callable[[Draw], Any]
Comparison = Literal["exact", "arithmetic", "last place"]
MemoryRequirement = Literal["view", "new", "any"]


def one_line_docstring(function: Function) -> str:
    """Return a function's docstring on one line."""
    return " ".join((function.__doc__ or "").split())


@dataclass(frozen=True)
class SimulationFailure:
    """What a simulation found wrong with an answer."""

    mistake: str | None
    message: str
    #: The figures to show, by name.
    numbers: dict[str, int]
    #: Code that runs the same simulation.
    snippet: str
    #: The likely cause, if one is known.
    cause: str = ""


#: Judges an answer, given a way to call it and a seed. It returns None if nothing is wrong.
Simulation = Callable[[ObserveCalls, int], Verdict | SimulationFailure | None]


@dataclass(frozen=True, eq=False, repr=False)
class Exercise:
    """A reference loop that defines the right result, and what else an answer must do.

    The docstring of `exercise` describes the fields that have no comment here.
    """

    name: str
    parameters: tuple[str, ...]
    #: The reference loop.
    truth: Function
    inputs: Inputs | None
    hints: Sequence[str] = ()
    mistakes: Sequence[Function] = ()
    examples: Callable[[], Sequence[Arguments]] = tuple
    situations: Mapping[str, Function] = field(default_factory=dict)
    #: None until it has been inferred from the reference loop.
    compare: Comparison | None = None
    memory: MemoryRequirement = "any"
    may_loop: str = ""
    banned: Sequence[str] = ()
    gradient: bool = False
    may_wait: bool = True
    results: Sequence[str] = ()
    #: Whether an answer must write its result into its first argument.
    in_place: bool = False
    #: The parameters that are passed to an answer by keyword. They are the last ones.
    keywords: tuple[str, ...] = ()
    #: If set, this function alone judges the answer. `inputs` and the usual rules are not used.
    simulation: Simulation | None = None
    #: Whether tests have shown that the reference loop obeys every rule, in any dtype. If not,
    #: `compare`, `device`, `float64` and `may_change` are inferred by running the loop.
    vetted: bool = False
    #: Whether a result must be on the device of the inputs.
    device: bool = True
    #: What the reference loop does with float64 inputs. "rounded" means that it returns float64
    #: but has an intermediate value in a narrower dtype. With "lost", float64 is not checked.
    float64: Literal["kept", "rounded", "lost"] = "kept"
    #: The parameters whose tensors an answer may write to.
    may_change: tuple[str, ...] = ()
    #: Whether `truth` only knows the results of the examples. See `stored.py`.
    stored: bool = False

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Run the reference loop, so that a mistake can be written as a change to it."""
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
        """The task, which is the reference loop's docstring."""
        return inspect.getdoc(self.truth) or ""


def parameters_of(function: Function, fallback: Sequence[str] = ()) -> Mapping[str, Parameter]:
    """Return the parameters of a function, or of a module's `forward`.

    Most of torch's own functions have no signature. They are taken to have the `fallback` names.
    """
    try:
        return inspect.signature(getattr(function, "forward", function)).parameters
    except (ValueError, TypeError):
        return {name: Parameter(name, Parameter.POSITIONAL_ONLY) for name in fallback}


def passed_parameters(
    loop: Function, declared: Sequence[str] | None = None
) -> tuple[list[str], list[str]]:
    """Return the parameters of `loop` that get an argument, and those that must get it by keyword.

    `declared` names the parameters that have a shape string or a constant. If it is None, every
    parameter gets an argument.
    """
    name = getattr(loop, "__name__", "")
    subject = f"`{name}`" if name.isidentifier() else "The reference loop"
    parameters = {
        parameter.name: parameter
        for parameter in parameters_of(loop, declared or ()).values()
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }
    if declared is not None:
        _check_declared_names(subject, parameters, declared)
    passed = [name for name in parameters if declared is None or name in declared]
    if not passed:
        raise FaultyExercise(f"{subject} must have a parameter, so that it can be tested.")

    # From the first parameter that is skipped or keyword-only, the rest must go by keyword.
    positional_count = 0
    for name, parameter in parameters.items():
        if name not in passed or parameter.kind is Parameter.KEYWORD_ONLY:
            break
        positional_count += 1
    return passed, passed[positional_count:]


def _check_declared_names(
    subject: str, parameters: Mapping[str, Parameter], declared: Sequence[str]
) -> None:
    """Raises `FaultyExercise` if `declared` has an unknown name, or lacks a required one."""
    for name in declared:
        if name not in parameters:
            if close_matches := get_close_matches(name, parameters, n=1):
                advice = f"Did you mean `{close_matches[0]}`?"
            else:
                advice = f"Its parameters are ({', '.join(parameters)})."
            raise FaultyExercise(f"{subject} has no parameter called `{name}`. {advice}")
    for name, parameter in parameters.items():
        if parameter.default is Parameter.empty and name not in declared:
            raise FaultyExercise(
                f"{subject} has a parameter `{name}`, but you gave no shape for it. "
                f'Add one, such as {name}="B N".'
            )


def _split_names(option: str, value: object) -> list[str]:
    """Return the names in the value of `option`, which is a string or a list of strings."""
    names = value.split() if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise FaultyExercise(
            f"`{option}` must be a string or a list of names, but you passed {value!r}."
        )
    return list(names)


def _check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise FaultyExercise(f"`{option}` must be one of {choices}, but you passed {value!r}.")


def _inputs_from_shapes(
    loop: Function, parameters: list[str], shapes: Mapping[str, object]
) -> ShapeInputs:
    # For a parameter that takes a string, a declared string is the value, and not a shape.
    string_parameters = [
        name
        for name, parameter in parameters_of(loop, parameters).items()
        if isinstance(parameter.default, str) or parameter.annotation is str
    ]
    return ShapeInputs({name: shapes[name] for name in parameters}, texts=string_parameters)


def exercise(
    *,
    inputs: Mapping[str, object] | Inputs,
    hints: Sequence[str] = (),
    mistakes: Sequence[Function] = (),
    examples: Callable[[], Sequence[Arguments]] = tuple,
    situations: Mapping[str, Function] | None = None,
    compare: Comparison | None = None,
    memory: MemoryRequirement = "any",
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
    examples: a function that returns chosen arguments, for edge cases that `inputs` might miss.
    situations: a dict from a phrase to a test of the arguments. The phrase must complete the
        sentence "In every case that failed, ...".
    compare: "exact" for moved data, "arithmetic" for sums, "last place" for one unit of rounding.
        By default it is worked out from the loop.
    memory: "view" if the result must be a view of the first argument, or "new" if it must share
        no memory with any argument.
    may_loop: the names of the sizes that a Python loop may run over, with spaces between.
    banned: names of torch or NumPy functions that would do the exercise for the learner.
    gradient: False to skip the gradient check. In-place and `_backward` exercises always skip it.
    may_wait: False to ban the calls that cause a synchronization with a GPU.
    results: if the loop returns a tuple, the task's names for its items, with spaces between.
    """
    _check_choice("compare", compare, get_args(Comparison))
    _check_choice("memory", memory, get_args(MemoryRequirement))
    if not (isinstance(inputs, Mapping) or callable(inputs)):
        raise FaultyExercise(
            '`inputs` must be a dict such as {"x": "B N"}, or a function that takes a `Draw`.'
        )

    def declare(loop: Function) -> Exercise:
        make_inputs: Inputs
        if isinstance(inputs, Mapping):
            parameters, keywords = passed_parameters(loop, list(inputs))
            make_inputs = _inputs_from_shapes(loop, parameters, inputs)
        else:
            parameters, keywords = passed_parameters(loop)
            make_inputs = inputs
        name = getattr(loop, "__name__", "loop")
        in_place = name.endswith("_")
        return Exercise(
            name=name,
            parameters=tuple(parameters),
            truth=loop,
            inputs=make_inputs,
            # A user may pass one hint as a string, and the examples as a plain list.
            hints=[hints] if isinstance(hints, str) else hints,
            mistakes=mistakes,
            examples=examples if callable(examples) else lambda: examples,
            situations=situations or {},
            compare=compare,
            memory=memory,
            may_loop=" ".join(_split_names("may_loop", may_loop)),
            banned=[dotted.split(".")[-1] for dotted in _split_names("banned", banned)],
            gradient=gradient and not name.endswith(("_", "_backward")),
            may_wait=may_wait,
            results=results.split(),
            in_place=in_place,
            keywords=tuple(keywords),
            may_change=(parameters[0],) if in_place else (),
        )

    return declare
