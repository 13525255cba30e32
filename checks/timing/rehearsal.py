"""Run each candidate once before it is timed, to see whether it runs and agrees with the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from checks.running.frames import error_text, is_stub
from checks.running.tensors import faithful_copy, storage_id, tensors_in
from checks.timing.device import out_of_memory
from checks.timing.race import YOURS, Race


@dataclass(frozen=True)
class Runner:
    """A candidate with its inputs."""

    name: str
    call: Callable[[], Any]
    bytes_moved: int


def rehearse(race: Race, inputs: tuple[Any, ...], size: Any, notes: list[str]) -> list[Runner]:
    """The candidates that can be timed. Why any other cannot is added to `notes`."""
    runners: list[Runner] = []
    first = None
    for name, candidate in race.candidates.items():
        own = faithful_copy(inputs)
        versions = [tensor._version for tensor in tensors_in(own)]
        try:
            result = candidate(*own)
        except Exception as error:
            excused = name == YOURS or isinstance(error, NotImplementedError)
            if out_of_memory(error) or not excused:
                raise
            raised = f"raised {error_text(error)[:90].rstrip('.')}"
            why = "is not started" if is_stub(error) else raised
            notes.append(f"{name!r} {why}, so it was not timed.")
            continue
        if not runners:
            first = result
        elif race.agree and not _agree(first, result):
            differ = f"{name!r} and {runners[0].name!r} give different results"
            if name != YOURS:
                raise ValueError(
                    f"{differ} at size {size}, so comparing their times would mean nothing."
                )
            notes.append(f"{differ}, so {name!r} was not timed.")
            continue
        writes = versions != [tensor._version for tensor in tensors_in(own)]
        moved = 0 if not writes and _is_view(result, own) else _moved(race, inputs, result)
        runners.append(Runner(name, partial(candidate, *(own if writes else inputs)), moved))
    return runners


def _is_view(result: Any, inputs: tuple[Any, ...]) -> bool:
    if not isinstance(result, Tensor) or result.layout != torch.strided:
        return False
    dense = (tensor for tensor in tensors_in(inputs) if tensor.layout == torch.strided)
    return storage_id(result) in map(storage_id, dense)


def _moved(race: Race, inputs: tuple[Any, ...], result: Any) -> int:
    if race.bytes_moved is not None:
        return int(race.bytes_moved(*inputs))
    # An expanded tensor has more elements than memory.
    return sum(
        min(tensor.nbytes, tensor.untyped_storage().nbytes())
        for tensor in tensors_in((inputs, result))
        if tensor.layout == torch.strided
    )


def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_agree, first, second))
    if not isinstance(first, Tensor) and not isinstance(second, Tensor):
        if not (isinstance(first, float) and isinstance(second, float)):
            return bool(first == second)
        first, second = torch.tensor(first), torch.tensor(second)
    if not (isinstance(first, Tensor) and isinstance(second, Tensor)):
        return False
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    first, second = first.detach(), second.detach().to(first.device)
    if torch.equal(first, second) or not first.is_floating_point():
        return torch.equal(first, second)
    # Sums taken in different orders differ by a rounding at the scale of their largest values.
    slack = max(1e-4, 4 * torch.finfo(first.dtype).eps)
    scale = float(first.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(first, second, slack, slack * scale, equal_nan=True)
