"""What a learner does: point at a picture, get an answer wrong, and get it right."""

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def start(open_notebook):
    notebook = open_notebook("00_start_here")
    notebook.run_all()
    yield notebook
    notebook.close()


def test_pointing_and_arrow_keys_need_no_kernel(start):
    picture = start.cell('show("x[1:, :2]"').locator(".checks-picture")
    caption, lit = picture.locator(".checks-caption"), picture.locator(".checks-lit")
    result = picture.get_by_role("grid", name="result").get_by_role("gridcell")
    expect(result).to_have_count(4)
    start.page.evaluate("""() => {
        window.sent = 0;
        jupyterapp.shell.currentWidget.sessionContext.session.kernel.anyMessage.connect(
            (_, { msg }) => { sent += msg.header.msg_type === 'comm_msg' })
    }""")
    result.nth(1).hover()
    expect(caption).to_have_text("result[0, 1] = x[1, 1] = 5")
    expect(lit).to_have_text(["5", "5"])
    result.nth(0).focus()
    start.page.keyboard.press("ArrowDown")
    start.page.keyboard.press("ArrowRight")
    expect(caption).to_have_text("result[1, 1] = x[2, 1] = 9")
    picture.get_by_role("gridcell", name="8").first.click()
    expect(caption).to_have_text("x[2, 0] = 8 goes to result[1, 0]")
    assert start.page.evaluate("sent") == 0


def test_explain_reports_a_trap_and_keeps_the_cells_value(start):
    cell = start.cell("%%explain")
    expect(cell).to_contain_text("Line 3: this runs, and may not do what you meant")
    expect(cell.locator(".jp-OutputArea-output").last).to_have_text("tensor([2, 2, 3])")


def test_a_right_guess(start):
    start.page.get_by_placeholder("a number").fill("[4, 5, 6, 7]")
    start.page.get_by_role("button", name="Check", exact=True).click()
    expect(start.page.locator(".checks-frame [role=status]")).to_have_text("Yes. It gives:")


def test_a_wrong_answer_an_endless_one_and_a_right_one(start):
    answer, check = start.cell("def last_column"), start.cell('check("last_column")')

    def submit(body):
        start.type_and_run(answer, f"def last_column(x):\n    {body}")
        start.type_and_run(check)

    expect(check).to_contain_text("not started")
    submit("return x[:, 0]")
    expect(check.locator(".checks-evidence")).to_contain_text("comes from x[0, 0]")
    expect(check.locator("[title=differs]")).to_have_text(["1✗", "3✗", "5✗"])
    expect(check.locator(".checks-steps")).to_contain_text("return x[:, 0]")
    expect(check.locator(".checks-cause .checks-culprit")).to_have_text("0")
    correct_element = check.get_by_text("x[0, 1] = 2")
    expect(correct_element).to_be_hidden()
    check.locator("summary", has_text="came from").click()
    expect(correct_element).to_be_visible()
    expect(check.locator(".jp-OutputArea-output").last).to_have_text("last_column: not yet.")
    check.get_by_text("Hint 1 of 3").click()
    expect(check.get_by_text("Which rows do you want")).to_be_visible()
    submit("while True: pass")
    expect(check).to_contain_text("Look for a loop that never ends.")
    submit("return x[:, -1]")
    expect(check).to_contain_text("last_column: passed")


def test_stored_solutions_show_their_pictures_untrusted_and_unrun(open_notebook):
    notebook = open_notebook("solved_00_start_here")
    expect(notebook.cell('show("x[1:, :2]"').locator(".jp-RenderedImage img")).to_be_visible()
    card = notebook.cell("def first_try")
    expect(card.locator("td", has_text="3").last).to_have_css(
        "background-color", "rgba(128, 128, 128, 0.11)"
    )
    expect(notebook.page.get_by_text("model not found")).to_have_count(0)
    notebook.close()
