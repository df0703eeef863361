"""Whether files have been saved, and whether what they hold has changed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


def stamp(path: Path) -> object:
    """Cheap, and different after any save. That of a folder is its list of models."""
    try:
        if path.is_dir():
            return tuple(sorted(name for name in os.listdir(path) if name.lower().endswith(".fbl") and name[0] != "."))
        found = path.stat()
        return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
    except (OSError, ValueError):
        return None


def contents(paths: Iterable[Path]) -> dict[Path, object]:
    """A digest of each file, so that a save with no change, or an edit undone, outdates nothing."""
    return {path: _digest(path) for path in paths}


def _digest(path: Path) -> object:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return stamp(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
