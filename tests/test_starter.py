"""What `init` makes of a table."""

import numpy as np
import openpyxl
import pytest
from conftest import ROOT

import fuzzylang
from fuzzylang.fitting.binding import bind
from fuzzylang.model.parts import clauses

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, 200)
Y = X + RNG.normal(0, 1, 200)


def started(**columns):
    return fuzzylang.init({"x": X, "y": Y} | columns, "y", out=None)


def variable(result, name):
    return next(v for v in (*result.model.inputs, *result.model.outputs) if v.name == name)


@pytest.mark.parametrize(
    ("values", "marks", "limits"),
    [
        (np.linspace(1013.7, 4987.1, 200), (1400, 3000, 4600), (1000, 5000)),
        (np.linspace(1e9 + 0.03, 1e9 + 1.03, 200), (1e9 + 0.1, 1e9 + 0.5, 1e9 + 0.9), (1e9, 1e9 + 1.1)),
        (np.geomspace(0.001, 1000, 200), (0.004, 1, 250), (0, 1000)),
        (np.r_[np.zeros(120), np.full(80, 7)], (0, 7), (0, 7)),
        (np.r_[np.zeros(195), 10, 20, 30, 40, 50], (0, 30), (0, 50)),
        (np.r_[-3, np.ones(198), 6], (-3, 1, 6), (-3, 6)),
    ],
)
def test_marks_are_readable_quantiles_and_ties_merge(values, marks, limits):
    made = variable(started(z=values), "z")
    assert (made.marks, made.range) == (marks, limits)


@pytest.mark.parametrize(
    ("y", "family", "why"),
    [
        (Y, "normal", "a measurement"),
        (np.round(50 + 3 * Y), "normal", "a measurement"),
        (np.clip(np.round(2 + Y / 5), 1, 5), "normal", "a measurement"),
        (RNG.poisson(2, 200), "poisson", "a count"),
        (RNG.poisson(0.03, 200) * 2, "negative_binomial", "varies more"),
        (RNG.poisson(np.exp(X / 3)), "negative_binomial", "varies more"),
        (np.round(1000 * np.exp(Y / 2)), "lognormal", "long upper tail"),
        (np.round(1000 * np.exp(Y / 2)) * (X > 6), "gamma", "ZEROS ?"),
        (1 / (1 + np.exp(2 - Y)), "beta", "a share"),
        (X / 10 * (Y > 2), "beta", "ZEROS ?"),
        (np.array(["high", "low", "medium"])[(X // 3.4 + 1).astype(int) % 3], "ordinal", "LEVELS low, medium, high"),
        (np.array(["1 dull", "2 so-so", "3 keen"])[(X // 3.4).astype(int)], "ordinal", '"2 so-so", "3 keen"'),
        (np.array(["oak", "red pine", "ash"])[(X // 3.4).astype(int)], "categorical", "holds classes"),
        (Y > 9, "bernoulli", "two outcomes"),
        (np.where(Y > 9, "broken", "sound"), "bernoulli", 'the chance of "broken"'),
    ],
)
def test_the_likelihood_suits_the_target(y, family, why):
    result = started(y=y)
    ((output, law),) = result.model.scored
    assert (law.family.name, output.is_mamdani) == (family, False)
    assert why in result.files["variables.fbl"]
    assert output.range[0] >= 0 or y is Y
    assert bind([result.model], {"x": X, "y": y}).bound_models[0].rows == 200


def test_identifiers_are_passed_over():
    unique, steps = RNG.permutation(200) * 7 + 5000, np.arange(1, 201)
    result = started(PolicyID=unique, claim_no=unique, n=steps, name=[f"u{k}" for k in steps], cost=unique, day=steps)
    left_out = {c["column"]: c["values"] for c in result.columns if c["role"] == "left out"}
    assert list(left_out) == ["PolicyID", "claim_no", "n", "name"]
    assert all(reason.startswith("an identifier") for reason in left_out.values())
    assert fuzzylang.init({"dose": steps, "y": Y}, "y", out=None).model.inputs[0].name == "dose"


@pytest.mark.parametrize(
    ("cells", "levels", "unordered", "missing"),
    [
        (["west", "east", "north", "-"], ("west", "east", "north"), True, 50),
        (["High", "None", "low", None], ("None", "low", "High"), False, 50),
        (["EU", "NA", "", np.nan], ("EU", "NA"), True, 100),
        (["None", "yes"], ("None", "yes"), False, 0),
        ([12, 3, 3, 7], ("3", "7", "12"), True, 0),
    ],
)
def test_words(cells, levels, unordered, missing):
    result = started(site_id=cells * (200 // len(cells)))
    made = variable(result, "site_id")
    assert (made.levels, made.unordered, result.columns[-1]["missing"]) == (levels, unordered, missing)
    assert any("NA is kept" in warning for warning in result.warnings) == ("NA" in levels)


def test_an_empty_cell_of_a_workbook_is_not_the_level_none(tmp_path):
    book = openpyxl.Workbook()
    for row in [("damage", "y"), ("None", 1.5), (None, 2.5), ("major", 3.5)]:
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    model = fuzzylang.parse("INPUT damage LEVELS None, major\nOUTPUT y\ny = damage")
    seen = bind([model], tmp_path / "d.xlsx").bound_models[0].observations
    assert (list(seen.rows), list(seen.values["damage"])) == ([2, 4], [0, 1])


def test_the_rules_follow_a_hump_and_search_can_start_from_them():
    x = np.linspace(0, 10, 61)
    data = {"z": np.cos(np.arange(61) ** 2), "x": x, "y": 9 - np.abs(x - 5) + 0.3 * np.sin(np.arange(61) ** 3)}
    model = fuzzylang.init(data, "y", out=None).model
    assert [(r.condition.variable, r.consequents[0].term) for r in model.rules] == [
        ("x", t) for t in ("LO", "HI", "LO")
    ]
    found = fuzzylang.search(model, data, candidates=5, best=1, precision=0.2)
    assert {clause.variable for rule in found.models[0].rules for clause in clauses(rule.condition)} == {"x"}


def test_a_gap_in_the_chosen_input_comes_with_the_rule_that_fills_it(tmp_path):
    data, path = {"x": np.where(np.arange(200) < 9, np.nan, X), "y": Y}, tmp_path / "starter.fbl"
    assert bind([fuzzylang.init(data, "y", out=tmp_path).model], data).bound_models[0].rows == 191
    assert "To use the 9 rows with no x" in path.read_text()
    path.write_text(path.read_text().replace("# IF", "IF"))
    assert bind([fuzzylang.load(path)], data).bound_models[0].rows == 200


def test_advice_on_marked_terms_is_to_move_the_marks():
    text = "INPUT x\nOUTPUT y IN [0, 99] TERMS LO, HI AS singletons AT 1, 2\nIF x > 5 THEN y IS HI\nOTHERWISE y IS LO"
    advice = "\n".join(fuzzylang.fit(fuzzylang.parse(text), {"x": X, "y": X}).warnings)
    assert "move the marks after AT" in advice and "move that word's mark" in advice and "widen" not in advice


def test_the_rule_table_is_empty_and_is_read_once_filled_in(tmp_path):
    data = {"x": X, "site": ["north", "far east"] * 100, "odd": ["=1+1", 'a,"b'] * 100, "y": Y}
    result = fuzzylang.init(data, "y", out=tmp_path, table=True)
    assert len(result.model.rules) == len(fuzzylang.load(tmp_path / "starter.fbl").rules) == 3
    book = openpyxl.load_workbook(tmp_path / "rules.xlsx")
    assert list(book.active.values) == [("x", "site", "odd", "y")]
    menus = [menu.formula1 for menu in book.active.data_validations.dataValidation]
    assert menus == ['"LO,MED,HI"', '"north,far east"', '"LO,MED,HI"']
    book.active.append(["> 4", "far east", None, "HI"])
    book.save(tmp_path / "rules.xlsx")
    added = fuzzylang.load(tmp_path / "starter.fbl").rules[3]
    assert [clause.variable for clause in clauses(added.condition)] == ["x", "site"]


def test_the_rule_table_never_replaces_the_data(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "y"), *zip(X, Y, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "rules.xlsx")
    with pytest.raises(fuzzylang.FuzzylangError, match="one of the inputs"):
        fuzzylang.init(tmp_path / "rules.xlsx", "y", out=tmp_path, table=True, force=True)


def test_the_data_line_names_the_file_and_its_sheet_apart(cli, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("Costs")
    for row in [("x", "y"), *zip(X, Y, strict=True)]:
        sheet.append(row)
    book.save(tmp_path / "d.xlsx")
    monkeypatch.chdir(tmp_path)
    cli("init", "d.xlsx", "--target", "y", "--sheet", "costs", "--table")
    assert "200 rows" in cli("check", "starter.fbl").stdout


def test_the_tutorial_shows_the_variables_that_init_writes():
    made = fuzzylang.init(ROOT / "models" / "stackloss" / "stackloss.csv", "stack_loss", out=None).files[
        "variables.fbl"
    ]
    lines = [line for line in made.split("\n") if not line.startswith(("#", "DATA"))]
    assert "\n".join(lines).strip() in (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def comments(result):
    return " ".join(result.files["variables.fbl"].replace("#", "").split())


def test_rules_conclude_classes_and_grades_in_the_order_given():
    data = {"noise": RNG.random(200), "x": X, "y": np.array(["oak", "elm", "ash"])[(X // 3.4).astype(int)]}
    for levels in ((), ["oak", "elm", "ash"]):
        model = fuzzylang.init(data, "y", out=None, levels=levels).model
        assert [rule.consequents[0].term for rule in model.rules] == ["oak", "elm", "ash"]
    assert (model.outputs[0].levels, model.outputs[0].unordered) == (("oak", "elm", "ash"), False)
    with pytest.raises(fuzzylang.FuzzylangError, match='"ash" is not one of'):
        fuzzylang.init(data, "y", out=None, levels=["oak", "elm"])


def test_censoring_and_groups_are_mentioned():
    assert "CENSORED" not in comments(started()) and "GROUPED" not in comments(started(subject=np.arange(200) // 5))
    lives = fuzzylang.init({"x": X, "failed": Y < 5, "hours": np.minimum(Y, 5) + 9}, "hours", out=None)
    assert "RIGHT CENSORED WHEN failed IS NO" in comments(lives)
    assert {clause.variable for rule in lives.model.rules for clause in clauses(rule.condition)} == {"x"}
    assert "RIGHT CENSORED WHEN recorded >= 8" in comments(started(y=np.minimum(Y, 8)))
    subject = np.arange(200) // 5
    assert "GROUPED BY subject" in comments(started(subject=subject, y=Y + RNG.normal(0, 6, 40)[subject]))
