// Compare: the button, its progress, and the ranking.

import { card, fill, html, meter, note, quiet, refill, table } from "./dom.js";
import { count, percent } from "./format.js";
import { ask } from "./server.js";
import { announce, state } from "./state.js";

export const follows = ["model", "comparison"];

const GRADES = ["positive", "strong", "very strong"]; // Of the evidence against a model.
const parts = { action: html("div", { class: "row" }), progress: html("div", { class: "stack" }), result: html("div", { class: "stack" }) };
let shown = null;

function odds(logFactor) {
  if (logFactor === null) return "";
  const tens = Math.abs(logFactor) / Math.LN10;
  const size = tens < 6 ? Number((10 ** tens).toPrecision(2)).toLocaleString("en") : `1e${Math.round(tens)}`;
  return size === "1" ? "1" : logFactor < 0 ? `1 : ${size}` : `${size} : 1`;
}

function row(fit, isBaseline) {
  const evidence = fit.log_evidence === null ? "no estimate" : `${fit.log_evidence.toFixed(2).replace("-", "−")} ± ${fit.log_evidence_error === null ? "?" : Math.max(fit.log_evidence_error, 0.01).toFixed(2)}`;
  const verdict = GRADES.includes(fit.verdict) ? `${fit.verdict} against` : fit.verdict;
  const hasChance = !isBaseline && fit.probability !== null;
  return html("tr", { class: isBaseline && "quiet" },
    html("th", { scope: "row" }, isBaseline ? `(${fit.name})` : fit.name),
    html("td", { class: "number" }, hasChance && percent(fit.probability)),
    html("td", { class: "wide optional" }, hasChance && meter(fit.probability)),
    html("td", {}, fit.status !== "ok" ? html("span", { class: "tag" }, fit.status) : isBaseline ? "baseline" : verdict),
    html("td", { class: "number optional" }, odds(fit.log_bayes_factor)),
    html("td", { class: "number optional" }, evidence));
}

const warning = (message) => html("pre", { class: "note" }, message);

function result({ ranking, is_stale: isStale }) {
  const tags = [ranking.is_rough && "Rough", isStale && "Out of date"].filter(Boolean).map((tag) => html("span", { class: "tag" }, tag));
  const headers = ["Model", "Probability", ["", "optional"], "Verdict", ["Odds", "optional"], ["Evidence, ln Z", "optional"]];
  return html("section", { class: isStale ? "card stale" : "card" },
    html("div", { class: "row" }, html("h2", {}, `The ranking on ${count(ranking.rows, "row")}`), tags),
    isStale && note("A file has changed since this was worked out. Compare again to bring it up to date."),
    html("p", {}, ranking.is_rough ? "This is a first look, and close models may yet change places." : ranking.conclusion),
    table(headers, [ranking.models.map((fit) => row(fit, false)), ranking.baselines.map((fit) => row(fit, true))]),
    ranking.baselines.length > 0 && quiet("A baseline is a constant or a straight line, for reference. Good rules should beat it."),
    ranking.warnings.map(warning),
    ranking.other_warnings.length > 0 && html("details", {},
      html("summary", { class: "quiet" }, "Warnings about models that are far behind"),
      html("div", { class: "stack" }, ranking.other_warnings.map(warning))));
}

function progress({ progress: now, seconds, ranking }) {
  const title = !now ? "Starting" : now.round === "rough" ? "A rough ranking first" : ranking ? "Sharpening the ranking" : "Fitting";
  const stages = Object.entries(now?.stages ?? {});
  return [
    html("progress", { max: now?.total, value: now?.done, "aria-label": title }),
    quiet(`${title}: `, now && `${now.done} of ${now.total} done, `, `${seconds} s. `, stages.map(([name, stage]) => `${name} is ${stage}`).join(", ")),
    stages.some(([, stage]) => stage === "compiling") && quiet("Compiling is slow only the first time."),
  ];
}

async function press(name) {
  await ask(name);
  announce("poll");
}

export async function draw(view) {
  const now = state.comparison;
  const isRunning = now?.status === "running";
  const lacking = state.models.filter((model) => !model.data).map((model) => model.name);
  const obstacle = state.errors.length ? "Mend the mistake above first."
    : lacking.length ? `There are no data for ${lacking.join(", ")}. Add a line such as DATA "file.csv", or start the viewer with data.` : null;
  if (!view.contains(parts.action)) {
    const about = quiet("Each model is fitted to the same rows, and ranked by how well it foresaw them. The other views then show the fitted models.");
    fill(view, card("Which model do the data believe?", about, parts.action, parts.progress), parts.result);
  }
  fill(parts.progress, isRunning && progress(now), now?.status === "cancelled" && quiet("The comparison was cancelled."));
  // The rest is redrawn only when it changes, so that the button stays under the pointer while progress is made.
  const gist = JSON.stringify([isRunning, obstacle, state.models.length, now?.ranking, now?.is_stale, now?.error]);
  if (gist === shown) return;
  shown = gist;
  const label = isRunning ? "Cancel" : now?.ranking ? "Compare again" : state.models.length > 1 ? `Compare ${state.models.length} models` : "Fit and compare with baselines";
  const attributes = { class: !isRunning && "primary", disabled: !isRunning && Boolean(obstacle), "data-key": "compare" };
  refill(parts.action, html("button", { ...attributes, onclick: () => press(isRunning ? "cancel" : "compare") }, label), obstacle && quiet(obstacle));
  fill(parts.result,
    now?.error && html("div", { class: "mistake" }, html("h2", {}, "The models could not be compared"), html("pre", { tabindex: 0 }, now.error)),
    now?.ranking && result(now));
}
