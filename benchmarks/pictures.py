"""How quickly a picture responds in JupyterLab, beside `interact` with a matplotlib redraw."""

import tempfile
from pathlib import Path
from statistics import median

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from tests.browser.lab import Notebook, chromium, server

SETUP = """\
import torch
images = torch.arange(120).reshape(2, 3, 4, 5)
def positions(shift):
    return (torch.tensor([[2, 7, 11, 19], [3, 18, 1, 9]]) + shift) % 20
CODE = "images.flatten(2).gather(2, flat[:, None].expand(-1, 3, -1))"
"""
OURS = """\
from checks.display.show import attempted
from checks.display.widget import Explorer, slider
def draw(shift):
    return attempted({"result": CODE}, {"images": images, "flat": positions(shift)})
Explorer(draw, {"shift": slider("shift", 0, 40, 0)})
"""
MATPLOTLIB = """\
import matplotlib.pyplot as plt
from ipywidgets import IntSlider, interact
@interact(shift=IntSlider(0, 0, 40))
def redraw(shift):
    flat = positions(shift)
    planes = [*images.flatten(0, 1), flat, *eval(CODE)]
    for axes, plane in zip(plt.subplots(3, 3, figsize=(8, 5))[1].flat, planes):
        axes.imshow(plane)
        axes.set_axis_off()
        for row, values in enumerate(plane.tolist()):
            for col, value in enumerate(values):
                axes.text(col, row, value, ha="center", va="center")
    plt.show()
"""

# From a key press on the slider to the frame that has the new picture in it.
MOVE = """async (cell, selector) => {
    const before = cell.querySelector(selector), start = performance.now();
    const press = new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true });
    cell.querySelector("[role=slider]").dispatchEvent(press);
    do await new Promise(requestAnimationFrame);
    while ([null, before].includes(cell.querySelector(selector)));
    return performance.now() - start;
}"""
# From the pointer's arrival to the highlight being styled and laid out.
HOVER = """cell => [...cell.querySelectorAll("[data-cell]")].map((target) => {
    const start = performance.now();
    target.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
    cell.querySelector(".checks-here").getBoundingClientRect();
    return performance.now() - start;
})"""
WARM_UP, MOVES = 3, 20


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cells = [new_code_cell(source) for source in (SETUP, OURS, MATPLOTLIB)]
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(new_notebook(cells=cells, metadata=kernel), Path(folder, "race.ipynb"))
        with server(folder) as address, chromium() as browser:
            notebook = Notebook(browser, address, "race.ipynb", height=2000)
            notebook.run_all()
            rivals = {"table": notebook.cell("Explorer"), "img": notebook.cell("interact")}
            times: dict[str, list[float]] = {selector: [] for selector in rivals}
            for _ in range(WARM_UP + MOVES):
                for selector, cell in rivals.items():
                    cell.locator(selector).first.wait_for()
                    times[selector].append(cell.evaluate(MOVE, selector))
                    notebook.page.wait_for_timeout(200)
            hovers = rivals["table"].evaluate(HOVER)
            notebook.close()
    ours, theirs = (median(each[WARM_UP:]) for each in times.values())
    print(f"hover to highlight: {median(hovers):.1f} ms, at worst {max(hovers):.1f} (target: 16)")
    print(
        f"control to picture: {ours:.0f} ms, against {theirs:.0f} ms for interact with matplotlib"
    )
    print(f"that is {theirs / ours:.1f} times as fast (target: about 10)")


if __name__ == "__main__":
    main()
