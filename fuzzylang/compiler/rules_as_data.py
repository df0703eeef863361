"""One kernel for every rule base over the same variables: it reads its rules from an array.

That array holds, for each parameter, its coordinate of the unit cube or -1, and then the slots of `runtime.slots`.
"""

from collections.abc import Sequence

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler import modules
from fuzzylang.compiler.ir import Graph, Item, RuleSlots
from fuzzylang.compiler.lower import Conclusion, Lowering
from fuzzylang.compiler.source import module_source
from fuzzylang.interpreter.priors import valid_mass
from fuzzylang.model.parts import Is, Model, Rule
from fuzzylang.native import is_compiled, ready
from fuzzylang.sampling.interface import LogDensity

_NONE = np.empty((0, 0))
_ENTRY_POINT = '''
@cached(REAL(VECTOR, MATRIX), lazy=True)
def log_density(u, data):
    """The rules follow the inputs and the outcome in `data`."""
    program, vectors = data[{inputs} + 1 :].reshape(-1), on_stack(2, {parameters})
    for k in range({parameters}):
        vectors[0, k] = u[int(program[k])] if program[k] >= 0.0 else 0.5
    prior_transform(vectors[0], vectors[1])
    none = on_stack(0, 0)
    result = evaluate(vectors[1], data[:{inputs}], data[{inputs} : {inputs} + 1], none, none, program[{parameters} :])
    return result if result > -1e200 else -1e200 * (1.0 + min(violation(vectors[1]), 1e100))
'''


def layout(parameters: int, live: Values, slots: Array) -> Array:
    coordinates = np.full(parameters, -1.0)
    coordinates[live] = np.arange(len(live))
    return np.concatenate([coordinates, slots.shape, slots.ravel()])


def _graph(model: Model, literals: Sequence[Is], whole: Sequence[Rule], norms: tuple[str, str], room: int) -> Graph:
    (output,), lowering = model.outputs, Lowering(model)
    # Where rules shape their terms one by one, each term has room for all of them.
    depth = room if output.is_mamdani and output.aggregation != "max" else 1
    features = (*map(lowering.truth, literals), *map(lowering.strength, whole))
    operators = f"t_{norms[0]}", f"s_{norms[1]}", "s_max" if depth > 1 else f"s_{output.aggregation}"
    slots = RuleSlots(operators, len(output.terms), depth, operands=features)
    implication = model.rules[-1].implication
    results = [Item(k, operands=(slots,)) for k in range(len(output.terms) * depth)]
    lowering.conclude(output, [Conclusion(output.terms[r.index // depth].name, implication, r) for r in results])
    return lowering.graph()


class RulesAsData:
    """The features are the `literals` and then the strengths of the `whole_rules`. The model has one output."""

    def __init__(
        self, model: Model, literals: Sequence[Is], whole_rules: Sequence[Rule], norms: tuple[str, str], room: int
    ) -> None:
        self.valid_mass = valid_mass(model)
        graph = _graph(model, literals, whole_rules, norms, room)
        self.source = module_source(model, graph, self.valid_mass.log, _ENTRY_POINT, slots=True)
        self._module = modules.load(self.source)

    @property
    def is_compiled(self) -> bool:
        return is_compiled(self._module.log_density)

    @property
    def log_density(self) -> LogDensity:
        for needed in (self._module.prior_transform, self._module.evaluate):
            ready(needed)
        function: LogDensity = ready(self._module.log_density)
        return function

    def predict(self, theta: Array, columns: Array, program: Array) -> Array:
        out = np.full((1, columns.shape[1]), np.nan)
        ready(self._module.evaluate)(theta, columns, _NONE, out, _NONE, program[len(theta) :])
        return np.asarray(out[0])
