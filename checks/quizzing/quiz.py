"""`tensor-course quiz`: check the options, draw the questions, and write the files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from checks.files import write_atomically
from checks.practising.questions import STEP_COUNTS
from checks.practising.topics import TOPICS, find_topic
from checks.quizzing.class_list import read_class
from checks.quizzing.exports import canvas_package, key_csv, render_template
from checks.quizzing.sampling import Paper, QuestionSampler, QuizTaker, plan_quiz

QUIZ_FILES = ("canvas.zip", "moodle.xml", "key.html", "key.csv", "answers.html", "papers.html")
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


def write_quiz(
    options: QuizOptions, progress: Callable[[int, int], None] = lambda done, total: None
) -> list[Paper]:
    """Write a quiz into its folder, and return the papers.

    `progress` is called with the number of questions drawn so far, and the number in all.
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
    total = len(plan) * (options.versions + len(students))
    if total > MAX_QUESTIONS:
        raise ValueError(
            f"That is {total:,} different questions, and the most is {MAX_QUESTIONS:,}. Ask for "
            "fewer questions or versions, or split the roster."
        )
    _create_folder(options.out)

    sampler = QuestionSampler(options.seed)
    drawn_count = 0
    bank = {}
    for spec in plan:
        bank[spec] = [sampler.draw_item(spec, "bank", index) for index in range(options.versions)]
        drawn_count += options.versions
        progress(drawn_count, total)
    papers = []
    for student in students:
        papers.append(sampler.draw_paper(plan, student))
        drawn_count += len(plan)
        progress(drawn_count, total)

    printed = {"title": title, "plan": plan, "papers": papers, "options": options}
    files = {
        "canvas.zip": canvas_package(title, bank),
        "moodle.xml": render_template("moodle.xml", title=title, bank=bank),
        "key.html": render_template("key.html", topics=topics, steps=steps, **printed),
    }
    if papers:
        files["key.csv"] = key_csv(plan, papers)
        files["answers.html"] = render_template("papers.html", with_answers=True, **printed)
        files["papers.html"] = render_template("papers.html", with_answers=False, **printed)
    for name, data in files.items():
        write_atomically(options.out / name, data)
    return papers


def _create_folder(out: Path) -> None:
    """Make sure that `out` exists. Raise `ValueError` if it holds a quiz already."""
    if existing := [name for name in QUIZ_FILES if (out / name).exists()]:
        raise ValueError(
            f"{out} has a quiz already ({', '.join(existing)}), and its key may be needed. "
            "Choose another --out."
        )
    out.mkdir(parents=True, exist_ok=True)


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
        raise ValueError(f"--steps takes some of 1, 2 and 3, such as 1,2, and not {text!r:.60}.")
    return sorted(int(word) for word in words)
