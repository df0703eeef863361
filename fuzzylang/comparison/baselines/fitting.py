"""Chooses the baselines' predictors and forms, fits them, and describes them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fuzzylang.checking.unparse import model_facts
from fuzzylang.comparison.baselines.declarations import Predictor
from fuzzylang.comparison.baselines.writing import KEEPS_THE_START, REMARK, UNADJUSTED, baseline
from fuzzylang.diagnostics import listing
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.families import CATEGORICAL
from fuzzylang.model.parts import Likelihood, Model, Variable, origin_of
from fuzzylang.model.usage import for_prediction

_MOST_TRIED_APART = 8  # With more LEVELS inputs than this, all take slopes or all take offsets.


def constant_baseline(leader: BoundModel) -> BoundModel:
    return baseline("constant", [], [], leader)


def fitted_baselines(
    bound_models: Sequence[BoundModel], leader: BoundModel, fits: Callable[[Sequence[BoundModel]], list[Fit]]
) -> list[Fit]:
    """Any start alone, the constant and, if an input varies, the linear model.

    Each LEVELS input takes the form of higher evidence."""
    predictors = _predictors(bound_models, leader)
    simple = (
        [baseline(UNADJUSTED, [], [], leader)] if any(output.is_adjusted for output in leader.model.outputs) else []
    )
    simple.append(constant_baseline(leader))
    if not predictors:
        return fits(simple)
    choices = frozenset(predictor for predictor in predictors if predictor.has_choice)

    def linear(sloped: frozenset[Predictor]) -> BoundModel:
        by_word = [p for p in predictors if p.variable.unordered or p in choices - sloped]
        return baseline("linear", predictors, by_word, leader)

    # Each slope is tried among offsets, where no other input's misfit can hide its own.
    none = frozenset[Predictor]()
    singles = [frozenset([p]) for p in predictors if p in choices and len(choices) <= _MOST_TRIED_APART]
    forms = list(dict.fromkeys([choices, none, *singles]))
    fitted = fits([*simple, *map(linear, forms)])
    tried = dict(zip(forms, fitted[len(simple) :], strict=True))
    better = none.union(*(single for single in singles if _merit(tried[single]) > _merit(tried[none])))
    if better not in tried:
        (tried[better],) = fits([linear(better)])
    return [*fitted[: len(simple)], max(tried.values(), key=_merit)]


def _merit(fit: Fit) -> tuple[bool, float]:
    return fit.has_estimate, fit.log_evidence


def _predictors(bound_models: Sequence[BoundModel], leader: BoundModel) -> list[Predictor]:
    every = [
        Predictor(v, bound.observations.values[v.name]) for bound in bound_models for v in _read_by_rules(bound.model)
    ]
    # The groups have their offsets already.
    groups = [variable.column for variable in leader.model.inputs if variable.is_grouping]
    every = [p for p in every if not (p.variable.unordered and p.variable.column in groups)]
    kept: list[Predictor] = []
    # Where one model gives the words an order and another does not, the order leaves both forms open.
    for predictor in sorted(every, key=lambda predictor: predictor.variable.unordered):
        tells_rows_apart = predictor.varies or 0 < len(predictor.present) < len(predictor.values)
        if tells_rows_apart and not any(map(predictor.repeats, kept)):
            kept.append(predictor)
    return kept


def _read_by_rules(model: Model) -> tuple[Variable, ...]:
    """The inputs that predictions depend on, but for those that only a start reads."""
    outputs = tuple(replace(output, start=1.0) if output.is_adjusted else output for output in model.outputs)
    return for_prediction(replace(model, outputs=outputs)).inputs


def described(fit: Fit) -> str:
    """A sentence that states the baselines' likelihoods and priors. Pass the linear baseline if there is one."""
    model = fit.model
    facts = model_facts(model)
    by_prior: dict[str, list[str]] = {}
    for name, prior in facts["priors"].items():
        by_prior.setdefault(prior, []).append(name)
    priors = "; ".join(f"{listing(names, most=4)} ~ {prior}" for prior, names in by_prior.items())
    laws = listing(_kind(law) for _, law in model.scored)
    remarks = [line.removeprefix(REMARK) for line in model.text.split("\n") if line.startswith(REMARK)]
    start = " All keep the start: the constant multiplies it by exp(level)." * (KEEPS_THE_START in model.text)
    forms = f" In the linear one, {listing(remarks, 'and', most=6)}." if remarks else ""
    return f"The baselines are {laws}, on standardised inputs, with {priors}.{start}{forms}"


def _kind(law: Likelihood) -> str:
    features = [f"a {law.link} link"] if law.link != "identity" else []
    features += ["a chance of zero"] if law.zeros is not None else []
    features += ["the leader's censoring"] if law.is_censored else []
    features += ["the leader's truncation"] if law.is_truncated else []
    features += ["the leader's weights"] if law.weight is not None else []
    features += ["an offset for each group"] if law.group else []
    features += [f"misses correlated along {origin_of(law.order)}"] if law.order else []
    name = "multinomial logistic" if law.family is CATEGORICAL else law.family.name
    return f"{name} with {listing(features, 'and')}" if features else name
