"""The pages that `quiz` writes, on a phone and in both themes."""

from tests.browser.accessibility import serious_findings
from tests.quizzing.test_quiz import set_quiz

PHONE = {"width": 390, "height": 800}


def test_the_pages_are_accessible_and_fit_a_phone(tmp_path, browser):
    options = ["--seed", 1, "--versions", 2, "--questions", 12, "--forms", 2]
    quiz = set_quiz(tmp_path, ["Ann Lee", "W" * 120], *options)
    for theme in ("light", "dark"):
        page = browser.new_page(viewport=PHONE, color_scheme=theme)
        for name in ("papers.html", "answers.html", "key.html"):
            page.goto((quiz / name).as_uri())
            assert serious_findings(page) == [], (name, theme)
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
