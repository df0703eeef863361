"""What the public functions return, apart from fits and rankings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.blocks import Block, Verbatim
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, listing, raise_errors
from fuzzylang.diagnostics.settings import require
from fuzzylang.files.ledger import inputs_so_far, one_run
from fuzzylang.files.writing import write_new
from fuzzylang.reporting import render, serialize
from fuzzylang.reporting.tables import csv_text, file_content

if TYPE_CHECKING:
    from fuzzylang.data.table import Table


class Shown:
    """A base class for results whose blocks can be printed, or shown in a notebook or on a page."""

    @property
    def blocks(self) -> Sequence[Block]:
        raise NotImplementedError

    def to_blocks(self) -> list[dict[str, Any]]:
        """What `str` shows, as JSON for a page of your own: headings, paragraphs, tables and lists."""
        return render.as_json(self.blocks)

    def __str__(self) -> str:
        return render.as_text(self.blocks)

    def _repr_html_(self) -> str | None:
        # The classes stop a notebook from reading $ as the start of a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{render.as_html(self.blocks)}</div>' if self.blocks else None
        )


class Result(Shown):
    """Prints as the command does, and has the keys of the command's JSON as attributes.

    `messages` holds what the command prints on standard error.
    """

    def __init__(self, blocks: Sequence[Block], content: Mapping[str, Any], messages: Iterable[object] = ()) -> None:
        self._blocks, self._content = blocks, content
        self.messages = [str(message) for message in messages]

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""
        return serialize.json_object(self._content)

    @property
    def blocks(self) -> Sequence[Block]:
        return self._blocks

    def __repr__(self) -> str:
        return str(self)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._content]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._content:
            raise AttributeError(f"this result has no attribute {name!r}")
        return self._content[name]


class Unwritten(FuzzylangError):
    """The work is done, and is in `result`, but its files could not be written."""

    def __init__(self, result: Result, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return Unwritten, (self.result, *self.diagnostics)


class TableResult(Result):
    def __init__(
        self,
        blocks: Sequence[Block],
        content: Mapping[str, Any],
        records: Sequence[Mapping[str, Any]],
        messages: Iterable[object] = (),
    ) -> None:
        super().__init__(blocks, content, messages)
        self._records = records

    def to_dataframe(self) -> Any:
        return require("pandas", "arviz").DataFrame(self._records)


class CsvResult(Result):
    """A result that prints as CSV: new columns, after the columns of the `table` that it `extends`."""

    def __init__(
        self,
        content: Mapping[str, Any],
        messages: Iterable[object],
        table: "Table | None",
        data: Any = None,
        extends: bool = False,
    ) -> None:
        super().__init__((), content, messages)
        self._inputs, self._table = inputs_so_far(), table
        self._given = list(zip(table.headers, table.columns, strict=True)) if table and extends else []
        self._is_text = bool(table and all(part.is_file for part in table.parts or [table]))
        self._index = getattr(data, "index", None) if hasattr(data, "columns") else None

    def to_dataframe(self) -> Any:
        """The columns of the CSV. If the rows came from a DataFrame, it has that one's index."""
        pandas = require("pandas", "arviz")
        columns = [pandas.Series(cells, name=name) for name, cells in self._columns]
        for k in range(len(self._given) if self._is_text else 0):
            with suppress(ValueError, TypeError):
                columns[k] = pandas.to_numeric(columns[k])
        frame = pandas.concat(columns, axis=1)
        return frame if self._index is None else frame.set_axis(self._index)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a .xlsx or .parquet file, or else CSV with the separator and the decimal mark of the rows' own file."""
        with one_run(self._inputs):
            write_new(Path(path), file_content(Path(path), self._columns, self._table, len(self._given)), force)

    def to_columns(self) -> dict[str, Sequence[object]]:
        """The columns of the CSV, by name."""
        return dict(self._columns)

    @property
    def _columns(self) -> list[tuple[str, Sequence[object]]]:
        return [*self._given, *self._content["columns"].items()]

    def __str__(self) -> str:
        return csv_text(self._columns).removesuffix("\n")

    def __repr__(self) -> str:
        rows = count(len(self._columns[0][1]), "row")
        return f"<fuzzylang.Result: {rows} of {listing(name for name, _ in self._columns)}>"


class ResultWithErrors(Result):
    """The result of a command that goes on past a faulty file. It prints as `output` and then the errors."""

    def __init__(
        self,
        blocks: Sequence[Block],
        content: Mapping[str, Any],
        errors: Iterable[Diagnostic],
        messages: Iterable[object] = (),
    ) -> None:
        self._errors = list(dict.fromkeys(errors))
        super().__init__(blocks, {**content, "errors": [serialize.error_json(e) for e in self._errors]}, messages)
        self.output = render.as_text(blocks)
        self._blocks = [*blocks, Verbatim(str(FuzzylangError(*self._errors)).splitlines())]

    def raise_errors(self) -> None:
        """Raise FuzzylangError if there are any."""
        raise_errors(self._errors)
