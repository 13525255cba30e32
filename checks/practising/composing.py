"""Put steps together into each kind of question."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from checks.practising.draft import Draft, StepMaker, require
from checks.practising.question_code import QuestionStep, expression, source_code
from checks.practising.seeded_random import SeededRandom
from checks.practising.steps.viewing import keep_values
from checks.practising.topics import BASIC_WRITES, QuestionKind, Topic

#: The shapes that `x` may have. One that is listed twice is picked twice as often.
X_SHAPES = [(3,), (4,), (5,), (6,), (2, 2), (2, 3), (2, 3), (3, 2), (3, 3), (2, 4), (3, 4), (4, 3)]
#: In a question about shapes, `x` has two or three dimensions. Their sizes come from this range,
#: and no two are equal.
SHAPE_QUESTION_SIZES = range(2, 7)

#: Limits on each intermediate result, which the learner must keep in mind.
MAX_INTERMEDIATE_ELEMENTS = 12
MAX_INTERMEDIATE_DIMS = 3
#: The same limits when only shapes matter. The picture must still show every element.
MAX_SHAPE_QUESTION_ELEMENTS = 72
MAX_SHAPE_QUESTION_DIMS = 4
#: Limits on the answer, which the learner must type.
MAX_ANSWER_ELEMENTS = 9
MAX_ANSWER_DIMS = 2
#: Every value of the answer is closer to 0 than this.
MAX_ANSWER_MAGNITUDE = 200
#: Limits on the whole question.
MAX_GIVEN_TENSORS = 5
MAX_CODE_LINES = 6

#: The probability that a step is one of the topic's own, and not one from an earlier lesson.
TOPIC_STEP_PROBABILITY = 0.4
#: The probability that a "write" question of several steps has only writes.
ONLY_WRITES_PROBABILITY = 0.2
#: The probability that a "write" question changes `x` and asks about `y`, and not the reverse.
WRITE_TO_X_PROBABILITY = 0.3
#: The probability that `y = x[i]` and `y[j] = 0` are shown as `x[i][j] = 0`.
CHAINED_INDEXING_PROBABILITY = 0.4
#: The probability that a gradient is that of a mean and not of a sum, where a mean is allowed.
MEAN_PROBABILITY = 0.3


class Composer:
    """Builds one draft, and raises `DraftRejected` if it is not a good question.

    `plan_rng` chooses the operations, and `number_rng` chooses their shapes, indices and values.
    They are separate so that the same operations can be tried again with new numbers.
    """

    def __init__(
        self,
        topic: Topic,
        kind: QuestionKind,
        step_count: int,
        plan_rng: SeededRandom,
        number_rng: SeededRandom,
    ) -> None:
        self.topic = topic
        self.kind = kind
        self.step_count = step_count
        self.plan_rng = plan_rng
        self.needs_gradient = "gradient" in topic.kinds
        dtype = torch.float32 if self.needs_gradient else torch.int64
        shape = _pick_x_shape(kind, number_rng)
        self.draft = Draft(number_rng, shape, dtype, shapes_only=kind == "shape")
        #: The code that the picture of the answer shows. It is "" if that is the question's whole
        #: code.
        self.picture_code = ""
        #: The steps that the question is about. Misreading one of them must change the answer.
        self.key_steps: list[QuestionStep] = []
        self._earlier_values = [self._current_values()]

    def compose(self) -> None:
        """Add all the steps of the question to the draft."""
        self._require_small_result()
        if self.needs_gradient:
            self.draft.lines.insert(0, [expression("x.requires_grad_()")])
        match self.kind:
            case "value":
                self._add_expressions(self.step_count, self._value_changing_makers())
            case "shape":
                self._add_expressions(self.step_count, self._value_changing_makers())
                self._add_final_step(expression("$.shape"))
            case "gradient":
                self._add_expressions(self.step_count, self._value_changing_makers())
                self._add_backward()
            case "memory":
                self._compose_memory_question()
            case "write":
                self._compose_write_question()
            case "raises":
                self._compose_raises_question()
        self._require_short_question()

    # The kinds of question

    def _compose_memory_question(self) -> None:
        """Ask whether the result of some expressions shares memory with `x`."""
        self._add_expressions(self.step_count, self.topic.rearrangements)
        last_expression = self.draft.last_line
        self.draft.bind_name()
        # Only a misconception about shared memory matters here. So rebuild each step without its
        # own misconceptions.
        for line in self.draft.lines:
            line[:] = [expression(step.code) for step in line]
        code = "$.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()"
        step = self._sharing_step(code, last_expression, if_copy="False", if_view="True")
        self._add_final_step(step)

    def _compose_write_question(self) -> None:
        """Ask what a tensor holds after one or more writes."""
        if self.topic.writes and (
            self.step_count == 1 or self.plan_rng.chance(ONLY_WRITES_PROBABILITY)
        ):
            self._add_only_writes()
        else:
            self._add_expressions_then_write()

    def _add_only_writes(self) -> None:
        makers = [
            self.plan_rng.pick(self.topic.writes),
            self.plan_rng.pick(BASIC_WRITES),
            self.plan_rng.pick(BASIC_WRITES),
        ]
        for maker in self.plan_rng.shuffled(makers[: self.step_count]):
            self._add_step(maker)

    def _add_expressions_then_write(self) -> None:
        """Make a view or a copy of `x`, write to one of the two, and ask about the other."""
        draft = self.draft
        # A topic with no writes of its own needs an expression even in a question of one step.
        self._add_expressions(
            max(1, self.step_count - 1),
            self.topic.rearrangements,
            needs_topic_step=not self.topic.writes,
        )
        require(draft.ndim > 0)
        write_maker = self.plan_rng.pick(self.topic.writes or BASIC_WRITES)
        last_expression = draft.last_line
        binding_line = draft.lines[-1]
        element_count = draft.tensor.numel()
        name = draft.bind_name()  # The comments below call this variable `y`.
        # In a misread program, the assignment to `y` also saves a copy of `y` as `before`. The code
        # of the misconceptions below needs those values from before the write.
        binding = binding_line[-1]
        saving_code = f"{binding.code}; before = {name}.clone()"
        binding_line[-1] = replace(binding, substitute_code=saving_code)

        if self.plan_rng.chance(WRITE_TO_X_PROBABILITY):
            # Write to `x`, and ask about `y`.
            if_view = f"propagate_writes({name}, original, x)"
            final_step = self._sharing_step(
                name, last_expression, if_copy="before", if_view=if_view
            )
            draft.lines[-1] = [expression("x")]
            draft.value = draft.tensors["x"]
            self._add_step(write_maker)
        else:
            # Write to `y`, and ask about `x`.
            if_view = f"propagate_writes(x, before, {name})"
            final_step = self._sharing_step(
                "x", last_expression, if_copy="original", if_view=if_view
            )
            self._add_step(write_maker)
            require(element_count <= MAX_ANSWER_ELEMENTS)
            self._maybe_chain_indexing(name)
        draft.lines[-1] = [expression("x")]
        draft.add_step(final_step)

    def _maybe_chain_indexing(self, name: str) -> None:
        """Sometimes merge the lines `y = x[i]` and `y[j] = 0` into `x[i][j] = 0`."""
        # The code ends in three lines: `y = x[i]`, `y[j] = 0` and `y`.
        binding_line, write_line = self.draft.lines[-3:-1]
        _, write = write_line
        can_chain = (
            write.is_suffix
            and write.code.startswith("$[")
            and source_code([binding_line]).startswith(f"{name} = x[")
        )
        if not (can_chain and self.plan_rng.chance(CHAINED_INDEXING_PROBABILITY)):
            return

        # Only the code that is shown is chained. A misread program keeps both lines, because its
        # final step reads the variables `y` and `before`, which the first line assigns.
        binding_code = binding_line[-1].substitute_code

        def on_two_lines(write_code: str) -> str:
            return f"{binding_code}\n{write_code.replace('$', name)}"

        chained_write = replace(
            write,
            misconceptions={key: on_two_lines(code) for key, code in write.misconceptions.items()},
            substitute_code=on_two_lines(write.code),
        )
        binding_line[-1] = chained_write
        self.key_steps.append(chained_write)
        del self.draft.lines[-2]

    def _compose_raises_question(self) -> None:
        """Ask whether the last step raises an error."""
        draft = self.draft
        self._add_expressions(
            self.step_count - 1, self.topic.rearrangements, needs_topic_step=False
        )
        require(not draft.first_copy or draft.ndim <= 2)
        self._add_step(self.plan_rng.pick(self.topic.risky_steps), may_raise=True)
        if self.needs_gradient:
            self._add_backward(may_raise=True)

    # Adding steps

    def _value_changing_makers(self) -> list[StepMaker]:
        makers = [*self.topic.rearrangements, *self.topic.computations]
        return [maker for maker in makers if maker is not keep_values]

    def _add_expressions(
        self, count: int, topic_makers: Sequence[StepMaker], needs_topic_step: bool = True
    ) -> None:
        """Add `count` different operations, each from `topic_makers` or from the topic's basics.

        With `needs_topic_step`, at least one comes from `topic_makers`.
        """
        pools = []
        for _ in range(count):
            if topic_makers and self.plan_rng.chance(TOPIC_STEP_PROBABILITY):
                pools.append(topic_makers)
            else:
                pools.append(self.topic.basics)
        if needs_topic_step:
            pools[self.plan_rng.between(0, count - 1)] = topic_makers
        makers = [self.plan_rng.pick(pool) for pool in pools]
        require(len(set(makers)) == count)
        for maker in makers:
            self._add_step(maker)

    def _add_step(self, maker: StepMaker, may_raise: bool = False) -> None:
        require(self.draft.tensor.numel() > 1)
        step = maker(self.draft)
        self.draft.add_step(step, may_raise)
        if maker in self.topic.own_steps:
            self.key_steps.append(step)
        self._require_small_result()
        values = self._current_values()
        # A step that changes nothing, or undoes another, would only be noise.
        require(step.is_statement or maker is keep_values or values not in self._earlier_values)
        self._earlier_values.append(values)

    def _add_final_step(self, step: QuestionStep, may_raise: bool = False) -> None:
        """Add the step that gives the answer, and keep the code before it for the picture."""
        # The picture leaves out the line `x.requires_grad_()`.
        lines = self.draft.lines[1:] if self.needs_gradient else self.draft.lines
        self.picture_code = source_code(lines)
        self.draft.add_step(step, may_raise)

    def _add_backward(self, may_raise: bool = False) -> None:
        """End the question with a call of `backward` on a sum or a mean, and then `x.grad`."""
        draft = self.draft
        # A mean is used only for 2 or 4 elements, so that the gradients are halves or quarters.
        mean_allowed = not may_raise and draft.tensor.numel() in (2, 4)
        use_mean = mean_allowed and self.plan_rng.chance(MEAN_PROBABILITY)
        backward = "$.mean().backward()" if use_mean else "$.sum().backward()"
        step = expression(
            f"{backward}\nx.grad",
            mean_as_sum="$.sum().backward()\nx.grad" if use_mean else None,
            gradient_as_values=f"{backward}\nx * (x.grad != 0)",
            gradient_of_result="torch.ones_like($)",
            gradient_everywhere=f"{backward}\nx.grad.masked_fill(x.grad == 0, 1)",
        )
        self._add_final_step(replace(step, quoted_code="x.grad"), may_raise)
        require(isinstance(draft.value, Exception) or bool(draft.tensor.any()))

    def _sharing_step(
        self, code: str, last_expression: str, *, if_copy: str, if_view: str
    ) -> QuestionStep:
        """Make a key step whose value depends on whether `last_expression` is a view of `x`.

        `if_copy` is code that gives the answer as if the expression were a copy, and `if_view` as
        if it were a view. Whichever of the two is not true becomes the step's misconception.
        """
        first_copy = self.draft.first_copy
        if first_copy:
            step = QuestionStep(code, {"copy_as_view": if_view}, quoted_code=first_copy)
        else:
            step = QuestionStep(code, {"view_as_copy": if_copy}, quoted_code=last_expression)
        self.key_steps.append(step)
        return step

    # Limits

    def _current_values(self) -> object:
        """Return the draft's tensor as nested lists, or None if the code raised an error."""
        value = self.draft.value
        return value.tolist() if isinstance(value, Tensor) else None

    def _require_small_result(self) -> None:
        value = self.draft.value
        if not isinstance(value, Tensor):
            return
        if self.draft.shapes_only:
            require(0 < value.numel() <= MAX_SHAPE_QUESTION_ELEMENTS)
            require(value.ndim <= MAX_SHAPE_QUESTION_DIMS)
        else:
            require(0 < value.numel() <= MAX_INTERMEDIATE_ELEMENTS)
            require(value.ndim <= MAX_INTERMEDIATE_DIMS)

    def _require_short_question(self) -> None:
        require(len(self.draft.tensors) <= MAX_GIVEN_TENSORS)
        require(len(source_code(self.draft.lines).splitlines()) <= MAX_CODE_LINES)
        answer = self.draft.value
        if isinstance(answer, Tensor):
            require(answer.numel() <= MAX_ANSWER_ELEMENTS and answer.ndim <= MAX_ANSWER_DIMS)
            require(bool(answer.abs().max() < MAX_ANSWER_MAGNITUDE))
            # Reject an answer such as [5]. A guess of 5 is accepted for it, so a mistake about its
            # shape could not be detected.
            require(answer.numel() > 1 or answer.ndim == 0)


def _pick_x_shape(kind: QuestionKind, rng: SeededRandom) -> Sequence[int]:
    # A "shape" question does not use this random draw. But skipping the draw would change the
    # question that a seed gives.
    shape = rng.pick(X_SHAPES)
    if kind != "shape":
        return shape
    sizes = rng.shuffled(SHAPE_QUESTION_SIZES)
    return sizes[: rng.between(2, 3)]
