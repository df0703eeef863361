"""Which files of a folder are rivals."""

import pytest

import fuzzylang

SHARED = 'DATA "d.csv"\nOUTPUT y IN [0, 10]\ny = 2\n'


@pytest.fixture
def folder(write, tmp_path):
    write("d.csv", "y\n1\n2\n4\n")
    write("counts.fbl", 'INCLUDE "shared.fbl"\nLIKELIHOOD y ~ poisson')
    write("shared.fbl", SHARED)
    return tmp_path


def ranked(*paths):
    ranking = fuzzylang.compare(paths, baselines=False, precision=0.5)
    return sorted(model.name for model in ranking.models), [w for w in ranking.warnings if "is not ranked" in w]


def test_a_shared_file_that_cannot_be_compared_is_passed_over_with_a_warning(folder):
    names, (warning,) = ranked(folder)
    assert names == ["counts"] and "shared.fbl is not ranked" in warning and "a density" in warning
    with pytest.raises(fuzzylang.FuzzylangError, match="cannot be compared"):
        ranked(folder, folder / "shared.fbl")


def test_a_fragment_is_passed_over_and_an_included_rival_is_not(folder, write):
    write("law.fbl", "LIKELIHOOD y ~ normal(1)")
    write("counts.fbl", 'INCLUDE "shared.fbl"\nINCLUDE "law.fbl"')
    names, (warning,) = ranked(folder)
    assert names == ["counts", "shared"] and "law.fbl is not ranked" in warning


def test_a_rival_that_nothing_includes_is_never_passed_over(folder, write):
    write("rival.fbl", SHARED)
    with pytest.raises(fuzzylang.FuzzylangError, match="rival gives it a density"):
        ranked(folder)
