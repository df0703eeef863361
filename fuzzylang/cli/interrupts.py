"""Ctrl-C handling: wherever the interrupt lands, the command ends with a short message and the status 130."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Handle Ctrl-C in the block. The stack unwinds as usual, which stops workers and removes temporary files."""
    was_interrupted = False

    def interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        # A library that is being imported may swallow the exception or print it. With one thread, no work has begun.
        if _is_importing(frame) and threading.active_count() == 1:
            _stop()
        raise KeyboardInterrupt

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        if was_interrupted:  # Ctrl-C landed in a finaliser or a callback, which cannot raise.
            _stop()
        sys.__unraisablehook__(event)

    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job ignores it.
        signal.signal(signal.SIGINT, interrupt)
        sys.unraisablehook = unraisable
        # We leave at once, so the process that tracks the workers' locks frees them. It need not say so.
        sys.warnoptions.append("ignore:resource_tracker:UserWarning")
    try:
        yield
    except BaseException as ending:  # On its way up, the interrupt may have become any other error.
        if was_interrupted or (isinstance(ending, SystemExit) and ending.code == 130):
            _stop()
        raise
    finally:
        if is_main and signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, lambda *_: os._exit(130))  # All output is written by now.


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _stop() -> None:
    """Say that the command stopped and exit at once, without waiting for a thread that may be compiling."""
    with suppress(BaseException):
        if console := getattr(sys.modules.get("fuzzylang.cli.console"), "console", None):
            console.tell(console.farewell)
        else:
            print("Stopped.", file=sys.stderr, flush=True)
    os._exit(130)
