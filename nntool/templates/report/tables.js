
// A heading sorts one way, then the other, then back to the order of execution. Blanks always come last.
function makeSortable(table) {
  const body = table.tBodies[0], rows = [...body.rows], headings = all("thead th", table);
  headings.forEach((heading, index) => {
    const isNumeric = rows.some((row) => "value" in row.cells[index].dataset);
    const valueIn = (row) => row.cells[index].dataset.value ?? row.cells[index].textContent;
    const isBlank = (row) => valueIn(row) === "" || (isNumeric && isNaN(valueIn(row)));
    const compare = isNumeric ? (a, b) => a - b || 0 : new Intl.Collator("en", { numeric: true }).compare;
    const orders = isNumeric ? ["descending", "ascending", null] : ["ascending", "descending", null];
    const sort = () => {
      const order = orders[(orders.indexOf(heading.ariaSort) + 1) % orders.length];
      for (const other of headings) other.ariaSort = other === heading ? order : null;
      const sign = order === "ascending" ? 1 : -1;
      const inOrder = (a, b) => isBlank(a) - isBlank(b) || sign * compare(valueIn(a), valueIn(b));
      body.append(...(order ? rows.toSorted(inOrder) : rows));
      table.parentNode.scrollTop = 0;
      scrollPageTo(body.rows[0] ?? heading);
    };
    heading.replaceChildren(element("button", { onclick: sort }, heading.textContent));
  });
}

// In a window too narrow for a table, each row becomes a card, whose cells carry their headings.
function stackIfNarrow(box) {
  box.classList.remove("stacked");
  box.classList.toggle("stacked", box.scrollWidth > box.clientWidth);
}

for (const table of all("table")) {
  const headings = all("thead th", table).map((heading) => heading.textContent);
  for (const cell of all("thead th, td", table)) cell.dataset.heading = headings[cell.cellIndex];
  makeSortable(table);
  stackIfNarrow(table.parentNode);
  addEventListener("resize", () => stackIfNarrow(table.parentNode));
}
