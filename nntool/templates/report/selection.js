
// A key is "layer-3" for a step, "layer-3-1" for a node of a depth-first one, or "node-7" for a node without work.
const LISTS = "#graph .strips, tbody";
const layerKeys = all("#layers tbody tr").map((row) => row.id);
let selectedKey = null, opener = null;

// Scrolls the window as little as leaves a part clear of the panel.
function scrollPageTo(part) {
  if (panel.contains(part)) return;
  const { top, bottom } = boundsOf(part), floor = panel.hidden ? innerHeight : boundsOf(panel).top;
  scrollBy(0, distance(top, bottom, 8, floor - 8));
}

function reveal(part) {
  scrollBoxTo(part);
  scrollPageTo(part);
}

function select(key, source) {
  const hadFocus = panel.contains(document.activeElement);
  const isWithin = (inner, outer) => `${inner}-`.startsWith(`${outer}-`);
  const parts = all("main [data-key]").filter(({ dataset }) => isWithin(dataset.key, key) || isWithin(key, dataset.key));
  selectedKey = key;
  for (const part of all(".selected")) part.classList.remove("selected");
  for (const part of parts.toReversed()) {
    part.classList.add("selected");
    if (!part.closest(".rows, .pan")?.contains(source)) scrollBoxTo(part, 60);
  }
  panel.hidden = !key;
  if (key) describe(key);
  if (source && !panel.contains(source) && source.isConnected) opener = source;
  if (hadFocus && !key) opener?.focus({ preventScroll: true });
  else if (hadFocus && !panel.contains(document.activeElement)) panel.querySelector(".details").focus();
  if (key || keyInAddress()) history.replaceState(null, "", location.href.split("#")[0] + (key ? `#${key}` : ""));
}

const keyInAddress = () => document.getElementById(location.hash.slice(1))?.dataset.key;

function followAddress() {
  const key = keyInAddress();
  if (!key) return;
  select(key);
  reveal(document.getElementById(key));
}

function stepBy(offset) {
  const index = layerKeys.indexOf(document.querySelector("#layers tr.selected")?.id);
  select(layerKeys[clamp(index + offset, 0, layerKeys.length - 1)] ?? selectedKey);
}

const stopsIn = (list) => all("g[data-key], th a", list);

// Tab stops at every layer of the speed table, and once in each other list. The arrows do the rest.
function makeTabStop(stop) {
  const list = stop.closest(LISTS), stops = list && !list.closest("#layers") ? stopsIn(list) : [];
  if (stops.includes(stop)) for (const other of stops) other.tabIndex = other === stop ? 0 : -1;
}

addEventListener("click", (event) => {
  const part = event.target.closest("[data-key]"), key = part?.dataset.key;
  if (!key || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  select(key === selectedKey && !part.matches(":not(th) > a") ? null : key, part);
  const row = part.closest("tbody tr");
  if (row) reveal(row);
  else if (part.isConnected) scrollPageTo(part);
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") return select(null);
  const list = event.target.closest(LISTS), stops = list ? stopsIn(list) : [], index = stops.indexOf(event.target);
  if (index < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
  const wanted = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: Infinity, Enter: index, " ": index }[event.key];
  if (wanted === undefined) return;
  event.preventDefault();
  const stop = stops[clamp(wanted, 0, stops.length - 1)];
  select(stop.dataset.key, stop);
  stop.focus({ preventScroll: true });
  reveal(stop.closest("tr") ?? stop);
});

addEventListener("focusin", ({ target }) => {
  makeTabStop(target);
  // Scrolling under a pressed mouse button would move the click.
  if (target.matches(":focus-visible")) reveal(target.closest("tbody tr") ?? target);
});
addEventListener("hashchange", followAddress);

for (const node of all("#graph g[data-key]")) Object.assign(node, { role: "button", ariaLabel: nameOf(node) });
for (const list of all(LISTS)) stopsIn(list).slice(0, 1).forEach(makeTabStop);
panel.append(
  element("h2", { ariaLive: "polite" }),
  button("‹", "Previous layer", () => stepBy(-1)),
  button("›", "Next layer", () => stepBy(1)),
  button("×", "Clear the selection", () => select(null)),
  element("div", { className: "details", tabIndex: 0 }),
);
// The browser's own jump to the address, which may come first, leaves a row under its table's heading.
addEventListener("load", () => requestAnimationFrame(followAddress));
