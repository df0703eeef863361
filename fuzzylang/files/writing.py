"""Writes results atomically: never over an input, and never over an existing file without the user's consent."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, collecting, error, raise_errors
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.ledger import Stamp, current_ledger, is_same_file, one_run, require_not_input

DRAFT_NAME = r"\.[0-9a-f]{16}\.tmp"


@contextmanager
def drafted(target: Path, content: bytes) -> Iterator[Path]:
    """Write the content to a hidden temporary file beside the target, with its mode and owner. Deleted on exit."""
    draft = target.parent / f".{os.urandom(8).hex()}.tmp"
    with ExitStack() as clean_up:
        with draft.open("xb") as file:
            clean_up.callback(draft.unlink, missing_ok=True)
            with suppress(OSError):
                old = target.stat()
                draft.chmod(stat.S_IMODE(old.st_mode))
                if sys.platform != "win32":
                    os.chown(draft, old.st_uid, old.st_gid)
            file.write(content)
        yield draft


def replace(path: Path, content: bytes) -> None:
    """Replace a file atomically, so readers never see a part. A symbolic link stays, and its file changes."""
    target = Path(os.path.realpath(path))
    with drafted(target, content) as draft:
        draft.replace(target)


def publish(draft: Path, target: Path) -> bool:
    """Give the draft the target's name, or return False if it is taken. Of two racing processes, one succeeds."""
    with suppress(FileExistsError):
        try:
            os.link(draft, target)
        except OSError:  # The name is taken, or this file system has no hard links.
            target.touch(exist_ok=False)
            draft.replace(target)
        return True
    return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold an exclusive lock on the folder against other fuzzylang processes, where the system supports that."""
    with ExitStack() as clean_up:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                clean_up.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe, a device (/dev/null) or an open descriptor (/dev/stdout): none can be replaced."""
    return _descriptor(path) is not None or path.is_fifo() or path.is_char_device()


def send(stream: Path, content: bytes) -> None:
    descriptor = _descriptor(stream)  # Opened again by name, a redirected file would lose what it holds.
    with open(stream if descriptor is None else os.dup(descriptor), "wb") as file:
        file.write(content)


def _descriptor(path: Path) -> int | None:
    for _ in range(40):  # The links may form a circle.
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name) if os.path.exists(path) else None
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


class KeptElsewhere(FuzzylangError):
    """Raised when another run took the output's name, and the result was saved under a different one."""


def prepare_to_write(paths: Sequence[Path | None], force: bool, folders_exist: bool = True) -> None:
    """Check before the work that the outputs can be written, and enter them in the ledger. Each is checked once."""
    given, outputs = [path for path in paths if path], current_ledger().outputs
    for k, path in enumerate(given):
        with _reporting(path):
            if any(is_same_file(path, other) for other in given[:k]) and not is_same_file(path, Path(os.devnull)):
                raise FuzzylangError(error(f"{path} is named for two results", None, "give each its own file"))
            if path in outputs:
                continue
            require_writable(path, folders_exist)
            stamp = _stamp(path)
            if not force and (stamp or path.is_symlink()) and not is_stream(path):
                remedy = f"choose another name, or add {setting('force', True)}"
                raise FuzzylangError(error(f"{path} already exists", None, remedy))
            outputs[path] = stamp


def require_writable(path: Path, folder_exists: bool = True) -> None:
    """Refuse a path that could not be written even with `force`, such as an input, a folder or a read-only file."""
    with _reporting(path):
        require_not_input(path)
        if _stamp(path):
            if path.is_dir():
                raise FuzzylangError(error(f"{path} is a folder", None, "name a file inside it"))
            if not os.access(path, os.W_OK):
                raise FuzzylangError(error(f"{path} is read-only", None, "make it writable, or choose another name"))
            if is_stream(path):
                return
            if not path.is_file():
                raise FuzzylangError(error(f"{path} is not an ordinary file", None, "choose another name"))
            path.open("r+b").close()  # Windows refuses while Excel has the file open.
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        if folder_exists and not target.parent.is_dir():
            raise FuzzylangError(error(f"there is no folder {target.parent} to write in", None, "create it first"))
        while not os.path.lexists(target.parent) and target.parent != target:
            target = target.parent
        with drafted(target, b""):  # Only a trial tells: the permissions say nothing of a read-only disk.
            pass


def write_new(path: Path, content: str | bytes, force: bool) -> None:
    """Write a file that must not exist yet, unless `force` is set. Text is written as UTF-8."""
    with one_run():
        prepare_to_write([path], force)
        with _reporting(path):
            encoded = content.encode(errors="backslashreplace") if isinstance(content, str) else content
            _write_unless_changed(path, encoded, current_ledger().outputs.pop(path))


def write_all(contents: Mapping[Path, str | bytes], force: bool, make_folder: bool = False) -> None:
    """Write several files, or none if any fails the first checks. A later failure does not stop the others."""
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
        (send if is_stream(path) else replace)(path, content)


def _write_unless_changed(path: Path, content: bytes, before: Stamp) -> None:
    """Write the file, unless it appeared or changed since its check: then write under a spare name, and raise."""
    if is_stream(path):
        send(path, content)
        return
    target = Path(os.path.realpath(path))
    with drafted(target, content) as draft, locked(target.parent):
        if before and _stamp(target) == before:
            draft.replace(target)
        elif not publish(draft, target) and not _holds(target, content):
            beside = target if path.is_symlink() else path
            names = (beside.with_name(f"{beside.stem[:60]}-{k}{beside.suffix}") for k in count(2))
            spare = next(name for name in names if publish(draft, name))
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
