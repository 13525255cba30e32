"""The requests that the supervisor sends to a worker, the replies, and the pipes between them."""

from dataclasses import dataclass
from typing import IO, Any

from checks.judging.verdict import VerdictStatus
from checks.runner.protocol import Arguments, CallOptions, Failure, Observation, Probe
from checks.runner.serialization import sendable
from checks.runtime.tensors import tensors_in

#: A message on a pipe starts with its length, in this many bytes.
LENGTH_PREFIX_BYTES = 8
#: The limit on a reply's size is a fixed base, plus a multiple of the tensor bytes in its request.
MAX_REPLY_BASE_BYTES = 20_000_000
MAX_REPLY_BYTES_PER_INPUT_BYTE = 50


@sendable
@dataclass(frozen=True)
class StartRequest:
    """Confine yourself. This is always the first request, and the reply is a `StartReply`."""

    scratch_folder: str
    max_memory_bytes: int
    #: The folders to hide from the student's code, or None for no confinement.
    secret_folders: list[str] | None


@sendable
@dataclass(frozen=True)
class StartReply:
    pid: int
    #: A sentence for each limit that this machine cannot enforce.
    unenforced_limits: list[str]


@sendable
@dataclass(frozen=True)
class RestartRequest:
    """Forget all variables, before a new file is run. The reply is a `CellFinished`."""

    #: The file's name, if it is a script.
    script_name: str


@sendable
@dataclass(frozen=True)
class RunRequest:
    """Run a cell. The reply is a `CheckCalled` or a `CellFinished`."""

    code: str
    number: int


@sendable
@dataclass(frozen=True)
class CheckCalled:
    """The cell is waiting inside `check`. The function that it passed is the answer."""

    exercise: str
    #: Whether that function is also the value of the variable that has the exercise's name.
    is_named: bool


@sendable
@dataclass(frozen=True)
class ResumeRequest:
    """Return from `check`. The reply is another `CheckCalled`, or a `CellFinished`."""

    status: VerdictStatus


@sendable
@dataclass(frozen=True)
class CellFinished:
    failure: Failure | None = None


@sendable
@dataclass(frozen=True)
class SelectRequest:
    """Take the variable `name` as the answer. The reply is a `SelectReply`."""

    name: str


@sendable
@dataclass(frozen=True)
class SelectReply:
    is_callable: bool


@sendable
@dataclass(frozen=True)
class DescribeRequest:
    """Call `Runner.describe`. The reply is a `Description`."""

    argument_count: int
    keywords: tuple[str, ...]


@sendable
@dataclass(frozen=True)
class SourceRequest:
    """Call `Runner.source`. The reply is an `AnswerSource`."""


@sendable
@dataclass(frozen=True, eq=False)
class ObserveRequest:
    """Call `Runner.observe`. The reply is an `ObserveReply`."""

    calls: list[Arguments]
    probe: Probe[Any]
    options: CallOptions


@sendable
@dataclass(frozen=True, eq=False)
class ObserveReply:
    #: The supervisor checks that each result has the type that its probe gives.
    observations: list[Observation[Any]]


#: What a worker may be asked once it has started.
CellRequest = RestartRequest | RunRequest | ResumeRequest
WorkerRequest = CellRequest | SelectRequest | DescribeRequest | SourceRequest | ObserveRequest


def tensor_bytes(value: object) -> int:
    """Return the size of all the elements of the tensors in `value`."""
    return sum(tensor.nbytes for tensor in tensors_in(value))


def max_reply_bytes(request: WorkerRequest) -> int:
    input_bytes = tensor_bytes(request.calls) if isinstance(request, ObserveRequest) else 0
    return MAX_REPLY_BASE_BYTES + MAX_REPLY_BYTES_PER_INPUT_BYTE * input_bytes


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(LENGTH_PREFIX_BYTES, "big") + message)
    pipe.flush()


def receive(pipe: IO[bytes], max_bytes: int | None = None) -> bytes:
    """Read one message. Raise `EOFError` if the pipe closes, and `ValueError` if it is too long."""
    prefix = pipe.read(LENGTH_PREFIX_BYTES)
    if len(prefix) < LENGTH_PREFIX_BYTES:
        raise EOFError
    length = int.from_bytes(prefix, "big")
    if max_bytes is not None and length > max_bytes:
        raise ValueError("The message is garbled.")
    message = pipe.read(length)
    if len(message) < length:
        raise EOFError
    return message
