"""Previews against closed forms, the exact interpreter and SciPy's distributions."""

import numpy as np
import pytest
from conftest import ROOT
from reference.inference import predict
from scipy import stats

import fuzzylang

SAVED = next(ROOT.glob("tests/**/version3.fit"))
X = """INPUT x IN [0, 10]
TERM lo = ramp(10, 0)
TERM hi = ramp(0, 10)
"""


def one(text, data=None):
    found = fuzzylang.preview(fuzzylang.parse(text), data)
    found.raise_errors()
    return found.models[0]


def test_a_case_step_by_step():
    model = one(f"""{X}INPUT age FROM Age IN [0, 100]
        OUTPUT y IN [0, 100]
        A: IF x IS VERY hi AND age > 40 THEN y IS 80
        B: IF x IS NOT hi OR age IS MISSING THEN y IS 20 WITH 0.5
        C: IF age IS NOT BETWEEN 20 AND 60 THEN y IS 0
        LIKELIHOOD y ~ normal(2)""")
    clauses = [rule["clauses"] for rule in model.to_dict()["rules"]]
    assert clauses == [
        ["x IS VERY hi", "age > 40"],
        ["x IS NOT hi", "age IS MISSING"],
        ["age IS NOT BETWEEN 20 AND 60"],
    ]
    found = model.case({"x": 6, "Age": 50})
    assert [d for rule in found["rules"] for d in rule["degrees"]] == pytest.approx([0.36, 1, 0.4, 0, 0])
    assert [rule["strength"] for rule in found["rules"]] == pytest.approx([0.36, 0.2, 0])
    mean, (answer,) = (0.36 * 80 + 0.2 * 20) / 0.56, found["answers"]
    assert answer["value"] == pytest.approx(mean)
    assert answer["outcome_interval"] == pytest.approx(stats.norm(mean, 2).interval(0.9), abs=0.2)
    assert [(c["value"], c["strength"]) for c in found["combined"][0]["conclusions"]] == [(80, 0.36), (20, 0.2)]
    assert [rule["strength"] for rule in model.case({"x": 6, "Age": None})["rules"]] == [0, 0.5, 0]
    assert model.case({"x": 11, "Age": 1})["refused"] == ["x is outside its range, 0 to 10"]
    assert "MISSING" in model.case({"x": None, "Age": 1})["refused"][0]
    with pytest.raises(ValueError, match="no value for Age"):
        model.case({"x": 1})


@pytest.mark.parametrize(
    "options",
    [
        *(f"DEFUZZIFY {how}" for how in ("centroid", "centroid(11)", "bisector", "mom", "som", "lom", "lom_abs")),
        *("AGGREGATE sum", "AGGREGATE probor", "AGGREGATE sum\nUSE product FOR THEN", "STEP 7"),
    ],
)
def test_fuzzy_sets_agree_with_the_exact_interpreter(options):
    text = f"""{X}OUTPUT y IN [-30, 70] {options.partition(chr(10))[0]}
        TERM a = trapezoid(-20, -20, 0, 25)
        TERM b = gaussian(30, 4)
        TERM c = triangle(35, 52.3, 90)
        {options.partition(chr(10))[2]}
        IF x IS lo THEN y IS a
        IF x IS VERY lo THEN y IS VERY b
        IF x IS hi THEN y IS c
        IF x > 8 THEN y IS c WITH 0.3"""
    x = np.array([0.5, 4.0, 9.0, 10.0])
    exact = predict(fuzzylang.parse(text), {}, {"x": x}, len(x))["y"]
    assert one(text).map({"x": x.tolist()})["value"] == pytest.approx(exact, abs=0.05)


def test_tsukamoto_and_weighted_sums():
    rules = "IF x IS hi THEN y IS up\nIF x IS lo THEN y IS down"
    model = one(f"{X}OUTPUT y IN [0, 10] DEFUZZIFY tsukamoto\nTERM up = ramp(0, 10)\nTERM down = ramp(4, 0)\n{rules}")
    assert model.case({"x": 7})["answers"][0]["value"] == pytest.approx(0.7 * 7 + 0.3 * 2.8)
    model = one(f"{X}OUTPUT y IN [0, 20] DEFUZZIFY weighted_sum\nIF x > 1 THEN y IS 15\nIF x > 2 THEN y IS 1")
    assert [model.map({"x": [3]})[key] for key in ("value", "clash")] == [[16], [0]]


def test_the_prior_of_a_line_a_word_and_a_group():
    line = one("INPUT x\nOUTPUT y\ny = normal(1, 3) + normal(2, 1) * x\nLIKELIHOOD y ~ normal(12)")
    (answer,) = line.case({"x": 4})["answers"]
    assert [answer["value"], *answer["interval"]] == pytest.approx([9, *stats.norm(9, 5).interval(0.9)], abs=0.7)
    assert answer["outcome_interval"] == pytest.approx(stats.norm(9, 13).interval(0.9), abs=1.5)
    word = one("INPUT x IN [0, 10]\nTERM hi = ramp(0, uniform(5, 10))\nOUTPUT y IN [0, 1]\nIF x IS hi THEN y IS 1")
    curve = word.beliefs()["words"][0]["terms"][0]["prior"]
    at_four = [np.interp(4, curve["x"], curve[key]) for key in ("low", "degree", "high")]
    assert at_four == pytest.approx([4 / 9.75, 4 / 7.5, 4 / 5.25], abs=0.015)
    grouped = one("OUTPUT y\ny = 5\nLIKELIHOOD y ~ normal(3) GROUPED BY site SPREAD 4")
    assert grouped.case({})["answers"][0]["outcome_interval"] == pytest.approx(stats.norm(5, 5).interval(0.9), abs=0.4)


def test_chances_and_possible_outcomes():
    classes = one(f"{X}OUTPUT y CATEGORIES a, b, c\nIF x IS hi THEN y IS b\nLIKELIHOOD y ~ categorical(0.1)")
    chances = [each["value"] for each in classes.case({"x": 7})["answers"][0]["chances"]]
    assert chances == pytest.approx([0.1, 0.8, 0.1])
    assert classes.map({"x": [7]}, word="b")["value"] == pytest.approx([0.8])
    counts = one("OUTPUT n\nn = 2\nLIKELIHOOD n ~ poisson ZEROS 0.25", {"n": [0, 1, 1, 3]})
    (found,) = counts.beliefs()["outcomes"]
    exact = 0.75 * stats.poisson(2).pmf(range(4)) + [0.25, 0, 0, 0]
    assert found["prior"]["shares"][:4] == pytest.approx(exact, abs=0.025)
    assert found["observed"]["shares"][:4] == [0.25, 0.5, 0, 0.25]
    assert one("OUTPUT y\ny = 3").case({})["answers"][0]["outcome_interval"] is None  # Its noise needs data.


def test_the_map_finds_gaps_clashes_and_the_most_telling_case():
    head = "INPUT x IN [0, 10]\nINPUT z LEVELS no, yes\nOUTPUT y IN [0, 10]\nLIKELIHOOD y ~ normal(1)\n"
    ours = one(f"{head}IF x < 4 THEN y IS 1\nIF x < 2 AND z IS yes THEN y IS 9\nIF x > 7 THEN y IS 8")
    found = ours.map({"x": [1, 5, 9, 11], "z": ["no", "yes"]}, rival=one(f"{head}y = x - 3 * z"))
    assert found["value"] == [1, 5, 5, 5, 8, 8, None, None]
    assert found["silent"][:6] == [0, 0, 1, 1, 0, 0]
    assert found["clash"][:6] == [0, 1, 0, 0, 0, 0]
    assert (found["rival"][:6], found["most_telling"]) == ([1, -2, 5, 2, 9, 6], 1)


def test_inputs_from_one_column_move_together():
    model = one("INPUT a FROM size IN [1, 9]\nINPUT b FROM size ^ 2\nINPUT c FROM log(cost)\nOUTPUT y\ny = a + b + c")
    assert [field["key"] for field in model.to_dict()["fields"]] == ["size", "log(cost)"]
    assert [model.case({"size": 3, **c})["answers"][0]["value"] for c in ({"cost": 1}, {"log(cost)": 2})] == [12, 14]


def test_a_saved_fit_answers_as_its_weighted_samples_do():
    fit = fuzzylang.load_fit(SAVED).models[0]
    model = fuzzylang.preview(SAVED).models[0]
    assert (model.name, model.is_fitted, len(model.rows()["numbers"])) == ("line", True, fit.rows)
    assert model.case({"x": 2})["answers"][0]["value"] == pytest.approx(5, abs=0.1)
    for entry in model.beliefs()["parameters"]:
        known = fit.parameters[entry["name"]]
        assert entry["posterior"]["interval"] == pytest.approx(known["interval"], abs=0.4 * known["sd"])


def test_mistakes_are_returned_with_the_files_that_could_mend_them(write, tmp_path):
    write("good.fbl", "OUTPUT y\ny = 1")
    write("bad.fbl", 'INCLUDE "later/words.fbl"\ny = 1')
    write("dataless.fbl", 'DATA "gone.csv"\nOUTPUT y\ny = 1')
    found = fuzzylang.preview(tmp_path)
    assert [(model.name, model.has_errors) for model in found.models] == [("dataless", True), ("good", False)]
    assert [error["line"] for error in found.errors] == [1, 1]
    assert {tmp_path, tmp_path / "later/words.fbl", tmp_path / "gone.csv"} < set(found.files)


def test_the_examples_answer_with_nothing_compiled(monkeypatch):
    monkeypatch.setattr("fuzzylang.compiler.program.Program.__init__", lambda *_: pytest.fail("it compiled"))
    found = fuzzylang.preview([ROOT / "models" / name for name in ("claims", "lives", "election", "insurance/rw1.fbl")])
    assert (found.errors, len(found.models)) == ([], 8)
    for model in found.models:
        case = {field["key"]: field["start"] for field in model.to_dict()["fields"]}
        answers, first = model.case(case)["answers"], next(iter(case))
        assert all(answer.get("chances") or answer["interval"][0] < answer["interval"][1] for answer in answers)
        assert all(sum(each["observed"]["shares"]) == pytest.approx(1) for each in model.beliefs()["outcomes"])
        assert model.map({first: [case[first]]}, case)["value"][0] > 0
