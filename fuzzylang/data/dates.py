"""Reads a column of cells as dates or as durations. The order of day and month is never guessed."""

import calendar
import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.cells import is_missing
from fuzzylang.data.columns import factorised
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics.settings import setting

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NAME = "|".join(f"{name}|{name[:3]}" for name in _MONTHS.split()) + "|sept"
_TIME = r"(?:[T ]\s*(?P<time>\d\d?:\d\d\S*(?: ?[-+]\d\d:?\d\d| [AP]M)?))?"
_FORMS = tuple(
    re.compile(form + _TIME, re.ASCII | re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)[-/](?P<year>(19|20)\d\d)",
        r"(?P<month>0\d|1[012])\.(?P<year>(19|20)\d\d)(?P<or_number>)",
        rf"(?P<month>{_MONTH_NAME})[- ](?P<year>\d{{4}})",
        r"(?P<year>\d{4})[- ]?Q(?P<quarter>[1-4])",
        r"Q(?P<quarter>[1-4])[-/ ](?P<year>\d{4})",
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",  # A week, as pandas writes it.
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9}) (?P<day>\d\d?),? (?P<year>\d{4})",
    )
)
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))?")
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_SECONDS |= {"months": 2_629_800, "years": 31_557_600}  # A year has 365.25 days.
# Units in a header. A singular may mean something else (min_wait, wait_last_year), unless it is a closing symbol.
_UNITS = {unit: rf"\b{unit}\b|\({unit[:-1]}\)" for unit in _SECONDS}
_UNITS["seconds"] += r"|\bsecs\b|[ (\[](s|sec)[)\]]?$"
_UNITS["minutes"] += r"|\bmins\b|[ (\[]min[)\]]?$"
_UNITS["hours"] += r"|\bhrs\b|[ (\[](h|hr)[)\]]?$"
_DATE_WORD = re.compile(r"date|datum|fecha|\b(data|day|when|time|timestamp|start|end)\b")
_MONTH_WORD = re.compile(r"date|datum|fecha|month|monat|\b(period[eo]?|mois|mes|mese|maand|data)\b")
_AS_ISO = "write the dates year first, as in 2024-03-31"
DAY_NUMBERS = "if they are dates, give their cells a date format and save the file again"


def is_date(cell: Any) -> bool:
    """Whether the cell is written as a date, valid or not. 10.2022 may be a number, but 09.2022 is a date."""
    fields = _fields(cell)
    return _is_typed(cell) or (bool(fields) and ("or_number" not in fields or fields["month"].startswith("0")))


def holds_dates(table: Table, column: int) -> bool:
    """Whether most of the column's first filled cells are dates."""
    sample = _sample(table, column)
    return sum(_is_typed(cell) or bool(_fields(cell)) for cell in sample) > len(sample) / 2 and any(
        map(is_date, sample)
    )


def _sample(table: Table, column: int) -> list[Any]:
    return list(islice((cell for cell in table.columns[column] if not _is_absent(cell)), 25))


def dates(table: Table, column: int) -> Values:
    """The column as datetime64, with NaT where a date is missing. See `_without_zones` for a time with a zone."""
    if table.parts:
        return np.concatenate([dates(*own) for own in table.in_parts(column)])
    cells, codes = factorised(table.columns[column])
    fields = {cell: _fields(cell) for cell in cells if not _is_absent(cell)}
    day_first = _is_day_first(table, column, fields)
    moments = _without_zones({cell: _moment(cell, found, day_first) for cell, found in fields.items()})
    if faulty := [k for k, cell in enumerate(cells) if cell in moments and moments[cell] is None]:
        has_short_year = len(fields[cells[faulty[0]]].get("year", "")) == 2
        rows = np.flatnonzero(np.isin(codes, faulty)).tolist()
        raise table.fault(column, rows, "does not give its century" if has_short_year else "is not a date", _AS_ISO)
    return np.array([moments.get(cell) for cell in cells], dtype="datetime64[us]")[codes]


def date_labels(table: Table, column: int, cells: Iterable[Any]) -> dict[Any, str]:
    """A canonical label, year first, for each of these cells of a column that is a date."""
    fields = {cell: found for cell in cells if (found := _fields(cell)) or _is_typed(cell)}
    fields = {
        cell: found for cell, found in fields.items() if re.fullmatch(r"(18|19|20|21)..", found.get("year", "2000"))
    }
    day_first = _is_day_first(table, column, fields)
    moments = _without_zones({cell: _moment(cell, found, day_first) for cell, found in fields.items()})
    return {cell: str(moment).removesuffix(" 00:00:00") for cell, moment in moments.items() if moment}


def months_among(table: Table, column: int, values: Array) -> Values | None:
    """The months that a column of numbers stands for, if all are like 9.2022 or 2022.09."""
    is_ruled_out = np.any((values < 1) | (values > 2100) | ((values >= 13) & (values < 1900)))
    known = values[:0] if is_ruled_out else np.unique(values[~np.isnan(values)])
    is_named = bool(_MONTH_WORD.search(header := fold(table.headers[column])))
    if re.search(r"\b(per|pro) ", header):  # A rate.
        return None
    if (table.reading.decimal == "point" and not is_named) or len(known) < (1 if is_named else 3):
        return None
    for digits in (4, 2):
        whole, rest = np.floor(values), np.round(values % 1 * 10**digits, 6)
        month, year = (whole, rest) if digits == 4 else (rest, whole)
        if not (np.isin(month, range(1, 13)) & np.isin(year, range(1900, 2100)) | np.isnan(values)).all():
            continue
        if not is_named and len(np.unique(month[~np.isnan(month)])) == 1:
            continue
        if is_named:
            return (12 * (year - 1970) + month - 1).astype("timedelta64[M]") + np.datetime64("1970-01")
        remedy = f"write months as in 2024-03, or add {setting('decimal', 'point')} if these are plain numbers"
        first = int(np.flatnonzero(~np.isnan(values))[0])
        raise table.fault(column, [first], "could be a number or a month, and so could the rest of its column", remedy)
    rest = np.round(known % 1 * 100, 6)
    if is_named and known.min() > 1900 and np.isin(rest, (11, 12, *range(10, 100, 10))).all() and (rest % 10).any():
        complaint = "looks like a month, in a column where 2024.1 could be January or October"
        raise table.fault(column, [int(np.nanargmax(np.round(values * 100) % 10))], complaint, "write it as 2024-11")
    return None


def durations(table: Table, column: int) -> tuple[Array, str] | None:
    """The column as durations, in the unit that its header names or else days, and that unit. None if it has none."""
    sample = _sample(table, column)
    if sum(_seconds(cell) is not None for cell in sample) <= len(sample) / 2:
        return None
    unit = next((unit for unit, names in _UNITS.items() if re.search(names, fold(table.headers[column]))), "days")
    seconds = [np.nan if _is_absent(cell) else _seconds(cell) for cell in table.columns[column]]
    if faulty := [k for k, length in enumerate(seconds) if length is None]:
        raise table.fault(
            column, faulty, "is not a length of time, as the rest of its column is", "write it as 36:30:00"
        )
    return np.array(seconds, dtype=float) / _SECONDS[unit], unit


def _seconds(cell: Any) -> float | None:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(cell) / np.timedelta64(1, "s"))
    match = _DURATION.fullmatch(str(cell).strip()) if isinstance(cell, str | datetime.time) else None
    return float(np.dot(list(map(float, match.groups("0"))), (86_400, 3600, 60, 1))) if match else None


def may_be_day_numbers(header: str, values: Array) -> bool:
    return bool(_DATE_WORD.search(fold(header))) and are_day_numbers(values)


def are_day_numbers(values: Array) -> bool:
    """Whether all the values could be a spreadsheet's serial numbers for days between 1954 and 2064."""
    known = values[~np.isnan(values)]
    return bool(len(known)) and bool(np.all((known >= 20_000) & (known <= 60_000)))


def _is_absent(cell: Any) -> bool:
    return is_missing(cell) or str(cell) == "NaT"


def _is_typed(cell: Any) -> bool:
    """Whether the cell is a Python date or a pandas period."""
    return isinstance(cell, datetime.date) or hasattr(cell, "start_time")


def _fields(cell: Any) -> dict[str, str]:
    text = str(cell).strip() if isinstance(cell, str | np.datetime64) else ""
    if len(text) < 6 or text.isdigit():  # Labels by the million come through here.
        return {}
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
    if hasattr(cell, "start_time"):
        cell = cell.start_time
    if isinstance(cell, datetime.datetime):
        return cell
    if isinstance(cell, datetime.date):
        return datetime.datetime(cell.year, cell.month, cell.day)
    if len(fields.get("year", "")) != 4:
        return None
    if "first" in fields:
        day, month = (fields["first"], fields["second"])[:: 1 if day_first else -1]
    else:
        day, month = fields.get("day", "1"), fields.get("month") or str(3 * int(fields["quarter"]) - 2)
    named = (str(k) for k, name in enumerate(_MONTHS.split(), 1) if name.startswith(month.lower()))
    with suppress(ValueError, OverflowError):
        date = datetime.date(int(fields["year"]), int(next(named, month)), int(day))
        return datetime.datetime.combine(date, _time(fields["time"] or "00:00"))
    return None


def _time(text: str) -> datetime.time:
    clock, half = re.sub(r"^(?=\d:)", "0", text.upper()).replace(" ", ""), text[-2:].upper()
    if half not in ("AM", "PM"):
        return datetime.time.fromisoformat(clock)
    time = datetime.time.fromisoformat(clock[:-2])
    return time.replace(hour=time.hour % 12 + 12 * (half == "PM"))


def _without_zones(moments: dict[Any, datetime.datetime | None]) -> dict[Any, datetime.datetime | None]:
    """The times as naive UTC. If all are midnights they stand for days, and keep their local dates."""
    are_days = all(moment.time() == datetime.time() for moment in moments.values() if moment)
    zoned = {cell: moment for cell, moment in moments.items() if moment and moment.tzinfo}
    return moments | {
        cell: (m if are_days else m.astimezone(datetime.UTC)).replace(tzinfo=None) for cell, m in zoned.items()
    }
