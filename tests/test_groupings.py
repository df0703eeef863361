"""The advice to group rows: given where groups share their misfit, and nowhere else."""

import numpy as np
import pytest

import fuzzylang
from fuzzylang.data.groupings import strongest_grouping
from fuzzylang.data.sources import read_table

GROUP = np.arange(240) // 8


def found(scores, **columns):
    return strongest_grouping(read_table(columns), range(len(columns)), scores)


def test_the_share_is_the_intraclass_correlation():
    rng, group = np.random.default_rng(0), np.arange(4000) // 8
    scores = rng.normal(0, 1, 500)[group] + rng.normal(0, 1, 4000)
    for labels in (group, [f"m{k}" for k in group]):
        grouping = found(scores, row=np.arange(4000), machine=labels)
        assert (grouping.header, grouping.groups, grouping.share) == ("machine", 500, pytest.approx(0.5, abs=0.05))


def test_no_alarm_on_independent_rows_identifiers_or_measurements():
    rng = np.random.default_rng(1)
    for _ in range(30):
        age, noise = rng.integers(18, 40, 240), rng.standard_t(2, 240)
        assert not found(noise, machine=[f"m{k}" for k in GROUP], number=GROUP, age=age)
        for trend in (age / 3, ((age - 29) / 4) ** 2, 5.0 * (age > 25)):
            assert not found(trend + noise, age=age, dose=age / 10, policy=[f"p{k}" for k in range(240)])


def test_a_fit_names_a_column_that_its_model_does_not_read():
    rng = np.random.default_rng(2)
    model = fuzzylang.parse("OUTPUT y\nPRIOR a ~ normal(0, 2)\ny = a\nLIKELIHOOD y ~ normal(1)")
    y = np.where(np.arange(240) % 50, rng.normal(0, 0.7, 30)[GROUP] + rng.normal(0, 0.7, 240), np.nan)
    advice = [
        [text for text in fuzzylang.fit(model, {"y": y, "the batch": labels}).messages if "GROUPED BY" in text]
        for labels in (GROUP, rng.permutation(GROUP))
    ]
    assert 'GROUPED BY "the batch"' in advice[0][0] and not advice[1]
