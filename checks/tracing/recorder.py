"""Write down each torch operation as the code runs. No link is worked out yet."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runtime.tensors import map_tensors, tensors_in, whole_storage
from checks.runtime.torch_private import DispatchMode, unrecorded
from checks.tracing import operations
from checks.tracing.limits import MAX_PROBED, Untraceable, coming_size, refuse_exotic, refuse_large
from checks.tracing.memory import Kind, Memory, Operand, Storage
from checks.tracing.recorded_op import Step
from checks.tracing.rules.writing import addressing_of, combining, source_of


class Recorder(DispatchMode):
    """It sits below autograd, where brackets are plain operations."""

    def __init__(self, inputs: dict[str, Tensor]) -> None:
        super().__init__()
        self.memory = Memory()
        self.steps: list[Step] = []
        self.notes: list[str] = []
        #: The inputs of which torch took an element as a plain number, to slice with for example.
        self.read_as_numbers: set[str] = set()
        #: Those of which it took a float, which is no position: `torch.full((2,), x[0])`.
        self.read_as_data: set[str] = set()
        #: The storages that were written in place, the latest last, each with its tensor.
        self.written: dict[Storage, Tensor] = {}
        self.latest_target: Storage | None = None
        self.inputs = {name: self.memory.operand(each) for name, each in inputs.items()}
        for name, each in self.inputs.items():
            each.storage.kind = Kind.MASK if each.dtype == torch.bool else Kind.DATA
            each.storage.sources = each.storage.involved = each.storage.sources | {name}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, operations.name_of(func)
        given = [*tensors_in((args, kwargs))]
        # Inference mode skips autograd, which is where `reshape` and the like are taken apart.
        if torch.is_inference_mode_enabled() or any(each.is_inference() for each in given):
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        if name == "view" and isinstance(args[1], torch.dtype) and args[1] != args[0].dtype:
            raise Untraceable("Reading a tensor's bytes as another dtype cannot be traced.")
        for each in given:
            refuse_exotic(each)
        if name == "lift_fresh":  # A tensor that the code has just made from Python numbers.
            self.memory.operand(args[0])
        if not all(map(self.memory.find, given)):
            raise Untraceable(
                "The function uses a tensor from outside it. Make that a parameter, and pass it by "
                "name, so that it can be copied and drawn."
            )
        if name in ("_local_scalar_dense", "equal", "allclose"):
            is_data = name == "_local_scalar_dense" and args[0].is_floating_point()
            names = self.read_as_data if is_data else self.read_as_numbers
            names.update(*(self.memory.operand(each).storage.sources for each in given))
            return func(*args, **kwargs)
        arguments = operations.named(func, args, kwargs)
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view":
            if name == "resize":
                refuse_large(name, coming_size(func, arguments))
            return func(*args, **kwargs)

        # A lookup may read from a view of any size, such as every patch of an image.
        read = given[1:] if name in operations.LOOKUPS else given
        refuse_large(name, max((each.numel() for each in read), default=0))
        refuse_large(name, size := coming_size(func, arguments))
        self.memory.make_room(0 if operations.written_by(func) else size)
        return self._record(func, arguments, lambda: func(*args, **kwargs))

    def _record(self, func: Any, arguments: dict[str, Any], run: Any) -> Any:
        written = operations.written_by(func)
        targets = [*tensors_in([arguments[key] for key in written])]
        if operations.name_of(func) == "native_batch_norm" and arguments["training"]:
            # Its schema does not own up to these.
            targets += tensors_in([arguments["running_mean"], arguments["running_var"]])
        outs = {each.name for each in operations.schema(func) if each.kwarg_only} & {*written}
        inputs = {key: value for key, value in arguments.items() if key not in outs}
        step = Step(func, map_tensors(self.memory.operand, inputs), [])
        if step.tracked:
            self._keep_values(step, [self.memory.operand(each) for each in targets])
        for each in targets:
            self.memory.before_writing(self.memory.operand(each).storage)

        # Attention is marked as random whether or not it drops anything, so the stream is asked.
        may_draw = torch.Tag.nondeterministic_seeded in func.tags
        stream = arguments.get("generator") or torch.default_generator
        before = stream.get_state() if may_draw else None
        result = run()
        if before is not None and not before.equal(stream.get_state()):
            step.is_random = True
            self.note("The code is random. This is one possible result.")

        outputs = {id(each): each for each in (*tensors_in(result), *targets)}.values()
        for each in outputs:
            refuse_exotic(each)
            if not any(each is target for target in targets):
                refuse_large(step.name, each.numel())
        step.outputs = [self.memory.operand(each) for each in outputs]
        for each in targets:
            storage = self.memory.operand(each).storage
            self.written.pop(storage, None)
            self.written[storage], self.latest_target = each, storage
        if step.tracked:
            self._pass_on(step, next(iter(outputs), None))
        if step.tracked or any(each.kind != Kind.CONSTANT for each in step.outputs):
            self.steps.append(step)
        return result

    def _keep_values(self, step: Step, targets: list[Operand]) -> None:
        """Values that are only moved are not kept, which spares a loop of writes many copies."""
        name = step.name
        if any(_overlap(target, each) for target in targets for each in step.operands):
            self.note(
                "Source and target overlap, so the result is undefined. This is one possibility."
            )
            step.overlapped = self.memory.operand(whole_storage(targets[0].values))
            if step.overlapped.size <= MAX_PROBED:
                self.memory.keep(step.overlapped)
        elif name in operations.MOVES | operations.COPIES:
            return
        for operand, key in step.operands.items():
            only_moved = name in operations.READS or (
                name in operations.WRITES
                and key == "self"
                and combining(step) in ("", "sum", "mean")
            )
            if step.steers(operand) or not only_moved:
                self.memory.keep(operand)

    def _pass_on(self, step: Step, first: Tensor | None) -> None:
        data = [each for each in step.tracked if not step.steers(each)]
        kind = max([Kind.MASK, *(each.kind for each in data)])
        sources = frozenset[str]().union(*(each.storage.sources for each in data))
        involved = frozenset[str]().union(*(each.storage.involved for each in step.tracked))
        for output in step.outputs:
            storage = output.storage
            storage.kind = Kind.MASK if output.dtype == torch.bool else max(storage.kind, kind)
            storage.sources, storage.involved = (
                storage.sources | sources,
                storage.involved | involved,
            )
        writes = step.name in operations.WRITES or step.name.startswith("max_unpool")
        if writes and source_of(step) and combining(step) not in ("sum", "mean"):
            assert first is not None
            step.landed = first.detach().take(addressing_of(step).cells.long())
            self.memory.held += step.landed.numel()


def _overlap(target: Operand, other: Operand) -> bool:
    """Whether writing `target` changes elements of `other` that are read for other places."""
    mine, theirs = target.layout, other.layout
    if target.storage is not other.storage or mine == theirs or not (mine.size and theirs.size):
        return False
    if mine.start + mine.span <= theirs.start or theirs.start + theirs.span <= mine.start:
        return False
    places, positions = theirs.offsets_of(np.arange(theirs.size)), np.arange(mine.size)
    return bool((mine.flat_indices_at(places) >= 0).any()) and not np.array_equal(
        places, mine.offsets_of(positions)
    )


class Exits(TorchFunctionMode):
    """Notices numbers that leave torch for Python, where the recorder cannot follow them."""

    AS_VALUES = {"item", "tolist", "numpy", "__array__", "__float__", "apply_", "map_"}

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.memory = memory
        #: The inputs that left. They may come back as data, or as positions.
        self.names: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        from_list = name in ("tensor", "as_tensor") and args and not isinstance(args[0], Tensor)
        if name in self.AS_VALUES or from_list:
            for storage in filter(None, map(self.memory.find, tensors_in(args[0]))):
                self.names |= storage.sources
                if name in ("numpy", "__array__", "apply_", "map_"):
                    with unrecorded():
                        self.memory.before_writing(storage)
        return func(*args, **(kwargs or {}))
