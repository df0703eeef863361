"""Makes a table from any source of data: a file, a mapping, a data frame, or a list of those to stack."""

import gc
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from fuzzylang.arrays import Values, widened
from fuzzylang.data.columns import LazyColumns
from fuzzylang.data.delimited import read_delimited
from fuzzylang.data.table import MOST_BYTES, MOST_LINES, MOST_ROWS, ROWS_APART, StackedRow, Table, too_large
from fuzzylang.diagnostics import FuzzylangError, Span, count, error
from fuzzylang.diagnostics.settings import require, setting
from fuzzylang.files.reading import ZIP_MARK, decode, expanded, read_bytes, refuse_results
from fuzzylang.model.reading import ReadOptions


def stacked(tables: Sequence[Table]) -> Table:
    """The tables' rows as one table. A column that some of them lack is an error only for a model that reads it."""
    if not tables:
        raise FuzzylangError(error("the list of data is empty", None, "give at least one file or table"))
    if len(tables) == 1:
        return tables[0]
    parts = [part for table in tables for part in table.parts or [table]]
    parts = [part if part.is_file else replace(part, name=f"table {k}") for k, part in enumerate(parts, 1)]
    for one, other in combinations(parts, 2):
        if one.is_file and (one.sha256, one.reading.sheet) == (other.sha256, other.reading.sheet):
            message = (
                f"{one.name} is given twice" if one.name == other.name else f"{other.name} is a copy of {one.name}"
            )
            raise FuzzylangError(error(message, other.name, "leave one out, or its rows would count twice"))
    headers: list[str] = []
    for part in sorted(parts, key=lambda part: bool(part.guess)):  # Names are surest in Unicode.
        known = {k for header in headers for k in part.matches(header)}
        headers += [header for k, header in enumerate(part.headers) if k not in known]
    name, size = " + ".join(part.name for part in parts), sum(len(part.rows) for part in parts)
    if size > MOST_ROWS or any(part.rows[-1] >= ROWS_APART for part in parts):
        raise too_large(name)
    columns = LazyColumns(len(headers), lambda k: tuple(chain.from_iterable(_cells(p, headers[k]) for p in parts)))
    numbers = [k * ROWS_APART + row for k, part in enumerate(parts) for row in part.rows]
    rows: Any = named_rows(numbers, [part.name for part in parts])
    notes = tuple(note for part in parts for note in part.notes)
    left_out = tuple(lines for part in parts for lines in part.left_out)
    return Table(name, tuple(headers), columns, rows, parts[0].reading, notes, parts=tuple(parts), left_out=left_out)


def named_rows(numbers: Sequence[int], files: Sequence[str]) -> Values:
    """The row numbers as an object array of `StackedRow`, so that they keep their file names when indexed."""
    return np.fromiter((StackedRow.of(n, files[n // ROWS_APART]) for n in numbers), dtype=object)


def _cells(part: Table, header: str) -> Sequence[Any]:
    found = part.matches(header)
    return part.columns[found[0]] if found else [None] * len(part.rows)


_IN_MEMORY = "the data"
_ARROW_MARKS = b"PAR1", b"ARROW1"


def read_table(data: Any, reading: ReadOptions | None = None, named_at: Span | None = None) -> Table:
    """The table in `data`: a path, a mapping of names to arrays, a DataFrame, a table, or a list of those."""
    reading = reading or ReadOptions()
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return stacked(
            [_from_file(path, reading, named_at) for path in ([Path(data)] if named_at else expanded(Path(data)))]
        )
    if is_stack(data):
        return stacked([read_table(part, reading, named_at) for part in data])
    with suppress(nw.exceptions.DuplicateError):  # pandas allows a name twice, and is then read as a mapping is.
        frame = nw.from_native(data, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(f"the data must hold their rows, and a {type(data).__name__} does not: call its collect()")
        if isinstance(frame, nw.DataFrame):
            names = frame.columns
            return _lazy(_IN_MEMORY, names, len(frame), lambda k: frame.get_column(names[k]), reading)
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        return _from_columns(list(data.items()), reading)
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return _from_columns([(name, data[name]) for name in fields], reading)
    raise TypeError(f"the data must be a path, a dict of arrays or a DataFrame, not {type(data).__name__}")


def is_stack(data: Any) -> bool:
    """Whether the data is a list of tables, and not of rows or cells."""
    kinds = str, os.PathLike, Mapping, Table
    return isinstance(data, list | tuple) and all(isinstance(part, kinds) or hasattr(part, "columns") for part in data)


def _from_file(path: Path, reading: ReadOptions, named_at: Span | None) -> Table:
    refuse_results(path, "data", named_at)
    _refuse_long_text(path)
    content = read_bytes(path, MOST_BYTES, named_at)
    was_collecting = gc.isenabled()
    gc.disable()  # Scanning the rows again and again for cycles, of which there are none, would double the time.
    try:
        table = _from_bytes(os.path.normpath(path), content, reading, named_at)
    finally:
        if was_collecting:
            gc.enable()
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def _refuse_long_text(path: Path) -> None:
    """Count a text file's lines a part at a time, so that one with too many never fills the memory."""
    if not os.path.isfile(path) or not 2 * MOST_LINES < path.stat().st_size <= MOST_BYTES:
        return
    with suppress(OSError), path.open("rb") as file:  # Reading it will say what is wrong.
        is_text = not file.read(8).startswith((ZIP_MARK, *_ARROW_MARKS))
        if is_text and sum(part.count(b"\n") for part in iter(partial(file.read, 2**20), b"")) > MOST_LINES:
            raise too_large(os.path.normpath(path))


def _from_bytes(name: str, content: bytes, reading: ReadOptions, named_at: Span | None) -> Table:
    if content.startswith(b"PK\x03\x04"):
        from fuzzylang.data.workbook import read_workbook  # openpyxl is slow to import.

        return read_workbook(name, content, reading)
    if content.startswith(_ARROW_MARKS):
        return _from_arrow(name, content, reading)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        message = f"{name} is an old or password-protected Excel file"
        raise FuzzylangError(error(message, named_at or name, "save it as XLSX or CSV, without a password"))
    if reading.sheet is not None:
        raise FuzzylangError(
            error(f"{name} is a text file, so it has no sheets", name, f"leave out {setting('sheet')}")
        )
    text, guess = decode(content, name, reading.encoding, f", or name its encoding with {setting('encoding')}")
    return replace(read_delimited(name, text, reading), guess=guess)


def _from_arrow(name: str, content: bytes, reading: ReadOptions) -> Table:
    """A Parquet or Arrow file. Its footer gives its size, and a column is unpacked only when it is read."""
    arrow, datasets = require("pyarrow", "parquet"), require("pyarrow.dataset", "parquet")
    kind = datasets.ParquetFileFormat() if content.startswith(b"PAR1") else datasets.IpcFileFormat()

    def unpacked(read: Callable[[Any], Any]) -> Any:
        try:
            return read(kind.make_fragment(arrow.py_buffer(content)))
        except (arrow.ArrowException, OSError) as problem:
            raise FuzzylangError(error(f"{name} is damaged: {problem}", name, "export it again")) from None

    names, size = unpacked(lambda file: (file.physical_schema.names, file.count_rows()))
    return _lazy(name, names, size, lambda k: unpacked(lambda file: file.to_table(columns=[names[k]])[0]), reading)


def _lazy(name: str, headers: Sequence[Any], size: int, read: Callable[[int], Any], reading: ReadOptions) -> Table:
    if not (headers and size):
        raise FuzzylangError(error(f"{name} has no rows", None, "give at least one"))
    if size > MOST_ROWS:
        raise too_large(name)
    columns = LazyColumns(len(headers), lambda k: _column(read(k)))
    return Table(name, tuple(map(str, headers)), columns, range(size), reading)


def _column(values: Any) -> Values:
    # Objects, so that a list of numbers and words is not turned into text as a whole.
    column = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    if column.dtype.kind in "MS":
        column = column.astype(str)
    elif column.dtype.kind == "m":
        column = column.astype("timedelta64[us]").astype(object)
    elif column.dtype == object and {np.float16, np.float32} & set(map(type, column.flat)):
        column = np.frompyfunc(lambda cell: float(str(cell)) if isinstance(cell, np.floating) else cell, 1, 1)(column)
    return np.where(values.mask, np.array(None), widened(column)) if np.ma.is_masked(values) else widened(column)


def _from_columns(items: list[tuple[Any, Any]], reading: ReadOptions) -> Table:
    columns: list[Any] = []
    for name, values in items:
        column = _column(values)
        if column.ndim != 1:
            message = f"the column {name} has the shape {column.shape}"
            raise FuzzylangError(error(message, None, "give one value for each row"))
        if columns and len(column) != len(columns[0]):
            message = f"the column {name} has {count(len(column), 'row')}, but {items[0][0]} has {len(columns[0]):,}"
            raise FuzzylangError(error(message, None, "all columns must be equally long"))
        columns.append(column)
    size = len(columns[0]) if columns else 0
    return _lazy(_IN_MEMORY, [name for name, _ in items], size, columns.__getitem__, reading)
