"""Close a gap in nbval, which can pass a cell that had to be interrupted."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    already = getattr(item.parent, "timed_out", False)
    result = yield
    if getattr(item.parent, "timed_out", False) and not already:
        pytest.fail("The cell timed out, and swallowed the interrupt.")
    return result
