"""Explaining a ranking: what each rule adds to the evidence, which rows decide it, and how rules fire on one case."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from fuzzylang import blocks
from fuzzylang.analysis.adjustments import Step, step_table, waterfall
from fuzzylang.analysis.validation import leave_one_out
from fuzzylang.arrays import Array
from fuzzylang.blocks import Block, Heading, Paragraph
from fuzzylang.comparison.changes import rule_text
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.fit_status import what_would_help
from fuzzylang.comparison.number_format import NO_ESTIMATE, percent, with_interval
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.data.observations import Observations, dropped_notes
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, count, digits_for, error, listing, number
from fuzzylang.fitting.binding import BoundModel, aligned
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.new_rows import in_new_group, select_inputs, uncensored
from fuzzylang.fitting.predictive import interval, row_chunks
from fuzzylang.graph.evaluation import censoring, known_values
from fuzzylang.graph.fuzzy_sets import strengths
from fuzzylang.model.parts import Rule, Variable
from fuzzylang.model.usage import prune_unused

_DRAWS = 200
_ROWS_SHOWN = 5


@dataclass(frozen=True)
class RuleWorth:
    model: str
    rule: str
    text: str
    worth: float  # ln Z with the rule, less ln Z without it.
    worth_error: float
    status: str
    fires: float  # The share of rows, averaged over the posterior.
    mean_strength: float


@dataclass(frozen=True)
class DecidingRow:
    row: int
    log_ratio: float  # Of the leader's density for this row to the runner-up's, each fitted without it.
    observed: float
    predictions: dict[str, float]  # Means. For a grade or a category, the chances of the one observed.
    word: str | None = None  # That grade or category.
    censored: int = 0  # 1 if the true value lies above the observed one, and -1 if at or below.

    def cells(self, digits: int) -> list[str]:
        observed = {1: "> ", 0: "", -1: "<= "}[self.censored] + (self.word or number(self.observed, digits))
        predicted = [
            "-" if math.isnan(value) else percent(value) if self.word else number(value, digits)
            for value in self.predictions.values()
        ]
        return [str(self.row), "empty" if math.isnan(self.observed) else observed, *predicted, f"{self.log_ratio:+.2f}"]


@dataclass(frozen=True)
class DecidingRows:
    leader: str
    runner_up: str
    log_bayes_factor: float
    rows: list[DecidingRow]  # All of them, the most influential first.
    unsure: int
    swayed: int  # Predictions that a few extreme draws decide.

    @property
    def most_influential(self) -> list[DecidingRow]:
        return self.rows[:_ROWS_SHOWN]

    def blocks(self) -> list[Block]:
        names, shown = [self.leader, self.runner_up], self.most_influential
        digits = digits_for((row.observed for row in shown), 4)
        rows = [row.cells(digits) for row in shown if not math.isnan(row.log_ratio)]
        key = (
            f"{self.leader} leads by {self.log_bayes_factor:.2f} in ln Z, and Lead is what it would lose of "
            "that without the row. Each prediction is made without its row."
        )
        if any(row.word for row in shown):
            key += " It is the chance that the model gave to what was observed."
        if self.unsure:
            key += f" The figures of {count(self.unsure, 'row')} could not be confirmed."
        if self.swayed:
            key += " A few extreme draws decide some of the predictions, so do not rely on those."
        table = blocks.Table(["Row", "Observed", *(name[-22:] for name in names), "Lead"], rows, ">>>>>")
        return [Heading(f"The rows that decide between {listing(names, 'and')}"), table, Paragraph(key, "key")]


@dataclass(frozen=True)
class Explanation:
    rules: list[RuleWorth]
    contest: DecidingRows | None

    def blocks(self) -> list[Block]:
        found: list[Block] = []
        for model, worths in groupby(self.rules, lambda worth: worth.model):
            found += [Heading(f"The rules of {model}"), worth_table(list(worths))]
        found.append(worth_key(self.rules) if self.rules else Paragraph("These models have no rules."))
        return found + (self.contest.blocks() if self.contest else [])

    def json(self) -> dict[str, Any]:
        return asdict(self)


def worth_table(worths: Sequence[RuleWorth]) -> Block:
    rows = []
    for each in worths:
        worth = NO_ESTIMATE if math.isnan(each.worth) else f"{each.worth:+.1f}{'' if each.status == 'ok' else '?'}"
        rows.append([each.rule, worth, f"{each.fires:.0%}", f"{each.mean_strength:.2f}"])
    return blocks.Table(["Rule", "Worth", "Fires", "Strength"], rows, texts=[each.text for each in worths])


def worth_key(worths: Sequence[RuleWorth]) -> Block:
    key = (
        "Worth is the ln Z lost without the rule, so one below 0 does harm. "
        "Fires is the share of rows, and Strength the mean over all rows."
    )
    doubt = " A ? marks an evidence that is not to be trusted." if any(w.status != "ok" for w in worths) else ""
    if any(math.isnan(w.worth) and w.status != "ok" for w in worths):
        doubt += f" Where the fit without a rule gave no estimate, {what_would_help()}."
    return Paragraph(key + doubt, "key")


@dataclass(frozen=True)
class CaseExplanation:
    model: str
    inputs: dict[str, float]
    predictions: dict[str, float | str]  # The mean, or the likeliest grade or category.
    strengths: dict[str, float]  # By rule, averaged over the posterior.
    texts: dict[str, str]
    swayed: bool  # Whether a few extreme draws decide a prediction.
    words: dict[str, str]  # Of the inputs that have them.
    chances: dict[str, dict[str, float]]  # Of each grade or category, by output.
    group: str | None  # "known" or "new", if the model has groups.
    derived: dict[str, dict[str, Any]]  # Each value and its 90% interval.
    steps: dict[str, list[Step]]  # From the start to the result, for each adjusted output.

    def blocks(self) -> list[Block]:
        inputs = listing(
            f"{name} = {'missing' if math.isnan(value) else self.words.get(name) or number(value)}"
            for name, value in self.inputs.items()
        )
        outputs = listing(
            f"{name} = {y if isinstance(y, str) else number(y, digits_for([y], 4))}"
            for name, y in self.predictions.items()
        )
        group = {None: "", "known": ", with the offset of its group", "new": ", in a new group"}[self.group]
        sentences = [f"Given {inputs or 'no inputs'}, {self.model} expects {outputs}{group}."]
        for name, chances in self.chances.items():
            listed = listing((f"{word} {percent(chance)}" for word, chance in chances.items()), "and")
            sentences.append(f"The chances of {name} are {listed}.")
        for name, each in self.derived.items():
            sentences.append(f"{name} is {with_interval(each['value'], *each['interval'])}.")
        if self.swayed:
            sentences.append("A few extreme draws decide that mean, so do not rely on it: predict gives intervals.")
        found: list[Block] = [Paragraph(sentence, follows=k > 0) for k, sentence in enumerate(sentences)]
        if order := sorted(self.strengths, key=lambda label: -self.strengths[label]):
            rows = [[label, f"{self.strengths[label]:.2f}"] for label in order]
            found.append(blocks.Table(["Rule", "Strength"], rows, texts=[self.texts[label] for label in order]))
        return found + [step_table(name, steps) for name, steps in self.steps.items()]


def _firing(fit: Fit, seen: Observations) -> dict[str, Array]:
    """For each rule, the posterior means of whether it fires and of its strength, over all rows."""
    predictive = fit.weighted(_DRAWS)
    model, theta, weights = predictive.model, predictive.columns, predictive.weights
    totals = {rule.label: np.zeros(2) for rule in model.rules}
    for chunk in row_chunks(len(seen.rows), _DRAWS * (1 + len(model.rules))):
        part = seen.subset(chunk)
        for label, strength in strengths(model, known_values(model, theta, part.values)).items():
            table = np.broadcast_to(strength, (len(weights), len(part.rows)))
            totals[label] += [(weights @ (table > 0)).sum(), (weights @ table).sum()]
    return {label: total / len(seen.rows) for label, total in totals.items()}


def _without(bound: BoundModel, rule: Rule) -> BoundModel:
    others = tuple(other for other in bound.model.rules if other is not rule)
    still_explained = {consequent.variable for other in others for consequent in other.consequents}
    # An output's last rule is silenced instead of removed, which leaves the output at its default.
    silenced = (
        [] if still_explained.issuperset(c.variable for c in rule.consequents) else [replace(rule, factors=(0.0,))]
    )
    model = replace(bound.model, name=f"{bound.model.name} without {rule.label}", rules=(*others, *silenced))
    return BoundModel(prune_unused(model), bound.observations)


def rule_worths(fits: Sequence[Fit], settings: Settings) -> list[RuleWorth]:
    pairs = [(fit, rule) for fit in fits for rule in fit.model.rules]
    reduced = settings.roughly(0.1).fits([_without(fit.bound, rule) for fit, rule in pairs])
    firing = {fit: _firing(fit, fit.bound.observations) for fit in fits}
    return [
        RuleWorth(
            fit.name,
            rule.label,
            rule_text(rule),
            fit.log_evidence - without.as_reported().log_evidence,
            math.hypot(fit.log_evidence_error, without.as_reported().log_evidence_error),
            without.status if fit.status == "ok" else fit.status,
            *firing[fit][rule.label].tolist(),
        )
        for (fit, rule), without in zip(pairs, reduced, strict=True)
    ]


def deciding_rows(ranking: Ranking, settings: Settings | None) -> DecidingRows | None:
    """The rows by influence on the top two's log Bayes factor. Omitting one lowers it by exactly its `log_ratio`."""
    if len(ranking.models) < 2 or not all(model.has_posterior for model in ranking.models[:2]):
        return None
    first, second = ranking.models[:2]
    ours, theirs = leave_one_out([first, second], settings)
    ratios = ours.log_densities - theirs.log_densities
    (output, law), *others = first.model.scored
    shown = np.array([ours.means[0], aligned(first.bound, second.bound, theirs.means)[0]])
    if law.family.has_classes:
        shown = np.exp([ours.log_densities, theirs.log_densities]) * (np.nan if others else 1.0)
    sides = np.broadcast_to(censoring(first.model, law, first.bound.observations.values), first.rows)
    numbers, observed = first.bound.observations.rows.tolist(), first.bound.observed[0]
    rows = [
        DecidingRow(
            numbers[i],
            float(ratios[i]),
            float(observed[i]),
            {first.name: float(shown[0, i]), second.name: float(shown[1, i])},
            _word(output, observed[i]) if law.family.has_classes else None,
            int(sides[i]),
        )
        for i in np.argsort(-np.abs(ratios), kind="stable")
    ]
    unsure, swayed = ours.unsure + theirs.unsure, ours.swayed + theirs.swayed
    return DecidingRows(first.name, second.name, -second.log_bayes_factor, rows, unsure, swayed)


def _word(variable: Variable, value: float) -> str | None:
    return variable.levels[int(value)] if value in range(len(variable.levels)) else None


def explain_case(fit: Fit, row: int | None, given: Table | None) -> CaseExplanation:
    """The predictions and firing strengths for one case: a row of the fitted data, or the one row of `given`."""
    model, seen = fit.model, fit.bound.observations
    if given:
        selection = select_inputs([model], given)
        dropped_notes(selection, given.name, "")  # Refuses a case that lacks a value that the model needs.
        seen = selection.observations[0]
    elif row in seen.rows:
        seen = seen.subset(seen.rows == row)
    else:
        remedy = f"the rows in use are numbered from {seen.rows[0]} to {seen.rows[-1]}, as in the file"
        raise FuzzylangError(error(f"row {row} of {seen.source} is not among those fitted", None, remedy))
    firing, (means, swayed) = _firing(fit, seen), fit.weighted(2000).means(seen)
    inputs = {v: float(seen.values[v.name][0]) for v in uncensored(model).inputs if not v.is_grouping}
    predictions, chances = dict(zip((output.name for output, _ in model.scored), means[:, 0].tolist(), strict=True)), {}
    for k, (output, law) in enumerate(model.scored):
        if law.family.has_classes:
            each = fit.weighted(2000).chances(seen, k)[0]
            chances[output.name] = dict(zip(output.levels, each.tolist(), strict=True))
            predictions[output.name] = output.levels[each.argmax()]
    made = fit.predictive(2000).on_rows(seen, typical_group=True)
    derived = {o.name: made.values[o.name][:, 0] for o in model.derived}
    group = "new" if in_new_group(fit.bound, seen)[0] else "known"
    return CaseExplanation(
        fit.name,
        {variable.name: value for variable, value in inputs.items()},
        predictions,
        {rule.label: float(firing[rule.label][1]) for rule in model.rules},
        {rule.label: rule_text(rule) for rule in model.rules},
        bool(swayed[0]),
        {variable.name: word for variable, value in inputs.items() if (word := _word(variable, value))},
        chances,
        group if model.is_grouped else None,
        {name: {"value": float(draws.mean()), "interval": interval(draws).tolist()} for name, draws in derived.items()},
        {output.name: waterfall(made, output) for output in model.outputs if output.is_adjusted},
    )
