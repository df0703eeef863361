"""Parses a file statement by statement, and the cells of rule tables."""

from dataclasses import replace
from functools import cache
from typing import Any, cast

import regex
from lark import Lark, UnexpectedInput

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, error
from fuzzylang.files.reading import grammar
from fuzzylang.syntax import tree
from fuzzylang.syntax.builder import STATEMENT, Builder, conclusion
from fuzzylang.syntax.statements import QUOTED, mask, split
from fuzzylang.syntax.syntax_errors import explain, explain_cell

NESTING = 50
MOST_MISTAKES = 200
Memo = dict[str, dict[str, tree.Statement]]  # By file and by text, the statements last parsed.

_WORD = regex.compile(QUOTED.pattern + r"|[_\p{XID_Start}]\p{XID_Continue}*")


@cache
def _lark() -> Lark:
    starts = ["start", "cell", "concluded", "change"]
    return Lark(grammar("fbl.lark"), parser="lalr", start=starts, regex=True, transformer=Builder())


def parse(source: Source, memo: Memo | None = None) -> tuple[list[tree.Statement], list[Diagnostic]]:
    """Every statement, with `Broken` standing in for each one that has an error."""
    known = memo.get(source.name, {}) if memo else {}
    statements: list[tree.Statement] = []
    errors: list[Diagnostic] = []
    for span in split(source):
        try:
            old = known.get(span.text)
            statements.append(_moved(old, span) if old else cast(tree.Statement, _parsed(span, "start", span.text)))
        except FuzzylangError as problem:
            errors += problem.diagnostics
            words = tuple(word.strip('"“”„') for word in _WORD.findall(span.text))
            statements.append(tree.Broken(span, words))
        if len(errors) >= MOST_MISTAKES:
            message = f"{source.name} has {MOST_MISTAKES} mistakes or more"
            raise FuzzylangError(error(message, source.name, "check that it is a model file"), *errors[:5])
    if memo is not None:
        memo[source.name] = {s.span.text: s for s in statements if not isinstance(s, tree.Broken)}
    return statements, errors


def _moved(statement: tree.Statement, place: Span) -> tree.Statement:
    """The same statement at another place, which is several times quicker than parsing it again."""
    source, shift = place.source, place.start - statement.span.start

    def moved(part: Any) -> Any:
        if type(part) is tuple:
            return tuple(map(moved, part))
        if not isinstance(part, tree.Node):
            return part
        span, *rest = vars(part).values()
        return type(part)(Span(source, span.start + shift, span.end + shift), *map(moved, rest))

    return statement if source is statement.span.source and not shift else cast(tree.Statement, moved(statement))


def parse_cell(span: Span, text: str, variable: tree.Name, kind: str) -> tree.Conclusion:
    """What a rule table's cell says of its variable, as a cell, concluded or change. Its figures are as in .fbl."""
    if kind != "cell":
        return conclusion(span, variable, cast(tree.Expression, _parsed(span, kind, text)))
    return replace(cast(tree.Clause, _parsed(span, kind, text)), span=span, variable=variable)


def dates_as_arithmetic(source: Source) -> str:
    """The text with date-like parts spaced out to parse as arithmetic. A whole cell stays, as it may name a term."""
    dates = regex.finditer(rf"(?<![\w.]){_lark().get_terminal('DATE').pattern.to_regexp()}", mask(source.text))
    text = source.text
    for found in reversed(list(dates)):
        if not (source.is_table and text[found.start() - 1] in "\t\n"):
            text = text[: found.start()] + regex.sub("([-/])", r" \1 ", found[0]).lstrip("0") + text[found.end() :]
    return text


def _parsed(span: Span, start: str, text: str) -> tree.Node:
    STATEMENT.set(span)
    # Lark counts the lines before a slice, so it gets only the statement, and positions are shifted back.
    try:
        statement = cast(tree.Node, _lark().parse(text, start))
    except UnexpectedInput as problem:
        raise FuzzylangError((explain_cell if span.source.is_table else explain)(span, problem)) from None
    if _too_deep(statement):
        message = f"this statement is nested more than {NESTING} levels deep"
        raise FuzzylangError(error(message, span, "split it into simpler ones"))
    return statement


def _too_deep(statement: tree.Node) -> bool:
    if len(statement.span.text) <= NESTING:
        return False
    level: list[tree.Node] = [statement]
    for _ in range(NESTING + 2):
        fields = [value for node in level if type(node) is not tree.Comparison for value in vars(node).values()]
        parts = (part for value in fields for part in (value if isinstance(value, tuple) else (value,)))
        level = [part for part in parts if isinstance(part, tree.Node)]
        if not level:
            return False
    return True
