"use strict";

const table = document.querySelector("#students table");
const headings = [...table.tHead.rows[0].cells];
const byName = [...table.tBodies[0].rows];

/** Rows that tie stay in the order of their names, and blank cells go last either way. */
function sortBy(heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  const keyed = byName.map((row, rank) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    if (heading.cellIndex === 0) return {row, key: rank};
    return {row, key: text && heading.matches(".number") ? Number(text) : text};
  });
  keyed.sort((a, b) =>
    (a.key === "") - (b.key === "") || direction * ((a.key > b.key) - (a.key < b.key)));
  // Rows leave a table much faster all at once than one by one.
  table.tBodies[0].replaceChildren();
  table.tBodies[0].append(...keyed.map(it => it.row));
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
}

for (const heading of headings) {
  heading.querySelector("button").addEventListener("click", () => sortBy(heading));
}

const plain = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const search = document.querySelector("#students .search");
const texts = byName.map(row =>
  plain([row.dataset.also, ...[...row.cells].map(cell => cell.textContent)].join(" ")));

search.querySelector("input").addEventListener("input", event => {
  const words = plain(event.target.value).split(/\s+/).filter(Boolean);
  byName.forEach((row, index) => row.hidden = !words.every(word => texts[index].includes(word)));
  const found = byName.filter(row => !row.hidden).length;
  search.querySelector("[role=status]").textContent =
    words.length ? `${found} of ${byName.length} students` : "";
});
search.hidden = false;
