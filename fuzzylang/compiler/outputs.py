"""Code that turns the strengths of rules into outputs, by the quickest route that is accurate."""

from collections.abc import Sequence

from fuzzylang.compiler.draft import Draft, indented, literal, sampling_grid, scratch
from fuzzylang.compiler.rules import Tally, fire
from fuzzylang.compiler.runtime.norms import OPERATORS
from fuzzylang.model.expressions import Apply, Expr, references
from fuzzylang.model.parts import DEFUZZIFIERS, Is, Output, Rule
from fuzzylang.model.shapes import STRAIGHT, TRAPEZOIDAL, Shape
from fuzzylang.model.usage import evaluation_order, intermediates, term_expressions

_MOST_INLINE_PARTS = 200  # Numba's compile time grows faster than the code does.
# The operators under which straight lines stay straight, and which the sweep follows.
_STRAIGHT_IMPLICATIONS = {"min", "product", "lukasiewicz", "drastic", "nilpotent"}
_STRAIGHT_AGGREGATIONS = {"max", "sum", "lukasiewicz"}


def infer(draft: Draft) -> list[str]:
    """Lines that leave each output in its row of `work`, and in the next row whether any rule fired."""
    lines: list[str] = []
    chained: dict[Is, int] = {}
    for output in evaluation_order(draft.model):
        name, row = draft.names[output.name], draft.reserve(2)
        if output.formula is not None:
            lines.append(f"# Output {name}: a formula.")
            lines += _formula(draft, output, output.formula, row)
        else:
            lines.append(f"# Output {name}: the strengths of its rules, then its value.")
            lines += _from_rules(draft, output, row, chained)
        draft.output_rows[output.name] = row
    return lines


def _store(draft: Draft, output: Output, row: int, value: str, fired: str | None = None) -> list[str]:
    if fired is None:
        return [f"work[{row}, i] = {draft.clamped(output, value)}", f"work[{row + 1}, i] = 1.0"]
    return [
        f"fired = {fired}",
        f"work[{row}, i] = {draft.clamped(output, f'{value} if fired else {draft.code(output.default)}')}",
        f"work[{row + 1}, i] = 1.0 if fired else 0.0",
    ]


def _size(*expressions: Expr) -> int:
    return sum(1 + (_size(*part.operands) if isinstance(part, Apply) else 0) for part in expressions)


def _formula(draft: Draft, output: Output, formula: Expr, row: int) -> list[str]:
    if _size(formula) <= _MOST_INLINE_PARTS:
        return draft.loop(references(formula), _store(draft, output, row, draft.code(formula)))
    from fuzzylang.compiler.instructions import reading  # Importing it compiles its runtime.

    lines, program = reading(draft, formula)
    result = f"work[{program.value(formula)}, i]"
    return [
        *lines,
        program.call(f"formula_{draft.names[output.name]}"),
        *draft.loop((), _store(draft, output, row, result)),
    ]


def _from_rules(draft: Draft, output: Output, row: int, chained: dict[Is, int]) -> list[str]:
    by_term: dict[str, list[Rule]] = {term.name: [] for term in output.terms}
    for rule, term in draft.model.rules_for(output):
        by_term[term].append(rule)
    kinds = {term.value.kind for term in output.terms if isinstance(term.value, Shape)}
    implications = {rule.implication for rules in by_term.values() for rule in rules}
    by_levels = _suits_level_cuts(output, kinds, implications)

    base = draft.reserve(len(by_term) * (3 if kinds == {"gaussian"} else 1))
    totals = [Tally(base + k, output.aggregation, tuple(rules)) for k, rules in enumerate(by_term.values())]
    if not output.predicted:
        tallies, value = totals, []
    elif not output.is_mamdani:
        tallies, value = totals, _weighted_average(draft, output, base, row)
    else:
        activations = _activations(draft, output, totals, one_for_each_term=len(implications) == 1)
        tallies = [tally for tally, _ in activations]
        if output.name in intermediates(draft.model) or (by_levels and output.aggregation == "max"):
            tallies = list({tally.row: tally for tally in (*totals, *tallies)}.values())
        value = (
            _by_levels(draft, output, base, row, activations) if by_levels else _by_row(draft, output, row, activations)
        )
    lines = fire(draft, draft.names[output.name], tallies, chained)
    chained |= {Is(output.name, term): base + k for k, term in enumerate(by_term)}
    return lines + value


def _suits_level_cuts(output: Output, kinds: set[str], implications: set[str]) -> bool:
    straight = kinds <= set(TRAPEZOIDAL)
    allowed = {"max": {"min"}, "sum": {"min", "product"} if straight else {"product"}}.get(output.aggregation, set())
    exact_centroid = output.defuzzifier == "centroid" and not (output.step or output.grid)
    return exact_centroid and implications <= allowed and (straight or kinds == {"gaussian"})


def _activations(
    draft: Draft, output: Output, totals: Sequence[Tally], one_for_each_term: bool
) -> list[tuple[Tally, int]]:
    """The strengths that each shape a term, with that term. Under max, a term's strongest rule hides the others."""
    if output.aggregation == "max" and one_for_each_term:
        return [(total, term) for term, total in enumerate(totals) if total.rules]
    groups: dict[tuple[int, str], list[Rule]] = {}
    for term, total in enumerate(totals):
        for rule in total.rules:
            groups.setdefault((term, rule.implication if output.aggregation == "max" else rule.label), []).append(rule)
    return [(Tally(draft.reserve(1), "max", tuple(rules)), term) for (term, _), rules in groups.items()]


def _weighted_average(draft: Draft, output: Output, base: int, row: int) -> list[str]:
    values = list(term_expressions(output.terms))
    if _size(*values) + 3 * len(values) > _MOST_INLINE_PARTS:
        return _long_weighted_average(draft, output, values, base, row)
    body = ["weight = weighted = 0.0"]
    for k, value in enumerate(values):
        share = f"work[{base + k}, i] * {draft.code(value, bracket=True)}"
        # A term whose rules are silent may have no value here, as log(x) at 0.
        guard = f" if work[{base + k}, i] > 0.0 else 0.0" if _may_be_undefined(draft.code(value)) else ""
        body += [f"weight += work[{base + k}, i]", f"weighted += {share}{guard}"]
    return draft.loop(references(*values), body + _store(draft, output, row, "weighted / weight", "weight > 0.0"))


def _long_weighted_average(draft: Draft, output: Output, values: Sequence[Expr], base: int, row: int) -> list[str]:
    from fuzzylang.compiler.instructions import reading  # Importing it compiles its runtime.

    lines, program = reading(draft, *values)
    weight, weighted = program.fill(0.0), program.fill(0.0)
    for k, value in enumerate(values):
        weight = program.operate("+", weight, base + k)
        weighted = program.operate("+", weighted, program.operate("share", base + k, program.value(value)))
    store = _store(draft, output, row, f"work[{weighted}, i] / work[{weight}, i]", f"work[{weight}, i] > 0.0")
    return [*lines, program.call(f"terms_{draft.names[output.name]}"), *draft.loop((), store)]


def _may_be_undefined(code: str) -> bool:
    return any(sign in code for sign in ("math.", "/", "**"))


def _by_levels(
    draft: Draft, output: Output, base: int, row: int, activations: Sequence[tuple[Tally, int]]
) -> list[str]:
    from fuzzylang.compiler.runtime import level_cuts  # Importing it compiles it.

    assert output.range
    terms, name = len(output.terms), draft.names[output.name]
    if terms > level_cuts.MOST_TERMS:
        return _by_row(draft, output, row, activations)
    shapes, limits, spare = draft.shapes(output), ", ".join(map(literal, output.range)), draft.reserve(2)
    overlaps, pieces = output.aggregation == "max", f"pieces_{name}, count_{name}"
    draft.setup += [
        f"pieces_{name} = {scratch(level_cuts.MOST_PIECES, level_cuts.PIECE)}",
        f"count_{name} = {draft.use('level_cuts', 'cut')}({shapes}, {limits}, {int(overlaps)}, pieces_{name})",
    ]
    first = output.terms[0].value
    gaussian = isinstance(first, Shape) and first.kind == "gaussian"
    if not overlaps:
        function, arguments = "integrate_sum", f"{int(gaussian)}, {_activation_table(draft, output, activations)}, work"
    elif gaussian:
        function, arguments = "integrate_gaussians", f"work, {base}, {terms}, {spare}"
    else:
        function, arguments = "integrate_trapezoids", f"work, {base}, {spare}"
    centroid = f"{literal(0.5 * sum(output.range))} + work[{row + 1}, i] / work[{row}, i]"
    centroid = f"{draft.use('norms', 'clamp')}({centroid}, {limits})"  # Rounding must not leave the range.
    lines = [
        f"{draft.use('level_cuts', function)}({pieces}, {arguments}, {row}, rows)",
        *draft.loop((), _store(draft, output, row, centroid, f"work[{row}, i] > 0.0")),
    ]
    if terms <= level_cuts.ALWAYS_FITS or not overlaps:
        return lines
    fallback = _by_row(draft, output, row, activations)
    return [f"if count_{name} >= 0:", *indented(lines), "else:  # Too many terms overlap.", *indented(fallback)]


def _activation_table(draft: Draft, output: Output, activations: Sequence[tuple[Tally, int]]) -> str:
    codes = [(tally.row, term, OPERATORS.index(f"t_{tally.rules[0].implication}")) for tally, term in activations]
    return draft.codes(f"ACTIVATIONS_{draft.names[output.name].upper()}", codes)


def _by_row(draft: Draft, output: Output, row: int, activations: Sequence[tuple[Tally, int]]) -> list[str]:
    implications = [tally.rules[0].implication for tally, _ in activations]
    table = _activation_table(draft, output, activations)
    straight = output.step or all(isinstance(t.value, Shape) and t.value.kind in STRAIGHT for t in output.terms)
    arguments = [
        draft.shapes(output),
        table,
        OPERATORS.index(f"s_{output.aggregation}"),
        DEFUZZIFIERS.index(output.defuzzifier),
    ]
    stays_straight = _STRAIGHT_IMPLICATIONS.issuperset(implications) and output.aggregation in _STRAIGHT_AGGREGATIONS
    if straight and stays_straight and not output.grid:
        function = draft.use("sweep", "sweep")
    else:
        function = draft.use("quadrature", "quadrature")
        arguments.append(output.grid or 0)
    return [
        f"{function}({', '.join(map(str, arguments))}, {sampling_grid(output)}, work, {row}, rows)",
        *draft.loop((), _store(draft, output, row, f"work[{row}, i]", f"not math.isnan(work[{row}, i])")),
    ]
