"""The system calls that write a file whole or not at all. They raise OSError."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

DRAFT_NAME = r"\.[0-9a-f]{16}\.tmp"


@contextmanager
def drafted(target: Path, content: bytes) -> Iterator[Path]:
    """A hidden file beside the target, with the target's mode and owner. It is gone afterwards."""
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
    """Readers see the old file or the whole new one, never a part. A symbolic link stays, and its file changes."""
    target = Path(os.path.realpath(path))
    with drafted(target, content) as draft:
        draft.replace(target)


def publish(draft: Path, target: Path) -> bool:
    """Give the draft a name, unless that is taken. Of two processes that try at once, one succeeds."""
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
    """Against our other processes, where the system can lock a folder."""
    with ExitStack() as clean_up:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                clean_up.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device such as /dev/null, or an open file such as /dev/stdout: none can be replaced."""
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
