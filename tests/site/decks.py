"""Step through a deck with the keyboard, and measure each slide."""

#: At 1280 by 720, text is at least this large. That is 2.5% of the slide's height.
MIN_FONT_PIXELS = 18

PROBLEMS = """(minFont) => {
    const slide = Reveal.getCurrentSlide(), problems = new Set();
    const area = slide.querySelector(".area");
    const frame = (area ?? slide).getBoundingClientRect();
    for (const each of (area ?? slide).querySelectorAll("*")) {
        if (!each.checkVisibility()) continue;
        const box = each.getBoundingClientRect();
        if (!box.width && !box.height) continue;
        if (box.bottom > frame.bottom + 3 || box.top < frame.top - 3) problems.add("too tall");
        if (box.right > frame.right + 3 || box.left < frame.left - 3) problems.add("too wide");
        if (each.matches("div, pre") && each.scrollWidth > each.clientWidth + 1) {
            problems.add("too wide");
        }
        const hasText = [...each.childNodes].some((node) => node.data?.trim());
        const size = parseFloat(getComputedStyle(each).fontSize) * each.currentCSSZoom;
        if (hasText && size < minFont) problems.add(`small text: ${each.textContent.slice(0, 20)}`);
    }
    return [...problems];
}"""


def each_slide(page):
    """Yield each slide's number, once the space bar has revealed all of that slide."""
    page.wait_for_function("Reveal.isReady()")
    while True:
        while page.evaluate("Reveal.availableFragments().next"):
            page.keyboard.press("Space")
        yield page.evaluate("Reveal.getIndices().h") + 1
        if page.evaluate("Reveal.isLastSlide()"):
            return
        page.keyboard.press("Space")


def layout_problems(page):
    return page.evaluate(PROBLEMS, MIN_FONT_PIXELS)
