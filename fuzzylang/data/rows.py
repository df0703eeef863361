"""Rows of cells as a file has them, before it is known which are names and which are data."""

from collections.abc import Sequence
from typing import Any

from fuzzylang.data.cells import is_blank, is_numeric

Row = tuple[int, Sequence[Any]]  # Its number, and its cells.


def trimmed(cells: Sequence[Any]) -> Sequence[Any]:
    end = len(cells)
    while end and is_blank(cells[end - 1]):
        end -= 1
    return cells[:end]


def filled(cells: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def figure_columns(width: int, sample: Sequence[Sequence[Any]]) -> list[int]:
    """Those in which over a third of the rows have a number."""
    figures = [sum(k < len(row) and is_numeric(row[k]) for row in sample) for k in range(width)]
    return [k for k, how_many in enumerate(figures) if how_many > len(sample) / 3]
