"""A baseline as ordinary .fbl text, which reads its outcomes just as the leading model does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather
from fuzzylang.checking.spelling import spelt
from fuzzylang.comparison.baseline_classes import class_lines
from fuzzylang.comparison.baseline_parts import REMARK, Column, Declarations, Predictor, near
from fuzzylang.diagnostics import Source, count, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.fitting.cases import Case, case_of
from fuzzylang.graph.distributions import quantile
from fuzzylang.graph.evaluation import censoring, evaluate, known_values
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model import limits
from fuzzylang.model.expressions import Expr, Ref, references
from fuzzylang.model.families import EXPOSURE, SCALE, Argument
from fuzzylang.model.parts import Condition, Hedge, Is, Likelihood, Output, clauses
from fuzzylang.model.shapes import MISSING, Shape
from fuzzylang.syntax.quoting import quoted

_MOST_OFFSETS = 100


@dataclass(frozen=True)
class _Scales:
    """On the link's scale: the centre and deviation of the level's prior, and the deviation of each slope's."""

    centre: float
    spread: float
    slope: float


_LOG_ODDS = _Scales(0.0, 2.5, 1.5)


def baseline(name: str, predictors: Sequence[Predictor], by_word: Sequence[Predictor], leader: Case) -> Case:
    """The predictors in `by_word` have an offset for each word, and the others a slope."""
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
    return case_of(model, replace(leader.observations, values=declared.values, columns={}))


@dataclass(frozen=True)
class _Writer:
    leader: Case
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
            elif self.columns and _is_governed(self.leader, output, given):
                scales = _log_scales(self.leader, output, argument)
                arguments.append(f"exp({self._hidden(outcome, argument.name, 'log', scales)})")
            else:
                arguments.append(scale if argument.role == SCALE else "?")
        parts = [f"LIKELIHOOD {quoted(outcome)} ~ {law.family.name}({', '.join(arguments)}) LINK {law.family.link}"]
        if self.columns and _is_governed(self.leader, output, law.zeros):
            parts.append(f"ZEROS 1 / (1 + exp(-{self._hidden(outcome, 'zeros', 'logit', _LOG_ODDS)}))")
        elif law.zeros is not None:
            parts.append("ZEROS ?")
        for side, condition in (("RIGHT", law.right_censored), ("LEFT", law.left_censored)):
            parts += [f"{side} CENSORED WHEN {self._censoring(condition)}"] if condition else []
        for group in (variable.column for variable in self.leader.model.inputs if variable.name == law.group):
            assert isinstance(group, Ref)
            parts.append(f"GROUPED BY {quoted(group.name)} SPREAD {scale if law.family.link == 'identity' else '?'}")
        self.lines.append(" ".join(parts))

    def _hidden(self, outcome: str, what: str, link: str, scales: _Scales) -> str:
        """An output with no column, which is linear in the predictors."""
        name = self.declared.fresh(f"{outcome} {link} {what}")
        self.declared.lines.append(f"OUTPUT {quoted(name)}{self.default}")
        subject = "chance of a zero" if what == "zeros" else f"{what} of"
        self.lines.append(f"{REMARK}the {subject} {printable(outcome)} is linear too, on the {link} scale")
        self.linear(name, f"{name} ", scales)
        return quoted(name)

    def _size(self, argument: Expr) -> str:
        """The leader's trials or exposure, with the inputs that it reads. The level takes up a learned factor."""
        names = {name: repr(value) for name, value in _learned_factors(self.leader).items()}
        for variable in self.leader.model.inputs:
            if variable.name in references(argument):
                values = self.leader.observations.values[variable.name]
                names[variable.name] = quoted(self.declared.copy(variable, values))
        return spelt(argument, lambda name: f"({names[name]})", repr)

    def _censoring(self, condition: Condition) -> str:
        """The leader's condition, on copies of its inputs."""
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


def _is_governed(leader: Case, output: Output, expression: Expr | None) -> bool:
    return any(other.name in references(expression) for other in leader.model.outputs if other.name != output.name)


def _number_of_sums(leader: Case, output: Output, law: Likelihood) -> int:
    """How many coefficients the output needs for one regressor."""
    return law.classes if output.unordered else 1 + sum(_is_governed(leader, output, e) for e in law.expressions)


def _learned_factors(leader: Case) -> dict[str, float]:
    """Values for all that an exposure can read besides the inputs."""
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


def _scales(leader: Case, output: Output, law: Likelihood) -> _Scales:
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


def _log_scales(leader: Case, output: Output, argument: Argument) -> _Scales:
    """For the logarithm of a family's argument."""
    if argument.role == SCALE:
        return _Scales(math.log(_deviation(leader.observations.known(output.name)) / 2), 1.5, 0.5)
    assert argument.prior
    return _Scales(math.log(float(quantile(argument.prior, 0.5))), 1.5, 0.5)
