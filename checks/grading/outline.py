"""What can be read from one notebook or script without running it."""

import re
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property

from checks.display.statements import parse_cell, parse_statements, rejoin_split_cells
from checks.grading.cells import code_cells
from checks.handout.blanks import blank_notebooks, cell_digest, was_handed_out
from checks.handout.colab import SETUP_CODE
from checks.runtime.bindings import Statement

#: A cell that writes a module into the notebook's folder.
WRITEFILE_CELL = re.compile(r"\s*%%writefile +(?P<name>\w{1,100}\.py) *\n(?P<text>.*)", re.S)
#: The first line of the cell that installs the course on Colab. That cell is never run.
COLAB_SETUP_TITLE = SETUP_CODE.partition("\n")[0]


@cache
def _lesson_ast_dumps() -> set[str]:
    """Return the `ast_dump` of every statement in the notebooks as they are handed out."""
    dumps: set[str] = set()
    for notebook in blank_notebooks().values():
        dumps.update(statement.ast_dump for statement in parse_statements(code_cells(notebook)))
    return dumps


def words_in(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def is_check_call(statement: Statement) -> bool:
    return "check" in statement.reads or "check" in statement.reads_later


@dataclass(frozen=True, eq=False)
class OutlinedCell:
    code: str
    statements: Sequence[Statement]
    #: Whether it is one of a lesson's own cells, which the student has not changed.
    is_from_lesson: bool


class FileOutline:
    """The cells of one file, and the functions that they seem to define.

    No mark is decided here. The outline only says what is worth running, and helps to explain why
    an exercise has no answer.
    """

    def __init__(self, cells: Sequence[str], is_script: bool = False) -> None:
        if not is_script:
            cells = [cell for cell in cells if not cell.startswith(COLAB_SETUP_TITLE)]
        self.cells = [cell for code in cells for cell in _outline(code, is_script)]
        self.statements = parse_statements(rejoin_split_cells(cells))
        self._bindings: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for name in statement.binds:
                self._bindings[name].append(statement)
        modules = filter(None, map(WRITEFILE_CELL.fullmatch, cells))
        #: The text of each module that the file makes with `%%writefile`, by file name.
        self.written_modules = {module["name"]: module["text"] for module in modules}

    @property
    def star_imports(self) -> list[str]:
        return [statement.code for statement in self._bindings.get("*", ())]

    @cached_property
    def function_names(self) -> list[str]:
        """The names that the file may define as functions."""
        return [name for name in self._bindings if self.definitions(name)]

    @cached_property
    def words_in_check_calls(self) -> set[str]:
        """The words in the file's calls of `check`, which include the exercises' names."""
        return words_in(" ".join(each.code for each in self.statements if is_check_call(each)))

    @cached_property
    def students_words(self) -> set[str]:
        """The words in the cells that the student wrote or changed."""
        return words_in(" ".join(cell.code for cell in self.cells if not cell.is_from_lesson))

    def has_unreadable_check(self, known_exercises: Set[str]) -> bool:
        """Whether the student uses `check` with no exercise's name, as in `check(name)`."""
        return any(
            is_check_call(statement) and words_in(statement.code).isdisjoint(known_exercises)
            for statement in self.statements
        )

    def may_answer(self, name: str) -> bool:
        """Whether running the file could give an answer to the exercise `name`."""
        return name in self.students_words or self.seems_to_answer(name)

    def seems_to_answer(self, name: str) -> bool:
        """Whether the file defines `name`, or checks it and no longer has its stub."""
        if self.definitions(name):
            return True
        return name in self.words_in_check_calls and not self.has_stub(name)

    def has_stub(self, name: str) -> bool:
        return any(statement.is_stub for statement in self._bindings.get(name, ()))

    def syntax_error(self, name: str) -> str:
        """Describe the error in the last definition of `name` that has one, or return ""."""
        errors = [each.syntax_error for each in self._bindings.get(name, ()) if each.syntax_error]
        return errors[-1] if errors else ""

    def definitions(self, name: str) -> list[Statement]:
        """Return the statements that may define `name` as a function.

        Stubs are left out. So is code with a syntax error, which has no `ast_dump`.
        """
        return [
            statement
            for statement in self._bindings.get(name, ())
            if statement.may_define_function and not statement.is_stub and statement.ast_dump
        ]

    def versions(self, name: str) -> list[str]:
        """Return a digest of each different function that is called `name`."""
        definitions = self.definitions(name)
        functions = [each for each in definitions if is_function_definition(name, each.code)]
        return list(dict.fromkeys(cell_digest(function.ast_dump) for function in functions))

    def is_from_lesson(self, statement: Statement) -> bool:
        return statement in self._statements_of_lesson_cells or _is_lesson_statement(statement)

    @cached_property
    def _statements_of_lesson_cells(self) -> set[Statement]:
        return {each for cell in self.cells if cell.is_from_lesson for each in cell.statements}


def is_function_definition(name: str, code: str) -> bool:
    """Whether `code` is clearly meant to define a function, and not a variable, called `name`."""
    return bool(re.search(rf"\b(def|import)\b.*\b{name}\b|\b{name} *= *lambda\b", code))


def _is_lesson_statement(statement: Statement) -> bool:
    return statement.ast_dump in _lesson_ast_dumps()


def _outline(code: str, is_script: bool) -> list[OutlinedCell]:
    """Outline one cell. A script may be a whole notebook, so each statement counts as a cell."""
    statements = parse_cell(code)
    if is_script:
        return [OutlinedCell(each.code, [each], _is_lesson_statement(each)) for each in statements]
    return [OutlinedCell(code, statements, was_handed_out(code))]
