"""A file as a list of statements, comments and blank lines: what the printer takes."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from fuzzylang.diagnostics import Source, Span
from fuzzylang.diagnostics.layout import printable
from fuzzylang.syntax import tree
from fuzzylang.syntax.statements import comments


@dataclass(frozen=True)
class Entry:
    statement: tree.Statement | None = None
    comment: str = ""  # With its #. Beside the statement, or on a line of its own.


BLANK = Entry()


def remark(text: str, beside: tree.Statement | None = None) -> Entry:
    """A comment that stays one line, whatever the text holds."""
    return Entry(beside, f"# {printable(text)}".rstrip())


def comment_alone(entry: Entry) -> list[Entry]:
    """What is left of an entry without its statement: its comment, if it has one."""
    return [Entry(None, entry.comment)] if entry.comment else []


def entries(source: Source, statements: Sequence[tree.Statement]) -> list[Entry]:
    """The statements with their comments and blank lines. A comment from the middle of a statement goes above it."""
    result: list[Entry] = []
    waiting, done = deque(comments(source)), 0

    def reach(span: Span) -> None:
        nonlocal done
        if result and source.text.count("\n", done, span.start) > 1:
            result.append(BLANK)
        done = span.end

    def comments_before(position: int) -> None:
        while waiting and waiting[0].start < position:
            reach(waiting[0])
            result.append(Entry(None, _trimmed(waiting.popleft())))

    for statement in statements:
        comments_before(statement.span.start)
        reach(statement.span)
        while waiting and waiting[0].start < done:
            result.append(Entry(None, _trimmed(waiting.popleft())))
        beside = bool(waiting) and source.text.find("\n", done, waiting[0].start) < 0
        result.append(Entry(statement, _trimmed(waiting.popleft()) if beside else ""))
    comments_before(len(source.text))
    return result


def _trimmed(comment: Span) -> str:
    return comment.text.rstrip(" \t")  # Under a wrong code page, any other space may be a letter.


def statements_of(listed: Sequence[Entry]) -> list[tree.Statement]:
    return [entry.statement for entry in listed if entry.statement]


def number_node(value: float, span: Span) -> tree.Expression:
    """A number as the parser would make it: a negative number is a sign and a number."""
    size = tree.Number(span, abs(value))
    return tree.Operation(span, "neg", (size,)) if value < 0 else size


def call_node(function: str, arguments: Sequence[tree.Expression], span: Span) -> tree.Call:
    """A call as the parser would make it: the arguments of `points` are paired."""
    if function == "points":
        arguments = [tree.Pair(span, x, degree) for x, degree in zip(arguments[::2], arguments[1::2], strict=True)]
    return tree.Call(span, tree.Name(span, function), tuple(arguments))
