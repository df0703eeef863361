"""Whether a model takes rows for independent whose misfit is shared within the groups of some column."""

from collections.abc import Iterator

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.groupings import strongest_grouping
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, warning
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import Response
from fuzzylang.graph.evaluation import censoring
from fuzzylang.model.expressions import references
from fuzzylang.model.families import CATEGORICAL
from fuzzylang.sampling.interface import generator
from fuzzylang.syntax.quoting import quoted


def group_checks(fit: Fit, table: Table, kept: Values) -> Iterator[Diagnostic]:
    """`kept` says which rows of the table were fitted."""
    model = fit.case.model
    if fit.status == "unfinished" or not fit.has_posterior or model.is_grouped:
        return
    measured = (v for v in (*model.inputs, *(output for output, _ in model.scored)) if not v.unordered)
    read = {k for variable in measured for name in references(variable.column) for k in table.matches(name)}
    others = [k for k in range(len(table.headers)) if k not in read]
    if not others:
        return
    made = fit.at_best().on_rows(fit.case.observations)
    for k, (output, law) in enumerate(model.scored):
        if law.family is CATEGORICAL:
            continue
        scores = np.full(len(kept), np.nan)
        scores[kept] = _quantile_residuals(made, k, generator(fit.seed).random(fit.rows))
        if found := strongest_grouping(table, others, scores):
            message = (
                f"about {found.share:.0%} of the misfit in {output.name} lies between the {found.groups:,} groups of "
                f"{found.header}, so the rows are not independent and a ranking may be too sure"
            )
            remedy = f"add GROUPED BY {quoted(found.header)} to the likelihood, or rules that tell those groups apart"
            yield warning(message, law.span, remedy)


def _quantile_residuals(made: Response, k: int, jitter: Array) -> Array:
    """The chance of a value above each observed one, spread evenly over a count's step or a censored tail.

    Under a right model they are uniform, whatever the family (Dunn and Smyth's randomised quantile residuals).
    """
    output, law = made.model.scored[k]
    y, side = made.seen.values[output.name], censoring(made.model, law, made.seen.values)
    above, step = made.scored[k].chance_beyond(y), made.scored[k].chance_of(y)
    low, high = np.where(side > 0, 0.0, above), np.where(side < 0, 1.0, np.where(side > 0, above, above + step))
    return np.where(np.isnan(y), np.nan, (low + jitter * (high - low))[0])
