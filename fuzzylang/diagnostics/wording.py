"""Helpers that many messages share: plurals, lists, readable numbers and "did you mean" suggestions."""

import difflib
import math
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}" + ("" if how_many == 1 else "s")


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def listing(items: Iterable[object], last: str = ",", most: int = 12) -> str:
    """The items as 'a, b, c', or as 'a, b and c' with last='and'. A long list is cut short."""
    words = [str(item) for item in items]
    if len(words) > most:
        return ", ".join(words[:most]) + f" and {len(words) - most:,} more"
    if last == "," or len(words) < 2:
        return ", ".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def command(*words: object) -> str:
    """A fuzzylang command line with these arguments, quoted so that it can be pasted into a shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["fuzzylang", *map(str, words)])


def rows_phrase(rows: Sequence[object]) -> str:
    return ("row " if len(rows) == 1 else "rows ") + listing(rows, "and")


def number(value: float, digits: int | None = None) -> str:
    """A number as a person would write it, rounded to `digits`.

    Without `digits`, a number that looks typed keeps all its digits, and any other gets six or its whole part.
    """
    if digits is None:
        digits = 13 if float(f"{value:.13g}") == value else digits_for([value], 6)
    rounded = float(f"{value:.{digits}g}") + 0.0
    return str(int(rounded)) if abs(rounded) < 1e12 and rounded.is_integer() else f"{rounded:.{digits}g}"


def digits_for(values: Iterable[float], least: int, spread: float | None = None) -> int:
    """Significant digits enough for the values' whole parts, and for two digits of their spread however far from 0."""
    finite = [float(value) for value in values if math.isfinite(value)]
    size = max(map(abs, finite), default=0.0)
    if not size:
        return least
    spread = max(finite) - min(finite) if spread is None else spread
    place = math.floor(math.log10(size))
    for_spread = place - math.floor(math.log10(spread)) + 2 if 0 < spread < math.inf else 0
    return min(max(least, place + 1 if size < 1e12 else 0, for_spread), 16)


def numbers_apart(values: Iterable[float], least: int) -> list[str]:
    """The values as text, with `least` significant digits or as many more as their spread needs."""
    listed = list(values)
    digits = digits_for(listed, least)
    return [number(value, digits) for value in listed]


def closest(word: str, known: Iterable[str]) -> str | None:
    folded = {name.casefold(): name for name in known}
    word = word[:100].casefold()
    matches = difflib.get_close_matches(word, folded, n=1, cutoff=0.6)
    matches = matches or [name for name in folded if len(name) > 1 and word.startswith(name)]
    matches = matches or [name for name in folded if len(word) > 3 and word in name]
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], lead: str, most: int = 12) -> str:
    """A remedy such as 'did you mean LO? Its terms are LO, MED, HI', for lead='its terms are'."""
    names = list(known)
    if not names:
        return ""
    choices = f"{lead} {listing(names, most=most)}"
    guess = closest(word, names)
    return f"did you mean {guess}? {choices[0].upper()}{choices[1:]}" if guess else choices


def rounded_outward(low: float, high: float) -> tuple[float, float]:
    """A slightly wider range with round ends."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    unit *= 5 if high - low > 20 * unit else 1
    ends = float(f"{math.floor(low / unit) * unit:.12g}"), float(f"{math.ceil(high / unit) * unit:.12g}")
    return min(ends[0], low), max(ends[1], high)
