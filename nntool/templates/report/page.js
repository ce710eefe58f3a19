
"use strict";
// What the scripts share. The page is complete without them. They only ever copy text, and never parse any as HTML.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const boundsOf = (part) => part.getBoundingClientRect();
const number = (value) => value.toLocaleString("en");
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, title: ariaLabel, onclick }, text);

// Returns a rectangle of a chart in the data's units.
function extentOf(rect) {
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => Number(rect.getAttribute(name)));
  return { x, y, width, height };
}

// Returns the part of a scrolling box that its scroll bars, headings, totals and axis leave free.
function viewOf(box) {
  const { left, top } = boundsOf(box), heightOf = (selector) => box.querySelector(selector)?.offsetHeight ?? 0;
  const bottom = top + box.clientHeight - heightOf("tfoot, .names");
  return { left, right: left + box.clientWidth, top: top + heightOf("thead"), bottom };
}

// Returns how far to scroll to see a span, or to be within one that is too long to see whole.
function distance(start, end, viewStart, viewEnd) {
  const shifts = [start - viewStart, end - viewEnd];
  return clamp(0, Math.min(...shifts), Math.max(...shifts));
}

function scrollBoxTo(part, margin = part.matches("g") ? 12 : 0) {
  const box = part.closest(".rows, .pan, .details");
  if (!box) return;
  const inner = boundsOf(part), view = viewOf(box);
  box.scrollLeft += distance(inner.left - margin, inner.right + margin, view.left, view.right);
  box.scrollTop += distance(inner.top - margin, inner.bottom + margin, view.top, view.bottom);
}

document.documentElement.classList.add("scripted");

addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
