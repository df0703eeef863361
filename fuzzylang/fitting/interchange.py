"""A fit in the forms that pandas, ArviZ and anesthetic read."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.diagnostics.settings import require
from fuzzylang.files.writing import prepare_to_write, write_all
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.evaluation import censoring
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, NestedRun, generator

_FROM_THE_PRIOR = -1e30  # PolyChord's birth contour for a point that was drawn freely.
_ARVIZ_DIMENSIONS = ("chain", "draw")
_ANESTHETIC_COLUMNS = ("logL", "logL_birth", "nlive", "weights", "labels")


def _draws(fit: Fit, draws: int) -> Array:
    if not 1 <= draws <= 1_000_000:
        raise ValueError("the draws must number 1 to 1,000,000")
    return fit.predictive(draws).thetas


def _avoiding(reserved: Iterable[str], names: list[str]) -> list[str]:
    """The names, with underscores after any that is reserved or repeated."""
    taken, result = set(reserved), []
    for name in names:
        free = name
        while free in taken or (free != name and free in names):
            free += "_"
        taken.add(free)
        result.append(free)
    return result


def to_dataframe(fit: Fit, draws: int) -> Any:
    return require("pandas", "arviz").DataFrame(_draws(fit, draws), columns=list(fit.samples))


def to_arviz(fit: Fit, draws: int) -> Any:
    arviz, xarray, thetas, bound = require("arviz", "arviz"), require("xarray", "arviz"), _draws(fit, draws), fit.bound
    parameters = _avoiding(_ARVIZ_DIMENSIONS, list(fit.samples))
    outcomes = _avoiding(_ARVIZ_DIMENSIONS, [output.name for output, _ in bound.model.scored])
    row = next(name for name in ("row", "data row", "row of the data") if name not in (*parameters, *outcomes))
    samples, rows = {"chain": [0], "draw": np.arange(draws)}, {row: bound.observations.rows.astype(int)}
    log_likelihood = Predictive.at(bound, thetas).on_rows(bound.observations).log_densities[None]
    # Each group is built alone, since ArviZ's converter gives a name the same dimensions in all of them.
    groups = {
        "posterior": xarray.Dataset(
            {n: (list(samples), thetas[None, :, k]) for k, n in enumerate(parameters)}, samples
        ),
        # One term a row, as leave-one-out expects.
        "log_likelihood": xarray.Dataset({", ".join(outcomes): ([*samples, row], log_likelihood)}, samples | rows),
        "observed_data": xarray.Dataset({n: (row, y) for n, y in zip(outcomes, bound.observed, strict=True)}, rows),
    }
    sides = {}
    for name, (output, law) in zip(outcomes, bound.model.scored, strict=True):
        if output.levels:
            groups["observed_data"][name].attrs["words"] = list(output.levels)
        if law.is_censored:
            sides[f"{name}_censored"] = row, censoring(bound.model, law, bound.observations.values)
    if sides:
        groups["constant_data"] = xarray.Dataset(sides, rows)
    data = arviz.InferenceData(**groups) if arviz.__version__.startswith("0.") else xarray.DataTree.from_dict(groups)
    data.attrs.update(log_evidence=fit.log_evidence, log_evidence_error=fit.log_evidence_error, status=fit.status)
    return data


def _contours(run: NestedRun, floor: float) -> Array:
    """Each point's log-likelihood and birth contour. Readers sort points by log-likelihood, so ties are broken."""
    levels = np.where(run.log_likelihoods > IMPOSSIBLE, np.maximum(run.log_likelihoods, floor), floor)
    for k in range(1, len(levels)):
        levels[k] = max(levels[k], levels[k - 1] + 1e-13 * max(abs(levels[k - 1]), 1.0))
    return np.column_stack([levels, np.concatenate([[_FROM_THE_PRIOR], levels])[run.births]])


def write_nested(fit: Fit, root: str | os.PathLike[str], force: bool) -> None:
    from fuzzylang.compiler.problems import parameters_at, plain_problem  # They need Numba.
    from fuzzylang.compiler.program import program_of
    from fuzzylang.sampling.nested import nested_run

    if not fit.best:
        raise ValueError(f"{fit.name} has no nested run: it has no parameters")
    paths = Path(f"{os.fspath(root)}_dead-birth.txt"), Path(f"{os.fspath(root)}.paramnames")
    prepare_to_write(paths, force)
    problem, size = plain_problem(program_of(fit.model), fit.bound.columns, fit.bound.observed), len(fit.best)
    # A fit has none if it was read from a file, or if some parameters were integrated out.
    runs = fit.runs or nested_run(problem, 500 + 8 * size, 4 + 2 * size, generator(fit.seed, 10), Control()).runs
    floor = max(min(run.log_likelihoods[run.log_likelihoods > IMPOSSIBLE].min(initial=0.0) for run in runs), -1e28)
    parts = [
        np.column_stack([parameters_at(problem, run.points, size)[0], _contours(run, 2 * floor - 1000)]) for run in runs
    ]
    rows, text = np.concatenate(parts), io.BytesIO()
    np.savetxt(text, rows[np.argsort(rows[:, -2], kind="stable")], fmt="%.17g")
    names = ["_".join(name.replace("*", "_").split()) for name in fit.samples]
    names = [name if names.count(name) == 1 else f"{name}_{k}" for k, name in enumerate(names)]
    names = _avoiding(_ANESTHETIC_COLUMNS, names)
    write_all({paths[0]: text.getvalue(), paths[1]: "".join(f"{name}\n" for name in names)}, force)
