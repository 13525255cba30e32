"""Pick out of a notebook the statements that one answer needs, so that nothing else is run."""

import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from checks.grading.cells import code_of
from checks.grading.statements import statements
from checks.handout.blanks import blanks
from checks.handout.own_exercises import IMPORTS
from checks.runtime.bindings import Statement

#: Of one name in one file, counted from the last.
MAX_DEFINITIONS = 25
MODULES = ("torch", "F")


@cache
def _course_forms() -> set[str]:
    """The statements of the untouched notebooks."""
    return {each.form for book in blanks().values() for each in statements(code_of(book))}


@cache
def _imports_of(notebook: str) -> list[Statement]:
    cells = code_of(blanks()[notebook]) if notebook in blanks() else [IMPORTS]
    return [
        each for each in statements(cells) if each.is_import and each.code != "import exercises"
    ]


class Program:
    """One file's code. A place is a statement's number in it."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._all = statements(cells)
        self._binders: dict[str, list[int]] = defaultdict(list)
        self._changers: dict[str, set[int]] = defaultdict(set)
        self._events: dict[str, tuple[list[int], list[int], list[int]]] = {}
        sets: dict[str, set[str]] = defaultdict(set)
        for place, statement in enumerate(self._all):
            for name in statement.binds:
                self._binders[name].append(place)
                sets[name] |= statement.sets_later
        for place, statement in enumerate(self._all):
            for name in statement.alters.union(*(sets[each] for each in statement.calls)):
                self._changers[name] |= {place} if self._is_own(place) else set()
        self._checks = [place for place, each in enumerate(self._all) if "check" in each.calls]

    @property
    def written(self) -> dict[str, str]:
        """The modules that the notebook makes with `%%writefile`."""
        return {each.writes: each.code for each in self._all if each.writes}

    @property
    def star_imports(self) -> list[str]:
        return [self._all[place].code for place in self._binders.get("*", ())]

    @cached_property
    def functions(self) -> list[str]:
        return [name for name in self._binders if self.definitions(name)]

    @cached_property
    def checked(self) -> set[str]:
        """The words in its calls of `check`."""
        return {word for p in self._checks for word in re.findall(r"\w+", self._all[p].code)}

    def has_stub(self, name: str) -> bool:
        return any(self._all[place].is_stub for place in self._binders.get(name, ()))

    def syntax_error(self, name: str) -> str:
        errors = (self._all[place].syntax_error for place in self._binders.get(name, ()))
        return next(filter(None, reversed(list(errors))), "")

    def definitions(self, name: str) -> list[int]:
        binders = ((place, self._all[place]) for place in self._binders.get(name, ()))
        return [p for p, each in binders if each.may_define and not each.is_stub and each.form]

    def is_redefined(self, name: str) -> bool:
        sure = (self._all[p] for p in self.definitions(name) if self._is_def(p))
        return len({each.form for each in sure}) > 1

    def readings(self, name: str, notebook: str = "") -> list[list[str]]:
        """For each definition of `name`, the last first: it and all that it uses, in file order.

        A helper's name may be used again further down, for a better helper or for something else.
        So each can have two readings: as things stand at the answer's check, and at the end. The
        imports of the lesson's `notebook` are supplied, in case their cell was deleted.
        """
        places, found = self.definitions(name), dict[tuple[str, ...], None]()
        latest = {self._all[place].form: place for place in places}
        for last in sorted(latest.values(), reverse=True)[:MAX_DEFINITIONS]:
            # `name = other(...)` may or may not give a function, so the `def` before it runs too.
            start = max((p for p in places if p <= last and self._is_def(p)), default=0)
            chain = [p for p in places if start <= p <= last]
            checks = self._checks[bisect_left(self._checks, last) :]
            at_check = next((p for p in checks if name in self._all[p].code), last + 1)
            for moment in (at_check, len(self._all)):
                found[self._needed(name, chain, moment, notebook)] = None
        return list(map(list, found))

    def _is_def(self, place: int) -> bool:
        return (
            self._all[place].code.startswith(("def ", "@")) or "= lambda" in self._all[place].code
        )

    def _needed(self, name: str, places: list[int], moment: int, notebook: str) -> tuple[str, ...]:
        needed, seen = {*self._binders.get("*", ())}, {(name, moment)}
        followed: set[tuple[str, int]] = set()
        waiting = [(place, moment) for place in places]
        while waiting:
            place, called_at = waiting.pop()
            needed.add(place)
            statement = self._all[place]
            wanted = {(each, place) for each in statement.reads}
            wanted |= {(each, called_at) for each in statement.reads_later}
            for each, at in sorted(wanted - seen):
                waiting += [(maker, at) for maker in self._makers(each, at, followed)]
            seen |= wanted
        own = [self._all[place].code for place in sorted(needed)]
        names = {each for each, _ in seen}
        supplied = (each.code for each in _imports_of(notebook) if each.binds & names)
        return (*(code for code in supplied if code not in own), *own)

    def _makers(self, name: str, at: int, followed: set[tuple[str, int]]) -> Iterator[int]:
        """The statements that give `name` the value it has at the place `at`."""
        binders, imports, events = self._history(name)
        if not binders or binders[0] >= at:
            # Cells may have been moved. A built-in or a lesson's module has a value already.
            has_value = hasattr(builtins, name) or name in MODULES
            yield from [p for p in (imports if has_value else binders)[-2:] if p != at][-1:]
            if binders:
                return
        for step in range(bisect_left(events, at) - 1, -1, -1):
            place, statement = events[step], self._all[events[step]]
            if name in statement.binds and statement.is_import:
                # `import a.b` and `import a.c` both bind `a`.
                yield from imports[: bisect_left(imports, at)]
            if (name, place) in followed:
                return
            yield place
            if name in statement.binds and statement.replaces:
                return
            followed.add((name, place))

    def _history(self, name: str) -> tuple[list[int], list[int], list[int]]:
        """The places that bind `name`, those that import it, and those that bind or change it."""
        if name not in self._events:
            valid = [p for p in self._binders.get(name, ()) if not self._all[p].syntax_error]
            imports = [p for p in valid if self._all[p].is_import]
            # A stub, or a lesson's demonstration, never displaces what the student wrote.
            binders = [p for p in valid if self._is_own(p) or self._all[p].is_import] or valid
            # A call on a module is never the making of a constant.
            changers = () if imports or name in MODULES else self._changers.get(name, ())
            self._events[name] = binders, imports, sorted({*binders, *changers})
        return self._events[name]

    def _is_own(self, place: int) -> bool:
        return not self._all[place].is_stub and self._all[place].form not in _course_forms()
