"""Carry a learner's answers and cells from a worked notebook into a corrected one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

from checks.handout.blanks import PLACEHOLDER, cell_digest
from checks.handout.colab import SETUP

#: The ids that the build gives. Jupyter's own are longer or shorter.
OUR_ID = re.compile(r"[0-9a-f]{10}(-\d+)?|\w+-(answer|check)")


def merged(old: Any, fresh: Any, known: Collection[str]) -> tuple[Any, list[str]]:
    """`fresh` with the work from `old` in it, and what that changed.

    `known` has the digest of every cell that the lesson has ever had. Any other is the learner's.
    """
    keys = _keys(old.cells, fresh.cells, known)
    ours = [place for place, key in enumerate(keys) if key]
    fresh_keys = [_fresh_key(cell) for cell in fresh.cells]
    blocks = SequenceMatcher(None, [keys[place] for place in ours], fresh_keys, False)
    lands = dict(zip(ours, _places([old.cells[place] for place in ours], fresh.cells, blocks)))
    cells, added, place, edited = list(fresh.cells), defaultdict(list), -1, 0
    for number, (cell, key) in enumerate(zip(old.cells, keys)):
        place = lands.get(number, place)
        untouched = cell_digest(cell) in known or key == SETUP
        if key not in fresh_keys:
            if not (key and untouched):
                added[place].append(cell)
                edited += bool(key)
        else:
            at = place if fresh_keys[place] == key else fresh_keys.index(key)
            # Where the lesson has moved one of its cells, the learner's notes on it move too.
            place = at if untouched else place
            if not untouched or cell.source == fresh.cells[at].source:
                metadata = cell.metadata | fresh.cells[at].metadata
                cells[at] = type(cell)(cell | {"id": fresh.cells[at].id, "metadata": metadata})

    notebook = deepcopy(fresh)
    notebook.metadata = old.metadata | {"tensor_course": fresh.metadata.tensor_course}
    notebook.cells = [*added[-1], *(c for at, cell in enumerate(cells) for c in (cell, *added[at]))]
    _give_ids([cell for each in added.values() for cell in each], {cell.id for cell in cells})
    before = {cell.source for cell in old.cells}
    changes = list(_changes(cells, before))
    answers = sum(
        k.endswith("-answer") and cell_digest(c) not in known for c, k in zip(old.cells, keys)
    )
    own = sum(map(len, added.values()))
    changes += [f"Carried over: {answers} of your answers, and {own} of your own cells."]
    if edited:
        changes += [f"You had edited {edited} of the corrected cells. Yours follows the new one."]
    return notebook, changes


def stub_corrections(notebook: Any, fresh: Any) -> Iterator[str]:
    """Lines that show each stub which has text that the learner's answer lacks.

    An answer is never edited, so a correction to its stub can reach the learner in no other way.
    """
    answers = {cell.id: cell.source for cell in notebook.cells}
    for stub in (cell for cell in fresh.cells if cell.id.endswith("-answer")):
        has = {line.strip() for line in answers[stub.id].splitlines()}
        if any(line.strip() not in {*has, *PLACEHOLDER, ""} for line in stub.source.splitlines()):
            name = stub.id.removesuffix("-answer")
            yield f"Your answer to {name} was kept. Compare it with the lesson's starting code:"
            yield from (f"    {line}" for line in stub.source.splitlines())


def _fresh_key(cell: Any) -> str:
    return cell.id if cell.id.endswith("-answer") or cell.id == SETUP else cell_digest(cell)


def _keys(old: list[Any], fresh: list[Any], known: Collection[str]) -> list[str]:
    """For each old cell, which of the lesson's cells it is or was. "" for one that was added."""
    by_id = {cell.id: _fresh_key(cell) for cell in fresh}
    ids = [str(cell.get("id", "")) for cell in old]
    # Some tools drop the ids, or make their own.
    has_ids = 2 * sum(bool(OUR_ID.fullmatch(each)) for each in ids) > len(ids) / 2
    keys: list[str] = []
    for cell, name in zip(old, ids):
        is_ours = bool(OUR_ID.fullmatch(name)) and name not in ids[: len(keys)]
        defined = [f"{each}-answer" for each in re.findall(r"^def (\w+)", cell.source, re.M)]
        answer = next((each for each in defined if each in by_id and each not in ids + keys), "")
        if name == SETUP or cell.metadata.get("id") == SETUP:
            keys.append(SETUP)
        elif is_ours and name.endswith("-answer"):
            keys.append(name)
        elif answer and cell.cell_type == "code":
            keys.append(answer)
        elif cell_digest(cell) in known and (is_ours or not has_ids):
            keys.append(cell_digest(cell))
        else:
            keys.append(by_id.get(name, name) if is_ours else "")
    return keys


def _places(old: list[Any], fresh: list[Any], blocks: SequenceMatcher[str]) -> Iterator[int]:
    """For each old cell, the fresh one that stands where it stood. Their order is kept."""
    for change, start, stop, first, last in blocks.get_opcodes():
        if change == "equal":
            yield from range(first, last)
        else:
            yield from sorted(first + _nearest(cell, fresh[first:last]) for cell in old[start:stop])


def _nearest(cell: Any, others: list[Any]) -> int:
    """The index of the cell that is most like `cell`, or -1 if there are no others."""

    def likeness(at: int) -> tuple[bool, float]:
        words = SequenceMatcher(None, cell.source.split(), others[at].source.split(), False)
        return cell.cell_type == others[at].cell_type, words.ratio()

    return max(range(len(others)), key=likeness, default=-1)


def _give_ids(cells: list[Any], taken: set[str]) -> None:
    for number, cell in enumerate(cells):
        name = str(cell.get("id", ""))
        while (
            name in taken or OUR_ID.fullmatch(name) or not re.fullmatch(r"[\w-]{1,64}", name, re.A)
        ):
            name, number = f"added-{number}", number + 1
        taken.add(name)
        cell.id = name


def _changes(cells: list[Any], before: set[str]) -> Iterator[str]:
    """A line for each section that has a new or corrected cell."""
    sections: dict[str, int] = defaultdict(int)
    heading = "the start"
    for cell in cells:
        titles = re.findall(r"^#+ (.+)", cell.source, re.M) if cell.cell_type == "markdown" else []
        heading = titles[0] if titles else heading
        if cell.source not in before:
            sections[heading] += 1
        heading = titles[-1] if titles else heading
    for heading, count in sections.items():
        yield f"{heading}: {count} new or corrected cell{'s' * (count != 1)}"
