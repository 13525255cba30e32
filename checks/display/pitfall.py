"""`raises`: show an error without stopping the notebook."""

from collections.abc import Iterator
from contextlib import contextmanager

from checks.display.markup import render
from checks.display.output import OneLineError, publish
from checks.running.frames import error_text


class DidNotRaise(OneLineError):
    """The code ran, so the error that the cell was written to show is gone."""


@contextmanager
def raises(*errors: type[Exception]) -> Iterator[None]:
    """Show the error that the block raises, and go on. Fail if it raises none of `errors`."""
    if not errors or not all(isinstance(e, type) and issubclass(e, Exception) for e in errors):
        raise TypeError("Say which error to expect, as in `with raises(RuntimeError):`.")
    try:
        yield
    except errors as error:
        if not isinstance(error, OneLineError):
            text = error_text(error)
            html = render("message", edge="red", title="This raises", code=text, lines=[])
            publish(text, {"text/html": html})
    else:
        names = " or ".join(error.__name__ for error in errors)
        raise DidNotRaise(
            f"This ran without raising {names}. If you mended it, remove the `with raises` line."
        )
