"use strict";
const box = document.getElementById("filter");
const shown = document.getElementById("shown");
const items = Array.from(document.querySelectorAll("[data-filtered]"), (element) => ({
  element,
  text: element.textContent.toLowerCase(),
}));

box.addEventListener("input", () => {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let count = 0;
  for (const { element, text } of items) {
    element.hidden = !words.every((word) => text.includes(word));
    if (!element.hidden) count++;
  }
  shown.value = words.length ? `${count} of ${items.length} shown` : "";
});
box.parentElement.hidden = false;
