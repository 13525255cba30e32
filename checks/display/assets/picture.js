// Lights up linked cells and says what they are. The links come with the HTML, so pointing at a
// cell never needs the kernel.

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const clamp = (value, size) => Math.max(0, Math.min(size - 1, value));

function neighbour(cell, [down, right]) {
  const rows = [...cell.closest("table").rows]
    .map((row) => [...row.querySelectorAll("[data-cell]")])
    .filter((row) => row.length);
  const at = rows.findIndex((row) => row.includes(cell));
  const row = rows[clamp(at + down, rows.length)];
  return row[clamp(rows[at].indexOf(cell) + right, row.length)];
}

// ipywidgets ties no label to a slider's handles, so a screen reader would call each just "slider".
function nameSliders(frame) {
  for (const slider of frame?.querySelectorAll(".widget-slider") ?? []) {
    const label = slider.querySelector(".widget-label").textContent;
    const handles = slider.querySelectorAll("[role=slider]");
    handles.forEach((handle, end) =>
      handle.setAttribute("aria-label", handles.length > 1 ? `${label}, ${end ? "stop" : "start"}` : label),
    );
  }
}

function render({ model, el }) {
  const body = document.createElement("div");
  const caption = document.createElement("div");
  caption.className = "checks-caption";
  caption.setAttribute("aria-live", "polite");
  el.classList.add("checks-picture");
  // JupyterLab would otherwise take the arrow keys for moving between cells.
  el.dataset.lmSuppressShortcuts = "true";
  el.append(body, caption);

  let cells = new Map();
  let lit = [];
  let pixel = [0, 0];

  function say(text, idle = false) {
    const parts = text.split("`").map((part, number) => {
      const node = document.createElement(number % 2 ? "code" : "span");
      node.textContent = part;
      return node;
    });
    caption.replaceChildren(...parts);
    caption.classList.toggle("checks-idle", idle);
  }

  function light(cell) {
    for (const each of lit) each.classList.remove("checks-lit", "checks-here");
    const links = cell ? cell.dataset.links.split(" ").filter(Boolean) : [];
    lit = cell ? [cell, ...links.map((id) => cells.get(id))] : [];
    for (const each of lit) each.classList.add("checks-lit");
    cell?.classList.add("checks-here");
    say(cell ? cell.dataset.caption : "Point at a cell, or Tab to one and use the arrow keys.", !cell);
  }

  function aim(photo, row, col) {
    const { height, width } = photo.dataset;
    pixel = [clamp(row, height), clamp(col, width)];
    const cursor = photo.querySelector(".checks-cursor") ?? photo.appendChild(document.createElement("div"));
    cursor.className = "checks-cursor";
    Object.assign(cursor.style, {
      top: `${(100 * pixel[0]) / height}%`,
      left: `${(100 * pixel[1]) / width}%`,
      height: `${100 / height}%`,
      width: `${100 / width}%`,
    });
    say(`Row ${pixel[0]}, column ${pixel[1]}: flat position \`${pixel[0]} * ${width} + ${pixel[1]} = ${pixel[0] * width + pixel[1]}\``);
  }

  function point(event) {
    const cell = event.target.closest("[data-cell]");
    const photo = event.target.closest(".checks-photo[tabindex]");
    if (cell && cell !== lit[0]) light(cell);
    if (photo) {
      const box = photo.getBoundingClientRect();
      const row = ((event.clientY - box.top) / box.height) * photo.dataset.height;
      const col = ((event.clientX - box.left) / box.width) * photo.dataset.width;
      aim(photo, Math.floor(row), Math.floor(col));
    }
    return photo;
  }

  function draw() {
    const hadFocus = body.contains(document.activeElement);
    // The kernel has escaped every name, value and message in this HTML.
    body.innerHTML = model.get("html");
    cells = new Map([...body.querySelectorAll("[data-cell]")].map((cell) => [cell.dataset.cell, cell]));
    caption.hidden = !body.querySelector("[data-cell], .checks-photo[tabindex]");
    light(null);
    if (hadFocus) body.querySelector("[tabindex='0']")?.focus({ preventScroll: true });
  }

  body.addEventListener("pointermove", point);
  body.addEventListener("click", (event) => point(event) && model.send({ pixel }));
  body.addEventListener("pointerleave", (event) => {
    if (event.pointerType === "mouse") light(body.querySelector("[data-cell]:focus"));
  });
  body.addEventListener("focusin", ({ target }) => {
    if (target.matches("[data-cell]")) light(target);
    else if (target.matches(".checks-photo")) aim(target, ...pixel);
  });
  body.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const step = STEPS[key];
    if (target.matches(".checks-photo") && key === "Enter") model.send({ pixel });
    else if (target.matches(".checks-photo") && step) aim(target, pixel[0] + step[0], pixel[1] + step[1]);
    else if (target.matches("[data-cell]") && step) neighbour(target, step).focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  model.on("change:html", draw);
  draw();
  // The picture first has a size once it is in the page, beside its controls.
  const placed = new ResizeObserver(() => nameSliders(el.closest(".checks-frame")));
  placed.observe(el);
  return () => {
    placed.disconnect();
    model.off("change:html", draw);
  };
}

export default { render };
