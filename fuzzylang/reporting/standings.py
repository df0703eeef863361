"""A ranking's rows, worded so that none reads as a win where it is not one."""

from fuzzylang.comparison.figures import NO_ESTIMATE, evidence, factor, percent
from fuzzylang.comparison.ranking import SCALE, TOO_CLOSE, Ranked, Ranking, against_baselines

HEADERS = ["Model", "ln Z", "Bayes factor", "Probability", "Verdict"]
WITHOUT_PROBABILITIES = "No probabilities are shown, since no model beats every baseline."


def probability(ranking: Ranking, model: Ranked) -> str:
    """None is shown where a near certainty would only mean a lack of good rivals."""
    return "-" if ranking.beats_baselines is False or len(ranking.models) == 1 else percent(model.probability)


def verdict(ranking: Ranking, model: Ranked) -> str:
    if model.verdict in (word for _, word in SCALE):
        return f"{model.verdict} against"
    contest = against_baselines(ranking.models, ranking.baselines)
    if contest is None or contest.lead > 0:
        return model.verdict
    if model.verdict in ("best", TOO_CLOSE):
        return "loses to a baseline" if contest.lead else "ties with baseline" if model is contest.model else TOO_CLOSE
    return "baseline, unbeaten" if model is contest.baseline and model.status == "ok" else model.verdict


def cells(ranking: Ranking, model: Ranked) -> list[str]:
    """Under HEADERS."""
    if not model.has_estimate:
        return [model.name, NO_ESTIMATE, "-", "-", model.verdict]
    figures = evidence(model), factor(model.log_bayes_factor), probability(ranking, model)
    return [model.name, *figures, verdict(ranking, model)]


def table(ranking: Ranking) -> list[list[str]]:
    """The models, and then the baselines."""
    baselines = [[f"{baseline.name} baseline", *cells(ranking, baseline)[1:]] for baseline in ranking.baselines]
    return [*(cells(ranking, model) for model in ranking.models), *baselines]
