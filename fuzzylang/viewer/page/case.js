// The view for trying a case: one set of input values, and the models' answers for it.

import { ownAnswer, sideBySide } from "./answers.js";
import { combined } from "./combined.js";
import { card, fill, html, note, refill } from "./dom.js";
import { ruleList } from "./rules.js";
import { ask } from "./server.js";
import { chosenModel, currentCells } from "./state.js";

export const follows = ["model", "case"];

let shown = {};

function layOut(view, model) {
  const [rules, showRules] = ruleList(model);
  const parts = { answer: card(), rules, combined: card(), others: html("div", { class: "stack" }) };
  parts.answer.setAttribute("aria-live", "polite");
  const wasInside = view.contains(document.activeElement);
  fill(view, Object.values(parts));
  if (wasInside) document.getElementById("model").focus();
  return { model, showRules, ...parts };
}

export async function draw(view) {
  const model = chosenModel();
  const replies = await ask("case", { model: model.name, cells: currentCells() });
  const reply = replies[model.name];
  const isRefused = reply.refused.length > 0;
  // After a save, the reply may be that of a model which the page has yet to hear of.
  if (!isRefused && (reply.rules.length !== model.rules.length || reply.answers.length !== model.outputs.length)) return;
  if (shown.model !== model || !view.contains(shown.answer)) shown = layOut(view, model);
  shown.rules.hidden = isRefused || !model.rules.length;
  shown.combined.hidden = isRefused;
  refill(shown.others, sideBySide(model, replies));
  if (isRefused) return fill(shown.answer, html("h2", {}, `${model.name} has no answer for this case`), reply.refused.map((reason) => note(`${reason}.`)));
  fill(shown.answer, model.outputs.map((output, k) => ownAnswer(output, reply.answers[k])));
  shown.showRules(reply.rules);
  fill(shown.combined, html("h2", {}, model.rules.length ? "The rules combined" : "The formula"), model.outputs.map((output, k) => combined(output, reply.combined[k], model.outputs.length > 1)));
}
