"""Loading, parsing, compiling and formatting models, and reading data with options."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.api.arguments import FilePath, ModelOrPath, as_list, as_path, data_and_reading, with_rules
from fuzzylang.api.results import ResultWithErrors
from fuzzylang.blocks import Verbatim
from fuzzylang.checking import paths
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather, read_source
from fuzzylang.checking.paths import model_files, tidied
from fuzzylang.diagnostics import FuzzylangError, Source, count, error
from fuzzylang.files.reading import detect
from fuzzylang.files.writing import write_atomically
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.usage import without_columns
from fuzzylang.syntax.printer import formatted

if TYPE_CHECKING:
    from fuzzylang.compiler.kernel import Kernel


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

    return read_table(path, ReadOptions(**options))


def compile(model: Model, data: Any = None) -> Kernel:
    """The model as machine code. `data` is needed only where a prior depends on it."""
    from fuzzylang.compiler.kernel import Kernel
    from fuzzylang.fitting.binding import bind

    model = with_rules(model)
    return Kernel(
        without_columns(model) if data is None else bind([model], *data_and_reading(data)).bound_models[0].model
    )


def fmt(models: ModelOrPath | Iterable[ModelOrPath], *, check: bool = False) -> ResultWithErrors:
    """Rewrite files, and folders of them, in the canonical layout. Errors are returned, not raised.

    Nothing is written with `check`, or for a Model. The result has the tidy `texts`, and which of them `changed`.
    """
    items = as_list(models)
    given = [item for item in items if isinstance(item, Model)]
    texts = {model.name: formatted(model.sources[0]) for model in given}
    changed = [model.name for model in given if texts[model.name] != model.text]
    lines = [f"Would format {name}" for name in changed]
    files, errors = model_files(as_path(item) for item in items if not isinstance(item, Model))
    for file in files:
        try:
            source = read_source(file)
            text = texts[str(file)] = tidied(source)
            if text != source.text:
                if not check:
                    _rewrite(file, text)
                changed.append(str(file))
                lines.append(f"{'Would format' if check else 'Formatted'} {file}")
        except FuzzylangError as problem:
            errors += problem.diagnostics
    if not changed and not errors:
        lines.append(f"{count(len(texts), 'file')} already formatted.")
    return ResultWithErrors([Verbatim(lines)], {"changed": changed, "texts": texts}, errors)


def _rewrite(file: Path, text: str) -> None:
    """Write with the encoding and the line ends that the file had, so that no wrong guess can alter its letters."""
    if not os.access(file, os.W_OK):
        raise FuzzylangError(error(f"{file} is read-only", None, "make it writable, or leave it out"))
    if not file.is_file():
        raise FuzzylangError(error(f"{file} is not an ordinary file", None, "fmt rewrites files in place: name one"))
    content = file.read_bytes()
    encoding = detect(content) or "utf-8"
    try:
        tidy = text.replace("\n", "\r\n" if "\r" in content.decode(encoding) else "\n").encode(encoding)
    except UnicodeError:
        raise FuzzylangError(error(f"{file} cannot be written back as {encoding}", None, "save it as UTF-8")) from None
    write_atomically(file, tidy)
