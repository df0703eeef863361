"""Classifies each column of a spreadsheet: numbers, words with or without an order, or nothing to model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.cells import is_missing, is_numeric
from fuzzylang.data.dates import holds_dates
from fuzzylang.data.labels import cell_labels, group_codes, loosely, spelling
from fuzzylang.data.numbers import numbers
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
    """What one column holds: its values and levels, or the reason why it cannot be a variable."""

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
    """A survey of each column. `levels` are the target's words from low to high, if the user has given them."""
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
    """A short, unused variable name for a header, which needs no quotes."""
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
    if read and read.kind == "numbers" and _holds_sections(cells):
        return _of_words(table, column, blank, is_target)
    if found.values is None or is_target or found.levels or not _names_things(found):
        return found
    return _of_codes(table, column, found)


def _holds_sections(cells: Sequence[object]) -> bool:
    """Whether the cells have both 1.1 and 1.10, and no figure such as 1.05, as plots and versions are numbered."""
    texts = {cell.strip() for cell in set(cells) if isinstance(cell, str) and not is_missing(cell)}
    are_numbered = all(re.fullmatch(r"[0-9]+\.(0|[1-9][0-9]*)", text) for text in texts)
    return are_numbered and _is_few(len(texts), len(cells)) and any(f"{text}0" in texts for text in texts)


def _varying(column: Survey) -> Survey:
    if column.values is None or len(np.unique(column.present)) > 1:
        return column
    return Survey(column.header, column.name, trouble="it never changes" if len(column.present) else "it is empty")


def _scale(words: Sequence[str]) -> Sequence[str]:
    """An ordered scale that includes these words (a known one, or numbered as in 1 poor, 2 fair), or else ()."""
    numbered = {int(match[1]): word for word in words if (match := re.match(r"([0-9]{1,2})[ .:)=-]+[^\W\d]", word))}
    if numbered and len(numbered) == len(words) and max(numbered) - min(numbered) < len(words):
        return [numbered[k] for k in sorted(numbered)]
    return next((scale for scale in (text.split(", ") for text in _SCALES) if set(words) <= set(scale)), ())


def _is_few(words: int, rows: int) -> bool:
    return words < rows and (words <= _MOST_WORDS or words <= min(_MOST_COMMON_WORDS, rows / _ROWS_A_WORD))


def _of_words(table: Table, column: int, blank: Survey, is_target: bool) -> Survey:
    def is_gap(cell: object) -> bool:
        return is_missing(cell) and not (isinstance(cell, str) and fold(cell) in _NOTHING | _AMBIGUOUS)

    gaps = list(map(is_gap, table.columns[column]))
    filled = [spelling(cell) for cell, gap in zip(table.columns[column], gaps, strict=True) if not gap]
    counts = Counter(map(loosely, filled))
    if not _is_few(len(counts), len(filled)):
        kind = "an identifier: " if len(counts) == len(filled) else ""
        return replace(blank, trouble=f"{kind}{len(counts):,} different texts")
    # A target's commoner word comes first, so that its chance is that of the rarer event.
    spelt = _words(table, column, gaps)
    words = [word for word, _ in spelt.most_common()] if is_target else list(spelt)
    if is_target and len(plain := [word for word in words if fold(word) not in _AMBIGUOUS]) >= 2:
        words = plain
    scale = _scale(list(map(fold, words))) if len(set(map(fold, words))) == len(words) else ()
    levels = tuple(sorted(words, key=lambda word: scale.index(fold(word))) if scale else words)
    notes = []
    if doubtful := [word for word in words if fold(word) in _AMBIGUOUS]:
        message = f"{listing(doubtful, 'or')} is kept as one of the words of {blank.header}"
        notes.append(warning(message, table.place(column), "if it means a missing value, take it out of their list"))
    values = numbers(table, column, levels).values
    unordered = not scale and (not is_target or len(levels) > 2)
    return replace(blank, values=values, levels=levels, unordered=unordered, notes=tuple(notes))


def _words(table: Table, column: int, gaps: Sequence[bool]) -> Counter[str]:
    """How many rows have each label. Two spellings of one are an error, unless an option settles them."""
    table, first = table.emptied(column, gaps), dict[float, str]()
    pairs = zip(group_codes(table, column)[0].tolist(), cell_labels(table, column), strict=True)
    return Counter(first.setdefault(code, label) for code, label in pairs if label)


def _names_things(column: Survey) -> bool:
    """Whether the column's numbers are identifiers, judged by its header and by their being whole."""
    x, last = column.present, "".join(header_words(column.header)[-1:])
    is_unique = len(np.unique(x)) == len(x)
    return (
        not column.is_binary
        and not (x % 1).any()
        and (last in _NAMES_THINGS or (last in _MAY_NAME_THINGS and is_unique))
    )


def _of_codes(table: Table, place: int, column: Survey) -> Survey:
    """Survey a column of numeric codes: a few are categories, and more are an identifier, which is passed over."""
    blank = Survey(column.header, column.name)
    if not _is_few(len(np.unique(column.present)), len(column.present)):
        return replace(blank, trouble="an identifier")
    words = _words(table, place, list(map(is_missing, table.columns[place])))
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
