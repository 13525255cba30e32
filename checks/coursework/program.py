"""Pick out of a notebook the statements that one answer needs, so that nothing else is run."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from checks.coursework.blanks import blanks
from checks.coursework.cells import code_of
from checks.coursework.statements import Statement, statements


@cache
def _course() -> dict[str, Statement]:
    """The statements of the untouched notebooks, by form."""
    cells = (cell for notebook in blanks().values() for cell in code_of(notebook))
    return {each.form: each for each in statements(cells)}


class Program:
    """One file's code."""

    def __init__(self, cells: Sequence[str]) -> None:
        # The lessons' own imports come first, in case their cell was deleted.
        imports = (each for each in _course().values() if each.is_import)
        self._all = [*(each for each in imports if "checks" not in each.code), *statements(cells)]
        self._binders: dict[str, list[int]] = defaultdict(list)
        for place, statement in enumerate(self._all):
            for name in statement.binds:
                self._binders[name].append(place)

    def mentions(self, name: str) -> bool:
        return bool(self._binders.get(name))

    def attempts(self, name: str) -> bool:
        return any(not self._all[place].is_stub for place in self._binders.get(name, ()))

    def syntax_error(self, name: str) -> str:
        """Why `name` is not defined, if none of the tries at it compiles."""
        tries = [self._all[at] for at in self._binders.get(name, ()) if not self._all[at].is_stub]
        return tries[-1].syntax_error if tries and all(t.syntax_error for t in tries) else ""

    def needed_by(self, name: str) -> list[str]:
        """The code that gives `name` its last value, and all that this uses, in file order."""
        end = len(self._all)
        stars = self._binders.get("*", [])
        needed, waiting, seen = set(stars), [(name, end)], set()
        while waiting:
            wanted = waiting.pop()
            if wanted in seen:
                continue
            seen.add(wanted)
            for place in self._makers(*wanted):
                needed.add(place)
                statement = self._all[place]
                waiting += [(each, place) for each in statement.reads]
                waiting += [(each, wanted[1]) for each in statement.reads_later]
        return [self._all[place].code for place in sorted(needed)]

    def _makers(self, name: str, at: int) -> list[int]:
        """The statements that give `name` the value it has at the place `at`."""
        valid = [p for p in self._binders.get(name, ()) if not self._all[p].syntax_error]
        # A stub, or a lesson's demonstration, never displaces what the student wrote.
        own = [p for p in valid if self._is_own(p) or self._all[p].is_import]
        binders = [p for p in own or valid if p < at] or [p for p in own or valid if p != at][-1:]
        certain = [p for p in binders if self._all[p].replaces]
        start = certain[-1] if certain else 0
        binders = [p for p in binders if p >= start]
        if any(self._all[p].is_import for p in binders):
            # `import a.b` and `import a.c` both bind `a`. A call on a module is never a constant.
            return sorted({*binders, *(p for p in valid if self._all[p].is_import and p < at)})
        setters = {n for each in self._all if name in each.sets_later for n in each.binds}
        return binders + [
            p
            for p in range(start, at)
            if self._is_own(p) and (name in self._all[p].alters or self._all[p].calls & setters)
        ]

    def _is_own(self, place: int) -> bool:
        return not self._all[place].is_stub and self._all[place].form not in _course()
