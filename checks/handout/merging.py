"""Carry a learner's answers and cells from their old notebook into a fresh, corrected one.

An *old* cell is in the learner's notebook, and a *fresh* cell is in the corrected one. They are
matched by a *key*. For an answer cell and for Colab's set-up cell, the key is the cell's id. For
any other cell of the lesson, it is the digest of the text that the course gave it. A cell that the
learner added has the key "".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass
from difflib import SequenceMatcher

from nbformat import NotebookNode

from checks.handout.blanks import ANSWER_SUFFIX, PLACEHOLDER_LINES, cell_digest
from checks.handout.colab import SETUP_CELL_ID

#: The ids that `make notebooks` gives to cells. Jupyter's own ids are longer or shorter. The ten
#: digits are a hash of the cell's text, so such an id changes when the course corrects the cell.
COURSE_CELL_ID = re.compile(r"[0-9a-f]{10}(-\d+)?|\w+-(answer|check)")
#: Some tools drop the ids, or make their own. That is assumed to have happened unless more than
#: this share of a notebook's cells have an id from the course.
MIN_COURSE_ID_SHARE = 0.25
#: The ids that the notebook format allows.
VALID_CELL_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
#: In place of the index of a fresh cell, this means "before the first cell".
BEFORE_FIRST_CELL = -1


@dataclass(frozen=True)
class _MergedCells:
    #: One cell for each fresh cell: that cell itself, or the learner's version of it.
    lesson: list[NotebookNode]
    #: The learner's other cells, by the index of the lesson's cell that they follow.
    added: dict[int, list[NotebookNode]]
    #: How many of the added cells are the learner's edits of a cell that has been corrected.
    conflicts: int

    def in_order(self) -> list[NotebookNode]:
        cells = list(self.added.get(BEFORE_FIRST_CELL, []))
        for index, cell in enumerate(self.lesson):
            cells.append(cell)
            cells += self.added.get(index, [])
        return cells


def merge_work(
    old: NotebookNode, fresh: NotebookNode, known_digests: Collection[str]
) -> tuple[NotebookNode, list[str]]:
    """Return `fresh` with the learner's work from `old` in it, and lines that say what changed.

    `known_digests` has the digest of every cell that the lesson has ever had. A cell with any other
    digest was written or edited by the learner.
    """
    old_keys = _old_keys(old.cells, fresh.cells, known_digests)
    merged = _merge_cells(old.cells, old_keys, fresh.cells, known_digests)
    added = [cell for cells in merged.added.values() for cell in cells]
    _assign_unique_ids(added, {cell.id for cell in merged.lesson})

    notebook = deepcopy(fresh)
    notebook.metadata = old.metadata | {"tensor_course": fresh.metadata.tensor_course}
    notebook.cells = merged.in_order()

    answers = [
        cell
        for cell, key in zip(old.cells, old_keys)
        if key.endswith(ANSWER_SUFFIX) and cell_digest(cell.source) not in known_digests
    ]
    changes = list(_describe_changed_sections(merged.lesson, {cell.source for cell in old.cells}))
    changes.append(
        f"Carried over: {len(answers)} of your answers, and {len(added)} of your own cells."
    )
    if merged.conflicts:
        changes.append(
            f"You had edited {merged.conflicts} of the corrected cells. Yours follows the new one."
        )
    return notebook, changes


def stub_corrections(notebook: NotebookNode, fresh: NotebookNode) -> Iterator[str]:
    """Yield the lines of a message that shows the learner each stub that may have been corrected.

    A fresh stub is shown if one of its lines is missing from the learner's answer. We never edit an
    answer, so this message is the only way for the learner to see the correction.
    """
    sources = {cell.id: cell.source for cell in notebook.cells}
    for stub in fresh.cells:
        if not stub.id.endswith(ANSWER_SUFFIX):
            continue
        required = _stripped_lines(stub.source) - {*PLACEHOLDER_LINES, ""}
        if not required <= _stripped_lines(sources[stub.id]):
            exercise = stub.id.removesuffix(ANSWER_SUFFIX)
            yield f"Your answer to {exercise} was kept. Compare it with the lesson's starting code:"
            for line in stub.source.splitlines():
                yield f"    {line}"


def _stripped_lines(source: str) -> set[str]:
    return {line.strip() for line in source.splitlines()}


def _merge_cells(
    old: list[NotebookNode],
    old_keys: list[str],
    fresh: list[NotebookNode],
    known_digests: Collection[str],
) -> _MergedCells:
    """Decide for each old cell whether it replaces a fresh cell, follows one, or is dropped.

    - A cell that the learner added follows the same cell of the lesson as before.
    - A cell of the lesson whose key is still in `fresh` replaces the fresh cell with that key.
    - A cell that the course has corrected or removed is dropped, unless the learner edited it.
    """
    fresh_keys = [_fresh_key(cell) for cell in fresh]
    aligned = _align(old, old_keys, fresh, fresh_keys)
    lesson = list(fresh)
    added = defaultdict(list)
    conflicts = 0
    # The index of the fresh cell that the learner's next added cell will follow.
    anchor = BEFORE_FIRST_CELL
    for old_index, (cell, key) in enumerate(zip(old, old_keys)):
        is_added_by_learner = key == ""
        if is_added_by_learner:
            added[anchor].append(cell)
            continue

        anchor = aligned[old_index]
        is_edited = cell_digest(cell.source) not in known_digests and key != SETUP_CELL_ID
        is_corrected_or_removed = key not in fresh_keys
        if is_corrected_or_removed:
            if is_edited:
                added[anchor].append(cell)
                conflicts += 1
            continue

        # Fresh cells with the same text have the same key, so the aligned one is preferred.
        fresh_index = anchor if fresh_keys[anchor] == key else fresh_keys.index(key)
        # An unedited cell is kept for its outputs, but only if its text is up to date. The key
        # does not show a correction to a stub, to a link or to the set-up cell.
        if is_edited or cell.source == fresh[fresh_index].source:
            lesson[fresh_index] = _with_id_and_metadata(cell, fresh[fresh_index])
        if not is_edited:
            # If the course has moved this cell, the learner's notes below it move too.
            anchor = fresh_index
    return _MergedCells(lesson, added, conflicts)


def _with_id_and_metadata(cell: NotebookNode, fresh: NotebookNode) -> NotebookNode:
    """Copy the learner's `cell`, and give the copy the id and the metadata of `fresh`."""
    return NotebookNode(cell | {"id": fresh.id, "metadata": cell.metadata | fresh.metadata})


def _fresh_key(cell: NotebookNode) -> str:
    if cell.id.endswith(ANSWER_SUFFIX) or cell.id == SETUP_CELL_ID:
        return cell.id
    return cell_digest(cell.source)


def _old_keys(
    old: list[NotebookNode], fresh: list[NotebookNode], known_digests: Collection[str]
) -> list[str]:
    """Return the key of each old cell.

    The learner may have edited a cell's text, and a tool may have changed its id. So a cell is
    recognised by whichever of the two is left.
    """
    fresh_keys_by_id = {cell.id: _fresh_key(cell) for cell in fresh}
    ids = [str(cell.get("id", "")) for cell in old]
    course_ids = [cell_id for cell_id in ids if COURSE_CELL_ID.fullmatch(cell_id)]
    ids_were_lost = len(course_ids) <= MIN_COURSE_ID_SHARE * len(ids)
    missing_ids = set(fresh_keys_by_id) - set(ids)

    keys = []
    for index, (cell, cell_id) in enumerate(zip(old, ids)):
        # If several cells have the same id, the later ones are the learner's copies.
        has_course_id = cell_id in course_ids and cell_id not in ids[:index]
        digest = cell_digest(cell.source)
        if cell_id == SETUP_CELL_ID or cell.metadata.get("id") == SETUP_CELL_ID:
            key = SETUP_CELL_ID
        elif has_course_id and cell_id.endswith(ANSWER_SUFFIX):
            key = cell_id
        elif answer_id := _lost_answer_id(cell, missing_ids):
            # This is an answer that has lost its id. Only the first such cell gets the id back.
            key = answer_id
            missing_ids.remove(answer_id)
        elif digest in known_digests and (has_course_id or ids_were_lost):
            # This is a cell of the lesson that the learner has not edited.
            key = digest
        elif has_course_id:
            # The learner has edited this cell of the lesson, so only its id identifies it. If the
            # course has also corrected it, the id serves as a key that matches no fresh cell.
            key = fresh_keys_by_id.get(cell_id, cell_id)
        else:
            key = ""
        keys.append(key)
    return keys


def _lost_answer_id(cell: NotebookNode, missing_ids: set[str]) -> str | None:
    """Return "f-answer" if `cell` is code that defines `f`, and that id is in `missing_ids`."""
    if cell.cell_type == "code":
        for function in re.findall(r"^def (\w+)", cell.source, re.M):
            if function + ANSWER_SUFFIX in missing_ids:
                return function + ANSWER_SUFFIX
    return None


def _align(
    old: list[NotebookNode], old_keys: list[str], fresh: list[NotebookNode], fresh_keys: list[str]
) -> dict[int, int]:
    """Map the index of each old cell of the lesson to the index of the fresh cell in its place.

    The keys are compared as `diff` compares lines, so the order of the cells is kept. A cell with
    no fresh cell in its place maps to the fresh cell above, or to `BEFORE_FIRST_CELL`. Cells that
    the learner added are left out.
    """
    old_indices = [index for index, key in enumerate(old_keys) if key]
    keys = [old_keys[index] for index in old_indices]
    matcher = SequenceMatcher(None, keys, fresh_keys, autojunk=False)
    fresh_indices: list[int] = []
    for change, old_start, old_stop, fresh_start, fresh_stop in matcher.get_opcodes():
        if change == "equal":
            fresh_indices += range(fresh_start, fresh_stop)
        else:
            candidates = fresh[fresh_start:fresh_stop]
            fresh_indices += sorted(
                fresh_start + _most_similar(old[index], candidates)
                for index in old_indices[old_start:old_stop]
            )
    return dict(zip(old_indices, fresh_indices))


def _most_similar(cell: NotebookNode, candidates: list[NotebookNode]) -> int:
    """Return the index of the candidate that is most like `cell`, or -1 if there are none."""

    def similarity(index: int) -> tuple[bool, float]:
        other = candidates[index]
        words = SequenceMatcher(None, cell.source.split(), other.source.split(), autojunk=False)
        return cell.cell_type == other.cell_type, words.ratio()

    return max(range(len(candidates)), key=similarity, default=-1)


def _assign_unique_ids(cells: list[NotebookNode], taken: set[str]) -> None:
    """Give a new id to each cell whose id is taken, is invalid, or looks like the course's."""
    for index, cell in enumerate(cells):
        cell_id = str(cell.get("id", ""))
        number = index
        while (
            cell_id in taken
            or COURSE_CELL_ID.fullmatch(cell_id)
            or not VALID_CELL_ID.fullmatch(cell_id)
        ):
            cell_id = f"added-{number}"
            number += 1
        taken.add(cell_id)
        cell.id = cell_id


def _describe_changed_sections(cells: list[NotebookNode], old_sources: set[str]) -> Iterator[str]:
    """Yield a line for each section that has a new or corrected cell."""
    changed_cells: Counter[str] = Counter()
    section = "the start"
    for cell in cells:
        headings = []
        if cell.cell_type == "markdown":
            headings = re.findall(r"^#+ (.+)", cell.source, re.M)
        if cell.source not in old_sources:
            changed_cells[headings[0] if headings else section] += 1
        if headings:
            section = headings[-1]
    for section, count in changed_cells.items():
        yield f"{section}: {count} new or corrected {'cell' if count == 1 else 'cells'}"
