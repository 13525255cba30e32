// The box and the buttons with which a reader answers a question. A button sends its own label.

function addGuessBox(place, frame) {
  const input = make("input", { type: "text" });
  const label = make("label", { textContent: "Your guess " });
  const choices = make("span", { className: "checks-choices" });
  const button = (textContent, onclick) => make("button", { type: "button", textContent, onclick });
  // A still has no way to the kernel. It keeps the message for the widget that takes its place.
  const post = (guess) => (frame.matches(".checks-still") ? (place.waiting = { guess }) : send(frame, { guess }));
  place.submit = () => post(input.value);
  place.offer = ({ placeholder, labels }) => {
    input.placeholder = placeholder;
    choices.replaceChildren(...JSON.parse(labels).map((text) => button(text, () => post(text))));
  };
  place.offer(frame.querySelector("[data-labels]").dataset);
  label.append(input);
  place.replaceChildren(label, button("Check", place.submit), choices, button("Show me", () => post(null)));
  return input;
}

// Shift+Enter has moved on by one cell. After Run All the focus is elsewhere, and stays there.
function wasJustRun(still) {
  const [cell, focus] = [still.closest(CELL), document.activeElement];
  return cell && !focus.isContentEditable && [cell, cell.nextElementSibling].includes(focus.closest(CELL));
}

// A reader can start to type before the widget is ready.
function offerEarlyGuess(still) {
  const place = still.querySelector(".checks-guess");
  if (place && wasJustRun(still)) addGuessBox(place, still).focus();
}

function takeOverGuess(frame, still, hadFocus) {
  const [place, early] = [frame, still].map((each) => each?.querySelector(".checks-guess"));
  if (!place) return;
  const input = addGuessBox(place, frame);
  input.value = early?.querySelector("input")?.value ?? "";
  if (hadFocus) input.focus();
  if (early?.waiting) send(frame, early.waiting);
  frame.querySelector(".checks-reply").setAttribute("aria-live", "polite");
  // The still comes back if the kernel goes, and it should then have no box.
  early?.replaceChildren();
  delete early?.waiting;
}
