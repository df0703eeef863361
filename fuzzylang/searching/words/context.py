"""The set-up of the search over words: its space of rule bases, its kernel, and each candidate's sampling problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program, regather
from fuzzylang.compiler.program import merged
from fuzzylang.compiler.rules_as_data import RulesAsData
from fuzzylang.diagnostics import FuzzylangError, error, listing
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.model import limits
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Join, Model, Otherwise, Rule, clauses
from fuzzylang.model.shapes import MISSING
from fuzzylang.model.usage import coupled_parameters, prune_unused, term_expressions
from fuzzylang.sampling.interface import Problem
from fuzzylang.searching.subject import DEFAULT_RULES, WORD_CLAUSES, SearchOptions, Subject, label_of
from fuzzylang.searching.words.annealing import FEATURES, SIZE
from fuzzylang.searching.words.candidates import Candidate, CandidateRule, Space, comparison
from fuzzylang.syntax import tree


@dataclass(frozen=True, eq=False)
class SearchContext:
    """Everything that a task of the search over words needs, so that it can run on any machine."""

    space: Space
    bound: BoundModel  # Its model has every term, and a stand-in rule for each conclusion.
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


def search_context(subject: Subject, bound: BoundModel, options: SearchOptions, seed: int) -> SearchContext:
    """Build the context. `bound` must hold the model that `with_every_term` returns."""
    condition = bound.model.rules[-1].condition
    assert isinstance(condition, Join) and isinstance(condition.operands[0], Join)
    norms = condition.norm, condition.operands[0].norm
    return SearchContext(_space(bound.model, subject.program, _literals(subject), norms, options), bound, norms, seed)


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
    kept = {label_of(label, model) for label in options.keep}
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
    kept = frozenset(label_of(label, model) for label in options.keep)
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
        sketches.append(CandidateRule(conclusions.index(rule.consequents[0]), is_or, features))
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


@dataclass(frozen=True)
class SearchKernel:
    code: RulesAsData
    # 1 for each parameter that a feature needs; then the same for each conclusion; then those always needed.
    needs: Array
    owners: Values  # For a clause, the number of its input. For a whole rule, that of its conclusion.


@lru_cache(maxsize=4)
def _kernel(model: Model, space: Space, norms: tuple[str, str]) -> SearchKernel:
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}
    ((output, law),) = model.scored

    def of_terms(*named: Is) -> set[str]:
        return set(references(*term_expressions(variables[clause.variable].term(clause.term) for clause in named)))

    # Where corners could cross, the kernel tests them all, so they are always sampled.
    always = set(references(output.default, *law.expressions)).union(*coupled_parameters(model))
    whole = [of_terms(*clauses(rule.condition)).union(references(*rule.factors)) for rule in space.whole_rules]
    rows = [*map(of_terms, space.literals), *whole, *map(of_terms, space.conclusions), always]
    for names in rows:  # A sorted parameter is drawn given those below it.
        for group in model.sorted_groups:
            names.update(group[: max((k for k, name in enumerate(group) if name in names), default=0)])
    needs = np.array([[name in names for name in model.parameter_names] for names in rows], dtype=float)
    owners = [list(variables).index(literal.variable) for literal in space.literals]
    owners += [space.conclusions.index(rule.consequents[0]) for rule in space.whole_rules]
    kernel = RulesAsData(model, space.literals, space.whole_rules, norms, max(space.max_rules, len(space.written)))
    return SearchKernel(kernel, needs, np.array(owners, dtype=np.int64))


@lru_cache(maxsize=4)  # By identity, which is quicker than comparing models.
def kernel_of(context: SearchContext) -> SearchKernel:
    return _kernel(context.bound.model, context.space, context.norms)


def live_parameters(context: SearchContext, candidate: Candidate) -> Values:
    """The indices of the parameters that can affect the candidate's likelihood."""
    kernel, sketches = kernel_of(context), (*context.space.kept, *candidate)
    rows = [-1, *(f for sketch in sketches for f in sketch.features), *(len(kernel.owners) + s.term for s in sketches)]
    return np.flatnonzero(kernel.needs[rows].any(axis=0))


def model_of(context: SearchContext, candidate: Candidate) -> Model:
    """The candidate as an ordinary model, which needs a kernel of its own."""
    space, rules = context.space, []
    for k, sketch in enumerate((*space.kept, *candidate)):
        condition = Join("or" if sketch.is_or else "and", context.norms[sketch.is_or], tuple(space.clauses(sketch)))
        new = replace(context.bound.model.rules[-1], condition=condition, consequents=(space.conclusions[sketch.term],))
        rules.append(replace(space.whole_rule(sketch) or new, label=f"rule {k + 1}"))
    return prune_unused(replace(context.bound.model, rules=tuple(rules)))


def slots_for(context: SearchContext, candidate: Candidate, room: int = 0) -> Array:
    sketches, width = (*context.space.kept, *candidate), FEATURES + context.space.max_clauses
    slots = np.zeros((max(room, len(sketches)), width))
    for slot, sketch in zip(slots, sketches, strict=False):
        slot[: FEATURES + len(sketch.features)] = sketch.term, sketch.is_or, len(sketch.features), *sketch.features
    return slots


@lru_cache(maxsize=4)
def _rows(context: SearchContext) -> Array:
    return kernel_of(context).code.rows(*merged(context.bound.columns, context.bound.observed))


def problem_for(
    context: SearchContext, candidate: Candidate, live: Values, room: int = 0, in_cube: bool = True
) -> tuple[Problem, Array]:
    """The candidate's sampling problem over the `live` parameters, and a view of the rule slots in its data."""
    return kernel_of(context).code.problem(_rows(context), slots_for(context, candidate, room), live, in_cube)


def rules_in(slots: Array) -> list[CandidateRule]:
    rows = [row for row in slots.astype(int).tolist() if row[SIZE]]
    return [CandidateRule(row[0], bool(row[1]), tuple(row[FEATURES : FEATURES + row[SIZE]])) for row in rows]
