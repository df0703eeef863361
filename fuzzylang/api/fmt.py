"""Tidying the layout of models."""

import os
from collections.abc import Iterable
from pathlib import Path

from fuzzylang.api.arguments import ModelOrPath, as_list, as_path
from fuzzylang.api.results import ResultWithErrors
from fuzzylang.blocks import Verbatim
from fuzzylang.checking.loading import read_source
from fuzzylang.checking.paths import model_files, tidied
from fuzzylang.diagnostics import FuzzylangError, count, error
from fuzzylang.files.encodings import detect
from fuzzylang.files.writing import write_atomically
from fuzzylang.model.parts import Model
from fuzzylang.syntax.printer import formatted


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
