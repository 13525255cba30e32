"""An assignment's README and its notebook each state all the terms on which it is marked."""

import nbformat
import pytest

from checks.assignment import read_assignment
from checks.handout.pages import rules
from checks.handout.release import new_assignment, release

DEADLINE = "due = 2027-03-01T23:59:00\nlate_penalty = 0.07"


@pytest.fixture(autouse=True)
def no_validating(monkeypatch):
    """The exercises are the example's, which test_assignments.py validates and releases."""
    monkeypatch.setattr("checks.handout.release.validate", lambda course: [])


def handed_out(folder, settings, colab_url=None):
    """Return the assignment, the handout's copy of it, and the text of each page for students."""
    path = new_assignment(folder)
    path.write_text(f'title = "T"\n{settings}\n[points]\ntrue_logit = 3\nzero_padding = 2\n')
    course = read_assignment(path)
    handout, _ = release(folder / "out", course, colab_url)
    notebook = nbformat.read(handout / "notebooks/assignment.ipynb", 4)
    nbformat.validate(notebook)
    pages = [
        (handout / "README.md").read_text("utf-8"),
        "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown"),
    ]
    return course, read_assignment(handout / "notebooks"), pages


@pytest.mark.parametrize(
    "settings, stated, unstated",
    [
        ("", ["your best mark"], ["deadline", "% of", "a few examples", "predict"]),
        (DEADLINE, ["2027-03-01 at 23:59", "you lose 7% of that mark"], ["does not count"]),
        (f'{DEADLINE}\nattempts = "on time"', ["Late work does not count"], ["% of"]),
        ('attempts = "latest"', ["the latest version"], ["your best mark"]),
        ('hidden = ["true_logit"]', ["`true_logit`, `check` and `progress` try only a few"], []),
    ],
)
def test_the_settings_are_stated_and_copied(settings, stated, unstated, tmp_path):
    course, copy, pages = handed_out(tmp_path, settings)
    for key in ("title", "points", "attempts", "due", "late_penalty", "hidden"):
        assert getattr(copy, key) == getattr(course, key)
    for page in pages:
        assert rules() in page and "lesson 00" not in page
        for words in [*stated, "cells in order", "random seeds", "| Half |", "This is not\nyour"]:
            assert words in page
        assert not [words for words in unstated if words in page]


def test_on_colab_no_terminal_is_needed(tmp_path):
    *_, pages = handed_out(tmp_path, 'hidden = ["true_logit"]', "https://example.org/course.zip")
    for page in pages:
        assert "Runtime ▸" in page and "`check` tries only a few" in page
        assert "terminal" not in page and "progress" not in page
