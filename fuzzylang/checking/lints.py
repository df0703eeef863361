"""Checks that need no data: unused parts, terms of no width, overlapping rules and doubtful likelihoods."""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import pairwise
from math import inf, remainder

from fuzzylang.diagnostics import Diagnostic, error, listing, warning
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.intervals import bounds
from fuzzylang.model.parts import Condition, Hedge, Is, Model, Otherwise, Output, Rule, Term, clauses
from fuzzylang.model.shapes import Shape, outline
from fuzzylang.model.usage import prune_unused, term_expressions, used_terms


def lints(model: Model) -> Iterator[Diagnostic]:
    yield from _unused_terms(model)
    yield from _unused_priors(model)
    yield from _terms_out_of_range(model)
    yield from _overlapping_rules(model)
    yield from _doubtful_likelihoods(model)


def _doubtful_likelihoods(model: Model) -> Iterator[Diagnostic]:
    for output, law in model.scored:
        if law.right_censored and law.family.support.is_discrete:
            message = f"a censored {output.name} is taken to be more than the value recorded, and not equal to it"
            yield warning(message, law.span, "for a count such as 5 or more, record 4")


def _unused_terms(model: Model) -> Iterator[Diagnostic]:
    """Warn of terms that no rule uses, except those of an included file, which serves several models, and LEVELS."""
    used = used_terms(model).union(*(clauses(expected.when) for expected in model.expectations))
    found = {}
    for variable in (*model.inputs, *model.outputs):
        unused = [term for term in variable.terms if Is(variable.name, term.name) not in used]
        unused = [t for t in unused if t.span.source == model.sources[0] and t.name not in variable.levels]
        if unused and model.rules:
            found[f"{variable.name} IS {listing((term.name for term in unused), 'or')}"] = unused[0].span
    if found:
        remedy = "this changes no result; if a rule is missing, add it"
        yield warning(f"no rule uses {', or '.join(list(found)[:12])}", next(iter(found.values())), remedy).aside()


def _concluded_with_no_width(model: Model, within_range: bool) -> Iterator[tuple[Output, Term]]:
    for output in (output for output in model.predicted if output.is_fuzzy_set):
        concluded = {output.term(name).base or name for name in {name for _, name in model.rules_for(output)}}
        limits = output.range if within_range and output.range else (-inf, inf)
        for term in output.terms:
            if term.name in concluded and _has_no_width(term.value, *limits) and not _is_on_grid(term.value, output):
                yield output, term


def terms_of_no_width(model: Model) -> Iterator[Diagnostic]:
    """Errors for concluded shapes that have no area, because their rules would count for nothing."""
    for output, term in _concluded_with_no_width(model, within_range=False):
        remedy = f"give it some width, or for exact values write all of {output.name}'s terms as singleton(value)"
        yield error(f"{term.name} has no width, so a rule for it would count for nothing", term.span, remedy)


def _terms_out_of_range(model: Model) -> Iterator[Diagnostic]:
    """These are no error, since a fit may put a term there to silence its rules, and must still freeze."""
    for output, term in _concluded_with_no_width(model, within_range=True):
        message = f"{term.name} has no width within the range of {output.name}, so its rules count for nothing"
        yield warning(message, term.span, "move it, or widen the range")


def _is_on_grid(shape: Shape | Expr, output: Output) -> bool:
    """Whether a spike stands on a point of the output's grid, where it does count."""
    assert isinstance(shape, Shape) and output.range
    (low, high), at = output.range, shape.arguments[0]
    step = (high - low) / (output.grid - 1) if output.grid else output.step
    return (
        isinstance(at, float)
        and bool(step)
        and low <= at <= high
        and abs(remainder(at - low, step or 1)) < 1e-9 * (high - low)
    )


def _has_no_width(shape: Shape | Expr, low: float, high: float) -> bool:
    assert isinstance(shape, Shape)
    if shape.kind in ("pi_shape", "semi_ellipse"):
        shape = Shape("rectangle", (shape.arguments[0], shape.arguments[-1]))
    if not (corners := outline(shape)):
        return False
    sides = pairwise([(-inf, corners[0][1]), *corners, (inf, corners[-1][1])])
    return all(a == b or y == z == 0 or bounds(b, {})[1] <= low or bounds(a, {})[0] >= high for (a, y), (b, z) in sides)


def _unused_priors(model: Model) -> Iterator[Diagnostic]:
    used = set(prune_unused(model).parameter_names)
    used.update(references(*term_expressions(t for v in (*model.inputs, *model.outputs) for t in v.terms)))
    for parameter in model.parameters:
        if parameter.role == "named" and parameter.name not in used and parameter.span.source == model.sources[0]:
            remedy = "use it in a term, a formula or the LIKELIHOOD, or remove it"
            yield warning(f"nothing uses the prior {parameter.name}", parameter.span, remedy).aside()


def _condition_key(condition: Condition | Otherwise) -> Hashable:
    """A key that is equal for conditions that differ only in the order of their parts."""
    if isinstance(condition, Is | Otherwise):
        return condition
    if isinstance(condition, Hedge):
        return condition.kind, _condition_key(condition.operand)
    parts = [_condition_key(operand) for operand in condition.operands]
    return condition.connective, condition.norm, condition.least, frozenset(Counter(parts).items())


def _overlapping_rules(model: Model) -> Iterator[Diagnostic]:
    first: dict[Hashable, tuple[Rule, str]] = {}
    stacking = {output.name for output in model.outputs if output.start is not None}
    for rule in model.rules:
        meaning = _condition_key(rule.condition)
        for consequent in rule.consequents:
            earlier, term = first.setdefault((meaning, consequent.variable), (rule, consequent.term))
            if earlier is rule:
                continue
            if term == consequent.term and consequent.variable in stacking:
                yield warning(f"{rule.label} repeats {earlier.label}, so it counts twice", rule.span, "remove one")
            elif term == consequent.term:
                yield warning(f"{rule.label} repeats {earlier.label}", rule.span, "remove one of them").aside()
            elif (
                not (rule.factors and earlier.factors) and consequent.variable not in stacking
            ):  # Weights and MAYBE ask the data to choose.
                message = (
                    f"{rule.label} contradicts {earlier.label}: on the same condition, "
                    f"{consequent.variable} is {consequent.term} here and {term} there"
                )
                yield warning(message, rule.span, "keep one, or mark both MAYBE to let the data choose")
