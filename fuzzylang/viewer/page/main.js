// The frame of the page: its tabs, its errors, and following the files.

import * as tryACase from "./case.js";
import * as compare from "./compare.js";
import "./controls.js";
import { card, fill, html, note, quiet } from "./dom.js";
import { count } from "./format.js";
import * as map from "./map.js";
import * as said from "./said.js";
import { Refusal, ask, oneAtATime } from "./server.js";
import { announce, chooseModel, chosenModel, go, on, setModels, start, state } from "./state.js";

const VIEWS = { case: tryACase, said, map, compare };
const POLL_MS = 200;
const MOST_ERRORS = 10;

const byId = (id) => document.getElementById(id);
const tabs = [...byId("tabs").children];
let current, version, trouble;

// Each view draws in a panel of its own, so a late reply cannot land in another view.
const panels = Object.fromEntries(Object.entries(VIEWS).map(([name, view]) => {
  const element = html("div", { class: "stack" });
  const empty = () => fill(element, card("Nothing to show yet", quiet("Mend the mistake above and save. The page will follow.")));
  const draw = oneAtATime(
    async () => (chosenModel() ? view.draw(element) : empty()),
    (problem) => (problem instanceof Refusal ? fill(element, note(`This cannot be shown: ${problem.message}`)) : reportError(problem)),
  );
  for (const kind of view.follows) on(kind, () => name === current && draw());
  return [name, { element, draw }];
}));

function open() {
  const hadFocus = byId("view").contains(document.activeElement) || byId("tabs").contains(document.activeElement);
  current = Object.hasOwn(VIEWS, state.view) ? state.view : "case";
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab.dataset.view === current);
    tab.tabIndex = tab.dataset.view === current ? 0 : -1;
  }
  fill(byId("view"), panels[current].element).setAttribute("aria-labelledby", `tab-${current}`);
  showFrame();
  if (hadFocus) byId(`tab-${current}`).focus({ preventScroll: true });
  if (version !== undefined) panels[current].draw();
}

function basis(model) {
  const rows = model.data && `${count(model.data.rows, "row")} of ${model.data.source.split(/[\\/]/).at(-1)}`;
  if (model.is_fitted) return `Fitted to ${rows}`;
  return rows ? `Your opinion alone: not yet fitted to the ${rows}` : "Your opinion alone: there are no data";
}

function showFrame() {
  const model = chosenModel();
  byId("controls").hidden = !model || !VIEWS[current].follows.includes("case");
  const isRough = model?.is_fitted && state.comparison?.ranking?.is_rough;
  const tags = [model?.is_old && "last good version", model?.status !== "ok" && model?.status, isRough && "rough"].filter(Boolean);
  fill(byId("basis"), model && basis(model), tags.map((tag) => [" ", html("span", { class: "tag" }, tag)]));
  const isStale = state.comparison?.ranking && state.comparison.is_stale;
  byId("tab-compare").textContent = state.comparison?.status === "running" ? "Comparing…" : "Compare";
  if (isStale) byId("tab-compare").append(html("span", { class: "optional quiet" }, " (out of date)"));
}

function showTrouble(title, ...details) {
  if (trouble === (trouble = JSON.stringify([title, details]))) return;
  fill(byId("trouble"), title && html("div", { class: "mistake" }, html("h2", {}, title), details.map((text) => html("pre", { tabindex: 0 }, text))));
}

const poll = oneAtATime(
  async () => {
    const now = await ask("state", { version });
    const hasMoved = JSON.stringify(now.comparison) !== JSON.stringify(state.comparison);
    Object.assign(state, { comparison: now.comparison, errors: now.errors });
    version = now.version;
    if (now.models) await setModels(now.models);
    fill(byId("passed-over"), now.passed_over.map((sentence) => note(sentence)));
    if (hasMoved) announce("comparison");
    const kept = state.models.some((model) => model.is_old) ? " The last good version is shown below." : "";
    const title = now.errors.length ? `${count(now.errors.length, "mistake")} to mend.${kept}` : null;
    showTrouble(title, ...now.errors.slice(0, MOST_ERRORS).map((error) => error.text));
  },
  () => showTrouble("The viewer does not answer. Start fuzzylang view again, and open the new address."),
);

on("model", () => {
  document.title = state.name ? `${state.name} · fuzzylang` : "fuzzylang";
  fill(byId("model"), state.models.map(({ name }) => html("option", { value: name, selected: name === state.name }, name)));
  showFrame();
});
on("comparison", showFrame);
on("poll", poll);
on("view", open);
byId("model").addEventListener("change", (event) => chooseModel(event.target.value));
tabs.forEach((tab, k) => {
  tab.addEventListener("click", () => go({ view: tab.dataset.view }));
  tab.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: k - 1, ArrowRight: k + 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    go({ view: tabs.at(next % tabs.length).dataset.view });
  });
});

start().then(poll);
setInterval(poll, POLL_MS);
