
// A browser is slow to show an SVG title, so a tip takes its place.
const tip = document.getElementById("tip");
let isTipStale = () => false;

for (const title of all("svg title")) {
  title.parentNode.dataset.tip = title.textContent.trim();
  title.remove();
}

const hideTip = () => (tip.hidden = true);

addEventListener("pointermove", (event) => {
  const part = event.target.closest?.("[data-tip]");
  if (!part || event.pointerType === "touch") return hideTip();
  const { x, y } = boundsOf(part);
  isTipStale = () => boundsOf(part).x !== x || boundsOf(part).y !== y;
  Object.assign(tip, { hidden: false, textContent: part.dataset.tip });
  const above = event.clientY - tip.offsetHeight - 10;
  tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${above < 0 ? event.clientY + 20 : above}px`;
});
addEventListener("scroll", () => isTipStale() && hideTip(), { capture: true });
addEventListener("keydown", hideTip);
document.documentElement.addEventListener("pointerleave", hideTip);
