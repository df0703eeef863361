"""The constant and linear baselines that models are measured against: writing them as .fbl text, and fitting them.

Their priors are scaled to the outcome, because a careless prior can cost a regression hundreds of nats.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather
from fuzzylang.checking.unparse import model_facts, spelt
from fuzzylang.diagnostics import Source, count, listing, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.fitting.binding import BoundModel, bound_to
from fuzzylang.fitting.fit import Fit
from fuzzylang.graph.evaluation import censoring, evaluate, known_values
from fuzzylang.graph.priors import prior_medians, quantile
from fuzzylang.model import limits
from fuzzylang.model.expressions import Expr, Ref, references
from fuzzylang.model.families import CATEGORICAL, EXPOSURE, SCALE, Argument
from fuzzylang.model.parts import Condition, Hedge, Is, Likelihood, Output, Variable, clauses, key_name, origin_of
from fuzzylang.model.shapes import MISSING, Shape
from fuzzylang.model.usage import for_prediction
from fuzzylang.syntax.quoting import quoted

REMARK = "# "  # A baseline's comments say what form it took, and are saved with it.


@dataclass
class Declarations:
    """The variables and priors that a baseline declares, each under a unique name, and the variables' values."""

    lines: list[str] = field(default_factory=list)
    values: dict[str, Array] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)

    def fresh(self, name: str) -> str:
        while name.casefold() in self.taken:
            name += "_"
        self.taken.add(name.casefold())
        return name

    def parameter(self, label: str, prior: str) -> str:
        """Declare a parameter, and give its name as it is written."""
        name = quoted(self.fresh(label))
        self.lines.append(f"PRIOR {name} ~ {prior}")
        return name

    def coefficient(self, label: str, centre: str, spread: float) -> str:
        return self.parameter(label, f"normal({centre}, {number(spread, 2)})")

    def add(self, variable: Variable, values: Array, options: str = "") -> str:
        name = self.fresh(variable.name)
        self.values[name] = values
        # An input's CATEGORIES become LEVELS, so that a formula can pick out each word by its number.
        words = "CATEGORIES" if isinstance(variable, Output) and variable.unordered else "LEVELS"
        levels = f" {words} {', '.join(map(quoted, variable.levels))}" if variable.levels else ""
        keyword = "OUTPUT" if isinstance(variable, Output) else "INPUT"
        self.lines.append(f"{keyword} {quoted(name)} FROM {spelt(variable.column, quoted, repr)}{levels}{options}")
        return name

    def copy(self, variable: Variable, values: Array) -> str:
        """Declare an input that is to be read just as its own model reads it."""
        is_clamped = variable.clamp and not variable.levels
        return self.add(variable, values, " IN [{!r}, {!r}] CLAMP".format(*variable.range or ()) if is_clamped else "")


@dataclass(frozen=True, eq=False)
class Predictor:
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
        """The codes of the levels that occur, from the commonest down."""
        codes, counts = np.unique(self.present, return_counts=True)
        return [int(code) for code in codes[np.argsort(-counts, kind="stable")]]

    @property
    def has_choice(self) -> bool:
        """Whether the input could take either one slope or an offset for each level: it is ordered, with over two."""
        return bool(self.variable.levels) and not self.variable.unordered and len(self.codes) > 2

    def repeats(self, other: "Predictor") -> bool:
        """Whether two predictors hold the same numbers, or the same levels under any coding."""
        if not (self.variable.levels and other.variable.levels):
            return np.array_equal(self.values, other.values, equal_nan=True)
        ours, theirs = np.nan_to_num([self.values, other.values], nan=-1)
        return len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))


@dataclass(frozen=True)
class Column:
    """A predictor as a baseline has declared it."""

    name: str
    predictor: Predictor
    offsets: tuple[int, ...] = ()  # The words that have one each. With none, it has a slope if it varies.


def near(value: float, scale: float) -> str:
    """The value, rounded to the second significant digit of `scale`."""
    return number(round(value, 1 - math.floor(math.log10(scale))), 15)


# Multinomial logistic regression as rules, since no formula can give CATEGORIES.
#
# Each class has one rule, whose strength is a product. A gaussian term of width w centred at c has the logarithm (2cx -
# c² - x²) / 2w². The classes share w, so x² cancels from their chances, and the log odds are linear in x.

_WIDTH = 0.5  # In deviations of the input. The wider the terms, the more of c² the level has to make up for.
_SLOPE = 2.0  # The prior deviation of a class's slope, in log odds for a deviation of the input.
# Degrees cannot pass 1 and only their ratios count, so they are centred three or more deviations below it.
_LEVEL, _OFFSET, _NO_OFFSET = "lognormal(-12, 2.5) IN [0, 1]", "lognormal(-3, 1) IN [0, 1]", math.exp(-3)
_FLOOR = 1e-100
_DEEPEST = 70  # Nats that the gaussians may take from a row, which must stay far above the floor.


def class_lines(declared: Declarations, output: Output, name: str, prefix: str, columns: Sequence[Column]) -> list[str]:
    """The terms, rules and likelihood of the output, which has been declared under `name`."""
    lines, row, width = ["USE product FOR AND"], "", _width(columns)
    if not columns or any(column.predictor.variable.optional for column in columns):
        # A rule needs an input to test. This one is the outcome's column, of which the rules say nothing that varies.
        stand_in = Variable("any row", output.span, output.column, levels=output.levels)
        row = quoted(declared.add(stand_in, declared.values[name]))
    for word in output.levels:
        level = declared.parameter(f"{prefix}{word} level", _LEVEL)
        clauses = []
        for column in columns:
            label, x, choices = f"{prefix}{word} {column.name}", quoted(column.name), []
            if column.offsets or column.predictor.varies:
                term = quoted(declared.fresh(f"{label} term"))
                lines.append(f"TERM {term} OF {x} = {_shape(declared, label, column, width)}")
                choices.append(f"{x} IS {term}")
            else:
                choices.append(f"{x} IS NOT MISSING")
            if column.predictor.variable.optional:
                gap = declared.parameter(f"{label} missing", _OFFSET)
                term = quoted(declared.fresh(f"{label} gap"))
                lines.append(f"TERM {term} OF {row} = points((0, {gap}), ({len(output.levels)}, {gap}))")
                choices.append(f"{x} IS MISSING AND {row} IS NOT MISSING AND {row} IS {term}")
            clauses.append(f"({' OR '.join(choices)})")
        condition = " AND ".join(clauses) or f"{row} IS MISSING OR {row} IS NOT MISSING"
        lines.append(f"IF {condition} THEN {quoted(name)} IS {quoted(word)} WITH {level}")
    return [*lines, f"LIKELIHOOD {quoted(name)} ~ categorical({_FLOOR})"]


def _width(columns: Sequence[Column]) -> float:
    sloped = [column.predictor for column in columns if not column.offsets and column.predictor.varies]
    squares = sum(np.nan_to_num((p.values - p.present.mean()) / p.present.std()) ** 2 for p in sloped)
    return max(_WIDTH, math.sqrt(float(np.max(squares)) / (2 * _DEEPEST)))


def _shape(declared: Declarations, label: str, column: Column, width: float) -> str:
    if not column.offsets:
        x = column.predictor.present
        centre = declared.coefficient(f"{label} centre", near(x.mean(), x.std()), _SLOPE * width**2 * x.std())
        return f"gaussian({centre}, {number(width * x.std(), 2)})"
    words = column.predictor.variable.levels
    degrees = {k: declared.parameter(f"{label} {words[k]}", _OFFSET) for k in column.offsets}
    corners = sorted({k + step for k in degrees for step in (-1, 0, 1)} | {-1, len(words)})
    return f"points({', '.join(f'({k}, {degrees.get(k, _NO_OFFSET)})' for k in corners)})"


_MOST_OFFSETS = 100


@dataclass(frozen=True)
class _Scales:
    """Prior scales on the link's scale: the intercept's mean and standard deviation, and that of each slope."""

    centre: float
    spread: float
    slope: float


_LOG_ODDS = _Scales(0.0, 2.5, 1.5)
# A baseline has its family's own link, which need not be the leader's. A logit over 1.7 is near a probit.
_UNLINKED = {"identity": "{}", "log": "exp({})", "logit": "1 / (1 + exp(-{}))"}
_LINKED = {"identity": "{}", "log": "log(max({}, 1e-100))", "logit": "-log(max(1 / ({}) - 1, 1e-100))"}
_LINKED["probit"] = _LINKED["logit"] + " / 1.7"


def baseline(
    name: str, predictors: Sequence[Predictor], by_word: Sequence[Predictor], leader: BoundModel
) -> BoundModel:
    """A baseline on the leader's rows. Predictors in `by_word` have an offset for each level, the others a slope."""
    declared, lines, scored = Declarations(), [], leader.model.scored
    for group in (variable for variable in leader.model.inputs if variable.is_grouping):
        declared.values[group.name] = leader.observations.values[group.name]
        # An input of this name would be taken for the grouping's column.
        declared.taken.update(column.casefold() for column in references(group.column))
    default = " DEFAULT 0" if any(predictor.variable.optional for predictor in predictors) else ""
    outputs = [declared.add(y, leader.observations.values[y.name], "" if y.unordered else default) for y, _ in scored]
    sums = sum(_number_of_sums(leader, output, law) for output, law in scored)
    room = min(_MOST_OFFSETS // sums, limits.PARAMETERS // sums - 5 - 2 * len(predictors))
    most, columns = _words_each(by_word, room), []
    for predictor in predictors:
        offsets = tuple(sorted(predictor.codes[:most])) if predictor in by_word else ()
        column = Column(declared.add(predictor.variable, predictor.values), predictor, offsets)
        columns.append(column)
        if offsets:
            which = "each word" if most >= len(predictor.codes) else f"its {count(most, 'commonest word')} only"
            lines.append(f"{REMARK}{printable(column.name)} has an offset for {which}")
        if predictor.variable.optional:
            lines.append(f"{REMARK}{printable(column.name)} has an offset where it is missing")
    writer = _Writer(leader, declared, columns, lines, default)
    for outcome, (output, law) in zip(outputs, scored, strict=True):
        prefix = f"{outcome} " if len(outputs) > 1 else ""
        if output.unordered:
            lines += class_lines(declared, output, outcome, prefix, columns)
        else:
            writer.linear(outcome, prefix, _scales(leader, output, law))
            writer.likelihood(outcome, output, law)
    model = check(gather(Source(f"<{name} baseline>", "\n".join(declared.lines + lines) + "\n")), name)
    return bound_to(model, replace(leader.observations, values=declared.values, columns={}))


@dataclass(frozen=True)
class _Writer:
    leader: BoundModel
    declared: Declarations
    columns: Sequence[Column]
    lines: list[str]
    default: str  # An option for outputs that rules give.

    def linear(self, outcome: str, prefix: str, scales: _Scales) -> None:
        coefficient = self.declared.coefficient
        level = coefficient(f"{prefix}level", near(scales.centre, scales.spread), scales.spread)
        effects = {
            column.name: [f"{coefficient(prefix + label, '0', scales.slope)} * {x}" for label, x in _regressors(column)]
            for column in self.columns
        }
        optional = [column.name for column in self.columns if column.predictor.variable.optional]
        gaps = {name: coefficient(f"{prefix}{name} missing", "0", scales.slope) for name in optional}
        self.lines.extend(_sum(quoted(outcome), level, effects, gaps))

    def likelihood(self, outcome: str, output: Output, law: Likelihood) -> None:
        span = float(np.ptp(self.leader.observations.known(output.name))) or _scales(self.leader, output, law).spread
        scale = f"loguniform({number(span / 1000, 2)}, {number(span, 2)})"
        arguments = []
        for argument, given in zip(law.family.arguments, law.arguments, strict=True):
            if argument.is_size:
                arguments.append(self._size(given))
                continue
            own = scale if argument.role == SCALE else "?"
            if self.columns and _is_governed(self.leader, output, given):
                own = f"exp({self._hidden(outcome, argument.name, 'log', _log_scales(self.leader, output, argument))})"
            kept = self._kept(given, outcome, output, own if own != "?" else str(argument.prior))
            arguments.append(f"max({kept}, 1e-100)" if kept else own)
        parts = [f"LIKELIHOOD {quoted(outcome)} ~ {law.family.name}({', '.join(arguments)}) LINK {law.family.link}"]
        if law.zeros is not None:
            own = "uniform(0, 1)"
            if self.columns and _is_governed(self.leader, output, law.zeros):
                own = f"1 / (1 + exp(-{self._hidden(outcome, 'zeros', 'logit', _LOG_ODDS)}))"
            kept = self._kept(law.zeros, outcome, output, own)
            parts.append(f"ZEROS max(0, min({kept}, 1))" if kept else f"ZEROS {own}")
        for side, condition in (("RIGHT", law.right_censored), ("LEFT", law.left_censored)):
            parts += [f"{side} CENSORED WHEN {self._censoring(condition)}"] if condition else []
        for group in (variable.column for variable in self.leader.model.inputs if variable.name == law.group):
            assert isinstance(group, Ref)
            parts.append(f"GROUPED BY {quoted(group.name)} SPREAD {scale if law.family.link == 'identity' else '?'}")
        for order in (variable for variable in self.leader.model.inputs if variable.name == law.order):
            values = self.leader.observations.values[order.name]
            name = self.declared.add(replace(order, name=origin_of(order.name)), values)
            self.declared.values[key_name(name, is_grouping=False)] = values
            parts.append(f"CORRELATED ALONG {quoted(name)}")
        self.lines.append(" ".join(parts))

    def _hidden(self, outcome: str, what: str, link: str, scales: _Scales) -> str:
        """Declare an unobserved output that is linear in the predictors, and return its name."""
        name = self.declared.fresh(f"{outcome} {link} {what}")
        self.declared.lines.append(f"OUTPUT {quoted(name)}{self.default}")
        subject = "chance of a zero" if what == "zeros" else f"{what} of"
        self.lines.append(f"{REMARK}the {subject} {printable(outcome)} is linear too, on the {link} scale")
        self.linear(name, f"{name} ", scales)
        return quoted(name)

    def _size(self, argument: Expr) -> str:
        """The leader's trials or exposure as text, on copies of its inputs. The intercept absorbs a learned factor."""
        return self._on_copies(argument, {name: repr(x) for name, x in _learned_factors(self.leader).items()})

    def _kept(self, argument: Expr, outcome: str, output: Output, own: str) -> str:
        """The leader's argument as text if it reads inputs or its own output, and else "".

        Its parameters keep their priors. Where rules govern it too, `own` takes their part, and the rest is a factor.
        """
        model, law, read = self.leader.model, output.likelihood, set(references(argument))
        assert law
        if read.isdisjoint(variable.name for variable in (*model.inputs, output)):
            return ""
        if _is_governed(self.leader, output, argument):
            values = known_values(model, _learned_factors(self.leader), self.leader.observations.values)
            typical = float(np.median(evaluate(argument, values | {o.name: 1.0 for o in model.outputs})))
            level = own if self.columns else self.declared.parameter(f"{outcome} factor", own)
            return f"{level} * ({self._size(argument)}) / {typical or 1.0!r}"
        names = {p.name: self.declared.parameter(p.name, str(p.prior)) for p in model.parameters if p.name in read}
        mean = _UNLINKED[law.family.link].format(quoted(outcome))
        names[output.name] = quoted(outcome) if law.link == law.family.link else _LINKED[law.link].format(mean)
        return self._on_copies(argument, names)

    def _on_copies(self, argument: Expr, names: dict[str, str]) -> str:
        for variable in self.leader.model.inputs:
            if variable.name in references(argument):
                values = self.leader.observations.values[variable.name]
                names[variable.name] = quoted(self.declared.copy(variable, values))
        return spelt(argument, lambda name: f"({names[name]})", repr)

    def _censoring(self, condition: Condition) -> str:
        """The text of the leader's censoring condition, on copies of its inputs."""
        tests, used = {}, list(clauses(condition))
        for variable in (v for v in self.leader.model.inputs if any(clause.variable == v.name for clause in used)):
            name = quoted(self.declared.copy(variable, self.leader.observations.values[variable.name]))
            for term in (term for term in variable.terms if Is(variable.name, term.name) in used):
                assert isinstance(term.value, Shape)
                if term.anonymous:
                    test = f"{name} {'' if term.name[0] in '<>' else 'IS '}{term.name}"
                else:
                    corners = ", ".join(map(repr, term.value.arguments))
                    self.declared.lines.append(f"TERM {quoted(term.name)} = {term.value.kind}({corners})")
                    test = f"{name} IS {quoted(term.name)}"
                # Only a model that says MISSING of an input keeps the rows that lack it.
                says_missing = not variable.optional or term.value == MISSING
                tests[Is(variable.name, term.name)] = test if says_missing else f"({test} AND {name} IS NOT MISSING)"
        return _spelt_crisp(condition, tests)


def _spelt_crisp(condition: Condition, tests: Mapping[Is, str]) -> str:
    if isinstance(condition, Is):
        return tests[condition]
    if isinstance(condition, Hedge):
        inner = _spelt_crisp(condition.operand, tests)
        return f"NOT ({inner})" if condition.kind == "not" else inner
    operands = (_spelt_crisp(operand, tests) for operand in condition.operands)
    return f"({f' {condition.connective.upper()} '.join(operands)})"


def _is_governed(leader: BoundModel, output: Output, expression: Expr | None) -> bool:
    return any(other.name in references(expression) for other in leader.model.outputs if other.name != output.name)


def _number_of_sums(leader: BoundModel, output: Output, law: Likelihood) -> int:
    """How many coefficients the output needs for one regressor."""
    return law.classes if output.unordered else 1 + sum(_is_governed(leader, output, e) for e in law.expressions)


def _learned_factors(leader: BoundModel) -> dict[str, float]:
    """Stand-in values for the parameters (prior medians) and the outputs (1) that an exposure may read."""
    return prior_medians(leader.model) | {output.name: 1.0 for output in leader.model.outputs}


def _words_each(by_word: Sequence[Predictor], room: int) -> int:
    """The most offsets that an input may have, if all together are to fit in `room`."""
    sizes = np.array([len(predictor.codes) for predictor in by_word])
    return next((most for most in range(room, 1, -1) if np.minimum(sizes, most).sum() <= room), 1)


def _regressors(column: Column) -> list[tuple[str, str]]:
    """The name of each coefficient, and what it multiplies."""
    name, x, words = column.name, column.predictor.present, column.predictor.variable.levels
    if column.offsets or not column.predictor.varies:
        return [(f"{name} {words[k]}", f"max(0, 1 - abs({quoted(name)} - {k}))") for k in column.offsets]
    return [(f"per_{name}", f"({quoted(name)} - {near(x.mean(), x.std())}) / {number(x.std(), 2)}")]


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


def _deviation(y: Array) -> float:
    return float(y.std()) if y.std() > 1e-90 else max(abs(float(y.mean())), 1.0)


def _scales(leader: BoundModel, output: Output, law: Likelihood) -> _Scales:
    seen, family = leader.observations, law.family
    y = seen.known(output.name)
    if family.link == "logit":
        return _LOG_ODDS
    if law.classes:
        return _Scales(float(y.mean()), law.classes / 2, law.classes / 4)
    if family.support.is_discrete:
        values = known_values(leader.model, _learned_factors(leader), seen.values)
        exposure = evaluate(law.argument(EXPOSURE) or 1.0, values) * ~np.isnan(seen.values[output.name])
        return _Scales(math.log((y.sum() + 0.5) / max(float(np.sum(exposure)), 1e-90)), 1.5, 1.0)
    if family.link == "log":
        y = np.log(y[y > 0]) if y.any() else np.zeros(1)
    elif law.zeros is not None and y.any():
        y = y[y != 0]
    # Censored values lie closer together than the true ones, and the more so the more of them there are.
    spread = _deviation(y) / max(1 - float(np.mean(censoring(leader.model, law, seen.values) != 0)), 0.2)
    return _Scales(float(y.mean()), spread, spread)


def _log_scales(leader: BoundModel, output: Output, argument: Argument) -> _Scales:
    """The prior scales for a linear model of the logarithm of a family's argument."""
    if argument.role == SCALE:
        return _Scales(math.log(_deviation(leader.observations.known(output.name)) / 2), 1.5, 0.5)
    assert argument.prior
    return _Scales(math.log(float(quantile(argument.prior, 0.5))), 1.5, 0.5)


_MOST_TRIED_APART = 8  # With more LEVELS inputs than this, all take slopes or all take offsets.


def constant_baseline(leader: BoundModel) -> BoundModel:
    return baseline("constant", [], [], leader)


def fitted_baselines(
    bound_models: Sequence[BoundModel], leader: BoundModel, fits: Callable[[Sequence[BoundModel]], list[Fit]]
) -> list[Fit]:
    """The constant and, if any input varies, the linear model. Each LEVELS input takes the form of higher evidence."""
    predictors = _predictors(bound_models, leader)
    if not predictors:
        return fits([constant_baseline(leader)])
    choices = frozenset(predictor for predictor in predictors if predictor.has_choice)

    def linear(sloped: frozenset[Predictor]) -> BoundModel:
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


def _predictors(bound_models: Sequence[BoundModel], leader: BoundModel) -> list[Predictor]:
    every = [
        Predictor(v, bound.observations.values[v.name])
        for bound in bound_models
        for v in for_prediction(bound.model).inputs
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
    """A sentence that states the baselines' likelihoods and priors. Pass the linear baseline if there is one."""
    model = fit.model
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
    features += [f"misses correlated along {origin_of(law.order)}"] if law.order else []
    name = "multinomial logistic" if law.family is CATEGORICAL else law.family.name
    return f"{name} with {listing(features, 'and')}" if features else name
