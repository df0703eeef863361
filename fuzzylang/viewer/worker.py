"""The viewer's comparison process. It reads a job from standard input, and writes back progress and results."""

import os
import pickle
import sys
import threading
from functools import partial
from typing import Any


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

    compare, rounds = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_viewer, daemon=True).start()
    try:
        for name, options in rounds.items():
            send(name, compare(progress=partial(progress, name), **options))
    except ValueError as problem:  # A FuzzylangError is one.
        send("failed", str(problem))


def _end_with_the_viewer() -> None:
    from fuzzylang.viewer.comparing import stop

    os.read(0, 1)  # It returns when the viewer's end closes, however the viewer went.
    stop(os.getpid())


if __name__ == "__main__":
    main()
