"""Rankings and fits as text."""

import math
from collections.abc import Sequence

from fuzzylang.analysis.ranking import Ranking, odds, percent
from fuzzylang.diagnostics import count, listing
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.fitting.fit import Fit
from fuzzylang.report.grid import grid

_KEY = "ln Z is the log of the evidence. Verdicts use the scale of Kass and Raftery (1995)."


def evidence(fit: Fit) -> str:
    if fit.log_evidence == -math.inf:
        return "impossible"
    places = 3 if 0 < fit.log_evidence_error < 0.001 else 2
    error = math.ceil(fit.log_evidence_error * 10**places) / 10**places if fit.log_evidence_error < 1e6 else math.inf
    value = f"{fit.log_evidence:.{places}f}" if abs(fit.log_evidence) < 1e8 else f"{fit.log_evidence:.3e}"
    return f"{value} ± {error:.{places}f}"


def _calls(calls: int) -> str:
    return (
        f"{calls / 1e6:.{int(calls < 1e8)}f}M"
        if calls >= 1e6
        else f"{calls / 1e3:.0f}k"
        if calls >= 1e4
        else str(calls)
    )


def factor(log_factor: float) -> str:
    if math.isnan(log_factor):
        return "-"
    return "1" if log_factor == 0 else f"1 : {odds(-log_factor)}" if log_factor < 0 else f"{odds(log_factor)} : 1"


def subject(fit: Fit) -> str:
    case = fit._case
    outcomes = listing((output.name for output, _ in case.model.scored), "and")
    return f"{outcomes} on {count(case.rows, 'row')} of {case.observations.source}"


def ranking_lines(ranking: Ranking) -> list[str]:
    models = ranking.models
    rows = [
        [m.name, evidence(m), factor(m.log_bayes_factor), percent(m.probability), _calls(m.calls), m.verdict]
        for m in models
    ]
    key = _KEY
    if len({model.prior_probability for model in models}) > 1:
        priors = listing((f"{m.name} {percent(m.prior_probability)}" for m in models), most=len(models))
        key += f" They and the probabilities include the model priors: {priors}."
    return [
        *paragraph(f"{count(len(models), 'model')} of {subject(models[0])}"),
        "",
        *grid(["Model", "ln Z", "Bayes\nfactor", "Prob.", "Calls", "Verdict\nagainst it"], rows, "<>>>><"),
        "",
        *paragraph(key),
        "",
        *paragraph(ranking.conclusion),
    ]


def to_scale(values: Sequence[float], scale: float) -> list[str]:
    """Numbers to the decimal place of the second digit of `scale`."""
    if not 1e-7 < scale < 1e7 or max(map(abs, values)) >= 1e9:
        return [f"{value:.4g}" for value in values]
    places = max(1 - math.floor(math.log10(scale)), 0)
    return [f"{round(value, places) + 0.0:.{places}f}" for value in values]


def fit_lines(fit: Fit) -> list[str]:
    status = "" if fit.status == "ok" else f" ({fit.status})"
    lines = [
        *paragraph(f"{fit.name}: {subject(fit)}"),
        "",
        f"ln Z = {evidence(fit)}{status}, from {count(fit.calls, 'likelihood call')}",
    ]
    if not fit.best or fit.log_evidence == -math.inf:
        return lines
    lines.append(f"Information gained from the data: {fit.information:.1f} nats")
    rows = []
    for name, summary in fit.parameters.items():
        mean, sd, low, high, best = to_scale(
            [summary["mean"], summary["sd"], *summary["interval"], fit.best[name]], summary["sd"]
        )
        rows.append([name, mean, sd, f"{low} to {high}", best])
    if rows:
        lines += ["", *grid(["Parameter", "Mean", "SD", "90% interval", "Best fit"], rows, "<>>>>")]
    if fit.inclusion:
        chances = [[label, percent(chance)] for label, chance in fit.inclusion.items()]
        lines += ["", *grid(["MAYBE rule", "Probability that it belongs"], chances, "<>")]
    return lines
