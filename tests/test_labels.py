"""Labels are text: the words of LEVELS and CATEGORIES, and the names of groups, folds and totals."""

import datetime
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from workbooks import book

import fuzzylang
from fuzzylang import FuzzylangError
from fuzzylang.data.labels import group_codes
from fuzzylang.data.sources import read_table
from fuzzylang.model.reading import ReadOptions

GROUPED = "OUTPUT y\ny = 10\nLIKELIHOOD y ~ normal(1) GROUPED BY g SPREAD 4"
Y = [4.0, 5.0, 6.0, 14.0, 15.0, 16.0]
KEPT = 5 * 16 / (16 + 1 / 3)  # What a group of three keeps of a miss of 5.


def rows(first, second):
    return "g,y\n" + "".join(f"{g},{y}\n" for g, y in zip([first] * 3 + [second] * 3, Y, strict=True))


def exact(groups):
    same = np.equal.outer(groups, groups)
    return stats.multivariate_normal(np.full(6, 10), 16 * same + np.eye(6)).logpdf(Y)


APART, JOINED = exact([0, 0, 0, 1, 1, 1]), exact([0] * 6)


def fit(data, **options):
    return fuzzylang.fit(fuzzylang.parse(GROUPED), fuzzylang.read_data(data, **options))


def means(fitted, new):
    return fuzzylang.predict(fitted, new).columns["y_mean"]


@pytest.mark.parametrize("pair", [("1.1", "1.10"), ("01", "1"), ("1e3", "1000"), ("2024-01-05", "2024-05-01")])
def test_labels_that_are_equal_as_numbers_are_two_groups(write, pair):
    assert fit(write("d.csv", rows(*pair))).log_evidence == pytest.approx(APART)


@pytest.mark.parametrize("pair", [("k7Qa", "k7QA"), ("a b", "a_b"), ("m2", "m²"), ("1", "1.0")])
def test_two_spellings_of_a_group_are_asked_about(write, pair):
    path = write("d.csv", rows(*pair))
    with pytest.raises(
        FuzzylangError, match=f'"{pair[1]}" could be the same label as "{pair[0]}"(?s:.*)row 5(?s:.*)spell'
    ):
        fit(path)
    assert fit(path, spellings="distinct").log_evidence == pytest.approx(APART)
    assert fit(path, spellings="same").log_evidence == pytest.approx(JOINED)


def test_padding_is_no_other_spelling(write):
    assert fit(write("d.csv", rows("a b", " a  b\u00a0"))).log_evidence == pytest.approx(JOINED)


def test_a_saved_fit_knows_how_its_groups_were_spelt(write, tmp_path):
    fit(write("d.csv", rows("k7Qa", "k7QA")), spellings="distinct").save(tmp_path / "f.fit")
    saved = fuzzylang.load_fit(tmp_path / "f.fit")
    assert means(saved, {"g": ["k7QA", "k7Qa"]}) == pytest.approx([10 + KEPT, 10 - KEPT], abs=0.05)
    with pytest.raises(FuzzylangError, match='"K7QA" could be the same label'):
        means(saved, {"g": ["K7QA"]})


def test_a_fit_of_format_3_still_knows_its_groups():
    """It was fitted to the groups 1.50 and North, and to a date cell."""
    saved = fuzzylang.load_fit(ROOT / "tests/formats/version3_groups.fit")
    new = {"g": ["1.50", "North", datetime.datetime(2024, 1, 5), "other"]}
    assert means(saved, new) == pytest.approx([10 - KEPT, 10 + KEPT, 10 + 2 * KEPT, 10], abs=0.2)


DAYS = [datetime.date(2024, 1, 5), datetime.date(2024, 1, 16)]
STAMPS = pd.to_datetime(DAYS)


@pytest.mark.parametrize(
    "new",
    [
        ["2024-01-05", "2024-01-16"],
        ["05/01/2024", "16/01/2024"],
        ["5 Jan 2024", "2024-01-16T00:00:00"],
        DAYS,
        *(STAMPS.to_numpy().astype(f"datetime64[{unit}]") for unit in ("D", "s", "ns")),
        pd.Series(STAMPS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
        pd.Series(STAMPS.to_period("D")),
    ],
)
def test_one_date_is_one_label(write, new):
    sheet = book([["g", "y"], *([DAYS[k // 3], y] for k, y in enumerate(Y))])
    assert means(fit(write("d.xlsx", sheet)), {"g": new}) == pytest.approx([10 - KEPT, 10 + KEPT], abs=0.05)


@pytest.mark.parametrize("new", [[1.0, 2.0], ["1.0", "2.0"], np.float32([1, 2]), pd.array([1, 2], dtype="Int64")])
def test_a_numbered_group_is_the_same_as_a_float(write, new):
    assert means(fit(write("d.csv", rows(1, 2))), {"g": new}) == pytest.approx([10 - KEPT, 10 + KEPT], abs=0.05)


def test_folds_and_totals_go_by_labels(write):
    path, model = write("d.csv", rows("1.1", "1.10")), fuzzylang.parse("OUTPUT y\ny = 10\nLIKELIHOOD y ~ normal(4)")
    ranking = fuzzylang.compare([model], path, baselines=False, fold_by="g")
    assert ranking.criteria["folds"] == 2
    totals = fuzzylang.predict(ranking, path, by="g").columns
    assert (totals["g"], totals["rows"]) == (["1.1", "1.10"], [3, 3])
    with pytest.raises(FuzzylangError, match="could be the same label"):
        fuzzylang.predict(ranking, {"g": ["a", "A"]}, by="g")


@given(
    st.lists(
        st.text("aA1.0 _é", min_size=1, max_size=4).map(lambda text: " ".join(text.split())).filter(bool), min_size=1
    )
)
def test_distinct_spellings_have_distinct_codes(labels):
    codes = group_codes(read_table({"g": labels}, ReadOptions(spellings="distinct")), 0)[0]
    assert (np.equal.outer(codes, codes) == np.equal.outer(np.array(labels, object), np.array(labels, object))).all()


def coded(declaration, cells):
    """The place of each cell among the declared words."""
    words = [word.strip() for word in declaration.partition(" ")[2].split(",")]
    rules = "".join(f"IF g IS {word} THEN y IS {k}\n" for k, word in enumerate(words))
    model = fuzzylang.parse(f"INPUT g {declaration}\nOUTPUT y IN [0, 9]\n{rules}")
    return fuzzylang.evaluate(model, {"g": cells}).columns["y"]


@pytest.mark.parametrize(
    ("declaration", "cells", "places"),
    [
        ("CATEGORIES RR, Rr, rr", ["rr", "RR", "Rr"], [2, 0, 1]),
        ("LEVELS low, very_high", ["LOW", "Low", "Very high"], [0, 0, 1]),
        ('CATEGORIES "1.1", "1.10"', ["1.10", "1.1"], [1, 0]),
        ('CATEGORIES "1", "2", "3"', ["3.0", "1.0", ""], [2, 0, None]),
        ('CATEGORIES "1", "2", "3"', np.float32([3, 1, np.nan]), [2, 0, None]),
        ('CATEGORIES "1.0", "2.50"', [2.5, 1], [1, 0]),
        ('CATEGORIES "2024-01-05", "2024-01-16"', STAMPS[::-1], [1, 0]),
        ("LEVELS no, yes", [0, 1, 1.0, "0", "1.0", True, "FALSE"], [0, 1, 1, 0, 1, 1, 0]),
        ("LEVELS yes, no", np.array([1, 0]), [0, 1]),
    ],
)
def test_listed_words(declaration, cells, places):
    assert coded(declaration, cells) == places


@pytest.mark.parametrize(
    ("declaration", "cells", "message"),
    [
        ("CATEGORIES RR, Rr", ["rr"], '"rr" could be RR or Rr'),
        ('CATEGORIES "1.1", "1.10"', [1.1], "could be 1.1 or 1.10(?s:.*)as text"),
        ('CATEGORIES "1.1", "1.2"', ["1.10"], "not one of the variable's CATEGORIES(?s:.*)ts CATEGORIES are"),
        ("LEVELS stay, leave", [0, 1], "not one of the variable's LEVELS"),
        ("LEVELS no, yes", [2], "not one of"),
    ],
)
def test_words_that_are_refused(declaration, cells, message):
    with pytest.raises(FuzzylangError, match=message):
        coded(declaration, cells)


def test_classes_that_differ_in_case_through_a_comparison():
    rules = "INPUT x IN [0, 2]\nIF x < 0.5 THEN y IS RR\nIF x > 1.5 THEN y IS rr\nOTHERWISE y IS Rr\n"
    texts = [
        f"OUTPUT y CATEGORIES {words}\n{rules}LIKELIHOOD y ~ categorical(0.5)" for words in ("RR, Rr, rr", "rr, RR, Rr")
    ]
    data = {"x": [0, 1, 2], "y": ["RR", "Rr", "rr"]}
    ranking = fuzzylang.compare(map(fuzzylang.parse, texts), data, baselines=False)
    assert [model.log_evidence for model in ranking.models] == pytest.approx([3 * np.log(0.6)] * 2)
    predicted = fuzzylang.predict(ranking, {"x": [0, 1, 2]}).columns
    assert predicted["y_likeliest"] == data["y"]
    assert predicted["y_Rr_probability"] == pytest.approx([0.2, 0.6, 0.2])


def test_init_asks_about_two_spellings_and_keeps_sections_apart(write):
    path = write("d.csv", rows("Rr", "rr"))
    with pytest.raises(FuzzylangError, match="could be the same label"):
        fuzzylang.init(path, "y", out=None)
    made = fuzzylang.init(fuzzylang.read_data(path, spellings="distinct"), "y", out=None)
    assert "CATEGORIES Rr, rr" in made.files["variables.fbl"]
    made = fuzzylang.init(write("e.csv", rows("1.1", "1.10")), "y", out=None)
    assert 'CATEGORIES "1.1", "1.10"' in made.files["variables.fbl"]


def test_a_saved_fit_of_this_format_records_its_labels(write, tmp_path):
    fit(write("d.csv", rows("a", "b"))).save(tmp_path / "f.fit")
    manifest = json.loads(zipfile.ZipFile(io.BytesIO((tmp_path / "f.fit").read_bytes())).read("manifest.json"))
    assert list(manifest["models"][0]["groups"]) == ["a", "b"]


def test_zeros_that_a_sheet_shows_belong_to_a_label(tmp_path):
    import openpyxl

    made = openpyxl.Workbook()
    for row in (["g", "h"], [1.1, 1], [1.1, 2]):
        made.active.append(row)
    for cell, shown in (("A3", "0.00"), ("B2", "000"), ("B3", "000")):
        made.active[cell].number_format = shown
    made.save(tmp_path / "d.xlsx")
    table = read_table(tmp_path / "d.xlsx")
    assert [list(group_codes(table, k)[1]) for k in (0, 1)] == [["1.1", "1.10"], ["001", "002"]]


def test_a_number_finds_the_fitted_group_that_spells_it():
    codes, known = group_codes(read_table({"g": ["01", "1.1", "1.10", "True"]}), 0)
    assert group_codes(read_table({"g": [1, "TRUE"]}), 0, known)[0].tolist() == [codes[0], codes[3]]
    with pytest.raises(FuzzylangError, match=r"could be 1\.1 or 1\.10"):
        group_codes(read_table({"g": [1.1]}), 0, known)


def test_a_listed_month_matches_in_any_case():
    model = fuzzylang.parse('INPUT m LEVELS "Jan 2024", "Feb 2024"\nOUTPUT y\ny = m')
    assert fuzzylang.evaluate(model, {"m": ["FEB 2024", "jan 2024"]}).columns["y"] == [1, 0]
