// Each widget follows a still picture of itself. The widget is shown only while a kernel answers
// it, because a saved widget, or one whose kernel was restarted, has controls that do nothing.

function type(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("change", { bubbles: true }));
}

// A hidden text box is the way to the kernel. It holds every message so far, because ipywidgets
// skips values when they come faster than the kernel answers.
function send(frame, message) {
  const box = frame.querySelector(".checks-mailbox input");
  if (box) type(box, JSON.stringify([...JSON.parse(box.value || "[]"), message]));
}

// The kernel sends the number back, in a new <checks-ready>. Saved state holds only an old number.
function ping(frame) {
  frame.ping = String(Math.random());
  type(frame.querySelector(".checks-ping input"), frame.ping);
}

// ipywidgets ties no label to a slider's handles, so a screen reader would call each just "slider".
function nameSliders(frame) {
  for (const slider of frame.querySelectorAll(".widget-slider")) {
    const label = slider.querySelector(".widget-label")?.textContent;
    const handles = slider.querySelectorAll("[role=slider]");
    handles.forEach((handle, end) =>
      handle.setAttribute("aria-label", handles.length > 1 ? `${label}, ${end ? "stop" : "start"}` : label),
    );
  }
}

function showWidget(frame, id) {
  if (frame.showStill) return;
  const [still, gap] = [document.querySelector(`[data-still="${id}"]`), document.createComment("still")];
  const hadFocus = still?.contains(document.activeElement);
  still?.replaceWith(gap);
  frame.toggleAttribute("data-live", true);
  frame.showStill = () => {
    if (still) gap.replaceWith(still);
    frame.removeAttribute("data-live");
    frame.showStill = null;
  };
  takeOverGuess(frame, still, hadFocus);
  nameSliders(frame);
}

function watchKernel(frame, parts) {
  const look = () => {
    if (frame.matches(".jupyter-widgets-disconnected")) {
      frame.ping = null;
      frame.showStill?.();
    } else if (!frame.ping && frame.querySelectorAll(".checks-part").length >= parts) {
      ping(frame);
    }
  };
  // The parts of a widget arrive in any order.
  frame.watcher = new MutationObserver(look);
  frame.watcher.observe(frame, { childList: true, subtree: true, attributeFilter: ["class"] });
  queueMicrotask(look);
}
