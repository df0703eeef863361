"""The command line's output: results go to standard output, and progress and warnings to standard error."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TextIO

from fuzzylang.api.monitor import Monitor
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, collecting, error, raise_errors
from fuzzylang.diagnostics.layout import printable, printable_lines
from fuzzylang.files.writing import KeptElsewhere, write_new

if TYPE_CHECKING:
    from fuzzylang.api.results import CsvResult
    from fuzzylang.fitting.runner import Progress


_MOST_FIGURES = 20
# Windows' old console would print the code that moves the cursor.
_MOVES_UP = os.environ.get("TERM") != "dumb" and (os.name != "nt" or "WT_SESSION" in os.environ)


class Presentable(Protocol):
    @property
    def messages(self) -> list[str]: ...

    def to_dict(self) -> dict[str, Any]: ...


def silence(stream: TextIO) -> None:
    """Point a stream that has failed at the null device, so that the last flush does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _json(result: Presentable) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False)


def _say(text: str) -> None:
    """Write to standard error. The work goes on if that fails."""
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


class Console(Monitor):
    def __init__(self) -> None:
        self._started = time.monotonic()
        self.check_cluster: Callable[[], None] = lambda: None  # Raises an error if the cluster has gone.
        self.farewell = "Stopped."  # The message after Ctrl-C.
        self._status_widths: list[int] = []
        self._said_compiling = False
        self._has_spoken = False
        self._forewarned: tuple[str, ...] = ()

    def present(self, result: Presentable, as_json: bool = False) -> None:
        if as_json:
            self.show_json(result)
        else:
            self.show(result)
        self._tell_the_rest(result)

    def present_csv(self, result: CsvResult, as_json: bool, out: Path | None) -> None:
        try:
            if out and not as_json:
                result.save(out)  # The option was checked, with its --force, before the work.
            else:
                self._deliver(_json(result) if as_json else str(result), out)
        except FuzzylangError as problem:
            if out and not isinstance(problem, KeptElsewhere):
                self._deliver(_json(result) if as_json else str(result), None)  # It may have taken long to compute.
            raise
        finally:
            self._tell_the_rest(result)

    def forewarn(self, *messages: str) -> None:
        self.tell(*messages)
        self._forewarned = messages

    def _tell_the_rest(self, result: Presentable) -> None:
        self.tell(*(message for message in result.messages if message not in self._forewarned))
        self._forewarned = ()

    def show_json(self, result: Presentable) -> None:
        self._deliver(_json(result), None)

    def show(self, result: object) -> None:
        """Print text in the console's encoding. Empty text prints nothing."""
        text = printable_lines(f"{result}\n")
        if text == "\n":
            return
        if "±".encode(sys.stdout.encoding or "ascii", "ignore") == b"":
            text = text.replace(" ± ", " +-")
        self._write(text.encode(sys.stdout.encoding or "ascii", "backslashreplace"))

    def _deliver(self, text: str, out: Path | None) -> None:
        """Write CSV or JSON to the file `out`, or to standard output, in UTF-8 whatever the console's encoding."""
        content = f"{text if out else printable_lines(text)}\n".encode(errors="backslashreplace")
        if out:
            write_new(out, content, force=False)
        else:
            self._write(content)

    def _write(self, content: bytes) -> None:
        self.status("")
        self._has_spoken = sys.stderr.isatty()  # Where the two streams share a screen, a blank line parts them.
        try:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        except OSError as problem:
            silence(sys.stdout)
            if not isinstance(problem, BrokenPipeError):
                raise FuzzylangError(error(f"cannot write the results: {problem.strerror}")) from None

    def tell(self, *messages: object) -> None:
        self.status("")
        for message in map(printable_lines, map(str, messages)):
            _say(f"\n{message}\n" if self._has_spoken else f"{message}\n")
            self._has_spoken = True

    def note(self, line: str) -> None:
        self.status("")
        _say(f"{printable(line)}\n")

    def compiling(self) -> None:
        if not self._said_compiling:
            self._said_compiling = True
            self.note("Compiling. Machine code is kept, so the next run will be quicker.")

    def watch(self, progress: Progress) -> None:
        self.check_cluster()
        if any(stage == "compiling" for _, stage in progress.stages):
            self.compiling()
        doing = ", ".join(f"{name}: {stage}" for name, stage in progress.stages)
        done = self.headline or f"[{progress.done}/{progress.total}]"
        figures = () if self.headline or progress.total > _MOST_FIGURES else progress.figures
        lines = [f"{done} {time.monotonic() - self._started:.0f} s  {doing}"]
        self.status(*lines, *(f"  {name}: ln Z {figure}" for name, figure in figures))

    def status(self, *lines: str) -> None:
        """Show lines that the next ones replace. The cursor stays at their top."""
        if sys.stderr.isatty() and (any(lines) or self._status_widths):
            columns, height = shutil.get_terminal_size()
            shown = [printable(line)[: columns - 1] for line in lines[: height - 1 if _MOVES_UP else 1]]
            padded = [f"{line:{width or 1}}" for line, width in zip_longest(shown, self._status_widths, fillvalue="")]
            _say("\r" + "\n".join(padded) + "\r" + "\x1b[A" * (len(padded) - 1))
            self._status_widths = list(map(len, shown)) if any(lines) else []


console = Console()


@contextmanager
def separate_outputs() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Yields a factory of contexts, one for each output. All their errors, and the block's, are raised at the end."""
    errors: list[Diagnostic] = []
    with collecting(errors):
        yield lambda: collecting(errors)
    raise_errors(errors)
