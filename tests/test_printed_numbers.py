"""Numbers far from 0 keep the digits that tell them apart, and rounding puts no value outside its range."""

import math

import pytest

import fuzzylang
from fuzzylang.comparison.number_format import to_scale
from fuzzylang.diagnostics import number, numbers_apart

SUM = """INPUT s FROM a + b IN [0, 0.3]
TERM hi = trapezoid(0.1, 0.2, 0.3, 0.3)
OUTPUT y IN [0, 10]
TERM t = 9
IF s IS hi THEN y IS t
"""


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (999999995.0, "999999995"),
        (1700000003.25, "1700000003.25"),
        (1e9 + 10 / 3, "1000000003"),
        (0.1 + 0.2, "0.3"),
        (1 / 3, "0.333333"),
        (1e-30, "1e-30"),
        (math.inf, "inf"),
    ],
)
def test_a_number(value, text):
    assert number(value) == text


def test_values_of_one_quantity_are_told_apart():
    assert numbers_apart([1e9 + 0.123, 1e9 + 1.456], 4) == ["1000000000.1", "1000000001.5"]
    assert numbers_apart([1 / 3, 20 / 3], 4) == ["0.3333", "6.667"]


def test_a_parameter_is_shown_to_the_scale_of_its_deviation():
    assert to_scale([1700000003.34, 1.26], 1.26) == ["1700000003.3", "1.3"]
    assert to_scale([1.0000000123, 1.5e-8], 1.5e-8) == ["1.000000012", "1.5e-08"]


def test_a_sum_at_the_end_of_a_range_is_inside_it(write):
    result = fuzzylang.evaluate(fuzzylang.parse(SUM), data=write("sums.csv", "a,b\n0.1,0.2\n0.15,0.15\n"))
    assert result.columns["y"] == [9, 9]


def test_a_value_just_outside_a_range_is_shown_in_full(write):
    with pytest.raises(fuzzylang.FuzzylangError, match=r"row 2: 0\.3000000000004\b") as caught:
        fuzzylang.evaluate(fuzzylang.parse(SUM), data=write("sums.csv", "a,b\n0.1,0.2000000000004\n"))
    assert "to [0, 0.3000000000004]" in str(caught.value)
