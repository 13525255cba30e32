"""Read a project's `[tool.tensor-course.explain]` table, which turns findings off."""

import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

from checks.pitfalls.rule import all_rules

TABLE = "[tool.tensor-course.explain]"


@dataclass(frozen=True)
class ExplainSettings:
    #: The names of the rules that report nothing.
    ignore: frozenset[str] = frozenset()
    #: Files, folders and patterns, relative to `folder`, in which nothing is reported.
    exclude: tuple[str, ...] = ()
    folder: Path = Path()

    def silences(self, rule: str, file: str) -> bool:
        if rule in self.ignore:
            return True
        path = Path(file).resolve()
        if not self.exclude or not path.is_file():
            return False
        paths = (path, *path.parents)
        return any(self._matches(each, pattern) for each in paths for pattern in self.exclude)

    def _matches(self, path: Path, pattern: str) -> bool:
        if path == (self.folder / pattern).resolve():
            return True
        # The folder is not made part of the pattern, because its name may have brackets in it.
        if not path.is_relative_to(self.folder):
            return False
        return fnmatch(str(path.relative_to(self.folder)), str(Path(pattern)))


def project_settings(*starts: Path) -> ExplainSettings:
    """The settings in the nearest `pyproject.toml` that has the table.

    The search goes upwards from each of `starts`, and then from the working directory.
    """
    for start in (*starts, Path.cwd()):
        for folder in (start.resolve(), *start.resolve().parents):
            file = folder / "pyproject.toml"
            table = _table_in(file, file.read_bytes()) if file.is_file() else None
            if table is not None:
                return _settings_from(table, file)
    return ExplainSettings()


@lru_cache(maxsize=16)  # Parsing the file can take longer than the code that is explained.
def _table_in(file: Path, content: bytes) -> object:
    # A file that does not mention the package is not our concern, even if it is not valid.
    if b"tensor-course" not in content:
        return None
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{file} cannot be read: {error}") from None
    return document.get("tool", {}).get("tensor-course", {}).get("explain")


def _settings_from(table: object, file: Path) -> ExplainSettings:
    problem = f"{file}: {TABLE}"
    if not isinstance(table, dict):
        raise ValueError(f"{problem} must be a table, with `ignore` or `exclude` in it.")
    for key, value in table.items():
        if key not in ("ignore", "exclude"):
            raise ValueError(f"{problem} takes `ignore` and `exclude`, but it has `{key}`.")
        if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            raise ValueError(f'{problem} needs a list of strings, as in `{key} = ["..."]`.')
    names = [rule.name for rule in all_rules() if rule.example]
    for name in table.get("ignore", ()):
        if name not in names:
            advice = "Each finding ends with the name of its rule."
            if close := get_close_matches(name, names, n=1):
                advice = f"Did you mean {close[0]!r}?"
            raise ValueError(f"{problem} ignores {name!r}, but there is no such rule. {advice}")
    return ExplainSettings(
        frozenset(table.get("ignore", ())), tuple(table.get("exclude", ())), file.parent
    )
