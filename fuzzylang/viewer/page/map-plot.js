// Drawing a map: a curve over one axis, or shades over two. Both are worked by pointer and by keyboard.

import { band, bottomAxis, chart, leftAxis, line, scale, shortened, text, ticks } from "./charts.js";
import { html, svg } from "./dom.js";
import { box, here, observation, patch, patterns, star } from "./map-marks.js";

const HEIGHT = 440;
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

let kept = {}; // The cursor, which outlasts a redraw on the same axes.

export const shadeOf = (value, [low, high]) => 0.05 + 0.85 * (high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.3);

/** Words stand at 0, 1, 2. Each value is the middle of a cell. */
function laidOut({ field, values }, from, to) {
  const places = field.words.length ? values.map((_, k) => k) : values;
  const half = (places.length > 1 ? places[1] - places[0] : 1) / 2;
  const pixel = scale([places[0] - half, places.at(-1) + half], from, to);
  const size = Math.abs(to - from) / places.length;
  const place = (cell) => (field.words.length ? (values.includes(cell) ? values.indexOf(cell) : null) : cell);
  return Object.assign(pixel, {
    places,
    size,
    marks: (room) => (field.words.length ? values.map((word, k) => [k, shortened(word ?? "missing", room ?? size)]) : ticks(pixel, 60)),
    of: (cell) => (place(cell) == null || place(cell) < pixel.low || place(cell) > pixel.high ? null : pixel(place(cell))),
    nearest: (at) => Math.min(Math.max(Math.floor(((at - from) / (to - from)) * places.length), 0), places.length - 1),
  });
}

/** Rows that share a word are spread out a little, the same way each time. */
const jitter = (axis, layout, k, turn) => (axis.field.words.length ? Math.sin(k * k * turn) * 0.38 * layout.size : 0);

function surface(plan, x, y, cellBox) {
  const rows = y.places.length;
  const cells = plan.values.map((value, k) => value !== null && svg("path", { d: cellBox(k), class: "shade", "fill-opacity": shadeOf(value, plan.ends) }));
  const size = plan.points.length > 300 ? 2.5 : 4;
  const points = plan.points.map(({ cells: [a, b], value, side }, k) =>
    x.of(a) !== null && y.of(b) !== null && observation(
      x.of(a) + jitter(plan.axes[0], x, k, 0.618), y.of(b) + jitter(plan.axes[1], y, k, 0.755), side, plan.isGap ? 0 : shadeOf(value, plan.ends), size));
  // Figures at intervals, so that the map can be read without its colour.
  const isNamed = (k, axis, room) => k % Math.ceil(room / axis.size) === Math.floor(Math.ceil(room / axis.size) / 2) && (axis.size > 40 || k < axis.places.length - 2);
  const figures = plan.values.map((value, k) => {
    const [i, j] = [Math.floor(k / rows), k % rows];
    return value !== null && isNamed(i, x, x.size > 40 ? 40 : 90) && isNamed(j, y, y.size > 40 ? 40 : 70) &&
      text(x(x.places[i]), y(y.places[j]) + 4, plan.figure(k), "middle", "haloed");
  });
  return { under: [leftAxis(y, x, y.marks(x.from - 8)).map(([, name]) => name), svg("g", { class: "cells" }, cells)], over: [points, figures] };
}

function curve(plan, x, y) {
  const { found, axes: [axis] } = plan;
  const held = (values) => values.map((value) => value && Math.min(Math.max(value, y.low), y.high));
  const points = plan.points.map(({ cells: [a], value, side }, k) =>
    x.of(a) !== null && observation(x.of(a) + jitter(axis, x, k, 0.618), y(value), side, 0, plan.points.length > 300 ? 2 : 3.5));
  // Over words, each value is a level stretch.
  const xs = axis.field.words.length ? x.places.flatMap((at) => [at - 0.4, at + 0.4, at + 0.5]) : x.places;
  const along = (values) => (axis.field.words.length ? held(values).flatMap((value) => [value, value, null]) : held(values));
  return {
    under: [leftAxis(y, x, ticks(y, 55, plan.isChance ? plan.show : null)), band(xs, along(found.low), along(found.high), x, y, "ours")],
    over: [points, found.rival && line(xs, along(found.rival), x, y, "other"), line(xs, along(plan.values), x, y, "ours")],
  };
}

/** `point(k)` hears of the cell under the pointer or the cursor, and `load(k)` of a click or Enter. */
export function plot(plan, point, load) {
  const { axes, found } = plan;
  const rows = axes[1]?.values.length ?? 1;
  const cursor = svg("path", { class: "cursor" });
  const place = JSON.stringify(axes.map(({ field, values }) => [field.key, values.length]));
  let x, y, cellBox;
  let at = kept.place === place ? kept.at : Math.floor(axes[0].values.length / 2) * rows + Math.floor(rows / 2);

  const picture = chart(HEIGHT, plan.title, (width) => {
    x = laidOut(axes[0], axes[1]?.field.words.length ? 78 : 52, width - 12);
    y = axes[1] ? laidOut(axes[1], HEIGHT - 44, 24) : scale(plan.ends, HEIGHT - 50, 30);
    const [top, bottom] = [24, HEIGHT - 44];
    const centre = (k) => [x(x.places[Math.floor(k / rows)]), axes[1] ? y(y.places[k % rows]) : (top + bottom) / 2];
    const height = axes[1] ? y.size : bottom - top;
    cellBox = (k) => box(centre(k)[0] - x.size / 2, centre(k)[1] - height / 2, x.size, height);
    const marked = (name, least, isGraded) => found[name].map((share, k) => share >= least && patch(cellBox(k), name, isGraded ? 0.15 + 0.85 * share : 1));
    if (kept.place === place) cursor.setAttribute("d", cellBox(at));
    const { under, over } = axes[1] ? surface(plan, x, y, cellBox) : curve(plan, x, y);
    const onCurve = (pixel) => (pixel === null || found.value[x.nearest(pixel)] === null ? null : y(found.value[x.nearest(pixel)]));
    const [across, up] = [x.of(plan.at[0]), axes[1] ? y.of(plan.at[1]) : onCurve(x.of(plan.at[0]))];
    const best = found.most_telling;
    return [
      patterns(), under, marked("silent", 0.05, true), marked("clash", 0.5), over,
      bottomAxis(x, bottom, x.marks()),
      text((x.from + x.to) / 2, HEIGHT - 6, axes[0].field.name, "middle", "strong"),
      text(0, 12, axes[1] ? axes[1].field.name : plan.quantity, "start", "strong"),
      across !== null && up !== null && here(across, up),
      best !== null && star(centre(best)[0], axes[1] ? centre(best)[1] : y((found.value[best] + found.rival[best]) / 2)),
      cursor,
    ];
  });

  if (kept.place === place) point(at);
  function moveTo(k) {
    at = k;
    kept = { place, at };
    cursor.setAttribute("d", cellBox?.(k) ?? "");
    point(k);
  }
  function under(event) {
    const { left, top } = picture.getBoundingClientRect();
    return x.nearest(event.clientX - left) * rows + (axes[1] ? y.nearest(event.clientY - top) : 0);
  }
  function onkeydown(event) {
    if (event.key === "Enter" || event.key === " ") load(at);
    else if (event.key in KEYS) {
      const [i, j] = KEYS[event.key].map((step) => step * (event.shiftKey ? 5 : 1));
      const within = (k, length) => Math.min(Math.max(k, 0), length - 1);
      moveTo(within(Math.floor(at / rows) + i, axes[0].values.length) * rows + within((at % rows) + j, rows));
    } else return;
    event.preventDefault();
  }
  return html("div", {
    class: "map", tabindex: 0, role: "application", "data-key": "map",
    "aria-label": `${plan.title}. Arrow keys move, and Enter tries the case.`,
    onkeydown, onfocus: () => moveTo(at), onpointermove: (event) => x && moveTo(under(event)), onclick: (event) => load(under(event)),
  }, picture);
}
