"""Parses the arithmetic of MATLAB, jFuzzyLogic and fuzzylite, each with its own precedence, into our syntax tree."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from fuzzylang.checking.context import Context, refuse
from fuzzylang.checking.values import constant
from fuzzylang.diagnostics import FuzzylangError, Span, raise_errors, suggest
from fuzzylang.formats import system
from fuzzylang.formats.system import name_at
from fuzzylang.formats.vocabulary import FUZZYLITE, JFUZZYLOGIC, MATLAB
from fuzzylang.model.expressions import FUNCTIONS
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import NESTING
from fuzzylang.syntax.printer import call_node, number_node

Node = tree.Expression
_TOKEN = re.compile(
    r"(?P<comment>\(\*.*?\*\)|/\*.*?\*/|//[^\n]*)|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\w+|\*\*|\.[-+*/^]|\S",
    re.DOTALL,
)
_SPELLINGS = {"**": "^", ".^": "^", ".*": "*", "./": "/", ".-": "-", ".+": "+"}
_OR, _AND, _SUM, _PRODUCT, _SIGNED, _POWER, _PREFIX = range(7)
_COMMON = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "^": _POWER}
_BINDING = {
    MATLAB: _COMMON,
    JFUZZYLOGIC: _COMMON | {"%": _POWER},
    FUZZYLITE: _COMMON | {"%": _PRODUCT, "and": _AND, "or": _OR},
}
_NEARLY = 1e-6  # fuzzylite takes numbers this close to be equal.


def _call(function: str, *arguments: Node) -> Node:
    return call_node(function, arguments, arguments[0].span)


def _apply(operator: str, first: Node, *rest: Node | float) -> Node:
    others = tuple(number_node(other, first.span) if isinstance(other, float) else other for other in rest)
    if operator == "-":
        operator, others = "+", (_apply("neg", others[0]),)
    is_chain = operator in ("+", "*") and isinstance(first, tree.Operation) and first.operator == operator
    head = first.operands if is_chain and isinstance(first, tree.Operation) else (first,)
    return tree.Operation(first.span, operator, (*head, *others))


def _exceeds(a: Node, b: Node | float, margin: float) -> Node:
    """An expression that is 1 where a - b is above the margin, and 0 elsewhere."""
    return _call("max", _call("sign", _apply("+", _apply("-", a, b), -margin)), tree.Number(a.span, 0.0))


def _differs(a: Node, b: Node | float) -> Node:
    return _exceeds(_call("abs", _apply("-", a, b)), _NEARLY, 0.0)


def _opposite(truth: Node) -> Node:
    return _apply("-", tree.Number(truth.span, 1.0), truth)


# The functions and operators that the language lacks, each with its number of arguments.
_RESTATED: dict[str, tuple[int, Callable[..., Node]]] = {
    "pow": (2, lambda a, b: _apply("^", a, b)),
    "ln": (1, lambda a: _call("log", a)),
    "log10": (1, lambda a: _apply("/", _call("log", a), _call("log", tree.Number(a.span, 10.0)))),
    "log1p": (1, lambda a: _call("log", _apply("+", a, 1.0))),
    "fabs": (1, lambda a: _call("abs", a)),
    "ceil": (1, lambda a: _apply("neg", _call("floor", _apply("neg", a)))),
    "round": (1, lambda a: _apply("*", _call("sign", a), _call("floor", _apply("+", _call("abs", a), 0.5)))),
    "gt": (2, lambda a, b: _exceeds(a, b, _NEARLY)),
    "ge": (2, lambda a, b: _exceeds(a, b, -_NEARLY)),
    "lt": (2, lambda a, b: _exceeds(b, a, _NEARLY)),
    "le": (2, lambda a, b: _exceeds(b, a, -_NEARLY)),
    "neq": (2, _differs),
    "eq": (2, lambda a, b: _opposite(_differs(a, b))),
    "%": (2, lambda a, b: _call("fmod", a, b)),
    # To fuzzylite 6, only 1 is true.
    "!": (1, lambda a: _differs(a, 1.0)),
    "and": (2, lambda a, b: _opposite(_call("max", _differs(a, 1.0), _differs(b, 1.0)))),
    "or": (2, lambda a, b: _opposite(_call("min", _differs(a, 1.0), _differs(b, 1.0)))),
}


@dataclass
class _Parser:
    tool: str
    whole: Span
    tokens: list[Span]  # From the last to the first.
    inputs: frozenset[str]

    def peek(self) -> str:
        return _SPELLINGS.get(self.tokens[-1].text, self.tokens[-1].text) if self.tokens else ""

    def unexpected(self) -> FuzzylangError:
        remedy = "write numbers, names, + - * / ^, brackets and functions"
        if not self.tokens:
            return refuse("this arithmetic ends too soon", self.whole, remedy)
        return refuse(f"{self.tokens[-1].text} does not belong here", self.tokens[-1], remedy)

    def takes(self, text: str) -> bool:
        return self.peek() == text and bool(self.tokens.pop())

    def expression(self, least: int, depth: int) -> Node:
        """Parse an expression whose operators all have a precedence of at least `least`."""
        if depth > NESTING:
            raise _too_deep(self.whole)
        left = self.operand(least, depth + 1)
        while (binding := _BINDING[self.tool].get(operator := self.peek(), -1)) >= least:
            self.tokens.pop()
            from_the_right = operator == "^" and self.tool == FUZZYLITE
            right = self.expression(binding if from_the_right else binding + 1, depth + 1)
            left = _RESTATED[operator][1](left, right) if operator in _RESTATED else _apply(operator, left, right)
        return left

    def operand(self, least: int, depth: int) -> Node:
        word = self.peek()
        if word in ("+", "-") or (word in ("~", "!") and self.tool == FUZZYLITE):
            self.tokens.pop()
            # In jFuzzyLogic a sign is part of its number, so -2 ^ 2 is 4.
            is_tight = word in ("~", "!") or (self.tool == JFUZZYLOGIC and self.peek()[:1].isdigit())
            inner = self.expression(_PREFIX if is_tight else max(least, _SIGNED), depth)
            return inner if word == "+" else _RESTATED[word][1](inner) if word == "!" else _apply("neg", inner)
        if self.takes("("):
            inner = self.expression(_OR, depth)
            if not self.takes(")"):
                raise self.unexpected()
            return inner
        if not re.match(r"\w|\.[0-9]", word):
            raise self.unexpected()
        token = self.tokens.pop()
        if re.match("[0-9.]", word):
            return tree.Number(token, system.real(token))
        return self.call(token, depth) if self.takes("(") else self.name(token)

    def name(self, token: Span) -> Node:
        if token.text == "pi" and "pi" not in self.inputs:
            return tree.Number(token, math.pi)
        if token.text == "x" and self.tool == FUZZYLITE:
            remedy = "to fuzzylite, x is the rule's strength; if an input is meant, rename it"
            raise refuse("a formula that reads x cannot be converted", token, remedy)
        return name_at(token)

    def call(self, function: Span, depth: int) -> Node:
        word = function.text.lower()
        if word == "pi" and self.takes(")"):
            return tree.Number(function, math.pi)
        arguments = [self.expression(_OR, depth)]
        while self.takes(","):
            arguments.append(self.expression(_OR, depth))
        if not self.takes(")"):
            raise self.unexpected()
        word = "log10" if word == "log" and self.tool == JFUZZYLOGIC else word
        if word in FUNCTIONS:
            return call_node(word, arguments, function)
        if word not in _RESTATED:
            remedy = suggest(word, [*FUNCTIONS, *filter(str.isalnum, _RESTATED)], "those that convert are", most=50)
            raise refuse(f"the function {function.text} cannot be converted", function, remedy)
        if len(arguments) != _RESTATED[word][0]:
            raise refuse(f"{word} does not take {len(arguments)} numbers", function, f"give it {_RESTATED[word][0]}")
        return _RESTATED[word][1](*arguments)


def _too_deep(span: Span) -> FuzzylangError:
    return refuse(f"this arithmetic is nested more than {NESTING} levels deep", span, "write it more simply")


def formula(span: Span, tool: str, inputs: frozenset[str] = frozenset()) -> Node:
    tokens = [system.within(span, found) for found in _TOKEN.finditer(span.text) if not found["comment"]]
    parser = _Parser(tool, span, tokens[::-1], inputs)
    result = parser.expression(_OR, 0)
    if parser.tokens:
        raise parser.unexpected()
    level = [result]
    for _ in range(NESTING - 1):
        below = (n.operands if isinstance(n, tree.Operation) else getattr(n, "arguments", ()) for n in level)
        level = list({id(node): node for nodes in below for node in nodes}.values())
    if level:
        raise _too_deep(span)
    return result


def matlab_number(span: Span, finite: bool = True) -> float:
    if system.is_number(span.text):
        return system.real(span, finite)
    context, node = Context(), formula(span, MATLAB)
    if name := re.search(r"(?<![\w.])(?!pi\b)[^\W0-9]\w*+(?!\s*\()", span.text):
        raise refuse(f"expected a number, but found {name[0]}", system.within(span, name), "write one such as 2.5")
    try:
        return constant(context, node, "a .fis file")
    finally:
        raise_errors(context.errors)


def matlab_items(span: Span) -> list[Span]:
    """The items of a MATLAB vector. A space parts two items unless it is beside an operator: [1 -2] has two."""
    items: list[Span] = []
    depth, goes_on, text = 0, False, span.text
    for found in re.finditer(r"[^\s,;\[\]]+|[,;]", text):
        word, piece = found[0], system.within(span, found)
        if word in ",;" and not depth:
            goes_on = False
            continue
        if items and (depth or goes_on or re.match(r"[-+]$|\.?[*/^]", word)):
            piece = items.pop().to(piece)
        items.append(piece)
        depth, goes_on = max(depth + word.count("(") - word.count(")"), 0), word[-1] in "+-*/^"
    return items
