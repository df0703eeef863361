"""A model as fits run it: work on the data alone is done once, and rows that repeat are scored once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.code import NOTHING, Code
from fuzzylang.compiler.passes.hoisting import hoisted
from fuzzylang.compiler.runtime.groups import TOLERANCE
from fuzzylang.diagnostics import error, raise_errors
from fuzzylang.graph.lowering import lowered
from fuzzylang.graph.numpy_backend import evaluate_nodes
from fuzzylang.graph.priors import valid_mass
from fuzzylang.model.ir import Column, Constant, Defuzzify, Depends, Graph, Grouped, Node, Parameter, walk
from fuzzylang.model.parts import Model
from fuzzylang.model.usage import prune_unused

_NO_THETA = np.empty((1, 0))
_ROWS_AT_ONCE = 8192
_MOST_SORTED = 5000  # Rows. Beyond that, sorting by one hash is quicker than by every column.
_WORTH_COMPILING = 3e7  # Operations on arrays that take as long.


def resolve_priors(model: Model) -> Model:
    """The pruned model. Raises an error if a prior still depends on data that has not been given."""
    model, remedy = prune_unused(model), "pass the data, as in compile(model, data), or give the output a range"
    waiting = (p for p in model.parameters if p.prior.relative_to)
    raise_errors(error(f"the prior of {p.name} depends on the data", p.span, remedy) for p in waiting)
    return model


def merged(columns: Array, observed: Array, keys: Array | None = None) -> tuple[Array, Array]:
    """The data with rows merged that have equal `keys`, by default all their values. `observed` gains their counts."""
    order, firsts = _runs(np.vstack([columns, observed]) if keys is None else keys)
    return columns[:, order[firsts]], np.vstack([observed[:, order[firsts]], np.diff(firsts, append=len(order))])


def _runs(keys: Array) -> tuple[Values, Values]:
    """An order of the rows in which those with equal keys are together, and where in it each run of them starts."""
    keys = np.where(np.isnan(keys), np.inf, keys) + 0.0  # NaN is unequal to itself, and -0 has bits of its own.
    if keys.shape[1] > _MOST_SORTED:
        hashes = np.zeros(keys.shape[1], np.uint64)
        for bits in keys.view(np.uint64):
            hashes = (hashes ^ hashes >> np.uint64(29) ^ bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        order = np.argsort(hashes, kind="stable")  # A collision can only leave equal rows apart.
    else:
        order = np.lexsort(keys[::-1]) if len(keys) else np.arange(keys.shape[1])
    is_first = np.arange(len(order)) == 0
    for key in keys:
        is_first[1:] |= np.diff(key.view(np.int64)[order]) != 0
    return order, np.flatnonzero(is_first)


def unmerged(columns: Array, observed: Array) -> tuple[Array, Array]:
    return columns, np.vstack([observed, np.ones(observed.shape[1])])


def fixed_values(nodes: Sequence[Node], columns: Array, observed: Array = NOTHING) -> Array:
    """The values of nodes that depend on the data alone, as nodes by rows."""
    return np.ascontiguousarray(in_numpy(nodes, _NO_THETA, columns, observed)[:, 0])


def in_numpy(roots: Sequence[Node], thetas: Array, columns: Array, observed: Array) -> Array:
    """The roots evaluated in NumPy, as roots by draws by rows."""

    def leaf(rows: slice, node: Node, operands: list[Values]) -> Values:
        if isinstance(node, Column):
            return (observed if node.observed else columns)[node.index, rows]
        return thetas[:, node.index, None] if isinstance(node, Parameter) else _defuzzified(node, operands)

    result = np.empty((len(roots), len(thetas), columns.shape[1]))
    for start in range(0, columns.shape[1], _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        for k, value in enumerate(evaluate_nodes(roots, partial(leaf, rows))):
            result[k, :, rows] = value
    return result


def _defuzzified(node: Node, operands: list[Values]) -> Array:
    """Defuzzify with a compiled kernel, for an output whose terms do not depend on the parameters."""
    assert isinstance(node, Defuzzify)
    fired = len(node.activations)
    strengths = np.array(np.broadcast_arrays(*operands[:fired], np.zeros(1))[:-1])
    alone = replace(node, operands=(*map(Column, range(fired)), *(Constant(float(x)) for x in operands[fired:])))
    out = np.empty((1, strengths.shape[1]))
    Code(Graph((alone,))).evaluate(np.empty(0), strengths, NOTHING, out, NOTHING)
    return np.asarray(out[0])


class HoistedCode:
    """A hoisted graph's code, with methods that compute its columns. `counts` is the column that `merged` adds."""

    def __init__(self, graph: Graph, counts: Column) -> None:
        self._hoisted = hoisted(graph, counts)
        self._counts = counts.index
        groups = (node.operands[1] for node in graph.log_densities if isinstance(node, Grouped))
        self._group = next((group.index for group in groups if isinstance(group, Column)), None)
        self.code = Code(self._hoisted.graph)
        self.inputs = len(self._hoisted.inputs)

    def columns(self, columns: Array) -> Array:
        return fixed_values(self._hoisted.inputs, columns)

    def merged(self, columns: Array, observed: Array) -> tuple[Array, Array]:
        """The data with rows merged that this code cannot tell apart, as two ages may be to a rule about age > 25."""
        if columns.shape[1] <= _MOST_SORTED:
            return merged(columns, observed)
        read = *self._hoisted.inputs, *self._hoisted.observations, *chain(*self._hoisted.tallied)
        keys = fixed_values(read, *unmerged(columns, observed))
        return merged(columns, observed, np.vstack([keys, observed]))

    def distinct_rows(self, columns: Array, observed: Array) -> Array:
        """`rows`, as few as can be: with sufficient statistics, one for each cell that the rules can tell apart."""
        if self._hoisted.keys is None:
            return self.rows(*self.merged(columns, observed))
        inputs, statistics = np.split(self.rows(*unmerged(columns, observed)), [self.inputs])
        order, firsts = _runs(inputs[self._hoisted.keys])
        return np.array([*inputs[:, order[firsts]], *(np.add.reduceat(each[order], firsts) for each in statistics)])

    def rows(self, columns: Array, observed: Array, tally: bool = True) -> Array:
        """The matrix of every column that the code reads. Without `tally`, any data row can be scored alone."""
        if self._group is not None:
            order = np.argsort(columns[self._group], kind="stable")
            columns, observed = columns[:, order], observed[:, order]
        parts = [fixed_values((*self._hoisted.inputs, *self._hoisted.observations), columns, observed)]
        for nodes in self._hoisted.tallied:
            values = fixed_values(nodes, columns, observed)
            if tally:  # The rows that count come first.
                order, firsts = _runs((values := values[:, values[-1] > 0])[:-1])
                values = np.vstack([values[:-1, order[firsts]], np.add.reduceat(values[-1, order], firsts)])
            parts.append(np.pad(values, ((0, 0), (0, columns.shape[1] - values.shape[1]))))
        return np.vstack(parts)


class Program(HoistedCode):
    def __init__(self, model: Model) -> None:
        self.model = resolve_priors(model)
        self.valid_mass = valid_mass(self.model)
        lowering = lowered(self.model)
        graph, shown = lowering.graph(), len(self.model.predicted)
        strengths = (node for o in self.model.predicted for node in lowering.class_strengths.get(o.name, ()))
        self._graph = replace(graph, outputs=(*graph.outputs[:shown], *strengths, *graph.outputs[shown:]))
        super().__init__(self._graph, Column(len(self.model.scored), observed=True))

    @cached_property
    def _array_operations(self) -> float:
        """The number of NumPy operations for one row and draw, or infinity if NumPy cannot compute the outputs."""
        nodes = list(walk((*self._graph.outputs, *self._graph.covered)))
        sets = (node for node in nodes if isinstance(node, Defuzzify))
        return np.inf if any(Depends.THETA in node.depends for node in sets) else len(nodes)

    def outputs(self, thetas: Array, columns: Array) -> tuple[Array, Array]:
        """The outputs, and 1 where some rule fired or else 0: both outputs by draws by rows. The draws are valid.

        The strengths of the categories, of each output that has them, follow the outputs.
        """
        graph = self._graph
        if self._array_operations * len(thetas) * (columns.shape[1] + 1000) < _WORTH_COMPILING and (
            len(thetas) == 1 or not self.model.rules
        ):
            results = in_numpy((*graph.outputs, *graph.covered), thetas, columns, NOTHING)
            return results[: len(graph.outputs)], results[len(graph.outputs) :]
        return self.predictor(columns)(thetas)

    def predictor(self, columns: Array) -> Callable[[Array], tuple[Array, Array]]:
        """A compiled function from draws to `outputs` on these rows. A draw with an invalid shape gives NaN."""
        prepared, evaluate = self.columns(columns), self.code.evaluate

        def outputs(thetas: Array) -> tuple[Array, Array]:
            sizes = len(self._graph.outputs), len(self._graph.covered)
            results = [np.full((len(thetas), size, columns.shape[1]), np.nan) for size in sizes]
            for theta, out, covered in zip(np.ascontiguousarray(thetas), *results, strict=True):
                evaluate(theta, prepared, NOTHING, out, covered)
            return results[0].swapaxes(0, 1), results[1].swapaxes(0, 1)

        return outputs

    def scorer(self, columns: Array, observed: Array) -> Callable[[Array], float]:
        """The log-likelihood of these rows as a function of theta, without the prior's renormalisation."""
        inputs, outcomes = np.split(self.distinct_rows(columns, observed), [self.inputs])
        return lambda theta: self.code.evaluate(theta, inputs, outcomes, NOTHING, NOTHING)

    def _grouped(self, columns: Array, observed: Array) -> Callable[[Array, Array, float], float]:
        inputs, outcomes = np.split(self.rows(*merged(columns, observed)), [self.inputs])
        return lambda theta, *rest: self.code.function("grouped")(theta, inputs, outcomes, *rest)

    def offsets(self, thetas: Array, columns: Array, observed: Array, scores: Array) -> Array:
        """Each group's offset, at the quantile of its conditional posterior that a normal score gives.

        Both are draws by grouped outputs by groups, in the order of the groups' codes.
        """
        grouped, result = self._grouped(columns, observed), np.array(scores, order="C")
        for theta, own in zip(np.ascontiguousarray(thetas), result, strict=True):
            grouped(theta, own, TOLERANCE)
        return result

    def integration_errors(self, thetas: Array, columns: Array, observed: Array) -> Array:
        """For each draw, how far its log-likelihood moves when every group is integrated adaptively and finely."""
        grouped, thetas = self._grouped(columns, observed), np.ascontiguousarray(thetas)
        return np.array([grouped(t, NOTHING, TOLERANCE / 100) - grouped(t, NOTHING, TOLERANCE) for t in thetas])


program_of = lru_cache(maxsize=64)(Program)
