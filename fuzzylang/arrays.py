"""Type aliases for the arrays that pass between the layers, and conversions of narrow floats and dates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Values = Any  # A float or an array of them, combined by broadcasting.


def widened(values: Values) -> Values:
    """16- and 32-bit floats as the doubles they print as, so a 32-bit 0.3 is not above 0.3. Other types stay."""
    if values.dtype not in (np.float16, np.float32):
        return values
    distinct, places = np.unique(values, return_inverse=True)
    return distinct.astype(str).astype(float)[places].reshape(values.shape)


def as_years(moments: Values) -> Array:
    """Dates as decimal years: the year, plus the fraction of it that has passed. NaT becomes NaN."""
    moments = np.asarray(moments, dtype="datetime64[us]")
    year = moments.astype("datetime64[Y]")
    start, end = year.astype("datetime64[us]"), (year + 1).astype("datetime64[us]")
    return np.asarray(1970.0 + year.astype(np.int64) + (moments - start) / (end - start))
