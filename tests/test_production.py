"""Queries, workbooks and tables of results. All data are simulated."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sqlglot
from engines import RECIPES, error_of, in_database, needs_libreoffice, query_of, random_case, recalculated

import fuzzylang
from fuzzylang.formats.sql import DIALECTS

engines = pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
TARIFF = fuzzylang.parse("""INPUT age IN [18, 90]
TERM young = ramp(35, 20)
INPUT area CATEGORIES city, "l'Île */ --", "=1+1"
INPUT load IN [0, 3] CLAMP FROM "weight kg" / seats
INPUT bonus IN [0, 10]
INPUT tariff IN [0, 1000]
DERIVED points
IF load > 1.2 THEN points RISES BY 2
IF bonus IS MISSING THEN points RISES BY 1
OUTPUT price ADJUSTS tariff
young: IF age IS young THEN price RISES BY 40%
"=A1 */": IF area IS ONE OF ("l'Île */ --", "=1+1") THEN price FALLS BY 20%
IF points >= 2 THEN price RISES BY 5 * points
""")
CASES = pd.DataFrame(
    [
        (20, "city", 3, 2, 1, 100),
        (29, "l'Île */ --", 1, 1, None, 200),
        (50, " CITY", 50, 1, None, 300),
        (50, "=1+1", 1, 2, 3, 100),
        (17, "city", 1, 1, 1, 100),
        (None, "city", 1, 1, 1, 100),
        (50, "cit*", 1, 1, 1, 100),
        (50, "city", 1, 0, 1, 100),
        (50, "city", 1, 1, 11, 100),
    ],
    columns=["age", "area", "weight kg", "seats", "bonus", "tariff"],
)
PRICES = [100 * 1.4 + 10, 200 * 1.4**0.4 * 0.8, 300 + 15, 80, *[np.nan] * 5]
CLASSES = fuzzylang.parse("""INPUT x IN [0, 10]
TERM low = ramp(4, 0)
TERM high = ramp(5, 10)
OUTPUT kind CATEGORIES cat, dog
OUTPUT grade LEVELS poor, fair, good
OUTPUT events
IF x IS low THEN kind IS cat AND grade IS poor
IF x IS high THEN kind IS dog AND grade IS good
events = x / 5 + log10(10 * x + 1)
LIKELIHOOD grade ~ ordinal(0.5)
LIKELIHOOD events ~ poisson LINK log
""")
ALONG = pd.DataFrame({"x": [0, 3, 4.5, 7, 10]})


@engines
@pytest.mark.parametrize("name", RECIPES)
def test_random_models_agree_with_eval(name, dialect, tmp_path):
    model, rows = random_case(name, 1)
    assert error_of(in_database(model, rows, tmp_path, dialect), model, rows, "predicted_") < 1e-9


@engines
def test_a_query_adds_prices_and_reasons_and_nulls(dialect, tmp_path):
    found = in_database(TARIFF, CASES, tmp_path, dialect, strengths=True)
    added = ["points", "predicted_price", "strength_rule_1", "strength_rule_2", "strength_young", "strength_=A1_*/"]
    assert list(found) == [*CASES, *added, "strength_rule_5"]
    assert found["predicted_price"].to_numpy(float) == pytest.approx(PRICES, nan_ok=True, rel=1e-12)
    assert found["strength_young"][:3].tolist() == pytest.approx([1, 0.4, 0])


def test_text_among_numbers_is_not_zero_in_sqlite(tmp_path):
    model = fuzzylang.parse("INPUT x IN [0, 10]\nOUTPUT y IN [0, 20]\ny = 1 + x / 2")
    found = in_database(model, pd.DataFrame({"x": ["3", "", "n/a"]}), tmp_path, "sqlite")
    assert found["predicted_y"].to_numpy(float) == pytest.approx([2.5, np.nan, np.nan], nan_ok=True)


def same_as_eval(found, prefix=""):
    for name, right in list(fuzzylang.evaluate(CLASSES, ALONG).columns.items())[1:]:
        cells = [None if pd.isna(cell) else cell for cell in found[prefix + name][:5]]
        assert cells == pytest.approx(right), name


@engines
def test_classes_grades_and_links(dialect, tmp_path):
    same_as_eval(in_database(CLASSES, ALONG, tmp_path, dialect), "predicted_")


def test_every_dialect_writes_one_select_that_keeps_the_words(tmp_path):
    for dialect in DIALECTS:
        (query,) = sqlglot.parse(query_of(TARIFF, tmp_path, dialect), dialect)
        assert "l'île */ --" in {literal.this for literal in query.find_all(sqlglot.exp.Literal)}, dialect


@needs_libreoffice
def test_workbooks_agree_with_eval_and_follow_their_parameters(tmp_path):
    cases = [*(random_case(name, 2) for name in RECIPES), (CLASSES, ALONG), (TARIFF, CASES[:4])]
    paths = [tmp_path / f"{k}.xlsx" for k in range(len(cases) + 1)]
    for (model, rows), path in zip(cases, paths, strict=False):
        fuzzylang.convert(model, path, data=rows)
    book = openpyxl.load_workbook(paths[-2])
    sheet, place = next(book.defined_names["young_factor"].destinations)
    book[sheet][place] = 2
    for row, case in enumerate(CASES[4:].itertuples(index=False), 6):
        for cell in book["Cases"][1][:6]:
            given = dict(zip(CASES, case, strict=True))[cell.value]
            book["Cases"].cell(row, cell.column).value = None if pd.isna(given) else given
    book.save(paths[-1])
    *randoms, classes, tariff, edited = recalculated(paths)
    assert max(error_of(found, *case) for found, case in zip(randoms, cases, strict=False)) < 1e-9
    same_as_eval(classes)
    assert (tariff["price"][:4].tolist(), tariff["area"][3]) == (pytest.approx(PRICES[:4]), "=1+1")
    assert edited["price"][:9].tolist() == pytest.approx([210, 160 * 2**0.4, *PRICES[2:]], nan_ok=True)
    assert edited["note"][:10].notna().tolist() == [False] * 4 + [True] * 5 + [False]
    assert len(book["Cases"].data_validations.dataValidation) == 6


@pytest.mark.parametrize(
    ("options", "term", "what"),
    [
        ("DEFUZZIFY bisector", "triangle(0, 1, 2)", "DEFUZZIFY bisector"),
        ("AGGREGATE probor", "triangle(0, 1, 2)", "AGGREGATE probor"),
        ("", "gaussian(1, 1)", "the centroid of gaussian terms"),
        ("", "triangle(0, ?, 2)", "must be learned"),
    ],
)
def test_what_has_no_closed_form_is_refused_by_name(options, term, what, cli, write, tmp_path):
    write("m.fbl", f"INPUT x IN [0, 1]\nOUTPUT y IN [0, 2] {options}\nTERM a = {term}\nIF x > 0 THEN y IS a")
    assert what in cli("convert", "m.fbl", "m.sql", "--dialect", "sqlite", "--table", "t", status=1).stderr
    assert what in cli("convert", "m.fbl", "m.xlsx", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.fbl"]


def test_out_goes_by_extension(cli, write, tmp_path):
    write("m.fbl", "INPUT x IN [0, 10]\nOUTPUT y IN [0, 20]\ny = x / 2\nLIKELIHOOD y ~ normal(1)")
    write("new.csv", "id;ville;x\n007;Nîmes;1,5\n008;=A1;3\n".encode("cp1252"))
    for out in ("out.csv", "out.xlsx", "out.parquet"):
        cli("predict", "m.fbl", "--new", "new.csv", "--from-prior", "--out", out, "--encoding", "cp1252")
    cli("eval", "m.fbl", "--data", "new.csv", "--out", "y.csv")
    assert (tmp_path / "y.csv").read_bytes() == b"x;y\n1,5;0,75\n3;1,5\n"
    assert cli("eval", "m.fbl", "--data", "new.csv").stdout == "x,y\n1.5,0.75\n3,1.5\n"
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufeffid;ville;x;y_mean")
    assert "\n007;Nîmes;1,5;0,75;" in (tmp_path / "out.csv").read_text("utf-8")
    for table in (pd.read_excel(tmp_path / "out.xlsx", dtype=object), pd.read_parquet(tmp_path / "out.parquet")):
        assert table.iloc[:, :4].to_numpy().tolist() == [["007", "Nîmes", 1.5, 0.75], ["008", "=A1", 3, 1.5]]
    assert "cannot hold JSON" in cli("simulate", "m.fbl", "--json", "--out", "a.xlsx", status=2).stderr
    cli("simulate", "m.fbl", "--json", "--out", "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["simulated"]
