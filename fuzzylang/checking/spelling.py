"""Parts of a checked model, spelt as they would be written."""

from collections.abc import Callable
from typing import Any

from fuzzylang.diagnostics import number
from fuzzylang.model.expressions import FUNCTIONS, Apply, Expr, Ref
from fuzzylang.model.parts import Model, Term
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
    return f"{term.value.kind}({', '.join(parts)})"


def model_facts(model: Model) -> dict[str, Any]:
    """The priors, restrictions, likelihoods and defaults of an essential model, as text."""
    likelihoods = {}
    for output, law in model.scored:
        text = law.family.name + (f"({', '.join(map(spelt, law.arguments))})" if law.arguments else "")
        likelihoods[output.name] = text + ("" if law.link == "identity" else f" LINK {law.link}")
    ordered = [" < ".join(group) for group in model.sorted_groups]
    return {
        "priors": {parameter.name: str(parameter.prior) for parameter in model.parameters},
        "restrictions": ordered + [f"{spelt(o.lesser)} <= {spelt(o.greater)}" for o in model.orderings],
        "likelihoods": likelihoods,
        "defaults": {
            o.name: spelt(o.default) for o in model.predicted if o.formula is None and not model.always_fires(o)
        },
    }
