"""Turning generated source into a module whose machine code is cached."""

import hashlib
import sys
import threading
from types import ModuleType

from fuzzylang.native import cache_folder, store

_LOCK = threading.Lock()


def load(source: str) -> ModuleType:
    """The module always runs from `source`. The copy in the cache is there to be read by people."""
    name = f"fuzzylang_kernel_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
    with _LOCK:
        if name not in sys.modules:
            module = ModuleType(name)
            path = cache_folder() / f"{name}.py"
            exec(compile(source, str(path), "exec"), module.__dict__)
            sys.modules[name] = module  # Numba looks a cached function's module up by name.
            store(path.name, source.encode())
        return sys.modules[name]
