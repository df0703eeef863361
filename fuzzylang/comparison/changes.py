"""What each rule came to say or to change, in its author's terms: its own words, percentages and amounts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fuzzylang.blocks import Block, Heading, Items
from fuzzylang.checking.checker import as_written, check
from fuzzylang.checking.loading import gather
from fuzzylang.checking.unparse import spelt
from fuzzylang.comparison.number_format import to_scale
from fuzzylang.diagnostics import Source, number
from fuzzylang.fitting.fit import Fit, posterior_medians, weighted_quantiles
from fuzzylang.fitting.predictive import INTERVAL
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import FACTOR, Model, Output, Rule
from fuzzylang.rewrite.freezing import frozen

_LABEL = re.compile(r"""^("([^"]|"")*"|["“”„][^"“”]*["“”]|[^\s:"“”„]+) ?: ?""")  # In quotes it may hold a colon.


@dataclass(frozen=True)
class RuleChange:
    """A rule's change at full strength, given that it belongs. A factor of 1.2 is a size of 20 percent."""

    rule: str
    output: str
    unit: str  # percent, percent of the odds, or amount
    size: float  # The posterior median. It is NaN for an amount that depends on the row.
    interval: tuple[float, float]
    text: str


def rule_text(rule: Rule) -> str:
    """The rule as written, on one line and without its label."""
    return _LABEL.sub("", " ".join(rule.text.split()))


def at_medians(fit: Fit, with_every_rule: bool = False) -> Model:
    """The model with its parameters written out at their posterior medians. It is for reading, not for predicting."""
    theta = posterior_medians(fit) | dict.fromkeys(fit.inclusion if with_every_rule else (), 1.0)
    return check(gather(Source(f"<{fit.name}>", frozen(as_written(fit.model), theta, []))), fit.name, as_fitted=True)


def shortened(text: str) -> str:
    """The text with its long decimals cut to three significant digits."""
    return re.sub(r"(?<![\w.])\d+\.\d{4,}(?:e-?\d+)?", lambda found: number(float(found[0]), 3), text)


def unit_of(output: Output, kind: str) -> str:
    return "amount" if kind != FACTOR else "percent of the odds" if output.has_odds else "percent"


def worded(size: float, low: float, high: float, unit: str) -> str:
    """A change as its author would put it. An interval on both sides of none has signs."""
    mark, is_one_sided, sign = "" if unit == "amount" else "%", low >= 0 or high <= 0, 1 if size >= 0 else -1
    verb = ("rise" if sign > 0 else "fall") if is_one_sided else "change"
    opening = f"the odds {verb} by" if unit.endswith("odds") else f"{verb}s by"
    if low == high:
        return f"{opening} {number(abs(size), 4)}{mark}"
    figures = [sign * size, *sorted([sign * low, sign * high])] if is_one_sided else [size, low, high]
    texts = (("" if is_one_sided or text[0] == "-" else "+") + text + mark for text in to_scale(figures, high - low))
    return "{} {} (90%: {} to {})".format(opening, *texts)


def rule_changes(fit: Fit) -> Iterator[RuleChange]:
    model = fit.model
    for output in (output for output in model.outputs if output.start is not None and fit.has_posterior):
        for rule, term in ((rule, output.term(name)) for rule, name in model.rules_for(output)):
            unit, weights = unit_of(output, term.change), fit.weights
            weights = weights * fit.samples[rule.label] if rule.label in fit.inclusion else weights
            if fit.samples.keys() >= set(references(term.expression)):
                sizes = np.broadcast_to(evaluate(term.expression, fit.samples), len(weights))
                sizes = 100 * (sizes - 1) if term.change == FACTOR else sizes
                low, size, high = weighted_quantiles(
                    sizes, weights if weights.any() else fit.weights, [INTERVAL[0], 0.5, INTERVAL[1]]
                ).tolist()
                yield RuleChange(rule.label, output.name, unit, size, (low, high), worded(size, low, high, unit))
            else:
                text = f"changes by {spelt(term.expression)}"
                yield RuleChange(rule.label, output.name, unit, np.nan, (np.nan, np.nan), text)


def change_blocks(fit: Fit, title: str = "What the rules change") -> list[Block]:
    lines: dict[str, list[tuple[str, str]]] = {}
    for change in rule_changes(fit):
        lines.setdefault(change.output, []).append(("", f"{change.rule}: {change.text}"))
    lists = [Items(output, items, follows=k > 0) for k, (output, items) in enumerate(lines.items())]
    return [Heading(f"{title}, at full strength"), *lists] if lists else []
