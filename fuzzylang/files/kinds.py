"""Telling our own kinds of file apart, for when one is given in place of another."""

import os
import zipfile
from pathlib import Path

from fuzzylang.diagnostics import FuzzylangError, Span, error
from fuzzylang.diagnostics.settings import by_front_end
from fuzzylang.diagnostics.wording import command

MANIFEST = "manifest.json"
ZIP_MARK = b"PK"
_JOURNAL_MARK = b'{"kind": "fuzzylang search"'


def _head(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # What is read from a pipe is gone.
        return b""
    with path.open("rb") as file:
        return file.read(len(_JOURNAL_MARK))


def is_saved_fit(path: Path) -> bool:
    """By its content, whatever it is called. One that is too damaged to tell goes by its name."""
    try:
        if not _head(path).startswith(ZIP_MARK + b"\3\4"):
            return False
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except Exception:  # Damage can surface as almost any error of zipfile.
        return path.suffix.lower() == ".fit"


def refuse_results(path: Path, wanted: str, named_at: Span | None = None) -> None:
    """Say what a saved fit or a journal is, where "a model" or "data" is `wanted`."""
    if is_saved_fit(path):
        takers = "compare, view, predict, explain, sensitivity, power and convert take one"
        example = by_front_end(command("compare", path), f"fuzzylang.load_fit({str(path)!r})")
        remedy = f"{takers} in place of models; to see what it holds: {example}"
        raise FuzzylangError(error(f"{path} is a saved fit, not {wanted}", named_at, remedy))
    refuse_journal(path, wanted, named_at)


def refuse_journal(path: Path, wanted: str, named_at: Span | None = None) -> None:
    try:
        is_journal = _head(path) == _JOURNAL_MARK
    except OSError:
        return
    if is_journal:
        remedy = "search resumes from its folder; the models that it found are best1.fbl and so on, beside it"
        raise FuzzylangError(error(f"{path} is the journal of a search, not {wanted}", named_at, remedy))
