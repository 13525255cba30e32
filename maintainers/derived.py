"""The second half of `make notebooks`: the other files that are made from the source."""

import json
from pathlib import Path

import nbformat

from checks.display.predict import EXPLANATIONS
from checks.files import write_whole
from checks.handout.blanks import HISTORY, SOURCES, STORE, cell_digest, history, source_digest
from checks.handout.pages import reference_pages
from maintainers.build import sources
from maintainers.notebooks import (
    FOLDED,
    learner_notebook,
    solutions_notebook,
    without_explanation,
)
from maintainers.reference import reference_page


def fresh_blanks(root: Path) -> str:
    made = {source.stem: learner_notebook(solutions_notebook(source)) for source in sources(root)}
    return json.dumps(made, indent=0, ensure_ascii=False, sort_keys=True) + "\n"


def fresh_explanations(root: Path) -> str:
    """Each prediction's explanation, under the question that its cell printed."""
    stored = (nbformat.read(source.with_suffix(".ipynb"), 4) for source in sources(root))
    asked = (cell for each in stored for cell in each.cells if cell.source.startswith(FOLDED))
    made = {c.outputs[-1].data["text/plain"]: without_explanation(c.source)[1] for c in asked}
    return json.dumps(made, indent=1, ensure_ascii=False) + "\n"


def longer_history(blanks: str) -> str:
    """`update` tells the course's cells from the learner's by this, so it only ever grows."""
    made = {
        name: sorted({*history().get(name, ()), *map(cell_digest, notebook["cells"])})
        for name, notebook in json.loads(blanks).items()
    }
    return json.dumps(history() | made, indent=0) + "\n"


def main() -> None:
    blanks = fresh_blanks(Path.cwd())
    digests = {source.stem: source_digest(source) for source in sources(Path.cwd())}
    for path, text in {
        STORE: blanks,
        SOURCES: json.dumps(digests, indent=0) + "\n",
        HISTORY: longer_history(blanks),
        EXPLANATIONS: fresh_explanations(Path.cwd()),
        Path("docs/errors.md"): reference_page(),
        **{Path("docs", name): page.decode() for name, page in reference_pages().items()},
    }.items():
        write_whole(path, text.encode())
        print(f"wrote {path.parent.name}/{path.name}")


if __name__ == "__main__":
    main()
