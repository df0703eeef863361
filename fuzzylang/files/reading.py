"""Reads files: expands patterns, detects encodings, recognises saved fits and journals, and loads the grammars."""

import glob
import os
import stat
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fuzzylang.diagnostics import FuzzylangError, Span, error
from fuzzylang.diagnostics.settings import by_front_end
from fuzzylang.diagnostics.wording import closest, command
from fuzzylang.files.ledger import note_input


def expanded(path: Path) -> list[Path]:
    """The files that a glob pattern matches, as Windows shells do not expand it. Any other path stands for itself."""
    matches = [] if os.path.lexists(path) or "\0" in str(path) else sorted(glob.glob(str(path)))
    return [Path(match) for match in matches] or [path]


def read_bytes(path: Path, limit: int, named_at: Span | None = None) -> bytes:
    """A file's bytes, up to `limit`. A pipe is refused only if a model names it, since nothing would feed it."""
    if named_at and _is_stream(path):
        raise FuzzylangError(error(f"{path} is a pipe or a device, not a file", named_at, "name an ordinary file"))
    note_input(path)
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # That of a pipe is 0.
            content = b"" if size > limit else file.read(-1 if size else limit + 1)
    except FileNotFoundError:
        raise FuzzylangError(error(f"there is no file {path}", named_at, _neighbour(path, named_at))) from None
    except IsADirectoryError:
        raise FuzzylangError(error(f"{path} is a folder", named_at, "name a file inside it")) from None
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", None) or str(problem)
        remedy = "check its name and permissions, and close it in any program that has it open"
        raise FuzzylangError(error(f"cannot read {path}: {reason}", named_at, remedy)) from None
    if max(size, len(content)) > limit:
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


_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_WINDOWS = ("cp1252", "cp1250", "cp1251", *(f"cp{k}" for k in range(1253, 1259)))
_WINDOWS += ("cp874", "cp932", "gb18030", "cp949", "big5hkscs")
# Terminals and DOS leave these control characters in text, which chardet would then call binary.
_BLANKED = bytes.maketrans(b"\x07\x08\x1a\x1b", b"    ")


def detect(content: bytes) -> str | None:
    """The detected encoding of the bytes, or None if they are not text."""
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
    """The text, and then its readings under each other Windows code page, in case the guessed one is wrong."""
    yield text
    for other in _WINDOWS if guess and not text.isascii() else ():
        with suppress(UnicodeError):
            yield text.encode(str(guess)).decode(other)


MANIFEST = "manifest.json"
ZIP_MARK = b"PK"
_JOURNAL_MARK = b'{"kind": "fuzzylang search"'


def _head(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # What is read from a pipe is gone.
        return b""
    with path.open("rb") as file:
        return file.read(len(_JOURNAL_MARK))


def is_saved_fit(path: Path) -> bool:
    """Whether the file is a saved fit, by its content. One that is too damaged to tell goes by its extension."""
    try:
        if not _head(path).startswith(ZIP_MARK + b"\3\4"):
            return False
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except Exception:  # Damage can surface as almost any error of zipfile.
        return path.suffix.lower() == ".fit"


def refuse_results(path: Path, wanted: str, named_at: Span | None = None) -> None:
    """Raise an error if the file is a saved fit or a search's journal, where "a model" or "data" is `wanted`."""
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


_PACKAGE = Path(__file__).parent.parent


def grammar(name: str) -> str:
    """The text of a grammar. A wheel has the folder inside the package, and a clone has it beside."""
    folder = _PACKAGE / "grammars" if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent / "grammars"
    return (folder / name).read_text(encoding="utf-8")


class Shown(str):
    """A numeric cell's text as a CSV saved from the sheet has it (12%, 001), unrounded and with a decimal point."""
