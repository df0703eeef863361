"""EXPECT, predictions from the prior, and diff. All data are simulated."""

import json
import math

import numpy as np
import pytest
from scipy import integrate, stats

import fuzzylang

TOP = """INPUT age IN [18, 90]
TERM young = ramp(35, 20)
INPUT area CATEGORIES city, rural
INPUT tariff IN [0.1, 2]
OUTPUT claims ADJUSTS tariff
LIKELIHOOD claims ~ poisson
"""
RNG = np.random.default_rng(0)
ROWS = {"age": RNG.choice([20.0, 50.0], 300), "area": RNG.choice(["city", "rural"], 300), "tariff": np.ones(300)}
ROWS["claims"] = RNG.poisson(np.where(ROWS["age"] == 20, 1.1, 1))


def expectations(text):
    return fuzzylang.check(fuzzylang.parse(text)).models[0]["expectations"]


@pytest.mark.parametrize(
    ("rules", "claim", "holds"),
    [
        ("IF age IS young THEN claims RISES BY 40%", "FALLS WITH age", True),
        ("IF age IS young THEN claims RISES BY 40%", "RISES WITH age", False),
        ("IF age IS young THEN claims RISES BY 40%", "RISES WITH age WHEN age >= 35", True),
        ("IF age IS young THEN claims RISES BY 40%", "<= 1.4 * tariff", True),
        ("IF age IS young THEN claims RISES BY 40%", "< 1.4 * tariff", False),
        ("IF age IS BETWEEN 50 AND 50.001 AND area IS rural THEN claims RISES BY 1%", "FALLS WITH age", False),
        (
            "IF age IS BETWEEN 50 AND 50.001 AND area IS rural THEN claims RISES BY 1%",
            "<= tariff WHEN area IS city",
            True,
        ),
        ("DERIVED d\nd = age * tariff\nIF d IS BETWEEN 70 AND 70.01 THEN claims FALLS BY 1%", ">= tariff", False),
    ],
)
def test_a_fixed_model_holds_or_gives_a_case_that_eval_confirms(rules, claim, holds):
    (found,) = expectations(text := f"{TOP}{rules}\nEXPECT claims {claim}")
    assert (found["chance"], found["counterexample"] is None) == (holds, holds)
    if breach := found["counterexample"]:
        case = {"age": [18], "area": ["city"]} | {name: [value] for name, value in breach["case"].items()}
        assert fuzzylang.evaluate(fuzzylang.parse(text), case).columns["claims"] == pytest.approx([breach["value"]])


def test_chances_before_and_after_the_data_match_quadrature():
    rule = TOP + "IF age IS young THEN claims CHANGES\n"
    (before,) = expectations(text := rule + "EXPECT claims FALLS WITH age")
    young = ROWS["claims"][ROWS["age"] == 20]

    def density(b):
        return stats.norm.pdf(b, 0, 0.5) * math.exp(young.sum() * b - len(young) * (math.exp(b) - 1))

    fit = fuzzylang.fit(fuzzylang.parse(text), ROWS)
    assert before["chance"] == pytest.approx(0.5, abs=0.01)
    right = integrate.quad(density, 0, 1)[0] / integrate.quad(density, -1, 1)[0]
    assert fit.to_dict()["expectations"][0]["chance"] == pytest.approx(right, abs=0.05)
    assert fit.log_evidence == fuzzylang.fit(fuzzylang.parse(rule), ROWS).log_evidence


def test_a_broken_model_fails_check_and_is_neither_frozen_nor_exported(cli, write, tmp_path):
    write("m.fbl", TOP + "IF age IS young THEN claims RISES BY 40%\nEXPECT claims RISES WITH age")
    for words in (["check"], ["convert", "m.py"], ["convert", "m.xlsx"]):
        assert "m.fbl:8:1" in cli(words[0], "m.fbl", *words[1:], status=1).stderr
    assert json.loads(cli("check", "m.fbl", "--json", status=1).stdout)["models"][0]["expectations"][0]["chance"] == 0
    fit = fuzzylang.fit(fuzzylang.parse(TOP + "IF age IS young THEN claims RISES\nEXPECT claims RISES WITH age"), ROWS)
    with pytest.raises(fuzzylang.FuzzylangError, match="is not frozen"):
        fit.freeze()
    assert [path.name for path in tmp_path.iterdir()] == ["m.fbl"]


def test_an_expectation_needs_ranges_and_a_case():
    with pytest.raises(fuzzylang.FuzzylangError, match="there is none for x"):
        fuzzylang.parse("INPUT x\nOUTPUT y IN [0, 1]\ny = x\nEXPECT y RISES WITH x")
    text = TOP + "ALWAYS claims RISES BY 1%\nEXPECT claims < 0 WHEN age > 50 AND age < 40"
    assert "no case" in fuzzylang.check(fuzzylang.parse(text)).errors[0]["message"]


def test_what_a_prior_implies():
    model = fuzzylang.parse(TOP + "IF age IS young THEN claims RISES BY 10% TO 30%")
    (spread,) = fuzzylang.check(model).models[0]["prior_intervals"].values()
    assert [spread["median"], *spread["interval"]] == pytest.approx([100 * (1.1 * 1.3) ** 0.5 - 100, 10, 30])
    found = fuzzylang.predict(model, {"age": [20], "tariff": [2]}, from_prior=True).columns
    assert [*found["claims_mean_low"], *found["claims_mean_high"]] == pytest.approx([2.2, 2.6], rel=0.002)
    unscaled = fuzzylang.parse("INPUT x IN [0, 1]\nOUTPUT y\ny = x")
    with pytest.raises(fuzzylang.FuzzylangError, match="takes its scale from observed data"):
        fuzzylang.predict(unscaled, {"x": [0.5]}, from_prior=True)


def test_diff_of_models_and_of_a_fit():
    old = fuzzylang.parse(TOP + "IF age IS young THEN claims RISES BY 10%\nIF age > 80 THEN claims RISES BY 5%")
    new = fuzzylang.parse(TOP + "IF area IS rural THEN claims FALLS BY 15%\nIF age IS young THEN claims RISES BY 32%")
    found, young, rural = fuzzylang.diff(old, new, ROWS), ROWS["age"] == 20, ROWS["area"] == "rural"
    assert (len(found.added), len(found.dropped)) == (1, 1)
    assert [text[-3:] for text in found.changed[0].values()] == ["10%", "32%"]
    (claims,) = found.outputs
    assert claims["old_total"] == pytest.approx(np.sum(1.1**young))
    assert claims["new_total"] == pytest.approx(np.sum(1.32**young * 0.85**rural))
    assert dict(claims["moves"])["-20% to -10%"] == np.sum(rural & ~young)
    assert (claims["largest"][0]["old"], claims["largest"][0]["new"]) == pytest.approx((1.1, 1.32))
    learned = fuzzylang.parse(TOP + "IF age IS young THEN claims CHANGES")
    fit = fuzzylang.fit(learned, ROWS)
    total = fuzzylang.predict(fit, ROWS, total=True).columns["claims_total_mean"][0]
    assert fuzzylang.diff(old, fit, ROWS).outputs[0]["new_total"] == pytest.approx(total, rel=0.002)
    with pytest.raises(fuzzylang.FuzzylangError, match="must be learned"):
        fuzzylang.diff(old, learned, ROWS)


def test_diff_counts_the_rows_that_change_class():
    text = "INPUT age IN [18, 90]\nOUTPUT k CATEGORIES a, b\nIF age < {} THEN k IS a\nOTHERWISE k IS b"
    found = fuzzylang.diff(*(fuzzylang.parse(text.format(limit)) for limit in (30, 60)), ROWS)
    assert dict(found.outputs[0]["moves"])["b to a"] == np.sum(ROWS["age"] == 50)
