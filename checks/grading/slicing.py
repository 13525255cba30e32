"""Select the statements of a notebook that one answer needs, so that nothing else is run.

This is program slicing. A program slice is a definition together with every statement that it
depends on, in the order of the file.
"""

import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from checks.grading.cells import code_cells
from checks.grading.statements import parse_statements
from checks.handout.blanks import blank_notebooks
from checks.handout.own_exercises import ASSIGNMENT_IMPORTS
from checks.runtime.bindings import Statement

#: Only this many definitions of one name in one file are tried, counted from the last.
MAX_DEFINITIONS = 25
#: The names under which the lessons import modules.
LESSON_MODULE_NAMES = ("torch", "F")


@cache
def _blank_notebook_ast_dumps() -> set[str]:
    """Return the `ast_dump` of every statement in the notebooks as they are handed out."""
    dumps: set[str] = set()
    for notebook in blank_notebooks().values():
        dumps.update(statement.ast_dump for statement in parse_statements(code_cells(notebook)))
    return dumps


@cache
def _lesson_imports(notebook: str) -> list[Statement]:
    """Return the imports of a lesson's notebook, or else those of an assignment's notebook."""
    cells = (
        code_cells(blank_notebooks()[notebook])
        if notebook in blank_notebooks()
        else [ASSIGNMENT_IMPORTS]
    )
    imports = [statement for statement in parse_statements(cells) if statement.is_import]
    return [statement for statement in imports if statement.code != "import exercises"]


@dataclass(frozen=True)
class _NameHistory:
    """The indices of the statements that affect one name. Each list is in ascending order."""

    bindings: list[int]
    #: The bindings that are imports.
    imports: list[int]
    #: The bindings, and the statements that mutate the name's value.
    changes: list[int]


class ProgramSlicer:
    """Finds the definitions in one file, and the statements that they depend on.

    An index is the number of a statement in the file, counted from 0.
    """

    def __init__(self, cells: Sequence[str]) -> None:
        self._statements = parse_statements(cells)
        self._bindings = self._find_bindings()
        self._mutations = self._find_mutations()
        self._check_calls = [
            index for index, statement in enumerate(self._statements) if "check" in statement.calls
        ]
        self._histories: dict[str, _NameHistory] = {}

    def _find_bindings(self) -> dict[str, list[int]]:
        """Map each name to the statements that bind it. `from m import *` binds the name "*"."""
        bindings = defaultdict(list)
        for index, statement in enumerate(self._statements):
            for name in statement.binds:
                bindings[name].append(index)
        return bindings

    def _find_mutations(self) -> dict[str, set[int]]:
        """Map each name to the student's statements that change it, directly or through a call."""
        globals_set_by: dict[str, set[str]] = defaultdict(set)
        for statement in self._statements:
            for function in statement.binds:
                globals_set_by[function] |= statement.sets_later

        mutations = defaultdict(set)
        for index, statement in enumerate(self._statements):
            changed_names = set(statement.alters)
            for function in statement.calls:
                changed_names |= globals_set_by[function]
            if changed_names and self._is_by_student(index):
                for name in changed_names:
                    mutations[name].add(index)
        return mutations

    @property
    def written_modules(self) -> dict[str, str]:
        """The text of each module that the notebook makes with `%%writefile`, by file name."""
        return {each.written_file: each.code for each in self._statements if each.written_file}

    @property
    def star_imports(self) -> list[str]:
        return [statement.code for statement in self._statements_binding("*")]

    @cached_property
    def function_names(self) -> list[str]:
        """The names that the file may define as functions."""
        return [name for name in self._bindings if self.definitions(name)]

    @cached_property
    def words_in_check_calls(self) -> set[str]:
        """The words in the file's calls of `check`, which include the exercises' names."""
        words: set[str] = set()
        for index in self._check_calls:
            words.update(re.findall(r"\w+", self._statements[index].code))
        return words

    def has_stub(self, name: str) -> bool:
        return any(statement.is_stub for statement in self._statements_binding(name))

    def syntax_error(self, name: str) -> str:
        """Describe the error in the last definition of `name` that has one, or return ""."""
        for statement in reversed(self._statements_binding(name)):
            if statement.syntax_error:
                return statement.syntax_error
        return ""

    def definitions(self, name: str) -> list[int]:
        """Return the indices of the statements that may define `name` as a function.

        Stubs are left out. So is code with a syntax error, which has no `ast_dump`.
        """
        indices = []
        for index in self._bindings.get(name, ()):
            statement = self._statements[index]
            if statement.may_define_function and not statement.is_stub and statement.ast_dump:
                indices.append(index)
        return indices

    def is_redefined(self, name: str) -> bool:
        """Return whether the file has two or more different functions called `name`."""
        functions = [index for index in self.definitions(name) if self._is_def_or_lambda(index)]
        return len({self._statements[index].ast_dump for index in functions}) > 1

    def program_slices(self, name: str, notebook: str = "") -> list[list[str]]:
        """Return the code to run for each definition of `name`, with the last definition first.

        A helper's name may be bound again further down, to a better helper or to something else.
        So a definition can have two slices: one with the names as they are at the answer's call of
        `check`, and one with the names as they are at the end of the file.

        The imports of the lesson's `notebook` are added, in case their cell was deleted.
        """
        definitions = self.definitions(name)
        # Of several definitions with the same syntax tree, only the last is tried.
        last_by_ast_dump = {self._statements[index].ast_dump: index for index in definitions}
        slices = []
        for index in sorted(last_by_ast_dump.values(), reverse=True)[:MAX_DEFINITIONS]:
            roots = self._definition_chain(definitions, index)
            for called_at in (self._next_check(name, index), len(self._statements)):
                slices.append(self._slice(name, roots, called_at, notebook))
        return [list(code) for code in dict.fromkeys(slices)]

    def _statements_binding(self, name: str) -> list[Statement]:
        return [self._statements[index] for index in self._bindings.get(name, ())]

    def _is_def_or_lambda(self, index: int) -> bool:
        code = self._statements[index].code
        return code.startswith(("def ", "@")) or "= lambda" in code

    def _is_by_student(self, index: int) -> bool:
        statement = self._statements[index]
        return not statement.is_stub and statement.ast_dump not in _blank_notebook_ast_dumps()

    def _definition_chain(self, definitions: list[int], last: int) -> list[int]:
        """Return the definitions up to `last`, starting at the nearest `def` or lambda.

        `name = other(...)` may or may not give a function, so the `def` before it must run too.
        """
        earlier = [index for index in definitions if index <= last]
        start = max((index for index in earlier if self._is_def_or_lambda(index)), default=0)
        return [index for index in earlier if index >= start]

    def _next_check(self, name: str, definition: int) -> int:
        """Return the index of the next `check` of `name`, or `definition + 1` if there is none."""
        for index in self._check_calls[bisect_left(self._check_calls, definition) :]:
            if name in self._statements[index].code:
                return index
        return definition + 1

    def _slice(self, name: str, roots: list[int], called_at: int, notebook: str) -> tuple[str, ...]:
        """Return the code of the statements at the indices `roots`, and of all that they need.

        `called_at` is the index at which the answer is called. That decides which values its global
        names have, because a function reads them when it is called, and not when it is defined.
        """
        needed = set(self._bindings.get("*", ()))
        # A use is a pair: a name, and the index at which its value is read.
        known_uses = {(name, called_at)}
        visited_changes: set[tuple[str, int]] = set()
        # Each entry is a statement's index, and the index at which its functions are called.
        pending = [(index, called_at) for index in roots]
        while pending:
            index, call_index = pending.pop()
            needed.add(index)
            statement = self._statements[index]
            uses = {(used_name, index) for used_name in statement.reads}
            uses |= {(used_name, call_index) for used_name in statement.reads_later}
            for used_name, used_at in sorted(uses - known_uses):
                for dependency in self._reaching_definitions(used_name, used_at, visited_changes):
                    pending.append((dependency, used_at))
            known_uses |= uses

        code = [self._statements[index].code for index in sorted(needed)]
        used_names = {used_name for used_name, _ in known_uses}
        missing_imports = [
            statement.code
            for statement in _lesson_imports(notebook)
            if statement.binds & used_names and statement.code not in code
        ]
        return (*missing_imports, *code)

    def _reaching_definitions(
        self, name: str, used_at: int, visited_changes: set[tuple[str, int]]
    ) -> Iterable[int]:
        """Return the indices of the statements that give `name` its value at index `used_at`."""
        history = self._history(name)
        if history.bindings and history.bindings[0] >= used_at:
            # No statement above the use binds the name, so the cells may have been moved.
            return self._last_binding_below(name, history, used_at)
        return self._changes_above(name, history, used_at, visited_changes)

    @staticmethod
    def _last_binding_below(name: str, history: _NameHistory, used_at: int) -> list[int]:
        """Return a list with the index of the last binding below `used_at`, or an empty list."""
        # A name such as `sum` or `torch` works without a binding. A later `sum = 0` could break the
        # answer, so for such a name only an import counts.
        is_predefined = hasattr(builtins, name) or name in LESSON_MODULE_NAMES
        bindings = history.imports if is_predefined else history.bindings
        if bindings and bindings[-1] > used_at:
            return [bindings[-1]]
        return []

    def _changes_above(
        self, name: str, history: _NameHistory, used_at: int, visited_changes: set[tuple[str, int]]
    ) -> Iterator[int]:
        """Yield the index of each change to `name`, from `used_at` up to one that replaces it.

        For a use of `x` below `x = 1; x = []; x.append(2)`, these are `x.append(2)` and `x = []`.

        Each change that the search passes is added to `visited_changes`. A later search stops at
        such a change, because the statements above it have been yielded already.
        """
        count_above = bisect_left(history.changes, used_at)
        for position in reversed(range(count_above)):
            index = history.changes[position]
            statement = self._statements[index]
            binds_name = name in statement.binds
            if binds_name and statement.is_import:
                # `import a.b` and `import a.c` both bind `a`, so every import above is needed.
                yield from history.imports[: bisect_left(history.imports, used_at)]
            if (name, index) in visited_changes:
                return
            yield index
            if binds_name and statement.always_binds:
                # This statement replaces the value, so the changes above it do not matter.
                return
            visited_changes.add((name, index))

    def _history(self, name: str) -> _NameHistory:
        if name not in self._histories:
            self._histories[name] = self._build_history(name)
        return self._histories[name]

    def _build_history(self, name: str) -> _NameHistory:
        all_bindings = self._bindings.get(name, ())
        valid = [index for index in all_bindings if not self._statements[index].syntax_error]
        imports = [index for index in valid if self._statements[index].is_import]
        # If the student's code or an import binds the name, then stubs and the lesson's own
        # demonstrations are ignored.
        preferred = [
            index
            for index in valid
            if self._is_by_student(index) or self._statements[index].is_import
        ]
        bindings = preferred or valid
        changes = set(bindings)
        # A call such as `time.sleep(1)` looks like a mutation of `time`. An answer does not depend
        # on such calls, so the mutations of a module are left out.
        if not imports and name not in LESSON_MODULE_NAMES:
            changes.update(self._mutations.get(name, ()))
        return _NameHistory(bindings, imports, sorted(changes))
