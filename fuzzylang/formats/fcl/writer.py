"""A fixed model as FCL, in the plainest dialect that can hold it."""

from collections.abc import Iterator, Sequence

from fuzzylang.diagnostics import warning
from fuzzylang.formats import fuzzylite_text
from fuzzylang.formats.exporting import Export, condition_of, fixed_shape, identifier, their_shape
from fuzzylang.formats.fuzzylite_text import Block, plain
from fuzzylang.formats.geometry import outline
from fuzzylang.formats.vocabulary import FCL_METHODS, FCL_ROLES, FCL_S_NORMS, JFUZZYLOGIC_SHAPES, their_name
from fuzzylang.model.parts import Condition, Hedge, Is, Join, Output, Term, Variable
from fuzzylang.model.shapes import STRAIGHT, Shape
from fuzzylang.model.usage import for_prediction, intermediates

STANDARD, JFUZZYLOGIC, FUZZYLITE = range(3)
_STANDARD_NORMS = {"and": "min product lukasiewicz", "or": "max probor lukasiewicz", "then": "min product"}
_ACCUMULATIONS = {"max": ("MAX", STANDARD), "lukasiewicz": ("BSUM", STANDARD)}
_ACCUMULATIONS |= {"probor": ("PROBOR", JFUZZYLOGIC), "sum": ("SUM", JFUZZYLOGIC)}
_JFUZZYLOGIC_KINDS = {kind for kind, _ in JFUZZYLOGIC_SHAPES.values()}


def write(export: Export) -> Iterator[str]:
    model = export.model
    fuzzylite_text.use_identifiers(export)
    blocks = list(fuzzylite_text.blocks(export, by_output=True))
    dialect, cause = max(_needs(export, blocks), key=lambda need: need[0])
    if dialect:
        tool = "jFuzzyLogic" if dialect == JFUZZYLOGIC else "fuzzylite"
        message = f"standard FCL has no {cause}, so this file is in {tool}'s dialect"
        export.notes.append(warning(message, None, f"read it with {tool}"))
    yield from (f"FUNCTION_BLOCK {identifier(model.name)}", "")
    for heading, variables in (("VAR_INPUT", model.inputs), ("VAR_OUTPUT", model.outputs)):
        yield from (heading, *(f"    {export.names[variable.name]} : REAL;" for variable in variables), "END_VAR", "")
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


def _aggregation(export: Export, output: Output) -> str:
    return output.aggregation if output.is_mamdani or export.repeats_a_term(output) else "max"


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
            yield FUZZYLITE, "terms that are formulas"
    for output in model.outputs:
        aggregation = _aggregation(export, output)
        yield _ACCUMULATIONS.get(aggregation, ("", FUZZYLITE))[1], f"accumulation by {aggregation}"
        yield (FUZZYLITE if output.clamp else STANDARD), "CLAMP"
        yield (JFUZZYLOGIC if output.defuzzifier == "mom" else STANDARD), "mean of maxima"
    for _, norms, rules in blocks:
        yield from ((FUZZYLITE, norm) for role, norm in norms.items() if norm not in _STANDARD_NORMS[role].split())
        yield from ((FUZZYLITE, "hedges") for rule in rules if _has_hedges(condition_of(rule)))


def _variable(export: Export, variable: Variable, dialect: int) -> Iterator[str]:
    for term in variable.terms:
        yield f"TERM {export.names[Is(variable.name, term.name)]} := {_term(export, variable, term, dialect)}"
    if isinstance(variable, Output):
        fuzzylite_text.require_no_grid(export, variable)
        yield f"METHOD : {their_name(variable.defuzzifier if variable.is_mamdani else 'average', FCL_METHODS)}"
        if dialect == FUZZYLITE:
            fuzzylite_text.require_summed_rules(export, variable)
            name = their_name(variable.aggregation, FCL_S_NORMS)
            if variable.is_mamdani:
                yield f"ACCU : {'UnboundedSum' if name == 'SUM' else name}"
        yield f"DEFAULT := {plain(variable.default) if isinstance(variable.default, float) else 'NC'}"
        if variable.clamp:
            yield "LOCK : RANGE"
    elif variable.clamp:
        export.refuse(
            f"the CLAMP of {variable.name}", variable.span, "remove it and limit the input yourself, or use .fll"
        )
    if variable.range:
        yield "RANGE := ({} .. {})".format(*map(plain, variable.range))


def _term(export: Export, variable: Variable, term: Term, dialect: int) -> str:
    shape = fixed_shape(term)
    if dialect == FUZZYLITE or not shape:
        return fuzzylite_text.fuzzylite_term(export, term).removeprefix("Constant ")
    if shape.kind == "singleton":
        return plain(shape.numbers[0])
    points = outline(shape)
    if not points:
        return fuzzylite_text.listed(*their_shape(export, shape, JFUZZYLOGIC_SHAPES, term.span))
    # Tools differ on a vertical edge, and one at the end of the range can do without its foot.
    low, high = variable.range or (None, None)
    if len(points) > 2 and points[0][0] == points[1][0] == low and points[0][1] <= points[1][1]:
        del points[0]
    if len(points) > 2 and points[-1][0] == points[-2][0] == high and points[-1][1] <= points[-2][1]:
        del points[-1]
    return " ".join(f"({plain(x)}, {plain(degree)})" for x, degree in points)
