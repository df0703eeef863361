"""Compiling the sampler. On a first run another process does it, while this one compiles the models."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fuzzylang import native
from fuzzylang.sampling import annealing, nested, scouts

_started: list["subprocess.Popen[bytes]"] = []


def prepare() -> None:
    for process in _started[:]:
        process.wait()
    for module in (scouts, annealing, nested):
        native.prepare(list(vars(module).values()))


@contextmanager
def compiling_elsewhere() -> Iterator[None]:
    """The other process fills the cache. Should it fail, `prepare` does the work as usual."""
    if _started or native.is_cached(f"{nested.__name__}._run") or not sys.executable:
        yield
        return
    program = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import prepare; prepare()"
    command = [sys.executable, "-c", program, *sys.path]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _started.append(process)
        try:
            yield
        finally:
            process.kill()
