"""Runs a comparison in a separate process, so that the page stays responsive and can cancel it while it compiles."""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import fuzzylang

_ROUGH_PRECISION, _ROUGH_SECONDS = 0.3, 15.0
_LOST = "The comparison stopped before it was done. Run fuzzylang compare on the same files to see why."


class Comparison:
    def __init__(
        self,
        snapshot: Callable[[], object],
        contents: dict[Path, object],
        is_rough_first: bool,
        seed: int,
        time_limit: float | None,
    ) -> None:
        """`snapshot` gives the function to run, and `contents` stands for the files that it reads."""
        self.contents, self._seed, self._started = contents, seed, time.monotonic()
        self.fits: dict[str, fuzzylang.Preview] = {}
        self._state: dict[str, Any] = {"status": "running", "progress": None, "ranking": None, "error": None}
        rough = {"precision": _ROUGH_PRECISION, "time_limit": min(_ROUGH_SECONDS, time_limit or math.inf)}
        try:
            job = pickle.dumps((snapshot(), {"rough": rough, "sharp": {}} if is_rough_first else {"sharp": {}}))
        except fuzzylang.FuzzylangError as problem:
            self._state |= {"status": "failed", "error": str(problem)}
            return
        # -P keeps the user's folder off the path. In a process session of its own, the worker gets no Ctrl-C.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fuzzylang.viewer.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
        )
        threading.Thread(target=self._follow, args=(job,), daemon=True).start()

    def state(self) -> dict[str, Any]:
        is_running = self._state["status"] == "running"
        return self._state | {"seconds": int(time.monotonic() - self._started) if is_running else None}

    def cancel(self) -> None:
        self._end("cancelled")

    def _end(self, status: str, error: str | None = None) -> None:
        if self._state["status"] == "running":
            self._state |= {"status": status, "error": error, "progress": None}
            stop(self._process.pid)

    def _follow(self, job: bytes) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process as process:
            assert process.stdin and process.stdout
            try:
                process.stdin.write(job)
                process.stdin.flush()
                while self._state["status"] == "running":
                    self._hear(*pickle.load(process.stdout))
            finally:
                self._end("failed", _LOST)

    def _hear(self, kind: str, content: Any) -> None:
        if kind == "progress":
            self._state["progress"] = content
        elif kind == "failed":
            self._end("failed", content)
        else:
            self.fits = {model.name: model for model in fuzzylang.preview(content, seed=self._seed).models}
            self._state["ranking"] = _table(content, is_rough=kind == "rough")
            if kind == "sharp":
                self._end("done")


def stop(leader: int) -> None:
    """End the worker, and the processes that it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _table(ranking: fuzzylang.Ranking, is_rough: bool) -> dict[str, Any]:
    """A rough ranking has no warnings, as they would be about limits that the user did not set."""
    weighty = [message for message in ranking.messages if message.startswith("warning")]  # The last line sums up.
    notes = {"warnings": weighty, "other_warnings": [each for each in ranking.all_messages if each not in weighty]}
    found = {"blocks": ranking.to_blocks(), "names": [model.name for model in ranking.models], "is_rough": is_rough}
    return found | {kind: [] if is_rough else own for kind, own in notes.items()}
