"""The module being generated: its imports, its tables, its scratch rows, and names for the model's parts.

The user's text never enters the source. Parameters are p0, p1 ..., inputs x0 ..., outputs y0 ...,
each by its place in the kernel's `parameters`, `inputs` and `outputs`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fuzzylang.compiler.runtime.shapes import KINDS
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.parts import Hedge, Join, Model, Variable
from fuzzylang.model.shapes import Shape

STACK_NUMBERS = 32_768  # A larger scratch array goes on the heap: a thread's stack may be small.
_FUNCTIONS = {"log": "math.log", "exp": "math.exp", "sqrt": "math.sqrt", "abs": "abs"}
_PAIRWISE = {"min": "np.minimum", "max": "np.maximum"}


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def literal(value: float) -> str:
    return repr(float(value)).replace("inf", "math.inf")


def scratch(rows: int, columns: int) -> str:
    return f"on_stack({rows}, {columns})" if rows * columns <= STACK_NUMBERS else f"np.empty(({rows}, {columns}))"


@dataclass
class Draft:
    model: Model
    # In place of the model's own rules: gives the lines that fill some tallies from a last argument, `program`.
    firing: Callable[["Draft", Sequence[Any]], list[str]] | None = None
    imports: dict[str, set[str]] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)  # Lines at the top of the module.
    setup: list[str] = field(default_factory=list)  # Lines that run once a call.
    work_rows: int = 0
    output_rows: dict[str, int] = field(default_factory=dict)
    _shape_tables: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        inputs, outputs = ([variable.name for variable in kind] for kind in (self.model.inputs, self.model.outputs))
        groups = {"p": self.model.parameter_names, "x": inputs, "y": outputs}
        self.names = {name: f"{letter}{k}" for letter, names in groups.items() for k, name in enumerate(names)}

    def use(self, module: str, name: str) -> str:
        """Import a function of the runtime."""
        self.imports.setdefault(f"fuzzylang.compiler.runtime.{module}", set()).add(name)
        return name

    def reserve(self, rows: int) -> int:
        """The first of some new rows of `work`, which holds a block's intermediate results."""
        self.work_rows += rows
        return self.work_rows - rows

    def code(self, expression: Expr, bracket: bool = False) -> str:
        if isinstance(expression, Ref):
            return self.names[expression.name]
        if not isinstance(expression, Apply):
            return f"({literal(expression)})" if bracket and expression < 0 else literal(expression)
        operator, operands = expression.operator, expression.operands
        if operator in _FUNCTIONS:
            return f"{_FUNCTIONS[operator]}({self.code(operands[0])})"
        if operator in _PAIRWISE:
            if len(operands) > 2:
                operands = _halves(operator, operands)
            return f"{_PAIRWISE[operator]}({self.code(operands[0])}, {self.code(operands[1])})"
        if len(operands) > 40:  # Python's own compiler recurses along a long sum.
            operands = _halves(operator, operands)
        parts = [self.code(operand, bracket=operator != "+" or _is_sum(operand)) for operand in operands]
        if operator == "neg":
            text = f"-{parts[0]}"
        elif operator == "^":
            whole = isinstance(operands[1], float) and operands[1] in range(1, 17)
            text = f"{parts[0]} ** {parts[1].removesuffix('.0') if whole else parts[1]}"
        else:
            text = f" {operator} ".join(parts).replace(" + -", " - ")
        return f"({text})" if bracket else text

    def loop(self, reads: Iterable[str], body: Sequence[str]) -> list[str]:
        """A loop over the block's rows, in which the inputs and outputs that it `reads` have their names."""
        wanted, loads = set(reads), []
        for k, variable in enumerate(self.model.inputs):
            if variable.name in wanted:
                loads.append(f"x{k} = {self.clamped(variable, f'columns[{k}, np.uint64(start + i)]')}")
        loads += [f"{self.names[name]} = work[{row}, i]" for name, row in self.output_rows.items() if name in wanted]
        return ["for i in range(rows):", *indented([*loads, *body])]

    def load(self, variable: Variable, row: int) -> str:
        """The line that copies a block of an input to a row of `work`."""
        limits = ", ".join(map(literal, variable.range if variable.clamp and variable.range else (-math.inf, math.inf)))
        column = self.model.inputs.index(variable)
        return f"{self.use('rule_tables', 'load')}(columns, {column}, start, {limits}, work, {row}, rows)"

    def clamped(self, variable: Variable, code: str) -> str:
        if not (variable.clamp and variable.range):
            return code
        return f"{self.use('norms', 'clamp')}({code}, {', '.join(map(literal, variable.range))})"

    def codes(self, name: str, rows: Sequence[Sequence[int]]) -> str:
        """A constant table of whole numbers."""
        self.constants += [f"{name} = np.array([", *indented(f"{list(row)}," for row in rows), "], dtype=np.int64)"]
        return name

    def table(self, name: str, rows: Sequence[Sequence[Expr]]) -> str:
        """A table of numbers, of which those that depend on parameters are filled in once a call."""
        learned = [(i, j, cell) for i, row in enumerate(rows) for j, cell in enumerate(row) if any(references(cell))]
        fixed = [[cell if isinstance(cell, float) else 0.0 for cell in row] for row in rows]
        self.constants += [f"{name.upper()} = np.array([", *indented(f"{row}," for row in fixed), "])"]
        if not learned:
            return name.upper()
        self.setup += [
            f"{name} = {scratch(len(rows), len(rows[0]))}",
            f"{self.use('arrays', 'copy')}({name.upper()}, {name})",
            *(f"{name}[{i}, {j}] = {self.code(cell)}" for i, j, cell in learned),
        ]
        return name

    def shapes(self, variable: Variable) -> str:
        if variable.name not in self._shape_tables:
            self._shape_tables[variable.name] = self.table(f"shapes_{self.names[variable.name]}", shape_rows(variable))
        return self._shape_tables[variable.name]


def shape_rows(variable: Variable) -> list[list[Expr]]:
    """The variable's terms, as the table that `runtime.shapes` describes."""
    shapes = [term.value for term in variable.terms if isinstance(term.value, Shape)]
    width = max(4, *(len(shape.arguments) for shape in shapes))
    return [
        [float(KINDS.index(s.kind)), float(len(s.arguments)), *s.arguments, *[0.0] * (width - len(s.arguments))]
        for s in shapes
    ]


def operator_name(condition: Hedge | Join) -> str:
    if isinstance(condition, Hedge):
        return f"hedge_{condition.kind}"
    return f"{'t' if condition.connective == 'and' else 's'}_{condition.norm}"


def sampling_grid(variable: Variable) -> str:
    """The arguments low, high and step, where a step of 0 means exact terms."""
    return ", ".join(map(literal, (*(variable.range or (0.0, 0.0)), variable.step or 0.0)))


def _is_sum(expression: Expr) -> bool:
    return isinstance(expression, Apply) and expression.operator == "+"


def _halves(operator: str, operands: tuple[Expr, ...]) -> tuple[Expr, ...]:
    parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    return tuple(Apply(operator, part) if len(part) > 1 else part[0] for part in parts)
