"""The calls by which a Numba kernel defuzzifies an output, on the route that `passes.centroids` chose."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from fuzzylang.compiler.passes.centroids import scratch_size
from fuzzylang.compiler.runtime.functions import OPERATIONS
from fuzzylang.compiler.runtime.shapes import shape_table
from fuzzylang.graph.printing import indented
from fuzzylang.model import ir
from fuzzylang.model.ir import Defuzzify, Node
from fuzzylang.model.parts import DEFUZZIFIERS

_ALWAYS_FITS = 5  # The level cuts of this many terms never run out of room.


class Module(Protocol):
    """What is needed of `backends.numba.ModuleBuilder`."""

    setup: list[str]
    allocates: bool

    def use(self, module: str, name: str) -> str: ...
    def fresh(self, stem: str) -> str: ...
    def scratch(self, rows: int, columns: int) -> str: ...
    def codes(self, stem: str, rows: Iterable[Sequence[int]]) -> str: ...
    def numbers(self, stem: str, rows: Sequence[Sequence[Node]]) -> str: ...


def defuzzify(module: Module, node: Defuzzify, rows: Mapping[Node, int]) -> list[str]:
    """The lines that work an output out for a block of rows. `rows` says where each node is in `work`."""
    low, high = node.range
    pairs = zip(node.strengths, node.activations, strict=True)
    activations = module.codes(
        "activations", [(rows[s], a.term, OPERATIONS.index(f"t_{a.implication}")) for s, a in pairs]
    )
    shapes = module.numbers("shapes", shape_table(node.shapes, ir.lift, node.hedges))

    def by_row() -> str:
        (knots, edges), fired, space = scratch_size(node), len(node.activations), module.fresh("space")
        # The sweep also keeps a term's outline among the edges.
        edges = max(2 * fired + 2, 8, *(size for _, size in node.terms)) if node.route == "sweep" else edges
        ends = module.scratch(knots, 2 * len(node.terms)) if node.route == "sweep" else "on_stack(0, 0)"
        vectors = f"{module.scratch(1, knots)}[0], {module.scratch(1, edges)}[0]"
        module.setup.append(f"{space} = {vectors}, {ends}, {module.scratch(fired, 6)}")
        settings = OPERATIONS.index(f"s_{node.aggregation}"), DEFUZZIFIERS.index(node.method), node.grid
        arguments = f"{shapes}, {activations}, {(*settings, low, high, node.step)}, {space}"
        if node.route == "tabulated":
            tables, module.allocates = module.fresh("tables"), True
            module.setup.append(f"{tables} = {module.use('tabulated', 'empty_tables')}({len(node.terms)})")
            return f"{module.use('tabulated', 'tabulated')}({tables}, {arguments}, work, {rows[node]}, rows)"
        return f"{module.use(node.route, node.route)}({arguments}, work, {rows[node]}, 0, rows)"

    if not node.shortcut:
        return [by_row()]
    pieces, count, overlaps = module.fresh("pieces"), module.fresh("count"), node.aggregation == "max"
    module.setup += [
        f"{pieces} = on_stack({module.use('level_cuts', 'MOST_PIECES')}, {module.use('level_cuts', 'PIECE')})",
        f"{count} = {module.use('level_cuts', 'cut')}({shapes}, {low!r}, {high!r}, {int(overlaps)}, {pieces})",
    ]
    arguments = f"{shapes}, {activations}, {pieces}[:{count}], {low!r}, {high!r}, work, {rows[node]}, rows"
    call = f"{module.use('level_cuts', node.shortcut)}({arguments})"
    if len(node.terms) <= _ALWAYS_FITS or not overlaps:
        return [call]
    return [f"if {count} >= 0:", *indented([call]), "else:  # Too many terms overlap.", *indented([by_row()])]
