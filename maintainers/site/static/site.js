document.addEventListener("DOMContentLoaded", () => {
  // On a narrow screen a table scrolls sideways, and that must also work with the keyboard.
  for (const wrapper of document.querySelectorAll(".table-wrapper")) wrapper.tabIndex = 0;
  // Sphinx makes the captions in the contents headings, but gives them no level.
  for (const caption of document.querySelectorAll(".caption[role=heading]")) caption.ariaLevel = "2";
});
