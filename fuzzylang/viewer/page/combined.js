// How the rules' conclusions add up to one value.

import { band, bottomAxis, chart, dot, leftAxis, line, rule, scale, shortened, span, text } from "./charts.js";
import { html, meter, quiet, table } from "./dom.js";
import { between, degree, estimate, number } from "./format.js";

const HEIGHT = 170;

function frame(output, found, ends, top, shapes) {
  return chart(HEIGHT, `The combined conclusions for ${output.name}, which come to ${estimate(found)}`, (width) => {
    const [x, y] = [scale(ends, 34, width - 14), scale([0, top], HEIGHT - 24, 36)];
    const at = x(found.value ?? ends[0]);
    return [
      leftAxis(y, x, [0, top / 2, top].map((value) => [value, number(value, 2)])),
      bottomAxis(x, y(0)),
      found.value !== null && [rule(at, 16, at, y(0), "line plain"), text(at, 11, estimate(found), "middle", "strong")],
      shapes(x, y),
    ];
  });
}

function fuzzySet(output, found) {
  const { x: xs, height } = found.set;
  const shapes = (x, y) => [band(xs, height.map(() => 0), height, x, y, "ours"), line(xs, height, x, y, "ours")];
  return [
    quiet("Each rule adds its conclusion's shape, as far as it fires. The upright line is the value taken from them."),
    frame(output, found, span([xs, found.value]), Math.ceil(Math.max(1, ...height) - 1e-6), shapes),
  ];
}

function weightedValues(output, found) {
  const terms = found.conclusions.filter((term) => term.value !== null).sort((a, b) => b.strength - a.strength);
  function shapes(x, y) {
    const named = []; // The strongest are named, where there is room.
    return terms.map((term) => {
      const [across, up] = [x(term.value), y(term.strength)];
      const hasRoom = named.length < 6 && named.every(([a, b]) => Math.abs(a - across) > 70 || Math.abs(b - up) > 16);
      if (hasRoom) named.push([across, up]);
      const anchor = across > x.to - 40 ? "end" : across < x.from + 40 ? "start" : "middle";
      const name = hasRoom && text(across, up - 9, shortened(term.term, 110), anchor, "haloed");
      return [rule(across, y(0), across, up, "line ours"), dot(across, up, "ours"), name];
    });
  }
  const ends = span([output.range ?? [], found.value, terms.map((term) => term.value)]);
  return [
    quiet("Each conclusion is a value, and counts by the strength of its rules. The upright line is the result."),
    frame(output, found, ends, Math.ceil(Math.max(1, terms[0]?.strength ?? 1) - 1e-6), shapes),
  ];
}

/** From the start, through each rule that fires, to the result. */
function waterfall(output, { steps, ...result }) {
  const ends = span(steps.map((step) => step.value));
  const bar = (from, to) => chart(16, null, (width) => {
    const x = scale(ends, 6, width - 6);
    return from === to ? dot(x(to), 8, "plain", 4) : rule(x(from), 8, x(to), 8, `line thick ${to > from ? "other" : "ours"}`);
  });
  const change = ({ size, unit }) => `${size > 0 ? "+" : ""}${number(size, 2 + (Math.abs(size) >= 100))}${unit.replace("percent", "%").replace("amount", "")}`;
  const row = (name, step, figure, from) => html("tr", {},
    html("th", { scope: "row" }, name), html("td", { class: "number" }, step.rule && change(step)), html("td", { class: "number" }, figure),
    html("td", { class: "number quiet optional" }, step.interval?.[0] !== step.interval?.[1] && between(step.interval)), html("td", { class: "wide" }, bar(from, step.value)));
  const rows = steps.map((step, k) => row(step.rule || "The start", step, estimate(step), steps[Math.max(k - 1, 0)].value));
  const last = steps.at(-1).value;
  return table(["Step", "Change", output.name, ["90% interval", "optional"], ""], [rows, row("The result", { value: last }, estimate(result), last)]);
}

function classes(found) {
  const row = ({ term, strength }) =>
    html("tr", {}, html("th", { scope: "row" }, term), html("td", { class: "number" }, degree(strength)), html("td", { class: "wide" }, meter(strength)));
  return found.conclusions.length ? table(["Category", "Strength of its rules", ""], found.conclusions.map(row)) : quiet("No rule fires.");
}

export function combined(output, found, isNamed) {
  const formula = () => html("p", {}, `${output.name} = ${output.formula}, which comes to `, html("b", {}, estimate(found)), ".");
  const body = output.formula !== null ? formula() : found.steps ? waterfall(output, found) : found.set ? fuzzySet(output, found) : "value" in found ? weightedValues(output, found) : classes(found);
  const link = output.link !== "identity" && quiet(`This is on the ${output.link} scale. The answer is in the units of the data.`);
  const isMean = output.measure === "mean" || output.is_chance;
  const per = output.per ? ` for each unit of ${output.per}` : "";
  const measure = (!isMean || per) && quiet(`This is the ${output.measure}${per}, from which the expected ${output.name} follows.`);
  return html("div", { class: "stack" }, isNamed && html("h3", {}, output.name), body, link, measure);
}
