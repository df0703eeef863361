"""Dates in models, the figures of rule tables, and columns of months, durations and narrow floats."""

import datetime

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from exports import in_python
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from workbooks import book

import fuzzylang
from fuzzylang import FuzzylangError
from fuzzylang.data.numbers import numbers
from fuzzylang.data.sources import read_table

SOLD = {"sold": ["2019-05-10", "2024-02-29", "2024-03-01", "2025-01-08"]}
FEE = "INPUT sold IN [2018-01-01, 2027-06]\nOUTPUT fee IN [0, 100]\n"


@pytest.mark.parametrize(
    ("test", "fees"),
    [
        (">= 2024-03-01", [20, 20, 70, 70]),
        ("> 2024/3/1", [20, 20, 20, 70]),
        (">= 2024-03", [20, 20, 70, 70]),
        ("> 2024-02-29 12:00", [20, 20, 70, 70]),
        ("IS BETWEEN 2024-02-29 AND 2024.03.01", [20, 70, 70, 20]),
        ("> 2024-03-01 - 1", [20, 70, 70, 70]),
        ("> 2024 - 3 - 1", [20, 70, 70, 70]),
        ("> 2*2000-10*198", [20, 70, 70, 70]),
    ],
)
def test_a_date_in_a_rule(test, fees):
    model = fuzzylang.parse(f"{FEE}IF sold {test} THEN fee IS 70\nOTHERWISE fee IS 20\n")
    tidy = fuzzylang.parse(fuzzylang.fmt(model).texts[model.name])
    assert [fuzzylang.evaluate(each, SOLD).columns["fee"] for each in (model, tidy)] == [fees, fees]


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 12, 31)))
def test_a_date_in_a_model_is_the_number_that_it_is_in_data(day):
    model = fuzzylang.parse(f"INPUT x IN [{day}, 3000]\nOUTPUT y\ny = x")
    assert model.inputs[0].range[0] == numbers(read_table({"x": [day]}), 0).values[0]


@pytest.mark.parametrize("text", ["01/03/2024", "1-3-2024", "31.03.2024", "01/03/24", "03/2024", "2024-02-30"])
def test_a_date_is_never_worked_out(text):
    with pytest.raises(FuzzylangError, match=r"(looks like a|there is no) date(?s:.*)year"):
        fuzzylang.parse(f"{FEE}IF sold > {text} THEN fee IS 70")


def test_a_fit_of_format_3_keeps_the_meaning_that_it_was_made_with():
    """It says x >= 2024-03-01 THEN y IS 10-20 in a table, and z = 2024-03-01 in the model."""
    saved = fuzzylang.load_fit(ROOT / "tests/formats/version3_arithmetic.fit")
    predicted = fuzzylang.predict(saved, {"x": [2019, 2021]}).columns
    assert (predicted["y_mean"], predicted["z_mean"]) == (pytest.approx([5, -10]), pytest.approx([2020, 2020]))


def tabled(write, content, x, variable="INPUT x", output="IN [-99, 9999]"):
    name = "rules.xlsx" if isinstance(content, list) else "rules.csv"
    write(name, book(content) if isinstance(content, list) else content)
    model = write("m.fbl", f'{variable}\nOUTPUT y {output}\nRULES "{name}"\n')
    return fuzzylang.evaluate(model, {"x": x}).columns["y"]


@pytest.mark.parametrize(
    ("content", "x", "y"),
    [
        ("x,y\n>= 2024-03-01,70\notherwise,20\n", SOLD["sold"], [20, 20, 70, 70]),
        ("x;y\nbetween 29.02.2024 and 01.03.2024;70\notherwise;20\n", SOLD["sold"], [20, 70, 70, 20]),
        ("x,y\n>= 1 Mar 2024,70\notherwise,20\n", SOLD["sold"], [20, 20, 70, 70]),
        ("x;y\n> 2.500,00;0,25\notherwise;0,05\n", [3, 2400, 2600], [0.05, 0.05, 0.25]),
        ("x;y\nbetween 1.000 and 2.500,5;1 200,5\notherwise;7\n", [2, 2500], [7, 1200.5]),
        ('x,y\n"> $1,200",1.125\notherwise,-3\n', [2, 1300], [-3, 1.125]),
        ("x\ty\n> 0,5\t2 * x\notherwise\t1e2\n", [0, 1], [100, 2]),
        ([["x", "y"], ["> 0,5", 1.125], ["otherwise", 0.25]], [0, 1], [0.25, 1.125]),
    ],
)
def test_a_rule_table_is_read_as_data_are(write, content, x, y):
    assert tabled(write, content, x) == y


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n> 2.500;0,25\notherwise;0,05\n", r'"2.500" could be 2.5 or 2500(?s:.*)cell A2'),
        ("x;y\n> 2;1,250\n", r"could be 1250 or 1.25(?s:.*)cell B2"),
        ([["x", "y"], ["> 2", "1.250"]], "could be 1.25 or 1250"),
        ("x,y\n> 01/03/2024,1\n", "could be 1 March or 3 January"),
        *((f"x,y\n> 2,{band}\n", "looks like a range") for band in ("10-20", "10 - 20", "10–20", "$10-$20", "1 to 2")),
        ("x,y\n10-20,1\n", "BETWEEN 10 AND 20"),
        ("x,y\n> 10-20,1\n", "looks like a range"),
        ([["x", "y"], ["> 2", datetime.date(2026, 10, 20)]], "is a date, and y has no range of dates"),
    ],
)
def test_cells_that_could_mean_two_things(write, content, message):
    with pytest.raises(FuzzylangError, match=message):
        tabled(write, content, [1])


def test_a_band_that_names_a_term_is_that_term(write):
    variable = 'INPUT x LEVELS "10-20", "2.500", "2024-03"'
    assert tabled(write, "x;y\n10-20;1\n2.500;2\n2024-03;3\n", ["2.500", "10-20", "2024-03"], variable) == [2, 1, 3]


def test_a_saved_fit_reads_its_rule_table_as_before(write, tmp_path):
    write("rules.csv", "x;y\n> 2.500,0;0,25\notherwise;0,05\n")
    model = write("m.fbl", 'INPUT x\nOUTPUT y\nRULES "rules.csv"\nLIKELIHOOD y ~ normal(1)')
    fuzzylang.fit(model, {"x": [1], "y": [0]}).save(tmp_path / "f.fit")
    assert fuzzylang.predict(tmp_path / "f.fit", {"x": [3, 2600]}).columns["y_mean"] == pytest.approx([0.05, 0.25])


def read(cells, header="x", **options):
    return numbers(fuzzylang.read_data({header: cells}, **options), 0).values


MONTHS = pd.period_range("2022-10", periods=5, freq="M")
AS_YEARS = [2022 + 273 / 365, 2022 + 304 / 365, 2022 + 334 / 365, 2023, 2023 + 31 / 365]


@pytest.mark.parametrize("form", ["%m.%Y", "%m/%Y", "%m-%Y", "%Y/%m", "%b %Y", "%B %Y", "%b-%Y"])
def test_months(form):
    assert read(list(MONTHS.strftime(form))) == pytest.approx(AS_YEARS, abs=1e-9)


@pytest.mark.parametrize("form", ["%m.%Y", "%Y.%m"])
def test_months_that_have_become_numbers(form):
    floats = [float(text) for text in MONTHS.strftime(form)]
    assert read(floats, "Month") == pytest.approx(AS_YEARS, abs=1e-9)
    with pytest.raises(FuzzylangError, match="could be a number or a month"):
        read(floats)
    assert read(floats, decimal="point").tolist() == floats


def test_going_forward_by_months_with_points(write):
    rows = zip(
        ["09.2022", "10.2022", "11.2022", "12.2022", "01.2023", "02.2023"], [3, 17, 9, 11, 10.5, 9.5], strict=True
    )
    path = write("d.csv", "month,y\n" + "".join(f"{month},{y}\n" for month, y in rows))
    model = fuzzylang.parse("OUTPUT y\ny = normal(10, 5)\nLIKELIHOOD y ~ normal(2)")
    ranking = fuzzylang.compare([model], path, baselines=False, forward_by="month", folds=2)
    y = np.array([3, 17, 9, 11, 10.5, 9.5])
    right = 0.0
    for known in (2, 4):
        variance = 1 / (1 / 25 + known / 4)
        mean = variance * (10 / 25 + y[:known].sum() / 4)
        right += stats.norm(mean, np.sqrt(variance + 4)).logpdf(y[known : known + 2]).sum()
    assert ranking.models[0].cv_log_score == pytest.approx(right, abs=0.05)


@pytest.mark.parametrize("frequency", ["M", "Q", "W", "D", "Y", "h"])
def test_periods_are_their_first_moments(frequency):
    periods = pd.Series([*pd.period_range("2022-09-05", periods=3, freq=frequency), None], dtype=f"period[{frequency}]")
    for cells in (periods, periods.astype(str).fillna("")):
        np.testing.assert_array_equal(read(cells), read(periods.dt.start_time))


LENGTHS = pd.to_timedelta(["36h", "6h", None])


@pytest.mark.parametrize(
    "cells",
    [
        LENGTHS,
        LENGTHS.to_numpy().astype("timedelta64[h]"),
        pd.Series(LENGTHS).astype("duration[ns][pyarrow]"),
        [datetime.timedelta(1.5), datetime.time(6), None],
        ["1 days 12:00:00", "0 days 06:00:00", ""],
        ["36:00:00", "6:00:00", "NA"],
    ],
)
def test_durations(cells):
    np.testing.assert_array_equal(read(cells), [1.5, 0.25, np.nan])
    np.testing.assert_array_equal(read(cells, "Wait (hours)"), [36, 6, np.nan])


RATIO = "INPUT x IN [0, 0.4]\nOUTPUT y IN [0, 100]\nIF x <= 0.3 THEN y IS 10\nOTHERWISE y IS 60"
NARROW = np.float32([0.2, 0.3, 0.4])


@pytest.mark.parametrize(
    "cells",
    [
        NARROW,
        NARROW.astype(np.float16),
        list(NARROW),
        np.ma.array([*NARROW, NARROW[0]], mask=[0, 0, 0, 1]),
        *(pd.Series([0.2, 0.3, 0.4, None], dtype=kind) for kind in ("float32", "Float32", "float[pyarrow]")),
        pd.Series(NARROW).astype("category"),
    ],
)
def test_a_narrow_float_meets_the_threshold_that_it_prints_as(cells):
    assert fuzzylang.evaluate(fuzzylang.parse(RATIO), {"x": cells}).columns["y"][:3] == [10, 10, 60]


def test_narrow_floats_in_kernels_exports_and_estimators(tmp_path):
    model = fuzzylang.parse(RATIO + "\nLIKELIHOOD y ~ normal(1)")
    assert fuzzylang.compile(model).predict([], NARROW).tolist() == [10, 10, 60]
    assert in_python(model, tmp_path)({}, NARROW).ravel().tolist() == [10, 10, 60]
    regressor = fuzzylang.FuzzyRegressor(model).fit(NARROW[:, None], [10, 10, 60])
    assert regressor.predict(NARROW[:, None]) == pytest.approx([10, 10, 60])


@pytest.mark.parametrize("second", [",2023,2023", "Year,2019,2023", "All,2023,2024"])
def test_a_row_of_years_among_figures_like_years(write, second):
    path = write("d.csv", f"hospital,admissions,nurses\n{second}\nNorth,4100,180\nEast,1270,120\nSouth,2630,300\n")
    with pytest.raises(FuzzylangError, match="row 2 could be data, or a second row of the header"):
        read_table(path)


def test_a_first_row_of_years_over_more_years_is_data(write):
    assert len(read_table(write("d.csv", "who,born,hired\n,1990,2015\nb,1985,2010\nc,1970,2001\n")).rows) == 3


def column(header, cells):
    return numbers(read_table({header: cells}), 0).values.tolist()


@pytest.mark.parametrize("day", ["2024/03", "2024–03–01"])
def test_other_signs_in_a_date(day):
    model = fuzzylang.parse(f"{FEE}IF sold >= {day} THEN fee IS 70\nOTHERWISE fee IS 20\n")
    assert fuzzylang.evaluate(model, SOLD).columns["fee"] == [20, 20, 70, 70]


@pytest.mark.parametrize("day", ["3/2024", "1/3/24", "01-03-24", "2024-3", "2024/11"])
def test_what_may_be_a_date_is_not_worked_out(day):
    with pytest.raises(FuzzylangError, match="for arithmetic, put spaces"):
        fuzzylang.parse(f"{FEE}IF sold >= {day} THEN fee IS 70\n")


def test_round_fractions_are_arithmetic():
    model = fuzzylang.parse("INPUT x\nOUTPUT y\ny = 1/2000 + 2000/10 + x")
    assert fuzzylang.evaluate(model, {"x": [0]}).columns["y"] == [200.0005]


def test_figures_that_resemble_months():
    assert column("cost_per_month", [2010.05, 1999.1, 2001.12]) == [2010.05, 1999.1, 2001.12]
    assert column("rate", [1.201, 1.2034, 1.1987]) == [1.201, 1.2034, 1.1987]
    with pytest.raises(FuzzylangError, match="January or October"):
        column("month", ["2022.9", "2022.10", "2022.11"])


def test_a_day_with_a_zone_is_that_day():
    assert column("x", pd.to_datetime(["2024-01-01", "2025-01-01"]).tz_localize("Europe/Berlin")) == [2024, 2025]


@pytest.mark.parametrize(
    ("header", "length"),
    [("min_wait", 1.5), ("wait_last_year", 1.5), ("Lap (h:min:s)", 1.5), ("wait_h", 36), ("Wait (min)", 2160)],
)
def test_only_a_unit_in_a_header_is_a_unit(header, length):
    assert column(header, ["36:00:00"]) == [length]


def test_arrow():
    pa = pytest.importorskip("pyarrow")
    assert numbers(read_table(pa.table({"x": np.float32([0.2, 0.3])})), 0).values.tolist() == [0.2, 0.3]


def test_years_under_units_are_no_data(write):
    assert read_table(write("d.csv", "h,a,b\n,kg,kg\n,2023,2023\nN,4100,180\nS,3900,170\nE,4000,160\n")).rows == [
        4,
        5,
        6,
    ]
    assert read_table(write("d.csv", "h,a,b\n,(2023),(2023)\nN,4100,180\nS,3900,170\nE,4000,160\n")).rows == [3, 4, 5]


@pytest.mark.parametrize(
    ("cell", "complaint"), [("2.500*x", "could be 2.5 or 2500"), ("(10-20)", "looks like a range")]
)
def test_doubtful_figures_inside_a_cell(cell, complaint, write):
    write("t.csv", f"x;y\n> 5;{cell}\n")
    with pytest.raises(FuzzylangError, match=complaint):
        fuzzylang.load(write("m.fbl", 'INPUT x IN [0, 9]\nOUTPUT y IN [0, 9000]\nRULES "t.csv"'))
