"""Tracing the inference for one case: membership degrees, firing strengths, their aggregation and the prediction."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from fuzzylang.analysis.adjustments import waterfall
from fuzzylang.arrays import Values
from fuzzylang.fitting.predictive import Predictive, Response, interval
from fuzzylang.graph.fuzzy_sets import SampledTerms, heights, sampled_at
from fuzzylang.model.parts import Condition, Hedge, Is, Join, Model, Otherwise, Output, Rule, Term
from fuzzylang.model.shapes import MISSING

NOISE = 2.5  # A difference of up to so many standard errors is none.
_OUTCOMES = 4000
_POINTS = 161


def term_text(term: Term) -> str:
    """A term's name for display. An inline phrase's name ends with its rule in brackets, which is removed."""
    wording, bracket, _ = term.name.rpartition(" (")
    is_labelled = term.anonymous and bracket and not wording.endswith(("+", "-", "*", "/", "^", "<", ">", "="))
    return wording if is_labelled and term.name.endswith(")") else term.name


def _conclusion_text(term: Term) -> str:
    """A value that is to be learned goes by its rule's label."""
    return term.name[len(term_text(term)) + 2 : -1] or term.name


def written_clauses(model: Model, rule: Rule) -> list[tuple[str, Condition]]:
    """Each clause of a rule, with its hedges, as its text and its condition."""
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}

    def split(condition: Condition) -> tuple[list[str], Condition]:
        if not isinstance(condition, Hedge):
            return [], condition
        hedges, core = split(condition.operand)
        return [condition.kind.upper(), *hedges], core

    def is_guarded(join: Join) -> bool:
        """Whether this is `x IS NOT a` with the `AND x IS NOT MISSING` that the checker adds."""
        (first, one), (last, other) = split(join.operands[0]), split(join.operands[-1])
        if not (len(join.operands) == 2 and isinstance(one, Is) and isinstance(other, Is) and "NOT" in first):
            return False
        is_missing = variables[other.variable].term(other.term).value == MISSING
        return is_missing and (join.connective, last, one.variable) == ("and", ["NOT"], other.variable)

    def walk(condition: Condition) -> Iterator[tuple[str, Condition]]:
        hedges, core = split(condition)
        if isinstance(core, Is):
            term = variables[core.variable].term(core.term)
            is_comparison = term.anonymous and term.name.startswith(("<", ">")) and not hedges
            yield " ".join([core.variable, *([] if is_comparison else ["IS"]), *hedges, term_text(term)]), condition
        elif isinstance(core, Join) and is_guarded(core):
            yield next(walk(core.operands[0]))[0], core
        elif isinstance(core, Join):
            for operand in core.operands:
                yield from walk(operand)

    return [] if isinstance(rule.condition, Otherwise) else list(walk(rule.condition))


def firing(response: Response, clauses: list[list[tuple[str, Condition]]]) -> list[dict[str, Any]]:
    """For each rule, its clauses' degrees and its strength, averaged over the draws."""
    steps, distinct = response.steps, list({condition for own in clauses for _, condition in own})
    degrees = {c: float(np.mean(d)) for c, d in zip(distinct, steps.of(map(steps.nodes.truth, distinct)), strict=True)}
    return [
        {
            "label": rule.label,
            "degrees": [degrees[condition] for _, condition in own],
            "strength": float(np.mean(steps.strengths[rule.label])),
        }
        for rule, own in zip(response.source.model.rules, clauses, strict=True)
    ]


def answer(response: Response, output: Output) -> dict[str, Any]:
    found: dict[str, Any] = {"output": output.name, "silent": float((response.fired[output.name] == 0).mean())}
    if words := output.words:
        chances = response.distribution(output).chances()[:, 0]
        errors, leads = response.source.error(chances, is_mean=True), chances[:, [chances.mean(0).argmax()]] - chances
        is_level = leads.mean(axis=0) <= NOISE * response.source.error(leads, is_mean=True) + 1e-9
        return found | {
            "likeliest": [word for word, is_tied in zip(words, is_level, strict=True) if is_tied],
            "chances": [
                {"word": word, "value": float(own.mean()), "error": float(error), "interval": interval(own).tolist()}
                for word, own, error in zip(words, chances.T, errors, strict=True)
            ],
        }
    expected, is_binary = response.expected(output)[:, 0], output.likelihood and output.likelihood.family.is_binary
    outcomes = None if is_binary else response.outcomes(output, _OUTCOMES)
    return found | {
        "value": float(response.source.centre(expected)),
        "error": float(response.source.error(expected)),
        "interval": interval(expected).tolist(),
        "outcome_interval": None if outcomes is None else interval(outcomes[:, 0]).tolist(),
    }


def combination(response: Response, output: Output) -> dict[str, Any]:
    """The aggregated fuzzy set, or the rules' conclusions with their weights, summarised over the draws."""
    predictive, steps = response.source, response.steps
    found: dict[str, Any] = {"output": output.name}
    if not output.unordered:
        draws = response.values[output.name][:, 0]
        found |= {"value": float(predictive.centre(draws)), "error": float(predictive.error(draws))}
    if output.is_fuzzy_set:
        node, terms = steps.nodes.fuzzy_sets[output.name], _evenly_sampled(predictive, output.name)
        found["set"] = {"x": terms.x[0].tolist(), "height": _mean(heights(node, terms, steps.of(node.strengths))[:, 0])}
    elif output.start is not None and output.formula is None:
        found["steps"] = [asdict(step) for step in waterfall(response, output)]
    elif output.formula is None:
        found["conclusions"] = [
            {
                "term": name if output.unordered else _conclusion_text(output.term(name)),
                "strength": float(np.mean(weight)),
            }
            | ({} if output.unordered else {"value": float(np.median(value))})
            for name, weight, value in steps.weighed(output.name)
            if np.any(weight > 0)
        ]
    return found


def _mean(draws: Values) -> Any:
    return np.round(np.mean(draws, axis=0), 4).tolist()


@lru_cache(maxsize=8)
def _evenly_sampled(predictive: Predictive, name: str) -> SampledTerms:
    output = next(output for output in predictive.model.outputs if output.name == name)
    assert output.range
    return sampled_at(output, predictive.columns, np.linspace(*output.range, _POINTS)[None], np.ones((1, _POINTS)))
