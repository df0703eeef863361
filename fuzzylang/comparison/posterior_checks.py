"""Warnings from a finished fit: prior-data conflict, wrong fixed noise, and idle rules or terms."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.number_format import share_of_rows
from fuzzylang.comparison.prior_checks import affordable_draws, firing, never_firing, uncovered
from fuzzylang.comparison.term_descriptions import at_medians, extent, meanings, places, words_of
from fuzzylang.compiler.program import program_of
from fuzzylang.diagnostics import Diagnostic, count, digits_for, listing, number, warning
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.graph.evaluation import evaluate, membership, unlinked
from fuzzylang.graph.priors import draw, quantile, tails
from fuzzylang.model import shapes
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import FACTOR, Likelihood, Model, Output, Parameter, Term, Variable
from fuzzylang.model.shapes import SHAPES, Shape
from fuzzylang.model.usage import term_expressions

_NEARLY_ALL = 0.95
_FEWEST_ROWS = 10  # On fewer, a sound word may well cover all or none.


def word_checks(fit: Fit, posterior: Mapping[str, Array]) -> Iterator[Diagnostic]:
    if fit.model.rules:
        yield from _all_or_none(fit) if fit.rows >= _FEWEST_ROWS else ()
        yield from _passed_neighbours(fit, posterior)


def _all_or_none(fit: Fit) -> Iterator[Diagnostic]:
    variables = {v.name: v for v in (*fit.model.inputs, *fit.model.predicted)}
    found = []
    for word in meanings(fit):
        variable = variables[word.variable]
        # A level means what it always did. An output's outer words have to lie beyond the data, to pull a centroid.
        is_unused = word.share == 0 and not variable.has_conclusions
        # Its inner words then hold the middle of its range, where all the data may rightly lie.
        is_inner = variable.has_conclusions and word.term in [term.name for term in variable.terms[1:-1]]
        is_everywhere = word.share >= _NEARLY_ALL and not is_inner
        if word.by_degree and word.term not in variable.levels and (is_unused or is_everywhere):
            text = f"{word.variable}'s {word.term} covers {share_of_rows(word.share)}"
            found.append((variable.term(word.term), text))
    if found:
        remedy = "such a word hardly tells rows apart: put it where you mean it, as in TERMS LO, HI AT 20, 80"
        yield warning(listing((text for _, text in found), "and", most=6), found[0][0].span, remedy).aside()


def _passed_neighbours(fit: Fit, posterior: Mapping[str, Array]) -> Iterator[Diagnostic]:
    model, medians = fit.model, posterior_medians(fit)
    prior, values = draw(model, 1000, np.random.default_rng(0)), at_medians(fit)
    for variable in (*model.inputs, *model.predicted):
        terms = [
            t for t in words_of(variable) if isinstance(t.value, Shape) or prior.keys() >= set(references(t.value))
        ]
        shaped = any(isinstance(term.value, Shape) for term in terms)
        x = np.linspace(*extent(variable, medians, values), 201) if shaped else np.empty(0)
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
    """A term's location in each draw: its plain value, the middle of a hump, or else its centroid over `x`."""
    if not isinstance(term.value, Shape):
        return evaluate(term.value, theta)
    if SHAPES[term.value.kind].is_hump:
        corners = [evaluate(place, theta) for place in places(term.value)]
        return sum(corners) / len(corners)
    degrees = membership(variable, term.value, {name: values[:, None] for name, values in theta.items()})(x)
    with np.errstate(invalid="ignore"):
        return (degrees * x).sum(axis=-1) / degrees.sum(axis=-1)


_DRAWS = 200
_FAR = 3.1  # Deviations.
_CHOSEN_EDGES = ("uniform", "loguniform", "triangular", "pert")


def posterior_checks(fit: Fit) -> Iterator[Diagnostic]:
    bound = fit.bound
    if fit.log_evidence == -math.inf:
        if fit.status == "ok":
            yield warning(
                "the data are impossible under this model", bound.model.scored[0][1].span, "let it learn something"
            )
        return
    if fit.status == "unfinished" or not fit.has_estimate:
        return
    best = fit.at_best().on_rows(bound.observations, typical_group=True)
    when = "at the best fit, " if fit.best else ""
    for output in bound.model.predicted:
        predicted, fired = best.values[output.name][0], best.fired[output.name][0]
        yield from uncovered(bound.model, output, fit.best, bound.observations, fired == 0, when)
        yield from _outside_range(output, predicted)
        if output.likelihood and not output.likelihood.group and (rows := bound.is_measured(output)).any():
            y = bound.observations.values[output.name]
            yield from _fixed_noise(output, output.likelihood, predicted[rows], y[rows])
    theta = fit.predictive(_DRAWS).theta
    yield from _never_firing_once_fitted(fit, theta)
    yield from _against_edges(fit)
    yield from _against_directions(fit)
    yield from _outside_priors(fit)
    yield from word_checks(fit, theta)


def _outside_range(output: Output, predicted: Array) -> Iterator[Diagnostic]:
    if output.range and not output.is_fuzzy_set and not output.is_derived:
        slack = 1e-9 * (output.range[1] - output.range[0])
        if rows := int(((predicted < output.range[0] - slack) | (predicted > output.range[1] + slack)).sum()):
            message = f"the best fit puts {output.name} outside its range on {count(rows, 'row')}"
            yield warning(message, output.span, "widen the range, or add CLAMP to hold predictions inside it")


def _fixed_noise(output: Output, likelihood: Likelihood, predicted: Array, y: Array) -> Iterator[Diagnostic]:
    if (
        likelihood.family.noise is None
        or likelihood.weight is not None
        or likelihood.is_truncated
        or not isinstance(scale := likelihood.arguments[-1], float)
    ):
        return
    estimate = likelihood.family.noise
    typical = estimate(y, unlinked(likelihood.link, predicted))
    spread = estimate(y, np.median(y))
    allowance = max(math.log(1.5), 3.5 / math.sqrt(len(y)))
    # On data without noise a fixed scale is only a tolerance, and a learned one would shrink to nothing.
    noiseless = typical < 0.02 * spread and scale < 0.5 * spread
    if typical > scale * math.exp(allowance) or (typical < scale * math.exp(-1.5 * allowance) and not noiseless):
        message = f"the noise is fixed at {number(scale)}, but the best fit misses by about {number(typical, 2)}"
        yield warning(message, likelihood.span, "a fixed noise can decide a ranking by itself: write ? to learn it")


def _never_firing_once_fitted(fit: Fit, theta: Mapping[str, Array]) -> Iterator[Diagnostic]:
    bound = fit.bound
    draws = affordable_draws(bound, _DRAWS)
    if not fit.best or draws < 10:
        return
    ever_fires = {rule.label: np.zeros(draws, bool) for rule in bound.model.rules if rule.label not in fit.inclusion}
    for fired in firing(bound.model, bound.observations, theta, draws):
        for label in ever_fires:
            ever_fires[label] |= fired[label].any(axis=1)
    silent = [rule for rule in bound.model.rules if rule.label in ever_fires and ever_fires[rule.label].mean() < 0.2]
    yield from never_firing(silent, "once fitted, ")


def _against_directions(fit: Fit) -> Iterator[Diagnostic]:
    """Warn of a bare RISES or FALLS whose factor the data hold at 1, as they would if it should point the other way."""
    for parameter in (p for p in fit.model.parameters if p.role == FACTOR and p.prior.is_truncated):
        sizes = np.abs(np.log(fit.samples[parameter.name]))
        mean, square = fit.weights @ sizes, fit.weights @ sizes**2
        # A posterior that only falls away from 0 has a mean of at most 1.3 deviations, and of 1 if it falls steeply.
        if mean < 0.2 * parameter.prior.arguments[1] and mean < 1.15 * math.sqrt(max(square - mean**2, 0)):
            message = f"the data point against the direction of {parameter.span.text}"
            yield warning(message, parameter.span, "write CHANGES to let them choose, or remove the rule")


def _against_edges(fit: Fit) -> Iterator[Diagnostic]:
    model = fit.model
    group_size = {name: len(group) for group in model.sorted_groups for name in group}
    weights = set(references(*(factor for rule in model.rules for factor in rule.factors)))
    correlations = set(references(*(law.rho for _, law in model.scored)))  # Their edges cannot be moved.
    summaries, against = fit.parameters, []
    for parameter in model.parameters:
        prior, name = parameter.prior, parameter.name
        if (
            prior.is_switch
            or parameter.role == FACTOR
            or name in weights
            or (name in correlations and prior.support == (-1, 1))
        ):
            continue
        mean, sd = summaries[name]["mean"], summaries[name]["sd"]
        share = (0.05 if parameter.role == shapes.CORNER else 0.1) / group_size.get(name, 1)
        for edge, natural, side in zip(prior.support, prior.natural_support, (-1, 1), strict=True):
            chosen = edge != natural or prior.distribution in _CHOSEN_EDGES
            if chosen and abs(mean - edge) < 2.5 * sd:
                beyond = side * (fit.samples[name] - quantile(prior, 0.5 + side * (0.5 - share))) > 0
                against += [(parameter, f"{name} (at {number(edge)})")] if fit.weights @ beyond >= 0.5 else []
    if against:
        message = f"the fit presses against the edge of the prior for {listing((text for _, text in against), 'and')}"
        remedy = "widen that prior or its variable's range; if it cannot be wider, the term or rule fits badly"
        marked = (term for v in (*model.inputs, *model.outputs) for term in v.terms[: len(v.marks)])
        if against[0][0].name in references(*term_expressions(marked)):
            remedy = "move that word's mark after AT toward the edge; if it cannot move, the word or rule fits badly"
        yield warning(message, against[0][0].span, remedy)


def _far_out(model: Model, theta: Mapping[str, float], least: float) -> list[tuple[Parameter, str]]:
    """The parameters that lie over `least` standard deviations out in a tail of their prior, as a normal score."""
    found = []
    for parameter in (
        p for p in model.parameters if not p.prior.is_switch and p.prior.distribution not in _CHOSEN_EDGES
    ):
        prior, value = parameter.prior, theta[parameter.name]
        for log_tail, edge, natural in zip(tails(prior, value), prior.support, prior.natural_support, strict=True):
            # Near the edge of a half-normal or the like, there is little chance beyond but no conflict.
            is_tail = math.isinf(edge) or (edge == natural and prior.distribution in ("lognormal", "gamma", "beta"))
            if is_tail and least < (depth := -float(special.ndtri_exp(log_tail))) < math.inf:
                shown = number(value, digits_for([value], 3))
                found.append((parameter, f"{parameter.name} ({shown} is {depth:,.0f} deviations out in {prior})"))
    return found


def _outside_priors(fit: Fit) -> Iterator[Diagnostic]:
    model = fit.model
    remedy = "centre that prior nearer, or widen it"
    if any(variable.range is None for variable in model.inputs):
        remedy += "; for an intercept, measure the inputs from their middle, as in a + b * (year - 2000)"
    if far := _far_out(model, posterior_medians(fit), _FAR):
        message = f"the data lie far outside the prior for {listing((text for _, text in far), 'and')}"
        yield warning(message, far[0][0].span, f"that costs the model evidence: {remedy}")
        return
    # The prior may also hold the fit back altogether, and leave the noise to explain the data.
    if not (far := _far_out(model, fit.best, 2 * _FAR)):
        return
    highest = program_of(model).scorer(fit.bound.columns, fit.bound.observed)(fit.at_best().thetas[0])
    if highest - (fit.log_evidence + fit.information) > 5 + len(model.parameters):
        names = listing((text for _, text in far), "and")
        yield warning(f"the data would fit far better outside the prior for {names}", far[0][0].span, remedy)
