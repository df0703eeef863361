// The signs on a map. Each has a shape of its own.

import { svg } from "./dom.js";

const pattern = (id, size, d, kind) =>
  svg("pattern", { id, width: size, height: size, patternUnits: "userSpaceOnUse" }, svg("path", { d, class: kind }));

export const patterns = () => svg("defs", {}, pattern("silent", 7, "M-1 8 8-1", "hatch"), pattern("clash", 14, "M4.5 4.5l5 5m0-5-5 5", "cross"));
export const patch = (d, name, opacity = 1) => svg("path", { d, opacity, fill: `url(#${name})`, class: name });
export const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;

export function star(x, y, size = 12) {
  const corner = (k) => [Math.sin, (a) => -Math.cos(a)].map((f, i) => [x, y][i] + f((k * Math.PI) / 5) * size * (k % 2 ? 0.45 : 1));
  return svg("polygon", { points: Array.from({ length: 10 }, (_, k) => corner(k)).join(" "), class: "star" });
}

export function here(x, y, size = 11) {
  const d = `M${x - size} ${y}h${2 * size}M${x} ${y - size}v${2 * size}`;
  return [svg("path", { d, class: "here under" }), svg("path", { d, class: "here" })];
}

/** A row of the data: a circle, or a triangle that points to where a censored value lies. */
export function observation(x, y, side, shade = 0, size = 4) {
  const outline = (more) =>
    side
      ? svg("path", { d: `M${x - size - 1} ${y + side * size}h${2 * size + 2}L${x} ${y - side * (size + 1)}z`, ...more })
      : svg("circle", { cx: x, cy: y, r: size, ...more });
  return [outline({ class: "ring" }), shade > 0 && outline({ class: "shade", "fill-opacity": shade })];
}
