// Turns the guess box into a drill. The question arrives with a <checks-turn>, which shows either
// the box or the Next button, and hands the focus to it. One update must do both: a browser takes
// the focus away from a hidden button before the next update comes.

const style = document.createElement("style");
style.textContent = `
  .checks-frame:has(checks-turn[data-answered]) .checks-guess:not(.checks-next),
  .checks-frame:has(checks-turn):has(.checks-error) .checks-caption,
  .checks-frame:not(:has(checks-turn[data-answered])) .checks-next { display: none; }`;
document.head.append(style);

function onward(frame) {
  const box = frame.querySelector(".checks-mailbox input");
  box.value = JSON.stringify([...JSON.parse(box.value || "[]"), { next: true }]);
  box.dispatchEvent(new Event("change", { bubbles: true }));
}

class Turn extends HTMLElement {
  connectedCallback() {
    const frame = this.closest(".checks-frame");
    const [input, next] = [".checks-guess input", ".checks-next button"].map((each) => frame?.querySelector(each));
    // A notebook puts cells in and out of the page as it scrolls.
    if (this.started || !input || !next) return;
    this.started = true;
    if (frame.contains(document.activeElement) && document.activeElement.closest(".checks-guess")) {
      ("answered" in this.dataset ? next : input).focus();
    }
    if ("answered" in this.dataset) input.value = "";
    else input.closest(".checks-guess").offer?.(this.dataset);
  }
}

window.addEventListener("click", ({ target }) => {
  if (!target.matches?.(".checks-next button")) return;
  // Safari does not give the focus to a button that is clicked.
  target.focus();
  onward(target.closest(".checks-frame"));
}, true);
// An Enter that is held down would skip the reply.
window.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches?.(".checks-next button")) event.preventDefault();
}, true);
customElements.define("checks-turn", Turn);
