"""What each word of a fitted model came to mean, at the posterior's median parameters."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.blocks import Block, Heading, Items, Paragraph
from fuzzylang.comparison import wording
from fuzzylang.comparison.figures import share_of_rows
from fuzzylang.diagnostics import number
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.fitting.predictive import INTERVAL
from fuzzylang.graph.evaluation import evaluate, known_values, membership, strengths, unlinked
from fuzzylang.model import shapes
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.intervals import Interval
from fuzzylang.model.parts import Output, Term, Variable
from fuzzylang.model.shapes import Shape

_KEY = (
    "Each word is taken at its median parameters, and covers the rows where it is at least half true. "
    "One is loosely placed if the data leave a corner of it free over a third of the range."
)
_DRAWS = 1000
_MOST_STRENGTHS = 5_000_000  # Rules times rows.
_LOOSE = 1 / 3  # Of the range, for the 90% interval of a corner or a centre.


@dataclass(frozen=True)
class Word:
    variable: str
    term: str
    meaning: str
    share: float  # Of the rows.
    by_degree: bool  # The share is where it is at least half true. If not, where it is the strongest conclusion.
    is_loose: bool = False


def words_of(variable: Variable) -> list[Term]:
    """The terms to which the author gave names."""
    return [term for term in variable.terms if not term.anonymous]


def arguments_in(shape: Shape, *wanted: str) -> list[Expr]:
    roles = shapes.roles(shape.kind, len(shape.arguments)).values()
    return [argument for role, argument in zip(roles, shape.arguments, strict=True) if role in wanted]


def places(shape: Shape) -> list[Expr]:
    return arguments_in(shape, shapes.CORNER, shapes.END, shapes.CENTRE)


def extent(variable: Variable, theta: Mapping[str, Values], seen: Mapping[str, Array]) -> Interval:
    """The variable's range, or else one that holds its values and the whole of each term at these parameters."""
    if variable.range and variable.range[0] < variable.range[1]:
        return variable.range
    known = [float(x) for x in (np.nanmin(seen[variable.name]), np.nanmax(seen[variable.name]))]
    margin = 0.0
    for shape in (term.value for term in words_of(variable) if isinstance(term.value, Shape)):
        known += [float(evaluate(place, theta)) for place in places(shape)]
        widths = [float(evaluate(width, theta)) for width in arguments_in(shape, shapes.WIDTH)]
        slopes = [abs(float(evaluate(slope, theta))) for slope in arguments_in(shape, shapes.FREE)]
        margin = max([margin, *(3 * width for width in widths), *(4 / slope for slope in slopes if slope)])
    margin = max(margin, 0.1 * (max(known) - min(known))) or 1.0
    return min(known) - margin, max(known) + margin


def meanings(fit: Fit) -> list[Word]:
    """Each word that some rule uses, by variable. There are none without a posterior."""
    model = fit.case.model
    if not fit.has_posterior or not model.rules:
        return []
    medians, draws = posterior_medians(fit), fit.predictive(_DRAWS).theta
    values = known_values(model, medians, fit.case.observations.values)
    found = []
    for variable in model.inputs:
        found += [_shape(variable, term, values, draws) for term in words_of(variable)]
    for output in model.predicted:
        found += _conclusions(fit, output, values, draws) if words_of(output) else ()
    return found


def _shape(
    variable: Variable, term: Term, values: Mapping[str, Values], draws: Mapping[str, Array], share: float | None = None
) -> Word:
    shape = term.value
    assert isinstance(shape, Shape)
    degrees, limits = membership(variable, shape, values), extent(variable, values, values)
    if variable.levels and not isinstance(variable, Output):
        meaning = wording.of_levels(degrees, variable.levels)
    else:
        meaning = wording.of_shape(shape.kind, degrees, limits, [float(evaluate(p, values)) for p in places(shape)])
    spreads = (np.ptp(np.quantile(evaluate(place, draws), INTERVAL)) for place in places(shape))
    is_loose = any(spread > _LOOSE * (limits[1] - limits[0]) for spread in spreads)
    if share is not None:
        return Word(variable.name, term.name, meaning, share, by_degree=False, is_loose=is_loose)
    x = values[variable.name]
    share = float(np.mean((degrees(x) >= 0.5) & ~np.isnan(x)))
    return Word(variable.name, term.name, meaning, share, by_degree=True, is_loose=is_loose)


def _conclusions(fit: Fit, output: Output, values: Mapping[str, Values], draws: Mapping[str, Array]) -> Iterator[Word]:
    law = output.likelihood
    # Only then are the observations on the scale of the terms.
    is_observed = law is not None and law.link == "identity" and not law.family.support.is_discrete
    shares = _strongest_shares(fit, output, values)
    for term in words_of(output):
        value = term.value
        if isinstance(value, Shape) and value.kind != "singleton":
            yield _shape(output, term, values, draws, None if is_observed else shares[term.name])
            continue
        value = value.arguments[0] if isinstance(value, Shape) else value
        is_class = law is not None and law.family.has_classes and term.name in output.levels
        meaning = (
            f"that {'category' if output.unordered else 'grade'}" if is_class else _plain(output, value, values, draws)
        )
        yield Word(output.name, term.name, meaning, shares[term.name], by_degree=False)


def _plain(output: Output, value: Expr, values: Mapping[str, Values], draws: Mapping[str, Array]) -> str:
    """A singleton, a constant or a formula, on the scale of the outcome."""
    law, names = output.likelihood, set(references(value))
    unlink = partial(unlinked, law.link if law else "identity")
    noun = f"a {law.family.output} of " if law and (law.link != "identity" or law.family.output != "mean") else ""
    if not names <= values.keys():
        return "a formula of other outputs"
    with np.errstate(all="ignore"):
        if not names <= draws.keys():
            found = unlink(np.asarray(evaluate(value, values)))
            if not np.isfinite(found).any():
                return "a formula"
            low, high = np.quantile(found[np.isfinite(found)], [0, 1])
            return "a formula, which gives {}{} to {} over the rows".format(
                noun, *wording.rounded([low, high], high - low)
            )
        low, middle, high = unlink(np.quantile(evaluate(value, draws), [INTERVAL[0], 0.5, INTERVAL[1]]))
    if not np.isfinite([low, middle, high]).all():
        return "no finite value"
    if low == high:
        return f"{noun}exactly {number(middle, 4 if noun else 12)}"
    return "{}about {} (90%: {} to {})".format(noun, *wording.rounded([middle, low, high], 10 * (high - low)))


def _strongest_shares(fit: Fit, output: Output, values: Mapping[str, Values]) -> dict[str, float]:
    """For each term, the share of the rows on which no rule for another fires more strongly. Ties are split."""
    model = fit.case.model
    step = math.ceil(fit.rows * len(model.rules) / _MOST_STRENGTHS)
    fired = strengths(model, {name: value[::step] if np.ndim(value) else value for name, value in values.items()})
    order = {term.name: k for k, term in enumerate(output.terms)}
    table = np.zeros((len(order), math.ceil(fit.rows / step)))
    for rule, name in model.rules_for(output):
        table[order[name]] = np.maximum(table[order[name]], fired[rule.label])
    wins = (table == table.max(axis=0)) & (table > 0)
    return dict(zip(order, (wins / np.maximum(wins.sum(axis=0), 1)).mean(axis=1).tolist(), strict=True))


def word_blocks(fit: Fit) -> list[Block]:
    """A sentence for each word, by variable."""
    sentences: dict[str, list[tuple[str, str]]] = {}
    for word in meanings(fit):
        rows = f"{'' if word.by_degree else 'the main conclusion on '}{share_of_rows(word.share)}"
        text = f"{word.term}: {word.meaning}; {rows}{' (loosely placed)' if word.is_loose else ''}"
        sentences.setdefault(word.variable, []).append(("", text))
    lists = [Items(variable, items, follows=k > 0) for k, (variable, items) in enumerate(sentences.items())]
    return [Heading("What the words came to mean"), *lists, Paragraph(_KEY, "key")] if lists else []
