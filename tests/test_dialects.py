"""Files that other tools read in their own ways. The right values come from the tool itself, or are worked by hand."""

import numpy as np
import pytest
from other_tools import by_fuzzylite, by_octave, needs_fuzzylite
from reference import inference

import fuzzylang
from fuzzylang.diagnostics import FuzzylangError, Source
from fuzzylang.formats.conversion import convert
from fuzzylang.model.usage import for_prediction
from fuzzylang.syntax.printer import formatted

X = np.array([[0.0, 3.0], [1.5, 8.0], [4.0, 4.0], [6.5, 0.5], [9.0, 7.0], [10.0, 10.0]])


def converted(path, x=X):
    made = convert(path, path.with_suffix(".fbl"))
    (text,) = made.files.values()
    assert formatted(Source("", text)) == text
    model = fuzzylang.parse(text)
    inputs = dict(zip((variable.name for variable in model.inputs), np.transpose(x), strict=False))
    found = inference.predict(for_prediction(model), {}, inputs, len(x))
    return np.transpose(list(found.values())), " ".join(note.message for note in made.notes)


def fll(terms, method, conclusions=("p", "q"), first="a is lo", extra="Ramp -2 12"):
    return f"""Engine: e
InputVariable: a
  range: 0 10
  term: lo Ramp 10 0
  term: hi Ramp 0 10
InputVariable: b
  range: 0 10
  term: big {extra}
OutputVariable: y
  range: 0 10
  aggregation: {"none" if "Weighted" in method else "Maximum"}
  defuzzifier: {method}
  default: 1
  term: p {terms[0]}
  term: q {terms[1]}
RuleBlock: r
  conjunction: AlgebraicProduct
  disjunction: Maximum
  implication: Minimum
  activation: General
  rule: if {first} then y is {conclusions[0]}
  rule: if a is hi then y is {conclusions[1]}
  rule: if b is big then y is q with 0.3
"""


SHAPES, VALUES, CENTROID = ("Triangle 0 3 6", "Gaussian 7 1.5"), ("Constant 2", "Linear 1 0.5 1"), "Centroid 20000"
FUNCTIONS = (
    "sin(a) + cos(b) * tan(a / 9) - asin(a / 11) + acos(b / 11) * atan(a) + atan2(a - 3, b - 5)",
    "sinh(a / 5) + cosh(b / 5) - tanh(a) + log10(b + 1) * log(a + 2) + exp(~a) + sqrt(b)",
    "floor(a / 2) + ceil(b - 4.2) * round(a - 7) + fabs(a - b) + fmod(a - 5, 3) + 2 * a % 3 + pow(a, 2)",
    "gt(a, b) + 2 * ge(a, b) + 4 * lt(a, b) + 8 * le(a, b) + 16 * eq(a, b) + 32 * neq(a, b)",
    "(gt(a, 1) and lt(b, 5)) + 2 * (gt(a, 8) or lt(b, 1) and gt(a, 2)) + 4 * !gt(a, 5) + (a and b)",
    "2 ^ (a / 9) ^ 3 + ~b ^ 2 - a / 2 / 4 - b - 1",
)
IN_FUZZYLITE = {
    **{h: fll(SHAPES, CENTROID, first=f"a is {h} lo") for h in ("extremely", "seldom", "not seldom very")},
    **{f"then {h}": fll(SHAPES, CENTROID, (f"{h} p with 0.8", "q")) for h in ("extremely", "not", "very not", "any")},
    "carried over": fll(VALUES, "WeightedAverage", ("seldom p and y is very q", "somewhat q")),
    "not any": fll(VALUES, "WeightedAverage", first="a is not any or b is any"),
    "heights": fll(("Bell 3 1 2 0.4", "Cosine 7 5 0.8"), CENTROID, extra="Sigmoid 5 1 0.5"),
    "sum": fll(VALUES, "WeightedSum"),
    "tsukamoto": fll(("Ramp 6 1", "Sigmoid 6 2"), "WeightedAverage Tsukamoto"),
    "summed tsukamoto": fll(("Sigmoid 3 -1", "Ramp 4 9"), "WeightedSum"),
    "edges": fll(VALUES, "WeightedAverage", extra="Discrete 0.5 0.1 0.5 0.9 4 0.2 4 1 7 0.6 7 0.3"),
    "binary": fll(VALUES, "WeightedAverage", extra="Binary 4 -inf"),
    **{text[:12]: fll((f"Function {text}", "Constant 1"), "WeightedAverage") for text in FUNCTIONS},
}


@needs_fuzzylite
@pytest.mark.parametrize("name", IN_FUZZYLITE)
def test_fll_means_what_it_does_in_fuzzylite(name, write):
    path = write("model.fll", IN_FUZZYLITE[name])
    np.testing.assert_allclose(converted(path)[0], by_fuzzylite(path, X), atol=1e-6)


def fis(rules, terms=("'trimf',[0 3 6]", "'gaussmf',[1.5 7]"), limits="0 10", outputs=1, **header):
    settings = {"Version": "2.0", "NumInputs": 2, "NumOutputs": outputs, "NumRules": len(rules)}
    methods = {"And": "min", "Or": "max", "Imp": "min", "Agg": "max", "Defuzz": "centroid"} | header
    kind = "sugeno" if methods["Defuzz"].startswith("wt") else "mamdani"
    settings |= {"Version": methods.pop("Version", "2.0")} | {f"{key}Method": f"'{v}'" for key, v in methods.items()}
    lines = ["[System]", "Name='s'", f"Type='{kind}'", *(f"{key}={value}" for key, value in settings.items())]
    for k, name in enumerate("ab", 1):
        lines += [f"[Input{k}]", f"Name='{name}'", "Range=[0 10]", "NumMFs=2"]
        lines += ["MF1='lo':'trimf',[-10 0 10]", "MF2='hi':'trimf',[0 10 20]"]
    for k in range(1, outputs + 1):
        lines += [f"[Output{k}]", f"Name='y{k}'", f"Range=[{limits}]", f"NumMFs={len(terms)}"]
        lines += [f"MF{n}='t{n}':{term}" for n, term in enumerate(terms, 1)]
    return "\n".join([*lines, "[Rules]", *rules, ""])


CONSTANTS = ("'constant',[2]", "'constant',[8]", "'constant',[8]")
HEDGED = ["1.3 0, 1.2 (1) : 1", "2.05 -1.4, -2.05 (0.8) : 2", "2 2.2, 2.3 (1) : 1"]
IN_OCTAVE = {
    "hedges": fis([*HEDGED, "1.15 1.01, 1.25 (1) : 1"]),
    "methods": fis(HEDGED, And="einstein_product", Or="hamacher_sum", Imp="algebraic_product", Agg="bounded_sum"),
    "sugeno": fis([*HEDGED, "0 2, 3.05 (0.5) : 1"], CONSTANTS, Defuzz="wtaver"),
    "weighted sum": fis(
        ["1 0, 1 (1) : 1", "2 1, 2 (1) : 1", "0 2, 3 (1) : 1"], CONSTANTS, Defuzz="wtsum", Version="1.0"
    ),
}


@pytest.mark.parametrize("name", IN_OCTAVE)
def test_fis_means_what_it_does_in_octave(name, write):
    path = write("model.fis", IN_OCTAVE[name])
    np.testing.assert_allclose(converted(path, X[:4])[0], by_octave(path, X[:4]), atol=1e-3)


@needs_fuzzylite
def test_fis_of_version_6_means_what_it_does_in_fuzzylite(write):
    rules = ["1.3 0.99, 1.2 2.01 (0.7) : 1", "2.01 -0.99, -2 0 (1) : 2", "0 2, 0 3 (1) : 1", "0 1, 1 1 (0.1) : 1"]
    path = write("model.fis", fis(rules, CONSTANTS, outputs=2, Defuzz="wtaver", Version="6.0"))
    np.testing.assert_allclose(converted(path, X[:5])[0], by_fuzzylite(path, X[:5]), atol=1e-6)


TWO_RULES = ["1 0, 1 (1) : 1", "2 0, 2 (1) : 1"]
PLATEAUS = ("'trapmf',[-9 -7 -3 -1]", "'trapmf',[-2 -1 4 6]")


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        (fis(TWO_RULES, PLATEAUS, "-10 10", Defuzz="som"), [-2.6, 0, 0], "by distance from zero"),
        (fis(TWO_RULES, PLATEAUS, "-10 10", Defuzz="lom"), [-7.4, -8, 4.4], "by distance from zero"),
        (fis(TWO_RULES, PLATEAUS, "-10 10", Defuzz="som", Version="1.0"), [-7.4, -8, -1.2], "read as Octave's"),
        (fis(TWO_RULES, ("'trimf',[1 1 1]", "'trapmf',[6 6 6 6]")), [2, 3.5, 5], "read as singletons"),
        (fis(TWO_RULES, ("'trimf',[1 1 1]", "'trimf',[5 6 7]")), [6, 6, 6], "t1 of y1 has no width"),
        (fis(["1 0, 2 (1) : 1", "2 0, 0 (1) : 1"], CONSTANTS, Defuzz="wtaver"), [6.4, 4, 1.6], "as giving it 0"),
        (fis([*TWO_RULES, "0 0, 1 (1) : 2"], CONSTANTS, Defuzz="wtsum", Agg="sum"), [3.2, 5, 6.8], ""),
        (
            fis(
                TWO_RULES, ("'linear',[0 -0 1 + 1]", "'constant',[2^-1 * (pi/pi + 3)^2]"), "-pi, 2*pi", Defuzz="wtaver"
            ),
            [3.2, 5, 6.8],
            "",
        ),
    ],
)
def test_fis_as_matlab_documents_it(text, expected, note, write):
    found, notes = converted(write("model.fis", text), [[2, 0], [5, 0], [8, 0]])
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-9)
    assert note in notes and bool(note) == bool(notes)


def test_terms_of_no_width_that_cannot_be_singletons_are_refused(write):
    with pytest.raises(FuzzylangError, match="t1 has no width"):
        converted(write("model.fis", fis(TWO_RULES, ("'trimf',[1 1 1]", "'trimf',[6 6 6]"), Defuzz="mom")))


def fcl(operators="", value="10", big="(0, 0) (10, 1)", condition="a IS hi AND b IS big"):
    return f"""FUNCTION_BLOCK f
VAR_INPUT a : REAL; RANGE := (0 .. 10); b : REAL; END_VAR
VAR_OUTPUT y : REAL; END_VAR
FUZZIFY a TERM hi := (0, 0) (10, 1); END_FUZZIFY
FUZZIFY b TERM big := {big}; END_FUZZIFY
DEFUZZIFY y TERM p := 0; TERM q := {value}; METHOD : COGS; DEFAULT := 0; END_DEFUZZIFY
RULEBLOCK r {operators} ACCU : MAX;
RULE 1 : IF {condition} THEN y IS q;
RULE 2 : IF a IS hi OR b IS big THEN y IS p;
END_RULEBLOCK END_FUNCTION_BLOCK"""


# At the degrees 0.6 and 0.7: each pair's names, and the values of its AND and its OR.
PAIRS = [
    ("MIN", "MAX", 0.6, 0.7),
    ("PROD", "ASUM", 0.42, 0.88),
    ("BDIF", "BSUM", 0.3, 1),
    ("DMIN", "DMAX", 0, 1),
    ("NIPMIN", "NIPMAX", 0.6, 1),
    ("HAMACHER", "EINSTEIN", 0.42 / 0.88, 1.3 / 1.42),
]


@pytest.mark.parametrize(("conjunction", "disjunction", "both", "either"), PAIRS)
def test_in_jfuzzylogic_the_last_operator_sets_both(conjunction, disjunction, both, either, write):
    for operators in (f"AND : {conjunction};", f"OR : {disjunction};", f"OR : BSUM; AND : {conjunction};"):
        found, notes = converted(write("model.fcl", fcl(operators)), [[6, 7]])
        assert found[0, 0] == pytest.approx(10 * both / (both + either))
        assert ("sets both" in notes) == ("BSUM; AND" in operators and conjunction != "BDIF")


@pytest.mark.parametrize(
    ("big", "degree"),
    [
        ("(7, 0) (7, 1) (9, 1)", 0),
        ("(0, 0) (7, 0.2) (7, 0.5) (9, 0)", 0.2),
        ("(0, 0) (7, 0.5) (7, 0)", 0.5),
        ("TRAPE 7 7 8 9", 1),
        ("(3, 0.25)", 0.25),
    ],
)
def test_on_a_vertical_edge_the_first_point_counts(big, degree, write):
    found, _ = converted(write("model.fcl", fcl(big=big)), [[10, 7]])
    assert found[0, 0] == pytest.approx(10 * degree / (degree + 1))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("2 ^ 3 ^ 2", 64),
        ("-2 ^ 2", 4),
        ("2 * b % 4", 6),
        ("b % 4 ^ 2", 9),
        ("LOG(100)\n// a; b\n + SIN(a)", 2 + np.sin(6)),
    ],
)
def test_the_arithmetic_of_jfuzzylogic(formula, value, write):
    found, _ = converted(write("model.fcl", fcl(value=f"FUNCTION {formula}")), [[6, 7]])
    assert found[0, 0] == pytest.approx(value * 0.6 / 1.3)


def test_equal_singletons_are_one_point(write):
    text = (
        fcl()
        .replace("METHOD", "TERM r := 1e1; METHOD")
        .replace("END_RULEB", "RULE 3 : IF b IS big THEN y IS r; END_RULEB")
    )
    found, notes = converted(write("model.fcl", text), [[6, 7]])
    assert (found[0, 0], "r becomes q" in notes) == (pytest.approx(5), True)


def test_jfuzzylogic_reads_and_and_or_from_left_to_right(write):
    text = fcl(big="TRIAN 0 10 20", condition="b IS big OR a IS hi AND a IS NOT hi")
    found, notes = converted(write("model.fcl", text), [[6, 7]])
    assert (found[0, 0], "from left to right" in notes) == (pytest.approx(10 * 0.4 / 1.1), True)


def test_fuzzylite_takes_the_first_of_tied_maxima_and_the_result_says_so(write, tmp_path):
    for name, text in (
        ("a.fll", fll(("Rectangle 0 2", "Rectangle 7 9"), "MeanOfMaximum 1000")),
        ("a.fis", fis(TWO_RULES, ("'rectmf',[0 2]", "'rectmf',[7 9]"), Defuzz="mom")),
    ):
        found, notes = converted(write(name, text), [[5, 0]])
        assert found[0, 0] == pytest.approx(4.5) and "takes only the first" in notes
    lines = ["INPUT x IN [0, 1]", "TERM a = ramp(0, 1)", "OUTPUT y IN [0, 1] DEFUZZIFY mom", "TERM c = ramp(0, 1)"]
    model = write("b.fbl", "\n".join([*lines, "IF x IS a THEN y IS c"]))
    assert any("takes only the first" in note.message for note in convert(model, tmp_path / "b.fll").notes)


def test_any_names_no_term(write):
    with pytest.raises(FuzzylangError, match=r"the hedge in 1\.99"):
        converted(write("model.fis", fis(["1.99 1, 1 (1) : 1"], Version="6.0")))
