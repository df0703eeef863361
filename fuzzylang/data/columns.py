"""Columns that cost nothing until they are read, and work on a column that is done once for each distinct cell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from fuzzylang.arrays import Values

WORD = 8  # Bytes that are compared at once. `PackedCells.content` ends with as many spare ones.
_MOST_WORDS = 4
_HASH_BITS = 18
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(WORD + 1)], np.uint64)


class LazyColumns(Sequence[Sequence[Any]]):
    """Columns that are each made when first asked for."""

    def __init__(self, width: int, make: Callable[[int], Sequence[Any]]) -> None:
        self._width, self._make = width, cache(make)

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, index: Any) -> Any:
        return self._make(range(self._width)[index])

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


@dataclass(frozen=True, eq=False)
class PackedCells(Sequence[str]):
    """Cells that are left in their file's UTF-8, where they take a tenth of the memory of strings."""

    content: bytes
    starts: Values
    ends: Values
    has_quotes: bool  # If so, a cell's own are doubled.

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        if np.ndim(starts := self.starts[index]):
            return PackedCells(self.content, starts, self.ends[index], self.has_quotes)
        return self._text(starts, self.ends[index])

    def __iter__(self) -> Iterator[str]:
        return map(self._text, memoryview(self.starts.copy()), memoryview(self.ends.copy()))

    def _text(self, start: int, end: int) -> str:
        text = self.content[start:end].decode()
        return text.replace('""', '"') if self.has_quotes else text

    @cached_property
    def factors(self) -> tuple[Sequence[str], Values]:
        lengths, size = self.ends - self.starts, len(self)
        if lengths.max() > _MOST_WORDS * WORD:
            return factorised(list(self))
        words = np.ndarray(len(self.content) - WORD + 1, "<u8", self.content, strides=(1,))
        codes = None
        for offset in range(0, max(lengths.max(), 1), WORD):
            own = _ranks(words[np.minimum(self.starts + offset, self.ends)] & _MASKS[(lengths - offset).clip(0, WORD)])
            codes = own if codes is None else _ranks(codes * size + own)
        assert codes is not None
        firsts = np.full(codes.max() + 1, size)
        np.minimum.at(firsts, codes, np.arange(size))
        return list(self[np.sort(firsts)]), _ranks(firsts).astype(np.int32)[codes]


def _ranks(keys: Values) -> Values:
    """Each key's place among the distinct ones."""
    ordered = np.sort(keys)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(distinct) > len(keys) / 20:
        return np.unique(keys, return_inverse=True)[1]
    table = np.zeros(2**_HASH_BITS, np.int32)  # A binary search is left only for the keys whose slots collide.
    table[_slots(distinct)] = np.arange(len(distinct))
    ranks = table[_slots(keys)].astype(np.int64)
    missed = np.flatnonzero(distinct[ranks] != keys)
    ranks[missed] = np.searchsorted(distinct, keys[missed])
    return ranks


def _slots(keys: Values) -> Values:
    return (keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _HASH_BITS)).view(np.int64)


def factorised(cells: Sequence[Any]) -> tuple[Sequence[Any], Values]:
    """The distinct cells in order of appearance, and each row's index among them."""
    if isinstance(cells, PackedCells):
        return cells.factors
    places: dict[Any, int] = {}
    own = cells.tolist() if isinstance(cells, np.ndarray) and cells.dtype.kind not in "Mm" else cells
    codes = np.fromiter((places.setdefault(cell, len(places)) for cell in own), np.intp, len(cells))
    return list(places), codes


def mapped(function: Callable[[Any], Any], cells: Sequence[Any], dtype: Any = float) -> Values:
    """An array of the function's value for each cell."""
    distinct, codes = factorised(cells)
    return np.array(list(map(function, distinct)), dtype)[codes]


def picked(cells: Sequence[Any], mask: Values) -> Sequence[Any]:
    if isinstance(cells, PackedCells | np.ndarray):
        return cells[mask]  # type: ignore[no-any-return]
    return [cells[k] for k in np.flatnonzero(mask).tolist()]
