// What the page shows. The address holds every choice and the case; all else follows from it and from the server.

import { ask } from "./server.js";

export const state = { models: [], comparison: null, errors: [], view: null, name: null, fields: [], texts: {}, row: null };

export const chosenModel = () => state.models.find((model) => model.name === state.name);

const listeners = new EventTarget();
/** Events: "view", "model" (the models or the choice), "case", "map" (its choices), "comparison" and "poll". */
export const on = (kind, listener) => listeners.addEventListener(kind, () => listener());
export const announce = (kind) => listeners.dispatchEvent(new Event(kind));

const CELL = "in.";
const WRITE_MS = 120; // Browsers refuse an address that changes as fast as a slider does.

let view, address, timer, turn = 0;
const announced = {};

export const chosen = (key) => address.get(key);

function read() {
  const [, name, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash);
  [view, address] = [name, new URLSearchParams(query)];
  return settle();
}

const hash = () => `#${view}${address.size ? "?" : ""}${address}`;

function write() {
  clearTimeout(timer);
  timer = undefined;
  history.replaceState(null, "", hash());
}

/** Change some keys of the address, and remove those that are null. Back undoes a step, but not a slider's move. */
export function go({ view: next, ...changes }, isStep = true) {
  if (isStep && timer) write();
  view = next ?? view;
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) address.delete(key);
    else address.set(key, value);
  }
  if (!isStep) timer ??= setTimeout(write, WRITE_MS);
  else if (hash() !== location.hash) history.pushState(null, "", hash());
  return settle();
}

const textOf = (cell) => (cell === null ? "" : String(cell));
const asKeys = (texts) => Object.fromEntries(Object.entries(texts).map(([key, text]) => [CELL + key, textOf(text)]));

/** Change some cells. The case is then no longer a row of the data. */
export const setCells = (cells, more = {}, isStep = false) => go({ ...asKeys({ ...state.texts, ...cells }), row: null, file: null, ...more }, isStep);
export const tryCase = (cells) => setCells(cells, { view: "case" }, true);
export const chooseModel = (model) => go({ ...(address.has("row") ? {} : asKeys(state.texts)), model });

export function pickRow(row, file) {
  const typed = [...address.keys()].filter((key) => key.startsWith(CELL));
  return go({ ...Object.fromEntries(typed.map((key) => [key, null])), row, file: file || null });
}

export function setModels(models) {
  state.models = models;
  return settle();
}

/** Work the state out afresh, and announce what differs. A picked row is read again each time, as its file may change. */
async function settle() {
  const mine = ++turn;
  const model = state.models.find((each) => each.name === address.get("model")) ?? state.models[0];
  const place = { number: Number(address.get("row")), file: Number(address.get("file")) };
  const row = model && address.has("row") ? await ask("row", { model: model.name, ...place }).catch(() => null) : null;
  if (mine !== turn) return;
  const fields = sharedFields(model);
  const cellOf = (field) => (row ? row.cells[field.key] ?? null : address.get(CELL + field.key) ?? field.start);
  const texts = Object.fromEntries(fields.map((field) => [field.key, textOf(cellOf(field))]));
  Object.assign(state, { view, name: model?.name, fields, texts, row: address.has("row") ? { ...place, found: row } : null });
  const now = {
    view,
    model: [state.models, state.name],
    case: JSON.stringify([texts, state.row]),
    map: JSON.stringify([...address].filter(([key]) => key.startsWith("map."))),
  };
  for (const [kind, value] of Object.entries(now)) {
    const [before, after] = [announced[kind] ?? [], (announced[kind] = [value].flat())];
    if (after.some((part, k) => part !== before[k])) announce(kind);
  }
}

/** What a field's text means. A comma is a decimal mark, unless it could as well mark thousands. */
export function cellIn(field, text = state.texts[field.key]) {
  const plain = text.trim().replace("−", "-");
  if (plain === "") return null;
  const isNumber = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(plain) && !/^[-+]?[1-9]\d{0,2},\d{3}$/.test(plain);
  const value = Number(plain.replace(",", "."));
  return !field.words.length && isNumber && Math.abs(value) <= 1e100 ? value : text;
}

export const currentCells = () => Object.fromEntries(state.fields.map((field) => [field.key, cellIn(field)]));

/** The fields of all the models, the chosen one's first. Arithmetic on columns gives way to the columns themselves. */
function sharedFields(chosenOne) {
  const own = chosenOne?.fields ?? [];
  const found = new Map();
  for (const field of [...own, ...state.models.flatMap((model) => model.fields)]) {
    const isRead = own.some((each) => each.key === field.key || each.columns.includes(field.key));
    const known = found.get(field.key) ?? { ...field, isRead };
    found.set(field.key, { ...known, optional: known.optional || field.optional });
  }
  return [...found.values()].filter((field) => !field.columns.length || !field.columns.every((column) => found.has(column)));
}

export function start() {
  for (const kind of ["popstate", "hashchange"]) addEventListener(kind, () => {
    clearTimeout(timer);
    timer = undefined;
    read();
  });
  return read();
}
