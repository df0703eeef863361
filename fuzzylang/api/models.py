"""Models and data from files and strings, and models as machine code."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.api.arguments import FilePath, data_and_reading, with_rules
from fuzzylang.checking import paths
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather
from fuzzylang.diagnostics import Source
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading

if TYPE_CHECKING:
    from fuzzylang.compiler.kernel import Kernel
from fuzzylang.model.usage import without_columns


def load(path: FilePath) -> Model:
    """The model in a .fbl file. Raises FuzzylangError with every mistake in it."""
    return paths.load(Path(path))


def parse(text: str, name: str = "model") -> Model:
    """The model in a string. Its DATA and INCLUDE are relative to the working folder."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return check(gather(Source(f"<{name.replace('/', ' ')}>", text)), name)


def read_data(
    path: Any,
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    ragged: str | None = None,
    first_row: int | None = None,
    total_rows: str | None = None,
    hidden: str | None = None,
    percent: str | None = None,
    dash: str | None = None,
    dates: str | None = None,
    quotes: str | None = None,
    spellings: str | None = None,
) -> object:
    """A file or a table in memory, read with the command line's options of these names, to be passed as `data`."""
    options = {name: value for name, value in locals().items() if name != "path"}
    from fuzzylang.data.sources import read_table

    return read_table(path, Reading(**options))


def compile(model: Model, data: Any = None) -> Kernel:
    """The model as machine code. `data` is needed only where a prior depends on it."""
    from fuzzylang.compiler.kernel import Kernel
    from fuzzylang.fitting.cases import bind

    model = with_rules(model)
    return Kernel(without_columns(model) if data is None else bind([model], *data_and_reading(data)).cases[0].model)
