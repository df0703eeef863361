"""Checks TERM lines, phrases and TERMS lists: the shape of each term, and the prior that each `?` stands for."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from fuzzylang.checking.context import DERIVED, Context, find, refuse
from fuzzylang.checking.values import Slot, check_arity, constant, value
from fuzzylang.diagnostics import Span, count, listing, number, suggest
from fuzzylang.model import limits, shapes
from fuzzylang.model.distributions import DISTRIBUTIONS, Prior
from fuzzylang.model.expressions import FUNCTIONS, Expr
from fuzzylang.model.intervals import Interval, bounds
from fuzzylang.model.parts import Term, Variable
from fuzzylang.model.shapes import SHAPES, Shape
from fuzzylang.syntax import tree

_OTHER_NAMES = {"trimf": "triangle", "trapmf": "trapezoid", "gaussmf": "gaussian", "normal": "gaussian"}


def width_prior(limits_of_variable: Interval) -> Prior:
    width = limits_of_variable[1] - limits_of_variable[0]
    return Prior("loguniform", (width / 50, width))


def term(context: Context, statement: tree.Term, variable: Variable, prefix: str) -> Term:
    """The checked term of a TERM line. The names of its parameters start with `prefix`."""
    node = statement.value
    is_output = variable.has_conclusions
    if isinstance(node, tree.Call):
        word = node.function.word
        if word == "singleton" and is_output:
            check_arity(node, SHAPES[word].roles)
            node = node.arguments[0]
        elif word in SHAPES:
            shape = _shape(context, word, _flattened(node), node.span, variable, prefix)
            return Term(statement.name.text, shape, statement.name.span)
        elif not is_output or word not in (*FUNCTIONS, *DISTRIBUTIONS):
            remedy = suggest(_OTHER_NAMES.get(word, word), SHAPES, "the shapes are", most=20)
            raise refuse(f"there is no shape {node.function.text}", node.function.span, remedy)
    if not is_output:
        remedy = "write one such as triangle(0, 5, 10), or singleton(5) for one exact value"
        raise refuse(
            f"{'a derived value' if variable.is_derived else 'an input'}'s term needs a shape", node.span, remedy
        )
    return Term(statement.name.text, conclusion_value(context, node, variable, prefix), statement.name.span)


def conclusion_value(context: Context, node: tree.Expression, variable: Variable, prefix: str) -> Expr:
    """The value of a Sugeno output's term."""
    if isinstance(node, tree.Unknown):
        _range_for(node, variable)
    unknown = Prior("uniform", variable.range) if variable.range else None
    slot = Slot("a term", f"{prefix}.value", shapes.CENTRE, unknown, ("parameter", "input", DERIVED))
    return value(context, node, slot)


def phrase_shape(context: Context, node: tree.Phrase, variable: Variable, prefix: str) -> Shape:
    """The shape that a comparison, BETWEEN or ABOUT stands for."""
    _require_known_levels(context, node, variable)
    nodes = [_with_level(given, variable) for given in node.values]
    if node.kind == "about" and len(nodes) == 1:
        if variable.range is None:
            remedy = f"say how near with WITHIN, or give {variable.name} a range, as in IN [0, 10]"
            raise refuse(f"ABOUT needs the range of {variable.name}", node.span, remedy)
        nodes.append(tree.Unknown(node.span))
    elif node.kind == "about":
        nodes[1] = node.values[1]  # A distance, and so never a level.
    return _shape(context, node.kind, nodes, node.span, variable, prefix)


def _with_level(node: tree.Expression, variable: Variable) -> tree.Expression:
    """The node, or the number of the level that it names."""
    if isinstance(node, tree.Name) and (level := find(node, variable.levels)):
        return tree.Number(node.span, float(variable.levels.index(level)))
    return node


def _require_known_levels(context: Context, node: tree.Phrase, variable: Variable) -> None:
    places = {level: k for k, level in enumerate(variable.levels)}
    for given in node.values[: 1 if node.kind == "about" else 2]:
        if isinstance(given, tree.Name) and not find(given, places) and not find(given, context.declared):
            if places:
                remedy = suggest(given.text, places, "its levels are")
                raise context.unknown(given, f"{variable.name} has no level {given.text}", remedy)
            if find(given, [known.name for known in variable.terms]):
                remedy = f"write a number here, or {node.variable.span.text} IS {given.span.text}"
                raise refuse(f"{given.text} is a term, and has no one value", given.span, remedy)
        if isinstance(given, tree.Number) and places.get(given.digits, given.value) != given.value:
            message = f"{given.digits} could be the level of that name, or a place among the levels, counted from 0"
            raise refuse(message, given.span, f'for the level, write "{given.digits}"')


def _range_for(node: tree.Node, variable: Variable) -> Interval:
    if variable.range is None:
        remedy = f"give {variable.name} a range, as in IN [0, 10], or write a prior here"
        raise refuse(f"? needs the range of {variable.name}", node.span, remedy)
    return variable.range


def _flattened(node: tree.Call) -> list[tree.Expression]:
    if node.truncation:
        raise refuse("a shape cannot be limited with IN", node.truncation.span, "put the range on its variable")
    if node.function.word != "points":
        check_arity(node, SHAPES[node.function.word].roles)
        return list(node.arguments)
    pairs = [argument for argument in node.arguments if isinstance(argument, tree.Pair)]
    if len(pairs) != len(node.arguments) or not 2 <= len(pairs) <= limits.POINTS:
        message = f"points takes 2 to {limits.POINTS:,} pairs of (x, degree)"
        raise refuse(message, node.span, "write it as: points((0, 1), (5, 0.5), (10, 0))")
    return [part for pair in pairs for part in (pair.first, pair.second)]


def _shape(
    context: Context, kind: str, nodes: list[tree.Expression], span: Span, variable: Variable, prefix: str
) -> Shape:
    names, roles = zip(*shapes.roles(kind, len(nodes)).items(), strict=True)
    first_new = len(context.parameters)
    given: dict[int, Expr] = {}
    for k, node in enumerate(nodes):
        if not isinstance(node, tree.Unknown):
            given[k] = value(
                context, node, Slot("a shape" if kind in SHAPES else "a condition", f"{prefix}.{names[k]}", roles[k])
            )
    positions = [k for k, role in enumerate(roles) if role in (shapes.CORNER, shapes.END)]
    numbers = {k: given_value for k in positions if isinstance(given_value := given.get(k), float)}
    _check_numbers(context, kind, nodes, span, given)

    for k, node in enumerate(nodes):
        if k in given:
            continue
        unknown = None
        if k in positions:
            unknown = Prior("uniform", _free_interval(k, numbers, roles[k], node, variable))
        elif roles[k] == shapes.CENTRE:
            unknown = Prior("uniform", _range_for(node, variable))
        elif roles[k] == shapes.WIDTH:
            unknown = width_prior(_range_for(node, variable))
        given[k] = value(context, node, Slot(f"a {names[k]}", f"{prefix}.{names[k]}", roles[k], unknown))
    for is_unknown, run in groupby(positions, lambda k: isinstance(nodes[k], tree.Unknown)):
        members = tuple(f"{prefix}.{names[k]}" for k in run)
        if is_unknown and len(members) > 1:
            context.sorted_groups.append(members)
    # The `?`s were made last, because they depend on the numbers. Put all in the order written.
    for parameter in sorted(list(context.parameters.values())[first_new:], key=lambda p: p.span.start):
        context.parameters[parameter.name] = context.parameters.pop(parameter.name)
    return Shape(kind, tuple(given[k] for k in range(len(nodes))))


def _free_interval(k: int, numbers: dict[int, float], role: str, node: tree.Node, variable: Variable) -> Interval:
    """Where a `?` may lie: between the nearest plain numbers on its left and right, or the ends of the range."""
    before = [given for at, given in numbers.items() if at < k]
    after = [given for at, given in numbers.items() if at > k]
    low = before[-1] if before else _range_for(node, variable)[0]
    high = after[0] if after else _range_for(node, variable)[1]
    if low < high:
        return low, high
    if role == shapes.END:  # There is no room for a rising slope, so it is a falling one.
        return _range_for(node, variable)
    message = f"this ? has no room: it would lie between {number(low)} and {number(high)}"
    raise refuse(message, node.span, "write a number or a prior here")


def _check_numbers(
    context: Context, kind: str, nodes: list[tree.Expression], span: Span, given: dict[int, Expr]
) -> None:
    names, roles = zip(*shapes.roles(kind, len(nodes)).items(), strict=True)
    reach = {k: bounds(expression, context.bounds) for k, expression in given.items()}
    floor = None  # The index of the earlier corner with the highest lower bound.
    for k, (low, high) in reach.items():
        if roles[k] in (shapes.WIDTH, shapes.POSITIVE) and high <= 0:
            what = "the distance after WITHIN" if kind == "about" else f"the {names[k]} of a {kind}"
            raise refuse(f"{what} must be above 0", nodes[k].span, "write a positive number")
        if roles[k] == shapes.DEGREE and (high < 0 or low > 1):
            raise refuse("a degree must lie between 0 and 1", nodes[k].span, "each pair is (x, degree)")
        if roles[k] == shapes.CORNER:
            if floor is not None and high < reach[floor][0]:
                if kind == "between":
                    raise refuse("nothing lies between these ends", span, "put the lower end first")
                order = listing(name for name, role in zip(names, roles, strict=True) if role == shapes.CORNER)
                message = f"this corner lies to the left of {nodes[floor].span.text}, which comes before it"
                raise refuse(message, nodes[k].span, f"corners go from left to right: {order}")
            floor = k if floor is None or low > reach[floor][0] else floor
    for a, b in pairwise(k for k in given if roles[k] == shapes.END):
        if given[a] == given[b]:
            remedy = "move one of them, or use a rectangle for a sudden step"
            raise refuse(f"this {kind} has no direction: its two ends are the same", span, remedy)


# Makes parameters from one prior, given as (term's number, argument's name), sorted if there are several.
Draw = Callable[[Sequence[tuple[int, str]], Prior, str], list[Expr]]


def _with_fixed_feet(kind: str, n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    low, high = limits
    marks = [low + (high - low) * k / (n - 1) for k in range(n - 1)] + [high]
    names = list(SHAPES[kind].roles)

    def between(k: int, arguments: list[str], least: float, most: float) -> list[Expr]:
        return draw([(k, name) for name in arguments], Prior("uniform", (least, most)), shapes.CORNER)

    first = Shape(kind, (low, low, *between(0, names[2:], low, marks[min(2, n - 1)])))
    inner = [
        Shape(kind, (marks[k - 1], *between(k, names[1:-1], marks[k - 1], marks[k + 1]), marks[k + 1]))
        for k in range(1, n - 1)
    ]
    last = Shape(kind, (*between(n - 1, names[:-2], marks[max(n - 3, 0)], high), high, high))
    return [first, *inner, last]


def _partition(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    return _through(draw([(k, "peak") for k in range(n)], Prior("uniform", limits), shapes.CORNER), limits)


def _through(peaks: Sequence[Expr], limits: Interval) -> list[Shape | Expr]:
    low, high = limits
    inner = [Shape("triangle", tuple(peaks[k - 1 : k + 2])) for k in range(1, len(peaks) - 1)]
    return [Shape("trapezoid", (low, low, *peaks[:2])), *inner, Shape("trapezoid", (*peaks[-2:], high, high))]


def _gaussians(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    centres = draw([(k, "centre") for k in range(n)], Prior("uniform", limits), shapes.CENTRE)
    widths = [draw([(k, "width")], width_prior(limits), shapes.WIDTH)[0] for k in range(n)]
    return [Shape("gaussian", pair) for pair in zip(centres, widths, strict=True)]


def _singletons(n: int, limits: Interval, draw: Draw) -> list[Shape | Expr]:
    return list(draw([(k, "value") for k in range(n)], Prior("uniform", limits), shapes.CENTRE))


def _near_marks(family: str, marks: Sequence[float], limits: Interval, draw: Draw) -> list[Shape | Expr]:
    """Terms with a peak near each AT mark, between the midpoints to its neighbours. Outer ones reach as far out."""
    middles = [(a + b) / 2 for a, b in pairwise(marks)]
    ends = [max(2 * marks[0] - middles[0], limits[0]), *middles, min(2 * marks[-1] - middles[-1], limits[1])]
    argument, role = ("value", shapes.CENTRE) if family == "singletons" else ("peak", shapes.CORNER)
    peaks = [draw([(k, argument)], Prior("uniform", room), role)[0] for k, room in enumerate(pairwise(ends))]
    return list(peaks) if family == "singletons" else _through(peaks, limits)


FAMILIES: dict[str, Callable[[int, Interval, Draw], list[Shape | Expr]]] = {
    "triangles": lambda *arguments: _with_fixed_feet("triangle", *arguments),
    "trapezoids": lambda *arguments: _with_fixed_feet("trapezoid", *arguments),
    "partition": _partition,
    "gaussians": _gaussians,
    "singletons": _singletons,
}


def checked_marks(context: Context, option: tree.Option, variable: Variable) -> tuple[float, ...]:
    nodes = option.marks
    if not nodes or variable.range is None:
        return ()
    if len(nodes) != len(option.names):
        message = f"{count(len(option.names), 'term')} cannot stand at {count(len(nodes), 'mark')}"
        raise refuse(message, nodes[0].span.to(nodes[-1].span), "give one mark for each term; decimals take a point")
    marks, (low, high) = tuple(constant(context, node, "AT") for node in nodes), variable.range
    for k, (mark, node) in enumerate(zip(marks, nodes, strict=True)):
        if not low <= mark <= high:
            message = f"this mark lies outside the range of {variable.name}, [{number(low)}, {number(high)}]"
            raise refuse(message, node.span, "move the mark, or widen the range")
        if k and mark - marks[k - 1] <= 1e-14 * abs(mark):  # Any nearer, and no number lies between them.
            message = f"this mark is not above {number(marks[k - 1])}, which comes before it"
            raise refuse(message, node.span, "list the terms from low to high, each at a mark of its own")
    return marks


def listed_terms(context: Context, option: tree.Option, variable: Variable) -> list[Term]:
    names = option.names
    usual = tree.Name(option.span, "partition" if option.marks else "triangles")
    family = option.value if isinstance(option.value, tree.Name) else usual
    if family.word not in FAMILIES:
        remedy = suggest(family.text, FAMILIES, "the families are")
        raise refuse(f"there is no family of terms called {family.text}", family.span, remedy)
    if option.marks and family.word not in ("partition", "singletons"):
        raise refuse(f"AT places a partition or singletons, not {family.word}", family.span, "remove either AS or AT")
    if family.word == "singletons" and not variable.has_conclusions:
        raise refuse("only an output's terms can be singletons", family.span, "for a column of words, use LEVELS")
    if variable.range is None:
        raise refuse(f"TERMS needs the range of {variable.name}", option.span, "add one, as in IN [0, 10]")
    if len(names) < 2:
        raise refuse("TERMS needs at least two terms", names[0].span, "add another, or write a TERM line")

    def draw(places: Sequence[tuple[int, str]], prior: Prior, role: str) -> list[Expr]:
        made = [
            context.add_parameter(f"{variable.name}.{names[k].text}.{argument}", prior, names[k].span, role)
            for k, argument in places
        ]
        if len(made) > 1:
            context.sorted_groups.append(tuple(reference.name for reference in made))
        return list(made)

    if variable.marks:
        values = _near_marks(family.word, variable.marks, variable.range, draw)
    else:
        values = FAMILIES[family.word](len(names), variable.range, draw)
    return [Term(name.text, made, name.span) for name, made in zip(names, values, strict=True)]
