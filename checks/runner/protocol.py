"""The boundary round an answer: arguments and a probe go in, and an observation comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from torch import Tensor

Arguments = tuple[Any, ...]
Watch = Literal[
    "result",
    "gradients",
    "steps",
    "pretend gpu",
    "waits",
    "causes",
    "kinds",
    "stopwatch",
    "proposal",
]
FailureKind = Literal[
    "error",
    "stub",
    "endless",
    "memory",
    "lacking",
    "borrowed",
    "misplaced",
    "waited",
    "gpu",
    "numpy",
]


@dataclass(frozen=True)
class Probe:
    """How to call an answer, and what to watch."""

    watch: Watch = "result"
    #: Whether the result is what the first argument holds afterwards.
    in_place: bool = False
    #: Whether to look at which memory the results share.
    memory: bool = False
    #: The names under which the last arguments are passed.
    keywords: tuple[str, ...] = ()
    #: A real GPU to move the arguments to.
    device: str = ""
    seconds: float = 3.0
    #: AnswerSource to run in place of the answer's own.
    edit: str = ""
    #: For "proposal", the source of the function that the answer is to find arguments for.
    suspect: str = ""


@dataclass(frozen=True)
class Failure:
    """How a call ended, if it did not return."""

    kind: FailureKind
    text: str
    #: The innermost line of the learner's, spelt out, and the name of its function.
    line: str = ""
    function: str = ""


@dataclass(frozen=True, eq=False)
class Observation:
    #: None, a tensor, a tuple or list of those, or a phrase for a value that is none of these.
    #: For "gradients" and "kinds" it is those, and for "stopwatch" a number counts too.
    #: For "proposal" it is the bytes of the arguments that were returned.
    returned: Any = None
    failure: Failure | None = None
    printed: str = ""
    #: The arguments as the answer left them.
    arguments: Arguments = ()
    #: For `in_place`: what the first argument's memory holds, and whether that was returned.
    home: Tensor | None = None
    returned_home: bool = False
    #: For `memory`: the tensors among the arguments, counted from 0, that a result shares with.
    aliases: tuple[int, ...] = ()
    #: Whether a result was not on the GPU, real or pretended, where the inputs were.
    left_on_cpu: bool = False
    steps: int = 0
    #: For "steps", the functions of torch and NumPy. For "stopwatch", the model's, in order.
    #: For "causes", the rules of `explain` that found them.
    called: tuple[str, ...] = ()
    #: What `explain` says of the call.
    causes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """What can be told of an answer without calling it."""

    name: str = ""
    #: The type's name, if it cannot be called.
    not_a_function: str = ""
    #: Its signature, if that does not take the call.
    signature: str = ""
    #: The name of something from the lessons' own code that it uses.
    borrowed: str = ""


@dataclass(frozen=True)
class AnswerSource:
    """A function's code, which is empty if it is not to be had, and the line that it starts on."""

    text: str = ""
    line: int = 1


class RunnerLost(Exception):
    """The process that held the answer has ended."""


class Runner(Protocol):
    """Holds one answer, in this process or another."""

    def describe(self, count: int, keywords: tuple[str, ...]) -> Description: ...

    def source(self) -> AnswerSource: ...

    def observe(self, calls: Sequence[Arguments], probe: Probe) -> list[Observation]:
        """One observation for each call, on copies. It stops after a call that does not end."""
