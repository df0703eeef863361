"""A search's journal: one line of JSON for each finished task. A search resumes by replaying these lines.

The first line is {"kind": "fuzzylang search", "format": 3, "about": HASH}; every other is [KEY, RESULT, CHECKSUM].
A result is any JSON value but null, so a new kind of task needs nothing here. A line that fails its checksum is
passed over, and its task is run again. A task's KEY is a hash of its name as JSON.

Earlier formats differ in two ways: see `_earlier_key` and `Journal.vet`.
"""

import hashlib
import json
import os
import threading
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any

from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.reading import read_bytes
from fuzzylang.files.writing import write_atomically

VERSION = 3
NAME = "search.jsonl"
_KIND = "fuzzylang search"


class Journal:
    def __init__(self, folder: Path, about: str, force: bool) -> None:
        """`about` is a hash of everything on which the results depend. `force` discards another search's."""
        self.path, self._about, self._lock = folder / NAME, about, threading.Lock()
        self.records: dict[str, Any] = {}
        self.damaged = 0  # How many lines were passed over.
        self._unchecked: set[str] = set()
        self._version = VERSION
        exists = os.path.lexists(self.path)
        first, *lines = read_bytes(self.path, 2**30).split(b"\n") if exists else [b""]
        heading, entries = _parsed(first), [_parsed(line) for line in lines if line.strip()]
        if any(heading == self._heading(version) for version in range(1, VERSION + 1)):
            self._version = heading["format"]
            for entry in entries:
                self._take(entry)
        elif exists and not force:
            remedy = f"choose another {setting('out')}, or add {setting('force', True)} to start afresh"
            raise FuzzylangError(error(f"{folder} holds {_described(heading)}", str(self.path), remedy))
        else:
            write_atomically(self.path, json.dumps(self._heading(VERSION)).encode(), make_folder=True)
            for key, value, *_ in filter(_is_entry, entries):
                if key.startswith("wrote "):  # Of another search, only which files it wrote still matters.
                    self.add(key, str(value))

    @property
    def candidates(self) -> int:
        """The number of screened candidates that the journal records."""
        lists = (record.get("found") for record in self.records.values() if isinstance(record, dict))
        found = (entry for entries in lists if isinstance(entries, list) for entry in entries)
        return sum(isinstance(entry, dict) and "evidence" in entry for entry in found)

    def key(self, name: tuple[Any, ...], is_sound: Callable[[Any], bool]) -> str:
        """The key under which the task of this name is, or would be, recorded."""
        if self._version < 3:
            self.vet(earlier := _earlier_key(name), is_sound)
            if earlier in self.records:
                return earlier
        return _hashed(json.dumps(name, default=astuple))

    def add(self, key: str, value: Any) -> None:
        value = json.loads(json.dumps(value, allow_nan=False))  # As a resumed search would see it.
        line = json.dumps([key, value, self._checksum(key, value)], separators=(",", ":"))
        with self._lock:
            try:
                with self.path.open("ab") as file:
                    file.write(f"\n{line}".encode())  # The break comes first, so a line cut short harms no other.
            except OSError as problem:
                remedy = "make room, and run the same command to resume"
                raise FuzzylangError(error(f"cannot write {self.path}: {problem.strerror}", None, remedy)) from None
            self.records[key] = value
            self._unchecked.discard(key)

    def vet(self, key: str, is_sound: Callable[[Any], bool]) -> None:
        """Forget a result with no checksum (format 1) if it fails `is_sound`. Only the caller knows its valid form."""
        if key in self._unchecked and not is_sound(self.records[key]):
            del self.records[key]
        self._unchecked.discard(key)

    def _heading(self, version: int) -> dict[str, Any]:
        return {"kind": _KIND, "format": version, "about": self._about}

    def _checksum(self, key: str, value: Any) -> str:
        """A line's checksum. It covers `about` too, because the tasks of different searches can have the same key."""
        return hashlib.sha256(json.dumps([self._about, key, value]).encode()).hexdigest()[:12]

    def _take(self, entry: Any) -> None:
        if _is_entry(entry) and entry[2:] == [self._checksum(*entry[:2])]:
            self.records[entry[0]] = entry[1]
            self._unchecked.discard(entry[0])
        elif _is_entry(entry) and self._version == 1 and len(entry) == 2:
            self.records[entry[0]] = entry[1]
            self._unchecked.add(entry[0])
        else:
            self.damaged += 1


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


# Each kind of record in a task's name, by its fields, as formats 1 and 2 spelt it.
_EARLIER_RECORDS = {
    ("term", "is_or", "features"): "Sketch(term={}, is_or={}, features={})",
    ("candidate", "u", "initial_power"): "Lead(candidate={}, u={}, hottest={})",
    ("scale", "term", "negated"): "Clause(scale={}, term={}, negated={})",
    ("condition", "slopes", "label", "weight"): "Rule(condition={}, slopes={}, label={}, weight={})",
    ("rules", "likelihood", "slope_scale"): "Candidate(rules={}, likelihood={}, slope_scale={})",
}


def _earlier_key(name: tuple[Any, ...]) -> str:
    """A task's key in formats 1 and 2, which hashed the `repr` of its name, with the class names of those formats."""

    def spelt(value: Any) -> str:
        own = tuple(getattr(value, "_fields", ()) or getattr(value, "__dataclass_fields__", ()))
        if own in _EARLIER_RECORDS:
            return _EARLIER_RECORDS[own].format(*(spelt(getattr(value, field)) for field in own))
        if not isinstance(value, list | tuple):
            return repr(value)
        items = ", ".join(map(spelt, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"

    return _hashed(spelt(name))


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, list) and len(entry) >= 2 and isinstance(entry[0], str)


def _described(heading: Any) -> str:
    if not isinstance(heading, dict) or heading.get("kind") != _KIND:
        return f"a {NAME} that is damaged, or is not a search's journal"
    if heading.get("format") not in range(1, VERSION + 1):
        return "a search in another format"
    return "a search of another model, data, seed or limits"


def _parsed(line: bytes) -> Any:
    try:
        value = json.loads(line)
        json.dumps([[[[value]]]], allow_nan=False)  # Refuses NaN, and nesting too deep to take a checksum of.
        return value
    except (ValueError, RecursionError):
        return None
