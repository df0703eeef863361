"""Draws of the groups' offsets, which a fit integrates out."""

from functools import lru_cache

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.program import Program
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.cases import Case
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.sampling.interface import generator


@lru_cache(maxsize=2)  # Rows are predicted a stretch at a time, with the same draws.
def _posteriors(program: Program, case: Case, thetas: bytes, draws: int) -> tuple[Array, Array]:
    return program.offsets(np.frombuffer(thetas).reshape(draws, -1).copy(), case.columns, case.observed)


def group_offsets(program: Program, case: Case, thetas: Array, seen: Observations) -> dict[str, Array]:
    """For each grouped output, draws by rows. A row whose group is NaN is in a new group of its own.

    A known group's offset is drawn from a normal with the mean and the deviation that the case's rows give it.
    """
    grouped = [(output, law.group, law.spread) for output, law in case.model.scored if law.group]
    if not grouped:
        return {}
    given = seen.values[grouped[0][1]]
    codes, places = np.unique(np.where(np.isnan(given), 2.0**48 + seen.rows.astype(int), given), return_inverse=True)
    # A stream for each group, so that its rows share their draws however they are divided up.
    noise = np.stack(
        [generator(0, int(abs(code))).standard_normal((len(grouped), len(thetas))) for code in codes], axis=-1
    )
    known, moments = _posteriors(program, case, thetas.tobytes(), len(thetas))
    at = np.minimum(np.searchsorted(known, codes), len(known) - 1)
    theta, result = {name: thetas[:, k, None] for k, name in enumerate(case.model.parameter_names)}, {}
    for (output, _, spread), (mean, deviation), own in zip(grouped, moments[..., at], noise, strict=True):
        assert spread is not None
        result[output.name] = np.where(known[at] == codes, mean + deviation * own, evaluate(spread, theta) * own)[
            :, places
        ]
    return result
