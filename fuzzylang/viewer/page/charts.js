// The parts of a chart. Charts are drawn at their true size, so their text stays readable in any window.

import { fill, html, svg } from "./dom.js";
import { digitsFor, number, roundStep, tidy } from "./format.js";

/** `draw(width)` gives the shapes, and is called again whenever the width changes. */
export function chart(height, label, draw) {
  const box = html("div", { class: "chart" });
  box.style.height = `${height}px`;
  const observer = new ResizeObserver(() => {
    if (!box.isConnected) return observer.disconnect();
    const width = box.clientWidth;
    const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" };
    if (width) fill(box, svg("svg", { width, height, ...meaning }, draw(width)));
  });
  observer.observe(box);
  return box;
}

/** A scale that maps values to pixels. */
export function scale([low, high], from, to) {
  if (!(high > low)) [low, high] = [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)];
  return Object.assign((value) => from + ((value - low) / (high - low)) * (to - from), { low, high, from, to });
}

export function span(values) {
  const known = values.flat(Infinity).filter(Number.isFinite);
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 1];
}

/** Round values along a scale, as [value, text]. */
export function ticks(axis, room = 70, show = null) {
  const step = roundStep((axis.high - axis.low) / Math.max(Math.abs(axis.to - axis.from) / room, 2));
  const first = Math.ceil(axis.low / step - 1e-9);
  const values = Array.from({ length: Math.floor(axis.high / step + 1e-9) - first + 1 }, (_, k) => tidy((first + k) * step));
  return values.map((value) => [value, show ? show(value) : number(value, digitsFor(value, step))]);
}

export const text = (x, y, words, anchor = "middle", kind = null) => svg("text", { x, y, "text-anchor": anchor, class: kind }, words);
export const rule = (x1, y1, x2, y2, kind) => svg("line", { x1, y1, x2, y2, class: kind });
export const shortened = (words, room) => (words.length * 7 > room ? `${words.slice(0, Math.max(room / 7 - 1, 1))}…` : words);

export const bottomAxis = (x, y, marks = ticks(x)) => [
  rule(x.from, y, x.to, y, "axis"),
  marks.map(([value, words]) => [rule(x(value), y, x(value), y + 4, "axis"), text(x(value), y + 17, words)]),
];

export const leftAxis = (y, x, marks) =>
  marks.map(([value, words]) => [rule(x.from, y(value), x.to, y(value), "gridline"), text(x.from - 7, y(value) + 4, words, "end")]);

/** The places of each unbroken stretch of known values. */
function stretches(...series) {
  const found = [[]];
  series[0].forEach((_, k) => (series.every((each) => each[k] !== null) ? found.at(-1).push(k) : found.push([])));
  return found.filter((stretch) => stretch.length);
}

export function line(xs, ys, x, y, kind) {
  const d = stretches(ys).map((places) => `M${places.map((k) => `${x(xs[k])} ${y(ys[k])}`).join("L")}`);
  return svg("path", { d: d.join(""), class: `line ${kind}` });
}

export function band(xs, lows, highs, x, y, kind) {
  const side = (places, ys) => places.map((k) => `${x(xs[k])} ${y(ys[k])}`);
  const d = stretches(lows, highs).map((places) => `M${[...side(places, highs), ...side(places, lows).reverse()].join("L")}Z`);
  return svg("path", { d: d.join(""), class: `band ${kind}` });
}

export const dot = (cx, cy, kind, r = 5) => svg("circle", { cx, cy, r, class: `dot ${kind}` });

/** A value on a bar for its interval, and on a thin line for a wider one. */
export function whisker(x, y, { value, interval, outcome_interval: outer }, kind) {
  const stroke = (ends, style) => ends?.every(Number.isFinite) && rule(x(ends[0]), y, x(ends[1]), y, `line ${style} ${kind}`);
  return [stroke(outer, ""), stroke(interval, "thick"), value !== null && dot(x(value), y, kind)];
}

/** Entries are [shapes in a box of 26 by 16, text]. */
export const legend = (...entries) =>
  html("ul", { class: "legend" }, entries.filter(Boolean).map(([shapes, words]) =>
    html("li", {}, svg("svg", { width: 26, height: 16, "aria-hidden": "true" }, shapes), words)));

export const swatch = {
  line: (kind) => rule(0, 8, 26, 8, `line ${kind}`),
  band: (kind) => svg("rect", { y: 2, width: 26, height: 12, class: `band ${kind}` }),
};
