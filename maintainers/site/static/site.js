// On a narrow screen a table scrolls sideways, and that must also work with the keyboard.
document.addEventListener("DOMContentLoaded", () => {
  for (const wrapper of document.querySelectorAll(".table-wrapper")) wrapper.tabIndex = 0;
});
