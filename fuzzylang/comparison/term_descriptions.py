"""Terms and rules in plain English, in the data's own units."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.blocks import Block, Heading, Items, Paragraph
from fuzzylang.comparison.number_format import share_of_rows
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import listing, number
from fuzzylang.diagnostics.wording import digits_for
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.fitting.predictive import INTERVAL
from fuzzylang.graph.evaluation import degree_of, evaluate, known_values, membership, unlinked
from fuzzylang.graph.fuzzy_sets import roughly, strengths
from fuzzylang.model import shapes
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.intervals import Interval
from fuzzylang.model.parts import Condition, Hedge, Join, Model, Otherwise, Output, Rule, Term, Variable, clauses
from fuzzylang.model.shapes import SHAPES, Shape

Degrees = Callable[[Values], Values]

_EXACT, _NEARLY = 1e-12, 0.05  # How near to 0 or to 1 counts as there.


def rounded(values: Sequence[float], width: float) -> list[str]:
    """The values as text, to two digits or about a hundredth of `width` if finer, and so that they still differ."""
    values = [0.0 if abs(value) < 1e-5 * width else value for value in values]
    unit = math.floor(math.log10(width / 30)) if width > 0 else -math.inf
    needed = [min(max(math.floor(math.log10(abs(value))) + 1 - unit, 2), 12) if value else 2 for value in values]
    for extra in range(4):
        texts = [number(value, int(digits) + extra) for value, digits in zip(values, needed, strict=True)]
        if len(set(texts)) >= len(set(values)):
            break
    return texts


def of_levels(degrees: Degrees, levels: Sequence[str]) -> str:
    pairs = list(zip(levels, degrees(np.arange(len(levels), dtype=float)), strict=True))
    fully = [level for level, degree in pairs if degree >= 1 - _NEARLY]
    partly = [f"{level} ({degree:.2f})" for level, degree in pairs if _NEARLY < degree < 1 - _NEARLY]
    if not partly:
        return f"only {listing(fully, 'and')}" if fully else "none of its levels"
    return ", ".join(f"{how} {listing(found, 'and')}" for how, found in (("fully", fully), ("partly", partly)) if found)


def of_shape(kind: str, degrees: Degrees, extent: Interval, places: Sequence[float]) -> str:
    """A membership function in words. `places` are its corners and centres, which a grid alone would miss."""
    top = [sum(places) / 2] if kind == "semi_ellipse" else []
    marks = np.unique(np.clip([*extent, *places, *top], *extent))
    x = np.unique([np.linspace(a, b, 200) for a, b in pairwise(marks)])
    foot = _EXACT if SHAPES[kind].reaches_zero else _NEARLY
    found = degrees(x)
    height = float(found.max())
    if height <= foot:
        return "nowhere from {} to {}".format(*rounded(extent, extent[1] - extent[0]))
    if not SHAPES[kind].reaches_one and height >= 1 - _NEARLY:
        how, tops = "fully", _stretches(degrees, x, 1 - _NEARLY)
    else:
        how = "fully" if height >= 0.995 else f"at most {height:.2f}"
        tops = _stretches(degrees, x, height - _EXACT)
    humps = [
        _hump(stretch, [top for top in tops if stretch[0] <= (top[0] + top[1]) / 2 <= stretch[1]], how, extent)
        for stretch in _stretches(degrees, x, foot)
    ]
    return ", and again ".join(humps)


def _stretches(degrees: Degrees, x: Array, least: float) -> list[Interval]:
    """The intervals on which the membership degree is at least `least`."""

    def edge(inside: int, outside: int) -> float:
        if not 0 <= outside < len(x):
            return float(x[inside])
        finer = np.linspace(x[inside], x[outside], 1000)
        k = int(np.argmin(degrees(finer) >= least))
        # A corner is on the grid, and is where a foot ends although its degree is 0.
        return float(finer[-1] if k == len(finer) - 1 else finer[0] if k <= 1 else finer[k])

    changes = np.flatnonzero(np.diff(np.r_[False, degrees(x) >= least, False]))
    return [(edge(start, start - 1), edge(stop - 1, stop)) for start, stop in changes.reshape(-1, 2)]


def _hump(stretch: Interval, tops: Sequence[Interval], how: str, extent: Interval) -> str:
    width = extent[1] - extent[0]
    # A smooth peak is level to rounding over a sliver, which is one point.
    tops = [((a + b) / 2,) * 2 if b - a < 1e-5 * width else (a, b) for a, b in tops]
    values = [*stretch, *(end for top in tops for end in top)]
    text = dict(zip(values, rounded(values, width), strict=True))

    def span(start: float, end: float) -> str:
        if start == end:
            return f"at {text[start]}"
        if start == extent[0]:
            return "everywhere" if end == extent[1] else f"at {text[end]} and below"
        return f"at {text[start]} and above" if end == extent[1] else f"from {text[start]} to {text[end]}"

    peaks = f"{how} {listing((span(*top) for top in tops), 'and')}" if tops else "only in part"
    start, end = stretch
    if len(tops) == 1 and np.allclose(tops[0], stretch, rtol=0, atol=1e-5 * width):
        return f"{peaks}{'' if stretch == extent else ', and not otherwise'}"
    is_low, is_high = (bool(tops) and tops[k][k] == extent[k] for k in (0, -1))
    if is_low and is_high:
        return peaks
    if is_low or is_high:
        return f"up to about {text[end]}, {peaks}" if is_low else f"from about {text[start]}, {peaks}"
    return f"from about {text[start]} to {text[end]}, {peaks}"


_KEY = (
    "Each word is taken at its median parameters, and covers the rows where it is at least half true. "
    "One is loosely placed if the data leave a corner of it free over a third of the range."
)
_DRAWS = 1000
_MOST_STRENGTHS = 5_000_000  # Rules times rows.
_LOOSE = 1 / 3  # Of the range, for the 90% interval of a corner or a centre.


@dataclass(frozen=True)
class Word:
    variable: str
    term: str
    meaning: str
    share: float  # Of the rows.
    by_degree: bool  # The share is where it is at least half true. If not, where it is the strongest conclusion.
    is_loose: bool = False


def words_of(variable: Variable) -> list[Term]:
    """The terms to which the author gave names."""
    return [term for term in variable.terms if not term.anonymous]


def arguments_in(shape: Shape, *wanted: str) -> list[Expr]:
    roles = shapes.roles(shape.kind, len(shape.arguments)).values()
    return [argument for role, argument in zip(roles, shape.arguments, strict=True) if role in wanted]


def places(shape: Shape) -> list[Expr]:
    return arguments_in(shape, shapes.CORNER, shapes.END, shapes.CENTRE)


def extent(variable: Variable, theta: Mapping[str, Values], seen: Mapping[str, Array]) -> Interval:
    """The variable's range, or else one that holds its values and the whole of each term at these parameters."""
    if variable.range and variable.range[0] < variable.range[1]:
        return variable.range
    known = [float(x) for x in (np.nanmin(seen[variable.name]), np.nanmax(seen[variable.name]))]
    margin = 0.0
    for shape in (term.value for term in words_of(variable) if isinstance(term.value, Shape)):
        known += [float(evaluate(place, theta)) for place in places(shape)]
        widths = [float(evaluate(width, theta)) for width in arguments_in(shape, shapes.WIDTH)]
        slopes = [abs(float(evaluate(slope, theta))) for slope in arguments_in(shape, shapes.FREE)]
        margin = max([margin, *(3 * width for width in widths), *(4 / slope for slope in slopes if slope)])
    margin = max(margin, 0.1 * (max(known) - min(known))) or 1.0
    return min(known) - margin, max(known) + margin


def at_medians(fit: Fit) -> dict[str, Values]:
    """The parameters at their posterior medians, with the inputs and the derived values on the fitted rows."""
    values = known_values(fit.model, posterior_medians(fit), fit.bound.observations.values)
    evaluation, names = roughly(fit.model, values), [output.name for output in fit.model.derived]
    found = evaluation.of(evaluation.nodes.values[name] for name in names)
    return values | {name: np.broadcast_to(each, fit.rows) for name, each in zip(names, found, strict=True)}


def meanings(fit: Fit) -> list[Word]:
    """A description of each named term in use, at the posterior medians. Empty if the fit has no posterior."""
    model = fit.model
    if not fit.has_posterior or not model.rules:
        return []
    values, draws, found = at_medians(fit), fit.predictive(_DRAWS).theta, []
    for variable in (*model.inputs, *model.derived):
        found += [_shape(variable, term, values, draws) for term in words_of(variable)]
    for output in model.predicted:
        found += _conclusions(fit, output, values, draws) if words_of(output) and not output.is_derived else ()
    return found


def _shape(
    variable: Variable, term: Term, values: Mapping[str, Values], draws: Mapping[str, Array], share: float | None = None
) -> Word:
    shape = term.value
    assert isinstance(shape, Shape)
    degrees, limits = membership(variable, shape, values), extent(variable, values, values)
    if variable.levels and not isinstance(variable, Output):
        meaning = of_levels(degrees, variable.levels)
    else:
        meaning = of_shape(shape.kind, degrees, limits, [float(evaluate(p, values)) for p in places(shape)])
    spreads = (np.ptp(np.quantile(evaluate(place, draws), INTERVAL)) for place in places(shape))
    is_loose = any(spread > _LOOSE * (limits[1] - limits[0]) for spread in spreads)
    if share is not None:
        return Word(variable.name, term.name, meaning, share, by_degree=False, is_loose=is_loose)
    x = values[variable.name]
    share = float(np.mean((degrees(x) >= 0.5) & ~np.isnan(x)))
    return Word(variable.name, term.name, meaning, share, by_degree=True, is_loose=is_loose)


def _conclusions(fit: Fit, output: Output, values: Mapping[str, Values], draws: Mapping[str, Array]) -> Iterator[Word]:
    law = output.likelihood
    # Only then are the observations on the scale of the terms.
    is_observed = law is not None and law.link == "identity" and not law.family.support.is_discrete
    shares = _strongest_shares(fit, output, values)
    for term in words_of(output):
        value = term.value
        if isinstance(value, Shape) and value.kind != "singleton":
            yield _shape(output, term, values, draws, None if is_observed else shares[term.name])
            continue
        value = value.arguments[0] if isinstance(value, Shape) else value
        is_class = law is not None and law.family.has_classes and term.name in output.levels
        meaning = (
            f"that {'category' if output.unordered else 'grade'}" if is_class else _plain(output, value, values, draws)
        )
        yield Word(output.name, term.name, meaning, shares[term.name], by_degree=False)


def _plain(output: Output, value: Expr, values: Mapping[str, Values], draws: Mapping[str, Array]) -> str:
    """A description of a conclusion that is a singleton, a constant or a formula, on the scale of the outcome."""
    law, names = output.likelihood, set(references(value))
    unlink = partial(unlinked, law.link if law else "identity")
    noun = f"a {law.family.output} of " if law and (law.link != "identity" or law.family.output != "mean") else ""
    if not names <= values.keys():
        return "a formula of other outputs"
    with np.errstate(all="ignore"):
        if not names <= draws.keys():
            found = unlink(np.asarray(evaluate(value, values)))
            if not np.isfinite(found).any():
                return "a formula"
            low, high = np.quantile(found[np.isfinite(found)], [0, 1])
            return "a formula, which gives {}{} to {} over the rows".format(noun, *rounded([low, high], high - low))
        low, middle, high = unlink(np.quantile(evaluate(value, draws), [INTERVAL[0], 0.5, INTERVAL[1]]))
    if not np.isfinite([low, middle, high]).all():
        return "no finite value"
    if low == high:
        return f"{noun}exactly {number(middle, 4 if noun else 12)}"
    return "{}about {} (90%: {} to {})".format(noun, *rounded([middle, low, high], 10 * (high - low)))


def _strongest_shares(fit: Fit, output: Output, values: Mapping[str, Values]) -> dict[str, float]:
    """For each term, the share of the rows on which no rule for another fires more strongly. Ties are split."""
    model = fit.model
    step = math.ceil(fit.rows * len(model.rules) / _MOST_STRENGTHS)
    fired = strengths(model, {name: value[::step] if np.ndim(value) else value for name, value in values.items()})
    order = {term.name: k for k, term in enumerate(output.terms)}
    table = np.zeros((len(order), math.ceil(fit.rows / step)))
    for rule, name in model.rules_for(output):
        table[order[name]] = np.maximum(table[order[name]], fired[rule.label])
    wins = (table == table.max(axis=0)) & (table > 0)
    return dict(zip(order, (wins / np.maximum(wins.sum(axis=0), 1)).mean(axis=1).tolist(), strict=True))


def word_blocks(fit: Fit) -> list[Block]:
    """Blocks that describe each fitted term in a sentence, grouped by variable."""
    sentences: dict[str, list[tuple[str, str]]] = {}
    for word in meanings(fit):
        rows = f"{'' if word.by_degree else 'the main conclusion on '}{share_of_rows(word.share)}"
        text = f"{word.term}: {word.meaning}; {rows}{' (loosely placed)' if word.is_loose else ''}"
        sentences.setdefault(word.variable, []).append(("", text))
    lists = [Items(variable, items, follows=k > 0) for k, (variable, items) in enumerate(sentences.items())]
    return [Heading("What the words came to mean"), *lists, Paragraph(_KEY, "key")] if lists else []


_POINTS = 2001


@dataclass(frozen=True)
class RuleDescription:
    where: str
    share: float  # Of the rows, each counted by the degree of the rule's condition there.
    outcome: str

    def __str__(self) -> str:
        return f"{self.where}: {_percent(self.share)} of the rows{f', where {self.outcome}' if self.outcome else ''}"


@dataclass(frozen=True)
class _Edge:
    text: str
    is_included: bool


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def readings(model: Model, theta: Mapping[str, float], seen: Observations) -> list[RuleDescription]:
    """A plain description of each rule of a pruned model with one output: where it holds, and the outcomes there."""
    unweighted = replace(model, rules=tuple(replace(rule, factors=()) for rule in model.rules))
    fired, result = strengths(unweighted, known_values(model, theta, seen.values)), []
    for rule in model.rules:
        strength = np.broadcast_to(fired[rule.label], len(seen.rows))
        if isinstance(rule.condition, Otherwise):
            where = "elsewhere" if model.rules[1:] else "everywhere"
        else:
            where = "everywhere" if rule.is_fallback else _where(model, rule.condition, theta, seen)
        result.append(RuleDescription(where, float(strength.mean()), _outcome(model, rule, strength, seen)))
    return result


def _outcome(model: Model, rule: Rule, strength: Array, seen: Observations) -> str:
    ((output, law),) = model.scored
    y = seen.values[output.name]
    if not strength.any() or output.is_adjusted:  # An average would hide what the start expects there.
        return ""
    if output.levels and (law.classes or law.family.is_binary):
        shares = np.bincount(y.astype(int), strength, len(output.levels)) / strength.sum()
        concluded = rule.consequents[0].term
        usual = int(shares.argmax()) if law.classes else 1
        shown = output.levels.index(concluded) if concluded in output.levels else usual
        return f"{_percent(shares[shown])} are {output.levels[shown]}"
    mean = float(strength @ y / strength.sum())
    recorded = "the recorded " if law.conditions else ""
    return f"{recorded}{output.name} averages {number(mean, digits_for([mean], 3, float(y.std())))}"


def _where(model: Model, condition: Condition, theta: Mapping[str, float], seen: Observations) -> str:
    variables = {variable.name: variable for variable in model.inputs}
    read = {clause.variable for clause in clauses(condition)}
    if not read <= variables.keys():
        return "as the other rules fire"
    if len(read) == 1:
        return _values_where(model, condition, variables[read.pop()], theta, seen)
    if isinstance(condition, Hedge):
        inner = _where(model, condition.operand, theta, seen)
        return f"not ({inner})" if condition.kind == "not" else inner
    assert isinstance(condition, Join)
    if condition.least:
        listed = ", ".join(_where(model, part, theta, seen) for part in condition.operands)
        return f"at least {condition.least} of ({listed})"
    groups: dict[frozenset[str], list[Condition]] = {}
    for operand in condition.operands:
        groups.setdefault(frozenset(clause.variable for clause in clauses(operand)), []).append(operand)
    parts = [
        _where(model, part, theta, seen)
        for names, same in groups.items()
        for part in ([Join(condition.connective, condition.norm, tuple(same))] if len(names) == 1 else same)
    ]
    other = " or " if condition.connective == "and" else " and "
    return f" {condition.connective} ".join(f"({part})" if other in part else part for part in parts)


def _values_where(
    model: Model, condition: Condition, variable: Variable, theta: Mapping[str, float], seen: Observations
) -> str:
    """The values of one input at which the condition holds at least half as well as it ever does."""

    def degrees(x: Array) -> Values:
        return degree_of(model, condition, {**theta, variable.name: x})

    known = np.unique(seen.known(variable.name))
    if variable.levels or len(known) <= 2:
        x = np.arange(float(len(variable.levels))) if variable.levels else known
        names = variable.levels or [number(value) for value in x]
        held = [
            name
            for name, degree in zip(names, degrees(x), strict=True)
            if degree > 0 and 2 * degree >= degrees(x).max()
        ]
        return f"{variable.name} is {listing(held, 'or') or 'missing'}"
    x = np.union1d(np.linspace(known[0], known[-1], _POINTS), known)
    mu = degrees(x)
    if not mu.any():
        return f"{variable.name} is {'missing' if variable.optional else 'beyond the data'}"
    inside, is_crisp = mu >= mu.max() / 2, bool(np.isin(mu, (0, 1)).all())
    edges: list[_Edge] = []
    for k in np.flatnonzero(inside[1:] != inside[:-1]):
        fine = np.linspace(x[k], x[k + 1], _POINTS)
        at = int(np.argmax((degrees(fine) >= mu.max() / 2) != inside[k]))
        blur = 2 * (fine[1] - fine[0]) if is_crisp else np.ptp(np.quantile(known, [0.1, 0.9])) / 100
        # Two points may lie a rounding error apart, and most rows may have one value.
        edge = _shortest(fine[at], max(blur, fine[1] - fine[0], 1e-13 * abs(fine[at]), 1e-100))
        is_included = is_crisp and bool(degrees(np.array([edge])).all())
        edges.append(_Edge(f"{'' if is_crisp else 'about '}{number(edge)}", is_included))
    ends = [*([None] if inside[0] else []), *edges, *([None] if inside[-1] else [])]
    return f"{variable.name} is {' or '.join(_stretch(*pair) for pair in zip(ends[::2], ends[1::2], strict=True))}"


def _stretch(low: _Edge | None, high: _Edge | None) -> str:
    if low and high:
        return f"from {low.text} to {high.text.removeprefix('about ')}" if low.text != high.text else low.text
    if low:
        return f"{'at least' if low.is_included else 'above'} {low.text}"
    if high:
        return f"{'at most' if high.is_included else 'below'} {high.text}"
    return "anything"


def _shortest(value: float, blur: float) -> float:
    """The roundest number within `blur` of the value."""
    first = -math.floor(math.log10(blur)) - 2
    return next(r for place in range(first, first + 4) if abs((r := round(float(value), place)) - value) <= blur)
