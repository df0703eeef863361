"""The viewer's state: the last valid version of each model, the errors since then, and any comparison."""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import fuzzylang
from fuzzylang.viewer.comparing import Comparison


def stamp(path: Path) -> object:
    """A cheap value that changes whenever the file is saved. For a folder, it is the list of its models."""
    try:
        if path.is_dir():
            return tuple(sorted(name for name in os.listdir(path) if name.lower().endswith(".fbl") and name[0] != "."))
        found = path.stat()
        return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=1024)
def _digest(path: Path, _stamp: object) -> object:
    """So that a save with no change, or an edit undone, does not make a comparison stale."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return stamp(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


class Session:
    def __init__(
        self, read: Callable[[], Any], snapshot: Callable[[], object], seed: int, time_limit: float | None
    ) -> None:
        """`read` is `fuzzylang.preview` with the user's arguments, and `snapshot` gives `compare` likewise."""
        self._read, self._snapshot, self._seed, self._time_limit = read, snapshot, seed, time_limit
        self._lock = threading.RLock()
        self._stamps: dict[Path, object] = {}
        self._contents: dict[Path, object] = {}
        self._written: list[fuzzylang.Preview] = []
        self._kept: set[str] = set()  # The models shown as they were before a mistake.
        self._errors: list[dict[str, Any]] = []
        self._passed_over: list[str] = []
        self._latest: Comparison | None = None
        self._finished: Comparison | None = None  # The one before, which stands until the latest has done better.
        self._version, self._is_closed = 0, False
        self.models: list[fuzzylang.Preview] = []
        self._reload()

    def model(self, name: str) -> fuzzylang.Preview:
        for model in self.models:
            if model.name == name:
                return model
        raise ValueError(f"there is no model {name}")

    def row(self, name: str, file: int, number: int) -> dict[str, Any] | None:
        """A row of a model's data, with the cells that the other models of those data read."""
        written = {model.name: model for model in self._written}
        chosen = written[self.model(name).name]
        if not (own := chosen.row(number, file)):
            return None
        others = (model.row(number, file) for model in written.values() if model.source == chosen.source)
        return own | {"cells": {key: cell for row in (*others, own) if row for key, cell in row["cells"].items()}}

    def state(self, known_version: object) -> dict[str, Any]:
        """The state for the page, after reloading any saved files. Models are sent only if its version is old."""
        with self._lock:
            self._follow_files()
            if not self._latest and self._written and all(model.is_fitted for model in self._written):
                self.compare()  # Saved fits are only ranked.
            self._show()
            found = {"version": self._version, "errors": self._errors, "passed_over": self._passed_over}
            found["comparison"] = self._comparison()
            if known_version == self._version:
                return found
            return found | {"models": [m.to_dict() | {"is_old": m.name in self._kept} for m in self.models]}

    def _ranked(self) -> Comparison | None:
        """The comparison whose ranking is shown. A rough one replaces a finished one only if that is out of date."""
        latest, finished = self._latest, self._finished
        if not (latest and finished) or (now := latest.state())["status"] == "done":
            return latest
        return (
            latest
            if now["ranking"] and now["status"] == "running" and finished.contents != self._contents
            else finished
        )

    def _comparison(self) -> dict[str, Any] | None:
        if not (self._latest and (ranked := self._ranked())):
            return None
        found = self._latest.state() | {
            "ranking": ranked.state()["ranking"],
            "is_stale": ranked.contents != self._contents,
        }
        return found | ({} if self._latest.contents == self._contents else {"error": None})

    def compare(self) -> None:
        with self._lock:
            self._follow_files()
            status = self._latest and self._latest.state()["status"]
            if self._is_closed or (self._latest and status == "running" and self._latest.contents == self._contents):
                return
            self.cancel()
            self._finished = self._latest if status == "done" else self._finished
            is_rough_first = not all(model.is_fitted for model in self._written)
            self._latest = Comparison(self._snapshot, self._contents, is_rough_first, self._seed, self._time_limit)
            if any(stamp(path) != known for path, known in self._stamps.items()):  # It may have read either version.
                self.compare()

    def cancel(self) -> None:
        if self._latest:
            self._latest.cancel()

    def close(self) -> None:
        self._is_closed = True
        self.cancel()

    def _follow_files(self) -> None:
        if any(stamp(path) != known for path, known in self._stamps.items()):
            self._reload()

    def _reload(self) -> None:
        # Stamped before they are read, so that a save during the reading is seen next time.
        before = {path: stamp(path) for path in self._stamps}
        found = self._read()
        self._stamps = {path: before[path] if path in before else stamp(path) for path in found.files}
        self._contents = {path: _digest(path, known) for path, known in self._stamps.items()}
        self._errors, self._passed_over = found.errors, found.passed_over
        fresh = {model.name: model for model in found.models}
        kept = {
            old.name: old
            for old in (self._written if found.errors else [])
            if (fresh[old.name].has_errors and not old.has_errors if old.name in fresh else self._is_named(old))
        }
        order = {path: k for k, path in enumerate(found.files)}
        self._written = sorted((fresh | kept).values(), key=lambda m: order.get(m.files[0], -1) if m.files else -1)
        self._kept, self._version = set(kept), self._version + 1
        self._show()

    def _is_named(self, model: fuzzylang.Preview) -> bool:
        return bool(model.files) and model.files[0] in self._stamps

    def _show(self) -> None:
        """Choose the models to show. Each is shown as fitted for as long as its own files hold what was compared."""
        ranked, shown = self._ranked(), []
        fits, compared = (ranked.fits, ranked.contents) if ranked else ({}, {})
        for model in self._written:
            is_same = all(compared.get(file) == self._contents.get(file) for file in model.files)
            was_fitted = model.name in self._kept and any(fits.get(model.name) is each for each in self.models)
            shown.append(fits.get(model.name, model) if is_same or was_fitted else model)
        if shown != self.models:
            self.models, self._version = shown, self._version + 1
