"""Run each candidate once before it is timed, to see whether it runs and agrees with the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from checks.runtime.frames import error_text, is_stub
from checks.runtime.gpu import CPU, is_gpu_fault, out_of_memory
from checks.runtime.tensors import faithful_copy, storage_id, tensors_in
from checks.runtime.torch_private import version_of
from checks.timing.spec import YOURS, BenchmarkSpec


@dataclass(frozen=True)
class Runner:
    """A candidate with its inputs."""

    name: str
    call: Callable[[], Any]
    bytes_moved: int


def rehearse(
    race: BenchmarkSpec, inputs: tuple[Any, ...], size: Any, device: torch.device, notes: list[str]
) -> list[Runner]:
    """The candidates that can be timed. Why any other cannot is added to `notes`."""
    runners: list[Runner] = []
    first = None
    for name, candidate in race.candidates.items():
        own = result = None  # The last candidate's are let go before the next are made.
        own = faithful_copy(inputs)
        versions = [version_of(tensor) for tensor in tensors_in(own)]
        try:
            result = candidate(*own)
        except Exception as error:
            if out_of_memory(error) or is_gpu_fault(error):
                raise
            said = error_text(error)[:90].rstrip(".")
            if is_stub(error):
                why = "is not started"
            elif device != CPU and _runs_on_the_cpu(candidate, inputs):
                why = f"does not run on {device.type.upper()} ({said})"
            elif name == YOURS or isinstance(error, NotImplementedError):
                why = f"raised {said}"
            else:
                raise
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
        writes = versions != [version_of(tensor) for tensor in tensors_in(own)]
        moved = 0 if not writes and _is_view(result, own) else _moved(race, inputs, result)
        runners.append(Runner(name, partial(candidate, *(own if writes else inputs)), moved))
    return runners


def _runs_on_the_cpu(candidate: Callable[..., Any], inputs: tuple[Any, ...]) -> bool:
    try:
        candidate(*faithful_copy(inputs, CPU))
    except Exception:
        return False
    return True


def _is_view(result: Any, inputs: tuple[Any, ...]) -> bool:
    if not isinstance(result, Tensor) or result.layout != torch.strided:
        return False
    dense = (tensor for tensor in tensors_in(inputs) if tensor.layout == torch.strided)
    return storage_id(result) in map(storage_id, dense)


def _moved(race: BenchmarkSpec, inputs: tuple[Any, ...], result: Any) -> int:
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
