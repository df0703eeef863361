"""Writing files whole or not at all, and never over one that the user has not given up."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import setting


def prepare_to_write(paths: Sequence[Path | None], force: bool, folders_exist: bool = True) -> None:
    """Refuse now, not after the work, to overwrite a file or to write where there is no folder."""
    given = [path for path in paths if path]
    for k, path in enumerate(given):
        if os.path.abspath(path) in map(os.path.abspath, given[:k]):
            raise FuzzylangError(error(f"{path} is named for two results", None, "give each its own file"))
        if not force and os.path.lexists(path):
            remedy = f"choose another name, or add {setting('force', True)}"
            raise FuzzylangError(error(f"{path} already exists", None, remedy))
        if folders_exist and not os.path.isdir(path.parent):
            raise FuzzylangError(error(f"there is no folder {path.parent} to write in", None, "create it first"))


def write_new(path: Path, content: str | bytes, force: bool) -> None:
    """Write a file that must not exist yet, unless `force` is set. Text is written as UTF-8."""
    prepare_to_write([path], force)
    write_atomically(path, content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def write_atomically(path: Path, content: bytes, make_folder: bool = False) -> None:
    """Readers see the old file or the whole new one, never a part."""
    draft = path.parent / f".{os.urandom(8).hex()}.tmp"
    try:
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            with suppress(OSError):  # A file that is replaced keeps its permissions.
                draft.chmod(path.stat().st_mode & 0o777)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as problem:
        remedy = "check that the folder exists, can be written to and has room"
        raise FuzzylangError(error(f"cannot write {path}: {problem.strerror}", None, remedy)) from None
