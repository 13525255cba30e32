"""The untouched learner notebooks, which travel inside the package.

`notebooks/` will not do for a handout: it is not installed, and somebody may have worked in it.
"""

import json
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

#: Written by `make notebooks`.
STORE = Path(__file__).with_name("blanks.json")


@cache
def blanks() -> dict[str, Any]:
    """Each notebook as JSON data, by its name without the suffix."""
    return json.loads(STORE.read_text(encoding="utf-8"))


def blank_files(names: Collection[str]) -> dict[str, bytes]:
    """The named notebooks by file name. A link to any other becomes plain text."""

    def relink(link: re.Match[str]) -> str:
        return link[0] if link[2] in names else link[1]

    texts = {name: json.dumps(blanks()[name], indent=1, ensure_ascii=False) for name in names}
    return {
        f"{name}.ipynb": (
            re.sub(r"\[([^][\n]+)]\((\w+)\.ipynb[^)]*\)", relink, text) + "\n"
        ).encode()
        for name, text in texts.items()
    }
