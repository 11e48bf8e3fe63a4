// A click on a heading sorts by it, and a second reverses the order. Gaps stay last.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].sort((...pair) => {
      const [a, b] = pair.map((row) => row.cells[heading.cellIndex]);
      if (!heading.classList.contains("number")) {
        return direction * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      }
      const [x, y] = [Number(a.dataset.key), Number(b.dataset.key)];
      return isNaN(x) - isNaN(y) || direction * (x - y) || 0;
    });
    body.append(...rows);
  });
}

// On paper nothing can be clicked open.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const one of closed) one.open = true;
  addEventListener("afterprint", () => closed.forEach((one) => (one.open = false)), { once: true });
});
