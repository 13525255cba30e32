"""`tensor-course quiz`: check the options, draw the questions, and write the files."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from checks.files import new_files
from checks.practising.questions import STEP_COUNTS
from checks.practising.topics import TOPICS, find_topic
from checks.quizzing.class_list import read_class
from checks.quizzing.exports import canvas_package, render_template
from checks.quizzing.fonts import InstalledFonts, missing_font_warning
from checks.quizzing.key import KEY_FILES, key_files
from checks.quizzing.pdf import Typesetter
from checks.quizzing.sampling import Paper, QuestionSampler, QuizTaker, plan_quiz

BANK_FILES = ("canvas.zip", "moodle.xml")
PAPER_FILES = ("papers.pdf", "papers.html", "answers.pdf", "answers.html")
QUIZ_FILES = (*BANK_FILES, "key.html", *KEY_FILES, *PAPER_FILES)
#: The limit for the question bank and the papers together.
MAX_QUESTIONS = 20_000
MAX_TITLE_LENGTH = 100


@dataclass(frozen=True)
class QuizOptions:
    """The options of `quiz`, as they were typed."""

    #: The folder for the files.
    out: Path
    title: str
    #: "all", or a list of topics or lesson numbers, such as "gather,04".
    topics: str
    #: How many operations a question may have, such as "1,2".
    steps: str
    #: How many questions each student gets.
    questions: int
    #: How many versions of each question the bank holds.
    versions: int
    #: The list of the students who get a printed paper.
    roster: Path | None
    #: How many more papers to print, with no name on them.
    spare: int
    seed: int
    #: "a4" or "letter".
    paper_size: str = "a4"
    #: How many sets of questions the papers share. With 0, each paper has its own questions.
    forms: int = 0
    #: Whether the PDF files are in large print.
    large: bool = False


def write_quiz(
    options: QuizOptions,
    progress: Callable[[int, int], None] = lambda done, total: None,
    warn: Callable[[str], None] = print,
) -> list[Paper]:
    """Write a quiz into its folder, and return the papers.

    `progress` is called with the amount of work done so far, and the amount in all. `warn` is
    called with a message if a font is missing.
    """
    topics = _parse_topics(options.topics)
    title = _parse_title(options.title)
    if options.questions < len(topics):
        raise ValueError(
            f"{options.questions} questions cannot cover {len(topics)} topics. Choose some with "
            "--topics, or raise --questions."
        )
    steps = _parse_steps(options.steps)
    plan = plan_quiz(topics, options.questions, steps, options.seed)
    students = read_class(options.roster) if options.roster else []
    students += [QuizTaker(name="") for _ in range(options.spare)]
    question_count = len(plan) * (options.versions + len(students))
    if question_count > MAX_QUESTIONS:
        raise ValueError(
            f"The banks and the papers would have {question_count:,} questions, and the most is "
            f"{MAX_QUESTIONS:,}. Ask for fewer questions or versions, or split the roster."
        )

    # Each question is drawn. One on a paper is then typeset twice: without and with its answer.
    total = question_count + 2 * len(plan) * len(students)
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    with new_files(options.out) as staging:
        _require_no_quiz(options.out)
        sampler = QuestionSampler(options.seed)
        bank = {}
        for spec in plan:
            bank[spec] = [sampler.draw_item(spec, "bank", n) for n in range(options.versions)]
            advance(options.versions)
        papers = []
        for paper in sampler.draw_papers(plan, students, options.forms):
            papers.append(paper)
            advance(len(plan))

        command = _repeating_command(options, title, topics, steps)
        files = {
            "canvas.zip": canvas_package(title, bank),
            "moodle.xml": render_template("moodle.xml", title=title, bank=bank),
            "key.html": render_template(
                "key.html", title=title, plan=plan, papers=papers, command=command
            ),
        }
        if papers:
            fonts = InstalledFonts()
            if warning := missing_font_warning(fonts, title, papers):
                warn(warning)
            files |= key_files(title, plan, papers)
            typesetter = Typesetter(title, options.paper_size, options.large, fonts)
            for name, with_answers in (("papers", False), ("answers", True)):
                files[f"{name}.pdf"] = typesetter.pdf(papers, with_answers, advance)
                files[f"{name}.html"] = render_template(
                    "papers.html", title=title, papers=papers, with_answers=with_answers
                )
        for name, data in files.items():
            (staging / name).write_bytes(data)
    return papers


def _require_no_quiz(out: Path) -> None:
    if existing := [name for name in QUIZ_FILES if (out / name).exists()]:
        raise ValueError(
            f"{out} has a quiz already ({', '.join(existing)}). You may still need its key, so "
            "it is not replaced. Choose another --out."
        )


def _repeating_command(
    options: QuizOptions, title: str, topics: Sequence[str], steps: Sequence[int]
) -> str:
    """Return a command that makes the same quiz, when it is run in the roster's folder."""
    words = ["tensor-course", "quiz", f"--seed={options.seed}", "--title", title]
    words += ["--topics", ",".join(topics), "--questions", str(options.questions)]
    words += ["--steps", ",".join(map(str, steps)), "--versions", str(options.versions)]
    if options.roster:
        words += ["--roster", options.roster.name]
    if options.spare:
        words += ["--spare", str(options.spare)]
    if options.forms:
        words += ["--forms", str(options.forms)]
    if options.large:
        words.append("--large")
    return shlex.join([*words, "--paper", options.paper_size, "--out", "quiz-again"])


def _split_list(text: str) -> list[str]:
    """Split at spaces, commas and semicolons, and return the parts in lower case."""
    return re.findall(r"[^\s,;]+", text.lower())


def _parse_title(text: str) -> str:
    title = " ".join(text.split())
    if not title or len(title) > MAX_TITLE_LENGTH or not title.isprintable():
        raise ValueError(f"--title needs 1 to {MAX_TITLE_LENGTH} printable characters.")
    return title


def _parse_topics(text: str) -> list[str]:
    """Return the chosen topics in the order of `TOPICS`. A lesson's number stands for its topic."""
    # An empty list is treated as one unknown topic, so that it gets the same error.
    words = _split_list(text) or [text]
    if words == ["all"]:
        return list(TOPICS)
    topic_of_lesson = {topic.lesson: name for name, topic in TOPICS.items()}
    chosen = [topic_of_lesson.get(word.zfill(2), word) for word in words]
    for name in chosen:
        find_topic(name)  # This raises an error for an unknown topic.
    return [name for name in TOPICS if name in chosen]


def _parse_steps(text: str) -> list[int]:
    """Return the chosen numbers of steps in ascending order, so that short questions come first."""
    words = _split_list(text)
    valid = {str(count) for count in STEP_COUNTS}
    if not words or not valid.issuperset(words):
        raise ValueError(f"--steps takes some of 1, 2 and 3, such as 1,2. You gave {text!r:.60}.")
    return sorted(int(word) for word in words)
