"""The listener for progress and early warnings: the console on the command line, and a silent default in Python."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fuzzylang.fitting.runner import Progress


class Monitor:
    headline = ""  # Shown in place of the count of tasks.

    def watch(self, progress: Progress) -> None:
        """Called many times a second while tasks run."""

    def compiling(self) -> None:
        """Called when compilation is about to cause a wait."""

    def note(self, line: str) -> None:
        """Show a line of progress that stays on the screen."""

    def tell(self, *messages: object) -> None:
        """Show warnings that should not wait until the work is done."""

    def forewarn(self, *messages: str) -> None:
        """Like `tell`, for warnings that the result will hold too."""


_CURRENT: ContextVar[Monitor] = ContextVar("monitor")


def current_monitor() -> Monitor:
    return _CURRENT.get(Monitor())


def announce(*lines: str) -> None:
    for line in lines:
        current_monitor().note(line)


@contextmanager
def monitored_by(monitor: Monitor) -> Iterator[None]:
    token = _CURRENT.set(monitor)
    try:
        yield
    finally:
        _CURRENT.reset(token)
