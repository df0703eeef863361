"""What became of each EXPECT, under a prior or a posterior: its chance of holding, and its worst breach in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fuzzylang.blocks import Block, Items, attributes
from fuzzylang.checking.checker import as_written
from fuzzylang.diagnostics import Diagnostic, error, listing, number, numbers_apart
from fuzzylang.fitting.breaches import Breach, worst_cases
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.model.parts import Expect, Model, Variable
from fuzzylang.model.usage import ancestors, for_prediction

DRAWS = 256


@dataclass(frozen=True)
class Finding:
    text: str
    chance: float  # That it holds. It is NaN if no case meets its WHEN.
    is_certain: bool  # No parameter bears on it.
    # The worst breach: its `case`, `value`, `limit` and `text`. For a direction, the limit is the value at `earlier`.
    counterexample: dict[str, Any] | None

    @property
    def verdict(self) -> str:
        if math.isnan(self.chance):
            return "no case"
        if self.is_certain:
            return "holds" if self.chance else "broken"
        return ">99%" if self.chance > 0.99 else "<1%" if self.chance < 0.01 else f"{self.chance:.0%}"


@lru_cache(maxsize=8)
def findings(source: Model | Fit) -> list[Finding]:
    """Each expectation under a model's prior, or under a fit's posterior if it has one."""
    fit, model = (source, source.model) if isinstance(source, Fit) else (None, source)
    if not model.expectations or (fit and not fit.has_posterior):
        return []
    model = as_written(model)
    theta = {**Predictive.prior(model, DRAWS, 0).theta, **(fit.predictive(DRAWS).theta if fit else {})}
    draws = [{name: float(values[k]) for name, values in theta.items()} for k in range(DRAWS)]
    return [_finding(model, expected, draws) for expected in model.expectations]


def _finding(model: Model, expected: Expect, draws: Sequence[dict[str, float]]) -> Finding:
    is_certain = ancestors(model, [expected.subject]).isdisjoint(for_prediction(model).parameter_names)
    found = worst_cases(model, expected, draws[:1] if is_certain else draws)
    worst = max(found, key=lambda breach: breach.excess)
    chance = float(np.mean([breach.excess <= 0 for breach in found])) if worst.excess > -math.inf else math.nan
    return Finding(expected.text, chance, is_certain, _told(model, expected, worst) if worst.excess > 0 else None)


def _told(model: Model, expected: Expect, breach: Breach) -> dict[str, Any]:
    def cell(variable: Variable, x: float) -> float | str | None:
        return None if math.isnan(x) else variable.levels[int(x)] if variable.levels else float(number(x, 15))

    def said(given: float | str | None) -> str:
        return "missing" if given is None else given if isinstance(given, str) else number(given, 8)

    inputs = {v.name: v for v in model.inputs if v.name in breach.case}
    case, earlier = {name: cell(v, breach.case[name]) for name, v in inputs.items()}, None
    limit, value = numbers_apart([breach.limit, breach.value], 4)
    text = f"is {value}, against a bound of {limit}"
    if breach.earlier is not None:
        earlier = case | {expected.along: cell(inputs[expected.along], breach.earlier)}
        ends = earlier[expected.along], case[expected.along]
        start, end = map(said, ends) if len(set(map(said, ends))) > 1 else map(str, ends)
        verb = "falls" if expected.direction > 0 else "rises"
        text = f"{verb} from {limit} to {value} as {expected.along} goes from {start} to {end}"
    where = listing((f"{name} is {said(x)}" for name, x in case.items() if name != expected.along), "and", len(case))
    text = f"{expected.subject} {text}" + (f", where {where}" if where else "")
    return {"case": case, "value": breach.value, "limit": breach.limit, "earlier": earlier, "text": text}


def expectations_json(source: Model | Fit) -> list[dict[str, Any]]:
    return [attributes(each, "text", "chance", "counterexample") for each in findings(source)]


def expectation_blocks(source: Model | Fit) -> list[Block]:
    def told(each: Finding) -> str:
        breach = each.counterexample
        return each.text + (f". At worst, {breach['text']}." if breach else "")

    found = findings(source)
    title = f"Expectations of {source.name}"
    if not all(each.is_certain for each in found):
        title += f", with the {'posterior' if isinstance(source, Fit) else 'prior'} chance that each holds"
    return [Items(title, [(each.verdict, told(each)) for each in found])] if found else []


def broken(model: Model, found: Sequence[Finding], remedy: str = "change the rules, or this") -> Iterator[Diagnostic]:
    """An error for each of the model's expectations that fails whatever the parameters are, or that no case tests."""
    for expected, each in zip(model.expectations, found, strict=True):
        if each.is_certain and each.counterexample:
            yield error(f"this expectation is broken: {each.counterexample['text']}", expected.span, remedy)
        elif math.isnan(each.chance):
            hint = "check its WHEN against the inputs' ranges"
            yield error("no case within the ranges could test this expectation", expected.span, hint)
