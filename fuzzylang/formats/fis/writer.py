"""Writes a fixed model as a .fis file: MATLAB's if that is enough, or else fuzzylite's, or else Octave's."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from fuzzylang.diagnostics import listing, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.formats import fuzzylite_text
from fuzzylang.formats.exporting import Export, coefficients, fixed_shape, norms_of, their_shape
from fuzzylang.formats.fis.reader import FUZZYLITE_METHODS, VERSIONS
from fuzzylang.formats.fis.rules import Readers, lines_of
from fuzzylang.formats.geometry import FixedShape, extent, outline, simplest
from fuzzylang.formats.vocabulary import (
    FIS_S_NORMS,
    FIS_SHAPES,
    FIS_T_NORMS,
    FUZZYLITE,
    MATLAB,
    MATLAB_SHAPES,
    OCTAVE,
    their_name,
)
from fuzzylang.model.intervals import bounds
from fuzzylang.model.parts import Is, Output, Term, Variable
from fuzzylang.model.shapes import Shape
from fuzzylang.syntax.phrases import number_text

MATLAB_GRID = 101
Limits = tuple[float, float]


def write(export: Export) -> Iterator[str]:
    model, first, readers = export.model, export.model.outputs[0], Readers(export)
    methods = _methods(readers)
    rules = [line for rule in model.rules for line in lines_of(readers, rule)]
    ranges = {variable.name: _range(export, variable, {}) for variable in model.inputs}
    ranges |= {output.name: _range(export, output, ranges) for output in model.outputs}
    terms = {
        Is(v.name, term.name): _term(readers, v, term, ranges[v.name])
        for v in (*model.inputs, *model.outputs)
        for term in v.terms
        if not term.base
    }
    for output in model.outputs:
        _check_output(readers, output, first, ranges[output.name])
    tool = readers.tools[0]
    _note_tool(readers)

    def allowed(name: str) -> str:
        name = re.sub(r"['\"#%=:,\[\]]|//", "_", printable(name)).strip()
        return "_".join(name.split()) if tool == OCTAVE else name

    export.rename(allowed)
    kind = "mamdani" if first.is_fuzzy_set else "tsukamoto" if first.is_tsukamoto else "sugeno"
    yield from ("[System]", f"Name='{allowed(model.name)}'", f"Type='{kind}'", f"Version={VERSIONS[tool]}")
    yield from (f"NumInputs={len(model.inputs)}", f"NumOutputs={len(model.outputs)}", f"NumRules={len(rules)}")
    yield from (
        f"{key}='{'algebraic_sum' if (name, tool) == ('probor', OCTAVE) else name}'" for key, name in methods.items()
    )
    for heading, variables in (("Input", model.inputs), ("Output", model.outputs)):
        for k, variable in enumerate(variables, 1):
            own = [term for term in terms if term.variable == variable.name]
            yield from ("", f"[{heading}{k}]", f"Name='{export.names[variable.name]}'")
            yield from (f"Range={_bracketed(ranges[variable.name])}", f"NumMFs={len(own)}")
            yield from (f"MF{n}='{export.names[term]}':{terms[term]}" for n, term in enumerate(own, 1))
    yield from ("", "[Rules]", *rules)


def _note_tool(readers: Readers) -> None:
    export, tool = readers.export, readers.tools[0]
    if tool != MATLAB:
        lacking = listing((what for what, tools in readers.limits.items() if MATLAB not in tools), "or")
        export.note(f"MATLAB itself has no {lacking}", None, f"{tool} reads this file; for MATLAB, do without them")
    if any(output.is_fuzzy_set and not (output.grid and tool == MATLAB) for output in export.model.outputs):
        message = f"{tool} defuzzifies on a grid of about 100 points, where this model is exact"
        export.note(message, None, "differences can reach 2% of the range, and more with narrow terms")


def _methods(readers: Readers) -> Mapping[str, str]:
    export, first = readers.export, readers.export.model.outputs[0]
    norms: dict[str, str] = {}
    for rule in export.model.rules:
        for role, norm in norms_of(export, rule).items():
            if norms.setdefault(role, norm) != norm:
                what = f"both {norms[role]} and {norm} for {role.upper()}"
                export.refuse(what, rule.span, "use one for all rules, or export to .fll")
    methods = {
        "AndMethod": their_name(norms.get("and", "min"), FIS_T_NORMS),
        "OrMethod": their_name(norms.get("or", "max"), FIS_S_NORMS),
        "ImpMethod": their_name(norms.get("then", "product"), FIS_T_NORMS),
        "AggMethod": their_name(_way(export, first)[0], FIS_S_NORMS),
    }
    for name in (name for name in methods.values() if "_" in name):
        readers.need(name, (FUZZYLITE,) if name in FUZZYLITE_METHODS else (FUZZYLITE, OCTAVE), first.span)
    return methods | {"DefuzzMethod": _way(export, first)[1]}


def _way(export: Export, output: Output) -> tuple[str, str]:
    """The output's aggregation and defuzzifier, which all outputs of a file must share."""
    if output.is_fuzzy_set:
        return output.aggregation, output.defuzzifier.removesuffix("_abs")
    method = "wtsum" if output.defuzzifier == "weighted_sum" else "wtaver"
    return output.aggregation if export.repeats_a_term(output) else "sum", method


def _check_output(readers: Readers, output: Output, first: Output, limits: Limits) -> None:
    export, (aggregation, method) = readers.export, _way(readers.export, output)
    if (aggregation, method) != _way(export, first):
        what = f"{first.name} and {output.name}, which are worked out in different ways"
        export.refuse(what, output.span, "export to .fll, or put them in two models")
    if output.is_tsukamoto:
        readers.need("Tsukamoto outputs", (FUZZYLITE,), output.span)
    if not output.is_fuzzy_set and aggregation != "sum":
        tools = () if export.repeats_a_value(output) else (OCTAVE,)
        readers.need(f"Sugeno outputs under AGGREGATE {aggregation}", tools, output.span)
    if method in ("som", "lom") and output.range and output.range[0] < 0:
        what = f"{output.defuzzifier} over negative values"
        readers.need(what, (FUZZYLITE, OCTAVE) if output.defuzzifier == method else (MATLAB,), output.span)
    if output.grid != MATLAB_GRID:
        fuzzylite_text.require_no_grid(export, output)
    if isinstance(output.default, float) and output.default != (middle := sum(limits) / 2):
        message = f"where no rule fires, MATLAB gives {output.name} as {number(middle)}, not {number(output.default)}"
        export.note(message, output.span, "a .fis file has no DEFAULT; add rules for those cases, or export to .fll")


def _bracketed(numbers: Sequence[float]) -> str:
    return f"[{' '.join(map(number_text, numbers))}]"


def _range(export: Export, variable: Variable, inputs: Mapping[str, Limits]) -> Limits:
    """The range to write for a variable: its own, or else the span of its terms."""
    export.note_unclamped(variable)
    if variable.range:
        return variable.range
    ends = [end for shape in filter(None, map(fixed_shape, variable.terms)) for end in extent(shape)]
    ends += [end for term in variable.terms if not isinstance(term.value, Shape) for end in bounds(term.value, inputs)]
    if not ends or not 0 < max(ends) - min(ends) < math.inf:
        export.refuse(f"{variable.name} without a range", variable.span, "add one, as in IN [0, 10]")
        return 0.0, 1.0
    low, high = (float(number(end, 15)) for end in (min(ends), max(ends)))
    message = (
        f"{variable.name} has no range, so the file gives it the span of its terms, {number(low)} to {number(high)}"
    )
    export.note(message, variable.span, "if it can lie outside that, give it a range, as in IN [0, 10]")
    return low, high


def _term(readers: Readers, variable: Variable, term: Term, limits: Limits) -> str:
    export = readers.export
    if shape := fixed_shape(term):
        if not (isinstance(variable, Output) and variable.is_tsukamoto):
            shape = _for_matlab(shape, variable, *limits)
        name, numbers = their_shape(export, shape, FIS_SHAPES, term.span)
        fuzzylite_text.note_later_version(export, variable, term)
        if name not in MATLAB_SHAPES:
            readers.need(name, (FUZZYLITE,), term.span)
        elif name in ("trimf", "trapmf") and (numbers[0] == numbers[1] or numbers[-2] == numbers[-1]):
            readers.need("vertical edges inside a range", (MATLAB, FUZZYLITE), term.span)
        elif name == "dsigmf" and (numbers[0] != numbers[2] or numbers[0] * (numbers[3] - numbers[1]) < 0):
            readers.need("a sigmoid_difference whose sides cross", (MATLAB, FUZZYLITE), term.span)
    elif not isinstance(term.value, Shape) and (linear := coefficients(term.value, export.model.inputs)):
        name, numbers = ("linear", linear) if any(linear[:-1]) else ("constant", linear[-1:])
    else:
        export.refuse(f"the term {term.name}, which is not linear", term.span, "export to .fll")
        return ""
    return f"'{name}',{_bracketed(numbers)}"


def _for_matlab(shape: FixedShape, variable: Variable, low: float, high: float) -> FixedShape:
    """A shape that MATLAB has, equal to this one within the range. Octave wants no vertical edge at its ends."""
    if shape.kind == "points":
        shape = simplest(outline(shape) or [])
    if shape.kind == "points":
        return FixedShape("points", tuple(n for point in fuzzylite_text.upright_points(shape, variable) for n in point))
    a, b, width = shape.numbers[0], shape.numbers[-1], high - low
    if shape.kind == "ramp":
        beyond = max(high, b) + width if a < b else min(low, b) - width
        return FixedShape("trapezoid", tuple(sorted([a, b, beyond, beyond + (width if a < b else -width)])))
    if shape.kind in ("singleton", "rectangle"):
        shape = FixedShape("trapezoid", (a, a, b, b))
    if shape.kind not in ("triangle", "trapezoid"):
        return shape
    tops = shape.numbers[1:-1]
    left, right = a - width if a == tops[0] <= low else a, b + width if b == tops[-1] >= high else b
    return FixedShape(shape.kind, (left, *tops, right))
