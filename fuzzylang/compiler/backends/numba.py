"""The Numba back end: it prints a graph as the source of the functions `violation` and `evaluate`."""

from collections.abc import Iterable, Mapping, Sequence

from fuzzylang.compiler.passes.centroids import scratch_size, with_centroids
from fuzzylang.compiler.passes.scheduling import MOST_LISTED, MOST_UNROLLED, Instruction, Loop, Stage, Table, scheduled
from fuzzylang.compiler.runtime import BLOCK
from fuzzylang.compiler.runtime.functions import OPERATIONS, PRIMITIVES, SCALARS, literal
from fuzzylang.compiler.runtime.shapes import shape_table
from fuzzylang.graph.cse import cse
from fuzzylang.graph.printing import Printer, indented
from fuzzylang.model import ir
from fuzzylang.model.ir import Defuzzify, Graph, Node
from fuzzylang.model.parts import DEFUZZIFIERS

_ALWAYS_FITS = 5  # The level cuts of this many terms never run out of room.


def defuzzify(module: "ModuleBuilder", node: Defuzzify, rows: Mapping[Node, int]) -> list[str]:
    """The source lines that defuzzify an output for a block of rows. `rows` gives each node's row in `work`."""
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


_STACK_NUMBERS = 32_768  # A larger scratch array goes on the heap: a thread's stack may be small.
_IF_INVALID = (
    "excess = violation(theta)",
    "if excess > 0.0:  # Impossible, with a slope towards the valid shapes.",
    "    return -1e200 * (2.0 + (excess if excess < 1e100 else 1e100))",
)


class ModuleBuilder:
    """Prints a graph, and gathers the imports and the constant tables that the code needs."""

    def __init__(self, graph: Graph) -> None:
        self.graph = cse(with_centroids(cse(graph), MOST_UNROLLED))
        self.imports: dict[str, set[str]] = {}  # Of the runtime, by module.
        self.constants: list[str] = []
        self.allocates = False
        self._schedule = scheduled(self.graph)
        primitives = PRIMITIVES | {"log_wright": "log_wright_by_table(series, {}, {})"}
        self._printer = Printer(self.graph.roots, primitives, self._leaf, SCALARS)
        self.setup: list[str] = []  # What the stages need to be done once a call.
        if any(getattr(node, "operator", "") == "log_wright" for node in ir.walk(self.graph.roots)):
            self.use("elementary", "log_wright_by_table")
            self.setup += [f"series = on_stack(1, {self.use('elementary', 'SERIES_TABLE')})[0]", "series[0] = 0.0"]
        self._tables = 0

    def use(self, module: str, name: str) -> str:
        self.imports.setdefault(f"fuzzylang.compiler.runtime.{module}", set()).add(name)
        return name

    def violation(self) -> list[str]:
        printer = Printer(self.graph.violations, PRIMITIVES, self._leaf, SCALARS)
        body = [
            '"""Above 0 where the parameters do not make valid shapes."""',
            *self._once(printer, list(ir.walk(self.graph.violations)), ()),
            "total = 0.0",
            *(f"total += {printer.code(node)}" for node in self.graph.violations),
        ]
        return self._function("violation(theta)", [*body, "return total"], printer)

    def evaluate(self) -> list[str]:
        graph, schedule = self.graph, self._schedule
        wanted = list(ir.walk((*graph.outputs, *graph.covered, *graph.log_densities, *graph.tallies)))
        hoisted = {operand for node in wanted if node.varies_by_row for operand in node.operands}
        once = self._once(self._printer, [node for node in wanted if not node.varies_by_row], hoisted)
        block = [line for stage in schedule.stages for line in self._stage(stage)] + self._results()
        # A large model takes fewer rows at a time, so that its scratch space still fits on the stack.
        size = next((size for size in (BLOCK, 64, 32, 16, 8) if schedule.size * size <= _STACK_NUMBERS), BLOCK)
        body = [
            '"""Fill `out` and `covered` and score `observed`, each unless it is empty."""',
            *(_IF_INVALID if graph.violations else ()),
            *once,
            *self.setup,
            f"work = {self.scratch(schedule.size, size)}",
            f"{self.use('arrays', 'clear_padding')}(work, columns.shape[1])",
            "total = 0.0",
            f"for start in range(0, columns.shape[1], {size}):",
            *indented([f"rows = min({size}, columns.shape[1] - start)", *block]),
            "return total if total < math.inf else -math.inf  # A NaN is an impossible fit.",
        ]
        return self._function("evaluate(theta, columns, observed, out, covered)", body, self._printer)

    def _function(self, head: str, body: list[str], printer: Printer) -> list[str]:
        for name in printer.called:
            self.use("functions", name)
        return [f"def {head}:", *indented(body)]

    def _results(self) -> list[str]:
        graph, schedule, lines = self.graph, self._schedule, []
        store, score = "{array}[{k}, np.uint64(start + i)] = {code}", "total = add_up(total, {code})"

        def loop(array: str, test: str, nodes: Loop, roots: Sequence[Node], form: str) -> list[str]:
            body = self._loop_body(nodes, roots)
            body += [form.format(array=array, k=k, code=self._printer.code(root)) for k, root in enumerate(roots)]
            return (
                [f"if {array}.shape[0]{test}:", *indented(["for i in range(rows):", *indented(body)])] if roots else []
            )

        if len(graph.outputs) > MOST_LISTED:
            places = self.codes("outputs", [[schedule.rows[node] for node in graph.outputs]])
            lines += ["if out.shape[0]:", f"    {self.use('arrays', 'put_rows')}({places}, work, out, start, rows)"]
        else:
            lines += loop("out", "", Loop(()), graph.outputs, store)
        lines += loop("covered", "", schedule.covering, graph.covered, store)
        lines += loop("observed", "", schedule.scoring, graph.log_densities, score)
        for root, nodes in zip(graph.tallies, schedule.tallying, strict=True):
            counts = root.operands[0]
            assert isinstance(counts, ir.Column)
            lines += loop("observed", f" and observed[{counts.index}, start]", nodes, [root], score)
        return lines

    def _leaf(self, node: Node) -> str:
        if isinstance(node, ir.Column):
            return f"{'y' if node.observed else 'x'}{node.index}"
        if isinstance(node, ir.Parameter):
            return f"p{node.index}"
        assert isinstance(node, ir.Constant)
        return literal(node.value)

    def _once(self, printer: Printer, nodes: Sequence[Node], named: Iterable[Node]) -> list[str]:
        parameters = sorted(node.index for node in nodes if isinstance(node, ir.Parameter))
        lines = [f"p{k} = theta[{k}]" for k in parameters]
        return lines + [f"{printer.name(node)} = {code}" for node, code in printer.assignments(nodes, set(named))]

    def _stage(self, stage: Stage) -> list[str]:
        if isinstance(stage, Table):
            return [self._run_table(stage)]
        if isinstance(stage, Defuzzify):
            return defuzzify(self, stage, self._schedule.rows)
        body = self._loop_body(stage, stage.stores)
        body += [f"work[{self._schedule.rows[node]}, i] = {self._printer.code(node)}" for node in stage.stores]
        return ["for i in range(rows):", *indented(body)]

    def _loop_body(self, loop: Loop, results: Sequence[Node]) -> list[str]:
        printer, own, lines = self._printer, set(loop.nodes), []
        for node in dict.fromkeys([*(operand for reader in loop.nodes for operand in reader.operands), *results]):
            if isinstance(node, ir.Column):
                array = "observed" if node.observed else "columns"
                lines.append(f"{printer.code(node)} = {array}[{node.index}, np.uint64(start + i)]")
            elif node.varies_by_row and node not in own:
                lines.append(f"{printer.name(node)} = work[{self._schedule.rows[node]}, i]")
        return lines + [f"{printer.name(node)} = {code}" for node, code in printer.assignments(loop.nodes, loop.stores)]

    def scratch(self, rows: int, columns: int) -> str:
        if rows * columns <= _STACK_NUMBERS:
            return f"on_stack({rows}, {columns})"
        self.allocates = True
        return f"np.empty(({rows}, {columns}))"

    def fresh(self, stem: str) -> str:
        self._tables += 1
        return f"{stem}{self._tables}"

    def codes(self, stem: str, rows: Iterable[Sequence[int]]) -> str:
        """Declare a constant table of integers, and return its name."""
        name = self.fresh(stem).upper()
        self.constants += [f"{name} = np.array([", *indented(f"{list(row)}," for row in rows), "], dtype=np.int64)"]
        return name

    def numbers(self, stem: str, rows: Sequence[Sequence[Node]]) -> str:
        """Declare a table of floats, and return its name. Cells that are not constants are filled once a call."""
        name = self.fresh(stem)
        fixed = (", ".join(literal(c.value) if isinstance(c, ir.Constant) else "0.0" for c in row) for row in rows)
        self.constants += [f"{name.upper()} = np.array([", *indented(f"[{row}]," for row in fixed), "])"]
        cells = ((i, j, cell) for i, row in enumerate(rows) for j, cell in enumerate(row))
        learned = [f"{name}[{i}, {j}] = {self._printer.code(c)}" for i, j, c in cells if not isinstance(c, ir.Constant)]
        if not learned:
            return name.upper()
        self.setup += [f"{name} = {self.scratch(len(rows), len(rows[0]))}"]
        self.setup += [f"{self.use('arrays', 'copy')}({name.upper()}, {name})", *learned]
        return name

    def _run_table(self, table: Table) -> str:
        numbers: dict[Node, int] = {}
        shapes: dict[tuple[str, tuple[Node, ...]], int] = {}

        def encoded(instruction: Instruction) -> list[int]:
            node, sources = instruction.node, list(instruction.sources)
            if isinstance(node, ir.Column):
                name, sources = "load", [node.index]
            elif isinstance(node, ir.Membership):
                name = "membership"
                sources.append(shapes.setdefault((node.operator, node.operands[1:]), len(shapes)))
            elif isinstance(node, ir.Operation) and len(sources) == len(node.operands):
                name = node.operator
            else:  # A number, or a row times one.
                name, number = (
                    ("scale", min(node.operands, key=lambda o: o.varies_by_row)) if sources else ("fill", node)
                )
                sources.append(numbers.setdefault(number, len(numbers)))
            return [OPERATIONS.index(name), instruction.target, *[*sources, 0, 0][:3]]

        parts = [
            self.codes("instructions", [encoded(i) for segment in table.segments for i in segment]),
            self.numbers("numbers", [list(numbers) or [ir.ZERO]]),
            self.numbers("shapes", shape_table(list(shapes), ir.lift) or [[ir.ZERO]]),
            "columns, start, work, rows",
        ]
        if not (slots := table.slots):
            return f"{self.use('instructions', 'run')}({', '.join(parts)})"
        ends = [0]
        for segment in table.segments:
            ends.append(ends[-1] + len(segment))
        settings = [*map(OPERATIONS.index, slots.norms), slots.terms, slots.depth, self._schedule.rows[slots]]
        arguments = f"theta[{slots.start}:]", self.codes("layout", [settings + ends]), *parts
        return f"{self.use('instructions', 'fire')}({', '.join(arguments)})"
