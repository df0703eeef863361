"""Parsing by the grammar of FCL, and reading a rule in words, as .fcl and .fll files both write it."""

import unicodedata
from functools import cache
from typing import Any

import regex
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from fuzzylang.checking.context import find, refuse
from fuzzylang.diagnostics import Span, listing, warning
from fuzzylang.files.grammars import grammar
from fuzzylang.formats.scanning import real
from fuzzylang.formats.system import System
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import number_node
from fuzzylang.syntax.parser import NESTING

Node = Tree[Token]
_HEDGES = ("not", "very", "somewhat")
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


def rules(system: System, statement: Any, label: tree.Name | None, is_fcl: bool) -> list[tree.Rule]:
    """One rule, or one for each conclusion where they have weights of their own."""
    _, parsed, *conclusions = statement.children
    span = place(system, statement)
    condition = _condition(system, parsed, 0, is_fcl)
    consequents = [_consequent(system, conclusion.children[0]) for conclusion in conclusions]
    stated = [conclusion.children[1] and place(system, conclusion.children[1]) for conclusion in conclusions]
    weights = [number_node(real(weight), weight) if weight and real(weight) != 1 else None for weight in stated]
    if not any(stated[:-1]):
        return [tree.Rule(span, label, False, condition, tuple(consequents), weights[-1])]
    return [tree.Rule(span, None, False, condition, (c,), w) for c, w in zip(consequents, weights, strict=True)]


def _condition(system: System, node: Any, depth: int, is_fcl: bool) -> tree.Condition:
    span = place(system, node)
    if depth > NESTING - 2:
        raise refuse(f"this rule is nested more than {NESTING} levels deep", span, "split it into simpler ones")
    if node.data == "clause":
        return _clause(system, node)
    operands = [_condition(system, child, depth + 1, is_fcl) for child in node.children if isinstance(child, Tree)]
    if node.data == "bracketed":
        return operands[0]
    if is_fcl and node.data == "condition" and any(child.data == "conjunction" for child in node.children):
        message = "this rule mixes AND and OR without brackets, and is read with AND first, as the standard says"
        system.notes.append(warning(message, span, "not every tool reads it so: check the brackets in the result"))
    operator = {"negation": "not", "conjunction": "and", "condition": "or"}[node.data]
    return tree.Logic(span, operator, tuple(operands))


def _clause(system: System, node: Any) -> tree.Comparison:
    variable, *hedges, term = (name(system, token) for token in node.children)
    for hedge in hedges:
        if hedge.word not in _HEDGES:
            remedy = {"extremely": "fuzzylite's is an S-curve, and ours a cube. "}.get(hedge.word, "")
            remedy += f"{'Use' if remedy else 'use'} {listing(_HEDGES, 'or')}"
            raise refuse(f"the hedge {hedge.text} cannot be converted", hedge.span, remedy)
    span, words, declared = variable.span.to(term.span), tuple(h.word for h in hedges), system.variable(variable)
    if term.word == "any" and declared and not find(term, [known.name.text for known in declared.terms]):
        always = system.always(span)
        variable, term = always.variable, always.term
    return tree.Comparison(span, variable, term, words)


def _consequent(system: System, node: Any) -> tree.Comparison:
    variable, *hedges, term = (name(system, token) for token in node.children)
    if hedges:
        message = f"a conclusion with {hedges[0].text} cannot be converted"
        raise refuse(message, hedges[0].span, "name just a term after IS, and put any hedge in the condition")
    return tree.Comparison(variable.span.to(term.span), variable, term)
