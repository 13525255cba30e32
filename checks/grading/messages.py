"""Whole messages over a pair of pipes."""

from typing import IO


def send(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(8, "big") + data)
    pipe.flush()


def receive(pipe: IO[bytes], most_bytes: int = 2**62) -> bytes:
    """Raises `EOFError` if the other side has gone, and `ValueError` if it is talking nonsense."""
    head = pipe.read(8)
    size = int.from_bytes(head, "big")
    if len(head) == 8 and size > most_bytes:
        raise ValueError("The message is garbled.")
    if len(head) < 8 or len(data := pipe.read(size)) < size:
        raise EOFError
    return data
