import gc
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import checks
from checks.runtime.parsing import parse_module

LONG_SOURCE = "f(a[1] + b)\n" * 500


class SlowGarbage:
    """The collector frees this in the middle of a parse, and another thread then runs."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.002)


def parse_at_depth(depth):
    if depth:
        return parse_at_depth(depth - 1)
    SlowGarbage()
    return len(parse_module(LONG_SOURCE).body)


def test_several_threads_can_parse_at_once(request):
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(700)  # A collection must start in each parse.
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(parse_at_depth, range(40))) == [500] * 40


def test_the_package_parses_in_no_other_way():
    paths = Path(checks.__file__).parent.rglob("*.py")
    callers = [path.name for path in paths if re.search(r"ast\.parse\(", path.read_text("utf-8"))]
    assert callers == ["parsing.py"]
