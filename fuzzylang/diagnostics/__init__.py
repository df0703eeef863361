"""Errors and warnings as data, and helpers that word and lay out their messages."""

from fuzzylang.diagnostics.diagnostic import (
    Diagnostic,
    FuzzylangError,
    FuzzylangWarning,
    Source,
    Span,
    collecting,
    error,
    raise_errors,
    warning,
)
from fuzzylang.diagnostics.wording import count, digits_for, listing, number, numbers_apart, rows_phrase, suggest

__all__ = [
    "Diagnostic",
    "FuzzylangError",
    "FuzzylangWarning",
    "Source",
    "Span",
    "collecting",
    "count",
    "digits_for",
    "error",
    "listing",
    "number",
    "numbers_apart",
    "raise_errors",
    "rows_phrase",
    "suggest",
    "warning",
]
