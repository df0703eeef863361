// The view for trying a case: one set of input values, and the models' answers for it.

import { ownAnswer, sideBySide } from "./answers.js";
import { combined } from "./combined.js";
import { card, fill, html, note, quiet, refill, table } from "./dom.js";
import { ruleList } from "./rules.js";
import { ask } from "./server.js";
import { chosenModel, currentCells, state, tryCase } from "./state.js";

export const follows = ["model", "case"];

let shown = {};

/** Each EXPECT with its chance. They take some seconds at first, so the rest of the view does not wait for them. */
async function showExpectations(model, element) {
  const title = html("h2", {}, "Expectations");
  fill(element, title, quiet("Looking for cases that break them…"));
  const { expectations } = await ask("expectations", { model: model.name }).catch(() => ({}));
  const button = (cells, k, all) =>
    [" ", html("button", { class: "link", onclick: () => tryCase(cells) }, k < all.length - 1 ? "Try the earlier case" : "Try that case")];
  const row = ({ text, verdict, breach, cases }) =>
    html("tr", {}, html("td", { class: "number" }, verdict), html("td", {}, text, breach && quiet(`At worst, ${breach}.`, cases.map(button))));
  fill(element, title, expectations ? table([model.is_fixed ? "" : "Chance", ""], expectations.map(row)) : quiet("Run fuzzylang check to test them."));
}

function layOut(view, model) {
  const [rules, showRules] = ruleList(model);
  const parts = { answer: card(), rules, combined: card(), others: html("div", { class: "stack" }), expected: card() };
  parts.answer.classList.add("pinned");
  parts.expected.hidden = !model.has_expectations;
  if (model.has_expectations) showExpectations(model, parts.expected);
  parts.answer.setAttribute("aria-live", "polite");
  const wasInside = view.contains(document.activeElement);
  fill(view, Object.values(parts));
  if (wasInside) document.getElementById("model").focus({ preventScroll: true });
  return { model, showRules, ...parts };
}

export async function draw(view) {
  const model = chosenModel();
  if (state.row && !state.row.found) return fill(view, card("No such row", quiet("Give the number of a row of the data, as in its file, or move a slider.")));
  const replies = await ask("case", { model: model.name, cells: currentCells() });
  const reply = replies[model.name];
  const isRefused = reply.refused.length > 0;
  // After a save, the reply may be that of a model which the page has yet to hear of.
  if (!isRefused && (reply.rules.length !== model.rules.length || reply.answers.length !== model.outputs.length)) return;
  const top = scrollY;
  if (shown.model !== model || !view.contains(shown.answer)) shown = layOut(view, model);
  shown.rules.hidden = isRefused || !model.rules.length;
  shown.combined.hidden = isRefused;
  refill(shown.others, sideBySide(model, replies));
  if (isRefused) return fill(shown.answer, html("h2", {}, `${model.name} has no answer for this case`), reply.refused.map((reason) => note(`${reason}.`)));
  const answers = model.outputs.map((output, k) => ownAnswer(output, reply.answers[k]));
  fill(shown.answer, [false, true].map((isDerived) => answers.filter((_, k) => model.outputs[k].is_derived === isDerived)));
  shown.showRules(reply.rules);
  fill(shown.combined, html("h2", {}, model.rules.length ? "The rules combined" : "The formula"), model.outputs.map((output, k) => combined(output, reply.combined[k], model.outputs.length > 1)));
  if (scrollY !== top) scrollTo(scrollX, top);
}
