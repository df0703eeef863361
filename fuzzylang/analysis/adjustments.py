"""An adjusted output against its start: step by step for one case, and over all rows for a pricing committee."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fuzzylang.analysis.calibration import Band, Series, band_of, bands, input_bands, rounded
from fuzzylang.arrays import Array, Values
from fuzzylang.blocks import Block, Heading, Paragraph, Table
from fuzzylang.comparison.changes import rule_changes, unit_of
from fuzzylang.comparison.number_format import percent, share_of_rows, with_interval
from fuzzylang.diagnostics import number
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import Response, interval
from fuzzylang.model.expressions import Expr
from fuzzylang.model.parts import FACTOR, Output, clauses

_EDGES = (-20, -10, -5, -0.5, 0.5, 5, 10, 20, 50)  # Of the bands of movement, in percent.
_LIFT_BANDS, _INPUT_BANDS, _MOST_INPUTS = 8, 5, 8
_CELLS = 5_000_000  # Draws times rows.


@dataclass(frozen=True)
class Step:
    """The start, or a rule's change to one case, with the value that it leaves. Figures are means over the draws."""

    rule: str  # "" for the start.
    unit: str
    size: float
    value: float
    interval: list[float]
    error: float = 0.0  # Of the value, from its draws.


def waterfall(made: Response, output: Output) -> list[Step]:
    """The steps from the start to the result, for a response of one row. Factors come before amounts."""
    evaluation, centre = made.steps, made.source.centre
    assert output.start is not None

    def of(*expressions: Expr) -> list[Array]:
        found = evaluation.of(map(evaluation.nodes.value, expressions))
        return [np.broadcast_to(each, (made.source.draws, 1))[:, 0] for each in found]

    (value,) = of(output.start)
    steps = [Step("", "", math.nan, float(centre(value)), interval(value).tolist(), float(made.source.error(value)))]
    concluded = [(rule, output.term(name)) for rule, name in made.model.rules_for(output)]
    for rule, term in sorted(concluded, key=lambda pair: pair[1].change != FACTOR):
        strength, (given,) = (
            np.broadcast_to(evaluation.strengths[rule.label], (len(value), 1))[:, 0],
            of(term.expression),
        )
        if strength.any():
            if term.change == FACTOR:
                scaled, size = value * given**strength, 100 * (given**strength - 1)
                value = scaled / (1 - value + scaled) if output.has_odds else scaled
            else:
                value = value + (size := np.where(strength > 0, strength * given, 0.0))
            figures = (
                float(centre(size)),
                float(centre(value)),
                interval(value).tolist(),
                float(made.source.error(value)),
            )
            steps.append(Step(rule.label, unit_of(output, term.change), *figures))
    return steps


def signed(size: float, unit: str) -> str:
    return ("+" if size >= 0 else "") + number(size, 3) + unit.replace("percent", "%").replace("amount", "")


def step_table(name: str, steps: Sequence[Step]) -> Block:
    rows = [
        [s.rule or "(start)", signed(s.size, s.unit) if s.rule else "", with_interval(s.value, *s.interval)]
        for s in steps
    ]
    return Table(["Step", "Change", f"{name} after it"], rows, "<>>")


@dataclass(frozen=True)
class Review:
    """An adjusted output on the fitted rows. Each pair of bands is expected by the start, and then by the rules."""

    output: str
    overall: tuple[Band, Band]
    by_input: dict[str, list[tuple[Band, Band]]]
    by_change: list[tuple[Band, Band]]  # The double lift: rows in bands of how far the rules move them.
    moves: list[tuple[str, int]]


def review(fit: Fit, output: Output) -> Review | None:
    """None for a censored outcome, whose actual values are not known."""
    law, bound = output.likelihood, fit.bound
    if not law or law.is_censored or not fit.has_posterior:
        return None
    bound = bound.subset(~np.isnan(bound.values(output)) & (bound.sizes(output) > 0))
    predictive, parts = fit.weighted(int(np.clip(_CELLS // bound.rows, 20, 400))), []
    for _, made in predictive.chunks(bound.observations):
        (start,) = made.steps.of([made.steps.nodes.value(output.start or 0.0)])
        own = made.distribution(output)
        unadjusted = replace(own, output=np.broadcast_to(start, np.shape(own.output)))
        parts.append([predictive.weights @ each.mean() for each in (unadjusted, own)])
    (before, after), sizes, weights = np.hstack(parts), bound.sizes(output), bound.weights(output)
    noise = (
        "share"
        if law.family.support.is_discrete and output.has_odds
        else "count"
        if law.support.is_discrete
        else "amount"
    )
    series = [
        Series("", noise, bound.values(output) * weights, mean * weights, sizes, mean) for mean in (before, after)
    ]
    with np.errstate(all="ignore"):
        change = np.nan_to_num(100 * (after - before) / np.abs(before), posinf=1e9, neginf=-1e9)

    def both(label: str, rows: Values) -> tuple[Band, Band]:
        return band_of(label, series[0], rows, rows), band_of(label, series[1], rows, rows)

    read = {clause.variable for rule in fit.model.rules for clause in clauses(rule.condition)}
    inputs = [variable for variable in fit.model.inputs if variable.name in read][:_MOST_INPUTS]
    return Review(
        output.name,
        both("all", np.arange(bound.rows)),
        {
            v.name: [both(*part) for part in input_bands(v, bound.observations.values[v.name], _INPUT_BANDS)]
            for v in inputs
        },
        [both(signed(float(np.median(change[rows])), "%"), rows) for _, rows in bands(rounded(change, 3), _LIFT_BANDS)],
        moves(change),
    )


def moves(changes: Array) -> list[tuple[str, int]]:
    """How many of these changes, in percent, fall in each band that has some."""
    ends = [signed(edge, "%") for edge in _EDGES]
    labels = [f"below {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"above {ends[-1]}"]
    counts = np.bincount(np.searchsorted(_EDGES, changes.round(9)), minlength=len(labels))
    return [(label, int(rows)) for label, rows in zip(labels, counts, strict=True) if rows]


def moves_table(found: Sequence[tuple[str, int]]) -> Block:
    total = sum(rows for _, rows in found)
    cells = [[label, f"{rows:,}", share_of_rows(rows / total).removesuffix(" of rows")] for label, rows in found]
    return Table(["Change", "Rows", "Share"], cells, "<>>")


def changes_table(fit: Fit, output: Output, worths: Mapping[str, float], texts: Mapping[str, str]) -> list[Block]:
    """Each rule's change, and its probability at even prior odds. `worths` are log Bayes factors for having it."""
    changes = [change for change in rule_changes(fit) if change.output == output.name]
    chances = {label: 1 / (1 + math.exp(min(-worth, 700))) for label, worth in worths.items()} | fit.inclusion
    rows = [[change.rule, change.text, percent(chances.get(change.rule, math.nan))] for change in changes]
    key = (
        "Each change is at the rule's full strength. Its chance of being real weighs the model against the same "
        "model without that rule, from even odds."
    )
    table = Table(["Rule", "Change", "Chance that it is real"], rows, "<<>", texts=[texts[c.rule] for c in changes])
    return [Heading(f"What each rule does to {output.name}"), table, Paragraph(key, "key")]


def ratios_table(found: Review) -> Block:
    def ratio(actual: float, expected: float) -> str:
        return f"{actual / expected:.2f}" if expected > 0 else "-"

    parts = [("", found.overall), *((f"{name} ", pair) for name, pairs in found.by_input.items() for pair in pairs)]
    rows = [
        [
            name + old.label,
            f"{old.rows:,}",
            ratio(old.actual, old.expected),
            ratio(new.actual, new.expected),
            f"{ratio(new.low, new.expected)} to {ratio(new.high, new.expected)}",
        ]
        for name, (old, new) in parts
    ]
    return Table(["Rows with", "Rows", "Actual ÷ start", "Actual ÷ adjusted", "90% interval"], rows, "<>>>>")
