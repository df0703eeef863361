"""Errors and warnings as data, and how they read."""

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
from fuzzylang.diagnostics.wording import count, listing, number, rows_phrase, suggest

__all__ = [
    "Diagnostic",
    "FuzzylangError",
    "FuzzylangWarning",
    "Source",
    "Span",
    "collecting",
    "count",
    "error",
    "listing",
    "number",
    "raise_errors",
    "rows_phrase",
    "suggest",
    "warning",
]
