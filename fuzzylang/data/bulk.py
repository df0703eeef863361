"""Splits large delimited text with array operations, and marks the few lines that could be anything but data."""

import csv
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.data.columns import WORD, PackedCells

_NEWLINE, _QUOTE, _SPACE, _MINUS = b'\n" -'
_CHUNK = 2**20  # Bytes that are searched at once.
_FIGURE, _COMMENT = 1, 2
_KINDS = np.array([_FIGURE * bytes([k]).isdigit() + _COMMENT * (k in b"#/") for k in range(256)], np.uint8)


@dataclass(frozen=True)
class Lines:
    """Lines of fields. Field k lies between `bounds` k and k + 1, and line k's first is field `firsts[k]`."""

    content: bytes
    bounds: Values
    firsts: Values
    has_quotes: bool

    @property
    def widths(self) -> Values:
        return np.diff(self.firsts)

    def text(self, lines: Values) -> str:
        starts, ends = self.bounds[self.firsts[lines]] + 1, self.bounds[self.firsts[lines + 1]]
        return "\n".join(PackedCells(self.content, starts, ends, False))

    def cells(self, fields: Values) -> PackedCells:
        """These fields without their leading spaces and their quotes."""
        data, starts, ends = np.frombuffer(self.content, np.uint8), self.bounds[fields] + 1, self.bounds[1:][fields]
        padded = np.flatnonzero(data[starts] == _SPACE)
        while len(padded):
            starts[padded] += 1
            padded = padded[data[starts[padded]] == _SPACE]
        is_quoted = data[starts] == _QUOTE if self.has_quotes else 0
        return PackedCells(self.content, starts + is_quoted, ends - is_quoted, self.has_quotes)

    def are_ordinary(self) -> Values:
        """Whether each line is of the usual width, with a figure and no comment: no title, note or header is so."""
        data, starts = np.frombuffer(self.content, np.uint8), self.cells(slice(len(self.bounds) - 1)).starts
        kinds = np.bitwise_or.reduceat(_KINDS[data[starts + (data[starts] == _MINUS)]], self.firsts[:-1])
        return (kinds == _FIGURE) & (self.widths == np.bincount(self.widths).argmax())


def split(text: str, separator: str, heeds_quotes: bool) -> Lines | None:
    """The text's lines, or None if it takes a CSV parser: a cell has several lines, or a quote stands inside one."""
    if separator == " " or not separator.isascii():
        return None
    content = text.encode(errors="replace") + b"\n" * (not text.endswith("\n")) + bytes(WORD)
    data, has_quotes = np.frombuffer(content, np.uint8), heeds_quotes and '"' in text
    ends = _places(data, ord(separator), _NEWLINE)
    if has_quotes:
        quotes, edges = _places(data, _QUOTE, _QUOTE), (ord(separator), _NEWLINE, _QUOTE, 0)
        is_inside = np.searchsorted(quotes, ends) % 2 == 1
        are_at_edges = np.isin(data[quotes[::2] - 1], edges).all() and np.isin(data[quotes[1::2] + 1], edges).all()
        if not are_at_edges or (data[ends[is_inside]] == _NEWLINE).any():
            return None
        ends = ends[~is_inside]
    firsts, bounds = np.append(0, np.flatnonzero(data[ends] == _NEWLINE) + 1), np.insert(ends, 0, -1)
    return Lines(content, bounds, firsts, has_quotes) if np.diff(bounds).max() < csv.field_size_limit() else None


def _places(data: Values, one: int, other: int) -> Values:
    chunks = ((start, data[start : start + _CHUNK]) for start in range(0, len(data), _CHUNK))
    kind = np.int32 if len(data) < 2**31 else np.int64
    return np.concatenate([(at + np.flatnonzero((part == one) | (part == other))).astype(kind) for at, part in chunks])
