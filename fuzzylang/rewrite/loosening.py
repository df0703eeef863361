"""Loosens a model: replaces the fixed numbers of its terms with priors around them, so that data can move them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from fuzzylang.diagnostics import Span
from fuzzylang.model.expressions import Expr
from fuzzylang.model.parts import Is, Model, Term, Variable
from fuzzylang.model.shapes import CENTRE, CORNER, END, WIDTH, Shape, roles
from fuzzylang.model.usage import used_terms
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import BLANK, Entry, call_node, number_node, remark
from fuzzylang.syntax.quoting import numbered

_POSITIONS = (CORNER, END, CENTRE)
_EXPLANATION = (
    "Each triangular(least, likeliest, most) is a prior whose likeliest value is the original number.",
    "A corner may move half way to its neighbours, and a width may halve or double. Change what you know better.",
)


def _arguments(term: Term) -> list[tuple[str, str, Expr]]:
    """The name, role and value of each of a term's arguments."""
    if not isinstance(term.value, Shape):
        return [("value", CENTRE, term.value)]
    named = roles(term.value.kind, len(term.value.arguments)).items()
    return [(name, role, value) for (name, role), value in zip(named, term.value.arguments, strict=True)]


def _positions(term: Term, *wanted: str) -> list[float]:
    return [value for _, role, value in _arguments(term) if role in (wanted or _POSITIONS) and isinstance(value, float)]


def _can_move(term: Term) -> bool:
    """False for a singleton, which matches one exact value, and for a term that is the same everywhere."""
    if not isinstance(term.value, Shape):
        return True
    return term.value.kind != "singleton" and not (
        term.value.kind == "points" and len(set(term.value.arguments[1::2])) == 1
    )


def _is_sugeno(terms: Sequence[Term]) -> bool:
    return not any(isinstance(term.value, Shape) for term in terms)


def _intervals(variable: Variable, terms: Sequence[Term]) -> dict[float, tuple[float, float]]:
    """The interval in which each position may move. Those of one shape never overlap, so corners stay in order."""
    positions = sorted({position for term in terms for position in _positions(term)})
    if not positions:
        return {}
    width = (
        variable.range[1] - variable.range[0]
        if variable.range
        else positions[-1] - positions[0] or abs(positions[0]) or 1.0
    )
    low, high = ({position: position + side * width / 4 for position in positions} for side in (-1, 1))
    centres = [position for term in terms for position in _positions(term, CENTRE)]
    for row in (centres, *map(_positions, terms)):
        for a, b in pairwise(sorted(set(row))):
            high[a], low[b] = min(high[a], (a + b) / 2), max(low[b], (a + b) / 2)
    least, most = variable.range or (-math.inf, math.inf)
    is_sugeno = _is_sugeno(terms)
    if is_sugeno and variable.range and len(positions) == 1 and sum(bool(_positions(term)) for term in terms) > 1:
        # Constants that are all the same, as in a system that has not been trained, say nothing of where they belong.
        return {positions[0]: (min(least, positions[0]), max(most, positions[0]))}
    digits = 4 - math.floor(math.log10(width))

    def tidy(end: float, position: float) -> float:
        end = min(max(end, least), most) if least <= position <= most else end
        return round(end, digits) if abs(end - position) > 10.0**-digits else end

    intervals = {x: (tidy(low[x], x), tidy(high[x], x)) for x in positions if least < x < most or is_sugeno}
    return {position: interval for position, interval in intervals.items() if interval[0] < interval[1]}


def _triangular(value: float, interval: tuple[float, float], span: Span) -> tree.Call:
    return call_node("triangular", [number_node(x, span) for x in (interval[0], value, interval[1])], span)


def loosened(listed: Sequence[Entry], model: Model) -> list[Entry]:
    """The entries with priors in place of fixed numbers.

    Corners that coincide move together. Those on or outside the range's ends, and unused terms, stay.
    """
    used, written = used_terms(model), {e.statement.name.span for e in listed if isinstance(e.statement, tree.Term)}
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}
    taken = [*variables, *model.parameter_names]
    result: list[Entry] = []
    terms: dict[str, Term] = {}
    priors: dict[float, tree.Expression] = {}
    for entry in listed:
        statement = entry.statement
        if isinstance(statement, tree.Variable):
            variable = variables.get(statement.name.text)
            known = [t for t in variable.terms if Is(variable.name, t.name) in used] if variable else []
            terms = {term.name: term for term in known if term.span in written and _can_move(term)}
            priors = {}
            result += _shared(variable, list(terms.values()), priors, taken) if variable else ()
        elif isinstance(statement, tree.Term) and statement.name.text in terms:
            entry = replace(entry, statement=_loose_term(statement, terms[statement.name.text], priors))
        result.append(entry)
    first = next(k for k, entry in enumerate(result) if entry.statement or not entry.comment)
    return [*result[:first], *map(remark, _EXPLANATION), BLANK, *result[first:]] if result != list(listed) else result


def _shared(
    variable: Variable, terms: Sequence[Term], priors: dict[float, tree.Expression], taken: list[str]
) -> Iterator[Entry]:
    """Fill `priors` for each position, and declare the corners that stand in more than one place."""
    uses, span = Counter(position for term in terms for position in _positions(term)), variable.span
    for position, interval in _intervals(variable, terms).items():
        priors[position] = _triangular(position, interval, span)
        if uses[position] > 1 and not _is_sugeno(terms):  # Equal constants are still separate conclusions.
            # The term that is at its height here gives the best name.
            owners = [
                (t.name, name) for t in terms for name, role, x in _arguments(t) if x == position and role in _POSITIONS
            ]
            term, part = min(owners, key=lambda owner: owner[1] in ("left", "right", "zero_at"))
            name = tree.Name(span, numbered(f"{variable.name}_{term}_{part}".replace(" ", "_"), taken))
            taken.append(name.text)
            yield Entry(tree.Prior(span, (name,), False, priors[position]))
            priors[position] = name


def _loose_term(statement: tree.Term, term: Term, priors: dict[float, tree.Expression]) -> tree.Term:
    given, span = [statement.value], statement.span
    if isinstance(term.value, Shape) and isinstance(statement.value, tree.Call):
        pairs = ((a.first, a.second) if isinstance(a, tree.Pair) else (a,) for a in statement.value.arguments)
        given = [part for pair in pairs for part in pair]
    for k, (_, role, value) in enumerate(_arguments(term)):
        if isinstance(value, float) and role == WIDTH:
            given[k] = _triangular(value, (value / 2, value * 2), span)
        elif isinstance(value, float) and role in _POSITIONS:
            given[k] = priors.get(value, given[k])
    return replace(
        statement, value=call_node(term.value.kind, given, span) if isinstance(term.value, Shape) else given[0]
    )
