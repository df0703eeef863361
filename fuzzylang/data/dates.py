"""A column of cells as dates. The order of day and month is never guessed."""

import calendar
import datetime
import re
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.cells import is_missing
from fuzzylang.data.table import Table
from fuzzylang.diagnostics.settings import setting

_TIME = r"(?:[T ]\s*(?P<time>\d\d?:\d\d\S*(?: ?[-+]\d\d:?\d\d| [AP]M)?))?"
_FORMS = tuple(
    re.compile(form + _TIME, re.ASCII | re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})-(?P<month>\d\d)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9}) (?P<day>\d\d?),? (?P<year>\d{4})",
    )
)
_MONTHS = "january february march april may june july august september october november december"
_AS_ISO = "write the dates year first, as in 2024-03-31"
DAY_NUMBERS = "if they are dates, give their cells a date format and save the file again"


def holds_dates(table: Table, column: int) -> bool:
    """Whether most of the column's first cells are written as dates, rightly or not."""
    sample = list(islice((cell for cell in table.columns[column] if not _is_absent(cell)), 25))
    return sum(isinstance(cell, datetime.date) or bool(_fields(cell)) for cell in sample) > len(sample) / 2


def dates(table: Table, column: int) -> Values:
    """As datetime64, with NaT where one is missing. A time with a zone is given in UTC."""
    if table.parts:
        return np.concatenate([dates(*own) for own in table.in_parts(column)])
    cells = table.columns[column]
    fields = {cell: _fields(cell) for cell in dict.fromkeys(cells) if not _is_absent(cell)}
    day_first = _is_day_first(table, column, fields)
    moments = {cell: _moment(cell, found, day_first) for cell, found in fields.items()}
    if faulty := [k for k, cell in enumerate(cells) if cell in moments and moments[cell] is None]:
        has_short_year = len(fields[cells[faulty[0]]].get("year", "")) == 2
        raise table.fault(column, faulty, "does not give its century" if has_short_year else "is not a date", _AS_ISO)
    return np.array([moments.get(cell) for cell in cells], dtype="datetime64[us]")


def as_years(moments: Values) -> Array:
    """The year, plus the share of it that has passed. NaT becomes NaN."""
    year = np.asarray(moments).astype("datetime64[Y]")
    start, end = year.astype("datetime64[us]"), (year + 1).astype("datetime64[us]")
    return np.asarray(1970.0 + year.astype(np.int64) + (moments - start) / (end - start))


def are_day_numbers(values: Array) -> bool:
    """Whether all could be a spreadsheet's numbers for days between 1954 and 2064."""
    known = values[~np.isnan(values)]
    return bool(len(known)) and bool(np.all((known >= 20_000) & (known <= 60_000)))


def _is_absent(cell: Any) -> bool:
    return is_missing(cell) or str(cell) == "NaT"


def _fields(cell: Any) -> dict[str, str]:
    text = str(cell).strip() if isinstance(cell, str | np.datetime64) else ""
    return next((match.groupdict("") for form in _FORMS if (match := form.fullmatch(text))), {})


def _is_day_first(table: Table, column: int, fields: dict[Any, dict[str, str]]) -> bool:
    if table.reading.dates:
        return table.reading.dates == "dmy"
    pairs = {cell: (int(f["first"]), int(f["second"])) for cell, f in fields.items() if "first" in f}
    day_first, month_first = ([cell for cell, pair in pairs.items() if pair[k] > 12 >= pair[1 - k]] for k in (0, 1))
    doubtful = [cell for cell, (a, b) in pairs.items() if a != b and min(a, b) > 0 and max(a, b) <= 12]
    if day_first and month_first:
        cell, complaint = month_first[0], f'has its month first, but "{day_first[0]}" has its day first'
        remedy = _AS_ISO
    elif doubtful and not day_first and not month_first:
        cell, (a, b) = doubtful[0], pairs[doubtful[0]]
        readings = f"{a} {calendar.month_name[b]} or {b} {calendar.month_name[a]}"
        complaint = f"could be {readings}: no date in the column shows whether the day or the month comes first"
        remedy = f"add {setting('dates', 'dmy')} if the day is first, or {setting('dates', 'mdy')} if the month is"
    else:
        return bool(day_first)
    raise table.fault(column, [list(table.columns[column]).index(cell)], complaint, remedy)


def _moment(cell: Any, fields: dict[str, str], day_first: bool) -> datetime.datetime | None:
    if isinstance(cell, datetime.datetime):
        return _without_zone(cell)
    if isinstance(cell, datetime.date):
        return datetime.datetime(cell.year, cell.month, cell.day)
    if len(fields.get("year", "")) != 4:
        return None
    if "first" in fields:
        day, month = (fields["first"], fields["second"])[:: 1 if day_first else -1]
    else:
        day, month = fields.get("day", "1"), fields["month"]
    named = (str(k) for k, name in enumerate(_MONTHS.split(), 1) if name.startswith(month.lower()))
    with suppress(ValueError, OverflowError):
        date = datetime.date(int(fields["year"]), int(next(named, month)), int(day))
        return _without_zone(datetime.datetime.combine(date, _time(fields["time"] or "00:00")))
    return None


def _time(text: str) -> datetime.time:
    clock, half = re.sub(r"^(?=\d:)", "0", text.upper()).replace(" ", ""), text[-2:].upper()
    if half not in ("AM", "PM"):
        return datetime.time.fromisoformat(clock)
    time = datetime.time.fromisoformat(clock[:-2])
    return time.replace(hour=time.hour % 12 + 12 * (half == "PM"))


def _without_zone(moment: datetime.datetime) -> datetime.datetime:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
