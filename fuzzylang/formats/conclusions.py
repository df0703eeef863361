"""What other tools do with conclusions, restated: hedges on a rule's strength, equal values, and terms of no width."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, listing, warning
from fuzzylang.formats.geometry import FixedShape, outline
from fuzzylang.formats.system import Rule, System, Term, Variable
from fuzzylang.formats.vocabulary import FIRST_MAXIMUM
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import number_node
from fuzzylang.syntax.phrases import expression

FIRES = "power(0)"  # 1 wherever a degree is above 0.


def on_strength(system: System, rule: Rule, carried: bool) -> Iterator[Rule]:
    """The rule with its conclusions' hedges around its condition and weight, as several rules if they differ.

    With `carried`, each conclusion starts from the strength that the one before it was given, as in fuzzylite.
    """
    statement, chains = rule.statement, list[tuple[str, ...]]()
    for clause in statement.consequents:
        before = chains[-1] if carried and chains else ()
        chains.append((*clause.hedges, *before))
        if before:
            message = "fuzzylite carries a conclusion's hedge over to those after it, and so does the result"
            system.note_once(message, clause.span, "if that was not meant, take it off the later rule")
    if not any(chains):
        yield rule
        return
    for chain, group in groupby(zip(chains, statement.consequents, strict=True), key=lambda pair: pair[0]):
        part = replace(statement, label=None, consequents=tuple(replace(clause, hedges=()) for _, clause in group))
        yield _hedged(system, replace(rule, statement=part), chain) if chain else replace(rule, statement=part)


def _hedged(system: System, rule: Rule, chain: Sequence[str]) -> Rule:
    statement, span, norms = rule.statement, rule.statement.span, rule.norms
    assert not isinstance(statement.condition, tree.Otherwise)
    if len(chain) > 10:
        raise refuse("these conclusions have more than 10 hedges", span, "split the rule")
    strength = statement.condition
    if statement.weight:
        strength = tree.Logic(span, f"scaled({expression(statement.weight)})", (strength,))
    condition = strength
    for hedge in reversed(chain):
        condition = tree.Logic(span, hedge, (condition,))
    if chain.count("not") % 2:
        condition = tree.Logic(span, "and", (condition, tree.Logic(span, FIRES, (strength,))))
        norms = {"and": "min", **norms}
        message = "this NOT gives 1 minus the rule's strength, but nothing where the strength is 0"
        system.note_once(message, span, "for 1 there, as in fuzzylite 7 and later, remove the part with POWER(0)")
    return Rule(replace(statement, condition=condition, weight=None), norms)


def rewrite_clauses(system: System, change: Callable[[tree.Comparison, bool], tree.Comparison]) -> None:
    """`change` is told whether the clause is a conclusion."""

    def within(node: tree.Condition) -> tree.Condition:
        if isinstance(node, tree.Logic):
            return replace(node, operands=tuple(map(within, node.operands)))
        return change(node, False) if isinstance(node, tree.Comparison) else node

    for k, rule in enumerate(system.rules):
        old = rule.statement
        assert not isinstance(old.condition, tree.Otherwise)
        consequents = tuple(change(c, True) if isinstance(c, tree.Comparison) else c for c in old.consequents)
        new = replace(old, condition=within(old.condition), consequents=consequents)
        system.rules[k] = replace(rule, statement=new)


def _concluding(system: System, output: Variable) -> list[tree.Comparison]:
    return [c for rule in system.rules for c in rule.conclusions if c.variable.word == output.name.word]


def note_every_rule_counts(system: System, output: Variable, stated: Span | None) -> None:
    """fuzzylite 6 weighs each rule by itself. Later versions first aggregate the rules of each term."""
    is_tsukamoto = any(isinstance(term.value, FixedShape) for term in output.terms)
    is_summed = not stated or stated.text == "UnboundedSum"
    repeats = max(Counter(clause.term.text for clause in _concluding(system, output)).values(), default=0) > 1
    if repeats and (is_tsukamoto or not is_summed):
        message = f"every rule for {output.name.text} counts by itself, as in fuzzylite 6"
        remedy = "later versions aggregate the rules of each term first; for that, add AGGREGATE"
        system.notes.append(warning(message, stated or output.name.span, remedy))


def note_tied_maxima(system: System, output: Variable) -> None:
    """For a file of fuzzylite's."""
    if output.method == "mom":
        remedy = "the result takes the mean of them all; check the rows where rules tie"
        system.note_once(FIRST_MAXIMUM, output.name.span, remedy)


def merge_equal_values(system: System, output: Variable) -> None:
    """For tools to which two terms of one value are one point. Under a sum, that makes no difference."""
    first: dict[str, Term] = {}
    merged: dict[str, tree.Name] = {}
    for term in output.terms if output.aggregation != "sum" else ():
        if not isinstance(term.value, FixedShape):
            is_formula = "(" in term.span.text  # Restated, it could be too long to print.
            same = first.setdefault("".join(term.span.text.split()) if is_formula else expression(term.value), term)
            merged |= {} if same is term else {term.name.text: same.name}
    if not merged:
        return

    def change(clause: tree.Comparison, _: bool) -> tree.Comparison:
        term = output.term(clause.term) if system.variable(clause.variable) is output else None
        return replace(clause, term=merged[term.name.text]) if term and term.name.text in merged else clause

    rewrite_clauses(system, change)
    pairs = listing((f"{name} becomes {same.text}" for name, same in merged.items()), "and")
    message = f"terms of one value are one point in the original, so {pairs}"
    system.notes.append(
        warning(message, merged[next(iter(merged))].span, "to keep them apart, give each its own value")
    )
    output.terms = [term for term in output.terms if term.name.text not in merged]


def _spike(term: Term) -> float | None:
    """Where a term of no width stands."""
    points = outline(term.value) if isinstance(term.value, FixedShape) else None
    is_spike = points and points[0] == points[-1] == (points[0][0], 0) and any(degree for _, degree in points)
    return points[0][0] if points and is_spike else None


def spikes_as_values(system: System, output: Variable) -> None:
    """An output whose concluded terms all have no width has no centroid. On a grid, they act as singletons."""
    clauses = _concluding(system, output) if not output.is_weighted else []
    names = {clause.term.word for clause in clauses}
    spikes = [(term, at) for term in output.terms if term.name.word in names and (at := _spike(term)) is not None]
    if not spikes or len(spikes) < len(names) or any(clause.hedges for clause in clauses):
        return
    low, high = output.range or (spikes[0][1],) * 2
    for term, at in spikes:
        is_full = isinstance(term.value, FixedShape) and max(y for _, y in outline(term.value) or ()) == 1
        if output.method != "centroid" or not low <= at <= high or not is_full:
            message = f"{term.name.text} has no width, nor has any other term that {output.name.text} is given"
            raise refuse(message, term.span, "only a centroid of full terms inside the range converts; widen them")
    output.terms, output.method = [replace(term, value=number_node(at, term.span)) for term, at in spikes], "average"
    listed = listing((term.name.text for term, _ in spikes), "and")
    message = f"the terms {listed} of {output.name.text} have no width, so they are read as singletons"
    remedy = "the original agrees if they lie on points of its grid, and passes over any that does not"
    system.notes.append(warning(message, spikes[0][0].span, remedy))
    merge_equal_values(system, output)
