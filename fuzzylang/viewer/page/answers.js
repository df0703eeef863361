// A model's answer for a case, and those of all the models side by side.

import { chart, dot, legend, scale, span, swatch, whisker } from "./charts.js";
import { card, html, meter, note, quiet, table } from "./dom.js";
import { between, digitsFor, number, percent } from "./format.js";
import { chooseModel, state } from "./state.js";

const likeliest = (answer) => answer.chances.reduce((best, each) => (each.value > best.value ? each : best));
const isSure = ({ interval }) => interval[0] === interval[1];

function headline(output, answer) {
  if (answer.chances) return likeliest(answer).word;
  return output.is_chance ? percent(answer.value) : number(answer.value, digitsFor(answer.value, answer.interval[1] - answer.interval[0]));
}

function chances(answer) {
  const row = (each) =>
    html("tr", {},
      html("th", { scope: "row" }, each.word),
      html("td", { class: "number" }, percent(each.value)),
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
  const often = answer.silent === 1 ? "" : ` for ${percent(answer.silent)} of what the words could mean`;
  return html("div", { class: "stack" },
    html("div", { class: "row answer" },
      html("div", {}, quiet(`${lead} ${output.name}`), html("p", { class: "headline" }, headline(output, answer))),
      !answer.chances && intervals(output, answer)),
    answer.chances && chances(answer),
    answer.silent >= 0.05 && note(`No rule fires here${often}, and ${output.name} then takes its default.`),
    output.is_grouped && quiet("This is for a new group, so the intervals allow for any group."));
}

function comparisonOf(output, replies) {
  const entries = state.models.map((model) => {
    const k = model.outputs.findIndex((each) => each.key === output.key);
    return { model, output: model.outputs[k], answer: replies[model.name]?.answers[k], refused: replies[model.name]?.refused[0] };
  }).filter((entry) => entry.output);
  if (entries.length < 2) return null;
  const ends = span(entries.map(({ answer }) => [answer?.value, answer?.interval, answer?.outcome_interval]));
  const isMixed = new Set(entries.map(({ model }) => model.is_fitted)).size > 1;

  function figures({ output: own, answer, refused }) {
    if (!answer) return html("td", { colspan: 3, class: "quiet" }, `No answer: ${refused}.`);
    const best = answer.chances && likeliest(answer);
    const picture = best ? meter(best.value) : chart(20, null, (width) => whisker(scale(ends, 6, width - 6), 10, answer, "ours"));
    return [
      html("td", { class: "number" }, headline(own, answer), best && `, ${percent(best.value)}`),
      html("td", { class: "number quiet" }, between(answer.outcome_interval ?? (best || answer).interval, own.is_chance || Boolean(best))),
      html("td", { class: "wide optional" }, picture),
    ];
  }

  const rows = entries.map((entry) => {
    const { name, is_fitted: isFitted } = entry.model;
    const button = html("button", { class: "link", "data-key": `${output.key}/${name}`, onclick: () => chooseModel(name) }, name);
    const basis = isMixed && !isFitted && html("span", { class: "quiet" }, " (not fitted)");
    return html("tr", { class: name === state.name && "chosen" }, html("th", { scope: "row" }, button, basis), figures(entry));
  });
  const key = entries.some(({ answer }) => answer?.outcome_interval) &&
    legend([dot(13, 8, "ours"), "expected"], [swatch.line("thick ours"), "the average for such cases"], [swatch.line("ours"), "one such case"]);
  return [table(["Model", output.name, "90% interval", ["", "optional"]], rows), key && html("div", { class: "optional" }, key)];
}

export function sideBySide(model, replies) {
  const parts = model.outputs.map((output) => comparisonOf(output, replies)).filter(Boolean);
  return parts.length > 0 && card("What each model says", parts);
}
