// The case: a slider or a list for each field, or a row of the data.

import { fill, html, quiet, refill } from "./dom.js";
import { cellText, number, roundStep, tidy } from "./format.js";
import { ask } from "./server.js";
import { announce, chosenModel, loadCase, on, state } from "./state.js";

const panel = document.getElementById("controls");
const observed = quiet();

function set(field, cell) {
  state.cells[field.key] = cell;
  state.row = null;
  fill(observed);
  announce("case");
}

function list(field, id) {
  const cells = [...field.words, ...(field.optional ? [null] : [])];
  const options = cells.map((cell) => html("option", { selected: cell === state.cells[field.key] }, cell ?? "(missing)"));
  return html("select", { id, "data-key": id, onchange: (event) => set(field, cells[event.target.selectedIndex]) }, options);
}

function slider(field, id) {
  const cell = state.cells[field.key];
  const step = Math.max(roundStep((field.high - field.low) / 200), field.whole ? 1 : 0);
  // The ends are on whole steps, so that the values are round.
  const [min, max] = [Math.floor(tidy(field.low / step)), Math.ceil(tidy(field.high / step))].map((steps) => tidy(steps * step));
  const range = html("input", { type: "range", min, max, step, "aria-label": field.name, "data-key": `${id}-slider` });
  const box = html("input", { type: "number", id, step: "any", "data-key": id });
  const missing = html("input", { type: "checkbox", checked: cell === null, "aria-label": `${field.name} is missing`, "data-key": `${id}-missing` });
  range.value = box.value = Number((cell ?? field.start).toPrecision(6));
  range.disabled = box.disabled = cell === null;
  range.addEventListener("input", () => {
    box.value = Math.min(Math.max(range.valueAsNumber, field.low), field.high);
    set(field, box.valueAsNumber);
  });
  box.addEventListener("input", () => {
    if (!(Math.abs(box.valueAsNumber) <= 1e100)) return;
    range.value = box.value;
    set(field, box.valueAsNumber);
  });
  missing.addEventListener("change", () => {
    range.disabled = box.disabled = missing.checked;
    set(field, missing.checked ? null : Number(box.value || range.value));
  });
  const ends = [number(field.low, 4), field.has_range ? "" : "no stated range", number(field.high, 4)];
  return [
    box,
    range,
    html("div", { class: "ends quiet", "aria-hidden": "true" }, ends.map((end) => html("span", {}, end))),
    field.optional && html("label", { class: "choice" }, missing, "Missing"),
  ];
}

function control(field, k) {
  const id = `field-${k}`;
  const source = field.columns.length > 0 && html("span", { class: "quiet" }, ` = ${field.key}`);
  return html("div", { class: "field" }, html("label", { for: id }, field.name, source), field.words.length ? list(field, id) : slider(field, id));
}

function observation(model, row) {
  const parts = model.outputs.filter((output) => output.name in row.observed).map((output) => {
    const [value, side] = [row.observed[output.name], row.censored[output.name]];
    return `${output.name} was ${side > 0 ? "above " : side < 0 ? "at most " : ""}${cellText(output.words[value] ?? value)}`;
  });
  return `In row ${row.number}, ${parts.join(", and ")}.`;
}

function rowPicker(model) {
  async function onchange({ target }) {
    const wanted = Math.round(target.valueAsNumber);
    if (!Number.isSafeInteger(wanted)) return;
    const row = await ask("row", { model: model.name, number: wanted, backward: wanted < state.row?.number });
    loadCase(row.cells, row);
  }
  fill(observed, state.row && observation(model, state.row));
  const box = html("input", { type: "number", id: "row", min: 0, value: state.row?.number, placeholder: "number", "data-key": "row", onchange });
  return html("div", { class: "field picker" }, html("label", { for: "row" }, "Or a data row"), box, observed);
}

function draw() {
  const model = chosenModel();
  if (!model) return;
  const controls = state.fields.map(control);
  const [own, others] = [true, false].map((isRead) => controls.filter((_, k) => state.fields[k].isRead === isRead));
  refill(
    panel,
    html("h2", {}, "The case"),
    own.length ? own : quiet("This model reads no inputs."),
    others.length > 0 && [html("p", { class: "quiet picker" }, "Only the other models read these:"), others],
    model.data && rowPicker(model),
  );
}

on("model", draw);
on("load", draw);
