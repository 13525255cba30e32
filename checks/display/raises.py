"""`raises`: show an error without stopping the notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from checks.display.findings import publish_findings
from checks.display.output import OneLineError
from checks.pitfalls.watcher import Watcher
from checks.runtime.frames import error_text

#: True inside `with raises(...)`, where a failure is shown on purpose.
DEMONSTRATING = ContextVar("demonstrating", default=False)


class DidNotRaise(OneLineError):
    """The code ran, so the error that the cell was written to show is gone."""


@contextmanager
def raises(*errors: type[Exception]) -> Iterator[None]:
    """Show the error that the block raises and its cause, and go on. Fail if there is none."""
    if not errors or not all(isinstance(e, type) and issubclass(e, Exception) for e in errors):
        raise TypeError("Say which error to expect, as in `with raises(RuntimeError):`.")
    watcher, token = Watcher(), DEMONSTRATING.set(True)
    try:
        with watcher:
            yield
    except errors as error:
        if not isinstance(error, OneLineError):
            causes = [finding for finding in watcher.findings(error) if not finding.silent]
            publish_findings(causes, error_text(error))
    else:
        names = " or ".join(error.__name__ for error in errors)
        raise DidNotRaise(
            f"This ran without raising {names}. If you fixed it, remove the `with raises` line."
        )
    finally:
        DEMONSTRATING.reset(token)
