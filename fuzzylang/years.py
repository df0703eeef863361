"""A date as a number. Data and rules share this arithmetic, so a row on a rule's very day meets it exactly."""

import numpy as np

from fuzzylang.arrays import Array, Values


def as_years(moments: Values) -> Array:
    """The year, plus the share of it that has passed. NaT becomes NaN."""
    moments = np.asarray(moments, dtype="datetime64[us]")
    year = moments.astype("datetime64[Y]")
    start, end = year.astype("datetime64[us]"), (year + 1).astype("datetime64[us]")
    return np.asarray(1970.0 + year.astype(np.int64) + (moments - start) / (end - start))
