"""An answer that is compiled with `torch.jit.script` follows the same rules as any other."""

import pytest

from tests.judging.answers import verdict_of

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")

SCRIPT = "@torch.jit.script\n"
RIGHT = "return hidden[torch.arange(hidden.shape[0], device=hidden.device), lengths - 1]"
LOOP = """out = hidden.new_zeros(hidden.shape[0], hidden.shape[2])
for row in range(hidden.shape[0]):
    out[row] = hidden[row, lengths[row] - 1]
return out"""
ON_THE_CPU = f"{RIGHT} + torch.zeros(hidden.shape[2], dtype=hidden.dtype)"


@pytest.mark.parametrize(
    "before, body, broken",
    [
        (SCRIPT, RIGHT, ()),
        (f"{SCRIPT}def pick(hidden, lengths):\n    {RIGHT}\n", "return pick(hidden, lengths)", ()),
        (SCRIPT, ON_THE_CPU, ("device",)),
        (SCRIPT, LOOP, ("no loops",)),
    ],
)
def test_the_rules_see_inside_torchscript(before, body, broken):
    verdict = verdict_of("last_token", body, before, __name__="__main__")
    assert verdict.broken == broken and verdict.passed == (not broken)
