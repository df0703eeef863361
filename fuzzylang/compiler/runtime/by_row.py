"""What the defuzzifiers that take a row at a time have in common.

Each takes shapes, activations, settings, space, work, into, first and rows. For the rows from `first` up to `rows`,
it puts the value, or NaN where nothing fires, in row `into` of `work`. An activation is a row of codes: the row of
`work` with its strength, its term and its implication.
"""

from numba import types

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.functions import T_DRASTIC, T_LUKASIEWICZ, T_NILPOTENT, T_PRODUCT
from fuzzylang.native import CONSTANT_CODES, CONSTANT_MATRIX, INTEGER, MATRIX, NOTHING, REAL, VECTOR, helper

STRENGTH, TERM, IMPLICATION = range(3)
Settings = tuple[int, int, int, float, float, float]  # Aggregation, method, grid, low, high and step.
Space = tuple[Array, Array, Array, Array]  # Scratch: two vectors and two matrices.
_SETTINGS, _SPACE = types.Tuple([*[INTEGER] * 3, *[REAL] * 3]), types.Tuple([VECTOR, VECTOR, MATRIX, MATRIX])
BY_ROW = NOTHING(CONSTANT_MATRIX, CONSTANT_CODES, _SETTINGS, _SPACE, MATRIX, INTEGER, INTEGER, INTEGER)


@helper
def critical_level(implication: int, strength: float) -> float:
    """The degree at which an implied term has a kink or a jump."""
    if implication in (T_LUKASIEWICZ, T_NILPOTENT):
        return 1.0 - strength
    return -1.0 if implication in (T_PRODUCT, T_DRASTIC) else strength
