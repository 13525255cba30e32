"""The blank notebooks: the learner's notebooks with no work in them, stored inside the package.

A handout cannot be made from `notebooks/`: that folder is not installed, and somebody may have
worked in it.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path

from checks.handout.notebook_files import NotebookJson, notebook_bytes

# `make notebooks` writes these three files.
BLANKS_FILE = Path(__file__).with_name("blanks.json")
HISTORY_FILE = Path(__file__).with_name("history.json")
SOURCE_DIGESTS_FILE = Path(__file__).with_name("sources.json")
#: How many hexadecimal digits of a digest those files store.
DIGEST_LENGTH = 12

#: The id of the cell that holds an answer is the exercise's name followed by this.
ANSWER_SUFFIX = "-answer"
#: The lines of a stub that an answer replaces.
PLACEHOLDER_LINES = ("# Your code here", "raise NotImplementedError")
#: nbgrader's marker, which opens each discussion of an answer. No blank notebook has one.
MARK_SCHEME = "<!-- BEGIN MARK SCHEME -->"
#: A Markdown link to another notebook, or to a page in the repository's `docs/`.
RELATIVE_LINK = re.compile(r"\[(?P<text>[^][]+)\]\((?:(?P<notebook>\w+)\.ipynb|\.\./docs/)[^)]*\)")


@cache
def blank_notebooks() -> dict[str, NotebookJson]:
    """Return every blank notebook, by its file name without the suffix. Do not change them."""
    return json.loads(BLANKS_FILE.read_text(encoding="utf-8"))


@cache
def cell_history() -> dict[str, list[str]]:
    """Return, for each notebook, the digest of every cell that it has ever had."""
    return json.loads(HISTORY_FILE.read_bytes())


# Most cells are the same in every student's file.
@lru_cache(maxsize=2048)
def was_handed_out(cell: str) -> bool:
    """Whether a lesson of any release has had a cell with this text."""
    return cell_digest(cell) in _handed_out_digests()


@cache
def _handed_out_digests() -> frozenset[str]:
    return frozenset(digest for digests in cell_history().values() for digest in digests)


def source_digest(source: Path) -> str:
    """Return the digest of a lesson's source file in `solutions/`."""
    return _digest(source.read_text("utf-8"))


def cell_digest(source: str) -> str:
    """Return a digest of a cell's text, which stays the same if its links or line ends change."""
    lines = RELATIVE_LINK.sub(r"\g<text>", source).strip().splitlines()
    return _digest(repr([line.rstrip() for line in lines]))


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def require_up_to_date(lessons: Mapping[str, Iterable[str]]) -> None:
    """Raise a `ValueError` if a blank notebook lacks an exercise, or is older than its source.

    `lessons` maps each notebook's name to the names of its exercises. Only a checkout of the
    repository has the sources.
    """
    built_from = json.loads(SOURCE_DIGESTS_FILE.read_bytes())
    for name, exercises in lessons.items():
        source = Path(__file__).parents[2] / "solutions" / f"{name}.py"
        source_changed = source.exists() and source_digest(source) != built_from.get(name)
        cells = blank_notebooks()[name]["cells"] if name in blank_notebooks() else []
        ids = {cell["id"] for cell in cells}
        lacks_exercise = any(exercise + ANSWER_SUFFIX not in ids for exercise in exercises)
        if source_changed or lacks_exercise:
            raise ValueError(
                f"Lesson {name} has changed since it was built. Run `make notebooks` first."
            )


def blank_notebook(name: str, neighbours: Collection[str]) -> NotebookJson:
    """Return a copy of one blank notebook, for a folder that holds the notebooks in `neighbours`.

    A link to any other notebook, or to the docs, would be broken there, so it becomes plain text.
    """

    def link_or_text(link: re.Match[str]) -> str:
        return link[0] if link["notebook"] in neighbours else link["text"]

    notebook = deepcopy(blank_notebooks()[name])
    for cell in notebook["cells"]:
        cell["source"] = RELATIVE_LINK.sub(link_or_text, cell["source"])
    return notebook


def blank_files(names: Collection[str]) -> dict[str, bytes]:
    """Return the contents of the named blank notebooks, by file name."""
    return {f"{name}.ipynb": notebook_bytes(blank_notebook(name, names)) for name in names}
