"""Writes rules as the lines of a .fis file, and tracks which tools can read the features used."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from fuzzylang.diagnostics import Span
from fuzzylang.formats.exporting import Export, condition_of, split_hedges, weight_of
from fuzzylang.formats.vocabulary import FIS_HEDGES, FUZZYLITE, MATLAB, OCTAVE
from fuzzylang.model.parts import Condition, Join, Output, Rule, Variable
from fuzzylang.model.shapes import Shape
from fuzzylang.syntax.phrases import number_text

TOOLS = (MATLAB, FUZZYLITE, OCTAVE)  # In order of preference.
_MOST_LINES = 100  # The most lines that an AND of ORs is split into.


@dataclass
class Readers:
    """The tools that can correctly read every feature written so far."""

    export: Export
    tools: tuple[str, ...] = TOOLS
    limits: dict[str, Collection[str]] = field(default_factory=dict)  # The tools for each feature that some lack.

    def need(self, what: str, tools: Collection[str], span: Span) -> None:
        if what in self.limits or set(tools) >= set(TOOLS):
            return
        if left := tuple(tool for tool in self.tools if tool in tools):
            self.tools = left
        else:
            others = (f" together with {part}" for part, has in self.limits.items() if set(tools) - set(has))
            remedy = "no tool reads such a file; do without it, or convert to .fll, .c or .py"
            self.export.refuse(what + next(others, ""), span, remedy)
        self.limits[what] = tools


def lines_of(readers: Readers, rule: Rule) -> Iterator[str]:
    """A line for the rule, more if it must be split, and more for each further term of an output that it concludes."""
    model, condition = readers.export.model, condition_of(rule)
    outputs = [output for output in model.outputs if any(c.variable == output.name for c in rule.consequents)]
    can_split = all(output.is_fuzzy_set and output.aggregation == "max" for output in outputs)
    parts = (can_split and not _fits_a_line(condition) and _alternatives(condition)) or [condition]
    concluded = [
        [_conclusion(readers, output, c.term, rule) for c in rule.consequents if c.variable == output.name]
        for output in model.outputs
    ]
    if not model.outputs[0].is_fuzzy_set and len(set(map(len, concluded))) > 1:  # MATLAB would count it as a 0.
        readers.need("Sugeno rules that leave an output out", (FUZZYLITE, OCTAVE), rule.span)
    for part, k in product(parts, range(max(map(len, concluded)))):
        join = 2 if isinstance(part, Join) and part.connective == "or" else 1
        places = " ".join(terms[k] if k < len(terms) else "0" for terms in concluded)
        yield f"{' '.join(_premise(readers, part, rule))}, {places} ({number_text(weight_of(rule))}) : {join}"


def _fits_a_line(condition: Condition) -> bool:
    parts = condition.operands if isinstance(condition, Join) else (condition,)
    return len({split_hedges(part)[1].variable for part in parts if not isinstance(part, Join)}) == len(parts)


def _alternatives(condition: Condition) -> list[Condition]:
    """Conditions without OR whose maximum equals this one. Empty if there is no such list, or it is too long."""
    if not isinstance(condition, Join):
        return [condition]
    each = [_alternatives(operand) for operand in condition.operands]
    if condition.connective == "or":
        return [part for parts in each for part in parts] if condition.norm == "max" and all(each) else []
    if math.prod(map(len, each)) > _MOST_LINES:
        return []
    flat = (
        [p for part in parts for p in (part.operands if isinstance(part, Join) else [part])] for parts in product(*each)
    )
    return [Join("and", condition.norm, tuple(parts)) for parts in flat]


def _premise(readers: Readers, condition: Condition, rule: Rule) -> list[str]:
    export = readers.export
    inputs = {variable.name: variable for variable in export.model.inputs}
    places = dict.fromkeys(inputs, "0")
    for part in condition.operands if isinstance(condition, Join) else (condition,):
        if isinstance(part, Join):
            export.refuse("a rule with both AND and OR", rule.span, "split it into rules, or export to .fll")
            break
        hedges, clause = split_hedges(part)
        if places.get(clause.variable) == "0":
            places[clause.variable] = _index(readers, inputs[clause.variable], clause.term, hedges, rule)
        else:
            what = f"{clause.variable} twice" if clause.variable in places else "an output"
            export.refuse(f"a rule that reads {what}", rule.span, "export to .fll")
    return list(places.values())


def _conclusion(readers: Readers, output: Output, name: str, rule: Rule) -> str:
    term = output.term(name)
    hedges = term.value.hedges if isinstance(term.value, Shape) else ()
    if hedges:  # To fuzzylite, they would alter the strength.
        readers.need("hedges or NOT in conclusions", (MATLAB, OCTAVE), rule.span)
    return _index(readers, output, term.base or name, hedges, rule)


def _index(readers: Readers, variable: Variable, term: str, hedges: Sequence[str], rule: Rule) -> str:
    """The term's number, negative for NOT, with any other hedge as its hundredths."""
    place = [known.name for known in variable.terms if not known.base].index(term) + 1
    sign, rest = ("-", tuple(hedges[1:])) if hedges and hedges[0] == "not" else ("", tuple(hedges))
    codes = {tool: code for tool in TOOLS for code, meaning in FIS_HEDGES[tool].items() if meaning == rest}
    readers.need(" ".join(rest).upper(), codes, rule.span)
    code = next(iter(codes.values()), 0)
    return f"{sign}{place}.{code:02}" if code else f"{sign}{place}"
