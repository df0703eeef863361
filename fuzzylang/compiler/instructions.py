"""Large conditions and expressions as a table of instructions for `runtime.rule_tables`."""

from collections.abc import Mapping

from fuzzylang.compiler.draft import Draft, operator_name
from fuzzylang.compiler.runtime.norms import OPERATORS
from fuzzylang.compiler.runtime.rule_tables import ARITHMETIC, FILL, FIRST_ARITHMETIC, SHARE, WEIGH
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.parts import Condition, Hedge, Is

_CODES = {name: code for code, name in enumerate(OPERATORS)}
_CODES |= {name: FIRST_ARITHMETIC + code for code, name in enumerate(ARITHMETIC)}
_CODES |= {"+": _CODES["s_sum"], "*": _CODES["t_product"], "share": SHARE}


class Instructions:
    """Each method returns the row of `work` that holds its result. A temporary row is read once and then reused.

    No instruction writes a row that it reads, or its loop would not vectorise.
    """

    def __init__(self, draft: Draft, known: Mapping[Is, int] | Mapping[Ref, int]) -> None:
        self._draft, self._first_temporary = draft, draft.work_rows
        self._known: dict[Is | Ref, int] = {part: row for part, row in known.items()}  # noqa: C416
        self._table: list[tuple[int, int, int, int]] = []
        self._numbers: dict[Expr, int] = {}
        self._free: list[int] = []

    def _emit(self, code: int, a: int, b: int, read: set[int], into: int | None) -> int:
        if into is None:
            into = self._free.pop() if self._free else self._draft.reserve(1)
        self._table.append((code, into, a, b))
        self._free += sorted(row for row in read if row >= self._first_temporary)
        return into

    def operate(self, name: str, a: int, b: int, into: int | None = None) -> int:
        return self._emit(_CODES[name], a, b, {a, b}, into)

    def fill(self, number: Expr, into: int | None = None) -> int:
        return self._emit(FILL, 0, self._numbers.setdefault(number, len(self._numbers)), set(), into)

    def weigh(self, row: int, number: Expr) -> int:
        return self._emit(WEIGH, row, self._numbers.setdefault(number, len(self._numbers)), {row}, None)

    def truth(self, condition: Condition) -> int:
        if isinstance(condition, Is):
            return self._known[condition]
        if isinstance(condition, Hedge):
            row = self.truth(condition.operand)
            return self.operate(operator_name(condition), row, row)
        row = self.truth(condition.operands[0])
        for operand in condition.operands[1:]:
            row = self.operate(operator_name(condition), row, self.truth(operand))
        return row

    def value(self, expression: Expr) -> int:
        if not isinstance(expression, Apply):
            is_known = isinstance(expression, Ref) and expression in self._known
            return self._known[expression] if is_known else self.fill(expression)  # type: ignore[index]
        row = self.value(expression.operands[0])
        for operand in expression.operands[1:]:
            row = self.operate(expression.operator, row, self.value(operand))
        return row if len(expression.operands) > 1 else self.operate(expression.operator, row, row)

    def call(self, name: str) -> str:
        """The line that runs the instructions on a block."""
        table = self._draft.codes(name.upper(), self._table)
        numbers = self._draft.table(f"numbers_{name}", [list(self._numbers) or [0.0]])
        return f"{self._draft.use('rule_tables', 'run_rules')}({table}, {numbers}, work, rows)"


def reading(draft: Draft, *expressions: Expr) -> tuple[list[str], Instructions]:
    """Lines that copy the inputs of these expressions into `work`, and instructions that can read them."""
    names = set(references(*expressions))
    inputs = {variable.name: draft.reserve(1) for variable in draft.model.inputs if variable.name in names}
    lines = [draft.load(variable, inputs[variable.name]) for variable in draft.model.inputs if variable.name in names]
    return lines, Instructions(draft, {Ref(name): row for name, row in (inputs | draft.output_rows).items()})
