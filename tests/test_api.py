"""The public functions, used as in a notebook."""

import ast
import inspect
import json
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SLOPE, slope_rows
from scipy import stats

import fuzzylang
from fuzzylang import FuzzylangError, FuzzylangWarning, parse
from fuzzylang.cli.commands import GROUPS
from fuzzylang.syntax.quoting import quoted

RULES = "IF x IS lo THEN y IS lo\nIF x IS hi THEN y IS hi\n"
X = np.linspace(-1, 1, 20)
DATA = pd.DataFrame({"x": X, "y": 0.5 + 0.6 * X + np.random.default_rng(0).normal(0, 1, 20)})


def line(a="a", b="b"):
    a, b = quoted(a), quoted(b)
    return parse(
        f"INPUT x\nOUTPUT y\nPRIOR {a}, {b} ~ normal(0, 3)\ny = {a} + {b} * x\nLIKELIHOOD y ~ normal(1)", "line"
    )


FLAT = parse("OUTPUT y\nPRIOR a ~ normal(0, 3)\ny = a\nLIKELIHOOD y ~ normal(1)", "flat")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fit():
    return fuzzylang.fit(line(), DATA)


@pytest.fixture(scope="module")
def ranking():
    return fuzzylang.compare([line(), FLAT], DATA, baselines=False)


def test_every_command_has_a_function():
    names = {command.__name__ for group in GROUPS.values() for command in group.values()} - {"lsp"}
    assert all(inspect.isfunction(getattr(fuzzylang, name)) for name in names)
    assert names < set(fuzzylang.__all__)
    assert all(hasattr(fuzzylang, name) for name in fuzzylang.__all__)


def test_fits_and_rankings_are_saved_and_loaded(fit, ranking):
    exact = stats.multivariate_normal(cov=np.eye(20) + 9 * (1 + np.outer(X, X))).logpdf(DATA.y)
    assert fit.log_evidence == pytest.approx(exact, abs=0.05)
    for result in (fit, ranking):
        result.save("saved.fit", force=True)
        for copy in (fuzzylang.load_fit("saved.fit"), pickle.loads(pickle.dumps(result))):
            assert (type(copy), str(copy), copy.to_dict()) == (type(result), str(result), result.to_dict())
        assert all(hasattr(result, key) for key in result.to_dict().keys() - {"format"})
    assert ranking.to_dataframe()["name"].tolist() == ["flat", "line"]


@pytest.mark.parametrize(
    ("command", "options"), [("compare", {}), ("explain", {"row": 3}), ("power", {"rows": 30, "simulations": 2})]
)
def test_a_result_prints_as_the_command_does(cli, ranking, command, options):
    ranking.save("all.fit")
    result = getattr(fuzzylang, command)(ranking, **options)
    words = [command, "all.fit", *(f"--{name}={value}" for name, value in options.items())]
    assert cli(*words).stdout.replace("--rows", "rows=").split() == str(result).split()
    assert json.loads(cli(*words, "--json").stdout.replace("--rows", "rows=")) == result.to_dict()
    rows = {"compare": len(ranking.models) + len(ranking.baselines), "explain": 0, "power": len(ranking.models)}
    assert len(result.to_dataframe()) == rows[command]


def test_an_explanation_as_a_dataframe():
    rules = "INPUT x IN [0, 4]\nTERM up = ramp(0, 4)\nOUTPUT y IN [0, 9]\nIF x IS up THEN y IS 8\nOTHERWISE y IS 1"
    frame = fuzzylang.explain(fuzzylang.parse(rules), data={"x": [1, 3], "y": [2, 7]}, row=1).to_dataframe()
    assert frame[["rule", "strength"]].values.tolist() == [
        ["rule 1", pytest.approx(0.75)],
        ["rule 2", pytest.approx(0.25)],
    ]


def test_predictions_keep_the_index_of_a_dataframe(fit):
    new = pd.DataFrame({"x": [2.0, None]}, index=["far", "unknown"])
    frame = fuzzylang.predict(fit, new).to_dataframe()
    design = np.c_[np.ones(20), X]
    mean = np.linalg.solve(design.T @ design + np.eye(2) / 9, design.T @ DATA.y)
    assert frame.loc["far", "y_mean"] == pytest.approx(mean @ [1, 2], abs=0.05)
    assert frame.loc["unknown", "note"] == "an input is missing"


def test_a_frozen_fit_is_a_model_that_evaluates_and_converts(fit):
    fixed = fit.freeze("best")
    assert isinstance(fixed, fuzzylang.Model) and not parse(fixed.text).parameters
    outputs = fuzzylang.evaluate(fixed, DATA).to_dataframe()["y"].tolist()
    assert outputs == pytest.approx(fit.best["a"] + fit.best["b"] * X, abs=1e-4)
    assert fuzzylang.convert(fixed, "fixed.fbl").files == ["fixed.fbl"]
    assert fuzzylang.evaluate("fixed.fbl", DATA).columns["y"] == outputs


def test_simulate():
    made = fuzzylang.simulate(line(), DATA, set={"a": 1, "b": 2}, noise=False)
    assert made.to_dataframe()["y"].tolist() == pytest.approx(1 + 2 * X)
    assert fuzzylang.fit(line(), made).best == pytest.approx({"a": 1, "b": 2}, abs=0.05)
    made.save("simulated.csv")
    assert pd.read_csv("simulated.csv")["y"].tolist() == pytest.approx(1 + 2 * X)


def test_check_and_fmt_return_errors_and_init_gives_a_model(write):
    assert fuzzylang.check(line(), DATA).errors == []
    faulty = fuzzylang.check(write("faulty.fbl", "OUTPUT y\ny = z\n"))
    assert len(faulty.errors) == 1 and "faulty.fbl:2" in str(faulty)
    untidy = write("untidy.fbl", "output   y\ny=1\n")
    assert fuzzylang.fmt(untidy, check=True).changed == fuzzylang.fmt(untidy).changed == [str(untidy)]
    assert untidy.read_text().startswith("OUTPUT y\n") and fuzzylang.fmt(untidy).changed == []
    started = fuzzylang.init(DATA, target="y", out="start")
    assert [variable.name for variable in started.model.inputs] == ["x"]
    assert {path: Path(path).read_text(encoding="utf-8") for path in started.files} == started.files


def test_search_needs_no_folder(write, tmp_path):
    write("slope.csv", slope_rows())
    found = fuzzylang.search(parse(SLOPE), candidates=9, best=1, precision=0.1)
    assert found.to_dataframe()["name"].tolist() == [model.name for model in found.models] == ["best1"]
    assert "* (x - 5)" in found.models[0].text and [path.name for path in tmp_path.iterdir()] == ["slope.csv"]


def test_a_fit_that_is_not_ok_warns_its_caller(cli):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sampled = parse(line().text.replace("normal(1)", "normal(?)"))  # With fixed noise, the evidence is exact.
        fuzzylang.fit(sampled, DATA, precision=1e-3, time_limit=1e-3).save("short.fit")
        fuzzylang.compare([fuzzylang.load_fit("short.fit")])
    assert [(w.category, w.filename) for w in caught] == [(FuzzylangWarning, __file__)] * 3
    assert "allow it longer with time_limit=" in str(caught[0].message)
    assert "allow it longer with --time-limit" in cli("compare", "short.fit").stderr


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda fit: fit.save("d.csv"), "add force=True"),
        (lambda _: fuzzylang.fit(line(), "d.csv"), "read_data(..., ragged='skip')"),
        (lambda _: fuzzylang.evaluate(line(), DATA), "set={'a': VALUE}"),
        (lambda _: fuzzylang.convert(line(), "line.fis"), "freeze()"),
        (lambda _: fuzzylang.load("a.fis"), "fuzzylang.convert('a.fis', 'a.fbl')"),
    ],
)
def test_advice_is_spelt_for_python(fit, write, call, advice):
    write("d.csv", "x,y\n1,2\n2,3\n3,4,5\n4,5\n")
    with pytest.raises(FuzzylangError) as caught:
        call(fit)
    assert advice in " ".join(str(caught.value).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1.5}, "seed= takes a whole number"),
        ({"seed": None}, "seed= takes a whole number"),
        ({"jobs": 0}, "jobs= takes a whole number from 1"),
        ({"priors": [1, 2]}, "priors takes a dict"),
    ],
)
def test_senseless_options_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fuzzylang.compare([FLAT], DATA, **options)


def test_a_file_of_variables_is_passed_over(write):
    write("m/variables.fbl", "OUTPUT y")
    write("m/flat.fbl", FLAT.text)
    assert [model.name for model in fuzzylang.compare("m", DATA, baselines=False).models] == ["flat"]


def test_only_the_command_line_spells_flags():
    def flags(node):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"(?<![\w-])--[a-z][a-z-]+", node.value)
        elif not (isinstance(node, ast.Call) and ast.unparse(node.func) in ("by_front_end", "command")):
            for child in ast.iter_child_nodes(node):
                yield from flags(child)

    library = [p for p in (ROOT / "fuzzylang").rglob("*.py") if p.parent.name not in ("cli", "diagnostics")]
    found = {(p.name, flag) for p in library for flag in flags(ast.parse(p.read_text(encoding="utf-8")))}
    assert not found


@pytest.mark.parametrize("names", [("chain", "draw"), ("logL", "logL_"), ("row", "weights")])
def test_awkward_parameter_names_survive_export(names):
    fit = fuzzylang.fit(line(*names), DATA, precision=0.1)
    means = pytest.approx([fit.parameters[name]["mean"] for name in names], abs=0.1)
    fit.write_nested("run")
    written = Path("run.paramnames").read_text().split()
    assert len(set(written) - {"logL", "weights"}) == 2
    posterior = pytest.importorskip("arviz") and fit.to_arviz(1000).posterior
    assert [float(posterior[name].mean()) for name in posterior.data_vars] == means
    chains = pytest.importorskip("anesthetic").read_chains("run")
    assert [chains[name].mean() for name in written] == means
    assert chains.logZ() == pytest.approx(fit.log_evidence, abs=1)


def test_a_parameter_and_an_output_may_share_their_exported_name():
    pytest.importorskip("arviz")
    text = "OUTPUT y\nOUTPUT draw\nPRIOR draw_ ~ normal(0, 3)\ny = draw_\ndraw = 0\n"
    fit = fuzzylang.fit(parse(text + "LIKELIHOOD y ~ normal(1)\nLIKELIHOOD draw ~ normal(1)"), DATA.assign(draw=X))
    data = fit.to_arviz(1000)
    assert float(data.posterior["draw_"].mean()) == pytest.approx(DATA.y.sum() / (20 + 1 / 9), abs=0.03)
    assert data.observed_data["draw_"].values.tolist() == X.tolist()


def test_plot_and_report(ranking, fit):
    figure = fuzzylang.plot(parse(SLOPE + RULES))
    assert {"lo", "hi"} <= set(re.findall(r">(\w+)</text>", figure._repr_svg_()))
    with pytest.raises(ValueError, match="line has no terms"):
        fuzzylang.plot(line())
    with pytest.raises(TypeError, match="a ranking, a fit or a model"):
        fuzzylang.plot("line.fbl")
    with pytest.raises(TypeError, match="Executor or a Dask Client"):
        fuzzylang.fit(line(), DATA, executor=4)
    fuzzylang.report(ranking, "ranking.html")
    assert f"{fit.log_evidence:.2f}" in Path("ranking.html").read_text(encoding="utf-8")
