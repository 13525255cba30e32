"""Run the lessons' timings outside Jupyter. This needs only torch and NumPy."""

import argparse
import json
import os
import platform
import sys
from datetime import UTC, datetime
from typing import Any

import numpy as np
import torch

from checks.catalog import built_in
from checks.runtime.gpu import CPU, trouble_with
from checks.timing.device import device_name, pick_device
from checks.timing.measure import measure
from checks.timing.progress_bar import on_terminal
from checks.timing.timings import Measurement, Timings

#: The version of the JSON layout.
FORMAT = 1


def bench(device: str | None = None, as_json: bool = False, lessons: str | None = None) -> None:
    """Print every timing of the chosen lessons, with the hardware and the versions."""
    chosen, where = built_in().numbered(lessons), pick_device(device)
    if trouble := trouble_with(where):
        print(trouble, file=sys.stderr)
        where = CPU
    setting = {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": device_name(where),
        "host": device_name(CPU),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "numpy": np.__version__,
    }
    if not as_json:
        print("\n".join(f"{name}: {value}" for name, value in setting.items() if value))
    records = []
    for lesson in chosen.lessons:
        for name, race in lesson.races.items():
            with on_terminal() as progress:
                timings = measure(race, where, progress)
            records.append({"lesson": lesson.notebook, "name": name.lower(), **_record(timings)})
            if not as_json:
                print(f"\n{lesson.notebook}: {name.lower()}\n{timings}", flush=True)
    if as_json:
        print(json.dumps({"format": FORMAT, **setting, "timings": records}, indent=1))


def _record(timings: Timings) -> dict[str, Any]:
    def row(run: Measurement) -> dict[str, Any]:
        derived = ("median", "spread", "bytes_per_second")
        return vars(run) | {name: getattr(run, name) for name in derived}

    return {
        "size_name": timings.size_name,
        "measurements": [row(run) for run in timings.measurements],
        "copies": [row(run) for run in timings.copies],
        "conclusion": timings.conclusion(),
        "notes": timings.notes,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m checks.bench", description=__doc__)
    parser.add_argument("--device", help="cuda, cuda:N, mps or cpu; by default the first present")
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument("--lessons", help="lesson numbers, such as 03,04; by default all")
    options = parser.parse_args()
    try:
        bench(options.device, options.json, options.lessons)
    except ValueError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
