"""Follow running code, one torch operation at a time."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.running.tensors import faithful_copy, map_tensors, storage_id, tensors_in
from checks.running.torch_private import DispatchMode, parameters_of
from checks.tracing.following import origins_after
from checks.tracing.links import overlaps
from checks.tracing.origins import CONSTANT, Ledger
from checks.tracing.probing import Untraceable
from checks.tracing.step import Step

MOST_ELEMENTS_ON_THE_WAY = 20_000


class Recorder(DispatchMode):
    """Keeps the ledger up to date. It sits below autograd, where brackets are plain operations."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        self.notes: list[str] = []
        #: The inputs of which torch took an element as a plain number, to slice with for example.
        self.read_as_numbers: set[str] = set()
        #: The storages that were written in place, by id, the latest last.
        self.written: dict[int, Tensor] = {}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, schema, name = kwargs or {}, parameters_of(func), func.overloadpacket.__name__
        if name == "view" and isinstance(args[1], torch.dtype):
            raise Untraceable("Reading a tensor's bytes as another dtype cannot be traced.")
        if name == "lift_fresh":  # A tensor that the code has just made from Python numbers.
            self.ledger.write(_traceable(args[0]), [CONSTANT] * args[0].numel())
        if not all(map(self.ledger.knows, tensors_in((args, kwargs)))):
            raise Untraceable(
                "The function uses a tensor from outside it. Make that a parameter, and pass it by "
                "name, so that it can be copied and drawn."
            )
        if name == "_local_scalar_dense":
            self.read_as_numbers |= {name for name, _ in self.ledger.read(args[0])[0].weights}
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view":
            return _traceable(func(*args, **kwargs))

        arguments = dict(zip((each.name for each in schema), args)) | kwargs
        written = [a.name for a in schema if a.alias_info and a.alias_info.is_write]
        before = self._snapshot(arguments, written)
        result = _traceable(func(*args, **kwargs))
        outputs = [*tensors_in([arguments[key] for key in written] or result)]
        step = Step(func, before, written, outputs, self.ledger, self.note)

        is_random = torch.Tag.nondeterministic_seeded in func.tags
        if is_random:
            self.note("The code is random. This is one draw.")
        takes_only_a_shape = name.startswith("new_") or name.endswith("_like")
        if is_random or takes_only_a_shape or not step.size or not self._tracks(before):
            origins = [CONSTANT] * step.size
        else:
            origins = origins_after(step)
        for output in outputs:
            self.ledger.write(output, origins[: output.numel()])
            origins = origins[output.numel() :]
            if written:
                self.written.pop(storage_id(output), None)
                self.written[storage_id(output)] = output
        return result

    def _tracks(self, arguments: dict[str, Any]) -> bool:
        origins = (each for tensor in tensors_in(arguments) for each in self.ledger.read(tensor))
        return any(origin is not CONSTANT for origin in origins)

    def _snapshot(self, arguments: dict[str, Any], written: list[str]) -> dict[str, Any]:
        """The arguments as they are now, each a distinct object, safe from the coming write."""
        targets = [*tensors_in([arguments[key] for key in written])]
        given = [*tensors_in(arguments)]
        if any(overlaps(target, tensor) for target in targets for tensor in given):
            copies = faithful_copy(map_tensors(Tensor.detach, arguments))
        else:
            copies = map_tensors(Tensor.clone if written else Tensor.detach, arguments)
        if written:
            for original, copy in zip(given, tensors_in(copies)):
                self.ledger.write(copy, self.ledger.read(original))
        return copies


def _traceable(result: Any) -> Any:
    for tensor in tensors_in(result):
        if tensor.is_complex() or tensor.layout != torch.strided or tensor.is_meta:
            raise Untraceable("Complex, sparse and meta tensors cannot be traced.")
        if tensor.numel() > MOST_ELEMENTS_ON_THE_WAY:
            raise Untraceable(
                f"The code makes a tensor of shape {tuple(tensor.shape)} on the way, and the limit "
                f"there is {MOST_ELEMENTS_ON_THE_WAY:,} elements. Try smaller sizes."
            )
    return result


class Exits(TorchFunctionMode):
    """Notices numbers that leave torch for Python, where the recorder cannot follow them."""

    AS_VALUES = {"item", "tolist", "numpy", "__array__", "__float__", "apply_", "map_"}

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        #: The inputs that left. They may come back as data, or as positions.
        self.names: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        from_list = name in ("tensor", "as_tensor") and args and not isinstance(args[0], Tensor)
        if name in self.AS_VALUES or from_list:
            origins = (each for tensor in tensors_in(args[0]) for each in self.ledger.read(tensor))
            self.names.update(name for origin in origins for name, _ in origin.weights)
        return func(*args, **(kwargs or {}))
