"""Code that turns the strengths of rules into outputs, by the quickest route that is accurate."""

from collections.abc import Sequence
from functools import reduce

from fuzzylang.compiler.draft import Draft, indented, literal, sampling_grid, scratch, shape_rows
from fuzzylang.compiler.plans import Plan, plans, room
from fuzzylang.compiler.rules import Tally, fire
from fuzzylang.compiler.runtime.norms import OPERATORS
from fuzzylang.compiler.slices import Slice, fixed_pieces, fixed_slices
from fuzzylang.model.expressions import Apply, Expr, references
from fuzzylang.model.parts import DEFUZZIFIERS, Is, Output
from fuzzylang.model.usage import intermediates, term_expressions

_MOST_INLINE_PARTS = 200  # Numba's compile time grows faster than the code does.
_MOST_INLINE_SLICES = 24


def infer(draft: Draft) -> list[str]:
    """Lines that leave each output in its row of `work`, and in the next row whether any rule fired."""
    lines: list[str] = []
    chained: dict[Is, int] = {}
    for plan in plans(draft.model):
        output = plan.output
        name, row = draft.names[output.name], draft.reserve(2)
        if output.formula is not None:
            lines.append(f"# Output {name}: a formula.")
            lines += _formula(draft, output, output.formula, row)
        else:
            lines.append(f"# Output {name}: the strengths of its rules, then its value.")
            lines += _from_rules(draft, plan, row, chained)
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


def _from_rules(draft: Draft, plan: Plan, row: int, chained: dict[Is, int]) -> list[str]:
    output = plan.output
    base = draft.reserve(len(plan.by_term) * (3 if plan.shortcut == "gaussians" else 1))
    totals = [Tally(base + k, output.aggregation, rules) for k, rules in enumerate(plan.by_term)]
    tallies, value = totals, _weighted_average(draft, output, base, row) if plan.route == "average" else []
    if plan.activations:
        tallies = [
            totals[a.term] if a.rules == totals[a.term].rules else Tally(draft.reserve(1), "max", a.rules)
            for a in plan.activations
        ]
        slices = fixed_slices(plan) if plan.shortcut == "trapezoids" else []
        if 0 < len(slices) <= _MOST_INLINE_SLICES:
            value = _by_slices(draft, output, slices, tallies, row)
        else:
            pairs = zip(tallies, plan.activations, strict=True)
            codes = [(tally.row, a.term, OPERATORS.index(f"t_{a.implication}")) for tally, a in pairs]
            table = draft.codes(f"ACTIVATIONS_{draft.names[output.name].upper()}", codes)
            value = _by_levels(draft, plan, table, base, row) if plan.shortcut else _by_row(draft, plan, table, row)
        if output.name in intermediates(draft.model) or (plan.shortcut and output.aggregation == "max"):
            tallies = list({tally.row: tally for tally in (*totals, *tallies)}.values())
    lines = draft.firing(draft, tallies) if draft.firing else fire(draft, draft.names[output.name], tallies, chained)
    chained |= {Is(output.name, term.name): base + k for k, term in enumerate(output.terms)}
    return lines + value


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


def _centroid(draft: Draft, output: Output, area: str, moment: str, row: int) -> list[str]:
    assert output.range
    middle, limits = literal(0.5 * sum(output.range)), ", ".join(map(literal, output.range))
    centroid = f"{draft.use('norms', 'clamp')}({middle} + {moment} / {area}, {limits})"  # Against rounding.
    return _store(draft, output, row, centroid, f"{area} > 0.0")


def _by_slices(draft: Draft, output: Output, slices: Sequence[Slice], tallies: Sequence[Tally], row: int) -> list[str]:
    """Written out, so that a single row needs no inner loop."""
    body = ["area = moment = 0.0"]
    for part in slices:
        levels = (f"work[{tallies[k].row}, i]" for k in part.activations)
        level = reduce(lambda a, b: f"{draft.use('norms', 't_min')}({a}, {b})", levels)
        start, depth, a1, a2, m1, m2, m3 = map(literal, part.numbers)
        body += [
            f"t = {draft.use('norms', 'clamp')}({level} - {start}, 0.0, {depth})",
            f"area, moment = area + t * ({a1} + t * {a2}), moment + t * ({m1} + t * ({m2} + t * {m3}))",
        ]
    return draft.loop((), body + _centroid(draft, output, "area", "moment", row))


def _by_levels(draft: Draft, plan: Plan, activations: str, base: int, row: int) -> list[str]:
    from fuzzylang.compiler.runtime import level_cuts  # Importing it compiles it.

    output = plan.output
    assert output.range
    terms, name = len(output.terms), draft.names[output.name]
    if terms > level_cuts.MOST_TERMS:
        return _by_row(draft, plan, activations, row)
    limits, spare, overlaps = ", ".join(map(literal, output.range)), draft.reserve(2), output.aggregation == "max"
    if fixed := fixed_pieces(plan):
        pieces = f"{draft.table(f'pieces_{name}', fixed)}, {len(fixed)}"
    else:
        pieces, arguments = f"pieces_{name}, count_{name}", f"{draft.shapes(output)}, {limits}, {int(overlaps)}"
        draft.setup += [
            f"pieces_{name} = {scratch(level_cuts.MOST_PIECES, level_cuts.PIECE)}",
            f"count_{name} = {draft.use('level_cuts', 'cut')}({arguments}, pieces_{name})",
        ]
    if not overlaps:
        function, arguments = "integrate_sum", f"{int(plan.shortcut == 'gaussians')}, {activations}, work"
    elif plan.shortcut == "gaussians":
        function, arguments = "integrate_gaussians", f"work, {base}, {terms}, {spare}"
    else:
        function, arguments = "integrate_trapezoids", f"work, {base}, {spare}"
    lines = [
        f"{draft.use('level_cuts', function)}({pieces}, {arguments}, {row}, rows)",
        *draft.loop((), _centroid(draft, output, f"work[{row}, i]", f"work[{row + 1}, i]", row)),
    ]
    if fixed or terms <= level_cuts.ALWAYS_FITS or not overlaps:
        return lines
    fallback = _by_row(draft, plan, activations, row)
    return [f"if count_{name} >= 0:", *indented(lines), "else:  # Too many terms overlap.", *indented(fallback)]


def _by_row(draft: Draft, plan: Plan, activations: str, row: int) -> list[str]:
    output, (knots, edges), fired = plan.output, room(plan), len(plan.activations)
    codes = [OPERATORS.index(f"s_{output.aggregation}"), DEFUZZIFIERS.index(output.defuzzifier)]
    if plan.route == "sweep":
        cuts = max(2 * fired + 2, 8, len(shape_rows(output)[0]))  # It also takes a term's outline.
        spaces = [
            f"{scratch(1, knots)}[0]",
            f"{scratch(1, cuts)}[0]",
            scratch(knots, 2 * len(output.terms)),
            scratch(fired, 6),
        ]
    else:
        codes.append(output.grid or 0)
        spaces = [f"{scratch(1, knots)}[0]", f"{scratch(1, edges)}[0]", scratch(fired, 3)]
    names = [f"space{k}_{draft.names[output.name]}" for k in range(len(spaces))]
    draft.setup += [f"{name} = {space}" for name, space in zip(names, spaces, strict=True)]
    arguments = [draft.shapes(output), activations, *map(str, codes), sampling_grid(output), *names]
    return [
        f"{draft.use(plan.route, plan.route)}({', '.join(arguments)}, work, {row}, rows)",
        *draft.loop((), _store(draft, output, row, f"work[{row}, i]", f"not math.isnan(work[{row}, i])")),
    ]
