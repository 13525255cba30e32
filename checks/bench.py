"""Run the lessons' benchmarks outside Jupyter, and print the timings, hardware and versions.

This needs only torch and NumPy.
"""

import argparse
import json
import os
import platform
import sys
from datetime import UTC, datetime

import numpy as np
import torch

from checks.catalog import built_in
from checks.runtime.gpu import CPU, find_gpu_problem
from checks.timing.device import device_name, pick_device
from checks.timing.measure import measure
from checks.timing.progress_bar import terminal_progress_bar
from checks.timing.timings import Measurement, Timings

#: The version of the layout that `--json` prints.
BENCH_JSON_FORMAT = 1


def bench(device: str | None = None, as_json: bool = False, lessons: str | None = None) -> None:
    """Run the chosen lessons' benchmarks. Print the timings, the hardware and the versions."""
    course = built_in().select_lessons(lessons)
    chosen_device = pick_device(device)
    if gpu_problem := find_gpu_problem(chosen_device):
        print(gpu_problem, file=sys.stderr)
        chosen_device = CPU
    environment = _describe_environment(chosen_device)
    if not as_json:
        print("\n".join(f"{name}: {value}" for name, value in environment.items() if value))
    records = []
    for lesson in course.lessons:
        for constant_name, spec in lesson.benchmarks.items():
            name = constant_name.lower()
            with terminal_progress_bar() as progress:
                timings = measure(spec, chosen_device, progress)
            records.append({"lesson": lesson.notebook, "name": name, **_timings_json(timings)})
            if not as_json:
                print(f"\n{lesson.notebook}: {name}\n{timings}", flush=True)
    if as_json:
        report = {"format": BENCH_JSON_FORMAT, **environment, "timings": records}
        print(json.dumps(report, indent=1))


def _describe_environment(device: torch.device) -> dict[str, str | int | None]:
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": device_name(device),
        "host": device_name(CPU),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "numpy": np.__version__,
    }


def _timings_json(timings: Timings) -> dict[str, object]:
    return {
        "size_name": timings.size_name,
        "measurements": [_measurement_json(each) for each in timings.measurements],
        "copies": [_measurement_json(each) for each in timings.copies],
        "conclusion": timings.conclusion(),
        "notes": timings.notes,
    }


def _measurement_json(measurement: Measurement) -> dict[str, object]:
    return {
        **vars(measurement),
        "median": measurement.median,
        "spread": measurement.spread,
        "bytes_per_second": measurement.bytes_per_second,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m checks.bench", description=__doc__)
    parser.add_argument(
        "--device",
        help="the device to use: cuda, cuda:N, mps or cpu. The default is CHECKS_DEVICE if that "
        "variable is set. Otherwise it is the first of these devices that is available.",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--lessons", help="the lessons to run, such as 03,04. The default is all the lessons."
    )
    options = parser.parse_args()
    try:
        bench(options.device, options.json, options.lessons)
    except ValueError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
