"""`make notebooks`: bring both notebook folders up to date with the lessons' source."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from checks.files import write_atomically
from checks.handout.notebook_files import read_notebook
from maintainers.executing import execute
from maintainers.notebooks import fingerprint, learner_notebook, solutions_notebook

#: The largest notebook that the build will write.
MAX_NOTEBOOK_BYTES = 1_000_000


@dataclass(frozen=True)
class BuildTarget:
    """One of the two notebook files that are made from a lesson's source."""

    path: Path
    #: What the file should hold. It has no outputs until it is run.
    notebook: NotebookNode
    #: Only the solutions notebook is stored with its outputs.
    is_solutions: bool

    @property
    def label(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"


def lesson_sources(root: Path, lessons: Sequence[str] = ()) -> list[Path]:
    """Return the source files of the lessons with these numbers, or by default of every lesson."""
    folder = root / "solutions"
    paths = sorted(folder.glob("[0-9][0-9]_*.py"))
    # Every name starts with "".
    prefixes = tuple(lessons) or ("",)
    for prefix in prefixes:
        if not any(path.name.startswith(prefix) for path in paths):
            raise ValueError(f"There is no lesson {prefix}*.py in {folder}.")
    return [path for path in paths if path.name.startswith(prefixes)]


def _targets(source: Path) -> list[BuildTarget]:
    solutions = solutions_notebook(source)
    solutions_path = source.with_suffix(".ipynb")
    learner_path = source.parents[1] / "notebooks" / solutions_path.name
    return [
        BuildTarget(solutions_path, solutions, is_solutions=True),
        BuildTarget(learner_path, learner_notebook(solutions), is_solutions=False),
    ]


def _has_been_edited(target: BuildTarget) -> bool:
    """Whether somebody has typed in the target's file. A file that cannot be read counts too."""
    if not target.path.exists():
        return False
    stored = read_notebook(target.path, upgrade=True)
    if stored is None:
        return True
    fingerprint_when_built = stored.metadata.get("tensor_course", {}).get("made")
    return fingerprint(stored) not in (fingerprint_when_built, fingerprint(target.notebook))


def _write(target: BuildTarget) -> None:
    data = (nbformat.writes(target.notebook) + "\n").encode()
    if len(data) > MAX_NOTEBOOK_BYTES:
        raise ValueError(
            f"{target.path.name} would be {len(data):,} bytes; the limit is {MAX_NOTEBOOK_BYTES:,}."
        )
    write_atomically(target.path, data)


def build(source: Path) -> Iterator[str]:
    """Write the lesson's two notebooks, and yield a line that says what was done with each."""
    for target in _targets(source):
        if target.is_solutions and not _has_been_edited(target):
            execute(target.notebook, target.path.parent)
        # Look again, because the file may have been edited while the lesson ran.
        if _has_been_edited(target):
            yield f"kept  {target.label}: it has been edited. Move it away to get a fresh one."
        else:
            _write(target)
            yield f"wrote {target.label}"


def find_outdated(source: Path) -> Iterator[str]:
    """Yield a line for each of the lesson's notebooks that is not as the build would write it."""
    for target in _targets(source):
        stored = read_notebook(target.path, upgrade=True)
        if stored is None or _without_outputs(stored) != _without_outputs(target.notebook):
            yield f"{target.label} does not match {source.name}"
            continue
        was_run = [cell.execution_count is not None for cell in stored.cells if "outputs" in cell]
        # nbval compares nothing for a cell that was stored without being run.
        if target.is_solutions and not all(was_run):
            yield f"{target.label} has cells that were not run"
        elif not target.is_solutions and any(was_run):
            yield f"{target.label} has outputs"


def _without_outputs(notebook: NotebookNode) -> list[tuple[object, ...]]:
    """Return the parts of each cell that do not change when it is run."""
    return [(cell.get("id"), cell.cell_type, cell.source, cell.metadata) for cell in notebook.cells]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", help="lesson numbers, such as 03; by default all")
    parser.add_argument("--check", action="store_true", help="only report what is out of date")
    options = parser.parse_args(arguments)
    status = 0
    try:
        for source in lesson_sources(Path.cwd(), options.lessons):
            if options.check:
                for problem in find_outdated(source):
                    print(problem, flush=True)
                    status = 1
            else:
                for line in build(source):
                    print(line, flush=True)
    except (ValueError, CellExecutionError) as error:
        print(error, file=sys.stderr)
        return 1
    return status


if __name__ == "__main__":
    sys.exit(main())
