"""Warnings about several models at once, without repeating what they share."""

import math
from collections.abc import Iterable

from fuzzylang.comparison.figures import odds
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.comparison.relevance import contenders
from fuzzylang.diagnostics import Diagnostic, count, listing
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import by_front_end


def ranking_warnings(ranking: Ranking) -> list[str]:
    """Those about the data, and then all those about each model."""
    notes = ((fit.name, note) for fit in ranking.models for note in fit.notes)
    return [*map(str, ranking.study.notes), *_grouped(notes)]


def relevant_warnings(ranking: Ranking) -> list[str]:
    """Those that could change the conclusion, and then a line that sums up the rest."""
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
    """Those about the data, and then only those that say that an evidence is in doubt."""
    return [*map(str, ranking.study.notes), *_grouped(doubts(ranking))]


def doubts(ranking: Ranking) -> list[tuple[str, Diagnostic]]:
    """The name of each model that is not ok, and the warning that says so."""
    return [(fit.name, note) for fit in ranking.models if fit.status != "ok" for note in fit.notes[:1]]


def _grouped(warnings: Iterable[tuple[str, Diagnostic]]) -> list[str]:
    """One block for each remedy, from (model's name, warning)."""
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
