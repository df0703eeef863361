// A model's answer for a case, and those of all the models side by side.

import { bottomAxis, chart, dot, legend, rule, scale, span, swatch, text, whisker } from "./charts.js";
import { observedOf } from "./controls.js";
import { card, html, meter, note, quiet, table } from "./dom.js";
import { between, estimate, known, percent } from "./format.js";
import { chooseModel, state } from "./state.js";

const isSure = ({ interval }) => interval[0] === interval[1];
const headline = (output, answer) => (answer.chances ? `${answer.likeliest.length > 1 ? "A tie: " : ""}${answer.likeliest.join(" or ")}` : estimate(answer, output.is_chance));

function chances(answer) {
  const row = (each) =>
    html("tr", {},
      html("th", { scope: "row" }, each.word),
      html("td", { class: "number" }, estimate(each, true)),
      html("td", { class: "wide" }, meter(each.value)),
      html("td", { class: "number quiet" }, between(each.interval, true)));
  return table(["Outcome", "Chance", "", "90% interval"], answer.chances.map(row));
}

function intervals(output, answer) {
  const sentence = (lead, ends) => html("p", {}, lead, html("b", { class: "number" }, between(ends, output.is_chance)), ".");
  return html("div", {},
    !isSure(answer) && sentence(`The ${output.is_chance ? "chance" : output.likelihood ? "average for such cases" : "value"} is 90% likely to be `, answer.interval),
    answer.outcome_interval && sentence("One such case is 90% likely to come out at ", answer.outcome_interval),
    output.likelihood && !output.is_chance && !answer.outcome_interval &&
      quiet("There is no interval for one case: its noise depends on data that are not here, or is too large to work out."));
}

export function ownAnswer(output, answer) {
  const lead = answer.chances ? "Likeliest" : output.is_chance ? "Chance of" : "Expected";
  if (output.is_derived) return html("p", {}, `${output.name} is `, html("b", {}, estimate(answer)), !isSure(answer) && ` (90%: ${between(answer.interval)})`, ".");
  const often = answer.silent === 1 ? "" : ` for ${percent(answer.silent)} of what the words could mean`;
  return html("div", { class: "stack" },
    html("div", { class: "row answer" },
      html("div", {}, quiet(`${lead} ${output.name}`, output.per && `, for this case's ${output.per}`), html("p", { class: "headline" }, headline(output, answer))),
      !answer.chances && intervals(output, answer)),
    answer.chances && chances(answer),
    answer.silent >= 0.05 && note(`No rule fires here${often}, and ${output.name} then takes its default.`),
    output.is_grouped && quiet("This is for a new group, so the intervals allow for any group."));
}

/** The scale holds every value and the observation. An interval far wider than the usual one is cut, with an arrow. */
function endsFor(answers, observed) {
  const intervals = answers.map((answer) => span([answer.interval, answer.outcome_interval]));
  const usual = intervals.map(([low, high]) => high - low).sort((a, b) => a - b)[Math.floor((intervals.length - 1) / 3)];
  const [low, high] = span([answers.map(({ value, error }) => known(value, error)), observed]);
  const [least, most] = span([low, high, intervals]);
  const reach = Math.max(1.5 * usual, (high - low) / 2) || most - least;
  return [Math.max(least, low - reach), Math.min(most, high + reach)];
}

function picture(answer, ends, observed) {
  return chart(20, null, (width) => {
    const x = scale(ends, 10, width - 10);
    const cut = (pair) => pair?.map((end) => Math.min(Math.max(end, x.low), x.high));
    const [low, high] = span([answer.interval, answer.outcome_interval]);
    return [
      whisker(x, 10, { value: known(answer.value, answer.error), interval: cut(answer.interval), outcome_interval: cut(answer.outcome_interval) }, "ours"),
      low < x.low && text(3, 14, "◂"),
      high > x.high && text(width - 3, 14, "▸"),
      observed && rule(x(observed.value), -8, x(observed.value), 28, "line plain observed"),
    ];
  });
}

function comparisonOf(output, replies) {
  const entries = state.models.map((model) => {
    const k = model.outputs.findIndex((each) => each.key === output.key);
    return { model, output: model.outputs[k], answer: replies[model.name]?.answers[k], refused: replies[model.name]?.refused[0] };
  }).filter((entry) => entry.output);
  const observed = observedOf(output);
  if (output.is_derived || entries.length + Boolean(observed) < 2) return null;
  const plotted = entries.map(({ answer }) => answer).filter((answer) => answer && !answer.chances);
  const ends = endsFor(plotted, observed?.value);
  const isMixed = new Set(entries.map(({ model }) => model.is_fitted)).size > 1;

  function figures({ output: own, answer, refused }) {
    if (!answer) return html("td", { colspan: 3, class: "quiet" }, `No answer: ${refused}.`);
    const best = answer.chances?.find(({ word }) => word === answer.likeliest[0]);
    return [
      html("td", { class: "number" }, headline(own, answer), best && `, ${estimate(best, true)}`),
      html("td", { class: "number quiet" }, between(answer.outcome_interval ?? (best || answer).interval, own.is_chance || Boolean(best))),
      html("td", { class: "wide optional" }, best ? meter(best.value) : picture(answer, ends, observed)),
    ];
  }

  const rows = entries.map((entry) => {
    const { name, is_fitted: isFitted } = entry.model;
    const button = html("button", { class: "link", "data-key": `${output.key}/${name}`, onclick: () => chooseModel(name) }, name);
    const basis = isMixed && !isFitted && html("span", { class: "quiet" }, " (not fitted)");
    return html("tr", { class: name === state.name && "chosen" }, html("th", { scope: "row" }, button, basis), figures(entry));
  });
  const axis = plotted.length > 0 && chart(22, null, (width) => bottomAxis(scale(ends, 10, width - 10), 1));
  rows.push(html("tr", { class: !observed && "optional" },
    html("th", { scope: "row" }, observed && "Observed"), html("td", { class: "number" }, observed?.text), html("td"), html("td", { class: "wide optional" }, axis)));
  const key = plotted.length > 0 && legend(
    [dot(13, 8, "ours"), "expected"],
    [swatch.line("thick ours"), "the average for such cases"],
    plotted.some((answer) => answer.outcome_interval) && [swatch.line("ours"), "one such case"],
    observed && [rule(13, 0, 13, 16, "line plain"), "observed"]);
  return [table(["Model", output.name, "90% interval", ["", "optional"]], rows), key && html("div", { class: "optional" }, key)];
}

export function sideBySide(model, replies) {
  const parts = model.outputs.map((output) => comparisonOf(output, replies)).filter(Boolean);
  return parts.length > 0 && card("What each model says", parts);
}
