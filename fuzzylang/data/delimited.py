"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from fuzzylang.data.cells import is_numeric
from fuzzylang.data.layout import Row, table_of
from fuzzylang.data.table import MOST_CELLS, MOST_ROWS, Table, too_large
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, rows_phrase, warning
from fuzzylang.model.reading import Reading

_SEPARATORS = ("\t", ";", "|", ",")
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECLARED = re.compile(r'(?i)"?sep=(.)"?[,;\t]*(?=\n)')


def read_delimited(name: str, text: str, reading: Reading) -> Table:
    separator = _NAMED.get(reading.separator or "", reading.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\n\r'):
        raise FuzzylangError(error(f"{separator} cannot be a separator", None, "give one character, or tab or space"))
    if declared := _DECLARED.match(text):
        separator, text = separator or declared[1].replace('"', ","), text[declared.end() :]
    separator = separator or _sniffed(text)
    if text.count("\n") > 2 * MOST_ROWS or text.count(separator) > 2 * MOST_CELLS:
        raise too_large(name)
    grid = list(_rows(name, text, separator))
    notes: list[Diagnostic] = []
    if separator != ",":
        grid, notes = _without_padding(name, grid)
    return table_of(name, grid, replace(reading, separator=separator), notes)


def _rows(name: str, text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    lines = io.StringIO(re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text) if separator == " " else text)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if strict and reader.line_num > line and _swallowed_rows(cells, separator):
                raise csv.Error
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            remedy = 'close it, or write a quote inside a cell as ""'
            raise FuzzylangError(
                error(f"a quote in row {line} is never closed", f"{name}, row {line}", remedy)
            ) from None


def _swallowed_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell with line breaks in it holds what look like whole rows of figures."""
    lines = [line.split(separator) for cell in cells for line in cell.split("\n")[1:]]
    return any(len(parts) >= max(len(cells), 2) and any(map(is_numeric, parts)) for parts in lines)


def _sniffed(text: str) -> str:
    """The separator that cuts the most rows, a header among them, into the same number of fields."""
    head = text[:200_000]

    def score(separator: str) -> float:
        rows = [cells for _, cells in islice(_rows("", head, separator, strict=False), 200) if any(cells)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if not widths:
            return 0.0
        width, agreeing = widths.most_common(1)[0]
        # Decimal commas cut rows of figures evenly too, but leave no header of that width.
        has_header = any(len(cells) > 1 and not any(map(is_numeric, cells)) for cells in rows[:30])
        if separator == " ":  # Words have spaces anyway, so only a clean grid of figures counts.
            return 0.5 if agreeing == len(rows) and sum(map(is_numeric, rows[-1])) > width / 2 else 0.0
        bonus = 0.0 if separator == "," else 0.2 * agreeing / len(rows)
        return sum(widths.values()) / len(rows) * (1.0 if has_header else 0.6) + bonus

    scores = {separator: score(separator) for separator in (*_SEPARATORS, " ")}
    best = max(scores, key=lambda separator: scores[separator])
    if scores[best] >= 0.5 and not _is_one_column(head, best):
        return best
    return next((separator for separator in _SEPARATORS if separator not in head), ";")


def _is_one_column(text: str, separator: str) -> bool:
    """Whether the file is a lone name above numbers with decimal commas."""
    first, *rest = [line for line in text.split("\n")[:200] if line.strip()]
    return separator == "," and "," not in first and all(is_numeric(line.strip().strip('"')) for line in rest)


def _without_padding(name: str, grid: list[Row]) -> tuple[list[Row], list[Diagnostic]]:
    """Undo what a spreadsheet does to a semicolon file that it takes for a comma file: it pads every line."""
    header = next((cells for _, cells in grid if len(cells) > 1), [""])
    if not header[-1].endswith(",") or len(header) < 2:
        return grid, []
    stray = []
    for number, cells in grid:
        if cells:
            cells[-1], _, beyond = cells[-1].rstrip(",").partition(",,")  # type: ignore[index]
            stray += [number] if beyond else []
    return grid, [warning(f"ignored stray text beyond the last column in {rows_phrase(stray)}", name)] if stray else []
