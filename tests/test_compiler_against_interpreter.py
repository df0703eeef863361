"""The kernels, the exports and the interpreter share no arithmetic, so agreement on random models is a real test."""

import os

import numpy as np
import pytest
from exports import HAS_GCC, in_c, in_python
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import CONTINUOUS_S, CONTINUOUS_T, SMOOTH, RandomModel, Recipe

import fuzzylang
from fuzzylang.interpreter import inference, likelihoods, priors
from fuzzylang.model.parts import S_NORMS, T_NORMS
from fuzzylang.model.shapes import SHAPES, STRAIGHT
from fuzzylang.model.usage import essential
from fuzzylang.rewrite.freezing import frozen

# Raise this for a longer search.
SEEDS = range(int(os.environ.get("FUZZYLANG_TEST_SEEDS", "1")))
STRAIGHT_THENS = ("min", "product", "lukasiewicz")


def curved(**settings):
    return Recipe(**{"output_shapes": SMOOTH, "tolerance": 1e-6, "ties": False, "terms": 4} | settings)


RECIPES = {
    "triangles": Recipe(("triangle",), ("triangle",)),
    "level cuts": Recipe(terms=5, rules=6, ands=CONTINUOUS_T, ors=CONTINUOUS_S),
    "many overlapping terms": Recipe(output_shapes=("trapezoid", "ramp"), terms=14, rules=14),
    "input step and clamp": Recipe(input_options="STEP 0.75 CLAMP", output_options="DEFAULT ?", phrases=True),
    "output step": Recipe(output_shapes=tuple(SHAPES), output_options="STEP 0.75"),
    "sweep": Recipe(output_shapes=STRAIGHT, terms=6, rules=7, thens=STRAIGHT_THENS),
    "sum": Recipe(output_shapes=STRAIGHT, thens=STRAIGHT_THENS, output_options="AGGREGATE sum", chained=True),
    "sum by levels": Recipe(thens=("min", "product"), output_options="AGGREGATE sum", terms=6, rules=9, chained=True),
    "sum of gaussians": Recipe(("gaussian",), ("gaussian",), thens=("product",), output_options="AGGREGATE sum"),
    "bounded sum": Recipe(thens=STRAIGHT_THENS, output_options="AGGREGATE lukasiewicz"),
    "jumps": Recipe(ands=T_NORMS, ors=S_NORMS, thens=("drastic", "nilpotent"), ties=False),
    "probor": Recipe(thens=CONTINUOUS_T, output_options="AGGREGATE probor"),
    "einstein": Recipe(output_options="AGGREGATE einstein"),
    "hamacher": Recipe(output_options="AGGREGATE hamacher", ties=False),
    "drastic": Recipe(output_options="AGGREGATE drastic", ties=False),
    "nilpotent": Recipe(output_options="AGGREGATE nilpotent", ties=False),
    "grid": Recipe(output_shapes=tuple(SHAPES), output_options="DEFUZZIFY centroid(101)", ties=False),
    "bisector": Recipe(thens=STRAIGHT_THENS, output_options="DEFUZZIFY bisector", ties=False),
    "mom": Recipe(output_shapes=STRAIGHT, thens=("min", "product"), output_options="DEFUZZIFY mom"),
    "som": Recipe(output_options="DEFUZZIFY som AGGREGATE sum", ties=False),
    "lom": Recipe(output_options="DEFUZZIFY lom"),
    "chained": Recipe(chained=True, phrases=True),
    "rules as a table": Recipe(rules=40, ands=CONTINUOUS_T, ors=CONTINUOUS_S, chained=True),
    "table, every operator": Recipe(tuple(SHAPES), (), 3, 40, T_NORMS, S_NORMS, input_options="STEP 0.3", ties=False),
    "table, sum": Recipe(tuple(SHAPES), rules=30, output_options="AGGREGATE sum", ties=False),
    "sugeno": Recipe(SMOOTH, (), ands=CONTINUOUS_T, chained=True, ties=False),
    "sugeno with phrases": Recipe(output_shapes=(), rules=4, ors=CONTINUOUS_S, phrases=True),
    "sugeno under max": Recipe(SMOOTH[::-1], (), output_options="AGGREGATE max CLAMP", ties=False),
    "sugeno as a table": Recipe(output_shapes=(), terms=24, rules=24, phrases=True),
    "gaussians": Recipe(("gaussian",), ("gaussian",), terms=4, ties=False),
    "smooth": curved(terms=6, rules=6),
    "smooth, the other half": curved(output_shapes=SMOOTH[6:] + SMOOTH[:6], terms=6, rules=6),
    "smooth and straight, summed": curved(
        output_shapes=("bell", "triangle", "cosine"), thens=("min", "product"), output_options="AGGREGATE sum"
    ),
    "smooth with curved operators": curved(thens=CONTINUOUS_T, output_options="AGGREGATE probor"),
    "smooth bisector": curved(output_options="DEFUZZIFY bisector"),
    "smooth mom": curved(output_shapes=("gaussian", "cosine", "spike"), output_options="DEFUZZIFY mom"),
    "smooth som of a sum": curved(
        output_shapes=("gaussian", "spike"), thens=("product",), output_options="DEFUZZIFY som AGGREGATE sum"
    ),
}
# One for each part of the runtime, since each takes seconds to compile. A longer search takes all.
IN_PYTHON = ("gaussians", "table, sum", "smooth bisector", "sugeno", "sugeno with phrases")
FROZEN_IN_NUMBA = ("triangles", "level cuts", "sum by levels", "gaussians")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", RECIPES)
def test_random_model(name, seed, tmp_path):
    made = RandomModel(RECIPES[name], seed)
    model_as_written = fuzzylang.parse(made.text)
    model = essential(model_as_written)
    kernel = fuzzylang.compile(model)
    # Parameters are arguments of these. A frozen model has routes of its own, so the first draw is frozen too.
    exports = [in_c(model, tmp_path)] * HAS_GCC + ([in_python(model, tmp_path)] if seed or name in IN_PYTHON else [])
    frozen_draws = [None] * HAS_GCC
    tolerance = made.recipe.tolerance * 10
    export_tolerance = tolerance if set(made.recipe.output_shapes) != {"gaussian"} else 1e-5

    @settings(max_examples=12 if made.recipe.terms * made.recipe.rules < 40 else 4)
    @given(st.integers(0, 2**32))
    def agrees(draw):
        rng = np.random.default_rng([seed, draw])
        theta, x = made.theta(kernel, rng), made.inputs(7, rng)[:, : len(kernel.inputs)]
        expected = inference.predict(model, theta, dict(zip(kernel.inputs, x.T, strict=True)), len(x))
        found = kernel.predict(list(theta.values()), x).reshape(len(x), -1)
        np.testing.assert_allclose(found.T, list(expected.values()), rtol=1e-12, atol=tolerance)
        for export in exports:
            np.testing.assert_allclose(export(theta, x).T, list(expected.values()), rtol=1e-12, atol=export_tolerance)
        if frozen_draws and not frozen_draws.pop():
            fixed = essential(fuzzylang.parse(frozen(model_as_written, theta, [])))
            columns = [kernel.inputs.index(variable.name) for variable in fixed.inputs]
            found_fixed = in_c(fixed, tmp_path, "frozen")({}, x[:, columns])
            if name in FROZEN_IN_NUMBA:
                found_fixed = np.array(
                    [found_fixed, fuzzylang.compile(fixed).predict([], x[:, columns]).reshape(7, -1)]
                )
            for result in found_fixed.reshape(-1, *found.shape):
                np.testing.assert_allclose(result.T, list(expected.values()), rtol=1e-10, atol=tolerance)

        y = rng.uniform(0, 10, found.shape)
        scores = (likelihoods.log_density(law, y[:, k], found[:, k], theta) for k, (_, law) in enumerate(model.scored))
        total = sum(score.sum() for score in scores) - priors.valid_mass(model).log
        assert kernel.log_likelihood(list(theta.values()), x, y) == pytest.approx(total, rel=1e-11)

        u = rng.random(len(theta))
        np.testing.assert_allclose(kernel.prior_transform(u), list(priors.transform(model, u).values()), atol=1e-11)

    agrees()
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
