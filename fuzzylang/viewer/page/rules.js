// The rules in their own words, with how strongly each fires.

import { card, fill, html, meter, quiet } from "./dom.js";
import { count, degree } from "./format.js";

const ALL_IN_ORDER = 12; // With more rules than this, the strongest come first.
const MOST = 20;
const KEYWORD = /((?<=^|\s)(?:IF|THEN|IS|AND|OR|WITH|MAYBE|OTHERWISE)(?=\s))/;

let showsAll = false;

function item(rule) {
  const words = rule.text.split(KEYWORD).map((part, k) => (k % 2 ? html("span", { class: "keyword" }, part) : part));
  const degrees = rule.clauses.map(() => html("b", { class: "number" }));
  const strength = html("div", { class: "strength number" });
  const element = html(
    "li",
    { class: "rule" },
    html("p", {}, html("span", { class: "label quiet" }, rule.label), " ", words),
    html("ul", { class: "clauses" }, rule.clauses.map((clause, k) => html("li", {}, clause, " ", degrees[k]))),
    strength,
  );
  return (firing) => {
    degrees.forEach((each, k) => fill(each, degree(firing.degrees[k])));
    element.classList.toggle("silent", !firing.strength);
    fill(strength, firing.strength ? degree(firing.strength) : "silent", meter(firing.strength));
    return element;
  };
}

/** The card, and the function that shows a case in it. */
export function ruleList(model) {
  const items = [];
  const list = html("ul");
  const summary = quiet();
  const isLong = model.rules.length > ALL_IN_ORDER;
  let firings = [];

  function show(latest = firings) {
    firings = latest;
    let places = firings.map((_, k) => k);
    const firing = places.filter((k) => firings[k].strength > 0);
    if (isLong && !showsAll) places = firing.sort((a, b) => firings[b].strength - firings[a].strength).slice(0, MOST);
    fill(list, places.map((k) => (items[k] ??= item(model.rules[k]))(firings[k])));
    fill(
      summary,
      `${firing.length} of ${count(firings.length, "rule")} ${firing.length === 1 ? "fires" : "fire"}. `,
      isLong && !showsAll && firing.length > 1 && `The ${firing.length > MOST ? `${MOST} strongest are shown` : "strongest come first"}. `,
      "Each figure runs from 0, not true at all, to 1, wholly true",
      model.is_fixed ? "." : ", and is an average over what the words could mean.",
    );
  }

  function onchange(event) {
    showsAll = event.target.checked;
    show();
  }

  const toggle = html("label", { class: "choice" }, html("input", { type: "checkbox", checked: showsAll, onchange }), "Show every rule, in order");
  return [card(null, html("div", { class: "row apart" }, html("h2", {}, "The rules"), isLong && toggle), summary, list), show];
}
