"""Large tables: the growing sampler against closed forms, its samples of rows, and merged rows. Data are simulated."""

import many_rows
import numpy as np
import pytest

import fuzzylang
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting import posterior
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.subsamples import subsamples


# With seed 8, the mode that wins on all the rows is far behind on the first sample of them.
@pytest.mark.parametrize("kind", many_rows.KINDS)
def test_the_evidence_holds_in_few_passes(kind):
    fit, miss = many_rows.run(kind, 8)
    assert fit.status == "ok" and abs(miss) < 3.5 and fit.log_evidence_error <= 0.02 and fit.calls < 50_000


def test_the_result_does_not_depend_on_the_threads():
    one, two = (many_rows.run(many_rows.learned_threshold, 0, jobs=jobs, precision=0.1)[0] for jobs in (1, 2))
    assert (one.log_evidence, one.calls) == (two.log_evidence, two.calls)


def test_groups_agree_with_the_sampler_that_reads_every_row(monkeypatch):
    rng, group = np.random.default_rng(0), np.arange(4000) // 8
    x = rng.normal(size=4000)
    data = {"x": x, "g": group, "y": x + rng.normal(size=500)[group] + rng.normal(size=4000)}
    model = fuzzylang.parse(
        "PRIOR b ~ normal(0, 1)\nINPUT x\nOUTPUT y\ny = b * x\nLIKELIHOOD y ~ normal(?) GROUPED BY g"
    )
    grown = fuzzylang.fit(model, data, precision=0.1)
    monkeypatch.setattr(posterior, "MANY_ROWS", 10**9)
    plain = fuzzylang.fit(model, data, precision=0.1)
    assert grown.log_evidence == pytest.approx(plain.log_evidence, abs=0.15) and grown.calls < plain.calls


def test_a_fit_that_runs_out_of_time_has_no_estimate():
    with pytest.warns(fuzzylang.FuzzylangWarning, match="no estimate"):
        assert many_rows.run(many_rows.two_modes, 0, time_limit=0.01)[0].status == "unfinished"


def test_a_sample_has_its_share_of_a_rare_event_and_whole_groups():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 100_000)), np.sort(rng.random((1, 100_000)) < 0.005) * 1.0
    for rows in subsamples(x, y, None, rng):
        assert y[0, rows].sum() == pytest.approx(y.mean() * len(rows), abs=1.5)
    groups = np.arange(100_000) // 10
    assert all(set(np.bincount(groups[rows])) == {0, 10} for rows in subsamples(x, y, groups, rng))


def test_rows_that_the_rules_cannot_tell_apart_are_merged():
    rng = np.random.default_rng(0)
    data = {"age": rng.uniform(18, 90, 20_000), "y": rng.integers(0, 2, 20_000)}
    text = "INPUT age\nOUTPUT y IN [0, 1]\nIF age < 25 THEN y IS ?\nOTHERWISE y IS ?\nLIKELIHOOD y ~ bernoulli"
    (bound,) = bind([fuzzylang.parse(text)], data).bound_models
    program, chance = program_of(bound.model), np.where(data["age"] < 25, 0.2, 0.6)
    assert program.merged(bound.columns, bound.observed)[0].shape[1] == 4
    right = np.log(np.where(data["y"], chance, 1 - chance)).sum()
    assert program.scorer(bound.columns, bound.observed)(np.array([0.2, 0.6])) == pytest.approx(right)


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_parquet_and_arrow_files_read_as_their_csv_does(kind, tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"x": np.float32([0.3, 0.7, np.nan]), "area": ["town", "farm", "town"]})
    frame.to_csv(tmp_path / "d.csv", index=False)
    getattr(frame, f"to_{kind}")(tmp_path / "d.bin")
    model = fuzzylang.parse(
        "INPUT x\nINPUT area CATEGORIES town, farm\nOUTPUT y\n"
        "IF x <= 0.3 AND area IS town THEN y IS 1\nOTHERWISE y IS 2"
    )
    assert (
        fuzzylang.evaluate(model, tmp_path / "d.bin").columns == fuzzylang.evaluate(model, tmp_path / "d.csv").columns
    )
    (tmp_path / "cut.bin").write_bytes((tmp_path / "d.bin").read_bytes()[:100])
    with pytest.raises(fuzzylang.FuzzylangError, match="is damaged"):
        fuzzylang.evaluate(model, tmp_path / "cut.bin")
