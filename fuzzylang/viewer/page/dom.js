// Helpers that make DOM elements. Text is always inserted as text, never as HTML.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and whatever is false, null or undefined is skipped. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** Replace an element's children, and keep the keyboard focus on the control with the same data-key. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const top = element.scrollTop;
  fill(element, children).scrollTop = top;
  if (key) [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus({ preventScroll: true });
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const quiet = (...text) => html("p", { class: "quiet" }, text);
export const note = (...text) => html("p", { class: "note" }, text);
export const card = (title, ...content) => html("section", { class: "card" }, title && html("h2", {}, title), content);

export function meter(share) {
  const level = html("span");
  level.style.width = `${100 * Math.min(share ?? 0, 1)}%`;
  return html("span", { class: "meter", "aria-hidden": "true" }, level);
}

/** A table. Each header is text, or [text, class]. */
export function table(headers, rows) {
  const cells = headers.map((header) => [header].flat()).map(([text, kind]) => html("th", { scope: "col", class: kind }, text));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, cells)), html("tbody", {}, rows)));
}

/** A labelled list of [value, text] pairs. */
export function choice(label, options, chosen, choose) {
  const items = options.map(([value, text]) => html("option", { selected: value === chosen }, text));
  const onchange = (event) => choose(options[event.target.selectedIndex][0]);
  return html("label", { class: "choice" }, label, html("select", { onchange, "data-key": label, "aria-label": label }, items));
}

/** The first few of many items, and a button that draws the rest. */
export function firstFew(items, most, noun, draw) {
  const box = html("div", { class: "stack" }, draw(items.slice(0, most)));
  const onclick = () => fill(box, draw(items)).focus({ preventScroll: true });
  box.tabIndex = -1;
  if (items.length > most) box.append(html("p", {}, html("button", { onclick }, `Show all ${items.length} ${noun}`)));
  return box;
}
