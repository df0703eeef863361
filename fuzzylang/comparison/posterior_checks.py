"""Signs in a finished fit that its settings, and not its rules, decided its evidence."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from fuzzylang.arrays import Array
from fuzzylang.comparison.prior_checks import affordable_draws, firing, never_firing, uncovered
from fuzzylang.comparison.word_checks import word_checks
from fuzzylang.diagnostics import Diagnostic, count, digits_for, listing, number, warning
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.graph.distributions import quantile, tails
from fuzzylang.graph.evaluation import unlinked
from fuzzylang.model import shapes
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Likelihood, Model, Output, Parameter
from fuzzylang.model.usage import term_expressions

_DRAWS = 200
_FAR = 3.1  # Deviations.
_CHOSEN_EDGES = ("uniform", "loguniform", "triangular", "pert")


def posterior_checks(fit: Fit) -> Iterator[Diagnostic]:
    case = fit.case
    if fit.log_evidence == -math.inf:
        if fit.status == "ok":
            yield warning(
                "the data are impossible under this model", case.model.scored[0][1].span, "let it learn something"
            )
        return
    if fit.status == "unfinished" or not fit.has_estimate:
        return
    best = fit.at_best().on_rows(case.observations, typical_group=True)
    when = "at the best fit, " if fit.best else ""
    for output in case.model.predicted:
        predicted, fired = best.values[output.name][0], best.fired[output.name][0]
        yield from uncovered(output, case.observations.rows[fired == 0].tolist(), when)
        yield from _outside_range(output, predicted)
        if output.likelihood and not output.likelihood.group and (rows := case.is_measured(output)).any():
            y = case.observations.values[output.name]
            yield from _fixed_noise(output, output.likelihood, predicted[rows], y[rows])
    theta = fit.predictive(_DRAWS).theta
    yield from _never_firing_once_fitted(fit, theta)
    yield from _against_edges(fit)
    yield from _outside_priors(fit)
    yield from word_checks(fit, theta)


def _outside_range(output: Output, predicted: Array) -> Iterator[Diagnostic]:
    if output.range and not output.is_fuzzy_set:
        slack = 1e-9 * (output.range[1] - output.range[0])
        if rows := int(((predicted < output.range[0] - slack) | (predicted > output.range[1] + slack)).sum()):
            message = f"the best fit puts {output.name} outside its range on {count(rows, 'row')}"
            yield warning(message, output.span, "widen the range, or add CLAMP to hold predictions inside it")


def _fixed_noise(output: Output, likelihood: Likelihood, predicted: Array, y: Array) -> Iterator[Diagnostic]:
    if likelihood.family.noise is None or not isinstance(scale := likelihood.arguments[-1], float):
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
    case = fit.case
    draws = affordable_draws(case, _DRAWS)
    if not fit.best or draws < 10:
        return
    ever_fires = {rule.label: np.zeros(draws, bool) for rule in case.model.rules if rule.label not in fit.inclusion}
    for fired in firing(case.model, case.observations, theta, draws):
        for label in ever_fires:
            ever_fires[label] |= fired[label].any(axis=1)
    silent = [rule for rule in case.model.rules if rule.label in ever_fires and ever_fires[rule.label].mean() < 0.2]
    yield from never_firing(silent, "once fitted, ")


def _against_edges(fit: Fit) -> Iterator[Diagnostic]:
    model = fit.case.model
    group_size = {name: len(group) for group in model.sorted_groups for name in group}
    weights = set(references(*(factor for rule in model.rules for factor in rule.factors)))
    summaries, against = fit.parameters, []
    for parameter in model.parameters:
        prior, name = parameter.prior, parameter.name
        if prior.is_switch or name in weights:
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
    """The parameters that lie so many deviations out in a tail of their prior, as a normal would measure it."""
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
    model = fit.case.model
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
    highest = fit.at_best().on_rows(fit.case.observations).log_densities.sum()
    if highest - (fit.log_evidence + fit.information) > 5 + len(model.parameters):
        names = listing((text for _, text in far), "and")
        yield warning(f"the data would fit far better outside the prior for {names}", far[0][0].span, remedy)
