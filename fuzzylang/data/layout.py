"""From a grid of cells to a table: its header, its rows, and the lines that are neither."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

from fuzzylang.data.cells import is_blank, is_missing, is_numeric
from fuzzylang.data.headers import find_header
from fuzzylang.data.rows import Row, figure_columns, filled, trimmed
from fuzzylang.data.table import MOST_CELLS, MOST_COLUMNS, MOST_ROWS, LeftOut, Table, fold, too_large
from fuzzylang.data.totals import without_totals
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error, rows_phrase, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.model.reading import Reading


def table_of(
    name: str, grid: Sequence[Row], reading: Reading, notes: Sequence[Diagnostic] = (), summing: Collection[int] = ()
) -> Table:
    """`summing` has the numbers of the rows whose formulas show them to be totals."""
    grid = [row for row in grid if row[1] and not (is_blank(row[1][0]) and all(map(is_blank, row[1])))]
    if not grid:
        raise FuzzylangError(error(f"{name} is empty", name, "it needs a row of column names, then the data"))
    header = find_header(name, grid, reading)
    head = dict(grid[: header.data_start])
    lead = ("",) if reading.ragged == "names" else ()
    names, written = lead + header.names, len(lead) + len(head[header.rows[-1]])
    if len(grid) - header.data_start > MOST_ROWS or len(names) > MOST_COLUMNS or len(names) * len(grid) > MOST_CELLS:
        raise too_large(name)
    body, asides = _data_rows(grid[header.data_start :], names, [head[row] for row in head if row >= header.rows[0]])
    ragged, skipped = _ragged(body, len(names), written, reading.separator), []
    if ragged and reading.ragged == "mend":
        body = [(row, _mended(name, row, cells, len(names)) if row in ragged else cells) for row, cells in body]
        notes = [*notes, warning(f"mended {rows_phrase(list(ragged))}, with too many or too few fields", name)]
    elif ragged and reading.ragged == "skip":
        body, skipped = [row for row in body if row[0] not in ragged], list(ragged)
    elif ragged:
        may_have_names = len(ragged) == len(body) and _usual_width(body) == written + 1
        raise _ragged_error(name, ragged, len(header.names), may_have_names)
    if not body:
        raise FuzzylangError(error(f"{name} has no rows below its header", name, "check that this is the right file"))
    columns = tuple(islice(zip(*(cells for _, cells in body), strict=False), len(names)))
    table = Table(name, names, columns, [row for row, _ in body], reading, tuple(notes), is_in_program_style=False)
    titles = LeftOut([row for row in head if row not in header.rows] + asides, "titles, units or notes")
    table = table.without(titles, f"the column names were read from {rows_phrase(header.rows)}")
    table = table.without(LeftOut(skipped, "too many or too few fields"))
    return without_totals(table, summing)


def _data_rows(rows: Sequence[Row], names: Sequence[str], head: Sequence[Sequence[Any]]) -> tuple[list[Row], list[int]]:
    """The rows, and the numbers of the lines among them that are titles, comments, or repeats of the header."""

    def folded(cells: Sequence[Any]) -> list[str]:
        return [fold("" if cell is None else str(cell)) for cell in trimmed(cells)]

    lead = next(k for k, name in enumerate(names) if name)
    leads_with_figures = lead in figure_columns(lead + 1, [cells for _, cells in rows[:200]])
    repeats = list(map(folded, head))
    starts = {str(cells[k]).strip().casefold() for cells in head for k in (0, lead) if k < len(cells)}

    def is_aside(k: int, first: str) -> bool:
        cells = rows[k][1]
        if first.strip().casefold() in starts and folded(cells) in repeats:
            return True
        if first.startswith(("#", "//")):
            return first.startswith(("# ", "//")) and (len(cells) != len(names) or filled(cells) == 1)
        if len(names) - lead < 2 or not all(map(is_blank, cells[lead + 1 :])) or is_missing(first) or is_numeric(first):
            return False
        # In a column of words, a word on its own is a row with missing values, unless it heads a section.
        return leads_with_figures or len(cells) == 1 or any(folded(row[1]) in repeats for row in rows[k + 1 : k + 2])

    asides = set()
    for k, (number, cells) in enumerate(rows):
        first = cells[lead] if lead < len(cells) and is_blank(cells[0]) else cells[0]
        if isinstance(first, str) and not first[:1].isdigit() and is_aside(k, first):
            asides.add(number)
    return [row for row in rows if row[0] not in asides], sorted(asides)


def _usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0


def _ragged(rows: Sequence[Row], width: int, written: int, separator: str | None) -> dict[int, Sequence[Any]]:
    """The rows whose fields have shifted. The header has `written` fields, and `width` up to its last name."""
    usual = _usual_width(rows)

    def has_shifted(cells: Sequence[Any]) -> bool:
        if len(cells) == written > width:  # Notes may stand under no name, but digits may be a number's decimals.
            return separator == "," and cells[width].isdigit() and cells[width - 1].lstrip("-").isdigit()
        if len(cells) < width or len(trimmed(cells)) > width:
            return True
        # Empty extra fields are harmless, unless this row alone has a gap.
        return len(cells) > usual and filled(cells[:width]) < width

    return {number: cells for number, cells in rows if len(cells) != width and has_shifted(cells)}


def _ragged_error(name: str, ragged: dict[int, Sequence[Any]], width: int, may_have_names: bool) -> FuzzylangError:
    first, *others = ragged
    message = f"row {first} has {count(len(ragged[first]), 'field')}, but the header has {width}"
    message += f" (likewise {rows_phrase(others)})" if others else ""
    if may_have_names:
        option = f"{setting('ragged', 'names')} if each row starts with a name that has no header"
    else:
        option = (
            f"{setting('ragged', 'skip')} to leave such rows out, or {setting('ragged', 'mend')} "
            "to drop their surplus empty fields and fill short rows with missing values"
        )
    cause = "a separator may be missing or doubled, or a number may hold an unquoted comma"
    return FuzzylangError(error(message, f"{name}, row {first}", f"{cause}. Correct the file, or add {option}"))


def _mended(name: str, number: int, cells: Sequence[Any], width: int) -> Sequence[Any]:
    kept = list(trimmed(cells))
    if len(kept) > width:
        kept = [cell for cell in kept if not is_blank(cell)]
        if len(kept) != width:
            message = f"row {number} cannot be mended: there is no telling which of its fields is surplus"
            remedy = f"correct the row, or use {setting('ragged', 'skip')}"
            raise FuzzylangError(error(message, f"{name}, row {number}", remedy))
    return kept + [""] * (width - len(kept))
