"""Each finished piece of a search, as one line of JSON. A search resumes by running again over these lines.

The first line is {"kind": "fuzzylang search", "format": 1, "about": HASH}; every other is [KEY, RESULT].
"""

import json
import os
import threading
from pathlib import Path
from typing import Any

from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.reading import read_bytes
from fuzzylang.files.writing import write_atomically

VERSION = 1
NAME = "search.jsonl"
_KIND = "fuzzylang search"


class Journal:
    def __init__(self, folder: Path, about: str, force: bool) -> None:
        """`about` is a hash of everything on which the results depend. `force` discards another search's."""
        self.path, self._lock = folder / NAME, threading.Lock()
        self.records: dict[str, Any] = {}
        heading = {"kind": _KIND, "format": VERSION, "about": about}
        first, *lines = read_bytes(self.path, 2**30).split(b"\n") if os.path.lexists(self.path) else [None]
        found = _parsed(first)
        if first is not None and (found == heading or force):
            pairs = (pair for pair in map(_parsed, lines) if isinstance(pair, list) and len(pair) == 2)
            # Of another search, only which files it wrote still matters.
            self.records = {str(k): v for k, v in pairs if found == heading or str(k).startswith("wrote ")}
        elif first is not None:
            newer = isinstance(found, dict) and found.get("kind") == _KIND and found.get("format") != VERSION
            what = "in another format" if newer else "of another model, data, seed or limits"
            remedy = f"choose another {setting('out')}, or add {setting('force', True)} to start afresh"
            raise FuzzylangError(error(f"{folder} holds a search {what}", str(self.path), remedy))
        if found != heading:
            write_atomically(self.path, json.dumps(heading).encode(), make_folder=True)
            for key, value in list(self.records.items()):
                self.add(key, value)

    @property
    def candidates(self) -> int:
        """How many have been screened."""
        found = (
            entry for record in self.records.values() if isinstance(record, dict) for entry in record.get("found", ())
        )
        return sum("evidence" in entry for entry in found)

    def add(self, key: str, value: Any) -> None:
        line = json.dumps([key, value], separators=(",", ":"), allow_nan=False)
        with self._lock:
            try:
                with self.path.open("ab") as file:
                    file.write(f"\n{line}".encode())  # The break comes first, so a line cut short harms no other.
            except OSError as problem:
                remedy = "make room, and run the same command to resume"
                raise FuzzylangError(error(f"cannot write {self.path}: {problem.strerror}", None, remedy)) from None
            self.records[key] = json.loads(line)[1]  # As a resumed search would see it.


def _parsed(line: bytes | None) -> Any:
    try:
        return json.loads(line or b"")
    except (ValueError, RecursionError):
        return None
