"""From the command's options to the files in its folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from checks.files import write_whole
from checks.practising.questions import STEPS
from checks.practising.topics import TOPICS, topic_called
from checks.quizzing import exports
from checks.quizzing.class_list import read_class
from checks.quizzing.sampling import Paper, Setter, Student, slots

FILES = ("canvas.zip", "moodle.xml", "key.html", "key.csv", "answers.html", "papers.html")
#: In the banks and the papers together.
MAX_QUESTIONS = 20_000


@dataclass(frozen=True)
class Order:
    out: Path
    title: str
    topics: str
    steps: str
    questions: int
    versions: int
    roster: Path | None
    spare: int
    seed: int


def set_quiz(order: Order, tick: Callable[[int, int], None] = lambda *_: None) -> list[Paper]:
    """`tick` is told how many questions are drawn, and out of how many."""
    topics, title = _topics(order.topics), " ".join(order.title.split())
    if not (title.isprintable() and 0 < len(title) <= 100):
        raise ValueError("--title needs 1 to 100 printable characters.")
    if order.questions < len(topics):
        raise ValueError(
            f"{order.questions} questions cannot cover {len(topics)} topics. Choose some with "
            "--topics, or raise --questions."
        )
    steps = _steps(order.steps)
    plan = slots(topics, order.questions, steps, order.seed)
    students = (read_class(order.roster) if order.roster else []) + [Student("")] * order.spare
    total = len(plan) * (order.versions + len(students))
    if total > MAX_QUESTIONS:
        raise ValueError(
            f"That is {total:,} different questions, and the most is {MAX_QUESTIONS:,}. Ask for "
            "fewer questions or versions, or split the roster."
        )
    if taken := [name for name in FILES if (order.out / name).exists()]:
        raise ValueError(
            f"{order.out} has a quiz already ({', '.join(taken)}), and its key may be needed. "
            "Choose another --out."
        )
    order.out.mkdir(parents=True, exist_ok=True)

    setter, bank, papers = Setter(order.seed), {}, []
    for slot in plan:
        bank[slot] = [setter.item(slot, "bank", version) for version in range(order.versions)]
        tick(len(bank) * order.versions, total)
    for student in students:
        papers.append(setter.paper(plan, student))
        tick(len(plan) * (order.versions + len(papers)), total)

    shared = {"title": title, "plan": plan, "papers": papers, "order": order}
    files = {
        "canvas.zip": exports.canvas(title, bank),
        "moodle.xml": exports.filled("moodle.xml", title=title, bank=bank),
        "key.html": exports.filled("key.html", topics=topics, steps=steps, **shared),
    }
    if papers:
        files["key.csv"] = exports.key_sheet(plan, papers)
        files["answers.html"] = exports.filled("papers.html", answered=True, **shared)
        files["papers.html"] = exports.filled("papers.html", answered=False, **shared)
    for name, data in files.items():
        write_whole(order.out / name, data)
    return papers


def _listed(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text.lower())


def _topics(text: str) -> list[str]:
    """A lesson's number stands for its topic. The order in which they are typed does not matter."""
    by_lesson = {topic.lesson: name for name, topic in TOPICS.items()}
    chosen = [by_lesson.get(each.zfill(2), each) for each in _listed(text) or [text]]
    for name in chosen if chosen != ["all"] else ():
        topic_called(name)
    return [name for name in TOPICS if name in chosen or chosen == ["all"]]


def _steps(text: str) -> list[int]:
    if not (chosen := _listed(text)) or not {*chosen} <= {*map(str, STEPS)}:
        raise ValueError(f"--steps takes some of 1, 2 and 3, such as 1,2, and not {text!r:.60}.")
    return sorted(map(int, chosen))
