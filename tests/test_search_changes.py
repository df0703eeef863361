"""The search for adjustments, and the choice among pooled rules. All data are simulated."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import integrate, stats

import fuzzylang
from fuzzylang.model.reading import ReadOptions
from fuzzylang.searching.changes.bins import binned
from fuzzylang.searching.changes.chains import Chain, Context
from fuzzylang.searching.plan import plan_search
from fuzzylang.searching.subject import SearchOptions
from fuzzylang.searching.values.context import noise_of, space_of

RNG = np.random.default_rng(1)
N = 4000
ROWS = {"age": RNG.integers(18, 80, N) * 1.0, "idle": RNG.random(N).round(2), "area": RNG.choice(list("abc"), N)}
ROWS |= {"tariff": RNG.uniform(0.2, 0.4, N).round(2), "size": RNG.integers(1, 4, N) * 1.0}
MEAN = ROWS["tariff"] * 2.0 ** ((ROWS["age"] < 35) & (ROWS["area"] == "a")) * 0.6 ** (ROWS["age"] > 60)
TOP = """INPUT age IN [18, 80]
INPUT idle IN [0, 1]
INPUT area CATEGORIES a, b, c
INPUT tariff IN [0.1, 0.5]
INPUT size IN [1, 3]
OUTPUT y ADJUSTS tariff
"""
QUICK = {"best": 1, "precision": 0.3, "candidates": 16}


def searched(likelihood, y, more="", **options):
    return fuzzylang.search(
        fuzzylang.parse(f"{TOP}LIKELIHOOD y ~ {likelihood}\n{more}"), ROWS | {"y": y}, **QUICK | options
    )


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        ("poisson(size)", RNG.poisson(MEAN * ROWS["size"])),
        ("gamma(?) WEIGHTED BY size", RNG.gamma(ROWS["size"], MEAN / ROWS["size"])),
        ("tweedie(?, ?)", RNG.gamma(RNG.poisson(4 * MEAN) * 2, 1 / 8)),
        ("laplace(?)", RNG.laplace(MEAN, 0.2)),
        ("bernoulli", RNG.random(N) < MEAN),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_planted_adjustments_are_found(likelihood, y):
    found = searched(likelihood, y)
    rules = sorted(found.to_dict()["models"][0]["rules"], key=len)
    assert found.beats_constant
    assert [(" AND " in rule, "RISES BY ABOUT" in rule) for rule in rules] == [(False, False)] * 2 + [(True, True)]
    assert min(found.inputs["age"], found.inputs["area"]) > 0.9 > 0.5 > found.inputs["idle"]
    assert "tariff IN [0.1, 0.5]\n" in found.models[0].text  # A start is never clamped.


def test_a_start_that_is_only_off_by_a_factor_has_nothing_to_find():
    y = RNG.poisson(1.3 * ROWS["tariff"])
    found, total = searched("poisson", y), ROWS["tariff"].sum()
    at_start = stats.poisson.logpmf(y, ROWS["tariff"]).sum()
    ratio = integrate.quad(lambda b: stats.norm.pdf(b, 0, 0.5) * math.exp(y.sum() * b - total * math.expm1(b)), 0, 0.6)[
        0
    ]
    assert found.constant["log_evidence"] == pytest.approx(at_start + math.log(ratio), abs=0.1)
    assert "nothing better than the start with one overall factor" in found.conclusion


def test_it_keeps_to_expectations_and_to_kept_rules():
    more = "mine: IF idle > 0.5 THEN y RISES BY 1%\nEXPECT y RISES WITH age WHEN age >= 50"
    found = searched("poisson(size)", RNG.poisson(MEAN * ROWS["size"]), more, keep="mine")
    fixed = fuzzylang.fit(found.models[0], ROWS | {"y": RNG.poisson(MEAN * ROWS["size"])}, precision=0.3).freeze()
    assert "mine: IF idle > 0.5" in fixed.text
    assert (found.beats_constant, fuzzylang.check(fixed).models[0]["expectations"][0]["chance"]) == (True, 1)


def test_the_chain_samples_what_enumeration_gives(tmp_path):
    rows = {"p": np.arange(200) % 2, "q": np.arange(200) // 2 % 2}
    rows["y"] = np.random.default_rng(3).poisson(2 + 0.6 * rows["p"] * rows["q"])
    model = fuzzylang.parse("INPUT p IN [0, 1]\nINPUT q IN [0, 1]\nOUTPUT y ADJUSTS 2\nLIKELIHOOD y ~ poisson")
    plan = plan_search(model, rows, ReadOptions(), tmp_path, SearchOptions(), 0)
    bins = binned(*space_of(plan.subject, plan.bound, frozenset(), plan.options), *np.ones((2, 200)))
    context = Context(bins, noise_of(plan.bound), np.full(200, 2.0), False, [], 2, 2, 0)
    chain, visits, state = Chain(context, (), [], 0), Counter(), ()
    rules = [(j,) for j in range(4)] + [(j, k) for j in range(4) for k in range(j)]
    right = Counter()
    for each in (own for size in range(3) for own in combinations_with_replacement(rules, size)):
        right[tuple(sorted(map(len, each)))] += math.exp(chain.evidence(each) + context.prior_of(each)) / (
            1 + (len(set(each)) < len(each))
        )
    for _ in range(8000):
        visits[tuple(sorted(map(len, state := chain.walk(state))))] += 1 / 8000
    assert dict(visits) == pytest.approx({sizes: weight / right.total() for sizes, weight in right.items()}, abs=0.03)


def test_pooled_rules_keep_their_authors_words(write, cli, tmp_path):
    rng = np.random.default_rng(0)
    x, z, site = *rng.uniform(0, 10, (2, 120)).round(1), np.arange(120) % 6
    z[:15] = np.nan
    y = np.select([np.isnan(z), x > 7, z < 3], [9, 7, 1], 4) + rng.normal(0, 0.2, 6)[site] + rng.normal(0, 0.3, 120)
    write(
        "d.csv", "x,z,site,y\n" + "".join(f"{a},{b},s{c},{d:.2f}\n" for a, b, c, d in zip(x, z, site, y, strict=True))
    )
    top = 'DATA "../d.csv"\nOUTPUT y IN [0, 10]\nLIKELIHOOD y ~ normal(?) GROUPED BY site\nINPUT z IN [0, 10]\n'
    texts = {
        "ann": f"""{top}INPUT x IN [0, 10]\nTERM HIGH = ramp(6.9, 7.1)\nPRIOR level ~ normal(7, 1)
            IF x IS HIGH AND z >= 0 THEN y IS level\nIF z IS MISSING THEN y IS ?\nOTHERWISE y IS 6""",
        "bob": f"""{top}INPUT x IN [0, 12]\nTERM HIGH = ramp(4, 8)\nPRIOR level ~ normal(1, 1)
            IF x IS HIGH THEN y IS 7
            IF z < 3 AND x <= 7 THEN y IS level\nIF z IS MISSING THEN y IS 2\nOTHERWISE y IS 4""",
    }
    paths = [write(f"rules/{name}.fbl", text) for name, text in texts.items()]
    found = fuzzylang.search(tmp_path / "rules", out=tmp_path / "found", best=1, precision=0.3)
    assert found.to_dict()["models"][0]["rules"] == [
        "ann: IF x IS HIGH AND z >= 0 THEN y IS level",
        "ann: IF z IS MISSING THEN y IS ?",
        "bob: IF z < 3 AND x <= 7 THEN y IS level",
        "bob: OTHERWISE y IS 4",
    ]
    assert ("bob: OTHERWISE y IS 4", "ann: OTHERWISE y IS 6") in found.rivals
    assert found.to_dict()["models"][0]["log_evidence"] > found.start["log_evidence"] + 20
    assert "TERM HIGH_bob = ramp(4, 8)" in found.models[0].text
    assert [path.read_text() for path in paths] == list(texts.values())
    write("rules/cy.fbl", texts["bob"].replace("INPUT z IN [0, 10]", "INPUT z IN [0, 10] FROM x"))
    assert "z is declared differently" in cli("search", "rules", "--out", "other", status=1).stderr


def test_lists_of_terms_are_written_out_with_their_priors():
    from fuzzylang.searching.pooling import pooled

    text = "INPUT x IN [0, {}] TERMS {}\nOUTPUT y IN [0, 9] TERMS a, b AS singletons\n"
    text += "IF x IS lo THEN y IS a\nIF x IS hi THEN y IS b"
    authors = [
        fuzzylang.parse(text.format(*own), name)
        for name, own in {"p": (10, "lo, hi"), "q": (20, "lo, mid, hi")}.items()
    ]
    whole = pooled(authors).model(authors, [])
    for author, ending in zip(authors, ("", "_q"), strict=True):
        for name in ("lo", "hi"):
            terms = author.inputs[0].term(name), whole.inputs[0].term(name + ending)
            priors = [{p.name: p.prior for p in model.parameters} for model in (author, whole)]
            own, pooled_one = (
                [known.get(getattr(a, "name", ""), a) for a in term.value.arguments]
                for term, known in zip(terms, priors, strict=True)
            )
            assert own == pooled_one
    assert sorted(map(len, whole.sorted_groups)) == sorted(
        map(len, {*authors[0].sorted_groups, *authors[1].sorted_groups})
    )
