"""Builds the space of rule bases, and binds the data, from the user's model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program, regather
from fuzzylang.checking.ownership import term_lines, term_names
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, error, listing, suggest, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.cases import Case, Study, bind, tables_for
from fuzzylang.model import limits
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Join, Model, Otherwise, Rule, clauses
from fuzzylang.model.reading import Reading
from fuzzylang.model.shapes import MISSING
from fuzzylang.searching.candidates import Sketch, Space
from fuzzylang.searching.changes import comparison
from fuzzylang.searching.options import DEFAULT_CLAUSES, DEFAULT_RULES, SearchOptions
from fuzzylang.syntax import tree


@dataclass(frozen=True, eq=False)
class SearchContext:
    """All that a task needs, on any machine."""

    space: Space
    case: Case  # Its model has every term, and a stand-in rule for each conclusion.
    norms: tuple[str, str]  # Of AND and OR in new rules.
    seed: int


def search_context(
    model: Model, data: Any, reading: Reading, options: SearchOptions, seed: int
) -> tuple[SearchContext, Study, Table]:
    program = regather(model.sources)
    _require_variable_rules(model, options)
    output = _only_output(program, model)
    table = tables_for([model], data, reading)[0]
    read = {clause.variable for rule in model.rules for clause in clauses(rule.condition)}
    absent = [v for v in model.inputs if v.name not in read and not all(map(table.matches, references(v.column)))]
    # A mark of censoring is part of the outcome, and a rule that read it would be peeking.
    marks = {c.variable for _, law in model.scored for condition in law.conditions for c in clauses(condition)} - read
    inputs = [v for v in model.inputs if v.terms and v not in absent and v.name not in marks]
    literals = tuple(
        Is(variable.name, term.name) for variable in inputs for term in variable.terms if not term.anonymous
    )
    if not literals:
        remedy = "declare one that has a column in the data, as in INPUT x IN [0, 10] TERMS LO, MED, HI"
        raise FuzzylangError(error(f"{model.name} has no input with terms", model.sources[0].name, remedy))
    notes = [warning(f"{v.name} has no column, so no rule will use it", v.span, "add it to the data") for v in absent]
    program.statements.insert(_after_last_rule(program), _rule_with_every_term(program, output, literals))
    study = bind([replace(check(program, model.name), warnings=())], table)
    *written, stand_in = study.cases[0].model.rules
    assert isinstance(stand_in.condition, Join) and isinstance(stand_in.condition.operands[0], Join)
    norms = stand_in.condition.norm, stand_in.condition.operands[0].norm
    _require_searchable(written, stand_in)
    space = _space(study.cases[0].model, program, literals, norms, options)
    return SearchContext(space, study.cases[0], norms, seed), replace(study, notes=(*notes, *study.notes)), table


def _rule_with_every_term(program: Program, output: tree.Variable, literals: Sequence[Is]) -> tree.Rule:
    """A stand-in rule. It keeps every term in the checked model, and shows which operators are in force."""
    span = output.span
    any_term = tree.Logic(span, "or", tuple(comparison(literal, span) for literal in literals))
    condition = tree.Logic(span, "and", (any_term, any_term.operands[0]))
    conclusions = tuple(comparison(Is(output.name.text, term), span) for term in _term_names(program, output))
    return tree.Rule(span, tree.Name(span, "\0"), False, condition, conclusions, None)


def _require_variable_rules(model: Model, options: SearchOptions) -> None:
    """Refuse the rules whose meaning would change with the others."""
    terms = {Is(v.name, term.name): term for v in (*model.inputs, *model.outputs) for term in v.terms}
    labels = [rule.label for rule in model.rules]
    kept = {_label(label, labels, model) for label in options.keep}
    for rule in model.rules:
        if rule.is_otherwise:
            remedy = "give its value to the output as a DEFAULT"
            raise FuzzylangError(error("search cannot take an OTHERWISE", rule.span, remedy))
        for term in (terms[conclusion] for conclusion in rule.consequents if terms[conclusion].anonymous):
            remedy = "give the output terms, as in TERMS LO, MED, HI AS singletons, and conclude those"
            raise FuzzylangError(error("search cannot take a conclusion that has no name", term.span, remedy))
        if rule.label not in kept and any(terms[clause].value == MISSING for clause in clauses(rule.condition)):
            message = "search cannot drop a rule that says MISSING, because the rows would change with it"
            raise FuzzylangError(error(message, rule.span, f"name {rule.label} in {setting('keep')}"))


def _only_output(program: Program, model: Model) -> tree.Variable:
    outputs = [statement for statement in program.of(tree.Variable) if statement.is_output]
    if len(outputs) != 1:
        message = f"search takes a model with one output, and {model.name} has {len(outputs)}"
        place = outputs[1].name.span if outputs else model.sources[0].name
        raise FuzzylangError(
            error(message, place, "search for each output in a file of its own" if outputs else "add one")
        )
    for formula in program.of(tree.Formula):
        raise FuzzylangError(
            error("search alters rules, and this is a formula", formula.span, "remove it to start afresh")
        )
    if not _term_names(program, outputs[0]):
        message = f"{outputs[0].name.text} has no terms for a rule to conclude"
        raise FuzzylangError(error(message, outputs[0].name.span, "add some, as in IN [0, 10] TERMS LO, MED, HI"))
    return outputs[0]


def _term_names(program: Program, output: tree.Variable) -> list[str]:
    return term_names(output, term_lines(program.statements, program.sources[0])[output.name.text])


def _after_last_rule(program: Program) -> int:
    places = [k for k, statement in enumerate(program.statements) if isinstance(statement, tree.Rule)]
    return places[-1] + 1 if places else len(program.statements)


def _require_searchable(written: Sequence[Rule], stand_in: Rule) -> None:
    for k, rule in enumerate(written):
        if k == limits.SEARCHED_RULES:
            raise FuzzylangError(error(f"search starts from {k} rules at most", rule.span, "that is the limit"))
        if rule.implication != stand_in.implication:
            raise FuzzylangError(
                error("search needs one operator for THEN", rule.span, "put its USE above all the rules")
            )
        if len(rule.consequents) > 1:
            raise FuzzylangError(
                error("search needs one conclusion in each rule", rule.span, "write this one as several")
            )


def _space(
    model: Model, program: Program, literals: tuple[Is, ...], norms: tuple[str, str], options: SearchOptions
) -> Space:
    *written, stand_in = model.rules
    conclusions = stand_in.consequents
    labels = [rule.label for rule in written]
    kept = frozenset(_label(label, labels, model) for label in options.keep)
    max_rules = options.max_rules or max(DEFAULT_RULES, len(written))
    if len(kept) > max_rules:
        message = f"keeping {listing(sorted(kept), 'and')} passes the limit of {max_rules} rules"
        raise FuzzylangError(error(message, None, f"raise {setting('max_rules')}"))
    longest = min(max((len(list(clauses(rule.condition))) for rule in written), default=0), limits.SEARCHED_CLAUSES)
    max_clauses = options.max_clauses or max(DEFAULT_CLAUSES, longest)
    whole: list[Rule] = []
    sketches = []
    for rule in written:
        assert not isinstance(rule.condition, Otherwise)
        join = rule.condition if isinstance(rule.condition, Join) else Join("and", norms[0], (rule.condition,))
        is_or, plain = (
            join.connective == "or",
            [part for part in join.operands if isinstance(part, Is) and part in literals],
        )
        distinct = len(set(plain) if is_or else {part.variable for part in plain})
        if distinct == len(join.operands) <= max_clauses and join.norm == norms[is_or] and not rule.factors:
            features = tuple(sorted(map(literals.index, plain)))
        else:
            is_or, features = False, (len(literals) + len(whole),)
            whole.append(rule)
        sketches.append(Sketch(conclusions.index(rule.consequents[0]), is_or, features))
    (output,) = model.outputs
    absorbs = output.aggregation == "max"
    splits = norms[1] == output.aggregation and (absorbs or not output.is_mamdani)
    statements = {statement.span: statement for statement in program.of(tree.Rule)}
    return Space(
        literals=literals,
        whole_rules=tuple(whole),
        conclusions=conclusions,
        written=tuple(zip(written, sketches, strict=True)),
        kept_labels=kept,
        max_rules=max_rules,
        max_clauses=max_clauses,
        splits=splits,
        absorbs=absorbs,
        span=output.span,
        statements={rule.label: statements[rule.span] for rule in whole},
    )


def _label(given: str, labels: Sequence[str], model: Model) -> str:
    found = [given] if given in labels else [label for label in labels if label.casefold() == given.casefold()]
    if len(found) != 1:
        remedy = suggest(given, labels, "its rules are") or f"it has no rules, so leave out {setting('keep')}"
        raise FuzzylangError(error(f"{model.name} has no rule {given} to keep", None, remedy))
    return found[0]
