"""`question`: a piece of indexing code, what it gives, and what it is mistaken to give."""

import operator
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, combinations, count
from typing import Any

from torch import Tensor

from checks.practising.composing import Composer
from checks.practising.draft import Draft, Unfit, need
from checks.practising.misconceptions import explained
from checks.practising.question_code import Line, Step, run, spelt
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import REMINDERS, TOPICS, Kind, topic_called
from checks.runtime.formatting import number
from checks.runtime.isolation import known_state

STEPS = (1, 2, 3)
#: How many sets of numbers a choice of operations gets, so that a fussy one is not crowded out.
TRIES = 4
#: Two misreadings are combined until there are this many wrong answers.
ENOUGH = 3
ERROR = "an error"
ORDINALS = ("first", "second", "third")
PROMPTS = {
    "value": "What does this give?",
    "shape": "What shape does this give?",
    "write": "What does `{}` hold at the end?",
    "memory": "Does `{}` share memory with `x`?",
    "gradient": "What is the gradient?",
    "raises": "Does this raise an error? If not, what does it give?",
}


@dataclass(frozen=True)
class Misreading:
    """What the code would give if torch did as a reader believes."""

    #: One name from `BELIEFS`, or two that are held together.
    beliefs: tuple[str, ...]
    answer: Any
    #: What went wrong and what torch does, with code between backticks.
    explanation: str


@dataclass(frozen=True, eq=False)
class Question:
    """`answer` is the value of `code`'s last line on `tensors`, or the exception that it raises."""

    topic: str
    kind: Kind
    steps: int
    prompt: str
    code: str
    tensors: dict[str, Tensor]
    answer: Any
    #: Each gives an answer that differs from the right one and from the others.
    misreadings: tuple[Misreading, ...] = field(repr=False)
    #: Code for `show`: as much of `code` as gives a tensor.
    picture: str = field(repr=False)
    #: What chose its operations, for `one_like`.
    plan: str = field(repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Question) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def reminder(self) -> str:
        """What its less common calls do, if it has any."""
        return " ".join(text for call, text in REMINDERS.items() if f".{call}(" in self.code)

    @property
    def text(self) -> str:
        """The whole question as a program that needs only `import torch`."""
        return "\n".join([*(_made(*each) for each in self.tensors.items()), self.code])


def _made(name: str, tensor: Tensor) -> str:
    """A matrix gets a line for each row, unless its values just count up."""
    values = tensor.flatten().tolist()
    if len(values) > 12 or tensor.ndim > 2:
        return f"{name} = torch.arange({values[0]}, {values[-1] + 1}).view{tuple(tensor.shape)}"
    start = f"{name} = torch.tensor("
    rows = str(tensor.tolist()).replace("], ", "],\n " + " " * len(start))
    return f"{start}{rows.replace('.0', '.')})"


def question(
    topic: str, seed: int, *, kind: Kind | None = None, steps: int | None = None
) -> Question:
    """A question on `topic`, the same for one `seed` on every machine.

    The seed chooses the `kind` and the number of `steps`, from 1 to 3, unless they are given.

    >>> asked = question("gather", 7, kind="shape", steps=1)
    >>> asked.code.endswith(".shape")
    True
    """
    found = topic_called(topic)
    try:
        seed = operator.index(seed)
    except TypeError:
        raise TypeError(f"The seed is a whole number, such as 7, and not {seed!r:.60}.") from None
    dice = SeededRandom(topic, seed)
    by_chance = dice.pick(found.kinds), dice.pick(STEPS)
    kind, steps = by_chance[0] if kind is None else kind, by_chance[1] if steps is None else steps
    if kind not in found.kinds:
        kinds = ", ".join(dict.fromkeys(found.kinds))
        raise ValueError(f"There is no kind {kind!r:.60} in {topic}. Its kinds are {kinds}.")
    if steps not in STEPS:
        raise ValueError(f"A question has 1, 2 or 3 steps, and not {steps!r:.60}.")
    return _first_that_fits(topic, kind, int(steps), [], seed, dice)


def one_like(topic: str, kind: Kind, steps: int, plan: str, seed: int) -> Question:
    """The operations of an earlier question, with new numbers. Any others if none will fit."""
    return _first_that_fits(
        topic, kind, steps, [plan] * 25 * TRIES, seed, SeededRandom(topic, seed)
    )


def _first_that_fits(
    topic: str, kind: Kind, steps: int, preferred: Sequence[str], seed: int, dice: SeededRandom
) -> Question:
    with known_state(0), warnings.catch_warnings(action="ignore"):
        for plan in chain(preferred, (f"{seed}/{attempt // TRIES}" for attempt in count())):
            with suppress(Unfit):
                return _composed(topic, kind, steps, plan, dice)
    raise AssertionError


def _composed(topic: str, kind: Kind, steps: int, plan: str, dice: SeededRandom) -> Question:
    composer = Composer(TOPICS[topic], kind, steps, SeededRandom(topic, plan), dice)
    draft, code = composer.draft, spelt(composer.draft.lines)
    misreadings = _misreadings(draft, composer.own[::-1])
    prompt = PROMPTS[kind].format(code.rpartition("\n")[2].partition(".")[0])
    picture = composer.picture or code
    return Question(
        topic, kind, steps, prompt, code, draft.tensors, draft.value, misreadings, picture, plan
    )


def _misreadings(draft: Draft, own: list[Step]) -> tuple[Misreading, ...]:
    """Where two give one answer, the question's `own` steps come first."""
    about = _quoted_steps(draft.lines)
    right, found = written(draft.value), dict[str, Misreading]()
    for beliefs in _beliefs([*dict.fromkeys(step for step in (*own, *about) if step in about)]):
        need(found or beliefs.keys() <= {*own})
        names = tuple(dict.fromkeys(beliefs.values()))
        if len(names) > 1 and len(found.keys() - {ERROR}) >= ENOUGH:
            break
        answer, _ = run(spelt(draft.lines, beliefs), draft.tensors)
        if not _plausible(answer, beliefs) or (text := written(answer)) in (right, *found):
            continue
        said = explained([(beliefs[step], about[step]) for step in about if step in beliefs])
        if right == ERROR:
            said += " The code really raises an error."
        found[text] = Misreading(names, answer, said)
    need(found)
    return tuple(found.values())


def _quoted_steps(lines: Sequence[Line]) -> dict[Step, str]:
    """How an explanation names each step, in the order that they run."""
    quoted, texts = {}, [spelt([line]) for line in lines]
    for done, line in enumerate(lines):
        for at, step in enumerate(line):
            before, code = spelt([line[:at]]), spelt([line[: at + 1]]).rpartition("\n")[2]
            if step.about:
                quoted[step] = f"`{step.about}`"
            elif before and not before.isidentifier() and step.code.startswith("$"):
                quoted[step] = f"`{code.removeprefix(before)}` (applied to `{before}`)"
            elif texts.count(code) > 1 and step.writes:
                quoted[step] = f"the {ORDINALS[texts[:done].count(code)]} `{code}`"
            else:
                quoted[step] = f"`{code}`"
    return quoted


def _beliefs(steps: list[Step]) -> Iterator[dict[Step, str]]:
    """One step misread, then one belief held at every step, then two steps misread."""
    singles = [(step, name) for step in steps for name in step.misread]
    yield from (dict([each]) for each in singles)
    for name in dict.fromkeys(name for _, name in singles):
        if len(everywhere := {step: name for step in steps if name in step.misread}) > 1:
            yield everywhere
    for first, second in combinations(singles, 2):
        if first[0] is not second[0] and first[1] != second[1]:
            yield dict([first, second])


def _plausible(answer: Any, beliefs: Mapping[Step, str]) -> bool:
    """An error counts only if the reader expects one, and not if their reading stumbles later."""
    if isinstance(answer, Exception):
        return [step.misread[name] for step, name in beliefs.items()] == ["refused()"]
    if isinstance(answer, Tensor):
        return 0 < answer.numel() <= 16
    return answer is not None and not (isinstance(answer, tuple) and 0 in answer)


def written(answer: Any) -> str:
    """An answer as a person would write it. Two are the same exactly when this is."""
    if isinstance(answer, Exception):
        return ERROR
    if isinstance(answer, Tensor):
        return written(answer.tolist())
    if isinstance(answer, list):
        return f"[{', '.join(map(written, answer))}]"
    return str(tuple(answer)) if isinstance(answer, tuple) else number(answer)
