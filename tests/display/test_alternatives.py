"""Every picture has a text alternative that comes from its data."""

from html import unescape

import pytest
import torch

from checks import show
from checks.display.chart import sweep_panel, timings_formats
from checks.display.markup import render
from checks.display.scene import PALETTE, Square
from checks.lessons.capstones import widgets as capstones
from checks.lessons.replacing.widgets import patch_window
from checks.timing.timings import Measurement, Timings

x = torch.arange(6).reshape(2, 3)
SECONDS = {("loop", 10): 1e-3, ("gather", 10): 1e-6, ("loop", 99): 8e-3, ("gather", 99): 2e-3}
RUNS = tuple(Measurement(*key, (seconds,) * 3, None) for key, seconds in SECONDS.items())
TIMINGS = Timings(RUNS, "length", "CPU", 1, "2.9")


@pytest.fixture
def alts(shown, monkeypatch):
    """The text alternative in the metadata of each PNG that is displayed."""
    found = []

    def display(bundle, raw, metadata=None):
        if "image/png" in bundle:
            found.append(metadata["image/png"]["alt"])

    monkeypatch.setattr("IPython.display.display", display)
    return found


def test_a_scene_has_its_code_its_values_and_an_example(alts):
    show("x[:, 1]", x=x)
    assert alts == [
        "A picture of x[:, 1]. x (2, 3): [[0, 1, 2], [3, 4, 5]]. result (2,) [view of x]: [1, 4]. "
        "One element is highlighted: result[1] = x[1, 1] = 4."
    ]


def test_a_large_tensor_is_summarized(alts):
    show("big[0, 0]", big=torch.zeros(90, 90))
    assert "big (90, 90), 1 of 8,100 read. result () [view of big]: 0." in alts[0]


def test_a_benchmark_says_what_was_compared_and_what_won():
    formats, metadata = timings_formats(TIMINGS)
    alt = metadata["image/png"]["alt"]
    assert '"gather" is fastest' in alt and "gather: 2 ms; loop: 8 ms" in alt
    assert "loop goes from 1 ms at 10 to 8 ms at 99" in alt and sweep_panel(TIMINGS).alt in alt
    assert f'alt="{alt}"' in unescape(formats["text/html"])


def test_a_photograph_says_what_it_shows():
    html = render("scene", scene=patch_window().scene)
    assert 'alt="A photograph of Grace Hopper' in html and "at row 62, column 4" in html


def test_a_figure_gives_its_result(alts):
    groups = capstones.karate_club()[2]
    capstones.draw_club(groups, groups.index_fill(0, torch.tensor(2), 1), torch.tensor([0, 33]))
    capstones.draw_matrices({"yours": x * 1.0, "dense": x * 1.0}, "token")
    assert alts[0].endswith("The prediction is wrong for members [2].")
    assert alts[1].endswith('from 0.00 to 5.00. "dense" looks the same as "yours".')


def luminance(rgb):
    linear = [((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in rgb]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("colour", range(len(PALETTE)))
def test_pale_text_is_readable_on_each_colour_in_a_dark_theme(colour):
    """axe-core does not judge the contrast of a single digit."""
    *rgb, opacity = Square("1", colour).background
    mixed = [opacity * top + (1 - opacity) * page for top, page in zip(rgb, (0x13, 0x14, 0x16))]
    assert (luminance((0xCF, 0xD0, 0xD0)) + 0.05) / (luminance(mixed) + 0.05) >= 4.5
