"""From a grid of cells to a table: its header, its rows, and the lines that are neither."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

from fuzzylang.data.cells import is_blank, is_missing, is_numeric
from fuzzylang.data.headers import Row, figure_columns, filled, find_header, trimmed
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
    odd = _ragged(name, body, len(names), written, reading)
    if reading.ragged == "mend" and odd:
        body = [(row, _mended(name, row, cells, len(names)) if row in odd else cells) for row, cells in body]
        notes = [*notes, warning(f"mended {rows_phrase(list(odd))}, with too many or too few fields", name)]
    elif odd:
        body = [row for row in body if row[0] not in odd]
    if not body:
        raise FuzzylangError(error(f"{name} has no rows below its header", name, "check that this is the right file"))
    columns = tuple(islice(zip(*(cells for _, cells in body), strict=False), len(names)))
    table = Table(name, names, columns, [row for row, _ in body], reading, tuple(notes), is_in_program_style=False)
    titles = LeftOut([row for row in head if row not in header.rows] + asides, "titles, units or notes")
    table = table.without(titles, f"the column names were read from {rows_phrase(header.rows)}")
    table = table.without(LeftOut(list(odd) if reading.ragged == "skip" else [], "too many or too few fields"))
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


def _ragged(name: str, rows: list[Row], width: int, written: int, reading: Reading) -> dict[int, Sequence[Any]]:
    """The rows with too many or too few fields, which have shifted, no one knows where. They need an option."""
    usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else width

    def has_shifted(cells: Sequence[Any]) -> bool:
        if len(cells) == written > width:  # Notes may stand under no name, but digits may be a number's decimals.
            return reading.separator == "," and cells[width].isdigit() and cells[width - 1].lstrip("-").isdigit()
        # Empty extra fields are harmless, unless this row alone has a gap.
        return (
            len(cells) < width or len(trimmed(cells)) > width or (len(cells) > usual and filled(cells[:width]) < width)
        )

    odd = {number: cells for number, cells in rows if len(cells) != width and has_shifted(cells)}
    if not odd or reading.ragged in ("skip", "mend"):
        return odd
    number, cells = next(iter(odd.items()))
    message = f"row {number} has {count(len(cells), 'field')}, but the header has {width - (reading.ragged == 'names')}"
    if len(odd) > 1:
        message += f" (likewise {rows_phrase(list(odd)[1:])})"
    ways = [
        f"{setting('ragged', 'skip')} to leave such rows out",
        f"{setting('ragged', 'mend')} to drop their surplus empty fields and fill short rows with missing values",
    ]
    if len(odd) == len(rows) and usual == written + 1:
        ways = [f"{setting('ragged', 'names')} if each row starts with a name that has no header"]
    cause = "a separator may be missing or doubled, or a number may hold an unquoted comma"
    raise FuzzylangError(
        error(message, f"{name}, row {number}", f"{cause}. Correct the file, or add {', or '.join(ways)}")
    )


def _mended(name: str, number: int, cells: Sequence[Any], width: int) -> Sequence[Any]:
    kept = list(trimmed(cells))
    if len(kept) > width:
        kept = [cell for cell in kept if not is_blank(cell)]
        if len(kept) != width:
            message = f"row {number} cannot be mended: there is no telling which of its fields is surplus"
            remedy = f"correct the row, or use {setting('ragged', 'skip')}"
            raise FuzzylangError(error(message, f"{name}, row {number}", remedy))
    return kept + [""] * (width - len(kept))
