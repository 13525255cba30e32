"""`make` must be able to install constraints.txt on any Python that the README allows."""

from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

LINES = (Path(__file__).parents[1] / "constraints.txt").read_text().splitlines()
PINS = {
    (canonicalize_name(name), version)
    for name, version in (line.split("==") for line in LINES if "==" in line)
}


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
def test_every_installed_pin_accepts(python):
    needs = {
        each.name: SpecifierSet(each.metadata.get("Requires-Python", ""))
        for each in distributions()
        if (canonicalize_name(each.name), each.version.partition("+")[0]) in PINS
    }
    if not needs:
        pytest.skip("This environment has none of the pinned versions.")
    assert [name for name, allowed in needs.items() if python not in allowed] == []
