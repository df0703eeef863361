"""A table of raw cells, and the limits on its size. Only the columns that a model uses are ever converted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fuzzylang.data.columns import LazyColumns, picked
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Span, count, error, listing, rows_phrase, suggest, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.diagnostics.wording import closest
from fuzzylang.files.reading import decodings
from fuzzylang.model.reading import ReadOptions

MOST_BYTES = 2**30
MOST_ROWS = 10_000_000
MOST_LINES = MOST_ROWS + 200  # With titles and a header.
MOST_COLUMNS = 2_000
MOST_CELLS = 30_000_000  # That are read one by one: of a workbook, or of text that `bulk` cannot split.
ROWS_APART = 10_000_000  # The offset between the row numbers of consecutive files in a stack.


class StackedRow(int):
    """A row's number in a stack of files. It prints as its number in its own file, with that file's name."""

    file: str

    @classmethod
    def of(cls, number: int, file: str) -> Self:
        row = cls(number)
        row.file = file
        return row

    def __str__(self) -> str:
        return f"{self % ROWS_APART} of {self.file}"


def row_place(source: str, row: int) -> str:
    return f"{row.file}, row {row % ROWS_APART}" if isinstance(row, StackedRow) else f"{source}, row {row}"


class CellError(FuzzylangError):
    index: int  # The index of the first faulty cell in its column.


class LeftOut(NamedTuple):
    rows: Sequence[int]
    reason: str  # It follows "left out 2 rows", in brackets.


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    headers: tuple[str, ...]
    columns: Sequence[Sequence[Any]]
    rows: Sequence[int]  # Each row's number as its owner sees it: from 1 in a file, from 0 in Python.
    reading: ReadOptions = field(default_factory=ReadOptions)
    notes: tuple[Diagnostic, ...] = ()  # What was passed over or repaired in reading it.
    sha256: str = ""
    parts: tuple["Table", ...] = ()  # The tables of which this is a stack.
    left_out: tuple[LeftOut, ...] = ()  # Lines of the file that are not among its rows.
    is_in_program_style: bool = True  # In memory, or parted by commas or spaces: where a point is decimal by custom.
    guess: str | None = None  # Its code page, if that had to be guessed.

    @property
    def is_file(self) -> bool:
        return bool(self.sha256)

    def without(self, lines: LeftOut, remedy: str = "") -> "Table":
        """The table less these rows, if it has them, with a warning that names them."""
        if not lines.rows:
            return self
        kept = ~np.isin(np.asarray(self.rows, int), lines.rows)
        message = f"left out {rows_phrase(lines.rows)} ({lines.reason})"
        if not kept.any():
            raise FuzzylangError(error(f"{self.name} has no rows of data: {message}", self.name, "check the options"))
        columns = LazyColumns(len(self.columns), lambda k: picked(self.columns[k], kept))
        rows, notes = picked(self.rows, kept), (*self.notes, warning(message, self.name, remedy))
        return replace(self, columns=columns, rows=rows, notes=notes, left_out=(*self.left_out, lines))

    def emptied(self, column: int, where: Sequence[bool]) -> "Table":
        """The table with nothing in the marked cells of a column."""
        columns, parts, start = list(self.columns), [], 0
        columns[column] = [None if is_marked else cell for cell, is_marked in zip(columns[column], where, strict=True)]
        for part, k in self.in_parts(column):
            parts.append(part.emptied(k, where[start : start + len(part.rows)]))
            start += len(part.rows)
        return replace(self, columns=tuple(columns), parts=tuple(parts))

    def usage(self, used: int, reason: str = "missing values") -> str:
        """The line that says how many rows were used. The others of the table were left out for this reason."""
        counts = Counter({reason: len(self.rows) - used})
        for lines in self.left_out:
            counts[lines.reason] += len(lines.rows)
        guesses = dict.fromkeys(part.guess for part in self.parts or [self] if part.guess)
        return usage(self.name + (f" (read as {listing(guesses, 'and')})" if guesses else ""), used, counts)

    def encoding_advice(self, *texts: str) -> str:
        """A sentence to add to a remedy if the encoding may be to blame for a fault in these texts, or else ""."""
        for part in () if "".join(texts).isascii() else self.parts or [self]:
            if encoding := part.guess or part.reading.encoding:
                return f". {part.name} was read as {encoding}: if that is wrong, set {setting('encoding')}"
        return ""

    def place(self, column: int, index: int | None = None) -> str:
        return (
            f"{self.name if index is None else row_place(self.name, self.rows[index])}, column {self.headers[column]}"
        )

    def fault(self, column: int, indices: Sequence[int], complaint: str, remedy: str) -> FuzzylangError:
        text = str(self.columns[column][indices[0]]).strip()
        others = f" (likewise in {rows_phrase([self.rows[i] for i in indices[1:]])})" if len(indices) > 1 else ""
        shown = text if len(text) <= 40 else f"{text[:40]}..."
        remedy += self.encoding_advice(text)
        problem = CellError(error(f'"{shown}" {complaint}{others}', self.place(column, indices[0]), remedy))
        problem.index = indices[0]
        return problem

    def in_parts(self, column: int) -> list[tuple["Table", int]]:
        """Each table of a stack, with this column's index in it. Raises an error if one lacks the column."""
        header = self.headers[column]
        for lacking in (part for part in self.parts if not part.matches(header)):
            other = next(part for part in self.parts if part.matches(header))
            remedy = "stacked files are matched by column name; " + suggest(header, lacking.headers, "its columns are")
            remedy += self.encoding_advice(header, *lacking.headers)
            raise FuzzylangError(
                error(f"{other.name} has a column {header}, but {lacking.name} has none", lacking.name, remedy)
            )
        return [(part, part.find(header, None)) for part in self.parts]

    def matches(self, name: str) -> list[int]:
        exact = [k for k, header in enumerate(self.headers) if header == name]
        loose = exact or [k for k, header in enumerate(self.headers) if fold(header) == fold(name)]
        if loose or name.isascii():
            return loose
        guesses = {part.guess for part in self.parts or [self]}
        said = ({fold(text) for guess in guesses for text in decodings(header, guess)} for header in self.headers)
        return [k for k, texts in enumerate(said) if fold(name) in texts]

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
            remedy += self.encoding_advice(name, *headers)
            raise FuzzylangError(error(f"{self.name} has no column {name}", wanted_at or self.name, remedy))
        self.in_parts(found[0])
        return found[0]


def usage(source: str, used: int, left_out: Mapping[str, int]) -> str:
    rest = listing((f"{how_many:,} ({reason})" for reason, how_many in left_out.items() if how_many), "and")
    return f"Used {count(used, 'row')} of {source}; left out {rest or 'none'}."


def fold(text: str) -> str:
    """A key that is equal for texts that differ only in case, padding, or spaces for underscores.

    The apostrophe that keeps a spreadsheet from running '+ve as a formula makes no difference either.
    """
    plain = re.sub(r"[\s_\u200b\ufeff]+", " ", unicodedata.normalize("NFKC", text)).strip().casefold()
    return re.sub(r"^' ?(?=[-=+@])", "", plain) if plain.startswith("'") else plain


def too_large(name: str) -> FuzzylangError:
    limit = f"{MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, or {MOST_CELLS:,} cells in a workbook or irregular text"
    remedy = "keep a sample of its rows, or only the columns that are needed"
    return FuzzylangError(error(f"{name} is past the limit of {limit}", name, remedy))
