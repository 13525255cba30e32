import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from maintainers.notebooks import SOLUTION_BLOCK, learner_notebook, solutions_notebook
from maintainers.site.markup import WIDGET_NOTE, prose_html
from tests.browser.accessibility import serious_findings
from tests.site.built import LESSONS, PAGES, SOURCES

OPEN_FOLDS = "document.querySelectorAll('details').forEach((fold) => (fold.open = true))"


@cache
def parsed(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


def squeezed(text):
    return re.sub(r"\s+", "", text)


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("width, theme", [(1280, "light"), (390, "dark")])
def test_a_page_is_accessible_and_does_not_scroll_sideways(visit, name, width, theme):
    page = visit(name, width, theme)
    page.evaluate(OPEN_FOLDS)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert serious_findings(page) == []


def test_every_link_and_every_picture_is_complete(site):
    broken = []
    for path in site.rglob("*.html"):
        for link in parsed(path).select("a[href]"):
            address = urlsplit(link["href"])
            if address.scheme:
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            if not (target.is_relative_to(site) and target.is_file()):
                broken.append((path.name, link["href"]))
            elif address.fragment and not parsed(target).find(id=unquote(address.fragment)):
                broken.append((path.name, link["href"]))
        broken += [(path.name, "no alt") for image in parsed(path)("img") if not image.get("alt")]
    assert broken == []


def test_no_worked_answer_and_no_discussion_of_one_is_published(site):
    published = squeezed("".join(parsed(path).text for path in site.rglob("*.html")))
    notebooks = [solutions_notebook(source) for source in SOURCES]
    handed_out = [cell.source for each in notebooks for cell in learner_notebook(each).cells]
    answers, discussions = [], []
    # Lesson 00 only shows how to use a notebook, and the docs use its exercise as their example.
    for cell in (cell for notebook in notebooks[1:] for cell in notebook.cells):
        answers += [re.sub("###.*", "", each[0]) for each in SOLUTION_BLOCK.finditer(cell.source)]
        if "why" in cell.metadata.get("tags", []):
            text = BeautifulSoup(prose_html(cell.source), "html.parser").text
            discussions.append(squeezed(text).partition("Whyitworks.")[2][:60])
    assert len(answers) > 58 and len(discussions) == 58
    secrets = [squeezed(each) for each in answers + discussions]
    secrets = [each for each in secrets if each not in squeezed("".join(handed_out))]
    assert [each for each in secrets if each in published] == []
    assert list(site.rglob("*.ipynb")) + list(site.rglob("*.py")) == []


@pytest.mark.parametrize("source", SOURCES, ids=LESSONS)
def test_a_lesson_has_its_stubs_predictions_and_stills(site, source):
    page = parsed(site / f"{source.stem}.html").article
    code = source.read_text("utf-8")
    cells = [cell.source for cell in solutions_notebook(source).cells if cell.cell_type == "code"]
    stubs = [each for each in page("pre") if "raise NotImplementedError" in each.text]
    assert len(stubs) == code.count("### BEGIN SOLUTION")
    assert len(page("summary", string="Show me")) == sum("\npredict(" in each for each in cells)
    assert page.text.count(WIDGET_NOTE) >= sum(each.startswith("playground(") for each in cells) > 0
    assert "Run this cell to" not in page.text and "@slide" not in page.text


def test_a_picture_follows_the_pointer_and_a_prediction_reveals_its_answer(visit):
    page = visit("02_indexing_vs_stack.html")
    picture = page.locator(".checks-picture").first
    picture.get_by_role("grid", name="result").get_by_text("20", exact=True).hover()
    assert picture.locator(".checks-lit").all_inner_texts() == ["20", "20"]
    assert "ys[1]" in picture.locator(".checks-caption").inner_text()

    prediction = page.locator(".checks-still").first
    assert "(3, 2)" not in prediction.inner_text()
    prediction.get_by_text("Show me").click()
    assert "(3, 2)" in prediction.inner_text()


def test_the_search_works_from_a_folder(visit):
    page = visit("index.html")
    page.get_by_placeholder("Search").fill("index_add")
    page.keyboard.press("Enter")
    page.locator("#search-results a[href^='04_index_add']").first.click()
    assert page.locator("article h1").inner_text().startswith("04.")


def test_each_practice_question_has_one_right_option_and_a_reason_for_the_others(visit):
    questions = visit("practice.html").locator(".options")
    right = questions.evaluate_all("all => all.map(q => q.querySelectorAll('.right').length)")
    assert right == [1] * 63
    option = questions.locator(".wrong").first
    assert "Not quite." not in option.inner_text()
    option.locator("summary").click()
    assert re.search(r"Not quite\. \S", option.inner_text())


def test_the_sample_feedback_is_accessible(visit):
    page = visit("samples.html", 390, "dark")
    page.get_by_role("link", name="feedback").click()
    page.wait_for_selector(".checks-card")
    assert serious_findings(page) == []
