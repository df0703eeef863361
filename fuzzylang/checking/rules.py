"""Checks rules and their conditions, with the operators that USE chooses for them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from fuzzylang.checking.clauses import Vocabulary, check_hedges
from fuzzylang.checking.context import Context, find, refuse
from fuzzylang.checking.values import Slot, require_within, value
from fuzzylang.diagnostics import FuzzylangError, Span, collecting, error, listing, suggest
from fuzzylang.model import limits
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.norms import DEFAULT_NORMS, S_NORMS, T_NORMS
from fuzzylang.model.parts import ALWAYS, Condition, Hedge, Is, Join, Otherwise, Output, Rule, clauses
from fuzzylang.model.shapes import CRISP, Shape
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import as_written
from fuzzylang.syntax.quoting import numbered

_STAND_IN = Is("", "")


def rules(context: Context, statements: Sequence[tree.Statement], vocabulary: Vocabulary) -> list[Rule]:
    conditions = [s.condition for s in statements if isinstance(s, tree.Rule)]
    conditions += [
        m.condition for s in statements if isinstance(s, tree.Likelihood) for m in s.modifiers if m.condition
    ]
    for clause in (clause for condition in conditions for clause in written_clauses(condition)):
        with suppress(FuzzylangError):  # The error is reported later, with its rule.
            vocabulary.note_missing(clause)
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
                result.append(_rule(context, statement, label, labels, vocabulary, operators))
    return list(_with_one_output_for_otherwise(context, result))


def written_clauses(node: tree.Condition | tree.Otherwise) -> Iterator[tree.Clause]:
    if isinstance(node, tree.Logic):
        yield from (clause for operand in node.operands for clause in written_clauses(operand))
    elif not isinstance(node, tree.Otherwise):
        yield node


def _with_one_output_for_otherwise(context: Context, made: Sequence[Rule]) -> Iterator[Rule]:
    """The rules, with each OTHERWISE split into one rule for each output, since its strength differs by output."""
    first: dict[str, Rule] = {}
    labels = {rule.label for rule in made}
    for rule in made:
        if not rule.is_otherwise:
            yield rule
            continue
        for k, output in enumerate(dict.fromkeys(consequent.variable for consequent in rule.consequents)):
            if first.setdefault(output, rule) is not rule:
                message = f"{output} already has an OTHERWISE, on {first[output].span.seen_from(rule.span)}"
                context.errors.append(error(message, rule.span, "remove one"))
            label = numbered(f"{rule.label} ({output})", labels) if k else rule.label
            yield replace(rule, label=label, consequents=tuple(c for c in rule.consequents if c.variable == output))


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
    vocabulary: Vocabulary,
    operators: Mapping[str, str],
) -> Rule:
    if label.text in labels:
        first = labels[label.text].seen_from(label.span)
        message = f"there is already a rule {label.text}, on {first}"
        context.errors.append(error(message, label.span, "give this one another label"))
        label = replace(label, text=numbered(label.text, labels))
    labels[label.text] = label.span
    condition: Condition | Otherwise = Otherwise()
    if not isinstance(statement.condition, tree.Otherwise):
        condition = checked_condition(vocabulary, statement.condition, label.text, operators)
    elif statement.condition.word == "ALWAYS":
        condition = ALWAYS
    consequents: list[Is] = []
    for node in statement.consequents:
        with collecting(context.errors):
            consequent = vocabulary.conclusion(node, label.text)
            if consequent in consequents:
                raise refuse("this rule already says so", node.span, "remove the repeat")
            consequents.append(consequent)
    factors: list[Expr] = []
    if statement.weight:
        slot = Slot("a weight", f"{label.text}.weight", "weight", Prior("uniform", (0.0, 1.0)))
        factors.append(value(context, statement.weight, slot))
        require_within(context, factors[0], statement.weight, "a rule's weight", (0.0, 1.0))
    if statement.maybe:
        factors.append(context.add_parameter(label.text, Prior("bernoulli", (0.5,)), label.span, "switch"))
    text = as_written(statement)
    return Rule(label.text, condition, tuple(consequents), statement.span, tuple(factors), operators["then"], text)


def crisp_condition(vocabulary: Vocabulary, node: tree.Condition, label: str, needer: str, fact: str) -> Condition:
    """A condition on inputs that is true or false. `needer` and `fact` word its errors."""
    for name in (clause.variable for clause in written_clauses(node)):
        if isinstance(output := vocabulary.variables.get(find(name, vocabulary.variables) or ""), Output):
            remedy = f"to test its recorded value, add INPUT recorded FROM {name.span.text} and use that"
            kind, remedy = ("derived", "test what it is made of") if output.is_derived else ("an output", remedy)
            raise refuse(f"{needer} needs inputs, and {name.text} is {kind}", name.span, remedy)
    condition, variables = checked_condition(vocabulary, node, label, DEFAULT_NORMS), vocabulary.completed()
    for clause in (clause for clause in clauses(condition) if clause.variable):
        shape = variables[clause.variable].term(clause.term).value
        is_crisp = isinstance(shape, Shape) and shape.kind in (*CRISP, "singleton", "rectangle")
        if not is_crisp or (isinstance(shape, Shape) and any(references(*shape.arguments))):
            message = f"{fact}, but {clause.variable} IS {clause.term} is fuzzy or learned"
            raise refuse(message, node.span, "use LEVELS or a plain comparison, as in failed IS no")
    if _is_scaled(condition):
        raise refuse(f"{fact}, but SCALED makes this condition fuzzy", node.span, "remove that hedge")
    return condition


def _is_scaled(condition: Condition) -> bool:
    if isinstance(condition, Hedge):
        return condition.kind.startswith("scaled") or _is_scaled(condition.operand)
    return isinstance(condition, Join) and any(map(_is_scaled, condition.operands))


def checked_condition(
    vocabulary: Vocabulary, node: tree.Condition, label: str, operators: Mapping[str, str]
) -> Condition:
    if isinstance(node, tree.Logic):
        operands = tuple(checked_condition(vocabulary, operand, label, operators) for operand in node.operands)
        if node.is_hedge:
            with collecting(vocabulary.context.errors):
                check_hedges((node.operator,), node.span)
            return Hedge(node.operator, operands[0])
        if node.operator == "at least" and node.least not in range(1, len(operands) + 1):
            message = f"AT LEAST takes a whole number from 1 to {len(operands)}, the length of its list"
            raise refuse(message, node.span, "part the conditions with commas")
        return Join(node.operator, operators.get(node.operator, "min"), operands, int(node.least))
    for _ in node.values if isinstance(node, tree.Phrase) and node.kind == "one of" else [node]:
        vocabulary.context.count_towards_limit("clauses in its rules", limits.CLAUSES, node.span)
    result: Condition = _STAND_IN
    with collecting(vocabulary.context.errors):
        result = vocabulary.condition(node, label, operators["or"])
    return result
