"""Lark's callbacks: one method for each rule of the grammar, giving the node of `tree`."""

import re
import unicodedata
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime, timedelta
from operator import mul
from typing import Any

from lark import Token, Transformer, v_args

from fuzzylang.arrays import as_years
from fuzzylang.diagnostics import FuzzylangError, Source, Span, error
from fuzzylang.syntax import tree

# The parser is built once and shared, so the current statement cannot be one of its attributes.
STATEMENT: ContextVar[Span] = ContextVar("statement")
# A placeholder in a clause until its variable is known. A rule table names the variable in another cell.
_NO_VARIABLE = tree.Name(Span(Source("", ""), 0, 0), "")


def _span(token: Token) -> Span:
    statement = STATEMENT.get()
    start = statement.start + (token.start_pos or 0)
    # A cell's figures may have been respelt at greater length.
    return Span(statement.source, min(start, statement.end), min(start + len(token), statement.end))


def _whole(value: tree.Node) -> Span:
    return value.span.to(value.truncation.span) if isinstance(value, tree.Call) and value.truncation else value.span


def _hedge(token: Token) -> str:
    return "".join(token.lower().replace("−", "-").split())


def conclusion(
    span: Span, output: tree.Name, value: tree.Expression | tree.Comparison | tree.Change
) -> tree.Conclusion:
    if isinstance(value, tree.Comparison | tree.Change):
        return replace(value, span=span, variable=output)
    if isinstance(value, tree.Name):
        return tree.Comparison(span, output, value)
    return tree.Phrase(span, output, "value", (value,))


def _combine(operator: str, operands: list[tree.Expression]) -> tree.Expression:
    if len(operands) == 1:
        return operands[0]
    return tree.Operation(operands[0].span.to(operands[-1].span), operator, tuple(operands))


@v_args(inline=True)
class Builder(Transformer[Token, tree.Statement]):
    def name(self, token: Token) -> tree.Name:
        text = token[1:-1].replace('""', '"') if token.type == "STRING" else str(token)
        return tree.Name(_span(token), unicodedata.normalize("NFC", text))

    setting = name

    def number(self, token: Token) -> tree.Number:
        digits = token.replace("−", "-")
        return tree.Number(_span(token), float(digits), digits)

    def date(self, token: Token) -> tree.Number:
        parts = re.findall("[0-9]+", token)
        spaced = re.sub("[-−–/]", r" \g<0> ", token)
        spacing = f"; for arithmetic, put spaces around its signs: {spaced}" if spaced != token else ""
        if len(parts[0]) < 4:
            remedy = f"write a date year first, as in 2024-03-31{spacing}"
            raise FuzzylangError(error(f"{token} looks like a date, with its year last", _span(token), remedy))
        if re.fullmatch("[0-9]+(.[0-9]|/1.)", token):
            remedy = f"write a month as {parts[0]}-{parts[1]:0>2}{spacing}"
            raise FuzzylangError(error(f"{token} could be a month, or arithmetic", _span(token), remedy))
        year, month, day, *time = map(int, parts if parts[2:] else [*parts, "1"])
        try:
            moment = datetime(year, month, day) + timedelta(seconds=sum(map(mul, time, (3600, 60, 1))))
        except ValueError:
            remedy = f"write the year, the month and then the day{spacing}"
            raise FuzzylangError(error(f"there is no date {token}", _span(token), remedy)) from None
        return tree.Number(_span(token), float(as_years(moment)), str(token))

    def unknown(self, token: Token) -> tree.Unknown:
        return tree.Unknown(_span(token))

    def call(self, function: tree.Name, _: Token, *rest: Any) -> tree.Call:
        arguments = tuple(argument for argument in rest[:-1] if argument is not None)
        return tree.Call(function.span.to(_span(rest[-1])), function, arguments)

    def call_between(self, function: tree.Name, *rest: Any) -> tree.Call:
        return replace(self.call(function, *rest), is_interval=True)

    def bracketed(self, _: Token, inner: tree.Node, __: Token) -> tree.Node:
        return inner

    def pair(self, opening: Token, first: tree.Expression, second: tree.Expression, closing: Token) -> tree.Pair:
        return tree.Pair(_span(opening).to(_span(closing)), first, second)

    def power(self, base: tree.Expression, exponent: tree.Expression) -> tree.Expression:
        return _combine("^", [base, exponent])

    def signed(self, sign: Token, operand: tree.Expression) -> tree.Expression:
        return operand if sign == "+" else tree.Operation(_span(sign).to(operand.span), "neg", (operand,))

    def product(self, first: tree.Expression, *rest: Any) -> tree.Expression:
        factors = [first]
        for operator, operand in zip(rest[::2], rest[1::2], strict=True):
            if operator == "/":
                factors = [_combine("/", [_combine("*", factors), operand])]
            else:
                factors.append(operand)
        return _combine("*", factors)

    def expression(self, first: tree.Expression, *rest: Any) -> tree.Expression:
        signed = (self.signed(sign, operand) for sign, operand in zip(rest[::2], rest[1::2], strict=True))
        return _combine("+", [first, *signed])

    def range(self, keyword: Token, low: tree.Expression, high: tree.Expression, closing: Token) -> tree.Range:
        return tree.Range(_span(keyword).to(_span(closing)), low, high)

    def truncated(self, value: tree.Expression, limits: tree.Range) -> tree.Call:
        if not isinstance(value, tree.Call):
            remedy = "it must follow a distribution, as in normal(5, 1) IN [0, 10]"
            raise FuzzylangError(error("there is nothing here for IN to limit", limits.span, remedy))
        return replace(value, truncation=limits)

    keyword_as_name = name

    def relation(self, sign: Token) -> tree.Name:
        return tree.Name(_span(sign), {"≤": "<=", "≥": ">="}.get(sign, str(sign)))

    def threshold(self, relation: tree.Name, value: tree.Expression) -> tree.Phrase:
        return tree.Phrase(relation.span.to(_whole(value)), _NO_VARIABLE, relation.text, (value,))

    def worded(self, keyword: Token, *values: tree.Expression) -> tree.Phrase:
        return tree.Phrase(_span(keyword).to(_whole(values[-1])), _NO_VARIABLE, keyword.lower(), values)

    def one_of(self, keyword: Token, _: Token, listed: Any, closing: Token) -> tree.Phrase:
        return tree.Phrase(_span(keyword).to(_span(closing)), _NO_VARIABLE, "one of", listed[0])

    def description(self, *parts: Any) -> tree.Clause:
        hedges, last = tuple(map(_hedge, parts[:-1])), parts[-1]
        if isinstance(last, tree.Phrase):
            return replace(last, hedges=hedges)
        return tree.Comparison(last.span, _NO_VARIABLE, last, hedges)

    def about_variable(self, variable: tree.Name, clause: tree.Clause) -> tree.Clause:
        return replace(clause, span=variable.span.to(clause.span), variable=variable)

    def consequent(self, output: tree.Name, value: tree.Expression | tree.Comparison | tree.Change) -> tree.Conclusion:
        return conclusion(output.span.to(_whole(value)), output, value)

    def change(self, verb: Token, size: tree.Change | None) -> tree.Change:
        whole = _span(verb).to(size.span) if size else _span(verb)
        return replace(size or tree.Change(whole, _NO_VARIABLE, ""), span=whole, verb=verb.lower())

    def figure(self, value: tree.Expression, percent: Token | None) -> tree.Change:
        span = value.span.to(_span(percent)) if percent else _whole(value)
        return tree.Change(span, _NO_VARIABLE, "", (value,), bool(percent))

    def size(self, about: Token | None, figure: tree.Change) -> tree.Change:
        return replace(figure, is_about=bool(about))

    def size_named(self, name: Token) -> tree.Change:
        return self.figure(self.name(name), None)

    def size_between(self, low: tree.Change, high: tree.Change) -> tree.Change:
        if low.is_percent != high.is_percent:
            remedy = "write % on both, as in 10% TO 30%, or on neither for an amount"
            raise FuzzylangError(error("only one of these ends is a percentage", low.span.to(high.span), remedy))
        return replace(low, span=low.span.to(high.span), values=(*low.values, *high.values))

    def at_least(self, keyword: Token, least: Token, _: Token, *rest: Any) -> tree.Logic:
        return tree.Logic(_span(keyword).to(_span(rest[-1])), "at least", rest[:-1], self.number(least).value)

    def expectation(self, subject: tree.Name, claim: tree.Phrase, condition: tree.Condition | None) -> tree.Expect:
        return tree.Expect(STATEMENT.get(), replace(claim, variable=subject), condition)

    def otherwise(self, keyword: Token) -> tree.Otherwise:
        return tree.Otherwise(_span(keyword), keyword.upper())

    def negation(self, keyword: Token, operand: tree.Condition) -> tree.Logic:
        return tree.Logic(_span(keyword).to(operand.span), "not", (operand,))

    def hedged(self, hedge: Token, _: Token, operand: tree.Condition, closing: Token) -> tree.Logic:
        return tree.Logic(_span(hedge).to(_span(closing)), _hedge(hedge), (operand,))

    def conjunction(self, *operands: tree.Condition) -> tree.Logic:
        return tree.Logic(operands[0].span.to(operands[-1].span), "and", operands)

    def condition(self, *operands: tree.Condition) -> tree.Logic:
        return tree.Logic(operands[0].span.to(operands[-1].span), "or", operands)

    def consequents(self, *items: tree.Conclusion) -> tuple[tree.Conclusion, ...]:
        return items

    def independent(self, *names: tree.Name) -> tuple[tuple[tree.Name, ...], bool]:
        return names, False

    def ordered(self, *names: tree.Name) -> tuple[tuple[tree.Name, ...], bool]:
        return names, True

    def valued_option(self, keyword: Token, value: tree.Expression | None = None) -> tree.Option:
        return tree.Option(_span(keyword), keyword.upper(), value)

    def range_option(self, limits: tree.Range) -> tree.Option:
        return tree.Option(limits.span, "IN", limits)

    def listed_option(
        self, keyword: Token, listed: Any, family: tree.Name | None = None, marks: Any = None
    ) -> tree.Option:
        return tree.Option(_span(keyword), keyword.upper(), family, listed[0], marks or ())

    def marks(self, *values: tree.Expression) -> tuple[tree.Expression, ...]:
        return values

    def operator(self, keyword: Token) -> str:
        return keyword.lower()

    def model_prior(self, weight: tree.Expression) -> tree.ModelPrior:
        return tree.ModelPrior(STATEMENT.get(), weight)

    def data(self, path: Token, *rest: Any) -> tree.Data:
        options = tuple(zip(rest[::2], rest[1::2], strict=True))
        return tree.Data(STATEMENT.get(), tree.Name(_span(path), path[1:-1]), options)

    def include(self, path: Token) -> tree.Include:
        return tree.Include(STATEMENT.get(), tree.Name(_span(path), path[1:-1]))

    def rule_table(self, path: Token) -> tree.RuleTable:
        return tree.RuleTable(STATEMENT.get(), tree.Name(_span(path), path[1:-1]))

    def prior(self, listed: Any, distribution: tree.Expression) -> tree.Prior:
        return tree.Prior(STATEMENT.get(), listed[0], listed[1], distribution)

    def variable(self, keyword: Token, name: tree.Name, *options: tree.Option) -> tree.Variable:
        return tree.Variable(STATEMENT.get(), keyword.type != "INPUT", name, options, keyword.type == "DERIVED")

    def term(self, name: tree.Name, owner: tree.Name | None, value: tree.Expression) -> tree.Term:
        return tree.Term(STATEMENT.get(), name, value, owner)

    def rule(self, label: tree.Name | None, maybe: Token | None, *rest: Any) -> tree.Rule:
        return tree.Rule(STATEMENT.get(), label, maybe is not None, *rest)

    def formula(self, output: tree.Name, value: tree.Expression) -> tree.Formula:
        return tree.Formula(STATEMENT.get(), output, value)

    def likelihood(self, output: tree.Name, family: tree.Expression, *modifiers: tree.Modifier) -> tree.Likelihood:
        link = next((modifier for modifier in modifiers if modifier.keyword == "LINK"), None)
        others = tuple(modifier for modifier in modifiers if modifier is not link)
        return tree.Likelihood(STATEMENT.get(), output, family, link.name if link else None, others)

    def link(self, keyword: Token, name: tree.Name) -> tree.Modifier:
        return tree.Modifier(_span(keyword), "LINK", name)

    def valued(self, keyword: Token, value: tree.Expression) -> tree.Modifier:
        return self.keyed(keyword, None, value)

    def ends(self, keyword: Token, low: tree.Name, high: tree.Name) -> tree.Modifier:
        return self.keyed(keyword, low, high)

    def censored(self, keyword: Token, condition: tree.Condition) -> tree.Modifier:
        return tree.Modifier(_span(keyword), " ".join(keyword.upper().split()), condition=condition)

    def keyed(self, keyword: Token, column: tree.Name | None, value: tree.Expression | None) -> tree.Modifier:
        return tree.Modifier(_span(keyword), " ".join(keyword.upper().split()), column, value)

    def use(self, operator: tree.Name, role: str) -> tree.Use:
        return tree.Use(STATEMENT.get(), operator, role)
