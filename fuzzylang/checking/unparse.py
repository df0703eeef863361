"""Prints parts of a checked model (expressions, terms and likelihoods) as .fbl text."""

from collections.abc import Callable
from typing import Any

from fuzzylang.diagnostics import number
from fuzzylang.model.expressions import FUNCTIONS, Apply, Expr, Ref
from fuzzylang.model.families import EXPOSURE
from fuzzylang.model.parts import Condition, Hedge, Is, Likelihood, Model, Term, origin_of
from fuzzylang.model.shapes import Shape


def spelt(expression: Expr, name: Callable[[str], str] = str, figure: Callable[[float], str] = number) -> str:
    def inner(operand: Expr) -> str:
        text = spelt(operand, name, figure)
        plain = not text.startswith("-") and (not isinstance(operand, Apply) or operand.operator in FUNCTIONS)
        return text if plain else f"({text})"

    if not isinstance(expression, Apply):
        return name(expression.name) if isinstance(expression, Ref) else figure(expression)
    if expression.operator in FUNCTIONS:
        return f"{expression.operator}({', '.join(spelt(operand, name, figure) for operand in expression.operands)})"
    parts = [inner(operand) for operand in expression.operands]
    return f"-{parts[0]}" if expression.operator == "neg" else f" {expression.operator} ".join(parts)


def spelt_term(term: Term) -> str:
    if not isinstance(term.value, Shape):
        return spelt(term.value)
    parts = list(map(spelt, term.value.arguments))
    if term.value.kind == "points":
        parts = [f"({x}, {degree})" for x, degree in zip(parts[::2], parts[1::2], strict=True)]
    return "".join(f"{hedge.upper()} " for hedge in term.value.hedges) + f"{term.value.kind}({', '.join(parts)})"


def _spelt_condition(condition: Condition) -> str:
    if isinstance(condition, Is):
        return f"{condition.variable} {'' if condition.term[0] in '<>' else 'IS '}{condition.term}"
    if isinstance(condition, Hedge):
        return f"{condition.kind.upper()} ({_spelt_condition(condition.operand)})"
    if condition.least:
        return f"AT LEAST {condition.least} OF ({', '.join(map(_spelt_condition, condition.operands))})"
    return "(" + f" {condition.connective.upper()} ".join(map(_spelt_condition, condition.operands)) + ")"


def spelt_likelihood(law: Likelihood) -> str:
    # A negative binomial's exposure is left out where it is 1.
    arguments = law.arguments[:1] if law.argument(EXPOSURE) == 1.0 else law.arguments
    parts = [law.family.name + (f"({', '.join(map(spelt, arguments))})" if arguments else "")]
    parts += [] if law.link == "identity" else [f"LINK {law.link}"]
    parts += [] if law.zeros is None else [f"ZEROS {spelt(law.zeros)}"]
    for side, condition in (("RIGHT", law.right_censored), ("LEFT", law.left_censored)):
        parts += [f"{side} CENSORED WHEN {_spelt_condition(condition)}"] if condition else []
    parts += [f"CENSORED BETWEEN {' AND '.join(map(origin_of, law.ends))}"] if law.ends else []
    given = {
        "TRUNCATED BELOW": law.floor,
        "TRUNCATED ABOVE": law.ceiling,
        "WEIGHTED BY": law.weight,
        "REPEATED": law.repeats,
    }
    parts += [f"{keyword} {spelt(value)}" for keyword, value in given.items() if value is not None]
    if law.group and law.spread is not None:
        parts.append(f"GROUPED BY {origin_of(law.group)} SPREAD {spelt(law.spread)}")
    if law.order and law.rho is not None:
        parts.append(f"CORRELATED ALONG {origin_of(law.order)} BY {spelt(law.rho)}")
    return " ".join(parts)


def model_facts(model: Model) -> dict[str, Any]:
    """The priors, restrictions, likelihoods and defaults of a pruned model, as text."""
    likelihoods = {output.name: spelt_likelihood(law) for output, law in model.scored}
    ordered = [" < ".join(group) for group in model.sorted_groups]
    return {
        "priors": {parameter.name: str(parameter.prior) for parameter in model.parameters},
        "restrictions": ordered + [f"{spelt(o.lesser)} <= {spelt(o.greater)}" for o in model.orderings],
        "likelihoods": likelihoods,
        "defaults": {o.name: spelt(o.default) for o in model.predicted if o.has_default and not model.always_fires(o)},
    }
