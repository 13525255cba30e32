import pytest

from tests.browser.accessibility import serious_findings
from tests.site.built import LESSONS
from tests.site.decks import each_slide, layout_problems

STACK_DECK = "slides/02_indexing_vs_stack.html"
#: axe-core skips what is hidden, so this lays out every slide, one under another.
SHOW_EVERY_SLIDE = """() => {
    document.querySelectorAll("section").forEach((slide) => {
        slide.className = "present";
        slide.hidden = false;
        slide.removeAttribute("aria-hidden");
        slide.style.cssText = "display: flex; position: relative; top: 0";
    });
    document.querySelectorAll(".fragment").forEach((each) => each.classList.add("visible"));
    document.querySelectorAll("html, body, .reveal").forEach((each) => {
        each.style.cssText += "height: auto; overflow: visible";
    });
    document.querySelector(".slides").style.cssText = "position: static; width: 1280px";
}"""


def go_to(page, selector):
    """Show the first slide that has `selector`, and return that slide."""
    page.wait_for_function("Reveal.isReady()")
    page.evaluate(
        "selector => Reveal.slide(Reveal.getSlides().findIndex(s => s.querySelector(selector)))",
        selector,
    )
    return page.locator("section.present")


@pytest.mark.parametrize("lesson", LESSONS[1:])
def test_a_deck_fills_one_lecture_and_every_slide_fits(visit, lesson):
    page = visit(f"slides/{lesson}.html")
    problems = {number: layout_problems(page) for number in each_slide(page)}
    assert {number: found for number, found in problems.items() if found} == {}
    assert 15 <= len(problems) <= 25
    assert all(text.strip() for text in page.locator("aside.notes").all_text_contents())
    options = page.locator(".options").evaluate_all("all => all.map(each => each.children.length)")
    assert len(options) >= 3 and set(options) <= {3, 4}
    page.evaluate(SHOW_EVERY_SLIDE)
    assert serious_findings(page) == []


@pytest.mark.parametrize(
    "html, problem",
    [
        ("<p>A line.</p>" * 30, "too tall"),
        ("<div style='width: 2000px'>Wide.</div>", "too wide"),
        ("<p style='font-size: 5px'>Tiny.</p>", "small text: Tiny."),
    ],
)
def test_a_slide_that_cannot_be_read_is_noticed(visit, html, problem):
    page = visit(STACK_DECK)
    body = go_to(page, ".body").locator(".body")
    body.evaluate("(body, html) => body.insertAdjacentHTML('beforeend', html)", html)
    assert problem in layout_problems(page)


def test_a_vote_hides_its_answer_until_the_next_key_press(visit):
    page = visit(STACK_DECK)
    slide = go_to(page, ".vote")
    looks = "all => all.map(li => [li.offsetHeight, getComputedStyle(li).backgroundColor].join())"
    assert len(set(slide.locator(".options li").evaluate_all(looks))) == 1
    assert slide.locator(".reason:visible, .explanation:visible").count() == 0
    page.keyboard.press("PageDown")
    assert slide.locator(".right").inner_text().split() == ["(3,", "2)", "Right"]
    assert slide.locator(".explanation").is_visible()


def test_a_picture_is_live_and_gives_the_keys_back(visit):
    page = visit(STACK_DECK)
    slide = go_to(page, ".part > .checks-frame")
    number = page.evaluate("Reveal.getIndices().h")
    slide.locator("[data-cell]").last.hover()
    assert slide.locator(".checks-lit").count() == 2
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert slide.locator(".checks-here").get_attribute("data-cell") == "0.1"
    assert page.evaluate("Reveal.getIndices().h") == number
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowLeft")
    assert page.evaluate("Reveal.getIndices().h") == number - 1


def test_the_speaker_sees_the_lessons_prose(visit):
    page = visit(STACK_DECK)
    page.wait_for_function("Reveal.isReady()")
    with page.expect_popup() as opened:
        page.keyboard.press("s")
    notes = opened.value.locator(".speaker-controls-notes .value p").first
    assert notes.inner_text().startswith("A model needs one tensor")
