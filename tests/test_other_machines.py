"""What Windows does differently: its shells pass patterns on, and Excel locks the files that it has open."""

import json
from pathlib import Path

import pytest

import fuzzylang

MODEL = "OUTPUT y\ny = {}\nLIKELIHOOD y ~ normal(1)"


@pytest.fixture
def folder(write):
    for k, name in enumerate(["h1.fbl", "h2.fbl", "a/linear.fbl", "b/linear.fbl", "odd[1].fbl"]):
        write(name, MODEL.format(k))
    write("q1.csv", "y\n1\n2\n")
    write("q2.csv", "y\n3\n")


def test_patterns_are_expanded(cli, folder):
    done = cli("compare", "h?.fbl", "*/linear.fbl", "odd[1].fbl", "--data", "q*.csv", "--no-baselines", "--json")
    shown = json.loads(done.stdout)
    assert shown["rows"] == 3
    assert {model["name"] for model in shown["models"]} == {"h1", "h2", "a/linear", "b/linear", "odd[1]"}
    assert "name just one" in cli("fit", "h?.fbl", status=2).stderr
    assert "there is no file" in cli("fit", "?1.fbl", "--data", "r*.csv", status=1).stderr


def test_a_result_that_is_open_in_excel(write, monkeypatch):
    result = fuzzylang.evaluate(fuzzylang.parse("INPUT x\nOUTPUT y\ny = x"), {"x": [1]})
    path = write("out.csv", "kept")

    def locked(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(fuzzylang.FuzzylangError, match="open in Excel"):
        result.save(path, force=True)
    assert path.read_text() == "kept"
