"""The viewer's state: the last valid version of each model, the errors since then, and any comparison."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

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


def contents(paths: Iterable[Path]) -> dict[Path, object]:
    """A digest of each file, so that a save with no change, or an edit undone, does not make a comparison stale."""
    return {path: _digest(path) for path in paths}


def _digest(path: Path) -> object:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return stamp(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


class Session:
    def __init__(
        self, read: Callable[[], Any], compare: Callable[..., fuzzylang.Ranking], seed: int, time_limit: float | None
    ) -> None:
        """`read` is `fuzzylang.preview` and `compare` is `fuzzylang.compare`, each with the user's arguments."""
        self._read, self._compare, self._seed, self._time_limit = read, compare, seed, time_limit
        self._lock = threading.RLock()
        self._stamps: dict[Path, object] = {}
        self._contents: dict[Path, object] = {}
        self._compared: dict[Path, object] = {}  # The contents when the comparison began.
        self._written: list[fuzzylang.Preview] = []
        self._kept: set[str] = set()  # The models shown as they were before a mistake.
        self._errors: list[dict[str, Any]] = []
        self._comparison: Comparison | None = None
        self._rows = WeakKeyDictionary[fuzzylang.Preview, dict[str, Any]]()
        self._version, self._is_closed = 0, False
        self.models: list[fuzzylang.Preview] = []
        self._reload()

    def model(self, name: str) -> fuzzylang.Preview:
        for model in self.models:
            if model.name == name:
                return model
        raise ValueError(f"there is no model {name}")

    def rows(self, model: fuzzylang.Preview) -> dict[str, Any]:
        if model not in self._rows:
            self._rows[model] = model.rows()
        return self._rows[model]

    def state(self, known_version: object) -> dict[str, Any]:
        """The state for the page, after reloading any saved files. Models are sent only if its version is old."""
        with self._lock:
            if any(stamp(path) != known for path, known in self._stamps.items()):
                self._reload()
            if not self._comparison and self._written and all(model.is_fitted for model in self._written):
                self.compare()  # Saved fits are only ranked.
            self._show()
            comparison = self._comparison and self._comparison.state() | {"is_stale": self._is_stale()}
            found = {"version": self._version, "errors": self._errors, "comparison": comparison}
            if known_version == self._version:
                return found
            return found | {"models": [m.to_dict() | {"is_old": m.name in self._kept} for m in self.models]}

    def compare(self) -> None:
        with self._lock:
            self.cancel()
            if not self._is_closed:
                is_rough_first = not all(model.is_fitted for model in self._written)
                self._compared = contents(self._contents)
                self._comparison = Comparison(self._compare, is_rough_first, self._seed, self._time_limit)

    def cancel(self) -> None:
        if self._comparison:
            self._comparison.cancel()

    def close(self) -> None:
        self._is_closed = True
        self.cancel()

    def _reload(self) -> None:
        # Stamped before they are read, so that a save during the reading is seen next time.
        before = {path: stamp(path) for path in self._stamps}
        found = self._read()
        self._stamps = {path: before[path] if path in before else stamp(path) for path in found.files}
        self._contents, self._errors = contents(found.files), found.errors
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
        fits, shown = self._comparison.fits if self._comparison else {}, []
        for model in self._written:
            is_same = all(self._compared.get(file) == self._contents.get(file) for file in model.files)
            was_fitted = model.name in self._kept and any(fits.get(model.name) is each for each in self.models)
            shown.append(fits.get(model.name, model) if is_same or was_fitted else model)
        if shown != self.models:
            self.models, self._version = shown, self._version + 1

    def _is_stale(self) -> bool:
        return self._compared != self._contents
