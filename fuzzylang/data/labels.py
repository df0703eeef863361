"""Cells as labels: the words of LEVELS and CATEGORIES, and the names of groups.

A label is its text. Two spellings are one only where a model lists a single word that both match, or an option says so.
"""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.cells import TRUTH, is_empty, is_missing
from fuzzylang.data.columns import factorised
from fuzzylang.data.dates import date_labels
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import FuzzylangError, listing, number, suggest
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.reading import decodings

Groups = Mapping[str, float]  # The code of each label.
UNRECORDED: Groups = {"": 0.0}  # Marks a fit saved before format 4, which kept only the codes.

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:[.,]00?)?")  # pandas writes 3 as 3.0 in a column that has a gap.
_TRUTH = TRUTH | {"0": 0.0, "1": 1.0}


def spelling(cell: Any, guess: str | None = None) -> str:
    """A cell's text without its padding. Under a guessed code page, what looks like an odd space may be a letter."""
    if isinstance(cell, float | Decimal):
        return str(int(cell)) if cell % 1 == 0 else number(float(cell), 15)
    text = str(cell)
    return re.sub(r"[ \t\n]+", " ", text).strip(" ") if guess else " ".join(unicodedata.normalize("NFC", text).split())


def loosely(label: str) -> str:
    """A key that is equal for labels that differ only in case, in spaces for underscores, or as 3 does from 3.0."""
    whole = _WHOLE.fullmatch(label)
    return f"{whole[1]}.0" if whole else fold(label)


def truth(label: str) -> float | None:
    return _TRUTH.get(loosely(label).removesuffix(".0"))


def spellings(word: str, words: Sequence[str]) -> list[str]:
    """The usual ways, in lower case, in which a database holds one of these words."""
    text, ascii_only = spelling(word).lower(), spelling(word).encode().lower().decode()  # SQLite lowers only ASCII.
    found = [text, ascii_only, text.replace("_", " "), *[f"{text}.0"] * bool(re.fullmatch(r"-?[0-9]+", text))]
    if {truth(other) for other in words} == {0, 1} and len(words) == 2:
        found += [other for other in (*_TRUTH, "0.0", "1.0") if truth(other) == truth(word)]
    return list(dict.fromkeys(found))


def places(label: str, words: Sequence[str]) -> list[int]:
    """The indices of the words that the label matches: the first exact match, or else every loose match."""
    exact = [k for k, word in enumerate(words) if spelling(word) == label]
    return exact[:1] or [k for k, word in enumerate(words) if loosely(word) == loosely(label)]


def place(label: str, words: Sequence[str]) -> int | None:
    found = places(spelling(label), words)
    return found[0] if len(found) == 1 else None


def cell_labels(table: Table, column: int, listed: Iterable[str] = ()) -> list[str | None]:
    """Each row's label, or None for an empty cell. A date is spelt year first, unless it is `listed` as it stands."""
    if table.parts:
        return [label for own in table.in_parts(column) for label in cell_labels(*own, listed)]
    cells, codes = factorised(table.columns[column])
    return np.array(_distinct_labels(table, column, cells, listed), object)[codes].tolist()  # type: ignore[no-any-return]


def _distinct_labels(table: Table, column: int, cells: Sequence[Any], listed: Iterable[str]) -> list[str | None]:
    labels = {cell: spelling(cell, table.guess) for cell in cells if not is_empty(cell)}
    kept = set(map(loosely, listed))
    labels |= date_labels(
        table, column, [cell for cell, label in labels.items() if not kept or loosely(label) not in kept]
    )
    return list(map(labels.get, cells))


def _cells(table: Table, column: int) -> Sequence[Any]:
    cells = table.columns[column]
    return cells.tolist() if isinstance(cells, np.ndarray) else cells


def word_codes(table: Table, column: int, words: Sequence[str]) -> Array:
    """Each row's index among the words: NaN where the cell is missing, and -1 where it is none of them."""
    if table.parts:
        return np.concatenate([word_codes(*own, words) for own in table.in_parts(column)])
    cells, rows = factorised(table.columns[column])
    labels = _distinct_labels(table, column, cells, words)
    codes: dict[str | None, float] = {None: np.nan}
    for label, cell in dict(zip(labels, cells, strict=True)).items():
        if label is None:
            continue
        found = _meanings(table, label, cell, words)
        if len(found) > 1:
            remedy = "spell it as one of those is spelt" if isinstance(cell, str) else "store this column as text"
            complaint = f"could be {listing((words[k] for k in found), 'or')}"
            raise table.fault(column, [int(np.argmax(rows == labels.index(label)))], complaint, remedy)
        codes[label] = found[0] if found else np.nan if is_missing(cell) else -1
    # Under the wrong code page, two different letters can look like one in its two cases.
    first: dict[float, str] = {}
    for label, code in codes.items() if table.guess else ():
        if label and not label.isascii() and code >= 0 and first.setdefault(code, label) != label:
            complaint = f'could be the same word as "{first[code]}", or another'
            raise table.fault(
                column, [int(np.argmax(rows == labels.index(label)))], complaint, "spell each word one way"
            )
    return np.asarray(np.array([codes[label] for label in labels], dtype=float)[rows])


def _meanings(table: Table, label: str, cell: Any, words: Sequence[str]) -> list[int]:
    if found := _spellings_of_number(cell, label, words):
        return found
    for text in map(spelling, decodings(label, table.guess)):
        found = places(text, words)
        if found := [k for k in found if table.reading.spellings != "distinct" or _is_same(spelling(words[k]), text)]:
            return found
    truths = list(map(truth, words))
    return [truths.index(truth(label))] if truths in ([0, 1], [1, 0]) and truth(label) is not None else []


def _spellings_of_number(cell: Any, label: str, words: Sequence[str]) -> list[int]:
    """The indices of the words that equal a numeric cell, which has lost the 0 of 1.10 or of 01."""
    if not isinstance(cell, float | Decimal | int) or isinstance(cell, bool):
        return []
    numerals = ((k, word) for k, word in enumerate(words) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word))
    return [k for k, word in numerals if spelling(Decimal(word)) == label]


def _is_same(one: str, other: str) -> bool:
    """Whether two labels that match loosely are surely one: identical, whole numbers, or true or false."""
    return one == other or bool(_WHOLE.fullmatch(one)) or one.lower() in ("true", "false")


def listed_words(table: Table, column: int, words: Sequence[str], keyword: str = "LEVELS") -> Array:
    """Each row's index among the words, as `word_codes` gives it, but any other word is an error."""
    codes = word_codes(table, column, words)
    if strange := np.flatnonzero(codes < 0).tolist():
        remedy = suggest(spelling(table.columns[column][strange[0]]), words, f"its {keyword} are")
        raise table.fault(column, strange, f"is not one of the variable's {keyword}", remedy)
    return codes


def group_codes(table: Table, column: int, known: Groups | None = None) -> tuple[Array, Groups]:
    """A code for each row's label, or NaN, and the codes of all labels so far. Those `known` keep theirs."""
    if known == UNRECORDED:
        return np.array(list(map(_format_3_code, _cells(table, column)))), UNRECORDED
    codes, parts = dict(known or {}), []
    for part, k in table.in_parts(column) or [(table, column)]:
        labels = cell_labels(part, k, codes)
        _add_groups(part, k, labels, codes)
        parts.append(np.array([np.nan if label is None else codes[label] for label in labels], dtype=float))
    return np.concatenate(parts), codes


def _add_groups(table: Table, column: int, labels: Sequence[str | None], codes: dict[str, float]) -> None:
    own = dict.fromkeys(filter(None, labels))
    earlier, alike = set(codes), defaultdict[str, list[str]](list)
    for label in codes:
        alike[loosely(label)].append(label)
    padded = [label for label in codes if re.fullmatch(r"-?(0[0-9]+|[0-9]+\.[0-9]*[1-9]0+)", label)]
    stored = {label: cell for label, cell in zip(labels, _cells(table, column), strict=True) if label} if padded else {}
    for label, cell in stored.items():
        if found := [padded[k] for k in _spellings_of_number(cell, label, padded)]:
            if len({codes[name] for name in (*found, label) if name in codes}) > 1:
                complaint = f"could be {listing((name for name in (label, *found) if name in codes), 'or')}"
                raise table.fault(column, [labels.index(label)], complaint, "store this column as text")
            codes[label] = codes[found[0]]
            earlier.add(label)
    for label in (label for label in own if label not in earlier):
        key = loosely(label)
        twins, same = alike[key], next((text for text in decodings(label, table.guess) if text in earlier), None)
        if same is not None:
            codes[label] = codes[same]
        elif not twins:
            codes[label] = _hashed(key)
        elif table.reading.spellings == "same" or (
            len(twins) == 1 and twins[0] not in own and _is_same(label, twins[0])
        ):
            codes[label] = codes[twins[0]]
        elif table.reading.spellings == "distinct":
            codes[label] = _hashed(f"\0{label}")
        else:
            raise _two_spellings(table, column, labels.index(label), twins[0])
        twins.append(label)
    for label in own if table.guess else ():  # The next file may be in Unicode, or get another guess.
        for text in decodings(label, table.guess):
            codes.setdefault(text, codes[label])


def _two_spellings(table: Table, column: int, index: int, other: str) -> FuzzylangError:
    remedy = (
        f"add {setting('spellings', 'same')} if labels that differ only in case or spacing are one, "
        f"or {setting('spellings', 'distinct')} if each spelling is a label of its own"
    )
    return table.fault(column, [index], f'could be the same label as "{other}", or another', remedy)


def _hashed(key: str) -> float:
    """A label's numeric code. It is the same in any table, so that fits, folds and a search's journal agree."""
    return float(int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=6).digest()))


def _format_3_code(cell: Any) -> float:
    if is_empty(cell):
        return np.nan
    word = fold(number(cell, 15) if isinstance(cell, float) else str(cell))
    is_number = len(word) < 16 and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*)?", word)
    return _hashed(repr(float(word)) if is_number else word)
