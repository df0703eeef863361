"""Cases on which a chain tries each EXPECT at every step. The finalists then get the full test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.evaluation import evaluate, known_values
from fuzzylang.graph.fuzzy_sets import roughly
from fuzzylang.model.parts import Model, Variable
from fuzzylang.searching.changes.bins import Bins

_CASES = 4000


def moved(start: Values, logs: Values, has_odds: bool) -> Array:
    """The start, or its odds, times the factors that have these logarithms."""
    scaled = start * np.exp(logs)
    return np.asarray(scaled / (1 - start + scaled) if has_odds else scaled)


@dataclass(frozen=True, eq=False)
class Probes:
    """The output times `sign` must reach the `limits` or, with none, in the second half that of the first."""

    codes: Values
    start: Array
    has_odds: bool
    sign: int
    limits: Array | None
    counts: Values  # Which meet the WHEN.

    def _breaches(self, logs: Values) -> Values:
        y = moved(self.start, logs, self.has_odds)
        limits, y = np.split(y, 2) if self.limits is None else (self.limits, y)
        return self.counts & (self.sign * (y - limits) < -1e-9 * np.abs(y))

    def allow(self, logs: Array) -> bool:
        """Whether the factors break it on no case where the start itself does not."""
        return not (self._breaches(logs) & ~self._breaches(0.0)).any()


def probes_of(model: Model, theta: Mapping[str, float], bins: Bins, inputs: Sequence[str]) -> Iterator[Probes]:
    """`model` has the start, the expectations, and no overall factor. `inputs` are those of the bins."""
    rng, output = np.random.default_rng(0), next(output for output in model.outputs if output.is_adjusted)

    def drawn(variable: Variable) -> Array:
        low, high = variable.range or (1.0, 1.0)
        usual = bins.tops[inputs.index(variable.name)] if variable.name in inputs else np.linspace(low, high, 101)
        kinds = [rng.choice(usual, _CASES), rng.choice([low, high], _CASES), rng.uniform(low, high, _CASES)]
        return np.asarray((np.round if variable.levels else np.asarray)(np.choose(rng.integers(3, size=_CASES), kinds)))

    for expected in (expected for expected in model.expectations if expected.subject == output.name):
        cases = {variable.name: np.tile(drawn(variable), 1 + bool(expected.along)) for variable in model.inputs}
        if expected.along:  # From each value to one a little above it, or far above.
            x = np.sort(cases[expected.along][:_CASES])
            further = np.arange(_CASES) + np.ceil(_CASES ** rng.random(_CASES)).astype(int)
            cases[expected.along] = np.concatenate([x, x[np.minimum(further, _CASES - 1)]])
        evaluation, codes = roughly(model, {**theta, **cases}), bins.coded([cases[name] for name in inputs])
        found = evaluation.of([evaluation.nodes.values[output.name], evaluation.nodes.truth(expected.when)])
        start, is_met = (np.broadcast_to(each, codes.shape[1]) for each in found)
        if expected.along:
            yield Probes(codes, start, output.has_odds, expected.direction, None, (is_met > 0.5).reshape(2, -1).all(0))
        for relation, bound in expected.bounds:
            limits = evaluate(bound, known_values(model, {}, cases))
            yield Probes(codes, start, output.has_odds, 1 if relation[0] == ">" else -1, limits, is_met > 0.5)
