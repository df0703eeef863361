"""The evidence as rows arrive, in the order of a column."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from fuzzylang.analysis.folds import period_ends
from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.compiler.problems import plain_problem
from fuzzylang.compiler.program import program_of
from fuzzylang.data.groupings import Key
from fuzzylang.diagnostics import FuzzylangError, count, error
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.fit import Fit
from fuzzylang.graph.priors import normal_scores
from fuzzylang.sampling import sequential
from fuzzylang.sampling.interface import Control, generator
from fuzzylang.sampling.weights import resample

_MOST_POINTS = 120
_CUTS = 12  # Points at which a model may be fitted afresh.
_ANCHORS = (0, 3, 7)  # Those of them at which it always is.
_MOST_EVENLY_CUT = 10_000  # Rows. Even cuts cost five fits of them all, and cuts by halves cost one.
_HALVINGS = 5
_PARTICLES = 500
_MOST_CARRIED = 5000  # Rows. Each move of the particles costs about a fit, so beyond this the cuts are fitted.
_COLLAPSED = 0.02  # The least share of the particles that must count.
_LARGEST_MISS = 0.7  # In ln Z, between the particles and the next full fit.
_CLOSE = 1.0


@dataclass(frozen=True)
class EvidenceSequence:
    """Each model's log evidence at successive points as rows arrive. Every list has an entry for each point."""

    column: str
    rows: list[int]  # How many had arrived.
    values: list[str]  # The column's value in the last of them.
    log_evidences: dict[str, list[float]]  # By model, and NaN where there is no figure.
    leaders: list[str | None]  # None where some model has no figure.
    refits: int
    summary: str


def evidence_sequence(ranking: Ranking, key: Key, settings: Settings) -> EvidenceSequence:
    """Follow the evidences as rows arrive in the order of `key`. A lone model is compared with its baselines."""
    rivals = {f"({b.name})": b for b in ranking.baselines} if len(ranking.models) == 1 else {}
    named = {name: fit for name, fit in ({m.name: m for m in ranking.models} | rivals).items() if fit.has_posterior}
    order, points = np.argsort(key.values, kind="stable"), period_ends(key.values, _MOST_POINTS)
    if len(points) < 2:
        raise FuzzylangError(error(f"{key.name} is the same in every row", None, "name a column that gives an order"))
    if len(named) < 2:
        raise FuzzylangError(error("there is no contest to follow", None, "give two models that can explain the data"))
    fits = list(named.values())
    evidences, refits = _evidences(fits, [fit.bound.subset(order) for fit in fits], points, settings)
    names, values = list(named), [key.texts[i] for i in order[points - 1]]
    leaders = [None if np.isnan(column).any() else names[column.argmax()] for column in evidences.T]
    summary = _summary(key.name, points, values, evidences, names)
    if unsure := sum(fit.status != "ok" for fit in (*fits, *refits)):
        summary += f" This is rough, as it rests on {count(unsure, 'fit')} not marked ok."
    by_name = dict(zip(names, evidences.tolist(), strict=True))
    return EvidenceSequence(key.name, points.tolist(), values, by_name, leaders, len(refits), summary)


def _cuts(points: Values) -> tuple[list[int], list[int]]:
    """The indices of the points at which a model may be refitted (cuts), and at which it always is (anchors)."""
    last = len(points) - 1
    if points[last] > _MOST_EVENLY_CUT:
        halves = {int(np.abs(points[:last] - points[last] / 2**k).argmin()) for k in range(1, _HALVINGS + 1)}
        return sorted({*halves, last}), sorted({*halves, last})
    cuts = np.unique(np.ceil(np.arange(1, _CUTS + 1) * len(points) / _CUTS).astype(int) - 1).tolist()
    return cuts, sorted({*(cuts[k] for k in _ANCHORS if k < len(cuts)), last})


def _evidences(
    fits: Sequence[Fit], bound_models: Sequence[BoundModel], points: Values, settings: Settings
) -> tuple[Array, list[Fit]]:
    """The log evidences, as models by points, and the further fits that were needed.

    Samples are carried from each anchor to the next. Where they miss its evidence, the cuts between are fitted.
    """
    last = len(points) - 1
    cuts, anchors = _cuts(points)
    evidences, full = np.full((len(fits), len(points)), np.nan), {(m, last): fit for m, fit in enumerate(fits)}

    def fit_at(places: Sequence[tuple[int, int]]) -> None:
        made = settings.roughly(0.1).fits([bound_models[m].subset(slice(points[p])) for m, p in places])
        full.update(zip(places, made, strict=True))
        for place, fit in full.items():
            evidences[place] = fit.as_reported().log_evidence

    fit_at([(m, p) for m in range(len(fits)) for p in anchors[:-1]])
    stretches = [
        (m, start, end)
        for m, bound in enumerate(bound_models)
        for start, end in pairwise(anchors)
        if end > start + 1
        and points[end] <= _MOST_CARRIED
        and full[m, start].has_posterior
        and not bound.model.is_grouped
    ]
    tasks = [
        (
            fits[m].name,
            partial(_gains, full[m, a], bound_models[m].subset(slice(points[b])), generator(settings.seed, 5, m, a)),
        )
        for m, a, b in stretches
    ]
    for (m, start, end), (gains, shares) in zip(stretches, settings.runner.run(tasks), strict=True):
        arrived = points[start + 1 : end + 1] - points[start]
        carried = evidences[m, start] + gains[arrived - 1]
        if shares[-1] >= _COLLAPSED and abs(miss := evidences[m, end] - carried[-1]) <= _LARGEST_MISS:
            evidences[m, start + 1 : end + 1] = carried + miss * arrived / arrived[-1]
    fit_at([(m, p) for m in range(len(fits)) for p in cuts if (m, p) not in full and np.isnan(evidences[m, p])])
    return evidences, [fit for (_, p), fit in full.items() if p != last]


def _gains(
    start: Fit, bound: BoundModel, rng: np.random.Generator, control: Control, _: Executor
) -> tuple[Array, Array]:
    control.stage = "adding rows"
    problem = plain_problem(program_of(bound.model), bound.columns, bound.observed, row_by_row=True)
    chosen = resample(start.weights, _PARTICLES, rng)
    points = normal_scores(bound.model, {name: values[chosen] for name, values in start.samples.items()})
    return sequential.gains(problem, start.rows, points.reshape(_PARTICLES, problem.dimensions), rng, control)


def _summary(column: str, points: Values, values: Sequence[str], evidences: Array, names: Sequence[str]) -> str:
    known = np.flatnonzero(~np.isnan(evidences).any(axis=0))
    winner = int(evidences[:, -1].argmax())
    with np.errstate(invalid="ignore"):
        leads = (evidences[winner] - np.delete(evidences, winner, axis=0).max(axis=0))[known]

    def since(margin: float) -> str:
        behind = np.flatnonzero(~(leads > margin))
        p = known[min(behind[-1] + 1, len(known) - 1) if len(behind) else 0]
        return f"from {column} {values[p]} ({count(int(points[p]), 'row')})"

    if not leads[-1] > _CLOSE:
        return f"In the order of {column}, {names[winner]} ends with the highest evidence, but too close to call."
    clearly = "and by" if since(0) == since(_CLOSE) else f"and {since(_CLOSE)} by"
    return f"As the rows arrived, {names[winner]} has led {since(0)}, {clearly} more than a close call."
