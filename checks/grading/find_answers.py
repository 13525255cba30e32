"""Find one student's answers in their code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile

from checks.catalog import Course, Lesson, built_in
from checks.grading.downloads import original_name
from checks.grading.outcome import Outcome
from checks.grading.slicing import Program
from checks.grading.submitted_code import File, HandedIn
from checks.handout.blanks import blanks
from checks.handout.own_exercises import HEADER
from checks.runner.borrowing import LESSONS

MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Try:
    """One reading of one definition of an answer."""

    exercise: str
    origin: str
    code: list[str]

    @property
    def is_def(self) -> bool:
        """Whether it is surely meant as a function, and is not a variable that took the name."""
        return any(re.search(rf"\b(def|import)\b.*\b{self.exercise}\b", c) for c in self.code)


@dataclass
class Work:
    #: For each exercise, the likeliest comes first.
    tries: list[Try] = field(default_factory=list)
    #: For each exercise, the outcome that stands if none of its tries defines a function.
    otherwise: dict[str, Outcome] = field(default_factory=dict)
    #: For each lesson's number, the files that hold a stub or a broken definition from it.
    versions: dict[str, list[str]] = field(default_factory=dict)
    #: The numbers of the lessons that some file may be about. A helper in one lesson's notebook
    #: may have the name of an exercise in another, such as one that a later release added.
    lessons: list[str] = field(default_factory=list)
    #: The exercises that one file defines in more than one way.
    repeated: list[str] = field(default_factory=list)
    #: The student's own modules, which an answer may import, by path.
    modules: dict[str, str] = field(default_factory=dict)
    #: What may need the instructor's decision.
    notes: list[str] = field(default_factory=list)
    #: The exercises whose better answer may be in a file that we failed to read.
    in_doubt: dict[str, str] = field(default_factory=dict)

    def final(self, marked: Mapping[str, Outcome]) -> dict[str, Outcome]:
        return {
            name: Outcome("ungraded", self.in_doubt[name])
            if name in self.in_doubt and outcome.state != "passed"
            else outcome
            for name, outcome in marked.items()
        }

    def choices(self, marked: Mapping[str, Outcome], course: Course) -> list[str]:
        """A note wherever there was more than one answer to choose from."""
        notes = []
        for lesson in course.lessons:
            names = lesson.exercises
            chosen = dict.fromkeys(filter(None, (marked[name].origin for name in names)))
            rivals = [each.origin for each in self.tries if each.exercise in names and each.is_def]
            files = dict.fromkeys([*chosen, *rivals, *self.versions.get(lesson.number, ())])
            # A notebook and its own export hold the same answers, so nothing was chosen.
            own = [
                [(t.exercise, t.code) for t in self.tries if t.origin == f and t.exercise in names]
                for f in files
            ]
            if any(each != own[0] for each in own):
                rule = "latest" if course.attempts == "latest" else "best"
                what = f"Lesson {lesson.number}" if lesson.package else "The assignment's notebook"
                notes.append(
                    f"{what} is in several files: {', '.join(files)}. Each "
                    f"exercise got its {rule} mark, from {' or '.join(chosen) or 'none of them'}"
                )
        if self.repeated:
            notes.append(
                f"Defined more than once, and the best counted: {', '.join(self.repeated)}"
            )
        return notes


def is_late(file: File, course: Course) -> bool:
    return file.late or bool(course.due and file.time > course.due.isoformat())


def find_work(handed: HandedIn, course: Course) -> Work:
    work, files = Work(notes=list(handed.notes)), handed.files
    if course.attempts == "on time" and (late := [f.label for f in files if is_late(f, course)]):
        work.notes.append(f"Late, and so not counted: {', '.join(late)}")
        files = [file for file in files if not is_late(file, course)]
    programs = [(file, Program(file.cells)) for file in sorted(files, key=_when)]
    for file, program in programs:
        _add_modules(work, file, program)
    for lesson in course.lessons:
        # Between equal marks the first try counts, so the lesson's own notebook goes first.
        programs.sort(key=lambda pair: (lesson.notebook not in pair[0].label, pair[0].label))
        # A damaged file may have held any lesson, unless its name says which.
        lost = [each for each in handed.damaged if _lessons_named(each) in ([], [lesson.notebook])]
        for name in lesson.exercises:
            holders = [(file, each) for file, each in programs if each.definitions(name)]
            if course.attempts == "latest":
                # Work with no date was added by the instructor, so it always takes part.
                newest = max((_when(file) for file, _ in holders), default=None)
                holders = [pair for pair in holders if _when(pair[0]) in (newest, ("", 0))]
            for file, program in holders:
                readings = program.readings(name, lesson.notebook)
                work.tries += [Try(name, file.label, code) for code in readings]
            work.repeated += [name] * any(each.is_redefined(name) for _, each in holders)
            work.otherwise[name] = _unanswered(name, programs, lost, course)
            if len(files) < len(handed.files) and work.otherwise[name].state == "missing":
                work.otherwise[name] = Outcome("missing", "It is in no file that came on time.")
            for label in (each for each in lost if each in handed.not_their_fault):
                work.in_doubt[name] = f"It may be in {label}, which is damaged or cannot be opened."
        work.versions[lesson.number] = [
            file.label
            for file, program in programs
            if any(program.has_stub(n) or program.syntax_error(n) for n in lesson.exercises)
        ]
        named = any(_lessons_named(each) for each in lost)
        if named or any(_is_about(program, lesson) for _, program in programs):
            work.lessons.append(lesson.number)
    return work


def _is_about(program: Program, lesson: Lesson) -> bool:
    if lesson.package and (checked := program.checked & built_in().exercises.keys()):
        return bool(checked & lesson.exercises.keys())
    return any(
        program.definitions(name) or program.has_stub(name) or program.syntax_error(name)
        for name in lesson.exercises
    )


def _when(file: File) -> tuple[str, int]:
    return file.time, file.upload


def _add_modules(work: Work, file: File, program: Program) -> None:
    modules = program.written | dict.fromkeys(
        _import_paths(file.label) * bool(file.script), file.script
    )
    for path, text in modules.items():
        if len(path.encode()) > MAX_NAME_BYTES:
            work.notes += [f"{file.label} writes a module whose name is too long"] * (
                "/" not in path
            )
        elif not text.startswith(HEADER):
            work.modules[path] = text
    if any(LESSONS in each for each in program.star_imports):
        work.notes.append(f"{file.label} has `import *` from {LESSONS}, which earns nothing")


def _unanswered(
    name: str, programs: list[tuple[File, Program]], lost: list[str], course: Course
) -> Outcome:
    for file, program in programs:
        if error := program.syntax_error(name):
            return Outcome("syntax error", f"It does not compile: {error}.", origin=file.label)
    if any(program.has_stub(name) for _, program in programs):
        return Outcome("not started", "It still ends in `raise NotImplementedError`.")
    if lost:
        return Outcome("unreadable", f"It may be in {lost[0][:200]}, which is damaged.")
    others = {each for _, program in programs for each in program.functions}
    near = get_close_matches(
        name, sorted(others - {*built_in().exercises, *course.exercises}), 1, 0.8
    )
    advice = "".join(f" Is `{each}` a misspelling?" for each in near)
    message = f"No code cell defines a function called `{name}`.{advice}"
    return Outcome("missing", message, lacking=bool(near))


def _lessons_named(label: str) -> list[str]:
    return [notebook for notebook in blanks() if notebook in label]


def _import_paths(label: str) -> list[str]:
    """Where an `import` may look for a file, which may have been renamed on its way here."""
    *folders, name = label.split("/")
    name = re.sub(r"( ?\(\d+\)|-\d+)(?=\.py$)", "", original_name(name))
    packages = list(takewhile(str.isidentifier, reversed(folders)))
    paths = ["/".join([*reversed(packages[:depth]), name]) for depth in range(len(packages) + 1)]
    return paths if name.removesuffix(".py").isidentifier() else []
