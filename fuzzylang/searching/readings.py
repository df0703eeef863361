"""Rules in the data's own units: where each holds, how many of the rows it covers, and how those rows came out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import listing, number
from fuzzylang.diagnostics.wording import digits_for
from fuzzylang.graph.evaluation import degree_of, known_values, strengths
from fuzzylang.model.parts import Condition, Hedge, Join, Model, Otherwise, Rule, Variable, clauses

_POINTS = 2001


@dataclass(frozen=True)
class RuleReading:
    where: str
    share: float  # Of the rows, each counted by the degree of the rule's condition there.
    outcome: str

    def __str__(self) -> str:
        return f"{self.where}: {_percent(self.share)} of the rows{f', where {self.outcome}' if self.outcome else ''}"


@dataclass(frozen=True)
class _Edge:
    text: str
    is_included: bool


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def readings(model: Model, theta: Mapping[str, float], seen: Observations) -> list[RuleReading]:
    """One for each rule of an essential model with one output."""
    unweighted = replace(model, rules=tuple(replace(rule, factors=()) for rule in model.rules))
    fired, result = strengths(unweighted, known_values(model, theta, seen.values)), []
    for rule in model.rules:
        strength = np.broadcast_to(fired[rule.label], len(seen.rows))
        if isinstance(rule.condition, Otherwise):
            where = "elsewhere" if model.rules[1:] else "everywhere"
        else:
            where = _where(model, rule.condition, theta, seen)
        result.append(RuleReading(where, float(strength.mean()), _outcome(model, rule, strength, seen)))
    return result


def _outcome(model: Model, rule: Rule, strength: Array, seen: Observations) -> str:
    ((output, law),) = model.scored
    y = seen.values[output.name]
    if not strength.any():
        return ""
    if output.levels and (law.classes or law.family.is_binary):
        shares = np.bincount(y.astype(int), strength, len(output.levels)) / strength.sum()
        concluded = rule.consequents[0].term
        usual = int(shares.argmax()) if law.classes else 1
        shown = output.levels.index(concluded) if concluded in output.levels else usual
        return f"{_percent(shares[shown])} are {output.levels[shown]}"
    mean = float(strength @ y / strength.sum())
    recorded = "the recorded " if law.conditions else ""
    return f"{recorded}{output.name} averages {number(mean, digits_for([mean], 3, float(y.std())))}"


def _where(model: Model, condition: Condition, theta: Mapping[str, float], seen: Observations) -> str:
    variables = {variable.name: variable for variable in model.inputs}
    read = {clause.variable for clause in clauses(condition)}
    if not read <= variables.keys():
        return "as the other rules fire"
    if len(read) == 1:
        return _stretches(model, condition, variables[read.pop()], theta, seen)
    if isinstance(condition, Hedge):
        inner = _where(model, condition.operand, theta, seen)
        return f"not ({inner})" if condition.kind == "not" else inner
    assert isinstance(condition, Join)
    groups: dict[frozenset[str], list[Condition]] = {}
    for operand in condition.operands:
        groups.setdefault(frozenset(clause.variable for clause in clauses(operand)), []).append(operand)
    parts = [
        _where(model, part, theta, seen)
        for names, same in groups.items()
        for part in ([Join(condition.connective, condition.norm, tuple(same))] if len(names) == 1 else same)
    ]
    other = " or " if condition.connective == "and" else " and "
    return f" {condition.connective} ".join(f"({part})" if other in part else part for part in parts)


def _stretches(
    model: Model, condition: Condition, variable: Variable, theta: Mapping[str, float], seen: Observations
) -> str:
    """The values of one input at which the condition holds at least half as well as it ever does."""

    def degrees(x: Array) -> Values:
        return degree_of(model, condition, {**theta, variable.name: x})

    known = np.unique(seen.known(variable.name))
    if variable.levels or len(known) <= 2:
        x = np.arange(float(len(variable.levels))) if variable.levels else known
        names = variable.levels or [number(value) for value in x]
        held = [
            name
            for name, degree in zip(names, degrees(x), strict=True)
            if degree > 0 and 2 * degree >= degrees(x).max()
        ]
        return f"{variable.name} is {listing(held, 'or') or 'missing'}"
    x = np.union1d(np.linspace(known[0], known[-1], _POINTS), known)
    mu = degrees(x)
    if not mu.any():
        return f"{variable.name} is {'missing' if variable.optional else 'beyond the data'}"
    inside, is_crisp = mu >= mu.max() / 2, bool(np.isin(mu, (0, 1)).all())
    edges: list[_Edge] = []
    for k in np.flatnonzero(inside[1:] != inside[:-1]):
        fine = np.linspace(x[k], x[k + 1], _POINTS)
        at = int(np.argmax((degrees(fine) >= mu.max() / 2) != inside[k]))
        blur = 2 * (fine[1] - fine[0]) if is_crisp else np.ptp(np.quantile(known, [0.1, 0.9])) / 100
        # Two points may lie a rounding error apart, and most rows may have one value.
        edge = _shortest(fine[at], max(blur, fine[1] - fine[0], 1e-13 * abs(fine[at]), 1e-100))
        is_included = is_crisp and bool(degrees(np.array([edge])).all())
        edges.append(_Edge(f"{'' if is_crisp else 'about '}{number(edge)}", is_included))
    ends = [*([None] if inside[0] else []), *edges, *([None] if inside[-1] else [])]
    return f"{variable.name} is {' or '.join(_stretch(*pair) for pair in zip(ends[::2], ends[1::2], strict=True))}"


def _stretch(low: _Edge | None, high: _Edge | None) -> str:
    if low and high:
        return f"from {low.text} to {high.text.removeprefix('about ')}" if low.text != high.text else low.text
    if low:
        return f"{'at least' if low.is_included else 'above'} {low.text}"
    if high:
        return f"{'at most' if high.is_included else 'below'} {high.text}"
    return "anything"


def _shortest(value: float, blur: float) -> float:
    """The roundest number within `blur` of the value."""
    first = -math.floor(math.log10(blur)) - 2
    return next(r for place in range(first, first + 4) if abs((r := round(float(value), place)) - value) <= blur)
