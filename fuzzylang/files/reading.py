"""Reading the user's files, with a diagnostic where that fails."""

import codecs
import os
from pathlib import Path

from fuzzylang.diagnostics.diagnostic import FuzzylangError, Span, error
from fuzzylang.diagnostics.wording import closest
from fuzzylang.files.ledger import note_input

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, limit: int, named_at: Span | None = None) -> bytes:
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


def _neighbour(path: Path, named_at: Span | None) -> str:
    try:
        guess = closest(path.name, sorted(os.listdir(path.parent))[:2000])
    except OSError:
        guess = None
    if guess:
        return f"did you mean {guess}?"
    return "a path is relative to the file that names it" if named_at else "check the name and the folder"


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """Text with plain line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252 unless told otherwise."""
    encoding = encoding or next((codec for mark, codec in _MARKS if content.startswith(mark)), None)
    head = content[:2000]
    if not encoding and head.count(0) > len(head) // 4:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    for codec in [encoding] if encoding else ["utf-8", "cp1252", "latin-1"]:
        try:
            text = content.decode(codec)
        except (UnicodeError, LookupError):
            continue
        if "\0" not in text:
            return text.removeprefix("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    message = f"{name} is not text" + (f" in the encoding {encoding}" if encoding else "")
    raise FuzzylangError(error(message, name, "save it as plain text in UTF-8"))
