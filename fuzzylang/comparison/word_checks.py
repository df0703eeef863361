"""Signs that a fitted word no longer means what its author meant."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.figures import share_of_rows
from fuzzylang.comparison.meanings import extent, meanings, places, words_of
from fuzzylang.diagnostics import Diagnostic, listing, warning
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.graph.evaluation import evaluate, membership
from fuzzylang.graph.priors import draw
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Output, Term, Variable
from fuzzylang.model.shapes import SHAPES, Shape

_NEARLY_ALL = 0.95
_FEWEST_ROWS = 10  # On fewer, a sound word may well cover all or none.


def word_checks(fit: Fit, posterior: Mapping[str, Array]) -> Iterator[Diagnostic]:
    if fit.case.model.rules:
        yield from _all_or_none(fit) if fit.rows >= _FEWEST_ROWS else ()
        yield from _passed_neighbours(fit, posterior)


def _all_or_none(fit: Fit) -> Iterator[Diagnostic]:
    variables = {v.name: v for v in (*fit.case.model.inputs, *fit.case.model.predicted)}
    found = []
    for word in meanings(fit):
        variable = variables[word.variable]
        # A level means what it always did. An output's outer words have to lie beyond the data, to pull a centroid.
        is_unused = word.share == 0 and not isinstance(variable, Output)
        # Its inner words then hold the middle of its range, where all the data may rightly lie.
        is_inner = isinstance(variable, Output) and word.term in [term.name for term in variable.terms[1:-1]]
        is_everywhere = word.share >= _NEARLY_ALL and not is_inner
        if word.by_degree and word.term not in variable.levels and (is_unused or is_everywhere):
            text = f"{word.variable}'s {word.term} covers {share_of_rows(word.share)}"
            found.append((variable.term(word.term), text))
    if found:
        remedy = "such a word hardly tells rows apart: put it where you mean it, as in TERMS LO, HI AT 20, 80"
        yield warning(listing((text for _, text in found), "and", most=6), found[0][0].span, remedy)


def _passed_neighbours(fit: Fit, posterior: Mapping[str, Array]) -> Iterator[Diagnostic]:
    model, medians = fit.case.model, posterior_medians(fit)
    prior = draw(model, 1000, np.random.default_rng(0))
    for variable in (*model.inputs, *model.predicted):
        terms = [
            t for t in words_of(variable) if isinstance(t.value, Shape) or prior.keys() >= set(references(t.value))
        ]
        shaped = any(isinstance(term.value, Shape) for term in terms)
        x = np.linspace(*extent(variable, medians, fit.case.observations.values), 201) if shaped else np.empty(0)
        placed = [(term, [_position(variable, term, theta, x) for theta in (prior, posterior)]) for term in terms]
        for (first, at_first), (second, at_second) in pairwise(placed):
            before, after = (np.mean(np.greater(b, a)) for a, b in zip(at_first, at_second, strict=True))
            # Terms are written from low to high, unless their priors clearly say otherwise.
            fell = after < (0.5 if before > 0.9 else 0.1) and before > 0.4
            rose = after > (0.5 if before < 0.1 else 0.9) and before <= 0.4
            if fell or rose:
                low, high = (second, first) if fell else (first, second)
                message = f"the fit puts {variable.name}'s {low.name} below its {high.name}, against their order"
                remedy = "the rules now mean their opposite: keep the terms in order with TERMS or PRIOR a < b"
                yield warning(message, second.span, remedy)


def _position(variable: Variable, term: Term, theta: Mapping[str, Array], x: Array) -> Values:
    """For each draw: a plain value, the middle of a hump, or the centroid over `x` of any other shape."""
    if not isinstance(term.value, Shape):
        return evaluate(term.value, theta)
    if SHAPES[term.value.kind].is_hump:
        corners = [evaluate(place, theta) for place in places(term.value)]
        return sum(corners) / len(corners)
    degrees = membership(variable, term.value, {name: values[:, None] for name, values in theta.items()})(x)
    with np.errstate(invalid="ignore"):
        return (degrees * x).sum(axis=-1) / degrees.sum(axis=-1)
