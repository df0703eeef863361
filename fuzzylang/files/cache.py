"""The on-disk cache: files that can be made again, held under a size limit by deleting the least recently used.

It takes no lock. Files are written and read whole, so one that another process deletes costs only time.
"""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fuzzylang.files import writing

MOST_BYTES = 500 * 2**20
_BLOCK = 4096  # What even the smallest file takes on disk.
_HOUR = 3600

# The user may name a folder that holds other things. Only files of these names, in folders of this name, are ours.
_BUILD_NAME = re.compile(r"[0-9a-f]{16}")
_ENTRY_NAME = re.compile(r"fuzzylang\.[\w.]+\.bin|fuzzylang_kernel_[0-9a-f]{24}\.(py|\w+\.bin)")

_unswept: dict[Path, int] = {}  # By root: the bytes that this process has added since it last swept.


def fetch_checked(path: Path) -> bytes:
    """The content that `keep_checked` wrote. Raises OSError if the file is missing or its checksum is wrong."""
    content = path.read_bytes()
    if hashlib.sha256(content[32:]).digest() != content[:32]:
        raise OSError(f"{path} is damaged")
    mark_used(path)
    return content[32:]


def keep_checked(path: Path, content: bytes) -> None:
    keep(path, hashlib.sha256(content).digest() + content)


def mark_used(path: Path) -> bool:
    """Record a use in the file's mtime, to the hour, as access times may be off. Returns whether the file exists."""
    try:
        age = time.time() - path.stat().st_mtime
    except OSError:
        return False
    if abs(age) > _HOUR:
        with suppress(OSError):
            os.utime(path)
    return True


def keep(path: Path, content: bytes) -> None:
    """Write the cache file ROOT/BUILD/NAME if possible. Only writes sweep, so a run that adds nothing never does."""
    root = path.parent.parent
    with suppress(OSError):
        if root not in _unswept or _unswept[root] > MOST_BYTES // 20:
            _unswept[root] = 0
            _sweep(root, MOST_BYTES * 9 // 10)  # That leaves room for what comes before the next sweep.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with writing.drafted(path, content) as draft:
            draft.replace(path)
        _unswept[root] += max(len(content), _BLOCK)


def _sweep(root: Path, room: int) -> None:
    """Keep the most recently used files that fit in the room, whichever version of fuzzylang made them."""
    thinned = set()
    for _, size, path in sorted(_entries(root), reverse=True):
        room -= size
        if room < 0:
            with suppress(OSError):
                os.unlink(path)
                thinned.add(os.path.dirname(path))
    for folder in thinned:
        with suppress(OSError):  # It fails unless the folder is empty.
            os.rmdir(folder)


def _entries(root: Path) -> Iterator[tuple[float, int, str]]:
    """The date, size and path of each of our files. No link is followed."""
    for folder in list(os.scandir(root)):
        with suppress(OSError):
            if _BUILD_NAME.fullmatch(folder.name) and folder.is_dir(follow_symlinks=False):
                yield from filter(None, map(_entry, list(os.scandir(folder))))


def _entry(file: os.DirEntry[str]) -> tuple[float, int, str] | None:
    with suppress(OSError):
        found = file.stat(follow_symlinks=False)
        is_ours = _ENTRY_NAME.fullmatch(file.name) or (
            re.fullmatch(writing.DRAFT_NAME, file.name) and time.time() - found.st_mtime > _HOUR  # Of a killed run.
        )
        if is_ours and stat.S_ISREG(found.st_mode):
            return found.st_mtime, max(found.st_size, _BLOCK), file.path
    return None
