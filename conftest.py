"""Adapt nbval, the pytest plugin that runs notebooks, to the lessons."""

import sys
import tempfile
from uuid import uuid4

import nbval.kernel
import pytest
from jupyter_client import KernelManager


def pytest_configure(config):
    """Connect to kernels through socket files, and not through TCP ports.

    Two kernels that start at the same time can pick the same port, and one of them then dies.
    """
    if sys.platform != "win32":
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        nbval.kernel.KernelManager = lambda **options: KernelManager(
            transport="ipc", ip=f"{folder.name}/{uuid4().hex[:8]}", **options
        )


def pytest_collectstart(collector):
    """Do not compare HTML outputs, whose ids differ between runs. Each has plain text too."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a cell that timed out. nbval lets it pass if it catches the interrupt."""
    timed_out_before = getattr(item.parent, "timed_out", False)
    result = yield
    if getattr(item.parent, "timed_out", False) and not timed_out_before:
        pytest.fail("The cell timed out, and swallowed the interrupt.")
    return result
