"""Builds the space of rule bases, and binds the data, from the user's model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program, regather
from fuzzylang.diagnostics import FuzzylangError, error, listing, suggest
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.cases import Case
from fuzzylang.model import limits
from fuzzylang.model.parts import Is, Join, Model, Otherwise, Rule, clauses
from fuzzylang.model.shapes import MISSING
from fuzzylang.searching.options import DEFAULT_RULES, WORD_CLAUSES, SearchOptions
from fuzzylang.searching.subject import Subject
from fuzzylang.searching.words.candidates import Sketch, Space
from fuzzylang.searching.words.changes import comparison
from fuzzylang.syntax import tree


@dataclass(frozen=True, eq=False)
class SearchContext:
    """All that a task needs, on any machine."""

    space: Space
    case: Case  # Its model has every term, and a stand-in rule for each conclusion.
    norms: tuple[str, str]  # Of AND and OR in new rules.
    seed: int


def with_every_term(subject: Subject, options: SearchOptions) -> Model:
    """The user's model with a stand-in rule. It refuses a model whose rules cannot be searched as words."""
    model, program, output = subject.model, regather(subject.model.sources), subject.output
    _require_variable_rules(model, options)
    if not subject.output_words:
        message = f"{output.name.text} has no terms for a rule to conclude"
        raise FuzzylangError(error(message, output.name.span, "add some, as in IN [0, 10] TERMS LO, MED, HI"))
    if not (literals := _literals(subject)):
        remedy = "declare one that has a column in the data, as in INPUT x IN [0, 10] TERMS LO, MED, HI"
        raise FuzzylangError(error(f"{model.name} has no input with terms", model.sources[0].name, remedy))
    program.statements.insert(_after_last_rule(program), _rule_with_every_term(subject, literals))
    whole = replace(check(program, model.name), warnings=())
    _require_searchable(whole.rules[:-1], whole.rules[-1])
    return whole


def search_context(subject: Subject, case: Case, options: SearchOptions, seed: int) -> SearchContext:
    """`case` holds the model of `with_every_term`."""
    condition = case.model.rules[-1].condition
    assert isinstance(condition, Join) and isinstance(condition.operands[0], Join)
    norms = condition.norm, condition.operands[0].norm
    return SearchContext(_space(case.model, subject.program, _literals(subject), norms, options), case, norms, seed)


def _literals(subject: Subject) -> tuple[Is, ...]:
    return tuple(Is(v.name, term.name) for v in subject.inputs for term in v.terms if not term.anonymous)


def _rule_with_every_term(subject: Subject, literals: Sequence[Is]) -> tree.Rule:
    """A stand-in rule. It keeps every term in the checked model, and shows which operators are in force."""
    output, span = subject.output, subject.output.span
    any_term = tree.Logic(span, "or", tuple(comparison(literal, span) for literal in literals))
    condition = tree.Logic(span, "and", (any_term, any_term.operands[0]))
    conclusions = tuple(comparison(Is(output.name.text, term), span) for term in subject.output_words)
    return tree.Rule(span, tree.Name(span, "\0"), False, condition, conclusions, None)


def _require_variable_rules(model: Model, options: SearchOptions) -> None:
    """Refuse the rules whose meaning would change with the others."""
    terms = {Is(v.name, term.name): term for v in (*model.inputs, *model.outputs) for term in v.terms}
    labels = [rule.label for rule in model.rules]
    kept = {_label(label, labels, model) for label in options.keep}
    for rule in model.rules:
        if rule.is_otherwise:
            remedy = "give its value to the output as a DEFAULT"
            raise FuzzylangError(error("a search over words cannot take an OTHERWISE", rule.span, remedy))
        for term in (terms[conclusion] for conclusion in rule.consequents if terms[conclusion].anonymous):
            if term.base:
                message = "a search over words cannot take a hedge in a conclusion"
                raise FuzzylangError(error(message, term.span, f"conclude {term.base} itself, or a term of its own"))
            remedy = "give the output terms, as in TERMS LO, MED, HI AS singletons, and conclude those"
            raise FuzzylangError(error("a search over words needs conclusions that have names", term.span, remedy))
        if rule.label not in kept and any(terms[clause].value == MISSING for clause in clauses(rule.condition)):
            message = "search cannot drop a rule that says MISSING, because the rows would change with it"
            raise FuzzylangError(error(message, rule.span, f"name {rule.label} in {setting('keep')}"))


def _after_last_rule(program: Program) -> int:
    places = [k for k, statement in enumerate(program.statements) if isinstance(statement, tree.Rule)]
    return places[-1] + 1 if places else len(program.statements)


def _require_searchable(written: Sequence[Rule], stand_in: Rule) -> None:
    for rule in written:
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
    max_clauses = options.max_clauses or max(WORD_CLAUSES, longest)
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
