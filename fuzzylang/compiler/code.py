"""Building, loading and caching a graph's Numba module, with the code that integrates out any group offsets."""

import hashlib
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.backends.numba import ModuleBuilder
from fuzzylang.compiler.runtime.groups import RULES
from fuzzylang.graph.cse import cse
from fuzzylang.graph.printing import indented
from fuzzylang.model.ir import Column, Graph, Grouped, Node, Offset, walk
from fuzzylang.native import address_of, cache_path, is_compiled, ready, store


def separated(node: Grouped) -> tuple[Graph, Graph]:
    """Split a grouped log density in two. The first graph gives the group, the spread and the second's other columns.

    The second reads a trial offset as one more column, and gives each row's log density as `covered`.
    """
    density, group, spread = node.operands
    nodes, late = list(walk([density])), set[Node]()
    for part in nodes:
        if (
            isinstance(part, Offset)
            or (isinstance(part, Column) and part.observed)
            or not late.isdisjoint(part.operands)
        ):
            late.add(part)
    read = (operand for part in nodes if part in late for operand in part.operands)
    carried = list(dict.fromkeys(operand for operand in read if operand not in late and operand.varies_by_row))
    columns: dict[Node, Node] = {part: Column(2 + k) for k, part in enumerate(carried)}
    columns |= {part: Column(2 + len(carried)) for part in nodes if isinstance(part, Offset)}
    return Graph((group, spread, *carried)), Graph((), (density,)).rewritten(known=columns)


_TOP = """from fuzzylang.compiler.runtime.groups import CENTRE, END_ROW, FIRST_ROW, IS_SETTLED, SPREAD, WIDTH
from fuzzylang.compiler.runtime.groups import MOST_STEPS, TOLERANCE
from fuzzylang.compiler.runtime.groups import collect, find_groups, integrate, integrate_adapted, place, recentre
from fuzzylang.compiler.runtime.adaptive import first_nodes, refined, repeated
{imports}


@cached(REAL(VECTOR, MATRIX, MATRIX, MATRIX, REAL), first_class=True, allocates=True)
def grouped(theta, columns, observed, offsets, tolerance):
    total, none, densities = 0.0, on_stack(0, 0), np.empty((1, columns.shape[1]))
{body}
    return total


@cached(REAL(VECTOR, MATRIX, MATRIX, MATRIX, MATRIX), first_class=True)
def evaluate(theta, columns, observed, out, covered):
    total = ungrouped(theta, columns, observed, out, covered)
    if observed.shape[0] and total > -1e200:
        total += grouped(theta, columns, observed, on_stack(0, 0), TOLERANCE)
    return total if total < math.inf else -math.inf"""

_OUTPUT = """rows = np.empty(({carried} + 1, columns.shape[1]))
carried{k}(theta, columns, none, rows, none)
state = find_groups(rows, {points})
for _ in range(MOST_STEPS):
    for point in range(3):
        place(rows, state, point - 1.0)
        density{k}(theta, rows, observed, none, densities)
        collect(rows, densities, state, point)
    if not recentre(state, {is_quadratic}):
        break
for point in range({points}):
    place(rows, state, math.sinh({step} * (point - {half})))
    density{k}(theta, rows, observed, none, densities)
    collect(rows, densities, state, point)
spread = rows[SPREAD, 0]
if {is_quadratic} or tolerance == TOLERANCE:
    total += integrate(state, {step}, spread, offsets[{k} :])"""

_ADAPTIVE = """
for group in range(state.shape[0]):
    if tolerance == TOLERANCE and state[group, IS_SETTLED]:
        continue
    first, end = int(state[group, FIRST_ROW]), int(state[group, END_ROW])
    nodes, size = first_nodes(state[group, CENTRE], state[group, WIDTH], spread), 0
    while nodes.shape[1] > size:
        trials, size = repeated(rows, first, end, nodes, 1), nodes.shape[1]
        values = np.empty((1, trials.shape[1]))
        density{k}(theta, trials, repeated(observed, first, end, nodes, 0), none, values)
        nodes = refined(nodes, values[0], end - first, spread, tolerance)
    total += integrate_adapted(nodes, group, spread, offsets[{k} :])"""


def joining_source(ungrouped: str, parts: Sequence[tuple[str, str, int, str]]) -> str:
    """The source of a grouped kernel. `parts` has each grouped output's two modules, carried rows and shape."""
    imports, body = [f"from {ungrouped} import evaluate as ungrouped"], []
    for k, (first, second, carried, shape) in enumerate(parts):
        imports += [f"from {first} import evaluate as carried{k}", f"from {second} import evaluate as density{k}"]
        step, half = RULES[shape]
        rule = {"step": step, "half": half, "points": 2 * half + 1 if half else 0, "is_quadratic": int(not half)}
        body += (_OUTPUT + _ADAPTIVE * bool(half)).format(k=k, carried=carried, **rule).split("\n")
    return _TOP.format(imports="\n".join(imports), body="\n".join(indented(body)))


NOTHING = np.empty((0, 0))  # In place of an array that `evaluate` is not to fill or score.
_LOCK = threading.Lock()
_HEADER = '''"""A kernel generated by fuzzylang.

p0, p1 ... are the parameters, x0 ... the inputs and y0 ... the observed outputs, in the kernel's order.
`columns` is inputs by rows, `observed` and `out` are outputs by rows, and `work` is scratch space.
"""

import math

import numpy as np

from fuzzylang.native import MATRIX, REAL, VECTOR, add_up, cached, helper, on_stack'''


class Code:
    """A graph's Numba module, printed and compiled lazily. `entry_points` is extra source that may call `evaluate`."""

    def __init__(self, graph: Graph, entry_points: str = "") -> None:
        self.graph, self._entry_points = graph, entry_points

    @cached_property
    def source(self) -> str:
        if any(isinstance(node, Grouped) for node in self.graph.log_densities):
            return "\n\n".join([_HEADER, self._joined(), self._entry_points]) + "\n"
        builder = ModuleBuilder(self.graph)
        violation, evaluate = builder.violation(), builder.evaluate()
        used = sorted(builder.imports.items())
        imports = [f"from {module} import {', '.join(sorted(names))}" for module, names in used]
        signature = "REAL(VECTOR, MATRIX, MATRIX, MATRIX, MATRIX)"
        parts = [
            [_HEADER, *imports, "", *builder.constants],
            ["@helper", *violation] if self.graph.violations else [],
            [f"@cached({signature}, first_class=True, allocates={builder.allocates})", *evaluate],
            [self._entry_points],
        ]
        return "\n\n\n".join(filter(None, ("\n".join(lines).strip() for lines in parts))) + "\n"

    def _joined(self) -> str:
        densities, parts = cse(self.graph).log_densities, []
        for node in (node for node in densities if isinstance(node, Grouped)):
            first, second = separated(node)
            parts.append((Code(first)._module.__name__, Code(second)._module.__name__, len(first.outputs), node.shape))
        rest = tuple(node for node in self.graph.log_densities if not isinstance(node, Grouped))
        return joining_source(Code(replace(self.graph, log_densities=rest))._module.__name__, parts)

    @cached_property
    def _module(self) -> ModuleType:
        """The module, always executed from `source`. The copy in the cache is only for people to read."""
        name = f"fuzzylang_kernel_{hashlib.sha256(self.source.encode()).hexdigest()[:24]}"
        with _LOCK:
            if name not in sys.modules:
                module, path = ModuleType(name), cache_path(f"{name}.py")
                exec(compile(self.source, str(path), "exec"), module.__dict__)
                sys.modules[name] = module  # Numba looks a cached function's module up by name.
                store(path.name, self.source.encode())
            return sys.modules[name]

    def function(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = ready(getattr(self._module, name))
        return function

    @cached_property
    def evaluate(self) -> Callable[[Array, Array, Array, Array, Array], float]:
        return self.function("evaluate")

    @property
    def address(self) -> int:
        return address_of(self.evaluate)

    @property
    def is_compiled(self) -> bool:
        return is_compiled(self._module.evaluate)
