"""A table of cells that are not numbers yet. Only the columns that a model uses are ever converted."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Span, error, listing, suggest
from fuzzylang.diagnostics.wording import closest
from fuzzylang.model.reading import Reading

MOST_BYTES = 200 * 2**20
MOST_ROWS = 1_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 30_000_000


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    headers: tuple[str, ...]
    columns: tuple[Sequence[Any], ...]
    rows: Sequence[int]  # Each row's number as its owner sees it: from 1 in a file, from 0 in Python.
    reading: Reading = field(default_factory=Reading)
    notes: tuple[Diagnostic, ...] = ()  # What was passed over or repaired in reading it.
    sha256: str = ""

    @property
    def is_file(self) -> bool:
        return bool(self.sha256)

    def place(self, column: int, index: int | None = None) -> str:
        row = "" if index is None else f", row {self.rows[index]}"
        return f"{self.name}{row}, column {self.headers[column]}"

    def matches(self, name: str) -> list[int]:
        exact = [k for k, header in enumerate(self.headers) if header == name]
        return exact or [k for k, header in enumerate(self.headers) if fold(header) == fold(name)]

    def find(self, name: str, wanted_at: Span | None) -> int:
        found = self.matches(name)
        if len(found) > 1:
            message = f"{self.name} has {len(found)} columns that could be {name}"
            remedy = f"they are columns {listing((k + 1 for k in found), 'and')}; rename all but one"
            raise FuzzylangError(error(message, wanted_at or self.name, remedy))
        if not found:
            headers = [header for header in self.headers if header]
            remedy = suggest(name, headers, "its columns are")
            if wanted_at:
                remedy += f'. To read a column of another name, write FROM "{closest(name, headers) or "that name"}"'
            raise FuzzylangError(error(f"{self.name} has no column {name}", wanted_at or self.name, remedy))
        return found[0]


def fold(text: str) -> str:
    """A key that is equal for texts that differ only in case, padding, or spaces for underscores."""
    return re.sub(r"[\s_\u200b\ufeff]+", " ", unicodedata.normalize("NFKC", text)).strip().casefold()


def too_large(name: str) -> FuzzylangError:
    limit = f"{MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells"
    return FuzzylangError(error(f"{name} is past the limit of {limit}", name, "keep a sample of its rows"))
