"""One kernel for every rule base over the same variables: it reads its rules from after the parameters."""

from collections.abc import Sequence

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.code import NOTHING
from fuzzylang.compiler.problems import header, prior_table, switches
from fuzzylang.compiler.program import HoistedCode
from fuzzylang.compiler.runtime import density
from fuzzylang.compiler.runtime.arrays import pack, unpack
from fuzzylang.compiler.runtime.priors import COORDINATE, NORMAL_SCORES, PLACE, UNIT_CUBE
from fuzzylang.graph.lowering import Conclusion, Lowering
from fuzzylang.graph.priors import valid_mass
from fuzzylang.model.ir import Column, Graph, Item, RuleSlots
from fuzzylang.model.parts import Is, Model, Rule
from fuzzylang.native import ready
from fuzzylang.sampling.interface import Problem


def _graph(model: Model, literals: Sequence[Is], whole: Sequence[Rule], norms: tuple[str, str], room: int) -> Graph:
    (output,), lowering = model.outputs, Lowering(model)
    # Where rules shape their terms one by one, each term has room for all of them.
    depth = room if output.is_mamdani and output.aggregation != "max" else 1
    features = (*map(lowering.truth, literals), *map(lowering.strength, whole))
    operators = f"t_{norms[0]}", f"s_{norms[1]}", "s_max" if depth > 1 else f"s_{output.aggregation}"
    slots = RuleSlots(operators, len(output.terms), depth, len(model.parameters), operands=features)
    implication = model.rules[-1].implication
    results = [Item(k, operands=(slots,)) for k in range(len(output.terms) * depth)]
    lowering.conclude(output, [Conclusion(output.terms[r.index // depth].name, implication, r) for r in results])
    return lowering.graph()


class RulesAsData(HoistedCode):
    """The kernel of a one-output model whose rules are given at run time, as `slots` (see `runtime.instructions`).

    The features that a rule may read are the `literals` and then the strengths of the `whole_rules`.
    """

    def __init__(
        self, model: Model, literals: Sequence[Is], whole_rules: Sequence[Rule], norms: tuple[str, str], room: int
    ) -> None:
        super().__init__(_graph(model, literals, whole_rules, norms, room), Column(1, observed=True))
        self._model, self._priors = model, prior_table(model)
        self.valid_mass = valid_mass(model)

    def problem(self, rows: Array, slots: Array, live: Values, in_cube: bool) -> tuple[Problem, Array]:
        """The problem whose coordinates are the live parameters, and a view of the slots in its data."""
        size, priors = len(self._priors), self._priors.copy()
        coordinates = np.full(size, -1)
        coordinates[live] = np.arange(len(live))
        priors[:, COORDINATE] = coordinates[priors[:, PLACE].astype(int)]
        top = header(self.code.address, self.inputs, self.valid_mass.log, UNIT_CUBE if in_cube else NORMAL_SCORES)
        settings = pack(top, priors, _extended(np.zeros(size), slots))
        problem = Problem(ready(density.log_density), len(live), (rows, settings), switches(self._model, live))
        return problem, unpack(settings, density.THETA)[0, size + 2 :].reshape(slots.shape)

    def predict(self, thetas: Array, columns: Array, slots: Array) -> Array:
        """The output under the rules in `slots`, as draws by rows."""
        out, prepared = np.full((len(thetas), 1, columns.shape[1]), np.nan), self.columns(columns)
        for theta, row in zip(thetas, out, strict=True):
            self.code.evaluate(_extended(theta, slots), prepared, NOTHING, row, NOTHING)
        return out[:, 0]


def _extended(theta: Array, slots: Array) -> Array:
    return np.concatenate([theta, slots.shape, slots.ravel()])
