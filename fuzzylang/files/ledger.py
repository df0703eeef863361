"""Which files one run of a command or a public function reads and means to write, so that none is both."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from fuzzylang.diagnostics import FuzzylangError, error

Stamp = tuple[int, ...] | None  # Changes whenever a file does. None if there is no file.


@dataclass
class Ledger:
    inputs: dict[Path, None] = field(default_factory=dict)  # Absolute, as the working folder may change.
    outputs: dict[Path, Stamp] = field(default_factory=dict)  # Not yet written, and how each was when it was checked.


_CURRENT: ContextVar[Ledger] = ContextVar("ledger")


def current_ledger() -> Ledger:
    """Outside a run, one that is not kept."""
    return _CURRENT.get(Ledger())


@contextmanager
def one_run(inputs: Iterable[Path] = ()) -> Iterator[None]:
    """Inside another run, it is part of that one. As a decorator, it makes each call a run."""
    token = _CURRENT.set(current_ledger())
    try:
        note_input(*inputs)
        yield
    finally:
        _CURRENT.reset(token)


def inputs_so_far() -> tuple[Path, ...]:
    """For a result that may be saved after its run has ended."""
    return tuple(current_ledger().inputs)


def note_input(*paths: Path) -> None:
    """Outputs are named before the inputs are read, so this is where most clashes come to light."""
    ledger = current_ledger()
    for path in filter(os.path.isfile, paths):
        for output in ledger.outputs:
            _require_distinct(output, path)
        ledger.inputs[path.absolute()] = None


def require_not_input(output: Path) -> None:
    for path in current_ledger().inputs:
        _require_distinct(output, path)


def _require_distinct(output: Path, source: Path) -> None:
    if os.path.exists(output) and is_same_file(output, source):
        which = "" if os.path.abspath(output) == os.path.abspath(source) else f", under the name {source}"
        remedy = "choose another name for the result: an input is never overwritten"
        raise FuzzylangError(error(f"cannot write {output}: it is one of the inputs{which}", None, remedy))


def is_same_file(one: Path, other: Path) -> bool:
    """By any path or link. Neither need exist."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))
