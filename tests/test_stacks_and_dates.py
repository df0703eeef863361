"""Several files as one table, dates as inputs, and what changed since a saved fit."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fuzzylang
from fuzzylang import FuzzylangError, parse
from fuzzylang.api.fits import comparison_of
from fuzzylang.data.numbers import numbers
from fuzzylang.data.sources import read_table
from fuzzylang.fitting.binding import bind

LINE = parse("INPUT x IN [0, 10]\nOUTPUT y\nPRIOR b ~ normal(0, 2)\ny = b * x\nLIKELIHOOD y ~ normal(1)", "line")
FLAT = parse("OUTPUT y\nPRIOR a ~ normal(0, 2)\ny = a\nLIKELIHOOD y ~ normal(1)", "flat")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*texts):
        for k, text in enumerate(texts, 1):
            (tmp_path / f"q{k}.csv").write_text(text)
        return [f"q{k + 1}.csv" for k in range(len(texts))]

    return write


def years(cells):
    return numbers(read_table({"when": cells}), 0).values


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-07-02", "", "2023-01-13T12:00:00"],
        ["2024/7/2", "NA", "2023-01-13 14:00+02:00"],
        ["02/07/2024", None, "13/01/2023 12:00"],
        ["7/2/2024", "", "1/13/2023 12:00 PM"],
        ["2 Jul 2024", "", "January 13, 2023 12:00"],
        [datetime.date(2024, 7, 2), None, datetime.datetime(2023, 1, 13, 12)],
        pd.Series(pd.to_datetime(["2024-07-02 00:00", None, "2023-01-13 12:00"])),
        pd.Series(pd.to_datetime(["2024-07-02 00:00", None, "2023-01-13 12:00"], utc=True)),
    ],
)
def test_dates_are_years(cells):
    np.testing.assert_allclose(years(cells), [2024.5, np.nan, 2023 + 12.5 / 365], rtol=1e-14)


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["01/01/2024", "03/04/2024"], "could be 3 April or 4 March"),
        (["13/01/2024", "01/14/2024"], "has its month first"),
        (["13/01/24"], "does not give its century"),
        (["2023-02-28", "2023-02-29", "2023-03-01"], '"2023-02-29" is not a date'),
        (["2023-02-28", "45000", "2023-03-01"], '"45000" is not a date'),
    ],
)
def test_doubtful_dates_are_refused(cells, complaint):
    with pytest.raises(FuzzylangError, match=complaint):
        years(cells)


def test_each_file_is_read_in_its_own_way(files):
    study = bind([LINE], files("x,y\n1.5,2\n2,3\n", "note;Y;x\na;4,25;3\nb;;4\nc;5;5\n"))
    seen = pickle.loads(pickle.dumps(study.bound_models[0].observations))
    assert (seen.values["x"].tolist(), seen.values["y"].tolist()) == ([1.5, 2, 3, 5], [2, 3, 4.25, 5])
    assert str(seen.rows[3]) == "4 of q2.csv"
    assert "no value for y in row 3 of q2.csv" in study.notes[0].message


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ("xx,y\n1,2\n", "q1.csv has a column x, but q2.csv has none"),
        ("x,y\n1,2\n11,2\n", "q2.csv, row 3, column x"),
        ("x,y\n1,2%\n", "y holds numbers in q1.csv and percentages in q2.csv"),
        ("x,y\n1,2\n", "q2.csv is a copy of q1.csv"),
    ],
)
def test_files_that_do_not_match(files, second, complaint):
    with pytest.raises(FuzzylangError, match=complaint):
        bind([LINE], files("x,y\n1,2\n", second))


def test_what_changed_since_a_saved_fit(files):
    both = files("x,y\n1,2\n3,2\n0,2\n", "x,y\n5,5\n9,9\n")
    old = fuzzylang.compare([LINE, FLAT], both[0], baselines=False)
    old.save("old.fit")
    new = fuzzylang.compare("old.fit", both, baselines=False)
    whole = fuzzylang.compare([LINE, FLAT], {"x": [1, 3, 0, 5, 9], "y": [2, 2, 2, 5, 9]}, baselines=False)
    assert [m.log_evidence for m in new.models] == [m.log_evidence for m in whole.models]
    changes = json.loads(json.dumps(new.to_dict()))["changes"]
    assert [changes[key] for key in ("rows_kept", "rows_added", "rows_removed")] == [3, 2, 0]
    assert changes["before"]["models"][0]["probability"] == old.models[0].probability
    assert "line now comes first, in place of flat." in " ".join(str(new).split())
    new.save("new.fit")
    again = comparison_of(fuzzylang.load_fit("new.fit")).ranking.models[0]
    assert str(again.bound.observations.rows[-1]) == "3 of q2.csv"
    assert "Given x = 9" in str(fuzzylang.explain("new.fit", row=10_000_003))
    assert fuzzylang.compare("new.fit", both[1], baselines=False).changes["rows_removed"] == 3
