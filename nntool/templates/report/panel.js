
// The panel gathers what the views say of the selection.
const panel = document.getElementById("selection");
const nameOf = (part) => part.dataset.tip?.split("\n")[0] ?? part.cells[0].textContent;

const breakable = (name) => element("bdi", {}, ...name.split(/(?<=\w\/|\w\.\.)/).flatMap((part) => [part, element("wbr")]));

function linkTo(key, name) {
  if (!key) return breakable(name);
  const link = element("a", { href: `#${key}` }, breakable(name));
  link.dataset.key = key;
  return link;
}

function figuresOf(row) {
  const figureOf = (cell) => element("span", {}, element("small", {}, cell.dataset.heading), " ", cell.textContent);
  return element("p", { className: "figures" }, ...all("td", row).filter((cell) => cell.textContent).map(figureOf));
}

// Lists what a memory holds during the fullest of the selected tasks.
function liveIn(level) {
  const blocks = all(".block", level).map((block) => ({ block, ...extentOf(block) }));
  const bytesOf = (held) => held.reduce((sum, { height }) => sum + height, 0);
  const [held] = all(".column.selected", level)
    .map((column) => extentOf(column).x)
    .map((task) => blocks.filter(({ x, width }) => x <= task && task < x + width))
    .sort((a, b) => bytesOf(b) - bytesOf(a));
  if (!held) return [];
  const groups = Map.groupBy(held, ({ block }) => `${block.classList[1]} ${nameOf(block)}`);
  const items = [...groups.values()].sort((a, b) => bytesOf(b) - bytesOf(a)).map((group) => {
    const { block } = group[0], use = block.classList[1];
    const useName = document.querySelector(`#memory .legend .${use}`).parentNode.textContent;
    const text = element("span", {}, `${useName}: `, linkTo(block.dataset.key, nameOf(block)));
    return element("li", {}, element("b", {}, number(bytesOf(group))), element("i", { className: use }), text);
  });
  const tensors = bytesOf(held.filter(({ block }) => block.matches(".tensor, .lines")));
  const share = tensors && tensors < bytesOf(held) ? `, ${number(tensors)} in tensors` : "";
  const total = element("small", {}, ` ${number(bytesOf(held))} bytes live${share}`);
  const heading = element("h3", {}, level.querySelector("h3 span").textContent, total);
  const list = element("div", { className: "live" }, heading, element("ul", {}, ...items));
  list.append(...all(".cause", level).map((cause) => cause.cloneNode(true)));
  list.dataset.level = level.id;
  return [list];
}

function describe(key) {
  const own = document.getElementById(key), rows = all("tr.selected"), nodes = all("#graph .selected");
  const lines = all(`#graph [data-key="${key}"]`).map((node) => node.dataset.tip.split("\n").slice(1).filter(Boolean));
  const summary = lines.map((text) => element("p", {}, text.slice(0, rows[0]?.id === key ? 1 : 2).join(" · ")));
  const linksTo = (parts) => parts.flatMap((part) => [", ", linkTo(part.dataset.key, nameOf(part))]).slice(1);
  if (rows.length && rows[0].dataset.key !== key) summary.push(element("p", {}, "The whole step, ", ...linksTo([rows[0]]), ":"));
  else if (nodes.length > 1) summary.push(element("p", {}, "Runs depth-first: ", ...linksTo(nodes)));
  // L2 comes first, since it decides whether a model fits.
  const levels = ["#l2", "#l3", "#l1"].flatMap((id) => all(id)).flatMap(liveIn);
  const details = panel.querySelector(".details");
  details.replaceChildren(element("div", {}, ...summary, ...rows.map(figuresOf)), ...levels);
  panel.querySelector("h2").replaceChildren(breakable(nameOf(own ?? document.querySelector(".column.selected"))));
}
