"""C for a Defuzzify node that was not written out as arithmetic."""

import math
from collections.abc import Iterator, Sequence

from fuzzylang.compiler.backends.c.text import comment, expression
from fuzzylang.compiler.passes.centroids import scratch_size
from fuzzylang.graph.printing import indented
from fuzzylang.model.functions import between
from fuzzylang.model.ir import Defuzzify, Membership, Node, Symbol
from fuzzylang.model.norms import hedged
from fuzzylang.model.shapes import SHAPES, STRAIGHT, knots

_EFFECTS = {"product": "SCALES", "lukasiewicz": "LOWERS", "drastic": "JUMPS_AT_ONE", "nilpotent": "JUMPS"}
_PILES = {"max": "HIGHEST", "sum": "SUM", "lukasiewicz": "BOUNDED_SUM"}

Shapes = Sequence[tuple[str, Sequence[Node]]]


def defuzzifier(node: Defuzzify, name: str) -> str:
    """A function of the node's operands, which gives NaN where nothing fires."""
    (low, high), size = node.range, len(node.activations)
    places = iter(range(size, len(node.operands)))
    shapes = [(kind, [Symbol(f"at[{next(places)}]") for _ in range(arguments)]) for kind, arguments in node.terms]
    body = ["Activation fired[] = {"]
    for k, activation in enumerate(node.activations):
        how = f".imply = t_{activation.implication}, .effect = {_EFFECTS.get(activation.implication, 'CLIPS')}"
        body.append(f"    {{.term = {activation.term}, {how}, .strength = at[{k}]}},")
    body += ["};", f"Aggregate set = {{{name}_degree, at, s_{node.aggregation}, fired, {size}}};"]
    if node.grid:
        body.append(f"return centroid_on_grid(&set, {low!r}, {high!r}, {node.grid});")
    else:
        body += _by_knots(node, shapes)
    lines = [
        comment(f"The terms of {node.label}."),
        f"static double {name}_degree(const double *at, int term, double x)",
        *["{", *indented(_degrees(node, shapes)), "}", ""],
        comment(f"{node.label}, from the strengths of its rules followed by the numbers of its terms."),
        f"static double {name}(const double *at)",
        *["{", *indented(body), "}"],
    ]
    return "\n".join(lines)


def _degrees(node: Defuzzify, shapes: Shapes) -> Iterator[str]:
    if node.step:
        yield f"const Cell cell = step_cell(x, {node.range[0]!r}, {node.range[1]!r}, {node.step!r});"
    yield "switch (term) {"
    for k, (kind, given) in enumerate(shapes):
        at, left, right = (Membership(kind, operands=(Symbol(x), *given)) for x in ("x", "cell.left", "cell.right"))
        degree = between(left, right, Symbol("cell.along")) if node.step else at
        degree = hedged(node.hedges[k] if node.hedges else (), degree)
        yield f"{f'case {k}' if k < len(shapes) - 1 else 'default'}: return {expression(degree)};"
    yield "}"


def _by_knots(node: Defuzzify, shapes: Shapes) -> Iterator[str]:
    (low, high), (laid, edges), method = node.range, scratch_size(node), node.method.upper()
    size = laid if node.route == "sweep" else edges
    yield f"double places[{size}];"
    yield f"Knots knots = {{places, 2, {size}}};"
    yield f"places[0] = {low!r}, places[1] = {high!r};"
    if node.step:
        steps = math.ceil((high - low) / node.step - 1e-9)
        yield f"for (int k = 1; k < {steps}; k++) insert(&knots, {low!r} + k * {node.step!r});"
    else:
        for k, (kind, given) in enumerate(shapes):
            yield from _knots(kind, given, k, is_upside_down=bool(node.hedges and node.hedges[k].count("not") % 2))
    if node.route == "sweep":
        cuts = 2 * len(node.activations) + 2
        yield from (f"double shares[{cuts}];", f"Knots cuts = {{shares, 2, {cuts}}};")
        yield f"return sweep(&set, {_PILES[node.aggregation]}, {method}, &knots, &cuts);"
        return
    straight = not node.hedges and (node.step or all(kind in STRAIGHT for kind, _ in shapes))
    precision = 1e-13 if straight else 3e-7 if method == "CENTROID" else 1e-11
    jumps, peaks = node.aggregation == "nilpotent", "OM" in method and node.aggregation != "max"
    yield f"return quadrature(&set, {method}, &knots, {precision}, {int(jumps)}, {int(peaks)});"


def _knots(kind: str, given: Sequence[Node], term: int, is_upside_down: bool) -> Iterator[str]:
    for each in knots(kind, given):
        if each.doublings:
            yield f"insert_around(&knots, {expression(each.centre)}, {expression(each.scale)}, {each.doublings});"
        else:
            yield f"insert(&knots, {expression(each.centre)});"
    if SHAPES[kind].has_summits:
        yield f"insert_summits(&knots, &set, {term}, {-1.0 if is_upside_down else 1.0});"
