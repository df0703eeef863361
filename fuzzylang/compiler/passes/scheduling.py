"""Scheduling a graph for blocks of rows: what is done once a call, what in one fused loop, and what from a table.

Work on θ alone is hoisted out of the loops. The rest is cut into stages around the nodes that the runtime works out
a block at a time. A value that passes from one stage to another gets a row of the scratch matrix `work`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from fuzzylang.model.ir import Column, Defuzzify, Graph, Item, Membership, Node, RuleSlots, walk

# Past this many nodes, Numba's compile time outweighs what one fused loop saves.
MOST_UNROLLED = 110
MOST_LISTED = 4  # More outputs than this are copied out of `work` by a table.


@dataclass(frozen=True)
class Loop:
    """Nodes to be written out as expressions in one loop over the rows."""

    nodes: tuple[Node, ...]
    stores: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Instruction:
    """One step of a `Table`: it computes a node into row `target` of `work`, from its operands' rows, `sources`."""

    node: Node
    target: int
    sources: tuple[int, ...]


@dataclass(frozen=True)
class Table:
    """Instructions for `runtime.instructions`. With rule slots, each feature has a segment that runs on demand."""

    segments: tuple[tuple[Instruction, ...], ...]
    slots: RuleSlots | None = None


Stage = Loop | Table | Defuzzify


@dataclass
class Schedule:
    once: list[Node] = field(default_factory=list)  # What does not vary by row.
    stages: list[Stage] = field(default_factory=list)  # What the outputs need.
    # Loops that only some callers want.
    covering: Loop = Loop(())
    scoring: Loop = Loop(())
    tallying: list[Loop] = field(default_factory=list)
    rows: dict[Node, int] = field(default_factory=dict)  # In `work`. A node's own scratch rows follow it.
    size: int = 0

    def reserve(self, rows: int) -> int:
        self.size += rows
        return self.size - rows


def scheduled(graph: Graph) -> Schedule:
    schedule = Schedule(once=[node for node in walk(graph.roots) if not node.varies_by_row])
    at_hand = {*schedule.once, *(node for node in walk(graph.roots) if isinstance(node, Column))}
    slots = [node for node in walk(graph.outputs) if isinstance(node, RuleSlots)]
    for node in slots:
        _stage_slots(schedule, node, graph)
    needed = list(walk(graph.outputs, {*at_hand, *schedule.rows}))
    done = {*at_hand, *schedule.rows, *needed}
    schedule.covering, schedule.scoring = (Loop(tuple(walk(r, done))) for r in (graph.covered, graph.log_densities))
    schedule.tallying = [Loop(tuple(walk([root], done))) for root in graph.tallies]

    groups = list(_groups(needed))
    group_of = {node: k for k, group in enumerate(groups) for node in group}
    readers = [*needed, *schedule.covering.nodes, *schedule.scoring.nodes]
    passed = {o for node in readers for o in node.operands if o in group_of and group_of[o] != group_of.get(node)}
    passed.update(graph.roots)
    # The runtime reads strengths and long lists of outputs from `work`, even those that are at hand.
    read = [strength for node in needed if isinstance(node, Defuzzify) for strength in node.strengths]
    read += graph.outputs if len(graph.outputs) > MOST_LISTED else ()
    copies = dict.fromkeys(node for node in read if node in at_hand)
    if copies:
        _add_stage(schedule, [], list(copies))
    for group in groups:
        if isinstance(first := group[0], Defuzzify):
            schedule.rows[first] = schedule.reserve(3 + 2 * len(first.terms) if first.shortcut else 1)
            schedule.stages.append(first)
        else:
            _add_stage(schedule, group, [node for node in group if node in passed])
    return schedule


def _needs_table(node: Node) -> bool:
    """Whether a node must run from a table: a points(...) shape can be too long for a call's arguments."""
    return isinstance(node, Membership) and node.operator == "points"


def _groups(nodes: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """Partition the nodes into the fewest stages, in dependency order. Each Defuzzify is a stage by itself."""
    level: dict[Node, int] = {}
    for node in nodes:
        after = (level[o] + int(isinstance(o, Defuzzify) or _needs_table(o)) for o in node.operands if o in level)
        level[node] = max(after, default=0)
    for k in range(max(level.values(), default=-1) + 1):
        here = [node for node in nodes if level[node] == k]
        plain = [node for node in here if not isinstance(node, Defuzzify) and not _needs_table(node)]
        yield from filter(None, [plain, list(filter(_needs_table, here))])
        yield from ([node] for node in here if isinstance(node, Defuzzify))


def _add_stage(schedule: Schedule, nodes: Sequence[Node], stores: Sequence[Node]) -> None:
    targets = {node: schedule.reserve(1) for node in stores}
    if len({*nodes, *stores}) > MOST_UNROLLED or any(map(_needs_table, nodes)):
        schedule.stages.append(Table((_instructions(schedule, nodes or stores, targets, []),)))
    else:
        schedule.stages.append(Loop(tuple(nodes), tuple(stores)))
    schedule.rows |= targets


def _stage_slots(schedule: Schedule, slots: RuleSlots, graph: Graph) -> None:
    """Schedule rule slots. Their rows of `work` are the results, one for the current rule, and then the features."""
    results = slots.terms * slots.depth
    first, free = schedule.reserve(results + 1 + len(slots.operands)), list[int]()
    once = set(schedule.once)
    segments = tuple(
        _instructions(schedule, list(walk([feature], once)), {feature: row}, free)
        for feature, row in zip(slots.operands, count(first + results + 1))
    )
    schedule.stages.append(Table(segments, slots))
    schedule.rows[slots] = first
    schedule.rows |= {node: first + node.index for node in walk(graph.outputs) if isinstance(node, Item)}


def row_operands(node: Node) -> tuple[Node, ...]:
    """The operands that an instruction reads from rows. It takes shapes, and a factor, from tables of numbers."""
    if isinstance(node, Membership):
        return node.operands[:1]
    if not node.varies_by_row:
        return ()
    if getattr(node, "operator", "") == "*":
        return tuple(operand for operand in node.operands if operand.varies_by_row)
    return node.operands


def _instructions(
    schedule: Schedule, nodes: Iterable[Node], targets: Mapping[Node, int], free: list[int]
) -> tuple[Instruction, ...]:
    """Instructions for the nodes, reusing dead rows. None writes a row that it reads, which would not vectorise."""
    order: dict[Node, None] = {}
    for node in nodes:  # Columns and numbers are copied in where they are first read.
        order |= dict.fromkeys(part for part in (*row_operands(node), node) if part not in schedule.rows)
    last_reader = {operand: node for node in order for operand in row_operands(node)}
    rows, result = dict(schedule.rows), []
    for node in order:
        rows[node] = targets[node] if node in targets else free.pop() if free else schedule.reserve(1)
        result.append(Instruction(node, rows[node], tuple(rows[operand] for operand in row_operands(node))))
        spent = (o for o in dict.fromkeys(row_operands(node)) if last_reader[o] is node)
        free += [rows[operand] for operand in spent if operand in order and operand not in targets]
    return tuple(result)
