"""A browser on a slow laptop."""

from playwright.sync_api import expect

PATIENCE = 180_000


def test_after_run_all_every_control_and_prediction_answers(open_notebook):
    notebook = open_notebook("03_gather_4d")
    page = notebook.page
    page.set_default_timeout(PATIENCE)
    said = []
    page.on("console", lambda message: said.append(message.text))
    notebook.slow_down(12)
    notebook.run_all()
    boxes = page.locator(".checks-frame", has_text="Predict.").get_by_placeholder("a number")
    count = "".join(notebook.sources()).count("predict(")
    expect(boxes).to_have_count(count, timeout=PATIENCE)
    assert [text for text in said if "Failed to" in text] == []

    for frame in page.locator(".checks-frame", has_text="Predict.").all():
        frame.get_by_role("textbox").fill("-12345")
        frame.get_by_role("textbox").press("Enter")
        expect(frame.get_by_role("status")).to_have_text("Not quite. It gives:", timeout=PATIENCE)
    policies = notebook.cell("widgets.out_of_range")
    policies.get_by_role("slider").press("ArrowLeft")
    expect(policies).to_contain_text("Flat index 19 is inside", timeout=PATIENCE)
    policies.get_by_role("combobox").select_option("wrap")
    expect(policies).to_contain_text("flat % 20", timeout=PATIENCE)
    picker = notebook.cell("widgets.pixel_picker")
    for x in (20, 28, 36):
        picker.get_by_role("application").click(position={"x": x, "y": 12})
    picked = picker.get_by_role("grid", name="flat").get_by_role("gridcell")
    expect(picked).to_have_text(["153", "466", "922", "32", "33", "34"], timeout=PATIENCE)
    notebook.slow_down(1)
    notebook.close()
