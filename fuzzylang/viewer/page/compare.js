// Compare: the button, its progress, and the ranking.

import { card, fill, html, note, quiet, refill, table } from "./dom.js";
import { ask } from "./server.js";
import { announce, state } from "./state.js";

export const follows = ["model", "comparison"];

const parts = { action: html("div", { class: "row" }), progress: html("div", { class: "stack" }), result: html("div", { class: "stack" }) };
let shown = null;

/** A table, a list or a paragraph, worded by the library just as the terminal has it. */
function block({ kind, text, role, headers, rows, align, minor, title, items }) {
  if (kind === "heading") return html("h3", {}, text);
  if (kind === "items") return html("div", {}, quiet(title), items.map(([figure, words]) => html("p", {}, figure && html("b", {}, `${figure} `), words)));
  if (kind !== "table") return html("p", { class: role === "key" && "quiet" }, text);
  const style = (k) => [align[k] === ">" && "number", minor.includes(k) && "optional"].filter(Boolean).join(" ");
  const cell = (value, k) => html(k ? "td" : "th", { scope: !k && "row", class: style(k) }, value);
  return table(headers.map((header, k) => [header, style(k)]), rows.map((row) => html("tr", {}, row.map(cell))));
}

const warning = (message) => html("pre", { class: "note" }, message);

function result({ ranking, is_stale: isStale }) {
  const tags = [ranking.is_rough && "Rough", isStale && "Out of date"].filter(Boolean).map((tag) => html("span", { class: "tag" }, tag));
  const [title, ...blocks] = ranking.blocks;
  const conclusion = blocks.find((each) => each.role === "conclusion");
  return html("section", { class: isStale ? "card stale" : "card" },
    html("div", { class: "row" }, html("h2", {}, title.text), tags),
    isStale && note("A file has changed since this was worked out. Compare again to bring it up to date."),
    html("p", {}, ranking.is_rough ? "This is a first look, and close models may yet change places." : conclusion.text),
    blocks.filter((each) => each !== conclusion).map(block),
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
  const label = now?.ranking ? "Compare again" : state.models.length > 1 ? `Compare ${state.models.length} models` : "Fit and compare with baselines";
  // Cancel has a button of its own, so that a double click cannot land on it.
  refill(parts.action,
    html("button", { class: "primary", disabled: Boolean(obstacle), "aria-disabled": String(isRunning && !now.is_stale), "data-key": "compare", onclick: () => press("compare") }, label),
    isRunning && html("button", { "data-key": "cancel", onclick: () => press("cancel") }, "Cancel"),
    obstacle && quiet(obstacle));
  fill(parts.result,
    now?.error && html("div", { class: "mistake" }, html("h2", {}, "The models could not be compared"), html("pre", { tabindex: 0 }, now.error)),
    now?.ranking && result(now));
}
