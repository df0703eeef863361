import pytest

import fuzzylang
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.checking.paths import load_each
from fuzzylang.checking.unparse import model_facts
from fuzzylang.model.usage import prune_unused
from fuzzylang.rewrite.variations import prior_widths


def facts(text):
    return model_facts(prune_unused(fuzzylang.parse(text)))


def term_facts(shape, priors=""):
    return facts(
        f"{priors}\nINPUT x IN [0, 10]\nTERM t = {shape}\n"
        "OUTPUT y DEFAULT 0\nTERM c = 1\nIF x IS t THEN y IS c\nLIKELIHOOD y ~ normal(1)"
    )


@pytest.mark.parametrize(
    ("shape", "priors", "restrictions"),
    [
        ("triangle(2, ?, 7)", ["uniform(2, 7)"], []),
        ("triangle(?, 4, ?)", ["uniform(0, 4)", "uniform(4, 10)"], []),
        ("trapezoid(-5, ?, ?, 8)", ["uniform(-5, 8)"] * 2, ["x.t.top_left < x.t.top_right"]),
        ("ramp(3, ?)", ["uniform(3, 10)"], []),
        ("ramp(10, ?)", ["uniform(0, 10)"], []),
        ("points((1, 0), (?, 1), (6, 0))", ["uniform(1, 6)"], []),
        ("gaussian(?, ?)", ["uniform(0, 10)", "loguniform(0.2, 10)"], []),
        ("triangle(0, normal(5, 2), 10)", ["normal(5, 2) IN [0, 10]"], []),
        ("gaussian(5, normal(1, 1))", ["normal(1, 1) IN [0, inf]"], []),
        ("triangle(0, uniform(-5, 20), ?)", ["uniform(0, 10)"] * 2, ["x.t.peak < x.t.right"]),
        ("rectangle(normal(3, 1), normal(4, 1))", ["normal(3, 1)", "normal(4, 1)"], ["x.t.left <= x.t.right"]),
    ],
)
def test_priors_of_a_shape(shape, priors, restrictions):
    found = term_facts(shape)
    assert (list(found["priors"].values()), found["restrictions"]) == (priors, restrictions)


@pytest.mark.parametrize(
    ("terms", "priors"),
    [
        ("a, b", {"a.right": (0, 12), "b.left": (0, 12)}),
        ("a, b, c, d", {"a.right": (0, 8), "b.peak": (0, 8), "c.peak": (4, 12), "d.left": (4, 12)}),
        ("a, b AS trapezoids", dict.fromkeys(["a.top_right", "a.right", "b.left", "b.top_left"], (0, 12))),
        ("a, b, c AS partition", dict.fromkeys(["a.peak", "b.peak", "c.peak"], (0, 12))),
        ("a, b AS gaussians", {"a.centre": (0, 12), "b.centre": (0, 12), "a.width": (0.24, 12), "b.width": (0.24, 12)}),
        ("a, b AS singletons", {"a.value": (0, 12), "b.value": (0, 12)}),
    ],
)
def test_families_of_terms(terms, priors):
    model = fuzzylang.parse(f"OUTPUT y IN [0, 12] TERMS {terms}\nLIKELIHOOD y ~ normal(1)")
    assert {p.name.removeprefix("y."): p.prior.support for p in model.parameters} == priors


@pytest.mark.parametrize(
    ("line", "priors"),
    [
        ("", ["loguniform(0.02, 20)"]),
        ("LIKELIHOOD y ~ student_t(?, ?)", ["gamma(2, 0.1)", "loguniform(0.02, 20)"]),
        ("LIKELIHOOD y ~ lognormal(?)", ["loguniform(0.005, 5)"]),
        ("LIKELIHOOD y ~ negative_binomial(?)", ["loguniform(0.1, 100)"]),
    ],
)
def test_priors_of_a_likelihood(line, priors):
    assert list(facts(f"OUTPUT y IN [0, 20]\ny = 3\n{line}")["priors"].values()) == priors


def test_what_cannot_affect_the_likelihood_is_left_out():
    model = prune_unused(
        fuzzylang.parse(
            """PRIOR idle ~ normal(0, 1)
            INPUT unused IN [0, 1] TERMS LO, HI
            INPUT x IN [0, 1] TERMS LO, MED, HI AS gaussians
            OUTPUT y IN [0, 1] TERMS LO, HI
            MAYBE IF x IS HI THEN y IS HI WITH ?"""
        )
    )
    assert model.parameter_names == ("x.HI.centre", "x.HI.width", "y.HI.left", "rule 1.weight", "rule 1", "y.sigma")
    assert [variable.name for variable in model.inputs] == ["x"]
    assert model.sorted_groups == (("x.LO.centre", "x.MED.centre", "x.HI.centre"),)


def test_a_file_is_included_once_and_its_data_is_relative_to_it(write):
    write("shared/variables.fbl", 'DATA "rows.csv"\nINPUT x\nOUTPUT y')
    write("shared/more.fbl", 'INCLUDE "variables.fbl"')
    path = write("m.fbl", 'y = x\nINCLUDE "shared/variables.fbl"\nINCLUDE "shared\\more.fbl"')
    assert fuzzylang.load(path).data.path == path.parent / "shared" / "rows.csv"


def test_models_of_one_name_are_told_apart(write, tmp_path):
    for name in ("north/rules.fbl", "south/rules.fbl", "south/other.fbl"):
        write(name, "OUTPUT y\ny = 1")
    write("south/variables.fbl", "OUTPUT y")
    models, _ = load_each([tmp_path / "north", tmp_path / "south", tmp_path / "south/other.fbl"])
    assert [model.name for model in models] == ["north/rules", "other", "south/rules", "variables"]


HEAD = "INPUT x IN [0, 1] TERMS LO, HI\nINPUT w IN [0, 1] TERMS LO, HI\nOUTPUT y IN [0, 1] TERMS LO, HI\n"
RULES = "IF x IS LO AND w IS HI THEN y IS LO\nIF x IS HI OR w IS LO THEN y IS HI\n"


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        (RULES, []),
        (RULES + "IF w IS HI AND x IS LO THEN y IS LO", ["rule 3 repeats rule 1"]),
        (
            RULES + "IF w IS HI AND x IS LO THEN y IS HI",
            ["rule 3 contradicts rule 1: on the same condition, y is HI here and LO there"],
        ),
        (RULES + "PRIOR spare ~ normal(0, 1)", ["nothing uses the prior spare"]),
        (RULES + "OUTPUT z", ["nothing explains the output z"]),
        (RULES.replace("w IS LO", "w IS HI"), ["no rule uses w IS LO"]),
    ],
)
def test_lints(text, messages):
    assert [warning.message for warning in fuzzylang.parse(HEAD + text).warnings] == messages


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HEAD + "IF x IS LO THEN y IS LO\n" * 10_001, "more than 10,000 rules"),
        ("PRIOR " + ", ".join(f"p{k}" for k in range(501)) + " ~ normal(0, 1)", "more than 500 parameters"),
        ("INPUT x LEVELS " + ", ".join(f"p{k}" for k in range(1001)), "more than 1,000 terms"),
        ("INPUT x\nOUTPUT y\ny = " + "exp(" * 5000 + "x" + ")" * 5000, "nested more than 50"),
        (HEAD + "IF " + "NOT " * 5000 + "x IS LO THEN y IS LO", "nested more than 50"),
        ("#" * 3_000_000, "limit of 2 MB"),
        ("what is this\n" * 5000, "200 mistakes or more"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(text, complaint):
    with pytest.raises(fuzzylang.FuzzylangError, match=complaint):
        fuzzylang.parse(text)


def test_limit_on_the_depth_of_includes(write):
    paths = [write(f"{k}.fbl", f'INCLUDE "{k + 1}.fbl"') for k in range(25)]
    with pytest.raises(fuzzylang.FuzzylangError, match="limit of 20 levels"):
        fuzzylang.load(paths[0])


@pytest.mark.parametrize(
    ("written", "spelt"),
    [("[0, inf]", " IN [0, inf]"), ("[-INF, 2]", " IN [-inf, 2]"), ("[1, +Inf]", " IN [1, inf]"), ("[-inf, inf]", "")],
)
def test_a_prior_may_have_an_open_end(written, spelt, write):
    path = write("m.fbl", f"PRIOR a~normal(0,1) in {written}\nOUTPUT y\ny = a\nLIKELIHOOD y ~ normal(1)")
    fuzzylang.fmt(path)
    assert "a ~ normal(0, 1) IN [" in path.read_text()
    assert facts(path.read_text())["priors"] == {"a": f"normal(0, 1){spelt}"}


def test_widening_keeps_an_open_end():
    model = fuzzylang.parse("OUTPUT y\ny = a\nPRIOR a ~ normal(0, 1) IN [-inf, 1]")
    program = regather(model.sources)
    program.statements = prior_widths(3)(program.statements, model)
    assert str(check(program, "wide").parameters[0].prior) == "normal(0, 3) IN [-inf, 1]"


def test_a_prior_called_inf_keeps_its_meaning():
    found = facts("PRIOR inf ~ normal(0, 1) IN [0, 5]\nOUTPUT y\ny = -inf\nLIKELIHOOD y ~ normal(1)")
    assert found["priors"] == {"inf": "normal(0, 1) IN [0, 5]"}
