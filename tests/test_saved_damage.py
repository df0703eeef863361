"""A saved fit that has been damaged or edited is refused, or else gives what it gave before."""

import io
import json
import os
import random
import shutil
import zipfile

import numpy as np
import pytest
from conftest import ROOT
from damage import spoilt_bytes, spoilt_json
from typer.testing import CliRunner

import fuzzylang
from fuzzylang.cli.commands import app

FORMATS = ROOT / "tests" / "formats"
TRIALS = int(os.environ.get("FUZZYLANG_FUZZ", "40"))
pytestmark = pytest.mark.filterwarnings("ignore::fuzzylang.FuzzylangWarning")


def members(version):
    with zipfile.ZipFile(FORMATS / f"version{version}.fit") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def edited(files, rng):
    """As a tool would leave it, with the zip's own checks in order."""
    if rng.random() < 0.7:
        return zipped(files | {"manifest.json": json.dumps(spoilt_json(json.loads(files["manifest.json"]), rng))})
    name, content = rng.choice(sorted(files.keys() - {"manifest.json"})), io.BytesIO()
    old = np.load(io.BytesIO(files[name]))
    odd = [old[:0], old[1:], old[None], -old, old * np.nan, old + np.inf, old * 1e30, old.astype(str), old + 1j]
    np.save(content, rng.choice(odd))
    huge = files[name].replace(b"'shape': (", b"'shape': (" + b"9" * 14, 1).replace(b" " * 14, b"", 1)
    return zipped(files | {name: huge if rng.random() < 0.1 else content.getvalue()})


def shown(path):
    """All that is printed of it, or None if it is refused by name."""
    try:
        ranking = fuzzylang.compare(path)
    except fuzzylang.FuzzylangError as problem:
        assert str(path) in problem.diagnostics[0].message
        return None
    return str(ranking), ranking.all_messages, json.dumps(ranking.to_dict(), allow_nan=False)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_damage_changes_no_result(write, version):
    sample, rng = FORMATS / f"version{version}.fit", random.Random(version)
    outcomes = [shown(write("a.fit", spoilt_bytes(sample.read_bytes(), rng))) for _ in range(TRIALS)]
    before = shown(sample)
    assert before and all(outcome in (None, before) for outcome in outcomes)


def test_an_edit_changes_no_result(write):
    files, rng, before = members(3), random.Random(0), shown(FORMATS / "version3.fit")
    assert shown(write("a.fit", zipped(files))) == before
    assert all(shown(write("a.fit", edited(files, rng))) in (None, before) for _ in range(3 * TRIALS))


@pytest.mark.parametrize("version", [1, 2])
def test_an_edit_to_a_file_with_no_checksum_is_refused_or_harmless(write, version):
    files, rng = members(version), random.Random(version)
    outcomes = [shown(write("a.fit", edited(files, rng))) for _ in range(TRIALS)]
    assert outcomes.count(None) > TRIALS / 2


@pytest.mark.parametrize(
    ("key", "value"),
    [("log_evidence", "nan"), ("log_evidence", "inf"), ("status", "fine"), ("weight", -1), ("seed", 0.5), ("name", 1)],
)
def test_an_impossible_figure_is_refused(write, key, value):
    files = members(2)
    manifest = json.loads(files["manifest.json"])
    manifest["models"][1][key] = value
    assert shown(write("a.fit", zipped(files | {"manifest.json": json.dumps(manifest)}))) is None


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        *(
            (f"{c} both.fit", "both.fit is a saved fit, not a model")
            for c in ("fit", "check", "eval", "simulate", "fmt")
        ),
        ("search both.fit --out o", "both.fit is a saved fit, not a model"),
        ("fit renamed", "renamed is a saved fit, not a model"),
        ("fit flat.fbl --data both.fit", "both.fit is a saved fit, not data"),
        ("compare model.fit", "model.fit is a model, not a saved fit"),
        ("compare found/search.jsonl", "is the journal of a search, not a model"),
    ],
)
def test_a_file_of_the_wrong_kind_is_named_for_what_it_is(tmp_path, monkeypatch, command, complaint):
    shutil.copytree(ROOT / "tests" / "released", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shutil.copy("both.fit", "renamed")
    shutil.copy("flat.fbl", "model.fit")
    assert complaint in str(CliRunner().invoke(app, command.split()).exception)
