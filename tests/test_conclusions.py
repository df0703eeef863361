"""No part of a result reads as its opposite, and only warnings that matter are printed. All data is simulated."""

import numpy as np
import pytest
from test_doubts import spoil  # noqa: F401

import fuzzylang
from fuzzylang import parse

X = np.linspace(-1, 1, 40)
DATA = {"x": X, "y": 10 * X + np.random.default_rng(0).normal(size=40)}


def formula(name, text, sigma=1):
    return parse(f"INPUT x\nOUTPUT y\ny = {text}\nLIKELIHOOD y ~ normal({sigma})", name)


def test_nothing_reads_as_a_win_when_a_baseline_leads(tmp_path):
    ranking = fuzzylang.compare([formula("weak", "5 * x", 3), formula("back", "-x", 3)], DATA, criteria=True)
    fuzzylang.report(ranking, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for text in (str(ranking), ranking._repr_html_(), page):
        assert "loses to a baseline" in text
        assert not any(claim in text for claim in ("99.9%", "favour", "No criterion", "highest evidence"))
    assert ranking.beats_baselines is False and ranking.to_dict()["beats_baselines"] is False
    assert (ranking.models[0].verdict, ranking.models[0].probability) == (
        "loses to a baseline",
        pytest.approx(float("nan"), nan_ok=True),
    )
    assert ranking.criteria["baselines_preferred"]["aic"] == "linear" and not ranking.criteria["disagreements"]


def test_a_criterion_that_prefers_a_baseline_says_so():
    ranking = fuzzylang.compare([formula("near", "10 * x + 0.2")], DATA, criteria=True)
    assert ranking.beats_baselines and "leads the linear baseline" in ranking.conclusion
    assert "99.9%" not in str(ranking)  # It has no rival to share the probability with.
    assert "but the linear baseline is preferred by the best fit alone" in ranking.criteria["summary"]


@pytest.mark.filterwarnings("ignore::fuzzylang.FuzzylangWarning")
@pytest.mark.parametrize(
    ("spoilt", "error", "claim"),
    [("weak", 0.3, "no model beats the linear baseline so far"), ("linear", np.inf, "may yet beat every model")],
)
def test_a_doubt_does_not_hide_the_baselines(spoil, spoilt, error, claim):  # noqa: F811
    spoil(spoilt, error, 0.0)
    assert claim in fuzzylang.compare([formula("weak", "5 * x", 3)], DATA).conclusion


def test_only_warnings_that_could_change_the_conclusion_are_printed(cli, tmp_path):
    """All three lose by far, but learning the noise would mend one, and a wider range another."""
    losers = [formula("strict", "10 * x", 0.2), formula("narrow", "x"), formula("wrong", "x * x")]
    ranking = fuzzylang.compare([formula("right", "10 * x"), *losers], DATA, baselines=False)
    assert all(model.log_bayes_factor < -100 and model.warnings for model in ranking.models[1:])
    shown, every = "\n".join(ranking.messages), "\n".join(ranking.all_messages)
    assert "warning: strict" in shown and "warning: narrow" in shown and "warning: wrong" not in shown
    assert ranking.messages[-1].startswith("Not shown: 1 warning about wrong") and "warning: wrong" in every
    ranking.save(tmp_path / "all.fit")
    assert "warning: wrong" in cli("compare", "all.fit", "--all-warnings").stderr
    fuzzylang.report(ranking, tmp_path / "page.html")
    summary, _, rest = (tmp_path / "page.html").read_text(encoding="utf-8").partition("</header>")
    assert (summary.count("the noise is fixed"), rest.count("the noise is fixed")) == (2, 3)
