"""The viewer's comparison process. It reads a job from standard input, and writes back progress and results."""

import os
import pickle
import threading
from functools import partial
from typing import Any, BinaryIO


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if hasattr(os, "nice"):
        os.nice(5)  # The page's previews have priority.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may enter the channel.

    def send(kind: str, content: Any) -> None:
        channel.write(pickle.dumps((kind, content)))
        channel.flush()

    def progress(name: str, done: int, total: int, stages: dict[str, str]) -> None:
        send("progress", {"round": name, "done": done, "total": total, "stages": stages})

    # On Windows, a process that inherits a pipe hangs while a thread is reading it (CPython issue 78961).
    lifeline = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    compare, rounds = pickle.load(lifeline)
    threading.Thread(target=_end_with_the_viewer, args=(lifeline,), daemon=True).start()
    try:
        for name, options in rounds.items():
            send(name, compare(progress=partial(progress, name), **options))
    except ValueError as problem:  # A FuzzylangError is one.
        send("failed", str(problem))


def _end_with_the_viewer(lifeline: BinaryIO) -> None:
    from fuzzylang.viewer.comparing import stop

    os.read(lifeline.fileno(), 1)  # It returns when the viewer's end closes, however the viewer went.
    stop(os.getpid())


if __name__ == "__main__":
    main()
