import pytest
import torch

from checks.display.windows import WindowSet


@pytest.fixture
def windows():
    """Panel 0 is a 1-D input, and panel 1 is a 4-D result."""
    windows = WindowSet()
    inputs = {"ids": torch.arange(100)}
    results = {"result": torch.zeros(2, 3, 20, 30)}
    windows.fit(inputs, results, max_whole=60)
    return windows


@pytest.mark.parametrize(
    "message, cursor, start",
    [
        ({"cell": 7}, (0, 0, 1, 1), (0, 0, 0, 0)),
        ({"step": [0, 1]}, (0, 0, 0, 1), (0, 0, 0, 0)),
        ({"step": [-1, 0]}, (0, 0, 0, 0), (0, 0, 0, 0)),
        ({"planes": 4}, (1, 1, 0, 0), (1, 1, 0, 0)),
        ({"sheet": 0, "step": [1, 0]}, (0, 0, 6, 0), (0, 0, 4, 0)),
        ({"sheet": 1, "step": [1, 0]}, (1, 0, 0, 0), (1, 0, 0, 0)),
        ({"sheet": 0, "to": [0.5, 1.0]}, (0, 0, 10, 29), (0, 0, 8, 24)),
    ],
)
def test_each_message_moves_the_window_and_keeps_it_inside_the_tensor(
    windows, message, cursor, start
):
    windows.move({"panel": 1, **message})
    assert (windows.active_window.cursor, windows.active_window.start) == (cursor, start)


def test_the_inputs_follow_the_result_until_the_reader_moves_an_input(windows):
    windows.move({"panel": 0, "step": [0, 1]})
    assert not windows.inputs_follow_result
    windows.move({"panel": 1, "step": [0, 1]})
    assert windows.inputs_follow_result


def test_a_window_keeps_its_position_only_while_the_shape_is_the_same(windows):
    windows.move({"panel": 1, "cell": 7})
    windows.fit({}, {"result": torch.ones(2, 3, 20, 30)}, max_whole=60)
    assert windows.active_window.cursor == (0, 0, 1, 1)
    windows.fit({}, {"result": torch.ones(20, 30)}, max_whole=60)
    assert windows.active_window.cursor == (0, 0)
