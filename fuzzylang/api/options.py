"""The options of every function that samples."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, TypedDict

from fuzzylang.api.arguments import as_seed, require_within
from fuzzylang.api.monitor import current_monitor
from fuzzylang.comparison.comparing import Settings
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.fitting.fit import TIME_LIMIT
from fuzzylang.fitting.runner import Runner
from fuzzylang.sampling.interface import Sampler
from fuzzylang.sampling.samplers import Compiled, Nestle


class SamplingOptions(TypedDict, total=False):
    seed: int
    precision: float | None
    sampler: str | Nestle
    time_limit: float | None
    jobs: int | None
    executor: Executor | None


class AnalysisOptions(SamplingOptions, total=False):
    """For an analysis, which first fits any models that it is given."""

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
