"""The HTML report: one file, with nothing to fetch and no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby
from typing import Any, cast

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from fuzzylang.analysis.criteria import Criteria
from fuzzylang.analysis.explanation import RuleWorth
from fuzzylang.analysis.row_details import sides
from fuzzylang.analysis.sensitivity import Sensitivity
from fuzzylang.analysis.sequence import EvidenceSequence
from fuzzylang.analysis.validation import leave_one_out
from fuzzylang.arrays import Array
from fuzzylang.checking.loading import regather
from fuzzylang.checking.spelling import model_facts
from fuzzylang.comparison.baselines import described
from fuzzylang.comparison.doubts import without_estimate
from fuzzylang.comparison.figures import NO_ESTIMATE, percent
from fuzzylang.comparison.ranking import TOO_CLOSE, Ranked, Ranking
from fuzzylang.comparison.relevance import contenders
from fuzzylang.comparison.saved import Origin
from fuzzylang.diagnostics import digits_for, listing, number
from fuzzylang.fitting.cases import Case, aligned, counterparts
from fuzzylang.model.parts import Model, Variable
from fuzzylang.reporting import analyses, experiences, machine, plots, results, standings, words
from fuzzylang.reporting.canvas import svg
from fuzzylang.reporting.validation_plots import inputs_plot, validation_plot
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import as_written

_COMPARED = 4  # Models in the table of disagreements.
_CASES = 8
_MOST_LEFT_OUT = 5000  # With more rows, leaving each out is slow and changes next to nothing.
_FAR_BEHIND = 5.0
_DRAWN = 8  # Models with plots, which take most of the page's size.


@dataclass(frozen=True)
class Findings:
    """What is known of a ranking beyond its evidences."""

    criteria: Criteria | None = None
    sequence: EvidenceSequence | None = None
    worths: Sequence[RuleWorth] = ()
    sensitivity: Sensitivity | None = None


def leading(ranking: Ranking) -> list[Ranked]:
    """The models that are shown in full: the leader, and the next few if the case against them is not very strong."""
    possible = [model for model in ranking.models if model.has_posterior]
    return possible[:1] + [model for model in possible[1:_COMPARED] if model.log_bayes_factor > -_FAR_BEHIND]


def page(ranking: Ranking, origin: Origin, findings: Findings) -> str:
    criteria, sequence, sensitivity = findings.criteria, findings.sequence, findings.sensitivity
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
        typical=_headline(leader, criteria) if leader.has_posterior else None,
        warnings=[("The data", note) for note in ranking.study.notes]
        + [(model.name, note) for model in in_play for note in model.notes]
        + [("Validation", note) for note in (criteria.notes if criteria else ())],
        other_warnings=sum(len(model.notes) for model in ranking.models if model not in in_play),
        table=(standings.HEADERS, standings.table(ranking)),
        without_probabilities=standings.WITHOUT_PROBABILITIES if ranking.beats_baselines is False else "",
        words_key=words.KEY,
        ranking_plot=_inline(plots.ranking_plot(ranking), "ranking"),
        sequence=sequence and (_inline(plots.sequence_plot(sequence), "sequence"), sequence.summary),
        sensitivity=sensitivity and (*analyses.sensitivity_table(sensitivity), sensitivity.conclusion),
        worth_key=analyses.worth_key(findings.worths),
        baselines=described(ranking.baselines[-1]) if ranking.baselines else "",
        criteria=criteria
        and (*analyses.criteria_table(ranking, criteria), analyses.criteria_key(ranking, criteria), criteria.summary),
        sections=[_section(ranking, model, k, findings) for k, model in enumerate(ranking.models)],
        disagreements=_disagreements(possible[:_COMPARED]),
        assumptions=[
            (f"{fit.name} baseline" if fit in ranking.baselines else fit.name, _facts(fit.case.model))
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


def _facts(model: Model) -> dict[str, Any]:
    """Its priors and defaults, with words by name."""
    facts = model_facts(model)
    for output in (output for output in model.outputs if output.levels and output.name in facts["defaults"]):
        if output.unordered:
            facts["defaults"][output.name] = "any of its categories, with equal chances"
        elif output.default in range(len(output.levels)):
            facts["defaults"][output.name] = output.levels[int(cast(float, output.default))]
    return facts


def _inline(figure: Figure | None, salt: str) -> Markup:
    # Matplotlib escapes the text that it puts in an SVG.
    return Markup(svg(figure, salt) if figure else "")


def _headline(leader: Ranked, criteria: Criteria | None) -> tuple[str, str] | None:
    """One figure for how well the leader predicts its first output, and what it means."""
    case, (output, law) = leader.case, leader.case.model.scored[0]
    each = next((each for each in machine.experiences(leader, criteria) if each.output == output.name), None)
    where = "held-out rows" if criteria else "the fitted rows"
    is_direct = criteria or case.model.is_grouped or case.rows > _MOST_LEFT_OUT
    if each and each.kind == "censored":
        overall, what = each.measures[0].overall, each.measures[0].name.removesuffix(" per row")
        expected = f"{overall.expected * each.rows:,.1f}"
        return f"{overall.actual * each.rows:,.0f}", f"{what} in {where}, where {leader.name} expects {expected}"
    if each and each.accuracy is not None and (is_direct or law.family.has_classes):
        usual = 1 - max(map(sum, each.confusion)) / each.rows
        against = f"against {usual:.0%} for the commonest answer"
        return f"{1 - each.accuracy:.0%}", f"of {where} are called wrongly by {leader.name}, {against}"
    if each and each.rmse is not None and is_direct:
        against = f"against ± {number(each.deviation or 0, 2)} for guessing the average"
        return f"± {number(each.rmse, 2)}", f"typical error of {leader.name} in {output.name} on {where}, {against}"
    return _left_out_in_turn(leader) if each else None


def _left_out_in_turn(leader: Ranked) -> tuple[str, str]:
    """The same where there are no folds, from leaving each row out by reweighting."""
    (output, law), (held_out,) = leader.case.model.scored[0], leave_one_out([leader], None)
    known = ~np.isnan(leader.case.observed[0])
    y, mean = leader.case.observed[0, known], held_out.means[0, known]
    rough = "roughly, " if held_out.unsure > 0.1 * leader.rows or held_out.swayed else ""
    if law.family.is_binary:
        usual = min(y.mean(), 1 - y.mean())
        return (
            f"{np.mean((mean > 0.5) != y):.0%}",
            f"of cases are called wrongly by {leader.name}, {rough}against {usual:.0%} for the commoner answer",
        )
    miss = number(math.sqrt(np.mean((y - mean) ** 2)), 2)
    return (
        f"± {miss}",
        f"typical error of {leader.name} in {output.name} on an unseen case, {rough}"
        f"against ± {number(y.std(), 2)} for guessing the average",
    )


def _section(ranking: Ranking, model: Ranked, place: int, findings: Findings) -> dict[str, Any]:
    statements = regather(model.case.model.sources).statements
    written = [
        as_written(s) for s in statements if isinstance(s, tree.Rule | tree.Formula | tree.Use | tree.Likelihood)
    ]
    kinds = ["response", "terms", "posterior"] if model.has_posterior and place < _DRAWN else []
    validation = _validation(ranking, model, place, findings.criteria)
    # The validation's own plots say the same of any other kind of outcome.
    is_repeated = model in leading(ranking) and any(
        e.kind != "amount" or len(e.measures) > 1 for e in machine.experiences(model, findings.criteria)
    )
    kinds += ["observed"] if kinds and not is_repeated else []
    figures = {kind: _inline(plots.OF_A_FIT[kind](model), f"{kind}{place}") for kind in kinds}
    worths = [worth for worth in findings.worths if worth.model == model.name]
    return {
        "model": model,
        "cells": standings.cells(ranking, model),
        "words": words.by_variable(model),
        "written": "\n".join(written),
        "plots": {kind: figure for kind, figure in figures.items() if figure},
        "has_one_output": len(model.case.model.scored) == 1,
        "worths": [[*row, worth.text] for row, worth in zip(analyses.worth_rows(worths), worths, strict=True)],
        "validation": validation,
        "parameters": results.parameter_rows(model) if model.has_posterior else [],
        "inclusion": {label: percent(chance) for label, chance in model.inclusion.items() if model.has_posterior},
    }


def _validation(ranking: Ranking, model: Ranked, place: int, criteria: Criteria | None) -> list[dict[str, Any]]:
    """A part for the folds or the fitted rows, and one for any test rows."""
    parts, in_full = [], model in leading(ranking)
    for basis, group in groupby(machine.experiences(model, criteria), lambda each: each.basis):
        found = list(group)
        source = "These are the rows that the model was fitted to, which flatters it."
        if criteria:
            source = "These are test rows." if basis == "test" else f"From {analyses.folds_text(ranking, criteria)}."
        drawn = [validation_plot(found), inputs_plot(found)] if in_full else []
        parts.append(
            {
                "title": "Actual against expected"
                + {"fitted": "", "folds": ", held out", "test": ", on the test"}[basis],
                "source": source,
                "outputs": [
                    (e.output, experiences.sentence(e), experiences.table(e) if in_full else None) for e in found
                ],
                "plots": [_inline(figure, f"{basis}{place}-{k}") for k, figure in enumerate(drawn) if figure],
                "key": experiences.key(found) if in_full else "",
            }
        )
    return parts


def _cells(variable: Variable, values: Array, digits: int) -> list[str]:
    """Words by name."""
    return ["" if np.isnan(x) else variable.levels[int(x)] if variable.levels else number(x, digits) for x in values]


def _chances_of_observed(leader: Case, model: Ranked) -> Array:
    """The chance that the model gives to each row's class, of the leader's first output."""
    twins, seen = counterparts(leader, model.case), model.case.observations
    assert twins
    k = twins[0].index
    chances, y = model.weighted(100).chances(seen, k), model.case.observed[k]
    return np.where(np.isnan(y), np.nan, chances[np.arange(model.rows), np.nan_to_num(y).astype(int)])


def _disagreements(models: Sequence[Ranked]) -> tuple[list[str], list[list[str]], str] | None:
    if len(models) < 2:
        return None
    leader = models[0].case
    (output, law), y = leader.model.scored[0], leader.observed[0]
    twins = [(m, twin[0]) for m in models if (twin := counterparts(leader, m.case))]
    if law.family.has_classes and all(m.case.model.scored[twin.index][1].family.has_classes for m, twin in twins):
        figures, digits = np.array([_chances_of_observed(leader, model) for model in models]), 2
        meaning = f"the chance that it gives to the observed {output.name}"
    else:
        figures = np.array([aligned(leader, m.case, m.weighted(100).means(m.case.observations)[0])[0] for m in models])
        digits, meaning = digits_for(y, 4), f"its mean {output.name}"
        meaning += f", where {listing(output.levels, most=6)} count as 0, 1 and so on" if output.levels else ""
    chosen = np.argsort(-np.ptp(figures, axis=0), kind="stable")[:_CASES]
    inputs = {
        v.name: (v, m.case.observations.values[v.name])
        for m in models
        for v in m.case.model.inputs
        if not v.is_grouping
    }
    inputs = dict(list(inputs.items())[:5])
    marks = [{1: "> ", -1: "≤ "}.get(int(side), "") for side in sides(leader, 0)[chosen]]
    columns = [
        list(map(str, leader.observations.rows[chosen].tolist())),
        *(_cells(variable, values[chosen], digits_for(values, 4)) for variable, values in inputs.values()),
        [mark + cell for mark, cell in zip(marks, _cells(output, y[chosen], digits), strict=True)],
        *(["" if np.isnan(x) else number(x, digits) for x in row[chosen]] for row in figures),
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return ["Row", *inputs, "Observed", *(model.name for model in models)], rows, meaning
