"""Prints expressions and conditions as text that parses back to the same tree."""

from fuzzylang.syntax import tree
from fuzzylang.syntax.quoting import quoted

# How tightly each operator binds. Anything else is an atom.
_SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(5)
_BINDING = {"+": _SUM, "*": _PRODUCT, "/": _PRODUCT, "neg": _SIGNED, "^": _POWER}


def number_text(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(value + 0.0).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def expression(node: tree.Expression | tree.Range) -> str:
    match node:
        case tree.Name():
            return quoted(node.text)
        case tree.Number():
            return node.digits or number_text(node.value)
        case tree.Unknown():
            return "?"
        case tree.Range():
            return f"[{expression(node.low)}, {expression(node.high)}]"
        case tree.Pair():
            return f"({expression(node.first)}, {expression(node.second)})"
    return " ".join(pieces(node))


def pieces(node: tree.Expression) -> list[str]:
    """The expression, cut where a line may be broken."""
    if isinstance(node, tree.Call):
        name, arguments = quoted(node.function.word), [expression(argument) for argument in node.arguments]
        arguments = [" TO ".join(arguments)] if node.is_interval else arguments
        parts = [f"{argument}," for argument in arguments[:-1]] + ["".join(arguments[-1:]) + ")"]
        parts[0] = f"{name}({parts[0]}"
        parts[-1] += f" IN {expression(node.truncation)}" if node.truncation else ""
        return parts
    if not isinstance(node, tree.Operation):
        return [expression(node)]
    first, *rest = node.operands
    if node.operator == "+":
        return [_operand(first, _PRODUCT), *map(_summand, rest)]
    if node.operator == "neg":
        return [f"-{_operand(first, _SIGNED)}"]
    if node.operator == "^":
        return [f"{_operand(first, _ATOM)}^{_operand(rest[0], _SIGNED)}"]
    # Brackets around a product that is itself a factor keep the order of rounding.
    nested = node.operator == "*" and isinstance(first, tree.Operation) and first.operator == "*"
    factors = [_operand(first, _SIGNED if nested else _PRODUCT), *(_operand(other, _SIGNED) for other in rest)]
    return [f" {node.operator} ".join(factors)]


def _operand(node: tree.Expression, least: int) -> str:
    binding = _BINDING[node.operator] if isinstance(node, tree.Operation) else _ATOM
    return expression(node) if binding >= least else f"({expression(node)})"


def _summand(node: tree.Expression) -> str:
    if isinstance(node, tree.Operation) and node.operator == "neg":
        return f"- {_operand(node.operands[0], _PRODUCT)}"
    return f"+ {_operand(node, _PRODUCT)}"


def condition(node: tree.Condition | tree.Change) -> str:
    if isinstance(node, tree.Change):
        return f"{quoted(node.variable.text)} {change(node)}"
    return " ".join(condition_cells(node))


def change(node: tree.Change) -> str:
    size = " TO ".join(expression(value) + "%" * node.is_percent for value in node.values)
    return node.verb.upper() + (f" BY {'ABOUT ' * node.is_about}{size}" if size else "")


def wording(node: tree.Phrase) -> str:
    """What the phrase says, without its variable and its hedges."""
    values = [expression(value) for value in node.values]
    match node.kind:
        case "value":
            return values[0]
        case "between":
            return f"BETWEEN {' AND '.join(values)}"
        case "about":
            return f"ABOUT {' WITHIN '.join(values)}"
        case "rises" | "falls" | "changes":
            return f"{node.kind.upper()} WITH {values[0]}"
        case "one of":
            return f"ONE OF ({', '.join(values)})"
    return f"{node.kind} {values[0]}"


def condition_cells(node: tree.Condition) -> list[str]:
    """The parts of a condition, with the AND or OR between them."""
    if not isinstance(node, tree.Logic):
        said = wording(node) if isinstance(node, tree.Phrase) else quoted(node.term.text)
        if node.hedges and said.lower() in ("link", "zeros"):  # Before these, a hedge's word is taken for a term.
            said = f'"{said}"'
        verb = [] if isinstance(node, tree.Phrase) and (node.kind[0] in "<>" or node.kind.endswith("s")) else ["IS"]
        return [" ".join([quoted(node.variable.text), *verb, *map(str.upper, node.hedges), said])]
    if node.is_hedge:
        return [f"{node.operator.upper()} ({condition(node.operands[0])})"]
    if node.operator == "at least":
        return [f"AT LEAST {number_text(node.least)} OF ({', '.join(map(condition, node.operands))})"]
    # AND inside OR needs no brackets, but few readers are sure of that.
    parts = (
        f"({condition(part)})" if isinstance(part, tree.Logic) and part.operator in ("and", "or") else condition(part)
        for part in node.operands
    )
    return [cell for part in parts for cell in (node.operator.upper(), part)][1:]
