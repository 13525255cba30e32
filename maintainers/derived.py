"""The second half of `make notebooks`: write the package's data files and the generated docs."""

import json
from pathlib import Path

import nbformat

from checks.display.predict import EXPLANATIONS_FILE
from checks.files import write_atomically
from checks.grading.worked_answers import ANSWER_DIGESTS_FILE, fresh_answer_digests
from checks.handout.blanks import (
    BLANKS_FILE,
    HISTORY_FILE,
    SOURCE_DIGESTS_FILE,
    cell_digest,
    cell_history,
    source_digest,
)
from checks.handout.pages import reference_pages
from maintainers.build import lesson_sources
from maintainers.notebooks import (
    PREDICTION_HEADER,
    learner_notebook,
    solutions_notebook,
    split_explanation,
)
from maintainers.reference import ERROR_PAGE, reference_page


def fresh_blanks(root: Path) -> str:
    """Return the JSON text that holds every blank notebook."""
    blanks = {
        source.stem: learner_notebook(solutions_notebook(source)) for source in lesson_sources(root)
    }
    return json.dumps(blanks, indent=0, ensure_ascii=False, sort_keys=True) + "\n"


def fresh_explanations(root: Path) -> str:
    """Return the JSON text that maps the question of each prediction to its explanation."""
    explanations = {}
    for source in lesson_sources(root):
        for cell in nbformat.read(source.with_suffix(".ipynb"), as_version=4).cells:
            if cell.source.startswith(PREDICTION_HEADER):
                question = cell.outputs[-1].data["text/plain"]
                _, explanation = split_explanation(cell.source)
                explanations[question] = explanation
    return json.dumps(explanations, indent=1, ensure_ascii=False) + "\n"


def fresh_source_digests(root: Path) -> str:
    """Return the JSON text that holds the digest of each lesson's source file."""
    digests = {source.stem: source_digest(source) for source in lesson_sources(root)}
    return json.dumps(digests, indent=0) + "\n"


def extended_history(blanks_json: str) -> str:
    """Return the JSON text of the cell history, with the cells of these blank notebooks added.

    No digest is ever removed, because `update` would then take an old cell for the learner's own.
    """
    history = dict(cell_history())
    for name, notebook in json.loads(blanks_json).items():
        digests = {cell_digest(cell["source"]) for cell in notebook["cells"]}
        history[name] = sorted(digests.union(history.get(name, [])))
    return json.dumps(history, indent=0) + "\n"


def main() -> None:
    root = Path.cwd()
    blanks_json = fresh_blanks(root)
    texts = {
        BLANKS_FILE: blanks_json,
        SOURCE_DIGESTS_FILE: fresh_source_digests(root),
        HISTORY_FILE: extended_history(blanks_json),
        ANSWER_DIGESTS_FILE: fresh_answer_digests(lesson_sources(root)),
        EXPLANATIONS_FILE: fresh_explanations(root),
        ERROR_PAGE: reference_page(),
    }
    for name, page in reference_pages().items():
        texts[Path("docs", name)] = page.decode()
    for path, text in texts.items():
        write_atomically(path, text.encode())
        print(f"wrote {path.parent.name}/{path.name}")


if __name__ == "__main__":
    main()
