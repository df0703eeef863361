"""Writing .fis, .fcl and .fll, and frozen models."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT
from other_tools import by_fuzzylite, by_octave, jfuzzylogic_syntax, needs_fuzzylite
from random_models import CONTINUOUS_S, CONTINUOUS_T, SMOOTH, RandomModel, Recipe
from reference import inference

import fuzzylang
from fuzzylang.diagnostics import FuzzylangError
from fuzzylang.formats.conversion import convert
from fuzzylang.model.shapes import STRAIGHT
from fuzzylang.model.usage import for_prediction
from fuzzylang.rewrite.freezing import frozen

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
    np.testing.assert_allclose(by_fuzzylite(converted(original, kind)[0], X), outputs(original), atol=tolerance)


IN_VERSION_6 = tuple(kind for kind in SMOOTH if kind not in ("arc", "semi_ellipse"))
RECIPES = [
    Recipe(STRAIGHT + IN_VERSION_6, STRAIGHT, 6, 6, CONTINUOUS_T[:1], CONTINUOUS_S[:1], ("min", "product"), ties=False),
    Recipe(IN_VERSION_6, IN_VERSION_6, 12, 12, ("einstein",), ("einstein",), CONTINUOUS_T, ties=False),
    Recipe(
        IN_VERSION_6[6:],
        ands=("hamacher",),
        ors=("hamacher",),
        output_options="AGGREGATE probor",
        chained=True,
        ties=False,
    ),
    Recipe(output_shapes=(), ands=("lukasiewicz",), ors=("lukasiewicz",), output_options="CLAMP DEFAULT 1", ties=False),
    Recipe(output_shapes=(), terms=7, rules=7, output_options="DEFUZZIFY weighted_sum", ties=False),
    Recipe(output_shapes=("ramp", "sigmoid"), output_options="DEFUZZIFY tsukamoto", ties=False),
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("recipe", RECIPES)
def test_random_models_through_fll_and_fcl(recipe, seed, write):
    made = RandomModel(replace(recipe, everywhere=True), seed)
    model = fuzzylang.parse(made.text)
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
    np.testing.assert_allclose(by_fuzzylite(exported, x), outputs(original, x), atol=5e-3)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message", "line"),
    [
        ("fll", "ramp(3, 8)", "ramp(3, ?)", "air flow.high.one_at must be learned", 4),
        ("fll", "VERY", "EXTREMELY", "cannot hold EXTREMELY", 17),
        ("fll", "x IN [0, 10]", "x IN [0, 10] STEP 1", "the STEP of x", 6),
        ("fll", "y IN [0, 10]", "y IN [0, 10] DEFUZZIFY centroid(101)", "the centroid(101) of y", 9),
        ("fll", "y IS a", "y IS VERY a", "the conclusion VERY a", 15),
        ("fll", "IF NOT (", "IF VERY (", "VERY around AND or OR", 16),
        ("fll", "y IN [0, 10]", "y IN [-1, 10] DEFUZZIFY som_abs", "the som_abs of y", 9),
        ("fcl", "USE product", "OUTPUT z IN [0, 1]\nz = x\nUSE product", "the formula of z", 13),
        ("fis", "VERY", "SCALED(0.5)", "SCALED(0.5)", 17),
        ("fis", "IS band", "IS band AND (x IS max OR x IS NOT max)", "both AND and OR", 18),
        ("fis", "IS band", 'IS band AND "air flow" IS low', "reads air flow twice", 18),
        ("fis", "USE probor FOR OR", "", "both probor and max for OR", 17),
    ],
)
def test_what_cannot_be_carried_over_is_refused(kind, old, new, message, line, write):
    with pytest.raises(FuzzylangError) as caught:
        converted(write("model.fbl", PLAIN.replace(old, new)), kind)
    assert [(message in fault.message, fault.place.line) for fault in caught.value.diagnostics] == [(True, line)]


@pytest.mark.parametrize(
    ("kind", "old", "new", "note"),
    [
        ("fcl", "x IN [0, 10]", "x IN [0, 10] CLAMP", "does not CLAMP x, so its results differ outside 0 to 10"),
        ("fis", "x IN [0, 10]", "x IN [0, 10] CLAMP", "does not CLAMP x"),
        ("fis", "y IN [0, 10]", "y IN [0, 10] DEFAULT 0", "MATLAB gives y as 5, not 0"),
        ("fis", '"air flow" IN [0, 10]', '"air flow"', "the span of its terms, 0 to 8"),
        ("fis", "y IN [0, 10]", "y IN [-3, 10] DEFUZZIFY lom", "MATLAB itself has no lom over negative values"),
        ("fis", "y IN [0, 10]", "y IN [-3, 10] DEFUZZIFY som_abs", "MATLAB defuzzifies"),
        ("fis", "y IS a", "y IS NOT c", "MATLAB defuzzifies"),
        ("fll", "y IS a", "y IS NOT c", "fuzzylite defuzzifies"),
        ("fll", "gaussian(1, 3)", "arc(7, 1)", "fuzzylite 6 has no arc"),
        ("fcl", "USE probor FOR OR", "", "jFuzzyLogic's dialect"),
    ],
)
def test_what_differs_is_noted_and_the_rest_reads_back(kind, old, new, note, write):
    original = write("model.fbl", UNHEDGED.replace(old, new).replace('NOT ("air flow" IS high', '("air flow" IS high'))
    exported, notes = converted(original, kind)
    assert any(note in message for message in notes), notes
    x = X[X[:, 0] < 8]
    np.testing.assert_allclose(outputs(converted(exported, "fbl")[0], x), outputs(original, x), atol=1e-8)


def test_a_sugeno_output_with_no_range_gets_the_span_of_its_values(write):
    exported, _ = converted(write("model.fbl", MODELS["sugeno"].replace("y IN [0, 10]", "y DEFAULT 0")), "fis")
    assert "Range=[-10 6]" in exported.read_text(encoding="utf-8")


def test_a_typical_fcl_file_goes_to_fis(write):
    text = (ROOT / "tests/formats/fan.fcl").read_text(encoding="utf-8")
    path = write("fan.fcl", text.replace("IS hot OR", "IS hot OR température IS just_right OR"))
    exported, notes = converted(path, "fis")
    assert not any("MATLAB itself" in note for note in notes)
    x = X * [2.5, 8] + [10, 0]
    np.testing.assert_allclose(*(outputs(converted(each, "fbl")[0], x) for each in (exported, path)), atol=1e-9)


SMOOTH_EDGES = PLAIN.replace("rectangle(2, 7)", "pi_shape(0, 2, 7, 9)")
FOR_OCTAVE = {
    "matlab": UNHEDGED.replace("rectangle(2, 7)", "s_shape(2, 7)")
    .replace("y IS a", "y IS NOT c")
    .replace("USE probor FOR OR", "")
    .replace("IF NOT (", "IF (")
    .replace('"très bas"', "small")
    .replace('"air flow"', "air"),
    "hedges": SMOOTH_EDGES.replace("VERY", "EXTREMELY").replace("y IS a", "y IS NOT POWER(1.5) a"),
    "sugeno under max": MODELS["sugeno"]
    .replace("rectangle(2, 7)", "z_shape(2, 7)")
    .replace("y IN", "y AGGREGATE max IN"),
}


@pytest.mark.parametrize("name", FOR_OCTAVE)
def test_octave_agrees(name, write):
    original = write("model.fbl", FOR_OCTAVE[name])
    exported, notes = converted(original, "fis")
    assert any("MATLAB itself" in note for note in notes) == (name != "matlab")
    np.testing.assert_allclose(outputs(converted(exported, "fbl")[0]), outputs(original), atol=1e-9)
    np.testing.assert_allclose(by_octave(exported, X[:4]), outputs(original, X[:4]), atol=5e-4)


@pytest.mark.parametrize("name", ["standard", "jfuzzylogic", "formula"])
def test_an_export_keeps_to_the_syntax_of_jfuzzylogic(name, write):
    text = MODELS[name].replace("VERY ", "").replace("SOMEWHAT ", "").replace("min(x, 3,", "sin(-1.5 +")
    text = text.replace("low", "Sum").replace("high", "mm").replace("band", "_cog").replace("air fSum", "Gauss")
    original = write("prod.fbl", text)
    exported, _ = converted(original, "fcl")
    jfuzzylogic_syntax().parse(exported.read_text())
    x = np.vstack([X, [[0, 10], [2, 2], [7, 10]]])  # On vertical edges too.
    np.testing.assert_allclose(outputs(converted(exported, "fbl")[0], x), outputs(original, x), atol=1e-9)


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
    cli("fit", "in/model.fbl", "--freeze", "fixed.fbl", "--freeze-at", "best", "--precision", "0.1")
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
