"""Bytes as text. A code page can only be guessed, so names are matched under every one that fits their bytes."""

from collections.abc import Iterator
from contextlib import suppress

from fuzzylang.diagnostics.diagnostic import FuzzylangError, error

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_WINDOWS = ("cp1252", "cp1250", "cp1251", *(f"cp{k}" for k in range(1253, 1259)))
_WINDOWS += ("cp874", "cp932", "gb18030", "cp949", "big5hkscs")
# Terminals and DOS leave these control characters in text, which chardet would then call binary.
_BLANKED = bytes.maketrans(b"\x07\x08\x1a\x1b", b"    ")


def detect(content: bytes) -> str | None:
    """The encoding, or None if this is not text."""
    import chardet  # --help does without it.

    content = content.translate(_BLANKED)
    known = _UNICODE + _WINDOWS
    found = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=len(content) + 1, include_encodings=known, compat_names=False
    )
    # A few letters say little, and Western Europe's code page is by far the commonest.
    return max(found, key=lambda guess: guess["confidence"] + 0.01 * (guess["encoding"] == "cp1252"))["encoding"]


def decode(content: bytes, name: str, encoding: str | None = None, otherwise: str = "") -> tuple[str, str | None]:
    """The text with plain line ends, and its code page if that had to be guessed."""
    chosen = encoding or detect(content)
    try:
        text = content.decode(chosen) if chosen else "\0"
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        message = f"{name} is not text" + (f" in the encoding {encoding}" if encoding else "")
        raise FuzzylangError(error(message, name, f"save it as plain text in UTF-8{otherwise}"))
    text = text.removeprefix("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    return text, None if encoding or chosen in _UNICODE else chosen


def decodings(text: str, guess: str | None) -> Iterator[str]:
    """The text, and then what its bytes would say if the guess at their code page were wrong."""
    yield text
    for other in _WINDOWS if guess and not text.isascii() else ():
        with suppress(UnicodeError):
            yield text.encode(str(guess)).decode(other)
