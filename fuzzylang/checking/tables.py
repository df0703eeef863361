"""RULES "file": from the cells of a spreadsheet to the statements that they stand for."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzylang.checking.context import find, refuse
from fuzzylang.checking.ownership import term_lines, term_names
from fuzzylang.diagnostics import Diagnostic, Source, Span, collecting, listing, number, suggest
from fuzzylang.diagnostics.diagnostic import TABLE_SUFFIXES
from fuzzylang.files.grids import read_grid
from fuzzylang.files.reading import read_bytes
from fuzzylang.model import limits
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import MOST_MISTAKES, parse_cell

_BETWEEN_CELLS = " |\t"  # The bar is for those who read an error; no cell holds a tab.
_IN_BRACKETS = re.compile(r"\( ?[0-9.]+ ?\)")
_PERCENTAGE = re.compile(r'(?<![0-9.,])([0-9]*[.,]?[0-9]+(?:e[-+][0-9]+)?) ?%(?![^"]*")')  # Not in a quoted name.
_LAYOUT = "a rule table has the names of variables in its first row, and a rule in each row below"


@dataclass(frozen=True)
class _Column:
    name: tree.Name
    variable: tree.Variable
    terms: frozenset[str]  # In lower case.


def read_rule_table(path: Path, named_at: Span | None) -> Source:
    """The table as text, which is all that a saved fit needs of it."""
    assert named_at
    if path.suffix.lower() not in TABLE_SUFFIXES:
        remedy = "use INCLUDE for a .fbl file" if path.suffix.lower() == ".fbl" else "save it as CSV or XLSX"
        raise refuse(f"a rule table is a {listing(TABLE_SUFFIXES, 'or')} file", named_at, remedy)
    return rule_table(path, read_bytes(path, limits.MODEL_BYTES, named_at), named_at)


def rule_table(path: Path, content: bytes, named_at: Span) -> Source:
    text = "".join(_BETWEEN_CELLS.join(row) + "\n" for row in read_grid(str(path), content, named_at))
    return Source(str(path), unicodedata.normalize("NFC", text), hashlib.sha256(content).hexdigest())


def _filled_rows(table: Source) -> Iterator[list[Span]]:
    start = 0
    for line in table.text.split("\n"):
        cells, position = [], start
        for text in line.split(_BETWEEN_CELLS):
            cells.append(Span(table, position, position + len(text)))
            position += len(text) + len(_BETWEEN_CELLS)
        if any(cell.text for cell in cells):
            yield cells
        start += len(line) + 1


def table_rules(
    table: Source, named_at: Span, statements: Sequence[tree.Statement], main: Source, errors: list[Diagnostic]
) -> list[tree.Rule]:
    """A rule for each row. The statements say which columns are outputs, and which words are terms."""
    header, *rows = list(_filled_rows(table)) or [[]]
    if not header:
        raise refuse(f"{table.name} is empty", named_at, _LAYOUT)
    variables = {s.name.text: s for s in statements if isinstance(s, tree.Variable)}
    lines, before = term_lines(statements, main), len(errors)
    columns: dict[int, _Column] = {}
    for k, cell in enumerate(header):
        if not cell.text:
            continue
        with collecting(errors):
            name = find(tree.Name(cell, cell.text), variables)
            if name is None:
                remedy = suggest(cell.text, variables, "the variables are") or _LAYOUT
                raise refuse(f"there is no variable {cell.text}", cell, remedy)
            terms = frozenset(term.casefold() for term in term_names(variables[name], lines[name]))
            columns[k] = _Column(tree.Name(cell, name), variables[name], terms)
    if len(errors) > before:
        return []
    if not any(column.variable.is_output for column in columns.values()):
        raise refuse("this table has no column for an output", header[0].to(header[-1]), "add one, for the conclusions")
    rules = []
    for cells in rows:
        with collecting(errors, MOST_MISTAKES):
            rules.append(_rule(cells, columns, rows))
    return rules


def _is_otherwise(cells: Sequence[Span], columns: dict[int, _Column]) -> bool:
    first = min(columns)
    word = cells[first].text.casefold() if first < len(cells) else ""
    return word in ("otherwise", "else") and word not in columns[first].terms


def _rule(cells: Sequence[Span], columns: dict[int, _Column], rows: Sequence[Sequence[Span]]) -> tree.Rule:
    row, is_otherwise = cells[0].to(cells[-1]), _is_otherwise(cells, columns)
    conditions, conclusions = list[tree.Clause](), list[tree.Clause]()
    for k, cell in enumerate(cells):
        if not cell.text or (is_otherwise and k == min(columns)):
            continue
        if k not in columns:
            remedy = "name the variable in the first row; in a CSV file, a cell that holds a comma needs double quotes"
            raise refuse("this cell is in a column that has no variable", cell, remedy)
        column = columns[k]
        if cell.text.casefold() in column.terms:  # So a name with spaces or digits needs no quotes here.
            clause: tree.Clause = tree.Comparison(cell, column.name, tree.Name(cell, cell.text))
        elif _IN_BRACKETS.fullmatch(cell.text):
            figure = cell.text.strip("( )")
            raise refuse(f"this could be {figure}, or -{figure} as accountants write it", cell, "write one of those")
        elif found := _PERCENTAGE.search(cell.text):
            whole = float(found[1].replace(",", "."))
            remedy = "write it as a plain number, on the variable's own scale and in a cell with no percent format"
            raise refuse(f"{found[0]} could be {number(whole, 15)} or {number(whole / 100, 15)}", cell, remedy)
        else:
            clause = parse_cell(cell, column.name, column.variable.is_output)
        (conclusions if column.variable.is_output else conditions).append(clause)
    if not conclusions:
        outputs = listing((column.name.text for column in columns.values() if column.variable.is_output), "or")
        raise refuse("this row concludes nothing", row, f"fill in its cell for {outputs}, or remove the row")
    if is_otherwise and conditions:
        raise refuse("an otherwise row takes no conditions", conditions[0].span, "empty this cell")
    if is_otherwise:
        return tree.Rule(row, None, False, tree.Otherwise(row, "OTHERWISE"), tuple(conclusions), None)
    joined = tree.Logic(row, "and", tuple(conditions)) if conditions else _always(row, columns, rows)
    return tree.Rule(row, None, False, conditions[0] if len(conditions) == 1 else joined, tuple(conclusions), None)


def _always(row: Span, columns: dict[int, _Column], rows: Sequence[Sequence[Span]]) -> tree.Logic:
    """For a row that takes any value of every input: a crisp test or its opposite, on an input that is read anyway."""
    for k, column in columns.items():
        tested = (cells for cells in rows if k < len(cells) and cells[k].text and not _is_otherwise(cells, columns))
        if column.variable.is_output or not any(tested):
            continue
        words = {option.keyword: option.names[0] for option in column.variable.options if option.names}
        test: tree.Clause = tree.Phrase(row, column.name, ">", (words.get("LEVELS") or tree.Number(row, 0.0),))
        if "CATEGORIES" in words:
            test = tree.Comparison(row, column.name, words["CATEGORIES"])
        return tree.Logic(row, "or", (test, tree.Logic(row, "not", (test,))))
    raise refuse("no row of this table has a condition", row, "fill in a cell for an input, or write otherwise")
