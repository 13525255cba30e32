"""A model of a host and a GPU's queue. Its times are made up, and say nothing of any hardware."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Launch:
    """When the host handed a kernel over, and when the device ran it."""

    queued: float
    start: float
    end: float


class ModelGpu:
    """Runs kernels one after another, while the host goes on. No real time passes.

    Kernel `n` lasts `seconds[n]`, and after the last, the list starts again from its second
    entry. `backlog` is work that is in the queue at the start.
    """

    def __init__(
        self, seconds: Sequence[float], backlog: float = 0.0, launch: float = 1e-5
    ) -> None:
        self.seconds, self.launch_seconds = seconds, launch
        self.now, self.idle_from = 0.0, backlog
        self.launches: list[Launch] = []
        #: The host's waits, as (from, to).
        self.waits: list[tuple[float, float]] = []
        #: What the host called, in order.
        self.calls: list[str] = []

    def launch(self) -> None:
        """Queue one kernel, and return at once."""
        done, later = len(self.launches), self.seconds[1:] or self.seconds
        seconds = later[(done - 1) % len(later)] if done else self.seconds[0]
        self.now += self.launch_seconds
        start = max(self.now, self.idle_from)
        self.idle_from = start + seconds
        self.launches.append(Launch(self.now, start, self.idle_from))
        self.calls.append("launch")

    def synchronize(self) -> None:
        """Wait until the queue is empty."""
        if self.idle_from > self.now:
            self.waits.append((self.now, self.idle_from))
            self.now = self.idle_from
        self.calls.append("synchronize")

    def clock(self) -> float:
        """The host's time, in seconds."""
        self.calls.append("clock")
        return self.now

    def replay(self, calls: Sequence[str]) -> None:
        """Make the calls that another model recorded."""
        for name in calls:
            {"launch": self.launch, "synchronize": self.synchronize}.get(name, self.clock)()
