"""Recognise the worked answers of `solutions/`, which the package itself must not contain.

A digest gives no answer away. It can only confirm a guess, as `check` does.
"""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from checks.catalog import built_in
from checks.grading.written_code import CodeBlock, written_blocks
from checks.handout.blanks import cell_digest

#: `make notebooks` writes this file.
ANSWER_DIGESTS_FILE = Path(__file__).with_name("answer_digests.json")
SOLUTION_MARKER = re.compile(r"(BEGIN|END) SOLUTION")
#: A student may well write a shorter answer exactly as the course does.
MIN_DISTINCTIVE_TOKENS = 55
#: Even a long answer can be the same by chance, so this many are needed.
MIN_IDENTICAL_ANSWERS = 2


def fresh_answer_digests(sources: Iterable[Path]) -> str:
    """Return the JSON text that holds a digest of each long answer in the lessons' source files."""
    texts = [source.read_text("utf-8") for source in sources]
    digests = {
        block.exercise: cell_digest(block.tokens)
        for block in written_blocks(texts, built_in().exercises)
        if _has_marker(block) and len(block.tokens.split()) >= MIN_DISTINCTIVE_TOKENS
    }
    return json.dumps(digests, indent=0, sort_keys=True) + "\n"


@cache
def _answer_digests() -> dict[str, str]:
    return json.loads(ANSWER_DIGESTS_FILE.read_bytes())


def _has_marker(block: CodeBlock) -> bool:
    return any(SOLUTION_MARKER.fullmatch(comment) for comment in block.comments)


def taken_from_solutions(blocks: Iterable[CodeBlock]) -> list[CodeBlock]:
    """Return the answers that have a solution's marker, or a long solution's exact code."""
    marked = []
    identical = []
    for block in blocks:
        # An instructor's own exercise has no worked answer, whatever its comments say.
        if block.exercise not in built_in().exercises:
            continue
        if _has_marker(block):
            marked.append(block)
        elif cell_digest(block.tokens) == _answer_digests().get(block.exercise):
            identical.append(block)
    if marked or len({block.exercise for block in identical}) >= MIN_IDENTICAL_ANSWERS:
        return marked + identical
    return []
