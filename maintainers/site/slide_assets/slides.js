// A slide's body is laid out at a notebook's sizes, and then enlarged as far as it fits. Below
// MIN_ZOOM, the numbers in a picture could not be read from the back of a room. So a slide that
// needs less overflows, and `make test-site` fails. These are percentages.
const MIN_ZOOM = 175;
const MAX_TEXT_ZOOM = 220;
const MAX_PICTURE_ZOOM = 280;
const ZOOM_STEP = 5;

// A caption changes under the pointer. Keep room for the longest, so that nothing moves.
function reserveCaption(picture) {
  const caption = picture.querySelector(".checks-caption");
  if (!caption) return;
  const texts = [picture, ...picture.querySelectorAll("[data-caption]")].map((each) => each.dataset.caption);
  const shown = [...caption.childNodes];
  const longest = document.createElement("code");
  longest.textContent = texts.sort((a, b) => b.length - a.length)[0].replaceAll("`", "");
  caption.replaceChildren(longest);
  caption.style.height = "";
  caption.style.height = `${Math.ceil(parseFloat(getComputedStyle(caption).height))}px`;
  caption.replaceChildren(...shown);
}

function overflows(area) {
  const boxes = [area, ...area.querySelectorAll("div, pre")];
  return area.scrollHeight > area.clientHeight + 1 || boxes.some((box) => box.scrollWidth > box.clientWidth + 1);
}

function fit(slide) {
  const [area, body] = [slide.querySelector(".area"), slide.querySelector(".body")];
  if (!body) return;
  const onlyPictures = [...body.children].every((part) => part.querySelector(".checks-picture"));
  const largest = onlyPictures && !body.querySelector(".vote") ? MAX_PICTURE_ZOOM : MAX_TEXT_ZOOM;
  // Lines of code are wrapped only if they do not fit at any zoom.
  for (const wrapsCode of [false, true]) {
    body.classList.toggle("wraps-code", wrapsCode);
    for (let percent = largest; percent >= MIN_ZOOM; percent -= ZOOM_STEP) {
      body.style.zoom = percent / 100;
      body.querySelectorAll(".checks-picture").forEach(reserveCaption);
      if (!overflows(area)) return;
    }
  }
}

// Escape leaves a picture, so that the arrow keys change the slide again.
window.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !event.target.closest?.(".checks-picture")) return;
  event.target.blur();
  event.stopPropagation();
}, true);

Reveal.on("slidechanged", (event) => fit(event.currentSlide));
Reveal.on("ready", (event) => fit(event.currentSlide));
Reveal.initialize({
  width: 1280,
  height: 720,
  margin: 0,
  maxScale: 4,
  center: false,
  display: "flex",
  controls: false,
  hash: true,
  hashOneBasedIndex: true,
  slideNumber: "c/t",
  transition: "none",
  scrollActivationWidth: null,
  plugins: [RevealNotes],
});
