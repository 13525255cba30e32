"""The `tensor-course` command: its subcommands, and how it reports an error."""

import signal
import sys
from io import TextIOWrapper

import typer

from checks.commands import grade, handout, learning, mark_quiz, quiz
from checks.commands.shared import FAILURE_STATUS
from checks.files import is_disk_error

USAGE_ERROR_STATUS = 2
#: Typer turns Ctrl-C into this exit status.
INTERRUPTED_STATUS = 130

app = typer.Typer(
    help="A course on PyTorch tensor indexing: work on it, hand it out, and mark it.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(learning.start)
app.command()(learning.progress)
app.command()(learning.update)
app.command(context_settings={"allow_interspersed_args": False})(learning.explain)
app.command()(learning.bench)
app.command()(handout.new)
app.command()(handout.validate)
app.command()(handout.release)
app.command()(grade.grade)
app.command()(quiz.quiz)
app.command()(mark_quiz.mark_quiz)


def main() -> None:
    """Run the command line. An expected error is printed as a message, without a traceback."""
    # On Windows, redirected output uses a code page that cannot encode many students' names.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # With this handler, SIGTERM cleans up in the same way as Ctrl-C.
    original_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="tensor-course", standalone_mode=False)
        if status != INTERRUPTED_STATUS:
            sys.exit(status)
        message = "Interrupted. Run the same command to go on."
    except OSError as error:
        message = _describe_os_error(error)
        status = FAILURE_STATUS
    except ValueError as error:
        message = str(error)
        status = FAILURE_STATUS
    except Exception as error:
        # The class of a usage error depends on Typer's version.
        if not hasattr(error, "format_message"):
            raise
        message = f"{error.format_message()} See --help."
        status = USAGE_ERROR_STATUS
    finally:
        signal.signal(signal.SIGTERM, original_handler)
    print(f"tensor-course: {message}", file=sys.stderr)
    sys.exit(status)


def _describe_os_error(error: OSError) -> str:
    message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return f"There was a disk error. {message}" if is_disk_error(error) else message
