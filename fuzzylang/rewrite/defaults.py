"""Defaults that a column's values suggest for a starter model: its terms' AT marks, and a target's likelihood."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.rewrite.survey import Survey, header_words

_SHARES = (0.1, 0.5, 0.9)
_COUNT_WORDS = {"count", "counts", "number", "num", "n"}


@dataclass(frozen=True)
class Noise:
    family: str  # As it is written after the ~.
    reason: str
    has_zeros: bool = False


def noise_of(target: Survey) -> Noise:
    y, name = target.present, target.name
    if target.unordered:
        reason = (
            f"{name} holds classes. If they have an order, list them from low to high as LEVELS, and use ordinal(?)."
        )
        return Noise("categorical(?)", reason)
    if target.has_classes:
        return Noise("ordinal(?)", f"{name} holds grades, listed from low to high, and the rules conclude them.")
    if target.is_binary:
        return Noise("bernoulli", f"{name} has two outcomes, so the rules give a chance.")
    if _is_count(target):
        if y.var() <= 1.5 * y.mean():
            return Noise("poisson", f"{name} looks like a count, so the rules give its mean.")
        return Noise("negative_binomial(?)", f"{name} looks like a count, and varies more than a Poisson count does.")
    can_have_zeros = y.min() == 0 and len(np.unique(y)) > 2
    if y.max() < 1 and (y.min() > 0 or can_have_zeros):
        return _with_zeros(target, "beta(?)", f"{name} looks like a share, between 0 and 1, so the rules give its mean")
    is_skewed = y.min() >= 0 and np.mean(((y - y.mean()) / y.std()) ** 3) > 1
    # Whether a lognormal would fit the column as a whole better than a normal.
    if is_skewed and y.min() > 0 and np.log(y).std() * np.exp(np.log(y).mean()) < y.std():
        return Noise("lognormal(?)", f"{name} is above 0 with a long upper tail, so the rules give its median.")
    if is_skewed and can_have_zeros:
        return _with_zeros(target, "gamma(?)", f"{name} has a long upper tail, but also zeros. The rules give its mean")
    return Noise("normal(?)", f"{name} looks like a measurement, so the rules give its mean.")


def _with_zeros(target: Survey, family: str, reason: str) -> Noise:
    if target.present.all():
        return Noise(family, f"{reason}.")
    reason += " where it is not 0. For rules to give the chance of a zero too, name another output after ZEROS."
    return Noise(f"{family} ZEROS ?", reason, has_zeros=True)


def governed_part(target: Survey) -> Survey:
    """The target with its zeros made missing if the likelihood has ZEROS, since the rules do not model those."""
    assert target.values is not None
    if not noise_of(target).has_zeros:
        return target
    return replace(target, values=np.where(target.values == 0, np.nan, target.values))


def _is_count(target: Survey) -> bool:
    """Whether the target looks like a count, and not a rounded measurement, money or a rating, which vary otherwise."""
    y = target.present
    if y.min() < 0 or (y % 1).any():
        return False
    typical = np.median(y[y > 0])
    starts_low = (y.min() == 0 and typical <= 50) or (y.min() == 1 and typical <= 10)
    return bool(_COUNT_WORDS & set(header_words(target.header)) or (starts_low and y.var() >= 0.6 * y.mean()))


def input_marks(x: Array) -> list[float]:
    """Two or three rising marks, for values that are not all the same."""
    return _readable(_usual_values(x), [0.0] if x.min() >= 0 else [])


def _usual_values(x: Array) -> list[float]:
    marks = set(np.quantile(x, _SHARES, method="nearest").tolist())
    if len(marks) == 1:  # Most rows hold one value. The words must also tell the others from it.
        (usual,) = marks
        marks |= {float(np.quantile(rest, 0.5, method="nearest")) for rest in (x[x < usual], x[x > usual]) if len(rest)}
    return sorted(marks)


def output_marks(target: Survey) -> list[float]:
    """The AT marks of the target's terms. They are means, which need not be values that a row can have."""
    y = governed_part(target).present
    mean = float(y.mean())
    if target.is_binary:  # The odds of the whole column, and a quarter and four times those.
        return _readable([factor * mean / (1 + (factor - 1) * mean) for factor in (0.25, 1, 4)], [0.0, 1.0])
    if y.min() == 0 == np.median(y):
        return _readable([mean / 3, mean, min(3 * mean, float(y.max()))], [0.0])
    if y.min() > 0 and y.max() < 1:
        return _readable(_usual_values(y), [0.0, 1.0])
    return input_marks(y)


def _readable(marks: list[float], bounds: list[float]) -> list[float]:
    """Each mark in the fewest digits that keep it well clear of the other marks and of the bounds."""
    rounded = []
    for mark in marks:
        room = min(abs(mark - other) for other in (*marks, *bounds) if other != mark)
        rounded.append(round(mark, -math.floor(math.log10(room / 3))))
    return rounded
