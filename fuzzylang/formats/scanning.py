"""Lines, words and numbers of a file, each with its place."""

import math
import re
from collections.abc import Iterator

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Source, Span, number

_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)


def within(span: Span, found: re.Match[str], group: int | str = 0) -> Span:
    """The place of a match on the span's text."""
    return Span(span.source, span.start + found.start(group), span.start + found.end(group))


def stripped(span: Span) -> Span:
    text = span.text
    start = span.start + len(text) - len(text.lstrip())
    return Span(span.source, start, start + len(text.strip()))


def lines(source: Source, code: str) -> Iterator[Span]:
    """The lines that are not empty, each as far as the pattern `code` reaches."""
    whole = Span(source, 0, len(source.text))
    found = (stripped(within(whole, line)) for line in re.finditer(f"^{code}", source.text, re.MULTILINE))
    return (line for line in found if line.text)


def halves(span: Span, separator: str, form: str) -> tuple[Span, Span]:
    at = span.text.find(separator)
    if at < 0:
        raise refuse(f"this line has no {separator}", span, f"it should read like: {form}")
    source, middle = span.source, span.start + at
    return stripped(Span(source, span.start, middle)), stripped(Span(source, middle + len(separator), span.end))


def words(span: Span) -> list[Span]:
    """The words between spaces, commas, semicolons and square brackets."""
    return [within(span, found) for found in re.finditer(r"[^\s,;\[\]]+", span.text)]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def real(span: Span, finite: bool = True) -> float:
    if not is_number(span.text) or (finite and not math.isfinite(float(span.text))):
        raise refuse(f"expected a number, but found {span.text or 'nothing'}", span, "write one such as 2.5")
    return float(span.text)


def reals(span: Span) -> list[float]:
    return [real(word, finite=False) for word in words(span)]


def interval(span: Span, ends: list[float], is_sugeno: bool = False) -> tuple[float, float] | None:
    """A range, or None if it is unbounded. A Sugeno output needs none, so [0 0] gives None for it too."""
    if len(ends) != 2:
        raise refuse(f"a range has two numbers, not {len(ends)}", span, "write decimals with a point")
    low, high = ends
    if is_sugeno and low == high:
        return None
    if math.isfinite(low) != math.isfinite(high):
        raise refuse("a range with one end cannot be converted", span, "give it both ends")
    if math.isfinite(low) and low >= high:
        raise refuse(f"the range [{number(low)}, {number(high)}] is empty", span, "write the lower end first")
    return (low, high) if math.isfinite(low) else None
