"""Writes a baseline as .fbl text.

Its priors are scaled to the outcome, because a careless prior can cost a regression hundreds of nats.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.changes import UNSTATED
from fuzzylang.checking.checker import check
from fuzzylang.checking.context import find
from fuzzylang.checking.loading import gather, regather
from fuzzylang.checking.unparse import spelt
from fuzzylang.comparison.baselines.classes import class_lines
from fuzzylang.comparison.baselines.declarations import Column, Declarations, Predictor, near
from fuzzylang.diagnostics import Source, count, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.fitting.binding import BoundModel, bound_to
from fuzzylang.graph.evaluation import censoring, evaluate, known_values
from fuzzylang.graph.priors import prior_medians, quantile
from fuzzylang.model import limits
from fuzzylang.model.expressions import Expr, Ref, references
from fuzzylang.model.families import EXPOSURE, SCALE, Argument
from fuzzylang.model.parts import Likelihood, Output, clauses, key_name, origin_of
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import modifier_text
from fuzzylang.syntax.quoting import quoted

UNADJUSTED = "unadjusted"
KEEPS_THE_START = "## It keeps the start."
REMARK = "# "  # A baseline's comments say what form it took, and are saved with it.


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
_EXACTLY = {"log": "log({})", "logit": "log({0}) - log(1 - ({0}))"}
_LINKED["probit"] = _LINKED["logit"] + " / 1.7"


_CHANGES = _Scales(0.0, UNSTATED, UNSTATED / 2)
_OF_THE_RECORD = ("CENSORED", "TRUNCATED", "WEIGHTED", "REPEATED")


def baseline(
    name: str, predictors: Sequence[Predictor], by_word: Sequence[Predictor], leader: BoundModel
) -> BoundModel:
    """A baseline on the leader's rows. Predictors in `by_word` have an offset for each level, the others a slope."""
    declared, lines, scored = Declarations(), list[str](), leader.model.scored
    declared.carry(leader, (name for pair in scored for name in _kept_names(leader, *pair)))
    for key in (variable for variable in leader.model.inputs if variable.is_grouping or variable.is_end):
        declared.values[key.name] = leader.observations.values[key.name]
        # An input of this name would be taken for the key's column.
        declared.taken.update(column.casefold() for column in references(key.column))
    outputs = [declared.add(y, leader.observations.values[y.name]) for y, _ in scored]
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
    writer = _Writer(leader, declared, columns, lines, name != UNADJUSTED)
    for outcome, (output, law) in zip(outputs, scored, strict=True):
        prefix = f"{outcome} " if len(outputs) > 1 else ""
        if output.unordered:
            lines += class_lines(declared, output, outcome, prefix, columns)
            lines[-1] += writer.record(output)
        else:
            writer.likelihood(outcome, output, law, writer.mean(outcome, prefix, output, law))
    model = check(gather(Source(f"<{name} baseline>", "\n".join(declared.lines + lines) + "\n")), name)
    return bound_to(model, replace(leader.observations, values=declared.values, columns={}))


def _kept_names(leader: BoundModel, output: Output, law: Likelihood) -> Iterator[str]:
    """The leader's variables that a baseline reads as the leader does: those of its start and its likelihood."""
    yield from references(output.start)
    yield from (clause.variable for condition in law.conditions for clause in clauses(condition))
    yield from map(origin_of, law.ends)
    read = set(references(*law.expressions))
    yield from (variable.name for variable in leader.model.inputs if variable.name in read and not variable.is_key)


@dataclass(frozen=True)
class _Writer:
    leader: BoundModel
    declared: Declarations
    columns: Sequence[Column]
    lines: list[str]
    changes_starts: bool

    def mean(self, outcome: str, prefix: str, output: Output, law: Likelihood) -> str:
        """Write the outcome's formula, and return the link that it is on."""
        link = law.family.link
        if output.start is None:
            formula = self._linear(prefix, _scales(self.leader, output, law))
        else:
            start, link = self._as_in_the_leader(output.start, {}), law.working_link
            change = self._linear(prefix, _CHANGES) if self.changes_starts else "0"
            formula = (
                f"({start}) * exp({change})" if link == "identity" else f"{_EXACTLY[link].format(start)} + ({change})"
            )
            self.lines.append(KEEPS_THE_START)
        self.lines.append(f"{quoted(outcome)} = {formula}")
        return link

    def _linear(self, prefix: str, scales: _Scales) -> str:
        """A level plus each input's effects. No formula may read an input that can be missing, so rules add those."""

        def coefficient(label: str) -> str:
            return self.declared.coefficient(prefix + label, "0", scales.slope)

        parts = [self.declared.coefficient(f"{prefix}level", near(scales.centre, scales.spread), scales.spread)]
        for column in self.columns:
            effects = [f"{coefficient(label)} * {x}" for label, x in _regressors(column)]
            if column.predictor.variable.optional:
                x, total = quoted(column.name), quoted(self.declared.fresh(f"{prefix}{column.name} effect"))
                self.declared.lines.append(f"DERIVED {total}")
                self.lines.append(f"IF {x} IS MISSING THEN {total} RISES BY {coefficient(f'{column.name} missing')}")
                self.lines.append(f"IF {x} IS NOT MISSING THEN {total} RISES BY {' + '.join(effects) or 0}")
                effects = [total]
            parts += effects
        return " + ".join(parts)

    def record(self, output: Output) -> str:
        """The leader's own words for how the outcome was recorded."""
        laws = (s for s in regather(self.leader.model.sources).of(tree.Likelihood) if find(s.output, [output.name]))
        kept = (m for law in laws for m in law.modifiers if any(word in m.keyword for word in _OF_THE_RECORD))
        return "".join(f" {modifier_text(modifier)}" for modifier in kept)

    def likelihood(self, outcome: str, output: Output, law: Likelihood, link: str) -> None:
        span = float(np.ptp(self.leader.observations.known(output.name))) or _scales(self.leader, output, law).spread
        scale = f"loguniform({number(span / 1000, 2)}, {number(span, 2)})"
        arguments = []
        for argument, given in zip(law.family.arguments, law.arguments, strict=True):
            if argument.is_size:
                arguments.append(self._size(given))
                continue
            own = scale if argument.role == SCALE else "?"
            if self.columns and _is_governed(self.leader, output, given) and argument.limits[1] == math.inf:
                own = f"exp({self._hidden(outcome, argument.name, 'log', _log_scales(self.leader, output, argument))})"
            kept = self._kept(given, outcome, output, own if own != "?" else str(argument.prior), link)
            arguments.append(f"max({kept}, 1e-100)" if kept and argument.limits[1] == math.inf else own)
        parts = [f"LIKELIHOOD {quoted(outcome)} ~ {law.family.name}({', '.join(arguments)}) LINK {link}"]
        if law.zeros is not None:
            own = "uniform(0, 1)"
            if self.columns and _is_governed(self.leader, output, law.zeros):
                own = f"1 / (1 + exp(-{self._hidden(outcome, 'zeros', 'logit', _LOG_ODDS)}))"
            kept = self._kept(law.zeros, outcome, output, own, link)
            parts.append(f"ZEROS max(0, min({kept}, 1))" if kept else f"ZEROS {own}")
        for group in (variable.column for variable in self.leader.model.inputs if variable.name == law.group):
            assert isinstance(group, Ref)
            parts.append(f"GROUPED BY {quoted(group.name)} SPREAD {scale if link == 'identity' else '?'}")
        for order in (variable for variable in self.leader.model.inputs if variable.name == law.order):
            values = self.leader.observations.values[order.name]
            name = self.declared.add(replace(order, name=origin_of(order.name)), values)
            self.declared.values[key_name(name, "order")] = values
            parts.append(f"CORRELATED ALONG {quoted(name)}")
        self.lines.append(" ".join(parts) + self.record(output))

    def _hidden(self, outcome: str, what: str, link: str, scales: _Scales) -> str:
        """Declare a derived value that is linear in the predictors, and return its name."""
        name = self.declared.fresh(f"{outcome} {link} {what}")
        self.declared.lines.append(f"DERIVED {quoted(name)}")
        subject = "chance of a zero" if what == "zeros" else f"{what} of"
        self.lines.append(f"{REMARK}the {subject} {printable(outcome)} is linear too, on the {link} scale")
        self.lines.append(f"{quoted(name)} = {self._linear(f'{name} ', scales)}")
        return quoted(name)

    def _size(self, argument: Expr) -> str:
        """The leader's trials or exposure as text. The intercept absorbs a learned factor."""
        return self._as_in_the_leader(argument, {name: repr(x) for name, x in _learned_factors(self.leader).items()})

    def _kept(self, argument: Expr, outcome: str, output: Output, own: str, link: str) -> str:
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
        mean = _UNLINKED[link].format(quoted(outcome))
        return self._as_in_the_leader(
            argument, {output.name: quoted(outcome) if law.link == link else _LINKED[law.link].format(mean)}
        )

    def _as_in_the_leader(self, expression: Expr, names: Mapping[str, str]) -> str:
        """An expression's text, with `names` replaced. Its parameters keep their priors."""
        missing = set(references(expression)) - self.declared.carried - names.keys()
        parameters = (p for p in self.leader.model.parameters if p.name in missing)
        names = {**names, **{p.name: self.declared.parameter(p.name, str(p.prior)) for p in parameters}}
        return spelt(expression, lambda name: f"({names[name]})" if name in names else quoted(name), repr)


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
        return [
            (f"{column.predictor.variable.name} {words[k]}", f"max(0, 1 - abs({quoted(name)} - {k}))")
            for k in column.offsets
        ]
    return [
        (
            f"per_{column.predictor.variable.name}",
            f"({quoted(name)} - {near(x.mean(), x.std())}) / {number(x.std(), 2)}",
        )
    ]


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
