"""Writing .fis, .fcl and .fll, and frozen models."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from random_models import CONTINUOUS_S, CONTINUOUS_T, SMOOTH, RandomModel, Recipe

import fuzzylang
from fuzzylang.diagnostics import FuzzylangError
from fuzzylang.formats.conversion import convert
from fuzzylang.interpreter import inference
from fuzzylang.model.shapes import SHAPES, STRAIGHT
from fuzzylang.model.usage import for_prediction
from fuzzylang.rewrite.freezing import frozen

needs_fuzzylite = pytest.mark.skipif(not shutil.which("fuzzylite"), reason="fuzzylite is not installed")

PLAIN = """
INPUT "air flow" IN [0, 10]
    TERM low  = triangle(0, 0, 6)
    TERM high = ramp(3, 8)
    TERM band = rectangle(2, 7)
INPUT x IN [0, 10]
    TERM "très bas" = gaussian(1, 3)
    TERM max = bell(8, 2, 3)
OUTPUT y IN [0, 10]
    TERM a = ramp(5, 1)
    TERM b = trapezoid(2, 4, 5, 9)
    TERM c = sigmoid(7, 2)
USE product FOR AND
USE probor FOR OR
IF "air flow" IS low AND x IS NOT max THEN y IS a
IF NOT ("air flow" IS high AND x IS "très bas") THEN y IS b WITH 0.25
IF "air flow" IS VERY high OR x IS SOMEWHAT max THEN y IS c AND y IS b
IF "air flow" IS band THEN y IS b WITH 0.5
"""
SUGENO = PLAIN.replace("ramp(5, 1)", "1e-3").replace("trapezoid(2, 4, 5, 9)", '2 * (x - "air flow") / 4 + 1')
UNHEDGED = PLAIN.replace("VERY ", "").replace("SOMEWHAT ", "")
MODELS = {
    "mamdani": PLAIN,
    "standard": re.sub(r"(gaussian|sigmoid)\(", "ramp(", UNHEDGED).replace("bell(8, 2, 3)", "triangle(2, 10, 10)"),
    "jfuzzylogic": UNHEDGED.replace("y IN [0, 10]", "y IN [0, 10] AGGREGATE sum"),
    "sugeno": SUGENO.replace("sigmoid(7, 2)", "-x"),
    "formula": SUGENO.replace("sigmoid(7, 2)", '-x^2 * -0.01 + min(x, 3, sqrt("air flow"))'),
}
PAIRS = [(name, kind) for name in MODELS for kind in ("fis", "fcl", "fll") if (name, kind) != ("formula", "fis")]
X = np.random.default_rng(0).uniform(0, 10, (12, 2))


def converted(path, extension):
    made = convert(path, path.with_name(f"{path.name}.{extension}"))
    ((target, text),) = made.files.items()
    target.write_text(text, encoding="utf-8")
    return target, [note.message for note in made.notes]


def outputs(path, x=X):
    model = fuzzylang.load(path)
    inputs = dict(zip((variable.name for variable in model.inputs), x.T, strict=False))
    return np.transpose(list(inference.predict(for_prediction(model), {}, inputs, len(x)).values()))


def by_fuzzylite(path, inputs=2):
    rows = path.with_suffix(".fld")
    np.savetxt(rows, X[:, :inputs])
    command = ["fuzzylite", "-i", path, "-of", "fld", "-d", rows, "-decimals", "9", "-dheader", "false"]
    return np.loadtxt(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines())[
        :, inputs:
    ]


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_export_then_import(name, kind, write):
    original = write("model.fbl", MODELS[name])
    exported, notes = converted(original, kind)
    np.testing.assert_allclose(outputs(converted(exported, "fbl")[0]), outputs(original), atol=1e-12)
    assert any("air flow becomes air_flow" in note for note in notes) == (kind != "fis")
    if kind == "fcl":
        dialects = [note.split()[-2] for note in notes if "dialect" in note]
        assert dialects == {"standard": [], "jfuzzylogic": ["jFuzzyLogic's"]}.get(name, ["fuzzylite's"])


@needs_fuzzylite
@pytest.mark.parametrize(
    ("name", "kind"), [(n, k) for n, k in PAIRS if k != "fcl" or n not in ("standard", "jfuzzylogic")]
)
def test_fuzzylite_agrees(name, kind, write):
    original = write("model.fbl", MODELS[name].replace("max", "top") if kind == "fis" else MODELS[name])
    tolerance = 1e-8 if name in ("sugeno", "formula") else 1e-4 if kind == "fll" else 5e-3  # Its grid's.
    np.testing.assert_allclose(by_fuzzylite(converted(original, kind)[0]), outputs(original), atol=tolerance)


RECIPES = [
    Recipe(tuple(SHAPES), STRAIGHT, 6, 6, CONTINUOUS_T[:1], CONTINUOUS_S[:1], ("min", "product"), ties=False),
    Recipe(SMOOTH, SMOOTH, 12, 12, ("einstein",), ("einstein",), CONTINUOUS_T, ties=False),
    Recipe(
        SMOOTH[6:], ands=("hamacher",), ors=("hamacher",), output_options="AGGREGATE probor", chained=True, ties=False
    ),
    Recipe(output_shapes=(), ands=("lukasiewicz",), ors=("lukasiewicz",), output_options="CLAMP DEFAULT 1", ties=False),
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("recipe", RECIPES)
def test_random_models_through_fll_and_fcl(recipe, seed, write):
    made = RandomModel(recipe, seed)
    model = fuzzylang.parse(made.text.replace("EXTREMELY", "VERY VERY"))
    theta = {p.name: 1.0 if p.prior.is_switch else 0.7 for p in model.parameters} | made.shapes(
        np.random.default_rng(seed)
    )
    original = write("model.fbl", frozen(model, theta, []))
    x = X[:3]
    for kind in ("fcl", "fll"):
        exported, _ = converted(original, kind)
        np.testing.assert_allclose(outputs(converted(exported, "fbl")[0], x), outputs(original, x), atol=1e-9)
    if not shutil.which("fuzzylite"):
        pytest.skip("fuzzylite is not installed, so only the round trip was checked")
    np.testing.assert_allclose(by_fuzzylite(exported)[:3], outputs(original, x), atol=5e-3)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message", "line"),
    [
        ("fll", "ramp(3, 8)", "ramp(3, ?)", "air flow.high.one_at must be learned", 4),
        ("fll", "VERY", "EXTREMELY", "cannot hold EXTREMELY", 17),
        ("fll", "x IN [0, 10]", "x IN [0, 10] STEP 1", "the STEP of x", 6),
        ("fll", "y IN [0, 10]", "y IN [0, 10] DEFUZZIFY centroid(101)", "the centroid(101) of y", 9),
        ("fcl", "x IN [0, 10]", "x IN [0, 10] CLAMP", "the CLAMP of x", 6),
        ("fcl", "USE product", "OUTPUT z IN [0, 1]\nz = x\nUSE product", "the formula of z", 13),
        ("fis", "y IN [0, 10]", "y IN [0, 10] DEFAULT 0", "the DEFAULT of y", 9),
        ("fis", "IS band", "IS band AND (x IS max OR x IS NOT max)", "both AND and OR", 18),
        ("fis", "IS band", 'IS band AND "air flow" IS low', "reads air flow twice", 18),
        ("fis", "USE probor FOR OR", "", "both probor and max for OR", 17),
        ("fis", "x IN [0, 10]", "x", "x without a range", 6),
    ],
)
def test_what_cannot_be_carried_over_is_refused(kind, old, new, message, line, write):
    with pytest.raises(FuzzylangError) as caught:
        converted(write("model.fbl", PLAIN.replace(old, new)), kind)
    assert [(message in fault.message, fault.place.line) for fault in caught.value.diagnostics] == [(True, line)]


def test_an_export_says_what_it_leaves_out(write):
    text = PLAIN.replace("x IN", "x FROM log(w) IN") + 'DATA "d.csv"\nLIKELIHOOD y ~ poisson LINK log'
    notes = " ".join(converted(write("model.fbl", text), "fll")[1])
    assert all(
        part in notes for part in ("DATA, the columns named by FROM and the LIKELIHOOD", "takes x itself", "log link")
    )


def test_a_frozen_fit_runs_from_anywhere(cli, write, tmp_path):
    x = np.linspace(0, 10, 30)
    rows = "".join(f"{a},{a % 3},{2 + 0.6 * a + 0.2 * np.sin(7 * a)}\n" for a in x)
    write("in/data.csv", f"x,idle,y\n{rows}")
    write("in/shared.fbl", '# Shared words.\nDATA "data.csv"\nINPUT x IN [0, 10] TERMS lo, hi # the cause\nINPUT idle')
    rules = "IF x IS lo THEN y IS a\nIF x IS hi THEN y IS b # rises\nodd: MAYBE IF x IS hi THEN y IS c\n"
    output = "PRIOR floor ~ uniform(0, 5)\nOUTPUT y IN [0, 10]\nTERM a = floor\nTERM b = ?\nTERM c = -500\n"
    write("in/model.fbl", f'INCLUDE "shared.fbl"\n{output}{rules}')
    cli("fit", "in/model.fbl", "--freeze", "fixed.fbl", "--precision", "0.1")
    best = fuzzylang.fit(fuzzylang.load(tmp_path / "in/model.fbl"), precision=0.1).best
    text, fixed = (tmp_path / "fixed.fbl").read_text(), fuzzylang.load(tmp_path / "fixed.fbl")
    assert (fixed.parameters, fixed.data, len(fixed.sources), len(fixed.inputs), len(fixed.rules)) == (
        (),
        None,
        1,
        1,
        2,
    )
    assert all(kept in text for kept in ("# Shared words.", "# the cause", "# rises", "# floor = ", "odd: IF x IS hi"))
    expected = inference.predict(for_prediction(fuzzylang.load(tmp_path / "in/model.fbl")), best, {"x": x}, 30)["y"]
    np.testing.assert_allclose(outputs(tmp_path / "fixed.fbl", x[:, None])[:, 0], expected, rtol=1e-10)
    assert fixed.outputs[0].likelihood.arguments == pytest.approx((best["y.sigma"],))


def test_a_corner_fitted_next_to_zero_can_be_frozen():
    model = fuzzylang.parse(PLAIN.replace("triangle(0, 0, 6)", "triangle(0, 0, ?)"))
    fixed = fuzzylang.parse(frozen(model, {"air flow.low.right": 8e-104}, []))
    assert fixed.inputs[0].terms[0].value.arguments == (0, 0, 1e-100)
