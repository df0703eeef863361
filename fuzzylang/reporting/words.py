"""A sentence for each word of a fitted model."""

from fuzzylang.comparison.figures import share_of_rows
from fuzzylang.comparison.meanings import Word, meanings
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.fitting.fit import Fit

KEY = (
    "Each word is taken at its median parameters, and covers the rows where it is at least half true. "
    "One is loosely placed if the data leave a corner of it free over a third of the range."
)


def by_variable(fit: Fit) -> dict[str, list[tuple[str, str]]]:
    """Each term's name and its sentence."""
    found: dict[str, list[tuple[str, str]]] = {}
    for word in meanings(fit):
        found.setdefault(word.variable, []).append((word.term, _sentence(word)))
    return found


def _sentence(word: Word) -> str:
    rows = f"{'' if word.by_degree else 'the main conclusion on '}{share_of_rows(word.share)}"
    return f"{word.meaning}; {rows}{' (loosely placed)' if word.is_loose else ''}"


def lines(fit: Fit) -> list[str]:
    result = []
    for variable, sentences in by_variable(fit).items():
        result += paragraph(variable)
        result += [line for term, text in sentences for line in paragraph(f"{term}: {text}", "  ", "      ")]
    return ["", "What the words came to mean", "", *result, "", *paragraph(KEY)] if result else []
