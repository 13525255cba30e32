// Brings the course's pictures to life. Every picture carries this script, since some notebook
// tools give each output a page of its own, and it sets itself up once a page. The links come with
// the HTML, so pointing at a cell never needs the kernel. `STYLES` is picture.css, and kernel.js and
// guess.js come before this file in the same script.

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const CELL = ".jp-Cell, .notebook_app .cell";
const clamp = (value, size) => Math.max(0, Math.min(size - 1, value));
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const on = (type, act) =>
  window.addEventListener(type, (event) => event.target instanceof Element && act(event, event.target), true);

function say(picture, text, idle = false) {
  const caption = picture.querySelector(".checks-caption");
  const parts = text.split("`").map((textContent, n) => make(n % 2 ? "code" : "span", { textContent }));
  caption?.replaceChildren(...parts);
  caption?.classList.toggle("checks-idle", idle);
}

function light(picture, cell) {
  // A picture with windows always points at the cell that they follow.
  cell ??= picture.querySelector(`[data-cell="${picture.dataset.movable}"]`);
  for (const each of picture.querySelectorAll(".checks-lit")) each.classList.remove("checks-lit", "checks-here");
  if (cell) {
    const linked = new Set(cell.dataset.links.split(" "));
    for (const each of picture.querySelectorAll("[data-cell]")) {
      if (linked.has(each.dataset.cell)) each.classList.add("checks-lit");
    }
    cell.classList.add("checks-lit", "checks-here");
  }
  say(picture, (cell ?? picture).dataset.caption ?? "", !cell);
}

function neighbour(cell, [down, right]) {
  const rows = [...cell.closest("table").rows]
    .map((row) => [...row.querySelectorAll("[data-cell]")])
    .filter((row) => row.length);
  const at = rows.findIndex((row) => row.includes(cell));
  const row = rows[clamp(at + down, rows.length)];
  return row[clamp(rows[at].indexOf(cell) + right, row.length)];
}

// The frame keeps the pixel that is aimed at, since a redraw replaces the photograph.
function aim(photo, frame, [row, col] = frame.pixel ?? [0, 0]) {
  const { height, width } = photo.dataset;
  [row, col] = frame.pixel = [clamp(row, height), clamp(col, width)];
  const cursor = photo.querySelector(".checks-cursor") ?? photo.appendChild(make("div", { className: "checks-cursor" }));
  Object.assign(cursor.style, {
    top: `${(100 * row) / height}%`,
    left: `${(100 * col) / width}%`,
    height: `${100 / height}%`,
    width: `${100 / width}%`,
  });
  const position = `${row} * ${width} + ${col} = ${row * width + col}`;
  say(photo.closest(".checks-picture"), `Row ${row}, column ${col}: flat position \`${position}\``);
}

// The kernel moves windows, since only it has the tensors. `messages.py` describes these messages.
function steer(event, target) {
  const frame = target.closest(".checks-frame");
  if (!frame?.querySelector(".checks-mailbox")) return false;
  const [clicked, step] = [event.type === "click", STEPS[event.key]];
  const planes = { PageUp: -1, PageDown: 1 }[event.key];
  const stage = clicked && target.closest("[data-stage]");
  if (stage) send(frame, { stage: Number(stage.dataset.stage) });
  if (!target.matches("[data-movable] :is([data-cell], .checks-map)")) return false;
  const { dataset } = target;
  const [panel, cell] = (dataset.cell ?? dataset.panel).split(".").map(Number);
  const sheet = dataset.sheet && Number(dataset.sheet);
  const inWindow = dataset.sheet || target.closest("[data-window]");
  if (clicked && dataset.sheet) {
    const box = target.getBoundingClientRect();
    const to = [(event.clientY - box.top) / box.height, (event.clientX - box.left) / box.width];
    send(frame, { panel, sheet, to });
  } else if (dataset.cell && (clicked || event.key === "Enter")) send(frame, { panel, cell });
  else if (step && inWindow) send(frame, { panel, sheet, step });
  else if (planes && inWindow) send(frame, { panel, planes });
  else return false;
  return true;
}

function point(event, target) {
  if (event.type === "click") steer(event, target);
  const picture = target.closest(".checks-picture");
  const cell = picture && target.closest("[data-cell]");
  const photo = picture && target.closest(".checks-frame .checks-photo[tabindex]");
  if (cell && !cell.classList.contains("checks-here")) light(picture, cell);
  if (!photo) return;
  const frame = photo.closest(".checks-frame");
  const box = photo.getBoundingClientRect();
  const row = ((event.clientY - box.top) / box.height) * photo.dataset.height;
  const col = ((event.clientX - box.left) / box.width) * photo.dataset.width;
  aim(photo, frame, [Math.floor(row), Math.floor(col)]);
  if (event.type === "click") send(frame, { pixel: frame.pixel });
}

// Shift+Enter moves on without running the cell again, which would start the widget afresh.
function leave(cell, onwards) {
  cell.focus({ preventScroll: true });
  const down = { key: "ArrowDown", keyCode: 40, bubbles: true, cancelable: true };
  // The notebook needs a frame to notice that no text box has the focus any more.
  if (onwards) requestAnimationFrame(() => cell.dispatchEvent(new KeyboardEvent("keydown", down)));
}

function press(event, target) {
  const frame = target.closest(".checks-frame, .checks-still, .checks-card");
  if (!frame) return;
  const { key } = event;
  // JupyterLab would otherwise take arrows and letters as commands about cells.
  target.toggleAttribute("data-lm-suppress-shortcuts", !((event.ctrlKey || event.metaKey) && key === "s"));
  const [step, cell] = [STEPS[key], frame.closest(CELL)];
  const photo = target.matches(".checks-frame .checks-photo");
  if (event.isComposing) return;
  if (cell && (key === "Escape" || (key === "Enter" && event.shiftKey))) leave(cell, key === "Enter");
  else if (key === "Enter" && target.matches(".checks-guess input")) target.closest(".checks-guess").submit();
  else if (key === "Enter" && photo) send(frame, { pixel: frame.pixel });
  else if (step && photo) aim(target, frame, [frame.pixel[0] + step[0], frame.pixel[1] + step[1]]);
  else if (!steer(event, target)) {
    if (!step || !target.matches("[data-cell]")) return;
    neighbour(target, step).focus();
  }
  event.preventDefault();
  event.stopPropagation();
}

// The frame that has the focus and how to find it there again, since a redraw would lose it.
let held = null;

function findAgain(target) {
  const { cell, panel, sheet } = target.dataset;
  if (target.matches(".checks-photo")) return ".checks-photo[tabindex]";
  if (sheet) return `[data-panel="${panel}"][data-sheet="${sheet}"]`;
  return cell && target.closest("[data-movable]") && `[data-cell^="${cell.split(".")[0]}."][tabindex="0"]`;
}

// The browser calls this whenever HTML with a <checks-ready> in it enters the page.
class Ready extends HTMLElement {
  connectedCallback() {
    // ipywidgets adds our classes only some time after it has put a widget in the page.
    const frame = this.closest(".checks-frame, .checks-still, .widget-vbox");
    const picture = this.closest(".checks-picture");
    if (picture) light(picture, null);
    if (!frame) return;
    if (frame === held?.frame && !frame.contains(document.activeElement)) {
      picture?.querySelector(held.selector)?.focus({ preventScroll: true });
    }
    if (this.started) return;
    this.started = true;
    const { widget, parts, answer } = this.dataset;
    if (frame.matches(".checks-still")) offerEarlyGuess(frame);
    else if (widget && !frame.watcher) watchKernel(frame, Number(parts));
    else if (widget && answer === frame.ping) showWidget(frame, widget);
  }
}

document.head.append(make("style", { textContent: STYLES }));
on("pointermove", point);
on("click", point);
on("keydown", press);
on("pointerleave", (event, target) => {
  if (event.pointerType !== "mouse" || !target.matches(".checks-picture")) return;
  light(target, target.querySelector("[data-cell]:focus"));
});
on("focusin", (event, target) => {
  const [frame, selector] = [target.closest(".checks-frame"), findAgain(target)];
  held = frame && selector ? { frame, selector } : null;
  if (target.matches(".checks-picture [data-cell]")) light(target.closest(".checks-picture"), target);
  else if (frame && target.matches(".checks-photo")) aim(target, frame);
});
customElements.define("checks-ready", Ready);
