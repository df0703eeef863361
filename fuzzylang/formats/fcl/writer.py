"""Writes a fixed model as FCL, in the plainest dialect that can hold it."""

from collections.abc import Iterator, Sequence

from fuzzylang.diagnostics import warning
from fuzzylang.formats import fuzzylite_text
from fuzzylang.formats.exporting import Export, condition_of, identifier, method_of, their_shape, unhedged_shape
from fuzzylang.formats.fuzzylite_text import Block, plain
from fuzzylang.formats.vocabulary import FCL_METHODS, FCL_ROLES, FCL_S_NORMS, JFUZZYLOGIC_SHAPES, their_name
from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import WEIGHTED, Condition, Hedge, Is, Join, Output, Term, Variable
from fuzzylang.model.shapes import STRAIGHT, Shape
from fuzzylang.model.usage import for_prediction, intermediates

STANDARD, JFUZZYLOGIC, FUZZYLITE = range(3)
_STANDARD_NORMS = {"and": "min product lukasiewicz", "or": "max probor lukasiewicz", "then": "min product"}
_ACCUMULATIONS = {"max": ("MAX", STANDARD), "lukasiewicz": ("BSUM", STANDARD)}
_ACCUMULATIONS |= {"probor": ("PROBOR", JFUZZYLOGIC), "sum": ("SUM", JFUZZYLOGIC)}
_JFUZZYLOGIC_KINDS = {kind for kind, _ in JFUZZYLOGIC_SHAPES.values()}
_FUNCTIONS = {name: f"{name.upper()}({{}})" for name in ("exp", "sin", "cos", "tan", "abs")}
_FUNCTIONS |= {"log": "LN({})", "sqrt": "({} ^ 0.5)", "neg": "(0 - {})"}


def write(export: Export) -> Iterator[str]:
    model = export.model
    fuzzylite_text.use_identifiers(export)
    blocks = list(fuzzylite_text.blocks(export, by_output=True))
    dialect, cause = max(_needs(export, blocks), key=lambda need: need[0])
    if dialect:
        tool = "jFuzzyLogic" if dialect == JFUZZYLOGIC else "fuzzylite"
        message = f"standard FCL has no {cause}, so this file is in {tool}'s dialect"
        export.notes.append(warning(message, None, f"read it with {tool}"))
    else:
        message = "this file is for jFuzzyLogic and other readers of standard FCL, which fuzzylite is not"
        export.notes.append(warning(message, None, "for fuzzylite, convert to .fll"))
    yield from (f"FUNCTION_BLOCK {identifier(model.name)}", "")
    for heading, variables in (("VAR_INPUT", model.inputs), ("VAR_OUTPUT", model.outputs)):
        yield from (heading, *(f"    {_declaration(export, v, dialect)}" for v in variables), "END_VAR", "")
    for variable in (*model.inputs, *model.outputs):
        heading = "DEFUZZIFY" if isinstance(variable, Output) else "FUZZIFY"
        yield f"{heading} {export.names[variable.name]}"
        yield from (*(f"    {line};" for line in _variable(export, variable, dialect)), f"END_{heading}", "")
    for k, ((output,), norms, rules) in enumerate(blocks, 1):
        yield f"RULEBLOCK rules{k}"
        yield from (
            f"    {key.upper()} : {their_name(norms[r], names)};" for key, (r, names) in FCL_ROLES.items() if r in norms
        )
        if dialect != FUZZYLITE:
            yield f"    ACCU : {_ACCUMULATIONS[_aggregation(export, output)][0]};"
        # fuzzylite silently passes over a rule whose keywords are capitals.
        case, between = (str.lower, " and ") if dialect == FUZZYLITE else (str.upper, ", ")
        for n, rule in enumerate(rules, 1):
            yield f"    RULE {n} : {fuzzylite_text.rule_in_words(export, rule, case, between)};"
        yield from ("END_RULEBLOCK", "")
    yield "END_FUNCTION_BLOCK"


def _range(limits: tuple[float, float] | None) -> str:
    return "RANGE := ({} .. {})".format(*map(plain, limits) if limits else ("-inf", "inf"))


def _declaration(export: Export, variable: Variable, dialect: int) -> str:
    """A variable's line in its VAR block. jFuzzyLogic takes an input's range here, and not in FUZZIFY."""
    has_range = variable.range and dialect != FUZZYLITE and not isinstance(variable, Output)
    return f"{export.names[variable.name]} : REAL;" + (f" {_range(variable.range)};" if has_range else "")


def _has_formulas(output: Output) -> bool:
    return any(not isinstance(term.value, Shape | float) for term in output.terms)


def _aggregation(export: Export, output: Output) -> str:
    """The aggregation to write: the output's own, or plain max where that gives the same result."""
    can_meet = export.repeats_a_term(output) or export.repeats_a_value(output) or _has_formulas(output)
    return output.aggregation if output.is_mamdani or can_meet else "max"


def _formula(export: Export, expression: Expr) -> str | None:
    """The expression in jFuzzyLogic's syntax, or None if it uses a function that jFuzzyLogic lacks."""
    if not isinstance(expression, Apply):
        return (
            export.names[expression.name]
            if isinstance(expression, Ref)
            else f"({plain(expression)})"
            if expression < 0
            else plain(expression)
        )
    parts = [part for operand in expression.operands if (part := _formula(export, operand))]
    if len(parts) < len(expression.operands):
        return None
    if expression.operator in ("+", "*", "/", "^"):
        return f"({f' {expression.operator} '.join(parts)})"
    return _FUNCTIONS[expression.operator].format(*parts) if expression.operator in _FUNCTIONS else None


def _has_hedges(condition: Condition) -> bool:
    if isinstance(condition, Join):
        return any(map(_has_hedges, condition.operands))
    return isinstance(condition, Hedge) and (condition.kind != "not" or isinstance(condition.operand, Hedge))


def _needs(export: Export, blocks: Sequence[Block]) -> Iterator[tuple[int, str]]:
    """The dialect that each part needs, and the part's name."""
    model = export.model
    yield (FUZZYLITE if intermediates(for_prediction(model)) else STANDARD), "rules that read outputs"
    for term in (term for variable in (*model.inputs, *model.outputs) for term in variable.terms):
        if isinstance(term.value, Shape) and term.value.kind not in STRAIGHT:
            yield (JFUZZYLOGIC if term.value.kind in _JFUZZYLOGIC_KINDS else FUZZYLITE), term.value.kind
        elif not isinstance(term.value, Shape | float):
            yield (JFUZZYLOGIC if _formula(export, term.value) else FUZZYLITE), "terms that are formulas"
    for output in model.outputs:
        aggregation = _aggregation(export, output)
        yield _ACCUMULATIONS.get(aggregation, ("", FUZZYLITE))[1], f"accumulation by {aggregation}"
        yield (FUZZYLITE if output.defuzzifier in WEIGHTED else STANDARD), output.defuzzifier
        yield (JFUZZYLOGIC if output.defuzzifier == "mom" else STANDARD), "mean of maxima"
    for _, norms, rules in blocks:
        yield from ((FUZZYLITE, norm) for role, norm in norms.items() if norm not in _STANDARD_NORMS[role].split())
        if not fuzzylite_text.is_paired(norms):
            yield FUZZYLITE, f"rule with {norms['and']} for AND and {norms['or']} for OR"
        yield from ((FUZZYLITE, "hedges") for rule in rules if _has_hedges(condition_of(rule)))


def _variable(export: Export, variable: Variable, dialect: int) -> Iterator[str]:
    for term in variable.terms:
        yield f"TERM {export.names[Is(variable.name, term.name)]} := {_term(export, variable, term, dialect)}"
    if isinstance(variable, Output):
        yield from _output(export, variable, dialect)
    if variable.clamp and isinstance(variable, Output) and dialect == FUZZYLITE:
        yield "LOCK : RANGE"
    else:
        export.note_unclamped(variable)
    if dialect == FUZZYLITE or (variable.range and isinstance(variable, Output)):
        yield _range(variable.range)


def _output(export: Export, output: Output, dialect: int) -> Iterator[str]:
    fuzzylite_text.require_no_grid(export, output)
    has_functions = _has_formulas(output) and dialect != FUZZYLITE
    yield f"METHOD : {'COGF' if has_functions else method_of(export, output, FCL_METHODS)}"
    if dialect == FUZZYLITE:
        fuzzylite_text.require_summed_rules(export, output)
        name = their_name(output.aggregation, FCL_S_NORMS)
        if output.is_fuzzy_set:
            yield f"ACCU : {'UnboundedSum' if name == 'SUM' else name}"
    elif not output.is_mamdani and output.aggregation != "sum" and export.repeats_a_value(output):
        what = f"two terms of {output.name} with one value under AGGREGATE {output.aggregation}"
        export.refuse(what, output.span, "there they would be one; make them one term, or use AGGREGATE sum")
    yield f"DEFAULT := {plain(output.default) if isinstance(output.default, float) else 'NC'}"


def _term(export: Export, variable: Variable, term: Term, dialect: int) -> str:
    if dialect == FUZZYLITE:
        return fuzzylite_text.fuzzylite_term(export, variable, term).removeprefix("Constant ")
    shape = unhedged_shape(export, term)
    if not shape:
        assert isinstance(variable, Output) and not isinstance(term.value, Shape)
        if isinstance(term.value, float) and not _has_formulas(variable):
            return plain(term.value)
        return f"FUNCTION {_formula(export, term.value)}"
    if shape.kind == "singleton":
        return plain(shape.numbers[0])
    if points := fuzzylite_text.upright_points(shape, variable):
        return " ".join(f"({plain(x)}, {plain(degree)})" for x, degree in points)
    return fuzzylite_text.listed(*their_shape(export, shape, JFUZZYLOGIC_SHAPES, term.span))
