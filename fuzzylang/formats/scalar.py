"""A fixed model as steps of plain arithmetic on one row of the data's own columns, for SQL and for spreadsheets.

Beside the graph's primitives, a target has the tests `and`, `known` and `blank`, and the leaves `Cell` and `Number`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, raise_errors, warning
from fuzzylang.formats import centroids
from fuzzylang.formats.primitives import NAN, Number, guarded, is_partial, simplified
from fuzzylang.graph.cse import cse
from fuzzylang.graph.expectation import in_own_units, needs_expectation
from fuzzylang.graph.lowering import Lowering, expression_node, lowered
from fuzzylang.model import ir
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Apply, Ref
from fuzzylang.model.families import ORDINAL
from fuzzylang.model.functions import clamp, equal, floor, where
from fuzzylang.model.ir import ONE, Comparison, Constant, Graph, Node, Operation, Symbol, walk
from fuzzylang.model.norms import t_min
from fuzzylang.model.parts import Model, Output, Parameter, Term, Variable
from fuzzylang.model.shapes import DEGREE, SHAPES, Shape, roles
from fuzzylang.model.usage import for_prediction
from fuzzylang.rewrite.freezing import require_fixed
from fuzzylang.syntax.quoting import numbered

T = TypeVar("T")
V = TypeVar("V", bound=Variable)
_LONGEST, _MOST_STEPS = 50, 1500  # Operations in a step; and PostgreSQL takes 1,664 columns.
_BINDING = {"and": -1, "<": 0, "<=": 0, "==": 0, "+": 1, "-": 1, "*": 2, "/": 2, "neg": 3}


@dataclass(frozen=True, eq=False, repr=False)
class Cell(Node):
    """A column's number, or the index of its word among `words`. It is NaN for anything else."""

    header: str
    words: tuple[str, ...] = ()

    @property
    def is_case_sensitive(self) -> bool:
        """Case is ignored, unless it is all that tells two of the words apart."""
        return len({word.lower() for word in self.words}) < len(self.words)

    def own_dependence(self) -> ir.Depends:
        return ir.Depends.DATA


@dataclass(frozen=True)
class Result:
    name: str
    node: Node
    kind: str  # output, derived or strength
    words: tuple[str, ...] = ()  # If the node gives an index among them.
    text: str = ""


@dataclass(frozen=True)
class Steps:
    results: list[Result]
    steps: dict[Node, list[str]]  # The nodes that get a column, in order, each with what it is in the user's words.
    valid: Node  # 1 where the row can be answered.
    notes: list[Diagnostic]

    def written(
        self, root: Node, primitives: Mapping[str, Callable[..., T]], leaf: Callable[[Node], T], is_whole: bool = False
    ) -> T:
        """A node in a target's terms. `leaf` gives steps too, but for the root if it is wanted whole."""
        if not isinstance(root, Operation) or (root in self.steps and not is_whole):
            return leaf(root)

        def operand(k: int, node: Node) -> T:
            own = _BINDING.get(node.operator, 9) if isinstance(node, Operation) and node not in self.steps else 9
            own = 2 if isinstance(node, Constant) and node.value < 0 else own
            is_loose = own < _BINDING.get(root.operator, -9) + (k > 0 or root.operator == "neg")
            text = self.written(node, primitives, leaf)
            return primitives["()"](text) if is_loose else text

        if root.operator == "blank":
            return primitives["blank"](root.operands[0])
        return primitives[root.operator](*map(operand, range(len(root.operands)), root.operands))


def steps_of(
    model: Model, extension: str, primitives: Mapping[str, Any], strengths: bool, live: bool = False, tiny: bool = True
) -> Steps:
    """With `live`, the model's numbers stay `Number`s. Without `tiny`, a product that would underflow is made 0."""
    fixed = for_prediction(model)
    require_fixed(fixed, f"a {extension} file holds only numbers")
    nodes = lowered(named := _with_named_numbers(fixed))
    raise_errors(_refusals(fixed, nodes, extension))
    results = list(_results(model, nodes, strengths))
    inputs = [expression_node(v.column, lambda header, v=v: Cell(header, v.levels)) for v in fixed.inputs]  # type: ignore[misc]
    titles = [(inputs[k], v.name) for k, v in enumerate(fixed.inputs)]
    titles += [
        (node, node.label)
        for node in walk(r.node for r in results)
        if node.label and node.label not in {r.text for r in fixed.rules}
    ]
    titles += [(nodes.strength(rule), " ".join(rule.text.split())) for rule in named.rules]
    titles += [(nodes.values[output.name], output.name) for output in fixed.outputs]
    tests = [test for pair in zip(fixed.inputs, inputs, strict=True) for test in _tests(*pair)]
    tests += [
        equal(*[nodes.values[output.name]] * 2) for output in fixed.outputs if is_partial(nodes.values[output.name])
    ]
    valid = where(Comparison("and", operands=tuple(tests)), 1, 0) if tests else ONE

    def leaves(node: Node) -> Node:
        if isinstance(node, ir.Parameter):
            own = named.parameters[node.index]
            return Number(own.name, own.prior.arguments[0])
        if isinstance(node, Operation) and node.operator == "is_number" and node.operands[0] in inputs:
            return _filled(node.operands[0])
        return inputs[node.index] if isinstance(node, ir.Column) else node

    graph = Graph((valid, *(r.node for r in results), *(node for node, _ in titles)))
    graph = graph.rewritten(leaves, {x: x for x in inputs}).rewritten(simplified)
    graph = graph.rewritten(
        lambda node: Constant(node.value) if isinstance(node, Number) and not live else simplified(node)
    )
    fades = not tiny and any(
        isinstance(n, ir.Membership) and not SHAPES[n.operator].reaches_zero for n in walk(r.node for r in results)
    )
    valid, *found = cse(graph.rewritten(lambda node: guarded(node, fades))).outputs
    results = [replace(result, node=node) for result, node in zip(results, found, strict=False)]
    about: dict[Node, list[str]] = {valid: ["the row is complete, and within the ranges"]}
    for node, (_, title) in zip(found[len(results) :], titles, strict=True):
        about[node] = list(dict.fromkeys([*about.get(node, ()), title]))
    steps = _chosen([valid, *(result.node for result in results)], about)
    lacking = {n.operator for n in walk(steps) if isinstance(n, Operation)} - primitives.keys()
    for what in [*sorted(lacking), *[f"over {_MOST_STEPS:,} steps"] * (len(steps) > _MOST_STEPS)]:
        raise FuzzylangError(
            error(f"a {extension} file cannot hold {what}", model.sources[0].name, "convert to .c or .py")
        )
    return Steps(results, steps, valid, list(_notes(model)))


def _refusals(model: Model, nodes: Lowering, extension: str) -> Iterator[Diagnostic]:
    for output in model.outputs:
        if output.name in nodes.fuzzy_sets and (what := centroids.obstacle(nodes.fuzzy_sets[output.name])):
            grid = "" if "DEFUZZIFY" in what or "STEP" in what else "write DEFUZZIFY centroid(101), or "
            message = f"a {extension} file cannot hold {what}, which has no closed form"
            yield error(message, output.span, f"{grid}convert to .c or .py")


def _notes(model: Model) -> Iterator[Diagnostic]:
    for output, law in model.scored:
        if law.group or law.order:
            what = "for a group with no offset" if law.group else "without the last miss that CORRELATED ALONG carries"
            yield warning(f"the export gives {output.name} {what}", law.span, "to allow for that, use predict")


def _with_named_numbers(model: Model) -> Model:
    """The model with a parameter for each number, whose prior holds its value. Fuzzy conclusions keep their numbers."""
    found: dict[str, Parameter] = {}

    def named(value: Any, name: str) -> Any:
        if isinstance(value, Apply):
            first, *rest = value.operands
            return Apply(
                value.operator, (named(first, name), *(e if value.operator == "^" else named(e, name) for e in rest))
            )
        if not isinstance(value, float):
            return value
        name = numbered(name, [*found, *(v.name for v in (*model.inputs, *model.outputs))])
        found[name] = Parameter(name, Prior("constant", (value,)), model.outputs[0].span, "named")
        return Ref(name)

    def term(variable: Variable, own: Term) -> Term:
        users = (
            r.label
            for r in model.rules
            if any((c.variable, c.term) == (variable.name, own.name) for c in r.consequents)
        )
        name = (
            f"{next(users, variable.name)} {own.change or 'value'}" if own.anonymous else f"{variable.name} {own.name}"
        )
        if not isinstance(shape := own.value, Shape):
            return replace(own, value=named(shape, name))
        name = variable.name if own.anonymous else name
        pairs = zip(roles(shape.kind, len(shape.arguments)).items(), shape.arguments, strict=True)
        arguments = tuple(value if role == DEGREE else named(value, f"{name} {part}") for (part, role), value in pairs)
        return replace(own, value=replace(shape, arguments=arguments))

    def terms(v: V) -> V:
        return (
            v
            if v.levels or (isinstance(v, Output) and v.is_fuzzy_set)
            else replace(v, terms=tuple(term(v, t) for t in v.terms))
        )

    def output(o: Output) -> Output:
        parts = {key: named(getattr(o, key), f"{o.name} {key}") for key in ("formula", "start", "default")}
        return replace(terms(o), **parts)

    rules = tuple(replace(r, factors=tuple(named(f, f"{r.label} weight") for f in r.factors)) for r in model.rules)
    model = replace(
        model, inputs=tuple(map(terms, model.inputs)), outputs=tuple(map(output, model.outputs)), rules=rules
    )
    return replace(model, parameters=tuple(found.values()))


def _results(model: Model, nodes: Lowering, strengths: bool) -> Iterator[Result]:
    """The columns that `eval` gives."""
    for output in model.outputs:
        name, value, kind = output.name, nodes.values[output.name], "derived" if output.is_derived else "output"
        if output.unordered:
            yield Result(name, where(nodes.covered[name] > 0, value, NAN), kind, output.levels)
        elif output.likelihood and output.likelihood.family is ORDINAL:
            yield Result(name, clamp(-floor(0.5 - value), 0, len(output.levels) - 1), kind, output.levels)
            yield Result(f"{name}_score", value, kind)
        else:
            yield Result(name, value, kind)
        if needs_expectation(output):
            suffix, mean = in_own_units(output, nodes.values)
            known: dict[Node, Node] = {
                node: nodes.values[str(node.name)] for node in walk([mean]) if isinstance(node, Symbol)
            }
            yield Result(f"{name}_{suffix}", Graph((mean,)).rewritten(known=known).outputs[0], kind)
    for rule in nodes.rules if strengths else ():
        yield Result(rule.label, nodes.strength(rule), "strength", text=" ".join(rule.text.split()))


def _filled(x: Node) -> Node:
    cells = (node for node in walk([x]) if isinstance(node, Cell))
    return reduce(t_min, (where(Comparison("blank", operands=(cell,)), 0, 1) for cell in cells))


def _tests(variable: Variable, x: Node) -> list[Node]:
    """What must hold of an input. One that is worked out may pass an end of its range by rounding."""
    tests = [equal(x, x)]
    if variable.range and not (variable.clamp or variable.levels):
        slack = 0 if isinstance(x, Cell) else 1e-14 * max(map(abs, variable.range))
        tests += [x >= variable.range[0] - slack, x <= variable.range[1] + slack]
    return (
        [where(_filled(x) > 0, where(Comparison("and", operands=tuple(tests)), 1, 0), 1) > 0]
        if variable.optional
        else tests
    )


def _chosen(roots: Sequence[Node], about: Mapping[Node, list[str]]) -> dict[Node, list[str]]:
    """The steps: what has a title, is read twice, or would be too long. Few targets can store a test."""
    order, readers = list(walk(roots)), Counter(roots)
    for node in reversed(order):
        for operand in node.operands:
            readers[operand] += readers[node] if isinstance(node, Comparison) else 1
    sizes, steps = dict[Node, int](), {}
    for node in order:
        sizes[node] = 1 + sum(sizes[operand] for operand in node.operands)
        is_wanted = node in about or node in roots or readers[node] > 1 or sizes[node] > _LONGEST
        if isinstance(node, Cell) or (is_wanted and node.operands and not isinstance(node, Comparison)):
            steps[node], sizes[node] = about.get(node) or ([node.header] if isinstance(node, Cell) else []), 1
    return steps
