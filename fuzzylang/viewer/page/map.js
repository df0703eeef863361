// The map: what to draw, and what is said about it.

import { legend, span, swatch } from "./charts.js";
import { card, choice, fill, html, note, quiet, refill, svg } from "./dom.js";
import { between, cellText, digitsFor, estimate, known, number, percent, tidy } from "./format.js";
import { box, here, observation, patch, star } from "./map-marks.js";
import { plot, shadeOf } from "./map-plot.js";
import { ask } from "./server.js";
import { chosen, chosenModel, currentCells, go, state, tryCase } from "./state.js";

export const follows = ["model", "case", "map"];

const WORTH_SAYING = { silent: 0.05, clash: 0.5 }; // Of the draws. The first is as in Try a case.
const NONE = "";
const rowsOf = new WeakMap();

function axisOf(field, steps) {
  if (field.words.length) return { field, values: [...field.words, ...(field.optional ? [null] : [])] };
  const step = field.whole ? Math.ceil((field.high - field.low) / steps) : (field.high - field.low) / steps;
  const first = field.whole ? Math.ceil(field.low) : field.low;
  const length = Math.floor((field.high - first) / step + 1e-9) + 1;
  return { field, values: Array.from({ length }, (_, k) => Math.min(Math.max(tidy(first + k * step), field.low), field.high)) };
}

/** What can be drawn: the expected value of each output, or the chance of each of its words. */
const quantitiesOf = (model) =>
  [...model.outputs].sort((a, b) => !a.likelihood - !b.likelihood).flatMap((output) =>
    output.words.length
      ? [...output.words].reverse().map((word) => ({ output, word, name: `Chance that ${output.name} is ${word}` }))
      : [{ output, word: null, name: `${output.is_chance ? "Chance of" : "Expected"} ${output.name}` }]);

/** The user's choices where they still make sense, and the first options otherwise. */
function settled(model) {
  const fields = [...state.fields].sort((a, b) => b.isRead - a.isRead);
  const across = fields.find((field) => field.key === chosen("map.across")) ?? fields[0];
  const others = fields.filter((field) => field !== across);
  const up = chosen("map.up") === NONE ? undefined : others.find((field) => field.key === chosen("map.up")) ?? others.find((field) => field.isRead);
  const quantities = quantitiesOf(model);
  const quantity = quantities.find((each) => each.name === chosen("map.quantity")) ?? quantities[0];
  const rivals = state.models.filter((other) =>
    other !== model && quantitiesOf(other).some(({ output, word }) => output.key === quantity.output.key && word === quantity.word));
  const ranked = state.comparison?.ranking?.names ?? [];
  rivals.sort((a, b) => ranked.indexOf(a.name) - ranked.indexOf(b.name));
  const rival = chosen("map.rival") === NONE ? undefined : rivals.find((other) => other.name === chosen("map.rival")) ?? rivals[0];
  return { fields, across, others, up, quantities, quantity, rivals, rival, isGap: Boolean(rival && up && chosen("map.gap") === "true") };
}

function choices({ fields, across, others, up, quantities, quantity, rivals, rival, isGap }) {
  const choose = (name) => (value) => go({ [`map.${name}`]: value });
  const named = (some) => some.map((field) => [field.key, field.name]);
  return html("div", { class: "row" },
    choice("Across", named(fields), across.key, choose("across")),
    others.length > 0 && choice("Up", [[NONE, "(the answer)"], ...named(others)], up?.key ?? NONE, choose("up")),
    quantities.length > 1 && choice("Show", quantities.map(({ name }) => [name, name]), quantity.name, choose("quantity")),
    rivals.length > 0 && choice("Against", [[NONE, "(no other model)"], ...rivals.map(({ name }) => [name, name])], rival?.name ?? NONE, choose("rival")),
    rival && up && choice("Shade by", [[false, "the answer"], [true, "their difference"]], isGap, choose("gap")));
}

function dataPoints(rows, axes, { output, word }) {
  const [observed, columns] = [rows.observed[output.name], axes.map(({ field }) => rows.cells[field.key])];
  if (!observed || !columns.every(Boolean)) return [];
  return observed.flatMap((value, k) => (value === null ? [] : {
    cells: columns.map((column) => column[k]),
    value: word === null ? value : Number(output.words[value] === word),
    side: rows.censored[output.name][k],
  }));
}

/** The values, or one value everywhere if their draws could account for all that they differ by. */
function levelled({ value, error }) {
  const [floor, ceiling] = [1, -1].map((sign) => sign * span(value.map((each, k) => each === null ? null : sign * each - 2.5 * error[k] - 1e-9 * Math.abs(each)))[1]);
  const level = (floor + ceiling) / 2;
  return floor <= ceiling ? value.map((each) => (each === null ? null : level)) : value;
}

function planOf(model, { quantity, rival, isGap }, axes, cells, found, rows) {
  const points = dataPoints(rows, axes, quantity);
  const isChance = quantity.output.is_chance || quantity.word !== null;
  const said = (values, errors) => values?.map((value, k) => (isChance ? value : known(value, errors[k])));
  found = { ...found, value: said(found.value, found.error), rival: said(found.rival, found.rival_error) };
  const values = isGap ? found.gap : levelled(found);
  let ends = span([values, isGap ? 0 : []]);
  if (!axes[1]) {
    // A prior's band can be far wider than all else, and is then cut.
    const [low, high] = span([values, found.rival ?? [], points.map((point) => point.value)]);
    const [least, most] = span([low, high, found.low, found.high]);
    const reach = high - low || most - least;
    ends = [Math.max(least, low - reach), Math.min(most, high + reach)];
  }
  const show = isChance ? percent : (value) => number(value, digitsFor(value, ends[1] - ends[0]));
  const says = (k, isRival) => estimate(isRival ? { value: found.rival[k], error: found.rival_error[k] } : { value: found.value[k], error: found.error[k] }, isChance);
  const figure = (k) => (isGap ? show(known(values[k], Math.hypot(found.error[k], found.rival_error[k]))) : says(k));
  const title = isGap ? `How far ${model.name} and ${rival.name} differ` : `${quantity.name}, by ${axes.map(({ field }) => field.name).join(" and ")}`;
  return { axes, found, values, ends, points, show, says, figure, title, isChance, isGap, quantity: quantity.name, at: axes.map(({ field }) => cells[field.key]) };
}

function keyTo(plan, model, rival) {
  const [isFlat, has] = [!plan.axes[1], (name) => plan.found[name].some((share) => share >= WORTH_SAYING[name])];
  const shade = (value) => [svg("path", { d: box(0, 1, 26, 14), class: "shade", "fill-opacity": shadeOf(value, plan.ends) }), plan.show(value)];
  return legend(
    ...(isFlat ? [[[swatch.band("ours"), swatch.line("ours")], `${model.name}, with its 90% interval`]] : [...new Set(plan.ends)].map(shade)),
    isFlat && rival && [swatch.line("other"), rival.name],
    plan.points.length > 0 && [observation(13, 8, 0), isFlat || plan.isGap ? "a row of the data" : "a row of the data, shaded by its outcome"],
    plan.points.some((point) => point.side) && [observation(13, 8, plan.points.find((point) => point.side).side), "censored"],
    has("silent") && [patch(box(0, 0, 26, 16), "silent"), "no rule fires: darker where that is surer"],
    has("clash") && [patch(box(0, 0, 26, 16), "clash"), "rules contradict each other"],
    plan.found.most_telling !== null && [star(13, 8, 9), "the models disagree most"],
    [here(13, 8, 7), "your case"],
  );
}

/** The place of a cell, for the case and in words. */
function located({ axes }, k) {
  const places = axes[1] ? [Math.floor(k / axes[1].values.length), k % axes[1].values.length] : [k];
  const pairs = axes.map(({ field, values }, i) => [field, values[places[i]]]);
  return {
    cells: Object.fromEntries(pairs.map(([field, cell]) => [field.key, cell])),
    words: pairs.map(([field, cell]) => `${field.name} is ${cellText(cell)}`).join(" and "),
  };
}

const often = (share, bound = "") => (share < 1 ? `, for ${bound}${percent(share)} of what the words could mean` : "");

function reading(plan, model, rival, k) {
  const { found, says } = plan;
  if (found.value[k] === null) return `Where ${located(plan, k).words}, ${model.name} has no answer.`;
  return [
    `Where ${located(plan, k).words}, ${model.name} says ${says(k)}`,
    found.low[k] !== found.high[k] && ` (${between([found.low[k], found.high[k]], plan.isChance)})`,
    rival && ` and ${rival.name} says ${says(k, true)}`,
    ".",
    found.silent[k] >= WORTH_SAYING.silent && ` No rule fires${often(found.silent[k])}.`,
    found.clash[k] >= 0.5 && " Rules contradict each other.",
  ];
}

function findings(plan, model, rival, load) {
  const { found } = plan;
  const tryIt = (k, name) => html("button", { class: "link", "data-key": name, onclick: () => load(k) }, "Try that case");
  function finding(name, some, none) {
    const places = found[name].flatMap((share, k) => (share >= WORTH_SAYING[name] ? k : []));
    if (!places.length) return html("p", {}, none);
    const most = span(found[name])[1];
    const worst = places.filter((k) => found[name][k] === most);
    const k = worst[Math.floor(worst.length / 2)];
    return html("p", {}, html("b", {}, some), ` on ${percent(places.length / found[name].length)} of this map${often(most, "up to ")}, as where ${located(plan, k).words}. `, tryIt(k, name));
  }
  const best = found.most_telling;
  return [
    model.rules.length > 0 && [
      finding("silent", "No rule fires", `The rules leave no gap${found.silent.some(Boolean) ? " to speak of" : ""} on this map.`),
      finding("clash", "Rules contradict each other", "No rules contradict each other on this map."),
    ],
    rival && (best === null
      ? html("p", {}, `${model.name} and ${rival.name} agree, as far as can be told, wherever both have an answer.`)
      : html("p", {}, html("b", {}, "A new observation is worth most"), ` where ${located(plan, best).words}: ${model.name} says ${plan.says(best)} and ${rival.name} says ${plan.says(best, true)}. `, tryIt(best, "best"))),
  ];
}

export async function draw(view) {
  const model = chosenModel();
  if (!state.fields.length) return fill(view, card("The map", quiet("This model reads no inputs, so there is nothing to map.")));
  const [options, cells] = [settled(model), currentCells()];
  const { across, up, quantity, rival } = options;
  const steps = model.is_fixed && (!rival || rival.is_fixed) ? 40 : 20; // Each cell takes all the draws that a case does.
  const axes = up ? [axisOf(across, steps), axisOf(up, steps)] : [axisOf(across, 200)];
  if (!rowsOf.has(model)) rowsOf.set(model, await ask("points", { model: model.name }));
  const found = await ask("map", {
    model: model.name, rival: rival?.name, output: quantity.output.name, word: quantity.word,
    cells, axes: axes.map(({ field, values }) => ({ key: field.key, values })),
  });
  const plan = planOf(model, options, axes, cells, found, rowsOf.get(model));
  const readout = html("p", { class: "readout pinned", "aria-live": "polite" }, "Point at the map, or use the arrow keys on it. A click or Enter tries that case.");
  const load = (k) => tryCase(located(plan, k).cells);
  const isSlice = state.fields.filter((field) => field.isRead).length > axes.length;
  const said = findings(plan, model, rival, load);
  refill(
    view,
    card(plan.title,
      choices(options),
      found.value.every((value) => value === null)
        ? note(`${model.name} has no answer anywhere on this map. Try a case says why.`)
        : [readout, plot(plan, (k) => fill(readout, reading(plan, model, rival, k)), load), keyTo(plan, model, rival)],
      isSlice && quiet("The other inputs are held at the values of your case.", plan.points.length > 0 && " The rows of the data have values of their own."),
      rowsOf.get(model).numbers.length < model.data?.rows && quiet("Only a sample of the rows is drawn.")),
    said.some(Boolean) && card("Where to look", said),
  );
}
