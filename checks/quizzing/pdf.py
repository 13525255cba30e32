"""Typeset the papers and their answers as PDF files. The layout is in `templates/papers.typ`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from io import BytesIO

from checks.quizzing.exports import format_choice
from checks.quizzing.fonts import TEXT_FONTS, InstalledFonts
from checks.quizzing.sampling import CHOICE_LETTERS, Paper, QuizItem

#: typst needs about 0.5 MB for each question, and cannot be interrupted. So it gets a few papers
#: at a time: at most this many questions, and at most this many papers.
MAX_QUESTIONS_PER_BATCH = 80
MAX_PAPERS_PER_BATCH = 20
#: A longer id is cut, so that a page's header leaves room for the questions.
MAX_PRINTED_ID_LENGTH = 80


@dataclass(frozen=True)
class Typesetter:
    """What all the pages of a quiz have in common."""

    title: str
    #: "a4" or "letter".
    paper_size: str
    large: bool
    fonts: InstalledFonts

    def pdf(
        self,
        papers: Sequence[Paper],
        with_answers: bool,
        advance: Callable[[int], None] = lambda count: None,
    ) -> bytes:
        """Return one PDF with all the papers, each on an even number of pages.

        `advance` is called after each batch, with its number of questions.
        """
        import typst
        from pypdf import PdfWriter

        title = f"{self.title}: answers" if with_answers else self.title
        settings = {
            "title": self.fonts.printable(title),
            "paper_size": self.paper_size,
            "large": self.large,
            "fonts": TEXT_FONTS,
            "with_answers": with_answers,
        }
        template = files("checks.quizzing").joinpath("templates/papers.typ").read_bytes()
        compiler = typst.Compiler(font_paths=self.fonts.fonts)
        question_count = len(papers[0].items)
        batch_size = min(max(MAX_QUESTIONS_PER_BATCH // question_count, 1), MAX_PAPERS_PER_BATCH)
        merged = PdfWriter()
        for start in range(0, len(papers), batch_size):
            batch = [_paper_data(each, self.fonts) for each in papers[start : start + batch_size]]
            quiz = json.dumps(settings | {"papers": batch})
            # Tags for screen readers would be lost in merging. papers.html serves those readers.
            pdf = compiler.compile(template, sys_inputs={"quiz": quiz}, pdf_tags=False)
            assert isinstance(pdf, bytes)
            merged.append(BytesIO(pdf))
            advance(len(batch) * question_count)
        merged.add_metadata({"/Title": title})
        buffer = BytesIO()
        merged.write(buffer)
        return buffer.getvalue()


def _paper_data(paper: Paper, fonts: InstalledFonts) -> dict[str, object]:
    name = paper.student.name
    student_id = "" if paper.student.id == name else paper.student.id
    if len(student_id) > MAX_PRINTED_ID_LENGTH:
        student_id = student_id[:MAX_PRINTED_ID_LENGTH] + "…"
    return {
        "name": fonts.printable(name),
        "needs_name": not name or bool(fonts.missing_characters(name)),
        "id": fonts.printable(student_id),
        "code": paper.code,
        "form": paper.form,
        "questions": [_question_data(item) for item in paper.items],
    }


def _question_data(item: QuizItem) -> dict[str, object]:
    choices = [
        {
            "letter": letter,
            "text": format_choice(choice),
            "is_correct": choice.is_correct,
            "explanation": choice.explanation,
        }
        for letter, choice in zip(CHOICE_LETTERS, item.choices)
    ]
    return {
        "prompt": item.question.prompt,
        "code": item.question.text,
        "reminder": item.question.reminder,
        "choices": choices,
        "correct_letter": item.correct_letter,
    }
