"""The widgets of lesson 07."""

from dataclasses import replace

from torch import Tensor

from checks.display.chart import sweep_panel
from checks.display.scene import Grid, Scene, Square
from checks.display.widget import Explorer, dropdown, slider
from checks.lessons.waiting.timings import SORTED_OR_RANDOM
from checks.runtime.model_gpu import ModelGpu
from checks.timing.device import pick_device
from checks.timing.measure import measure
from checks.timing.timings import Measurement, Timings, format_duration

#: How many kernels each of the programs launches.
KERNELS = 4
_SYNCHRONIZE_AT_END = "synchronize() at the end"
_SYNCHRONIZE_EACH_STEP = ".item() in every step"
#: The code that `timeline` shows for each way of synchronizing.
PROGRAMS = {
    "nothing": "for step in range(4):\n    y = kernel(x)",
    _SYNCHRONIZE_AT_END: "for step in range(4):\n    y = kernel(x)\nsynchronize()",
    _SYNCHRONIZE_EACH_STEP: "for step in range(4):\n    y = kernel(x).item()",
}

_HOST_PANEL = 0
_DEVICE_PANEL = 1


def timeline() -> Explorer:
    """Run four kernels on a model of a GPU, and draw each tick of its clock as a square."""

    def draw(wait: str, kernel: int, launch: int) -> Scene:
        gpu = ModelGpu([kernel], launch=launch)
        for _ in range(KERNELS):
            gpu.launch()
            if wait == _SYNCHRONIZE_EACH_STEP:
                gpu.synchronize()
        if wait == _SYNCHRONIZE_AT_END:
            gpu.synchronize()

        code = f"start = clock()\n{PROGRAMS[wait]}\nmeasured = clock() - start"
        notes = [
            f"The measured time is {int(gpu.clock())} ticks. The work ends after "
            f"{int(gpu.idle_from)} ticks, and the device is busy for {KERNELS * kernel} of them.",
            "This is a simulation. `q`: queue a kernel. `r`: run a kernel. `w`: wait.",
        ]
        return Scene(code, _timeline_grids(gpu, launch), notes, second_row=_DEVICE_PANEL)

    controls = {
        "wait": dropdown("synchronize with", list(PROGRAMS)),
        "kernel": slider("ticks to run a kernel", low=1, high=4, value=3),
        "launch": slider("ticks to queue a kernel", low=1, high=2, value=1),
    }
    return Explorer(draw, controls)


def _timeline_grids(gpu: ModelGpu, launch_ticks: int) -> list[Grid]:
    """Return what the host did in each tick, and what the device did."""
    ticks = int(gpu.idle_from)
    host = [Square("", mark="faint", caption="The host runs other code")] * ticks
    device = [Square("", mark="faint", caption="The device has nothing to do")] * ticks
    for start, end in gpu.waits:
        for tick in range(int(start), int(end)):
            host[tick] = Square("w", caption="The host waits until the queue is empty")
    for kernel, launch in enumerate(gpu.launches):
        queuing = range(int(launch.queued) - launch_ticks, int(launch.queued))
        running = range(int(launch.start), int(launch.end))
        for tick in queuing:
            host[tick] = Square(
                f"q{kernel}",
                colour=kernel,
                caption=f"The host queues kernel {kernel}",
                links=[(_DEVICE_PANEL, other_tick) for other_tick in running],
            )
        for tick in running:
            device[tick] = Square(
                f"r{kernel}",
                colour=kernel,
                caption=f"The device runs kernel {kernel}",
                links=[(_HOST_PANEL, other_tick) for other_tick in queuing],
            )
    return [
        Grid("host", (ticks,), host, axes=["ticks"]),
        Grid("device", (ticks,), device, axes=["ticks"]),
    ]


#: `size_sweep` always measures the lengths 10**1 and 10**3, so that its first chart already has
#: enough points for a line.
_INITIAL_POWERS = (1, 3)


def size_sweep() -> Explorer:
    """Time a gather on this machine, and chart every size that the slider has visited."""
    timings_by_power: dict[int, Timings] = {}

    def gather(x: Tensor, ordered: Tensor, shuffled: Tensor) -> Tensor:
        return x.gather(0, shuffled)

    def draw(power: int) -> Scene:
        for new_power in {*_INITIAL_POWERS, power} - timings_by_power.keys():
            spec = SORTED_OR_RANDOM._replace(candidates={"gather": gather}, sizes=[10**new_power])
            timings_by_power[new_power] = measure(spec, pick_device())
        sweep = _merge_timings([timings_by_power[each] for each in sorted(timings_by_power)])

        notes = [_time_note(run) for run in timings_by_power[power].measurements]
        if not notes:
            notes.append(f"{10**power:,} elements do not fit in memory.")
        notes.append(f"Measured on {sweep.setting}. The dashed line is a plain copy.")
        notes += [note for note in sweep.notes if "GPU" in note]
        return Scene("x.gather(0, index)", [sweep_panel(sweep)], notes)

    power_slider = slider("length, as a power of 10", low=0, high=7, value=5)
    power_slider.continuous_update = False
    return Explorer(draw, {"power": power_slider})


def _merge_timings(parts: list[Timings]) -> Timings:
    """Join the measurements of several benchmarks. The other fields come from the first one."""
    measurements: list[Measurement] = []
    copies: list[Measurement] = []
    for part in parts:
        measurements += part.measurements
        copies += part.copies
    return replace(parts[0], measurements=tuple(measurements), copies=tuple(copies))


def _time_note(run: Measurement) -> str:
    if run.size == 1:
        return f"One element takes {format_duration(run.median)}. That is the fixed cost of a call."
    return (
        f"{run.size:,} elements take {format_duration(run.median)}, which is "
        f"{format_duration(run.median / run.size)} per element."
    )
