"""Cutting a file into statements, so that each is parsed, and can fail, on its own."""

from collections.abc import Iterator

import regex

from fuzzylang.diagnostics import Source, Span

# These open a statement even where the line above is unfinished. There, the other openers are names.
_SURE_OPENERS = ("MODEL", "DATA", "INCLUDE", "PRIOR", "INPUT", "OUTPUT", "TERM", "LIKELIHOOD", "USE", "IF", "MAYBE")
OPENERS = (*_SURE_OPENERS, "OTHERWISE", "ALWAYS", "RULES", "DERIVED", "EXPECT")
OPTIONS = (
    "FROM",
    "ADJUSTS",
    "LEVELS",
    "CATEGORIES",
    "IN",
    "CLAMP",
    "STEP",
    "DEFAULT",
    "AGGREGATE",
    "DEFUZZIFY",
    "TERMS",
)  # In the order in which they are printed.
QUOTED = regex.compile(r'"(?:[^"\n]|"")*"|["“”„][^"“”\n]*["“”]')  # As STRING in the grammar.

_QUOTED_OR_COMMENT = regex.compile(QUOTED.pattern + r"|#[^\n]*|[\u200b\ufeff]")
_GOES_ON = regex.compile(r"(?ir)(?:[-−–+*×/^,=~<>≤≥]|(?<!\p{XID_Continue})(?:and|or|then))$")
_COMPLETE_USE = regex.compile(r"(?i)use\s+\S+\s+for\s+\w+$")
_CARRIES_ON = regex.compile(
    r"""(?ix) [-−–+*×/^=~<>≤≥]
            | (?: and | or | then | with | link | zeros | (?:right|left) \s+ censored | grouped \s+ by
                  | correlated \s+ along | weighted \s+ by | repeated | censored \s+ between
                  | truncated \s+ (?:below|above) | when )
              (?! \p{XID_Continue} | \s*[=:] )"""
)
_STARTS_AFRESH = regex.compile(
    rf"""(?ix) (?:{"|".join(_SURE_OPENERS)}) \s+ (?!(?:is|in|terms|as|with|link)\b) [\w"]
             | if \s* \( | [\w"]+ \s* (?: : | =(?!=) )"""
)


def mask(text: str) -> str:
    """The text with comments blanked and quoted names filled in, every character in its place."""
    return str(_QUOTED_OR_COMMENT.sub(lambda m: (" " if m[0][0] in "#\u200b\ufeff" else '"') * len(m[0]), text))


def comments(source: Source) -> Iterator[Span]:
    return (Span(source, *found.span()) for found in _QUOTED_OR_COMMENT.finditer(source.text) if found[0][0] == "#")


def split(source: Source) -> Iterator[Span]:
    start: int | None = None
    end = position = depth = 0
    goes_on = False
    for line in mask(source.text).split("\n"):
        code = line.strip()
        if code:
            # A line that plainly opens a statement does so even after a bracket that was never closed.
            joined = _CARRIES_ON.match(code) or ((goes_on or depth > 0) and not _STARTS_AFRESH.match(code))
            if start is None or not joined:
                if start is not None:
                    yield Span(source, start, end)
                start, depth = position + len(line) - len(line.lstrip()), 0
            end = position + len(line.rstrip())
            depth += code.count("(") + code.count("[") - code.count(")") - code.count("]")
            goes_on = bool(_GOES_ON.match(code)) and not _COMPLETE_USE.match(code)
        position += len(line) + 1
    if start is not None:
        yield Span(source, start, end)
