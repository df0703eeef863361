"""AND, OR and the hedges, free of branches so that loops over rows vectorise."""

import math

from fuzzylang.native import helper


@helper
def t_min(a: float, b: float) -> float:
    return a if a < b else b


@helper
def s_max(a: float, b: float) -> float:
    return a if a > b else b


@helper
def clamp(x: float, low: float, high: float) -> float:
    """A NaN stays a NaN."""
    x = low if x < low else x
    return high if x > high else x


@helper
def t_product(a: float, b: float) -> float:
    return a * b


@helper
def s_probor(a: float, b: float) -> float:
    return a + b * (1.0 - a)


@helper
def t_lukasiewicz(a: float, b: float) -> float:
    return s_max(a + b - 1.0, 0.0)


@helper
def s_lukasiewicz(a: float, b: float) -> float:
    return t_min(a + b, 1.0)


@helper
def t_einstein(a: float, b: float) -> float:
    return a * b / (1.0 + (1.0 - a) * (1.0 - b))


@helper
def s_einstein(a: float, b: float) -> float:
    return (a + b) / (1.0 + a * b)


@helper
def t_hamacher(a: float, b: float) -> float:
    return a * (b / s_probor(a, b)) if a > 0.0 else 0.0


@helper
def s_hamacher(a: float, b: float) -> float:
    only_a = a * (1.0 - b)
    return (only_a + b * (1.0 - a)) / (only_a + (1.0 - a)) if a < 1.0 else 1.0


@helper
def t_drastic(a: float, b: float) -> float:
    return t_min(a, b) if s_max(a, b) >= 1.0 else 0.0


@helper
def s_drastic(a: float, b: float) -> float:
    return 1.0 if t_min(a, b) > 0.0 else s_max(a, b)


@helper
def t_nilpotent(a: float, b: float) -> float:
    return t_min(a, b) if a + b > 1.0 else 0.0


@helper
def s_nilpotent(a: float, b: float) -> float:
    return s_max(a, b) if a + b < 1.0 else 1.0


@helper
def s_sum(a: float, b: float) -> float:
    return a + b


@helper
def hedge_not(a: float) -> float:
    return s_max(1.0 - a, 0.0)


@helper
def hedge_very(a: float) -> float:
    return a * a


@helper
def hedge_extremely(a: float) -> float:
    return a * a * a


@helper
def hedge_somewhat(a: float) -> float:
    return math.sqrt(a)


@helper
def hedge_indeed(a: float) -> float:
    return 2.0 * a * a if a <= 0.5 else 1.0 - 2.0 * (1.0 - a) * (1.0 - a)


@helper
def hedge_seldom(a: float) -> float:
    root = math.sqrt(0.5 * t_min(a, abs(1.0 - a)))
    return root if a <= 0.5 else 1.0 - root


@helper
def hedge_power(a: float, exponent: float) -> float:
    return math.pow(a, exponent) if a > 0.0 else 0.0


@helper
def hedge_scaled(a: float, factor: float) -> float:
    return a * factor


# Tables name an operator by its place here.
NORMS = (
    *("t_min", "t_product", "t_lukasiewicz", "t_einstein", "t_hamacher", "t_drastic", "t_nilpotent"),
    *("s_max", "s_probor", "s_lukasiewicz", "s_einstein", "s_hamacher", "s_drastic", "s_nilpotent", "s_sum"),
    *("hedge_not", "hedge_very", "hedge_extremely", "hedge_somewhat"),
    *("hedge_indeed", "hedge_seldom", "hedge_power", "hedge_scaled"),
)
T_MIN, T_PRODUCT, T_LUKASIEWICZ, T_EINSTEIN, T_HAMACHER, T_DRASTIC, T_NILPOTENT = range(7)
S_MAX, S_PROBOR, S_LUKASIEWICZ, S_EINSTEIN, S_HAMACHER, S_DRASTIC, S_NILPOTENT, S_SUM = range(7, 15)
NOT, VERY, EXTREMELY, SOMEWHAT, INDEED, SELDOM, HEDGE_POWER, SCALED = range(15, 23)


@helper
def operate(code: int, a: float, b: float) -> float:
    """The t-norm or s-norm with this code."""
    if code == T_MIN:
        return t_min(a, b)
    if code == S_MAX:
        return s_max(a, b)
    if code == T_PRODUCT:
        return t_product(a, b)
    if code == S_SUM:
        return s_sum(a, b)
    if code == S_PROBOR:
        return s_probor(a, b)
    if code == T_LUKASIEWICZ:
        return t_lukasiewicz(a, b)
    if code == S_LUKASIEWICZ:
        return s_lukasiewicz(a, b)
    if code == T_EINSTEIN:
        return t_einstein(a, b)
    if code == S_EINSTEIN:
        return s_einstein(a, b)
    if code == T_HAMACHER:
        return t_hamacher(a, b)
    if code == S_HAMACHER:
        return s_hamacher(a, b)
    if code == T_DRASTIC:
        return t_drastic(a, b)
    if code == S_DRASTIC:
        return s_drastic(a, b)
    if code == T_NILPOTENT:
        return t_nilpotent(a, b)
    return s_nilpotent(a, b)


@helper
def hedge(code: int, a: float, number: float) -> float:
    """The hedge with this code. Most ignore the number."""
    if code <= VERY:
        return hedge_not(a) if code == NOT else hedge_very(a)
    if code <= SOMEWHAT:
        return hedge_extremely(a) if code == EXTREMELY else hedge_somewhat(a)
    if code <= SELDOM:
        return hedge_indeed(a) if code == INDEED else hedge_seldom(a)
    return hedge_power(a, number) if code == HEDGE_POWER else hedge_scaled(a, number)
