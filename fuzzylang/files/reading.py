"""Reading the user's files, with a diagnostic where that fails."""

import math
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from fuzzylang.diagnostics.diagnostic import FuzzylangError, Span, error
from fuzzylang.diagnostics.wording import closest
from fuzzylang.files.ledger import note_input

_NARROW, _WIDE = ["utf_8", "cp1252", "latin_1"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CONTROL = re.compile("[\x80-\x9f]")  # Where Latin-1 has these, Windows-1252 has the euro sign and curly quotes.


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
        remedy = "check its name and permissions"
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


def decode(content: bytes, name: str, encoding: str | None = None, otherwise: str = "") -> str:
    """Text with plain line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252 unless told otherwise."""
    try:
        text = content.decode(encoding) if encoding else _detected(content)
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        message = f"{name} is not text" + (f" in the encoding {encoding}" if encoding else "")
        raise FuzzylangError(error(message, name, f"save it as plain text in UTF-8{otherwise}"))
    return text.removeprefix("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _detected(content: bytes) -> str:
    from charset_normalizer import from_bytes  # --help does without it.

    # Its best() ranks as for prose, and takes the UTF-8 of a table with one € in it for Windows-1252. Figures and our
    # keywords are ASCII, so of the readings that it finds possible, the right one is the nearest to that.
    encodings = _NARROW + _WIDE if b"\0" in content else _NARROW
    found = from_bytes(content, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    return max(map(str, found), key=_plainness, default="\0")


def _plainness(text: str) -> tuple[float, bool]:
    return (len(text.encode("ascii", "ignore")) - text.count("\0")) / (len(text) + 1), not _CONTROL.search(text)
