"""Rules as experts say them, against values worked out by hand."""

import io
import math

import numpy as np
import openpyxl
import pytest
from conftest import word_context
from exports import HAS_GCC, in_c
from reference import inference
from scipy import special
from workbooks import book

import fuzzylang
from fuzzylang.compiler.program import merged
from fuzzylang.diagnostics import Source
from fuzzylang.fitting.binding import bind
from fuzzylang.model.usage import prune_unused
from fuzzylang.rewrite.freezing import frozen, inlined
from fuzzylang.syntax.printer import formatted, printed

NAN = math.nan
X = "INPUT x IN [0, 10]\nTERM lo = ramp(10, 0)\nTERM hi = ramp(0, 10)\nOUTPUT y IN [0, 10]\n"
GRADES = "INPUT x LEVELS poor, fair, good\nOUTPUT y IN [0, 10]\n"


def fired(text, x, **theta):
    model = fuzzylang.parse(text)
    assert formatted(Source("a", once := formatted(Source("a", text)))) == once
    assert [r.condition for r in fuzzylang.parse(once).rules] == [r.condition for r in model.rules]
    found = inference.strengths(model, inference.known_values(model, theta, {"x": np.array(x, float)}))
    return [np.broadcast_to(found[rule.label], len(x)).tolist() for rule in model.rules]


def priors(model):
    return {p.name: str(p.prior) for p in prune_unused(model).parameters if not p.name.endswith("sigma")}


def refusal(make, *arguments, **options):
    with pytest.raises(fuzzylang.FuzzylangError) as caught:
        make(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x > 4", [0, 0, 1, 1]),
        ("x >= 4", [0, 1, 1, 1]),
        ("x < 5", [1, 1, 0, 0]),
        ("x ≤ 5", [1, 1, 1, 0]),
        ("x is between 4 and 5 and x > 0", [0, 1, 1, 0]),
        ("x IS NOT BETWEEN 4 AND 5", [1, 0, 0, 1]),
        ("x IS ABOUT 5 WITHIN 4", [0.25, 0.75, 1, 0.25]),
        ("x IS VERY ABOUT 5 WITHIN 2", [0, 0.25, 1, 0]),
        ("x IS ONE OF (lo, hi)", [0.8, 0.6, 0.5, 0.8]),
    ],
)
def test_degrees(condition, expected):
    assert fired(f"{X}IF {condition} THEN y IS 1", [2, 4, 5, 8])[0] == pytest.approx(expected)


def test_one_of_takes_the_operator_for_or_and_step_leaves_comparisons_crisp():
    assert fired(f"{X}USE probor FOR OR\nIF x IS ONE OF (lo, hi) THEN y IS 1", [2])[0] == pytest.approx([0.84])
    text = "INPUT x IN [0, 10] STEP 5\nOUTPUT y IN [0, 1]\nIF x > 4 AND x IS BETWEEN 1 AND 6 THEN y IS 1"
    assert fired(text, [3, 4.5, 7]) == [[0, 1, 0]]


def test_levels_stand_for_their_places():
    rules = (
        "IF x >= Fair THEN y IS 1\nIF x IS BETWEEN poor AND fair THEN y IS 2\nIF x IS ABOUT good WITHIN 2 THEN y IS 3"
    )
    assert fired(GRADES + rules, [0, 1, 2]) == [[0, 1, 1], [1, 1, 0], [0, 0.5, 1]]


def test_every_other_clause_is_zero_on_an_empty_cell():
    conditions = {
        "x IS MISSING": [1, 0],
        "x IS NOT MISSING": [0, 1],
        "x IS lo": [0, 0.75],
        "x IS NOT lo": [0, 0.25],
        "NOT (x IS lo)": [1, 0.25],
        "NOT x IS NOT lo": [1, 0.75],
        "x <= 4": [0, 1],
        "NOT (x > 4)": [1, 1],
        "x IS NOT BETWEEN 4 AND 6": [0, 1],
        "x IS NOT ONE OF (lo, hi)": [0, 0.25],
        "x IS ONE OF (hi, MISSING)": [1, 0.25],
    }
    rules = "".join(f"IF {condition} THEN y IS 1\n" for condition in conditions)
    assert fired(X + rules, [NAN, 2.5]) == list(conditions.values())


def test_otherwise_follows_weights_and_switches_and_each_output():
    rules = """OUTPUT z IN [0, 1]
    ELSE y IS 0 AND z IS 0 WITH 0.5
    IF x IS hi THEN y IS 1 WITH 0.5
    m: MAYBE IF x < 3 THEN y IS 2 AND z IS 1"""
    assert fired(X + rules, [2.5, 10], m=1.0)[:2] == [[0, 0.25], [0, 0.5]]
    assert fired(X + rules, [2.5, 10], m=0.0)[:2] == [[0.4375, 0.25], [0.5, 0.5]]


def test_what_each_question_mark_stands_for():
    rules = """a: IF x > ? AND x IS BETWEEN ? AND 6 THEN y IS ?
    b: IF x IS ABOUT ? THEN y IS normal(5, 1) IN [0, 10]
    c: IF x IS BETWEEN ? AND ? THEN y IS ?"""
    model = fuzzylang.parse(X + rules)
    anywhere = ["a.x.threshold", "a.y.value", "b.x.centre", "c.x.low", "c.x.high", "c.y.value"]
    others = {"a.x_2.low": "uniform(0, 6)", "b.x.width": "loguniform(0.2, 10)", "b.y.value": "normal(5, 1) IN [0, 10]"}
    assert priors(model) == dict.fromkeys(anywhere, "uniform(0, 10)") | others
    assert (model.sorted_groups, model.orderings) == ((("c.x.low", "c.x.high"),), ())


def test_peaks_stay_near_their_marks():
    text = "INPUT x IN [0, 20] TERMS a, b, c AT 1, 5, 18\nOUTPUT y IN [0, 1] TERMS p, q AS singletons AT 0.25, 0.5\n"
    model = fuzzylang.parse(text + "IF x IS b THEN y IS p\nOTHERWISE y IS q")
    ends = ["0, 3", "3, 11.5", "11.5, 20", "0.125, 0.375", "0.375, 0.625"]
    assert list(priors(model).values()) == [f"uniform({pair})" for pair in ends]
    assert not model.sorted_groups and not model.orderings


@pytest.mark.parametrize(
    "word", ["MISSING", "about", "Otherwise", "ELSE", "at", "OF", "rules", "BETWEEN", "one", "categories", "within"]
)
def test_no_new_word_is_reserved(word):
    as_term = f"""DATA "a.xlsx" SHEET {word}
    INPUT x IN [0, 10] TERMS a,
      {word} CLAMP
    INPUT v IN [0, 10]
    TERM {word} = ramp(0, 10)
    OUTPUT y IN [0, 1] TERMS {word}, b
    {word}: IF x IS {word} AND (v IS NOT {word}) OR x IS {word} THEN y IS {word}"""
    as_variable = (
        f"INPUT {word} IN [0, 1] TERMS a, b\nOUTPUT y IN [0, 1] TERMS a, b\nIF {word} IS a AND\n{word} IS b THEN y IS a"
    )
    as_output = f"INPUT x\nOUTPUT {word}\n{word} # a note\n = 2 * x\nLIKELIHOOD {word} ~ normal(1)"
    as_prior = f"PRIOR {word} ~ uniform(0, 1)\nINPUT x FROM {word}\nOUTPUT y\ny = x *\n{word} + {word}"
    for text in (as_term, as_variable, as_output, as_prior):
        model, renamed = fuzzylang.parse(text), fuzzylang.parse(text.replace(word, "zq"))
        assert not any(variable.optional for variable in model.inputs)
        assert str([r.condition for r in model.rules]) == str([r.condition for r in renamed.rules]).replace("zq", word)
        assert model.parameter_names == tuple(name.replace("zq", word) for name in renamed.parameter_names)
        assert fuzzylang.parse(formatted(Source("a", text))).parameter_names == model.parameter_names


def test_a_models_own_terms(write):
    write("shared.fbl", f"{X}INPUT v IN [0, 10] TERMS a, b AS partition\nINPUT g LEVELS poor, fair, good\n")
    text = """TERM hi OF x = ramp(5, ?)
    INCLUDE "shared.fbl"
    TERM b OF v = triangle(0, ?, 10)
    TERM best OF g = ramp(1, 2)
    IF x IS hi AND v IS a AND v IS b AND g IS ONE OF (best, poor) THEN y IS 1"""
    model = fuzzylang.load(write("own.fbl", text))
    expected = {"x.hi.one_at": "uniform(5, 10)"} | dict.fromkeys(
        ["v.a.peak", "v.b.peak", "v.b.own.peak"], "uniform(0, 10)"
    )
    assert priors(model) == priors(fuzzylang.parse(printed(inlined(model)))) == expected
    theta, x = dict(zip(expected, [9.0, 2.0, 6.0, 4.0], strict=True)), {"x": 8.0, "v": 3.5, "g": 2.0}
    fixed = fuzzylang.parse(frozen(model, theta, []))
    assert inference.strengths(fixed, x) == inference.strengths(model, theta | x) == {"rule 1": 0.625}


def test_freezing_keeps_the_wording_and_the_empty_cells():
    rules = """PRIOR p ~ uniform(0, 10)
    a: IF x > ? AND x IS NOT ABOUT 7 THEN y IS p
    b: MAYBE IF x IS MISSING THEN y IS 1
    c: OTHERWISE y IS ?"""
    theta = {"p": 3, "a.x.threshold": 4, "a.x_2.width": 2, "b": 0, "c.y.value": 5}
    text = " ".join(frozen(fuzzylang.parse(X + rules), theta, []).split())
    assert "a: IF x > 4 AND x IS NOT ABOUT 7 WITHIN 2 THEN y IS 3 b: IF x IS MISSING THEN y IS 1 WITH 0 c:" in text
    assert text.endswith("OTHERWISE y IS 5")


GAPS = """INPUT x FROM 2 * half IN [0, 10]
OUTPUT y IN [0, 1]
LIKELIHOOD y ~ bernoulli
IF x IS MISSING THEN y IS ?
IF x > 4 THEN y IS ?
OTHERWISE y IS ?
"""
GAPPY = {"half": [NAN] * 5 + [1.0] * 4 + [4.0] * 6, "y": [1, 1, 1, 1, 0] + [0] * 4 + [1, 1, 1, 0, 0, 0]}


def test_empty_cells_from_the_data_to_every_result(tmp_path):
    model = fuzzylang.parse(GAPS)
    ranking = fuzzylang.compare([model], GAPPY)
    fit = ranking.models[0]
    exact = special.betaln(5, 2) + special.betaln(1, 5) + special.betaln(4, 4)
    assert fit.log_evidence == pytest.approx(exact, abs=4 * fit.log_evidence_error + 0.01)
    ranking.save(tmp_path / "gaps.fit")
    ranking = fuzzylang.load_fit(tmp_path / "gaps.fit")
    found = fuzzylang.predict(ranking, {"half": [NAN, 0.5, 5]}).to_dict()["columns"]["y_probability"]
    assert found == pytest.approx([5 / 7, 1 / 6, 1 / 2], abs=0.03)
    fuzzylang.report(ranking, tmp_path / "gaps.html")
    assert "IF x IS MISSING" in (tmp_path / "gaps.html").read_text(encoding="utf-8")


def test_simulation_and_the_estimators_know_of_empty_cells():
    model = fuzzylang.parse(GAPS.replace(" FROM 2 * half", ""))
    assert 5 < fuzzylang.simulate(model, rows=200).to_dict()["columns"]["x"].count(None) < 40
    classifier = fuzzylang.FuzzyClassifier(model).fit(2 * np.c_[GAPPY["half"]], GAPPY["y"])
    assert classifier.predict_proba([[NAN], [1]])[:, 1] == pytest.approx([5 / 7, 1 / 6], abs=0.04)


def test_only_the_rows_that_all_can_use_are_scored():
    complete = fuzzylang.parse(GAPS.replace("IF x IS MISSING THEN y IS ?", ""))
    assert [case.rows for case in bind([fuzzylang.parse(GAPS), complete], GAPPY).bound_models] == [10, 10]
    (case,) = bind([fuzzylang.parse(GAPS)], GAPPY).bound_models
    assert merged(case.columns, case.observed)[1][-1].tolist() == [4, 3, 3, 1, 4]
    faulty = fuzzylang.parse(GAPS.replace("2 * half", "sqrt(half - 2)"))
    assert "cannot be worked out in rows 5" in refusal(bind, [faulty], GAPPY)


def test_kernels_and_exports_take_nan_only_where_it_is_missing(tmp_path):
    model = fuzzylang.parse(f"{X}INPUT v\nIF x IS MISSING THEN y IS v\nOTHERWISE y IS 1 + log(x)")
    kernel, x = fuzzylang.compile(model), np.array([[NAN, 3], [1, 3]])
    assert kernel.predict([1], x).tolist() == [3, 1]
    assert kernel.log_likelihood(np.ones(1), x, np.array([3.0, 1.0])) == pytest.approx(-math.log(2 * math.pi))
    for wrong in ([NAN, NAN], [11, 0]):
        with pytest.raises(ValueError, match="is not"):
            kernel.predict([1], wrong)
    if HAS_GCC:
        assert in_c(model, tmp_path)({}, x).tolist() == [[3], [1]]


SHARED = """INPUT x IN [0, 10] TERMS lo, hi
INPUT side CATEGORIES north, "south east", west
OUTPUT y IN [0, 1]
OUTPUT z IN [0, 1] TERMS a, b AS singletons
"""
CELLS = [
    ["X", "side", "y", "z"],
    ["> ?", "one of (north, west)", 0.25, "a"],
    [],
    ["not very lo", "south east", "?", None],
    ["missing", None, None, "b"],
    ["Otherwise", None, "beta(2, 2)", "b"],
]
SPELT_OUT = """IF x > ? AND side IS ONE OF (north, west) THEN y IS 0.25 AND z IS a
IF x IS NOT VERY lo AND side IS "south east" THEN y IS ?
IF x IS missing THEN z IS b
OTHERWISE y IS beta(2, 2) AND z IS b"""


def workbook(rows, merge=None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if merge:
        book.active.merge_cells(merge)
    book.save(content)
    return content.getvalue()


def with_table(write, name, content):
    write(name, content)
    return fuzzylang.load(write("model.fbl", f'RULES "{name}"\n{SHARED}'))


@pytest.mark.parametrize("kind", [",", ";", "xlsx"])
def test_a_table_means_its_rules(kind, write):
    text = "\r\n".join(kind.join(f'"{cell or ""}"' for cell in row) for row in CELLS)
    if kind == "xlsx":
        model = with_table(write, "rules.xlsx", workbook(CELLS))
    else:
        model = with_table(write, "rules.csv", "\ufeff" + text.replace("0.25", "0,25" if kind == ";" else "0.25"))
    expected = fuzzylang.parse(SHARED + SPELT_OUT)
    for found in (model, fuzzylang.parse(printed(inlined(model)))):
        assert [(r.label, r.condition, r.consequents) for r in found.rules] == [
            (r.label, r.condition, r.consequents) for r in expected.rules
        ]
        assert priors(found) == priors(expected)
    assert [rule.text for rule in model.rules[:4]] == SPELT_OUT.split("\n")
    assert not prune_unused(fuzzylang.parse(frozen(model, {}, []))).parameter_names[2:]


def test_merged_cells_are_filled_and_an_empty_row_of_conditions_always_holds(write):
    rows = [["x", "side", "y"], ["> 4", "north", 0.5], [None, "west", 1], [None, None, 0]]
    model = with_table(write, "rules.xlsx", workbook(rows, "A2:A3"))
    found = inference.strengths(model, {"x": np.array([0, 5.0]), "side": 2.0} | dict.fromkeys(model.parameter_names, 1))
    assert [strength.tolist() for strength in found.values()] == [[0, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("rows", "place", "message"),
    [
        ([["x", "sid", "y"]], "cell B1", "did you mean side?"),
        ([["x", "side"], ["lo", "west"]], "row 1", "no column for an output"),
        ([["x", "y"], [], ["low", 1]], "cell A3", "x has no term low"),
        ([["x", "y"], [4, 1]], "cell A2", "cannot be read"),
        ([["x", "y"], ["lo", "=1/2"]], "cell B2", "cannot be read: =1/2"),
        ([["x", "y"], ["lo", 1, 2]], "cell C2", "has no variable"),
        ([["x", "y"], ["lo", None]], "row 2", "concludes nothing"),
        ([["x", "side", "y"], ["otherwise", "west", 1]], "cell B2", "takes no conditions"),
        ([["x", "side", "y"], [None, "otherwise", 1]], "cell B2", "first cell"),
        ([["x", "side", "y"], [None, "> 1", 1]], "cell B2", "needs an order"),
        ([["x", "y"], ["> 1", "(2)"]], "cell B2", "could be 2, or -2"),
    ],
)
def test_a_tables_mistakes_name_their_cell(rows, place, message, write):
    found = refusal(with_table, write, "rules.xlsx", workbook(rows))
    assert f"rules.xlsx, {place}\n" in found and message in " ".join(found.split()) and found.count("error:") == 1


def test_a_percentage_in_a_table_is_refused_in_a_sheet_and_its_csv(write):
    sheet = book([["x", "y"], ["lo", 0.125]], formats={"B2": "0.0%"})
    for name, content in (("rules.xlsx", sheet), ("rules.csv", "x,y\nlo,12.5%"), ("rules.csv", "x;y\n> 12,5 %;1")):
        assert "% could be 12.5 or 0.125" in refusal(with_table, write, name, content)


def test_hidden_rules_are_refused(write):
    rows = [["x", "side", "y"], ["lo", None, 0], [], ["> 4", None, 1]]
    for hidden, place in ((4, "row 4"), ("A", "column A")):
        found = refusal(with_table, write, "rules.xlsx", book(rows, hidden=[hidden]))
        assert f"hidden or filtered out: {place}" in " ".join(found.split())
    assert with_table(write, "rules.xlsx", book(rows, hidden=[3, "B"])).rules[1].text == "IF x > 4 THEN y IS 1"


def test_a_saved_fit_carries_its_table(write, tmp_path):
    table = write("rules.xlsx", workbook([["x", "y"], ["missing", "?"], ["> 4", "?"], ["otherwise", "?"]]))
    model = fuzzylang.load(write("model.fbl", GAPS.partition("IF")[0] + 'RULES "rules.xlsx"'))
    fuzzylang.fit(model, GAPPY).save(tmp_path / "a.fit")
    table.unlink()
    fit = fuzzylang.load_fit(tmp_path / "a.fit")
    assert "OTHERWISE y IS" in fit.freeze().text
    assert "IF x > 4 THEN y IS ?" in str(fuzzylang.explain(fit))


@pytest.mark.parametrize("extension", ["fis", "fcl", "fll"])
def test_other_formats_hold_a_phrase_or_refuse_it_by_name(extension, write, tmp_path):
    def convert(rules):
        return fuzzylang.convert(write("a.fbl", X + rules), tmp_path / f"a.{extension}")

    found = refusal(convert, "IF x > 1 OR x IS BETWEEN 1 AND 2 OR x IS MISSING THEN y IS 1\nOTHERWISE y IS 2")
    assert all(f"cannot hold {what}" in found for what in ("the comparison >", "BETWEEN", "MISSING", "OTHERWISE"))
    convert("IF x IS ABOUT 4 WITHIN 4 THEN y IS -2\nIF x IS ONE OF (lo) THEN y IS 0.5")
    fuzzylang.convert(tmp_path / f"a.{extension}", tmp_path / "back.fbl")
    back = inference.predict(fuzzylang.load(tmp_path / "back.fbl"), {}, {"x": np.array([2.0])}, 1)
    assert back["y"] == pytest.approx([(0.5 * -2 + 0.8 * 0.5) / 1.3])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("OTHERWISE z IS a", "cannot take an OTHERWISE"),
        ("IF x IS lo THEN z IS 0.5", "conclusions that have names"),
        ("IF x IS MISSING THEN z IS a", "says MISSING"),
    ],
)
def test_search_refuses_by_name_what_it_cannot_keep_whole(rule, message):
    model = fuzzylang.parse(SHARED.replace("OUTPUT y IN [0, 1]\n", "") + rule)
    assert message in refusal(lambda: fuzzylang.search(model, {"x": [1, 2], "z": [0, 1]}, words=True))


def test_search_keeps_phrases_whole_and_builds_new_rules_from_named_terms():
    rules = "a: IF x > ? THEN z IS a\nb: IF x IS MISSING THEN z IS b\nc: IF x IS ONE OF (lo, hi) THEN z IS b"
    model = fuzzylang.parse(SHARED.replace("OUTPUT y IN [0, 1]\n", "") + rules)
    data = {"x": [1, NAN], "side": ["west", "north"], "z": [0.1, 0.9]}
    context = word_context(model, data, keep=("b",))
    assert [rule.label for rule in context.space.whole_rules] == ["a", "b"] and context.bound.rows == 2
    assert [literal.term for literal in context.space.literals] == ["lo", "hi", "north", "south east", "west"]
