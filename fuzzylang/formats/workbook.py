"""Writes a fixed model as a calculator: a workbook of live formulas, with a row for each case."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from openpyxl.utils import get_column_letter
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation

from fuzzylang.data.observations import select
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, number
from fuzzylang.files.sheets import as_bytes, literal, new_workbook
from fuzzylang.formats.exporting import identifier
from fuzzylang.formats.primitives import Number
from fuzzylang.formats.scalar import Cell, Result, steps_of
from fuzzylang.model.expressions import TRIGONOMETRIC, Ref, references
from fuzzylang.model.ir import Constant, Node, walk
from fuzzylang.model.parts import Model, Variable
from fuzzylang.rewrite.freezing import inlined
from fuzzylang.syntax.printer import printed
from fuzzylang.syntax.quoting import numbered

_ROWS, _MOST_FORMULAS = 100, 2_000_000
_ROW = "#"  # Stands for a row's number.
_NAMED = {"log": "LN", "fabs": "ABS", "floor": "INT"} | {
    name: name.upper() for name in ("exp", "sqrt", "log10", *TRIGONOMETRIC)
}
_FORMS = {
    **{name: f"{{}}{name}{{}}" for name in ("+", "-", "*", "/", "<", "<=")},
    **{ours: f"{theirs}({{}})" for ours, theirs in _NAMED.items()},
    "()": "({})",
    "neg": "-{}",
    "==": "{}={}",
    "known": "ISNUMBER({})",
    "where": "IF({},{},{})",
    "power": "POWER({},{})",
    "t_min": "MIN({},{})",
    "s_max": "MAX({},{})",
    "atan2": "IF(AND({0}=0,{1}=0),0,ATAN2({1},{0}))",
}
_ABOUT = (
    "Change a value here, and every case follows. A factor of 1.2 is a rise of 20%. "
    "Ranges, and the shapes of fuzzy conclusions, are built into the formulas."
)


class _Calculator:
    """The sheet of cases has the inputs, the results, the strengths, a note, and then the steps, which are folded."""

    def __init__(self, model: Model) -> None:
        primitives: dict[str, Callable[..., str]] = {name: form.format for name, form in _FORMS.items()}
        primitives["and"] = lambda *tests: f"AND({','.join(tests)})"
        primitives["blank"] = lambda cell: f'TRIM({self._given(cell)})=""'
        self._model, self._primitives = model, primitives
        self.made = made = steps_of(model, ".xlsx", primitives, strengths=True, live=True)
        self.inputs = {node.header: node for node in made.steps if isinstance(node, Cell)}
        self.results = sorted(made.results, key=lambda result: result.kind == "strength")
        self.steps = [node for node in made.steps if not isinstance(node, Cell) or node.words]
        self._first_step = len(self.inputs) + len(self.results) + 2
        self._places = {node: f"{get_column_letter(k)}{_ROW}" for k, node in enumerate(self.steps, self._first_step)}
        worded: list[Cell | Result] = [*(node for node in made.steps if isinstance(node, Cell)), *self.results]
        self.lists = list(dict.fromkeys(each.words for each in worded if each.words))
        self.names: dict[Number, str] = {}
        for node in (node for node in walk([*made.steps, *(r.node for r in made.results)]) if isinstance(node, Number)):
            name = identifier(node.name).lower()[:200]  # With no underscore, a name could be taken for a cell's.
            self.names[node] = numbered(name if "_" in name else f"{name}_", list(self.names.values()))

    def _given(self, cell: Cell) -> str:
        return f"{get_column_letter(list(self.inputs).index(cell.header) + 1)}{_ROW}"

    def _list(self, words: tuple[str, ...]) -> str:
        letter = get_column_letter(self.lists.index(words) + 1)
        return f"Words!${letter}$1:${letter}${len(words)}"

    def _leaf(self, node: Node) -> str:
        if isinstance(node, Constant):
            return repr(node.value).removesuffix(".0").upper() if math.isfinite(node.value) else "NA()"
        if isinstance(node, Number):
            return self.names[node]
        return self._given(node) if isinstance(node, Cell) and not node.words else self._places[node]

    def _step(self, node: Node) -> str:
        if not isinstance(node, Cell):
            return self.made.written(node, self._primitives, self._leaf, is_whole=True)
        words, given = self._list(node.words), f"TRIM({self._given(node)})"
        is_exact = node.is_case_sensitive
        match = f"EXACT({words},{given})" if is_exact else f"(LOWER({words})=LOWER({given}))"  # MATCH has wildcards.
        return f"SUMPRODUCT({match}*ROW({words}))/SUMPRODUCT({match}*1)-1"

    def _result(self, result: Result) -> str:
        value = (
            f"INDEX({self._list(result.words)},{self._leaf(result.node)}+1)"
            if result.words
            else self._leaf(result.node)
        )
        return f'IFERROR(IF({self._leaf(self.made.valid)}>0,{value},""),"")'

    def formulas(self) -> list[str]:
        given = f"A{_ROW}:{get_column_letter(len(self.inputs))}{_ROW}"
        filled = f"COUNTA({given})>0" if self.inputs else "FALSE"
        note = f'IF(AND({filled},IFERROR({self._leaf(self.made.valid)},0)=0),"an input is missing or out of range","")'
        return [*map(self._result, self.results), note, *map(self._step, self.steps)]

    def cases(self, book: Any, rows: Sequence[Sequence[Any]], headers: Mapping[str, str]) -> None:
        sheet, formulas, size = book.create_sheet("Cases"), self.formulas(), max(len(rows), _ROWS)
        if size * len(formulas) > _MOST_FORMULAS:
            message = f"a workbook of these rows would pass the limit of {_MOST_FORMULAS:,} formulas"
            raise FuzzylangError(
                error(message, None, f"give {_MOST_FORMULAS // len(formulas):,} rows at most, or use eval")
            )
        titles = [headers.get(header, header) for header in self.inputs]
        titles += [f"strength of {r.name}" if r.kind == "strength" else r.name for r in self.results]
        titles += ["note", *("; ".join(self.made.steps[node]) or "step" for node in self.steps)]
        for k, title in enumerate(titles[: self._first_step - 1], 1):
            sheet.column_dimensions[get_column_letter(k)].width = (
                34 if title == "note" else min(max(len(title), 8), 30) + 3
            )
        if self.steps:
            sheet.column_dimensions.group(
                get_column_letter(self._first_step), get_column_letter(len(titles)), hidden=True
            )
        sheet.freeze_panes = "A2"
        for k, cell in enumerate(self.inputs.values(), 1):
            sheet.data_validations.append(
                self._validation(cell, f"{get_column_letter(k)}2:{get_column_letter(k)}{size + 1}")
            )
        sheet.append([literal(sheet, title, is_bold=True) for title in titles])
        for k in range(size):
            given = rows[k] if k < len(rows) else [None] * len(self.inputs)
            sheet.append([*(literal(sheet, v) for v in given), *(f"={f.replace(_ROW, str(k + 2))}" for f in formulas)])

    def limits(self, cell: Cell) -> tuple[float, float] | None:
        return next((v.range for v in self._model.inputs if v.column == Ref(cell.header) and not v.clamp), None)

    def _validation(self, cell: Cell, where: str) -> Any:
        common = {"sqref": where, "allow_blank": True, "showErrorMessage": True}
        if cell.words:
            return DataValidation("list", self._list(cell.words), error="Choose one from the list.", **common)
        low, high = self.limits(cell) or (-1e100, 1e100)
        within = f" from {number(low)} to {number(high)}" if high < 1e100 else ""
        return DataValidation("decimal", repr(low), repr(high), error=f"Type a number{within}.", **common)


def _rows(model: Model, calculator: _Calculator, table: Table | None) -> list[Sequence[Any]]:
    """The table's cases as the model reads them or, with none, one in the middle of the ranges."""
    cells = calculator.inputs.values()
    if not table or not cells:
        return [[c.words[0] if c.words else sum(calculator.limits(c) or (1, 1)) / 2 for c in cells]]
    readers = [v for v in model.inputs if set(references(v.column)) <= calculator.inputs.keys()]
    scales = select([(table, [replace(v, clamp=True, optional=True) for v in readers])]).observations[0].percent
    scale = {name: scales.get(v.name) for v in readers for name in references(v.column)}
    raw = [
        Variable(c.header, model.outputs[0].span, Ref(c.header), levels=c.words, optional=True, percent=scale[c.header])
        for c in cells
    ]
    values = select([(table, raw)]).observations[0].values
    return list(
        zip(
            *([c.words[int(x)] if c.words and x == x else x for x in values[c.header].tolist()] for c in cells),
            strict=True,
        )
    )


def write(model: Model, table: Table | None, headers: Mapping[str, str]) -> tuple[bytes, list[Diagnostic]]:
    calculator, book = _Calculator(model), new_workbook()
    calculator.cases(book, _rows(model, calculator, table), headers)
    sheet = book.create_sheet("Parameters")
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = 34, 16
    sheet.append([literal(sheet, title, is_bold=True) for title in ("Name", "Value")] + [None, literal(sheet, _ABOUT)])
    for row, (node, name) in enumerate(calculator.names.items(), 2):
        sheet.append([literal(sheet, name), node.value])
        book.defined_names[name] = DefinedName(name, attr_text=f"Parameters!$B${row}")
    sheet = book.create_sheet("Rules")
    for line in [
        f"{model.name}, as it was exported. Changing this sheet changes nothing.",
        "",
        *printed(inlined(model)).splitlines(),
    ]:
        sheet.append([literal(sheet, line)])
    if calculator.lists:
        sheet = book.create_sheet("Words")
        for words in zip_longest(*calculator.lists):
            sheet.append([literal(sheet, word) for word in words])
    return as_bytes(book), calculator.made.notes
