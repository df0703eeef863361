"""Checks and conversions of what the public functions are given."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypedDict

from fuzzylang.api.monitor import current_monitor
from fuzzylang.api.results import CsvResult
from fuzzylang.checking import paths
from fuzzylang.comparison.comparing import Settings
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.files.ledger import note_input
from fuzzylang.fitting.fit import TIME_LIMIT
from fuzzylang.fitting.runner import Runner
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import DataWithOptions, ReadOptions
from fuzzylang.sampling.interface import Sampler
from fuzzylang.sampling.samplers import Compiled, Nestle

FilePath = str | os.PathLike[str]
ModelOrPath = Model | FilePath


def data_and_reading(data: Any) -> tuple[Any, ReadOptions]:
    if isinstance(data, list | tuple) and data:  # Tables to stack. The command line gives all the same options.
        parts = [data_and_reading(part) for part in data]
        return [part for part, _ in parts], parts[0][1]
    if isinstance(data, Table):
        note_input(*(file_behind(part.name) for part in data.parts or [data] if part.is_file))
    if isinstance(data, CsvResult):
        note_input(*data._inputs)
        return data.to_columns(), ReadOptions()
    return (data.path, data.reading) if isinstance(data, DataWithOptions) else (data, ReadOptions())


def file_behind(table: str) -> Path:
    """The path of a table's file, from the table's name, which may end with that of its sheet."""
    return Path(table if os.path.exists(table) else table.rpartition(" (sheet ")[0] or table)


def as_list(given: Any) -> list[Any]:
    """One item, an iterable of items or None, as a list."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"expected a model from fuzzylang.load or fuzzylang.parse, not {type(given).__name__}")
    return Path(given)


def as_model(given: ModelOrPath) -> Model:
    if not isinstance(given, Model):
        return paths.load(as_path(given))
    note_input(*(Path(source.name) for source in given.sources))
    return given


def with_rules(given: ModelOrPath) -> Model:
    return paths.require_rules(as_model(given))


def as_models(given: Iterable[object]) -> tuple[list[Model], list[Diagnostic]]:
    """The models given and those in the files and folders given, and the errors of the files that have any."""
    items = list(given)
    if not items:
        raise SettingError("give at least one model")
    loaded, errors = paths.load_each(as_path(item) for item in items if not isinstance(item, Model))
    return paths.distinctly_named([*(as_model(item) for item in items if isinstance(item, Model)), *loaded]), errors


def require_within(name: str, value: object, low: float, high: float) -> None:
    """Raise SettingError unless the value is None or in bounds. If `low` is an integer, so must the value be."""
    kind, noun = (Integral, "a whole number") if isinstance(low, int) else (Real, "a number")
    if value is not None and not (isinstance(value, kind) and low <= float(value) <= high):
        raise SettingError(f"{setting(name)} takes {noun} from {low:,} to {high:,}, not {value!r}")


def as_seed(given: object) -> int:
    if not isinstance(given, Integral) or int(given) < 0:
        raise SettingError(f"{setting('seed')} takes a whole number that is not negative, not {given!r}")
    return int(given)


def as_numbers(name: str, given: Mapping[str, float] | None) -> dict[str, float]:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"{name} takes a dict of numbers by name, not {type(given).__name__}")
    values = {} if given is None else dict(given)
    for value in values.values():
        require_within(name, value, -1e100, 1e100)
    return {key: float(value) for key, value in values.items()}


class SamplingOptions(TypedDict, total=False):
    seed: int
    precision: float | None
    sampler: str | Nestle
    time_limit: float | None
    jobs: int | None
    executor: Executor | None


class AnalysisOptions(SamplingOptions, total=False):
    """The options of an analysis, which first fits any unfitted models that it is given."""

    data: Any
    priors: Mapping[str, float] | None


def settings_from(options: SamplingOptions, allowed: type[Any] = SamplingOptions) -> Settings:
    for name in options.keys() - allowed.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    jobs, time_limit = options.get("jobs"), options.get("time_limit")
    require_within("jobs", jobs, 1, 1024)
    if not (time_limit is None or time_limit > 0):
        raise SettingError(f"{setting('time_limit')} must be above 0")
    sampler = _sampler(options.get("sampler", "compiled"), options.get("precision"))
    runner = Runner(jobs, _executor(options.get("executor")), current_monitor().watch)
    seed, is_chosen = as_seed(options.get("seed", 0)), options.get("precision") is not None
    return Settings(sampler, seed, time_limit or TIME_LIMIT, runner, precision_was_chosen=is_chosen)


def _sampler(sampler: str | Nestle, precision: float | None) -> Sampler:
    if sampler == "compiled":
        try:
            return Compiled() if precision is None else Compiled(precision)
        except ValueError as problem:
            raise SettingError(str(problem)) from None
    if sampler != "nestle" and not isinstance(sampler, Nestle):
        raise SettingError(f"the sampler must be compiled or nestle, not {sampler}")
    if precision is not None:
        raise SettingError("nestle cannot aim for a precision; give it more live points instead")
    return sampler if isinstance(sampler, Nestle) else Nestle()


def _executor(given: Any) -> Executor | None:
    executor: Executor | None = given.get_executor(pure=False) if hasattr(given, "get_executor") else given
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask Client, not {type(given).__name__}")
    return executor
