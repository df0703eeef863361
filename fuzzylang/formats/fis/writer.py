"""A fixed model as MATLAB's .fis."""

import re
from collections.abc import Iterator, Mapping, Sequence

from fuzzylang.diagnostics import listing, warning
from fuzzylang.diagnostics.layout import printable
from fuzzylang.formats import fuzzylite_text, vocabulary
from fuzzylang.formats.exporting import (
    Export,
    coefficients,
    condition_of,
    fixed_shape,
    norms_of,
    split_hedges,
    their_shape,
    weight_of,
)
from fuzzylang.formats.geometry import FixedShape
from fuzzylang.formats.vocabulary import FIS_S_NORMS, FIS_SHAPES, FIS_T_NORMS, their_name
from fuzzylang.model.parts import Is, Join, Output, Rule, Variable
from fuzzylang.model.shapes import Shape
from fuzzylang.syntax.phrases import number_text

MATLAB_GRID = 101
_HUNDREDTHS = {hedges: hundredths for hundredths, hedges in vocabulary.FIS_HEDGES.items()}


def write(export: Export) -> Iterator[str]:
    model, first = export.model, export.model.outputs[0]
    export.rename(_allowed)
    norms = _one_set_of_norms(export)
    additions: dict[str, None] = {}  # What fuzzylite reads and MATLAB does not.
    methods = {
        "AndMethod": their_name(norms.get("and", "min"), FIS_T_NORMS),
        "OrMethod": their_name(norms.get("or", "max"), FIS_S_NORMS),
        "ImpMethod": their_name(norms.get("then", "product"), FIS_T_NORMS),
        "AggMethod": their_name(first.aggregation if first.is_mamdani else "sum", FIS_S_NORMS),
    }
    additions |= dict.fromkeys(name for name in methods.values() if "_" in name)
    rules = [line for rule in model.rules for line in _rule(export, rule, additions)]
    yield from ("[System]", f"Name='{_allowed(model.name)}'", f"Type='{'mamdani' if first.is_mamdani else 'sugeno'}'")
    yield from ("Version=2.0", f"NumInputs={len(model.inputs)}", f"NumOutputs={len(model.outputs)}")
    yield from (f"NumRules={len(rules)}", *(f"{key}='{name}'" for key, name in methods.items()))
    yield f"DefuzzMethod='{first.defuzzifier if first.is_mamdani else 'wtaver'}'"
    for heading, variables in (("Input", model.inputs), ("Output", model.outputs)):
        for k, variable in enumerate(variables, 1):
            yield from ("", f"[{heading}{k}]", *_variable(export, variable, additions))
    yield from ("", "[Rules]", *rules)
    for output in model.outputs:
        _check_output(export, output, first)
    if additions:
        message = f"MATLAB itself has no {listing(additions, 'or')}"
        export.notes.append(warning(message, None, "fuzzylite reads this file; for MATLAB, do without them"))
    if first.is_mamdani and not all(output.grid for output in model.outputs):
        message = f"MATLAB defuzzifies on a grid of {MATLAB_GRID} points, where this model is exact"
        export.notes.append(warning(message, None, "expect differences of up to 0.5% of the range"))


def _allowed(name: str) -> str:
    return re.sub(r"['\"#%=:,\[\]]|//", "_", printable(name)).strip()


def _one_set_of_norms(export: Export) -> Mapping[str, str]:
    norms: dict[str, str] = {}
    for rule in export.model.rules:
        for role, norm in norms_of(export, rule).items():
            if norms.setdefault(role, norm) != norm:
                what = f"both {norms[role]} and {norm} for {role.upper()}"
                export.refuse(what, rule.span, "use one for all rules, or export to .fll")
    return norms


def _check_output(export: Export, output: Output, first: Output) -> None:
    fuzzylite_text.require_summed_rules(export, output)
    ways = [(o.aggregation, o.defuzzifier) if o.is_mamdani else () for o in (output, first)]
    if ways[0] != ways[1]:
        what = f"{first.name} and {output.name}, which are worked out in different ways"
        export.refuse(what, output.span, "export to .fll, or put them in two models")
    if output.grid != MATLAB_GRID:
        fuzzylite_text.require_no_grid(export, output)
    if output.range and output.default != sum(output.range) / 2:
        remedy = "MATLAB gives the middle of the range; remove it, or export to .fll"
        export.refuse(f"the DEFAULT of {output.name}", output.span, remedy)


def _bracketed(numbers: Sequence[float]) -> str:
    return f"[{' '.join(map(number_text, numbers))}]"


def _variable(export: Export, variable: Variable, additions: dict[str, None]) -> Iterator[str]:
    if not variable.range:
        export.refuse(f"{variable.name} without a range", variable.span, "add one, as in IN [0, 10]")
        return
    if variable.clamp and not (isinstance(variable, Output) and variable.is_mamdani):
        export.refuse(f"the CLAMP of {variable.name}", variable.span, "remove it, or export to .fll")
    yield f"Name='{export.names[variable.name]}'"
    yield from (f"Range={_bracketed(variable.range)}", f"NumMFs={len(variable.terms)}")
    for k, term in enumerate(variable.terms, 1):
        if shape := fixed_shape(term):
            shape = _for_matlab(shape, *variable.range)
            name, numbers = their_shape(export, shape, FIS_SHAPES, term.span)
            additions |= {} if name in vocabulary.MATLAB_SHAPES else {name: None}
        elif not isinstance(term.value, Shape) and (linear := coefficients(term.value, export.model.inputs)):
            name, numbers = ("linear", linear) if any(linear[:-1]) else ("constant", linear[-1:])
        else:
            export.refuse(f"the term {term.name}, which is not linear", term.span, "export to .fll")
            continue
        yield f"MF{k}='{export.names[Is(variable.name, term.name)]}':'{name}',{_bracketed(numbers)}"


def _for_matlab(shape: FixedShape, low: float, high: float) -> FixedShape:
    """A shape that MATLAB has, equal to this one within the range."""
    a, b = shape.numbers[0], shape.numbers[-1]
    if shape.kind in ("singleton", "rectangle"):
        return FixedShape("trapezoid", (a, a, b, b))
    if shape.kind == "ramp":
        beyond = max(high, b) + (high - low) if a < b else min(low, b) - (high - low)
        return FixedShape("trapezoid", tuple(sorted([a, b, beyond, beyond])))
    return shape


def _rule(export: Export, rule: Rule, additions: dict[str, None]) -> Iterator[str]:
    """A line for the rule, and another for each further term of an output that it concludes."""
    model, condition = export.model, condition_of(rule)
    places = dict.fromkeys((variable.name for variable in model.inputs), "0")
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}

    def place(clause: Is) -> int:
        return [term.name for term in variables[clause.variable].terms].index(clause.term) + 1

    for part in condition.operands if isinstance(condition, Join) else (condition,):
        if isinstance(part, Join):
            export.refuse("a rule with both AND and OR", rule.span, "split it into rules, or export to .fll")
            return
        hedges, clause = split_hedges(export, part, rule.span)
        negated = hedges[:1] == ["not"]
        hundredths = _HUNDREDTHS.get(tuple(hedges[1:] if negated else hedges))
        if places.get(clause.variable) != "0":
            what = (
                f"a rule that reads {clause.variable} twice"
                if clause.variable in places
                else "a rule that reads an output"
            )
            export.refuse(what, rule.span, "export to .fll")
        elif hundredths is None and "extremely" not in hedges:
            export.refuse(f"the hedges {' '.join(hedges).upper()}", rule.span, "export to .fll")
        additions |= {"hedges": None} if hundredths else {}
        index = -place(clause) if negated else place(clause)
        places[clause.variable] = f"{index}.{hundredths:02}" if hundredths else str(index)
    join = 2 if isinstance(condition, Join) and condition.connective == "or" else 1
    concluded = [[place(c) for c in rule.consequents if c.variable == output.name] for output in model.outputs]
    for k in range(max(map(len, concluded))):
        outputs = " ".join(str(terms[k]) if k < len(terms) else "0" for terms in concluded)
        yield f"{' '.join(places.values())}, {outputs} ({number_text(weight_of(rule))}) : {join}"
