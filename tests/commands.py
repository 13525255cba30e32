"""Run `tensor-course` in the tests' own process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from checks import cli


def run(*words):
    """The exit status, the output and the errors."""
    with (
        patch("sys.argv", ["tensor-course", *map(str, words)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    return ended.value.code or 0, out.getvalue(), errors.getvalue()
