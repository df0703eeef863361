"""C for a Defuzzify node that was not written out as arithmetic."""

import math
from collections.abc import Iterator, Sequence

from fuzzylang.compiler.backends.c.text import call, comment
from fuzzylang.compiler.backends.printing import indented
from fuzzylang.compiler.ir import Defuzzify
from fuzzylang.compiler.passes.centroids import scratch_size
from fuzzylang.model import hedges
from fuzzylang.model.shapes import CENTRE, CORNER, END, STRAIGHT, roles

_EFFECTS = {"product": "SCALES", "lukasiewicz": "LOWERS", "drastic": "JUMPS_AT_ONE", "nilpotent": "JUMPS"}
_PILES = {"max": "HIGHEST", "sum": "SUM", "lukasiewicz": "BOUNDED_SUM"}
# The centres around which knots are laid, each with its scale and number of doublings. By default these
# are a shape's first two arguments.
_TWO_SIGMOIDS = ("{0}, 1.0 / fabs({1}), 56", "{2}, 1.0 / fabs({3}), 56")
_CENTRES = {
    "gaussian": ("{0}, {1}, 7",),
    "gaussian_product": ("{0}, {1}, 7", "{2}, {3}, 7"),
    "bell": ("{0}, 0.5 * {1}, 56",),
    "sigmoid": _TWO_SIGMOIDS[:1],
    "sigmoid_difference": _TWO_SIGMOIDS,
    "sigmoid_product": _TWO_SIGMOIDS,
    "cosine": ("{0}, 0.25 * {1}, 2",),
    "spike": ("{0}, 0.1 * {1}, 56",),
    "concave": ("{1}, fabs({1} - {0}), 56",),
}


def defuzzifier(node: Defuzzify, name: str) -> str:
    """A function of the node's operands, which gives NaN where nothing fires."""
    (low, high), size = node.range, len(node.activations)
    places = iter(range(size, len(node.operands)))
    shapes = [(kind, [f"at[{next(places)}]" for _ in range(arguments)]) for kind, arguments in node.terms]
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


def _degrees(node: Defuzzify, shapes: Sequence[tuple[str, list[str]]]) -> Iterator[str]:
    if node.step:
        yield f"const Cell cell = step_cell(x, {node.range[0]!r}, {node.range[1]!r}, {node.step!r});"
    yield "switch (term) {"
    for k, (kind, given) in enumerate(shapes):
        degree = call(kind, ["x", *given])
        if node.step:
            degree = f"between({call(kind, ['cell.left', *given])}, {call(kind, ['cell.right', *given])}, cell.along)"
        for word, numbers in map(hedges.parts, reversed(node.hedges[k] if node.hedges else ())):
            degree = call(f"hedge_{word}", [degree, *map(repr, numbers)])
        yield f"{f'case {k}' if k < len(shapes) - 1 else 'default'}: return {degree};"
    yield "}"


def _by_knots(node: Defuzzify, shapes: Sequence[tuple[str, list[str]]]) -> Iterator[str]:
    (low, high), (knots, edges), method = node.range, scratch_size(node), node.method.upper()
    size = knots if node.route == "sweep" else edges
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


def _knots(kind: str, given: Sequence[str], term: int, is_upside_down: bool) -> Iterator[str]:
    parts = roles(kind, len(given)).values()
    if kind in STRAIGHT or (CENTRE not in parts and kind not in _CENTRES):
        places = [x for x, role in zip(given, parts, strict=True) if role in (CORNER, END)]
        if kind not in STRAIGHT:
            places += [f"0.5 * ({a} + {b})" for a, b in zip(places[::2], places[1::2], strict=False)]
        yield from (f"insert(&knots, {x});" for x in places)
        return
    yield from (f"insert_around(&knots, {centre.format(*given)});" for centre in _CENTRES.get(kind, ["{0}, {1}, 56"]))
    if kind == "sigmoid_difference":  # Where the two are equal, there is a kink.
        yield "if ({1} != {3}) insert(&knots, ({1} * {0} - {3} * {2}) / ({1} - {3}));".format(*given)
    if len(given) == 4:
        yield f"insert_summits(&knots, &set, {term}, {-1.0 if is_upside_down else 1.0});"
