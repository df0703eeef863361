"""FCL: the standard's, jFuzzyLogic's and fuzzylite's."""

import math
from dataclasses import replace
from typing import Any

from lark import Tree

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Source, Span, number, raise_errors, suggest, warning
from fuzzylang.formats import rule_text, scanning, terms, vocabulary
from fuzzylang.formats.geometry import FixedShape, extent, outline, simplest
from fuzzylang.formats.rule_text import name, place
from fuzzylang.formats.scanning import real
from fuzzylang.formats.system import Rule, System, Variable, disabled_variable
from fuzzylang.formats.vocabulary import FCL_ROLES, FCL_S_NORMS, JFUZZYLOGIC_SHAPES, translated
from fuzzylang.model.parts import S_NORMS, T_NORMS
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import number_node

_SHAPES = {**JFUZZYLOGIC_SHAPES, "DSIGM": ("sigmoid_difference", (1, 0, 3, 2)), "COSINE": ("cosine", (1, 0))}
_SETTINGS = ("METHOD", "DEFAULT", "ACCU", "LOCK", "ENABLED")
Accumulations = dict[str, Span]  # The ACCU that each output has been given.


def read(source: Source) -> System:
    system = System(source)
    block, *others = _parts(rule_text.parse(Span(source, 0, len(source.text)), "start"))
    if others:
        second = place(system, others[0].children[0]) if others[0].children[0] else Span(source, 0, 0)
        raise refuse("a file of several function blocks cannot be converted", second, "put each in a file of its own")
    for kind, *names in (node.children for node in _parts(block, "declarations")):
        for token in (token for token in names if token.type == "NAME" and kind.lower() != "var"):
            system.add_variable(name(system, token), kind.lower() == "var_output")
    accumulations: Accumulations = {}
    for node in _parts(block, "variable"):
        with system.collecting_errors():
            _variable(system, node, accumulations)
    for node in _parts(block, "rule_block"):
        with system.collecting_errors():
            _rule_block(system, node, accumulations)
    raise_errors(system.errors)
    for output in (variable for variable in system.variables if variable.is_output):
        with system.collecting_errors():
            _accumulate(system, output, accumulations.get(output.name.text))
    return system


def _parts(node: Any, kind: str | None = None) -> list[Any]:
    return [child for child in node.children if isinstance(child, Tree) and kind in (None, child.data)]


def _variable(system: System, node: Any, accumulations: Accumulations) -> None:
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
            value = _term(system, variable, definition)
            if isinstance(value, FixedShape):
                reach += extent(value)
                value = simplest(points) if value.kind == "points" and (points := outline(value)) else value
            elif definition.data == "value":
                reach.append(float(definition.children[0]))
            system.add_term(variable, name(system, token), value, place(system, definition))
    is_sugeno = bool(variable.terms) and not any(isinstance(term.value, FixedShape) for term in variable.terms)
    for limits in _parts(node, "range"):
        ends = [place(system, end) for end in limits.children]
        variable.range = scanning.interval(place(system, limits), ends, is_sugeno)
    if is_output and not variable.range and reach and min(reach) < max(reach):
        variable.range = float(number(min(reach), 15)), float(number(max(reach), 15))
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


def _term(system: System, variable: Variable, node: Any) -> FixedShape | tree.Expression:
    span = place(system, node)
    if node.data == "function":
        if not variable.is_output:
            raise refuse("an input's term cannot be a function", span, "use a list of points, or a shape such as TRIAN")
        return terms.formula(place(system, node.children[1]), fuzzylite=node.children[0] == "Function")
    if node.data == "shape":
        return _named_shape(system, variable, node)
    numbers = tuple(real(place(system, token)) for token in node.children)
    if numbers[1:] in ((), (1.0,)):
        return number_node(numbers[0], span) if variable.is_output else FixedShape("singleton", numbers[:1])
    if len(numbers) == 2:
        raise refuse("a single point below 1 cannot be converted", span, "write the value alone, and weigh its rules")
    return terms.valid(FixedShape("points", numbers), span)


def _named_shape(system: System, variable: Variable, node: Any) -> FixedShape | tree.Expression:
    span, kind = place(system, node), place(system, node.children[0])
    listed = _parts(node, "points")
    given = [place(system, token) for token in (listed[0].children if listed else node.children[1:])]
    if kind.text.upper() == "SINGLETONS" and not variable.is_output:
        spikes = sorted(zip(map(real, given[::2]), map(real, given[1::2]), strict=False))
        return FixedShape("points", tuple(n for x, degree in spikes for n in (x, 0.0, x, degree, x, 0.0)) or (0.0,) * 4)
    word = vocabulary.known(kind, {**_SHAPES, **terms.FUZZYLITE_TERMS}, "shape")
    if word not in _SHAPES or kind.text == "Cosine":  # The two dialects tell their cosines apart by case alone.
        return terms.fuzzylite_term(system, variable, kind, given, span)
    shape = terms.shape(word, _SHAPES, [real(part) for part in given], span)
    if word == "COSINE":  # It is given half its width.
        return replace(shape, numbers=(shape.numbers[0], 2 * shape.numbers[1]))
    if word == "DSIGM":  # It is 0 where the difference is negative, and ours takes the difference's size.
        left, left_slope, right, right_slope = shape.numbers
        if left_slope != right_slope or left_slope * (right - left) < 0:
            raise refuse("a DSIGM that dips below 0 cannot be converted", span, "give its two sides one slope")
    return shape


def _rule_block(system: System, node: Any, accumulations: Accumulations) -> None:
    stated = {role.lower(): place(system, word) for role, word in (part.children for part in _parts(node, "operator"))}
    if "enabled" in stated and stated["enabled"].text.upper() != "TRUE":
        system.note_disabled_rules(stated["enabled"])
        return
    norms = vocabulary.stated_norms(stated, FCL_ROLES)
    # Each of AND and OR is the other's partner under De Morgan's law, unless both are given.
    norms.setdefault("and", dict(zip(S_NORMS, T_NORMS, strict=True)).get(norms.get("or", "max"), "min"))
    norms = {"or": S_NORMS[T_NORMS.index(norms["and"])], "then": "min"} | norms
    for token, statement in (rule.children for rule in _parts(node, "rule")):
        with system.collecting_errors():
            label = name(system, token)
            label = replace(label, text=f"R{label.text}") if label.text.isdigit() else label
            made = rule_text.rules(system, statement, label, is_fcl=True)
            system.rules += [Rule(rule, norms) for rule in made]
            outputs = (system.variable(consequent.variable) for rule in made for consequent in rule.consequents)
            for output in filter(None, outputs if "accu" in stated else ()):
                first = accumulations.setdefault(output.name.text, stated["accu"])
                if first.text.upper() != stated["accu"].text.upper():
                    message = f"{output.name.text} is accumulated in two ways, which cannot be converted"
                    raise refuse(message, stated["accu"], "use one ACCU for all its rules")


def _accumulate(system: System, output: Variable, stated: Span | None) -> None:
    output.aggregation = translated(stated, FCL_S_NORMS, "operator") if stated else "sum"
    if stated and stated.text.upper() == "NSUM":
        message = "NSUM is read as jFuzzyLogic and fuzzylite compute it: a sum that stops at 1"
        system.notes.append(warning(message, stated, "for the standard's rescaled sum, write AGGREGATE sum"))
    elif not stated and output.terms and output.method != "average":
        message = f"no ACCU is given for {output.name.text}, so its rules are summed, as jFuzzyLogic does"
        system.notes.append(warning(message, output.name.span, "for the maximum, remove AGGREGATE sum from the result"))
