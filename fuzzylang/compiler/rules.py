"""Code that works out how strongly each rule fires, as expressions or, for many rules, as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from fuzzylang.compiler.draft import Draft, operator_name, sampling_grid
from fuzzylang.model.parts import Condition, Is, Join, Model, Rule, Variable, clauses
from fuzzylang.model.shapes import Shape

# Past this many clauses, Numba's compile time outweighs what one fused loop saves.
MOST_INLINE_CLAUSES = 80


@dataclass(frozen=True)
class Tally:
    """A row of `work` that receives the strengths of some rules, joined by an s-norm."""

    row: int
    norm: str
    rules: tuple[Rule, ...]


def fire(draft: Draft, name: str, tallies: Sequence[Tally], chained: Mapping[Is, int]) -> list[str]:
    """Lines that fill the tallies for a block. `chained` has the rows of earlier outputs' terms."""
    rules = list({rule.label: rule for tally in tallies for rule in tally.rules}.values())
    read = list(dict.fromkeys(clause for rule in rules for clause in clauses(rule.condition)))
    if _is_large(draft.model):
        return _as_table(draft, name, read, tallies, chained)
    return _as_expressions(draft, rules, read, tallies, chained)


def _is_large(model: Model) -> bool:
    return sum(len(rule.consequents) for rule in model.rules for _ in clauses(rule.condition)) > MOST_INLINE_CLAUSES


def _as_expressions(
    draft: Draft, rules: Sequence[Rule], read: Sequence[Is], tallies: Sequence[Tally], chained: Mapping[Is, int]
) -> list[str]:
    body: list[str] = []
    degrees = {c: f"{draft.use('norms', 't_min')}(work[{chained[c]}, i], 1.0)" for c in read if c in chained}
    for variable in draft.model.inputs:
        x = draft.names[variable.name]
        wanted = [k for k, term in enumerate(variable.terms) if Is(variable.name, term.name) in read]
        if wanted and variable.step:
            body.append(f"left, right, along = {draft.use('shapes', 'step_cell')}({x}, {sampling_grid(variable)})")
        for k in wanted:
            degree = _degree(draft, variable, k, x)
            if variable.step:
                ends = ", ".join(_degree(draft, variable, k, end) for end in ("left", "right"))
                degree = f"{draft.use('shapes', 'between')}({ends}, along)"
            degrees[Is(variable.name, variable.terms[k].name)] = f"{x}_term{k}"
            body.append(f"{x}_term{k} = {degree}")

    def joined(norm: str, parts: Sequence[str]) -> str:
        return reduce(lambda a, b: f"{draft.use('norms', norm)}({a}, {b})", parts)

    def truth(condition: Condition) -> str:
        if isinstance(condition, Is):
            return degrees[condition]
        if isinstance(condition, Join):
            return joined(operator_name(condition), [truth(operand) for operand in condition.operands])
        return f"{draft.use('norms', operator_name(condition))}({truth(condition.operand)})"

    names = {rule.label: f"rule{k}" for k, rule in enumerate(draft.model.rules, 1)}
    for rule in rules:
        factors = (draft.code(factor, bracket=True) for factor in rule.factors)
        body.append(f"{names[rule.label]} = {' * '.join([truth(rule.condition), *factors])}")
    for tally in tallies:
        strengths = [names[rule.label] for rule in tally.rules] or ["0.0"]
        body.append(f"work[{tally.row}, i] = {joined(f's_{tally.norm}', strengths)}")
    return draft.loop((clause.variable for clause in read if clause not in chained), body)


def _degree(draft: Draft, variable: Variable, term: int, x: str) -> str:
    shape = variable.terms[term].value
    assert isinstance(shape, Shape)
    arguments = [draft.shapes(variable), str(term)] if shape.kind == "points" else map(draft.code, shape.arguments)
    return f"{draft.use('shapes', shape.kind)}({x}, {', '.join(arguments)})"


def _as_table(
    draft: Draft, name: str, read: Sequence[Is], tallies: Sequence[Tally], chained: Mapping[Is, int]
) -> list[str]:
    from fuzzylang.compiler.instructions import Instructions  # Importing it compiles its runtime.

    degrees = {clause: draft.reserve(1) for clause in read if clause in chained}
    copies = [
        f"work[{row}, i] = {draft.use('norms', 't_min')}(work[{chained[c]}, i], 1.0)" for c, row in degrees.items()
    ]
    lines = draft.loop((), copies) if copies else []
    for variable in draft.model.inputs:
        if any(clause.variable == variable.name for clause in read):
            source = draft.reserve(1 + len(variable.terms))
            degrees |= {Is(variable.name, term.name): source + 1 + k for k, term in enumerate(variable.terms)}
            arguments = f"{draft.shapes(variable)}, {sampling_grid(variable)}, work, {source}, {source + 1}, rows"
            lines.append(draft.load(variable, source))
            lines.append(f"{draft.use('rule_tables', 'fuzzify')}({arguments})")

    program = Instructions(draft, degrees)
    for tally in tallies:
        total = program.fill(0.0, into=None if tally.rules else tally.row)
        for rule in tally.rules:
            row = program.truth(rule.condition)
            for factor in rule.factors:
                row = program.weigh(row, factor)
            total = program.operate(f"s_{tally.norm}", total, row, into=tally.row if rule is tally.rules[-1] else None)
    return [*lines, program.call(f"rules_{name}")]
