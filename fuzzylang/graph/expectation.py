"""Each output's expected value in the outcome's own units, as nodes that every back end can print."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from fuzzylang.arrays import Array
from fuzzylang.graph.lowering import expression_node
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.families import inverse_link
from fuzzylang.model.functions import clamp
from fuzzylang.model.ir import ONE, Column, Graph, Node, Parameter, Symbol, walk
from fuzzylang.model.parts import Model, Output
from fuzzylang.model.usage import for_prediction


@dataclass(frozen=True)
class Expectation:
    """`model` is the one that predicts, with any further inputs and parameters that the means read after its own.

    The nodes read its parameters, and as columns its inputs and then its outputs.
    """

    model: Model
    nodes: tuple[Node, ...]
    meanings: tuple[str, ...]  # What each figure is, in words.
    thetas: Array | None = None  # Posterior draws by parameters, for an export to carry.
    verdict: str = ""  # Of the ranking that they come from.


def needs_expectation(output: Output) -> bool:
    """Whether the output's own value could be mistaken for the outcome's."""
    return output.likelihood is not None and (
        output.likelihood.link != "identity" or output.likelihood.zeros is not None
    )


def mean_node(output: Output, with_size: bool) -> Node:
    """The output's expected value, over symbols for the model's names. Without `with_size`, any exposure is 1."""
    law, own = output.likelihood, Symbol(output.name)
    if law is None or law.classes:
        return own

    def node(expression: Expr) -> Node:
        return expression_node(expression, Symbol)

    pairs = zip(law.family.arguments, law.arguments, strict=True)
    arguments = (ONE if argument.is_size and not with_size else node(given) for argument, given in pairs)
    mean = law.family.mean(inverse_link(own, law.link).value, *arguments)
    return mean if law.zeros is None else (1 - node(law.zeros)) * mean


def in_own_units(output: Output, known: Collection[str]) -> tuple[str, Node]:
    """The name and the node of the outcome's mean or, where that needs what is not known, of the nearest thing."""
    law = output.likelihood
    assert law
    for name, node in (("expected", mean_node(output, True)), ("expected_per_unit", mean_node(output, False))):
        if names_in(node).issubset(known):
            return name, node
    name = law.family.output.replace(" ", "_") + ("" if law.zeros is None else "_without_zeros")
    return name, inverse_link(Symbol(output.name), law.link).value


def names_in(*nodes: Node) -> set[str]:
    return {str(node.name) for node in walk(nodes) if isinstance(node, Symbol)}


def expectation(model: Model) -> Expectation:
    """An exposure or a number of trials that varies by row is taken as 1, as the caller can multiply by it."""
    predicting, sized = for_prediction(model), [_has_fixed_size(model, output) for output in model.predicted]
    means = [mean_node(*pair) for pair in zip(model.predicted, sized, strict=True)]
    further = names_in(*means) - {*predicting.parameter_names, *(variable.name for variable in predicting.inputs)}
    inputs = (*predicting.inputs, *(replace(v, terms=()) for v in model.inputs if v.name in further))
    parameters = (*predicting.parameters, *(p for p in model.parameters if p.name in further))
    named: dict[object, Node] = {p.name: Parameter(k) for k, p in enumerate(parameters)}
    for k, v in enumerate((*inputs, *model.predicted)):
        named[v.name] = clamp(Column(k), *v.range) if v.clamp and v.range and k < len(inputs) else Column(k)
    nodes = Graph(tuple(means)).rewritten(lambda node: named[node.name] if isinstance(node, Symbol) else node).outputs
    meanings = tuple(map(_meaning, model.predicted, sized))
    return Expectation(replace(predicting, inputs=inputs, parameters=parameters), nodes, meanings)


def _has_fixed_size(model: Model, output: Output) -> bool:
    law = output.likelihood
    sizes = (
        [e for argument, e in zip(law.family.arguments, law.arguments, strict=True) if argument.is_size] if law else []
    )
    return set(references(*sizes)) <= set(model.parameter_names)


def _meaning(output: Output, with_size: bool) -> str:
    law = output.likelihood
    if law is None or law.classes:
        return output.name
    meaning = f"the {'chance of' if law.family.is_binary else 'expected'} {output.name}"
    if law.family.is_binary and output.levels:
        meaning += f" being {output.levels[1]}"
    meaning += "".join(f", where {a.name} is 1" for a in law.family.arguments if a.is_size and not with_size)
    return meaning + (", in a group with no offset" if law.group else "")
