"""An imported rule base as .fbl statements."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import error, listing, number, raise_errors, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.formats.conclusions import rewrite_clauses, spikes_as_values
from fuzzylang.formats.geometry import FixedShape
from fuzzylang.formats.system import System, Variable
from fuzzylang.formats.vocabulary import MISPLACED_BY_FUZZYLITE
from fuzzylang.model.norms import DEFAULT_NORMS
from fuzzylang.model.shapes import monotone_shapes
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry, call_node, number_node, remark
from fuzzylang.syntax.phrases import number_text


def as_entries(system: System, grid: int | None = None) -> list[Entry]:
    """The statements of a .fbl file. With `grid`, centroids are summed over so many points."""
    if not system.errors and not system.rules:
        system.errors.append(error(f"{system.source.name} has no rules", system.source.name, "check that it is whole"))
    for output in (variable for variable in system.variables if variable.is_output and not grid):
        with system.collecting_errors():
            spikes_as_values(system, output)
    if any(term.height != 1 for variable in system.variables for term in variable.terms):
        rewrite_clauses(system, partial(_with_height, system))
    result = [remark(f"Converted from {Path(system.source.name).name}."), *_described(system.description), BLANK]
    for variable in sorted(system.variables, key=lambda variable: variable.is_output):
        with system.collecting_errors():
            result += [*_described(variable.description), *_declaration(system, variable, grid), BLANK]
    raise_errors(system.errors)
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
