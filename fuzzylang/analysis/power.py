"""Power analysis: simulating further rows to estimate how many would settle a comparison."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.blocks import Block, Paragraph, Table
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.fit_status import what_would_help
from fuzzylang.comparison.ranking import Ranked, Ranking, among_estimated
from fuzzylang.compiler.problems import plain_problem
from fuzzylang.compiler.program import program_of
from fuzzylang.diagnostics import FuzzylangError, count, error
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.binding import BoundModel, aligned, counterparts
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.priors import normal_scores
from fuzzylang.sampling import sequential
from fuzzylang.sampling.interface import Control, generator
from fuzzylang.sampling.weights import resample

STRONG = 3.0  # A lead of this many nats settles it.
ENOUGH = 0.8
_PARTICLES = 300
_COLLAPSED = 0.02  # With fewer of the draws counting than this, reweighting has failed...
_WITHIN_REACH = 10.0  # ...which matters if the model is this near to changing the outcome.
_MOST_ROWS = 100_000


@dataclass(frozen=True)
class Prospect:
    """The simulated result of the comparison at a total of `rows`, if the model `truth` generated the new rows."""

    truth: str
    rows: int
    expected_log_bayes_factor: float  # Over its closest rival.
    standard_error: float
    chance_right: float
    chance_settled: float  # That it is right, by a strong lead.


@dataclass(frozen=True)
class Power:
    rows: int  # At present.
    prospects: list[Prospect]
    chance_settled: dict[int, float]  # By rows, averaged over the models by their present probabilities.
    simulations: int
    refits: int
    conclusion: str

    def blocks(self) -> list[Block]:
        rows = []
        for each in self.prospects:
            factor = f"{each.expected_log_bayes_factor:+.1f} ± {each.standard_error:.1f}"
            rows.append(
                [each.truth, f"{each.rows:,}", factor, f"{each.chance_right:.0%}", f"{each.chance_settled:.0%}"]
            )
        headers = ["If this\nis true", "Rows\nin all", "Expected ln\nBayes factor"]
        headers += ["Chance that\nit wins", "Chance that\nit wins strongly"]
        key = (
            f"From {self.simulations} simulations of each fitted model, which add rows like the present ones. "
            f"The factor is against its closest rival. A chance may be off by {50 / self.simulations**0.5:.0f} points."
        )
        return [Table(headers, rows, "<>>>>"), Paragraph(key, "key"), Paragraph(self.conclusion, "conclusion")]

    def json(self) -> dict[str, Any]:
        return asdict(self)


def power(ranking: Ranking, sizes: Sequence[int], simulations: int, settings: Settings) -> Power:
    models, present = [model for model in among_estimated(ranking).models if model.has_posterior], ranking.rows
    sizes = sorted(set(sizes or (math.ceil(1.5 * present), 2 * present, 4 * present, 8 * present)))
    if len(models) < 2:
        raise FuzzylangError(
            error("there is nothing to settle", None, "give at least two models that can explain the data")
        )
    _require_simulable(models)
    if sizes[0] <= present or sizes[-1] > _MOST_ROWS:
        message = f"each size must be above the present {count(present, 'row')} and at most {_MOST_ROWS:,}"
        remedy = f"{setting('rows')} gives a total, with the present rows counted in it"
        raise FuzzylangError(error(message, None, remedy))
    futures = [
        _future(models, truth, theta, sizes[-1], generator(settings.seed, 3, t, k))
        for t, truth in enumerate(models)
        for k, theta in enumerate(truth.predictive(simulations).thetas)
    ]
    tasks = [
        (model.name, partial(_extended_evidences, model, bound, sizes, generator(settings.seed, 4, f, m)))
        for f, bound_models in enumerate(futures)
        for m, (model, bound) in enumerate(zip(models, bound_models, strict=True))
    ]
    # Futures by models by sizes.
    evidences, shares = np.moveaxis(
        np.reshape(settings.runner.run(tasks), (len(futures), len(models), 2, len(sizes))), 2, 0
    )
    log_priors = np.log([model.prior_probability for model in models])[:, None]
    scores = evidences + log_priors
    is_truth = np.arange(len(models))[:, None] == np.repeat(np.arange(len(models)), simulations)[:, None, None]
    with np.errstate(invalid="ignore"):
        doubtful = np.argwhere((shares < _COLLAPSED) & (np.abs(scores - _best_rival(scores)) < _WITHIN_REACH))
    refits = settings.roughly(0.3).fits([futures[f][m].subset(slice(sizes[s])) for f, m, s in doubtful])
    for place, fit in zip(doubtful, refits, strict=True):
        if fit.has_estimate:
            evidences[tuple(place)] = fit.log_evidence

    def leads(values: Array) -> Array:
        """The true model's lead over its best rival, as true models by simulations by sizes."""
        lead = np.where(is_truth, values, -np.inf).max(axis=1) - np.where(is_truth, -np.inf, values).max(axis=1)
        return np.asarray(lead.reshape(len(models), simulations, len(sizes)))

    with np.errstate(invalid="ignore"):
        factors, odds = leads(evidences), leads(evidences + log_priors)
        figures = [
            factors.mean(1),
            factors.std(1, ddof=1) / math.sqrt(simulations),
            (odds > 0).mean(1),
            (odds >= STRONG).mean(1),
        ]
    prospects = [
        Prospect(truth.name, size, *(float(figure[t, s]) for figure in figures))
        for t, truth in enumerate(models)
        for s, size in enumerate(sizes)
    ]
    overall = dict(
        zip(sizes, (np.array([model.probability_among_models for model in models]) @ figures[-1]).tolist(), strict=True)
    )
    conclusion = _conclusion(ranking, overall)
    if unsure := sum(fit.status != "ok" for fit in refits):
        conclusion += f" The chances are rough, as they rest on {count(unsure, 'fit')} not marked ok: "
        conclusion += f"{what_would_help()}."
    return Power(present, prospects, overall, simulations, len(refits), conclusion)


def _require_simulable(models: Sequence[Ranked]) -> None:
    for model in models:
        for output, law in model.bound.model.scored:
            if law.is_censored:
                message = f"power cannot simulate CENSORED values of {output.name}"
                remedy = "no model says when watching stops: make such rows with simulate, cut them, and compare"
                raise FuzzylangError(error(message, law.span, remedy))
            if law.group or law.order:
                message = (
                    f"power cannot simulate the {'GROUPED BY' if law.group else 'CORRELATED ALONG'} of {model.name}"
                )
                remedy = "more rows could mean more groups or series, or longer ones: simulate such rows, and compare"
                raise FuzzylangError(error(message, law.span, remedy))
        twins = counterparts(models[0].bound, model.bound) or ()
        for (_, ours), twin in zip(models[0].bound.model.scored, twins, strict=False):
            output, theirs = model.bound.model.scored[twin.index]
            if -1 in twin.codes or (ours.classes and theirs.classes and ours.classes != theirs.classes):
                message = f"power needs the same words for {output.name} in {models[0].name} and {model.name}"
                raise FuzzylangError(error(message, output.span, "list the same words in both, in any order"))


def _best_rival(scores: Array) -> Array:
    return np.stack([np.delete(scores, m, axis=1).max(axis=1) for m in range(scores.shape[1])], axis=1)


def _future(
    models: Sequence[Ranked], truth: Ranked, theta: Array, size: int, rng: np.random.Generator
) -> list[BoundModel]:
    """Each model bound to `size` rows. The new ones have resampled inputs, and outcomes simulated from `truth`.

    A new outcome is left empty if it is empty in the row that gave the inputs.
    """
    present = truth.rows
    chosen = np.concatenate([np.arange(present), rng.integers(present, size=size - present)])
    new_rows = truth.bound.observations.subset(chosen[present:])
    outcomes = Predictive.at(truth.bound, theta[None]).on_rows(new_rows).sample(rng)[:, 0]
    outcomes[np.isnan(truth.bound.observed[:, chosen[present:]])] = np.nan
    bound_models = []
    for model in models:
        seen, values = model.bound.observations.subset(chosen), {}
        for (output, _), new in zip(model.bound.model.scored, aligned(model.bound, truth.bound, outcomes), strict=True):
            values[output.name] = np.concatenate([seen.values[output.name][:present], new])
        bound_models.append(model.bound.on_rows(replace(seen, values={**seen.values, **values})))
    return bound_models


def _extended_evidences(
    model: Ranked, bound: BoundModel, sizes: Sequence[int], rng: np.random.Generator, control: Control, _: Executor
) -> Array:
    """At each size, the log evidence by sequential Monte Carlo, and the effective share of the particles."""
    control.stage = "simulating"
    problem = plain_problem(program_of(bound.model), bound.columns, bound.observed, row_by_row=True)
    chosen = resample(model.weights, _PARTICLES, rng)
    points = normal_scores(bound.model, {name: values[chosen] for name, values in model.samples.items()})
    points = points.reshape(_PARTICLES, problem.dimensions)
    gain, share = sequential.gains(problem, model.rows, points, rng, control)
    at = np.array(sizes) - model.rows - 1
    return np.array([model.log_evidence + gain[at], share[at]])


def _conclusion(ranking: Ranking, overall: dict[int, float]) -> str:
    leader, present = ranking.models[0], ranking.rows
    if any(model.status != "ok" for model in ranking.models):
        return f"{ranking.conclusion} These figures start from the estimates that there are."
    verdict = ranking.models[1].verdict.removesuffix(" against")
    if verdict in ("strong", "very strong"):
        case = f"the case for {leader.name} is {verdict}"
        return f"The present {count(present, 'row')} already settle it among the models: {case}."
    for size, chance in overall.items():
        if chance >= ENOUGH:
            more = count(size - present, "more row")
            return f"About {more} ({size:,} in all) would settle it, with a chance of {chance:.0%}."
    size, chance = max(overall.items())
    return (
        f"Even {size:,} rows in all would settle it with a chance of only {chance:.0%}: the leaders predict much "
        f"the same for cases like these. Try a larger {setting('rows')}, or collect cases on which they differ."
    )
