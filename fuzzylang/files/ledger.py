"""Records the files that one run of a command or public function reads and will write, so that none is both."""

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
    outputs: dict[Path, Stamp] = field(default_factory=dict)  # Not yet written, with each one's stamp when checked.


_CURRENT: ContextVar[Ledger] = ContextVar("ledger")


def current_ledger() -> Ledger:
    """The current run's ledger or, outside a run, a new one that is not kept."""
    return _CURRENT.get(Ledger())


@contextmanager
def one_run(inputs: Iterable[Path] = ()) -> Iterator[None]:
    """Keep a ledger for the block, or join the enclosing run's. As a decorator, it makes each call a run."""
    token = _CURRENT.set(current_ledger())
    try:
        note_input(*inputs)
        yield
    finally:
        _CURRENT.reset(token)


def inputs_so_far() -> tuple[Path, ...]:
    """The files that the current run has read, for a result that may be saved after the run has ended."""
    return tuple(current_ledger().inputs)


def note_input(*paths: Path) -> None:
    """Record inputs, refusing any that is an output. Outputs are named first, so most clashes are found here."""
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
    """Whether two paths lead to the same file, by any route or link. Neither need exist."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))
