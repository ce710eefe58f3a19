
"use strict";
// The page is complete without this. It only ever copies text, and never parses any as HTML.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A browser is slow to show an SVG title, so the tip takes its place.
const tip = document.getElementById("tip");
for (const title of all("svg title")) {
  title.parentNode.dataset.tip = title.textContent.trim();
  title.remove();
}
addEventListener("pointermove", (event) => {
  const text = event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 10)}px`;
});

const selection = document.getElementById("selection");
let selectedKey = null;

function figuresOf(row) {
  const headings = row.closest("table").tHead.rows[0].cells;
  const [name, ...cells] = [...row.cells];
  const figures = cells
    .filter((cell) => cell.textContent)
    .map((cell) => element("span", {}, element("small", {}, headings[cell.cellIndex].textContent), " ", cell.textContent));
  return element("div", {}, element("span", {}, element("b", {}, name.textContent)), ...figures);
}

function reveal(part) {
  const box = part.closest(".rows, .strips, .pan");
  if (!box) return;
  const inner = part.getBoundingClientRect(), outer = box.getBoundingClientRect();
  if (inner.top < outer.top + 30 || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 2;
  if (inner.right < outer.left || inner.left > outer.right) box.scrollLeft += inner.left - outer.left - outer.width / 2;
}

function select(key, clicked) {
  selectedKey = key;
  for (const part of all(".selected")) part.classList.remove("selected");
  const parts = key ? all(`[data-key="${key}"]`) : [];
  for (const part of parts.toReversed()) {
    part.classList.add("selected");
    if (!part.closest(".rows, .strips, .pan")?.contains(clicked)) reveal(part);
  }
  const rows = parts.filter((part) => part.matches("tr"));
  const close = element("button", { ariaLabel: "Clear the selection", onclick: () => select(null) }, "×");
  selection.replaceChildren(close, ...rows.map(figuresOf));
  selection.hidden = !rows.length;
}

addEventListener("click", (event) => {
  const key = event.target.closest("[data-key]")?.dataset.key;
  if (!key) return;
  event.preventDefault();
  select(key === selectedKey ? null : key, event.target);
});
addEventListener("keydown", (event) => event.key === "Escape" && select(null));

// A heading sorts one way, then the other, then back to the order of execution.
for (const table of all("table")) {
  const body = table.tBodies[0], rows = [...body.rows], headings = all("thead th", table);
  const valueIn = (row, index) => row.cells[index].dataset.value ?? row.cells[index].textContent;
  headings.forEach((heading, index) => {
    const isNumeric = rows[0]?.cells[index].dataset.value !== undefined;
    const compare = isNumeric ? (a, b) => a - b || 0 : new Intl.Collator("en", { numeric: true }).compare;
    const orders = isNumeric ? ["descending", "ascending", null] : ["ascending", "descending", null];
    const sort = () => {
      const order = orders[(orders.indexOf(heading.ariaSort) + 1) % orders.length];
      for (const other of headings) other.ariaSort = other === heading ? order : null;
      const sign = { ascending: 1, descending: -1 }[order] ?? 0;
      body.append(...rows.toSorted((a, b) => sign * compare(valueIn(a, index), valueIn(b, index))));
    };
    heading.replaceChildren(element("button", { onclick: sort }, heading.textContent));
  });
}

for (const section of all("section:has(svg)")) {
  const least = section.id === "graph" ? 0.25 : 1;
  let zoom = 1;
  const button = (text, ariaLabel, factor) => {
    const onclick = () => {
      zoom = Math.min(Math.max(zoom * factor, least), 32);
      section.style.setProperty("--zoom", zoom);
      all(".selected", section).forEach(reveal);
    };
    return element("button", { ariaLabel, onclick }, text);
  };
  const buttons = [button("−", "Zoom out", Math.SQRT1_2), button("+", "Zoom in", Math.SQRT2)];
  section.prepend(element("div", { className: "zoom" }, ...buttons));
}
