"""What a tariff or a forecast in use suggests for a starter model: its likelihood, and where it misses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.rewrite.defaults import Noise, noise_of
from fuzzylang.rewrite.survey import Survey


@dataclass(frozen=True)
class Start:
    """The columns that `init` was told of, by role, and what they expect of the target on each row."""

    columns: dict[str, Survey]
    formula: str
    noise: Noise
    actual: Array
    expected: Array

    def ratios(self, degrees: Array) -> tuple[Array, Array]:
        """For each term, actual over expected, and its standard score against the same ratio over all rows."""
        known = ~np.isnan(self.actual + self.expected + degrees.sum(axis=0))
        actual, expected, degrees = self.actual[known], self.expected[known], degrees[:, known]
        with np.errstate(all="ignore"):
            level = actual.sum() / expected.sum()
            misses = actual - level * expected
            scores = degrees @ misses / np.sqrt(degrees**2 @ np.abs(expected) * (misses @ misses) / abs(expected).sum())
            return degrees @ actual / (degrees @ expected), np.nan_to_num(scores)


def start_of(table: Table, surveys: Sequence[Survey], target: Survey, headers: dict[str, str]) -> Start:
    """`headers` names the column that it "adjusts", and any "exposure" and "weights"."""
    places = {role: table.find(header, None) for role, header in headers.items()}
    if len({*places.values(), table.find(target.header, None)}) <= len(places):
        raise SettingError(f"the target, {' and '.join(map(setting, headers))} must all be different columns")
    if target.has_classes:
        message = f"{target.header} holds words, which no rule can raise by a percentage"
        raise FuzzylangError(error(message, table.name, f"leave out {setting('adjusts')}"))
    columns = {
        role: Survey(surveys[k].header, surveys[k].name, (read := numbers(table, k)).values, notes=read.notes)
        for role, k in places.items()
    }
    for role, column in columns.items():
        if not len(column.present):
            raise FuzzylangError(error(f"{column.header} is empty", table.place(places[role]), "fill it in"))
    start, exposure, weights = (
        np.asarray(columns[role].values if role in columns else 1.0) for role in ("adjusts", "exposure", "weights")
    )
    noise = _noise(target, start * exposure, columns)
    has_size = "exposure" in columns and not noise.family.startswith(("poisson", "negative_binomial"))
    formula = columns["adjusts"].name + (f" * {columns['exposure'].name}" if has_size else "")
    return Start(columns, formula, noise, target.values * weights, start * exposure * weights)


def _noise(target: Survey, expected: Array, columns: dict[str, Survey]) -> Noise:
    """A family whose output is a mean, as a tariff is."""
    y, name, usual = target.present, target.name, noise_of(target).family
    size = [columns["exposure"].name] if "exposure" in columns else []
    if target.is_binary or usual.startswith(("poisson", "negative_binomial")):
        if "weights" in columns:
            raise SettingError(f"{name} is a count, so give {setting('exposure')} in place of {setting('weights')}")
        if target.is_binary and not size:
            return Noise("bernoulli", f"{name} has two outcomes, so the start is a chance, and rules change its odds.")
        misses = np.asarray(target.values) - expected * y.sum() / np.nansum(expected)
        if np.nansum(misses**2) <= 2 * y.sum():
            return Noise(f"poisson({size[0]})" if size else "poisson", f"{name} looks like a count.")
        reason = f"{name} looks like a count, and varies more than a Poisson count does."
        return Noise(f"negative_binomial({', '.join(['?', *size])})", reason)
    weighted = f" WEIGHTED BY {columns['weights'].name}" if "weights" in columns else ""
    if y.min() == 0:
        return Noise(f"tweedie(?, ?){weighted}", f"{name} has zeros beside amounts, as a total of claims does.")
    if usual.startswith("beta") and not (weighted or size):
        return Noise(usual, f"{name} looks like a share, so rules change its odds.")
    if y.min() > 0:
        return Noise(f"gamma(?){weighted}", f"{name} is above 0, and is taken to scatter in proportion to its mean.")
    return Noise(f"normal(?){weighted}", f"{name} looks like a measurement.")
