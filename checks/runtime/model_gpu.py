"""Simulate a host and its GPU's queue. The times are made up, and describe no real hardware."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Launch:
    """The times at which the host queued one kernel, and the GPU started and finished it."""

    queued: float
    start: float
    end: float


class ModelGpu:
    """A simulated GPU that runs kernels in order, while the host continues. No real time passes.

    Kernel `n` lasts `seconds[n]`. After the last entry, the list starts again from its second
    entry. `backlog` is the seconds of work that are in the queue at the start, and `launch` is the
    time that the host needs to queue one kernel.
    """

    def __init__(
        self, seconds: Sequence[float], backlog: float = 0.0, launch: float = 1e-5
    ) -> None:
        self.seconds = seconds
        self.launch_seconds = launch
        #: The host's current time.
        self.now = 0.0
        #: The time at which the GPU will have finished all the work that is queued.
        self.idle_from = backlog
        self.launches: list[Launch] = []
        #: The start and end of each synchronization that made the host wait.
        self.waits: list[tuple[float, float]] = []
        #: The names of the methods that the host called, in order.
        self.calls: list[str] = []

    def launch(self) -> None:
        """Queue one kernel, and return at once."""
        seconds = self._next_kernel_seconds()
        self.now += self.launch_seconds
        start = max(self.now, self.idle_from)
        self.idle_from = start + seconds
        self.launches.append(Launch(self.now, start, self.idle_from))
        self.calls.append("launch")

    def _next_kernel_seconds(self) -> float:
        repeating = self.seconds[1:] or self.seconds
        if not self.launches:
            return self.seconds[0]
        return repeating[(len(self.launches) - 1) % len(repeating)]

    def synchronize(self) -> None:
        """Wait until the queue is empty."""
        if self.idle_from > self.now:
            self.waits.append((self.now, self.idle_from))
            self.now = self.idle_from
        self.calls.append("synchronize")

    def clock(self) -> float:
        """Return the host's time, in seconds."""
        self.calls.append("clock")
        return self.now

    def replay(self, calls: Sequence[str]) -> None:
        """Make the calls that another model recorded."""
        for name in calls:
            if name == "launch":
                self.launch()
            elif name == "synchronize":
                self.synchronize()
            else:
                self.clock()
