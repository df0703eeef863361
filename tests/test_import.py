"""Reading .fis, .fcl and .fll. The three fan files describe one controller, which is worked out by hand here."""

import re

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import inference

import fuzzylang
from fuzzylang.diagnostics import FuzzylangError, Source, Span
from fuzzylang.formats.conversion import convert
from fuzzylang.graph import priors
from fuzzylang.model.usage import for_prediction, prune_unused
from fuzzylang.syntax.printer import formatted

FAN = {kind: (ROOT / f"tests/formats/fan.{kind}").read_text(encoding="utf-8") for kind in ("fis", "fcl", "fll")}
CASES = np.array([[12.0, 5.0], [22.0, 40.0], [28.0, 75.0], [39.0, 100.0]])


def fan_by_hand(heat, humidity, points=200_001):
    cool, right, hot = (
        np.interp(heat, *xy) for xy in [([10, 25], [1, 0]), ([10, 25, 40], [0, 1, 0]), ([25, 35], [0, 1])]
    )
    dry, damp = np.exp(-0.5 * ((humidity - 10) / 20) ** 2), 1 / (1 + ((humidity - 90) / 30) ** 4)
    strengths = {2: max(cool, right * dry), 6: 0.5 * right * (1 - damp), 10: max(hot, damp)}
    y = np.linspace(0, 12, points)
    height = np.max([np.clip(1 - abs(y - peak) / 2, 0, level) for peak, level in strengths.items()], axis=0)
    return y @ height / height.sum()


@pytest.fixture
def imported(write):
    def run(kind, *edits, **options):
        text = FAN[kind]
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new, 1)
        path = write(f"fan.{kind}", text)
        made = convert(path, path.with_suffix(".fbl"), **options)
        (result,) = made.files.values()
        assert formatted(Source("", result)) == result
        return result, [note.message for note in made.notes]

    return run


def outputs(text, x, theta=None):
    model = fuzzylang.parse(text)
    inputs = dict(zip((variable.name for variable in model.inputs), np.transpose(x), strict=True))
    return next(iter(inference.predict(for_prediction(model), theta or {}, inputs, len(x)).values()))


@pytest.mark.parametrize("kind", FAN)
def test_each_format_gives_the_controller(kind, imported):
    np.testing.assert_allclose(outputs(imported(kind)[0], CASES), [fan_by_hand(*row) for row in CASES], atol=1e-7)


def test_the_result_reads_as_a_person_would_write_it(imported):
    text, notes = imported("fis")
    assert notes == []
    assert (
        '\nINPUT température IN [10, 40]\n    TERM cool         = triangle(-2, 10, 25)\n    TERM "just right" =' in text
    )
    assert re.search(
        r'R2: IF température IS "just right" AND "air humidity" IS NOT damp THEN speed IS medium WITH 0.5', text
    )
    assert text.count("USE") == 1


def test_matlab_grid(imported):
    text, _ = imported("fis", matlab_grid=True)
    np.testing.assert_allclose(outputs(text, CASES), [fan_by_hand(*row, 101) for row in CASES], atol=1e-12)


@pytest.mark.parametrize("kind", FAN)
def test_learning_centres_each_prior_on_its_number_and_keeps_shapes_valid(kind, imported):
    text, _ = imported(kind, learn=True)
    model = prune_unused(fuzzylang.parse(text))
    likeliest = {p.name: p.prior.arguments[1] for p in for_prediction(model).parameters}
    assert len(likeliest) >= 11
    assert priors.valid_mass(model).log == 0
    np.testing.assert_allclose(outputs(text, CASES, likeliest), outputs(imported(kind)[0], CASES), atol=1e-12)


def test_learning_keeps_equal_conclusions_apart(imported):
    zeros = [text for old in ("0 2 4", "4 6 8", "8 10 12") for text in (f"'trimf',[{old}]", "'linear',[0 0 0]")]
    text, _ = imported("fis", "'centroid'", "'wtaver'", *zeros, learn=True)
    assert re.findall(r"TERM (?:slow|medium|fast) += (.*)", text) == ["triangular(0, 0, 12)"] * 3
    model = fuzzylang.parse(text)
    assert len({term.value for term in model.outputs[0].terms}) == 3


def test_a_negative_conclusion_is_the_complement(imported):
    text, _ = imported("fis", "1 0, 1 (1)", "1 0, -3 (1)")
    # Only that rule fires, fully, at 10 degrees in air that is infinitely dry: the range less the triangle.
    assert outputs(text.replace("IN [0, 100]", ""), [[10.0, -1e30]])[0] == pytest.approx((12 * 6 - 2 * 10) / (12 - 2))


def test_a_trapezoid_whose_sides_cross(imported):
    assert "points((0, 0), (2, 0.5), (4, 0))" in imported("fis", "'trimf',[0 2 4]", "'trapmf',[0 4 0 4]")[0]


def test_sugeno_terms(imported):
    edits = ["'centroid'", "'wtaver'", "'trimf',[0 2 4]", "'linear',[0.5 -1 2]", "'trimf',[4 6 8]", "'constant',[-3]"]
    text, _ = imported("fis", *edits, "'trimf',[8 10 12]", "'linear',[0 0 7]")
    assert re.findall(r"TERM (?:slow|medium|fast) += (.*)", text) == [
        '0.5 * température - "air humidity" + 2',
        "-3",
        "7",
    ]
    assert "AGGREGATE" not in text
    text, _ = imported("fis", *edits, "'trimf',[8 10 12]", "'constant',[7]", "Range=[0 12]", "Range=[0 0]")
    assert "OUTPUT speed DEFAULT 0\n" in text


def test_formulas_follow_each_tool(imported):
    edits = ["Centroid 100", "WeightedAverage", "Discrete 0 0 2 1 4 0", "Function ~air_humidity^2 + pow(2, log(3))"]
    text, _ = imported("fll", *edits, "Triangle 4 6 8", "Constant 1", "Triangle 8 10 12", "Linear 1 2")
    assert "(-air_humidity)^2 + 2^log(3)" in text
    edits = ["(0, 0) (2, 1) (4, 0)", "FUNCTION log(air_humidity) + ln(2)", "TRIAN 4 6 8", "6", "TRAPE 8 10 10 12", "10"]
    text, _ = imported("fcl", *edits, "COG", "COGF")
    assert "log10(air_humidity) + log(2)" in text
    assert "AGGREGATE max" in text


@pytest.mark.parametrize(
    ("kind", "old", "new", "shown", "note"),
    [
        ("fis", "'medium'", "'slow'", "TERM slow_2", "used twice"),
        ("fis", "NumRules=4", "NumRules=9", "R4:", "NumRules is 9"),
        ("fis", "2 1, 1 (1)", "2 1, 0 (1)", "R3:", "concludes nothing"),
        ("fis", "1 0, 1", "1.2 0, 1", "IS VERY cool", None),
        ("fll", "Triangle 4 6 8", "Triangle 4 6 8 0.5", "points((4, 0), (6, 0.5), (8, 0))", "no rule fires"),
        ("fll", "range: 10 40", "range: 10 40\nlock-range: true", "IN [10, 40] CLAMP", "no rule fires"),
        ("fcl", "ACCU : MAX;", "", "AGGREGATE sum", "no ACCU"),
        ("fcl", "RULEBLOCK either", "RULEBLOCK either AND : BDIF;", "USE lukasiewicz FOR OR", None),
        ("fcl", "TRAPE 8 10 10 12", "GAUSS 10 2", "speed IN [0, 18]", None),
        ("fcl", "speed : REAL;", "speed, noise : REAL;", "noise = 0", "always 0"),
        ("fcl", "IS hot OR", "IS hot AND air_humidity IS dry OR", "(température IS hot AND", None),
        ("fcl", "IS hot OR", "IS hot OR air_humidity IS dry AND", "OR (air_humidity IS dry AND", "with AND first"),
    ],
)
def test_what_is_read_with_or_without_a_note(kind, old, new, shown, note, imported):
    text, notes = imported(kind, old, new)
    assert shown in text
    assert [message for message in notes if note and note in message] or (notes, note) == ([], None)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message", "line"),
    [
        ("fis", "3 2, 3", "3 5, 3", "air humidity has 2 terms, so there is no term 5", 41),
        ("fis", "3 2, 3", "3, 3", "2 numbers for 3 variables", 41),
        ("fis", "(0.5)", "(1.5)", "weight must lie between 0 and 1", 40),
        ("fis", "'gaussmf'", "'mymf'", "the shape mymf cannot be converted", 27),
        ("fis", "[10 25 40]", "[10 45 40]", "do not go from left to right", 20),
        ("fis", "'centroid'", "'mine'", "the defuzzifier mine cannot be converted", 13),
        ("fis", "'centroid'", "'wtaver'", "Tsukamoto", 34),
        ("fis", "Range=[0 12]", "Range=[0,5 12]", "two numbers, not 3", 32),
        ("fcl", "IS fast", "IS quick", "speed has no term quick", 32),
        ("fcl", "END_FUZZIFY\nDEF", "DEF", "speed does not belong here", 15),
        ("fcl", "END_FUNCTION_BLOCK", "", "ends too soon", 33),
        ("fcl", "END_FUNCTION_BLOCK", "END_FUNCTION_BLOCK FUNCTION_BLOCK b END_FUNCTION_BLOCK", "several", 34),
        ("fll", "is hot", "is rather hot", "the hedge rather cannot be converted", 28),
        ("fcl", "IS fast", "IS NOT fast", "a conclusion with NOT", 32),
        ("fis", "NumInputs=2", "Ninputs=2", "is a FisPro file", 6),
        ("fis", "Range=[0 12]", "Range=[0 top]", "found top", 32),
        ("fis", "Range=[0 12]", "Range=[0 1/0]", "divides by zero", 32),
        ("fll", "Centroid 100", "WeightedAverage TakagiSugeno", "TakagiSugeno on shapes", 16),
        ("fll", "General", "Highest 2", "the activation Highest 2", 25),
        ("fll", "Gaussian 10 20", "Gaussian 10 20 1.5", "a height of 1.5", 11),
        ("fll", "  disjunction: Maximum\n", "", "no operator is given for OR", 27),
        ("fll", "is hot or", "is hot or " + "(" * 60 + "speed is slow" + ")" * 60 + " or", "nested", 28),
    ],
)
def test_what_is_refused_by_name_and_line(kind, old, new, message, line, imported):
    with pytest.raises(FuzzylangError) as caught:
        imported(kind, old, new)
    fault = caught.value.diagnostics[0]
    assert (message in fault.message, fault.place.line, bool(fault.remedy)) == (True, line, True), str(fault)


JUNK = st.sampled_from(
    [*"\n ()[]':;,=#%-.0\"?é", "", "1e999", "nan", "inf", "-1", "99", "1e-200", "is", "IF", "(*", "any"]
)


@pytest.mark.parametrize("kind", FAN)
def test_damage_gives_a_model_or_a_placed_error(kind, write):
    pieces = re.findall(r"\w+|\W", FAN[kind])
    place = st.integers(0, len(pieces) - 1)

    @settings(max_examples=250)
    @given(st.lists(st.tuples(place, st.integers(0, 6), JUNK | st.sampled_from(pieces)), min_size=1, max_size=3))
    def survives(edits):
        damaged = list(pieces)
        for at, length, junk in edits:
            damaged[at : at + length] = [junk]
        path = write(f"damaged.{kind}", "".join(damaged))
        try:
            (text,) = convert(path, path.with_suffix(".fbl"), learn=len(edits) == 1).files.values()
        except FuzzylangError as problem:
            places = [fault.place for fault in problem.diagnostics]
            assert places and all(str(p.source.name if isinstance(p, Span) else p) == str(path) for p in places)
        else:
            assert fuzzylang.parse(text).outputs

    survives()


def test_the_command_overwrites_nothing(cli, write, tmp_path):
    write("fan.fis", FAN["fis"].replace("\n", "\r\n").encode("cp1252"))
    assert "2 inputs, 1 output and 4 rules" in cli("convert", "fan.fis", "fan.fbl").stderr
    assert "température" in (tmp_path / "fan.fbl").read_text(encoding="utf-8")
    write("fan.h", "mine")
    assert "fan.h already exists" in cli("convert", "fan.fbl", "fan.c", status=1).stderr
    assert "convert it first" in cli("check", "fan.fis", status=1).stderr
    assert not (tmp_path / "fan.c").exists()


def test_fcl_with_no_rules_or_with_terms_at_one_point(write, tmp_path):
    top = "FUNCTION_BLOCK t VAR_INPUT x : REAL; END_VAR VAR_OUTPUT y : REAL; END_VAR\n"
    top += "FUZZIFY x TERM a := TRIAN 0 1 2; END_FUZZIFY\n"
    done = fuzzylang.convert(write("words.fcl", f"{top}END_FUNCTION_BLOCK"), tmp_path / "words.fbl")
    assert "only declares its variables" in done.warnings[0]
    model = write("m.fbl", 'INCLUDE "words.fbl"\nIF x IS a THEN y IS 3')
    assert fuzzylang.evaluate(model, {"x": [1, 5]}).columns["y"] == [3, 0]
    top += "DEFUZZIFY y TERM v := (2, 1) (2, 1); METHOD : COG; DEFAULT := 0; END_DEFUZZIFY\n"
    top += "RULEBLOCK r ACCU : MAX; RULE 1 : IF x IS a THEN y IS v; END_RULEBLOCK END_FUNCTION_BLOCK"
    fuzzylang.convert(write("point.fcl", top), tmp_path / "point.fbl")
    assert fuzzylang.evaluate(tmp_path / "point.fbl", {"x": [0.5, 5]}).columns["y"] == pytest.approx([2, 0])
