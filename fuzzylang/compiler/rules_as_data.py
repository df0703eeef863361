"""One kernel for every rule base over the same variables: it reads its rules from an array.

That array holds the number of slots and their width; for each parameter, its coordinate of the unit
cube, or -1; and the slots. A slot is a term, 1 for OR, a number of features, and those features.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler import modules
from fuzzylang.compiler.draft import Draft, indented, sampling_grid
from fuzzylang.compiler.rules import Tally, fire
from fuzzylang.compiler.runtime import BLOCK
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
        vectors[0, k] = u[int(program[2 + k])] if program[2 + k] >= 0.0 else 0.5
    prior_transform(vectors[0], vectors[1])
    none = on_stack(0, 0)
    result = evaluate(vectors[1], data[:{inputs}], data[{inputs} : {inputs} + 1], none, none, program)
    return result if result > -1e200 else -1e200 * (1.0 + min(violation(vectors[1]), 1e100))
'''


def layout(parameters: int, live: Values, slots: Array) -> Array:
    coordinates = np.full(parameters, -1.0)
    coordinates[live] = np.arange(len(live))
    return np.concatenate([slots.shape, coordinates, slots.ravel()])


class RulesAsData:
    """The features are the `literals` and then the strengths of the `whole_rules`. The model has one output."""

    def __init__(
        self, model: Model, literals: Sequence[Is], whole_rules: Sequence[Rule], norms: tuple[str, str], room: int
    ) -> None:
        (output,), last = model.outputs, model.rules[-1]
        # Where rules shape their terms one by one, each term has room for all of them.
        depth = room if output.is_mamdani and output.aggregation != "max" else 1
        stand_ins = [
            replace(last, label=f"\0{k}.{j}", condition=literals[0], consequents=(Is(output.name, term.name),))
            for k, term in enumerate(output.terms)
            for j in range(depth)
        ]
        whole = [replace(rule, consequents=()) for rule in whole_rules]
        self.valid_mass = valid_mass(model)
        firing = partial(_fire, literals, whole, norms, depth)
        draft = Draft(replace(model, rules=(*whole, *stand_ins)), firing=firing)
        self.source = module_source(draft, self.valid_mass.log, _ENTRY_POINT)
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
        ready(self._module.evaluate)(theta, columns, _NONE, out, _NONE, program)
        return np.asarray(out[0])


def _fire(
    literals: Sequence[Is],
    whole: Sequence[Rule],
    norms: tuple[str, str],
    depth: int,
    draft: Draft,
    tallies: Sequence[Tally],
) -> list[str]:
    model, features, first = draft.model, len(literals) + len(whole), tallies[0].row
    base, source = draft.reserve(features), draft.reserve(1)
    every_slot = f"for at in range({2 + len(model.parameters)}, end, width):"
    draft.setup += [
        f"strength, read, taken = on_stack(1, {BLOCK}), on_stack(1, {features})[0], on_stack(1, {len(tallies)})[0]",
        f"width, end = int(program[1]), {2 + len(model.parameters)} + int(program[0] * program[1])",
        f"for k in range({features}):",
        "    read[k] = 0.0",
        every_slot,
        "    for k in range(int(program[at + 2])):",
        "        read[int(program[at + 3 + k])] = 1.0",
    ]
    lines = []
    for variable in model.inputs:
        if own := [k for k, literal in enumerate(literals) if literal.variable == variable.name]:
            arguments = f"{draft.shapes(variable)}, {sampling_grid(variable)}, work, {source}, {base + own[0]}, rows"
            lines.append(f"if {draft.use('arrays', 'any_above_zero')}(read, {own[0]}, {own[-1] + 1}):")
            lines += indented([draft.load(variable, source), f"{draft.use('rule_tables', 'fuzzify')}({arguments})"])
    if whole:
        lines += fire(draft, "whole", [Tally(base + len(literals) + k, "max", (r,)) for k, r in enumerate(whole)], {})
    conjoin, disjoin = draft.use("norms", f"t_{norms[0]}"), draft.use("norms", f"s_{norms[1]}")
    gather = draft.use("norms", f"s_{tallies[0].norm}")
    code = f"""\
lanes = {draft.use("arrays", "padded")}(rows)
for k in range({len(tallies)}):
    taken[k] = 0.0
    for i in range(lanes):
        work[np.uint64({first} + k), i] = 0.0
{every_slot}
    for k in range(int(program[at + 2])):
        feature = np.uint64({base} + int(program[at + 3 + k]))
        if k == 0:
            for i in range(lanes):
                strength[0, i] = work[feature, i]
        elif program[at + 1]:
            for i in range(lanes):
                strength[0, i] = {disjoin}(strength[0, i], work[feature, i])
        else:
            for i in range(lanes):
                strength[0, i] = {conjoin}(strength[0, i], work[feature, i])
    if program[at + 2]:
        term = int(program[at])
        target = np.uint64({first} + term * {depth} + int(taken[term]))
        taken[term] += {float(depth > 1)}
        for i in range(lanes):
            work[target, i] = {gather}(work[target, i], strength[0, i])"""
    return lines + code.split("\n")
