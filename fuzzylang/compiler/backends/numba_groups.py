"""The functions that join a grouped model's parts, each of which is a module of its own."""

from collections.abc import Sequence

from fuzzylang.compiler.runtime.groups import RULES
from fuzzylang.graph.printing import indented

_TOP = """from fuzzylang.compiler.runtime.groups import MOST_STEPS, collect, find_groups, integrate, place, recentre
{imports}


@cached(REAL(VECTOR, MATRIX, MATRIX, MATRIX), first_class=True, allocates=True)
def grouped(theta, columns, observed, moments):
    total, none, densities = 0.0, on_stack(0, 0), np.empty((1, columns.shape[1]))
{body}
    return total


@cached(REAL(VECTOR, MATRIX, MATRIX, MATRIX, MATRIX), first_class=True)
def evaluate(theta, columns, observed, out, covered):
    total = ungrouped(theta, columns, observed, out, covered)
    if observed.shape[0] and total > -1e200:
        total += grouped(theta, columns, observed, on_stack(0, 0))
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
total += integrate(rows, state, {step}, {points}, moments[2 * {k} :])"""


def joining_source(ungrouped: str, parts: Sequence[tuple[str, str, int, str]]) -> str:
    """For each grouped output, `parts` has the names of its two modules, how many rows it carries, and its shape."""
    imports, body = [f"from {ungrouped} import evaluate as ungrouped"], []
    for k, (first, second, carried, shape) in enumerate(parts):
        imports += [f"from {first} import evaluate as carried{k}", f"from {second} import evaluate as density{k}"]
        step, half = RULES[shape]
        rule = {"step": step, "half": half, "points": 2 * half + 1 if half else 0, "is_quadratic": int(not half)}
        body += _OUTPUT.format(k=k, carried=carried, **rule).split("\n")
    return _TOP.format(imports="\n".join(imports), body="\n".join(indented(body)))
