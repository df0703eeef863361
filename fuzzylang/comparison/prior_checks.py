"""Checks of a model's priors against its data, before fitting: undefined formulas, idle rules, unreachable outcomes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.term_descriptions import places
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import (
    Diagnostic,
    count,
    error,
    listing,
    number,
    numbers_apart,
    raise_errors,
    rows_phrase,
    warning,
)
from fuzzylang.diagnostics.wording import rounded_outward
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.predictive import INTERVAL, Predictive
from fuzzylang.graph.evaluation import evaluate, known_values
from fuzzylang.graph.fuzzy_sets import defuzzified, sampled_terms, strengths
from fuzzylang.graph.priors import draw, prior_medians
from fuzzylang.model.expressions import references
from fuzzylang.model.families import REAL
from fuzzylang.model.intervals import Interval, output_bounds
from fuzzylang.model.ir import Activation, Defuzzify
from fuzzylang.model.parts import Model, Output, Rule, clauses
from fuzzylang.model.shapes import SHAPES, Shape
from fuzzylang.model.usage import for_prediction, term_expressions

_DRAWS = 200
_MOST_TRIED = 6  # Inputs along which a jump is looked for.
_FADED = 0.25  # A rule that is stronger at its edge is crisp, and its author meant a step.
_BUDGET = 5_000_000  # Degrees worked out at once.


def prior_checks(bound: BoundModel) -> list[Diagnostic]:
    """The warnings from prior draws on the bound rows. It raises an error if a formula has no value on some row."""
    theta = draw(bound.model, _DRAWS, np.random.default_rng(0))
    found = [
        *conclusions_out_of_range(bound.model),
        *_undefined(bound, theta),
        *_silences(bound, theta),
        *outcome_checks(bound, theta),
    ]
    raise_errors(diagnostic for diagnostic in found if diagnostic.severity == "error")
    return found


def conclusions_out_of_range(model: Model) -> Iterator[Diagnostic]:
    """Errors for learned conclusions whose prior's central 90% lies wholly outside their output's range."""
    theta, medians = draw(model, 4000, np.random.default_rng(0)), prior_medians(model)
    for output in (o for o in model.predicted if o.has_default and o.defuzzifier != "weighted_sum"):  # Not mere parts.
        low, high = output.range or (-np.inf, np.inf)
        for term in output.terms:
            where = places(term.value) if isinstance(term.value, Shape) else [term.value]
            is_shoulder = isinstance(term.value, Shape) and not SHAPES[term.value.kind].is_hump
            if is_shoulder or not (names := set(references(*where))) or not names <= theta.keys():
                continue
            ends = np.array([np.quantile(evaluate(place, theta), INTERVAL, method="nearest") for place in where])
            if ends.max() < low or ends.min() > high:
                median = number(np.median([evaluate(place, medians) for place in where]), 3)
                message = (
                    f"the prior of this conclusion has a median of {median}, and its central 90% lies outside "
                    f"the range of {output.name}, [{number(low)}, {number(high)}]"
                )
                remedy = "move the prior, or widen the range"
                if any(p.prior.distribution == "lognormal" for p in model.parameters if p.name in names):
                    remedy = (
                        "lognormal takes the mean and the deviation of the logarithm, as in lognormal(log(40), 0.25)"
                    )
                yield error(message, term.span, remedy)


def outcome_checks(bound: BoundModel, theta: Mapping[str, Array] | None = None) -> Iterator[Diagnostic]:
    """Signs that the observed outcomes do not suit the likelihood or the output's terms, whatever the rules are."""
    for output, likelihood in bound.model.scored:
        if not (likelihood.stated or output.unordered) and set(bound.observations.known(output.name)) == {0, 1}:
            message = f"{output.name} is only ever 0 or 1, and the default likelihood is for measurements"
            remedy = f"add: LIKELIHOOD {output.span.text} ~ bernoulli; or normal(?), if it really is a measurement"
            yield error(message, output.span, remedy)
    yield from _out_of_reach(bound, theta or draw(bound.model, _DRAWS, np.random.default_rng(0)))


def firing(model: Model, seen: Observations, theta: Mapping[str, Array], draws: int) -> Iterator[dict[str, Values]]:
    """For each chunk of rows, whether each rule fires: draws by rows."""
    chunk = max(_BUDGET // (draws * _size(model)), 1)
    sample = {name: values[:draws, None] for name, values in theta.items()}
    for start in range(0, len(seen.rows), chunk):
        part = seen.subset(slice(start, start + chunk))
        fired = strengths(model, known_values(model, sample, part.values))
        yield {label: np.broadcast_to(strength > 0, (draws, len(part.rows))) for label, strength in fired.items()}


def _size(model: Model) -> int:
    return 1 + sum(1 for rule in model.rules for _ in clauses(rule.condition))


def affordable_draws(bound: BoundModel, most: int) -> int:
    return int(np.clip(4 * _BUDGET // (bound.rows * _size(bound.model)), 1, most)) if bound.model.parameters else 1


def _undefined(bound: BoundModel, theta: Mapping[str, Array]) -> Iterator[Diagnostic]:
    seen, draws = bound.observations, affordable_draws(bound, _DRAWS)
    inputs = {variable.name: seen.values[variable.name] for variable in bound.model.inputs}
    values = known_values(bound.model, {name: column[:draws, None] for name, column in theta.items()}, inputs)
    for output in bound.model.predicted:
        if output.formula is None or not values.keys() >= set(references(output.formula)):
            continue
        results = np.broadcast_to(evaluate(output.formula, values), (draws, bound.rows))
        hopeless, share = ~np.isfinite(results).any(axis=0), np.isnan(results).any(axis=1).mean()
        if hopeless.any():
            message = f"the formula of {output.name} has no value in {rows_phrase(seen.rows[hopeless].tolist())}"
            remedy = "it divides by 0, or takes the log or root of too small a number; log(1 + x) allows a zero"
            yield error(f"{message} of {seen.source}", output.span, remedy)
        elif share:
            message = f"the formula of {output.name} has no value for about {share:.0%} of its prior"
            yield warning(message, output.span, "the model loses that share of its evidence; limit the priors with IN")


def _silences(bound: BoundModel, theta: Mapping[str, Array]) -> Iterator[Diagnostic]:
    model, draws = bound.model, affordable_draws(bound, _DRAWS)
    if model.parameters and draws < 10:
        return
    outputs = [output for output in model.predicted if output.has_default]
    heard: set[str] = set()
    covered: list[list[Values]] = []
    for fired in firing(model, bound.observations, theta, draws):
        on_row = {label: table.any(axis=0) for label, table in fired.items()}
        heard.update(label for label, rows in on_row.items() if rows.any())
        covered.append([np.any([on_row[rule.label] for rule, _ in model.rules_for(o)], axis=0) for o in outputs])
    for output, parts in zip(outputs, zip(*covered, strict=True), strict=True):
        yield from uncovered(model, output, prior_medians(model), bound.observations, ~np.concatenate(parts))
    yield from never_firing([rule for rule in model.rules if rule.label not in heard])


def never_firing(rules: Sequence[Rule], when: str = "") -> Iterator[Diagnostic]:
    if rules:
        labels, verb = listing((rule.label for rule in rules), "and"), "fires" if len(rules) == 1 else "fire"
        message = f"{when}{labels} never {verb} on these rows"
        yield warning(
            message, rules[0].span, "such a rule adds nothing here: check its terms, or try the model without it"
        ).aside()


def uncovered(
    model: Model, output: Output, theta: Mapping[str, float], seen: Observations, is_silent: Values, when: str = ""
) -> Iterator[Diagnostic]:
    """A warning of the rows on which no rule for the output fires, and of any jump on the way to them."""
    if not (rows := seen.rows[is_silent].tolist()):
        return
    opening, remedy = f"{when}no rule fires on {count(len(rows), 'row')}", "add a rule for those cases, or an OTHERWISE"
    if output.unordered:
        yield warning(f"{opening}, so every {output.name} is as likely there: {rows_phrase(rows)}", output.span, remedy)
        return
    value = number(output.default) if isinstance(output.default, float) else "its DEFAULT"
    remedy = "add a rule for those cases, widen a term, or choose the value with DEFAULT"
    if jump := _jump(model, output, theta, seen, int(np.argmax(is_silent))):
        remedy = (
            f"{jump}, since the last rule to fade keeps its full say. An OTHERWISE takes over gradually; "
            "or, if the rules are changes to something in use, write ADJUSTS and RISES BY"
        )
    yield warning(f"{opening}, so {output.name} is {value} there: {rows_phrase(rows)}", output.span, remedy)


def _jump(model: Model, output: Output, theta: Mapping[str, float], seen: Observations, row: int) -> str:
    """Where the output leaps to its default as one input moves towards this row's value and a rule fades out, or ""."""
    rules, fixed = [rule for rule, _ in model.rules_for(output)], for_prediction(model)
    predictive = Predictive(fixed, {name: np.array([value]) for name, value in theta.items()}, np.ones(1))
    case = {variable.name: seen.values[variable.name][row] for variable in fixed.inputs}
    for variable in [v for v in fixed.inputs if v.terms and not v.levels and case[v.name] == case[v.name]][
        :_MOST_TRIED
    ]:
        low, high = variable.range or np.quantile(seen.known(variable.name), [0, 1])
        step = 10.0 ** np.floor(np.log10((high - low) / 100 or 1))
        x = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
        made = predictive.approximately(case | {variable.name: x[None]}, len(x))
        fired, y = made.fired[output.name][0] > 0, made.values[output.name][0]
        strongest = np.max(
            [np.broadcast_to(made.steps.strengths[rule.label], (1, len(x)))[0] for rule in rules], axis=0
        )
        for edge in sorted(np.flatnonzero(fired[1:] != fired[:-1]), key=lambda k: abs(x[k] - case[variable.name])):
            last, first = (edge, edge + 1) if fired[edge] else (edge + 1, edge)
            if strongest[last] < _FADED and abs(y[last] - y[first]) > 0.05 * (np.ptp(y) or np.inf):
                before, after = numbers_apart([y[last], y[first]], 3)
                here, there = number(x[last], 10), number(x[first], 10)
                return f"{output.name} jumps from {before} at {variable.name} {here} to {after} at {there}"
    return ""


def _out_of_reach(bound: BoundModel, theta: Mapping[str, Array]) -> Iterator[Diagnostic]:
    model = bound.model
    known = {p.name: p.prior.support for p in model.parameters}
    seen = known_values(model, {}, bound.observations.values)
    known |= {name: (float(np.nanmin(x)), float(np.nanmax(x))) for name, x in seen.items() if not np.isnan(x).all()}
    for output, likelihood in model.scored:
        if (
            likelihood.family.support.is_discrete
            or likelihood.link != "identity"
            or not output.has_default
            or likelihood.group
        ):
            continue
        y = bound.observations.values[output.name][bound.is_measured(output)]
        reach = typical = output_bounds(output, known)
        learned = any(references(*term_expressions(output.terms)))
        if output.is_fuzzy_set:
            # Learned terms can shrink into an end of the range, but are then too small to outweigh the others.
            reach, typical = _reach(output, theta, 0.25), _reach(output, theta, 0.5)
        # A skewed family scatters far beyond its mean, so only a centre that is out of reach is a sign.
        if likelihood.family.support != REAL and len(y) and y.mean() >= reach[0] and np.median(y) <= reach[1]:
            continue
        beyond = int(((y < reach[0]) | (y > reach[1])).sum())
        outside = output.range is not None and bool(((y < output.range[0]) | (y > output.range[1])).any())
        if beyond > 0.05 * len(y) or (beyond and (outside or not learned)):
            can = "can hardly" if learned and output.is_fuzzy_set else "can never"
            message = (
                f"{beyond:,} of {count(len(y), 'observed value')} of {output.name} lie outside "
                f"{' to '.join(numbers_apart(reach, 4))}, which the rules {can} leave"
            )
            yield warning(message, output.span, _wider(output, typical, y))


def _reach(output: Output, theta: Mapping[str, Array], level: float) -> Interval:
    """The lowest and highest outputs that one term gives, with parameters at quantiles `level` and 1 - `level`."""
    assert output.range
    found = []
    for at in (level, 1 - level):
        values = {name: float(np.quantile(theta[name], at)) for name in references(*term_expressions(output.terms))}
        terms = sampled_terms(output, values, 20_000)
        for name in terms.degrees:
            alone = Defuzzify((Activation(0, "min"),), (), "max", output.defuzzifier, output.range, names=(name,))
            with np.errstate(all="ignore"):
                found += defuzzified(alone, terms, [np.array([1.0, 0.01])])[0].tolist()
    found = [value for value in found if value == value] or list(output.range)
    return min(found), max(found)


def _wider(output: Output, reach: Interval, y: Array) -> str:
    wanted = min(float(y.min()), reach[0]), max(float(y.max()), reach[1])
    if output.marks:  # They hold the terms in place, however wide the range is.
        ends = " to ".join(numbers_apart(wanted, 6))
        return f"conclude its outer terms in some rule, or move the marks after AT to reach from {ends}"
    if output.range is None or not 0 < reach[1] - reach[0] < np.inf:
        return f"add or move terms so that they reach from {' to '.join(numbers_apart(wanted, 6))}"
    scale = (wanted[1] - wanted[0]) / (reach[1] - reach[0])
    low, high = rounded_outward(*(wanted[0] + (end - reach[0]) * scale for end in output.range))
    terms = "" if output.low_to_high else ", and move the outer terms with it"
    cause = "a centroid stops short of its range's ends, so " if output.is_fuzzy_set else ""
    return f"{cause}widen the range to [{number(low, 12)}, {number(high, 12)}]{terms}"
