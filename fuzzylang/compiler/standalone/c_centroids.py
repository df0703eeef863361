"""C that turns the strengths of an output's rules into `value`, which is NaN where nothing fires."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

from fuzzylang.compiler.draft import indented
from fuzzylang.compiler.plans import Plan, room
from fuzzylang.compiler.slices import Slice, fixed_slices
from fuzzylang.compiler.standalone.c_text import Names, code, comment, degree, sampled_at
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Output
from fuzzylang.model.shapes import CENTRE, CORNER, END, STRAIGHT, Shape, roles
from fuzzylang.model.usage import term_expressions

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


def defuzzification(plan: Plan, name: str, strengths: Sequence[str], names: Names) -> tuple[list[str], list[str]]:
    """A function that it needs, and its own lines. `strengths` follow the plan's activations."""
    output = plan.output
    assert output.range
    low, high = output.range
    if slices := fixed_slices(plan):
        lines = ["Mass mass = {0.0, 0.0};", *(_added(part, strengths) for part in slices)]
        centroid = f"clamp({0.5 * (low + high)!r} + mass.moment / mass.area, {low!r}, {high!r})"
        return [], [*lines, f"const double value = mass.area > 0.0 ? {centroid} : NAN;"]
    is_learned = any(references(*term_expressions(output.terms)))
    lines = ["Activation fired[] = {"]
    for activation, strength in zip(plan.activations, strengths, strict=True):
        how = f".imply = t_{activation.implication}, .effect = {_EFFECTS.get(activation.implication, 'CLIPS')}"
        lines.append(f"    {{.term = {activation.term}, {how}, .strength = {strength}}},")
    parts = f"{name}_degree, {'theta' if is_learned else 0}, s_{output.aggregation}, fired, {len(strengths)}"
    lines += ["};", f"Aggregate set = {{{parts}}};"]
    if output.grid:
        lines.append(f"const double value = centroid_on_grid(&set, {low!r}, {high!r}, {output.grid});")
    else:
        lines += _by_knots(plan, names)
    return _degree_function(output, name, names, is_learned), lines


def _degree_function(output: Output, name: str, names: Names, is_learned: bool) -> list[str]:
    body = ["(void)theta;"] * (not is_learned) + [f"const Cell cell = {sampled_at(output, 'x')};"] * bool(output.step)
    body.append("switch (term) {")
    for k, term in enumerate(output.terms):
        label = f"case {k}" if k < len(output.terms) - 1 else "default"
        body.append(
            f"{label}: return {degree(output, term, 'cell' if output.step else 'x', names)}; {comment(term.name)}"
        )
    heading = f"static double {name}_degree(const double *theta, int term, double x)"
    return [comment(f"The terms of {output.name}."), heading, "{", *indented([*body, "}"]), "}"]


def _by_knots(plan: Plan, names: Names) -> Iterator[str]:
    output, size = plan.output, room(plan)[plan.route != "sweep"]
    assert output.range
    low, high = output.range
    shapes = [term.value for term in output.terms if isinstance(term.value, Shape)]
    yield f"double places[{size}];"
    yield f"Knots knots = {{places, 2, {size}}};"
    yield f"places[0] = {low!r}, places[1] = {high!r};"
    if output.step:
        steps = math.ceil((high - low) / output.step - 1e-9)
        yield f"for (int k = 1; k < {steps}; k++) insert(&knots, {low!r} + k * {output.step!r});"
    else:
        yield from dict.fromkeys(line for k, shape in enumerate(shapes) for line in _knots(shape, k, names))
    method = output.defuzzifier.upper()
    if plan.route == "sweep":
        cuts = 2 * len(plan.activations) + 2
        yield from (f"double shares[{cuts}];", f"Knots cuts = {{shares, 2, {cuts}}};")
        yield f"const double value = sweep(&set, {_PILES[output.aggregation]}, {method}, &knots, &cuts);"
        return
    straight = output.step or all(shape.kind in STRAIGHT for shape in shapes)
    precision = 1e-13 if straight else 3e-7 if method == "CENTROID" else 1e-11
    jumps, peaks = output.aggregation == "nilpotent", method.endswith("OM") and output.aggregation != "max"
    yield f"const double value = quadrature(&set, {method}, &knots, {precision}, {int(jumps)}, {int(peaks)});"


def _knots(shape: Shape, term: int, names: Names) -> Iterator[str]:
    given = [code(argument, names, bracket=True) for argument in shape.arguments]
    if (CENTRE not in roles(shape.kind, len(given)).values() and shape.kind not in _CENTRES) or shape.kind in STRAIGHT:
        corners = [
            x for x, role in zip(given, roles(shape.kind, len(given)).values(), strict=True) if role in (CORNER, END)
        ]
        middles = [f"0.5 * ({a} + {b})" for a, b in zip(corners[::2], corners[1::2], strict=False)]
        yield from (f"insert(&knots, {x});" for x in corners + middles * (shape.kind not in STRAIGHT))
        return
    yield from (
        f"insert_around(&knots, {centre.format(*given)});" for centre in _CENTRES.get(shape.kind, ["{0}, {1}, 56"])
    )
    if shape.kind == "sigmoid_difference" and given[1] != given[3]:  # Where the two are equal, there is a kink.
        yield "insert(&knots, ({1} * {0} - {3} * {2}) / ({1} - {3}));".format(*given)
    if len(given) == 4:
        yield f"insert_summits(&knots, &set, {term});"


def _added(part: Slice, strengths: Sequence[str]) -> str:
    level = reduce(lambda a, b: f"t_min({a}, {b})", (strengths[k] for k in part.activations))
    level = f"gaussian_integral({level}, {part.power})" if part.power else level
    return f"add_slice(&mass, {level}, {', '.join(repr(number + 0.0) for number in part.numbers)});"
