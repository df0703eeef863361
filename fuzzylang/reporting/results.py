"""Rankings and fits as text."""

import math
from collections.abc import Sequence
from html import escape

from fuzzylang.comparison.baselines import described
from fuzzylang.comparison.doubts import what_would_help
from fuzzylang.comparison.figures import NO_ESTIMATE, evidence, percent
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.diagnostics import count, digits_for, listing
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.fitting.fit import Fit
from fuzzylang.reporting import standings, words
from fuzzylang.reporting.grid import grid

_KEY = "ln Z is the log of the evidence. Verdicts use the scale of Kass and Raftery (1995)."


def _calls(calls: int) -> str:
    return (
        f"{calls / 1e6:.{int(calls < 1e8)}f}M"
        if calls >= 1e6
        else f"{calls / 1e3:.0f}k"
        if calls >= 1e4
        else str(calls)
    )


def subject(fit: Fit) -> str:
    case = fit.case
    outcomes = listing((output.name for output, _ in case.model.scored), "and")
    return f"{outcomes} on {count(case.rows, 'row')} of {case.observations.source}"


def incomplete_lines(finished: Sequence[Fit], unfinished: Sequence[str]) -> list[str]:
    """What a comparison had when it was stopped. No probability or verdict would hold without the rest."""
    rows = [[fit.name, evidence(fit) if fit.has_estimate else NO_ESTIMATE, fit.status] for fit in finished]
    title = (
        f"Incomplete: {len(finished)} of {count(len(finished) + len(unfinished), 'model')} of {subject(finished[0])}"
    )
    rest = listing(unfinished, "and") or "the baselines"
    closing = f"This is not a ranking: it was stopped before it had fitted {rest}."
    return [*paragraph(title), "", *grid(["Model", "ln Z", "Status"], rows, "<><"), "", *paragraph(closing)]


def ranking_lines(ranking: Ranking) -> list[str]:
    models = ranking.models
    rows = []
    for fit in (*models, *ranking.baselines):
        name, log_evidence, factor, probability, verdict = standings.cells(ranking, fit)
        if fit in ranking.baselines:
            name, probability = f"({name})", ""
        rows.append([name, log_evidence, factor, probability, _calls(fit.calls), verdict])
    key = _KEY
    if len({model.prior_probability for model in models}) > 1:
        priors = listing((f"{m.name} {percent(m.prior_probability)}" for m in models), most=len(models))
        key += f" They and the probabilities include the model priors: {priors}."
    if ranking.beats_baselines is False:
        key += f" {standings.WITHOUT_PROBABILITIES}"
    return [
        *paragraph(f"{count(len(models), 'model')} of {subject(models[0])}"),
        "",
        *grid(["Model", "ln Z", "Bayes\nfactor", "Prob.", "Calls", "Verdict"], rows, "<>>>><"),
        "",
        *paragraph(f"{key} {described(ranking.baselines[-1])}" if ranking.baselines else key),
        "",
        *paragraph(ranking.conclusion),
    ]


def ranking_html(ranking: Ranking) -> str:
    """The table and the conclusion, for a notebook."""
    rows = [standings.HEADERS, *standings.table(ranking)]
    tags = ["th"] + ["td"] * (len(rows) - 1)
    body = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True))
    table = f"<table><tr>{'</tr><tr>'.join(body)}</tr></table><p>{escape(ranking.conclusion)}</p>"
    # The classes stop a notebook from reading $ as the start of a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'


def to_scale(values: Sequence[float], scale: float) -> list[str]:
    """Numbers to the decimal place of the second digit of `scale`."""
    if not 1e-7 < scale < 1e7 or max(map(abs, values)) >= 1e12:
        return [f"{value:.{digits_for([value], 4, scale) if abs(value) > 100 * scale else 4}g}" for value in values]
    places = max(1 - math.floor(math.log10(scale)), 0)
    return [f"{round(value, places) + 0.0:.{places}f}" for value in values]


def parameter_rows(fit: Fit) -> list[list[str]]:
    rows = []
    for name, summary in fit.parameters.items():
        mean, sd, low, high, best = to_scale(
            [summary["mean"], summary["sd"], *summary["interval"], fit.best[name]], summary["sd"]
        )
        rows.append([name, mean, sd, f"{low} to {high}", best])
    return rows


def fit_lines(fit: Fit) -> list[str]:
    status = "" if fit.status == "ok" else f" ({fit.status})"
    lines = [
        *paragraph(f"{fit.name}: {subject(fit)}"),
        "",
        f"ln Z = {evidence(fit)}{status}, from {count(fit.calls, 'likelihood call')}",
    ]
    if not fit.has_estimate:
        lines[-1] = f"ln Z: no estimate{status}, after {count(fit.calls, 'likelihood call')}"
        return [*lines, "", *paragraph(f"There is no estimate of the parameters either: {what_would_help()}.")]
    if not fit.best or not fit.has_posterior:
        return lines + words.lines(fit)
    lines.append(f"Information gained from the data: {fit.information:.1f} nats")
    rows = parameter_rows(fit)
    if rows:
        lines += ["", *grid(["Parameter", "Mean", "SD", "90% interval", "Best fit"], rows, "<>>>>")]
    if fit.inclusion:
        chances = [[label, percent(chance)] for label, chance in fit.inclusion.items()]
        lines += ["", *grid(["MAYBE rule", "Probability that it belongs"], chances, "<>")]
    return lines + words.lines(fit)
