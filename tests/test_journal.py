import json
import random
import shutil

import pytest
from conftest import ROOT
from damage import spoilt_bytes, spoilt_json

import fuzzylang
from fuzzylang.searching.journal import Journal

RECORDS = {"a": {"found": [{"evidence": -1.25, "u": [0.5, 0.25]}]}, "b": {"error": 0.125}, "new kind": [1, "two"]}


def written(folder, about="this"):
    journal = Journal(folder, about, force=False)
    for key, value in RECORDS.items():
        journal.add(key, value)
    return journal.path


def test_damage_loses_results_but_never_changes_one(tmp_path):
    path, rng, losses = written(tmp_path), random.Random(0), 0
    content = path.read_bytes()
    lines = [json.loads(line) for line in content.splitlines()]
    assert Journal(tmp_path, "this", force=False).records == RECORDS
    for k in range(600):
        edited = "\n".join(map(json.dumps, spoilt_json(lines, rng))).encode()
        path.write_bytes(edited if k % 2 else spoilt_bytes(content, rng))
        try:
            journal = Journal(tmp_path, "this", force=False)
        except fuzzylang.FuzzylangError as problem:
            assert "force=True" in str(problem)
            journal = Journal(tmp_path, "this", force=True)
        assert all(RECORDS[key] == value for key, value in journal.records.items())
        assert journal.candidates == ("a" in journal.records)
        losses += journal.damaged > 0
    assert losses > 200


def test_the_lines_of_another_search_are_not_taken(tmp_path):
    ours, theirs = Journal(tmp_path / "ours", "this", force=False).path, written(tmp_path / "theirs", "that")
    ours.write_text(ours.read_text() + "\n" + theirs.read_text().partition("\n")[2] + "\n" + "[" * 100_000)
    journal = Journal(ours.parent, "this", force=False)
    assert (journal.records, journal.damaged) == ({}, 4)


def test_a_search_does_again_what_is_misshapen_in_format_1(tmp_path):
    shutil.copytree(ROOT / "tests" / "released", tmp_path, dirs_exist_ok=True)
    path, before = tmp_path / "found" / "search.jsonl", json.loads((tmp_path / "found.json").read_text())["models"][0]
    heading, *lines = map(json.loads, path.read_text().splitlines())
    lines[0][1]["found"] = []
    lines[1][1]["found"][0]["u"].pop()
    lines[2][1]["found"][0]["rules"][0][2] = [10**9]
    lines[3][1]["found"][0]["height"] = "high"
    lines[4][1] = None
    for _, record in lines[-4:-1]:
        record.update(evidence=0.0, error=-1.0)
    path.write_text("\n".join(map(json.dumps, [heading, *lines])))
    found = fuzzylang.search(tmp_path / "rising.fbl", candidates=12, best=1, precision=0.3, out=path.parent)
    assert found.to_dict()["models"][0]["log_evidence"] == pytest.approx(before["log_evidence"], abs=2.5)
    again = Journal(path.parent, heading["about"], force=False).records
    assert len(again.keys() - dict(lines).keys()) >= 2


@pytest.mark.parametrize("version", [2, 3])
def test_a_finished_search_is_resumed_with_no_candidate_screened_again(version, tmp_path):
    shutil.copytree(ROOT / "tests" / "released", tmp_path, dirs_exist_ok=True)
    path = shutil.copy(ROOT / "tests" / "formats" / f"search{version}.jsonl", tmp_path / "found" / "search.jsonl")
    heading, *lines = map(json.loads, path.read_text().splitlines())
    found = fuzzylang.search(tmp_path / "rising.fbl", candidates=12, best=1, precision=0.3, out=path.parent)
    assert heading["format"] == version and found.beats_constant
    records, before = (
        Journal(path.parent, heading["about"], force=False).records,
        {key: value for key, value, _ in lines},
    )
    assert before.items() <= records.items()
    assert not any("found" in records[key] for key in records.keys() - before.keys())
