"""Copy and name the tensors that modules and optimisers hold, along with ordinary tensors."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from checks.runtime.tensors import faithful_copy, map_tensors, named_tensors, tensors_in

#: Apart from tensors, these are the objects that a learner's code is likely to change in place.
STATEFUL_TYPES = (nn.Module, Optimizer, LRScheduler, np.ndarray)


def copy_with_models(value: Any, device: str | None = None) -> Any:
    """Like `faithful_copy`, but also copy modules, optimisers, schedulers and NumPy arrays.

    The copies refer to each other, so a copied optimiser updates the copied model.
    """
    stateful = list(_stateful_objects_in(value))
    if not stateful:
        return faithful_copy(value, device)
    held = [_tensors_held_by(owner) for owner in stateful]
    tensors = [tensor for tensor in tensors_in([value, *held]) if not nn.parameter.is_lazy(tensor)]
    # `deepcopy` would drop a parameter's gradient, and raise an error for a tensor that has a
    # computation graph. So we copy the tensors first, and give `deepcopy` those copies as its memo.
    copies_by_id: dict[int, object] = {}
    for tensor, copy in zip(tensors, faithful_copy(tensors, device)):
        if isinstance(tensor, nn.Parameter):
            copy = nn.Parameter(copy.detach(), tensor.requires_grad)
            copy.grad = faithful_copy(tensor.grad, device)
        copies_by_id.setdefault(id(tensor), copy)
    # This adds the copy of each stateful object to the memo.
    deepcopy(stateful, memo=copies_by_id)

    def copy_of(original: object) -> object:
        return copies_by_id.get(id(original), original)

    return map_tensors(copy_of, value, (Tensor, *STATEFUL_TYPES))


def _stateful_objects_in(value: object) -> Iterator[object]:
    if isinstance(value, STATEFUL_TYPES):
        yield value
    elif isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _stateful_objects_in(item)


def _tensors_held_by(owner: object) -> list[Tensor]:
    if isinstance(owner, LRScheduler):
        return _tensors_held_by(owner.optimizer)
    if isinstance(owner, Optimizer):
        return list(tensors_in(owner.param_groups))
    if isinstance(owner, nn.Module):
        return list(tensors_in([vars(module) for module in owner.modules()]))
    return []


def named_tensors_with_models(namespace: dict[str, Any]) -> dict[str, Tensor]:
    """Like `named_tensors`, but include the tensors that modules hold, such as `table.weight`."""
    tensors: dict[str, Tensor] = {}
    named_ids: set[int] = set()
    for name, value in namespace.items():
        tensors |= named_tensors({name: value})
        for path, tensor in _module_tensors_in(value, name):
            # Tied weights get only their first name, as in `named_parameters`.
            if id(tensor) not in named_ids and not nn.parameter.is_lazy(tensor):
                named_ids.add(id(tensor))
                tensors[path] = tensor
    return tensors


def _module_tensors_in(value: object, name: str) -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor that a module in `value` holds, with the expression that refers to it."""
    if isinstance(value, nn.Module):
        for path, module in value.named_modules(prefix=name):
            public = {key: item for key, item in vars(module).items() if not key.startswith("_")}
            public.update(module.named_parameters(recurse=False))
            public.update(module.named_buffers(recurse=False))
            for attribute, tensor in named_tensors(public).items():
                yield f"{path}.{attribute}".removeprefix("."), tensor
    elif isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from _module_tensors_in(item, f"{name}[{key!r}]")
