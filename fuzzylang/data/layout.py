"""Finding the table in a grid of cells: its header, and the lines that are not its rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fuzzylang.data.cells import is_blank, is_missing, is_numeric
from fuzzylang.data.table import MOST_CELLS, MOST_COLUMNS, MOST_ROWS, Table, fold, too_large
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error, rows_phrase, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.model.reading import Reading

Row = tuple[int, Sequence[Any]]  # Its number, and its cells.

_SUMMARY = re.compile(r"(?i)\s*(?:(?:grand|sub)[ -]?)?(?:totals?|sum|summe|gesamt|mean|average|avg)\s*:?\s*")
_LOOK_AHEAD = 200


def table_of(name: str, grid: Sequence[Row], reading: Reading, notes: Sequence[Diagnostic] = ()) -> Table:
    grid = [row for row in grid if row[1] and not (is_blank(row[1][0]) and all(map(is_blank, row[1])))]
    if not grid:
        raise FuzzylangError(error(f"{name} is empty", name, "it needs a row of column names, then the data"))
    start = _header(name, grid, reading)
    header = _trimmed(grid[start][1])
    width = len(header)
    if len(grid) - start - 1 > MOST_ROWS or width > MOST_COLUMNS or width * len(grid) > MOST_CELLS:
        raise too_large(name)
    headers = tuple("" if cell is None else " ".join(str(cell).split()) for cell in header)
    body, asides = _data_rows(grid[start + 1 :], headers)
    body, repairs = _regular(name, body, width, len(grid[start][1]), reading)
    if not body:
        raise FuzzylangError(error(f"{name} has no rows below its header", name, "check that this is the right file"))
    notes = [*notes, *repairs]
    passed_over = [number for number, _ in grid[:start]] + asides
    if passed_over:
        message = f"passed over {rows_phrase(passed_over)}: titles, notes, totals or repeated headers"
        notes.append(warning(message, name, f"the column names were read from row {grid[start][0]}"))
    columns = tuple(zip(*(cells for _, cells in body), strict=True))
    return Table(name, headers, columns, [number for number, _ in body], reading, tuple(notes))


def _trimmed(cells: Sequence[Any]) -> Sequence[Any]:
    end = len(cells)
    while end and is_blank(cells[end - 1]):
        end -= 1
    return cells[:end]


def _filled(cells: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def _header(name: str, grid: Sequence[Row], reading: Reading) -> int:
    if reading.header_row is not None:
        for k, (number, _) in enumerate(grid):
            if number == reading.header_row:
                return k
        remedy = f"check {setting('header_row')}"
        raise FuzzylangError(error(f"row {reading.header_row} of {name} is empty", name, remedy))
    top = [cells for _, cells in grid[:_LOOK_AHEAD]]
    usual = Counter(map(_filled, top[len(top) // 2 :])).most_common(1)[0][0]

    def is_wide(cells: Sequence[Any]) -> bool:
        return _filled(cells) >= min(usual, max(2, 0.6 * usual)) and not str(cells[0]).startswith("#")

    # The header is the fullest row of words above the first row of figures.
    data = next((k for k, cells in enumerate(top) if is_wide(cells) and _is_data(cells, top[k + 1 :])), None)
    candidates = [k for k in range(len(top) if data is None else data) if is_wide(top[k]) and not _is_units(top[k])]
    if data is not None and not candidates and data and _filled(top[data - 1]) >= min(usual, 2):
        return data - 1  # Such as "# x,y", which is how NumPy writes a header.
    if not candidates:
        remedy = f"add a row of column names at the top; if the names really are numbers, use {setting('header_row')}"
        raise FuzzylangError(error(f"{name} has no header", f"{name}, row {grid[data or 0][0]}", remedy))
    if data is None:
        return candidates[0]

    def merit(k: int) -> tuple[int, int, bool, int]:
        adjoins_the_data = grid[data][0] - grid[k][0] == data - k
        return -sum(map(is_numeric, top[k])), min(_filled(top[k]), usual), adjoins_the_data, -k

    return max(candidates, key=merit)


def _numeric_columns(cells: Sequence[Any], sample: Sequence[Sequence[Any]]) -> list[int]:
    figures = [sum(k < len(row) and is_numeric(row[k]) for row in sample) for k in range(len(cells))]
    return [k for k, how_many in enumerate(figures) if how_many > len(sample) / 3]


def _is_data(cells: Sequence[Any], later: Sequence[Sequence[Any]]) -> bool:
    """Whether a row has numbers in most of the places where later rows do."""
    numeric = _numeric_columns(cells, later[-20:] or [cells])
    figures = sum(is_numeric(cells[k]) for k in numeric)
    return figures > 0 and 2 * (figures + sum(is_missing(cells[k]) for k in numeric)) > len(numeric)


def _is_units(cells: Sequence[Any]) -> bool:
    return all(is_blank(cell) or re.fullmatch(r"\s*(\(.*\)|\[.*\]|-)\s*", str(cell)) for cell in cells)


def _describes_columns(cells: Sequence[Any], later: Sequence[Sequence[Any]]) -> bool:
    """Whether the row under the header holds units: short words without digits, wherever the others have figures."""
    above_figures = [str(cells[k]).strip() for k in _numeric_columns(cells, later) if not is_missing(cells[k])]
    if any(map(is_numeric, cells)) or not above_figures:
        return False
    is_unit = re.compile(r"[^\d#=].{0,11}").fullmatch
    return _is_units(cells) or (len(above_figures) > 1 and all(map(is_unit, above_figures)))


def _data_rows(rows: Sequence[Row], headers: Sequence[str]) -> tuple[list[Row], list[int]]:
    """Take out titles, comments, units, totals and repeats of the header."""
    folded = [fold(header) for header in headers]
    lead = next(k for k, header in enumerate(headers) if header)
    body: list[Row] = []
    asides = []
    leads_with_figures = lead in _numeric_columns(headers, [cells for _, cells in rows[:_LOOK_AHEAD]])

    def is_header(cells: Sequence[Any]) -> bool:
        return [fold(str(cell or "")) for cell in _trimmed(cells)] == folded

    for k, row in enumerate(rows):
        cells = row[1]
        first = cells[lead] if lead < len(cells) and is_blank(cells[0]) else cells[0]
        is_aside = k == 0 and _describes_columns(cells, [later for _, later in rows[1:21]])
        if not is_aside and isinstance(first, str) and not first[:1].isdigit() and not is_numeric(first):
            alone = len(headers) - lead > 1 and _filled(cells) == 1 and not is_missing(first) and first[:1] != "#"
            is_aside = (
                # In a column of words, a word on its own is a row with missing values, unless it heads a section.
                (alone and (leads_with_figures or len(cells) == 1 or any(is_header(r[1]) for r in rows[k + 1 : k + 2])))
                or (first.startswith(("# ", "//")) and (len(cells) != len(headers) or _filled(cells) == 1))
                or (len(first) < 20 and bool(_SUMMARY.fullmatch(first)) and _is_summary(row, rows, first))
                or (first.strip()[:1].casefold() == folded[lead][:1] and is_header(cells))
            )
        if is_aside:
            asides.append(row[0])
        else:
            body.append(row)
    return body, asides


def _is_summary(row: Row, rows: Sequence[Row], label: str) -> bool:
    """Whether a row is a total or the like. "average" may be a level, so it counts only alone at the foot."""
    if fold(label).strip(" :") not in ("mean", "average", "avg"):
        return True
    if row[0] < rows[max(len(rows) - 3, 0)][0]:
        return False
    labels = Counter(str(cells[0]) for _, cells in rows)
    return labels[label] == 1 and len(labels) > min(12, len(rows) - 1)


def _regular(
    name: str, rows: list[Row], width: int, written: int, reading: Reading
) -> tuple[list[Row], list[Diagnostic]]:
    """Every row at the header's width. One with too many or too few fields has shifted, no one knows where."""
    usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else width
    odd = {
        number: cells
        for number, cells in rows
        if len(cells) != width and (len(cells) < width or (len(cells) != written and _has_shifted(cells, width, usual)))
    }
    if odd and not reading.ragged:
        number, cells = next(iter(odd.items()))
        message = f"row {number} has {count(len(cells), 'field')}, but the header has {width}"
        if len(odd) > 1:
            message += f" (likewise {rows_phrase(list(odd)[1:])})"
        remedy = (
            "a separator may be missing or doubled, or a number may hold an unquoted comma. Correct the file, or add "
            f"{setting('ragged', 'skip')} to leave such rows out, or {setting('ragged', 'mend')} to drop their "
            "surplus empty fields and fill short rows with missing values"
        )
        raise FuzzylangError(error(message, f"{name}, row {number}", remedy))
    result: list[Row] = []
    for number, cells in rows:
        if number not in odd:
            result.append((number, cells if len(cells) == width else cells[:width]))
        elif reading.ragged == "mend":
            result.append((number, _mended(name, number, cells, width)))
    verb = "mended" if reading.ragged == "mend" else "left out"
    return result, [warning(f"{verb} {rows_phrase(list(odd))}, with too many or too few fields", name)] if odd else []


def _has_shifted(cells: Sequence[Any], width: int, usual: int) -> bool:
    """Whether cells may be in the wrong columns. Empty extra fields are harmless, unless this row alone has a gap."""
    return len(_trimmed(cells)) > width or (len(cells) > usual and _filled(cells[:width]) < width)


def _mended(name: str, number: int, cells: Sequence[Any], width: int) -> Sequence[Any]:
    kept = list(_trimmed(cells))
    if len(kept) > width:
        kept = [cell for cell in kept if not is_blank(cell)]
        if len(kept) != width:
            message = f"row {number} cannot be mended: there is no telling which of its fields is surplus"
            remedy = f"correct the row, or use {setting('ragged', 'skip')}"
            raise FuzzylangError(error(message, f"{name}, row {number}", remedy))
    return kept + [""] * (width - len(kept))
