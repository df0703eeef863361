"""From the user's file to what a search works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program, regather
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, error, listing, suggest, warning
from fuzzylang.fitting.cases import Case, Study, bind, tables_for
from fuzzylang.model import limits
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Join, Model, Rule, clauses
from fuzzylang.model.reading import Reading
from fuzzylang.searching.candidates import Sketch, Space
from fuzzylang.syntax import tree

USUAL_RULES, USUAL_CLAUSES = 8, 3


@dataclass(frozen=True)
class Wishes:
    max_rules: int | None = None  # USUAL_RULES, or as many as the expert wrote.
    max_clauses: int | None = None
    keep: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Setting:
    """All that a task needs, on any machine."""

    space: Space
    case: Case  # Its model has every term, and a stand-in rule for each conclusion.
    norms: tuple[str, str]  # Of AND and OR in new rules.
    seed: int


def setting_for(model: Model, data: Any, reading: Reading, wishes: Wishes, seed: int) -> tuple[Setting, Study, Table]:
    program = regather(model.sources)
    output = _only_output(program, model)
    table = tables_for([model], data, reading)[0]
    read = {clause.variable for rule in model.rules for clause in clauses(rule.condition)}
    absent = [v for v in model.inputs if v.name not in read and not all(map(table.matches, references(v.column)))]
    inputs = [variable for variable in model.inputs if variable.terms and variable not in absent]
    literals = tuple(Is(variable.name, term.name) for variable in inputs for term in variable.terms)
    if not literals:
        remedy = "declare one that has a column in the data, as in INPUT x IN [0, 10] TERMS LO, MED, HI"
        raise FuzzylangError(error(f"{model.name} has no input with terms", model.sources[0].name, remedy))
    notes = [warning(f"{v.name} has no column, so no rule will use it", v.span, "add it to the data") for v in absent]
    span = output.span

    def clause(variable: str, term: str) -> tree.Comparison:
        return tree.Comparison(span, tree.Name(span, variable), tree.Name(span, term))

    # One more rule, which names everything: it keeps every term in the model, and shows the operators in force.
    everything = tree.Logic(span, "or", tuple(clause(literal.variable, literal.term) for literal in literals))
    conclusions = tuple(Is(output.name.text, term) for term in _term_names(program, output))
    condition = tree.Logic(span, "and", (everything, everything.operands[0]))
    probe = tree.Rule(
        span, tree.Name(span, "\0"), False, condition, tuple(clause(c.variable, c.term) for c in conclusions), None
    )
    program.statements.insert(_after_last_rule(program), probe)
    study = bind([replace(check(program, model.name), warnings=())], table)
    *written, probed = study.cases[0].model.rules
    assert isinstance(probed.condition, Join) and isinstance(probed.condition.operands[0], Join)
    norms = probed.condition.norm, probed.condition.operands[0].norm
    _require_searchable(written, probed)
    space = _space(study.cases[0].model, written, literals, conclusions, norms, wishes)
    return Setting(space, study.cases[0], norms, seed), replace(study, notes=(*notes, *study.notes)), table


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
    listed = {option.keyword: [name.text for name in option.names] for option in output.options}
    names, owner = listed.get("TERMS", []), None
    for statement in program.statements:
        owner = statement if isinstance(statement, tree.Variable) else owner
        if isinstance(statement, tree.Term) and owner is output:
            names.append(statement.name.text)
    return names or listed.get("LEVELS", [])


def _after_last_rule(program: Program) -> int:
    places = [k for k, statement in enumerate(program.statements) if isinstance(statement, tree.Rule)]
    return places[-1] + 1 if places else len(program.statements)


def _require_searchable(written: Sequence[Rule], probed: Rule) -> None:
    for k, rule in enumerate(written):
        if k == limits.SEARCHED_RULES:
            raise FuzzylangError(error(f"search starts from {k} rules at most", rule.span, "that is the limit"))
        if rule.implication != probed.implication:
            raise FuzzylangError(
                error("search needs one operator for THEN", rule.span, "put its USE above all the rules")
            )
        if len(rule.consequents) > 1:
            raise FuzzylangError(
                error("search needs one conclusion in each rule", rule.span, "write this one as several")
            )


def _space(
    model: Model,
    written: Sequence[Rule],
    literals: tuple[Is, ...],
    conclusions: tuple[Is, ...],
    norms: tuple[str, str],
    wishes: Wishes,
) -> Space:
    labels = [rule.label for rule in written]
    kept = frozenset(_label(label, labels, model) for label in wishes.keep)
    max_rules = wishes.max_rules or max(USUAL_RULES, len(written))
    if len(kept) > max_rules:
        message = f"keeping {listing(sorted(kept), 'and')} passes the limit of {max_rules} rules"
        raise FuzzylangError(error(message, None, "raise --max-rules"))
    longest = min(max((len(list(clauses(rule.condition))) for rule in written), default=0), limits.SEARCHED_CLAUSES)
    max_clauses = wishes.max_clauses or max(USUAL_CLAUSES, longest)
    whole: list[Rule] = []
    sketches = []
    for rule in written:
        join = rule.condition if isinstance(rule.condition, Join) else Join("and", norms[0], (rule.condition,))
        is_or, plain = join.connective == "or", [part for part in join.operands if isinstance(part, Is)]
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
    pairs = tuple(zip(written, sketches, strict=True))
    return Space(literals, tuple(whole), conclusions, pairs, kept, max_rules, max_clauses, splits, absorbs, output.span)


def _label(given: str, labels: Sequence[str], model: Model) -> str:
    found = [given] if given in labels else [label for label in labels if label.casefold() == given.casefold()]
    if len(found) != 1:
        remedy = suggest(given, labels, "its rules are") or "it has no rules, so leave out --keep"
        raise FuzzylangError(error(f"{model.name} has no rule {given} to keep", None, remedy))
    return found[0]
