"""Warnings about several models at once, without repeating what they share."""

from collections.abc import Iterable

from fuzzylang.comparison.ranking import Ranking
from fuzzylang.diagnostics import Diagnostic, listing
from fuzzylang.diagnostics.layout import paragraph


def ranking_warnings(ranking: Ranking) -> list[str]:
    """Those about the data, and then all those about each model."""
    notes = ((fit.name, note) for fit in ranking.models for note in fit.notes)
    return [*map(str, ranking.study.notes), *_grouped(notes)]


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
