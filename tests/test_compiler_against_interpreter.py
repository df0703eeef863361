"""Random models through every back end, against the reference interpreter, which shares no arithmetic with them."""

import os
from dataclasses import replace

import numpy as np
import pytest
from exports import HAS_GCC, in_c, in_python
from random_models import CONTINUOUS_S, CONTINUOUS_T, SMOOTH, RandomModel, Recipe
from reference import inference, likelihoods

import fuzzylang
from fuzzylang.compiler.program import Program
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph import priors
from fuzzylang.model.norms import S_NORMS, T_NORMS
from fuzzylang.model.shapes import SHAPES, STRAIGHT, monotone_shapes
from fuzzylang.model.usage import prune_unused
from fuzzylang.rewrite.freezing import frozen

# Raise this for a longer search.
SEEDS = range(int(os.environ.get("FUZZYLANG_TEST_SEEDS", "1")))
MONOTONE = tuple(monotone_shapes())
STRAIGHT_THENS = ("min", "product", "lukasiewicz")


def curved(**settings):
    return Recipe(**{"output_shapes": SMOOTH, "tolerance": 1e-6, "ties": False, "terms": 4} | settings)


def with_others(first, *others):
    return replace(first, others=others)


def by(options, **settings):
    return Recipe(output_options=options, **settings)


HEDGED = ("NOT", "VERY", "", "NOT SOMEWHAT", "SCALED(0.6) INDEED", "SELDOM", "POWER(1.5) NOT", "EXTREMELY")
# The first few are small enough to be compiled as one loop, and the rest become tables of instructions.
RECIPES = {
    "triangles": Recipe(("triangle",), ("triangle",)),
    "level cuts": Recipe(terms=5, rules=6, ands=CONTINUOUS_T, ors=CONTINUOUS_S),
    "gaussians": Recipe(("gaussian",), ("gaussian",), terms=4, ties=False),
    "input step and clamp": Recipe(input_options="STEP 0.75 CLAMP", output_options="DEFAULT ?", phrases=True),
    "jumps": Recipe(ands=T_NORMS, ors=S_NORMS, thens=("drastic", "nilpotent"), ties=False),
    "sum by levels": by("AGGREGATE sum", thens=("min", "product"), terms=6, rules=9, chained=True),
    "chained": Recipe(chained=True, phrases=True),
    "sugeno": Recipe(SMOOTH, (), terms=7, rules=7, ands=CONTINUOUS_T, chained=True, ties=False),
    "sugeno with phrases": Recipe(output_shapes=(), rules=4, ors=CONTINUOUS_S, phrases=True),
    "sugeno under max": Recipe(SMOOTH[::-1], (), 4, 5, output_options="AGGREGATE max CLAMP", ties=False),
    "sugeno as a table": Recipe(output_shapes=(), terms=24, rules=24, phrases=True),
    "straight, with ties": with_others(
        by("AGGREGATE sum", output_shapes=STRAIGHT, thens=STRAIGHT_THENS, chained=True),
        Recipe(rules=40, ands=CONTINUOUS_T, ors=CONTINUOUS_S),
        Recipe(output_shapes=("trapezoid", "ramp"), terms=14, rules=14),
        Recipe(output_shapes=STRAIGHT, terms=6, rules=7, thens=STRAIGHT_THENS, conclusions=("", "NOT", "NOT")),
        by("STEP 0.75", output_shapes=tuple(SHAPES)),
        by("AGGREGATE lukasiewicz", thens=STRAIGHT_THENS),
        by("AGGREGATE probor", thens=CONTINUOUS_T),
        by("AGGREGATE einstein"),
        by("DEFUZZIFY mom", output_shapes=STRAIGHT, thens=("min", "product")),
        by("DEFUZZIFY lom"),
        by("DEFUZZIFY som_abs", output_shapes=("trapezoid", "triangle"), shift=5),
        by("DEFUZZIFY lom_abs", output_shapes=("trapezoid", "triangle"), shift=5),
    ),
    "sum as a table": Recipe(tuple(SHAPES), rules=30, output_options="AGGREGATE sum", ties=False),
    "straight, without ties": with_others(
        by("AGGREGATE hamacher", ties=False),
        by("AGGREGATE drastic"),
        by("AGGREGATE nilpotent"),
        by("DEFUZZIFY centroid(101)", output_shapes=tuple(SHAPES), conclusions=HEDGED),
        by("DEFUZZIFY bisector", thens=STRAIGHT_THENS),
        by("DEFUZZIFY som AGGREGATE sum"),
    ),
    "weighted, with every operator": with_others(
        Recipe(tuple(SHAPES), (), 7, 40, T_NORMS, S_NORMS, input_options="STEP 0.3", ties=False),
        by("DEFUZZIFY weighted_sum", output_shapes=()),
        by("DEFUZZIFY tsukamoto", output_shapes=MONOTONE, terms=6, rules=9),
        by("DEFUZZIFY weighted_sum AGGREGATE max", output_shapes=MONOTONE, terms=6, rules=9),
    ),
    "smooth bisector": curved(output_options="DEFUZZIFY bisector", conclusions=("", "NOT", "POWER(1.5)")),
    "smooth": with_others(
        curved(terms=7, rules=7),
        curved(output_options="DEFUZZIFY bisector"),
        curved(terms=7, rules=7),  # Between them, these three have every smooth shape.
        by("AGGREGATE sum", output_shapes=("gaussian",), thens=("product",), tolerance=1e-6),
        curved(output_shapes=("bell", "triangle", "cosine"), thens=("min", "product"), output_options="AGGREGATE sum"),
        curved(thens=CONTINUOUS_T, output_options="AGGREGATE probor"),
        curved(output_shapes=("gaussian", "cosine", "spike"), output_options="DEFUZZIFY mom"),
        curved(output_shapes=("gaussian", "spike"), thens=("product",), output_options="DEFUZZIFY som AGGREGATE sum"),
        curved(output_shapes=("gaussian", "triangle", "sigmoid_product", "ramp"), rules=8, conclusions=HEDGED),
    ),
}
# Between them they use each part of the runtime, and each takes seconds to compile. A longer search takes all.
IN_PYTHON = ("gaussians", "sum as a table", "smooth bisector", "sugeno under max", "sugeno with phrases")
AS_KERNEL = ("triangles", "sugeno as a table")  # As `compile` gives it, with nothing hoisted.
FROZEN_IN_NUMBA = ("triangles", "level cuts", "sum by levels", "gaussians")


def assert_close(found, expected, tolerances, relative=1e-12):
    for name, column, tolerance in zip(expected, found.T, tolerances, strict=True):
        np.testing.assert_allclose(column, expected[name], rtol=relative, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", RECIPES)
def test_random_model(name, seed, tmp_path):
    made = RandomModel(RECIPES[name], seed)
    model_as_written = fuzzylang.parse(made.text)
    model = prune_unused(model_as_written)
    kernel, program = fuzzylang.compile(model), Program(model)
    # Parameters are arguments of these. A frozen model has routes of its own, so the first draw is frozen too.
    exports = [in_c(model, tmp_path)] * HAS_GCC + ([in_python(model, tmp_path)] if seed or name in IN_PYTHON else [])
    tolerances = made.tolerances
    export_tolerances = tolerances if set(made.recipe.output_shapes) != {"gaussian"} else [1e-5]

    for draw in range(6 if made.recipe.others or made.recipe.rules > 8 else 12):
        rng = np.random.default_rng([seed, draw])
        theta, x = made.theta(kernel, rng), made.inputs(7, rng)[:, : len(kernel.inputs)]
        expected = inference.predict(model, theta, dict(zip(kernel.inputs, x.T, strict=True)), len(x))
        vector, columns = np.array(list(theta.values())), x.T.copy()
        found = program.predictor(columns)(vector[None])[0][:, 0].T
        assert_close(found, expected, tolerances)
        if not any(output.is_fuzzy_set for output in model.predicted):
            draw_alone = Predictive(model, {name: np.array([value]) for name, value in theta.items()}, np.ones(1))
            in_numpy = draw_alone.approximately(dict(zip(kernel.inputs, columns, strict=True)), len(x)).values
            assert_close(np.array([in_numpy[name][0] for name in expected]).T, expected, tolerances)
        for export in exports:
            assert_close(export(theta, x), expected, export_tolerances)
        if HAS_GCC and not draw:
            fixed = prune_unused(fuzzylang.parse(frozen(model_as_written, theta, [])))
            own = x[:, [kernel.inputs.index(variable.name) for variable in fixed.inputs]]
            assert_close(in_c(fixed, tmp_path, "frozen")({}, own), expected, tolerances, 1e-10)
            if name in FROZEN_IN_NUMBA:
                assert_close(fuzzylang.compile(fixed).predict([], own).reshape(7, -1), expected, tolerances, 1e-10)

        y = rng.uniform(0, 10, found.shape)
        scores = (likelihoods.log_density(law, y[:, k], found[:, k], theta) for k, (_, law) in enumerate(model.scored))
        total = sum(score.sum() for score in scores)
        assert program.scorer(columns, y.T)(vector) == pytest.approx(total, rel=1e-11)
        if seed or name in AS_KERNEL:
            assert_close(kernel.predict(vector, x).reshape(len(x), -1), expected, tolerances)
            assert kernel.log_likelihood(vector, x, y) == pytest.approx(total - priors.valid_mass(model).log, rel=1e-11)

        u = rng.random(len(theta))
        np.testing.assert_allclose(kernel.prior_transform(u), list(priors.transform(model, u).values()), atol=1e-11)

    if not HAS_GCC:
        pytest.skip("all agreed, but without gcc the C export was not tried")


def test_a_long_formula():
    text = " + ".join(f"{k} * max(x, w, 2)^a - exp(-x) / sqrt(abs(w) + {k + 1}) * min(log(w), -x)" for k in range(40))
    model = fuzzylang.parse(f"INPUT x\nINPUT w\nOUTPUT y IN [0, 1]\nPRIOR a ~ normal(0, 1)\ny = {text}")
    x, w = np.random.default_rng(0).uniform(0.1, 5, (2, 300))
    expected = inference.predict(model, {"a": 0.7}, {"x": x, "w": w}, 300)["y"]
    np.testing.assert_allclose(fuzzylang.compile(model).predict([0.7, 1], np.c_[x, w]), expected, rtol=1e-12)


def test_very_many_inputs():
    lines = [f"INPUT x{k}\nTERM up = ramp(0, 1)\nIF x{k} IS up THEN y IS {'ab'[k % 2]}" for k in range(180)]
    kernel = fuzzylang.compile(fuzzylang.parse("\n".join([*lines, "OUTPUT y IN [0, 1]\nTERM a = 0\nTERM b = 1"])))
    x = np.random.default_rng(0).random((3, 180))
    np.testing.assert_allclose(kernel.predict([0.5], x), x[:, 1::2].sum(axis=1) / x.sum(axis=1))


def test_rows_do_not_affect_one_another():
    made = RandomModel(RECIPES["level cuts"], 0)
    kernel, rng = fuzzylang.compile(fuzzylang.parse(made.text)), np.random.default_rng(1)
    theta, x = list(made.theta(kernel, rng).values()), made.inputs(391, rng)
    one_by_one = [kernel.predict(theta, row[None])[0] for row in x]
    np.testing.assert_allclose(kernel.predict(theta, x), one_by_one, atol=1e-13)
