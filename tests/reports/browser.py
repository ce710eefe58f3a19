"""A browser's tab as its user has it: a pointer, a wheel, keys, a printer, and what can be seen in the window."""

import json

import pypdfium2

HEIGHT = 800

# These functions are in scope for every expression.
_SIGHT = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = e => e.getBoundingClientRect();
// An animation callback runs before its frame's layout and resize observers, and a timer set there runs after them.
const frame = () => new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)));

// The part of a rectangle that is left by the element's clipping ancestors and, if asked, the window.
function clipped(e, { left, top, right, bottom } = box(e), byWindow = true) {
  const { clientWidth, clientHeight } = document.documentElement;
  const limits = byWindow ? [new DOMRect(0, 0, clientWidth, clientHeight)] : [];
  for (let outer = e; outer !== document.body; outer = outer.parentElement) {
    if (getComputedStyle(outer).overflow !== "visible") limits.push(box(outer));
    if (getComputedStyle(outer).position === "fixed") break;
  }
  for (const limit of limits) {
    [left, top] = [Math.max(left, limit.left), Math.max(top, limit.top)];
    [right, bottom] = [Math.min(right, limit.right), Math.min(bottom, limit.bottom)];
  }
  return new DOMRect(left, top, Math.max(right - left, 0), Math.max(bottom - top, 0));
}

// A point at which the pointer would hit the element, as near its middle as can be, or null.
function pointOn(e, shares = [0.5, 0.3, 0.7, 0.1, 0.9, 0.03, 0.97]) {
  for (const rectangle of e.getClientRects()) {
    const { left, top, width, height } = clipped(e, rectangle);
    for (const [across, down] of width && height ? shares.flatMap(a => shares.map(b => [a, b])) : []) {
      const point = [Math.floor(left + across * width), Math.floor(top + down * height)];
      if (e.contains(document.elementFromPoint(...point))) return point;
    }
  }
  return null;
}
const inSight = e => e.checkVisibility({ visibilityProperty: true }) && pointOn(e, [0.5]) !== null;

// The characters of an element that are drawn whole, where a box with a scroll bar hides none.
function legible(e) {
  const texts = document.createTreeWalker(e, NodeFilter.SHOW_TEXT), range = new Range();
  let shown = "";
  while (texts.nextNode()) {
    const text = texts.currentNode, limits = [];
    if (!text.parentElement.checkVisibility({ visibilityProperty: true })) continue;
    for (let outer = text.parentElement; outer; outer = outer.parentElement) {
      const overflow = getComputedStyle(outer).overflowX;
      if (overflow === "auto" || overflow === "scroll") break;
      if (overflow !== "visible" || outer === document.documentElement) limits.push(box(outer));
    }
    for (let index = 0; index < text.length; index++) {
      range.setStart(text, index), range.setEnd(text, index + 1);
      const { left, right } = box(range);
      if (limits.every(limit => left >= limit.left - 1 && right <= limit.right + 1)) shown += text.data[index];
    }
  }
  return shown.trim();
}
"""


class Tab:
    def __init__(self, driver, width):
        self.driver, self.width = driver, width

    def open(self, path, fragment=""):
        self.driver.navigate("about:blank")  # or a change of fragment would load nothing
        self.driver.resize(self.width, HEIGHT)
        self.driver.navigate(path.as_uri() + fragment)

    def evaluate(self, expression):
        """Returns an expression's value once the page has drawn what the last input changed."""
        program = f"(async () => {{ {_SIGHT} await frame(); return JSON.stringify(await ({expression}) ?? null) }})()"
        return json.loads(self.driver.string_from(program))

    def each(self, selector, expression="e.textContent"):
        return self.evaluate(f"all({json.dumps(selector)}).map(e => {expression})")

    def first(self, selector, expression="e.textContent"):
        return self.evaluate(f"(e => {expression})(document.querySelector({json.dumps(selector)}))")

    def scroll_to(self, selector):
        self.first(selector, "e.scrollIntoView({block: 'center', inline: 'nearest'})")

    def point_on(self, selector):
        """Returns where the pointer hits the first match, and scrolls only if it hits it nowhere."""
        reveal = "e.scrollIntoView({block: 'center', inline: 'nearest'}), frame().then(frame).then(() => pointOn(e))"
        point = self.first(selector, f"pointOn(e) ?? ({reveal})")
        assert point, f"the pointer cannot reach {selector}"
        return point

    def hover(self, selector):
        point = self.point_on(selector)
        self.driver.move(*point)
        return point

    def click(self, selector):
        self.driver.click(*self.point_on(selector))

    def press(self, *chord):
        self.driver.press(*chord)

    def wheel(self, point, right=0, down=0):
        """Turns the wheel, and waits until something has scrolled."""
        self.evaluate("void (window.scrolled = new Promise(end => addEventListener('scroll', end, true)))")
        self.driver.wheel(*point, right, down)
        is_late = self.evaluate(
            "Promise.race([scrolled.then(() => false), new Promise(r => setTimeout(r, 30000, true))])"
        )
        assert not is_late, "the wheel scrolled nothing"

    def printed_lines(self):
        """Prints on A4, and returns the lines of text that lie within the paper's edges."""
        with pypdfium2.PdfDocument(self.driver.pdf()) as document:
            return [line for sheet in document for line in sheet.get_textpage().get_text_bounded().splitlines()]
