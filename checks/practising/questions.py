"""Generate a question: some indexing code, its value, and the wrong answers that learners give."""

import operator
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, combinations, count
from typing import Any

from torch import Tensor

from checks.practising.composing import MAX_INTERMEDIATE_ELEMENTS, Composer
from checks.practising.draft import Draft, DraftRejected, require
from checks.practising.imagined_operations import RAISES_ERROR
from checks.practising.misconceptions import explain_wrong_answer
from checks.practising.question_code import (
    MisreadSteps,
    QuestionStep,
    StepChain,
    misread_source_code,
    run_program,
    source_code,
)
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import REMINDERS, TOPICS, QuestionKind, find_topic
from checks.runtime.formatting import format_number
from checks.runtime.isolation import standard_torch_state

#: The numbers of steps that a question may have.
STEP_COUNTS = (1, 2, 3)
#: A plan is a seed that chooses a question's operations. This many sets of random numbers are tried
#: with each plan. With fewer tries, an operation that rejects most numbers would rarely be asked.
TRIES_PER_PLAN = 4
#: How many sets of numbers are tried with the plan of a question that is asked again.
TRIES_PER_REPEATED_PLAN = 100
#: Pairs of misconceptions are tried only until this many wrong answers are found. The answer "an
#: error" is not counted.
ENOUGH_WRONG_ANSWERS = 3
#: A wrong answer with more elements than this is left out.
MAX_WRONG_ANSWER_ELEMENTS = 16
#: How an exception is written as an answer.
ERROR_ANSWER = "an error"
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
    """A wrong answer: what the code would give if a learner's misconception were true."""

    #: One name from `MISCONCEPTIONS`, or two that a learner has at the same time.
    beliefs: tuple[str, ...]
    answer: Any
    #: What went wrong and what torch does, with code between backticks.
    explanation: str


@dataclass(frozen=True, eq=False)
class Question:
    """A practice question: some code, the tensors that it starts from, and its answer.

    `answer` is the value of the code's last line, or the exception that the code raises.
    """

    topic: str
    kind: QuestionKind
    steps: int
    prompt: str
    code: str
    tensors: dict[str, Tensor]
    #: A tensor, a shape, a bool or an exception, depending on `kind`.
    answer: Any
    #: The known wrong answers. They all differ from each other and from the right answer.
    misreadings: tuple[Misreading, ...] = field(repr=False)
    #: The code to pass to `show`. It leaves out a final step such as `.shape` or `backward()`.
    picture: str = field(repr=False)
    #: The seed that chose the operations. `repeat_question` uses it to choose them again.
    plan: str = field(repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Question) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def reminder(self) -> str:
        """What the less common calls in the code do, or "" if it has none."""
        return " ".join(text for call, text in REMINDERS.items() if f".{call}(" in self.code)

    @property
    def text(self) -> str:
        """The whole question as a program that needs only `import torch`."""
        definitions = [_tensor_definition(name, tensor) for name, tensor in self.tensors.items()]
        return "\n".join([*definitions, self.code])


def _tensor_definition(name: str, tensor: Tensor) -> str:
    """Return the code that creates `tensor`, with a line for each row of a small matrix."""
    values = tensor.flatten().tolist()
    # Only a question about shapes has such a large tensor, and its values are consecutive.
    if len(values) > MAX_INTERMEDIATE_ELEMENTS or tensor.ndim > 2:
        return f"{name} = torch.arange({values[0]}, {values[-1] + 1}).view{tuple(tensor.shape)}"
    opening = f"{name} = torch.tensor("
    indent = " " * (len(opening) + 1)
    rows = str(tensor.tolist()).replace("], ", f"],\n{indent}").replace(".0", ".")
    return f"{opening}{rows})"


def question(
    topic: str, seed: int, *, kind: QuestionKind | None = None, steps: int | None = None
) -> Question:
    """A question on `topic`, the same for one `seed` on every machine.

    The seed chooses the `kind` and the number of `steps`, from 1 to 3, unless they are given.

    >>> asked = question("gather", 7, kind="shape", steps=1)
    >>> asked.code.endswith(".shape")
    True
    """
    kinds = find_topic(topic).kinds
    try:
        seed = operator.index(seed)
    except TypeError:
        raise TypeError(f"The seed is a whole number, such as 7, and not {seed!r:.60}.") from None
    rng = SeededRandom(topic, seed)
    # Both are always drawn, so that the later draws do not depend on which arguments are given.
    random_kind = rng.pick(kinds)
    random_steps = rng.pick(STEP_COUNTS)
    if kind is None:
        kind = random_kind
    if steps is None:
        steps = random_steps
    if kind not in kinds:
        known = ", ".join(dict.fromkeys(kinds))
        raise ValueError(f"There is no kind {kind!r:.60} in {topic}. Its kinds are {known}.")
    if steps not in STEP_COUNTS:
        raise ValueError(f"A question has 1, 2 or 3 steps, and not {steps!r:.60}.")
    return _first_good_question(topic, kind, int(steps), _new_plans(seed), rng)


def repeat_question(topic: str, kind: QuestionKind, steps: int, plan: str, seed: int) -> Question:
    """Return a question with the operations of an earlier one, and new numbers.

    If no new numbers suit those operations, it chooses other operations.
    """
    plans = chain([plan] * TRIES_PER_REPEATED_PLAN, _new_plans(seed))
    return _first_good_question(topic, kind, steps, plans, SeededRandom(topic, seed))


def _new_plans(seed: int) -> Iterator[str]:
    """Yield a plan for each attempt, without end. Each plan is yielded `TRIES_PER_PLAN` times."""
    for attempt in count():
        yield f"{seed}/{attempt // TRIES_PER_PLAN}"


def _first_good_question(
    topic: str, kind: QuestionKind, steps: int, plans: Iterator[str], rng: SeededRandom
) -> Question:
    """Try one plan after another, until a draft is not rejected."""
    with standard_torch_state(0), warnings.catch_warnings(action="ignore"):
        while True:
            with suppress(DraftRejected):
                return _compose_question(topic, kind, steps, next(plans), rng)


def _compose_question(
    topic: str, kind: QuestionKind, steps: int, plan: str, rng: SeededRandom
) -> Question:
    composer = Composer(TOPICS[topic], kind, steps, SeededRandom(topic, plan), rng)
    composer.compose()
    draft = composer.draft
    misreadings = _find_misreadings(draft, composer.key_steps)
    code = source_code(draft.lines)
    # In a "write" or "memory" question, the last line starts with the variable that is asked about.
    variable = code.splitlines()[-1].partition(".")[0]
    return Question(
        topic=topic,
        kind=kind,
        steps=steps,
        prompt=PROMPTS[kind].format(variable),
        code=code,
        tensors=draft.tensors,
        answer=draft.value,
        misreadings=misreadings,
        picture=composer.picture_code or code,
        plan=plan,
    )


def _find_misreadings(draft: Draft, key_steps: Sequence[QuestionStep]) -> tuple[Misreading, ...]:
    """Run the draft with each misconception, and return the different wrong answers.

    If two misconceptions give the same answer, the first one tried explains it. `key_steps` are the
    steps that the question is about. They are tried first, from last to first. The draft is
    rejected if no misconception at a key step gives a wrong answer.
    """
    quotes = _quote_steps(draft.lines)
    # `quotes` has every step of the final code. A key step that was later replaced is not in it.
    steps = [step for step in reversed(key_steps) if step in quotes]
    steps += [step for step in quotes if step not in key_steps]
    right_text = format_answer(draft.value)
    found: dict[str, Misreading] = {}
    for misread in _ways_to_misread(steps):
        # Reaching any other step with nothing found means that no key step gave a wrong answer.
        if not found:
            require(all(step in key_steps for step in misread))
        names = tuple(dict.fromkeys(misread.values()))
        is_pair = len(names) > 1
        if is_pair and len(found.keys() - {ERROR_ANSWER}) >= ENOUGH_WRONG_ANSWERS:
            break
        answer, _ = run_program(misread_source_code(draft.lines, misread), draft.tensors)
        if not _is_plausible(answer, misread):
            continue
        text = format_answer(answer)
        if text == right_text or text in found:
            continue
        mistakes = [(misread[step], quote) for step, quote in quotes.items() if step in misread]
        explanation = explain_wrong_answer(mistakes)
        if right_text == ERROR_ANSWER:
            explanation += " The code really raises an error."
        found[text] = Misreading(names, answer, explanation)
    require(len(found) > 0)
    return tuple(found.values())


def _quote_steps(lines: Sequence[StepChain]) -> dict[QuestionStep, str]:
    """Return the text by which an explanation refers to each step, in the order that they run.

    Examples are "`x[0]`", "`.flip(0)` (applied to `x[0]`)" and "the second `x[0] += 20`".
    """
    line_texts = [source_code([line]) for line in lines]
    quotes = {}
    for line_index, line in enumerate(lines):
        for step_index, step in enumerate(line):
            operand = source_code([line[:step_index]])
            code = source_code([line[: step_index + 1]]).rpartition("\n")[2]
            if step.quoted_code:
                quotes[step] = f"`{step.quoted_code}`"
            elif operand and not operand.isidentifier() and step.code.startswith("$"):
                quotes[step] = f"`{code.removeprefix(operand)}` (applied to `{operand}`)"
            elif step.is_statement and line_texts.count(code) > 1:
                earlier_copies = line_texts[:line_index].count(code)
                quotes[step] = f"the {ORDINALS[earlier_copies]} `{code}`"
            else:
                quotes[step] = f"`{code}`"
    return quotes


def _ways_to_misread(steps: Sequence[QuestionStep]) -> Iterator[MisreadSteps]:
    """Yield the ways in which a learner could misread the steps, the simplest first."""
    # One misconception at one step.
    singles = [(step, name) for step in steps for name in step.misconceptions]
    for step, name in singles:
        yield {step: name}
    # One misconception at every step that lists it.
    for name in dict.fromkeys(name for _, name in singles):
        everywhere = {step: name for step in steps if name in step.misconceptions}
        if len(everywhere) > 1:
            yield everywhere
    # Two different misconceptions at two different steps.
    for (first_step, first_name), (second_step, second_name) in combinations(singles, 2):
        if first_step is not second_step and first_name != second_name:
            yield {first_step: first_name, second_step: second_name}


def _is_plausible(answer: object, misread: MisreadSteps) -> bool:
    """Return whether a learner who misreads these steps could give `answer`."""
    if isinstance(answer, Exception):
        # An error counts only if the learner expects it. It does not count if their wrong result
        # happens to break a later step.
        return [step.misconceptions[name] for step, name in misread.items()] == [RAISES_ERROR]
    if isinstance(answer, Tensor):
        return 0 < answer.numel() <= MAX_WRONG_ANSWER_ELEMENTS
    if isinstance(answer, tuple):
        return 0 not in answer
    return answer is not None


def format_answer(answer: object) -> str:
    """Format an answer as a person would write it. Two answers are equal if their texts are."""
    if isinstance(answer, Exception):
        return ERROR_ANSWER
    if isinstance(answer, Tensor):
        return format_answer(answer.tolist())
    if isinstance(answer, list):
        return f"[{', '.join(map(format_answer, answer))}]"
    if isinstance(answer, tuple):
        return str(tuple(answer))
    assert isinstance(answer, int | float)
    return format_number(answer)
