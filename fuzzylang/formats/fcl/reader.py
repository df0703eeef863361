"""Reads FCL files, in the standard's dialect, jFuzzyLogic's or fuzzylite's."""

import math
from dataclasses import dataclass, replace
from typing import Any

from lark import Tree

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Source, Span, number, raise_errors, suggest, warning
from fuzzylang.formats import rule_text, terms, vocabulary
from fuzzylang.formats.formulas import formula
from fuzzylang.formats.geometry import FixedShape, extent, outline, simplest
from fuzzylang.formats.importer import merge_equal_values, note_every_rule_counts, note_tied_maxima
from fuzzylang.formats.rule_text import name, place
from fuzzylang.formats.system import System, Term, Variable, disabled_variable, interval, real
from fuzzylang.formats.vocabulary import (
    FCL_PAIRS,
    FCL_ROLES,
    FCL_S_NORMS,
    FUZZYLITE,
    JFUZZYLOGIC,
    JFUZZYLOGIC_SHAPES,
    JFUZZYLOGIC_WORDS,
    translated,
)
from fuzzylang.model.norms import S_NORMS, T_NORMS
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import number_node

_ITS_SHAPES = {*JFUZZYLOGIC_SHAPES, "DSIGM", "COSINE", "SINGLETONS"}
_ITS_OWN = {*_ITS_SHAPES, "FUNCTION", "COGF", "MM", "PROBOR", "SUM", "HAMACHER", "EINSTEIN", "DMIN", "NIPMIN", "NIPMAX"}


@dataclass(frozen=True)
class Dialect:
    tool: str  # Empty if nothing shows the file to be more than standard.
    suits_jfuzzylogic: bool  # Nothing in it is known to stop jFuzzyLogic.


def dialect_of(block: Any) -> Dialect:
    nodes = list(block.iter_subtrees())
    if any(map(_stops_jfuzzylogic, nodes)):
        is_lower_case = all(node.children[0] == "if" for node in nodes if node.data == "statement")
        return Dialect(FUZZYLITE if is_lower_case else "", False)
    words = {node.children[0].upper() for node in nodes if node.data in ("shape", "function")}
    words |= {node.children[1].upper() for node in nodes if node.data in ("setting", "operator")}
    return Dialect(JFUZZYLOGIC if words & _ITS_OWN else "", True)


def _stops_jfuzzylogic(node: Any) -> bool:
    first, *rest = node.children or [None]
    match node.data:
        case "variable":
            return first.type == "FUZZIFY" and any(getattr(child, "data", "term") != "term" for child in rest)
        case "setting" | "operator":
            is_its_own = first.upper() in ("METHOD", "DEFAULT") or (
                node.data == "operator" and first.upper() != "ENABLED"
            )
            return not is_its_own or (first.upper() != "DEFAULT" and rest[0].lower() not in JFUZZYLOGIC_WORDS)
        case "shape":
            return first == "Cosine" or first.upper() not in _ITS_SHAPES
        case "clause":
            return [hedge.lower() for hedge in rest[:-1]] not in ([], ["not"])
        case "conclusion":
            return len(first.children) > 2
        case "function":
            return bool(first == "Function")
    return False


_SHAPES = {**JFUZZYLOGIC_SHAPES, "DSIGM": ("sigmoid_difference", (1, 0, 3, 2)), "COSINE": ("cosine", (1, 0))}
_SETTINGS = ("METHOD", "DEFAULT", "ACCU", "LOCK", "ENABLED")
Accumulations = dict[str, Span]  # The ACCU that each output has been given.


def read(source: Source) -> System:
    system = System(source, is_whole=True)
    block, *others = _parts(rule_text.parse(Span(source, 0, len(source.text)), "start"))
    if others:
        second = place(system, others[0].children[0]) if others[0].children[0] else Span(source, 0, 0)
        raise refuse("a file of several function blocks cannot be converted", second, "put each in a file of its own")
    dialect = dialect_of(block)
    for node in _parts(block, "declarations"):
        _declare(system, node)
    accumulations: Accumulations = {}
    for node in _parts(block, "variable"):
        with system.collecting_errors():
            _variable(system, node, accumulations, dialect)
    for node in _parts(block, "rule_block"):
        with system.collecting_errors():
            _rule_block(system, node, accumulations, dialect)
    raise_errors(system.errors)
    for output in (variable for variable in system.variables if variable.is_output):
        with system.collecting_errors():
            _accumulate(system, output, accumulations.get(output.name.text), dialect)
    return system


def _declare(system: System, node: Any) -> None:
    kind, *items = node.children
    for item in items if kind.lower() != "var" else ():
        if isinstance(item, Tree):
            with system.collecting_errors():
                system.variables[-1].range = _range(system, item, is_sugeno=kind.lower() == "var_output")
        elif item.type == "NAME":
            system.add_variable(name(system, item), kind.lower() == "var_output")


def _range(system: System, node: Any, is_sugeno: bool) -> tuple[float, float] | None:
    ends = [real(place(system, end), finite=False) for end in node.children]
    return interval(place(system, node), ends, is_sugeno)


def _parts(node: Any, kind: str | None = None) -> list[Any]:
    return [child for child in node.children if isinstance(child, Tree) and kind in (None, child.data)]


def _variable(system: System, node: Any, accumulations: Accumulations, dialect: Dialect) -> None:
    is_output, own = node.children[0].type == "DEFUZZIFY", name(system, node.children[1])
    variable = system.variable(own) or system.add_variable(own, is_output)
    if variable.is_output != is_output or variable.terms:
        message = f"{own.text} is " + (
            "described twice" if variable.terms else f"not an {'out' if is_output else 'in'}put"
        )
        raise refuse(message, own.span, "an input has one FUZZIFY block, and an output one DEFUZZIFY block")
    reach: list[float] = []
    for token, definition in (term.children for term in _parts(node, "term")):
        with system.collecting_errors():
            term = _term(system, variable, name(system, token), definition)
            if isinstance(term.value, FixedShape):
                reach += extent(term.value)
                if term.value.kind == "points" and (points := outline(term.value)):
                    term = replace(term, value=simplest(points))
            elif definition.data == "value":
                reach.append(float(definition.children[0]))
            system.add_term(variable, term)
    is_sugeno = bool(variable.terms) and not any(isinstance(term.value, FixedShape) for term in variable.terms)
    for limits in _parts(node, "range"):
        variable.range = _range(system, limits, is_sugeno)
    terms.settle_edges(system, variable, dialect.tool or JFUZZYLOGIC)
    for term in (term for term in variable.terms if term.span.text.upper().startswith("DSIGM")):
        terms.require_no_dip(term, variable.range, JFUZZYLOGIC)
    if is_output and not variable.range and reach and not (is_sugeno and min(reach) == max(reach)):
        margin = 0.5 * (min(reach) == max(reach))  # Around terms that are all at one point.
        variable.range = float(number(min(reach) - margin, 15)), float(number(max(reach) + margin, 15))
    variable.default = math.nan if is_output else None
    for setting in _parts(node, "setting"):
        with system.collecting_errors():
            _setting(variable, [place(system, token) for token in setting.children], accumulations)
    if variable.method == "centroid" and is_sugeno:  # The centre of gravity of singletons is their average.
        variable.method = "average"


def _setting(variable: Variable, parts: list[Span], accumulations: Accumulations) -> None:
    key, value = parts[:2]
    word, values = key.text.upper(), [part.text.upper() for part in parts[1:]]
    if word not in (_SETTINGS if variable.is_output else _SETTINGS[3:]):
        remedy = suggest(key.text, ("TERM", "RANGE", *_SETTINGS), "a line here can start with")
        raise refuse(f"{key.text} does not belong here", key, remedy)
    if word == "METHOD":
        variable.method = translated(value, vocabulary.FCL_METHODS, "method")
    elif word == "DEFAULT":
        variable.default = math.nan if "NC" in values else real(value, finite=False)
    elif word == "ACCU":
        accumulations[variable.name.text] = value
    elif word == "LOCK":
        variable.clamp = "RANGE" in values
        variable.default = math.nan if {"PREVIOUS", "VALID"} & set(values) else variable.default
    elif values != ["TRUE"]:
        raise disabled_variable(value)


def _term(system: System, variable: Variable, own: tree.Name, node: Any) -> Term:
    span = place(system, node)
    if node.data == "function":
        if not variable.is_output:
            raise refuse("an input's term cannot be a function", span, "use a list of points, or a shape such as TRIAN")
        tool = FUZZYLITE if node.children[0] == "Function" else JFUZZYLOGIC
        return Term(own, formula(place(system, node.children[1]), tool, terms.input_names(system)), span)
    if node.data == "shape":
        return _named_shape(system, variable, own, node)
    numbers = tuple(real(place(system, token)) for token in node.children)
    if len(numbers) == 1 or (numbers[1:] == (1.0,) and variable.is_output):
        return Term(
            own, number_node(numbers[0], span) if variable.is_output else FixedShape("singleton", numbers), span
        )
    if len(numbers) == 2 and numbers[1]:
        message = "points are level beyond their ends, so a single point has its degree everywhere"
        system.note_once(message, span, "for one exact value, write the value alone")
    return Term(own, terms.valid(FixedShape("points", numbers), span), span, is_listed=True)


def _named_shape(system: System, variable: Variable, own: tree.Name, node: Any) -> Term:
    span, kind = place(system, node), place(system, node.children[0])
    listed = _parts(node, "points")
    given = [place(system, token) for token in (listed[0].children if listed else node.children[1:])]
    if kind.text.upper() == "SINGLETONS" and not variable.is_output:
        spikes = sorted(zip(map(real, given[::2]), map(real, given[1::2]), strict=False))
        numbers = tuple(n for x, degree in spikes for n in (x, 0.0, x, degree, x, 0.0))
        return Term(own, FixedShape("points", numbers or (0.0,) * 4), span)
    word = vocabulary.known(kind, {**_SHAPES, **terms.FUZZYLITE_TERMS}, "shape")
    if word not in _SHAPES or kind.text == "Cosine":  # The two dialects tell their cosines apart by case alone.
        return terms.fuzzylite_term(system, variable, own, kind, given, span)
    shape = terms.shape(word, _SHAPES, [real(part) for part in given], span)
    if word == "COSINE":  # jFuzzyLogic gives a cosine half its width.
        shape = replace(shape, numbers=(shape.numbers[0], 2 * shape.numbers[1]))
    return Term(own, shape, span)


def _norms(system: System, stated: dict[str, Span], dialect: Dialect) -> dict[str, str]:
    """A rule block's operators by role. AND and OR come in pairs, and in jFuzzyLogic the later one sets both."""
    norms = {"then": "min"} | vocabulary.stated_norms(stated, FCL_ROLES)
    given = sorted((role for role in ("and", "or") if role in stated), key=lambda role: stated[role].start)
    if not given:
        return {"and": "min", "or": "max"} | norms
    last = given[-1]
    pairs = list(zip(T_NORMS, S_NORMS, strict=True))
    pairs = [*FCL_PAIRS.items(), *pairs] if stated[last].text.lower() in JFUZZYLOGIC_WORDS else pairs
    pair = next((pair for pair in pairs if pair[last == "or"] == norms[last]), ("min", "max"))
    paired = {"and": pair[0], "or": pair[1], last: norms[last]}
    if not dialect.suits_jfuzzylogic:
        return paired | norms
    if norms[given[0]] != paired[given[0]]:
        role = given[0].upper()
        message = (
            f"in jFuzzyLogic the later {last.upper()} sets both operators, so {role} is {paired[given[0]]} here too"
        )
        system.notes.append(warning(message, stated[given[0]], f"if you meant this, USE {norms[given[0]]} FOR {role}"))
    return norms | paired


def _rule_block(system: System, node: Any, accumulations: Accumulations, dialect: Dialect) -> None:
    stated = {role.lower(): place(system, word) for role, word in (part.children for part in _parts(node, "operator"))}
    if "enabled" in stated and stated["enabled"].text.upper() != "TRUE":
        system.note_disabled_rules(stated["enabled"])
        return
    norms = _norms(system, stated, dialect)
    for token, statement in (rule.children for rule in _parts(node, "rule")):
        with system.collecting_errors():
            label = name(system, token)
            label = replace(label, text=f"R{label.text}") if label.text.isdigit() else label
            made = rule_text.rules(system, statement, label, norms, dialect.tool)
            system.rules += made
            outputs = (system.variable(consequent.variable) for rule in made for consequent in rule.conclusions)
            for output in filter(None, outputs if "accu" in stated else ()):
                first = accumulations.setdefault(output.name.text, stated["accu"])
                if first.text.upper() != stated["accu"].text.upper():
                    message = f"{output.name.text} is accumulated in two ways, which cannot be converted"
                    raise refuse(message, stated["accu"], "use one ACCU for all its rules")


def _accumulate(system: System, output: Variable, stated: Span | None, dialect: Dialect) -> None:
    if dialect.tool == FUZZYLITE:
        note_tied_maxima(system, output)
    if output.is_weighted and dialect.tool == FUZZYLITE:
        output.aggregation = "sum"
        note_every_rule_counts(system, output, stated)
        return
    output.aggregation = translated(stated, FCL_S_NORMS, "operator") if stated else "sum"
    if stated and stated.text.upper() == "NSUM":
        message = "NSUM is read as jFuzzyLogic and fuzzylite compute it: a sum that stops at 1"
        system.notes.append(warning(message, stated, "for the standard's rescaled sum, write AGGREGATE sum"))
    elif not stated and output.terms and not output.is_weighted:
        message = f"no ACCU is given for {output.name.text}, so its rules are summed, as jFuzzyLogic does"
        system.notes.append(warning(message, output.name.span, "for the maximum, remove AGGREGATE sum from the result"))
    merge_equal_values(system, output)
