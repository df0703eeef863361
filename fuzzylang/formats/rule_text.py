"""Parses text by the FCL grammar, and reads the IF ... THEN rules that .fcl and .fll files share."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import regex
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, listing, warning
from fuzzylang.files.reading import grammar
from fuzzylang.formats.importer import FIRES, on_strength
from fuzzylang.formats.system import Rule, System, real
from fuzzylang.formats.vocabulary import FUZZYLITE, FUZZYLITE_HEDGES, translated
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import NESTING
from fuzzylang.syntax.printer import number_node

Node = Tree[Token]
_WORDS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "FORMULA": "a formula",
    "ROLE": "AND, OR, ACT, ACCU",
    "VAR": "VAR_INPUT, VAR_OUTPUT",
    "_TYPE": "REAL",
    "_END_VARIABLE": "END_FUZZIFY, END_DEFUZZIFY",
    "$END": "the end",
}


@cache
def _lark() -> Lark:
    return Lark(grammar("fcl.lark"), parser="lalr", regex=True, start=["start", "statement"])


def parse(span: Span, start: str) -> Node:
    """The parse tree. Each token's `start_pos` is its place in the whole file."""
    try:
        parsed = _lark().parse(span.text, start)
    except UnexpectedInput as problem:
        at_end = isinstance(problem, UnexpectedToken) and problem.token.type == "$END"
        at = span.start + (len(span.text.rstrip()) if at_end else problem.pos_in_stream or 0)
        word = regex.compile(r"\w+|\S|").match(span.source.text, at, span.end)
        found = Span(span.source, at, word.end() if word else at)
        known = isinstance(problem, UnexpectedToken | UnexpectedCharacters)
        wanted = sorted(map(_in_words, problem.interactive_parser.accepts() - {"_OPTIONS"})) if known else []
        message = f"{found.text} does not belong here" if found.text else "this ends too soon"
        raise refuse(message, found, f"expected {listing(wanted, 'or')}") from None
    for node in parsed.iter_subtrees():
        for token in (child for child in node.children if isinstance(child, Token)):
            token.start_pos = span.start + (token.start_pos or 0)
    return parsed


def _in_words(terminal: str) -> str:
    if terminal in _WORDS:
        return _WORDS[terminal]
    pattern = _lark().get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal.strip("_")


def place(system: System, part: Any) -> Span:
    """The span of a token, or from the first to the last token of a node."""
    ends = [part, part]
    for side in (0, -1):
        while not isinstance(ends[side], Token):
            ends[side] = [child for child in ends[side].children if child is not None][side]
    return Span(system.source, ends[0].start_pos, ends[1].start_pos + len(ends[1]))


def name(system: System, token: Any) -> tree.Name:
    return tree.Name(place(system, token), unicodedata.normalize("NFC", token))


def rules(system: System, statement: Any, label: tree.Name | None, norms: Mapping[str, str], tool: str) -> list[Rule]:
    """A parsed rule as one rule, or several if conclusions have their own weights or hedges. No `tool`: standard."""
    _, parsed, *conclusions = statement.children
    span = place(system, statement)
    condition = _condition(system, parsed, 0, tool)
    consequents = [_consequent(system, conclusion.children[0], tool) for conclusion in conclusions]
    stated = [conclusion.children[1] and place(system, conclusion.children[1]) for conclusion in conclusions]
    weights = [number_node(real(weight), weight) if weight and real(weight) != 1 else None for weight in stated]
    made = [tree.Rule(span, label, False, condition, tuple(consequents), weights[-1])]
    if any(stated[:-1]):
        made = [tree.Rule(span, None, False, condition, (c,), w) for c, w in zip(consequents, weights, strict=True)]
    return [part for rule in made for part in on_strength(system, Rule(rule, norms), carried=True)]


def _condition(system: System, node: Any, depth: int, tool: str) -> tree.Condition:
    span = place(system, node)
    if depth > NESTING - 15:  # Hedges in its conclusions may add to the depth.
        raise refuse(f"this rule is nested more than {NESTING - 15} levels deep", span, "split it into simpler ones")
    if node.data == "clause":
        return _clause(system, node)
    if tool != FUZZYLITE and node.data == "condition" and any(c.data == "conjunction" for c in node.children[1:]):
        order = "from left to right, as in jFuzzyLogic" if tool else "with AND first, as the standard says"
        message = f"this rule mixes AND and OR without brackets, and is read {order}"
        system.notes.append(warning(message, span, "not every tool reads it so: check the brackets in the result"))
        if tool:
            return _from_the_left(system, node, depth, tool)
    operands = [_condition(system, child, depth + 1, tool) for child in node.children if isinstance(child, Tree)]
    if node.data == "bracketed":
        return operands[0]
    operator = {"negation": "not", "conjunction": "and", "condition": "or"}[node.data]
    return tree.Logic(span, operator, tuple(operands))


def _from_the_left(system: System, node: Any, depth: int, tool: str) -> tree.Condition:
    span, result = place(system, node), _condition(system, node.children[0], depth + 1, tool)
    for k, child in enumerate(node.children[1:], 1):
        parts = child.children if child.data == "conjunction" else [child]
        first, *rest = (_condition(system, part, depth + 2 * k, tool) for part in parts)
        result = tree.Logic(span, "or", (result, first))
        result = tree.Logic(span, "and", (result, *rest)) if rest else result
    return result


def _hedges(given: Sequence[tree.Name], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(translated(hedge.span, names, "hedge") for hedge in given)


def _clause(system: System, node: Any) -> tree.Comparison:
    variable, *hedges, term = (name(system, token) for token in node.children)
    span, declared = variable.span.to(term.span), system.variable(variable)
    if term.word == "any" and declared and not declared.term(term):
        always = system.always(span)
        variable, term = always.variable, always.term
    return tree.Comparison(span, variable, term, _hedges(hedges, FUZZYLITE_HEDGES))


def _consequent(system: System, node: Any, tool: str) -> tree.Comparison:
    variable, *hedges, term = (name(system, token) for token in node.children)
    if hedges and tool != FUZZYLITE:
        message = f"a conclusion with {hedges[0].text} could alter the term's shape or the rule's strength"
        raise refuse(
            message, hedges[0].span, "only fuzzylite reads one, in a rule in lower case, and takes the strength"
        )
    return tree.Comparison(
        variable.span.to(term.span), variable, term, _hedges(hedges, FUZZYLITE_HEDGES | {"any": FIRES})
    )
