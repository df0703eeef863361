"""The search: its prior, its shortest forms, its one kernel, and the command. All data is simulated."""

import json
import math
import shutil
import subprocess
import sys
import time
from itertools import combinations

import numpy as np
import pytest
from conftest import ROOT, SLOPE, slope_rows, word_context
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import inference, likelihoods

import fuzzylang
from fuzzylang.diagnostics import FuzzylangError, Source
from fuzzylang.graph import priors
from fuzzylang.model.usage import prune_unused
from fuzzylang.searching.journal import Journal
from fuzzylang.searching.words.candidates import (
    CandidateRule,
    applied,
    changes,
    equivalence_key,
    log_prior,
    neighbour,
    rule_text,
    shortest,
)
from fuzzylang.searching.words.context import live_parameters, problem_for
from fuzzylang.syntax.printer import formatted

WORDS = "INPUT a IN [0, 10] TERMS lo, mid, hi AS partition\nINPUT b IN [0, 10] TERMS lo, hi\n"
WORDS += "OUTPUT y IN [0, 10] TERMS lo, hi\n"
ROWS = dict(zip("aby", np.random.default_rng(0).uniform(0, 10, (3, 9)), strict=True))
BRACKETS = "odd: IF a IS lo AND (b IS lo OR b IS hi) THEN y IS hi\n"


def context(text, **options):
    return word_context(fuzzylang.parse(text), ROWS, **options)


def every_rule(space):
    for size in range(1, space.max_clauses + 1):
        for features in combinations(range(len(space.literals)), size):
            distinct = len({space.literals[feature].variable for feature in features}) == size
            yield from (
                CandidateRule(t, is_or, features)
                for t in range(2)
                for is_or in [False] * distinct + [True] * (size > 1)
            )


def test_the_prior_adds_up():
    space = context(WORDS).space
    rules = list(every_rule(space))
    singles = np.exp([log_prior(space, (rule,)) for rule in rules])
    assert singles.sum() == pytest.approx(1 / 4)
    # Pairs have 1/8, less the chance of drawing one rule twice.
    pairs = sum(math.exp(log_prior(space, pair)) for pair in combinations(rules, 2))
    assert pairs == pytest.approx((1 - ((4 * singles) ** 2).sum()) / 8)
    assert singles[0] > 2 * singles[-1]


def outputs(text, space, sketches, u):
    model = fuzzylang.parse(text + "\n".join(rule_text(space, sketch) for sketch in sketches))
    theta = priors.transform(model, np.resize(u, len(model.parameters)))
    return inference.predict(prune_unused(model), theta, ROWS, 9)["y"]


@pytest.mark.parametrize("use", ["", "USE probor FOR OR\nUSE product FOR AND\n"])
def test_the_shortest_form_predicts_the_same(use):
    text = WORDS.replace("y IN [0, 10] TERMS lo, hi", "y IN [0, 10] AGGREGATE max TERMS lo, hi AS singletons") + use
    space = context(text + "R1: IF a IS lo OR b IS hi THEN y IS lo\nR2: IF a IS hi THEN y IS hi").space

    @settings(max_examples=60)
    @given(st.lists(st.sampled_from(list(every_rule(space))), min_size=1, max_size=6), st.randoms())
    def same(sketches, random):
        short, u = shortest(space, sketches), [0.3, 0.6, 0.45]
        np.testing.assert_allclose(outputs(text, space, short, u), outputs(text, space, sketches, u), atol=1e-12)
        assert shortest(space, random.sample(sketches, len(sketches))) == short == shortest(space, short)
        assert shortest(space, near := neighbour(space, short, np.random.default_rng(len(sketches)))) == near
        assert applied(space, changes(space, short)) == short

    same()


def test_equivalents_are_one():
    space = context(WORDS + BRACKETS).space
    split = [CandidateRule(1, False, (0,)), CandidateRule(1, False, (3,)), CandidateRule(1, False, (0, 4))]
    assert shortest(space, split) == (CandidateRule(1, True, (0, 3)),)
    spelt_out = shortest(space, [CandidateRule(1, False, (0, 3)), CandidateRule(1, False, (0, 4))])
    assert (
        equivalence_key(space, spelt_out)
        == equivalence_key(space, space.start)
        != equivalence_key(space, spelt_out[:1])
    )


def test_rules_as_data_give_the_interpreters_likelihood():
    text = WORDS.replace("y IN [0, 10]", "y IN [0, 10] AGGREGATE sum") + "USE product FOR AND\n"
    made = context(text + "IF b IS NOT lo THEN y IS lo WITH 0.5\n" + BRACKETS, max_rules=4)
    whole, rng = made.bound.model, np.random.default_rng(0)
    rules = [*every_rule(made.space), *made.space.start * 10]
    for _ in range(12):
        candidate = tuple({rules[k] for k in rng.choice(len(rules), 4)})
        live = live_parameters(made, candidate)
        cube = rng.random(len(whole.parameters))  # The kernel is not shown the others, so they must not matter.
        problem, theta = problem_for(made, candidate, live)[0], priors.transform(whole, cube)
        model = prune_unused(fuzzylang.parse(text + "\n".join(rule_text(made.space, rule) for rule in candidate)))
        y = inference.predict(model, theta, ROWS, 9)["y"]
        expected = likelihoods.log_density(model.scored[0][1], ROWS["y"], y, theta).sum()
        assert problem.log_density(cube[live], problem.data) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (WORDS + "OUTPUT z", {}, "one output"),
        (WORDS + "y = a", {}, "this is a formula"),
        ("INPUT a\nOUTPUT y IN [0, 1] TERMS lo, hi", {}, "no input with terms"),
        ("INPUT a IN [0, 10] TERMS lo, hi\nOUTPUT y", {}, "no terms for a rule"),
        (WORDS + BRACKETS, {"keep": ("od",)}, "did you mean odd"),
    ],
)
def test_what_cannot_be_searched(text, options, message):
    with pytest.raises(FuzzylangError, match=message):
        context(text, **options)


SEARCH = ["search", "expert.fbl", "--candidates", "21", "--best", "3", "--keep", "R1", "--max-rules", "3", "--json"]
EXPERT = "R1: IF x IS lo THEN y IS lo\nR2: IF idle IS hi THEN y IS hi  # A hunch.\n"


def test_the_command_finds_the_rule_and_survives_a_kill(cli, write, tmp_path):
    write("slope.csv", slope_rows())
    write("expert.fbl", SLOPE + EXPERT)
    found = json.loads(cli(*SEARCH, "--out", "whole").stdout)
    assert found["models"][0]["rules"] == ["IF x IS lo THEN y IS lo", "IF x IS hi THEN y IS hi"]
    assert found["beats_constant"] and found["inputs"]["x"] > 0.99 and found["inputs"]["idle"] < 0.5
    gained = found["models"][0]["log_evidence"] - found["start"]["log_evidence"]
    assert sum(change["gain"] for change in found["changes"]) == pytest.approx(gained) and gained > 10

    # The files are tidy, and the ordinary kernels give them the same evidences and priors.
    ranked = json.loads(cli("compare", "whole", "--json", "--no-baselines").stdout)["models"]
    for ours in found["models"]:
        (theirs,) = (model for model in ranked if model["name"] == ours["name"])
        assert theirs["log_evidence"] == pytest.approx(ours["log_evidence"], abs=0.08)
        odds = math.log(theirs["prior_probability"] / ranked[0]["prior_probability"])
        assert odds == pytest.approx(ours["log_prior"] - found["models"][0]["log_prior"], abs=0.01)
        text = (tmp_path / ours["file"]).read_text()
        assert formatted(Source("", text)) == text and "R1: IF x IS lo" in text and len(ours["rules"]) <= 3

    journal = tmp_path / "cut/search.jsonl"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-m", "fuzzylang", *SEARCH, "--out", "cut"], cwd=tmp_path, **quiet
    ) as running:
        while running.poll() is None and not (journal.exists() and journal.read_text().count("evidence") > 4):
            time.sleep(0.01)
        running.kill()
    before = journal.read_text() + '\n["cut short'
    journal.write_text(before)
    resumed = cli(*SEARCH, "--out", "cut", "--jobs", "1")
    assert "Resuming" in resumed.stderr and journal.read_text().startswith(before)
    assert json.loads(resumed.stdout.replace("cut/", "whole/")) == found

    write("cut/best1.fbl", "# Mine now.")
    assert "not as this search left it" in cli(*SEARCH, "--out", "cut", status=1).stderr
    assert "another model, data, seed" in cli(*SEARCH, "--out", "whole", "--seed", "1", status=1).stderr


def test_noise_is_no_better_than_a_constant(cli, write):
    write("slope.csv", slope_rows(slope=0))
    write("variables.fbl", SLOPE)
    shown = cli(
        "search", "variables.fbl", "--candidates", "30", "--best", "1", "--holdout", "0.25", "--words", "--out", "f"
    ).stdout
    assert "found nothing better than a constant" in shown and "30 rows of slope.csv, with 10 more held out" in shown
    errors = [float(line.split()[-3]) for line in shown.partition("RMSE")[2].splitlines()[2:4]]
    assert errors == pytest.approx([0.5, 0.5], abs=0.25)


def test_a_journal_of_format_1_opens_whole(tmp_path):
    sample = ROOT / "tests/formats/search1.jsonl"
    shutil.copy(sample, tmp_path / "search.jsonl")
    heading, *records = map(json.loads, sample.read_text().splitlines())
    journal = Journal(tmp_path, heading["about"], force=False)
    assert (journal.records, journal.candidates) == (dict(records), 9)
