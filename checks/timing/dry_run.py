"""Run each candidate once before it is timed, to see whether it works and agrees with the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from checks.runtime.frames import error_text, is_stub_error
from checks.runtime.gpu import CPU, is_gpu_failure, is_out_of_memory
from checks.runtime.tensors import faithful_copy, storage_id, tensors_in
from checks.runtime.torch_private import version_of
from checks.timing.spec import LEARNER_CANDIDATE, BenchmarkSpec

#: A note quotes this many characters of a candidate's error.
MAX_NOTE_ERROR_LENGTH = 90
#: Float results agree if their relative difference is within the larger of these two: a fixed
#: tolerance, and a multiple of their dtype's machine epsilon.
AGREEMENT_TOLERANCE = 1e-4
AGREEMENT_EPSILONS = 4


@dataclass(frozen=True)
class BoundCandidate:
    """A candidate that is bound to its inputs, and so is ready to be timed."""

    name: str
    call: Callable[[], object]
    bytes_moved: int


def dry_run(
    spec: BenchmarkSpec,
    inputs: tuple[object, ...],
    size: object,
    device: torch.device,
    notes: list[str],
) -> list[BoundCandidate]:
    """Return the candidates that can be timed. For each other one, add the reason to `notes`."""
    ready: list[BoundCandidate] = []
    first_result = None
    for name, candidate in spec.candidates.items():
        # Free the previous candidate's tensors before more are allocated.
        copied_inputs = result = None
        copied_inputs = faithful_copy(inputs)
        versions_before = _versions(copied_inputs)
        try:
            result = candidate(*copied_inputs)
        except Exception as error:
            reason = _reason_to_skip(name, candidate, error, inputs, device)
            if reason is None:
                raise
            notes.append(f"{name!r} {reason}, so it was not timed.")
            continue

        if not ready:
            first_result = result
        elif spec.agree and not _results_agree(first_result, result):
            disagreement = f"{name!r} and {ready[0].name!r} give different results"
            if name != LEARNER_CANDIDATE:
                raise ValueError(
                    f"{disagreement} at size {size}, so comparing their times would mean nothing."
                )
            notes.append(f"{disagreement}, so {name!r} was not timed.")
            continue

        in_place = _versions(copied_inputs) != versions_before
        only_makes_a_view = not in_place and _is_view(result, copied_inputs)
        bytes_moved = 0 if only_makes_a_view else _count_bytes_moved(spec, inputs, result)
        # A candidate that changes its inputs keeps its own copy. The others share the originals.
        call = partial(candidate, *(copied_inputs if in_place else inputs))
        ready.append(BoundCandidate(name, call, bytes_moved))
    return ready


def _versions(inputs: tuple[object, ...]) -> list[int]:
    return [version_of(tensor) for tensor in tensors_in(inputs)]


def _reason_to_skip(
    name: str,
    candidate: Callable[..., object],
    error: Exception,
    inputs: tuple[object, ...],
    device: torch.device,
) -> str | None:
    """Say why a candidate that raised `error` is left out, or return None if the error is fatal."""
    if is_out_of_memory(error) or is_gpu_failure(error):
        return None
    if is_stub_error(error):
        return "is not started"
    message = error_text(error)[:MAX_NOTE_ERROR_LENGTH].rstrip(".")
    if device != CPU and _runs_on_the_cpu(candidate, inputs):
        return f"does not run on {device.type.upper()} ({message})"
    if name == LEARNER_CANDIDATE or isinstance(error, NotImplementedError):
        return f"raised {message}"
    return None


def _runs_on_the_cpu(candidate: Callable[..., object], inputs: tuple[object, ...]) -> bool:
    try:
        candidate(*faithful_copy(inputs, CPU))
    except Exception:
        return False
    return True


def _is_view(result: object, inputs: tuple[object, ...]) -> bool:
    if not isinstance(result, Tensor) or result.layout != torch.strided:
        return False
    dense_inputs = (tensor for tensor in tensors_in(inputs) if tensor.layout == torch.strided)
    return storage_id(result) in map(storage_id, dense_inputs)


def _count_bytes_moved(spec: BenchmarkSpec, inputs: tuple[object, ...], result: object) -> int:
    if spec.bytes_moved is not None:
        return int(spec.bytes_moved(*inputs))
    # An expanded tensor has more elements than its storage does.
    return sum(
        min(tensor.nbytes, tensor.untyped_storage().nbytes())
        for tensor in tensors_in((inputs, result))
        if tensor.layout == torch.strided
    )


def _results_agree(first: object, second: object) -> bool:
    """Whether two candidates returned the same values, apart from rounding."""
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_results_agree, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return _tensors_agree(torch.tensor(first), torch.tensor(second))
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return _tensors_agree(first, second)
    if isinstance(first, Tensor) or isinstance(second, Tensor):
        return False
    return bool(first == second)


def _tensors_agree(first: Tensor, second: Tensor) -> bool:
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    first = first.detach()
    second = second.detach().to(first.device)
    if torch.equal(first, second):
        return True
    if not first.is_floating_point():
        return False
    # Adding in a different order changes the rounding error. That error is relative to the largest
    # value, so `atol` is too.
    tolerance = max(AGREEMENT_TOLERANCE, AGREEMENT_EPSILONS * torch.finfo(first.dtype).eps)
    largest = float(first.nan_to_num(nan=0, posinf=0, neginf=0).abs().max())
    return torch.allclose(first, second, rtol=tolerance, atol=tolerance * largest, equal_nan=True)
