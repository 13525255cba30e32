"""The cheat sheet's NumPy and einops equivalents give what its PyTorch code gives."""

import einops
import numpy as np
import pytest
import torch

from checks.handout.cheatsheet import cheat_sheet
from checks.handout.equivalents import EQUIVALENTS

VALUES = {
    "x": np.arange(24).reshape(4, 6),
    "y": np.arange(100, 124).reshape(4, 6),
    "i": np.array([3, 0, 3]),
    "index": np.array([[5, 0], [1, 1], [2, 4], [0, 3]]),
    "new": np.arange(200, 218).reshape(3, 6),
}
MODULES = {"torch": torch, "F": torch.nn.functional, "np": np, **vars(einops)}


def outcome(code, convert):
    """The code's value, or `x` if it works in place."""
    names = {name: convert(values) for name, values in VALUES.items()}
    value = eval(code, MODULES | names)
    return (names["x"] if value is None else value).tolist()


@pytest.mark.parametrize("row", EQUIVALENTS, ids=lambda row: row.task)
def test_the_versions_agree(row):
    expected = outcome(row.torch, torch.tensor)
    assert outcome(row.numpy, np.array) == expected != VALUES["x"].tolist()
    assert not row.einops or outcome(row.einops, torch.tensor) == expected
    assert f"| `{row.torch}` | `{row.numpy}` |" in cheat_sheet()
