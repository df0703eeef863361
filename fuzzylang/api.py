"""The public functions. Numba and the samplers are imported only by those that need them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.checking import paths
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather
from fuzzylang.diagnostics import Source
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.figure import Figure

    from fuzzylang.comparison.comparing import Settings
    from fuzzylang.comparison.ranking import Ranking
    from fuzzylang.compiler.kernel import Kernel
    from fuzzylang.fitting.fit import Fit
    from fuzzylang.sampling.samplers import Nestle


def load(path: str | os.PathLike[str]) -> Model:
    """The model in a .fbl file. Raises FuzzylangError with every mistake in it."""
    return paths.load(Path(path))


def parse(text: str, name: str = "model") -> Model:
    """The model in a string. Its DATA and INCLUDE are relative to the working folder."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return check(gather(Source(f"<{name.replace('/', ' ')}>", text)), name)


def read_data(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    ragged: str | None = None,
) -> object:
    """A file read with the options of the same names on the command line, to be passed as `data`."""
    from fuzzylang.data.sources import read_table

    return read_table(path, Reading(sheet, separator, decimal, encoding, header_row, ragged))


def compile(model: Model, data: Any = None) -> Kernel:
    """The model as machine code. `data` is needed only where a prior depends on it."""
    from fuzzylang.compiler.kernel import Kernel
    from fuzzylang.fitting.cases import bind

    model = _checked(model)
    return Kernel(model if data is None else bind([model], data).cases[0].model)


def fit(
    model: Model,
    data: Any = None,
    *,
    seed: int = 0,
    precision: float | None = None,
    sampler: str | Nestle = "compiled",
    time_limit: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Fit:
    """One model's evidence and posterior. `data` is a path, a dict of arrays or a DataFrame; by default its DATA."""
    from fuzzylang.comparison.comparing import fit_all, with_data_notes
    from fuzzylang.fitting.cases import bind

    study = bind([_checked(model)], data)
    return with_data_notes(
        fit_all(study.cases, settings(seed, precision, sampler, time_limit, jobs, executor))[0], study
    )


def compare(
    models: Iterable[Model],
    data: Any = None,
    *,
    priors: Mapping[str, float] | None = None,
    baselines: bool = True,
    seed: int = 0,
    precision: float | None = None,
    sampler: str | Nestle = "compiled",
    time_limit: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Ranking:
    """Rank models by their evidence on the same rows. `priors` gives prior weights by model name."""
    from fuzzylang.comparison import comparing
    from fuzzylang.fitting.cases import bind

    if isinstance(models, Model | str):
        raise TypeError("compare takes a list of models")
    named = paths.distinctly_named([_checked(model) for model in models])
    if not named:
        raise ValueError("compare needs at least one model")
    study = bind(comparing.with_weights(named, priors or {}), data)
    return comparing.compare(study, settings(seed, precision, sampler, time_limit, jobs, executor), baselines)


def plot(result: Ranking | Fit, kind: str | None = None) -> Figure:
    """A ranking's evidences, or one of a fit's plots: "observed" (the default), "terms", "response" or "posterior"."""
    from fuzzylang.comparison.ranking import Ranking
    from fuzzylang.reporting import plots

    if isinstance(result, Ranking) and kind is None:
        return plots.ranking_plot(result)
    if isinstance(result, Ranking) or (kind or "observed") not in plots.OF_A_FIT:
        raise ValueError(f"a ranking has one plot, and those of a fit are {', '.join(plots.OF_A_FIT)}")
    figure = plots.OF_A_FIT[kind or "observed"](result)
    if figure is None:
        raise ValueError(f"{result.name} has no {kind} to plot")
    return figure


def _checked(model: Model) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a model from fuzzylang.load or fuzzylang.parse, not {type(model).__name__}")
    return paths.require_rules(model)


def settings(
    seed: int,
    precision: float | None,
    sampler: str | Nestle,
    time_limit: float | None,
    jobs: int | None,
    executor: Executor | None,
) -> Settings:
    """Raises ValueError for a setting that makes no sense."""
    from fuzzylang.comparison.comparing import Settings
    from fuzzylang.fitting.runner import Runner
    from fuzzylang.sampling.samplers import Compiled, Nestle

    if seed < 0 or (jobs is not None and not 1 <= jobs <= 1024) or not (time_limit is None or time_limit > 0):
        raise ValueError(
            "the seed cannot be negative, the jobs must number 1 to 1,024, and the time limit must be above 0"
        )
    result = Settings(seed=int(seed), runner=Runner(jobs, executor))
    result = result if time_limit is None else replace(result, time_limit=time_limit)
    if sampler == "compiled":
        return result if precision is None else replace(result, sampler=Compiled(precision))
    if sampler != "nestle" and not isinstance(sampler, Nestle):
        raise ValueError(f"the sampler must be compiled or nestle, not {sampler}")
    if precision is not None:
        raise ValueError("nestle cannot aim for a precision; give it more live points instead")
    return replace(result, sampler=sampler if isinstance(sampler, Nestle) else Nestle())
