"""The second half of `make notebooks`: the other files that are made from the source."""

import json
from pathlib import Path

from checks.coursework.blanks import STORE
from checks.coursework.build import sources
from checks.coursework.cheatsheet import cheat_sheet
from checks.coursework.files import write_whole
from checks.coursework.notebooks import learner_notebook, solutions_notebook
from checks.coursework.reference import reference_page


def fresh_blanks(root: Path) -> str:
    made = {source.stem: learner_notebook(solutions_notebook(source)) for source in sources(root)}
    return json.dumps(made, indent=0, ensure_ascii=False, sort_keys=True) + "\n"


def main() -> None:
    for path, text in {
        STORE: fresh_blanks(Path.cwd()),
        Path("docs/errors.md"): reference_page(),
        Path("docs/cheatsheet.md"): cheat_sheet(),
    }.items():
        write_whole(path, text.encode())
        print(f"wrote {path.parent.name}/{path.name}")


if __name__ == "__main__":
    main()
