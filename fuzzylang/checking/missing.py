"""No arithmetic may read an input on the rows where it is MISSING."""

from collections.abc import Iterator

from fuzzylang.diagnostics import Diagnostic, error
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Condition, Hedge, Is, Model, Otherwise, Rule, Variable
from fuzzylang.model.shapes import MISSING
from fuzzylang.model.usage import term_expressions


def missing_faults(model: Model) -> Iterator[Diagnostic]:
    for variable in (variable for variable in model.inputs if variable.optional):
        name = variable.name
        for output in model.outputs:
            law = output.likelihood
            remedy = f"without MISSING, the rows that lack {name} are left out"
            if name in references(output.formula):
                yield error(f"the formula of {output.name} reads {name}, which may be MISSING", output.span, remedy)
            if law and name in references(*law.expressions):
                yield error(f"this likelihood reads {name}, which may be MISSING", law.span, remedy)
            for rule, term in model.rules_for(output):
                if name in references(*term_expressions([output.term(term)])) and not _is_silent(model, rule, variable):
                    message = f"this rule can fire where {name} is MISSING, but its conclusion needs {name}"
                    yield error(message, rule.span, f"give it the condition {name} IS NOT MISSING")


def _is_silent(model: Model, rule: Rule, absent: Variable) -> bool:
    if not isinstance(rule.condition, Otherwise):
        return _truth(rule.condition, absent) is False
    certain = (rival.condition for rival in model.rivals(rule) if not rival.factors)
    return any(_truth(condition, absent) for condition in certain if not isinstance(condition, Otherwise))


def _truth(condition: Condition, absent: Variable) -> bool | None:
    """Whether it holds fully or not at all where the variable is missing, or None if that depends on the others."""
    if isinstance(condition, Is):
        return absent.term(condition.term).value == MISSING if condition.variable == absent.name else None
    if isinstance(condition, Hedge):
        inner = _truth(condition.operand, absent)
        if inner and condition.kind.startswith("scaled"):
            return None
        return inner if inner is None or condition.kind != "not" else not inner
    parts, decisive = [_truth(operand, absent) for operand in condition.operands], condition.connective == "or"
    return decisive if decisive in parts else None if None in parts else not decisive
