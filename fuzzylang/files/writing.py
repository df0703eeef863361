"""Writing results: never over an input, and never over a file that the user has not given up."""

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, collecting, error, raise_errors
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files import atomic
from fuzzylang.files.ledger import Stamp, current_ledger, is_same_file, one_run, require_not_input


class KeptElsewhere(FuzzylangError):
    """Another run took the name, and the result is safe under a different one."""


def prepare_to_write(paths: Sequence[Path | None], force: bool, folders_exist: bool = True) -> None:
    """Refuse now, not after the work, what could not be written. A run checks each of its outputs once."""
    given, outputs = [path for path in paths if path], current_ledger().outputs
    for k, path in enumerate(given):
        with _reporting(path):
            if any(is_same_file(path, other) for other in given[:k]) and not is_same_file(path, Path(os.devnull)):
                raise FuzzylangError(error(f"{path} is named for two results", None, "give each its own file"))
            if path in outputs:
                continue
            require_writable(path, folders_exist)
            stamp = _stamp(path)
            if not force and (stamp or path.is_symlink()) and not atomic.is_stream(path):
                remedy = f"choose another name, or add {setting('force', True)}"
                raise FuzzylangError(error(f"{path} already exists", None, remedy))
            outputs[path] = stamp


def require_writable(path: Path, folder_exists: bool = True) -> None:
    """Refuse what `force` cannot mend."""
    with _reporting(path):
        require_not_input(path)
        if _stamp(path):
            if path.is_dir():
                raise FuzzylangError(error(f"{path} is a folder", None, "name a file inside it"))
            if not os.access(path, os.W_OK):
                raise FuzzylangError(error(f"{path} is read-only", None, "make it writable, or choose another name"))
            if atomic.is_stream(path):
                return
            if not path.is_file():
                raise FuzzylangError(error(f"{path} is not an ordinary file", None, "choose another name"))
            path.open("r+b").close()  # Windows refuses while Excel has the file open.
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        if folder_exists and not target.parent.is_dir():
            raise FuzzylangError(error(f"there is no folder {target.parent} to write in", None, "create it first"))
        while not os.path.lexists(target.parent) and target.parent != target:
            target = target.parent
        with atomic.drafted(target, b""):  # Only a trial tells: the permissions say nothing of a read-only disk.
            pass


def write_new(path: Path, content: str | bytes, force: bool) -> None:
    """Write a file that must not exist yet, unless `force` is set. Text is written as UTF-8."""
    with one_run():
        prepare_to_write([path], force)
        with _reporting(path):
            encoded = content.encode(errors="backslashreplace") if isinstance(content, str) else content
            _write_unless_changed(path, encoded, current_ledger().outputs.pop(path))


def write_all(contents: Mapping[Path, str | bytes], force: bool, make_folder: bool = False) -> None:
    """None is written if any is refused beforehand. After that, one that fails does not stop the others."""
    errors: list[Diagnostic] = []
    with one_run():
        prepare_to_write(list(contents), force, folders_exist=not make_folder)
        for path, content in contents.items():
            with collecting(errors), _reporting(path):
                if make_folder:
                    path.parent.mkdir(parents=True, exist_ok=True)
                write_new(path, content, force)
    raise_errors(errors)


def write_atomically(path: Path, content: bytes, make_folder: bool = False) -> None:
    """Replace a file whatever it holds, for a caller that has made sure that it may."""
    with _reporting(path):
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        (atomic.send if atomic.is_stream(path) else atomic.replace)(path, content)


def _write_unless_changed(path: Path, content: bytes, before: Stamp) -> None:
    """A file that has appeared or changed since it was checked is someone else's work, so both are kept."""
    if atomic.is_stream(path):
        atomic.send(path, content)
        return
    target = Path(os.path.realpath(path))
    with atomic.drafted(target, content) as draft, atomic.locked(target.parent):
        if before and _stamp(target) == before:
            draft.replace(target)
        elif not atomic.publish(draft, target) and not _holds(target, content):
            beside = target if path.is_symlink() else path
            names = (beside.with_name(f"{beside.stem[:60]}-{k}{beside.suffix}") for k in count(2))
            spare = next(name for name in names if atomic.publish(draft, name))
            message = f"something else wrote {path} during this run, so this run's result is in {spare}"
            raise KeptElsewhere(error(message, None, "rename the one that you want, and give each run its own name"))


def _holds(path: Path, content: bytes) -> bool:
    is_alike = path.is_file() and path.stat().st_size == len(content) and os.access(path, os.R_OK)
    return is_alike and path.read_bytes() == content


def _stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


_REMEDIES = {
    errno.ENOSPC: "make room, or choose a place on another disk",
    errno.EACCES: "choose a folder that you can write in",
    errno.EROFS: "choose a folder that you can write in",
    errno.ENAMETOOLONG: "choose a shorter name",
    errno.EPIPE: "check the program that was to read it",
}


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        remedy = _REMEDIES.get(problem.errno or 0, "check that the folder exists, can be written to and has room")
        if isinstance(problem, PermissionError) and os.path.isfile(path):
            remedy = f"if it is open in Excel or another program, close it there; if not, {remedy}"
        raise FuzzylangError(error(f"cannot write {path}: {problem.strerror}", None, remedy)) from None
