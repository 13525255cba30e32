"""Find which of one student's files may answer each exercise, without running any of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from checks.catalog import Course, Lesson, built_in
from checks.grading.names import SubmittedItem
from checks.grading.outcome import Outcome
from checks.grading.outline import FileOutline
from checks.grading.own_modules import modules_in, notebooks_to_run
from checks.grading.submitted_code import CodeFile, SubmittedCode
from checks.handout.blanks import blank_notebooks
from checks.runner.borrowing import LESSONS_PACKAGE

#: How many characters of a damaged file's label are quoted in an outcome.
MAX_QUOTED_LABEL_LENGTH = 200
#: How alike two names must be, from 0 to 1, for one to be offered as a misspelling of the other.
MIN_MISSPELLING_SIMILARITY = 0.8
#: The `_submission_order` of a file that has neither a time nor an upload number.
UNDATED = ("", 0)


@dataclass(frozen=True)
class CandidateAnswer:
    """A file that may hold the answer to an exercise."""

    exercise: str
    #: The name of the notebook in which the exercise was handed out.
    notebook: str
    #: An index into `StudentAnswers.files`.
    file_number: int
    #: A digest of each function in the file that has the exercise's name.
    versions: tuple[str, ...]


@dataclass
class StudentAnswers:
    """What was found in one student's code."""

    #: The files that count, from the oldest to the newest.
    files: list[CodeFile] = field(default_factory=list)
    #: Among the candidates for one exercise, the most likely comes first.
    candidates: list[CandidateAnswer] = field(default_factory=list)
    #: For each exercise, the outcome to use if none of its candidates defines a function.
    fallback_outcomes: dict[str, Outcome] = field(default_factory=dict)
    #: For each lesson's number, the files in which one of its exercises is a stub or is invalid.
    unfinished_files: dict[str, list[str]] = field(default_factory=dict)
    #: The numbers of the lessons that the student seems to have worked on. A function with an
    #: exercise's name does not prove this. It may be a helper in another lesson, written before a
    #: later release added an exercise with that name.
    lessons: list[str] = field(default_factory=list)
    #: The exercises that one file defines in more than one way.
    redefined: list[str] = field(default_factory=list)
    #: The text of the student's own modules, which an answer may import, by path.
    modules: dict[str, str] = field(default_factory=dict)
    #: Problems that may need the instructor's decision.
    notes: list[str] = field(default_factory=list)
    #: A message for each exercise that may have a better answer in a file that we failed to read.
    possibly_lost: dict[str, str] = field(default_factory=dict)

    def final_outcomes(self, outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
        """Return `outcomes`, with "ungraded" for each exercise in `possibly_lost` that fails."""
        final = dict(outcomes)
        for name, outcome in outcomes.items():
            if name in self.possibly_lost and outcome.state != "passed":
                final[name] = Outcome("ungraded", self.possibly_lost[name])
        return final

    def choice_notes(self, outcomes: Mapping[str, Outcome], course: Course) -> list[str]:
        """Return notes that say which answer counted, wherever there was more than one."""
        notes = []
        for lesson in course.lessons:
            if note := self._several_files_note(lesson, outcomes, course):
                notes.append(note)
        if self.redefined:
            names = ", ".join(self.redefined)
            notes.append(f"Defined more than once, and the best counted: {names}")
        improved = [name for name, outcome in outcomes.items() if outcome.after_check]
        if names := ", ".join(name for name in improved if name not in self.redefined):
            notes.append(f"Failed at its check, but the code further down counted: {names}")
        return notes

    def _several_files_note(
        self, lesson: Lesson, outcomes: Mapping[str, Outcome], course: Course
    ) -> str:
        """Return a note if several files have different answers to a lesson, or else ""."""
        candidates = [each for each in self.candidates if each.exercise in lesson.exercises]
        origins = [outcomes[name].origin for name in lesson.exercises]
        counted_files = dict.fromkeys(origin for origin in origins if origin)
        versions_by_file = defaultdict(list)
        for candidate in candidates:
            if candidate.versions:
                label = self.files[candidate.file_number].label
                versions_by_file[label].append((candidate.exercise, candidate.versions))
        unfinished_files = self.unfinished_files.get(lesson.number, ())
        files = dict.fromkeys([*counted_files, *versions_by_file, *unfinished_files])

        answers_by_file = [versions_by_file[file] for file in files]
        # A notebook and its own export hold the same answers, so nothing was chosen.
        if all(answers == answers_by_file[0] for answers in answers_by_file):
            return ""
        subject = f"Lesson {lesson.number}" if lesson.package else "The assignment's notebook"
        # Nobody knows whether a file with no date is the latest.
        orders = [_submission_order(self.files[each.file_number]) for each in candidates]
        rule = "latest" if course.attempts == "latest" and UNDATED not in orders else "best"
        return (
            f"{subject} is in several files: {', '.join(files)}. Each "
            f"exercise got its {rule} mark, from {' or '.join(counted_files) or 'none of them'}"
        )


class _ParsedFile(NamedTuple):
    file: CodeFile
    outline: FileOutline
    #: Its index in `StudentAnswers.files`.
    number: int
    #: Whether it calls `check` in such a way that only running it shows the exercise.
    may_answer_anything: bool


def is_late(file: CodeFile | SubmittedItem, course: Course) -> bool:
    """Return whether the course system flagged a file as late, or its time is past the deadline."""
    if file.late:
        return True
    return course.due is not None and file.time > course.due.isoformat()


def find_answers(code: SubmittedCode, course: Course) -> StudentAnswers:
    """Collect the candidate answers to every exercise in `course`."""
    answers = StudentAnswers(notes=list(code.notes))
    files = code.files
    if course.attempts == "on time":
        files = [file for file in code.files if not is_late(file, course)]
        if late_labels := [file.label for file in code.files if is_late(file, course)]:
            answers.notes.append(f"Late, and so not counted: {', '.join(late_labels)}")

    answers.files = sorted(files, key=_submission_order)
    known_exercises = {*built_in().exercises, *course.exercises}
    parsed_files = []
    for number, file in enumerate(answers.files):
        outline = file.outline()
        may_answer_anything = outline.has_unreadable_check(known_exercises)
        parsed_files.append(_ParsedFile(file, outline, number, may_answer_anything))
        answers.modules |= modules_in(file, outline)
        if any(LESSONS_PACKAGE in statement for statement in outline.star_imports):
            answers.notes.append(
                f"{file.label} has `import *` from {LESSONS_PACKAGE}, which earns nothing"
            )
    answers.modules |= notebooks_to_run(answers.files)
    for lesson in course.lessons:
        _add_lesson(answers, lesson, parsed_files, code, course)

    if len(files) < len(code.files):
        not_on_time = Outcome("missing", "It is in no file that came on time.")
        for name, outcome in answers.fallback_outcomes.items():
            if outcome.state == "missing":
                answers.fallback_outcomes[name] = not_on_time
    return answers


def _submission_order(file: CodeFile) -> tuple[str, int]:
    """Return a key that sorts files from the oldest to the newest."""
    return file.time, file.upload


def _add_lesson(
    answers: StudentAnswers,
    lesson: Lesson,
    parsed_files: list[_ParsedFile],
    code: SubmittedCode,
    course: Course,
) -> None:
    """Add to `answers` everything that concerns one lesson's exercises."""
    # If candidates get equal marks, the first one counts. So the lesson's own notebook goes first.
    parsed_files = sorted(
        parsed_files, key=lambda each: (lesson.notebook not in each.file.label, each.file.label)
    )
    # A damaged file may have held this lesson if its label names only this lesson, or no lesson.
    damaged = [label for label in code.damaged if _notebooks_in(label) in ([], [lesson.notebook])]
    damaged_by_us = [label for label in damaged if label in code.not_their_fault]

    for name in lesson.exercises:
        candidates = [
            CandidateAnswer(name, lesson.notebook, each.number, tuple(each.outline.versions(name)))
            for each in _files_that_count(name, parsed_files, course)
            if each.may_answer_anything or each.outline.may_answer(name)
        ]
        answers.candidates += candidates
        if any(len(candidate.versions) > 1 for candidate in candidates):
            answers.redefined.append(name)
        answers.fallback_outcomes[name] = _fallback_outcome(name, parsed_files, damaged, course)
        if damaged_by_us:
            message = f"It may be in {damaged_by_us[-1]}, which is damaged or cannot be opened."
            answers.possibly_lost[name] = message

    answers.unfinished_files[lesson.number] = [
        each.file.label for each in parsed_files if _has_unfinished_exercise(each.outline, lesson)
    ]
    named_by_damaged_file = any(_notebooks_in(label) for label in damaged)
    if named_by_damaged_file or any(_is_about(each.outline, lesson) for each in parsed_files):
        answers.lessons.append(lesson.number)


def _files_that_count(
    name: str, parsed_files: list[_ParsedFile], course: Course
) -> list[_ParsedFile]:
    """Return all the files, or under "latest", those from the newest definition onwards."""
    if course.attempts != "latest":
        return parsed_files
    orders = [
        _submission_order(each.file) for each in parsed_files if each.outline.definitions(name)
    ]
    newest = max(orders, default=UNDATED)
    # Work with no date was added by the instructor, so it always counts.
    return [
        each
        for each in parsed_files
        if _submission_order(each.file) >= newest or _submission_order(each.file) == UNDATED
    ]


def _has_unfinished_exercise(outline: FileOutline, lesson: Lesson) -> bool:
    return any(outline.has_stub(name) or outline.syntax_error(name) for name in lesson.exercises)


def _is_about(outline: FileOutline, lesson: Lesson) -> bool:
    """Return whether a file is work on `lesson`.

    For a built-in lesson, this is decided by the exercises that the file passes to `check`, if
    there are any. Otherwise it is decided by the functions that the file defines.
    """
    if lesson.package:
        checked_exercises = outline.words_in_check_calls & built_in().exercises.keys()
        if checked_exercises:
            return any(name in lesson.exercises for name in checked_exercises)
    defines_an_exercise = any(outline.definitions(name) for name in lesson.exercises)
    return defines_an_exercise or _has_unfinished_exercise(outline, lesson)


def _fallback_outcome(
    name: str, parsed_files: list[_ParsedFile], damaged: list[str], course: Course
) -> Outcome:
    """Return the outcome to use if an exercise has no function to run. It gives a likely reason."""
    for each in parsed_files:
        if error := each.outline.syntax_error(name):
            return Outcome("syntax error", f"It does not compile: {error}.", origin=each.file.label)
    if any(each.outline.has_stub(name) for each in parsed_files):
        return Outcome("not started", "It still ends in `raise NotImplementedError`.")
    if damaged:
        label = damaged[0][:MAX_QUOTED_LABEL_LENGTH]
        return Outcome("unreadable", f"It may be in {label}, which is damaged.")

    message = f"No code cell defines a function called `{name}`."
    if misspelling := _find_misspelling(name, parsed_files, course):
        return Outcome("missing", f"{message} Is `{misspelling}` a misspelling?", lacking=True)
    return Outcome("missing", message)


def _find_misspelling(name: str, parsed_files: list[_ParsedFile], course: Course) -> str | None:
    """Return the student's function whose name is closest to `name`, if one is close enough."""
    functions = {function for each in parsed_files for function in each.outline.function_names}
    not_exercises = sorted(functions - {*built_in().exercises, *course.exercises})
    matches = get_close_matches(name, not_exercises, n=1, cutoff=MIN_MISSPELLING_SIMILARITY)
    return matches[0] if matches else None


def _notebooks_in(label: str) -> list[str]:
    """Return the lessons' notebooks whose names occur in a file's label."""
    return [notebook for notebook in blank_notebooks() if notebook in label]
