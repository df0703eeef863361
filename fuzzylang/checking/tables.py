"""RULES "file": from the cells of a spreadsheet to the statements that they stand for."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzylang.checking.context import find, refuse
from fuzzylang.checking.ownership import term_lines, term_names
from fuzzylang.checking.table_figures import respelt
from fuzzylang.data.dates import is_date
from fuzzylang.diagnostics import Diagnostic, Source, Span, collecting, listing, suggest
from fuzzylang.diagnostics.diagnostic import TABLE_SUFFIXES
from fuzzylang.files.encodings import decodings
from fuzzylang.files.grids import AS_TEXT, read_grid
from fuzzylang.files.reading import read_bytes
from fuzzylang.model import limits
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import MOST_MISTAKES, parse_cell

_BETWEEN_CELLS = " |\t"  # The bar is for those who read an error; no cell holds a tab.
_WORD = re.compile(r"[^\s(),\"]+")
_LAYOUT = "a rule table has the names of variables in its first row, and a rule in each row below"


@dataclass(frozen=True)
class _Column:
    name: tree.Name
    variable: tree.Variable
    terms: frozenset[str]  # In lower case.

    def term(self, cell: Span) -> str | None:
        """The term that is all that the cell holds. So a name with spaces or digits needs no quotes here."""
        text = _as_known(cell.text.removeprefix(AS_TEXT), cell.source, self.terms)
        return text if text.casefold() in self.terms else None


def _as_known(text: str, table: Source, names: Collection[str]) -> str:
    """The text, under the code page that makes it one of these names, which are in lower case."""
    return next((each for each in decodings(text, table.guess) if each.casefold() in names), text)


def read_rule_table(path: Path, named_at: Span | None) -> Source:
    """The table as text, which is all that a saved fit needs of it."""
    assert named_at
    if path.suffix.lower() not in TABLE_SUFFIXES:
        remedy = "use INCLUDE for a .fbl file" if path.suffix.lower() == ".fbl" else "save it as CSV or XLSX"
        raise refuse(f"a rule table is a {listing(TABLE_SUFFIXES, 'or')} file", named_at, remedy)
    return rule_table(path, read_bytes(path, limits.MODEL_BYTES, named_at), named_at)


def rule_table(path: Path, content: bytes, named_at: Span) -> Source:
    rows, separator, guess = read_grid(str(path), content, named_at)
    text = "".join(_BETWEEN_CELLS.join(row) + "\n" for row in rows)
    text = text if guess else unicodedata.normalize("NFC", text)
    return Source(str(path), text, hashlib.sha256(content).hexdigest(), guess, separator)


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
            name = find(tree.Name(cell, _as_known(cell.text, table, set(map(str.casefold, variables)))), variables)
            if name is None:
                remedy = suggest(cell.text, variables, "the variables are") or _LAYOUT
                raise refuse(f"there is no variable {cell.text}", cell, remedy)
            terms = frozenset(term.casefold() for term in term_names(variables[name], lines[name]))
            columns[k] = _Column(tree.Name(cell, name), variables[name], terms)
    if len(errors) > before:
        return []
    if not any(column.variable.is_output for column in columns.values()):
        raise refuse("this table has no column for an output", header[0].to(header[-1]), "add one, for the conclusions")
    written = ([cells[k] for cells in rows if k < len(cells) and not c.term(cells[k])] for k, c in columns.items())
    rules, texts = [], respelt(list(written)) if table.separator is not None else {}
    for cells in rows:
        with collecting(errors, MOST_MISTAKES):
            rules.append(_rule(cells, columns, rows, texts))
    return rules


def _is_otherwise(cells: Sequence[Span], columns: dict[int, _Column]) -> bool:
    first = min(columns)
    word = cells[first].text.casefold() if first < len(cells) else ""
    return word in ("otherwise", "else") and word not in columns[first].terms


def _clause(cell: Span, column: _Column, text: str) -> tree.Clause:
    if term := column.term(cell):
        return tree.Comparison(cell, column.name, tree.Name(cell, term))
    is_output = column.variable.is_output
    text = _WORD.sub(lambda word: _as_known(word[0], cell.source, column.terms), text)
    clause = parse_cell(cell, text, column.name, is_output)
    if is_output and is_date(text) and not _has_years(column.variable):
        remedy = "a spreadsheet turns 10-20 or 1/2 into a date as it is typed: write a term or one number"
        raise refuse(f"{text} is a date, and {column.name.text} has no range of dates", cell, remedy)
    return clause


def _has_years(variable: tree.Variable) -> bool:
    ranges = (option.value for option in variable.options if isinstance(option.value, tree.Range))
    return any(isinstance(given.low, tree.Number) and 1000 <= given.low.value <= 3000 for given in ranges)


def _rule(
    cells: Sequence[Span], columns: dict[int, _Column], rows: Sequence[Sequence[Span]], texts: Mapping[Span, str]
) -> tree.Rule:
    row, is_otherwise = cells[0].to(cells[-1]), _is_otherwise(cells, columns)
    conditions, conclusions = list[tree.Clause](), list[tree.Clause]()
    for k, cell in enumerate(cells):
        if not cell.text or (is_otherwise and k == min(columns)):
            continue
        if k not in columns:
            remedy = "name the variable in the first row; in a CSV file, a cell that holds a comma needs double quotes"
            raise refuse("this cell is in a column that has no variable", cell, remedy)
        clause = _clause(cell, columns[k], texts.get(cell, cell.text))
        (conclusions if columns[k].variable.is_output else conditions).append(clause)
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
