"""Criteria, explanations, sensitivity and power as text and as JSON."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from fuzzylang.comparison.doubts import what_would_help, without_estimate
from fuzzylang.comparison.figures import NO_ESTIMATE, percent
from fuzzylang.comparison.ranking import Ranking
from fuzzylang.diagnostics import count, digits_for, listing, number, rows_phrase
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.reporting.grid import grid, grids
from fuzzylang.reporting.machine import attributes

if TYPE_CHECKING:
    from fuzzylang.analysis.criteria import Criteria
    from fuzzylang.analysis.explanation import CaseExplanation, DecidingRow, DecidingRows, RuleWorth
    from fuzzylang.analysis.power import Power
    from fuzzylang.analysis.prediction import Prediction
    from fuzzylang.analysis.sensitivity import Sensitivity

_HEADERS = {
    "parameter_count": "k",
    "max_log_likelihood": "Best\nln L",
    "log_occam_factor": "Occam\n(ln)",
    "aic": "AIC",
    "bic": "BIC",
    **{
        f"{prefix}_{key}": f"{title}\n{name}"
        for prefix, title in (("cv", "CV"), ("test", "Test"))
        for key, name in (("log_score", "log score"), ("rmse", "RMSE"), ("brier", "Brier"))
    },
}


def _figure(key: str, value: float) -> str:
    if math.isnan(value):
        return "-"
    return (
        str(value)
        if key == "parameter_count"
        else number(value, 3)
        if key.endswith(("rmse", "brier"))
        else f"{value:.1f}"
    )


def criteria_table(ranking: Ranking, criteria: "Criteria") -> tuple[list[str], list[list[str]]]:
    keys = [key for key in _HEADERS if any(key in figures for figures in criteria.figures.values())]
    rows = [
        [
            f"({fit.name})" if fit in ranking.baselines else fit.name,
            *(_figure(k, figures[k]) if k in figures else "" for k in keys),
        ]
        for fit, figures in criteria.figures.items()
    ]
    return ["Model", *(_HEADERS[key] for key in keys)], rows


def folds_text(ranking: Ranking, criteria: "Criteria") -> str:
    if criteria.fold_scheme == "forward":
        periods = f"{count(criteria.folds, 'period')} of {criteria.fold_column}"
        return f"validation on the last {count(criteria.held_out_rows, 'row')}: {periods}, each fitted to all before it"
    folds = "leave-one-out" if criteria.folds == ranking.rows else f"{criteria.folds}-fold"
    return f"{folds} cross-validation" + (
        f" that keeps each {criteria.fold_column} whole" if criteria.fold_column else ""
    )


def criteria_key(ranking: Ranking, criteria: "Criteria") -> str:
    test = f", and the test has {count(criteria.test_rows, 'row')}" if criteria.test_rows else ""
    censored = any(each.kind == "censored" for found in criteria.validation.values() for each in found)
    unknown = any(math.isnan(value) for figures in criteria.figures.values() for value in figures.values())
    return (
        "k counts parameters, and ln Z is the best ln L plus the Occam factor. "
        f"CV is {folds_text(ranking, criteria)}{test}. "
        "Higher is better for a log score, and lower for AIC, BIC and errors."
        f"{' A dash means no estimate.' if unknown else ''}"
        f"{' An output with censored values has a log score but no error.' if censored else ''}"
    )


def criteria_lines(ranking: Ranking, criteria: "Criteria") -> list[str]:
    return [
        *grids(*criteria_table(ranking, criteria)),
        "",
        *paragraph(criteria_key(ranking, criteria)),
        "",
        *paragraph(criteria.summary),
    ]


def mixture_text(prediction: "Prediction", level: float) -> str:
    mixture = listing((f"{name} ({percent(weight)})" for name, weight in prediction.weights.items()), "and")
    return "\n".join(paragraph(f"Predicted by {mixture}, with {100 * level:g}% intervals."))


def _rule_lines(headers: Sequence[str], rows: Sequence[Sequence[str]], texts: Sequence[str]) -> list[str]:
    """A table, with each rule's text wrapped beside its figures."""
    table = grid([*headers, "."], [[*row, "."] for row in rows], "<" + ">" * (len(headers) - 1) + "<")
    lines, remaining = [line[:-1].rstrip() for line in table[:2]], iter(texts)
    for line in table[2:]:
        lines += paragraph(next(remaining), line[:-1], " " * (len(line) - 1)) if line.endswith("  .") else [line]
    return lines


def _worth(rule: "RuleWorth") -> str:
    return NO_ESTIMATE if math.isnan(rule.worth) else f"{rule.worth:+.1f}" + ("" if rule.status == "ok" else "?")


def worth_rows(worths: Sequence["RuleWorth"]) -> list[list[str]]:
    return [[w.rule, _worth(w), f"{w.fires:.0%}", f"{w.mean_strength:.2f}"] for w in worths]


def worth_lines(worths: Sequence["RuleWorth"]) -> list[str]:
    lines = []
    for model, group in groupby(worths, lambda worth: worth.model):
        rules = list(group)
        lines += [
            *paragraph(f"The rules of {model}"),
            "",
            *_rule_lines(["Rule", "Worth", "Fires", "Strength"], worth_rows(rules), [w.text for w in rules]),
            "",
        ]
    return [*lines, *paragraph(worth_key(worths))] if worths else ["These models have no rules."]


def worth_key(worths: Sequence["RuleWorth"]) -> str:
    key = (
        "Worth is the ln Z lost without the rule, so one below 0 does harm. "
        "Fires is the share of rows, and Strength the mean over all rows."
    )
    doubt = " A ? marks an evidence that is not to be trusted." if any(w.status != "ok" for w in worths) else ""
    if any(math.isnan(w.worth) and w.status != "ok" for w in worths):
        doubt += f" Where the fit without a rule gave no estimate, {what_would_help()}."
    return key + doubt


def _observed(row: "DecidingRow", digits: int) -> str:
    if math.isnan(row.observed):
        return "empty"
    return {1: "> ", 0: "", -1: "<= "}[row.censored] + (row.word or number(row.observed, digits))


def _predicted(row: "DecidingRow", name: str, digits: int) -> str:
    value = row.predictions[name]
    return "-" if math.isnan(value) else percent(value) if row.word else number(value, digits)


def deciding_lines(deciding: "DecidingRows") -> list[str]:
    names = [deciding.leader, deciding.runner_up]
    digits = digits_for((row.observed for row in deciding.most_influential), 4)
    rows = [
        [
            str(row.row),
            _observed(row, digits),
            *(_predicted(row, name, digits) for name in names),
            f"{row.log_ratio:+.2f}",
        ]
        for row in deciding.most_influential
        if not math.isnan(row.log_ratio)
    ]
    key = (
        f"{deciding.leader} leads by {deciding.log_bayes_factor:.2f} in ln Z, and Lead is what it would lose of "
        "that without the row. Each prediction is made without its row."
    )
    if any(row.word for row in deciding.most_influential):
        key += " It is the chance that the model gave to what was observed."
    doubt = f" The figures of {count(deciding.unsure, 'row')} could not be confirmed." if deciding.unsure else ""
    if deciding.swayed:
        doubt += " A few extreme draws decide some of the predictions, so do not rely on those."
    table = grid(["Row", "Observed", *(name[-22:] for name in names), "Lead"], rows, ">>>>>")
    return [
        *paragraph(f"The rows that decide between {listing(names, 'and')}"),
        "",
        *table,
        "",
        *paragraph(key + doubt),
    ]


def case_lines(explained: "CaseExplanation") -> list[str]:
    inputs = listing(
        f"{name} = {'missing' if math.isnan(value) else explained.words.get(name) or number(value)}"
        for name, value in explained.inputs.items()
    )
    outputs = listing(
        f"{name} = {y if isinstance(y, str) else number(y, digits_for([y], 4))}"
        for name, y in explained.predictions.items()
    )
    group = {None: "", "known": ", with the offset of its group", "new": ", in a new group"}[explained.group]
    lines = paragraph(f"Given {inputs or 'no inputs'}, {explained.model} expects {outputs}{group}.")
    for name, chances in explained.chances.items():
        each = listing((f"{word} {percent(chance)}" for word, chance in chances.items()), "and")
        lines += paragraph(f"The chances of {name} are {each}.")
    if explained.swayed:
        lines += paragraph("A few extreme draws decide that mean, so do not rely on it: predict gives intervals.")
    order = sorted(explained.strengths, key=lambda label: -explained.strengths[label])
    rows = [[label, f"{explained.strengths[label]:.2f}"] for label in order]
    return (
        [*lines, "", *_rule_lines(["Rule", "Strength"], rows, [explained.texts[label] for label in order])]
        if rows
        else lines
    )


def sensitivity_table(result: "Sensitivity") -> tuple[list[str], list[list[str]], str]:
    """The headers, the rows and their key."""
    names = [model.name for model in result.outcomes[0].ranking.models]
    rows = []
    for outcome in result.outcomes:
        marks = {"best": "*", "too close to call": "=", "unreliable": "?", "unfinished": "?"}
        found = {m.name: f"{m.log_evidence:.1f}{marks.get(m.verdict, ' ')}" for m in outcome.ranking.models}
        found |= {m.name: NO_ESTIMATE for m in outcome.ranking.models if not m.has_estimate}
        rows.append([outcome.label, *(found[name] for name in names)])
    notes = ["Each figure is ln Z: * marks the winner, = a tie too close to call, and ? one not to be trusted."]
    if any(without_estimate(outcome.ranking.models) for outcome in result.outcomes):
        notes.append(f"Where a fit gave no estimate, {what_would_help()}.")
    if dropped := max((outcome.dropped for outcome in result.outcomes), key=len):
        notes.append(
            f"Rows are left out in the order in which they favour {names[0]} over {names[1]}: {rows_phrase(dropped)}."
        )
    notes += [f"Not run with {label}, because {reason}." for label, reason in result.skipped.items()]
    return ["Setting", *names], rows, " ".join(notes)


def sensitivity_lines(result: "Sensitivity") -> list[str]:
    headers, rows, key = sensitivity_table(result)
    return [*grids(headers, rows), "", *paragraph(key), "", *paragraph(result.conclusion)]


def sensitivity_json(result: "Sensitivity") -> dict[str, Any]:
    keys = ("name", "log_evidence", "log_evidence_error", "probability", "verdict", "status")
    return attributes(result, "survives", "conclusion", "skipped") | {
        "winner": result.outcomes[0].ranking.models[0].name,
        "variations": [
            {
                "setting": outcome.label,
                "winner": None if without_estimate(outcome.ranking.models) else outcome.ranking.models[0].name,
                "dropped": outcome.dropped,
                "models": [attributes(model.as_reported(), *keys) for model in outcome.ranking.models],
            }
            for outcome in result.outcomes
        ],
    }


def power_lines(result: "Power") -> list[str]:
    rows = [
        [
            p.truth,
            f"{p.rows:,}",
            f"{p.expected_log_bayes_factor:+.1f} ± {p.standard_error:.1f}",
            f"{p.chance_right:.0%}",
            f"{p.chance_settled:.0%}",
        ]
        for p in result.prospects
    ]
    headers = [
        "If this\nis true",
        "Rows\nin all",
        "Expected ln\nBayes factor",
        "Chance that\nit wins",
        "Chance that\nit wins strongly",
    ]
    key = (
        f"From {result.simulations} simulations of each fitted model, which add rows like the present ones. "
        f"The factor is against its closest rival. A chance may be off by {50 / result.simulations**0.5:.0f} points."
    )
    return [*grid(headers, rows, "<>>>>"), "", *paragraph(key), "", *paragraph(result.conclusion)]
