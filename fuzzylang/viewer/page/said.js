// The "What have I said?" view: terms, possible outcomes and parameters, before the data and after.

import { band, bottomAxis, chart, leftAxis, legend, line, scale, shortened, span, swatch, ticks, whisker } from "./charts.js";
import { card, fill, firstFew, html, note, quiet, table } from "./dom.js";
import { between, count, estimate, number, percent } from "./format.js";
import { ask } from "./server.js";
import { chosenModel } from "./state.js";

export const follows = ["model"];

const NAMES = { prior: "Before the data", posterior: "After the data", observed: "In the data" };

/** Each stage that is present, with its style. The latest is the solid one. */
const stagesOf = (entry) => (entry.posterior ? [["prior", "other"], ["posterior", "ours"]] : [["prior", "ours"]]);

function shape(variable, term) {
  const where = (curve) => number(curve.x[curve.degree.indexOf(Math.max(...curve.degree))]);
  return chart(118, `${variable.variable} is most ${term.term} at ${where(term.posterior ?? term.prior)}`, (width) => {
    const [x, y] = [scale([variable.low, variable.high], 18, width - 12), scale([0, 1], 94, 8)];
    const curves = stagesOf(term).map(([stage, kind]) => [term[stage], kind]);
    return [
      leftAxis(y, x, [[0, "0"], [1, "1"]]),
      bottomAxis(x, y(0), ticks(x, 52)),
      curves.map(([curve, kind]) => band(curve.x, curve.low, curve.high, x, y, kind)),
      curves.map(([curve, kind]) => line(curve.x, curve.degree, x, y, kind)),
    ];
  });
}

function plainValue(variable, term) {
  const stages = stagesOf(term);
  const ends = span([variable.low, variable.high, stages.map(([stage]) => term[stage].interval)]);
  const picture = chart(64, null, (width) => {
    const x = scale(ends, 18, width - 12);
    return [bottomAxis(x, 40, ticks(x, 52)), stages.map(([stage, kind], k) => whisker(x, 28 - 16 * (stages.length - 1 - k), term[stage], kind))];
  });
  return [picture, quiet(stages.map(([stage]) => `${NAMES[stage]}: ${between(term[stage].interval)}.`).join(" "))];
}

function words(variable) {
  const body = (term) => (!term.prior ? quiet(`Depends on the case: ${term.text}`) : term.prior.x ? shape(variable, term) : plainValue(variable, term));
  const tile = (term) => html("div", { title: term.text }, html("p", {}, html("span", { class: "quiet" }, `${variable.variable} is `), html("b", {}, term.term)), body(term));
  return firstFew(variable.terms, 12, `words of ${variable.variable}`, (terms) => html("div", { class: "tiles words" }, terms.map(tile)));
}

function histogram(found) {
  const { edges, words: labels } = found;
  const stages = [...(found.observed ? [["observed", "plain"]] : []), ...stagesOf(found)].filter(([stage]) => found[stage]);
  // Words stand apart as bars, and the bins of a number join up.
  const steps = labels.length ? labels.flatMap((_, k) => [k - 0.3, k - 0.3, k + 0.3, k + 0.3, k + 0.5]) : edges.flatMap((edge) => [edge, edge]);
  const levels = (stage) =>
    labels.length ? found[stage].shares.flatMap((share) => [0, share, share, 0, null]) : [0, ...found[stage].shares.flatMap((share) => [share, share]), 0];
  const picture = chart(200, `How often each value of ${found.output} comes up`, (width) => {
    const x = scale([edges[0], edges.at(-1)], 42, width - 14);
    const y = scale([0, 1.08 * span(stages.map(([stage]) => found[stage].shares))[1]], 176, 8);
    const isWhole = edges[1] - edges[0] === 1 && edges[0] % 1;
    const marks = labels.length ? labels.map((word, k) => [k, shortened(word, x(1) - x(0))]) : ticks(x).filter(([at]) => !isWhole || at % 1 === 0);
    return [
      leftAxis(y, x, ticks(y, 45, percent)),
      bottomAxis(x, y(0), marks),
      stages.map(([stage, kind]) => (kind === "plain" ? band(steps, steps.map(() => 0), levels(stage), x, y, kind) : line(steps, levels(stage), x, y, kind))),
    ];
  });
  function summary(stage) {
    const { interval, beyond, shares } = found[stage];
    if (labels.length) return labels.map((word, k) => `${percent(shares[k])} are ${word}`).join(", ");
    return `nine in ten are ${between(interval)}${beyond > 0.03 ? ` (${percent(beyond)} are off the chart)` : ""}`;
  }
  return html("div", { class: "stack" },
    html("h3", {}, found.output),
    !found.has_noise && note("These are averages with no noise, as the noise depends on data that are not here, or is too large to work out."),
    picture,
    legend(...stages.map(([stage, kind]) => [(kind === "plain" ? swatch.band : swatch.line)(kind), `${NAMES[stage]}: ${summary(stage)}`])));
}

function parameters(entries, isFitted) {
  function figure(found) {
    if (!found) return html("td", { class: "quiet" }, "needs data");
    if ("chance" in found) return html("td", { class: "number" }, `on ${percent(found.chance)} of the time`);
    return html("td", { class: "number" }, estimate(found), html("span", { class: "quiet" }, ` (${between(found.interval)})`));
  }
  const row = (entry) =>
    html("tr", {}, html("th", { scope: "row" }, entry.name), html("td", { class: "quiet optional" }, entry.text), figure(entry.prior), isFitted && figure(entry.posterior));
  return table(["Name", ["Its prior", "optional"], NAMES.prior, ...(isFitted ? [NAMES.posterior] : [])], entries.map(row));
}

export async function draw(view) {
  const model = chosenModel();
  const found = await ask("beliefs", { model: model.name });
  const key = stagesOf({ posterior: model.is_fitted }).map(([stage, kind]) => [[swatch.band(kind), swatch.line(kind)], NAMES[stage]]);
  const cases = model.data ? "for cases like those in the data" : "for cases spread evenly over the inputs";
  fill(
    view,
    model.warnings.length > 0 && html("details", { class: "note" },
      html("summary", {}, `${count(model.warnings.length, "warning")} about this model`),
      html("ul", { class: "stack" }, model.warnings.map((warning) => html("li", {}, warning)))),
    found.words.length > 0 && card("Your words",
      quiet("The line is how true a word typically is of each value. The shading holds 90% of what it could mean."),
      legend(...key),
      firstFew(found.words, 12, "variables", (variables) => variables.map(words))),
    found.outcomes.length > 0 && card("The outcomes that the model thinks possible",
      quiet(`Drawn from the model, ${cases}. If it expects what cannot happen, narrow its ranges or its priors.`),
      found.outcomes.map(histogram)),
    card(model.is_fitted ? "What was learned" : "What is left to learn",
      found.parameters.length
        ? [quiet("The middle value of each parameter, and its 90% interval."), firstFew(found.parameters, 20, "parameters", (some) => parameters(some, model.is_fitted))]
        : quiet("Nothing: every number in this model is fixed.")),
  );
}
