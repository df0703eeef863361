"""What a table suggests of how its target was recorded. Only its owner can know, so these become comments."""

from collections.abc import Sequence

import numpy as np

from fuzzylang.data.groupings import strongest_grouping
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import number
from fuzzylang.rewrite.survey import Survey, header_words
from fuzzylang.syntax.quoting import quoted

_GOES_ON = {"censored", "censor", "cens", "censoring", "running", "alive", "suspended", "survived"}
_ENDED = {"failed", "failure", "event", "died", "dead", "death", "observed", "status"}
_LIVES = {"life", "lifetime", "survival", "duration", "time", "hours", "days", "weeks", "months", "years", "cycles"}
_GROUPS = {"id", "subject", "patient", "machine", "unit", "batch", "lot", "site", "customer", "policy", "group"}
_MANY_WORDS = 12


def censoring_flag(inputs: Sequence[Survey], target: Survey) -> Survey | None:
    """A column of two values that seems to say which of the target's have not ended."""
    if target.levels or target.is_binary or target.present.min() < 0:
        return None
    is_life = bool(_LIVES.intersection(header_words(target.header)))
    for column in (column for column in inputs if column.is_binary):
        words = set(header_words(column.header))
        if any(word.startswith("cens") for word in words & _GOES_ON) or (is_life and words & (_GOES_ON | _ENDED)):
            return column
    return None


def censoring_hint(flag: Survey | None, target: Survey) -> str:
    if flag:
        words = flag.levels or ("NO", "YES")
        by_header = words[bool(_GOES_ON.intersection(header_words(flag.header)))]
        by_word = [word for word in words if word.casefold() in _GOES_ON]
        by_word += [other for word, other in (words, words[::-1]) if word.casefold() in _ENDED]
        word = next(iter(by_word), by_header)
        return (
            f"If {flag.name} is {word} where the true {target.name} lies beyond the recorded one, as for a part that "
            f"still runs, end the likelihood with: RIGHT CENSORED WHEN {flag.name} IS {quoted(word)}"
        )
    values, counts = np.unique(target.present, return_counts=True)
    if len(values) >= 15 and counts[-1] >= max(5, 0.03 * counts.sum(), 4 * counts[-11:-1].mean()):
        top = number(values[-1], 15)
        return (
            f"{counts[-1]:,} rows have the highest {target.name}, {top}. If that is a limit and the true values lie "
            f"beyond it, add INPUT recorded FROM {quoted(target.header)}, and end the likelihood with: "
            f"RIGHT CENSORED WHEN recorded >= {top}"
        )
    return ""


def grouping_hint(table: Table, columns: Sequence[Survey], target: Survey) -> str:
    """A few words are better served by rules, unless their header names things such as machines."""
    if target.unordered:
        return ""
    assert target.values is not None
    candidates = [
        k
        for k, column in enumerate(columns)
        if column is not target
        if column.values is None or len(column.levels) > _MANY_WORDS or _GROUPS & set(header_words(column.header))
    ]
    found = strongest_grouping(table, candidates, target.values)
    if not found:
        return ""
    return (
        f"Rows with the same {found.header} are alike in {target.name}. If they are repeated readings of one thing, "
        f"end the likelihood with: GROUPED BY {quoted(found.header)}"
    )
