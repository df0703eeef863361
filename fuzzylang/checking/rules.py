"""Rules, and the operators that USE chooses for them."""

from collections.abc import Mapping, Sequence

from fuzzylang.checking.context import Context, find, refuse
from fuzzylang.checking.values import Slot, require_within, value
from fuzzylang.diagnostics import Span, collecting, listing, suggest
from fuzzylang.model import limits
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr
from fuzzylang.model.parts import DEFAULT_NORMS, S_NORMS, T_NORMS, Condition, Hedge, Is, Join, Output, Rule, Variable
from fuzzylang.syntax import tree

Variables = Mapping[str, Variable]
_STAND_IN = Is("", "")


def rules(context: Context, statements: Sequence[tree.Statement], variables: Variables) -> list[Rule]:
    operators = dict(DEFAULT_NORMS)
    labels: dict[str, Span] = {}
    result = []
    for statement in statements:
        with collecting(context.errors):
            if isinstance(statement, tree.Use):
                operators[statement.role] = _operator(statement)
            elif isinstance(statement, tree.Rule):
                context.count_towards_limit("rules", limits.RULES, statement.span)
                label = statement.label or tree.Name(statement.span, f"rule {context.totals['rules']}")
                result.append(_rule(context, statement, label, labels, variables, operators))
    return result


def _operator(statement: tree.Use) -> str:
    word = {"prod": "product"}.get(statement.operator.word, statement.operator.word)
    allowed, others = (S_NORMS, T_NORMS) if statement.role == "or" else (T_NORMS, S_NORMS)
    if word in allowed:
        return word
    role = statement.role.upper()
    if word in others:
        remedy = f"did you mean {allowed[others.index(word)]}? {role} takes {listing(allowed, 'or')}"
    else:
        remedy = suggest(word, allowed, f"{role} takes")
    raise refuse(f"{statement.operator.text} is not an operator for {role}", statement.operator.span, remedy)


def _rule(
    context: Context,
    statement: tree.Rule,
    label: tree.Name,
    labels: dict[str, Span],
    variables: Variables,
    operators: Mapping[str, str],
) -> Rule:
    condition = _condition(context, statement.condition, variables, operators)
    consequents: list[Is] = []
    for node in statement.consequents:
        with collecting(context.errors):
            consequent = _clause(context, node, variables, concluding=True)
            if consequent in consequents:
                raise refuse("this rule already says so", node.span, "remove the repeat")
            consequents.append(consequent)
    if label.text in labels:
        first = labels[label.text].seen_from(label.span)
        raise refuse(f"there is already a rule {label.text}, on {first}", label.span, "give this one another label")
    labels[label.text] = label.span
    factors: list[Expr] = []
    if statement.weight:
        slot = Slot("a weight", f"{label.text}.weight", "weight", Prior("uniform", (0.0, 1.0)))
        factors.append(value(context, statement.weight, slot))
        require_within(context, factors[0], statement.weight, "a rule's weight", (0.0, 1.0))
    if statement.maybe:
        factors.append(context.add_parameter(label.text, Prior("bernoulli", (0.5,)), label.span, "switch"))
    return Rule(label.text, condition, tuple(consequents), statement.span, tuple(factors), operators["then"])


def _condition(context: Context, node: tree.Condition, variables: Variables, operators: Mapping[str, str]) -> Condition:
    if isinstance(node, tree.Logic):
        operands = tuple(_condition(context, operand, variables, operators) for operand in node.operands)
        if node.operator == "not":
            return Hedge("not", operands[0])
        return Join(node.operator, operators[node.operator], operands)
    context.count_towards_limit("clauses in its rules", limits.CLAUSES, node.span)
    result: Condition = _STAND_IN
    with collecting(context.errors):
        result = _clause(context, node, variables, concluding=False)
        if len(node.hedges) > 10:
            raise refuse("this clause has more than 10 hedges", node.span, "narrow the term instead")
        for hedge in reversed(node.hedges):
            result = Hedge(hedge, result)
    return result


def _clause(context: Context, node: tree.Comparison, variables: Variables, concluding: bool) -> Is:
    name = find(node.variable, variables)
    outputs = [name for name, variable in variables.items() if isinstance(variable, Output)] if concluding else []
    if name is None:
        kind, known = ("output", outputs) if concluding else ("variable", list(variables))
        remedy = suggest(node.variable.text, known, f"the {kind}s are")
        remedy = remedy or f"declare it with {'OUTPUT' if concluding else 'INPUT'} {node.variable.span.text}"
        raise context.unknown(node.variable, f"there is no {kind} {node.variable.text}", remedy)
    if concluding and name not in outputs:
        remedy = f"name an output after THEN: {listing(outputs, 'or')}" if outputs else "declare it as an OUTPUT"
        raise refuse(f"{name} is an input, so a rule cannot conclude on it", node.variable.span, remedy)
    terms = [term.name for term in variables[name].terms]
    term = find(node.term, terms)
    if term is None:
        remedy = suggest(node.term.text, terms, "its terms are") or "give it some, as in TERMS LO, MED, HI"
        raise context.unknown(node.term, f"{name} has no term {node.term.text}", remedy)
    return Is(name, term)
