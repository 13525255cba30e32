"""`make notebooks`: bring both notebook folders up to date with the lessons' source."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from checks.files import write_whole
from maintainers.executing import execute
from maintainers.notebooks import fingerprint, learner_notebook, solutions_notebook

MAX_BYTES = 1_000_000


def sources(root: Path, lessons: Sequence[str] = ()) -> list[Path]:
    found = sorted((root / "solutions").glob("[0-9][0-9]_*.py"))
    for lesson in lessons or [""]:
        if not any(source.name.startswith(lesson) for source in found):
            raise ValueError(f"There is no lesson {lesson}*.py in {root / 'solutions'}.")
    return [source for source in found if source.name.startswith(tuple(lessons) or "")]


def _targets(source: Path) -> tuple[tuple[Path, NotebookNode], tuple[Path, NotebookNode]]:
    solutions, path = solutions_notebook(source), source.with_suffix(".ipynb")
    learner = source.parents[1] / "notebooks" / path.name
    return (path, solutions), (learner, learner_notebook(solutions))


def _read(path: Path) -> NotebookNode | None:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError):
        return None


def holds_work(path: Path, fresh: NotebookNode) -> bool:
    """Whether somebody has typed in the notebook at `path`. One that cannot be read may have."""
    if not path.exists():
        return False
    found = _read(path)
    if found is None:
        return True
    made = found.metadata.get("tensor_course", {}).get("made")
    return fingerprint(found) not in (made, fingerprint(fresh))


def _write(path: Path, notebook: NotebookNode) -> None:
    text = (nbformat.writes(notebook) + "\n").encode()
    if len(text) > MAX_BYTES:
        raise ValueError(f"{path.name} would be {len(text):,} bytes; the limit is {MAX_BYTES:,}.")
    write_whole(path, text)


def build(source: Path) -> Iterator[str]:
    """Write the lesson's notebooks, saying what was done with each."""
    for path, fresh in _targets(source):
        name = f"{path.parent.name}/{path.name}"
        if path.parent == source.parent and not holds_work(path, fresh):
            execute(fresh, path.parent)
        if holds_work(path, fresh):
            yield f"kept  {name}: it has been edited. Move it away to get a fresh one."
        else:
            _write(path, fresh)
            yield f"wrote {name}"


def stale(source: Path) -> Iterator[str]:
    """What is out of date about the lesson's notebooks."""

    def outline(notebook: NotebookNode) -> list[tuple[object, ...]]:
        return [(c.get("id"), c.cell_type, c.source, c.metadata) for c in notebook.cells]

    for path, fresh in _targets(source):
        name, found = f"{path.parent.name}/{path.name}", _read(path)
        if found is None or outline(found) != outline(fresh):
            yield f"{name} does not match {source.name}"
            continue
        # nbval compares nothing for a cell that was stored without being run.
        run = [cell.execution_count is not None for cell in found.cells if "outputs" in cell]
        if path.parent == source.parent and not all(run):
            yield f"{name} has cells that were not run"
        elif path.parent != source.parent and any(run):
            yield f"{name} has outputs"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", help="lesson numbers, such as 03; by default all")
    parser.add_argument("--check", action="store_true", help="only report what is out of date")
    options = parser.parse_args(arguments)
    reported = False
    try:
        for source in sources(Path.cwd(), options.lessons):
            for line in (stale if options.check else build)(source):
                print(line, flush=True)
                reported = True
    except (ValueError, CellExecutionError) as error:
        print(error, file=sys.stderr)
        return 1
    return int(options.check and reported)


if __name__ == "__main__":
    sys.exit(main())
