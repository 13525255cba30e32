from types import SimpleNamespace

import pytest
import torch


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="how many seeds to try the bank with")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("CHECKS_STRICT", "CHECKS_DEVICE", "NBGRADER_EXECUTION"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def shown(monkeypatch):
    """Pretend to be in a notebook, and collect the MIME bundles that are displayed."""
    import IPython
    from IPython.core.formatters import DisplayFormatter

    class Shell:
        kernel = None
        display_formatter = DisplayFormatter()

    bundles = []

    def display(bundle, raw, display_id=False):
        bundles.append(bundle)
        return SimpleNamespace(update=display)

    monkeypatch.setattr(IPython, "get_ipython", Shell)
    monkeypatch.setattr("IPython.display.display", display)
    return bundles
