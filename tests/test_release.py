"""What the release offered, which must go on working. It wrote the files in `released/`; never write them again."""

import inspect
import json
import shutil

import pytest
import typer
from conftest import ROOT

import fuzzylang
from fuzzylang.cli.commands import app

RELEASED = ROOT / "tests" / "released"
COMMANDS = {
    "check": "check rising.fbl",
    "compare": "compare both.fit --criteria --test slope.csv --folds 20",
    "eval": "eval flat.fbl --set level=5",
    "explain": "explain both.fit --precision 0.5",
    "explain a row": "explain both.fit --row 2",
    "fit": "fit flat.fbl",
    "power": "power both.fit --rows 45 --simulations 2",
    "predict": "predict both.fit --new slope.csv",
    "search": "search rising.fbl --candidates 12 --best 1 --precision 0.3 --out found",
    "sensitivity": "sensitivity both.fit --drop 1",
    "simulate": "simulate rising.fbl --rows 3",
}


def released(name):
    return json.loads((RELEASED / name).read_text())


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    return tmp_path


def arguments(function):
    """Each argument's name, kind and default."""
    given = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in given if p.name != "self"]


def flags():
    commands = typer.main.get_command(app).commands
    return {
        name: {word: repr(option.default) for option in command.params for word in option.opts + option.secondary_opts}
        for name, command in commands.items()
    }


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in (f"{path}/{key}", *key_paths(item, f"{path}/{key}"))}
    return set()


@pytest.mark.parametrize(("name", "before"), released("arguments.json").items())
def test_arguments(name, before):
    first, _, method = name.partition(".")
    assert first in fuzzylang.__all__
    function = getattr(fuzzylang, first)
    now = arguments(getattr(function, method) if method else function)
    positional = [argument[:2] for argument in before if argument[1] != "KEYWORD_ONLY"]
    assert [argument[:2] for argument in now[: len(positional)]] == positional
    defaults = {argument: default for argument, _, default in now}
    assert all(argument in defaults and default in (None, defaults[argument]) for argument, _, default in before)
    assert all(default or "VAR" in kind for new, kind, default in now if new not in [old for old, _, _ in before])


def test_attributes(folder):
    model = fuzzylang.load(folder / "flat.fbl")
    ranking, kernel = fuzzylang.compare([model]), fuzzylang.compile(model)
    objects = {
        "Model": model,
        "Fit": fuzzylang.fit(model),
        "Ranking": ranking,
        "Kernel": kernel,
        "FuzzylangError": fuzzylang.FuzzylangError(),
    }
    assert all(isinstance(made, getattr(fuzzylang, name)) for name, made in objects.items())
    assert isinstance(ranking.models[0], fuzzylang.Fit)
    objects |= {"Ranking.models": ranking.models[0], "Kernel.bare": kernel.bare}
    for name, attributes in released("attributes.json").items():
        assert [attribute for attribute in attributes if not hasattr(objects[name], attribute)] == []


def test_flags():
    now = flags()
    for command, before in released("flags.json").items():
        assert {flag: now[command].get(flag) for flag in before if flag.startswith("-")} == {
            flag: default for flag, default in before.items() if flag.startswith("-")
        }


@pytest.mark.parametrize("name", COMMANDS)
def test_json_keys(name, cli, folder):
    printed = json.loads(cli(*COMMANDS[name].split(), "--json").stdout)
    assert set(released("keys.json")[name]) - key_paths(printed) == set()


def test_a_saved_fit_opens_whole(cli, folder):
    before, now = released("both.json"), json.loads(cli("compare", "both.fit", "--json").stdout)
    for kind in ("models", "baselines"):
        for old, new in zip(before.pop(kind), now[kind], strict=True):
            summaries = old.pop("parameters")
            old = {f"{key}_among_models" if key in ("probability", "verdict") else key: x for key, x in old.items()}
            assert {key: new[key] for key in old} == {
                key: pytest.approx(value) if isinstance(value, float) or key == "inclusion" else value
                for key, value in old.items()
            }
            assert all(new["parameters"][name]["mean"] == pytest.approx(s["mean"]) for name, s in summaries.items())
    # The release went on to favour that model at >99.9%, which could be quoted as the opposite.
    opening = before.pop("conclusion").partition(" The data favour")[0]
    assert now["conclusion"] == f"{opening} flat is worse than rising, by 1e18 to 1."
    assert {key: now[key] for key in before} == before


def test_a_search_resumes_from_its_journal(cli, folder):
    journal = folder / "found" / "search.jsonl"
    before = journal.read_text()
    done = cli(*COMMANDS["search"].split(), "--json")
    assert "Resuming from" in done.stderr
    old, new = released("found.json")["models"][0], json.loads(done.stdout)["models"][0]
    assert (new["rules"], new["log_evidence"]) == (old["rules"], old["log_evidence"])
    assert all('"wrote ' in line for line in journal.read_text().removeprefix(before).split("\n") if line)


@pytest.mark.parametrize("path", released("evidences.json"))
def test_evidences(path):
    value, error = released("evidences.json")[path]
    fit = fuzzylang.fit(fuzzylang.load(ROOT / "models" / path))
    assert fit.status == "ok"
    assert fit.log_evidence == pytest.approx(value, abs=4 * (error + fit.log_evidence_error))
