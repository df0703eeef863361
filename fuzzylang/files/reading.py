"""Reading the user's files, with a diagnostic where that fails."""

import glob
import os
import stat
from contextlib import suppress
from pathlib import Path

from fuzzylang.diagnostics.diagnostic import FuzzylangError, Span, error
from fuzzylang.diagnostics.wording import closest
from fuzzylang.files.ledger import note_input


def expanded(path: Path) -> list[Path]:
    """The files that a pattern matches, as Windows' shells leave that to us. Any other path stands for itself."""
    matches = [] if os.path.lexists(path) or "\0" in str(path) else sorted(glob.glob(str(path)))
    return [Path(match) for match in matches] or [path]


def read_bytes(path: Path, limit: int, named_at: Span | None = None) -> bytes:
    """A pipe may be given on the command line. One that a model names would wait for ever, as nothing feeds it."""
    if named_at and _is_stream(path):
        raise FuzzylangError(error(f"{path} is a pipe or a device, not a file", named_at, "name an ordinary file"))
    note_input(path)
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        raise FuzzylangError(error(f"there is no file {path}", named_at, _neighbour(path, named_at))) from None
    except IsADirectoryError:
        raise FuzzylangError(error(f"{path} is a folder", named_at, "name a file inside it")) from None
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", None) or str(problem)
        remedy = "check its name and permissions, and close it in any program that has it open"
        raise FuzzylangError(error(f"cannot read {path}: {reason}", named_at, remedy)) from None
    if len(content) > limit:
        message = f"{path} is larger than the limit of {limit // 2**20} MB"
        raise FuzzylangError(error(message, named_at, "check that this is the right file"))
    return content


def _is_stream(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR)
    return False


def _neighbour(path: Path, named_at: Span | None) -> str:
    try:
        guess = closest(path.name, sorted(os.listdir(path.parent))[:2000])
    except OSError:
        guess = None
    if guess:
        return f"did you mean {guess}?"
    return "a path is relative to the file that names it" if named_at else "check the name and the folder"
