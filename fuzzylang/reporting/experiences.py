"""Actual against expected, in words and tables."""

import math
from collections.abc import Sequence

from fuzzylang.analysis.experience import Band, Experience
from fuzzylang.diagnostics import count, digits_for, listing, number

HEADERS = ("Band of prediction", "Rows", "Actual", "90% interval", "Expected", "Actual ÷ expected")
_KEYS = {
    "gini": "A Gini of 1 puts the rows in their true order, and one of 0 does no better than chance.",
    "lift": "Lift is the actual figure of the highest band over that of all rows.",
    "auc": "AUC is the chance that a yes is given a higher chance than a no.",
}


def _has(each: Experience, key: str) -> bool:
    return getattr(each, key) is not None and math.isfinite(getattr(each, key))


def sentence(each: Experience) -> str:
    overall, parts = each.measures[0].overall, []
    if each.kind == "censored":
        what = each.measures[0].name.removesuffix(" per row")
        parts.append(f"{overall.actual * each.rows:,.0f} {what} against {overall.expected * each.rows:,.1f} expected")
    elif each.kind != "classes":
        actual, _, expected = _figures(overall, digits_for([overall.actual, overall.expected], 3, math.inf))
        parts.append(f"{each.measures[0].name} {actual} against {expected} expected")
    parts += [f"Gini {each.gini:.2f}"] if _has(each, "gini") else []
    parts += [f"lift {each.lift:.2f}"] if _has(each, "lift") else []
    parts += [f"AUC {each.auc:.2f}"] if _has(each, "auc") else []
    parts += [f"the likeliest class is right in {each.accuracy:.0%}"] if _has(each, "accuracy") else []
    return f"On {count(each.rows, 'row')}: {listing(parts)}."


def key(experiences: Sequence[Experience]) -> str:
    notes = [text for name, text in _KEYS.items() if any(_has(each, name) for each in experiences)]
    if any(each.kind == "censored" for each in experiences):
        notes.append("The events to expect are the hazard that each row ran up while it was watched.")
    return " ".join(["By chance alone, about one interval in ten misses the expected figure.", *notes])


def table(each: Experience) -> tuple[Sequence[str], list[list[str]]]:
    """By band of prediction, or for classes the share of each."""
    bands = [*each.measures[0].by_prediction, each.measures[0].overall]
    labels, headers = [band.label for band in bands], list(HEADERS)
    if each.kind == "classes":
        bands, labels = [measure.overall for measure in each.measures], list(each.classes)
    headers[0] = {"classes": "Share of", "censored": "Predicted mean"}.get(each.kind, headers[0])
    digits = digits_for((band.actual for band in bands), 3)
    rows = [
        [
            label,
            f"{b.rows:,}",
            *_figures(b, digits),
            f"{b.actual / b.expected:.2f}" if b.expected > 0 <= b.actual else "",
        ]
        for label, b in zip(labels, bands, strict=True)
    ]
    return headers, rows


def _figures(band: Band, digits: int) -> tuple[str, str, str]:
    interval = "" if math.isnan(band.low) else f"{number(band.low, digits)} to {number(band.high, digits)}"
    return number(band.actual, digits), interval, number(band.expected, digits)
