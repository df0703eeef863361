"""Names for the types of array that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Values = Any  # A float or an array of them, combined by broadcasting.
