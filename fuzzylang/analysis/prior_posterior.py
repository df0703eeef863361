"""Prior and posterior summaries for a preview: membership functions, parameters and predictive distributions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fuzzylang.analysis.fields import case_inputs, extent, fields, random_cases, refusals
from fuzzylang.arrays import Array
from fuzzylang.checking.unparse import spelt_term
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.predictive import Predictive, interval, median_error
from fuzzylang.graph.evaluation import evaluate, membership
from fuzzylang.graph.fuzzy_sets import landmarks
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Output, Term, Variable
from fuzzylang.model.shapes import Shape
from fuzzylang.model.usage import term_expressions

Stages = Mapping[str, Predictive]  # The "prior", and after a fit the "posterior".

_POINTS, _DRAWS, _CASES, _BINS = 81, 256, 16, 30


def _spread(draws: Array) -> dict[str, Any]:
    error = median_error(np.ravel(draws))
    return {"value": float(np.median(draws)), "error": float(error), "interval": interval(np.ravel(draws)).tolist()}


def parameters(stages: Stages) -> list[dict[str, Any]]:
    return [
        {"name": p.name, "text": str(p.prior) + (" times the span of the data" if p.prior.relative_to else "")}
        | {
            stage: {"chance": float(each.columns[p.name].mean())}
            if p.prior.is_switch
            else _spread(each.columns[p.name])
            for stage, each in stages.items()
            if not p.prior.relative_to
        }
        for p in stages["prior"].model.parameters
    ]


def words(stages: Stages, seen: Observations | None) -> list[dict[str, Any]]:
    """Each term's membership function or value at each stage. Levels and fixed phrases, such as x > 4, are left out."""
    model, found = stages["prior"].model, []
    for variable in (*model.inputs, *model.outputs):
        terms = [term for term in variable.terms if _is_learned(term) or not _is_literal(variable, term)]
        if terms:
            low, high = extent(variable, stages["prior"], seen)
            entries = [_word(variable, term, stages, np.linspace(low, high, _POINTS)) for term in terms]
            found.append({"variable": variable.name, "low": low, "high": high, "terms": entries})
    return found


def _is_learned(term: Term) -> bool:
    return any(references(*term_expressions([term])))


def _is_literal(variable: Variable, term: Term) -> bool:
    return term.anonymous or term.name in variable.levels


def _word(variable: Variable, term: Term, stages: Stages, even: Array) -> dict[str, Any]:
    entry: dict[str, Any] = {"term": term.name, "text": spelt_term(term)}
    needed = set(references(*term_expressions([term])))
    if not needed <= stages["prior"].theta.keys():  # Its value depends on the case.
        return entry
    for stage, predictive in stages.items():
        theta = {name: predictive.columns[name][:_DRAWS] for name in needed}
        if not isinstance(term.value, Shape):
            entry[stage] = _spread(np.asarray(evaluate(term.value, predictive.columns)))
            continue
        medians = {name: np.median(predictive.columns[name]) for name in needed}
        corners = np.array(landmarks(Variable(variable.name, term.span, 0.0, terms=(term,)), medians))
        nudge = 1e-6 * (even[-1] - even[0])  # A vertical edge has a point on each side.
        x = np.union1d(even, np.clip([corners - nudge, corners, corners + nudge], even[0], even[-1]))
        low, high = interval(np.atleast_2d(membership(variable, term.value, theta)(x)))
        curves = {"degree": membership(variable, term.value, medians)(x), "low": low, "high": high}
        entry[stage] = {"x": x.tolist()} | {name: np.round(curve, 4).tolist() for name, curve in curves.items()}
    return entry


def possible_outcomes(stages: Stages, seen: Observations | None, exact: Mapping[str, Array]) -> list[dict[str, Any]]:
    """Predictive histograms, on the data's rows or else on random cases. `exact` holds the uncensored observations."""
    prior = stages["prior"]
    rng, model, draws = np.random.default_rng([prior.seed, 2]), prior.model, min(prior.draws, _DRAWS)
    cases = _CASES * _DRAWS // draws
    if seen:
        pool = {v.name: seen.values[v.name] for v in case_inputs(model)}
    else:
        pool = random_cases(model, fields(prior, None), draws * cases, rng)
    size = len(next(iter(pool.values()), [0]))
    is_refused = np.logical_or.reduce([np.zeros(size, bool), *refusals(model, pool).values()])
    if is_refused.all():
        return []
    chosen = rng.choice(np.flatnonzero(~is_refused), (draws, cases))
    inputs = {name: values[chosen] for name, values in pool.items()}
    responses = {stage: each.first(draws).approximately(inputs, cases) for stage, each in stages.items()}
    found = []
    for output, _ in model.scored:
        drawn = {stage: response.outcomes(output, draws) for stage, response in responses.items()}
        has_noise = all(values is not None for values in drawn.values())
        series = {stage: np.ravel(drawn[stage] if has_noise else r.expected(output)) for stage, r in responses.items()}  # type: ignore[arg-type]
        series |= {"observed": exact[output.name]} if output.name in exact else {}
        series = {name: values[~np.isnan(values)] for name, values in series.items() if np.isfinite(values).any()}
        if "prior" in series:
            found.append({"output": output.name, "has_noise": has_noise} | _histograms(output, series, has_noise))
    return found


def _histograms(output: Output, series: Mapping[str, Array], has_noise: bool) -> dict[str, Any]:
    """A histogram of each series on common bins, which cover all the data and most of each distribution."""
    assert output.likelihood
    labels = output.words or (("0", "1") if output.likelihood.family.is_binary else ())
    ends = np.array([_ends(values[np.isfinite(values)], name == "observed") for name, values in series.items()])
    low, high = (0, len(labels) - 1) if labels else (ends.min(), ends.max())
    if labels or (has_noise and output.likelihood.family.support.is_discrete and high < 1e15):
        step = np.ceil((high - low + 1) / max(_BINS, len(labels)))
        edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    else:
        margin = 0.0 if high > low else max(abs(low) / 10, 0.5)
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
    return {"words": labels, "edges": edges.tolist()} | {
        name: {
            "shares": (np.histogram(values, edges)[0] / len(values)).tolist(),
            "beyond": float(np.mean((values < edges[0]) | (values > edges[-1]))),
        }
        | _spread(values)
        for name, values in series.items()
    }


def _ends(values: Array, is_whole: bool) -> Array:
    low, lower, upper, high = np.quantile(values, [0.01, 0.1, 0.9, 0.99], method="inverted_cdf")
    reach = upper - lower or np.inf  # A heavy tail would squeeze all else into one bin.
    return np.array([values.min(), values.max()] if is_whole else [max(low, lower - reach), min(high, upper + reach)])
