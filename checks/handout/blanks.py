"""The untouched learner notebooks, which travel inside the package.

`notebooks/` will not do for a handout: it is not installed, and somebody may have worked in it.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

#: Written by `make notebooks`.
STORE = Path(__file__).with_name("blanks.json")
HISTORY = Path(__file__).with_name("history.json")
SOURCES = Path(__file__).with_name("sources.json")
#: The lines of a stub that an answer replaces.
PLACEHOLDER = ("# Your code here", "raise NotImplementedError")
#: nbgrader's marker, which opens each discussion of an answer. No blank notebook has one.
MARK_SCHEME = "<!-- BEGIN MARK SCHEME -->"
#: A link to another notebook, whose name is the second group, or to a page of the repository.
LINK = re.compile(r"\[([^][]+)\]\((?:(\w+)\.ipynb|\.\./docs/)[^)]*\)")


@cache
def blanks() -> dict[str, Any]:
    """Each notebook as JSON data, by its name without the suffix."""
    return json.loads(STORE.read_text(encoding="utf-8"))


@cache
def history() -> dict[str, list[str]]:
    """For each notebook, the digest of every cell that it has had."""
    return json.loads(HISTORY.read_bytes())


def source_digest(source: Path) -> str:
    return sha256(source.read_text("utf-8").encode()).hexdigest()[:12]


def refuse_stale(lessons: Mapping[str, Iterable[str]]) -> None:
    """Raise if a notebook lacks one of its exercises, or in a checkout is older than its source."""
    built = json.loads(SOURCES.read_bytes())
    for name, exercises in lessons.items():
        source = Path(__file__).parents[2] / "solutions" / f"{name}.py"
        ids = {cell["id"] for cell in blanks().get(name, {"cells": []})["cells"]}
        changed = source.exists() and source_digest(source) != built.get(name)
        if changed or not all(f"{each}-answer" in ids for each in exercises):
            raise ValueError(
                f"Lesson {name} has changed since it was built. Run `make notebooks` first."
            )


def cell_digest(cell: Any) -> str:
    """The same for a cell whose links were taken out, or whose line ends were changed."""
    lines = LINK.sub(r"\1", "".join(cell["source"])).strip().splitlines()
    return sha256(repr([line.rstrip() for line in lines]).encode()).hexdigest()[:12]


def blank(name: str, neighbours: Collection[str]) -> Any:
    """One notebook. A link to any but its `neighbours` becomes plain text."""
    notebook = deepcopy(blanks()[name])
    for cell in notebook["cells"]:
        cell["source"] = LINK.sub(
            lambda to: to[0] if to[2] in neighbours else to[1], cell["source"]
        )
    return notebook


def notebook_bytes(notebook: Any) -> bytes:
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode(
        errors="backslashreplace"
    )


def blank_files(names: Collection[str]) -> dict[str, bytes]:
    return {f"{name}.ipynb": notebook_bytes(blank(name, names)) for name in names}
