"""Formatting evidences, odds, probabilities and estimates to their meaningful digits."""

import math
from collections.abc import Sequence
from typing import Protocol

from fuzzylang.diagnostics import digits_for, number
from fuzzylang.fitting.fit import is_estimate

NO_ESTIMATE = "no estimate"


class HasEvidence(Protocol):
    @property
    def status(self) -> str: ...

    @property
    def log_evidence(self) -> float: ...

    @property
    def log_evidence_error(self) -> float: ...


def evidence(fit: HasEvidence) -> str:
    if not is_estimate(fit.status, fit.log_evidence, fit.log_evidence_error):
        return NO_ESTIMATE
    if fit.log_evidence == -math.inf:
        return "impossible"
    places = 3 if 0 < fit.log_evidence_error < 0.001 else 2 if fit.log_evidence_error < 0.3 else 1
    error = math.ceil(fit.log_evidence_error * 10**places) / 10**places if fit.log_evidence_error < 1e6 else math.inf
    value = f"{fit.log_evidence:.{places}f}" if abs(fit.log_evidence) < 1e8 else f"{fit.log_evidence:.3e}"
    return f"{value} ± {error:.{places}f}"


def factor(log_factor: float) -> str:
    if math.isnan(log_factor):
        return "-"
    return "1" if log_factor == 0 else f"1 : {odds(-log_factor)}" if log_factor < 0 else f"{odds(log_factor)} : 1"


def odds(gap: float) -> str:
    """exp(gap) as text, to its meaningful digits, even where it would overflow a float."""
    if not math.isfinite(gap):
        return "inf"
    if gap < math.log(9950):
        return f"{float(f'{math.exp(gap):.2g}'):g}"
    return f"1e{gap / math.log(10):.0f}" if gap < 1e6 else "1e400000+"


def share_of_rows(share: float) -> str:
    """A share of the rows as text. Rounding never turns a few rows into none, or most into all."""
    if share in (0, 1):
        return "every row" if share else "no row"
    return f"{percent(share) if not 0.01 <= share <= 0.99 else f'{share:.0%}'} of rows"


def percent(probability: float) -> str:
    if math.isnan(probability):
        return "-"
    # An error of 0.01 in each ln Z moves a probability p by about p (1 - p) / 70.
    places = int(probability * (1 - probability) < 0.05)
    return "<0.1%" if probability < 0.001 else ">99.9%" if probability > 0.999 else f"{probability:.{places}%}"


def with_error(value: float, error: float) -> str:
    if math.isnan(value):
        return "-"
    return " ± ".join(to_scale([value, error], error)) if error > 0 else number(value, 3)


def with_interval(value: float, low: float, high: float) -> str:
    return "{} (90%: {} to {})".format(*to_scale([value, low, high], high - low)) if high > low else number(value)


def to_scale(values: Sequence[float], scale: float) -> list[str]:
    """Numbers to the decimal place of the second digit of `scale`."""
    if not 1e-7 < scale < 1e7 or max(map(abs, values)) >= 1e12:
        return [f"{value:.{digits_for([value], 4, scale) if abs(value) > 100 * scale else 4}g}" for value in values]
    places = 1 - math.floor(math.log10(scale))
    return [f"{round(value, places) + 0.0:.{max(places, 0)}f}" for value in values]
