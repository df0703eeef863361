"""The linear baseline on columns of words, against evidences in closed form."""

import numpy as np
import pytest
from scipy import special, stats

import fuzzylang
from fuzzylang import parse
from fuzzylang.api.fits import comparison_of

RNG = np.random.default_rng(0)
WORDS = np.array(["a", "b b", "c", "d"])
U, V = np.tile(np.arange(4), 12), np.repeat(np.arange(4), 12)
NOISE = RNG.normal(0, 0.3, 48)
ZIGZAG = np.array([0.0, 3, -1, 1])


def rules(u, v=None, name="rules"):
    second = f"INPUT v {v}\nIF v IS a THEN y IS HI\n" if v else ""
    return parse(f"INPUT u {u}\nOUTPUT y DEFAULT 0\nTERM HI = 1\nIF u IS a THEN y IS HI\n{second}", name)


def log_evidence(baseline, y, *columns):
    """Under the baseline's own priors, with the coefficients in closed form and sigma on a grid."""
    level, coefficient, *_, sigma = (
        parameter.prior.arguments for parameter in comparison_of(baseline).ranking.models[0].bound.model.parameters
    )
    design = np.column_stack(columns)
    shared, centre = level[1] ** 2 + coefficient[1] ** 2 * design @ design.T, np.full(len(y), level[0])
    sigmas = np.geomspace(*sigma, 300)
    logs = [stats.multivariate_normal(centre, shared + s**2 * np.eye(len(y))).logpdf(y) for s in sigmas]
    return special.logsumexp(logs) - np.log(len(sigmas))


def test_categories_have_offsets_in_whatever_order(tmp_path):
    data = {"u": WORDS[U], "y": U + NOISE}
    models = [rules('CATEGORIES a, "b b", c, d'), rules('CATEGORIES c, a, d, unseen, "b b"', name="other")]
    ranking = fuzzylang.compare(models, data, test=data)
    linear = ranking.baselines[1]
    assert list(linear.parameters) == ["level", "u a", "u b b", "u c", "u d", "y.sigma"]
    assert linear.log_evidence == pytest.approx(log_evidence(linear, data["y"], np.eye(4)[U]), abs=0.04)
    assert linear.criteria["test_rmse"] == pytest.approx(NOISE.std(), rel=0.1)
    ranking.save(tmp_path / "all.fit")
    again = fuzzylang.load_fit(tmp_path / "all.fit")
    assert again.baselines[1].parameters == linear.parameters
    assert "u has an offset for each word" in " ".join(str(again).split())


def test_each_input_with_levels_takes_its_better_form():
    y, levels = U + ZIGZAG[V] + NOISE, 'LEVELS a, "b b", c, d'
    linear = fuzzylang.compare([rules(levels, levels)], {"u": WORDS[U], "v": WORDS[V], "y": y}).baselines[1]
    forms = [[(x - 1.5) / 1.1, np.eye(4)[x]] for x in (U, V)]
    best = max(log_evidence(linear, y, u, v) for u in forms[0] for v in forms[1])
    assert list(linear.parameters) == ["level", "per_u", "v a", "v b b", "v c", "v d", "y.sigma"]
    assert linear.log_evidence == pytest.approx(best, abs=0.04)


def test_the_rarest_of_very_many_words_go_without():
    words = ["a", *(f"w{k}" for k in range(129))]
    u = np.array([*words, *words[-100:]])
    ranking = fuzzylang.compare([rules(f"CATEGORIES {', '.join(words)}")], {"u": u, "y": RNG.normal(size=len(u))})
    linear = ranking.baselines[1]
    assert (linear.status, list(linear.parameters)[1:-1]) == ("ok", [f"u {word}" for word in words[-100:]])
    assert "an offset for its 100 commonest words only" in " ".join(str(ranking).split())


def test_a_missing_input_has_an_offset_and_costs_no_row(tmp_path):
    x, w = np.where(np.arange(48) % 5 == 0, np.nan, np.cos(np.arange(48))), np.sin(np.arange(48) ** 2)
    no_x, no_u = np.isnan(x), np.arange(48) % 7 == 0
    y = np.where(no_x, 2, x) + np.where(no_u, -2, ZIGZAG[U]) + w + NOISE
    data = {"u": np.where(no_u, "", WORDS[U]), "x": x, "w": w, "y": y}
    text = 'INPUT u CATEGORIES a, "b b", c, d\nINPUT x\nINPUT w\nOUTPUT y DEFAULT 0\n'
    ranking = fuzzylang.compare([parse(text + "IF u IS MISSING OR x IS MISSING OR w > 0 THEN y IS 1")], data, test=data)
    linear = ranking.baselines[1]

    def standard(v):
        return np.nan_to_num((v - round(np.nanmean(v), 2)) / round(np.nanstd(v), 2))

    right = log_evidence(linear, y, np.eye(4)[U] * ~no_u[:, None], no_u, standard(x), no_x, standard(w))
    assert (linear.rows, linear.log_evidence) == (48, pytest.approx(right, abs=0.04))
    assert linear.criteria["test_rmse"] == pytest.approx(NOISE.std(), rel=0.2)
    ranking.save(tmp_path / "all.fit")
    assert fuzzylang.load_fit(tmp_path / "all.fit").baselines[1].parameters == linear.parameters


def test_a_chance_that_depends_only_on_whether_an_input_is_missing():
    text = "INPUT x\nOUTPUT y LEVELS no, yes DEFAULT 0.5\nIF x IS MISSING THEN y IS 0.9\nLIKELIHOOD y ~ bernoulli"
    data = {"x": [1.0] * 10 + [None] * 10, "y": ["no"] * 8 + ["yes"] * 11 + ["no"]}
    linear = fuzzylang.compare([parse(text)], data).baselines[1]
    level, offset = np.meshgrid(*[np.linspace(-12, 12, 481)] * 2)
    p, q = special.expit(level), special.expit(level + offset)
    joint = stats.norm(0, 2.5).pdf(level) * stats.norm(0, 1.5).pdf(offset) * p**2 * (1 - p) ** 8 * q**9 * (1 - q)
    assert linear.log_evidence == pytest.approx(np.log(joint.sum() * 0.05**2), abs=0.04)
