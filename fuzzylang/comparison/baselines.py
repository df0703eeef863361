"""A constant and a linear model to measure the others against, written as ordinary .fbl text.

Their priors are scaled to the outcome, because a careless prior can cost a regression hundreds of nats.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather
from fuzzylang.checking.spelling import model_facts, spelt
from fuzzylang.diagnostics import Source, count, listing, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.fitting.cases import Case, case_of
from fuzzylang.fitting.fit import Fit
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.interpreter.inference import known_values
from fuzzylang.interpreter.priors import prior_medians
from fuzzylang.model import limits
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.families import EXPOSURE, SCALE, SHAPE
from fuzzylang.model.parts import Likelihood, Output, Variable
from fuzzylang.model.usage import for_prediction
from fuzzylang.syntax.quoting import quoted

_MOST_OFFSETS = 100
_MOST_TRIED_APART = 8  # With more LEVELS inputs than this, all take slopes or all take offsets.
_REMARK = "# "  # A baseline's comments say what form it took, and are saved with it.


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

    def prior(self, label: str, centre: str, spread: float) -> str:
        """Declare a coefficient, and give its name as it is written."""
        name = quoted(self.fresh(label))
        self.lines.append(f"PRIOR {name} ~ normal({centre}, {number(spread, 2)})")
        return name

    def add(self, variable: Variable, values: Array, options: str = "") -> str:
        name = self.fresh(variable.name)
        self.values[name] = values
        # CATEGORIES too, so that a formula can pick out each word by its number.
        levels = f" LEVELS {', '.join(map(quoted, variable.levels))}" if variable.levels else ""
        keyword = "OUTPUT" if isinstance(variable, Output) else "INPUT"
        self.lines.append(f"{keyword} {quoted(name)} FROM {spelt(variable.column, quoted, repr)}{levels}{options}")
        return name


@dataclass(frozen=True, eq=False)
class _Predictor:
    variable: Variable
    values: Array

    @property
    def present(self) -> Array:
        return self.values[~np.isnan(self.values)]

    @property
    def varies(self) -> bool:
        return len(self.present) > 0 and bool(np.ptp(self.present) > 1e-90)

    @property
    def codes(self) -> list[int]:
        """The words that occur, from the commonest down."""
        codes, counts = np.unique(self.present, return_counts=True)
        return [int(code) for code in codes[np.argsort(-counts, kind="stable")]]

    @property
    def has_choice(self) -> bool:
        """Whether a slope and offsets both make sense, and differ."""
        return bool(self.variable.levels) and not self.variable.unordered and len(self.codes) > 2

    def repeats(self, other: "_Predictor") -> bool:
        """Whether both hold the same numbers, or the same words in whatever order."""
        if not (self.variable.levels and other.variable.levels):
            return np.array_equal(self.values, other.values, equal_nan=True)
        ours, theirs = np.nan_to_num([self.values, other.values], nan=-1)
        return len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))


def constant_baseline(leader: Case) -> Case:
    return _baseline("constant", [], [], leader)


def fitted_baselines(cases: Sequence[Case], leader: Case, fits: Callable[[Sequence[Case]], list[Fit]]) -> list[Fit]:
    """The constant and, if any input varies, the linear model. Each LEVELS input takes the form of higher evidence."""
    predictors = _predictors(cases)
    if not predictors:
        return fits([constant_baseline(leader)])
    choices = frozenset(predictor for predictor in predictors if predictor.has_choice)

    def linear(sloped: frozenset[_Predictor]) -> Case:
        by_word = [p for p in predictors if p.variable.unordered or p in choices - sloped]
        return _baseline("linear", predictors, by_word, leader)

    # Each slope is tried among offsets, where no other input's misfit can hide its own.
    none = frozenset[_Predictor]()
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


def _predictors(cases: Sequence[Case]) -> list[_Predictor]:
    every = [
        _Predictor(v, case.observations.values[v.name]) for case in cases for v in for_prediction(case.model).inputs
    ]
    kept: list[_Predictor] = []
    # Where one model gives the words an order and another does not, the order leaves both forms open.
    for predictor in sorted(every, key=lambda predictor: predictor.variable.unordered):
        tells_rows_apart = predictor.varies or 0 < len(predictor.present) < len(predictor.values)
        if tells_rows_apart and not any(map(predictor.repeats, kept)):
            kept.append(predictor)
    return kept


def _words_each(by_word: Sequence[_Predictor], room: int) -> int:
    """The most offsets that an input may have, if all together are to fit in `room`."""
    sizes = np.array([len(predictor.codes) for predictor in by_word])
    return next((most for most in range(room, 1, -1) if np.minimum(sizes, most).sum() <= room), 1)


def _slope(name: str, x: Array) -> dict[str, str]:
    """The name of a coefficient, and what it multiplies."""
    return {f"per_{name}": f"({quoted(name)} - {_near(x.mean(), x.std())}) / {number(x.std(), 2)}"}


def _offsets(name: str, predictor: _Predictor, most: int) -> dict[str, str]:
    words = predictor.variable.levels
    return {f"{name} {words[k]}": f"max(0, 1 - abs({quoted(name)} - {k}))" for k in sorted(predictor.codes[:most])}


def _near(value: float, scale: float) -> str:
    """The value, rounded to the second significant digit of `scale`."""
    return number(round(value, 1 - math.floor(math.log10(scale))), 15)


def _baseline(name: str, predictors: Sequence[_Predictor], by_word: Sequence[_Predictor], leader: Case) -> Case:
    """The predictors in `by_word` have an offset for each word, and the others a slope."""
    declared, lines = _Declarations(), []
    unused_default = " DEFAULT 0" if any(predictor.variable.optional for predictor in predictors) else ""
    outputs = [declared.add(y, leader.observations.values[y.name], unused_default) for y, _ in leader.model.scored]
    room = min(_MOST_OFFSETS // len(outputs), limits.PARAMETERS // len(outputs) - 3 - 2 * len(predictors))
    most, columns, optional = _words_each(by_word, room), dict[str, dict[str, str]](), []
    for predictor in predictors:
        column = declared.add(predictor.variable, predictor.values)
        if predictor in by_word:
            columns[column] = _offsets(column, predictor, most)
            which = "each word" if most >= len(predictor.codes) else f"its {count(most, 'commonest word')} only"
            lines.append(f"{_REMARK}{printable(column)} has an offset for {which}")
        else:
            columns[column] = _slope(column, predictor.present) if predictor.varies else {}
        if predictor.variable.optional:
            optional.append(column)
            lines.append(f"{_REMARK}{printable(column)} has an offset where it is missing")
    for outcome, (output, likelihood) in zip(outputs, leader.model.scored, strict=True):
        prefix = f"{outcome} " if len(outputs) > 1 else ""
        centre, spread, slope_spread = _scales(leader, output, likelihood)
        level = declared.prior(f"{prefix}level", _near(centre, spread), spread)
        effects = {
            column: [f"{declared.prior(prefix + label, '0', slope_spread)} * {x}" for label, x in parts.items()]
            for column, parts in columns.items()
        }
        gaps = {column: declared.prior(f"{prefix}{column} missing", "0", slope_spread) for column in optional}
        lines += _sum(quoted(outcome), level, effects, gaps)
        family, span = likelihood.family, float(np.ptp(declared.values[outcome])) or spread
        learned = {SCALE: f"loguniform({number(span / 1000, 2)}, {number(span, 2)})", SHAPE: "?"}
        arguments = [
            _size(declared, leader, given) if argument.is_size else learned[argument.role]
            for argument, given in zip(family.arguments, likelihood.arguments, strict=True)
        ]
        lines.append(f"LIKELIHOOD {quoted(outcome)} ~ {family.name}({', '.join(arguments)}) LINK {family.link}")
    model = check(gather(Source(f"<{name} baseline>", "\n".join(declared.lines + lines) + "\n")), name)
    return case_of(model, replace(leader.observations, values=declared.values, columns={}))


def _sum(outcome: str, level: str, effects: Mapping[str, list[str]], gaps: Mapping[str, str]) -> list[str]:
    """Lines that make the outcome the level plus each input's effects, or plus its offset in `gaps` if it is missing.

    No formula may read an input that can be missing, so each of those has two rules, of which one fires.
    The output is the average of as many conclusions as there are such inputs, so each is that many times its part.
    """
    rest = [level, *(effect for column in effects if column not in gaps for effect in effects[column])]
    if not gaps:
        return [f"{outcome} = {' + '.join(rest)}"]
    lines = []
    for k, (column, offset) in enumerate(gaps.items()):
        for term, test, own in ((f"with_{k}", "NOT MISSING", effects[column]), (f"without_{k}", "MISSING", [offset])):
            part = " + ".join([*(rest if k == 0 else ()), *own]) or "0"
            lines.append(f"TERM {term} OF {outcome} = {len(gaps)} * ({part})")
            lines.append(f"IF {quoted(column)} IS {test} THEN {outcome} IS {term}")
    return lines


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
    """Words that give the baselines' priors. Pass the linear baseline if there is one."""
    model = baseline.case.model
    facts = model_facts(model)
    by_prior: dict[str, list[str]] = {}
    for name, prior in facts["priors"].items():
        by_prior.setdefault(prior, []).append(name)
    priors = "; ".join(f"{listing(names, most=4)} ~ {prior}" for prior, names in by_prior.items())
    laws = listing(
        law.family.name + ("" if law.link == "identity" else f" with a {law.link} link") for _, law in model.scored
    )
    remarks = [line.removeprefix(_REMARK) for line in model.text.split("\n") if line.startswith(_REMARK)]
    forms = f" In the linear one, {listing(remarks, 'and', most=6)}." if remarks else ""
    return f"The baselines are {laws}, on standardised inputs, with {priors}.{forms}"
