"""Fits that a comparison has finished, kept in the cache until it ends, so that one that is stopped can go on.

A checkpoint holds a fit's figures and samples. It holds neither the model nor the data.
"""

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from fuzzylang.files import cache
from fuzzylang.fitting.fit import Fit, Job


@dataclass
class Checkpoints:
    fits: dict[Job, Fit | None] = field(default_factory=dict)  # Each job so far, with its fit once it is finished.
    files: list[Path] = field(default_factory=list)

    def restore(self, job: Job) -> Fit | None:
        self.fits[job] = None
        with suppress(Exception):  # Whatever is wrong with the file, fitting again mends it.
            self.fits[job] = Fit(**pickle.loads(cache.fetch_checked(_path(job))), bound=job.bound)
            self.files.append(_path(job))
        return self.fits[job]

    def keep(self, job: Job, fit: Fit) -> None:
        self.fits[job] = fit
        self.files.append(_path(job))
        cache.keep_checked(self.files[-1], pickle.dumps({k: v for k, v in vars(fit).items() if k != "bound"}))

    @property
    def are_stored(self) -> bool:
        return bool(self.files) and all(file.exists() for file in self.files)


_CURRENT: ContextVar[Checkpoints] = ContextVar("checkpoints")


@contextmanager
def checkpointed() -> Iterator[Checkpoints]:
    """A block that keeps finished fits in the cache. The outermost one deletes the files, unless it ends early."""
    outer = _CURRENT.get(None)
    token = _CURRENT.set(current := outer or Checkpoints())
    try:
        yield current
    finally:
        _CURRENT.reset(token)
    for file in () if outer else current.files:
        with suppress(OSError):
            file.unlink()


def _path(job: Job) -> Path:
    """The job's checkpoint file, named by a hash of everything on which the fit depends."""
    from fuzzylang.native import cache_path  # Numba is slow to import.

    model = job.bound.model
    parts = model.inputs, model.outputs, model.rules, model.parameters, model.sorted_groups, model.orderings
    digest = hashlib.sha256(ascii((version("fuzzylang"), parts, job.sampler, job.seed, job.time_limit)).encode())
    digest.update(job.bound.columns.tobytes() + job.bound.observed.tobytes())
    return cache_path(f"fuzzylang.fit.{digest.hexdigest()[:32]}.bin")
