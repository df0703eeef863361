// What the views share: the models, the one chosen, and the case.

export const state = { models: [], name: null, fields: [], cells: Object.create(null), row: null, comparison: null, errors: [] };

export const chosenModel = () => state.models.find((model) => model.name === state.name);

const listeners = new EventTarget();
/** Events: "model" (the models or the choice changed), "case" (one cell), "load" (all), "comparison", "open". */
export const on = (kind, listener) => listeners.addEventListener(kind, (event) => listener(event.detail));
export const announce = (kind, detail) => listeners.dispatchEvent(new CustomEvent(kind, { detail }));

let wanted; // It outlasts a moment in which its file is empty or gone, as in some editors' saves.

export function setModels(models) {
  state.models = models;
  chooseModel(wanted ?? models[0]?.name);
}

export function chooseModel(name) {
  wanted = name;
  state.name = state.models.some((model) => model.name === name) ? name : state.models[0]?.name;
  state.fields = sharedFields();
  for (const field of state.fields) if (!accepts(field, state.cells[field.key])) state.cells[field.key] = field.start;
  announce("model");
}

export function loadCase(cells, row = null) {
  Object.assign(state.cells, cells);
  state.row = row;
  announce("load");
  announce("case");
}

/** The cells of the current fields only, since a left-over column would override an input computed from it. */
export const currentCells = () => Object.fromEntries(state.fields.map((field) => [field.key, state.cells[field.key]]));

/** The fields of all the models, the chosen one's first. Arithmetic on columns gives way to the columns themselves. */
function sharedFields() {
  const own = chosenModel()?.fields ?? [];
  const found = new Map();
  for (const field of [...own, ...state.models.flatMap((model) => model.fields)]) {
    const isRead = own.some((each) => each.key === field.key || each.columns.includes(field.key));
    const known = found.get(field.key) ?? { ...field, isRead };
    found.set(field.key, { ...known, optional: known.optional || field.optional });
  }
  return [...found.values()].filter((field) => !field.columns.length || !field.columns.every((column) => found.has(column)));
}

function accepts(field, cell) {
  if (cell === null) return field.optional;
  return field.words.length ? field.words.includes(cell) : typeof cell === "number";
}
