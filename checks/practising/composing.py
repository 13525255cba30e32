"""Put steps together into each kind of question."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from checks.practising.draft import Draft, Operation, need
from checks.practising.question_code import Step, read, spelt
from checks.practising.seeded_random import SeededRandom
from checks.practising.steps.viewing import same_values
from checks.practising.topics import BASIC_WRITES, Kind, Topic

SHAPES = [(3,), (4,), (5,), (6,), (2, 2), (2, 3), (2, 3), (3, 2), (3, 3), (2, 4), (3, 4), (4, 3)]
#: How many elements a reader must hold in mind, and how many must be typed.
MAX_HELD, MAX_TYPED = 12, 9
#: The same, when only shapes matter. The picture has to show them all.
MAX_DRAWN = 72


class Composer:
    """`plan` chooses the operations and `dice` their numbers, so a plan can be tried again."""

    def __init__(
        self, topic: Topic, kind: Kind, steps: int, plan: SeededRandom, dice: SeededRandom
    ) -> None:
        self.topic, self.steps, self.plan = topic, steps, plan
        self.differentiates = "gradient" in topic.kinds
        shape: Sequence[int] = dice.pick(SHAPES)
        if kind == "shape":
            shape = dice.shuffled(range(2, 7))[: dice.between(2, 3)]
        dtype = torch.float32 if self.differentiates else torch.int64
        self.draft = Draft(dice, shape, dtype, counted=kind == "shape")
        self._seen = [self._held()]
        #: The code to draw, where the question's own ends in something that is no tensor.
        self.picture = ""
        #: The steps that the question is about. It is no good unless misreading one of them shows.
        self.own: list[Step] = []
        if self.differentiates:
            self.draft.lines.insert(0, [read("x.requires_grad_()")])
        ask: Callable[[], None] = getattr(self, f"_ask_{kind}")
        ask()
        need(len(self.draft.tensors) <= 5 and spelt(self.draft.lines).count("\n") < 6)
        if isinstance(answer := self.draft.value, Tensor):
            need(answer.numel() <= MAX_TYPED and answer.ndim <= 2 and answer.abs().max() < 200)
            # A guess of 5 passes for [5], so that could not be told from its misreading.
            need(answer.numel() > 1 or answer.ndim == 0)

    def _held(self) -> object:
        value = self.draft.value
        if not isinstance(value, Tensor):
            return None
        need(0 < value.numel() <= (MAX_DRAWN if self.draft.counted else MAX_HELD))
        need(value.ndim <= (4 if self.draft.counted else 3))
        return value.tolist()

    def _apply(self, operation: Operation, may_raise: bool = False) -> None:
        need(self.draft.shape and self.draft.value.numel() > 1)
        step = operation(self.draft)
        self.draft.add(step, may_raise)
        if operation in self.topic.own:
            self.own.append(step)
        held = self._held()
        # A step that changes nothing, or undoes another, would only be noise.
        need(step.writes or operation is same_values or held not in self._seen)
        self._seen.append(held)

    def _reads(self, count: int, own: Sequence[Operation], one_own: bool = True) -> None:
        """Different operations, with one of the topic's own among them if `one_own`."""
        pools = [own if own and self.plan.chance(0.4) else self.topic.basics for _ in range(count)]
        if one_own:
            pools[self.plan.between(0, count - 1)] = own
        operations = [self.plan.pick(pool) for pool in pools]
        need(len(set(operations)) == count)
        for operation in operations:
            self._apply(operation)

    def _expressions(self) -> list[Operation]:
        return [each for each in (*self.topic.moves, *self.topic.computes) if each != same_values]

    def _end(self, step: Step, may_raise: bool = False) -> None:
        self.picture = spelt(self.draft.lines[self.differentiates :])
        self.draft.add(step, may_raise)

    def _ask_value(self) -> None:
        self._reads(self.steps, self._expressions())

    def _ask_shape(self) -> None:
        self._reads(self.steps, self._expressions())
        self._end(read("$.shape"))

    def _sharing(self, code: str, if_copied: str, if_shared: str, about: str) -> Step:
        copy = self.draft.copied_by
        step = read(code, copy_as_view=if_shared) if copy else read(code, view_as_copy=if_copied)
        self.own.append(replace(step, about=copy or about))
        return self.own[-1]

    def _ask_memory(self) -> None:
        self._reads(self.steps, self.topic.moves)
        about, name = self.draft.expression, self.draft.bind()
        same = f"{name}.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()"
        for line in self.draft.lines:
            line[:] = [read(step.code) for step in line]
        self._end(self._sharing(same.replace(name, "$", 1), "False", "True", about))

    def _ask_write(self) -> None:
        draft, own = self.draft, self.topic.writes
        if own and (self.steps == 1 or self.plan.chance(0.2)):
            writes = [self.plan.pick(own), *(self.plan.pick(BASIC_WRITES) for _ in range(2))]
            for operation in self.plan.shuffled(writes[: self.steps]):
                self._apply(operation)
            return
        # A topic with no writes of its own needs a read even in a question of one step.
        self._reads(max(1, self.steps - 1), self.topic.moves, one_own=not own)
        need(draft.shape)
        about, operation = draft.expression, self.plan.pick(own or BASIC_WRITES)
        chain, made = draft.lines[-1], draft.value
        name = draft.bind()
        # What `name` held, for the misreadings alone.
        chain[-1] = replace(chain[-1], stand_in=f"{chain[-1].code}; before = {name}.clone()")
        if self.plan.chance(0.3):
            last = self._sharing(name, "before", f"carried({name}, original, x)", about)
            draft.lines[-1], draft.value = [read("x")], draft.tensors["x"]
            self._apply(operation)
        else:
            last = self._sharing("x", "original", f"carried(x, before, {name})", about)
            self._apply(operation)
            need(made.numel() <= MAX_TYPED)
            self._chain_write(name)
        draft.lines[-1] = [read("x")]
        draft.add(last)

    def _chain_write(self, name: str) -> None:
        """Now and then, `y = x[i]` and `y[j] = 0` are shown as `x[i][j] = 0`."""
        *_, chain, (_, step), _ = self.draft.lines
        plain = step.code.startswith("$[") and step.code.count("$") == 1
        if plain and spelt([chain]).startswith(f"{name} = x[") and self.plan.chance(0.4):
            bound = f"{chain[-1].stand_in}\n"
            misread = {key: bound + code.replace("$", name) for key, code in step.misread.items()}
            stand_in = bound + step.code.replace("$", name)
            chain[-1] = replace(step, misread=misread, stand_in=stand_in)
            self.own.append(chain[-1])
            del self.draft.lines[-2]

    def _ask_gradient(self) -> None:
        self._reads(self.steps, self._expressions())
        self._backward()

    def _backward(self, may_raise: bool = False) -> None:
        value = self.draft.value
        halves = not may_raise and value.numel() in (2, 4) and self.plan.chance(0.3)
        back = f"$.{'mean' if halves else 'sum'}().backward()\n"
        step = read(
            f"{back}x.grad",
            mean_as_sum=halves and "$.sum().backward()\nx.grad",
            gradient_as_values=f"{back}x * (x.grad != 0)",
            gradient_of_result="torch.ones_like($)",
            gradient_everywhere=f"{back}x.grad.masked_fill(x.grad == 0, 1)",
        )
        self._end(replace(step, about="x.grad"), may_raise)
        need(isinstance(self.draft.value, Exception) or self.draft.value.any())

    def _ask_raises(self) -> None:
        self._reads(self.steps - 1, self.topic.moves, one_own=False)
        need(not self.draft.copied_by or self.draft.value.ndim <= 2)
        self._apply(self.plan.pick(self.topic.risks), may_raise=True)
        if self.differentiates:
            self._backward(may_raise=True)
