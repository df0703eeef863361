"""A constant and a linear model to measure the others against.

Their priors are scaled to the outcome, because a careless prior can cost a regression hundreds of nats.
"""

from collections.abc import Callable, Sequence

from fuzzylang.checking.spelling import model_facts
from fuzzylang.comparison.baseline_parts import REMARK, Predictor
from fuzzylang.comparison.baseline_text import baseline
from fuzzylang.diagnostics import listing
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.families import CATEGORICAL
from fuzzylang.model.parts import Likelihood
from fuzzylang.model.usage import for_prediction

_MOST_TRIED_APART = 8  # With more LEVELS inputs than this, all take slopes or all take offsets.


def constant_baseline(leader: Case) -> Case:
    return baseline("constant", [], [], leader)


def fitted_baselines(cases: Sequence[Case], leader: Case, fits: Callable[[Sequence[Case]], list[Fit]]) -> list[Fit]:
    """The constant and, if any input varies, the linear model. Each LEVELS input takes the form of higher evidence."""
    predictors = _predictors(cases, leader)
    if not predictors:
        return fits([constant_baseline(leader)])
    choices = frozenset(predictor for predictor in predictors if predictor.has_choice)

    def linear(sloped: frozenset[Predictor]) -> Case:
        by_word = [p for p in predictors if p.variable.unordered or p in choices - sloped]
        return baseline("linear", predictors, by_word, leader)

    # Each slope is tried among offsets, where no other input's misfit can hide its own.
    none = frozenset[Predictor]()
    singles = [frozenset([p]) for p in predictors if p in choices and len(choices) <= _MOST_TRIED_APART]
    forms = list(dict.fromkeys([choices, none, *singles]))
    constant, *fitted = fits([constant_baseline(leader), *map(linear, forms)])
    tried = dict(zip(forms, fitted, strict=True))
    better = none.union(*(single for single in singles if _merit(tried[single]) > _merit(tried[none])))
    if better not in tried:
        (tried[better],) = fits([linear(better)])
    return [constant, max(tried.values(), key=_merit)]


def _merit(fit: Fit) -> tuple[bool, float]:
    return fit.has_estimate, fit.log_evidence


def _predictors(cases: Sequence[Case], leader: Case) -> list[Predictor]:
    every = [
        Predictor(v, case.observations.values[v.name]) for case in cases for v in for_prediction(case.model).inputs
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


def described(fit: Fit) -> str:
    """Words that give the baselines' priors. Pass the linear baseline if there is one."""
    model = fit.case.model
    facts = model_facts(model)
    by_prior: dict[str, list[str]] = {}
    for name, prior in facts["priors"].items():
        by_prior.setdefault(prior, []).append(name)
    priors = "; ".join(f"{listing(names, most=4)} ~ {prior}" for prior, names in by_prior.items())
    laws = listing(_kind(law) for _, law in model.scored)
    remarks = [line.removeprefix(REMARK) for line in model.text.split("\n") if line.startswith(REMARK)]
    forms = f" In the linear one, {listing(remarks, 'and', most=6)}." if remarks else ""
    return f"The baselines are {laws}, on standardised inputs, with {priors}.{forms}"


def _kind(law: Likelihood) -> str:
    features = [f"a {law.link} link"] if law.link != "identity" else []
    features += ["a chance of zero"] if law.zeros is not None else []
    features += ["the leader's censoring"] if law.conditions else []
    features += ["an offset for each group"] if law.group else []
    name = "multinomial logistic" if law.family is CATEGORICAL else law.family.name
    return f"{name} with {listing(features, 'and')}" if features else name
