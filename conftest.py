"""Fit nbval to the lessons."""

import sys
import tempfile
from uuid import uuid4

import nbval.kernel
import pytest
from jupyter_client import KernelManager


def pytest_configure(config):
    """Kernels that start at once can pick the same TCP port, and one then dies. Files cannot."""
    if sys.platform != "win32":
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        nbval.kernel.KernelManager = lambda **options: KernelManager(
            transport="ipc", ip=f"{folder.name}/{uuid4().hex[:8]}", **options
        )


def pytest_collectstart(collector):
    """Every output has plain text too, and the HTML has ids that differ from run to run."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """nbval can pass a cell that had to be interrupted."""
    already = getattr(item.parent, "timed_out", False)
    result = yield
    if getattr(item.parent, "timed_out", False) and not already:
        pytest.fail("The cell timed out, and swallowed the interrupt.")
    return result
