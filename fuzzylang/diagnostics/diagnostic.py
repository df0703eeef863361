"""Diagnostics (a message, its place and a remedy), source spans, and the exceptions that carry diagnostics."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from fuzzylang.diagnostics.layout import excerpt, paragraph, printable

MOST_SHOWN = 50
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)
    sha256: str = field(default="", compare=False)  # Of the file's bytes.
    guess: str | None = field(default=None, compare=False, repr=False)  # Its code page, if it is not in Unicode.
    # A rule table's cell separator: a character, or "" in a workbook. With None, cells are spelt as in a model.
    separator: str | None = field(default=None, compare=False, repr=False)

    @property
    def is_table(self) -> bool:
        """Whether this is a rule table, whose text has a line for each row and a tab before each cell but the first."""
        return self.name.lower().endswith(TABLE_SUFFIXES)


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def where(self) -> str:
        """The span's place in words: its line or, in a rule table, its cell or its row."""
        if not self.source.is_table:
            return f"line {self.line}"
        if "\t" in self.text:
            return f"row {self.line}"
        letters, place = "", self.source.text.count("\t", self.start - self.column + 1, self.start) + 1
        while place:
            place, letter = divmod(place - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"cell {letters}{self.line}"

    def to(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def seen_from(self, other: "Span") -> str:
        """This place in words, for a message about `other`. It names the file only if that differs."""
        return self.where + ("" if self.source == other.source else f" of {self.source.name}")

    def __str__(self) -> str:
        if self.source.is_table:
            return f"{self.source.name}, {self.where}"
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning"]
    message: str
    place: Span | str | None = None  # Text where there is no line to show: "a.csv, row 3, column x".
    remedy: str = ""
    is_aside: bool = field(default=False, compare=False)  # Heeding it would change no conclusion.

    def aside(self) -> "Diagnostic":
        return replace(self, is_aside=True)

    def __str__(self) -> str:
        lines = [printable(f"{self.severity}: {self.message}")]  # Unwrapped, so that it can be searched for.
        if isinstance(self.place, Span):
            span = self.place
            margin = " " * max(2, len(str(span.line)) + 1)
            lines.append(f"{margin}--> {printable(str(span))}")
            lines += excerpt(span.source.text, span.start, span.end, span.line, self.remedy)
            return "\n".join(lines)
        if self.place:
            lines.append(f"  --> {printable(self.place)}")
        if self.remedy:
            lines += paragraph(self.remedy, "   = ", "     ")
        return "\n".join(lines)

    @property
    def summary(self) -> str:
        """The whole diagnostic on one line."""
        return self.message + (f" ({self.place})" if self.place else "") + (self.remedy and f": {self.remedy}")


def error(message: str, place: Span | str | None = None, remedy: str = "") -> Diagnostic:
    if isinstance(place, Span) and place.source.guess and not place.text.isascii():
        remedy += (
            f". This file was read as {place.source.guess}, by a guess: if its letters look wrong, save it as UTF-8"
        )
    return Diagnostic("error", message, place, remedy.removeprefix(". "))


def warning(message: str, place: Span | str | None = None, remedy: str = "") -> Diagnostic:
    return Diagnostic("warning", message, place, remedy)


class FuzzylangError(ValueError):
    """A fault in a model or its data. `diagnostics` holds every mistake that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = tuple(dict.fromkeys(diagnostics))

    def __str__(self) -> str:
        parts = [str(diagnostic) for diagnostic in self.diagnostics[:MOST_SHOWN]]
        if len(self.diagnostics) > MOST_SHOWN:
            parts.append(f"... and {len(self.diagnostics) - MOST_SHOWN} more errors")
        return "\n\n".join(parts)


@contextmanager
def collecting(errors: list[Diagnostic], most: float = math.inf) -> Iterator[None]:
    """Add what the block raises to `errors` and go on, so that one run finds every mistake. Stops at `most`."""
    try:
        yield
    except FuzzylangError as problem:
        errors += problem.diagnostics
        if len(errors) >= most:
            raise FuzzylangError(*errors) from None


class FuzzylangWarning(UserWarning):
    """A result that may mislead, such as a fit whose status is not ok."""


def raise_errors(errors: Iterable[Diagnostic]) -> None:
    found = tuple(errors)
    if found:
        raise FuzzylangError(*found)
