"""Comparing what a command prints with what the docs show.

The words must be the same. A sampler takes another path on another processor, so each figure may differ by what
its place allows: a few reported errors, a share of a posterior's spread, or a little in the last digit shown.
"""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

FIGURE = re.compile(r"(?<![\w.])([-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)([kM%]?)(?![\w])")
RULER = re.compile(r"-+(?: +-+)+")
# By heading, the allowance for figures that come from few simulations, or from the best point that was found.
LOOSE = {
    "Best ln L": 0.5,
    "Occam (ln)": 0.5,
    "AIC": 1.0,
    "BIC": 1.0,
    "CV log score": 0.5,
    "CV RMSE": 0.2,
    "Chance that it wins": 30.0,
    "Chance that it wins strongly": 30.0,
}
IN_DEVIATIONS = {"Mean": 0.15, "SD": 0.15, "90% interval": 0.4, "Best fit": 4.0}


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal  # Odds can be past the largest float.
    unit: str
    before: str  # The rest of its line,
    after: str
    heading: str  # and in a table, the heading of its column and the cells of its row.
    row: dict


def words(text):
    """Without figures, and without "very" and "loosely placed", on which a figure's last digit can decide."""
    return re.sub(r"[<>]?\0|-{2,}|\bvery\b|\(loosely\s+placed\)", " ", FIGURE.sub("\0", text)).split()


def figures(text):
    for paragraph in text.split("\n\n"):
        lines, columns = paragraph.splitlines(), {}
        for k, line in enumerate(lines):
            if RULER.fullmatch(line):
                spans = [range(*dashes.span()) for dashes in re.finditer("-+", line)]
                columns = {" ".join(" ".join(cell(above, s) for above in lines[:k]).split()): s for s in spans}
            row = {heading: cell(line, span) for heading, span in columns.items()}
            for found in FIGURE.finditer(line):
                heading = next((heading for heading, span in columns.items() if found.start() in span), "")
                value = Decimal(found[1].replace(",", "")) * {"k": 1000, "M": 10**6}.get(found[2], 1)
                yield Figure(found[0], value, found[2], line[: found.start()], line[found.end() :], heading, row)


def cell(line, span):
    return line[span.start : span.stop].strip()


def agrees(value, shown):
    if shown.heading == "Calls" or shown.after.startswith(" likelihood calls"):
        factor = 3
    elif shown.before.endswith("1 : ") or (not shown.row and re.match(r" to 1\b", shown.after)):  # Odds.
        factor = 10 if "e" in shown.text else Decimal("1.15")
    else:
        return abs(value - shown.value) <= allowance(shown)
    return shown.value / factor <= value <= shown.value * factor


def allowance(shown):
    """How far a figure may be from the one that is shown."""
    size, last_digit = abs(shown.value), Decimal(10) ** shown.value.as_tuple().exponent
    if error := re.match(r" ± ([\d.]*\d)", shown.after):
        return 5 * Decimal(error[1]) + last_digit
    if shown.before.endswith("± "):
        return size
    if "SD" in shown.row and shown.heading in IN_DEVIATIONS:
        return Decimal(shown.row["SD"]) * Decimal(IN_DEVIATIONS[shown.heading]) + last_digit
    if shown.heading in LOOSE:
        return LOOSE[shown.heading]
    if abs(float(shown.row.get("Lead", math.inf))) < 1:  # Rows that are nearly tied change places.
        return 0.3 if shown.heading == "Lead" else math.inf
    if "Lead" in shown.row and shown.heading not in ("Row", "Observed"):
        return 0.6
    if shown.unit == "%":
        return min(size, abs(100 - size)) / 2 + last_digit
    if re.search(r"\b(about|fully) ", shown.before):  # Where a word lies, from posterior medians.
        return max(3 * last_digit, size / 20)
    if shown.after.startswith((" on a typical row", " at most")):  # How far a frozen model is, from a random search.
        return size
    if last_digit >= 1:  # A count.
        return 0
    return max(3 * last_digit, size / 150)


def differences(printed, shown):
    """What the docs get wrong."""
    if words(printed) != words(shown):
        return ["the words differ"]
    ours, theirs = list(figures(printed)), list(figures(shown))
    if len(ours) != len(theirs):
        return ["the number of figures differs"]
    return [
        f"{new.text} is printed for {old.text} in: {old.before}{old.text}{old.after}"
        for new, old in zip(ours, theirs, strict=True)
        if not agrees(new.value, old)
    ]
