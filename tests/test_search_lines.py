"""The search over lines and classes, pruning, and how found rules read. All data is simulated."""

import json
import math
import re
from itertools import combinations, product
from random import Random

import numpy as np
import pytest
from reference import inference
from scipy import integrate, stats

import fuzzylang
from fuzzylang.comparison.term_descriptions import readings
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import Source
from fuzzylang.fitting.binding import bind
from fuzzylang.model.parts import clauses
from fuzzylang.model.reading import ReadOptions
from fuzzylang.sampling.interface import Control
from fuzzylang.searching.findings import findings
from fuzzylang.searching.plan import VALUES, plan_search
from fuzzylang.searching.stage import Finalist, FoundRule, Shortlist
from fuzzylang.searching.subject import SearchOptions, checked
from fuzzylang.searching.values import chains
from fuzzylang.searching.values.candidates import SLOPE_SCALES, Candidate, Clause, Rule, log_prior
from fuzzylang.searching.values.chains import CLIMBING, add_rule, change_conclusion
from fuzzylang.searching.values.context import frames_for, value_context
from fuzzylang.searching.values.scoring import Scorer, toggled, with_best_slopes
from fuzzylang.searching.values.stage import Writer
from fuzzylang.syntax.printer import formatted, printed

RNG = np.random.default_rng(0)
A, B, IDLE = RNG.uniform(0, 10, (3, 150)).round(1)
KIND = RNG.choice(list("pqrs"), 150)
TRUTH = np.where(np.isin(KIND, ["p", "r"]), 20 + 2 * A, 5 - B)
ROWS = {"a": A, "b": B, "idle": IDLE, "kind": KIND, "y": (TRUTH + RNG.normal(0, 1, 150)).round(2)}
VARIABLES = """
INPUT a IN [0, 10] TERMS LO, MED, HI AT 1, 5, 9
INPUT b
INPUT idle IN [0, 10]
    TERM calm  = ramp(5, 2)
    TERM busy  = triangle(2, 5, 8)
    TERM manic = ramp(5, 8)
    TERM wild  = ramp(8, 10)
INPUT kind CATEGORIES p, q, r, s
OUTPUT y
"""


class Bench:
    def __init__(self, folder, text, rows, **options):
        asked = SearchOptions(**options)
        plan = plan_search(fuzzylang.parse(text), rows, ReadOptions(), folder, asked, 0)
        self.subject, self.bound, self.frame = (
            plan.subject,
            plan.bound_models[VALUES],
            frames_for(plan.subject, asked)[0],
        )
        self.context = value_context(self.subject, [self.bound], self.frame.recut, asked, 0)
        self.space, self.scorer = (
            self.context.space,
            Scorer(self.context.space, self.context.columns, self.context.noises),
        )

    def entries(self, candidate):
        return Writer(self.scorer, candidate, self.bound.model.outputs[0]).entries(self.frame)

    def drawn(self, random):
        candidate = Candidate((Rule((), (0,)),))
        for move in random.choices(CLIMBING + (add_rule, change_conclusion) * 3, k=25):
            proposal = move(self.space, candidate, random)
            candidate = proposal[0] if proposal and log_prior(self.space, proposal[0]) > -math.inf else candidate
        return candidate


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"), VARIABLES, ROWS)


def design(model, seen):
    """The mean and the covariance of the outputs under the priors that the file states, by the interpreter."""
    lines = [p for p in model.parameters if p.prior.distribution == "normal"]
    at = {p.name: p.prior.arguments[0] for p in lines}
    mean, *moved = (
        inference.predict(model, at | step, seen.values, len(seen.rows))["y"]
        for step in ({}, *({p.name: sum(p.prior.arguments)} for p in lines))
    )
    return mean, (moved - mean).T @ (moved - mean)


@pytest.mark.parametrize("seed", range(12))
def test_a_candidate_has_the_evidence_of_the_file_that_it_becomes(bench, seed):
    candidate = bench.drawn(Random(seed))
    text = printed(bench.entries(candidate))
    assert formatted(Source("", text)) == text and "TERM busy  = triangle(2, 5, 8)" in text
    mean, covariance = design(checked(bench.entries(candidate), bench.subject), bench.bound.observations)
    variances, axes = np.linalg.eigh(covariance)
    log_sigmas = np.linspace(*np.log(np.ptp(ROWS["y"]) * np.array([0.001, 1])), 600)
    spreads = np.sqrt(variances + np.exp(2 * log_sigmas)[:, None])
    logs = stats.norm.logpdf((ROWS["y"] - mean) @ axes, 0, spreads).sum(axis=1)
    exact = logs.max() + math.log(integrate.trapezoid(np.exp(logs - logs.max()), log_sigmas) / math.log(1000))
    # The file rounds its priors to two digits. And sigma is taken at the joint mode, which loses up to p² / 4n.
    scored = bench.scorer.scored(candidate)
    rounding, mode = 0.2 + 0.05 * scored.coefficients @ scored.coefficients, len(scored.coefficients) ** 2 / 600
    assert -rounding - 1.2 * mode < scored.log_evidence - exact < rounding


def test_the_evidence_of_a_chance_is_near_its_integral(tmp_path):
    rows = {"a": A, "y": np.random.default_rng(1).binomial(1, A / 10)}
    made = Bench(tmp_path, "INPUT a\nOUTPUT y IN [0, 1]\nLIKELIHOOD y ~ bernoulli", rows)
    candidate = Candidate((Rule((), (0,)),))
    level, slope = np.meshgrid(*[np.linspace(-3, 3, 241)] * 2)
    odds = made.scorer.noises[0].centre + np.stack([level, slope], axis=-1) @ made.scorer.basis(candidate)[:-1]
    logs = (rows["y"] * odds - np.logaddexp(0, odds)).sum(axis=-1) + stats.norm.logpdf([level, slope]).sum(axis=0)
    assert made.scorer.scored(candidate).log_evidence == pytest.approx(np.log(np.exp(logs).sum() * 0.025**2), abs=0.1)


def test_sweeps_end_where_no_slope_is_worth_adding_or_dropping(bench):
    kind = bench.space.scales_of[bench.space.inputs.index("kind")][0]
    start = Candidate((Rule((), (2,)), Rule((Clause(kind, (0b0101, 0), False),), (1,))))
    anchor = bench.scorer.scored(start._replace(rules=tuple(rule._replace(slopes=(0, 1)) for rule in start.rules)))
    chosen = with_best_slopes(bench.scorer, start, anchor.quadratic, (0, 1, 2))
    assert [rule.slopes for rule in chosen.rules] == [(1,), (0,)]
    others = [bench.scorer.near(toggled(chosen, *place), anchor) for place in product(range(2), range(3))]
    assert max(others) < bench.scorer.near(chosen, anchor)


def test_the_prior_is_proper_and_sampling_agrees_with_summing(tmp_path):
    rng = np.random.default_rng(4)
    a, b = rng.integers(0, 3, (2, 40))
    rows = {"a": a, "b": b, "y": 0.5 * a + 0.45 * b + rng.normal(0, 1, 40)}
    made = Bench(tmp_path, "INPUT a\nINPUT b\nOUTPUT y", rows, max_rules=2, max_clauses=1)
    space = made.space
    clauses = [Clause(k, term, no) for k, scale in enumerate(space.scales) for term in scale.words for no in (0, 1)]
    lines = [line for size in range(3) for line in combinations(range(2), size)]
    bases = [(Rule((), line),) for line in lines]
    bases += [(*base, Rule((clause,), line)) for base in bases for clause in clauses for line in lines]
    every = [Candidate(rules, 0, scale) for rules in bases for scale in range(len(SLOPE_SCALES))]
    every = [candidate for candidate in every if log_prior(space, candidate) > -math.inf]
    assert 0.1 < sum(math.exp(log_prior(space, candidate)) for candidate in every) < 0.5  # The constant has the rest.
    weights = np.exp([made.scorer.scored(candidate).score for candidate in every])
    exact = [
        sum(w for c, w in zip(every, weights, strict=True) if j in space.read_by(c)) / sum(weights) for j in (0, 1)
    ]
    tallied = chains.tally(made.context, [every[weights.argmax()]], 0, 800, Control(), None)
    constant = math.exp(made.scorer.scored(Candidate((Rule(()),))).log_evidence) / 2
    assert tallied["ruled"] == pytest.approx(weights.sum() / (weights.sum() + constant), abs=0.07)
    assert np.divide(tallied["inputs"], tallied["ruled"]) == pytest.approx(exact, abs=0.07) and 0.1 < min(exact) < 0.9


def test_each_word_lies_where_its_name_says(bench):
    scale = bench.space.scales[0]
    for term, word in scale.words.items():
        below = 1 - scale.degrees(term).mean()
        assert [0, 0.15, 0.35, 0.5, 0.65, 0.85][word] - 1e-9 <= below <= [0.15, 0.35, 0.5, 0.65, 0.85, 1][word] + 1e-9


def test_conclusions_that_cancel_out_are_penalised(bench):
    wide = Rule((Clause(0, (0, 2), False),))
    candidate = Candidate((Rule(()), wide, Rule((Clause(1, (0, 2), False),))))
    assert bench.scorer.penalty(candidate, np.array([0.0, 1.0, -1.0])) > 50
    assert bench.scorer.penalty(candidate, np.array([1.0, 1.0, 1.0])) == 0


def test_rules_are_read_in_the_units_of_the_data():
    model = fuzzylang.parse("""
        INPUT x IN [0, 100]
            TERM lo = ramp(40, 20)
            TERM mid = triangle(20, 50, 60)
        INPUT crew LEVELS poor, fair, good
        OUTPUT y IN [0, 200]
        IF x IS lo AND crew IS NOT poor THEN y IS 1
        IF x IS NOT mid OR crew IS good THEN y IS 2 WITH 0.5
        IF x > 72.5 THEN y IS 3
        IF x <= 10 OR x >= 90 THEN y IS 4
    """)
    x = np.arange(101.0)
    seen = Observations("", np.arange(101), {"x": x, "crew": np.ones(101), "y": 2 * x})
    first, second, third, fourth = readings(model, {}, seen)
    assert first.where == "x is below about 30 and (crew is fair or good)" and first.share == pytest.approx(30.5 / 101)
    assert second.where == "x is below about 35 or above about 55 or crew is good"
    assert str(third) == "x is above 72.5: 28% of the rows, where y averages 173"
    assert fourth.where == "x is at most 10 or at least 90"


def as_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in (rows, *zip(*rows.values(), strict=True))) + "\n"


def test_the_command_finds_the_lines_and_resumes(cli, write, tmp_path):
    write("rows.csv", as_csv(ROWS))
    write("expert.fbl", f'DATA "rows.csv"{VARIABLES}IF a > 5 THEN y IS normal(0, 30)\nOTHERWISE y IS normal(0, 30)\n')
    command = ["search", "expert.fbl", "--candidates", "12", "--best", "2", "--out", "found", "--json"]
    found = json.loads(cli(*command).stdout)
    best, text = found["models"][0], (tmp_path / "found/best1.fbl").read_text()
    assert len(best["rules"]) == 2 and "kind IS ONE OF" in best["rules"][0]
    slopes = dict(pair[::-1] for pair in re.findall(r"([+-] \S+) \* \((\w+)", " ".join(best["rules"])))
    assert {name: float(slope.replace(" ", "")) for name, slope in slopes.items()} == {
        "a": pytest.approx(2, abs=0.15),
        "b": pytest.approx(-1, abs=0.15),
    }
    assert min(found["inputs"][name] for name in ("a", "b", "kind")) > 0.99 > 0.4 > found["inputs"]["idle"]
    assert sum(reading["share"] for reading in best["readings"]) == pytest.approx(1)
    assert "leads expert as written" in found["conclusion"] and len(found["start"]["rules"]) == 2
    assert text.count("# Reads: ") == text.count("# Fitted: ") == 2 and formatted(Source("", text)) == text

    model = fuzzylang.load(tmp_path / "found/best1.fbl")
    fit = fuzzylang.fit(model)
    assert fit.log_evidence == pytest.approx(best["log_evidence"], abs=0.1)
    assert math.log(model.weight) == pytest.approx(best["log_prior"], abs=0.001)
    new = fuzzylang.predict(fit, {"a": [5, 50, 5], "b": [5, 5, 20], "kind": ["p", "p", "q"]}).to_dict()["columns"]
    assert new["y_mean"] == pytest.approx([30, 40, -15], abs=1.5)  # Only a has a range to be held in.
    assert new["note"] == ["", "beyond the data", "beyond the data"]

    journal = (tmp_path / "found/search.jsonl").read_text()
    assert json.loads(cli(*command, "--jobs", "1").stdout) == found
    assert all(
        '"wrote ' in line for line in (tmp_path / "found/search.jsonl").read_text()[len(journal) :].split("\n")[1:]
    )


def test_the_authors_terms_go_only_when_asked(bench, tmp_path):
    assert bench.frame.recut == {"a", "b"}
    assert "calm" not in printed(Bench(tmp_path, VARIABLES, ROWS, new_terms=True).entries(Candidate((Rule((), (2,)),))))


def test_noise_has_no_lines():
    rows = ROWS | {"y": np.random.default_rng(2).normal(50, 5, 150)}
    found = fuzzylang.search(fuzzylang.parse(VARIABLES), rows, candidates=8, best=1, jobs=1).to_dict()
    assert found["beats_constant"] is False and max(found["inputs"].values()) < 0.2


def test_results_differ_in_the_inputs_that_they_test_or_read():
    rows = {"a": A, "b": (A + B / 100).round(2), "y": np.abs(A - 5) + np.random.default_rng(1).normal(0, 1, 150)}
    found = fuzzylang.search(fuzzylang.parse("INPUT a\nINPUT b\nOUTPUT y"), rows, candidates=40, best=4, jobs=1)
    tested = [frozenset(c.variable for r in model.rules for c in clauses(r.condition)) for model in found.models]
    read = [frozenset(v.name for v in model.inputs) for model in found.models]
    assert len(set(zip(tested, read, strict=True))) == len(found.models) > 1
    assert all(0 < probability < 1 for probability in found.to_dict()["inputs"].values())


def test_a_floor_under_the_noise_allows_for_the_choices_made():
    x = np.linspace(0, 10, 40)
    found = fuzzylang.search(
        fuzzylang.parse("INPUT x\nOUTPUT y"), {"x": x, "y": np.sin(x)}, candidates=8, best=1, jobs=1
    )
    fit = fuzzylang.fit(found.models[0], {"x": x, "y": np.sin(x)}, precision=0.2)
    misses = fuzzylang.evaluate(fit.freeze("best"), {"x": x}).columns["y"] - np.sin(x)
    assert fit.samples["y.sigma"].min() > 1.2 * np.sqrt(np.mean(misses**2))


def test_no_result_has_a_rule_that_never_fires():
    rows = {"a": A.round(), "kind": KIND, "y": 5.0 * (A.round() > 6) + np.random.default_rng(2).normal(0, 1, 150)}
    model = fuzzylang.parse("INPUT a\nINPUT kind CATEGORIES p, q, r, s\nOUTPUT y")
    for found in fuzzylang.search(model, rows, candidates=24, best=6, jobs=1).models:
        assert not any(": 0% of the rows" in source.text for source in found.sources)
        assert "% of the rows" in found.sources[0].text


def test_estimators_with_no_model_find_their_own_rules():
    pytest.importorskip("sklearn")
    X, quick = np.c_[A, B], {"candidates": 8, "jobs": 1}
    regressor = fuzzylang.FuzzyRegressor(**quick).fit(X, 3 * B - 7 + (ROWS["y"] - TRUTH))
    np.testing.assert_allclose(regressor.predict([[0, 2], [9, 8]]), [-1, 17], atol=0.4)
    assert "* (x1 - 5)" in regressor.rules_ and "x0" not in regressor.model_.text
    labels = np.where(A > 6, 7, np.where(B > 5, 1, 3))
    classifier = fuzzylang.FuzzyClassifier(**quick).fit(X, labels)
    assert classifier.predict([[9, 1], [9, 9], [2, 9], [2, 1]]).tolist() == [7, 7, 1, 3]
    assert classifier.score(X, labels) > 0.93 and 3 <= len(classifier.rules_.splitlines()) <= 4


def test_a_large_rule_base_is_pruned_to_the_rules_that_the_data_need():
    """Three rules made the data. Each of the others spoils a corner of it."""
    inputs = [f"INPUT {name} IN [0, 10]" for name in ("a", "b", "idle")]
    terms = [f"TERM t{k} = triangle({2.5 * k - 2.5}, {2.5 * k}, {2.5 * k + 2.5})" for k in range(5)]
    right = ["IF a IS t0 THEN y IS lo", "IF a IS t2 THEN y IS hi", "IF a IS t4 THEN y IS lo"]
    grid = (f"IF a IS t{i} AND b IS t{j} AND idle IS t{k} THEN y IS odd" for i, j, k in product(range(5), repeat=3))
    output = ["OUTPUT y IN [0, 100] DEFAULT 0", "TERM lo = 10", "TERM hi = 30", "TERM odd = 90"]
    head = "\n".join([*(line for name in inputs for line in (name, *terms)), *output, ""])
    truth = bind([fuzzylang.parse(head + "\n".join(right))], ROWS).bound_models[0]
    y = inference.predict(truth.model, {}, truth.observations.values, 150)["y"] + ROWS["y"] - TRUTH
    model = fuzzylang.parse(head + "\n".join([*right, *grid]))
    result = fuzzylang.search(model, ROWS | {"y": y}, candidates=40, best=1, precision=0.2)
    found = result.to_dict()
    assert found["models"][0]["rules"] == right and len(found["start"]["rules"]) == 128
    assert found["models"][0]["log_prior"] == pytest.approx(-math.log(32 * math.comb(128, 3)))
    assert "TERM odd" not in result.models[0].text
    assert [change["change"] for change in found["changes"]] == ["drop 125 rules"]


def test_a_charge_too_small_for_any_other_number_is_ranked_and_saved(tmp_path):
    texts = {"free": "", "charged": "MODEL PRIOR 1e-250\n"}
    models = [fuzzylang.parse(f"{text}OUTPUT y\ny = 5\nLIKELIHOOD y ~ normal(9)", name) for name, text in texts.items()]
    fuzzylang.compare(models, ROWS, baselines=False).save(tmp_path / "both.fit")
    assert fuzzylang.load_fit(tmp_path / "both.fit").models[1].probability == pytest.approx(1e-250, rel=1e-6, abs=0)


def test_a_result_that_only_adds_an_idle_rule_is_left_out():
    def finalist(rules, log_evidence):
        own = tuple(FoundRule(text, None, 0.5) for text in rules)
        return Finalist(log_evidence, 0.01, "ok", -3.0 * len(rules), {}, own, candidate=rules)

    tried = [finalist("ab", -50.0), finalist("abc", -50.2), finalist("abd", -47.5), finalist("ae", -52.0)]
    found = findings([Shortlist(4, tried, -55.0, {}, {})], finalist("", -90.0), None, 0.0, 5)
    assert [model.candidate for model in found.models] == ["ab", "abd", "ae"]
