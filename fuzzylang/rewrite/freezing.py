"""Writes a model as one file: inlines its includes, redirects its DATA line, and freezes parameters as numbers."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzylang.checking.context import find, term_lines
from fuzzylang.checking.loading import beside, regather
from fuzzylang.checking.values import LARGEST
from fuzzylang.diagnostics import FuzzylangError, Source, Span, error, listing, number
from fuzzylang.diagnostics.settings import by_front_end
from fuzzylang.diagnostics.wording import command
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.expressions import FUNCTIONS, Apply, Expr, Ref, references
from fuzzylang.model.parts import FACTOR, Is, Likelihood, Model, Output, Rule, Term, Variable, clauses
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.shapes import MISSING, Shape
from fuzzylang.model.usage import inputs_of, prune_unused, term_expressions, used_terms
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import parse
from fuzzylang.syntax.printer import (
    BLANK,
    Entry,
    call_node,
    comment_alone,
    entries,
    number_node,
    printed,
    remark,
    statements_of,
)


def inlined(model: Model) -> list[Entry]:
    """The model's entries with each INCLUDE and RULES expanded, and without the lines that others override."""
    waiting = {os.path.realpath(source.name): source for source in model.sources[1:]}
    rules = regather(model.sources).of(tree.Rule) if any(source.is_table for source in model.sources) else []

    def expand(source: Source) -> list[Entry]:
        result = []
        for entry in entries(source, parse(source)[0]):
            if not isinstance(entry.statement, tree.Include | tree.RuleTable):
                result.append(entry)
                continue
            result += comment_alone(entry)
            included = waiting.pop(os.path.realpath(beside(entry.statement.path)), None)
            if included and included.is_table:
                result.append(remark(f"From {Path(included.name).name}."))
                result += [Entry(rule) for rule in rules if rule.span.source == included]
            elif included:
                result += [BLANK, *expand(included), BLANK]
        return result

    own = model.sources[0]
    listed = list(_with_terms_in_place(expand(own), own))
    settings = [entry.statement for entry in listed if isinstance(entry.statement, tree.Data | tree.ModelPrior)]
    overriding = tuple(type(statement) for statement in settings if statement.span.source == own)
    return [e for e in listed if not (isinstance(e.statement, overriding) and e.statement.span.source != own)]


def _with_terms_in_place(listed: Sequence[Entry], main: Source) -> Iterator[Entry]:
    """The entries with each TERM line below its variable, and without the TERM lines that others replace."""
    lines = term_lines(statements_of(listed), main)
    comments = {entry.statement.span: entry.comment for entry in listed if entry.statement}
    waiting: list[tree.Term] = []
    for entry in listed:
        statement = entry.statement
        if isinstance(statement, tree.Variable):
            waiting = [line for line in lines[statement.name.text] if not line.owner]
            yield entry
            yield from (Entry(line, comments[line.span]) for line in lines[statement.name.text] if line.owner)
        elif not isinstance(statement, tree.Term):
            yield entry
        elif not statement.owner:
            line = waiting.pop(0)
            yield Entry(line, comments[line.span])


def data_statement(path: Path, reading: ReadOptions, folder: Path, span: Span) -> tree.Data:
    """A DATA statement that names `path` relative to `folder`, with these read options."""
    try:
        route = Path(os.path.relpath(os.path.realpath(path), os.path.realpath(folder))).as_posix()
    except ValueError:  # They are on different drives.
        route = Path(os.path.realpath(path)).as_posix()
    if set(route) & set('"\n\\') or route != route.encode(errors="replace").decode():
        raise FuzzylangError(error(f"a DATA line cannot name {path}", None, "give it a plainer name"))
    options = [
        (
            tree.Name(span, key),
            tree.Number(span, float(value)) if isinstance(value, int) else tree.Name(span, value.replace("\t", "tab")),
        )
        for key, value in reading.given.items()
    ]
    return tree.Data(span, tree.Name(span, route), tuple(options))


def with_data_from(listed: list[Entry], model: Model, folder: Path) -> list[Entry]:
    """The entries for a file in `folder`, with a DATA line that still leads to the model's data."""
    moved = data_statement(model.data.path, model.data.reading, folder, model.data.span) if model.data else None
    return [Entry(moved, entry.comment) if isinstance(entry.statement, tree.Data) else entry for entry in listed]


DIGITS = 12


@dataclass(frozen=True)
class _Frozen:
    model: Model  # Without the rules that are switched off.
    values: Mapping[str, float]
    fitted: frozenset[str]
    phrases: Mapping[Span, Term]  # The anonymous terms, by the spans of the clauses that made them.

    def node(self, value: Expr | Shape, span: Span) -> tree.Expression:
        return expression_tree(value, span, self.values)

    def is_learned(self, *expressions: Expr | None) -> bool:
        return not self.values.keys().isdisjoint(references(*expressions))


def expression_tree(value: Expr | Shape, span: Span, known: Mapping[str, float]) -> tree.Expression:
    """A checked expression or shape as syntax again, with numbers for the names that are `known`."""
    if isinstance(value, Shape):
        return call_node(value.kind, [expression_tree(argument, span, known) for argument in value.arguments], span)
    if isinstance(value, Ref):
        return number_node(known[value.name], span) if value.name in known else tree.Name(span, value.name)
    if not isinstance(value, Apply):
        return number_node(value, span)
    operands = [expression_tree(operand, span, known) for operand in value.operands]
    if value.operator in FUNCTIONS:
        return call_node(value.operator, operands, span)
    return tree.Operation(span, value.operator, tuple(map(_signed, operands) if value.operator == "+" else operands))


def _signed(node: tree.Expression) -> tree.Expression:
    """A product with its minus sign outside, so that a sum reads a - 2 * x, and not a + -2 * x."""
    if isinstance(node, tree.Operation) and node.operator in "*/":
        first = _signed(node.operands[0])
        if isinstance(first, tree.Operation) and first.operator == "neg":
            return replace(first, operands=(replace(node, operands=(first.operands[0], *node.operands[1:])),))
    return node


def _writable(value: float) -> float:
    """The value rounded, and held to the sizes that the language allows. A tiny width must not become 0."""
    size = min(max(abs(value), 1 / LARGEST), LARGEST) if value else 0.0
    return math.copysign(float(number(size, DIGITS)), value)


def require_fixed(model: Model, need: str) -> None:
    """Refuse a pruned model that has parameters."""
    if model.parameters:
        freezing = command("fit", model.sources[0].name, "--freeze", "fixed.fbl")
        remedy = f"fix them first: {by_front_end(freezing, 'fuzzylang.fit(model).freeze()')}"
        message = f"{need}, and {listing(model.parameter_names, 'and', most=3)} must be learned"
        raise FuzzylangError(error(message, model.parameters[0].span, remedy))


def frozen(model: Model, best: Mapping[str, float], heading: Sequence[str]) -> str:
    """The model's text with `best` for its parameters. One that the fit left out takes its prior's median."""
    values = {name: _writable(float(value)) for name, value in {**prior_medians(model), **best}.items()}
    switches = {parameter.name for parameter in model.parameters if parameter.role == "switch"}
    off = {name for name in switches if values[name] == 0}
    terms = (term for variable in (*model.inputs, *model.outputs) for term in variable.terms)
    phrases = {term.span: term for term in terms if term.anonymous and not term.base and term.value != MISSING}
    state = _Frozen(replace(model, rules=_kept_rules(model, off)), values, frozenset(best), phrases)
    result = [*map(remark, heading), BLANK, *_entries(state, inlined(model)), BLANK]
    for output, law in model.scored:
        if not law.stated and state.fitted.issuperset(references(*law.arguments)):
            result.append(Entry(_likelihood(state, output, law)))
    return printed(result)


def _kept_rules(model: Model, off: set[str]) -> tuple[Rule, ...]:
    """The rules that are on. Some others stay, at no weight: an output's last, so that it keeps its DEFAULT, and
    those that say MISSING, so that empty cells are still taken.
    """
    missing = {Is(v.name, term.name) for v in model.inputs for term in v.terms if term.value == MISSING}
    on = [rule for rule in model.rules if off.isdisjoint(references(*rule.factors))]
    ruled, kept = {c.variable for rule in on for c in rule.consequents}, {rule.span for rule in on}
    for rule in model.rules:
        if any(c.variable not in ruled for c in rule.consequents) or missing.intersection(clauses(rule.condition)):
            kept.add(rule.span)
    return tuple(rule for rule in model.rules if rule.span in kept)


def needed_inputs(model: Model) -> set[str]:
    """The inputs whose declarations must stay: those in use, and any through which a likelihood names a column."""
    groups = [variable.column for variable in model.inputs if variable.is_key]
    names = {v.name for v in prune_unused(model).inputs} | {v.name for v in model.inputs if v.column in groups}
    return names.union(*map(inputs_of, model.expectations))


def _entries(state: _Frozen, listed: Sequence[Entry]) -> Iterator[Entry]:
    needed = needed_inputs(state.model)
    variables = {
        v.name: v for v in (*state.model.inputs, *state.model.outputs) if isinstance(v, Output) or v.name in needed
    }
    outputs = {output.name: output for output in state.model.outputs}
    rules = {rule.span: rule for rule in reversed(state.model.rules)}
    used = used_terms(state.model).union(*(clauses(expected.when) for expected in state.model.expectations))
    variable: Variable | None = None

    def term(made: Term, comment: str = "", written: tree.Term | None = None) -> Iterator[Entry]:
        assert variable
        names = set(references(*term_expressions([made])))
        if written and not names:
            yield Entry(written, comment)
        elif names <= state.fitted or Is(variable.name, made.name) in used:
            name, owner = tree.Name(made.span, made.name), written.owner if written else None
            statement = tree.Term(made.span, name, state.node(made.value, made.span), owner)
            unfitted = names.intersection(state.values) - state.fitted
            yield (
                remark("not fitted: the prior's median", statement)
                if unfitted and not comment
                else Entry(statement, comment)
            )

    for entry in listed:
        match statement := entry.statement:
            case tree.Prior():
                names = [name.text for name in statement.names if name.text in state.fitted]
                yield from comment_alone(entry)
                yield from (remark(f"{name} = {number(state.values[name])}") for name in names)
            case tree.Variable():
                if variable := variables.get(statement.name.text):
                    yield Entry(replace(statement, options=tuple(_options(state, statement, variable))), entry.comment)
                    places = {name.span for o in statement.options if o.keyword == "TERMS" for name in o.names}
                    yield from (made for known in variable.terms if known.span in places for made in term(known))
            case tree.Term():
                yield from term(variable.term(statement.name.text), entry.comment, statement) if variable else ()
            case tree.Rule():
                yield from _rule(state, statement, rules.get(statement.span), entry.comment)
            case tree.Formula() | tree.Likelihood():
                if output := outputs.get(find(statement.output, outputs) or ""):
                    yield Entry(_about_output(state, statement, output), entry.comment)
            case tree.Data() | tree.ModelPrior():
                yield from comment_alone(entry)
            case _:
                yield entry


def _options(state: _Frozen, statement: tree.Variable, variable: Variable) -> Iterator[tree.Option]:
    for option in statement.options:
        if option.keyword == "DEFAULT" and isinstance(variable, Output) and state.is_learned(variable.default):
            yield replace(option, value=state.node(variable.default, option.span))
        elif option.keyword == "ADJUSTS" and isinstance(variable, Output) and state.is_learned(variable.start):
            yield replace(option, value=state.node(variable.start or 0.0, option.span))
        elif option.keyword != "TERMS":
            yield option


def _rule(state: _Frozen, statement: tree.Rule, rule: Rule | None, comment: str) -> Iterator[Entry]:
    certain = replace(statement, maybe=False)
    if rule is None:
        yield remark(f"Switched off by the fit: {' '.join(printed([Entry(certain, comment)]).split())}")
        return
    certain = replace(certain, consequents=tuple(_conclusion(state, each) for each in statement.consequents))
    if not isinstance(statement.condition, tree.Otherwise):
        certain = replace(certain, condition=_condition(state, statement.condition))
    if statement.maybe and state.values[rule.label] == 0:
        yield Entry(replace(certain, weight=tree.Number(rule.span, 0.0)), comment)
    elif statement.weight and state.is_learned(rule.factors[0]):
        yield Entry(replace(certain, weight=state.node(rule.factors[0], rule.span)), comment)
    else:
        yield Entry(certain, comment)


def _condition(state: _Frozen, node: tree.Condition) -> tree.Condition:
    if isinstance(node, tree.Logic):
        return replace(node, operands=tuple(_condition(state, operand) for operand in node.operands))
    return _clause(state, node)


def _conclusion(state: _Frozen, node: tree.Conclusion) -> tree.Conclusion:
    if not isinstance(node, tree.Change):
        return _clause(state, node)
    term = state.phrases.get(node.span)
    if not (term and state.is_learned(term.expression)):
        return node
    if not state.values.keys() >= set(references(term.expression)):
        return tree.Change(node.span, node.variable, "changes", (state.node(term.expression, node.span),))
    size, is_factor = float(evaluate(term.expression, state.values)), term.change == FACTOR
    size = max(100 * (size - 1), -99.9999999) if is_factor else size
    figure = number_node(_writable(abs(size)), node.span)
    return tree.Change(node.span, node.variable, "rises" if size >= 0 else "falls", (figure,), is_factor)


def _clause(state: _Frozen, node: tree.Clause) -> tree.Clause:
    parts = list(term_expressions([state.phrases[node.span]])) if node.span in state.phrases else []
    if not state.is_learned(*parts):
        return node
    written = node if isinstance(node, tree.Phrase) else tree.Phrase(node.span, node.variable, "value", ())
    values = (
        written.values[k] if k < len(written.values) and not state.is_learned(part) else state.node(part, node.span)
        for k, part in enumerate(parts)
    )
    return replace(written, values=tuple(values))


def _about_output(state: _Frozen, statement: tree.Formula | tree.Likelihood, output: Output) -> tree.Statement:
    if (
        isinstance(statement, tree.Likelihood)
        and output.likelihood
        and state.is_learned(*output.likelihood.expressions)
    ):
        return _likelihood(state, output, output.likelihood, statement.modifiers)
    if isinstance(statement, tree.Formula) and output.formula is not None and state.is_learned(output.formula):
        return replace(statement, value=state.node(output.formula, statement.span))
    return statement


def _likelihood(
    state: _Frozen, output: Output, law: Likelihood, written: tuple[tree.Modifier, ...] = ()
) -> tree.Likelihood:
    family = call_node(law.family.name, [state.node(argument, law.span) for argument in law.arguments], law.span)
    link = None if law.link == "identity" else tree.Name(law.span, law.link)
    learned = {"ZEROS": law.zeros, "GROUPED BY": law.spread, "CORRELATED ALONG": law.rho}
    modifiers = tuple(
        m if (e := learned.get(m.keyword)) is None else replace(m, value=state.node(e, m.span)) for m in written
    )
    return tree.Likelihood(law.span, tree.Name(law.span, output.name), family, link, modifiers)
