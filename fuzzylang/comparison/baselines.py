"""A constant and a linear model to measure the others against, written as ordinary .fbl text.

Their priors are scaled to the outcome, because a careless prior can cost a regression hundreds of nats.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather
from fuzzylang.checking.spelling import model_facts, spelt
from fuzzylang.diagnostics import Source, listing, number
from fuzzylang.fitting.cases import Case, case_of
from fuzzylang.fitting.fit import Fit
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.interpreter.inference import known_values
from fuzzylang.interpreter.priors import prior_medians
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.families import EXPOSURE, SCALE, SHAPE
from fuzzylang.model.parts import Likelihood, Output, Variable
from fuzzylang.model.usage import for_prediction
from fuzzylang.syntax.quoting import quoted


@dataclass
class _Declarations:
    """Variables from several models, each set of values once and under a name of its own."""

    lines: list[str] = field(default_factory=list)
    values: dict[str, Array] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)

    def fresh(self, name: str) -> str:
        while name.casefold() in self.taken:
            name += "_"
        self.taken.add(name.casefold())
        return name

    def add(self, variable: Variable, values: Array) -> str:
        name = self.fresh(variable.name)
        self.values[name] = values
        levels = f" LEVELS {', '.join(map(quoted, variable.levels))}" if variable.levels else ""
        keyword = "OUTPUT" if isinstance(variable, Output) else "INPUT"
        self.lines.append(f"{keyword} {quoted(name)} FROM {spelt(variable.column, quoted, repr)}{levels}")
        return name


def baseline_cases(cases: Sequence[Case], leader: Case) -> list[Case]:
    predictors: list[tuple[Variable, Array]] = []
    for case in cases:
        for variable in for_prediction(case.model).inputs:
            x = case.observations.values[variable.name]
            if np.ptp(x) > 1e-90 and not any(np.array_equal(x, other) for _, other in predictors):
                predictors.append((variable, x))
    return [_baseline("constant", [], leader), *([_baseline("linear", predictors, leader)] if predictors else [])]


def _near(value: float, scale: float) -> str:
    """The value, rounded to the second significant digit of `scale`."""
    return number(round(value, 1 - math.floor(math.log10(scale))), 15)


def _baseline(name: str, predictors: Sequence[tuple[Variable, Array]], leader: Case) -> Case:
    declared, lines = _Declarations(), []
    outputs = [declared.add(output, leader.observations.values[output.name]) for output, _ in leader.model.scored]
    inputs = [declared.add(variable, x) for variable, x in predictors]
    for outcome, (output, likelihood) in zip(outputs, leader.model.scored, strict=True):
        prefix = f"{outcome} " if len(outputs) > 1 else ""
        centre, spread, slope_spread = _scales(leader, output, likelihood)
        terms = [quoted(declared.fresh(f"{prefix}level"))]
        lines.append(f"PRIOR {terms[0]} ~ normal({_near(centre, spread)}, {number(spread, 2)})")
        for column in inputs:
            slope, x = quoted(declared.fresh(f"{prefix}per_{column}")), declared.values[column]
            lines.append(f"PRIOR {slope} ~ normal(0, {number(slope_spread, 2)})")
            terms.append(f"{slope} * ({quoted(column)} - {_near(x.mean(), x.std())}) / {number(x.std(), 2)}")
        lines.append(f"{quoted(outcome)} = {' + '.join(terms)}")
        family, span = likelihood.family, float(np.ptp(declared.values[outcome])) or spread
        learned = {SCALE: f"loguniform({number(span / 1000, 2)}, {number(span, 2)})", SHAPE: "?"}
        arguments = [
            _size(declared, leader, given) if argument.is_size else learned[argument.role]
            for argument, given in zip(family.arguments, likelihood.arguments, strict=True)
        ]
        lines.append(f"LIKELIHOOD {quoted(outcome)} ~ {family.name}({', '.join(arguments)}) LINK {family.link}")
    model = check(gather(Source(f"<{name} baseline>", "\n".join(declared.lines + lines) + "\n")), name)
    return case_of(model, replace(leader.observations, values=declared.values, columns={}))


def _size(declared: _Declarations, leader: Case, argument: Expr) -> str:
    """The leader's trials or exposure, with the inputs that it reads and with each parameter at its prior's median.

    The baseline's own level takes up a learned factor.
    """
    names = {name: repr(value) for name, value in prior_medians(leader.model).items()}
    for variable in leader.model.inputs:
        if variable.name in references(argument):
            names[variable.name] = quoted(declared.add(variable, leader.observations.values[variable.name]))
            if variable.clamp and variable.range:
                declared.lines[-1] += " IN [{!r}, {!r}] CLAMP".format(*variable.range)
    return spelt(argument, lambda name: f"({names[name]})", repr)


def _scales(leader: Case, output: Output, likelihood: Likelihood) -> tuple[float, float, float]:
    """On the link's scale: the centre and deviation of the level's prior, and the deviation of each slope's."""
    y, family = leader.observations.values[output.name], likelihood.family
    if family.link == "logit":
        return 0.0, 2.5, 1.5
    if family.support.is_discrete:
        values = known_values(leader.model, prior_medians(leader.model), leader.observations.values)
        exposure = evaluate(likelihood.argument(EXPOSURE) or 1.0, values)
        return math.log((y.sum() + 0.5) / max(float(np.sum(exposure * np.ones(len(y)))), 1e-90)), 1.5, 1.0
    if family.link == "log":
        y = np.log(y[y > 0]) if y.any() else np.zeros(1)
    spread = float(y.std()) if y.std() > 1e-90 else max(abs(float(y.mean())), 1.0)
    return float(y.mean()), spread, spread


def described(baseline: Fit) -> str:
    """A sentence that gives the baselines' priors. Pass the linear baseline if there is one."""
    model = baseline.case.model
    facts = model_facts(model)
    by_prior: dict[str, list[str]] = {}
    for name, prior in facts["priors"].items():
        by_prior.setdefault(prior, []).append(name)
    priors = "; ".join(f"{listing(names, most=4)} ~ {prior}" for prior, names in by_prior.items())
    laws = listing(
        law.family.name + ("" if law.link == "identity" else f" with a {law.link} link") for _, law in model.scored
    )
    return f"The baselines are {laws}, on standardised inputs, with {priors}."
