"""Pick out of a notebook the statements that one answer needs, so that nothing else is run."""

import builtins
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from checks.grading.cells import code_of
from checks.grading.statements import Statement, statements
from checks.handout.blanks import blanks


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

    @property
    def written(self) -> dict[str, str]:
        """The modules that the notebook makes with `%%writefile`."""
        return {each.writes: each.code for each in self._all if each.writes}

    @property
    def functions(self) -> list[str]:
        return [name for name in self._binders if self._definitions(name)]

    def has_stub(self, name: str) -> bool:
        return any(self._all[place].is_stub for place in self._binders.get(name, ()))

    def syntax_error(self, name: str) -> str:
        errors = (self._all[place].syntax_error for place in self._binders.get(name, ()))
        return next(filter(None, reversed(list(errors))), "")

    def readings(self, name: str) -> list[list[str]]:
        """The code that gives `name` its last definition, and all that this uses, in file order.

        A helper's name may be used again further down, for a better helper or for something else.
        So there can be two readings: as things stand at the answer's check, and at the end.
        """
        places = self._definitions(name)
        # `name = other(...)` may or may not give a function, so the `def` before it runs too.
        certain = [p for p in places if self._all[p].code.startswith(("def ", "@"))]
        places = [p for p in places if p >= max(certain, default=0)]
        if not places:
            return []
        checked = (
            place
            for place in range(places[-1], len(self._all))
            if "check" in self._all[place].calls and name in self._all[place].code
        )
        moments = next(checked, places[-1] + 1), len(self._all)
        at_check, at_end = (self._needed(name, places, moment) for moment in moments)
        return [at_check] if at_check == at_end else [at_check, at_end]

    def _definitions(self, name: str) -> list[int]:
        binders = ((place, self._all[place]) for place in self._binders.get(name, ()))
        return [p for p, each in binders if each.may_define and not each.is_stub and each.form]

    def _needed(self, name: str, places: list[int], moment: int) -> list[str]:
        needed, seen = {*self._binders.get("*", ())}, {(name, moment)}
        waiting = [(place, moment) for place in places]
        while waiting:
            place, called_at = waiting.pop()
            needed.add(place)
            statement = self._all[place]
            wanted = {(each, place) for each in statement.reads}
            wanted |= {(each, called_at) for each in statement.reads_later}
            for each, at in wanted - seen:
                waiting += [(maker, at) for maker in self._makers(each, at)]
            seen |= wanted
        return [self._all[place].code for place in sorted(needed)]

    def _makers(self, name: str, at: int) -> list[int]:
        """The statements that give `name` the value it has at the place `at`."""
        valid = [p for p in self._binders.get(name, ()) if not self._all[p].syntax_error]
        # A stub, or a lesson's demonstration, never displaces what the student wrote.
        own = [p for p in valid if self._is_own(p) or self._all[p].is_import]
        binders = [p for p in own or valid if p < at]
        if not binders and not hasattr(builtins, name):
            binders = [p for p in own or valid if p != at][-1:]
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
