"""Choosing which of a ranking's warnings to show, and grouping those that several models share."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.comparison.number_format import odds
from fuzzylang.comparison.ranking import SCALE, Ranked, Ranking
from fuzzylang.diagnostics import Diagnostic, count, listing
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import by_front_end
from fuzzylang.fitting.predictive import Response
from fuzzylang.graph.evaluation import unlinked
from fuzzylang.graph.likelihoods import OutcomeDistribution
from fuzzylang.model.parts import Likelihood

_VERY_STRONG = SCALE[0][0]


def contenders(ranking: Ranking) -> list[Ranked]:
    """The leader, and each model with warnings that is in doubt or that might catch up if they were heeded."""
    leader, *others = ranking.models
    return [leader, *(model for model in others if model.notes and _could_catch_up(model, leader))]


def _could_catch_up(model: Ranked, leader: Ranked) -> bool:
    if any(fit.status != "ok" or not fit.has_posterior for fit in (model, leader)):
        return True
    if np.isnan(model.bound.observed).any() or any(
        law.classes or not law.is_plain or law.scale != "identity" for _, law in model.bound.model.scored
    ):
        return True  # There is no quick guess at how well these could do.
    to_reach = leader.log_evidence + math.log(leader.prior_probability / model.prior_probability) - _VERY_STRONG
    return model.log_evidence >= to_reach or not _mended_log_likelihood(model, leader) < to_reach


def _at_best(fit: Ranked) -> Response:
    return fit.at_best().on_rows(fit.bound.observations)


def _mended_log_likelihood(model: Ranked, leader: Ranked) -> float:
    """An optimistic guess at the log evidence that the model could have if its warnings were heeded.

    It pays nothing for its priors, has its predictions stretched and its noise set to suit the data, and does as
    well as the leader on the rows where none of its rules fires.
    """
    made = _at_best(model)
    fired = made.covered[0] > 0
    total = float(_at_best(leader).log_densities[0, ~fired].sum()) if not fired.all() else 0.0
    if not fired.any():
        return total
    values = {name: np.broadcast_to(value, made.covered.shape)[0, fired] for name, value in made.values.items()}
    for own, y in zip(made.scored, model.bound.observed[:, fired], strict=True):
        ways = _ways_to_mend(own.law, y, own.output[0, fired])
        scores = [OutcomeDistribution(*way, values).log_density(y).sum() for way in ways]
        total += float(np.fmax.reduce(scores))
    return total


def _ways_to_mend(law: Likelihood, y: Array, output: Array) -> list[tuple[Likelihood, Array]]:
    """Pairs of a likelihood and the outputs: as they are, and as a wider range or a learned noise would have them."""
    mean = unlinked(law.link, output)
    plain, means = replace(law, link="identity"), [mean]
    if not np.isfinite(mean).all():
        return [(plain, mean)]
    if np.ptp(mean):
        slope = max(float(np.cov(mean, y, bias=True)[0, 1] / mean.var()), 0.0)
        means.append(y.mean() + slope * (mean - mean.mean()))
    else:
        means.append(np.full(len(y), y.mean()))
    low, high = law.family.domain
    means[1] = np.clip(means[1], low + 1e-9, high - 1e-9)
    ways = [(plain, guess) for guess in means]
    if estimate := law.family.noise:
        noises = (max(estimate(y, guess), 1e-100) for guess in means)
        ways += [(replace(plain, arguments=(*law.arguments[:-1], s)), m) for s, m in zip(noises, means, strict=True)]
    return ways


def ranking_warnings(ranking: Ranking) -> list[str]:
    """Every warning of a ranking: those about the data, and then those about each model."""
    notes = ((fit.name, note) for fit in ranking.models for note in fit.notes)
    return [*map(str, ranking.study.notes), *_grouped(notes)]


def relevant_warnings(ranking: Ranking) -> list[str]:
    """The warnings about the data and about the models that could still win, and then a line that sums up the rest."""
    leader, in_play = ranking.models[0], contenders(ranking)
    shown = [*map(str, ranking.study.notes), *_grouped((fit.name, note) for fit in in_play for note in fit.notes)]
    behind = [fit for fit in ranking.models if fit.notes and fit not in in_play]
    if not behind:
        return shown
    gap = -max(fit.log_bayes_factor + math.log(fit.prior_probability / leader.prior_probability) for fit in behind)
    names = listing((fit.name for fit in behind), "and") if len(behind) <= 2 else count(len(behind), "model")
    rest = (
        f"Not shown: {count(sum(len(fit.notes) for fit in behind), 'warning')} about {names}, behind by {odds(gap)} "
        f"to 1{' or more' if len(behind) > 1 else ''}. See {by_front_end('--all-warnings', 'all_messages')}."
    )
    return [*shown, "\n".join(paragraph(rest))]


def status_warnings(ranking: Ranking) -> list[str]:
    """The warnings about the data, and then only those that say that a model's evidence is in doubt."""
    return [*map(str, ranking.study.notes), *_grouped(doubts(ranking))]


def doubts(ranking: Ranking) -> list[tuple[str, Diagnostic]]:
    """The name of each model that is not ok, and the warning that says so."""
    return [(fit.name, note) for fit in ranking.models if fit.status != "ok" for note in fit.notes[:1]]


def _grouped(warnings: Iterable[tuple[str, Diagnostic]]) -> list[str]:
    """The text of (model name, warning) pairs, merged into one block for each remedy."""
    by_remedy: dict[str, dict[str, list[tuple[str, Diagnostic]]]] = {}
    for name, diagnostic in warnings:
        by_remedy.setdefault(diagnostic.remedy, {}).setdefault(diagnostic.message, []).append((name, diagnostic))
    blocks = []
    for remedy, by_message in by_remedy.items():
        lines = []
        for message, alike in by_message.items():
            lines += paragraph(f"warning: {listing(name for name, _ in alike)}: {message}", "", "  ")
            places = dict.fromkeys(str(diagnostic.place) for _, diagnostic in alike if diagnostic.place)
            lines += paragraph(listing(places), "  --> ", "      ")
        blocks.append("\n".join([*lines, *paragraph(remedy, "   = ", "     ")]))
    return blocks
