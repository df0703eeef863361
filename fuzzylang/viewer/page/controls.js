// The case: a slider or a list for each field, or a row of the data. The controls only show the state, and ask to change it.

import { fill, html, quiet, refill } from "./dom.js";
import { cellText, number, roundStep, tidy } from "./format.js";
import { cellIn, chosenModel, on, pickRow, setCells, state } from "./state.js";

const panel = document.getElementById("controls");
let updates = [];

function list(field, id) {
  const select = html("select", { id, "data-key": id, onchange: () => setCells({ [field.key]: select.value }) });
  updates.push(() => {
    const texts = new Set([...field.words, ...(field.optional ? [""] : []), state.texts[field.key]]);
    fill(select, [...texts].map((value) => html("option", { value, selected: value === state.texts[field.key] }, value || "(missing)")));
  });
  return select;
}

function slider(field, id) {
  const step = Math.max(roundStep((field.high - field.low) / 200), field.whole ? 1 : 0);
  // The ends are on whole steps, so that the values are round.
  const [min, max] = [Math.floor(tidy(field.low / step)), Math.ceil(tidy(field.high / step))].map((steps) => tidy(steps * step));
  const set = (cell) => setCells({ [field.key]: cell });
  const within = (value) => Math.min(Math.max(tidy(value), field.low), field.high);
  function onkeydown(event) {
    const [sign, cell] = [{ ArrowUp: 1, ArrowDown: -1 }[event.key], cellIn(field)];
    if (!sign) return;
    event.preventDefault();
    set(typeof cell === "number" ? (field.has_range ? within : tidy)(cell + sign * step) : field.start);
  }
  const range = html("input", { type: "range", min, max, step, "aria-label": field.name, "data-key": `${id}-slider`, oninput: () => set(within(range.valueAsNumber)) });
  const box = html("input", { type: "text", inputmode: "decimal", autocomplete: "off", placeholder: "missing", id, "data-key": id, onkeydown, oninput: () => set(box.value) });
  const missing = html("input", { type: "checkbox", "aria-label": `${field.name} is missing`, "data-key": `${id}-missing`, onchange: () => set(missing.checked ? null : field.start) });
  const doubt = html("p", { class: "note" }, "Type a number, with no mark for thousands.");
  updates.push(() => {
    const cell = cellIn(field);
    if (box.value !== state.texts[field.key]) box.value = state.texts[field.key];
    if (typeof cell === "number") range.value = cell;
    range.classList.toggle("unset", typeof cell !== "number");
    [missing.checked, doubt.hidden] = [cell === null, typeof cell !== "string"];
  });
  const ends = [number(field.low, 4), field.has_range ? "" : "no stated range", number(field.high, 4)];
  return [
    box,
    range,
    html("div", { class: "ends quiet", "aria-hidden": "true" }, ends.map((end) => html("span", {}, end))),
    field.optional && html("label", { class: "choice" }, missing, "Missing"),
    doubt,
  ];
}

function control(field, k) {
  const id = `field-${k}`;
  const source = field.columns.length > 0 && html("span", { class: "quiet" }, ` = ${field.key}`);
  return html("div", { class: "field" }, html("label", { for: id }, field.name, source), field.words.length ? list(field, id) : slider(field, id));
}

/** What was observed of an output in the picked row, as a number and in words. */
export function observedOf(output) {
  const { observed, censored } = state.row?.found ?? {};
  if (observed?.[output.name] == null) return null;
  const [value, side] = [observed[output.name], censored[output.name]];
  return { value, text: `${side > 0 ? "above " : side < 0 ? "at most " : ""}${cellText(output.words[value] ?? value)}` };
}

function rowPicker(model) {
  const files = model.data.source.split(" + ").map((name) => name.split(/[\\/]/).at(-1));
  const pick = () => /^\s*\d+\s*$/.test(box.value) && pickRow(Number(box.value), file.selectedIndex);
  function onkeydown(event) {
    const sign = { ArrowUp: 1, ArrowDown: -1, Enter: 0 }[event.key];
    if (sign === undefined) return;
    event.preventDefault();
    if (sign) box.value = Math.max((Number(box.value) || 1) + sign, 0);
    pick();
  }
  const box = html("input", { type: "text", inputmode: "numeric", autocomplete: "off", id: "row", placeholder: "number", "data-key": "row", onkeydown, onchange: pick });
  const file = html("select", { "aria-label": "The row's file", "data-key": "file", onchange: pick }, files.map((name) => html("option", {}, name)));
  const said = quiet();
  updates.push(() => {
    const { row } = state;
    box.value = row?.number ?? "";
    if (row) file.selectedIndex = row.file;
    const place = row && `row ${row.number}${files.length > 1 ? ` of ${files[row.file]}` : ""}`;
    const seen = model.outputs.filter(observedOf).map((output) => `${output.name} was ${observedOf(output).text}`);
    fill(said, row && (row.found ? `In ${place}, ${seen.join(", and ") || "nothing was observed"}.` : `The data have no ${place}.`));
  });
  return html("div", { class: "field picker" }, html("label", { for: "row" }, "Or a data row"), box, files.length > 1 && file, said);
}

function draw() {
  const model = chosenModel();
  updates = [];
  if (!model) return;
  const controls = state.fields.map(control);
  const [own, others] = [true, false].map((isRead) => controls.filter((_, k) => state.fields[k].isRead === isRead));
  const picker = model.data && rowPicker(model);
  update();
  refill(
    panel,
    html("h2", {}, "The case"),
    own.length ? own : quiet("This model reads no inputs."),
    others.length > 0 && [html("p", { class: "quiet picker" }, "Only the other models read these:"), others],
    picker,
  );
}

const update = () => updates.forEach((each) => each());

on("model", draw);
on("case", update);
