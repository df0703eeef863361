"""The HTML report: one file, with nothing to fetch and no script."""

import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from fuzzylang.analysis.criteria import Criteria
from fuzzylang.analysis.validation import is_binary, leave_one_out
from fuzzylang.checking.loading import regather
from fuzzylang.checking.spelling import model_facts
from fuzzylang.comparison.baselines import described
from fuzzylang.comparison.doubts import without_estimate
from fuzzylang.comparison.figures import NO_ESTIMATE, percent
from fuzzylang.comparison.ranking import TOO_CLOSE, Ranked, Ranking
from fuzzylang.comparison.relevance import contenders
from fuzzylang.comparison.saved import Origin
from fuzzylang.diagnostics import digits_for, listing, number
from fuzzylang.fitting.cases import aligned
from fuzzylang.fitting.predictive import fitted_means
from fuzzylang.reporting import analyses, plots, results, standings, words
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import as_written

_COMPARED = 4  # Models in the table of disagreements.
_CASES = 8


def page(ranking: Ranking, origin: Origin, criteria: Criteria | None = None) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files("fuzzylang.reporting").joinpath("page.html").read_text(encoding="utf-8"))
    leader = ranking.models[0]
    possible = [model for model in ranking.models if model.has_posterior]
    sources = dict.fromkeys(source for model in ranking.models for source in model.case.model.sources)
    in_play = contenders(ranking)
    return template.render(
        ranking=ranking,
        subject=results.subject(leader),
        recommendation=_recommendation(ranking),
        probability=NO_ESTIMATE if without_estimate(ranking.models) else percent(leader.probability),
        leader=leader,
        typical=_typical_error(leader) if leader.has_posterior else None,
        warnings=[("The data", note) for note in ranking.study.notes]
        + [(model.name, note) for model in in_play for note in model.notes],
        other_warnings=sum(len(model.notes) for model in ranking.models if model not in in_play),
        table=(standings.HEADERS, standings.table(ranking)),
        without_probabilities=standings.WITHOUT_PROBABILITIES if ranking.beats_baselines is False else "",
        words_key=words.KEY,
        # Matplotlib escapes the text that it puts in an SVG.
        ranking_plot=Markup(plots.svg(plots.ranking_plot(ranking), "ranking")),
        baselines=described(ranking.baselines[-1]) if ranking.baselines else "",
        criteria=criteria
        and (*analyses.criteria_table(ranking, criteria), analyses.criteria_key(ranking, criteria), criteria.summary),
        sections=[_section(ranking, model, k) for k, model in enumerate(ranking.models)],
        disagreements=_disagreements(possible[:_COMPARED]),
        assumptions=[
            (f"{fit.name} baseline" if fit in ranking.baselines else fit.name, model_facts(fit.case.model))
            for fit in (*ranking.models, *ranking.baselines)
        ],
        files=[*ranking.study.files, *((source.name, source.sha256) for source in sources)],
        origin=origin,
    )


def _recommendation(ranking: Ranking) -> str:
    leader = ranking.models[0]
    if leader.log_evidence == -math.inf or any(model.status != "ok" for model in ranking.models):
        return "No recommendation yet"
    if ranking.beats_baselines is False:
        return "No model clearly beats a simple baseline"
    if without_estimate(ranking.baselines):
        return "No recommendation yet"
    if leader.verdict == TOO_CLOSE:
        return "Too close to call: " + listing((m.name for m in ranking.models if m.verdict == TOO_CLOSE), "or", most=4)
    return f"Use {leader.name}" if len(ranking.models) > 1 else f"{leader.name} has no rival here"


def _typical_error(leader: Ranked) -> tuple[str, str]:
    """A figure and its meaning, from leaving each row out by reweighting."""
    case, (held_out,) = leader.case, leave_one_out([leader], None)
    name, y, mean = case.model.scored[0][0].name, case.observed[0], held_out.means[0]
    rough = "roughly, " if held_out.unsure > 0.1 * leader.rows or held_out.swayed else ""
    if is_binary(case.model):
        usual = min(y.mean(), 1 - y.mean())
        return (
            f"{np.mean((mean > 0.5) != y):.0%}",
            f"of cases are called wrongly by {leader.name}, {rough}against {usual:.0%} for the commoner answer",
        )
    miss = number(math.sqrt(np.mean((y - mean) ** 2)), 2)
    return (
        f"± {miss}",
        f"typical error of {leader.name} in {name} on an unseen case, {rough}"
        f"against ± {number(y.std(), 2)} for guessing the average",
    )


def _section(ranking: Ranking, model: Ranked, place: int) -> dict[str, Any]:
    statements = regather(model.case.model.sources).statements
    written = [
        as_written(s) for s in statements if isinstance(s, tree.Rule | tree.Formula | tree.Use | tree.Likelihood)
    ]
    figures = {kind: make(model) for kind, make in plots.OF_A_FIT.items()} if model.has_posterior else {}
    return {
        "model": model,
        "cells": standings.cells(ranking, model),
        "words": words.by_variable(model),
        "written": "\n".join(written),
        "plots": {kind: Markup(plots.svg(figure, f"{kind}{place}")) for kind, figure in figures.items() if figure},
        "parameters": results.parameter_rows(model) if figures else [],
        "inclusion": {label: percent(chance) for label, chance in model.inclusion.items() if figures},
    }


def _disagreements(models: Sequence[Ranked]) -> tuple[list[str], list[list[str]]] | None:
    if len(models) < 2:
        return None
    leader = models[0].case
    means = np.array([aligned(leader, m.case, fitted_means(m, m.case.observations))[0] for m in models])
    inputs = {v.name: m.case.observations.values[v.name] for m in models for v in m.case.model.inputs}
    inputs = dict(list(inputs.items())[:5])
    columns = [(values, digits_for(values, 4)) for values in inputs.values()]
    columns += [(values, digits_for(leader.observed[0], 4)) for values in (leader.observed[0], *means)]
    rows = [
        [
            str(leader.observations.rows[i]),
            *("" if np.isnan(values[i]) else number(values[i], digits) for values, digits in columns),
        ]
        for i in np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CASES]
    ]
    return ["Row", *inputs, "Observed", *(model.name for model in models)], rows
