"""The widgets of lesson 07."""

from dataclasses import replace

import torch

from checks.display.chart import sweep_panel
from checks.display.scene import Cell, Grid, Scene
from checks.display.widget import Explorer, choice, slider
from checks.lessons.waiting.timings import SORTED_OR_RANDOM
from checks.runtime.model_gpu import ModelGpu
from checks.timing.device import pick_device
from checks.timing.measure import measure
from checks.timing.timings import Timings, duration

KERNELS = 4
PROGRAMS = {
    "nothing": "for step in range(4):\n    y = kernel(x)",
    "synchronize() at the end": "for step in range(4):\n    y = kernel(x)\nsynchronize()",
    ".item() in every step": "for step in range(4):\n    y = kernel(x).item()",
}


def timeline() -> Explorer:
    """Four kernels on a model of a GPU, one cell to a tick."""

    def draw(wait: str, kernel: int, launch: int) -> Scene:
        gpu = ModelGpu([kernel], launch=launch)
        for _ in range(KERNELS):
            gpu.launch()
            if "item" in wait:
                gpu.synchronize()
        if "end" in wait:
            gpu.synchronize()
        stop, end = int(gpu.clock()), int(gpu.idle_from)
        host = [Cell("", mark="faint", caption="The host runs other code")] * end
        device = [Cell("", mark="faint", caption="The device has nothing to do")] * end
        for start, until in gpu.waits:
            for tick in range(int(start), int(until)):
                host[tick] = Cell("w", caption="The host waits until the queue is empty")
        for n, each in enumerate(gpu.launches):
            queuing = range(int(each.queued) - launch, int(each.queued))
            running = range(int(each.start), int(each.end))
            for tick in queuing:
                links = [(1, at) for at in running]
                host[tick] = Cell(f"q{n}", n, caption=f"The host queues kernel {n}", links=links)
            for tick in running:
                links = [(0, at) for at in queuing]
                device[tick] = Cell(f"r{n}", n, caption=f"The device runs kernel {n}", links=links)
        notes = [
            f"The measured time is {stop} ticks. The work ends after {end} ticks, and the device "
            f"is busy for {KERNELS * kernel} of them.",
            "This is a simulation. `q`: queue a kernel. `r`: run a kernel. `w`: wait.",
        ]
        grids = [Grid("host", (end,), host, ["ticks"]), Grid("device", (end,), device, ["ticks"])]
        code = f"start = clock()\n{PROGRAMS[wait]}\nmeasured = clock() - start"
        return Scene(code, grids, notes, second_row=1)

    return Explorer(
        draw,
        {
            "wait": choice("synchronize with", list(PROGRAMS)),
            "kernel": slider("ticks to run a kernel", 1, 4, 3),
            "launch": slider("ticks to queue a kernel", 1, 2, 1),
        },
    )


def size_sweep() -> Explorer:
    """A gather, measured on this machine at each size that the slider has visited."""
    measured: dict[int, Timings] = {}

    def gather(x: torch.Tensor, ordered: torch.Tensor, shuffled: torch.Tensor) -> torch.Tensor:
        return x.gather(0, shuffled)

    def draw(power: int) -> Scene:
        for each in {1, 3, power} - measured.keys():
            race = SORTED_OR_RANDOM._replace(candidates={"gather": gather}, sizes=[10**each])
            measured[each] = measure(race, pick_device())
        ordered = [measured[each] for each in sorted(measured)]
        sweep = replace(
            ordered[0],
            measurements=tuple(run for each in ordered for run in each.measurements),
            copies=tuple(run for each in ordered for run in each.copies),
        )
        notes = [
            f"{run.size:,} elements take {duration(run.median)}, which is "
            f"{duration(run.median / run.size)} per element."
            if run.size > 1
            else f"One element takes {duration(run.median)}. That is the fixed cost of a call."
            for run in measured[power].measurements
        ] or [f"{10**power:,} elements do not fit in memory."]
        notes.append(f"Measured on {sweep.setting}. The dashed line is a plain copy.")
        notes += [note for note in sweep.notes if "GPU" in note]
        return Scene("x.gather(0, index)", [sweep_panel(sweep)], notes)

    power = slider("length, as a power of 10", 0, 7, 5)
    power.continuous_update = False
    return Explorer(draw, {"power": power})
