"""Rows that are not independent: finding the order or the groups along which a fit's misses go together.

A model that takes such rows for independent can win on noise. So the baselines carry what is found here, where the
family allows it, and the ranking draws no firm conclusion until the models do too.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.data.dates import holds_dates
from fuzzylang.data.groupings import Grouping, strongest_grouping
from fuzzylang.data.observations import Observations, select
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, warning
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import Response
from fuzzylang.graph.evaluation import censoring
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.families import CATEGORICAL
from fuzzylang.model.parts import Output, Variable, key_name
from fuzzylang.model.usage import why_not_correlated
from fuzzylang.sampling.interface import generator
from fuzzylang.syntax.quoting import quoted

_LEAST_CORRELATION = 0.15  # Less than this cannot inflate a variance by more than a third.
_SURE = 2.6  # Standard errors, for one false alarm in a hundred.
_INFLATION = 1.5  # The design effect from which groups bear on a ranking.


@dataclass(frozen=True)
class Dependence:
    caveat: str  # Sentences that say what was found, and what to add to the models.
    leader: BoundModel  # With that in its likelihood, if it can be. It is only a pattern for the baselines.


def dependence(fit: Fit, table: Table, kept: Values, orders: Sequence[str]) -> Dependence | None:
    """How the misses go together along a date, along one of the `orders`, or in groups that predictions follow."""
    outcomes = _columns_of(table, [output for output, _ in fit.model.scored])
    named = [k for name in orders for k in table.matches(name)]
    dated = [k for k, header in enumerate(table.headers) if header and holds_dates(table, k)]
    for output, scores, means in _misses(fit):
        for k in dict.fromkeys([*named, *dated]):
            if k not in outcomes and (found := _in_time(fit.bound, output, scores, table, k, kept)):
                return found
        if grouping := _grouping(fit, table, kept, scores):
            key, seen = _read(table, grouping.header, output, kept, is_grouping=True)
            if _design_effect(seen.values[key.name], scores, means) > _INFLATION:
                return _grouped(fit.bound, output, key, seen)
    return None


def group_checks(fit: Fit, table: Table, kept: Values) -> Iterator[Diagnostic]:
    """Warn if the residuals cluster by a column that the model has no offsets for. `kept` places the fitted rows."""
    for output, scores, _ in _misses(fit) if _possible_groups(fit, table) else ():
        if output.likelihood and (found := _grouping(fit, table, kept, scores)):
            message = (
                f"about {found.share:.0%} of the misfit in {output.name} lies between the {found.groups:,} groups of "
                f"{found.header}, so the rows are not independent"
            )
            remedy = f"add GROUPED BY {quoted(found.header)} to the likelihood, or rules that tell those groups apart"
            yield warning(message, output.likelihood.span, remedy).aside()


def _misses(fit: Fit) -> Iterator[tuple[Output, Array, Array]]:
    """Each output that has a scale, with its rows' residuals as normal scores, and their predictions."""
    if fit.status != "unfinished" and fit.has_posterior:
        made = fit.at_best().on_rows(fit.bound.observations, typical_group=True)
        for k, (output, law) in enumerate(fit.model.scored):
            if law.family is not CATEGORICAL:
                chances = _quantile_residuals(made, k, generator(fit.seed).random(fit.rows))
                yield output, special.ndtri(np.clip(chances, 1e-4, 1 - 1e-4)), made.centres[output.name][0]


def _quantile_residuals(made: Response, k: int, jitter: Array) -> Array:
    """The upper tail probability of each observation, randomised over a count's step or a censored tail.

    Under a right model they are uniform, whatever the family (Dunn and Smyth's randomised quantile residuals).
    """
    output, law = made.model.scored[k]
    y, side = made.seen.values[output.name], censoring(made.model, law, made.seen.values)
    above, step = made.scored[k].chance_beyond(y), made.scored[k].chance_of(y)
    low, high = np.where(side > 0, 0.0, above), np.where(side < 0, 1.0, np.where(side > 0, above, above + step))
    if law.ends:
        start = made.seen.values[law.ends[0]]
        high = np.where((side < 0) & ~np.isnan(start), made.scored[k].chance_beyond(start), high)
    return np.where(np.isnan(y), np.nan, (low + jitter * (high - low))[0])


def _columns_of(table: Table, variables: Sequence[Variable]) -> set[int]:
    return {k for variable in variables for name in references(variable.column) for k in table.matches(name)}


def _possible_groups(fit: Fit, table: Table) -> list[int]:
    measured = [v for v in (*fit.model.inputs, *(output for output, _ in fit.model.scored)) if not v.unordered]
    return [] if fit.model.is_grouped else sorted(set(range(len(table.headers))) - _columns_of(table, measured))


def _grouping(fit: Fit, table: Table, kept: Values, scores: Array) -> Grouping | None:
    spread_out = np.full(len(table.rows), np.nan)
    spread_out[kept] = scores
    return strongest_grouping(table, _possible_groups(fit, table), spread_out)


def _read(table: Table, header: str, output: Output, kept: Values, is_grouping: bool) -> tuple[Variable, Observations]:
    name = key_name(header, "group" if is_grouping else "order")
    key = Variable(name, output.span, Ref(header), is_grouping=is_grouping, is_order=not is_grouping)
    return key, select([(table, [replace(key, optional=True)])]).observations[0].subset(kept)


def _in_time(bound: BoundModel, output: Output, scores: Array, table: Table, k: int, kept: Values) -> Dependence | None:
    law, header = output.likelihood, table.headers[k]
    assert law
    with suppress(FuzzylangError):  # No model reads this column, so its faults stop nothing.
        key, seen = _read(table, header, output, kept, is_grouping=False)
        times, groups = seen.values[key.name], bound.observations.values.get(law.group or "", np.zeros(bound.rows))
        known = ~np.isnan(times + scores)
        scores = scores[known]
        by_date = k in _columns_of(table, [v for v in bound.model.inputs if v.is_grouping])
        series = np.zeros(len(scores)) if by_date else groups[known]
        places, cells = np.unique(series + 1j * times[known], return_inverse=True)
        is_serial = not law.order and _is_serial(places.real, np.bincount(cells, scores) / np.bincount(cells))
        is_shared = not by_date and _is_shared(times[known], scores - _means_by(series, scores))
        if (
            not law.group
            and len(places) < len(scores)
            and (is_shared or (is_serial and len(places) < len(scores) / 1.5))
        ):
            return _grouped(bound, output, *_read(table, header, output, kept, is_grouping=True))
        found = f"The misses in {output.name} are correlated along {header}"
        if is_serial and len(places) == bound.rows and not why_not_correlated(bound.model, law):
            pattern = _with_key(bound, replace(output, likelihood=replace(law, order=key.name)), key, seen)
            return Dependence(f"{found}: add CORRELATED ALONG {quoted(header)} to each model's LIKELIHOOD.", pattern)
        if is_serial or is_shared:
            remedy = "add rules or inputs that explain the drift, or take longer periods"
            return Dependence(f"{found}, which this likelihood cannot allow for on these rows: {remedy}.", bound)
    return None


def _means_by(labels: Array, values: Array) -> Array:
    places = np.unique(labels, return_inverse=True)[1]
    return np.asarray((np.bincount(places, values) / np.bincount(places))[places])


def _is_serial(series: Array, scores: Array) -> bool:
    """Whether neighbours in the same series have like scores, or opposite ones, beyond what its mean explains."""
    centred, pairs = scores - _means_by(series, scores), series[1:] == series[:-1]
    if pairs.sum() < 8 or not centred.any():
        return False
    # Centring a series of n makes neighbours look correlated by -1 / n.
    by_chance = -len(np.unique(series[1:][pairs])) / (pairs.sum() + len(np.unique(series[1:][pairs])))
    within = np.append(pairs, False) | np.append(False, pairs)
    excess = np.sum((centred[1:] * centred[:-1])[pairs]) / np.sum(centred[within] ** 2) - by_chance
    return bool(abs(excess) > max(_LEAST_CORRELATION, _SURE / math.sqrt(pairs.sum())))


def _share_between(labels: Array, values: Array) -> tuple[float, float, float]:
    """The intraclass correlation of the values, its p-value, and the size of a typical row's group."""
    sizes, means = np.unique(labels, return_counts=True)[1], _means_by(labels, values)
    freedom, size = (len(sizes) - 1, len(values) - len(sizes)), len(values) / len(sizes)
    if min(freedom) < 1 or not np.ptp(values):
        return 0.0, 1.0, 1.0
    between, within = np.sum((means - values.mean()) ** 2) / freedom[0], np.sum((values - means) ** 2) / freedom[1]
    share = (between - within) / (between + (size - 1) * within)
    ratio = between / max(within, 1e-300 + 1e-30 * between)
    return share, special.fdtrc(*freedom, ratio), float(sizes @ sizes) / len(values)


def _is_shared(times: Array, scores: Array) -> bool:
    """Whether rows of the same date have like scores, by enough to matter."""
    share, p_value, size = _share_between(times, scores)
    return p_value < special.ndtr(-_SURE) and 1 + (size - 1) * share > _INFLATION


def _design_effect(groups: Array, scores: Array, means: Array) -> float:
    """How many times too sure of an effect a fit is for ignoring the groups (Moulton's factor)."""
    known = ~np.isnan(groups + scores)
    (of_misses, _, size), (of_means, _, _) = (_share_between(groups[known], each[known]) for each in (scores, means))
    return 1 + (size - 1) * of_misses * of_means


def _grouped(bound: BoundModel, output: Output, key: Variable, seen: Observations) -> Dependence:
    assert output.likelihood
    header, law = next(references(key.column)), replace(output.likelihood, group=key.name)
    link = "" if law.link in (law.family.link, "probit") or output.is_adjusted else f"LINK {law.family.link} and "
    found = f"Rows with the same {header} have like misses in {output.name}"
    caveat = f"{found}: add {link}GROUPED BY {quoted(header)} to each model's LIKELIHOOD."
    is_whole = not np.isnan(seen.values[key.name]).any()
    return Dependence(caveat, _with_key(bound, replace(output, likelihood=law), key, seen) if is_whole else bound)


def _with_key(bound: BoundModel, output: Output, key: Variable, read: Observations) -> BoundModel:
    model, seen = bound.model, bound.observations
    outputs = tuple(output if other.name == output.name else other for other in model.outputs)
    seen = replace(seen, values={**seen.values, **read.values}, groups=seen.groups or read.groups)
    return BoundModel(replace(model, inputs=(*model.inputs, key), outputs=outputs), seen)
