"""Warnings about several models at once, without repeating what they share."""

from collections.abc import Iterable

from fuzzylang.diagnostics import Diagnostic, listing
from fuzzylang.diagnostics.layout import paragraph


def grouped(warnings: Iterable[tuple[str, Diagnostic]]) -> list[str]:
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
