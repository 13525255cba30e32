"""Copy models and optimisers along with the tensors beside them."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from checks.runtime.tensors import faithful_copy, map_tensors, named_tensors, tensors_in

STATEFUL = (nn.Module, Optimizer, LRScheduler, np.ndarray)


def _stateful(value: Any) -> Iterator[Any]:
    if isinstance(value, STATEFUL):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _stateful(item)


def _held(owner: Any) -> list[Tensor]:
    if isinstance(owner, LRScheduler):
        return _held(owner.optimizer)
    if isinstance(owner, Optimizer):
        return [*tensors_in(owner.param_groups)]
    parts = owner.modules() if isinstance(owner, nn.Module) else ()
    return [*tensors_in([vars(part) for part in parts])]


def copy_with_models(value: Any, device: str | None = None) -> Any:
    """`faithful_copy`, in which a copied optimiser steps the copied model."""
    owners = [*_stateful(value)]
    if not owners:
        return faithful_copy(value, device)
    tensors = [*tensors_in([value, *map(_held, owners)])]
    # `deepcopy` alone would drop a parameter's gradient, and refuse a tensor that has a graph.
    tensors = [each for each in tensors if not nn.parameter.is_lazy(each)]
    memo: dict[int, Any] = {}
    for tensor, copy in zip(tensors, faithful_copy(tensors, device)):
        if isinstance(tensor, nn.Parameter):
            copy = nn.Parameter(copy.detach(), tensor.requires_grad)
            copy.grad = faithful_copy(tensor.grad, device)
        memo.setdefault(id(tensor), copy)
    deepcopy(owners, memo)
    return map_tensors(lambda each: memo.get(id(each), each), value, (Tensor, *STATEFUL))


def named_with_models(names: dict[str, Any]) -> dict[str, Tensor]:
    """`named_tensors`, with those that modules hold, such as `table.weight`."""

    def opened(value: Any, name: str) -> Iterator[tuple[str, Tensor]]:
        if isinstance(value, nn.Module):
            for path, part in value.named_modules(prefix=name):
                own = {key: each for key, each in vars(part).items() if not key.startswith("_")}
                own |= dict(part.named_parameters(recurse=False))
                own |= dict(part.named_buffers(recurse=False))
                for key, tensor in named_tensors(own).items():
                    yield f"{path}.{key}".removeprefix("."), tensor
        elif isinstance(value, list | tuple | dict):
            for at, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from opened(item, f"{name}[{at!r}]")

    found, seen = dict[str, Tensor](), set[int]()
    for name, value in names.items():
        found |= named_tensors({name: value})
        # Tied weights go by their first name, as in `named_parameters`.
        for path, tensor in opened(value, name):
            if id(tensor) not in seen and not nn.parameter.is_lazy(tensor):
                seen.add(id(tensor))
                found[path] = tensor
    return found
