"""Laying text out for a terminal of 80 columns."""

import re
import textwrap
import unicodedata

WIDTH = 80
LONGEST_EXCERPT = 100
# What a reader may copy is not broken over two lines: a range, or an option and its value.
_TO_TYPE = re.compile(r"\[[^\]]{1,30}\]|--[a-z-]+ \w+|[+-] \S+ \* (?:\(\S+ [+-] \S+\)|\S+)")
# Control characters, lone surrogates, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text on one line, without the control characters that could rewrite a terminal."""
    return text if text.isprintable() else printable_lines(re.sub(r"\s", " ", text))


def printable_lines(text: str) -> str:
    """The text with unsafe control characters replaced by ?, and its line ends and tabs kept."""
    return _UNSAFE.sub("?", text)


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def paragraph(text: str, first: str = "", later: str = "") -> list[str]:
    glued = _TO_TYPE.sub(lambda match: match[0].replace(" ", "\0"), printable(text))
    wrapper = textwrap.TextWrapper(WIDTH, first, later, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in wrapper.wrap(glued)]


def excerpt(text: str, start: int, end: int, line_number: int, remedy: str) -> list[str]:
    """The line that holds `start`, underlined as far as `end`, with the remedy beside or below it."""
    opening = text.rfind("\n", 0, start) + 1
    closing = text.find("\n", start)
    closing = len(text) if closing < 0 else closing
    before = text[opening:start]
    if closing - opening > LONGEST_EXCERPT and len(before) > LONGEST_EXCERPT // 2:
        before = "..." + before[-LONGEST_EXCERPT // 3 :]
    rest = text[start:closing]
    if len(before) + len(rest) > LONGEST_EXCERPT:
        rest = rest[: LONGEST_EXCERPT - len(before)] + "..."
    before, rest = printable(before), printable(rest)
    gutter = " " * (len(str(line_number)) + 2)
    carets = f"{gutter}| " + " " * display_width(before) + "^" * max(1, display_width(rest[: end - start]))
    lines = [f"{gutter}|", f" {line_number} | {before}{rest}".rstrip()]
    if remedy and len(carets) + 1 + len(remedy) <= WIDTH:
        return [*lines, f"{carets} {printable(remedy)}"]
    return [*lines, carets, *paragraph(remedy, f"{gutter}= ", f"{gutter}  ")]
