"""Actual against expected for rows that a fit has not seen, and whether they are out of line with it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.analysis.outcome_kinds import kinds_in
from fuzzylang.blocks import Paragraph
from fuzzylang.comparison.number_format import to_scale
from fuzzylang.comparison.ranking_table import Changes
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import count, number
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import interval, row_chunks
from fuzzylang.fitting.series import ahead
from fuzzylang.sampling.interface import generator

_CELLS = 20_000_000  # Draws times rows.
_RARE = 0.01  # The two-sided chance under which a total is out of line.


@dataclass(frozen=True)
class Outturn:
    """One total of the new rows, against its posterior predictive distribution."""

    model: str
    basis: str  # "test", or "new" for the rows that an update adds.
    rows: int
    quantity: str
    actual: float
    expected: float
    low: float  # The 90% interval that was expected of it.
    high: float
    out_of_line: bool

    def block(self) -> Paragraph:
        expected, low, high = to_scale([self.expected, self.low, self.high], (self.high - self.low) / 2)
        actual = number(self.actual, 15 if self.actual % 1 == 0 else max(len(expected.strip("-0.")), 4))
        rows = count(self.rows, f"{self.basis} row")
        figures = f"{self.quantity} is {actual}, where {self.model} expected {expected} (90% interval {low} to {high})"
        if self.out_of_line:
            advice = "Something has changed: do not rely on the earlier fit for such rows."
            return Paragraph(f"Out of line: on the {rows}, {figures}. {advice}", "conclusion")
        is_inside = self.low <= self.actual <= self.high
        return Paragraph(f"On the {rows}, {figures}{'' if is_inside else ', a miss that chance could explain'}.")


def outturns(fit: Fit, seen: Observations, basis: str) -> Iterator[Outturn]:
    if not fit.has_posterior or not len(seen.rows):
        return
    predictive = fit.predictive(int(np.clip(_CELLS // len(seen.rows), 400, 4000)))
    seen, rng, sums = ahead(fit.model, seen, fit.bound.observations), generator(fit.seed, 6), dict[str, np.ndarray]()
    kinds = kinds_in(fit.bound.on_rows(seen))
    for rows in [slice(None)] if seen.earlier else row_chunks(len(seen.rows), predictive.draws):
        made = predictive.on_rows(seen.subset(rows))
        for kind, own, simulated in zip(kinds, made.conditional, made.sample(rng), strict=True):
            for name, parts in kind.totals(fit.bound.on_rows(made.seen), own, simulated, rng).items():
                sums[name] = sums.get(name, 0.0) + np.nansum(np.broadcast_arrays(*parts), axis=-1)
    for name, (actual, means, simulated) in sums.items():
        is_rare = min(np.mean(simulated <= actual), np.mean(simulated >= actual)) < _RARE / 2
        total, mean, low, high = map(float, (actual[0], means.mean(), *interval(simulated)))
        yield Outturn(fit.name, basis, len(seen.rows), name, total, mean, low, high, bool(is_rare))


def of_update(changes: Changes) -> Iterator[Outturn]:
    """The rows that an update adds, against the earlier fit of the model that led before it."""
    old = changes.before.models[0]
    seen = next(new for new in changes.now.models if new.name == old.name).bound.observations.subset(changes.is_new)
    values, known = dict(seen.values), old.bound.observations.groups or {}
    for group in (variable.name for variable in old.model.inputs if variable.is_grouping and seen.groups):
        codes = {code: known.get(label, 2.0**47 + k) for k, (label, code) in enumerate((seen.groups or {}).items())}
        values[group] = np.array([codes.get(code, code) for code in values[group].tolist()])
    return outturns(old, replace(seen, values=values), "new")
