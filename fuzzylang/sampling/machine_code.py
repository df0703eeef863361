"""Compiling the sampler. On a first run another process does it, while this one compiles the models."""

from concurrent.futures import Future, wait

from fuzzylang import native
from fuzzylang.sampling import ais, multistart, nested

elsewhere: list[Future[None]] = []  # That process's work. Should it fail, `prepare` does the work as usual.


def is_prepared() -> bool:
    return bool(elsewhere) or native.is_cached(f"{nested.__name__}._run")


def prepare() -> None:
    wait(elsewhere)
    for module in (multistart, ais, nested):
        native.prepare(list(vars(module).values()))
