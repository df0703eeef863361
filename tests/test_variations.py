"""What `sensitivity` changes in a model, against the same model written out by hand."""

import numpy as np
import pytest
from scipy import integrate, stats

import fuzzylang
from fuzzylang import parse
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.rewrite import variations

RULES = "IF x IS LO THEN y IS LO\nIF x IS HI THEN y IS HI\n"


def varied(text, change, x=(3.0, 7.0)):
    model = parse(text)
    program = regather(model.sources)
    program.statements = change(program.statements, model, {"x": np.array(x)})
    return check(program, "varied")


@pytest.mark.parametrize(
    ("written", "law", "factor", "right"),
    [
        ("[0, 10]", "poisson", 1.5, (0, 15)),
        ("[0, 10]", "normal(1)", 0.8, (0, 8)),
        ("[1, 11]", "normal(1)", 1.5, (0, 15)),
        ("[20, 30]", "normal(1)", 1.5, (17.5, 32.5)),
        ("[-10, 10]", "normal(1)", 1.5, (-15, 15)),
        ("[0, 10]", "poisson LINK log", 1.5, (-2.5, 12.5)),
        ("[0, 1]", "bernoulli", 1.5, (0, 1)),
        ("[0, 1]", "bernoulli", 0.8, (0.1, 0.9)),
        ("[0.6, 1]", "bernoulli", 1.5, (0.4, 1)),
    ],
)
def test_an_outputs_range_keeps_to_what_is_possible(written, law, factor, right):
    text = f"INPUT x IN [0, 10] TERMS LO, HI\nOUTPUT y IN {written} TERMS LO, HI AS singletons\nLIKELIHOOD y ~ {law}\n"
    model = varied(text + RULES, variations.ranges(factor, of_outputs=True))
    assert (model.inputs[0].range, model.outputs[0].range) == ((0, 10), pytest.approx(right))


@pytest.mark.parametrize(
    ("declared", "factor", "right"),
    [
        ("IN [0, 10] TERMS LO, HI", 1.5, (0, 15)),
        ("IN [0, 10] TERMS LO, HI", 0.5, (0, 7)),
        ("IN [-10, 10] TERMS LO, HI", 0.5, (-5, 7)),
        ("IN [4, 6] CLAMP TERMS LO, HI", 0.5, (4, 6)),
        ("IN [0, 10]\nTERM LO = ramp(?, 0)\nTERM HI = ramp(0, ?)", 2, (0, 20)),
        ("IN [0, 5] CLAMP\nTERM LO = ramp(9, 0)\nTERM HI = ramp(0, 9)", 2, (0, 5)),
    ],
)
def test_an_inputs_range_keeps_its_rows(declared, factor, right):
    text = f"INPUT x {declared}\nOUTPUT y IN [0, 1] TERMS LO, HI\n{RULES}"
    model = varied(text, variations.ranges(factor, of_outputs=False))
    assert (model.inputs[0].range, model.outputs[0].range) == (pytest.approx(right), (0, 1))


def test_a_winner_that_rests_on_an_inputs_range_does_not_survive():
    x = np.linspace(0, 10, 12)
    y = np.minimum(x / 6, 1)
    text = "INPUT x IN [0, 10]\nTERM HI = ramp(0, {})\nOUTPUT y DEFAULT 0\nTERM LO = 0\nTERM HI = 1\n"
    text += "IF x IS HI THEN y IS HI\nIF x IS NOT HI THEN y IS LO\nLIKELIHOOD y ~ normal(0.1)"
    models = [parse(text.format("?"), "learned"), parse(text.format(7.2), "fixed")]
    ranking = fuzzylang.compare(models, {"x": x, "y": y}, baselines=False)
    result = fuzzylang.sensitivity(ranking, input_range_scale=[2, 200], precision=0.02)

    def likelihood(top):
        return stats.norm(np.minimum(x / top, 1), 0.1).pdf(y).prod()

    for outcome, width in zip(result.variations, (10, 20, 2000), strict=True):
        right = np.log(integrate.quad(likelihood, 0.01, min(width, 40), points=[6])[0] / width)
        found = {model["name"]: model["log_evidence"] for model in outcome["models"]}
        assert found == pytest.approx({"learned": right, "fixed": np.log(likelihood(7.2))}, abs=0.1)
    assert result.conclusion.startswith("learned does not survive: it loses to fixed (input range x200)")


@pytest.mark.parametrize(
    ("change", "marks", "limits"),
    [
        (variations.moved_marks(0.25), (1, 5.25, 10), (0, 10)),
        (variations.moved_marks(-0.25), (0, 3, 7.75), (0, 10)),
        (variations.ranges(0.5, of_outputs=False), (0, 4, 9), (0, 9)),
        (variations.term_family("gaussians"), (0, 4, 9), (0, 10)),
    ],
)
def test_marks(change, marks, limits):
    text = f"INPUT x IN [0, 10] TERMS LO, MED, HI AT 0, 4, 9\nOUTPUT y IN [0, 1] TERMS LO, HI\n{RULES}"
    (x,) = varied(text, change).inputs
    assert (x.marks, x.range) == (marks, limits)
