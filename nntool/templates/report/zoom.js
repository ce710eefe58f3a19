
const MOST_ZOOM = 32, WIDEST_COLUMN = 200, WIDEST_NODE = 480; // in pixels, but the first
const LETTER_WIDTH = 6.1, LINE_HEIGHT = 12; // of labels

const middleOf = ({ left, right, top, bottom }) => ({ x: (left + right) / 2, y: (top + bottom) / 2 });

function overlapOf(a, b) {
  const left = Math.max(a.left, b.left), right = Math.min(a.right, b.right);
  const top = Math.max(a.top, b.top), bottom = Math.min(a.bottom, b.bottom);
  return left < right && top < bottom ? { left, right, top, bottom } : null;
}

// Returns the point of any part that is nearest to a given one, with that part. Without parts, it is the point itself.
function nearestPoint(parts, { x, y }) {
  const points = parts.map((part) => {
    const { left, right, top, bottom } = boundsOf(part);
    return { part, x: clamp(x, left, right), y: clamp(y, top, bottom) };
  });
  const away = (point) => Math.hypot(point.x - x, point.y - y);
  return points.sort((a, b) => away(a) - away(b))[0] ?? { x, y };
}

// Shows as many of the names under a chart as have room.
function labelColumns(pan) {
  const width = pan.firstElementChild.clientWidth;
  let free = 0;
  for (const name of all(".names > *", pan)) {
    const left = (parseFloat(name.style.left) * width) / 100, right = left + LETTER_WIDTH * name.textContent.length + 6;
    if (name.classList.toggle("fits", left >= free && right <= width)) free = right;
  }
}

// Writes on the part of each block that is in view as much of its name and size as has room.
function labelBlocks(pan, view) {
  const area = boundsOf(pan.querySelector(".area")), labels = [];
  for (const block of all(".block", pan)) {
    const seen = overlapOf(boundsOf(block), view);
    if (!seen || seen.bottom - seen.top < LINE_HEIGHT) continue;
    const name = block.dataset.label, size = number(extentOf(block).height);
    const fits = (lines) =>
      lines.length * LINE_HEIGHT <= seen.bottom - seen.top &&
      lines.every((line) => LETTER_WIDTH * line.length + 4 <= seen.right - seen.left);
    const lines = [[name, size], [`${name} ${size}`], [name], [size]].find(fits);
    if (!lines) continue;
    const { x, y } = middleOf(seen), style = `left:${x - area.left}px;top:${y - area.top}px`;
    labels.push(element("span", { className: block.classList[1], style }, lines.join("\n")));
  }
  pan.querySelector(".labels").replaceChildren(...labels);
}

// Returns the ticks for the addresses that are in view.
function addressTicks(pan, view) {
  const svg = pan.querySelector("svg"), area = boundsOf(svg), perPixel = svg.viewBox.baseVal.height / area.height;
  const [low, high] = [view.bottom, view.top].map((y) => Math.max(area.bottom - y, 0) * perPixel);
  const least = Math.max((high - low) / 6, 1), power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least), ticks = [];
  const format = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 }).format;
  for (let address = Math.ceil(low / step) * step; address <= high; address += step) {
    const style = `bottom:calc(100% - ${(high - address) / perPixel}px)`;
    ticks.push(element("span", { style }, format(address).replace("K", "k")));
  }
  return ticks;
}

function makeZoomable(pan) {
  const content = pan.querySelector(".area") ?? pan.firstElementChild, figure = pan.closest(".chart") ?? pan;
  const nodes = all("g[data-key]", pan), blocks = all(".block", pan), isMap = blocks.length > 0;
  let level = 0; // each is a factor of √2

  // Past this, a node or a column would only grow emptier.
  function mostAcross() {
    if (!nodes.length) {
      const columns = pan.querySelector("svg").viewBox.baseVal.width;
      return clamp((columns * WIDEST_COLUMN) / pan.offsetWidth, 4, MOST_ZOOM);
    }
    const narrowest = Math.min(...nodes.map((node) => boundsOf(node).width)) / 2 ** (level / 2);
    return Math.max(Math.min(WIDEST_NODE, pan.offsetWidth) / narrowest, 2);
  }

  function label() {
    if (!isMap) return;
    labelBlocks(pan, viewOf(pan));
    figure.querySelector(".axis").replaceChildren(...addressTicks(pan, viewOf(pan)));
  }

  function zoomTo(wanted) {
    const across = mostAcross(), least = nodes.length ? -2 : 0;
    const most = Math.floor(2 * Math.log2(isMap ? MOST_ZOOM : across));
    const seen = (part) => overlapOf(boundsOf(part), viewOf(pan));
    const chosen = [...all(".block.selected, g.selected", pan), ...all(".column.selected", pan)].map(seen).find(Boolean);
    // Above a map's blocks there is only the room that its budget leaves.
    const view = viewOf(pan), top = blocks.reduce((top, block) => Math.min(top, boundsOf(block).top), Infinity);
    const filled = overlapOf(view, { ...view, top });
    const centre = middleOf(chosen ?? filled ?? view), before = boundsOf(content);
    // What stays in place is the nearest thing drawn, since a gap at the centre would grow to fill the view.
    const parts = isMap ? blocks : nodes, anchor = nearestPoint(parts, centre);

    level = clamp(wanted, least, most);
    pan.style.setProperty("--zoom", Math.min(2 ** (level / 2), across));
    if (isMap) pan.style.setProperty("--zoom-up", 2 ** (level / 2));
    const after = boundsOf(content), middle = middleOf(viewOf(pan));
    const x = after.left + ((anchor.x - before.left) * after.width) / before.width;
    const y = after.top + ((anchor.y - before.top) * after.height) / before.height;
    pan.scrollLeft += Math.round(x - middle.x - (anchor.x - centre.x));
    pan.scrollTop += Math.round(y - middle.y - (anchor.y - centre.y));
    if (anchor.part && !parts.some(seen)) scrollBoxTo(anchor.part);
    // A button that was really disabled would lose the focus.
    [zoomOut.ariaDisabled, zoomIn.ariaDisabled, reset.ariaDisabled] = [level === least, level === most, level === 0];
    labelColumns(pan);
    label();
  }

  const zoomOut = button("−", "Zoom out", () => zoomTo(level - 1));
  const zoomIn = button("+", "Zoom in", () => zoomTo(level + 1));
  const reset = button("Reset", "Reset zoom", () => zoomTo(0));
  [zoomOut.ariaDisabled, reset.ariaDisabled] = [!nodes.length, true];
  figure.previousElementSibling.before(element("div", { className: "zoom" }, zoomOut, zoomIn, reset));
  if (isMap) content.append(element("div", { className: "labels", ariaHidden: true }));
  pan.addEventListener("scroll", label);
  new ResizeObserver(() => (labelColumns(pan), label())).observe(pan);
  addEventListener("beforeprint", () => level && zoomTo(0));
}

all(".pan").forEach(makeZoomable);
