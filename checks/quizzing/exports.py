"""Write a quiz for Canvas and Moodle, and as HTML pages."""

from collections.abc import Mapping, Sequence
from textwrap import indent

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from checks.practising.questions import ERROR_ANSWER
from checks.quizzing.sampling import CHOICE_LETTERS, AnswerChoice, QuestionSpec, QuizItem

#: The versions of each question. The course system picks one of them for each student.
QuestionBank = Mapping[QuestionSpec, Sequence[QuizItem]]


def _prose_html(text: str) -> Markup:
    """Escape text for HTML, and show each part between backticks as code."""
    # The class "nolink" keeps Moodle's filters from making links and emoticons out of code.
    code_html = Markup('<span class="nolink"><code>{}</code></span>')
    html = Markup()
    for index, part in enumerate(text.split("`")):
        is_code = index % 2 == 1
        html += code_html.format(part) if is_code else escape(part)
    return html


def format_choice(choice: AnswerChoice) -> str:
    """Return a choice as it is shown, with code between backticks."""
    return "It raises an error." if choice.text == ERROR_ANSWER else f"`{choice.text}`"


_QUIZ_TEMPLATES = Environment(
    loader=PackageLoader("checks.quizzing"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_QUIZ_TEMPLATES.filters.update(prose=_prose_html, format_choice=format_choice)
_QUIZ_TEMPLATES.globals["choice_letters"] = CHOICE_LETTERS


def render_template(template: str, **values: object) -> bytes:
    """Fill in one of the files in `templates/`."""
    return _QUIZ_TEMPLATES.get_template(template).render(**values).encode()


def canvas_package(title: str, bank: QuestionBank) -> bytes:
    """Return a QTI 1.2 package with one quiz, which picks one version of each question."""
    from text2qti.config import Config
    from text2qti.qti import QTI
    from text2qti.quiz import Quiz

    # With "false", text2qti also hides the student's own results, and so the explanations.
    lines = [f"Quiz title: {title}", "Shuffle answers: true", "Show correct answers: true"]
    for spec, items in bank.items():
        lines += ["GROUP", "pick: 1", "points per question: 1"]
        for version, item in enumerate(items, start=1):
            lines += _text2qti_lines(f"{spec.title}, version {version}", item)
        lines.append("END_GROUP")
    quiz = Quiz("\n".join(lines), config=Config())
    # text2qti also counts a point for every version, though a student gets only one of each group.
    quiz.points_possible = len(bank)
    return QTI(quiz).zip_bytes()


def _text2qti_lines(title: str, item: QuizItem) -> list[str]:
    """Write one question in text2qti's syntax: `*` marks the right choice, and `...` feedback."""
    question = item.question
    body = indent(f"\n```\n{question.text}\n```\n\n{question.reminder}", "    ")
    lines = [f"Title: {title}", f"1.  {question.prompt}", body]
    for letter, choice in zip(CHOICE_LETTERS, item.choices):
        line = f"{letter}) {format_choice(choice)}"
        if choice.is_correct:
            lines.append(f"*{line}")
        else:
            lines += [line, f"... {choice.explanation}"]
    return lines
