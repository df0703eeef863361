"""Turns a grid of cells into a table: finds its header and data rows, and sets aside titles and ragged rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

from fuzzylang.data.cells import Row, figure_columns, filled, is_blank, is_missing, is_numeric, trimmed
from fuzzylang.data.table import MOST_CELLS, MOST_COLUMNS, MOST_ROWS, LeftOut, Table, fold, too_large
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error, rows_phrase, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.model.reading import ReadOptions

_LOOK_AHEAD = 200
_MOST_ROWS = 4  # The most rows in a header, such as titles, names, units and years.
_THOUSANDS = re.compile(r"\(?[$€£¥]? ?['’]?000(?:[ .,]000)?s?\)?")
_ONE_THOUSAND = re.compile(r"[$€£¥]? ?1[ .,]?000 ?[$€£¥]?")
_COLUMN_NUMBER = re.compile(r"\(\d\d?\)")  # The (1), (2), (3) of a printed table.
_READING = re.compile(r"[<>≤≥#=].*|n[./]?d\.?|b[./]?d\.?l?\.?|lo[dq]|trace", re.IGNORECASE)  # A reading with no figure.
_UNIT = re.compile(
    r"""\(\D*\) | \[.*\] | (?![nb]/)[^\d#=<>]*[/%‰°²³µμ$€£¥].* | [kcdmnµ]?[gmlsvwaj][23]? | [kmgh]?(?:pa|hz|wh?|n)
    | t | h | hrs? | min | sec | (?:second|minute|hour|day|week|month|year|unit|tonne)s? | ft | lbs? | ha | k | bar
    | psi | rpm | pp[mb] | db | mph | kcal | eur | usd | gbp | chf | pcs""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    rows: list[int]  # The numbers of the rows that hold them.
    data_start: int  # An index into the grid.


def find_header(name: str, grid: Sequence[Row], reading: ReadOptions) -> Header:
    at = _given(name, grid, reading, "header_row") if reading.header_row is not None else _first_header(name, grid)
    (row, cells), start = grid[at], _data_start(name, grid, reading, at)
    names = _texts(cells)
    if start > at + 1 and _gaps(names, lower := _texts(grid[at + 1][1])):
        return Header(_joined(names, lower), [row, grid[at + 1][0]], start)
    is_under_a_row = at > 0 and grid[at - 1][0] == row - 1
    if is_under_a_row and reading.header_row is None and (told_apart := _told_apart(names, _texts(grid[at - 1][1]))):
        return Header(told_apart, [row - 1, row], start)
    return Header(names, [row], start)


def _data_start(name: str, grid: Sequence[Row], reading: ReadOptions, header: int) -> int:
    if reading.first_row is None:
        names, start = _texts(grid[header][1]), header + 1
        while (later := [cells for _, cells in grid[start + 1 : start + 21]]) and start < header + _MOST_ROWS:
            if not _is_more_header(name, names, grid[start], later):
                break
            names, start = _joined(names, _texts(grid[start][1])), start + 1
        return start
    start = _given(name, grid, reading, "first_row")
    if start <= header:
        remedy = f"check {setting('first_row')} and {setting('header_row')}"
        raise FuzzylangError(error(f"the data cannot start above the header, row {grid[header][0]}", name, remedy))
    return start


def _told_apart(names: Sequence[str], titles: Sequence[str]) -> tuple[str, ...] | None:
    """The names, with repeated or empty ones qualified by the spanning titles above. None if that does not apply."""
    counts = Counter(names)
    if filled(titles) < 2 or (len(counts) == len(names) and "" not in counts):
        return None
    joined = _joined(titles, names)
    return tuple(own if own and counts[own] == 1 else both for own, both in zip(names, joined, strict=False))


def _texts(cells: Sequence[Any]) -> tuple[str, ...]:
    return tuple("" if cell is None else " ".join(str(cell).split()) for cell in trimmed(cells))


def _given(name: str, grid: Sequence[Row], reading: ReadOptions, option: str) -> int:
    wanted = getattr(reading, option)
    for k, (number, _) in enumerate(grid):
        if number == wanted:
            return k
    raise FuzzylangError(error(f"row {wanted} of {name} is empty", name, f"check {setting(option)}"))


def _first_header(name: str, grid: Sequence[Row]) -> int:
    """The index of the header: the fullest row of words above the first row of figures."""
    top = [cells for _, cells in grid[:_LOOK_AHEAD]]
    usual = Counter(map(filled, top[len(top) // 2 :])).most_common(1)[0][0]

    def is_wide(cells: Sequence[Any]) -> bool:
        return filled(cells) >= min(usual, max(2, 0.6 * usual)) and not str(cells[0]).startswith("#")

    data = next((k for k, cells in enumerate(top) if is_wide(cells) and _is_data(cells, top[k + 1 :])), None)
    candidates = [k for k in range(len(top) if data is None else data) if is_wide(top[k])]
    if data and not candidates and len(trimmed(top[data - 1])) >= min(usual, 2):
        return data - 1  # Such as NumPy's "# x,y", or pandas's ",y".
    if not candidates:
        remedy = f"add a row of column names at the top; if the names really are numbers, use {setting('header_row')}"
        raise FuzzylangError(error(f"{name} has no header", f"{name}, row {grid[data or 0][0]}", remedy))
    if data is None:
        return candidates[0]

    def merit(k: int) -> tuple[bool, int, int, bool, int]:
        texts = _texts(top[k])
        is_units = k - 1 in candidates and all(_UNIT.fullmatch(text) for text in texts if text)
        adjoins_the_data = grid[data][0] - grid[k][0] == data - k
        return not is_units, -sum(map(is_numeric, texts)), min(filled(texts), usual), adjoins_the_data, -k

    return max(candidates, key=merit)


def _is_data(cells: Sequence[Any], later: Sequence[Sequence[Any]]) -> bool:
    """Whether a row has numbers in most of the places where later rows do."""
    numeric = figure_columns(len(cells), later[-20:] or [cells])
    figures = [k for k in numeric if is_numeric(cells[k])]
    if not figures or (len(figures) > 1 and later and _are_years(cells, figures, later)):
        return False
    return len(figures) + sum(is_missing(cells[k]) for k in numeric) > len(numeric) / 2


def _are_years(cells: Sequence[Any], columns: Collection[int], later: Sequence[Sequence[Any]]) -> bool:
    """Whether the row has years in these columns, and the later rows have nothing like one."""
    below = (row[k] for row in later for k in columns if k < len(row))
    has_years = all(_is_year(cells[k]) for k in columns)
    return has_years and not any(re.fullmatch(r"[12]\d{3}", str(cell)) for cell in below)


def _may_be_years(
    cells: Sequence[str], columns: Collection[int], later: Sequence[Sequence[Any]], is_apart: bool
) -> bool:
    """Whether the row has years, some of them over a column that mostly has none. Unless its label sets the row apart,
    they must be as close together as the years of neighbouring columns are.
    """
    if not all(_is_year(cells[k]) for k in columns):
        return False
    years = [int(cells[k].lstrip("(")[:4]) for k in columns]
    is_odd = any(sum(k < len(row) and _is_year(row[k]) for row in later) <= len(later) / 2 for k in columns)
    return is_odd and (is_apart or max(years) - min(years) < len(years))


def _is_year(cell: Any) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d(\.0)?|\((19|20)\d\d\)", str(cell).strip()))


def _is_more_header(name: str, names: Sequence[str], row: Row, later: Sequence[Sequence[Any]]) -> bool:
    """Whether the row under the names holds units, or more names such as years, where the later rows have figures."""
    texts = [*_texts(row[1]), *[""] * len(names)]
    figures = figure_columns(len(row[1]), later)
    above = {k: texts[k] for k in figures if k < len(texts) and not is_missing(texts[k])}
    if not above or any(map(_READING.fullmatch, above.values())):
        return False
    labels = [k for k in range(len(names)) if k not in figures and all(filled(cells[k : k + 1]) for cells in later[:5])]
    is_unlabelled = bool(labels) and all(texts[k] in ("", names[k]) for k in labels)
    words = [text for text in above.values() if not is_numeric(text) or _THOUSANDS.fullmatch(text)]
    if len(words) == len(above):
        # In a row that has a label, a lone letter is more likely a code.
        words = [text for text in words if not (labels and len(text) == 1 and text.isalpha())]
        return is_unlabelled or any(_UNIT.fullmatch(text) or _THOUSANDS.fullmatch(text) for text in words)
    is_years, is_wide = _are_years(texts, above, later), len(above) > 1
    gaps = set(_gaps(names, texts)) & set(figures)
    if (gaps and is_unlabelled) or (is_years and is_wide and (gaps or is_unlabelled)):
        return True
    is_under_titles = any(k < len(names) and not names[k] for k in gaps) and (not labels or len(gaps) > 1)
    is_called_year = any(texts[k].casefold() in ("year", "years") for k in labels)
    could_be_years = is_years or _may_be_years(texts, above, later, is_unlabelled or is_called_year)
    could_be_names = could_be_years or all(map(_COLUMN_NUMBER.fullmatch, above.values()))
    could_be_units = bool(words) or all(map(_ONE_THOUSAND.fullmatch, above.values()))
    if (
        is_under_titles
        or (could_be_names and (is_wide or is_unlabelled or is_called_year))
        or (could_be_units and is_unlabelled)
    ):
        remedy = f"add {setting('first_row', row[0])} if it is data, or give the number of the row where the data start"
        message = f"row {row[0]} could be data, or a second row of the header, with column names or units"
        raise FuzzylangError(error(message, f"{name}, row {row[0]}", remedy))
    return False


def _gaps(upper: Sequence[str], lower: Sequence[str]) -> list[int]:
    """The columns that have something in the lower row, and in the upper only the title to their left."""
    lead = next((k for k, text in enumerate(upper) if text), len(lower))
    return [k for k in range(lead + 1, len(lower)) if lower[k] and (k >= len(upper) or upper[k] in ("", upper[k - 1]))]


def _joined(upper: Sequence[str], lower: Sequence[str]) -> tuple[str, ...]:
    """Column names joined from two header rows, such as "crop 2023" and "crop 2024"."""
    names, title = [], ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        title = above or (title if below else "")
        names.append(title if below in ("", title) else f"{title} {below}".strip())
    return tuple(names)


def table_of(name: str, grid: Sequence[Row], reading: ReadOptions, notes: Sequence[Diagnostic] = ()) -> Table:
    """The table in a grid of cells, with any rows of totals still in it."""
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
    return table.without(LeftOut(skipped, "too many or too few fields"))


def _data_rows(rows: Sequence[Row], names: Sequence[str], head: Sequence[Sequence[Any]]) -> tuple[list[Row], list[int]]:
    """The data rows, and the numbers of the lines left out as titles, comments, or repeats of the header."""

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
