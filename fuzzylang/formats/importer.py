"""Turns an imported rule base into .fbl statements, and rewrites the parts that other tools read differently."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, error, listing, number, raise_errors, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.formats.geometry import FixedShape, outline
from fuzzylang.formats.system import Rule, System, Term, Variable
from fuzzylang.formats.vocabulary import FIRST_MAXIMUM, MISPLACED_BY_FUZZYLITE
from fuzzylang.model.norms import DEFAULT_NORMS
from fuzzylang.model.shapes import monotone_shapes
from fuzzylang.syntax import tree
from fuzzylang.syntax.phrases import expression, number_text
from fuzzylang.syntax.printer import BLANK, Entry, call_node, number_node, remark

FIRES = "power(0)"  # 1 wherever a degree is above 0.


def on_strength(system: System, rule: Rule, carried: bool) -> Iterator[Rule]:
    """The rule with its conclusions' hedges around its condition and weight, as several rules if they differ.

    With `carried`, each conclusion starts from the strength that the one before it was given, as in fuzzylite.
    """
    statement, chains = rule.statement, list[tuple[str, ...]]()
    clauses = [clause for clause in statement.consequents if not isinstance(clause, tree.Change)]  # No tool has those.
    for clause in clauses:
        before = chains[-1] if carried and chains else ()
        chains.append((*clause.hedges, *before))
        if before:
            message = "fuzzylite carries a conclusion's hedge over to those after it, and so does the result"
            system.note_once(message, clause.span, "if that was not meant, take it off the later rule")
    if not any(chains):
        yield rule
        return
    for chain, group in groupby(zip(chains, clauses, strict=True), key=lambda pair: pair[0]):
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
    """Replace each comparison in the rules by `change(clause, is_conclusion)`."""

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
    """Warn where versions differ: fuzzylite 6 weighs each rule alone, and later ones aggregate each term's first."""
    is_tsukamoto = any(isinstance(term.value, FixedShape) for term in output.terms)
    is_summed = not stated or stated.text == "UnboundedSum"
    repeats = max(Counter(clause.term.text for clause in _concluding(system, output)).values(), default=0) > 1
    if repeats and (is_tsukamoto or not is_summed):
        message = f"every rule for {output.name.text} counts by itself, as in fuzzylite 6"
        remedy = "later versions aggregate the rules of each term first; for that, add AGGREGATE"
        system.notes.append(warning(message, stated or output.name.span, remedy))


def note_tied_maxima(system: System, output: Variable) -> None:
    """Warn that fuzzylite 6 takes the mean of only the first of tied maxima, if the output uses mom."""
    if output.method == "mom":
        remedy = "the result takes the mean of them all; check the rows where rules tie"
        system.note_once(FIRST_MAXIMUM, output.name.span, remedy)


def merge_equal_values(system: System, output: Variable) -> None:
    """Merge an output's terms of equal value, for tools that treat them as one point. Under a sum it is needless."""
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
    """The position of a term that has no width, or None for any other term."""
    points = outline(term.value) if isinstance(term.value, FixedShape) else None
    is_spike = points and points[0] == points[-1] == (points[0][0], 0) and any(degree for _, degree in points)
    return points[0][0] if points and is_spike else None


_SLIVER = 1e-12  # Of the range, to each side.


def spikes_as_values(system: System, output: Variable, grid: int | None) -> None:
    """If an output's concluded terms all have no width, and so no centroid, make them singletons, as a grid does.

    Among wider terms, or on a `grid`, such a term becomes a sliver, which decides the output where it alone fires.
    """
    clauses = _concluding(system, output) if not output.is_weighted else []
    names = {clause.term.word for clause in clauses}
    spikes = [(term, at) for term in output.terms if term.name.word in names and (at := _spike(term)) is not None]
    if not spikes:
        return
    low, high = output.range or (spikes[0][1],) * 2
    if grid or len(spikes) < len(names) or any(clause.hedges for clause in clauses):
        for term, at in spikes:
            assert isinstance(term.value, FixedShape)
            top, half = max(y for _, y in outline(term.value) or ()), _SLIVER * max(high - low, abs(at))
            corners = (at - half, 0.0, at - half, top, at + half, top, at + half, 0.0)
            output.terms[output.terms.index(term)] = replace(term, value=FixedShape("points", corners))
            message = f"{term.name.text} of {output.name.text} has no width, so it is given a very small one"
            system.notes.append(warning(message, term.span, "widen it, if it is to count where other rules fire too"))
        return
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


def as_entries(system: System, grid: int | None = None) -> list[Entry]:
    """The statements of a .fbl file. With `grid`, centroids are summed over so many points."""
    if not (system.errors or system.rules or system.is_whole):
        system.errors.append(error(f"{system.source.name} has no rules", system.source.name, "check that it is whole"))
    for output in (variable for variable in system.variables if variable.is_output):
        with system.collecting_errors():
            spikes_as_values(system, output, grid)
    if any(term.height != 1 for variable in system.variables for term in variable.terms):
        rewrite_clauses(system, partial(_with_height, system))
    result = [remark(f"Converted from {Path(system.source.name).name}."), *_described(system.description), BLANK]
    for variable in sorted(system.variables, key=lambda variable: variable.is_output):
        with system.collecting_errors():
            result += [*_described(variable.description), *_declaration(system, variable, grid), BLANK]
    raise_errors(system.errors)
    if not system.rules:
        message = f"{system.source.name} has no rules, so the result only declares its variables"
        system.notes.append(warning(message, system.source.name, "INCLUDE it in a file of rules"))
        return result
    result += _rules(system)
    _note_chaining(system)
    concluded = {id(system.variable(c.variable)) for rule in system.rules for c in rule.statement.consequents}
    for output in (v for v in system.variables if v.is_output and id(v) not in concluded):
        value, span = _default(output), output.name.span
        message = f"no rule concludes on {output.name.text}, so it is always {number(value)}"
        system.notes.append(warning(message, span, "write rules in place of its formula, or remove it"))
        result += [BLANK, Entry(tree.Formula(span, output.name, number_node(value, span)))]
    if valueless := [v for v in system.variables if v.is_output and v.default is not None and math.isnan(v.default)]:
        names = listing((f"{v.name.text} is {number(_default(v))}" for v in valueless), "and")
        message = f"where no rule fires, the original gives no value, and here {names}"
        system.notes.append(warning(message, valueless[0].name.span, "such rows are reported; DEFAULT sets the value"))
    return result


def _with_height(system: System, clause: tree.Comparison, is_conclusion: bool) -> tree.Comparison:
    variable = system.variable(clause.variable)
    term = variable.term(clause.term) if variable and variable.is_output == is_conclusion else None
    if not term or term.height == 1:
        return clause
    return replace(clause, hedges=(*clause.hedges, f"scaled({number_text(term.height)})"))


def _note_chaining(system: System) -> None:
    """Warn where a rule that reads an output could differ: fuzzylite runs rules in order, and lets a sum pass 1."""
    concluding: dict[tuple[str, str], list[int]] = {}
    for k, rule in enumerate(system.rules):
        for consequent in rule.conclusions:
            concluding.setdefault((consequent.variable.word, consequent.term.word), []).append(k)
    for k, rule in enumerate(system.rules):
        for clause in _comparisons(rule.statement.condition):
            earlier = concluding.get((clause.variable.word, clause.term.word))
            output = system.variable(clause.variable) if earlier else None
            if not (earlier and output and output.is_output):
                continue
            if earlier[-1] >= k or (output.aggregation == "sum" and len(earlier) > 1):
                message = "here this degree comes from all the term's rules, whatever their order, and stops at 1"
                system.notes.append(warning(message, clause.span, "the original may differ: compare some outputs"))
                return


def _comparisons(condition: tree.Condition | tree.Otherwise) -> Iterator[tree.Comparison]:
    if isinstance(condition, tree.Comparison):
        yield condition
    elif isinstance(condition, tree.Logic):
        yield from (found for operand in condition.operands for found in _comparisons(operand))


def _described(description: str) -> list[Entry]:
    return [remark(description)] if description else []


def _default(output: Variable) -> float:
    if output.default is not None and not math.isnan(output.default):
        return output.default
    return _usual_default(output)


def _usual_default(output: Variable) -> float:
    return sum(output.range) / 2 if output.range and output.method != "weighted_sum" else 0.0


def _declaration(system: System, variable: Variable, grid: int | None) -> list[Entry]:
    span, options = variable.name.span, []
    if variable.range:
        ends = (number_node(end, span) for end in variable.range)
        options.append(tree.Option(span, "IN", tree.Range(span, *ends)))
        if variable.clamp:
            options.append(tree.Option(span, "CLAMP"))
    if variable.is_output:
        options += _output_options(system, variable, grid)
    result = [Entry(tree.Variable(span, variable.is_output, variable.name, tuple(options)))]
    for term in variable.terms:
        value = term.value
        if isinstance(value, FixedShape):
            value = call_node(value.kind, [number_node(x, term.span) for x in value.numbers], term.span)
        result.append(Entry(tree.Term(term.span, term.name, value)))
    return result


def _output_options(system: System, output: Variable, grid: int | None) -> Iterator[tree.Option]:
    span, method = output.name.span, output.method
    is_tsukamoto = output.is_weighted and any(isinstance(term.value, FixedShape) for term in output.terms)
    _check_terms(system, output, is_tsukamoto)
    if (not output.range and method != "weighted_sum") or _default(output) != _usual_default(output):
        yield tree.Option(span, "DEFAULT", number_node(_default(output), span))
    if output.aggregation != ("sum" if output.is_weighted else "max"):
        yield tree.Option(span, "AGGREGATE", tree.Name(span, output.aggregation))
    if grid and method == "centroid":
        yield tree.Option(span, "DEFUZZIFY", call_node("centroid", [tree.Number(span, float(grid))], span))
    elif grid and not output.is_weighted:
        remedy = f"drop {setting('matlab_grid', True)}"
        raise refuse(f"only a centroid can be taken on a grid, not the {method}", span, remedy)
    elif method not in ("centroid", "average") or is_tsukamoto:
        yield tree.Option(span, "DEFUZZIFY", tree.Name(span, "tsukamoto" if method == "average" else method))


def _check_terms(system: System, output: Variable, is_tsukamoto: bool) -> None:
    for term in output.terms:
        name, kind = term.name.text, term.value.kind if isinstance(term.value, FixedShape) else ""
        if is_tsukamoto and (kind not in monotone_shapes() or term.height != 1):
            message = f"Tsukamoto's method needs shapes of height 1 that only rise or only fall, and {name} is not one"
            raise refuse(message, term.span, "use ramps, or shapes with a centroid, or only values")
        if not kind and not output.is_weighted:
            message = f"{name} is a plain value, which has no area to defuzzify"
            raise refuse(message, term.span, "use shapes with a centroid, or values with an average")
        if is_tsukamoto and kind in MISPLACED_BY_FUZZYLITE:
            message = f"fuzzylite 6 misplaces a strength on {listing(MISPLACED_BY_FUZZYLITE, 'or')}"
            system.note_once(message, term.span, "here, as in later versions, it is where the term has that degree")


def _connectives(condition: tree.Condition | tree.Otherwise) -> set[str]:
    if not isinstance(condition, tree.Logic):
        return set()
    return {condition.operator}.union(*map(_connectives, condition.operands)) & {"and", "or"}


def _rules(system: System) -> list[Entry]:
    """The rules, with a USE line as early as it can stand wherever an operator that they need changes."""
    labels = [rule.statement.label and rule.statement.label.text for rule in system.rules]
    keeps_labels = all(labels) and len(set(labels)) == len(labels)
    groups: list[tuple[dict[str, str], list[tree.Rule]]] = [({}, [])]
    for k, rule in enumerate(system.rules, 1):
        statement, needed = rule.statement, {}
        outputs = [system.variable(consequent.variable) for consequent in statement.consequents]
        roles = _connectives(statement.condition) | {"then" for o in outputs if o and not o.is_weighted}
        for role in sorted(roles):
            with system.collecting_errors():
                if role not in rule.norms:
                    raise refuse(f"no operator is given for {role.upper()}", statement.span, "name one above the rules")
                if rule.norms[role] == "sum":
                    raise refuse(
                        "a plain sum cannot stand for OR", statement.span, "it could pass 1; use a bounded sum"
                    )
                needed[role] = rule.norms[role]
        if any(groups[-1][0].get(role, norm) != norm for role, norm in needed.items()):
            groups.append(({}, []))
        groups[-1][0].update(needed)
        groups[-1][1].append(
            statement if keeps_labels else replace(statement, label=tree.Name(statement.span, f"R{k}"))
        )
    result, in_force = [], dict(DEFAULT_NORMS)
    for norms, statements in groups:
        result.append(BLANK)
        for role in (role for role in DEFAULT_NORMS if norms.get(role, in_force[role]) != in_force[role]):
            result.append(Entry(tree.Use(statements[0].span, tree.Name(statements[0].span, norms[role]), role)))
        in_force |= norms
        result += [BLANK, *map(Entry, statements)]
    return result
