"""A first variables file and rule file for a spreadsheet."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.cells import is_missing, is_numeric
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, error, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.diagnostics.wording import rounded_outward
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import Entry
from fuzzylang.syntax.printer import formatted, printed
from fuzzylang.syntax.quoting import quoted

VARIABLES_FILE, RULES_FILE = "variables.fbl", "starter.fbl"
_MOST_LEVELS = 12
_MOST_INPUTS = 40
# Words whose order is plain. Others keep the order in which they first appear.
_SCALES = (
    ("none", "very low", "low", "lo", "medium", "med", "moderate", "high", "hi", "very high"),
    (
        "very poor",
        "bad",
        "poor",
        "negative",
        "fair",
        "neutral",
        "average",
        "avg",
        "good",
        "positive",
        "very good",
        "excellent",
    ),
    ("small", "medium", "large"),
)


@dataclass(frozen=True)
class Survey:
    """What one column holds."""

    header: str
    name: str
    values: Array | None = None  # None if it cannot be a variable.
    levels: tuple[str, ...] = ()
    trouble: str = ""
    notes: tuple[Diagnostic, ...] = ()

    @property
    def present(self) -> Array:
        assert self.values is not None
        return self.values[~np.isnan(self.values)]

    @property
    def is_binary(self) -> bool:
        return set(np.unique(self.present)) == {0, 1}


@dataclass(frozen=True)
class Starter:
    columns: list[Survey]
    target: Survey
    files: dict[str, str]


def starter(table: Table, target: str, data: tree.Data | None) -> Starter:
    place = table.find(target, None)
    columns: list[Survey] = []
    for k in range(len(table.headers)):
        found = _survey(table, k, _name(table.headers[k], [column.name for column in columns]), must_read=k == place)
        if k != place and found.values is not None and sum(c.values is not None for c in columns) >= _MOST_INPUTS:
            found = replace(found, values=None, trouble=f"past the first {_MOST_INPUTS} columns")
        columns.append(found)
    output = columns[place]
    inputs = [column for column in columns if column.values is not None and column is not output]
    if output.values is None or len(output.levels) > 2:
        reason = output.trouble or f"{len(output.levels)} different words"
        remedy = "the target must be a number, or a choice between two words"
        raise FuzzylangError(error(f"{output.header} cannot be the target: {reason}", table.place(place), remedy))
    if not inputs:
        raise FuzzylangError(error(f"{table.name} has no other column that could be an input", table.name, "add one"))
    variables = [
        "# What the words mean. Every rule file here includes this one, so that only their rules differ.",
        "# The ranges were taken from the data: change them to what is possible, not just what was seen.",
        printed([Entry(data)]) if data else "",
        "",
        *map(_input_line, inputs),
        "",
        *_output_lines(output),
    ]
    files = {VARIABLES_FILE: variables, RULES_FILE: _rules(inputs, output)}
    return Starter(columns, output, {name: formatted(Source(name, "\n".join(lines))) for name, lines in files.items()})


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


def _survey(table: Table, column: int, name: str, must_read: bool) -> Survey:
    header, cells = table.headers[column], table.columns[column]
    if not header or table.matches(header) != [column]:
        return Survey(header, name, trouble="its header is repeated" if header else "it has no header")
    levels: tuple[str, ...] = ()
    try:
        read = numbers(table, column)
    except FuzzylangError as problem:
        filled = [cell for cell in cells if not is_missing(cell)]
        words = {fold(str(cell)): " ".join(str(cell).split()) for cell in filled}
        if sum(map(is_numeric, filled[:1000])) > len(filled[:1000]) / 2:
            if must_read:
                raise
            fault = replace(problem.diagnostics[0], severity="warning")
            return Survey(header, name, trouble="see the warning", notes=(fault,))
        if len(words) > min(_MOST_LEVELS, len(filled) - 1):
            return Survey(header, name, trouble=f"{len(words):,} different texts")
        scale = next((scale for scale in _SCALES if set(words) <= set(scale)), tuple(words))
        levels = tuple(words[word] for word in scale if word in words)
        read = numbers(table, column, levels)
    found = Survey(header, name, read.values, levels, notes=read.notes)
    if len(np.unique(found.present)) < 2:
        return Survey(header, name, trouble="it never changes" if len(found.present) else "it is empty")
    return found


def _declared(keyword: str, column: Survey) -> str:
    source = "" if fold(column.name) == fold(column.header) else f" FROM {quoted(column.header)}"
    levels = f" LEVELS {', '.join(map(quoted, column.levels))}" if column.levels else ""
    return f"{keyword} {column.name}{source}{levels}"


def _range(low: float, high: float) -> str:
    return "IN [{}, {}]".format(
        *(number(end, 17 if float(number(end, 12)) != end else 12) for end in rounded_outward(low, high))
    )


def _terms(column: Survey) -> list[str]:
    return [quoted(level) for level in column.levels] or (["NO", "YES"] if column.is_binary else ["LO", "MED", "HI"])


def _input_line(column: Survey) -> str:
    if column.levels:
        return _declared("INPUT", column)
    if column.is_binary:
        return f"{_declared('INPUT', column)} IN [0, 1]\n    TERM NO  = singleton(0)\n    TERM YES = singleton(1)"
    # A little room on each side, so that the extreme rows do not sit where a middle term is 0.
    low, high = float(column.present.min()), float(column.present.max())
    room = 0.02 * (high - low)
    limits = _range(max(low - room, 0.0) if low >= 0 else low - room, high + room)
    return f"{_declared('INPUT', column)} {limits} TERMS LO, MED, HI"


def _output_lines(column: Survey) -> list[str]:
    if column.is_binary:
        meaning = f'"{printable(column.levels[1])}"' if column.levels else "a yes"
        declared = f"{_declared('OUTPUT', column)} IN [0, 1] TERMS LO, MED, HI AS singletons"
        return [f"# The chance of {meaning}.", declared, f"LIKELIHOOD {column.name} ~ bernoulli"]
    low, high = float(column.present.min()), float(column.present.max())
    room = 0.8 * (high - low)
    return [
        "# Wider than the data, because a centroid stays near the middle of its range.",
        f"{_declared('OUTPUT', column)} {_range(low - room, high + room)} TERMS LO, MED, HI",
    ]


def _correlation(column: Survey, output: Survey) -> float:
    """The correlation with the target, shrunk by the share of rows that missing values would cost."""
    assert column.values is not None and output.values is not None
    both = ~np.isnan(column.values + output.values)
    x, y = column.values[both], output.values[both]
    return float(np.corrcoef(x, y)[0, 1] * both.mean()) if both.any() and np.ptp(x) and np.ptp(y) else 0.0


def _rules(inputs: Sequence[Survey], output: Survey) -> list[str]:
    chosen = max(inputs, key=lambda column: abs(_correlation(column, output)))
    terms, conclusions = _terms(chosen), ["LO", "MED", "HI"][:: 1 if _correlation(chosen, output) >= 0 else -1]
    stride = 2 / (len(terms) - 1)
    rules = [
        f"R{k + 1}: IF {chosen.name} IS {term} THEN {output.name} IS {conclusions[round(k * stride)]}"
        for k, term in enumerate(terms)
    ]
    return [
        f"# Illustrative rules, made by fuzzylang init: {chosen.name} is the input most correlated with",
        f"# {output.name}. Copy this file once for each opinion, and rewrite the rules.",
        f'INCLUDE "{VARIABLES_FILE}"',
        "",
        *rules,
    ]
