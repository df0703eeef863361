"""What each column of a spreadsheet holds: numbers, words with or without an order, or nothing to model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.cells import is_missing, is_numeric
from fuzzylang.data.dates import holds_dates
from fuzzylang.data.numbers import as_word, numbers
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, listing, warning
from fuzzylang.syntax.quoting import quoted

_MOST_INPUTS = 40
_MOST_WORDS = 12
_MOST_COMMON_WORDS, _ROWS_A_WORD = 30, 5
_SHORTEST_COUNTER = 10
_SCALES = (
    "none, nil, least, very low, low, lo, medium, med, mid, middle, moderate, high, hi, very high, most",
    "very poor, bad, poor, negative, fair, neutral, average, avg, good, positive, very good, excellent",
    "none, nil, small, medium, large",
    "none, nil, slight, mild, minor, moderate, major, severe, critical",
    "cold, cool, mild, warm, hot",
    "never, rarely, sometimes, often, usually, always",
    "strongly disagree, disagree, neutral, agree, strongly agree",
    "none, no, yes",
)
# Among numbers these mean a missing value. Among words they can be an answer: no damage, or North America.
_NOTHING, _AMBIGUOUS = {"none", "nil"}, {"na", "n/a"}
_NAMES_THINGS = {"id", "identifier", "key", "subject", "zip", "postcode"}
_MAY_NAME_THINGS = {"no", "nr", "num", "number", "code", "ref", "reference", "serial", "index", "row"}
_TIMES = {"t", "time", "age", "second", "minute", "hour", "day", "week", "month", "quarter", "year"}


@dataclass(frozen=True)
class Survey:
    """What one column holds."""

    header: str
    name: str
    values: Array | None = None  # None if it cannot be a variable.
    levels: tuple[str, ...] = ()
    unordered: bool = False
    trouble: str = ""
    notes: tuple[Diagnostic, ...] = ()

    @property
    def present(self) -> Array:
        assert self.values is not None
        return self.values[~np.isnan(self.values)]

    @property
    def is_binary(self) -> bool:
        return set(np.unique(self.present)) == {0, 1}

    @property
    def has_classes(self) -> bool:
        """Whether, as a target, it holds grades or categories."""
        return len(self.levels) > 2


def surveyed(table: Table, target: int, levels: Sequence[str] = ()) -> list[Survey]:
    """`levels` are the target's words from low to high, if the user has given them."""
    columns: list[Survey] = []
    for k, header in enumerate(table.headers):
        name = _name(header, [column.name for column in columns])
        if k == target and levels:
            found = _varying(Survey(header, name, numbers(table, k, levels).values, tuple(levels)))
        else:
            found = _survey(table, k, name, k == target)
        if k != target and found.values is not None and sum(c.values is not None for c in columns) >= _MOST_INPUTS:
            found = Survey(header, found.name, trouble=f"past the first {_MOST_INPUTS} columns")
        columns.append(found)
    inputs = [column for k, column in enumerate(columns) if column.values is not None and k != target]
    counters = [column.name for column in inputs if _counts_rows(column)]
    if len(counters) == len(inputs):  # With nothing else to go on, 1, 2, 3 is more likely a dose or a step.
        return columns
    return [
        Survey(c.header, c.name, trouble="an identifier: it counts rows") if c.name in counters else c for c in columns
    ]


def header_words(header: str) -> list[str]:
    """The words of `PolicyID` or `policy_id`, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())


def _name(header: str, taken: Sequence[str]) -> str:
    """A short name that needs no quotes."""
    plain = re.sub(r"\(.*?\)|\[.*?\]", " ", unicodedata.normalize("NFC", header))
    words = "".join(c if f"a{c}".isidentifier() else " " for c in plain).split()
    stem = "_".join(words[:4]) or "column"
    stem = stem if quoted(stem) == stem else f"x_{stem}"
    folded = {name.casefold() for name in taken}
    return next(
        n for k in range(1, len(taken) + 2) if (n := stem if k == 1 else f"{stem}_{k}").casefold() not in folded
    )


def _survey(table: Table, column: int, name: str, is_target: bool) -> Survey:
    header, cells = table.headers[column], table.columns[column]
    blank = Survey(header, name)
    if not header or table.matches(header) != [column]:
        return replace(blank, trouble="its header is repeated" if header else "it has no header")
    sample = [cell for cell in cells if not is_missing(cell)][:1000]
    is_figures = sum(map(is_numeric, sample)) > len(sample) / 2 or holds_dates(table, column)
    says_nothing = not is_figures and any(isinstance(cell, str) and fold(cell) in _NOTHING for cell in cells)
    try:
        read = None if says_nothing else numbers(table, column)
    except FuzzylangError as problem:
        if is_figures and is_target:
            raise
        if is_figures:
            fault = replace(problem.diagnostics[0], severity="warning")
            return replace(blank, trouble="see the warning", notes=(fault,))
        read = None
    found = replace(blank, values=read.values, notes=read.notes) if read else _of_words(table, column, blank, is_target)
    found = _varying(found)
    if found.values is None or is_target or found.levels or not _names_things(found):
        return found
    return _of_codes(table, column, found)


def _varying(column: Survey) -> Survey:
    if column.values is None or len(np.unique(column.present)) > 1:
        return column
    return Survey(column.header, column.name, trouble="it never changes" if len(column.present) else "it is empty")


def _scale(words: Sequence[str]) -> Sequence[str]:
    """Words from low to high that include these, if their order is plain: a known scale, or 1 poor, 2 fair."""
    numbered = {int(match[1]): word for word in words if (match := re.match(r"([0-9]{1,2})[ .:)=-]+[^\W\d]", word))}
    if numbered and len(numbered) == len(words) and max(numbered) - min(numbered) < len(words):
        return [numbered[k] for k in sorted(numbered)]
    return next((scale for scale in (text.split(", ") for text in _SCALES) if set(words) <= set(scale)), ())


def _is_few(words: int, rows: int) -> bool:
    return words < rows and (words <= _MOST_WORDS or words <= min(_MOST_COMMON_WORDS, rows / _ROWS_A_WORD))


def _of_words(table: Table, column: int, blank: Survey, is_target: bool) -> Survey:
    answers = _NOTHING | _AMBIGUOUS
    filled = [c for c in table.columns[column] if not is_missing(c) or (isinstance(c, str) and fold(c) in answers)]
    spellings = {as_word(cell): " ".join(str(cell).split()) for cell in filled}
    counts = Counter(map(as_word, filled))
    if not _is_few(len(counts), len(filled)):
        kind = "an identifier: " if len(counts) == len(filled) else ""
        return replace(blank, trouble=f"{kind}{len(counts):,} different texts")
    # A target's commoner word comes first, so that its chance is that of the rarer event.
    words = [word for word, _ in counts.most_common()] if is_target else list(counts)
    if is_target and len(set(words) - _AMBIGUOUS) >= 2:
        words = [word for word in words if word not in _AMBIGUOUS]
    scale = _scale(words)
    levels = tuple(spellings[word] for word in scale or words if word in words)
    notes = []
    if doubtful := [spellings[word] for word in words if word in _AMBIGUOUS]:
        message = f"{listing(doubtful, 'or')} is kept as one of the words of {blank.header}"
        notes.append(warning(message, table.place(column), "if it means a missing value, take it out of their list"))
    values = numbers(table, column, levels).values
    unordered = not scale and (not is_target or len(levels) > 2)
    return replace(blank, values=values, levels=levels, unordered=unordered, notes=tuple(notes))


def _names_things(column: Survey) -> bool:
    """Whether its numbers are labels, by its header and their being whole."""
    x, last = column.present, "".join(header_words(column.header)[-1:])
    is_unique = len(np.unique(x)) == len(x)
    return (
        not column.is_binary
        and not (x % 1).any()
        and (last in _NAMES_THINGS or (last in _MAY_NAME_THINGS and is_unique))
    )


def _of_codes(table: Table, place: int, column: Survey) -> Survey:
    """A few numbered groups are categories. More are passed over."""
    blank = Survey(column.header, column.name)
    if not _is_few(len(np.unique(column.present)), len(column.present)):
        return replace(blank, trouble="an identifier")
    words = {as_word(cell) for cell in table.columns[place] if not is_missing(cell)}
    levels = tuple(sorted(words, key=lambda word: (len(word), word)))
    return replace(blank, values=numbers(table, place, levels).values, levels=levels, unordered=True)


def _counts_rows(column: Survey) -> bool:
    x, is_time = column.present, any(word.removesuffix("s") in _TIMES for word in header_words(column.header))
    return (
        not (column.levels or is_time)
        and len(x) >= _SHORTEST_COUNTER
        and x[0] in (0, 1)
        and bool((np.diff(x) == 1).all())
    )
