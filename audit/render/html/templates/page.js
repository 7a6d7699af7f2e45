// Sorts the index. Counts sort from the largest down at first, and names from A.
for (const heading of document.querySelectorAll("#index thead th")) {
  heading.addEventListener("click", () => {
    const column = heading.cellIndex;
    const was = heading.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : column > 0;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const order = (one, other) =>
      column ? one.dataset.count - other.dataset.count : one.textContent.localeCompare(other.textContent, "en", { numeric: true });
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((a, b) => order(a.cells[column], b.cells[column]) * (descending ? -1 : 1)));
  });
}

// A link may lead into a folded write-up or experiment, which not every browser opens by itself.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  link.closest("[popover]")?.hidePopover();
  let folded;
  while ((folded = document.getElementById(link.hash.slice(1)).closest("details:not([open])"))) folded.open = true;
});
