"""Checks numbers, expressions, ranges and priors, and folds constant arithmetic."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from fuzzylang.checking.context import Context, find, refuse
from fuzzylang.diagnostics import collecting, count, listing, number, suggest
from fuzzylang.graph.numpy_backend import special
from fuzzylang.model import limits
from fuzzylang.model.distributions import DISTRIBUTIONS, Prior, normal_between
from fuzzylang.model.expressions import FUNCTIONS, TRIGONOMETRIC, Apply, Expr, Ref
from fuzzylang.model.intervals import Interval, bounds
from fuzzylang.model.shapes import SHAPES
from fuzzylang.syntax import tree

LARGEST = 1e100
_ARITHMETIC: dict[str, Callable[..., float]] = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "/": operator.truediv,
    "^": math.pow,
    "neg": operator.neg,
    "log": math.log,
    "log10": math.log10,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "abs": abs,
    "min": min,
    "max": max,
    "sign": lambda x: (x > 0) - (x < 0),
    **{name: getattr(math, name) for name in (*TRIGONOMETRIC, "floor", "fmod")},
}


@dataclass(frozen=True)
class Slot:
    """A place in a statement that takes a value, and what is allowed there."""

    what: str  # Its description, for messages.
    name: str = ""  # What a parameter made here is called. Without a name, none can be made.
    role: str = "coefficient"
    unknown: Prior | None = None  # What `?` stands for.
    reads: tuple[str, ...] = ("parameter",)  # The kinds of name allowed; "column" takes any name.


def value(context: Context, node: tree.Expression, slot: Slot) -> Expr:
    context.count_towards_limit("numbers, names and operators in formulas and terms", limits.FORMULA_PARTS, node.span)
    match node:
        case tree.Number():
            return _fold("+", [node.value], node)
        case tree.Name():
            return _reference(context, node, slot)
        case tree.Unknown() if slot.unknown:
            return context.add_parameter(slot.name, slot.unknown, node.span, slot.role)
        case tree.Unknown() if slot.name:
            remedy = "write a prior here, such as normal(0, 10), or the name of a PRIOR"
            raise refuse(f"? has no standard meaning in {slot.what}", node.span, remedy)
        case tree.Operation():
            return _fold(node.operator, _operands(context, node.operands, slot), node)
        case tree.Call() if node.function.word in FUNCTIONS and not (node.truncation or node.is_interval):
            least, most = FUNCTIONS[node.function.word]
            if not least <= len(node.arguments) <= most:
                wanted = {1: "one number", 2: "two numbers"}.get(most, f"{least} to {most} numbers")
                message = f"{node.function.word} takes {wanted}, not {len(node.arguments)}"
                raise refuse(message, node.span, "write decimals with a point, not a comma")
            return _fold(node.function.word, _operands(context, node.arguments, slot), node)
        case tree.Call() if node.function.word in DISTRIBUTIONS and slot.name:
            return context.add_parameter(_fresh(context, slot.name), prior(context, node), node.span, slot.role)
        case tree.Call() if node.function.word not in (*DISTRIBUTIONS, *FUNCTIONS, *SHAPES):
            known = [*FUNCTIONS, *(DISTRIBUTIONS if slot.name else ())]
            remedy = suggest({"ln": "log"}.get(node.function.word, node.function.text), known, "you can use", most=40)
            raise refuse(f"there is no function {node.function.text}", node.function.span, remedy)
    raise refuse(f"this cannot stand in {slot.what}", node.span, "write a number here")


def _operands(context: Context, nodes: Iterable[tree.Expression], slot: Slot) -> list[Expr]:
    # A `?` inside arithmetic is no longer the corner or the scale itself.
    inner = replace(slot, unknown=None, what="a formula" if slot.unknown else slot.what)
    operands: list[Expr] = []
    for node in nodes:
        operand: Expr = Ref("")
        with collecting(context.errors):
            operand = value(context, node, inner)
        operands.append(operand)
    if Ref("") in operands:
        raise context.already_reported()
    return operands


def _fresh(context: Context, name: str) -> str:
    candidates = (name if k == 1 else f"{name}{k}" for k in range(1, limits.PARAMETERS + 2))
    return next(candidate for candidate in candidates if candidate not in context.parameters)


def _fold(symbol: str, operands: list[Expr], node: tree.Node) -> Expr:
    if symbol == "/" and operands[1] == 0.0:
        raise refuse("this divides by zero", node.span, "check the arithmetic")
    if not all(isinstance(operand, float) for operand in operands):
        return Apply(symbol, tuple(operands))
    try:
        result = float(_ARITHMETIC[symbol](*operands))
    except (ArithmeticError, ValueError):
        raise refuse("this has no value as a number", node.span, "check the arithmetic") from None
    if not (result == 0 or 1 / LARGEST <= abs(result) <= LARGEST):
        raise refuse("this number is too extreme", node.span, "keep sizes between 1e-100 and 1e100")
    return result


def _reference(context: Context, node: tree.Name, slot: Slot) -> Ref:
    if "column" in slot.reads:
        if not node.text.strip():
            raise refuse("a name cannot be empty", node.span, "write the column's name between the quotes")
        return Ref(node.text)
    allowed = context.named(*slot.reads)
    name = find(node, allowed)
    if name in context.categories:
        remedy = (
            f"write a rule for each category, as in IF {node.span.text} IS ..., or use LEVELS if they have an order"
        )
        raise refuse(f"{name} has CATEGORIES, which are not numbers", node.span, remedy)
    if name:
        return Ref(name)
    if not slot.reads:
        raise refuse(f"{slot.what} takes plain numbers only", node.span, "write a finite number here")
    other = find(node, context.declared)
    if other:
        message = f"{slot.what} cannot depend on the {context.declared[other][0]} {other}"
        raise refuse(
            message,
            node.span,
            f"use a number{', a PRIOR or a distribution' if 'parameter' in slot.reads else ' or an input'}",
        )
    remedy = suggest(node.text, allowed, "you can use")
    if not remedy.startswith("did you mean") and "parameter" not in slot.reads:
        remedy = f"declare it, as in INPUT {node.span.text}"
    elif not remedy.startswith("did you mean"):
        remedy = f"declare it, as in PRIOR {node.span.text} ~ normal(0, 10)"
        remedy += f", or as INPUT {node.span.text}" if "input" in slot.reads else ""
    raise context.unknown(node, f"{node.text} is not declared", remedy)


def constant(context: Context, node: tree.Expression, what: str) -> float:
    result = value(context, node, Slot(what, reads=()))
    assert isinstance(result, float)
    return result


def _range_end(context: Context, node: tree.Expression, may_be_open: bool) -> float:
    sign, inner = 1.0, node
    while isinstance(inner, tree.Operation) and inner.operator == "neg":
        sign, inner = -sign, inner.operands[0]
    if not (isinstance(inner, tree.Name) and inner.word == "inf"):
        return constant(context, node, "a range")
    if not may_be_open:
        remedy = "write the furthest value that makes sense, or leave out IN [...] if there is no limit"
        raise refuse("a variable's range must have two finite ends", node.span, remedy)
    if own := context.names.get("inf"):
        message = f"{inner.text} is the name declared on {own.seen_from(node.span)}, and a range takes plain numbers"
        raise refuse(message, inner.span, "to leave this end open, give that another name")
    return sign * math.inf


def interval(context: Context, node: tree.Range, may_be_open: bool = False) -> Interval:
    low, high = (_range_end(context, end, may_be_open) for end in (node.low, node.high))
    if low >= high:
        remedy = f"did you mean [{number(high)}, {number(low)}]?" if low > high else "its two ends must differ"
        raise refuse(f"the range [{number(low)}, {number(high)}] is empty", node.span, remedy)
    return low, high


def check_arity(node: tree.Call, names: Iterable[str], optional: int = 0) -> None:
    wanted = list(names)
    if node.is_interval:
        remedy = f"TO gives the central 90% of a prior that is {listing(_FROM_INTERVAL, 'or')}"
        raise refuse(f"{node.function.word} takes its numbers with commas, not with TO", node.span, remedy)
    if not len(wanted) - optional <= len(node.arguments) <= len(wanted):
        word = node.function.word
        remedy = f"write {word}({', '.join(wanted)})" if wanted else f"write just {word}"
        if len(node.arguments) > len(wanted) > 0:
            remedy += "; decimals take a point, not a comma"
        message = f"{word} takes {count(len(wanted), 'number')}, not {len(node.arguments)}"
        raise refuse(message, node.span, remedy)


def _root(rising: Callable[[float], float]) -> float:
    """Where a rising function of a positive number passes 0, by bisection of its logarithm."""
    low, high = -14.0, 35.0
    while high - low > 1e-13:
        middle = (low + high) / 2
        low, high = (low, middle) if rising(math.exp(middle)) > 0 else (middle, high)
    return math.exp(low)


def _gamma_between(low: float, high: float) -> tuple[float, float]:
    shape = _root(lambda shape: special("gammaincinv", shape, 0.05) - special("gammaincinv", shape, 0.95) * low / high)
    return shape, float(special("gammaincinv", shape, 0.95)) / high


def _beta_between(low: float, high: float) -> tuple[float, float]:
    def partner(alpha: float) -> float:
        return _root(lambda beta: special("betainc", alpha, beta, low) - 0.05)

    alpha = _root(lambda alpha: special("betainc", alpha, partner(alpha), high) - 0.95)
    return alpha, partner(alpha)


_FROM_INTERVAL: dict[str, Callable[[float, float], tuple[float, float]]] = {
    "normal": normal_between,
    "lognormal": lambda low, high: normal_between(math.log(low), math.log(high)),
    "gamma": _gamma_between,
    "beta": _beta_between,
}


def _from_interval(node: tree.Call, low: float, high: float) -> tuple[float, float]:
    """The arguments of the distribution that has 5% below `low` and 5% above `high`."""
    word = node.function.word
    least, most = DISTRIBUTIONS[word].support()
    if low >= high:
        raise refuse("the ends of this interval do not rise", node.span, "put the lower figure before TO")
    if low <= least or high >= most:
        where = "above 0" if most == math.inf else "strictly between 0 and 1"
        raise refuse(f"the ends of a {word} prior must lie {where}", node.span, "5% of it lies beyond each end")
    if word in ("gamma", "beta") and not 1e-30 < low / high < 1 - 1e-5:
        raise refuse(f"these ends are too close or too far apart for a {word}", node.span, "use lognormal or normal")
    return _FROM_INTERVAL[word](low, high)


def prior(context: Context, node: tree.Expression) -> Prior:
    if isinstance(node, tree.Name) and node.word in DISTRIBUTIONS:
        node = tree.Call(node.span, node, ())
    if not isinstance(node, tree.Call):
        raise refuse("a PRIOR needs a distribution", node.span, "write one, such as uniform(0, 10) or normal(5, 1)")
    word = node.function.word
    if word not in DISTRIBUTIONS:
        guess = {"gaussian": "normal", "gauss": "normal"}.get(word, word)
        remedy = suggest(guess, DISTRIBUTIONS, "the distributions are", most=20)
        raise refuse(f"there is no distribution {node.function.text}", node.function.span, remedy)
    entry = DISTRIBUTIONS[word]
    check_arity(replace(node, is_interval=False) if word in _FROM_INTERVAL else node, entry.arguments)
    arguments = tuple(constant(context, argument, "a distribution") for argument in node.arguments)
    if node.is_interval:
        arguments = _from_interval(node, *arguments)
    form = f"write {word}({', '.join(entry.arguments)})"
    for name, given, argument in zip(entry.arguments, arguments, node.arguments, strict=True):
        if name in entry.positive and not given > 0:
            raise refuse(f"the {name} of {word} must be above 0, not {number(given)}", argument.span, form)
    if not entry.condition(*arguments):
        raise refuse(f"this {word} is impossible: {entry.requirement}", node.span, form)
    result = Prior(word, arguments)
    if not node.truncation:
        return result
    if result.is_switch:
        raise refuse("a bernoulli prior cannot be limited", node.truncation.span, "it is 0 or 1; remove the range")
    truncated = Prior(word, arguments, *interval(context, node.truncation, may_be_open=True))
    if truncated.support[0] >= truncated.support[1]:
        remedy = "it runs from {} to {}".format(*map(number, result.support))
        raise refuse(f"{result} has no values in this range", node.truncation.span, remedy)
    return truncated


def require_within(context: Context, given: Expr, node: tree.Node, what: str, allowed: Interval) -> None:
    """Refuse a value that is, or that its prior could make, outside what is allowed."""
    low, high = bounds(given, context.bounds)
    least, most = allowed
    if least <= low and high <= most and (most < math.inf or high > least):
        return
    rule = f"be above {number(least)}" if most == math.inf else f"lie between {number(least)} and {number(most)}"
    if isinstance(given, float):
        raise refuse(f"{what} must {rule}", node.span, f"it is {number(given)}")
    example = "halfnormal(5)" if most == math.inf else "beta(2, 2)"
    remedy = f"limit the prior with IN [...], or use one such as {example}"
    raise refuse(f"{what} must {rule}, but its prior allows other values", node.span, remedy)


def declare_priors(context: Context, statement: tree.Prior) -> None:
    distribution = Prior("uniform", (0.0, 1.0))  # A stand-in after an error, so that the names are declared.
    with collecting(context.errors):
        distribution = prior(context, statement.distribution)
    for name in statement.names:
        with collecting(context.errors):
            context.declare(name, "parameter")
            context.add_parameter(name.text, distribution, name.span, "named")
    if statement.ordered:
        if distribution.is_switch:
            raise refuse("on/off parameters cannot be sorted", statement.span, "separate them with commas")
        context.sorted_groups.append(tuple(name.text for name in statement.names))
