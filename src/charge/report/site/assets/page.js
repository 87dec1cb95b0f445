// Sorting, and what the other scripts share. A name only ever enters the page as text.
"use strict";

const ROOT = document.documentElement.dataset.root;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function dataOf(part) {
  return JSON.parse(part.querySelector("script").textContent);
}

function press(buttons, chosen) {
  [...buttons].forEach((button, place) => button.setAttribute("aria-pressed", place === chosen));
}

// Each group is sorted alone, so that quoted and incomplete rows never mix with ranked ones.
function sortBy(heading) {
  const table = heading.closest("table");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.dataset.better === "1";
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const valueOf = (row) => row.cells[heading.cellIndex]?.dataset.value;
  const order = (a, b) => (heading.matches(".words") ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  for (const group of table.tBodies) {
    const rows = [...group.rows].slice(1);
    const known = rows.filter((row) => valueOf(row) !== undefined);
    known.sort((a, b) => order(valueOf(a), valueOf(b)) * (descending ? -1 : 1));
    group.append(...known, ...rows.filter((row) => !known.includes(row)));
  }
}

for (const heading of document.querySelectorAll(".scores thead th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
document.querySelector(".jump")?.addEventListener("change", (event) => location.assign(event.target.value));
